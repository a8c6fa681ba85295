"""Local search for a learner for the random teacher, alternating with lower bounds for all learners.

Rankings are improved by insertion moves, and queries by policy improvement. Every phase has a work limit.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from heapq import heappop, heappush
from itertools import permutations
from math import ceil, inf
from operator import attrgetter

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.core.display import Json
from teachdim.core.results import Witness
from teachdim.learners.designed import Choice, DesignedLearner, GlobalLearner, LvsLearner
from teachdim.learners.fallbacks import Policy, make_central_policy
from teachdim.synthesis.best_teacher.bounds import CountingBound
from teachdim.synthesis.problem import CooperativeProblem, ExampleColumns, suppress_stop
from teachdim.synthesis.query_problem import QueryProblem, evaluate_learner, make_ranking_policy
from teachdim.synthesis.random_teacher.expected_cost import MAX_MATRIX_CELLS, Costs, ExpectedCostModel
from teachdim.synthesis.random_teacher.lower_bound import BOUND_DENOMINATOR, iter_lower_bounds

logger = logging.getLogger(__name__)

_COST_TOLERANCE = 1e-9


@dataclass(frozen=True)
class CandidatePolicy:
    """A policy that follows ``ranking``, or without one queries the medoid, except in ``overrides``."""

    problem: QueryProblem
    ranking: list[int]
    default_policy: Policy
    overrides: dict[int, int]
    #: An upper bound on the worst-case cost, which is the cost itself if ``is_exact``.
    cost: float = inf
    is_exact: bool = False
    costs: Costs = np.zeros

    @classmethod
    def from_ranking(cls, problem: QueryProblem, ranking: list[int]) -> CandidatePolicy:
        default_policy = make_ranking_policy(ranking) if ranking else make_central_policy(problem.hypotheses)
        overrides = {problem.all_rows: problem.start} if problem.family == "wsls" else {}
        return cls(
            problem=problem, ranking=ranking, default_policy=cache(default_policy), overrides=overrides
        )

    def choose_query(self, space: int) -> int:
        return self.overrides[space] if space in self.overrides else self.default_policy(space)

    def evaluate_costs(self, model: ExpectedCostModel, horizon: float = inf) -> CandidatePolicy:
        """Return a copy with the costs from an evaluation to depth ``horizon``."""
        costs = model.evaluate_policy(
            self.choose_query, horizon, is_halving=not self.ranking and not self.problem.rules.weights
        )
        return replace(self, cost=costs(self.problem.all_rows).max(), is_exact=horizon == inf, costs=costs)

    def build_learner(self) -> DesignedLearner:
        hypotheses = self.problem.hypotheses
        tiers = [[row] for row in self.ranking]
        if self.problem.family not in ("wsls", "lvs"):
            return GlobalLearner(hypotheses, tiers)
        return LvsLearner(
            hypotheses, choices=list(self._iter_choices()), tiers=tiers, fallback=None if tiers else "central"
        )

    def _iter_choices(self) -> Iterator[Choice]:
        """Yield the first query, and the reachable queries that differ from the default policy."""
        problem = self.problem
        min_override_size = min(map(int.bit_count, self.overrides), default=inf)
        reached: dict[int, ExampleColumns] = {problem.all_rows: ()}
        queue = [problem.all_rows]
        for space in queue:
            row = self.choose_query(space)
            examples = reached[space]
            if not examples or row != self.default_policy(space):
                yield Choice(columns=examples, current=None if examples else problem.start, preferred=[row])
            for label_rows, column in problem.examples.items():
                part = space & label_rows
                if part.bit_count() >= min_override_size and not part >> row & 1 and part not in reached:
                    reached[part] = (*examples, column)
                    queue.append(part)
            problem.add_work()


def iter_improved_rankings(model: ExpectedCostModel, ranking: list[int]) -> Iterator[list[int]]:
    """Yield improving rankings, until no move of one row improves the cost profile."""
    best_profile = _compute_cost_profile(model, ranking)
    moves = _iter_insertion_moves(ranking)
    while neighbour := next(moves, None):
        if (profile := _compute_cost_profile(model, neighbour)) < best_profile:
            best_profile = profile
            moves = _iter_insertion_moves(neighbour)
            yield neighbour


def _iter_insertion_moves(ranking: list[int]) -> Iterator[list[int]]:
    for new_index, old_index in permutations(range(len(ranking)), 2):
        rest = ranking[:old_index] + ranking[old_index + 1 :]
        yield [*rest[:new_index], ranking[old_index], *rest[new_index:]]


def _compute_cost_profile(model: ExpectedCostModel, ranking: list[int]) -> list[float]:
    """Return the targets' costs in descending order, or infinity if a target is unreachable."""
    problem = model.problem
    later = problem.all_rows
    problem.add_work()
    for row in ranking:
        later -= 1 << row
        if not problem.is_answered(row, later):
            return [inf]
    return sorted(
        model.evaluate_policy(make_ranking_policy(ranking))(problem.all_rows).round(9).tolist(), reverse=True
    )


