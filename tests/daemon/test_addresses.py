"""A reserve within the budget finds addresses, and the daemon's limits bound its arenas."""

import os
import random
import resource
import signal

import pytest
from programs import refused
from wire import MIB, PAGE

GIB = 1024 * MIB


def test_small_regions_that_stay_do_not_shut_out_large_ones(start_daemon, join):
    client = join(start_daemon("--memory", "256M"))
    rng, large, small = random.Random(1), [], []
    for _ in range(400):
        for held, most, size in ((large, 3, rng.randint(1, 64) * MIB), (small, 100, PAGE)):
            if len(held) == most:
                client.release(held.pop(rng.randrange(most)))
            held.append(client.reserve(size))
    for region in large:
        client.release(region)
    client.reserve(256 * MIB - len(small) * PAGE)


def limit_files(daemon, size):
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (size, size))


def test_nobody_is_refused_while_low_addresses_are_on_their_way_back(start_daemon, join):
    daemon = start_daemon("--memory", "64M", "--cache", "0")
    # With no addresses to spare, one region covers all those that a single page may have.
    limit_files(daemon, 64 * MIB * (64 * MIB // PAGE).bit_length())
    client = join(daemon)
    plan, whole = client.plan_of(PAGE), client.reserve(64 * MIB)
    os.kill(daemon.pid, signal.SIGSTOP)
    asked = [client.send("release", region=whole["region"])]
    asked += [client.send("reserve", plan=plan) for _ in range(3)]
    os.kill(daemon.pid, signal.SIGCONT)
    regions = [client.result_of(request) for request in asked][1:]
    assert all(region["base"] < 64 * MIB for region in regions)


@pytest.mark.parametrize("budget", [GIB, 8192 * GIB])
def test_an_arena_is_as_large_as_the_proof_needs_up_to_a_cap(start_daemon, join, budget):
    size = os.fstat(join(start_daemon("--memory", budget)).arena).st_size
    assert size == budget * ((GIB // PAGE).bit_length() if budget == GIB else 4)


def test_an_arena_stays_within_the_limit_on_files(start_daemon, join):
    daemon = start_daemon("--memory", "16M")
    limit_files(daemon, 33 * MIB)
    client = join(daemon)
    assert os.fstat(client.arena).st_size == 32 * MIB
    client.reserve(16 * MIB)


def test_a_limit_on_files_below_the_budget_is_named(start_daemon, connect):
    daemon = start_daemon("--memory", "16M")
    limit_files(daemon, 8 * MIB)
    with refused("unavailable", "ulimit -f"):
        connect(daemon).open()
    assert daemon.status()["used"] == 0


def test_the_daemon_outlives_a_ledger_that_reaches_the_limit_on_files(supervised, join):
    daemon = supervised("--memory", "16M")
    client = join(daemon)
    plan = client.plan_of(PAGE)
    client.call("reserve", plan=plan)
    journal_size = os.fstat(daemon.store["ledger-0"]).st_size
    limit_files(daemon, journal_size)
    with refused("no-memory", "ulimit -f"):
        client.reserve(2 * PAGE)
    client.call("reserve", plan=plan)
    assert daemon.status()["used"] == 2 * PAGE
    assert os.fstat(daemon.store["ledger-0"]).st_size == 0, "a successor would trust it"
