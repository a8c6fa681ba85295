"""The branches of a table, and the scoring of the columns that split a set of rows.

A *branch* is a column with one of its values. A *move* is a candidate column at a node of the tree.
"""

from collections.abc import Iterable
from itertools import accumulate
from math import log, log1p
from typing import NamedTuple

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.label_matrix import is_different
from teachdim.core.parameters import format_parameter
from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, subroutine
from teachdim.runtime.primitives import Array, fill_array, make_record_dtype, to_signed, to_unsigned
from teachdim.solvers.bitset import count_words, pack_bits
from teachdim.solvers.packed_table import can_store_bitsets
from teachdim.solvers.sparse_table import SparseTable

MAX_BRANCH_BITS = 8_000_000_000
_CHUNK_BITS = 1 << 22
_MAX_LEAVES = 1 << 30
#: A tree of this depth can have `_MAX_LEAVES` leaves.
_SATURATION_DEPTH = 30
#: Converts the logarithm of a cost per information to an integer score.
_COST_SCORE_SCALE = 1 << 22

#: A move is packed as a score, lowest first, above the branch to try first.
_BRANCH_BITS = 30
BRANCH_MASK = (1 << _BRANCH_BITS) - 1
#: The flag of a move that has been tried or cannot succeed.
PRUNED = 1 << 62

_BYTE_LOW_BITS = 0x0101010101010101
_MAX_BYTE = 255
_FRAME_DTYPE = make_record_dtype(
    "row_count "  # the length of the level's version space
    "depth "  # the depth, or the cost, that its subtree may have
    "move_count "  # the length of its list of moves
    "searched_count "  # how many of the moves needed a search
    "hint "  # a branch of the column to try first, or -1
    "branch "  # the first branch of the current move
    "solved_count "  # how many branches of the current move are solved
    "unknown_count "  # how many rows are on all of its branches
    "default_branch "  # a branch that has only those rows, or -1
    "node_count "  # how many nodes of the tree were written before the current move
    "digest "  # the hash of the version space
    "stored_depth stored_beam_width stored_result "  # the entry that `load_entry` found
    "forced_column "  # at level 0: the only column that may be tried, or -1
    "visited_count "  # at level 0: how many nodes the current call has searched
    # Only the search for the least total depth uses the other fields.
    "uses_impurity "  # whether moves are scored by the Gini impurity of their branches' outcomes
    "state "  # what the level does next
    "is_writing "  # whether its node is part of the tree to be written
    "lower "  # a lower bound on its total depth
    "best_total "  # the total depth of the move in ``hint``, or the least total that is too large
    "move_total "  # a lower bound on the current move's total depth, exact once all branches are solved
    "max_arity "  # the most non-empty branches of one of its moves
    "min_cost"  # the least cost of one of its moves
)


class BranchTable(NamedTuple):
    """Which rows are on which branches."""

    branch_bits: Array  # [word, row]: the row's branches. It has no rows if `can_store_bitsets` is false
    codes: Array  # [column, row]: used instead of ``branch_bits`` in that case, and otherwise empty
    branch_starts: Array  # [column + 1]: its first branch. A column with a single value has no branches
    branch_columns: Array  # [branch]
    max_leaves: Array  # [depth]: the most leaves of a tree of that depth
    row_hashes: Array  # [row]: random words, whose sum is the digest of a set of rows


class KeyData(NamedTuple):
    """The arrays that only a key needs. The search for a mistake tree is compiled without them."""

    is_separable: Array  # [row]: two such rows cannot share a leaf, unless they share an outcome
    outcomes: Array  # [row], ascending; or empty
    outcome_counts: Array  # [branch], scratch: the number of outcomes among its rows
    pair_counts: Array  # [branch], scratch: the number of pairs of its rows that differ in outcome
    costs: Array  # [column]; or empty if every cost is 1
    min_path_costs: Array  # [length - 1]: the least cost of a path of that length, up to `_SATURATION_DEPTH`
    max_cost: int
    has_partial_rows: bool  # whether a row can be on several branches of a column without being on all


