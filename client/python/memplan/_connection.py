"""Connections, which give regions."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import gc
import math
import os
import sys
import threading
import traceback
import types
import weakref
from collections.abc import Callable
from typing import Any

from ._endpoint import Endpoint, allow_private_writes, obtain
from ._errors import Error, InvalidError, NoMemoryError
from ._native import (
    NONE,
    ConnectionHandle,
    OptionsHandle,
    PlanHandle,
    RegionHandle,
    checked,
    lib,
    new_options,
)
from ._plan import Plan
from ._region import Region
from ._values import expect, milliseconds, text, whole


@dataclasses.dataclass(frozen=True)
class Status:
    """The daemon's bytes, from `budget` to `quota_used`, its counts, and its plans."""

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
    plans: int = 0
    plan_bytes: int = 0
    planning: int = 0
    plan_queue: int = 0
    plan_memory: int = 0
    plan_limit: int = 0


class _Link:
    """One connection of the library's."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.handle: ConnectionHandle = endpoint.dial()
        self.pid = os.getpid()
        # Without callbacks, in which a Ctrl-C would be lost.
        self.turns: dict[str, weakref.ref[RegionHandle]] = {}

    def note_turn(self, group: str, hold: RegionHandle) -> None:
        if group not in self.turns:
            self.turns = {key: turn for key, turn in self.turns.copy().items() if turn()}
        self.turns[group] = weakref.ref(hold)

    def holds_turn(self, group: str) -> bool:
        turn = self.turns.get(group)
        return turn is not None and turn() is not None


def _handle_of(plan: Plan) -> PlanHandle:
    return expect(plan, Plan, "a plan from memplan.plan")._handle


@functools.lru_cache(maxsize=64)
def _shared_options(
    wait_ms: int, keep: bool, zero: bool, group: bytes | None, slots: int
) -> OptionsHandle:
    options = new_options()
    lib.memplan_options_set_wait(options, wait_ms)
    lib.memplan_options_set_keep(options, keep)
    lib.memplan_options_set_zero(options, zero)
    if group is not None:
        lib.memplan_options_set_group(options, group, slots)
    return options


def _options(
    wait: float, keep: bool = False, zero: bool = False, group: bytes | None = None, slots: int = 1
) -> OptionsHandle:
    return _shared_options(milliseconds(wait, "wait"), bool(keep), bool(zero), group, slots)


def _identity_or_any(identity: int | None) -> int:
    return NONE if identity is None else whole(identity, "identity")


def _take_turn(
    link: _Link, plan: PlanHandle, group: bytes, slots: int, zero: bool, wait: float
) -> RegionHandle:
    """Asks first without waiting, since a request that can be polled costs twice as much."""
    request = link.handle, plan, None
    waiting, at_once = (_options(each, False, zero, group, slots) for each in (wait, 0))
    try:
        hold: RegionHandle = checked(lib.memplan_reserve, *request, at_once)
        return hold
    except NoMemoryError:
        if not wait:
            raise
    return obtain(lib.memplan_request_reserve, *request, waiting)


def _clear_frames(error: BaseException | None, outer: BaseException | None) -> None:
    """Drops the locals that the error and its causes keep, as far as the `outer` one."""
    seen = {id(outer)}
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        traceback.clear_frames(error.__traceback__)
        error = error.__cause__ or error.__context__


class Connection:
    """From `connect`. As a context manager, it is closed.

    Each thread and each process that uses it is a client of its own, so that they can wait for one
    another. `wait` is in seconds, and may be `math.inf`. A wait ends with Ctrl-C.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = expect(endpoint, Endpoint, "a call to memplan.connect, which connects")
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
        request = _handle_of(plan), None if name is None else text(name, "name")
        options = _options(wait, keep, zero)
        hold = obtain(lib.memplan_request_reserve, self._link().handle, *request, options)
        return Region(hold, self._endpoint, name, plan)

    def turn(
        self, plan: Plan, group: str, *, slots: int = 1, zero: bool = False, wait: float = math.inf
    ) -> Region:
        """Gets the plan's bytes when one of the group's slots is free.

        The turn passes on when the region is released and its last array is gone.
        """
        link = self._link()
        request = link, _handle_of(plan), text(group, "group"), whole(slots, "slots"), zero, wait
        try:
            hold = _take_turn(*request)
        except NoMemoryError as error:
            if not link.holds_turn(group):
                raise
            gc.collect()
            if link.holds_turn(group):
                raise NoMemoryError(
                    f"this thread's last turn is still held, by its region or by an array of it; "
                    f"del the arrays, or take each turn in a function ({error})"
                ) from None
            hold = _take_turn(*request)
        link.note_turn(group, hold)
        return Region(hold, self._endpoint, None, plan)

    def attach(self, name: str, *, wait: float = 0, identity: int | None = None) -> Region:
        """Becomes one more holder of a named region: with an `identity`, only of that one."""
        options = new_options()
        lib.memplan_options_set_wait(options, milliseconds(wait, "wait"))
        lib.memplan_options_set_identity(options, _identity_or_any(identity))
        hold = obtain(lib.memplan_request_attach, self._link().handle, text(name, "name"), options)
        return Region(hold, self._endpoint, name, None)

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
        request = _handle_of(plan), text(name, "name"), _options(wait, keep, zero=True)
        link, outer = self._link(), sys.exc_info()[1]
        hold = obtain(lib.memplan_request_get_or_create, link.handle, *request)
        try:
            if not lib.memplan_region_is_published(hold):
                with Region(hold, self._endpoint, name, plan) as draft:
                    fill(draft)
                checked(lib.memplan_publish, hold)
                allow_private_writes(hold)
        except BaseException as error:
            # An array of the draft may live on, and must neither fault nor keep others waiting.
            with contextlib.suppress(Error):
                if lib.memplan_region_is_published(hold):
                    allow_private_writes(hold)
                else:
                    identity = lib.memplan_region_identity(hold)
                    checked(lib.memplan_remove_if, link.handle, request[1], identity)
            # Whoever keeps the error would keep the draft's bytes.
            del hold
            _clear_frames(error, outer)
            raise
        return Region(hold, self._endpoint, name, plan)

    def remove(self, name: str, *, identity: int | None = None) -> None:
        """Removes a name: with an `identity`, only from that region. Holders keep its bytes."""
        which = text(name, "name"), _identity_or_any(identity)
        checked(lib.memplan_remove_if, self._link().handle, *which)

    def status(self) -> Status:
        table = checked(lib.memplan_status, self._link().handle)
        names = (field.name.encode() for field in dataclasses.fields(Status))
        numbers = (lib.memplan_table_number(table, 0, name) for name in names)
        # An older daemon says nothing of plans.
        return Status(*(0 if number == NONE else number for number in numbers))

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

    def __copy__(self) -> Connection:
        """The same clients, closed apart."""
        twin = Connection(self._endpoint)
        twin._links = self._links
        return twin

    def __deepcopy__(self, memo: object) -> Connection:
        return self.__copy__()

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
