"""The matrix of a NEXUS or TNT file: rows of symbols, in which brackets group the states of one cell."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from teachdim.core.display import format_count, format_quoted
from teachdim.core.errors import InputError
from teachdim.core.label_matrix import check_size
from teachdim.core.names import normalize_text
from teachdim.io.files import check_allocation
from teachdim.io.formats.character_states import (
    GAP,
    Alphabet,
    StateEncoder,
    States,
    get_gap_states,
    record_gap_rule,
)
from teachdim.io.formats.declared_values import make_distinct_labels
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.grid import Grid

QUOTED_WORD = r"'(?:[^']|'')*+'"
_ROW_NAME = re.compile(rf"\s*+({QUOTED_WORD}|\S+)")
#: A group of states, a run of other symbols, or an unmatched bracket.
_CELL_RUN = re.compile(rf"\s*?(\n|\([^(){{}}]*\)|\{{[^(){{}}]*\}}|{QUOTED_WORD}|[^\s(){{}}]+|\S)")
_STATE_WORD = re.compile(rf"{QUOTED_WORD}|[^\s,/&]+")
_SYMBOL_RANGE = re.compile(r"(\w)\s*~\s*(\w)")
_BYTES_PER_CHARACTER = 16  # a list entry and two codes


@dataclass
class MatrixFormat:
    """The settings of NEXUS's FORMAT command."""

    #: The declared symbols of discrete characters, in the order of their state labels. Empty allows any.
    symbols: str = ""
    missing: str = "?"
    gap: str = GAP
    match_symbol: str = ""
    equates: dict[str, str] = field(default_factory=dict)
    respects_case: bool = False
    has_tokens: bool = False
    has_row_names: bool = True
    is_interleaved: bool = False
    is_transposed: bool = False


class Character(NamedTuple):
    #: None for a discrete character.
    alphabet: Alphabet | None
    state_labels: tuple[str, ...] = ()


class MatrixRow(NamedTuple):
    name: str
    line_number: int
    cells: list[str]


class Matrix(NamedTuple):
    cells: np.ndarray
    taxa: list[str]
    headings: list[str]  # empty for a character without a name


def unquote_word(word: str) -> str:
    if len(word) > 1 and word[0] == word[-1] in "'\"":
        return normalize_text(word[1:-1].replace("''", "'"))
    return normalize_text(word)


def get_name_key(name: str) -> str:
    """NEXUS names ignore case, and an underscore equals a space."""
    return name.replace("_", " ").casefold()


def expand_symbols(text: str) -> str:
    """Return the symbols of a list such as ``0~3 9``."""
    expanded = _SYMBOL_RANGE.sub(
        lambda match: "".join(map(chr, range(ord(match[1]), ord(match[2]) + 1))), text
    )
    return "".join(expanded.replace(",", " ").split())


def parse_rows(
    text: str, line_number: int, shape: tuple[int | None, int | None], matrix_format: MatrixFormat
) -> list[MatrixRow]:
    """Split a matrix that starts on line ``line_number``.

    In ``shape``, a row count of None is not checked, and a cell count of None is that of the first row.
    """
    row_count, cell_count = shape
    check_allocation(_BYTES_PER_CHARACTER * len(text))
    rows: list[MatrixRow] = []
    row_by_key: dict[str, MatrixRow] = {}
    for index, segment in enumerate(
        _iter_segments(text, line_number, cell_count or len(text), matrix_format)
    ):
        key = get_name_key(segment.name) if matrix_format.has_row_names else str(index % (row_count or 1))
        if matrix_format.is_interleaved and key in row_by_key:
            row_by_key[key].cells.extend(segment.cells)
        else:
            row_by_key[key] = segment
            rows.append(segment)
    expected = "the file declares" if cell_count else "the first row has"
    cell_count = cell_count or sum(len(row.cells) for row in rows[:1])
    for row in rows:
        if len(row.cells) != cell_count:
            raise InputError(
                f"The row {format_quoted(row.name)} on line {row.line_number} has "
                f"{format_count(len(row.cells), 'cell')}, but {expected} {cell_count:,}."
            )
    if not rows or row_count not in (None, len(rows)):
        raise InputError(
            f"The matrix has {format_count(len(rows), 'row')}, but the file declares {row_count}."
        )
    check_size(len(rows), cell_count)
    return rows


