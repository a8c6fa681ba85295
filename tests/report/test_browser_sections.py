"""The player's teachers, the state in the URL, and the further sections, in a browser."""

import functools
import http.server
import signal
import threading
from pathlib import Path

import pytest

import teachdim as td
from teachdim.analysis.report import content

MAMMALS = Path(__file__).parents[2] / "examples" / "mammals.csv"


@pytest.fixture
def mammals(write_page):
    return write_page(MAMMALS, "zebra", "striped hyena", "beaver")


@pytest.fixture(scope="module")
def rectangles(write_page):
    return write_page("rectangles:n=3,d=2", "1-3x1-3", "3-3x3-3")


def play_to_end(tab, suffix=""):
    """Return the number of examples."""
    tab.eval_on_selector(f"#next{suffix}", "next => { while (next.ariaDisabled !== 'true') next.click(); }")
    assert "Taught" in tab.inner_text(f"#narration{suffix}")
    return tab.locator(f"#log{suffix} li").count()


def read_view(tab):
    values = tab.eval_on_selector_all("select, input", "controls => controls.map(({ value }) => value)")
    texts = tab.locator("#narration, #log, #selected").all_text_contents()
    return values, texts, tab.get_attribute("#theme", "aria-pressed")


def test_two_teachers_play_side_by_side(open_page, rectangles):
    tab = open_page(rectangles)
    tab.click('[data-learner="hamming"] [aria-label*="worst"]')
    tab.select_option("#compare", "best")
    target = tab.inner_text("#portraits .target b")
    options = {"learner": "hamming", "protocol": "queries"}
    costs = [
        td.teach("rectangles:n=3,d=2", target, teacher=name, **options).value for name in ("worst", "best")
    ]
    assert [play_to_end(tab), play_to_end(tab, "-second")] == costs
    assert costs[0] > costs[1]
    first_box, second_box = (tab.locator(selector).bounding_box() for selector in ("#stage", "#stage-second"))
    assert first_box["y"] == second_box["y"]
    tab.select_option("#teacher", "random")
    assert "On average" in tab.inner_text("#premise")
    for _ in range(5):
        assert 1 <= play_to_end(tab) <= costs[0]
        tab.click("#restart")
    tab.select_option("#protocol", "samples")
    assert (tab.input_value("#teacher"), tab.is_visible("#stage-second")) == ("best", False)


def test_each_teacher_has_its_own_board(open_page, mammals):
    tab = open_page(mammals)
    tab.select_option("#compare", "worst")
    assert tab.locator(".stage > .scene > .board > .grid:visible").count() == 2


def test_automata_are_played_with_each_teacher(open_page, write_page):
    hypotheses = td.load("dfa:states=2")
    target = hypotheses.names[-1]
    tab = open_page(write_page("dfa:states=2", target))
    tab.select_option("#learner", "fewest-states")
    for teacher in "worst", "best":
        tab.select_option("#teacher", teacher)
        lesson = td.teach(hypotheses, target, learner="fewest-states", protocol="queries", teacher=teacher)
        assert play_to_end(tab) == lesson.value


def test_the_target_is_kept_and_a_double_click_does_not_restart(open_page, mammals):
    tab = open_page(mammals)
    tab.select_option("#learner", "const")
    tab.select_option("#target", label="fruit bat")
    tab.dblclick("#next")
    assert "Taught" in tab.inner_text("#narration")
    tab.select_option("#learner", "order")
    assert tab.inner_text("#target :checked") == "fruit bat"
    assert "not computed" in tab.inner_text("#narration")


def test_the_board_scrolls_to_the_learner(open_page, rectangles):
    tab = open_page(rectangles, viewport={"width": 360, "height": 700})
    tab.select_option("#target", label="3-3x3-3")
    play_to_end(tab)
    frame, tile = (tab.locator(selector).bounding_box() for selector in ("#board .tiles", ".tile.current"))
    assert tab.eval_on_selector("#board .tiles", "frame => frame.scrollTop") > 0
    assert frame["y"] <= tile["y"] <= frame["y"] + frame["height"] - tile["height"] + 1
    boxes = [link.bounding_box() for link in tab.locator("nav a").all()]
    assert all(box["x"] + box["width"] <= 360 for box in boxes)


def update_view(tab):
    tab.select_option("#target", label="beaver")
    tab.select_option("#teacher", "worst")
    tab.click("#next")
    tab.click("#theme")
    tab.select_option("#sort", "name")
    tab.fill("#search", "stripes=yes")
    tab.wait_for_url("**search=stripes*yes**")
    return read_view(tab)


def test_a_file_url_restores_the_view(open_page, mammals, rectangles):
    tab = open_page(mammals)
    expected = update_view(tab)
    tab.evaluate("window.isCached = true")
    tab.goto(rectangles.as_uri())
    tab.go_back()
    assert (tab.evaluate("window.isCached"), read_view(tab)) == (None, expected)
    tab.click('nav [href="#key"]')
    tab.reload()
    assert read_view(tab) == expected
    tab.goto(mammals.as_uri() + "#target=nobody&learner=x&sort=99&steps=0.x.77&theme=1&row=__proto__")
    assert "rules out" in tab.text_content("#narration")


