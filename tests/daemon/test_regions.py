"""Arenas, regions, names and the budget."""

import fcntl
import os
import random

import msgpack
import pytest
from programs import refused, wait_until
from wire import PAGE, buffers

MIB = 1 << 20


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--memory", "64M", "--cache", "0")


@pytest.fixture
def client(daemon, join):
    return join(daemon)


def committed(client):
    return os.fstat(client.arena).st_blocks * 512


def test_open_gives_a_sealed_sparse_arena(daemon, connect):
    client = connect(daemon)
    opened = client.open()
    assert opened["version"] == 1
    assert os.fstat(client.arena).st_size == opened["size"] >= 64 * MIB
    assert committed(client) == 0
    for size in (0, 2 * opened["size"]):
        with pytest.raises(PermissionError):
            os.ftruncate(client.arena, size)
    with pytest.raises(PermissionError):
        fcntl.fcntl(client.arena, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE)


def test_an_unknown_arena_is_refused_by_name(daemon, connect):
    client = connect(daemon)
    with refused("not-found", "elsewhere"):
        client.call("open", arena="elsewhere")
    assert client.descriptors == []


@pytest.mark.parametrize(
    ("method", "params"),
    [("reserve", {"plan": "0" * 32}), ("attach", {"name": "a"}), ("release", {"region": 1})],
)
def test_holding_needs_an_open(daemon, connect, method, params):
    with refused("invalid", "open"):
        connect(daemon).call(method, **params)


def test_a_region_is_committed_counted_and_given_back(daemon, client):
    region = client.reserve(MIB + 1)
    assert region["size"] == MIB + PAGE <= committed(client)
    assert region["base"] % PAGE == 0
    expected = {"budget": 64 * MIB, "used": MIB + PAGE, "regions": 1, "clients": 1}
    assert daemon.status().items() >= expected.items()

    assert client.call("release", region=region["region"]) == {}
    assert daemon.status().items() >= {"used": 0, "peak": MIB + PAGE, "regions": 0}.items()
    wait_until(lambda: committed(client) == 0, "the pages are returned")
    with refused("not-found"):
        client.call("release", region=region["region"])
    assert client.reserve(MIB + 1)["region"] != region["region"]


def test_an_empty_region(daemon, client):
    region = client.reserve(0, name="empty")
    assert region["size"] == client.call("attach", name="empty")["size"] == 0
    assert daemon.status()["used"] == 0


def test_the_base_honours_alignment(client):
    client.reserve(1)
    plan = client.call("plan", buffers=buffers((1, 0, 1), alignment=[2 * MIB]))
    for _ in range(2):
        assert client.call("reserve", plan=plan["plan"])["base"] % (2 * MIB) == 0


def test_attach_gives_the_bytes_and_the_plan(daemon, client, join):
    problem = buffers((5, 0, 2), (7, 1, 3), id=["größe", "重み"])
    plan = client.call("plan", buffers=problem)
    region = client.call("reserve", plan=plan["plan"], name="shared")
    client.write(region, b"weights", plan["offsets"][1])

    other = join(daemon)
    attached = other.call("attach", name="shared")
    columns = {"ids": problem["id"], "sizes": [5, 7], "lowers": [0, 1], "uppers": [2, 3]}
    assert attached.items() >= (plan | columns | {"base": region["base"], "size": PAGE}).items()
    assert other.read(attached, attached["offsets"][1], 7) == b"weights"
    assert daemon.status()["used"] == PAGE


def test_a_name_ends_with_its_last_holder(daemon, client, join):
    other = join(daemon)
    region = client.reserve(1, name="a")
    client.write(region, b"x")
    with refused("exists"):
        other.reserve(1, name="a")
    attached = other.call("attach", name="a")
    client.call("release", region=region["region"])
    assert other.read(attached, size=1) == b"x"
    other.call("release", region=attached["region"])
    with refused("not-found"):
        client.call("attach", name="a")
    client.reserve(1, name="a")


def test_one_of_two_racing_reserves_gets_the_name(daemon, client):
    plan = client.call("plan", buffers=buffers((16 * MIB, 0, 1)))["plan"]
    for _ in range(2):
        client.send("reserve", plan=plan, name="a")
    errors = [client.receive()[1] for _ in range(2)]
    assert [error["code"] for error in errors if error] == ["exists"]
    assert daemon.status()["used"] == 16 * MIB


def test_a_client_cannot_release_anothers_hold(daemon, client, join):
    region = client.reserve(1)
    with refused("not-found"):
        join(daemon).call("release", region=region["region"])
    assert daemon.status()["used"] == PAGE


