"""Listing the pairs of rows that differ on no known cell, with a two-level bitmap index."""

from typing import NamedTuple

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.parallel import run_interruptible
from teachdim.runtime.primitives import (
    Array,
    copy_array,
    is_flag_set,
)
from teachdim.solvers.bitset import (
    clear_bit,
    find_lowest_bit,
    has_bit,
    pack_bits,
)
from teachdim.solvers.packed_table import (
    OverlapGroups,
    PackedTable,
    has_known_difference,
    load_example,
    pack_table,
)

_SORT_COLUMN_COUNT = 32
#: Candidates are filtered on these bits of each code, so the index size is independent of the value count.
_CODE_MASK = 15
#: The scan does this many word operations even if the budget has expired, so small tables get a full list.
_MIN_WORK = 100_000_000
#: If the budget has expired, a larger table is not indexed at all.
_MAX_CELLS_AFTER_EXPIRY = 4_000_000
_WORK_PER_EXAMPLE = 4
_WORK_PER_CANDIDATE_WORD = 64
_CELLS_PER_CHUNK = 1 << 21


class PairScan(NamedTuple):
    pairs: Array  # [pair, 2]: row indices
    truncated: bool  # pairs may be missing


class _RowIndex(NamedTuple):
    """The rows in sorted order. The 64 rows of a word are then similar, so examples eliminate whole words."""

    table: PackedTable  # of the masked codes
    rows: Array  # [position]: the original row
    outcomes: Array  # [position]
    pending: Array  # [word]: the positions whose pairs have not been listed
    all_words: Array  # [block]: one bit for each word
    eliminated_words: Array  # [example, block]: the words whose rows it all contradicts
    codes: Array  # [row, column]: the unmasked codes; no columns if the mask changes none


def scan_inseparable_pairs(
    cells: Array, outcomes: Array | None, rows: Array, max_pairs: int, overlap_groups: OverlapGroups = ()
) -> PairScan:
    """Return up to ``max_pairs`` sorted inseparable pairs that start in ``rows`` and differ in outcome."""
    budget = get_budget()
    if budget.expired and cells.size > _MAX_CELLS_AFTER_EXPIRY:
        return PairScan(pairs=np.empty((0, 2), np.int64), truncated=True)
    budget.report_progress("inseparable rows")
    index = _build_index(cells, outcomes, overlap_groups)
    positions = index.rows.argsort()[rows]
    examples = np.empty(cells.shape[1], np.int64)
    pairs = np.empty((min(max_pairs, len(rows) * len(cells)) + 1, 2), np.int64)  # one extra detects overflow
    arguments = (index, positions, examples, index.all_words.copy(), pairs, _MIN_WORK, budget.stop_flag)
    if len(rows) * cells.size < _MIN_WORK:  # too short to need a thread
        count, is_complete = _list_pairs(*arguments)
    else:
        count, is_complete = run_interruptible(_list_pairs, *arguments)
    keys = np.sort(pairs[: min(count, max_pairs)] @ [len(cells), 1])
    return PairScan(pairs=np.stack(np.divmod(keys, len(cells)), axis=1), truncated=not is_complete)


def _build_index(cells: Array, outcomes: Array | None, overlap_groups: OverlapGroups) -> _RowIndex:
    order = np.lexsort([np.arange(len(cells)), *_mask_codes(cells[:, :_SORT_COLUMN_COUNT]).T[::-1]])
    # Whether two sets overlap depends on their whole codes.
    table = pack_table(cells[order] if overlap_groups else _take_masked_rows(cells, order), overlap_groups)
    pending = pack_bits(np.ones(len(cells), bool))
    is_lossy = not overlap_groups and cells.max(initial=0) > _CODE_MASK
    codes = np.ascontiguousarray(cells if is_lossy else cells[:, :0], np.int16).view()
    codes.setflags(write=False)  # Numba would compile again for a writable array
    outcomes = order if outcomes is None else outcomes[order]
    all_words = pack_bits(np.ones(len(pending), bool))
    return _RowIndex(
        table=table,
        rows=order,
        outcomes=outcomes,
        pending=pending,
        all_words=all_words,
        eliminated_words=pack_bits(table.eliminated_rows == -1),
        codes=codes,
    )


def _take_masked_rows(cells: Array, rows: Array) -> Array:
    masked = np.empty(cells.shape, np.int8)
    chunk_rows = 1 + _CELLS_PER_CHUNK // max(cells.shape[1], 1)
    for start in range(0, len(cells), chunk_rows):
        masked[start : start + chunk_rows] = _mask_codes(cells[rows[start : start + chunk_rows]])
    return masked


def _mask_codes(cells: Array) -> Array:
    """Return the bits of each code in `_CODE_MASK`, or -1 for an unknown cell."""
    return (cells & _CODE_MASK).astype(np.int8) | -(cells < 0).view(np.int8)


@kernel
def _list_pairs(
    index: _RowIndex,
    positions: Array,
    examples: Array,
    words: Array,
    pairs: Array,
    min_work: int,
    stop_flag: Array,
) -> tuple[int, bool]:
    """Write the pairs of the rows at ``positions`` to ``pairs``. Return their count and whether that is all.

    ``examples[column]`` and ``words[block]`` are scratch.
    """
    count = work = 0
    for position in positions:
        if work >= min_work and is_flag_set(stop_flag):
            return count, False
        clear_bit(index.pending, position)
        row_examples = examples[: _list_examples(index.table, position, examples)]
        work += len(examples) * (_WORK_PER_EXAMPLE + len(words))
        copy_array(index.all_words, words)
        for example in row_examples:
            for block in range(len(words)):
                words[block] &= ~index.eliminated_words[example, block]
        for block in range(len(words)):
            while words[block]:
                count = _add_pairs(
                    index, position, row_examples, 64 * block + find_lowest_bit(words[block]), pairs, count
                )
                words[block] &= words[block] - 1
                work += _WORK_PER_CANDIDATE_WORD + len(row_examples)
        if count == len(pairs):
            return count, False
    return count, True


@inline
def _list_examples(table: PackedTable, row: int, examples: Array) -> int:
    count = 0
    for column in range(len(examples)):
        if len(table.observed_mask) == 0 or has_bit(table.observed_mask[:, row], column):
            examples[count] = load_example(table, row, column)
            count += 1
    return count


@inline
def _add_pairs(index: _RowIndex, position: int, examples: Array, word: int, pairs: Array, count: int) -> int:
    """Pair a row with the rows of ``word`` that none of its examples eliminates. Return the new count."""
    candidates = index.pending[word]
    for example in examples:
        candidates &= ~index.table.eliminated_rows[example, word]
        if candidates == 0:
            break
    while candidates and count < len(pairs):
        other = 64 * word + find_lowest_bit(candidates)
        candidates &= candidates - 1
        pairs[count, 0] = index.rows[position]
        pairs[count, 1] = index.rows[other]
        if index.outcomes[other] != index.outcomes[position]:
            count += not has_known_difference(
                index.codes[index.rows[position]], index.codes[index.rows[other]]
            )
    return count
