"""Isomorph-free enumeration of hypercube subsets, up to permuting and flipping columns.

This is orderly generation (Read, "Every one a winner", 1978): the canonical form of a class is the minimum
word among its images. The upper half of a canonical word is canonical for one column fewer, and no other
facet has a smaller image. So only the stabilizers of the tied facets are searched, and most are small.
"""

from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import Array, to_signed
from teachdim.solvers.bitset import count_word_bits
from teachdim.solvers.hypercube.dimensions import get_zero_facet
from teachdim.solvers.hypercube.encoding import build_zero_facet

MAX_COLUMNS = 5


class _FacetTables(NamedTuple):
    """Read-only lookup tables for the subsets of a facet under its symmetry group."""

    images: Array  # [symmetry, byte index, byte value]: the image of that byte
    canonical: Array  # [word]: its minimum image
    canonizer: Array  # [word]: a symmetry that maps it to its minimum image
    representatives: Array  # the canonical words, ascending
    stabilizers: Array  # [representative, index]: the symmetries that fix it, terminated by -1
    by_size: Array  # all words, sorted by population count
    starts: Array  # [population count]: its offset in `by_size`


def enumerate_classes(column_count: int, row_count: int, part: int = 0, part_count: int = 1) -> Array:
    """Return the canonical words with ``row_count`` rows in one of ``part_count`` disjoint parts, ascending.

    >>> [len(enumerate_classes(3, row_count)) for row_count in range(1, 9)]
    [1, 3, 3, 6, 3, 3, 1, 1]
    """
    words = np.empty(1 << 15, np.int64)
    facets = _build_facet_tables(column_count)
    count = _list_classes(facets, column_count, row_count, part, part_count, words)
    if count > len(words):
        words = np.empty(count, np.int64)
        _list_classes(facets, column_count, row_count, part, part_count, words)
    return words[:count]


def expand_flips(words: Array, column_count: int) -> Array:
    """Return the flipped images of canonical ``words``, each once up to permuting columns, ascending."""
    budget = get_budget()
    facets = [build_zero_facet(column_count, bit) for bit in range(column_count)]
    images = words.astype(np.uint32)
    for bit, facet in enumerate(facets):
        images = np.append(images, (images & facet) << (1 << bit) | images >> (1 << bit) & facet)
    canonical = images.copy()
    for low_bit, high_bit in _list_transpositions(column_count):
        budget.raise_if_expired()
        distance = (1 << high_bit) - (1 << low_bit)
        swap_mask = (images ^ images >> distance) & (facets[high_bit] & ~facets[low_bit])
        images ^= swap_mask ^ swap_mask << distance
        np.minimum(canonical, images, out=canonical)
    return np.unique(canonical).astype(np.int64)


def _list_transpositions(count: int) -> list[tuple[int, int]]:
    """Return the swaps of Heap's algorithm, which visit every permutation of ``count`` items."""
    if count == 1:
        return []
    inner_swaps = _list_transpositions(count - 1)
    swaps = inner_swaps.copy()
    for index in range(count - 1):
        swaps += [(0 if count % 2 else index, count - 1), *inner_swaps]
    return swaps


