"""Files that the second release read or wrote keep their meaning, and so do a header's macros."""

import csv
import io
import json

import pytest
from c_header import Header
from programs import run, wait_until
from release import check, json_of, rows
from release_2 import POOL_FLAGS, POOLED_PLAN, stored
from wire import MIB


def table_of(done):
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(io.StringIO(done.stdout)))


def test_a_csv_with_a_window_and_an_element_alignment(ctl):
    table = table_of(ctl("plan", stored("windows.csv"), "--capacity=100", "-o", "-"))
    check(table, [{"gaps": "2-4@0:30", "offset": "0"}, {"element_alignment": "8", "offset": "32"}])


def test_a_csv_with_pools(ctl):
    table = table_of(ctl("plan", stored("pools.csv"), *POOL_FLAGS, "-o", "-"))
    columns = ("1", "psram"), ("8", "sram"), ("2", "sram"), ("1", "psram")
    check(table, rows("accesses pool", *columns))


def test_a_csv_that_is_placed_in_pools(ctl):
    placed = rows("pool offset", ("psram", 0), ("sram", 0), ("sram", 500), ("psram", 600))
    verdict = json_of(ctl("verify", stored("pools-placed.csv"), *POOL_FLAGS, "--json"))
    check(verdict, POOLED_PLAN | {"valid": True, "buffers": placed})


@pytest.mark.parametrize(
    ("name", "flags"), [("graph-plan.json", []), ("graph-pools-plan.json", POOL_FLAGS)]
)
def test_a_plan_in_json_is_valid_for_its_graph(ctl, tmp_path, name, flags):
    saved = json.loads(stored(name).read_text())
    kept = {key: saved[key] for key in ("peak", "order", "buffers", "pools") if key in saved}
    graph = stored("graph.json")
    check(json_of(ctl("verify", graph, stored(name), *flags, "--json")), kept | {"valid": True})
    saved["buffers"][3]["offset"] += 1
    (tmp_path / name).write_text(json.dumps(saved))
    verdict = json_of(ctl("verify", graph, tmp_path / name, *flags, "--json"), 3)
    check(verdict, {"valid": False, "message": str})


@pytest.mark.parametrize(
    ("name", "peak", "offsets"),
    [("conv-overlap.tflite", 304, [48, 0]), ("relu-in-place.tflite", 32, [0, 0])],
)
def test_a_planned_model_tells_by_which_rule_its_tensors_share_bytes(ctl, name, peak, offsets):
    expected = {"valid": True, "peak": peak, "kernels": str}
    placed = rows("id offset", *zip("xy", offsets, strict=True))
    check(json_of(ctl("verify", stored(name), "--json")), expected | {"buffers": placed})


def test_a_converted_model_has_types_and_overlaps(ctl):
    graph = json_of(ctl("convert", stored("conv.tflite"), "--overlap=reference", "-o", "-"))
    check(graph, {"ops": [{"type": "CONV_2D", "overlap": [["y", "x", int]]}]})


def test_a_converted_model_has_element_sizes(ctl):
    graph = json_of(ctl("convert", stored("qdq.onnx"), "--dim=batch=2", "-o", "-"))
    check(graph, {"ops": [{}, {"type": "Mul"}, {}], "tensors": [{}, {"element_size": 4}, {}, {}]})


def test_a_memory_snapshot(ctl):
    plan = json_of(ctl("plan", stored("snapshot.pickle"), "--device=cuda:0", "--json"))
    check(plan, {"buffers": rows("id size lower upper", ("0", 512, 0, 2), ("1", 200, 1, 3))})


def test_a_traces_labels(ctl):
    trace, labelled = stored("labelled-trace.json"), [{"label": "aten::linear"}]
    check(json_of(ctl("plan", trace, "--json")), {"buffers": labelled})
    check(table_of(ctl("convert", trace, "-o", "-")), labelled)


def test_a_headers_macros(tmp_path):
    header = Header(stored("windows.csv"), tmp_path, "--capacity=100")
    check(header.macros, {"PEAK": 100, "ALIGNMENT": 8, "SCRATCH_OFFSET": 32, "SCRATCH_SIZE": 68})


def test_a_headers_macros_for_pools_and_an_order(tmp_path):
    header = Header(stored("graph.json"), tmp_path, *POOL_FLAGS, "--order=best")
    pools = {"POOL_SRAM": 0, "SRAM_PEAK": 1000, "POOL_PSRAM": 1, "PSRAM_ALIGNMENT": 8}
    tensors = {"H_POOL": 0, "H_OFFSET": 0, "WEIGHTS_SIZE": 50, "OUT_0_xe69c8f62_POOL": 1}
    check(header.macros, pools | tensors | {"OP_COUNT": 2})
    header.compile("int order[NET_OP_COUNT] = NET_OP_ORDER;")


def test_a_headers_names_for_ids_that_differ_in_case(tmp_path):
    (tmp_path / "ids.csv").write_text("id,lower,upper,size\nA,0,1,1\na,0,1,2\nConv_1,0,1,3\n")
    names = Header(tmp_path / "ids.csv", tmp_path).names
    assert names == {"A": "A_xd3d99e8b", "a": "A", "Conv_1": "CONV_1"}


def test_the_type_and_shape_of_a_models_input(ctl, tmp_path):
    model, flags = stored("qdq.onnx"), ["--dim=batch=2", "--fuse-qdq"]
    header = Header(model, tmp_path, *flags)
    check(header.macros, {"X_TYPE": '"uint8"', "X_RANK": 2, "X_SHAPE": "{2, 16}"})
    plan = json_of(ctl("plan", model, *flags, "--json"))
    check(plan, {"buffers": [{"type": "uint8", "shape": [2, 16]}] * 2})


def test_the_configuration(start_daemon, join):
    config = stored("mempland.conf")
    assert run("mempland", "--check-config", config).returncode == 0
    daemon = start_daemon("--config", config)
    # Root is told the daemon's limit, and anyone else their own.
    assert daemon.status()["plan_memory_limit"] in (256 * MIB, 128 * MIB)
    join(daemon).plan_of(1)
    wait_until(lambda: daemon.status()["plans"] == 0, "the idle plan is forgotten")
