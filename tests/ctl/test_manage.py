"""memplanctl among other clients: holders, waiting, fill, trim, evict and top."""

import json
import os
import select
import signal
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor
from fcntl import ioctl
from pathlib import Path
from struct import pack

import pytest
import wire
from programs import BUILD_DIR, PATIENCE, wait_until

MIB = 1 << 20
PROBLEM = "id,lower,upper,size\na,0,2,4\nb,0,2,4\n"
COMMAND = Path("/proc/self/comm").read_text().strip()
ENTER, LEAVE = b"\x1b[?1049h", b"\x1b[?1049l"


def listed(ctl, what):
    return json.loads(ctl(what, "--json").stdout)


def test_each_region_shows_its_own_holders(ctl, daemon, join):
    first, second = join(daemon), join(daemon)
    first.reserve(MIB, name="shared")
    first.reserve(MIB, name="draft", draft=True)
    second.reserve(MIB, group="gpu")
    second.call("attach", name="shared")
    ctl("reserve", "-", "--name", "kept", input=PROBLEM)
    me = {"pid": os.getpid(), "command": COMMAND}
    assert {
        row["name"]: (row["state"], row["group"], row["held_by"]) for row in listed(ctl, "regions")
    } == {
        "shared": ("shared", None, [me, me]),
        "draft": ("draft", None, [me]),
        None: ("shared", "gpu", [me]),
        "kept": ("shared", None, []),
    }
    assert ctl("regions").stdout.count(f"{os.getpid()} ({COMMAND})") == 4


def test_names_groups_and_commands_stay_text(ctl, daemon, join):
    comm = Path("/proc/self/comm")
    comm.write_text("c\x1b[2J")
    try:
        join(daemon).reserve(1, name="n\x1b[2J\u202e", group="g\x1b[2J")
    finally:
        comm.write_text(COMMAND)
    for words in "regions", "clients", "top --count 1":
        shown = ctl(*words.split()).stdout
        assert "[2J" in shown
        assert not {"\x1b", "\u202e"} & set(shown)


def test_reserve_waits_and_is_shown_waiting(ctl, start_daemon, join):
    daemon = start_daemon("--memory", "1M")
    holder = join(daemon)
    held = holder.reserve(MIB)
    reserve = ("reserve", "-", "--name", "x", "--wait")
    assert ctl(*reserve, 0.05, input=PROBLEM).returncode == 1
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ctl, *reserve, PATIENCE, input=PROBLEM)
        wait_until(lambda: listed(ctl, "status")["waiters"] == 1, "it waits")
        assert [row["command"] for row in listed(ctl, "clients") if row["waiting"]] == [
            "memplanctl"
        ]
        holder.call("release", region=held["region"])
        assert waiting.result().returncode == 0


@pytest.mark.parametrize(
    ("words", "given", "after"),
    [("read x a", None, "\0\0\0\0"), ("write x a", "abcd", "abcd"), ("fill x a 65", None, "AAAA")],
)
def test_waiting_for_a_name(ctl, daemon, words, given, after):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ctl, *words.split(), "--wait", PATIENCE, input=given)
        wait_until(lambda: daemon.status()["waiters"] == 1, "it waits")
        ctl("reserve", "-", "--name", "x", input=PROBLEM)
        assert waiting.result().returncode == 0
    assert ctl("read", "x", "a").stdout == after


@pytest.mark.parametrize(("byte", "value"), [("255", 255), ("0xA5", 0xA5), ("010", 10)])
def test_fill_sets_one_buffer(ctl, daemon, byte, value):
    ctl("reserve", "-", "--name", "x", "--align", 1, input=PROBLEM)
    assert ctl("fill", "x", "a", byte).returncode == 0
    assert ctl("read", "x", "a", text=False).stdout == bytes([value] * 4)
    assert ctl("read", "x", "b", text=False).stdout == bytes(4)


@pytest.mark.parametrize(
    "words",
    ["fill x a 256", "fill x a 0x", "fill x a ff", "fill x a", "evict 12x", "top --count 0"],
)
def test_a_wrong_command_line(ctl, words):
    assert ctl(*words.split()).returncode == 2


def test_a_published_region_can_only_be_read(ctl, daemon, join):
    loader = join(daemon)
    region = loader.reserve(4, name="weights", draft=True)
    loader.write(region, b"1234")
    loader.call("publish", region=region["region"])
    for done in ctl("write", "weights", "0", input="x"), ctl("fill", "weights", "0", 0):
        assert done.returncode == 1
        assert '"weights" is published' in done.stderr
    assert ctl("read", "weights", "0").stdout == "1234"