@cache
def _build_facet_tables(column_count: int) -> _FacetTables:
    vertices = np.arange(1 << column_count - 1)
    labels = vertices[:, None] >> np.arange(column_count - 1) & 1
    permuted = np.array(
        [labels @ (1 << np.array(order, int)) for order in permutations(range(column_count - 1))]
    )
    mapped = np.zeros((permuted.size, 16), np.int64)
    mapped[:, vertices] = 1 << (permuted[:, None, :] ^ vertices[:, None]).reshape(-1, len(vertices))
    images = (mapped.reshape(-1, 2, 8) @ (np.arange(256) >> np.arange(8)[:, None] & 1)).astype(np.uint16)

    words = np.arange(1 << len(vertices))
    inverses = _find_inverses(mapped[:, vertices])
    canonical = np.zeros(len(words), np.uint16)
    canonizer = np.zeros(len(words), np.int16)
    seen = bytearray(len(words))
    representatives = []
    stabilizers = []
    while (upper := seen.find(0)) >= 0:
        orbit = images[:, 0, upper & 255] | images[:, 1, upper >> 8]
        canonical[orbit] = upper
        canonizer[orbit] = inverses
        np.frombuffer(seen, np.uint8)[orbit] = 1
        representatives.append(upper)
        fixing_symmetries = np.where(orbit == upper, np.arange(len(orbit)), -1)
        stabilizers.append(np.append(np.sort(fixing_symmetries)[::-1], -1))
    sizes = np.bitwise_count(words)
    starts = np.append(0, np.bincount(sizes).cumsum())
    by_size = sizes.argsort(kind="stable")
    return _FacetTables(
        images=images,
        canonical=canonical,
        canonizer=canonizer,
        representatives=np.array(representatives),
        stabilizers=np.array(stabilizers),
        by_size=by_size,
        starts=starts,
    )


def _find_inverses(mapped: Array) -> Array:
    """Return the index of each symmetry's inverse. ``mapped`` is [symmetry, vertex]: the image's bit."""
    index_by_permutation = {tuple(targets): symmetry for symmetry, targets in enumerate(mapped.tolist())}
    return np.array(
        [index_by_permutation[tuple(sources)] for sources in (1 << mapped.argsort(axis=1)).tolist()]
    )


@kernel
def _list_classes(
    facets: _FacetTables, column_count: int, row_count: int, part: int, part_count: int, words: Array
) -> int:
    """Write the canonical words to ``words`` (out) up to its capacity, and return their total count."""
    half = 1 << column_count - 1
    count = 0
    for upper_index in range(len(facets.representatives)):
        upper = facets.representatives[upper_index]
        size = row_count - count_word_bits(upper)
        if 0 <= size <= half:
            first_index = facets.starts[size] + (part + upper_index) % part_count
            for index in range(first_index, facets.starts[size + 1], part_count):
                word = upper << half | facets.by_size[index]
                if _is_canonical(facets, column_count, word, upper_index):
                    if count < len(words):
                        words[count] = word
                    count += 1
    return count


@inline
def _is_canonical(facets: _FacetTables, column_count: int, word: int, upper_index: int) -> bool:
    half = 1 << column_count - 1
    upper = word >> half
    lower = word & (1 << half) - 1
    for column in range(column_count - 1, -1, -1):
        # Exchange this column with the last, so that its two facets become the halves of the word.
        distance = half - (1 << column)
        swap_mask = (word ^ word >> distance) & ~get_zero_facet(column) & (1 << half) - 1
        swapped = word ^ swap_mask ^ swap_mask << distance
        one_facet = swapped >> half
        zero_facet = swapped & (1 << half) - 1
        if min(facets.canonical[one_facet], facets.canonical[zero_facet]) < upper:
            return False
        if facets.canonical[one_facet] == upper and _has_smaller_image(
            facets, upper_index, one_facet, zero_facet, lower
        ):
            return False
        if facets.canonical[zero_facet] == upper and _has_smaller_image(
            facets, upper_index, zero_facet, one_facet, lower
        ):
            return False
    return True


@subroutine
def _has_smaller_image(facets: _FacetTables, upper_index: int, tied: int, opposite: int, lower: int) -> bool:
    """Return whether a symmetry maps ``tied`` to the upper half and ``opposite`` below ``lower``."""
    mapped = _apply_symmetry(facets.images, facets.canonizer[tied], opposite)
    index = 0
    while facets.stabilizers[upper_index, index] >= 0:
        if _apply_symmetry(facets.images, facets.stabilizers[upper_index, index], mapped) < lower:
            return True
        index += 1
    return False


@inline
def _apply_symmetry(images: Array, symmetry: int, word: int) -> int:
    return to_signed(images[symmetry, 0, word & 255] | images[symmetry, 1, word >> 8])
