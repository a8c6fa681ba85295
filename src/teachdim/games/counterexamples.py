"""The answers that a fixed-policy teacher may give for one target, and the longest play that they allow."""

from math import inf
from random import Random
from typing import Any

import numpy as np

from teachdim.core.bounds import Bounds, StopReason
from teachdim.games.execution import KernelRunner, LearnerTables
from teachdim.games.game import TeachingGame
from teachdim.games.strategy import (
    GameMove,
    GameState,
    Strategy,
    create_initial_state,
    list_tied_rows,
    serialize_states,
)
from teachdim.runtime.budget import get_budget
from teachdim.solvers.game_search import longest_play
from teachdim.solvers.game_search.counterexamples import CounterexampleArrays
from teachdim.solvers.integer_bitset import from_boolean_array, from_words, to_words
from teachdim.solvers.packed_table import get_eliminated_rows
from teachdim.solvers.status import DONE, NEEDS_CAPACITY, NO_COUNTEREXAMPLE, PAUSED, UNREACHABLE_COST
from teachdim.solvers.transposition_table import compute_table_shape

_WORK_PER_TABLE_SLOT = 200
#: A search that only lowers the upper bound gets the work limit divided by this.
_UPPER_BOUND_WORK_DIVISOR = 16


class TargetCounterexamples:
    """The teacher's examples for one target. Example ``i`` shows ``columns[i]``, unless it is "no"."""

    def __init__(self, game: TeachingGame, target: int) -> None:
        self.game = game
        self.target = target
        ranks = game.chooser.ranks
        #: A learner with ranks never selects a row ranked after the target, so states can omit those rows.
        self.relevant_rows = game.all_rows if ranks is None else from_boolean_array(ranks <= ranks[target])
        wrong_queries = to_words(self.relevant_rows & ~(1 << target), game.word_count)
        if game.teacher.gives_examples:
            columns = game.find_allowed_columns(target)
            codes = game.hypotheses.labels.codes[target, columns]
            eliminated_rows = get_eliminated_rows(game.table, columns, codes) & wrong_queries
            is_informative = eliminated_rows.any(axis=1)
            self.columns = columns[is_informative]
            eliminated_rows = eliminated_rows[is_informative]
            answered_queries = game.teacher.apply_priority(self.columns, eliminated_rows)
        else:
            self.columns = np.empty(0, np.int64)
            eliminated_rows = np.zeros((1, game.word_count), np.int64)
            answered_queries = wrong_queries[None].copy()
        unanswerable_queries = wrong_queries & ~np.bitwise_or.reduce(answered_queries)
        self.unanswerable_queries = from_words(unanswerable_queries)
        self.arrays = CounterexampleArrays(
            eliminated_rows=eliminated_rows,
            answered_queries=answered_queries,
            unanswerable_queries=unanswerable_queries,
            is_complete=not self.unanswerable_queries,
            is_binary=not game.teacher.gives_examples,
        )

    def get_answer_mask(self, query: Any) -> np.ndarray:
        """Return, for each example, whether it may answer ``query``, which is a row or an array of rows."""
        return self.arrays.answered_queries[:, query >> 6] >> (query & 63) & 1 == 1

    def apply_example(self, version_space: int, query: int, example: int) -> tuple[tuple[int, ...], int]:
        """Return the example's column, if it has one, and the next version space."""
        if self.arrays.is_binary:
            return (), version_space & ~(1 << query)
        column = self.columns.item(example)
        return (column,), version_space & self.game.get_consistent_rows(self.target, column)

    def group_answers(self, version_space: int, query: int) -> dict[int, tuple[int, ...]]:
        """Return, for each version space that can follow a wrong query, the columns that lead to it."""
        columns_by_space: dict[int, tuple[int, ...]] = {}
        for example in np.flatnonzero(self.get_answer_mask(query)).tolist():
            columns, next_space = self.apply_example(version_space, query, example)
            columns_by_space[next_space] = columns_by_space.get(next_space, ()) + columns
        return columns_by_space

    def sample_column(self, query: int, rng: Random) -> int:
        """Return the column of the random teacher's answer to ``query``."""
        columns = self.columns[self.get_answer_mask(query)]
        return rng.choices(columns.tolist(), self.game.rules.relative_weights[columns].tolist())[0]


def compute_transposition_shape(game: TeachingGame, work_limit: int) -> tuple[int, int]:
    return compute_table_shape(
        max_slots=work_limit // (_WORK_PER_TABLE_SLOT + 8 * game.word_count),
        max_bytes=game.memory_cap // 8,
        value_words=longest_play.TRANSPOSITION_VALUE_COUNT,
        key_words=game.word_count if game.chooser.forgetful else 2 * game.word_count,
    )


