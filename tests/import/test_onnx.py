"""ONNX models: lifetimes, --dim, --in-place, bodies, functions and bad files."""

import random

import pytest
from onnx_models import BOOL, INT64, STRING, Importer, constant, graph, helper, info, model, node
from programs import DATA_DIR

X = info("x", [2, 3])
RELU = node("Relu", "x", "y")
TRANSFORMER = (DATA_DIR / "onnx" / "transformer_dynamic_batch.onnx").read_bytes()


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)


def test_an_unsorted_file_is_sorted_stably_and_weights_are_left_out(importer):
    nodes = [
        node("Add", "a b", "y", name="add"),
        node("Neg", "w", "b", name="neg"),
        node("Dropout", "x", "a mask", name="drop"),
    ]
    weights = helper.make_tensor("w", 1, [3], [0] * 3)
    plan = importer.plan(model(nodes, [X, info("w", [3])], initializer=[weights], opset=9))
    assert plan["order"] == ["neg", "drop", "add"]
    lives = {name: (b["lower"], b["upper"]) for name, b in plan["buffers"].items()}
    assert lives == {"x": (0, 3), "a": (2, 4), "y": (3, 4)}


def test_random_numbers_are_not_weights(importer):
    assert importer.sizes(model([node("RandomNormal", "", "y", shape=[5])])) == {"y": 20}


@pytest.mark.parametrize("place", ["embedded", "external"])
def test_large_weights_give_their_shape(importer, place):
    weights = helper.make_tensor("w", 1, [3, 5000], bytes(60000), raw=True)
    if place == "external":
        weights.ClearField("raw_data")
        weights.data_location = weights.EXTERNAL
        weights.external_data.add(key="location", value="absent.bin")
    source = model([node("MatMul", "x w", "y")], [X], initializer=[weights])
    assert importer.sizes(source) == {"x": 24, "y": 40000}


def test_an_exported_transformer_folds(importer):
    assert abs(importer.plan(TRANSFORMER, "--dim", "batch=64")["peak"] - 917568) <= 256
    importer.refuses(TRANSFORMER, ["--dim batch=N"])


def test_all_open_input_axes_are_listed_and_can_be_set(importer):
    source = model([RELU], [info("x", ["a=b", None]), info("z:0", [-1, "seq len"])])
    importer.refuses(source, ["--dim a=b=N --dim x:1=N --dim z:0:0=N --dim 'seq len=N'"])
    flags = ["--dim", "a=b=2", "--dim", "x:1=3", "--dim", "z:0:0=5", "--dim", "seq len=7"]
    assert importer.sizes(source, *flags) == {"x": 24, "z:0": 140, "y": 24}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["bach=2"], ["bach", "matches nothing", '"batch"']),
        (["batch=2", "x:1=4"], ["axis 1", "[2, 3]"]),
        (["batch=2", "x:2=4"], ["axis 2"]),
        (["batch=2", "x:0=4"], ["both 2 and 4"]),
        ([f"batch={2**62}"], ['"x"', "too large"]),
        (["batch=2"], ["Reshape", "[2, 3] cannot be reshaped to [3]"]),
    ],
)
def test_a_wrong_dim_is_refused(importer, settings, words):
    nodes = [constant("s", [3]), node("Reshape", "x s", "y")]
    source = model(nodes, [info("x", ["batch", 3])], [info("y", [3])])
    importer.refuses(source, words, *(word for s in settings for word in ("--dim", s)))


def test_shapes_stored_for_another_batch_are_not_believed(importer):
    inputs, stored = [info("x", ["n", 3])], [info("y", [1, 3]), info("z", [1, 3])]
    assert importer.sizes(model([RELU], inputs, value_info=stored), "--dim", "n=8")["y"] == 96
    assert "stored as [1, 3]" in importer.notes
    source = model([RELU, node("Own", "y", "z", domain="custom")], inputs, ["z"], value_info=stored)
    assert importer.sizes(source, "--dim", "n=1")["z"] == 12
    importer.refuses(source, ['"z"', "custom.Own"], "--dim", "n=8")


def test_a_stored_symbolic_shape_takes_dim(importer):
    nodes = [node("Own", "x", "y", domain="custom")]
    source = model(nodes, [info("x", ["n"])], [info("y", ["n", 5])])
    assert importer.sizes(source, "--dim", "n=3")["y"] == 60


def test_in_place_overwrites_and_views(importer):
    nodes = [node("Relu", "x", "a"), node("Flatten", "a", "b", axis=0), node("Neg", "b", "y")]
    assert importer.plan(model(nodes, [X]))["peak"] == 48
    assert importer.plan(model(nodes, [X]), "--in-place")["peak"] == 24


