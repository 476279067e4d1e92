"""A report's page in headless Chromium."""

import contextlib
import json
import os
import shutil
import tempfile

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1300,1150",
]

# WebDriver's codes. A key for Page.press is one of them or a character, after any modifiers.
TAB, ENTER, SHIFT, ESCAPE, END, LEFT, UP, RIGHT, DOWN = (
    "\ue004\ue007\ue008\ue00c\ue010\ue012\ue013\ue014\ue015"
)

PLACED = [("id", "lower", "upper", "offset", "size")]
SMALL = PLACED + [
    ("input", 0, 2, 0, 2048),
    ("conv.1", 1, 5, 2048, 1024),
    ("conv.2", 2, 4, 0, 1500),
    ("output", 4, 8, 3072, 1024),
]
WHOLE = "Steps 0 to 7 · offsets 0 to 4,096"
RED = pytest.approx([0xDC, 0x26, 0x38, 255], abs=20)  # a fullest step tints it


@contextlib.contextmanager
def chromium(patience, *more_flags):
    """A WebDriver. Skips the test where there is none."""
    webdriver = pytest.importorskip("selenium.webdriver", reason="install python3-selenium")
    program, driver_program = shutil.which("chromium"), shutil.which("chromedriver")
    if not program or not driver_program:
        pytest.skip("install chromium and chromium-driver to test the page")
    with tempfile.TemporaryDirectory(prefix="memplan-", ignore_cleanup_errors=True) as profile:
        options = webdriver.ChromeOptions()
        options.binary_location = program
        for flag in [*FLAGS, *more_flags, f"--user-data-dir={profile}"]:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        service = webdriver.chrome.service.Service(driver_program)
        with webdriver.Chrome(service=service, options=options) as driver:
            driver.set_page_load_timeout(patience)
            driver.set_script_timeout(patience)
            yield driver


class Page:
    """Input is sent as a user's would be. Places are given as a column and an offset."""

    def __init__(self, driver, path, scheme="light", width=1300, ratio=1, touch=False):
        self.driver = driver
        self.url = path.as_uri()
        self.picture = 0  # with pools, the one that is looked at and pointed at
        driver.get("about:blank")
        # The browser keeps these from page to page.
        self.set_scheme(scheme)
        self.set_window(width, ratio)
        driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": touch})
        driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved", "x": 0, "y": 0})
        self.requests()
        driver.get(self.url)

    def run(self, script, *arguments):
        """Runs once the page has caught up with the input."""
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        )
        return self.driver.execute_script(script, *arguments)

    def set_scheme(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def set_window(self, width, ratio=1):
        metrics = {"width": width, "height": 1100, "deviceScaleFactor": ratio, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        """Empty if it is hidden."""
        self.run("")
        return self.find(selector).text

    def rows(self, selector):
        script = """return [...document.querySelector(arguments[0]).rows]
            .map((row) => [...row.cells].map((cell) => cell.textContent))"""
        return self.run(script, selector)

    def shown(self):
        return self.run("return memplanCharts[arguments[0]].view.shown", self.picture)

    def point(self, column, offset):
        script = """const { area, view } = memplanCharts[arguments[2]];
            area.scrollIntoView({ block: "nearest" });
            const { left, top } = area.getBoundingClientRect();
            return [left + view.x(arguments[0]), top + view.y(arguments[1])]"""
        return self.run(script, column, offset, self.picture)

    def mouse(self, kind, column, offset, dx=0, **more):
        x, y = self.point(column, offset)
        event = {"type": kind, "x": x + dx, "y": y, **more}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def click(self, column, offset):
        for kind in "mousePressed", "mouseReleased":
            self.mouse(kind, column, offset, button="left", clickCount=1)

    def touch(self, *moments):
        """Puts fingers at the first list of points, moves them to each of the others, and lifts."""
        for number, points in enumerate([*moments, []]):
            kind = "touchStart" if number == 0 else "touchMove" if points else "touchEnd"
            fingers = [{"id": i, "x": x, "y": y} for i, (x, y) in enumerate(points)]
            event = {"type": kind, "touchPoints": fingers}
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", event)

    def press(self, *keys):
        """Sends them to what has the focus. Returns what has it then: its id, or else its text."""
        from selenium.webdriver import ActionChains

        for key in keys:
            chain = ActionChains(self.driver)
            *modifiers, last = key
            for modifier in modifiers:
                chain.key_down(modifier)
            chain.send_keys(last)
            for modifier in modifiers:
                chain.key_up(modifier)
            chain.perform()
        return self.run("""const { id, textContent, tagName } = document.activeElement;
            return tagName === "BODY" ? null : id || textContent""")

    def search(self, query):
        """The details of the first match."""
        self.run(
            """byId("search").value = arguments[0];
            byId("search").dispatchEvent(new Event("input"))""",
            query,
        )
        self.find("#search").send_keys("\n")
        return self.tooltip()

    def hover(self, column, offset):
        """The tooltip's lines."""
        self.mouse("mouseMoved", column, offset)
        return self.tooltip()

    def tooltip(self):
        return self.text(f"#tooltip-{self.picture}" if self.picture else "#tooltip").split("\n")

    def colour(self, column, offset):
        """Red, green, blue and alpha."""
        script = """const { plot, view, ratio } = memplanCharts[arguments[2]];
            const x = view.x(arguments[0]) * ratio, y = view.y(arguments[1]) * ratio;
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(plot.canvas, -Math.floor(x), -Math.floor(y));
            return [...copy.getImageData(0, 0, 1, 1).data]"""
        return self.run(script, column, offset, self.picture)

    def console(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """What the page asked for since the last call."""
        events = [json.loads(e["message"])["message"] for e in self.driver.get_log("performance")]
        sent = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
        return [params["request"]["url"] for params in sent if params["documentURL"] == self.url]
