"""Runs the commands of a page's `console` blocks, and compares their stdout with the page's."""

import re
import shlex

from programs import SOURCE_DIR
from systemd_support import attempt

TUTORIAL = SOURCE_DIR / "docs/tutorial.md"
# What its first step installs beside memplan's own packages.
DEBIAN_PACKAGES = ("gcc", "libc6-dev", "pkg-config")


def transcript_of(page):
    return "".join(re.findall(r"(?ms)^```console\n(.*?)^```$", page.read_text()))


def shows(shown, output):
    """Three dots stand for the rest of a line, or alone for any lines."""
    wildcards = {"...\n": r"(?:.*\n)*", "...": ".*"}
    parts = re.split(r"(?m)(^\.\.\.\n|\.\.\.$)", shown)
    pattern = "".join(wildcards.get(part, re.escape(part)) for part in parts)
    return re.fullmatch(pattern, output) is not None


def play(transcript, shell, **options):
    """shell(line) is the command that runs a line. `cat` of a file that is not there makes it."""

    def run(line, text=""):
        done = attempt(*shell(line), input=text, **options)
        assert done.returncode == 0, f"$ {line}\n{done.stdout}{done.stderr}"
        return done.stdout

    steps = re.split(r"(?m)^\$ ", transcript)[1:]
    assert steps
    for step in steps:
        line, shown = step.split("\n", 1)
        if file := re.fullmatch(r"cat (\S+)", line):
            run(f"test -e {file[1]} || cat >{file[1]}", shown)
        output = run(line)
        assert shows(shown, output), f"$ {line}\n{output}but the page shows\n{shown}"


def follow_tutorial(container, user):
    """In a system where memplan is installed, as a member of its group. Root stands in for sudo."""
    folder = container.run("mktemp", "-d", user=user).strip()

    def shell(line):
        as_whom = None if line.startswith("sudo ") else user
        script = f"cd {shlex.quote(folder)}; {line.removeprefix('sudo ')}"
        return container.command("bash", "-ec", script, user=as_whom)

    play(transcript_of(TUTORIAL), shell)
    container.run("rm", "-r", folder, user=user)
