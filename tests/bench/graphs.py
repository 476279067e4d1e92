"""Prints whole-command time and peak memory for large generated graphs.

A `listed` graph is compared with its own lifetimes as CSV.
A graph on 8 streams is compared with the same graph as `listed`. Memory is the sum of the peaks of
memplanctl and its private daemon. A time is the least of the repeats.
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path

LIMIT_SECONDS = 300
STREAMS = 8


def make_graph(count: int, streams: int, crossing: float, seed: int) -> dict:
    """Each op reads its stream's latest tensor, often a recent one, and at times another's."""
    rng = random.Random(seed)
    tensors = [{"id": f"in{lane}", "size": 4096, "kind": "input"} for lane in range(streams)]
    made = [[tensor["id"]] for tensor in tensors]
    ops = []
    for index in range(count):
        lane = rng.randrange(streams)
        inputs = {made[lane][-1]}
        if rng.random() < 0.5:
            inputs.add(rng.choice(made[lane][-16:]))
        if rng.random() < crossing:
            inputs.add(rng.choice(made)[-1])
        tensors.append({"id": f"t{index}", "size": 256 * rng.randint(1, 4096)})
        op = {"id": f"op{index}", "inputs": sorted(inputs), "outputs": [f"t{index}"]}
        if streams > 1:
            op["stream"] = lane
        if rng.random() < 0.1:
            op["workspaces"] = [256 * rng.randint(1, 4096)]
        ops.append(op)
        made[lane].append(f"t{index}")
    return {"order": "streams" if streams > 1 else "listed", "tensors": tensors, "ops": ops}


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.build = options.build.resolve()

    def save(self, graph: dict) -> Path:
        path = self.scratch / "graph.json"
        path.write_text(json.dumps(graph))
        return path

    def plan(self, path: Path, *flags: str) -> dict:
        command = [self.build / "memplanctl", "plan", path, "--json", *flags]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    def measure(self, path: Path, *flags: str) -> tuple[float, float]:
        command = [self.build / "tests/bench/measure", str(LIMIT_SECONDS)]
        command += [self.build / "memplanctl", "plan", path, *flags]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
        code, seconds, kibibytes = map(float, done.stdout.split())
        if code != 0:
            raise SystemExit(f"memplanctl plan {path.name} ended with {code:.0f}")
        return seconds, kibibytes / 1024

    def compare(self, title: str, cases: dict[str, tuple]) -> None:
        """The first case is the baseline. They take turns, so that load hits them alike."""
        print(f"\n{title:<44}{'seconds':>8}{'ratio':>7}{'MiB':>6}{'peak / bound':>14}")
        turns = [[self.measure(*case) for case in cases.values()] for _ in range(self.options.runs)]
        results = [min(repeats) for repeats in zip(*turns, strict=True)]
        for (name, case), (seconds, mebibytes) in zip(cases.items(), results, strict=True):
            plan = self.plan(*case)
            print(
                f"  {name:<42}{seconds:8.3f}{seconds / results[0][0]:7.2f}{mebibytes:6.0f}"
                f"{plan['peak'] / plan['bound']:14.4f}",
                flush=True,
            )

    def listed_against_csv(self) -> None:
        ops = self.options.listed_ops
        graph = self.save(make_graph(ops, 1, 0, self.options.seed))
        rows = self.plan(graph, "--strategy", "basic")["buffers"]
        table = self.scratch / "lifetimes.csv"
        lines = (f"{row['id']},{row['lower']},{row['upper']},{row['size']}\n" for row in rows)
        table.write_text("id,lower,upper,size\n" + "".join(lines))
        for strategy in ("auto", "compact"):
            flags = ("--strategy", strategy)
            self.compare(
                f"{ops:,} ops, listed, strategy {strategy}",
                {"its lifetimes as CSV": (table, *flags), "the graph": (graph, *flags)},
            )

    def streams_against_listed(self, crossing: float) -> None:
        ops = self.options.stream_ops
        graph = self.save(make_graph(ops, STREAMS, crossing, self.options.seed))
        self.compare(
            f"{ops:,} ops, {crossing:.0%} read from any stream",
            {"listed": (graph, "--order", "listed"), f"on {STREAMS} streams": (graph,)},
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=Path(), help="the build folder (default: this one)")
    add("--listed-ops", type=int, default=100_000, metavar="N")
    add("--stream-ops", type=int, default=10_000, metavar="N")
    add("--runs", type=int, default=3, metavar="N", help="repeats of each command")
    add("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(parser.parse_args(), Path(scratch))
        bench.listed_against_csv()
        for crossing in (0.01, 0.5):
            bench.streams_against_listed(crossing)


if __name__ == "__main__":
    main()
