"""Min-conflicts local search with constraint weighting, for non-clashing sets of examples.

Two rows clash if each is consistent with the other's set. A step gives a row the example that resolves the
greatest weight of its clashes. A full set must drop an example in exchange, and does so unless that creates
clashes of greater weight. At a local minimum, one clash gains weight. Pairs of rows are never enumerated: a
row's clashes are recomputed at each step, and the weights share a hash table.

Reference: Morris, *The Breakout Method for Escaping from Local Minima*, AAAI 1993.
"""

from typing import NamedTuple

import numpy as np

from teachdim.core.label_matrix import is_different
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
    mix_hash,
    to_signed,
    to_unsigned,
)
from teachdim.solvers.bitset import count_words, find_lowest_bit, has_bit
from teachdim.solvers.packed_table import (
    PackedTable,
    count_eliminated_rows,
    has_known_difference,
    load_code,
    pack_table,
)
from teachdim.solvers.status import INFINITE_COST

_NO_COLUMN = -1
_NO_MOVE = 1 << 60
_TIE_BITS = 24  # a move's score is the weight that remains after it, above this many tie-breaking bits
_MAX_WEIGHT_TABLE_BITS = 22
_MAX_SAMPLE_SIZE = 64
_MIN_WORK_FOR_THREAD = 2_000_000
_STATE_DTYPE = make_record_dtype(
    "admitted_count "  # the rows from this index on are not yet part of the problem
    "worklist_size clashing_count exposed_count "  # the lengths of the lists
    "work "
    "score dropped added"  # the best move of the current step
)


class _ClashTable(NamedTuple):
    """The read-only input of the search."""

    codes: Array  # [row, column]
    packed: PackedTable
    consistent_counts: Array  # [example]: how many rows are consistent with it
    outcomes: Array  # [row]: only rows with different outcomes can clash
    is_complete: bool  # any two rows differ on a known cell
    min_code: int  # 1 if only positive examples may be selected, and otherwise 0


class _ExampleSets(NamedTuple):
    """The current assignment."""

    selected: Array  # [row, column]: whether the example is in the row's set
    selecting_rows: Array  # [column, word]: the same, as bitsets of rows
    spans: Array  # [column, 2]: the range of words outside which that bitset is empty
    sizes: Array  # [row]


class _LocalSearchState(NamedTuple):
    """The arrays that persist between calls, and scratch arrays for the current row."""

    worklist: Array  # [row]: a list with at least one row of every clash
    is_in_worklist: Array  # [row]
    activity: Array  # [row]: how much weight its pairs have gained
    clashing: Array  # [row]: a list of the rows that clash with the current row
    exposed: Array  # [row]: a list of the rows that would clash if it dropped one example
    eliminated: Array  # [word]: the rows that its set eliminates
    safe_rows: Array  # [word]: the rows that its set eliminates twice, or whose sets eliminate it
    column_weights: Array  # [column]: the weight of the clashes that the column would not resolve
    exchange_weights: Array  # [column]: the same, with the clashes that dropping one example creates
    weights: Array  # [hash of a pair]: its weight minus 1
    rng: Array  # [1]
    state: Array  # [1]: `_STATE_DTYPE`


