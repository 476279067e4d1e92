"""A client made from docs/protocol.md. It shares no code with libmemplan."""

import array
import contextlib
import itertools
import mmap
import os
import socket

import msgpack

TIMEOUT = 240
PAGE = mmap.PAGESIZE
MIB = 1 << 20
HOUR_MS = 3600 * 1000


class Refused(Exception):
    """An error reply."""

    def __init__(self, error):
        super().__init__(f"{error['code']}: {error['message']}")
        self.code = error["code"]
        self.message = error["message"]
        self.buffer = error.get("buffer")


def receive_with_descriptors(source):
    """Unlike socket.recv_fds, keeps the descriptors from the programs that the test starts."""
    data, extras, _, _ = source.recvmsg(1 << 16, socket.CMSG_SPACE(64), socket.MSG_CMSG_CLOEXEC)
    return data, [number for _, _, numbers in extras for number in array.array("i", numbers)]


class Connection:
    def __init__(self, path):
        self.path = str(path)
        self.connect()
        self.ids = itertools.count(1)
        self.descriptors = []
        self.progress = []  # the notifications that came before replies
        self.token = self.arena = self.lifeline = self.memory = None

    def connect(self):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(self.path)
        self.socket.settimeout(TIMEOUT)
        self.unpacker = msgpack.Unpacker(max_buffer_size=256 << 20)

    def resume(self):
        """Goes on as the same client over a new connection."""
        self.socket.close()
        self.connect()
        return self.call("open", token=self.token)

    def send(self, method, **params):
        request_id = next(self.ids)
        self.socket.sendall(msgpack.packb([0, request_id, method, [params]]))
        return request_id

    def next_message(self):
        while (message := next(self.unpacker, None)) is None:
            try:
                data, descriptors = receive_with_descriptors(self.socket)
            except ConnectionResetError:
                return None
            if not data:
                return None
            self.descriptors += descriptors
            self.unpacker.feed(data)
        return message

    def receive_progress(self):
        kind, method, [params] = self.next_message()
        assert (kind, method) == (2, "progress")
        return params

    def receive(self):
        """The next reply as (id, error, result), or None if the daemon has closed."""
        while (reply := self.next_message()) and reply[:2] == [2, "progress"]:
            self.progress += reply[2]
        if reply is None:
            return None
        kind, request_id, error, result = reply
        assert kind == 1
        assert (error is None) != (result is None)
        return request_id, error, result

    def result_of(self, request_id):
        reply = self.receive()
        assert reply is not None, "the daemon closed the connection"
        replied_id, error, result = reply
        assert replied_id == request_id
        if error:
            raise Refused(error)
        return result

    def call(self, method, **params):
        return self.result_of(self.send(method, **params))

    def open(self):
        result = self.call("open")
        self.arena, self.lifeline = self.descriptors
        self.descriptors = []
        self.token = result["token"]
        self.memory = mmap.mmap(self.arena, result["size"])
        self.memory.madvise(mmap.MADV_DONTDUMP)
        return result

    def plan_of(self, size):
        """The id of a plan with one buffer."""
        return self.call("plan", buffers=buffers((size, 0, 1)))["plan"]

    def reserve(self, size, **params):
        return self.call("reserve", plan=self.plan_of(size), **params)

    def release(self, region):
        self.call("release", region=region["region"])

    def start_waiting(self, method, **params):
        """Sends a request that has to wait, and returns its id once it does."""
        before = self.call("status")["waiters"]
        request_id = self.send(method, wait_ms=HOUR_MS, **params)
        assert self.call("status")["waiters"] == before + 1
        return request_id

    def queue(self, size, **params):
        return self.start_waiting("reserve", plan=self.plan_of(size), **params)

    def resident(self):
        """The bytes of the arena that have pages, as the kernel counts them."""
        return os.fstat(self.arena).st_blocks * 512

    def fill(self, region, byte):
        self.write(region, bytes([byte]) * region["size"])

    def is_filled(self, region, byte):
        return self.read(region) == bytes([byte]) * region["size"]

    def read(self, region, offset=0, size=None):
        start = region["base"] + offset
        return self.memory[start : start + (region["size"] if size is None else size)]

    def write(self, region, data, offset=0):
        start = region["base"] + offset
        self.memory[start : start + len(data)] = data

    def hang_up_lifeline(self):
        os.close(self.lifeline)
        self.lifeline = None

    def close(self):
        self.socket.close()
        if self.memory is not None:
            self.memory.close()
        for descriptor in (self.arena, self.lifeline, *self.descriptors):
            if descriptor is not None:
                os.close(descriptor)
        self.arena = self.lifeline = self.memory = None
        self.descriptors = []


def buffers(*rows, **columns):
    """A `buffers` map from (size, lower, upper) rows and further columns."""
    keys = ("size", "lower", "upper")
    return {key: [row[i] for row in rows] for i, key in enumerate(keys)} | columns


def opened(path):
    connection = Connection(path)
    connection.open()
    return connection


def overlap(one, other):
    """Whether two regions share a byte."""
    ends = (region["base"] + region["size"] for region in (one, other))
    return max(one["base"], other["base"]) < min(ends)


def call_once(path, method, **params):
    with contextlib.closing(Connection(path)) as connection:
        return connection.call(method, **params)