def test_in_place_spares_broadcast_narrower_and_returned_tensors(importer):
    nodes = [node("Add", "row x", "a"), node("Cast", "a", "y", to=INT64)]
    ops = importer.graph(model(nodes, [X, info("row", [3])]), "--in-place")["ops"]
    assert [op.get("in_place") for op in ops] == [[["a", "x"]], None]

    nodes = [node("Relu", "x", "a"), node("Flatten", "a", "v"), node("Neg", "a", "y")]
    buffers = importer.plan(model(nodes, [X], ["v", "y"]), "--in-place")["buffers"]
    assert buffers["v"]["offset"] == buffers["a"]["offset"] != buffers["y"]["offset"]


def branch(name, *ops):
    names = ["x", *(f"{name}{i}" for i in range(len(ops)))]
    return graph([node(op, *names[i : i + 2]) for i, op in enumerate(ops)], [], names[-1:])


def test_bodies_keep_outer_tensors_live_and_get_room(importer):
    inner = node(
        "If", "c", "r", then_branch=branch("t", "Neg", "Abs", "Exp"), else_branch=branch("e", "Neg")
    )
    other = graph([constant("k", [0.0] * 10, 1)], [], ["k"])
    outer = node("If", "c", "y", then_branch=graph([inner], [], ["r"]), else_branch=other)
    imported = importer.graph(model([outer], [X, info("c", [], BOOL)]))
    assert imported["ops"][0]["inputs"] == ["c", "x"]
    assert imported["ops"][0]["workspaces"] == [24, 24, 24]
    assert imported["tensors"][-1] == {"id": "y", "size": 40, "element_size": 4, "kind": "output"}


def test_a_known_condition_picks_the_branch(importer):
    choice = node(
        "If", "c", "y", then_branch=branch("t", "NonZero"), else_branch=branch("e", "Neg")
    )
    assert importer.sizes(model([constant("c", False, BOOL), choice], [X]))["y"] == 24


COUNT_FOUND = [node("NonZero", "x", "at"), node("Shape", "at", "n", start=1)]


def filled(name, count):
    return [constant(f"{name}_shape", [count]), node("Expand", f"s {name}_shape", name)]


def if_none_found(then_nodes):
    choice = node(
        "If",
        "none",
        "r",
        then_branch=graph(then_nodes, [], ["t"]),
        else_branch=graph(filled("e", 10), [], ["e"]),
    )
    nodes = [constant("zero", [0]), node("Equal", "n zero", "none"), choice, node("Neg", "r", "y")]
    return model(COUNT_FOUND + nodes, [X, info("s", [])])


def test_a_branch_that_only_shorter_data_takes_gets_room(importer):
    most = ["--dim", "at:1=6"]
    assert importer.sizes(if_none_found(filled("t", 1)), *most)["y"] == 40
    larger = if_none_found(filled("t", 100))
    importer.refuses(larger, ["different shapes", "--dim r:0=N"], *most)
    imported = importer.graph(larger, *most, "--dim", "r:0=100")
    assert imported["ops"][-2]["workspaces"] == [400] and imported["tensors"][-1]["size"] == 400
    unsized = if_none_found([node("Own", "x", "t", domain="custom")])
    importer.refuses(unsized, ["custom.Own"], *most)


def test_an_input_that_data_may_leave_to_be_broadcast_is_not_overwritten(importer):
    nodes = [node("NonZero", "x", "at"), node("Add", "at all", "y")]
    source = model(nodes, [X, info("all", [2, 6], INT64)])
    ops = importer.graph(source, "--dim", "at:1=6", "--in-place")["ops"]
    assert ops[1]["in_place"] == [["y", "all"]]


def test_a_random_branch_makes_no_weight(importer):
    noise = graph([node("RandomNormal", "", "r", shape=[5])], [], ["r"])
    choice = node("If", "c", "y", then_branch=noise, else_branch=noise)
    assert importer.sizes(model([constant("c", True, BOOL), choice])) == {"y": 20}


def loop(step, trips):
    inputs = [info("i", [], INT64), info("go", [], BOOL), info("state")]
    body = graph([step, node("Neg", "x", "item")], inputs, ["go", "next", "item"])
    return model(
        [constant("n", 5), node("Loop", f"{trips} - x", "y all", body=body)], [X], ["y", "all"]
    )


