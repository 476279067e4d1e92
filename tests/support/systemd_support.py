"""Installs the units in a folder of the test's, reads them, and runs a real systemd on them."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from programs import BUILD_DIR, PATIENCE, wait_until

MANAGER_UID = 64123
# LeakSanitizer needs ptrace, which both strace and the units' filter take from it.
SANITIZER_ENVIRONMENT = {"ASAN_OPTIONS": "detect_leaks=0"}
FOLDERS = {
    "bindir": "bin",
    "sysconfdir": "etc",
    "systemdsystemunitdir": "lib/systemd/system",
    "systemduserunitdir": "lib/systemd/user",
    "sysusersdir": "lib/sysusers.d",
}
# Everything in them ends with the test, even if that is killed.
NEW_NAMESPACES = [
    *("setpriv", "--pdeathsig", "KILL"),
    *("unshare", "--mount", "--pid", "--net", "--fork", "--mount-proc", "--kill-child"),
]

# The shell stays, because as PID 1 systemd would act as the system's manager.
START_MANAGER = """
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /sys/fs/cgroup
mkdir -p /run/systemd/system
for group in . init.scope app.slice app.slice/memplan.socket \\
    memplan.slice memplan.slice/memplan.service; do
    mkdir -p /sys/fs/cgroup/systemd/$group
    ln -s /dev/null /sys/fs/cgroup/systemd/$group/cgroup.procs
done
chown -hR "$1:$1" /sys/fs/cgroup/systemd
mount --bind "$HOME/passwd" /etc/passwd
setpriv --reuid "$1" --regid "$1" --clear-groups "$2" --user --log-target=console &
wait $!
"""


def attempt(*command, **options):
    options = {"capture_output": True, "text": True, "timeout": PATIENCE, **options}
    return subprocess.run(list(map(str, command)), check=False, **options)


def output_of(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def need_namespaces():
    need("setpriv", "unshare", "mount")
    probe = attempt(*NEW_NAMESPACES, "mount", "-t", "tmpfs", "tmpfs", "/run")
    if probe.returncode != 0:
        pytest.skip(f"cannot make namespaces, which takes root: {probe.stderr.strip()}")


def make(target, prefix, destdir=""):
    """Names every folder, so that nothing lands where this build was configured to install."""
    folders = [f"{name}={prefix}/{folder}" for name, folder in FOLDERS.items()]
    command = ["make", "-C", BUILD_DIR, "--old-file=Makefile", target, f"DESTDIR={destdir}"]
    output_of(*command, *folders, env={"PATH": os.environ["PATH"]})


def read_unit(path):
    """Each key's values, in order."""
    settings = {}
    for line in path.read_text().splitlines():
        if line[:1].isalpha():
            key, _, value = line.partition("=")
            settings.setdefault(key, []).append(value)
    return settings


def expand_calls(names):
    calls = set()
    for name in names:
        if name.startswith("@"):
            lines = output_of("systemd-analyze", "syscall-filter", name).splitlines()[1:]
            calls |= expand_calls(line.strip() for line in lines if "#" not in line)
        elif name:
            calls.add(name)
    return calls


def allowed_calls(unit):
    allowed = set()
    for value in unit["SystemCallFilter"]:
        calls = expand_calls(value.lstrip("~").split())
        allowed = allowed - calls if value.startswith("~") else allowed | calls
    return allowed


class Manager:
    """`systemd --user` with a /run, cgroups, users and pids of its own."""

    def __init__(self, prefix):
        need("systemctl", "nsenter")
        self.program = shutil.which("systemd", path="/usr/lib/systemd:/lib/systemd")
        if not self.program:
            pytest.skip("systemd is not installed")
        need_namespaces()
        self.home = prefix / "home"
        self.units = self.home / "units"
        self.socket = self.home / "run/memplan/socket"
        self.config = self.home / ".config/memplan/mempland.conf"
        self.log = self.home / "mempland.log"
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "XDG_RUNTIME_DIR": str(self.home / "run"),
            "SYSTEMD_UNIT_PATH": f"{self.units}:{prefix}/lib/systemd/user",
            "SYSTEMD_GENERATOR_PATH": str(self.home / "none"),
            "SYSTEMD_ENVIRONMENT_GENERATOR_PATH": str(self.home / "none"),
            **SANITIZER_ENVIRONMENT,
        }
        self.furnish_home()

    def furnish_home(self):
        for folder in (self.units / "memplan.service.d", self.config.parent, self.home / "run"):
            folder.mkdir(parents=True)
        for target in ("default", "basic", "sockets", "shutdown"):
            (self.units / f"{target}.target").write_text("[Unit]\n")
        (self.home / "passwd").write_text(f"test:x:{MANAGER_UID}:{MANAGER_UID}::{self.home}:\n")
        self.log.touch()
        self.override("StandardError", f"append:{self.log}")
        self.override("LimitCORE", 0)
        for path in (self.home, *self.home.rglob("*")):
            os.chown(path, MANAGER_UID, MANAGER_UID)

    def override(self, key, value):
        drop_in = self.units / f"memplan.service.d/{key}.conf"
        drop_in.write_text(f"[Service]\n{key}={value}\n")
        drop_in.chmod(0o644)

    def configure(self, text):
        self.config.write_text(text)
        self.config.chmod(0o644)

    @contextlib.contextmanager
    def running(self):
        command = [*NEW_NAMESPACES, "sh", "-ec", START_MANAGER, "sh", str(MANAGER_UID)]
        process = subprocess.Popen(
            [*command, self.program], env=self.environment, stdin=subprocess.DEVNULL
        )
        try:
            control = self.home / "run/systemd/private"
            wait_until(lambda: control.exists() or process.poll() is not None, "systemd starts")
            if process.poll() is not None:
                pytest.skip(f"systemd --user cannot start here: exit code {process.returncode}")
            self.namespaces = f"/proc/{process.pid}/ns"
            wait_until(lambda: self.try_systemctl("show").returncode == 0, "systemd answers")
            yield self
        finally:
            process.kill()
            process.wait()
            print(self.log.read_text())

    def inside(self, *command):
        spaces = [f"--mount={self.namespaces}/mnt", f"--pid={self.namespaces}/pid_for_children"]
        user = [f"--setuid={MANAGER_UID}", f"--setgid={MANAGER_UID}"]
        return attempt("nsenter", *spaces, *user, *command, env=self.environment)

    def try_systemctl(self, *args):
        return self.inside("systemctl", "--user", *args)

    def systemctl(self, *args):
        result = self.try_systemctl(*args)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def show(self, name):
        return self.systemctl("show", "--value", "--property", name, "memplan.service")

    def signal_daemon(self, name):
        """Returns its pid."""
        pid = self.show("MainPID")
        assert int(pid) > 0
        assert self.inside("sh", "-c", f"kill -{name} {pid}").returncode == 0
        return pid

    def await_daemon_after(self, old_pid):
        wait_until(lambda: self.show("MainPID") not in ("0", old_pid), "another daemon starts")
        wait_until(lambda: self.show("SubState") == "running", "it is ready")


def files_under(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}
