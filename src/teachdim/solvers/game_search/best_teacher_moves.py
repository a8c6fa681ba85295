"""The arrays of the best-teacher search, and its move generation and move ordering.

A distance-based learner usually moves to a nearby row, so a short scan of the current row's neighbour list
determines most updates. Other moves and learners need `update_learner` on the full version space.
"""

from typing import NamedTuple

from teachdim.runtime.jit import inline
from teachdim.runtime.primitives import HASH_MULTIPLIER, Array, fill_array, make_record_dtype
from teachdim.solvers.bitset import (
    count_common_bits,
    count_word_bits,
    find_first_bit,
    find_lowest_bit,
    set_bit,
)
from teachdim.solvers.game_search.hamming_bound import VariantTable
from teachdim.solvers.game_search.learner_update import (
    END_OF_LIST,
    LearnerKernelState,
    compute_score,
    find_nearest_entry,
)
from teachdim.solvers.packed_table import PackedTable, compute_difference_word, load_example

MOVE_RULES = make_record_dtype(
    "counterexamples_only "  # an example must contradict the current row
    "allows_insertion "  # but consistent examples, which do not move the learner, may be inserted before it
    "allows_redundant "  # an example that eliminates no row may still move the learner
    "is_memoryless"  # the cost of a state does not depend on the current row
)
PROGRESS = make_record_dtype(
    "target epoch phase "  # the epoch identifies this search in the transposition table
    "depth_limit max_depth "  # the limit of this iteration, and of the last one
    "first_column_index next_limit "  # the forced first column, and the minimum bound of the previous ones
    "lower level step_count serial"  # the proved bound, the top frame, and the steps stored and ever created
)
FRAME = make_record_dtype(
    "current_row depth_limit "  # the subproblem: teach from this row within this many examples
    "blocking_row "  # in a frame that inserts an example, the row to eliminate; otherwise -1
    "move_count tried_count column neighbour_index "  # the current move leads to this list entry, or -1
    "tie_count reaches_target "  # the move's unsolved tied rows, and whether the target is tied with them
    "is_inserting "  # whether the frame below inserts an example
    "lower cost "  # the minimum bound of the failed moves, and the maximum cost of the solved tied rows
    "first_child initial_step_count"  # the move's latest solved step, and step_count on entering the frame
)
#: A node of the strategy tree: at ``row``, show ``column``. The children are the tied rows that follow.
STEP = make_record_dtype("row column reaches_target first_child next_sibling cost serial")

NO_COLUMN = -1
UNDECIDED = -2

# A move packs a score (lowest first), a tag and a column, from the high bits down. The tag is the index of
# the neighbour entry to which the learner moves, or else _FAR_FLAG and a hash of the eliminated rows.
_COLUMN_BITS = 23
_TAG_BITS = 17
_FAR_FLAG = 1 << 16
_MAX_SCORE = (1 << 23) - 1
_MAX_SORTED_MOVES = 24
_MAX_FILTER_ENTRIES = 48


class BestTeacherArrays(NamedTuple):
    """One thread's state of `search_strategy`, which persists across pauses."""

    rules: Array  # [1] of MOVE_RULES, input
    progress: Array  # [1] of PROGRESS, in/out
    allowed_columns: Array  # [column word], input: the columns that the teacher may show
    candidate_columns: Array  # [column word], scratch
    open_columns: Array  # [column word], scratch
    variants: VariantTable  # input. Empty unless the learner is Hamming
    first_columns: Array  # input: if not empty, all initial rows must get the same one of these columns
    initial_rows: Array  # [word], input
    neighbours: Array  # [row, entry], input. Empty unless the learner is distance-based
    has_neighbours: Array  # [row], input: whether its list is built
    target_distances: Array  # [0, row]: with neighbours, the Hamming distance to the target. [1] is scratch
    preferred_rows: Array  # [word], scratch
    frames: Array  # [level] of FRAME
    version_spaces: Array  # [level, word]. Level 1 is input
    tied_rows: Array  # [level, index]: the learner's preferred rows after the current move
    moves: Array  # [level, index]: packed moves
    steps: Array  # [index] of STEP, output: the strategy, with the root last
    transpositions: Array  # a transposition table, keyed by version space and current row


