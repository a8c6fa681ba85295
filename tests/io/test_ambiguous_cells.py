"""Cells with two plausible readings are refused, and the option that the error names resolves them."""

import pandas as pd
import pytest

import teachdim as td


def build_lines(cells):
    return ["name\ttrait", *(f"r{index}\t{cell}" for index, cell in enumerate(cells))]


def count_inseparable_pairs(source, **options):
    return len(td.panel(td.load(source, **options)).question.inseparable)


@pytest.mark.parametrize(
    ("cells", "option"),
    [
        (["white/pink", "white", "blue"], "sets"),
        (["pink, red", "Red", "blue"], "sets"),
        (["tan;grey", "grey or green", "blue"], "sets"),
        (["white to pink", "pink", "blue"], "sets"),
        (["pink/red", "white/red", "blue"], "sets"),
        (["2, 3", "3", "4"], "sets"),
        (["5-5", "4-6", "7-8"], "numeric"),
        (["5-5", "5", "7"], "numeric"),
        (["2+", "3+", "0"], "numeric"),
        (["<10", "<20", "25"], "numeric"),
    ],
)
def test_possible_overlap_needs_an_option(cells, option):
    source = build_lines(cells)
    with pytest.raises(td.InputError, match=rf"'trait'.*may overlap.* in {option}\..*value="):
        td.load(source)
    assert count_inseparable_pairs(source, **{option: "trait"}) == 1
    assert count_inseparable_pairs(source, value=cells[0]) == 0


@pytest.mark.parametrize(
    ("cells", "option"),
    [(["4-6", "5", "9"], "numeric"), ([">5", "6", "2"], "numeric"), (["red/green", "red", "blue"], "sets")],
)
def test_data_frame_is_literal_without_an_option(cells, option):
    frame = pd.DataFrame({"trait": cells}, index=list("abc"))
    assert count_inseparable_pairs(frame) == 0
    assert count_inseparable_pairs(frame, **{option: "trait"}) == 1


@pytest.mark.parametrize("cell", ["3-1", "01-05"])
def test_one_invalid_range_does_not_disable_the_others(cell):
    lines = build_lines([cell, "1-5", "2-4"])
    with pytest.raises(td.InputError, match=f"'{cell}' may overlap"):
        td.load(lines)
    assert count_inseparable_pairs(lines, value=cell) == 0


@pytest.mark.parametrize(
    ("half_line", "inside", "outside"),
    [
        *((text, "6", "5") for text in [">5", "> 5", "more than 5", "Over 5"]),
        *((text, "5", "4") for text in ["5+", "≥5", ">=5", "5 or more", "at least 5", "5 and over"]),
        *((text, "4", "5") for text in ["<5", "under 5", "fewer than 5"]),
        *((text, "5", "6") for text in ["≤5", "<=5", "5 or less", "up to 5"]),
        ("5+ years", "6-8 years", "1 year"),
    ],
)
def test_half_line_overlaps_the_numbers_in_it(half_line, inside, outside, tmp_path):
    table = td.load(build_lines([half_line, inside, outside]))
    key = td.key(table)
    assert list(key.question.inseparable) == [("r0", "r1")]
    assert "e+308" not in repr(key)
    td.save(key, tmp_path / "key.json")
    td.verify(tmp_path / "key.json")


@pytest.mark.parametrize(
    "cells",
    [
        ["A/T", "A/A", "T"],
        ["1/2", "1", "2"],
        ["1/2/2020", "3/2/2020", "2020"],
        ["km/h", "km", "m/s"],
        ["Lyon, France", "Nice, France", "Bonn, Germany"],
        ["white/pink", "red", "blue"],
        ["0", "1", "2", "3+"],
        ["<18", "18-65", ">65"],
        ["<1 year", "1-5 years", "6+ years"],
        ["1-3", "3-1", "2-0", "0-2"],
        ["5-5", "6-7", "8-9"],
    ],
    ids=str,
)
def test_disjoint_values_need_no_option(cells):
    assert not td.load(build_lines(cells), keep="trait").labels.value_sets


@pytest.mark.parametrize(
    ("cells", "stray"),
    [(["0", "1", "2", "T/C"], "T/C"), (["AA", "AG", "GG", "0"], "0"), (["0", "2", "2", "NoCall"], "NoCall")],
)
def test_stray_call_needs_an_option(cells, stray):
    with pytest.raises(td.InputError, match=f"'{stray}' in the column 'trait' may mean unknown"):
        td.load(build_lines(cells))
    assert td.load(build_lines(cells), unknown=stray)["r3"] == {"trait": None}
    assert td.load(build_lines(cells), value=stray)["r3"] == {"trait": stray}


@pytest.mark.parametrize("cells", [["tree", "tree or shrub", "herb"], ["4-6", "5-7", "9-11"]])
def test_first_column_with_an_overlap_does_not_silently_name_the_rows(cells):
    lines = ["growth,thorns", *map(",".join, zip(cells, ["yes", "no", "no"], strict=True))]
    with pytest.raises(td.InputError, match="may name the rows"):
        td.load(lines, header=True)
    assert td.load(lines, header=True, names="none").instances == ("growth", "thorns")


def test_long_cell_with_padded_separators_is_read():
    """A backtracking pattern would try both owners of each space."""
    assert len(td.load(build_lines([" / ".join(["abc"] * 60) + "1", "other", "other"]))) == 2
