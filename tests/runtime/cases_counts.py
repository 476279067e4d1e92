"""Lengths that depend on data, with inputs that give none, few and many results."""

import numpy as np
from onnx import helper

from tests.runtime.cases import Case, build, single

COUNTS = tuple({"found": found} for found in (0, 1, 2, 5, 11, 12))
BOXES = np.array([[2 * k, 0, 2 * k + 1, 1] for k in range(12)], "float32")


def marks(lengths):
    return (np.arange(12) < lengths["found"]).astype("float32")


def node(op, inputs, outputs, **attributes):
    return helper.make_node(op, inputs.split(), outputs.split(), **attributes)


def counting(name, nodes, inputs, weights, feeds=None, counts=COUNTS):
    """The input "x" has as many ones as the run is to find."""
    made = tuple(output for each in nodes for output in each.output)
    model = build(nodes, {"x": "[12]"} | inputs, made[-1:], weights)
    return Case(name, model, counts, {"x": marks} | (feeds or {}), bounded=made)


DETECTOR = [
    node("NonZero", "x", "at"),
    node("Transpose", "at", "rows"),
    node("Squeeze", "rows one", "kept"),
    node("Gather", "boxes kept", "candidates"),
    node("Gather", "x kept", "scores"),
    node("Shape", "scores", "count"),
    node("Concat", "count eight", "limits", axis=0),
    node("ReduceMin", "limits", "k"),
    node("TopK", "scores k", "best order"),
    node("Gather", "candidates order", "sorted"),
    node("Unsqueeze", "sorted zero", "batch"),
    node("Reshape", "best row", "classes"),
    node("NonMaxSuppression", "batch classes six", "triples"),
    node("Slice", "triples two end one", "column"),
    node("Reshape", "column rest", "chosen"),
    node("Gather", "sorted chosen", "final"),
    node("MatMul", "final head", "deltas"),
    node("Shape", "final", "detections", end=1),
    node("Concat", "detections rest two", "target", axis=0),
    node("Reshape", "deltas target", "pairs"),
    node("Exp", "pairs", "y"),
]
NUMBERS = {"zero": [0], "one": [1], "two": [2], "six": [6], "eight": [8], "rest": [-1]}
NUMBERS |= {"end": [2**63 - 1], "row": [1, 1, -1], "head": np.ones((4, 6), "float32")}

CASES = [
    counting("detector", DETECTOR[:-4], {"boxes": "[12,4]"}, NUMBERS, {"boxes": BOXES}),
    # The runtime cannot work out a -1 beside no detections.
    counting("its head", DETECTOR, {"boxes": "[12,4]"}, NUMBERS, {"boxes": BOXES}, COUNTS[1:]),
    counting(
        "unique",
        [node("CumSum", "x axis", "sums"), node("Unique", "sums", "y first inverse counts")],
        {},
        {"axis": 0},
    ),
    counting(
        "compress",
        [node("Cast", "x", "mask", to=9), node("Compress", "table mask", "y", axis=1)],
        {"table": "[3,12]"},
        {},
    ),
    single("TopK", "[b,9]", "int64[1]", outputs="y at", feeds={"i1": [9]}),
    single("Slice", "[b,9]", "int64[1]", [99], [1], feeds={"i1": [0]}),
]
