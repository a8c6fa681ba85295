"""Formats with one character per cell: strings of 0, 1 and ?, and Burmeister's .cxt."""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np

from teachdim.core.display import format_count, format_quoted
from teachdim.core.errors import InputError
from teachdim.core.names import normalize_text
from teachdim.io.files import OBJECT_BYTES, SourceFile, check_allocation, iter_lines
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.grid import Grid, Schema
from teachdim.io.tabular.tokens import is_comment

_WORD_LINE = re.compile(r'(?:"?([^\W\d][^,;\t"]{0,99}?)"?[\s,;:]{1,99})?"?([01?]+)"?[\s,;]*')
_CXT_COUNTS = r"\s*([0-9]{1,9})[ \t]*\n\s*([0-9]{1,9})[ \t]*(?:\n|$)"
#: The second line is the context's name, which may be empty or a number. Some programs omit that line.
_CXT_HEADERS = [re.compile(rf"\s*B[ \t]*\n{name_line}{_CXT_COUNTS}") for name_line in (r".*\n", "")]
_TEXTS = ["", "0", "1", "?"]
_SAMPLE_LINES = 50


def is_bit_strings(text: str) -> bool:
    """Return whether most lines are words of 0 and 1, perhaps after a name, or one line lists them."""
    lines = (line.strip() for line in iter_lines(text) if not line.isspace() and not is_comment(line))
    sample = list(islice(lines, _SAMPLE_LINES))
    if len(sample) == 1 and " " in sample[0]:
        return bool(re.fullmatch(r"[01?]{2,}(\s+[01?]{2,})+", sample[0]))
    matches = [match for match in map(_WORD_LINE.fullmatch, sample) if match]
    if not matches or 2 * len(matches) < len(sample):
        return False
    lengths = {len(match[2]) for match in matches}
    if any(match[1] for match in matches):
        return min(lengths) > 2 and not any(re.search(r"\s[01?]+$", match[1] or "") for match in matches[:1])
    return max(lengths) > 1


def read_bit_strings(text: str, options: ReadOptions) -> Grid:
    check_allocation(len(text))
    if re.fullmatch(r"[01? \t]+", text.strip()):
        check_allocation(OBJECT_BYTES * (text.count(" ") + text.count("\t")) + 2 * len(text))
        text = "\n".join(text.split())
    rows: list[tuple[int, str]] = []
    titles = []
    names = []
    for number, line in enumerate(map(str.strip, iter_lines(text)), 1):
        if not line.strip(",;") or is_comment(line):
            continue
        if match := _WORD_LINE.fullmatch(line):
            rows.append((number, match[2]))
            names.append(normalize_text(match[1]) if match[1] else "")
        elif rows or line[0] in "01?":
            raise _make_word_error(number, line)
        else:
            titles.append((number, line))
    width = len(rows[0][1])
    for number, line in titles:
        last_word = line.split()[-1]
        if any(names) and len(last_word) == width and 2 * sum(map(last_word.count, "01?")) > width:
            raise _make_word_error(number, line)
    options.record_skipped(len(titles), "line", " above the table")
    cells = _encode_rows(rows, width, {"0": "0", "1": "1", "?": "?"})
    return Grid(cells=cells, texts=_TEXTS, names=names if any(names) else None, schema=Schema.LITERAL)


def _make_word_error(line_number: int, line: str) -> InputError:
    return InputError(f"Line {line_number}, {format_quoted(line)}, is not a word of 0, 1 and ?.")


def is_cxt(source: SourceFile) -> bool:
    return bool(_match_cxt_headers(source.text))


def read_cxt(source: SourceFile, options: ReadOptions) -> Grid:
    """Read a formal context: B, a name, the row and column counts, their names, and rows of X and dots."""
    errors = []
    for header in _match_cxt_headers(source.text):
        try:
            return _parse_context(source.text, header)
        except InputError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    raise InputError("A .cxt file starts with a line B, then the numbers of rows and of columns.")


def _match_cxt_headers(text: str) -> list[re.Match[str]]:
    return [match for pattern in _CXT_HEADERS if (match := pattern.match(text[:1000]))]


def _parse_context(text: str, header: re.Match[str]) -> Grid:
    row_count = int(header[1])
    column_count = int(header[2])
    name_count = row_count + column_count
    check_allocation(len(text))
    numbered_lines = enumerate(map(str.strip, iter_lines(text[header.end() :])), header[0].count("\n") + 1)
    lines = [(line_number, line) for line_number, line in numbered_lines if line]
    if not column_count:  # the rows are blank lines
        lines += [(0, "")] * min(row_count, len(lines))
    if len(lines) != name_count + row_count:
        raise InputError(
            f"The header declares {format_count(row_count, 'row')} and "
            f"{format_count(column_count, 'column')}, "
            f"which take {name_count + row_count:,} lines of names and crosses, but {len(lines):,} follow."
        )
    names = [normalize_text(line) for _, line in lines[:name_count]]
    cells = _encode_rows(lines[name_count:], column_count, {".": "0", "X": "1", "x": "1", "?": "?"})
    return Grid(
        cells=cells, texts=_TEXTS, headings=names[row_count:], names=names[:row_count], schema=Schema.LITERAL
    )


def _encode_rows(rows: Sequence[tuple[int, str]], width: int, text_by_symbol: dict[str, str]) -> np.ndarray:
    """Return a cell for each character. Each of ``rows`` is a line number and a string."""
    for number, word in rows:
        if len(word) != width:
            raise InputError(f"Line {number} has {format_count(len(word), 'cell')}, but a row has {width:,}.")
    codes = np.zeros(256, np.int8)
    codes[list(map(ord, text_by_symbol))] = list(map(_TEXTS.index, text_by_symbol.values()))
    check_allocation(2 * len(rows) * width)
    letters = "".join(word for _, word in rows).replace("\0", "!").encode("latin-1", "backslashreplace")
    cells = codes[np.frombuffer(letters, np.uint8)]
    if not cells.all():
        number, word = rows[int(cells.argmin()) // width]
        raise InputError(f"Line {number}, {format_quoted(word)}, may hold only {', '.join(text_by_symbol)}")
    return cells.reshape(len(rows), width)
