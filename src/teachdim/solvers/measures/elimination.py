"""The enumeration of small sets of examples that eliminate rows.

It is the bounded search tree for hitting set: branch on the examples that eliminate one row, and exclude each
from the later branches, so that no set is visited twice.
"""

from typing import NamedTuple

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.primitives import Array, is_flag_set, make_record_dtype
from teachdim.solvers.measures.row_stack import (
    RowStack,
    count_common_rows,
    count_level_rows,
    create_row_stack,
    get_example,
    get_score,
    has_common_rows,
    intersect_level,
    pack_move,
)
from teachdim.solvers.sorting import sort_keys

#: The branching and the counting bound use only this many nonzero words of the remaining rows.
_SAMPLE_LENGTH = 128

_FRAME = make_record_dtype(
    "move_count branch_count tried_count "  # the branches are the first moves, by descending gain
    "example"  # of the current branch
)


class _SearchArrays(NamedTuple):
    """The state of `_enumerate_sets`. The last level of ``remaining`` and ``moves`` is scratch."""

    remaining: RowStack  # the rows that are still to be eliminated
    required: RowStack  # the rows of which one must remain
    frames: Array  # [level] of _FRAME
    moves: Array  # [level, index]: each allowed example, with the number of sampled rows that it keeps


class EliminationSearch:
    """Finds sets of ``examples`` that leave at most ``survivor_count`` of the bitset ``rows``.

    ``example_rows[example]`` is the bitset of the rows that an example keeps. Each set must also keep one of
    ``required_rows``, unless that bitset is empty.

    >>> example_rows = np.array([[0b100], [0b001], [0b011]])
    >>> EliminationSearch(example_rows, np.arange(3), np.array([0b111])).list_sets(2, max_count=9).tolist()
    [[1, 0], [2, 0]]
    """

    def __init__(
        self,
        example_rows: Array,
        examples: Array,
        rows: Array,
        *,
        required_rows: Array | None = None,
        survivor_count: int = 0,
    ) -> None:
        self._example_rows = example_rows
        self._examples = examples
        self._rows = rows
        self._required_rows = np.zeros(1, np.int64) if required_rows is None else required_rows
        self._survivor_count = survivor_count

    def list_sets(self, max_size: int, max_count: int) -> Array:
        """Return ``[set, max_size]``, padded with -1: the first ``max_count`` sets. All minimal ones occur.

        This blocks in a kernel, and may raise `Stopped`.
        """
        budget = get_budget()
        search = _SearchArrays(
            remaining=create_row_stack(self._rows, max_size + 2),
            required=create_row_stack(self._required_rows, max_size + 1),
            frames=np.zeros(max_size + 1, _FRAME),
            moves=np.empty((max_size + 2, len(self._examples)), np.int64),
        )
        sets = np.empty((max_count, max_size), np.int32)
        set_count = _enumerate_sets(
            self._example_rows, self._examples, self._survivor_count, search, sets, budget.stop_flag
        )
        budget.raise_if_expired()
        return sets[:set_count].copy()


@kernel
def _enumerate_sets(
    example_rows: Array,
    examples: Array,
    survivor_count: int,
    search: _SearchArrays,
    sets: Array,
    stop_flag: Array,
) -> int:
    """Fill ``sets`` from its start, and return their number."""
    remaining = search.remaining
    max_size = sets.shape[1]
    set_count = 0
    level = 0
    moves = examples  # for the level that is about to be expanded
    while set_count < len(sets) and not is_flag_set(stop_flag):
        frame = search.frames[level]
        frame.tried_count = 0
        frame.branch_count = 0
        if count_level_rows(remaining, level, min(remaining.lengths[level], 2)) <= survivor_count:
            set_count = _record_set(search, level, sets, set_count)
        elif level + 1 == max_size:
            for move in moves:
                frame.example = get_example(move)
                rows = example_rows[frame.example]
                is_complete = not has_common_rows(remaining, level, rows, survivor_count + 1)
                if is_complete and set_count < len(sets) and _has_required_row(search, level, rows):
                    set_count = _record_set(search, max_size, sets, set_count)
        elif level < max_size:
            _generate_moves(example_rows, moves, search, level)
            _select_branches(example_rows, survivor_count, search, level, max_size - level)
        while search.frames[level].tried_count == search.frames[level].branch_count:
            level -= 1
            if level < 0:
                return set_count
        frame = search.frames[level]
        frame.example = get_example(search.moves[level, frame.tried_count])
        frame.tried_count += 1
        moves = search.moves[level, frame.tried_count : frame.move_count]
        intersect_level(remaining, level, example_rows[frame.example], level + 1)
        intersect_level(search.required, level, example_rows[frame.example], level + 1)
        level += 1
    return set_count


@inline
def _has_required_row(search: _SearchArrays, level: int, rows: Array) -> bool:
    return search.required.lengths[0] == 0 or has_common_rows(search.required, level, rows, 1)


@inline
def _record_set(search: _SearchArrays, size: int, sets: Array, set_count: int) -> int:
    for level in range(sets.shape[1]):
        sets[set_count, level] = search.frames[level].example if level < size else -1
    return set_count + 1


@inline
def _generate_moves(example_rows: Array, parent_moves: Array, search: _SearchArrays, level: int) -> None:
    """List the useful ones of ``parent_moves`` at ``level``, those that keep the fewest rows first."""
    remaining = search.remaining
    length = min(remaining.lengths[level], _SAMPLE_LENGTH)
    sample_size = count_level_rows(remaining, level, length)
    move_count = 0
    for move in parent_moves:
        rows = example_rows[get_example(move)]
        if _has_required_row(search, level, rows):
            kept_count = count_common_rows(remaining, level, length, rows)
            search.moves[level, move_count] = pack_move(kept_count, get_example(move))
            move_count += kept_count < sample_size or length < remaining.lengths[level]
    search.frames[level].move_count = move_count
    sort_keys(search.moves[level, :move_count])


@inline
def _select_branches(
    example_rows: Array, survivor_count: int, search: _SearchArrays, level: int, remaining_size: int
) -> None:
    """Find ``survivor_count + 1`` rows that few moves eliminate, and put those moves first.

    Every solution has one of them. The branches end where the largest gains no longer suffice.
    """
    remaining = search.remaining
    frame = search.frames[level]
    moves = search.moves[level, : frame.move_count]
    length = min(remaining.lengths[level], _SAMPLE_LENGTH)
    sample_size = count_level_rows(remaining, level, length)
    max_kept_count = survivor_count
    for move in moves[: remaining_size - 1]:
        max_kept_count += sample_size - get_score(move)
    if len(moves) == 0 or get_score(moves[0]) > max_kept_count:
        return
    pivot_level = len(remaining.lengths) - 1
    remaining.lengths[pivot_level] = length
    for index in range(length):
        remaining.words[pivot_level, index] = remaining.words[level, index]
        remaining.word_indices[pivot_level, index] = remaining.word_indices[level, index]
    other_moves = search.moves[pivot_level]
    other_count = 0
    for index in range(len(moves)):
        move = moves[index]
        rows = example_rows[get_example(move)]
        if has_common_rows(remaining, pivot_level, rows, survivor_count + 1):
            intersect_level(remaining, pivot_level, rows, pivot_level)
            other_moves[other_count] = move
            other_count += 1
        else:
            moves[index - other_count] = move
            frame.branch_count += get_score(move) <= max_kept_count
    for index in range(other_count):
        moves[len(moves) - other_count + index] = other_moves[index]
