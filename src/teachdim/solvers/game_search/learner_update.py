"""A learner's update inside a kernel, and the neighbour lists that speed it up for distance-based learners.

A neighbour list has the rows in order of distance from one row. An entry holds the rows of one distance
level that lie in one word. A list has as many complete levels as fit, then an entry with `END_OF_LIST`.
"""

from typing import NamedTuple

import numpy as np

from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import Array, copy_array, fill_array, make_record_dtype, to_unsigned
from teachdim.solvers.bitset import count_bits, count_word_bits, find_lowest_bit
from teachdim.solvers.game_search.max_min import MaxMinWorkspace, allocate_max_min_workspace, choose_max_min
from teachdim.solvers.packed_table import (
    PackedTable,
    compute_difference_word,
    copy_for_thread,
    count_differences,
)
from teachdim.solvers.transposition_table import (
    FIRST_VALUE,
    compute_table_shape,
    find_slot,
    has_state,
    store_state,
)

#: How the update is evaluated: in Python, by `choose_max_min`, from a score matrix, or by Hamming distance.
CALLBACK, MAX_MIN, SCORE_MATRIX, HAMMING = range(4)

NEIGHBOUR_ENTRY = np.dtype([("rows", np.int64), ("word", np.int32), ("starts_level", np.int32)], align=True)
END_OF_LIST = -1

_STATUS = make_record_dtype("kind is_memoryless work current_row has_response")
_WORK_PER_CALLBACK = 2_000
_WORK_PER_MAX_MIN_WORD = 20
#: A quadratic Max-Min update on more words of labels than this runs in Python, where it can be interrupted.
_MAX_MIN_WORD_LIMIT = 1_000
#: A learner's update is the same for all targets, so the cache is never invalidated.
_CACHE_EPOCH = 1


class LearnerKernelState(NamedTuple):
    """One thread's arrays for `update_learner`.

    After `NEEDS_CHOICE`, the caller replaces the version space in ``callback_buffer`` by the rows preferred
    from ``current_row``, sets ``has_response`` and calls the kernel again.
    """

    status: Array  # [1] of _STATUS, in/out. The searches count their work here
    callback_buffer: Array  # [word], in/out
    table: PackedTable
    scores: Array  # [current_row, row], lowest preferred. A single line applies to every current row
    max_min_workspace: MaxMinWorkspace
    cache: Array  # a transposition table from version spaces to a memoryless learner's preferred rows


def create_learner_state(
    *, kind: int, is_memoryless: bool, table: PackedTable, scores: Array, cache_slots: int, cache_bytes: int
) -> LearnerKernelState:
    word_count = table.eliminated_rows.shape[1]
    bit_count, label_word_count, row_count = table.planes.shape
    max_min_rows = 0
    if kind == MAX_MIN:
        max_min_rows = row_count if bit_count == 1 else _MAX_MIN_WORD_LIMIT // label_word_count
    cache_shape = compute_table_shape(
        max_slots=cache_slots if is_memoryless and kind in (CALLBACK, MAX_MIN) else 1,
        max_bytes=cache_bytes,
        value_words=word_count,
        key_words=word_count,
    )
    status = np.zeros(1, _STATUS)
    status["kind"] = kind
    status["is_memoryless"] = is_memoryless
    return LearnerKernelState(
        status=status,
        callback_buffer=np.zeros(word_count, np.int64),
        table=copy_for_thread(table),
        scores=scores,
        max_min_workspace=allocate_max_min_workspace(table, max_min_rows),
        cache=np.zeros(cache_shape, np.int64),
    )


