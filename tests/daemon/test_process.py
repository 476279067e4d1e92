"""Starting, stopping, the socket file and descriptors."""

import os
import resource
import signal
import stat
from pathlib import Path

import pytest
from programs import PATIENCE, refused, run, wait_until
from wire import buffers


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def descriptors_of(daemon):
    return {int(name) for name in os.listdir(f"/proc/{daemon.pid}/fd")}


def test_the_socket_is_private_whatever_the_umask(start_daemon):
    previous = os.umask(0)
    try:
        assert mode_of(start_daemon().socket) == 0o600
    finally:
        os.umask(previous)


def test_socket_mode(start_daemon):
    assert mode_of(start_daemon("--socket-mode", "660").socket) == 0o660


def test_the_default_budget_is_at_most_half_the_memory(daemon):
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert 0 < daemon.status()["budget"] <= memory // 2


def test_a_second_daemon_does_not_displace_the_first(daemon, join):
    client = join(daemon)
    client.reserve(1)
    second = run("mempland", "--socket", daemon.socket)
    assert second.returncode == 1
    assert daemon.socket in second.stderr
    assert daemon.status()["regions"] == 1


def test_a_clean_start_after_kill_9(start_daemon):
    first = start_daemon()
    first.kill()
    assert Path(first.socket).is_socket()
    assert start_daemon(socket=first.socket).status()["used"] == 0


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT], ids=lambda s: s.name)
def test_a_signal_ends_a_busy_daemon_cleanly(daemon, join, signal_number):
    client = join(daemon)
    region = client.reserve(4, name="a", keep=True)
    client.write(region, b"kept")
    rows = ((n * 7919 % 1009 + 1, n, n + n * 31 % 97 + 1) for n in range(20_000))
    client.send("plan", buffers=buffers(*rows))
    client.call("hello")

    daemon.process.send_signal(signal_number)
    assert daemon.process.wait(PATIENCE) == 0
    assert not os.path.exists(daemon.socket)
    assert client.read(region, size=4) == b"kept"


def test_a_file_at_the_socket_path_is_left_alone(runtime_dir):
    path = runtime_dir / "notes.txt"
    path.write_text("precious")
    result = run("mempland", "--socket", path)
    assert result.returncode == 1
    assert str(path) in result.stderr
    assert path.read_text() == "precious"


def test_an_overlong_socket_path_is_not_cut_short(runtime_dir):
    result = run("mempland", "--socket", runtime_dir / ("s" * 120))
    assert result.returncode in (1, 2)
    assert "107" in result.stderr or "too long" in result.stderr
    assert list(runtime_dir.iterdir()) == []


@pytest.mark.parametrize(
    "flags",
    [
        ("--memory", "lots"),
        ("--memory", "-1"),
        ("--memory", "99999999999999999999G"),
        ("--memory", "1X"),
        ("--socket-mode", "999"),
        ("--colour",),
        ("stray",),
    ],
    ids=" ".join,
)
def test_bad_flags_are_usage_errors(flags):
    result = run("mempland", *flags)
    assert result.returncode == 2
    assert flags[0] in result.stderr


def test_no_descriptors_leak(daemon, connect, join):
    # The arena, once made, may stay.
    join(daemon).reserve(1)
    before = len(descriptors_of(daemon))
    for _ in range(20):
        holder = join(daemon)
        holder.reserve(1)
        resumed = connect(daemon)
        resumed.call("open", token=holder.token)
        impatient = connect(daemon)
        impatient.send("open")
        rude = connect(daemon)
        rude.socket.sendall(b"\xc1")
        for connection in (holder, resumed, impatient, rude):
            connection.close()
    daemon.status()
    wait_until(lambda: len(descriptors_of(daemon)) <= before, "the descriptors are closed")
    assert daemon.status()["clients"] == 1


def test_running_out_of_descriptors_is_an_error_that_passes(daemon, connect):
    client = connect(daemon)
    client.call("hello")
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        with refused("unavailable"):
            client.call("open")
    finally:
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
    client.open()
    assert daemon.status()["clients"] == 1
