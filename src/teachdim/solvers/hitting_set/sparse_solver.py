"""Teaching sets of a sparse table that is too large to expand.

One positive example leaves few competitors, so greedy sets are cheap to build for all targets. The targets
whose bounds then differ are solved one at a time by constraint generation.
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import get_python_function, inline, kernel
from teachdim.runtime.primitives import Array, copy_array, is_flag_set
from teachdim.solvers.bitset import clear_bit, count_bits, has_bit, to_indices
from teachdim.solvers.hitting_set.competitors import TeachingConstraints, is_exempt
from teachdim.solvers.hitting_set.constraint_generation import ImplicitHittingSetSolver, SetFamily
from teachdim.solvers.hitting_set.target_bounds import BoundArrays, SearchLimits, create_bound_arrays
from teachdim.solvers.hitting_set.teaching_set_solver import TeachingSetSolver
from teachdim.solvers.sparse_table import SparseTable, is_positive
from teachdim.solvers.status import INFINITE_COST

_MAX_GREEDY_SET_SIZE = 16
_MAX_COMPARED_COLUMNS = 12
_MAX_RETRIED_COLUMN_SIZE = 200
_MAX_COMPARED_COMPETITORS = 200
_MAX_SETS_PER_ROUND = 40


class SparseTeachingSetSolver(TeachingSetSolver):
    """A solver without a dense ``problem``, whose ``bounds.columns`` holds lists of column indices."""

    def __init__(self, table: SparseTable, **options: Any) -> None:
        row_count, column_count = table.shape
        self._configure_problem(row_count, column_count, **options)
        constraints = self.constraints
        self._table = table
        self._max_column_size = int(np.diff(table.column_starts).max(initial=0))
        self._given = to_indices(constraints.given)
        is_constrained = (
            self._given or len(constraints.ranks) or len(constraints.outcomes) or constraints.positive
        )
        self._can_use_greedy = not is_constrained and self.margin == 1 and (self.costs == 1).all()
        self._exact_sets: dict[int, list[int]] = {}
        self.work_per_target = 10_000
        greedy_sets = np.zeros((row_count, _MAX_GREEDY_SET_SIZE), np.int32)
        self.bounds = create_bound_arrays(row_count, 0)._replace(columns=greedy_sets)

    def get_best_columns(self, target: int) -> list[int]:
        exact_set = self._exact_sets.get(target)
        if exact_set is not None and self.compute_cost(exact_set) == self.bounds.upper[target]:
            return exact_set
        return sorted(self.bounds.columns[target, : self.bounds.upper[target]].tolist())

    def run_kernel(self, targets: Array, limits: SearchLimits) -> None:
        if not self._can_use_greedy:
            if limits.peel:
                self.bounds.lower[targets] = 0
            return
        active_rows = self.constraints.active_rows.copy()
        scratch = np.empty((2, self._max_column_size + _MAX_GREEDY_SET_SIZE), np.int64)
        stop_flag = get_budget().stop_flag
        _bound_sparse_targets(
            self._table, self._max_column_size, active_rows, limits, targets, self.bounds, scratch, stop_flag
        )

    def solve_targets(self, targets: Array, target_cost: int = 0, cutoff: int = INFINITE_COST) -> None:
        budget = get_budget()
        limits = SearchLimits(work_limit=0, target_cost=target_cost, cutoff=cutoff)
        self.run_limited(self.find_unsolved(targets, limits), limits)
        targets = self.find_unsolved(targets, limits)
        for index, target in enumerate(targets.tolist()):
            if budget.expired:
                return
            budget.report_progress("teaching sets", index, len(targets))
            if self.constraints.positive and not self._has_positive_set(target):
                self.bounds.lower[target] = INFINITE_COST
                continue
            solver = self._create_exact_solver(target)
            solver.tighten_bounds(target_cost, limits.cutoff)
            self.merge_bounds(target, solver.bounds)

    def iter_alternatives(self, target: int) -> Iterator[list[int]]:
        return self._create_exact_solver(target).iter_alternatives()

    def _store_incumbent(self, target: int, columns: list[int]) -> None:
        self._exact_sets[target] = columns

    def _has_positive_set(self, target: int) -> bool:
        """A pool cannot express a set with too few positive columns, so this is decided beforehand."""
        oracle = _SparseCompetitorOracle(self._table, self.constraints, self.margin, target)
        start, end = self._table.row_starts[target : target + 2]
        return len(oracle(self._table.columns[start:end].tolist()).incidence) == 0

    def _create_exact_solver(self, target: int) -> ImplicitHittingSetSolver:
        oracle = _SparseCompetitorOracle(self._table, self.constraints, self.margin, target)
        solver = ImplicitHittingSetSolver(
            oracle, costs=self.costs, margin=self.margin, given=self._given, settings=self.settings
        )
        if self.bounds.upper[target] < INFINITE_COST:
            solver.bounds.update_incumbent(self.bounds.upper.item(target), self.get_best_columns(target))
        return solver


class _SparseCompetitorOracle:
    """The separation oracle for one target: its differences from the nearest uneliminated competitors."""

    def __init__(
        self, table: SparseTable, constraints: TeachingConstraints, margin: int, target: int
    ) -> None:
        self._table = table
        self._constraints = constraints
        self._margin = margin
        self._target = target
        self._target_columns = self._get_positive_columns(target)

    def __call__(self, chosen: list[int]) -> SetFamily:
        rows = filter(self._is_competitor, self._iter_candidate_rows(chosen))
        differences = (self._target_columns ^ self._get_positive_columns(row) for row in rows)
        violated = (
            columns
            for columns in differences
            if len(columns.intersection(chosen)) < min(self._margin, len(columns))
        )
        nearest = sorted(islice(violated, _MAX_COMPARED_COMPETITORS), key=len)[:_MAX_SETS_PER_ROUND]
        if self._constraints.positive:
            nearest = [columns & self._target_columns for columns in nearest]
        return SetFamily.from_sets(nearest)

    def _iter_candidate_rows(self, chosen: list[int]) -> Iterator[int]:
        """With ``margin`` positive examples, a remaining row shares one. With fewer, any row may remain."""
        positive_examples = self._target_columns.intersection(chosen)
        columns = positive_examples or self._target_columns
        groups: list[Any] = sorted((self._get_positive_rows(column).data for column in columns), key=len)
        if len(positive_examples) >= self._margin:
            groups = groups[: self._margin]
        else:
            groups.append(range(self._table.shape[0]))
        visited = set()
        for row in chain.from_iterable(groups):
            if row not in visited:
                visited.add(row)
                yield row

    def _is_competitor(self, row: int) -> bool:
        is_active = get_python_function(has_bit)(self._constraints.active_rows, row)
        return is_active and not get_python_function(is_exempt)(self._constraints, self._target, row)

    def _get_positive_columns(self, row: int) -> set[int]:
        start, end = self._table.row_starts[row : row + 2]
        return set(self._table.columns[start:end].tolist())

    def _get_positive_rows(self, column: int) -> Array:
        start, end = self._table.column_starts[column : column + 2]
        return self._table.rows[start:end]


@kernel
def _bound_sparse_targets(
    table: SparseTable,
    max_column_size: int,
    active_rows: Array,
    limits: SearchLimits,
    targets: Array,
    bounds: BoundArrays,
    scratch: Array,
    stop_flag: Array,
) -> None:
    """Tighten ``bounds`` for each row in ``targets`` with a greedy set.

    No column has more than ``max_column_size`` positive cells. ``scratch`` has two rows, each long enough
    for a column or a set. With ``limits.peel``, removed targets are cleared in ``active_rows[word]``.
    """
    other_row_count = count_bits(active_rows) - 1
    competitors = scratch[0]
    chosen = scratch[1, : bounds.columns.shape[1]]
    for target in targets:
        if is_flag_set(stop_flag):
            return
        if other_row_count:
            _try_greedy_sets(
                table, active_rows, target, max(2, limits.target_cost), competitors, chosen, bounds
            )
        else:
            bounds.upper[target] = 0
        # The best positive example was tried, and a negative one eliminates at most `max_column_size` rows.
        lower = min(bounds.upper[target], 2 if other_row_count > max_column_size else 1)
        bounds.lower[target] = lower if limits.peel else max(lower, bounds.lower[target])
        if limits.peel and bounds.upper[target] <= limits.target_cost:
            clear_bit(active_rows, target)
            other_row_count -= 1


@inline
def _try_greedy_sets(
    table: SparseTable,
    active_rows: Array,
    target: int,
    target_cost: int,
    competitors: Array,
    chosen: Array,
    bounds: BoundArrays,
) -> None:
    """Start from the target's rarest positive column, then from others until ``target_cost`` is reached."""
    target_columns = table.columns[table.row_starts[target] : table.row_starts[target + 1]]
    for attempt in range(min(len(target_columns), _MAX_COMPARED_COLUMNS) + (len(target_columns) > 0)):
        chosen[0] = (
            target_columns[attempt - 1]
            if attempt
            else _find_rarest_column(table, active_rows, target, competitors)
        )
        if attempt and _get_column_size(table, chosen[0]) > _MAX_RETRIED_COLUMN_SIZE:
            continue
        count = _complete_greedy_set(table, active_rows, target, competitors, chosen)
        if count < bounds.upper[target]:
            bounds.upper[target] = count
            copy_array(chosen[:count], bounds.columns[target])
        if bounds.upper[target] <= target_cost:
            return


