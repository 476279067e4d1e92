"""Requests for plans side by side: who waits, who shares a search, and what memory they get."""

import itertools

import pytest
from hard_problem import HARD, ROWS, TIGHT, await_a_plan
from programs import refused, wait_until
from tenants import ALICE, BOB, CAROL, IS_ROOT, needs_root, serve_fixture  # noqa: F401
from wire import HOUR_MS, MIB, buffers

pytestmark = pytest.mark.usefixtures("audited")
ONE_THREAD = "[daemon]\nsearch-threads = 1\n"
limits = itertools.count(HOUR_MS)


def chain(count):
    return buffers(*((1, step, step + 1) for step in range(count)))


def hard_graph(order, view):
    tensors = [{"id": f"t{i}", "size": size} for i, (size, _, _) in enumerate(ROWS)]
    ops = [{"id": f"op{step}", "inputs": [], "outputs": []} for step in range(ROWS[-1][2] + 1)]
    for i, (_, lower, upper) in enumerate(ROWS):
        ops[lower]["outputs"].append(f"t{i}")
        if upper - 1 > lower:
            ops[upper - 1]["inputs"].append(f"t{i}")
    graph = {"tensors": tensors, "ops": ops, "order": order}
    if view:
        tensors.append({"id": "part", "size": 1, "view_of": "t0", "view_offset": 1})
        graph["contiguous"] = [["t1", "t2"]]
    return graph


def search(client, **options):
    """Starts one that equals no other."""
    return client.send("plan", buffers=HARD, time_limit_ms=next(limits), **options)


def jobs(client):
    status = client.call("status")
    return status["planning"], status["plan_queue"]


def cancel(client, request):
    assert client.call("cancel", id=request) == {}
    return client.result_of(request)


def test_small_work_passes_searches_which_then_take_their_turns(serve):
    service = serve(ONE_THREAD)
    searchers, client = [service.connect() for _ in range(8)], service.connect()
    requests = [search(searcher) for searcher in searchers]
    assert client.call("plan", buffers=chain(1))["peak"] == 1
    wait_until(lambda: jobs(client) == (4, 4), "four searches have made way")
    assert client.call("plan", buffers=chain(30_000))["peak"] == 1
    assert client.call("verify", buffers=chain(2), offsets=[0, 0])["peak"] == 1
    for left, searcher, request in zip(range(7, -1, -1), searchers, requests, strict=True):
        # One that had to make way still has what it found until then.
        assert len(cancel(searcher, request)["offsets"]) == len(ROWS)
        assert jobs(client) == (min(left, 4), max(left - 4, 0))
    assert client.call("status")["plan_memory"] == 0


@pytest.mark.parametrize(
    "problem",
    [{"buffers": HARD}]
    + [{"graph": hard_graph(*kind)} for kind in (("listed", 0), ("listed", 1), ("streams", 1))],
    ids=["buffers", "plain", "tied", "streams"],
)
def test_equal_requests_share_a_search_and_leave_it_one_by_one(serve, problem):
    service = serve(ONE_THREAD)
    clients, asker = [service.connect() for _ in range(4)], service.connect()
    requests = [
        client.send("plan", **problem, time_limit_ms=HOUR_MS, progress=True, threads=k)
        for k, client in enumerate(clients)
    ]
    peaks = [await_a_plan(client)["peak"] for client in clients]
    assert jobs(asker) == (1, 0)
    clients[1].close()
    for k in (0, 2, 3):
        plan = cancel(clients[k], requests[k])
        assert plan["bound"] <= plan["peak"] <= peaks[k]
        assert plan["strategy"] == "auto"
        if "buffers" in problem:
            assert asker.call("verify", **problem, offsets=plan["offsets"])["plan"] == plan["plan"]
        assert jobs(asker) == (k != 3, 0)


def test_one_who_leaves_short_of_the_capacity_is_undecided(serve):
    service = serve(ONE_THREAD)
    quiet, leaver = service.connect(), service.connect()
    params = {"buffers": HARD, "capacity": TIGHT, "time_limit_ms": HOUR_MS}
    quiet.send("plan", **params)
    request = leaver.send("plan", **params, progress=True)
    await_a_plan(leaver)
    with refused("undecided", "may exist"):
        cancel(leaver, request)
    assert (jobs(quiet), quiet.progress) == ((1, 0), [])


