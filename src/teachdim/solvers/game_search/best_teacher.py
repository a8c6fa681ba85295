"""The best teacher's strategy, by iterative-deepening AND-OR search with a transposition table.

A state is a version space and the learner's current row. It is solved within k examples if, after some
example, every tied row except the target is solved within k - 1. As in IDA* (Korf, 1985), a failed iteration
returns the lower bound that becomes the next depth limit. The stack is explicit, so the search can pause.

A distance-based learner that keeps a consistent row is not moved by a consistent example. Such an example can
be postponed, unless it eliminates a row to which the next counterexample would lead. So with
``allows_insertion`` the counterexample is chosen first, and consistent examples are inserted before it only
to eliminate a tied row that failed.
"""

from typing import Any

from teachdim.runtime.jit import inline, kernel
from teachdim.solvers.game_search.best_teacher_moves import (
    UNDECIDED,
    BestTeacherArrays,
    apply_next_move,
    filter_final_columns,
    find_candidate_columns,
    find_final_column,
    generate_moves,
    push_tied_neighbours,
    push_tied_rows,
)
from teachdim.solvers.game_search.hamming_bound import count_open_variables
from teachdim.solvers.game_search.learner_update import LearnerKernelState, update_learner
from teachdim.solvers.packed_table import count_differences
from teachdim.solvers.status import (
    EXHAUSTED,
    FOUND,
    NEEDS_CAPACITY,
    NEEDS_CHOICE,
    NEEDS_NEIGHBOURS,
    PAUSED,
    UNREACHABLE_COST,
)
from teachdim.solvers.transposition_table import FIRST_VALUE, find_slot, has_state, store_state

#: The phases of the search. `FOUND` and `EXHAUSTED` are also phases, in which the top frame is popped.
BEGIN_ITERATION, _EXPAND, _NEXT_MOVE, _UPDATE_LEARNER, _NEXT_TIED_ROW = range(10, 15)

#: A transposition entry has a lower bound, and the index and serial number of a step that solves the state.
TRANSPOSITION_VALUE_COUNT = 3
_LOWER, _STEP_INDEX, _STEP_SERIAL = range(FIRST_VALUE, FIRST_VALUE + TRANSPOSITION_VALUE_COUNT)

_WORK_PER_PHASE = 16
_WORK_PER_FILTER = 40


@kernel
def search_strategy(learner: LearnerKernelState, search: BestTeacherArrays, work_limit: int) -> int:
    """Find the minimum depth, up to ``max_depth``, that solves each initial row, and return a status code."""
    status = PAUSED
    if learner.status[0].work == 0 and len(search.neighbours):
        distances = search.target_distances
        count_differences(learner.table, search.progress[0].target, distances[0], distances[1])
    while status == PAUSED and learner.status[0].work < work_limit:
        status = _advance_search(learner, search, search.progress[0].level)
        if status == PAUSED:  # other statuses depend on earlier searches, and so on the thread count
            learner.status[0].work += _WORK_PER_PHASE
    return status


@inline
def _advance_search(learner: LearnerKernelState, search: BestTeacherArrays, level: int) -> int:
    progress = search.progress[0]
    if level + 2 >= len(search.frames) or progress.step_count == len(search.steps):
        return NEEDS_CAPACITY
    if progress.phase == BEGIN_ITERATION:
        progress.phase = _begin_iteration(search)
    if progress.phase == _EXPAND:
        phase = _expand_frame(learner, search, level)
        if phase == NEEDS_NEIGHBOURS:
            return phase
        progress.phase = phase
    if progress.phase == _NEXT_MOVE:
        progress.phase = _try_next_move(learner, search, level)
    if progress.phase == _UPDATE_LEARNER:
        current_row = search.frames[level].current_row
        if not update_learner(learner, search.version_spaces[level + 1], current_row, search.preferred_rows):
            return NEEDS_CHOICE
        push_tied_rows(search, level, search.preferred_rows)
        progress.phase = _NEXT_TIED_ROW
    if progress.phase == _NEXT_TIED_ROW:
        progress.phase = _visit_next_tied_row(search, level)
    return _pop_frame(search, level) if progress.phase < BEGIN_ITERATION else PAUSED


@inline
def _begin_iteration(search: BestTeacherArrays) -> int:
    """Initialize level 0, a dummy move whose tied rows are the initial rows."""
    progress = search.progress[0]
    root = search.frames[0]
    root.depth_limit = progress.depth_limit + 1
    root.cost = 0
    root.first_child = -1
    root.tie_count = 0
    progress.step_count = 0
    push_tied_rows(search, 0, search.initial_rows)
    return _NEXT_TIED_ROW


