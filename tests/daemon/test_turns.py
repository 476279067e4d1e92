"""Taking turns: the queue for the budget, groups' slots, and what a refusal says."""

import os
import time
from pathlib import Path

import pytest
from programs import refused, wait_until
from wire import HOUR_MS, MIB, PAGE, Refused, overlap

UIDS = (54331, 54332)
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become other users")
# For a request that must not wait: if it does, the test fails with `timeout` and does not hang.
NEEDLESS_WAIT_MS = 2000


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--memory", "8M")


def test_waiters_are_served_in_order_of_arrival(daemon, join):
    holder = join(daemon)
    region = holder.reserve(8 * MIB)
    waiters = [join(daemon) for _ in range(4)]
    requests = [
        waiter.queue(size * MIB) for waiter, size in zip(waiters, (7, 5, 8, 6), strict=True)
    ]
    for left, waiter, request in zip((3, 2, 1, 0), waiters, requests, strict=True):
        holder.release(region)
        holder, region = waiter, waiter.result_of(request)
        assert (daemon.status()["waiters"], daemon.status()["used"]) == (left, region["size"])


def test_a_small_request_does_not_pass_a_large_one(daemon, join):
    holder, large, small = (join(daemon) for _ in range(3))
    region = holder.reserve(4 * MIB)
    large_request = large.queue(6 * MIB)
    with refused("no-memory", "earlier requests are waiting"):
        small.reserve(PAGE)
    small_request = small.queue(PAGE)
    holder.release(region)
    assert not overlap(large.result_of(large_request), small.result_of(small_request))


def test_a_holder_passes_blocked_waiters(daemon, join):
    holder, waiter = join(daemon), join(daemon)
    first = holder.reserve(4 * MIB)
    request = waiter.queue(6 * MIB)
    second = holder.reserve(3 * MIB)
    holder.release(first)
    assert daemon.status()["waiters"] == 1
    holder.release(second)
    waiter.result_of(request)


def test_a_waiter_passes_once_it_holds_something(daemon, join):
    holder, large, small = (join(daemon) for _ in range(3))
    holder.reserve(4 * MIB, name="weights")
    large.queue(6 * MIB)
    request = small.queue(MIB)
    small.call("attach", name="weights")
    assert small.result_of(request)["size"] == MIB


@pytest.mark.parametrize("wait_ms", [0, NEEDLESS_WAIT_MS])
def test_what_can_never_fit_fails_at_once(daemon, join, wait_ms):
    client, keeper = join(daemon), join(daemon)
    with refused("no-memory", "never fit"):
        client.reserve(8 * MIB + 1, wait_ms=wait_ms)
    keeper.release(keeper.reserve(2 * MIB, name="kept", keep=True))
    client.reserve(3 * MIB)
    with refused("no-memory", f"own {3 * MIB} bytes and the {2 * MIB} that are kept"):
        client.reserve(3 * MIB + 1, wait_ms=wait_ms)
    client.reserve(3 * MIB, wait_ms=wait_ms)


def test_a_patient_request_waits_for_its_own_client(daemon, join):
    client = join(daemon)
    assert client.call("hello")["patient"]
    held = client.reserve(6 * MIB, group="g")
    for size, terms in (3 * MIB, {}), (MIB, {"group": "g"}):
        with refused("timeout", "caller's own"):
            client.reserve(size, wait_ms=1, patient=True, **terms)
    with refused("no-memory", "never fit"):
        client.reserve(9 * MIB, wait_ms=NEEDLESS_WAIT_MS, patient=True)
    request = client.queue(3 * MIB, patient=True)
    client.release(held)
    assert client.result_of(request)["size"] == 3 * MIB


def test_a_region_counts_once_in_what_can_never_fit(daemon, join):
    client, neighbour = join(daemon), join(daemon)
    client.reserve(2 * MIB, name="own")
    client.call("attach", name="own")
    client.reserve(2 * MIB, name="kept", keep=True)
    region = neighbour.reserve(MIB)
    request = client.queue(4 * MIB)
    neighbour.release(region)
    client.result_of(request)


def test_a_waiter_fails_once_kept_regions_leave_it_no_room(daemon, join):
    loader, waiter = join(daemon), join(daemon)
    draft = loader.reserve(5 * MIB, name="weights", draft=True, keep=True)
    request = waiter.queue(5 * MIB)
    loader.call("publish", region=draft["region"])
    join(daemon).reserve(PAGE)
    with refused("no-memory", "never fit"):
        waiter.result_of(request)


