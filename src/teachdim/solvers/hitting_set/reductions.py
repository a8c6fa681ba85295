"""Data reduction for set multicover, and the split into connected components.

The rules are those of Weihe ("Covering trains by stations or the power of data reduction", 1998) and Beasley
("An algorithm for set covering problem", 1987), extended to demands. They keep at least one optimal solution.
"""

from typing import NamedTuple

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import Array, is_flag_set, to_signed
from teachdim.solvers.hitting_set.set_system import Adjacency, SetSystem, get_cell_range
from teachdim.solvers.status import INFINITE_COST


class Component(NamedTuple):
    system: SetSystem
    columns: Array  # [column of `system`]: its index in the original system


class Reduction(NamedTuple):
    """An optimal solution consists of ``forced`` and an optimal solution of each component."""

    forced: list[int]
    components: list[Component]


class _Side(NamedTuple):
    """The sets or the columns, as one side of the bipartite incidence graph."""

    lists: Adjacency
    is_live: Array  # [item]
    sizes: Array  # [item]: the live members of its list
    is_dirty: Array  # [item]: whether its list has shrunk since the rules last visited it
    signatures: Array  # [item]: a 64-bit Bloom filter of a superset of its live members


class _ReductionState(NamedTuple):
    sets: _Side
    columns: _Side
    demands: Array  # [set]: the hits that it needs beyond the forced columns
    costs: Array  # [column]
    is_forced: Array  # [column]
    cheapest: Array  # [set]: scratch, for its cheapest live column
    remaining_work: Array  # [1]: the dominance rules stop at 0


def reduce_system(system: SetSystem, work_limit: int) -> Reduction:
    """Reduce a feasible system. The dominance rules, which take quadratic time, get ``work_limit`` steps."""
    state = _ReductionState(
        sets=_create_side(system.set_columns),
        columns=_create_side(system.column_sets),
        demands=system.demands.copy(),
        costs=system.costs,
        is_forced=np.zeros(len(system.costs), bool),
        cheapest=np.empty(len(system.demands), np.int64),
        remaining_work=np.array([work_limit]),
    )
    labels = np.arange(len(system.costs))
    set_labels = np.empty(len(system.demands), np.int64)
    _apply_rules(state, labels, set_labels, get_budget().stop_flag)
    residual = system._replace(demands=state.demands)
    set_groups = _group_by_label(np.flatnonzero(state.sets.is_live), set_labels)
    column_groups = _group_by_label(np.flatnonzero(state.columns.is_live & (state.columns.sizes > 0)), labels)
    return Reduction(
        forced=np.flatnonzero(state.is_forced).tolist(),
        components=[
            Component(system=residual.select_subsystem(sets, columns), columns=columns)
            for sets, columns in zip(set_groups, column_groups, strict=True)
        ],
    )


def _create_side(lists: Adjacency) -> _Side:
    count = len(lists.starts) - 1
    return _Side(
        lists=lists,
        is_live=np.ones(count, bool),
        sizes=lists.sizes,
        is_dirty=np.ones(count, bool),
        signatures=np.full(count, -1),
    )


def _group_by_label(items: Array, labels: Array) -> list[Array]:
    if len(items) == 0:
        return []
    items = items[labels[items].argsort(kind="stable")]
    return np.split(items, np.flatnonzero(np.diff(labels[items])) + 1)


@kernel
def _apply_rules(state: _ReductionState, labels: Array, set_labels: Array, stop_flag: Array) -> None:
    """Reduce to a fixed point, then write the components to ``labels[column]`` and ``set_labels[set]``."""
    _remove_replaceable_columns(state)
    is_changed = True
    while is_changed and not is_flag_set(stop_flag):
        is_changed = False
        for set_index in range(len(state.demands)):
            if state.sets.is_live[set_index] and state.sets.is_dirty[set_index]:
                is_changed = True
                _reduce_set(state, set_index)
        for column in range(len(state.costs)):
            if state.columns.is_live[column] and state.columns.is_dirty[column]:
                is_changed = True
                _reduce_column(state, column)
        if not is_changed and state.remaining_work[0] > 0:
            is_changed = _remove_replaceable_columns(state)
    _label_components(state, labels, set_labels)


@subroutine
def _remove_item(side: _Side, other_side: _Side, item: int) -> None:
    side.is_live[item] = False
    for cell in get_cell_range(side.lists, item):
        other_side.sizes[side.lists.members[cell]] -= 1
        other_side.is_dirty[side.lists.members[cell]] = True


@subroutine
def _visit_item(side: _Side, other_side: _Side, item: int) -> int:
    """Update the signature of an item, and return its live member with the shortest list, or -1."""
    side.is_dirty[item] = False
    signature = 0
    rarest = -1
    for cell in get_cell_range(side.lists, item):
        member = side.lists.members[cell]
        if other_side.is_live[member]:
            signature |= 1 << (member & 63)
            if rarest < 0 or other_side.sizes[member] < other_side.sizes[rarest]:
                rarest = member
    side.signatures[item] = signature
    return rarest


