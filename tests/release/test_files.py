"""Files that the first release read keep their meaning."""

import contextlib
import gzip
import os

import pytest
from hard_problem import HARD, TIGHT
from programs import refused, run, wait_until
from release import RELEASE_DIR, check, json_of, rows
from release_ledger import join
from tenants import is_served, offer, unfinished_request
from wire import HOUR_MS, MIB, buffers

PROBLEM, PLACED = RELEASE_DIR / "problem.csv", RELEASE_DIR / "placed.csv"
CONFIG = RELEASE_DIR / "mempland.conf"
PLACED_BUFFERS = rows(
    "id size lower upper offset",
    ("input", 100, 0, 2, 8),
    ("skip", 64, 0, 8, 128),
    ("mid, wide", 200, 2, 4, 16),
    ("=out", 50, 4, 8, 0),
    ("4", 0, 1, 2, 0),
)
# Within 200 bytes, the pin, the alignments and the gaps leave only "=out" a choice.
PROBLEM_PLAN = {
    "peak": 200,
    "bound": 200,
    "optimal": True,
    "buffers": [
        row | {"offset": offset}
        for row, offset in zip(PLACED_BUFFERS, (8, 128, 0, int, 0), strict=True)
    ],
}
OTHER_NAMES = {
    "id": ["buffer_id", "buffer", "name"],
    "size": ["bytes"],
    "lower": ["start", "begin", "first_step"],
}
GRAPH_BUFFERS = rows(
    "id size lower upper references",
    ("x", 90, 0, 2, 1),
    ("weights", 1000, 1, 2, 1),
    ("state", 16, 0, 6, 1),
    ("h", 400, 1, 3, 1),
    ("r", 400, 2, 5, 2),
    ("tail", 200, 2, 5, 2),
    ("a", 24, 3, 6, 1),
    ("b", 12, 4, 5, 1),
    ("y", 40, 5, 6, 1),
    ("conv/workspace0", 48, 1, 2, 1),
)
LAST_OPS = ["conv", "conv", "", "relu", "left right", "left right", "join", "right", "", "conv"]


def test_a_problem_with_every_column(ctl):
    check(json_of(ctl("plan", PROBLEM, "--json")), PROBLEM_PLAN)
    zipped = gzip.compress(PROBLEM.read_bytes())
    check(json_of(ctl("plan", "-", "--json", input=zipped, text=False)), PROBLEM_PLAN)


@pytest.mark.parametrize(
    ("column", "name"), [(column, name) for column in OTHER_NAMES for name in OTHER_NAMES[column]]
)
def test_a_columns_other_names(ctl, column, name):
    text = PROBLEM.read_text().replace(column, name, 1)
    check(json_of(ctl("plan", "-", "--json", input=text)), PROBLEM_PLAN)


@pytest.mark.parametrize("name", ["last_step", "end"])
def test_inclusive_ends(ctl, name):
    done = ctl("plan", "-", "-o", "-", input=f"lower,{name},size,gaps\n0,5,8,2-3\n")
    assert done.stdout == "id,lower,upper,size,gaps,offset\n0,0,6,8,2-4,0\n"


def test_a_placement_is_valid_and_is_written_as_it_was(ctl):
    expected = {"valid": True, "peak": 216, "bound": 200, "buffers": PLACED_BUFFERS}
    check(json_of(ctl("verify", PLACED, "--json")), expected)
    assert ctl("plan", PLACED, "-o", "-").stdout == PLACED.read_text()


def test_a_graph_with_every_key(ctl):
    plan = json_of(ctl("plan", RELEASE_DIR / "graph.json", "--json"))
    order = ["conv", "relu", "left", "right", "join"]
    # Without either alignment, 554 bytes would do.
    check(plan, {"peak": 560, "order": order, "buffers": GRAPH_BUFFERS})
    assert [" ".join(sorted(row["last_ops"])) for row in plan["buffers"]] == LAST_OPS
    at = {row["id"]: row["offset"] for row in plan["buffers"]}
    assert at.pop("weights") is None
    assert (at["r"], at["tail"], at["b"]) == (at["h"], at["h"] + 200, at["a"] + 24)
    assert at["x"] % 32 == 0
    assert all(offset % 8 == 0 for offset in at.values())


