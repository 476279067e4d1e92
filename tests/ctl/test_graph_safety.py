"""Graphs' plans against a plain restatement of the safety rule, for known and random graphs."""

import itertools
import json
import random

import pytest
from programs import DATA_DIR

ORDERS = ["listed", "streams", "any", "best"]
START, END = ("start",), ("end",)


class Rules:
    """What a graph means, when its ops run as `order` says, from the given sequence."""

    def __init__(self, graph, order, sequence):
        self.graph, self.sequence = graph, sequence
        self.ops = {op["id"]: op for op in graph["ops"]}
        self.tensors = {tensor["id"]: tensor for tensor in graph["tensors"]}
        for op in graph["ops"]:
            for k, size in enumerate(op.get("workspaces", [])):
                self.tensors[f"{op['id']}/workspace{k}"] = {"size": size, "op": op["id"]}
        self.earlier = self.find_earlier(order)
        self.users = self.find_users()

    def base(self, name):
        while "view_of" in self.tensors[name]:
            name = self.tensors[name]["view_of"]
        return name

    def is_external(self, name):
        return self.tensors[self.base(name)].get("kind") == "external"

    def find_earlier(self, order):
        """For each op, all that are certain to finish before it starts."""
        producer = {name: op["id"] for op in self.ops.values() for name in op.get("outputs", [])}
        earlier, latest = {START: set()}, {}
        for name in self.sequence:
            op = self.ops[name]
            read = op.get("inputs", []) + op.get("shape_inputs", [])
            direct = {START, *op.get("after", []), *(producer[t] for t in read if t in producer)}
            assert direct <= earlier.keys(), f"{name} is planned before what it depends on"
            lane = {"streams": op.get("stream", 0), "any": name}.get(order)
            direct.add(latest.get(lane, START))
            latest[lane] = name
            earlier[name] = direct.union(*(earlier[other] for other in direct))
        return earlier | {END: set(earlier)}

    def find_users(self):
        users = {name: set() for name in self.tensors}
        for name, tensor in self.tensors.items():
            ends = {"input": [START], "output": [END], "persistent": [START, END]}
            users[self.base(name)].update(ends.get(tensor.get("kind"), []))
            if "op" in tensor:
                users[name].add(tensor["op"])
        for op in self.ops.values():
            for name in op.get("inputs", []) + op.get("outputs", []):
                users[self.base(name)].add(op["id"])
        return users

    def last_ops(self, name):
        users = self.users[self.base(name)]
        last = {user for user in users if not any(user in self.earlier[other] for other in users)}
        return last - {START, END}

    def unordered_users(self, first, second):
        pairs = itertools.product(self.users[first], self.users[second])
        return {(a, b) for a, b in pairs if a not in self.earlier[b]}

    def handover(self, first, second, offsets):
        """The op at which `second` may take over the bytes of `first` in place, or None."""
        for op in self.ops.values():
            for output, source in op.get("in_place", []):
                if (
                    (self.base(source), self.base(output)) == (first, second)
                    and offsets[source] == offsets[output]
                    and self.unordered_users(first, second) == {(op["id"], op["id"])}
                ):
                    return op["id"]
        return None


def check_sharing(rules, offsets):
    """Returns how many pairs share bytes, and how many of them in place."""
    spans = {
        name: (offsets[name], offsets[name] + tensor["size"])
        for name, tensor in rules.tensors.items()
        if tensor["size"] and rules.base(name) == name and not rules.is_external(name)
    }
    shared, given = 0, []
    for a, b in itertools.combinations(spans, 2):
        if spans[a][1] <= spans[b][0] or spans[b][1] <= spans[a][0]:
            continue
        shared += 1
        if rules.unordered_users(a, b) and rules.unordered_users(b, a):
            donors = [x for x, y in ((a, b), (b, a)) if rules.handover(x, y, offsets)]
            assert donors, f"{a} and {b} share bytes and can be live together"
            given.append(donors[0])
    assert len(given) == len(set(given)), "an input goes to two outputs"
    return max((end for _, end in spans.values()), default=0), shared, len(given)