@inline
def _expand_frame(learner: LearnerKernelState, search: BestTeacherArrays, level: int) -> int:
    """Decide a new frame without branching, or else generate its moves."""
    frame = search.frames[level]
    frame.move_count = 0
    frame.tried_count = 0
    frame.initial_step_count = search.progress[0].step_count
    if frame.depth_limit == 0:
        frame.lower = 1
        return EXHAUSTED
    if not find_candidate_columns(learner.table, search, level):
        return EXHAUSTED
    if len(search.neighbours):
        phase = _decide_by_neighbours(learner, search, level)
        if phase != _NEXT_MOVE:
            return phase
    if 1 < frame.depth_limit <= len(search.variants.columns) and not _apply_hamming_bound(
        learner, search, level
    ):
        return EXHAUSTED
    learner.status[0].work += 2 * len(search.preferred_rows)
    phase = _probe_transpositions(search, level) if level > 1 else _NEXT_MOVE
    if phase == _NEXT_MOVE:
        generate_moves(learner, search, level)
    return phase


@inline
def _apply_hamming_bound(learner: LearnerKernelState, search: BestTeacherArrays, level: int) -> bool:
    """Return whether the frame can still succeed. With no example to spare, keep only the open columns."""
    frame = search.frames[level]
    version_space = search.version_spaces[level]
    open_count = count_open_variables(
        search.variants,
        version_space,
        frame.current_row,
        search.progress[0].target,
        frame.depth_limit,
        search.open_columns,
    )
    learner.status[0].work += 4 * len(version_space) + len(search.variants.columns)
    if open_count > frame.depth_limit:
        frame.lower = open_count
        return False
    if open_count:
        frame.lower = min(frame.lower, open_count + 1)
        for word in range(len(search.open_columns)):
            search.candidate_columns[word] &= search.open_columns[word]
    return True


@inline
def _decide_by_neighbours(learner: LearnerKernelState, search: BestTeacherArrays, level: int) -> int:
    """Request the current row's neighbour list if it is missing, and try to decide a frame of depth 1."""
    frame = search.frames[level]
    has_many_rows = len(search.preferred_rows) > 8 * len(search.candidate_columns)
    if frame.depth_limit == 1:
        frame.lower = min(frame.lower, 2)
        if has_many_rows and not filter_final_columns(learner, search, level):
            learner.status[0].work += _WORK_PER_FILTER
            return EXHAUSTED
    if not search.has_neighbours[frame.current_row]:
        return NEEDS_NEIGHBOURS
    if frame.depth_limit > 1:
        return _NEXT_MOVE
    frame.column = find_final_column(learner, search, level)
    frame.reaches_target = 1
    frame.first_child = -1
    frame.cost = 0
    if frame.column == UNDECIDED:
        return _NEXT_MOVE
    return FOUND if frame.column >= 0 else EXHAUSTED


@inline
def _reserve_slot(search: BestTeacherArrays, level: int) -> int:
    """Return the transposition slot of the state at ``level``, reset if it held another state."""
    version_space = search.version_spaces[level]
    epoch = search.progress[0].epoch
    tag = -1 if search.rules[0].is_memoryless else search.frames[level].current_row
    slot = find_slot(search.transpositions, version_space, tag)
    entry = search.transpositions[slot]
    if not has_state(entry, version_space, tag, epoch):
        store_state(entry, version_space, tag, epoch)
        entry[_LOWER] = 1
        entry[_STEP_INDEX] = UNREACHABLE_COST
    return slot


@inline
def _probe_transpositions(search: BestTeacherArrays, level: int) -> int:
    frame = search.frames[level]
    entry = search.transpositions[_reserve_slot(search, level)]
    if entry[_LOWER] > frame.depth_limit:
        frame.lower = entry[_LOWER]
        return EXHAUSTED
    if entry[_STEP_INDEX] < frame.initial_step_count:
        step = search.steps[entry[_STEP_INDEX]]
        # Backtracking overwrites steps, which changes the serial number.
        if step.serial == entry[_STEP_SERIAL] and step.cost <= frame.depth_limit:
            frame.column = step.column
            frame.reaches_target = step.reaches_target
            frame.first_child = step.first_child
            frame.cost = step.cost - 1
            return FOUND
    return _NEXT_MOVE


