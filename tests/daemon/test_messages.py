"""Framing, and bad messages: each gets an error or a closed connection, and no more."""

import contextlib
import os
import random
import select
import socket
import struct

import pytest
from msgpack import packb
from programs import PATIENCE, refused
from wire import buffers

PROBLEM = buffers((100, 0, 1), (50, 1, 2), id=["a", "b"])


def request(method, params):
    """A request with id 1, around params that are encoded already."""
    return b"\x94\x00\x01" + packb(method) + b"\x91" + params


def claim(type_byte, length):
    return struct.pack(">BI", type_byte, length)


def send_until_closed(client, data):
    with contextlib.suppress(BrokenPipeError, ConnectionResetError):
        client.socket.sendall(data)


@pytest.fixture
def client(daemon, connect, join):
    """A connection to misuse. Afterwards, a bystander must have noticed nothing."""
    bystander = join(daemon)
    region = bystander.reserve(4)
    bystander.write(region, b"safe")
    yield connect(daemon)
    assert bystander.read(region, size=4) == b"safe"
    assert bystander.call("plan", buffers=PROBLEM)["peak"] == 100
    assert daemon.status()["regions"] == 1


def test_pipelined_requests_are_all_answered(client):
    # More than the 256 that the daemon works on at once.
    sizes = {n: n + 1 for n in range(600)}
    client.socket.sendall(
        b"".join(packb([0, n, "plan", [{"buffers": buffers((sizes[n], 0, 1))}]]) for n in sizes)
    )
    replies = [client.receive() for _ in sizes]
    assert {request_id: plan["peak"] for request_id, _, plan in replies} == sizes


def test_a_request_may_arrive_byte_by_byte(daemon, client):
    for byte in request("plan", packb({"buffers": PROBLEM})):
        client.socket.send(bytes([byte]))
        daemon.status()
    assert client.result_of(1)["peak"] == 100


def test_replies_follow_a_half_close(client):
    count = 50_000
    many = buffers(*((1, n, n + 1) for n in range(count)))
    planning = client.send("plan", buffers=many, strategy="basic")
    client.socket.shutdown(socket.SHUT_WR)
    assert client.result_of(planning)["offsets"] == list(range(count))
    assert client.receive() is None


def test_empty_params_and_large_ids(client):
    client.socket.sendall(packb([0, 2**63 - 1, "hello", []]))
    assert client.result_of(2**63 - 1)["version"] == 1


def test_a_client_that_never_reads_is_made_to_wait(daemon, client):
    batch = packb([0, 1, "hello", []]) * 1000
    client.socket.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(2000):
            client.socket.sendall(batch)


WELL_FRAMED = {
    "unknown method": (request("levitate", b"\x80"), "levitate"),
    "unknown key": (request("status", packb({"colour": 1})), "colour"),
    "repeated key": (request("remove", b"\x82" + (packb("name") + packb("a")) * 2), "name"),
    "key not a string": (request("status", packb({1: 1})), ""),
    "params not a map": (request("status", packb(7)), ""),
    "two params": (packb([0, 1, "status", [{}, {}]]), ""),
    "bad UTF-8 in a name": (request("remove", b"\x81" + packb("name") + b"\xa2\xc3\x28"), "UTF-8"),
    "bad UTF-8 in a key": (request("status", b"\x81\xa2\xff\xfe\x01"), "UTF-8"),
    "bad UTF-8 in a method": (b"\x94\x00\x01\xa2\xff\xfe\x90", ""),
    "bad UTF-8 in an id": (
        request("plan", packb({"buffers": PROBLEM}).replace(b"\xa1b", b"\xa1\xff")),
        "UTF-8",
    ),
    "NUL in a name": (request("remove", packb({"name": "a\0b"})), "NUL"),
    "NUL in an id": (request("plan", packb({"buffers": PROBLEM | {"id": ["a", "\0"]}})), "NUL"),
    "terminal escape": (request("\x1b[2J", b"\x80"), "\\x1b"),
}


