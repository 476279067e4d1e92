"""A daemon with a configuration file and a log, and connections to it from several uids."""

import contextlib
import mmap
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import msgpack
import pytest
import wire
from programs import BUILD_DIR, Daemon, wait_until

# No account is needed for any of these.
ALICE, BOB, CAROL, SERVICE_UID = range(54321, 54325)
TEAM = 54400
IS_ROOT = os.geteuid() == 0
needs_root = pytest.mark.skipif(not IS_ROOT, reason="only root can act as other users")


@contextlib.contextmanager
def acting_as(uid, gid=None, groups=()):
    """A connection made meanwhile keeps these credentials. A uid of None changes nothing."""
    if uid is None:
        yield
        return
    own_gid, own_groups = os.getegid(), os.getgroups()
    try:
        os.setgroups(groups)
        os.setegid(uid if gid is None else gid)
        os.seteuid(uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(own_gid)
        os.setgroups(own_groups)


class Service(Daemon):
    """Open to all users. Like the system service it is not root, whom the kernel spares limits."""

    def __init__(self, folder, config, flags, descriptors=None, journal=None):
        self.socket = str(folder / "socket")
        self.config, self.log_path = folder / "mempland.conf", folder / "log"
        self.config.write_text(config)
        self.connections = []
        self.ended_by_test = False
        # That user may not reach the build.
        program = shutil.copy(BUILD_DIR / "mempland", folder)
        identity = {"user": SERVICE_UID, "group": SERVICE_UID} if IS_ROOT else {}
        if IS_ROOT:
            for path in (folder, program, self.config):
                os.chown(path, SERVICE_UID, SERVICE_UID)
            folder.chmod(0o711)

        def limit_descriptors():
            if descriptors:
                resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))

        with self.log_path.open("wb") as log:
            status = os.fstat(log.fileno())
            stream = f"{status.st_dev}:{status.st_ino}" if journal is True else journal or ""
            self.process = subprocess.Popen(
                [program, "--socket", self.socket, "--socket-mode", "666"]
                + ["--config", self.config, *flags],
                stdin=subprocess.DEVNULL,
                stderr=log,
                env=os.environ | {"JOURNAL_STREAM": stream},
                preexec_fn=limit_descriptors,
                **identity,
            )
        self.pid = self.process.pid

    def log(self):
        return self.log_path.read_text()

    def reload(self, config):
        """Returns the line with which the daemon takes or refuses the file."""

        def verdicts():
            return [line for line in self.log().splitlines() if " settings" in line]

        before = len(verdicts())
        self.config.write_text(config)
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: len(verdicts()) > before, "the file is read")
        return verdicts()[-1]

    def connect(self, uid=None, **credentials):
        with acting_as(uid, **credentials):
            self.connections.append(wire.Connection(self.socket))
        return self.connections[-1]

    def join(self, uid=None, arena=None, **credentials):
        client = self.connect(uid, **credentials)
        result = client.call("open", arena=arena)
        client.arena, client.lifeline = client.descriptors
        client.descriptors, client.token = [], result["token"]
        client.memory = mmap.mmap(client.arena, result["size"])
        client.memory.madvise(mmap.MADV_DONTDUMP)
        return client


@pytest.fixture(name="serve")
def serve_fixture(runtime_dir):
    """serve(config="", *flags, descriptors=None, journal=None) starts the test's Service.

    `journal` is $JOURNAL_STREAM, or True for the one that names the log.
    """
    started = []

    def start(config="", *flags, **options):
        started.append(Service(runtime_dir, config, flags, **options))
        wait_until(started[0].is_listening, "mempland listens")
        return started[0]

    yield start
    for service in started:
        exit_code = service.stop()
        for connection in service.connections:
            connection.close()
        assert exit_code == 0, service.log()


def request(method, request_id=1, **params):
    return msgpack.packb([0, request_id, method, [params]])


def unfinished_request(size):
    """The first `size` bytes of a plan request that has more."""
    start = request("plan", strategy="")[:-1] + b"\xdb" + (size + 1).to_bytes(4, "big")
    return start.ljust(size, b"x")


def offer(connection, data):
    """Sends the data, unless the daemon closes the connection first."""
    with contextlib.suppress(BrokenPipeError, ConnectionResetError):
        connection.socket.sendall(data)


def is_served(connection):
    offer(connection, request("hello"))
    return connection.receive() is not None


def does_its_work(client):
    region = client.reserve(wire.PAGE)
    client.fill(region, 7)
    is_filled = client.is_filled(region, 7)
    client.release(region)
    return is_filled


def descriptor_count(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def own_memory(pid, key="RssAnon"):
    """Bytes. Under a sanitizer, which keeps what is freed, this is None."""
    process = Path(f"/proc/{pid}")
    if any(f"__{kind}san_init".encode() in (process / "exe").read_bytes() for kind in "at"):
        return None
    lines = (process / "status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(key))
