"""Proves lower bounds on the cost of every learner in a family: by counting, an adversary, or priors."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from math import ceil, inf

import numpy as np

from teachdim.checker.bitsets import list_members
from teachdim.checker.claim import Claim, Cost
from teachdim.checker.control import RecursiveCall, refute_unless, run_recursion
from teachdim.checker.design.family_game import FamilyGame

#: The limit on the total of a prior, and of the columns' weights. It keeps every sum within 64 bits.
MAX_PRIOR_TOTAL = 2**52
#: Keeps the recursions within Python's limit.
MAX_DEPTH = 60


def compute_trivial_family_bound(claim: Claim) -> Cost:
    """Of two rows, one needs an example. The binary teacher's responses do not depend on the target."""
    game = FamilyGame(claim)
    row_count = len(game.table.names)
    if game.teacher == "binary":
        return row_count - 1
    return int(row_count > 1 or (not game.uses_queries and bool(game.examples)))


def check_counting(claim: Claim, bound: Fraction | float) -> None:
    if bound > compute_trivial_family_bound(claim):
        refute_unless(bound <= MAX_DEPTH, f"counting proves no bound above {MAX_DEPTH}")
        is_refuted = TargetCounter(claim).is_cost_refuted(ceil(bound) - 1)
        refute_unless(is_refuted, f"there are enough teaching sequences shorter than {bound}")


class TargetCounter(FamilyGame):
    """Counts the targets that short sequences can teach. The best teacher's cost bounds the others'."""

    def __init__(self, claim: Claim) -> None:
        super().__init__(claim)
        refute_unless(self.teacher != "binary", "the binary teacher shows no examples")
        self._may_leave_consistent_row = not self.uses_queries and self.family != "wsls"
        self._get_capacity: Callable[[int, int], int] = cache(self._compute_capacity)

    def is_cost_refuted(self, cost: int) -> bool:
        row_count = len(self.table.names)
        if cost < 1 or row_count < 2:
            return row_count > 1
        if self._may_leave_consistent_row:
            capacity = (self.all_rows ^ self.rows_with_examples).bit_count()
            capacity += sum(
                self._get_capacity(child, cost - 1) for child in self.list_children(self.all_rows)
            )
        else:
            capacity = self._get_capacity(self.all_rows, cost)
        if capacity < row_count:
            return True
        if cost > 1 or self.improper:
            return False
        if self.membership and any(sum(map(bool, column)) == row_count for column in self.examples_by_column):
            return False
        if self._may_leave_consistent_row:
            return not self._has_matching(self.rows_with_examples, self.list_children(self.all_rows))
        return not any(
            self._has_matching(self.all_rows ^ 1 << row, self.list_children(self.all_rows, 1 << row))
            for row in self.list_first_queries()
        )

    def _compute_capacity(self, version_space: int, depth: int) -> int:
        """Bound the targets that ``depth`` more examples teach, if the learner is about to update.

        Fix one row that the learner may choose. It is one target, and each other needs an example from there.
        """
        self.poll()
        size = version_space.bit_count()
        if depth == 0 or size <= 2:
            return min(size, 1 + depth)
        # An example that eliminates nothing helps only after a tie or an improper query. After a tie, the
        # last one cannot gain from it: the fixed row then needs a version space of its own, where it is kept.
        distinct_total = 1
        if self.improper:
            distinct_total = self._get_capacity(version_space, depth - 1)
        elif self._may_leave_consistent_row and depth > 1:
            distinct_total += self._get_capacity(version_space, depth - 1)
        # In each column, the label of the query, or of a ranking's first row, teaches no other row.
        keeps_first_row = self.family in ("wsls", "local") and depth == 1
        excludes_label = not self.positive and (self.uses_queries or keeps_first_row)
        excluding_total = distinct_total + self._may_leave_consistent_row if excludes_label else size
        membership_total = 0
        seen: set[int] = set()
        for examples in self.examples_by_column:
            children = {version_space & rows for rows in examples} - {0, version_space}
            capacities = [self._get_capacity(child, depth - 1) for child in children]
            distinct_total += sum(self._get_capacity(child, depth - 1) for child in children - seen)
            seen |= children
            excluding_total += sum(capacities)
            if not self.improper or len(children) == len(examples):  # an improper query may match no child
                excluding_total -= min(capacities, default=0)
            if self.membership:
                membership_total = max(membership_total, sum(capacities))
            if min(distinct_total, excluding_total) >= size:
                return size
        return min(size, max(membership_total, min(distinct_total, excluding_total)))

    def _has_matching(self, targets: int, version_spaces: list[int]) -> bool:
        """Whether each target can have its own version space, by augmenting paths (Kuhn's algorithm)."""
        matched_rows: dict[int, int] = {}

        def find_path(row: int, visited: set[int]) -> RecursiveCall:
            self.poll()
            indices = [index for index, rows in enumerate(version_spaces) if rows >> row & 1]
            for index in sorted(indices, key=matched_rows.__contains__):
                if index not in visited:
                    visited.add(index)
                    if index not in matched_rows or (yield find_path(matched_rows[index], visited)):
                        matched_rows[index] = row
                        return True
            return False

        return all(run_recursion(find_path(row, set())) for row in list_members(targets))


