"""The page under a mouse, a keyboard and fingers."""

import pytest
from browser import DOWN, END, ENTER, ESCAPE, LEFT, PLACED, RIGHT, SHIFT, SMALL, TAB, UP, WHOLE


def test_a_click_keeps_the_details(show):
    page = show(SMALL)
    page.click(2.5, 700)
    kept, place = page.tooltip(), page.find("#tooltip").location
    assert kept[0] == "conv.2"
    assert page.hover(0.5, 700) == page.hover(-0.2, 700) == kept
    assert page.find("#tooltip").location == place
    page.click(0.5, 700)
    assert page.hover(6, 3500)[0] == "input"
    page.press(ESCAPE)
    assert page.tooltip()[0] == "output"


@pytest.mark.parametrize("way", ["button", "key", "double click"])
def test_a_reset_ends_the_search(show, way):
    page = show(SMALL)
    before = page.colour(0.5, 700)
    page.search("output")
    assert page.colour(0.5, 700) != before
    if way == "button":
        page.find("#reset").click()
    elif way == "key":
        page.press(ESCAPE, "0")
    else:
        for kind in "mousePressed", "mouseReleased":
            page.mouse(kind, 0.5, 700, button="left", clickCount=2)
    assert page.colour(0.5, 700) == before and page.text("#range") == WHOLE
    assert page.text("#matches") == page.find("#search").get_property("value") == ""


def test_the_keys_in_the_hint_do_what_it_says(show):
    page = show(SMALL)
    assert "Shift with → ← zooms steps and with ↑ ↓ offsets" in page.text("#keys")
    assert page.press("/") == "search" and page.press(ESCAPE) == "chart"
    page.press(SHIFT + RIGHT)
    assert page.text("#range") == "Steps 2 to 5 · offsets 0 to 4,096"
    page.press(SHIFT + LEFT, SHIFT + UP)
    assert page.text("#range") == "Steps 0 to 7 · offsets 1,064 to 3,195"
    page.press(SHIFT + DOWN, SHIFT + "=", "-")
    assert page.text("#range") == WHOLE


def test_the_keyboard_reaches_each_buffer_and_leaves(show):
    page = show(SMALL)
    page.press("/", ESCAPE)
    seen = []
    for key in "nnnnp":
        page.press(key)
        seen.append(page.tooltip()[0])
    assert seen == ["input", "conv.1", "conv.2", "output", "conv.2"]
    assert page.press(ESCAPE) == "chart" and page.tooltip() == [""]
    assert page.press(ESCAPE) is None


def test_a_long_table_is_one_stop_for_tab(show):
    page = show(PLACED + [(f"b{i}", i, i + 1, 1, 8) for i in range(250)], "--align", 8)
    assert page.press("/", ESCAPE, TAB) == "b0"
    assert page.press(DOWN, DOWN, UP) == "b1"
    assert page.press(ENTER) == "chart" and page.tooltip()[0] == "b1"
    assert page.press(ESCAPE, TAB) == "b1"
    assert page.press(TAB) == "Show more: 50 left"
    assert page.press(ENTER) == "b200" and page.press(END) == "b249"


@pytest.mark.parametrize(("dx", "dy"), [(1, 0), (0, 1)])
def test_two_fingers_zoom(show, dx, dy):
    page = show(SMALL, touch=True)
    x, y = page.point(4, 2000)
    page.touch(*([(x - d * dx, y - d * dy), (x + d * dx, y + d * dy)] for d in (40, 60, 80)))
    shown = page.shown()
    assert (shown["left"], shown["right"]) == pytest.approx((2, 6), abs=0.05)
    assert shown["bottom"] == pytest.approx(1000, abs=30) and page.tooltip() == [""]
    page.touch(*([(x, y + d)] for d in (0, 30, 60)))
    assert page.shown()["bottom"] > shown["bottom"] + 100


def test_a_tap_keeps_the_details_until_they_are_closed(show):
    page = show(SMALL, touch=True)
    page.touch([page.point(2.5, 700)])
    assert page.tooltip()[0] == "conv.2"
    page.find("#tooltip .close").click()
    page.mouse("mouseMoved", -0.2, 700)
    assert page.tooltip() == [""]


def test_tab_goes_through_the_page_and_out(show):
    page = show(SMALL)
    stops = ["search", "zoom-out", "zoom-in", "reset", "chart", "1", "input"]
    assert [page.press(TAB) for _ in stops] == stops
    assert [page.press(SHIFT + TAB) for _ in stops[1:]] == stops[-2::-1]
    assert [page.press(TAB) for _ in stops][-1] is None
