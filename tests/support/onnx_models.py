"""Builds small ONNX models and imports them through memplanctl."""

import json

import pytest
from programs import BUILD_DIR, run

if not (BUILD_DIR / "memplan-import-onnx").exists():
    pytest.skip("the ONNX importer was not built", allow_module_level=True)
onnx = pytest.importorskip("onnx", reason="python3-onnx is not installed")
helper = onnx.helper
FLOAT, INT64, STRING, BOOL = 1, 7, 8, 9


def info(name, shape=None, element=FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def node(op, inputs, outputs, **attributes):
    """Names are separated by spaces, and "-" is an omitted one."""
    names = [[name.strip("-") for name in text.split()] for text in (inputs, outputs)]
    return helper.make_node(op, *names, **attributes)


def constant(name, values, element=INT64):
    dims, values = ([len(values)], values) if isinstance(values, list) else ([], [values])
    return node("Constant", "", name, value=helper.make_tensor(name, element, dims, values))


def graph(nodes, inputs=(), outputs=("y",), **parts):
    """An output that is only a name has no stored type."""
    outputs = [onnx.ValueInfoProto(name=o) if isinstance(o, str) else o for o in outputs]
    return helper.make_graph(nodes, "test", inputs, outputs, **parts)


def model(*args, opset=17, functions=(), **parts):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("custom", 1)]
    return helper.make_model(graph(*args, **parts), opset_imports=opsets, functions=functions)


class Importer:
    def __init__(self, folder):
        self.path = folder / "model.onnx"
        self.converted = folder / "graph.json"
        self.notes = ""

    def run(self, command, source, *flags):
        self.path.write_bytes(source if isinstance(source, bytes) else source.SerializeToString())
        result = run("memplanctl", command, self.path, *flags)
        self.notes = result.stderr
        return result

    def graph(self, source, *flags):
        assert self.run("convert", source, "-o", self.converted, *flags).returncode == 0, self.notes
        return json.loads(self.converted.read_text())

    def sizes(self, source, *flags):
        return {tensor["id"]: tensor["size"] for tensor in self.graph(source, *flags)["tensors"]}

    def plan(self, source, *flags):
        """The plan, with its buffers by id."""
        result = self.run("plan", source, "--json", *flags)
        assert result.returncode == 0, self.notes
        plan = json.loads(result.stdout)
        return {**plan, "buffers": {buffer["id"]: buffer for buffer in plan["buffers"]}}

    def refuses(self, source, words, *flags):
        assert self.run("plan", source, *flags).returncode > 0
        for word in words:
            assert word in self.notes
