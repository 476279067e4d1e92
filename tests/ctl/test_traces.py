"""PyTorch profiler traces as input."""

import csv
import gzip
import io
import json
import random
import subprocess

import pytest
from programs import BUILD_DIR, DATA_DIR, PATIENCE

CPU = {"Device Type": 0, "Device Id": -1}


def cuda(index):
    return {"Device Type": 1, "Device Id": index}


def memory(time, size, address, device=CPU):
    arguments = {"Bytes": size, **device} | ({} if address is None else {"Addr": address})
    return {"ph": "i", "name": "[memory]", "ts": time, "args": arguments}


def trace(*events):
    return json.dumps({"schemaVersion": 1, "traceEvents": events}, indent=1)


@pytest.fixture
def lifetimes(ctl):
    def convert(text, *flags):
        done = ctl("convert", "-", "-o", "-", *flags, input=text)
        assert done.returncode == 0, done.stderr
        rows = csv.DictReader(io.StringIO(done.stdout))
        return [(int(row["lower"]), int(row["upper"]), int(row["size"])) for row in rows]

    return convert


@pytest.fixture
def refusal(ctl):
    def plan(text, *flags):
        done = ctl("plan", "-", *flags, input=text)
        assert (done.returncode, done.stdout) == (1, "")
        return done.stderr

    return plan


@pytest.mark.parametrize(
    ("name", "live"), [("mlp_second_profile", 103988), ("mobilenet_v2_infer", 11644288)]
)
def test_real_trace_is_packed_to_its_fullest_moment(ctl, name, live):
    path = DATA_DIR / "traces" / f"{name}.json.gz"
    packed = ctl("plan", path, "--json")
    assert json.loads(packed.stdout)["peak"] == live
    plain = ctl("plan", "-", "--json", input=gzip.decompress(path.read_bytes()).decode())
    assert plain.stdout == packed.stdout


def test_free_means_the_live_block_at_its_address(lifetimes):
    events = [memory(0, -9, 7), memory(1, 10, 7), memory(2, 20, 8), memory(3, -10, 7)]
    events += [memory(4, 30, 7), memory(5, -30, 7)]
    assert lifetimes(trace(*events)) == [(1, 3, 10), (2, 6, 20), (4, 5, 30)]