def _iter_segments(
    text: str, line_number: int, cell_count: int, matrix_format: MatrixFormat
) -> Iterator[MatrixRow]:
    """Yield each row, or in an interleaved matrix each line."""
    offset = 0
    scanned_offset = 0
    while name_match := _ROW_NAME.match(text, offset):
        line_number += text.count("\n", scanned_offset, name_match.start(1))
        scanned_offset = name_match.start(1)
        name = unquote_word(name_match[1]) if matrix_format.has_row_names else ""
        offset = name_match.end() if matrix_format.has_row_names else name_match.start(1)
        cells: list[str] = []
        while len(cells) < cell_count and (run_match := _CELL_RUN.match(text, offset)):
            offset = run_match.end()
            run = run_match[1]
            if run == "\n":
                if matrix_format.is_interleaved:
                    break
            elif matrix_format.has_tokens or run[0] in "({":
                cells.append(run)
            else:
                cells.extend(run)
        yield MatrixRow(name=name, line_number=line_number, cells=cells)


def encode_rows(
    rows: list[MatrixRow],
    characters: list[Character],
    matrix_format: MatrixFormat,
    encoder: StateEncoder,
    options: ReadOptions,
) -> np.ndarray:
    """Return the cell codes, with a row per taxon and a column for each of ``characters``."""
    tokens = list(dict.fromkeys(chain.from_iterable(row.cells for row in rows)))
    index_by_token = {token: index for index, token in enumerate(tokens)}
    cells = np.array([np.fromiter(map(index_by_token.__getitem__, row.cells), np.int32) for row in rows])
    if matrix_format.is_transposed:
        cells = cells.T
    if matrix_format.match_symbol in index_by_token:
        cells = np.where(cells == index_by_token[matrix_format.match_symbol], cells[0], cells)
    if matrix_format.gap in index_by_token:
        record_gap_rule(options)

    columns_by_key: dict[tuple[int, tuple[str, ...]], list[int]] = {}
    for column, character in enumerate(characters):
        columns_by_key.setdefault((id(character.alphabet), character.state_labels), []).append(column)
    code_by_index = np.zeros(len(tokens), np.int32)
    for columns in columns_by_key.values():
        character = characters[columns[0]]
        decoder = _CellDecoder(character, matrix_format, get_gap_states(options))
        indices = cells[:, columns]
        for index in np.unique(indices).tolist():
            try:
                states = decoder.decode_cell(tokens[index])
            except KeyError as error:
                row, offset = np.argwhere(indices == index)[0]
                location = rows[columns[offset] if matrix_format.is_transposed else row]
                raise InputError(
                    f"The row {format_quoted(location.name)} on line {location.line_number} has "
                    f"{format_quoted(error.args[0])} for character {columns[offset] + 1}, which is not a "
                    "declared symbol or state."
                ) from error
            code_by_index[index] = encoder.encode_states(states, is_sequence=character.alphabet is not None)
        cells[:, columns] = code_by_index[indices]
    return cells


def build_included_grid(
    matrix: Matrix, is_included: np.ndarray, encoder: StateEncoder, options: ReadOptions
) -> Grid:
    """Return the grid of the characters that the file includes, or that ``keep`` names."""
    grid = encoder.build_grid(matrix.cells, matrix.headings, matrix.taxa)
    if is_included.all():
        return grid
    names = grid.column_names  # unnamed characters keep their numbers
    columns = [column for column, name in enumerate(names) if is_included[column] or name in options.keep]
    if excluded_count := len(names) - len(columns):
        options.notes.append(f"left out {format_count(excluded_count, 'character')} that the file excludes")
    return encoder.build_grid(matrix.cells[:, columns], [names[column] for column in columns], matrix.taxa)


