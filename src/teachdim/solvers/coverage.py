"""Coverage objectives: the rows, or the pairs of rows, that a set of columns leaves."""

from math import comb
from typing import NamedTuple

import numpy as np

from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.primitives import copy_array
from teachdim.solvers.bitset import count_bits_along_axis, count_word_bits, count_words, find_lowest_bit
from teachdim.solvers.subset_search import Objective

#: A kernel, which cannot be stopped, searches a subtree of at most this many word operations and levels.
_MAX_KERNEL_OPERATIONS = 50_000_000
_MAX_KERNEL_DEPTH = 8
#: A node of the search in Python takes about as long as this many word operations.
_OPERATIONS_PER_NODE = 30_000


class _Uncovered(NamedTuple):
    words: np.ndarray  # [word]: a bitset of items
    size: int


class UncoveredItems(Objective[_Uncovered]):
    """The number of items that no chosen column covers, of ``item_count`` in total.

    ``masks[column, word]`` is the bitset of the items that a column covers.
    """

    def __init__(self, masks: np.ndarray, item_count: int) -> None:
        self._masks = masks
        self.columns = np.flatnonzero(masks.any(axis=1))
        self.root = self._create_state(np.bitwise_or.reduce(masks, axis=0))
        self.min_value = item_count - self.root.size

    def get_value(self, state: _Uncovered) -> int:
        return self.min_value + state.size

    def add_column(self, state: _Uncovered, column: int) -> _Uncovered:
        return self._create_state(state.words & ~self._masks[column])

    def compute_gains(self, state: _Uncovered, columns: np.ndarray) -> np.ndarray:
        return count_bits_along_axis(self._masks[columns] & state.words)

    def solve_subtree(
        self, state: _Uncovered, columns: np.ndarray, size: int, cutoff: int
    ) -> tuple[list[int], int] | None:
        if not 2 <= size <= min(_MAX_KERNEL_DEPTH, len(columns)):
            return None
        word_count = count_words(state.size)
        packing_operations = state.size * len(columns)
        if comb(len(columns), size) * word_count + packing_operations > _MAX_KERNEL_OPERATIONS:
            return None
        masks = np.zeros((word_count, len(columns)), np.int64)
        _pack_uncovered_items(self._masks, state.words, columns, masks)
        best_path = np.full(size, -1)
        operations = _maximize_gain(
            masks,
            self.get_value(state) - cutoff,
            np.full((size, word_count), -1, np.int64),
            np.zeros((size, len(columns)), np.int64),
            np.zeros((size, len(columns)), np.int64),
            np.zeros(size, np.int64),
            best_path,
        )
        best_columns = columns[best_path[best_path >= 0]].tolist()
        return best_columns, (packing_operations + operations) // _OPERATIONS_PER_NODE

    @staticmethod
    def _create_state(words: np.ndarray) -> _Uncovered:
        return _Uncovered(words=words, size=int(count_bits_along_axis(words)))


@kernel
def _pack_uncovered_items(
    masks: np.ndarray, uncovered: np.ndarray, columns: np.ndarray, packed: np.ndarray
) -> None:
    """Renumber the items of the bitset ``uncovered`` from 0, so that their masks need fewer words.

    ``masks`` is ``[column, word]``. The output ``packed[word, index]``, zero on entry, follows ``columns``.
    """
    item = 0
    for word in range(len(uncovered)):
        bits = uncovered[word]
        while bits:
            bit = find_lowest_bit(bits)
            bits &= bits - 1
            for index in range(len(columns)):
                packed[item >> 6, index] |= (masks[columns[index], word] >> bit & 1) << (item & 63)
            item += 1


@inline
def _count_gains(
    masks: np.ndarray,
    uncovered: np.ndarray,
    depth: int,
    first_column: int,
    gains: np.ndarray,
    later_max_gains: np.ndarray,
) -> int:
    """Fill row ``depth`` of both arrays of gains of `_maximize_gain`, and return the maximum gain."""
    word_count, column_count = masks.shape
    for column in range(first_column, column_count):
        gains[depth, column] = 0
    for word in range(word_count):
        bits = uncovered[depth, word]
        # Unsigned indices need no wraparound check, which lets the loop be vectorized.
        for index in range(np.uint64(first_column), np.uint64(column_count)):
            gains[depth, index] += count_word_bits(masks[word, index] & bits)
    max_gain = 0
    for column in range(column_count - 1, first_column - 1, -1):
        later_max_gains[depth, column] = max_gain
        max_gain = max(max_gain, gains[depth, column])
    return max_gain


@kernel
def _maximize_gain(
    masks: np.ndarray,
    required_gain: int,
    uncovered: np.ndarray,
    gains: np.ndarray,
    later_max_gains: np.ndarray,
    path: np.ndarray,
    best_path: np.ndarray,
) -> int:
    """Write the columns that cover the most items to ``best_path``, if they reach ``required_gain``.

    Return the word operations used. ``masks`` is ``[word, column]``. The other arrays are the stack:
    ``uncovered[depth, word]``, all ones at depth 0; ``gains[depth, column]``; their maxima over the later
    columns; and the column at each depth.
    """
    word_count, column_count = masks.shape
    operations = 0
    depth = 0
    first_column = 0
    while True:
        max_gain = _count_gains(masks, uncovered, depth, first_column, gains, later_max_gains)
        operations += word_count * (column_count - first_column)
        if depth == len(path) - 1 and max_gain >= required_gain:
            required_gain = max_gain + 1
            path[depth] = first_column
            while gains[depth, path[depth]] < max_gain:
                path[depth] += 1
            copy_array(path, best_path)

        # Advance to the next child that passes the bound, and backtrack where there is none.
        column = first_column
        while True:
            later_count = len(path) - depth - 1
            if later_count == 0 or column >= column_count - later_count:
                if depth == 0:
                    return operations
                depth -= 1
                required_gain += gains[depth, path[depth]]
                column = path[depth] + 1
            elif gains[depth, column] + later_count * later_max_gains[depth, column] < required_gain:
                column += 1
            else:
                break
        path[depth] = column
        required_gain -= gains[depth, column]
        for word in range(word_count):
            uncovered[depth + 1, word] = uncovered[depth, word] & ~masks[word, column]
        depth += 1
        first_column = column + 1


