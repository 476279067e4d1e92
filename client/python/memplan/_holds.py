"""Which addresses of this process are memplan's. PyTorch knows no more of a tensor than that."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import weakref
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple

from ._endpoint import Endpoint
from ._native import Handle, RegionHandle, lib


class Extent(NamedTuple):
    """The bytes that a handle holds. If other processes can attach, it has endpoint and name."""

    start: int
    size: int
    endpoint: Endpoint | None = None
    name: str | None = None


class _Key(weakref.ref[Handle]):
    """Handles have no hash."""

    __hash__ = object.__hash__
    __eq__ = object.__eq__


class _Holds:
    def __init__(self) -> None:
        # Without callbacks, in which a Ctrl-C would be lost.
        self._entries: dict[_Key, Extent] = {}
        self._tidy_at = 0

    def note(self, handle: Handle, extent: Extent) -> None:
        if not self._tidy_at:
            _guard_tensors()
        if len(self._entries) >= self._tidy_at:
            for key in self._entries.copy():
                if key() is None:
                    self._entries.pop(key, None)
            self._tidy_at = 2 * len(self._entries) + 16
        self._entries[_Key(handle)] = extent
        handle.is_noted = True

    def find(self, start: int, size: int) -> tuple[Handle, Extent] | None:
        for key, extent in self._entries.copy().items():
            if extent.start <= start < start + size <= extent.start + extent.size:
                handle = key()
                if handle is not None and _is_mapped(handle):
                    return handle, extent
        return None


def _is_mapped(handle: Handle) -> bool:
    """In a forked child, other memory may lie where the parent's region does."""
    return not isinstance(handle, RegionHandle) or bool(lib.memplan_region_data(handle))


def _guard_tensors() -> None:
    """Any array can become a tensor, in a program that imports PyTorch later or never."""
    if sys.modules.get("torch") is None:
        sys.meta_path.insert(0, _TorchWatcher())
    elif hasattr(importlib.import_module("torch"), "UntypedStorage"):
        importlib.import_module("._transfer", __package__)


class _TorchWatcher:
    """Lets PyTorch be found and loaded as usual, and then guards its tensors."""

    _is_asking = False

    def find_spec(self, fullname: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if fullname != "torch" or self._is_asking:
            return None
        self._is_asking = True
        try:
            spec = importlib.util.find_spec(fullname)
        finally:
            self._is_asking = False
        if spec is not None and spec.loader is not None:
            spec.loader = _GuardingLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _GuardingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _guard_tensors()


holds = _Holds()
