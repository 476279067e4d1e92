"""Waiting for a region in asyncio's loop. Imported on first use, since asyncio is slow to load."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import math
import threading
import weakref
from collections import deque
from collections.abc import AsyncIterator
from typing import Any

from ._endpoint import finish
from ._errors import NoMemoryError, TimeoutError
from ._link import Seat
from ._native import RegionHandle, RequestHandle, checked, lib
from ._values import LARGEST
from ._wish import Wish

# A request takes three descriptors, and a connection may have 128. Further tasks queue here.
REQUESTS = 120
# So that a crowd which waits for one thing leaves room for the tasks that it waits for.
REQUESTS_FOR_ONE_THING = 16
CANCEL_SECONDS = 0.2


def _settle(future: asyncio.Future[bool], result: bool) -> bool:
    if future.done():
        return False
    future.set_result(result)
    return True


class _Gate:
    """Lets so many tasks in at a time, in order. A Semaphore has no deadline of its own."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._line: deque[asyncio.Future[bool]] = deque()

    def _let_in(self) -> None:
        while self._free and self._line:
            self._free -= _settle(self._line.popleft(), True)

    @contextlib.asynccontextmanager
    async def passage(self, deadline: float) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        admitted: asyncio.Future[bool] = loop.create_future()
        timer = loop.call_at(deadline, _settle, admitted, False) if deadline < math.inf else None
        self._line.append(admitted)
        self._let_in()
        try:
            if not await admitted:
                raise TimeoutError("the wait has ended: earlier tasks are still waiting")
            yield
        finally:
            if timer:
                timer.cancel()
            if not admitted.cancel() and not admitted.cancelled() and admitted.result():
                self._free += 1
                self._let_in()


_gates: weakref.WeakValueDictionary[object, _Gate] = weakref.WeakValueDictionary()


def _gate(seat: Seat, purpose: object, places: int) -> _Gate:
    return _gates.setdefault((seat, asyncio.get_running_loop(), purpose), _Gate(places))


def _cancel(request: RequestHandle) -> None:
    """In a thread, so that a daemon which is down does not stop the loop."""
    cancel = functools.partial(request.give_to, lib.memplan_request_cancel)
    thread = threading.Thread(target=cancel, name="memplan.cancel", daemon=True)
    try:
        thread.start()
    except RuntimeError:
        cancel()
    else:
        thread.join(0 if _slow_cancels else CANCEL_SECONDS)
        if thread.is_alive():
            _slow_cancels.add(thread)


# While one lasts, the daemon is known to be down.
_slow_cancels: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


async def _obtain(begin: Any, *arguments: object) -> RegionHandle:
    loop = asyncio.get_running_loop()
    request: RequestHandle = checked(begin, *arguments)
    try:
        descriptor = lib.memplan_request_descriptor(request)
        while not lib.memplan_request_ready(request):
            readable: asyncio.Future[bool] = loop.create_future()
            loop.add_reader(descriptor, _settle, readable, True)
            try:
                await readable
            finally:
                loop.remove_reader(descriptor)
    except BaseException:
        _cancel(request)
        raise
    return finish(request)


async def _ask(seat: Seat, wish: Wish) -> RegionHandle:
    loop, holder = asyncio.get_running_loop(), seat.task()
    if wish.group is not None:
        holder.collect_spent_turns(wish.group, wish.slots)
    patient = wish.is_patient(seat, holder, is_shared=True)
    is_finite = 0 < wish.wait_ms < LARGEST
    deadline = loop.time() + wish.wait_ms / 1000 if is_finite else math.inf
    thing = wish.group, wish.name if wish.plan is None or wish.or_attach else None, wish.or_attach
    # One that is to be refused, or that others may be waiting for, is not held up by those.
    purpose = thing, patient, holder.holds_any()
    first, second = _gate(seat, purpose, REQUESTS_FOR_ONE_THING), _gate(seat, None, REQUESTS)
    async with first.passage(deadline), second.passage(deadline):
        left = max(1, math.ceil((deadline - loop.time()) * 1000)) if is_finite else wish.wait_ms
        return await _obtain(*wish.request(seat, left, patient))


async def fulfil(seat: Seat, wish: Wish) -> RegionHandle:
    try:
        hold = await _ask(seat, wish)
    except (NoMemoryError, TimeoutError) as error:
        hold = await _ask(seat, wish.after_refusal(seat.task(), error, "task"))
    wish.note(seat, hold)
    return hold
