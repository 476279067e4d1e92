"""A client of the first release keeps working: its requests, the replies, and a graph's counts."""

import ctypes
import fcntl
import os
import select
import socket
import stat
import struct
import threading
from pathlib import Path

import msgpack
import pytest
from hard_problem import HARD
from programs import BUILD_DIR, PATIENCE, refused, wait_until
from release import GRAPH, STRATEGIES, check, check_rows, rows
from wire import HOUR_MS, MIB, PAGE, buffers, receive_with_descriptors

METHODS = "hello open plan verify cancel reserve attach release publish tether remove trim evict"
METHODS += " status regions holds clients"
PAIR = buffers((4, 0, 2), (6, 1, 3))
APART = buffers((4, 0, 1), (6, 1, 2))
# Only one plan has the least peak.
EVERY_COLUMN = buffers(
    (100, 0, 2),
    (64, 0, 6),
    (200, 2, 4),
    (0, 1, 2),
    id=["a", "b", "é", "empty"],
    alignment=[1, 64, None, 1],
    offset=[8, None, None, None],
    gaps=[[], [[2, 4]], None, []],
)
ITS_PLAN = {"plan": str, "peak": 200, "bound": 200, "optimal": True, "offsets": [8, 128, 0, 0]}
GRAPH_OFFSETS = [0, None, 96, 112, 112, 312, 0, 24, 24, 512]


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--memory", "16M", "--cache", "2M")


@pytest.fixture
def client(daemon, join):
    return join(daemon)


def test_a_conversation_in_literal_bytes(daemon):
    def ask(request):
        peer.sendall(request)
        data, descriptors = receive_with_descriptors(peer)
        received.extend(descriptors)
        return data

    received = []
    with socket.socket(socket.AF_UNIX) as peer:
        peer.settimeout(PATIENCE)
        peer.connect(daemon.socket)
        hello = ask(b"\x94\x00\xcf\x00\x00\x00\x01\x00\x00\x00\x00\xa5hello\x90")
        check(msgpack.unpackb(hello), [1, 2**32, None, {"version": 1}])
        opened = ask(b"\x94\x00\x01\xa4open\x91\x81\xa5token\xc0")
        check(msgpack.unpackb(opened), [1, 1, None, {"version": 1, "token": str, "size": int}])
        planned = ask(
            b"\x94\x00\x02\xa4plan\x91\x81\xa7buffers\x83"
            b"\xa4size\x91\xd1\x01\x00\xa5lower\x91\x00\xa5upper\x91\x01"
        )
        check(msgpack.unpackb(planned), [1, 2, None, {"plan": str, "peak": 256, "offsets": [0]}])
        plan = msgpack.unpackb(planned)[3]["plan"].encode()
        reserved = ask(
            b"\x94\x00\x03\xa7reserve\x91\x82\xa4zero\xc3\xa4plan\xd9%c%b" % (len(plan), plan)
        )
        check(msgpack.unpackb(reserved), [1, 3, None, {"region": int, "base": int, "size": PAGE}])
        missing = ask(b"\x94\x00\x04\xa6attach\x91\x81\xa4name\xa1x")
        check(msgpack.unpackb(missing), [1, 4, {"code": "not-found", "message": str}, None])
        assert ask(b"\xc1") == b""
    assert len(received) == 2
    for descriptor in received:
        os.close(descriptor)


def test_hello(daemon, connect):
    hello = connect(daemon).call("hello")
    check(hello, {"version": 1, "release": str, "methods": list, "strategies": list})
    assert set(hello["methods"]) >= set(METHODS.split())
    assert set(hello["strategies"]) >= set(STRATEGIES)


def test_open_gives_the_arena_and_then_the_lifeline(daemon, connect):
    client = connect(daemon)
    result = client.call("open", arena=f"uid:{os.geteuid()}")
    arena, lifeline = client.descriptors
    assert os.fstat(arena).st_size == result["size"]
    assert stat.S_ISFIFO(os.fstat(lifeline).st_mode)
    assert select.select([lifeline], [], [], 0)[0] == []
    assert daemon.stop() == 0
    assert os.read(lifeline, 1) == b""


