"""The optimal learner against an adversarial teacher: bounds from dimensions, then minimax on the gap."""

from typing import Any

from teachdim.core.bounds import Bounds
from teachdim.core.results import Witness
from teachdim.dimensions.littlestone import compute_littlestone
from teachdim.dimensions.majority_adversary import compute_majority_adversary_bound
from teachdim.learners.designed import Choice, LvsLearner
from teachdim.learners.fallbacks import choose_cautious_row
from teachdim.runtime.budget import get_budget
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio
from teachdim.synthesis.extended_learner import ExtendedQueryLearner, QueryRule
from teachdim.synthesis.problem import suppress_stop
from teachdim.synthesis.query_problem import (
    QueryProblem,
    build_ranked_learner,
    get_open_costs,
    make_ranking_policy,
    record_decision,
)
from teachdim.synthesis.worst_teacher.backjumping import find_constrained_learner
from teachdim.synthesis.worst_teacher.minimax import (
    ExtendedMinimaxSearch,
    HollowStar,
    MinimaxSearch,
    RankingMinimaxSearch,
    build_cautious_ranking,
)


def solve_for_worst_teacher(problem: QueryProblem, bounds: Bounds[Witness]) -> None:
    """Tighten ``bounds`` until they meet or the budget expires."""
    optimal_learner = _apply_dimension_bounds(problem, bounds)
    search = _AdversarialSearch(problem, bounds)
    if optimal_learner is None:
        with suppress_stop():
            search.close_gap()
        return
    if not bounds.is_solved:
        with suppress_stop():  # explicit rules are more readable than the mistake tree, if they are few
            search.decide_cost(bounds.lower, problem.settings.rule_listing_work)
    if not bounds.is_solved:
        bounds.update_incumbent(bounds.lower, optimal_learner)


def _apply_dimension_bounds(problem: QueryProblem, bounds: Bounds[Witness]) -> ExtendedQueryLearner | None:
    """Tighten the lower bound, and return a learner that achieves it if the dimension provides one."""
    settings = problem.settings
    if problem.membership and not problem.improper:
        bounds.tighten_lower(
            compute_majority_adversary_bound(problem.hypotheses, settings.majority_adversary_work)
        )
    if problem.membership or problem.positive or problem.teacher.has_priority:
        return None
    # With improper queries the dimension is the answer, and its solver is far faster than the minimax search.
    max_rounds = None if problem.improper else settings.littlestone_rounds
    littlestone = compute_littlestone(problem.hypotheses, max_rounds)
    bounds.tighten_lower(littlestone.lower or 0)
    if problem.improper and littlestone.status == "exact" and littlestone.witness:
        return ExtendedQueryLearner(problem.hypotheses, improper=True, mistake_tree=littlestone.witness)
    return None


