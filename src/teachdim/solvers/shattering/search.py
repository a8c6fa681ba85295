"""Backtracking search for a shattered set of a given size, by partition refinement.

The chosen columns partition the rows into *blocks*, one per label pattern. With r columns still to choose,
every block needs 2**r rows, which prunes most candidate columns at the smallest blocks.

Each block has a copy of the candidate columns, compressed to its rows, so that deep in the search a block
takes one word per candidate. A copy is made on first use, which for most blocks is never. The inner
loops take one SIMD vector of candidates at a time.

Reference for the bit compression: Warren, *Hacker's Delight*, "Compress, or Generalized Extract".
"""

from typing import NamedTuple

import numpy as np

from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import (
    Array,
    copy_array,
    is_flag_set,
    make_record_dtype,
    to_signed,
    to_unsigned,
)
from teachdim.solvers.bitset import count_word_bits
from teachdim.solvers.simd import (
    LANE_COUNT,
    LANE_INDICES,
    Vector,
    count_lane_bits,
    create_vector,
    find_min_lane,
    gather_vector,
    load_vector,
    sort_by_rank,
    store_vector,
)
from teachdim.solvers.sorting import sort_keys
from teachdim.solvers.status import EXHAUSTED, FOUND, PAUSED

#: The beam width that selects the complete search.
COMPLETE_SEARCH = 0
#: The fields of `ShatteringStack.blocks`. A block's slots start at the previous block's end.
END_SLOT, ROW_COUNT, _SORT_KEY = range(3)
#: The fields of `ShatteringStack.scratch`.
_SLACK, _CANDIDATE_KEY = range(2)
_INDEX_MASK = (1 << 32) - 1  # a sort key has an index in its low bits
_MAX_KEY = 1 << 62
_POSITIVE = 0
#: Blocks are ordered by row count within windows of this size.
_SELECTION_WINDOW = 64
_MAX_RANK_SORT_KEYS = 256
#: Near the leaves, a block of few words is used too rarely to repay its compression.
_MIN_DEPTH_FOR_COMPRESSION = 4
_MAX_WORDS_NEAR_LEAVES = 3
#: The same limits, if the candidates fit one vector.
_MIN_DEPTH_FOR_NARROW_COMPRESSION = 6
_MAX_UNCOMPRESSED_WORDS = 12
_FRAME_DTYPE = make_record_dtype(
    "candidate_count "
    "chosen_index "  # the chosen candidate, which splits the blocks of the next depth
    "filled_count "  # how many blocks, smallest first, have their copy
    "node_count"  # how many nodes of this depth the last call visited
)


class ShatteringStack(NamedTuple):
    """The search path. The blocks of depth d have the indices from 2**d, smallest first.

    Side 2b is the positive rows of block b, and side 2b + 1 its negative rows. The sides of one depth become
    the blocks of the next. Each candidate axis has `LANE_COUNT` elements of padding.
    """

    #: [plane, slot, candidate]: a mask of 64 rows. Plane 0 has the positive rows. Plane 1 has the negative
    #: rows, and exists only if cells can be unknown.
    bits: Array
    positive_counts: Array  # [block, candidate]
    blocks: Array  # [field, block]; `_SORT_KEY` is indexed by side, and is `_MAX_KEY` once that is a block
    parent_indices: Array  # [depth, candidate]: its index among the candidates of the previous depth
    frames: Array  # [depth]: `_FRAME_DTYPE`
    scratch: Array  # [field, candidate]


def create_shattering_stack(
    bits: Array, positive_counts: Array, row_count: int, target_size: int
) -> ShatteringStack:
    """Allocate a stack for sets of up to ``target_size`` columns of ``bits[plane, word, column]``."""
    plane_count, word_count, column_count = bits.shape
    block_count = 1 << target_size - 1
    slot_count = target_size * word_count + min(word_count, _MAX_UNCOMPRESSED_WORDS) * block_count + 2
    capacity = column_count + LANE_COUNT
    stack = ShatteringStack(
        bits=np.empty((plane_count, slot_count, capacity), np.int64),
        positive_counts=np.empty((block_count, capacity), np.int64),
        blocks=np.empty((3, block_count + LANE_COUNT), np.int64),
        parent_indices=np.zeros((target_size, capacity), np.int64),  # the padding is gathered too
        frames=np.zeros(target_size, _FRAME_DTYPE),
        scratch=np.empty((2, capacity), np.int64),
    )
    stack.bits[:, :word_count, :column_count] = bits
    stack.positive_counts[1, :column_count] = positive_counts
    stack.blocks[END_SLOT, 0] = 0
    stack.blocks[END_SLOT, 1] = word_count
    stack.blocks[ROW_COUNT, 1] = row_count
    stack.frames[0] = (column_count, 0, 1, 0)  # the root block is filled
    return stack


