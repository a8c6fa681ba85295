"""The largest shattered set: the driver over set sizes, and its implementation for dense tables.

Upper bounds come from the columns' minority counts and from a chain cover of the rows. On a dense table, each
size gets short complete searches (*probes*) and beam searches on one thread, then a complete parallel search.

Reference: Vapnik and Chervonenkis, *On the Uniform Convergence of Relative Frequencies of Events to Their
Probabilities*, 1971.
"""

import logging
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from math import comb
from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.offloading import create_cluster_budget, get_partition_factor, run_task
from teachdim.runtime.parallel import find_first_result, run_interruptible
from teachdim.runtime.primitives import Array, mix_hash
from teachdim.solvers.bitset import count_word_bits, pack_bits
from teachdim.solvers.packed_table import find_contradicting_rows
from teachdim.solvers.shattering.search import (
    COMPLETE_SEARCH,
    ShatteringStack,
    create_shattering_stack,
    find_shattered_set,
)
from teachdim.solvers.status import EXHAUSTED, FOUND, INFINITE_COST, PAUSED

logger = logging.getLogger(__name__)

#: A column's sort key is its minority count, then a hash of its labels, then its index.
_COLUMN_BITS = 23
_HASH_BITS = 17
#: [size - 1]: each column of a shattered set of that size has this many rows with either label.
_MIN_MINORITY_COUNTS = 1 << np.arange(_COLUMN_BITS + 1)
#: The fields of the statistics that `_copy_distinct_columns` writes.
_COLUMN, _MINORITY_COUNT, _POSITIVE_COUNT = range(3)


@dataclass(frozen=True, kw_only=True)
class ShatteringSettings:
    """The tuning constants of the search for a shattered set."""

    #: How many ranges of first columns each thread gets, for load balancing.
    ranges_per_thread: int = 24
    #: A dense table of fewer words is first probed at each size, from the largest down.
    max_top_down_words: int = 50_000
    #: For each round, the node limits of its probe, and of the beam searches that follow if that pauses.
    node_limits: tuple[tuple[int, int], ...] = ((1_500, 100_000), (60_000, 4_000_000))
    #: The beam searches are also limited to this fraction of the estimated size of the search tree.
    beam_node_fraction: float = 1 / 8
    #: A search of fewer nodes times words runs on the calling thread, which blocks Ctrl-C.
    max_inline_work: int = 300_000_000


DEFAULT_SETTINGS = ShatteringSettings()


class ShatteringSolver(ABC):
    """Maximizes the size of a shattered set. The incumbent of ``bounds`` is a list of columns.

    ``columns`` are sorted by ``minority_counts``: the number of rows that have a column's rarer label.
    """

    def __init__(self, columns: Array, minority_counts: Array, settings: ShatteringSettings) -> None:
        self._columns = columns
        self._settings = settings
        #: [size - 1]: the first index whose minority count is sufficient for a set of that size.
        self._first_indices = minority_counts.searchsorted(_MIN_MINORITY_COUNTS).tolist()
        upper = 0
        while self._first_indices[upper] + upper < len(columns):
            upper += 1
        incumbent = [columns.item(-1)] if upper else []
        self.bounds = Bounds(lower=len(incumbent), upper=upper, incumbent=incumbent, maximize=True)

    def solve(self) -> None:
        """Tighten ``bounds`` until they meet or the budget expires."""
        while not self.bounds.is_solved and not get_budget().expired:
            self._decide_size(self.bounds.lower + 1)
            logger.debug("vcd: bounds %s", self.bounds)

    def _decide_size(self, target_size: int) -> None:
        self._search_in_parallel(target_size, len(self._columns))

    def _search_in_parallel(self, target_size: int, last: int) -> None:
        """Try the indices below ``last`` for the first column, in descending order."""
        first = self._first_indices[target_size - 1]
        boundary_count = self._settings.ranges_per_thread * get_partition_factor()
        boundaries = np.unique(np.linspace(first, last, boundary_count).astype(int))

        def search_range(index_range: tuple[int, int]) -> list[int] | None:
            start, end = index_range
            get_budget().report_progress(f"vcd {target_size}?", last - end, last - first)
            return self._search_range(target_size, start, end)

        with create_cluster_budget(self._estimate_range_work(target_size)):
            solution = find_first_result(search_range, list(pairwise(boundaries.tolist()))[::-1])
        if solution:
            self.bounds.update_incumbent(target_size, solution)
        elif not get_budget().expired:
            self.bounds.tighten_upper(target_size - 1)

    def _estimate_range_work(self, target_size: int) -> int:
        """Return the work of `_search_range` as a task, or 0 if it is always a plain call."""
        return 0

    @abstractmethod
    def _search_range(self, target_size: int, first: int, last: int) -> list[int] | None:
        """Return ``target_size`` shattered columns whose first index is in ``range(first, last)``."""


class _PausedProbe(NamedTuple):
    resume_index: int  # the end of the range of first indices that remains
    node_counts: list[int]  # [depth]


