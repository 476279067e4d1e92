"""hello, plan and verify."""

import csv
import itertools
import random

import pytest
from programs import DATA_DIR, refused
from wire import PAGE, buffers

TWO_IN_ONE = buffers((100, 0, 1), (50, 1, 2), (50, 1, 2))


def random_problem(seed, count):
    rng = random.Random(seed)
    lowers = [rng.randrange(count) for _ in range(count)]
    return buffers(*((rng.randrange(1, 5000), low, low + rng.randrange(1, 60)) for low in lowers))


def assert_valid(problem, plan):
    placed = list(
        zip(plan["offsets"], problem["size"], problem["lower"], problem["upper"], strict=True)
    )
    assert plan["bound"] <= plan["peak"] == max(offset + size for offset, size, _, _ in placed)
    for (at, size, low, up), (at2, size2, low2, up2) in itertools.combinations(placed, 2):
        assert up <= low2 or up2 <= low or at + size <= at2 or at2 + size2 <= at


@pytest.fixture
def client(daemon, connect):
    return connect(daemon)


def test_hello_lists_methods_that_exist(client):
    hello = client.call("hello")
    assert hello["version"] == 1
    assert hello["release"][0].isdigit()
    assert set(hello["methods"]) >= {
        *("hello", "open", "plan", "verify", "reserve", "attach", "release", "remove"),
        *("status", "regions", "clients"),
    }
    client.open()
    for method in hello["methods"]:
        with refused("invalid", "colour"):
            client.call(method, colour=1)


def test_every_listed_strategy_gives_a_valid_plan(client):
    problem = random_problem(1, 30)
    strategies = client.call("hello")["strategies"]
    assert {"auto", "best", "basic"} <= set(strategies)
    for strategy in strategies:
        assert_valid(problem, client.call("plan", buffers=problem, strategy=strategy))


