"""Minimum diagnoses: the columns on which every other row differs from the union of one outcome's rows.

Each outcome is one hitting set problem, with a set of columns for each row of another outcome.
"""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.core.label_matrix import UNKNOWN
from teachdim.runtime.budget import get_budget
from teachdim.runtime.parallel import map_parallel
from teachdim.runtime.primitives import Array
from teachdim.solvers.bitset import count_words, pack_bits, unpack_bits
from teachdim.solvers.hitting_set.target_bounds import SearchLimits
from teachdim.solvers.hitting_set.teaching_set_solver import TeachingSetSolver
from teachdim.solvers.packed_table import PackedTable, get_eliminated_rows
from teachdim.solvers.status import INFINITE_COST


@dataclass
class DiagnosisState:
    """The progress on one outcome. Costs and columns exclude the given columns."""

    rows: Array  # the rows of the outcome
    bounds: Bounds[list[int]] = field(default_factory=lambda: Bounds(upper=INFINITE_COST))
    alternatives: list[list[int]] = field(default_factory=list)
    #: The other rows that differ from the union nowhere, or None if the budget expired before the scan.
    inseparable_rows: Array | None = None


@dataclass(frozen=True, kw_only=True)
class DiagnosisSolver:
    """Solves groups of rows of one matrix. ``table`` is the packed form of ``cells``."""

    cells: Array
    table: PackedTable
    costs: Array
    margin: int
    given: Array

    def solve_states(self, states: list[DiagnosisState], max_alternatives: int) -> None:
        """Give every state an incumbent with a short search, and only then close the gaps."""
        map_parallel(self._initialize_bounds, states)
        pending = [state for state in states if max_alternatives or not state.bounds.is_solved]
        map_parallel(lambda state: self._close_gap(state, max_alternatives), pending)

    def _initialize_bounds(self, state: DiagnosisState) -> None:
        if get_budget().expired:
            return
        solver = self._create_solver(state)
        solver.run_limited(state.rows[:1], SearchLimits(work_limit=solver.settings.initial_work_limit))
        state.bounds = solver.get_bounds(state.rows[0])

    def _close_gap(self, state: DiagnosisState, max_alternatives: int) -> None:
        if get_budget().expired:
            return
        solver = self._create_solver(state)
        solver.merge_bounds(state.rows[0], state.bounds)
        solver.solve_targets(state.rows[:1])
        state.bounds = solver.get_bounds(state.rows[0])
        if state.bounds.is_solved:
            state.alternatives = list(islice(solver.iter_alternatives(state.rows[0]), max_alternatives))

    def _create_solver(self, state: DiagnosisState) -> TeachingSetSolver:
        """Return a solver for the binary table of the cells that are disjoint from the outcome's union.

        The outcome's own rows are 0 throughout, so a teaching set of any of them is a diagnosis.
        """
        row_count, column_count = self.cells.shape
        disjoint_rows = self._find_disjoint_rows(state.rows)
        table = _pack_binary_table(disjoint_rows, row_count)
        is_separable = table.planes[0].any(axis=0)
        state.inseparable_rows = np.setdiff1d(np.flatnonzero(~is_separable), state.rows)
        return TeachingSetSolver(
            unpack_bits(np.ascontiguousarray(table.planes[0].T), column_count).view(np.int8),
            table=table,
            outcomes=is_separable.astype(np.int64),
            costs=self.costs,
            margin=self.margin,
            given=self.given,
        )

    def _find_disjoint_rows(self, rows: Array) -> Array:
        """Return ``[column, word]``: the rows that each cell of ``rows`` in that column contradicts."""
        codes = np.sort(self.cells[rows].T)  # [column, index]
        if len(self.table.column_planes):  # too many values for a bitset each, and none of them overlap
            is_absent = [~np.isin(*pair) for pair in zip(self.cells.T, codes, strict=True)]
            disjoint_rows = pack_bits(np.array(is_absent) & (self.cells.T != UNKNOWN))
        else:
            columns, indices = np.nonzero(np.diff(codes, prepend=UNKNOWN - 1))  # each distinct code
            eliminated_rows = get_eliminated_rows(self.table, columns, codes[columns, indices].clip(0))
            disjoint_rows = np.bitwise_and.reduceat(eliminated_rows, np.flatnonzero(indices == 0))
        disjoint_rows[codes[:, 0] == UNKNOWN] = 0
        return disjoint_rows


def _pack_binary_table(positive_rows: Array, row_count: int) -> PackedTable:
    """Return what `pack_table` gives for the table whose 1s are the bitsets ``positive_rows[column]``."""
    column_count, word_count = positive_rows.shape
    negative_rows = pack_bits(np.ones(row_count, bool)) ^ positive_rows
    no_mask = np.empty((0, row_count), np.int64)
    return PackedTable(
        planes=np.ascontiguousarray(_transpose_bits(positive_rows)[None, :, :row_count]),
        observed_mask=no_mask,
        ambiguous_mask=no_mask,
        eliminated_rows=np.hstack([positive_rows, negative_rows]).reshape(-1, word_count),
        first_example=2 * np.arange(column_count),
        column_planes=np.empty((0, 2, word_count), np.int64),
    )


def _transpose_bits(bitsets: Array) -> Array:
    """Convert ``[column, word of rows]`` to ``[word of columns, row]``, by swaps within 64 × 64 blocks."""
    column_count, word_count = bitsets.shape
    blocks = np.zeros((count_words(column_count), 64, word_count), np.uint64)
    blocks.reshape(-1, word_count)[:column_count] = bitsets
    for width in (32, 16, 8, 4, 2, 1):
        first, second = blocks.reshape(-1, 2, width * word_count).swapaxes(0, 1)
        swapped = (first >> width ^ second) & (2**64 - 1) // (2**width + 1)
        first ^= swapped << width
        second ^= swapped
    return blocks.swapaxes(1, 2).reshape(len(blocks), -1).view(np.int64)
