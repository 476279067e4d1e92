"""Problems from columns, and from graphs with the keys of the JSON format."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import repeat
from typing import Any

from ._errors import InvalidError, TooLargeError
from ._native import NO_INDEX, NONE, Indexes, ProblemHandle, lib
from ._values import LARGEST, is_missing, plain, text, whole

MAX_BUFFERS = 2_000_000
# In the order of memplan.h's enums.
KINDS = ("temporary", "input", "output", "persistent", "external")
ORDERS = ("listed", "streams", "any", "best")


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(
        value, (str, bytes, Mapping, set, frozenset)
    )


def _items(value: Any, what: str) -> list[Any]:
    items = plain(value)
    if not _is_list(items):
        raise InvalidError(f"{what} must be a list, not {value!r:.60}")
    return list(items)


def _rows(value: Any, what: str, width: int) -> list[list[Any]]:
    rows = [_items(row, f"an item of {what}") for row in _items(value, what)]
    if any(len(row) != width for row in rows):
        noun = "pairs" if width == 2 else f"lists of {width}"
        raise InvalidError(f"{what} must be a list of {noun}, not {value!r:.60}")
    return rows


def _new_problem(alignment: Any) -> ProblemHandle:
    problem: ProblemHandle = lib.memplan_problem_new()
    lib.memplan_problem_set_default_alignment(problem, whole(alignment, "alignment"))
    return problem


def from_columns(given: Mapping[str, Any]) -> ProblemHandle:
    """`given` has plan's arguments that are not None."""
    if ("lower" in given) != ("upper" in given):
        raise InvalidError("give both lower and upper, or neither if all buffers are live at once")
    common = plain(given.get("alignment", 1))
    problem = _new_problem(1 if _is_list(common) else common)
    columns = {
        name: _items(values, name)
        for name, values in given.items()
        if name != "alignment" or _is_list(common)
    }
    count = len(columns["size"])
    if count > MAX_BUFFERS:
        raise TooLargeError(f"there are {count:,} buffers; the limit is {MAX_BUFFERS:,}")
    for name, values in columns.items():
        if len(values) != count:
            raise InvalidError(f"{name} has {len(values)} items, but size has {count}")
    _add_buffers(problem, columns)
    return problem


def _converted(values: list[Any], convert: Callable[[Any, str], Any], what: str) -> list[Any]:
    results: list[Any] = []
    try:
        for value in values:
            results.append(convert(value, what))
    except InvalidError as error:
        error.args, error.buffer = (f"buffer {len(results)}: {error}",), len(results)
        raise
    return results


def _numbers(values: list[Any], what: str) -> list[int]:
    """The usual column is checked whole, which is several times faster."""
    if set(map(type, values)) == {int} and min(values) >= 0 and max(values) <= LARGEST:
        return values
    return _converted(values, whole, what)


def _optional(
    columns: dict[str, list[Any]], name: str, convert: Callable[[Any, str], Any]
) -> list[Any]:
    def unless_missing(value: Any, what: str) -> Any:
        return None if is_missing(value) else convert(value, what)

    return _converted(columns.get(name, []), unless_missing, name)


def _gaps(value: Any, what: str) -> list[list[int]]:
    rows = [_items(row, f"an item of {what}") for row in _items(value, what)]
    if any(len(row) not in (2, 4) for row in rows):
        raise InvalidError(
            f"{what} must be a list of pairs, or of (lower, upper, from, to), not {value!r:.60}"
        )
    return [[whole(number, "a gap") for number in row] for row in rows]


