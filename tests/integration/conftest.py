"""Fixtures that run the built programs, each test with sockets of its own."""

import contextlib
import itertools
import multiprocessing
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import wire
from supervisor import Supervisor

SOURCE_DIR = Path(__file__).resolve().parents[2]
BUILD_DIR = Path(os.environ.get("MEMPLAN_BUILD_DIR", SOURCE_DIR / "build")).resolve()
DATA_DIR = SOURCE_DIR / "tests" / "data"
# Seconds after which something is taken to hang. Generous, for sanitizers on a busy machine.
PATIENCE = 240
# A background job starts with SIGINT ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.005)


@contextlib.contextmanager
def refused(code, mentioning=""):
    """Expects an error reply with this code, whose message has these words."""
    with pytest.raises(wire.Refused) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    assert mentioning in caught.value.message


def run(program, *args, input=None, env=None, text=True):
    """Runs a built program. `env` is laid over the test's environment; a None in it unsets."""
    merged = {**os.environ, **(env or {})}
    return subprocess.run(
        [BUILD_DIR / program, *map(str, args)],
        input=input,
        stdin=subprocess.DEVNULL if input is None else None,
        env={name: str(value) for name, value in merged.items() if value is not None},
        capture_output=True,
        encoding="utf-8" if text else None,
        timeout=PATIENCE,
        check=False,
    )


def is_built_with(part):
    """Such as "SYSTEMD"."""
    return f"#define HAVE_{part} 1" in (BUILD_DIR / "config.h").read_text()


def make_variable(name):
    return re.search(rf"(?m)^{name} = (.*)$", (BUILD_DIR / "Makefile").read_text())[1]


def compile_command(program, *flags):
    """Builds C from stdin against the shared library, with the build's compiler and flags."""
    libraries = BUILD_DIR / ".libs"
    if not (libraries / "libmemplan.so").exists():
        pytest.skip("the shared library was not built")
    command = shlex.split(f"{make_variable('CC')} {make_variable('CFLAGS')} -Wall -Wextra -Werror")
    command += [f"-I{SOURCE_DIR}/client/lib", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    return [*command, *flags, "-o", program, "-xc", "-", "-lmemplan"]


def socket_names():
    return itertools.chain(["socket"], (f"socket{n}" for n in itertools.count(2)))


class Daemon:
    """A running mempland. What it prints goes to the test's captured output."""

    def __init__(self, path, flags):
        self.socket = str(path)
        command = [BUILD_DIR / "mempland", "--socket", self.socket, *map(str, flags)]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        self.pid = self.process.pid
        self.ended_by_test = False

    def is_listening(self):
        assert self.process.poll() is None, f"mempland exited with {self.process.returncode}"
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(self.socket) == 0

    def status(self):
        return wire.call_once(self.socket, "status")

    def stop(self):
        """Sends SIGTERM and returns the exit code, which a sanitizer's report makes non-zero."""
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.kill()

    def kill(self):
        self.ended_by_test = True
        self.process.kill()
        self.process.wait()


@pytest.fixture(autouse=True)
def runtime_dir(monkeypatch):
    """Holds the test's sockets, the default ones too. tmp_path can be too long for a socket."""
    folder = Path(tempfile.mkdtemp(prefix="memplan-", dir="/tmp"))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    monkeypatch.setenv("MEMPLAN_SOCKET", str(folder / "socket"))
    # So that a private daemon is the built one.
    monkeypatch.setenv("MEMPLAND", str(BUILD_DIR / "mempland"))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def ctl():
    """ctl(*args, input=None, env=None, text=True) runs memplanctl; the exit code is not checked."""
    return lambda *args, **options: run("memplanctl", *args, **options)


@pytest.fixture
def start_daemon(runtime_dir):
    """start_daemon(*flags, socket=None). A test's first daemon listens at $MEMPLAN_SOCKET."""
    daemons = []
    names = socket_names()

    def start(*flags, socket=None):
        daemon = Daemon(socket or runtime_dir / next(names), flags)
        daemons.append(daemon)
        wait_until(daemon.is_listening, "mempland listens")
        return daemon

    yield start
    exit_codes = [daemon.stop() for daemon in daemons if not daemon.ended_by_test]
    assert not any(exit_codes), f"mempland exited with {exit_codes}"


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def supervised(runtime_dir):
    """supervised(*flags, store_limit=None, watchdog_ms=None) is a started Supervisor.

    A test's first listens at $MEMPLAN_SOCKET.
    """
    if not is_built_with("SYSTEMD"):
        pytest.skip("mempland was built without libsystemd, so it cannot use an fd store")
    names = socket_names()
    with contextlib.ExitStack() as stack:

        def start(*flags, **options):
            path = runtime_dir / next(names)
            supervisor = Supervisor(BUILD_DIR / "mempland", path, flags, **options)
            stack.callback(supervisor.close)
            supervisor.start()
            return supervisor

        yield start


@pytest.fixture
def connect():
    """connect(daemon) makes a wire.Connection that lasts until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda daemon: stack.enter_context(contextlib.closing(wire.Connection(daemon.socket)))


@pytest.fixture
def join(connect):
    """join(daemon) connects, opens and maps the arena."""

    def open_connection(daemon):
        connection = connect(daemon)
        connection.open()
        return connection

    return open_connection


@pytest.fixture
def connection(daemon):
    """One of the Python package's."""
    with pytest.importorskip("package").memplan.connect() as connection:
        yield connection


@pytest.fixture
def worker():
    """worker(daemon, work, uid=None) calls work(client) in a process that then stays.

    Returns the process and work's result. It inherits the lifelines that are open already.
    """
    context = multiprocessing.get_context("fork")
    processes = []

    def live(daemon, work, uid, results):
        if uid is not None:
            os.setuid(uid)
        client = wire.opened(daemon.socket)
        results.send(work(client))
        signal.pause()

    def start(daemon, work, uid=None):
        results, child_end = context.Pipe(duplex=False)
        processes.append(context.Process(target=live, args=(daemon, work, uid, child_end)))
        processes[-1].start()
        child_end.close()
        assert results.poll(PATIENCE)
        return processes[-1], results.recv()

    yield start
    for process in processes:
        process.kill()
        process.join()
