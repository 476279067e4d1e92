"""Prints fragmentation, whole-command time and peak memory for each CSV problem, beside any peer.

Fragmentation is counted from the bound that is known without search. Memory is the sum of the
peaks of a command's processes. `memplanctl verify` checks every plan, and its time is not counted.
"""

import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import variants

FAILURES = {3: "no fit", 4: "undecided"}


@dataclass
class Result:
    seconds: float
    mebibytes: float
    fragmentation: int = 0
    failure: str = ""


@dataclass
class Line:
    name: str
    buffers: int
    bound: int
    results: list[Result]  # memplan's, then the peer's


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("problems", type=Path, nargs="+", help="CSV files, or folders of them")
    add("--build", type=Path, default=Path(), help="the build folder (default: this one)")
    add("--peer", default="", help="a command with {input}, {output} and perhaps {capacity}")
    add("--baseline", type=Path, metavar="BUILD", help="another build folder, as the peer")
    add("--baseline-flags", default="", help="more for it, as in ='--strategy basic'")
    add("--repeat", type=int, default=1, metavar="N", help="take turns N times; the least counts")
    add("--flags", default="", help="more for memplanctl plan, as in --flags='--align 64'")
    add("--capacity", type=int, help="bytes to fit in; without it, {capacity} is the bound")
    add("--reverse", action="store_true", help="reverse time")
    add("--shuffle", type=int, metavar="SEED", help="shuffle the rows")
    add("--tile", type=int, default=1, metavar="N", help="N copies, shifted by half their length")
    add("--timeout", type=int, default=300, metavar="SECONDS", help="for each command")
    options = parser.parse_args()
    if options.peer and options.baseline:
        parser.error("give --peer or --baseline, not both")
    if options.repeat < 1:
        parser.error("--repeat must be at least 1")
    return options


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.output = scratch / "plan.csv"
        self.memplanctl = str(options.build.resolve() / "memplanctl")
        self.flags = shlex.split(options.flags)
        self.capacity = [] if options.capacity is None else ["--capacity", str(options.capacity)]

    def variant_of(self, problem: Path) -> Path:
        options = self.options
        if options.tile == 1 and not options.reverse and options.shuffle is None:
            return problem
        rows = variants.read_rows(problem)
        if options.tile > 1:
            rows = variants.tile(rows, options.tile)
        if options.reverse:
            rows = variants.reverse(rows)
        if options.shuffle is not None:
            rows = variants.shuffle(rows, options.shuffle)
        variant = self.scratch / "problem.csv"
        variants.write_rows(variant, rows)
        return variant

    def describe(self, *arguments: str) -> tuple[int, int, list[int]]:
        """The peak, the bound, and the sorted sizes. Raises ValueError if memplanctl refuses."""
        done = subprocess.run([self.memplanctl, *arguments, "--json"], capture_output=True)
        if done.returncode != 0:
            raise ValueError(done.stderr.decode(errors="replace").strip())
        plan = json.loads(done.stdout)
        return plan["peak"], plan["bound"], sorted(each["size"] for each in plan["buffers"])

    def measure(self, command: list[str], bound: int, sizes: list[int]) -> Result:
        self.output.unlink(missing_ok=True)
        measure = self.options.build.resolve() / "tests/bench/measure"
        is_memplan = Path(command[0]).name == "memplanctl"
        daemon = {"MEMPLAND": str(Path(command[0]).with_name("mempland"))} if is_memplan else {}
        done = subprocess.run(
            [measure, str(self.options.timeout), *command],
            capture_output=True,
            env=os.environ | daemon,
        )
        if done.returncode != 0:
            raise ValueError(done.stderr.decode(errors="replace").strip())
        code, seconds, kibibytes = map(float, done.stdout.split())
        result = Result(seconds, kibibytes / 1024)
        if code == -signal.SIGALRM:
            result.failure = "timeout"
        elif code != 0:
            known = FAILURES if is_memplan else {}
            result.failure = known.get(int(code), f"exit {code:.0f}")
        else:
            try:
                peak, _, placed = self.describe("verify", str(self.output), *self.capacity)
                result.fragmentation = peak - bound
                result.failure = "" if placed == sizes else "other sizes"
            except ValueError as error:
                print(error, file=sys.stderr)
                result.failure = "invalid"
        return result

    def run(self, problem: Path) -> Line:
        path = str(self.variant_of(problem))
        plan = ["plan", path, *self.flags]
        _, bound, sizes = self.describe(*plan, "--strategy", "basic")
        commands = [[self.memplanctl, *plan, *self.capacity, "-o", str(self.output)]]
        if self.options.peer:
            capacity = bound if self.options.capacity is None else self.options.capacity
            fields = {"input": path, "output": self.output, "capacity": capacity}
            commands.append([word.format(**fields) for word in shlex.split(self.options.peer)])
        if self.options.baseline:
            other = str(self.options.baseline.resolve() / "memplanctl")
            commands.append([other, *commands[0][1:], *shlex.split(self.options.baseline_flags)])
        rounds = [
            [self.measure(command, bound, sizes) for command in commands]
            for _ in range(self.options.repeat)
        ]
        # A failure in any round counts before the least time does.
        results = [
            min(tries, key=lambda result: (not result.failure, result.seconds))
            for tries in zip(*rounds, strict=True)
        ]
        return Line(problem.stem, len(sizes), bound, results)


