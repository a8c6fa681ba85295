"""Depth-first branch and bound for the key with the least total depth of its rows, with memoization.

The total of a node is its row count times the cost of its column, plus the totals of its children. This
needs every row to be on exactly one branch of each column. A subtree is bounded from below by the external
path length of a complete tree, or with outcomes by their entropy.

References: Garey, *Optimal Binary Identification Procedures*, 1972; Aglin, Nijssen and Schaus, *Learning
Optimal Decision Trees Using Caching Branch-and-Bound Search*, 2020.
"""

from math import log

from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import HASH_MULTIPLIER, Array, is_flag_set, to_signed
from teachdim.solvers.decision_tree.branches import (
    BRANCH_MASK,
    PRUNED,
    BranchTable,
    KeyData,
    TreeStack,
    get_cost,
    list_moves,
)
from teachdim.solvers.decision_tree.search import PreorderTree, push_branch, write_node
from teachdim.solvers.decision_tree.transpositions import TranspositionTable, load_entry, store_entry
from teachdim.solvers.status import EXHAUSTED, INFINITE_COST, NEEDS_CAPACITY, NEEDS_STACK, PAUSED

# The states of a frame.
_ENTER = 0
_SELECT_MOVE = 1
_SOLVE_BRANCHES = 2
_WRITE_BRANCHES = 3
_RETURN = 4

#: Keeps the entropy bound below its exact value, whatever the rounding.
_ROUNDING_FACTOR = 1 - 1e-9


@kernel
def find_min_total_tree(
    table: BranchTable,
    key: KeyData,
    stack: TreeStack,
    transpositions: TranspositionTable,
    tree: PreorderTree,
    max_total: int,
    beam_width: int,
    node_limit: int,
    stop_flag: Array,
) -> int:
    """Search for the best tree within the beam whose total depth is at most ``max_total``.

    The arguments and the result are those of `find_tree`. A frame returns ``best_total``, which is exact
    if ``hint`` is a branch or the frame is a leaf, and otherwise a lower bound that reaches its limit.
    """
    level = 0
    node_count = 0
    _initialize_frame(stack, 0, max_total + 1, True)
    stack.frames[0].visited_count = 0
    while stack.frames[0].visited_count < node_limit and not is_flag_set(stop_flag):
        frame = stack.frames[level]
        if frame.state == _ENTER:
            node_count = _enter_node(table, key, stack, tree, level, node_count)
            stack.frames[0].visited_count += not frame.is_writing
            if node_count < 0:
                return node_count
        elif frame.state == _SELECT_MOVE:
            if _select_move(table, key, stack, level, beam_width):
                frame.state = _SOLVE_BRANCHES
            elif frame.is_writing and frame.hint < 0:
                return EXHAUSTED
            else:
                _finish_search(transpositions, stack, level, beam_width)
        elif frame.state == _RETURN:
            if level == 0:
                return node_count
            level -= 1
            stack.frames[level].move_total += frame.best_total
        else:
            level += _start_next_branch(table, key, transpositions, stack, level, beam_width)
    return PAUSED


@inline
def _initialize_frame(stack: TreeStack, level: int, limit: int, is_writing: bool) -> None:
    """Prepare ``level`` to search for a total below ``limit``."""
    frame = stack.frames[level]
    frame.state = _ENTER
    frame.depth = INFINITE_COST  # `list_moves` then prunes no move
    frame.is_writing = is_writing
    frame.best_total = limit
    frame.lower = 0
    frame.hint = -1
    frame.default_branch = -1


@inline
def _enter_node(
    table: BranchTable, key: KeyData, stack: TreeStack, tree: PreorderTree, level: int, node_count: int
) -> int:
    """List the moves of ``level``. Return the new ``node_count``, `NEEDS_STACK` or `NEEDS_CAPACITY`."""
    frame = stack.frames[level]
    if level + 1 == len(stack.frames):
        return NEEDS_STACK
    frame.uses_impurity = len(key.outcomes) > 0
    is_leaf = list_moves(table, key, stack, level)
    branch = to_signed(stack.path[level - 1]) if level else 0
    if frame.is_writing and not write_node(key, stack, tree, node_count, level, branch, is_leaf):
        return NEEDS_CAPACITY
    if is_leaf:
        frame.best_total = 0
        frame.state = _RETURN
    else:
        _compute_node_bound(table, key, stack, level)
        frame.state = _SELECT_MOVE
    return node_count + frame.is_writing


@inline
def _finish_search(transpositions: TranspositionTable, stack: TreeStack, level: int, beam_width: int) -> None:
    """Store the frame's exact total with its move, or its lower bound with the result -1."""
    frame = stack.frames[level]
    frame.best_total = max(frame.best_total, frame.lower)
    if level:
        store_entry(transpositions, stack, level, frame.best_total, beam_width, frame.hint)
    frame.branch = frame.hint
    frame.solved_count = 0
    frame.state = _WRITE_BRANCHES if frame.is_writing else _RETURN


