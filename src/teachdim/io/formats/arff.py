"""Weka's ARFF, dense or sparse, with the lexical rules of Weka's own reader."""

import re
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from itertools import batched, chain
from typing import NamedTuple

import numpy as np

from teachdim.core.display import format_count, format_quoted
from teachdim.core.errors import InputError
from teachdim.core.label_matrix import check_size
from teachdim.core.names import normalize_text
from teachdim.core.parameters import format_parameter
from teachdim.io.files import SourceFile, check_allocation, iter_lines
from teachdim.io.formats.declared_values import make_distinct_labels
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.grid import Grid, Schema, StringPool

_START = re.compile(r"(?:\s|%.*+)*+@(?:relation|attribute)\b", re.I)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
#: Commas and whitespace both separate tokens. A lone quote is one that is never closed.
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}}'"]|[^\s,{{}}%]+""")
_COMMA_FIELD = re.compile(rf"(?:^|,)\s*+({_QUOTED}|[^,%]*)\s*(?:%.*)?")
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_CHARACTER_BY_ESCAPE = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_NUMERIC_TYPES = ("numeric", "real", "integer")
_MISSING_TOKENS = ("?", "")  # only without quotes


class _Line(NamedTuple):
    number: int
    text: str


class _Attribute(NamedTuple):
    name: str
    is_numeric: bool
    #: The values of a nominal attribute, or None.
    values: frozenset[str] | None
    #: The token for a cell that a sparse row omits.
    default_token: str


def is_arff(source: SourceFile) -> bool:
    return bool(_START.match(source.text))


def read_arff(source: SourceFile, options: ReadOptions) -> Grid:
    """Read the table, without an attribute called ``class`` unless an option names it."""
    numbered_lines = enumerate(map(str.strip, iter_lines(source.text)), 1)
    lines = (_Line(number, text) for number, text in numbered_lines if text and not text.startswith("%"))
    attributes = []
    for line in lines:
        if line.text.casefold().startswith("@data"):
            break
        if not line.text.casefold().startswith("@relation"):
            attributes.append(_parse_attribute(line))
    else:
        raise InputError("An ARFF file needs a line @data before its rows.")
    if not attributes:
        raise InputError("An ARFF file needs @attribute lines before @data.")
    return _drop_class_attribute(_parse_data(list(lines), attributes), options)


def _drop_class_attribute(grid: Grid, options: ReadOptions) -> Grid:
    headings = list(grid.headings or ())
    referenced_names = (options.label, options.names, *options.keep, *options.ignore)
    for index, name in enumerate(headings):
        if name.casefold() == "class" and name not in referenced_names and not options.literal:
            hint = format_parameter("label")
            options.notes.append(f"left out {format_quoted(name)} as an outcome (see {hint})")
            del headings[index]
            return replace(grid, cells=np.delete(grid.cells, index, axis=1), headings=headings)
    return grid


def _split_tokens(text: str) -> list[str]:
    tokens = _TOKEN.findall(text)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _split_comma_fields(text: str) -> list[str]:
    """Split at commas only, for files with empty cells or unquoted spaces, which Weka itself rejects."""
    return [field.strip() for field in _COMMA_FIELD.findall(text)]


def _unquote_token(token: str) -> str:
    if len(token) > 1 and token[0] == token[-1] in "'\"":
        return _ESCAPE.sub(_decode_escape, token[1:-1])
    return token


def _decode_escape(match: re.Match[str]) -> str:
    escape = match[1]
    return chr(int(escape, 8)) if escape[0] in "01234567" else _CHARACTER_BY_ESCAPE.get(escape, escape)


