"""What the second release added to the Python package, and the pickles that it wrote."""

import asyncio
import pickle
from math import inf
from operator import attrgetter

import pytest
from package import memplan
from release_2 import GRAPH, GRAPH_OFFSETS, POOLED, POOLED_OFFSETS, RELEASE_2_DIR, STATUS, WINDOWS

from tests.release.test_python_api import breaks

POOLS = {"sram": 1000, "psram": None}


def recorded_verify(
    offsets,
    *,
    placed_in=None,
    sequence=None,
    size=None,
    lower=None,
    upper=None,
    id=None,
    alignment=None,
    offset=None,
    gaps=None,
    pool=None,
    accesses=None,
    graph=None,
    pools=None,
    capacity=None,
    connection=None,
): ...


def recorded_get_or_create(self, plan, name, fill, *, keep=False, wait=inf): ...


CALLS = {
    "plan": lambda *, pool=None, accesses=None, pools=None: 0,
    "verify": recorded_verify,
    "shared_copy": lambda array, label, *, connection=None, keep=False, wait=0: 0,
    "Plan.pool_of": lambda self, buffer: 0,
    "Connection.attach": lambda self, name, *, identity=None: 0,
    "Connection.remove": lambda self, name, *, identity=None: 0,
    "Connection.reserve_async": lambda self, plan, name=None, *, keep=False, zero=False, wait=0: 0,
    "Connection.turn_async": lambda self, plan, group, *, slots=1, zero=False, wait=inf: 0,
    "Connection.attach_async": lambda self, name, *, wait=0, identity=None: 0,
    "Connection.get_or_create_async": recorded_get_or_create,
}


@pytest.mark.parametrize("name", CALLS)
def test_call_is_kept(name):
    assert breaks(CALLS[name], attrgetter(name)(memplan)) == []


def test_torch_calls_are_kept():
    pytest.importorskip("torch", reason="PyTorch is not installed")

    def shared_copy(source, label, *, connection=None, keep=False, wait=0): ...

    assert breaks(shared_copy, memplan.torch.shared_copy) == []


def test_names_are_kept(connection):
    assert {"verify", "shared_copy", "Pool", "Pending", "MisplacedError"} <= set(memplan.__all__)
    # A Pool is unpacked, so it cannot even grow.
    assert memplan.Pool._fields == ("name", "capacity", "peak", "traffic")
    for name in STATUS:
        assert isinstance(getattr(connection.status(), name), int)


def test_a_plan_with_pools():
    placed_in = ["psram", "sram", "sram", "psram"]
    given = memplan.verify(POOLED_OFFSETS, placed_in=placed_in, pools=POOLS, **POOLED)
    for plan in memplan.plan(pools=POOLS, **POOLED), given:
        assert (plan.placed_in, plan.pool_of("hidden"), plan.spill) == (placed_in, "sram", 700)
        assert 0 <= plan.spill_bound <= 700
    assert given.pools == [("sram", 1000, 800, 4600), ("psram", None, 700, 700)]
    assert memplan.plan(graph=GRAPH, pools=POOLS).accesses == [1, 0, 9, 1, 1]


def test_a_plan_without_pools():
    plan = memplan.verify([0, 30], **WINDOWS)
    assert (plan.pools, plan.spill, plan.spill_bound) == ([], None, None)
    assert plan.placed_in == plan.accesses == [None, None]


def test_a_bad_placement_is_a_misplaced_error():
    with pytest.raises(memplan.MisplacedError) as caught:
        memplan.verify([0, 29], **WINDOWS)
    assert isinstance(caught.value, memplan.Error) and caught.value.code == "misplaced"


def test_a_pending_region_is_awaited_or_entered(connection):
    async def use():
        pending = connection.reserve_async(memplan.plan(size=[1]), "net")
        assert isinstance(pending, memplan.Pending)
        async with await pending as region, connection.attach_async("net") as same:
            assert isinstance(region.identity, int) and same.identity == region.identity
        assert connection.status().regions == 0

    asyncio.run(use())


def test_a_pickled_plan_loads_and_is_reserved(connection):
    plan = pickle.loads((RELEASE_2_DIR / "plan.pickle").read_bytes())
    assert (plan.peak, plan.offsets, plan.sequence) == (1064, GRAPH_OFFSETS, ["conv", "sum"])
    with connection.reserve(plan) as region:
        assert len(region.memory("out/0")) == 12


def test_a_pickled_region_attaches_by_its_identity(connection):
    recorded = (RELEASE_2_DIR / "region.pickle").read_bytes()
    with connection.reserve(memplan.verify([0, 30], **WINDOWS), "net") as region:
        region.memory("frame")[0] = 7
        with pytest.raises(memplan.NotFoundError):
            pickle.loads(recorded).memory("frame")
        with pickle.loads(recorded.replace(b"5865929371161309", b"%d" % region.identity)) as same:
            assert same.memory("frame")[0] == 7