def improve_policy(
    model: ExpectedCostModel, candidate: CandidatePolicy, inverse_temperature: float
) -> CandidatePolicy:
    """Return the policy after one sweep that picks the best query in each reachable version space.

    Larger spaces come first, so the costs of their successors are still valid. The objective is a soft
    maximum over the targets, with parameter ``inverse_temperature``.
    """
    problem = model.problem
    all_rows = problem.all_rows
    total = candidate.costs(all_rows).copy()
    overrides = dict(candidate.overrides)
    reach_probabilities = {all_rows: np.ones(problem.row_count)}
    queue = [(0, all_rows)]
    while queue:
        _, space = heappop(queue)
        split = model.get_split(space, passes=2 + space.bit_count() / 100)
        row = candidate.choose_query(space)
        if len(split.rows) ** 2 <= MAX_MATRIX_CELLS // 10 and (space != all_rows or problem.family != "wsls"):
            query_costs = split.compute_query_costs(
                split.scatter_vectors([*map(candidate.costs, split.parts)])
            )
            totals = total[split.rows] + reach_probabilities[space] * (query_costs - candidate.costs(space))
            scores = np.logaddexp.reduce(inverse_temperature * totals, axis=1)
            scores[np.count_nonzero(query_costs, axis=1) < len(query_costs) - 1] = (
                inf  # a target has no counterexample
            )
            if scores[best := scores.argmin()] < scores[split.rows.index(row)] - 1e-9:
                total[split.rows] = totals[best]
                row = overrides[space] = split.rows[best]
        split = split.restrict_to_counterexamples(row)
        for part, probabilities, is_member in zip(
            split.parts,
            reach_probabilities.pop(space) * split.compute_probabilities(),
            split.incidence,
            strict=True,
        ):
            if part.bit_count() > 1:
                if part not in reach_probabilities:
                    heappush(queue, (-part.bit_count(), part))
                reach_probabilities[part] = reach_probabilities.get(part, 0) + probabilities[is_member]
    return replace(candidate, overrides=overrides).evaluate_costs(model)


def solve_for_random_teacher(problem: QueryProblem, bounds: Bounds[Witness]) -> Json:
    """Tighten ``bounds``, and return the answer's details.

    The phases alternate between the bounds, cheapest first, so that a stop leaves both informative.
    """
    settings = problem.settings
    counting = CountingBound(CooperativeProblem(problem.rules, problem.family))  # holds for every teacher
    search = _PolicySearch(problem)
    with suppress_stop():
        counting.tighten_bounds(bounds, settings.initial_counting_work)
    with suppress_stop():
        search.evaluate_initial_policies()
    lower_bound_work = settings.lower_bound_base_work + settings.lower_bound_work_per_row * problem.row_count
    with suppress_stop(), problem.limit_work(min(lower_bound_work, settings.max_lower_bound_work)):
        for lower in iter_lower_bounds(problem):
            bounds.lower = max(lower, bounds.lower)
    with suppress_stop():
        search.improve_policies()
    details = {}
    if (best := search.best.incumbent) is not None:
        rounded_cost = Fraction(ceil(search.best.upper * BOUND_DENOMINATOR + 1e-6), BOUND_DENOMINATOR)
        bounds.update_incumbent(rounded_cost, best.learner)
        if best.is_exact:
            with suppress_stop():
                details = evaluate_learner(problem, bounds, best.learner)
    with suppress_stop():
        counting.tighten_bounds(bounds)
    logger.debug("design for the random teacher: work %d, bounds %s", problem.work, bounds)
    return details


