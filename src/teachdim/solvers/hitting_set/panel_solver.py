"""The portfolio for minimum test covers, whose sets, one for each pair of rows, are too many to list.

Local search and the exact portfolio both work on a pool of pairs, which their violated candidates enlarge.
Where it applies, the best-swap search works on the table itself.
"""

from functools import cached_property
from math import comb

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.offloading import advance_search, create_cluster_budget
from teachdim.runtime.parallel import map_parallel, run_interruptible
from teachdim.runtime.primitives import Array
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio
from teachdim.solvers.hitting_set.constraint_generation import ImplicitHittingSetSolver, RowPairOracle
from teachdim.solvers.hitting_set.local_search import RowWeightingSearch
from teachdim.solvers.hitting_set.portfolio import SystemSolver, WorkDivider
from teachdim.solvers.hitting_set.set_system import SetSystem
from teachdim.solvers.hitting_set.settings import HittingSetSettings
from teachdim.solvers.hitting_set.swap_search import SwapSearch, SwapTable
from teachdim.solvers.hitting_set.target_bounds import TeachingProblem

_MIN_SHORT_ROUNDS = 4
_MAX_SHORT_ROUNDS = 30
#: Scanning this many cells of row pairs takes about as long as one round of constraint generation.
_PAIR_CELLS_PER_ROUND = 300_000
_OVERHEAD_CELLS_PER_PAIR = 8
_MAX_SEED_SETS = 5_000
_MAX_SEED_CELLS = 1_000_000
_MAX_SEEDED_ROUNDS = 8
#: With a wider gap, in columns, branch and bound alone is unlikely to close it.
_MAX_NARROW_GAP = 3
_MIN_POOL_CAPACITY = 1_024
#: With a constant capacity, eviction could repeat the same pools forever. So each round, which doubles the
#: work, adds this many sets to it.
_POOL_CAPACITY_STEP = 64
_SWAP_SEARCH_COUNT = 2
_RELAXATION_ITERATIONS = 800
_RELAXATION_WORK_PER_CELL = 60
_WORK_PER_CHECK = 200_000
#: The work of converting the pool for local search, and for the exact portfolio, per cell of its matrix.
_SEARCH_WORK_PER_CELL = 4
_EXACT_WORK_PER_CELL = 12
#: Copying a larger table for the swap search would delay a stop.
_MAX_SWAP_CELLS = 30_000_000


