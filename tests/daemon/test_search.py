"""Long searches: progress, cancelling, Ctrl-C and verdicts."""

import contextlib
import json
import os
import pty
import random
import re
import select
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from hard_problem import BOUND, HARD, ROWS, TIGHT, await_a_plan
from programs import BUILD_DIR, DATA_DIR, PATIENCE, refused, wait_until

# Far beyond PATIENCE, so a search that is not cut short fails its test.
HOUR_MS = 3_600_000
ERASE = b"\r\x1b[K"


@pytest.fixture
def client(daemon, connect):
    return connect(daemon)


@pytest.fixture
def hard_file(tmp_path):
    path = tmp_path / "hard.csv"
    path.write_text("size,lower,upper\n" + "".join(",".join(map(str, r)) + "\n" for r in ROWS))
    return path


def cancel(client, request_id):
    assert client.call("cancel", id=request_id) == {}
    return client.result_of(request_id)


def test_progress_improves_until_a_cancel_takes_the_best_plan(client):
    planning = client.send("plan", buffers=HARD, time_limit_ms=HOUR_MS, progress=True)
    first, second = await_a_plan(client), client.receive_progress()
    assert first["id"] == second["id"] == planning
    assert first["elapsed_ms"] < second["elapsed_ms"]
    plan = cancel(client, planning)
    assert (
        BOUND <= first["bound"] <= plan["bound"] < plan["peak"] <= second["peak"] <= first["peak"]
    )
    assert not plan["optimal"]
    assert client.call("verify", buffers=HARD, offsets=plan["offsets"])["peak"] == plan["peak"]


def test_a_cancel_ends_a_large_graph_whose_ops_run_in_any_order(client):
    rng = random.Random(1)
    count, lanes = 18_000, 8
    tensors = [{"id": f"t{k}", "size": 64 * rng.randint(1, 1000)} for k in range(count)]
    ops = [{"id": f"op{k}", "outputs": [f"t{k}"]} for k in range(count)]
    for k in range(10 * lanes, count):
        other = rng.randint(1, lanes) if rng.random() < 0.01 else lanes * rng.randint(1, 10)
        ops[k]["inputs"] = [f"t{k - back}" for back in sorted({lanes, other})]
    graph = {"order": "any", "tensors": tensors, "ops": ops}
    planning = client.send("plan", graph=graph, time_limit_ms=HOUR_MS, progress=True)
    first = await_a_plan(client)
    plan = cancel(client, planning)
    assert plan["bound"] < plan["peak"] <= first["peak"]
    assert client.call("verify", graph=graph, offsets=plan["offsets"])["peak"] == plan["peak"]


def test_progress_is_only_for_those_who_ask(client):
    client.call("plan", buffers=HARD, time_limit_ms=300)
    assert client.progress == []


def test_a_cancelled_search_that_misses_its_capacity_is_undecided(client):
    planning = client.send(
        "plan", buffers=HARD, capacity=TIGHT, time_limit_ms=HOUR_MS, progress=True
    )
    await_a_plan(client)
    with refused("undecided", "may exist"):
        cancel(client, planning)


def test_a_queued_request_is_cancelled_without_waiting_for_its_turn(client):
    requests = [client.send("plan", buffers=HARD, time_limit_ms=HOUR_MS + k) for k in range(100)]
    with refused("undecided", "before planning began"):
        cancel(client, requests[-1])


def test_only_the_connections_own_unanswered_requests_can_be_cancelled(daemon, connect):
    owner, other = connect(daemon), connect(daemon)
    planning = owner.send("plan", buffers=HARD, time_limit_ms=HOUR_MS, progress=True)
    await_a_plan(owner)
    # This is also the id of the `cancel` itself.
    with refused("not-found", "not under way"):
        other.call("cancel", id=planning)
    cancel(owner, planning)
    with refused("not-found"):
        owner.call("cancel", id=planning)
    with refused("invalid", "id"):
        owner.call("cancel")


def test_plans_that_were_cut_short_answer_no_later_request(start_daemon, connect):
    client = connect(start_daemon())
    planning = client.send("plan", buffers=HARD, progress=True)
    await_a_plan(client)
    cancel(client, planning)
    # Only a search sends progress; an answer from the cache does not.
    for options in ({}, {"time_limit_ms": 300}, {"time_limit_ms": 300}):
        client.progress.clear()
        client.call("plan", buffers=HARD, progress=True, **options)
        assert client.progress


def test_a_finished_search_answers_again_from_the_cache(client):
    first = client.call("plan", buffers=HARD, progress=True)
    client.progress.clear()
    assert client.call("plan", buffers=HARD, progress=True) == first
    assert client.progress == []


