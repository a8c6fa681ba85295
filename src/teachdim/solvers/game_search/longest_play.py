"""The longest play over the teacher's answers and the learner's ties, by depth-first branch and bound.

A state is a version space and the learner's preferred rows in it. The answers that keep the most rows are
tried first, and a transposition table stores an upper bound for each searched state. The result is the
worst-case query complexity of Kumar et al. (2021) for a fixed learner and target.
"""

from typing import NamedTuple

from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.primitives import Array, copy_array, fill_array, make_record_dtype, mix_hash
from teachdim.solvers.bitset import clear_bit, count_bits, count_common_bits, count_word_bits, find_first_bit
from teachdim.solvers.game_search.counterexamples import CounterexampleArrays
from teachdim.solvers.game_search.learner_update import LearnerKernelState, update_learner
from teachdim.solvers.status import (
    DONE,
    NEEDS_CAPACITY,
    NEEDS_CHOICE,
    NO_COUNTEREXAMPLE,
    PAUSED,
    UNREACHABLE_COST,
)
from teachdim.solvers.transposition_table import FIRST_VALUE, find_slot, has_state, store_state

PROGRESS = make_record_dtype(
    "level epoch "  # the top frame, and the target's identifier in the transposition table
    "best_length saved_level"  # the incumbent's length, and the last level at which the frames match it
)
FRAME = make_record_dtype(
    "query example "  # the move that led to this state
    "is_expanded static_upper "  # a bound on the remaining length, computed before branching
    "children_upper "  # the maximum bound of the moves tried
    "move_count tried_count"
)
TRANSPOSITION_VALUE_COUNT = 1
_UPPER = FIRST_VALUE
_EXAMPLE_MASK = (1 << 32) - 1
_WORK_PER_STATE = 40


class LongestPlayArrays(NamedTuple):
    """One thread's state of `search_longest_play`. Level 0 lists all examples, and level 1 is the input."""

    progress: Array  # [1] of PROGRESS, in/out
    frames: Array  # [level] of FRAME
    states: Array  # [level, 2 * words]: the version space, then the preferred rows
    pending_queries: Array  # [level, word]: the preferred rows not yet tried with the current example
    moves: Array  # [level, index]: a packed move for each example that eliminates a row
    best_play: Array  # [level, 2 + words], output: the query, the example and the next preferred rows
    transpositions: Array  # keyed by state, or by version space if the learner is memoryless
    move_by_hash: Array  # scratch: from a hash of the eliminated rows to an index into moves
    size_histogram: Array  # scratch: from a remaining row count to the number of moves with it


@kernel
def search_longest_play(
    learner: LearnerKernelState, examples: CounterexampleArrays, search: LongestPlayArrays, work_limit: int
) -> int:
    """Search for plays longer than ``best_length``, and return a status code.

    After `DONE`, ``frames[0].children_upper - 1`` is an upper bound on the length.
    """
    progress = search.progress[0]
    for example in range(search.frames[0].move_count, len(examples.eliminated_rows)):
        search.moves[0, example] = _pack_move(0, example)
        search.frames[0].move_count = example + 1
    status = PAUSED
    while status == PAUSED and learner.status[0].work < work_limit:
        if progress.level == 0:
            return DONE
        if search.frames[progress.level].is_expanded:
            _try_next_move(learner, examples, search, progress.level)
        else:
            status = _expand_frame(learner, examples, search, progress.level)
    return status


