"""A script written for the first release keeps working: commands, flags, JSON and exit codes."""

import json
import os
import signal
import socket
import stat
import subprocess
from pathlib import Path

import msgpack
import pytest
import wire
from programs import BUILD_DIR, PATIENCE, run, wait_until
from release import RELEASE_DIR, STRATEGIES, check, json_of, rows
from wire import MIB, PAGE

COMMANDS = "plan verify convert report compare overlay reserve remove write read fill status"
COMMANDS += " regions clients top trim evict"
PAIR = "id,lower,upper,size\na,0,2,10\nb,1,3,20\n"
APART = "id,lower,upper,size\na,0,1,10\nb,1,2,20\n"
PLACED = "id,lower,upper,size,offset\na,0,2,10,0\nb,1,3,20,15\n"
PINNED = "lower,upper,size,offset\n0,1,64,640\n1,2,64,\n"
PLAN = {
    "peak": 35,
    "bound": int,
    "optimal": bool,
    "strategy": str,
    "buffers": rows("id size offset lower upper", ("a", 10, 0, 0, 2), ("b", 20, 15, 1, 3)),
}
# Each of two large tensors is reduced to a small one, but both are made first.
WASTEFUL = json.dumps(
    {
        "tensors": rows("id size", ("a", 640), ("b", 640))
        + rows("id size kind", ("c", 64, "output"), ("d", 64, "output")),
        "ops": rows(
            "id inputs outputs",
            ("A", [], ["a"]),
            ("B", [], ["b"]),
            ("C", ["a"], ["c"]),
            ("D", ["b"], ["d"]),
        ),
    }
)
ONNX, TFLITE = RELEASE_DIR / "model.onnx", RELEASE_DIR / "model.tflite"
TRACE = RELEASE_DIR / "trace.json"


def skip_without_importer(file):
    kind = file.suffix[1:] if file in (ONNX, TFLITE) else None
    if kind and not (BUILD_DIR / f"memplan-import-{kind}").exists():
        pytest.skip(f"the {kind} importer was not built")


@pytest.fixture
def daemon(start_daemon, tmp_path):
    (tmp_path / "conf").write_text(f"[arena team]\ngroups = {os.getegid()}\n")
    return start_daemon("--memory", "16M", "--config", tmp_path / "conf")


@pytest.fixture
def on(ctl):
    """on(file, command, *flags). A string is the file's content."""

    def on_file(file, command, *flags, **options):
        if isinstance(file, Path):
            skip_without_importer(file)
            return ctl(command, file, *flags, **options)
        return ctl(command, "-", *flags, input=file, **options)

    return on_file


NEEDED = {
    "plan": ["--json"],
    "reserve": ["--json", "--name", "net"],
    "compare": ["--json"],
    "overlay": ["--json", "--size", "0", "--steps", "0,1"],
    "report": ["-o", "-"],
    "convert": ["--output", "-"],
}
PLANNING = "plan reserve compare report"
READING = PLANNING + " overlay convert"
# The commands, a file, flags, and the peak that they give. The last flag changes it.
FLAGS = [
    ("plan reserve report", APART, ["--align=1", "--strategy=basic"], 30),
    (PLANNING, PAIR, ["--time-limit", "30.5", "--threads", "1", "--align=1K"], 1034),
    (PLANNING + " convert", PINNED, ["--ignore-offsets"], 64),
    (READING, WASTEFUL, ["--order=best"], 768),
    (READING, TRACE, ["--device=cuda:0"], 512),
    (READING, ONNX, ["--dim=batch=2"], 256),
    (READING, ONNX, ["--dim", "batch=2", "--in-place"], 128),
]


@pytest.mark.parametrize(
    ("command", "file", "flags", "peak"),
    [
        pytest.param(command, *row, id=f"{command} {row[1][-1]}")
        for commands, *row in FLAGS
        for command in commands.split()
    ],
)
def test_the_flags_of_commands_that_take_a_file(daemon, on, command, file, flags, peak):
    common = [*NEEDED[command], "--socket", daemon.socket]
    done = on(file, command, *common, *flags)
    assert done.returncode == 0, done.stderr
    if command == "report":
        assert done.stdout != on(file, command, *common, *flags[:-1]).stdout
        return
    result = json_of(on(done.stdout, "plan", "--json") if command == "convert" else done)
    if command == "compare":
        [result] = [row for row in result["strategies"] if row["strategy"] == "auto"]
    check(result, {"peak": peak})


