"""Which placements `verify` accepts for the op key `overlap`."""

import csv
import json

import pytest
from programs import refused

ORDERS = ["listed", "streams", "any", "best"]
FAR = 1000


def tensor(name, size=100, **keys):
    return {"id": name, "size": size, **keys}


def op(name, inputs, outputs, **keys):
    return {"id": name, "inputs": list(inputs), "outputs": list(outputs), **keys}


def convolution(*tensors, before=(), after=(), inputs="a", outputs="b", **keys):
    """The op `conv` may start b 10 bytes below a. Tensors replace those of the same id."""
    known = {each["id"]: each for each in (tensor("a"), tensor("b"), *tensors)}
    conv = op("conv", inputs, outputs, **{"overlap": [["b", "a", 10]], **keys})
    return {"tensors": list(known.values()), "ops": [op("make", "", "a"), *before, conv, *after]}


@pytest.fixture
def judge(ctl, tmp_path):
    """The verdict on offsets by id. With pools, each is a pool's name and an offset."""

    def run(graph, offsets, *flags):
        (tmp_path / "net.json").write_text(json.dumps(graph))
        sizes = {each["id"]: each["size"] for each in graph["tensors"]} | {"conv/workspace0": 10}
        buffers = [
            {"id": name, "size": sizes[name]}
            | ({"pool": at[0], "offset": at[1]} if isinstance(at, tuple) else {"offset": at})
            for name, at in offsets.items()
        ]
        plan = {"buffers": buffers, "order": [each["id"] for each in graph["ops"]]}
        done = ctl("verify", tmp_path / "net.json", "-", "--json", *flags, input=json.dumps(plan))
        assert done.returncode in (0, 3), done.stderr
        verdict = json.loads(done.stdout)
        assert verdict["valid"] or "can be in use at once" in verdict["message"]
        return verdict

    return run


@pytest.mark.parametrize("order", ORDERS)
def test_the_output_starts_a_whole_lead_below_or_stays_clear(judge, order):
    starts = {0: True, 89: True, 90: True, 91: False, 100: False, 110: False, 199: False, 200: True}
    for start, valid in starts.items():
        assert judge(convolution(), {"a": 100, "b": start}, "--order", order)["valid"] == valid


def test_the_lead_is_between_the_views_that_are_named(judge):
    graph = convolution(
        tensor("v", 60, view_of="a", view_offset=40),
        tensor("w", 50, view_of="b", view_offset=5),
        inputs="v",
        outputs="w",
        overlap=[["w", "v", 10]],
    )
    for start, valid in (25, True), (26, False):
        assert judge(graph, {"a": 0, "v": 40, "b": start, "w": start + 5})["valid"] == valid


def test_any_permission_of_a_pair_will_do(judge):
    graph = convolution(in_place=[["b", "a"]], overlap=[["b", "a", 2**63 - 1], ["b", "a", 10]])
    for start, valid in (10, True), (11, False), (20, True):
        assert judge(graph, {"a": 20, "b": start})["valid"] == valid


