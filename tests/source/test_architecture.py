"""The source tree is as docs/architecture.md says."""

import os
import re
from pathlib import Path

import pytest
from programs import SOURCE_DIR

PAGE = SOURCE_DIR / "docs" / "architecture.md"
PUBLIC_HEADER = "client/lib/memplan.h"
# What each part may include besides itself. Any other is a folder of client/.
BELOW = {
    "proto": [],
    "daemon/planner": ["proto"],
    "daemon": ["daemon/planner", "proto"],
    "client/lib": ["proto"],
}
EVENTS_AND_SOCKETS = re.compile(r"uv[./]|(sys/)?(socket|un|e?poll|select)\.h|netdb|netinet/|arpa/")


def part_of(path):
    known = (part for part in BELOW if path.startswith(part + "/"))
    return next(known, "/".join(path.split("/")[:2]))


def resolve(source, header):
    """The repository's file that the compiler would find, or None."""
    for folder in (Path(source).parent, "", "client/lib"):
        path = os.path.normpath(Path(folder, header))
        if (SOURCE_DIR / path).is_file():
            return path
    return None


def may_include(source, header):
    part, path = part_of(source), resolve(source, header)
    if path is None:
        return part not in ("daemon/planner", "proto") or not EVENTS_AND_SOCKETS.match(header)
    if part_of(path) == part:
        return True
    return part_of(path) in BELOW[part] if part in BELOW else path == PUBLIC_HEADER


def test_includes_point_one_way():
    includes = [
        (str(path.relative_to(SOURCE_DIR)), header)
        for top in ("proto", "daemon", "client")
        for path in (SOURCE_DIR / top).rglob("*")
        if path.suffix in (".c", ".cc", ".h")
        for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text("utf-8"), re.M)
    ]
    assert {part_of(source) for source, _ in includes} > set(BELOW)
    assert [include for include in includes if not may_include(*include)] == []


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("proto/frame.c", "proto/numbers.h"),
        ("daemon/planner/strategies/auto.c", "daemon/base/log.h"),
        ("daemon/planner/strategies/auto.c", "../log.h"),
        ("daemon/planner/strategies/auto.c", "uv.h"),
        ("daemon/planner/graph/graph.c", "sys/socket.h"),
        ("daemon/main.c", "memplan.h"),
        ("client/lib/plans/plan.c", "daemon/planner/planner.h"),
        ("client/ctl/main.c", "proto/error.h"),
        ("client/ctl/main.c", "channel.h"),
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
