"""Decides whether a learner identifies every target within a depth, against an adversarial teacher.

The algorithm is a depth-bounded minimax search over version spaces with a transposition table, pruned by a
hollow star lower bound. Take an inclusion-minimal set of examples, the *cover*, that contradicts every row.
Each example then has a private row that only it contradicts, and those rows form a *hollow star* (Bousquet,
Hanneke, Moran and Zhivotovskiy, COLT 2020). The cover answers every proper query and eliminates at most one
row of the star each time, so the learner must query all of them but one.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import islice
from operator import and_
from random import Random
from typing import Any, NamedTuple

from teachdim.core.errors import Stopped
from teachdim.learners.base import estimate_state_bytes, get_memory_cap
from teachdim.learners.fallbacks import choose_cautious_row, intersect_greedily
from teachdim.solvers.integer_bitset import list_members
from teachdim.synthesis.extended_learner import Labelling, Query
from teachdim.synthesis.problem import DesignProblem, ExampleColumns
from teachdim.synthesis.query_problem import Parts, QueryProblem, make_ranking_policy

_SCORE_NOISE = 6
_SHRINK_PROBABILITY = 0.25
#: A part is tested for inclusion in only this many larger ones, since wide tables have too many pairs.
_MAX_SUPERSET_TESTS = 16
_MAX_QUEUE_BITS = 100_000_000


class HollowStar:
    """A large hollow star in a version space. An example is represented by the part that it leaves."""

    def __init__(self, space: int, largest_first: list[int]) -> None:
        cover = []
        uncovered = space
        for part in largest_first:
            if uncovered & ~part:
                uncovered &= part
                cover.append(part)
        # A row without a positive counterexample can only be queried last.
        self._space = space ^ uncovered
        self._parts = largest_first
        self._has_uncovered_rows = bool(uncovered)
        self.cover = self._remove_redundant(cover[::-1])

    @property
    def lower_bound(self) -> int:
        """The number of wrong queries that the teacher can force."""
        return len(self.cover) - 1 + self._has_uncovered_rows

    def perturb_cover(self, rng: Random, problem: DesignProblem) -> None:
        """Make one local search move: replace up to three examples, and rarely accept a smaller cover."""
        cover = self.cover.copy()
        count = min(len(cover), rng.choice((1, 1, 2, 3)))
        removed_parts = [cover.pop(rng.randrange(len(cover))) for _ in range(count)]
        problem.add_work()
        while (part := self._choose_example(cover, removed_parts, rng)) is not None:
            problem.add_work(2 + len(cover) // 16 + len(self._parts) // 64)
            cover.append(part)
        cover = self._remove_redundant(cover)
        if rng.random() < _SHRINK_PROBABILITY ** max(0, len(self.cover) - len(cover)):
            self.cover = cover

    def _choose_example(self, cover: list[int], removed_parts: list[int], rng: Random) -> int | None:
        """Return an example that covers another row, preferably leaving each member a private row."""
        uncovered = at_most_once = self._space
        for part in cover:
            at_most_once = at_most_once & part | uncovered
            uncovered = uncovered & part
        if not uncovered:
            return None
        private_rows = [at_most_once & ~part for part in cover]
        useful = [part for part in self._parts if uncovered & part != uncovered]
        useful.sort(key=lambda part: _SCORE_NOISE * rng.random() - (at_most_once & part).bit_count())
        useful.sort(key=removed_parts.__contains__)  # otherwise most perturbations would undo themselves
        return next((part for part in useful if all(map(part.__and__, private_rows))), useful[0])

    def _remove_redundant(self, cover: list[int]) -> list[int]:
        suffix_intersections = [self._space]
        for part in reversed(cover[1:]):
            suffix_intersections.append(suffix_intersections[-1] & part)
        needed = []
        remaining = self._space
        for part in cover:
            if remaining & suffix_intersections.pop():
                needed.append(part)
                remaining &= part
        return needed


#: One unit of work goes into enlarging the star for this many states visited in a losing part.
_STATES_PER_STAR_WORK = 3


class StrategyStep(NamedTuple):
    """The ``query`` in ``space``, to which ``examples`` lead."""

    examples: ExampleColumns
    space: int
    query: Any
    parts: Parts


class MinimaxSearch:
    """The search for a learner that may query any row of each version space.

    A depth counts every query but the final, correct one.
    """

    def __init__(self, problem: QueryProblem) -> None:
        self.problem = problem
        self.rng = Random(0)
        self._state_count = 0
        self._max_states = get_memory_cap() // (2 * estimate_state_bytes(problem.hypotheses))
        #: For each state, the minimum winning depth found and its query, or None if every query wins.
        self._winning_moves: dict[tuple[int, int], tuple[int, Any]] = {}
        self._max_losing_depth: dict[tuple[int, int], int] = {}

    def is_winning(self, space: int, targets: int, depth: int, parent_parts: Parts | None = None) -> bool:
        """Return whether ``depth`` queries suffice. ``parent_parts``, those of a superset, only save time."""
        state = space, targets
        if depth >= self.get_trivial_depth(space, targets):
            return True
        if state in self._winning_moves and depth >= self._winning_moves[state][0]:
            return True
        if depth <= self._max_losing_depth.get(state, 0):
            return False
        if self._state_count > self._max_states:
            raise Stopped
        parts = self.problem.compute_parts(space, parent_parts)
        self._state_count += 1
        query = None
        if not self.is_within_part_limit(parts, depth):
            query = next(self.iter_winning_queries(space, targets, depth, parts), None)
            if query is None:
                self._max_losing_depth[state] = depth
                return False
        self._winning_moves[state] = depth, query
        return True

    def get_trivial_depth(self, space: int, targets: int) -> int:
        """Return a depth that wins without search, by querying the targets in turn."""
        return targets.bit_count() - 1

    def is_within_part_limit(self, parts: Parts, depth: int) -> bool:
        """Return whether every learner wins, because the examples run out within ``depth``.

        A counterexample consumes its part and, if the teacher may show it, the part of the query's label.
        """
        return len(parts) // (1 if self.problem.positive else 2) <= depth

    def iter_winning_queries(self, space: int, targets: int, depth: int, parts: Parts) -> Iterator[Any]:
        """Yield every winning next query, the most promising first."""
        if self.problem.teacher.has_priority:
            rows = sorted(list_members(space), key=lambda row: not targets >> row & 1)
            return (row for row in rows if self.is_winning_query(row, space, targets, depth))
        return self._iter_winning_rows(space, depth, parts)

    def is_winning_query(
        self, row: int, space: int, targets: int, depth: int, parts: Parts | None = None
    ) -> bool:
        problem = self.problem
        states: Iterable[tuple[int, int]]
        if problem.teacher.has_priority:
            responses = problem.list_responses(problem.get_labels(row), space, targets)
            responses.sort(key=lambda response: -response.targets.bit_count())
            states = ((response.space, response.targets) for response in responses)
        else:
            parts = parts or problem.compute_parts(space)
            states = ((part, part) for part in self._select_successors(row, parts, depth))
        for state in states:
            if not self.is_winning(*state, depth - 1, parts):
                return False
        return problem.is_answered(row, targets)

    def _select_successors(self, row: int, parts: Parts, depth: int) -> Iterable[int]:
        """Return the parts that must be searched after the query ``row``, largest first."""
        return _list_successors(row, parts, min_size=depth + 1)

    def iter_strategy(self, depth: int, first_query: Any) -> Iterator[StrategyStep]:
        """Yield a step for each reachable state that needs a specific query."""
        problem = self.problem
        stack: list[tuple[ExampleColumns, int, dict[int, int], int, Any]] = [
            ((), problem.all_rows, problem.examples, depth, first_query)
        ]
        seen = set()
        while stack:
            problem.add_work()
            examples, space, parent_columns, remaining, query = stack.pop()
            column_by_part = {space & part: column for part, column in parent_columns.items()}
            yield StrategyStep(examples=examples, space=space, query=query, parts=column_by_part)
            for part in self._list_open_successors(query, space, column_by_part, remaining):
                if part not in seen:
                    seen.add(part)
                    if (winning_move := self._winning_moves[part, part])[1] is not None:
                        stack.append(((*examples, column_by_part[part]), part, column_by_part, *winning_move))

    def _list_open_successors(self, query: Any, space: int, parts: Parts, depth: int) -> list[int]:
        """Return the successors with too many rows to query in turn."""
        return _list_successors(query, parts, min_size=depth + 1)

    def _iter_winning_rows(self, space: int, depth: int, parts: Parts) -> Iterator[int]:
        """Yield the rows that lie in every losing part: an example refutes all rows outside its part."""
        problem = self.problem
        largest_first = sorted(parts, key=int.bit_count, reverse=True)
        star = None if problem.membership else HollowStar(space, largest_first)
        nontrivial_parts = [part for part in largest_first if part.bit_count() > depth]
        candidates = (
            sum(1 << row for row in problem.iter_answerable_rows(space, space)) if problem.positive else space
        )
        while candidates and not (star and star.lower_bound > depth):
            best = intersect_greedily(candidates, largest_first)
            initial_state_count = self._state_count
            for part in nontrivial_parts:
                if not best & part and not self.is_winning(part, part, depth - 1, parts):
                    candidates &= part
                    break
            else:
                candidates ^= best
                yield from list_members(best)
                continue
            work_limit = problem.work + (self._state_count - initial_state_count) // _STATES_PER_STAR_WORK
            while star and candidates and star.lower_bound <= depth and problem.work < work_limit:
                star.perturb_cover(self.rng, problem)


class RankingMinimaxSearch(MinimaxSearch):
    """The search restricted to the learner that queries the first consistent row of ``ranking``.

    Its cost in a version space is at most that in a superset. If the subset has the superset's query, it is
    the query of both. Otherwise one of the subset's examples refutes it, so the subset lies in a successor.
    """

    def __init__(self, problem: QueryProblem, ranking: list[int]) -> None:
        super().__init__(problem)
        self.ranking = ranking
        self._policy = make_ranking_policy(ranking)

    def get_trivial_depth(self, space: int, targets: int) -> int:
        return space.bit_count() - 1

    def iter_winning_queries(self, space: int, targets: int, depth: int, parts: Parts) -> Iterator[int]:
        if self.is_winning_query(row := self._policy(space), space, targets, depth, parts):
            yield row

    def _select_successors(self, row: int, parts: Parts, depth: int) -> Iterable[int]:
        return _iter_maximal_parts(super()._select_successors(row, parts, depth))


def _list_successors(row: int, parts: Parts, min_size: int) -> list[int]:
    """Return the parts of at least ``min_size`` rows that exclude ``row``, largest first."""
    row_bit = 1 << row
    successors = [part for part in parts if not part & row_bit and part.bit_count() >= min_size]
    return sorted(successors, key=int.bit_count, reverse=True)


def _iter_maximal_parts(largest_first: Iterable[int]) -> Iterator[int]:
    """Yield the parts, except those within one of the first `_MAX_SUPERSET_TESTS` that were yielded."""
    supersets: list[int] = []
    for part in largest_first:
        if part not in map(part.__and__, supersets):
            if len(supersets) < _MAX_SUPERSET_TESTS:
                supersets.append(part)
            yield part


def build_cautious_ranking(problem: QueryProblem) -> list[int]:
    """Return a ranking that generalizes binary search: the cautious queries, in breadth-first order.

    It expands only the largest successors, unless they have a ranked row. The most central rows come next.
    """
    ranking: list[int] = []
    ranked_rows = 0
    queue: deque[tuple[int, Parts | None]] = deque([(problem.all_rows, None)])
    while 0 < len(queue) * problem.row_count <= _MAX_QUEUE_BITS:
        space, parent_parts = queue.popleft()
        if space & ranked_rows:
            continue
        parts = problem.compute_parts(space, parent_parts)
        row = choose_cautious_row(space, parts)
        if problem.family == "wsls" and not ranking:
            row = problem.start
        ranking.append(row)
        ranked_rows |= 1 << row
        successors = _iter_maximal_parts(_list_successors(row, parts, min_size=2))
        queue += ((part, parts) for part in islice(successors, _MAX_SUPERSET_TESTS))
    return list(dict.fromkeys(ranking + problem.rank_by_centrality()))


#: Columns, each with its parts of a space and their codes.
type Splits = list[tuple[int, list[tuple[int, int]]]]


class ExtendedMinimaxSearch(MinimaxSearch):
    """The search for a learner with membership queries or improper equivalence queries."""

    def get_trivial_depth(self, space: int, targets: int) -> int:
        """A counterexample to the majority vote halves the rows."""
        return (space.bit_count().bit_length() if self.problem.improper else space.bit_count()) - 1

    def is_within_part_limit(self, parts: Parts, depth: int) -> bool:
        """Return False, since the checker of these learners does not use that argument."""
        return False

    def _list_open_successors(self, query: Query, space: int, parts: Parts, depth: int) -> list[int]:
        responses = self.problem.list_responses(query, space)
        return [part for _, part, _ in responses if self.get_trivial_depth(part, part) >= depth]

    def iter_winning_queries(self, space: int, targets: int, depth: int, parts: Parts) -> Iterator[Query]:
        """Yield membership queries first, since they have the fewest responses."""
        problem = self.problem
        splits = self._list_splits(space)
        if not problem.improper and _has_adversary_strategy(space, depth, splits):
            return
        for column, coded_parts in splits if problem.membership else ():
            if all(self.is_winning(part, part, depth - 1, parts) for part, _ in coded_parts):
                yield column
        if problem.improper:
            yield from self._iter_winning_labellings(space, depth, splits)
        else:
            yield from map(problem.get_labels, self._iter_winning_rows(space, depth, parts))

    def _iter_winning_labellings(self, space: int, depth: int, splits: Splits) -> Iterator[Labelling]:
        """Yield a labelling that agrees with each losing part. It exists unless a column has two."""
        labels = list(self.problem.get_labels(space.bit_length() - 1))
        for column, ((largest, majority_code), *others) in splits:
            losing_codes = [code for part, code in others if not self.is_winning(part, part, depth - 1)]
            if losing_codes and (len(losing_codes) > 1 or not self.is_winning(largest, largest, depth - 1)):
                return
            labels[column] = losing_codes[0] if losing_codes else majority_code
        yield tuple(labels)

    def _list_splits(self, space: int) -> Splits:
        """Return the columns that split ``space``, most balanced first, with their parts, largest first."""
        self.problem.add_work(len(self.problem.rows_by_label) // 16)
        splits = []
        for column, rows_by_label in enumerate(self.problem.rows_by_label):
            parts = [
                (space & label_rows, code)
                for code, label_rows in enumerate(rows_by_label)
                if space & label_rows
            ]
            if len(parts) > 1:
                splits.append((column, sorted(parts, key=lambda part: -part[0].bit_count())))
        return sorted(splits, key=lambda split: split[1][0][0].bit_count())


def _has_adversary_strategy(space: int, depth: int, splits: Splits) -> bool:
    """Return whether the majority labels answer every query, and any ``depth`` of them leave two rows."""
    majority_parts = [parts[0][0] for _, parts in splits]
    size = space.bit_count()
    eliminated_count = sum(size - part.bit_count() for part in majority_parts[:depth])
    return size - eliminated_count >= 2 and not reduce(and_, majority_parts, space)
