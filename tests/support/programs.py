"""Finds and runs the built programs."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
import wire

SOURCE_DIR = Path(__file__).resolve().parents[2]
BUILD_DIR = Path(os.environ.get("MEMPLAN_BUILD_DIR", SOURCE_DIR / "build")).resolve()
DATA_DIR = SOURCE_DIR / "tests" / "data"
# Seconds after which something is taken to hang. Generous, for sanitizers on a busy machine.
PATIENCE = 240
# A background job starts with SIGINT ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def need_importer(kind):
    if not (BUILD_DIR / f"memplan-import-{kind}").exists():
        pytest.skip(f"the {kind} importer was not built")


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.005)


@contextlib.contextmanager
def refused(code, mentioning=""):
    """Expects an error reply with this code, whose message has these words."""
    with pytest.raises(wire.Refused) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    assert mentioning in caught.value.message


def run(program, *args, input=None, env=None, text=True):
    """Runs a built program. `env` is laid over the test's environment; a None in it unsets."""
    merged = {**os.environ, **(env or {})}
    return subprocess.run(
        [BUILD_DIR / program, *map(str, args)],
        input=input,
        stdin=subprocess.DEVNULL if input is None else None,
        env={name: str(value) for name, value in merged.items() if value is not None},
        capture_output=True,
        encoding="utf-8" if text else None,
        timeout=PATIENCE,
        check=False,
    )


def is_built_with(part):
    """Such as "SYSTEMD"."""
    return f"#define HAVE_{part} 1" in (BUILD_DIR / "config.h").read_text()


def make_variable(name):
    return re.search(rf"(?m)^{name} = (.*)$", (BUILD_DIR / "Makefile").read_text())[1]


def compile_command(program, *flags):
    """Builds C from stdin against the shared library, with the build's compiler and flags."""
    libraries = BUILD_DIR / ".libs"
    if not (libraries / "libmemplan.so").exists():
        pytest.skip("the shared library was not built")
    command = shlex.split(f"{make_variable('CC')} {make_variable('CFLAGS')} -Wall -Wextra -Werror")
    command += [f"-I{SOURCE_DIR}/client/lib", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    return [*command, *flags, "-o", program, "-xc", "-", "-lmemplan"]


class Daemon:
    """A running mempland. What it prints goes to the test's captured output."""

    def __init__(self, path, flags):
        self.socket = str(path)
        command = [BUILD_DIR / "mempland", "--socket", self.socket, *map(str, flags)]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        self.pid = self.process.pid
        self.ended_by_test = False

    def is_listening(self):
        assert self.process.poll() is None, f"mempland exited with {self.process.returncode}"
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(self.socket) == 0

    def status(self):
        return wire.call_once(self.socket, "status")

    def stop(self):
        """Sends SIGTERM and returns the exit code, which a sanitizer's report makes non-zero."""
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.kill()

    def kill(self):
        self.ended_by_test = True
        self.process.kill()
        self.process.wait()
