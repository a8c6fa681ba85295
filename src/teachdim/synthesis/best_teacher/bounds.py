"""Bounds on a family's cost for the best teacher, by counting and by reduction to td, rtd and nctd.

The counting bound requires a distinct final state for each target. It holds for every other teacher too, on a
class of at least two rows.

The dimensions are the costs of const, global and gvs (Mansouri et al., 2019, Theorem 1; Kumar et al., 2021,
Theorem 4), and bound the costs of the larger families. Their witnesses are converted to learners.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.core.errors import Stopped
from teachdim.core.results import Answer
from teachdim.dimensions.nctd import non_clashing_teaching_dimension
from teachdim.dimensions.rtd import compute_rtd
from teachdim.dimensions.td import teaching_dimension
from teachdim.dimensions.teaching_sets import RowSets
from teachdim.games.rules import GameRules
from teachdim.learners.designed import (
    Choice,
    DesignedLearner,
    GlobalLearner,
    GvsLearner,
    LvsLearner,
    TeachingColumns,
)
from teachdim.runtime.budget import get_budget
from teachdim.solvers.non_clashing.local_search import NonClashingLocalSearch
from teachdim.solvers.non_clashing.solver import NonClashingSolver
from teachdim.solvers.status import INFINITE_COST
from teachdim.synthesis.problem import CooperativeProblem, get_minimal_columns

#: After this many word operations, a version space's capacity is bounded by its size.
_MAX_OPERATIONS = 2_000_000_000
_OPERATIONS_PER_WORK = 10_000


class CountingBound:
    """Bounds a version space's *capacity*: how many of its rows the remaining examples can teach."""

    def __init__(self, problem: CooperativeProblem) -> None:
        self._problem = problem
        self._operation_count = 0
        self._cost = 1
        self._capacities: dict[tuple[int, int], int] = {}

    def tighten_bounds(self, bounds: Bounds, work: float = inf) -> None:
        """Raise the lower bound past each refuted cost. A later call resumes where ``work`` ran out."""
        with self._problem.limit_work(work):
            while self._cost < bounds.upper and not self._has_sufficient_capacity(self._cost):
                self._cost += 1
                bounds.tighten_lower(self._cost)

    def _has_sufficient_capacity(self, cost: int) -> bool:
        """Return False only if no learner can be taught every row at ``cost``."""
        problem = self._problem
        if not problem.may_leave_consistent_row:
            return self._get_capacity(problem.all_rows, cost) == problem.row_count
        taught = problem.rows_without_examples.bit_count()
        for child in problem.compute_children(problem.all_rows):
            taught += self._get_capacity(child, cost - 1)
            if taught >= problem.row_count:
                return True
        return False

    def _get_capacity(self, space: int, remaining: int) -> int:
        if remaining == 0:
            return 1
        size = space.bit_count()
        if size <= 2 or self._operation_count > _MAX_OPERATIONS:
            return size
        if (space, remaining) not in self._capacities:
            operations = len(self._problem.rows_by_label) * (1_000 + self._problem.row_count // 16)
            self._problem.add_work(1 + operations // _OPERATIONS_PER_WORK)
            self._operation_count += operations
            self._capacities[space, remaining] = min(size, self._compute_capacity(space, remaining, size))
        return self._capacities[space, remaining]

    def _compute_capacity(self, space: int, remaining: int, size: int) -> int:
        problem = self._problem
        # After a tie the teacher may repeat an example. The last step cannot also count the current row: as a
        # target it is uniquely preferred from the other tied row, so the learner cannot leave it there.
        distinct_bound = 1
        if problem.may_leave_consistent_row and remaining > 1:
            distinct_bound += self._get_capacity(space, remaining - 1)
        # A learner that keeps a consistent row is moved only by a counterexample, so one label per column
        # teaches nothing. The same holds for a ranking, whose top row keeps its examples.
        # A tie adds the current row.
        keeps_top_row = not problem.may_leave_consistent_row or problem.family == "local"
        needs_counterexample = (
            keeps_top_row and not problem.positive and (problem.uses_queries or remaining == 1)
        )
        counterexample_bound = 1 + problem.may_leave_consistent_row
        seen = {0, space}
        for rows_by_label in problem.rows_by_label:
            capacities = {
                child: self._get_capacity(child, remaining - 1)
                for rows in rows_by_label[problem.positive :]
                if (child := space & rows) and child != space
            }
            distinct_bound += sum(capacity for child, capacity in capacities.items() if child not in seen)
            counterexample_bound += sum(capacities.values()) - min(capacities.values(), default=0)
            seen.update(capacities)
            if distinct_bound >= size and (counterexample_bound >= size or not needs_counterexample):
                return size
        return min(distinct_bound, counterexample_bound) if needs_counterexample else distinct_bound


class InfeasibleFamily(Exception):
    """No learner of the family can be taught every target. The message gives the reason."""


def solve_const_family(rules: GameRules) -> Bounds[DesignedLearner]:
    """Return bounds from td."""
    answer = teaching_dimension(rules.hypotheses, positive=rules.positive)
    return _to_bounds(
        rules, answer, lambda columns: GlobalLearner(rules.hypotheses, teaching_columns=columns)
    )


def solve_global_family(rules: GameRules, max_cost: int = INFINITE_COST) -> Bounds[DesignedLearner]:
    """Return bounds from rtd, up to ``max_cost``. The learner prefers the rows that are removed last."""
    answer = compute_rtd(rules.hypotheses, rules.positive, max_cost)
    tiers = answer.witness and answer.witness.order[::-1, None].tolist()
    return _to_bounds(
        rules, answer, lambda columns: GlobalLearner(rules.hypotheses, tiers=tiers, teaching_columns=columns)
    )


def solve_gvs_family(rules: GameRules) -> Bounds[DesignedLearner]:
    """Return bounds from nctd. The learner prefers a row once it has seen that row's non-clashing set."""
    answer = non_clashing_teaching_dimension(rules.hypotheses, positive=rules.positive)
    return _to_bounds(rules, answer, partial(_build_gvs_learner, rules))


def compute_nctd_lower_bound(rules: GameRules, extra_rounds: int) -> int:
    """Return a bound on gvs under ``queries``, where the targets' counterexamples are non-clashing sets."""
    get_budget().raise_if_expired()
    solver = NonClashingSolver(rules.hypotheses.labels.codes, None, rules.positive)
    with suppress(Stopped):
        solver.solve(extra_rounds)
    return solver.bounds.lower


def find_one_query_gvs_learner(rules: GameRules, work_per_pair: int) -> GvsLearner | None:
    """Return a learner of cost 1 under ``queries``, if a short local search finds one.

    It needs non-clashing counterexamples to its first query, which are positive examples in the table XOR
    that query.
    """
    hypotheses = rules.hypotheses
    if rules.positive or hypotheses.describe_multivalued_column("This search"):
        return None
    for first_query in hypotheses.labels.codes:
        search = NonClashingLocalSearch(hypotheses.labels.codes ^ first_query, None, True)
        search.find_initial_sets()
        if search.find_sets(1, work_per_pair * len(hypotheses) ** 2):
            columns_by_target = [np.flatnonzero(selected).tolist() for selected in search.selected]
            return _build_gvs_learner(rules, columns_by_target.__getitem__)
    return None


def convert_to_wsls(rules: GameRules, global_bounds: Bounds[DesignedLearner]) -> Bounds[DesignedLearner]:
    """Make a global learner keep its start until that is contradicted, which may cost one more example."""
    learner = global_bounds.incumbent
    if not isinstance(learner, GlobalLearner) or learner.teaching_columns is None:
        return Bounds()
    budget = get_budget()
    get_columns = partial(_add_start_counterexample, rules, learner.teaching_columns)
    rows = range(len(rules.hypotheses))
    cost = max(global_bounds.upper + 1 if budget.expired else len(get_columns(row)) for row in rows)
    wsls_learner = LvsLearner(rules.hypotheses, choices=[], tiers=learner.tiers, teaching_columns=get_columns)
    return Bounds(upper=cost, incumbent=wsls_learner)


def _to_bounds(
    rules: GameRules, answer: Answer, build_learner: Callable[[TeachingColumns], DesignedLearner]
) -> Bounds[DesignedLearner]:
    lower = int(answer.lower or 0)
    if answer.witness is None:
        if answer.no_value_status and answer.reason:
            raise InfeasibleFamily(answer.reason)
        return Bounds(lower=lower)
    cost = int(answer.upper or len(get_minimal_columns(rules, 0)))
    learner = build_learner(partial(_get_teaching_columns, rules, answer.witness))
    return Bounds(lower=lower, upper=cost, incumbent=learner)


def _get_teaching_columns(rules: GameRules, sets: RowSets, row: int) -> list[int]:
    return sets.get_columns(row) or get_minimal_columns(rules, row)


def _build_gvs_learner(rules: GameRules, get_columns: TeachingColumns) -> GvsLearner:
    rows = range(len(rules.hypotheses))
    choices = [Choice(columns=get_columns(row), current=None, preferred=[row]) for row in rows]
    return GvsLearner(rules.hypotheses, choices=choices, teaching_columns=get_columns)


def _add_start_counterexample(rules: GameRules, get_columns: TeachingColumns, row: int) -> list[int]:
    """Return the columns for ``row``, preceded by one that contradicts the start if none of them does."""
    if row == rules.start:
        return get_minimal_columns(rules, row)
    codes = rules.hypotheses.labels.codes
    columns = list(get_columns(row))
    is_counterexample = (codes[row] != codes[rules.start]) & rules.teacher.allows_label(codes[row])
    return columns if is_counterexample[columns].any() else [int(is_counterexample.argmax()), *columns]
