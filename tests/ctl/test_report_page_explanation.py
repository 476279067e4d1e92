"""The page and the SVG give the answer of memplanctl explain, and mark its steps."""

import json
from xml.etree import ElementTree

import pytest
import tflite_model as tf
from browser import PLACED
from programs import DATA_DIR

# Steps 2 and 5 tie, and have no buffer in common.
SIZES = [10, 400, 500, 10, 500, 400, 10]
CHAIN = {
    "tensors": [{"id": f"<t{i}>", "size": size} for i, size in enumerate(SIZES)],
    "ops": [
        {"id": f"n{i}", "type": f"<b>T{i}", "inputs": [f"<t{i - 1}>"], "outputs": [f"<t{i}>"]}
        for i in range(1, len(SIZES))
    ],
}
CHAIN["tensors"][0]["kind"] = "input"


def steps_in(text):
    first, _, last = text.replace(",", "").partition(" to ")
    return range(int(first), int(last or first) + 1)


def answer_of(page):
    sizes = """return [...byId("lever-rows").rows].map((row) => row.cells[1].title)"""
    ids = """return [...byId("shrink-rows").querySelectorAll("button")]
        .map((button) => button.textContent)"""
    peaks = [int(title.split()[0].replace(",", "")) for title in page.run(sizes)]
    return {
        "steps": [step for row in page.rows("#full-rows") for step in steps_in(row[0])],
        "shrink": page.run(ids),
        "levers": list(zip((row[0] for row in page.rows("#lever-rows")), peaks, strict=True)),
    }


def assert_same_answer(page, ctl, path, *flags):
    answer = json.loads(ctl("explain", path, "--json", *flags).stdout)
    assert answer["steps"] and answer["shrink"]
    assert answer_of(page) == {
        "steps": [each["step"] for each in answer["steps"]],
        "shrink": answer["shrink"],
        "levers": [(each["options"], each["peak"]) for each in answer["levers"]],
    }
    assert f"{answer['most_live']:,} bytes" in page.text("#full-note")
    assert f"{answer['most_live_without']:,} byte" in page.text("#shrink-note")
    return answer


def is_marked(page, column):
    """By the tab above the picture."""
    return page.colour(column + 0.5, page.shown()["top"] * 1.005) == [0xB5, 0x17, 0x9E, 255]


def test_every_fullest_step_is_named_and_marked(show, ctl, tmp_path):
    page = show(CHAIN)
    assert_same_answer(page, ctl, tmp_path / "problem")
    assert page.rows("#full-rows") == [
        ["2", "n2 (<b>T2)writes <t2>", "900 B"],
        ["5", "n5 (<b>T5)writes <t5>", "900 B"],
    ]
    assert [step for step in range(7) if is_marked(page, step)] == [2, 5]
    page.find("#full-rows tr:last-child button").click()
    assert page.tooltip()[0] == "n5 (<b>T5)"


def test_a_training_step(show, ctl):
    path = DATA_DIR / "resnet50_train.csv"
    page = show(path)
    answer = assert_same_answer(page, ctl, path)
    assert all(is_marked(page, each["step"]) for each in answer["steps"])


def test_steps_that_are_far_apart(show, ctl, tmp_path):
    far = 10**15
    page = show(PLACED + [("a", 5, 8, 0, 9), ("b", 8, far, 0, 1), ("c", far, far + 2, 0, 9)])
    assert_same_answer(page, ctl, tmp_path / "problem")
    assert [is_marked(page, column) for column in range(3)] == [True, False, True]


def test_ops_that_change_nothing_keep_their_steps(show, ctl, tmp_path):
    ops = [{"id": f"n{i}", "inputs": ["x"]} for i in range(1100)]
    page = show({"tensors": [{"id": "x", "size": 8, "kind": "input"}], "ops": ops})
    assert page.rows("#full-rows")[7] == ["7", "n6", "8 B"]


@tf.needs_importer
@pytest.mark.parametrize("is_planned", [False, True])
def test_a_model_and_its_levers(show, ctl, tmp_path, is_planned):
    tensors = [tf.tensor(f"t{i}", 64) for i in range(3)]
    ops = [tf.op([0, 0], [1]), tf.op([1, 1], [2])]
    path = tf.save(tmp_path, tf.model(tf.subgraph(tensors, [0], [2], ops)))
    if is_planned:
        assert ctl("plan", path, "-o", tmp_path / "planned.tflite").returncode == 0
        path = tmp_path / "planned.tflite"
    page = show(path)
    answer = assert_same_answer(page, ctl, path)
    assert answer["levers"]
    assert [row[1].partition("writes")[0] for row in page.rows("#full-rows")] == [
        f"{each['op']} ({each['type']})" for each in answer["steps"]
    ]


def test_each_pool_has_its_answer(show):
    rows = [("a", 0, 4, 0, 600, "sram"), ("b", 1, 2, 600, 500, "sram")]
    rows += [("c", 3, 4, 600, 450, "sram"), ("d", 2, 3, 0, 7, "dram")]
    page = show([(*PLACED[0], "pool"), *rows], "--pool", "sram=1K", "--pool", "dram")
    assert page.text("#full-title") == "Steps over the capacity in sram"
    assert page.rows("#full-rows") == [["1", "1.1 KiB"], ["3", "1.0 KiB"]]
    assert page.rows("#shrink-rows") == [["a", "", "600 B"]]
    assert [step for step in range(4) if is_marked(page, step)] == [1, 3]
    page.picture = 1
    assert page.text("#full-title-1") == "The fullest steps in dram"
    assert [step for step in range(4) if is_marked(page, step)] == [2]


def test_the_svg_marks_the_same_steps(ctl, tmp_path):
    result = ctl("report", "-", "-o", tmp_path / "plan.svg", input=json.dumps(CHAIN))
    assert result.returncode == 0, result.stderr
    root = ElementTree.parse(tmp_path / "plan.svg").getroot()
    tabs = root.findall(".//*[@id='full-steps']/*[@class='full']")
    assert [tab[0].text for tab in tabs] == ["step 2: n2 (<b>T2)", "step 5: n5 (<b>T5)"]
    assert [round(float(tab.get("x")) / float(tab.get("width"))) for tab in tabs] == [2, 5]
    assert "2 fullest steps" in "".join(root.itertext())


def test_new_offsets_are_not_weighed_against_colliding_ones(show):
    page = show(PLACED + [("a", 0, 2, 0, 100), ("b", 0, 2, 50, 100)])
    [row] = page.rows("#lever-rows")
    assert row[:3] == ["--ignore-offsets", "200 B", "no collisions"]
