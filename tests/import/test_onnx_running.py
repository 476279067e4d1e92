"""What a runtime needs of an ONNX model's plan: aligned elements, state, and the ops' types."""

import csv
import json

import pytest
from onnx_models import BOOL, INT64, Importer, constant, graph, info, model, node
from programs import DATA_DIR, run

DOUBLE = 11
MIXED = model(
    [node("Cast", "x", "f", to=1), node("Cast", "f", "d", to=DOUBLE), node("Relu", "d", "y")],
    [info("x", [5], BOOL), info("flags", [61], BOOL)],
    ["y", "flags", "x"],
)
WIDTHS = {"f": 4, "d": 8, "y": 8}
DECODER = (DATA_DIR / "faults/llama_kv_cache.onnx").read_bytes()
LENGTHS = ["--dim=batch=3", "--dim=seq=7", "--dim=total=18", "--dim=past=11"]


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)


def offsets(result):
    assert result.returncode == 0, result.stderr
    return {buffer["id"]: buffer["offset"] for buffer in json.loads(result.stdout)["buffers"]}


def test_a_float_after_five_bytes_is_aligned(importer):
    plan = importer.plan((DATA_DIR / "faults/misaligned.onnx").read_bytes())
    assert plan["buffers"]["y"]["offset"] % 4 == 0


@pytest.mark.parametrize("flags", [[], ["--in-place"], ["--align=3"], ["--strategy=basic"]])
def test_tensors_are_aligned_to_their_elements(importer, flags):
    placed = offsets(importer.run("plan", MIXED, "--json", *flags))
    common = 3 if "--align=3" in flags else 1
    assert all(placed[name] % (width * common) == 0 for name, width in WIDTHS.items())


def test_a_converted_graph_is_aligned_and_reserve_keeps_its_64(importer, ctl, daemon):
    importer.graph(MIXED)
    rows, again = importer.path.with_name("rows.csv"), importer.path.with_name("again.csv")
    assert ctl("convert", importer.path, "-o", rows).returncode == 0
    assert ctl("convert", rows, "-o", again).returncode == 0
    for path in (importer.path, importer.converted, rows, again):
        placed = offsets(ctl("plan", path, "--json", "--strategy=basic"))
        assert all(placed[name] % width == 0 for name, width in WIDTHS.items())
        assert any(offset % 64 for offset in placed.values())
        placed = offsets(ctl("reserve", path, "--json", "--name", path.stem))
        assert all(offset % 64 == 0 for offset in placed.values())


def test_a_csv_has_the_alignments_of_tensors_and_of_a_bodys_room(importer, tmp_path):
    branch = graph(
        [node("Cast", "x", "wide", to=INT64), node("Cast", "wide", "b", to=BOOL)], outputs=["b"]
    )
    nodes = [
        node("If", "flag", "z", name="if", then_branch=branch, else_branch=branch),
        node("Cast", "z", "f", to=1),
        node("Identity", "f", "y"),
    ]
    source = model(nodes, [info("x", [5], BOOL), info("flag", [], BOOL)])
    path = tmp_path / "buffers.csv"
    assert importer.run("convert", source, "--in-place", "-o", path).returncode == 0
    table = csv.DictReader(path.read_text().splitlines())
    rows = {row["id"]: row["element_alignment"] for row in table}
    assert (rows["x"], rows["f"], rows["if/workspace0"]) == ("1", "4", "8")
    placed = offsets(importer.run("plan", source, "--json", "--strategy=basic"))
    assert placed["if/workspace0"] % 8 == 0


@pytest.mark.parametrize(("cells", "words"), [("1,0", "is 0"), (f"3,{2**62}", "overflows")])
def test_an_element_alignment_that_cannot_hold_is_refused(ctl, tmp_path, cells, words):
    path = tmp_path / "rows.csv"
    path.write_text(f"lower,upper,size,alignment,element_alignment\n0,1,4,{cells}\n")
    result = ctl("plan", path)
    assert result.returncode > 0 and words in result.stderr


def test_ops_keep_their_types(importer):
    assert [op["type"] for op in importer.graph(MIXED)["ops"]] == ["Cast", "Cast", "Relu"]
    header = importer.path.with_suffix(".h")
    run("memplanctl", "plan", importer.converted, "--order=best", "-o", header)
    assert '"Relu_2" of type "Relu"' in header.read_text()


def test_a_decoders_cache_gets_a_note_until_it_has_a_kind(importer):
    importer.plan(DECODER, *LENGTHS)
    assert "can destroy the cache" in importer.notes
    plan = importer.plan(DECODER, *LENGTHS, "--external=past.*", "--external=present.*")
    assert "cache" not in importer.notes
    for name, buffer in plan["buffers"].items():
        assert (buffer["offset"] is None) == name.startswith(("past.", "present."))


@pytest.mark.parametrize("kind", ["external", "persistent"])
def test_state_is_no_view_and_is_not_overwritten(importer, kind):
    nodes = [
        constant("shape", [6]),
        node("Reshape", "state_in shape", "y"),
        node("Relu", "state_in", "a"),
        node("Neg", "a", "b"),
        node("Identity", "b", "state_out"),
    ]
    source = model(nodes, [info("state_in", [2, 3])], ["y", "state_out"])
    converted = importer.graph(source, "--in-place", f"--{kind}=state_*")
    assert [t["id"] for t in converted["tensors"] if t.get("kind") == kind] == [
        "state_in",
        "state_out",
    ]
    assert not any("view_of" in tensor for tensor in converted["tensors"])
    assert [pair for op in converted["ops"] for pair in op.get("in_place", [])] == [["b", "a"]]


def test_a_total_length_that_the_caller_passes_gets_a_note(importer):
    heads = {"num_heads": 2, "kv_num_heads": 2, "domain": "com.microsoft"}
    attention = node("GroupQueryAttention", "x x x - - used total", "y k v", **heads)
    inputs = [info("x", [1, 5, 32]), info("used", [1], 6), info("total", [], 6)]
    source = model([attention], inputs, ["y", "k", "v"])
    source.opset_import[1].domain = "com.microsoft"
    assert importer.sizes(source)["k"] == 640
    assert '"total" must not be more than their sum' in importer.notes