class Terminal:
    """memplanctl with its stderr on a pty."""

    def __init__(self, args, columns):
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (24, columns))
        self.process = subprocess.Popen(
            [BUILD_DIR / "memplanctl", *map(str, args)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=slave,
            start_new_session=True,
        )
        os.close(slave)
        self.shown = b""

    def read(self):
        assert select.select([self.master], [], [], PATIENCE)[0], self.shown
        with contextlib.suppress(OSError):
            self.shown += os.read(self.master, 4096)
            return True
        return False

    def await_text(self, text):
        while text not in self.shown:
            assert self.read(), self.shown

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def catches_ctrl_c(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16) >> (signal.SIGINT - 1) & 1

    def finish(self):
        output, _ = self.process.communicate(timeout=PATIENCE)
        while self.read():
            pass
        return self.process.returncode, output

    def close(self):
        with self.process:
            self.process.kill()
        os.close(self.master)


@pytest.fixture
def terminal():
    with contextlib.ExitStack() as stack:
        yield lambda *args, columns=80: stack.enter_context(
            contextlib.closing(Terminal(args, columns))
        )


def test_a_terminal_shows_one_line_that_fits_and_is_erased(terminal, hard_file):
    user = terminal("plan", hard_file, "--time-limit", 1, columns=50)
    assert user.finish()[0] == 0
    assert re.search(rb"best peak [\d,]+, bound [\d,]+, \d\.\d s", user.shown)
    assert user.shown.endswith(ERASE)
    assert b"\n" not in user.shown
    assert max(map(len, user.shown.replace(b"\x1b[K", b"").split(b"\r"))) == 49


def test_no_progress_is_shown_for_a_short_search_or_in_a_pipe(terminal, ctl, hard_file):
    user = terminal("plan", DATA_DIR / "cases" / "exact" / "gap.csv")
    assert (user.finish()[0], user.shown) == (0, b"")
    done = ctl("plan", hard_file, "--time-limit", 0.5)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("command", [("plan",), ("reserve", "--name", "x")], ids=lambda c: c[0])
def test_ctrl_c_gives_the_best_plan_so_far(terminal, client, hard_file, command):
    user = terminal(*command, hard_file, "--time-limit", 3600, "--json")
    user.await_text(b"best peak")
    user.press_ctrl_c()
    status, output = user.finish()
    assert status == 0
    assert ERASE + b"memplanctl: note: interrupted" in user.shown
    plan = json.loads(output)
    offsets = [buffer["offset"] for buffer in plan["buffers"]]
    assert client.call("verify", buffers=HARD, offsets=offsets)["peak"] == plan["peak"]


def test_ctrl_c_short_of_the_capacity_is_undecided(terminal, hard_file):
    user = terminal("plan", hard_file, "--time-limit", 3600, "--capacity", TIGHT)
    user.await_text(b"best peak")
    user.press_ctrl_c()
    assert user.finish() == (4, b"")


def test_a_second_ctrl_c_does_not_wait_for_the_daemon(terminal, daemon, hard_file):
    user = terminal("plan", hard_file, "--time-limit", 3600, "--socket", daemon.socket)
    user.await_text(b"best peak")
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        user.press_ctrl_c()
        wait_until(lambda: not user.catches_ctrl_c(), "the first Ctrl-C is handled")
        user.press_ctrl_c()
        assert user.finish() == (-signal.SIGINT, b"")
    finally:
        os.kill(daemon.pid, signal.SIGCONT)


def test_ctrl_c_while_reading_ends_the_command(terminal):
    user = terminal("plan", "-")
    user.process.stdin.write(b"size,lower,end\n" + b"1,0,1\n" * 200_000)
    user.process.stdin.flush()
    user.press_ctrl_c()
    assert user.finish() == (-signal.SIGINT, b"")


def test_threads_do_not_change_a_searched_plan(ctl, hard_file):
    one, two = (ctl("plan", hard_file, "--json", "--threads", count) for count in (1, 2))
    assert not json.loads(one.stdout)["optimal"]
    assert one.stdout == two.stdout


def test_a_step_that_is_too_full_is_proof(ctl):
    problem = "id,lower,upper,size\nsmall,0,9,1\nbig,4,6,50\nbigger,4,5,60\n"
    done = ctl("plan", "-", "--capacity", 110, input=problem)
    assert done.returncode == 3
    assert re.search(r'step 4 needs 111.*"bigger".*"big"', done.stderr)


def test_only_a_complete_search_is_proof_where_every_step_fits(ctl):
    problem = "id,lower,upper,size,offset\npost,0,1,2,4\na,0,1,3,\nb,0,1,3,\n"
    searched = ctl("plan", "-", "--capacity", 8, input=problem)
    assert (searched.returncode, "complete search" in searched.stderr) == (3, True)
    assert ctl("plan", "-", "--capacity", 8, "--strategy", "best", input=problem).returncode == 4
    assert ctl("plan", "-", "--capacity", 9, input=problem).returncode == 0


def test_running_out_of_time_is_no_proof(ctl, hard_file):
    done = ctl("plan", hard_file, "--capacity", TIGHT, "--time-limit", 0.2)
    assert done.returncode == 4
    assert "does not fit" not in done.stderr
    assert ctl("plan", hard_file, "--capacity", BOUND - 1, "--time-limit", 3600).returncode == 3
