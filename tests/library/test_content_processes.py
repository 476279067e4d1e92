"""Sharing by content among real processes, while they and the daemon stop, die and come back."""

import contextlib
import os
import random
import re
import select
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import wire
from programs import BUILD_DIR, PATIENCE, wait_until
from relay import Relay

MIB = 1 << 20
PIECE = 32
SIZE = PIECE + 2
SHARE, UNSHARE, FORK, CHECK = b"s", b"u", b"f", b"c"


class Worker(subprocess.Popen):
    def __init__(self, daemon, size, seed):
        super().__init__(
            [BUILD_DIR / "tests" / "library" / "content_worker", str(size), str(seed)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | {"MEMPLAN_SOCKET": str(daemon.socket)},
        )
        assert self.answer() == 0

    def answer(self, patience=PATIENCE):
        """The MiB that it shares. It answers only while its bytes are right."""
        assert select.select([self.stdout], [], [], patience)[0]
        return int(self.stdout.readline())

    def do(self, order, patience=PATIENCE):
        self.stdin.write(order)
        return self.answer(patience)

    def die(self):
        self.kill()
        self.wait()

    def memory(self, key):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{key}:\s*(\d+) kB", status)[1]) / 1024


@pytest.fixture
def worker():
    with contextlib.ExitStack() as stack:

        def start(daemon, size=SIZE, seed=1):
            process = stack.enter_context(Worker(daemon, size, seed))
            stack.callback(process.kill)
            return process

        yield start


def await_used(daemon, size):
    wait_until(lambda: daemon.status()["used"] == size * MIB, f"{size} MiB are used")


def regions(daemon):
    return wire.call_once(daemon.socket, "regions")["regions"]


def reuse_free_bytes(daemon, worker, size):
    """Whatever the daemon takes to be free is overwritten, and then given back to the kernel."""
    other = worker(daemon, size, seed=2)
    assert other.do(SHARE) == size
    assert other.do(UNSHARE) == 0
    other.die()
    wire.call_once(daemon.socket, "trim")


def test_processes_that_start_together_end_with_one_copy(start_daemon, worker):
    daemon = start_daemon("--memory", "256M")
    workers = [worker(daemon) for _ in range(4)]
    for each in workers:
        each.stdin.write(SHARE)
    assert [each.answer() for each in workers] == [SIZE] * 4
    assert daemon.status()["used"] == SIZE * MIB
    assert [row["holders"] for row in regions(daemon)] == [4, 4]
    assert worker(daemon, seed=2).do(SHARE) == SIZE
    assert daemon.status()["used"] == 2 * SIZE * MIB


def test_the_first_process_needs_one_piece_more(start_daemon, worker):
    size = 4 * PIECE
    first = worker(start_daemon("--memory", "256M"), size)
    private, peak = first.memory("RssAnon"), first.memory("VmHWM")
    assert first.do(SHARE) == size
    assert private - first.memory("RssAnon") > size - PIECE
    assert first.memory("VmHWM") - peak < 2 * PIECE


@pytest.mark.parametrize("fate", ["stuck", "dead"])
def test_one_that_never_finishes_filling_holds_nobody_up(start_daemon, worker, join, fate):
    daemon = start_daemon()
    first, second = worker(daemon, 1), worker(daemon, 1)
    first.do(SHARE)
    [region] = regions(daemon)
    first.do(UNSHARE)
    await_used(daemon, 0)
    filler = join(daemon)
    filler.reserve(MIB, name=region["name"], draft=True)
    first.stdin.write(SHARE)
    wait_until(lambda: daemon.status()["waiters"] == 1, "it waits for the draft")
    if fate == "dead":
        filler.hang_up_lifeline()
    assert first.answer() == second.do(SHARE) == 1
    assert [row["holders"] for row in regions(daemon) if row["state"] == "published"] == [2]


def test_a_younger_draft_that_goes_ahead_becomes_the_one_copy(daemon, worker, join):
    rival, draft, looks = join(daemon), {}, []
    content = b"".join(((1 << 40) + k).to_bytes(8, sys.byteorder) for k in range(MIB // 8))

    def overtake(method, params):
        if method == "reserve" and not draft:
            name = "rival #" + params["name"].split("#")[1]
            draft.update(rival.call("reserve", plan=params["plan"], name=name, draft=True))
        elif method == "regions" and draft:
            looks.append(method)
            if len(looks) == 1:
                rival.write(draft, content)
                rival.call("publish", region=draft["region"])
        return False

    with contextlib.closing(Relay(daemon, overtake)) as relay:
        slow = worker(SimpleNamespace(socket=relay.environment["MEMPLAN_SOCKET"]), 1)
        assert slow.do(SHARE) == 1
        assert [(row["name"][:5], row["holders"]) for row in regions(daemon)] == [("rival", 2)]
        slow.die()


@pytest.mark.parametrize("fate", ["dead", "evicted"])
def test_a_forked_child_keeps_the_bytes(start_daemon, worker, fate):
    daemon = start_daemon()
    family = worker(daemon, 2)
    assert family.do(SHARE) == family.do(FORK) == 2
    if fate == "evicted":
        wire.call_once(daemon.socket, "evict", pid=family.pid)
    else:
        family.die()
    reuse_free_bytes(daemon, worker, 2)
    assert family.do(CHECK) == 2
    await_used(daemon, 2)
    assert family.do(UNSHARE) == 0
    family.die()
    await_used(daemon, 0)


def test_unsharing_does_not_wait_for_the_daemon(supervised, worker):
    daemon = supervised()
    first, second = worker(daemon, 2), worker(daemon, 2)
    assert first.do(SHARE) == second.do(SHARE) == 2
    os.kill(daemon.pid, signal.SIGSTOP)
    assert first.do(UNSHARE, patience=20) == 0
    daemon.kill()
    assert second.do(UNSHARE, patience=20) == 0
    daemon.start()
    await_used(daemon, 0)


@pytest.mark.parametrize("fate", [signal.SIGSTOP, signal.SIGKILL], ids=["stopped", "down"])
def test_a_limit_ends_the_wait_for_a_daemon(supervised, worker, monkeypatch, fate):
    monkeypatch.setenv("LIMIT_MS", "400")
    daemon, struck = supervised(), []

    def strike(method, params):
        if method == "publish" and not struck:
            struck.append(method)
            os.kill(daemon.pid, fate)
        return False

    with contextlib.closing(Relay(daemon, strike)) as relay:
        sharer = worker(SimpleNamespace(socket=relay.environment["MEMPLAN_SOCKET"]), 1)
        try:
            assert sharer.do(SHARE, patience=10) == 0
        finally:
            daemon.kill()
        daemon.start()
        assert struck
        await_used(daemon, 0)
        sharer.die()


def test_a_limit_does_not_count_the_wait_for_another_filler(daemon, worker, join, monkeypatch):
    monkeypatch.setenv("LIMIT_MS", "800")
    sharer = worker(daemon, 1)
    sharer.do(SHARE)
    [region] = regions(daemon)
    sharer.do(UNSHARE)
    await_used(daemon, 0)
    filler = join(daemon)
    filler.reserve(MIB, name=region["name"], draft=True)
    sharer.stdin.write(SHARE)
    wait_until(lambda: daemon.status()["waiters"] == 1, "it waits for the draft")
    time.sleep(1)
    filler.hang_up_lifeline()
    assert sharer.answer() == 1


@pytest.mark.parametrize("victim", ["first sharer", "daemon", "daemon and its state"])
def test_a_kill_at_any_moment_leaves_the_others_right(supervised, worker, victim):
    dice = random.Random(victim)
    daemon = supervised("--memory", "256M")
    first, *others = [worker(daemon) for _ in range(3)]
    began = time.monotonic()
    first.do(SHARE)
    span = time.monotonic() - began
    first.do(UNSHARE)
    for _ in range(int(os.environ.get("MEMPLAN_KILLS", "3"))):
        await_used(daemon, 0)
        for each in (first, *others):
            each.stdin.write(SHARE)
        time.sleep(dice.uniform(0, 1.5 * span))
        if victim == "first sharer":
            first.die()
            first = worker(daemon)
            first.stdin.write(SHARE)
        else:
            daemon.kill()
            if victim == "daemon and its state":
                daemon.stop()
            daemon.start()
        shared = [each.answer() for each in (first, *others)]
        if victim == "daemon and its state":
            assert set(shared) <= {0, SIZE}
        else:
            assert shared == [SIZE] * 3
            await_used(daemon, SIZE)
        reuse_free_bytes(daemon, worker, 4)
        assert [each.do(UNSHARE) for each in (first, *others)] == [0] * 3
    await_used(daemon, 0)
