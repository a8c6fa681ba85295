"""The subset teaching dimension, by the fixed-point iteration that defines it.

A row's set stays valid in the next round, so the largest size in any round is an upper bound.

Reference: Zilles, Lange, Holte and Zinkevich, *Models of Cooperative Teaching and Learning*, JMLR 2011.
"""

import logging
from collections.abc import Callable
from functools import partial
from itertools import accumulate, count
from math import comb
from threading import Lock

import numpy as np

from teachdim.core.bounds import Bounds, StopReason
from teachdim.runtime.budget import get_budget
from teachdim.runtime.parallel import map_parallel
from teachdim.runtime.primitives import Array
from teachdim.solvers.bitset import count_words
from teachdim.solvers.integer_bitset import to_words
from teachdim.solvers.measures.elimination import EliminationSearch
from teachdim.solvers.measures.row_stack import to_examples

logger = logging.getLogger(__name__)

#: A round keeps an index of the current sets. This limits their number times the columns.
MAX_CELL_COUNT = 200_000_000

#: For each row, ``[set, index]``: its current sets of examples, which all have one size.
type SetsByRow = list[Array]


def compute_counting_bound(row_count: int, column_count: int) -> int:
    """Return the least size with enough sets of examples to give each row its own."""
    totals = accumulate(comb(column_count, size) << size for size in count())
    return next(size for size, total in enumerate(totals) if total >= row_count)


def solve_subset_teaching(
    codes: Array, bounds: Bounds[Callable[[int], list[int]]], max_cell_count: int = MAX_CELL_COUNT
) -> None:
    """Tighten ``bounds``, whose incumbent maps each row of the binary matrix ``codes`` to its columns."""
    sets = [to_examples(row_codes).astype(np.int32)[None] for row_codes in codes]
    while not bounds.is_solved:
        next_sets = _run_round(codes, sets, max_cell_count // max(1, codes.shape[1]))
        if next_sets is None:
            bounds.stop_reason = StopReason.MEMORY_CAP
            return
        size = max(row_sets.shape[1] for row_sets in next_sets)
        logger.debug("std: %d sets of at most %d columns", sum(map(len, next_sets)), size)
        bounds.tighten_upper(size)
        bounds.incumbent = partial(_get_columns, [row_sets[0].tolist() for row_sets in next_sets])
        if all(new.shape == old.shape for new, old in zip(next_sets, sets, strict=True)):
            bounds.tighten_lower(size)
        sets = next_sets


def _get_columns(examples_by_row: list[list[int]], row: int) -> list[int]:
    return sorted(example // 2 for example in examples_by_row[row])


def _run_round(codes: Array, sets: SetsByRow, max_set_count: int) -> SetsByRow | None:
    """Return each row's smallest subsets of its sets that lie in no other row's set, or None if too many."""
    budget = get_budget()
    offsets = [0, *accumulate(map(len, sets))]
    containing_sets = _build_example_index(sets, offsets, codes.shape[1])
    word_count = containing_sets.shape[1]
    all_sets = to_words((1 << offsets[-1]) - 1, word_count)
    set_count = 0
    lock = Lock()

    def find_smallest_subsets(row: int) -> Array:
        nonlocal set_count
        budget.raise_if_expired()
        own_sets = to_words((1 << len(sets[row])) - 1 << offsets[row], word_count)
        search = EliminationSearch(
            containing_sets, to_examples(codes[row]), all_sets ^ own_sets, required_rows=own_sets
        )
        # No current set lies in one of another row, so the current size needs no search.
        subsets = sets[row]
        for size in range(subsets.shape[1] if set_count <= max_set_count else 0):
            max_count = min(max_set_count + 1, comb(codes.shape[1], size))
            if len(smaller_sets := search.list_sets(size, max_count)):
                subsets = smaller_sets
                break
        with lock:
            set_count += len(subsets)
        return subsets

    next_sets = map_parallel(find_smallest_subsets, range(len(sets)))
    return next_sets if set_count <= max_set_count else None


def _build_example_index(sets: SetsByRow, offsets: list[int], column_count: int) -> Array:
    """Return ``[example, word]``: the bitset of the sets, numbered in row order, that have each example."""
    budget = get_budget()
    bitsets = np.zeros((2 * column_count, count_words(offsets[-1])), np.int64)
    for row, row_sets in enumerate(sets):
        budget.raise_if_expired()
        indices = np.arange(offsets[row], offsets[row + 1])[:, None]
        np.bitwise_or.at(bitsets, (row_sets, indices >> 6), 1 << (indices & 63))
    return bitsets