def check_layout(rules, offsets):
    chains = rules.graph.get("contiguous", [])
    followers = {name for chain in chains for name in chain[1:]}
    for name, tensor in rules.tensors.items():
        assert (offsets[name] is None) == rules.is_external(name), name
        if offsets[name] is None:
            continue
        placed_by_others = "view_of" in tensor or name in followers
        default = 1 if placed_by_others else rules.graph.get("alignment", 1)
        assert offsets[name] % tensor.get("alignment", default) == 0, name
        if "view_of" in tensor:
            assert offsets[name] == offsets[tensor["view_of"]] + tensor.get("view_offset", 0), name
    for a, b in (pair for chain in chains for pair in itertools.pairwise(chain)):
        assert offsets[a] + rules.tensors[a]["size"] == offsets[b], (a, b)


def check_lifetimes(rules, buffers):
    steps = {name: step for step, name in enumerate([START, *rules.sequence])}
    for buffer in buffers:
        name = buffer["id"]
        users = rules.users[rules.base(name)]
        if rules.is_external(name) or not users - {END}:
            continue
        assert set(buffer["last_ops"]) == rules.last_ops(name), name
        assert buffer["references"] == max(1, len(buffer["last_ops"])), name
        used = [steps[user] for user in users - {END}]
        assert buffer["lower"] == min(used), name
        if END in users:
            assert buffer["upper"] > len(rules.sequence), name
        else:
            assert buffer["upper"] == max(used) + 1, name


def check(graph, order, plan):
    listed = [op["id"] for op in graph["ops"]]
    assert sorted(plan["order"]) == sorted(listed)
    assert order != "listed" or plan["order"] == listed
    rules = Rules(graph, order, plan["order"] if order == "best" else listed)
    assert [(each["id"], each["size"]) for each in plan["buffers"]] == [
        (name, tensor["size"]) for name, tensor in rules.tensors.items()
    ]
    offsets = {each["id"]: each["offset"] for each in plan["buffers"]}
    check_layout(rules, offsets)
    check_lifetimes(Rules(graph, order, plan["order"]), plan["buffers"])
    peak, shared, in_place = check_sharing(rules, offsets)
    assert plan["bound"] <= plan["peak"] == peak
    return shared, in_place


