"""Checks a branching tree: a proof that no cheap set of columns meets the demands of some sets.

docs/certificates.md defines the steps. Sets of columns, and sets of sets, are integer bitsets.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from teachdim.checker.bitsets import iter_members, list_bitsets, to_bitset, to_mask
from teachdim.checker.control import Poll, refute_unless
from teachdim.core.errors import Refuted

_EXTEND, _BRANCH, _DUAL, _INFEASIBLE, _ENUMERATE = range(5)
#: A multiplier counts this fraction of a unit of cost.
_SCALE = 256
_MAX_ENUMERATION_DEPTH = 3


class CoverProblem(NamedTuple):
    """Choose columns so that each set contains its demand of them."""

    sets: np.ndarray  # [set, index]: whether the set contains `columns[index]`
    demands: np.ndarray  # [set]: not above 0 if the set needs nothing
    columns: np.ndarray  # [index]: the column's index in the table
    costs: np.ndarray  # [index]: integers from 0
    fixed_cost: int  # of the required columns, which are in no set


class _Node(NamedTuple):
    chosen: int
    allowed: int
    unmet_sets: int
    remaining_cost: int


def check_branching_tree(problem: CoverProblem, proof: np.ndarray, cost_limit: int, poll: Poll) -> None:
    """Raise `Refuted` unless ``proof`` shows that every solution costs more than ``cost_limit``."""
    chunks = (proof[start : start + 65_536].tolist() for start in range(0, len(proof), 65_536))
    steps = (integer for chunk in chunks for integer in chunk)
    try:
        _TreeChecker(problem, steps, poll).check_tree(cost_limit - problem.fixed_cost)
    except StopIteration:
        raise Refuted("the tree ends before every branch is closed") from None
    refute_unless(next(steps, None) is None, "the tree continues after every branch is closed")


class _TreeChecker:
    def __init__(self, problem: CoverProblem, steps: Iterator[int], poll: Poll) -> None:
        self._problem = problem
        self._steps = steps
        self._poll = poll
        self._costs = problem.costs.tolist()
        self._demands = problem.demands.tolist()
        self._has_unit_demands = max(self._demands, default=0) <= 1
        #: The proof may use only this many sets so far. A closed branch has no solution even for those.
        self._active_count = 0

    @cached_property
    def _sets(self) -> list[int]:
        return list_bitsets(self._problem.sets)

    @cached_property
    def _sets_by_column(self) -> list[int]:
        return list_bitsets(self._problem.sets.T)

    @cached_property
    def _column_indices(self) -> dict[int, int]:
        return {column: index for index, column in enumerate(self._problem.columns.tolist())}

    def check_tree(self, cost_limit: int) -> None:
        node: _Node | None = _Node(
            chosen=0,
            allowed=(1 << len(self._costs)) - 1,
            unmet_sets=to_bitset(self._problem.demands > 0),
            remaining_cost=cost_limit,
        )
        stack: list[tuple[_Node, int]] = []
        while True:
            self._poll()
            if node is not None and node.remaining_cost >= 0:
                node = self._apply_step(node, stack)
            elif stack:
                node = self._exclude_column(*stack.pop())
            else:
                return

    def _apply_step(self, node: _Node, stack: list[tuple[_Node, int]]) -> _Node | None:
        """Return the next node, or None if the step closes ``node``."""
        code = next(self._steps)
        if code == _EXTEND:
            count = next(self._steps)
            refute_unless(self._active_count < count <= len(self._demands), "a step adds no valid sets")
            self._active_count = count
            return node
        if code == _BRANCH:
            column = self._column_indices.get(next(self._steps), len(self._costs))
            refute_unless(node.allowed >> column & 1, "it branches on a column that is not allowed")
            stack.append((node, column))
            return self._include_column(node, column)
        if code == _DUAL:
            return self._apply_multipliers(node)
        if code == _INFEASIBLE:
            index = next(self._steps)
            refute_unless(0 <= index < self._active_count, "a step refers to no valid set")
            column_count = (self._sets[index] & (node.chosen | node.allowed)).bit_count()
            refute_unless(column_count < self._demands[index], "a set that it calls infeasible is feasible")
            return None
        refute_unless(code == _ENUMERATE, f"it has the unknown step {code}")
        depth = node.remaining_cost
        refute_unless(
            depth <= _MAX_ENUMERATION_DEPTH and 0 not in self._costs, "a leaf is too deep to enumerate"
        )
        has_solution = self._has_hitting_set(self._get_active_sets(node), node.allowed, depth)
        refute_unless(not has_solution, "a leaf has a solution")
        return None

    def _get_active_sets(self, node: _Node) -> int:
        return node.unmet_sets & (1 << self._active_count) - 1

    def _include_column(self, node: _Node, column: int) -> _Node:
        chosen = node.chosen | 1 << column
        met_sets = node.unmet_sets & self._sets_by_column[column]
        if not self._has_unit_demands:
            for index in iter_members(met_sets):
                if (self._sets[index] & chosen).bit_count() < self._demands[index]:
                    met_sets ^= 1 << index
        return _Node(
            chosen=chosen,
            allowed=node.allowed ^ 1 << column,
            unmet_sets=node.unmet_sets ^ met_sets,
            remaining_cost=node.remaining_cost - self._costs[column],
        )

    def _exclude_column(self, node: _Node, column: int) -> _Node:
        """No solution has ``column``, so none has a column that could be swapped for it."""
        dominated = node.allowed
        for index in iter_members(self._get_active_sets(node) & ~self._sets_by_column[column]):
            dominated &= ~self._sets[index]
            if dominated == 1 << column:
                break
        dominated &= to_bitset(self._problem.costs >= self._costs[column])
        return node._replace(allowed=node.allowed & ~dominated)

    def _apply_multipliers(self, node: _Node) -> _Node | None:
        """Close the node by weak duality, or exclude the columns whose reduced cost exceeds the gap."""
        count = next(self._steps)
        refute_unless(0 <= count <= self._active_count, "a step has too many multipliers")
        integers = list(islice(self._steps, 2 * count))
        indices = integers[::2]
        multipliers = integers[1::2]
        refute_unless(
            len(multipliers) == count
            and min(integers, default=0) >= 0
            and max(indices, default=-1) < self._active_count
            and sum(multipliers) < 2**62,  # so that no int64 below overflows
            "a step has invalid multipliers",
        )
        gap = _SCALE * node.remaining_cost
        for index, multiplier in zip(indices, multipliers, strict=True):
            hit_count = (self._sets[index] & node.chosen).bit_count() if node.chosen else 0
            gap -= multiplier * (self._demands[index] - hit_count)
        is_allowed = to_mask(node.allowed, len(self._costs))
        loads = np.einsum("s,sc", np.array(multipliers, np.int64), self._problem.sets[indices])
        reduced_costs = _SCALE * self._problem.costs - loads
        gap -= sum(reduced_costs[is_allowed & (reduced_costs < 0)].tolist())
        return None if gap < 0 else node._replace(allowed=node.allowed & to_bitset(reduced_costs <= gap))

    def _has_hitting_set(self, unhit_sets: int, allowed: int, size: int) -> bool:
        """Return whether ``size`` of the ``allowed`` columns hit all of ``unhit_sets``."""
        if not unhit_sets or size == 0:
            return not unhit_sets
        self._poll()
        sets = self._sets
        sets_by_column = self._sets_by_column
        candidates = islice(iter_members(unhit_sets), 4 if size < _MAX_ENUMERATION_DEPTH else None)
        for column in iter_members(min((sets[index] & allowed for index in candidates), key=int.bit_count)):
            allowed ^= 1 << column
            remaining_sets = unhit_sets & ~sets_by_column[column]
            if size == 2:  # the hot loop: the last column must be in every remaining set
                common = allowed
                while remaining_sets:
                    index = remaining_sets.bit_length() - 1
                    common &= sets[index]
                    if not common:
                        break
                    remaining_sets ^= 1 << index
                else:
                    return True
            elif self._has_hitting_set(remaining_sets, allowed, size - 1):
                return True
        return False