class _AdversarialSearch:
    """A portfolio that decides costs at both ends of the gap, and enlarges a hollow star."""

    def __init__(self, problem: QueryProblem, bounds: Bounds[Witness]) -> None:
        self._problem = problem
        self._bounds = bounds
        self._minimax = (ExtendedMinimaxSearch if problem.has_extended_queries else MinimaxSearch)(problem)
        #: Whether the query in each version space can be chosen independently of the others.
        self._is_unconstrained = problem.family in ("wsls", "lvs") and not problem.teacher.has_priority
        self._ranking_searches: list[RankingMinimaxSearch] = []
        self._star: HollowStar | None = None
        #: How far below the upper bound the next cost to try is.
        self._stride = 1

    def close_gap(self) -> None:
        problem = self._problem
        if not problem.has_extended_queries and not problem.teacher.has_priority:
            parts = sorted(problem.compute_parts(problem.all_rows), key=int.bit_count)
            self._star = HollowStar(problem.all_rows, parts[::-1])
            self._bounds.tighten_lower(self._star.lower_bound)
        rankings = [] if problem.family in ("wsls", "lvs") else problem.list_heuristic_rankings()
        if not problem.positive:
            rankings.insert(0, build_cautious_ranking(problem))
        self._ranking_searches = [RankingMinimaxSearch(problem, ranking) for ranking in rankings]
        # Evaluating the cautious ranking takes at least the work of building it.
        initial_work = max(problem.settings.initial_minimax_work, 2 * problem.work)
        run_portfolio(
            "design for an adversarial teacher",
            [self._search_from_below, self._search_from_above, self._enlarge_star],
            WorkSchedule(initial_work=initial_work),
            self._bounds,
        )

    def decide_cost(self, cost: int, work: int) -> bool:
        """Find a learner of ``cost`` or refute it, and return False if ``work`` does not suffice."""
        get_budget().report_progress(f"looking for a learner of cost {cost}")
        if self._is_unconstrained:
            return self._search_family(cost, work) or self._try_rankings(cost, work)
        return self._try_rankings(cost, work) or self._search_family(cost, work)

    def _try_rankings(self, cost: int, work: int) -> bool:
        problem = self._problem
        for search in self._ranking_searches:
            with problem.limit_work(work):
                if search.is_winning(problem.all_rows, problem.all_rows, cost):
                    self._bounds.update_incumbent(cost, build_ranked_learner(problem, search.ranking))
                    return True
        return False

    def _search_family(self, cost: int, work: int) -> bool:
        problem = self._problem
        first_query = None
        with problem.limit_work(work):
            first_query = self._find_first_query(cost)
            if first_query is None:
                self._bounds.tighten_lower(cost + 1)
                return True
            if not self._is_unconstrained:
                record_decision(self._bounds, cost, find_constrained_learner(cost, self._minimax))
                return True
        if first_query is None or not self._is_unconstrained:
            return False
        self._bounds.update_incumbent(cost, self._extract_learner(cost, first_query))
        return True

    def _search_from_below(self, work: int) -> None:
        while not self._bounds.is_solved and self.decide_cost(self._bounds.lower, work):
            pass

    def _search_from_above(self, work: int) -> None:
        """Gallop down from the upper bound, since a learner with slack is found quickly."""
        while costs := get_open_costs(self._bounds)[1:]:
            if not self.decide_cost(costs[-min(self._stride, len(costs))], work):
                break
            self._stride = min(2 * self._stride, len(costs))
        self._stride = max(1, self._stride // 4)

    def _enlarge_star(self, work: int) -> None:
        if self._star is None:
            return
        with self._problem.limit_work(work):
            while not self._bounds.is_solved:
                self._star.perturb_cover(self._minimax.rng, self._problem)
                self._bounds.tighten_lower(self._star.lower_bound)

    def _find_first_query(self, cost: int) -> Any:
        """Return a first query that wins for a learner that is unconstrained afterwards, or None."""
        problem = self._problem
        rows = problem.all_rows
        if problem.family == "wsls":
            return problem.start if self._minimax.is_winning_query(problem.start, rows, rows, cost) else None
        return next(self._minimax.iter_winning_queries(rows, rows, cost, problem.compute_parts(rows)), None)

    def _extract_learner(self, cost: int, first_query: Any) -> Witness:
        """Return the winning strategy as a learner that lists only the deviations from its fallback."""
        problem = self._problem
        hypotheses = problem.hypotheses
        strategy = self._minimax.iter_strategy(cost, first_query)
        if problem.has_extended_queries:
            rules = [
                QueryRule(space=space, examples=examples, after=None, query=query)
                for examples, space, query, _ in strategy
            ]
            return ExtendedQueryLearner(hypotheses, improper=problem.improper, rules=rules)
        ranking = problem.rank_by_positive_count() if problem.positive else []
        follow_ranking = make_ranking_policy(ranking)
        choices = [
            Choice(columns=examples, current=None if examples else problem.start, preferred=[row])
            for examples, space, row, parts in strategy
            if not examples
            or row != (follow_ranking(space) if ranking else choose_cautious_row(space, parts))
        ]
        tiers = [[row] for row in ranking]
        return LvsLearner(hypotheses, choices=choices, tiers=tiers, fallback=None if ranking else "cautious")
