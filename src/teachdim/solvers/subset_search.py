"""Minimization of a decreasing supermodular function of a set of columns, under a cardinality constraint.

A column's gain only shrinks as others are added, so the k largest gains bound what any k columns can gain
(Nemhauser, Wolsey and Fisher, 1978). That bound prunes a depth-first branch and bound. The greedy algorithm
and a swap local search supply the incumbents.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import reduce
from math import inf
from typing import Any, NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.scheduler import WorkSchedule

#: Work is counted in search nodes. The search restarts in each round.
SCHEDULE = WorkSchedule(initial_work=200, work_multiplier=4)


class Objective[State](ABC):
    """A function of a set of columns. A state summarizes the chosen columns, and is never modified."""

    #: The columns that may be chosen.
    columns: np.ndarray
    #: The state of the empty set.
    root: State
    #: The value of all the columns together, or a lower bound on it.
    min_value: Any = 0
    #: The relative rounding error of a value, which is 0 for integers.
    tolerance: float = 0

    @abstractmethod
    def get_value(self, state: State) -> Any: ...

    @abstractmethod
    def add_column(self, state: State, column: int) -> State: ...

    @abstractmethod
    def compute_gains(self, state: State, columns: np.ndarray) -> np.ndarray:
        """Return how much each of ``columns`` would lower the value."""

    def compute_lower_bound(self, state: State, columns: np.ndarray, gains: np.ndarray, size: int) -> Any:
        """Bound the value after adding ``size`` of ``columns``, whose ``gains`` are in descending order."""
        return max(self.min_value, self.get_value(state) * (1 - self.tolerance) - gains[:size].sum().item())

    def solve_subtree(
        self, state: State, columns: np.ndarray, size: int, cutoff: Any
    ) -> tuple[list[int], int] | None:
        """Search the sets of ``size`` of ``columns`` faster than by branching, or return None.

        Return the best set, which is empty if none reaches ``cutoff``, and the work in nodes.
        """
        return None

    def compute_state(self, columns: Sequence[int]) -> State:
        return reduce(self.add_column, columns, self.root)

    def sort_by_gain(self, state: State, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return ``columns`` and their gains, in descending order of gain."""
        gains = self.compute_gains(state, columns)
        order = (-gains).argsort(kind="stable")
        return columns[order], gains[order]


class _Node(NamedTuple):
    state: Any
    chosen: tuple[int, ...]
    candidates: np.ndarray


class SubsetSearch:
    """Enumerates the sets of ``size`` columns whose value is at most ``cutoff``, which the caller may lower.

    Within the objective's tolerance, it also yields sets that are slightly above ``cutoff``. Of a subtree
    that the objective solves, it yields only the best set.
    """

    def __init__(self, objective: Objective, size: int, cutoff: Any) -> None:
        self.objective = objective
        self.size = size
        self.cutoff = cutoff
        #: Whether the enumeration ran to its end, and not into the work limit or the budget.
        self.is_complete = False
        self._work = 0

    def iter_subsets(self, work_limit: float = inf) -> Iterator[list[int]]:
        budget = get_budget()
        stack = [self._iter_children(_Node(self.objective.root, (), self.objective.columns))]
        while stack and self.cutoff >= self.objective.min_value:
            if self._work >= work_limit or budget.expired:
                return
            node = next(stack[-1], None)
            if node is None:
                stack.pop()
                continue
            self._work += 1
            if len(node.chosen) == self.size:
                yield list(node.chosen)
            else:
                stack.append(self._iter_children(node))
        self.is_complete = True

    def _iter_children(self, node: _Node) -> Iterator[_Node]:
        """Yield each candidate's child, which may add only the candidates of smaller gain."""
        objective = self.objective
        missing_count = self.size - len(node.chosen)
        columns, gains = objective.sort_by_gain(node.state, node.candidates)
        if solution := objective.solve_subtree(node.state, columns, missing_count, self.cutoff):
            best_columns, work = solution
            self._work += work
            if best_columns:
                yield _Node(None, (*node.chosen, *best_columns), columns[:0])
            return
        for index in range(len(columns) - missing_count + 1):
            bound = objective.compute_lower_bound(node.state, columns[index:], gains[index:], missing_count)
            if bound > self.cutoff:
                return
            column = columns.item(index)
            yield _Node(
                objective.add_column(node.state, column), (*node.chosen, column), columns[index + 1 :]
            )