@dataclass(frozen=True, kw_only=True)
class _EvaluatedLearner:
    learner: DesignedLearner
    #: Whether the evaluation had no horizon, so that it gave the cost and not only a bound.
    is_exact: bool


class _PolicySearch:
    """Evaluates heuristic policies in floating point, and improves them by local search."""

    def __init__(self, problem: QueryProblem) -> None:
        self._problem = problem
        self._is_unconstrained = problem.family in ("wsls", "lvs")
        self._model: ExpectedCostModel | None = None
        self._evaluated: list[CandidatePolicy] = []
        self.best: Bounds[_EvaluatedLearner] = Bounds(upper=inf)

    def evaluate_initial_policies(self) -> None:
        problem = self._problem
        model = ExpectedCostModel(problem)
        has_medoid_policy = self._is_unconstrained and not problem.positive
        candidates = [CandidatePolicy.from_ranking(problem, [])] if has_medoid_policy else []
        candidates += [
            CandidatePolicy.from_ranking(problem, rows) for rows in problem.list_heuristic_rankings()
        ]
        self._record_candidate(candidates[0].evaluate_costs(model, horizon=1))
        for candidate in candidates:
            with problem.limit_work(problem.settings.full_evaluation_work):
                self._evaluated.append(self._record_candidate(candidate.evaluate_costs(model)))
        if has_medoid_policy and (not self._evaluated or self._evaluated[0].ranking):
            self._deepen_horizons(model, candidates[:1])
        elif not self._evaluated:
            self._deepen_horizons(model, candidates)
        self._model = model

    def improve_policies(self) -> None:
        model = self._model
        if model is None:
            return
        problem = self._problem
        candidates = sorted(self._evaluated, key=attrgetter("cost"))
        if ranked := next((candidate for candidate in candidates if candidate.ranking), None):
            with problem.limit_work(problem.settings.ranking_search_work):
                for ranking in iter_improved_rankings(model, ranked.ranking):
                    ranked = CandidatePolicy.from_ranking(problem, ranking).evaluate_costs(model)
                    self._record_candidate(ranked)
            candidates.insert(1, ranked)
        if not self._is_unconstrained:
            return
        for candidate in candidates:
            with problem.limit_work(problem.settings.policy_improvement_work):
                for inverse_temperature in problem.settings.inverse_temperatures:
                    candidate = self._record_candidate(improve_policy(model, candidate, inverse_temperature))

    def _deepen_horizons(self, model: ExpectedCostModel, candidates: list[CandidatePolicy]) -> None:
        """Bound the costs by iterative deepening, for policies whose full evaluation is too large."""
        problem = self._problem
        for candidate in candidates:
            with problem.limit_work(problem.settings.partial_evaluation_work / len(candidates)):
                for horizon in range(2, problem.row_count):
                    self._record_candidate(candidate.evaluate_costs(model, horizon))

    def _record_candidate(self, candidate: CandidatePolicy) -> CandidatePolicy:
        """Keep ``candidate`` if it is better, or equally good and the first with an exact cost."""
        incumbent = self.best.incumbent
        wins_ties = candidate.is_exact and not (incumbent and incumbent.is_exact)
        if candidate.cost < self.best.upper + (_COST_TOLERANCE if wins_ties else -_COST_TOLERANCE):
            self.best.incumbent = _EvaluatedLearner(
                learner=candidate.build_learner(), is_exact=candidate.is_exact
            )
            self.best.upper = candidate.cost
        return candidate
