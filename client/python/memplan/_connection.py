"""Connections, which give regions."""

from __future__ import annotations

import dataclasses
import math
import os
import sys
from collections.abc import Awaitable, Callable
from typing import Any

from ._endpoint import Endpoint
from ._errors import InvalidError
from ._link import Link, Seat, Seats
from ._native import NONE, RegionHandle, checked, lib
from ._pending import Pending
from ._plan import Plan
from ._region import Region
from ._values import expect, milliseconds, text, whole
from ._wish import Wish, clear_frames, fulfil, give_up, publish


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
    plan_memory_limit: int = 0


def _identity_or_any(identity: int | None) -> int:
    return NONE if identity is None else whole(identity, "identity")


def _to_reserve(plan: Plan, name: str | None, keep: bool, zero: bool, wait: float) -> Wish:
    return Wish(
        expect(plan, Plan, "a plan from memplan.plan"),
        None if name is None else text(name, "name"),
        milliseconds(wait, "wait"),
        bool(keep),
        bool(zero),
    )


def _to_take_turn(plan: Plan, group: str, slots: int, zero: bool, wait: float) -> Wish:
    wish = _to_reserve(plan, None, False, zero, wait)
    return wish._replace(group=text(group, "group"), slots=whole(slots, "slots"))


def _to_attach(name: str, wait: float, identity: int | None) -> Wish:
    wait_ms = milliseconds(wait, "wait")
    return Wish(None, text(name, "name"), wait_ms, identity=_identity_or_any(identity))


def _to_get_or_create(plan: Plan, name: str, keep: bool, wait: float) -> Wish:
    wish = _to_reserve(plan, None, keep, True, wait)
    return wish._replace(name=text(name, "name"), or_attach=True)


async def _fulfil_in_loop(seat: Seat, wish: Wish) -> RegionHandle:
    from . import _loop

    return await _loop.fulfil(seat, wish)


class Connection:
    """From `connect`. As a context manager, it is closed.

    Each thread and each process that uses it is a client of its own, so that they can wait for one
    another. `wait` is in seconds, and may be `math.inf`. A wait ends with Ctrl-C.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = expect(endpoint, Endpoint, "a call to memplan.connect, which connects")
        self._seats: Seats | None = Seats(endpoint)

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
        return self._get(_to_reserve(plan, name, keep, zero, wait), name)

    def turn(
        self, plan: Plan, group: str, *, slots: int = 1, zero: bool = False, wait: float = math.inf
    ) -> Region:
        """Gets the plan's bytes when one of the group's slots is free.

        The turn passes on when the region is released and its last array is gone.
        """
        return self._get(_to_take_turn(plan, group, slots, zero, wait), None)

    def attach(self, name: str, *, wait: float = 0, identity: int | None = None) -> Region:
        """Becomes one more holder of a named region: with an `identity`, only of that one."""
        return self._get(_to_attach(name, wait, identity), name)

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
        wish = _to_get_or_create(plan, name, keep, wait)
        seat, outer = self._seat(), sys.exc_info()[1]
        hold = fulfil(seat, wish)
        try:
            if not lib.memplan_region_is_published(hold):
                with Region(hold, self._endpoint, name, plan) as draft:
                    fill(draft)
                publish(hold)
        except BaseException as error:
            give_up(seat, wish, hold)
            # Whoever keeps the error would keep the draft's bytes.
            del hold
            clear_frames(error, outer)
            raise
        return Region(hold, self._endpoint, name, plan)

    def reserve_async(
        self,
        plan: Plan,
        name: str | None = None,
        *,
        keep: bool = False,
        zero: bool = False,
        wait: float = 0,
    ) -> Pending:
        """`reserve` for asyncio. Like the next three, it is for `await` or `async with`."""
        return Pending(self._await(_to_reserve(plan, name, keep, zero, wait), name))

    def turn_async(
        self, plan: Plan, group: str, *, slots: int = 1, zero: bool = False, wait: float = math.inf
    ) -> Pending:
        return Pending(self._await(_to_take_turn(plan, group, slots, zero, wait), None))

    def attach_async(self, name: str, *, wait: float = 0, identity: int | None = None) -> Pending:
        return Pending(self._await(_to_attach(name, wait, identity), name))

    def get_or_create_async(
        self,
        plan: Plan,
        name: str,
        fill: Callable[[Region], object],
        *,
        keep: bool = False,
        wait: float = math.inf,
    ) -> Pending:
        """`fill` may be an `async` function too."""
        return Pending(self._await_filled(_to_get_or_create(plan, name, keep, wait), name, fill))

    def _get(self, wish: Wish, name: str | None) -> Region:
        return Region(fulfil(self._seat(), wish), self._endpoint, name, wish.plan)

    async def _await(self, wish: Wish, name: str | None) -> Region:
        return Region(await _fulfil_in_loop(self._seat(), wish), self._endpoint, name, wish.plan)

    async def _await_filled(
        self, wish: Wish, name: str, fill: Callable[[Region], object]
    ) -> Region:
        seat, outer = self._seat(), sys.exc_info()[1]
        hold = await _fulfil_in_loop(seat, wish)
        try:
            if not lib.memplan_region_is_published(hold):
                with Region(hold, self._endpoint, name, wish.plan) as draft:
                    if isinstance(filling := fill(draft), Awaitable):
                        await filling
                publish(hold)
        except BaseException as error:
            give_up(seat, wish, hold)
            del hold
            filling = None
            clear_frames(error, outer)
            raise
        return Region(hold, self._endpoint, name, wish.plan)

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
        self._seats = None

    def _seat(self) -> Seat:
        seats = self._seats
        if seats is None:
            raise InvalidError("the connection is closed")
        return seats.mine()

    def _link(self) -> Link:
        return self._seat().link

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __copy__(self) -> Connection:
        """The same clients, closed apart."""
        twin = Connection(self._endpoint)
        twin._seats = self._seats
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
