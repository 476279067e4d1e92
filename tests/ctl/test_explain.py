"""memplanctl explain on CSV and graph files."""

import json
import random

import pytest
from explanations import as_csv, check_levers, check_steps_and_shrink, json_from, rows_of
from programs import DATA_DIR

GRAPHS = DATA_DIR / "cases/graph"
# Steps 1 and 3 tie, and only `skip` is in both.
TIED = "id,lower,upper,size\nskip,0,4,45\na,1,2,55\nb,3,4,55\nc,2,3,50\n"
CHAIN = {
    "tensors": [
        {"id": "x", "size": 100, "kind": "input"},
        {"id": "weights", "size": 9000, "kind": "external"},
        {"id": "h", "size": 400},
        {"id": "r", "size": 400},
        {"id": "half", "size": 200, "view_of": "r"},
        {"id": "y", "size": 150, "kind": "output"},
    ],
    "ops": [
        {"id": "n0", "type": "Conv", "inputs": ["x", "weights"], "outputs": ["h"]}
        | {"workspaces": [50]},
        {"id": "n1", "type": "Relu", "inputs": ["h"], "outputs": ["r"], "in_place": [["r", "h"]]},
        {"id": "n2", "inputs": ["half"], "outputs": ["y"]},
    ],
}


def explain(text, *flags):
    return json_from("explain", "-", *flags, input=text)


def random_rows(pick):
    rows = []
    for index in range(pick.randint(1, 14)):
        lower, size = pick.randrange(10), pick.choice([0, 8, 8, 8, 16, 16, 24, 64])
        upper, gaps = lower + pick.randint(1, 6), ""
        if upper - lower > 2 and size > 0 and pick.random() < 0.4:
            gaps = f"{lower + 1}-{upper - 1}" + pick.choice(["", "@0:4", "@2:8"])
        rows.append({"id": f"b{index}", "lower": lower, "upper": upper, "size": size, "gaps": gaps})
    return rows


@pytest.mark.parametrize("has_capacity", [False, True])
def test_steps_and_shrink_agree_with_counting_every_step(daemon, has_capacity):
    pick = random.Random(20)
    longest = 0
    for _ in range(60):
        rows = random_rows(pick)
        capacity = pick.randrange(1, 150) if has_capacity else None
        flags = ["--capacity", capacity] if has_capacity else []
        explanation = explain(as_csv(rows, rows[0]), "--socket", daemon.socket, *flags)
        check_steps_and_shrink(explanation, rows, capacity)
        longest = max(longest, len(explanation["shrink"]))
    assert longest > 1


def test_one_buffer_that_is_in_every_tied_step_is_preferred():
    explanation = explain(TIED)
    assert explanation["steps"] == [
        {"step": 1, "op": None, "type": None, "bytes": 100, "buffers": ["a", "skip"]},
        {"step": 3, "op": None, "type": None, "bytes": 100, "buffers": ["b", "skip"]},
    ]
    assert (explanation["shrink"], explanation["levers"]) == (["skip"], [])


def test_a_capacity_that_is_enough_leaves_nothing_to_shrink(ctl):
    explanation = explain(TIED, "--capacity", 100)
    assert (explanation["steps"], explanation["shrink"]) == ([], [])
    assert "No step has more" in ctl("explain", "-", "--capacity", 100, input=TIED).stdout


@pytest.mark.parametrize("rows", ["", "a,0,3,0\n"])
def test_a_problem_without_bytes(ctl, rows):
    text = "id,lower,upper,size\n" + rows
    check_steps_and_shrink(explain(text), rows_of(text))
    assert ctl("explain", "-", input=text).returncode == 0


def test_steps_that_are_timestamps_share_an_entry(ctl):
    last = 2**63 - 2
    text = f"id,lower,upper,size\na,5,{last + 1},10\nb,{10**15},{last + 1},10\n"
    [entry] = explain(text)["steps"]
    assert (entry["step"], entry["last_step"], entry["buffers"]) == (10**15, last, ["a", "b"])
    assert f"{10**15} to {last}" in ctl("explain", "-", input=text).stdout


def test_a_few_steps_with_huge_numbers_are_listed_one_by_one():
    text = f"id,lower,upper,size\na,0,1,1\nb,{2**62},{2**62 + 3},10\n"
    check_steps_and_shrink(explain(text), rows_of(text))