def test_progress_and_threads_are_no_part_of_the_key_but_are_checked(serve):
    client = serve().connect()
    first = client.call("plan", buffers=HARD)
    assert client.call("plan", threads=1, buffers=HARD, progress=True) == first
    assert client.progress == []
    for wrong in ({"threads": "two"}, {"threads": -1}, {"progress": 1}):
        with refused("invalid", *wrong):
            client.call("plan", buffers=HARD, **wrong)


def test_idle_plans_expire_and_a_regions_stays(serve):
    service = serve()
    client = service.join()
    region, idle = client.reserve(1), client.plan_of(2)
    status = client.call("status")
    assert status["plans"] == 2 and status["plan_bytes"] > 0
    service.reload("[daemon]\nplan-idle = 0.05\n")
    wait_until(lambda: client.call("status")["plans"] == 1, "the idle plan has gone")
    with refused("not-found"):
        client.call("reserve", plan=idle)
    client.release(region)
    wait_until(lambda: client.call("status")["plan_bytes"] == 0, "the other has gone too")


@pytest.mark.parametrize("section", ["daemon", "limits"])
def test_past_the_memory_limit_a_plan_waits_or_is_too_large(serve, section):
    service = serve(f"{ONE_THREAD}[{section}]\nplan-memory = 200M\n")
    first, second, client = (service.connect(ALICE if IS_ROOT else None) for _ in range(3))
    running = search(first, progress=True)
    await_a_plan(first)
    search(second)
    assert jobs(second) == (1, 1)
    status = client.call("status")
    assert 0 < status["plan_memory"] <= status["plan_memory_limit"] == 200 * MIB
    assert client.call("plan", buffers=chain(10))["peak"] == 1
    with refused("too-large", "plan-memory"):
        client.call("plan", buffers=chain(200_000))
    # A small message can ask for much.
    with refused("too-large", "plan-memory"):
        op = {"id": "x" * 4000, "workspaces": [1] * 20_000}
        client.call("verify", graph={"ops": [op]}, offsets=[])
    cancel(first, running)
    assert jobs(client) == (1, 0)


def test_a_request_that_waits_for_memory_can_be_cancelled_or_let_in(serve):
    service = serve(f"{ONE_THREAD}plan-memory = 200M\n")
    first, client = service.connect(), service.connect()
    search(first, progress=True)
    await_a_plan(first)
    search(client)
    with refused("undecided", "before planning began"):
        cancel(client, search(client))
    service.reload(f"{ONE_THREAD}plan-memory = 2G\n")
    assert jobs(client) == (2, 0)


@pytest.mark.parametrize("section", ["daemon", "limits"])
@pytest.mark.parametrize("gives_up", [False, True])
def test_only_small_work_takes_the_memory_that_a_large_plan_waits_for(serve, section, gives_up):
    service = serve(f"{ONE_THREAD}[{section}]\nplan-memory = 400M\n")
    users = (ALICE, BOB, CAROL) if section == "daemon" else (ALICE,) * 3
    first, large, later = (service.connect(uid if IS_ROOT else None) for uid in users)
    watcher = service.connect()
    running = search(first, progress=True)
    await_a_plan(first)
    # Two searches fit together, and this fits beside neither.
    waiting = large.send("plan", buffers=chain(60_000))
    wait_until(lambda: jobs(watcher) == (1, 1), "the large plan waits")
    search(later, progress=True)
    assert later.call("plan", buffers=chain(10))["peak"] == 1
    assert jobs(watcher) == (1, 2)
    if gives_up:
        with refused("undecided", "before planning began"):
            cancel(large, waiting)
    else:
        cancel(first, running)
        assert large.result_of(waiting)["peak"] == 1
    await_a_plan(later)


@needs_root
def test_uids_share_no_search_and_see_only_their_own(serve):
    service = serve(ONE_THREAD)
    for uid in (ALICE, BOB):
        client = service.connect(uid)
        client.plan_of(1)
        client.send("plan", buffers=HARD, time_limit_ms=HOUR_MS)
        assert (jobs(client), client.call("status")["plans"]) == ((1, 0), 1)
    assert (jobs(service.connect()), service.status()["plans"]) == ((2, 0), 2)


def test_memplanctl_shows_the_plans(daemon, connect, ctl):
    client = connect(daemon)
    assert "plan" not in ctl("status").stdout
    client.plan_of(1)
    search(client, progress=True)
    await_a_plan(client)
    shown = dict(line.split()[:2] for line in ctl("status").stdout.splitlines())
    assert (shown["plans"], shown["planning"], shown["plan_queue"]) == ("1", "1", "0")
