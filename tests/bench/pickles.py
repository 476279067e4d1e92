"""Opening a pickled region, against attaching to it on a connection that is open."""

import pickle
import statistics
import time
from collections.abc import Callable

import memplan

ROUNDS, CALLS = 15, 100


def microseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(CALLS):
        work()
    return (time.perf_counter() - start) / CALLS * 1e6


def compare(connection: memplan.Connection, buffers: int) -> None:
    # The maker has its own connection, or an attach would find the bytes mapped already.
    with memplan.connect().reserve(memplan.plan(size=[4096] * buffers), "pickled") as region:
        pickled = pickle.dumps(region)
        ways = (
            lambda: connection.attach("pickled").memory(0),
            lambda: pickle.loads(pickled).memory(0),
        )
        rounds = [[microseconds(way) for way in ways] for _ in range(ROUNDS)]
    attach, unpickle = map(statistics.median, zip(*rounds))  # noqa: B905
    print(
        f"{buffers:5} buffers: attach {attach:.0f} us, from a pickle {unpickle:.0f} us, "
        f"ratio {unpickle / attach:.2f}"
    )


if __name__ == "__main__":
    with memplan.connect() as connection:
        for count in 1, 1000:
            compare(connection, count)