def create_key_data(
    table: BranchTable,
    is_separable: Array,
    outcomes: Array | None,
    *,
    costs: Array | None = None,
    has_partial_rows: bool = False,
) -> KeyData:
    branch_capacity = 64 * len(table.branch_bits)
    if costs is None or (costs == 1).all():
        costs = np.zeros(0, np.int64)
    usable_costs = costs[np.diff(table.branch_starts) > 0] if len(costs) else costs
    return KeyData(
        is_separable=is_separable,
        outcomes=np.zeros(0, np.int64) if outcomes is None else outcomes,
        outcome_counts=np.zeros(branch_capacity, np.int64),
        pair_counts=np.zeros(branch_capacity, np.int64),
        costs=costs,
        min_path_costs=np.sort(usable_costs)[:_SATURATION_DEPTH].cumsum(),
        max_cost=int(costs.max(initial=1)),
        has_partial_rows=has_partial_rows,
    )


@inline
def get_cost(key: KeyData | None, column: int) -> int:
    if key is None:
        return 1
    return key.costs[column] if len(key.costs) else 1


def build_branch_table(
    labels: Array | SparseTable, value_counts: Iterable[int], *, with_unknown: bool
) -> BranchTable:
    """Index a table's branches. An unknown cell is on all branches if ``with_unknown``, and else on none."""
    row_count = labels.shape[0]
    arities = np.fromiter(value_counts, np.int64)
    arities[arities == 1] = 0
    if isinstance(labels, SparseTable):
        table = _allocate_branch_table(arities, row_count)
        _pack_sparse_branches(labels, table.branch_bits)
    elif not with_unknown or can_store_bitsets(row_count, len(arities), int(arities.sum())):
        table = _allocate_branch_table(arities, row_count)
        _pack_dense_branches(labels, table, with_unknown)
    else:
        table = _allocate_branch_table(arities, row_count, labels.T.astype(np.int16, order="C"))
    return table


def pack_branch_table(masks: Iterable[Array], arities: Array, row_count: int) -> BranchTable:
    """Index arbitrary branches. ``masks`` has the boolean mask of the rows on each branch, in order."""
    budget = get_budget()
    table = _allocate_branch_table(arities, row_count)
    for branch, mask in enumerate(masks):
        budget.raise_if_expired()
        table.branch_bits[branch >> 6] |= mask.astype(np.int64) << (branch & 63)
    return table


def check_branch_count(branch_count: int, row_count: int) -> None:
    if branch_count * row_count > MAX_BRANCH_BITS:
        raise InputError(
            f"A tree search takes at most {MAX_BRANCH_BITS:,} rows times values, and this table has "
            f"{branch_count * row_count:,}. {format_parameter('ignore')} leaves columns out."
        )


def _allocate_branch_table(arities: Array, row_count: int, codes: Array | None = None) -> BranchTable:
    """Return a table that uses ``codes``, or else one whose ``branch_bits`` are zero."""
    branch_starts = np.cumulative_sum(arities, include_initial=True)
    branch_count = branch_starts.item(-1)
    if codes is None:
        check_branch_count(branch_count, row_count)
    largest_arities = np.sort(arities)[: -_SATURATION_DEPTH - 1 : -1].tolist()
    max_leaves = np.full(len(arities) + 1, _MAX_LEAVES)
    max_leaves[: len(largest_arities) + 1] = list(
        accumulate(largest_arities, lambda leaves, arity: min(leaves * (arity or 1), _MAX_LEAVES), initial=1)
    )
    return BranchTable(
        branch_bits=np.zeros((count_words(branch_count), row_count if codes is None else 0), np.int64),
        codes=np.empty((0, row_count), np.int16) if codes is None else codes,
        branch_starts=branch_starts,
        branch_columns=np.arange(len(arities)).repeat(arities),
        max_leaves=max_leaves,
        row_hashes=np.random.PCG64(0).random_raw((row_count,)).view(np.int64),
    )