@inline
def _expand_frame(
    learner: LearnerKernelState, examples: CounterexampleArrays, search: LongestPlayArrays, level: int
) -> int:
    """Bound a new state and, unless that prunes it, update the learner and generate the moves."""
    frame = search.frames[level]
    word_count = search.pending_queries.shape[1]
    version_space = search.states[level, :word_count]
    preferred_rows = search.states[level, word_count:]
    cutoff = search.progress[0].best_length - (level - 1)
    is_memoryless = learner.status[0].is_memoryless
    learner.status[0].work += _WORK_PER_STATE + 4 * word_count
    # The key of a memoryless learner has no preferred rows, so its update can wait until after pruning.
    updates_first = level > 1 and not is_memoryless
    if updates_first and not update_learner(learner, version_space, frame.query, preferred_rows):
        return NEEDS_CHOICE
    frame.static_upper = search.transpositions[_reserve_slot(search, level), _UPPER]
    if frame.static_upper > cutoff:
        frame.static_upper = min(frame.static_upper, _generate_moves(learner, examples, search, level))
    updates_last = level > 1 and is_memoryless and frame.static_upper > cutoff
    if updates_last and not update_learner(learner, version_space, frame.query, preferred_rows):
        return NEEDS_CHOICE
    if cutoff < 0:
        _save_play(search, level)
    frame.is_expanded = 1
    frame.tried_count = 0
    frame.children_upper = 0
    fill_array(search.pending_queries[level], 0)
    if frame.static_upper > cutoff and count_common_bits(preferred_rows, examples.unanswerable_queries):
        return NO_COUNTEREXAMPLE
    return NEEDS_CAPACITY if level + 1 == len(search.frames) else PAUSED


@inline
def _reserve_slot(search: LongestPlayArrays, level: int) -> int:
    """Return the transposition slot of the state at ``level``, reset if it held another state."""
    epoch = search.progress[0].epoch
    key = search.states[level, : search.transpositions.shape[1] - FIRST_VALUE - TRANSPOSITION_VALUE_COUNT]
    slot = find_slot(search.transpositions, key, 0)
    entry = search.transpositions[slot]
    if not has_state(entry, key, 0, epoch):
        store_state(entry, key, 0, epoch)
        entry[_UPPER] = UNREACHABLE_COST
    return slot


@inline
def _generate_moves(
    learner: LearnerKernelState, examples: CounterexampleArrays, search: LongestPlayArrays, level: int
) -> int:
    """Filter the parent's moves to one per distinct effect, and return a bound on the remaining length."""
    frame = search.frames[level]
    version_space = search.states[level, : search.pending_queries.shape[1]]
    moves = search.moves[level]
    row_count = count_bits(version_space)
    if examples.is_binary:
        frame.move_count = 1
        moves[0] = _pack_move(row_count - 1, 0)
        return row_count - 1
    move_count = 0
    parent_move_count = search.frames[level - 1].move_count
    for parent_move in search.moves[level - 1, :parent_move_count]:
        example = _get_example(parent_move)
        eliminated_rows = examples.eliminated_rows[example]
        eliminated_count = 0
        checksum = 0
        for word in range(len(version_space)):
            eliminated_count += count_word_bits(version_space[word] & eliminated_rows[word])
            checksum += version_space[word] & eliminated_rows[word]
        move = _pack_move(row_count - eliminated_count, example)
        slot = mix_hash(checksum) >> 32 & len(search.move_by_hash) - 1
        duplicate = search.move_by_hash[slot]
        if duplicate < move_count and _is_equal_within(
            version_space, eliminated_rows, examples.eliminated_rows[_get_example(moves[duplicate])]
        ):
            moves[duplicate] = max(moves[duplicate], move)
        elif eliminated_count:
            moves[move_count] = move
            search.move_by_hash[slot] = move_count
            move_count += 1
    frame.move_count = move_count
    learner.status[0].work += parent_move_count * (len(version_space) + 4)
    if not examples.is_complete:
        return UNREACHABLE_COST
    return _bound_play_length(moves[:move_count], search.size_histogram)


@inline
def _is_equal_within(mask: Array, first: Array, second: Array) -> bool:
    for word in range(len(mask)):  # noqa: SIM110 (Numba has no `all`)
        if mask[word] & (first[word] ^ second[word]):
            return False
    return True