class RandomGraph:
    """A valid graph that may have every key."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.tensors, self.ops, self.readable = [], [], []
        for kind in self.random.choices(["input", "input", "persistent", "external"], k=3):
            self.readable.append(self.add_tensor(kind=kind))
        for _ in range(self.random.randint(1, 14)):
            self.add_op()
        self.graph = {"tensors": self.tensors, "ops": self.ops, "contiguous": self.make_chains()}
        if self.chance(0.3):
            self.graph["alignment"] = self.random.choice([3, 16])

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, items, most):
        return self.random.sample(items, self.random.randint(0, min(most, len(items))))

    def add_tensor(self, **keys):
        size = self.random.choice([0, 32, 32, 32, 64, self.random.randint(1, 100)])
        self.tensors.append({"id": f"t{len(self.tensors)}", "size": size} | keys)
        return self.tensors[-1]

    def add_view(self, of):
        start = self.random.choice([0, self.random.randint(0, of["size"])])
        size = self.random.choice([of["size"] - start, self.random.randint(0, of["size"] - start)])
        return self.add_tensor(size=size, view_of=of["id"], view_offset=start)

    def add_output(self, inputs):
        if inputs and self.chance(0.15):
            output = self.add_view(self.random.choice(inputs))
        elif self.chance(0.1):
            output = self.add_view(self.add_tensor())  # a part of a whole that nothing produces
        else:
            output = self.add_tensor()
            if self.chance(0.2):
                output["alignment"] = self.random.choice([2, 8, 24])
        if self.chance(0.15) and "view_of" not in output:
            output["kind"] = self.random.choice(["output", "output", "external"])
        return output

    def add_op(self):
        inputs = self.some(self.readable[-3:], 2) + self.some(self.readable, 1)
        outputs = [self.add_output(inputs) for _ in range(self.random.choice([0, 1, 1, 1, 2]))]
        pairs = [[a["id"], b["id"]] for a in outputs for b in inputs]
        op = {
            "id": f"op{len(self.ops)}",
            "inputs": [tensor["id"] for tensor in inputs],
            "outputs": [tensor["id"] for tensor in outputs],
            "in_place": self.some(pairs, 3),
            "stream": self.random.choice([0, 1, 2**40]),
        }
        if self.chance(0.3):
            op["workspaces"] = self.some([0, 7, 32, 50], 2)
        if self.chance(0.3):
            op["shape_inputs"] = [tensor["id"] for tensor in self.some(self.readable, 2)]
        if self.chance(0.3):
            op["after"] = [other["id"] for other in self.some(self.ops, 2)]
        self.ops.append(op)
        self.readable += outputs

    def make_chains(self):
        free = [
            tensor["id"]
            for tensor in self.tensors
            if not tensor.keys() & {"view_of", "alignment"} and tensor.get("kind") != "external"
        ]
        members = self.some(free, 5)
        return [chain for chain in (members[:3], members[3:]) if len(chain) > 1]


def solve(ctl, graph, *flags):
    done = ctl("plan", "-", "--json", *flags, input=json.dumps(graph))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("path", sorted(DATA_DIR.glob("cases/graph/*")), ids=lambda path: path.stem)
@pytest.mark.parametrize("order", ORDERS)
def test_known_graphs_are_safe_in_every_order(ctl, path, order):
    graph = json.loads(path.read_text())
    check(graph, order, solve(ctl, graph, "--order", order))


@pytest.mark.parametrize("seed", range(100))
def test_random_graphs_are_safe_in_every_order(ctl, seed):
    graph = RandomGraph(seed).graph
    plans = {order: solve(ctl, graph | {"order": order}) for order in ORDERS}
    for order, plan in plans.items():
        check(graph, order, plan)
    assert plans["best"]["peak"] <= plans["listed"]["peak"]
    # A plan for a looser order is a plan for a stricter one, so no true bound is above it.
    assert plans["listed"]["bound"] <= min(plans["streams"]["peak"], plans["any"]["peak"])
    assert plans["streams"]["bound"] <= plans["any"]["peak"]


@pytest.mark.parametrize("strategy", ["basic", "compact", "chronological", "best"])
@pytest.mark.parametrize("order", ORDERS)
def test_other_strategies_are_safe_too(ctl, strategy, order):
    for seed in range(200, 205):
        graph = RandomGraph(seed).graph
        check(graph, order, solve(ctl, graph, "--order", order, "--strategy", strategy))


@pytest.mark.parametrize("order", ORDERS)
def test_random_graphs_do_share_bytes(ctl, order):
    graphs = [RandomGraph(seed).graph for seed in range(20)]
    counts = [check(graph, order, solve(ctl, graph, "--order", order)) for graph in graphs]
    shared, in_place = map(sum, zip(*counts, strict=True))
    assert shared > in_place > 0


def test_the_checker_refuses_a_listed_plan_for_streams(ctl):
    graph = json.loads((DATA_DIR / "cases/graph/streams.json").read_text())
    plan = solve(ctl, graph, "--order", "listed")
    offsets = {each["id"]: each["offset"] for each in plan["buffers"]}
    with pytest.raises(AssertionError, match="can be live together"):
        check_sharing(Rules(graph, "streams", plan["order"]), offsets)


@pytest.mark.parametrize("seed", range(30))
def test_the_csv_of_a_graph_is_a_valid_placement(ctl, seed):
    text = json.dumps(RandomGraph(seed).graph | {"order": ["listed", "best"][seed % 2]})
    placed = ctl("plan", "-", "-o", "-", input=text)
    assert placed.returncode == 0, placed.stderr
    verdict = ctl("verify", "-", "--json", input=placed.stdout)
    assert verdict.returncode == 0, verdict.stderr
    assert json.loads(verdict.stdout)["peak"] == solve(ctl, json.loads(text))["peak"]
