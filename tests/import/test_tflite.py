"""Reading TFLite models: which tensors are planned, their sizes and their lifetimes."""

import json
import random

import pytest
import tflite_model as tf
from tflite_model import chain, model, op, subgraph, tensor

pytestmark = tf.needs_importer


@pytest.fixture
def plan(ctl, tmp_path):
    return lambda content, *flags: ctl("plan", tf.save(tmp_path, content), "--json", *flags)


def buffers(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["buffers"]


def lives(result):
    return {each["id"]: (each["lower"], each["upper"]) for each in buffers(result)}


def named(names):
    return [tensor(name, 16) for name in names.split()]


def assert_refused(result, cause):
    assert result.returncode > 0
    assert cause in result.stderr
    assert not result.stdout


def test_a_chain_reuses_bytes(plan):
    result = plan(model(chain(100, 200, 90, 1)))
    assert lives(result) == {"t0": (0, 2), "t1": (1, 3), "t2": (2, 4), "t3": (3, 4)}
    assert [each["size"] for each in buffers(result)] == [112, 208, 96, 16]
    assert json.loads(result.stdout)["peak"] == 320


def test_only_what_needs_the_arena_is_planned(plan):
    tensors = [
        *named("x y"),
        tensor("weights", 4, buffer=1),
        tensor("behind", 4, buffer=2),
        tensor("in another file", 4) | {10: 1},
        tensor("state", 4, variable=True),
        tensor("empty", 3, 0),
        tensor("handle", type=tf.RESOURCE),
        tensor("unused", 4),
    ]
    ops = [op([], [7], tf.VAR_HANDLE), op([0, 2, 3, 4, -1, 5, 6, 7], [1])]
    stored = [b"1234", {1: tf.Long(8), 2: tf.Long(4)}]
    result = plan(model(subgraph(tensors, [0], [1], ops), buffers=stored))
    assert list(lives(result)) == ["x", "y"]
    assert "unused" in result.stderr


def test_element_sizes(plan):
    sizes = {0: 4, 1: 2, 2: 4, 3: 1, 4: 8, 6: 1, 7: 2, 8: 8, 9: 1, 10: 8, 11: 16, 12: 8}
    sizes |= {13: 4, 15: 4, 16: 2, 17: 1, 18: 2}
    tensors = [tensor(str(type), 2, 16, type=type) for type in sizes]
    result = plan(model(subgraph(tensors, [], [], [op([], range(len(tensors)))])))
    assert {int(each["id"]): each["size"] / 32 for each in buffers(result)} == sizes


@pytest.mark.parametrize(
    ("outputs", "ops", "expected"),
    [
        pytest.param([1], [([0], [2]), ([2], [3]), ([3], [])], (0, 4), id="output never written"),
        pytest.param([3], [([0], [2]), ([1, 2], [3]), ([3], [])], (0, 3), id="never written"),
        pytest.param([3], [([0], [1]), ([0], [3]), ([3], [])], (1, 2), id="never read"),
        pytest.param([3], [([0], [1]), ([1], [3]), ([3], [1])], (1, 4), id="written twice"),
        pytest.param([3], [([1], [2]), ([2], [1]), ([0], [3])], (0, 4), id="read, then written"),
        pytest.param([3], [([0], [1, 1]), ([1, 1], [3]), ([3], [])], (1, 3), id="listed twice"),
    ],
)
def test_irregular_lifetimes(plan, outputs, ops, expected):
    graph = subgraph(named("x t a b"), [0], outputs, [op(*each) for each in ops])
    assert lives(plan(model(graph)))["t"] == expected


def test_an_input_that_is_an_output_lives_throughout(plan):
    graph = subgraph(named("x a b"), [0], [0, 2], [op([0], [1]), op([1], [2])])
    assert lives(plan(model(graph)))["x"] == (0, 3)


def test_ops_that_share_state_keep_their_order(ctl, tmp_path):
    tensors = [*named("x a b c"), tensor("state", 4, variable=True)]
    ops = [op([0, 4], [1]), op([0], [2]), op([0, 4], [3])]
    path = tf.save(tmp_path, model(subgraph(tensors, [0], [1, 2, 3], ops)))
    assert ctl("convert", path, "-o", tmp_path / "graph.json").returncode == 0
    graph = json.loads((tmp_path / "graph.json").read_text())
    assert [each.get("after") for each in graph["ops"]] == [None, None, ["op0"]]


def test_a_dynamic_shape_is_noted_unless_it_is_the_batch(plan):
    tensors = [tensor("x", 1, 32, signature=(-1, 32)), tensor("y", 1, 1, signature=(1, -1))]
    result = plan(model(subgraph(tensors, [0], [1], [op([0], [1])])))
    assert [each["size"] for each in buffers(result)] == [32, 16]
    assert 'tensor 1 ("y"): the shape is dynamic' in result.stderr


def test_names_become_distinct_ids(plan):
    tensors = [tensor(name, 1) for name in ("a", "a", "", None, "\udcff")]
    result = plan(model(subgraph(tensors, range(5), [], [])))
    assert list(lives(result)) == ["a", "a#2", "tensor2", "tensor3", "tensor4"]


def test_a_loop_keeps_its_own_tensors_through_its_subgraphs(plan):
    main = subgraph(named("x y z"), [0], [2], [op([0], [1], tf.WHILE, [1, 2]), op([1], [2])])
    condition = subgraph(named("c go"), [0], [1], [op([0], [1])])
    body = subgraph(named("b next spare"), [0], [1], [op([0], [1]), op([0], [2])])
    assert lives(plan(model(main, condition, body))) == {
        **{"x": (0, 7), "y": (1, 8), "z": (7, 8)},
        **{"c": (2, 4), "go": (3, 4)},
        **{"b": (4, 7), "next": (5, 7), "spare": (6, 7)},
    }


def test_a_subgraph_called_twice_keeps_its_tensors_between_the_calls(plan):
    ops = [op([], [], tf.CALL_ONCE, [1]), op([0], [1]), op([], [], tf.CALL_ONCE, [1])]
    main = subgraph(named("x y"), [0], [1], ops)
    assert lives(plan(model(main, subgraph(named("t"), [], [], [op([], [0])]))))["t"] == (3, 8)


def one_tensor(*shape, **options):
    return model(subgraph([tensor("x", *shape, **options)], [0], [0], []))


def calling(*callees):
    return subgraph([], [], [], [op([], [], tf.CALL_ONCE, [each]) for each in callees])


REFUSALS = {
    "has the type string": one_tensor(1, type=tf.STRING),
    "has the type 99": one_tensor(1, type=99),
    "has the dimension -1": one_tensor(-1, 4),
    "2^63 bytes": one_tensor(2**30, 2**30, 2**30),
    "refers to buffer 7": one_tensor(1, buffer=7),
    "refers to tensor 5": model(subgraph(named("x"), [5], [], [])),
    "refers to subgraph 3": model(calling(3)),
    "which subgraph it calls": model(subgraph([], [], [], [op([], [], tf.WHILE)])),
    "has no subgraph": model(),
    "schema version 4": model(chain(1, 1)) | {0: 4},
    "ends outside the file": model(chain(1, 1), buffers=[{1: tf.Long(8), 2: tf.Long(2**64 - 1)}]),
    "subgraph 1 calls itself": model(calling(1), calling(2), calling(1)),
    "leads to subgraph 1": model(chain(1, 1), chain(1, 1)),
    "more than 64 deep": model(*(calling(i + 1) for i in range(70)), calling()),
    "over a million ops": model(*(calling(i + 1, i + 1) for i in range(40)), calling()),
    "over and over": model(subgraph([tensor("x", *[1] * 5000)] * 5000, [], [], [])),
    "a TFLite model": b"const unsigned char model[] = {0x1c, 0x00};\n",
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals(plan, cause):
    assert_refused(plan(REFUSALS[cause]), cause)


def test_a_file_that_is_cut_short_is_refused(plan):
    whole = tf.encode(model(chain(1, 2, 3), buffers=[bytes(200)]))
    for length in range(8, len(whole) - 3, 23):
        assert_refused(plan(whole[:length]), "cut short")


def test_a_mutated_file_is_planned_or_refused(ctl, tmp_path):
    main = subgraph(named("x y"), [0], [1], [op([0], [1], tf.IF, [1, 1])])
    whole = tf.encode(model(main, chain(1, 2), buffers=[b"note"], metadata=[("about", 1)]))
    chance = random.Random(1)
    planned = set()
    for _ in range(60):
        mutant = bytearray(whole)
        mutant[chance.randrange(8, len(whole))] = chance.choice([0, 1, 4, 127, 128, 255])
        result = ctl("plan", tf.save(tmp_path, bytes(mutant)), "-o", tmp_path / "out.tflite")
        planned.add(result.returncode == 0)
        assert result.returncode == 0 or (result.returncode > 0 and "model.tflite" in result.stderr)
        assert not any(word in result.stderr for word in ("signal", "Sanitizer", "runtime error"))
    assert planned == {True, False}


def test_tensors_can_be_made_state(plan, ctl, tmp_path):
    source = model(chain(100, 200, 90, 1))
    result = plan(source, "--external=t0", "--persistent=t2")
    assert (buffers(result)[0]["offset"], lives(result)["t2"]) == (None, (0, 4))
    path = tf.save(tmp_path, source)
    converted = json.loads(ctl("convert", path, "--external=t0", "-o", "-").stdout)
    assert converted["tensors"][0]["kind"] == "external"
    refused = ctl("plan", path, "--external=t0", "-o", tmp_path / "out.tflite")
    assert_refused(refused, "give --persistent")
