"""What the tests of the first release share. docs/compatibility.md says how they may change."""

import json

from programs import DATA_DIR

RELEASE_DIR = DATA_DIR / "release-1"
GRAPH = json.loads((RELEASE_DIR / "graph.json").read_text())
STRATEGIES = [
    "auto",
    "best",
    "basic",
    "chronological",
    "compact",
    "chronological-largest-first",
    "earliest-end-first",
    "latest-end-first",
    "longest-lifetime-first",
    "shortest-lifetime-first",
]


def check(actual, expected, where="the result"):
    """Maps may have gained keys. A type in `expected` stands for any value of that type."""
    kind = expected if isinstance(expected, type) else type(expected)
    assert type(actual) is kind, f"{where} is {actual!r}, not {expected!r}"
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{where} has no key {key!r}"
            check(actual[key], value, f"{where}[{key!r}]")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), f"{where} is {actual!r}, not {expected!r}"
        for index, value in enumerate(expected):
            check(actual[index], value, f"{where}[{index}]")
    elif kind is not expected:
        assert actual == expected, f"{where} is {actual!r}, not {expected!r}"


def check_rows(actual, expected, *keys):
    """For lists whose order is not promised."""
    check(*(sorted(rows, key=lambda row: [row[k] for k in keys]) for rows in (actual, expected)))


def rows(keys, *values):
    return [dict(zip(keys.split(), row, strict=True)) for row in values]


def json_of(done, exit_code=0):
    assert done.returncode == exit_code, done.stderr
    return json.loads(done.stdout)
