"""PyTorch tensors in regions, and one copy of a model's weights for all its workers."""

from __future__ import annotations

import ctypes
import hashlib
import math
import warnings
from dataclasses import dataclass
from typing import SupportsIndex

import torch

from ._connection import Connection, connect
from ._content import shared_memory
from ._errors import ExistsError, InvalidError
from ._region import Region, Shape, fit_shape
from ._solve import plan
from ._transfer import bytes_at, storage_on
from ._values import expect
from ._weights import obstacle, survey

__all__ = ["share_weights", "shared_copy", "tensor"]

# As PyTorch's own allocator, so that its kernels take the same paths.
_ALIGNMENT = 64


def tensor(
    region: Region,
    buffer: str | SupportsIndex,
    dtype: torch.dtype = torch.uint8,
    shape: Shape = None,
) -> torch.Tensor:
    """As Region.array, for any of PyTorch's dtypes. The tensor keeps the region held."""
    entry = expect(region, Region, "a region").plan[buffer]
    item_size = torch.empty(0, dtype=dtype).element_size()
    extents = fit_shape(entry, item_size, shape)
    if (entry.offset or 0) % item_size:
        raise InvalidError(
            f"buffer {entry.id!r} is not aligned for {dtype}; plan with alignment=64"
        )
    if 0 in extents:
        return torch.empty(extents, dtype=dtype)
    memory = region._memory(entry, always_writable=True)
    return torch.frombuffer(memory, dtype=dtype, count=math.prod(extents)).view(extents)


def shared_copy(
    source: torch.Tensor,
    label: str,
    *,
    connection: Connection | None = None,
    keep: bool = False,
    wait: float = 0,
) -> torch.Tensor:
    """As memplan.shared_copy. The copy is detached, and has the strides that a clone would."""
    reason = obstacle(expect(source, torch.Tensor, "a tensor"))
    if reason or source.is_quantized:
        raise InvalidError(f"the tensor {reason or 'is quantised; share its int_repr()'}")
    if not source.numel():
        return source.detach().clone()
    strides = torch.empty_like(source, device="meta").stride()
    # No copy if it is dense already.
    dense = source if source.stride() == strides else source.detach().clone()
    size = source.numel() * source.element_size()

    def fill(memory: memoryview) -> None:
        memory[:] = bytes_at(dense.data_ptr(), size)

    memory = shared_memory(size, fill, label, connection, keep, wait)
    return torch.frombuffer(memory, dtype=source.dtype).as_strided(source.shape, dense.stride())


@dataclass
class _Block:
    """A range of addresses, with all the weights that lie in it. Tied ones share a block."""

    start: int
    end: int
    weights: dict[str, torch.Tensor]

    @property
    def id(self) -> str:
        return min(self.weights)


def _span(weight: torch.Tensor) -> int:
    """In items, from its first to its last."""
    return 1 + sum(int((n - 1) * step) for n, step in zip(weight.shape, weight.stride()))


def _blocks_of(weights: dict[str, torch.Tensor]) -> list[_Block]:
    blocks: list[_Block] = []
    for name, weight in sorted(weights.items(), key=lambda item: int(item[1].data_ptr())):
        start = weight.data_ptr()
        if not blocks or blocks[-1].end <= start:
            blocks.append(_Block(start, start, {}))
        blocks[-1].end = max(blocks[-1].end, start + _span(weight) * weight.element_size())
        blocks[-1].weights[name] = weight
    # Addresses differ from worker to worker.
    return sorted(blocks, key=lambda block: block.id)


def _layout_id(blocks: list[_Block]) -> str:
    layout = sorted(
        (name, block.id, w.data_ptr() - block.start, str(w.dtype), tuple(w.shape), w.stride())
        for block in blocks
        for name, w in block.weights.items()
    )
    return "layout " + hashlib.sha256(repr(layout).encode()).hexdigest()