@inline
def _split_blocks(stack: ShatteringStack, depth: int) -> None:
    """Compute the sort keys of the sides into which the chosen candidate splits the blocks of ``depth``."""
    chosen = to_unsigned(stack.frames[depth].chosen_index)
    keys = stack.blocks[_SORT_KEY]
    for block in range(1 << depth, 2 << depth):
        positive_count = stack.positive_counts[to_unsigned(block), chosen]
        negative_count = stack.blocks[ROW_COUNT, to_unsigned(block)] - positive_count
        if len(stack.bits) == 2:
            negative_count = 0
            for slot in range(stack.blocks[END_SLOT, block - 1], stack.blocks[END_SLOT, block]):
                negative_count += count_word_bits(stack.bits[1, slot, chosen])
        keys[to_unsigned(2 * block)] = positive_count << 32 | 2 * block
        keys[to_unsigned(2 * block + 1)] = negative_count << 32 | 2 * block + 1
    store_vector(keys, 4 << depth, create_vector(_MAX_KEY))
    stack.frames[depth + 1].filled_count = 0


@inline
def _pop_smallest_side(stack: ShatteringStack, depth: int, block: int) -> int:
    """Return the sort key of the side that becomes ``block``. Few are needed, so they are not sorted."""
    keys = stack.blocks[_SORT_KEY]
    window = min(1 << depth, _SELECTION_WINDOW)
    first = block & -window
    smallest = create_vector(_MAX_KEY)
    for side in range(first, first + window, LANE_COUNT):
        smallest = min(smallest, load_vector(keys, side))
    key = find_min_lane(smallest)
    keys[key & _INDEX_MASK] = _MAX_KEY
    return key


@inline
def _fill_block(stack: ShatteringStack, depth: int, block: int, remaining_depth: int) -> None:
    """Make ``block`` of the smallest unused side, by copying the candidates' bits for its rows."""
    bits = stack.bits
    key = _pop_smallest_side(stack, depth, block)
    parent = (key & _INDEX_MASK) >> 1
    first = stack.blocks[END_SLOT, parent - 1]
    last = stack.blocks[END_SLOT, parent]
    start = stack.blocks[END_SLOT, block - 1]
    chosen = to_unsigned(stack.frames[depth - 1].chosen_index)
    parent_indices = stack.parent_indices[depth]
    candidate_count = stack.frames[depth].candidate_count
    # The limit never falls along a path. It must not, since compression needs a parent without unused bits.
    max_words = 1 if remaining_depth >= _MIN_DEPTH_FOR_COMPRESSION else _MAX_WORDS_NEAR_LEAVES
    if candidate_count <= LANE_COUNT and remaining_depth < _MIN_DEPTH_FOR_NARROW_COMPRESSION:
        max_words = _MAX_UNCOMPRESSED_WORDS
    is_compressed = last - first > max_words
    end = start + ((key >> 32) + 63 >> 6 if is_compressed else last - first)
    for plane in range(len(bits)):
        position = 64 * start
        for slot in range(to_unsigned(first), to_unsigned(last)):
            row_mask = (
                bits[key & 1, slot, chosen] if len(bits) == 2 else bits[_POSITIVE, slot, chosen] ^ -(key & 1)
            )
            source = bits[plane, slot]
            if is_compressed:
                _append_rows(source, parent_indices, candidate_count, row_mask, bits[plane], position)
                position += count_word_bits(row_mask)
                continue
            for index in range(0, candidate_count, LANE_COUNT):
                words = gather_vector(source, load_vector(parent_indices, index))
                store_vector(bits[plane, to_unsigned(position >> 6)], index, words & row_mask)
            position += 64
    for index in range(0, candidate_count, LANE_COUNT):
        counts = create_vector(0)
        for slot in range(to_unsigned(start), to_unsigned(end)):
            counts = counts + count_lane_bits(load_vector(bits[_POSITIVE, slot], index))
        store_vector(stack.positive_counts[block], index, counts)
    stack.blocks[END_SLOT, block] = end
    stack.blocks[ROW_COUNT, block] = key >> 32
    stack.frames[depth].filled_count += 1


