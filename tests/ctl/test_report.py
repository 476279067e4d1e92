"""memplanctl report: its command line, and the SVG against the plan."""

import itertools
import json
import os
import random
import re
from xml.etree import ElementTree

import pytest
from programs import DATA_DIR, SOURCE_DIR

SVG = "{http://www.w3.org/2000/svg}"
WIDTH, HEIGHT = 860, 400
RESNET = DATA_DIR / "resnet50_train.csv"
GRAPHS = DATA_DIR / "cases" / "graph"
SMALL = "id,lower,upper,size\na,0,2,100\nb,1,3,50\nc,2,4,100\n"


class Drawing:
    def __init__(self, path, pool=None):
        self.suffix = "" if pool is None else f"-{pool}"
        self.root = ElementTree.parse(path).getroot()
        self.rectangles = self.by_id("buffers").findall(f"{SVG}rect")
        self.text = "\n".join(self.root.itertext())

    def by_id(self, name):
        return self.root.find(f".//*[@id='{name}{self.suffix}']")

    @staticmethod
    def id_of(rectangle):
        return rectangle[0].text.rpartition(": ")[0]

    def marked(self, fault):
        return {self.id_of(r) for r in self.rectangles if r.get("class") == fault}

    def boxes(self, steps, ceiling):
        """Each rectangle as (id, lower, upper, offset, size). Exact for small problems."""
        boxes = []
        for rectangle in self.rectangles:
            x, y, width, height = (float(rectangle.get(k)) for k in ("x", "y", "width", "height"))
            across = (round(steps * value / WIDTH) for value in (x, x + width))
            up = (round(ceiling * value / HEIGHT) for value in (HEIGHT - y - height, height))
            boxes.append((self.id_of(rectangle), *across, *up))
        return sorted(boxes)

    def live(self, ceiling):
        heights = re.findall(r"V([\d.]+)", self.by_id("live").get("d"))
        return [round(ceiling * (1 - float(y) / HEIGHT)) for y in heights]


@pytest.fixture
def draw(ctl, tmp_path):
    def draw(source, *flags):
        is_text = isinstance(source, str)
        file, text = ("-", source) if is_text else (source, None)
        result = ctl("report", file, "-o", tmp_path / "plan.svg", *flags, input=text)
        assert (result.returncode, result.stdout) == (0, ""), result.stderr
        drawing = Drawing(tmp_path / "plan.svg")
        drawing.notes = result.stderr
        return drawing

    return draw


@pytest.mark.parametrize("strategy", ["auto", "chronological"])
def test_the_picture_shows_the_plan(ctl, draw, strategy):
    plan = json.loads(ctl("plan", RESNET, "--json", "--strategy", strategy).stdout)
    drawing = draw(RESNET, "--strategy", strategy)
    buffers = {buffer["id"]: buffer for buffer in plan["buffers"] if buffer["size"]}
    steps, peak = max(buffer["upper"] for buffer in buffers.values()), plan["peak"]
    boxes = drawing.boxes(steps, peak)
    assert [box[0] for box in boxes] == sorted(buffers)
    for name, lower, upper, offset, size in boxes:
        buffer = buffers[name]
        assert (lower, upper) == (buffer["lower"], buffer["upper"])
        assert (offset, size) == pytest.approx((buffer["offset"], buffer["size"]), abs=peak / 2e4)
    for line in "peak", "bound":
        assert f"{plan[line]:,} bytes" in drawing.by_id(line)[0].text
        y = float(re.match(r"M0 ([\d.]+)", drawing.by_id(line).get("d"))[1])
        assert y == pytest.approx(HEIGHT * (1 - plan[line] / peak), abs=0.01)
    assert max(drawing.live(peak)) == pytest.approx(plan["bound"], rel=1e-3)


def test_the_picture_in_the_docs_is_current(draw, tmp_path):
    draw(RESNET)
    is_current = (tmp_path / "plan.svg").read_bytes() == (SOURCE_DIR / "docs/plan.svg").read_bytes()
    assert is_current, "memplanctl report tests/data/resnet50_train.csv -o docs/plan.svg"


def test_gaps_are_cut_out_but_for_their_windows(draw):
    drawing = draw(
        "id,lower,upper,size,gaps,offset\na,0,8,10,5-6 2-4,0\nb,2,4,10,,0\nc,0,8,10,1-3@0:5,10\n"
    )
    assert drawing.boxes(8, 20) == [
        ("a", 0, 2, 0, 10),
        ("a", 4, 5, 0, 10),
        ("a", 6, 8, 0, 10),
        ("b", 2, 4, 0, 10),
        ("c", 0, 1, 10, 10),
        ("c", 1, 3, 10, 5),
        ("c", 3, 8, 10, 10),
    ]
    assert drawing.live(20) == [20, 15, 15, 20, 20, 10, 20, 20]
    assert not drawing.marked("colliding")
    assert drawing.text.count("in a window of 5") == 1


