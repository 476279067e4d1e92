"""What the page calls buffers and operators, and how they are found."""

import itertools

import pytest
import tflite_model as tf
from browser import PLACED

GRAPH = {
    "tensors": [
        {"id": "x", "size": 100, "kind": "input"},
        {"id": "y", "size": 200},
        {"id": "z", "size": 300},
        {"id": "sum", "size": 50, "kind": "output"},
    ],
    "ops": [
        {"id": "n1", "type": "Conv", "inputs": ["x"], "outputs": ["y"], "workspaces": [8]},
        {"id": "n2", "type": "Conv", "inputs": ["y", "y"], "outputs": ["z"]},
        {"id": "n3", "type": "<b>Add", "inputs": ["y", "z"], "outputs": ["sum"]},
    ],
}


def test_operators_are_found_by_name_and_by_type(show):
    page = show(GRAPH)
    plain = page.colour(3.5, 1)
    assert page.search("n3") == [
        *("n3 (<b>Add)", "step", "3", "live", "550 bytes"),
        *("reads", "y: 200 B", "z: 300 B", "writes", "sum: 50 B"),
    ]
    assert page.colour(3.5, 1) != plain
    assert page.search("conv")[0] == "n1 (Conv)"
    page.find("#search").send_keys("\n")
    assert (page.text("#matches"), page.tooltip()[0]) == ("2 of 2", "n2 (Conv)")


def test_a_buffer_names_its_producer_and_readers(show):
    page = show(GRAPH)
    assert page.search("y")[7:] == [
        "written by",
        "n1 (Conv)",
        "read by",
        "n2 (Conv)",
        "n3 (<b>Add)",
    ]
    assert page.search("x")[7:] == ["read by", "n1 (Conv)"]
    page.find("#reset").click()
    assert "2: n2 (Conv)" in page.hover(2.5, 1)


def test_operators_follow_the_order_that_was_planned(show):
    tensors = [
        {"id": name, "size": 100 if name.startswith("big") else 1}
        for name in ("big1", "big2", "small1", "small2")
    ]
    ops = [{"id": f"make{i}", "type": "Make", "outputs": [f"big{i}"]} for i in (1, 2)]
    ops += [
        {"id": f"use{i}", "type": "Use", "inputs": [f"big{i}"], "outputs": [f"small{i}"]}
        for i in (1, 2)
    ]
    page = show({"tensors": tensors, "ops": ops}, "--order", "best", "--pool", "a=9", "--pool", "b")
    page.picture = 1
    assert page.search("big2")[-4:] == ["written by", "make2 (Make)", "read by", "use2 (Use)"]


def test_a_buffer_names_its_gaps(show):
    page = show([(*PLACED[0], "gaps"), ("big", 0, 9, 0, 10, "1-3@0:4 5-6"), ("b", 1, 3, 4, 6, "")])
    assert page.search("big")[7:] == ["gaps", "steps 1 to 2, but for its bytes 0 to 3", "step 5"]


@tf.needs_importer
@pytest.mark.parametrize("flags", [[], ["--in-place"]])
def test_a_planned_model_keeps_its_operators(show, ctl, tmp_path, flags):
    tensors = [tf.tensor(f"t{i}", 64) for i in range(3)]
    ops = [tf.op([0, 0], [1]), tf.op([1, 0], [2], tf.CUSTOM)]
    model = tf.model(tf.subgraph(tensors, [0], [2], ops), custom="my\nown; 1")
    planned = tmp_path / "planned.tflite"
    assert ctl("plan", tf.save(tmp_path, model), "-o", planned, *flags).returncode == 0
    page = show(planned)
    assert page.text("#subtitle") == "3 buffers · 2 ops · at the file's own offsets"
    assert page.search("t1")[7:] == ["written by", "op0 (ADD)", "read by", r"op1 (my\x0aown; 1)"]
    assert page.search("add")[:3] == ["op0 (ADD)", "step", "1"]


def test_a_buffer_of_a_trace_has_its_label(show):
    operator = {"ph": "X", "cat": "cpu_op", "name": "aten::add", "ts": 1, "dur": 2}
    allocation = {"name": "[memory]", "ts": 2, "args": {"Bytes": 8, "Addr": 64}}
    details = show({"traceEvents": [operator, allocation]}).search("aten::ADD")
    assert details[0] == "0 (aten::add)" and details[-2:] == ["allocated by", "aten::add"]


def test_long_ids_stay_apart_in_a_table(show):
    part = "/the_same_in_every_one_of_them_😀" * 3
    ids = [f"net{part}/{a}{part}/{b}{part}/{c}" for a, b, c in itertools.product("12", repeat=3)]
    page = show(
        PLACED + [(name, i, i + 1, 1, 8) for i, name in enumerate(ids)], "--align", 8, width=360
    )
    names = [row[0] for row in page.rows("#fault-rows")]
    assert len(set(names)) == len(ids) and max(map(len, names)) < 100
    clipped = """return [...document.querySelectorAll("#fault-rows button")]
        .filter((button) => button.scrollWidth > button.clientWidth).length"""
    assert page.run(clipped) == 0
