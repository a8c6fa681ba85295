"""A bit-sliced matrix of codes: packed by row to compare two rows, and by example to eliminate many rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.label_matrix import is_different
from teachdim.core.value_sets import ValueSets
from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import Array
from teachdim.solvers.bitset import (
    count_bits_along_axis,
    count_word_bits,
    count_words,
    find_lowest_bit,
    pack_bits,
    unpack_bits,
)

_MAX_BITSET_BITS = 1 << 27
_MAX_BITS_PER_CELL = 16
_CELLS_PER_CHUNK = 1 << 21
_MAX_SET_VALUED_BITS = 1 << 33

#: As in `LabelMatrix.overlap_groups`.
type OverlapGroups = Sequence[tuple[ValueSets, Array]]


class PackedTable(NamedTuple):
    """The bit planes of a matrix of codes. An example is a pair of a column and a code.

    If `can_store_bitsets` is false, ``eliminated_rows`` is a one-row buffer that `load_code` overwrites.
    """

    planes: Array  # [bit, word, row]: the columns whose code has that bit
    #: [word, row]: the columns whose cell is known. It has no words if all are known and unambiguous.
    observed_mask: Array
    #: [word, row]: the cells whose code may overlap another; no words if there are none. Unequal planes do
    #: not imply a difference on such a cell, so `compute_difference_word` looks it up in ``eliminated_rows``.
    ambiguous_mask: Array
    eliminated_rows: Array  # [example, word]: the rows that the example contradicts
    first_example: Array  # [column]: the index of the example with code 0; the other codes follow it
    #: [column, bit, word]: the rows whose code has that bit, and last the rows whose cell is known.
    #: It has no columns if ``eliminated_rows`` stores every example.
    column_planes: Array


def can_store_bitsets(row_count: int, column_count: int, value_count: int) -> bool:
    """Return whether one bit per row and value is small, in total or relative to the table."""
    return row_count * value_count <= _MAX_BITSET_BITS or value_count <= _MAX_BITS_PER_CELL * column_count


def pack_table(cells: Array, overlap_groups: OverlapGroups = ()) -> PackedTable:
    """Pack a matrix of codes, in which a negative one is unknown. Time and memory are linear in the cells."""
    row_count, column_count = cells.shape
    max_code = int(cells.max(initial=1))
    bit_count = max_code.bit_length()
    is_complete = cells.min(initial=0) >= 0 and not overlap_groups
    planes = np.empty((bit_count, count_words(column_count), row_count), np.int64)
    observed_mask = np.empty((0 if is_complete else count_words(column_count), row_count), np.int64)
    column_planes = np.zeros((column_count, bit_count + 1, count_words(row_count)), np.int64)
    chunk_words = 1 + _CELLS_PER_CHUNK // (64 * max(column_count, 1))
    for word in range(0, -(-row_count // 64), chunk_words):
        word_range = slice(word, word + chunk_words)
        row_range = slice(64 * word, 64 * (word + chunk_words))
        chunk = cells[row_range]
        for bit in range(bit_count):
            has_bit = chunk & 1 << bit != 0
            planes[bit, :, row_range] = pack_bits(has_bit).T
            column_planes[:, bit, word_range] = find_contradicting_rows(has_bit, 0).T
        column_planes[:, -1, word_range] = find_contradicting_rows(chunk, -1).T
        if not is_complete:
            observed_mask[:, row_range] = pack_bits(chunk >= 0).T
    value_counts = (
        np.full(column_count, 2) if max_code == 1 else np.maximum(cells.max(axis=0), 1).astype(np.int64) + 1
    )
    for sets, columns in overlap_groups:
        value_counts[columns] = min(len(sets), max_code + 1)
    first_example = np.cumsum(value_counts) - value_counts
    example_count = int(value_counts.sum())
    if overlap_groups and row_count * example_count > _MAX_SET_VALUED_BITS:
        raise InputError(
            f"With sets of values or ranges, the limit for rows × values is {_MAX_SET_VALUED_BITS:,}, "
            f"and this table has {row_count * example_count:,}."
        )
    if not overlap_groups and not can_store_bitsets(row_count, column_count, example_count):
        eliminated_rows = np.zeros((1, count_words(row_count)), np.int64)  # a checkpoint hashes it
    else:
        eliminated_rows = np.empty((example_count, count_words(row_count)), np.int64)
        _fill_eliminated_rows(column_planes, value_counts, eliminated_rows)
        column_planes = column_planes[:0].copy()
    ambiguous_mask = np.zeros((len(observed_mask) if overlap_groups else 0, row_count), np.int64)
    for sets, columns in overlap_groups:
        _restore_overlapping_rows(sets, first_example[columns], value_counts[columns[0]], eliminated_rows)
        _mark_ambiguous_cells(sets, cells, columns, ambiguous_mask)
    return PackedTable(
        planes=planes,
        observed_mask=observed_mask,
        ambiguous_mask=ambiguous_mask,
        eliminated_rows=eliminated_rows,
        first_example=first_example,
        column_planes=column_planes,
    )


def _restore_overlapping_rows(
    sets: ValueSets, first_examples: Array, code_count: int, eliminated_rows: Array
) -> None:
    """Make each example of some columns eliminate only the rows that every overlapping code eliminates."""
    examples = first_examples + np.arange(code_count)[:, None]
    unequal_rows = eliminated_rows[examples]  # [code, column, word]
    for code, overlaps in enumerate(sets.overlaps[:code_count, :code_count]):
        eliminated_rows[examples[code]] = np.bitwise_and.reduce(unequal_rows[overlaps])


def _mark_ambiguous_cells(sets: ValueSets, cells: Array, columns: Array, ambiguous_mask: Array) -> None:
    """Set the bits of ``ambiguous_mask[word, row]`` for the ascending ``columns``."""
    first_word = columns[0] >> 6
    is_ambiguous = np.zeros((len(cells), columns[-1] + 1 - 64 * first_word), bool)
    is_ambiguous[:, columns - 64 * first_word] = sets.find_ambiguous_cells(cells.take(columns, axis=1))
    words = pack_bits(is_ambiguous).T
    ambiguous_mask[first_word : first_word + len(words)] |= words


def find_row_differences(table: PackedTable, cells: Array, first_rows: Array, second_rows: Array) -> Array:
    """Return ``[pair, column]``: whether the rows differ. The index arrays are broadcast to one dimension."""
    first_rows, second_rows = np.broadcast_arrays(first_rows, second_rows)
    differences = is_different(cells[first_rows], cells[second_rows])
    if len(table.ambiguous_mask):
        words = table.ambiguous_mask[:, first_rows] | table.ambiguous_mask[:, second_rows]
        pairs, columns = np.nonzero(differences & unpack_bits(np.ascontiguousarray(words.T), cells.shape[1]))
        examples = table.first_example[columns] + cells[first_rows[pairs], columns]
        rows = second_rows[pairs]
        differences[pairs, columns] = table.eliminated_rows[examples, rows >> 6] >> (rows & 63) & 1
    return differences


def copy_for_thread(table: PackedTable) -> PackedTable:
    """Return the table with a private buffer, so that threads can call `load_example` concurrently."""
    if len(table.column_planes) == 0:
        return table
    return table._replace(eliminated_rows=np.zeros_like(table.eliminated_rows))


def get_eliminated_rows(table: PackedTable, columns: Array, codes: Array) -> Array:
    """Return ``[index, word]``: the rows that ``codes[index]`` in ``columns[index]`` contradicts."""
    if not len(table.column_planes):
        return table.eliminated_rows[table.first_example[columns] + codes]
    planes = table.column_planes[columns]
    masks = -(codes[:, None] >> np.arange(len(table.planes)) & 1)
    return np.bitwise_or.reduce(planes[:, :-1] ^ masks[:, :, None], axis=1) & planes[:, -1]


def count_eliminated_rows(table: PackedTable, cells: Array) -> Array:
    """Return the number of rows that each example contradicts. ``table`` is ``pack_table(cells)``."""
    if not len(table.column_planes):
        return count_bits_along_axis(table.eliminated_rows)
    histograms = (np.bincount(codes[codes >= 0], minlength=2) for codes in cells.T)
    return np.concatenate([histogram.sum() - histogram for histogram in histograms])


@kernel
def _fill_eliminated_rows(column_planes: Array, value_counts: Array, eliminated_rows: Array) -> None:
    """Write the rows that each example contradicts to ``eliminated_rows[example, word]``."""
    example = 0
    for column in range(len(value_counts)):
        for code in range(value_counts[column]):
            _compute_eliminated_rows(column_planes[column], code, eliminated_rows[example])
            example += 1


@subroutine
def _compute_eliminated_rows(planes: Array, code: int, eliminated_rows: Array) -> None:
    """Write the rows that ``code`` contradicts, given one column's ``planes[bit, word]``."""
    observed_rows = planes[len(planes) - 1]
    for bit in range(len(planes) - 1):
        plane = planes[bit]
        mask = -(code >> bit & 1)
        accumulator_mask = -1 if bit else 0
        for word in range(len(eliminated_rows)):
            eliminated_rows[word] = (
                eliminated_rows[word] & accumulator_mask | (plane[word] ^ mask) & observed_rows[word]
            )


