"""Warm pages: what stays resident, when it is reused, and when it goes back."""

import os
import random
import struct
import time

import pytest
from programs import wait_until
from wire import MIB, PAGE, buffers, overlap


def leave_warm(client, size, byte=0xAB):
    region = client.reserve(size)
    client.fill(region, byte)
    client.release(region)
    return region


def wait_for_resident(client, size):
    wait_until(lambda: client.resident() == size, f"{size} bytes are resident")


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--memory", "64M", "--cache", "64M", "--cache-idle", "3600")


@pytest.mark.parametrize(
    ("flags", "cached"), [((), 16 * MIB), (("--cache", "5M"), 5 * MIB), (("--cache", "0"), 0)]
)
def test_pages_beyond_the_cache_go_back(start_daemon, join, flags, cached):
    daemon = start_daemon("--memory", "64M", *flags)
    client = join(daemon)
    leave_warm(client, 24 * MIB)
    status = daemon.status()
    assert (status["used"], status["cached"], status["cache_limit"]) == (0, cached, cached)
    wait_for_resident(client, cached)


def test_the_oldest_pages_go_first(start_daemon, join):
    client = join(start_daemon("--memory", "64M", "--cache", "1M"))
    new, _, old = (client.reserve(size) for size in (MIB, PAGE, MIB))
    for region in (old, new):
        client.release(region)
    assert client.reserve(MIB)["base"] == new["base"]


@pytest.mark.parametrize("size", [PAGE, 5 * MIB + PAGE])
def test_warm_pages_are_reused_first_and_not_cleared(daemon, join, size):
    first = join(daemon)
    leave_warm(first, size)
    first.close()
    wait_until(lambda: daemon.status()["clients"] == 0, "the arena has no client")
    second = join(daemon)
    assert second.is_filled(second.reserve(size), 0xAB)
    assert (daemon.status()["cached"], second.resident()) == (0, size)


@pytest.mark.parametrize("size", [PAGE, 3 * MIB, 5 * MIB + PAGE, 12 * MIB])
def test_zero_clears_warm_pages_and_no_neighbour(daemon, join, size):
    client = join(daemon)
    below, middle, above = (client.reserve(n) for n in (PAGE, 3 * MIB, PAGE))
    for region in (below, middle, above):
        client.fill(region, 0xAB)
    client.release(middle)
    assert client.is_filled(client.reserve(size, zero=True), 0)
    assert client.is_filled(below, 0xAB) and client.is_filled(above, 0xAB)


def test_zero_clears_a_region_that_is_only_partly_warm(daemon, join):
    client = join(daemon)
    leave_warm(client, 3 * MIB + PAGE)
    region = client.reserve(9 * MIB, zero=True)
    assert client.resident() == 9 * MIB
    assert client.is_filled(region, 0)