def test_random_traces_give_what_a_replay_gives(lifetimes):
    for seed in range(20):
        generator = random.Random(seed)
        events, live, expected = [], {}, []
        for step in range(200):
            address = generator.randrange(12)
            if address in live:
                block = live.pop(address)
                block[1] = step
                events.append(memory(step // 2, -block[2], address))
            else:
                live[address] = [step, 200, generator.randrange(1, 5)]
                expected.append(live[address])
                events.append(memory(step // 2, live[address][2], address))
        # Pairs of events share a time, and stay in order within the pair.
        pairs = [events[i : i + 2] for i in range(0, 200, 2)]
        generator.shuffle(pairs)
        assert lifetimes(trace(*sum(pairs, []))) == list(map(tuple, expected))


def test_frees_without_a_time_do_not_come_before_their_blocks(ctl):
    done = ctl("plan", DATA_DIR / "faults" / "zero_ts.json", "--json")
    assert json.loads(done.stdout)["peak"] == 3000
    assert "zero_ts.json:18: note: [memory] events have no time" in done.stderr


@pytest.mark.parametrize("no_time", ['"ts": 0,', '"ts": 0.000,', '"ts": null,', ""])
def test_events_without_a_time(lifetimes, no_time):
    def at(*times):
        blocks = [(8, 1), (4, 2), (-8, 1), (2, 3), (-4, 2)]
        events = [memory(time, *block) for time, block in zip(times, blocks, strict=True)]
        return lifetimes(trace(*events).replace('"ts": "?",', no_time))

    in_file_order = [(0, 2, 8), (1, 4, 4), (3, 5, 2)]
    assert at(10, 11, "?", 12, "?") == at("?", 1, "?", "?", 90) == at(*"?????") == in_file_order
    assert at(11, 10, "?", "?", 12) == [(0, 5, 2), (1, 3, 4), (2, 4, 8)]


def operator(name, time, duration, thread=1, category="cpu_op"):
    return {"ph": "X", "cat": category, "name": name, "ts": time, "dur": duration, "tid": thread}


def test_buffers_are_labelled_with_the_outermost_operator_of_their_thread(ctl):
    others = [
        operator("my::step", 1, 99, category="user_annotation"),
        operator("autograd::engine::evaluate_function: AddmmBackward0", 2, 90),
        operator("aten::empty", 11, 2),
        operator("aten::linear", 10, 10),
        operator("aten::relu", 10, 30, thread=2),
        operator("=a::b,", 50, 5),
    ]
    moments = [(10, 1), (12, 1), (13, 2), (14, 3), (21, 1), (51, 1)]
    events = [memory(time, 8, time) | {"tid": thread} for time, thread in moments]
    expected = list(enumerate(["aten::linear", "aten::linear", "aten::relu", "", "", ""]))
    for text in trace(*others, *events), trace(*events, *reversed(others)):
        buffers = json.loads(ctl("plan", "-", "--json", input=text).stdout)["buffers"]
        assert [(int(row["id"]), row.get("label", "")) for row in buffers] == expected
        for command in "convert", "plan":
            table = ctl(command, "-", "-o", "-", input=text).stdout
            rows = csv.DictReader(io.StringIO(table))
            assert [(int(row["id"]), row["label"]) for row in rows] == expected
        assert ctl("verify", "-", input=table).returncode == 0


def test_too_many_operators_cost_only_the_labels(ctl):
    others = [operator(f"my::op{i}", 1 + 2 * i, 1) for i in range(65537)]
    done = ctl("convert", "-", "-o", "-", input=json.dumps([*others, memory(1, 8, 1) | {"tid": 1}]))
    assert done.stdout == "id,lower,upper,size\n0,0,1,8\n" and "too many operators" in done.stderr


def test_times_since_1970_keep_their_nanoseconds(lifetimes):
    text = trace(memory("LATE", -8, 1), memory("EARLY", 8, 1), memory("LAST", 4, 2))
    for word, fraction in ("EARLY", "001"), ("LATE", "002"), ("LAST", "003"):
        text = text.replace(f'"{word}"', f"1790857026000000.{fraction}")
    assert lifetimes(text) == [(0, 1, 8), (2, 3, 4)]


def test_other_events_and_the_order_of_keys_do_not_matter(lifetimes):
    decoys = [
        {"name": "aten::empty", "ts": 0, "args": {"Bytes": 5, "name": "[memory]"}},
        {"name": "x", "args": {"inner": memory(0, 6, 1), "traceEvents": [memory(0, 6, 1)]}},
        [memory(0, 7, 1)],
        3,
    ]
    backwards = dict(reversed(memory(1, 8, 2**64 - 1).items())) | {"more": {"Bytes": 9}}
    assert lifetimes(trace(*decoys, backwards)) == [(0, 1, 8)]
    assert lifetimes(json.dumps([backwards])) == [(0, 1, 8)]


def test_whole_numbers_may_have_a_point(lifetimes):
    assert lifetimes(trace(memory(0, 8.0, 1.0), memory(1, -8.0, 1))) == [(0, 1, 8)]


def test_kernel_names_need_not_be_utf8(ctl):
    text = trace({"name": "NAME"}, memory(0, 8, 1)).encode().replace(b"NAME", b"\xff\xfe")
    assert json.loads(ctl("plan", "-", "--json", input=text, text=False).stdout)["peak"] == 8


def as_kineto(fields='"name": "op"', head='"rank": 0', name="step.json"):
    """Laid out as the profiler does it, which pastes text in with no escapes."""
    other = f'"ph": "X", {fields},\n    "args": {{\n      "Ev Idx": 1\n    }}'
    events = [other, json.dumps(memory(0, 8, 1))[1:-1], other, other]
    events += [json.dumps(memory(1, -8, 1))[1:-1], json.dumps(memory(2, 4, 1))[1:-1], other]
    listed = ",\n".join(f"  {{\n    {event}\n  }}" for event in events)
    return f'\n{{\n  {head},\n  "traceEvents": [\n{listed}\n  ],\n  "traceName": "{name}"\n}}'


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "flaw",
    [
        {"fields": r'"name": "torch\cuda\__init__.py(219): _lazy_init"'},
        {"fields": '"name": "{"device": "cpu"}(12): run"'},
        {"fields": '"name": "table = {\n}\n(1): <module>"'},
        {"fields": '"name": "glob("/*.py") or "*/"'},
        {"fields": '"name": "config.py(0): \x01"'},
        {"fields": '"blocks per SM": inf'},
        {"fields": '"device": N/A'},
        {"fields": '"Process Group Description": '},
        {"head": '"note": "say "hi""'},
        {"name": r"C:\Users\me\step.json"},
    ],
    ids=range(10),
)
def test_the_invalid_json_of_kineto_is_passed_over(ctl, lifetimes, flaw, line_end):
    clean, flawed = as_kineto(), as_kineto(**flaw)
    assert lifetimes(flawed.replace("\n", line_end)) == [(0, 1, 8), (2, 3, 4)]
    pairs = zip(clean.split("\n"), flawed.split("\n"), strict=False)
    line = next(number for number, (a, b) in enumerate(pairs, 1) if a != b)
    done = ctl("plan", "-", input=flawed.replace("\n", line_end))
    assert done.stderr.startswith(f"<stdin>:{line}: note: skipped")


def test_skipping_loses_no_memory_event_and_hides_no_cut(refusal):
    flawed = as_kineto('"name": "a"b"')
    for old, new in ('"Bytes": -8', '"Bytes": -?'), ('"ph": "i"', '"ph": i'), ("},\n  {", "}\n  {"):
        assert "at a [memory] event" in refusal(as_kineto().replace(old, new))
    assert ':26: a [memory] event\'s "Bytes"' in refusal(flawed.replace("-8", "-8.5"))
    assert "after the closing brace" in refusal(as_kineto() * 2)
    for length in range(flawed.index('"b"') + 3, len(flawed), 7):
        assert "cut short" in refusal(flawed[:length])


def test_skipping_works_across_blocks(lifetimes):
    head, mark, rest = as_kineto().partition('"traceEvents": [\n')
    flawed = '  {\n    "name": "a\\b\\c", "ph": "X"\n  },\n'
    kept = f"  {{\n    {json.dumps(memory(9, 2, 5))[1:-1]}\n  }},\n"
    assert len(lifetimes(head + mark + (flawed + kept) * 20000 + rest)) == 20002


def test_legacy_profiler_is_named(refusal):
    event = {"name": "aten::add", "ph": "X", "ts": 1, "pid": "CPU functions", "args": {}}
    assert "kineto_available()" in refusal(json.dumps([event]))


def test_trace_without_addresses_is_matched_by_size_with_a_note(ctl, lifetimes):
    text = trace(*(memory(time, size, None) for time, size in enumerate([8, 4, 8, -8, -4, -8])))
    assert lifetimes(text) == [(0, 5, 8), (1, 4, 4), (2, 3, 8)]
    assert "no addresses" in ctl("plan", "-", input=text).stderr


def test_device_is_chosen(lifetimes, refusal):
    text = trace(memory(0, 1, 5), memory(1, 2, 5, cuda(0)), memory(2, 3, 5, cuda(1)))
    assert lifetimes(text, "--device", "cpu") == [(0, 1, 1)]
    assert lifetimes(text, "--device", "CUDA:1") == [(0, 1, 3)]
    for flags in [], ["--device", "cuda"]:
        assert "pick one with --device: cpu (1 allocation), cuda:0 (1" in refusal(text, *flags)
    assert 'no device "cuda:2"' in refusal(text, "--device", "cuda:2")
    assert lifetimes(trace(memory(0, -1, 5), memory(1, 2, 5, cuda(3)))) == [(0, 1, 2)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (trace({"ph": "X", "name": "aten::add"}), "profile_memory=True"),
        (trace(), "profile_memory=True"),
        (trace(memory(0, 8, 1))[:-30], "cut short"),
        (trace(memory(0, 1.5, 1)), '<stdin>:4: a [memory] event\'s "Bytes" is "1.5"'),
        (trace(memory(0, -(2**63), 1)), '"Bytes"'),
        (trace(memory(0, 2**63, 1)), '"Bytes"'),
        (trace(memory("soon", 8, 1)), '"ts" is "soon"'),
        (trace({"name": "[memory]", "ts": 0}), 'has no "Bytes"'),
        (trace(*(memory(0, 8, 1, cuda(i)) for i in range(257))), "too many devices"),
        ('{"traceEvents":' + "[" * 100000, "nested deeper"),
    ],
    ids=range(10),
)
def test_bad_trace_is_refused(refusal, text, words):
    assert words in refusal(text)


def test_memory_does_not_grow_with_other_events():
    filler = (json.dumps({"ph": "X", "name": "aten::add", "args": {"x": "y" * 200}}) + ",").encode()
    command = [BUILD_DIR / "memplanctl", "convert", "-", "-o", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def peak_after(megabytes):
            process.stdin.write(filler * ((megabytes << 20) // len(filler)))
            process.stdin.flush()
            with open(f"/proc/{process.pid}/status") as status:
                return next(int(line.split()[1]) << 10 for line in status if "VmHWM" in line)

        process.stdin.write(b'{"traceEvents": [')
        early = peak_after(4)
        assert peak_after(32) - early < 2 << 20
        ending = json.dumps(memory(0, 8, 1)).encode() + b"]}"
        assert process.communicate(ending, PATIENCE)[0].endswith(b"0,0,1,8\n")
