"""The state of a hitting-set search: the sets added so far, and the path to the current node.

The *demand* of a set is the number of its columns that a solution must contain, as in set multicover.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from teachdim.runtime.jit import inline, subroutine
from teachdim.runtime.primitives import Array, fill_array
from teachdim.solvers.bitset import count_words, has_bit
from teachdim.solvers.simd import LANE_COUNT, LANE_INDICES, load_vector, store_vector

_REGISTERS = np.dtype(
    [
        (field, np.int64)
        for field in (
            "count",  # the number of sets
            "depth",  # the number of columns on the path
            "remaining_cost",  # the cost limit minus the cost of the path
            "is_expanded",  # whether the current node has chosen its branches
            "work",  # steps taken; limits use this and not the clock, so that results are reproducible
            "max_work",
            "listed_count",  # the number of sets in the `SetListing`
            "is_weighted",  # whether any cost is not 1
            "min_cost",  # of a column
        )
    ]
)
_MAX_LISTED_CELLS = 30_000


class SetListing(NamedTuple):
    """The unhit sets of one node in compressed sparse row form, for the Lagrangian bound."""

    set_indices: Array  # [index]: the set's index in the search
    demands: Array  # [index]: the hits that the set still needs
    starts: Array  # [index]: its offset into `columns`
    columns: Array  # [cell]: its allowed columns
    multipliers: Array  # [set]: the Lagrange multipliers, which persist between nodes
    column_values: Array  # [column]: scratch, for reduced costs or branching weights
    smallest_costs: Array  # [margin + 1]: scratch


class HittingSetSearch(NamedTuple):
    """The arrays of one search. A *block* is 64 sets, one bit each."""

    state: Array  # one `_REGISTERS` record
    costs: Array  # [column]
    listing: SetListing
    sets: Array  # [set, word]: its columns
    hits: Array  # [block, column]: the sets that contain the column
    unhit: Array  # [depth, layer, block]: the sets that need more than `layer` further hits
    allowed: Array  # [depth, word]: the columns that may still be chosen
    untried: Array  # [depth, word]: the remaining branches
    path: Array  # [depth]: the chosen column
    scratch: Array  # [4, column]


def create_search(
    costs: Array, capacity: int, margin: int, allocate: Callable[..., Array] = np.empty
) -> HittingSetSearch:
    """Allocate a search for ``capacity`` sets with demands up to ``margin``. Costs are integers from 0."""
    word_count = count_words(len(costs))
    block_count = count_words(capacity)
    level_count = min(len(costs), capacity * margin) + 2
    state = np.zeros(1, _REGISTERS)
    state["max_work"] = np.iinfo(np.int64).max
    state["is_weighted"] = (costs != 1).any()
    state["min_cost"] = costs.min() if len(costs) else 1
    return HittingSetSearch(
        state=state,
        costs=costs,
        listing=_create_listing(len(costs), capacity, margin, allocate),
        sets=allocate((capacity + 1, word_count), np.int64),
        hits=allocate((block_count + 1, 64 * word_count), np.int64),
        unhit=allocate((level_count, margin, block_count + 1), np.int64),
        allowed=allocate((level_count, word_count), np.int64),
        untried=allocate((level_count, word_count), np.int64),
        path=allocate(level_count, np.int64),
        scratch=allocate((4, 64 * word_count + LANE_COUNT), np.int64),
    )


def _create_listing(
    column_count: int, capacity: int, margin: int, allocate: Callable[..., Array]
) -> SetListing:
    cell_count = min((capacity + 1) * column_count, max(_MAX_LISTED_CELLS, 16 * column_count))
    return SetListing(
        set_indices=allocate(capacity, np.int64),
        demands=allocate(capacity, np.int64),
        starts=allocate(capacity + 1, np.int64),
        columns=allocate(cell_count, np.int64),
        multipliers=allocate(capacity, np.int64),
        column_values=allocate(column_count, np.int64),
        smallest_costs=allocate(margin + 1, np.int64),
    )


@inline
def clear_sets(search: HittingSetSearch) -> None:
    """Remove every set, and return to the root."""
    search.state[0].count = 0
    search.state[0].depth = 0


@inline
def count_blocks(search: HittingSetSearch) -> int:
    return (search.state[0].count + 63) >> 6


@inline
def count_word_columns(search: HittingSetSearch, word: int) -> int:
    """Return how many of the 64 bits of ``word`` stand for columns."""
    return min(64, len(search.costs) - 64 * word)


@inline
def get_demand(search: HittingSetSearch, depth: int, set_index: int) -> int:
    """Return the number of hits that an unhit set still needs at ``depth``."""
    demand = 1
    for layer in range(1, search.unhit.shape[1]):
        demand += has_bit(search.unhit[depth, layer], set_index)
    return demand


@subroutine
def add_set(search: HittingSetSearch, demand: int) -> None:
    """Require ``demand`` of the columns that the caller wrote to ``sets[count]``, even during a search."""
    state = search.state[0]
    columns = search.sets[state.count]
    block = state.count >> 6
    bit = 1 << (state.count & 63)
    if bit == 1:
        _initialize_block(search, block)
    for word in range(len(columns)):
        hits = search.hits[block, 64 * word :]
        for index in range(0, count_word_columns(search, word) if columns[word] else 0, LANE_COUNT):
            members = columns[word] >> index >> load_vector(LANE_INDICES, 0) & 1
            store_vector(hits, index, load_vector(hits, index) | members << (state.count & 63))
    for depth in range(state.depth + 1):
        for layer in range(demand):
            search.unhit[depth, layer, block] |= bit
        if depth < state.depth and has_bit(columns, search.path[depth]):
            demand -= 1
    search.listing.multipliers[state.count] = 0
    state.count += 1


@inline
def _initialize_block(search: HittingSetSearch, block: int) -> None:
    fill_array(search.hits[block], 0)
    for depth in range(search.state[0].depth + 1):
        for layer in range(search.unhit.shape[1]):
            search.unhit[depth, layer, block] = 0


@inline
def apply_hit(before: Array, hit: Array, after: Array, word_count: int) -> None:
    """Write ``before[layer, word]`` to ``after``, with the members of ``hit[word]`` one layer lower.

    Layer n contains the members that need more than n hits. The two arrays may be the same.
    """
    last = len(before) - 1
    for layer in range(last):
        for word in range(word_count):
            after[layer, word] = before[layer, word] & ~hit[word] | before[layer + 1, word]
    for word in range(word_count):
        after[last, word] = before[last, word] & ~hit[word]
