"""The kernel that bounds the minimum teaching sets of many targets, with a work limit for each.

It starts from a greedy set and runs branch and bound with a sequence of cost limits: iterative deepening
(Korf, 1985) for unit costs, and descending limits otherwise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import Array, copy_array, is_flag_set
from teachdim.solvers.bitset import clear_bit, count_bits, count_words, has_bit, pack_bits, to_indices
from teachdim.solvers.hitting_set.branch_and_bound import advance_search, compute_root_bound, start_search
from teachdim.solvers.hitting_set.competitors import (
    CompetitorState,
    TeachingConstraints,
    add_all_competitors,
    add_competitor,
    add_nearest_competitors,
    apply_search_path,
    build_greedy_set,
    collect_competitors,
    create_competitor_state,
    find_nearest_competitor,
    find_rare_codes,
)
from teachdim.solvers.hitting_set.search_state import HittingSetSearch, clear_sets, create_search
from teachdim.solvers.packed_table import PackedTable, copy_for_thread, pack_table
from teachdim.solvers.status import DONE, EXHAUSTED, FOUND, INFINITE_COST, PAUSED

#: From this many columns in the incumbent, a search counts as deep.
DEEP_SET_SIZE = 12
_MAX_EAGER_SETS_PER_COLUMN = 16
_MAX_BLOCKING_ROWS_PER_TARGET = 1024
_MAX_BLOCKING_ROWS = 2**24
#: From this many leaves in the search tree, one block of sets is added at once instead of lazily.
_MIN_LEAVES_FOR_EAGER_SETS = 200
_EAGER_SET_COUNT = 64
_WARM_UP_WORK = 4_000
_MAX_LIMIT_WITHOUT_WARM_UP = 6
_START_WORK = 20_000


class SearchLimits(NamedTuple):
    """When to stop working on a target whose bounds have not met."""

    work_limit: int  # after this much work
    target_cost: int = 0  # with a set that costs at most this
    cutoff: int = INFINITE_COST  # on a proof that every set costs at least this
    peel: bool = False  # whether a target that reaches `target_cost` is removed from the active rows
    resume: bool = False  # whether to continue the paused search for one target, as `ResumableSearch` does


class BoundArrays(NamedTuple):
    """Bounds on each row's minimum teaching set. An infinite lower bound means that it has none."""

    lower: Array  # [row]
    upper: Array  # [row]
    columns: Array  # [row, word]: a set that costs `upper`
    # When peeling, a row is retried only with a higher work limit, or after a blocking row was removed.
    last_work_limit: Array  # [row]: that of the last attempt, or -1
    blocking_rows: Array  # [slot, row]: the number of competitors in the last attempt, then their indices


