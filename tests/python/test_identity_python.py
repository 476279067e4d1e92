"""Pickles and clean-ups mean one region, whoever has its name by then."""

import pickle

import pytest
from package import memplan


@pytest.fixture
def plan():
    return memplan.plan(size=[4096])


def test_a_successor_is_refused(connection, plan):
    first = connection.reserve(plan, "n")
    pickled = pickle.dumps(first)
    assert pickle.loads(pickled).size == 4096
    connection.remove("n", identity=first.identity)
    second = connection.reserve(plan, "n")
    for use in (
        lambda: pickle.loads(pickled).size,
        lambda: connection.attach("n", identity=first.identity),
        lambda: connection.remove("n", identity=first.identity),
    ):
        with pytest.raises(memplan.NotFoundError, match="another has its name"):
            use()
    assert connection.attach("n").identity == second.identity


def test_a_pickle_without_an_identity_opens(connection, plan):
    region = connection.reserve(plan, "n")
    make, arguments, state = region.__reduce__()
    old = make(*arguments)
    vars(old).update(_digest=state["_digest"])
    assert (old.identity, old.size, old.identity) == (None, 4096, region.identity)


def test_a_failed_fill_leaves_a_successors_name(connection, plan):
    def fill(_):
        connection.remove("n")
        connection.reserve(plan, "n", keep=True)
        raise KeyError

    with pytest.raises(KeyError):
        connection.get_or_create(plan, "n", fill)
    assert connection.attach("n").size == 4096
