"""memplanctl explain on real models and traces."""

import csv
import gzip
import json

import pytest
from explanations import as_csv, check_levers, check_steps_and_shrink, json_from, rows_of
from programs import DATA_DIR, SOURCE_DIR, need_importer

SAMPLES = SOURCE_DIR.parent / "shared/models"
TRANSFORMER = "onnx/transformer_dynamic_batch.onnx"
TRACE = "traces/mlp_second_profile.json.gz"
BEST = "--order best"
# A file, its flags, and the levers that apply.
OWN = [
    (TRANSFORMER, "--dim batch=2", [BEST, "--in-place", f"{BEST} --in-place"]),
    (TRANSFORMER, "--dim batch=2 --in-place", [BEST]),
    (
        "release-2/qdq.onnx",
        "--dim batch=4",
        [BEST, "--in-place", "--fuse-qdq", f"{BEST} --in-place --fuse-qdq"],
    ),
    (
        "release-2/conv.tflite",
        "",
        [BEST, "--in-place", "--overlap reference", f"{BEST} --overlap reference"],
    ),
    (TRACE, "", []),
]


def samples():
    if not SAMPLES.is_dir():
        skip = pytest.mark.skip(reason="there are no sample models beside the source")
        return [pytest.param(None, None, marks=skip)]
    index = csv.DictReader((SAMPLES / "index.tsv").read_text().splitlines(), delimiter="\t")
    return [(row["file"], row["options"]) for row in index]


def readable(path):
    kind = path.suffix[1:]
    if kind in ("onnx", "tflite"):
        need_importer(kind)
    return path


@pytest.fixture
def check_model(ctl, daemon, tmp_path):
    """Returns the levers' peaks. One daemon makes each plan once."""

    def check(path, flags):
        at_daemon = ["--socket", daemon.socket]
        common = [readable(path), *flags.split(), *at_daemon]
        explanation = json_from("explain", *common)
        assert ctl("convert", *common, "-o", tmp_path / "rows.csv").returncode == 0
        rows = rows_of((tmp_path / "rows.csv").read_text())
        check_steps_and_shrink(explanation, rows)
        rest = as_csv([row for row in rows if row["id"] not in explanation["shrink"]], rows[0])
        smaller = json_from("plan", "-", "--strategy", "basic", *at_daemon, input=rest)
        assert smaller["bound"] < explanation["bound"]
        return check_levers(explanation, *common)

    return check


@pytest.mark.parametrize(("name", "flags", "levers"), OWN)
def test_the_repositorys_models(check_model, name, flags, levers):
    assert list(check_model(DATA_DIR / name, flags)) == levers


@pytest.mark.parametrize(("name", "flags"), samples())
def test_the_sample_models(check_model, name, flags):
    levers = check_model(SAMPLES / name, flags)
    assert ("--in-place" in levers) == name.endswith((".onnx", ".tflite"))


def test_a_piped_model_gets_its_levers_too(ctl):
    path = readable(DATA_DIR / "release-2/conv.tflite")
    piped = ctl("explain", "-", "--json", input=gzip.compress(path.read_bytes()), text=False)
    assert json.loads(piped.stdout) == json_from("explain", path)


def test_a_models_steps_name_their_operators_and_the_text_its_kernels(ctl):
    path = readable(DATA_DIR / "release-2/conv.tflite")
    [step] = json_from("explain", path)["steps"]
    assert (step["op"], step["type"]) == (json_from("plan", path)["order"][0], "CONV_2D")
    assert "Needs TFLite Micro's reference kernels" in ctl("explain", path).stdout
    assert "CONV_2D" in ctl("explain", path, "--capacity", 1).stdout.split("MADE BY")[1]


def test_a_traces_steps_name_the_operator_that_allocates():
    buffers = json_from("plan", DATA_DIR / TRACE)["buffers"]
    labels = {buffer["lower"]: buffer.get("label") for buffer in buffers}
    steps = json_from("explain", DATA_DIR / TRACE, "--capacity", "50K")["steps"]
    assert [step["op"] for step in steps] == [labels.get(step["step"]) for step in steps]
    assert any(step["op"] for step in steps)


def test_an_offline_plan_is_explained_as_it_is(ctl, tmp_path):
    path, planned = readable(DATA_DIR / "release-2/conv.tflite"), tmp_path / "planned.tflite"
    peak = json_from("plan", path, "--overlap", "reference", "-o", planned)["peak"]
    explanation = json_from("explain", planned)
    assert explanation["peak"] == peak < json_from("explain", planned, "--ignore-offsets")["peak"]
    assert [step["type"] for step in explanation["steps"]] == ["CONV_2D"]
    check_levers(explanation, planned)
    assert "with the file's own offsets" in ctl("explain", planned).stdout


@pytest.mark.parametrize(
    ("flag", "need"), [("--in-place", "over their input"), ("--fuse-qdq", "one integer kernel")]
)
def test_a_header_says_what_its_lever_needs(ctl, flag, need):
    plan = ["plan", readable(DATA_DIR / "release-2/qdq.onnx"), "--dim", "batch=4"]
    plan += ["--prefix", "M", "-o", "-"]
    assert need in ctl(*plan, flag).stdout
    assert need not in ctl(*plan).stdout