@inline
def _append_rows(
    source: Array, parent_indices: Array, candidate_count: int, row_mask: int, slots: Array, position: int
) -> None:
    """Write the bits of ``source[parent_indices]`` at ``row_mask`` to ``slots``, from bit ``position``."""
    if row_mask == 0:
        return
    # Parallel-suffix compression: the step for each power of two moves some bits that far.
    mask_1, moved_mask, gaps = _compute_shift_mask(row_mask, ~row_mask << 1, 1)
    mask_2, moved_mask, gaps = _compute_shift_mask(moved_mask, gaps, 2)
    mask_4, moved_mask, gaps = _compute_shift_mask(moved_mask, gaps, 4)
    mask_8, moved_mask, gaps = _compute_shift_mask(moved_mask, gaps, 8)
    mask_16, moved_mask, gaps = _compute_shift_mask(moved_mask, gaps, 16)
    mask_32, moved_mask, gaps = _compute_shift_mask(moved_mask, gaps, 32)
    current_slot = slots[to_unsigned(position >> 6)]
    next_slot = slots[to_unsigned((position >> 6) + 1)]
    offset = position & 63
    carry_mask = -1 if offset else 0
    for index in range(0, candidate_count, LANE_COUNT):
        words = gather_vector(source, load_vector(parent_indices, index)) & row_mask
        words = _shift_bits(_shift_bits(_shift_bits(words, mask_1, 1), mask_2, 2), mask_4, 4)
        words = _shift_bits(_shift_bits(_shift_bits(words, mask_8, 8), mask_16, 16), mask_32, 32)
        store_vector(current_slot, index, load_vector(current_slot, index) & carry_mask | words << offset)
        store_vector(next_slot, index, words >> 1 >> 63 - offset)


@inline
def _compute_shift_mask(row_mask: int, gaps: int, shift: int) -> tuple[int, int, int]:
    """Return the bits of ``row_mask`` that move by ``shift``, and the next ``row_mask`` and ``gaps``."""
    parity = gaps ^ gaps << 1
    parity ^= parity << 2
    parity ^= parity << 4
    parity ^= parity << 8
    parity ^= parity << 16
    parity ^= parity << 32
    shift_mask = parity & row_mask
    moved_mask = row_mask ^ shift_mask | to_signed(to_unsigned(shift_mask) >> to_unsigned(shift))
    return shift_mask, moved_mask, gaps & ~parity


@inline
def _shift_bits(words: Vector, shift_mask: int, shift: int) -> Vector:
    moved = words & shift_mask
    return words ^ moved | moved >> shift


@subroutine
def search_shattered_set(
    stack: ShatteringStack,
    target_size: int,
    first: int,
    last: int,
    node_limit: int,
    beam_width: int,
    solution: Array,
    stop_flag: Array,
) -> int:
    """Search for ``target_size`` > 1 shattered columns whose first index is in ``range(first, last)``.

    Returns `FOUND` with the indices in ``solution[target_size]``, `EXHAUSTED`, or `PAUSED` after
    ``node_limit`` nodes or on ``stop_flag``. Branches run from last to first: the search tree is the same,
    and the most balanced columns, where a set is most likely, come first.

    With `COMPLETE_SEARCH` as ``beam_width``, a set is extended by later candidates, which exhausts the tree
    soonest. A beam search extends it by earlier ones, which finds a set soonest, and tries only the last
    ``beam_width`` candidates of each node above the last level.
    """
    depth = 0
    is_beam = beam_width != COMPLETE_SEARCH
    for level in range(target_size):
        stack.frames[level].node_count = 0
    root = stack.frames[0]
    root.chosen_index = last if is_beam else min(last, root.candidate_count - target_size + 1)
    for _ in range(node_limit):
        frame = stack.frames[to_unsigned(depth)]
        frame.chosen_index -= 1
        frame.node_count += 1
        if is_flag_set(stop_flag):
            break
        rank = frame.candidate_count - frame.chosen_index
        is_outside_beam = is_beam and depth < target_size - 2 and rank > beam_width
        if is_outside_beam or frame.chosen_index < (0 if depth else first):
            if depth == 0:
                return EXHAUSTED
            depth -= 1
            continue
        remaining_depth = target_size - depth - 1
        start = 0 if is_beam else frame.chosen_index + 1
        end = frame.chosen_index if is_beam else frame.candidate_count
        candidate_count = _filter_candidates(stack, depth, remaining_depth, start, end - start)
        if candidate_count >= remaining_depth:
            _push_candidates(stack, depth, 1 << remaining_depth - 1, start, end - start)
            child = stack.frames[to_unsigned(depth + 1)]
            if remaining_depth == 1:
                child.chosen_index = 0
                _trace_columns(stack, solution)
                return FOUND
            _split_blocks(stack, depth)
            depth += 1
            child.chosen_index = candidate_count if is_beam else candidate_count - remaining_depth + 1
    return PAUSED


