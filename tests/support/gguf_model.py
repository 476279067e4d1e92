"""Writes a model that llama.cpp can run, with random Q4_0 weights."""

import random
import struct
from pathlib import Path

WIDTH, HIDDEN, HEADS = 1024, 2816, 16
WORDS = ["<unk>", "<s>", "</s>", *(f"<0x{n:02X}>" for n in range(256))]
WORDS += [f"\u2581w{n}" for n in range(512 - len(WORDS))]
F32, Q4_0 = 0, 2
BLOCK_VALUES, BLOCK_BYTES = 32, 18
# A nibble n stands for n - 8. Without the 0 the mean is zero, or every model would say one word.
CENTRED = bytes((byte & 15 or 8) | (byte & 240 or 128) for byte in range(256))


def text(value: str) -> bytes:
    return struct.pack("<Q", len(value.encode())) + value.encode()


def encode(value: object) -> tuple[int, bytes]:
    """GGUF's number for the type, and the bytes."""
    if isinstance(value, list):
        items = [encode(item) for item in value]
        return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(b for _, b in items)
    if isinstance(value, str):
        return 8, text(value)
    if isinstance(value, float):
        return 6, struct.pack("<f", value)
    return (4, struct.pack("<I", value)) if type(value) is int else (5, struct.pack("<i", value))


class Signed(int):
    """An int that is written as one of 32 bits with a sign."""


def metadata(layers: int) -> dict[str, object]:
    kinds = [2, 3, 3] + [6] * 256
    return {
        "general.architecture": "llama",
        "llama.context_length": 256,
        "llama.embedding_length": WIDTH,
        "llama.feed_forward_length": HIDDEN,
        "llama.block_count": layers,
        "llama.attention.head_count": HEADS,
        "llama.attention.head_count_kv": HEADS,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": WORDS,
        "tokenizer.ggml.scores": [0.0] * len(WORDS),
        "tokenizer.ggml.token_type": [Signed(n) for n in kinds + [1] * (len(WORDS) - len(kinds))],
    }


def shapes(layers: int) -> dict[str, tuple[int, ...]]:
    layer = {f"attn_{name}": (WIDTH, WIDTH) for name in ("q", "k", "v", "output")}
    layer |= {"ffn_gate": (WIDTH, HIDDEN), "ffn_up": (WIDTH, HIDDEN), "ffn_down": (HIDDEN, WIDTH)}
    layer |= {"attn_norm": (WIDTH,), "ffn_norm": (WIDTH,)}
    ends = {"token_embd": (WIDTH, len(WORDS)), "output": (WIDTH, len(WORDS))}
    blocks = {f"blk.{n}.{name}": shape for n in range(layers) for name, shape in layer.items()}
    return {**ends, "output_norm": (WIDTH,), **blocks}


def contents(shape: tuple[int, ...], generator: random.Random) -> bytes:
    if len(shape) == 1:
        return struct.pack("<f", 1) * shape[0]
    count = shape[0] * shape[1] // BLOCK_VALUES
    blocks = bytearray(generator.randbytes(count * BLOCK_BYTES).translate(CENTRED))
    for index, byte in enumerate(struct.pack("<e", 0.01)):
        blocks[index::BLOCK_BYTES] = bytes([byte]) * count
    return blocks


def write(path: Path, seed: int, layers: int) -> int:
    """Returns the bytes of the weights. Each tensor's are a multiple of GGUF's alignment, 32."""
    generator, keys = random.Random(seed), metadata(layers)
    tensors = {name: (shape, contents(shape, generator)) for name, shape in shapes(layers).items()}
    head = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys))
    for key, value in keys.items():
        kind, encoded = encode(value)
        head += text(key) + struct.pack("<I", kind) + encoded
    offset = 0
    for name, (shape, data) in tensors.items():
        kind = F32 if len(shape) == 1 else Q4_0
        head += text(f"{name}.weight")
        head += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, offset)
        offset += len(data)
    with path.open("wb") as file:
        file.write(head + bytes(-len(head) % 32))
        file.writelines(data for _, data in tensors.values())
    return offset