def _pack_dense_branches(codes: Array, table: BranchTable, with_unknown: bool) -> None:
    budget = get_budget()
    columns = table.branch_columns
    branch_codes = (np.arange(len(columns)) - table.branch_starts[columns]).astype(np.int16)
    chunk_size = 1 + _CHUNK_BITS // (64 * len(table.branch_bits))
    for start in range(0, len(codes), chunk_size):
        budget.raise_if_expired()
        chunk = codes[start : start + chunk_size].take(columns, axis=1)
        is_member = ~is_different(chunk, branch_codes) if with_unknown else chunk == branch_codes
        table.branch_bits[:, start : start + chunk_size] = pack_bits(is_member).T


def _pack_sparse_branches(table: SparseTable, branch_bits: Array) -> None:
    """Put every row on the negative branches, then flip both branch bits of each positive cell."""
    row_count, column_count = table.shape
    negative_branches = pack_bits(np.arange(2 * column_count) % 2 == 0)
    branch_bits[:] = negative_branches[:, None]
    rows = np.repeat(np.arange(row_count), np.diff(table.row_starts))
    columns = table.columns.astype(np.int64)
    np.bitwise_xor.at(branch_bits, (columns >> 5, rows), 3 << 2 * (columns & 31))


class TreeStack(NamedTuple):
    """For each level of the search: its rows, the columns that still split them, and its progress."""

    version_spaces: Array  # [level, index]: a list of rows, ascending
    row_counts: Array  # [level, branch]: how many of those rows are on the branch
    moves: Array  # [level, index]: a list of moves, in column order
    frames: Array  # [level]: `_FRAME_DTYPE`
    path: Array  # [level]: the branch that leads to the next level
    path_indices: Array  # [branch]: its index in ``path``, if it is there
    removed_rows: Array  # [index]: the rows that the last split removed
    gathered_words: Array  # [255], scratch: one word of the branches of some rows
    bit_counts: Array  # [64], scratch: how many of those rows have each bit


def create_tree_stack(table: BranchTable, level_count: int) -> TreeStack:
    """Allocate a stack whose level 0 has all rows."""
    row_count = len(table.row_hashes)
    branch_capacity = 64 * len(table.branch_bits)
    stack = TreeStack(
        version_spaces=np.empty((level_count, row_count), np.int32),
        row_counts=np.empty((level_count, branch_capacity), np.int32),
        moves=np.empty((level_count, len(table.branch_starts)), np.int64),
        frames=np.zeros(level_count, _FRAME_DTYPE),
        path=np.zeros(level_count, np.int32),
        path_indices=np.zeros(branch_capacity, np.int32),
        removed_rows=np.empty(row_count, np.int32),
        gathered_words=np.zeros(_MAX_BYTE, np.int64),
        bit_counts=np.zeros(64, np.int64),
    )
    stack.version_spaces[0] = np.arange(row_count)
    stack.frames["row_count"][0] = row_count
    stack.frames["forced_column"] = -1
    return stack