@inline
def _get_column_size(table: SparseTable, column: int) -> int:
    return table.column_starts[column + 1] - table.column_starts[column]


@inline
def _complete_greedy_set(
    table: SparseTable, active_rows: Array, target: int, competitors: Array, chosen: Array
) -> int:
    """Extend ``chosen[:1]`` until no competitor remains. Return the set's size, or INFINITE_COST."""
    remaining_count = _list_competitors(table, active_rows, target, chosen[0], competitors)
    for count in range(1, len(chosen)):
        if remaining_count == 0:
            return count
        chosen[count] = _find_greedy_column(table, target, competitors[:remaining_count])
        target_label = is_positive(table, target, chosen[count])
        previous_count = remaining_count
        remaining_count = 0
        for row in competitors[:previous_count]:
            competitors[remaining_count] = row
            remaining_count += is_positive(table, row, chosen[count]) == target_label
    return INFINITE_COST


@inline
def _list_competitors(
    table: SparseTable, active_rows: Array, target: int, column: int, competitors: Array
) -> int:
    """List the other active rows that are positive on ``column``, up to the length of ``competitors``."""
    count = 0
    for row in table.rows[table.column_starts[column] : table.column_starts[column + 1]]:
        if count == len(competitors):
            break
        competitors[count] = row
        count += row != target and has_bit(active_rows, row)
    return count