@inline
def find_candidate_columns(table: PackedTable, search: BestTeacherArrays, level: int) -> bool:
    """Fill ``candidate_columns`` for the frame at ``level``, and return whether there are any."""
    progress = search.progress[0]
    frame = search.frames[level]
    if level == 1 and len(search.first_columns):
        fill_array(search.candidate_columns, 0)
        set_bit(search.candidate_columns, search.first_columns[progress.first_column_index])
        return True
    union = 0
    for word in range(len(search.candidate_columns)):
        columns = search.allowed_columns[word]
        if frame.blocking_row >= 0:
            columns &= compute_difference_word(table, frame.blocking_row, progress.target, word)
            columns &= ~compute_difference_word(table, frame.current_row, progress.target, word)
        elif search.rules[0].counterexamples_only:
            columns &= compute_difference_word(table, frame.current_row, progress.target, word)
        search.candidate_columns[word] = columns
        union |= columns
    return union != 0


@inline
def filter_final_columns(learner: LearnerKernelState, search: BestTeacherArrays, level: int) -> bool:
    """Reduce the candidates for a final example, and return whether any remain.

    It must eliminate every row that is as near as the target, and few columns eliminate the target's
    neighbours. On a table with many rows this avoids building a neighbour list for most current rows.
    """
    target = search.progress[0].target
    current_row = search.frames[level].current_row
    version_space = search.version_spaces[level]
    target_score = compute_score(learner, current_row, target)
    for entry in search.neighbours[target, :_MAX_FILTER_ENTRIES]:
        if entry.word == END_OF_LIST:
            break
        rows = entry.rows & version_space[entry.word]
        while rows:
            row = 64 * entry.word + find_lowest_bit(rows)
            rows &= rows - 1
            is_competing = row != target and compute_score(learner, current_row, row) <= target_score
            if is_competing and not _keep_differing_columns(
                learner.table, row, target, search.candidate_columns
            ):
                return False
    return True


@inline
def find_final_column(learner: LearnerKernelState, search: BestTeacherArrays, level: int) -> int:
    """Return a candidate column after which the learner prefers only the target, or `NO_COLUMN`.

    If a column leads to another row, every column that is consistent with that row fails too. The result is
    `UNDECIDED` if the neighbour list is too short.
    """
    target = search.progress[0].target
    version_space = search.version_spaces[level]
    candidates = search.candidate_columns
    entries = search.neighbours[search.frames[level].current_row]
    while True:
        example = load_example(learner.table, target, find_first_bit(candidates))
        eliminated_rows = learner.table.eliminated_rows[example]
        index = find_nearest_entry(entries, version_space, eliminated_rows)
        learner.status[0].work += 4 + index + len(candidates)
        if entries[index].word == END_OF_LIST:
            return UNDECIDED
        competing_row = _find_competing_row(entries, index, version_space, eliminated_rows, target)
        if competing_row < 0:
            return find_first_bit(candidates)
        if not _keep_differing_columns(learner.table, competing_row, target, candidates):
            return NO_COLUMN


@inline
def _keep_differing_columns(table: PackedTable, row: int, target: int, columns: Array) -> bool:
    """Keep the ``columns`` on which the two rows differ, and return whether any remain."""
    union = 0
    for word in range(len(columns)):
        columns[word] &= compute_difference_word(table, row, target, word)
        union |= columns[word]
    return union != 0


@inline
def _find_competing_row(
    entries: Array, first_index: int, version_space: Array, eliminated_rows: Array, target: int
) -> int:
    """Return a remaining row other than ``target`` in the distance level of ``first_index``, or -1."""
    index = first_index
    while index == first_index or not entries[index].starts_level:
        word = entries[index].word
        target_bit = (word == target >> 6) << (target & 63)
        rows = entries[index].rows & version_space[word] & ~eliminated_rows[word] & ~target_bit
        if rows:
            return 64 * word + find_lowest_bit(rows)
        index += 1
    return -1


@inline
def generate_moves(learner: LearnerKernelState, search: BestTeacherArrays, level: int) -> None:
    """Append a scored move for each candidate column to ``moves[level]``."""
    frame = search.frames[level]
    version_space = search.version_spaces[level]
    table = learner.table
    allows_redundant = level == 1 or search.rules[0].allows_redundant
    for word in range(len(search.candidate_columns)):
        columns = search.candidate_columns[word]
        while columns:
            column = 64 * word + find_lowest_bit(columns)
            columns &= columns - 1
            eliminated_rows = table.eliminated_rows[load_example(table, search.progress[0].target, column)]
            key = _score_near_move(learner, search, level, eliminated_rows) if len(search.neighbours) else -1
            if key < 0:
                learner.status[0].work += 2 * len(version_space)
                if not count_common_bits(version_space, eliminated_rows):
                    if not allows_redundant:
                        continue
                    allows_redundant = False  # all redundant examples are equivalent
                key = _score_far_move(version_space, eliminated_rows)
            search.moves[level, frame.move_count] = key << _COLUMN_BITS | column
            frame.move_count += 1


