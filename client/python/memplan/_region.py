"""A hold on a region, and arrays that keep it."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import math
import operator
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, Union

from ._endpoint import Endpoint
from ._errors import InvalidError, NotFoundError
from ._holds import Extent, holds
from ._link import attach_as_guest
from ._native import NONE, RegionHandle, lib, new_options
from ._plan import Buffer, Plan
from ._values import expect, plain, text

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

Shape = Union[SupportsIndex, Iterable[SupportsIndex], None]


class Region:
    """A plan's bytes in shared memory, from a Connection. As a context manager, it is released.

    The hold lasts until the region is released and its last array is gone. In another process,
    whether it was pickled or forked there, a named region attaches anew when it is first used.
    """

    def __init__(
        self, handle: RegionHandle | None, endpoint: Endpoint, name: str | None, plan: Plan | None
    ) -> None:
        self.name = name
        self._endpoint = expect(endpoint, Endpoint, "a call to a connection, which makes regions")
        self._handle = handle
        self._released = False
        self._plan = _plan_of(handle) if plan is None and handle is not None else plan
        self._digest: bytes | None = None  # of the plan that an unpickled region must have
        self._identity: int = lib.memplan_region_identity(handle)

    @property
    def identity(self) -> int | None:
        """Tells it from other regions of its name. None if daemon or pickle is of release 0.1.0."""
        return None if self._identity == NONE else self._identity

    @property
    def plan(self) -> Plan:
        if self._plan is None:
            self._plan = _plan_of(self._held())
        return self._plan

    @property
    def size(self) -> int:
        """The plan's peak, rounded up to pages."""
        size: int = lib.memplan_region_size(self._held())
        return size

    @property
    def published(self) -> bool:
        """If so, its arrays are read-only."""
        published: bool = lib.memplan_region_is_published(self._held())
        return published

    def memory(self, buffer: str | SupportsIndex) -> memoryview:
        """A buffer's bytes, by id or index. The view keeps the region held."""
        return self._memory(self.plan[buffer])

    def array(
        self, buffer: str | SupportsIndex, dtype: DTypeLike = "uint8", shape: Shape = None
    ) -> NDArray[Any]:
        """A NumPy array on a buffer's first bytes, or without a shape on all of them.

        Nothing is copied. The array, its views and tensors made from them keep the region held.
        """
        import numpy

        dtype = numpy.dtype(dtype)
        if dtype.hasobject:
            raise InvalidError(f"{dtype} holds pointers, which mean nothing in shared memory")
        entry = self.plan[buffer]
        extents = fit_shape(entry, dtype.itemsize, shape)
        if (entry.offset or 0) % dtype.alignment:
            message = f"buffer {entry.id!r} is not aligned for {dtype}; plan with alignment=64"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return numpy.ndarray(extents, dtype, self._memory(entry))

    def release(self) -> None:
        """Ends the hold, now or when the last array is gone. A second call does nothing."""
        self._released = True
        try:
            if self._handle is not None:
                self._handle.is_released = True
        finally:
            self._handle = None

    def _held(self) -> RegionHandle:
        handle = self._handle
        if handle is None or not lib.memplan_region_data(handle):
            handle = self._handle = self._attach_anew()
            if self._released:  # meanwhile, by another thread
                self._handle = None
        return handle

    def _attach_anew(self) -> RegionHandle:
        name = self._name_for_others()
        options = new_options()
        lib.memplan_options_set_identity(options, self._identity)
        handle = attach_as_guest(self._endpoint, name, options)
        # Without an identity, this is all that tells a successor apart.
        if self._identity == NONE and _digest_of(_plan_of(handle)) != (
            self._digest or _digest_of(self.plan)
        ):
            del handle
            raise NotFoundError(f"region {self.name!r} has ended, and another has its name")
        self._identity = lib.memplan_region_identity(handle)
        return handle

    def _name_for_others(self) -> bytes:
        if self._released:
            raise InvalidError("the region was released")
        if self.name is None or self._endpoint.private:
            raise InvalidError(
                "only a region with a name, from a daemon that is not private, can be used in "
                "another process"
            )
        return text(self.name, "name")

    def _memory(self, buffer: Buffer, *, always_writable: bool = False) -> memoryview:
        if buffer.offset is None:
            raise InvalidError(f"tensor {buffer.id!r} is external, so it has no bytes here")
        handle = self._held()
        if not handle.is_noted:
            holds.note(handle, self._extent(handle))
        owner = _bytes_type(buffer.size).from_address(
            lib.memplan_region_data(handle) + buffer.offset
        )
        owner._hold = handle
        memory = memoryview(owner).cast("B") if buffer.size else memoryview(bytearray())
        writable = always_writable or not lib.memplan_region_is_published(handle)
        return memory if writable else memory.toreadonly()

    def _extent(self, handle: RegionHandle) -> Extent:
        place = lib.memplan_region_data(handle), lib.memplan_region_size(handle)
        if self.name is None or self._endpoint.private:
            return Extent(*place)
        return Extent(*place, self._endpoint, self.name)

    def __enter__(self) -> Region:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    async def __aenter__(self) -> Region:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.release()

    def __copy__(self) -> Region:
        """The same bytes, held until both are released."""
        return Region(self._held(), self._endpoint, self.name, self.plan)

    def __deepcopy__(self, memo: object) -> Region:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        self._name_for_others()
        self._digest = self._digest or _digest_of(self.plan)
        state = {"_digest": self._digest, "_identity": self._identity}
        return Region, (None, self._endpoint, self.name, None), state

    def __repr__(self) -> str:
        return f"<memplan.Region {self.name!r}{', released' if self._released else ''}>"


@functools.lru_cache(maxsize=1024)
def _bytes_type(size: int) -> Any:
    """ctypes keeps such a type only while it is in use, and is slow to make one."""
    return ctypes.c_ubyte * size


def _plan_of(region: RegionHandle) -> Plan:
    return Plan(lib.memplan_plan_copy(lib.memplan_region_plan(region)))


def _digest_of(plan: Plan) -> bytes:
    return hashlib.blake2b(repr([buffer[:3] for buffer in plan]).encode()).digest()


def fit_shape(buffer: Buffer, item_size: int, shape: Shape) -> tuple[int, ...]:
    """The shape with any -1 worked out, if it fits in the buffer."""
    given = -1 if shape is None else plain(shape)
    extents = tuple(map(operator.index, given if isinstance(given, Sequence) else (given,)))
    known = item_size * math.prod(extent for extent in extents if extent != -1)
    unknown = extents.count(-1)
    if unknown > 1 or min(extents, default=0) < -1:
        raise InvalidError(f"the shape {extents} may have one -1, and nothing else below 0")
    if (known == 0 or buffer.size % known) if unknown else known > buffer.size:
        raise InvalidError(
            f"buffer {buffer.id!r} has {buffer.size} bytes, which do not make the shape "
            f"{extents} of {item_size}-byte items"
        )
    return tuple(buffer.size // known if extent == -1 else extent for extent in extents)