@subroutine
def update_learner(
    learner: LearnerKernelState, version_space: Array, current_row: int, preferred_rows: Array
) -> bool:
    """Fill ``preferred_rows``, or return False if a callback is needed, after which the same call succeeds.

    A cache hit counts as much work as a miss, or results would depend on the thread count.
    """
    status = learner.status[0]
    if status.kind > MAX_MIN:
        _select_lowest_scores(learner, version_space, current_row, preferred_rows)
        return True
    entry = learner.cache[find_slot(learner.cache, version_space, 0)]
    cached_rows = entry[FIRST_VALUE : FIRST_VALUE + len(version_space)]
    row_count = count_bits(version_space)
    if not (status.is_memoryless and has_state(entry, version_space, 0, _CACHE_EPOCH)):
        if row_count <= len(learner.max_min_workspace.rows):
            choose_max_min(learner.table, learner.max_min_workspace, version_space, cached_rows)
        elif status.has_response:
            copy_array(learner.callback_buffer, cached_rows)
        else:
            copy_array(version_space, learner.callback_buffer)
            status.current_row = current_row
            return False
        store_state(entry, version_space, 0, _CACHE_EPOCH)
    copy_array(cached_rows, preferred_rows)
    if status.kind == CALLBACK:
        status.work += _WORK_PER_CALLBACK + row_count
    else:
        status.work += _WORK_PER_MAX_MIN_WORD * row_count * learner.table.planes.shape[1]
    status.has_response = 0
    return True


@inline
def _select_lowest_scores(
    learner: LearnerKernelState, version_space: Array, current_row: int, preferred_rows: Array
) -> None:
    min_score = 1 << 62
    first_word = 0
    for word in range(len(version_space)):
        rows = version_space[word]
        tied_rows = 0
        learner.status[0].work += 1 + count_word_bits(rows) * (1 + learner.table.planes.shape[1])
        while rows:
            bit = rows & -rows
            score = compute_score(learner, current_row, 64 * word + find_lowest_bit(rows))
            rows ^= bit
            # Conditional expressions compile to selects, which avoid unpredictable branches.
            tied_rows = tied_rows | bit if score == min_score else tied_rows
            tied_rows = bit if score < min_score else tied_rows
            first_word = word if score < min_score else first_word
            min_score = min(min_score, score)
        preferred_rows[word] = tied_rows
    fill_array(preferred_rows[:first_word], 0)


@inline
def compute_score(learner: LearnerKernelState, current_row: int, row: int) -> int:
    """Return the preference value of ``row`` for a learner of kind `SCORE_MATRIX` or `HAMMING`."""
    if learner.status[0].kind == SCORE_MATRIX:
        return learner.scores[min(current_row, len(learner.scores) - 1), row]
    distance = 0
    for word in range(learner.table.planes.shape[1]):
        distance += count_word_bits(compute_difference_word(learner.table, current_row, row, word))
    return distance


@kernel
def build_neighbour_lists(
    learner: LearnerKernelState, first_row: int, lists: Array, scratch: Array, distance_levels: Array
) -> None:
    """Write the list of row ``first_row + i`` to ``lists[i]``.

    ``scratch`` is ``[2, row]``. ``distance_levels[distance, word]`` is zero before and after the call.
    """
    distances = scratch[0]
    for index in range(len(lists)):
        if learner.status[0].kind == HAMMING:
            count_differences(learner.table, first_row + index, distances, scratch[1])
        else:
            copy_array(learner.scores[first_row + index], distances)
        for row in range(len(distances)):
            distance_levels[to_unsigned(distances[row]), row >> 6] |= 1 << (row & 63)
        _pack_distance_levels(distance_levels, lists[index])
        for row in range(len(distances)):
            distance_levels[to_unsigned(distances[row]), row >> 6] = 0


@inline
def _pack_distance_levels(distance_levels: Array, entries: Array) -> None:
    entry_count = 0
    level_start = 0
    for distance in range(len(distance_levels)):
        for word in range(distance_levels.shape[1]):
            entry = entries[min(entry_count, len(entries) - 1)]
            entry.rows = distance_levels[distance, word]
            entry.word = word
            entry.starts_level = entry_count == level_start
            entry_count += distance_levels[distance, word] != 0
        if entry_count >= len(entries):
            break
        level_start = entry_count
    entries[level_start].word = END_OF_LIST
    entries[level_start].starts_level = True


@inline
def find_nearest_entry(entries: Array, version_space: Array, eliminated_rows: Array) -> int:
    """Return the index of the first entry with a row that remains, or else of the list's terminator."""
    index = 0
    while entries[index].word != END_OF_LIST:
        word = to_unsigned(entries[index].word)
        if entries[index].rows & version_space[word] & ~eliminated_rows[word]:
            break
        index += 1
    return index
