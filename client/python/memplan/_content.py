"""Copies whose pages are shared with every process that has the same bytes."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._connection import Connection, connect
from ._errors import InvalidError
from ._holds import Extent, holds
from ._native import ShareHandle, checked, lib, new_options
from ._values import expect, milliseconds, text

if TYPE_CHECKING:
    from numpy.typing import NDArray


def shared_memory(
    size: int,
    fill: Callable[[memoryview], object],
    label: str,
    connection: Connection | None,
    keep: bool,
    wait: float,
) -> memoryview:
    """New memory, filled and then shared for as long as any view of it lives.

    The caller's own memory would not do. Its allocator may free or move it unasked, and puts equal
    arrays at different offsets within a page, where their pages are not equal.
    """
    title, options = text(label, "label"), new_options()
    lib.memplan_options_set_keep(options, bool(keep))
    lib.memplan_options_set_wait(options, milliseconds(wait, "wait"))
    connection = connect() if connection is None else connection
    link = expect(connection, Connection, "a connection")._link()
    pages = mmap.mmap(-1, max(size, 1), mmap.MAP_PRIVATE)
    start = ctypes.addressof(ctypes.c_ubyte.from_buffer(pages))
    fill(memoryview(pages)[:size])
    request = link.handle, start, size, title, options
    owner: Any = (ctypes.c_ubyte * size).from_address(start)
    owner._hold = checked(ShareHandle.keeping, pages, lib.memplan_share_content, *request)
    holds.note(owner._hold, Extent(start, size))
    return memoryview(owner).cast("B")


def shared_copy(
    array: NDArray[Any],
    label: str,
    *,
    connection: Connection | None = None,
    keep: bool = False,
    wait: float = 0,
) -> NDArray[Any]:
    """A copy of the array, on the same pages as every such copy of equal bytes in the arena.

    A write goes to a private copy of its page. The sharing ends with the copy's last view. The
    label is for people, who see it in `memplanctl regions`. `wait` is for room in the budget.
    With `keep`, the arena's pages outlast their copies, until their regions are removed.
    """
    import numpy

    if isinstance(expect(array, numpy.ndarray, "a NumPy array"), numpy.ma.MaskedArray):
        raise InvalidError("the copy would lose the mask; share the array's data and mask apart")
    if array.dtype.hasobject:
        raise InvalidError(f"{array.dtype} holds pointers, which mean nothing in shared memory")

    def view(memory: memoryview) -> NDArray[Any]:
        return numpy.ndarray(
            array.shape, array.dtype, memory, order="F" if array.flags.fnc else "C"
        )

    def fill(memory: memoryview) -> None:
        numpy.copyto(view(memory), array)

    return view(shared_memory(array.nbytes, fill, label, connection, keep, wait))
