"""Simulated annealing for a union of orbits with a small VC dimension and a large rtd.

The method is that of Kirkpatrick, Gelatt and Vecchi (1983), at a fixed temperature per run. A *pattern* is a
column set with a labelling. vcd <= d if every set of d + 1 columns has an unrealized pattern, and rtd >= k
if no pattern on k - 1 columns is realized by exactly one row. The energy counts violations of both kinds. It
also rewards patterns with several rows, since the empty class would otherwise be optimal.

An orbit is stored as a bitset of the patterns that it realizes. One column set represents its whole orbit.
"""

from math import log
from random import Random
from typing import NamedTuple

import numpy as np

from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.primitives import Array, draw_integer, fill_array, is_flag_set
from teachdim.solvers.bitset import count_bits, count_word_bits, count_words, find_lowest_bit

_MAX_WIDTH = 6  # the patterns of one set of columns must fit in a word
_MAX_WORDS = 1 << 22
_WORK_LIMIT = 300_000_000  # words read per run
_MAX_SHATTERED_SETS = 8
# Energy terms in units of the temperature: per shattered set, and per pattern with several rows.
_SHATTERING_PENALTY = 1.75
_SHARING_REWARD = 0.075


class OrbitPatterns(NamedTuple):
    """Bitsets of realized patterns, with shape [orbit, word], or [word] for a union of orbits."""

    vc_patterns: Array  # patterns on the sets that must not be shattered
    once: Array  # patterns on the sets that must not be teaching sets
    twice: Array  # the patterns in `once` that several rows realize
    width: int  # the size of the sets in `vc_patterns`


def build_orbit_patterns(orbits: Array, vcd: int, rtd: int) -> OrbitPatterns | None:
    """Return the patterns for the goals ``vcd`` and ``rtd``, or None if they exceed the size limits.

    ``orbits`` is [orbit, index]: the rows of each orbit of a column permutation group, ascending, with -1
    for a duplicate.
    """
    sizes = np.bitwise_count(orbits[:, 0])
    vc_sets = orbits[sizes == vcd + 1, 0]
    teaching_sets = orbits[sizes == rtd - 1, 0]
    vc_word_count = count_words(len(vc_sets) << vcd + 1)
    teaching_word_count = count_words(len(teaching_sets) << rtd - 1)
    if max(vcd + 1, rtd - 1) > _MAX_WIDTH or len(orbits) * (vc_word_count + teaching_word_count) > _MAX_WORDS:
        return None
    vc_patterns, unused = np.zeros((2, len(orbits), vc_word_count), np.int64)
    once, twice = np.zeros((2, len(orbits), teaching_word_count), np.int64)
    _mark_patterns(orbits, vc_sets, vc_patterns, unused)
    _mark_patterns(orbits, teaching_sets, once, twice)
    return OrbitPatterns(vc_patterns=vc_patterns, once=once, twice=twice, width=vcd + 1)


def anneal_orbits(
    patterns: OrbitPatterns, group_size: int, rng: Random, stop_flag: Array
) -> tuple[list[int], int]:
    """Return the indices of orbits whose union meets both goals (empty on failure), and the proposal count.

    A move changes patterns in proportion to ``group_size``, so the temperature is drawn in proportion too.
    """
    union = OrbitPatterns(
        vc_patterns=patterns.vc_patterns[0].copy(),
        once=patterns.once[0].copy(),
        twice=patterns.twice[0].copy(),
        width=patterns.width,
    )
    members = np.arange(len(patterns.once))
    temperature = group_size * rng.uniform(0.25, 0.45)
    count, proposal_count = _run_annealing(
        patterns, union, members, temperature, np.array([rng.getrandbits(63)]), stop_flag
    )
    return members[:count].tolist(), proposal_count


