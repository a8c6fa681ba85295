"""An instance of learner synthesis, with its work counter. A set of rows is an integer bit mask."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from math import inf
from operator import and_, or_
from random import Random

import numpy as np

from teachdim.core.errors import Stopped
from teachdim.games.rules import GameRules
from teachdim.learners.fallbacks import build_rows_by_label, list_examples_by_name
from teachdim.runtime.budget import get_budget
from teachdim.solvers.integer_bitset import list_members

#: The columns of the examples that lead to a version space. Every row of that space has their labels.
type ExampleColumns = tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class SynthesisSettings:
    """Tuning constants. A unit of work is about the cost of splitting one small version space."""

    #: The work on the counting bound before any learner is constructed.
    initial_counting_work: int = 20_000

    #: Best teacher: the greedy attempts at each cost in the first round.
    initial_attempts: int = 4
    #: Best teacher: the limit on attempts times rows in one round.
    max_attempt_rows: int = 400_000
    #: Best teacher: the row limits of a greedy attempt, which takes quadratic time, and of one with ties.
    max_greedy_rows: int = 100_000
    max_rows_for_ties: int = 10_000
    #: Best teacher: the rounds of the nctd solver, after its first, for the lower bound in gvs.
    nctd_rounds: int = 4
    #: Best teacher: up to this row count, SAT decides cost 1 in gvs faster than local search.
    max_rows_for_sat_only: int = 12
    #: Best teacher: the local search's work on cost 1 in gvs, per pair of rows.
    local_search_work_per_pair: int = 2_000
    #: Best teacher: the SAT conflicts for each cost in the first round.
    initial_conflicts: int = 20_000
    #: Best teacher with extended queries: the search nodes per row for each cost in the first pass.
    initial_nodes_per_row: int = 50

    #: Worst teacher: the work limit of the first round.
    initial_minimax_work: int = 500
    #: Worst teacher: the rounds of the Littlestone solver, where it gives only a lower bound.
    littlestone_rounds: int = 2
    #: Worst teacher: the work on the majority adversary, in the units of the hitting-set solver.
    majority_adversary_work: int = 100_000_000
    #: Worst teacher: the work on listing the rules of a learner whose cost is already known.
    rule_listing_work: int = 30_000

    #: Random teacher: the work on the lower bound is ``min(base + per_row * rows, max)``.
    lower_bound_base_work: int = 3_000
    lower_bound_work_per_row: int = 500
    max_lower_bound_work: int = 60_000
    #: Random teacher: the work on evaluating one policy without a horizon.
    full_evaluation_work: int = 10_000
    #: Random teacher: the work on finite-horizon evaluations, if the full ones are too large.
    partial_evaluation_work: int = 60_000
    #: Random teacher: the work on the local search over rankings.
    ranking_search_work: int = 20_000
    #: Random teacher: the work on policy improvement, for each initial policy.
    policy_improvement_work: int = 40_000
    #: Random teacher: the soft-maximum parameter of each policy improvement sweep.
    inverse_temperatures: tuple[int, ...] = (2, 5, 10, 20, 40, 80, 160)


DEFAULT_SETTINGS = SynthesisSettings()


class _WorkLimitExceeded(Exception):
    pass


class DesignProblem:
    """A class, the rules of the game and the learner family to search."""

    def __init__(
        self, rules: GameRules, family: str, *, settings: SynthesisSettings = DEFAULT_SETTINGS
    ) -> None:
        self.rules = rules
        self.family = family
        self.settings = settings
        self.hypotheses = rules.hypotheses
        self.teacher = rules.teacher
        self.start = rules.start
        self.positive = rules.positive
        self.row_count = len(rules.hypotheses)
        self.all_rows = (1 << self.row_count) - 1
        #: The relative probability of each column. A column of weight 0 is never shown.
        self.weights = rules.relative_weights
        self.work = 0
        self._work_limit = inf

    @cached_property
    def rows_by_label(self) -> list[list[int]]:
        """The set of consistent rows for each column and code."""
        return build_rows_by_label(self.hypotheses)

    @cached_property
    def examples(self) -> dict[int, int]:
        """Maps the consistent rows of each permitted example to its column, the first by name."""
        examples: dict[int, int] = {}
        for column, code in list_examples_by_name(self.hypotheses):
            if self.teacher.allows_label(code) and self.weights[column]:
                examples.setdefault(self.rows_by_label[column][code], column)
        return examples

    def find_unanswerable_targets(self, row: int) -> int:
        """Return the other rows that, as the target, have no positive counterexample to ``row``."""
        get_budget().raise_if_expired()
        columns = np.flatnonzero((self.hypotheses.labels.codes[row] == 0) & (self.weights > 0)).tolist()
        answerable = union_all(self.rows_by_label[column][1] for column in columns)
        return self.all_rows ^ answerable ^ 1 << row

    def rank_by_positive_count(self) -> list[int]:
        """Return the rows sorted so that every later row has a positive counterexample to an earlier one."""
        positive_counts = np.count_nonzero(self.hypotheses.labels.codes[:, self.weights > 0], axis=1)
        return np.argsort(positive_counts, kind="stable").tolist()

    def find_infeasibility_reason(self) -> str | None:
        """Return why no learner of the family can be taught every target, or None."""
        names = self.hypotheses.names
        if not self.weights.all():
            name_by_labels: dict[bytes, str] = {}
            for name, codes in zip(names, self.hypotheses.labels.codes[:, self.weights > 0], strict=True):
                first_name = name_by_labels.setdefault(codes.tobytes(), name)
                if first_name != name:
                    return f"{first_name!r} and {name!r} differ only on columns of weight 0."
        if not self.positive or not self.teacher.gives_examples:
            return None
        for row in self._list_unavoidable_rows():
            if targets := self.find_unanswerable_targets(row):
                target = names[list_members(targets)[0]]
                return f"The learner may keep {names[row]!r}, which no yes label of {target!r} contradicts."
        return None

    def add_work(self, work: int = 1) -> None:
        """Count ``work``. Raises `Stopped` if the budget has expired, and ends a `limit_work` block."""
        get_budget().raise_if_expired()
        self.work += work
        if self.work > self._work_limit:
            raise _WorkLimitExceeded

    @contextmanager
    def limit_work(self, work: float) -> Iterator[None]:
        """Exit the block once more than ``work`` has been charged in it. These blocks do not nest."""
        self._work_limit = self.work + work
        try:
            with suppress(_WorkLimitExceeded):
                yield
        finally:
            self._work_limit = inf

    def _list_unavoidable_rows(self) -> Iterable[int]:
        """Return the rows that every learner of the family may query first."""
        if self.family == "wsls":
            return [self.start]
        # For the best teacher, the td solver detects the infeasibility sooner.
        if self.family == "const" and not self.teacher.is_cooperative:
            return range(self.row_count)
        return []


class CooperativeProblem(DesignProblem):
    """The problem for the best teacher, who may lead the learner to any reachable version space."""

    def __init__(
        self, rules: GameRules, family: str, *, settings: SynthesisSettings = DEFAULT_SETTINGS
    ) -> None:
        super().__init__(rules, family, settings=settings)
        self.uses_queries = rules.protocol == "queries"
        #: The limit on the states in one layer of a greedy construction.
        self.max_states = 2_000 + 30 * self.row_count
        #: Whether a learner can gain by leaving a consistent row, which is possible at a tie or the start.
        self.may_leave_consistent_row = not self.uses_queries and family != "wsls"

    @cached_property
    def row_indices(self) -> list[int]:
        """Each row's index, as the object to store.

        CPython's free list can give a new small integer the memory of a discarded bit mask of all rows.
        """
        return list(range(self.row_count))

    @cached_property
    def rows_without_examples(self) -> int:
        """The rows with no permitted example. Under ``samples`` only an empty update teaches one."""
        return self.all_rows & ~union_all(self.examples)

    def compute_space(self, row: int, examples: ExampleColumns) -> int:
        """Return the version space after the labels of ``row`` on the columns ``examples``."""
        codes = self.hypotheses.labels.codes
        label_rows = (self.rows_by_label[column][codes.item(row, column)] for column in examples)
        return reduce(and_, label_rows, self.all_rows)

    def compute_children(self, space: int) -> dict[int, int]:
        """Map each non-empty version space after one more example to the first column that leads to it."""
        get_budget().raise_if_expired()
        children: dict[int, int] = {}
        for rows, column in self.examples.items():
            children.setdefault(space & rows, column)
        children.pop(0, None)
        return children

    def iter_initial_rows(self) -> Iterator[int]:
        """Yield the rows that a learner may prefer before any example, the most promising first."""
        if self.family == "wsls":
            return iter([self.start])
        if self.positive:
            return iter(self.rank_by_positive_count())
        return (row % self.row_count for row in range(self.start, self.start + self.row_count))


def suppress_stop() -> suppress:
    """Return a context that ends a search at the end of the budget or at Python's recursion limit."""
    return suppress(Stopped, RecursionError)


def get_minimal_columns(rules: GameRules, row: int) -> list[int]:
    """Return the columns to show for a row that needs no example: one under ``samples``, if permitted."""
    if rules.protocol != "samples":
        return []
    is_permitted = rules.teacher.allows_label(rules.hypotheses.labels.codes[row])
    return np.flatnonzero(is_permitted)[:1].tolist()


def union_all(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


def draw_member(rows: int, rng: Random) -> int:
    """Return a random member of a non-empty set. The distribution is not uniform."""
    offset = rng.randrange(rows.bit_length())
    shifted = rows >> offset
    return offset + (shifted & -shifted).bit_length() - 1
