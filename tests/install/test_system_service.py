"""The system units as they are installed, in a booted container."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from container import HYBRID, UNIFIED, booted, borrow_system, need_containers
from programs import BUILD_DIR, SOURCE_DIR, is_built_with, wait_until
from release import RELEASE_DIR, check_rows
from release_ledger import hand_over
from systemd_support import make, output_of
from wire import MIB, PAGE

SERVICE, SOCKET, SLICE = "memplan.service", "memplan.socket", "memplan.slice"
SOCKET_PATH = "/run/memplan/socket"
CONFIG = "/usr/local/etc/memplan/mempland.conf"
USERS = ("alice", "bob")
CSV = "id,lower,upper,size\n0,0,1,4096\n"
# Holds a region until its input ends, and answers each line with what it sees there.
HOLDER = f"""
import sys, wire
client, mark = wire.opened("{SOCKET_PATH}"), sys.argv[1].encode()
region = client.reserve(4096, name="held")
client.write(region, mark)
for _ in sys.stdin:
    print(client.read(region, size=len(mark)).decode(), flush=True)
"""
# Runs in the first release's place, and passes on to systemd what the test sends to its socket.
COURIER = """#!/usr/bin/python3
import os, socket
manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
manager.connect(os.environ["NOTIFY_SOCKET"])
manager.send(b"READY=1")
listener = socket.socket(fileno=3)
listener.setblocking(True)
while True:
    with listener.accept()[0] as test:
        text, descriptors, _, _ = socket.recv_fds(test, 4096, 1)
        socket.send_fds(manager, [text], descriptors)
"""


def install(stage):
    make("install-data-local", "/usr/local", stage)
    (stage / "usr/local/bin").mkdir(exist_ok=True)
    for program in ("mempland", "memplanctl"):
        output_of("install", BUILD_DIR / program, stage / "usr/local/bin")
    output_of("chmod", "-R", "a+rX", stage)


@pytest.fixture
def stage(tmp_path):
    """Its usr/local is the container's."""
    need_containers()
    if not is_built_with("SYSTEMD"):
        pytest.skip("built without libsystemd")
    install(tmp_path / "stage")
    return tmp_path / "stage"


@pytest.fixture
def system(stage, tmp_path):
    """Set up as the manual says."""
    root = tmp_path / "root"
    with booted(root, *borrow_system(root), f"--bind={stage}/usr/local:/usr/local") as container:
        container.run("systemd-sysusers")
        container.run("systemctl", "enable", "--now", SOCKET)
        yield container


def ask(system, command, user=None):
    return json.loads(system.run("memplanctl", command, "--json", user=user))


def kill_daemon(system):
    pid = system.show(SERVICE, "MainPID")
    assert int(pid) > 0
    system.run("sh", "-c", f"kill -9 {pid}")
    wait_until(lambda: system.show(SERVICE, "MainPID") not in ("0", pid), "another daemon starts")


class Tenants:
    """Two users. Each has a kept region and a running program that holds another."""

    def __init__(self, system, stack):
        self.system, self.holders = system, {}
        shutil.copy(SOURCE_DIR / "tests/support/wire.py", system.path("/wire.py"))
        system.path("/wire.py").chmod(0o644)
        for user in USERS:
            system.add_user(user, "memplan")
            system.run("memplanctl", "reserve", "-", "--name", "kept", input=CSV, user=user)
            system.run("memplanctl", "write", "kept", "0", input=f"kept by {user}", user=user)
            command = system.command("/usr/bin/python3", "-c", HOLDER, f"held by {user}", user=user)
            self.holders[user] = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            )
            assert self.seen_by_holder(user) == f"held by {user}\n"
        self.regions = {user: ask(system, "regions", user) for user in USERS}

    def seen_by_holder(self, user):
        print(file=self.holders[user].stdin, flush=True)
        return self.holders[user].stdout.readline()

    def assert_intact(self):
        for user in USERS:
            assert ask(self.system, "regions", user) == self.regions[user]
            assert self.seen_by_holder(user) == f"held by {user}\n"
            for name in ("kept", "held"):
                content = self.system.run("memplanctl", "read", name, "0", user=user)
                assert content.rstrip("\0") == f"{name} by {user}"


@pytest.fixture
def tenants(system):
    with contextlib.ExitStack() as stack:
        yield Tenants(system, stack)


def test_two_users_keep_their_regions_across_a_kill_a_restart_and_a_reload(system, tenants):
    system.add_user("outsider")
    assert "ermission" in system.attempt("memplanctl", "status", user="outsider").stderr
    owner = system.run("stat", "--format=%U", f"/proc/{system.show(SERVICE, 'MainPID')}")
    assert owner == "memplan\n"
    slice_folder = system.path(f"/sys/fs/cgroup/{SLICE}")
    cgroup = slice_folder.stat().st_ino

    kill_daemon(system)
    tenants.assert_intact()

    pid = system.show(SERVICE, "MainPID")
    system.run("systemctl", "restart", SERVICE)
    assert system.show(SERVICE, "MainPID") != pid
    tenants.assert_intact()

    pid = system.show(SERVICE, "MainPID")
    system.path(CONFIG).write_text("[daemon]\nmemory = 64M\n")
    system.run("systemctl", "reload", SERVICE)
    wait_until(lambda: ask(system, "status")["budget"] == 64 * MIB, "the budget changes")
    assert system.show(SERVICE, "MainPID") == pid
    tenants.assert_intact()

    # A limit holds across restarts because this cgroup, which has the regions' pages, stays.
    assert system.show(SERVICE, "ControlGroup") == f"/{SLICE}/{SERVICE}"
    assert slice_folder.stat().st_ino == cgroup

    tenants.holders["alice"].stdin.close()
    wait_until(lambda: ask(system, "status")["regions"] == 3, "the region that she held ends")