@inline
def _score_near_move(
    learner: LearnerKernelState, search: BestTeacherArrays, level: int, eliminated_rows: Array
) -> int:
    """Score by the next rows' total distance to the target. Return -1 if they are not in the list."""
    entries = search.neighbours[search.frames[level].current_row]
    version_space = search.version_spaces[level]
    first_index = find_nearest_entry(entries, version_space, eliminated_rows)
    index = first_index
    total_distance = 0
    while entries[index].word != END_OF_LIST and (index == first_index or not entries[index].starts_level):
        word = entries[index].word
        rows = entries[index].rows & version_space[word] & ~eliminated_rows[word]
        while rows:
            total_distance += search.target_distances[0, 64 * word + find_lowest_bit(rows)]
            rows &= rows - 1
        index += 1
        if search.frames[level].depth_limit <= 2:  # trying such a move costs about as much as scoring it
            break
    learner.status[0].work += 4 + index
    return -1 if index == first_index else min(total_distance, _MAX_SCORE) << _TAG_BITS | first_index


@inline
def _score_far_move(version_space: Array, eliminated_rows: Array) -> int:
    """Score by the number of remaining rows."""
    remaining_count = 0
    checksum = 0
    for word in range(len(version_space)):
        remaining_count += count_word_bits(version_space[word] & ~eliminated_rows[word])
        checksum += version_space[word] & eliminated_rows[word]
    return remaining_count << _TAG_BITS | _FAR_FLAG | (checksum * HASH_MULTIPLIER >> 48) & _FAR_FLAG - 1


@inline
def apply_next_move(learner: LearnerKernelState, search: BestTeacherArrays, level: int) -> bool:
    """Write the next move's version space to ``level + 1``. Return False if it equals the previous move's.

    The first moves are selected in sorted order, so that columns with the same effect are adjacent.
    """
    frame = search.frames[level]
    moves = search.moves[level]
    table = learner.table
    best = frame.tried_count
    scan_end = frame.move_count if frame.tried_count < _MAX_SORTED_MOVES else 0
    for index in range(frame.tried_count + 1, scan_end):
        best = index if moves[index] < moves[best] else best
    frame.column = moves[best] & (1 << _COLUMN_BITS) - 1
    tag = moves[best] >> _COLUMN_BITS
    frame.neighbour_index = -1 if tag & _FAR_FLAG else tag & _FAR_FLAG - 1
    moves[best] = moves[frame.tried_count]
    frame.tried_count += 1
    eliminated_rows = table.eliminated_rows[load_example(table, search.progress[0].target, frame.column)]
    version_space = search.version_spaces[level]
    next_space = search.version_spaces[level + 1]
    changed_bits = 0
    for word in range(len(version_space)):
        rows = version_space[word] & ~eliminated_rows[word]
        changed_bits |= rows ^ next_space[word]
        next_space[word] = rows
    learner.status[0].work += len(version_space) // 4
    return changed_bits != 0 or frame.tried_count == 1


@inline
def push_tied_neighbours(search: BestTeacherArrays, level: int) -> None:
    """Push the remaining rows of the distance level to which the current move leads."""
    frame = search.frames[level]
    next_space = search.version_spaces[level + 1]
    entries = search.neighbours[frame.current_row]
    index = frame.neighbour_index
    while index == frame.neighbour_index or not entries[index].starts_level:
        word = entries[index].word
        _push_tied_word(search, level, word, entries[index].rows & next_space[word])
        index += 1


@inline
def push_tied_rows(search: BestTeacherArrays, level: int, rows: Array) -> None:
    for word in range(len(rows)):
        _push_tied_word(search, level, word, rows[word])


@inline
def _push_tied_word(search: BestTeacherArrays, level: int, word: int, rows: int) -> None:
    frame = search.frames[level]
    while rows:
        row = 64 * word + find_lowest_bit(rows)
        rows &= rows - 1
        if row == search.progress[0].target and level:
            frame.reaches_target = 1
        else:
            # The row that is farthest from the target stays on top, since it is the likeliest to fail.
            tied_rows = search.tied_rows[level]
            top = frame.tie_count
            tied_rows[top] = row
            if top and search.target_distances[0, row] < search.target_distances[0, tied_rows[top - 1]]:
                tied_rows[top - 1], tied_rows[top] = row, tied_rows[top - 1]
            frame.tie_count += 1
