"""Connections, which give regions."""

from __future__ import annotations

import dataclasses
import gc
import math
import os
import threading
import traceback
import types
import weakref
from collections.abc import Callable
from typing import Any

from ._endpoint import Endpoint, allow_private_writes, obtain
from ._errors import InvalidError, NoMemoryError
from ._native import ConnectionHandle, OptionsHandle, RegionHandle, checked, lib, new_options
from ._plan import Plan
from ._region import Region
from ._values import milliseconds, text, whole


@dataclasses.dataclass(frozen=True)
class Status:
    """The daemon's bytes, from `budget` to `quota_used`, and its counts."""

    budget: int
    used: int
    peak: int
    cached: int
    cache_limit: int
    kept: int
    quota: int
    quota_used: int
    regions: int
    clients: int
    waiters: int


class _Link:
    """One connection of the library's."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.handle: ConnectionHandle = endpoint.dial()
        self.pid = os.getpid()
        self.last_turns: weakref.WeakValueDictionary[str, RegionHandle]
        self.last_turns = weakref.WeakValueDictionary()


def _options(wait: float, keep: bool = False, zero: bool = False) -> OptionsHandle:
    options = new_options()
    lib.memplan_options_set_wait(options, milliseconds(wait, "wait"))
    lib.memplan_options_set_keep(options, keep)
    lib.memplan_options_set_zero(options, zero)
    return options


class Connection:
    """From `connect`. As a context manager, it is closed.

    Each thread and each process that uses it is a client of its own, so that they can wait for one
    another. `wait` is in seconds, and may be `math.inf`. A wait ends with Ctrl-C.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        # A private daemon serves one client only.
        self._links: Any = types.SimpleNamespace() if endpoint.private else threading.local()

    def reserve(
        self,
        plan: Plan,
        name: str | None = None,
        *,
        keep: bool = False,
        zero: bool = False,
        wait: float = 0,
    ) -> Region:
        """Gets the plan's bytes. With a name, other processes can attach.

        With `keep`, the region outlasts its holders, until `remove`. Without `zero`, its bytes
        start as whatever they were.
        """
        encoded = None if name is None else text(name, "name")
        options = _options(wait, keep, zero)
        hold = obtain(
            lib.memplan_begin_reserve, self._link().handle, plan._handle, encoded, options
        )
        return Region(hold, self._endpoint, name)

    def turn(
        self, plan: Plan, group: str, *, slots: int = 1, zero: bool = False, wait: float = math.inf
    ) -> Region:
        """Gets the plan's bytes when one of the group's slots is free.

        The turn passes on when the region is released and its last array is gone.
        """
        options = _options(wait, zero=zero)
        lib.memplan_options_set_group(options, text(group, "group"), whole(slots, "slots"))
        link = self._link()
        request = (lib.memplan_begin_reserve, link.handle, plan._handle, None, options)
        try:
            hold = obtain(*request)
        except NoMemoryError as error:
            if group not in link.last_turns:
                raise
            gc.collect()
            if group in link.last_turns:
                raise NoMemoryError(
                    f"this thread's last turn is still held, by its region or by an array of it; "
                    f"del the arrays, or take each turn in a function ({error})"
                ) from None
            hold = obtain(*request)
        link.last_turns[group] = hold
        return Region(hold, self._endpoint, None)

    def attach(self, name: str, *, wait: float = 0) -> Region:
        """Becomes one more holder of a named region."""
        options = _options(wait)
        hold = obtain(lib.memplan_begin_attach, self._link().handle, text(name, "name"), options)
        return Region(hold, self._endpoint, name)

    def get_or_create(
        self,
        plan: Plan,
        name: str,
        fill: Callable[[Region], object],
        *,
        keep: bool = False,
        wait: float = math.inf,
    ) -> Region:
        """The published, read-only region of this name and plan.

        If there is none, one of the callers makes it and calls `fill` on its zeroed bytes, while
        the others wait. If that one raises or dies, another takes over.
        """
        hold = obtain(
            lib.memplan_begin_get_or_create,
            self._link().handle,
            plan._handle,
            text(name, "name"),
            _options(wait, keep, zero=True),
        )
        if not lib.memplan_region_is_published(hold):
            try:
                with Region(hold, self._endpoint, name) as draft:
                    fill(draft)
                checked(lib.memplan_publish, hold)
            except BaseException as error:
                # Whoever keeps the error would keep the draft, and every other caller waiting.
                del hold
                traceback.clear_frames(error.__traceback__)
                raise
            allow_private_writes(hold)
        return Region(hold, self._endpoint, name)

    def remove(self, name: str) -> None:
        """Removes a name. The region's holders keep its bytes."""
        checked(lib.memplan_remove, self._link().handle, text(name, "name"))

    def status(self) -> Status:
        table = checked(lib.memplan_status, self._link().handle)
        names = (field.name.encode() for field in dataclasses.fields(Status))
        return Status(*(lib.memplan_table_number(table, 0, name) for name in names))

    def close(self) -> None:
        """Regions and arrays stay valid. A second call does nothing."""
        self._links = None

    def _link(self) -> _Link:
        links = self._links
        if links is None:
            raise InvalidError("the connection is closed")
        link: _Link | None = getattr(links, "link", None)
        if link is None or link.pid != os.getpid():
            link = links.link = _Link(self._endpoint)
        return link

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._endpoint.private:
            raise InvalidError("a private daemon cannot be used in another process")
        return Connection, (self._endpoint,)


def connect(
    socket: str | os.PathLike[str] | None = None, *, arena: str | None = None, private: bool = False
) -> Connection:
    """Connects to the daemon at `socket`, or to the default one.

    `arena` is one that the daemon's configuration names, in place of the user's own. With
    `private`, a daemon is started for this connection alone, and nobody else can attach.
    """
    if private and socket is not None:
        raise InvalidError("a private daemon has no socket; give one or the other")
    path = None if socket is None else os.fsencode(os.path.abspath(socket))
    connection = Connection(
        Endpoint(path, None if arena is None else text(arena, "arena"), private)
    )
    connection._link()
    return connection
