"""Branch and bound on many threads, resumable by work.

The top of the search tree is split into independent subproblems, as in embarrassingly parallel search
(Régin, Rezgui and Malapert, 2013). They are dealt to a fixed number of queues, so that the result does not
depend on the thread count.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.primitives import Array
from teachdim.solvers.bitset import pack_bits, to_indices
from teachdim.solvers.hitting_set.set_system import SetSystem
from teachdim.solvers.hitting_set.settings import HittingSetSettings
from teachdim.solvers.hitting_set.target_bounds import (
    ResumableSearch,
    SearchLimits,
    TeachingProblem,
    create_bound_arrays,
)
from teachdim.solvers.status import EXHAUSTED, FOUND

_WORK_PER_BRANCH = 40_000
_CELLS_PER_WORK = 16


class Branch(NamedTuple):
    """The solutions that contain all the chosen columns and none of the forbidden ones."""

    chosen: tuple[int, ...] = ()
    forbidden: tuple[Array, ...] = ()  # views, since siblings forbid increasing prefixes of one array

    def build_masks(self, column_count: int) -> Array:
        """Return the chosen and the forbidden columns, as two rows of booleans."""
        masks = np.zeros((2, column_count), bool)
        masks[0, list(self.chosen)] = True
        for columns in self.forbidden:
            masks[1, columns] = True
        return masks

    def restrict_problem(self, problem: TeachingProblem) -> TeachingProblem:
        """Return the subproblem of this branch, in which the chosen columns are given at no cost."""
        chosen, forbidden = pack_bits(self.build_masks(len(problem.costs)))
        constraints = problem.constraints._replace(
            given=problem.constraints.given | chosen, allowed=problem.constraints.allowed & ~forbidden
        )
        return replace(problem, constraints=constraints)

    def split_by_inclusion(self, columns: Array) -> Iterator[Branch]:
        """Partition the solutions that contain any of ``columns`` by the first that they contain."""
        for index, column in enumerate(columns.tolist()):
            yield Branch(chosen=(*self.chosen, column), forbidden=(*self.forbidden, columns[:index]))

    def split_by_exclusion(self, columns: list[int]) -> Iterator[Branch]:
        """Partition the solutions that omit any of ``columns`` by the first that they omit."""
        for index, column in enumerate(columns):
            yield Branch(
                chosen=(*self.chosen, *columns[:index]), forbidden=(*self.forbidden, np.array([column]))
            )


class BranchQueue:
    """Branches that one thread searches in turn. It is picklable, even in the middle of a branch."""

    def __init__(self, problem: TeachingProblem, target: int, branches: Iterable[Branch]) -> None:
        self.work = 0
        self._problem = problem
        self._target = target
        self._branches = deque(branches)
        self._search: ResumableSearch | None = None  # that of the first branch

    @property
    def is_exhausted(self) -> bool:
        return not self._branches

    def find_solution(self, open_costs: range, work_limit: int) -> Bounds[list[int]]:
        """Return the best solution found below ``open_costs.stop``, which must not increase between calls.

        It stops at a solution that costs at most ``open_costs.start``.
        """
        budget = get_budget()
        costs = self._problem.costs
        bounds: Bounds[list[int]] = Bounds(upper=open_costs.stop)
        max_work = self.work + work_limit
        while self._branches and bounds.upper > open_costs.start and self.work < max_work:
            if budget.expired:
                break
            branch = self._branches[0]
            cost_limit = bounds.upper - 1 - int(costs[list(branch.chosen)].sum())
            if cost_limit < 0:
                self._discard_branch()
                continue
            if self._search is None:
                self._search = ResumableSearch(branch.restrict_problem(self._problem), self._target)
                self.work += estimate_setup_work(self._problem.cells.size)
            status, work = self._search.find_solution(cost_limit, max_work - self.work)
            self.work += work
            if status == EXHAUSTED:
                self._discard_branch()
            elif status == FOUND:
                columns = sorted([*branch.chosen, *self._search.solution])
                bounds.update_incumbent(int(costs[columns].sum()), columns)
        return bounds

    def _discard_branch(self) -> None:
        self._branches.popleft()
        self._search = None


def estimate_setup_work(cell_count: int) -> int:
    """Return the work that the kernel spends on a table before it starts to count."""
    return _WORK_PER_BRANCH + cell_count // _CELLS_PER_WORK


def search_root(
    problem: TeachingProblem, target: int, open_costs: range, work_limit: int
) -> Bounds[list[int]]:
    """Run the kernel from the start on this thread, which suits a short search."""
    arrays = create_bound_arrays(*problem.cells.shape)
    limits = SearchLimits(work_limit=work_limit, target_cost=open_costs.start, cutoff=open_costs.stop)
    problem.run_kernel(np.array([target]), limits, arrays)
    bounds: Bounds[list[int]] = Bounds(lower=arrays.lower.item(target), upper=open_costs.stop)
    if arrays.upper[target] < open_costs.stop:
        bounds.update_incumbent(arrays.upper.item(target), to_indices(arrays.columns[target]))
    return bounds


def split_search_tree(system: SetSystem, settings: HittingSetSettings) -> list[Branch]:
    """Return branches that partition the solutions, in the order of a sequential search."""
    column_count = len(system.costs)
    sizes = system.set_columns.sizes
    smallest = sizes.argsort(kind="stable")
    smallest = smallest[: 1 + sizes[smallest].cumsum().searchsorted(settings.max_branching_cells)]
    system = system.select_subsystem(smallest, np.arange(column_count))

    def iter_children(branch: Branch) -> Iterator[Branch]:
        is_unhit = system.count_hits(list(branch.chosen)) < system.demands
        if not is_unhit.any():
            return iter([branch])
        is_free = ~branch.build_masks(column_count).any(axis=0)
        degrees = system.column_sets.sum_values(is_unhit) * is_free
        keys = (-system.set_columns.sum_values(degrees), system.set_columns.sum_values(is_free), ~is_unhit)
        columns = system.set_columns.get_members(np.lexsort(keys)[0])
        columns = columns[is_free[columns]]
        scores = degrees[columns] / (system.costs[columns] + 1e-9)
        return branch.split_by_inclusion(columns[np.argsort(-scores, kind="stable")])

    branches = [Branch()]
    for _ in range(settings.min_branch_count):
        if len(branches) >= settings.min_branch_count:
            break
        branches = [child for branch in branches for child in iter_children(branch)]
    return branches