@pytest.mark.parametrize(
    "lower, offset, collides",
    [(1, 0, False), (1, 1, True), (1, 6, False), (1, 5, True), (0, 0, True)],
)
def test_a_window_collides_only_where_it_is_needed(draw, lower, offset, collides):
    drawing = draw(
        f"id,lower,upper,size,gaps,offset\na,0,4,10,1-3@3:6,0\nb,{lower},3,3,,{offset}\n"
    )
    assert drawing.marked("colliding") == ({"a", "b"} if collides else set())


def test_an_overlap_counts_once_and_is_no_collision(draw):
    graph = {
        "tensors": [{"id": "x", "size": 90, "kind": "input"}, {"id": "y", "size": 90}],
        "ops": [{"id": "conv", "inputs": ["x"], "outputs": ["y"], "overlap": [["y", "x", 10]]}],
    }
    drawing = draw(json.dumps(graph))
    assert drawing.boxes(2, 100) == [("x", 0, 1, 10, 90), ("x", 1, 2, 90, 10), ("y", 1, 2, 0, 90)]
    assert drawing.live(100) == [90, 100]
    assert not drawing.marked("colliding")
    assert drawing.text.count("partly overwritten by y") == 1


@pytest.mark.parametrize("heir_size, live", [(100, [100] * 3), (40, [100, 100, 40])])
def test_a_hand_over_in_place_counts_once(draw, heir_size, live):
    graph = {
        "tensors": [
            {"id": "x", "size": 100},
            {"id": "y", "size": heir_size, "kind": "output"},
            {"id": "part", "size": 8, "view_of": "y"},
            {"id": "weights", "size": 999, "kind": "external"},
        ],
        "ops": [
            {"id": "make", "inputs": ["weights"], "outputs": ["x"]},
            {"id": "relu", "inputs": ["x"], "outputs": ["y"], "in_place": [["y", "x"]]},
            {"id": "use", "inputs": ["y", "part"]},
        ],
    }
    drawing = draw(json.dumps(graph))
    assert {drawing.id_of(rectangle) for rectangle in drawing.rectangles} == {"x", "y"}
    assert [bytes for bytes in drawing.live(100) if bytes][:3] == live


def test_a_hand_over_of_a_view_leaves_the_rest_of_its_base(draw):
    graph = {
        "tensors": [
            {"id": "x", "size": 100},
            {"id": "middle", "size": 20, "view_of": "x", "view_offset": 30},
            {"id": "y", "size": 20},
        ],
        "ops": [
            {"id": "make", "outputs": ["x"]},
            {"id": "relu", "inputs": ["middle"], "outputs": ["y"], "in_place": [["y", "middle"]]},
        ],
    }
    assert draw(json.dumps(graph)).boxes(2, 100) == [
        ("x", 0, 1, 0, 100),
        ("x", 1, 2, 0, 30),
        ("x", 1, 2, 50, 50),
        ("y", 1, 2, 30, 20),
    ]


@pytest.mark.parametrize("graph", sorted(GRAPHS.iterdir()), ids=lambda path: path.stem)
def test_no_rectangles_of_a_graph_overlap(ctl, draw, graph):
    plan = json.loads(ctl("plan", graph, "--json").stdout)
    drawing = draw(graph)
    steps = max(b["upper"] for b in plan["buffers"]) - min(b["lower"] for b in plan["buffers"])
    boxes = drawing.boxes(steps, plan["peak"])
    assert boxes and not colliding(boxes)
    runs_at_once = json.loads(graph.read_text()).get("order") in ("streams", "any")
    assert ("only one possible order" in drawing.text) == runs_at_once


def colliding(boxes):
    pairs = (
        (a[0], b[0])
        for a, b in itertools.combinations(boxes, 2)
        if max(a[1], b[1]) < min(a[2], b[2]) and max(a[3], b[3]) < min(a[3] + a[4], b[3] + b[4])
    )
    return set(itertools.chain.from_iterable(pairs))


def placement(boxes):
    return "id,lower,upper,offset,size\n" + "".join(",".join(map(str, b)) + "\n" for b in boxes)


