"""Deciding whether the first row of a table is its header.

Each column gives evidence: the logarithm of how much likelier its first cell is as a heading than as one
more cell of that column. Weak or conflicting evidence raises `InputError`.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from math import log

import numpy as np

from teachdim.core.display import format_quoted, format_truncated
from teachdim.core.errors import InputError
from teachdim.core.parameters import format_parameter
from teachdim.io.options import NONE, ReadOptions
from teachdim.io.tabular import tokens
from teachdim.io.tabular.grid import Grid
from teachdim.io.tabular.tokens import classify_heading, is_number_or_boolean

type Rows = Sequence[Sequence[str]]

SAMPLE_COLUMNS = 60
_SAMPLE_ROWS = 200
_STRONG_EVIDENCE = 3.0  # odds of 20 to 1
_MIN_HEADER_EVIDENCE = 2.0  # 7 to 1
_WEAK_EVIDENCE = 1.5
_VALUE_FAMILIES = (tokens.is_allele_pair, tokens.is_trait_value)


def split_header(grid: Grid, options: ReadOptions) -> Grid:
    """Move the first row to ``headings`` if it is a header, and drop its repetitions."""
    is_detected = options.header is None and not options.literal
    if options.header is False or (is_detected and not _detect_header(sample_rows(grid), options)):
        options.notes.append("no header")
        return grid
    header = grid.cells[0]
    first_heading, *other_headings = grid.decode_cells(header)
    body = replace(grid, cells=grid.cells[1:], headings=[first_heading.removeprefix("# "), *other_headings])
    repeats = np.flatnonzero(body.cells[:, 0] == header[0])
    repeats = repeats[(body.cells[repeats] == header).all(axis=1)]
    if len(repeats) and not options.literal:
        is_value_elsewhere = len(repeats) < (body.cells[:, -1] == header[-1]).sum()
        if not is_value_elsewhere and not is_number_or_boolean(grid.texts[header[-1]]):
            options.record_skipped(len(repeats), "repeat", " of the header")
            body = body.delete_rows(repeats)
    if not len(body.cells):
        raise InputError(
            "The table has a header but no rows. "
            f"If that line is a row, pass {format_parameter('header', False)}."
        )
    if is_detected and is_certain_header(rows := sample_rows(body), options):
        raise InputError(
            f"The row {format_quoted(', '.join(rows[0]))} looks like a second header. Delete one of the two, "
            f"or pass {format_parameter('header', True)} if it is a hypothesis."
        )
    return body


def sample_rows(grid: Grid, column_count: int = SAMPLE_COLUMNS) -> list[list[str]]:
    return [grid.decode_cells(row) for row in grid.cells[:_SAMPLE_ROWS, :column_count]]


def is_possible_header(rows: Rows, options: ReadOptions) -> bool:
    try:
        return _detect_header(rows, options)
    except InputError:
        return True


def is_certain_header(rows: Rows, options: ReadOptions) -> bool:
    """Return whether most cells of the first row are words above numbers or booleans."""
    body_texts = set(chain.from_iterable(rows[1:]))
    word_count = sum(
        first not in body_texts and _is_word_above_numbers(first, set(options.filter_known(below)), options)
        for first, *below in zip(*rows, strict=True)
    )
    if classify_heading(rows[0][0]) == "name":
        return 2 * word_count >= len(rows[0])
    return len(rows) > 2 and 2 * word_count > len(rows[0])


def _detect_header(rows: Rows, options: ReadOptions) -> bool:
    header = rows[0]
    if _has_name_corner(rows) or _has_numbered_headings(rows, options):
        return True
    is_series = tokens.is_series(header) or tokens.is_series(header[1:])
    if is_series and all(header[-1] not in row for row in rows[1:]):
        return True
    is_all_words = not any(map(is_number_or_boolean, header))
    if is_all_words and is_certain_header([header, *(row for row in rows if row != header)], options):
        return True  # even if it is repeated, as in concatenated files
    body_texts = set(chain.from_iterable(rows[1:]))
    evidence = [
        _compute_evidence(first, options.filter_known(below), header, body_texts, options)
        for first, *below in zip(*rows, strict=True)
    ]
    support = sum(weight for weight in evidence if weight > 0)
    opposition = -sum(weight for weight in evidence if weight < 0)
    if support >= 2 * opposition + _MIN_HEADER_EVIDENCE:
        return True
    if opposition > 2 * support:
        return False
    raise _make_header_error(header, options)


def _make_header_error(first_row: Sequence[str], options: ReadOptions) -> InputError:
    if options.transpose:  # the options refer to the file, in which this row is the first column
        return InputError(
            f"The first column ({format_truncated(list(first_row))}) may be names or a hypothesis. "
            f"Pass {format_parameter('names', first_row[0] or 'x1')} or {format_parameter('names', NONE)}."
        )
    return InputError(
        f"The row {format_quoted(', '.join(first_row))} could be a header or a hypothesis. "
        f"Pass {format_parameter('header', True)} or {format_parameter('header', False)}."
    )


def _has_name_corner(rows: Rows) -> bool:
    """Return whether the first column holds names under the heading "name" or "id", or an empty one."""
    corner, *below = (row[0] for row in rows)
    if corner:
        return corner.casefold() in ("name", "names", "id")
    return all(rows[0][1:]) and (tokens.is_name_list(below) or below == ["0", "1"])


def _has_numbered_headings(rows: Rows, options: ReadOptions) -> bool:
    """Return whether the first row counts up, as in 0, 1, 2, 3, through numbers that no cell below has."""
    first = rows[0] if rows[0][0].isdecimal() else rows[0][1:]
    if len(first) < 2 or not re.fullmatch("[0-9]{1,9}", first[0]):
        return False
    if any(text != str(number) for number, text in enumerate(first, int(first[0]))):
        return False
    if classify_heading(rows[0][0]) in tokens.NAME_KINDS:
        return True
    if len(first) < 3 or len(rows) < 3:
        return False
    unseen = set(first[2:] if first[0] == "0" else first[1:]).difference(*rows[1:])
    if len(unseen) == 1 and len(first) == 3:
        raise _make_header_error(rows[0], options)
    return len(unseen) > 1


def _compute_evidence(
    first: str, below: list[str], first_row: Sequence[str], body_texts: set[str], options: ReadOptions
) -> float:
    """Return a positive weight if ``first`` looks like a heading, a negative one if like the cells below."""
    if not first:
        return -_WEAK_EVIDENCE / 2
    distinct = set(below)
    if _is_column_value(first, distinct, options):
        return -_STRONG_EVIDENCE
    surprise = _compute_surprise(first, below)
    if (number := tokens.parse_number(first)) is not None:
        if below and all(number > 10 * (tokens.parse_number(text) or 0) + 10 for text in distinct):  # a year
            return max(surprise, _WEAK_EVIDENCE)
        return (0 if first in body_texts else surprise) - _MIN_HEADER_EVIDENCE
    if _is_word_above_numbers(first, distinct, options):
        return 0 if first in body_texts else _STRONG_EVIDENCE + surprise
    if first in body_texts:
        return -_STRONG_EVIDENCE
    is_above_family = any(
        sum(map(is_member, below)) > max(1, len(below) / 2) for is_member in _VALUE_FAMILIES
    )
    if is_above_family or classify_heading(first):
        return _STRONG_EVIDENCE
    if tokens.is_trait_value(first):
        return -_WEAK_EVIDENCE
    if style_surprise := _compute_surprise(_get_style(first), map(_get_style, below)):
        return max(surprise, style_surprise)
    return -_WEAK_EVIDENCE if first_row.count(first) > 1 else surprise  # headings seldom repeat


def _is_column_value(text: str, values: set[str], options: ReadOptions) -> bool:
    """Return whether ``text`` is a marker, one of a column's ``values``, or of the same family as they."""
    if options.is_missing(text) or text in values:
        return True
    if {text, *values} <= tokens.CHECK_MARKS or tokens.is_boolean({text, *values}):
        return True
    if any(is_member(text) and any(map(is_member, values)) for is_member in _VALUE_FAMILIES):
        return True
    is_number = tokens.parse_number(text) is not None
    return not is_number and set(map(tokens.mask_digits, values)) == {tokens.mask_digits(text)}


def _is_word_above_numbers(text: str, values: set[str], options: ReadOptions) -> bool:
    return (
        bool(values)
        and tokens.parse_number(text) is None
        and text.casefold() not in tokens.TEXT_SENTINELS
        and all(map(is_number_or_boolean, values))
        and not _is_column_value(text, values, options)
    )


def _compute_surprise(item: Hashable, sample: Iterable[Hashable]) -> float:
    """Return 0 if ``item`` is in ``sample``, or else -log of the Good-Turing probability of a new item."""
    counts = Counter(sample)
    singleton_count = sum(count == 1 for count in counts.values())
    return 0 if item in counts else log((counts.total() + 1) / (singleton_count + 1))


def _get_style(text: str) -> tuple[bool, ...]:
    """Headings often differ from the cells below in capitals, digits or punctuation."""
    has_digit = any(map(str.isdecimal, text))
    return len(text) == 1, text[0].isupper(), text.isupper(), has_digit, "_" in text, text.endswith("?")
