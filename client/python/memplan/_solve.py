"""Planning, and checking a placement."""

from __future__ import annotations

import time
import weakref
from collections.abc import Iterable, Mapping
from threading import Lock, Thread
from typing import Any, SupportsInt

from . import _problem
from ._connection import Connection
from ._endpoint import Endpoint
from ._errors import InvalidError
from ._native import OptionsHandle, PlanHandle, ProblemHandle, checked, lib, new_options
from ._plan import Plan
from ._values import expect, milliseconds, text, whole

CANCEL_EVERY_SECONDS = 0.01
MAX_THREADS = 2**31 - 1


def plan(
    *,
    size: Iterable[SupportsInt] | None = None,
    lower: Iterable[SupportsInt] | None = None,
    upper: Iterable[SupportsInt] | None = None,
    id: Iterable[str | None] | None = None,
    alignment: SupportsInt | Iterable[SupportsInt | None] | None = None,
    offset: Iterable[SupportsInt | None] | None = None,
    gaps: Iterable[Iterable[Iterable[SupportsInt]] | None] | None = None,
    pool: Iterable[str | None] | None = None,
    accesses: Iterable[SupportsInt | None] | None = None,
    graph: Mapping[str, Any] | None = None,
    pools: Mapping[str, SupportsInt | None] | None = None,
    strategy: str = "auto",
    capacity: int | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
    connection: Connection | None = None,
) -> Plan:
    """Packs buffers, given as equally long lists or arrays, or the tensors of a graph.

    A buffer is live in steps [lower, upper); without those, all are live at once. An offset is a
    pin. Alignment is 1 unless given: give 64 for a plan whose bytes will be used. `graph` has the
    keys of the JSON format. `time_limit` is in seconds.

    `pools` maps the names of memories, the fastest first, to their bytes, or to None for no limit.
    Then `pool` says where a buffer must lie, and `accesses` how often its bytes are passed over.

    Without a connection, a private daemon does the work, so no service is needed.
    """
    endpoint = _endpoint_of(connection)
    columns = dict(size=size, lower=lower, upper=upper, id=id, offset=offset, gaps=gaps)
    problem = _build(columns | {"pool": pool, "accesses": accesses}, alignment, graph, pools)
    options = new_options()
    lib.memplan_options_set_strategy(options, text(strategy, "strategy"))
    if capacity is not None:
        lib.memplan_options_set_capacity(options, whole(capacity, "capacity"))
    if time_limit is not None:
        lib.memplan_options_set_time_limit(options, milliseconds(time_limit, "time_limit"))
    if threads is not None:
        lib.memplan_options_set_threads(options, min(whole(threads, "threads"), MAX_THREADS))
    return Plan(_solve(endpoint, problem, options))


def verify(
    offsets: Iterable[SupportsInt | None],
    *,
    placed_in: Iterable[str | None] | None = None,
    sequence: Iterable[str] | None = None,
    size: Iterable[SupportsInt] | None = None,
    lower: Iterable[SupportsInt] | None = None,
    upper: Iterable[SupportsInt] | None = None,
    id: Iterable[str | None] | None = None,
    alignment: SupportsInt | Iterable[SupportsInt | None] | None = None,
    offset: Iterable[SupportsInt | None] | None = None,
    gaps: Iterable[Iterable[Iterable[SupportsInt]] | None] | None = None,
    pool: Iterable[str | None] | None = None,
    accesses: Iterable[SupportsInt | None] | None = None,
    graph: Mapping[str, Any] | None = None,
    pools: Mapping[str, SupportsInt | None] | None = None,
    capacity: int | None = None,
    connection: Connection | None = None,
) -> Plan:
    """Turns a placement that anyone made into a plan, or raises MisplacedError.

    `offsets`, `placed_in` and `sequence` are as a Plan has them. The other arguments give the
    problem, as for `plan`.
    """
    endpoint = _endpoint_of(connection)
    columns = dict(size=size, lower=lower, upper=upper, id=id, offset=offset, gaps=gaps)
    problem = _build(columns | {"pool": pool, "accesses": accesses}, alignment, graph, pools)
    ops = (op["id"] for op in (graph or {}).get("ops") or ())
    placement = _problem.placement(offsets, placed_in, pools or (), sequence, ops)
    options = new_options()
    if capacity is not None:
        lib.memplan_options_set_capacity(options, whole(capacity, "capacity"))
    return Plan(checked(lib.memplan_verify_pools, endpoint.dial(), problem, *placement, options))


def _endpoint_of(connection: Connection | None) -> Endpoint:
    if connection is None:
        return Endpoint(private=True)
    return expect(connection, Connection, "a connection from memplan.connect")._endpoint


def _build(columns: Mapping[str, Any], alignment: Any, graph: Any, pools: Any) -> ProblemHandle:
    given = {name: value for name, value in columns.items() if value is not None}
    if graph is not None and not given:
        problem = _problem.from_graph(graph, alignment)
    elif graph is None and "size" in given:
        problem = _problem.from_columns(
            given | {"alignment": 1 if alignment is None else alignment}
        )
    else:
        raise InvalidError("give either size and the other columns, or graph")
    if pools is not None:
        _problem.add_pools(problem, pools)
    return problem


def _solve(endpoint: Endpoint, problem: ProblemHandle, options: OptionsHandle) -> PlanHandle:
    """In a thread, because Python runs no signal handler while the caller is in C."""
    # A connection of its own, since cancelling ends every search on one. The thread takes it.
    unclaimed = [endpoint.dial()]
    connection = weakref.ref(unclaimed[0])
    outcome: list[Any] = []
    # A bare lock, since a Ctrl-C can leave a Future or an Event locked for good.
    searching = Lock()
    searching.acquire()

    def work() -> None:
        try:
            outcome.append(checked(lib.memplan_solve, unclaimed.pop(), problem, options))
        except BaseException as error:
            outcome.append(error.with_traceback(None))
        searching.release()

    try:
        Thread(target=work, name="memplan.plan", daemon=True).start()
        searching.acquire()
    except BaseException:
        unclaimed.clear()
        # Again and again, since the search may not have begun.
        while connection() is not None:
            lib.memplan_cancel(connection())
            time.sleep(CANCEL_EVERY_SECONDS)
        raise
    if isinstance(outcome[0], BaseException):
        raise outcome.pop()
    result: PlanHandle = outcome.pop()
    return result
