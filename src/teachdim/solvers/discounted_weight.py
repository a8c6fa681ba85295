"""The total weight of some items, each multiplied by a discount for every chosen column that covers it.

The search is the branch and bound of `teachdim.solvers.subset_search`, as a resumable kernel with two more
lower bounds. It runs on floats, and prunes only beyond their rounding error.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.primitives import Array, copy_array, fill_array, make_record_dtype
from teachdim.solvers.status import EXHAUSTED, FOUND, PAUSED
from teachdim.solvers.subset_search import Objective

_TOLERANCE = 1e-9
#: Work is counted in cells of the table.
_WORK_BETWEEN_POLLS = 30_000_000
_WORK_PER_ITEM = 8

_PROGRESS = make_record_dtype("depth work")
_FRAME = make_record_dtype("is_expanded candidate_count sorted_count tried_count")


class _SearchArrays(NamedTuple):
    """The input and the stack of `_search_columns`. There is a frame for each column to choose."""

    covered_items: Array  # [column, item], input
    covering_columns: Array  # [item, column], input: its transpose
    discounts: Array  # [count], input: the powers of the discount
    cutoff: float
    progress: Array  # [1] of _PROGRESS
    frames: Array  # [depth] of _FRAME
    values: Array  # [depth]: the sum of the weights
    weights: Array  # [depth, item]. Depth 0 is input, as in the next two
    cover_counts: Array  # [depth, item]: the untried candidates that cover the item
    candidates: Array  # [depth, index]: columns, of which the first ones are sorted by covered weight
    covered_weights: Array  # [depth, column]


class DiscountedWeight(Objective[Array]):
    """``is_covered`` is ``[item, column]``. A state is the weight of each item."""

    tolerance = _TOLERANCE

    def __init__(self, is_covered: Array, weights: Array, discount: float) -> None:
        self._covering_columns = np.ascontiguousarray(is_covered)
        self._covered_items = np.ascontiguousarray(is_covered.T)
        self._cover_counts = is_covered.sum(axis=1)
        self._discount = discount
        self.columns = np.flatnonzero(self._covered_items.any(axis=1))
        self.root = weights
        self.min_value = self.get_value(weights * discount**self._cover_counts) * (1 - _TOLERANCE)

    def get_value(self, state: Array) -> float:
        return state.sum().item()

    def add_column(self, state: Array, column: int) -> Array:
        return np.where(self._covered_items[column], state * self._discount, state)

    def compute_gains(self, state: Array, columns: Array) -> Array:
        # Unlike a matrix product, `einsum` rounds alike on any number of threads.
        return np.einsum("ci,i->c", self._covered_items[columns], state) * (1 - self._discount)

    def iter_subsets(self, size: int, cutoff: float, work_limit: int) -> Iterator[list[int] | None]:
        """Yield the sets of ``size`` columns whose value is at most ``cutoff``, within the tolerance.

        If ``work_limit`` or the budget ends the enumeration, the last item is None.
        """
        column_count, item_count = self._covered_items.shape
        search = _SearchArrays(
            covered_items=self._covered_items,
            covering_columns=self._covering_columns,
            discounts=self._discount ** np.arange(size + 1),
            cutoff=cutoff,
            progress=np.zeros(1, _PROGRESS),
            frames=np.zeros(size, _FRAME),
            values=np.empty(size),
            weights=np.empty((size, item_count)),
            cover_counts=np.empty((size, item_count), np.int32),
            candidates=np.empty((size, len(self.columns)), np.int64),
            covered_weights=np.empty((size, column_count)),
        )
        search.weights[0] = self.root
        search.cover_counts[0] = self._cover_counts
        search.candidates[0] = self.columns
        search.frames["candidate_count"][0] = len(self.columns)
        while (work := search.progress["work"].item()) < work_limit and not get_budget().expired:
            status = _search_columns(search, min(work_limit, work + _WORK_BETWEEN_POLLS))
            if status == EXHAUSTED:
                return
            if status == FOUND:
                yield search.candidates[np.arange(size), search.frames["tried_count"] - 1].tolist()
        yield None


@kernel
def _search_columns(search: _SearchArrays, work_limit: int) -> int:
    """Return `FOUND` when the frames' last tried candidates are the next set, or `EXHAUSTED` or `PAUSED`."""
    progress = search.progress[0]
    while progress.work < work_limit:
        depth = progress.depth
        frame = search.frames[depth]
        missing_count = len(search.frames) - depth
        if not frame.is_expanded:
            _expand_frame(search, depth)
            progress.work += search.covered_items.size
        progress.work += _WORK_PER_ITEM * search.weights.shape[1] + frame.candidate_count
        is_too_short = frame.tried_count + missing_count > frame.candidate_count
        if is_too_short or _exceeds_cutoff(search, depth, missing_count):
            if depth == 0:
                return EXHAUSTED
            progress.depth -= 1
            continue
        frame.tried_count += 1
        if missing_count == 1:
            return FOUND
        _push_frame(search, depth)
        progress.depth += 1
    return PAUSED


