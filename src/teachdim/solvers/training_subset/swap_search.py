"""Small consistent subsets for the nearest-neighbour rule, by swap local search with constraint weighting.

Each step exchanges a selected row for one that repairs a random misclassified row, and raises the weights of
the misclassified rows. One pass over the rows scores a candidate against every removal, as in FasterPAM
(Schubert and Rousseeuw, 2021).
"""

from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.parallel import run_interruptible
from teachdim.runtime.primitives import (
    Array,
    copy_array,
    draw_integer,
    fill_array,
    is_flag_set,
    make_record_dtype,
    to_signed,
    to_unsigned,
)

#: The key of a missing neighbour. It is odd, so the row counts as misclassified.
MISSING_KEY = 0xFFFF
_CANDIDATES_PER_STEP = 24
#: Where errors are allowed, the weights decay this often, or the search would never give up a hard row.
_DECAY_INTERVAL = 16
_COUNTERS_DTYPE = make_record_dtype("size best_size step last_added last_removed")


class _SwapState(NamedTuple):
    """The arrays of the search, for n rows."""

    keys: Array  # (n, n), in: see `NeighborOrder`
    neighbors: Array  # (n, n), in: see `NeighborOrder`
    selected: Array  # (n,): the current subset, in the first `size` entries
    best_selected: Array  # (n,), out: the incumbent, in the first `best_size` entries
    nearest_keys: Array  # (n,): for each row, the smallest key of a selected row
    second_keys: Array  # (n,): the second smallest
    nearest_rows: Array  # (n,): the selected row that has the smallest key
    weights: Array  # (n,): the cost of misclassifying each row
    removal_costs: Array  # (n,): for each selected row, the change in cost if it is removed
    swap_costs: Array  # (n,), scratch: the same after a candidate is added
    misclassified: Array  # (n,), scratch: a list of rows
    counters: Array  # (1,): a `_COUNTERS_DTYPE` record
    rng: Array  # (1,): the state of `draw_integer`


class NeighborOrder(NamedTuple):
    """The order of n rows by distance from each row, with ties already broken."""

    #: (n, n) uint16: ``neighbors[row]`` lists all rows, nearest first.
    neighbors: Array
    #: (n, n) uint16: ``keys[neighbor, row]`` is twice the rank of ``neighbor`` for ``row``, plus 1 if its
    #: label is not the target of ``row``. A subset misclassifies a row if its smallest key is odd.
    keys: Array


class SwapSearch:
    """A resumable search that records each smaller subset with at most ``max_errors`` in ``bounds``."""

    def __init__(self, order: NeighborOrder, max_errors: int, seed: int, bounds: Bounds[list[int]]) -> None:
        row_count = len(order.keys)
        rng = np.random.default_rng(seed)
        self._bounds = bounds
        self._max_errors = max_errors
        self._state = _SwapState(
            keys=order.keys,
            neighbors=order.neighbors,
            selected=np.zeros(row_count, np.int64),
            best_selected=np.zeros(row_count, np.int64),
            nearest_keys=np.full(row_count, MISSING_KEY, np.uint16),
            second_keys=np.full(row_count, MISSING_KEY, np.uint16),
            nearest_rows=np.zeros(row_count, np.uint16),
            weights=np.ones(row_count, np.int64),
            removal_costs=np.zeros(row_count, np.int64),
            swap_costs=np.zeros(row_count, np.int64),
            misclassified=np.zeros(row_count, np.int64),
            counters=np.zeros(1, _COUNTERS_DTYPE),
            rng=rng.integers(1 << 62, size=1),
        )
        _select_condensed_subset(self._state, max_errors, rng)
        self._state.counters["best_size"] = row_count + 1

    def run_search(self, work: int) -> None:
        """Search for about ``work`` visits of a row."""
        state = self._state
        bounds = self._bounds
        run_interruptible(_search_swaps, state, self._max_errors, bounds.lower, work, get_budget().stop_flag)
        best_size = int(state.counters["best_size"][0])
        bounds.update_incumbent(best_size, sorted(state.best_selected[:best_size].tolist()))


def _select_condensed_subset(state: _SwapState, max_errors: int, rng: np.random.Generator) -> None:
    """Add misclassified rows until few enough remain (Hart, 1968)."""
    is_candidate = state.keys.diagonal() % 2 == 0
    while (is_misclassified := state.nearest_keys % 2 == 1).sum() > max_errors:
        candidates = np.flatnonzero(is_misclassified & is_candidate)
        if len(candidates) == 0:
            break
        row = int(rng.choice(candidates))
        is_candidate[row] = False
        _add_row(state, row)


@kernel
def _search_swaps(state: _SwapState, max_errors: int, lower: int, work: int, stop_flag: Array) -> None:
    """Swap rows, and remove one whenever the subset is valid. Stop at a valid subset of ``lower`` rows."""
    counters = state.counters[0]
    row_count = len(state.keys)
    while work > 0 and counters.size > 0:
        error_count = _classify_rows(state)
        work -= 5 * row_count
        if error_count <= max_errors:
            copy_array(state.selected, state.best_selected)
            counters.best_size = counters.size
            if counters.size <= lower:
                return
            _remove_row(state, _find_cheapest_removal(state.selected, counters.size, state.removal_costs, -1))
        else:
            row = state.misclassified[draw_integer(state.rng, error_count)]
            work -= row_count * _apply_best_swap(state, row)
            counters.step += 1
            _update_weights(state, error_count, max_errors > 0 and counters.step % _DECAY_INTERVAL == 0)
        if is_flag_set(stop_flag):
            return


