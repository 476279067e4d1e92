"""Reads the C libraries and their headers, which are regular enough for patterns."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from programs import BUILD_DIR, DATA_DIR, PATIENCE, SOURCE_DIR

HEADER = SOURCE_DIR / "client/lib/memplan.h"


class Library(NamedTuple):
    name: str
    folder: Path
    first_version: str

    @property
    def header(self):
        return self.folder / f"{self.name}.h"

    @property
    def record(self):
        return DATA_DIR / f"release-1/api/lib{self.name}.h"

    def built(self):
        path = BUILD_DIR / f".libs/lib{self.name}.so"
        if not path.exists():
            pytest.skip(f"{path.name} was not built")
        return path


CORE = Library("memplan", HEADER.parent, "MEMPLAN_0.1")
GGML = Library("memplan-ggml", SOURCE_DIR / "client/ggml", "MEMPLAN_GGML_0.1")
each_library = pytest.mark.parametrize("library", [CORE, GGML], ids=lambda library: library.name)


def output_of(*command):
    return subprocess.check_output(command, text=True, timeout=PATIENCE)


def complaints(compiler, standard, code, folder=HEADER.parent):
    """What the compiler says about the code, with memplan.h taken from the folder."""
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    language = "c++" if "++" in standard else "c"
    flags = [f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-fsyntax-only"]
    command = [compiler, *flags, f"-I{folder}", f"-I{GGML.folder}", "-x", language, "-"]
    result = subprocess.run(
        command, input=code, capture_output=True, text=True, timeout=PATIENCE, check=False
    )
    assert result.returncode == 0 or result.stderr
    return result.stderr


def breaks(library, folder=HEADER.parent):
    # Only C++ tells an enum from an unsigned.
    code = library.record.read_text()
    return complaints("cc", "c11", code, folder) + complaints("c++", "c++11", code, folder)


def exports(library):
    """Pairs of a name and a version, which is empty for a symbol that has none."""
    rows = map(str.split, output_of("nm", "-D", "--defined-only", library.built()).splitlines())
    return {re.fullmatch(r"([^@]+)@*(.*)", name).groups() for _, kind, name in rows if kind != "A"}


def dynamic_entries(library, tag):
    table = output_of("readelf", "--dynamic", library.built())
    return re.findall(rf"\({tag}\).*\[(.*)\]", table)


def prototypes(path):
    """Each exported function's name, with its result and then its parameters."""
    code = re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)
    found = re.findall(
        r"^(?!typedef|static)(\w[\w ]*[ *])(memplan_\w+)\(([^)]*)\);", code, re.MULTILINE
    )
    return {
        name: [part.strip() for part in [result, *([] if rest == "void" else rest.split(","))]]
        for result, name, rest in found
    }


def enumerators(prefix):
    """The lower-case names that follow the prefix, with their values."""
    found = re.findall(rf"^    {prefix}(\w+) = (\d+),", HEADER.read_text(), re.MULTILINE)
    return {name.lower(): int(value) for name, value in found}
