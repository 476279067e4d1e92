"""The page that memplanctl report writes, used in a real browser."""

import json
import os
import random

import pytest
from browser import PLACED, RED, SMALL, WHOLE
from programs import DATA_DIR

POOLED = [
    (*PLACED[0], "pool", "accesses"),
    ("hot", 0, 4, 0, 1000, "sram", 5),
    ("cold", 0, 4, 0, 3000, "dram", ""),
    ("cold.2", 4, 8, 0, 500, "dram", 2),
]
POOLS = ("--pool", "sram=1K", "--pool", "dram")


def test_figures_and_tables(show):
    page = show(SMALL)
    figures = page.text("#figures")
    assert "Peak\n4.0 KiB\n4,096 bytes" in figures and "bound\n3.0 KiB\n3,072 bytes" in figures
    strategies = page.rows("#strategy-rows")
    assert len(strategies) == 10
    assert strategies[:2] == [
        ["file", "", "4.0 KiB", "1.0 KiB", "+33.33%"],
        ["auto", "", "3.0 KiB", "0 B", "optimal"],
    ]
    assert page.text("#verdict") == page.text("#order-notice") == ""


def test_hover(show):
    page = show(SMALL)
    assert page.hover(2.5, 700) == [
        "conv.2",
        *("size", "1,500 bytes (1.5 KiB)", "offset", "0", "steps", "2 to 3"),
        *("at step", "2", "live", "2,524 bytes (2.5 KiB)"),
    ]
    assert page.hover(6.5, 700) == ["at step", "6", "live", "1,024 bytes (1.0 KiB)"]
    assert page.hover(-0.2, 700) == [""]
    assert page.colour(2.5, 700)[3] == 255 and page.colour(6.5, 700)[3] == 0


def test_the_wheel_zooms_about_the_pointer_and_dragging_pans(show):
    page = show(SMALL)
    page.mouse("mouseWheel", 2, 1000, deltaX=0, deltaY=-240)
    shown = page.shown()
    assert (shown["left"], shown["right"]) == pytest.approx((1, 5), abs=0.02)
    assert shown["bottom"] == pytest.approx(500, abs=10)
    page.mouse("mousePressed", 4, 1000, button="left", clickCount=1)
    page.mouse("mouseMoved", 3, 1000, button="left", buttons=1)
    page.mouse("mouseReleased", 4, 1000, button="left", clickCount=1)
    assert page.shown()["left"] == pytest.approx(2, abs=0.02)
    page.find("#reset").click()
    assert page.text("#range") == WHOLE


def test_buttons_and_keys(show):
    from selenium.webdriver import Keys

    page = show(SMALL)
    page.find("#zoom-in").click()
    assert page.text("#range").startswith("Steps 2 to 5")
    page.find("#zoom-out").click()
    assert page.text("#range") == WHOLE
    page.find("#chart").send_keys("+", 30 * Keys.ARROW_RIGHT)
    assert page.text("#range").startswith("Steps 4 to 7")
    page.find("#chart").send_keys("0")
    assert page.text("#range") == WHOLE


def test_search(show):
    page = show(SMALL)
    before = page.colour(0.5, 700), page.colour(2.5, 700)
    page.find("#search").send_keys("CONV.")
    assert page.text("#matches").startswith("2 found")
    assert page.colour(0.5, 700) != before[0] and page.colour(2.5, 700) == before[1]
    for position in 1, 2, 1:
        page.find("#search").send_keys("\n")
        assert page.text("#matches") == f"{position} of 2"
        assert page.text("#tooltip strong") == f"conv.{position}"
    page.find("#search").send_keys("*")
    assert page.text("#matches") == "none found"


def test_collisions_are_marked_and_listed(show):
    rows = [("a", 0, 3, 0, 100), ("b", 2, 5, 48, 100), ("fine", 3, 5, 0, 40), ("odd", 5, 6, 3, 90)]
    page = show(PLACED + rows, "--align", 8)
    assert "2 buffers collide, 1 offset misaligned" in page.text("#verdict")
    assert page.rows("#fault-rows") == [
        ["a", "shares 52 bytes with", "b", "2", "48 to 99"],
        ["odd", "is not aligned to 8", "", "5", "3 to 92"],
    ]
    assert page.colour(2.5, 70) == RED != page.colour(0.5, 20)
    assert page.hover(0.5, 20)[7:9] == ["collides with", "b"]
    assert page.rows("#strategy-rows")[0][:3] == ["auto", "", "204 B"]
    page.find("#fault-rows button").click()
    assert page.text("#tooltip strong") == "a"


