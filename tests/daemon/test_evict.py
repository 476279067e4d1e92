"""Evicting a stuck client: what it loses, and what stays out of use."""

import os

import pytest
from programs import refused, wait_until
from wire import MIB, PAGE, call_once, overlap


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--memory", "8M", "--cache", "0")


def evict(daemon, pid):
    return call_once(daemon.socket, "evict", pid=pid)


def states(daemon):
    return [row["state"] for row in call_once(daemon.socket, "regions")["regions"]]


def test_eviction_frees_the_turn_the_name_and_the_budget(daemon, join, worker):
    stuck, old = worker(daemon, lambda client: client.reserve(8 * MIB, name="step", group="gpu"))
    waiter = join(daemon)
    request = waiter.queue(8 * MIB - PAGE, group="gpu")
    assert evict(daemon, stuck.pid) == {"clients": 1}
    assert not overlap(waiter.result_of(request), old)
    waiter.reserve(PAGE, name="step")
    status = daemon.status()
    assert (status["used"], status["regions"], waiter.resident()) == (8 * MIB, 2, 8 * MIB)
    [row] = (row for row in waiter.call("clients")["clients"] if row["evicted"])
    assert (row["pid"], row["bytes"]) == (stuck.pid, 0)


def test_the_addresses_go_to_nobody_while_the_client_lives(daemon, join):
    stuck = join(daemon)
    old = stuck.reserve(4 * MIB)
    evict(daemon, os.getpid())
    stuck.socket.close()
    client = join(daemon)
    for size in (PAGE, 4 * MIB, 8 * MIB):
        client.call("trim")
        region = client.reserve(size, zero=True)
        stuck.fill(old, 0xEE)
        assert client.is_filled(region, 0)
        client.release(region)
    assert states(daemon) == ["evicted"]

    stuck.hang_up_lifeline()
    wait_until(lambda: client.resident() == 0, "what it wrote since has gone")
    client.call("trim")
    assert (states(daemon), daemon.status()["used"]) == ([], 0)
    assert overlap(client.reserve(8 * MIB), old)


def test_an_evicted_clients_waits_end_and_its_requests_are_denied(daemon, join, connect):
    client, waiter, reader = (join(daemon) for _ in range(3))
    region = client.reserve(8 * MIB)
    requests = {waiter: waiter.queue(MIB), reader: reader.start_waiting("attach", name="later")}
    assert evict(daemon, os.getpid()) == {"clients": 3}
    for asker, request in requests.items():
        with refused("denied", "evicted"):
            asker.result_of(request)
    with refused("denied", "evicted"):
        client.release(region)
    resumed = connect(daemon)
    resumed.call("open", token=client.token)
    with refused("denied", "evicted"):
        resumed.reserve(PAGE)
    assert (daemon.status()["used"], daemon.status()["waiters"]) == (0, 0)


@pytest.mark.parametrize("keep", [False, True])
def test_a_region_that_others_want_keeps_its_bytes(daemon, join, worker, keep):
    client = join(daemon)
    region = client.reserve(MIB, name="weights", keep=keep)
    client.fill(region, 0x77)
    stuck, _ = worker(daemon, lambda other: [other.call("attach", name="weights") for _ in "12"])
    if keep:
        client.release(region)
    for _ in range(2):
        evict(daemon, stuck.pid)
    client.call("trim")
    assert client.is_filled(region, 0x77)
    assert (states(daemon), daemon.status()["used"]) == (["shared"], MIB)

    if keep:
        client.call("remove", name="weights")
    else:
        client.release(region)
    assert (states(daemon), daemon.status()["used"]) == (["evicted"], 0)
    client.call("trim")
    assert not overlap(client.reserve(MIB), region)
    stuck.kill()
    wait_until(lambda: states(daemon) == ["shared"], "the evicted region has ended")
    assert (daemon.status()["used"], daemon.status()["regions"]) == (MIB, 1)


def publish_and_tether(client):
    """Returns the region and its tether, which is what a forked child inherits."""
    region = client.reserve(MIB, name="weights", draft=True)
    client.fill(region, 0x77)
    client.call("publish", region=region["region"])
    client.call("tether", region=region["region"])
    return region, client.descriptors.pop()


def test_a_published_region_stays_for_the_children_that_inherited_it(daemon, join):
    stuck = join(daemon)
    weights, tether = publish_and_tether(stuck)
    stuck.reserve(2 * MIB)
    for _ in range(2):
        assert evict(daemon, os.getpid()) == {"clients": 1}
    stuck.call("trim")
    assert stuck.is_filled(weights, 0x77)
    assert (states(daemon), daemon.status()["used"]) == (["published", "evicted"], MIB)

    os.close(tether)
    wait_until(lambda: states(daemon) == ["evicted"] * 2, "no child is left")
    assert daemon.status()["used"] == 0


def test_orphans_are_evicted_by_the_pid_that_they_are_listed_under(daemon, join):
    parent = join(daemon)
    _, tether = publish_and_tether(parent)
    parent.hang_up_lifeline()
    wait_until(lambda: not parent.call("clients")["clients"][0]["connected"], "it has ended")

    same_pid = join(daemon)
    assert evict(daemon, os.getpid()) == {"clients": 1}
    assert states(daemon) == ["published"]
    same_pid.close()
    wait_until(lambda: daemon.status()["clients"] == 1, "only the orphans have the pid")

    assert evict(daemon, os.getpid()) == {"clients": 1}
    assert (states(daemon), daemon.status()["used"]) == (["evicted"], 0)
    os.close(tether)


def test_a_tether_that_would_never_end_is_evicted_with_its_maker(supervised, join):
    daemon = supervised("--memory", "8M")
    _, tether = publish_and_tether(join(daemon))
    daemon.kill()
    for name in daemon.stored("lifeline"):
        daemon.lose(name)
    daemon.start()
    assert evict(daemon, os.getpid()) == {"clients": 1}
    assert (states(daemon), daemon.status()["used"]) == (["evicted"], 0)
    os.close(tether)


def test_an_unknown_pid_is_not_found(daemon):
    with refused("not-found", str(daemon.pid)):
        evict(daemon, daemon.pid)
