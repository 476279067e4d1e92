"""Converts generated profiler traces, beside Python's json.load of the same file.

The memory events and the other events are varied apart, to show which of them costs memory.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

LIMIT_SECONDS = 600
# Megabytes in all, and memory events.
TRACES = [(50, 100_000), (500, 100_000), (500, 1_000_000)]
LIVE_BLOCKS = 50


def memory_event(number: int) -> str:
    block, is_free = divmod(number, 2)
    block -= LIVE_BLOCKS * is_free
    size = (block % 97 + 1) * (-512 if is_free else 512)
    arguments = {"Bytes": size, "Device Id": -1, "Device Type": 0, "Addr": 2**40 + 64 * block}
    return json.dumps({"ph": "i", "name": "[memory]", "ts": number + 0.5, "args": arguments})


def write_trace(path: Path, megabytes: int, count: int) -> None:
    other = {"ph": "X", "cat": "cpu_op", "name": "aten::convolution", "ts": 1.25, "dur": 14.5}
    line = (
        json.dumps(other | {"args": {"External id": 7, "Input Dims": [[8, 3, 224, 224]]}}) + ",\n"
    )
    with path.open("w") as file:
        size = file.write('{"traceEvents": [\n')
        for number in range(count):
            size += file.write(memory_event(number) + ",\n")
            size += file.write(
                line * (((number + 1) * megabytes * 10**6 // count - size) // len(line))
            )
        file.write("{}]}\n")


def measure(*command: str | Path) -> tuple[float, float]:
    output = subprocess.check_output(["tests/bench/measure", str(LIMIT_SECONDS), *command])
    code, seconds, kibibytes = map(float, output.split())
    if code != 0:
        raise SystemExit(f"{command[0]} ended with {code:.0f}")
    return seconds, kibibytes / 1024


def main() -> None:
    print("   MB  memory events  seconds    MiB   json.load: seconds    MiB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        for megabytes, count in TRACES:
            write_trace(path, megabytes, count)
            ours = measure("./memplanctl", "convert", path, "-o", "-")
            load = "import json, sys; json.load(open(sys.argv[1]))"
            theirs = measure(sys.executable, "-c", load, path)
            print(
                f"{path.stat().st_size / 1e6:5.0f}{count:15,}{ours[0]:9.2f}{ours[1]:7.1f}"
                f"{theirs[0]:21.2f}{theirs[1]:7.0f}"
            )


if __name__ == "__main__":
    main()
