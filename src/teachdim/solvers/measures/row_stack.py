"""What the depth-first kernels of the measures share: examples as bitsets, and a stack of sets of rows.

An *example* is the number ``2 * column + code`` of a binary table. A deep level has few rows, so each level
lists its nonzero words, and the kernels read only those.
"""

from typing import NamedTuple

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline
from teachdim.runtime.primitives import Array
from teachdim.solvers.bitset import count_word_bits, count_words, pack_bits

#: Transposing a block of columns reads each cache line once, unlike a scan of each column.
_COLUMNS_PER_BLOCK = 32
_EXAMPLE_MASK = (1 << 32) - 1


class RowStack(NamedTuple):
    """A set of rows for each level of a search."""

    words: Array  # [level, index]: the nonzero words
    word_indices: Array  # [level, index]: the index of each in the whole bitset
    lengths: Array  # [level]


def create_row_stack(rows: Array, level_count: int) -> RowStack:
    """Return a stack with the bitset ``rows`` at level 0."""
    stack = RowStack(
        words=np.empty((level_count, len(rows)), np.int64),
        word_indices=np.empty((level_count, len(rows)), np.uint32),
        lengths=np.zeros(level_count, np.int64),
    )
    (indices,) = rows.nonzero()
    stack.words[0, : len(indices)] = rows[indices]
    stack.word_indices[0, : len(indices)] = indices
    stack.lengths[0] = len(indices)
    return stack


def pack_examples(codes: Array) -> Array:
    """Return ``[example, word]``: the rows that have each example."""
    budget = get_budget()
    row_count, column_count = codes.shape
    bitsets = np.empty((column_count, 2, count_words(row_count)), np.int64)
    for start in range(0, column_count, _COLUMNS_PER_BLOCK):
        budget.raise_if_expired()
        block = np.ascontiguousarray(codes[:, start : start + _COLUMNS_PER_BLOCK].T)
        bitsets[start : start + _COLUMNS_PER_BLOCK] = pack_bits(np.stack([block == 0, block == 1], axis=1))
    return bitsets.reshape(2 * column_count, count_words(row_count))


def to_examples(labeling: Array) -> Array:
    """Return the example of each column, given its code."""
    return 2 * np.arange(len(labeling)) + labeling


@inline
def intersect_level(stack: RowStack, level: int, rows: Array, output_level: int) -> None:
    """Write the intersection of ``level`` and the bitset ``rows`` to ``output_level``, which may be equal."""
    length = 0
    for index in range(stack.lengths[level]):
        word_index = stack.word_indices[level, index]
        word = stack.words[level, index] & rows[word_index]
        stack.words[output_level, length] = word
        stack.word_indices[output_level, length] = word_index
        length += word != 0
    stack.lengths[output_level] = length


@inline
def count_level_rows(stack: RowStack, level: int, length: int) -> int:
    """Return the number of rows in the first ``length`` words of ``level``."""
    total = 0
    for index in range(length):
        total += count_word_bits(stack.words[level, index])
    return total


@inline
def count_common_rows(stack: RowStack, level: int, length: int, rows: Array) -> int:
    """Return how many rows in the first ``length`` words of ``level`` are in the bitset ``rows``."""
    total = 0
    for index in range(length):
        total += count_word_bits(stack.words[level, index] & rows[stack.word_indices[level, index]])
    return total


@inline
def has_common_rows(stack: RowStack, level: int, rows: Array, min_count: int) -> bool:
    """Return whether at least ``min_count`` rows of ``level``, a positive number, are in ``rows``."""
    for index in range(stack.lengths[level]):
        min_count -= count_word_bits(stack.words[level, index] & rows[stack.word_indices[level, index]])
        if min_count <= 0:
            return True
    return False


@inline
def pack_move(score: int, example: int) -> int:
    """Return a key that sorts by ``score``."""
    return score << 32 | example


@inline
def get_score(move: int) -> int:
    return move >> 32


@inline
def get_example(move: int) -> int:
    return move & _EXAMPLE_MASK
