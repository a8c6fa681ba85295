"""Row weighting local search for set multicover (Gao, Yao, Weise and Li, 2015), which gives upper bounds.

Columns are exchanged below the incumbent's cost, and the weight of each unhit set increases at every step.
The scores are maintained incrementally over sparse lists, so a step does not depend on the instance's size.
"""

from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import Array, draw_integer, is_flag_set, make_record_dtype, to_unsigned
from teachdim.solvers.hitting_set.set_system import SetSystem, get_cell_range

_REGISTERS = make_record_dtype("step work cost best_cost best_count last_added adds_first min_cost")
_SET_RECORD = np.dtype([("weight", np.int64), ("deficit", np.int32), ("chosen_xor", np.int32)], align=True)
_WORK_PER_STEP = 40
#: A larger solution is sampled for a removal, not scanned.
_MAX_SCANNED_COLUMNS = 512
_SAMPLE_SIZE = 64


class _IndexSet(NamedTuple):
    """A set of indices with constant-time insertion and removal."""

    members: Array  # [position]
    positions: Array  # [index]: its position, or -1
    size: Array  # [1]


class _SearchState(NamedTuple):
    registers: Array  # one `_REGISTERS` record
    rng: Array  # [1]
    #: [set]: its weight, its demand minus its hits, and the XOR of its chosen columns
    sets: Array
    scores: Array  # [column]: the weight that adding it would gain, or that removing it would lose
    inverse_costs: Array  # [column]
    last_steps: Array  # [column]: the step at which it was last added or removed
    can_add: Array  # [column]: whether a set of it has changed since its removal (configuration checking)
    chosen: _IndexSet
    unhit: _IndexSet
    best: Array  # [position]: the columns of the best solution


class RowWeightingSearch:
    """A resumable search on a feasible system. ``weights`` are initial weights for its first sets.

    With ``adds_first``, a step adds a column before it removes one, which often suits unit costs better.
    """

    def __init__(
        self, system: SetSystem, start: list[int], *, adds_first: bool = False, weights: Array | None = None
    ) -> None:
        column_count = len(system.costs)
        sets = np.zeros(len(system.demands), _SET_RECORD)
        sets["weight"] = 1
        sets["deficit"] = system.demands
        if weights is not None:
            sets["weight"][: len(weights)] = weights
        registers = np.zeros(1, _REGISTERS)
        registers["adds_first"] = adds_first
        registers["min_cost"] = system.costs.min()
        self._system = system
        self._state = _SearchState(
            registers=registers,
            rng=np.array([int(adds_first)]),
            sets=sets,
            scores=system.column_sets.sum_values(sets["weight"] * (system.demands > 0)),
            inverse_costs=1 / (system.costs + 1e-6),
            last_steps=np.zeros(column_count, np.int64),
            can_add=np.ones(column_count, bool),
            chosen=_create_index_set(np.zeros(column_count, bool)),
            unhit=_create_index_set(system.demands > 0),
            best=np.zeros(column_count, np.int64),
        )
        self._start = np.array(start, np.int64)

    @property
    def weights(self) -> Array:
        return self._state.sets["weight"]

    @property
    def work(self) -> int:
        return int(self._state.registers[0]["work"])

    def find_solution(self, open_costs: range, work_limit: int) -> Bounds[list[int]]:
        """Return the best solution found below ``open_costs.stop``. It stops at ``open_costs.start``."""
        state = self._state
        state.registers["best_cost"] = open_costs.stop
        stop_flag = get_budget().stop_flag
        _run_steps(self._system, state, self._start, open_costs.start, self.work + work_limit, stop_flag)
        self._start = self._start[:0]
        registers = state.registers[0]
        if registers["best_cost"] == open_costs.stop:
            return Bounds()
        columns = sorted(state.best[: registers["best_count"]].tolist())
        return Bounds(upper=int(registers["best_cost"]), incumbent=columns)


def _create_index_set(is_member: Array) -> _IndexSet:
    return _IndexSet(
        members=np.argsort(~is_member, kind="stable"),
        positions=np.where(is_member, is_member.cumsum() - 1, -1),
        size=np.array([is_member.sum()]),
    )


@inline
def _insert_index(indices: _IndexSet, index: int) -> None:
    indices.members[to_unsigned(indices.size[0])] = index
    indices.positions[index] = indices.size[0]
    indices.size[0] += 1


@inline
def _remove_index(indices: _IndexSet, index: int) -> None:
    indices.size[0] -= 1
    last = to_unsigned(indices.members[to_unsigned(indices.size[0])])
    indices.members[to_unsigned(indices.positions[index])] = last
    indices.positions[last] = indices.positions[index]
    indices.positions[index] = -1


@kernel
def _run_steps(
    system: SetSystem, state: _SearchState, start: Array, target_cost: int, max_work: int, stop_flag: Array
) -> None:
    """Add the columns ``start``, then search until ``best_cost`` reaches ``target_cost`` or a limit."""
    registers = state.registers[0]
    for column in start:
        _add_column(system, state, column)
    while registers.best_cost > target_cost and registers.work < max_work and not is_flag_set(stop_flag):
        registers.step += 1
        registers.work += _WORK_PER_STEP
        if state.unhit.size[0] == 0 and registers.cost < registers.best_cost:
            registers.best_cost = registers.cost
            registers.best_count = state.chosen.size[0]
            for position in range(registers.best_count):
                state.best[position] = state.chosen.members[position]
            registers.work += registers.best_count // 4
        if registers.adds_first and state.unhit.size[0]:
            _add_column(system, state, _select_addition(system, state))
        must_remove = not registers.adds_first
        while state.chosen.size[0] and (must_remove or registers.cost >= registers.best_cost):
            _remove_column(system, state, _select_removal(state))
            must_remove = False
        while state.unhit.size[0] and registers.cost + registers.min_cost < registers.best_cost:
            column = _select_addition(system, state)
            if registers.cost + system.costs[column] >= registers.best_cost:
                break
            _add_column(system, state, column)
        _increment_weights(system, state)


