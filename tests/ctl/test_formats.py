"""Telling formats apart, running the importers, and `convert`."""

import gzip
import json

import pytest
from programs import BUILD_DIR, DATA_DIR

CSV = "id,lower,upper,size\na,0,2,100\nb,1,3,80\n"
ONNX = DATA_DIR / "onnx" / "dilated_pool_opset19.onnx"
TFLITE_START = b"\x1c\0\0\0TFL3" + bytes(40)
GRAPH = {
    "tensors": [
        {"id": "in", "size": 8, "kind": "input"},
        {"id": "a", "size": 32, "alignment": 4},
        {"id": "b", "size": 32, "alignment": 6},
        {"id": "flat", "size": 32, "view_of": "b"},
        {"id": "out", "size": 8, "kind": "output"},
    ],
    "ops": [
        {"id": "first", "inputs": ["in"], "outputs": ["a"], "workspaces": [5]},
        {"id": "relu", "inputs": ["a"], "outputs": ["b"], "in_place": [["b", "a"]]},
        {"id": "reshape", "inputs": ["b"], "outputs": ["flat"]},
        {"id": "last", "inputs": ["flat"], "outputs": ["out"]},
    ],
}

needs_onnx = pytest.mark.skipif(
    not (BUILD_DIR / "memplan-import-onnx").exists(), reason="the ONNX importer was not built"
)


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("text", [CSV, json.dumps(GRAPH)])
def test_gzipped_file_reads_like_the_plain_one(ctl, tmp_path, text):
    packed = saved(tmp_path / "problem.gz", gzip.compress(text.encode()))
    assert ctl("plan", packed, "--json").stdout == ctl("plan", "-", "--json", input=text).stdout


def test_gzip_that_is_cut_or_damaged_is_never_a_shorter_problem(ctl):
    packed = gzip.compress(CSV.encode())
    for bad in packed[:-1], packed[:-8], packed[:20], packed[:-8] + bytes(8):
        done = ctl("plan", "-", input=bad, text=False)
        assert done.returncode == 1
        assert b"cut short or damaged" in done.stderr


def test_graph_that_mentions_a_trace_is_a_graph(ctl):
    graph = {"tensors": [{"id": name, "size": 1, "kind": "input"} for name in ("ph", '"ph":')]}
    assert json.loads(ctl("plan", "-", "--json", input=json.dumps(graph)).stdout)["peak"] == 2


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("m.onnx", CSV, "says an ONNX model, but it does not start like one"),
        ("m.onnx", TFLITE_START, "but this is a TFLite model"),
        ("m.onnx", b"", "the file is empty"),
        ("m.TFLITE", b"\x08\x07", "but this is an ONNX model"),
        ("m.tflite", json.dumps(GRAPH), "but this is a graph"),
        ("m.csv", TFLITE_START, "starts like a TFLite model"),
        ("m.onnx", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("m.pt", b"PK\3\4", "export the model to ONNX"),
    ],
    ids=range(8),
)
def test_mislabelled_file_is_named_as_such(ctl, tmp_path, name, content, words):
    done = ctl("plan", saved(tmp_path / name, content))
    assert done.returncode == 1
    assert words in done.stderr


@pytest.mark.parametrize("flags", [["--in-place"], ["--dim", "n=1"], ["--device", "cpu"]])
def test_option_for_another_format_is_refused(ctl, flags):
    done = ctl("plan", "-", *flags, input=CSV)
    assert done.returncode == 2
    assert f"{flags[0]} is for" in done.stderr


@pytest.mark.parametrize("value", ["batch", "=1", "batch=", "batch=-1", "batch=1.5"])
def test_malformed_dim_is_refused(ctl, value):
    done = ctl("plan", ONNX, "--dim", value)
    assert done.returncode == 2
    assert "such as batch=8" in done.stderr


@pytest.mark.parametrize(
    "name", ["m.onnx", "m.tflite", "p.html", "p.svg", "p.csv.gz", "p.c", "p.cpp"]
)
def test_plan_never_writes_csv_under_another_formats_name(ctl, tmp_path, name):
    path = saved(tmp_path / name, "precious")
    assert ctl("plan", "-", "-o", path, input=CSV).returncode in (1, 2)
    assert path.read_text() == "precious"


