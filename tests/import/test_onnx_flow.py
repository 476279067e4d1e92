"""ONNX inputs with defaults, branches that cannot run, and the shapes that functions store."""

import pytest
from onnx_models import BOOL, FLOAT, INT64, Importer, constant, graph, helper, info, model, node
from programs import DATA_DIR

FAULTS = [
    ("convtranspose_cropped", [], 64),
    ("convtranspose_full_output_shape", [], 576),
    ("slice_reverse_int_max", [], 36),
    ("input_with_default", ["--dim", "n=100"], 25856),
    ("if_branch_for_other_length", ["--dim", "n=16"], 64),
    ("if_branch_for_other_length", ["--dim", "n=8"], 32),
    ("onehot_repeats", ["--dim", "b=3"], 144),
    ("function_value_info", [], 32),
]


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)


@pytest.mark.parametrize(("name", "flags", "size"), FAULTS)
def test_a_file_that_was_planned_wrongly_or_refused(importer, name, flags, size):
    source = (DATA_DIR / "faults" / f"{name}.onnx").read_bytes()
    assert importer.sizes(source, *flags)["y"] == size


def with_default(nodes, declared, dims, values, version=8):
    """The inputs are "x", of shape [n], and the declared one."""
    element = declared.type.tensor_type.elem_type
    default = helper.make_tensor(declared.name, element, dims, values)
    source = model(nodes, [info("x", ["n"]), declared], initializer=[default])
    source.ir_version = version
    return source


@pytest.mark.parametrize(
    ("axis", "flags"),
    [("n", ["n=5"]), ("n", ["x:0=5"]), (None, ["n=5", "w:0=5"]), ("m", ["n=5", "m=5"])],
)
def test_a_default_becomes_an_input_when_its_axis_is_named(importer, axis, flags):
    source = with_default([node("Concat", "x w", "y", axis=0)], info("w", [axis]), [1], [0])
    sizes = importer.sizes(source, *(word for flag in flags for word in ("--dim", flag)))
    assert sizes == {"x": 20, "w": 20, "y": 40}


@pytest.mark.parametrize(
    ("axis", "version", "noted"), [(1, 8, False), ("n", 3, False), ("m", 8, True)]
)
def test_other_defaults_stay_weights(importer, axis, version, noted):
    source = with_default([node("Add", "x w", "y")], info("w", [axis]), [1], [0], version)
    assert importer.sizes(source, "--dim", "n=5") == {"x": 20, "y": 20}
    assert ("--dim m=N" in importer.notes) if noted else not importer.notes


@pytest.mark.parametrize(("through", "noted"), [("Abs", True), ("Shape", False)])
def test_a_default_value_that_decides_a_shape_gets_a_note(importer, through, noted):
    nodes = [node(through, "w", "r"), node("Tile", "x r", "y")]
    importer.sizes(with_default(nodes, info("w", [1], INT64), [1], [3]), "--dim", "n=5")
    assert ('the default value of input "w" decides' in importer.notes) == noted


def test_a_default_number_of_iterations_gets_a_note(importer):
    formals = [info("i", [], INT64), info("go", [], BOOL)]
    body = graph([node("Relu", "x", "r")], formals, ["go", "r"])
    source = with_default([node("Loop", "w -", "y", body=body)], info("w", [], INT64), [], [3])
    assert importer.sizes(source, "--dim", "n=5")["y"] == 60
    assert 'the default value of input "w" decides' in importer.notes


def choice(condition, output, then, otherwise):
    """Each branch is a list of nodes, of which the last gives the result."""
    then, otherwise = (graph(nodes, [], nodes[-1].output) for nodes in (then, otherwise))
    return node("If", condition, output, then_branch=then, else_branch=otherwise)


@pytest.mark.parametrize("value", [False, True])
def test_an_if_on_a_default_has_room_for_both_branches(importer, value):
    branches = [node("Concat", "x x x", "a", axis=0)], [node("Relu", "x", "b")]
    nodes = [node("Not", "w", "c"), choice("c", "z", *branches), node("Neg", "z", "y")]
    source = with_default(nodes, info("w", [], BOOL), [], [value])
    assert importer.sizes(source, "--dim", "n=5") == {"x": 20, "z": 60, "y": 60}