class NonClashingLocalSearch:
    """Maintains a set of examples for each row, as the true cells of ``selected``. The sets may clash."""

    def __init__(self, codes: Array, outcomes: Array | None, positive: bool) -> None:
        row_count, column_count = codes.shape
        word_count = count_words(row_count)
        packed = pack_table(codes)
        self.codes = np.ascontiguousarray(codes).view()
        self.codes.setflags(write=False)  # Numba would compile again for a writable array
        self.positive = positive
        self.selectable = codes >= positive
        self.selected = np.zeros(codes.shape, bool)
        self.outcomes = np.arange(row_count) if outcomes is None else outcomes
        self.is_complete = outcomes is None and not len(packed.observed_mask)
        self._table = _ClashTable(
            codes=self.codes,
            packed=packed,
            consistent_counts=row_count - count_eliminated_rows(packed, codes),
            outcomes=self.outcomes,
            is_complete=self.is_complete,
            min_code=int(positive),
        )
        self._sets = _ExampleSets(
            selected=self.selected,
            selecting_rows=np.zeros((column_count, word_count), np.int64),
            spans=np.zeros((column_count, 2), np.int64),
            sizes=np.zeros(row_count, np.int64),
        )
        self._search = _LocalSearchState(
            worklist=np.zeros(row_count, np.int64),
            is_in_worklist=np.zeros(row_count, np.int64),
            activity=np.zeros(row_count, np.int64),
            clashing=np.zeros(row_count, np.int64),
            exposed=np.zeros(row_count, np.int64),
            eliminated=np.zeros(word_count, np.int64),
            safe_rows=np.zeros(word_count, np.int64),
            column_weights=np.zeros(column_count, np.int32),
            exchange_weights=np.zeros(column_count, np.int32),
            weights=np.zeros(1 << min(_MAX_WEIGHT_TABLE_BITS, 2 * row_count.bit_length() + 1), np.int32),
            rng=np.zeros(1, np.int64),
            state=np.zeros(1, _STATE_DTYPE),
        )

    def sort_rows_by_activity(self) -> Array:
        """Return the rows, starting with those whose clashes have been hardest to resolve."""
        return np.argsort(-self._search.activity, kind="stable")

    def find_initial_sets(self) -> None:
        """Resolve every clash, with sets of any size."""
        self.find_sets(self.codes.shape[1], INFINITE_COST)

    def find_sets(self, max_size: int, work_limit: int) -> bool:
        """Resume the search for sets of at most ``max_size`` examples, and return whether they were found."""
        budget = get_budget()
        search = self._search
        search.is_in_worklist[self._sets.sizes > max_size] = 1
        pending_rows = np.flatnonzero(search.is_in_worklist)
        search.worklist[: len(pending_rows)] = pending_rows
        search.state["worklist_size"] = len(pending_rows)
        arguments = (self._table, self._sets, search, max_size, work_limit, budget.stop_flag)
        if min(work_limit, len(self.codes) * self.codes.size) < _MIN_WORK_FOR_THREAD:
            is_found = _resolve_clashes(*arguments)
        else:
            is_found = run_interruptible(_resolve_clashes, *arguments)
        if not is_found:
            budget.raise_if_expired()
        return is_found


@kernel
def _resolve_clashes(
    table: _ClashTable,
    sets: _ExampleSets,
    search: _LocalSearchState,
    max_size: int,
    work_limit: int,
    stop_flag: Array,
) -> bool:
    """Update ``sets`` and ``search`` for about ``work_limit`` steps, and return whether no clash remains.

    The rows are admitted one at a time, whenever the earlier rows have no clash.
    """
    state = search.state[0]
    state.work = 0
    while state.work < work_limit and not is_flag_set(stop_flag):
        if state.worklist_size == 0:
            if state.admitted_count == len(sets.sizes):
                return True
            _add_to_worklist(search, state.admitted_count)
            state.admitted_count += 1
        index = draw_integer(search.rng, state.worklist_size)
        row = search.worklist[index]
        _list_clashing_rows(table, sets, search, row)
        if sets.sizes[row] > max_size:
            _drop_first_example(sets, row)
        elif sets.sizes[row] == max_size and state.clashing_count:
            _exchange_example(table, sets, search, row)
        elif _extend_set(table, sets, search, row, max_size):
            state.worklist_size -= 1
            search.worklist[index] = search.worklist[state.worklist_size]
            search.is_in_worklist[row] = 0
    return False


