"""Where a daemon is, and how to wait for a region from it."""

from __future__ import annotations

import select
from typing import Any, NamedTuple

from ._native import ConnectionHandle, RegionHandle, RequestHandle, checked, lib


class Endpoint(NamedTuple):
    """All that another thread or process needs to make the same connection."""

    socket: bytes | None = None
    arena: bytes | None = None
    private: bool = False

    def dial(self) -> ConnectionHandle:
        connect = lib.memplan_connect_private if self.private else lib.memplan_connect
        connection: ConnectionHandle = checked(connect, self.socket)
        if self.arena is not None:
            checked(lib.memplan_use_arena, connection, self.arena)
        return connection


def obtain(begin: Any, *arguments: object) -> RegionHandle:
    """Waits in Python's poll, where Ctrl-C is heard."""
    request: RequestHandle = checked(begin, *arguments)
    try:
        poller = select.poll()
        poller.register(lib.memplan_request_descriptor(request), select.POLLIN)
        while not lib.memplan_request_ready(request):
            poller.poll()
        return finish(request)
    except BaseException:
        # At once, or a traceback that is kept would keep its place in the queue.
        request.give_to(lib.memplan_request_cancel)
        raise


def finish(request: RequestHandle) -> RegionHandle:
    region: RegionHandle = checked(request.give_to, lib.memplan_request_finish)
    if lib.memplan_region_is_published(region):
        allow_private_writes(region)
    return region


def allow_private_writes(region: RegionHandle) -> None:
    """PyTorch has no read-only tensors, and a stray write must not end the interpreter."""
    checked(lib.memplan_copy_on_write, region)
