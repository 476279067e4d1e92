"""The units: installed, analysed, compared with what the daemon does, and run by a real systemd."""

import contextlib
import grp
import os
import re
import select
import shutil
import signal
import subprocess

import pytest
import wire
from hard_problem import HARD
from programs import (
    BUILD_DIR,
    DATA_DIR,
    PATIENCE,
    SOURCE_DIR,
    is_built_with,
    refused,
    run,
    wait_until,
)
from supervisor import Supervisor
from systemd_support import (
    MANAGER_UID,
    NEW_NAMESPACES,
    SANITIZER_ENVIRONMENT,
    Manager,
    allowed_calls,
    attempt,
    files_under,
    make,
    need,
    need_namespaces,
    output_of,
    read_unit,
)
from wire import MIB

CONFIG = "etc/memplan/mempland.conf"
UNITS = {
    f"lib/systemd/{kind}/memplan.{suffix}"
    for kind in ("system", "user")
    for suffix in ("service", "socket", "slice")
}
HAS_SYSTEMD = is_built_with("SYSTEMD")
LONGEST_FD_NAME = f"lifeline-{2**64 - 1}"
LONGEST_VARIABLE = 128 << 10
# The files of /proc and /sys that each option takes away.
HIDDEN_BY = {
    "ProcSubset": r"/proc/(?!self/|thread-self/|\d+/)",
    "ProtectProc": r"/proc/\d+/",
    "ProtectKernelLogs": r"/proc/kmsg",
    "ProtectKernelTunables": r"/proc/(kallsyms|kcore)",
}


@pytest.fixture
def prefix(runtime_dir):
    """An installation that any uid can read."""
    if not HAS_SYSTEMD:
        pytest.skip("built without libsystemd")
    make("install-data-local", runtime_dir)
    (runtime_dir / "bin").mkdir()
    shutil.copy(BUILD_DIR / "mempland", runtime_dir / "bin")
    output_of("chmod", "-R", "a+rX", runtime_dir)
    return runtime_dir


@pytest.fixture
def manager(prefix):
    with Manager(prefix).running() as running:
        running.systemctl("start", "memplan.socket")
        yield running


def hold_region(client):
    region = client.reserve(3 * MIB, name="model")
    client.fill(region, 7)
    return region


def assert_survived(service, connect, client, region):
    again = connect(service)
    again.call("open", token=client.token)
    [listed] = again.call("regions")["regions"]
    assert (listed["name"], listed["base"], listed["holders"]) == ("model", region["base"], 1)
    fresh = again.reserve(3 * MIB)
    assert not wire.overlap(fresh, region)
    client.fill(fresh, 9)
    assert client.is_filled(region, 7)
    again.release(fresh)


def test_installing_keeps_the_administrators_file_and_can_be_undone(tmp_path):
    staged = tmp_path / "opt/memplan"
    make("install-data-local", "/opt/memplan", tmp_path)
    expected = {CONFIG, "lib/sysusers.d/memplan.conf", *UNITS} if HAS_SYSTEMD else {CONFIG}
    assert files_under(staged) == expected
    for name in expected:
        assert str(tmp_path) not in (staged / name).read_text()
        if name.endswith(".service"):
            [command] = read_unit(staged / name)["ExecStart"]
            assert command.startswith('"/opt/memplan/bin/mempland"')
    make("uninstall-local", "/opt/memplan", tmp_path)
    assert not files_under(tmp_path)

    (staged / CONFIG).write_text("# mine\n")
    make("install-data-local", "/opt/memplan", tmp_path)
    make("uninstall-local", "/opt/memplan", tmp_path)
    assert files_under(staged) == {CONFIG}
    assert (staged / CONFIG).read_text() == "# mine\n"


@pytest.mark.parametrize("uncommented", [False, True])
def test_the_installed_configuration_is_valid(tmp_path, uncommented):
    text = (SOURCE_DIR / "systemd/mempland.conf").read_text()
    (tmp_path / "conf").write_text(re.sub(r"(?m)^#(?=\S)", "", text) if uncommented else text)
    result = run("mempland", "--check-config", tmp_path / "conf")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("kind", ["system", "user"])
def test_systemd_accepts_every_line_of_the_units(prefix, kind):
    need("systemd-analyze")
    units = sorted((prefix / "lib/systemd" / kind).iterdir())
    result = attempt("systemd-analyze", f"--{kind}", "verify", "--recursive-errors=no", *units)
    assert result.returncode == 0, result.stderr
    assert "memplan." not in result.stderr