def _add_buffers(problem: ProblemHandle, columns: dict[str, list[Any]]) -> None:
    ids = _optional(columns, "id", text) or repeat(None)
    sizes = _numbers(columns["size"], "size")
    lowers = _numbers(columns.get("lower", []), "lower") or repeat(0)
    uppers = _numbers(columns.get("upper", []), "upper") or repeat(1)
    for _ in map(lib.memplan_problem_add_buffer, repeat(problem), ids, sizes, lowers, uppers):
        pass
    for name, convert, setter in (
        ("alignment", whole, lib.memplan_problem_set_alignment),
        ("offset", whole, lib.memplan_problem_set_offset),
        ("pool", text, lib.memplan_problem_set_pool),
        ("accesses", whole, lib.memplan_problem_set_accesses),
    ):
        for index, value in enumerate(_optional(columns, name, convert)):
            if value is not None:
                setter(problem, index, value)
    for index, gaps in enumerate(_optional(columns, "gaps", _gaps)):
        for gap in gaps or ():
            add = lib.memplan_problem_add_gap if len(gap) == 2 else lib.memplan_problem_add_window
            add(problem, index, *gap)


def _record(value: Any, keys: Collection[str]) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InvalidError(f"expected a dict with the keys {', '.join(keys)}, not {value!r:.60}")
    for key in value:
        if key not in keys:
            raise InvalidError(f"unknown key {key!r:.60}; the keys here are {', '.join(keys)}")
    return {key: item for key, item in value.items() if item is not None}


def _choice(value: Any, choices: tuple[str, ...], what: str) -> int:
    if value not in choices:
        raise InvalidError(f"{what} must be one of {', '.join(choices)}, not {value!r:.60}")
    return choices.index(value)


# Takes a problem, the index of a tensor or an op, one of its keys and that key's value.
_Setter = Callable[[ProblemHandle, int, str, Any], object]


def _one(call: Any, convert: Callable[[Any, str], Any]) -> _Setter:
    return lambda problem, index, key, value: call(problem, index, convert(value, key))


def _each(call: Any, convert: Callable[[Any, str], Any], what: str) -> _Setter:
    def add(problem: ProblemHandle, index: int, key: str, value: Any) -> None:
        for item in _items(value, key):
            call(problem, index, convert(item, what))

    return add


def _each_row(call: Any, *columns: tuple[Callable[[Any, str], Any], str]) -> _Setter:
    def add(problem: ProblemHandle, index: int, key: str, value: Any) -> None:
        for row in _rows(value, key, len(columns)):
            cells = zip(row, columns, strict=True)
            call(problem, index, *(convert(cell, what) for cell, (convert, what) in cells))

    return add


_ID = (text, "an id")
GRAPH_KEYS = ("tensors", "ops", "contiguous", "order", "alignment")
# A key with no setter is read by _add_tensor or _add_op.
TENSOR_KEYS: dict[str, _Setter | None] = {
    "id": None,
    "size": None,
    "alignment": _one(lib.memplan_problem_set_alignment, whole),
    "element_size": _one(lib.memplan_problem_set_element_size, whole),
    "kind": None,
    "view_of": None,
    "view_offset": None,
    "pool": _one(lib.memplan_problem_set_pool, text),
    "accesses": _one(lib.memplan_problem_set_accesses, whole),
}
OP_KEYS: dict[str, _Setter | None] = {
    "id": None,
    "type": _one(lib.memplan_problem_set_op_type, text),
    "inputs": _each(lib.memplan_problem_add_input, *_ID),
    "outputs": _each(lib.memplan_problem_add_output, *_ID),
    "shape_inputs": _each(lib.memplan_problem_add_shape_input, *_ID),
    "after": _each(lib.memplan_problem_add_after, *_ID),
    "workspaces": _each(lib.memplan_problem_add_workspace, whole, "a workspace"),
    "element_size": _one(lib.memplan_problem_set_workspace_element_size, whole),
    "in_place": _each_row(lib.memplan_problem_add_in_place, _ID, _ID),
    "overlap": _each_row(lib.memplan_problem_add_overlap, _ID, _ID, (whole, "a lead")),
    "stream": _one(lib.memplan_problem_set_stream, whole),
}


def _set_keys(
    problem: ProblemHandle, index: int, record: dict[str, Any], keys: dict[str, _Setter | None]
) -> None:
    for key, setter in keys.items():
        if setter and key in record:
            setter(problem, index, key, record[key])


