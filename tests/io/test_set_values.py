"""Reading alternatives, ranges and numeric columns."""

import pandas as pd
import pytest

import teachdim as td
from teachdim.core.value_sets import Intervals


def load_column(cells, **options):
    lines = ["name\ttrait\tfur", *(f"r{index}\t{cell}\tyes" for index, cell in enumerate(cells))]
    return td.load(lines, **options)


def list_overlaps(table):
    pairs = td.panel(table).question.inseparable
    return [(table[first]["trait"], table[second]["trait"]) for first, second in pairs]


@pytest.mark.parametrize(
    "cells",
    [
        ["red", "red or green", "blue"],
        ["Red", "green or red", "blue"],
        ["tan or grey", "red, grey or green", "blue"],
        ["yes", "Yes or No", "maybe"],
        ["2", "2 or 3", "4"],
        ["7", "6-8", "9-11"],
        ["6 – 8", "8 to 9", "10"],
        ["1,5-2,5", "2.25", "3"],
        ["10-14 mm", "12 mm - 16 mm", "17 mm"],
        ["(3-)4-5(-7)", "7", "8"],
        ["-5 to -2", "-3", "-1.5"],
    ],
    ids=str,
)
def test_only_the_first_two_cells_overlap(cells):
    assert list_overlaps(load_column(cells)) == [tuple(cells[:2])]


@pytest.mark.parametrize(
    "cells",
    [
        ["10-19", "20-29", "30-39"],
        ["2020-01", "2020-02", "2021-01"],
        ["01-05", "02-07", "03-09"],
        ["10-20x30", "10-20x40", "15"],
        ["A/G", "A/A", "G/G"],
        ["-2", "-3", "2"],
        ["college", "college or more", "school or more"],
        ["black or brown", "white", "grey"],
    ],
    ids=str,
)
def test_other_texts_stay_single_values(cells):
    assert not load_column(cells, keep="trait").labels.value_sets


@pytest.mark.parametrize("cells", [["red", "red or green"], ["4", "4-5"]])
def test_declared_and_literal_texts_stay_single_values(cells):
    assert not load_column(cells, value=cells[1]).labels.value_sets
    assert not load_column(cells, literal=True, names="name").labels.value_sets
    assert not td.load(pd.DataFrame({"trait": cells}, index=["a", "b"]), literal=True).labels.value_sets


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["4-6", "5", "5", "many"], {}, "'trait', 'many' is not a number or a range.*value="),
        (["4-6", "6 or 8"], {}, "'6 or 8' is not a number or a range"),
        (["4-6 cm", "50 mm", "50 mm"], {}, "different units"),
        (["4-6", "5"], {"one_hot": True}, "cannot convert"),
        (["4", "long"], {"numeric": "trait"}, "'long' is not a number"),
        (["4.5", "5.5", "7.25"], {}, "numeric="),
    ],
)
def test_unusable_ranges_are_rejected(cells, options, message):
    with pytest.raises(td.InputError, match=message):
        load_column(cells, **options)


def test_distinct_ranges_are_not_names_or_free_text():
    table = td.load(["fur,trait", *(f"{start % 2},{start}-{start + 2} cm" for start in range(1, 11))])
    assert table.instances == ("fur", "trait")
    assert len(table.labels.value_sets[1]) == 10


def test_numeric_column_holds_intervals():
    table = load_column(["4.5", "12-12", "7.25", "?"], numeric="trait")
    assert table.labels.value_sets == {0: Intervals([(4.5, 4.5), (7.25, 7.25), (12, 12)])}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["red", {"red", "green"}, {"blue"}], [("red", "green or red")]),
        ([2, frozenset({2, 3}), 4], [("2", "2 or 3")]),
        ([pd.Interval(1, 2, "both"), 2, pd.Interval(2, 3)], [("[1, 2]", "2")]),
        (pd.cut([1, 15, 25], [0, 10, 20, 30]), []),
    ],
)
def test_frame_may_hold_sets_and_intervals(cells, expected):
    assert list_overlaps(td.load(pd.DataFrame({"trait": cells}, index=list("abc")))) == expected


def test_touching_ranges_need_an_option(tmp_path):
    path = tmp_path / "groups.csv"
    path.write_text("name,age\nchild,0-10\nteenager,10-20\nadult,20-65\n")
    with pytest.raises(td.InputError, match=r"'age'.*value=\['0-10'\].*numeric"):
        td.load(path)
    assert not td.panel(td.load(path, value=["0-10"])).question.inseparable
    assert len(td.panel(td.load(path, numeric=["age"])).question.inseparable) == 2