def total_of(lines: list[Line]) -> Line:
    """Sums everything but memory, of which it takes the most."""
    totals = []
    for results in zip(*(line.results for line in lines), strict=True):
        failed = sum(bool(result.failure) for result in results)
        totals.append(
            Result(
                sum(result.seconds for result in results),
                max(result.mebibytes for result in results),
                sum(result.fragmentation for result in results),
                f"{failed} failed" if failed else "",
            )
        )
    buffers, bound = sum(line.buffers for line in lines), sum(line.bound for line in lines)
    return Line("total", buffers, bound, totals)


def print_header(width: int, has_peer: bool) -> None:
    text = f"{'problem':{width}} {'buffers':>9} {'bound':>16}"
    for who in ["memplan", "peer"][: 1 + has_peer]:
        text += f" | {who + ' frag.':>14} {'%':>7} {'seconds':>8} {'MiB':>7}"
    print(text + (" | peer/memplan: time  memory" if has_peer else ""))


def print_line(width: int, line: Line) -> None:
    name = "".join(letter if letter.isprintable() else "?" for letter in line.name)
    text = f"{name:{width}} {line.buffers:9,} {line.bound:16,}"
    for result in line.results:
        share = 100 * result.fragmentation / max(line.bound, 1)
        outcome = result.failure or f"{result.fragmentation:14,} {share:7.3f}"
        text += f" | {outcome:>22} {result.seconds:8.3f} {result.mebibytes:7.1f}"
    if len(line.results) == 2:
        ours, peer = line.results
        text += f" | {peer.seconds / ours.seconds:18.2f} {peer.mebibytes / ours.mebibytes:7.2f}"
    print(text, flush=True)


def main() -> None:
    options = parse_options()
    problems = [
        problem
        for path in options.problems
        for problem in (sorted(path.glob("*.csv")) if path.is_dir() else [path])
    ]
    if not problems:
        sys.exit("found no problem; name CSV files, or a folder with *.csv directly in it")
    os.environ["MEMPLAND"] = str(options.build.resolve() / "mempland")
    width = max(len("problem"), *(len(problem.stem) for problem in problems))
    print_header(width, bool(options.peer or options.baseline))
    lines = []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        for problem in problems:
            try:
                lines.append(bench.run(problem))
            except (OSError, ValueError) as error:
                sys.exit(f"{problem}: {error}")
            print_line(width, lines[-1])
    print_line(width, total_of(lines))


if __name__ == "__main__":
    main()
