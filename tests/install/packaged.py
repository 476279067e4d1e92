"""The packages in $MEMPLAN_PACKAGES, in a new minimal Debian: `.ci/install deb` runs this.

The tests share the system, and each purges what it installed of ours. Debian's packages stay, so
the test that must do without them comes first.
$GGML_PREFIX is a ggml for a program to run under `memplanctl exec`.
"""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import debian
import pytest
import tflite_model as tf
import tutorial
from container import booted, need_containers
from programs import DATA_DIR, SOURCE_DIR, wait_until
from systemd_support import need, output_of

FILES = {x.name.split("_")[0]: x for x in Path(os.environ["MEMPLAN_PACKAGES"]).glob("*.deb")}
CORE = ("memplan", "libmemplan0")
ALL = (*CORE, "libmemplan-dev", "python3-memplan")
SERVICE, SOCKET, SLICE = "memplan.service", "memplan.socket", "memplan.slice"
CONFIG = "/etc/memplan/mempland.conf"
USER = "alice"
CSV = "id,lower,upper,size\na,0,1,4096\n"
# Holds a region until its input ends. It answers each line with what it sees, and writes the line.
HOLDER = """
import sys, memplan
with memplan.connect() as connection:
    with connection.reserve(memplan.plan(id=["a"], size=[4096]), "held", zero=True) as region:
        for line in sys.stdin.buffer:
            print(bytes(region.memory("a")).rstrip(b"\\0").decode(), flush=True)
            region.memory("a")[: len(line) - 1] = line[:-1]
"""


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    need_containers()
    need("debootstrap")
    root = tmp_path_factory.mktemp("debian") / "root"
    debian.bootstrap(root)
    tests = [f"--bind-ro={SOURCE_DIR}/{name}:/srv/{name}" for name in ("tests", "pytest.ini")]
    with booted(root, *tests) as container:
        container.run("useradd", "--create-home", USER)
        yield container


@contextlib.contextmanager
def installed(system, packages, beside=()):
    """Purges them afterwards, and checks that the system is then as it was."""
    files = [FILES[package] for package in packages]
    debian.install_from_debian(system, *files, *beside)
    before = debian.inventory(system)
    debian.install_files(system, files)
    system.run("usermod", "--append", "--groups=memplan", USER)
    yield
    debian.apt(system, "purge", *packages)
    assert sorted(debian.inventory(system) ^ before) == []


def ask(system, *words, **options):
    return json.loads(system.run("memplanctl", *words, "--json", user=USER, **options))


def started(system, *words):
    command = system.command(*words, user=USER)
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_the_main_package_needs_only_its_dependencies(system, tmp_path):
    models = {
        "/srv/model.onnx": DATA_DIR / "onnx/transformer_dynamic_batch.onnx",
        "/srv/model.tflite": tf.save(tmp_path, tf.model(tf.chain(100, 200, 90, 1))),
    }
    for inside, model in models.items():
        output_of("install", "--mode=644", model, system.path(inside))
    with installed(system, CORE):
        assert system.show(SOCKET, "UnitFileState") == "enabled"
        assert system.show(SERVICE, "ActiveState") == "inactive"
        assert ask(system, "status")["regions"] == 0
        daemon = f"/proc/{system.show(SERVICE, 'MainPID')}"
        assert system.run("stat", "--format=%U", daemon) == "memplan\n"
        assert system.attempt("systemctl", "--global", "is-enabled", SOCKET).stdout == "disabled\n"

        assert ask(system, "plan", "/srv/model.onnx", "--dim", "batch=2")["peak"] > 0
        assert ask(system, "plan", "/srv/model.tflite")["peak"] == 320

        system.path(CONFIG).write_text("[daemon]\nmemory = 64M\n")
        debian.apt(system, "remove", "memplan")
        for unit in SERVICE, SOCKET, SLICE:
            assert system.show(unit, "ActiveState") == "inactive"
        debian.install_files(system, [FILES["memplan"]])
        assert ask(system, "status")["budget"] == 64 << 20


def check_installed_files(system):
    """As `make installcheck` does."""
    multiarch = system.run("cc", "-print-multiarch").strip()
    settings = {
        "PREFIX": "/usr",
        "sysconfdir": "/etc",
        "libdir": f"/usr/lib/{multiarch}",
        "pkgconfigdir": f"/usr/lib/{multiarch}/pkgconfig",
        **dict.fromkeys(("systemd", "onnx", "tflite", "man"), "yes"),
        "ggml": "no",
        "PYTHON": "python3",
        "MEMPLAN_STRICT_SKIPS": "deb",
    }
    command = ["/srv/tests/strict-skips", "/srv/tests/run-pytest", "--basetemp=/var/cache/pytest"]
    command += ["/srv/tests/install/installed.py"]
    system.run("env", *(f"{name}={value}" for name, value in settings.items()), *command)


