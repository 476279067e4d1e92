"""The daemon among user namespaces, cgroups, limits on pipes and other users' files."""

import contextlib
import fcntl
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import wire
from hard_problem import HARD, await_a_plan
from programs import BUILD_DIR, Daemon, refused, wait_until
from systemd_support import attempt, need_namespaces
from tenants import ALICE, BOB, CAROL, TEAM, acting_as, does_its_work, needs_root
from wire import MIB, PAGE

pytestmark = needs_root
EVERY_ID = "0 0 4294967295"
SOME_IDS = f"0 0 1\n{ALICE} {ALICE} 1"
OVERFLOW_UID, OVERFLOW_GID = (
    int(Path(f"/proc/sys/kernel/overflow{kind}id").read_text()) for kind in "ug"
)


@pytest.fixture
def program(runtime_dir):
    """A copy that every user can reach."""
    runtime_dir.chmod(0o1777)
    return shutil.copy(BUILD_DIR / "mempland", runtime_dir)


class Confined(Daemon):
    """Started by a script in a new namespace. The script ends in `exec "$@"`."""

    def __init__(self, program, namespace, script, flags):
        self.socket = f"{program}.socket"
        command = [program, "--socket", self.socket, "--socket-mode", "666", *flags]
        self.process = subprocess.Popen(
            ["unshare", namespace, "sh", "-ec", script, "sh", *command], stdin=subprocess.PIPE
        )
        self.pid = self.process.pid

    def map_ids(self, uids, gids):
        process = Path(f"/proc/{self.pid}")
        own = os.readlink("/proc/self/ns/user")
        wait_until(lambda: os.readlink(process / "ns/user") != own, "it has a namespace")
        (process / "uid_map").write_text(uids)
        (process / "gid_map").write_text(gids)


@pytest.fixture
def confine(program):
    need_namespaces()
    with contextlib.ExitStack() as stack:

        def start(namespace, script, *flags, maps=None):
            daemon = Confined(program, namespace, script, flags)
            stack.callback(daemon.stop)
            if maps:
                daemon.map_ids(*maps)
            daemon.process.stdin.close()
            wait_until(daemon.is_listening, "mempland listens")
            return daemon

        yield start


def with_maps(confine, uids, gids, *flags):
    return confine("--user", 'cat; exec "$@"', *flags, maps=(uids, gids))


@pytest.mark.parametrize("uids", [SOME_IDS, f"{SOME_IDS}\n{OVERFLOW_UID} {OVERFLOW_UID} 1"])
def test_unmapped_users_are_refused(confine, connect, join, uids):
    daemon = with_maps(confine, uids, EVERY_ID)
    for uid, method in (BOB, "open"), (CAROL, "clients"), (OVERFLOW_UID, "hello"):
        with acting_as(uid):
            stranger = connect(daemon)
        with refused("denied", "user namespace"):
            stranger.call(method)
        assert stranger.receive() is None
        assert stranger.descriptors == []
    with acting_as(ALICE):
        assert does_its_work(join(daemon))


def test_where_all_are_mapped_the_overflow_uid_is_a_user(confine, join):
    daemon = with_maps(confine, "0 0 1000\n1000 1000 4294966295", SOME_IDS)
    with acting_as(OVERFLOW_UID):
        assert does_its_work(join(daemon))


def test_an_unmapped_user_can_have_a_private_daemon(tmp_path):
    need_namespaces()
    (tmp_path / "one.csv").write_text("id,lower,upper,size\na,0,1,64\n")
    result = attempt("unshare", "--user", BUILD_DIR / "memplanctl", "plan", tmp_path / "one.csv")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("gids", [SOME_IDS, EVERY_ID])
def test_unmapped_groups_open_no_arena(confine, connect, runtime_dir, gids):
    config = runtime_dir / "conf"
    config.write_text(f"[arena shared]\ngroups = {OVERFLOW_GID}\n")
    daemon = with_maps(confine, SOME_IDS, gids, "--config", config)
    gid = OVERFLOW_GID if gids == EVERY_ID else TEAM
    for credentials in {"gid": gid}, {"groups": [gid]}:
        with acting_as(ALICE, **credentials):
            alice = connect(daemon)
        with contextlib.nullcontext() if gids == EVERY_ID else refused("denied"):
            assert alice.call("open", arena="shared")["token"]


