"""--pool: from each kind of file, to each kind of output, and back through verify."""

import csv
import io
import json

import pytest
from programs import DATA_DIR, need_importer

POOLS = ("--pool", "sram=1000", "--pool", "psram")
HEADER = "id,lower,upper,size,accesses,pool\n"
CSV = HEADER + "frame,0,2,600,,\nhidden,1,3,500,8,\nscores,2,4,300,2,\ndma,0,4,100,1,psram\n"
GRAPH = {
    "tensors": [
        {"id": "w", "size": 64, "kind": "external"},
        {"id": "x", "size": 600, "kind": "input"},
        {"id": "h", "size": 500, "accesses": 8},
        {"id": "y", "size": 40, "kind": "output"},
        {"id": "half", "size": 20, "view_of": "y", "pool": "psram"},
    ],
    "ops": [
        {"id": "f", "inputs": ["x", "w"], "outputs": ["h"], "workspaces": [30]},
        {"id": "g", "inputs": ["h"], "outputs": ["y"]},
    ],
}


@pytest.fixture
def net(tmp_path):
    (tmp_path / "net.csv").write_text(CSV)
    return tmp_path / "net.csv"


@pytest.fixture
def graph(tmp_path):
    (tmp_path / "net.json").write_text(json.dumps(GRAPH))
    return tmp_path / "net.json"


def answer(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def rows_of(done):
    assert done.returncode == 0, done.stderr
    return {row["id"]: row for row in csv.DictReader(io.StringIO(done.stdout))}


def pools_of(plan):
    return {buffer["id"]: buffer["pool"] for buffer in plan["buffers"]}


def test_the_busier_buffer_gets_the_fast_pool(ctl, net):
    plan = answer(ctl("plan", net, *POOLS, "--json"))
    assert pools_of(plan) == {"frame": "psram", "hidden": "sram", "scores": "sram", "dma": "psram"}
    assert plan["pools"] == [
        {"name": "sram", "capacity": 1000, "peak": 800, "traffic": 4600},
        {"name": "psram", "capacity": None, "peak": 700, "traffic": 700},
    ]
    assert (plan["peak"], plan["spill"]) == (1500, 700)
    assert 100 <= plan["spill_bound"] <= 700


def test_summary(ctl, net):
    summary = ctl("plan", net, *POOLS).stdout
    assert "sram: peak 800 bytes of 1,000, traffic 4,600\n" in summary
    assert "psram: peak 700 bytes, traffic 700\n" in summary
    assert "700 bytes, 13.2% of the traffic" in summary


def test_cells_as_people_type_them(ctl, net):
    typed = CSV.replace("psram", " PSRAM ").replace(",8,", ",8.0,").replace("pool", "Pool")
    expected = answer(ctl("plan", net, *POOLS, "--json"))
    assert answer(ctl("plan", "-", *POOLS, "--json", input=typed)) == expected


def test_without_the_flag_they_are_extra_columns(ctl):
    text = "id,lower,upper,size,pool,pool,accesses\na,0,1,8,max 2x2,avg,rw\n"
    done = ctl("plan", "-", "-o", "-", input=text)
    assert done.stdout == "id,lower,upper,size,offset\na,0,1,8,0\n"
    assert "<stdin>:1: note: column pool is ignored without --pool" in done.stderr


def test_without_the_flag_a_graph_gets_a_note(ctl, graph):
    done = ctl("plan", graph, "--json")
    assert "pools" not in answer(done)
    assert done.stderr.count("is ignored without --pool") == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEADER + "a,0,1,8,,flash\n", ':2: buffer "a": no --pool is named "flash"'),
        (HEADER + "a,0,1,8,often,\n", ':2: buffer "a": accesses "often"'),
        ("id,lower,upper,size,offset\na,0,1,8,0\n", "--ignore-offsets"),
        ("id,lower,upper,size,pool,pool\n", "column pool appears twice"),
        ('{"tensors": [{"id": "a", "size": 1, "pool": 0}]}', "must be a pool's name"),
        ('{"tensors": [{"id": "a", "size": 1, "pool": "x"}]}', "one of sram, psram"),
    ],
    ids=range(6),
)
def test_bad_files(ctl, text, words):
    done = ctl("plan", "-", *POOLS, input=text)
    assert done.returncode == 1
    assert words in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["plan", "--pool", "=4"], "is not NAME or NAME=BYTES"),
        (["plan", "--pool", "a:4"], "is not NAME or NAME=BYTES"),
        (["plan", "--pool", "a" * 33], "1 to 32 letters"),
        (["plan", "--pool", "a="], "is not a byte count"),
        (["plan", "--pool", "a=4,b=8"], "a --pool of its own"),
        (["plan", "--pool", "a", "--pool", "A"], "given twice"),
        (["plan", *(f"--pool=p{i}" for i in range(17))], "16 times at most"),
        (["plan", "--pool", "a", "--capacity", "4"], "--capacity is for one memory"),
        (["reserve", "--name", "n", "--pool", "a"], "works in one memory"),
        (["compare", "--pool", "a"], "works in one memory"),
        (["explain", "--pool", "a"], "give its size as --capacity"),
    ],
    ids=range(11),
)
def test_bad_command_lines(ctl, net, words, message):
    done = ctl(*words, net)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_pool_that_is_too_small_is_named(ctl, net):
    done = ctl("plan", net, "--pool", "sram", "--pool", "psram=99")
    assert (done.returncode, done.stdout) == (3, "")
    assert "psram" in done.stderr