@inline
def list_moves(table: BranchTable, key: KeyData | None, stack: TreeStack, level: int) -> bool:
    """List the moves of ``level`` from those of its parent, and return whether it is a leaf."""
    frame = stack.frames[level]
    depth = frame.depth
    # The most leaves of a child's subtree, if every cost is 1.
    leaf_limit = table.max_leaves[min(depth, len(table.max_leaves)) - 1] if depth else -1
    frame.move_count = frame.searched_count = next_word = inseparable_count = 0
    is_leaf = depth == 0 if key is None else frame.row_count == 1
    if is_leaf:
        return True
    if key is not None:
        for row in stack.version_spaces[level, : frame.row_count]:
            inseparable_count += not key.is_separable[row]
        leaf_limit += inseparable_count if depth else 0
    for index in range(stack.frames[level - 1].move_count if level else len(table.branch_starts) - 1):
        column = table.branch_columns[stack.moves[level - 1, index] & BRANCH_MASK] if level else index
        first = table.branch_starts[column]
        last = table.branch_starts[column + 1]
        if first < last:
            next_word = _count_column(table, key, stack, level, column, next_word)
            if key is None:
                move = _score_mistake_move(stack.row_counts[level], first, leaf_limit)
            elif len(key.costs):
                move = _score_weighted_move(table, key, stack, level, column, inseparable_count)
            else:
                move = _score_key_move(key, stack, level, first, last, leaf_limit)
            is_excluded = frame.forced_column >= 0 and frame.forced_column != column
            stack.moves[level, frame.move_count] = move | PRUNED * is_excluded
            frame.move_count += move >= 0
    if key is None:
        return False
    if key.has_partial_rows:
        return not _has_separable_pair(table, key, stack, level)
    return _is_outcome_determined(table, key, stack, level) if len(key.outcomes) else frame.move_count == 0


@inline
def _count_column(
    table: BranchTable, key: KeyData | None, stack: TreeStack, level: int, column: int, next_word: int
) -> int:
    """Count the rows on the branches of ``column``. Return the new ``next_word``, the first uncounted."""
    if len(table.codes):
        _count_codes(table, key, stack, level, column)
        return 0
    end_word = table.branch_starts[column + 1] + 63 >> 6
    for word in range(max(next_word, table.branch_starts[column] >> 6), end_word):
        _count_branches(table, key, stack, level, word)
    return end_word


@inline
def _score_mistake_move(counts: Array, negative_branch: int, min_rows: int) -> int:
    """Return a column's move, scored by its smaller branch, or -1 if that branch is empty."""
    branch = negative_branch + (counts[negative_branch + 1] < counts[negative_branch])
    if counts[branch] < min_rows:
        return PRUNED | branch if counts[branch] else -1
    return (BRANCH_MASK - counts[branch]) << _BRANCH_BITS | branch


@inline
def _score_key_move(
    key: KeyData, stack: TreeStack, level: int, first: int, last: int, leaf_limit: int
) -> int:
    """Return a column's move, scored by its largest branch, or -1 if one branch has all the rows."""
    max_score = required_leaves = -1
    for branch in range(first, last):
        size = branch_leaves = to_signed(stack.row_counts[level, branch])
        if size == stack.frames[level].row_count:
            return -1
        if len(key.outcomes):
            size = min(key.pair_counts[branch], BRANCH_MASK)
            branch_leaves = key.outcome_counts[branch]
        max_score = max(max_score, size << _BRANCH_BITS | branch)
        required_leaves = max(required_leaves, branch_leaves)
    if stack.frames[level].uses_impurity:
        max_score = _compute_impurity(key, stack, level, first, last) << _BRANCH_BITS | first
    return max_score if required_leaves <= leaf_limit else PRUNED | max_score


@inline
def _compute_impurity(key: KeyData, stack: TreeStack, level: int, first: int, last: int) -> int:
    """Return the mean Gini impurity of a column's branches, on the scale of the level's pairs of rows."""
    impurity = 0.0
    for branch in range(first, last):
        impurity += key.pair_counts[branch] / max(1, stack.row_counts[level, branch])
    return min(to_signed(impurity * stack.frames[level].row_count), BRANCH_MASK)


@subroutine
def _score_weighted_move(
    table: BranchTable, key: KeyData, stack: TreeStack, level: int, column: int, inseparable_count: int
) -> int:
    """Return a column's move, scored by its cost per information, or -1 if one branch has all the rows."""
    frame = stack.frames[level]
    remaining_cost = frame.depth - key.costs[column]
    child_depth = 0
    while child_depth < len(key.min_path_costs) and key.min_path_costs[child_depth] <= remaining_cost:
        child_depth += 1
    leaf_limit = table.max_leaves[child_depth] + inseparable_count if remaining_cost >= 0 else -1
    first = table.branch_starts[column]
    move = _score_key_move(key, stack, level, first, table.branch_starts[column + 1], leaf_limit)
    if move < 0:
        return move
    size = frame.row_count * frame.row_count // 2 if len(key.outcomes) else frame.row_count
    information = log((size + 1) / ((move >> _BRANCH_BITS & BRANCH_MASK) + 0.5))
    score = to_signed(log1p(key.costs[column] / information) * _COST_SCORE_SCALE)
    return move & (PRUNED | BRANCH_MASK) | score << _BRANCH_BITS


