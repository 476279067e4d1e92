"""What a new daemon takes over from the fd store, after a signal or a crash."""

import json
import os
import select
import time

import pytest
from programs import DATA_DIR, refused, wait_until
from wire import MIB, PAGE, buffers, call_once, overlap

GRAPH = json.loads((DATA_DIR / "cases/graph/workspaces.json").read_text())


@pytest.fixture
def daemon(supervised):
    return supervised("--memory", "16M")


@pytest.fixture(params=["restart", "crash"])
def bounce(request, daemon):
    """bounce(*clients) replaces the daemon twice, so that a restored state is restored too."""

    def replace(*clients):
        for _ in range(2):
            getattr(daemon, request.param)()
        for client in clients:
            client.resume()

    return replace


def listings(daemon):
    lists = {
        method: sorted(call_once(daemon.socket, method)[method], key=str)
        for method in ("regions", "holds", "clients")
    }
    status = daemon.status()
    return lists | {key: status[key] for key in ("used", "kept", "quota_used")}


def names(daemon):
    return sorted(row["name"] for row in call_once(daemon.socket, "regions")["regions"])


def test_the_manager_hears_of_readiness_status_and_life(supervised, join):
    daemon = supervised(watchdog_ms=30)
    join(daemon).reserve(PAGE)
    wait_until(lambda: "1 regions, 1 clients" in daemon.notified["STATUS"], "the status is new")
    wait_until(lambda: daemon.watchdog_pings > 3, "the watchdog is fed")


def test_every_kind_of_region_comes_back_as_it_was(daemon, bounce, join):
    one, other = join(daemon), join(daemon)
    regions = [
        one.reserve(MIB),
        one.reserve(0),
        one.reserve(3 * PAGE, name="shared \u00e9"),
        one.reserve(PAGE, name="draft", draft=True, keep=True),
        one.reserve(PAGE, group="gpu", slots=2),
        one.reserve(PAGE, name="unnamed", keep=True),
        published := one.reserve(PAGE, name="published", draft=True),
        kept := one.reserve(2 * MIB, name="kept", keep=True),
    ]
    for byte, region in enumerate(regions, 1):
        one.fill(region, byte)
    one.call("publish", region=published["region"])
    one.call("remove", name="unnamed")
    one.release(kept)
    other.call("attach", name="shared \u00e9")
    before = listings(daemon)
    assert len(before["regions"]) == len(regions)

    bounce(one, other)
    assert listings(daemon) == before
    fresh = other.reserve(16 * MIB - daemon.status()["used"], zero=True)
    assert not any(overlap(fresh, region) for region in regions)
    assert all(one.is_filled(region, byte) for byte, region in enumerate(regions, 1))
    assert other.call("attach", name="published")["published"]
    with refused("not-found"):
        other.call("attach", name="draft")

    one.close()
    other.close()
    wait_until(lambda: daemon.status()["clients"] == 0, "the clients have ended")
    assert names(daemon) == ["kept"]
    assert daemon.status()["used"] == 2 * MIB


def test_slots_and_drafts_go_on(daemon, bounce, join):
    holder, waiter = join(daemon), join(daemon)
    turn = holder.reserve(PAGE, group="gpu")
    draft = holder.reserve(PAGE, name="weights", draft=True, keep=True)
    bounce(holder, waiter)
    with refused("invalid", "slots"):
        waiter.reserve(PAGE, group="gpu", slots=2)
    request = waiter.queue(PAGE, group="gpu")
    holder.release(turn)
    waiter.result_of(request)
    holder.call("publish", region=draft["region"])
    holder.release(draft)
    assert waiter.call("attach", name="weights")["base"] == draft["base"]


@pytest.mark.parametrize(
    ("method", "problem"),
    [
        ("plan", {"buffers": buffers((9, 0, 2), (7, 1, 3), id=["a", "b"], alignment=[1, 2 * MIB])}),
        ("verify", {"buffers": buffers((9, 0, 2), (7, 1, 3)), "offsets": [0, 64]}),
        ("plan", {"graph": GRAPH}),
    ],
)
def test_a_regions_plan_can_be_attached_and_reserved(daemon, bounce, join, method, problem):
    client = join(daemon)
    plan = client.call(method, **problem)["plan"]
    first = client.call("reserve", plan=plan, name="model")
    before = client.call("attach", name="model")
    bounce(client)
    assert client.call("attach", name="model") | {"region": 0} == before | {"region": 0}
    second = client.call("reserve", plan=plan, zero=True)
    assert second["size"] == first["size"]
    assert client.read(second) == client.read(first)
    assert client.call(method, **problem)["plan"] == plan


def test_a_tether_holds_until_it_is_closed(daemon, bounce, join):
    client = join(daemon)
    region = client.reserve(PAGE, name="weights", draft=True)
    client.call("publish", region=region["region"])
    client.call("tether", region=region["region"])
    client.release(region)
    before = listings(daemon)
    bounce(client)
    assert listings(daemon) == before
    assert names(daemon) == ["weights"]
    os.close(client.descriptors.pop())
    wait_until(lambda: names(daemon) == [], "the tether has ended")


