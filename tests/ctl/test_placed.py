"""Files that have offsets: pins, --ignore-offsets and overlay."""

import json
import random

import pytest

HEADER = "id,lower,upper,size,gaps,offset\n"
PLACED = HEADER + "a,0,2,10,,0\nb,0,6,10,2-4,20\nc,5,6,4,,10\nd,3,4,30,,0\n"
COLLIDING = "id,lower,upper,size,offset\nfirst,0,2,8,100\nfree,5,6,8,\nsecond,1,3,8,104\n"


def test_conflicting_pins_name_both_buffers(ctl, tmp_path):
    path = tmp_path / "pins.csv"
    path.write_text(COLLIDING)
    done = ctl("plan", path)
    assert done.returncode == 1
    assert done.stderr.startswith(f'{path}:4: buffers "first" and "second" are pinned')


@pytest.mark.parametrize("command", [("plan",), ("reserve", "--name", "x", "--align", 1)])
def test_ignore_offsets_plans_afresh(ctl, daemon, command):
    done = ctl(*command, "-", "--ignore-offsets", "--json", input=COLLIDING + "odd,9,10,1,-1\n")
    assert json.loads(done.stdout)["peak"] == 16


def overlay(ctl, problem, size, steps, *options):
    done = ctl("overlay", "-", "--size", size, "--steps", steps, "--json", *options, input=problem)
    offset = json.loads(done.stdout)["offset"]
    assert done.returncode == (3 if offset is None else 0)
    assert ("no room" in done.stderr) == (offset is None)
    return offset


@pytest.mark.parametrize(
    ("size", "steps", "alignment", "expected"),
    [
        (6, "0,5", 1, 14),  # d, which lies between the steps, does not count
        (7, "0,5", 1, None),
        (4, "5,0", 8, 16),
        (5, "0,5", 8, None),
        (30, "2,2", 1, 0),  # b is in its gap
        (31, "2,99", 1, None),  # beyond the peak
        (0, "3,3", 1, 0),
        (1, "0,0", 2**63 - 1, None),
    ],
)
def test_overlay_uses_the_files_offsets(ctl, size, steps, alignment, expected):
    assert overlay(ctl, PLACED, size, steps, "--align", alignment) == expected


def test_overlay_agrees_with_trying_every_offset_of_the_plan(ctl):
    rng = random.Random(2)
    lowers = [rng.randrange(12) for _ in range(14)]
    rows = [f"{rng.randrange(9)},{low},{low + rng.randrange(1, 4)}\n" for low in lowers]
    problem = "size,lower,upper\n" + "".join(rows)
    plan = json.loads(ctl("plan", "-", "--json", input=problem).stdout)
    answers = set()
    for _ in range(25):
        size, alignment, steps = rng.randrange(1, 9), rng.randrange(1, 5), rng.sample(range(14), 2)
        taken = {
            buffer["offset"] + byte
            for buffer in plan["buffers"]
            if any(buffer["lower"] <= step < buffer["upper"] for step in steps)
            for byte in range(buffer["size"])
        }
        starts = range(0, plan["peak"] - size + 1, alignment)
        expected = next((at for at in starts if taken.isdisjoint(range(at, at + size))), None)
        assert (
            overlay(ctl, problem, size, f"{steps[0]},{steps[1]}", "--align", alignment) == expected
        )
        answers.add(expected)
    assert None in answers
    assert len(answers) > 3


def test_overlay_prints_the_offset_alone(ctl):
    assert ctl("overlay", "-", "--size", 6, "--steps", "0,5", input=PLACED).stdout == "14\n"


@pytest.mark.parametrize("steps", ["3", "3,", ",3", "1,2,3", "a,b", "-1,2"])
def test_overlay_needs_two_steps(ctl, steps):
    done = ctl("overlay", "-", "--size", 1, "--steps", steps, input=PLACED)
    assert (done.returncode, "--steps" in done.stderr) == (2, True)
