"""The page in Chromium."""

from pathlib import Path

import numpy as np
import pytest

import teachdim as td
from teachdim.core.label_matrix import SparseLabelMatrix

MAMMALS = Path(__file__).parents[2] / "examples" / "mammals.csv"
MARKUP_NAMES = ["</script><b>", "<!--<script>", '"><img src=x>', "{{ 7 * 7 }} &amp;"]
EDGE_CASE_CLASSES = {
    "one row": td.HypothesisClass.from_codes([[1, 0]]),
    "no columns": td.HypothesisClass.from_codes([[]]),
    "unknown cells": td.HypothesisClass.from_codes([[0, 1, -1], [0, -1, 1], [1, 0, 0], [-1, -1, -1]]),
    "many values": td.HypothesisClass.from_codes(
        [[0, 1], [4, 0], [2, 1]], values=[list("abcde"), list("xy")]
    ),
    "outcomes": td.HypothesisClass.from_codes([[0, 0], [0, 1], [1, 1]], outcomes=("low", "low", "high")),
    "sparse": td.HypothesisClass.from_codes(
        SparseLabelMatrix(np.array([0, 2, 3]), np.array([0, 2, 1], "i4"), 3)
    ),
}
# Plays every target's lesson with each tie going against the teacher, through the page's own controls.
PLAY_ALL = """() => [...document.querySelectorAll("#target option")].map(({ value }) => {
    const [target, next] = ["target", "next"].map((id) => document.getElementById(id));
    target.value = value;
    target.dispatchEvent(new Event("change"));
    for (let step = 0; step < 100 && next.ariaDisabled !== "true"; step++) next.click();
    const isOver = document.getElementById("narration").textContent.match(/Taught|Not singled out/);
    return [JSON.parse(document.getElementById("data").textContent).names[parseInt(value)],
        isOver ? document.querySelectorAll("#log li").length : null];
})"""


@pytest.fixture
def mammals(write_page):
    return write_page(MAMMALS, "zebra", "striped hyena", "beaver")


def get_row_names(tab, selector):
    return tab.locator(f"{selector} [role=rowheader]").all_text_contents()


def select_options(tab, **selections):
    for select_id, value in selections.items():
        tab.select_option(f"#{select_id}", value)


def test_the_table_marks_sorts_and_searches(open_page, mammals):
    tab = open_page(mammals)
    assert tab.locator("#rows-1 mark").all_text_contents() == ["yes", "yes"]
    tab.click('#rows [data-sort="size"]')
    assert get_row_names(tab, "#rows")[0] == "fruit bat"
    tab.click('#rows [data-sort="size"]')
    assert get_row_names(tab, "#rows")[:2] == ["polar bear", "beaver"]
    tab.click("#reverse")
    select_options(tab, sort="name")
    tab.fill("#search", "Stripes = yes, hooves=no")
    assert get_row_names(tab, "#rows") == ["chipmunk", "striped hyena", "tiger"]
    tab.fill("#search", "unicorn")
    assert (get_row_names(tab, "#rows"), tab.inner_text("#matches")) == ([], "0 of 20 rows")
    tab.click('#layers button:has-text("zebra")')
    assert "zebra needs 2 examples" in tab.inner_text("#selected")


def test_keyboard_navigation(open_page, mammals):
    tab = open_page(mammals)
    for _ in range(20):
        if tab.evaluate("document.activeElement.role") != "grid":
            tab.keyboard.press("Tab")
    for key in "ArrowDown", "Enter", "ArrowRight":  # zebra, its lesson, the first example
        tab.keyboard.press(key)
    assert "stripes = yes rules out 16 rows" in tab.inner_text("#narration")
    assert tab.locator("#choices button").all_text_contents() == [
        "zebra",
        "tiger",
        "striped hyena",
        "chipmunk",
    ]
    for key in "Tab", "Tab", "Enter":
        tab.keyboard.press(key)
    assert get_row_names(tab, "#board .current") == ["tiger"]
    tab.keyboard.press("Enter")
    assert (
        get_row_names(tab, "#board .grid-row:not(.eliminated)")
        == get_row_names(tab, "#board .current")
        == ["zebra"]
    )
    tab.keyboard.press("ArrowLeft")
    assert get_row_names(tab, "#board .current") == ["tiger"]


def test_a_tie_that_goes_to_the_target_ends_the_lesson(open_page, mammals):
    tab = open_page(mammals)
    select_options(tab, learner="const", protocol="queries", target="1")
    tab.click("#board-1")
    assert "Taught, after 0 wrong guesses" in tab.inner_text("#narration")