@pytest.mark.parametrize(("wait_ms", "code"), [(0, "no-memory"), (20, "timeout")])
def test_a_refusal_gives_the_sizes_and_the_largest_holders(daemon, join, worker, wait_ms, code):
    sizes = (MIB, 3 * MIB, PAGE, 2 * MIB)
    pids = {size: worker(daemon, lambda c, size=size: c.reserve(size))[0].pid for size in sizes}
    with refused(code, f"{4 * MIB} bytes were asked for, and {2 * MIB - PAGE} of") as caught:
        join(daemon).reserve(4 * MIB, wait_ms=wait_ms)
    command = Path("/proc/self/comm").read_text().strip()
    named = (f'pid {pids[n * MIB]} "{command}" ({n * MIB} bytes)' for n in (3, 2, 1))
    assert caught.value.message.endswith(", ".join(named))


def test_a_wait_runs_out_no_sooner_than_asked(daemon, join):
    join(daemon).reserve(8 * MIB)
    client = join(daemon)
    plan = client.plan_of(PAGE)
    started = time.monotonic()
    with refused("timeout"):
        client.call("reserve", plan=plan, wait_ms=100)
    assert time.monotonic() - started >= 0.1


@pytest.mark.parametrize("how", ["killed", "cancelled", "disconnected", "lifeline"])
def test_a_waiter_that_leaves_unblocks_those_behind_it(daemon, join, worker, how):
    join(daemon).reserve(4 * MIB)
    if how == "killed":
        process, _ = worker(daemon, lambda client: client.queue(6 * MIB))
    else:
        first = join(daemon)
        first_request = first.queue(6 * MIB)
    second = join(daemon)
    request = second.queue(MIB)
    if how == "killed":
        process.kill()
    elif how == "disconnected":
        first.socket.close()
    else:
        if how == "cancelled":
            first.send("cancel", id=first_request)
        else:
            first.hang_up_lifeline()
        with refused("timeout" if how == "cancelled" else "state-lost"):
            first.result_of(first_request)
    second.result_of(request)
    assert (daemon.status()["waiters"], daemon.status()["used"]) == (0, 5 * MIB)


@pytest.mark.parametrize(("size", "terms"), [(8 * MIB, {}), (PAGE, {"group": "gpu"})])
def test_a_holder_that_dies_passes_its_turn_on(daemon, join, worker, size, terms):
    process, _ = worker(daemon, lambda client: client.reserve(size, **terms))
    waiter = join(daemon)
    request = waiter.queue(size, **terms)
    process.kill()
    waiter.result_of(request)
    assert daemon.status()["peak"] == size


@pytest.mark.parametrize("slots", [1, 3])
def test_no_more_regions_are_out_than_the_group_has_slots(daemon, join, slots):
    terms = {"group": "gpu", "slots": slots}
    clients = [join(daemon) for _ in range(slots + 3)]
    regions = [client.reserve(MIB, **terms) for client in clients[:slots]]
    with refused("no-memory", f'group "gpu" has none of its {slots} slots free'):
        clients[-1].reserve(MIB, **terms)
    requests = [client.queue(MIB, **terms) for client in clients[slots:]]
    for turn, request in enumerate(requests):
        clients[turn].release(regions[turn])
        regions.append(clients[slots + turn].result_of(request))
    assert daemon.status()["peak"] == slots * MIB


def test_holding_a_region_does_not_jump_the_line_for_a_slot(daemon, join):
    running, first, holder = (join(daemon) for _ in range(3))
    holder.reserve(PAGE)
    region = running.reserve(MIB, group="gpu")
    request = first.queue(MIB, group="gpu")
    holder.queue(MIB, group="gpu")
    running.release(region)
    first.result_of(request)
    assert daemon.status()["waiters"] == 1


def test_a_wait_for_a_slot_holds_up_nobody_outside_the_group(daemon, join):
    join(daemon).reserve(4 * MIB, group="gpu")
    join(daemon).queue(6 * MIB, group="gpu")
    join(daemon).reserve(MIB)
    join(daemon).reserve(MIB, group="cpu")


def test_a_slot_is_out_until_the_last_holder_lets_go(daemon, join):
    creator, reader, waiter = (join(daemon) for _ in range(3))
    region = creator.reserve(MIB, group="gpu", name="frame")
    attached = reader.call("attach", name="frame")
    request = waiter.queue(MIB, group="gpu")
    creator.release(region)
    assert daemon.status()["waiters"] == 1
    reader.release(attached)
    waiter.result_of(request)


@pytest.mark.parametrize("filled_by", ["own", "kept"])
def test_a_slot_that_can_never_come_is_refused_at_once(daemon, join, filled_by):
    client = join(daemon)
    region = client.reserve(MIB, group="gpu", name="first", keep=filled_by == "kept")
    if filled_by == "kept":
        client.release(region)
    with refused("no-memory", "gpu"):
        client.reserve(MIB, group="gpu", wait_ms=NEEDLESS_WAIT_MS)


