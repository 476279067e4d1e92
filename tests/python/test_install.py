"""Installing the package with pip, offline, and finding the library."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys

import pytest
from package import LIBRARY, PACKAGE_DIR
from programs import PATIENCE, SOURCE_DIR

PLAN = "import memplan; print(memplan.plan(size=[100, 80, 60], lower=[0,1,2], upper=[2,3,4]).peak)"


def run(*command, **changes):
    environment = {name: str(value) for name, value in (os.environ | changes).items() if value}
    options = {"capture_output": True, "text": True, "timeout": PATIENCE}
    return subprocess.run(list(map(str, command)), env=environment, **options)


def test_wheel_installs_and_finds_the_library_beside_memplanctl(tmp_path):
    if not all(map(importlib.util.find_spec, ["pip", "setuptools", "wheel"])):
        pytest.skip("pip, setuptools or wheel is not installed")
    source = shutil.copytree(PACKAGE_DIR, tmp_path / "source", copy_function=shutil.copyfile)
    for folder in source, source / "memplan":
        folder.chmod(0o755)
    pip = [sys.executable, "-m", "pip", "--isolated", "--no-cache-dir"]
    built = run(*pip, "wheel", "--no-index", "--no-build-isolation", "-w", tmp_path, source)
    assert built.returncode == 0, built.stderr
    site = tmp_path / "site"
    installed = run(*pip, "install", "--no-index", "--target", site, *tmp_path.glob("*.whl"))
    assert installed.returncode == 0, installed.stderr
    assert (site / "memplan" / "py.typed").exists()

    for folder in "bin", "lib":
        (tmp_path / folder).mkdir()
    (tmp_path / "bin" / "memplanctl").touch(0o755)
    shutil.copy(LIBRARY, tmp_path / "lib")
    done = run(
        sys.executable, "-c", PLAN, PYTHONPATH=site, PATH=tmp_path / "bin", MEMPLAN_LIBRARY=""
    )
    assert done.stdout == "180\n", done.stderr


def test_missing_library_says_how_to_get_it(tmp_path):
    done = run(sys.executable, "-c", PLAN, MEMPLAN_LIBRARY=tmp_path / "absent.so")
    assert re.search("ImportError: memplan needs its C library.*make install", done.stderr)


def test_package_has_the_projects_version():
    version = re.search(
        r"AC_INIT\(\[memplan\], \[(.*?)\]", (SOURCE_DIR / "configure.ac").read_text()
    )
    assert f'\nversion = "{version[1]}"\n' in (PACKAGE_DIR / "pyproject.toml").read_text()