def test_one_slot_stays_at_the_size_of_its_largest_plan(daemon, join):
    client = join(daemon)
    weights = client.reserve(3 * MIB + PAGE)["size"]
    rng, largest = random.Random(1), 0
    for turn in range(1, 60):
        region = client.reserve(rng.randrange(1, turn * MIB // 2), group="gpu")
        largest = max(largest, region["size"])
        assert client.resident() == weights + largest
        client.release(region)


def test_warm_pages_make_way_when_the_budget_is_needed(daemon, join):
    client = join(daemon)
    scattered = [client.reserve(size) for size in (20 * MIB, 2 * MIB) * 2]
    for region in scattered[::2]:
        client.release(region)
    client.reserve(50 * MIB)
    status = daemon.status()
    assert (status["used"], status["cached"]) == (54 * MIB, 10 * MIB)
    assert client.resident() <= 64 * MIB


@pytest.mark.parametrize("cache", ["0", "3M", "16M"])
def test_used_and_cached_are_what_is_resident_and_fit_the_budget(start_daemon, join, cache):
    client = join(start_daemon("--memory", "16M", "--cache", cache, "--cache-idle", "3600"))
    rng, held = random.Random(2), []
    for _ in range(200):
        pages = rng.randrange(1, rng.choice((16, 8 * MIB // PAGE)))
        used = sum(region["size"] for region in held)
        if used + pages * PAGE > 16 * MIB or (held and rng.random() < 0.3):
            client.release(held.pop(rng.randrange(len(held))))
        else:
            alignment = rng.choice((1, 1 << 16, 2 * MIB))
            problem = buffers((pages * PAGE, 0, 1), alignment=[alignment])
            region = client.call("reserve", plan=client.call("plan", buffers=problem)["plan"])
            assert region["base"] % alignment == 0
            assert not any(overlap(region, other) for other in held)
            held.append(region)
        status = client.call("status")
        assert status["used"] == sum(region["size"] for region in held)
        assert status["cached"] <= min(status["cache_limit"], 16 * MIB - status["used"])
        assert status["used"] + status["cached"] <= client.resident() <= 16 * MIB
    wait_for_resident(client, status["used"] + status["cached"])


def test_idle_pages_go_back_and_held_ones_stay(start_daemon, join):
    daemon = start_daemon("--memory", "64M", "--cache-idle", "0.1")
    client = join(daemon)
    held = client.reserve(MIB)
    client.fill(held, 7)
    for _ in range(2):
        started = time.monotonic()
        leave_warm(client, 4 * MIB)
        wait_for_resident(client, MIB)
        assert time.monotonic() - started >= 0.09
    assert daemon.status()["cached"] == 0
    assert client.is_filled(held, 7)


def test_a_trickle_of_small_turns_does_not_keep_idle_pages_warm(start_daemon, join):
    client = join(start_daemon("--memory", "64M", "--cache-idle", "0.2"))
    leave_warm(client, 16 * MIB)
    for _ in range(100):
        time.sleep(0.01)
        leave_warm(client, PAGE)
    assert client.call("status")["cached"] < MIB


def test_trim_answers_when_the_pages_have_gone(daemon, join, connect):
    client = join(daemon)
    held = client.reserve(MIB)
    client.fill(held, 7)
    leave_warm(client, 40 * MIB)
    assert connect(daemon).call("trim") == {"bytes": 40 * MIB}
    assert (client.resident(), daemon.status()["cached"]) == (MIB, 0)
    assert client.is_filled(held, 7)
    assert client.call("trim") == {"bytes": 0}


def test_trim_frees_the_part_of_a_huge_page_that_was_busy_at_its_release(start_daemon, join):
    client = join(start_daemon("--memory", "64M", "--cache", "1M"))
    region = client.reserve(2 * MIB)
    client.fill(region, 7)
    # The pipe refers to the page, as any I/O does, and so the kernel cannot split it.
    pipe = os.pipe()
    os.splice(client.arena, pipe[1], PAGE, offset_src=region["base"])
    client.release(region)
    client.call("trim")
    for end in pipe:
        os.close(end)
    client.call("trim")
    assert client.resident() == 0


def test_a_graphs_counts_are_reset_on_warm_pages(daemon, join):
    graph = {
        "tensors": [{"id": "x", "size": PAGE, "kind": "output"}],
        "ops": [{"id": "make", "outputs": ["x"]}],
    }
    client = join(daemon)
    leave_warm(client, 2 * PAGE)
    region = client.call("reserve", plan=client.call("plan", graph=graph)["plan"])
    header = struct.pack("=4I", 0x6E75726D, 1, 1, 1)
    assert client.read(region) == b"\xab" * PAGE + header.ljust(PAGE, b"\0")


def test_a_reserve_that_is_abandoned_midway_leaves_no_pages(start_daemon, join):
    daemon = start_daemon("--memory", "256M", "--cache", "0")
    observer, client = join(daemon), join(daemon)
    client.send("reserve", plan=client.plan_of(128 * MIB))
    wait_until(observer.resident, "the commit is under way")
    client.close()
    wait_until(lambda: daemon.status()["used"] == 0, "the budget is back")
    wait_for_resident(observer, 0)
