"""Depth-limited AND-OR search for a decision tree, with a beam width and a transposition table.

A node is solved by a column all of whose branches are solved with one level less. A key and a mistake tree
differ in their leaves. A key must have identified the row there, so more depth makes it easier. A mistake
tree must have a row left there, so more depth makes it harder. If columns have costs, the depth of a leaf is
the total cost of its path.

A stored result at a depth is the first branch of a solving column, or `EXHAUSTED` at a beam width.
"""

from typing import NamedTuple

from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import Array, copy_array, is_flag_set, to_unsigned
from teachdim.solvers.decision_tree.branches import (
    BRANCH_MASK,
    PRUNED,
    BranchTable,
    KeyData,
    TreeStack,
    get_cost,
    is_on_branch,
    list_moves,
)
from teachdim.solvers.decision_tree.transpositions import TranspositionTable, load_entry, store_entry
from teachdim.solvers.status import EXHAUSTED, FOUND, NEEDS_CAPACITY, NEEDS_STACK, PAUSED


class PreorderTree(NamedTuple):
    """A tree's nodes in preorder."""

    levels: Array  # [node]
    #: [node]: its incoming branch. Values with only unknown cells share a node, which has ``~branch``.
    branches: Array
    #: [node]: the end of its range in ``rows``. Only a leaf has rows, and in a mistake tree exactly one.
    ends: Array
    rows: Array  # [index]


@kernel
def find_tree(
    table: BranchTable,
    key: KeyData | None,
    stack: TreeStack,
    transpositions: TranspositionTable,
    tree: PreorderTree,
    depth: int,
    beam_width: int,
    node_limit: int,
    stop_flag: Array,
) -> int:
    """Search for a tree of ``depth``. If there is one, write it to ``tree`` and return its node count.

    Each node searches at most ``beam_width`` columns, the most balanced first, so `EXHAUSTED` is a proof
    only if that covers all columns. Returns `PAUSED` after ``node_limit`` nodes or on ``stop_flag``, and
    `NEEDS_STACK` or `NEEDS_CAPACITY` if ``stack`` or ``tree`` is too small. ``transpositions`` is updated,
    and lets a later call resume. Inside the loop, the status `PAUSED` marks a node that is undecided.
    """
    level = node_count = branch = 0
    status = PAUSED
    is_writing = False
    stack.frames[0].visited_count = 0
    stack.frames[0].hint = -1
    stack.frames[0].depth = depth
    while stack.frames[0].visited_count < node_limit and not is_flag_set(stop_flag):
        frame = stack.frames[level]
        is_leaf = False
        if status == PAUSED:
            is_leaf = list_moves(table, key, stack, level)
            has_capacity = not is_writing or write_node(key, stack, tree, node_count, level, branch, is_leaf)
            if not has_capacity or level + 1 == len(stack.frames):
                return NEEDS_STACK if has_capacity else NEEDS_CAPACITY
            frame.node_count = node_count + is_writing
            frame.branch = -1
        if status == FOUND:
            status = _select_next_branch(table, stack, level)
        else:
            node_count = frame.node_count
            status = FOUND if is_leaf else _select_next_move(table, key, stack, level, beam_width, is_writing)
        if status >= 0:  # a branch to solve
            branch = status
            status = FOUND
            child_depth = frame.depth - get_cost(key, table.branch_columns[branch])
            if is_writing or not _is_trivial_branch(key, stack, level, branch, child_depth):
                push_branch(table, stack, level, branch)
                stack.frames[level + 1].depth = child_depth
                status = _lookup_result(
                    table, key, transpositions, stack, level + 1, child_depth, beam_width, is_writing
                )
            if status == PAUSED:
                frame.searched_count += frame.solved_count == 0
                level += 1
                stack.frames[0].visited_count += not is_writing
        elif level:
            result = frame.branch if status == FOUND else EXHAUSTED
            store_entry(transpositions, stack, level, frame.depth, beam_width, result)
            level -= 1
        elif status == EXHAUSTED or is_writing:
            return EXHAUSTED if status == EXHAUSTED else node_count
        else:
            frame.hint = frame.branch
            status = PAUSED
            is_writing = True
    return PAUSED


@inline
def _select_next_move(
    table: BranchTable, key: KeyData | None, stack: TreeStack, level: int, beam_width: int, is_writing: bool
) -> int:
    """Return the first branch of the best untried move, or `EXHAUSTED`."""
    frame = stack.frames[level]
    moves = stack.moves[level]
    if frame.hint >= 0:
        frame.branch = frame.hint
        frame.hint = -1
    else:
        best_move = PRUNED
        best_index = 0
        for index in range(frame.move_count if frame.searched_count < beam_width else 0):
            if moves[index] < best_move:
                best_move = moves[index]
                best_index = index
        if best_move == PRUNED:
            return EXHAUSTED
        moves[best_index] |= PRUNED
        frame.branch = best_move & BRANCH_MASK
    first = table.branch_starts[table.branch_columns[frame.branch]]
    last = table.branch_starts[table.branch_columns[frame.branch] + 1]
    excess_count = -frame.row_count
    for branch in range(first, last):
        excess_count += stack.row_counts[level, branch]
    frame.unknown_count = excess_count // (last - first - 1) if excess_count > 0 else 0
    if key is not None and key.has_partial_rows:
        frame.unknown_count = _count_rows_on_all_branches(table, stack, level, first, last)
    frame.branch = first if is_writing else frame.branch
    frame.solved_count = -1
    frame.default_branch = -1
    return _select_next_branch(table, stack, level)


