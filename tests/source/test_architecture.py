"""The source tree is as docs/architecture.md says."""

import collections
import functools
import graphlib
import os
import re
from pathlib import Path

import pytest
from programs import SOURCE_DIR

PAGE = SOURCE_DIR / "docs" / "architecture.md"
PUBLIC_HEADER = "client/lib/memplan.h"
PLANNER = ["", "/pools", "/graph", "/strategies", "/search", "/placers", "/shared"]
# Each program's folders from the top. A folder may include those after it.
DAEMON = [
    *(
        f"daemon{name}"
        for name in ("", "/methods", "/rpc", "/ledger", "/state", "/plans", "/memory")
    ),
    *(f"daemon/planner{name}" for name in PLANNER),
    "daemon/config",
    "daemon/base",
    "proto",
]
LIBRARY = [
    *(
        f"client/lib/{name}"
        for name in ("runs", "regions", "plans", "connection", "transport", "base")
    ),
    "client/lib",
    "proto",
]
CTL = [
    f"client/ctl{name}"
    for name in ("", "/commands", "/commands/support", "/explain", "/report", "/formats", "/base")
]
STACKS = [
    DAEMON,
    LIBRARY,
    CTL,
    ["client/import/onnx", "client/import"],
    ["client/import/tflite", "client/import"],
    ["client/ggml"],
    ["client/preload"],
    ["client/examples"],
    ["client/examples/firmware"],
]
SOCKETS = r"(sys/)?(socket|un|e?poll|select)\.h|netdb|netinet/|arpa/"
# What the files of a folder must not reach, not even through a header of another.
UNKNOWN_TO = {
    "daemon/state": rf"{SOCKETS}|msgpack",
    "daemon/memory": rf"{SOCKETS}|msgpack",
    "daemon/planner": rf"{SOCKETS}|uv[./]|daemon/(base|config)/",
    "proto": rf"{SOCKETS}|uv[./]",
}


def resolve(source, header):
    """The repository's file that the compiler would find, or None."""
    for folder in (Path(source).parent, "", "client/lib"):
        path = os.path.normpath(Path(folder, header))
        if (SOURCE_DIR / path).is_file():
            return path
    return None


@functools.cache
def includes_of(source):
    text = (SOURCE_DIR / source).read_text("utf-8")
    headers = re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.M)
    return [resolve(source, header) or header for header in headers]


def is_ours(path):
    return (SOURCE_DIR / path).is_file()


def reached_from(paths):
    seen, pending = set(paths), list(paths)
    while pending:
        path = pending.pop()
        found = set(includes_of(path)) - seen if is_ours(path) else set()
        seen |= found
        pending += found
    return seen


def may_include(source, header):
    folder, target = os.path.dirname(source), os.path.dirname(header)
    for top, unknown in UNKNOWN_TO.items():
        if source.startswith(top + "/") and any(
            re.match(unknown, path) for path in reached_from([header])
        ):
            return False
    if not is_ours(header) or (header == PUBLIC_HEADER and folder.startswith("client/")):
        return True
    return any(folder in stack and target in stack[stack.index(folder) :] for stack in STACKS)


def sources():
    return [
        str(path.relative_to(SOURCE_DIR))
        for top in ("proto", "daemon", "client")
        for path in (SOURCE_DIR / top).rglob("*")
        if path.suffix in (".c", ".cc", ".h")
    ]


def test_includes_point_down():
    assert {os.path.dirname(source) for source in sources()} == set().union(*STACKS)
    includes = [(source, header) for source in sources() for header in includes_of(source)]
    assert [include for include in includes if not may_include(*include)] == []


def test_no_modules_include_each_other():
    needs = collections.defaultdict(set)
    for source in sources():
        module = os.path.splitext(source)[0]
        needs[module] |= {
            os.path.splitext(path)[0] for path in includes_of(source) if is_ours(path)
        } - {module}
    assert needs["daemon/state/queue"]
    graphlib.TopologicalSorter(needs).prepare()


def test_the_page_lists_the_daemons_layers_in_order():
    listed = re.findall(r"(?m)^\| `((?:daemon|proto)[\w/]*)/` \|", PAGE.read_text("utf-8"))
    assert listed == [folder for folder in DAEMON if not folder.startswith("daemon/planner/")]


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("proto/frame.c", "daemon/base/log.h"),
        ("daemon/state/queue.c", "daemon/rpc/request.h"),
        ("daemon/state/queue.c", "daemon/ledger/journal.h"),
        ("daemon/state/queue.c", "proto/reader.h"),
        ("daemon/state/access.c", "sys/socket.h"),
        ("daemon/memory/arena.c", "daemon/state/answer.h"),
        ("daemon/planner/strategies/auto.c", "daemon/base/log.h"),
        ("daemon/planner/strategies/auto.c", "daemon/planner/planner.h"),
        ("daemon/planner/strategies/auto.c", "uv.h"),
        ("daemon/main.c", PUBLIC_HEADER),
        ("client/lib/plans/plan.c", "daemon/planner/planner.h"),
        ("client/lib/transport/dial.c", "client/lib/plans/plan.h"),
        ("client/ctl/main.c", "proto/error.h"),
        ("client/ctl/main.c", "client/lib/transport/channel.h"),
        ("client/ctl/formats/input.c", "client/ctl/report/page.h"),
        ("client/ggml/bind.c", "client/ctl/commands/command.h"),
    ],
)
def test_a_wrong_include_would_be_noticed(source, header):
    assert not may_include(source, header)


def test_the_files_that_the_page_names_exist():
    folder, paths = SOURCE_DIR, []
    for name in re.findall(r"`([\w.-]*[./][\w./-]*)`", PAGE.read_text("utf-8")):
        at_root = "/" in name or name == "Makefile.am"
        paths.append((SOURCE_DIR if at_root else folder) / name)
        folder = paths[-1] if name.endswith("/") else paths[-1].parent
    links = re.findall(r"\]\(([^)#]+)", PAGE.read_text("utf-8"))
    assert paths and links
    paths += [PAGE.parent / link for link in links]
    assert [path for path in paths if not path.exists()] == []