@subroutine
def _has_separable_pair(table: BranchTable, key: KeyData, stack: TreeStack, level: int) -> bool:
    """Return whether two rows differ in outcome, and share no branch of some column."""
    frame = stack.frames[level]
    rows = stack.version_spaces[level, : frame.row_count]
    group_start = 0  # the first index with the outcome of ``rows[index]``
    for index in range(1, len(rows)):
        if not len(key.outcomes) or key.outcomes[rows[index]] != key.outcomes[rows[index - 1]]:
            group_start = index
        for move in stack.moves[level, : frame.move_count]:
            column = table.branch_columns[move & BRANCH_MASK]
            for other_row in rows[:group_start]:
                shares_branch = 0
                for branch in range(table.branch_starts[column], table.branch_starts[column + 1]):
                    is_member = is_on_branch(table, rows[index], branch)
                    shares_branch |= is_member & is_on_branch(table, other_row, branch)
                if not shares_branch:
                    return True
    return False


@inline
def _is_outcome_determined(table: BranchTable, key: KeyData, stack: TreeStack, level: int) -> bool:
    """Return whether each column that splits the rows is known only on rows of one outcome."""
    for move in stack.moves[level, : stack.frames[level].move_count]:
        first = table.branch_starts[table.branch_columns[move & BRANCH_MASK]]
        outcome = -1
        for row in stack.version_spaces[level, : stack.frames[level].row_count]:
            if not (is_on_branch(table, row, first) and is_on_branch(table, row, first + 1)):
                if outcome >= 0 and outcome != key.outcomes[row]:
                    return False
                outcome = key.outcomes[row]
    return True


@inline
def is_on_branch(table: BranchTable, row: int, branch: int) -> int:
    """Return 1 if ``row`` is on ``branch``, and otherwise 0."""
    if len(table.codes):
        column = table.branch_columns[branch]
        code = table.codes[column, row]
        return to_signed((code < 0) | (code == branch - table.branch_starts[column]))
    return table.branch_bits[branch >> 6, row] >> (branch & 63) & 1


@subroutine
def _count_codes(table: BranchTable, key: KeyData | None, stack: TreeStack, level: int, column: int) -> None:
    """Do `_count_branches` for all the branches of ``column``, from ``table.codes``."""
    first = table.branch_starts[column]
    last = table.branch_starts[column + 1]
    rows = stack.version_spaces[level, : stack.frames[level].row_count]
    codes = table.codes[column]
    counts = stack.row_counts[level, first:last]
    fill_array(counts, 0)
    if key is not None and len(key.outcomes):
        _count_codes_by_outcome(
            codes, rows, key.outcomes, counts, key.outcome_counts[first:last], key.pair_counts[first:last]
        )
        return
    _add_to_all(counts, _add_histogram(codes, rows, counts))


