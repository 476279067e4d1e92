"""`plan` and `verify` with pools."""

import itertools
import json

import pytest
from hard_problem import BOUND, HARD, ROWS, await_a_plan
from programs import DATA_DIR, refused
from wire import buffers

# Beyond PATIENCE, so a search that is not cut short fails its test.
LONG_MS = 300_000
GRAPHS = sorted((DATA_DIR / "cases" / "graph").glob("*.json"))
# All live at once, and only one of the first two fits the fast pool.
THREE = buffers((100, 0, 1), (80, 0, 1), (20, 0, 1))
PAIR = {
    "tensors": [{"id": "x", "size": 100, "kind": "input"}, {"id": "y", "size": 80}],
    "ops": [{"id": "f", "inputs": ["x"], "outputs": ["y"]}],
}


def pools(sram=128, dram=None):
    return [{"name": "sram", "capacity": sram}, {"name": "dram", "capacity": dram}]


def with_keys(graph, index, **keys):
    tensors = list(graph["tensors"])
    tensors[index] = tensors[index] | keys
    return graph | {"tensors": tensors}


def placement(plan):
    return {key: plan[key] for key in ("offsets", "placed_in")}


def assert_valid(problem, plan):
    """For buffers without gaps or accesses."""
    for index, pool in enumerate(plan["pools"]):
        rows = [
            (offset, offset + size, lower, upper)
            for offset, size, lower, upper, place in zip(
                plan["offsets"],
                *(problem[key] for key in ("size", "lower", "upper")),
                plan["placed_in"],
                strict=True,
            )
            if place == index
        ]
        assert pool["peak"] == max((row[1] for row in rows), default=0)
        assert pool["capacity"] is None or pool["peak"] <= pool["capacity"]
        assert pool["traffic"] == sum(row[1] - row[0] for row in rows)
        for a, b in itertools.combinations(rows, 2):
            assert a[1] <= b[0] or b[1] <= a[0] or a[3] <= b[2] or b[3] <= a[2]
    assert plan["bound"] <= plan["peak"] == sum(pool["peak"] for pool in plan["pools"])
    assert (
        plan["spill_bound"] <= plan["spill"] == sum(problem["size"]) - plan["pools"][0]["traffic"]
    )


@pytest.fixture
def client(daemon, connect):
    return connect(daemon)


def test_a_reply_says_where_each_buffer_lies(client):
    plan = client.call("plan", buffers=THREE, pools=pools())
    assert_valid(THREE, plan)
    assert (plan["placed_in"], plan["spill"]) == ([0, 1, 0], 80)
    assert plan["pools"] == [
        {"name": "sram", "capacity": 128, "peak": 120, "traffic": 120},
        {"name": "dram", "capacity": None, "peak": 80, "traffic": 80},
    ]


def test_requests_that_differ_only_in_pools_or_their_columns_get_their_own_plans(client):
    requests = [
        ({}, pools(), [0, 1, 0]),
        ({}, pools(100), [0, 1, 1]),
        ({"accesses": [None, 2, 1]}, pools(), [1, 0, 0]),
        ({"pool": ["", None, "dram"]}, pools(), [0, 1, 1]),
        ({}, None, None),
    ]
    # The second round is answered from the store.
    first, second = (
        [
            client.call("plan", buffers=THREE | columns, pools=given)
            for columns, given, _ in requests
        ]
        for _ in range(2)
    )
    assert [plan.get("placed_in") for plan in first] == [places for _, _, places in requests]
    assert len({plan["plan"] for plan in first}) == len(requests)
    assert first == second


def test_a_tensors_keys_steer_it(client):
    for keys, places in ({}, [0, 1]), ({"accesses": 2}, [1, 0]), ({"pool": "sram"}, [1, 0]):
        plan = client.call("plan", graph=with_keys(PAIR, 1, **keys), pools=pools())
        assert plan["placed_in"] == places