def join_matrices(matrices: list[Matrix], encoder: StateEncoder) -> Matrix:
    """Match the rows by taxon. A taxon that a matrix omits is unknown on its characters."""
    if len(matrices) == 1:
        return matrices[0]
    row_by_key: dict[str, int] = {}
    taxa = []
    row_indices = []
    for matrix in matrices:
        keys = [get_name_key(name) or f"_{index}" for index, name in enumerate(matrix.taxa)]
        if len(set(keys)) < len(keys):
            raise InputError("The matrices cannot be joined, because a taxon occurs twice in one.")
        taxa += [name for key, name in zip(keys, matrix.taxa, strict=True) if key not in row_by_key]
        row_indices.append([row_by_key.setdefault(key, len(row_by_key)) for key in keys])
    headings = [heading for matrix in matrices for heading in matrix.headings]
    check_size(len(taxa), len(headings))
    check_allocation(4 * len(taxa) * len(headings))
    cells = np.full((len(taxa), len(headings)), encoder.encode_states((), is_sequence=False), np.int32)
    start = 0
    for matrix, rows in zip(matrices, row_indices, strict=True):
        cells[rows, start : start + len(matrix.headings)] = matrix.cells
        start += len(matrix.headings)
    return Matrix(cells=cells, taxa=taxa, headings=headings)


class _CellDecoder:
    """Finds the states of one character's cells. An undeclared symbol raises `KeyError`."""

    def __init__(self, character: Character, matrix_format: MatrixFormat, gap_states: States) -> None:
        self._format = matrix_format
        self._is_sequence = character.alphabet is not None
        self._equates = {self._get_key(symbol): cell for symbol, cell in matrix_format.equates.items()}
        self._accepts_any_symbol = not (self._is_sequence or matrix_format.symbols)
        symbols = matrix_format.symbols or ("" if self._is_sequence else "0123456789")
        label_by_symbol = _map_state_labels(symbols, () if self._is_sequence else character.state_labels)
        self._states_by_key: dict[str, States] = {
            self._get_key(symbol): (label,) for symbol, label in label_by_symbol.items()
        }
        if matrix_format.has_tokens:
            for name, label in zip(character.state_labels, label_by_symbol.values(), strict=False):
                self._states_by_key[self._get_key(name)] = (label,)
            self._accepts_any_symbol &= not character.state_labels
        self._states_by_key.update(character.alphabet or {})
        self._states_by_key[self._get_key(matrix_format.gap)] = gap_states
        self._states_by_key[self._get_key(matrix_format.missing)] = ()
        self._states_by_key.setdefault("?", ())

    def decode_cell(self, cell: str) -> States:
        """Polymorphic and uncertain cells alike are the union of their members."""
        cell = self._equates.get(self._get_key(cell), cell)
        members = [cell]
        if len(cell) > 2 and cell[0] in "({":
            inner = cell[1:-1]
            members = _STATE_WORD.findall(inner) if self._format.has_tokens else list(expand_symbols(inner))
            members = [member for member in members if member not in ("/", "&")]
        state_sets = list(map(self._decode_symbol, members))
        if not all(state_sets):
            return ()
        return tuple(sorted(set(chain.from_iterable(state_sets))))

    def _decode_symbol(self, symbol: str) -> States:
        key = self._get_key(symbol)
        if key in self._states_by_key:
            return self._states_by_key[key]
        if self._accepts_any_symbol and (key.isalnum() or (self._format.has_tokens and len(key) > 1)):
            return (key if len(key) == 1 else key.lower(),)
        raise KeyError(symbol)

    def _get_key(self, symbol: str) -> str:
        key = unquote_word(symbol).replace("_", " ") if len(symbol) > 1 else symbol
        return key if self._format.respects_case and not self._is_sequence else key.upper()


def _map_state_labels(symbols: str, state_labels: tuple[str, ...]) -> Mapping[str, str]:
    """Return each symbol's label. ``_`` leaves a state unnamed, and equal labels give way to the symbols."""
    label_by_symbol = {symbol: symbol for symbol in symbols}
    label_by_symbol |= {
        symbol: label for symbol, label in zip(symbols, state_labels, strict=False) if label not in ("", "_")
    }
    if len(set(label_by_symbol.values())) < len(label_by_symbol):
        return {symbol: symbol for symbol in symbols}
    if not state_labels:
        return label_by_symbol
    named_labels = list(label_by_symbol.values())[: len(state_labels)]
    distinct_labels = make_distinct_labels(named_labels)
    return {symbol: distinct_labels.get(label, label) for symbol, label in label_by_symbol.items()}
