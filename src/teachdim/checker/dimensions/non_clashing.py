"""Checks a non-clashing teacher: no two separable rows are consistent with each other's set."""

from collections.abc import Iterator
from functools import lru_cache
from math import prod

import numpy as np

from teachdim.checker.bitsets import get_cache_size, list_members, to_bitset
from teachdim.checker.claim import Claim
from teachdim.checker.control import refute_unless
from teachdim.checker.sets.teaching_sets import get_max_set_size, read_row_sets
from teachdim.checker.table import BitsetClass, Examples
from teachdim.core.label_matrix import UNKNOWN, SparseLabelMatrix

_MAX_DENSE_CELLS = 50_000_000
_COLUMN_BLOCK_SIZE = 8

#: Each row, with the rows of another outcome such that the two are consistent with each other's set.
type Clashes = Iterator[tuple[int, list[int]]]


def check_non_clashing(claim: Claim) -> str:
    """Every pair of rows that clashes is inseparable."""
    table = claim.table
    hypotheses = table.hypotheses
    sets = read_row_sets(claim)
    if isinstance(hypotheses.labels, SparseLabelMatrix) and prod(hypotheses.shape) > _MAX_DENSE_CELLS:
        clashes = _iter_sparse_clashes(table, sets)
    else:
        clashes = _iter_dense_clashes(table, sets)
    for row, others in clashes:
        if not others:
            continue
        codes = hypotheses.take_rows([row, *others]).labels.codes
        is_separable = ((codes != codes[0]) & (codes != UNKNOWN) & (codes[0] != UNKNOWN)).any(axis=1)[1:]
        other_name = table.names[others[is_separable.argmax()]]
        refute_unless(
            not is_separable.any(), f"{table.names[row]!r} and {other_name!r} agree with each other's sets"
        )
    return claim.confirm_bound("upper", get_max_set_size(claim.witness))


def _iter_sparse_clashes(table: BitsetClass, sets: dict[str, Examples]) -> Clashes:
    """Test one pair at a time, without building the dense matrix."""
    names = table.names
    outcomes = table.hypotheses.outcomes or names

    def is_clash(row: int, other: int) -> bool:
        if other <= row or outcomes[row] == outcomes[other]:
            return False
        examples = sets[names[other]].items()
        return all(table.get_label(names[row], column) == label for column, label in examples)

    for row, name in enumerate(names):
        yield row, [other for other in table.list_version_space(sets[name]) if is_clash(row, other)]


def _iter_dense_clashes(table: BitsetClass, sets: dict[str, Examples]) -> Clashes:
    """Test a row against all others with bitsets, memoized by blocks of columns."""
    hypotheses = table.hypotheses
    is_in_set = np.zeros(hypotheses.shape[::-1], bool)  # [column, row]
    for row, name in enumerate(table.names):
        for column in sets[name]:
            is_in_set[table.get_column_index(column), row] = True
    used_columns = np.flatnonzero(is_in_set.any(axis=1))
    rows_using = list(map(to_bitset, is_in_set[used_columns]))

    @lru_cache(get_cache_size(len(sets)) // 2)
    def find_compatible_rows(start: int, codes: tuple[int, ...]) -> int:
        """Return the rows whose sets do not contradict ``codes`` on ``used_columns[start:]``."""
        rows = table.all_rows
        for index, code in enumerate(codes, start):
            if code != UNKNOWN:
                column = used_columns[index]
                label = hypotheses.values[column][code]
                rows &= ~rows_using[index] | table.get_consistent_rows(hypotheses.instances[column], label)
        return rows

    for row, name in enumerate(table.names):
        codes = tuple(hypotheses.labels.codes[row, used_columns].tolist())
        candidates = table.compute_version_space(sets[name])
        candidates ^= candidates & table.get_same_outcome_rows(name)
        for start in range(0, len(codes), _COLUMN_BLOCK_SIZE):
            if not candidates:
                break
            candidates &= find_compatible_rows(start, codes[start : start + _COLUMN_BLOCK_SIZE])
        yield row, list_members(candidates)
