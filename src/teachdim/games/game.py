"""A learner bound to a class and to the rules. Sets of rows are integer bitsets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from teachdim.dimensions.solver_setup import get_packed_table
from teachdim.games.rules import GameRules
from teachdim.learners.base import (
    Learner,
    bind_learner,
    estimate_state_bytes,
    get_memory_cap,
    make_row_lookup,
)
from teachdim.learners.function import Function
from teachdim.learners.weights import scale_to_integers
from teachdim.solvers.bitset import count_words
from teachdim.solvers.packed_table import PackedTable


@dataclass(frozen=True, kw_only=True)
class GameSettings:
    """Tuning constants of the game solvers. They affect speed and witness size, but no exact cost.

    A unit of work takes a few nanoseconds.
    """

    # The best teacher.
    #: The work per target in the first round.
    best_teacher_initial_work: int = 400_000
    #: Iterative deepening runs first up to this depth, before the search descends from an upper bound.
    shallow_depth: int = 6
    #: On a class with more rows, teaching sets are computed before any search.
    max_rows_for_search_first: int = 10_000
    #: On a class with more rows, a teaching set's witness is the set, without the learner's moves.
    max_rows_for_detailed_witness: int = 2_000
    #: The most witnesses that may remain to be built after a stop, and the same limit in targets times rows.
    max_deferred_witnesses: int = 4_000
    max_deferred_witness_bits: int = 10**8

    # The other teachers.
    #: The work per target in the first round.
    fixed_policy_initial_work: int = 300_000
    #: The most rows and examples in a witness that lists every state: for one target, and for all.
    max_graph_entries: int = 2_000
    max_total_graph_entries: int = 12_000
    #: A longer play of the binary teacher against a ranking is not listed.
    max_forced_play_length: int = 50
    #: The random teacher's share of the time for the exact search. The rest is for simulation.
    exact_search_share: float = 0.9


DEFAULT_SETTINGS = GameSettings()


class TeachingGame:
    """What the solvers of all teachers share. It does not depend on the target."""

    def __init__(self, rules: GameRules, learner: Learner, settings: GameSettings = DEFAULT_SETTINGS) -> None:
        self.rules = rules
        self.learner = learner
        self.settings = settings
        self.hypotheses = rules.hypotheses
        self.teacher = rules.teacher
        self.uses_queries = rules.protocol == "queries"
        self.all_rows = (1 << len(self.hypotheses)) - 1
        self.word_count = count_words(len(self.hypotheses))
        self.memory_cap = get_memory_cap()
        self.state_bytes = estimate_state_bytes(self.hypotheses)
        self.chooser = bind_learner(learner, self.hypotheses, rules.start)
        #: Whether a saved result contains the learner itself, and not only the choices that it made.
        self.is_learner_serializable = not isinstance(learner, Function)
        #: Maps a version space and the current row to the preferred rows.
        self.update_learner = self._create_update_function()
        self._codes = self.hypotheses.labels.codes
        self._get_rows_with_label = make_row_lookup(self.hypotheses)

    def __reduce__(self) -> tuple[Any, ...]:
        return TeachingGame, (self.rules, self.learner, self.settings)

    @cached_property
    def table(self) -> PackedTable:
        return get_packed_table(self.hypotheses)

    @cached_property
    def integer_weights(self) -> np.ndarray:
        """The random teacher's weight for each column, as integers of any size."""
        if not self.rules.weights:
            return np.ones(len(self.hypotheses.instances), np.int64)
        return np.array(scale_to_integers(self.rules.weights), object)

    def get_consistent_rows(self, target: int, column: int) -> int:
        """Return the rows that have the target's label on ``column``."""
        return self._get_rows_with_label(column, self._codes.item(target, column))

    def get_examples(self, target: int, columns: Iterable[int]) -> dict[str, str]:
        """Return `HypothesisClass.get_examples` without its validation, which would slow down each move."""
        instances = self.hypotheses.instances
        values = self.hypotheses.values
        return {instances[column]: values[column][self._codes.item(target, column)] for column in columns}

    def find_allowed_columns(self, target: int) -> np.ndarray:
        """Return the columns that the teacher may show for ``target``, highest priority first."""
        columns = self.teacher.columns
        return columns[self.teacher.allows_label(self._codes[target, columns])]

    def has_examples(self, target: int) -> bool:
        if self.rules.positive:
            return bool(self.teacher.allows_label(self._codes[target]).any())
        return bool(self.hypotheses.instances)

    def has_initial_update(self, target: int) -> bool:
        """Return whether the learner moves first. Under ``samples`` it does only if there is no example."""
        return self.uses_queries or not self.has_examples(target)

    def get_initial_rows(self, target: int) -> int:
        """Return the possible current rows at the teacher's first move."""
        return self._first_preferred_rows if self.has_initial_update(target) else 1 << self.rules.start

    def get_initial_rows_to_answer(self, target: int) -> int:
        """Return the initial rows that need a move. Under ``samples`` even the target does."""
        rows = self.get_initial_rows(target)
        return rows & ~(1 << target) if self.uses_queries else rows

    def has_zero_cost(self, target: int) -> bool:
        """Return whether the learner selects ``target`` before the teacher's first move."""
        if not self.has_initial_update(target):
            return False
        rows = self._first_preferred_rows  # comparing with 1 << target would allocate an integer per target
        return rows.bit_length() == target + 1 and rows.bit_count() == 1

    @cached_property
    def _first_preferred_rows(self) -> int:
        return self.update_learner(self.all_rows, self.rules.start)

    def _create_update_function(self) -> Callable[[int, int], int]:
        """Return the learner's update, memoized unless ranks or distances make it cheap."""
        chooser = self.chooser
        if chooser.ranks is not None or chooser.distances is not None:
            return chooser.choose
        cached_update = lru_cache(self.memory_cap // 8 // self.state_bytes)(chooser.choose)
        if chooser.forgetful:
            return lambda version_space, _: cached_update(version_space, 0)
        return cached_update
