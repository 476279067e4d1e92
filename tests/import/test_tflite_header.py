"""The types and shapes of a TFLite model's inputs and outputs, in a C header and in JSON."""

import json

from c_header import Header
from tflite_model import FLOAT32, model, needs_importer, op, save, subgraph, tensor


@needs_importer
def test_only_inputs_and_outputs_are_described(tmp_path):
    tensors = [
        tensor("weights", 4, buffer=1),
        tensor("y", 1, 2, type=FLOAT32),
        tensor("hidden", 5),
        tensor("x", 1, 3, 3),
    ]
    graph = subgraph(tensors, [3], [1], [op([3, 0], [2]), op([2], [1])])
    header = Header(save(tmp_path, model(graph, buffers=[b"1234"])), tmp_path, "--json")
    buffers = json.loads(header.printed)["buffers"]
    described = {b["id"]: (b["type"], b["shape"]) for b in buffers if "type" in b}
    assert described == {"x": ("int8", [1, 3, 3]), "y": ("float32", [1, 2])}
    macros = header.macros
    assert (macros["X_TYPE"], macros["X_RANK"], macros["X_SHAPE"]) == ('"int8"', 3, "{1, 3, 3}")
    assert (macros["X_SIZE"], macros["ALIGNMENT"]) == (16, 16)
