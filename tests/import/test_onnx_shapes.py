"""ONNX shape rules, element types and the folding of shape arithmetic."""

import math

import pytest
from onnx_models import FLOAT, INT64, Importer, constant, info, model, node
from programs import DATA_DIR

POOL = {"kernel_shape": [2, 2], "strides": [4, 4], "ceil_mode": 1}
# Opset, operator, inputs, attributes, and the first output's shape. "x" is [2, 4, 8, 10], and a
# list is a constant.
RULES = [
    (18, "ReduceMean", ["x", [-1, 1]], {"keepdims": 0}, [2, 8]),
    (18, "ReduceMax", ["x"], {"noop_with_empty_axes": 1}, [2, 4, 8, 10]),
    (13, "ReduceMax", ["x"], {"axes": [2]}, [2, 4, 1, 10]),
    (18, "Pad", ["x", [1, 2], "-", [-1]], {}, [2, 4, 8, 13]),
    (18, "Resize", ["x", "-", [0.7]], {"axes": [3]}, [2, 4, 8, 7]),
    (
        19,
        "Resize",
        ["x", "-", "-", [4, 20]],
        {"axes": [2, 3], "keep_aspect_ratio_policy": "not_larger"},
        [2, 4, 4, 5],
    ),
    (19, "MaxPool", ["x"], POOL, [2, 4, 3, 3]),
    (22, "MaxPool", ["x"], POOL, [2, 4, 2, 3]),
    (18, "LpPool", ["x"], {"kernel_shape": [2, 2], "dilations": [3, 1]}, [2, 4, 5, 9]),
    (20, "Gelu", ["x"], {}, [2, 4, 8, 10]),
    (23, "RMSNormalization", ["x", [1.0] * 10], {}, [2, 4, 8, 10]),
    (23, "Attention", ["x", "x", "x"], {}, [2, 4, 8, 10]),
    (17, "Einsum", ["x", "x"], {"equation": "...ij,...kj->...ik"}, [2, 4, 8, 8]),
    (17, "Slice", ["x", [-1], [-(2**63)], [3], [-3]], {}, [2, 4, 8, 4]),
    (17, "OneHot", ["x", [3], [0.0, 1.0]], {}, [2, 4, 8, 10, 3]),
    (21, "Reshape", ["x", [0, -1]], {}, [2, 320]),
    (22, "GlobalAveragePool", ["x"], {}, [2, 4, 1, 1]),
    (17, "ConvTranspose", ["x", "x"], {"output_shape": [5, 30]}, [2, 4, 5, 30]),
    (17, "ConvTranspose", ["x", "x"], {"strides": [2, 1], "pads": [1, 0, 2, 0]}, [2, 4, 19, 19]),
    # The specification and ONNX Runtime differ on these.
    (
        17,
        "ConvTranspose",
        ["x", "x"],
        {"strides": [9, 1], "auto_pad": "SAME_UPPER"},
        [2, 4, 72, 10],
    ),
    (17, "Slice", ["x", [4], [2**31 - 1], [3], [-2]], {}, [2, 4, 8, 3]),
    (17, "PRelu", [[1.0], "x"], {}, [2, 4, 8, 10]),
    (9, "Concat", ["x", "x"], {"axis": -1}, [2, 4, 8, 20]),
    (
        18,
        "Resize",
        ["x", [-0.5, 1.5], [2.0]],
        {"axes": [3], "coordinate_transformation_mode": "tf_crop_and_resize"},
        [2, 4, 8, 40],
    ),
]
# Nodes that compute "n" from "s", which is the shape [6, 7], and the product of its elements.
FOLDS = [
    ([constant("k", [2]), node("Sub", "s k", "n")], 20),
    ([constant("k", [-4]), node("Mod", "s k", "m"), node("Neg", "m", "n")], 2),
    ([node("ReduceProd", "s", "n")], 42),
    ([node("Split", "s", "first n")], 7),
    ([constant("k", [-1]), node("Gather", "s k", "g"), node("Concat", "g s", "n", axis=0)], 294),
    ([constant("k", [6]), node("Equal", "s k", "e"), node("Where", "e s k", "n")], 36),
    ([constant("k", [3]), node("Size", "x", "z"), node("Expand", "z k", "n")], 42**3),
    ([constant("k", 15), node("Size", "x", "z"), node("Range", "k z k", "n")], 15 * 30),
    (
        [
            constant("k", 0.5, FLOAT),
            node("Cast", "s", "f", to=FLOAT),
            node("Mul", "f k", "h"),
            node("Ceil", "h", "c"),
            node("Cast", "c", "n", to=INT64),
        ],
        12,
    ),
    ([constant("i", -2), constant("d", 3), node("OneHot", "i d s", "n")], 6 * 7 * 6),
    ([constant("k", 0), node("CumSum", "s k", "n", reverse=1)], 13 * 7),
    ([constant("k", [1, -1, 0]), node("GatherElements", "s k", "n")], 7 * 7 * 6),
    ([constant("k", [1, 0]), constant("v", 3), node("Pad", "s k v", "n")], 3 * 42),
    ([constant("k", [-1]), constant("v", [2]), node("ScatterElements", "s k v", "n")], 12),
    ([constant("k", [1]), constant("v", 5), node("ScatterND", "s k v", "n")], 30),
    (
        [
            constant("k", [0]),
            constant("m", [0, 0, 4, 5]),
            constant("r", [2, 1]),
            node("NonZero", "m", "at"),
            node("Squeeze", "at k", "v"),
            node("Reshape", "v r", "column"),
            node("Mul", "column s", "table"),
            node("ReduceSum", "table k", "sums", keepdims=0),
            node("GatherND", "table k", "row"),
            node("Sub", "sums row", "n"),
        ],
        18 * 21,
    ),
]


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)


