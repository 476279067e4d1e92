"""--fuse-qdq: which floats go, and which stay because ONNX Runtime makes them."""

import pytest
from onnx_models import FLOAT, INT64, Importer, helper, info, model, node
from programs import DATA_DIR

UINT8, INT8, INT32 = 2, 3, 6
WEIGHTS = [
    helper.make_tensor(*parts)
    for parts in [
        ("s", FLOAT, [], [0.02]),
        ("coarse", FLOAT, [], [0.5]),
        ("bias_scale", FLOAT, [], [0.0004]),
        ("scales", FLOAT, [2], [0.02, 0.03]),
        ("zero", UINT8, [], [0]),
        ("zeros", UINT8, [2], [0, 0]),
        ("middle", UINT8, [], [128]),
        ("signed", INT8, [], [0]),
        ("lowest", INT8, [], [-128]),
        ("low", FLOAT, [], [0]),
        ("six", FLOAT, [], [6]),
        ("wq", INT8, [2, 2, 1, 1], [1] * 4),
        ("mq", INT8, [4, 4], [1] * 16),
        ("bq", INT32, [2], [1, 1]),
        ("flat", INT64, [2], [8, 4]),
    ]
]
CONV = "DQ wq s signed > w; DQ bq bias_scale > b; Conv a w b > f"
IN, OUT = "DQ x s zero > a", "Q f s zero > y"


def parse(line):
    """Such as "Add a b > c"."""
    left, outputs = line.split(">")
    op, inputs = left.split(maxsplit=1)
    op = {"DQ": "DequantizeLinear", "Q": "QuantizeLinear"}.get(op, op)
    attributes = {"Concat": {"axis": 1}, "Split": {"axis": 1}, "MaxPool": {"kernel_shape": [2, 2]}}
    return node(op, inputs, outputs, **attributes.get(op, {}))


def quantised(text, outputs="y", element=UINT8):
    nodes = [parse(line) for line in text.split(";")]
    return model(nodes, [info("x", [1, 2, 4, 4], element)], outputs.split(), initializer=WEIGHTS)


# Each has a model, and the tensors that exist besides x and y.
CASES = {
    "weights and bias": (quantised(f"{IN}; {CONV}; {OUT}"), ""),
    "a bias of floats": (quantised(f"{IN}; DQ wq s signed > w; Conv a w scales > f; {OUT}"), ""),
    "relu": (quantised(f"{IN}; {CONV}; Relu f > r; Q r s zero > y"), ""),
    "signed relu": (
        quantised(f"DQ x s lowest > a; {CONV}; Relu f > r; Q r s lowest > y", element=INT8),
        "",
    ),
    "relu that cuts": (quantised(f"{IN}; {CONV}; Relu f > r; Q r s middle > y"), "a f r"),
    "clip": (quantised(f"{IN}; {CONV}; Clip f low six > r; Q r s zero > y"), ""),
    "clip that cuts": (
        quantised(f"{IN}; {CONV}; Clip f low six > r; Q r coarse zero > y"),
        "a f r",
    ),
    "shared by fused": (
        quantised(f"{IN}; {CONV}; Q f s zero > q; DQ q s zero > c; Add a c > g; Q g s zero > y"),
        "q",
    ),
    "one input twice": (quantised(f"{IN}; Mul a a > f; {OUT}"), ""),
    "shared with unfused": (quantised(f"{IN}; {CONV}; {OUT}; Erf a > e", "y e"), "a e"),
    "input is an output": (quantised(f"{IN}; {CONV}; {OUT}", "y a"), "a"),
    "result is an output": (quantised(f"{IN}; {CONV}; {OUT}", "y f"), "a f"),
    "result has a reader": (quantised(f"{IN}; {CONV}; {OUT}; Erf f > e", "y e"), "a f e"),
    "no kernel": (quantised(f"{IN}; Erf a > f; {OUT}"), "a f"),
    "a float operand": (quantised(f"{IN}; Add a six > f; {OUT}"), "a f"),
    "a scale per channel": (quantised(f"DQ x scales zeros > a; Sigmoid a > f; {OUT}"), "a f"),
    "same scale": (quantised(f"{IN}; Reshape a flat > f; {OUT}"), ""),
    "other scale": (quantised(f"{IN}; MaxPool a > f; Q f coarse zero > y"), "a f"),
    "split": (quantised(f"{IN}; Split a > f g; {OUT}; Q g s zero > q", "y q"), "q"),
    "half a split": (quantised(f"{IN}; Split a > f g; {OUT}", "y g"), "a f g"),
    "concat": (quantised(f"{IN}; DQ x coarse zero > c; Concat a c > f; {OUT}"), ""),
    "product of floats": (quantised(f"{IN}; DQ mq s signed > m; MatMul a m > y"), ""),
    "argmax": (quantised(f"{IN}; ArgMax a > y"), ""),
}


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)


@pytest.mark.parametrize("case", CASES)
def test_floats_go_only_where_the_kernel_is_fused(importer, case):
    source, others = CASES[case]
    assert set(importer.plan(source, "--fuse-qdq")["buffers"]) == {"x", "y", *others.split()}


def test_the_integers_are_live_together_in_the_operators_step(importer):
    source = (DATA_DIR / "faults/qdq_conv.onnx").read_bytes()
    plan = importer.plan(source, "--fuse-qdq")
    lives = {name: (b["lower"], b["upper"]) for name, b in plan["buffers"].items()}
    assert (plan["peak"], lives, importer.notes) == (512, {"x": (0, 4), "y": (3, 5)}, "")
    assert importer.plan(source)["peak"] == 2048
    assert "give --fuse-qdq" in importer.notes


def test_a_fused_operator_works_in_place_on_the_integers(importer):
    ops = importer.graph(CASES["one input twice"][0], "--fuse-qdq", "--in-place")["ops"]
    assert [op.get("in_place") for op in ops] == [None, [["y", "x"]], None]


def test_a_scale_that_is_computed_is_not_fused(importer):
    source = quantised(f"{IN}; Sigmoid a > f; Abs given > t; Q f t zero > y")
    source.graph.input.append(info("given", []))
    assert {"a", "f"} <= set(importer.sizes(source, "--fuse-qdq"))
    assert "nothing to fuse" in importer.notes