def test_the_system_service_has_an_exposure_of_two_or_less(prefix):
    need("systemd-analyze")
    unit = prefix / "lib/systemd/system/memplan.service"
    output_of("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


def test_sysusers_makes_the_user_and_the_group_that_the_units_name(prefix):
    need("systemd-sysusers")
    if os.geteuid() != 0:
        pytest.skip("systemd-sysusers needs root, even for a folder of our own")
    output_of("systemd-sysusers", f"--root={prefix}", prefix / "lib/sysusers.d/memplan.conf")
    [user] = read_unit(prefix / "lib/systemd/system/memplan.service")["User"]
    socket = read_unit(prefix / "lib/systemd/system/memplan.socket")
    assert re.search(rf"(?m)^{user}:x:[1-9]", (prefix / "etc/passwd").read_text())
    assert re.search(rf"(?m)^{socket['SocketGroup'][0]}:x:", (prefix / "etc/group").read_text())
    assert socket["SocketMode"] == ["0660"]


@pytest.mark.parametrize("kind", ["system", "user"])
def test_the_names_of_a_full_store_fit_in_the_environment(prefix, kind):
    [most] = read_unit(prefix / f"lib/systemd/{kind}/memplan.service")["FileDescriptorStoreMax"]
    assert len("LISTEN_FDNAMES=memplan.socket" + f":{LONGEST_FD_NAME}" * int(most)) < (
        LONGEST_VARIABLE
    )


def work_hard(service, config, ctl, join, connect):
    client = join(service)
    os.set_inheritable(client.lifeline, False)
    region = hold_region(client)
    client.call("plan", buffers=HARD, threads=2, time_limit_ms=300)
    client.release(client.reserve(8 * MIB))
    client.release(client.reserve(8 * MIB, zero=True))
    client.call("trim")
    assert ctl("plan", DATA_DIR / "resnet50_train.csv", "--socket", service.socket).returncode == 0
    group = grp.getgrgid(0).gr_name
    config.write_text(f"[arena shared]\ngroups = {group}\n[user root]\nmemory = 1G\n")
    os.kill(service.pid, signal.SIGHUP)
    service.poll_until(lambda: "reloaded" in service.log(), "reloaded")
    service.crash()
    assert_survived(service, connect, client, region)
    client.hang_up_lifeline()
    wait_until(lambda: service.status()["regions"] == 0, "the region ends")


@pytest.fixture
def trace(prefix, monkeypatch, ctl, join, connect):
    """What strace saw of a daemon through a workload, a reload and a restart."""
    need("strace", "systemd-analyze")
    if attempt("strace", "-o", os.devnull, "true").returncode != 0:
        pytest.skip("strace may not trace here")
    for name, value in SANITIZER_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    log, config = prefix / "trace", prefix / "conf"
    config.write_text("[daemon]\nsearch-threads = 2\n")
    # With -D the daemon keeps the pid that was started.
    flags = ["-DfA", "-o", log, BUILD_DIR / "mempland", "--config", config]
    with contextlib.closing(Supervisor("strace", prefix / "socket", flags)) as service:
        service.start()
        work_hard(service, config, ctl, join, connect)
        last_line = re.compile(rf"(?m)^{service.pid} +\+\+\+ exited")
    wait_until(lambda: last_line.search(log.read_text()), "strace has written everything")
    return log.read_text()


def test_the_daemon_does_only_what_the_units_allow(prefix, trace):
    calls = set(re.findall(r"(?m)^\d+ +(\w+)\(", trace))
    assert {"setpriority", "prlimit64", "memfd_create", "fallocate", "sendmsg"} <= calls
    assert re.search(r"madvise\(.*(MADV_COLLAPSE|0x19)", trace)
    files = set(re.findall(r'(?m)^\d+ +open\w*\(.*?"(/(?:proc|sys)/.*?)", (\w+)', trace))
    assert {("/proc/meminfo", "O_RDONLY"), (f"/proc/{os.getpid()}/comm", "O_RDONLY")} <= files
    assert {mode for _, mode in files} == {"O_RDONLY"}
    assert not re.search(r"PROT_WRITE\|PROT_EXEC", trace)

    for kind in ("system", "user"):
        unit = read_unit(prefix / f"lib/systemd/{kind}/memplan.service")
        allowed = allowed_calls(unit)
        assert "mount" not in allowed
        assert calls - allowed == set()
        families = set(re.findall(r" socket(?:pair)?\((\w+)", trace))
        assert families == set(unit["RestrictAddressFamilies"])
        for option in HIDDEN_BY.keys() & unit.keys():
            assert not [path for path, _ in files if re.match(HIDDEN_BY[option], path)], option
        assert not unit.keys() & {"PrivateUsers", "InaccessiblePaths", "TemporaryFileSystem"}


def test_a_connection_starts_the_daemon_which_reports_its_status(manager, join):
    assert manager.show("ActiveState") == "inactive"
    status = manager.socket.stat()
    assert (status.st_uid, status.st_mode & 0o777) == (MANAGER_UID, 0o600)
    client = join(manager)
    hold_region(client)
    assert manager.show("ActiveState") == "active"
    wait_until(
        lambda: re.match(r"1 regions?, 1 clients?; 3 of", manager.show("StatusText")),
        "the status line shows the region",
    )


def test_reload_applies_a_good_file_and_fails_on_a_bad_one(manager, connect):
    client = connect(manager)
    assert client.call("status")["budget"] != 64 * MIB
    manager.configure("[daemon]\nmemory = 64M\n")
    manager.systemctl("reload", "memplan")
    wait_until(lambda: client.call("status")["budget"] == 64 * MIB, "the budget changes")
    manager.configure("[daemon]\nmemory = lots\n")
    assert manager.try_systemctl("reload", "memplan").returncode != 0
    assert "mempland.conf:2: memory" in manager.log.read_text()
    assert client.call("status")["budget"] == 64 * MIB


def test_regions_survive_restarts(manager, join, connect):
    client = join(manager)
    region = hold_region(client)
    for _ in range(2):
        pid = manager.show("MainPID")
        manager.systemctl("restart", "memplan")
        assert manager.show("MainPID") != pid
        assert_survived(manager, connect, client, region)


def test_regions_survive_more_restarts_of_the_socket_than_the_usual_limit(manager, join, connect):
    client = join(manager)
    region = hold_region(client)
    for _ in range(7):
        manager.systemctl("restart", "memplan.socket")
    assert_survived(manager, connect, client, region)
    assert manager.show("ControlGroup").endswith("/memplan.slice/memplan.service")


def test_regions_survive_more_kills_than_the_usual_start_limit(manager, join, connect):
    client = join(manager)
    region = hold_region(client)
    for _ in range(7):
        manager.await_daemon_after(manager.signal_daemon("KILL"))
    assert_survived(manager, connect, client, region)


def test_the_watchdog_replaces_a_stalled_daemon(manager, join, connect):
    manager.override("WatchdogSec", "3s")
    manager.systemctl("daemon-reload")
    client = join(manager)
    region = hold_region(client)
    # Twice, so that the pings are seen to go on.
    for _ in range(2):
        ping = manager.show("WatchdogTimestampMonotonic")
        wait_until(lambda old=ping: manager.show("WatchdogTimestampMonotonic") != old, "a ping")
    manager.await_daemon_after(manager.signal_daemon("STOP"))
    assert_survived(manager, connect, client, region)


def test_regions_wait_while_a_bad_file_keeps_the_daemon_down(manager, join, connect):
    client, dying = join(manager), join(manager)
    region = hold_region(client)
    dying.reserve(MIB)
    manager.configure("nonsense\n")
    assert manager.try_systemctl("restart", "memplan").returncode != 0
    wait_until(lambda: int(manager.show("NRestarts")) >= 2, "it has failed again")
    dying.close()
    manager.configure("")
    wait_until(lambda: wire.call_once(manager.socket, "status")["clients"] == 1, "one client ends")
    assert_survived(manager, connect, client, region)


def test_stop_loses_the_state_but_not_the_mappings(manager, join, connect):
    client = join(manager)
    region = hold_region(client)
    manager.systemctl("stop", "memplan.service")
    with refused("state-lost"):
        connect(manager).call("open", token=client.token)
    newcomer = join(manager)
    assert newcomer.call("regions")["regions"] == []
    newcomer.fill(newcomer.reserve(3 * MIB), 9)
    assert client.is_filled(region, 7)


def test_the_sockets_folder_outlasts_both_units(manager):
    with contextlib.ExitStack() as stack:
        folder = os.open(manager.socket.parent, os.O_PATH)
        stack.callback(os.close, folder)
        held = f"/proc/self/fd/{folder}/socket"
        assert wire.call_once(held, "hello")["version"] == 1
        manager.systemctl("stop", "memplan.socket", "memplan.service")
        manager.systemctl("start", "memplan.socket")
        assert wire.call_once(held, "hello")["version"] == 1


CONTAINER = """
mount -t tmpfs tmpfs "$1"
cd "$1"
mkdir -p proc run/memplan
for folder in bin lib lib64 usr; do
    if [ -d /$folder ]; then mkdir $folder && mount --rbind /$folder $folder; fi
done
mount -t proc proc proc
mount --bind "$2" run/memplan
cp "$3" .
exec chroot . sh -ec '
    /memplanctl read model input
    echo inside | /memplanctl write model output
    read -r _
    /memplanctl status --json'
"""


def test_a_container_needs_only_the_sockets_folder(start_daemon, runtime_dir, tmp_path, ctl):
    need_namespaces()
    daemon = start_daemon()
    problem = "id,lower,upper,size\ninput,0,2,8\noutput,1,2,7\n"
    assert ctl("reserve", "-", "--name", "model", input=problem).returncode == 0
    assert ctl("write", "model", "input", input="outside\n").returncode == 0
    command = [*NEW_NAMESPACES, "sh", "-ec", CONTAINER, "sh", tmp_path, runtime_dir]
    with subprocess.Popen(
        [*command, BUILD_DIR / "memplanctl"],
        env={"PATH": os.environ["PATH"], **SANITIZER_ENVIRONMENT},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as container:
        try:
            assert select.select([container.stdout], [], [], PATIENCE)[0]
            assert container.stdout.readline() == "outside\n"
            wait_until(lambda: ctl("read", "model", "output").stdout == "inside\n", "it writes")
            wait_until(lambda: daemon.status()["clients"] == 0, "its client has ended")
            assert daemon.stop() == 0
            start_daemon("--memory", "77M", socket=daemon.socket)
            assert str(77 * MIB) in container.communicate("\n", timeout=PATIENCE)[0]
        finally:
            container.kill()