@inline
def _select_removal(state: _SearchState) -> int:
    """Return the column with the least loss per unit of cost, in a sample. The last addition is tabu."""
    registers = state.registers[0]
    count = state.chosen.size[0]
    is_sampled = count > _MAX_SCANNED_COLUMNS
    candidate_count = _SAMPLE_SIZE if is_sampled else count
    best = state.chosen.members[0]
    min_loss = np.inf
    for index in range(candidate_count):
        column = state.chosen.members[to_unsigned(draw_integer(state.rng, count) if is_sampled else index)]
        loss = state.scores[to_unsigned(column)] * state.inverse_costs[to_unsigned(column)]
        if loss > min_loss or column == registers.last_added:
            continue
        if loss < min_loss or state.last_steps[column] < state.last_steps[best]:
            best = column
            min_loss = loss
    registers.work += candidate_count
    return best


@inline
def _select_addition(system: SetSystem, state: _SearchState) -> int:
    """Return the column of a random unhit set with the most gain per unit of cost, the oldest on a tie."""
    set_index = state.unhit.members[draw_integer(state.rng, state.unhit.size[0])]
    best = -1
    max_gain = -1.0
    for cell in get_cell_range(system.set_columns, set_index):
        column = to_unsigned(system.set_columns.members[cell])
        gain = state.scores[column] * state.inverse_costs[column] * state.can_add[column]
        if gain < max_gain or state.chosen.positions[column] >= 0:
            continue
        if gain > max_gain or state.last_steps[column] < state.last_steps[best]:
            best = system.set_columns.members[cell]
            max_gain = gain
    state.registers[0].work += len(get_cell_range(system.set_columns, set_index))
    return best


@subroutine
def _add_column(system: SetSystem, state: _SearchState, column: int) -> None:
    registers = state.registers[0]
    score = state.scores[column]
    for cell in get_cell_range(system.column_sets, column):
        set_index = to_unsigned(system.column_sets.members[cell])
        record = state.sets[set_index]
        record.deficit -= 1
        if record.deficit == 0:
            _remove_index(state.unhit, set_index)
            _update_gains(system, state, set_index, -record.weight)
        elif record.deficit == -1:
            _update_losses(system, state, set_index, -record.weight)
        record.chosen_xor ^= column
    _insert_index(state.chosen, column)
    state.scores[column] = score
    state.last_steps[column] = registers.step
    registers.cost += system.costs[column]
    registers.last_added = column
    registers.work += 2 * len(get_cell_range(system.column_sets, column))


@inline
def _remove_column(system: SetSystem, state: _SearchState, column: int) -> None:
    registers = state.registers[0]
    score = state.scores[column]
    _remove_index(state.chosen, column)
    for cell in get_cell_range(system.column_sets, column):
        set_index = to_unsigned(system.column_sets.members[cell])
        record = state.sets[set_index]
        record.deficit += 1
        record.chosen_xor ^= column
        if record.deficit == 1:
            _insert_index(state.unhit, set_index)
            _update_gains(system, state, set_index, record.weight)
        elif record.deficit == 0:
            _update_losses(system, state, set_index, record.weight)
    state.scores[column] = score
    state.last_steps[column] = registers.step
    state.can_add[column] = False
    registers.cost -= system.costs[column]
    registers.work += 2 * len(get_cell_range(system.column_sets, column))


@inline
def _update_gains(system: SetSystem, state: _SearchState, set_index: int, change: int) -> None:
    """Add ``change`` to the scores of a set's unchosen columns."""
    has_chosen_columns = system.demands[set_index] > 1
    for cell in get_cell_range(system.set_columns, set_index):
        column = to_unsigned(system.set_columns.members[cell])
        if not has_chosen_columns or state.chosen.positions[column] < 0:
            state.scores[column] += change
            state.can_add[column] = True
    state.registers[0].work += 4 + len(get_cell_range(system.set_columns, set_index)) // 2


@inline
def _update_losses(system: SetSystem, state: _SearchState, set_index: int, change: int) -> None:
    """Add ``change`` to the scores of the chosen columns of a set that has exactly its demand of them."""
    if system.demands[set_index] == 1:
        state.scores[to_unsigned(state.sets[set_index].chosen_xor)] += change
        return
    for cell in get_cell_range(system.set_columns, set_index):
        column = to_unsigned(system.set_columns.members[cell])
        state.scores[column] += change * (state.chosen.positions[column] >= 0)
    state.registers[0].work += len(get_cell_range(system.set_columns, set_index)) // 2


@inline
def _increment_weights(system: SetSystem, state: _SearchState) -> None:
    for position in range(state.unhit.size[0]):
        set_index = to_unsigned(state.unhit.members[position])
        state.sets[set_index].weight += 1
        for cell in get_cell_range(system.set_columns, set_index):
            state.scores[to_unsigned(system.set_columns.members[cell])] += 1
        state.registers[0].work += 2 + len(get_cell_range(system.set_columns, set_index)) // 2
