"""--dim NAME=max."""

import json

import pytest
from explanations import json_from
from onnx_models import constant, info, model, node
from programs import DATA_DIR

TRANSFORMER = DATA_DIR / "onnx/transformer_dynamic_batch.onnx"
# Each has two tensors of floats, which are live together.
LINEAR = model([node("Relu", "x", "y")], [info("x", ["n", 4])])
SQUARE = model([node("Relu", "x", "y")], [info("x", ["n", "n"])])
POOLED = model([node("MaxPool", "x", "y", kernel_shape=[100])], [info("x", [1, 1, "n"])])
EIGHTS = model([constant("to", [-1, 8]), node("Reshape", "x to", "y")], [info("x", ["n"])])
TWO_DIMS = model([node("Relu", "x", "y")], [info("x", ["n", "m"])])


@pytest.fixture
def plan(ctl, daemon):
    def run(source, *flags, command="plan"):
        words = [command, "-", "--json", "--socket", daemon.socket, *flags]
        return ctl(*words, input=source.SerializeToString(), text=False)

    return run


@pytest.mark.parametrize(
    ("source", "capacity", "largest"),
    [
        (LINEAR, 32, 1),
        (LINEAR, 63, 1),
        (LINEAR, 64, 2),
        (LINEAR, 2**50 - 1, 2**45 - 1),
        (SQUARE, 8 * 1000**2 - 1, 999),
        (POOLED, 4 * (150 + 51), 150),
        (EIGHTS, 8 * 1007, 1000),
    ],
    ids=["least", "below", "at", "huge", "square", "invalid below 100", "multiples of 8"],
)
def test_the_largest_value_is_found(plan, source, capacity, largest):
    done = plan(source, "--dim", "n=max", "--capacity", capacity)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found.pop("dims") == {"n": largest}
    assert found == json.loads(plan(source, "--dim", f"n={largest}", "--capacity", capacity).stdout)


@pytest.mark.parametrize("flags", [[], ["--in-place", "--align", 256]])
def test_a_real_model_fits_at_that_value_and_not_at_the_next(ctl, flags):
    common = [TRANSFORMER, "--capacity", "1M", *flags]
    found = json_from("plan", *common, "--dim", "batch=max")
    assert found["peak"] <= 2**20
    assert ctl("plan", *common, "--dim", f"batch={found['dims']['batch'] + 1}").returncode == 3


def test_other_dims_keep_their_values(plan):
    done = plan(TWO_DIMS, "--dim", "m=5", "--dim", "n=max", "--capacity", 400)
    assert json.loads(done.stdout)["dims"] == {"n": 10}


def test_if_even_the_least_is_too_large_there_is_no_plan(plan):
    done = plan(LINEAR, "--dim", "n=max", "--capacity", 31)
    assert (done.returncode, done.stdout) == (3, b"")
    assert b"memplanctl explain" in done.stderr


def test_explain_shows_the_steps_that_set_the_limit(plan):
    found = json.loads(plan(LINEAR, "--dim=n=max", "--capacity", 100, command="explain").stdout)
    assert found["dims"] == {"n": 3}
    assert [(step["type"], step["bytes"]) for step in found["steps"]] == [("Relu", 96)]
    assert {lever["options"]: lever["peak"] for lever in found["levers"]}["--in-place"] == 48


def test_reserve_counts_its_own_alignment(plan):
    done = plan(LINEAR, "--dim=n=max", "--capacity", 111, "--name", "net", command="reserve")
    assert json.loads(done.stdout)["dims"] == {"n": 2}


def test_a_header_records_the_value(ctl, tmp_path):
    common = [TRANSFORMER, "--capacity", "1M", "--dim", "batch=max"]
    value = json_from("plan", *common, "-o", tmp_path / "model.h")["dims"]["batch"]
    assert f"batch={value}" in (tmp_path / "model.h").read_text()


@pytest.mark.parametrize(
    ("command", "flags", "exit_code", "words"),
    [
        ("plan", "--dim n=max --dim m=1", 2, "needs --capacity"),
        ("plan", "--dim n=max --dim m=max --capacity 1K", 2, "give the other a number"),
        ("plan", "--dim n=max --dim n=1 --capacity 1K", 2, "keep one"),
        ("plan", "--dim n=max --dim m=1 --pool sram=1K", 2, "one memory"),
        ("compare", "--dim n=max --dim m=1", 2, "is for plan, explain and reserve"),
        ("plan", "--dim n=max --capacity 1K", 1, "m="),
        ("plan", "--dim typo=max --dim n=1 --dim m=1 --capacity 1K", 1, "typo"),
        ("plan", "--dim n=max --dim m=1 --external * --capacity 1K", 1, "no limit"),
    ],
)
def test_refusals(plan, command, flags, exit_code, words):
    done = plan(TWO_DIMS, *flags.split(), command=command)
    assert (done.returncode, done.stdout) == (exit_code, b"")
    assert words in done.stderr.decode()
