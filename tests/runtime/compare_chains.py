"""Random arithmetic on counts: a model is refused, or planned for every run. See compare.py."""

import itertools
import json
import os
import random
import subprocess

import numpy as np
import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from tests.runtime.cases import build
from tests.runtime.cases_counts import node
from tests.runtime.compare import MEMPLANCTL, open_session

CHAINS = int(os.environ.get("MEMPLAN_CHAINS", "60"))
FAILURES = (errors.Fail, errors.InvalidArgument, errors.RuntimeException)


class Chain:
    """Numbers are int64[1]. Tables are floats with two axes."""

    def __init__(self, seed):
        self.random, self.nodes, self.weights = random.Random(seed), [], {}
        found = [self.add("NonZero", name) for name in "ab"]
        self.numbers = [self.add("Shape", at, start=1) for at in found]
        self.tables = ["table", *(self.add("Cast", at, to=1) for at in found)]
        for _ in range(self.random.randint(1, 3)):
            for _ in range(self.random.randint(0, 2)):
                self.numbers.append(self.calculate())
            self.tables.append(self.shape())
            axis = self.random.randint(0, 1)
            self.numbers.append(self.add("Shape", self.tables[-1], start=axis, end=axis + 1))

    def add(self, op, *inputs, **attributes):
        self.nodes.append(node(op, " ".join(inputs), f"t{len(self.nodes)}", **attributes))
        return self.nodes[-1].output[0]

    def constant(self, *numbers):
        name = f"c{len(self.weights)}"
        self.weights[name] = np.array(numbers)
        return name

    def number(self):
        if self.random.random() < 0.35:
            return self.constant(self.random.choice([-3, -1, 0, 1, 2, 3, 7]))
        return self.random.choice(self.numbers[-3:])

    def calculate(self):
        op = self.random.choice(
            ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Neg", "Abs", "Less", "Equal"]
        )
        left, right = self.random.choice(self.numbers[-3:]), self.number()
        if op in ("Neg", "Abs"):
            return self.add(op, left)
        if self.random.random() < 0.5:
            left, right = right, left
        if op in ("Less", "Equal"):
            return self.add("Where", self.add(op, left, right), self.number(), self.number())
        if op in ("Div", "Mod"):
            right = self.add("Max", right, self.constant(1))
        return self.add(op, left, right)

    def shape(self):
        table, other = self.random.choice(self.tables[-3:]), self.random.choice(self.tables)
        add, number, constant = self.add, self.number, self.constant
        axis = self.random.randint(0, 1)

        def listed(*parts):
            return add("Concat", *self.random.sample(parts, len(parts)), axis=0)

        def counted():
            limits = [add("Squeeze", n) for n in (number(), number())]
            step = add("Squeeze", constant(self.random.choice([1, 2, -1])))
            return add("Unsqueeze", add("Cast", add("Range", *limits, step), to=1), constant(axis))

        step = self.random.choice([1, 1, 2, -1])
        return self.random.choice(
            [
                lambda: add("ConstantOfShape", listed(number(), number())),
                lambda: add("Slice", table, number(), number(), constant(axis), constant(step)),
                lambda: add("Pad", table, listed(number(), number(), constant(0), constant(1))),
                lambda: add("Reshape", table, listed(number(), constant(-1))),
                lambda: add("Reshape", table, listed(number(), number())),
                lambda: add("Expand", table, listed(number(), constant(1))),
                lambda: add("Tile", table, listed(number(), constant(2))),
                lambda: add("Add", table, add("Transpose", other)),
                lambda: add("Concat", table, other, axis=axis),
                lambda: add("ReduceSum", table, constant(axis)),
                counted,
            ]
        )()


def test_no_run_needs_more_than_is_planned(tmp_path):
    source, graph = tmp_path / "model.onnx", tmp_path / "graph.json"
    compared = 0
    for seed in range(CHAINS):
        chain = Chain(seed)
        names = [each.output[0] for each in chain.nodes]
        inputs = {"a": "[6]", "b": "[4]", "table": "[4,6]"}
        model = build(chain.nodes, inputs, names, chain.weights)
        onnx.save(model, source)
        command = [MEMPLANCTL, "convert", source, "-o", graph]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
        if result.returncode:
            assert "--dim" in result.stderr or "repair the node" in result.stderr, seed
            continue
        planned = {t["id"]: t["size"] for t in json.loads(graph.read_text())["tensors"]}
        try:
            session = open_session(model)
        except FAILURES:
            continue
        for counts in itertools.product(range(7), range(5)):
            feeds = {"table": np.ones((4, 6), "float32")}
            for name, length, count in zip("ab", (6, 4), counts, strict=True):
                feeds[name] = (np.arange(length) < count).astype("float32")
            try:
                arrays = session.run(names, feeds)
            except FAILURES:
                continue
            compared += 1
            for name, array in zip(names, arrays, strict=True):
                assert planned.get(name, array.nbytes) >= array.nbytes, (seed, counts, name)
    assert compared > 5 * CHAINS
