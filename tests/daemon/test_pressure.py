"""Clients that misbehave, and long use, cost the daemon a bounded amount and stop nobody."""

import contextlib
import fcntl
import os
import resource
import socket
import termios
import time
from pathlib import Path

import pytest
from programs import refused, wait_until
from tenants import (  # noqa: F401
    ALICE,
    BOB,
    IS_ROOT,
    descriptor_count,
    does_its_work,
    is_served,
    needs_root,
    offer,
    own_memory,
    request,
    serve_fixture,
    unfinished_request,
)
from wire import MIB, PAGE

CROWD = 1000
FEW_DESCRIPTORS = 512
CYCLES = int(os.environ.get("MEMPLAN_CYCLES", "30000"))
# Without root, all are one uid, whose small requests must still get through.
RUDE, POLITE = (ALICE, BOB) if IS_ROOT else (None, None)
LIMITS = "[limits]\ninput = 8M\nunsent = 4M\nplans = 4M\n"
SUM_OF_LIMITS = 16 * MIB
# What no limit covers: the daemon itself, and a connection's first 16 KiB of input and one reply.
OVERHEAD = 8 * MIB + CROWD * (24 << 10)


@pytest.fixture(autouse=True)
def many_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limits[1] < 4 * CROWD:
        pytest.skip(f"needs {4 * CROWD} descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def cpu_ticks(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def comes_to_rest(pid):
    def is_resting():
        before = cpu_ticks(pid)
        time.sleep(0.2)
        return cpu_ticks(pid) == before

    wait_until(is_resting, "the daemon uses no CPU")


def send_what_fits(connection, data):
    connection.socket.setblocking(False)
    with contextlib.suppress(BlockingIOError, BrokenPipeError):
        connection.socket.send(data)


def stay_silent(connection):
    assert is_served(connection)


def stall_early(connection):
    offer(connection, unfinished_request(16_000))


def stall_late(connection):
    offer(connection, unfinished_request(200_000))


def never_read(connection):
    send_what_fits(connection, request("hello") * 8000)


def never_read_after_half_closing(connection):
    send_what_fits(connection, request("hello") * 400)
    connection.socket.shutdown(socket.SHUT_WR)


def send_descriptors(connection):
    with open(os.devnull) as file:
        socket.send_fds(connection.socket, [request("hello")], [file.fileno()] * 200)
    assert connection.receive()


def claim_an_array_within_the_limit(connection):
    offer(connection, request("plan", buffers=[])[:-1] + b"\xdd" + (2_000_000).to_bytes(4, "big"))


def claim_a_huge_array(connection):
    offer(connection, request("plan", buffers=[])[:-1] + b"\xdd\xff\xff\xff\xff")
    with refused("too-large"):
        connection.result_of(1)


@pytest.mark.parametrize(
    "misbehave",
    [
        stay_silent,
        stall_early,
        stall_late,
        never_read,
        never_read_after_half_closing,
        send_descriptors,
        claim_an_array_within_the_limit,
        claim_a_huge_array,
    ],
)
def test_a_crowd(serve, misbehave):
    service = serve(LIMITS)
    client = service.join(POLITE)
    assert does_its_work(client)
    descriptors = descriptor_count(service.pid)
    crowd = [service.connect(RUDE) for _ in range(CROWD)]
    for connection in crowd:
        misbehave(connection)
    assert does_its_work(client)
    comes_to_rest(service.pid)
    assert descriptor_count(service.pid) <= descriptors + CROWD
    if peak := own_memory(service.pid, "VmHWM"):
        print(f"{misbehave.__name__}: at most {peak / MIB:.1f} MiB resident")
        assert peak < SUM_OF_LIMITS + OVERHEAD

    for connection in crowd:
        connection.close()
    wait_until(lambda: descriptor_count(service.pid) <= descriptors, "all are closed")
    assert does_its_work(service.join(RUDE))


def await_a_reply(connection):
    with contextlib.suppress(ConnectionResetError):
        connection.socket.recv(1, socket.MSG_PEEK)


def unread_bytes(connection):
    return fcntl.ioctl(connection.socket, termios.FIONREAD, bytes(4))


def only_connect(connection):
    is_served(connection)


def open_unread(connection):
    offer(connection, request("open"))
    await_a_reply(connection)


def open_unread_and_be_closed(connection):
    open_unread(connection)
    offer(connection, b"\xc1")


def check_that_others_are_served(service, hog):
    witness = service.connect(BOB)
    for _ in range(600):
        hog(service.connect(ALICE))
        assert is_served(witness)
    comes_to_rest(service.pid)
    assert "short of descriptors" in service.log()
    assert descriptor_count(service.pid) <= FEW_DESCRIPTORS * 7 // 8
    for _ in range(8):
        assert does_its_work(service.join(BOB))


@needs_root
@pytest.mark.parametrize("hog", [only_connect, open_unread, open_unread_and_be_closed])
def test_a_uid_cannot_use_up_the_descriptors(serve, hog):
    check_that_others_are_served(serve(descriptors=FEW_DESCRIPTORS), hog)


@needs_root
def test_descriptors_in_replies_that_wait_for_a_full_socket_count_too(serve):
    service = serve(descriptors=FEW_DESCRIPTORS)
    pacer = service.connect(BOB)

    def open_behind_unread_replies(connection):
        """A few at a time, since a longer backlog is not served while replies are unread."""
        unread = None
        while unread != (unread := unread_bytes(connection)):
            offer(connection, request("trim", unknown=1) * 30)
            assert is_served(pacer) and is_served(pacer)
        offer(connection, request("open"))

    check_that_others_are_served(service, open_behind_unread_replies)


@needs_root
def test_with_no_descriptor_left_the_daemon_waits_and_recovers(serve):
    service = serve(descriptors=64)
    client = service.join(BOB)
    crowd = [service.connect(BOB + 100 + number) for number in range(100)]
    wait_until(lambda: "cannot accept" in service.log(), "the descriptors run out")
    with refused("unavailable"):
        crowd[0].call("open")
    assert does_its_work(client)
    comes_to_rest(service.pid)
    for connection in crowd[:-1]:
        connection.close()
    assert is_served(crowd[-1])
    assert does_its_work(service.join(BOB))


def cycle(client, plans, numbers):
    """Reserves and releases in batches, with and without names."""
    for first in numbers[::100]:
        client.socket.sendall(
            b"".join(
                request("reserve", plan=plans[n % 4], seq=2 * n, name=str(n) if n % 2 else None)
                for n in range(first, first + 100)
            )
        )
        regions = [client.result_of(1)["region"] for _ in range(100)]
        client.socket.sendall(
            b"".join(
                request("release", region=region, seq=2 * n + 1)
                for n, region in enumerate(regions, first)
            )
        )
        assert all(client.result_of(1) == {} for _ in regions)


@pytest.mark.parametrize("starter", ["start_daemon", "supervised"])
def test_cycles_leave_memory_and_descriptors_flat(request, monkeypatch, join, starter):
    start = request.getfixturevalue(starter)
    # The audit's own memory follows the journal's size.
    monkeypatch.delenv("MEMPLAN_AUDIT", raising=False)
    daemon = start("--memory", "64M")
    client = join(daemon)
    plans = [client.plan_of(pages * PAGE) for pages in (1, 2, 3, 5)]
    warm_up = 5000
    cycle(client, plans, range(warm_up))
    memory, descriptors = own_memory(daemon.pid), descriptor_count(daemon.pid)
    cycle(client, plans, range(warm_up, warm_up + CYCLES))
    assert client.call("status")["used"] == 0
    wait_until(lambda: descriptor_count(daemon.pid) <= descriptors, "no descriptor has leaked")
    if memory:
        print(f"{memory >> 10} KiB, then {own_memory(daemon.pid) >> 10}; {descriptors} descriptors")
        # The smallest allocation, leaked in each cycle, would be more.
        assert own_memory(daemon.pid) - memory < 512 << 10
