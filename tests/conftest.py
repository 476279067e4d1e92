"""Fixtures that run the built programs, each test with sockets of its own."""

import contextlib
import itertools
import multiprocessing
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
import wire
from programs import BUILD_DIR, PATIENCE, Daemon, is_built_with, run, wait_until
from supervisor import Supervisor


def socket_names():
    return itertools.chain(["socket"], (f"socket{n}" for n in itertools.count(2)))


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
def audited(monkeypatch):
    """Daemons check their counters and their ledger after every step, and abort if one is wrong."""
    monkeypatch.setenv("MEMPLAN_AUDIT", "1")


@pytest.fixture
def supervised(runtime_dir, audited):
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
