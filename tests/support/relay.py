"""Stands between a client and the daemon, and notes the requests."""

import contextlib
import os
import socket
import threading

import msgpack
from programs import PATIENCE

NOTIFICATION = 2


class Relay:
    """Passes one request at a time to the daemon, and cuts the stream where `cuts(method)` says.

    The daemon has answered by then, so a cut loses the reply to a request that took effect.
    """

    def __init__(self, daemon, cuts):
        self.daemon, self.cuts, self.requests = daemon, cuts, []
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(daemon.socket + ".relay")
        self.listener.listen()
        self.environment = os.environ | {"MEMPLAN_SOCKET": self.listener.getsockname()}
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.thread.start()

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                with self.listener.accept()[0] as near, socket.socket(socket.AF_UNIX) as far:
                    far.connect(self.daemon.socket)
                    while self.pass_one(near, far):
                        pass

    def pass_one(self, near, far):
        request = near.recv(65536)
        if not request:
            return False
        _, _, method, [params] = msgpack.unpackb(request)
        self.requests.append((method, params))
        far.sendall(request)
        messages = msgpack.Unpacker()
        while True:
            reply, descriptors, _, _ = socket.recv_fds(far, 65536, 2)
            messages.feed(reply)
            if not reply or any(kind != NOTIFICATION for kind, *_ in messages):
                break
            near.sendall(reply)
        cut = self.cuts(method, params)
        socket.send_fds(near, [reply[:3] if cut else reply], descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        return not cut

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join(PATIENCE)
        self.listener.close()