def test_plan_and_verify(daemon, connect):
    client = connect(daemon)
    options = {"capacity": 200, "time_limit_ms": HOUR_MS, "threads": 1, "progress": False}
    for params in ({}, options):
        plan = client.call("plan", buffers=EVERY_COLUMN, **params)
        check(plan, ITS_PLAN | {"strategy": "auto"})
    given = ITS_PLAN | {"strategy": "given"}
    again = client.call("verify", buffers=EVERY_COLUMN, offsets=plan["offsets"], capacity=200)
    check(again, given | {"plan": plan["plan"]})
    check(client.call("verify", buffers=EVERY_COLUMN | {"offset": plan["offsets"]}), given)
    loose = client.call("verify", buffers=APART, offsets=[0, 4])
    check(loose, {"peak": 10, "bound": 6, "optimal": False})
    assert loose["plan"] != client.call("verify", buffers=APART, offsets=[6, 0])["plan"]
    for strategy in STRATEGIES:
        plan = client.call("plan", buffers=APART, strategy=strategy)
        check(plan, {"strategy": str, "peak": 10 if strategy == "basic" else 6})


def words(data):
    return [word for (word,) in struct.iter_unpack("<I", data)]


def lists(pair):
    ends, items = map(words, pair)
    return [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def check_graph_plan(reply):
    ids = ["x", "weights", "state", "h", "r", "tail", "a", "b", "y", "conv/workspace0"]
    expected = {
        "plan": str,
        "peak": 560,
        "bound": int,
        "optimal": bool,
        "strategy": str,
        "offsets": [int, None] + [int] * 8,
        "ids": ids,
        "sizes": [90, 1000, 16, 400, 400, 200, 24, 12, 40, 48],
        "lowers": [0, 1, 0, 1, 2, 2, 3, 4, 5, 1],
        "uppers": [2, 2, 6, 3, 5, 5, 6, 5, 6, 2],
        "order": "streams",
        "ops": ["conv", "relu", "left", "right", "join"],
    }
    check(reply, expected)
    assert words(reply["sequence"]) == [0, 1, 2, 3, 4]
    assert words(reply["bases"]) == [0, 1, 2, 3, 4, 4, 6, 7, 8, 9]
    assert words(reply["heirs"]) == [2**32 - 1] * 3 + [4] + [2**32 - 1] * 6
    assert lists(reply["inputs"]) == [[0, 1], [3], [4, 2], [5], [6]]
    assert lists(reply["outputs"]) == [[3], [4], [6], [7], [8]]
    assert lists(reply["workspaces"]) == [[9], [], [], [], []]
    last_ops = [[0], [0], [], [1], [2, 3], [2, 3], [4], [3], [], [0]]
    assert [sorted(ops) for ops in lists(reply["last_ops"])] == last_ops
    earlier = []
    for ops in lists(reply["predecessors"]):
        earlier.append(set(ops).union(*(earlier[op] for op in ops)))
    assert earlier == [set(), {0}, {0, 1}, {0, 1}, {0, 1, 2, 3}]


def test_a_graph(client):
    plan = client.call("plan", graph=GRAPH)
    check_graph_plan(plan)
    check_graph_plan(client.call("verify", graph=GRAPH, offsets=GRAPH_OFFSETS))
    assert client.call("verify", graph=GRAPH, offsets=plan["offsets"])["plan"] == plan["plan"]
    client.call("reserve", plan=plan["plan"], name="net")
    check_graph_plan(client.call("attach", name="net"))
    for order in ("listed", "any", "best"):
        check(client.call("plan", graph=GRAPH | {"order": order}), {"order": order})
    best = GRAPH | {"order": "best"}
    moved = client.call("verify", graph=best, offsets=GRAPH_OFFSETS, sequence=[0, 1, 3, 2, 4])
    assert words(moved["sequence"]) == [0, 1, 3, 2, 4]


def test_progress_and_cancel(client):
    search = client.send("plan", buffers=HARD, time_limit_ms=HOUR_MS, progress=True)
    while (progress := client.receive_progress())["peak"] is None:
        pass
    check(progress, {"id": search, "peak": int, "bound": int, "elapsed_ms": int})
    cancel = client.send("cancel", id=search)
    replies = {reply[0]: reply[2] for reply in (client.receive(), client.receive())}
    check(replies, {cancel: {}, search: {"plan": str, "optimal": False}})
    assert progress["bound"] <= replies[search]["peak"] <= progress["peak"]


def test_reserve_attach_release_remove_and_trim(daemon, client, join):
    plan = client.call("plan", buffers=EVERY_COLUMN)["plan"]
    client.fill(dirty := client.call("reserve", plan=plan), 7)
    client.release(dirty)
    region = client.call("reserve", plan=plan, name="net", keep=True, zero=True, wait_ms=0)
    check(region, {"region": int, "base": int, "size": PAGE})
    assert region["base"] % PAGE == 0
    assert client.is_filled(region, 0)
    client.write(region, b"bytes", 128)
    check(client.call("release", region=region["region"]), {})

    other = join(daemon)
    attached = other.call("attach", name="net")
    columns = {key + "s": EVERY_COLUMN[key] for key in ("id", "size", "lower", "upper")}
    check(attached, ITS_PLAN | columns | region | {"plan": plan, "strategy": "auto", "region": int})
    assert not region.get("published") and not attached.get("published")
    assert len({dirty["region"], region["region"], attached["region"]}) == 3
    check(client.call("remove", name="net", arena=f"uid:{os.geteuid()}"), {})
    assert other.read(attached, 128, 5) == b"bytes"
    other.release(attached)
    check(client.call("status"), {"used": 0, "peak": PAGE, "cached": PAGE})
    check(client.call("trim"), {"bytes": PAGE})


def test_turns(daemon, client, join):
    held = [client.reserve(1, group="workers", slots=2) for _ in range(2)]
    other = join(daemon)
    waiting = other.queue(1, group="workers", slots=2)
    client.release(held[0])
    check(other.result_of(waiting), {"size": PAGE})


def test_draft_publish_and_tether(daemon, client, join):
    terms = {"name": "weights", "draft": True, "or_attach": True}
    draft = client.reserve(1, **terms)
    assert not draft.get("published")
    check(client.call("regions"), {"regions": [{"state": "draft"}]})
    other = join(daemon)
    with refused("timeout"):
        other.reserve(1, **terms)
    waiting = other.start_waiting("attach", name="weights")
    check(client.call("publish", region=draft["region"]), {})
    published = {"base": draft["base"], "published": True}
    check(other.result_of(waiting), published)
    check(other.reserve(1, **terms), published)
    check(client.call("tether", region=draft["region"]), {})
    [tether] = client.descriptors
    client.descriptors = []
    client.hang_up_lifeline()
    other.hang_up_lifeline()
    wait_until(lambda: daemon.status()["clients"] == 1, "only the tether is left")
    check(client.call("regions"), {"regions": [{"state": "published", "holders": 1}]})
    with refused("state-lost"):
        client.release(draft)
    os.close(tether)
    wait_until(lambda: daemon.status()["regions"] == 0, "the region has ended")


def test_resuming_and_seq(client):
    def twice(method, **params):
        first = client.call(method, **params)
        check(client.resume(), {"version": 1, "token": client.token, "size": len(client.memory)})
        assert client.descriptors == []
        assert client.call(method, **params) == first
        return first

    region = twice("reserve", plan=client.plan_of(1), name="net", seq=0)
    twice("attach", name="net", seq=1)
    twice("release", region=region["region"], seq=2)
    twice("remove", name="net", seq=3)
    check(client.call("regions"), {"regions": [{"name": None, "holders": 1}]})


def test_status_the_lists_and_evict(daemon, client, connect):
    kept = client.reserve(PAGE + 1, name="net", keep=True)
    turn = client.reserve(1, group="workers")
    client.start_waiting("attach", name="late")
    asker, arena = connect(daemon), f"uid:{os.geteuid()}"
    budget = {"budget": 16 * MIB, "quota": 16 * MIB, "cache_limit": 2 * MIB, "cached": 0}
    use = {"used": 3 * PAGE, "peak": 3 * PAGE, "quota_used": 3 * PAGE, "kept": 2 * PAGE}
    check(asker.call("status"), budget | use | {"regions": 2, "clients": 1, "waiters": 1})
    regions = asker.call("regions")["regions"]
    expected = rows(
        "id name arena state group base size buffers holders kept",
        (int, "net", arena, "shared", None, kept["base"], 2 * PAGE, 1, 1, True),
        (int, None, arena, "shared", "workers", turn["base"], PAGE, 1, 1, False),
    )
    check_rows(regions, expected, "base")
    process = {"pid": os.getpid(), "command": Path("/proc/self/comm").read_text().strip()}
    check_rows(asker.call("holds")["holds"], [process | {"id": r["id"]} for r in regions], "id")
    row = process | {"uid": os.geteuid(), "arena": arena, "regions": 2, "bytes": 3 * PAGE}
    row |= {"waiting": 1, "connected": True, "evicted": False}
    check(asker.call("clients"), {"clients": [row]})

    check(asker.call("evict", pid=os.getpid()), {"clients": 1})
    check(client.receive()[1], {"code": "denied"})
    with refused("denied"):
        client.reserve(1)
    check(asker.call("clients"), {"clients": [{"evicted": True, "waiting": 0}]})
    assert {row["state"] for row in asker.call("regions")["regions"]} == {"shared", "evicted"}


# A `plan` that is a number stands for a plan of that size. The name "taken" is in use.
ERRORS = [
    ("invalid", "no-such-method", {}, None),
    ("invalid", "status", {"no-such-key": 1}, None),
    ("invalid", "open", {}, None),
    ("invalid", "plan", {"buffers": buffers((1, 0, 1), (1, 2, 1))}, 1),
    ("invalid", "plan", {"buffers": PAIR, "strategy": "no-such-strategy"}, None),
    ("invalid", "reserve", {"plan": 1, "keep": True}, None),
    ("too-large", "attach", {"name": "n" * 10_000}, None),
    ("no-fit", "plan", {"buffers": PAIR, "capacity": 9}, None),
    ("undecided", "plan", {"buffers": APART, "capacity": 9, "strategy": "basic"}, None),
    ("no-memory", "reserve", {"plan": 17 * MIB, "wait_ms": HOUR_MS}, None),
    ("not-found", "reserve", {"plan": "no-such-plan"}, None),
    ("not-found", "attach", {"name": "absent", "wait_ms": 0}, None),
    ("not-found", "release", {"region": 2**62}, None),
    ("not-found", "remove", {"name": "absent"}, None),
    ("not-found", "remove", {"name": "taken", "arena": "absent"}, None),
    ("not-found", "cancel", {"id": 2**62}, None),
    ("not-found", "evict", {"pid": 2**62}, None),
    ("exists", "reserve", {"plan": 1, "name": "taken"}, None),
    ("timeout", "attach", {"name": "absent", "wait_ms": 1}, None),
    ("misplaced", "verify", {"buffers": PAIR, "offsets": [0, None]}, 1),
    ("misplaced", "verify", {"buffers": PAIR, "offsets": [0, 3]}, None),
    ("misplaced", "verify", {"buffers": PAIR, "offsets": [0, 4], "capacity": 9}, None),
]


@pytest.mark.parametrize(("code", "method", "params", "buffer"), ERRORS)
def test_errors(client, code, method, params, buffer):
    client.reserve(1, name="taken")
    if isinstance(params.get("plan"), int):
        params = params | {"plan": client.plan_of(params["plan"])}
    sent = client.send(method, **params)
    error = {"code": code, "message": str} | ({} if buffer is None else {"buffer": buffer})
    check(list(client.receive()), [sent, error, None])


def test_errors_before_open(daemon, connect):
    with refused("state-lost"):
        connect(daemon).call("open", token="no-such-token")
    with refused("invalid"):
        connect(daemon).call("attach", name="net")


def test_unavailable(supervised, join):
    daemon = supervised("--store-size", "8")
    with refused("unavailable"):
        for _ in range(8):
            join(daemon)


def test_the_limits_are_no_lower(client):
    plan = client.call("plan", buffers=buffers((1, 0, 2**63 - 1), id=["i" * 4096]))["plan"]
    client.call("reserve", plan=plan, name="n" * 255, group="g" * 255)
    first = client.call("reserve", plan=plan, seq=0)
    for seq in range(1, 256):
        client.send("attach", name="late", wait_ms=HOUR_MS, seq=seq)
    client.send("reserve", plan=plan, name="late")
    assert [client.receive()[1] for _ in range(256)] == [None] * 256
    assert client.call("reserve", plan=plan, seq=0) == first


PROGRESS, FAULT, CHECKING, JOINS, PULSE, FINAL_OPS, SLOTS, OPS = 16, 24, 32, 36, 64, 68, 1024, 2048
COUNTS = OPS + 4 * len(GRAPH["ops"])
SLEEPER, BEGUN, ENDED = 1, 1 << 1, 3 << 1


class Pages:
    """A graph region's counts, as a participant of the first release sees them."""

    def __init__(self, client):
        plan = client.call("verify", graph=GRAPH, offsets=GRAPH_OFFSETS)["plan"]
        self.region = client.call("reserve", plan=plan, name="net")
        self.client, self.start = client, self.region["base"] + PAGE

    def get(self, at, form="I"):
        values = struct.unpack_from(f"={form}", self.client.memory, self.start + at)
        return list(values) if len(values) > 1 else values[0]

    def put(self, at, value, form="I"):
        struct.pack_into(f"={form}", self.client.memory, self.start + at, value)

    def lock(self, at, kind, command=fcntl.F_OFD_SETLK):
        asked = struct.pack("hhqqi4x", kind, os.SEEK_SET, self.start + at, 1, 0)
        return struct.unpack_from("h", fcntl.fcntl(self.client.arena, command, asked))[0]


def test_a_graphs_region_ends_in_cleared_counts_with_a_header(client):
    first = Pages(client)
    client.fill(first.region, 7)
    client.release(first.region)
    pages = Pages(client)
    assert pages.region["size"] == 2 * PAGE
    header = struct.pack("=4I", 0x6E75726D, 1, 5, 10)
    assert client.read(pages.region, PAGE, PAGE) == header.ljust(PAGE, b"\0")


@pytest.fixture
def library():
    """library(name, *args) calls memplan_NAME. Numbers go as 64 bits, and no error is asked for."""
    path = BUILD_DIR / ".libs" / "libmemplan.so"
    if not path.exists() or b"san_init" in path.read_bytes():
        pytest.skip("there is no shared library without a sanitizer for Python to load")
    loaded = ctypes.CDLL(str(path))

    def call(name, *args):
        function = getattr(loaded, f"memplan_{name}")
        is_handle = name in ("connect", "attach", "join")
        function.restype = ctypes.POINTER(ctypes.c_char) if is_handle else ctypes.c_bool
        return function(*(ctypes.c_uint64(a) if isinstance(a, int) else a for a in args), None)

    return call


@pytest.fixture
def shared(daemon, client, library):
    """The pages, with the test in slot 0, and the library's participant, which joined second."""
    pages = Pages(client)
    connection = library("connect", daemon.socket.encode())
    region = library("attach", connection, b"net", None)
    assert region
    joined = []
    joiner = threading.Thread(target=lambda: joined.append(library("join", region)), daemon=True)
    pages.lock(JOINS, fcntl.F_WRLCK)
    joiner.start()
    joiner.join(0.05)
    assert not joined, "the library joined while another had the lock"
    pages.lock(SLOTS, fcntl.F_WRLCK)
    pages.put(SLOTS, 1 << 32 | 4242, "Q")
    pages.put(JOINS, 1)
    pages.lock(JOINS, fcntl.F_UNLCK)
    joiner.join(PATIENCE)
    assert joined[0]
    yield pages, joined[0]
    library("release", region)
    library("disconnect", connection)


def test_the_library_shares_runs_with_a_participant_of_the_first_release(shared, library):
    pages, participant = shared

    def do(run, op):
        assert library("begin_op", participant, run, op, 0)
        assert pages.get(OPS + 4 * op) & ~SLEEPER == run << 10 | 1 << 3 | BEGUN
        assert library("end_op", participant, op, None, None)
        assert pages.get(OPS + 4 * op) == run << 10 | 1 << 3 | ENDED

    assert (pages.get(JOINS), pages.get(SLOTS + 8, "Q")) == (2, 2 << 32 | os.getpid())
    assert pages.lock(SLOTS + 8, fcntl.F_WRLCK, fcntl.F_OFD_GETLK) == fcntl.F_WRLCK
    library("set_checking", participant, 1)
    assert pages.get(CHECKING) == 1
    for run in range(2):
        assert library("start_run", participant, run)
        assert [pages.get(PROGRESS, "Q"), pages.get(PULSE)] == [3 * run + 2, 4 * run + 2]
        assert (pages.get(FINAL_OPS), pages.get(OPS, "5I")) == (1, [run << 10] * 5)
        assert pages.get(COUNTS, "10I") == [1, 1, 1, 1, 2, 2, 1, 1, 1, 1]
        for op in range(3):
            do(run, op)
        assert pages.get(COUNTS, "10I") == [0, 0, 1, 0, 1, 1, 1, 1, 1, 0]
        pages.put(OPS + 4 * 3, run << 10 | BEGUN)
        assert not library("begin_op", participant, run, 4, 50)
        assert pages.get(OPS + 4 * 3) == run << 10 | BEGUN | SLEEPER
        pages.put(OPS + 4 * 3, run << 10 | ENDED)
        do(run, 4)
        assert [pages.get(PROGRESS, "Q"), pages.get(FINAL_OPS)] == [3 * run + 3, 0]
    assert library("leave", participant)
    assert (pages.get(SLOTS + 8, "Q"), pages.get(FAULT, "Q")) == (0, 0)


def test_the_fault_of_a_participant_that_died(shared, library):
    pages, participant = shared
    assert library("start_run", participant, 0)
    pages.put(OPS + 4 * 2, BEGUN)
    pages.lock(SLOTS, fcntl.F_UNLCK)
    assert not library("await_run", participant, 0, 1)
    assert pages.get(FAULT, "Q") == 4242 << 32 | 1 << 31 | 2
    library("leave", participant)


def test_the_fault_of_a_participant_that_left(shared, library):
    pages, participant = shared
    assert library("start_run", participant, 0)
    assert library("begin_op", participant, 0, 0, 0)
    assert not library("leave", participant)
    assert pages.get(FAULT, "Q") == os.getpid() << 32 | 1 << 30