@pytest.mark.parametrize("seed", range(12))
def test_exactly_the_buffers_that_collide_are_marked(draw, seed):
    pick = random.Random(seed).randrange
    boxes = []
    for i in range(20 + 15 * seed):
        lower = pick(40)
        boxes.append((f"b{i}", lower, lower + 1 + pick(8), pick(150), pick(10)))
    drawing, expected = draw(placement(boxes)), colliding(boxes)
    assert drawing.marked("colliding") == expected
    assert (f"note: {len(expected)} buffers collide" in drawing.notes) == bool(expected)


def test_a_picture_stays_small_when_very_many_collide(draw, tmp_path):
    drawing = draw(placement((i, i % 97, 100 + i % 89, i % 1000, 5000) for i in range(100_000)))
    assert "100,000 buffers collide" in drawing.notes
    assert drawing.root.find(".//*[@class='merged-faults']").get("d")
    assert (tmp_path / "plan.svg").stat().st_size < 600_000


def test_a_small_collision_is_marked_once_with_its_bytes(draw):
    drawing = draw(placement([("a", 0, 900, 0, 10**6), ("b", 899, 1000, 10**6 - 2, 10**6)]))
    ((title, box, ring),) = drawing.root.findall(".//*[@class='collision']")
    assert title.text == "a and b share bytes 999,998 to 999,999 at step 899"
    assert float(box.get("width")) == float(box.get("height")) == 3
    assert (float(ring.get("cx")), float(ring.get("cy"))) == pytest.approx((773.6, 200), abs=0.1)


def test_misaligned_buffers_are_marked(draw):
    drawing = draw(placement([("a", 0, 1, 0, 4), ("b", 0, 1, 12, 4)]), "--align", 8)
    assert drawing.marked("misaligned") == {"b"}
    assert "1 buffer is misaligned" in drawing.notes


def test_offsets_are_kept_unless_ignored(draw):
    pinned = "id,lower,upper,size,offset\na,0,1,10,30\nb,0,1,10,\n"
    assert draw(pinned).boxes(1, 40) == [("a", 0, 1, 30, 10), ("b", 0, 1, 0, 10)]
    placed = placement([("a", 0, 1, 30, 10)])
    assert draw(placed).boxes(1, 40) == [("a", 0, 1, 30, 10)]
    assert draw(placed, "--ignore-offsets").boxes(1, 10) == [("a", 0, 1, 0, 10)]


def test_far_steps_are_drawn_side_by_side(draw):
    drawing = draw(placement([("a", 0, 1, 0, 1), ("b", 1, 2**63 - 1, 0, 1)]))
    assert drawing.boxes(2, 1) == [("a", 0, 1, 0, 1), ("b", 1, 2, 0, 1)]
    assert "not to scale" in drawing.text


def test_an_empty_problem_is_drawn(draw):
    drawing = draw("id,lower,upper,size\n")
    assert not drawing.rectangles and "0 buffers" in drawing.text


def test_ids_and_the_name_stay_text(draw, tmp_path):
    shown = {
        "</title><script>": "</title><script>",
        "]]><!--&amp;'": "]]><!--&amp;'",
        "a\x01\x1bb": r"a\x01\x1bb",
        "a\u2028\u202eb": r"a\xe2\x80\xa8\xe2\x80\xaeb",
        "a\uffff": r"a\xef\xbf\xbf",
        "é" * 2000 + "end": "é" * 100 + "…" + "é" * 97 + "end",
    }
    file = tmp_path / os.fsdecode(b"<b>&\xff.csv")
    file.write_text(placement((name, 0, 1, i, 1) for i, name in enumerate(shown)), "utf-8")
    drawing = draw(file)
    assert {drawing.id_of(rectangle) for rectangle in drawing.rectangles} == set(shown.values())
    assert r"<b>&\xff.csv" in drawing.text


def test_the_page_goes_to_stdout_and_is_the_same_each_time(ctl, tmp_path):
    assert ctl("report", RESNET, "-o", tmp_path / "plan.HTML").returncode == 0
    page = ctl("report", RESNET, "-o", "-", text=False).stdout
    assert page.startswith(b"<!DOCTYPE html>") and page == (tmp_path / "plan.HTML").read_bytes()


@pytest.mark.parametrize("count, lifetime", [(100_001, 1), (23_000, 23_000)])
def test_a_very_large_or_dense_page_leaves_out_the_classic_strategies(ctl, count, lifetime):
    text = "lower,upper,size\n" + "".join(f"{i},{i + lifetime},1\n" for i in range(count))
    page = ctl("report", "-", "-o", "-", input=text).stdout
    data = json.loads(re.search(r'"application/json">(.*?)</script>', page, re.DOTALL)[1])
    peaks = {a["strategy"]: a["peak"] for a in data["attempts"] if a["peak"]}
    assert peaks == {"auto": str(lifetime), "basic": str(count)}


