"""client/examples/firmware, built by its own Makefile."""

import itertools
import json
import os
import re
import shutil
import subprocess

import pytest
from programs import BUILD_DIR, PATIENCE, SOURCE_DIR, make_variable

EXAMPLE = SOURCE_DIR / "client" / "examples" / "firmware"
GRAPH = json.loads((EXAMPLE / "network.json").read_text())
SIZES = {tensor["id"].upper(): tensor["size"] for tensor in GRAPH["tensors"]}


def make(folder, *arguments):
    flags = f"{make_variable('CFLAGS')} -std=c11 -pedantic -Wall -Wextra -Werror"
    variables = [f"MEMPLANCTL={BUILD_DIR}/memplanctl", f"CC={make_variable('CC')}"]
    return subprocess.run(
        ["make", "-C", folder, *variables, f"CFLAGS={flags}", *arguments],
        env={name: value for name, value in os.environ.items() if name != "MAKEFLAGS"},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )


def build_and_run(folder, *arguments):
    """Each frame's scores. The program gets no environment, and so no way to a daemon."""
    built = make(folder, *arguments)
    assert built.returncode == 0, built.stderr
    output = subprocess.check_output([folder / "network"], env={}, text=True, timeout=PATIENCE)
    return re.findall(r"(?m)^scores: (.*)$", output)


def run_at(folder, offsets):
    """Runs with a header that memplan had no part in, and all tensors in PSRAM."""
    macros = {"POOL_SRAM": 0, "SRAM_PEAK": 1, "PSRAM_PEAK": sum(SIZES.values())}
    macros |= {"SRAM_ALIGNMENT": 1, "PSRAM_ALIGNMENT": 1}
    for (name, size), offset in zip(SIZES.items(), offsets, strict=False):
        macros |= {f"{name}_POOL": 1, f"{name}_OFFSET": offset, f"{name}_SIZE": size}
    (folder / "plan.h").write_text("".join(f"#define PLAN_{k} {v}\n" for k, v in macros.items()))
    return build_and_run(folder, "--always-make", "--old-file=plan.h")


def read_macros(folder):
    found = re.findall(r"(?m)^#define PLAN_(\w+) +(\d+)", (folder / "plan.h").read_text())
    return {name: int(value) for name, value in found}


@pytest.fixture
def folder(tmp_path):
    leftovers = shutil.ignore_patterns("plan.h", "network")
    # A release's sources may be read-only.
    copy = shutil.copytree(EXAMPLE, tmp_path / "firmware", ignore=leftovers)
    for path in copy, *copy.iterdir():
        path.chmod(0o700)
    return copy


def test_the_plan_gives_the_scores_of_a_run_that_reuses_nothing(folder):
    scores = build_and_run(folder)
    assert len(set(scores)) == 4
    assert b"memplan_" not in (folder / "network").read_bytes()

    macros = read_macros(folder)
    for pool in "SRAM", "PSRAM":
        sizes = [SIZES[name] for name in SIZES if macros[f"{name}_POOL"] == macros[f"POOL_{pool}"]]
        assert 0 < macros[f"{pool}_PEAK"] <= sum(sizes)
    assert macros["SRAM_PEAK"] <= 12 * 1024
    assert macros["IMAGE_POOL"] == macros["POOL_PSRAM"]
    # More is reused than what the two ops in place save.
    assert macros["PEAK"] < sum(SIZES.values()) - SIZES["ACTIVE"] - SIZES["SUM"]

    assert run_at(folder, itertools.accumulate(SIZES.values(), initial=0)) == scores
    assert run_at(folder, itertools.repeat(0)) != scores


def test_a_changed_graph_is_planned_again_and_checked_against_the_program(folder):
    assert make(folder, "plan.h").returncode == 0
    assert make(folder, "--question", "plan.h").returncode == 0
    graph = folder / "network.json"
    graph.write_text(graph.read_text().replace('"size": 4096', '"size": 4000'))
    os.utime(folder / "plan.h", ns=(0, graph.stat().st_mtime_ns - 1))
    built = make(folder)
    assert built.returncode != 0 and "the size of features" in built.stderr


def test_pools_that_are_too_small_stop_the_build(folder):
    built = make(folder, "POOLS=--pool sram=4K --pool psram=8K")
    assert built.returncode != 0 and "psram" in built.stderr
    assert not (folder / "plan.h").exists()