@inline
def _find_rarest_column(table: SparseTable, active_rows: Array, target: int, competitors: Array) -> int:
    """Return the target's positive column that the fewest active rows share."""
    target_columns = table.columns[table.row_starts[target] : table.row_starts[target + 1]]
    best = -1
    min_count = INFINITE_COST
    for column in target_columns:  # counting can stop at the size of the smallest column
        min_count = min(min_count, _get_column_size(table, column))
    for column in target_columns:
        count = _list_competitors(table, active_rows, target, column, competitors[:min_count])
        if count < min_count:
            best = column
            min_count = count
    return best


@inline
def _find_greedy_column(table: SparseTable, target: int, competitors: Array) -> int:
    """Return the column that eliminates the most rows, among some on which ``competitors[0]`` differs."""
    best = -1
    max_eliminated = 0
    for row, other in ((target, competitors[0]), (competitors[0], target)):
        compared_count = 0
        for column in table.columns[table.row_starts[row] : table.row_starts[row + 1]]:
            if compared_count == _MAX_COMPARED_COLUMNS or max_eliminated == len(competitors):
                break
            if not is_positive(table, other, column):
                compared_count = compared_count + 1
                eliminated_count = 0
                for competitor in competitors:
                    eliminated_count += is_positive(table, competitor, column) != (row == target)
                if eliminated_count > max_eliminated:
                    best = column
                    max_eliminated = eliminated_count
    return best