def test_a_larger_result_stands_for_the_defaults_only_if_no_axis_is_shorter(importer):
    row = [node("Concat", "x x", "twice", axis=0), node("Unsqueeze", "twice zero", "a")]
    column = [node("Unsqueeze", "x one", "b")]
    nodes = [constant("zero", [0]), constant("one", [1]), node("Not", "w", "c")]
    nodes += [choice("c", "z", row, column), node("ReduceSum", "z one", "y")]
    source = with_default(nodes, info("w", [], BOOL), [], [True])
    importer.refuses(source, ["--dim z:0=N --dim z:1=N"], "--dim", "n=5")
    assert importer.sizes(source, "--dim=n=5", "--dim=z:0=5", "--dim=z:1=10")["y"] == 20


def reshaping(name, length, source="x"):
    return [constant(f"{name}_shape", [2, length]), node("Reshape", f"{source} {name}_shape", name)]


def branching(nodes, length="n"):
    return model(nodes, [info("x", [length]), info("c", [], BOOL)])


@pytest.mark.parametrize(("length", "flags"), [("n", ["--dim", "n=16"]), (16, [])])
def test_a_branch_cannot_run_if_none_of_its_own_can(importer, length, flags):
    inner = choice("c", "inner", reshaping("a", 3), reshaping("b", 4))
    early = node("Concat", "x x x", "early", axis=0)
    nodes = [choice("c", "z", [early, inner], reshaping("d", 8)), node("Relu", "z", "y")]
    result = importer.graph(branching(nodes, length), *flags)
    assert {tensor["id"]: tensor["size"] for tensor in result["tensors"]}["y"] == 64
    assert "planning for the else_branch" in importer.notes
    assert 192 in result["ops"][0]["workspaces"]


def test_one_branch_must_run(importer):
    nodes = [choice("c", "y", reshaping("a", 3), reshaping("b", 4))]
    importer.refuses(branching(nodes), ["cannot run"], "--dim", "n=16")


def test_a_branch_whose_size_is_only_unknown_is_not_dropped(importer):
    nodes = [choice("c", "y", [node("Mystery", "x", "a", domain="custom")], reshaping("b", 8))]
    importer.refuses(branching(nodes, 16), ["custom.Mystery"])


def test_a_branch_that_fewer_elements_would_fit_is_not_dropped(importer):
    then = [*reshaping("a", 3, "at"), node("Concat", "a a a a", "many", axis=0)]
    nodes = [node("NonZero", "x", "at"), choice("c", "y", then, [node("Neg", "at", "b")])]
    assert importer.sizes(branching(nodes, 16))["y"] == 4 * 2 * 3 * 8


def test_a_branch_that_fits_another_runtimes_pool_is_not_dropped(importer):
    pool = node("MaxPool", "x", "p", kernel_shape=[2], strides=[4], ceil_mode=1)
    nodes = [choice("c", "y", [pool, *reshaping("a", 1, "p")], [node("Neg", "x", "b")])]
    importer.refuses(model(nodes, [info("x", [1, 1, 8]), info("c", [], BOOL)]), ["Reshape"])


def calling_twice(first_op, lengths):
    nodes = [first_op, node("Relu", "b", "c")]
    function = helper.make_function("custom", "F", ["a"], ["c"], nodes, [])
    # Field 12 is value_info, which older Python packages do not know.
    stored = info("b", [8], FLOAT).SerializeToString()
    function.MergeFromString(bytes([12 << 3 | 2, len(stored)]) + stored)
    calls = [node("F", "u", "y", domain="custom"), node("F", "v", "z", domain="custom")]
    inputs = [info("u", lengths[:1]), info("v", lengths[1:])]
    return model(calls, inputs, ["y", "z"], functions=[function])


def test_a_shape_in_a_function_holds_only_for_calls_that_are_alike(importer):
    mystery = node("Mystery", "a", "b", domain="custom")
    assert importer.sizes(calling_twice(mystery, [8, 8]))["z"] == 32
    importer.refuses(calling_twice(mystery, [8, 16]), ["calls whose inputs differ"])
    sizes = importer.sizes(calling_twice(node("Neg", "a", "b"), [2, 16]))
    assert (sizes["y"], sizes["z"]) == (8, 64)
