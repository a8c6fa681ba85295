"""The self-directed mistake bound, which is the minimum rank of a decision tree that identifies the row.

Rows have a strategy with k mistakes if those with some example have one with k - 1, and the others one with
k. A subset never needs more mistakes, so the rows of any such example may be removed without backtracking.

Reference: Ehrenfeucht and Haussler, *Learning Decision Trees from Random Examples*, 1989.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.parallel import run_interruptible
from teachdim.runtime.primitives import Array, fill_array, is_flag_set, make_record_dtype
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio
from teachdim.solvers.bitset import pack_bits
from teachdim.solvers.measures.row_stack import (
    RowStack,
    count_common_rows,
    count_level_rows,
    create_row_stack,
    get_example,
    intersect_level,
    pack_examples,
    pack_move,
)
from teachdim.solvers.sorting import sort_keys
from teachdim.solvers.status import EXHAUSTED, INFINITE_COST, PAUSED
from teachdim.solvers.transposition_table import compute_table_shape, find_slot, has_state, store_state


@dataclass(frozen=True, kw_only=True)
class SelfDirectedSettings:
    """Tuning constants of the search."""

    #: The work limit of the first round, in words read.
    initial_work: int = 10_000_000
    #: The size limits of the table of failed subproblems.
    slots_per_row: int = 256
    max_table_bytes: int = 200_000_000


_DEFAULT_SETTINGS = SelfDirectedSettings()
_EPOCH = 1
_WORK_PER_MOVE = 8

_FRAME = make_record_dtype(
    "move_count tried_count step_count"  # the steps of the strategy before the current move
)


class _SearchArrays(NamedTuple):
    """The state of `_find_strategy`. A level is a number of mistakes."""

    rows: RowStack
    frames: Array  # [level] of _FRAME
    moves: Array  # [level, index]: each example that splits the rows, with its number of rows
    failures: Array  # the transposition table, of the sets of rows that fail with a number of mistakes
    key: Array  # [word], scratch
    #: Output, [step, 2] in preorder with the mistake first: the example that is a mistake, and its level.
    steps: Array


def solve_self_directed(
    codes: Array, bounds: Bounds[Array], settings: SelfDirectedSettings = _DEFAULT_SETTINGS
) -> None:
    """Tighten ``bounds``, by deciding the lower bound and one less than the upper bound in turn.

    The incumbent has a row for each prediction, in preorder: its column, its code and the earlier mistakes.
    """
    example_rows = pack_examples(codes)
    all_rows = pack_bits(np.ones(len(codes), bool))
    table_shape = compute_table_shape(
        max_slots=settings.slots_per_row * len(codes),
        max_bytes=settings.max_table_bytes,
        value_words=0,
        key_words=len(all_rows),
    )
    failures = np.zeros(table_shape, np.int64)

    def decide_bound(max_mistakes: int, work_limit: int) -> None:
        search = _SearchArrays(
            rows=create_row_stack(all_rows, max_mistakes + 1),
            frames=np.zeros(max_mistakes + 1, _FRAME),
            moves=np.empty((max_mistakes + 1, len(example_rows)), np.int64),
            failures=failures,
            key=np.empty_like(all_rows),
            steps=np.empty((len(codes), 2), np.int64),
        )
        examples = np.arange(len(example_rows))
        stop_flag = get_budget().stop_flag
        result = run_interruptible(_find_strategy, example_rows, examples, search, work_limit, stop_flag)
        if result == EXHAUSTED:
            bounds.tighten_lower(max_mistakes + 1)
        elif result != PAUSED:
            mistaken_examples, levels = search.steps[:result].T
            predictions = np.column_stack([*np.divmod(mistaken_examples ^ 1, 2), levels])
            bounds.update_incumbent(int(levels.max(initial=-1)) + 1, predictions)

    # The rarer label has at most half the rows, so this bound is met without a failed subproblem.
    decide_bound(len(codes).bit_length() - 1, INFINITE_COST)
    strategies = [
        lambda work_limit: decide_bound(bounds.lower, work_limit),
        lambda work_limit: decide_bound(bounds.upper - 1, work_limit),
    ]
    run_portfolio("sdc", strategies, WorkSchedule(initial_work=settings.initial_work), bounds)


@kernel
def _find_strategy(
    example_rows: Array, examples: Array, search: _SearchArrays, work_limit: int, stop_flag: Array
) -> int:
    """Return the number of steps of a strategy within the levels of ``search``, `EXHAUSTED` or `PAUSED`."""
    rows = search.rows
    step_count = 0
    level = 0
    moves = examples  # for the rows that are about to be expanded
    while work_limit > 0 and not is_flag_set(stop_flag):
        if rows.lengths[level] == 1 and count_level_rows(rows, level, 1) == 1:
            level -= 1
            if level < 0:
                return step_count
            frame = search.frames[level]
            moves = search.moves[level, : frame.move_count]
            intersect_level(rows, level, example_rows[get_example(moves[frame.tried_count - 1]) ^ 1], level)
            continue
        work_limit -= len(moves) * (rows.lengths[level] + _WORK_PER_MOVE) + len(search.key)
        search.frames[level].step_count = step_count
        _generate_moves(example_rows, moves, search, level)
        while search.frames[level].tried_count == search.frames[level].move_count:
            if search.frames[level].move_count:
                entry = search.failures[_find_level_slot(search, level)]
                store_state(entry, search.key, len(search.frames) - level, _EPOCH)
            level -= 1
            if level < 0:
                return EXHAUSTED
        frame = search.frames[level]
        moves = search.moves[level, : frame.move_count]
        example = get_example(moves[frame.tried_count])
        frame.tried_count += 1
        search.steps[frame.step_count, 0] = example
        search.steps[frame.step_count, 1] = level
        step_count = frame.step_count + 1
        intersect_level(rows, level, example_rows[example], level + 1)
        level += 1
    return PAUSED


@inline
def _find_level_slot(search: _SearchArrays, level: int) -> int:
    """Write the rows of ``level`` to ``search.key``, and return their slot."""
    rows = search.rows
    fill_array(search.key, 0)
    for index in range(rows.lengths[level]):
        search.key[rows.word_indices[level, index]] = rows.words[level, index]
    return find_slot(search.failures, search.key, len(search.frames) - level)


@inline
def _generate_moves(example_rows: Array, parent_moves: Array, search: _SearchArrays, level: int) -> None:
    """List the examples that split the rows of ``level``, the rarest first, or none if the rows must fail."""
    rows = search.rows
    frame = search.frames[level]
    frame.tried_count = 0
    frame.move_count = 0
    tag = len(search.frames) - level
    if tag == 1 or has_state(search.failures[_find_level_slot(search, level)], search.key, tag, _EPOCH):
        return
    length = rows.lengths[level]
    row_count = count_level_rows(rows, level, length)
    move_count = 0
    for move in parent_moves:
        common_count = count_common_rows(rows, level, length, example_rows[get_example(move)])
        search.moves[level, move_count] = pack_move(common_count, get_example(move))
        move_count += 0 < common_count < row_count
    if row_count <= _count_strategy_rows(move_count // 2, tag - 1):
        frame.move_count = move_count
        sort_keys(search.moves[level, :move_count])


@inline
def _count_strategy_rows(column_count: int, max_mistakes: int) -> float:
    """Return the most rows that a strategy can identify: each row has its own set of mistaken columns."""
    total = 1.0
    subset_count = 1.0
    for size in range(max_mistakes):
        subset_count = subset_count * (column_count - size) / (size + 1)
        total += subset_count
    return total