def test_every_strategy_and_order(on):
    for strategy in STRATEGIES:
        check(json_of(on(PAIR, "plan", "--json", "--strategy", strategy)), {"peak": 30})
    for order, peak in {"listed": 1344, "streams": 1344, "any": 1408, "best": 768}.items():
        check(json_of(on(WASTEFUL, "plan", "--json", "--order", order)), {"peak": peak})


@pytest.mark.parametrize(
    ("file", "words", "exit_code"),
    [
        (PAIR, "plan --capacity 30", 0),
        ("no,such,columns\n", "plan", 1),
        (PAIR, "plan --no-such-flag", 2),
        (PAIR, "no-such-command", 2),
        (PAIR, "reserve", 2),
        (PAIR, "plan --capacity 29", 3),
        (PAIR, "reserve --name net --align 1 --capacity 29", 3),
        (APART, "plan --capacity 29 --strategy basic", 4),
        (APART, "reserve --name net --capacity 29 --strategy basic", 4),
        (PLACED, "verify --capacity 35 --align 5", 0),
        (PLACED, "verify --capacity 34", 3),
        (PLACED, "verify --align 2", 3),
        (PLACED.replace("15", "5"), "verify", 3),
        (PLACED.replace("15", "5"), "report -o -", 0),
        (PLACED, "overlay --size 6 --steps 0,2", 3),
        ("lower,upper,size\n0,1,99999999\n", "reserve --name net", 1),
    ],
    ids=lambda value: value if "\n" not in str(value) else "",
)
def test_exit_codes(daemon, on, file, words, exit_code):
    done = on(file, *words.split())
    assert done.returncode == exit_code, done.stderr
    assert done.stderr or exit_code == 0


def test_the_json_of_commands_that_take_a_file(daemon, on):
    check(json_of(on(PLACED, "plan", "--json")), PLAN | {"strategy": "auto"})
    verified = PLAN | {"valid": True, "bound": 30, "optimal": False, "strategy": "given"}
    check(json_of(on(PLACED, "verify", "--json", "--socket", daemon.socket)), verified)
    check(json_of(on(PLACED, "verify", "--json", "--align=2"), 3), {"valid": False, "message": str})
    reserved = json_of(on(PLACED, "reserve", "--json", "--name", "net"))
    check(reserved, PLAN | {"name": "net", "size": PAGE})
    aligned = json_of(on(PAIR, "reserve", "--json", "--name", "aligned"))
    assert sorted(row["offset"] for row in aligned["buffers"]) == [0, 64]

    overlay = ["overlay", "--json", "--steps", "0,2", "--size"]
    check(json_of(on(PLACED, *overlay, 3, "--align", 4)), {"offset": 12, "size": 3, "peak": 35})
    check(json_of(on(PLACED, *overlay, 6), 3), {"offset": None, "size": 6, "peak": 35})

    compared = json_of(on(PLACED, "compare", "--json"))
    check(compared, {"bound": 30, "strategies": list})
    best = {"peak": 30, "fragmentation": 0, "microseconds": int, "note": "optimal"}
    expected = {strategy: best for strategy in STRATEGIES if strategy != "best"}
    expected["file"] = {"peak": 35, "fragmentation": 5, "microseconds": None, "note": ""}
    check({row["strategy"]: row for row in compared["strategies"]}, expected)


def test_an_outputs_name_gives_its_format(on, tmp_path):
    def written(command, name, flag="-o"):
        assert on(PLACED, command, flag, tmp_path / name).returncode == 0
        return (tmp_path / name).read_text()

    assert written("plan", "plan.csv", "--output") == written("convert", "out.csv") == PLACED
    check(json.loads(written("plan", "plan.json")), PLAN)
    assert "<html" in written("report", "plan.html", "--output")
    assert "<html" in written("report", "plan.htm")
    picture = written("report", "plan.svg")
    assert "<svg" in picture and "<html" not in picture


