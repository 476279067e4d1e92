"""Bash completion, by pressing Tab in an interactive bash."""

import os
import pty
import re
import select
import signal
import subprocess

import pytest
from programs import BUILD_DIR, PATIENCE, SOURCE_DIR
from systemd_support import need

CSV = "id,lower,upper,size\na,0,1,64\n"
# Ctrl-T makes the line a command that saves its words. Until then, nothing on it has been run.
SETUP = r"""
PS1= PATH=$BUILD:$PATH
unset HISTFILE
source "$SOURCE/completion/memplanctl"
source "$SOURCE/completion/mempland"
save() { printf '%s\0' "$@" >"$HOME/words"; echo SAVED; }
bind '"\C-t": "\C-asave \C-m"'
bind 'set bell-style none'
echo READY
"""
TAB, EVERY_MATCH, START, RIGHT = "\t", "\x1b*", "\x01", "\x06"


class Shell:
    def __init__(self, home):
        self.home = home
        (home / "setup").write_text(SETUP)
        self.terminal, its_end = pty.openpty()
        places = {"HOME": str(home), "BUILD": str(BUILD_DIR), "SOURCE": str(SOURCE_DIR)}
        settings = {"TERM": "dumb", "INPUTRC": os.devnull, "LC_ALL": "C.UTF-8", "COLUMNS": "999"}
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "bash", "--noprofile", "--rcfile", home / "setup", "-i"],
            stdin=its_end,
            stdout=its_end,
            stderr=its_end,
            cwd=home,
            env=os.environ | places | settings,
        )
        os.close(its_end)
        self.read_until(b"READY")

    def read_until(self, marker):
        shown = b""
        while marker not in shown:
            assert select.select([self.terminal], [], [], PATIENCE)[0], shown
            shown += os.read(self.terminal, 4096)
        return shown.decode()

    def type(self, keys):
        """The words that the program would get, without its name."""
        os.write(self.terminal, f"{keys}\x14".encode())
        self.shown = self.read_until(b"SAVED")
        assert not re.search(r"(bash|memplanctl|mempland|grep|sed): ", self.shown)
        return (self.home / "words").read_text().split("\0")[1:-1]

    def matches(self, line):
        return set(self.type(line + EVERY_MATCH)[len(line.split(" ")) - 2 :])


@pytest.fixture
def shell(runtime_dir, tmp_path):
    need("bash", "setsid")
    shell = Shell(tmp_path)
    yield shell
    shell.process.kill()
    shell.process.wait()
    os.close(shell.terminal)


@pytest.fixture
def reserve(ctl):
    def reserve_name(name, *flags):
        done = ctl("reserve", "-", f"--name={name}", *flags, input=CSV)
        assert done.returncode == 0, done.stderr

    return reserve_name


