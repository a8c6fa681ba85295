import json
import re
import shutil

import pytest

import teachdim as td


@pytest.fixture(scope="session")
def write_page(tmp_path_factory):
    """Writes the page of a source or a class, and returns its path. That of a source is written once."""
    pages = {}

    def write_cached(source, *targets, time_limit=600, **options):
        key = source, targets, time_limit, *options.items()
        if key not in pages:
            path = tmp_path_factory.mktemp("report") / "page.html"
            td.report(td.load(source), path, targets, time_limit=time_limit, threads=1, **options)
            pages[key] = path
        return pages[key]

    return write_cached


@pytest.fixture
def read_page_data():
    """Reads the data that a page's script is given."""

    def read_data(path):
        return json.loads(re.search('type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])

    return read_data


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    names = ["chromium", "chromium-browser", "google-chrome"]
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("there is no browser: put chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, ignore_default_args=["--disable-back-forward-cache"]
        )


@pytest.fixture
def open_page(browser):
    """Opens a page. The test fails if a script raises or a further resource is requested."""
    errors = []
    tabs = []

    def open_tab(path, **options):
        tabs.append(tab := browser.new_page(offline=True, reduced_motion="reduce", **options))
        tab.on("pageerror", lambda error: errors.append(error.stack))
        tab.on("console", lambda message: errors.append(message.text))
        tab.on("request", lambda request: request.is_navigation_request() or errors.append(request.url))
        tab.goto(path.as_uri())
        return tab

    yield open_tab
    for tab in tabs:
        tab.close()
    assert not errors
