"""Running programs under `memplanctl exec`, in a build with or without a sanitizer."""

import functools
import os
import shlex
import subprocess

from programs import BUILD_DIR, make_variable

EXEC = [BUILD_DIR / "memplanctl", "exec"]
LIBRARY = BUILD_DIR / ".libs" / "libmemplan-preload.so"


@functools.cache
def sanitizer():
    """ASan's runtime, which has to be loaded before a library that was built with it; or ""."""
    if "address" not in make_variable("CFLAGS"):
        return ""
    command = [*shlex.split(make_variable("CC")), "-print-file-name=libasan.so"]
    return subprocess.check_output(command, text=True).strip()


def environment(*preloads, leaks=False):
    """Look for leaks only in programs of our own."""
    preload = ":".join(filter(None, [sanitizer(), *map(str, preloads)]))
    return os.environ | {"LD_PRELOAD": preload, "ASAN_OPTIONS": f"detect_leaks={int(leaks)}"}


def compile_c(output, code, *flags):
    command = shlex.split(f"{make_variable('CC')} {make_variable('CFLAGS')}")
    subprocess.run([*command, "-o", output, "-xc", "-", *flags], input=code, text=True, check=True)
    return output
