"""Best-swap tabu search (Glover, 1989) for test covers with unit costs, on a table without unknown cells.

Each row's projection on the chosen columns is kept as a sum of hashes, so only the pairs of rows that collide
are ever listed. As in row weighting local search, a pair's weight increases while it is not separated.
"""

from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import (
    HASH_MULTIPLIER,
    Array,
    draw_integer,
    fill_array,
    is_flag_set,
    make_record_dtype,
    mix_hash,
    to_unsigned,
)

_REGISTERS = make_record_dtype("step work size given_count")
_WEIGHT_SLOT_COUNT = 1 << 16
_MAX_PAIR_WEIGHT = 100
_MAX_LISTED_PAIRS = 4_096
#: Rows with one outcome may form long chains. Cutting them can hide a pair, so the caller checks a solution.
_MAX_CHAIN_LENGTH = 64
_TABU_STEPS = 10
_WEIGHT_DECAY_STEPS = 4_096
_MAX_PENALTY = 2**31 - 1


class SwapTable(NamedTuple):
    """The read-only input, which concurrent searches share."""

    cells: Array  # [row, column]: int16 codes
    columns: Array  # [column, row]: the transpose
    outcomes: Array  # [row]: rows with equal outcomes need no separation
    patterns: Array  # [row]: equal for identical rows, which cannot be separated

    @classmethod
    def from_cells(cls, cells: Array, outcomes: Array) -> SwapTable:
        cells = np.array(cells, np.int16, order="C")
        first_rows: dict[bytes, int] = {}
        patterns = np.array([first_rows.setdefault(codes.tobytes(), row) for row, codes in enumerate(cells)])
        return cls(
            cells=cells,
            columns=np.ascontiguousarray(cells.T),
            outcomes=outcomes if len(outcomes) else patterns,
            patterns=patterns,
        )


class _SwapState(NamedTuple):
    registers: Array  # one `_REGISTERS` record
    rng: Array  # [1]
    chosen: Array  # [position]: the given columns, then the others, up to `size`
    hashes: Array  # [row]: the hash of its projection on the chosen columns
    tabu_until: Array  # [column]: the first step at which it may move
    weights: Array  # [slot]: the extra weight of the pairs that hash to it
    keys: Array  # [row]: scratch, for hashes without one column
    last_rows: Array  # [bucket]: scratch, its last row or -1
    links: Array  # [row]: scratch, the previous row in its bucket
    pairs: Array  # [pair, 2]: scratch, for colliding rows
    penalties: Array  # [column]: scratch, the weight of the listed pairs that it does not separate


class SwapSearch:
    """A resumable search that starts from the solution ``start``, and never removes ``given``."""

    def __init__(self, table: SwapTable, given: list[int], start: list[int], seed: int) -> None:
        row_count, column_count = table.cells.shape
        registers = np.zeros(1, _REGISTERS)
        registers["size"] = len(given) + len(start)
        registers["given_count"] = len(given)
        self._table = table
        self._state = _SwapState(
            registers=registers,
            rng=np.array([seed]),
            chosen=np.array(given + start, np.int64),
            hashes=np.zeros(row_count, np.int64),
            tabu_until=np.zeros(column_count, np.int64),
            weights=np.zeros(_WEIGHT_SLOT_COUNT, np.int8),
            keys=np.zeros(row_count, np.int64),
            last_rows=np.zeros(8 << row_count.bit_length(), np.int32),
            links=np.zeros(row_count, np.int32),
            pairs=np.zeros((_MAX_LISTED_PAIRS, 2), np.int64),
            penalties=np.zeros(column_count, np.int32),
        )

    def find_solution(self, open_costs: range, work_limit: int) -> Bounds[list[int]]:
        """Return the smallest solution found below ``open_costs.stop``. It stops at ``open_costs.start``."""
        registers = self._state.registers[0]
        given_count = int(registers["given_count"])
        max_work = int(registers["work"]) + work_limit
        bounds: Bounds[list[int]] = Bounds()
        size = open_costs.stop - 1
        while size >= max(1, open_costs.start):
            if not _run_swaps(self._table, self._state, given_count + size, max_work, get_budget().stop_flag):
                break
            bounds.update_incumbent(size, sorted(self._state.chosen[given_count:][:size].tolist()))
            size -= 1
        return bounds


@kernel
def _run_swaps(table: SwapTable, state: _SwapState, size: int, max_work: int, stop_flag: Array) -> bool:
    """Return whether ``chosen[:size]`` separates all pairs, after swaps up to a limit."""
    registers = state.registers[0]
    fill_array(state.hashes, 0)
    for position in range(registers.size):
        _add_hashes(table, state.hashes, state.chosen[position], 1, state.hashes)
    while registers.work < max_work and not is_flag_set(stop_flag):
        if registers.size > size:
            _remove_best_column(table, state, stop_flag)
            continue
        pair_count = _list_collisions(table, state, state.hashes)
        if pair_count == 0:
            return True
        registers.step += 1
        _increment_weights(state, pair_count)
        _apply_best_swap(table, state, stop_flag)
    return False


