"""Proves the bound of a lesson that its strategy does not, by searching the reference learner's game.

A certificate of kind ``game_search`` holds only the bound. Every pruning rule is stated where it applies.
"""

from collections import Counter
from fractions import Fraction
from functools import cache, lru_cache, partial
from heapq import heappop, heappush
from math import ceil, inf

from teachdim.checker.bitsets import get_cache_size, list_members
from teachdim.checker.claim import Claim, Cost
from teachdim.checker.control import RecursiveCall, refute_unless, run_recursion
from teachdim.checker.lessons.rules import Game, TargetGame
from teachdim.core.errors import Refuted

#: A version space and the learner's current row.
type State = tuple[int, int]

#: Keeps the expectation's recursion within Python's limit.
MAX_HORIZON = 50


def check_lower_search(claim: Claim, bound: Fraction | float) -> None:
    refute_unless(LessonSearch(claim).is_lower_bound(bound), f"the teacher can do better than {bound}")


def check_upper_search(claim: Claim, bound: Fraction | float) -> None:
    refute_unless(LessonSearch(claim).is_upper_bound(bound), f"a play has more than {bound} wrong queries")


def check_truncated_expectation(claim: Claim, bound: Fraction | float) -> None:
    horizon = claim.certificate["horizon"]
    refute_unless(type(horizon) is int and 0 <= horizon <= MAX_HORIZON, f"the horizon {horizon!r} is invalid")
    refute_unless(claim.options["teacher"] == "random", "an expectation needs the random teacher")
    lower, upper = LessonSearch(claim).compute_truncated_expectation(horizon)
    refute_unless(lower >= bound, f"the first {horizon} queries give {lower}, not {bound}")
    claim.record_bound("upper", upper)


def check_witness_bound(claim: Claim, bound: Fraction | float) -> None:
    """A strategy that answers every choice of a teacher proves both bounds."""
    refute_unless(claim.proved_bounds["lower"] >= bound, f"the witness does not prove the bound {bound}")


def compute_trivial_lower_bound(claim: Claim) -> Cost:
    """A lesson has an example, unless the learner first updates without one and chooses only the target."""
    if claim.answer["lower"] > 1 or _is_learner_undefined(claim):
        return 0
    game = TargetGame(claim)
    if game.is_teacher_first():
        return 1
    choose_rows = game.learner.choose_rows
    assert choose_rows is not None
    first_rows = game.table.get_shared("first_rows", partial(choose_rows, game.all_rows, game.start_row))
    return int(first_rows != game.target_bit)


def compute_trivial_upper_bound(claim: Claim) -> Cost:
    """If every query has a counterexample, each uses up a row and a column."""
    if claim.options["protocol"] != "queries" or _is_learner_undefined(claim):
        return inf
    game = Game(claim)
    row_count, column_count = game.table.hypotheses.shape
    bound = min(row_count - 1, column_count)
    # Counting the distinct examples is much slower, and matters only if it can prove or refute a bound.
    is_sufficient = bound <= claim.answer["upper"] and claim.proved_bounds["lower"] >= claim.answer["lower"]
    if is_sufficient and game.teacher != "binary" and game.allows_all_examples:
        return bound
    search = LessonSearch(claim)
    return search.bound_remaining_queries(search.root_space)


def _is_learner_undefined(claim: Claim) -> bool:
    return claim.options["learner"]["name"] == "function"


