"""The Python package from the source tree, on the built library. Importing this may skip."""

import contextlib
import ctypes
import os
import subprocess
import sys
import textwrap

import pytest
from programs import BUILD_DIR, PATIENCE, SOURCE_DIR

PACKAGE_DIR = SOURCE_DIR / "client" / "python"
LIBRARY = BUILD_DIR / ".libs" / "libmemplan.so.0"

if not LIBRARY.exists():
    pytest.skip("the shared library was not built", allow_module_level=True)
for sanitizer in "__asan_init", "__tsan_init":
    if sanitizer.encode() in LIBRARY.read_bytes() and not hasattr(ctypes.CDLL(None), sanitizer):
        pytest.skip("Python needs the sanitizer preloaded, as in .ci/run", allow_module_level=True)

os.environ["MEMPLAN_LIBRARY"] = str(LIBRARY)
os.environ["PYTHONPATH"] = str(PACKAGE_DIR)
sys.path.insert(0, str(PACKAGE_DIR))

import memplan  # noqa: E402

__all__ = ["memplan"]


@contextlib.contextmanager
def start_python(code, **options):
    """A new interpreter that has imported memplan. It ends with the block, even if that fails."""
    command = [sys.executable, "-uc", "import memplan\n" + textwrap.dedent(code)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def run_python(code):
    with start_python(code) as process:
        output = process.communicate(timeout=PATIENCE)[0]
    assert process.returncode == 0
    return output
