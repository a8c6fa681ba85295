"""Solving one hard target: its sets are listed from the packed table, and given to the portfolio."""

from dataclasses import dataclass, replace
from functools import partial

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio
from teachdim.solvers.hitting_set.competitor_sets import CompetitorSets
from teachdim.solvers.hitting_set.open_costs import get_open_costs, merge_bounds
from teachdim.solvers.hitting_set.portfolio import SystemSolver, WorkDivider
from teachdim.solvers.hitting_set.set_system import SetSystem
from teachdim.solvers.hitting_set.settings import HittingSetSettings
from teachdim.solvers.hitting_set.subset_search import SubsetSearch
from teachdim.solvers.hitting_set.target_bounds import SearchLimits, TeachingProblem
from teachdim.solvers.hitting_set.tree_search import TreeSearch


@dataclass(frozen=True, kw_only=True, eq=False)
class HardTargetTask:
    """A picklable search for one target, until its bounds meet or leave the range of ``limits``.

    The target must have a teaching set.
    """

    problem: TeachingProblem
    target: int
    limits: SearchLimits
    initial_bounds: Bounds[list[int]]
    settings: HittingSetSettings
    max_rounds: int | None = None

    def __call__(self) -> Bounds[list[int]]:
        bounds = replace(self.initial_bounds)
        if get_budget().expired:
            return bounds
        sets = CompetitorSets(self.problem, self.target)
        rows = sets.truncate_rows(sets.rows, self.settings.max_listed_cells)
        system = sets.build_system(rows)
        solver: SystemSolver | _UnlistedSolver
        if len(rows) == len(sets.rows):
            solver = SystemSolver(system, self.settings)
        else:
            solver = _UnlistedSolver(self, system, bounds)
        relevant_costs = range(self.limits.target_cost, self.limits.cutoff)

        def run_round(work: int) -> None:
            merge_bounds(bounds, solver.run_round(get_open_costs(bounds, relevant_costs), work))

        run_portfolio(
            f"teaching set of row {self.target}",
            [run_round],
            WorkSchedule(initial_work=self.settings.portfolio_work, max_rounds=self.max_rounds),
            bounds,
            is_finished=lambda: not get_open_costs(bounds, relevant_costs),
        )
        return bounds


class _UnlistedSolver:
    """Local search and branch and bound, for a target of whose sets ``system`` has only the smallest.

    It reads the incumbent from ``bounds``, which the caller tightens after each round.
    """

    def __init__(self, task: HardTargetTask, system: SetSystem, bounds: Bounds[list[int]]) -> None:
        settings = task.settings
        self._bounds = bounds
        self._divider = WorkDivider(bounds, settings.balanced_gap, settings)
        self._local_search = SubsetSearch(task.problem, task.target, settings.max_listed_cells)
        self._tree_search = TreeSearch(system, settings, task.problem, task.target)

    def run_round(self, open_costs: range, work: int) -> Bounds[list[int]]:
        search_work, tree_work = self._divider.divide_work(open_costs, work)
        # Local search descends from the incumbent, even if that is above the open costs.
        costs = range(open_costs.start, self._bounds.upper)
        search = partial(self._local_search.find_solution, costs, self._bounds.incumbent or [], search_work)
        return self._tree_search.run_round(open_costs, tree_work, [search])