def test_without_pools_their_keys_change_nothing(client):
    plain = client.call("plan", buffers=THREE)
    assert plain.keys() == {"plan", "peak", "bound", "optimal", "strategy", "offsets"}
    wishes = {"pool": ["a", "b", None], "accesses": [1, 2, 3]}
    assert client.call("plan", buffers=THREE | wishes, pools=[]) == plain
    graph = with_keys(PAIR, 0, pool="a", accesses=3)
    assert client.call("plan", graph=graph) == client.call("plan", graph=PAIR)


def test_every_graphs_plan_verifies_as_the_same_plan(client):
    for path in GRAPHS:
        graph = json.loads(path.read_text())
        peak = client.call("plan", graph=graph)["peak"]
        for capacity in 0, peak // 2, peak - 1, peak:
            problem = {"graph": graph, "pools": pools(capacity)}
            plan = client.call("plan", **problem)
            sequence = list(memoryview(plan["sequence"]).cast("I"))
            again = client.call("verify", **problem, **placement(plan), sequence=sequence)
            for key in "plan", "peak", "pools", "spill":
                assert again[key] == plan[key], path.name
            assert again["bound"] <= again["peak"], path.name
            assert [at is None for at in plan["placed_in"]] == [
                at is None for at in plan["offsets"]
            ]


def test_verify_checks_each_pool_on_its_own(client):
    def verify(offsets, placed_in, **columns):
        problem = {"buffers": THREE | columns, "pools": pools()}
        return client.call("verify", **problem, offsets=offsets, placed_in=placed_in)

    plan = verify([0, 8, 100], [0, 1, 0])
    assert_valid(THREE, plan)
    assert (plan["peak"], plan["bound"], plan["optimal"]) == (208, 200, False)
    by_columns = verify(None, None, offset=[0, 8, 100], pool=["sram", "dram", "sram"])
    assert (placement(by_columns), by_columns["bound"]) == (placement(plan), 200)
    for offsets, placed_in, columns in (
        ([0, 0, 99], [0, 1, 0], {}),
        ([0, 0, 109], [0, 1, 0], {}),
        ([0, 0, 100], [0, None, 0], {}),
        ([0, 0, 100], None, {}),
        ([0, 0, 100], [0, 1, 0], {"pool": [None, None, "dram"]}),
    ):
        with refused("misplaced"):
            verify(offsets, placed_in, **columns)


def test_padding_between_pools_is_not_counted_in_the_bound(client):
    problem = {"buffers": buffers((1, 0, 1), (1, 0, 1), alignment=[64, 64]), "pools": pools()}
    plan = client.call("verify", **problem, offsets=[0, 0], placed_in=[0, 1])
    assert plan["bound"] == plan["peak"] == 2


def test_pools_that_cannot_hold_the_problem_do_not_fit(client):
    with refused("no-fit"):
        client.call("plan", buffers=THREE, pools=pools(100, 99))


def test_a_plan_with_pools_is_not_reserved(client, daemon):
    client.open()
    for problem in {"buffers": THREE}, {"graph": PAIR}:
        plan = client.call("plan", **problem, pools=pools())["plan"]
        for terms in {}, {"name": "n", "draft": True, "or_attach": True}:
            with refused("invalid", "pools cannot be reserved"):
                client.call("reserve", plan=plan, **terms)
    assert daemon.status()["regions"] == 0


def test_as_many_pools_as_hello_says_are_used(client):
    most = client.call("hello")["max_pools"]
    many = [{"name": f"p{k}", "capacity": 8} for k in range(most + 1)]
    problem = buffers(*[(8, 0, 1)] * most)
    plan = client.call("plan", buffers=problem, pools=many[:most])
    assert sorted(plan["placed_in"]) == list(range(most))
    with refused("too-large", f"at most {most} pools"):
        client.call("plan", buffers=problem, pools=many)


