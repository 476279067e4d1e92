"""What a caller asks for, whether it then blocks or awaits."""

from __future__ import annotations

import contextlib
import functools
import gc
import traceback
from typing import Any, NamedTuple

from ._endpoint import allow_private_writes, obtain
from ._errors import Error, NoMemoryError, TimeoutError
from ._holder import Holder
from ._link import Seat
from ._native import NONE, OptionsHandle, RegionHandle, checked, lib, new_options
from ._plan import Plan
from ._values import LARGEST


@functools.lru_cache(maxsize=64)
def _options(
    wait_ms: int,
    patient: bool,
    keep: bool,
    zero: bool,
    group: bytes | None,
    slots: int,
    identity: int,
) -> OptionsHandle:
    options = new_options()
    lib.memplan_options_set_wait(options, wait_ms)
    lib.memplan_options_set_patient(options, patient)
    lib.memplan_options_set_keep(options, keep)
    lib.memplan_options_set_zero(options, zero)
    lib.memplan_options_set_group(options, group, slots)
    lib.memplan_options_set_identity(options, identity)
    return options


class Wish(NamedTuple):
    """Without a plan it is an attach, and with `or_attach` a get-or-create."""

    plan: Plan | None
    name: bytes | None
    wait_ms: int
    keep: bool = False
    zero: bool = False
    group: bytes | None = None
    slots: int = 1
    identity: int = NONE
    or_attach: bool = False

    def options(self, wait_ms: int, patient: bool) -> OptionsHandle:
        terms = self.keep, self.zero, self.group, self.slots, self.identity
        return _options(wait_ms, patient, *terms)

    def is_patient(self, seat: Seat, holder: Holder, is_shared: bool) -> bool:
        """An endless wait on the holder's own regions must fail. Alone, the daemon sees to that."""
        if self.plan is None or self.wait_ms < LARGEST:
            return self.wait_ms > 0
        return is_shared and not seat.is_shut_out(holder, self.plan.peak, self.group, self.slots)

    def request(self, seat: Seat, wait_ms: int, patient: bool) -> tuple[Any, ...]:
        """The function that begins it, and its arguments."""
        connection, options = seat.link.handle, self.options(wait_ms, patient)
        if self.plan is None:
            return lib.memplan_request_attach, connection, self.name, options
        begin = lib.memplan_request_get_or_create if self.or_attach else lib.memplan_request_reserve
        return begin, connection, self.plan._handle, self.name, options

    def note(self, seat: Seat, hold: RegionHandle) -> None:
        seat.note(hold, self.group, self.keep or self.or_attach or self.plan is None)

    def after_refusal(self, holder: Holder, error: Error, who: str) -> Wish:
        """What to ask for again, if it was garbage that kept the holder's last turn."""
        if self.group is None or not (turns := holder.turns(self.group)):
            raise error
        gc.collect()
        if holder.turns(self.group) == turns:
            raise type(error)(
                f"this {who}'s last turn is still held, by its region or by an array of it; "
                f"del the arrays, or take each turn in a function ({error})"
            ) from None
        return self._replace(wait_ms=1) if isinstance(error, TimeoutError) else self


def _ask(seat: Seat, wish: Wish) -> RegionHandle:
    if wish.plan is not None and wish.group is not None:
        # First without waiting, since a request that can be polled costs twice as much.
        request = seat.link.handle, wish.plan._handle, None, wish.options(0, False)
        try:
            hold: RegionHandle = checked(lib.memplan_reserve, *request)
            return hold
        except NoMemoryError:
            if not wish.wait_ms:
                raise
        seat.thread.collect_spent_turns(wish.group, wish.slots)
    patient = wish.is_patient(seat, seat.thread, seat.link.is_shared)
    return obtain(*wish.request(seat, wish.wait_ms, patient))


def fulfil(seat: Seat, wish: Wish) -> RegionHandle:
    try:
        hold = _ask(seat, wish)
    except (NoMemoryError, TimeoutError) as error:
        hold = _ask(seat, wish.after_refusal(seat.thread, error, "thread"))
    wish.note(seat, hold)
    return hold


def publish(draft: RegionHandle) -> None:
    checked(lib.memplan_publish, draft)
    allow_private_writes(draft)


def give_up(seat: Seat, wish: Wish, draft: RegionHandle) -> None:
    """An array of the draft may live on, and must neither fault nor keep others waiting."""
    with contextlib.suppress(Error):
        if lib.memplan_region_is_published(draft):
            allow_private_writes(draft)
        else:
            identity = lib.memplan_region_identity(draft)
            checked(lib.memplan_remove_if, seat.link.handle, wish.name, identity)


def clear_frames(error: BaseException | None, outer: BaseException | None) -> None:
    """Drops the locals that the error and its causes keep, as far as the `outer` one."""
    seen = {id(outer)}
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        traceback.clear_frames(error.__traceback__)
        error = error.__cause__ or error.__context__
