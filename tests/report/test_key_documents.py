"""A key as text, Markdown and HTML."""

import json

import pytest
from markdown_it import MarkdownIt

import teachdim as td

MARKUP_NAMES = ["<img src=x onerror=alert(1)>", "a|b *c* [d](e) `f` &amp; \\", "</script>\x1b[2J\n# g", "12"]
MARKUP_CLASS = td.HypothesisClass.from_codes(
    [[0, 0], [0, 1], [1, 0], [1, 1]], MARKUP_NAMES, ['"><b>', "_x_ ~~y~~"], title="</title><i>"
)


def save_key(path, source, **options):
    td.save(td.key(source, **options), path)
    return path


def test_text_lists_every_name_and_inseparable_pair(tmp_path):
    names = [f"name{index}" for index in range(12)]
    hypotheses = td.HypothesisClass.from_codes([[0]] * 10 + [[1], [-1]], names, ["wings"])
    assert save_key(tmp_path / "key.txt", hypotheses).read_text("utf-8").splitlines() == [
        "Identification key",
        "1 couplet. Greatest number of questions: 1, the least possible.",
        "",
        "1a. wings: no .... " + " or ".join([*names[:10], "name11"]),
        "1b. wings: yes ... name10 or name11",
        "",
        "No question separates name0 from name11.",
        "No question separates name10 from name11.",
    ]


def test_names_stay_text_in_markdown_and_text(tmp_path):
    markdown = save_key(tmp_path / "key.md", MARKUP_CLASS).read_text("utf-8")
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
    inlines = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inlines} == {"text", "strong_open", "strong_close"}
    assert {*MARKUP_NAMES[:2], "'12'", "_x_ ~~y~~: yes"} <= {child.content for child in inlines}
    assert sum(token.type == "tr_open" for token in tokens) == 7
    assert "\x1b" not in markdown + save_key(tmp_path / "key.txt", MARKUP_CLASS).read_text("utf-8")


@pytest.mark.parametrize("suffix", [".txt", ".md", ".html"])
def test_empty_missing_and_other_results(tmp_path, suffix):
    path = tmp_path / f"result{suffix}"
    assert "no question" in save_key(path, td.HypothesisClass.from_codes([[1]])).read_text("utf-8")
    with pytest.raises(td.InputError, match="before it found a key"):
        save_key(path, "powerset:n=6", time_limit=0)
    if suffix == ".txt":
        td.save(td.panel("warmuth"), path)
        assert json.loads(path.read_text("utf-8"))["command"] == "panel"
    else:
        with pytest.raises(td.InputError, match=f"no \\{suffix} format"):
            td.save(td.panel("warmuth"), path)


def test_clicking_identifies_each_row(tmp_path, open_page):
    hypotheses = td.load("mammals").take_rows(range(6))
    page = open_page(save_key(tmp_path / "key.html", hypotheses, objective="mean"))
    for row, name in enumerate(hypotheses.names):
        while page.locator("#choices a").count():
            assert name in page.inner_text("#candidates")
            column = page.inner_text("#prompt").split(". ", 1)[1]
            label = hypotheses.get_label(row, hypotheses.get_column_index(column))
            page.locator("#choices").get_by_text(f"{column}: {label}", exact=True).click()
        assert page.inner_text("#prompt") == name
        page.click("#restart")


def test_navigation_printing_and_markup(tmp_path, open_page):
    page = open_page(save_key(tmp_path / "key.html", MARKUP_CLASS))
    assert page.title() == "Key to </title><i>"
    page.click("#choices a")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.reload()
    assert page.inner_text("#prompt") == MARKUP_NAMES[0]
    assert page.locator("#answers li").all_inner_texts() == ['"><b>: no', "_x_ ~~y~~: no"]
    assert page.locator("img, i").count() == 0
    page.click("#back")
    assert page.inner_text("#prompt") == "2. _x_ ~~y~~"
    page.go_back()
    page.locator("#guide.result").wait_for()
    page.emulate_media(media="print")
    assert not page.is_visible("#guide")
    assert page.is_visible("#couplets")
