"""The hot loops of the branch and bound: tests whether one or two more columns can hit the unhit sets.

A node copies up to 64 unhit sets to a *window* of one word per column, which rejects nearly every branch, a
SIMD vector of columns at a time. The tests ignore costs and demands, so only a rejection is conclusive.
"""

from teachdim.runtime.jit import inline
from teachdim.runtime.primitives import Array, to_unsigned
from teachdim.solvers.bitset import count_word_bits, find_lowest_bit, list_common_bits
from teachdim.solvers.hitting_set.search_state import HittingSetSearch, count_blocks, count_word_columns
from teachdim.solvers.simd import (
    LANE_COUNT,
    count_lane_bits,
    create_vector,
    load_vector,
    sort_by_rank,
    store_vector,
)

#: The rows of `HittingSetSearch.scratch`.
_BRANCHES, _SORT_KEYS, _WINDOW, _MAJORITY_COLUMNS = range(4)
_INDEX_MASK = (1 << 32) - 1
_NON_NEGATIVE_MASK = (1 << 63) - 1
_MAX_WINDOW_BLOCKS = 16
_FULL_WINDOW_SIZE = 56
_MAX_SORTED_BRANCHES = 256
#: With more columns, a test is faster word by word, since it skips the words that have no candidate.
_MAX_SCANNED_COLUMNS = 512
#: After this much work a branch is returned untested, so that the search can pause.
_MAX_WORK = 100_000


@inline
def find_promising_branch(search: HittingSetSearch, depth: int, remaining_depth: int) -> int:
    """Forbid untried columns until one may start a solution of ``remaining_depth`` columns, 2 or 3.

    Return that column, or -1.
    """
    untried = search.untried[depth]
    allowed = search.allowed[depth]
    unhit = search.unhit[depth, 0]
    window = search.scratch[_WINDOW]
    branches = search.scratch[_BRANCHES, : list_common_bits(untried, untried, search.scratch[_BRANCHES])]
    if len(branches) == 0:
        return -1
    max_work = search.state[0].work + _MAX_WORK
    window_sets = _fill_window(search, unhit)
    if remaining_depth == 3 and len(branches) <= _MAX_SORTED_BRANCHES:
        # A column that hits many sets is likelier to succeed, and the later branches exclude it.
        for index, column in enumerate(branches):
            search.scratch[_SORT_KEYS, index] = column - (count_word_bits(window[to_unsigned(column)]) << 32)
        sort_by_rank(search.scratch[_SORT_KEYS], len(branches), branches)
    for key in branches:
        column = key & _INDEX_MASK
        missed = window_sets & ~window[column]
        if missed == 0 or search.state[0].work > max_work:
            return column
        if remaining_depth == 2:
            if _has_last_column(search, unhit, allowed, missed, column, column):
                return column
        elif _has_last_pair(search, unhit, allowed, missed, column):
            return column
        untried[column >> 6] &= ~(1 << (column & 63))
        allowed[column >> 6] &= ~(1 << (column & 63))
    return -1


@inline
def _fill_window(search: HittingSetSearch, unhit: Array) -> int:
    """Give each bit of the window the first unhit set at that bit of a block. Return the used bits."""
    window = search.scratch[_WINDOW]
    used_bits = 0
    for block in range(min(count_blocks(search), _MAX_WINDOW_BLOCKS)):
        new_bits = unhit[block] & ~used_bits
        for index in range(0, len(search.costs), LANE_COUNT):
            earlier_hits = load_vector(window, index) & used_bits
            store_vector(window, index, earlier_hits | load_vector(search.hits[block], index) & new_bits)
        used_bits |= new_bits
        search.state[0].work += search.sets.shape[1]
        if count_word_bits(used_bits) >= _FULL_WINDOW_SIZE:
            break
    return used_bits


@inline
def _get_missed_sets(search: HittingSetSearch, unhit: Array, block: int, first: int, second: int) -> int:
    hits = search.hits[to_unsigned(block)]
    return unhit[to_unsigned(block)] & ~(hits[to_unsigned(first)] | hits[to_unsigned(second)])


@inline
def _find_missed_set(search: HittingSetSearch, unhit: Array, first: int, second: int) -> int:
    """Return the first unhit set that has neither column, or -1."""
    for block in range(count_blocks(search)):
        missed = _get_missed_sets(search, unhit, block, first, second)
        if missed:
            return 64 * block + find_lowest_bit(missed)
    return -1


@inline
def _may_have_last_column(window: Array, column_count: int, missed: int) -> bool:
    """Return False if no column is in all the sets ``missed`` of the window. The loop has no branch."""
    missed &= _NON_NEGATIVE_MASK
    smallest = create_vector(missed)
    for index in range(0, column_count, LANE_COUNT):
        smallest = min(smallest, load_vector(window, index) & missed ^ missed)
    return (smallest == 0) != 0


@inline
def _has_last_column(
    search: HittingSetSearch, unhit: Array, allowed: Array, missed: int, first: int, second: int
) -> bool:
    """Return whether an allowed column is in all the sets that ``first`` and ``second`` miss.

    ``missed`` has those of the window.
    """
    window = search.scratch[_WINDOW]
    column_count = len(search.costs)
    search.state[0].work += len(allowed)
    if column_count <= _MAX_SCANNED_COLUMNS and not _may_have_last_column(window, column_count, missed):
        return False
    set_index = _find_missed_set(search, unhit, first, second)
    if set_index < 0:
        return True
    for word in range(len(allowed)):
        columns = allowed[word] & search.sets[set_index, word]
        hitting_columns = 0
        for index in range(0, count_word_columns(search, word) if columns else 0, LANE_COUNT):
            hitting_columns |= (load_vector(window, 64 * word + index) & missed == missed) << index
        columns &= hitting_columns
        while columns:
            last = 64 * word + find_lowest_bit(columns)
            block = 0
            while not _get_missed_sets(search, unhit, block, first, second) & ~search.hits[block, last]:
                block += 1
                if block == count_blocks(search):
                    return True
            search.state[0].work += 1 + block
            columns &= columns - 1
    return False


@inline
def _has_last_pair(search: HittingSetSearch, unhit: Array, allowed: Array, missed: int, column: int) -> bool:
    """Return whether two allowed columns hit the sets that ``column`` misses, ``missed`` in the window.

    One of the two is in half of ``missed``, and one is in any given set. It branches on whichever condition
    leaves fewer columns.
    """
    window = search.scratch[_WINDOW]
    majority_columns = search.scratch[_MAJORITY_COLUMNS]
    first_set = search.sets[to_unsigned(_find_missed_set(search, unhit, column, column))]
    half = count_word_bits(missed) + 1 >> 1
    excess = 0
    for word in range(len(allowed)):
        columns = 0
        for index in range(0, count_word_columns(search, word), LANE_COUNT):
            columns |= (count_lane_bits(load_vector(window, 64 * word + index) & missed) >= half) << index
        majority_columns[word] = columns
        excess += count_word_bits(columns & allowed[word]) - count_word_bits(first_set[word] & allowed[word])
    search.state[0].work += 4 * len(allowed)
    for word in range(len(allowed)):
        columns = allowed[word] & (first_set[word] if excess > 0 else majority_columns[word])
        while columns:
            second = 64 * word + find_lowest_bit(columns)
            if _has_last_column(
                search, unhit, allowed, missed & ~window[to_unsigned(second)], column, second
            ):
                return True
            columns &= columns - 1
    return False
