from fractions import Fraction

import pytest
from samples import make_workbook

import teachdim as td
from teachdim.io.numeric_files import read_distances, read_numbers


@pytest.mark.parametrize(
    "content",
    [
        "black hair,0.1\nhat,3",
        "Costs\n\ncolumn,cost\nblack hair,1/10\nhat,3.0,\n",
        "column;cost\r\nblack hair;0,1\r\nhat;€3\r\n".encode("cp1252"),
        "# costs\nblack hair   1e-1\nhat 3\n",
        "black hair: 0.1\nhat = 3\n",
        "black hair\that\n.1\t3\n",
        "cost,column\n0.1,black hair\n3,hat",
        "column,cost\nblack hair,0.1\nhat,3\nTotal,3.1",
        "column,cost,remark\nblack hair,0.1,\nhat,3,as of 2024",
        make_workbook([["column", "cost"], ["black hair", 0.1], ["hat", 3]]),
    ],
    ids=range(10),
)
def test_numbers(saved, content):
    assert read_numbers(saved(content)) == {"black hair": Fraction(1, 10), "hat": 3}


def test_names_distinguish_headings_and_totals_from_entries(saved):
    assert read_numbers(saved("Costs,\n,\na,1\nb,1\ntotal,2"), ["a", "b", "total"])["total"] == 2
    assert read_numbers(saved("#1,4\nb,1"), ["#1", "b"])["#1"] == 4
    with pytest.raises(td.InputError, match="Line 2 has 'free'"):
        read_numbers(saved("column,cost\na,free\nb,1"), ["a", "b"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,1\nb,cheap", "Line 2"),
        ("a,1.2.3\nb,1", "Line 1"),
        ("a,nan\nb,1", "Line 1"),
        ("a,\nb,1", "Line 1"),
        ("a,1/0", "Line 1"),
        ("a,1e999999999", "Line 1"),
        ("a,1\na,2", "second"),
        ("a;1,234", "1234 or 1.234"),
        ("a;0,5\nb;1.234", "1234 or 1.234"),
        ("a,about 2\nb,1", "Line 1"),
        ("a,1,2\nb,1,2", "one name and one number"),
        ("a,1,5 euro\nb,1", "one name and one number"),
        ("1\n2\n", "a name and a number"),
    ],
)
def test_bad_numbers(saved, text, message):
    with pytest.raises(td.InputError, match=message):
        read_numbers(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        ",h1,h2,h3\nh1,0,1,2\nh2,1,0,0.5\nh3,2,0.5,0",
        "Distances\nrow;h3;h1;h2\nh1;2;0;1\nh2;0,5;1;0\nh3;0;2;0,5",
        "h1 h2 h3\nh1 0 1 2\nh2 1 0 1/2\nh3 2 1/2 0",
        "h1,0,1,2\nh2,1,0,0.5\nh3,2,0.5,0",
        "0,1,2\n1,0,0.5\n2,0.5,0",
        ",h1,h2,h3\nh1,0\nh2,1,0\nh3,2,0.5,0",
        ",h1,h2,h3\nh1,0,1,2\nh2,,0,0.5\nh3,,,0",
        "from,to,distance\nh1,h2,1\nh1,h3,2\nh3,h2,0.5",
        "h1,h2,1\nh1,h3,2\nh3,h2,0.5\nTotal,,3.5",
        "h1 h2 1\nh1 h3 2\nh3 h2 0.5",
    ],
)
def test_distances(saved, text):
    distances = read_distances(saved(text))
    assert (distances["h2"]["h1"], distances["h1"]["h3"], distances["h2"]["h3"]) == (1, 2, Fraction(1, 2))


@pytest.mark.parametrize(
    "text", [",1,2\n1,0,5\n2,7,0", "row,1,2\n1,0,5\n2,7,0", "1,2,5\n2,1,7\n1,1,0\n2,2,0"]
)
def test_distances_between_numbered_rows_may_depend_on_the_direction(saved, text):
    assert read_distances(saved(text)) == {"1": {"1": 0, "2": 5}, "2": {"1": 7, "2": 0}}


@pytest.mark.parametrize("text", [",a,b\na,0,1\nc,1,0", "a,0,1,2\nb,1,0,2", ",a,b\na,0,far\nb,1,0"])
def test_bad_distances(saved, text):
    with pytest.raises(td.InputError):
        read_distances(saved(text))
