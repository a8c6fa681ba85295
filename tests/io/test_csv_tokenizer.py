"""The kernel that splits long texts, against the `csv` module."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import teachdim as td
from teachdim.io.files import iter_lines
from teachdim.io.formats.csv_tokenizer import tokenize_csv
from teachdim.io.formats.delimited import _iter_csv_rows, _tokenize_records
from teachdim.io.tabular.grid import Records

PIECES = [*'ab1,;|\t \n\n\x0c\xa0é\u0301\u200b"""', "longer text"]


def get_outcome(read):
    try:
        records = read()
    except td.InputError as error:
        return str(error)
    return records.texts, records.lines.tolist(), [*map(records.get_row, range(len(records)))]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.sampled_from(",;|\t "))
def test_it_reads_what_the_csv_module_does(text, separator):
    text = text.encode("ascii", "ignore").decode() if separator == " " else text
    expected = get_outcome(lambda: Records.from_rows(_iter_csv_rows(iter_lines(text + "a"), separator)))
    assert get_outcome(lambda: _tokenize_records(text + "a", separator)) == expected


@pytest.mark.parametrize("prefix", ["", "a long text "])
def test_texts_that_share_a_slot_stay_apart(prefix):
    data = "".join(f"{prefix}{number},{prefix}{number}," for number in range(120_000))[:-1].encode() + b"\n"
    assert tokenize_csv(data, b",", 120_000).codes.tolist() == sorted(2 * [*range(1, 120_001)])
    assert tokenize_csv(data, b",", 119_999) is None