@inline
def load_code(table: PackedTable, column: int, code: int) -> int:
    """Return the index of ``(column, code)`` in ``table.eliminated_rows``, valid until the next load."""
    if len(table.column_planes) == 0:
        return table.first_example[column] + code
    _compute_eliminated_rows(table.column_planes[column], code, table.eliminated_rows[0])
    return 0


_is_different = inline(is_different)


@inline
def has_known_difference(first: Array, second: Array) -> bool:
    """Return whether two rows of codes differ on a cell that is known in both."""
    column = 0
    while column < len(first) and not _is_different(first[column], second[column]):
        column += 1
    return column < len(first)


def find_contradicting_rows(cells: Array, code: int) -> Array:
    """Return ``[word, column]``: the rows whose cell is known and is not ``code``."""
    rows = np.zeros((count_words(len(cells)), cells.shape[1]), np.int64)
    cells = np.ascontiguousarray(cells, np.int16).view()
    cells.setflags(write=False)  # Numba would compile again for a writable array
    _mark_contradicting_rows(cells, code, rows)
    return rows


@kernel
def _mark_contradicting_rows(cells: Array, code: int, rows: Array) -> None:
    """Set the bits of ``rows[word, column]`` for `find_contradicting_rows`."""
    for row in range(len(cells)):
        codes = cells[row]
        words = rows[row >> 6]
        bit = 1 << (row & 63)
        for column in range(len(codes)):
            words[column] |= bit if (codes[column] != np.int16(code)) & (codes[column] >= 0) else 0