def test_bad_requests_name_their_fault(client):
    placed = {"offsets": [0, 0, 100]}
    for method, params, words in (
        ("plan", {"pools": ["sram"]}, "a pool"),
        ("plan", {"pools": [{"capacity": 1}]}, "name"),
        ("plan", {"pools": [{"name": "a", "size": 1}]}, "size"),
        ("plan", {"pools": [{"name": "a", "capacity": -1}]}, "capacity"),
        *(("plan", {"pools": [{"name": name}]}, "letters") for name in ("", "a-b", "é", "a" * 33)),
        ("plan", {"pools": [{"name": "ram"}, {"name": "RAM"}]}, "differ"),
        ("plan", {"capacity": 999}, "no capacity"),
        ("plan", {"buffers": THREE | {"pool": ["sram"]}}, "has 1 items"),
        ("plan", {"buffers": THREE | {"pool": [None, 0, None]}}, "must be a string"),
        ("plan", {"buffers": THREE | {"pool": [None, "SRAM", None]}}, "pools are sram, dram"),
        ("plan", {"buffers": THREE | {"accesses": [1, -1, 1]}}, "accesses"),
        ("plan", {"buffers": THREE | {"accesses": [2**62] * 3}}, "traffic"),
        ("plan", {"buffers": THREE | {"offset": [0, None, None]}}, "pool"),
        ("plan", {"buffers": None, "graph": with_keys(PAIR, 1, pool="rom")}, 'tensor "y"'),
        ("verify", placed | {"placed_in": [0]}, "1 items for 3"),
        ("verify", placed | {"placed_in": [0, 256, 0]}, "one of the 2 pools"),
        ("verify", placed | {"placed_in": [0, 1, 0], "pools": None}, "needs"),
        ("verify", {"buffers": None, "graph": PAIR, "offsets": [0, 0]}, "placed_in"),
    ):
        with refused("invalid", words):
            client.call(method, **{"buffers": THREE, "pools": pools()} | params)


@pytest.mark.parametrize("others_wait", [False, True])
def test_a_cancel_takes_the_best_plan_so_far(daemon, connect, client, others_wait):
    problem = {"buffers": HARD, "pools": pools(BOUND // 2)}
    search = problem | {"time_limit_ms": LONG_MS, "progress": True}
    if others_wait:
        other = connect(daemon)
        other.send("plan", **search)
        await_a_plan(other)
    planning = client.send("plan", **search)
    await_a_plan(client)
    client.call("cancel", id=planning)
    plan = client.result_of(planning)
    assert_valid(HARD, plan)
    assert not plan["optimal"]
    assert client.call("verify", **problem, **placement(plan))["plan"] == plan["plan"]


def graph_of(rows, order):
    """A chain of ops, one for each step, that gives the tensors these lifetimes."""
    steps = max(upper for _, _, upper in rows)
    ops = [{"id": f"op{step}", "inputs": [], "outputs": []} for step in range(steps)]
    for step in range(1, steps):
        ops[step]["after"] = [f"op{step - 1}"]
    for index, (_, lower, upper) in enumerate(rows):
        ops[lower]["outputs"].append(f"t{index}")
        if upper - 1 > lower:
            ops[upper - 1]["inputs"].append(f"t{index}")
    tensors = [{"id": f"t{index}", "size": size} for index, (size, _, _) in enumerate(rows)]
    return {"order": order, "tensors": tensors, "ops": ops}


@pytest.mark.parametrize("order", [None, "listed", "any", "best"])
def test_the_first_plan_waits_for_no_share_of_the_time_limit(client, order):
    problem = {"graph": graph_of(ROWS, order)} if order else {"buffers": HARD}
    planning = client.send(
        "plan", **problem, pools=pools(1), time_limit_ms=1000 * LONG_MS, progress=True
    )
    await_a_plan(client)
    client.call("cancel", id=planning)
    assert client.result_of(planning)["spill"] > 0