@kernel
def find_shattered_set(
    stack: ShatteringStack,
    target_size: int,
    first: int,
    last: int,
    node_limit: int,
    beam_width: int,
    solution: Array,
    stop_flag: Array,
) -> int:
    """The entry point of `search_shattered_set` for Python."""
    return search_shattered_set(stack, target_size, first, last, node_limit, beam_width, solution, stop_flag)


@inline
def _filter_candidates(
    stack: ShatteringStack, depth: int, remaining_depth: int, first: int, candidate_count: int
) -> int:
    """Count the candidates from ``first`` that, with the chosen one, leave enough rows in each quadrant."""
    chosen = stack.frames[depth].chosen_index
    required_rows = 1 << remaining_depth - 1
    slack = stack.scratch[_SLACK]
    for index in range(0, candidate_count, LANE_COUNT):  # the lanes past the last candidate become negative
        store_vector(slack, index, (candidate_count - index - load_vector(LANE_INDICES, 0) << 32) - 1)
    feasible_count = 0
    for block in range(1 << depth, 2 << depth):
        if block == (1 << depth) + stack.frames[depth].filled_count:
            _fill_block(stack, depth, block, remaining_depth)
        feasible_count = 0
        for index in range(0, candidate_count, LANE_COUNT):
            if len(stack.bits) == 1:
                row_counts = _count_smallest_quadrant(stack, block, chosen, first + index)
            else:
                row_counts = _count_smallest_known_quadrant(stack, block, chosen, first + index)
            row_counts = min(row_counts, load_vector(slack, index))
            store_vector(slack, index, row_counts)
            feasible_count += count_word_bits(row_counts >= required_rows)
        if feasible_count < remaining_depth:
            break
    return feasible_count


@inline
def _count_smallest_quadrant(stack: ShatteringStack, block: int, chosen: int, first: int) -> Vector:
    """Count the rows of ``block`` with the rarest pair of labels, for ``chosen`` and each of the candidates
    from ``first``. Without unknown cells, one pair's count determines the other three.
    """
    positive_counts = stack.positive_counts[to_unsigned(block)]
    chosen_positives = positive_counts[to_unsigned(chosen)]
    chosen_negatives = stack.blocks[ROW_COUNT, to_unsigned(block)] - chosen_positives
    joint_counts = _count_quadrant(stack, block, 0, chosen, first)
    other_counts = load_vector(positive_counts, first) - joint_counts
    return min(
        min(joint_counts, chosen_positives - joint_counts), min(other_counts, chosen_negatives - other_counts)
    )


@inline
def _count_smallest_known_quadrant(stack: ShatteringStack, block: int, chosen: int, first: int) -> Vector:
    """The same as `_count_smallest_quadrant`, for a table with unknown cells."""
    row_counts = create_vector(_MAX_KEY)
    for quadrant in range(4):
        row_counts = min(row_counts, _count_quadrant(stack, block, quadrant, chosen, first))
    return row_counts


@inline
def _count_quadrant(stack: ShatteringStack, block: int, quadrant: int, chosen: int, first: int) -> Vector:
    end_slots = stack.blocks[END_SLOT]
    row_counts = create_vector(0)
    for slot in range(
        to_unsigned(end_slots[to_unsigned(block - 1)]), to_unsigned(end_slots[to_unsigned(block)])
    ):
        row_mask = stack.bits[quadrant >> 1, slot, to_unsigned(chosen)]
        words = load_vector(stack.bits[quadrant & 1, slot], first)
        row_counts = row_counts + count_lane_bits(words & row_mask)
    return row_counts


@inline
def _push_candidates(
    stack: ShatteringStack, depth: int, required_rows: int, first: int, candidate_count: int
) -> None:
    """Make the feasible candidates those of the next depth, by ascending slack, which prunes the most."""
    slack = stack.scratch[_SLACK]
    keys = stack.scratch[_CANDIDATE_KEY]
    parent_indices = stack.parent_indices[depth + 1]
    count = 0
    for index in range(candidate_count):
        keys[to_unsigned(count)] = slack[index] << 32 | first + index
        count += slack[index] >= required_rows
    stack.frames[depth + 1].candidate_count = count
    if count > _MAX_RANK_SORT_KEYS:
        sort_keys(keys[:count])
        copy_array(keys[:count], parent_indices)
    else:
        sort_by_rank(keys, count, parent_indices)
    for index in range(count):
        parent_indices[index] &= _INDEX_MASK


@inline
def _trace_columns(stack: ShatteringStack, solution: Array) -> None:
    """Write the chosen candidates to ``solution``, as indices at depth 0."""
    for level in range(len(solution)):
        solution[level] = stack.frames[level].chosen_index
        for depth in range(level, 0, -1):
            solution[level] = stack.parent_indices[depth, solution[level]]