@pytest.mark.parametrize("case", WELL_FRAMED)
def test_a_well_framed_mistake_keeps_the_connection(client, case):
    message, culprit = WELL_FRAMED[case]
    client.socket.sendall(message)
    with refused("invalid", culprit):
        client.result_of(1)
    assert client.call("hello")["version"] == 1


NOT_REQUESTS = {
    "text": b"GET / HTTP/1.1\r\n\r\n",
    "unused type byte": b"\xc1",
    "a map": packb({"method": "status"}),
    "too short": packb([0]),
    "a reply": packb([1, 1, None, {}]),
    "negative id": packb([0, -1, "status", []]),
    "claimed array": claim(0xDD, 2**32 - 1),
    "claimed map": claim(0xDF, 2**32 - 1),
    "nested claims": claim(0xDD, 2_000_000) * 15,
    "deep nesting": b"\x91" * 100_000,
}


@pytest.mark.parametrize("case", NOT_REQUESTS)
def test_what_is_not_a_request_closes_the_connection(client, case):
    send_until_closed(client, NOT_REQUESTS[case])
    while reply := client.receive():
        assert reply[1]["code"] in ("invalid", "too-large")


SIZES = b"\x81" + packb("buffers") + b"\x83" + packb("size")
PAST_A_LIMIT = {
    "2,000,001 buffers": lambda: packb(
        {"buffers": {key: [1] * 2_000_001 for key in ("size", "lower", "upper")}}
    ),
    "2,000,001 buffers, only claimed": lambda: SIZES + claim(0xDD, 2_000_001),
    "128 MiB, only claimed": lambda: SIZES + claim(0xDB, 128 << 20),
    "129 strings of 1 MiB": lambda: SIZES + packb(["x" * (1 << 20)] * 129),
    "nested 17 deep": lambda: b"\x91" * 15 + b"\x00",
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_request_past_a_limit_is_told_so_and_closed(client, case):
    send_until_closed(client, request("plan", PAST_A_LIMIT[case]()))
    with refused("too-large"):
        client.result_of(1)
    assert client.receive() is None


def test_two_million_buffers_are_within_the_limit(client):
    count = 2_000_000
    problem = {"size": [1] * count, "lower": [0] * count, "upper": [1] * count}
    assert client.call("plan", buffers=problem, strategy="basic")["peak"] == count


def test_a_truncated_request_gets_no_result(client):
    client.socket.sendall(request("plan", packb({"buffers": PROBLEM}))[:-1])
    client.socket.shutdown(socket.SHUT_WR)
    reply = client.receive()
    assert reply is None or reply[1]["code"] == "invalid"


def test_unasked_descriptors_are_not_kept(client):
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        socket.send_fds(client.socket, [request("hello", b"\x80")], [writing] * 100)
        os.close(writing)
        assert client.result_of(1)["version"] == 1
        assert select.select([pipe], [], [], PATIENCE)[0], "the daemon still holds the pipe"


def test_corrupted_requests(daemon, client, connect):
    rng = random.Random(5)
    rich = PROBLEM | {"alignment": [4, 8], "offset": [None, 8], "gaps": [[], [[1, 2]]]}
    originals = [
        request("plan", packb({"buffers": rich, "strategy": "best", "capacity": 999})),
        request("verify", packb({"buffers": PROBLEM, "offsets": [0, 0]})),
        request("open", packb({"token": "0" * 32})),
        request("attach", packb({"name": "a", "seq": 1})),
    ]
    outcomes = set()
    for _ in range(1000):
        message = bytearray(rng.choice(originals))
        for _ in range(rng.randint(1, 3)):
            message[rng.randrange(len(message))] = rng.randrange(256)
        with contextlib.closing(connect(daemon)) as connection:
            connection.socket.sendall(message)
            connection.socket.shutdown(socket.SHUT_WR)
            while reply := connection.receive():
                outcomes.add(reply[1]["code"] if reply[1] else "result")
    assert outcomes >= {"result", "invalid", "too-large"}
