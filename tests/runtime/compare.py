"""Runs models in ONNX Runtime, and compares the size of every tensor with the importer's.

It is no part of `make check`, since it needs a Python with onnxruntime, onnx and pytest:

    MEMPLAN_BUILD_DIR=$PWD/build python -m pytest --noconftest tests/runtime/compare.py
"""

import copy
import importlib
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from tests.runtime.cases import BLOCKED, MICROSOFT, ML, declare

HERE = Path(__file__).parent
MEMPLANCTL = Path(os.environ["MEMPLAN_BUILD_DIR"]) / "memplanctl"
CASES = [
    case
    for path in sorted(HERE.glob("cases_*.py"))
    for case in importlib.import_module(f"tests.runtime.{path.stem}").CASES
]
LAST_RUNTIME_OPSET = 26
TABLE_DOMAINS = {"standard": "", "unlisted": "", "microsoft": MICROSOFT}
TABLE_DOMAINS |= {"blocked": BLOCKED, "ml": ML}


def axes_of(declared):
    return declared.type.tensor_type.shape.dim


def ones_for(declared, lengths):
    shape = [lengths[a.dim_param] if a.dim_param else a.dim_value for a in axes_of(declared)]
    return np.ones(shape, onnx.helper.tensor_dtype_to_np_dtype(declared.type.tensor_type.elem_type))


def open_session(model, strict=False):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.strict_shape_type_inference", str(int(strict)))
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def sizes_in_runtime(case, lengths):
    """Of the inputs, and of each numeric tensor that is computed from them."""
    model = copy.deepcopy(case.model)
    weights = {weight.name for weight in model.graph.initializer}
    feeds = {}
    for declared in model.graph.input:
        if declared.name in case.feeds or declared.name not in weights:
            feed = case.feeds.get(declared.name, ones_for(declared, lengths))
            feeds[declared.name] = np.asarray(feed(lengths) if callable(feed) else feed)
    computed = list(feeds)
    for node in model.graph.node:
        if any(a.HasField("g") for a in node.attribute) or set(node.input) & set(computed):
            computed += filter(None, node.output)
    computed = computed[len(feeds) :]
    returned = {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in computed if n not in returned)
    values = open_session(model).run_with_ort_values(
        computed, {n: onnxruntime.OrtValue.ortvalue_from_numpy(a) for n, a in feeds.items()}
    )
    return {name: array.nbytes for name, array in feeds.items()} | {
        name: value.tensor_size_in_bytes()
        for name, value in zip(computed, values, strict=True)
        if value.has_value() and value.is_tensor() and value.data_type() != "tensor(string)"
    }


def sizes_in_documentation(case, lengths):
    """ONNX Runtime holds the shapes against its own inference before it misses the kernel."""
    model = copy.deepcopy(case.model)
    for output, text in zip(model.graph.output, case.documented, strict=True):
        output.CopyFrom(declare(output.name, text))
    for declared in (*model.graph.input, *model.graph.output):
        for axis in axes_of(declared):
            axis.dim_value = lengths.get(axis.dim_param, axis.dim_value)
    # For float16 it first tries, in vain, to cast to a kernel for float32.
    with pytest.raises((NoKernel, InvalidGraph), match="NOT_IMPLEMENTED|PrecisionFreeCast"):
        open_session(model, strict=True)
    return {output.name: ones_for(output, lengths).nbytes for output in model.graph.output}


def sizes_in_reference(case, lengths):
    """ONNX's own evaluator stands in for opsets that ONNX Runtime does not have yet."""
    feeds = {declared.name: ones_for(declared, lengths) for declared in case.model.graph.input}
    results = zip(
        case.model.graph.output, ReferenceEvaluator(case.model).run(None, feeds), strict=True
    )
    return {output.name: array.nbytes for output, array in results}


def needed_sizes(case, lengths):
    if case.documented:
        return sizes_in_documentation(case, lengths)
    is_new = any(opset.version > LAST_RUNTIME_OPSET for opset in case.model.opset_import)
    return (sizes_in_reference if is_new else sizes_in_runtime)(case, lengths)


def planned_sizes(case, lengths, folder):
    source, graph = folder / "model.onnx", folder / "graph.json"
    onnx.save(case.model, source)
    named = {axis.dim_param for declared in case.model.graph.input for axis in axes_of(declared)}
    flags = [f"--dim={name}={length}" for name, length in lengths.items() if name in named]
    command = [MEMPLANCTL, "convert", source, "-o", graph, *flags, *case.flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == 0, result.stderr
    return {tensor["id"]: tensor["size"] for tensor in json.loads(graph.read_text())["tensors"]}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_sizes(case, tmp_path):
    for lengths in case.lengths:
        needed = needed_sizes(case, lengths)
        planned = planned_sizes(case, lengths, tmp_path)
        assert needed
        for name, size in needed.items():
            assert planned[name] >= size, f"{name} is too small at {lengths}"
            assert planned[name] == size or name in case.bounded, f"{name} at {lengths}"


def test_every_rule_has_a_case():
    sources = "".join(p.read_text() for p in (HERE / "../../client/import/onnx").glob("*.cc"))
    tables = re.findall(r"RuleTable (\w+)_rules = \{(.*?)\};", sources, re.DOTALL)
    rules = {
        (TABLE_DOMAINS[name], op)
        for name, rows in tables
        for op in " ".join(re.findall(r'"(.*?)"', rows)).split()
    }
    assert ("", "Reshape") in rules
    covered = {(node.domain, node.op_type) for case in CASES for node in case.model.graph.node}
    assert sorted(rules - covered) == []
