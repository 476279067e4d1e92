"""Small random graphs with overlaps, against the manual's rule taken pair by pair."""

import itertools
import json
import random
import struct

import pytest
from wire import Refused

GRAPHS, PLACEMENTS = 15, 30


def random_graph(rng, order):
    tensors = [{"id": "t0", "size": rng.randint(2, 6), "kind": "input"}]
    ops = []
    for step in range(rng.randint(2, 4)):
        names = [tensor["id"] for tensor in tensors]
        inputs = sorted({names[-1], rng.choice(names[-3:])})
        outputs = [f"t{len(tensors) + k}" for k in range(1 + (rng.random() < 0.2))]
        tensors += [{"id": name, "size": rng.randint(2, 6)} for name in outputs]
        pairs = list(itertools.product(outputs, inputs))
        ops.append(
            {
                "id": f"op{step}",
                "stream": rng.randrange(2),
                "inputs": inputs[: rng.choice([1, 2, 2])],
                "outputs": outputs,
            }
        )
        pairs = [[output, read] for output, read in pairs if read in ops[-1]["inputs"]]
        ops[-1]["overlap"] = [[*pair, rng.randrange(3)] for pair in pairs if rng.random() < 0.8]
        ops[-1]["in_place"] = [pair for pair in pairs if rng.random() < 0.2]
    return {"order": order, "tensors": tensors, "ops": ops}


def ancestors_of(graph, sequence):
    """Per op, with -1 for the start."""
    ops, found = graph["ops"], {-1: set()}
    for position, index in enumerate(sequence):
        found[index] = {-1}
        for earlier in sequence[:position]:
            if (
                graph["order"] in ("listed", "best")
                or set(ops[earlier]["outputs"]) & set(ops[index]["inputs"])
                or (graph["order"] == "streams" and ops[earlier]["stream"] == ops[index]["stream"])
            ):
                found[index] |= {earlier} | found[earlier]
    return found


def is_safe(graph, offsets, sequence):
    ancestors = ancestors_of(graph, sequence)
    sizes = {tensor["id"]: tensor["size"] for tensor in graph["tensors"]}
    at = dict(zip(sizes, offsets, strict=True))
    users = {name: {-1} if name == "t0" else set() for name in sizes}
    for index, op in enumerate(graph["ops"]):
        for name in op["inputs"] + op["outputs"]:
            users[name].add(index)

    def precedes(old, new, but=None):
        return all(a in ancestors[b] or a == b == but for a in users[old] for b in users[new])

    def hands_over(old, new):
        return any(
            precedes(old, new, but=index)
            and (
                ([new, old] in op["in_place"] and at[new] == at[old])
                or any(
                    [new, old] == pair and at[new] + lead <= at[old]
                    for *pair, lead in op["overlap"]
                )
            )
            for index, op in enumerate(graph["ops"])
        )

    given = []
    for a, b in itertools.combinations(sizes, 2):
        meets = at[a] < at[b] + sizes[b] and at[b] < at[a] + sizes[a]
        if meets and not precedes(a, b) and not precedes(b, a):
            if not hands_over(a, b):
                return False
            given.append(a)
    return len(given) == len(set(given))


@pytest.mark.parametrize("order", ["listed", "streams", "any", "best"])
def test_verdicts_plans_and_bounds_keep_the_rule(daemon, connect, order):
    client, rng = connect(daemon), random.Random(order)
    verdicts = []
    for _ in range(GRAPHS):
        graph = random_graph(rng, order)
        plan = client.call("plan", graph=graph)
        count = len(graph["tensors"])
        offsets = plan["offsets"]
        sequence = [op for (op,) in struct.iter_unpack("<I", plan["sequence"])]
        assert is_safe(graph, offsets, sequence), json.dumps(graph)
        # A walk among the safe placements, which tends downwards and so stays near their edge.
        for _ in range(PLACEMENTS):
            moved = offsets.copy()
            index = rng.randrange(count)
            moved[index] = rng.randrange(moved[index] + 3)
            case = json.dumps([graph, moved])
            try:
                verdict = client.call("verify", graph=graph, offsets=moved, sequence=sequence)
            except Refused as error:
                assert error.code == "misplaced", case
                verdict = None
            assert bool(verdict) == is_safe(graph, moved, sequence), case
            verdicts.append(bool(verdict))
            if verdict:
                assert max(verdict["bound"], plan["bound"]) <= verdict["peak"], case
                offsets = moved
    assert 0.1 < sum(verdicts) / len(verdicts) < 0.9
