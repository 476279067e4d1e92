"""What a uid may see and do in its own arena, its groups' and the others'."""

import os
import re
from pathlib import Path

import pytest
from programs import refused, wait_until
from tenants import ALICE, BOB, CAROL, TEAM, needs_root, serve_fixture  # noqa: F401
from wire import MIB, PAGE

pytestmark = needs_root
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f]")


@pytest.fixture
def service(serve):
    return serve(f"[daemon]\nmemory = 64M\n[arena team]\ngroups = {TEAM + 1}, {TEAM}\n")


def listed(client, method, key):
    return sorted(row[key] for row in client.call(method)[method])


def test_each_uid_has_its_own_bytes_and_names(service):
    alice, bob = service.join(ALICE), service.join(BOB)
    hers, his = alice.reserve(PAGE, name="same"), bob.reserve(PAGE, name="same")
    alice.fill(hers, 1)
    bob.fill(his, 2)
    again = service.join(ALICE)
    assert again.is_filled(again.call("attach", name="same"), 1)
    assert os.fstat(alice.arena).st_ino != os.fstat(bob.arena).st_ino


@pytest.mark.parametrize(
    "credentials", [{"gid": TEAM}, {"groups": [TEAM]}, {"groups": range(TEAM - 500, TEAM + 1)}]
)
def test_members_of_a_group_share_its_arena(service, credentials):
    alice = service.join(ALICE, "team", groups=[TEAM + 1])
    alice.fill(alice.reserve(PAGE, name="ours"), 5)
    bob = service.join(BOB, "team", **credentials)
    assert bob.is_filled(bob.call("attach", name="ours"), 5)
    assert listed(bob, "clients", "uid") == [ALICE, BOB]
    with refused("not-found"):
        service.join(BOB, **credentials).call("attach", name="ours")


@pytest.mark.parametrize(
    ("arena", "code"),
    [
        ("team", "denied"),
        (f"uid:{ALICE}", "denied"),
        (f"uid:{CAROL}", "denied"),  # whether or not it exists
        (f"uid:{BOB}0", "denied"),
        ("Team", "not-found"),
        ("team" + "m" * 100, "not-found"),
        ("", "not-found"),
    ],
)
def test_other_arenas_are_closed(service, arena, code):
    for name in (None, "team"):
        service.join(ALICE, name, gid=TEAM).reserve(PAGE, name="hers")
    bob = service.connect(BOB, groups=[TEAM + 2])
    with refused(code):
        bob.call("open", arena=arena)
    with refused(code):
        bob.call("remove", arena=arena, name="hers")
    assert bob.descriptors == []
    assert listed(service.connect(), "regions", "name") == ["hers", "hers"]


@pytest.mark.parametrize("arena", [None, "team"])
def test_a_stranger_sees_and_touches_nothing(service, arena):
    alice = service.join(ALICE, arena, gid=TEAM)
    region = alice.reserve(40 * MIB, name="hers", draft=True)
    alice.write(region, b"mine")
    bob = service.join(BOB)
    bob.hang_up_lifeline()
    wait_until(lambda: service.status()["clients"] == 1, "only one client has this pid")
    with refused("not-found"):
        bob.call("evict", pid=os.getpid())

    bob = service.join(BOB)
    assert listed(bob, "regions", "id") == listed(bob, "holds", "id") == []
    assert listed(bob, "clients", "uid") == [BOB]
    assert bob.call("status").items() >= {"regions": 0, "clients": 1, "quota_used": 0}.items()
    for method in ("attach", "remove"):
        with refused("not-found"):
            bob.call(method, name="hers")
    for method in ("release", "publish", "tether"):
        with refused("not-found"):
            bob.call(method, region=region["region"])
    with refused("not-found"):
        bob.call("reserve", plan=alice.plan_of(7))
    with refused("no-memory") as shortage:
        bob.reserve(40 * MIB)
    assert "pid" not in shortage.value.message
    assert bob.call("evict", pid=os.getpid()) == {"clients": 1}

    alice.call("publish", region=region["region"])
    assert alice.read(region, size=4) == b"mine"


