"""The default against `compact`, on small forms of the benchmark's shapes."""

import json

import pytest

from tests.bench import shapes

# More than the default tries `best` on.
COUNT = 5200


@pytest.mark.parametrize("name", shapes.SHAPES)
def test_the_default_is_not_beaten_by_compact(ctl, tmp_path, name):
    problem, plan = tmp_path / "problem.csv", tmp_path / "plan.csv"
    shapes.write_shape(problem, name, COUNT, seed=7)

    def peak(*flags):
        done = ctl("plan", problem, "-o", plan, *flags)
        assert done.returncode == 0, done.stderr
        done = ctl("verify", plan, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["peak"]

    compact = peak("--strategy", "compact")
    # The capacity ends the search, which would otherwise take its whole budget.
    assert peak("--capacity", str(compact)) <= compact
    assert peak("--time-limit", "0.001") <= shapes.HURRIED_RATIO * compact


# The first is too thin for layers, so its holes are found by sampling.
@pytest.mark.parametrize(("name", "count"), [("idle-equal", 10_000), ("broken-long", 20_000)])
def test_a_hurried_plan_finds_scattered_holes(ctl, tmp_path, name, count):
    problem = tmp_path / "problem.csv"
    shapes.write_shape(problem, name, count, seed=1)
    compact, hurried = (
        json.loads(ctl("plan", problem, "--json", *flags).stdout)["peak"]
        for flags in [("--strategy", "compact"), ("--time-limit", "0.001")]
    )
    assert hurried <= shapes.HURRIED_RATIO * compact
