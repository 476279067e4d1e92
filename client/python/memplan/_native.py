"""libmemplan through ctypes. Calls that may block release the GIL."""

from __future__ import annotations

import ctypes
import os
import shutil
import sys
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import partial
from itertools import starmap, tee
from operator import methodcaller
from pathlib import Path
from types import MethodType
from typing import Any

from ._errors import Error, make_error

SONAME = "libmemplan.so.0"
NO_INDEX = c_size_t(-1).value
NONE = c_uint64(-1).value


def _places() -> list[str]:
    chosen = os.environ.get("MEMPLAN_LIBRARY")
    if chosen:
        return [chosen]
    # The loader does not know a prefix such as ~/.local, nor /usr/local before ldconfig has run.
    program = shutil.which("memplanctl")
    prefixes = [Path(sys.prefix), *([Path(program).resolve().parents[1]] if program else [])]
    return [SONAME, *(str(prefix / "lib" / SONAME) for prefix in prefixes)]


def _load() -> ctypes.PyDLL:
    failures = []
    for place in _places():
        try:
            return ctypes.PyDLL(place)
        except OSError as failure:
            failures.append(failure)
    raise ImportError(
        f"memplan needs its C library ({failures[0]}). In memplan's source, run "
        "`autoreconf -i && ./configure && make && sudo make install`; "
        f"or set MEMPLAN_LIBRARY to the path of {SONAME}"
    )


lib = _load()


_call = methodcaller("__call__")
_untrack = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_GC_UnTrack", ctypes.pythonapi))


def _destructor(name: str) -> Any:
    """A __del__ with no Python code in it. There, a Ctrl-C would be lost, and the object leak."""
    # The second argument is memplan_release's error; the others take none.
    prototype = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
    destroy = prototype((f"memplan_{name}", lib), ((1, "handle"), (1, "error", None)))
    return property(partial(MethodType, destroy))


class Handle(c_void_p):
    """Owns what a call returns. ctypes makes it, so no Ctrl-C can fall between call and owner."""

    is_noted = False  # in _holds

    def give_to(self, function: Any, *arguments: object) -> Any:
        """Calls a function that frees it. Within `map`, no Ctrl-C can part the two steps."""
        steps = partial(setattr, self, "value", None), partial(function, self.value, *arguments)
        _, result = map(_call, steps)
        return result


def _hidden_from_collector(handle: Handle, *_: object) -> Handle:
    """The collector would free it before its cycle's other finalizers, which may still use it."""
    _untrack(handle)
    return handle


class ConnectionHandle(Handle):
    __del__ = _destructor("disconnect")


class ErrorHandle(Handle):
    __del__ = _destructor("error_free")


class OptionsHandle(Handle):
    __del__ = _destructor("options_free")


class PlanHandle(Handle):
    __del__ = _destructor("plan_free")


class ProblemHandle(Handle):
    __del__ = _destructor("problem_free")


class RegionHandle(Handle):
    link: object = None
    is_released = False  # by its Region, so that only arrays keep it
    __del__ = _destructor("release_promptly")


class RequestHandle(Handle):
    __del__ = _destructor("request_cancel")


class ShareHandle(Handle):
    __del__ = _destructor("unshare_discard")

    @staticmethod
    def keeping(pages: object, function: Any, *arguments: object) -> Handle:
        """Calls for a share that keeps its pages, which must not be unmapped before it has ended.

        Within `map`, no Ctrl-C can part the two steps.
        """
        made, same = tee(starmap(function, [arguments]))
        next(map(setattr, made, ["pages"], [pages]))
        return _hidden_from_collector(next(same))


class TableHandle(Handle):
    __del__ = _destructor("table_free")


class Indexes(ctypes.Structure):
    _fields_ = [("items", POINTER(ctypes.c_uint32)), ("count", c_size_t)]