def test_a_fit_that_the_strategy_misses_is_undecided(ctl):
    text = "id,lower,upper,size\na,0,1,8\nb,1,2,8\nc,2,3,8\n"
    command = ("plan", "-", "--pool", "fast=8", "--pool", "slow=8")
    assert ctl(*command, "--strategy", "basic", input=text).returncode == 4
    assert ctl(*command, input=text).returncode == 0


def test_placed_csv_verifies_with_the_same_figures(ctl, net):
    placed = ctl("plan", net, *POOLS, "-o", "-").stdout
    assert placed.startswith("id,lower,upper,size,accesses,pool,offset\n")
    plan = answer(ctl("plan", net, *POOLS, "--json"))
    for command in "verify", "plan":
        again = answer(ctl(command, "-", *POOLS, "--json", input=placed))
        assert (again["pools"], again["buffers"]) == (plan["pools"], plan["buffers"])


@pytest.mark.parametrize(
    ("pool", "offset", "code"), [("psram", 0, 0), ("sram", 0, 3), ("sram", 993, 3), ("", 8, 1)]
)
def test_each_pool_is_checked_on_its_own(ctl, pool, offset, code):
    text = f"id,lower,upper,size,pool,offset\na,0,1,8,sram,0\nb,0,1,8,{pool},{offset}\n"
    assert ctl("verify", "-", *POOLS, input=text).returncode == code


def test_saved_plan_with_pins_at_one_offset_in_two_pools(ctl, tmp_path):
    path = tmp_path / "pins.csv"
    path.write_text("id,lower,upper,size,pool,offset\na,0,1,8,sram,0\nb,0,1,8,psram,0\n")
    plan = answer(ctl("plan", path, *POOLS, "--json"))
    assert ctl("verify", path, "-", *POOLS, input=json.dumps(plan)).returncode == 0
    plan["buffers"][0]["offset"] = 8
    plan["peak"] = plan["pools"][0]["peak"] = 100
    assert ctl("verify", path, "-", *POOLS, input=json.dumps(plan)).returncode == 3


@pytest.mark.parametrize(
    ("key", "index", "change", "words"),
    [
        ("buffers", 3, {"pool": "sram", "offset": 800}, "dma"),
        ("buffers", 0, {"pool": "flash"}, "which no --pool names"),
        ("buffers", 0, {"pool": None}, 'has an offset but no "pool"'),
        ("buffers", 1, {"offset": 900}, "sram"),
        ("pools", 0, {"peak": 799}, "pool sram is 799, but its buffers need 800"),
    ],
    ids=range(5),
)
def test_damaged_saved_plans(ctl, net, key, index, change, words):
    plan = answer(ctl("plan", net, *POOLS, "--json"))
    plan[key][index] |= change
    done = ctl("verify", net, "-", *POOLS, input=json.dumps(plan))
    assert done.returncode == 3
    assert words in done.stderr


