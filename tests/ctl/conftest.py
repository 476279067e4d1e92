"""Fixtures for the report's page. All its tests in one run share a browser."""

import csv
import io
import json
from pathlib import Path

import pytest
from browser import Page, chromium
from programs import PATIENCE


@pytest.fixture(scope="session")
def driver():
    with chromium(PATIENCE) as started:
        yield started


@pytest.fixture
def show(driver, ctl, tmp_path):
    """show(rows, a graph or a path). No page may log anything, or ask for anything but itself."""
    pages = []

    def show(source, *flags, name="problem", **window):
        path = source if isinstance(source, Path) else tmp_path / name
        if isinstance(source, dict):
            path.write_text(json.dumps(source), "utf-8")
        elif isinstance(source, list):
            text = io.StringIO()
            csv.writer(text).writerows(source)
            path.write_text(text.getvalue(), "utf-8")
        result = ctl("report", path, "-o", tmp_path / "plan.html", *flags)
        assert result.returncode == 0, result.stderr
        pages.append(Page(driver, tmp_path / "plan.html", **window))
        return pages[-1]

    yield show
    if pages:
        assert pages[-1].console() == []
        assert [url for url in pages[-1].requests() if url != "data:,"] == [pages[-1].url]
