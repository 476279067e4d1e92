"""A plan, read from the library as it is asked for."""

from __future__ import annotations

import ctypes
import operator
from collections.abc import Iterator
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple, SupportsIndex

from ._errors import NotFoundError
from ._native import NO_INDEX, NONE, PlanHandle, checked, lib
from ._values import expect, text


class Buffer(NamedTuple):
    """Live in steps [lower, upper). An external tensor's offset is None."""

    id: str
    size: int
    offset: int | None
    lower: int
    upper: int


class Pool(NamedTuple):
    """Needs `peak` bytes. `traffic` is the sum of its buffers' sizes times their accesses."""

    name: str
    capacity: int | None
    peak: int
    traffic: int


def _or_none(number: int) -> int | None:
    return None if number == NONE else number


class Plan:
    """An offset for each buffer, from `memplan.plan`. Its items are Buffers, by id or index."""

    def __init__(self, handle: PlanHandle) -> None:
        self._handle = expect(handle, PlanHandle, "a call to memplan.plan, which makes plans")
        self.peak: int = lib.memplan_plan_peak(handle)
        """The bytes that the plan needs."""
        self.bound: int = lib.memplan_plan_bound(handle)
        """No plan for the problem needs fewer."""
        self.optimal: bool = lib.memplan_plan_is_optimal(handle)
        """Whether the peak is proved minimal."""
        self.strategy: str = lib.memplan_plan_strategy(handle).decode()
        self.spill: int | None = _or_none(lib.memplan_plan_spill(handle))
        """The traffic outside the first pool, or None without pools."""
        self.spill_bound: int | None = _or_none(lib.memplan_plan_spill_bound(handle))
        """No plan for the problem spills less."""

    @cached_property
    def pools(self) -> list[Pool]:
        """The fastest first, or none."""
        return [
            Pool(
                lib.memplan_plan_pool_name(self._handle, pool).decode(),
                _or_none(lib.memplan_plan_pool_capacity(self._handle, pool)),
                lib.memplan_plan_pool_peak(self._handle, pool),
                lib.memplan_plan_pool_traffic(self._handle, pool),
            )
            for pool in range(lib.memplan_plan_pool_count(self._handle))
        ]

    @cached_property
    def placed_in(self) -> list[str | None]:
        """Beside each of `offsets`, the name of the pool that it counts from."""
        return [self.pool_of(index) for index in range(len(self))]

    def pool_of(self, buffer: str | SupportsIndex) -> str | None:
        """None for an external tensor, and without pools."""
        pool: int = lib.memplan_plan_pool_of(self._handle, self._index(buffer))
        return None if pool == NO_INDEX else self.pools[pool].name

    @cached_property
    def accesses(self) -> list[int | None]:
        """Beside each of `offsets`, what its traffic counts. None but in a graph with pools."""
        return list(map(_or_none, self._column(lib.memplan_plan_accesses)))

    @cached_property
    def offsets(self) -> list[int | None]:
        """In the order that the buffers were given."""
        return list(self._offsets())

    @cached_property
    def sequence(self) -> list[str]:
        """A graph's ops in the order that was planned for. The op at position i is step i + 1."""
        ops = lib.memplan_plan_sequence(self._handle)
        return [
            lib.memplan_plan_op_id(self._handle, ops.items[i]).decode() for i in range(ops.count)
        ]

    def _column(self, function: Any) -> Iterator[Any]:
        return map(function, repeat(self._handle), range(len(self)))

    def _offsets(self) -> Iterator[int | None]:
        return (None if each == NONE else each for each in self._column(lib.memplan_plan_offset))

    def _index(self, buffer: str | SupportsIndex) -> int:
        if not isinstance(buffer, str):
            index, count = operator.index(buffer), len(self)
            if not -count <= index < count:
                raise IndexError(f"the plan has {count} buffers, so none has the index {index}")
            return index % count
        found: int = lib.memplan_plan_find(self._handle, text(buffer, "an id"))
        if found == NO_INDEX:
            raise NotFoundError(f"the plan has no buffer {buffer!r:.100}")
        return found

    def __len__(self) -> int:
        count: int = lib.memplan_plan_buffer_count(self._handle)
        return count

    def __getitem__(self, buffer: str | SupportsIndex) -> Buffer:
        handle, index = self._handle, self._index(buffer)
        offset = lib.memplan_plan_offset(handle, index)
        return Buffer(
            lib.memplan_plan_id(handle, index).decode(),
            lib.memplan_plan_size(handle, index),
            None if offset == NONE else offset,
            lib.memplan_plan_lower(handle, index),
            lib.memplan_plan_upper(handle, index),
        )

    def __iter__(self) -> Iterator[Buffer]:
        return map(
            Buffer,
            map(bytes.decode, self._column(lib.memplan_plan_id)),
            self._column(lib.memplan_plan_size),
            self._offsets(),
            self._column(lib.memplan_plan_lower),
            self._column(lib.memplan_plan_upper),
        )

    def __contains__(self, buffer: str) -> bool:
        return bool(lib.memplan_plan_find(self._handle, text(buffer, "an id")) != NO_INDEX)

    def __repr__(self) -> str:
        return f"<memplan.Plan: {len(self)} buffers, peak {self.peak}, bound {self.bound}>"

    def __copy__(self) -> Plan:
        return self

    def __deepcopy__(self, memo: object) -> Plan:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        saved = ctypes.create_string_buffer(checked(lib.memplan_plan_save, self._handle, None, 0))
        checked(lib.memplan_plan_save, self._handle, saved, len(saved))
        return _load, (saved.raw,)


def _load(saved: bytes) -> Plan:
    """Pickles have its name."""
    return Plan(checked(lib.memplan_plan_load, saved, len(saved)))