def test_every_command_and_its_options_are_offered(shell, ctl):
    listed = ctl("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    commands = {line.split()[0] for line in listed.splitlines()}
    assert shell.matches("memplanctl ") == commands
    for command in commands:
        options = re.findall(r"--[a-z-]+", ctl(command, "--help").stdout.split("Options:")[1])
        assert shell.matches(f"memplanctl {command} -") == set(options)


def test_strategies_are_those_that_compare_runs(shell, ctl):
    compared = ctl("compare", "-", "--json", input=CSV).stdout
    strategies = set(re.findall(r'"strategy":"([a-z-]+)"', compared)) | {"best"}
    assert shell.matches("memplanctl plan --strategy ") == strategies
    assert shell.matches("memplanctl plan --order ") == {"listed", "streams", "any", "best"}


@pytest.mark.parametrize(
    ("typed", "last"),
    [
        ("memplanctl --socket s ver", "verify"),
        ("memplanctl plan --strategy=lo", "--strategy=longest-lifetime-first"),
        ("memplanctl plan my", "my model.csv"),
        ("memplanctl plan --json --align 8 my", "my model.csv"),
        ("memplanctl plan x -o my", "my model.csv"),
        ("memplanctl plan x --output=my", "--output=my model.csv"),
        ("memplanctl status --socket my", "my model.csv"),
        ("memplanctl plan x my", "my"),
        ("memplanctl verify x my", "my model.csv"),
        ("memplanctl verify x y my", "my"),
        ("memplanctl plan --align my", "my"),
        ("memplanctl evict my", "my"),
        ("memplanctl exec -- printen", "printenv"),
        ("memplanctl exec cat my", "my model.csv"),
        ("memplanctl exec cat --kee", "--kee"),
        ("mempland --che", "--check-config"),
        ("mempland --private --mem", "--memory"),
        ("mempland --config my", "my model.csv"),
        ("mempland --config=my", "--config=my model.csv"),
        ("mempland --check-config my", "my model.csv"),
        ("mempland --memory my", "my"),
    ],
)
def test_a_word_is_completed_by_its_place(shell, tmp_path, typed, last):
    (tmp_path / "my model.csv").touch()
    assert shell.type(typed + TAB)[-1] == last


def test_region_names_stay_text(shell, daemon, reserve, tmp_path):
    names = ["two words", "$(touch run)", "`touch run`", "a;touch run", "*", "~", "#", "{a,b}"]
    names += ["it's", 'say "x"', "back\\slash", "a:b=c@d", "naïve 模型", "!!", "$HOME", " "]
    names += ['x","name":"forged']
    for name in [*names, "line\nbreak", "escape\x1b[2J", "-dash"]:
        reserve(name)
    for command in "read", "write", "fill", "remove":
        assert shell.matches(f"memplanctl {command} ") == set(names)
    assert shell.type("memplanctl remove -- -" + TAB)[-1] == "-dash"
    for start, name in {
        "two\\ w": "two words",
        "'two w": "two words",
        '"two w': "two words",
        "a:": "a:b=c@d",
        "a:b=c@": "a:b=c@d",
        "\\$\\(": "$(touch run)",
        "'$(": "$(touch run)",
        "it": "it's",
        "naï": "naïve 模型",
    }.items():
        assert shell.type(f"memplanctl read {start}{TAB}") == ["read", name], start
    assert shell.type("memplanctl read two\\ words two" + TAB)[-1] == "two"
    assert not (tmp_path / "run").exists()


def test_completing_runs_nothing_that_is_on_the_line(shell, daemon, tmp_path):
    shell.type(f'memplanctl read --socket "$(touch run)" `touch run` {TAB}{START}\x0b')
    shell.type(f'mempland "$(touch run)" "$(touch run)"{TAB}{START}\x0b')
    assert not (tmp_path / "run").exists()


def test_names_come_from_the_socket_and_arena_on_the_line(shell, start_daemon, reserve, tmp_path):
    (tmp_path / "conf").write_text(f"[arena team]\ngroups = {os.getgid()}\n")
    start_daemon()
    other = start_daemon("--config", tmp_path / "conf").socket
    (tmp_path / "a link").symlink_to(other)
    reserve("usual")
    reserve("own", "--socket", other)
    reserve("shared", "--socket", other, "--arena", "team")
    assert shell.matches("memplanctl read ") == {"usual"}
    assert shell.matches(f"memplanctl --socket {other} read ") == {"own"}
    assert shell.matches(f"memplanctl read --socket={other} --arena team ") == {"shared"}
    assert shell.type("memplanctl read --socket ~/a\\ link " + TAB)[-1] == "own"
    back = START + RIGHT * len("memplanctl read o")
    assert shell.type(f"memplanctl read o --socket {other}{back}{TAB}")[1] == "own"


def test_no_daemon_gives_nothing_quietly(shell):
    assert shell.type("memplanctl read " + TAB) == ["read"]


def test_a_stopped_daemon_does_not_hang_the_shell(shell, daemon, reserve):
    reserve("model")
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        assert shell.type("memplanctl read " + TAB) == ["read"]
    finally:
        daemon.process.send_signal(signal.SIGCONT)