class PanelSolver(ImplicitHittingSetSolver):
    """Separates the rows of ``problem``. Call `build_greedy_solution` before `run_strategies`."""

    def __init__(
        self, problem: TeachingProblem, *, costs: Array, given: list[int], settings: HittingSetSettings
    ) -> None:
        self._pair_oracle = RowPairOracle(problem)
        super().__init__(
            self._pair_oracle, costs=costs, margin=problem.margin, given=given, settings=settings
        )
        self._is_pool_seeded = False
        self._pool_capacity = max(_MIN_POOL_CAPACITY, settings.max_pool_cells // max(1, len(costs)))
        self._problem = problem
        self._can_swap = (
            problem.margin == 1
            and len(problem.table.observed_mask) == 0
            and problem.cells.size <= _MAX_SWAP_CELLS
            and bool((costs == 1).all())
        )
        self._pool_search: RowWeightingSearch | None = None
        self._pool_search_start: list[int] | None = None  # set if the pool has outgrown `_pool_search`
        self._exact_solver: SystemSolver | None = None
        self._exact_set_count = 0
        self._relaxed_set_count = 0
        self._exact_round_work = 0
        # A restart may take more than a round's work, so each strategy carries its balance to the next round.
        self._search_balance = 0
        self._exact_balance = 0
        self._divider = WorkDivider(self.bounds, settings.balanced_panel_gap, settings)

    def run_short_search(self) -> None:
        """Solve an easy panel by branch and bound alone, on successive pools.

        A pool that is seeded with the nearest pairs needs few further rounds. Finding them takes a scan of
        all pairs, which is deferred until the rounds have taken about as long.
        """
        settings = self._settings
        work_limit = settings.full_work_limit // 40
        row_count, column_count = self._problem.cells.shape
        pair_cells = comb(row_count, 2) * (column_count + _OVERHEAD_CELLS_PER_PAIR)
        round_count = min(_MIN_SHORT_ROUNDS + pair_cells // _PAIR_CELLS_PER_ROUND, _MAX_SHORT_ROUNDS)
        self.tighten_bounds(work_limit=work_limit, max_rounds=round_count)
        if self.bounds.is_solved or pair_cells > settings.max_scanned_pair_cells or get_budget().expired:
            return
        seed_count = min(_MAX_SEED_SETS, _MAX_SEED_CELLS // column_count)
        self._pool = self._pool.merge_family(self._pair_oracle.list_smallest_sets(seed_count))
        self._is_pool_seeded = True
        self.tighten_bounds(work_limit=work_limit, max_rounds=_MAX_SHORT_ROUNDS)

    def run_strategies(self) -> None:
        """Work until the bounds meet or the budget expires."""
        if self._is_pool_seeded and not self.bounds.is_solved:
            self._search_seeded_pool()
        if self.bounds.is_solved:
            return
        swap_strategies = [self._run_swap_search] if self._can_swap else []
        strategies = [*swap_strategies, self._run_pool_search, self._solve_relaxation, self._run_exact_search]
        schedule = WorkSchedule(initial_work=4 * self._settings.portfolio_work)
        run_interruptible(run_portfolio, "panel", strategies, schedule, self.bounds)

    def _search_seeded_pool(self) -> None:
        """Run a short local search and then branch and bound, which often ends sooner than the portfolio."""
        bounds = self.bounds
        improve_incumbent = self._run_swap_search if self._can_swap else self._run_pool_search
        run_interruptible(improve_incumbent, 4 * self._settings.portfolio_work)
        work_limit = self._settings.seeded_pool_work
        if (bounds.upper - bounds.lower) * len(bounds.incumbent or ()) > _MAX_NARROW_GAP * bounds.upper:
            self.tighten_bounds(work_limit=work_limit // 8, max_rounds=_MAX_SEEDED_ROUNDS)
            return
        previous_upper = None
        while bounds.upper != previous_upper:
            previous_upper = bounds.upper
            # The incumbent is probably optimal, so the unit-cost limits below the last are skipped.
            target_cost = bounds.upper - 1 if (self._costs == 1).all() else 0
            self.tighten_bounds(target_cost, work_limit=work_limit, max_rounds=_MAX_SEEDED_ROUNDS)

    @property
    def _open_costs(self) -> range:
        return range(self.bounds.lower, self.bounds.upper)

    @cached_property
    def _swap_table(self) -> SwapTable:
        return SwapTable.from_cells(self._problem.cells, self._problem.constraints.outcomes)

    @cached_property
    def _swap_searches(self) -> list[SwapSearch]:
        start = self.bounds.incumbent or []
        return [SwapSearch(self._swap_table, self._given, start, seed) for seed in range(_SWAP_SEARCH_COUNT)]

    def _run_swap_search(self, round_work: int) -> None:
        work = self._divider.divide_work(self._open_costs, round_work)[0] // _SWAP_SEARCH_COUNT + 1
        costs = self._open_costs
        with create_cluster_budget(work):
            results = map_parallel(
                lambda search: advance_search(search, costs, work, self._swap_table), self._swap_searches
            )
        for bounds in results:
            if bounds.incumbent is not None:
                self._check_candidate(bounds.incumbent)

    def _run_pool_search(self, round_work: int) -> None:
        """It beats the swap search on large panels, and fills the pool with the pairs that matter."""
        work, _ = self._divider.divide_work(self._open_costs, round_work)
        self._search_balance += work // (3 if self._can_swap else 1)
        while self._search_balance > 0 and self._open_costs and not get_budget().expired:
            self._evict_sets()
            search = self._pool_search
            if search is None or self._pool_search_start is not None:
                start = self._pool_search_start or self.bounds.incumbent or []
                weights = search.weights if search else None
                search = RowWeightingSearch(self._build_pool_system(), start, weights=weights)
                self._pool_search = search
                self._pool_search_start = None
                self._search_balance -= _SEARCH_WORK_PER_CELL * self._pool.incidence.size
            previous_work = search.work
            costs = range(self.bounds.upper - 1, self.bounds.upper)
            candidate = search.find_solution(costs, max(self._search_balance, _WORK_PER_CHECK)).incumbent
            self._search_balance -= search.work - previous_work + _WORK_PER_CHECK
            if candidate is not None and not self._check_candidate(candidate):
                self._pool_search_start = candidate

    def _evict_sets(self) -> None:
        """Shrink a pool beyond its capacity to its smallest and newest sets. Any subset gives true bounds."""
        sets = self._pool.incidence
        if len(sets) <= self._pool_capacity:
            return
        is_kept = np.arange(len(sets)) >= len(sets) - self._pool_capacity // 2
        is_kept[sets.sum(axis=1).argsort(kind="stable")[: self._pool_capacity // 4]] = True
        self._pool = self._pool._replace(incidence=sets[is_kept])
        self._pool_search = None  # its weights belong to the previous set indices

    def _solve_relaxation(self, round_work: int) -> None:
        """Bound the current pool of a large panel, since the exact solver may hold an older one."""
        sets = self._pool.incidence
        is_deep = len(self.bounds.incumbent or ()) >= self._settings.min_deep_set_size
        min_work = max(_RELAXATION_WORK_PER_CELL * sets.size, 8 * self._settings.min_relaxation_work)
        if not is_deep or len(sets) == self._relaxed_set_count or round_work < min_work:
            return
        self._relaxed_set_count = len(sets)
        system = self._build_pool_system()
        if system.compute_uniform_cost() <= self.bounds.lower:
            return
        from teachdim.solvers.hitting_set.linear_program import solve_relaxation  # slow to import

        bound, _ = solve_relaxation(system, _RELAXATION_ITERATIONS)
        self.bounds.tighten_lower(bound.lower)

    def _run_exact_search(self, round_work: int) -> None:
        """The pool's optimum is a lower bound. A pool that has grown by half is worth a restart."""
        _, work = self._divider.divide_work(self._open_costs, round_work)
        self._exact_balance += work
        self._pool_capacity += _POOL_CAPACITY_STEP
        while self._exact_balance > 0 and self._open_costs and not get_budget().expired:
            self._evict_sets()
            if self._exact_solver is None or 2 * len(self._pool.incidence) > 3 * self._exact_set_count:
                self._exact_solver = SystemSolver(self._build_pool_system(), self._settings)
                self._exact_set_count = len(self._pool.incidence)
                self._exact_round_work = self._settings.portfolio_work
                self._exact_balance -= _EXACT_WORK_PER_CELL * self._pool.incidence.size
            exact_work = self._exact_round_work
            self._exact_round_work = min(2 * exact_work, max(work, exact_work))
            self._exact_balance -= 2 * exact_work  # several strategies get this much
            self._merge_pool_bounds(self._exact_solver.run_round(self._open_costs, exact_work))

    def _merge_pool_bounds(self, bounds: Bounds[list[int]]) -> None:
        self.bounds.tighten_lower(min(bounds.lower, self.bounds.upper))
        if bounds.incumbent is None or bounds.upper >= self.bounds.upper:
            return
        if not self._check_candidate(bounds.incumbent) and bounds.upper <= self.bounds.lower:
            self._exact_solver = None

    def _build_pool_system(self) -> SetSystem:
        sets = self._pool.expand_columns(np.arange(len(self._costs))).copy()
        demands = np.minimum(self._margin, sets.sum(axis=1)) - sets[:, self._given].sum(axis=1)
        sets[:, self._given] = False
        return SetSystem.from_matrix(sets, demands, self._costs)