def check_hollow_star(claim: Claim, bound: Fraction | float) -> None:
    game = AdversarySearch(claim)
    refute_unless(game.teacher == "worst" and not game.improper, "a hollow star needs the worst teacher")
    refute_unless(not game.membership, "a hollow star does not answer membership queries")
    cover = [game.table.get_consistent_rows(column, label) for column, label in claim.certificate["examples"]]
    refute_unless(set(cover) <= set(game.examples), "the teacher may not show one of its examples")
    forced_count = game.count_star_queries(game.all_rows, cover)
    refute_unless(forced_count >= bound, f"its examples force {forced_count} queries, not {bound}")


def check_adversary_search(claim: Claim, bound: Fraction | float) -> None:
    is_forced = bound != inf and AdversarySearch(claim).can_force_queries(ceil(bound))
    refute_unless(is_forced, f"no adversary forces {bound} queries")


class AdversarySearch(FamilyGame):
    """Minimax search against a learner that may use the whole history, and so bounds every family."""

    def __init__(self, claim: Claim) -> None:
        super().__init__(claim)
        refute_unless(
            self.teacher in ("worst", "shortest"), "an adversary needs the teacher worst or shortest"
        )
        self._results: dict[tuple[int, int], bool] = {}

    def can_force_queries(self, count: int) -> bool:
        first_queries = 1 << self.start_row if self.family == "wsls" else self.all_rows
        return run_recursion(self._solve_queries(first_queries, self.all_rows, self.all_rows, count))

    def count_star_queries(self, version_space: int, cover: list[int]) -> int:
        """Return how many queries the examples ``cover`` force.

        Each example must have a private row, which no other contradicts. A response then eliminates one of
        those rows. A row that none contradicts must have no counterexample at all, and is one more target.
        """
        uncovered = version_space
        covered_at_most_once = version_space
        for rows in cover:
            self.poll()
            covered_at_most_once = covered_at_most_once & rows | uncovered
            uncovered &= rows
        has_private_rows = all(covered_at_most_once & ~rows for rows in cover)
        if not has_private_rows or any(uncovered & ~rows for rows in self.examples if rows & version_space):
            return 0
        return len(cover) - 1 + bool(uncovered)

    def _can_force(self, version_space: int, targets: int, count: int) -> RecursiveCall:
        if count <= 1 or targets.bit_count() <= count:
            return targets.bit_count() > count
        key = (targets | version_space << len(self.table.names), count)
        if key not in self._results:
            self._results[key] = yield self._solve_queries(version_space, version_space, targets, count)
        return self._results[key]

    def _solve_queries(self, queries: int, version_space: int, targets: int, count: int) -> RecursiveCall:
        """Whether each allowed query has a response after which ``count`` - 1 more can be forced."""
        if count <= 0:
            return True
        if self.teacher == "shortest":
            return (yield self._solve_queries_by_priority(queries, version_space, targets, count))
        children = [child for child in self.list_children(version_space) if child != version_space]
        if not self.has_extended_queries:
            cover = self._find_minimal_cover(version_space, children)
            if self.count_star_queries(version_space, cover) >= count:
                return True
        if self.improper:
            return (yield self._solve_extended_queries(version_space, count))
        for child in children:
            if queries & ~child and (yield self._can_force(child, child, count - 1)):
                queries &= child
        if not all(
            self.positive and self.list_responses(query, targets)[1] for query in list_members(queries)
        ):
            return False  # a query that some target cannot answer would cost infinity
        return not self.membership or (yield self._solve_extended_queries(version_space, count))

    def _solve_extended_queries(self, version_space: int, count: int) -> RecursiveCall:
        """Whether each membership query and each improper query has such a response."""
        has_two_labels = False  # then every labelling has a counterexample in that column
        for examples in self.examples_by_column:
            self.poll()
            parts = {version_space & rows for rows in examples} - {0, version_space}
            label_count = 0
            for part in sorted(parts, key=int.bit_count, reverse=True):
                if label_count < self.membership + 2 * (self.improper and not has_two_labels):
                    label_count += yield self._can_force(part, part, count - 1)
            has_two_labels |= label_count > 1
            if self.membership and parts and not label_count:
                return False
        return has_two_labels or not self.improper

    def _solve_queries_by_priority(
        self, queries: int, version_space: int, targets: int, count: int
    ) -> RecursiveCall:
        for query in list_members(queries):
            responses, unanswered_targets = self.list_responses(query, targets)
            if unanswered_targets:
                continue
            for rows, next_targets in sorted(responses, key=lambda response: -response[1].bit_count()):
                if (yield self._can_force(version_space & rows, next_targets, count - 1)):
                    break
            else:
                return False
        return True

    def _find_minimal_cover(self, version_space: int, children: list[int]) -> list[int]:
        """Return children that eliminate every row that any child does, and of which none is redundant."""
        cover = []
        intersections = [version_space]
        for child in children:
            if intersections[-1] & ~child:
                cover.append(child)
                intersections.append(intersections[-1] & child)
        uncovered = intersections.pop()
        needed = []
        remaining = version_space ^ uncovered
        for child in reversed(cover):
            if remaining & intersections.pop():
                needed.append(child)
                remaining &= child
        return needed


