"""Searching, sorting, inseparable rows and the state in the URL, in a browser."""

import re

import pytest

import teachdim as td

ROWS = (
    "name,locus1,size,hue,weight,kind",
    'h350,AA,<=5,"red, dark",-1.5,cat',
    "h35,Aa,>5,tan,-2,cat",
    '"Smith, J.",aa,<=5,tan,0.5,dog',
    "h3,AA,>5,tan,0.25,dog",
    "vague,AA,?,?,?,fox",
    "h36,aa,>5,tan,0.125,dog",
    "twin,aa,>5,tan,0.125,dog",
)


@pytest.fixture(scope="module")
def labelled_page(write_page):
    return write_page(td.load(ROWS, label="kind", keep=["weight"]))


def search_rows(tab, text):
    tab.fill("#search", text)
    names = tab.locator("#rows [role=rowheader]").all_text_contents()
    return [re.sub(r" ?\(\w+\)$", "", name) for name in names]


def test_search_resolves_terms_against_the_table(open_page, labelled_page):
    tab = open_page(labelled_page)
    expected_rows = {
        "locus1=AA": ["h350", "h3", "vague"],
        "LOCUS1 = Aa": ["h35"],
        "size=<=5": ["h350", "Smith, J."],
        "hue=red, dark, size=<=5": ["h350"],
        "Smith, J., hue=TAN": ["Smith, J."],
        "kind=cat": ["h350", "h35"],
        "outcome=fox": ["vague"],
    }
    assert {text: search_rows(tab, text) for text in expected_rows} == expected_rows


def test_a_one_hot_column_is_a_condition(open_page, write_page):
    tab = open_page(write_page(td.load(("name,legs", "ant,6", "bat,2", "cow,4"), one_hot=True), time_limit=0))
    assert search_rows(tab, "legs = 4") == ["cow"]
    assert search_rows(tab, "legs=4=no") == ["ant", "bat"]


def test_an_exact_name_wins_and_a_mistyped_search_is_completed(open_page, labelled_page):
    tab = open_page(labelled_page)
    for name in "h350", "h35", "h3":
        assert search_rows(tab, name)[0] == name
        assert tab.inner_text("#selected .target-name").startswith(f"{name} (")
    assert search_rows(tab, "locsu1=Aa") == []
    assert tab.inner_text("#selected") == "No row matches the search."
    tab.click("#hints button")
    assert tab.input_value("#search") == "locus1=Aa"
    assert search_rows(tab, "locus1=aA") == []
    assert tab.locator("#hints button").all_text_contents() == ["locus1=AA", "locus1=Aa", "locus1=aa"]


def test_numbers_sort_by_value(open_page, labelled_page):
    tab = open_page(labelled_page)
    tab.select_option("#sort", label="weight")
    weights = tab.locator("#rows .grid-body .grid-cells > :last-child").all_text_contents()
    assert weights == ["-2", "-1.5", "0.125", "0.25", "0.5", "?"]


def test_inseparable_rows_are_named_with_their_outcomes(open_page, labelled_page):
    tab = open_page(labelled_page)
    tab.fill("#search", "vague")
    assert tab.inner_text("#selected .inseparable").endswith("2 rows: h350 (cat), h3 (dog)")
    tab.click("#selected .primary")
    tab.click("#next")
    narration = tab.inner_text("#narration")
    assert "Taught" not in narration
    assert "No example separates the target from h350 (cat), h3 (dog)" in narration
    tab.click("#pairs summary")
    tab.wait_for_selector("#pairs li")
    expected = ["h350 (cat) and vague (fox)", "h3 (dog) and vague (fox)"]
    assert tab.locator("#pairs li").all_text_contents() == expected
    names = tab.locator(".row-name, .excerpt [scope=row], #target option").all_text_contents()
    assert all(re.search(r"\((cat|dog|fox)\)$", name) for name in names)
    assert "twin = h36 (dog)" in names
