"""A lower bound on non-clashing sets, by Lagrangian relaxation of clique constraints.

A clique is a set of rows that must be pairwise distinguished, with the columns on which they vary. A row
*skips* a clique if its set has none of those columns. Two rows that skip it clash, so at most one may. Give
each clique a weight, and let each row choose the k columns that skip the least weight. If the rows still
skip more than the total weight, no sets of size k exist.

The weights are a dual solution of a linear program, found by multiplicative updates: a clique gains weight
when several rows skip it, and loses weight when none does. Cliques of low weight are deleted, and new ones
are separated from rows whose recent choices clash. Floats only guide the search: the proof is an integer sum.

Reference: Arora, Hazan and Kale, *The Multiplicative Weights Update Method*, Theory of Computing 8, 2012.
"""

from dataclasses import dataclass
from math import isqrt
from typing import NamedTuple

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.parallel import run_interruptible
from teachdim.runtime.primitives import Array, copy_array, draw_integer, fill_array, is_flag_set
from teachdim.solvers.bitset import (
    clear_bit,
    count_bits_along_axis,
    count_words,
    list_common_bits,
    pack_bits,
    set_bit,
    to_indices,
)
from teachdim.solvers.factorization import find_distinct_columns
from teachdim.solvers.non_clashing.local_search import NonClashingLocalSearch
from teachdim.solvers.status import EXHAUSTED, PAUSED, STAGNATED

#: The integer weight of a multiplier of 1.
_WEIGHT_SCALE = 10_000
#: How many passes' choices are stored for each row.
_HISTORY_LENGTH = 32
_BIT_MASKS = (1 << np.arange(32)).astype(np.int32)


@dataclass(frozen=True, kw_only=True)
class CliqueSettings:
    """The size limits of the clique bound."""

    initial_row_count: int = 400
    #: The size of the matrix of pairwise differences, which limits the row count.
    max_difference_words: int = 1 << 22
    #: The capacity of the pool. A small table may have four times as many per row, up to ``small_pool_size``.
    cliques_per_row: int = 32
    small_pool_size: int = 10_000


DEFAULT_SETTINGS = CliqueSettings()


class _Subproblem(NamedTuple):
    """The subset of the rows on which the bound is computed."""

    column_count: int
    #: [row, other, word]: the columns on which they differ, or ``exempt_mask`` if they cannot clash.
    differences: Array
    exempt_mask: Array  # [word]: the bit of a dummy column after the last
    is_transitive: bool  # no pair is exempt and no cell unknown, so compatibility with one member suffices
    nearest_rows: Array  # [row, rank]: all rows, by ascending distance
    selectable: Array  # [row, word]: the columns that its set may contain
    recent_choices: Array  # [row, pass, word], updated: a ring buffer of the columns that it chose


class _Cliques(NamedTuple):
    """The pool of clique constraints, which the kernel updates."""

    multipliers: Array  # [clique]: floats that sum to the row count; 0 for a free slot
    means: Array  # [clique]: a moving average of its multiplier
    trends: Array  # [clique]: a moving average of its skip count minus 1, which is the subgradient
    weights: Array  # [clique]: an integer proportional to its multiplier or its mean
    skip_counts: Array  # [clique]: how many rows skipped it in this pass
    column_masks: Array  # [clique, word]: the columns on which its rows vary
    memberships: Array  # [row, word]: a bitset of cliques
    index_buffer: Array  # [clique], scratch: one row's cliques, or a new clique's rows
    chosen_columns: Array  # [word], scratch: the columns that a new clique's rows have chosen
    rng: Array  # [1]
    pass_count: Array  # [1]


class _SelectionStack(NamedTuple):
    """Scratch arrays of the branch and bound for one row's columns."""

    skipped: Array  # [depth, index]: a list of the cliques that the chosen columns skip
    counts: Array  # [depth]: the length of that list
    totals: Array  # [depth]: its weight
    allowed: Array  # [depth, word]: the untried columns
    chosen: Array  # [depth, word]
    gains: Array  # [depth, column]: the weight that each untried column would save
    remaining_work: Array  # [1]


