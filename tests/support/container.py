"""Boots a whole system under systemd-nspawn, with cgroups, users and a network of its own."""

import contextlib
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
from programs import PATIENCE, wait_until
from systemd_support import SANITIZER_ENVIRONMENT, attempt, need, need_namespaces, output_of

ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", **SANITIZER_ENVIRONMENT}
# Where systemd tracks processes, on the two kinds of machine.
HYBRID = ["/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd"]
UNIFIED = ["/sys/fs/cgroup"]
# Joins the cgroups before the "--". nspawn leaves files in /run, so it gets one of its own.
LAUNCH = """
while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done
shift
mount -t tmpfs tmpfs /run
exec "$@"
"""


def need_containers():
    if os.geteuid() != 0:
        pytest.skip("booting a container takes root")
    need("systemd-nspawn", "nsenter")
    need_namespaces()


def borrow_system(root):
    """Makes a root folder that runs this machine's /usr. Returns the options to boot it with."""
    for folder in ("usr", "etc", "var", "root"):
        (root / folder).mkdir(parents=True)
    for link in ("bin", "sbin", "lib", "lib64"):
        (root / link).symlink_to(f"usr/{link}")
    shutil.copy("/etc/os-release", root / "etc")
    # Without one, the first boot enables every unit.
    (root / "etc/machine-id").write_text(f"{uuid.uuid4().hex}\n")
    output_of("chmod", "-R", "a+rX", root)
    return ["--bind-ro=/usr"]


@contextlib.contextmanager
def new_cgroups():
    """One below this process's own, in each hierarchy that systemd uses."""
    mounts = UNIFIED if Path("/sys/fs/cgroup/cgroup.controllers").exists() else HYBRID
    own = Path("/proc/self/cgroup").read_text().split("0::")[-1].strip()
    # One path for all: nspawn would make the unified one in the other hierarchy, and leave it.
    name = f"{own}/memplan-{uuid.uuid4().hex}"
    groups = [Path(mount + name) for mount in mounts]
    with contextlib.ExitStack() as stack:
        for group in groups:
            try:
                group.mkdir()
            except OSError as error:
                pytest.skip(f"cannot make a cgroup: {error}")
            stack.callback(remove_cgroup, group)
        yield groups


def remove_cgroup(group):
    for folder, _, _ in os.walk(group, topdown=False):
        members = Path(folder, "cgroup.procs")
        wait_until(lambda members=members: not members.read_text(), f"{folder} is empty")
        os.rmdir(folder)


class Container:
    """A running system. Commands run as root, unless a `user` is named."""

    def __init__(self, init):
        self.init = init

    def path(self, inside):
        """How the test reaches one of its files. An absolute link there would lead out of it."""
        return Path(f"/proc/{self.init}/root{inside}")

    def command(self, *words, user=None):
        enter = ["nsenter", "--all", f"--target={self.init}", "env", "-i"]
        enter += [f"{name}={value}" for name, value in ENVIRONMENT.items()]
        if user:
            enter += ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        return [*enter, *words]

    def attempt(self, *words, user=None, **options):
        return attempt(*self.command(*words, user=user), **options)

    def run(self, *words, user=None, **options):
        return output_of(*self.command(*words, user=user), **options)

    def show(self, unit, name):
        return self.run("systemctl", "show", "--value", "--property", name, unit).strip()

    def add_user(self, name, *groups):
        lines = [f"u {name} -", *(f"m {name} {group}" for group in groups)]
        self.run("systemd-sysusers", "-", input="\n".join(lines))


def init_of(nspawn):
    """The pid of its child that has become systemd, if there is one yet."""
    assert nspawn.poll() is None, f"systemd-nspawn exited with {nspawn.returncode}"
    for pid in Path(f"/proc/{nspawn.pid}/task/{nspawn.pid}/children").read_text().split():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{pid}/comm").read_text() == "systemd\n":
                return int(pid)
    return None


@contextlib.contextmanager
def booted(root, *options):
    """Boots `root`, a system's folder or one from `borrow_system`, with these options for nspawn.

    Its console and its journal's end go to the test's captured output.
    """
    need_containers()
    nspawn = ["systemd-nspawn", f"--directory={root}", "--machine=memplan-test", "--register=no"]
    nspawn += ["--keep-unit", "--private-network", "--link-journal=no", "--console=read-only"]
    nspawn += [*options, "--boot", "--", "--unit=basic.target", "systemd.firstboot=off"]
    nspawn += [f"systemd.setenv={name}={value}" for name, value in SANITIZER_ENVIRONMENT.items()]
    environment = {"PATH": os.environ["PATH"], "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1"}
    with new_cgroups() as groups:
        # SIGTERM shuts the system down, also if the test is killed.
        launch = ["setpriv", "--pdeathsig", "TERM", "unshare", "--mount", "sh", "-ec", LAUNCH, "sh"]
        process = subprocess.Popen(
            [*launch, *groups, "--", *nspawn], env=environment, stdin=subprocess.DEVNULL
        )
        try:
            wait_until(lambda: init_of(process), "systemd runs")
            container = Container(init_of(process))
            wait_until(container.path("/run/systemd/private").exists, "systemd listens")
            container.run("systemctl", "start", "basic.target")
            try:
                yield container
            finally:
                print(container.attempt("journalctl", "--lines=50").stdout)
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()
                process.wait()
