"""ONNX Runtime's own operators, but for attention."""

from functools import partial

import numpy as np

from tests.runtime.cases import BLOCKED, MICROSOFT, ones, single

op = partial(single, domain=MICROSOFT)
blocked = partial(single, domain=BLOCKED)
bytes_of = partial(ones, dtype="uint8")
IMAGE, TOKENS, WIDE = "[b,4,h,w]", "[b,s,8]", "[b,16,h,w]"
BYTES, BYTES_LAST = "uint8[b,4,h,w]", "uint8[b,h,w,4]"
# A scale and a zero point.
Q = (np.float32(1), np.uint8(0))
WINDOW = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 0]}
NORM = {"groups": 2, "activation": 0}

ACTIVATIONS = [
    *(op(name, TOKENS) for name in ("Gelu", "QuickGelu", "Trilu")),
    *(op(name, TOKENS, ones(8)) for name in ("BiasGelu", "FastGelu")),
    op("BiasAdd", TOKENS, ones(8), TOKENS, documented=(TOKENS,)),
    op("BiasSoftmax", TOKENS, ones(8), is_inner_broadcast=0, documented=(TOKENS,)),
    op("BiasSplitGelu", TOKENS, ones(8), documented=("[b,s,4]",)),
    op("BiasDropout", TOKENS, ones(8), outputs="y mask", documented=(TOKENS, "bool[b,s,8]")),
    *(single(name, IMAGE) for name in ("MemcpyFromHost", "MemcpyToHost")),
    *(single(name, IMAGE, opset=9) for name in ("Scale", "ThresholdedRelu")),
    *(
        single(name, IMAGE, alpha=1.0, beta=1.0, opset=9)
        for name in ("Affine", "ParametricSoftplus", "ScaledTanh")
    ),
    single("ImageScaler", IMAGE, bias=[1.0] * 4, scale=1.0, opset=9),
]

NORMALISATIONS = [
    single("LayerNormalization", TOKENS, ones(8), outputs="y mean deviation", opset=11),
    single("SimplifiedLayerNormalization", TOKENS, ones(8), outputs="y deviation"),
    single("SimplifiedLayerNormalization", "[b,3,8]", ones(3, 8), axis=1, outputs="y deviation"),
    single("SimplifiedLayerNormalization", "float16[b,8]", "float16[8]", outputs="y deviation"),
    op("SkipLayerNormalization", TOKENS, "[s,8]", ones(8), ones(8), outputs="y - - sum"),
    op("SkipSimplifiedLayerNormalization", TOKENS, TOKENS, ones(8), outputs="y - - sum"),
    op("GroupNorm", "[b,h,w,4]", ones(4), ones(4), **NORM, documented=("[b,h,w,4]",)),
    op(
        "SkipGroupNorm",
        *("[b,h,w,4]", ones(4), ones(4), "[b,4]"),
        **NORM,
        outputs="y sum",
        documented=("[b,h,w,4]",) * 2,
    ),
    op(
        "EmbedLayerNormalization",
        *("int32[b,s]", None, ones(9, 8), ones(16, 8), None, ones(8), ones(8), "int32[b,s]"),
        outputs="y mask sum",
    ),
    op(
        "QEmbedLayerNormalization",
        *("int32[b,s]", None, bytes_of(9, 8), bytes_of(16, 8), None, bytes_of(8), bytes_of(8)),
        "int32[b,s]",
        *(part for q in Q for part in (q, q, None, q, q)),
        outputs="y mask",
    ),
]

PRODUCTS = [
    op("FusedGemm", "[8,s]", ones(3, 8), transA=1, transB=1, activation="Relu"),
    op("FusedMatMul", "[b,1,s,8]", "[3,p,8]", transB=1),
    op("FusedMatMul", "[s,b,3,8]", "[p,b,3,8]", transBatchA=1, transBatchB=1, transB=1),
    op("FusedMatMul", "[8,b,s]", "[b,8,p]", transBatchA=1, transA=1),
    op("FusedMatMul", "[8]", "[b,8,p]", transA=1),
    op("TransposeMatMul", "[b,8,s]", ones(8, 3), transA=1),
    op("FusedMatMulActivation", TOKENS, ones(8, 3), activation="Relu", documented=("[b,s,3]",)),
    op("GemmFastGelu", TOKENS, ones(8, 3), documented=("[b,s,3]",)),
    op("DynamicQuantizeMatMul", TOKENS, bytes_of(8, 3), *Q),
    op("MatMulIntegerToFloat", "uint8[b,s,8]", bytes_of(8, 3), Q[0], Q[0]),
    op("MatMulInteger16", "int16[s,8]", "int16[8,p]"),
    op("QGemm", "uint8[s,8]", *Q, bytes_of(3, 8), *Q, transB=1),
    op("QGemm", "uint8[8,s]", *Q, bytes_of(8, 3), *Q, None, *Q, transA=1),
    op("MatMulNBits", "[b,s,32]", bytes_of(3, 2, 8), ones(6), K=32, N=3, bits=4, block_size=16),
    op("MatMulBnb4", "[b,s,32]", bytes_of(48), ones(6), K=32, N=3, block_size=16, quant_type=1),
    op("CDist", "[s,8]", "[p,8]", metric="euclidean"),
    op("Inverse", "[b,s,s]"),
    op(
        "MoE",
        "[s,8]",
        "[s,2]",
        ones(2, 32, 8),
        None,
        ones(2, 8, 16),
        k=1,
        swiglu_fusion=1,
        activation_type="swiglu",
    ),
    op(
        "QMoE",
        *("[s,8]", "[s,2]", bytes_of(2, 32, 4), ones(2, 32), None, bytes_of(2, 8, 8), ones(2, 8)),
        k=1,
        swiglu_fusion=1,
        activation_type="swiglu",
    ),
    op(
        "DynamicQuantizeLSTM",
        *("[s,b,8]", bytes_of(2, 8, 12), bytes_of(2, 3, 12), *[None] * 5),
        *(ones(2), bytes_of(2)) * 2,
        hidden_size=3,
        direction="bidirectional",
        outputs="y hidden cell",
    ),
]