def test_resnet50_is_planned_at_its_bound(client):
    with open(DATA_DIR / "resnet50_train.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    problem = {key: [int(row[key]) for row in rows] for key in ("size", "lower", "upper")}
    plan = client.call("plan", buffers=problem)
    assert (plan["peak"], plan["bound"], plan["optimal"]) == (241_098_152, 241_098_152, True)
    assert_valid(problem, plan)


def test_a_problem_without_buffers(client):
    plan = client.call("plan", buffers=buffers())
    assert (plan["peak"], plan["offsets"]) == (0, [])


def test_pins_alignments_gaps_and_empty_buffers(client):
    pinned = buffers((10, 0, 2), (10, 0, 2), (0, 0, 2), offset=[5, None, None], alignment=[1, 8, 1])
    assert client.call("plan", buffers=pinned)["offsets"] == [5, 16, 0]
    gapped = buffers((64, 0, 9), (64, 3, 6), gaps=[[[3, 6]], []])
    assert client.call("plan", buffers=gapped)["offsets"] == [0, 0]


def test_nil_is_an_absent_key(client):
    plan = client.call("plan", buffers=TWO_IN_ONE | {"id": None}, strategy=None, capacity=None)
    assert plan == client.call("plan", buffers=TWO_IN_ONE)


def test_capacity(client):
    assert client.call("plan", buffers=TWO_IN_ONE, capacity=100)["peak"] == 100
    with refused("no-fit"):
        client.call("plan", buffers=TWO_IN_ONE, capacity=99)
    with refused("undecided"):
        client.call("plan", buffers=TWO_IN_ONE, capacity=100, strategy="basic")


def test_a_plan_depends_on_neither_daemon_nor_threads(start_daemon, connect):
    problem = random_problem(2, 100)
    first = connect(start_daemon()).call("plan", buffers=problem, threads=1)
    second = connect(start_daemon()).call("plan", buffers=problem, threads=2)
    assert first == second


def test_the_cache_tells_options_apart(client):
    peaks = [client.call("plan", buffers=TWO_IN_ONE, strategy=s)["peak"] for s in ("basic", "auto")]
    assert peaks == [200, 100]


def test_a_plan_id_covers_the_whole_content(client):
    base = buffers((8, 0, 4), (8, 5, 9), id=["ab", "c"])
    changes = [
        {},
        {"id": ["ab", "d"]},
        {"id": ["a", "bc"]},
        {"size": [8, 7]},
        {"lower": [1, 5]},
        {"upper": [4, 8]},
        {"alignment": [1, 2]},
        {"offset": [0, None]},
        {"gaps": [[[1, 2]], []]},
        {"gaps": [[[1, 3]], []]},
    ]
    plans = [client.call("plan", buffers=base | change) for change in changes]
    assert all(plan["offsets"] == [0, 0] for plan in plans)
    plans.append(client.call("verify", buffers=base, offsets=[0, 8]))
    assert len({plan["plan"] for plan in plans}) == len(plans)


def test_a_forgotten_plan_comes_back_through_verify(start_daemon, connect, join):
    plan = connect(start_daemon()).call("plan", buffers=TWO_IN_ONE)
    client = join(start_daemon())
    with refused("not-found"):
        client.call("reserve", plan=plan["plan"])
    given = client.call("verify", buffers=TWO_IN_ONE, offsets=plan["offsets"])
    assert (given["plan"], given["strategy"], given["peak"]) == (plan["plan"], "given", 100)
    assert client.call("reserve", plan=plan["plan"])["size"] == PAGE


def test_old_plans_are_forgotten_but_a_region_keeps_its_plan(daemon, join):
    client = join(daemon)
    held = client.call("plan", buffers=TWO_IN_ONE)["plan"]
    client.call("reserve", plan=held)
    plans = [client.call("plan", buffers=buffers((size, 0, 1)))["plan"] for size in range(2000)]
    with refused("not-found"):
        client.call("reserve", plan=plans[0])
    client.call("reserve", plan=plans[-1])
    client.call("reserve", plan=held)


def test_verify_reads_the_offset_column(client):
    assert client.call("verify", buffers=TWO_IN_ONE | {"offset": [0, 50, 0]})["peak"] == 100


def test_verify_refuses_bad_placements(client):
    named = TWO_IN_ONE | {"id": ["big", "left", "right"]}
    with refused("misplaced", '"left"') as collision:
        client.call("verify", buffers=named, offsets=[0, 0, 49])
    assert '"right"' in collision.value.message
    with refused("misplaced"):
        client.call("verify", buffers=named, offsets=[0, 0, 50], capacity=99)
    with refused("misplaced"):
        client.call("verify", buffers=named | {"alignment": [1, 1, 4]}, offsets=[0, 0, 50])
    with refused("invalid"):
        client.call("verify", buffers=named, offsets=[0, 0])


@pytest.mark.parametrize(
    "change",
    [
        {"size": [1, -1]},
        {"size": [1, 1.5]},
        {"size": [1, None]},
        {"size": [1, 2**63]},
        {"size": [2**62, 2**62]},
        {"upper": [4, 0]},
        {"alignment": [1, 0]},
        {"id": ["a", "a"]},
        {"id": ["a", 7]},
        {"gaps": [[], [[2, 9]]]},
        {"gaps": [[], [[2]]]},
    ],
    ids=str,
)
def test_an_error_points_at_the_bad_buffer(client, change):
    with refused("invalid") as caught:
        client.call("plan", buffers=buffers((1, 0, 4), (1, 0, 4)) | change)
    assert caught.value.buffer == 1


@pytest.mark.parametrize(
    ("params", "culprit"),
    [
        ({}, "buffers"),
        ({"buffers": []}, "buffers"),
        ({"buffers": {"size": [1], "lower": [0]}}, "upper"),
        ({"buffers": TWO_IN_ONE | {"lower": [0]}}, "lower"),
        ({"buffers": TWO_IN_ONE | {"weight": [1, 1, 1]}}, "weight"),
        ({"buffers": TWO_IN_ONE, "strategy": "psychic"}, "psychic"),
        ({"buffers": TWO_IN_ONE, "capacity": "1K"}, "capacity"),
    ],
)
def test_an_error_names_the_bad_parameter(client, params, culprit):
    with refused("invalid", culprit):
        client.call("plan", **params)


def test_the_limit_on_an_id(client):
    client.call("plan", buffers=buffers((1, 0, 1), id=["x" * 4096]))
    with refused("too-large"):
        client.call("plan", buffers=buffers((1, 0, 1), id=["x" * 4097]))


def test_status_overtakes_a_big_plan(client):
    planning = client.send("plan", buffers=random_problem(3, 100_000), time_limit_ms=1000)
    # Several in turn, so that they fall after the decoding too.
    for _ in range(5):
        assert client.call("status")["used"] == 0
    assert len(client.result_of(planning)["offsets"]) == 100_000


def test_the_daemon_serves_on_when_planning_clients_leave(daemon, connect):
    for seed in range(6):
        leaver = connect(daemon)
        leaver.send("plan", buffers=random_problem(seed, 20_000))
        leaver.call("hello")
        leaver.close()
    assert connect(daemon).call("plan", buffers=TWO_IN_ONE)["peak"] == 100


def test_graph_whose_plan_cannot_be_sent_is_refused_before_it_is_planned(daemon, connect):
    graph = {"tensors": [], "ops": [{"id": "x" * 245, "workspaces": [1] * 500_000}]}
    # Planning would find that it does not fit.
    with refused("too-large", "the plan is larger"):
        connect(daemon).call("plan", graph=graph, capacity=1)
