"""Plans and regions in pickles."""

import os
import pickle
import random

import pytest
from package import memplan, run_python

GRAPH = {
    "order": "best",
    "tensors": [
        {"id": "in", "size": 8, "kind": "external"},
        {"id": "a", "size": 100, "accesses": 9},
        {"id": "b", "size": 80, "kind": "output"},
    ],
    "ops": [
        {"id": "f", "inputs": ["in"], "outputs": ["a"], "workspaces": [16]},
        {"id": "g", "inputs": ["a"], "outputs": ["b"]},
    ],
}
COLUMNS = {"size": [100, 80], "lower": [0, 1], "upper": [3, 2], "gaps": [[(1, 2)], None]}
POOLS = {"sram": 128, "dram": None}
PROBLEMS = [
    {"size": []},
    COLUMNS | {"alignment": 64, "id": ["x", "é"]},
    {"graph": GRAPH},
    {"size": [100, 80], "pools": POOLS},
    {"graph": GRAPH, "pools": POOLS},
]
FACTS = "peak bound optimal strategy spill spill_bound pools placed_in accesses sequence"


def facts(plan):
    return [*plan, *(getattr(plan, name) for name in FACTS.split())]


@pytest.mark.parametrize("problem", PROBLEMS)
def test_plan_comes_back_the_same_and_a_new_daemon_reserves_it(connection, problem):
    plan = memplan.plan(**problem)
    again = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(plan))))
    assert facts(again) == facts(plan)
    if not plan.pools:
        with connection.reserve(again, "r"):
            attached = pickle.loads(pickle.dumps(connection.attach("r").plan))
            assert list(connection.reserve(attached).plan) == list(plan)


def test_plan_is_loaded_without_any_daemon(monkeypatch):
    pickled = pickle.dumps(memplan.plan(**COLUMNS))
    monkeypatch.setenv("MEMPLAND", "/nonexistent")
    assert run_python(f"import pickle; print(pickle.loads({pickled!r}).peak)") == "100\n"


@pytest.mark.parametrize("problem", PROBLEMS)
def test_damaged_plan_is_refused_or_stays_within_its_peak(problem):
    load, (saved,) = memplan.plan(**problem).__reduce__()
    for size in range(len(saved)):
        with pytest.raises(memplan.InvalidError, match="damaged"):
            load(saved[:size])
    draw = random.Random(1)
    for at in range(len(saved)):
        try:
            plan = load(saved[:at] + bytes([draw.randrange(128)]) + saved[at + 1 :])
        except memplan.InvalidError:
            continue
        assert all((offset or 0) <= plan.peak for offset in plan.offsets)


def test_accesses_are_those_of_a_graph_with_pools():
    assert memplan.plan(graph=GRAPH, pools=POOLS).accesses[1:3] == [9, 1]
    assert memplan.plan(size=[1]).accesses == [None]


def test_pickled_regions_share_one_connection(connection):
    with connection.reserve(memplan.plan(size=[1]), "r") as region:
        before = len(os.listdir("/proc/self/fd"))
        opened = [pickle.loads(pickle.dumps(region)).memory(0) for _ in range(50)]
        region.memory(0)[0] = 5
        assert {view[0] for view in opened} == {5}
        assert len(os.listdir("/proc/self/fd")) <= before + 3


def test_pickled_region_opens_after_the_daemon_was_replaced(daemon, start_daemon):
    def pass_one():
        with memplan.connect().reserve(memplan.plan(size=[1]), "r") as region:
            return pickle.loads(pickle.dumps(region)).size

    size = pass_one()
    daemon.kill()
    start_daemon(socket=daemon.socket)
    assert pass_one() == size