def test_a_tflite_model(ctl, on, tmp_path):
    assert on(TFLITE, "plan", "-o", tmp_path / "planned.tflite").returncode == 0
    check(json_of(ctl("verify", tmp_path / "planned.tflite", "--json")), {"peak": 192})
    assert on(TFLITE, "convert", "-o", tmp_path / "graph.json").returncode == 0
    check(json_of(ctl("plan", tmp_path / "graph.json", "--json")), {"peak": 192})


@pytest.mark.parametrize("arena", [None, "team"])
def test_a_regions_life(daemon, ctl, arena):
    def do(*words, exit_code=0, **options):
        where = ["--socket", daemon.socket] + (["--arena", arena] if arena else [])
        done = ctl(*words, *where, env={"MEMPLAN_SOCKET": f"{daemon.socket}.absent"}, **options)
        assert done.returncode == exit_code, done.stderr
        return done.stdout

    do("reserve", "-", "--name", "net", input=PAIR)
    check(json_of(ctl("regions", "--json")), [{"arena": arena or f"uid:{os.geteuid()}"}])
    assert do("read", "net", "a") == "\0" * 10
    do("fill", "net", "a", "0x2e")
    do("fill", "net", "b", "45")
    do("write", "net", "a", input="abc")
    do("write", "net", "a", input="x" * 11, exit_code=1)
    assert do("read", "net", "a") + do("read", "net", "b") == "abc......." + "-" * 20
    do("remove", "net")
    do("read", "net", "a", exit_code=1)


@pytest.mark.parametrize(
    "words", ["read net 0", "write net 0", "fill net 0 1", "reserve placed.csv --name other"]
)
def test_wait(daemon, join, words):
    client = join(daemon)
    everything = client.reserve(16 * MIB)
    command = [BUILD_DIR / "memplanctl", *words.split(), "--wait", str(PATIENCE)]
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=RELEASE_DIR, **quiet) as process:
        wait_until(lambda: process.poll() is not None or daemon.status()["waiters"], "it waits")
        client.release(everything)
        client.reserve(1, name="net")
        assert process.wait(PATIENCE) == 0


def test_the_commands_that_show_and_manage(daemon, ctl, join):
    def do(*words):
        return ctl(*words, "--socket", daemon.socket, env={"MEMPLAN_SOCKET": daemon.socket + "x"})

    client = join(daemon)
    base = client.reserve(1, name="net", group="workers")["base"]
    client.release(client.reserve(2 * PAGE))
    status = {"budget": 16 * MIB, "used": PAGE, "peak": 3 * PAGE, "cached": 2 * PAGE, "kept": 0}
    status |= {"cache_limit": 4 * MIB, "quota": 16 * MIB, "quota_used": PAGE}
    check(json_of(do("status", "--json")), status | {"regions": 1, "clients": 1, "waiters": 0})
    process = {"pid": os.getpid(), "command": Path("/proc/self/comm").read_text().strip()}
    arena = f"uid:{os.geteuid()}"
    region = rows(
        "id name arena state group base size buffers holders kept held_by",
        (int, "net", arena, "shared", "workers", base, PAGE, 1, 1, False, [process]),
    )
    check(json_of(do("regions", "--json")), region)
    row = {"uid": os.geteuid(), "arena": arena, "regions": 1, "bytes": PAGE, "waiting": 0}
    row |= {"connected": True, "evicted": False}
    check(json_of(do("clients", "--json")), [process | row])
    for words in ("status", "regions", "clients", "top --count 2 --interval 0.1", "trim"):
        done = do(*words.split())
        assert (done.returncode, bool(done.stdout)) == (0, True), done.stderr
    assert do("evict", os.getpid()).returncode == 0
    check(client.call("clients"), {"clients": [{"evicted": True}]})
    check(json_of(do("regions", "--json")), [{"name": None, "group": None, "state": "evicted"}])
    assert client.resident() <= PAGE