@inline
def load_example(table: PackedTable, row: int, column: int) -> int:
    """Call `load_code` with the code of ``row`` in ``column``."""
    return load_code(table, column, _get_code(table, row, column))


@inline
def _get_code(table: PackedTable, row: int, column: int) -> int:
    code = 0
    for bit in range(len(table.planes)):
        code |= (table.planes[bit, column >> 6, row] >> (column & 63) & 1) << bit
    return code


@subroutine
def _find_overlapping_columns(table: PackedTable, first: int, second: int, word: int, columns: int) -> int:
    """Return those of ``columns``, one word of known cells, on which ``first`` and ``second`` overlap."""
    overlapping = 0
    while columns:
        bit = find_lowest_bit(columns)
        columns &= columns - 1
        column = 64 * word + bit
        example = table.first_example[column] + _get_code(table, first, column)
        overlapping |= (~table.eliminated_rows[example, second >> 6] >> (second & 63) & 1) << bit
    return overlapping


@inline
def compute_difference_word(table: PackedTable, first: int, second: int, word: int) -> int:
    """Return one word of the set of columns on which rows ``first`` and ``second`` differ."""
    columns = 0
    for bit in range(len(table.planes)):
        columns |= table.planes[bit, word, first] ^ table.planes[bit, word, second]
    if len(table.observed_mask):
        columns &= table.observed_mask[word, first] & table.observed_mask[word, second]
        if len(table.ambiguous_mask):
            ambiguous = columns & (table.ambiguous_mask[word, first] | table.ambiguous_mask[word, second])
            if ambiguous:
                columns ^= _find_overlapping_columns(table, first, second, word, ambiguous)
    return columns


@subroutine
def count_differences(table: PackedTable, target: int, counts: Array, scratch: Array) -> None:
    """Write each row's Hamming distance from ``target`` to ``counts[row]``, in loops that vectorise.

    ``scratch`` has one word per row.
    """
    for word in range(table.planes.shape[1]):
        plane = table.planes[0, word]
        accumulator_mask = -1 if word else 0
        target_word = plane[target]
        if len(table.planes) > 1 or len(table.observed_mask):
            _compute_difference_words(table, target, word, scratch)
            plane = scratch
            target_word = 0
        for row in range(len(plane)):
            counts[row] = (counts[row] & accumulator_mask) + count_word_bits(plane[row] ^ target_word)


@inline
def _compute_difference_words(table: PackedTable, target: int, word: int, differences: Array) -> None:
    """Write `compute_difference_word` of ``target`` and each row to ``differences[row]``."""
    for bit in range(len(table.planes)):
        plane = table.planes[bit, word]
        target_word = table.planes[bit, word, target]
        accumulator_mask = -1 if bit else 0
        for row in range(len(plane)):
            differences[row] = differences[row] & accumulator_mask | plane[row] ^ target_word
    if len(table.observed_mask):
        observed = table.observed_mask[word]
        target_word = table.observed_mask[word, target]
        for row in range(len(observed)):
            differences[row] &= observed[row] & target_word
    if len(table.ambiguous_mask):
        ambiguous_words = table.ambiguous_mask[word]
        target_word = table.ambiguous_mask[word, target]
        for row in range(len(ambiguous_words)):
            ambiguous = differences[row] & (ambiguous_words[row] | target_word)
            if ambiguous:
                differences[row] ^= _find_overlapping_columns(table, target, row, word, ambiguous)
