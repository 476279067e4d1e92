"""Uses an installed memplan, and nothing of a build: `make installcheck` runs this.

The environment has $PREFIX, any folder that is not in its usual place below that, and yes or no
for each optional part.
"""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from programs import DATA_DIR, PATIENCE, wait_until
from systemd_support import attempt, output_of, read_unit

PREFIX = Path(os.environ["PREFIX"])
USUAL_FOLDERS = {
    "bindir": "bin",
    "libdir": "lib",
    "pkgconfigdir": "lib/pkgconfig",
    "sysconfdir": "etc",
    "docdir": "share/doc/memplan",
    "mandir": "share/man",
    "bashcompletiondir": "share/bash-completion/completions",
    "systemdsystemunitdir": "lib/systemd/system",
    "systemduserunitdir": "lib/systemd/user",
}
FOLDERS = {name: Path(os.getenv(name, PREFIX / usual)) for name, usual in USUAL_FOLDERS.items()}
CTL, DAEMON = FOLDERS["bindir"] / "memplanctl", FOLDERS["bindir"] / "mempland"
CONFIG = FOLDERS["sysconfdir"] / "memplan" / "mempland.conf"
MANUAL = FOLDERS["docdir"] / "docs"
CSV = "id,lower,upper,size\na,0,1,64\nb,1,2,64\n"


def needs(part):
    return pytest.mark.skipif(os.environ[part] == "no", reason=f"built without {part}")


@pytest.fixture(autouse=True)
def no_hints(runtime_dir, monkeypatch, tmp_path):
    """Each program has to find the others by the paths that were compiled in."""
    for name in "MEMPLAND", "MEMPLAN_IMPORTERS", "LD_LIBRARY_PATH":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


def run_first_example(page, package):
    code = re.search(r"(?ms)^```c\n(.*?)^```", page.read_text())[1]
    search = os.environ | {"PKG_CONFIG_PATH": str(FOLDERS["pkgconfigdir"])}
    flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", package, env=search))
    libdir = output_of("pkg-config", "--variable=libdir", package, env=search)
    assert libdir == f"{FOLDERS['libdir']}\n"
    # The example computes with ggml itself.
    flags += ["-lggml-cpu"] if "ggml" in package else []
    output_of(*shlex.split(os.getenv("CC", "cc")), "-xc", "-", *flags, input=code)
    return output_of("./a.out", env=os.environ | {"LD_LIBRARY_PATH": str(FOLDERS["libdir"])})


@pytest.fixture
def installed_daemon():
    with subprocess.Popen([DAEMON, "--config", CONFIG]) as process:
        try:
            wait_until(
                lambda: process.poll() is not None or attempt(CTL, "status").returncode == 0,
                "mempland answers",
            )
            yield
        finally:
            process.terminate()
            process.wait(PATIENCE)


def test_planning_needs_no_daemon():
    assert json.loads(output_of(CTL, "plan", "-", "--json", input=CSV))["peak"] == 64


def test_the_daemon_shares_a_region(installed_daemon):
    output_of(CTL, "reserve", "-", "--name", "model", input=CSV)
    output_of(CTL, "write", "model", "a", input="hello")
    assert output_of(CTL, "read", "model", "b").startswith("hello")


def test_the_daemon_knows_where_its_configuration_is():
    assert str(CONFIG) in output_of(DAEMON, "--help")
    output_of(DAEMON, "--check-config")


def test_the_readmes_program_builds_with_pkg_config_and_runs():
    assert "12288" in run_first_example(FOLDERS["docdir"] / "README.md", "memplan")


@needs("ggml")
def test_the_ggml_example_builds_with_pkg_config_and_runs(installed_daemon):
    assert run_first_example(MANUAL / "ggml.md", "memplan-ggml")


def test_exec_finds_its_library():
    assert "/libmemplan-preload.so" in output_of(CTL, "exec", "--", "cat", "/proc/self/maps")
    preload = output_of(CTL, "exec", "--", "printenv", "LD_PRELOAD")
    assert preload == f"{FOLDERS['libdir']}/libmemplan-preload.so\n"
    assert (FOLDERS["libdir"] / "libmemplan.so.0").exists()


@needs("onnx")
def test_the_onnx_importer_is_found():
    model = DATA_DIR / "onnx" / "transformer_dynamic_batch.onnx"
    assert json.loads(output_of(CTL, "plan", model, "--dim", "batch=2", "--json"))["peak"] > 0


@needs("tflite")
def test_the_tflite_importer_is_found(tmp_path):
    import tflite_model as tf

    model = tf.save(tmp_path, tf.model(tf.chain(100, 200, 90, 1)))
    assert json.loads(output_of(CTL, "plan", model, "--json"))["peak"] == 320


@needs("systemd")
@pytest.mark.parametrize("kind", ["system", "user"])
def test_the_units_start_this_daemon(kind):
    folder = FOLDERS[f"systemd{kind}unitdir"]
    command = shlex.split(read_unit(folder / "memplan.service")["ExecStart"][0])
    assert command[0] == str(DAEMON)
    assert (str(CONFIG) in command) == (kind == "system")
    assert read_unit(folder / "memplan.socket")["ListenStream"]
    assert (folder / read_unit(folder / "memplan.service")["Slice"][0]).exists()


@needs("man")
@pytest.mark.parametrize("page", ["memplanctl.1", "libmemplan.3", "mempland.conf.5", "mempland.8"])
def test_a_man_page_names_installed_files(page):
    [file] = (FOLDERS["mandir"] / f"man{page[-1]}").glob(f"{page}*")
    text = output_of("zcat", "--force", file)  # a package compresses it
    text = text.replace("\\&", "").replace("\\-", "-")
    assert "@" not in text.replace(str(PREFIX), "")
    pages = re.findall(r"/\S+\.md", text)
    assert pages
    assert all(Path(each).parent == MANUAL and Path(each).exists() for each in pages)


def test_the_manuals_links_hold():
    for page in FOLDERS["docdir"].rglob("*.md"):
        for target in re.findall(r"\]\(([\w./-]+\.(?:md|svg))[#)]", page.read_text()):
            assert (page.parent / target).exists(), f"{page} links to {target}"
    assert (MANUAL / "plan.svg").exists()


@pytest.mark.parametrize("program", [CTL, DAEMON])
def test_completion_asks_the_installed_program(program):
    script = """
        source "$1"
        COMP_LINE="$2 --vers" COMP_POINT=999
        "_${2##*/}" "$2" --vers "$2"
        echo "${COMPREPLY[@]}"
    """
    file = FOLDERS["bashcompletiondir"] / program.name
    assert output_of("bash", "-c", script, "bash", file, program) == "--version\n"
