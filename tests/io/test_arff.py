"""ARFF as Weka reads it."""

import pytest

import teachdim as td

HEADER = "@relation birds\n@attribute bill {thin,thick}\n@attribute crest {flat,tall}\n@data\n"


def get_rows(hypotheses):
    return [list(hypotheses[name].values()) for name in hypotheses]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "thin flat\nthick\tflat\nthick , tall,\n",
        HEADER + "{}\n{0 thick}, {2.5} % twice, {or so}\n{0 'thick' 1 tall}{3}\n",
        HEADER + "thin,flat {2}\n'thick'\"flat\" % it's old\nthick,tall,{1}\n",
        HEADER.replace("thin,thick}", "thin thick} % or {long}") + "{1 flat}\nthick,flat\nthick,tall\n",
    ],
)
def test_separators_weights_and_comments(read, text):
    assert get_rows(read(text)) == [["thin", "flat"], ["thick", "flat"], ["thick", "tall"]]


@pytest.mark.parametrize(
    "values",
    [
        ["NA", "SA", "nan"],
        ["'?'", "''", "other"],
        [r"'x\ny'", "xny", "'x y'", "'x  y'", r"'x\\ny'"],
        ["1", "1.0", "2"],
        ["y", "yes", "n"],
        ["Red", "red"],
    ],
)
def test_declared_values_are_known_and_distinct(read, values):
    text = f"@relation r\n@attribute a {{{','.join(values)}}}\n@data\n" + "\n".join(values)
    hypotheses = read(text)
    assert len(hypotheses) == len(values)
    assert not hypotheses.has_unknown_cells


def test_nominal_attribute_names_the_rows_only_by_its_heading(read):
    text = "@relation r\n@attribute region {NA,AF,SA}\n@attribute wet {0,1}\n@data\nNA,0\nAF,0\nSA,1\n"
    assert read(text).shape == (3, 2)
    assert read(text.replace("region", "animal")).instances == ("wet",)


def test_equal_numbers_are_one_value(read):
    text = "@relation r\n@attribute a real\n@data\n1.5\n1.50\n15e-1\n20\n2e1\n?\n"
    assert get_rows(read(text, keep="a")) == [["1.5"], ["20"], [None]]


def test_unquoted_spaces_and_empty_cells(read):
    text = HEADER.replace("thin", "very thin") + "very thin, flat\nthick,\n"
    assert get_rows(read(text)) == [["very thin", "flat"], ["thick", None]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "'thin,flat\n", "Line 5 has a quote"),
        (HEADER + "{2 thin}\n", "Line 5 is not a sparse row"),
        (HEADER.replace("{flat,tall}", "numeric") + "thin,tall\n", "Line 5 has 'tall'"),
        (HEADER.replace("{flat,tall}", "relational"), "relational"),
    ],
)
def test_invalid_file_is_refused(read, text, message):
    with pytest.raises(td.InputError, match=message):
        read(text)