IMAGES = [
    op("FusedConv", IMAGE, ones(6, 2, 3, 2), **WINDOW, group=2, activation="Relu"),
    op(
        "FusedConv",
        IMAGE,
        ones(6, 4, 3, 3),
        auto_pad="SAME_UPPER",
        strides=[2, 2],
        activation="Relu",
    ),
    op("NhwcConv", "[b,9,7,4]", ones(6, 3, 2, 4), kernel_shape=[3, 2], documented=("[b,7,6,6]",)),
    op("NhwcFusedConv", "float16[b,9,7,4]", "float16[6,4,3,2]", documented=("float16[b,7,6,6]",)),
    op("QLinearConv", BYTES, *Q, bytes_of(6, 4, 3, 2), *Q, *Q, **WINDOW),
    op("QLinearConv", BYTES_LAST, *Q, bytes_of(6, 4, 3, 2), *Q, *Q, **WINDOW, channels_last=1),
    op("NhwcMaxPool", BYTES_LAST, **WINDOW),
    op("MaxpoolWithMask", IMAGE, "int32[b,4,h,w]", **WINDOW),
    op("QLinearAveragePool", BYTES, *Q, *Q, **WINDOW, ceil_mode=1, bounded=("y",)),
    op("QLinearAveragePool", BYTES_LAST, *Q, *Q, **WINDOW, channels_last=1),
    op("QLinearGlobalAveragePool", BYTES, *Q, *Q),
    op("QLinearGlobalAveragePool", BYTES_LAST, *Q, *Q, channels_last=1),
    op("GridSample", IMAGE, "[b,s,3,2]"),
    op("CropAndResize", "[2,4,h,w]", "[s,4]", "int32[s]", np.array([3, 2], "int32")),
    single(
        "EfficientNMS_TRT",
        *("[b,s,4]", "[b,s,3]"),
        **dict.fromkeys(("score_activation", "box_coding", "background_class"), 0),
        score_threshold=0.5,
        iou_threshold=0.5,
        plugin_version="1",
        max_output_boxes=7,
        outputs="count boxes scores classes",
        documented=("int32[b,1]", "[b,7,4]", "[b,7]", "int32[b,7]"),
    ),
    blocked("Conv", WIDE, ones(32, 16, 3, 2), **WINDOW),
    *(blocked(name, WIDE, **WINDOW) for name in ("AveragePool", "MaxPool")),
    *(blocked(name, WIDE) for name in ("GlobalAveragePool", "GlobalMaxPool", "ReorderInput")),
    blocked("ReorderInput", "[b,h,w,28]", channels_last=1),
    blocked("ReorderInput", "[b,20,h,w]", bounded=("y",)),
    blocked("ReorderOutput", WIDE, channels=10),
    blocked("ReorderOutput", WIDE, channels=10, channels_last=1),
    blocked("Upsample", WIDE, scales=[1, 1, 2, 3]),
]

OTHERS = [
    op("QuantizeLinear", IMAGE, Q[0], np.int16(0)),
    op("DequantizeLinear", BYTES, *Q),
    *(op(f"QLinear{name}", BYTES, *Q, *Q) for name in ("LeakyRelu", "Sigmoid")),
    op("QLinearSoftmax", BYTES, *Q, *Q, attributes={"opset": 13}),
    *(op(f"QLinear{name}", "uint8[b,1]", *Q, "uint8[s]", *Q, *Q) for name in ("Add", "Mul")),
    op("QLinearWhere", "bool[b,1,1]", "uint8[s,1]", *Q, "uint8[p]", *Q, *Q),
    op("QLinearConcat", *Q, "uint8[b,s]", *Q, "uint8[b,p]", *Q, axis=-1),
    op("GatherBlockQuantized", bytes_of(9, 16), "int64[b,s]", ones(9, 2), block_size=16),
    op("GatherBlockQuantized", bytes_of(9, 16), "int64[b,s]", ones(9, 1), block_size=16, bits=8),
    op("GatherND", IMAGE, np.zeros((3, 2), "int64")),
    op("Pad", "[b,s]", [0, 1, 2, 3]),
    op("UnfoldTensor", IMAGE, dim=2, size=3, step=2),
    op("MurmurHash3", "int32[b,s]"),
    op("NGramRepeatBlock", "int64[b,s]", "[b,8]", ngram_size=2),
    single("DynamicSlice", IMAGE, [1], [-2], [3], opset=9),
]

CASES = ACTIVATIONS + NORMALISATIONS + PRODUCTS + IMAGES + OTHERS
