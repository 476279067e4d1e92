"""The tutorial, with the built programs and a daemon of the test's own."""

import os
import shlex

import pytest
from programs import BUILD_DIR, compile_command
from tutorial import DEBIAN_PACKAGES, TUTORIAL, play, shows, transcript_of


def test_the_commands_give_the_output_that_is_shown(supervised, tmp_path):
    service = supervised()
    # Up to its "-o", the command has the compiler and the flags that find the built library.
    words = list(map(str, compile_command("unused")))
    compiler = shlex.join(words[: words.index("-o")])
    not_installed = f'cc() {{ command {compiler} "$@"; }}; pkg-config() {{ echo -lmemplan; }}'

    def shell(line):
        if line == "sudo systemctl restart memplan":
            service.restart()
            return ["true"]
        assert "sudo" not in line
        return ["bash", "-ec", f"{not_installed}; {line}"]

    # The examples leave it to the exit to free things.
    environment = {"PATH": f"{BUILD_DIR}:{os.environ['PATH']}", "ASAN_OPTIONS": "detect_leaks=0"}
    play(transcript_of(TUTORIAL), shell, cwd=tmp_path, env=os.environ | environment)


def test_it_installs_the_packages_that_its_container_gets():
    assert f".deb {' '.join(DEBIAN_PACKAGES)}\n" in TUTORIAL.read_text()


@pytest.mark.parametrize(
    ("shown", "output", "is_same"),
    [
        ("a ...\nb\n...\n", "a 1\nb\nc\nd\n", True),
        ("a ...\nb\n", "a 1\nc\nb\n", False),
        ("a\n", "a\nb\n", False),
        ("a.c\n", "abc\n", False),
        ("", "warning\n", False),
    ],
)
def test_only_dots_stand_for_other_output(shown, output, is_same):
    assert shows(shown, output) == is_same