def test_a_small_collision_is_seen_and_listed_once(show):
    big = 10**9
    rows = [("low", 0, 3000, 0, big), ("high", 2999, 6000, big - 2, big)]
    page = show(PLACED + rows + [(f"t{i}", i, i + 1, 3 * big, 1) for i in range(0, 6000, 5)])
    assert page.colour(2999.5, big - 1) == RED != page.colour(2800, big / 2)
    bytes = "999,999,998 to 999,999,999"
    assert page.rows("#fault-rows") == [["low", "shares 2 bytes with", "high", "2,999", bytes]]
    page.find("#fault-rows td:last-child button").click()
    assert page.tooltip()[-6:] == ["collides with", "high", "on bytes", bytes, "in steps", "2,999"]
    assert page.shown()["top"] - page.shown()["bottom"] < 100


@pytest.mark.parametrize("size", [241_098_152, 2**58 + 1])
def test_a_narrow_window_cuts_no_number(show, size):
    name = "a_long_name/" * 5
    rows = [(name + "a", 0, size, 0, size), (name + "b", 1, size, 9, size)]
    cut = """const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), cut = [];
        for (let text; (text = texts.nextNode());) {
          const box = text.parentElement.closest(".scroller, #figures > div, .tooltip");
          for (const number of box ? text.data.matchAll(/\\d[\\d,.]*/g) : []) {
            const range = new Range();
            range.setStart(text, number.index);
            range.setEnd(text, number.index + number[0].length);
            const lines = [...range.getClientRects()];
            const edge = Math.min(box.getBoundingClientRect().right, innerWidth);
            if (lines.length > 1 || lines.some(({ right }) => right > edge + 1))
              cut.push(number[0]);
          }
        }
        return cut"""
    page = show(PLACED + rows, width=360)
    assert page.search(name)[0] == name + "a" and page.run(cut) == []
    in_pools = [(*PLACED[0], "pool"), *((*row, "dram") for row in rows)]
    assert show(in_pools, *POOLS, width=360).run(cut) == []


def test_the_page_follows_the_colour_scheme(show):
    page = show(SMALL)
    background = "return getComputedStyle(document.body).backgroundColor"
    light = page.run(background), page.colour(2.5, 700)
    page.set_scheme("dark")
    assert (light[0], page.run(background)) == ("rgb(245, 246, 249)", "rgb(11, 14, 20)")
    assert sum(page.colour(2.5, 700)) < sum(light[1])


def test_a_narrow_window_with_small_pixels(show):
    page = show(SMALL, width=360, ratio=2)
    assert page.run("return document.documentElement.scrollWidth") <= 360
    assert page.run("return byId('plot').width / byId('chart').clientWidth") == 2
    assert page.hover(2.5, 700)[0] == "conv.2"


def test_ids_and_the_name_stay_text(show):
    plain = ["</script><img src=x>", "<!--<script>", "]]>", "\"'\\&lt;", "{{data}}", "x" * 4096]
    shown = {name: name for name in plain}
    shown[plain[-1]] = "x" * 20 + "…" + "x" * 20
    shown["a\x1b\n\u2028\u202eb"] = r"a\x1b\x0a\xe2\x80\xa8\xe2\x80\xaeb"
    rows = [(name, 0, 1, 10 * i, 10) for i, name in enumerate(shown)]
    page = show(PLACED + rows, name=os.fsdecode(b"<img src=x>\xff{{data}}.csv"))
    assert page.text("h1") == r"<img src=x>\xff{{data}}.csv"
    assert [page.hover(0.5, 10 * i + 5)[0] for i in range(len(shown))] == list(shown.values())
    assert page.search(plain[-1])[0] == shown[plain[-1]]
    assert page.run("return [document.images.length, document.scripts.length]") == [0, 2]