@subroutine
def _list_clashing_rows(table: _ClashTable, sets: _ExampleSets, search: _LocalSearchState, row: int) -> None:
    """List the admitted rows that clash with ``row``, and those that would if it dropped an example."""
    state = search.state[0]
    word_count = state.admitted_count + 63 >> 6
    eliminated = search.eliminated[:word_count]
    safe_rows = search.safe_rows[:word_count]
    fill_array(eliminated, 0)
    fill_array(safe_rows, 0)
    for column in range(table.codes.shape[1]):
        first = to_unsigned(sets.spans[column, 0])
        last = to_unsigned(sets.spans[column, 1])
        if first < last and table.codes[row, column] >= 0:
            eliminated_rows = table.packed.eliminated_rows[_load_example(table, row, column)]
            selecting_rows = sets.selecting_rows[column]
            state.work += 8 + to_signed(last - first) // 2
            for word in range(first, last):
                safe_rows[word] |= eliminated_rows[word] & selecting_rows[word]
            for word in range(word_count if sets.selected[row, column] else 0):
                safe_rows[word] |= eliminated[word] & eliminated_rows[word]
                eliminated[word] |= eliminated_rows[word]
    safe_rows[-1] |= -2 << (state.admitted_count - 1 & 63)  # the rows that are not yet admitted
    state.clashing_count = state.exposed_count = 0
    state.work += table.codes.shape[1] + word_count * (2 + sets.sizes[row])
    for word in range(word_count):
        remaining_bits = ~safe_rows[word]
        while remaining_bits:
            other = 64 * word + find_lowest_bit(remaining_bits)
            remaining_bits &= remaining_bits - 1
            state.work += 3
            if table.outcomes[row] == table.outcomes[other]:
                continue
            if has_bit(eliminated, other):
                search.exposed[state.exposed_count] = other
                state.exposed_count += 1
            elif table.is_complete or has_known_difference(table.codes[row], table.codes[other]):
                search.clashing[state.clashing_count] = other
                state.clashing_count += 1


@inline
def _drop_first_example(sets: _ExampleSets, row: int) -> None:
    column = 0
    while not sets.selected[row, column]:
        column += 1
    _set_selected(sets, row, column, False)


@inline
def _extend_set(
    table: _ClashTable, sets: _ExampleSets, search: _LocalSearchState, row: int, max_size: int
) -> bool:
    """Add examples, up to ``max_size``, while they resolve clashes. Return whether no clash remains."""
    state = search.state[0]
    while state.clashing_count and sets.sizes[row] < max_size:
        weight = _weigh_clashes(table, search, row)
        _update_best_move(table, sets, search, row, _NO_COLUMN, search.column_weights)
        if state.score >> _TIE_BITS >= weight:
            _add_to_worklist(search, search.clashing[draw_integer(search.rng, state.clashing_count)])
            break
        _set_selected(sets, row, state.added, True)
        state.clashing_count = _filter_rows(
            table, search, row, state.added, search.clashing[: state.clashing_count], False
        )
    return state.clashing_count == 0


@inline
def _exchange_example(table: _ClashTable, sets: _ExampleSets, search: _LocalSearchState, row: int) -> None:
    """Make the best exchange unless it adds weight. If it removes none, increase the weight of a clash."""
    state = search.state[0]
    other = search.clashing[draw_integer(search.rng, state.clashing_count)]
    weight = _weigh_clashes(table, search, row)
    for dropped in range(table.codes.shape[1]):
        if sets.selected[row, dropped]:
            copy_array(search.column_weights, search.exchange_weights)
            row_count = _filter_rows(table, search, row, dropped, search.exposed[: state.exposed_count], True)
            _add_column_weights(table, search, row, search.clashing[:row_count], search.exchange_weights)
            _update_best_move(table, sets, search, row, dropped, search.exchange_weights)
    change = (state.score >> _TIE_BITS) - weight
    if change >= 0:
        search.weights[_hash_pair(search, row, other)] += 1
        search.activity[row] += 1
        search.activity[other] += 1
        _add_to_worklist(search, other)
    if change <= 0:
        _set_selected(sets, row, state.dropped, False)
        _set_selected(sets, row, state.added, True)


