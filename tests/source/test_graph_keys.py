"""The file reader, the builder, the request, the daemon and Python know the same keys of a graph.

One graph uses every key, and has to reach the daemon unchanged by each way.
"""

import contextlib
import copy
import json
import re

import pytest
from programs import SOURCE_DIR, refused
from relay import Relay

# No value is a default, since the request may leave those out.
EVERY_KEY = {
    "order": "streams",
    "alignment": 4,
    "tensors": [
        {"id": "x", "size": 64, "kind": "input", "alignment": 32},
        {"id": "half", "size": 32, "view_of": "x", "view_offset": 16},
        {"id": "h", "size": 40, "pool": "sram", "accesses": 7},
        {"id": "r", "size": 40, "element_size": 8},
        {"id": "a", "size": 8},
        {"id": "b", "size": 8},
        {"id": "s", "size": 40},
    ],
    "ops": [
        {"id": "f", "inputs": ["half", "x"], "outputs": ["h"], "workspaces": [5, 6]},
        {"id": "e", "type": "Conv", "workspaces": [16], "element_size": 8},
        {"id": "g", "inputs": ["h"], "outputs": ["r"], "in_place": [["r", "h"]]},
        {"id": "k", "outputs": ["a", "b"], "shape_inputs": ["h"], "after": ["g"], "stream": 3},
        {"id": "m", "inputs": ["r"], "outputs": ["s"], "overlap": [["s", "r", 8], ["s", "r", 0]]},
    ],
    "contiguous": [["a", "b"]],
}
PLACES = ("graph", "tensor", "op")


def records(graph, place):
    return [graph] if place == "graph" else graph[f"{place}s"]


def keys_in(place):
    return {key for record in records(EVERY_KEY, place) for key in record}


def with_value(place, key, value):
    graph = copy.deepcopy(EVERY_KEY)
    records(graph, place)[0][key] = value
    return graph


def keys_offered(message):
    return set(message.strip().partition("the keys here are ")[2].split(", "))


def graphs_sent(relay):
    return [params["graph"] for _, params in relay.requests if "graph" in params]


@pytest.fixture
def relay(daemon):
    with contextlib.closing(Relay(daemon, cuts=lambda method, params: False)) as relay:
        yield relay


@pytest.fixture
def memplan():
    return pytest.importorskip("package").memplan


@pytest.mark.parametrize("place", PLACES)
def test_the_protocols_table_has_these_keys(place):
    table = (SOURCE_DIR / "proto/graph_keys.h").read_text()
    assert set(re.findall(rf'X\({place.upper()}_\w+, "(\w+)"', table)) == keys_in(place)


@pytest.mark.parametrize("place", PLACES)
def test_the_manual_has_these_keys(place):
    manual = (SOURCE_DIR / "docs/graphs.md").read_text()
    rows = re.search(rf"(?m)^\| \w+ {place} \|.*\n(\| \|.*\n)*", manual)[0].splitlines()
    named = {key for row in rows for key in re.findall(r"`(\w+)`", row.split("|")[2])}
    assert named == keys_in(place)


@pytest.mark.parametrize("place", PLACES)
def test_a_file_may_have_these_keys(ctl, place):
    done = ctl("plan", "-", input=json.dumps(with_value(place, "unheard_of", 1)))
    assert keys_offered(done.stderr) == keys_in(place)


@pytest.mark.parametrize("place", PLACES)
def test_python_takes_these_keys(memplan, place):
    with pytest.raises(memplan.InvalidError) as caught:
        memplan.plan(graph=with_value(place, "unheard_of", 1))
    assert keys_offered(str(caught.value)) == keys_in(place)


def test_every_key_of_a_file_reaches_the_daemon(ctl, relay):
    path = relay.listener.getsockname()
    done = ctl("plan", "-", "--socket", path, input=json.dumps(EVERY_KEY))
    assert done.returncode == 0, done.stderr
    assert graphs_sent(relay) == [EVERY_KEY]


def test_every_key_from_python_reaches_the_daemon(memplan, relay):
    # The relay serves one connection at a time, and memplan.connect would keep one open.
    endpoint = memplan._endpoint.Endpoint(relay.listener.getsockname().encode())
    memplan.plan(graph=EVERY_KEY, connection=memplan.Connection(endpoint))
    assert graphs_sent(relay) == [EVERY_KEY]


def test_of_a_key_that_is_set_twice_the_last_value_is_sent(memplan, relay):
    native = memplan._native
    problem = memplan._problem.from_graph(EVERY_KEY, None)
    native.lib.memplan_problem_set_view(problem, 1, b"x", 32)
    native.lib.memplan_problem_set_stream(problem, 3, 0)
    connection = memplan._endpoint.Endpoint(relay.listener.getsockname().encode()).dial()
    native.checked(native.lib.memplan_solve, connection, problem, None)
    [sent] = graphs_sent(relay)
    assert sent["tensors"][1] == EVERY_KEY["tensors"][1] | {"view_offset": 32}
    assert "stream" not in sent["ops"][3]


def test_the_daemon_reads_every_key(daemon, connect):
    connection = connect(daemon)
    connection.call("plan", graph=EVERY_KEY)
    for place in PLACES:
        for key in keys_in(place):
            with refused("invalid", f'"{key}" must be'):
                connection.call("plan", graph=with_value(place, key, {}))
