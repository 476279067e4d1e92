"""Three llama.cpp processes with one model: plain, without repacking, and under memplanctl exec."""

import argparse
import contextlib
import functools
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

import gguf_model
from llama_programs import SHARING, Node, Server, mapped_from, memory
from programs import Daemon, wait_until

# node-llama-cpp has no --no-repack. This does the same: llama.cpp sees no buffer type that repacks.
NO_REPACK = r"""
#include <dlfcn.h>
#include <string.h>
void *ggml_backend_reg_get_proc_address(void *registry, const char *name)
{
    void *ggml = dlopen("libggml-base.so", RTLD_LAZY | RTLD_NOLOAD);
    void *(*real)(void *, const char *) = dlsym(ggml, __func__);
    return strcmp(name, "ggml_backend_dev_get_extra_bufts") ? real(registry, name) : NULL;
}
"""


def ways_to_run(arguments, folder, model, sharing):
    """For each program, how to start it in each way. The plain way is first."""
    if arguments.server:
        server = functools.partial(Server, arguments.server, model)
        yield {
            "llama-server `--no-mmap`": server,
            "`--no-repack`, from the file": functools.partial(server, flags=["--no-repack"]),
            "`--no-mmap`, with `exec`": functools.partial(server, sharing),
        }
    if arguments.node:
        shim = folder / "no-repack.so"
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", shim]
        subprocess.run(command, input=NO_REPACK, text=True, check=True)
        node = functools.partial(Node, arguments.node, model)
        yield {
            "node-llama-cpp": node,
            "as with `--no-repack`": functools.partial(node, ["env", f"LD_PRELOAD={shim}"]),
            "with `exec`": functools.partial(node, sharing),
        }


def load(stack, start):
    """The program, and the seconds until its first token by the clock and of its CPU."""
    began = time.monotonic()
    program = stack.enter_context(start())
    program.wait()
    program.tokens(1)
    return program, time.monotonic() - began, program.cpu_seconds()


def speed(program, count):
    before = program.cpu_seconds()
    return len(program.tokens(count)) / (program.cpu_seconds() - before)


def compare(ways, arguments, model, daemon):
    rows, kept = {}, {}
    with contextlib.ExitStack() as stack:
        for name, start in ways.items():
            with contextlib.ExitStack() as others:
                loads = [load(stack, start), load(others, start), load(others, start)]
                programs, seconds, cpu = zip(*loads, strict=True)
                assert not any(program.complaints() for program in programs)
                rows[name] = (
                    f"| {name} | {memory(programs, daemon) / 2**20:.0f} "
                    f"| {mapped_from(model, programs[0]) / 2**20:.0f} "
                    f"| {seconds[0]:.2f}, {min(seconds[1:]):.2f} | {cpu[0]:.2f}, {min(cpu[1:]):.2f}"
                )
            kept[name] = programs[0]
        # The ways take turns in a random order, so that the machine's other work reaches them all.
        measured, generator = {name: [] for name in ways}, random.Random(1)
        for _ in range(arguments.rounds):
            for name in generator.sample(list(ways), len(ways)):
                measured[name].append(speed(kept[name], arguments.tokens))
    plain = statistics.median(next(iter(measured.values())))
    for row, speeds in zip(rows.values(), measured.values(), strict=True):
        median = statistics.median(speeds)
        spread = f"{min(speeds):.1f} to {max(speeds):.1f}"
        print(f"{row} | {median:.1f} ({spread}) | {median / plain:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", help="the path of llama-server")
    parser.add_argument("--node", help="the folder whose node_modules has node-llama-cpp")
    parser.add_argument("--layers", type=int, default=12, help="of 7 MiB each")
    parser.add_argument("--tokens", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=25)
    arguments = parser.parse_args()
    if not arguments.server and not arguments.node:
        print("bench-llama: skipped; give BENCH_FLAGS='--server PATH --node FOLDER'")
        return
    with tempfile.TemporaryDirectory(prefix="memplan-", dir="/tmp") as name:
        folder = Path(name)
        model = folder / "model.gguf"
        size = gguf_model.write(model, 1, arguments.layers)
        print(f"three processes, {size / 2**20:.0f} MiB of weights")
        print("| | MiB | file, MiB | load, s | its CPU, s | tokens a CPU second | / plain |")
        print("|---|---|---|---|---|---|---|")
        sharing = [*SHARING[:2], "--socket", folder / "socket", "--"]
        for ways in ways_to_run(arguments, folder, model, sharing):
            daemon = Daemon(folder / "socket", [])
            try:
                wait_until(daemon.is_listening, "mempland listens")
                compare(ways, arguments, model, daemon)
            finally:
                daemon.stop()


if __name__ == "__main__":
    main()
