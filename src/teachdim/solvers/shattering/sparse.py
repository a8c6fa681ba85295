"""The largest shattered set of a sparse table.

Any two columns of a shattered set share positive rows. So each choice of the first column leaves a small
dense subtable, its neighborhood, for the backtracking search.
"""

from typing import NamedTuple

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.primitives import Array, fill_array, is_flag_set, to_unsigned
from teachdim.solvers.shattering.search import (
    COMPLETE_SEARCH,
    END_SLOT,
    ROW_COUNT,
    ShatteringStack,
    create_shattering_stack,
    search_shattered_set,
)
from teachdim.solvers.shattering.solver import DEFAULT_SETTINGS, ShatteringSettings, ShatteringSolver
from teachdim.solvers.simd import LANE_COUNT
from teachdim.solvers.sparse_table import SparseTable
from teachdim.solvers.status import EXHAUSTED, FOUND, INFINITE_COST, NEEDS_CAPACITY, PAUSED

#: The fields of `_Neighborhood.cursor`: the first column's index, and the size of its subtable.
_NEXT_INDEX, _WORD_COUNT, _CANDIDATE_COUNT = range(3)
_INITIAL_WORD_CAPACITY = 4
_INITIAL_CANDIDATE_CAPACITY = 16


class _Neighborhood(NamedTuple):
    """Scratch arrays for the subtable of one first column."""

    column_ranks: Array  # [column]: its index in the order of minority counts
    shared_counts: Array  # [column]: the positive rows that it shares with the first column; 0 between uses
    row_numbers: Array  # [row]: its number in the subtable, from 1; 0 between uses
    candidates: Array  # [column + 2]: a list of the subtable's columns
    cursor: Array  # [field]


class SparseShatteringSolver(ShatteringSolver):
    """Searches the neighborhood of each column of a `SparseTable`."""

    def __init__(self, table: SparseTable, *, settings: ShatteringSettings = DEFAULT_SETTINGS) -> None:
        positive_counts = np.diff(table.column_starts)
        minority_counts = np.minimum(positive_counts, table.shape[0] - positive_counts)
        columns = minority_counts.argsort(kind="stable")
        super().__init__(columns, minority_counts[columns], settings)
        self._table = table
        self._column_ranks = columns.argsort()

    def _search_range(self, target_size: int, first: int, last: int) -> list[int] | None:
        row_count, column_count = self._table.shape
        neighborhood = _Neighborhood(
            column_ranks=self._column_ranks,
            shared_counts=np.zeros(column_count, np.int64),
            row_numbers=np.zeros(row_count, np.int64),
            candidates=np.zeros(column_count + 2, np.int64),
            cursor=np.zeros(3, np.int64),
        )
        neighborhood.cursor[_NEXT_INDEX] = last - 1
        solution = np.empty(target_size, np.int64)
        word_capacity = _INITIAL_WORD_CAPACITY
        candidate_capacity = _INITIAL_CANDIDATE_CAPACITY
        stop_flag = get_budget().stop_flag
        while True:
            bits = np.zeros((1, word_capacity, candidate_capacity), np.int64)
            stack = create_shattering_stack(bits, np.zeros(candidate_capacity, np.int64), 0, target_size)
            status = _search_neighborhoods(
                self._table, self._columns, neighborhood, stack, word_capacity, first, solution, stop_flag
            )
            if status != NEEDS_CAPACITY:
                return neighborhood.candidates[solution].tolist() if status == FOUND else None
            word_capacity = _extend_capacity(word_capacity, neighborhood.cursor.item(_WORD_COUNT))
            candidate_capacity = _extend_capacity(
                candidate_capacity, neighborhood.cursor.item(_CANDIDATE_COUNT)
            )


def _extend_capacity(capacity: int, required: int) -> int:
    return required * 3 // 2 if capacity < required else capacity


