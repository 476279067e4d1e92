"""The C library keeps what the second release added, and loads the plans that it saved."""

import subprocess

import pytest
from header import CORE, complaints, exports, prototypes
from programs import PATIENCE, compile_command
from release_2 import RELEASE_2_DIR

RECORD = RELEASE_2_DIR / "api/libmemplan.h"
# Prints the plan on stdin, after a further save and load. MEMPLAN_NONE and no index are -1.
SHOW_SAVED = r"""
#include <memplan.h>
#include <stdio.h>

static void show(uint64_t number) { printf(" %lld", (long long)number); }
static void show_index(size_t index) { show(index == MEMPLAN_NO_INDEX ? MEMPLAN_NONE : index); }

int main(void)
{
    static char bytes[1 << 16];
    memplan_plan *first = memplan_plan_load(bytes, fread(bytes, 1, sizeof bytes, stdin), NULL);
    size_t size = memplan_plan_save(first, bytes, sizeof bytes, NULL);
    memplan_plan *plan = memplan_plan_load(bytes, size, NULL);
    memplan_plan_free(first);
    if (!plan)
        return 1;
    printf("peak");
    show(memplan_plan_peak(plan));
    show(memplan_plan_spill(plan));
    for (size_t i = 0; i < memplan_plan_pool_count(plan); i++) {
        printf("; %s", memplan_plan_pool_name(plan, i));
        show(memplan_plan_pool_capacity(plan, i));
        show(memplan_plan_pool_peak(plan, i));
        show(memplan_plan_pool_traffic(plan, i));
    }
    for (size_t i = 0; i < memplan_plan_buffer_count(plan); i++) {
        printf("; %s", memplan_plan_id(plan, i));
        show(memplan_plan_size(plan, i));
        show(memplan_plan_offset(plan, i));
        show_index(memplan_plan_pool_of(plan, i));
        show(memplan_plan_accesses(plan, i));
        show_index(memplan_plan_heir(plan, i));
    }
    for (size_t i = 0; i < memplan_plan_op_count(plan); i++)
        printf("; %s", memplan_plan_op_id(plan, i));
    memplan_plan_free(plan);
}
"""
WINDOWS = "peak 100 -1; frame 100 0 -1 -1 -1; scratch 70 30 -1 -1 -1"
SAVED = {
    "windows": WINDOWS,
    "attached": WINDOWS,
    "pools": "peak 1500 700; sram 1000 800 4600; psram -1 700 700; frame 600 0 1 -1 -1; "
    "hidden 500 0 0 -1 -1; scores 300 500 0 -1 -1; dma 100 600 1 -1 -1",
    "graph": "peak 1064 -1; x 1000 64 -1 -1 2; weights 50 -1 -1 -1 -1; h 1000 0 -1 -1 -1; "
    "out/0 12 1000 -1 -1 -1; sum/workspace0 16 1016 -1 -1 -1; conv; sum",
    "graph-pools": "peak 2032 1028; sram 1000 1000 9000; psram -1 1032 1028; x 1000 0 1 1 -1; "
    "weights 50 -1 -1 0 -1; h 1000 0 0 9 -1; out/0 12 1000 1 1 -1; "
    "sum/workspace0 16 1016 1 1 -1; conv; sum",
}


# Only C++ tells an enum from an unsigned.
@pytest.mark.parametrize(("compiler", "standard"), [("cc", "c11"), ("c++", "c++11")])
def test_declarations_and_constants_are_as_released(compiler, standard):
    assert complaints(compiler, standard, RECORD.read_text()) == ""
    assert prototypes(RECORD).keys() <= prototypes(CORE.header).keys()


def test_the_second_version_has_exactly_the_released_symbols():
    second = {name for name, version in exports(CORE) if version == "MEMPLAN_0.2"}
    assert second == prototypes(RECORD).keys()


def test_saved_plans_load(tmp_path):
    program = tmp_path / "show"
    subprocess.run(compile_command(program), input=SHOW_SAVED, text=True, check=True)
    for name, expected in SAVED.items():
        saved = (RELEASE_2_DIR / "plans" / name).read_bytes()
        assert subprocess.check_output(program, input=saved, timeout=PATIENCE).decode() == expected
