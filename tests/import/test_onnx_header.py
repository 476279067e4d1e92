"""The types and shapes of an ONNX model's inputs and outputs, in a C header and in JSON."""

import json

from c_header import Header
from onnx_models import BOOL, INT64, constant, graph, info, model, node


def header_of(folder, source, *flags):
    path = folder / "model.onnx"
    path.write_bytes(source.SerializeToString())
    header = Header(path, folder, "--json", *flags)
    buffers = json.loads(header.printed)["buffers"]
    return header, {b["id"]: (b["type"], b.get("shape")) for b in buffers if "type" in b}


def test_only_inputs_and_outputs_are_described(tmp_path):
    nodes = [node("Relu", "x", "h"), node("Cast", "h", "y", to=INT64), node("Not", "flag", "z")]
    inputs = [info("x", ["batch", 3]), info("flag", [], BOOL)]
    header, described = header_of(tmp_path, model(nodes, inputs, ["y", "z"]), "--dim=batch=2")
    assert described == {
        "x": ("float32", [2, 3]),
        "flag": ("bool", []),
        "y": ("int64", [2, 3]),
        "z": ("bool", []),
    }
    macros = header.macros
    assert (macros["Y_TYPE"], macros["Y_RANK"], macros["Y_SHAPE"]) == ('"int64"', 2, "{2, 3}")
    assert (macros["Z_RANK"], macros["Z_SHAPE"], macros["ALIGNMENT"]) == (0, "{1}", 8)
    assert "H_TYPE" not in macros
    assert "--dim batch=2" in header.text
    header.compile("int y[NET_Y_RANK] = NET_Y_SHAPE, z[] = NET_Z_SHAPE; char t[] = NET_Y_TYPE;")


def test_a_shape_that_depends_on_the_branch_is_left_out(tmp_path):
    branches = {
        "then_branch": graph([constant("a", [1, 2])], outputs=["a"]),
        "else_branch": graph([constant("b", [1, 2, 3])], outputs=["b"]),
    }
    source = model([node("If", "flag", "y", **branches)], [info("flag", [], BOOL)])
    header, described = header_of(tmp_path, source)
    assert (described["y"], header.macros["Y_SIZE"]) == (("int64", None), 24)
    assert "Y_SHAPE" not in header.macros


def test_elements_are_aligned_without_a_flag(tmp_path):
    source = model([node("Cast", "x", "y", to=INT64)], [info("x", [3], BOOL)])
    header, _ = header_of(tmp_path, source, "--strategy=basic")
    assert (header.macros["Y_OFFSET"], header.macros["ALIGNMENT"], header.notes) == (8, 8, "")