def improve_by_swaps(objective: Objective, columns: Sequence[int]) -> tuple[Any, list[int]]:
    """Replace one column at a time while that lowers the value. Return the value and the columns."""
    budget = get_budget()
    chosen = list(columns)
    value = objective.get_value(objective.compute_state(chosen))
    failure_count = 0
    while failure_count < len(chosen) and value > objective.min_value and not budget.expired:
        removed = chosen.pop(0)
        state = objective.compute_state(chosen)
        candidates = np.setdiff1d(objective.columns, chosen, assume_unique=True)
        best = candidates.item(objective.compute_gains(state, candidates).argmax())
        new_value = objective.get_value(objective.add_column(state, best))
        if new_value < value * (1 - objective.tolerance):
            chosen.append(best)
            value = new_value
            failure_count = 0
        else:
            chosen.append(removed)
            failure_count += 1
    return value, chosen


class CurveSolver:
    """Bounds on the least integer value of at most k columns, for each k up to ``max_size``.

    ``points[k]`` holds the bounds for k. The list ends early where more columns cannot help. After a stop
    it may end early too, and then only ``min_value`` bounds the later sizes from below.
    """

    def __init__(self, max_size: int, initial_value: int, min_value: int) -> None:
        self.max_size = max_size
        self.min_value = min_value
        self.points: list[Bounds[list[int]]] = [
            Bounds(lower=initial_value, upper=initial_value, incumbent=[])
        ]

    @property
    def has_all_sizes(self) -> bool:
        return len(self.points) > self.max_size or self.points[-1].upper == self.min_value

    @property
    def is_solved(self) -> bool:
        return self.has_all_sizes and all(point.is_solved for point in self.points)

    def tighten_bounds(self, objective: Objective, work_limit: int) -> None:
        """Run the greedy algorithm in the first call, and a limited search for each size in later ones."""
        self.min_value = objective.min_value
        if not self.has_all_sizes:
            self._run_greedy(objective)
            return
        size = 1
        while size < len(self.points) and not get_budget().expired:
            if not self.points[size].is_solved:
                self._search_size(objective, size, work_limit)
                self._propagate_bounds()
            size += 1

    def _run_greedy(self, objective: Objective) -> None:
        budget = get_budget()
        state = objective.root
        chosen: list[int] = []
        root_columns, root_gains = objective.sort_by_gain(state, objective.columns)
        while not self.has_all_sizes and not budget.expired:
            columns = objective.sort_by_gain(state, objective.columns)[0] if chosen else root_columns
            chosen = [*chosen, columns.item(0)]
            state = objective.add_column(state, chosen[-1])
            lower = objective.compute_lower_bound(objective.root, root_columns, root_gains, len(chosen))
            self.points.append(Bounds(lower=lower, upper=objective.get_value(state), incumbent=chosen))

    def _search_size(self, objective: Objective, size: int, work_limit: int) -> None:
        point = self.points[size]
        search = SubsetSearch(objective, size, point.upper - 1)
        for subset in search.iter_subsets(work_limit):
            point.update_incumbent(objective.get_value(objective.compute_state(subset)), subset)
            search.cutoff = point.upper - 1
        if search.is_complete:
            point.tighten_lower(point.upper)
            return
        smaller = self.points[size - 1].incumbent or []
        columns, _ = objective.sort_by_gain(objective.compute_state(smaller), objective.columns)
        for initial_columns in (point.incumbent or [], [*smaller, columns.item(0)]):
            point.update_incumbent(*improve_by_swaps(objective, initial_columns))

    def _propagate_bounds(self) -> None:
        """The curve never rises, and no column gains more than the best first one."""
        max_gain = self.points[0].upper - self.points[1].lower
        for size in range(1, len(self.points)):
            previous = self.points[size - 1]
            if previous.upper == self.min_value:
                del self.points[size:]
                break
            self.points[size].update_incumbent(previous.upper, previous.incumbent or [])
            self.points[size].tighten_lower(previous.lower - max_gain)
        for size in range(len(self.points) - 1, 0, -1):
            self.points[size - 1].tighten_lower(self.points[size].lower)
