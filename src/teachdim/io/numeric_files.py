"""Files of exact numbers: costs, weights, ranks and distances."""

import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache
from math import isclose
from os import PathLike

from teachdim.core.display import format_quoted
from teachdim.core.errors import InputError
from teachdim.io.files import SourceFile, read_bytes
from teachdim.io.formats.workbooks import read_sheet_or_text
from teachdim.io.tabular.grid import Records
from teachdim.io.tabular.tokens import MISSING_MARKERS, TOTAL_LABELS, is_comment

Line = tuple[int, list[str]]
DistanceRow = tuple[int, str, list[tuple[str, str]]]  # its line, its name, and (other name, distance) pairs

_MAX_TITLE_LINES = 10
_NUMBER = re.compile(r"[-+]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]{1,2})?|[0-9]+/0*[1-9][0-9]*)", re.I)
_GROUPED = re.compile(r"([-+]?[1-9][0-9]{0,2})([.,])([0-9]{3})")
_STARTS_AS_NUMBER = re.compile(r"[-+.$€£]*\d")
_NUMBER_LIKE = re.compile(r"[-+.$€£]*(\d.*|.* [\d.,]+|inf(inity)?)", re.I)


def read_numbers(path: str | PathLike[str], names: Container[str] = ()) -> dict[str, Fraction]:
    """Return a number for each name, from lines of a name and a number, or from the transposed layout.

    A line with one of the ``names`` is never taken for a heading or a total.
    """
    numbers: dict[str, Fraction] = {}
    with _open_records(path) as records:
        lines = _normalize_layout(_list_data_lines(records, names))
        for line, (*before, text) in _skip_headings(lines, names):
            name = [cell for cell in before if cell not in ("", "=")]
            if not name or (len(name) > 1 and not records.is_space_delimited):
                raise InputError(f"Line {line} must be one name and one number.")
            _add_number(numbers, " ".join(name).removesuffix(":"), _require_number(text, line), line)
    return numbers


def read_distances(path: str | PathLike[str]) -> dict[str, dict[str, Fraction]]:
    """``distances[a][b]``, from a matrix or from lines of two names and a number.

    A matrix without names is over h1, h2, …. A distance that is given only one way holds both ways.
    """
    distances: dict[str, dict[str, Fraction]] = {}
    with _open_records(path) as records:
        for line, first, cells in _split_distance_rows(_list_data_lines(records, ())):
            for second, text in cells:
                if text:
                    _add_number(distances.setdefault(first, {}), second, _require_number(text, line), line)
    for first, row in list(distances.items()):
        for second, distance in list(row.items()):
            distances.setdefault(second, {}).setdefault(first, distance)
    return distances


@contextmanager
def _open_records(path: str | PathLike[str]) -> Iterator[Records]:
    """Yield a file's rows. A command may read several files, so each error in the block names this one."""
    source = SourceFile.from_bytes(read_bytes(path))
    try:
        records = read_sheet_or_text(source)
        _check_digit_groups(records)
        yield records
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _check_digit_groups(records: Records) -> None:
    """1,234 may be a thousand or a decimal, and so may 1.234 in a file with decimal commas."""
    texts = [text for text in records.texts if _NUMBER.fullmatch(_strip_currency(text))]
    separators = ",." if any("," in text for text in texts) else ","
    for text in texts:
        if (grouped := _GROUPED.fullmatch(_strip_currency(text))) and grouped[2] in separators:
            integer_part, _, rest = grouped.groups()
            raise InputError(
                f"{text} could be {integer_part}{rest} or {integer_part}.{rest}. Use points, for decimals "
                "only."
            )


def _list_data_lines(records: Records, names: Container[str]) -> list[Line]:
    """Return the rows that are not comments, titles or a total, without trailing separators."""
    lines: list[Line] = []
    for row, number in enumerate(records.lines.tolist()):
        cells = records.get_row(row)
        while len(cells) > 2 and not cells[-1]:
            cells.pop()
        if cells[0] in names or ((lines or len(cells) > 1) and not is_comment(cells[0])):
            lines.append((number, cells))
    if not lines:
        raise InputError("Each line needs a name and a number.")
    return lines[:-1] if lines[-1][1][0] not in names and _has_total_line(lines) else lines