@pytest.mark.parametrize("uid", [BOB, 0])
def test_a_token_serves_only_its_own_uid(service, uid):
    alice = service.join(ALICE, "team", gid=TEAM)
    with refused("state-lost"):
        service.connect(uid, gid=TEAM).call("open", token=alice.token)
    alice.reserve(PAGE)
    service.connect(ALICE, gid=TEAM).call("open", token=alice.token)


def test_trim_leaves_others_pages_warm(service):
    alice, bob = service.join(ALICE), service.join(BOB)
    alice.release(alice.reserve(2 * MIB))
    bob.release(bob.reserve(MIB))
    assert bob.call("trim") == {"bytes": MIB}
    assert (alice.resident(), bob.resident()) == (2 * MIB, 0)
    assert service.connect().call("trim") == {"bytes": 2 * MIB}
    assert alice.resident() == 0


def test_root_sees_and_manages_everything(service):
    alice, bob = service.join(ALICE), service.join(BOB, "team", gid=TEAM)
    alice.fill(alice.reserve(PAGE, name="hers", keep=True), 3)
    bob.reserve(PAGE)
    root = service.connect()
    assert listed(root, "regions", "arena") == ["team", f"uid:{ALICE}"]
    assert listed(root, "clients", "uid") == [ALICE, BOB]
    assert len(listed(root, "holds", "id")) == 2
    assert root.call("evict", pid=os.getpid()) == {"clients": 2}
    visitor = service.join(arena=f"uid:{ALICE}")
    assert visitor.is_filled(visitor.call("attach", name="hers"), 3)
    root.call("remove", arena=f"uid:{ALICE}", name="hers")
    assert listed(root, "regions", "kept") == [False, False]


def test_a_quota_covers_all_of_a_uids_arenas_and_stops_nobody_else(serve):
    service = serve(
        f"[limits]\nmemory = 4M\n[user {BOB}]\nmemory = 16M\n[arena team]\ngroups = {TEAM}\n"
    )
    own, shared = service.join(ALICE), service.join(ALICE, "team", gid=TEAM)
    region = own.reserve(3 * MIB)
    with refused("no-memory", "this user's quota"):
        shared.reserve(2 * MIB)
    waiting = shared.queue(2 * MIB)
    bob = service.join(BOB, "team", gid=TEAM)
    bob.reserve(16 * MIB)
    with refused("no-memory", "this user's quota"):
        bob.reserve(1)
    assert own.call("status").items() >= {"quota": 4 * MIB, "quota_used": 3 * MIB}.items()
    own.release(region)
    assert shared.result_of(waiting)["size"] == 2 * MIB


def test_kept_regions_count_against_a_uid_that_has_left(serve):
    service = serve("[limits]\nmemory = 4M\n")
    alice = service.join(ALICE)
    alice.reserve(4 * MIB, name="kept", keep=True)
    alice.close()
    wait_until(lambda: service.status()["clients"] == 0, "the client has gone")
    with refused("no-memory", "never fit"):
        service.join(ALICE).reserve(1, wait_ms=1000)


def test_control_characters_stay_text(service, worker):
    text = "\x1b[2J\n<0>\x9b\r"

    def hoard(client):
        Path("/proc/self/comm").write_text(text)
        client = service.join()
        client.reserve(60 * MIB, name=text, group=text)

    process, _ = worker(service, hoard)
    client = service.join()
    assert text in listed(client, "clients", "command")
    for code, attempt in [
        ("no-memory", lambda: client.reserve(60 * MIB)),
        ("no-memory", lambda: client.reserve(1, group=text)),
        ("exists", lambda: client.reserve(1, name=text)),
        ("not-found", lambda: client.call("attach", name=text * 2)),
        ("not-found", lambda: client.call("remove", name="a", arena=text)),
        ("not-found", lambda: client.call("reserve", plan=text)),
        ("invalid", lambda: client.call(text)),
        ("invalid", lambda: client.call("status", **{text: 1})),
    ]:
        with refused(code, r"\x1b[2J\x0a<0>\x9b\x0d") as caught:
            attempt()
        assert not CONTROLS.search(caught.value.message)
    client.call("evict", pid=process.pid)
    service.reload(f"[daemon]\n{text[:4]} = 1\n")
    for line in service.log().split("\n")[:-1]:
        assert line.startswith("mempland: ")
        assert not CONTROLS.search(line)