@pytest.mark.parametrize(("opset", "op", "inputs", "attributes", "shape"), RULES)
def test_shape_rule(importer, opset, op, inputs, attributes, shape):
    names = [given if isinstance(given, str) else f"c{i}" for i, given in enumerate(inputs)]
    nodes = [
        constant(f"c{i}", given, FLOAT if isinstance(given[0], float) else INT64)
        for i, given in enumerate(inputs)
        if isinstance(given, list)
    ]
    nodes.append(node(op, " ".join(names), "y", **attributes))
    source = model(nodes, [info("x", [2, 4, 8, 10])], opset=opset)
    assert importer.sizes(source)["y"] == 4 * math.prod(shape)


def test_a_range_has_the_element_that_single_precision_adds(importer):
    ends = [constant(name, number, FLOAT) for name, number in [("a", -0.2), ("b", 2.0), ("c", 0.2)]]
    nodes = [*ends, node("Range", "a b c", "r"), node("Add", "x r", "y")]
    assert importer.sizes(model(nodes, [info("x", [1])]))["y"] == 4 * 12


def test_a_reduction_of_nothing_has_room_for_what_onnx_runtime_writes(importer):
    nodes = [node("ReduceMax", "x", "y", axes=[0, -1])]
    assert importer.sizes(model(nodes, [info("x", [0, 3, 5])]))["y"] == 4 * 3 * 5


def test_an_inverse_real_dft_has_room_for_half_a_spectrum(importer):
    nodes = [constant("n", 8), node("DFT", "x n", "t", onesided=1, inverse=1)]
    nodes.append(node("Neg", "t", "y"))
    assert importer.sizes(model(nodes, [info("x", [1, 5, 2])]))["y"] == 4 * 5 * 2


def test_an_uneven_split(importer):
    source = model([node("Split", "x", "a b y", num_outputs=3)], [info("x", [7])], opset=18)
    assert importer.sizes(source) == {"x": 28, "a": 12, "b": 12, "y": 4}


def test_a_window_in_the_padding_has_room_though_the_stored_shape_drops_it(importer):
    inputs, outputs = [info("x", ["n", 1, 8, 10])], [info("y", ["n", 1, 2, 3])]
    source = model([node("MaxPool", "x", "y", **POOL)], inputs, outputs)
    assert importer.sizes(source, "--dim", "n=5")["y"] == 180
    assert "room for the larger" in importer.notes


def test_a_model_that_was_made_for_the_smaller_pool_is_still_planned(importer):
    nodes = [node("MaxPool", "x", "p", **POOL), node("Neg", "p", "q"), constant("six", [6])]
    stored = [info("p", [1, 1, 2, 3])]
    nodes.append(node("Reshape", "q six", "y"))
    sizes = importer.sizes(model(nodes, [info("x", [1, 1, 8, 10])], value_info=stored))
    assert (sizes["p"], sizes["q"], sizes["y"]) == (36, 36, 24)


def test_a_dilated_pool_of_opset_19(importer):
    sizes = importer.sizes((DATA_DIR / "onnx" / "dilated_pool_opset19.onnx").read_bytes())
    assert sizes["y"] * 9 * 9 == sizes["x"] * 5 * 5


@pytest.mark.parametrize(("element", "size"), [(10, 10), (15, 80), (17, 5), (22, 3), (26, 2)])
def test_element_types(importer, element, size):
    nodes = [node("Cast", "x", "c", to=element), node("Transpose", "c", "y")]
    assert importer.sizes(model(nodes, [info("x", [5])], opset=25))["y"] == size


def filling(nodes):
    ends = [node("Shape", "x", "s"), node("ConstantOfShape", "n", "y")]
    return model([*nodes, *ends], [info("x", [6, 7])])


@pytest.mark.parametrize(("nodes", "count"), FOLDS)
def test_shape_arithmetic_is_folded(importer, nodes, count):
    assert importer.sizes(filling(nodes))["y"] == 4 * count


@pytest.mark.parametrize(("op", "operand"), [("Div", 0), ("Mod", 0), ("Mul", 2**62)])
def test_impossible_arithmetic_gives_no_size(importer, op, operand):
    nodes = [constant("k", [operand]), node(op, "s k", "n")]
    importer.refuses(filling(nodes), ['"y" of ConstantOfShape has no known size'])
