"""Chromium, and a page on which any script error, CSP violation or external request fails the test."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from pgmind.dashboard import Dashboard

expect.set_options(timeout=30_000)

_FAILED_REQUEST = re.compile("Failed to load resource")  # tests assert how the page reports these


@pytest.fixture(scope="package")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def dashboard(mind, tmp_path, monkeypatch):
    monkeypatch.setenv("PGMIND_HOME", str(tmp_path))
    with Dashboard(lambda: mind, 0) as dashboard:
        yield dashboard


@pytest.fixture
def page(browser):
    errors, local_prefixes = [], ("http://localhost:", "file:")
    with browser.new_context(locale="en-GB", timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda line: _FAILED_REQUEST.match(line.text) or errors.append(line.text))
        page.on(
            "request", lambda request: request.url.startswith(local_prefixes) or errors.append(request.url)
        )
        yield page
    assert errors == []
