"""Processes reserve, attach and release at random while they are evicted and killed.

Each process's choices are seeded; how they interleave is up to the machine.
MEMPLAN_STRESS_ROUNDS makes it run longer.
"""

import contextlib
import itertools
import multiprocessing
import os
import random
import signal
import struct
import time

import pytest
from programs import wait_until
from wire import MIB, PAGE, Refused, opened, overlap

ROUNDS = int(os.environ.get("MEMPLAN_STRESS_ROUNDS", "40"))
WORKERS = 5
BUDGET = 8 * MIB
SIZES = (0, 1, 3 * PAGE, 17 * PAGE, MIB, 2 * MIB + PAGE, 5 * MIB)
NAMES = {"small": 2 * PAGE, "medium": 40 * PAGE, "large": 2 * MIB}
GROUPS = {"one": 1, "two": 2}
EVENTS = ("reserved", "published", "attached", "released", "no-memory", "timeout")


class Worker:
    """Fills every region that it makes with a stamp that no other has, and checks all it holds."""

    def __init__(self, path, seed, tally):
        self.client = opened(path)
        self.rng = random.Random(seed)
        self.tally = tally
        self.stamps = (struct.pack("=II", seed, n) for n in itertools.count(1))
        self.plans = {size: self.client.plan_of(size) for size in (*SIZES, *NAMES.values())}
        self.held = []

    def count(self, event):
        self.tally[EVENTS.index(event)] += 1

    def check(self, region, stamp):
        if self.client.read(region) != stamp * (region["size"] // len(stamp)):
            # Eviction is the one thing that may take the contents, and then this is `denied`.
            self.client.release(region)
            raise AssertionError(f"{region} does not hold {stamp}")

    def wait_ms(self):
        return self.rng.choice((0, 2, 20))

    def reserve(self, size, **terms):
        zero = self.rng.random() < 0.3
        region = self.client.call(
            "reserve", plan=self.plans[size], zero=zero, wait_ms=self.wait_ms(), **terms
        )
        if region.get("published"):
            self.adopt(region)
            return None
        if zero:
            self.check(region, bytes(8))
        stamp = next(self.stamps)
        self.client.write(region, stamp * (region["size"] // len(stamp)))
        self.held.append((region, stamp))
        self.count("reserved")
        return region

    def adopt(self, region):
        stamp = self.client.read(region, size=8)
        self.check(region, stamp if any(stamp) else b"a stamp!")
        self.held.append((region, stamp))
        self.count("attached")

    def scratch(self):
        group = self.rng.choice((None, *GROUPS))
        self.reserve(self.rng.choice(SIZES), group=group, slots=GROUPS.get(group))

    def load(self):
        name = self.rng.choice(list(NAMES))
        keep = self.rng.random() < 0.2
        draft = self.reserve(NAMES[name], name=name, draft=True, or_attach=True, keep=keep)
        if draft and self.rng.random() < 0.8:
            self.client.call("publish", region=draft["region"])
            self.count("published")

    def attach(self):
        name = self.rng.choice(list(NAMES))
        self.adopt(self.client.call("attach", name=name, wait_ms=self.wait_ms()))

    def remove(self):
        self.client.call("remove", name=self.rng.choice(list(NAMES)))

    def release(self):
        region, stamp = self.held.pop(self.rng.randrange(len(self.held)))
        self.check(region, stamp)
        self.client.release(region)
        self.count("released")

    def step(self):
        if self.rng.random() < len(self.held) / 3:
            self.release()
        else:
            actions = self.scratch, self.load, self.attach, self.remove
            self.rng.choices(actions, (10, 4, 2, 1))[0]()


def work(path, seed, tally):
    worker = Worker(path, seed, tally)
    while True:
        try:
            worker.step()
        except Refused as refusal:
            if refusal.code == "denied":
                signal.pause()
            elif refusal.code in EVENTS:
                worker.count(refusal.code)
            elif refusal.code not in ("exists", "not-found"):
                raise


def check_the_books(observer):
    status = observer.call("status")
    assert status["used"] + status["cached"] <= BUDGET
    assert status["kept"] <= status["used"] <= status["peak"] <= BUDGET
    regions = observer.call("regions")["regions"]
    for one, other in itertools.combinations(regions, 2):
        assert not overlap(one, other)
    for group, slots in GROUPS.items():
        assert sum(region["group"] == group for region in regions) <= slots


@pytest.mark.parametrize(
    ("seed", "cache", "starter"),
    [
        (1, "0", "start_daemon"),
        (2, "2M", "start_daemon"),
        (3, "8M", "start_daemon"),
        (4, "2M", "supervised"),
    ],
)
def test_live_regions_never_overlap_and_everything_comes_back(
    request, audited, join, seed, cache, starter
):
    def start():
        process = context.Process(target=work, args=(daemon.socket, next(seeds), tally))
        process.start()
        return process

    def end(process):
        process.kill()
        process.join()
        return process.exitcode

    daemon = request.getfixturevalue(starter)(
        "--memory", BUDGET, "--cache", cache, "--cache-idle", "0.05"
    )
    observer = join(daemon)
    context = multiprocessing.get_context("fork")
    rng, seeds = random.Random(seed), itertools.count(seed << 20)
    # No lock, which a killed process could take with it. A lost count does no harm.
    tally = context.RawArray("Q", len(EVENTS))
    processes = [start() for _ in range(WORKERS)]
    try:
        for rounds in itertools.count(1):
            for _ in range(5):
                time.sleep(0.004)
                check_the_books(observer)
            victim = rng.randrange(WORKERS)
            if rng.random() < 0.2:
                with contextlib.suppress(Refused):
                    observer.call("evict", pid=processes[victim].pid)
            else:
                assert end(processes[victim]) == -signal.SIGKILL
                processes[victim] = start()
            if rng.random() < 0.1:
                observer.call("trim")
            if rounds >= ROUNDS and (all(tally) or rounds >= 50 * ROUNDS):
                break
    finally:
        exit_codes = {end(process) for process in processes}
    assert exit_codes == {-signal.SIGKILL}
    print(dict(zip(EVENTS, tally, strict=True)))
    assert all(tally)

    wait_until(lambda: daemon.status()["clients"] == 1, "the workers have gone")
    for region in observer.call("regions")["regions"]:
        observer.call("remove", name=region["name"])
    observer.call("trim")
    status = daemon.status()
    assert [status[key] for key in ("used", "cached", "kept", "regions", "waiters")] == [0] * 5
    assert observer.resident() == 0
    observer.reserve(BUDGET, group="one", slots=7)