class LongestPlaySearch:
    """One thread's driver of `search_longest_play`, for the teachers worst, shortest and binary."""

    def __init__(self, tables: LearnerTables, work_limit: int) -> None:
        game = tables.game
        row_count, column_count = game.hypotheses.shape
        self._game = game
        self._work_limit = work_limit
        self._runner = KernelRunner(tables, longest_play.search_longest_play)
        self._last_examples: TargetCounterexamples | None = None
        max_length = min(row_count, column_count) if game.teacher.gives_examples else row_count
        move_capacity = column_count + 1 if game.teacher.gives_examples else 1
        levels_in_memory = 1 + game.memory_cap // 4 // (8 * move_capacity + 64 * game.word_count)
        level_count = 3 + min(max_length, levels_in_memory)
        self._arrays = longest_play.LongestPlayArrays(
            progress=np.zeros(1, longest_play.PROGRESS),
            frames=np.zeros(level_count, longest_play.FRAME),
            states=np.zeros((level_count, 2 * game.word_count), np.int64),
            pending_queries=np.zeros((level_count, game.word_count), np.int64),
            moves=np.zeros((level_count, move_capacity), np.int64),
            best_play=np.zeros((level_count, 2 + game.word_count), np.int64),
            transpositions=np.zeros(compute_transposition_shape(game, work_limit), np.int64),
            move_by_hash=np.zeros(16 << move_capacity.bit_length(), np.int64),
            size_histogram=np.zeros(move_capacity, np.int64),
        )
        self._progress = self._arrays.progress[0]

    def tighten_bounds(self, target: int, bounds: Bounds[Strategy]) -> None:
        """Search for a longer play. If that does not finish, lower the upper bound while that is cheap."""
        game = self._game
        examples = TargetCounterexamples(game, target)
        initial_rows = game.get_initial_rows(target)
        result = self.find_play(
            examples, game.all_rows, initial_rows, bounds.lower if bounds.incumbent else 0
        )
        self._merge_result(target, bounds, result)
        bounds.stop_reason = result.stop_reason
        work_limit = self._work_limit // _UPPER_BOUND_WORK_DIVISOR
        while bounds.incumbent and bounds.lower + 1 < bounds.upper < inf and not bounds.stop_reason:
            previous_upper = bounds.upper
            result = self.find_play(examples, game.all_rows, initial_rows, previous_upper - 1, work_limit)
            self._merge_result(target, bounds, result)
            if bounds.upper == previous_upper:
                return

    def find_play(
        self,
        examples: TargetCounterexamples,
        version_space: int,
        preferred_rows: int,
        cutoff: int,
        work_limit: int | None = None,
    ) -> Bounds[list[GameMove]]:
        """Search for plays from a state that are longer than ``cutoff``.

        The incumbent is the longest one found, and may stop before the game ends. A state's tag is the number
        of moves before it. The lower bound is infinite if the play reaches a query that has no answer.
        """
        arrays = self._arrays
        progress = self._progress
        word_count = self._game.word_count
        if examples is not self._last_examples:
            progress["epoch"] += 1
            self._last_examples = examples
        progress["level"] = 1
        progress["saved_level"] = 1
        progress["best_length"] = cutoff
        arrays.frames[:2] = 0
        arrays.states[1, :word_count] = to_words(version_space & examples.relevant_rows, word_count)
        arrays.states[1, word_count:] = to_words(preferred_rows, word_count)

        runner = self._runner
        status = runner.start_search(work_limit or self._work_limit, examples.arrays, arrays)
        # A path that is already the longest is followed to its end, even past the work limit.
        while status == PAUSED and progress["level"] > progress["best_length"] and not get_budget().expired:
            status = runner.resume_search(runner.work_done + self._work_limit, examples.arrays, arrays)

        result: Bounds[list[GameMove]] = Bounds(upper=self._get_upper_bound(status), maximize=True)
        length = int(progress["best_length"])
        if length > cutoff:
            result.update_incumbent(length, self._extract_play(examples, version_space, length))
        if status == NO_COUNTEREXAMPLE:
            result.lower = inf
        elif status == NEEDS_CAPACITY:
            result.stop_reason = StopReason.MEMORY_CAP
        return result

    def _get_upper_bound(self, status: int) -> float:
        root, initial = self._arrays.frames[:2]
        if status == DONE:
            upper = root["children_upper"] - 1
        elif initial["is_expanded"]:
            upper = initial["static_upper"]
        else:
            return inf
        return inf if upper >= UNREACHABLE_COST else int(upper)

    def _extract_play(
        self, examples: TargetCounterexamples, version_space: int, length: int
    ) -> list[GameMove]:
        play = []
        for move_count, step in enumerate(self._arrays.best_play[2 : 2 + length], 1):
            query, example = step[:2].tolist()
            columns, version_space = examples.apply_example(version_space, query, example)
            next_state = GameState(version_space, list_tied_rows(from_words(step[2:])), move_count)
            play.append(GameMove(query, columns, next_state))
        return play

    def _merge_result(self, target: int, bounds: Bounds[Strategy], result: Bounds[list[GameMove]]) -> None:
        game = self._game
        if result.lower == inf:
            bounds.lower = inf
            bounds.incumbent = None
        elif play := result.incumbent:
            initial_state = create_initial_state(game, target)
            states = serialize_states(
                game, target, initial_state, lambda state: play[state.tag : state.tag + 1]
            )
            bounds.update_incumbent(len(play), Strategy(game, target, states))
        bounds.tighten_upper(result.upper)