def check_priors(claim: Claim, bound: Fraction | float) -> None:
    """Yao's principle: after each first query, the worst target costs at least the mean under a prior."""
    game = _BayesianSearch(claim)
    row_count = len(game.table.names)
    for query in game.list_first_queries():
        name = game.table.names[query]
        entry = claim.certificate["priors"].get(name, {"prior": [1] * row_count, "horizon": 1})
        prior = entry["prior"]
        horizon = entry["horizon"]
        is_valid = len(prior) == row_count and all(type(weight) is int and weight >= 0 for weight in prior)
        refute_unless(is_valid and 0 < sum(prior) <= MAX_PRIOR_TOTAL, f"the prior for {name!r} is invalid")
        refute_unless(
            type(horizon) is int and 0 < horizon <= MAX_DEPTH, f"the horizon for {name!r} is invalid"
        )
        total = min(game.iter_query_costs(game.all_rows, np.array(prior), horizon, [query]), default=inf)
        refute_unless(total >= bound * sum(prior), f"a learner that first queries {name!r} may cost less")


class _BayesianSearch(FamilyGame):
    """Bounds the total cost under integer masses on the targets. Rounding a mass down keeps it valid."""

    def __init__(self, claim: Claim) -> None:
        super().__init__(claim)
        refute_unless(self.teacher == "random", "priors need the random teacher")
        refute_unless(sum(self.example_weights.values()) <= MAX_PRIOR_TOTAL, "the weights are too large")
        self._get_split = cache(self._split_space)

    def iter_query_costs(
        self, version_space: int, masses: np.ndarray, horizon: int, queries: list[int]
    ) -> Iterator[int]:
        """Yield a bound for each of ``queries`` that every target answers. Both index the space's rows.

        At the horizon, every target but the heaviest needs one more query.
        """
        parts, weights, incidence = self._get_split(version_space)
        for query in queries:
            self.poll()
            indices = np.flatnonzero(~incidence[:, query])
            likelihoods = incidence[indices] * weights[indices, None]  # [counterexample, target]
            totals = likelihoods.sum(axis=0)
            if np.count_nonzero(totals) < len(masses) - 1:
                continue
            posteriors = likelihoods * (masses // np.maximum(totals, 1))
            cost = int(masses.sum() - masses[query])
            if horizon == 1:
                yield cost + int(posteriors.sum() - posteriors.max(axis=1).sum())
                continue
            for index, posterior in zip(indices.tolist(), posteriors, strict=True):
                part_masses = posterior[incidence[index]]
                if len(part_masses) > 1:
                    rows = list(range(len(part_masses)))
                    cost += min(
                        self.iter_query_costs(parts[index], part_masses, horizon - 1, rows), default=0
                    )
            yield cost

    def _split_space(self, version_space: int) -> tuple[list[int], np.ndarray, np.ndarray]:
        """Return the distinct parts that one example leaves, their weights and the mask ``[part, row]``."""
        weights: dict[int, int] = {}
        for rows, weight in self.example_weights.items():
            if part := version_space & rows:
                weights[part] = weights.get(part, 0) + weight
        members = list_members(version_space)
        incidence = np.zeros((len(weights), len(members)), bool)
        for index, part in enumerate(weights):
            self.poll()
            incidence[index] = [part >> row & 1 for row in members]
        return list(weights), np.array(list(weights.values()), np.int64), incidence