@inline
def _is_subset(side: _Side, other_side: _Side, item: int, other: int, remaining_work: Array) -> bool:
    """Return whether the live members of ``item`` all belong to another live item."""
    remaining_work[0] -= 1
    if side.signatures[item] & ~side.signatures[other] or side.sizes[item] > side.sizes[other]:
        return False
    if item == other or not side.is_live[other]:
        return False
    members = side.lists.members
    offset = side.lists.starts[other]
    last_offset = side.lists.starts[other + 1] - 1
    for cell in get_cell_range(side.lists, item):
        if other_side.is_live[members[cell]]:
            while offset < last_offset and members[offset] < members[cell]:
                offset += 1
            if members[offset] != members[cell]:
                remaining_work[0] -= 8 + offset - side.lists.starts[other]
                return False
    return True


@inline
def _reduce_set(state: _ReductionState, set_index: int) -> None:
    """Force the columns of a set without slack, or remove the supersets that need no more hits."""
    sets = state.sets
    columns = state.columns
    rarest = _visit_item(sets, columns, set_index)
    if sets.sizes[set_index] == state.demands[set_index]:
        for cell in get_cell_range(sets.lists, set_index):
            if columns.is_live[sets.lists.members[cell]]:
                _force_column(state, sets.lists.members[cell])
    elif state.remaining_work[0] > 0:
        for cell in get_cell_range(columns.lists, rarest):
            other = to_signed(columns.lists.members[cell])
            is_superset = _is_subset(sets, columns, set_index, other, state.remaining_work)
            if is_superset and state.demands[other] <= state.demands[set_index]:
                _remove_item(sets, columns, other)


@inline
def _force_column(state: _ReductionState, member: int) -> None:
    column = to_signed(member)
    state.is_forced[column] = True
    _remove_item(state.columns, state.sets, column)
    for cell in get_cell_range(state.columns.lists, column):
        set_index = to_signed(state.columns.lists.members[cell])
        state.demands[set_index] -= 1
        if state.demands[set_index] == 0 and state.sets.is_live[set_index]:
            _remove_item(state.sets, state.columns, set_index)


@inline
def _reduce_column(state: _ReductionState, column: int) -> None:
    """Remove a column if enough others cost no more and hit all its sets: one for each hit that they need."""
    sets = state.sets
    columns = state.columns
    smallest = _visit_item(columns, sets, column)
    if smallest < 0 or state.remaining_work[0] <= 0:
        return
    missing_count = 0
    for cell in get_cell_range(columns.lists, column):
        if sets.is_live[columns.lists.members[cell]]:
            missing_count = max(missing_count, state.demands[columns.lists.members[cell]])
    for cell in get_cell_range(sets.lists, smallest):
        other = to_signed(sets.lists.members[cell])
        if state.costs[other] <= state.costs[column]:
            missing_count -= _is_subset(columns, sets, column, other, state.remaining_work)
            if missing_count == 0:
                _remove_item(columns, sets, column)
                return


@subroutine
def _remove_replaceable_columns(state: _ReductionState) -> bool:
    """Remove each column that costs as much as the cheapest columns of its sets. Return whether any does."""
    sets = state.sets
    columns = state.columns
    state.remaining_work[0] -= len(sets.lists.members)
    for set_index in range(len(state.demands)):
        min_cost = INFINITE_COST
        for cell in get_cell_range(sets.lists, set_index):
            member = sets.lists.members[cell]
            if columns.is_live[member] and state.costs[member] < min_cost:
                state.cheapest[set_index] = member
                min_cost = state.costs[member]
    has_removed = False
    for column in range(len(state.costs)):
        slack = state.costs[column] if columns.is_live[column] else -1
        for cell in get_cell_range(columns.lists, column):
            member = columns.lists.members[cell]
            if slack >= 0 and sets.is_live[member]:
                is_needed = state.demands[member] > 1 or state.cheapest[member] == column
                slack = -1 if is_needed else slack - state.costs[state.cheapest[member]]
        if slack >= 0:
            _remove_item(columns, sets, column)
            has_removed = True
    return has_removed


@inline
def _label_components(state: _ReductionState, labels: Array, set_labels: Array) -> None:
    """Label by union-find. ``labels[column]`` starts as the identity."""
    for set_index in range(len(set_labels)):
        root = -1
        for cell in get_cell_range(state.sets.lists, set_index):
            column = to_signed(state.sets.lists.members[cell])
            if state.sets.is_live[set_index] and state.columns.is_live[column]:
                root = _find_root(labels, column) if root < 0 else root
                labels[_find_root(labels, column)] = root
        set_labels[set_index] = root
    for column in range(len(labels)):
        labels[column] = _find_root(labels, column)
    for set_index in range(len(set_labels)):
        set_labels[set_index] = labels[set_labels[set_index]]


@inline
def _find_root(parents: Array, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item
