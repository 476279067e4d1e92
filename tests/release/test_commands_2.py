"""A script written for the second release keeps working: the commands and flags that it added."""

import json
import subprocess

import pytest
from preloading import EXEC, environment
from programs import PATIENCE
from release import check, json_of
from release_2 import POOL_FLAGS, STATUS, stored

NEEDED = {
    "plan": ["--json"],
    "reserve": ["--json", "--name", "net"],
    "compare": ["--json"],
    "overlay": ["--json", "--size", "0", "--steps", "0,1"],
    "report": ["-o", "-"],
    "convert": ["-o", "-"],
}
READING = "plan reserve compare report convert"
# The commands, a file, flags, and the peak that they give. The last flag changes it.
FLAGS = [
    (READING, "qdq.onnx", ["--dim=batch=4", "--external=[af]"], 64),
    (READING, "qdq.onnx", ["--dim=batch=4", "--persistent=*"], 640),
    (READING + " overlay", "qdq.onnx", ["--dim=batch=4", "--fuse-qdq"], 128),
    (READING + " overlay", "signatures.tflite", ["--signature=decode"], 96),
    (READING + " overlay", "conv.tflite", ["--overlap=reference"], range(256, 512)),
    ("plan report", "pools.csv", POOL_FLAGS, 1500),
]


@pytest.mark.parametrize(
    ("command", "name", "flags", "peak"),
    [
        pytest.param(command, *row, id=f"{command} {row[1][-1]}")
        for commands, *row in FLAGS
        for command in commands.split()
    ],
)
def test_the_flags_of_commands_that_take_a_file(daemon, ctl, command, name, flags, peak):
    common = [command, stored(name), *NEEDED[command], "--socket", daemon.socket]
    done = ctl(*common, *flags)
    assert done.returncode == 0, done.stderr
    if command == "report":
        assert done.stdout != ctl(*common, *flags[:-1]).stdout
        return
    result = json_of(
        ctl("plan", "-", "--json", input=done.stdout) if command == "convert" else done
    )
    if command == "compare":
        [result] = [row for row in result["strategies"] if row["strategy"] == "auto"]
    assert result["peak"] in (peak if isinstance(peak, range) else [peak])


@pytest.mark.parametrize(
    ("name", "flags"), [pytest.param(*row[1:3], id=row[2][-1]) for row in FLAGS]
)
def test_verify_takes_a_saved_plan_with_the_flags_that_made_it(ctl, tmp_path, name, flags):
    saved = tmp_path / "plan.json"
    assert ctl("plan", stored(name), *flags, "-o", saved).returncode == 0
    verdict = json_of(ctl("verify", stored(name), saved, *flags, "--json"))
    check(verdict, {"valid": True, "peak": json.loads(saved.read_text())["peak"]})


def test_convert_keeps_pools(ctl):
    converted = ctl("convert", stored("pools.csv"), *POOL_FLAGS, "-o", "-").stdout
    check(json_of(ctl("plan", "-", *POOL_FLAGS, "--json", input=converted)), {"spill": 700})


def test_pools_that_are_too_small(ctl):
    assert ctl("plan", stored("pools.csv"), "--pool=sram=1", "--pool=psram=1").returncode == 3


@pytest.mark.parametrize("suffix", ["h", "hh", "hpp", "hxx"])
def test_the_outputs_name_asks_for_a_header(ctl, tmp_path, suffix):
    out = tmp_path / f"model.{suffix}"
    assert ctl("plan", stored("windows.csv"), "-o", out).returncode == 0
    assert "#define MODEL_PEAK " in out.read_text()


def test_a_headers_prefix(ctl):
    assert "#define FW_PEAK " in ctl("plan", stored("windows.csv"), "--prefix=FW", "-o", "-").stdout


def test_the_keys_of_status(daemon, ctl):
    check(json_of(ctl("status", "--json")), STATUS)


@pytest.mark.parametrize(
    ("words", "exit_code"), [(["sh", "-c", "exit 42"], 42), (["/"], 126), (["no-such-one"], 127)]
)
def test_exec_becomes_the_command(runtime_dir, words, exit_code):
    command = [*EXEC, "--socket", runtime_dir / "socket", "--keep", "--", *words]
    assert subprocess.call(command, env=environment(), timeout=PATIENCE) == exit_code


def test_the_keys_of_explain(ctl):
    explanation = json_of(ctl("explain", stored("graph.json"), "--json"))
    step = {"step": 1, "op": "conv", "type": "Conv", "bytes": int, "buffers": [str, str]}
    check(explanation, {"steps": [step], "shrink": list, "remarks": list, "capacity": None})
    check(explanation, {"in_place": dict})
    check(explanation, dict.fromkeys(["peak", "bound", "most_live", "most_live_without"], int))
    [lever] = [lever for lever in explanation["levers"] if lever["options"] == "--order best"]
    check(lever, {"peak": int, "asks": str, "note": str})


def test_explain_with_a_capacity_that_is_too_small(ctl):
    problem = "id,lower,upper,size\na,0,2,10\nb,1,3,90\n"
    explanation = json_of(ctl("explain", "-", "--capacity=50", "--json", input=problem))
    steps = [
        {"step": 1, "op": None, "type": None, "bytes": 100, "buffers": ["b", "a"]},
        {"step": 2, "bytes": 90, "buffers": ["b"]},
    ]
    check(explanation, {"capacity": 50, "steps": steps, "shrink": ["b"]})


@pytest.mark.parametrize("command", ["plan", "explain", "reserve"])
def test_the_largest_dim_that_fits(daemon, ctl, command):
    flags = ["--dim=batch=max", "--fuse-qdq", "--capacity=128", "--socket", daemon.socket]
    result = json_of(ctl(command, stored("qdq.onnx"), *NEEDED.get(command, ["--json"]), *flags))
    check(result, {"dims": {"batch": 4}, "peak": 128})