class DenseShatteringSolver(ShatteringSolver):
    """Searches the bit planes of a matrix of label codes."""

    def __init__(
        self, codes: Array, has_unknown_cells: bool, *, settings: ShatteringSettings = DEFAULT_SETTINGS
    ) -> None:
        bits = find_contradicting_rows(codes, 0)[None]
        if has_unknown_cells:
            bits = np.stack([bits[0], find_contradicting_rows(codes, 1)])
        keys = np.empty(codes.shape[1], np.int64)
        _compute_sort_keys(bits, len(codes), keys)
        keys.sort()
        sorted_bits = np.empty(bits.shape, np.int64)
        statistics = np.zeros((3, len(keys)), np.int64)
        column_count = _copy_distinct_columns(bits, len(codes), keys, sorted_bits, statistics)
        super().__init__(
            statistics[_COLUMN, :column_count], statistics[_MINORITY_COUNT, :column_count], settings
        )
        self._codes = codes
        self._bits = sorted_bits[:, :, :column_count]
        self._positive_counts = statistics[_POSITIVE_COUNT, :column_count]
        self._stack: ShatteringStack | None = None
        #: For a target size, the last probe that paused.
        self._paused_probes: dict[int, _PausedProbe] = {}

    def solve(self) -> None:
        bounds = self.bounds
        # Sizes that are too large fail fast, so an easy table is solved soonest from the top down.
        probe_limit, _ = self._settings.node_limits[0]
        target_size = bounds.upper if self._bits.size < self._settings.max_top_down_words else 0
        while target_size > bounds.lower:
            self._run_search(target_size, probe_limit, COMPLETE_SEARCH)
            target_size -= 1
        if bounds.is_solved:
            return
        if len(self._bits) == 1:
            chain_count = _count_chains(self._codes, comb(bounds.upper, bounds.upper // 2))
            while comb(bounds.upper, bounds.upper // 2) > chain_count:
                bounds.tighten_upper(bounds.upper - 1)
        super().solve()

    def _decide_size(self, target_size: int) -> None:
        """Alternate probes with beam searches of doubling width, then search the remainder in parallel."""
        beam_width = 2
        beam_nodes = 0
        for index, (probe_limit, beam_limit) in enumerate(self._settings.node_limits):
            is_repeated = index == 0 and target_size in self._paused_probes
            if not is_repeated and self._run_search(target_size, probe_limit, COMPLETE_SEARCH) != PAUSED:
                return
            node_counts = self._paused_probes[target_size].node_counts
            if index == 0 and node_counts.index(max(node_counts)) < target_size - 3:
                continue  # most branches end far above the leaves, so a set is unlikely
            tree_size = self._estimate_tree_size(target_size)
            node_limit = min(beam_limit, int(tree_size * self._settings.beam_node_fraction))
            while beam_nodes < node_limit and beam_width < len(self._columns):
                if self._run_search(target_size, node_limit - beam_nodes, beam_width) == FOUND:
                    return
                beam_nodes += sum(self._list_node_counts(target_size))
                beam_width *= 2
        self._search_in_parallel(target_size, self._paused_probes[target_size].resume_index)

    def _estimate_tree_size(self, target_size: int) -> float:
        """Extrapolate from the columns of the last probe to all. A node of depth d has d + 1 columns."""
        probe = self._paused_probes[target_size]
        feasible_count = len(self._columns) - self._first_indices[target_size - 1]
        column_ratio = feasible_count / (len(self._columns) - probe.resume_index + 1)
        return sum(count * column_ratio ** (depth + 1) for depth, count in enumerate(probe.node_counts))

    def _list_node_counts(self, target_size: int) -> list[int]:
        assert self._stack is not None
        return self._stack.frames["node_count"][:target_size].tolist()

    def _run_search(self, target_size: int, node_limit: int, beam_width: int) -> int:
        """Search on one thread, record the result, and return its status. A complete search resumes."""
        stack = self._stack
        if stack is None or len(stack.frames) < target_size:
            stack = create_shattering_stack(self._bits, self._positive_counts, len(self._codes), target_size)
            self._stack = stack
        is_complete = beam_width == COMPLETE_SEARCH
        first = self._first_indices[target_size - 1]
        last = len(self._columns)
        max_inline_nodes = 1 + self._settings.max_inline_work // self._bits.size
        if is_complete:
            node_limit = min(node_limit, max_inline_nodes)  # a longer search belongs on all threads
            if probe := self._paused_probes.get(target_size):
                last = probe.resume_index
        solution = np.empty(target_size, np.int64)
        stop_flag = get_budget().stop_flag
        arguments = (stack, target_size, first, last, node_limit, beam_width, solution, stop_flag)
        if node_limit <= max_inline_nodes:
            status = find_shattered_set(*arguments)
        else:
            status = run_interruptible(find_shattered_set, *arguments)
        if status == FOUND:
            self.bounds.update_incumbent(target_size, self._columns[solution].tolist())
        elif is_complete and status == EXHAUSTED:
            self.bounds.tighten_upper(target_size - 1)
        elif is_complete:
            self._paused_probes[target_size] = _PausedProbe(
                resume_index=stack.frames["chosen_index"].item(0) + 1,
                node_counts=self._list_node_counts(target_size),
            )
        return status

    def _estimate_range_work(self, target_size: int) -> int:
        """Assume that pruning removes the last two levels of the search tree."""
        return comb(len(self._columns), max(1, target_size - 2)) * len(self._codes) // 64

    def _search_range(self, target_size: int, first: int, last: int) -> list[int] | None:
        shared = (self._bits, self._positive_counts)
        arguments = (*shared, len(self._codes), target_size, range(first, last))
        indices = run_task(
            _search_dense_range, *arguments, shared=shared, work=self._estimate_range_work(target_size)
        )
        return None if indices is None else self._columns[indices].tolist()


def _search_dense_range(
    bits: Array, positive_counts: Array, row_count: int, target_size: int, first_indices: range
) -> Array | None:
    """Return the indices of ``target_size`` shattered columns, the first of which is in ``first_indices``."""
    first = first_indices.start
    stack = create_shattering_stack(bits[:, :, first:], positive_counts[first:], row_count, target_size)
    solution = np.empty(target_size, np.int64)
    stop_flag = get_budget().stop_flag
    status = find_shattered_set(
        stack, target_size, 0, len(first_indices), INFINITE_COST, COMPLETE_SEARCH, solution, stop_flag
    )
    return first + solution if status == FOUND else None


def _count_chains(codes: Array, cutoff: int) -> int:
    """Return the size of a greedy cover of the rows by chains under inclusion, or ``cutoff`` if larger.

    On k shattered columns, the rows with k // 2 positive labels form an antichain, so each needs a chain.
    """
    if len(codes) > 2 * codes.shape[1]:  # a tall table has many chains, and is slow to cover
        return cutoff
    budget = get_budget()
    chain_maxima: list[int] = []
    for row in sorted((int.from_bytes(words) for words in pack_bits(codes > 0)), key=int.bit_count):
        for index, maximum in enumerate(chain_maxima):
            if maximum | row == row:
                chain_maxima[index] = row
                break
        else:
            chain_maxima.append(row)
        if len(chain_maxima) == cutoff or budget.expired:
            return cutoff
    return len(chain_maxima)


@kernel
def _compute_sort_keys(bits: Array, row_count: int, keys: Array) -> None:
    """Write ``keys[column]`` for ``bits[plane, word, column]``."""
    for column in range(len(keys)):
        positive_count = negative_count = digest = 0
        for word in range(bits.shape[1]):
            positives = bits[0, word, column]
            negatives = _get_negative_rows(bits, row_count, word, column)
            positive_count += count_word_bits(positives)
            negative_count += count_word_bits(negatives)
            digest = digest * 31 + positives * negatives  # symmetric, so that complements sort together
        digest = mix_hash(digest) >> 40 & (1 << _HASH_BITS) - 1
        keys[column] = (min(positive_count, negative_count) << _HASH_BITS | digest) << _COLUMN_BITS | column


@kernel
def _copy_distinct_columns(
    bits: Array, row_count: int, keys: Array, sorted_bits: Array, statistics: Array
) -> int:
    """Copy the columns in the order of ``keys``, without duplicates and complements, and return their count.

    ``sorted_bits`` has the shape of ``bits``. ``statistics[field, index]`` must be zero on entry.
    """
    column_count = 0
    for key in keys:
        column = key & (1 << _COLUMN_BITS) - 1
        if column_count and _is_duplicate_column(
            bits, row_count, column, statistics[_COLUMN, column_count - 1]
        ):
            continue
        statistics[_COLUMN, column_count] = column
        statistics[_MINORITY_COUNT, column_count] = key >> _HASH_BITS + _COLUMN_BITS
        for word in range(bits.shape[1]):
            statistics[_POSITIVE_COUNT, column_count] += count_word_bits(bits[0, word, column])
            sorted_bits[0, word, column_count] = bits[0, word, column]
            sorted_bits[-1, word, column_count] = bits[-1, word, column]
        column_count += 1
    return column_count


@inline
def _is_duplicate_column(bits: Array, row_count: int, column: int, other: int) -> bool:
    """Return whether ``column`` equals ``other`` or its complement."""
    is_equal = is_complement = True
    for word in range(bits.shape[1]):
        positives = bits[0, word, column]
        negatives = _get_negative_rows(bits, row_count, word, column)
        other_positives = bits[0, word, other]
        other_negatives = _get_negative_rows(bits, row_count, word, other)
        is_equal &= (positives == other_positives) & (negatives == other_negatives)
        is_complement &= (positives == other_negatives) & (negatives == other_positives)
        if not (is_equal | is_complement):
            return False
    return True


@inline
def _get_negative_rows(bits: Array, row_count: int, word: int, column: int) -> int:
    row_mask = -1 if row_count - 64 * word >= 64 else (1 << (row_count & 63)) - 1
    return bits[1, word, column] if len(bits) == 2 else ~bits[0, word, column] & row_mask
