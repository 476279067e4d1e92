"""Hands 64 MiB arrays to another process, and times that beside the standard library's ways.

usage: python3 handoff.py [ROUNDS]      (mempland must be running)

In a round, the producer gets an array and fills it, and the consumer sums it and answers.
"""

import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.queues import Queue
from multiprocessing.shared_memory import SharedMemory

import numpy as np
from numpy.typing import NDArray

import memplan

SIZE = 64 << 20


def total(array: NDArray[np.int64]) -> int:
    return int(array.sum())


def consume(inbox: Queue, answers: Queue) -> None:
    """Takes a region, a segment, a copy of an array, or "again" for the last segment."""
    segment = None
    while (message := inbox.get()) is not None:
        if isinstance(message, memplan.Region):
            with message as region:
                answer = total(region.array("frame", np.int64))
        elif isinstance(message, np.ndarray):
            answer = total(message)
        else:
            if isinstance(message, SharedMemory):
                segment = message
            answer = total(np.frombuffer(segment.buf, np.int64))
        answers.put(answer)


def measure(label: str, one_round: Callable[[int], int], rounds: int) -> float:
    seconds = []
    for value in range(rounds + 1):
        start = time.perf_counter()
        answer = one_round(value)
        seconds.append(time.perf_counter() - start)
        if answer != value * SIZE // 8:
            raise SystemExit(f"{label}: the consumer saw other bytes")
    # The first round warms up.
    return statistics.median(seconds[1:])


def main(rounds: int) -> None:
    context = multiprocessing.get_context("spawn")
    inbox, answers = context.Queue(), context.Queue()
    consumer = context.Process(target=consume, args=(inbox, answers), daemon=True)
    consumer.start()
    connection = memplan.connect()
    plan = memplan.plan(id=["frame"], size=[SIZE])

    def ask(message: object) -> int:
        inbox.put(message)
        return answers.get()

    def by_region(value: int) -> int:
        with connection.reserve(plan, f"frame-{consumer.pid}") as region:
            region.array("frame", np.int64)[:] = value
            return ask(region)

    def by_queue(value: int) -> int:
        return ask(np.full(SIZE // 8, value, np.int64))

    def by_new_segment(value: int) -> int:
        segment = SharedMemory(create=True, size=SIZE)
        try:
            np.frombuffer(segment.buf, np.int64)[:] = value
            return ask(segment)
        finally:
            segment.unlink()

    kept = SharedMemory(create=True, size=SIZE)

    def by_kept_segment(value: int) -> int:
        np.frombuffer(kept.buf, np.int64)[:] = value
        return ask("again" if value else kept)

    ways = {
        "memplan, a new region each round": by_region,
        "multiprocessing.Queue": by_queue,
        "shared_memory, a new segment each round": by_new_segment,
        "shared_memory, one segment kept mapped": by_kept_segment,
    }
    try:
        times = {label: measure(label, way, rounds) for label, way in ways.items()}
    finally:
        kept.unlink()
    first = next(iter(times.values()))
    for label, seconds in times.items():
        print(f"{label:<42}{seconds * 1000:8.1f} ms{seconds / first:8.2f}")
    inbox.put(None)
    consumer.join()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 15)