class CliqueBound:
    """Runs on the most active rows near the most active row, and doubles their number on stagnation."""

    def __init__(
        self, local_search: NonClashingLocalSearch, *, settings: CliqueSettings = DEFAULT_SETTINGS
    ) -> None:
        row_count, column_count = local_search.codes.shape
        self._local_search = local_search
        self._settings = settings
        self._row_count = 0
        self._max_row_count = min(
            row_count, isqrt(settings.max_difference_words // count_words(column_count + 1))
        )
        self._target_size = 0
        self._is_stagnated = True

    def set_target_size(self, target_size: int) -> None:
        """Set the size to prove infeasible. The local search must not be running."""
        if self._is_stagnated and self._row_count < self._max_row_count:
            self._extend_subproblem()
        if target_size != self._target_size:
            self._target_size = target_size
            self._cliques.pass_count[0] = 0
            self._is_stagnated = False

    def prove_infeasible(self, work_limit: int) -> bool:
        """Resume for about ``work_limit`` steps. True proves that all sets of the target size clash."""
        if self._is_stagnated:
            return False
        depth_count = self._target_size + 1
        word_count = len(self._problem.exempt_mask)
        padded_column_count = -(-self._problem.column_count // 32) * 32
        stack = _SelectionStack(
            skipped=np.zeros((depth_count, len(self._cliques.multipliers)), np.int64),
            counts=np.zeros(depth_count, np.int64),
            totals=np.zeros(depth_count, np.int64),
            allowed=np.zeros((depth_count, word_count), np.int64),
            chosen=np.zeros((depth_count, word_count), np.int64),
            gains=np.zeros((depth_count, padded_column_count), np.int32),
            remaining_work=np.array([work_limit]),
        )
        status = run_interruptible(
            _run_dual_ascent, self._problem, self._cliques, stack, get_budget().stop_flag
        )
        self._is_stagnated = status == STAGNATED
        return status == EXHAUSTED

    def list_weighted_cliques(self) -> list[tuple[list[int], int]]:
        """Return the proof after `prove_infeasible` succeeds: each clique's rows and integer weight."""
        weights = self._cliques.weights.tolist()
        members: list[list[int]] = [[] for _ in weights]
        for row, memberships in zip(self._rows.tolist(), self._cliques.memberships, strict=True):
            for clique in to_indices(memberships):
                members[clique].append(row)
        return [(rows, weight) for rows, weight in zip(members, weights, strict=True) if rows and weight]

    def _extend_subproblem(self) -> None:
        row_count = max(self._settings.initial_row_count, 2 * self._row_count)
        if 3 * row_count >= 2 * self._max_row_count:
            row_count = self._max_row_count
        codes = self._local_search.codes
        rows = self._local_search.sort_rows_by_activity()
        distances = (codes != codes[rows[0]]).sum(axis=1)[rows]
        nearest_ranks = np.argsort(distances, kind="stable")[: 2 * row_count]
        self._row_count = row_count
        self._rows = rows[np.sort(nearest_ranks)[:row_count]]
        self._problem = _build_subproblem(self._local_search, self._rows)
        capacity = self._settings.cliques_per_row * row_count
        capacity = max(capacity, min(4 * capacity, self._settings.small_pool_size))
        self._cliques = _create_cliques(self._problem, capacity)
        self._is_stagnated = False


def _build_subproblem(local_search: NonClashingLocalSearch, rows: Array) -> _Subproblem:
    budget = get_budget()
    columns = find_distinct_columns(local_search.codes[rows], local_search.positive)
    codes = local_search.codes[rows][:, columns]
    outcomes = local_search.outcomes[rows]

    def pack_with_dummy_column(flags: Array) -> Array:
        return pack_bits(np.pad(flags, [(0, 0), (0, 1)]))

    observed_mask = pack_with_dummy_column(codes >= 0)
    exempt_mask = pack_bits(np.arange(len(columns) + 1) == len(columns))
    differences = np.zeros((len(rows), *observed_mask.shape), np.int64)
    for bit in range(int(codes.max(initial=0)).bit_length()):  # `is_different`, on bit planes
        budget.raise_if_expired()
        plane = pack_with_dummy_column(codes >> bit & 1)
        differences |= (plane[:, None] ^ plane) & observed_mask[:, None] & observed_mask
    distances = count_bits_along_axis(differences)
    differences[(distances == 0) | (outcomes[:, None] == outcomes)] = exempt_mask
    tie_breakers = np.random.default_rng(0).permutation(len(rows))
    return _Subproblem(
        column_count=max(1, len(columns)),
        differences=differences,
        exempt_mask=exempt_mask,
        is_transitive=local_search.is_complete,
        nearest_rows=np.argsort(distances << 12 | tie_breakers),
        selectable=pack_with_dummy_column(local_search.selectable[rows][:, columns]),
        recent_choices=np.zeros((len(rows), _HISTORY_LENGTH, len(exempt_mask)), np.int64),
    )


def _create_cliques(problem: _Subproblem, capacity: int) -> _Cliques:
    row_count, word_count = problem.selectable.shape
    return _Cliques(
        multipliers=np.zeros(capacity),
        means=np.zeros(capacity),
        trends=np.zeros(capacity),
        weights=np.zeros(capacity, np.int64),
        skip_counts=np.zeros(capacity, np.int64),
        column_masks=np.zeros((capacity, word_count), np.int64),
        memberships=np.zeros((row_count, count_words(capacity)), np.int64),
        index_buffer=np.zeros(capacity, np.int64),
        chosen_columns=np.zeros(word_count, np.int64),
        rng=np.zeros(1, np.int64),
        pass_count=np.zeros(1, np.int64),
    )


@kernel
def _run_dual_ascent(
    problem: _Subproblem, cliques: _Cliques, stack: _SelectionStack, stop_flag: Array
) -> int:
    """Update ``cliques`` in passes over the rows, for sets as large as ``stack`` is deep.

    Returns `EXHAUSTED` if the weights prove that such sets clash, and otherwise `PAUSED` or `STAGNATED`.
    """
    while True:
        pass_index = cliques.pass_count[0]
        skipped_weight = 0
        uses_means = pass_index % 8 == 7  # the multipliers oscillate, so their means give a better bound
        total_weight = _set_weights(cliques, cliques.means if uses_means else cliques.multipliers)
        for row in range(len(problem.selectable)):
            row_cliques = cliques.index_buffer[
                : list_common_bits(cliques.memberships[row], cliques.memberships[row], cliques.index_buffer)
            ]
            chosen = problem.recent_choices[row, pass_index % _HISTORY_LENGTH]
            skipped_weight += _minimize_skipped_weight(
                cliques, stack, row_cliques, problem.selectable[row], chosen, stop_flag
            )
            if stack.remaining_work[0] < 0 or is_flag_set(stop_flag):
                return PAUSED
            for clique in row_cliques:
                cliques.skip_counts[clique] += not _has_intersection(cliques.column_masks[clique], chosen)
        if skipped_weight > total_weight:
            return EXHAUSTED
        # In runs that end in a proof, the relative gap shrinks like 5 / pass_index.
        if uses_means and (1.005 - skipped_weight / (total_weight + 1)) * pass_index > 25:
            return STAGNATED
        step_size = 0.8 / (1 + pass_index / 10) ** 0.5
        _add_cliques(problem, cliques, step_size / 12, stop_flag)
        _update_multipliers(cliques, step_size)
        stack.remaining_work[0] -= problem.differences.size * 4
        cliques.pass_count[0] += 1


@inline
def _set_weights(cliques: _Cliques, multipliers: Array) -> int:
    """Start a pass: round ``multipliers`` to integer weights, and return their total."""
    total = 0
    for clique in range(len(multipliers)):
        cliques.weights[clique] = int(_WEIGHT_SCALE * multipliers[clique])
        cliques.skip_counts[clique] = 0
        total += cliques.weights[clique]
    return total


@inline
def _update_multipliers(cliques: _Cliques, step_size: float) -> None:
    """Move each multiplier along its trend, normalize, and delete the cliques of least weight."""
    multipliers = cliques.multipliers
    total = 1e-9
    for clique in range(len(multipliers)):
        cliques.trends[clique] = (cliques.trends[clique] + min(cliques.skip_counts[clique] - 1, 3)) / 2
        multipliers[clique] *= 1 + step_size * cliques.trends[clique]
        total += multipliers[clique]
    for clique in range(len(multipliers)):
        multipliers[clique] *= len(cliques.memberships) / total
        cliques.means[clique] += (multipliers[clique] - cliques.means[clique]) * step_size / 4
        if 0 < multipliers[clique] < step_size / 150:
            multipliers[clique] = cliques.means[clique] = 0
            for row in range(len(cliques.memberships)):
                clear_bit(cliques.memberships[row], clique)


@inline
def _add_cliques(problem: _Subproblem, cliques: _Cliques, multiplier: float, stop_flag: Array) -> None:
    """Try a new clique at each row. Keep it if, on average, over one row skipped it in recent passes."""
    clique = 0
    for row in range(len(problem.selectable)):
        while clique < len(cliques.multipliers) and cliques.multipliers[clique] > 0:
            clique += 1
        if clique == len(cliques.multipliers) or is_flag_set(stop_flag):
            return
        column_mask = cliques.column_masks[clique]
        _select_clique_columns(problem, cliques, row, column_mask)
        members = cliques.index_buffer[: _list_members(problem, cliques, row, column_mask)]
        if _count_recent_skips(problem, members, column_mask) > _HISTORY_LENGTH:
            cliques.multipliers[clique] = multiplier
            cliques.trends[clique] = 0
            cliques.skip_counts[clique] = 1
            for member in members:
                set_bit(cliques.memberships[member], clique)


@inline
def _select_clique_columns(problem: _Subproblem, cliques: _Cliques, row: int, column_mask: Array) -> None:
    """Write the columns that distinguish ``row`` from a few near rows whose recent choices all clash."""
    chosen_columns = cliques.chosen_columns
    latest = cliques.pass_count[0] % _HISTORY_LENGTH
    is_greedy = draw_integer(cliques.rng, 16) == 0  # sparse tables need very large cliques
    fill_array(column_mask, 0)
    copy_array(problem.exempt_mask, chosen_columns)
    _add_members(chosen_columns, problem.recent_choices[row, latest])
    for other in problem.nearest_rows[row]:
        difference = problem.differences[row, other]
        if _has_intersection(difference, chosen_columns) or (not is_greedy and draw_integer(cliques.rng, 3)):
            continue
        for age in range(_HISTORY_LENGTH):
            chosen = problem.recent_choices[other, latest - age]
            if not _has_intersection(chosen, difference) and not _has_intersection(chosen, column_mask):
                _add_members(chosen_columns, chosen)
                _add_members(column_mask, difference)
                if not is_greedy and draw_integer(cliques.rng, 3) == 0:
                    return
                break


@inline
def _list_members(problem: _Subproblem, cliques: _Cliques, row: int, column_mask: Array) -> int:
    """List ``row`` and other rows such that any two differ, and only within ``column_mask``."""
    cliques.index_buffer[0] = row
    count = 1
    for other in range(len(problem.selectable)):
        if _is_subset(problem.differences[row, other], column_mask):
            is_compatible = True
            end = 1 if problem.is_transitive else count
            for member in cliques.index_buffer[1:end]:
                is_compatible = is_compatible and _is_subset(problem.differences[other, member], column_mask)
            cliques.index_buffer[count] = other
            count += is_compatible
    return count


@inline
def _count_recent_skips(problem: _Subproblem, members: Array, column_mask: Array) -> int:
    skips = 0
    for member in members:
        for age in range(_HISTORY_LENGTH):
            skips += not _has_intersection(problem.recent_choices[member, age], column_mask)
    return skips


@inline
def _minimize_skipped_weight(
    cliques: _Cliques,
    stack: _SelectionStack,
    row_cliques: Array,
    selectable: Array,
    best_columns: Array,
    stop_flag: Array,
) -> int:
    """Return the least weight that one row can skip, by branch and bound, and write ``best_columns``."""
    max_size = len(stack.counts) - 1
    depth = 0
    copy_array(selectable, stack.allowed[0])
    fill_array(best_columns, 0)
    _enter_depth(cliques, stack, 0, row_cliques)
    min_weight = stack.totals[0]
    while max_size and depth >= 0 and stack.remaining_work[0] >= 0 and not is_flag_set(stop_flag):
        column, gain, second_gain = _find_two_best_gains(stack.gains[depth])
        stack.remaining_work[0] -= stack.gains.shape[1]
        if gain == 0 or stack.totals[depth] - gain - second_gain * (max_size - depth - 1) >= min_weight:
            depth -= 1
            continue
        stack.gains[depth, column] = 0
        clear_bit(stack.allowed[depth], column)
        copy_array(stack.chosen[depth], stack.chosen[depth + 1])
        set_bit(stack.chosen[depth + 1], column)
        if stack.totals[depth] - gain < min_weight:
            min_weight = stack.totals[depth] - gain
            copy_array(stack.chosen[depth + 1], best_columns)
        if depth + 1 == max_size:
            depth -= 1
        else:
            depth += 1
            copy_array(stack.allowed[depth - 1], stack.allowed[depth])
            _enter_depth(cliques, stack, depth, stack.skipped[depth - 1, : stack.counts[depth - 1]])
    return min_weight


@subroutine
def _enter_depth(cliques: _Cliques, stack: _SelectionStack, depth: int, candidates: Array) -> None:
    """List the ``candidates`` that are still skipped at ``depth``, and compute each column's gain."""
    gains = stack.gains[depth]
    skipped = stack.skipped[depth]
    count = 0
    total = 0
    fill_array(gains, 0)
    for clique in candidates:
        skipped[count] = clique
        count += not _has_intersection(cliques.column_masks[clique], stack.chosen[depth])
    for clique in skipped[:count]:
        weight = np.int32(cliques.weights[clique])
        total += cliques.weights[clique]
        for half in range(len(gains) >> 5):  # 32 columns at a time, in a loop that vectorises
            word = cliques.column_masks[clique, half >> 1] & stack.allowed[depth, half >> 1]
            columns = np.int32(word >> 32 * (half & 1))
            part = gains[32 * half :]
            for bit in range(32 if columns else 0):
                part[bit] += weight if np.int32(columns & _BIT_MASKS[bit]) else np.int32(0)
    stack.counts[depth] = count
    stack.totals[depth] = total
    stack.remaining_work[0] -= 3 * len(candidates) + count * (len(gains) >> 3) + 20


@inline
def _find_two_best_gains(gains: Array) -> tuple[int, int, int]:
    """Return the column with the largest gain, that gain, and the second largest gain."""
    best = 0
    gain = 0
    second = 0
    for column in range(len(gains)):
        if gains[column] > second:
            second = min(gain, gains[column])
            if gains[column] > gain:
                best = column
                gain = gains[column]
    return best, gain, second


@inline
def _has_intersection(first: Array, second: Array) -> bool:
    shared = first[0] & second[0]
    word = 1
    while word < len(first) and not shared:
        shared = first[word] & second[word]
        word = word + 1
    return shared != 0


@inline
def _is_subset(inner: Array, outer: Array) -> bool:
    outside = inner[0] & ~outer[0]
    word = 1
    while word < len(inner) and not outside:
        outside = inner[word] & ~outer[word]
        word = word + 1
    return outside == 0


@inline
def _add_members(target: Array, source: Array) -> None:
    for word in range(len(target)):
        target[word] |= source[word]
