"""Computes a learner's cost under the ``queries`` protocol, against any teacher but the best."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache
from heapq import heappop, heappush
from itertools import chain
from math import log2

from teachdim.checker.bitsets import iter_members, list_members
from teachdim.checker.claim import Claim, Cost
from teachdim.checker.control import Poll
from teachdim.checker.design.family_game import FamilyGame
from teachdim.checker.lessons.expectation import compute_expected_cost
from teachdim.checker.lessons.preferences import LvsPreference, Preference
from teachdim.core.errors import Refuted

#: A successor is tested for inclusion in only this many larger ones, since a wide table has many.
_MAX_SUPERSET_TESTS = 16
#: Keeps a tiny relative weight from underflowing to 0.
_MIN_FLOAT_WEIGHT = 1e-300
#: Covers the relative rounding error of a bound that is computed in floating point.
_ROUNDING_MARGIN = 2e-11


def bound_query_cost(claim: Claim, learner: Preference, threshold: float, poll: Poll) -> Cost:
    """Return a bound on the cost of the worst target, which exceeds ``threshold`` only if that cost does."""
    teacher = claim.options["teacher"]
    row_count, column_count = claim.table.hypotheses.shape
    game = _AllTargetsGame(replace(claim, poll=poll), learner)
    if teacher == "binary":
        return row_count - 1
    is_answerable = game.is_every_query_answerable()
    trivial_bound = min(row_count - 1, column_count)  # a counterexample uses up a row and a column
    if is_answerable and trivial_bound <= threshold:
        return trivial_bound
    if teacher != "random":
        return game.find_longest_play(threshold if is_answerable else -1)
    if is_answerable and "upper_fraction" not in claim.answer:
        for horizon in range(1, column_count):
            bound = game.bound_expected_cost(horizon) * (1 + _ROUNDING_MARGIN)
            if bound <= threshold:
                return bound
    return max(map(game.compute_target_cost, range(row_count)))


class _AllTargetsGame(FamilyGame):
    """The game of a designed learner for all targets at once. Ties are broken against the teacher."""

    def __init__(self, claim: Claim, learner: Preference) -> None:
        super().__init__(claim)
        self._learner = learner
        self._first_queries = learner.choose_rows(self.all_rows, self.start_row)
        self._is_memoryless = learner.form in ("global", "gvs")

    def is_every_query_answerable(self) -> bool:
        """A sufficient test, without a replay, that every wrong query has a counterexample."""
        if self.allows_all_examples:
            return True
        if self._learner.form not in ("global", "lvs") or self._learner.default_rule:
            return False
        first_choice = (self.all_rows, list_members(self._first_queries))
        choices = chain([first_choice], self._learner.iter_possible_choices())
        return not any(self.list_responses(query, rows)[1] for rows, queries in choices for query in queries)

    def find_longest_play(self, threshold: float) -> int:
        """Return the maximum number of wrong queries, pruning plays that cannot exceed ``threshold``.

        A state is a version space, the possible targets and the learner's queries. A negative ``threshold``
        disables pruning, so that an unanswerable query is found.
        """
        root = (self.all_rows, self.all_rows, self._first_queries)
        depths = {root: 0}
        heap = [(0, root)]
        max_length = 0
        while heap and not 0 <= threshold < max_length:
            _, state = heappop(heap)  # the largest version space first, so that its depth is final
            depth = depths.pop(state)
            bound = depth + self._bound_remaining_queries(state[0])
            if bound <= threshold:
                max_length = max(max_length, bound)
                continue
            for query, successor, targets in self._iter_moves(*state, is_answerable=threshold >= 0):
                bound = depth + successor.bit_count()
                if bound <= threshold:
                    max_length = max(max_length, bound)
                    continue
                next_state = (successor, targets, self._choose_rows(successor, query))
                if next_state not in depths:
                    heappush(heap, (-successor.bit_count(), next_state))
                depths[next_state] = max(depth + 1, depths.get(next_state, 0))
                max_length = max(max_length, depth + 1)
        return max_length

    def compute_target_cost(self, target: int) -> Fraction:
        """Return the exact expected cost of ``target`` against the random teacher."""

        def get_responses(query: int) -> dict[int, int]:
            responses = self._find_responses(self.all_rows, 1 << target, query)
            return {rows: weight for (rows, _), weight in responses.items()}

        return compute_expected_cost(
            (self.all_rows, self._first_queries),
            target,
            choose_rows=cache(self._choose_rows),
            get_responses=get_responses,
            is_memoryless=self._is_memoryless,
            poll=self.poll,
        )

    def bound_expected_cost(self, horizon: int) -> float:
        """Return an upper bound on the largest expected cost, by replaying ``horizon`` queries."""
        max_weight = max(self.example_weights.values())
        column_count = len(self.table.hypotheses.instances)
        is_halving = self._is_halving_learner()

        def bound_leaf_cost(row_count: int) -> float:
            return log2(row_count) if is_halving else min(row_count - 1, column_count)

        @cache
        def bound_costs(version_space: int, queries: int, depth: int) -> dict[int, float]:
            self.poll()
            initial_cost = 0.0 if depth else bound_leaf_cost(version_space.bit_count())
            costs = dict.fromkeys(list_members(version_space), initial_cost)
            for query in list_members(queries):
                cost_sums = defaultdict[int, float](float)
                weight_sums = defaultdict[int, float](float)
                responses = self._find_responses(version_space, version_space, query)
                for (successor, _), integer_weight in responses.items():
                    weight = max(integer_weight / max_weight, _MIN_FLOAT_WEIGHT)
                    next_queries = self._choose_rows(successor, query) if depth > 1 else 0
                    for target, cost in bound_costs(successor, next_queries, depth - 1).items():
                        cost_sums[target] += weight * cost
                        weight_sums[target] += weight
                for target, cost_sum in cost_sums.items():
                    costs[target] = max(costs[target], 1 + cost_sum / weight_sums[target])
            return costs

        return max(bound_costs(self.all_rows, self._first_queries, horizon).values())

    def _is_halving_learner(self) -> bool:
        """For any target, a uniform counterexample to the medoid halves the version space on average."""
        learner = self._learner
        is_uniform = self.allows_all_examples and not self.options.get("weights")
        has_overrides = isinstance(learner, LvsPreference) and any(
            choice.examples for choice in learner.choices
        )
        return is_uniform and learner.default_rule == "central" and not has_overrides

    def _bound_remaining_queries(self, version_space: int) -> int:
        """A counterexample uses up its subset of ``version_space`` and, if it is allowed, the query's."""
        self.poll()
        subsets = {version_space & rows for rows in self.example_weights} - {0, version_space}
        return len(subsets) // (2 if self.allows_all_examples else 1)

    def _iter_moves(
        self, version_space: int, targets: int, queries: int, *, is_answerable: bool
    ) -> Iterator[tuple[int, int, int]]:
        """Yield each query with the version space and the targets that remain after a counterexample."""
        if (self._is_memoryless or queries.bit_count() == 1) and is_answerable and self.teacher != "shortest":
            successors = {version_space & rows for rows in self.example_weights if queries & rows != queries}
            successors.discard(0)
            for successor in _iter_maximal_sets(successors) if self._learner.follows_ranking else successors:
                yield (queries & ~successor).bit_length() - 1, successor, successor
            return
        for query in list_members(queries):
            for successor, remaining_targets in self._find_responses(version_space, targets, query):
                yield query, successor, remaining_targets

    def _choose_rows(self, version_space: int, current: int) -> int:
        self.poll()
        return self._learner.choose_rows(version_space, current)

    def _find_responses(self, version_space: int, targets: int, query: int) -> Counter[tuple[int, int]]:
        """Return each counterexample's weight, keyed by its version space and the targets that allow it."""
        responses, unanswered_targets = self.list_responses(query, targets)
        if unanswered_targets:
            name = self.table.names[next(iter_members(unanswered_targets))]
            raise Refuted(f"the target {name!r} has no counterexample to {self.table.names[query]!r}")
        weights = Counter[tuple[int, int]]()
        for rows, remaining_targets in responses:
            weights[version_space & rows, remaining_targets] += self.example_weights[rows]
        return weights


def _iter_maximal_sets(version_spaces: set[int]) -> Iterator[int]:
    """Yield the version spaces, except some that lie within another, where a ranking costs no less.

    Either the subset's preferred rows are among the superset's, or one of its examples refutes a preferred
    row of the superset, so that it lies within a successor. The claim follows by induction.
    """
    supersets: list[int] = []
    for version_space in sorted(version_spaces, key=int.bit_count, reverse=True):
        if all(version_space & superset != version_space for superset in supersets[:_MAX_SUPERSET_TESTS]):
            supersets.append(version_space)
            yield version_space
