"""Loading once: drafts, publishing, get-or-create, waiting for a name, and tethers."""

import os
import select

import msgpack
import pytest
from programs import PATIENCE, refused, wait_until
from wire import HOUR_MS, MIB, PAGE, overlap

GET_OR_CREATE = {"name": "weights", "draft": True, "or_attach": True}


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--memory", "8M")


def publish(client, region, byte=0x77):
    client.fill(region, byte)
    client.call("publish", region=region["region"])


def test_a_draft_is_invisible_until_it_is_published(daemon, join):
    creator, reader = join(daemon), join(daemon)
    draft = creator.reserve(MIB, name="weights", draft=True)
    with refused("not-found"):
        reader.call("attach", name="weights")
    with refused("exists"):
        reader.reserve(MIB, name="weights")
    with refused("not-found"):
        reader.call("publish", region=draft["region"])
    request = reader.start_waiting("attach", name="weights")
    publish(creator, draft)
    region = reader.result_of(request)
    assert region["published"] and reader.is_filled(region, 0x77)
    assert daemon.status()["used"] == MIB


def test_attach_waits_for_its_own_name(daemon, join):
    creator, reader = join(daemon), join(daemon)
    with refused("timeout", '"frame"'):
        reader.call("attach", name="frame", wait_ms=10)
    request = reader.start_waiting("attach", name="frame")
    creator.reserve(PAGE, name="other")
    assert daemon.status()["waiters"] == 1
    base = creator.reserve(PAGE, name="frame")["base"]
    region = reader.result_of(request)
    assert (region["base"], "published" in region) == (base, False)


def test_a_wait_for_a_name_ends_with_cancel_or_death(daemon, join, worker):
    process, _ = worker(daemon, lambda client: client.start_waiting("attach", name="weights"))
    client = join(daemon)
    request = client.start_waiting("attach", name="weights")
    client.send("cancel", id=request)
    with refused("timeout"):
        client.result_of(request)
    process.kill()
    wait_until(lambda: daemon.status()["waiters"] == 0, "nobody waits")
    creator = join(daemon)
    creator.release(creator.reserve(PAGE, name="weights"))
    assert daemon.status()["used"] == 0


def test_keep_counts_only_from_publishing(daemon, join):
    client = join(daemon)
    client.release(client.reserve(MIB, name="weights", draft=True, keep=True))
    assert daemon.status()["used"] == 0
    draft = client.reserve(MIB, name="weights", draft=True, keep=True)
    assert daemon.status()["kept"] == 0
    publish(client, draft)
    publish(client, draft)
    client.release(draft)
    assert (daemon.status()["used"], daemon.status()["kept"]) == (MIB, MIB)
    client.call("remove", name="weights")
    assert (daemon.status()["used"], daemon.status()["kept"]) == (0, 0)


def test_of_many_that_start_together_exactly_one_fills(daemon, join):
    clients = {client.socket: client for client in (join(daemon) for _ in range(8))}
    plan = join(daemon).plan_of(5 * MIB)
    requests = {
        client: client.send("reserve", plan=plan, wait_ms=HOUR_MS, **GET_OR_CREATE)
        for client in clients.values()
    }
    wait_until(lambda: daemon.status()["waiters"] == 7, "the others wait")
    [answered], _, _ = select.select(clients, [], [], PATIENCE)
    creator = clients[answered]
    draft = creator.result_of(requests.pop(creator))
    assert "published" not in draft
    publish(creator, draft)
    for client, request in requests.items():
        region = client.result_of(request)
        assert region["published"] and client.is_filled(region, 0x77)
    assert daemon.status()["peak"] == 5 * MIB


@pytest.mark.parametrize("how", ["killed", "evicted", "removed"])
def test_the_first_waiter_takes_over_a_draft_that_ends(daemon, join, worker, how):
    creator, _ = worker(daemon, lambda client: client.reserve(MIB, **GET_OR_CREATE))
    heir, reader = join(daemon), join(daemon)
    heir_request, request = (client.queue(MIB, **GET_OR_CREATE) for client in (heir, reader))
    if how == "killed":
        creator.kill()
    elif how == "evicted":
        reader.call("evict", pid=creator.pid)
    else:
        reader.call("remove", name="weights")
    draft = heir.result_of(heir_request)
    assert ("published" in draft, daemon.status()["waiters"]) == (False, 1)
    publish(heir, draft)
    assert reader.is_filled(reader.result_of(request), 0x77)


