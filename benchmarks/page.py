"""The report: how long it takes to write, and to open, scroll, sort and filter in Chromium."""

import shutil
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import quantiles

from common import format_duration, load_real_input, print_heading, print_row
from playwright.sync_api import sync_playwright

import teachdim as td

TABLES = ["guesswho.csv", "birds.csv", "mushroom.cxt"]
WAIT_FOR_PAINT = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
# Five rows down and half a column right on each frame. Returns the milliseconds between frames.
MEASURE_SCROLLING = """async () => {
    const grid = document.querySelector("#rows .grid"), gaps = [];
    let last = await new Promise(requestAnimationFrame);
    for (let frame = 0; frame < 120; frame++) {
        grid.scrollBy(20, 130);
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    return gaps;
}"""


def measure_paint_time(tab, action):
    start_time = time.perf_counter()
    action()
    tab.evaluate(WAIT_FOR_PAINT)
    return time.perf_counter() - start_time


def measure_page(browser, path, table, td_value):
    """Return in seconds the load time, the 95th percentile frame time, and the slowest sort and filter."""
    tab = browser.new_page(viewport={"width": 1280, "height": 860})
    load_seconds = measure_paint_time(tab, lambda: tab.goto(path.as_uri()))
    frames = quantiles(tab.evaluate(MEASURE_SCROLLING), n=20)
    sort_seconds = max(
        measure_paint_time(tab, partial(tab.select_option, "#sort", key)) for key in ("name", "0", "size")
    )
    tab.press("#rows .grid", "End")
    assert tab.inner_text("#selected .value") == str(td_value), "the last row by size must be a hardest one"
    first_name = table.names[0]
    conditions = [f"{column}={label}" for column, label in list(table[first_name].items())[:2]]
    searches = [first_name, f"zz{conditions[0]}", "zzzz", conditions[0], ", ".join(conditions)]
    filter_seconds = max(measure_paint_time(tab, partial(tab.fill, "#search", text)) for text in searches)
    assert tab.locator("#rows .grid-row").count(), "the first row must match its own cells"
    tab.close()
    return load_seconds, frames[-1] / 1000, sort_seconds, filter_seconds


def main():
    if not (chromium := shutil.which("chromium")):
        print("The report's benchmark needs chromium on PATH.")
        return
    title = "The report, with the default limit of 60 s"
    print_heading(
        title,
        "Table",
        "Written in",
        "Size",
        "Opens in",
        "Frame time, 95th percentile",
        "Sorts in",
        "Filters in",
    )
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as driver:
        path = Path(directory, "page.html")
        browser = driver.chromium.launch(executable_path=chromium)
        td.report(td.load("warmuth"), path)  # loads the kernels
        for name in TABLES:
            if table := load_real_input(name):
                start_time = time.perf_counter()
                dimensions = td.report(table, path, time_limit=60)
                write_time = format_duration(time.perf_counter() - start_time)
                times = measure_page(browser, path, table, dimensions["td"].value)
                print_row(
                    name, write_time, f"{path.stat().st_size / 1000:,.0f} kB", *map(format_duration, times)
                )


if __name__ == "__main__":
    main()
