"""verify FILE PLAN: a plan that was saved as JSON, against its graph, model or CSV."""

import gzip
import json

import pytest
from programs import DATA_DIR, need_importer

ORDERS = ["listed", "streams", "any", "best"]
CSV = "id,lower,upper,size,offset\na,0,2,100,\nb,1,3,80,\npinned,4,5,8,16\n"
# Two branches, each large in its middle. `best` finishes one before it starts the other.
GRAPH = {
    "tensors": [
        {"id": "x", "size": 64, "kind": "external"},
        {"id": "a", "size": 1000},
        {"id": "half", "size": 500, "view_of": "a", "view_offset": 500},
        {"id": "b", "size": 900},
        {"id": "c", "size": 10},
        {"id": "d", "size": 10},
        {"id": "y", "size": 10, "kind": "output"},
    ],
    "ops": [
        {"id": "f", "inputs": ["x"], "outputs": ["a"], "workspaces": [30]},
        {"id": "g", "inputs": ["x"], "outputs": ["b"], "stream": 1},
        {"id": "h", "inputs": ["half"], "outputs": ["c"]},
        {"id": "i", "inputs": ["b"], "outputs": ["d"], "stream": 1},
        {"id": "j", "inputs": ["c", "d"], "outputs": ["y"]},
    ],
}


@pytest.fixture
def graph(tmp_path):
    path = tmp_path / "graph.json"
    path.write_text(json.dumps(GRAPH))
    return path


def plan_of(ctl, path, *flags):
    return json.loads(ctl("plan", path, "--json", *flags).stdout)


def verify(ctl, path, plan, *flags):
    return ctl("verify", path, "-", *flags, input=json.dumps(plan))


def refutation(ctl, path, plan, *flags):
    done = verify(ctl, path, plan, "--json", *flags)
    verdict = json.loads(done.stdout)
    assert (done.returncode, verdict["valid"]) == (3, False)
    assert verdict["message"] in done.stderr
    return verdict["message"]


def entry(plan, name):
    return next(buffer for buffer in plan["buffers"] if buffer["id"] == name)


@pytest.mark.parametrize("order", ORDERS)
def test_a_graphs_plan_is_valid_until_two_buffers_collide(ctl, graph, tmp_path, order):
    saved = tmp_path / "plan.json"
    ctl("plan", graph, "--order", order, "-o", saved)
    plan = json.loads(saved.read_text())
    verdict = json.loads(ctl("verify", graph, saved, "--order", order, "--json").stdout)
    assert verdict["valid"]
    assert all(verdict[key] == plan[key] for key in ("peak", "order", "buffers"))
    assert "capacity" in refutation(ctl, graph, plan, "--order", order, "--capacity", 1000)
    entry(plan, "c")["offset"] = entry(plan, "a")["offset"]
    message = refutation(ctl, graph, plan, "--order", order)
    assert '"a"' in message
    assert '"c"' in message


def test_best_is_checked_for_the_saved_sequence(ctl, graph):
    plan = plan_of(ctl, graph, "--order", "best")
    assert plan["peak"] < 1900
    assert '"best"' in refutation(ctl, graph, plan)
    for order, cause in [
        (list("fghij"), '"b"'),
        (list("jihgf"), "must come after"),
        (list("fghi"), 'lacks op "j"'),
        (list("fghijj"), 'op "j" twice'),
        (list("fghijk"), 'has op "k"'),
    ]:
        assert cause in refutation(ctl, graph, plan | {"order": order}, "--order", "best")
    del plan["order"]
    assert 'no "order"' in refutation(ctl, graph, plan, "--order", "best")


