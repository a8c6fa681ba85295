"""The sets that one target must hit, one for each competitor, listed from the packed table."""

import numpy as np

from teachdim.runtime.jit import kernel
from teachdim.runtime.primitives import Array
from teachdim.solvers.bitset import count_word_bits, find_lowest_bit, unpack_bits
from teachdim.solvers.hitting_set.competitors import (
    CompetitorState,
    TeachingConstraints,
    collect_competitors,
    create_competitor_state,
)
from teachdim.solvers.hitting_set.set_system import Adjacency, SetSystem
from teachdim.solvers.hitting_set.target_bounds import TeachingProblem
from teachdim.solvers.packed_table import PackedTable, compute_difference_word, copy_for_thread


class CompetitorSets:
    """The competitors of ``target`` that the given columns of ``problem`` leave, and their sets."""

    def __init__(self, problem: TeachingProblem, target: int) -> None:
        row_count, column_count = problem.cells.shape
        self._problem = problem
        self._target = target
        self._table = copy_for_thread(problem.table)
        self._state = create_competitor_state(row_count, column_count, problem.margin)
        _collect_competitors(self._table, problem.constraints, self._state, target)
        rows = np.flatnonzero(unpack_bits(self._state.initial_rows[0], row_count))
        distances = self._state.distances
        rows = rows[distances[rows] > 0]
        if problem.margin > 1:
            # A row within the margin needs only as many hits as its distance.
            layers = unpack_bits(self._state.initial_rows, row_count)
            rows = rows[layers[np.maximum(problem.margin - distances[rows], 0), rows]]
        self.rows = rows[distances[rows].argsort(kind="stable")]  # the nearest first

    def truncate_rows(self, rows: Array, max_cells: int) -> Array:
        """Return the shortest prefix of ``rows`` whose sets reach ``max_cells`` in total, or all rows."""
        return rows[: 1 + self._state.distances[rows].cumsum().searchsorted(max_cells)]

    def build_system(self, rows: Array) -> SetSystem:
        """Return the sets of some of `rows`. The given columns are in no set, and reduce the demands."""
        problem = self._problem
        members = np.empty(self._state.distances[rows].sum(), np.int32)
        ends = np.empty(len(rows), np.int64)
        demands = np.empty(len(rows), np.int64)
        _list_differences(
            self._table, problem.constraints, self._state, self._target, rows, members, ends, demands
        )
        starts = np.append(0, ends)
        set_columns = Adjacency(starts=starts, members=members[: starts[-1]])
        return SetSystem.from_adjacency(set_columns, demands, problem.costs)


@kernel
def _collect_competitors(
    table: PackedTable, constraints: TeachingConstraints, competitors: CompetitorState, target: int
) -> None:
    collect_competitors(table, constraints, competitors, target)


@kernel
def _list_differences(
    table: PackedTable,
    constraints: TeachingConstraints,
    competitors: CompetitorState,
    target: int,
    rows: Array,
    members: Array,
    ends: Array,
    demands: Array,
) -> None:
    """Write ``members[cell]``, ``ends[index]`` and ``demands[index]``."""
    cell_count = 0
    for index, row in enumerate(rows):
        demand = min(len(competitors.initial_rows), competitors.distances[row])
        for word in range(len(competitors.allowed)):
            differing = compute_difference_word(table, target, row, word)
            demand -= count_word_bits(differing & constraints.given[word])
            differing &= competitors.allowed[word]
            while differing:
                members[cell_count] = 64 * word + find_lowest_bit(differing)
                differing &= differing - 1
                cell_count += 1
        ends[index] = cell_count
        demands[index] = demand