def in_cgroups(confine, folder, membership, files):
    for name, content in {"membership": membership, **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{content}\n")
    script = f"""mount --bind {folder} /sys/fs/cgroup
        mount --bind {folder}/membership /proc/$$/cgroup
        exec "$@" """
    return confine("--mount", script)


@pytest.mark.parametrize("level", ["", "a.slice/", "a.slice/b.service/"])
@pytest.mark.parametrize("limit", ["memory.max", "memory.high"])
def test_every_cgroup_above_limits_the_daemon(confine, join, tmp_path, level, limit):
    files = {
        "a.slice/b.service/memory.max": 400 * MIB,
        "a.slice/b.service/memory.high": "max",
        level + limit: 200 * MIB,
        level + "memory.current": 160 * MIB,
    }
    client = join(in_cgroups(confine, tmp_path, "0::/a.slice/b.service", files))
    assert client.call("status")["budget"] == 100 * MIB
    with refused("no-memory", "cgroup"):
        client.reserve(16 * MIB)
    (tmp_path / level / "memory.stat").write_text(f"inactive_file {16 * MIB}\n")
    client.reserve(16 * MIB)


def test_a_plan_past_the_default_limit_runs_alone_unless_it_could_fill_the_cgroup(
    confine, connect, tmp_path
):
    daemon = in_cgroups(confine, tmp_path, "0::/a", {"a/memory.max": 256 * MIB})
    first, second = connect(daemon), connect(daemon)
    running = first.send("plan", buffers=HARD, time_limit_ms=wire.HOUR_MS, progress=True)
    await_a_plan(first)
    second.send("plan", buffers=HARD, time_limit_ms=wire.HOUR_MS + 1, progress=True)
    assert second.call("plan", buffers=wire.buffers((1, 0, 1)))["peak"] == 1
    status = second.call("status")
    assert (status["planning"], status["plan_queue"]) == (1, 1)
    assert (status["plan_memory"], status["plan_memory_limit"]) == (56 * MIB, 64 * MIB)
    with refused("too-large", "plan-memory"):
        second.call("plan", graph={"ops": [{"id": "x", "workspaces": [1] * 600_000}]})
    first.call("cancel", id=running)
    await_a_plan(second)


@pytest.mark.parametrize(
    ("name", "prefix"),
    [("memory.limit_in_bytes", ""), ("memory.stat", "hierarchical_memory_limit ")],
)
def test_limits_of_version_1(confine, tmp_path, name, prefix):
    files = {f"memory/{name}": f"{prefix}{200 * MIB}"}
    daemon = in_cgroups(confine, tmp_path, "4:memory:/a/b\n0::/", files)
    assert daemon.status()["budget"] == 100 * MIB


def pipe_size(descriptor):
    return fcntl.fcntl(descriptor, fcntl.F_GETPIPE_SZ)


def test_lifelines_take_one_page_and_at_most_half_of_all(confine, connect, join, tmp_path):
    (tmp_path / "pages").write_text("64\n")
    script = f"""mount --bind {tmp_path}/pages /proc/sys/fs/pipe-user-pages-soft
        exec setpriv --reuid {CAROL} --regid {CAROL} --clear-groups "$@" """
    daemon = confine("--mount", script)
    assert {pipe_size(join(daemon).lifeline) for _ in range(28)} == {PAGE}
    with refused("unavailable", "pipe-user-pages-soft"):
        connect(daemon).call("open")
    with acting_as(BOB):
        assert does_its_work(join(daemon))


def test_a_restart_shrinks_the_lifelines_of_the_first_release(supervised, join):
    daemon = supervised()
    client = join(daemon)
    fcntl.fcntl(client.lifeline, fcntl.F_SETPIPE_SZ, 16 * PAGE)
    daemon.restart()
    wire.call_once(daemon.socket, "status")
    assert pipe_size(client.lifeline) == PAGE


def leave_lock(path):
    Path(f"{path}.lock").touch(0o600)
    return f"{path}.lock"


def leave_socket(path, mode=0o600):
    with socket.socket(socket.AF_UNIX) as leftover:
        leftover.bind(str(path))
    path.chmod(mode)
    return path


def leave_open_socket(path):
    return leave_socket(path, 0o666)


def leave_folder(path, mode=0o755):
    path.parent.chmod(mode)
    return path.parent


def leave_closed_folder(path):
    return leave_folder(path, 0o700)


@pytest.mark.parametrize(
    "leave", [leave_lock, leave_socket, leave_open_socket, leave_folder, leave_closed_folder]
)
def test_another_users_leftover_is_named(program, runtime_dir, leave):
    path = runtime_dir / "shared" / "socket"
    path.parent.mkdir()
    path.parent.chmod(0o1777)
    leftover = leave(path)
    os.chown(leftover, ALICE, ALICE)
    result = attempt(program, "--socket", path, user=BOB, group=BOB, extra_groups=[])
    assert result.returncode == 1
    assert f"{leftover} belongs to uid {ALICE}" in result.stderr
    assert "or root" in result.stderr
    assert "another --socket" in result.stderr
    assert os.path.exists(leftover)


@pytest.mark.parametrize("has_runtime_dir", [True, False])
def test_without_any_daemon_the_advice_is_one_that_works(monkeypatch, has_runtime_dir):
    need_namespaces()
    monkeypatch.delenv("MEMPLAN_SOCKET", raising=False)
    if not has_runtime_dir:
        monkeypatch.delenv("XDG_RUNTIME_DIR")
    empty_run = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs tmpfs /run; exec "$@"', "sh"]
    said = attempt(*empty_run, BUILD_DIR / "memplanctl", "status").stderr
    assert ("`mempland`" if has_runtime_dir else "`mempland --socket PATH`") in said