def test_a_plan_for_one_op_at_a_time_is_unsafe_on_streams(ctl, tmp_path):
    ops = [{"id": name, "workspaces": [8], "stream": k} for k, name in enumerate("fg")]
    path = tmp_path / "graph.json"
    path.write_text(json.dumps({"tensors": [], "ops": ops}))
    plan = plan_of(ctl, path)
    assert verify(ctl, path, plan).returncode == 0
    assert "g/workspace0" in refutation(ctl, path, plan, "--order", "streams")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda plan: plan["buffers"].pop(), 'lacks buffer "f/workspace0"; it has 7 of'),
        (lambda plan: plan["buffers"].append(entry(plan, "a")), 'buffer "a" twice'),
        (lambda plan: plan["buffers"].append(entry(plan, "a") | {"id": "z"}), 'has buffer "z"'),
        (lambda plan: entry(plan, "b").update(size=8), '"b" has 8 bytes in the plan, but 900'),
        (lambda plan: entry(plan, "b").update(offset=None), '"b" has no offset'),
        (lambda plan: entry(plan, "x").update(offset=0), '"x" is external'),
        (lambda plan: entry(plan, "half").update(offset=1), "view_offset"),
        (lambda plan: plan.update(peak=plan["peak"] - 1), '"peak" is'),
        (lambda plan: [each.update(id="n" + each["id"]) for each in plan["buffers"]], "another"),
    ],
)
def test_a_plan_that_differs_from_its_graph_is_invalid(ctl, graph, change, cause):
    plan = plan_of(ctl, graph)
    change(plan)
    assert cause in refutation(ctl, graph, plan)


def test_another_tools_plan_needs_only_ids_sizes_and_offsets(ctl, graph, tmp_path):
    buffers = [
        {"offset": each["offset"], "notes": {"id": [{"size": 1}]}, "size": float(each["size"])}
        | {"id": each["id"]}
        for each in reversed(plan_of(ctl, graph)["buffers"])
    ]
    text = "\ufeff// by hand\n" + json.dumps({"buffers": buffers}, indent=1)
    saved = tmp_path / "plan.json.gz"
    saved.write_bytes(gzip.compress(text.replace("\n", "\r\n").encode()))
    assert ctl("verify", "-", saved, input=graph.read_text()).stdout.split()[1] == "valid"


def test_a_csvs_plan_keeps_its_pins_and_alignment(ctl, tmp_path):
    path = tmp_path / "problem.csv"
    path.write_text(CSV)
    plan = plan_of(ctl, path)
    assert verify(ctl, path, plan).returncode == 0
    assert "alignment" in refutation(ctl, path, plan, "--align", 64, "--ignore-offsets")
    entry(plan, "pinned")["offset"] = 0
    assert "pinned at 16" in refutation(ctl, path, plan)
    assert verify(ctl, path, plan, "--ignore-offsets").returncode == 0


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("kind", "flags"), [("onnx", ["--dim", "batch=2", "--in-place"]), ("tflite", [])]
)
def test_a_model_is_read_with_the_flags_that_shape_it(ctl, kind, flags, order):
    need_importer(kind)
    model = DATA_DIR / "release-1" / f"model.{kind}"
    plan = plan_of(ctl, model, "--order", order, *flags)
    assert verify(ctl, model, plan, "--order", order, *flags).returncode == 0
    if flags:
        assert "bytes in the plan" in refutation(ctl, model, plan, "--dim", "batch=3")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (CSV, "not a plan in JSON"),
        (json.dumps(GRAPH), 'no "buffers"'),
        ('{"order": "best"}', "not a plan"),
        ('[{"id": "a"}]', "is a list"),
        ('{"buffers": [{"id": "a", "size": 1000, "offset": 0}', "ends too early"),
        ('{"buffers": [0]}', "must be an object"),
        ('{"buffers": [{}]}', 'no "id"'),
        ('{"buffers": [{"id": "a\\u0000b"}]}', "NUL"),
        ('{"buffers": [\n{"id": "a", "size": 1}]}', '<stdin>:2: buffer "a" has no "offset"'),
        ('{"buffers": [{"offset": 0, "offset": 8}]}', "twice"),
        ('{"buffers": [{"offset": "0"}]}', "without quotes"),
        ('{"buffers": [{"offset": -8}]}', "negative"),
        ('{"buffers": [{"offset": 1.05e6}]}', "rounded"),
    ],
)
def test_a_file_that_is_no_plan_is_an_error_and_no_verdict(ctl, graph, text, cause):
    done = ctl("verify", graph, "-", "--json", input=text)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


@pytest.mark.parametrize("words", [("-", "-"), ("a", "b", "c"), ("a", "--order", "any")])
def test_misuse(ctl, words):
    assert ctl("verify", *words, input="").returncode == 2
