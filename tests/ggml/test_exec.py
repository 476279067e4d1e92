"""`memplanctl exec` with a small program on the real ggml. tests/runtime has one with llama.cpp."""

import contextlib
import os
import random
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest
from preloading import EXEC, compile_c, environment
from programs import PATIENCE, SOURCE_DIR, is_built_with, make_variable, wait_until

if not is_built_with("GGML"):
    pytest.skip("configure found no ggml", allow_module_level=True)

SIZE = 4 << 20
HOST = """
#include <dlfcn.h>
int main(int argc, char **argv)
{
    int (*run)(int, char **) = dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "main");
    return run(argc - 1, argv + 1);
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    code = (SOURCE_DIR / "tests/ggml/exec_model.c").read_text()
    flags = shlex.split(f"{make_variable('GGML_CPPFLAGS')} -lggml-cpu {make_variable('GGML_LIBS')}")
    compile_c(folder / "model", code, *flags)
    compile_c(folder / "model.so", code, "-shared", "-fPIC", *flags)
    compile_c(folder / "host", HOST, "-ldl")
    return folder


@pytest.fixture
def start(built):
    """start(steps, *flags, program=None) runs the model under memplanctl exec."""
    with contextlib.ExitStack() as stack:

        def start_model(steps, *flags, program=None):
            command = [*EXEC, *flags, "--", *(program or [built / "model"]), *steps.split()]
            pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
            process = subprocess.Popen(command, text=True, env=environment(leaks=True), **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start_model


@pytest.fixture(scope="module")
def sums(built):
    """What the program prints by itself for the seeds 1 and 2."""
    first, second = subprocess.check_output(
        [built / "model", "weights", "1", "sum", "2", "sum"]
    ).split()
    assert first != second
    return {1: first.decode(), 2: second.decode()}


def until_pause(process):
    lines = []
    while (line := process.stdout.readline()) != "paused\n":
        assert line, process.stderr.read()
        lines.append(line.strip())
    return lines


def resume(process):
    print(file=process.stdin, flush=True)
    return until_pause(process)


def release_together(processes):
    for process in processes:
        until_pause(process)
    for process in processes:
        print(file=process.stdin, flush=True)


def finish(process):
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    return output.split(), errors.splitlines()


def copies(daemon):
    return round(daemon.status()["used"] / SIZE)


def shared_bytes(process):
    rows = [line.split() for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines()]
    ranges = [row[0].split("-") for row in rows if row[1] == "rw-p" and "memfd" in "".join(row)]
    return sum(int(end, 16) - int(start, 16) for start, end in ranges)


@pytest.mark.parametrize("is_loaded_late", [False, True])
def test_equal_weights_are_one_copy(daemon, start, built, sums, ctl, is_loaded_late):
    program = [built / "host", built / "model.so"] if is_loaded_late else None
    seeds = [1, 1, 1, 2]
    processes = [start(f"weights {seed} sum pause sum free", program=program) for seed in seeds]
    assert [until_pause(each) for each in processes] == [[sums[seed]] for seed in seeds]
    assert copies(daemon) == 2
    assert all(shared_bytes(each) > 0.9 * SIZE for each in processes)
    listing = ctl("regions").stdout
    assert f"{'host' if is_loaded_late else 'model'} ggml-CPU" in listing
    assert all(str(each.pid) in listing for each in processes)
    assert [finish(each) for each in processes] == [([sums[seed]], []) for seed in seeds]


def test_a_later_write_stays_in_its_process(daemon, start, sums):
    reader = start("weights 1 sum pause sum")
    until_pause(reader)
    assert finish(start("weights 1 sum 2 sum")) == ([sums[1], sums[2]], [])
    assert finish(reader) == ([sums[1]], [])


def test_reloading_leaks_nothing(daemon, start, sums):
    cycle = "weights 1 sum free weights 2 sum free "
    process = start(f"{cycle * 2} pause {cycle * 5} pause")
    until_pause(process)
    descriptors = os.listdir(f"/proc/{process.pid}/fd")
    assert resume(process) == [sums[1], sums[2]] * 5
    assert os.listdir(f"/proc/{process.pid}/fd") == descriptors
    assert "memfd" not in Path(f"/proc/{process.pid}/maps").read_text()
    wait_until(lambda: daemon.status()["used"] == 0, "the weights are released")
    assert finish(process) == ([], [])


def test_caches_and_compute_buffers_are_left_alone(daemon, start, sums):
    process = start("cache 1 sum compute 1 sum pause weights 2 sum pause demote sum pause")
    assert (until_pause(process), shared_bytes(process)) == ([sums[1]] * 2, 0)
    assert (resume(process), copies(daemon)) == ([sums[2]], 1)
    assert (resume(process), shared_bytes(process)) == ([sums[2]], 0)
    assert finish(process) == ([], [])


def test_a_model_that_is_still_loading_is_left_alone(daemon, start, sums):
    process = start("weights 1 weights sum-first pause 2 sum pause")
    assert (until_pause(process), copies(daemon)) == ([sums[1]], 1)
    assert (resume(process), copies(daemon)) == ([sums[2]], 2)


def test_keep_and_socket(start_daemon, runtime_dir, start):
    daemon = start_daemon(socket=runtime_dir / "elsewhere")
    assert finish(start("weights 1 sum free", "--keep", "--socket", daemon.socket))[1] == []
    assert copies(daemon) == 1


def assert_runs_and_explains(process, expected, reason):
    output, errors = finish(process)
    assert output == expected
    assert len(errors) == 1
    assert errors[0].startswith("memplan: the weights are not shared: ")
    assert reason in errors[0]


def test_no_daemon(start, sums):
    process = start("weights 1 sum weights 2 sum free free")
    assert_runs_and_explains(process, [sums[1], sums[2]], "cannot connect")


def test_a_stopped_daemon(daemon, start, sums):
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        assert_runs_and_explains(start("weights 1 sum free"), [sums[1]], "has not answered")
    finally:
        os.kill(daemon.pid, signal.SIGCONT)


def test_closed_streams_do_not_lead_into_the_arena(daemon, start, built, sums):
    reader = start("weights 1 sum pause sum")
    until_pause(reader)
    mute = ["sh", "-c", 'exec "$0" "$@" <&- >&-', built / "model"]
    assert finish(start("weights 1 sum sum free", program=mute)) == ([], [])
    assert finish(reader) == ([sums[1]], [])


def test_a_daemon_that_ends_in_good_order_leaves_the_bytes(daemon, start, sums):
    process = start("weights 1 sum pause sum free")
    until_pause(process)
    daemon.stop()
    assert finish(process) == ([sums[1]], [])


def test_a_spent_budget(start_daemon, start, sums):
    start_daemon("--memory", "1M")
    assert_runs_and_explains(start("weights 1 sum sum free"), [sums[1]] * 2, "budget")


def test_weights_from_the_file(daemon, start, sums):
    assert_runs_and_explains(start("mapped 1 sum free"), [sums[1]], "straight from the file")
    assert finish(start("weights 2 mapped 1 sum sum-first")) == ([sums[1], sums[2]], [])


@pytest.mark.parametrize("seed", range(4))
def test_killing_the_first_leaves_the_others_right(daemon, start, sums, seed):
    first, *others = processes = [start("weights 1 pause sum pause sum free") for _ in range(3)]
    release_together(processes)
    time.sleep(random.Random(seed).uniform(0, 0.02))
    first.kill()
    assert [until_pause(each) for each in others] == [[sums[1]]] * 2
    daemon.kill()
    assert [finish(each) for each in others] == [([sums[1]], [])] * 2


@pytest.mark.parametrize("delay", [0, 0.005, 0.02, 0.05])
def test_killing_the_daemon_while_they_share_leaves_them_right(daemon, start, sums, delay):
    processes = [start("weights 1 pause sum weights 2 sum free sum free") for _ in range(2)]
    release_together(processes)
    time.sleep(delay)
    daemon.kill()
    for output, errors in map(finish, processes):
        assert output == [sums[1], sums[2], sums[1]]
        assert len(errors) <= 1
