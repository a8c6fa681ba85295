"""The competitors of a target: the rows that its teaching set must eliminate.

The columns on which a competitor differs from the target form one set to hit. This module is the separation
oracle of the search, and builds the first incumbent by a variant of greedy set cover (Chvátal, 1979).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from teachdim.runtime.jit import inline, subroutine
from teachdim.runtime.primitives import Array, copy_array, fill_array, to_signed, to_unsigned
from teachdim.solvers.bitset import (
    clear_bit,
    count_bits,
    count_common_bits,
    count_word_bits,
    count_words,
    find_lowest_bit,
    has_bit,
    list_common_bits,
    set_bit,
)
from teachdim.solvers.hitting_set.search_state import HittingSetSearch, add_set, apply_hit, clear_sets
from teachdim.solvers.packed_table import (
    PackedTable,
    compute_difference_word,
    count_differences,
    load_example,
)
from teachdim.solvers.simd import LANE_COUNT, LANE_INDICES, create_vector, find_masked_min, load_vector
from teachdim.solvers.status import INFINITE_COST

#: A code is rare if under this percentage of the sampled rows have it.
_RARE_PERCENTAGE = 40
_MAX_SAMPLED_ROWS = 256
_RARE_CODE_WEIGHT = 4


class TeachingConstraints(NamedTuple):
    """Which rows are competitors, and which columns may eliminate them."""

    active_rows: Array  # [word]: the rows that have not been removed
    ranks: Array  # [row]: only rows ranked no higher than the target compete; may be empty
    outcomes: Array  # [row]: only rows with another outcome compete; may be empty
    allowed: Array  # [word]: the columns that may be chosen
    given: Array  # [word]: the columns that are already chosen, at no cost
    positive: bool  # only the target's positive cells may be chosen


class CompetitorState(NamedTuple):
    """The working arrays for one target, which `collect_competitors` initializes."""

    distances: Array  # [row]: the Hamming distance from the target, which `_weigh_distances` may increase
    min_distances: Array  # [word]: the minimum distance among its 64 rows
    initial_rows: Array  # [layer, word]: the competitors that need over `layer` hits after the given columns
    remaining_rows: Array  # [layer, word]: the same, after the chosen columns too
    allowed: Array  # [word]: the columns that may be chosen for this target
    chosen: Array  # [word]: the columns of the current solution
    source_rows: Array  # [set]: the competitor behind each set of the search
    rare_codes: Array  # [code, word]: the yes/no columns in which that code is rare; see `find_rare_codes`
    scratch: Array  # [row]


def create_competitor_state(
    row_count: int, column_count: int, margin: int, allocate: Callable[..., Array] = np.empty
) -> CompetitorState:
    row_words = count_words(row_count)
    column_words = count_words(column_count)
    return CompetitorState(
        distances=np.full(64 * row_words, column_count, np.int32),
        min_distances=allocate(row_words, np.int64),
        initial_rows=allocate((margin, row_words), np.int64),
        remaining_rows=allocate((margin, row_words), np.int64),
        allowed=allocate(column_words, np.int64),
        chosen=allocate(column_words, np.int64),
        source_rows=allocate(row_count, np.int64),
        rare_codes=np.zeros((2, column_words), np.int64),
        scratch=allocate(row_count, np.int64),
    )


@subroutine
def collect_competitors(
    table: PackedTable, constraints: TeachingConstraints, competitors: CompetitorState, target: int
) -> None:
    """Fill the distances, ``initial_rows`` and ``allowed`` of ``competitors`` for ``target``."""
    count_differences(table, target, competitors.distances, competitors.scratch)
    _compute_min_distances(competitors.distances, competitors.min_distances)
    competitor_rows = competitors.initial_rows[0]
    copy_array(constraints.active_rows, competitor_rows)
    clear_bit(competitor_rows, target)
    if len(constraints.ranks) or len(constraints.outcomes) or len(table.observed_mask):
        _remove_exempt_rows(
            constraints, competitors.distances[: len(competitors.source_rows)], target, competitor_rows
        )
    for layer in range(1, len(competitors.initial_rows)):
        copy_array(competitor_rows, competitors.initial_rows[layer])
    for word in range(len(competitors.allowed)):
        usable = table.observed_mask[word, target] if len(table.observed_mask) else -1
        competitors.chosen[word] = constraints.given[word] & usable
        usable &= table.planes[0, word, target] if constraints.positive else -1
        competitors.allowed[word] = constraints.allowed[word] & ~constraints.given[word] & usable
    _eliminate_rows(table, target, competitors.chosen, competitors.initial_rows)


@inline
def _compute_min_distances(distances: Array, min_distances: Array) -> None:
    for word in range(len(min_distances)):
        rows = distances[64 * word :]
        smallest = distances[64 * word]
        for row in range(64):
            smallest = min(smallest, rows[row])
        min_distances[word] = smallest


@inline
def _remove_exempt_rows(constraints: TeachingConstraints, distances: Array, target: int, rows: Array) -> None:
    """Clear the bits of ``rows[word]`` that are exempt or inseparable from ``target``."""
    for row in range(len(distances)):
        is_removed = (distances[row] == 0) | is_exempt(constraints, target, row)
        rows[row >> 6] &= ~(to_signed(is_removed) << (row & 63))


@inline
def is_exempt(constraints: TeachingConstraints, target: int, row: int) -> bool:
    """Return whether ``target`` need not eliminate ``row``, because of its rank or outcome."""
    is_outranked = len(constraints.ranks) > 0 and constraints.ranks[row] > constraints.ranks[target]
    return is_outranked | (
        len(constraints.outcomes) > 0 and constraints.outcomes[row] == constraints.outcomes[target]
    )


@subroutine
def _eliminate_rows(table: PackedTable, target: int, columns: Array, layers: Array) -> None:
    """Apply the examples of ``target`` on ``columns[word]`` to ``layers[layer, word]``, in place."""
    for word in range(len(columns)):
        remaining_bits = columns[word]
        while remaining_bits:
            example = load_example(table, target, 64 * word + find_lowest_bit(remaining_bits))
            apply_hit(layers, table.eliminated_rows[example], layers, layers.shape[1])
            remaining_bits &= remaining_bits - 1


@subroutine
def apply_search_path(
    table: PackedTable, competitors: CompetitorState, search: HittingSetSearch, target: int
) -> None:
    """Set ``chosen`` to the search's path, and ``remaining_rows`` to the competitors that it leaves."""
    state = search.state[0]
    fill_array(competitors.chosen, 0)
    for depth in range(state.depth):
        set_bit(competitors.chosen, search.path[depth])
    for layer in range(len(competitors.remaining_rows)):
        copy_array(competitors.initial_rows[layer], competitors.remaining_rows[layer])
    _eliminate_rows(table, target, competitors.chosen, competitors.remaining_rows)
    state.work += (state.depth + 4) * competitors.remaining_rows.size >> 3


