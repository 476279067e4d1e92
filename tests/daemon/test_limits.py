"""Each limit holds for one uid while another is served, and frees up again."""

import pytest
from hard_problem import HARD, TIGHT, await_a_plan
from programs import refused, wait_until
from tenants import (  # noqa: F401
    ALICE,
    BOB,
    is_served,
    needs_root,
    offer,
    request,
    serve_fixture,
    unfinished_request,
)
from wire import HOUR_MS, MIB, PAGE, Refused, buffers

pytestmark = needs_root


@pytest.fixture
def limit(serve):
    """limit(setting) starts a daemon in which it holds for all but Bob."""
    return lambda setting: serve(
        f"[user {BOB}]\n{setting.split()[0]} = 100000000\n[limits]\n{setting}\n"
    )


def succeeds(attempt):
    try:
        return attempt()
    except Refused:
        return False


def chain(count, size=1):
    return buffers(*((size, step, step + 1) for step in range(count)))


def test_connections(limit):
    service = limit("connections = 3")
    hers = [service.connect(ALICE) for _ in range(4)]
    assert [is_served(connection) for connection in hers] == [True, True, True, False]
    assert f"uid {ALICE} is at its limit of 3 connections" in service.log()
    assert all(is_served(service.connect(BOB)) for _ in range(4))
    hers[0].close()
    wait_until(lambda: is_served(service.connect(ALICE)), "there is room again")


def test_clients_count_tethers_and_those_without_a_connection(limit):
    service = limit("clients = 3")
    first, second = service.join(ALICE), service.join(ALICE)
    first.socket.close()
    region = second.reserve(1, name="a", draft=True)["region"]
    second.call("publish", region=region)
    second.call("tether", region=region)
    with refused("too-large", "3 clients"):
        second.call("tether", region=region)
    with refused("too-large", "3 clients"):
        service.join(ALICE)
    for _ in range(4):
        service.join(BOB)
    first.hang_up_lifeline()
    wait_until(lambda: succeeds(lambda: service.join(ALICE)), "there is room again")


def test_regions_count_every_hold(limit):
    service = limit("regions = 2")
    alice, other, bob = service.join(ALICE), service.join(ALICE), service.join(BOB)
    region = alice.reserve(0, name="a")
    other.call("attach", name="a")
    with refused("too-large", "2 regions"):
        other.reserve(1, name="b")
    with refused("too-large", "2 regions"):
        other.call("attach", name="a")
    for _ in range(3):
        bob.reserve(1)
    alice.release(region)
    other.reserve(1, name="b")


def test_names(limit):
    service = limit("names = 2")
    alice, bob = service.join(ALICE), service.join(BOB)
    for name in "ab":
        alice.release(alice.reserve(0, name=name, keep=True))
    with refused("too-large", "2 names"):
        alice.reserve(1, name="c")
    alice.reserve(1)
    for name in "abc":
        bob.reserve(1, name=name)
    alice.call("remove", name="a")
    alice.reserve(1, name="c")


def test_requests(limit):
    service = limit("requests = 3")
    alice, bob = service.join(ALICE), service.join(BOB)
    for _ in range(3):
        alice.send("attach", name="late", wait_ms=HOUR_MS)
    with refused("too-large", "3 unanswered requests"):
        alice.call("attach", name="late", wait_ms=HOUR_MS)
    for _ in range(4):
        bob.start_waiting("attach", name="late")
    # Her other connections can still end the waits.
    service.join(ALICE).reserve(1, name="late")
    assert [alice.receive()[1] for _ in range(3)] == [None] * 3
    alice.start_waiting("attach", name="later")


def test_requests_that_end_waits_pass_at_the_limit(limit):
    alice = limit("requests = 1").join(ALICE)
    region = alice.reserve(1)
    waiting = alice.send("attach", name="late", wait_ms=HOUR_MS)
    alice.release(region)
    cancel = alice.send("cancel", id=waiting)
    with refused("timeout"):
        alice.result_of(waiting)
    assert alice.result_of(cancel) == {}


def test_input(limit):
    service = limit("input = 1M")
    stalled, alice = service.connect(ALICE), service.connect(ALICE)
    offer(stalled, unfinished_request(MIB - PAGE))
    assert all(is_served(alice) for _ in range(20))  # by when the daemon has read it all
    large = request("plan", buffers=chain(20_000))
    offer(alice, large)
    with refused("too-large", "buffered input"):
        alice.result_of(1)
    assert alice.receive() is None
    assert service.connect(BOB).call("plan", buffers=chain(20_000))["peak"] == 1

    stalled.close()
    alice = service.connect(ALICE)
    assert is_served(alice)
    for _ in range(2 * MIB // len(large)):
        offer(alice, large)
        assert alice.result_of(1)["peak"] == 1


def test_small_requests_in_a_row_pass_at_the_input_limit(limit):
    alice = limit("input = 0").connect(ALICE)
    alice.socket.sendall(request("remove", name="n" * 250) * 200)
    assert {alice.receive()[1]["code"] for _ in range(200)} == {"not-found"}


def test_unsent(limit):
    service = limit("unsent = 64K")
    alice, bob = service.join(ALICE), service.join(BOB)
    for client in (alice, bob):
        plan = client.plan_of(0)
        for number in range(1500):
            client.call("reserve", plan=plan, name=f"{number:255}")
    deaf = service.connect(ALICE)
    deaf.send("regions")
    wait_until(lambda: "65536 bytes of unread replies" in service.log(), "it is closed")
    assert deaf.receive() is None
    assert len(bob.call("regions")["regions"]) == 1500
    assert is_served(alice)


def test_plans(limit):
    service = limit("plans = 64K")
    alice, bob = service.join(ALICE), service.join(BOB)
    his = bob.call("plan", buffers=chain(20_000))["plan"]
    with refused("too-large", "bytes of plans"):
        alice.call("plan", buffers=chain(20_000))
    held = alice.plan_of(1)
    alice.call("reserve", plan=held)
    idle = [alice.call("plan", buffers=chain(500, size))["plan"] for size in range(1, 40)]
    with refused("not-found", "forgotten"):
        alice.call("reserve", plan=idle[0])
    for client, plan in ((alice, held), (alice, idle[-1]), (bob, his)):
        client.call("reserve", plan=plan)


def test_search_time(limit):
    service = limit("search-time = 0.05")
    alice, bob = service.connect(ALICE), service.connect(BOB)
    his = bob.send("plan", buffers=HARD, time_limit_ms=HOUR_MS, progress=True)
    await_a_plan(bob)
    with refused("undecided"):
        alice.call("plan", buffers=HARD, capacity=TIGHT, time_limit_ms=HOUR_MS)
    cancel = bob.send("cancel", id=his)
    assert bob.result_of(cancel) == {}


def test_searches_keep_no_other_uids_plan_waiting(serve):
    service = serve("[daemon]\nsearch-threads = 1\n")
    # More searches, from more uids, than the daemon has threads for.
    searchers = [service.connect(BOB + 100 + number) for number in range(9)]
    for searcher in searchers:
        for _ in range(5):
            searcher.send("plan", buffers=HARD, time_limit_ms=HOUR_MS)
        assert searcher.call("hello")
    assert service.connect(ALICE).call("plan", buffers=chain(10))["peak"] == 1
    for searcher in searchers:
        assert searcher.call("hello")  # and no search has ended to make room
