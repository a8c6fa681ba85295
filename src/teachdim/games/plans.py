"""The best teacher's plans, which are compact strategies, and the driver of the kernel that finds them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from math import inf
from typing import Any, NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds, StopReason
from teachdim.core.display import Json
from teachdim.core.errors import Stopped
from teachdim.games.execution import KernelRunner, LearnerTables
from teachdim.games.game import TeachingGame
from teachdim.games.strategy import (
    INITIAL_TAG,
    FinalExamples,
    GameMove,
    GameState,
    create_initial_state,
    list_tied_rows,
    serialize_final_state,
    serialize_states,
)
from teachdim.runtime.budget import get_budget
from teachdim.solvers.bitset import pack_bits
from teachdim.solvers.game_search.best_teacher import (
    BEGIN_ITERATION,
    TRANSPOSITION_VALUE_COUNT,
    search_strategy,
)
from teachdim.solvers.game_search.best_teacher_moves import (
    FRAME,
    MOVE_RULES,
    PROGRESS,
    STEP,
    BestTeacherArrays,
)
from teachdim.solvers.game_search.hamming_bound import NO_VARIANTS, VariantTable
from teachdim.solvers.integer_bitset import list_members, to_words
from teachdim.solvers.status import FOUND, NEEDS_CAPACITY, NEEDS_NEIGHBOURS, UNREACHABLE_COST
from teachdim.solvers.transposition_table import compute_table_shape

#: Past either limit, the witness of a `SetPlan` lists the remaining examples and no further ties.
_MAX_EXPANDED_TIE = 8
_MAX_BRANCHING_STATES = 40

_WORK_PER_TABLE_SLOT = 320
_MIN_TABLE_SLOTS = 64
_INITIAL_LEVEL_CAPACITY = 16
_INITIAL_STEP_CAPACITY = 256

# The indices of the fields of STEP, since plain tuples are much faster to read than records.
_ROW, _COLUMN, _REACHES_TARGET, _FIRST_CHILD, _NEXT_SIBLING, _COST, _ = range(len(STEP.names or ()))
type _Step = tuple[int, ...]


class SetPlan(NamedTuple):
    """Shows ``columns`` in order. Under ``queries`` it skips those that do not contradict the query."""

    game: TeachingGame
    target: int
    columns: Sequence[int]
    #: A route depends on the learner's moves. Any other set eliminates all of the competing rows.
    is_route: bool = False

    def get_next_column(self, version_space: int, current_row: int) -> int:
        rows = 1 << current_row if self.game.uses_queries else version_space
        return next(self._iter_eliminating_columns(rows), self.columns[0])

    def build_states(self, *, is_detailed: bool) -> list[Json]:
        """Return the witness. Unless it is detailed or a route, it needs no update of the learner."""
        if is_detailed or self.is_route:
            with suppress(Stopped):
                return self._build_detailed_states()
        all_rows = self.game.all_rows
        return [serialize_final_state(self.game, self.target, all_rows, self._list_final_columns(all_rows))]

    def _build_detailed_states(self) -> list[Json]:
        game = self.game
        state_counter = count(1)

        def get_moves(state: GameState) -> list[GameMove] | FinalExamples:
            follows_update = state.tag != INITIAL_TAG or game.has_initial_update(self.target)
            rows = [row for row in state.preferred_rows if row != self.target or not follows_update]
            if state.preferred_rows:
                max_tie = _MAX_EXPANDED_TIE if next(state_counter) < _MAX_BRANCHING_STATES else 1
                if len(rows) <= max_tie:
                    return [self._create_move(state.version_space, row) for row in rows]
            return FinalExamples(self._list_final_columns(state.version_space))

        return serialize_states(game, self.target, create_initial_state(game, self.target), get_moves)

    def _create_move(self, version_space: int, current_row: int) -> GameMove:
        column = self.get_next_column(version_space, current_row)
        next_space = version_space & self.game.get_consistent_rows(self.target, column)
        preferred_rows = list_tied_rows(self.game.update_learner(next_space, current_row))
        return GameMove(current_row, (column,), GameState(next_space, preferred_rows, tag=INITIAL_TAG + 1))

    def _list_final_columns(self, version_space: int) -> Sequence[int]:
        return list(self._iter_eliminating_columns(version_space)) or self.columns[:1]

    def _iter_eliminating_columns(self, rows: int) -> Iterator[int]:
        for column in self.columns:
            if rows & self.game.get_consistent_rows(self.target, column) != rows:
                yield column


class _TiedRow(NamedTuple):
    row: int
    #: The inserted examples, if any, and then the counterexample.
    columns: list[int]
    #: The step whose children follow the last of the columns.
    last_step: _Step


class TreePlan(NamedTuple):
    """Follows the strategy tree that `search_strategy` found."""

    game: TeachingGame
    target: int
    #: An array of STEP, with the root last.
    steps: bytes
    has_insertions: bool

    def get_first_column(self) -> int:
        steps = np.frombuffer(self.steps, STEP).tolist()
        return self._list_children(steps, steps[-1])[0].columns[0]

    def build_states(self) -> list[Json]:
        """Return the witness. A state's tag is its remaining cost, so that merging never lengthens a play."""
        game = self.game
        target = self.target
        steps = np.frombuffer(self.steps, STEP).tolist()
        initial_rows = tuple(list_members(game.get_initial_rows(target)))
        initial_state = GameState(game.all_rows, initial_rows, tag=INITIAL_TAG)
        ties = {initial_state: self._list_children(steps, steps[-1])}

        def iter_moves(state: GameState) -> Iterator[GameMove]:
            for row, (column, *later_columns), last_step in ties[state]:
                if later_columns:
                    tie = [_TiedRow(row, later_columns, last_step)]
                else:
                    tie = self._list_children(steps, last_step)
                preferred_rows = [tied.row for tied in tie]
                if last_step[_REACHES_TARGET] and not later_columns:
                    preferred_rows.append(target)
                next_space = state.version_space & game.get_consistent_rows(target, column)
                remaining_cost = len(later_columns) + last_step[_COST]
                next_state = GameState(next_space, tuple(sorted(preferred_rows)), remaining_cost)
                ties.setdefault(next_state, tie)
                yield GameMove(row, (column,), next_state)

        return serialize_states(game, target, initial_state, iter_moves)

    def _list_children(self, steps: list[_Step], parent: _Step) -> list[_TiedRow]:
        children = []
        index = parent[_FIRST_CHILD]
        while index >= 0:
            step = steps[index]
            last_step = step
            columns = []
            # An inserted example is a child step with the same row.
            while self.has_insertions and last_step[_FIRST_CHILD] >= 0:
                child = steps[last_step[_FIRST_CHILD]]
                if child[_ROW] != step[_ROW]:
                    break
                columns.append(child[_COLUMN])
                last_step = child
            columns.append(step[_COLUMN])
            children.append(_TiedRow(step[_ROW], columns, last_step))
            index = step[_NEXT_SIBLING]
        return children