_P, _TEXT = c_void_p, c_char_p
# The result, then the parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "attach": (RegionHandle, _P, _TEXT, _P, _P),
    "cancel": (None, _P),
    "code_name": (_TEXT, c_int),
    "connect": (ConnectionHandle, _TEXT, _P),
    "connect_private": (ConnectionHandle, _TEXT, _P),
    "copy_on_write": (c_bool, _P, _P),
    "error_buffer": (c_size_t, _P),
    "error_code": (c_int, _P),
    "error_message": (_TEXT, _P),
    "options_new": (OptionsHandle,),
    "options_set_capacity": (None, _P, c_uint64),
    "options_set_group": (None, _P, _TEXT, c_uint64),
    "options_set_identity": (None, _P, c_uint64),
    "options_set_keep": (None, _P, c_bool),
    "options_set_patient": (None, _P, c_bool),
    "options_set_strategy": (None, _P, _TEXT),
    "options_set_threads": (None, _P, c_uint),
    "options_set_time_limit": (None, _P, c_uint64),
    "options_set_wait": (None, _P, c_uint64),
    "options_set_zero": (None, _P, c_bool),
    "plan_accesses": (c_uint64, _P, c_size_t),
    "plan_bound": (c_uint64, _P),
    "plan_buffer_count": (c_size_t, _P),
    "plan_copy": (PlanHandle, _P),
    "plan_find": (c_size_t, _P, _TEXT),
    "plan_id": (_TEXT, _P, c_size_t),
    "plan_is_optimal": (c_bool, _P),
    "plan_load": (PlanHandle, _P, c_size_t, _P),
    "plan_lower": (c_uint64, _P, c_size_t),
    "plan_offset": (c_uint64, _P, c_size_t),
    "plan_op_id": (_TEXT, _P, c_size_t),
    "plan_peak": (c_uint64, _P),
    "plan_pool_capacity": (c_uint64, _P, c_size_t),
    "plan_pool_count": (c_size_t, _P),
    "plan_pool_name": (_TEXT, _P, c_size_t),
    "plan_pool_of": (c_size_t, _P, c_size_t),
    "plan_pool_peak": (c_uint64, _P, c_size_t),
    "plan_pool_traffic": (c_uint64, _P, c_size_t),
    "plan_save": (c_size_t, _P, _P, c_size_t, _P),
    "plan_sequence": (Indexes, _P),
    "plan_size": (c_uint64, _P, c_size_t),
    "plan_spill": (c_uint64, _P),
    "plan_spill_bound": (c_uint64, _P),
    "plan_strategy": (_TEXT, _P),
    "plan_upper": (c_uint64, _P, c_size_t),
    "problem_add_after": (None, _P, c_size_t, _TEXT),
    "problem_add_buffer": (c_size_t, _P, _TEXT, c_uint64, c_uint64, c_uint64),
    "problem_add_chain": (None, _P, POINTER(_TEXT), c_size_t),
    "problem_add_gap": (None, _P, c_size_t, c_uint64, c_uint64),
    "problem_add_window": (None, _P, c_size_t, c_uint64, c_uint64, c_uint64, c_uint64),
    "problem_add_overlap": (None, _P, c_size_t, _TEXT, _TEXT, c_uint64),
    "problem_add_in_place": (None, _P, c_size_t, _TEXT, _TEXT),
    "problem_add_input": (None, _P, c_size_t, _TEXT),
    "problem_add_op": (c_size_t, _P, _TEXT),
    "problem_add_output": (None, _P, c_size_t, _TEXT),
    "problem_add_pool": (c_size_t, _P, _TEXT, c_uint64),
    "problem_add_shape_input": (None, _P, c_size_t, _TEXT),
    "problem_add_tensor": (c_size_t, _P, _TEXT, c_uint64, c_int),
    "problem_add_workspace": (None, _P, c_size_t, c_uint64),
    "problem_new": (ProblemHandle,),
    "problem_set_accesses": (None, _P, c_size_t, c_uint64),
    "problem_set_alignment": (None, _P, c_size_t, c_uint64),
    "problem_set_default_alignment": (None, _P, c_uint64),
    "problem_set_element_size": (None, _P, c_size_t, c_uint64),
    "problem_set_offset": (None, _P, c_size_t, c_uint64),
    "problem_set_op_type": (None, _P, c_size_t, _TEXT),
    "problem_set_order": (None, _P, c_int),
    "problem_set_pool": (None, _P, c_size_t, _TEXT),
    "problem_set_stream": (None, _P, c_size_t, c_uint64),
    "problem_set_view": (None, _P, c_size_t, _TEXT, c_uint64),
    "problem_set_workspace_element_size": (None, _P, c_size_t, c_uint64),
    "publish": (c_bool, _P, _P),
    "region_data": (_P, _P),
    "region_identity": (c_uint64, _P),
    "region_is_published": (c_bool, _P),
    "region_plan": (_P, _P),
    "region_size": (c_uint64, _P),
    "remove_if": (c_bool, _P, _TEXT, c_uint64, _P),
    "request_attach": (RequestHandle, _P, _TEXT, _P, _P),
    "request_cancel": (None, _P),
    "request_descriptor": (c_int, _P),
    "request_finish": (RegionHandle, _P, _P),
    "request_get_or_create": (RequestHandle, _P, _P, _TEXT, _P, _P),
    "request_ready": (c_bool, _P),
    "request_reserve": (RequestHandle, _P, _P, _TEXT, _P, _P),
    "reserve": (RegionHandle, _P, _P, _TEXT, _P, _P),
    "share_content": (ShareHandle, _P, _P, c_size_t, _TEXT, _P, _P),
    "solve": (PlanHandle, _P, _P, _P, _P),
    "status": (TableHandle, _P, _P),
    "table_number": (c_uint64, _P, c_size_t, _TEXT),
    "use_arena": (c_bool, _P, _TEXT, _P),
    "verify_pools": (PlanHandle, _P, _P, _P, _P, c_size_t, Indexes, _P, _P),
}

# These return at once, and giving up the GIL would cost more than they do.
_QUICK = ("code_", "error_", "options_", "plan_", "problem_", "region_", "request_desc", "table_")

for _name, (_result, *_parameters) in _SIGNATURES.items():
    _prototype: Any = ctypes.PYFUNCTYPE if _name.startswith(_QUICK) else ctypes.CFUNCTYPE
    _function = _prototype(_result, *_parameters)((f"memplan_{_name}", lib))
    if _result in (ConnectionHandle, PlanHandle, RegionHandle):
        _function.errcheck = _hidden_from_collector
    setattr(lib, f"memplan_{_name}", _function)


def _to_exception(error: ErrorHandle) -> Error:
    index = lib.memplan_error_buffer(error)
    return make_error(
        lib.memplan_code_name(lib.memplan_error_code(error)).decode(),
        lib.memplan_error_message(error).decode(errors="replace"),
        None if index == NO_INDEX else index,
    )


def checked(function: Any, *arguments: object) -> Any:
    """Calls a function whose last parameter is the error, and raises that."""
    error = ErrorHandle()
    result = function(*arguments, ctypes.byref(error))
    if error:
        raise _to_exception(error)
    return result


def new_options() -> OptionsHandle:
    options: OptionsHandle = lib.memplan_options_new()
    if not options:
        raise MemoryError
    return options
