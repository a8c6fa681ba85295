"""Hitting a family of sets that is too large to list, such as one set for each pair of rows.

This is the implicit hitting set approach (Moreno-Centeno and Karp, 2013): solve a pool of the sets, and add
to the pool those that a separation oracle finds violated.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import kernel
from teachdim.runtime.parallel import run_interruptible
from teachdim.runtime.primitives import Array, copy_array, is_flag_set
from teachdim.solvers.bitset import clear_bit, pack_bits
from teachdim.solvers.hitting_set.competitors import (
    CompetitorState,
    TeachingConstraints,
    collect_competitors,
    create_competitor_state,
    find_nearest_competitor,
)
from teachdim.solvers.hitting_set.settings import HittingSetSettings
from teachdim.solvers.hitting_set.target_bounds import SearchLimits, TeachingProblem
from teachdim.solvers.hitting_set.teaching_set_solver import TeachingSetSolver
from teachdim.solvers.packed_table import PackedTable, copy_for_thread, find_row_differences
from teachdim.solvers.status import INFINITE_COST

_MAX_PAIRS_PER_ROUND = 256
_BLOCK_CELLS = 250_000
_FIRST_ROW = np.array([0])


class SetFamily(NamedTuple):
    """Sets as the rows of a boolean matrix over a subset of the columns."""

    incidence: Array  # [set, index]: whether the set contains `columns[index]`
    columns: Array  # [index]: ascending

    @classmethod
    def from_sets(cls, sets: list[set[int]]) -> SetFamily:
        columns = np.array(sorted(set().union(*sets)), np.int64)
        incidence = np.zeros((len(sets), len(columns)), bool)
        for row, members in zip(incidence, sets, strict=True):
            row[columns.searchsorted(list(members))] = True
        return cls(incidence=incidence, columns=columns)

    def expand_columns(self, columns: Array) -> Array:
        """Return the incidence matrix over ``columns``, a sorted superset of ``self.columns``."""
        if len(columns) == len(self.columns):
            return self.incidence
        incidence = np.zeros((len(self.incidence), len(columns)), bool)
        incidence[:, columns.searchsorted(self.columns)] = self.incidence
        return incidence

    def merge_family(self, other: SetFamily) -> SetFamily:
        columns = np.union1d(self.columns, other.columns)
        incidence = np.vstack([self.expand_columns(columns), other.expand_columns(columns)])
        return SetFamily(incidence=incidence, columns=columns)


class ImplicitHittingSetSolver:
    """A solver for the family behind ``oracle``. Its ``bounds`` exclude the ``given`` columns.

    The oracle takes columns and returns some of the sets that they hit too few times. Unless the budget has
    expired, it returns no sets only if none is violated.
    """

    def __init__(
        self,
        oracle: Callable[[list[int]], SetFamily],
        *,
        costs: Array,
        margin: int,
        given: list[int],
        settings: HittingSetSettings,
    ) -> None:
        self.bounds: Bounds[list[int]] = Bounds(upper=INFINITE_COST)
        self._oracle = oracle
        self._costs = costs
        self._margin = margin
        self._given = given
        self._settings = settings
        self._pool = SetFamily.from_sets([])

    def tighten_bounds(
        self,
        target_cost: int = 0,
        cutoff: int = INFINITE_COST,
        work_limit: int = INFINITE_COST,
        max_rounds: int = INFINITE_COST,
    ) -> None:
        """Solve up to ``max_rounds`` successive pools. `SearchLimits` describes the other parameters."""
        bounds = self.bounds
        for _ in range(max_rounds):
            limits = SearchLimits(
                work_limit=work_limit, target_cost=target_cost, cutoff=min(bounds.upper, cutoff)
            )
            if bounds.lower >= limits.cutoff or bounds.upper <= target_cost or get_budget().expired:
                return
            solver, columns = self._create_pool_solver(self._given)
            solver.bounds.lower[0] = bounds.lower
            if work_limit < INFINITE_COST:
                solver.run_limited(_FIRST_ROW, limits)
            else:
                solver.solve_targets(_FIRST_ROW, target_cost, limits.cutoff)
            bounds.tighten_lower(solver.bounds.lower.item(0))
            if len(solver.find_unsolved(_FIRST_ROW, limits)):
                return
            if solver.bounds.upper[0] < limits.cutoff:
                self._check_candidate(columns[solver.get_best_columns(0)].tolist())

    def build_greedy_solution(self) -> None:
        """Add greedy columns until no set is violated, for a first incumbent."""
        chosen: list[int] = []
        while not self._check_candidate(chosen) and not get_budget().expired:
            solver, columns = self._create_pool_solver(chosen + self._given)
            solver.run_limited(_FIRST_ROW, SearchLimits(work_limit=0))
            if solver.bounds.upper[0] == INFINITE_COST:
                return
            chosen = chosen + columns[solver.get_best_columns(0)].tolist()

    def iter_alternatives(self) -> Iterator[list[int]]:
        """Yield the other solutions that cost as much as the incumbent."""
        incumbent = self.bounds.incumbent or []
        solutions = [incumbent]
        while not get_budget().expired:
            solver, columns = self._create_pool_solver(self._given)
            solver.merge_bounds(
                0, Bounds(upper=self.bounds.upper, incumbent=columns.searchsorted(incumbent).tolist())
            )
            for indices in solver.iter_alternatives(0):
                chosen = columns[indices].tolist()
                if chosen in solutions:
                    continue
                if not self._check_candidate(chosen):
                    break  # restart with the larger pool
                solutions.append(chosen)
                yield chosen
            else:
                return

    def _check_candidate(self, chosen: list[int]) -> bool:
        """Return whether ``chosen`` hits every set, and update either the incumbent or the pool."""
        violated = self._oracle(chosen + self._given)
        if len(violated.incidence) or get_budget().expired:
            self._pool = self._pool.merge_family(violated)
            return False
        self.bounds.update_incumbent(int(self._costs[chosen].sum()), chosen)
        return True

    def _create_pool_solver(self, given: list[int]) -> tuple[TeachingSetSolver, Array]:
        """Return a solver for the pool, and the original index of each of its columns."""
        columns = np.union1d(self._pool.columns, np.array(self.bounds.incumbent or [], np.int64))
        solver = TeachingSetSolver.from_sets(
            self._pool.expand_columns(columns),
            costs=self._costs[columns],
            margin=self._margin,
            given=np.isin(columns, given),
            settings=self._settings,
        )
        return solver, columns


class RowPairOracle:
    """The oracle for test covers: the differences of row pairs that the columns do not yet separate."""

    def __init__(self, problem: TeachingProblem) -> None:
        self._problem = problem
        self._table = copy_for_thread(problem.table)
        self._competitors = create_competitor_state(len(problem.cells), len(problem.costs), problem.margin)

    def __call__(self, columns: list[int]) -> SetFamily:
        differences = self._find_differences(*self.find_pairs(columns))
        distinct = list({row.tobytes(): index for index, row in enumerate(differences)}.values())
        used_columns = np.flatnonzero(differences.any(axis=0))
        return SetFamily(incidence=differences[distinct][:, used_columns], columns=used_columns)

    def list_smallest_sets(self, max_set_count: int) -> SetFamily:
        """Return the differences of the nearest pairs that need separation. It compares all pairs of rows."""
        problem = self._problem
        outcomes = problem.constraints.outcomes
        pairs = np.array(np.triu_indices(len(problem.cells), 1))
        if len(outcomes):
            pairs = pairs[:, outcomes[pairs[0]] != outcomes[pairs[1]]]
        blocks = np.array_split(pairs, 1 + pairs.shape[1] * len(problem.costs) // _BLOCK_CELLS, axis=1)
        distances = np.concatenate([self._find_differences(*block).sum(axis=1) for block in blocks])
        # A narrow integer type gets radix sort.
        order = distances.astype(np.min_scalar_type(len(problem.costs))).argsort(kind="stable")
        nearest = order[(distances == 0).sum() :][:max_set_count]
        return SetFamily(
            incidence=self._find_differences(*pairs[:, nearest]), columns=np.arange(len(problem.costs))
        )

    def _find_differences(self, first_rows: Array, second_rows: Array) -> Array:
        return find_row_differences(self._table, self._problem.cells, first_rows, second_rows)

    def find_pairs(self, columns: list[int]) -> tuple[Array, Array]:
        """Return the first and second rows of some pairs that ``columns`` do not separate."""
        cells = self._problem.cells
        constraints = self._problem.constraints._replace(
            active_rows=self._problem.constraints.active_rows.copy(),
            given=pack_bits(np.isin(np.arange(cells.shape[1]), columns)),
        )
        rows = self._find_candidate_rows(constraints.given, seed=len(columns))
        nearest = np.full(len(rows), -1)
        stop_flag = get_budget().stop_flag
        run_interruptible(
            _find_nearest_competitors, self._table, constraints, self._competitors, rows, nearest, stop_flag
        )
        return rows[nearest >= 0], nearest[nearest >= 0]

    def _find_candidate_rows(self, columns: Array, seed: int) -> Array:
        """Return the rows that may have a competitor, shuffled so that each prefix is a uniform sample."""
        problem = self._problem
        rows = np.random.default_rng(seed).permutation(len(problem.cells))
        if problem.margin > 1 or len(problem.table.observed_mask):
            return rows
        # Rows that the columns do not separate have equal hashes.
        projection = problem.table.planes & columns[:, None]
        weights = np.random.default_rng(0).integers(2**62, size=projection.shape[:2]) | 1
        hashes = np.einsum("bwr,bw", projection, weights)
        _, first_rows, groups = np.unique(hashes, return_index=True, return_inverse=True)
        outcomes = problem.constraints.outcomes if len(problem.constraints.outcomes) else np.arange(len(rows))
        mixed_groups = groups[outcomes != outcomes[first_rows[groups]]]
        return rows[np.isin(groups, mixed_groups)[rows]]


@kernel
def _find_nearest_competitors(
    table: PackedTable,
    constraints: TeachingConstraints,
    competitors: CompetitorState,
    rows: Array,
    nearest: Array,
    stop_flag: Array,
) -> None:
    """Set ``nearest[index]`` to the nearest row that the given columns leave for ``rows[index]``."""
    pair_count = 0
    for index, row in enumerate(rows):
        if pair_count == _MAX_PAIRS_PER_ROUND or is_flag_set(stop_flag):
            return
        collect_competitors(table, constraints, competitors, row)
        copy_array(competitors.initial_rows[0], competitors.remaining_rows[0])
        nearest[index] = find_nearest_competitor(table, constraints, competitors, row)
        if nearest[index] >= 0:
            clear_bit(constraints.active_rows, nearest[index])  # or one row could be in every pair
            pair_count += 1
