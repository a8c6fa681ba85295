"""Learner synthesis under ``queries``: the teacher's responses, and the bounds that the searches tighten."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.core.display import Json
from teachdim.core.results import Witness, format_fraction
from teachdim.games.rules import GameRules
from teachdim.games.teaching import teach_all
from teachdim.learners.designed import DesignedLearner, GlobalLearner, LvsLearner
from teachdim.learners.fallbacks import Policy, compute_agreement
from teachdim.solvers.integer_bitset import list_members
from teachdim.synthesis.extended_learner import ExtendedQueryLearner, Labelling, Query
from teachdim.synthesis.problem import DEFAULT_SETTINGS, DesignProblem, SynthesisSettings

#: The proper, non-empty subsets of a version space that single examples leave, by the examples' names.
type Parts = Collection[int]

_CACHE_BITS = 500_000_000


class Response(NamedTuple):
    """An example on ``column``, and the version space that it leaves."""

    column: int
    space: int
    #: The targets for which the teacher may respond so. It differs from ``space`` only with priorities.
    targets: int


class QueryProblem(DesignProblem):
    """The problem under ``queries``, with the kinds of query that the learner may use."""

    def __init__(
        self,
        rules: GameRules,
        family: str,
        *,
        membership: bool = False,
        improper: bool = False,
        settings: SynthesisSettings = DEFAULT_SETTINGS,
    ) -> None:
        super().__init__(rules, family, settings=settings)
        self.membership = membership
        self.improper = improper
        self.has_extended_queries = membership or improper
        bits_per_query = sum(map(len, self.hypotheses.values)) * (self.row_count + 1000)
        cache_size = max(1, _CACHE_BITS // max(1, bits_per_query))
        self.get_labels = lru_cache(cache_size)(self._read_labels)
        self._get_unanswerable_targets = lru_cache(_CACHE_BITS // self.row_count)(
            self.find_unanswerable_targets
        )
        self._get_root_responses = lru_cache(cache_size)(self._list_root_responses)

    def list_responses(self, query: Query, space: int, targets: int | None = None) -> list[Response]:
        """Return the distinguishable responses to ``query`` if the target is in ``targets`` or ``space``."""
        self.add_work(1 + len(query) // 32 if isinstance(query, tuple) else 1)
        responses: dict[tuple[int, int], Response] = {}
        targets = space if targets is None else targets
        for column, root_space, root_targets in self._get_root_responses(query):
            state = space & root_space, targets & root_targets
            if state[1] and state not in responses:
                responses[state] = Response(column, *state)  # positional, since this is the inner loop
        return list(responses.values())

    def compute_parts(self, space: int, parent_parts: Parts | None = None) -> Parts:
        """Return the parts of ``space``. Those of a superset, ``parent_parts``, only save time."""
        parent_parts = parent_parts or self.examples
        self.add_work(1 + len(parent_parts) * (self.row_count + 1000) // 100_000)
        parts = dict.fromkeys([space & part for part in parent_parts])
        parts.pop(space, None)
        parts.pop(0, None)
        return parts

    def iter_answerable_rows(self, space: int, targets: int) -> Iterator[int]:
        """Yield the rows of ``space`` that have a counterexample for every other row in ``targets``."""
        return (row for row in list_members(space) if self.is_answered(row, targets))

    def is_answered(self, row: int, targets: int) -> bool:
        """Return whether the teacher has a counterexample to ``row`` for every other row in ``targets``."""
        return not (self.positive and targets & self._get_unanswerable_targets(row))

    def list_heuristic_rankings(self) -> list[list[int]]:
        """Return rankings that are often good: fewest positives, most positives and most central first."""
        fewest_positives = self.rank_by_positive_count()
        if self.positive:
            return [fewest_positives]
        return [fewest_positives, fewest_positives[::-1], self.rank_by_centrality()]

    def rank_by_centrality(self) -> list[int]:
        """Return the rows by their total Hamming distance to the others, least first."""
        return np.argsort(-compute_agreement(self.hypotheses.labels.codes), kind="stable").tolist()

    def _list_root_responses(self, query: Query) -> list[tuple[int, int, int]]:
        """Return the fields of each `Response` in the whole class. A smaller space intersects them."""
        if isinstance(query, int):
            return [(query, rows, rows) for rows in self.rows_by_label[query] if rows]
        return list(self.teacher.list_counterexamples(query, self.rows_by_label))

    def _read_labels(self, row: int) -> Labelling:
        return tuple(self.hypotheses.labels.codes[row].tolist())


def make_ranking_policy(ranking: list[int]) -> Policy:
    """Return the policy that queries the first consistent row of ``ranking``."""
    rank_by_row = {row: rank for rank, row in enumerate(ranking)}
    return lambda space: min(list_members(space), key=rank_by_row.__getitem__)


def compute_trivial_bounds(problem: QueryProblem) -> Bounds[Witness]:
    """Return the bounds that hold for any learner whose queries are answered, with one such learner."""
    teacher = problem.teacher
    upper = teacher.max_cost
    lower = min(1, problem.row_count - 1) if teacher.gives_examples else upper
    if problem.improper and teacher.is_adversarial:  # the halving algorithm
        upper = min(upper, problem.row_count.bit_length() - 1)
    return Bounds(lower=lower, upper=upper, incumbent=_build_default_learner(problem))


def get_open_costs(bounds: Bounds) -> range:
    """Return the integer costs below the upper bound that are not yet refuted."""
    return range(int(bounds.lower), int(bounds.upper))


def record_decision(bounds: Bounds[Witness], cost: int, learner: Witness | None) -> None:
    """Record that ``learner`` achieves ``cost`` or, if it is None, that no learner does."""
    if learner is None:
        bounds.tighten_lower(cost + 1)
    else:
        bounds.update_incumbent(cost, learner)


def evaluate_learner(problem: QueryProblem, bounds: Bounds[Witness], learner: DesignedLearner) -> Json:
    """Tighten ``bounds`` with the cost that `teach_all` computes, and return the answer's details."""
    cost = teach_all(problem.hypotheses, learner=learner, **problem.rules.to_options()).worst
    if problem.family == "const":  # the family has only this learner
        bounds.lower = max(cost.lower or 0, bounds.lower)
    if cost.upper is None or cost.upper > bounds.upper:
        return {}
    if not problem.teacher.is_random:
        bounds.upper = cost.upper
        bounds.incumbent = learner
        return {}
    if cost.value is None:  # the checker could confirm this bound only by computing the whole expectation
        return {}
    bounds.upper = cost.value
    bounds.incumbent = learner
    return {"upper_fraction": format_fraction(cost.value).removesuffix("/1")}


def _build_default_learner(problem: QueryProblem) -> Witness:
    if problem.has_extended_queries:
        return ExtendedQueryLearner(problem.hypotheses, problem.improper)
    needs_ranking = problem.positive and problem.family != "const"
    return build_ranked_learner(problem, problem.rank_by_positive_count() if needs_ranking else [])


def build_ranked_learner(problem: QueryProblem, ranking: list[int]) -> DesignedLearner:
    """Return the learner that queries the first consistent row, except that wsls begins with the start."""
    tiers = [[row] for row in ranking]
    if problem.family == "wsls":
        return LvsLearner(problem.hypotheses, choices=[], tiers=tiers)
    return GlobalLearner(problem.hypotheses, tiers=tiers)