def check_exec(system):
    """Only a program with weights makes the preload library load libmemplan."""
    output_of("cp", "-a", f"{os.environ['GGML_PREFIX']}/.", system.path("/srv/ggml"))
    system.run("chmod", "-R", "a+rX", "/srv/ggml")
    flags = "-I/srv/ggml/include -L/srv/ggml/lib -Wl,-rpath,/srv/ggml/lib -lggml-cpu -lggml-base"
    system.run("cc", "-o", "/srv/model", "/srv/tests/ggml/exec_model.c", *flags.split())
    steps = ("weights", "1", "sum", "pause")
    with started(system, "memplanctl", "exec", "--", "/srv/model", *steps) as model:
        assert "paused\n" in iter(model.stdout.readline, "")
        assert [round(region["size"] / 2**20) for region in ask(system, "regions")] == [4]
    system.run("rm", "-r", "/srv/ggml", "/srv/model")
    wait_until(lambda: ask(system, "regions") == [], "the weights end with their program")


def check_upgrade(system, next_files):
    with started(system, "python3", "-c", HOLDER) as holder:

        def exchange(text):
            print(text, file=holder.stdin, flush=True)
            return holder.stdout.readline()

        def lasting_parts():
            """A memory limit counts the regions only while the slice's cgroup is the same."""
            paths = (f"/sys/fs/cgroup/{SLICE}", "/run/memplan/socket", CONFIG)
            stats = [system.path(path).stat() for path in paths]
            return [(stat.st_ino, stat.st_mtime_ns) for stat in stats[1:]] + [stats[0].st_ino]

        assert exchange("before") == "\n"
        assert exchange("before") == "before\n"
        system.path(CONFIG).write_text("[daemon]\nmemory = 64M\n")
        system.run("systemctl", "set-property", SLICE, "MemoryMax=1G")
        regions, parts = ask(system, "regions"), lasting_parts()
        old_daemon = system.show(SERVICE, "MainPID")
        assert [region["name"] for region in regions] == ["held"]

        debian.install_files(system, next_files)

        assert system.run("dpkg-query", "-Wf=${Version}", "memplan").endswith("+next")
        daemon = system.show(SERVICE, "MainPID")
        assert daemon != old_daemon
        # The file that the old daemon ran would have "(deleted)" after its name.
        assert system.run("readlink", f"/proc/{daemon}/exe") == "/usr/bin/mempland\n"
        assert lasting_parts() == parts
        assert ask(system, "regions") == regions
        assert system.run("memplanctl", "read", "held", "a", user=USER).rstrip("\0") == "before"
        system.run("memplanctl", "write", "held", "a", input="after!", user=USER)
        assert exchange("") == "after!\n"
    assert holder.returncode == 0
    wait_until(lambda: ask(system, "regions") == [], "the region ends with its holder")


def test_the_tutorial_an_upgrade_and_a_purge(system, tmp_path):
    for_checks = ("python3-pytest", "python3-msgpack", "python3-flatbuffers")
    with installed(system, ALL, beside=(*tutorial.DEBIAN_PACKAGES, *for_checks)):
        tutorial.follow_tutorial(system, USER)
        check_installed_files(system)
        check_exec(system)
        check_upgrade(system, [debian.repack_as_next(FILES[package], tmp_path) for package in ALL])
        system.run("memplanctl", "reserve", "-", "--name", "kept", input=CSV, user=USER)


def test_a_purge_ends_a_users_own_service(system):
    uid = system.run("id", "-u", USER).strip()
    system.run("systemctl", "start", f"user@{uid}.service")
    session = ("env", f"XDG_RUNTIME_DIR=/run/user/{uid}")
    with installed(system, CORE):
        system.run(*session, "systemctl", "--user", "start", SOCKET, user=USER)
        system.run(*session, "memplanctl", "status", user=USER)
        system.run(*session, "systemctl", "--user", "is-active", SERVICE, user=USER)
        assert system.show(SERVICE, "ActiveState") == "inactive"


def test_a_purge_spares_an_account_that_had_the_name_before(system):
    system.run("useradd", "memplan")
    system.run("usermod", "--append", "--groups=memplan", USER)
    with installed(system, CORE):
        assert ask(system, "status")["regions"] == 0
    system.run("userdel", "memplan")
    system.run("groupdel", "memplan")
