"""What the tests of the second release share. docs/compatibility.md says how they may change."""

import json

import pytest
from programs import BUILD_DIR, DATA_DIR
from release import rows
from wire import buffers

RELEASE_2_DIR = DATA_DIR / "release-2"
GRAPH = json.loads((RELEASE_2_DIR / "graph.json").read_text())
# h starts just its lead below x. The last is the workspace.
GRAPH_OFFSETS = [64, None, 0, 1000, 1016]
# Only the window makes room for the second within 100 bytes.
WINDOWS = buffers((100, 0, 6), (70, 2, 4), id=["frame", "scratch"], gaps=[[[2, 4, 0, 30]], None])
POOLS = [{"name": "sram", "capacity": 1000}, {"name": "psram"}]
POOL_FLAGS = ["--pool", "sram=1000", "--pool=psram"]
# The problem of pools.csv. Only one choice of pools has the least spill.
POOLED = buffers(
    (600, 0, 2),
    (500, 1, 3),
    (300, 2, 4),
    (100, 0, 4),
    id=["frame", "hidden", "scores", "dma"],
    accesses=[1, 8, 2, 1],
    pool=[None, None, "", "psram"],
)
POOLED_OFFSETS, POOLED_PLACED_IN = [0, 0, 500, 600], [1, 0, 0, 1]
POOLED_PLAN = {
    "peak": 1500,
    "pools": rows(
        "name capacity peak traffic", ("sram", 1000, 800, 4600), ("psram", None, 700, 700)
    ),
    "spill": 700,
    "spill_bound": int,
}
STATUS = dict.fromkeys(
    ["plans", "plan_bytes", "planning", "plan_queue", "plan_memory", "plan_memory_limit"], int
)


def stored(name):
    """A file of the record. The test skips if it is a model that this build cannot read."""
    path = RELEASE_2_DIR / name
    kind = path.suffix[1:]
    if kind in ("onnx", "tflite") and not (BUILD_DIR / f"memplan-import-{kind}").exists():
        pytest.skip(f"the {kind} importer was not built")
    return path
