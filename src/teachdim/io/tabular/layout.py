"""Locating the table among a file's titles, comments, rules and footnotes."""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np

from teachdim.core.display import format_count, format_quoted
from teachdim.core.errors import InputError
from teachdim.io.options import ReadOptions
from teachdim.io.tabular import tokens
from teachdim.io.tabular.grid import EMPTY, Grid, Records
from teachdim.io.tabular.header import SAMPLE_COLUMNS, is_certain_header, is_possible_header
from teachdim.io.tabular.tokens import classify_heading, is_number_or_boolean

_MAX_MARGIN_ROWS = 60
_COMMENT = re.compile(f"\n(?:{'|'.join(tokens.COMMENT_PREFIXES)})")
_RULE = re.compile(r"\n(?:[-–—=_:+]{3,}|[-–—=_:]+)$", re.M)
_FOOTNOTE = re.compile(r"\*|(sources?|notes?|legend|key)\b.*:|(generated|exported|printed|end of) ", re.I)


def extract_grid(records: Records, options: ReadOptions) -> Grid:
    """Return the table in a file, with its header, if any, as the first row. A ragged row is an error."""
    if not options.literal:
        records = _strip_margins(records, options)
    width = _trim_width(records, _find_modal_width(records))
    if _is_corner_missing(records, width, options):
        records = replace(
            records,
            codes=np.insert(records.codes, records.starts[0], EMPTY),
            starts=np.r_[records.starts[0], records.starts[1:] + 1],
            widths=np.r_[width, records.widths[1:]],
        )
    _check_row_widths(records, width)
    cells = records.get_first_columns(width)
    used_columns = np.flatnonzero(cells.max(axis=0) != EMPTY)
    return Grid(cells=cells[:, used_columns[0] : used_columns[-1] + 1], texts=records.texts)


def drop_comments(records: Records, candidates: np.ndarray, options: ReadOptions) -> Records:
    """Drop the comments among the rows in the boolean mask ``candidates``."""
    if candidates.any():
        candidates = candidates & _match_texts(records, _COMMENT)[records.codes[records.starts]]
    options.record_skipped(int(candidates.sum()), "comment")
    return records.take_rows(~candidates)


def drop_rules(records: Records, options: ReadOptions) -> Records:
    """Drop the rows of only dashes. Without a column of names, ``-`` and ``--`` may be a row's labels."""
    is_rule_text = _match_texts(records, _RULE)
    if not len(records) or not is_rule_text.any():
        return records
    is_rule_text[EMPTY] = True
    candidates = np.arange(len(records))
    for column in range(min(records.widths.max(), SAMPLE_COLUMNS)):
        offsets = records.starts[candidates] + np.minimum(column, records.widths[candidates] - 1)
        candidates = candidates[is_rule_text[records.codes[offsets]]]
    rules = [row for row in candidates.tolist() if is_rule_text[records.get_codes(row)].all()]
    if not 0 < len(rules) < len(records):
        return records
    is_data = np.ones(len(records), bool)
    is_data[rules] = False
    data = records.take_rows(is_data)
    columns = zip(*_sample_records(data, 0, _find_modal_width(data))[1:], strict=True)
    if "-" in options.declared_values or not any(map(_has_names, columns)):
        is_data[rules] = [min(map(len, filter(None, records.get_row(row)))) < 3 for row in rules]
    options.record_skipped(len(records) - int(is_data.sum()), "line", " of dashes")
    return records.take_rows(is_data)


def _match_texts(records: Records, pattern: re.Pattern[str]) -> np.ndarray:
    """Return whether each text matches. One search of them all, each after a line feed, is the fastest."""
    is_match = np.zeros(len(records.texts), bool)
    joined = "\n".join(records.texts)
    code = 0
    offset = 0
    for match in pattern.finditer(joined):
        code += joined.count("\n", offset, match.start() + 1)
        offset = match.start() + 1
        is_match[code] = True
    return is_match


def _has_names(column: tuple[str, ...]) -> bool:
    texts = [text for text in column if any(map(str.isalnum, text)) and not tokens.is_allele_pair(text)]
    return len(set(texts)) > max(1, len(column) / 2) and not tokens.is_boolean(texts)


def _find_modal_width(records: Records) -> int:
    """Return the most frequent cell count, the larger on a tie. Rows of one cell are mostly titles."""
    counts = np.bincount(records.widths[records.widths > 1], minlength=2)
    if 10 * counts.sum() < len(records) and records.widths[-1] == 1:
        return 1
    return int(np.flatnonzero(counts == counts.max())[-1])


def _strip_margins(records: Records, options: ReadOptions) -> Records:
    width = _find_modal_width(records)
    records = drop_comments(records, records.widths != width, options)  # a full-width one may be the header
    records = drop_rules(records, options)
    title_count = _count_titles(records, width, options)
    footnote_count = _count_footnotes(records.take_rows(slice(title_count, None)), width)
    options.record_skipped(title_count, "line", " above the table")
    options.record_skipped(footnote_count, "line", " below the table")
    return records.take_rows(slice(title_count, len(records) - footnote_count))