@subroutine
def _count_rows_on_all_branches(
    table: BranchTable, stack: TreeStack, level: int, first: int, last: int
) -> int:
    row_count = 0
    for row in stack.version_spaces[level, : stack.frames[level].row_count]:
        branch = first
        while branch < last and is_on_branch(table, row, branch):
            branch += 1
        row_count += branch == last
    return row_count


@inline
def _select_next_branch(table: BranchTable, stack: TreeStack, level: int) -> int:
    """Return the current move's next branch, or `FOUND` if all are solved.

    The values that no row is known to have all leave the same rows, so the first represents the others.
    """
    frame = stack.frames[level]
    counts = stack.row_counts[level]
    first = table.branch_starts[table.branch_columns[frame.branch]]
    last = table.branch_starts[table.branch_columns[frame.branch] + 1]
    while frame.solved_count + 1 < last - first:
        frame.solved_count += 1
        branch = frame.branch + frame.solved_count
        branch -= last - first if branch >= last else 0
        if counts[branch] > frame.unknown_count:
            return branch
        if counts[branch] and frame.default_branch < 0:
            frame.default_branch = branch
            return branch
    return FOUND


@inline
def _is_trivial_branch(key: KeyData | None, stack: TreeStack, level: int, branch: int, depth: int) -> bool:
    """Return whether ``branch`` needs no search. Each query of a key eliminates a row and uses a column."""
    trivial_upper_bound = min(stack.row_counts[level, branch], stack.frames[level].move_count) - 1
    if key is None:
        return depth == 0
    return depth >= trivial_upper_bound * key.max_cost


@inline
def push_branch(table: BranchTable, stack: TreeStack, level: int, branch: int) -> None:
    """Write the rows of ``branch`` to the next level."""
    child = stack.frames[level + 1]
    row_count = stack.row_counts[level, branch]
    child_rows = stack.version_spaces[level + 1]
    child_size = to_unsigned(0)
    removed_count = to_unsigned(0)
    for row in stack.version_spaces[level, : stack.frames[level].row_count]:
        child_rows[child_size] = stack.removed_rows[removed_count] = row
        is_retained = to_unsigned(is_on_branch(table, to_unsigned(row), branch))
        child_size = child_size + is_retained
        removed_count = removed_count + (is_retained ^ to_unsigned(1))
    digest = 0
    for row in child_rows[:row_count]:
        digest += table.row_hashes[to_unsigned(row)]
    child.row_count = row_count
    child.digest = digest
    child.hint = -1
    stack.path[level] = branch
    stack.path_indices[branch] = level


@inline
def _lookup_result(
    table: BranchTable,
    key: KeyData | None,
    transpositions: TranspositionTable,
    stack: TreeStack,
    level: int,
    depth: int,
    beam_width: int,
    is_writing: bool,
) -> int:
    """Return the stored status of ``level``, or `PAUSED` if there is none.

    A success holds for any easier depth, and sets the frame's hint. A failure holds for any harder depth.
    """
    if not load_entry(table, transpositions, stack, level):
        return PAUSED
    frame = stack.frames[level]
    depth_slack = frame.stored_depth - depth if key is None else depth - frame.stored_depth
    if frame.stored_result == EXHAUSTED:
        return EXHAUSTED if depth_slack <= 0 and beam_width <= frame.stored_beam_width else PAUSED
    frame.hint = frame.stored_result if depth_slack >= 0 else -1
    return FOUND if depth_slack >= 0 and not is_writing else PAUSED


@inline
def write_node(
    key: KeyData | None,
    stack: TreeStack,
    tree: PreorderTree,
    node: int,
    level: int,
    branch: int,
    is_leaf: bool,
) -> bool:
    """Append a node to ``tree``, and return whether it had the capacity."""
    start = tree.ends[node - 1] if node else 0
    row_count = 0
    if is_leaf:
        row_count = 1 if key is None else stack.frames[level].row_count
    if node == len(tree.ends) or start + row_count > len(tree.rows):
        return False
    if level and branch == stack.frames[level - 1].default_branch:
        branch = ~branch
    tree.levels[node] = level
    tree.branches[node] = branch
    tree.ends[node] = start + row_count
    copy_array(stack.version_spaces[level, :row_count], tree.rows[start:])
    return True