def test_the_policy_stops_other_scripts(show):
    page = show(SMALL)
    added = "document.body.append(element('script', '', 'window.ran = true')); return window.ran"
    assert page.run(added) is None
    assert "Content Security Policy" in page.console()[0]


def test_sizes_are_rounded_as_in_the_svg(show, ctl, tmp_path):
    page = show(PLACED + [("a", 0, 1, 0, 2**20 - 1)])
    assert "Peak\n1.0 MiB\n1,048,575 bytes" in page.text("#figures")
    for size in 1023, 1280, 1792, 1_048_524, 1_048_525, 2**30 - 1, 2**40 - 1, 2**60 - 1:
        text = f"id,lower,upper,size\na,0,1,{size}\n"
        shown = page.run("return formatSize(BigInt(arguments[0]))", str(size))
        assert not shown.startswith("1024")
        assert ctl("report", "-", "-o", tmp_path / "plan.svg", input=text).returncode == 0
        assert f" in {shown}, " in (tmp_path / "plan.svg").read_text("utf-8")


def test_numbers_that_doubles_round_are_exact(show):
    size, offset, step = 2**60 + 1, 2**61 + 3, 2**63 - 1
    page = show(PLACED + [("near", 0, 1, 0, 1), ("far", step - 3, step, offset, size)])
    assert f"{offset + size:,} bytes" in page.text("#figures")
    assert page.hover(2.5, 1.2 * offset) == [
        "far",
        *("size", f"{size:,} bytes (1.0 EiB)", "offset", f"{offset:,}"),
        *("steps", f"{step - 3:,} to {step - 1:,}", "at step", f"{step - 3:,} to {step - 1:,}"),
        *("live", f"{size:,} bytes (1.0 EiB)"),
    ]
    assert page.search("near")[:3] == ["near", "size", "1 byte"]


def test_a_graph(show):
    graph = json.loads((DATA_DIR / "cases/graph/streams.json").read_text())
    graph["tensors"] += [
        {"id": "the view", "size": 1, "view_of": graph["tensors"][0]["id"]},
        {"id": "the weights", "size": 10**6, "kind": "external"},
    ]
    page = show(graph)
    assert "only one possible order" in page.text("#order-notice")
    assert f"1: {graph['ops'][0]['id']}" in page.hover(1.5, 1)
    assert page.search("the view")[-2:] == ["view of", graph["tensors"][0]["id"]]
    assert "none: it is external" in page.search("the weights")


def test_nothing_is_drawn_in_a_gap(show):
    page = show([(*PLACED[0], "gaps"), ("a", 0, 6, 0, 100, "2-4")])
    assert [page.hover(step + 0.5, 50)[0] for step in (1, 2, 4)] == ["a", "at step", "a"]


def test_an_empty_problem(show):
    page = show(PLACED)
    page.find("#zoom-in").click()
    assert page.text("#range") == "No buffers"
    assert page.hover(0.5, 0.5)[-1] == "0 bytes"


def test_62000_buffers(show, tmp_path):
    pick = random.Random(1).randrange
    rows = [(f"t{i}", i, i + 1 + pick(8), 1 + pick(1 << 20)) for i in range(62_000)]
    page = show([("id", "lower", "upper", "size"), *rows], "--time-limit", 0.2)
    assert (tmp_path / "plan.html").stat().st_size < 50 * len(rows)
    assert page.text("#subtitle").startswith("62,000 buffers")
    name, lower, upper, size = rows[54_321]
    details = page.search(name)
    assert details[0] == name and details[2].startswith(f"{size:,} bytes")
    assert page.shown()["right"] - page.shown()["left"] < 30
    offset = int(details[4].replace(",", ""))
    page.find("#tooltip .close").click()
    assert page.hover((lower + upper) / 2, offset + size / 2)[0] == name