@kernel
def _mark_patterns(orbits: Array, sets: Array, once: Array, twice: Array) -> None:
    """Fill ``once`` and ``twice`` (out, [orbit, word]) for the column masks in ``sets``."""
    for orbit in range(len(orbits)):
        for set_index in range(len(sets)):
            for row in orbits[orbit]:
                if row >= 0:
                    pattern = set_index
                    columns = sets[set_index]
                    while columns:
                        pattern = 2 * pattern + (row >> find_lowest_bit(columns) & 1)
                        columns &= columns - 1
                    twice[orbit, pattern >> 6] |= once[orbit, pattern >> 6] & 1 << (pattern & 63)
                    once[orbit, pattern >> 6] |= 1 << (pattern & 63)


@kernel
def _run_annealing(
    patterns: OrbitPatterns,
    union: OrbitPatterns,
    members: Array,
    temperature: float,
    rng: Array,
    stop_flag: Array,
) -> tuple[int, int]:
    """Add, exchange or remove one orbit per move. Return the orbit count (0 on failure) and proposal count.

    ``members`` (in/out) is a permutation of the orbits whose prefix is the class. ``union`` is scratch.
    """
    count = 0
    energy = np.inf
    work = 0
    proposal_count = 0
    while work < _WORK_LIMIT and not is_flag_set(stop_flag):
        move = draw_integer(rng, 8)
        proposal_count += 1
        removes = count > 1 and move >= 3
        adds = count < len(members) and (count <= 1 or move < 7)
        if removes:
            _swap_members(members, count - 1, draw_integer(rng, count))
        retained_count = count - removes
        added_index = count + draw_integer(rng, len(members) - count) if adds else retained_count
        if adds:
            _swap_members(members, retained_count, added_index)
        work += (count + 4) * (len(union.vc_patterns) + len(union.once))
        shattered = _count_shattered_sets(patterns, union, members, retained_count + adds)
        if shattered <= _MAX_SHATTERED_SETS:
            unique, shared = _count_teaching_patterns(patterns, union, members, retained_count + adds)
            if shattered == unique == 0:
                return retained_count + adds, proposal_count
            proposed = unique / temperature + _SHATTERING_PENALTY * shattered - _SHARING_REWARD * shared
            if proposed <= energy - log((1 + draw_integer(rng, 1 << 20)) / (1 << 20)):
                count = retained_count + adds
                energy = proposed
                continue
        if adds:
            _swap_members(members, retained_count, added_index)
    return 0, proposal_count


@inline
def _count_shattered_sets(patterns: OrbitPatterns, union: OrbitPatterns, members: Array, count: int) -> int:
    fill_array(union.vc_patterns, 0)
    for index in range(count):
        orbit = members[index]
        for word in range(len(union.vc_patterns)):
            union.vc_patterns[word] |= patterns.vc_patterns[orbit, word]
    low_bits = 1
    for power in range(patterns.width, _MAX_WIDTH):
        low_bits |= low_bits << (1 << power)
    high_bits = low_bits << (1 << patterns.width) - 1
    shattered = 0
    for realized in union.vc_patterns:
        # The carry reaches a set's high bit only if all its patterns are realized.
        shattered += count_word_bits((realized & ~high_bits) + low_bits & realized & high_bits)
    return shattered


@inline
def _count_teaching_patterns(
    patterns: OrbitPatterns, union: OrbitPatterns, members: Array, count: int
) -> tuple[int, int]:
    """Return the numbers of patterns with exactly one row and with several rows."""
    fill_array(union.once, 0)
    fill_array(union.twice, 0)
    for index in range(count):
        orbit = members[index]
        for word in range(len(union.once)):
            union.twice[word] |= patterns.twice[orbit, word] | union.once[word] & patterns.once[orbit, word]
            union.once[word] |= patterns.once[orbit, word]
    return count_bits(union.once) - count_bits(union.twice), count_bits(union.twice)


@inline
def _swap_members(members: Array, first: int, second: int) -> None:
    members[first], members[second] = members[second], members[first]