def _count_titles(records: Records, width: int, options: ReadOptions) -> int:
    """Above a header, any row that does not fill the table is a title. Otherwise only a single cell is."""
    rows = [records.get_row(row, 10_000) for row in range(min(len(records), _MAX_MARGIN_ROWS))]
    max_filled = max(_count_filled(row[:width]) for row in rows)
    # In a table with empty cells, a name with nothing after it is a hypothesis.
    has_empty_cells = max_filled == 2 == len(rows[0]) or any(
        1 < _count_filled(row) < max_filled or not tokens.CHECK_MARKS.isdisjoint(row) for row in rows
    )

    def is_irregular(row: int) -> bool:
        cells = rows[row]
        if tokens.is_comment(cells[0]) and cells[0] != "#":
            return True
        if records.widths[row] < width - 1 or any(cells[width:]):
            return True
        if 2 * _count_filled(cells) <= max_filled and (max_filled > 2 or cells[0]):
            return True
        below = _sample_records(records, row + 1, width)
        is_separate = records.is_space_delimited or _is_before_blank(records, row) or len(cells) < width
        return (is_separate or classify_heading(below[0][0]) == "name") and is_certain_header(below, options)

    def is_caption(row: int) -> bool:
        cells = rows[row]
        if _count_filled(cells) > 1:
            return records.widths[row] != width and (_is_before_blank(records, row) or _is_prose(cells))
        if records.widths[row] < width:
            return not is_number_or_boolean(cells[0])
        return width > 1 and not has_empty_cells and bool(cells[0]) and not is_number_or_boolean(cells[0])

    irregular_count = len(list(takewhile(is_irregular, range(len(rows) - 1))))
    may_have_header = irregular_count and options.header is not False
    if may_have_header and is_possible_header(_sample_records(records, irregular_count, width), options):
        return irregular_count
    return len(list(takewhile(is_caption, range(len(rows) - 1))))


def _count_footnotes(records: Records, width: int) -> int:
    """A footnote starts like one, or follows a blank line and does not fill the table."""
    count = 0
    for row in reversed(range(1, len(records))[-_MAX_MARGIN_ROWS:]):
        cells = records.get_row(row)
        is_full_width = len(cells) == width
        is_sentence = not is_full_width and (records.is_space_delimited or _is_prose(cells))
        if width == 1 or (_count_filled(cells) > 1 and not is_sentence):
            break
        text = " ".join(cells).strip()
        has_words = len(cells) == 1 or not all(map(is_number_or_boolean, cells[1:]))
        is_separate = _is_before_blank(records, row - 1) and (
            text.count(" ") > 1 if is_full_width else has_words
        )
        if is_separate or _FOOTNOTE.match(text) or tokens.is_comment(text):
            count = len(records) - row
    return count


def _count_filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _is_prose(row: list[str]) -> bool:
    return " " in row[0] and not any(map(is_number_or_boolean, row[1:]))


def _is_before_blank(records: Records, row: int) -> bool:
    return records.lines[row + 1] > records.lines[row] + 1


def _sample_records(records: Records, start: int, width: int) -> list[list[str]]:
    """Return rows from index ``start`` on, truncated or padded to one width."""
    width = min(width, SAMPLE_COLUMNS)
    rows = [records.get_row(row, width) for row in range(start, len(records))[:_MAX_MARGIN_ROWS]]
    return [row + [""] * (width - len(row)) for row in rows]


def _trim_width(records: Records, width: int) -> int:
    """Return ``width`` without the empty last cells that only some rows have."""
    while width > records.widths.min():
        if records.codes[records.starts[records.widths >= width] + width - 1].any():
            break
        width -= 1
    return width


def _is_corner_missing(records: Records, width: int, options: ReadOptions) -> bool:
    """Return whether the header has no cell above the row names, as in R's output."""
    header = records.get_row(0)
    if (
        len(header) != width - 1
        or options.header is False
        or classify_heading(header[0]) in tokens.NAME_KINDS
    ):
        return False
    below = _sample_records(records, 1, width)
    if not tokens.is_name_list([row[0] for row in below]):
        return False
    aligned_rows = [header[: SAMPLE_COLUMNS - 1], *(row[1:] for row in below)]
    return not any(map(is_number_or_boolean, header)) or is_certain_header(aligned_rows, options)


def _check_row_widths(records: Records, width: int) -> None:
    for row in np.flatnonzero(records.widths != width).tolist():
        cells = records.get_row(row)
        if len(cells) < width or any(cells[width:]):
            reference_line = records.lines[np.argmax(records.widths == width)]
            hint = " Put a cell that holds the separator in double quotes." if len(cells) > width else ""
            raise InputError(
                f"Line {records.lines[row]}, which starts with {format_quoted(cells[0])}, has "
                f"{format_count(len(cells), 'cell')}, but line {reference_line} has {width:,}.{hint}"
            )
