"""The optimal learner for the best teacher: counting, greedy constructions and reductions, then SAT."""

import logging
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import cycle, islice
from random import Random

from teachdim.core.bounds import Bounds
from teachdim.core.errors import Stopped
from teachdim.core.results import Answer, Question
from teachdim.games.rules import GameRules
from teachdim.learners.designed import DesignedLearner
from teachdim.runtime.budget import get_budget
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio
from teachdim.solvers.sat import SatSolver
from teachdim.synthesis.best_teacher.bounds import (
    CountingBound,
    InfeasibleFamily,
    compute_nctd_lower_bound,
    convert_to_wsls,
    find_one_query_gvs_learner,
    solve_const_family,
    solve_global_family,
    solve_gvs_family,
)
from teachdim.synthesis.best_teacher.encoding import EncodingTooLarge, LearnerEncoding, LocalEncoding
from teachdim.synthesis.best_teacher.greedy import GreedyLocalBuilder, GreedyLvsBuilder
from teachdim.synthesis.problem import CooperativeProblem, get_minimal_columns, suppress_stop, union_all

logger = logging.getLogger(__name__)

#: A greedy attempt gives priority to the rows that this many preceding attempts left untaught.
_FAILURE_HISTORY_LENGTH = 8


def solve_for_best_teacher(question: Question, problem: CooperativeProblem) -> Answer:
    """Return the family's cost, or bounds on it if the budget expires or the class is too large."""
    search = CooperativeSearch(problem)
    bounds = search.bounds
    if solve_by_reduction := _find_reduction(problem):
        try:
            reduced = solve_by_reduction(problem.rules)
        except InfeasibleFamily as error:
            return Answer.create_impossible(question, problem.family, str(error))
        search.record_learner(reduced.upper, reduced.incumbent)
        bounds.tighten_lower(reduced.lower)
    else:
        with closing(search), suppress(Stopped):
            search.run_heuristics()
            run_portfolio(
                "design for the best teacher",
                [search.run_sat_round],
                WorkSchedule(initial_work=problem.settings.initial_conflicts),
                bounds,
                is_finished=search.is_sat_finished,
            )
    is_too_large = search.has_gap and not get_budget().expired
    return Answer(
        question,
        problem.family,
        lower=bounds.lower,
        upper=None if bounds.incumbent is None else bounds.upper,
        witness=bounds.incumbent,
        reason="This class is too large for the exact search." if is_too_large else None,
    )


def _find_reduction(problem: CooperativeProblem) -> Callable[[GameRules], Bounds[DesignedLearner]] | None:
    """Return the solver of a family whose cost equals td, rtd or nctd, or None."""
    if problem.family == "const" or problem.row_count == 1:
        return solve_const_family
    if problem.family == "gvs" and not problem.uses_queries:
        return solve_gvs_family
    return solve_global_family if problem.family == "global" else None


