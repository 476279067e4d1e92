"""The library's connections, and which thread uses which."""

from __future__ import annotations

import contextlib
import functools
import mmap
import os
import threading
import weakref
from collections import deque
from typing import Any

from ._endpoint import Endpoint, allow_private_writes
from ._errors import DeniedError, Error, InvalidError, StateLostError
from ._holder import Holder, current_task
from ._native import ConnectionHandle, OptionsHandle, RegionHandle, checked, lib

# Up to so many links that only regions keep, a new thread is a new client.
VACANT_LINKS = 4


class Link:
    """One client of the daemon's. It lasts while a thread sits at it, or a region is held by it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.handle: ConnectionHandle = endpoint.dial()
        self.pid = os.getpid()
        # Whether it may hold regions that are not those of the thread that asks.
        self.is_shared = endpoint.private
        self.vacancy: _Vacancy | None = None

    def is_in_good_standing(self) -> bool:
        """No name is empty, but a client that is lost or evicted is told that first."""
        try:
            checked(lib.memplan_attach, self.handle, b"", None)
        except Error as error:
            return isinstance(error, InvalidError)
        return True


class Seat:
    """A thread's use of a link, and what it and its tasks hold there."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.thread = Holder()
        self._tasks: weakref.WeakKeyDictionary[Any, Holder] = weakref.WeakKeyDictionary()

    def task(self) -> Holder:
        """Outside a task, the thread."""
        task = current_task()
        return self.thread if task is None else self._tasks.setdefault(task, Holder())

    def note(self, hold: RegionHandle, group: bytes | None, may_be_kept: bool) -> None:
        hold.link = self.link
        for holder in {self.thread, self.task()}:
            holder.note(hold, group, may_be_kept)

    def is_shut_out(self, holder: Holder, size: int, group: bytes | None, slots: int) -> bool:
        """Whether the holder's own regions are in the way, whatever the link's others do."""
        if not holder.holds_any():
            return False
        if group is not None and holder.turns(group) >= slots:
            return True
        status = checked(lib.memplan_status, self.link.handle)
        budget, quota, kept = (
            lib.memplan_table_number(status, 0, key) for key in (b"budget", b"quota", b"kept")
        )
        size += -size % mmap.PAGESIZE
        room = min(budget - holder.bytes_out_of_reach(kept), quota - holder.bytes_out_of_reach(0))
        return bool(size > room)


class _Vacancy(weakref.ref):  # type: ignore[type-arg]
    """Lists a link when its seat ends, with no Python code in which a Ctrl-C would be lost."""

    link: weakref.ref[Link]


def _place_of(endpoint: Endpoint) -> tuple[object, ...]:
    """All that decides which daemon and arena a new link would reach."""
    default = endpoint.socket or tuple(map(os.environ.get, ("MEMPLAN_SOCKET", "XDG_RUNTIME_DIR")))
    return endpoint, default, os.getpid(), os.geteuid()


_vacancies: dict[tuple[object, ...], deque[_Vacancy]] = {}


def _take_vacant(vacancies: deque[_Vacancy]) -> Link | None:
    """Each step is atomic, since a lock could be left held in a forked child."""
    with contextlib.suppress(IndexError):
        for _ in range(len(vacancies)):
            vacancy = vacancies.popleft()
            if vacancy.link():
                vacancies.append(vacancy)
        while len(vacancies) > VACANT_LINKS:
            link = vacancies.pop().link()
            if link and link.is_in_good_standing():
                link.is_shared = True
                return link
    return None


def _new_seat(endpoint: Endpoint) -> Seat:
    vacancies = _vacancies.setdefault(_place_of(endpoint), deque())
    link = _take_vacant(vacancies) or Link(endpoint)
    seat = Seat(link)
    link.vacancy = _Vacancy(seat, vacancies.append)  # type: ignore[arg-type]
    link.vacancy.link = weakref.ref(link)
    return seat


class Seats:
    """One for each thread and process that uses a connection."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._local = threading.local()
        self._only_link: Link | None = None  # a private daemon serves one client

    def mine(self) -> Seat:
        seat: Seat | None = getattr(self._local, "seat", None)
        if seat is None or seat.link.pid != os.getpid():
            private = self._endpoint.private
            seat = self._local.seat = self._private_seat() if private else _new_seat(self._endpoint)
        return seat

    def _private_seat(self) -> Seat:
        if self._only_link is None or self._only_link.pid != os.getpid():
            self._only_link = Link(self._endpoint)
        return Seat(self._only_link)


@functools.lru_cache(maxsize=4)
def _slot_for_guests(place: tuple[object, ...]) -> list[ConnectionHandle]:
    return []


def attach_as_guest(endpoint: Endpoint, name: bytes, options: OptionsHandle) -> RegionHandle:
    """For regions from other processes, which all share a connection that is kept open."""
    slot = _slot_for_guests(_place_of(endpoint))
    hold: RegionHandle | None = None
    for connection in slot[:]:
        with contextlib.suppress(StateLostError, DeniedError):
            hold = checked(lib.memplan_attach, connection, name, options)
    if hold is None:
        slot.clear()
        connection = endpoint.dial()
        slot[:] = [connection]
        hold = checked(lib.memplan_attach, connection, name, options)
    if lib.memplan_region_is_published(hold):
        allow_private_writes(hold)
    return hold