@inline
def _try_next_move(learner: LearnerKernelState, search: BestTeacherArrays, level: int) -> int:
    frame = search.frames[level]
    if frame.tried_count == frame.move_count:
        return EXHAUSTED
    if not apply_next_move(learner, search, level):
        return _NEXT_MOVE
    _clear_children(frame)
    frame.is_inserting = 0
    frame.tie_count = 0
    if frame.neighbour_index < 0:
        return _UPDATE_LEARNER
    push_tied_neighbours(search, level)
    return _NEXT_TIED_ROW


@inline
def _clear_children(frame: Any) -> None:
    frame.first_child = -1
    frame.cost = 0
    frame.reaches_target = 0


@inline
def _visit_next_tied_row(search: BestTeacherArrays, level: int) -> int:
    frame = search.frames[level]
    if frame.is_inserting or not frame.tie_count:
        return FOUND
    frame.tie_count -= 1
    return _push_frame(search, level, search.tied_rows[level, frame.tie_count], -1, UNREACHABLE_COST)


@inline
def _push_frame(
    search: BestTeacherArrays, level: int, current_row: int, blocking_row: int, lower: int
) -> int:
    child = search.frames[level + 1]
    child.current_row = current_row
    child.blocking_row = blocking_row
    child.lower = lower
    child.depth_limit = search.frames[level].depth_limit - 1
    search.progress[0].level = level + 1
    return _EXPAND


@inline
def _pop_frame(search: BestTeacherArrays, level: int) -> int:
    """Store the top frame's result, and pass it to its parent."""
    progress = search.progress[0]
    frame = search.frames[level]
    is_solved = progress.phase == FOUND
    if is_solved:
        _append_step(search, frame)
    if level == 0:
        return FOUND
    if frame.move_count and level > 1:
        entry = search.transpositions[_reserve_slot(search, level)]
        if is_solved:
            entry[_STEP_INDEX] = progress.step_count - 1
            entry[_STEP_SERIAL] = progress.serial
        else:
            entry[_LOWER] = frame.lower
    progress.level = level - 1
    if level == 1 and not is_solved:
        return _finish_iteration(search, frame.lower)
    if is_solved:
        progress.phase = _handle_solved_child(search, level - 1)
    else:
        progress.phase = _handle_failed_child(search, level - 1)
    return PAUSED


@inline
def _append_step(search: BestTeacherArrays, frame: Any) -> None:
    """Append the move that solves ``frame`` to the strategy."""
    progress = search.progress[0]
    step = search.steps[progress.step_count]
    progress.step_count += 1
    progress.serial += 1
    step.row = frame.current_row
    step.column = frame.column
    step.reaches_target = frame.reaches_target
    step.first_child = frame.first_child
    step.cost = frame.cost + 1
    step.serial = progress.serial


@inline
def _finish_iteration(search: BestTeacherArrays, lower: int) -> int:
    """Advance to the next of ``first_columns``, or after the last one to a higher depth limit."""
    progress = search.progress[0]
    progress.phase = BEGIN_ITERATION
    progress.first_column_index += 1
    progress.next_limit = min(progress.next_limit, lower)
    if progress.first_column_index >= len(search.first_columns):
        progress.lower = progress.next_limit
        progress.depth_limit = progress.next_limit
        progress.first_column_index = 0
        progress.next_limit = UNREACHABLE_COST
    return EXHAUSTED if progress.lower > progress.max_depth else PAUSED


@inline
def _handle_solved_child(search: BestTeacherArrays, level: int) -> int:
    frame = search.frames[level]
    child_index = search.progress[0].step_count - 1
    search.steps[child_index].next_sibling = frame.first_child
    frame.first_child = child_index
    frame.cost = max(frame.cost, search.steps[child_index].cost)
    return _NEXT_TIED_ROW


@inline
def _handle_failed_child(search: BestTeacherArrays, level: int) -> int:
    frame = search.frames[level]
    child = search.frames[level + 1]
    search.progress[0].step_count = frame.initial_step_count
    is_forced = level == 1 and len(search.first_columns)
    if (
        search.rules[0].allows_insertion
        and not frame.is_inserting
        and frame.depth_limit > 1
        and not is_forced
    ):
        _clear_children(frame)
        frame.is_inserting = 1
        return _push_frame(search, level, frame.current_row, child.current_row, child.lower)
    frame.lower = min(frame.lower, child.lower + 1)
    return _NEXT_MOVE