class CooperativeSearch:
    """The strategies that tighten the ``bounds`` on a family's cost. `close` frees its SAT solvers."""

    def __init__(self, problem: CooperativeProblem) -> None:
        self._problem = problem
        lower = 1 if problem.row_count > 1 else len(get_minimal_columns(problem.rules, 0))
        unattainable_cost = problem.hypotheses.shape[1] + 2  # more than any teaching sequence takes
        self.bounds: Bounds[DesignedLearner] = Bounds(lower=lower, upper=unattainable_cost)
        self._min_unencodable_cost = unattainable_cost
        self._encodings: dict[int, LearnerEncoding] = {}

    @property
    def has_gap(self) -> bool:
        return self.bounds.incumbent is None or not self.bounds.is_solved

    def close(self) -> None:
        self._encodings.clear()

    def record_learner(self, cost: int, learner: DesignedLearner | None) -> None:
        if learner is not None and cost < self.bounds.upper:
            self.bounds.update_incumbent(cost, learner)

    def run_heuristics(self) -> None:
        """Run everything but SAT. A stop only ends it early."""
        is_gvs = self._problem.family == "gvs"
        with suppress_stop():
            self._run_counting_and_greedy()
            if is_gvs:
                self._apply_nctd_bound(extra_rounds=0)
        if self.has_gap:
            self._apply_global_reduction()
        with suppress_stop():
            if is_gvs:
                self._apply_nctd_bound(self._problem.settings.nctd_rounds)
                self._try_one_query_gvs_learner()
            self._run_greedy_restarts()
        logger.debug("design in %s: bounds %s after the heuristics", self._problem.family, self.bounds)

    def is_sat_finished(self) -> bool:
        return not self._get_encodable_costs()

    def run_sat_round(self, conflicts: int) -> None:
        """Give each open cost ``conflicts`` more conflicts, in ascending order."""
        for cost in self._get_encodable_costs():
            if cost not in self._get_encodable_costs():
                return
            get_budget().report_progress(f"deciding whether a learner costs {cost}")
            try:
                encoding = self._get_encoding(cost)
                is_feasible = encoding.decide_feasibility(conflicts)
            except EncodingTooLarge:
                self._min_unencodable_cost = cost
                return
            if is_feasible:
                self.record_learner(cost, encoding.build_learner())
            elif is_feasible is False:
                self.bounds.tighten_lower(cost + 1)

    def _get_encodable_costs(self) -> range:
        return range(self.bounds.lower, min(self.bounds.upper, self._min_unencodable_cost))

    def _get_encoding(self, cost: int) -> LearnerEncoding:
        if cost not in self._encodings:
            encoding_type = LocalEncoding if self._problem.family == "local" else LearnerEncoding
            self._encodings[cost] = encoding_type(self._problem, cost, SatSolver())
        return self._encodings[cost]

    def _run_counting_and_greedy(self) -> None:
        """Alternate between the bounds, so that neither starves the other under a time limit."""
        problem = self._problem
        attempts = problem.settings.initial_attempts
        counting = CountingBound(problem)
        counting.tighten_bounds(self.bounds, problem.settings.initial_counting_work)
        if self.bounds.lower == 1 and problem.family in ("wsls", "lvs"):
            self._decide_cost_one()
        # A construction ends as soon as it has taught every row, so a generous cost is harmless.
        has_learner = self.has_gap and self._try_greedy(problem.row_count.bit_length(), attempts)
        counting.tighten_bounds(self.bounds)
        if has_learner:
            self._improve_greedily(attempts)

    def _decide_cost_one(self) -> None:
        """Decide cost 1, which is a bipartite matching of rows to version spaces."""
        problem = self._problem
        for initial_row in problem.iter_initial_rows() if problem.uses_queries else [problem.start]:
            builder = GreedyLvsBuilder(
                problem, cost=1, initial_row=initial_row, priority_rows=0, rng=Random(0)
            )
            if not builder.untaught:
                self.record_learner(1, builder.build_learner())
                return
        self.bounds.tighten_lower(2)

    def _try_greedy(self, cost: int, attempts: int) -> bool:
        """Return whether one of ``attempts`` greedy constructions gives a learner of at most ``cost``."""
        problem = self._problem
        if problem.family == "gvs" or problem.row_count > problem.settings.max_greedy_rows:
            return False
        get_budget().report_progress(f"looking for a learner of cost {cost}")
        rng = Random(attempts)
        failures = deque[int](maxlen=_FAILURE_HISTORY_LENGTH)
        initial_row_count = attempts if problem.uses_queries and not problem.positive else 1
        initial_rows = cycle(islice(problem.iter_initial_rows(), initial_row_count))
        may_tie = problem.may_leave_consistent_row and problem.row_count <= problem.settings.max_rows_for_ties
        for attempt, initial_row in zip(range(attempts), initial_rows, strict=False):
            builder: GreedyLvsBuilder | GreedyLocalBuilder
            if problem.family == "local":
                builder = GreedyLocalBuilder(problem, cost, initial_row, union_all(failures), rng)
            else:
                use_ties = may_tie and attempt % 2 == 1
                builder = GreedyLvsBuilder(problem, cost, initial_row, union_all(failures), rng, use_ties)
            if not builder.untaught:
                self.record_learner(builder.cost, builder.build_learner())
                return True
            failures.append(builder.untaught)
        return False

    def _improve_greedily(self, attempts: int) -> None:
        while self.has_gap and self._try_greedy(self.bounds.upper - 1, attempts):
            pass

    def _run_greedy_restarts(self) -> None:
        """Double the attempts each round, until they reach a limit that depends on the row count."""
        settings = self._problem.settings
        row_count = self._problem.row_count
        max_attempts = min(row_count**2 // 2, settings.max_attempt_rows // row_count)
        attempts = settings.initial_attempts
        while attempts < max_attempts:
            attempts *= 2
            self._improve_greedily(attempts)

    def _apply_global_reduction(self) -> None:
        """Compute rtd for as long as it may be below the upper bound."""
        problem = self._problem
        if self.bounds.incumbent is not None and get_budget().expired:
            return
        reduced = solve_global_family(problem.rules, max_cost=self.bounds.upper - 1)
        if problem.family == "local":  # at cost 1, a local learner uses only one ranking
            self.bounds.tighten_lower(min(2, reduced.lower))
        if problem.family == "wsls":
            reduced = convert_to_wsls(problem.rules, reduced)
        self.record_learner(reduced.upper, reduced.incumbent)

    def _apply_nctd_bound(self, extra_rounds: int) -> None:
        if self.has_gap:
            self.bounds.tighten_lower(compute_nctd_lower_bound(self._problem.rules, extra_rounds))

    def _try_one_query_gvs_learner(self) -> None:
        problem = self._problem
        settings = problem.settings
        if self.has_gap and self.bounds.lower == 1 and problem.row_count > settings.max_rows_for_sat_only:
            self.record_learner(
                1, find_one_query_gvs_learner(problem.rules, settings.local_search_work_per_pair)
            )