@inline
def _expand_frame(search: _SearchArrays, depth: int) -> None:
    frame = search.frames[depth]
    frame.is_expanded = 1
    frame.sorted_count = 0
    frame.tried_count = 0
    covered_weights = search.covered_weights[depth]
    fill_array(covered_weights, 0)
    value = 0.0
    for item in range(search.weights.shape[1]):
        weight = search.weights[depth, item]
        value += weight
        is_covering = search.covering_columns[item]
        for column in range(len(covered_weights)):
            covered_weights[column] += weight if is_covering[column] else 0.0
    search.values[depth] = value


@inline
def _exceeds_cutoff(search: _SearchArrays, depth: int, size: int) -> bool:
    """Return whether a lower bound shows that no ``size`` of the untried candidates reach the cutoff."""
    frame = search.frames[depth]
    candidates = search.candidates[depth]
    covered_weights = search.covered_weights[depth]
    max_covered_weight = 0.0
    for index in range(frame.tried_count, frame.tried_count + size):
        if index == frame.sorted_count:  # a selection sort, since most frames try only a few candidates
            best = index
            for other in range(index + 1, frame.candidate_count):
                if covered_weights[candidates[other]] > covered_weights[candidates[best]]:
                    best = other
            candidates[index], candidates[best] = candidates[best], candidates[index]
            frame.sorted_count += 1
        max_covered_weight += covered_weights[candidates[index]] * (1 + _TOLERANCE)

    # Gains only shrink. By Jensen's inequality, the best case is that all items are covered equally often.
    value = search.values[depth]
    discount = search.discounts[1]
    bound = value * (1 - _TOLERANCE) - max_covered_weight * (1 - discount)
    if size == 1 or bound > search.cutoff or value == 0:
        return bound > search.cutoff
    if value * discount ** (max_covered_weight / value) * (1 - _TOLERANCE) > search.cutoff:
        return True
    bound = 0.0  # the value if each item could choose its own columns
    for item in range(search.weights.shape[1]):
        bound += search.weights[depth, item] * search.discounts[min(search.cover_counts[depth, item], size)]
    return bound * (1 - _TOLERANCE) > search.cutoff


@inline
def _push_frame(search: _SearchArrays, depth: int) -> None:
    """Choose the last tried candidate. The child may add only the later ones."""
    frame = search.frames[depth]
    child = search.frames[depth + 1]
    is_covered = search.covered_items[search.candidates[depth, frame.tried_count - 1]]
    discount = search.discounts[1]
    weights = search.weights[depth]
    next_weights = search.weights[depth + 1]
    cover_counts = search.cover_counts[depth]
    for item in range(len(weights)):
        next_weights[item] = weights[item] * (discount if is_covered[item] else 1.0)
        cover_counts[item] -= is_covered[item]
    copy_array(cover_counts, search.cover_counts[depth + 1])
    copy_array(
        search.candidates[depth, frame.tried_count : frame.candidate_count], search.candidates[depth + 1]
    )
    child.candidate_count = frame.candidate_count - frame.tried_count
    child.is_expanded = 0