def _parse_attribute(line: _Line) -> _Attribute:
    tokens = _split_tokens(line.text)
    if len(tokens) >= 3 and tokens[0].casefold() == "@attribute":
        name = normalize_text(_unquote_token(tokens[1]))
        type_name = tokens[2].casefold()
        if type_name == "relational":
            raise InputError(f"Line {line.number} declares a relational attribute, which is not supported.")
        if type_name == "{" and "}" in tokens:
            value_tokens = tokens[3 : tokens.index("}")]
            value_tokens += _split_comma_fields(line.text.partition("{")[2].rpartition("}")[0])
            values = frozenset(map(_unquote_token, value_tokens))
            return _Attribute(name=name, is_numeric=False, values=values, default_token=value_tokens[0])
        if type_name.startswith((*_NUMERIC_TYPES, "string", "date")):
            is_numeric = type_name.startswith(_NUMERIC_TYPES)
            return _Attribute(name=name, is_numeric=is_numeric, values=None, default_token="0")
    raise InputError(f"Line {line.number}, {format_quoted(line.text)}, is not an ARFF attribute.")


def _parse_data(lines: list[_Line], attributes: list[_Attribute]) -> Grid:
    check_size(len(lines), len(attributes))
    check_allocation(4 * len(lines) * len(attributes))
    code_by_token: dict[str, int] = {}
    all_tokens = chain.from_iterable(_parse_row(line, attributes) for line in lines)
    codes = (code_by_token.setdefault(token, len(code_by_token)) for token in all_tokens)
    cells = np.fromiter(codes, np.int32).reshape(len(lines), len(attributes))
    tokens = list(code_by_token)
    pool = StringPool()
    for column, attribute in zip(cells.T, attributes, strict=True):
        distinct_codes, first_rows, inverse = np.unique(column, return_index=True, return_inverse=True)
        values = [
            _parse_value(tokens[code], attribute, lines[row])
            for code, row in zip(distinct_codes.tolist(), first_rows.tolist(), strict=True)
        ]
        column[:] = pool.encode_texts(_format_values(values))[inverse]
    headings = [attribute.name for attribute in attributes]
    nominal_headings = frozenset(attribute.name for attribute in attributes if attribute.values)
    return Grid(
        cells=cells,
        texts=pool.texts,
        headings=headings,
        schema=Schema.TYPED,
        nominal_headings=nominal_headings,
    )


def _format_values(values: list[str | None]) -> Iterable[str]:
    label_by_value = make_distinct_labels(value for value in values if value is not None)
    return ("?" if value is None else label_by_value[value] for value in values)


def _parse_value(token: str, attribute: _Attribute, line: _Line) -> str | None:
    """Return the value of a cell, with one notation for each number, or None if it is missing."""
    if token in _MISSING_TOKENS:
        return None
    value = _unquote_token(token)
    if attribute.values is not None and value in attribute.values:
        return value
    if attribute.is_numeric and _NUMBER.fullmatch(value):
        digits = f"{Decimal(value) or Decimal(0):f}"
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits
    if value == "?" or (attribute.is_numeric and value.casefold() == "nan"):
        return None
    if attribute.values is None and not attribute.is_numeric:
        return value
    raise InputError(
        f"Line {line.number} has {format_quoted(value)}, not a value of {format_quoted(attribute.name)}."
    )


def _parse_row(line: _Line, attributes: list[_Attribute]) -> list[str]:
    tokens = _split_tokens(line.text)
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":  # the row's weight
        del tokens[-3:]
    if "'" in tokens or '"' in tokens:
        raise InputError(f"Line {line.number} has a quote that is never closed.")
    if line.text.startswith("{"):
        return _parse_sparse_row(tokens, line, attributes)
    if len(tokens) == len(attributes):
        return tokens
    if len(fields := _split_comma_fields(line.text)) == len(attributes) and "," in line.text:
        return fields
    raise InputError(
        f"Line {line.number} has {format_count(len(tokens), 'value')} for "
        f"{format_count(len(attributes), 'attribute')}."
    )


def _parse_sparse_row(tokens: list[str], line: _Line, attributes: list[_Attribute]) -> list[str]:
    """Parse a row such as ``{1 x, 3 y}``, in which each other attribute has its first value, or 0."""
    error = InputError(f"Line {line.number} is not a sparse row, which lists attribute indices and values.")
    if tokens[-1] != "}" or len(tokens) % 2:
        raise error
    row = [attribute.default_token for attribute in attributes]
    for index, token in batched(tokens[1:-1], 2, strict=True):
        if not re.fullmatch("[0-9]{1,9}", index) or int(index) >= len(row):
            raise error
        row[int(index)] = token
    return row
