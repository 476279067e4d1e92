"""What the files cases_*.py are written with. Each has a list CASES."""

import re
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper

MICROSOFT, BLOCKED, ML = "com.microsoft", "com.microsoft.nchwc", "ai.onnx.ml"
# Every case runs at both, unless it has lengths of its own.
LENGTHS = ({"b": 2, "s": 5, "p": 3, "h": 9, "w": 7}, {"b": 1, "s": 1, "p": 6, "h": 12, "w": 16})


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    # For each run, the length of each named axis. Those of the model's inputs become --dim flags.
    lengths: tuple = LENGTHS
    # Input: an array, or a function from the lengths to one. The other inputs are all ones.
    feeds: dict = field(default_factory=dict)
    flags: tuple = ()
    # The tensors that may get more than this run needs. All others must get exactly that.
    bounded: tuple = ()
    # For an operator that has no kernel for the CPU: its outputs, as its documentation gives them.
    documented: tuple = ()


def declare(name, text):
    """The text is a type of numpy's and the axes, as in "int64[b,4]". float32 can be left out."""
    element, axes = re.fullmatch(r"(\w*)\[(.*)\]", text).groups()
    shape = [int(axis) if axis.isdigit() else axis for axis in axes.split(",") if axis]
    element = helper.np_dtype_to_tensor_dtype(np.dtype(element or "float32"))
    return helper.make_tensor_value_info(name, element, shape)


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def build(nodes, inputs, outputs, weights=None, opset=21, ml_opset=3):
    """Inputs map names to texts for declare(), and weights to arrays. No output has a shape."""
    graph = helper.make_graph(
        nodes,
        "case",
        [declare(name, text) for name, text in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(np.asarray(w), name) for name, w in (weights or {}).items()],
    )
    opsets = {"": opset, MICROSOFT: 1, BLOCKED: 1, ML: ml_opset}
    imports = [helper.make_opsetid(*pair) for pair in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=10)


def single(op, *operands, domain="", outputs="y", opset=21, ml_opset=3, **rest):
    """One node. Operand k is named ik: a text is an input, None is omitted, the rest are weights.

    Outputs are separated by spaces, and "-" is an omitted one. The other keywords are fields of
    Case or attributes, and `attributes` holds those whose names are taken.
    """
    fields = {key: rest.pop(key) for key in list(rest) if key in Case.__dataclass_fields__}
    names = ["" if operand is None else f"i{k}" for k, operand in enumerate(operands)]
    given = {name: operand for name, operand in zip(names, operands, strict=True) if name}
    inputs = {name: text for name, text in given.items() if isinstance(text, str)}
    weights = {name: array for name, array in given.items() if name not in inputs}
    results = [name.strip("-") for name in outputs.split()]
    rest.update(rest.pop("attributes", {}))
    node = helper.make_node(op, names, results, domain=domain, **rest)
    model = build([node], inputs, filter(None, results), weights, opset, ml_opset)
    return Case(f"{domain}.{op}".lstrip("."), model, **fields)