def compute_transposition_shape(game: TeachingGame, work_limit: int) -> tuple[int, int]:
    """Return a shape that is independent of the thread count, so that the strategy found is too."""
    return compute_table_shape(
        max_slots=max(work_limit // (_WORK_PER_TABLE_SLOT + 8 * game.word_count), _MIN_TABLE_SLOTS),
        max_bytes=game.memory_cap // 8,
        value_words=TRANSPOSITION_VALUE_COUNT,
        key_words=game.word_count,
    )


class BestTeacherSearch:
    """One thread's driver of `search_strategy`. Each call of `find_plan` may spend ``work_limit``."""

    def __init__(self, tables: LearnerTables, work_limit: int, variants: VariantTable = NO_VARIANTS) -> None:
        game = tables.game
        chooser = game.chooser
        row_count, column_count = game.hypotheses.shape
        self.game = game
        self.work_limit = work_limit
        #: Whether an example that eliminates no row may move the learner.
        self.allows_redundant = not (game.uses_queries or chooser.stays or chooser.forgetful)
        #: A bound on the cost without redundant examples: each example after the first eliminates a row.
        self.max_length = min(row_count, column_count + 1)
        self._allows_insertion = not game.uses_queries and chooser.stays and chooser.distances is not None
        self._runner = KernelRunner(tables, search_strategy)
        self._columns = pack_bits(np.ones(column_count, bool))
        self._epoch = 0
        self._loaded_state = (0, 0)

        rules = np.zeros(1, MOVE_RULES)
        rules["counterexamples_only"] = game.uses_queries or self._allows_insertion
        rules["allows_insertion"] = self._allows_insertion
        rules["allows_redundant"] = self.allows_redundant
        rules["is_memoryless"] = chooser.forgetful and not game.uses_queries
        self._arrays = BestTeacherArrays(
            rules=rules,
            progress=np.zeros(1, PROGRESS),
            allowed_columns=self._columns.copy(),
            candidate_columns=np.zeros_like(self._columns),
            open_columns=np.zeros_like(self._columns),
            variants=variants,
            first_columns=np.empty(0, np.int64),
            initial_rows=np.zeros(game.word_count, np.int64),
            neighbours=tables.neighbours,
            has_neighbours=tables.has_neighbours,
            target_distances=np.zeros((2, row_count), np.int64),
            preferred_rows=np.zeros(game.word_count, np.int64),
            frames=np.zeros(_INITIAL_LEVEL_CAPACITY, FRAME),
            version_spaces=np.zeros((_INITIAL_LEVEL_CAPACITY, game.word_count), np.int64),
            tied_rows=np.empty((_INITIAL_LEVEL_CAPACITY, row_count), np.int32),
            moves=np.empty((_INITIAL_LEVEL_CAPACITY, column_count), np.int64),
            steps=np.zeros(_INITIAL_STEP_CAPACITY, STEP),
            transpositions=np.zeros(compute_transposition_shape(game, work_limit), np.int64),
        )
        self._progress = self._arrays.progress[0]

    def restrict_columns(self, columns: Iterable[int]) -> None:
        """Use only ``columns`` from now on. Lower bounds then do not hold for the unrestricted game."""
        self._columns = to_words(sum({1 << column for column in columns}), len(self._columns))
        self._arrays.allowed_columns[:] = self._columns

    def restrict_first_column(self, columns: Sequence[int]) -> None:
        """Require the first example to be one of ``columns``, and the same for every initial row."""
        self._arrays = self._arrays._replace(first_columns=np.array(columns, np.int64))

    def find_plan(
        self, target: int, version_space: int, initial_rows: int, min_depth: int, max_depth: float
    ) -> Bounds[TreePlan]:
        """Deepen from ``min_depth`` to ``max_depth`` until a plan teaches ``target`` from each initial row.

        The lower bound is 0 if no iteration failed.
        """
        self._load_problem(target, version_space, initial_rows, min_depth, max_depth)
        status = self._runner.start_search(self.work_limit, self._arrays)
        stop_reason = None
        while status in (NEEDS_NEIGHBOURS, NEEDS_CAPACITY) and not get_budget().expired:
            if status == NEEDS_NEIGHBOURS:
                self._runner.build_neighbours(
                    self._arrays.frames["current_row"].item(self._progress["level"])
                )
            elif not self._try_enlarge_arrays():
                stop_reason = StopReason.MEMORY_CAP
                break
            status = self._runner.resume_search(self.work_limit, self._arrays)
        lower = int(self._progress["lower"])
        if status != FOUND:
            return Bounds(lower=inf if lower >= UNREACHABLE_COST else lower, stop_reason=stop_reason)
        steps = self._arrays.steps[: self._progress["step_count"]]
        has_insertions = self._allows_insertion and not len(self._arrays.first_columns)
        plan = TreePlan(game=self.game, target=target, steps=steps.tobytes(), has_insertions=has_insertions)
        cost = steps.item(-1)[_COST] - 1  # the root is a dummy move
        return Bounds(lower=lower, upper=cost, incumbent=plan)

    def _load_problem(
        self, target: int, version_space: int, initial_rows: int, min_depth: int, max_depth: float
    ) -> None:
        game = self.game
        arrays = self._arrays
        progress = self._progress
        self._epoch += 1
        arrays.progress.view(np.int64).fill(0)
        progress["target"] = target
        progress["epoch"] = self._epoch
        progress["phase"] = BEGIN_ITERATION
        progress["depth_limit"] = min_depth
        progress["max_depth"] = min(max_depth, UNREACHABLE_COST - 1)
        progress["next_limit"] = UNREACHABLE_COST
        if (version_space, initial_rows) != self._loaded_state:
            arrays.version_spaces[1] = to_words(version_space, game.word_count)
            arrays.initial_rows[:] = to_words(initial_rows, game.word_count)
            self._loaded_state = (version_space, initial_rows)
        if game.rules.positive:
            arrays.allowed_columns[:] = game.table.planes[0, :, target] & self._columns
        if len(arrays.neighbours) and not arrays.has_neighbours[target]:
            self._runner.build_neighbours(target)

    def _try_enlarge_arrays(self) -> bool:
        """Double the stack or the steps, whichever is full. Return False if that exceeds the memory cap."""
        is_stack_full = self._progress["level"] + 2 >= len(self._arrays.frames)
        names = ("frames", "version_spaces", "tied_rows", "moves") if is_stack_full else ("steps",)
        arrays = {name: getattr(self._arrays, name) for name in names}
        if sum(array.nbytes for array in arrays.values()) > self.game.memory_cap // 64:
            return False
        doubled: dict[str, Any] = {name: np.concatenate([array, array]) for name, array in arrays.items()}
        self._arrays = self._arrays._replace(**doubled)
        return True
