"""Pools in memplan.plan, and memplan.verify."""

import pytest
from package import memplan

POOLS = {"sram": 128, "dram": None}
GRAPH = {
    "order": "best",
    "tensors": [
        {"id": "w", "size": 999, "kind": "external"},
        {"id": "x", "size": 100},
        {"id": "y", "size": 80, "accesses": 9},
    ],
    "ops": [
        {"id": "f", "inputs": ["w"], "outputs": ["x"]},
        {"id": "g", "inputs": ["x"], "outputs": ["y"]},
    ],
}


def test_a_plan_tells_its_pools():
    plan = memplan.plan(size=[100, 80], id=["a", "b"], accesses=[None, 5], pools=POOLS)
    assert plan.placed_in == [plan.pool_of("a"), plan.pool_of(1)] == ["dram", "sram"]
    assert plan.pools == [("sram", 128, 80, 400), ("dram", None, 100, 100)]
    assert plan.spill_bound <= plan.spill == 100
    forced = memplan.plan(size=[100, 80], pool=["dram", float("nan")], pools=POOLS)
    assert forced.placed_in == ["dram", "sram"]


def test_a_plan_without_pools_has_none():
    plan = memplan.plan(size=[100, 80], pool=["a", "b"])
    assert (plan.peak, plan.pools, plan.placed_in) == (180, [], [None, None])
    assert plan.spill is plan.spill_bound is None


def test_a_graphs_plan_with_pools_verifies():
    plan = memplan.plan(graph=GRAPH, pools=POOLS)
    assert plan.placed_in == [None, "dram", "sram"]
    given = {"graph": GRAPH, "pools": POOLS, "placed_in": plan.placed_in}
    assert memplan.verify(plan.offsets, sequence=plan.sequence, **given).pools == plan.pools
    with pytest.raises(memplan.MisplacedError):
        memplan.verify(plan.offsets, sequence=["g", "f"], **given)
    with pytest.raises(memplan.InvalidError, match="unknown op 'h'"):
        memplan.verify(plan.offsets, sequence=["f", "h"], **given)


def test_offsets_are_verified():
    assert memplan.verify([0, 104], size=[100, 80], alignment=8).peak == 184
    for offsets, capacity in ([0, 99], None), ([0, None], None), ([0, 100], 179):
        with pytest.raises(memplan.MisplacedError):
            memplan.verify(offsets, size=[100, 80], capacity=capacity)
    with pytest.raises(TypeError, match="sizes"):
        memplan.verify([0], sizes=[1])


def test_bad_pools_are_named():
    for pools, words in (["sram"], "dict"), ({"sram": -1}, "sram"), ({"a b": 1}, "letters"):
        with pytest.raises(memplan.InvalidError, match=words):
            memplan.plan(size=[1], pools=pools)
    for placed_in, words in (["rom"], "unknown pool 'rom'"), ([], "has 0 items"):
        with pytest.raises(memplan.InvalidError, match=words):
            memplan.verify([0], size=[1], pools=POOLS, placed_in=placed_in)


def test_a_plan_with_pools_is_not_reserved(daemon):
    plan = memplan.plan(size=[100, 80], pools=POOLS)
    with (
        memplan.connect(daemon.socket) as connection,
        pytest.raises(memplan.InvalidError, match="pools cannot be reserved"),
    ):
        connection.reserve(plan)