@subroutine
def _filter_rows(
    table: _ClashTable,
    search: _LocalSearchState,
    row: int,
    column: int,
    other_rows: Array,
    keep_eliminated: bool,
) -> int:
    """Write to ``search.clashing`` the ``other_rows`` that an example eliminates, or the remainder."""
    eliminated_rows = table.packed.eliminated_rows[_load_example(table, row, column)]
    row_count = 0
    for other in other_rows:
        search.clashing[row_count] = other
        row_count += has_bit(eliminated_rows, other) == keep_eliminated
    return row_count


@inline
def _weigh_clashes(table: _ClashTable, search: _LocalSearchState, row: int) -> int:
    """Reset the best move, compute ``search.column_weights``, and return the weight of the clashes."""
    search.state[0].score = _NO_MOVE
    fill_array(search.column_weights, 0)
    return _add_column_weights(
        table, search, row, search.clashing[: search.state[0].clashing_count], search.column_weights
    )


@subroutine
def _add_column_weights(
    table: _ClashTable, search: _LocalSearchState, row: int, other_rows: Array, column_weights: Array
) -> int:
    """Add each other row's weight to the columns that do not eliminate it. A long list is sampled."""
    row_codes = table.codes[row]
    total = 0
    stride = 1 + len(other_rows) // _MAX_SAMPLE_SIZE
    for index in range(len(other_rows) - 1, -1, -stride):
        other_codes = table.codes[other_rows[index]]
        weight = np.int32(stride + search.weights[_hash_pair(search, row, other_rows[index])])
        for column in range(len(row_codes)):
            column_weights[column] += (
                np.int32(0) if _is_different(row_codes[column], other_codes[column]) else weight
            )
        total += to_signed(weight)
        search.state[0].work += 12 + len(row_codes) // 4
    return total


@subroutine
def _update_best_move(
    table: _ClashTable,
    sets: _ExampleSets,
    search: _LocalSearchState,
    row: int,
    dropped: int,
    column_weights: Array,
) -> None:
    """Try adding each example. Ties go to the rarest example, or for an exchange to a random one."""
    state = search.state[0]
    row_codes = table.codes[row]
    selected = sets.selected[row]
    for column in range(len(row_codes)):
        score = np.int64(column_weights[column]) << _TIE_BITS
        if score <= state.score and row_codes[column] >= table.min_code and not selected[column]:
            consistent_counts = table.consistent_counts[_get_example_index(table, row, column)]
            score += consistent_counts if dropped == _NO_COLUMN else draw_integer(search.rng, 1 << _TIE_BITS)
            if score < state.score:
                state.score = score
                state.dropped = dropped
                state.added = column
    state.work += 40 + 3 * len(row_codes)


@subroutine
def _set_selected(sets: _ExampleSets, row: int, column: int, is_selected: bool) -> None:
    sets.selected[row, column] = is_selected
    sets.sizes[row] += 1 if is_selected else -1
    selecting_rows = sets.selecting_rows[column]
    first = 0
    last = sets.selecting_rows.shape[1]
    selecting_rows[row >> 6] ^= 1 << (row & 63)
    while last and not selecting_rows[last - 1]:
        last -= 1
    while first < last and not selecting_rows[first]:
        first += 1
    sets.spans[column, 0] = first
    sets.spans[column, 1] = last


@inline
def _add_to_worklist(search: _LocalSearchState, row: int) -> None:
    if not search.is_in_worklist[row]:
        search.worklist[search.state[0].worklist_size] = row
        search.is_in_worklist[row] = 1
        search.state[0].worklist_size += 1


@inline
def _get_example_index(table: _ClashTable, row: int, column: int) -> int:
    return table.packed.first_example[column] + table.codes[row, column]


@inline
def _load_example(table: _ClashTable, row: int, column: int) -> int:
    return load_code(table.packed, column, to_signed(table.codes[row, column]))


_is_different = inline(is_different)


@inline
def _hash_pair(search: _LocalSearchState, row: int, other: int) -> int:
    """Return the index in ``search.weights`` of an unordered pair of rows."""
    return mix_hash(min(row, other) << 32 | max(row, other)) & len(search.weights) - 1
