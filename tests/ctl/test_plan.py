"""memplanctl's command line, plan and verify."""

import csv
import json
import os
import resource
import stat
import subprocess

import pytest
from programs import BUILD_DIR, DATA_DIR, PATIENCE

PROBLEM = "id,lower,upper,size\na,0,2,100\nb,1,3,80\nc,2,4,60\n"
PLACED = "id,lower,upper,size,offset\na,0,2,100,0\nb,1,3,80,100\nc,2,4,60,180\n"
BASIC = ("plan", "-", "--strategy", "basic")
COMMANDS = [
    *("plan", "explain", "verify", "overlay", "reserve", "remove", "write", "read"),
    *("status", "regions", "clients"),
]

with open(DATA_DIR / "cases" / "index.tsv", newline="") as index:
    CASES = list(csv.DictReader(index, delimiter="\t"))


def offsets(done):
    assert done.returncode == 0, done.stderr
    return [buffer["offset"] for buffer in json.loads(done.stdout)["buffers"]]


def run_basic(*args, **streams):
    """For tests that choose memplanctl's descriptors or limits."""
    command = [BUILD_DIR / "memplanctl", *BASIC, *args]
    return subprocess.run(
        command, input=PROBLEM, text=True, stderr=subprocess.PIPE, timeout=PATIENCE, **streams
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['file']} {case['options']}")
def test_known_answers(ctl, case):
    done = ctl("plan", DATA_DIR / "cases" / case["file"], "--json", *case["options"].split())
    assert case["offsets"] in ("", " ".join(map(str, offsets(done))))
    assert json.loads(done.stdout)["peak"] == int(case["peak"])
    assert json.loads(done.stdout)["optimal"] or not case["file"].startswith("exact/")


def test_an_unknown_strategy_is_a_usage_error_but_a_bad_file_is_not(ctl):
    done = ctl("plan", "-", "--strategy", "psychic", input=PROBLEM)
    assert done.returncode == 2
    assert '"psychic"; choose one of auto' in done.stderr
    assert ctl(*BASIC, input=PROBLEM + "a,0,1,1\n").returncode == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_help(ctl, command):
    done = ctl(command, "--help")
    assert done.returncode == 0
    assert done.stdout.startswith(f"Usage: memplanctl {command} ")
    assert "--socket PATH" in done.stdout
    assert f"\n  {command} " in ctl("--help").stdout


