"""The numbers in docs/limits.md are those of the code."""

import re

import pytest
from programs import SOURCE_DIR

PAGE = (SOURCE_DIR / "docs/limits.md").read_text()
UNITS = {"": 1, "million": 10**6, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
# For each file, its constants and how their rows start.
ROWS = {
    "proto/limits.h": {
        "MP_MAX_BUFFERS": "buffers in a problem",
        "MP_MAX_GAPS": "gaps in a problem",
        "MP_MAX_OPS": "ops in a graph",
        "MP_MAX_CONCURRENT_OPS": "ops under the orders",
        "MP_MAX_CONCURRENT_BUFFERS": "tensors and workspaces under",
        "MP_MAX_ID_BYTES": "an id",
        "MP_MAX_NAME_BYTES": "the name of a region",
        "MP_MAX_MESSAGE_BYTES": "a message",
        "MP_MAX_MESSAGE_ITEMS": "values in a message",
        "MP_MAX_MESSAGE_DEPTH": "nesting in a message",
        "MP_MAX_IN_FLIGHT": "unanswered requests",
    },
    "proto/pools.h": {"MP_MAX_POOLS": "pools", "MP_MAX_POOL_NAME": "a pool's name"},
    "client/ctl/formats/lines.h": {"MAX_LINE_BYTES": "a row of a CSV"},
    "client/ctl/formats/csv_records.h": {"MAX_FIELDS": "fields in a row"},
    "client/ctl/formats/csv_header.c": {"MAX_LINES_ABOVE_HEADER": "title or comment lines"},
    "client/ctl/formats/trace_events.c": {
        "MAX_EVENTS": "memory events",
        "MAX_NESTING": "nesting in a trace",
    },
    "client/ctl/formats/trace_events.h": {"MAX_DEVICES": "devices"},
    "client/ctl/formats/trace_operators.c": {
        "MAX_SPANS": "outermost operators",
        "MAX_NAMES": "different names of operators",
    },
    "client/ctl/formats/pickle_values.c": {"MAX_VALUES": "values in a snapshot"},
    "client/ctl/formats/pickle.c": {"MAX_MARKS": "nesting in a snapshot"},
    "client/ctl/formats/importer.c": {"MAX_COPIED_BYTES": "a model that is piped"},
    "client/ctl/formats/input.h": {"MAX_DIMS": "`--dim` options"},
    "client/ctl/formats/kind_list.h": {"MAX_KIND_PATTERNS": "patterns of"},
    "client/ctl/explain/explanation_json.c": {
        "MAX_IDS": "ids in the `steps`",
        "MAX_REPEATED_STEPS": "entries there",
    },
    "client/ctl/commands/support/largest_dim.c": {"MAX_STRIDE": "the distance between"},
    "client/import/onnx/reader.cc": {
        "most_nodes": "nodes, counting",
        "most_inlined_bytes": "names and attributes",
    },
    "client/import/onnx/model.h": {"deepest_nesting": "nesting of bodies"},
    "client/import/onnx/value.h": {
        "most_axes": "axes of a tensor",
        "most_folded_elements": "elements of one tensor",
    },
    "client/import/onnx/sizer.cc": {"most_kept_elements": "such elements"},
    "client/import/tflite/model.cc": {"most_tensors": "tensors in the file"},
    "client/import/tflite/schedule.cc": {"deepest_call": "nesting of calls"},
    "client/lib/memplan.h": {
        "MEMPLAN_MAX_PARTICIPANTS": "participants",
        "MEMPLAN_MAX_REQUESTS": "unfinished `memplan_request`s",
    },
    "client/lib/regions/share.c": {"MAX_LABEL_BYTES": "the label of memory"},
    "daemon/rpc/inbox.h": {"SMALL_MESSAGE_BYTES": "a request other than"},
    "daemon/config/quantity.c": {"MAX_BUDGET": "the budget"},
    "daemon/config/config_file.c": {
        "MOST_LINES": "lines in the configuration",
        "LONGEST_LINE": "a line of it",
    },
}


def in_code(file, constant):
    text = (SOURCE_DIR / file).read_text()
    number, shift = re.search(rf"\b{constant} [=( \w)]*?\b([\d']+)(?: << (\d+))?", text).groups("0")
    return int(number.replace("'", "")) << int(shift)


def on_page(row):
    cell = re.search(rf"(?m)^\| {re.escape(row)}[^|]*\| (.*)", PAGE)[1]
    number, unit = re.search(r"(\d[\d,]*)(?: (million|[KMGT]iB))?", cell).groups("")
    return int(number.replace(",", "")) * UNITS[unit]


@pytest.mark.parametrize("file", ROWS)
def test_the_page_has_the_codes_numbers(file):
    rows = ROWS[file]
    assert {name: on_page(row) for name, row in rows.items()} == {
        name: in_code(file, name) for name in rows
    }