def test_the_configuration_is_valid_and_its_limits_hold_for_other_users(start_daemon):
    assert run("mempland", "--check-config", CONFIG).returncode == 0
    quota = (16 if os.geteuid() == 54321 else 32) * MIB
    expected = {"budget": 1024 * MIB, "cache_limit": 8 * MIB, "quota": quota}
    check(start_daemon("--config", CONFIG).status(), expected)


@pytest.fixture
def daemon(start_daemon, tmp_path):
    """With the test's own user and group in place of those that the file numbers."""
    text = CONFIG.read_text().replace("[user 54321]", f"[user {os.geteuid()}]")
    (tmp_path / "conf").write_text(text.replace(", 54400", f", {os.getegid()}"))
    return start_daemon("--config", tmp_path / "conf")


@pytest.fixture
def client(daemon):
    with contextlib.closing(join(daemon, "team")) as client:
        yield client


def test_a_users_memory(client):
    client.reserve(16 * MIB)
    with refused("no-memory"):
        client.reserve(1)


def test_cache_idle(client):
    client.release(client.reserve(MIB))
    # A wait that is far above the file's time, and far below the default.
    for _ in range(300):
        with refused("timeout"):
            client.call("attach", name="nothing", wait_ms=100)
        if client.call("status")["cached"] == 0:
            return
    pytest.fail("the pages stayed")


def test_connections(daemon, connect):
    served = []

    def has_five():
        connection = connect(daemon)
        served.extend([connection] * is_served(connection))
        return len(served) == 5

    wait_until(has_five, "five connections are served")
    assert not is_served(connect(daemon))


COUNTED = {
    "clients": (3 - 1, lambda client, region, n: client.call("tether", region=region)),
    "regions": (4 - 1, lambda client, region, n: client.reserve(1)),
    "names": (2 - 1, lambda client, region, n: client.reserve(1, name=str(n))),
}


@pytest.mark.parametrize("key", COUNTED)
def test_counted_limits(client, key):
    region = client.reserve(1, name="first", draft=True)["region"]
    client.call("publish", region=region)
    left, take = COUNTED[key]
    for n in range(left):
        take(client, region, n)
    with refused("too-large"):
        take(client, region, left)


def test_requests(client):
    sent = [client.send("attach", name="late", wait_ms=HOUR_MS) for _ in range(7)]
    with refused("too-large"):
        client.result_of(sent[6])


def long_ids(count):
    return buffers(*[(1, 0, 1)] * count, id=[f"{n:4000}" for n in range(count)])


def test_plans(client):
    client.call("plan", buffers=long_ids(250))
    with refused("too-large"):
        client.call("plan", buffers=long_ids(270))


def test_input(client):
    offer(client, unfinished_request(3 * MIB))
    with refused("too-large"):
        client.result_of(1)


def test_unsent(start_daemon, connect, tmp_path):
    # Only a long list makes a reply of its own that is so large.
    (tmp_path / "conf").write_text(CONFIG.read_text().replace("regions = 4", "regions = 2000"))
    daemon = start_daemon("--config", tmp_path / "conf")
    with contextlib.closing(join(daemon)) as client:
        terms = {"plan": client.plan_of(0), "group": "g" * 255, "slots": 2000}
        for _ in range(2000):
            client.call("reserve", **terms)
        client.send("regions")
        asker = connect(daemon)
        wait_until(lambda: not asker.call("clients")["clients"][0]["connected"], "it is closed")


def test_search_time(client):
    with refused("undecided"):
        client.call("plan", buffers=HARD, capacity=TIGHT, time_limit_ms=HOUR_MS)