# Each has a graph, offsets besides those of a and b, and other offsets for which it is valid.
BROKEN = {
    "no permission": (convolution(overlap=[]), {}, {"b": FAR}),
    "the input is read later": (convolution(after=[op("late", "a", "")]), {}, {"b": FAR}),
    "the input lives to the end": (convolution(tensor("a", kind="output")), {}, {"b": FAR}),
    "the output lives from the start": (
        convolution(tensor("b", kind="persistent")),
        {},
        {"b": FAR},
    ),
    "a view of the input is read later": (
        convolution(tensor("v", 1, view_of="a"), after=[op("late", "v", "")]),
        {"v": 110},
        {"b": FAR},
    ),
    "a view of the output was written before": (
        convolution(tensor("v", 1, view_of="b"), before=[op("early", "", "v")]),
        {"v": 100},
        {"b": FAR, "v": FAR},
    ),
    "the op reads the input through a view too": (
        convolution(tensor("v", 1, view_of="a"), inputs="av"),
        {"v": 110},
        {"b": FAR},
    ),
    "the op writes the output through a view too": (
        convolution(tensor("v", 1, view_of="b", view_offset=50), outputs="bv"),
        {"v": 150},
        {"b": FAR, "v": FAR + 50},
    ),
    "the output touches another input": (
        convolution(tensor("c", 10, kind="input"), inputs="ac"),
        {"c": 91},
        {"c": 90},
    ),
    "the output touches a workspace": (
        convolution(workspaces=[10]),
        {"conv/workspace0": 91},
        {"conv/workspace0": 90},
    ),
    "a workspace touches the rest of the input": (
        convolution(workspaces=[10]),
        {"conv/workspace0": 209},
        {"conv/workspace0": 210},
    ),
    "the input goes to two outputs": (
        convolution(
            tensor("b", 20), tensor("c", 20), outputs="bc", overlap=[["b", "a", 10], ["c", "a", 0]]
        ),
        {"b": 91, "c": 110},
        {"b": 90},
    ),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("case", BROKEN)
def test_each_condition_is_checked(judge, case, order):
    graph, others, mended = BROKEN[case]
    offsets = {"a": 110, "b": 100, **others}
    assert not judge(graph, offsets, "--order", order)["valid"]
    assert judge(graph, offsets | mended, "--order", order)["valid"]


@pytest.mark.parametrize("order", ["streams", "any"])
def test_other_users_must_be_certain_to_keep_their_side_of_the_op(judge, order):
    def is_valid(graph, **others):
        return judge(graph, {"a": 10, "b": 0, **others}, "--order", order)["valid"]

    reader = [op("side", "a", "", stream=1)]
    graph = convolution(before=reader)
    assert not is_valid(graph)
    graph["ops"][-1]["after"] = ["side"]
    assert is_valid(graph)

    graph = convolution(tensor("v", 1, view_of="b"), after=[op("side", "", "v", stream=1)])
    assert not is_valid(graph, v=0)
    graph["ops"][-1]["after"] = ["conv"]
    assert is_valid(graph, v=0)


def test_a_lead_counts_only_within_a_pool(judge):
    pools = "--pool=fast=200", "--pool=slow"
    assert judge(convolution(), {"a": ("slow", 10), "b": ("slow", 0)}, *pools)["valid"]
    assert not judge(convolution(), {"a": ("slow", 9), "b": ("slow", 0)}, *pools)["valid"]
    assert judge(convolution(), {"a": ("fast", 9), "b": ("slow", 0)}, *pools)["valid"]


@pytest.mark.parametrize("order", ORDERS)
def test_a_run_of_overlaps_passes_over_earlier_tensors(judge, order):
    graph = convolution(tensor("c"), after=[op("next", "b", "c", overlap=[["c", "b", 7]])])
    assert judge(graph, {"a": 17, "b": 7, "c": 0}, "--order", order)["peak"] == 117
    assert not judge(graph, {"a": 17, "b": 7, "c": 1}, "--order", order)["valid"]


def test_a_triple_must_be_the_ops_own(daemon, connect):
    connection = connect(daemon)
    for triple, message in [
        (["a", "b", 1], "must be one of its outputs, then one of its inputs"),
        (["b", "a"], "triples"),
        (["b", "a", -1], '"overlap" must be'),
        (["b", "z", 1], "unknown tensor"),
    ]:
        with refused("invalid", message):
            connection.call("plan", graph=convolution(overlap=[triple]))


@pytest.mark.parametrize("order", ORDERS)
def test_the_bound_of_a_verdict_allows_for_overlaps(judge, order):
    """These offsets are the best there are. In the second, the output covers two inputs."""
    verdict = judge(convolution(), {"a": 10, "b": 0}, "--order", order)
    assert 100 <= verdict["bound"] <= verdict["peak"] == 110
    pooled = {"a": ("fast", 10), "b": ("fast", 0)}
    verdict = judge(convolution(), pooled, "--order", order, "--pool=fast=200", "--pool=slow")
    assert 100 <= verdict["bound"] <= verdict["peak"] == 110
    graph = convolution(
        tensor("b", 210),
        tensor("c", kind="input"),
        inputs="ac",
        overlap=[["b", "a", 10], ["b", "c", 10]],
    )
    verdict = judge(graph, {"a": 10, "c": 110, "b": 0}, "--order", order)
    assert verdict["bound"] <= verdict["peak"] == 210


def test_a_placed_csv_keeps_the_rest_of_an_input_as_a_window(ctl):
    placed = ctl("plan", "-", "-o", "-", input=json.dumps(convolution())).stdout
    assert placed == "id,lower,upper,size,gaps,offset\na,1,3,100,2-3@90:100,10\nb,2,3,100,,0\n"
    assert ctl("verify", "-", input=placed).returncode == 0
    assert ctl("verify", "-", input=placed.replace(",,0", ",,1")).returncode == 3
    assert ctl("verify", "-", input=placed + "guest,2,3,1,,109\n").returncode == 3


def test_a_converted_csv_keeps_an_overlap_apart(ctl):
    done = ctl("convert", "-", "-o", "-", input=json.dumps(convolution()))
    assert done.stdout == "id,lower,upper,size\na,1,3,100\nb,2,3,100\n"
    assert "keeps such pairs apart" in done.stderr


@pytest.mark.parametrize(("strategy", "peak"), [("auto", 110), ("best", 200), ("compact", 200)])
def test_a_strategy_that_uses_no_overlap_says_so(ctl, strategy, peak):
    flags = "plan", "-", "--json", "--strategy", strategy
    done = ctl(*flags, input=json.dumps(convolution()))
    assert json.loads(done.stdout)["peak"] == peak
    assert ("only the strategy auto" in done.stderr) == (peak == 200)
    assert ctl(*flags, input=json.dumps(convolution(overlap=[]))).stderr == ""


def test_a_header_warns_of_a_graphs_own_overlaps(ctl):
    for graph, warns in (convolution(), True), (convolution(overlap=[]), False):
        done = ctl("plan", "-", "-o", "-", "--prefix", "NET", input=json.dumps(graph))
        assert done.returncode == 0
        assert ("the graph's leads" in done.stdout) == warns


@pytest.mark.parametrize("permission", [{}, {"overlap": [], "in_place": [["b", "a"]]}])
@pytest.mark.parametrize(("pool", "has_heir"), [("fast", True), ("slow", False)])
def test_an_heir_lies_in_the_same_pool(ctl, permission, pool, has_heir):
    """In two pools, both start at 0 and yet share no byte, so a keeps its last step."""
    graph = convolution(tensor("a", pool="fast"), tensor("b", pool=pool), **permission)
    pools = "--pool=fast=150", "--pool=slow"
    placed = ctl("plan", "-", "-o", "-", *pools, input=json.dumps(graph)).stdout
    row = next(csv.DictReader(placed.splitlines()))
    assert (row["id"], row["pool"]) == ("a", "fast")
    assert (row["upper"] == "2" or row.get("gaps") == "2-3@90:100") == has_heir
    assert ctl("verify", "-", *pools, input=placed).returncode == 0
