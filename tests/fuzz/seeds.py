"""usage: seeds.py DIR. Adds each target's first inputs to DIR/TARGET.corpus."""

import json
import mmap
import pickle
import struct
import sys
from pathlib import Path

import msgpack

CASES = Path(__file__).resolve().parents[1] / "data" / "cases"
PAGE = mmap.PAGESIZE
LARGEST_SEED = 4096  # as -max_len in run


def files(suffix):
    return [path.read_bytes() for path in sorted(CASES.glob(f"*/*.{suffix}"))]


def models(suffix):
    paths = sorted(CASES.parent.rglob(f"*.{suffix}"))
    return [path.read_bytes() for path in paths if path.stat().st_size <= LARGEST_SEED]


def messages():
    buffers = {"size": [8, 4], "lower": [0, 1], "upper": [5, 3], "id": ["a", "b"]}
    buffers |= {"alignment": [4, 1], "offset": [None, 16], "gaps": [[[1, 2], [2, 3, 0, 1]], []]}
    problems = [{"buffers": buffers, "strategy": "auto", "capacity": 99, "progress": True}]
    problems += [{"graph": json.loads(text)} for text in files("json")]
    pools = [{"name": "sram", "capacity": 8}, {"name": "dram"}]
    wishes = {"pool": [None, "dram"], "accesses": [3, None]}
    tensors = [{"id": "x", "size": 8, "pool": "sram", "accesses": 2}]
    problems += [
        {"buffers": buffers | wishes, "pools": pools},
        {"graph": {"tensors": tensors, "ops": [{"id": "f", "outputs": ["x"]}]}, "pools": pools},
    ]
    return [msgpack.packb([0, 1, "plan", [problem]]) for problem in problems]


def ledgers():
    """Records of every kind, bare and in a journal whose checksum is left to the fuzzer."""
    key = "0123456789abcdef" * 2
    records = [
        [1, 1, 1 << 30, "uid:0"],
        [2, 2, 1, 0, 99, 0, key, "", "python"],
        [3, 3, 0, 100, 100, 1, 1, PAGE, 0, 0, 10, 1, 20, 5, 0, 7, key, "auto"],
        [4, 4, 1, 3, 1, 0, PAGE, 0, 2, "", "group"],
        [5, 5, 2, 4],
        [6, 2, 1, 0, 5, 0, PAGE, 0],
        [4, 6, 1, 3, 2, PAGE, PAGE, 1, 0, "kept", ""],
        [5, 7, 2, 6],
        [0, 7],
    ]
    batch = b"".join(map(msgpack.packb, records))
    header = struct.pack("<8s4QI", b"mpledger", 1, 40, 4 + len(batch), 0, len(batch))
    return [batch, header + batch]


def traces():
    device = {"Device Type": 1, "Device Id": 0}
    events = [
        {"name": "[memory]", "ts": time / 2, "args": {"Bytes": size, "Addr": 4096, **device}}
        for time, size in enumerate([64, -64, 32])
    ]
    events.append({"cat": "cpu_op", "name": "aten::add", "ts": 0.25, "dur": 1})
    return [json.dumps(trace).encode() for trace in (events, {"traceEvents": events})]


def snapshots():
    actions = ["free_completed", "alloc", "free_requested", "free_completed", "alloc"]
    entries = [{"action": action, "addr": 1 << 40, "size": 300} for action in actions]
    blocks = [{"size": 512, "requested_size": 300, "state": "active_allocated"}]
    segment = {"device": 0, "address": 1 << 40, "blocks": blocks * 2, "pool": (0, None, 0.5)}
    snapshot = {"segments": [segment], "device_traces": [entries, []]}
    return [pickle.dumps(snapshot, protocol) for protocol in (2, 5)]


def main(folder):
    spreadsheet = b'\xef\xbb\xbf# note\r\nid;size;first_step;last_step\r\n"\'=a\r\nb";1,024;0;2\r\n'
    corpora = {
        "message": messages(),
        "ledger": ledgers(),
        "csv": [*files("csv"), spreadsheet],
        "graph": files("json"),
        "trace": traces() + snapshots(),
        "onnx": models("onnx"),
        "tflite": models("tflite"),
    }
    for target, seeds in corpora.items():
        corpus = Path(folder, f"{target}.corpus")
        corpus.mkdir(exist_ok=True)
        for number, seed in enumerate(seeds):
            (corpus / f"seed{number}").write_bytes(seed)


if __name__ == "__main__":
    main(sys.argv[1])