def test_regions_outlast_what_happens_to_other_units(system, tenants):
    for _ in range(7):
        system.run("systemctl", "restart", SOCKET)
    tenants.assert_intact()

    target = "[Unit]\nRequires=basic.target\nAllowIsolate=yes\n"
    system.path("/etc/systemd/system/other.target").write_text(target)
    system.run("systemctl", "isolate", "other.target")
    tenants.assert_intact()

    # Docker makes such a folder when it is told to mount a socket that is not there.
    system.path(SOCKET_PATH).unlink()
    system.path(SOCKET_PATH).mkdir()
    assert system.attempt("systemctl", "restart", SOCKET).returncode != 0
    system.path(SOCKET_PATH).rmdir()
    wait_until(system.path(SOCKET_PATH).is_socket, "the socket is back")
    tenants.assert_intact()


def test_a_waiting_client_does_not_wear_out_the_socket(system):
    drop_in = system.path(f"/etc/systemd/system/{SERVICE}.d")
    drop_in.mkdir()
    (drop_in / "quick.conf").write_text("[Service]\nRestartSec=1ms\n")
    system.run("systemctl", "daemon-reload")
    system.path(CONFIG).write_text("nonsense\n")
    with socket.socket(socket.AF_UNIX) as waiting:
        waiting.connect(str(system.path(SOCKET_PATH)))
        wait_until(lambda: int(system.show(SERVICE, "NRestarts")) > 30, "many starts have failed")
        assert "limit" not in system.run("journalctl", "--unit", SOCKET)
        system.path(CONFIG).write_text("")
        assert ask(system, "status")["regions"] == 0


def run_first_release(system, stage, told, stack):
    """Its units, with the descriptors that its daemon left in systemd's store."""
    units = stage / "usr/local/lib/systemd/system"
    (units / SLICE).unlink()
    shutil.copyfile(RELEASE_DIR / "systemd" / SOCKET, units / SOCKET)
    service = (RELEASE_DIR / "systemd" / f"{SERVICE}.in").read_text()
    service = service.replace("@bindir@", "/usr/local/bin")
    (units / SERVICE).write_text(service.replace("@sysconfdir@", "/usr/local/etc"))
    (stage / "usr/local/bin/mempland").write_text(COURIER)
    system.path(CONFIG).write_text("[daemon]\nmemory = 16M\n[arena team]\ngroups = 0\n")
    system.run("systemctl", "daemon-reload")

    recorded = SimpleNamespace(store={})
    lifelines = hand_over(recorded, RELEASE_DIR / "ledger", told["store"])
    for descriptor in lifelines.values():
        stack.callback(os.close, descriptor)
    for name, descriptor in recorded.store.items():
        with socket.socket(socket.AF_UNIX) as courier:
            courier.connect(str(system.path(SOCKET_PATH)))
            socket.send_fds(courier, [f"FDSTORE=1\nFDPOLL=0\nFDNAME={name}".encode()], [descriptor])
        os.close(descriptor)
    count = str(len(recorded.store))
    wait_until(lambda: system.show(SERVICE, "NFileDescriptorStore") == count, "systemd has them")
    assert system.show(SERVICE, "ControlGroup") == f"/system.slice/{SERVICE}"


@pytest.mark.parametrize("ending", ["restart", "kill"])
def test_an_upgrade_from_the_first_release_keeps_its_regions(system, stage, ending):
    told = json.loads((RELEASE_DIR / "ledger/told.json").read_text())
    if told["page_size"] != PAGE:
        pytest.skip(f"the ledger was recorded with pages of {told['page_size']} bytes")
    with contextlib.ExitStack() as stack:
        run_first_release(system, stage, told, stack)
        install(stage)
        system.run("systemctl", "daemon-reload")
        if ending == "kill":
            kill_daemon(system)
        else:
            system.run("systemctl", "restart", SERVICE)
        check_rows(ask(system, "regions"), told["regions"], "id")
        assert system.show(SERVICE, "ControlGroup") == f"/{SLICE}/{SERVICE}"

        tenants = Tenants(system, stack)
        kill_daemon(system)
        tenants.assert_intact()
        assert system.run("memplanctl", "read", "weights", "0").startswith("weights " * 37)


def test_a_container_leaves_nothing_behind_when_its_test_fails(tmp_path):
    need_containers()
    with pytest.raises(KeyError), booted(tmp_path, *borrow_system(tmp_path)) as system:
        membership = Path(f"/proc/{system.init}/cgroup").read_text()
        names = re.findall(r"(?m)^\d+:.*?:(.*/memplan-\w+)", membership)
        mounts = HYBRID + UNIFIED
        groups = [mount + name for mount in mounts for name in names if os.path.isdir(mount + name)]
        assert groups
        raise KeyError
    assert not any(map(os.path.exists, groups))
    assert not Path(f"/proc/{system.init}").exists()
    assert str(tmp_path) not in Path("/proc/self/mounts").read_text()
