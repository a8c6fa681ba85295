"""The portfolio for one hitting-set problem (Gomes and Selman, "Algorithm portfolios", 2001).

`SystemSolver` reduces the problem and splits it into components. In each round, a component runs local
search, the linear relaxation, branch and bound, core-guided MaxSAT and CP-SAT. They start concurrently from
the same bounds, each does a fixed amount of work, and their results are merged in a fixed order. So the
result depends neither on the clock nor on the thread count. In short rounds, the first two run first.

A strategy with a slow import is imported when it first runs.
"""

import logging
from functools import cached_property, partial
from itertools import chain
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.offloading import advance_search, run_task
from teachdim.runtime.parallel import map_parallel
from teachdim.runtime.primitives import Array
from teachdim.solvers.hitting_set.local_search import RowWeightingSearch
from teachdim.solvers.hitting_set.open_costs import Task, get_open_costs, merge_bounds, run_strategy_tasks
from teachdim.solvers.hitting_set.reductions import reduce_system
from teachdim.solvers.hitting_set.set_system import SetSystem, add_clique_cuts
from teachdim.solvers.hitting_set.settings import HittingSetSettings
from teachdim.solvers.hitting_set.tree_search import TreeSearch
from teachdim.solvers.status import INFINITE_COST

if TYPE_CHECKING:
    from teachdim.solvers.hitting_set.core_guided import CoreGuidedSearch
    from teachdim.solvers.hitting_set.linear_program import DualBound

logger = logging.getLogger(__name__)

_MIN_RELAXATION_ITERATIONS = 200
_RELAXATION_DELAY_FACTOR = 8
_MAX_STAGNATION_GAP = 6
#: CP-SAT and the relaxation cannot resume, so each run gets at least this many times the work of the last.
_RESTART_FACTOR = 3


class WorkDivider:
    """Divides each round's work between local search and the exact strategies.

    The larger the gap, in columns, the less likely is a proof. The longer the incumbent has lasted, the less
    likely is a better one.
    """

    def __init__(self, bounds: Bounds[list[int]], balanced_gap: float, settings: HittingSetSettings) -> None:
        self._bounds = bounds
        self._balanced_gap = balanced_gap
        self._settings = settings
        self._last_upper = INFINITE_COST
        self._improvement_work = 0  # that of the round which found the incumbent

    def divide_work(self, open_costs: range, work: int) -> tuple[int, int]:
        """Return the work for local search and for each exact strategy, at most ``work`` and at least 1."""
        bounds = self._bounds
        min_share = self._settings.min_share
        if bounds.upper < self._last_upper:
            self._last_upper = bounds.upper
            self._improvement_work = work
        gap = (open_costs.stop - open_costs.start) * len(bounds.incumbent or ()) / max(1, bounds.upper)
        min_stagnation_work = self._settings.stagnation_work * min(gap, _MAX_STAGNATION_GAP) ** 2
        stagnation_work = max(self._improvement_work / min_share, min_stagnation_work)
        freshness = min(max(stagnation_work / work, min_share), 1)
        ratio = min(max(freshness * gap / self._balanced_gap, min_share), 1 / min_share)
        return ceil(work * min(ratio, 1)), ceil(work * min(1 / ratio, 1))


class SystemSolver:
    """A resumable solver for a whole system. ``is_restricted`` says that reduced-cost fixing produced it."""

    def __init__(self, system: SetSystem, settings: HittingSetSettings, is_restricted: bool = False) -> None:
        self._is_feasible = bool((system.set_columns.sizes >= system.demands).all())
        self._forced, components = (
            reduce_system(system, settings.reduction_work) if self._is_feasible else ([], [])
        )
        self._forced_cost = system.compute_cost(self._forced)
        self._columns = [component.columns for component in components]
        self._solvers = [
            _ComponentSolver(component.system, settings, is_restricted) for component in components
        ]

    def run_round(self, open_costs: range, work: int) -> Bounds[list[int]]:
        """Give ``work`` to each unsolved component, and return the bounds on the whole system."""
        if not self._is_feasible:
            return Bounds(lower=INFINITE_COST, upper=INFINITE_COST)
        total = self._sum_bounds()

        def run_component(solver: _ComponentSolver) -> None:
            start = open_costs.start - (total.upper - solver.bounds.upper)
            stop = open_costs.stop - (total.lower - solver.bounds.lower)
            solver.run_round(range(start, stop), work)

        if get_open_costs(total, open_costs):
            map_parallel(run_component, [solver for solver in self._solvers if not solver.bounds.is_solved])
        bounds = self._sum_bounds()
        parts = zip(self._columns, self._solvers, strict=True)
        chosen = [columns[solver.bounds.incumbent].tolist() for columns, solver in parts]
        bounds.incumbent = sorted(chain(self._forced, *chosen))
        return bounds

    def _sum_bounds(self) -> Bounds[list[int]]:
        return Bounds(
            lower=self._forced_cost + sum(solver.bounds.lower for solver in self._solvers),
            upper=self._forced_cost + sum(solver.bounds.upper for solver in self._solvers),
        )