@inline
def _bound_play_length(moves: Array, histogram: Array) -> int:
    """Each answer eliminates a row, so the examples that keep at most n rows are among a play's last n."""
    fill_array(histogram[: len(moves) + 1], 0)
    for move in moves:
        histogram[min(_get_remaining_count(move), len(moves))] += 1
    upper = len(moves)
    larger_move_count = 0
    for remaining_count in range(len(moves), 0, -1):
        upper = min(upper, larger_move_count + remaining_count)
        larger_move_count += histogram[remaining_count]
    return upper


@inline
def _try_next_move(
    learner: LearnerKernelState, examples: CounterexampleArrays, search: LongestPlayArrays, level: int
) -> None:
    """Descend by the next query and answer, or backtrack if none can give a longer play."""
    frame = search.frames[level]
    child = search.frames[level + 1]
    pending = search.pending_queries[level]
    cutoff = search.progress[0].best_length - (level - 1)
    if frame.static_upper <= cutoff:
        frame.children_upper = frame.static_upper
    elif count_bits(pending):
        child.query = find_first_bit(pending)
        clear_bit(pending, child.query)
        _push_frame(examples, search, level)
        if learner.status[0].is_memoryless and not examples.is_binary:
            fill_array(pending, 0)  # the other queries would lead to the same state
        return
    elif frame.tried_count < frame.move_count:
        move = _select_move(search.moves[level], frame.tried_count, frame.move_count)
        frame.tried_count += 1
        child.example = _get_example(move)
        if _get_remaining_count(move) > cutoff or not examples.is_complete:
            preferred_rows = search.states[level, len(pending) :]
            for word in range(len(pending)):
                pending[word] = preferred_rows[word] & examples.answered_queries[child.example, word]
            learner.status[0].work += frame.move_count + len(pending)
            return
        frame.children_upper = max(frame.children_upper, _get_remaining_count(move))
    upper = min(frame.children_upper, frame.static_upper)
    if level > 1:
        search.transpositions[_reserve_slot(search, level), _UPPER] = upper
    parent = search.frames[level - 1]
    parent.children_upper = max(parent.children_upper, upper + 1)
    search.progress[0].level = level - 1


@inline
def _select_move(moves: Array, tried_count: int, move_count: int) -> int:
    """Swap the greatest untried move to index ``tried_count``, and return it."""
    best = tried_count
    for index in range(tried_count + 1, move_count):
        best = index if moves[index] > moves[best] else best
    moves[tried_count], moves[best] = moves[best], moves[tried_count]
    return moves[tried_count]


@inline
def _push_frame(examples: CounterexampleArrays, search: LongestPlayArrays, level: int) -> None:
    progress = search.progress[0]
    child = search.frames[level + 1]
    next_state = search.states[level + 1]
    for word in range(search.pending_queries.shape[1]):
        next_state[word] = search.states[level, word] & ~examples.eliminated_rows[child.example, word]
    clear_bit(next_state, child.query)
    child.is_expanded = 0
    progress.level = level + 1
    progress.saved_level = min(progress.saved_level, level)


@inline
def _save_play(search: LongestPlayArrays, last_level: int) -> None:
    """Make the path to ``last_level`` the incumbent, copying only the levels that changed."""
    progress = search.progress[0]
    for level in range(progress.saved_level + 1, last_level + 1):
        search.best_play[level, 0] = search.frames[level].query
        search.best_play[level, 1] = search.frames[level].example
        copy_array(search.states[level, search.pending_queries.shape[1] :], search.best_play[level, 2:])
    progress.best_length = last_level - 1
    progress.saved_level = last_level


@inline
def _pack_move(remaining_count: int, example: int) -> int:
    """Return a key that is greatest for the most remaining rows, and then for the earliest example."""
    return remaining_count << 32 | _EXAMPLE_MASK - example


@inline
def _get_remaining_count(move: int) -> int:
    return move >> 32


@inline
def _get_example(move: int) -> int:
    return _EXAMPLE_MASK - (move & _EXAMPLE_MASK)
