"""Run as a program, records a ledger whose plans use what the second release added."""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

from programs import BUILD_DIR
from release_2 import GRAPH, GRAPH_OFFSETS, WINDOWS
from release_ledger import as_json, flags_in, join, save_store
from supervisor import Supervisor
from wire import PAGE

PLACEMENTS = {
    "windows": {"buffers": WINDOWS, "offsets": [0, 30]},
    "overlap": {"graph": GRAPH, "offsets": GRAPH_OFFSETS},
}


def play(client):
    """Returns what `attach` said of each region, but for what a restore from files changes."""
    told = {}
    for name, placement in PLACEMENTS.items():
        plan = client.call("verify", **placement)["plan"]
        client.write(client.call("reserve", plan=plan, name=name, keep=True), name.encode())
        told[name] = as_json(client.call("attach", name=name))
        del told[name]["region"], told[name]["identity"]
    return told


def record(folder):
    folder.mkdir(parents=True)
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        daemon = Supervisor(BUILD_DIR / "mempland", scratch / "socket", flags_in(scratch))
        stack.callback(daemon.close)
        daemon.start()
        client = join(daemon)
        told = {"page_size": PAGE, "attached": play(client)}
        regions = client.call("regions")["regions"]
        with daemon.lock:
            daemon.kill()
            told["store"] = save_store(daemon, folder, regions)
    (folder / "told.json").write_text(json.dumps(told, indent=1) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