@subroutine
def _compute_node_bound(table: BranchTable, key: KeyData, stack: TreeStack, level: int) -> None:
    """Set the frame's ``max_arity`` and ``min_cost``, and tighten its ``lower``."""
    frame = stack.frames[level]
    frame.max_arity = 2
    frame.min_cost = key.max_cost
    for move in stack.moves[level, : frame.move_count]:
        column = table.branch_columns[move & BRANCH_MASK]
        arity = 0
        for branch in range(table.branch_starts[column], table.branch_starts[column + 1]):
            arity += stack.row_counts[level, branch] > 0
        frame.max_arity = max(frame.max_arity, arity)
        frame.min_cost = min(frame.min_cost, get_cost(key, column))
    if len(key.outcomes):
        entropy = _compute_total_entropy(key, stack.version_spaces[level, : frame.row_count])
        path_length = max(frame.row_count, to_signed(entropy / log(frame.max_arity) * _ROUNDING_FACTOR))
    else:
        path_length = compute_min_path_length(frame.row_count, frame.max_arity)
    frame.lower = max(frame.lower, path_length * frame.min_cost)


@inline
def compute_min_path_length(leaf_count: int, arity: int) -> int:
    """Return the external path length of a complete tree with ``leaf_count`` leaves."""
    depth = 0
    width = 1
    while width * arity <= leaf_count:
        depth += 1
        width *= arity
    excess_count = max(0, leaf_count - width)
    return leaf_count * depth + excess_count + (excess_count + arity - 2) // (arity - 1)


@inline
def _compute_total_entropy(key: KeyData, rows: Array) -> float:
    """Return the number of separable ``rows`` times the entropy of their outcomes, in nats."""
    entropy = 0.0
    total_count = 0
    outcome_size = 0
    for index in range(len(rows)):
        outcome_size += key.is_separable[rows[index]]
        if index + 1 == len(rows) or key.outcomes[rows[index + 1]] != key.outcomes[rows[index]]:
            total_count += outcome_size
            entropy -= outcome_size * log(max(1, outcome_size))
            outcome_size = 0
    return entropy + total_count * log(max(1, total_count))


@inline
def _get_branch_bound(key: KeyData, stack: TreeStack, level: int, branch: int) -> int:
    if len(key.outcomes):
        return 0
    frame = stack.frames[level]
    return (
        compute_min_path_length(to_signed(stack.row_counts[level, branch]), frame.max_arity) * frame.min_cost
    )


@subroutine
def _select_move(table: BranchTable, key: KeyData, stack: TreeStack, level: int, beam_width: int) -> bool:
    """Start the best untried move in the beam that may improve ``best_total``, if there is one."""
    frame = stack.frames[level]
    moves = stack.moves[level]
    while frame.lower < frame.best_total and frame.searched_count < min(beam_width, frame.move_count):
        best_index = 0
        for index in range(frame.move_count):
            if moves[index] < moves[best_index]:
                best_index = index
        if moves[best_index] >= PRUNED:
            return False
        moves[best_index] |= PRUNED
        frame.searched_count += 1
        column = table.branch_columns[moves[best_index] & BRANCH_MASK]
        frame.branch = table.branch_starts[column]
        frame.solved_count = 0
        frame.move_total = frame.row_count * get_cost(key, column)
        for branch in range(frame.branch, table.branch_starts[column + 1]):
            frame.move_total += _get_branch_bound(key, stack, level, branch)
        if frame.move_total < frame.best_total:
            return True
    return False


@subroutine
def _start_next_branch(
    table: BranchTable,
    key: KeyData,
    transpositions: TranspositionTable,
    stack: TreeStack,
    level: int,
    beam_width: int,
) -> bool:
    """Process the current move's next branch, or finish the move. Return whether a child was pushed."""
    frame = stack.frames[level]
    is_writing = frame.state == _WRITE_BRANCHES
    if not is_writing and frame.move_total >= frame.best_total:
        frame.state = _SELECT_MOVE
        return False
    branch = frame.branch + frame.solved_count
    if branch == table.branch_starts[table.branch_columns[frame.branch] + 1]:
        frame.state = _RETURN if is_writing else _SELECT_MOVE
        if not is_writing:
            frame.best_total = frame.move_total
            frame.hint = frame.branch
        return False
    frame.solved_count += 1
    if stack.row_counts[level, branch] < (1 if is_writing else 2):
        return False
    frame.move_total -= _get_branch_bound(key, stack, level, branch)
    push_branch(table, stack, level, branch)
    limit = INFINITE_COST if is_writing else frame.best_total - frame.move_total
    _initialize_frame(stack, level + 1, limit, is_writing)
    child = stack.frames[level + 1]
    child.digest += beam_width * HASH_MULTIPLIER  # a total holds for one width, so each has its own entries
    if load_entry(table, transpositions, stack, level + 1) and child.stored_beam_width == beam_width:
        child.lower = child.stored_depth
        if child.stored_result >= 0 or child.stored_depth >= limit:
            child.best_total = child.stored_depth
            child.hint = child.stored_result
            child.state = _ENTER if is_writing else _RETURN
    return True
