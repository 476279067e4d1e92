"""A client of the second release keeps working: the parameters and reply keys that it added."""

import os
import struct

import pytest
from programs import refused, wait_until
from release import check
from release_2 import (
    GRAPH,
    GRAPH_OFFSETS,
    POOLED,
    POOLED_OFFSETS,
    POOLED_PLACED_IN,
    POOLED_PLAN,
    POOLS,
    STATUS,
    WINDOWS,
)
from tenants import is_served
from wire import buffers


@pytest.fixture
def client(daemon, join):
    return join(daemon)


def test_hello(client):
    hello = client.call("hello")
    check(hello, {"version": 1, "max_pools": int, "patient": True})
    assert hello["max_pools"] >= 16


def test_status(client):
    client.plan_of(1)
    check(client.call("status"), STATUS | {"plans": 1})


def test_windows(client):
    check(client.call("plan", buffers=WINDOWS, capacity=100), {"offsets": [0, 30]})
    with refused("misplaced"):
        client.call("verify", buffers=WINDOWS, offsets=[0, 29])


def test_overlaps_and_element_sizes(client):
    check(client.call("plan", graph=GRAPH, capacity=1064), {"peak": 1064})
    heirs = struct.pack("<5I", 2, *[2**32 - 1] * 4)
    check(client.call("verify", graph=GRAPH, offsets=GRAPH_OFFSETS), {"heirs": heirs})
    for index, offset in (0, 63), (3, 1001), (4, 1012):
        offsets = [offset if i == index else each for i, each in enumerate(GRAPH_OFFSETS)]
        with refused("misplaced"):
            client.call("verify", graph=GRAPH, offsets=offsets)


def test_pools(client):
    problem, placed_in = {"buffers": POOLED, "pools": POOLS}, {"placed_in": POOLED_PLACED_IN}
    check(client.call("plan", **problem), placed_in | {"spill": 700, "spill_bound": int})
    given = client.call("verify", offsets=POOLED_OFFSETS, **problem, **placed_in)
    check(given, POOLED_PLAN | placed_in)
    named = POOLED | {"pool": [POOLS[index]["name"] for index in POOLED_PLACED_IN]}
    check(client.call("verify", offsets=POOLED_OFFSETS, buffers=named, pools=POOLS), POOLED_PLAN)


def test_a_graph_in_pools(client):
    expected = {"placed_in": [1, None, 0, 1, 1], "accesses": [1, 0, 9, 1, 1], "spill": 1028}
    check(client.call("plan", graph=GRAPH, pools=POOLS), expected)


def test_pools_that_are_too_small(client):
    with refused("no-fit"):
        client.call("plan", buffers=buffers((1001, 0, 1)), pools=POOLS[:1])


def test_an_identity_means_one_region(client):
    old = client.reserve(1, name="net")["identity"]
    assert 0 <= old < 2**53
    check(client.call("regions"), {"regions": [{"identity": old}]})
    check(client.call("attach", name="net", identity=old), {"identity": old})
    client.call("remove", name="net", identity=old)
    new = client.reserve(1, name="net")["identity"]
    for method in "attach", "remove":
        with refused("not-found"):
            client.call(method, name="net", identity=old)
    check(client.call("attach", name="net"), {"identity": new})


def test_a_patient_reserve_waits_for_its_own_client(client):
    held = client.reserve(1, group="workers")
    waiting = client.queue(1, group="workers", patient=True)
    client.release(held)
    check(client.result_of(waiting), {"region": int})


def test_clients_is_answered_at_the_limit_of_connections(start_daemon, connect, tmp_path):
    (tmp_path / "conf").write_text("[limits]\nconnections = 1\n")
    daemon = start_daemon("--config", tmp_path / "conf")
    wait_until(lambda: is_served(connect(daemon)), "one connection is served")
    assert not is_served(connect(daemon))
    assert {row["pid"] for row in connect(daemon).call("clients")["clients"]} == {os.getpid()}