@subroutine
def _add_hashes(table: SwapTable, hashes: Array, column: int, sign: int, result: Array) -> None:
    """Write ``hashes[row]`` to ``result[row]``, with the term of ``column`` added or subtracted."""
    factor = sign * mix_hash(mix_hash(column + HASH_MULTIPLIER))
    codes = table.columns[column]
    for row in range(len(codes)):
        result[row] = hashes[row] + factor * codes[row]


@subroutine
def _list_collisions(table: SwapTable, state: _SwapState, keys: Array) -> int:
    """Write the separable pairs with equal ``keys[row]`` to ``pairs``, up to its length, and count them."""
    fill_array(state.last_rows, -1)
    pair_count = 0
    work = 2 * len(keys)
    for row in range(len(keys)):
        bucket = to_unsigned(keys[row] >> 32 & len(state.last_rows) - 1)
        other = state.last_rows[bucket]
        state.links[row] = other
        state.last_rows[bucket] = row
        chain_length = 0
        while other >= 0 and pair_count < len(state.pairs) and chain_length < _MAX_CHAIN_LENGTH:
            if keys[other] == keys[row] and _needs_separation(table, row, other):
                state.pairs[pair_count, 0] = row
                state.pairs[pair_count, 1] = other
                pair_count += 1
            other = state.links[other]
            chain_length += 1
        work += 4 * chain_length
    state.registers[0].work += work
    return pair_count


@inline
def _needs_separation(table: SwapTable, row: int, other: int) -> bool:
    return table.outcomes[row] != table.outcomes[other] and table.patterns[row] != table.patterns[other]


@inline
def _get_weight_slot(state: _SwapState, pair: int) -> int:
    return mix_hash(state.pairs[pair, 0] << 24 ^ state.pairs[pair, 1]) & _WEIGHT_SLOT_COUNT - 1


@inline
def _increment_weights(state: _SwapState, pair_count: int) -> None:
    for pair in range(pair_count):
        slot = _get_weight_slot(state, pair)
        state.weights[slot] = min(state.weights[slot] + 1, _MAX_PAIR_WEIGHT)
    if state.registers[0].step % _WEIGHT_DECAY_STEPS == 0:
        for slot in range(_WEIGHT_SLOT_COUNT):
            state.weights[slot] >>= 1


@inline
def _remove_best_column(table: SwapTable, state: _SwapState, stop_flag: Array) -> None:
    registers = state.registers[0]
    best = registers.size - 1
    min_count = _MAX_PENALTY
    for position in range(registers.given_count, registers.size):
        if is_flag_set(stop_flag):
            break
        _add_hashes(table, state.hashes, state.chosen[position], -1, state.keys)
        pair_count = _list_collisions(table, state, state.keys)
        if pair_count < min_count:
            best = position
            min_count = pair_count
    _add_hashes(table, state.hashes, state.chosen[best], -1, state.hashes)
    registers.size -= 1
    state.chosen[best] = state.chosen[registers.size]


@inline
def _apply_best_swap(table: SwapTable, state: _SwapState, stop_flag: Array) -> None:
    """Make the exchange that leaves the least weight unseparated, among those that are not tabu."""
    registers = state.registers[0]
    best_position = -1
    best_column = -1
    min_penalty = _MAX_PENALTY
    for position in range(registers.given_count, registers.size):
        if state.tabu_until[state.chosen[position]] > registers.step or is_flag_set(stop_flag):
            continue
        _add_hashes(table, state.hashes, state.chosen[position], -1, state.keys)
        _compute_penalties(table, state, _list_collisions(table, state, state.keys))
        for other in range(registers.size):
            state.penalties[state.chosen[other]] = _MAX_PENALTY
        column = _find_best_column(state, min_penalty)
        if column >= 0:
            best_position = position
            best_column = column
            min_penalty = state.penalties[column]
    if best_position < 0:
        return
    removed = state.chosen[best_position]
    _add_hashes(table, state.hashes, removed, -1, state.hashes)
    _add_hashes(table, state.hashes, best_column, 1, state.hashes)
    state.chosen[best_position] = best_column
    state.tabu_until[removed] = registers.step + 2 + draw_integer(state.rng, _TABU_STEPS)
    state.tabu_until[best_column] = registers.step + 2


@inline
def _compute_penalties(table: SwapTable, state: _SwapState, pair_count: int) -> None:
    penalties = state.penalties
    fill_array(penalties, 0)
    for pair in range(pair_count):
        weight = np.int32(1 + state.weights[_get_weight_slot(state, pair)])
        first = table.cells[state.pairs[pair, 0]]
        second = table.cells[state.pairs[pair, 1]]
        for column in range(len(penalties)):
            penalties[column] += weight if first[column] == second[column] else np.int32(0)
    state.registers[0].work += (pair_count + 4) * (len(penalties) // 16 + 4)


@inline
def _find_best_column(state: _SwapState, max_penalty: int) -> int:
    """Return the column with the least penalty below ``max_penalty`` that is not tabu, or -1."""
    best = -1
    for column in range(len(state.penalties)):
        if state.penalties[column] < max_penalty and state.tabu_until[column] <= state.registers[0].step:
            best = column
            max_penalty = state.penalties[column]
    return best
