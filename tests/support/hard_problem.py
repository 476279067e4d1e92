"""A problem whose search lasts as long as it is allowed to."""

import random

from wire import buffers


def hard_rows(steps=200, live=40):
    """(size, lower, upper) rows. At each step two buffers end and two others divide their bytes
    anew, so every step is as full as the bound and no search gets near it."""
    rng = random.Random(1)
    current = [(rng.randrange(1, 100_000), 0) for _ in range(live)]
    rows = []
    for step in range(1, steps):
        ended = [current.pop(rng.randrange(len(current))) for _ in range(2)]
        rows += [(size, lower, step) for size, lower in ended]
        total = sum(size for size, _ in ended)
        part = rng.randrange(1, total)
        current += [(part, step), (total - part, step)]
    return rows + [(size, lower, steps) for size, lower in current]


ROWS = hard_rows()
HARD = buffers(*ROWS)
BOUND = sum(size for size, lower, _ in ROWS if lower == 0)
# Too tight to reach, and too loose to refute.
TIGHT = BOUND + BOUND // 100


def await_a_plan(client):
    while (progress := client.receive_progress())["peak"] is None:
        pass
    return progress
