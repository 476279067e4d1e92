"""--external and --persistent, and the keys that a model's graph has: element_size and type."""

import json

import pytest
from programs import run

GRAPH = {
    "tensors": [
        {"id": "kv/in[0]", "size": 64, "kind": "input"},
        {"id": "h", "size": 64},
        {"id": "kv/out", "size": 64, "kind": "output"},
    ],
    "ops": [
        {"id": "f", "inputs": ["kv/in[0]"], "outputs": ["h"], "in_place": [["h", "kv/in[0]"]]},
        {"id": "g", "inputs": ["h"], "outputs": ["kv/out"], "in_place": [["kv/out", "h"]]},
    ],
}


@pytest.fixture
def plan(ctl):
    return lambda graph, *flags: ctl("plan", "-", "--json", *flags, input=json.dumps(graph))


def offsets(result):
    assert result.returncode == 0, result.stderr
    return [buffer["offset"] for buffer in json.loads(result.stdout)["buffers"]]


def test_state_is_never_taken_over_in_place(plan):
    assert offsets(plan(GRAPH)) == [0, 0, 0]
    assert sorted(offsets(plan(GRAPH, "--persistent", "kv*"))) == [0, 64, 128]
    assert offsets(plan(GRAPH, "--external", "kv*")) == [None, 0, None]
    assert offsets(plan(GRAPH, "--external", "kv/in[0]")) == [None, 0, 0]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--external=h", "--persistent=kv"], '--persistent "kv" matches no tensor'),
        (["--external=*", "--persistent=h"], 'tensor "h" matches both'),
        (["--external=h"] * 257, "256 times at most"),
    ],
)
def test_bad_patterns_are_refused(plan, flags, words):
    done = plan(GRAPH, *flags)
    assert done.returncode > 0
    assert words in done.stderr


def test_a_csv_has_no_kinds():
    done = run("memplanctl", "plan", "-", "--external=a", input="id,lower,upper,size\na,0,1,1\n")
    assert done.returncode == 2
    assert "are for graphs" in done.stderr


def test_an_element_size_adds_to_the_alignment(plan):
    tensors = [
        {"id": "a", "size": 1, "kind": "input"},
        {"id": "b", "size": 1, "kind": "input", "element_size": 4},
        {"id": "c", "size": 1, "kind": "input", "element_size": 4, "alignment": 5},
    ]
    ops = [{"id": "f", "inputs": ["a", "b", "c"], "workspaces": [1], "element_size": 7}]
    graph = {"tensors": tensors, "ops": ops, "alignment": 3}
    assert offsets(plan(graph, "--strategy=basic")) == [0, 12, 20, 21]
    tensors[2]["element_size"] = 2**62
    assert "overflows" in plan(graph).stderr


def test_a_type_changes_no_plan(plan):
    typed = {**GRAPH, "ops": [{**op, "type": "Relu"} for op in GRAPH["ops"]]}
    assert offsets(plan(typed)) == offsets(plan(GRAPH))
