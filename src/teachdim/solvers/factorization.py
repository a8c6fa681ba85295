"""Duplicate columns, and the prime factorization of a table as a Cartesian product.

A product has every combination of its factors' rows, on disjoint columns. Projections are counted by
additive hashing, and the resulting factors are verified exactly.
"""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import get_python_function
from teachdim.runtime.primitives import Array, mix_hash

_CHUNK_CELLS = 500_000
_CODE_BITS = 16


class Factor(NamedTuple):
    """The projection of a table on some of its columns."""

    columns: Array  # [factor column]: its index in the table
    patterns: Array  # [pattern, factor column]: the distinct rows of the projection
    pattern_indices: Array  # [row of the table]


class _ColumnBlock(NamedTuple):
    pattern_count: int
    columns: list[int]


def find_factors(codes: Array, max_merged_rows: int = 1) -> list[Factor]:
    """Return the factors of a table of distinct rows, or an empty list if it is prime.

    Small factors are merged while their product has at most ``max_merged_rows`` rows.
    """
    if len(codes) <= max_merged_rows:
        return []
    blocks: list[_ColumnBlock] = []
    for block in sorted(_find_prime_blocks(codes)):
        if blocks and blocks[-1].pattern_count * block.pattern_count <= max_merged_rows:
            previous = blocks.pop()
            block = _ColumnBlock(
                pattern_count=previous.pattern_count * block.pattern_count,
                columns=previous.columns + block.columns,
            )
        blocks.append(block)
    if len(blocks) < 2:
        return []
    factors = [_extract_factor(codes, block.columns) for block in blocks]
    return factors if _is_product(codes, factors) else []  # hashes can collide


def _is_product(codes: Array, factors: list[Factor]) -> bool:
    if prod(len(factor.patterns) for factor in factors) != len(codes):
        return False
    return all(
        np.array_equal(factor.patterns[factor.pattern_indices], codes[:, factor.columns])
        for factor in factors
    )


def _find_prime_blocks(codes: Array) -> list[_ColumnBlock]:
    """Return the finest partition of the non-constant columns into factors.

    Columns are added one at a time, and each is merged with the blocks that are no longer factors.
    """
    budget = get_budget()
    row_count = len(codes)
    same_label_counts = (codes == codes[0]).sum(axis=0)
    varying_columns = np.flatnonzero(same_label_counts < row_count).tolist()
    if np.any(np.gcd(same_label_counts, row_count) == 1):  # the size of a second factor would divide both
        return [_ColumnBlock(pattern_count=row_count, columns=varying_columns)]

    blocks: list[tuple[_ColumnBlock, Array]] = []  # each with the hashes of the rows on its columns
    prefix_hashes = np.zeros(row_count, np.int64)
    for column in varying_columns:
        budget.raise_if_expired()
        merged_columns = [column]
        merged_hashes = hash_labels(codes, column)
        prefix_hashes += merged_hashes
        pattern_count = _count_distinct(prefix_hashes)
        retained = []
        for block, hashes in blocks:
            quotient, remainder = divmod(pattern_count, block.pattern_count)
            if remainder == 0 and _count_distinct(prefix_hashes - hashes) == quotient:
                retained.append((block, hashes))
            else:
                merged_columns = block.columns + merged_columns
                merged_hashes = hashes + merged_hashes
        merged_count = pattern_count // prod(block.pattern_count for block, _ in retained)
        blocks = [
            *retained,
            (_ColumnBlock(pattern_count=merged_count, columns=merged_columns), merged_hashes),
        ]
    return [block._replace(columns=sorted(block.columns)) for block, _ in blocks]


def _extract_factor(codes: Array, columns: list[int]) -> Factor:
    hashes = sum(hash_labels(codes, column) for column in columns)
    _, first_rows, pattern_indices = np.unique(hashes, return_index=True, return_inverse=True)
    return Factor(
        columns=np.array(columns), patterns=codes[first_rows][:, columns], pattern_indices=pattern_indices
    )


def find_distinct_columns(codes: Array, positive: bool) -> Array:
    """Return the non-constant columns that equal no earlier one, nor, unless ``positive``, its complement.

    Returns all columns if the budget expires.
    """
    budget = get_budget()
    first_columns: dict[bytes, int] = {}
    for columns in iter_column_chunks(codes):
        if budget.expired:
            return np.arange(codes.shape[1])
        chunk = codes[:, columns].T.copy()
        is_varying = chunk.min(axis=1) < chunk.max(axis=1)
        if not positive:
            first_observed_codes = chunk[np.arange(len(chunk)), (chunk >= 0).argmax(axis=1)]
            should_complement = (first_observed_codes == 1) & (chunk.max(axis=1) == 1)
            chunk ^= (chunk >= 0) & should_complement[:, None]
        for offset in np.flatnonzero(is_varying).tolist():
            first_columns.setdefault(chunk[offset].tobytes(), columns.start + offset)
    return np.array([*first_columns.values()], np.int64)


def iter_column_chunks(codes: Array) -> Iterator[slice]:
    """Yield ranges of columns that are small enough for temporary arrays."""
    step = max(1, _CHUNK_CELLS // len(codes))
    return (slice(start, start + step) for start in range(0, codes.shape[1], step))


def hash_labels(codes: Array, columns: int | slice) -> Array:
    """Return an int64 hash of each cell in ``columns``. Their sum along a row is a hash of its pattern."""
    salts = np.array(range(1, codes.shape[1] + 1)[columns], np.int64) << _CODE_BITS
    mix_array: Callable[[Any], Any] = get_python_function(mix_hash)
    return mix_array(mix_array(codes[:, columns].astype(np.int64) + salts))  # one pass is nearly linear


def _count_distinct(hashes: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))
