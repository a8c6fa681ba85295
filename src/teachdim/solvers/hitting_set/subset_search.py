"""Local search for a target whose sets are too large to list together.

It searches a subset of them, by constraint generation: the sets that a candidate violates join the subset,
and those with the least weight leave a full one.
"""

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.primitives import Array
from teachdim.solvers.hitting_set.branching import Branch
from teachdim.solvers.hitting_set.competitor_sets import CompetitorSets
from teachdim.solvers.hitting_set.local_search import RowWeightingSearch
from teachdim.solvers.hitting_set.target_bounds import TeachingProblem

_WORK_PER_CHECK = 100_000
_WORK_PER_LISTED_CELL = 4
#: The first subset, and each addition to it, has at most the capacity divided by this.
_BATCH_DIVISOR = 16


class SubsetSearch:
    """A resumable search for ``target``, which lists about ``max_cells`` cells at most."""

    def __init__(self, problem: TeachingProblem, target: int, max_cells: int) -> None:
        self._problem = problem
        self._target = target
        self._max_cells = max_cells
        self._sets = CompetitorSets(problem, target)
        self._rows = self._sets.truncate_rows(self._sets.rows, max_cells // _BATCH_DIVISOR)
        self._weights = np.ones(len(problem.cells), np.int64)  # [row]
        self._search: RowWeightingSearch | None = None
        self._last_candidate: list[int] | None = None
        self._balance = 0  # a restart may take more than one call's work

    def find_solution(self, open_costs: range, start: list[int], work: int) -> Bounds[list[int]]:
        """Return the best solution found below ``open_costs.stop``. The first call begins at ``start``."""
        bounds: Bounds[list[int]] = Bounds(upper=open_costs.stop)
        self._balance += work
        while self._balance > 0 and bounds.upper > open_costs.start and not get_budget().expired:
            search = self._search or self._restart_search(self._last_candidate or start)
            previous_work = search.work
            costs = range(bounds.upper - 1, bounds.upper)
            result = search.find_solution(costs, max(self._balance, _WORK_PER_CHECK))
            self._balance -= search.work - previous_work + _WORK_PER_CHECK
            if result.incumbent is None:
                continue
            violated_rows = self._find_violated_rows(result.incumbent)
            if len(violated_rows) == 0:
                bounds.update_incumbent(result.upper, result.incumbent)
                continue
            self._weights[self._rows] = search.weights
            self._add_rows(violated_rows)
            self._last_candidate = result.incumbent
            self._search = None
        return bounds if bounds.incumbent is not None else Bounds()

    def _restart_search(self, start: list[int]) -> RowWeightingSearch:
        system = self._sets.build_system(self._rows)
        self._balance -= _WORK_PER_LISTED_CELL * system.cell_count
        self._search = RowWeightingSearch(system, start, weights=self._weights[self._rows])
        return self._search

    def _find_violated_rows(self, columns: list[int]) -> Array:
        """Return the nearest competitors that ``columns`` do not eliminate, and none only if none is left."""
        self._balance -= self._problem.table.planes.size
        remaining = CompetitorSets(
            Branch(chosen=tuple(columns)).restrict_problem(self._problem), self._target
        )
        return remaining.truncate_rows(remaining.rows, self._max_cells // _BATCH_DIVISOR)

    def _add_rows(self, rows: Array) -> None:
        by_weight = self._rows[np.argsort(-self._weights[self._rows], kind="stable")]
        self._rows = self._sets.truncate_rows(np.append(rows, by_weight), self._max_cells)
