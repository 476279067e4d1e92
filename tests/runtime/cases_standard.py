"""The operators of ONNX's own domain that have a rule in the importer."""

import numpy as np
from onnx import helper, numpy_helper

from tests.runtime.cases import Case, build, ones, single

IMAGE, TOKENS = "[b,4,h,w]", "[b,s,8]"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
POOL = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 0]}


def floats(*numbers):
    return np.array(numbers, "float32")


SHAPE_ARITHMETIC = build(
    [
        helper.make_node("Shape", ["x"], ["shape"], start=1),
        helper.make_node("ConstantOfShape", ["shape"], ["filled"]),
        helper.make_node("Constant", [], ["one"], value=numpy_helper.from_array(np.array(1))),
        helper.make_node("Gather", ["shape", "one"], ["height"]),
        helper.make_node("Range", ["one", "height", "one"], ["rows"]),
    ],
    {"x": IMAGE},
    ["filled", "rows"],
)

CASES = [
    Case("shape arithmetic", SHAPE_ARITHMETIC),
    *(single(op, IMAGE) for op in ("Gelu", "Identity", "MeanVarianceNormalization", "Mish")),
    single("Swish", IMAGE, opset=24),
    single("CumProd", IMAGE, 1, opset=26),
    single("BitCast", IMAGE, to=6, opset=26),
    single("Cast", IMAGE, to=10),
    single("BitwiseNot", "int32[b,s]"),
    *(single(f"Bitwise{op}", "int32[b,1]", "int32[s]") for op in ("And", "Or", "Xor")),
    *(single(f"{op}OrEqual", "[b,1]", "[s]") for op in ("Greater", "Less")),
    single("GroupNormalization", IMAGE, ones(4), ones(4), num_groups=2),
    single("RMSNormalization", TOKENS, ones(8), opset=23),
    single("RotaryEmbedding", "[b,2,s,8]", "[b,s,4]", "[b,s,4]", opset=23),
    single("TensorScatter", "[b,2,16,8]", "[b,2,s,8]", opset=24),
    single("QuantizeLinear", IMAGE, np.float32(1), np.int16(0)),
    single("DequantizeLinear", "int8[b,s]", np.float32(1)),
    single("NonZero", "[3,4]", flags=("--dim=y:1=12",)),
    single("Compress", "[b,4]", "bool[4]", axis=1, flags=("--dim=y:1=4",)),
    single("NonMaxSuppression", "[1,6,4]", "[1,1,6]", [6], flags=("--dim=y:0=6",), bounded=("y",)),
    single("OneHot", "int64[b,s]", 3, floats(0, 1), axis=1),
    single("Reshape", IMAGE, [0, -1, 2]),
    single("Squeeze", "[b,1,s]", [1]),
    single("Slice", IMAGE, [-1, 1], [-100, 100], [2, 3], [-2, 3]),
    single("Split", IMAGE, axis=3, num_outputs=2, outputs="y z"),
    single("Pad", IMAGE, [1, 2], None, [-1]),
    single("CenterCropPad", IMAGE, [10], axes=[2]),
    *(single(f"Reduce{op}", IMAGE, [1, -1], keepdims=0) for op in REDUCTIONS.split()),
    *(single(op, IMAGE, **POOL) for op in ("AveragePool", "LpPool")),
    single("MaxPool", IMAGE, **POOL, ceil_mode=1, outputs="y at", opset=22),
    single("Resize", IMAGE, None, floats(1, 1, 0.7, 1.5)),
    single("Upsample", IMAGE, floats(1, 1, 2, 1.5), opset=9),
    single("GridSample", IMAGE, "[b,s,3,2]"),
    single("AffineGrid", "[2,2,3]", [2, 3, 4, 5]),
    single("Col2Im", "[b,8,9]", [4, 4], [2, 2]),
    single(
        "Attention",
        *("[b,4,s,8]", "[b,2,s,8]", "[b,2,s,6]", None, "[b,2,p,8]", "[b,2,p,6]"),
        outputs="y key value scores",
        opset=23,
    ),
    single("Einsum", IMAGE, "[b,4,s,w]", equation="...ij,...kj->...ik"),
    single("LayerNormalization", TOKENS, ones(8), outputs="y mean deviation"),
    single("Relu", IMAGE, opset=27),
    single("Conv", IMAGE, ones(6, 4, 3, 2), opset=27),
    single("DFT", "[b,h,1]", onesided=1),
    single("STFT", "[b,h,1]", 2, ones(4)),
]
