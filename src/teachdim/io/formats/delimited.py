"""Text whose cells are separated by tabs, semicolons, commas, bars or spaces."""

import csv
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from teachdim.core.errors import InputError
from teachdim.core.names import normalize_text
from teachdim.io.files import OBJECT_BYTES, check_allocation, iter_lines
from teachdim.io.formats import words
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.grid import MAX_TEXTS, TEXT_LIMIT_MESSAGE, Grid, Records, StringPool
from teachdim.io.tabular.tokens import is_comment
from teachdim.runtime.parallel import run_interruptible

_SEPARATORS = "\t;,|"
_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 500_000
_MIN_KERNEL_CHARACTERS = 1_000_000  # below this, loading a kernel takes longer than it saves


def parse_plain_text(text: str, options: ReadOptions) -> Grid | Records:
    """Parse a text that declares no format: a bit string per row, or delimited cells."""
    if words.is_bit_strings(text) and not options.graph:
        return words.read_bit_strings(text, options)
    return read_records(text)


def read_records(text: str) -> Records:
    separator = _find_separator(text)
    if len(text) > _MIN_KERNEL_CHARACTERS and (separator != " " or text.isascii()):
        return _tokenize_records(text, separator)
    return Records.from_rows(_iter_csv_rows(iter_lines(text), separator), is_space_delimited=separator == " ")


def _tokenize_records(text: str, separator: str) -> Records:
    """Return the same rows as the `csv` module, many times faster."""
    from teachdim.io.formats.csv_tokenizer import tokenize_csv

    check_allocation(sys.getsizeof(text) * (1 if text.endswith("\n") else 2))
    data = (text if text.endswith("\n") else text + "\n").encode(errors="replace")
    tokens = run_interruptible(tokenize_csv, data, separator.encode(), MAX_TEXTS, _check_text_allocation)
    if tokens is None:
        raise InputError(TEXT_LIMIT_MESSAGE)
    codes, widths, texts, is_closed = tokens
    if not is_closed:
        raise InputError(f"Line {len(widths) + 1} has a quote that is never closed.")
    del data
    _check_text_allocation(0, sum(map(len, texts)))
    joined = f"|{'|'.join(texts)}|"
    _check_text_allocation(joined.count(" "), len(joined))
    if normalize_text(joined) != joined or " |" in joined or "| " in joined:
        pool = StringPool()
        codes = pool.encode_texts(texts)[codes]
        texts = pool.texts
    return Records.from_codes(codes, texts, widths, is_space_delimited=separator == " ")


def _check_text_allocation(text_count: int, character_count: int) -> None:
    """Check the memory for ``text_count`` strings, and for a joined copy of them."""
    check_allocation(OBJECT_BYTES * text_count + 2 * character_count)


def _create_csv_reader(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _iter_csv_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    # The blank line added at the end gives an empty row, unless an open quote has swallowed it.
    row_count = 0
    row = [""]
    try:
        for row in _create_csv_reader(chain(lines, ["\n"]), separator):
            row_count += 1
            yield row
    except csv.Error as error:
        raise InputError(f"Line {row_count + 1} has a quote that is never closed, or a huge cell.") from error
    if row:
        raise InputError(f"Line {row_count} has a quote that is never closed.")


def _find_separator(text: str) -> str:
    """Return the separator that splits the first lines most evenly. Spaces are the last resort."""
    head = text[:_SAMPLE_CHARACTERS]
    lines = (line for line in iter_lines(head) if not line.isspace() and not is_comment(line))
    sample = list(islice(lines, _SAMPLE_LINES)) or head.lstrip().splitlines()[:1]
    scores = {separator: _score_separator(sample, separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    is_aligned_with_tabs = best == "\t" and scores[best] < len(sample) == _score_separator(sample, " ")
    return " " if is_aligned_with_tabs or not scores[best] else best


def _score_separator(lines: list[str], separator: str) -> float:
    """Return how many lines share one cell count, or 0 if the separator is rare."""
    try:
        rows = list(_create_csv_reader(lines, separator))
    except csv.Error:
        return 0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    is_in_last_rows = len(rows) > 1 and len(rows[-1]) == len(rows[-2]) > 1
    if not widths or (2 * widths.total() < len(rows) and not is_in_last_rows):
        return 0
    is_padding = all(row[0].endswith(tuple(_SEPARATORS)) for row in rows if len(row) > 1)
    return max(widths.values()) - is_padding / 2