def _add_tensor(problem: ProblemHandle, value: Any) -> None:
    tensor = _record(value, TENSOR_KEYS)
    index = lib.memplan_problem_add_tensor(
        problem,
        text(tensor.get("id"), "id"),
        whole(tensor.get("size"), "size"),
        _choice(tensor.get("kind", "temporary"), KINDS, "kind"),
    )
    _set_keys(problem, index, tensor, TENSOR_KEYS)
    view_offset = whole(tensor.get("view_offset", 0), "view_offset")
    if "view_of" in tensor or view_offset:
        base = text(tensor.get("view_of"), "view_of")
        lib.memplan_problem_set_view(problem, index, base, view_offset)


def _add_op(problem: ProblemHandle, value: Any) -> None:
    op = _record(value, OP_KEYS)
    index = lib.memplan_problem_add_op(problem, text(op.get("id"), "id"))
    _set_keys(problem, index, op, OP_KEYS)


def _add_chain(problem: ProblemHandle, value: Any) -> None:
    ids = [text(name, "an id") for name in _items(value, "a chain")]
    lib.memplan_problem_add_chain(problem, (ctypes.c_char_p * len(ids))(*ids), len(ids))


def from_graph(value: Any, alignment: Any) -> ProblemHandle:
    graph = _record(value, GRAPH_KEYS)
    problem = _new_problem(graph.get("alignment", 1) if alignment is None else alignment)
    lib.memplan_problem_set_order(problem, _choice(graph.get("order", "listed"), ORDERS, "order"))
    for key, add in ("tensors", _add_tensor), ("ops", _add_op), ("contiguous", _add_chain):
        for index, item in enumerate(_items(graph.get(key, ()), key)):
            try:
                add(problem, item)
            except InvalidError as error:
                error.args = (f"{key}[{index}]: {error}",)
                raise
    return problem


def add_pools(problem: ProblemHandle, pools: Any) -> None:
    if not isinstance(pools, Mapping):
        raise InvalidError(f"pools must be a dict from names to bytes or None, not {pools!r:.60}")
    for name, capacity in pools.items():
        limit = NONE if capacity is None else whole(capacity, f"the capacity of {name!r:.40}")
        lib.memplan_problem_add_pool(problem, text(name, "a pool's name"), limit)


def _indexes(given: Any, what: str, noun: str, names: Iterable[Any]) -> list[int | None]:
    known = {text(name, noun): index for index, name in enumerate(names)}
    indexes = []
    for name in _items(given, what):
        key = None if is_missing(name) else text(name, f"an item of {what}")
        if key is not None and key not in known:
            raise InvalidError(f"{what} names unknown {noun} {name!r:.60}")
        indexes.append(None if key is None else known[key])
    return indexes


def _array(kind: Any, values: list[int | None], absent: int) -> Any:
    return (kind * len(values))(*(absent if value is None else value for value in values))


def placement(
    offsets: Any, placed_in: Any, pools: Iterable[str], sequence: Any, ops: Iterable[Any]
) -> tuple[Any, Any, int, Indexes]:
    """The arguments of memplan_verify_pools that follow the problem."""
    numbers = _optional({"offsets": _items(offsets, "offsets")}, "offsets", whole)
    places = None
    if placed_in is not None:
        places = _array(ctypes.c_size_t, _indexes(placed_in, "placed_in", "pool", pools), NO_INDEX)
        if len(places) != len(numbers):
            raise InvalidError(f"placed_in has {len(places)} items, but offsets has {len(numbers)}")
    order = [] if sequence is None else _indexes(sequence, "sequence", "op", ops)
    if None in order:
        raise InvalidError("sequence must hold the ids of ops, not None")
    steps = Indexes(_array(ctypes.c_uint32, order, 0), len(order))
    return places, _array(ctypes.c_uint64, numbers, NONE), len(numbers), steps
