"""Plans generated shapes at two sizes: by default, with `compact`, and under a time limit.

Exits with 1 if the default is above `compact`, or the plan under the limit above 1.25 times it.
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

LIMIT_SECONDS = 600
HURRIED_RATIO = 1.25
MIB = 2**20


@dataclass
class Buffer:
    lower: int
    upper: int
    size: int
    gaps: tuple[tuple[int, int], ...] = ()
    alignment: int = 1
    pin: int | None = None


# Makes buffer i of n.
Shape = Callable[[random.Random, int, int], Buffer]


def any_size(rng: random.Random) -> int:
    return int(2 ** rng.uniform(6, 20))


def nested(rng: random.Random, i: int, n: int) -> Buffer:
    return Buffer(i, 2 * n - i + 8, any_size(rng))


def fifo(rng: random.Random, i: int, n: int) -> Buffer:
    return Buffer(i, i + n // 10 + 8, any_size(rng))


def all_live(rng: random.Random, i: int, n: int) -> Buffer:
    return Buffer(rng.randrange(n), n + 8 + rng.randrange(n), any_size(rng))


def lasting(longest: Callable[[random.Random, int], int]) -> Shape:
    def shape(rng: random.Random, i: int, n: int) -> Buffer:
        lower = rng.randrange(n)
        return Buffer(lower, lower + 8 + rng.randrange(longest(rng, n)), any_size(rng))

    return shape


short = lasting(lambda rng, n: 200)
long = lasting(lambda rng, n: n // 2)
varied = lasting(lambda rng, n: int(n ** rng.random()))


def sized(base: Shape, size: Callable[[random.Random, int], int]) -> Shape:
    return lambda rng, i, n: replace(base(rng, i, n), size=size(rng, i))


def idle(base: Shape, busy: Callable[[int], int]) -> Shape:
    """Live only at both ends of the lifetime, for `busy` of its length."""

    def shape(rng: random.Random, i: int, n: int) -> Buffer:
        buffer = base(rng, i, n)
        steps = busy(buffer.upper - buffer.lower)
        return replace(buffer, gaps=((buffer.lower + steps, buffer.upper - steps - 1),))

    return shape


def broken(base: Shape) -> Shape:
    def shape(rng: random.Random, i: int, n: int) -> Buffer:
        buffer = base(rng, i, n)
        cuts = sorted(rng.sample(range(buffer.lower + 1, buffer.upper), 2 * rng.randrange(4)))
        return replace(buffer, gaps=tuple(zip(cuts[::2], cuts[1::2], strict=True)))

    return shape


def periodic(rng: random.Random, i: int, n: int) -> Buffer:
    """Weights that are loaded for their layer in each of four rounds."""
    gaps = tuple((i + k * n + 8, i + (k + 1) * n) for k in range(3))
    return Buffer(i, i + 3 * n + 8, any_size(rng), gaps)


def aligned(base: Shape, alignment: Callable[[random.Random], int]) -> Shape:
    return lambda rng, i, n: replace(base(rng, i, n), alignment=alignment(rng))


def huge_pages(rng: random.Random) -> int:
    return 2 * MIB if rng.random() < 0.04 else 64


def pinned(base: Shape, every: int, slots: int) -> Shape:
    """Pins take the slots in turn, and each is gone before its slot comes round again."""

    def shape(rng: random.Random, i: int, n: int) -> Buffer:
        if i % every:
            return base(rng, i, n)
        return Buffer(i, i + every * slots, any_size(rng), pin=i // every % slots * MIB)

    return shape


SHAPES: dict[str, Shape] = {
    "nested": nested,
    "fifo": fifo,
    "all-live": all_live,
    "short": short,
    "long": long,
    "varied": varied,
    "equal-long": sized(long, lambda rng, i: 4096),
    "two-sizes": sized(varied, lambda rng, i: rng.choice([3000, 4096])),
    "growing-fifo": sized(fifo, lambda rng, i: 64 + i),
    "offloaded": idle(nested, lambda length: 3),
    "idle-fifo": idle(fifo, lambda length: length // 4),
    "idle-short": idle(short, lambda length: length // 8),
    "idle-long": idle(long, lambda length: length // 8),
    "idle-equal": sized(idle(long, lambda length: length // 8), lambda rng, i: 4096),
    "broken-varied": broken(varied),
    "broken-long": broken(long),
    "periodic": periodic,
    "huge-pages-short": aligned(short, huge_pages),
    "huge-pages-long": aligned(long, huge_pages),
    "aligned-nested": aligned(nested, lambda rng: 2 ** rng.randrange(17)),
    "aligned-idle": aligned(idle(varied, lambda length: length // 8), huge_pages),
    "pins-short": pinned(short, 10, 16),
    "pins-long": pinned(long, 20, 200),
    "pins-offloaded": pinned(idle(nested, lambda length: 3), 50, 4),
}


def write_shape(path: Path, name: str, count: int, seed: int) -> None:
    rng = random.Random(seed)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "lower", "upper", "size", "alignment", "gaps", "offset"])
        for i in range(count):
            each = SHAPES[name](rng, i, count)
            gaps = " ".join(f"{lower}-{upper}" for lower, upper in each.gaps)
            writer.writerow([i, each.lower, each.upper, each.size, each.alignment, gaps, each.pin])


@dataclass
class Result:
    peak: int
    seconds: float
    mebibytes: float


def measure(build: Path, problem: Path, *flags: str) -> Result:
    plan, ctl = problem.with_name("plan.csv"), build / "memplanctl"
    command = [ctl, "plan", problem, "-o", plan, *flags]
    figures = subprocess.check_output(
        [build / "tests/bench/measure", str(LIMIT_SECONDS), *command], stderr=subprocess.DEVNULL
    )
    code, seconds, kibibytes = map(float, figures.split())
    if code != 0:
        sys.exit(f"{' '.join(map(str, command))} ended with {code:.0f}")
    subprocess.run([ctl, "verify", plan], capture_output=True, check=True)
    with plan.open(newline="") as file:
        peak = max(int(row["offset"]) + int(row["size"]) for row in csv.DictReader(file))
    return Result(peak, seconds, kibibytes / 1024)


def report(options: argparse.Namespace, problem: Path, name: str) -> bool:
    build, held, defaults = options.build.resolve(), True, []
    for count in options.counts:
        write_shape(problem, name, count, options.seed)
        compact = measure(build, problem, "--strategy", "compact")
        default = measure(build, problem)
        hurried = measure(build, problem, "--time-limit", "0.2")
        defaults.append(default)
        held &= default.peak <= compact.peak and hurried.peak <= HURRIED_RATIO * compact.peak
        print(
            f"{name:17} {count:8,} {compact.seconds:9.2f} |"
            f" {default.peak / compact.peak:6.3f} {default.seconds:7.2f} {default.mebibytes:5.0f}"
            f" {default.seconds / defaults[0].seconds:6.1f}"
            f" {default.mebibytes / defaults[0].mebibytes:6.1f} |"
            f" {hurried.peak / compact.peak:6.3f} {hurried.seconds:7.2f}",
            flush=True,
        )
    return held


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("shapes", nargs="*", default=list(SHAPES), help=f"of {', '.join(SHAPES)} (default: all)")
    add("--build", type=Path, default=Path(), help="the build folder (default: this one)")
    add("--counts", type=int, nargs="+", default=[10_000, 100_000], help="of buffers")
    add("--seed", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.shapes) - set(SHAPES):
        parser.error(f"no such shape: {', '.join(sorted(unknown))}")
    os.environ["MEMPLAND"] = str(options.build.resolve() / "mempland")
    print("Peaks are ratios to compact's. Growth is the ratio to the first count.")
    print(f"{'':28} compact | {'default':22} growth of    | --time-limit 0.2")
    print(f"{'shape':18} buffers   seconds |   peak seconds   MiB   time memory |   peak seconds")
    with tempfile.TemporaryDirectory() as scratch:
        problem = Path(scratch) / "problem.csv"
        missed = [name for name in options.shapes if not report(options, problem, name)]
    if missed:
        sys.exit(f"too high: {', '.join(missed)}")


if __name__ == "__main__":
    main()