class LessonSearch(TargetGame):
    """Decides bounds on the cost of one target."""

    def __init__(self, claim: Claim) -> None:
        super().__init__(claim)
        if self.learner.choose_rows is None:
            raise Refuted("the result does not define its learner")
        self._choose_rows = self.learner.choose_rows
        examples = self.get_allowed_examples(self.target_name)
        #: The rows consistent with each example that the teacher may show.
        self._examples = list(dict.fromkeys(self.table.iter_consistent_sets(examples)))
        #: The wrong rows that no such example eliminates.
        self._permanent_rows = self.root_space & self.table.compute_version_space(examples) ^ self.target_bit
        self._get_responses = cache(self.find_responses)
        self._get_nearest_rows = cache(self._find_nearest_rows)
        self._max_state_count = get_cache_size(len(self.table.names))
        self._min_winning_depths: dict[State, float] = {}
        self._max_losing_depths: dict[State, float] = {}

    def is_lower_bound(self, bound: Fraction | float) -> bool:
        """Whether even the best teacher needs ``bound`` examples. Infinity means that teaching can fail."""
        if bound == inf and self.teacher != "best":
            return bool(self._permanent_rows) and self._has_unanswerable_query()
        if bound <= 0:
            return True
        if self.teacher == "binary":
            return bound <= 1 and self._choose_rows(self.root_space, self.start_row) != self.target_bit
        if bound != inf:
            return not run_recursion(self._solve_root(ceil(bound) - 1))
        while True:  # a least fixed point: a state is assumed to lose until a pass shows that it wins
            winning_count = len(self._min_winning_depths)
            is_winning = run_recursion(self._solve_root(inf))
            self._max_losing_depths.clear()
            if is_winning:
                return False
            if len(self._min_winning_depths) == winning_count:
                return True

    def is_upper_bound(self, bound: Fraction | float) -> bool:
        """Whether every play ends within ``bound`` wrong queries, whichever response the teacher gives."""
        refute_unless(self.uses_queries and bound != inf, "a search bounds only a finite number of queries")
        return not self._has_longer_play(int(bound))

    def bound_remaining_queries(self, version_space: int) -> Cost:
        """Each response eliminates a wrong row, and no two examples leave the same part of the space."""
        wrong_count = version_space.bit_count() - 1
        if self.teacher == "binary":
            return wrong_count
        if self._permanent_rows:
            return inf
        return min(wrong_count, len(set(map(version_space.__and__, self._examples)) - {version_space}))

    def compute_truncated_expectation(self, horizon: int) -> tuple[Cost, Cost]:
        """Return a lower and an upper bound on the expected cost, from the first ``horizon`` queries."""

        @lru_cache(self._max_state_count)
        def compute_state_bounds(version_space: int, queries: int, depth: int) -> tuple[Cost, Cost]:
            wrong_queries = list_members(queries & ~self.target_bit)
            if not wrong_queries:
                return 0, 0
            if depth <= 1:
                return depth, self.bound_remaining_queries(version_space)
            bounds = [compute_query_bounds(version_space, row, depth) for row in wrong_queries]
            return max(lower for lower, _ in bounds), max(upper for _, upper in bounds)

        def compute_query_bounds(version_space: int, query: int, depth: int) -> tuple[Cost, Cost]:
            weights = Counter[int]()
            for rows, weight in self._get_responses(query).items():
                weights[version_space & rows] += weight
            if not weights:
                return inf, inf
            lower_total: Cost = 0
            upper_total: Cost = 0
            for successor, weight in weights.items():
                self.poll()
                lower, upper = compute_state_bounds(successor, self._choose_rows(successor, query), depth - 1)
                lower_total += weight * lower
                upper_total += weight * upper
            total_weight = Fraction(weights.total())
            return 1 + lower_total / total_weight, 1 + upper_total / total_weight

        first_queries = self._choose_rows(self.root_space, self.start_row)
        return compute_state_bounds(self.root_space, first_queries, horizon)

    def _has_unanswerable_query(self) -> bool:
        """Search depth-first for a reachable wrong query that has no counterexample."""
        stack = [(self.root_space, self.start_row)]
        visited = set(stack)
        while stack:
            version_space, current = stack.pop()
            for query in list_members(self._choose_rows(version_space, current) & ~self.target_bit):
                self.poll()
                if not self._get_responses(query):
                    return True
                current = self.start_row if self.learner.is_memoryless else query
                successors = {
                    (version_space & rows, current) for rows in self._get_responses(query)
                } - visited
                visited |= successors
                stack.extend(successors)
        return False

    def _has_longer_play(self, threshold: int) -> bool:
        """Whether a play has more than ``threshold`` wrong queries. An unanswerable query is infinite."""
        if self.bound_remaining_queries(self.root_space) <= threshold:
            return False
        root = (self.root_space, self._choose_rows(self.root_space, self.start_row))
        depths = {root: 0}
        heap = [(0, root)]
        while heap:
            _, state = heappop(heap)  # the largest version space first, so that its depth is final
            depth = depths.pop(state) + 1
            version_space, queries = state
            if self.teacher != "binary" and queries & self._permanent_rows:
                return True
            successors: dict[State, None] = {}
            for query in list_members(queries & ~self.target_bit):
                self.poll()
                if depth > threshold:
                    return True
                current = self.start_row if self.learner.is_memoryless else query
                successors.update(
                    {(version_space & rows, current): None for rows in self._get_responses(query)}
                )
            for successor, current in successors:
                self.poll()
                if depth + self.bound_remaining_queries(successor) <= threshold:
                    continue
                next_state = (successor, self._choose_rows(successor, current))
                if next_state not in depths:
                    heappush(heap, (-successor.bit_count(), next_state))
                depths[next_state] = max(depth, depths.get(next_state, 0))
        return False

    def _solve_root(self, depth: float) -> RecursiveCall:
        """Whether the best teacher wins with ``depth`` examples."""
        if self.uses_queries or not self._examples:
            wrong_rows = self._choose_rows(self.root_space, self.start_row) & ~self.target_bit
            for row in list_members(wrong_rows):
                if not (yield self._solve_teacher_turn(self.root_space, row, depth)):
                    return False
            return True
        return (yield self._solve_teacher_turn(self.root_space, self.start_row, depth))

    def _solve_teacher_turn(self, version_space: int, current: int, depth: float) -> RecursiveCall:
        """Whether some example wins against each of the learner's choices after it."""
        self.poll()
        if depth <= 1:
            return depth == 1 and self._has_final_example(version_space, current)
        state = (version_space, current)
        if state in self._min_winning_depths and self._min_winning_depths[state] <= depth:
            return True
        nearest_rows = self._get_nearest_rows(current)
        if nearest_rows & self._permanent_rows & 1 << current:  # the learner can keep this row forever
            return False
        self._record_visit(state, depth)
        for successor in self._list_successors(version_space, current):
            wrong_rows = successor & nearest_rows
            if not wrong_rows:
                self.poll()
                wrong_rows = self._choose_rows(successor, current)
            wrong_rows &= ~self.target_bit
            while wrong_rows:
                row = wrong_rows.bit_length() - 1
                is_losing = self._is_known_to_lose(successor, row, depth - 1)
                if is_losing or not (yield self._solve_teacher_turn(successor, row, depth - 1)):
                    break
                wrong_rows ^= 1 << row
            else:
                self._min_winning_depths[state] = depth
                if self._is_known_to_lose(version_space, current, depth):
                    del self._max_losing_depths[state]
                return True
        self._max_losing_depths[state] = depth
        return False

    def _record_visit(self, state: State, depth: float) -> None:
        """Without a depth limit, assume that ``state`` loses, which ends cycles. With one, cap the memory."""
        if depth == inf:
            self._max_losing_depths[state] = inf
        elif len(self._max_losing_depths) + len(self._min_winning_depths) > self._max_state_count:
            self._max_losing_depths.clear()
            self._min_winning_depths.clear()

    def _is_known_to_lose(self, version_space: int, current: int, depth: float) -> bool:
        return self._max_losing_depths.get((version_space, current), 0) >= depth

    def _list_successors(self, version_space: int, current: int) -> list[int]:
        """Return the version spaces after one example, the smallest first."""
        excluded_rows = 1 << current if self.uses_queries else 0
        successors = {version_space & rows for rows in self._examples if not rows & excluded_rows}
        return sorted(successors, key=int.bit_count)

    def _has_final_example(self, version_space: int, current: int) -> bool:
        """Whether one example makes the target the learner's unique choice."""
        if self.learner.get_no_farther_rows is None:
            successors = self._list_successors(version_space, current)
            return any(self._choose_rows(successor, current) == self.target_bit for successor in successors)
        competitors = version_space & self.learner.get_no_farther_rows(current, self.target_row)
        if self.uses_queries:
            competitors |= 1 << current
        return not all(map((competitors ^ self.target_bit).__and__, self._examples))

    def _find_nearest_rows(self, current: int) -> int:
        """Return the rows that a learner by distance chooses whenever they are consistent, or else none."""
        return self._choose_rows(self.root_space, current) if self.learner.get_no_farther_rows else 0
