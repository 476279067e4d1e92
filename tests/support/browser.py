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

    def __init__(self, driver, path, scheme="light"):
        self.driver = driver
        self.url = path.as_uri()
        self.picture = 0  # with pools, the one that is looked at and pointed at
        driver.get("about:blank")
        self.set_scheme(scheme)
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

    def mouse(self, kind, column, offset, dx=0, **more):
        script = """const { area, view } = memplanCharts[arguments[2]];
            area.scrollIntoView({ block: "nearest" });
            const { left, top } = area.getBoundingClientRect();
            return [left + view.x(arguments[0]), top + view.y(arguments[1])]"""
        x, y = self.run(script, column, offset, self.picture)
        event = {"type": kind, "x": x + dx, "y": y, **more}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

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
