"""How well larger graphs are planned when their ops run at once."""

import json
import random

import pytest


def pipelines(count, lanes, crossing, seed):
    """Each op reads one or two of its stream's recent tensors, and at times another stream's."""
    rng = random.Random(seed)
    made = [[] for _ in range(lanes)]
    tensors, ops = [], []
    for index in range(count):
        lane = rng.randrange(lanes)
        inputs = made[lane][-1:] + made[lane][-rng.randint(1, 12) :][:1]
        if rng.random() < crossing:
            inputs += rng.choice(made)[-1:]
        name = f"t{index}"
        tensors.append({"id": name, "size": 64 * rng.randint(1, 1000)})
        ops.append({"id": f"op{index}", "inputs": inputs, "outputs": [name], "stream": lane})
        made[lane].append(name)
    return {"order": "streams", "tensors": tensors, "ops": ops}


def solve(ctl, graph, *flags):
    return json.loads(ctl("plan", "-", "--json", *flags, input=json.dumps(graph)).stdout)


@pytest.mark.parametrize("crossing", [0.02, 0.5])
def test_streams_end_near_their_bound(ctl, crossing):
    result = solve(ctl, pipelines(2500, 4, crossing, seed=1))
    assert result["peak"] <= 1.06 * result["bound"]


@pytest.mark.parametrize("order", ["streams", "any"])
def test_the_first_plan_is_close_to_first_fit(ctl, order):
    graph = pipelines(3000, 8, 0.01, seed=2)
    hurried = solve(ctl, graph, "--order", order, "--time-limit", "0.001")
    compact = solve(ctl, graph, "--order", order, "--strategy", "compact")
    assert hurried["peak"] <= 1.25 * compact["peak"]
