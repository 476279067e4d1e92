"""What runs the tests overlooks none: a skip fails CI unless it is listed with its reason."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest
from programs import PATIENCE, SOURCE_DIR, make_variable

TESTS = SOURCE_DIR / "tests"
PASSES = "def test_other(): pass\n"
PYTHON_SKIPS = {
    "call": "def test_it(): pytest.skip('no moon')\n" + PASSES,
    "mark": "@pytest.mark.skipif(True, reason='no moon')\ndef test_it(): pass\n" + PASSES,
    "file mark": "pytestmark = pytest.mark.skip('no moon')\n" + PASSES,
    "whole file": "pytest.importorskip('moon', reason='no moon')\n" + PASSES,
}
CMOCKA_SKIP = """
#include "tests/support/unit.h"
static void no_moon(void **state) { skip(); }
static void other(void **state) {}
int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_moon), cmocka_unit_test(other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
"""


@pytest.fixture
def strictly(tmp_path):
    """strictly(command, allowed, build) runs a test with `allowed` as the list."""
    script = shutil.copy(TESTS / "strict-skips", tmp_path)

    def run(command, allowed="", build="full"):
        (tmp_path / "allowed-skips").write_text(allowed + "\n")
        environment = os.environ | {"MEMPLAN_STRICT_SKIPS": build, "PYTHON": sys.executable}
        return subprocess.run(
            [script, *command], env=environment, capture_output=True, text=True, timeout=PATIENCE
        )

    return run


def shell(code):
    return ["sh", "-c", code, "../tests/sky/test_night"]


def check_fails_unless_listed(strictly, command, skip, usual_status):
    refused = strictly(command)
    assert refused.returncode == 1
    assert refused.stdout.count("does not allow") == 1
    assert refused.stdout.endswith(f"{skip}\n")
    assert strictly(command, f"full | *{skip} | it is day").returncode == usual_status


@pytest.mark.parametrize("kind", PYTHON_SKIPS)
def test_a_skip_in_pytest(strictly, tmp_path, kind):
    test = tmp_path / "test_night.py"
    test.write_text("import pytest\n" + PYTHON_SKIPS[kind])
    command, status = [TESTS / "run-pytest", test], 77 if kind == "whole file" else 0
    check_fails_unless_listed(strictly, command, "test_night.py: no moon", status)


def test_a_skip_in_cmocka(strictly, tmp_path):
    if not (libraries := make_variable("CMOCKA_LIBS")):
        pytest.skip("configure found no cmocka")
    test = tmp_path / "test_night"
    flags = shlex.split(f"{make_variable('CMOCKA_CFLAGS')} -xc - {libraries}")
    compiler = [*shlex.split(make_variable("CC")), f"-I{SOURCE_DIR}", "-o", test, *flags]
    subprocess.run(compiler, input=CMOCKA_SKIP, text=True, check=True, timeout=PATIENCE)
    check_fails_unless_listed(strictly, [test], "test_night: no_moon", 0)


@pytest.mark.parametrize("said", ["no moon", ""])
def test_a_program_that_skips_as_a_whole(strictly, said):
    command = shell(f"echo {said}; exit 77")
    assert strictly(command).returncode == 1
    assert strictly(command, f"bare,full | sky/test_night: {said}* | it is day").returncode == 77


@pytest.mark.parametrize(
    "entry",
    [
        "bare | *: no moon | another build",
        "fuller | *: no moon | another build",
        "full | sky/test_day: no moon | another test",
        "full | *: no sun | another message",
        "full | *: no moon",
        "# bare,full | *: no moon | a comment",
    ],
)
def test_an_entry_allows_only_what_it_says(strictly, entry):
    assert strictly(shell("echo no moon; exit 77"), entry).returncode == 1


@pytest.mark.parametrize("status", [0, 3, 77])
def test_outside_ci_nothing_changes(strictly, status):
    done = strictly(shell(f"echo '[  SKIPPED ] no_moon'; exit {status}"), build="")
    assert (done.returncode, done.stdout) == (status, "[  SKIPPED ] no_moon\n")


def test_an_allowed_skip_hides_neither_a_failure_nor_another_skip(strictly):
    skip, allowed = "echo '[  SKIPPED ] no_moon'; ", "full | *: no_moon | it is day"
    assert strictly(shell(skip + "exit 3"), allowed).returncode == 3
    assert strictly(shell(skip + "echo '[  SKIPPED ] no_sun'"), allowed).returncode == 1


def test_no_two_tests_share_a_log():
    """Of test_x.c and test_x.py in one folder, `make check` would run only one."""
    tests = [path for path in TESTS.glob("*/test_*") if path.suffix in (".c", ".cc", ".py")]
    logs = [path.with_suffix("") for path in tests]
    assert logs and [log for log in logs if logs.count(log) > 1] == []


def test_every_test_in_c_is_in_its_folders_fragment():
    programs = [path.with_suffix("") for path in TESTS.glob("*/test_*.c")]
    assert programs
    for program in programs:
        listed = (program.parent / "build.am").read_text().split()
        assert str(program.relative_to(SOURCE_DIR)) in listed
