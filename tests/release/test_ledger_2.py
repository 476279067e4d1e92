"""A ledger with the second release's kinds of plan opens, whole. Its format is still version 1."""

import contextlib
import json
import os

import pytest
from release import check
from release_2 import RELEASE_2_DIR
from release_ledger import as_json, flags_in, hand_over, join
from release_ledger_2 import PLACEMENTS
from wire import PAGE

FOLDER = RELEASE_2_DIR / "ledger"
TOLD = json.loads((FOLDER / "told.json").read_text())


@pytest.fixture
def daemon(supervised, tmp_path):
    if TOLD["page_size"] != PAGE:
        pytest.skip(f"the ledger was recorded with pages of {TOLD['page_size']} bytes")
    daemon = supervised(*flags_in(tmp_path))
    daemon.stop()
    lifelines = hand_over(daemon, FOLDER, TOLD["store"])
    daemon.start()
    yield daemon
    for lifeline in lifelines.values():
        os.close(lifeline)


@pytest.mark.parametrize("name", TOLD["attached"])
def test_the_region_is_back_with_its_plan_and_keeps_its_identity(daemon, name):
    told = TOLD["attached"][name]
    with contextlib.closing(join(daemon)) as client:
        region = client.call("attach", name=name)
        check(as_json(region), told)
        assert client.read(region, 0, len(name)) == name.encode()
        check(client.call("verify", **PLACEMENTS[name]), {"plan": told["plan"]})
        daemon.crash()
        client.resume()
        check(as_json(client.call("attach", name=name, identity=region["identity"])), told)
