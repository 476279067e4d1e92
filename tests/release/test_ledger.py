"""A ledger that the first release's daemon wrote opens, whole."""

import contextlib
import json
import os
import struct

import pytest
from programs import refused, wait_until
from release import RELEASE_DIR, check, check_rows
from release_ledger import as_json, batches_of, flags_in, hand_over, join, owned_by
from wire import PAGE, overlap

FOLDER = RELEASE_DIR / "ledger"
JOURNAL = (FOLDER / "ledger-0").read_bytes()
OWN_ARENA = f"uid:{os.geteuid()}"
# What the daemon that wrote the ledger told its clients.
TOLD = json.loads((FOLDER / "told.json").read_text().replace('"uid:0"', f'"{OWN_ARENA}"'))
ARENA_FILES = {OWN_ARENA: "arena-2", "team": "arena-32"}
PLANS = TOLD["plans"]
REGIONS = {row["name"]: row for row in TOLD["regions"] if row["arena"] == OWN_ARENA}


@pytest.fixture(params=["as recorded", "after a further restart"])
def daemon(request, supervised, tmp_path):
    if TOLD["page_size"] != PAGE:
        pytest.skip(f"the ledger was recorded with pages of {TOLD['page_size']} bytes")
    daemon = supervised(*flags_in(tmp_path))
    daemon.stop()
    daemon.lifelines = hand_over(daemon, FOLDER, TOLD["store"])
    daemon.start()
    if request.param != "as recorded":
        daemon.crash()
    yield daemon
    hang_up(daemon)


def hang_up(daemon):
    while daemon.lifelines:
        os.close(daemon.lifelines.popitem()[1])


@pytest.fixture
def newcomer(daemon):
    with contextlib.closing(join(daemon)) as client:
        yield client


@pytest.fixture
def resumed(daemon, connect):
    client = connect(daemon)
    result = client.call("open", token=TOLD["token"])
    check(result, {"token": TOLD["token"], "size": TOLD["store"][ARENA_FILES[OWN_ARENA]]})
    return client


def recorded_reserve(name):
    [repeat] = [
        r for r in TOLD["repeats"] if r["params"].get("plan") == PLANS[name]["result"]["plan"]
    ]
    return repeat["result"]


def test_the_fixture_is_version_1_with_every_kind_of_record_and_only_its_uid_is_changed():
    assert JOURNAL.startswith(b"mpledger\1\0\0\0\0\0\0\0")
    assert {record[0] for batch in batches_of(JOURNAL) for record in batch} == set(range(7))
    assert owned_by(owned_by(JOURNAL, 54321), TOLD["uid"]) == JOURNAL


def test_every_region_hold_and_client_is_back(daemon, connect):
    asker = connect(daemon)
    check_rows(asker.call("regions")["regions"], TOLD["regions"], "id")
    check_rows(asker.call("holds")["holds"], TOLD["holds"], "id", "pid")
    clients = [row | {"uid": os.geteuid(), "connected": False} for row in TOLD["clients"]]
    check_rows(asker.call("clients")["clients"], clients, "pid", "arena")
    figures = ("used", "kept", "quota_used", "regions", "clients")
    check(asker.call("status"), {key: TOLD["status"][key] for key in figures})


@pytest.mark.parametrize("arena", ARENA_FILES)
def test_every_byte_is_back_and_is_not_handed_out_again(daemon, arena):
    content = (FOLDER / ARENA_FILES[arena]).read_bytes()
    old = [row for row in TOLD["regions"] if row["arena"] == arena]
    with contextlib.closing(join(daemon, arena)) as client:
        for _ in range(20):
            fresh = client.reserve(1, zero=True)
            assert not any(overlap(fresh, row) for row in old)
            assert fresh["region"] > max(row["id"] for row in TOLD["regions"])
        for row in old:
            if row["state"] != "evicted":
                assert client.read(row) == content[row["base"] :][: row["size"]], row


def test_every_name_gives_its_plan(newcomer):
    for name in ("kept", "weights", "graph", "turn", "empty", "aligned"):
        region = as_json(newcomer.call("attach", name=name))
        check(region, PLANS[name]["result"] | {key: REGIONS[name][key] for key in ("base", "size")})
        assert region.get("published", False) is (name == "weights")
    columns = {"sizes": [100, 5000, 30], "lowers": [0, 2, 1], "uppers": [2, 5, 3]}
    check(newcomer.call("attach", name="kept"), columns | {"ids": ["a", "b", "é"]})
    for name in ("draft", "removed"):
        with refused("not-found"):
            newcomer.call("attach", name=name)


def test_the_same_problem_and_offsets_are_still_the_same_plan(newcomer):
    for name, plan in PLANS.items():
        problem = {key: value for key, value in plan["params"].items() if key != "strategy"}
        again = newcomer.call("verify", offsets=plan["result"]["offsets"], **problem)
        check(as_json(again), plan["result"] | {"strategy": "given"}, name)
    weights = PLANS["weights"]["result"]["plan"]
    region = newcomer.call("reserve", plan=weights, name="weights", draft=True, or_attach=True)
    check(region, {"base": REGIONS["weights"]["base"], "published": True})


def test_the_plans_can_be_reserved_again(newcomer):
    assert (
        newcomer.call("reserve", plan=PLANS["aligned"]["result"]["plan"])["base"] % (16 * PAGE) == 0
    )
    region = newcomer.call("reserve", plan=PLANS["graph"]["result"]["plan"])
    assert newcomer.read(region, PAGE, 16) == struct.pack("=4I", 0x6E75726D, 1, 5, 10)


def test_the_group_has_its_slots(newcomer):
    for _ in range(2):
        newcomer.reserve(1, group="workers", slots=3)
    with refused("no-memory"):
        newcomer.reserve(1, group="workers", slots=3)


def test_a_client_resumes_and_its_repeats_get_their_first_answers(resumed):
    for repeat in TOLD["repeats"]:
        result = resumed.call(repeat["method"], **repeat["params"])
        check(as_json(result), repeat["result"], str(repeat["params"]))
    check_rows(resumed.call("regions")["regions"], TOLD["regions"], "id")


def test_a_client_goes_on_with_its_holds(resumed):
    resumed.call("publish", region=recorded_reserve("draft")["region"])
    for name in ("draft", "turn"):
        resumed.release(recorded_reserve(name))
    check(resumed.call("attach", name="draft"), {"published": True, "sizes": [304]})
    with refused("not-found"):
        resumed.call("attach", name="turn")


def test_when_the_lifelines_hang_up_only_what_is_kept_stays(daemon, connect):
    asker = connect(daemon)
    kept = [row | {"holders": 0} for row in TOLD["regions"] if row["kept"]]
    hang_up(daemon)
    wait_until(lambda: asker.call("status")["clients"] == 0, "the clients have ended")
    check_rows(asker.call("regions")["regions"], kept, "id")