class _ComponentSolver:
    """The strategies for one reduced, connected system, and the bounds that they share."""

    def __init__(self, system: SetSystem, settings: HittingSetSettings, is_restricted: bool = False) -> None:
        all_columns = list(range(len(system.costs)))
        self.bounds = Bounds(upper=system.compute_cost(all_columns), incumbent=all_columns)
        self._is_started = False
        self._system = system
        self._settings = settings
        self._divider = WorkDivider(self.bounds, settings.balanced_gap, settings)
        self._tree_search = TreeSearch(system, settings)
        self._first_core_guided_lower: int | None = None
        self._expected_core_guided_lower = 0  # after its next run, if that gains as much as the last
        self._dual_bound: DualBound | None = None
        self._core_guided_search: CoreGuidedSearch | None = None
        is_needed_early = (
            not is_restricted and (system.costs != 1).any()
        )  # otherwise it seldom fixes a column
        self._next_relaxation_work = (1 if is_needed_early else _RELAXATION_DELAY_FACTOR) * max(
            settings.min_relaxation_work, _MIN_RELAXATION_ITERATIONS * system.cell_count // 4
        )
        self._cp_sat_lower = INFINITE_COST  # that of its last run
        self._next_cp_sat_work = settings.min_cp_sat_work
        #: After reduced-cost fixing: the remaining columns, and a solver that replaces the strategies.
        self._restriction: tuple[Array, SystemSolver] | None = None

    def run_round(self, relevant_costs: range, work: int) -> None:
        if not self._is_started:
            self._is_started = True
            # Most components are tiny, and the kernel solves them at once.
            initial_costs = range(self.bounds.upper)
            initial_work = min(work, self._settings.deep_work_limit)
            merge_bounds(self.bounds, self._tree_search.run_round(initial_costs, initial_work))
        for run_phase in (self._run_heuristics, self._fix_columns, self._run_exact_strategies):
            open_costs = get_open_costs(self.bounds, relevant_costs)
            if not open_costs or get_budget().expired:
                return
            if self._restriction:
                self._run_restricted_solver(*self._restriction, open_costs, work)
                return
            run_phase(open_costs, work)

    @property
    def _is_deep(self) -> bool:
        return (
            len(self.bounds.incumbent or ()) >= self._settings.min_deep_set_size
            and len(self._system.costs) >= self._settings.min_deep_columns
        )

    @property
    def _is_packing_tight(self) -> bool:
        """Whether no strategy has improved on MaxSAT's first bound, which is then often the optimum.

        What remains is to find a solution, whatever the gap, and branch and bound is poor at that.
        """
        return self._first_core_guided_lower == self.bounds.lower

    @cached_property
    def _local_searches(self) -> list[RowWeightingSearch]:
        incumbent = self.bounds.incumbent or []
        start = incumbent if len(incumbent) < len(self._system.costs) else []
        return [
            RowWeightingSearch(self._system, start, adds_first=adds_first) for adds_first in (False, True)
        ]

    @cached_property
    def _strengthened_system(self) -> SetSystem:
        return add_clique_cuts(self._system)

    def _run_heuristics(self, open_costs: range, work: int) -> None:
        if work < self._settings.min_single_phase_work:
            merge_bounds(
                self.bounds, run_strategy_tasks(self._create_heuristic_tasks(open_costs, work), open_costs)
            )

    def _create_heuristic_tasks(self, open_costs: range, work: int) -> list[Task]:
        # Local search descends from the incumbent, even if that is above the open costs.
        costs = range(open_costs.start, self.bounds.upper)
        search_work, _ = self._divider.divide_work(open_costs, work)
        if self._is_packing_tight:
            search_work = work
        search_work = ceil(search_work / len(self._local_searches))
        tasks: list[Task] = [
            partial(advance_search, search, costs, search_work, self._system)
            for search in self._local_searches
        ]
        # The relaxation of a dense system with unit costs is too weak to help.
        if work >= self._next_relaxation_work and (
            (self._system.costs != 1).any()
            or (self._is_deep and 2 * self._system.compute_uniform_cost() > open_costs.start)
        ):
            tasks.insert(0, partial(self._solve_relaxation, work))
        return tasks

    def _solve_relaxation(self, work: int) -> Bounds[list[int]]:
        from teachdim.solvers.hitting_set.linear_program import solve_relaxation

        system = self._strengthened_system
        iteration_limit = max(_MIN_RELAXATION_ITERATIONS, work // system.cell_count)
        dual_bound, is_converged = solve_relaxation(system, min(iteration_limit, 1 << 30))
        spent_work = iteration_limit * system.cell_count
        self._next_relaxation_work = INFINITE_COST if is_converged else _RESTART_FACTOR * spent_work
        self._dual_bound = dual_bound
        return Bounds(lower=dual_bound.lower)

    def _fix_columns(self, open_costs: range, _work: int) -> None:
        """Restart without the columns whose reduced cost rules them out of the open costs, if many are."""
        if self._dual_bound is None:
            return
        system = self._system
        columns = self._dual_bound.find_usable_columns(open_costs.stop - 1)
        if len(columns) > self._settings.max_kept_fraction * len(system.costs):
            return
        logger.debug("reduced-cost fixing keeps %d of %d columns", len(columns), len(system.costs))
        restricted = system.select_subsystem(np.arange(len(system.demands)), columns)
        solver = SystemSolver(restricted, self._settings, is_restricted=True)
        self._restriction = (columns, solver)

    def _run_restricted_solver(
        self, columns: Array, solver: SystemSolver, open_costs: range, work: int
    ) -> None:
        bounds = solver.run_round(open_costs, work)
        if bounds.incumbent is not None:
            self.bounds.update_incumbent(bounds.upper, columns[bounds.incumbent].tolist())
        self.bounds.tighten_lower(min(bounds.lower, open_costs.stop))

    def _run_exact_strategies(self, open_costs: range, round_work: int) -> None:
        settings = self._settings
        _, work = self._divider.divide_work(open_costs, round_work)
        strategies = settings.exact_strategies if self._is_deep else ("branch_and_bound",)
        trailing_work = max(ceil(work * settings.min_share), min(work, settings.min_trailing_work))
        tasks: list[Task] = []
        cp_sat_work = (
            work if self._cp_sat_lower >= self.bounds.lower and not self._is_packing_tight else trailing_work
        )
        if "cp_sat" in strategies and cp_sat_work >= self._next_cp_sat_work:
            self._next_cp_sat_work = _RESTART_FACTOR * cp_sat_work
            tasks.append(partial(self._run_cp_sat, open_costs, cp_sat_work))
        min_core_guided_work = settings.core_guided_work_per_cell * self._system.cell_count
        if "core_guided" in strategies and round_work >= min_core_guided_work:
            core_guided_work = (
                work // 2 + 1 if self._expected_core_guided_lower >= open_costs.start else trailing_work
            )
            if self._is_packing_tight or self._expected_core_guided_lower >= open_costs.stop:
                core_guided_work = round_work
            tasks.append(partial(self._run_core_guided_search, open_costs, core_guided_work))
        if round_work >= settings.min_single_phase_work:
            tasks += self._create_heuristic_tasks(open_costs, round_work)
        if "branch_and_bound" not in strategies:
            merge_bounds(self.bounds, run_strategy_tasks(tasks, open_costs))
            return
        tree_work = trailing_work if self._is_packing_tight else work
        merge_bounds(self.bounds, self._tree_search.run_round(open_costs, tree_work, tasks))

    def _run_core_guided_search(self, open_costs: range, work: int) -> Bounds[list[int]]:
        from teachdim.solvers.hitting_set.core_guided import CoreGuidedSearch

        self._core_guided_search = self._core_guided_search or CoreGuidedSearch(self._strengthened_system)
        previous_lower = self._core_guided_search.lower
        bounds = self._core_guided_search.tighten_bounds(open_costs.stop, work)
        self._expected_core_guided_lower = 2 * bounds.lower - (previous_lower or bounds.lower)
        self._first_core_guided_lower = self._first_core_guided_lower or bounds.lower
        return bounds

    def _run_cp_sat(self, open_costs: range, work: int) -> Bounds[list[int]]:
        from teachdim.solvers.hitting_set.integer_program import solve_with_cp_sat

        bounds = run_task(
            solve_with_cp_sat,
            self._system,
            open_costs,
            work / self._settings.work_per_cp_sat_second,
            shared=self._system,
            work=work,
        )
        self._cp_sat_lower = bounds.lower
        return bounds