def test_an_evicted_client_stays_evicted_and_keeps_its_addresses(daemon, bounce, join):
    stuck = join(daemon)
    old = stuck.reserve(16 * MIB, name="step", group="gpu")
    call_once(daemon.socket, "evict", pid=os.getpid())
    before = listings(daemon)
    bounce(stuck)
    assert listings(daemon) == before
    assert stuck.resident() == 0
    with refused("denied"):
        stuck.release(old)
    assert not overlap(join(daemon).reserve(16 * MIB, name="step", group="gpu"), old)
    stuck.hang_up_lifeline()
    wait_until(lambda: listings(daemon)["regions"][0]["state"] == "shared", "the region has ended")


def test_a_repeated_request_gets_its_first_answer_and_has_no_effect(daemon, bounce, join):
    client = join(daemon)
    plan = client.plan_of(PAGE)
    requests = [
        ("reserve", {"plan": plan, "name": "a", "seq": 1}),
        ("attach", {"name": "a", "seq": 2}),
        ("release", {"region": client.reserve(MIB)["region"], "seq": 3}),
        ("remove", {"name": "a", "seq": 4}),
    ]
    answers = [client.call(method, **params) for method, params in requests]
    client.reserve(PAGE, name="a")
    before = listings(daemon)
    bounce(client)
    assert [client.call(method, **params) for method, params in requests] == answers
    assert listings(daemon) == before


def test_ids_are_never_used_again(daemon, bounce, join):
    client = join(daemon)
    ids = []
    for _ in range(3):
        region = client.reserve(PAGE)
        ids.append(region["region"])
        client.release(region)
        bounce(client)
    assert ids == sorted(set(ids))


def test_a_client_that_died_in_the_outage_is_cleaned_up(daemon, join, worker):
    doomed, _ = worker(daemon, lambda client: client.reserve(MIB, name="doomed"))
    join(daemon).reserve(PAGE, name="alive")
    daemon.kill()
    doomed.kill()
    doomed.join()
    daemon.start()
    wait_until(lambda: names(daemon) == ["alive"], "the dead client's region has ended")
    wait_until(lambda: len(daemon.stored("lifeline")) == 1, "its lifeline has left the store")


def test_warm_pages_are_returned(daemon, bounce, join):
    client = join(daemon)
    warm = client.reserve(2 * MIB)
    client.reserve(MIB)
    client.release(warm)
    assert client.resident() == 3 * MIB
    bounce(client)
    assert (client.resident(), daemon.status()["cached"]) == (MIB, 0)


def test_a_lower_budget_takes_nothing_away(daemon, join):
    client = join(daemon)
    region = client.reserve(8 * MIB)
    client.fill(region, 7)
    daemon.flags = ["--memory", "4M"]
    daemon.restart()
    client.resume()
    assert client.is_filled(region, 7)
    waiter = join(daemon)
    with refused("no-memory"):
        waiter.reserve(PAGE)
    request = waiter.queue(4 * MIB)
    client.release(region)
    waiter.result_of(request)


def test_the_store_is_emptied_of_what_has_ended(daemon, bounce, join):
    client = join(daemon)
    client.reserve(PAGE)
    bounce(client)
    assert len(daemon.stored()) == 4
    client.close()
    wait_until(lambda: daemon.status()["clients"] == 0, "the client has ended")
    call_once(daemon.socket, "trim")
    wait_until(lambda: daemon.stored() == ["ledger-0", "plans-0"], "only the ledger is stored")


def test_open_is_answered_only_when_the_manager_has_the_descriptors(daemon, connect):
    client = connect(daemon)
    with daemon.lock:
        client.send("open")
        time.sleep(0.2)
        assert daemon.status()["clients"] == 1
        assert not select.select([client.socket], [], [], 0)[0]
        daemon.kill()
    daemon.start()
    assert daemon.status()["clients"] == 0
    wait_until(lambda: daemon.stored() == ["ledger-0", "plans-0"], "only the ledger is stored")


def test_the_ledger_stays_small_and_whole_through_snapshots(daemon, join):
    client = join(daemon)
    client.fill(first := client.reserve(PAGE, name="first"), 1)
    plan = client.plan_of(PAGE)
    sizes = []
    for seq in range(4000):
        terms = {"plan": plan, "name": "n" * 255, "group": "g" * 255, "seq": seq}
        region = client.call("reserve", **terms)
        client.release(region)
        sizes.append(os.fstat(daemon.store["ledger-0"]).st_blocks * 512)
    # Over 2 MB of records have been written.
    assert max(sizes) < 512 << 10
    daemon.crash()
    client.resume()
    assert client.call("reserve", **terms) == region
    assert names(daemon) == ["first"]
    assert client.is_filled(first, 1)


def test_the_archive_holds_only_the_plans_that_are_cached_or_in_use(daemon, join):
    def pages():
        return os.fstat(daemon.store["plans-0"]).st_blocks * 512 // PAGE

    client = join(daemon)
    client.reserve(PAGE, name="first")
    for size in range(1, 1500):
        client.plan_of(size)
    wait_until(lambda: pages() <= 1 + 1024, "forgotten plans have left the archive")
    daemon.crash()
    assert pages() == 1
    client.resume()
    assert client.call("attach", name="first")["sizes"] == [PAGE]