def test_version(ctl):
    assert ctl("--version").stdout.startswith("memplanctl 0.")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "no command"),
        ("pack", 'unknown command "pack"'),
        ("plan", "needs FILE"),
        ("plan a b c d e", 'unexpected argument "b"'),
        ("plan a --fast", 'unknown option "--fast"'),
        ("plan a -x", 'unknown option "-x"'),
        ("plan a -o", "--output needs a value"),
        ("plan a --json=1", "takes no value"),
        ("plan a --name x", "plan has no option --name"),
        ("plan a --capacity 12Q", "byte count"),
        ("plan a --capacity=-1", "byte count"),
        ("plan a --capacity 17179869184G", "byte count"),
        ("plan a --align 0", "above 0"),
        ("plan a --time-limit nan", "seconds"),
        ("plan a --threads two", "whole number"),
        ("reserve a", "needs --name"),
        ("read a", "needs BUFFER"),
    ],
)
def test_usage_errors(ctl, words, cause):
    done = ctl(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_the_summary(ctl):
    lines = ctl("plan", "-", input=PROBLEM).stdout.splitlines()
    summary = {line[:15].strip(): line[15:] for line in lines}
    assert summary["buffers"] == "3"
    assert summary["peak"] == "180 bytes, optimal"
    assert summary["bound"] == "180 bytes"
    assert summary["saving"] == "60 bytes, 25.0%"
    assert "60 bytes, 25.00% of the peak" in ctl(*BASIC, input=PROBLEM).stdout


def test_json(ctl):
    assert json.loads(ctl(*BASIC, "--json", input=PROBLEM).stdout) == {
        "peak": 240,
        "bound": 180,
        "optimal": False,
        "strategy": "basic",
        "buffers": [
            {"id": "a", "size": 100, "offset": 0, "lower": 0, "upper": 2},
            {"id": "b", "size": 80, "offset": 100, "lower": 1, "upper": 3},
            {"id": "c", "size": 60, "offset": 180, "lower": 2, "upper": 4},
        ],
    }


def test_align_and_a_rows_own_alignment_both_hold(ctl):
    problem = "lower,upper,size,alignment\n0,1,1,\n0,1,1,6\n0,1,1,\n"
    assert offsets(ctl(*BASIC, "--json", input=problem)) == [0, 6, 7]
    assert offsets(ctl(*BASIC, "--json", "--align", 4, input=problem)) == [0, 12, 16]


def test_capacity_verdicts(ctl):
    problem = "lower,upper,size\n0,1,1024\n1,2,1024\n"
    assert ctl("plan", "-", "--capacity", "1K", input=problem).returncode == 0
    assert ctl("plan", "-", "--capacity", "1023", input=problem).returncode == 3
    assert ctl(*BASIC, "--capacity", "1K", input=problem).returncode == 4


def test_the_private_daemon_is_the_one_beside_memplanctl(ctl, tmp_path):
    assert ctl(*BASIC, input=PROBLEM, env={"MEMPLAND": None, "PATH": tmp_path}).returncode == 0
    done = ctl(*BASIC, input=PROBLEM, env={"MEMPLAND": tmp_path / "absent"})
    assert done.returncode == 1
    assert "absent" in done.stderr


def test_socket_goes_before_or_after_the_command(ctl, daemon):
    options = {"input": PROBLEM, "env": {"MEMPLAND": "/nonexistent", "POSIXLY_CORRECT": 1}}
    assert ctl("--socket", daemon.socket, *BASIC, **options).returncode == 0
    assert ctl(*BASIC, "--socket", daemon.socket, **options).returncode == 0


def test_unreadable_input(ctl, tmp_path):
    for path, cause in [(tmp_path / "absent.csv", "No such file"), (tmp_path, "Is a directory")]:
        done = ctl("plan", path)
        assert done.returncode == 1
        assert str(path) in done.stderr
        assert cause in done.stderr


def test_output_as_csv_and_json(ctl, tmp_path):
    assert "peak" in ctl(*BASIC, "-o", tmp_path / "out.csv", input=PROBLEM).stdout
    assert (tmp_path / "out.csv").read_text() == PLACED
    done = ctl(*BASIC, "-o", tmp_path / "out.json", "--json", input=PROBLEM)
    assert json.loads((tmp_path / "out.json").read_text()) == json.loads(done.stdout)


@pytest.mark.parametrize("path", ["-", "/dev/stdout"])
def test_output_on_stdout_stands_alone(ctl, path):
    done = ctl(*BASIC, "-o", path, input=PROBLEM)
    assert done.stdout == PLACED
    assert "peak" in done.stderr
    assert offsets(ctl(*BASIC, "-o", path, "--json", input=PROBLEM)) == [0, 100, 180]


def test_output_to_an_inherited_descriptor_is_not_replaced(tmp_path):
    with open(tmp_path / "log", "a+") as log:
        print("before", file=log, flush=True)
        assert run_basic("-o", f"/dev/fd/{log.fileno()}", pass_fds=[log.fileno()]).returncode == 0
        log.seek(0)
        assert log.read() == "before\n" + PLACED


def test_output_follows_links_and_keeps_the_mode(ctl, tmp_path):
    link, target = tmp_path / "link.csv", tmp_path / "target.csv"
    link.symlink_to("target.csv")
    ctl("plan", "-", "-o", link, input=PROBLEM)
    target.chmod(0o640)
    ctl(*BASIC, "-o", link, input=PROBLEM)
    assert link.is_symlink()
    assert target.read_text() == PLACED
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_a_failure_leaves_the_old_output(ctl, daemon, tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("old")
    assert ctl("plan", "-", "-o", out, "--capacity", 1, input=PROBLEM).returncode == 3

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    done = run_basic("-o", out, "--socket", daemon.socket, preexec_fn=limit_files)
    assert done.returncode == 1
    assert "File too large" in done.stderr
    assert out.read_text() == "old"
    assert os.listdir(tmp_path) == ["out.csv"]


def test_a_bad_output_path_is_found_before_the_work(ctl, tmp_path):
    done = ctl("plan", "-", "-o", tmp_path / "absent" / "out.csv", input="not read")
    assert done.returncode == 1
    assert "absent/out.csv: cannot write it" in done.stderr


@pytest.mark.parametrize("args", [(), ("--json",), ("-o", "-")])
def test_a_write_error_on_stdout_is_a_failure(args):
    with open("/dev/full", "w") as full:
        for done in run_basic(*args, stdout=full), run_basic(*args, preexec_fn=lambda: os.close(1)):
            assert done.returncode == 1
            assert "cannot write to stdout" in done.stderr


def test_verify_accepts_a_valid_placement(ctl):
    done = ctl("verify", "-", "--capacity", 240, input=PLACED)
    assert done.returncode == 0
    assert "valid" in done.stdout
    verdict = json.loads(ctl("verify", "-", "--json", input=PLACED).stdout)
    assert (verdict["valid"], verdict["peak"]) == (True, 240)


def test_verify_names_the_buffers_that_collide_and_the_step(ctl):
    done = ctl("verify", "-", "--json", input=PLACED.replace("60,180", "60,179"))
    assert done.returncode == 3
    assert all(words in done.stderr for words in ['"b"', '"c"', "step 2"])
    assert json.loads(done.stdout)["valid"] is False


@pytest.mark.parametrize("options", [("--capacity", 239), ("--align", 8)])
def test_verify_checks_capacity_and_alignment(ctl, options):
    assert ctl("verify", "-", *options, input=PLACED).returncode == 3


def test_verify_needs_every_offset(ctl):
    for content, place in [(PROBLEM, ":1: "), (PLACED.replace(",180", ","), ":4: ")]:
        done = ctl("verify", "-", input=content)
        assert done.returncode == 1
        assert "offset" in done.stderr.partition(place)[2]