@kernel
def _search_neighborhoods(
    table: SparseTable,
    sorted_columns: Array,
    neighborhood: _Neighborhood,
    stack: ShatteringStack,
    word_capacity: int,
    first: int,
    solution: Array,
    stop_flag: Array,
) -> int:
    """Try the first columns from the cursor down to index ``first``, and return a status code.

    On `FOUND`, ``solution`` has indices into ``neighborhood.candidates``. On `NEEDS_CAPACITY`, the cursor
    has the size of the subtable that did not fit ``stack``.
    """
    target_size = len(solution)
    for index in range(neighborhood.cursor[_NEXT_INDEX], first - 1, -1):
        if is_flag_set(stop_flag):
            return PAUSED
        candidates = neighborhood.candidates[
            : _list_candidates(table, neighborhood, sorted_columns[index], 1 << target_size - 2)
        ]
        if len(candidates) < target_size:
            continue
        # Rows that are negative on every candidate are interchangeable, so 2**target_size suffice.
        row_count = min(
            _assign_row_numbers(table, neighborhood, candidates) + (1 << target_size),
            len(neighborhood.row_numbers),
        )
        neighborhood.cursor[_NEXT_INDEX] = index
        neighborhood.cursor[_WORD_COUNT] = row_count + 63 >> 6
        neighborhood.cursor[_CANDIDATE_COUNT] = len(candidates)
        has_capacity = (
            neighborhood.cursor[_WORD_COUNT] <= word_capacity
            and len(candidates) + LANE_COUNT <= stack.parent_indices.shape[1]
        )
        if has_capacity:
            _fill_subtable(table, neighborhood, candidates, stack, row_count)
        _clear_row_numbers(table, neighborhood, candidates)
        if not has_capacity:
            return NEEDS_CAPACITY
        status = search_shattered_set(
            stack, target_size, 0, 1, INFINITE_COST, COMPLETE_SEARCH, solution, stop_flag
        )
        if status == FOUND:
            return FOUND
    return EXHAUSTED


@inline
def _list_candidates(table: SparseTable, neighborhood: _Neighborhood, column: int, required_rows: int) -> int:
    """List ``column`` and the later columns that share ``required_rows`` positive rows with it."""
    positive_rows = table.rows[table.column_starts[column] : table.column_starts[column + 1]]
    seen_count = 1
    candidate_count = 1
    candidates = neighborhood.candidates
    shared_counts = neighborhood.shared_counts
    for row in positive_rows:
        for other in table.columns[table.row_starts[row] : table.row_starts[row + 1]]:
            candidates[to_unsigned(seen_count)] = other
            seen_count += shared_counts[to_unsigned(other)] == 0
            shared_counts[to_unsigned(other)] += 1
    candidates[0] = column
    for other in candidates[1:seen_count]:
        shared_count = shared_counts[other]
        shared_counts[other] = 0
        if (
            required_rows <= shared_count <= len(positive_rows) - required_rows
            and neighborhood.column_ranks[other] > neighborhood.column_ranks[column]
        ):
            candidates[candidate_count] = other
            candidate_count += 1
    return candidate_count


@inline
def _assign_row_numbers(table: SparseTable, neighborhood: _Neighborhood, candidates: Array) -> int:
    """Number the rows that are positive on some candidate, and return their count."""
    row_count = 0
    for column in candidates:
        for row in table.rows[table.column_starts[column] : table.column_starts[column + 1]]:
            if neighborhood.row_numbers[row] == 0:
                row_count += 1
                neighborhood.row_numbers[row] = row_count
    return row_count


@inline
def _clear_row_numbers(table: SparseTable, neighborhood: _Neighborhood, candidates: Array) -> None:
    for column in candidates:
        for row in table.rows[table.column_starts[column] : table.column_starts[column + 1]]:
            neighborhood.row_numbers[row] = 0


@inline
def _fill_subtable(
    table: SparseTable, neighborhood: _Neighborhood, candidates: Array, stack: ShatteringStack, row_count: int
) -> None:
    """Write the candidates' bits to the root block of ``stack``."""
    stack.blocks[ROW_COUNT, 1] = row_count
    stack.blocks[END_SLOT, 1] = row_count + 63 >> 6
    stack.frames[0].candidate_count = len(candidates)
    for slot in range(stack.blocks[END_SLOT, 1]):
        fill_array(stack.bits[0, slot, : len(candidates)], 0)
    for index, column in enumerate(candidates):
        stack.positive_counts[1, index] = table.column_starts[column + 1] - table.column_starts[column]
        for row in table.rows[table.column_starts[column] : table.column_starts[column + 1]]:
            local_row = neighborhood.row_numbers[row] - 1
            stack.bits[0, local_row >> 6, index] |= 1 << (local_row & 63)