def test_a_kept_region_lasts_until_removed(daemon, join, connect):
    maker = join(daemon)
    maker.write(maker.reserve(4, name="kept", keep=True), b"stay")
    maker.close()
    wait_until(lambda: daemon.status()["clients"] == 0, "the maker has gone")

    reader = join(daemon)
    region = reader.call("attach", name="kept")
    assert connect(daemon).call("remove", name="kept") == {}
    for method in ("attach", "remove"):
        with refused("not-found", "kept"):
            reader.call(method, name="kept")
    assert reader.read(region, size=4) == b"stay"
    assert daemon.status()["used"] == PAGE
    reader.call("release", region=region["region"])
    assert daemon.status()["used"] == 0


def test_what_a_name_may_be(client):
    client.reserve(1, name="n" * 255)
    for params in ({"keep": True}, {"name": ""}):
        with refused("invalid", "name"):
            client.reserve(1, **params)
    with refused("too-large", "name"):
        client.reserve(1, name="n" * 256)


def test_zero_clears_what_others_left(client):
    first = client.reserve(4 * MIB)
    client.write(first, b"\xff" * first["size"])
    client.call("release", region=first["region"])
    wait_until(lambda: committed(client) == 0, "the pages are returned")
    # A stray write into free addresses, which returning the pages cannot have cleared.
    client.write(first, b"\xff" * first["size"])
    second = client.reserve(4 * MIB, zero=True)
    assert second["base"] == first["base"], "this test needs the addresses to be reused"
    assert client.read(second).count(0) == 4 * MIB


def test_the_budget(daemon, client, join):
    for size in (64 * MIB + 1, 2**63 - 1):
        with refused("no-memory"):
            client.reserve(size)
    most = client.reserve(64 * MIB - PAGE)
    other = join(daemon)
    with refused("no-memory"):
        other.reserve(PAGE + 1, name="a")
    other.reserve(PAGE, name="a")
    assert daemon.status()["used"] == 64 * MIB
    client.call("release", region=most["region"])
    other.reserve(64 * MIB - PAGE)


def test_regions_keep_their_bytes_while_others_come_and_go(daemon, client):
    rng = random.Random(4)
    held = {}
    for mark in range(1, 200):
        region = held[mark] = client.reserve(rng.randrange(1, 3 * MIB))
        client.write(region, bytes([mark]) * region["size"])
        while sum(region["size"] for region in held.values()) > 61 * MIB:
            old_mark = rng.choice(list(held))
            old = held.pop(old_mark)
            assert client.read(old).count(old_mark) == old["size"]
            client.call("release", region=old["region"])
    assert daemon.status()["used"] == sum(region["size"] for region in held.values())


def test_the_lists_of_regions_and_clients(daemon, client, connect):
    named = client.reserve(2 * PAGE, name="a", keep=True)
    client.reserve(1)
    observer = connect(daemon)
    regions = {region["name"]: region for region in observer.call("regions")["regions"]}
    assert regions.keys() == {"a", None}
    expected = {"base": named["base"], "size": 2 * PAGE, "buffers": 1, "holders": 1, "kept": True}
    assert regions["a"].items() >= expected.items()
    assert regions[None]["kept"] is False

    [listed] = observer.call("clients")["clients"]
    expected = {"pid": os.getpid(), "uid": os.geteuid(), "regions": 2, "bytes": 3 * PAGE}
    assert listed.items() >= expected.items()
    assert (listed["connected"], listed["arena"]) == (True, regions["a"]["arena"])
    assert listed["command"].startswith("py")


def test_a_commit_that_is_refused_never_shows_in_status(start_daemon, join):
    client = join(start_daemon("--memory", "2T"))
    client.reserve(MIB)
    beyond_the_machine, empty = client.plan_of(1 << 40), client.plan_of(0)
    # In one write, so that the last two are served while the first is being committed.
    calls = [
        ("reserve", {"plan": beyond_the_machine}),
        ("reserve", {"plan": empty}),
        ("status", {}),
    ]
    client.socket.sendall(
        b"".join(
            msgpack.packb([0, k, method, [params]]) for k, (method, params) in enumerate(calls)
        )
    )
    client.result_of(1)
    meanwhile = client.result_of(2)
    with refused("no-memory", "can spare only"):
        client.result_of(0)
    for status in (meanwhile, client.call("status")):
        assert (status["used"], status["quota_used"], status["peak"]) == (MIB, MIB, MIB)