def test_missing_importer_says_what_to_install(ctl, tmp_path):
    done = ctl("plan", ONNX, env={"MEMPLAN_IMPORTERS": tmp_path})
    assert done.returncode == 1
    assert f"needs the importer {tmp_path}/memplan-import-onnx" in done.stderr
    assert "libonnx-dev" in done.stderr


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo '{\"tensors\": []}'; kill -KILL $$", "ended on it (Killed)"),
        ("exit 1", "failed without saying why"),
        (r"printf 'bad \033[2J\n' >&2; exit 1", r"onnx: bad \x1b[2J"),
    ],
)
def test_failed_importer_is_reported(ctl, tmp_path, script, words):
    saved(tmp_path / "memplan-import-onnx", f"#!/bin/sh\n{script}\n").chmod(0o755)
    done = ctl("plan", ONNX, env={"MEMPLAN_IMPORTERS": tmp_path})
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr


@needs_onnx
def test_model_reads_the_same_from_a_pipe_and_gzipped(ctl, tmp_path):
    model = ONNX.read_bytes()
    expected = ctl("plan", ONNX, "--json", text=False).stdout
    assert json.loads(expected)["peak"] > 0
    assert ctl("plan", "-", "--json", input=model, text=False).stdout == expected
    packed = saved(tmp_path / "m.onnx.gz", gzip.compress(model))
    assert ctl("plan", packed, "--json", text=False).stdout == expected


@needs_onnx
@pytest.mark.parametrize("flags", [[], ["--in-place"], ["--order", "best"]])
def test_converted_model_plans_like_the_model(ctl, tmp_path, flags):
    model = [DATA_DIR / "onnx" / "transformer_dynamic_batch.onnx", "--dim", "batch=2", *flags]
    expected = json.loads(ctl("plan", *model, "--json").stdout)
    # A graph does not keep what its tensors hold.
    for buffer in expected["buffers"]:
        if buffer["id"] in ("x", "y"):
            assert (buffer.pop("type"), buffer.pop("shape")) == ("float32", [2, 16, 32])
    for name in "m.json", "m.csv":
        assert ctl("convert", *model, "-o", tmp_path / name).returncode == 0
    assert json.loads(ctl("plan", tmp_path / "m.json", "--json").stdout) == expected
    assert json.loads(ctl("plan", tmp_path / "m.csv", "--json").stdout)["peak"] == expected["peak"]


def test_graph_becomes_buffers_with_those_in_place_as_one(ctl):
    assert ctl("convert", "-", "-o", "-", input=json.dumps(GRAPH)).stdout.splitlines() == [
        "id,lower,upper,size,alignment",
        "in,0,2,8,1",
        "a,1,5,32,12",
        "out,4,5,8,1",
        "first/workspace0,1,2,5,1",
    ]


@pytest.mark.parametrize("change", [{"order": "any"}, {"contiguous": [["in", "out"]]}])
def test_graph_that_lifetimes_cannot_express_is_not_converted(ctl, change):
    done = ctl("convert", "-", "-o", "-", input=json.dumps(GRAPH | change))
    assert (done.returncode, done.stdout) == (1, "")
    assert "lifetimes cannot express" in done.stderr


def test_csv_is_written_clean_with_its_pins_and_gaps(ctl):
    messy = "Name;First Step;Last Step;Bytes;gaps;offset\r\n=a;0;8;4;2-3;\r\nb;1;1;8;;16\r\n"
    assert ctl("convert", "-", "-o", "-", input=messy).stdout.splitlines() == [
        "id,lower,upper,size,gaps,offset",
        "'=a,0,9,4,2-4,",
        "b,1,2,8,,16",
    ]


@pytest.mark.parametrize("name", ["out.json", "out.txt"])
def test_convert_says_which_name_to_use(ctl, tmp_path, name):
    done = ctl("convert", "-", "-o", tmp_path / name, input=CSV)
    assert done.returncode == 2
    assert "*.csv" in done.stderr
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("plan", "graph.json", json.dumps(GRAPH)),
        ("plan", "graph", json.dumps(GRAPH)),
        ("plan", "rows.json", CSV),
        ("convert", "rows.csv", CSV),
        ("report", "rows.svg", CSV),
    ],
)
def test_output_of_another_kind_does_not_replace_the_input(ctl, tmp_path, command, name, text):
    path = saved(tmp_path / name, text)
    (tmp_path / f"link-{name}").symlink_to(path)
    done = ctl(command, path, "-o", tmp_path / f"link-{name}")
    assert done.returncode == 2 and "this is the input" in done.stderr
    assert path.read_text() == text


def test_name_under_gz_is_a_promise_too(ctl, tmp_path):
    path = saved(tmp_path / "model.onnx.gz", gzip.compress(b"<html>Not found</html>"))
    assert "the name says an ONNX model" in ctl("plan", path).stderr


def test_plan_writes_no_csv_under_the_name_of_a_page(ctl, tmp_path):
    done = ctl("plan", "-", "-o", tmp_path / "plan.htm", input=CSV)
    assert done.returncode == 2 and "use memplanctl report" in done.stderr
