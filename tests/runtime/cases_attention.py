"""ONNX Runtime's attention operators, and other layers that carry a state."""

from functools import partial

import numpy as np
from onnx import helper

from tests.runtime.cases import MICROSOFT, Case, build, ones, single

op = partial(single, domain=MICROSOFT)
TOKENS, PAST, SHARED = "[b,s,32]", "[b,2,p,16]", "[b,2,16,16]"
PRESENTS = "y key value"
# Tokens that follow a past come one at a time, or in a batch of one.
STEPS = ({"b": 1, "s": 5, "p": 3, "total": 8}, {"b": 3, "s": 1, "p": 6, "total": 7})
ONE_TOKEN = ({"b": 2, "s": 1, "p": 3}, {"b": 3, "s": 1, "p": 6})
PROMPTS = ({"b": 2, "s": 5, "p": 0, "total": 5}, {"b": 1, "s": 9, "p": 0, "total": 9})


def last_positions(lengths):
    return np.full(lengths["b"], lengths["total"] - 1, "int32")


def total_length(lengths):
    return np.array(lengths["total"], "int32")


def grouped(name, cache, lengths=STEPS, packed=False, outputs=PRESENTS, **attributes):
    """As generative models have it: the total length is that of the mask."""
    inputs = {"mask": "int64[b,total]", "last": "int32[b]"}
    inputs |= {"q": "[b,s,128]"} if packed else {"q": "[b,s,64]", "k": TOKENS, "v": TOKENS}
    inputs |= {"past_k": cache, "past_v": cache} if cache else {}
    operands = [key if key in inputs else "" for key in ("q", "k", "v", "past_k", "past_v")]
    nodes = [
        helper.make_node("Shape", ["mask"], ["shape"]),
        helper.make_node("Gather", ["shape", "one"], ["length"]),
        helper.make_node("Cast", ["length"], ["total"], to=6),
        helper.make_node(
            "GroupQueryAttention",
            [*operands, "last", "total"],
            outputs.split(),
            domain=MICROSOFT,
            num_heads=4,
            kv_num_heads=2,
            **attributes,
        ),
    ]
    model = build(nodes, inputs, outputs.split(), {"one": 1})
    return Case(f"GroupQueryAttention, {name}", model, lengths, {"last": last_positions})


def grouped_by_data(cache, bounded):
    return op(
        "GroupQueryAttention",
        *("[b,s,64]", TOKENS, TOKENS, cache, cache, "int32[b]", "int32[]"),
        num_heads=4,
        kv_num_heads=2,
        outputs=PRESENTS,
        lengths=STEPS,
        feeds={"i5": last_positions, "i6": total_length},
        bounded=bounded,
    )


projected = partial(op, "Attention", TOKENS, num_heads=2)
multi_head = partial(op, "MultiHeadAttention", num_heads=2)
linear = partial(single, "LinearAttention", update_rule="linear", outputs="y state")
causal = partial(single, "CausalConvWithState", "[b,4,s]", ones(4, 1, 3), outputs="y state")
STATEFUL_DOMAINS = ({"domain": MICROSOFT}, {"opset": 27})
WITH_SCORES = multi_head(*[TOKENS] * 3, *[None] * 3, PAST, PAST, outputs=f"{PRESENTS} scores")
# ONNX Runtime does not infer their type.
WITH_SCORES.model.graph.output[3].type.tensor_type.elem_type = 1

CASES = [
    projected(ones(32, 48), ones(48)),
    projected(ones(32, 48), ones(48), outputs="y present"),
    projected(ones(32, 40), ones(40), qkv_hidden_sizes=[8, 8, 24]),
    projected(ones(32, 48), ones(48), None, "[2,b,2,p,8]", outputs="y present"),
    op(
        "QAttention",
        *("uint8[b,s,32]", ones(32, 48, dtype="uint8"), ones(48), ones(), ones(), *[None] * 3),
        "[2,b,2,p,8]",
        num_heads=2,
        outputs="y present",
    ),
    op(
        "DecoderMaskedSelfAttention",
        *("[b,1,32]", ones(32, 96), ones(96), None, "[2,b,2,p,16]", None, "int32[1]"),
        num_heads=2,
        past_present_share_buffer=1,
        outputs="y present",
        documented=("[b,1,32]", "[2,b,2,p,16]"),
    ),
    multi_head(TOKENS, "[b,p,32]", "[b,p,12]"),
    multi_head(TOKENS, "[b,p,32]", "[b,p,32]", outputs=PRESENTS),
    multi_head(TOKENS, PAST, PAST),
    WITH_SCORES,
    multi_head(
        *(TOKENS, TOKENS, TOKENS, *[None] * 3, SHARED, SHARED, "int32[1]", "int32[b,1,16]"),
        outputs=PRESENTS,
        lengths=ONE_TOKEN,
        feeds={"i9": lambda lengths: np.zeros((lengths["b"], 1, 16), "int32")},
    ),
    op(
        "DecoderMaskedMultiHeadAttention",
        *(TOKENS, TOKENS, TOKENS, None, None, SHARED, SHARED, "int32[1]"),
        num_heads=2,
        past_present_share_buffer=1,
        outputs=PRESENTS,
        lengths=ONE_TOKEN,
    ),
    grouped("growing cache", PAST),
    grouped("empty cache", PAST, PROMPTS),
    grouped("no cache", None, PROMPTS),
    grouped("shared cache", SHARED),
    grouped("packed", PAST, packed=True),
    grouped("scores", PAST, outputs=f"{PRESENTS} scores", qk_output=1),
    grouped("scores, shared cache", SHARED, outputs=f"{PRESENTS} scores", qk_output=1),
    grouped_by_data(PAST, bounded=()),
    grouped_by_data(SHARED, bounded=("key", "value")),
    op(
        "PagedAttention",
        *("float16[s,128]", None, None, *["float16[p,256,2,16]"] * 2),
        *("int32[3]", "int32[2]", "int32[2,1]"),
        num_heads=4,
        kv_num_heads=2,
        outputs=PRESENTS,
        documented=("float16[s,64]", *["float16[p,256,2,16]"] * 2),
    ),
    op("RotaryEmbedding", TOKENS, "int64[b,s]", ones(16, 8), ones(16, 8)),
    op("RotaryEmbedding", "[b,2,s,16]", "int64[1]", ones(16, 8), ones(16, 8)),
    *(
        linear(TOKENS, "[b,s,16]", "[b,s,6]", past, q_num_heads=4, kv_num_heads=2, **where)
        for where in STATEFUL_DOMAINS
        for past in (None, "[b,2,8,3]")
    ),
    linear("[b,s,8]", "[b,s,8]", "[b,s,6]", q_num_heads=1, kv_num_heads=2, domain=MICROSOFT),
    *(causal(None, past, **where) for where in STATEFUL_DOMAINS for past in (None, "[b,4,2]")),
]