def test_trim(ctl, daemon, join):
    client = join(daemon)
    client.call("release", region=client.reserve(MIB)["region"])
    status = listed(ctl, "status")
    assert (status["used"], status["peak"], status["cached"]) == (0, MIB, MIB)
    assert ctl("trim").stdout == "returned 1,048,576 bytes (1.0 MiB)\n"
    assert listed(ctl, "status")["cached"] == os.fstat(client.arena).st_blocks == 0


def test_evict(ctl, daemon, join):
    done = ctl("evict", os.getpid())
    assert (done.returncode, str(os.getpid()) in done.stderr) == (1, True)
    join(daemon).reserve(MIB, name="stuck")
    assert ctl("evict", os.getpid()).stdout == f"evicted 1 client of pid {os.getpid()}\n"
    assert [row["evicted"] for row in listed(ctl, "clients")] == [True]
    assert [row["state"] for row in listed(ctl, "regions")] == ["evicted"]
    wait_until(lambda: daemon.status()["used"] == 0, "the budget is free")


def test_top_without_a_terminal_prints_plain_frames(ctl, daemon, join):
    join(daemon).reserve(MIB, name="net")
    done = ctl("top", "--count", 3, "--interval", 0.01)
    assert (done.returncode, done.stdout.count("used 1.0 MiB")) == (0, 3)
    assert "\x1b" not in done.stdout


class Top:
    """memplanctl top on a terminal of its own."""

    def __init__(self, *flags):
        self.keyboard, self.terminal = os.openpty()
        ioctl(self.terminal, termios.TIOCSWINSZ, pack("4H", 24, 80, 0, 0))
        self.modes = termios.tcgetattr(self.terminal)
        self.unread = b""
        self.process = subprocess.Popen(
            [BUILD_DIR / "memplanctl", "top", *map(str, flags)],
            stdin=self.terminal,
            stdout=self.terminal,
            stderr=self.terminal,
            env={**os.environ, "TERM": "xterm"},
            preexec_fn=self.become_a_job,  # noqa: PLW1509
        )

    @staticmethod
    def become_a_job():
        """Whatever runs the tests may ignore signals, or be in a group that cannot be stopped."""
        os.setpgid(0, 0)
        for number in signal.SIGINT, signal.SIGHUP, signal.SIGTSTP:
            signal.signal(number, signal.SIG_DFL)

    def read_until(self, text):
        while text not in self.unread:
            assert select.select([self.keyboard], [], [], PATIENCE)[0], self.unread
            self.unread += os.read(self.keyboard, 4096)
        before, _, self.unread = self.unread.partition(text)
        return before

    def is_restored(self):
        return termios.tcgetattr(self.terminal) == self.modes

    def expect_end(self, code):
        self.read_until(LEAVE)
        assert self.process.wait(PATIENCE) == code
        assert self.is_restored()

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)
        os.close(self.terminal)


@pytest.fixture
def start_top(daemon, request):
    def start(*flags):
        top = Top(*flags)
        request.addfinalizer(top.close)
        top.read_until(ENTER)
        return top

    return start


def test_top_follows_the_daemon_until_q(start_top, daemon, join):
    top = start_top("--interval", 0.01)
    top.read_until(b"no regions")
    assert not top.is_restored()
    join(daemon).reserve(MIB, name="arrival")
    top.read_until(b"arrival")
    os.write(top.keyboard, b"q")
    top.expect_end(0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_top_restores_the_terminal_on_a_signal(start_top, number):
    top = start_top()
    top.process.send_signal(number)
    top.expect_end(-number)


def test_top_gives_the_terminal_back_while_stopped(start_top):
    top = start_top()
    top.process.send_signal(signal.SIGTSTP)
    assert os.WIFSTOPPED(os.waitpid(top.process.pid, os.WUNTRACED)[1])
    assert top.is_restored()
    top.process.send_signal(signal.SIGCONT)
    top.read_until(ENTER)
    assert not top.is_restored()


def test_top_fits_the_screen(start_top, daemon, join):
    client = join(daemon)
    for _ in range(30):
        client.reserve(wire.PAGE)
    top = start_top("--interval", 0.01)
    assert top.read_until(b"more lines").count(b"\n") == 23


def test_tops_last_frame_stays(start_top):
    top = start_top("--interval", 0.01, "--count", 2)
    top.expect_end(0)
    assert b"budget" in top.read_until(b"no regions")


def test_top_says_why_it_ends_after_restoring_the_terminal(start_top, daemon):
    top = start_top("--interval", 0.01)
    daemon.kill()
    top.expect_end(1)
    assert b"memplanctl: " in top.read_until(b"\n")