def test_a_loop_stacks_its_items(importer):
    step = node("Add", "state x", "next")
    imported = importer.graph(loop(step, "n"))
    assert [tensor["size"] for tensor in imported["tensors"]] == [24, 24, 120]
    assert imported["ops"][1]["workspaces"] == [24, 24, 24, 8, 1]
    importer.refuses(loop(step, "-"), ["iterations", "--dim all:0=N"])
    assert importer.sizes(loop(step, "-"), "--dim", "all:0=2")["all"] == 48


def test_a_growing_loop_needs_a_bound(importer):
    source = loop(node("Concat", "state x", "next", axis=0), "n")
    importer.refuses(source, ["Loop", "--dim state:0=N"])
    assert importer.sizes(source, "--dim", "state:0=12")["y"] == 144


def test_scan(importer):
    nodes = [node("Add", "sum column", "next"), node("Concat", "next next", "item", axis=0)]
    body = graph(nodes, [info("sum"), info("column")], ["next", "item"])
    scan = node("Scan", "s x", "y all", body=body, num_scan_inputs=1, scan_input_axes=[1])
    sizes = importer.sizes(model([scan], [X, info("s", [2])], ["y", "all"]))
    assert (sizes["y"], sizes["all"]) == (8, 48)


def function(name, nodes):
    return helper.make_function("custom", name, ["a"], ["b"], nodes, [helper.make_opsetid("", 17)])


def test_functions_are_inlined_with_their_attributes(importer):
    cast = node("Cast", "t", "b")
    cast.attribute.add(name="to", ref_attr_name="kind", type=2)
    calls = [
        node("F", "x", "h", domain="custom", name="one", kind=INT64),
        node("F", "h", "y", domain="custom", name="two", kind=BOOL),
    ]
    source = model(calls, [X], functions=[function("F", [node("Neg", "a", "t"), cast])])
    assert importer.sizes(source) == {"x": 24, "one/t": 24, "h": 48, "two/t": 48, "y": 6}


def nested(depth):
    body = branch("leaf", "Neg")
    for _ in range(depth):
        body = graph([node("If", "c", "y", then_branch=body, else_branch=branch("e", "Neg"))])
    return model(body.node, [X, info("c", [], BOOL)])


def calling_itself():
    again = function("F", [node("F", "a", "b", domain="custom")])
    return model([node("F", "x", "y", domain="custom")], [X], functions=[again])


REFUSED = {
    "cycle": model([node("Add", "x y", "a"), node("Neg", "a", "y")], [X]),
    'needs tensor "ghost"': model([node("Neg", "ghost", "y")], [X]),
    '"y" is defined twice': model([RELU, RELU], [X]),
    "no nodes": model([], [X], ["x"]),
    "strings": model([node("Cast", "x", "y", to=STRING)], [X]),
    "sequence": model([node("SequenceConstruct", "x", "y")], [X]),
    "element type, 99": model([RELU], [info("x", [1], 99)]),
    "Relu has no known size: no shape rule": model([RELU], [X], opset=99),
    "not positive": model([node("Conv", "x x", "y", strides=[0])], [info("x", [1, 1, 4])]),
    "input 1 is missing": model([node("MatMul", "x", "y")], [X]),
    "nest more than": nested(26),
    "calls itself": calling_itself(),
    "cut short": TRANSFORMER[:40000],
    "does not start like one": b"ir_version: 8\ngraph {\n}\n",
    "not an ONNX model": b"\x08\x07\x12\x01a\x3a\x03\x0f\x0f\x0f",
    "no graph": b"\x08\x01\x12\x03abc",
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_bad_model_is_refused_with_the_cause(importer, words):
    importer.refuses(REFUSED[words], [words])


def test_a_damaged_file_never_crashes_the_importer(importer):
    generator = random.Random(1)
    whole = loop(node("Add", "state x", "next"), "n").SerializeToString()
    for _ in range(30):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] = generator.randrange(32)
        importer.run("convert", bytes(damaged), "-o", importer.converted)
        for sign in ("signal", "crash", "Sanitizer", "runtime error"):
            assert sign not in importer.notes


@pytest.mark.parametrize("bulk", [{"name": "n" * 100_000}, {"numbers": [0] * 50_000}], ids=range(2))
def test_functions_that_multiply_a_large_node_are_refused(importer, bulk):
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("custom", 1)]
    nodes, functions = [node("Neg", "a", "b", **bulk)], []
    for level in range(13):
        functions.append(helper.make_function("custom", f"f{level}", ["a"], ["b"], nodes, opsets))
        nodes = [node(f"f{level}", *names, domain="custom") for names in ("am", "mb")]
    source = model([node("f12", "x", "y", domain="custom")], [X], functions=functions)
    importer.refuses(source, ["functions take more than the limit"])