def create_bound_arrays(row_count: int, column_count: int, *, peel: bool = False) -> BoundArrays:
    slot_count = min(row_count + 1, _MAX_BLOCKING_ROWS_PER_TARGET, max(16, _MAX_BLOCKING_ROWS // row_count))
    return BoundArrays(
        lower=np.zeros(row_count, np.int64),
        upper=np.full(row_count, INFINITE_COST),
        columns=np.zeros((row_count, count_words(column_count)), np.int64),
        last_work_limit=np.full(row_count, -1),
        blocking_rows=np.zeros((slot_count if peel else 0, row_count), np.int32),
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class TeachingProblem:
    """The picklable input of the kernel: a table, with the constraints and costs of its teaching sets."""

    cells: Array  # [row, column]: the codes
    table: PackedTable
    constraints: TeachingConstraints
    costs: Array  # [column]
    margin: int

    @classmethod
    def from_sets(cls, sets: Array, demands: Array, costs: Array) -> TeachingProblem:
        """Return the problem in which teaching row 0 means hitting each row of the boolean ``sets``.

        The margin is the largest demand, and given columns after the real ones reduce the other demands.
        """
        margin = int(demands.max(initial=1))
        column_count = len(costs) + margin - 1
        cells = np.zeros((len(sets) + 1, column_count), np.int8)
        cells[1:, : len(costs)] = sets
        cells[1:, len(costs) :] = np.arange(1, margin) >= demands[:, None]
        constraints = TeachingConstraints(
            active_rows=pack_bits(np.ones(len(cells), bool)),
            ranks=np.empty(0, np.int64),
            outcomes=np.empty(0, np.int64),
            allowed=pack_bits(np.ones(column_count, bool)),
            given=pack_bits(np.arange(column_count) >= len(costs)),
            positive=False,
        )
        costs = np.append(costs, np.full(margin - 1, costs.max(initial=1)))
        return cls(cells=cells, table=pack_table(cells), constraints=constraints, costs=costs, margin=margin)

    @property
    def shared_arrays(self) -> tuple[Array, PackedTable, Array]:
        """The large parts, which no search modifies."""
        return self.cells, self.table, self.costs

    def run_kernel(
        self, targets: Array, limits: SearchLimits, bounds: BoundArrays
    ) -> tuple[CompetitorState, int]:
        """Tighten ``bounds`` on this thread. Return the last target's competitors and the work on it."""
        row_count, column_count = self.cells.shape
        competitors = create_competitor_state(row_count, column_count, self.margin)
        search = create_search(self.costs, row_count, self.margin)
        table = copy_for_thread(self.table)
        stop_flag = get_budget().stop_flag
        _bound_targets(table, self.constraints, competitors, search, limits, targets, bounds, stop_flag)
        return competitors, int(search.state[0]["work"])


class ResumableSearch:
    """One depth-first search for a target's teaching sets, under a cost limit that may only decrease."""

    def __init__(self, problem: TeachingProblem, target: int) -> None:
        row_count, column_count = problem.cells.shape
        self.solution: list[int] = []
        self._problem = problem
        self._target = target
        self._table = copy_for_thread(problem.table)
        # A checkpoint saves these arrays, so they must not be uninitialized.
        self._competitors = create_competitor_state(row_count, column_count, problem.margin, np.zeros)
        self._search = create_search(problem.costs, row_count, problem.margin, np.zeros)
        self._bounds = create_bound_arrays(row_count, column_count)
        self._cost_limit: int | None = None

    def find_solution(self, cost_limit: int, work_limit: int) -> tuple[int, int]:
        """Return FOUND, EXHAUSTED or PAUSED, and the work done. With FOUND, it has set ``solution``."""
        state = self._search.state[0]
        if self._cost_limit is None:
            return self._start_search(cost_limit), int(state["work"])
        state["remaining_cost"] -= self._cost_limit - cost_limit
        state["work"] = 0
        state["max_work"] = work_limit
        self._cost_limit = cost_limit
        status = self._run_kernel(SearchLimits(work_limit=work_limit, resume=True))
        if status == FOUND:
            self.solution = to_indices(self._competitors.chosen)
        return status, int(state["work"])

    def _start_search(self, cost_limit: int) -> int:
        """Collect the relevant sets by a short run, which decides most branches, and return to the root."""
        self._run_kernel(SearchLimits(work_limit=_START_WORK, target_cost=cost_limit, cutoff=cost_limit + 1))
        if self._bounds.lower[self._target] > cost_limit:
            return EXHAUSTED
        if get_budget().expired:  # the kernel may not have initialized the search
            return PAUSED
        state = self._search.state[0]
        state["depth"] = 0
        state["remaining_cost"] = cost_limit
        state["is_expanded"] = False
        self._search.allowed[0] = self._competitors.allowed
        self._cost_limit = cost_limit
        if self._bounds.upper[self._target] > cost_limit:
            return PAUSED
        self.solution = to_indices(self._bounds.columns[self._target])
        return FOUND

    def _run_kernel(self, limits: SearchLimits) -> int:
        return _bound_targets(
            self._table,
            self._problem.constraints,
            self._competitors,
            self._search,
            limits,
            np.array([self._target]),
            self._bounds,
            get_budget().stop_flag,
        )


@kernel
def _bound_targets(
    table: PackedTable,
    constraints: TeachingConstraints,
    competitors: CompetitorState,
    search: HittingSetSearch,
    limits: SearchLimits,
    targets: Array,
    bounds: BoundArrays,
    stop_flag: Array,
) -> int:
    """Tighten ``bounds`` for each row in ``targets``. ``competitors`` and ``search`` are scratch.

    With ``limits.peel``, it also clears the removed targets in ``constraints.active_rows``. With
    ``limits.resume``, it returns the status of the search: a second kernel would compile the search twice.
    """
    if limits.resume:
        return _continue_search(table, constraints, competitors, search, targets[0], stop_flag)
    find_rare_codes(table, competitors)
    for target in targets:
        if is_flag_set(stop_flag):
            return PAUSED
        if limits.peel:
            if _can_skip_target(bounds, target, limits, constraints.active_rows):
                continue
            bounds.lower[target] = 0
        if bounds.upper[target] > limits.target_cost:
            # A repeated attempt at peeling has no use for a greedy set above the target cost.
            is_retry = limits.peel and limits.work_limit > 0 and bounds.upper[target] < INFINITE_COST
            max_cost = limits.target_cost if is_retry else INFINITE_COST
            _initialize_target(table, constraints, competitors, search, target, max_cost, bounds)
            if bounds.lower[target] < INFINITE_COST:
                _tighten_target_bounds(
                    table, constraints, competitors, search, limits, target, bounds, stop_flag
                )
        if limits.peel and bounds.upper[target] <= limits.target_cost:
            clear_bit(constraints.active_rows, target)
        elif limits.peel:
            _record_blocking_rows(bounds, target, limits, competitors.source_rows[: search.state[0].count])
    return DONE


@inline
def _initialize_target(
    table: PackedTable,
    constraints: TeachingConstraints,
    competitors: CompetitorState,
    search: HittingSetSearch,
    target: int,
    max_cost: int,
    bounds: BoundArrays,
) -> None:
    """Find a greedy teaching set or prove that there is none, and add the search's first sets."""
    collect_competitors(table, constraints, competitors, target)
    clear_sets(search)
    cost = build_greedy_set(table, constraints, competitors, search, target, max_cost)
    if cost == INFINITE_COST and max_cost == INFINITE_COST:
        bounds.lower[target] = INFINITE_COST
        return
    _update_incumbent(bounds, target, cost, competitors.chosen)
    set_size = count_bits(competitors.chosen)
    if (
        set_size >= DEEP_SET_SIZE
        and count_bits(competitors.initial_rows[0]) <= set_size * _MAX_EAGER_SETS_PER_COLUMN
    ):
        # Generated lazily, these sets would keep every cost limit barely feasible, which is slowest.
        add_all_competitors(table, constraints, competitors, search, target)


@inline
def _tighten_target_bounds(
    table: PackedTable,
    constraints: TeachingConstraints,
    competitors: CompetitorState,
    search: HittingSetSearch,
    limits: SearchLimits,
    target: int,
    bounds: BoundArrays,
    stop_flag: Array,
) -> None:
    """Search with successive cost limits until the target's bounds meet or ``limits`` is reached."""
    state = search.state[0]
    state.work = 0
    proved_lower = 0
    has_infeasible_limit = False
    has_eager_sets = state.count >= _EAGER_SET_COUNT
    while True:
        proved_lower = max(
            proved_lower, compute_root_bound(search, competitors.allowed, bounds.upper[target] - 1)
        )
        lower = max(proved_lower, bounds.lower[target])
        upper = bounds.upper[target]
        bounds.lower[target] = lower
        if (
            lower >= min(upper, limits.cutoff)
            or upper <= limits.target_cost
            or state.work >= limits.work_limit
        ):
            return
        limit = _choose_cost_limit(
            state.is_weighted, proved_lower, min(upper, limits.cutoff), has_infeasible_limit
        )
        useful_limit = max(lower, limits.target_cost)
        if not (has_eager_sets or state.is_weighted) and _is_tree_large(search, max(limit, useful_limit)):
            add_nearest_competitors(table, constraints, competitors, search, target, _EAGER_SET_COUNT)
            has_eager_sets = True
        # A limit below the useful range still gets a short search, which collects the relevant sets.
        if has_eager_sets and limit < useful_limit <= _MAX_LIMIT_WITHOUT_WARM_UP:
            limit = useful_limit
        is_warm_up = limit < useful_limit
        state.max_work = (
            min(state.work + _WARM_UP_WORK, limits.work_limit) if is_warm_up else limits.work_limit
        )
        status = _search_within_cost(table, constraints, competitors, search, target, limit, stop_flag)
        if status == PAUSED and is_warm_up:
            limit = useful_limit
            state.max_work = limits.work_limit
            status = _search_within_cost(table, constraints, competitors, search, target, limit, stop_flag)
        if status == FOUND:
            _update_incumbent(bounds, target, limit - state.remaining_cost, competitors.chosen)
        elif status == EXHAUSTED:
            proved_lower = limit + 1
            has_infeasible_limit = True
        else:
            return


@inline
def _is_tree_large(search: HittingSetSearch, limit: int) -> bool:
    """Estimate the search tree from the first set, which is the smallest."""
    if limit < 2 or search.state[0].count == 0:
        return False
    return float(count_bits(search.sets[0])) ** limit >= _MIN_LEAVES_FOR_EAGER_SETS


@inline
def _choose_cost_limit(is_weighted: bool, lower: int, upper: int, has_infeasible_limit: bool) -> int:
    """Unit-cost limits ascend, since each is far harder than the last. Weighted ones descend."""
    if not is_weighted:
        return lower
    return upper - 1 if has_infeasible_limit else (lower + upper - 1) // 2


@inline
def _search_within_cost(
    table: PackedTable,
    constraints: TeachingConstraints,
    competitors: CompetitorState,
    search: HittingSetSearch,
    target: int,
    limit: int,
    stop_flag: Array,
) -> int:
    """Search for a teaching set that costs at most ``limit``, and return the status."""
    start_search(search, limit, competitors.allowed)
    return _continue_search(table, constraints, competitors, search, target, stop_flag)


@subroutine
def _continue_search(
    table: PackedTable,
    constraints: TeachingConstraints,
    competitors: CompetitorState,
    search: HittingSetSearch,
    target: int,
    stop_flag: Array,
) -> int:
    """Advance the search, adding violated sets, until it has a teaching set or another status."""
    while True:
        status = advance_search(search, stop_flag)
        if status != FOUND:
            return status
        apply_search_path(table, competitors, search, target)
        row = find_nearest_competitor(table, constraints, competitors, target)
        if row < 0:
            return status
        add_competitor(table, constraints, competitors, search, target, row)


@inline
def _update_incumbent(bounds: BoundArrays, target: int, cost: int, columns: Array) -> None:
    if cost < bounds.upper[target]:
        bounds.upper[target] = cost
        copy_array(columns, bounds.columns[target])


@inline
def _can_skip_target(bounds: BoundArrays, target: int, limits: SearchLimits, active_rows: Array) -> bool:
    """Return whether the last attempt on ``target`` would fail again, with all its blocking rows active."""
    if bounds.last_work_limit[target] < (
        0 if bounds.lower[target] > limits.target_cost else limits.work_limit
    ):
        return False
    blocking_rows = bounds.blocking_rows[:, target]
    is_unblocked = False
    for row in blocking_rows[1 : 1 + blocking_rows[0]]:
        is_unblocked |= not has_bit(active_rows, row)
    return not is_unblocked


@inline
def _record_blocking_rows(bounds: BoundArrays, target: int, limits: SearchLimits, rows: Array) -> None:
    blocking_rows = bounds.blocking_rows[:, target]
    bounds.last_work_limit[target] = limits.work_limit if len(rows) < len(blocking_rows) else -1
    blocking_rows[0] = min(len(rows), len(blocking_rows) - 1)
    copy_array(rows[: blocking_rows[0]], blocking_rows[1:])
