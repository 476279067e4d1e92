"""PyTorch's CUDA memory snapshots as input."""

import gzip
import json
import os
import pickle
import pickletools
import random

import pytest
from programs import DATA_DIR

BASE = 0x7F12_0000_0000
FRAMES = [{"filename": "train.py", "line": 7, "name": "size"}]


def entry(action, address, size):
    return {"action": action, "addr": BASE + address, "size": size, "stream": 0, "frames": FRAMES}


def block(size, state, **more):
    return {"size": size, "requested_size": size - 1, "state": state, "frames": FRAMES, **more}


def segment(*blocks, device=0):
    return {"device": device, "address": BASE, "segment_pool_id": (0, 0), "blocks": list(blocks)}


def snapshot(*traces, segments=()):
    settings = {"max_split_size": -1, "threshold": 0.5, "on": True, "off": None, "huge": 1 << 99}
    return {"segments": list(segments), "device_traces": list(traces), "settings": settings}


@pytest.fixture
def convert(ctl):
    def run(data, *flags):
        data = data if isinstance(data, bytes) else pickle.dumps(data)
        return ctl("convert", "-", "-o", "-", *flags, input=data, text=False)

    return run


@pytest.fixture
def lifetimes(convert):
    def run(data, *flags):
        done = convert(data, *flags)
        assert done.returncode == 0, done.stderr
        return [tuple(map(int, row.split(b",")[1:])) for row in done.stdout.splitlines()[1:]]

    return run


@pytest.fixture
def refusal(convert):
    def run(data, *flags):
        done = convert(data, *flags)
        assert (done.returncode, done.stdout) == (1, b"")
        return done.stderr.decode()

    return run


def test_snapshot_is_planned(ctl):
    done = ctl("plan", DATA_DIR / "faults" / "snapshot.pickle", "--json")
    assert json.loads(done.stdout)["peak"] == 1024


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_block_lives_until_its_free_is_completed(lifetimes, protocol):
    entries = [entry("segment_alloc", 0, 1 << 21), entry("alloc", 0, 5 << 30)]
    entries += [entry("free_requested", 0, 5 << 30), entry("alloc", 512, 200)]
    entries += [entry("free_completed", 0, 5 << 30), {"action": "oom", "size": 9, "device_free": 1}]
    entries += [entry("free_requested", 512, 200), entry("alloc", 0, 40000)]
    data = pickle.dumps(snapshot(entries), protocol)
    for form in data, gzip.compress(data), pickletools.optimize(data):
        assert lifetimes(form) == [(0, 2, 5 << 30), (1, 4, 200), (3, 4, 40000)]


def test_blocks_older_than_the_history_are_live_from_the_start(convert, lifetimes):
    entries = [entry("free_completed", 0, 7), entry("alloc", 0, 511)]
    blocks = [block(512, "active_allocated"), block(1024, "inactive")]
    blocks += [block(2048, "active_allocated"), block(4096, "active_pending_free")]
    data = snapshot(entries, segments=[segment(*blocks)])
    assert lifetimes(data) == [(2, 3, 511), (0, 1, 7), (0, 3, 2047), (0, 3, 4095)]
    assert b"the 3 from id 1 on" in convert(data).stderr


@pytest.mark.parametrize("seed", range(5))
def test_live_bytes_are_those_of_a_replay_however_much_history_is_lost(lifetimes, seed):
    generator = random.Random(seed)
    entries, live, totals = [], {}, []
    for _ in range(1500):
        address = 512 * generator.randrange(30)
        if address in live:
            entries.append(entry("free_completed", address, live.pop(address)))
        else:
            live[address] = generator.randrange(1, 511)
            entries.append(entry("alloc", address, live[address]))
        totals.append(sum(live.values()))
    blocks = [block(size + 1, "active_allocated", address=BASE + at) for at, size in live.items()]
    kept = 4**seed * 5
    rows = lifetimes(snapshot(entries[-kept:], segments=[segment(*blocks)]))
    found = [sum(size for low, up, size in rows if low <= step < up) for step in range(kept + 1)]
    assert found == totals[-kept - 1 :]


def test_device_is_chosen(lifetimes, refusal):
    idle = [segment(block(512, "active_allocated"), device=1)]
    assert lifetimes(snapshot([], [], [entry("alloc", 0, 8)], segments=idle)) == [(0, 1, 8)]
    data = snapshot([entry("alloc", 0, 4)], [], [entry("alloc", 0, 8)], segments=idle)
    assert "--device: cuda:0 (1 allocation), cuda:2 (1 allocation)" in refusal(data)
    assert lifetimes(data, "--device", "cuda:2") == [(0, 1, 8)]
    assert "no history of allocations on that device" in refusal(data, "--device", "cuda:1")
    assert 'no device "cpu"' in refusal(data, "--device", "cpu")


def test_snapshot_without_history_is_told_how_to_record_one(refusal):
    segments = [segment(block(512, "active_allocated"))]
    for data in snapshot([], segments=segments), {"segments": segments}, segments, snapshot():
        assert "_record_memory_history" in refusal(data)


@pytest.mark.parametrize("protocol", [2, 5])
def test_nothing_in_a_pickle_is_run(refusal, tmp_path, protocol):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    assert "never loaded" in refusal(pickle.dumps(snapshot([Maker()]), protocol))
    assert not (tmp_path / "made").exists()


GOOD = pickle.dumps(snapshot([entry("alloc", 0, 8)]))
BAD = {
    "other data": ({"weights": [1, 2]}, "no memory snapshot"),
    "no size": (snapshot([{"action": "alloc", "addr": 1}]), '"size"'),
    "negative size": (snapshot([entry("alloc", 0, -8)]), '"size"'),
    "huge size": (snapshot([entry("alloc", 0, 1 << 64)]), '"size"'),
    "repeated lists": (snapshot(*[[entry("alloc", 0, 8)] * 99] * 99), "repeats"),
    "two dumps": (GOOD + GOOD, "more follows"),
    "cut": (GOOD[:-1], "cut short"),
    "endless string": (b"\x80\4\x8d" + b"\xff" * 8, "cut short"),
    "deep": (b"\x80\4" + b"(" * 201, "limit, 200"),
    "empty stack": (b"\x80\4a.", "damaged at byte 3"),
    "unknown memo": (b"\x80\4h\7.", "damaged"),
    "far memo": (b"\x80\4Nr\xff\xff\xff\x7f.", "damaged"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_snapshot_is_refused(refusal, case):
    data, words = BAD[case]
    assert words in refusal(data)
