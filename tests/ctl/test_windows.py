"""Gaps with a window, in which a buffer needs only some of its bytes."""

import json

import pytest

PROBLEM = "id,lower,upper,size,gaps\ninput,0,2,100,\noutput,1,3,100,1-2@0:20\n"
PLACED = "id,lower,upper,size,gaps,offset\ninput,0,2,100,,{}\noutput,1,3,100,1-2@0:20,0\n"


@pytest.fixture
def run(ctl, tmp_path):
    def run(command, content, *options):
        (tmp_path / "in.csv").write_text(content)
        return ctl(command, tmp_path / "in.csv", *options)

    return run


def test_the_room_beside_a_window_is_used_and_the_window_written_back(run, tmp_path):
    plan = json.loads(run("plan", PROBLEM, "--json").stdout)
    assert (plan["peak"], plan["bound"]) == (120, 120)
    assert run("plan", PROBLEM, "-o", tmp_path / "out.csv").returncode == 0
    assert (tmp_path / "out.csv").read_text() == PLACED.format(20)


@pytest.mark.parametrize("command", ["verify", "plan"])
def test_offsets_must_be_clear_of_the_window_alone(run, command):
    assert run(command, PLACED.format(20)).returncode == 0
    done = run(command, PLACED.format(19))
    assert done.returncode != 0
    assert "in.csv:3:" in done.stderr and "step 1" in done.stderr


def test_a_pool_holds_what_fits_only_through_a_window(run):
    done = run("plan", PROBLEM, "--pool", "fast=120", "--pool", "slow", "--json")
    assert [buffer["pool"] for buffer in json.loads(done.stdout)["buffers"]] == ["fast", "fast"]


@pytest.mark.parametrize(
    ("window", "cause"),
    [("0:101", "past the buffer's size"), ("9:3", "ends before it starts"), ("5", "3-7@0:64")],
)
def test_a_senseless_window_is_refused(run, window, cause):
    done = run("plan", PROBLEM.replace("0:20", window))
    assert done.returncode == 1
    assert cause in done.stderr.partition("in.csv:3: ")[2]


def test_overlay_uses_the_bytes_beside_a_window_but_not_the_window(run):
    placed = "lower,upper,size,gaps,offset\n0,4,100,1-2@10:20 2-3@30:40,0\n"
    for size, steps, offset in (11, "1,1", 20), (10, "1,2", 0), (11, "1,2", 40):
        done = run("overlay", placed, "--size", size, "--steps", steps, "--json")
        assert json.loads(done.stdout)["offset"] == offset
    assert run("overlay", placed, "--size", 1, "--steps", "1,3").returncode == 3