class _Partition(NamedTuple):
    """The blocks of rows with equal labels on the chosen columns. Blocks of one row are omitted."""

    rows: np.ndarray  # sorted by block, then by outcome
    block_starts: np.ndarray  # indices into `rows`, followed by its length
    outcome_starts: np.ndarray  # the same for the runs of one outcome within a block
    pair_count: int


class UnseparatedPairs(Objective[_Partition]):
    """The separable pairs of rows with equal labels on the chosen columns, by partition refinement.

    ``codes`` has no unknown or overlapping cell. ``outcomes`` is None if each row is its own outcome.
    """

    def __init__(self, codes: np.ndarray, outcomes: np.ndarray | None, inseparable_count: int) -> None:
        self._codes = codes
        self._outcomes = outcomes
        self._inseparable_count = inseparable_count
        self._value_count = int(codes.max(initial=0)) + 1
        self._counts = np.zeros(self._value_count, np.int64)
        self.columns = np.arange(codes.shape[1])
        rows = np.arange(len(codes)) if outcomes is None else np.argsort(outcomes, kind="stable")
        self.root = self._create_partition(rows, np.zeros(len(codes), np.int64))

    def get_value(self, state: _Partition) -> int:
        return state.pair_count - self._inseparable_count

    def add_column(self, state: _Partition, column: int) -> _Partition:
        blocks = np.repeat(state.block_starts[:-1], np.diff(state.block_starts))
        keys = blocks * self._value_count + self._codes[state.rows, column]
        order = keys.argsort(kind="stable")
        return self._create_partition(state.rows[order], keys[order])

    def compute_gains(self, state: _Partition, columns: np.ndarray) -> np.ndarray:
        gains = state.pair_count - self._count_pairs(state.rows, state.block_starts, columns)
        if self._outcomes is not None:
            gains += self._count_pairs(state.rows, state.outcome_starts, columns)
        return gains

    def compute_lower_bound(
        self, state: _Partition, columns: np.ndarray, gains: np.ndarray, size: int
    ) -> int:
        """Also bound the pairs of each block by those of an even split among all label patterns."""
        bound = super().compute_lower_bound(state, columns, gains, size)
        if self._outcomes is not None or size == 1:
            return bound
        part_count = min(self._value_count ** min(size, 64), len(self._codes))
        quotients, remainders = np.divmod(np.diff(state.block_starts), part_count)
        return max(
            bound, int((part_count * (quotients * (quotients - 1) // 2) + remainders * quotients).sum())
        )

    def _count_pairs(self, rows: np.ndarray, starts: np.ndarray, columns: np.ndarray) -> np.ndarray:
        pair_counts = np.zeros(len(columns), np.int64)
        _count_equal_pairs(self._codes, rows, starts, columns, self._counts, pair_counts)
        return pair_counts

    def _create_partition(self, rows: np.ndarray, keys: np.ndarray) -> _Partition:
        """Return the partition whose blocks are the runs of equal ``keys``."""
        is_start = np.ones(len(rows) + 1, bool)
        is_start[1:-1] = keys[1:] != keys[:-1]
        is_kept = ~(is_start[:-1] & is_start[1:])
        rows = rows[is_kept]
        is_start = np.append(is_start[:-1][is_kept], True)
        block_starts = is_start.nonzero()[0]
        outcome_starts = block_starts
        pair_count = _count_run_pairs(block_starts)
        if self._outcomes is not None:
            is_start[1:-1] |= np.diff(self._outcomes[rows]) != 0
            outcome_starts = is_start.nonzero()[0]
            pair_count -= _count_run_pairs(outcome_starts)
        return _Partition(
            rows=rows, block_starts=block_starts, outcome_starts=outcome_starts, pair_count=pair_count
        )


def _count_run_pairs(starts: np.ndarray) -> int:
    sizes = starts[1:] - starts[:-1]
    return int(sizes @ (sizes - 1)) // 2


@kernel
def _count_equal_pairs(
    codes: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    pair_counts: np.ndarray,
) -> None:
    """Add to ``pair_counts[index]`` the pairs within a run of ``rows`` that agree on ``columns[index]``.

    ``codes`` is ``[row, column]``, and ``starts`` delimits the runs. ``counts[code]`` is scratch space,
    which is zero on entry and on exit.
    """
    for run in range(len(starts) - 1):
        for index in range(len(columns)):
            column = columns[index]
            pair_count = 0
            for position in range(starts[run], starts[run + 1]):
                code = codes[rows[position], column]
                pair_count += counts[code]
                counts[code] += 1
            for position in range(starts[run], starts[run + 1]):
                counts[codes[rows[position], column]] = 0
            pair_counts[index] += pair_count
