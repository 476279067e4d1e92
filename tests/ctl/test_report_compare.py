"""memplanctl compare, and the running of strategies that it shares with report."""

import json
import os
import pty
import random
import re
import select
import signal
import subprocess

import pytest
from programs import BUILD_DIR, DATA_DIR, PATIENCE

RESNET = DATA_DIR / "resnet50_train.csv"
HEADER = "id,lower,upper,size,offset\n"


@pytest.fixture
def compare(ctl):
    def compare(*arguments, input=None):
        result = ctl("compare", *arguments, "--json", input=input)
        assert result.returncode == 0, result.stderr
        table = json.loads(result.stdout)
        return table["bound"], {row["strategy"]: row for row in table["strategies"]}

    return compare


@pytest.mark.parametrize("file", [RESNET, DATA_DIR / "cases/graph/streams.json"])
def test_each_row_agrees_with_plan(ctl, compare, file):
    bound, rows = compare(file, "--align", 64)
    for strategy, row in rows.items():
        plan = json.loads(ctl("plan", file, "--json", "--align", 64, "--strategy", strategy).stdout)
        assert (row["peak"], row["fragmentation"]) == (plan["peak"], plan["peak"] - bound)
        assert (row["note"] == "optimal") == (row["fragmentation"] == 0)
        assert row["microseconds"] > 0


def test_no_strategy_of_the_daemon_is_missing(ctl, compare):
    refusal = ctl("plan", RESNET, "--strategy", "?").stderr
    known = set(refusal.strip().partition("choose one of ")[2].split(", "))
    assert set(compare(RESNET)[1]) == known - {"best"}


def test_the_table(ctl):
    lines = ctl("compare", "-", input=HEADER + "a,0,1,1024,\nb,1,2,2048,\n").stdout.splitlines()
    assert " ".join(lines[0].split()) == "STRATEGY PEAK BYTES FRAGMENTATION OVER BOUND TIME NOTE"
    assert re.fullmatch(r"auto +2\.0 KiB +2,048 +0 B +0\.00% +[\d.]+ s optimal", lines[1])
    assert re.fullmatch(r"basic +3\.0 KiB +3,072 +1\.0 KiB +50\.00% +[\d.]+ s *", lines[9])
    assert lines[-1] == "bound 2,048 bytes (2.0 KiB)"


def test_a_placed_file_is_compared_with_fresh_plans(compare):
    placed = HEADER + "a,0,1,10,0\nb,1,2,10,90\n"
    bound, rows = compare("-", input=placed)
    assert (bound, rows["auto"]["peak"], rows["file"]["peak"]) == (10, 10, 100)
    assert "file" not in compare("-", "--ignore-offsets", input=placed)[1]


def test_some_offsets_are_pins(compare):
    _, rows = compare("-", input=HEADER + "a,0,1,10,\nb,1,2,10,90\n")
    assert rows["auto"]["peak"] == 100 and "file" not in rows


def test_an_invalid_placement_gets_no_row(ctl):
    result = ctl("compare", "-", input=HEADER + "a,0,1,10,0\nb,0,1,10,0\n")
    assert result.returncode == 0 and "offsets are invalid" in result.stderr
    assert "auto" in result.stdout and "file" not in result.stdout


def test_an_empty_problem(compare):
    bound, rows = compare("-", input=HEADER)
    assert bound == 0 and {row["peak"] for row in rows.values()} == {0}


@pytest.mark.parametrize("option", ["--strategy=auto", "--capacity=1"])
def test_options_for_one_plan_are_refused(ctl, option):
    assert ctl("compare", RESNET, option).returncode == 2


def interrupt_a_search(*arguments):
    """Presses Ctrl-C once the terminal shows a plan. Returns the status and stdout."""
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [BUILD_DIR / "memplanctl", *arguments, "--time-limit", str(10 * PATIENCE)],
        stdout=subprocess.PIPE,
        stderr=terminal,
    ) as process:
        try:
            shown = b""
            while b"best peak" not in shown:
                assert select.select([screen], [], [], PATIENCE)[0], shown
                shown += os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            output = process.communicate(timeout=PATIENCE)[0]
            return process.returncode, output.decode()
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)


@pytest.mark.parametrize("command", [["compare", "--json"], ["report", "-o", "-"]])
def test_ctrl_c_keeps_the_best_plan_and_skips_the_rest(tmp_path, command):
    pick = random.Random(1).randrange
    lowers = (pick(300) for _ in range(2000))
    rows = (f"{n},{n + 1 + pick(100)},{1 + pick(9999)},{1 + pick(97)}\n" for n in lowers)
    hard = tmp_path / "hard.csv"
    hard.write_text("lower,upper,size,alignment\n" + "".join(rows))
    status, output = interrupt_a_search(*command, hard)
    assert status == 0
    assert re.findall(r'"(?:note|remark)":"(.*?)"', output) == ["interrupted"] + 8 * ["not run"]