@pytest.mark.parametrize(("gap", "is_above"), [("", False), ("1-2", True)])
def test_a_bound_above_the_live_bytes_is_explained(show, gap, is_above):
    rows = [("a", 0, 2, 8, ""), ("b", 1, 3, 8, ""), ("c", 0, 3, 8, gap)]
    page = show([("id", "lower", "upper", "size", "gaps"), *rows])
    assert ("live at once" in page.text("#strategies-note")) == is_above


def test_each_pool_has_its_picture_and_figures(show):
    page = show(POOLED, *POOLS)
    assert page.rows("#pool-rows") == [
        ["sram", "", "1.0 KiB", "1000 B", "4.9 KiB", "1"],
        ["dram", "", "unlimited", "2.9 KiB", "3.9 KiB", "2"],
    ]
    # "cold.2" could have been in SRAM.
    assert "Spill\n3.9 KiB\n4,000 bytes\nSpill bound\n2.9 KiB\n3,000" in page.text("#figures")
    assert page.text("#verdict") == page.text("#faults") == page.text("#strategies") == ""
    assert page.hover(1.5, 500)[0] == "hot" and page.hover(5.5, 200)[0] == "at step"
    page.picture = 1
    assert page.text("#pool-name-1") == "dram"
    assert page.hover(5.5, 200)[:5] == ["cold.2", "size", "500 bytes", "pool", "dram"]
    assert page.text("#tooltip") == ""


def test_pools_share_the_steps_and_the_search(show):
    page = show(POOLED, *POOLS)
    page.find("#zoom-in").click()
    first = page.shown()
    page.picture = 1
    second = page.shown()
    assert (first["left"], first["right"]) == (second["left"], second["right"]) == (2, 6)
    page.find("#reset").click()
    page.mouse("mouseWheel", 2, 1000, deltaX=0, deltaY=-240)
    page.picture = 0
    assert page.shown()["left"] == pytest.approx(1, abs=0.02) and page.shown()["bottom"] == 0
    page.picture = 1
    assert page.search("o") == [""] and page.text("#tooltip strong") == "hot"
    page.find("#search").send_keys("\n")
    assert (page.text("#matches"), page.tooltip()[0]) == ("2 of 3", "cold")
    assert page.text("#tooltip") == ""


def test_faults_stay_in_their_pool(show):
    page = show([*POOLED, ("late", 3, 4, 2000, 1500, "dram", "")], "--pool", "sram=900", *POOLS[2:])
    assert "2 buffers collide, sram is 100 bytes over its capacity" in page.text("#verdict")
    assert page.rows("#fault-rows") == [
        ["cold", "shares 1,000 bytes with", "late", "3", "2,000 to 2,999 in dram"],
    ]
    assert "collides with" not in page.hover(3.5, 500)
    page.picture = 1
    assert page.colour(3.5, 2600) == RED


def test_a_graph_in_pools(show):
    tensors = [
        {"id": "weights", "size": 10**6, "kind": "external"},
        {"id": "small", "size": 10, "kind": "input"},
        {"id": "big", "size": 500},
        {"id": "part", "size": 5, "view_of": "big"},
        {"id": "next", "size": 500, "kind": "output"},
    ]
    ops = [
        {"id": "make", "inputs": ["small", "weights"], "outputs": ["big"]},
        {"id": "relu", "inputs": ["big"], "outputs": ["next"], "in_place": [["next", "big"]]},
    ]
    page = show({"tensors": tensors, "ops": ops}, "--pool", "a=100", "--pool", "b", "--pool", "c")
    assert [row[-1] for row in page.rows("#pool-rows")] == ["1", "3", "0"]
    assert "the least possible" in page.text("#figures")
    assert "none: it is external" in page.search("weights")
    page.picture = 1
    assert page.search("part")[-2:] == ["view of", "big"]
    assert page.search("big")[-2:] == ["overwritten by", "next"]


def test_an_overlap_is_explained(show):
    tensors = [{"id": "old", "size": 90, "kind": "input"}, {"id": "new", "size": 90}]
    op = {"id": "conv", "inputs": ["old"], "outputs": ["new"], "overlap": [["new", "old", 10]]}
    rows = show({"tensors": tensors, "ops": [op]}).search("old")
    assert rows[-4:] == ["overwritten by", "new", "overlap", "that starts 10 bytes lower"]