def test_another_extension_is_refused_before_the_file_is_read(ctl, tmp_path):
    result = ctl("report", tmp_path / "missing.csv", "-o", tmp_path / "plan.png")
    assert result.returncode == 2 and "*.html or *.svg" in result.stderr


@pytest.mark.parametrize(
    "text, flags, status, words",
    [
        (SMALL, ["--capacity", 1], 2, "no option --capacity"),
        (SMALL, ["--strategy", "magic"], 2, "unknown strategy"),
        (placement([("a", 0, 1, 0, 1)]), ["--strategy", "compact"], 2, "--ignore-offsets"),
        (placement([("a", 0, 1, 0, 1), ("a", 0, 1, 0, 1)]), [], 1, "duplicate id"),
        (placement([("a", 0, 1, 0, 1), ("b", 0, 1, 0, 1), ("c", 3, 2, 0, 1)]), [], 1, ":4: "),
        (placement([("a", 0, 1, 0, 1), ("b", 0, 1, 0, 1), ("c", 0, 1, "", 1)]), [], 1, '"b"'),
    ],
)
def test_a_failure_keeps_the_old_report(ctl, tmp_path, text, flags, status, words):
    old = tmp_path / "plan.html"
    old.write_text("old")
    result = ctl("report", "-", "-o", old, *flags, input=text)
    assert result.returncode == status and words in result.stderr, result.stderr
    assert old.read_text() == "old"


def draw_pools(ctl, tmp_path, text, *pools):
    """A Drawing of each pool, and the notes."""
    flags = [f"--pool={pool}" for pool in pools]
    result = ctl("report", "-", "-o", tmp_path / "pools.svg", *flags, input=text)
    assert result.returncode == 0, result.stderr
    return [Drawing(tmp_path / "pools.svg", i) for i in range(len(pools))], result.stderr


@pytest.mark.parametrize("is_placed", [False, True])
def test_each_pool_shows_its_part_of_the_plan(ctl, tmp_path, is_placed):
    pick = random.Random(2).randrange
    rows = [f"b{i},{i},{i + 1 + pick(6)},{1 + pick(30)},{1 + pick(3)}\n" for i in range(24)]
    text = "id,lower,upper,size,accesses\n" + "".join(rows)
    pools = ["a=30", "b=25", "c"]
    flags = [f"--pool={pool}" for pool in pools]
    plan = json.loads(ctl("plan", "-", "--json", *flags, input=text).stdout)
    if is_placed:
        text = ctl("plan", "-", "-o", "-", *flags, input=text).stdout
    drawings, notes = draw_pools(ctl, tmp_path, text, *pools)
    assert notes == ""
    assert f"spill {plan['spill']} B, bound {plan['spill_bound']} B" in drawings[0].text
    steps = max(buffer["upper"] for buffer in plan["buffers"])
    for pool, drawing in zip(plan["pools"], drawings, strict=True):
        buffers = [buffer for buffer in plan["buffers"] if buffer["pool"] == pool["name"]]
        boxes = sorted((b["id"], b["lower"], b["upper"], b["offset"], b["size"]) for b in buffers)
        assert boxes and drawing.boxes(steps, pool["capacity"] or pool["peak"]) == boxes
        assert drawing.marked("colliding") == set()
        capacity = f"{pool['capacity']} B" if pool["capacity"] else "unlimited"
        figures = f"capacity {capacity} · peak {pool['peak']} B · traffic {pool['traffic']} B"
        summary = "".join(drawing.by_id("summary").itertext())
        assert re.search(rf"{figures} · \d+ fullest steps?$", summary)


def test_a_placement_that_its_pools_cannot_hold_is_drawn(ctl, tmp_path):
    text = "id,lower,upper,size,offset,pool\na,0,2,90,0,x\nb,0,2,90,0,y\nc,1,2,90,50,y\n"
    (x, y, empty), notes = draw_pools(ctl, tmp_path, text, "x=100", "y=100", "z=0")
    assert (x.marked("colliding"), y.marked("colliding")) == (set(), {"b", "c"})
    assert "2 buffers collide" in notes and "pool y is over its capacity by 40 bytes" in notes
    assert "40 B over its capacity" in y.text and "bound " not in y.text.split("no reuse")[1]
    assert empty.rectangles == []


def test_a_far_capacity_does_not_flatten_the_picture(ctl, tmp_path):
    (drawing,), _ = draw_pools(ctl, tmp_path, "id,lower,upper,size\na,0,1,10\n", "x=1G")
    assert drawing.by_id("capacity") is None and drawing.boxes(1, 10) == [("a", 0, 1, 0, 10)]