def test_a_graphs_steps_have_ops_and_an_in_place_pair_is_one_buffer(ctl):
    explanation = explain(json.dumps(CHAIN))
    assert explanation["steps"] == [
        {"step": 1, "op": "n0", "type": "Conv", "bytes": 550}
        | {"buffers": ["h", "x", "n0/workspace0"]},
        {"step": 3, "op": "n2", "type": None, "bytes": 550, "buffers": ["h", "y"]},
    ]
    assert explanation["shrink"] == ["h"]
    assert explanation["in_place"] == {"h": ["r"]}
    assert "in its place  r\n" in ctl("explain", "-", input=json.dumps(CHAIN)).stdout


@pytest.mark.parametrize("path", sorted(GRAPHS.glob("*.json")), ids=lambda path: path.stem)
def test_graphs_agree_with_their_rows_and_with_plan(ctl, daemon, path):
    common = [path, "--socket", daemon.socket]
    explanation = json_from("explain", *common)
    assert explanation["peak"] == json_from("plan", *common)["peak"]
    check_levers(explanation, *common)
    if (rows := ctl("convert", *common, "-o", "-")).returncode == 0:
        check_steps_and_shrink(explanation, rows_of(rows.stdout))
    else:
        assert explanation["steps"]
        assert explanation["shrink"]


def test_under_the_best_order_steps_have_that_orders_ops():
    common = [GRAPHS / "branches_listed.json", "--order", "best"]
    order = json_from("plan", *common)["order"]
    assert order != json_from("plan", common[0])["order"]
    steps = json_from("explain", *common, "--capacity", 1)["steps"]
    assert [step["op"] for step in steps if 0 < step["step"] <= len(order)] == order


def test_streams_get_a_remark_and_the_listed_order_as_a_lever():
    explanation = json_from("explain", GRAPHS / "streams.json")
    assert any("may run at once" in remark for remark in explanation["remarks"])
    peaks = check_levers(explanation, GRAPHS / "streams.json")
    assert peaks["--order listed"] == explanation["most_live"] < explanation["peak"]


def test_bytes_that_two_tensors_overlap_in_count_once():
    graph = (DATA_DIR / "release-2/graph.json").read_text()
    explanation = explain(graph, "--capacity", 1030)
    assert [(step["op"], step["bytes"]) for step in explanation["steps"]] == [("conv", 1064)]
    assert explanation["shrink"] in (["x"], ["h"])
    explanation = explain(graph, "--capacity", 999)
    assert (sorted(explanation["shrink"]), explanation["most_live_without"]) == (["h", "x"], 28)


def test_pins_and_a_strategy_are_levers():
    text = "id,lower,upper,size,offset\na,0,1,10,100\nb,1,2,20,\nc,2,3,30,\n"
    flags = ["--strategy", "basic"]
    peaks = check_levers(explain(text, *flags), "-", *flags, input=text)
    assert peaks["--strategy auto"] == 110
    assert peaks["--ignore-offsets"] == 60
    assert peaks["--strategy auto --ignore-offsets"] == 30


def test_the_text_says_what_a_lever_saves_and_needs(ctl):
    path = GRAPHS / "branches_listed.json"
    best = json_from("plan", path, "--order", "best")["peak"]
    done = ctl("explain", path, "--capacity", best)
    assert done.returncode == 0
    for words in "too small by", "--order best: ", "less, fits", "Needs a runtime that runs one":
        assert words in done.stdout


def test_the_text_is_short_and_ids_cannot_steer_the_terminal(ctl):
    rows = "".join(f"\x1b[2J{i},{i},{i + 1},8\n" for i in range(100))
    shown = ctl("explain", "-", input="id,lower,upper,size\n" + rows).stdout
    assert "100 steps have the most bytes live" in shown
    assert shown.count("and 88 more") == 2
    assert "[2J0" in shown
    assert "\x1b" not in shown


def test_only_a_capacity_that_fails_points_to_explain(ctl):
    done = ctl("plan", "-", "--capacity", 99, input=TIED)
    assert done.returncode == 3
    assert "memplanctl explain" in done.stderr
    assert ctl("plan", "-", "--capacity", 100, input=TIED).stderr == ""