def test_a_wait_for_the_name_and_then_for_the_budget_still_runs_out(daemon, join):
    creator, heir = join(daemon), join(daemon)
    creator.reserve(5 * MIB, **GET_OR_CREATE)
    request = heir.send("reserve", plan=heir.plan_of(5 * MIB), wait_ms=200, **GET_OR_CREATE)
    creator.call("remove", name="weights")
    with refused("timeout"):
        heir.result_of(request)
    heir.reserve(PAGE, name="weights")


def test_waiters_get_a_region_that_is_published_and_released_in_one_write(daemon, join):
    creator, reader = join(daemon), join(daemon)
    hold = {"region": creator.reserve(MIB, **GET_OR_CREATE)["region"]}
    request = reader.queue(MIB, **GET_OR_CREATE)
    messages = [0, 100, "publish", [hold]], [0, 101, "release", [hold]]
    creator.socket.sendall(b"".join(map(msgpack.packb, messages)))
    assert reader.result_of(request).get("published")


def test_a_draft_that_a_holder_waits_for_passes_the_blocked(daemon, join):
    holder, blocked, loader = (join(daemon) for _ in range(3))
    holder.reserve(4 * MIB)
    blocked.queue(6 * MIB)
    draft_request = loader.queue(MIB, **GET_OR_CREATE)
    request = holder.send("reserve", plan=holder.plan_of(MIB), wait_ms=HOUR_MS, **GET_OR_CREATE)
    holder.call("hello")
    assert daemon.status()["waiters"] == 2, "each of the three waits for another"
    publish(loader, loader.result_of(draft_request))
    assert holder.result_of(request)["published"]


def test_get_or_create_refuses_what_is_not_the_same_published_plan(daemon, join):
    creator, client = join(daemon), join(daemon)
    draft = creator.reserve(MIB, **GET_OR_CREATE)
    with refused("timeout", "still filling"):
        client.reserve(MIB, **GET_OR_CREATE)
    with refused("timeout", "still filling"):
        client.reserve(MIB, wait_ms=10, **GET_OR_CREATE)
    request = client.queue(2 * MIB, **GET_OR_CREATE)
    publish(creator, draft)
    with refused("exists", "different plan"):
        client.result_of(request)
    creator.reserve(MIB, name="plain")
    with refused("exists", "not a published one"):
        client.reserve(MIB, **GET_OR_CREATE | {"name": "plain"})


def test_misuse_is_refused_with_its_cause(daemon, join):
    client = join(daemon)
    with refused("invalid", "needs a name"):
        client.reserve(PAGE, draft=True)
    with refused("invalid", '"draft"'):
        client.reserve(PAGE, name="weights", or_attach=True)
    with refused("invalid", "draft"):
        publish(client, client.reserve(PAGE, name="plain"))
    draft = client.reserve(PAGE, name="weights", draft=True)
    with refused("invalid", "published"):
        client.call("tether", region=draft["region"])
    client.call("remove", name="weights")
    with refused("not-found", "removed"):
        publish(client, draft)


def test_removing_a_name_leaves_the_bytes_to_their_holder(daemon, join):
    holder, successor = join(daemon), join(daemon)
    old = holder.reserve(MIB, keep=True, **GET_OR_CREATE)
    publish(holder, old)
    successor.call("remove", name="weights")
    successor.call("trim")
    publish(successor, successor.reserve(MIB, **GET_OR_CREATE), 0x11)
    assert holder.is_filled(old, 0x77)
    holder.release(old)
    assert holder.is_filled(holder.call("attach", name="weights"), 0x11)


def test_a_tether_holds_a_region_after_its_maker_has_gone(daemon, join):
    maker, observer = join(daemon), join(daemon)
    region = maker.reserve(MIB, **GET_OR_CREATE)
    publish(maker, region)
    maker.call("tether", region=region["region"])
    tether = maker.descriptors.pop()
    assert daemon.status()["clients"] == 2
    assert [row["holders"] for row in observer.call("regions")["regions"]] == [1]
    maker.hang_up_lifeline()
    wait_until(
        lambda: not all(row["connected"] for row in observer.call("clients")["clients"]),
        "the tether is listed in its maker's place",
    )
    scratch = observer.reserve(MIB, zero=True)
    assert not overlap(scratch, region) and observer.is_filled(region, 0x77)
    observer.release(scratch)
    os.close(tether)
    wait_until(lambda: daemon.status()["used"] == 0, "the region has ended")
