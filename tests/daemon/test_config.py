"""The configuration file, reloading it, and the log."""

import grp
import os
import pwd

import pytest
from hard_problem import HARD, await_a_plan
from programs import refused, run, wait_until
from tenants import ALICE, TEAM, needs_root, offer, serve_fixture  # noqa: F401
from wire import HOUR_MS, MIB, call_once

USER = os.geteuid()
CLEAN = f"""\
[daemon]
memory = 64M
cache = 8M
cache-idle = 1.5
search-threads = 2

[limits]
memory = 32M
connections = 100
clients = 100
regions = 100
names = 100
requests = 100
input = 1M
unsent = 1M
plans = 1M
search-time = 10

[user {USER}]
memory = 16M

[arena team]
groups = {TEAM}, {os.getegid()}
"""


def figures(daemon):
    status = daemon.status()
    return [status[key] // MIB for key in ("budget", "cache_limit", "quota")]


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines()).encode()


def each_value(form):
    def change(line):
        key, _, value = line.partition(" = ")
        return form.format(key, value) if value else line

    return each_line(change)


SAVED_FORMS = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "bom and comment": f"  # ours\n{CLEAN}".encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no last line break": CLEAN.rstrip().encode(),
    "indented": each_line(lambda line: f" \t{line}  "),
    "comments": each_line(lambda line: f"; a = b\n{line} # [why]"),
    "long latin-1 comment": b"# " + b"\xe9" * 1000 + b"\n" + CLEAN.encode(),
    "upper case": CLEAN.upper().replace("TEAM", "team").encode(),
    "lower case": CLEAN.lower().encode(),
    "underscores": CLEAN.replace("-", "_").encode(),
    "units": CLEAN.replace("M\n", " MiB\n").encode(),
    "no-break spaces": CLEAN.replace(" ", "\xa0").encode(),
    "tight": each_value("{}={}"),
    "colons": each_value("{}: {}"),
    "double quotes": each_value('{} = "{}"'),
    "single quotes": each_value("{} = '{}'"),
    "quoted name": CLEAN.replace("[arena team]", '[ arena "team" ]').encode(),
    "groups on two lines": CLEAN.replace(", ", "\ngroups = ").encode(),
    "empty sections": f"[limits]\n[user 7]\n[daemon]\n{CLEAN}".encode(),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_as_people_save_it(start_daemon, connect, tmp_path, form):
    (tmp_path / "conf").write_bytes(SAVED_FORMS[form])
    daemon = start_daemon("--config", tmp_path / "conf")
    assert figures(daemon) == [64, 8, 16]
    connect(daemon).call("open", arena="team")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("memory = 1G", 1, "must be in a section"),
        ("[daemon]\n\nmemroy = 1G", 3, 'unknown key "memroy"'),
        ("[daemon]\r\n\r\nmemory\r\n", 3, 'expected "key = value"'),
        ("[daemon]\nmemory\n[bad]", 2, 'expected "key = value"'),
        ("[daemon]\nmemory =", 2, "byte count"),
        ("[daemon]\nmemory = 1.5G", 2, '"1.5G" is not a whole byte count'),
        ("[daemon]\nmemory = 1,024", 2, "byte count"),
        ('[daemon]\nmemory = "1G', 2, "byte count"),
        ("[daemon]\nmemory = 0", 2, "from one page"),
        ("[daemon]\ncache = 99999999999999999999", 2, "byte count"),
        ("[daemon]\ncache = 1G\n[daemon]\nCache = 2G", 4, "given twice"),
        ("[daemon]\ncache-idle = 5m", 2, "seconds"),
        ("[daemon]\nsearch-threads = 0", 2, "above 0"),
        ("[daemon] memory = 1G", 1, "a line to itself"),
        ("[daemon\nmemory = 1G", 1, "ends with ]"),
        ("[limits]\nnames = -1", 2, "whole number"),
        ("[limits]\ncache = 1", 2, "the limits are: memory connections"),
        ("[limits]\n[limit]\n", 2, 'unknown section "[limit]"'),
        ("[]", 1, "unknown section"),
        ("[arena]", 1, "[arena NAME]"),
        ("[arena a b c d e]\ngroups = 1", 1, "unknown section"),
        ("\n[arena a]\n# groups = 1\n", 2, "open to nobody"),
        ("[arena a]\n[daemon]", 1, "open to nobody"),
        ("[arena a]\ngroups =", 2, "at least one group"),
        ("[arena a]\nmemory = 1G", 2, "only groups"),
        ("[arena a]\ngroups = 1 no-such-group", 2, 'no group "no-such-group"'),
        ("[arena a]\ngroups = " + "1 " * 200, 2, "several lines"),
        ("[arena uid:0]\ngroups = 1", 1, "colon"),
        (f"[arena {'a' * 64}]\ngroups = 1", 1, "at most 63 bytes"),
        ("[user no-such-user]", 1, 'no user "no-such-user"'),
        ("[user 7]\nnames = 1\n[user 7]\nnames = 2", 4, "given twice"),
        ("#" * 5000, 1, "the limit is"),
        ("\n" * 20_000, 10_001, "the limit is"),
        (CLEAN.encode("utf-16"), 1, "UTF-16"),
        (CLEAN.encode("utf-16-be"), 1, "UTF-16"),
        (b"[arena caf\xe9]", 1, "UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_is_refused_with_line_and_cause(tmp_path, text, line, cause):
    path = tmp_path / "conf"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    for flag in ("--check-config", "--config"):
        result = run("mempland", flag, path)
        assert (result.returncode, result.stdout) == (1, "")
        assert result.stderr.startswith(f"mempland: {path}:{line}: ")
        assert cause in result.stderr


def test_checking_a_good_file_starts_nothing(tmp_path, runtime_dir):
    path = tmp_path / "conf"
    user, group = pwd.getpwuid(0).pw_name, grp.getgrgid(0).gr_name
    path.write_text(f"{CLEAN}[user {user}]\nnames = 1\n[arena {'a' * 63}]\ngroups = {group}\n")
    for flags in (["--check-config", path], ["--check-config", "--config", path]):
        result = run("mempland", *flags)
        assert (result.returncode, result.stdout) == (0, f"{path} is valid\n")
    assert list(runtime_dir.iterdir()) == []


def test_a_path_that_is_no_file(start_daemon, tmp_path):
    for path, cause in ((tmp_path, "Is a directory"), (tmp_path / "a\n<0>\x1b", "No such file")):
        result = run("mempland", "--check-config", path)
        assert result.returncode == 1
        assert cause in result.stderr
        assert result.stderr[:-1].isprintable()
    start_daemon("--config-if-exists", tmp_path / "absent")


def test_flags_override_the_file_and_outlast_a_reload(serve):
    service = serve(CLEAN, "--memory", "128M", "--cache", "1M")
    assert figures(service) == [128, 1, 16]
    service.reload(CLEAN.replace("16M", "20M"))
    assert figures(service) == [128, 1, 20]


def test_search_threads(serve):
    def threads_in_a_search():
        client = service.connect()
        search = client.send("plan", buffers=HARD, time_limit_ms=HOUR_MS, progress=True)
        await_a_plan(client)
        count = max(client.receive_progress() and len(os.listdir(tasks)) for _ in range(3))
        client.result_of(client.send("cancel", id=search))
        client.result_of(search)
        return count

    service = serve("[daemon]\nsearch-threads = 1\n")
    tasks = f"/proc/{service.pid}/task"
    alone = threads_in_a_search()
    service.reload("[daemon]\nsearch-threads = 3\n")
    wait_until(lambda: threads_in_a_search() > alone, "a search has more threads")


@pytest.mark.parametrize("section", ["daemon", "limits", f"user {USER}"])
def test_a_reload_that_makes_room_wakes_waiters(serve, section):
    service = serve(f"[{section}]\nmemory = 4M\n")
    service.join().reserve(3 * MIB)
    waiter = service.join()
    waiting = waiter.queue(3 * MIB)
    assert "reloaded" in service.reload(f"[{section}]\nmemory = 6M\n")
    assert waiter.result_of(waiting)["size"] == 3 * MIB


@pytest.mark.parametrize("section", ["daemon", "limits"])
def test_a_reload_that_takes_room_keeps_regions_and_ends_hopeless_waits(serve, section):
    service = serve(f"[{section}]\nmemory = 4M\n")
    holder, waiter = service.join(), service.join()
    region = holder.reserve(3 * MIB)
    holder.fill(region, 9)
    waiting = waiter.queue(3 * MIB)
    service.reload(f"[{section}]\nmemory = 2M\n")
    with refused("no-memory"):
        waiter.result_of(waiting)
    with refused("no-memory"):
        waiter.reserve(1)
    assert holder.is_filled(region, 9)
    holder.release(region)
    waiter.reserve(2 * MIB)


def test_nobody_waits_for_more_than_an_arena_from_before_a_reload_holds(serve):
    service = serve("[daemon]\nmemory = 64M\n")
    client = service.join()
    service.reload("[daemon]\nmemory = 8G\n")
    with refused("no-memory", "arena"):
        client.reserve(2 * len(client.memory), wait_ms=HOUR_MS)


@pytest.mark.parametrize("setting", ["cache = 0", "cache-idle = 0.01"])
def test_a_reload_applies_to_pages_that_are_cached_already(serve, setting):
    service = serve("[daemon]\nmemory = 64M\ncache-idle = 3600\n")
    client = service.join()
    client.release(client.reserve(MIB))
    assert service.status()["cached"] == MIB
    service.reload(f"[daemon]\nmemory = 64M\n{setting}\n")
    wait_until(lambda: client.resident() == 0, "the pages are returned")


@needs_root
def test_a_reload_adds_and_takes_away_an_arena(serve):
    service = serve()
    with refused("not-found"):
        service.join(ALICE, "team", gid=TEAM)
    service.reload(f"[arena team]\ngroups = {TEAM}\n")
    member = service.join(ALICE, "team", gid=TEAM)
    region = member.reserve(1, name="kept", keep=True)
    service.reload("")
    with refused("denied"):
        service.join(ALICE, "team", gid=TEAM)
    member.release(region)
    call_once(service.socket, "remove", arena="team", name="kept")


def test_a_bad_reload_leaves_the_old_settings(serve):
    service = serve(CLEAN)
    verdict = service.reload("[daemon]\nmemory = 1G\ncache = lots\n")
    assert f"{service.config}:3: cache" in verdict
    assert "the old settings stay" in verdict
    assert figures(service) == [64, 8, 16]
    service.join(arena="team")
    service.reload("[daemon]\nmemory = 32M\n")
    assert figures(service) == [32, 8, 32]


def provoke_a_warning(service):
    connection = service.connect()
    offer(connection, b"\xc1")
    assert connection.receive() is None
    connection.close()


@pytest.mark.parametrize(
    ("journal", "starts"),
    [
        (True, ["<6>listening", "<4>closing", "<3>/"]),
        ("1:1", ["mempland: listening", "mempland: warning: closing", "mempland: /"]),
    ],
)
def test_priorities_go_only_to_the_journal(serve, journal, starts):
    service = serve(journal=journal)
    provoke_a_warning(service)
    service.reload("bad")
    for line, start in zip(service.log().splitlines(), starts, strict=True):
        assert line.startswith(start)


def test_a_flood_of_warnings_is_cut_short_and_hides_no_other_line(serve):
    service = serve()
    for _ in range(500):
        provoke_a_warning(service)
    assert "the old settings stay" in service.reload("bad")
    connection = service.connect()
    offer(connection, b"\x01")
    assert connection.receive() is None
    assert "something other than a request" in service.log()
    assert "leaving some out" in service.log()
    assert len(service.log().splitlines()) < 100
