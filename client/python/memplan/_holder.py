"""What a thread or a task holds, which tells whether its wait could ever end."""

from __future__ import annotations

import gc
import sys
import weakref
from typing import Any, NamedTuple

from ._native import RegionHandle, lib


class _Note(NamedTuple):
    # Without a callback, in which a Ctrl-C would be lost.
    hold: weakref.ref[RegionHandle]
    group: bytes | None
    may_be_kept: bool


class Holder:
    """Only its own thread uses it."""

    def __init__(self) -> None:
        self._notes: list[_Note] = []
        self._prune_at = 8

    def note(self, hold: RegionHandle, group: bytes | None, may_be_kept: bool) -> None:
        if len(self._notes) >= self._prune_at:
            self._notes = [note for note in self._notes if note.hold()]
            self._prune_at = 2 * len(self._notes) + 8
        self._notes.append(_Note(weakref.ref(hold), group, may_be_kept))

    def holds_any(self) -> bool:
        return any(note.hold() for note in self._notes)

    def turns(self, group: bytes) -> int:
        return sum(bool(note.hold()) for note in self._notes if note.group == group)

    def collect_spent_turns(self, group: bytes, slots: int) -> None:
        """Arrays in garbage may be all that keeps a released turn."""
        notes = (note for note in self._notes if note.group == group)
        if sum(getattr(note.hold(), "is_released", False) for note in notes) >= slots:
            gc.collect()

    def bytes_out_of_reach(self, kept: int) -> int:
        """The least that its regions and all the `kept` bytes come to."""
        holds = [(note.hold(), note.may_be_kept) for note in self._notes]
        sizes = {
            lib.memplan_region_identity(hold): (lib.memplan_region_size(hold), may_be_kept)
            for hold, may_be_kept in holds
        }
        doubtful = sum(size for size, may_be_kept in sizes.values() if may_be_kept)
        return int(sum(size for size, _ in sizes.values()) + max(0, kept - doubtful))


def current_task() -> Any:
    # A program that has not imported it has no tasks, and need not pay for that.
    asyncio = sys.modules.get("asyncio")
    try:
        return asyncio.current_task() if asyncio else None
    except (RuntimeError, AttributeError):  # no loop runs, or the import is under way
        return None
