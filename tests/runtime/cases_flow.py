"""Attributes on which runtimes differ, seeded ones among them; folds, defaults and branches."""

import random

import numpy as np
import onnx
from onnx.helper import make_graph, make_node

from tests.runtime.cases import Case, build, ones, single

IMAGE = "[b,4,h,w]"
ENDS = [2**63 - 1, -(2**63), 2**31 - 1, -(2**31), -20, -3, -1, 0, 2, 20]
PADDINGS = ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]
draw = random.Random(1)


def pair(lowest, highest):
    return [draw.randint(lowest, highest) for _ in range(2)]


def window():
    attributes = {"strides": pair(1, 4), "auto_pad": draw.choice(PADDINGS)}
    if attributes["auto_pad"] == "NOTSET":
        attributes["pads"] = pair(0, 1) + pair(0, 1)
    if not attributes["auto_pad"].startswith("SAME"):
        attributes["dilations"] = pair(1, 2)
    return attributes


def random_pool():
    op, opset = draw.choice(["MaxPool", "AveragePool", "LpPool"]), draw.choice([19, 22])
    rounding = {"ceil_mode": draw.randint(0, 1), "bounded": ("y",) if opset < 22 else ()}
    return single(op, IMAGE, kernel_shape=pair(2, 3), opset=opset, **window(), **rounding)


def random_conv_transpose():
    attributes = window()
    attributes["output_padding"] = [draw.randrange(stride) for stride in attributes["strides"]]
    attributes["bounded"] = ("y",) if attributes["auto_pad"].startswith("SAME") else ()
    weights = ones(4, 3, *pair(1, 4))
    return single("ConvTranspose", IMAGE, weights, group=draw.randint(1, 2), **attributes)


def random_slice():
    step = draw.choice([-3, -1, 1, 2])
    return single("Slice", IMAGE, [draw.choice(ENDS)], [draw.choice(ENDS)], [2], [step])


def random_resize():
    if draw.randint(0, 1):
        scales = np.array([1, 1, *pair(3, 30)], "float32") / np.float32([1, 1, 10, 9])
        return single("Resize", IMAGE, None, scales)
    policy = {"keep_aspect_ratio_policy": draw.choice(["not_larger", "not_smaller"])}
    return single("Resize", IMAGE, None, None, pair(3, 30), axes=[2, 3], bounded=("y",), **policy)


def filling(op, inputs, weights, **attributes):
    """The operator computes a shape from "s", which is the shape of an input."""
    nodes = [
        make_node("Shape", ["x"], ["s"]),
        make_node(op, inputs.split(), ["made"], **attributes),
        make_node("Reshape", ["made", "flat"], ["listed"]),
        make_node("ConstantOfShape", ["listed"], ["y"]),
    ]
    return Case(
        f"shape through {op}", build(nodes, {"x": "[h,w]"}, ["y"], weights | {"flat": [-1]})
    )


def branch(name, columns):
    shape = make_node("Constant", [], [f"{name}_shape"], value_ints=[-1, columns])
    nodes = [shape, make_node("Reshape", ["x", f"{name}_shape"], [name])]
    return make_graph(nodes, name, [], [onnx.ValueInfoProto(name=name)])


RANGE = build(
    [make_node("Range", ["a", "b", "c"], ["r"]), make_node("Add", ["x", "r"], ["y"])],
    {"x": "[b,1]"},
    ["y"],
    dict(zip("abc", np.float32([-1.3, 3, 0.1]), strict=True)),
)
DEFAULT = build(
    [make_node("Concat", ["past", "x"], ["y"], axis=0)],
    {"x": "[s,4]", "past": "[p,4]"},
    ["y"],
    {"past": ones(0, 4)},
)
BRANCHES = build(
    [make_node("If", ["c"], ["y"], then_branch=branch("a", 4), else_branch=branch("b", 7))],
    {"x": "[h,4]", "c": "bool[]"},
    ["y"],
)
RANDOM = (random_pool, random_conv_transpose, random_slice, random_resize)

CASES = [
    *(make() for make in RANDOM for _ in range(20)),
    single("ConvTranspose", IMAGE, ones(4, 3, 3, 3), output_shape=[4, 5]),
    single("ConvTranspose", IMAGE, ones(4, 3, 3, 3), output_shape=[1, 1, 9, 9]),
    single("DFT", "[b,h,2]", 8, onesided=1, inverse=1),
    single("PRelu", "[b,1]", "[s]"),
    single("Concat", "[b,s]", "[b,p]", axis=-1, opset=9),
    single("Concat", "[0,0]", "[b,p]", axis=1),
    single("ReduceMax", "[0,h,w]", [0, -1]),
    single("ReduceSum", "[0,h]", noop_with_empty_axes=1),
    Case("a range of floats", RANGE),
    Case("an input with a default", DEFAULT, feeds={"past": lambda n: ones(n["p"], 4)}),
    Case("a branch for other lengths", BRANCHES),
    filling("OneHot", "at depth s", {"at": [-1], "depth": 3}),
    filling("CumSum", "s axis", {"axis": 0}, reverse=1),
    filling("GatherElements", "s at", {"at": [-1, 0, 1]}),
    filling("GatherND", "s at", {"at": [[1], [1]]}),
    filling("ScatterElements", "s at new", {"at": [-1], "new": [2]}),
    filling("ScatterND", "s at new", {"at": [[0]], "new": [2]}),
    filling("Pad", "s pads new", {"pads": [2, -1], "new": 3}),
]
