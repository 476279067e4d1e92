"""Compiles and runs the examples in the README and the manual, and follows their links."""

import json
import os
import re
import subprocess
import sys

import pytest
from programs import BUILD_DIR, PATIENCE, SOURCE_DIR, compile_command, run
from tutorial import TUTORIAL, play

PAGES = [SOURCE_DIR / "README.md", *sorted((SOURCE_DIR / "docs").glob("*.md"))]
MODEL = SOURCE_DIR / "tests/data/onnx/transformer_dynamic_batch.onnx"
FENCE = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FUNCTION = re.compile(r"^static .*?^}$", re.MULTILINE | re.DOTALL)

# What a fragment of C takes for granted. It may declare any of these names anew.
SCENE = """
#include <err.h>
#include <memplan.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define load(data) memset(data, 1, 4096)
#define fill_inputs(region) load(memplan_region_find(region, "input"))
#define read_outputs(region) (void)0
#define compute(region, op) fill_inputs(region)

static const uint64_t runs = 2, size = 64, layers = 1, i = 0, run = 0;
static const size_t op = 0;
static const char samples[4096];

static void *work(void *region)
{
    memplan_participant *self = memplan_join(region, NULL);
    for (uint64_t next = 0; next < runs; next++)
        if (memplan_begin_op(self, next, op, MEMPLAN_NONE, NULL))
            memplan_end_op(self, op, NULL, NULL, NULL);
    return NULL;
}

@FUNCTIONS@

int main(void)
{
    memplan_error *error = NULL;
    memplan_connection *connection = memplan_connect(NULL, &error);
    memplan_options *options = memplan_options_new();
    memplan_problem *problem = memplan_problem_new(), *graph = memplan_problem_new();
    memplan_problem_add_tensor(graph, "input", 8192, MEMPLAN_KIND_INPUT);
    memplan_problem_add_input(graph, memplan_problem_add_op(graph, "read"), "input");
    memplan_plan *plan = memplan_solve(connection, graph, NULL, &error);
    memplan_region *region = memplan_reserve(connection, plan, NULL, NULL, &error);
    memplan_participant *self = NULL;
    @SETUP@
    {
        @FRAGMENT@
        if (error)
            errx(1, "%s", memplan_error_message(error));
    }
}
"""
# The other side of a fragment that makes this call.
SETUPS = {
    "memplan_attach": 'memplan_reserve(connection, plan, "model", NULL, &error);',
    "memplan_start_run": "pthread_create(&(pthread_t){0}, NULL, work, region);",
    "memplan_begin_op": "memplan_start_run(self = memplan_join(region, &error), run, &error);",
}


def examples(language):
    return [
        pytest.param(match[2], id=f"{page.stem}-{text.count(os.linesep, 0, match.start()) + 1}")
        for page in PAGES
        for text in [page.read_text()]
        for match in FENCE.finditer(text)
        # tests/ggml/test_example.py runs the adapter's, and tests/install the tutorial's.
        if match[1] == language and "ggml" not in match[2] and page != TUTORIAL
    ]


def execute(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_program(fragment):
    setup = "".join(text for call, text in SETUPS.items() if call in fragment)
    scene = SCENE.replace("@FUNCTIONS@", "\n".join(FUNCTION.findall(fragment)))
    return scene.replace("@SETUP@", setup).replace("@FRAGMENT@", FUNCTION.sub("", fragment))


@pytest.mark.parametrize("code", examples("c"))
def test_c_example(daemon, tmp_path, code):
    is_whole = "int main(" in code
    flags = [] if is_whole else ["-Wno-unused", "-Wno-unused-parameter"]
    command = compile_command(tmp_path / "example", "-pthread", *flags)
    execute(*command, input=code if is_whole else as_program(code))
    # Examples leave it to the exit to free things.
    execute(tmp_path / "example", env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"})


@pytest.mark.parametrize("code", examples("python"))
def test_python_example(daemon, tmp_path, code):
    pytest.importorskip("package")
    for module in "numpy", "torch":
        if module in code:
            pytest.importorskip(module)
    execute(sys.executable, "-Bc", code, cwd=tmp_path)


@pytest.mark.parametrize("transcript", examples("console"))
def test_shell_example(daemon, tmp_path, transcript):
    environment = os.environ | {"PATH": f"{BUILD_DIR}:{os.environ['PATH']}"}
    # Under `make check`, an example's make would take itself for a part of that.
    environment |= {"MAKEFLAGS": "", "MAKELEVEL": "0"}
    if "model.onnx" in transcript:
        if not (BUILD_DIR / "memplan-import-onnx").exists():
            pytest.skip("the ONNX importer was not built")
        (tmp_path / "model.onnx").symlink_to(MODEL)
    play(transcript, lambda line: ["bash", "-c", line], cwd=tmp_path, env=environment)


@pytest.mark.parametrize("text", examples("ini"))
def test_configuration_example(tmp_path, text):
    # The example's users and groups need not exist here.
    (tmp_path / "conf").write_text(text.replace("render", "1001").replace("video", "1002"))
    done = run("mempland", "--check-config", tmp_path / "conf")
    assert done.returncode == 0, done.stderr


def test_graph_example(ctl):
    page = (SOURCE_DIR / "docs" / "graphs.md").read_text()
    peak = json.loads(ctl("plan", "-", "--json", input=FENCE.search(page)[2]).stdout)["peak"]
    assert f"a peak of {peak} bytes" in page


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