@subroutine
def find_nearest_competitor(
    table: PackedTable, constraints: TeachingConstraints, competitors: CompetitorState, target: int
) -> int:
    """Return the nearest competitor that the chosen columns do not eliminate, or -1."""
    if len(competitors.remaining_rows) == 1:
        return _find_nearest_row(competitors)
    remaining_rows = competitors.remaining_rows[0]
    nearest = -1
    distance = INFINITE_COST
    for word in range(len(remaining_rows)):
        remaining_bits = remaining_rows[word]
        while remaining_bits and competitors.min_distances[word] < distance:
            row = 64 * word + find_lowest_bit(remaining_bits)
            remaining_bits &= remaining_bits - 1
            if competitors.distances[to_unsigned(row)] < distance and _has_unused_difference(
                table, constraints, competitors, target, row
            ):
                nearest = row
                distance = competitors.distances[row]
    return nearest


@inline
def _find_nearest_row(competitors: CompetitorState) -> int:
    """Return the nearest remaining row, or -1. A loop over the rows would mispredict most of its branches."""
    remaining_rows = competitors.remaining_rows[0]
    words = competitors.scratch
    word_count = 0
    for word in range(len(remaining_rows)):
        words[to_unsigned(word_count)] = word
        word_count += remaining_rows[word] != 0
    best = INFINITE_COST  # a distance, above 32 bits of its row
    for word in words[:word_count]:
        key = find_masked_min(competitors.distances, 64 * word, remaining_rows[to_unsigned(word)])
        best = min(best, key >> 6 << 32 | 64 * word | key & 63)
    return best & 0xFFFFFFFF if word_count else -1


@inline
def _has_unused_difference(
    table: PackedTable, constraints: TeachingConstraints, competitors: CompetitorState, target: int, row: int
) -> bool:
    """Return whether ``row`` differs on an unused column. If not, the margin cannot require more hits."""
    columns = 0
    for word in range(len(competitors.chosen)):
        columns |= (
            compute_difference_word(table, target, row, word)
            & ~competitors.chosen[word]
            & ~constraints.given[word]
        )
    return columns != 0


@subroutine
def add_competitor(
    table: PackedTable,
    constraints: TeachingConstraints,
    competitors: CompetitorState,
    search: HittingSetSearch,
    target: int,
    row: int,
) -> None:
    """Add to the search the set of allowed columns on which ``row`` differs from ``target``."""
    columns = search.sets[search.state[0].count]
    demand = min(len(competitors.remaining_rows), competitors.distances[row])
    for word in range(len(columns)):
        differing = compute_difference_word(table, target, row, word)
        columns[word] = differing & competitors.allowed[word]
        demand -= count_word_bits(differing & constraints.given[word])
    competitors.source_rows[search.state[0].count] = row
    add_set(search, demand)


@inline
def add_all_competitors(
    table: PackedTable,
    constraints: TeachingConstraints,
    competitors: CompetitorState,
    search: HittingSetSearch,
    target: int,
) -> None:
    """Replace the search's sets with those of all competitors, nearest first."""
    clear_sets(search)
    apply_search_path(table, competitors, search, target)
    while True:
        row = find_nearest_competitor(table, constraints, competitors, target)
        if row < 0:
            return
        add_competitor(table, constraints, competitors, search, target, row)
        clear_bit(competitors.remaining_rows[0], row)