@pytest.mark.parametrize(
    ("source", "positive"), [("warmuth", False), ("thresholds:n=4", False), ("lattice:n=2,d=2", True)]
)
def test_replay_lengths_match_the_solver(open_page, write_page, source, positive):
    options = {"positive": True} if positive else {}  # shares the cached page with other tests
    tab = open_page(write_page(source, **options))
    hypotheses = td.load(source)
    learners = tab.locator("#learner option").all_text_contents()
    assert {"const", "hamming", "max-min", "vc"} <= set(learners)
    for learner in learners:
        for protocol in "samples", "queries":
            select_options(tab, learner=learner, protocol=protocol)
            lessons = td.teach_all(hypotheses, learner=learner, protocol=protocol, positive=positive)
            assert dict(tab.evaluate(PLAY_ALL)) == {name: lesson.value for name, lesson in lessons.items()}


def test_a_grid_class_is_drawn(open_page, write_page):
    tab = open_page(write_page("thresholds:n=4"))
    select_options(tab, learner="const", protocol="samples", target="2")
    tab.click("#next")
    assert tab.get_attribute("#portraits .target .yes", "d").count("M") == 2
    assert tab.locator("#portraits .target circle").count() == 1
    assert tab.locator(".tile.eliminated").all_text_contents() == ["h1", "h2"]
    assert tab.locator("#dimension-vcd .picture").count() == 2


def test_names_are_escaped(open_page, write_page):
    values = [MARKUP_NAMES[:2]] * 2
    tab = open_page(
        write_page(
            td.HypothesisClass.from_codes(
                td.load("powerset:n=2").labels.codes, MARKUP_NAMES, MARKUP_NAMES[:2], values
            )
        )
    )
    assert get_row_names(tab, "#rows") == MARKUP_NAMES
    assert dict(tab.evaluate(PLAY_ALL)).keys() == set(MARKUP_NAMES)
    assert sorted(tab.locator(".tree .leaf").all_text_contents()) == sorted(MARKUP_NAMES)
    assert (tab.locator("script").count(), tab.locator("img").count()) == (2, 0)


@pytest.mark.parametrize("kind", EDGE_CASE_CLASSES)
def test_every_kind_of_class_shows_its_cells_and_plays_its_sets(open_page, write_page, kind):
    hypotheses = EDGE_CASE_CLASSES[kind]
    tab = open_page(write_page(hypotheses))
    cells = [label or "?" for name in hypotheses.names for label in hypotheses[name].values()]
    assert tab.locator("#rows .grid-body .grid-cells > *").all_text_contents() == cells
    select_options(tab, learner="const", protocol="samples")
    sizes = {name: answer.value or None for name, answer in td.teaching_sets(hypotheses).items()}
    assert dict(tab.evaluate(PLAY_ALL)) == sizes


def test_a_large_table_is_virtualized(open_page, write_page):
    hypotheses = td.load("random:rows=3000,columns=200")
    tab = open_page(write_page(hypotheses, time_limit=0))
    tab.focus("#rows .grid")
    tab.keyboard.press("End")
    tab.evaluate("document.querySelector('#rows .grid').scrollLeft = 1e6")
    tab.wait_for_selector('#rows [role=columnheader][title="x200"]')
    assert tab.locator("#rows [role=gridcell]").count() < 3000
    visible_labels = tab.locator("#rows-2999 .grid-cells > *").all_text_contents()
    assert visible_labels[-10:] == list(hypotheses["h3000"].values())[-10:]
    tab.keyboard.press("Enter")
    assert tab.locator("#target option").all_text_contents() == ["h3000"]
    tab.focus("#target")
    assert (tab.locator("#target option").count(), tab.input_value("#target")) == (3000, "2999")


def test_narrow_viewport_and_theme_toggle(open_page, mammals):
    tab = open_page(mammals, viewport={"width": 340, "height": 700}, color_scheme="dark")
    assert tab.evaluate("document.documentElement.scrollWidth") == 340

    def get_brightness():
        return int(tab.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"))

    assert get_brightness() < 60
    tab.click("#theme")
    assert get_brightness() > 200


def test_overlapping_cells_do_not_contradict_each_other(write_page, open_page):
    rows = ("name,hue,size", "a,red,1-3", "b,red or tan,4-6", "c,tan,3-4", "d,red,7")
    tab = open_page(write_page(rows))
    select_options(tab, target="0")
    tab.click("#next")
    assert "hue = red rules out 1 row" in tab.inner_text("#narration")
    tab.click("#next")
    tab.click("#next")  # the first click only moved the learner
    assert "size = 1-3 rules out 2 rows" in tab.inner_text("#narration")