def test_back_restores_the_view_from_the_page_cache(browser, mammals):
    """Chromium caches only pages that it loaded over HTTP."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=mammals.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, browser.new_page() as tab:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}/"
            tab.goto(address + mammals.name)
            expected = update_view(tab)
            tab.evaluate("addEventListener('pageshow', ({ persisted }) => console.log(persisted))")
            tab.evaluate("window.isCached = true")
            tab.goto(address)
            # Playwright does not follow a page that returns from the cache, so the protocol is used directly.
            session = tab.context.new_cdp_session(tab)
            tab.evaluate("history.back()")
            expression = "window.isCached && [document.querySelector('#target').value, narration.textContent]"
            for _ in range(100):
                response = session.send("Runtime.evaluate", {"expression": expression, "returnByValue": True})
                if view := response["result"].get("value"):
                    break
                tab.wait_for_timeout(50)
            assert view == [expected[0][2], expected[1][1]]
        finally:
            server.shutdown()


def test_printing_has_every_row(open_page, rectangles):
    tab = open_page(rectangles, viewport={"width": 800, "height": 400})
    assert tab.locator("#rows [role=rowheader]").count() < 37
    tab.emulate_media(media="print")
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    for selector in "#rows", "#fingerprints":
        assert tab.locator(f"{selector} [scope=row]:visible").count() == 37


def test_long_headings_keep_the_part_that_differs(open_page, write_page):
    columns = [
        f"has_underparts_{part}_pattern_color::{hue}" for part in ("front", "rear") for hue in ("red", "tan")
    ]
    tab = open_page(
        write_page(td.HypothesisClass.from_codes([[0] * 4, [1] * 4], ["a", "b"], columns), time_limit=0)
    )
    headings = tab.locator("#rows .grid-head .grid-cells span")
    assert len(set(headings.all_text_contents())) == 4
    assert all(text.endswith(("red", "tan")) for text in headings.all_text_contents())


def test_no_horizontal_heading_is_cut(open_page, mammals):
    tab = open_page(mammals, viewport={"width": 1200, "height": 700})
    headings = tab.locator(".grid-head:not(.slanted) .grid-cells > *")
    assert headings.count() > 0
    assert headings.evaluate_all("cells => cells.every((cell) => cell.scrollWidth <= cell.clientWidth)")


def test_the_panel_the_key_the_curves_and_the_layers_are_shown(open_page, mammals):
    tab = open_page(mammals)
    columns = tab.locator("#fingerprints .grid-head .grid-cells span").all_text_contents()
    assert len(columns) == td.panel(MAMMALS).value
    zebra = td.load(MAMMALS)["zebra"]
    assert tab.locator("#fingerprints-1 .grid-cells > *").all_text_contents() == [
        zebra[name] for name in columns
    ]
    assert tab.inner_text("#key .value") == str(td.key(MAMMALS).value)
    tab.click("#couplet-1 a")
    assert tab.evaluate("document.activeElement.id") == "couplet-2"
    curve = td.teach(MAMMALS, "zebra", max_examples=2).curve
    values = tab.locator('#curves .card:has-text("teaching zebra") .value').all_text_contents()
    assert values == [str(point.upper) for point in curve.points]
    assert tab.locator(".layer-row .example").first.is_visible()


@pytest.mark.parametrize("certify", [False, True])
def test_optimality_is_that_of_verify(open_page, tmp_path, certify):
    path = tmp_path / "page.html"
    dimensions = td.report("warmuth", path, ["h2"], certify=certify, time_limit=6000, threads=1)
    expected = [each.format_summary() for each in td.verify(dimensions).optimality.values()]
    tab = open_page(path)
    assert tab.locator("#dimensions .optimality").all_text_contents() == expected
    texts = set(tab.locator(":not(#curves *).optimality").all_text_contents())
    assert (texts == {"optimal: proved"}) == certify


def test_ctrl_c_writes_a_working_page_with_bounds(open_page, tmp_path, monkeypatch):
    solve = content.dims

    def interrupt_and_solve(*arguments, **options):
        monkeypatch.setattr(content, "dims", solve)
        signal.raise_signal(signal.SIGINT)
        return solve(*arguments, **options)

    monkeypatch.setattr(content, "dims", interrupt_and_solve)
    assert td.verify(td.report(MAMMALS, tmp_path / "page.html"))
    tab = open_page(tmp_path / "page.html")
    assert tab.locator(".scores .bounded").count() > 0
    assert "not checked" in tab.inner_text("#dimension-td")
    assert play_to_end(tab) == td.teaching_dimension(MAMMALS).value