@inline
def find_rare_codes(table: PackedTable, competitors: CompetitorState) -> None:
    """Fill ``rare_codes`` from a sample of the rows, if the table has only yes/no columns."""
    rows = range(0, table.planes.shape[2], 1 + table.planes.shape[2] // _MAX_SAMPLED_ROWS)
    max_count = len(rows) * _RARE_PERCENTAGE // 100
    for word in range(table.planes.shape[1] if len(table.planes) == 1 else 0):
        for index in range(0, 64, LANE_COUNT):
            counts = create_vector(0)
            for row in rows:
                counts = counts + (table.planes[0, word, row] >> index >> load_vector(LANE_INDICES, 0) & 1)
            competitors.rare_codes[0, word] |= (counts >= len(rows) - max_count) << index
            competitors.rare_codes[1, word] |= (max_count >= counts) << index


@inline
def _weigh_distances(table: PackedTable, competitors: CompetitorState, target: int) -> None:
    """Give more weight to the target's rare codes.

    Such examples eliminate the most rows, so the rows that they miss are those that prune the search.
    """
    distances = competitors.distances
    for word in range(table.planes.shape[1]):
        plane = table.planes[0, word]
        target_word = plane[target]
        columns = (
            competitors.rare_codes[0, word] & ~target_word | competitors.rare_codes[1, word] & target_word
        )
        for row in range(len(plane) if columns else 0):
            distances[row] += (_RARE_CODE_WEIGHT - 1) * count_word_bits((plane[row] ^ target_word) & columns)
    distances[target] = distances[competitors.source_rows[0]]  # so that `min_distances` ignores the target
    _compute_min_distances(distances, competitors.min_distances)


@subroutine
def add_nearest_competitors(
    table: PackedTable,
    constraints: TeachingConstraints,
    competitors: CompetitorState,
    search: HittingSetSearch,
    target: int,
    set_count: int,
) -> None:
    """Add the nearest competitors until the search has ``set_count`` sets."""
    state = search.state[0]
    if len(competitors.initial_rows) == 1:  # with a margin, the demands need the exact distances
        _weigh_distances(table, competitors, target)
    rows = competitors.remaining_rows[0]
    copy_array(competitors.initial_rows[0], rows)
    for row in competitors.source_rows[: state.count]:
        clear_bit(rows, row)
    set_count = min(set_count, state.count + count_bits(rows))
    radius = INFINITE_COST
    for distance in competitors.min_distances:
        radius = min(radius, distance)
    while state.count < set_count:
        for word in range(len(rows)):
            if rows[word] == 0 or competitors.min_distances[word] > radius:
                continue
            near_rows = 0
            for index in range(0, 64, LANE_COUNT):
                near_rows |= (radius >= load_vector(competitors.distances, 64 * word + index)) << index
            near_rows &= rows[word]
            rows[word] ^= near_rows
            while near_rows and state.count < set_count:
                row = 64 * word + find_lowest_bit(near_rows)
                add_competitor(table, constraints, competitors, search, target, row)
                near_rows &= near_rows - 1
        radius += 1 + radius // 32


@subroutine
def build_greedy_set(
    table: PackedTable,
    constraints: TeachingConstraints,
    competitors: CompetitorState,
    search: HittingSetSearch,
    target: int,
    max_cost: int,
) -> int:
    """Fill ``chosen`` by repeatedly taking the best column that eliminates the nearest competitor.

    Return the cost, which is INFINITE_COST if some competitor cannot be eliminated, or remains when the cost
    reaches ``max_cost``. The visited competitors become the search's first sets.
    """
    apply_search_path(table, competitors, search, target)
    cost = to_signed(0)
    previous_row = to_signed(-1)
    while True:
        row = find_nearest_competitor(table, constraints, competitors, target)
        if row < 0:
            return cost
        if row != previous_row:
            add_competitor(table, constraints, competitors, search, target, row)
        if cost >= max_cost:
            return INFINITE_COST
        column = _find_greedy_column(table, competitors, search, target)
        previous_row = row
        if column < 0:
            return INFINITE_COST
        set_bit(competitors.chosen, column)
        apply_hit(
            competitors.remaining_rows,
            table.eliminated_rows[load_example(table, target, column)],
            competitors.remaining_rows,
            competitors.remaining_rows.shape[1],
        )
        cost += search.costs[column]


@inline
def _find_greedy_column(
    table: PackedTable, competitors: CompetitorState, search: HittingSetSearch, target: int
) -> int:
    """Return the last set's unchosen column that eliminates the most rows per unit of cost, or -1."""
    last_set = search.sets[search.state[0].count - 1]
    best = -1
    best_score = -1.0
    count = list_common_bits(last_set, last_set, search.scratch[0])
    for column in search.scratch[0, :count]:
        if not has_bit(competitors.chosen, column):
            eliminated_count = (
                count_common_bits(
                    table.eliminated_rows[load_example(table, target, column)], competitors.remaining_rows[0]
                )
                if count > 1
                else 1
            )
            score = eliminated_count / (search.costs[column] + 1e-9)
            if score > best_score:
                best = column
                best_score = score
    return best
