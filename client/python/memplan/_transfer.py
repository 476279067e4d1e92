"""Sends tensors that lie in memplan's memory to other processes. Importing this turns it on.

Left alone, PyTorch moves a storage to shared memory of its own before it sends it, and so takes the
sender's tensors out of their region.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import multiprocessing
import os
import warnings
import weakref
from multiprocessing import resource_sharer
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing.reductions import reduce_storage

from ._errors import Error, NotFoundError
from ._holds import Extent, holds
from ._native import Handle, RegionHandle, lib
from ._plan import Buffer
from ._region import Region

# The thread through which PyTorch's receivers fetch descriptors. Ours say that they have attached.
_sharer: Any = resource_sharer._resource_sharer  # type: ignore[attr-defined]
_ATTACHED, _SEND_BYTES = b"attached", b"send"
_OUT_OF_REACH = OSError, EOFError, multiprocessing.AuthenticationError

# The bits of an entry in /proc/self/pagemap.
_PRESENT, _SWAPPED, _OF_FILE = 1 << 63, 1 << 62, 1 << 61

Patches = list[tuple[int, bytes]]


def storage_on(memory: memoryview) -> Any:
    flat = torch.frombuffer(memory, dtype=torch.uint8)
    return flat.untyped_storage() if hasattr(flat, "untyped_storage") else flat.storage().untyped()


def bytes_at(start: int, size: int) -> memoryview:
    return memoryview((ctypes.c_ubyte * size).from_address(start)).cast("B")


def _written_pages(start: int, size: int) -> Patches:
    """The parts of a copy-on-write range that are this process's own, by offset from its start."""
    first, last = start // mmap.PAGESIZE, (start + size - 1) // mmap.PAGESIZE
    with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
        entries = os.pread(pagemap.fileno(), 8 * (last - first + 1), 8 * first)
    patches = []
    for page, entry in enumerate(memoryview(entries).cast("Q"), first):
        if entry & (_PRESENT | _SWAPPED) and not entry & _OF_FILE:
            lower = max(start, page * mmap.PAGESIZE)
            upper = min(start + size, (page + 1) * mmap.PAGESIZE)
            patches.append((lower - start, ctypes.string_at(lower, upper - lower)))
    return patches


class _Loan:
    """Pickled, it keeps the region held until the receiver has attached."""

    def __init__(self, handle: RegionHandle, extent: Extent) -> None:
        self._handle, self._extent = handle, extent

    def __reduce__(self) -> tuple[Any, ...]:
        start, size, endpoint, name = self._extent
        assert endpoint is not None
        held = [self._handle]

        def answer(receiver: Any, _pid: int) -> None:
            if receiver.recv_bytes() == _SEND_BYTES:
                receiver.send_bytes(bytes_at(start, size))

        region = Region(self._handle, endpoint, name, None)
        return _take_loan, (region, size, _sharer.register(answer, held.clear))


_attached: weakref.WeakValueDictionary[object, Any] = weakref.WeakValueDictionary()


def _attach(region: Region, size: int) -> memoryview:
    """A stream of tensors shares one hold, unless each needs a copy-on-write mapping of its own."""
    key = os.getpid(), region._endpoint, region.name, region.identity
    known = _attached.get(key)
    if known is not None:
        return memoryview(known).cast("B")
    memory = region._memory(Buffer("", size, 0, 0, 0), always_writable=True)
    if region.identity is not None and not region.published:
        _attached[key] = memory.obj
    return memory


def _take_loan(region: Region, size: int, receipt: object) -> memoryview:
    try:
        memory = _attach(region, size)
    except Error as error:
        return _fetch_copy(size, receipt, error)
    # A sender that has exited holds nothing.
    with contextlib.suppress(*_OUT_OF_REACH), _sharer.get_connection(receipt) as sender:
        sender.send_bytes(_ATTACHED)
    return memory


def _fetch_copy(size: int, receipt: object, cause: Error) -> memoryview:
    memory = memoryview(mmap.mmap(-1, size, mmap.MAP_PRIVATE))
    try:
        with _sharer.get_connection(receipt) as sender:
            sender.send_bytes(_SEND_BYTES)
            sender.recv_bytes_into(memory)
    except _OUT_OF_REACH:
        raise NotFoundError(f"a tensor's region and its sender are both gone ({cause})") from None
    message = f"a tensor arrives as a copy, since its region cannot be attached ({cause})"
    warnings.warn(message, RuntimeWarning, stacklevel=2)
    return memory


class _Piece:
    """A storage. Pickled, it is its place in a region that can be attached, or else a copy."""

    def __init__(self, handle: Handle, extent: Extent, start: int, size: int) -> None:
        self._handle, self._extent, self._start, self._size = handle, extent, start, size

    def __reduce__(self) -> tuple[Any, ...]:
        handle, extent = self._handle, self._extent
        if extent.name is None or not isinstance(handle, RegionHandle):
            return self._as_copy()
        patches: Patches = []
        if lib.memplan_region_is_published(handle):
            try:
                patches = _written_pages(self._start, self._size)
            except OSError:  # A process that has changed its user may not read its own map.
                return self._as_copy()
        loan = _under_way.setdefault(id(handle), _Loan(handle, extent))
        return _storage_in, (loan, self._start - extent.start, self._size, patches)

    def _as_copy(self) -> tuple[Any, ...]:
        copy = torch.UntypedStorage._new_shared(self._size)
        ctypes.memmove(copy.data_ptr(), self._start, self._size)
        starting = get_spawning_popen()
        if starting is not None:
            # The copy's descriptor must be open when the process starts, which is after pickling.
            vars(starting).setdefault("_memplan_copies", []).append(copy)
        return _itself, (copy,)


# A pickler writes an object once, and keeps it until it is done. So a message attaches once to each
# region, and tensors that have one storage arrive with one.
_under_way: weakref.WeakValueDictionary[object, _Loan | _Piece] = weakref.WeakValueDictionary()


def _storage_in(memory: memoryview, offset: int, size: int, patches: Patches) -> Any:
    memory = memory[offset : offset + size]
    for at, written in patches:
        memory[at : at + len(written)] = written
    return storage_on(memory)


def _itself(storage: Any) -> Any:
    return storage


def _hold_of(storage: Any) -> tuple[Handle, Extent] | None:
    return holds.find(storage.data_ptr(), storage.size()) if storage.device.type == "cpu" else None


def _reduce(storage: Any) -> Any:
    hold = _hold_of(storage)
    if hold is None:
        return reduce_storage(storage)
    place = storage.data_ptr(), storage.size()
    return _itself, (_under_way.setdefault(place, _Piece(*hold, *place)),)


_move_to_shared_memory = torch.UntypedStorage.share_memory_


@functools.wraps(_move_to_shared_memory)
def _share_memory(storage: Any, *arguments: object, **options: object) -> Any:
    """The caller wants other processes to see its writes, and only some regions give that."""
    hold = _hold_of(storage)
    if hold is not None:
        handle, extent = hold
        if extent.name is not None and not lib.memplan_region_is_published(handle):
            return storage
        warnings.warn(
            "share_memory_() moves this tensor out of memplan's memory, where other processes "
            "would not see its writes; to send it to them, the call is not needed",
            RuntimeWarning,
            stacklevel=4,
        )
    return _move_to_shared_memory(storage, *arguments, **options)


ForkingPickler.register(torch.UntypedStorage, _reduce)
torch.UntypedStorage.share_memory_ = _share_memory