def test_saved_plan_needs_its_flags(ctl, net):
    done = ctl("verify", net, "-", input=ctl("plan", net, *POOLS, "--json").stdout)
    assert done.returncode == 1
    assert "give the same --pool" in done.stderr


@pytest.mark.parametrize("order", ["listed", "streams", "any", "best"])
def test_graph(ctl, graph, order):
    flags = (*POOLS, "--order", order, "--json")
    plan = answer(ctl("plan", graph, *flags))
    fast, slow = dict.fromkeys(["h", "f/workspace0"], "sram"), dict.fromkeys("xy", "psram")
    assert pools_of(plan) == {"w": None, "half": "psram"} | fast | slow
    verdict = answer(ctl("verify", graph, "-", *flags, input=json.dumps(plan)))
    assert verdict["pools"] == plan["pools"]


def test_a_graphs_placed_csv_verifies(ctl, graph):
    placed = ctl("plan", graph, *POOLS, "-o", "-").stdout
    assert pools_of(answer(ctl("verify", "-", *POOLS, "--json", input=placed)))["h"] == "sram"


def test_convert_keeps_what_is_required_and_not_what_is_chosen(ctl, net, graph):
    assert ctl("convert", net, *POOLS, "-o", "-").stdout == CSV
    rows = rows_of(ctl("convert", graph, *POOLS, "-o", "-"))
    assert [(rows[id]["pool"], rows[id]["accesses"]) for id in "xhy"] == [
        ("", "1"),
        ("", "8"),
        ("psram", "1"),
    ]


@pytest.mark.parametrize("command", ["plan", "convert"])
def test_a_graph_keeps_its_traffic_in_a_csv(ctl, command):
    tensors = [
        {"id": "x", "size": 600, "kind": "input"},
        {"id": "h", "size": 500},
        {"id": "r", "size": 500},
        {"id": "half", "size": 250, "view_of": "r", "accesses": 6},
    ]
    ops = [
        {"id": "f", "inputs": ["x"], "outputs": ["h"], "workspaces": [30]},
        {"id": "g", "inputs": ["x", "h"], "outputs": ["r"], "in_place": [["r", "h"]]},
        {"id": "k", "inputs": ["half"]},
    ]
    graph = json.dumps({"tensors": tensors, "ops": ops})
    for text in graph, ctl(command, "-", *POOLS, "-o", "-", input=graph).stdout:
        plan = answer(ctl("plan", "-", *POOLS, "--json", input=text))
        assert [pool["traffic"] for pool in plan["pools"]] == [2 * 1000 + 1500 + 30, 2 * 600]


def check_split(ctl, path, *flags):
    peak = answer(ctl("plan", path, *flags, "--json"))["peak"]
    flags = (*flags, "--pool", f"fast={peak // 2}", "--pool", "slow", "--json")
    plan = answer(ctl("plan", path, *flags))
    assert 0 < plan["pools"][0]["peak"] <= peak // 2
    assert (
        answer(ctl("verify", path, "-", *flags, input=json.dumps(plan)))["spill"] == plan["spill"]
    )


def test_trace(ctl):
    events = [
        {
            "name": "[memory]",
            "ph": "i",
            "ts": ts,
            "args": {"Device Type": 0, "Device Id": -1, "Addr": address, "Bytes": size},
        }
        for ts, (address, size) in enumerate([(64, 300), (640, 500), (64, -300), (640, -500)])
    ]
    done = ctl(
        "plan", "-", "--pool=a=600", "--pool=b", "--json", input=json.dumps({"traceEvents": events})
    )
    assert [buffer["pool"] for buffer in answer(done)["buffers"]] == ["b", "a"]


def test_onnx(ctl):
    need_importer("onnx")
    check_split(ctl, DATA_DIR / "onnx/dilated_pool_opset19.onnx")


def test_tflite_is_planned_but_takes_no_offline_plan(ctl, tmp_path):
    need_importer("tflite")
    tflite_model = pytest.importorskip("tflite_model")
    path = tflite_model.save(tmp_path, tflite_model.model(tflite_model.chain(64, 256, 128)))
    check_split(ctl, path)
    done = ctl("plan", path, *POOLS, "-o", tmp_path / "out.tflite")
    assert done.returncode == 1
    assert "-o NAME.h" in done.stderr
    assert not (tmp_path / "out.tflite").exists()
