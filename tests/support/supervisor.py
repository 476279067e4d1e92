"""A stand-in for systemd: socket activation, notifications and the fd store, and nothing else."""

import contextlib
import fcntl
import os
import random
import select
import signal
import socket
import threading
import weakref
from pathlib import Path

import wire

FIRST_PASSED_FD = 3
supervisors = weakref.WeakSet()


def close_in_child():
    """A forked client must not keep the far ends of lifelines open."""
    for supervisor in supervisors:
        supervisor.listener.close()
        for descriptor in supervisor.store.values():
            with contextlib.suppress(OSError):
                os.close(descriptor)
    supervisors.clear()


os.register_at_fork(after_in_child=close_in_child)


class Supervisor:
    """Runs the daemon, and starts it again only when told to.

    `store` maps names to descriptors, and `notified` has the last value of each notification.
    `flags` and `store_limit` may be changed between starts.
    """

    def __init__(self, program, path, flags, store_limit=None, watchdog_ms=None):
        self.program, self.socket, self.flags = str(program), str(path), flags
        self.store_limit, self.watchdog_ms = store_limit, watchdog_ms
        self.log_path = Path(f"{path}.log")
        self.pid = None
        self.store, self.notified, self.watchdog_pings = {}, {}, 0
        self.shuffler = random.Random(1)
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(self.socket)
        self.listener.listen(socket.SOMAXCONN)
        self.inbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.inbox.bind(f"{path}.notify")
        self.inbox.setblocking(False)
        # Holding this keeps the daemon's notifications unread, as a busy manager would.
        self.lock = threading.RLock()
        self.ready, self.closing = threading.Event(), threading.Event()
        self.reader = threading.Thread(target=self.read_notifications, daemon=True)
        self.reader.start()
        supervisors.add(self)

    def read_notifications(self):
        while not self.closing.is_set():
            select.select([self.inbox], [], [], 0.1)
            self.drain()

    def drain(self):
        with self.lock, contextlib.suppress(BlockingIOError):
            while True:
                text, descriptors = wire.receive_with_descriptors(self.inbox)
                self.obey(
                    dict(line.split("=", 1) for line in text.decode().splitlines()), descriptors
                )

    def obey(self, fields, descriptors):
        self.notified |= fields
        self.watchdog_pings += "WATCHDOG" in fields
        if "READY" in fields:
            self.ready.set()
        if "FDSTOREREMOVE" in fields:
            self.lose(fields["FDNAME"])
        has_room = self.store_limit is None or len(self.store) < self.store_limit
        if "FDSTORE" in fields and has_room:
            name = fields["FDNAME"]
            # systemd would keep both, and the next daemon could not tell them apart.
            self.store[name + "-again" * (name in self.store)] = descriptors.pop()
        # This also answers a BARRIER.
        for descriptor in descriptors:
            os.close(descriptor)

    def lose(self, name):
        with self.lock:
            if name in self.store:
                os.close(self.store.pop(name))

    def stored(self, kind=""):
        """The names in the store that start with this."""
        with self.lock:
            return sorted(name for name in self.store if name.startswith(kind))

    def spawn(self):
        with self.lock:
            self.drain()
            self.ready.clear()
            stored = self.shuffler.sample(sorted(self.store.items()), len(self.store))
            passed = [("memplan.socket", self.listener.fileno()), *stored]
            # Above their targets, so that putting one in place overwrites no other.
            above = FIRST_PASSED_FD + len(passed)
            copies = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, above) for _, fd in passed]
        environment = os.environ | {
            "NOTIFY_SOCKET": self.inbox.getsockname(),
            "LISTEN_FDS": str(len(passed)),
            "LISTEN_FDNAMES": ":".join(name for name, _ in passed),
        }
        if self.watchdog_ms:
            environment["WATCHDOG_USEC"] = str(self.watchdog_ms * 1000)
        actions = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 2, self.log_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600),
            *((os.POSIX_SPAWN_DUP2, fd, n) for n, fd in enumerate(copies, FIRST_PASSED_FD)),
        ]
        command = ["sh", "-c", 'LISTEN_PID=$$ exec "$@"', "sh", self.program, *map(str, self.flags)]
        self.pid = os.posix_spawnp("sh", command, environment, file_actions=actions)
        for copy in copies:
            os.close(copy)

    def start(self, wait=True):
        """With `wait`, returns once the daemon has said that it is ready."""
        assert self.pid is None, "mempland is running already"
        self.spawn()
        if wait:
            self.poll_until(self.ready.is_set, "was ready")

    def has_exited(self):
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def poll_until(self, condition, what):
        for _ in range(wire.TIMEOUT * 500):
            had_exited = self.has_exited()
            if condition():
                return
            assert not had_exited, f"mempland exited before it {what}:\n{self.log()}"
            self.closing.wait(0.002)
        raise AssertionError(f"gave up waiting until mempland {what}")

    def end(self, signal_number, expected_code):
        if self.pid is None:
            return
        os.kill(self.pid, signal_number)
        try:
            self.poll_until(self.has_exited, "exited")
        finally:
            os.kill(self.pid, signal.SIGKILL)
            code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            self.pid = None
        self.drain()
        assert code == expected_code, f"mempland exited with {code}:\n{self.log()}"

    def kill(self):
        """SIGKILL. The store and the socket stay, and the daemon is down until `start`."""
        self.end(signal.SIGKILL, -signal.SIGKILL)

    def terminate(self):
        self.end(signal.SIGTERM, 0)

    def crash(self):
        self.kill()
        self.start()

    def restart(self):
        self.terminate()
        self.start()

    def stop(self):
        """Ends the daemon and clears the store. The socket stays."""
        try:
            self.terminate()
        finally:
            for name in self.stored():
                self.lose(name)

    def status(self):
        return wire.call_once(self.socket, "status")

    def log(self):
        """What every daemon so far has printed."""
        return self.log_path.read_text(errors="replace")

    def close(self):
        try:
            self.stop()
        finally:
            self.closing.set()
            self.reader.join()
            supervisors.discard(self)
            self.inbox.close()
            self.listener.close()
            print(self.log())