def _twins(region: Region, block: _Block) -> dict[str, torch.Tensor]:
    """Tied ones get one storage, by which torch.save and deepcopy know that they are tied."""
    memory = region._memory(region.plan[block.id], always_writable=True)
    flats: dict[tuple[torch.dtype, int], torch.Tensor] = {}
    twins = {}
    for name, weight in block.weights.items():
        size = weight.element_size()
        first, skew = divmod(weight.data_ptr() - block.start, size)
        key = weight.dtype, skew
        # A weight that was made outside inference mode must stay usable outside it.
        with torch.inference_mode(weight.is_inference()):
            if weight.is_quantized:
                twins[name] = _quantised_twin(weight, memory[skew:], first)
                continue
            if key not in flats:
                count = (len(memory) - skew) // size
                flats[key] = torch.frombuffer(memory, dtype=weight.dtype, count=count, offset=skew)
            twins[name] = flats[key].as_strided(weight.shape, weight.stride(), first)
    return twins


def _quantised_twin(weight: torch.Tensor, memory: memoryview, first: int) -> torch.Tensor:
    """A clone has the scales and zero points, whatever the scheme."""
    storage = torch.storage.TypedStorage(wrap_storage=storage_on(memory), dtype=weight.dtype)
    return weight.clone().set_(storage, first, weight.shape, weight.stride())


def _have_same_bytes(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Unlike torch.equal, this takes a NaN for itself, and starts no threads before a fork."""
    first, second = first.detach().contiguous(), second.contiguous()
    addresses = (ctypes.c_void_p(each.data_ptr()) for each in (first, second))
    size = ctypes.c_size_t(first.numel() * first.element_size())
    return not ctypes.CDLL(None).memcmp(*addresses, size)


def share_weights(
    module: torch.nn.Module,
    name: str,
    *,
    connection: Connection | None = None,
    keep: bool = False,
    wait: float = math.inf,
) -> Region:
    """Moves the module's parameters, buffers and constants to the published region of that name.

    It warns of those that stay private: packed weights, and tensors that are plain attributes.

    The first worker fills it, and the others check that it holds their own weights, bit for bit.
    Otherwise this raises ExistsError, and the module is unchanged. Tied weights stay tied.

    A write to a shared weight copies the pages that it touches, so no other worker sees it. The
    weights keep the region held, so the result need not be kept.
    """
    found = survey(expect(module, torch.nn.Module, "a torch.nn.Module"))
    for shortfall in found.shortfalls():
        warnings.warn(shortfall, RuntimeWarning, stacklevel=2)
    blocks = _blocks_of(found.weights)

    def fill(draft: Region) -> None:
        for block in blocks:
            draft.memory(block.id)[:] = bytes_at(block.start, block.end - block.start)

    connection = connect() if connection is None else connection
    # Every worker must get the same plan. The empty buffer makes shapes and dtypes a part of it.
    layout = plan(
        id=[*(block.id for block in blocks), _layout_id(blocks)],
        size=[*(block.end - block.start for block in blocks), 0],
        alignment=_ALIGNMENT,
        strategy="basic",
        connection=connection,
    )
    advice = "use another name, or stop its workers"
    try:
        region = connection.get_or_create(layout, name, fill, keep=keep, wait=wait)
    except ExistsError:
        raise ExistsError(f"region {name!r} holds another model; {advice}") from None

    weights = {key: weight for block in blocks for key, weight in block.weights.items()}
    twins = {key: twin for block in blocks for key, twin in _twins(region, block).items()}
    other = next((key for key in weights if not _have_same_bytes(weights[key], twins[key])), None)
    if other is not None:
        twins.clear()
        region.release()
        raise ExistsError(f"region {name!r} holds other values for {other!r}; {advice}")
    for key, weight in weights.items():
        weight.data = twins[key]
    # malloc would keep the old weights' pages for later.
    ctypes.CDLL(None).malloc_trim(0)
    return region