@subroutine
def _count_codes_by_outcome(
    codes: Array, rows: Array, outcomes: Array, counts: Array, outcome_counts: Array, pair_counts: Array
) -> None:
    """Write each code's number of rows, of outcomes, and of pairs of rows that differ in outcome.

    The pairs number (count² - the sum of each outcome's count²) / 2.
    """
    fill_array(outcome_counts, 0)
    fill_array(pair_counts, 0)
    start = shared_outcomes = shared_squares = 0
    for end in range(1, len(rows) + 1):
        if end == len(rows) or outcomes[rows[end]] != outcomes[rows[start]]:
            unknown_count = _add_histogram(codes, rows[start:end], counts)
            shared_outcomes += unknown_count > 0
            shared_squares += unknown_count * unknown_count
            for row in rows[start:end]:
                code = codes[row]
                if code >= 0 and counts[code]:
                    pair_counts[code] += counts[code] * (counts[code] + 2 * unknown_count)
                    outcome_counts[code] += unknown_count == 0
                    counts[code] = 0
            start = end
    _add_to_all(counts, _add_histogram(codes, rows, counts))
    _add_to_all(outcome_counts, shared_outcomes)
    for code in range(len(counts)):
        pair_counts[code] = (to_signed(counts[code]) * counts[code] - pair_counts[code] - shared_squares) // 2


@inline
def _add_histogram(codes: Array, rows: Array, counts: Array) -> int:
    """Increment ``counts`` at the code of each of ``rows``, and return the number of unknown cells."""
    unknown_count = 0
    for row in rows:
        if codes[row] < 0:
            unknown_count += 1
        else:
            counts[codes[row]] += 1
    return unknown_count


@inline
def _add_to_all(counts: Array, increment: int) -> None:
    for index in range(len(counts) if increment else 0):
        counts[index] += increment


@inline
def _count_branches(table: BranchTable, key: KeyData | None, stack: TreeStack, level: int, word: int) -> None:
    """Count the rows on the 64 branches of ``word``, by subtracting the removed rows if they are fewer."""
    rows = stack.version_spaces[level, : stack.frames[level].row_count]
    counts = stack.row_counts[level, 64 * word :]
    removed_count = stack.frames[level - 1].row_count - len(rows) if level else len(rows)
    if key is not None and len(key.outcomes):
        _count_by_outcome(table, key, stack, rows, word, counts)
        return
    should_subtract = removed_count < len(rows)
    _count_bit_positions(
        table.branch_bits[word],
        stack.removed_rows[:removed_count] if should_subtract else rows,
        stack.gathered_words,
        stack.bit_counts,
    )
    for bit in range(64):
        if should_subtract:
            counts[bit] = stack.row_counts[level - 1, 64 * word + bit] - stack.bit_counts[bit]
        else:
            counts[bit] = stack.bit_counts[bit]


@inline
def _count_by_outcome(
    table: BranchTable, key: KeyData, stack: TreeStack, rows: Array, word: int, counts: Array
) -> None:
    outcome_counts = key.outcome_counts[64 * word :]
    pair_counts = key.pair_counts[64 * word :]
    start = 0
    for bit in range(64):
        counts[bit] = outcome_counts[bit] = pair_counts[bit] = 0
    for end in range(1, len(rows) + 1):
        if end == len(rows) or key.outcomes[rows[end]] != key.outcomes[rows[start]]:
            _count_bit_positions(
                table.branch_bits[word], rows[start:end], stack.gathered_words, stack.bit_counts
            )
            start = end
            for bit in range(64):
                pair_counts[bit] += counts[bit] * stack.bit_counts[bit]
                outcome_counts[bit] += stack.bit_counts[bit] > 0
                counts[bit] += stack.bit_counts[bit]


@subroutine
def _count_bit_positions(branches: Array, rows: Array, words: Array, bit_counts: Array) -> None:
    """Write to ``bit_counts[64]`` how many of ``rows`` have each bit of ``branches[row]``.

    This is a positional population count: a sum of masked words holds eight counts, one per byte.
    """
    fill_array(bit_counts, 0)
    for start in range(0, len(rows), _MAX_BYTE):
        chunk = rows[start : start + _MAX_BYTE]
        for index in range(len(chunk)):
            words[index] = branches[to_unsigned(chunk[index])]
        for bit in range(8):
            total = 0
            for index in range(len(chunk)):
                total += words[index] >> bit & _BYTE_LOW_BITS
            for byte in range(8):
                bit_counts[8 * byte + bit] += total >> 8 * byte & _MAX_BYTE
