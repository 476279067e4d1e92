"""Graphs in several pools: what stays together, and what a failure says."""

import json
import random
from collections import Counter

import pytest

ORDERS = ["listed", "streams", "any", "best"]


@pytest.fixture
def plan(ctl, tmp_path):
    """Plans x -> conv -> h -> relu -> r -> pool -> y, with further keys for some tensors."""

    def run(*pools, order="listed", contiguous=(), **keys):
        tensors = {
            "x": {"size": 100, "kind": "input"},
            "h": {"size": 400},
            "r": {"size": 400},
            "y": {"size": 40, "kind": "output"},
        }
        graph = {
            "order": order,
            "contiguous": contiguous,
            "tensors": [
                {"id": name, **tensors.get(name, {}), **keys.get(name, {})}
                for name in tensors | keys
            ],
            "ops": [
                {"id": "conv", "inputs": ["x"], "outputs": ["h"], "workspaces": [50]},
                {"id": "relu", "inputs": ["h"], "outputs": ["r"], "in_place": [["r", "h"]]},
                {"id": "pool", "inputs": ["r"], "outputs": ["y"]},
            ],
        }
        (tmp_path / "net.json").write_text(json.dumps(graph))
        return ctl("plan", tmp_path / "net.json", "--json", *(f"--pool={pool}" for pool in pools))

    return run


def spilled(done):
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    assert answer["spill"] == answer["spill_bound"]
    slow = {buffer["id"] for buffer in answer["buffers"] if buffer["pool"] == "slow"}
    return slow, answer["spill"]


@pytest.mark.parametrize("order", ORDERS)
def test_an_in_place_pair_shares_the_fast_pool(plan, order):
    assert spilled(plan("fast=450", "slow", order=order)) == ({"x"}, 100)


@pytest.mark.parametrize("order", ORDERS)
def test_an_in_place_pair_is_dropped_for_different_pools(plan, order):
    done = plan("fast=550", "slow", order=order, h={"pool": "fast"}, r={"pool": "slow"})
    assert spilled(done) == ({"r"}, 800)


@pytest.mark.parametrize("order", ORDERS)
def test_a_view_takes_its_base_and_its_chain_along(plan, order):
    view = {"size": 10, "view_of": "y", "pool": "slow", "accesses": 3}
    done = plan("fast=550", "slow", order=order, contiguous=[["x", "y"]], v=view)
    assert spilled(done) == ({"x", "y", "v"}, 100 + 40 + 30)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"v": {"size": 10, "view_of": "x", "pool": "slow"}}, "a view lies inside its base"),
        ({"y": {"pool": "slow"}, "contiguous": [["x", "y"]]}, "they are contiguous"),
    ],
)
def test_tied_tensors_cannot_require_different_pools(plan, keys, cause):
    done = plan("fast=550", "slow", x={"pool": "fast"}, **keys)
    assert done.returncode != 0
    assert 'tensor "x" requires pool "fast"' in done.stderr
    assert cause in done.stderr


@pytest.mark.parametrize("order", ORDERS)
def test_a_miss_names_the_pool_the_op_and_the_shortfall(plan, order):
    done = plan("fast=470", "slow", order=order, x={"pool": "fast"}, h={"pool": "fast"})
    assert done.returncode == 3
    assert 'in pool "fast" do not fit: step 1 (op "conv"' in done.stderr
    assert "needs 500 bytes, 30 more" in done.stderr

    done = plan("fast=400", "slow=130", order=order)
    assert done.returncode == 3
    assert 'step 1 (op "conv"' in done.stderr
    assert 'pool "slow", is at least 20 bytes short' in done.stderr


def test_a_miss_that_only_ops_at_once_cause(ctl, tmp_path):
    graph = {
        "tensors": [{"id": name, "size": 100, "pool": "fast"} for name in "ab"],
        "ops": [{"id": f"make_{name}", "outputs": [name]} for name in "ab"],
    }
    (tmp_path / "net.json").write_text(json.dumps(graph))
    words = ("plan", tmp_path / "net.json", "--pool", "fast=150", "--pool", "slow")
    assert ctl(*words).returncode == 0
    done = ctl(*words, "--order", "any")
    assert done.returncode == 3
    assert '"fast" do not fit: a moment when ops run at once needs 200 bytes, 50' in done.stderr


def test_too_much_traffic_is_refused(plan):
    done = plan("fast=550", "slow", h={"accesses": 2**62})
    assert done.returncode != 0
    assert 'tensor "h": the sum of sizes times accesses overflows' in done.stderr


def largest_first_spill(buffers, alignments, uses, capacity):
    placed, spill = [], 0
    for buffer in sorted(buffers, key=lambda buffer: -buffer["size"]):
        offset, size, alignment = 0, buffer["size"], alignments[buffer["id"]]
        for start, end, lower, upper in sorted(placed):
            if lower < buffer["upper"] and buffer["lower"] < upper and start < offset + size:
                offset = max(offset, end + -end % alignment)
        if offset + size <= capacity:
            placed.append((offset, offset + size, buffer["lower"], buffer["upper"]))
        else:
            spill += size * uses[buffer["id"]]
    return spill


def test_mixed_alignments_spill_no_more_than_largest_first(ctl):
    rng = random.Random(34)  # Here, choosing by live bytes alone is the worse.
    count = rng.randint(4, 45)
    tensors, ops = [{"id": "t0", "size": rng.randint(1, 99), "kind": "input"}], []
    for i in range(1, count):
        size = rng.randint(1, 99)
        inputs = sorted({f"t{rng.randrange(max(0, i - 12), i)}" for _ in range(2)})
        tensors.append({"id": f"t{i}", "size": size, "alignment": rng.choice([1, 4, 16, 64])})
        ops.append({"id": f"o{i}", "inputs": inputs, "outputs": [f"t{i}"]})
    capacity, text = rng.randint(60, 400), json.dumps({"tensors": tensors, "ops": ops})
    words = ("plan", "-", "--json", f"--pool=fast={capacity}", "--pool=slow")
    answer = json.loads(ctl(*words, input=text).stdout)
    alignments = {tensor["id"]: tensor.get("alignment", 1) for tensor in tensors}
    uses = Counter(name for op in ops for name in op["inputs"] + op["outputs"])
    assert answer["spill"] <= largest_first_spill(answer["buffers"], alignments, uses, capacity)