@kernel
def _add_row(state: _SwapState, neighbor: int) -> None:
    counters = state.counters[0]
    state.selected[counters.size] = neighbor
    counters.size += 1
    for row in range(len(state.keys)):
        _insert_neighbor(state, row, neighbor)


@subroutine
def _remove_row(state: _SwapState, index: int) -> None:
    """Remove ``selected[index]``, and find new neighbours for the rows whose nearest two included it."""
    counters = state.counters[0]
    neighbor = to_unsigned(state.selected[index])
    counters.size -= 1
    state.selected[index] = state.selected[counters.size]
    for row in range(len(state.keys)):
        if state.keys[neighbor, row] <= state.second_keys[row]:
            state.nearest_keys[row] = MISSING_KEY
            state.second_keys[row] = MISSING_KEY
            for other_index in range(counters.size):
                _insert_neighbor(state, row, state.selected[other_index])


@inline
def _insert_neighbor(state: _SwapState, row: int, neighbor: int) -> None:
    key = state.keys[to_unsigned(neighbor), row]
    nearest_key = state.nearest_keys[row]
    state.second_keys[row] = min(state.second_keys[row], max(nearest_key, key))
    state.nearest_keys[row] = min(nearest_key, key)
    state.nearest_rows[row] = neighbor if key < nearest_key else state.nearest_rows[row]


@subroutine
def _classify_rows(state: _SwapState) -> int:
    """Compute the removal costs and the misclassified rows, and return their count."""
    fill_array(state.removal_costs, 0)
    error_count = 0
    for row in range(len(state.keys)):
        nearest_key = to_signed(state.nearest_keys[row])
        error_change = (to_signed(state.second_keys[row]) & 1) - (nearest_key & 1)
        state.removal_costs[state.nearest_rows[row]] += state.weights[row] * error_change
        state.misclassified[error_count] = row
        error_count += nearest_key & 1
    return error_count


@subroutine
def _apply_best_swap(state: _SwapState, row: int) -> int:
    """Apply the cheapest sampled swap that repairs ``row``, and return the number of swaps scored."""
    counters = state.counters[0]
    tabu_row = counters.last_added if counters.size > 1 else -1
    closer_count = to_signed(state.nearest_keys[row]) >> 1
    best_cost = 1 << 62
    best_index = -1
    best_candidate = -1
    scored_count = 0
    for rank in range(closer_count):
        candidate = to_signed(state.neighbors[row, rank])
        if state.keys[candidate, row] & 1 or candidate == counters.last_removed:
            continue
        if draw_integer(state.rng, closer_count) >= _CANDIDATES_PER_STEP:
            continue
        scored_count += 1
        cost = _score_addition(state, candidate, counters.size)
        index = _find_cheapest_removal(state.selected, counters.size, state.swap_costs, tabu_row)
        cost += state.swap_costs[state.selected[index]]
        if cost < best_cost:
            best_cost = cost
            best_index = index
            best_candidate = candidate
    counters.last_removed = -1
    if best_index >= 0:
        counters.last_removed = state.selected[best_index]
        counters.last_added = best_candidate
        _remove_row(state, best_index)
        _add_row(state, best_candidate)
    return scored_count


@subroutine
def _score_addition(state: _SwapState, candidate: int, size: int) -> int:
    """Return the change in cost if ``candidate`` is added, and compute the swap costs."""
    for index in range(size):
        state.swap_costs[state.selected[index]] = state.removal_costs[state.selected[index]]
    cost = 0
    for row in range(len(state.keys)):
        key = to_signed(state.keys[to_unsigned(candidate), row])
        second_key = to_signed(state.second_keys[row])
        if key < second_key:
            nearest_key = to_signed(state.nearest_keys[row])
            addition_cost = state.weights[row] * ((min(key, nearest_key) & 1) - (nearest_key & 1))
            cost += addition_cost
            correction = state.weights[row] * ((key & 1) - (second_key & 1)) - addition_cost
            state.swap_costs[state.nearest_rows[row]] += correction
    return cost


@subroutine
def _find_cheapest_removal(selected: Array, size: int, costs: Array, tabu_row: int) -> int:
    """Return the index in ``selected`` of the cheapest row other than ``tabu_row``."""
    best_cost = 1 << 62
    best_index = 0
    for index in range(size):
        if selected[index] != tabu_row and costs[selected[index]] < best_cost:
            best_cost = costs[selected[index]]
            best_index = index
    return best_index


@subroutine
def _update_weights(state: _SwapState, error_count: int, should_decay: bool) -> None:
    for index in range(error_count):
        state.weights[state.misclassified[index]] += 1
    if should_decay:
        for row in range(len(state.weights)):
            state.weights[row] = (3 * state.weights[row] + 16) >> 2
