"""The non-clashing teaching dimension of one-word classes, as a set packing problem.

A row *claims* each face through it on which its teaching set is constant. Two rows clash exactly when they
claim the same face (Kirkpatrick, Simon and Zilles, 2019, define clashing). Backtracking with forward checking
and a greedy value order decides most classes.

The others are nearly tight packings, on which plain backtracking and SAT are very slow. They use a Lagrangian
relaxation of the face capacities, with subgradient steps and momentum. If the rows' minimum-cost sets cost
more than the sum of the multipliers, no packing exists. Otherwise the multipliers choose the branch.

`teachdim.solvers.hypercube.dimensions` describes the representation and ``words``, ``faces`` and ``values``.
"""

from functools import cache
from math import exp
from typing import NamedTuple

import numpy as np

from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import Array, is_flag_set
from teachdim.solvers.bitset import count_word_bits, find_lowest_bit
from teachdim.solvers.hypercube.dimensions import compute_core, flip_column
from teachdim.solvers.status import EXHAUSTED, FOUND, PAUSED

#: The value of a class whose search reached its node limit.
UNDECIDED = -1
_GREEDY_NODES = 1_000
_ROOT_ITERATIONS = 30
_NODE_ITERATIONS = 2
_MOMENTUM = 0.8
_TOLERANCE = 1e-6  # far above any rounding error
_MAX_SETS = 20
_MAX_ROWS = 64


class _FaceIndex(NamedTuple):
    """The column sets of each size, and the faces that they claim. Read-only."""

    set_counts: Array  # [size]
    sets: Array  # [size, set]: the mask of free columns
    claims: Array  # [size, row, set, index]: the ids of the claimed faces of dimension >= 1
    origin_faces: Array  # [free mask]: the vertices of the face through vertex 0


class _PackingState(NamedTuple):
    """The backtracking stack and the scratch arrays of the relaxation."""

    allowed: Array  # [depth, set]: the unassigned rows whose domain contains the set
    unassigned: Array  # [depth]: the rows without a set
    multipliers: Array  # [depth, face]: Lagrange multipliers
    velocity: Array  # [face]: the last change of the multiplier
    usage: Array  # [face]: the fractional number of rows that claim it
    set_weights: Array  # [set]: softmin weights, scratch for one row
    node_limit: int
    stop_flag: Array


def compute_nctd(
    words: Array, column_count: int, faces: Array, values: Array, node_limit: int, stop_flag: Array
) -> None:
    """Write each class's nctd to ``values``, or `UNDECIDED` after ``node_limit`` nodes or a stop."""
    depth_count = _MAX_ROWS + 1
    face_count = 3**column_count - 2**column_count
    state = _PackingState(
        allowed=np.zeros((depth_count, _MAX_SETS), np.int64),
        unassigned=np.zeros(depth_count, np.int64),
        multipliers=np.zeros((depth_count, face_count)),
        velocity=np.zeros(face_count),
        usage=np.zeros(face_count),
        set_weights=np.zeros(_MAX_SETS),
        node_limit=node_limit,
        stop_flag=stop_flag,
    )
    _compute_nctd(words, column_count, faces, values, _build_face_index(column_count), state)


@cache
def _build_face_index(column_count: int) -> _FaceIndex:
    masks = np.arange(1 << column_count)
    is_subset = masks[:, None] | masks == masks[:, None]
    # Indexed by [free mask - 1, lowest vertex].
    face_ids = (masks[1:, None] & masks == 0).cumsum().reshape(-1, len(masks)) - 1
    set_counts = np.bincount(column_count - np.bitwise_count(masks))
    sets = np.zeros((column_count + 1, _MAX_SETS), np.int64)
    claims = np.zeros((column_count + 1, len(masks), _MAX_SETS, len(masks)), np.uint16)
    for size in range(column_count + 1):
        for set_index, free_mask in enumerate(masks[np.bitwise_count(masks) == column_count - size]):
            submasks = masks[is_subset[free_mask]][1:]
            sets[size, set_index] = free_mask
            claims[size, :, set_index, : len(submasks)] = face_ids[submasks - 1, masks[:, None] & ~submasks]
    return _FaceIndex(set_counts=set_counts, sets=sets, claims=claims, origin_faces=is_subset @ (1 << masks))


