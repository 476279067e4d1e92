"""ONNX lengths that depend on data, stored shapes that do not hold, and what is asked for."""

import pytest
from onnx_models import BOOL, INT64, Importer, constant, graph, info, model, node
from programs import DATA_DIR

X = info("x", [6])
COUNT = [node("NonZero", "x", "at"), node("Shape", "at", "n", start=1), constant("six", [6])]
FILL = node("ConstantOfShape", "m", "y")


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)


def dims(*settings):
    return [word for setting in settings for word in ("--dim", setting)]


def own(source, result):
    return node("Own", source, result, domain="custom")


@pytest.mark.parametrize(
    ("name", "flags", "sizes"),
    [
        ("nonzero_stored_count", [], {"at": 512}),
        ("nonzero_bound", [], {"t": 80}),
        ("negated_count", dims("at:1=100", "y:0=100"), {"y": 400}),
        ("stale_shape_after_custom_op", dims("b=16"), {"h": 512, "y": 512}),
        ("expr_dim", dims("past=4", "seq=4"), {"t": 256}),
    ],
)
def test_a_file_that_was_planned_wrongly_or_refused(importer, name, flags, sizes):
    source = (DATA_DIR / "faults" / f"{name}.onnx").read_bytes()
    assert sizes.items() <= importer.sizes(source, *flags).items()


def test_a_maximum_gets_a_note_and_dim_lowers_it(importer):
    source = model([*COUNT, node("Neg", "at", "y")], [X], value_info=[info("at", [1, "k"], INT64)])
    assert importer.sizes(source)["y"] == 48
    assert "--dim at:1=6" in importer.notes
    for setting, size in ("at:1=2", 16), ("k=2", 16), ("k=9", 48):
        assert importer.sizes(source, *dims(setting))["y"] == size
        assert importer.notes == ""


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Sub", "six n", "m"), FILL],
        [node("Div", "six n", "m"), FILL],
        [node("Mod", "n six", "m"), FILL],
        [node("Neg", "n", "q"), node("Add", "six q", "m"), FILL],
        [constant("k", [-1]), node("Mul", "n k", "q"), node("Add", "q six", "m"), FILL],
        [
            node("Less", "n six", "few"),
            node("Where", "few six n", "q"),
            node("Sub", "q n", "m"),
            FILL,
        ],
        [constant("k", [-1]), node("Concat", "k n", "s", axis=0), node("Reshape", "x s", "y")],
    ],
)
def test_what_grows_as_data_shrinks_is_asked_for(importer, nodes):
    source = model(COUNT + nodes, [X])
    importer.refuses(source, ["--dim y:0=N"])
    assert importer.sizes(source, *dims("y:0=6"))["y"] >= 24


@pytest.mark.parametrize(
    ("nodes", "size"),
    [
        ([node("Neg", "n", "q"), node("Sub", "six q", "m"), FILL], 48),
        ([node("Slice", "x n six", "y")], 24),
        (
            [
                constant("a", [-2]),
                constant("b", [3]),
                constant("c", [1]),
                node("Slice", "at a b c", "y"),
            ],
            16,
        ),
    ],
)
def test_what_can_be_bounded_needs_no_flag(importer, nodes, size):
    assert importer.sizes(model(COUNT + nodes, [X]))["y"] == size


def test_a_branch_passes_on_that_its_length_varies(importer):
    found = graph([node("NonZero", "x", "t")], [], ["t"])
    nodes = [node("If", "c", "at", then_branch=found, else_branch=found), *COUNT[1:]]
    source = model([*nodes, node("Sub", "six n", "m"), FILL], [X, info("c", [], BOOL)])
    importer.refuses(source, ["--dim y:0=N"])


@pytest.mark.parametrize("nodes", [[FILL], [node("Tile", "x m", "y")], [*COUNT, own("at", "y")]])
def test_the_shape_of_one_run_is_not_believed(importer, nodes):
    source = model(nodes, [X, info("m", [1], INT64)], [info("y", [6])])
    importer.refuses(source, ["--dim y:0=N"])
    assert importer.sizes(source, *dims("y:0=12"))["y"] == 48


@pytest.mark.parametrize(("batch", "flags"), [("b", dims("b=16")), (16, [])])
def test_a_shape_for_another_batch_is_not_believed_without_a_rule(importer, batch, flags):
    ends = [info("x", [batch, 8])], [info("y", [batch, 8])]
    source = model([own("x", "h"), node("Relu", "h", "y")], *ends, value_info=[info("h", [1, 8])])
    importer.refuses(source, ["--dim h:0=N --dim h:1=N"], *flags)
    assert importer.sizes(source, *flags, *dims("h:0=16", "h:1=8"))["h"] == 512


