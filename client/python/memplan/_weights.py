"""Finds a module's weights: those whose bytes can be reached, and those that PyTorch has packed."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from ._errors import InvalidError

# Narrower ones hold several items in a byte.
_WHOLE_BYTE_QUANTISED = torch.qint8, torch.quint8, torch.qint32
_MOST_NAMED = 3


@dataclass
class Survey:
    weights: dict[str, torch.Tensor] = field(default_factory=dict)
    # Bytes, or None for an object that does not show its contents.
    unreachable: dict[str, int | None] = field(default_factory=dict)
    # Plain attributes. They may be a worker's own state, which another would find to differ.
    undeclared: dict[str, int | None] = field(default_factory=dict)

    def shortfalls(self) -> Iterator[str]:
        if self.unreachable:
            yield self._shortfall(self.unreachable, "PyTorch keeps them in a packed form")
        if self.undeclared:
            cause = "they are plain attributes (register_buffer would have them shared)"
            yield self._shortfall(self.undeclared, cause)

    def _shortfall(self, private: dict[str, int | None], cause: str) -> str:
        sizes = sorted(private.items(), key=lambda item: -(item[1] or 0))
        names = [
            f"{name!r} ({'size unknown' if size is None else f'{size:,} bytes'})"
            for name, size in sizes[:_MOST_NAMED]
        ]
        if len(sizes) > _MOST_NAMED:
            names.append(f"and {len(sizes) - _MOST_NAMED} more")
        return (
            f"about {sum(size or 0 for _, size in sizes):,} bytes of weights stay private to this "
            f"process, since {cause}: {', '.join(names)}; "
            f"{sum(map(_size_of, self.weights.values())):,} bytes can be shared"
        )


def obstacle(weight: torch.Tensor) -> str | None:
    """Why its bytes cannot be moved, if they cannot."""
    if torch.nn.parameter.is_lazy(weight):
        return "is not initialised; run the module once first"
    if weight.device.type != "cpu":
        return f"is on {weight.device}; only CPU weights can be shared"
    if weight.layout != torch.strided or weight.is_nested or _is_packed(weight):
        return "is sparse or packed; only dense weights can be shared"
    if weight.numel() and not _has_plain_bytes(weight):
        return (
            "is a wrapper, or a conjugate or negative view; only a tensor with plain bytes can be "
            "shared"
        )
    return None


def _is_packed(weight: torch.Tensor) -> bool:
    narrow = weight.is_quantized and weight.dtype not in _WHOLE_BYTE_QUANTISED
    return bool(narrow or weight.is_mkldnn)


def _has_plain_bytes(weight: torch.Tensor) -> bool:
    try:
        return bool(weight.data_ptr()) and not weight.is_conj() and not weight.is_neg()
    except RuntimeError:
        return False


def _leaves(value: object) -> Iterator[Any]:
    """The tensors and the objects of C++ classes in it."""
    if isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif isinstance(value, torch.Tensor) or type(value) is torch.ScriptObject:
        yield value


def _size_of(leaf: Any) -> int:
    """Packed weights count as what they unpack to."""
    if isinstance(leaf, torch.Tensor):
        return int(leaf.numel() * leaf.element_size())
    return sum(map(_size_of, _leaves(leaf.__getstate__())))


def _size_if_known(leaf: Any) -> int | None:
    if not isinstance(leaf, torch.Tensor) and not leaf._has_method("__getstate__"):
        return None
    try:
        return _size_of(leaf)
    except RuntimeError:
        return None


def _constants(block: Any) -> Iterator[Any]:
    for node in block.nodes():
        if node.kind().startswith("prim::Constant") and node.hasAttribute("value"):
            is_tensor = node.kindOf("value") == "t"
            yield from _leaves(node.t("value") if is_tensor else node.output().toIValue())
        for inner in node.blocks():
            yield from _constants(inner)


def _attributes(module: torch.nn.Module) -> list[tuple[str, Any]]:
    if isinstance(module, torch.jit.ScriptModule):
        return list(torch._C._jit_debug_module_iterators(module._c)["named_attributes"])
    return list(vars(module).items())


def _hidden_in(module: torch.nn.Module) -> Iterator[tuple[str, Any]]:
    """What is neither parameter nor buffer. Freezing and tracing make constants of weights."""
    if isinstance(module, torch.jit.ScriptModule):
        for method in module._c._method_names():
            graph = module._c._get_method(method).inlined_graph
            for index, constant in enumerate(_constants(graph)):
                yield f"{method}.<constant {index}>", constant
    for name, value in _attributes(module):
        if type(value) is torch.ScriptObject:
            yield name, value


def _plain_tensors(module: torch.nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    """Containers are opened one level deep, since they may hold themselves."""
    for name, value in _attributes(module):
        items: Iterable[tuple[str, Any]] = [(name, value)]
        if isinstance(value, (list, tuple, dict)):
            members = value.values() if isinstance(value, dict) else value
            items = ((f"{name}[{index}]", member) for index, member in enumerate(members))
        for path, item in items:
            if isinstance(item, torch.Tensor) and not obstacle(item) and item.numel():
                yield path, item


def _in_parts(
    module: torch.nn.Module, find: Callable[[torch.nn.Module], Iterator[tuple[str, Any]]]
) -> Iterator[tuple[str, Any]]:
    for prefix, part in module.named_modules():
        for name, leaf in find(part):
            yield f"{prefix}.{name}" if prefix else name, leaf


def survey(module: torch.nn.Module) -> Survey:
    found = Survey()
    declared = dict(itertools.chain(module.named_parameters(), module.named_buffers()))
    for name, weight in declared.items():
        reason = obstacle(weight)
        if reason and not _is_packed(weight):
            raise InvalidError(f"{name!r} {reason}")
    seen = {}
    for name, leaf in itertools.chain(declared.items(), _in_parts(module, _hidden_in)):
        is_tensor = isinstance(leaf, torch.Tensor)
        # Both kinds hash by identity, for as long as they are kept.
        if hash(leaf) in seen:
            continue
        seen[hash(leaf)] = leaf
        if not is_tensor or obstacle(leaf):
            size = _size_if_known(leaf)
            if size != 0:
                found.unreachable[name] = size
        elif leaf.numel():
            found.weights[name] = leaf
    for name, tensor in _in_parts(module, _plain_tensors):
        if hash(tensor) not in seen:
            seen[hash(tensor)] = tensor
            found.undeclared[name] = _size_of(tensor)
    return found