def test_help_and_version(daemon, ctl):
    release = wire.call_once(daemon.socket, "hello")["release"]
    for program in ("memplanctl", "mempland"):
        assert run(program, "--version").stdout.splitlines()[0] == f"{program} {release}"
        assert run(program, "--help").returncode == 0
    for command in COMMANDS.split():
        for flag in ("--help", "-h", "--version"):
            done = ctl(command, flag)
            assert (done.returncode, bool(done.stdout)) == (0, True), (command, flag)


def test_the_variables_that_name_programs(on, tmp_path):
    def stand_in(name):
        program = tmp_path / name
        program.write_text(f'#!/bin/sh\ntouch "$0.ran"\nexec "{BUILD_DIR / name}" "$@"\n')
        program.chmod(0o700)
        return program

    assert on(PAIR, "plan", env={"MEMPLAND": stand_in("mempland")}).returncode == 0
    assert (tmp_path / "mempland.ran").exists()
    assert on(PAIR, "plan", env={"MEMPLAND": None}).returncode == 0
    folder = stand_in("memplan-import-onnx").parent
    assert on(ONNX, "plan", "--dim=batch=1", env={"MEMPLAN_IMPORTERS": folder}).returncode == 0
    assert (tmp_path / "memplan-import-onnx.ran").exists()


@pytest.mark.parametrize("variable", ["MEMPLAN_SOCKET", "XDG_RUNTIME_DIR"])
def test_the_variables_that_name_the_socket(ctl, runtime_dir, monkeypatch, variable):
    path = runtime_dir / "socket"
    assert ctl("status").returncode == 1
    if variable == "XDG_RUNTIME_DIR":
        monkeypatch.delenv("MEMPLAN_SOCKET")
        path = runtime_dir / "memplan" / "socket"

    def is_listening():
        assert process.poll() is None
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(path)) == 0

    with subprocess.Popen([BUILD_DIR / "mempland", "--memory", "3M"]) as process:
        try:
            wait_until(is_listening, "mempland listens")
            check(json_of(ctl("status", "--json")), {"budget": 3 * MIB})
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0


def test_the_daemons_flags(start_daemon, join):
    flags = ["--socket-mode", "640", "--memory", "1G", "--cache", "64K", "--cache-idle", "0"]
    daemon = start_daemon(*flags)
    assert stat.S_IMODE(os.stat(daemon.socket).st_mode) == 0o640
    check(daemon.status(), {"budget": 1 << 30, "cache_limit": 64 << 10})
    client = join(daemon)
    client.release(client.reserve(1))
    wait_until(lambda: daemon.status()["cached"] == 0, "the idle page is returned")


@pytest.mark.parametrize("flag", ["--config", "--config-if-exists"])
def test_the_daemons_configuration(start_daemon, tmp_path, flag):
    config = tmp_path / "conf"
    config.write_text("[daemon]\nmemory = 8M\ncache = 2M\n")
    daemon = start_daemon(flag, config, "--cache", "1M")
    check(daemon.status(), {"budget": 8 * MIB, "cache_limit": MIB})
    config.write_text("[daemon]\nmemory = 9M\n")
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: daemon.status()["budget"] == 9 * MIB, "the file is read again")


def test_the_daemons_exit_codes(start_daemon, tmp_path):
    absent = tmp_path / "absent"
    for flags, exit_code in [
        (["--check-config", RELEASE_DIR / "mempland.conf"], 0),
        (["--check-config", absent], 1),
        (["--config", absent], 1),
        (["--no-such-flag"], 2),
        (["--memory", "lots"], 2),
    ]:
        assert run("mempland", *flags).returncode == exit_code, flags
    assert start_daemon("--config-if-exists", absent).stop() == 0


def test_a_private_daemon_serves_descriptor_3_and_ends_with_it():
    ours, theirs = socket.socketpair()
    command = ["sh", "-c", 'exec "$0" --private 3<&0', BUILD_DIR / "mempland"]
    with subprocess.Popen(command, stdin=theirs) as process:
        with ours:
            theirs.close()
            ours.settimeout(PATIENCE)
            ours.sendall(b"\x94\x00\x01\xa5hello\x90")
            check(msgpack.unpackb(ours.recv(1 << 16)), [1, 1, None, {"version": 1}])
        assert process.wait(PATIENCE) == 0