def _has_total_line(lines: list[Line]) -> bool:
    if lines[-1][1][0].lower() not in TOTAL_LABELS or not _is_number(lines[-1][1][-1]):
        return False
    *terms, total = (_require_number(cells[-1], line) for line, cells in lines if _is_number(cells[-1]))
    return len(terms) > 1 and isclose(sum(terms), total, rel_tol=1e-3)


def _strip_currency(text: str) -> str:
    return text.strip("$€£ ").replace("−", "-")


@lru_cache(maxsize=10_000)  # a large matrix has few different texts
def _parse_fraction(text: str) -> Fraction | None:
    stripped = _strip_currency(text)
    return Fraction(stripped.replace(",", ".")) if len(text) < 200 and _NUMBER.fullmatch(stripped) else None


def _is_number(text: str) -> bool:
    return _parse_fraction(text) is not None


def _require_number(text: str, line: int) -> Fraction:
    if (number := _parse_fraction(text)) is None:
        raise InputError(
            f"Line {line} has {format_quoted(text)} where a number belongs, such as 2, 0.5 or 1/3."
        )
    return number


def _skip_headings(lines: list[Line], names: Container[str] = ()) -> list[Line]:
    """Skip the first lines down to the last one that ends in a word, if no number or name comes before it."""
    start = 0
    for row, (_, cells) in enumerate(lines[:-1]):
        if _NUMBER_LIKE.fullmatch(_strip_currency(cells[-1])) or " ".join(cells[:-1] or cells) in names:
            break
        if names or cells[-1] not in MISSING_MARKERS:
            start = row + 1
    return lines[start:]


def _add_number(numbers: dict[str, Fraction], name: str, number: Fraction, line: int) -> None:
    if name in numbers and numbers[name] != number:
        raise InputError(f"Line {line} gives {format_quoted(name)} a second, different number.")
    numbers[name] = number


def _normalize_layout(lines: list[Line]) -> list[Line]:
    """Transpose a horizontal file, move leading numbers last, or drop the remarks after the numbers."""
    _, names = lines[0]
    last, cells = lines[-1]
    is_horizontal = len(lines) == 2 and len(names) == len(cells) and all(map(_is_number, cells))
    if is_horizontal and not _is_number(names[0]) and not _is_number(names[-1]):
        return [(last, list(pair)) for pair in zip(names, cells, strict=True)]
    if _is_number(cells[0]) and not any(_is_number(cells[-1]) for _, cells in lines):
        return [(line, [*name, first]) for line, (first, *name) in lines]
    has_remarks = cells[1:] and _is_number(cells[1])
    if has_remarks and not any(_STARTS_AS_NUMBER.match(cell) for _, cells in lines for cell in cells[2:]):
        return [(line, cells[:2]) for line, cells in lines]
    return lines


def _split_distance_rows(lines: list[Line]) -> list[DistanceRow]:
    if _is_bare_matrix(lines):
        named = [(line, [f"h{row}", *cells]) for row, (line, cells) in enumerate(lines, 1)]
        return _split_matrix(named, _list_row_names(named))
    for top, (_, header) in enumerate(lines[:-1][:_MAX_TITLE_LINES]):
        names = _list_row_names(lines[top + 1 :])
        if len(header) <= len(names) + 1 and sorted(columns := header[-len(names) :]) == sorted(names):
            return _split_matrix(lines[top + 1 :], columns)
    body = _skip_headings(lines)
    if all(len(cells) == 3 and _is_number(cells[1]) <= _is_number(cells[0]) for _, cells in body):
        return [(line, first, [(second, text)]) for line, (first, second, text) in body]
    if body != lines:
        raise InputError("A matrix of distances needs the same names on its rows and on its columns.")
    return _split_matrix(lines, _list_row_names(lines))


def _is_bare_matrix(lines: list[Line]) -> bool:
    """Return whether the lines are a square of numbers with zeros on its diagonal."""
    return all(
        len(cells) == len(lines) and _is_number(cells[0]) and not cells[row].strip("0.,") and cells[row]
        for row, (_, cells) in enumerate(lines)
    )


def _list_row_names(lines: list[Line]) -> list[str]:
    return [cells[0] for _, cells in lines]


def _split_matrix(lines: list[Line], columns: list[str]) -> list[DistanceRow]:
    for line, cells in lines:
        if len(cells) > len(columns) + 1:
            raise InputError(f"Line {line} has more distances than the matrix has rows.")
    return [(line, name, list(zip(columns, cells, strict=False))) for line, (name, *cells) in lines]
