"""A user who is at the limit of connections can find the process that has them, and evict it."""

import json
import os

import pytest
from programs import refused, wait_until
from tenants import (  # noqa: F401
    ALICE,
    BOB,
    descriptor_count,
    is_served,
    needs_root,
    offer,
    request,
    serve_fixture,
    unfinished_request,
)

pytestmark = pytest.mark.usefixtures("audited")
SPARES = 4


@pytest.fixture
def service(serve):
    return serve("[limits]\nconnections = 3\n")


def fill(service, uid=None):
    def take_one():
        connection = service.connect(uid)
        taken.extend([connection] * is_served(connection))
        return len(taken) == 3

    taken = []
    wait_until(take_one, "the limit is reached")
    return taken


@pytest.mark.parametrize("opened", [0, 2, 3])
def test_the_commands_lead_out_of_the_limit(service, ctl, opened):
    for connection in fill(service)[:opened]:
        connection.open()
    assert "memplanctl clients" in ctl("status").stderr
    assert [row["pid"] for row in json.loads(ctl("clients", "--json").stdout)] == [os.getpid()] * 3
    assert ctl("evict", os.getpid()).stdout.startswith("evicted 3 clients")
    fill(service)


def test_idle_spares_are_bounded_and_do_not_block_the_way(service, ctl):
    fill(service)
    before = descriptor_count(service.pid)
    idle = [service.connect() for _ in range(50)]
    assert all(connection.receive() is None for connection in idle[:-SPARES])
    assert len(idle[-1].call("clients")["clients"]) == 3
    assert descriptor_count(service.pid) == before + SPARES
    assert ctl("clients").returncode == 0


def test_a_spare_serves_nothing_else_until_there_is_room(service):
    taken = fill(service)
    for message in (*map(request, ["hello", "open", "plan", "?"]), unfinished_request(20_000)):
        spare = service.connect()
        spare.call("clients")
        offer(spare, message)
        assert spare.receive() is None
    spare = service.connect()
    taken[0].close()
    wait_until(lambda: len(spare.call("clients")["clients"]) < 3, "one has gone")
    assert is_served(spare)


def test_below_the_limit_a_bare_connection_is_no_client(service):
    bare, asker = service.connect(), service.connect()
    assert asker.call("clients")["clients"] == []
    with refused("not-found"):
        asker.call("evict", pid=os.getpid())
    assert is_served(bare)


@needs_root
def test_only_the_user_and_root_see_and_close_the_connections(service):
    hers, bob, root = fill(service, ALICE), service.connect(BOB), service.connect()
    assert bob.call("clients")["clients"] == []
    with refused("not-found"):
        bob.call("evict", pid=os.getpid())
    assert [row["uid"] for row in root.call("clients")["clients"]] == [ALICE] * 3
    root.call("evict", pid=os.getpid())
    assert not any(map(is_served, hers))
    assert is_served(bob)


def test_a_limit_of_zero_leaves_no_spare(serve):
    assert serve("[limits]\nconnections = 0\n").connect().receive() is None