@pytest.mark.parametrize("source", ["x", "r"])
def test_with_fixed_inputs_a_shorter_leading_axis_is_not_believed(importer, source):
    def storing(*shape):
        nodes = [node("Relu", "x", "r"), own(source, "h"), node("Neg", "h", "y")]
        return model(nodes, [info("x", [16, 8])], value_info=[info("h", shape)])

    importer.refuses(storing(1, 8), ["custom.Own", "--dim h:0=N"])
    assert importer.sizes(storing(1, 8), *dims("h:0=16"))["y"] == 512
    assert importer.sizes(storing(16, 2))["y"] == 128
    assert '"h" keeps its stored shape' in importer.notes


@pytest.mark.parametrize("flags", [[], dims("r:0=12")])
@pytest.mark.parametrize("stored", [None, [12]])
@pytest.mark.parametrize("is_nested", [False, True])
def test_nothing_is_sized_from_branches_of_different_ranks(importer, flags, stored, is_nested):
    """Added to a row, a column of 12 gives 144 elements."""

    def choice(result, first, second):
        branches = [graph([each], [], each.output) for each in (first, second)]
        return node("If", "c", result, then_branch=branches[0], else_branch=branches[1])

    results = node("Neg", "row", "t"), node("Neg", "column", "e")
    inputs = [info("c", [], BOOL), info("row", [12]), info("column", [12, 1])]
    assert importer.sizes(model([choice("y", *results)], inputs))["y"] == 48
    if is_nested:
        results = choice("inner", *results), node("Abs", "row", "other")
    nodes = [choice("r", *results), node("Add", "r row", "y")]
    source = model(nodes, inputs, value_info=[info("r", stored)])
    importer.refuses(source, ["different ranks"], *flags)


@pytest.mark.parametrize("source", ["x", "r"])
@pytest.mark.parametrize("stored", [[1, "s", 8], ["b", 4, 8], [1, "s"]])
def test_a_number_where_the_input_has_a_longer_axis_is_not_believed(importer, source, stored):
    nodes = [node("Relu", "x", "r"), own(source, "y")]
    stale = model(nodes, [info("x", ["b", "s", 8])], [info("y", stored)])
    importer.refuses(stale, ["--dim y:"], *dims("b=3", "s=20"))


@pytest.mark.parametrize(("stored", "size"), [(["b", 8], 96), ([2, "b", 8], 192)])
def test_other_numbers_beside_a_name_are_believed_with_a_note(importer, stored, size):
    source = model([own("x", "y")], [info("x", ["b", "s", 8])], [info("y", stored)])
    assert importer.sizes(source, *dims("b=3", "s=20"))["y"] == size
    assert "keeps the numbers" in importer.notes


@pytest.mark.parametrize(
    ("name", "length"),
    [("a + b", 10), ("2*a*b", 42), ("floor(a/2 - 1/2) + 1", 4), ("(a+b)//4", 2), ("Max(a, b)", 7)],
)
def test_an_axis_named_by_an_expression(importer, name, length):
    source = model(
        [own("x m", "y")], [info("x", ["a", "b"]), info("m", [name])], [info("y", [name])]
    )
    importer.refuses(source, ["give --dim a=N --dim b=N\n"])
    sizes = importer.sizes(source, *dims("a=7", "b=3"))
    assert sizes["m"] == sizes["y"] == 4 * length


def test_all_flags_are_asked_for_at_once(importer):
    nodes = [own("x", "h"), node("Relu", "h", "r"), own("r", "y")]
    source = model(nodes, [info("x", ["b"])], [info("y", ["q"])], value_info=[info("h", ["p"])])
    importer.refuses(source, ["--dim b=N", "--dim p=N", "--dim q=N"])
    assert "r:0" not in importer.notes
    assert importer.sizes(source, *dims("b=2", "p=3", "q=4"))["y"] == 16


def test_only_data_is_said_to_be_known_when_the_model_runs(importer):
    importer.refuses(model([FILL], [info("m", [1], INT64)]), ["only when the model runs"])
    nodes = [node("Shape", "x", "s"), node("Cast", "s", "f", to=1), node("Erf", "f", "e")]
    source = model([*nodes, node("Cast", "e", "m", to=INT64), FILL], [X])
    importer.refuses(source, ["cannot be worked out", "--dim y:0=N"])