def test_a_group_agrees_on_its_slots_while_it_is_in_use(daemon, join):
    client = join(daemon)
    region = client.reserve(PAGE, group="gpu", slots=2)
    with refused("invalid", "2 slots, not 3"):
        client.reserve(PAGE, group="gpu", slots=3)
    client.release(region)
    client.reserve(PAGE, group="gpu", slots=3)


@pytest.mark.parametrize(
    ("code", "size", "terms"),
    [
        ("no-memory", 9 * MIB, {"wait_ms": HOUR_MS}),
        ("no-memory", 5 * MIB, {"name": "new", "keep": True, "group": "new"}),
        ("timeout", 5 * MIB, {"name": "new", "draft": True, "group": "new", "wait_ms": 10}),
        ("no-memory", PAGE, {"name": "new", "group": "gpu"}),
        ("timeout", PAGE, {"name": "new", "group": "gpu", "wait_ms": 10}),
        ("exists", PAGE, {"name": "taken", "keep": True, "group": "new"}),
        ("invalid", PAGE, {"name": "new", "group": "gpu", "slots": 2}),
        ("invalid", PAGE, {"slots": 2}),
        ("invalid", PAGE, {"group": "new", "slots": 0}),
        ("invalid", PAGE, {"group": ""}),
        ("too-large", PAGE, {"group": "g" * 256}),
    ],
)
def test_a_refused_request_leaves_every_count_as_it_was(daemon, join, code, size, terms):
    def counts():
        listings = [client.call(method) for method in ("status", "regions", "holds", "clients")]
        return listings, client.resident()

    client, neighbour = join(daemon), join(daemon)
    neighbour.reserve(4 * MIB, name="taken", group="gpu")
    neighbour.release(neighbour.reserve(MIB))
    client.plan_of(size)
    before = counts()
    with refused(code):
        client.reserve(size, **terms)
    assert counts() == before
    client.reserve(PAGE, name="new", group="new", slots=5)


def test_clients_shows_who_holds_and_who_waits(daemon, join, worker):
    holder, _ = worker(daemon, lambda client: client.reserve(6 * MIB))
    waiter, _ = worker(daemon, lambda client: client.queue(4 * MIB))
    observer = join(daemon)
    rows = {row["pid"]: row for row in observer.call("clients")["clients"]}
    assert [rows[holder.pid][key] for key in ("regions", "bytes", "waiting")] == [1, 6 * MIB, 0]
    assert [rows[waiter.pid][key] for key in ("regions", "bytes", "waiting")] == [0, 0, 1]
    [hold] = observer.call("holds")["holds"]
    command = Path(f"/proc/{holder.pid}/comm").read_text().strip()
    assert (hold["pid"], hold["command"]) == (holder.pid, command)


@pytest.fixture
def shared_daemon(start_daemon, runtime_dir):
    runtime_dir.chmod(0o755)
    return start_daemon("--memory", "8M", "--socket-mode", "666")


def refusal(call, *args, **params):
    with pytest.raises(Refused) as caught:
        call(*args, **params)
    return caught.value.code, caught.value.message


@as_root
def test_each_uid_has_its_own_queue_groups_and_neighbours(shared_daemon, worker):
    def stranger(client):
        client.reserve(MIB, group="gpu", name="mine")
        return refusal(client.reserve, 6 * MIB), refusal(client.call, "evict", pid=holder.pid)

    daemon, (one, other) = shared_daemon, UIDS
    holder, _ = worker(daemon, lambda c: c.reserve(4 * MIB, group="gpu", name="mine"), one)
    worker(daemon, lambda client: client.queue(6 * MIB), one)
    _, ((code, message), (evict_code, _)) = worker(daemon, stranger, other)
    assert (code, evict_code) == ("no-memory", "not-found")
    assert "pid" not in message
    holder.kill()
    wait_until(lambda: daemon.status()["used"] == 7 * MIB, "the waiter has its turn")


@as_root
def test_warm_bytes_never_cross_arenas(shared_daemon, worker):
    def leave_secret(client):
        region = client.reserve(2 * MIB)
        client.fill(region, 0x5E)
        client.release(region)

    def look(client):
        trimmed = client.call("trim")["bytes"]
        return trimmed, client.is_filled(client.reserve(8 * MIB), 0)

    daemon, (one, other) = shared_daemon, UIDS
    worker(daemon, leave_secret, one)
    assert daemon.status()["cached"] == 2 * MIB
    assert worker(daemon, look, other)[1] == (0, True)
    assert daemon.status()["cached"] == 0
    assert worker(daemon, lambda client: client.resident(), one)[1] == 0