@kernel
def _compute_nctd(
    words: Array, column_count: int, faces: Array, values: Array, face_index: _FaceIndex, state: _PackingState
) -> None:
    for index in range(len(words)):
        remaining_rows = words[index]
        trivial_bound = min(1, count_word_bits(remaining_rows) - 1)
        size = max(trivial_bound, _compute_edge_bound(remaining_rows, column_count)) - 1
        status = EXHAUSTED
        while status == EXHAUSTED:
            size += 1
            # The rows that recursive teaching removes clash with no other row.
            remaining_rows = compute_core(remaining_rows, column_count, size, 0, faces)
            for use_relaxation in range(2):
                status = _search_packing(
                    remaining_rows, column_count, size, use_relaxation, face_index, state
                )
                if status != PAUSED:
                    break
        values[index] = UNDECIDED if status == PAUSED else size


@inline
def _compute_edge_bound(word: int, column_count: int) -> int:
    """Return a lower bound: each pair of rows at Hamming distance 1 needs an example of one of the two."""
    endpoint_count = 0
    for column in range(column_count):
        endpoint_count += count_word_bits(word & flip_column(word, column))
    return -(-endpoint_count // (2 * count_word_bits(word)))


@subroutine
def _search_packing(
    word: int, column_count: int, size: int, use_relaxation: int, face_index: _FaceIndex, state: _PackingState
) -> int:
    """Search for non-clashing sets of ``size``. Return `FOUND`, `EXHAUSTED` or `PAUSED`."""
    state.unassigned[0] = word
    depth = 0
    for set_index in range(face_index.set_counts[size]):
        state.allowed[0, set_index] = word
    for node in range(state.node_limit if use_relaxation else _GREEDY_NODES):
        if state.unassigned[depth] == 0:
            return FOUND
        if is_flag_set(state.stop_flag):
            break
        if use_relaxation:
            row, set_index = _choose_lagrangian_branch(
                column_count, size, face_index, state, depth, node == 0
            )
        else:
            row, set_index = _choose_greedy_branch(size, face_index, state, depth)
        if set_index >= 0:
            _assign_set(size, face_index, state, depth, row, set_index)
        depth += 1 if set_index >= 0 else -1
        if depth < 0:
            return EXHAUSTED
    return PAUSED


@inline
def _assign_set(
    size: int, face_index: _FaceIndex, state: _PackingState, depth: int, row: int, set_index: int
) -> None:
    """Assign set ``set_index`` to ``row`` at ``depth + 1``, and exclude that assignment at ``depth``."""
    state.allowed[depth, set_index] &= ~(1 << row)
    state.unassigned[depth + 1] = state.unassigned[depth] & ~(1 << row)
    for other in range(face_index.set_counts[size]):
        clashing = _find_clashing_rows(size, face_index, row, set_index, other)
        state.allowed[depth + 1, other] = state.allowed[depth, other] & ~clashing


@inline
def _find_clashing_rows(size: int, face_index: _FaceIndex, row: int, set_index: int, other: int) -> int:
    """Return the vertices that cannot take set ``other`` once ``row`` has set ``set_index``."""
    free_mask = face_index.sets[size, set_index] & face_index.sets[size, other]
    return face_index.origin_faces[free_mask] << (row & ~free_mask)


@inline
def _choose_greedy_branch(
    size: int, face_index: _FaceIndex, state: _PackingState, depth: int
) -> tuple[int, int]:
    """Return the row with the smallest domain and its least constraining set, or -1 for an empty domain."""
    row = _find_most_constrained_row(state, depth, face_index.set_counts[size])
    best = -1
    min_cost = 1 << 30
    for set_index in range(face_index.set_counts[size]):
        if state.allowed[depth, set_index] >> row & 1:
            removed_count = 0
            for other in range(face_index.set_counts[size]):
                removed_count += count_word_bits(
                    state.allowed[depth, other] & _find_clashing_rows(size, face_index, row, set_index, other)
                )
            if removed_count < min_cost:
                best = set_index
                min_cost = removed_count
    return row, best


@inline
def _find_most_constrained_row(state: _PackingState, depth: int, count: int) -> int:
    """Return an unassigned row with the smallest domain, using bit-sliced counters."""
    ones = 0
    twos = 0
    fours = 0
    overflow = 0
    for set_index in range(count):
        carry = state.allowed[depth, set_index]
        twos_carry = ones & carry
        ones ^= carry
        fours_carry = twos & twos_carry
        twos ^= twos_carry
        overflow |= fours & fours_carry
        fours ^= fours_carry
    rows = state.unassigned[depth]
    for digit in (overflow, fours, twos, ones):
        rows = rows & ~digit if rows & ~digit else rows
    return find_lowest_bit(rows)


@subroutine
def _choose_lagrangian_branch(
    column_count: int, size: int, face_index: _FaceIndex, state: _PackingState, depth: int, is_root: bool
) -> tuple[int, int]:
    """Return the row and set with the largest softmin share, or set -1 if the bound proves infeasibility."""
    multipliers = state.multipliers[depth]
    for face in range(len(multipliers)):
        multipliers[face] = 0.0 if is_root else multipliers[face]
        state.velocity[face] = 0.0
    branch = 0, -1
    for _ in range(_ROOT_ITERATIONS if is_root else _NODE_ITERATIONS):
        total_cost = 0.0
        max_share = 0.0
        rows = state.unassigned[depth]
        while rows:
            row = find_lowest_bit(rows)
            rows = rows & (rows - 1)
            cost, share, set_index = _distribute_usage(column_count, size, face_index, state, depth, row)
            total_cost += cost
            if share > max_share:
                max_share = share
                branch = (row, set_index)
        if total_cost > _update_multipliers(state, multipliers) + _TOLERANCE:
            return 0, -1
    for face in range(len(multipliers)):
        state.multipliers[depth + 1, face] = multipliers[face]
    return branch


@inline
def _distribute_usage(
    column_count: int, size: int, face_index: _FaceIndex, state: _PackingState, depth: int, row: int
) -> tuple[float, float, int]:
    """Add a row's softmin shares to ``usage``. Return the cost, share and index of its minimum-cost set."""
    face_count = (1 << column_count - size) - 1
    set_weights = state.set_weights
    best_set_index = -1
    min_cost = np.inf
    total = 0.0
    for set_index in range(face_index.set_counts[size]):
        set_weights[set_index] = 0.0
        if state.allowed[depth, set_index] >> row & 1:
            cost = 0.0
            for index in range(face_count):
                cost += state.multipliers[depth, face_index.claims[size, row, set_index, index]]
            # A weight of 0 would hide a face from `_update_multipliers`.
            set_weights[set_index] = exp(-min(cost, 200.0))
            total += set_weights[set_index]
            if cost < min_cost:
                best_set_index = set_index
                min_cost = cost
    for set_index in range(face_index.set_counts[size]):
        for index in range(face_count if set_weights[set_index] else 0):
            state.usage[face_index.claims[size, row, set_index, index]] += set_weights[set_index] / total
    return min_cost, set_weights[max(best_set_index, 0)] / total, best_set_index


@inline
def _update_multipliers(state: _PackingState, multipliers: Array) -> float:
    """Take a subgradient step. Return the sum of the used faces' multipliers before the step."""
    multiplier_sum = 0.0
    for face in range(len(multipliers)):
        multiplier_sum += multipliers[face] if state.usage[face] else 0.0
        state.velocity[face] = max(
            -multipliers[face], _MOMENTUM * state.velocity[face] + state.usage[face] - 1
        )
        multipliers[face] += state.velocity[face]
        state.usage[face] = 0.0
    return multiplier_sum
