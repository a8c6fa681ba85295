"""Branch and bound for sets of two columns with unit costs, that is, for minimum vertex cover.

It searches for the complement, an independent set, which has at most one vertex in each clique of a clique
partition. MaxSAT-style unit propagation over the cliques finds vertices that cannot raise this bound, and
only the others are branched on (Li, Jiang and Manyà, "On minimization of the number of branches in
branch-and-bound algorithms for the maximum clique problem", 2017).
"""

from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import (
    Array,
    copy_array,
    is_flag_set,
    make_record_dtype,
    to_signed,
    to_unsigned,
)
from teachdim.solvers.bitset import clear_bit, count_words, find_lowest_bit, pack_bits, set_bit
from teachdim.solvers.hitting_set.set_system import SetSystem
from teachdim.solvers.status import EXHAUSTED, FOUND, PAUSED

_REGISTERS = make_record_dtype("depth is_expanded work node_count queue_index queue_count")
#: The nodes at this depth are dealt to the queues, which all search the levels above it.
_SPLIT_DEPTH = 4


class Graph(NamedTuple):
    """The vertices are sorted by reverse removal of a vertex of maximum degree."""

    neighbors: Array  # [vertex, word]
    columns: Array  # [vertex]: its column in the system

    @classmethod
    def from_system(cls, system: SetSystem) -> Graph:
        first, second = system.set_columns.members.reshape(-1, 2).T
        adjacency = np.zeros((len(system.costs), len(system.costs)), bool)
        adjacency[first, second] = True
        adjacency[second, first] = True
        degrees = adjacency.sum(axis=1)
        priorities = degrees * len(degrees) + adjacency @ degrees // np.maximum(degrees, 1)
        columns = np.empty(len(degrees), np.int64)
        for position in reversed(range(len(degrees))):
            columns[position] = priorities.argmax()
            priorities[columns[position]] = -1
            priorities -= len(degrees) * adjacency[columns[position]]
        return cls(neighbors=pack_bits(adjacency[np.ix_(columns, columns)]), columns=columns)


class _SearchState(NamedTuple):
    registers: Array  # one `_REGISTERS` record
    candidates: Array  # [depth, word]: the vertices that a later branch may add below this node
    branches: Array  # [depth, word]: the remaining branches
    path: Array  # [depth]: the chosen vertex
    cliques: Array  # [clique, word]
    clique_of: Array  # [vertex]
    sizes: Array  # [clique]
    live_counts: Array  # [clique]: its vertices that the current propagation has not excluded
    reasons: Array  # [vertex]: the clique whose last vertex excluded it, or -1 for the tested vertex
    queue: Array  # [position]: cliques
    is_used: Array  # [clique]: whether a conflict of this node contains it
    unused: Array  # [word]: the vertices of the other cliques
    live: Array  # [word]: scratch


class VertexCoverQueue:
    """One of ``queue_count`` parts of the search tree, with the interface of `BranchQueue`."""

    def __init__(self, graph: Graph, queue_index: int, queue_count: int) -> None:
        vertex_count = len(graph.columns)
        word_count = count_words(vertex_count)
        self.is_exhausted = False
        self._graph = graph
        self._state = _SearchState(
            registers=np.zeros(1, _REGISTERS),
            candidates=np.zeros((vertex_count + 1, word_count), np.int64),
            branches=np.zeros((vertex_count + 1, word_count), np.int64),
            path=np.zeros(vertex_count, np.int64),
            cliques=np.zeros((vertex_count, word_count), np.int64),
            clique_of=np.zeros(vertex_count, np.int64),
            sizes=np.zeros(vertex_count, np.int32),
            live_counts=np.zeros(vertex_count, np.int32),
            reasons=np.zeros(vertex_count, np.int64),
            queue=np.zeros(vertex_count + 1, np.int64),
            is_used=np.zeros(vertex_count, bool),
            unused=np.zeros(word_count, np.int64),
            live=np.zeros(word_count, np.int64),
        )
        self._state.candidates[0] = pack_bits(np.ones(vertex_count, bool))
        self._state.registers["queue_index"] = queue_index
        self._state.registers["queue_count"] = queue_count

    @property
    def work(self) -> int:
        return int(self._state.registers[0]["work"])

    def find_solution(self, open_costs: range, work_limit: int) -> Bounds[list[int]]:
        """Return a cover below ``open_costs.stop``, if one is found. Every call must pass the same costs."""
        graph = self._graph
        size = len(graph.columns) - open_costs.stop + 1
        status = _search_independent_set(
            graph.neighbors, self._state, size, self.work + work_limit, get_budget().stop_flag
        )
        self.is_exhausted = status == EXHAUSTED
        if status != FOUND:
            return Bounds()
        cover = sorted(np.delete(graph.columns, self._state.path[:size]).tolist())
        return Bounds(upper=len(cover), incumbent=cover)


@kernel
def _search_independent_set(
    neighbors: Array, state: _SearchState, size: int, max_work: int, stop_flag: Array
) -> int:
    """Resume the search for ``size`` independent vertices. With FOUND, they are in ``state.path``."""
    registers = state.registers[0]
    while registers.work < max_work and not is_flag_set(stop_flag):
        depth = registers.depth
        if not registers.is_expanded:
            if depth >= size:
                return FOUND
            _partition_candidates(neighbors, state, depth, size - depth - 1)
            registers.is_expanded = True
        vertex = _pop_lowest_bit(state.branches[depth])
        if vertex < 0 and depth == 0:
            return EXHAUSTED
        if vertex < 0:
            registers.depth -= 1
            continue
        for word in range(neighbors.shape[1]):
            state.candidates[depth + 1, word] = state.candidates[depth, word] & ~neighbors[vertex, word]
        set_bit(state.candidates[depth], vertex)
        registers.node_count += depth + 1 == _SPLIT_DEPTH
        if depth + 1 != _SPLIT_DEPTH or registers.node_count % registers.queue_count == registers.queue_index:
            state.path[depth] = vertex
            registers.depth += 1
            registers.is_expanded = False
    return PAUSED


@inline
def _pop_lowest_bit(words: Array) -> int:
    for word in range(len(words)):
        if words[word]:
            member = 64 * word + find_lowest_bit(words[word])
            words[word] &= words[word] - 1
            return member
    return -1


@inline
def _partition_candidates(neighbors: Array, state: _SearchState, depth: int, max_size: int) -> None:
    """Move candidates to ``branches``, so that the rest have at most ``max_size`` independent vertices."""
    candidates = state.candidates[depth]
    branches = state.branches[depth]
    copy_array(candidates, branches)
    for clique in range(max_size):
        if not _extract_clique(neighbors, state, branches, clique):
            return
    for word in range(len(branches)):
        state.unused[word] = candidates[word] & ~branches[word]
    for word in range(len(branches)):
        remaining_bits = branches[word]
        while remaining_bits:
            vertex = 64 * word + find_lowest_bit(remaining_bits)
            remaining_bits &= remaining_bits - 1
            conflict = _propagate_vertex(neighbors, state, vertex, max_size)
            if conflict >= 0:
                _mark_conflict(state, conflict)
                clear_bit(branches, vertex)
    for word in range(len(branches)):
        candidates[word] &= ~branches[word]


@inline
def _extract_clique(neighbors: Array, state: _SearchState, remaining: Array, clique: int) -> bool:
    """Move a greedy clique from ``remaining[word]`` to ``cliques``, and return whether there was one."""
    common = state.live
    size = 0
    copy_array(remaining, common)
    for word in range(len(remaining)):
        members = 0
        while common[word]:
            bit = find_lowest_bit(common[word])
            vertex = to_unsigned(64 * word + bit)
            members |= 1 << bit
            size += 1
            state.clique_of[vertex] = clique
            for other_word in range(to_unsigned(word), to_unsigned(len(remaining))):
                common[other_word] &= neighbors[vertex, other_word]
        state.cliques[clique, word] = members
        remaining[word] &= ~members
    state.sizes[clique] = size
    state.is_used[clique] = False
    state.registers[0].work += (2 + size) * len(remaining)
    return size > 0


@inline
def _propagate_vertex(neighbors: Array, state: _SearchState, vertex: int, clique_count: int) -> int:
    """Choose ``vertex``, then each clique's last vertex. Return an unused clique that is emptied, or -1."""
    live = state.live
    copy_array(state.unused, live)
    queue_size = 0
    for clique in range(clique_count):
        state.live_counts[clique] = state.sizes[clique]
        state.queue[queue_size] = clique
        queue_size += (state.sizes[clique] == 1) & ~state.is_used[clique]
    state.registers[0].work += clique_count // 2
    position = 0
    reason = -1
    chosen = to_signed(vertex)
    while True:
        for word in range(len(live)):
            excluded = live[word] & neighbors[to_unsigned(chosen), word]
            live[word] ^= excluded
            while excluded:
                other = to_unsigned(64 * word + find_lowest_bit(excluded))
                excluded &= excluded - 1
                owner = to_unsigned(state.clique_of[other])
                state.reasons[other] = reason
                state.live_counts[owner] -= 1
                if state.live_counts[owner] == 0:
                    return state.clique_of[other]
                state.queue[to_unsigned(queue_size)] = owner
                queue_size += state.live_counts[owner] == 1
        if position == queue_size:
            return -1
        reason = state.queue[position]
        position += 1
        chosen = _find_common_bit(state.cliques[reason], live)
        state.reasons[chosen] = -1
        state.registers[0].work += 4 * len(live)


@inline
def _find_common_bit(left: Array, right: Array) -> int:
    """Return the only member of an intersection, without a branch."""
    member = 0
    for word in range(len(left)):
        common = left[word] & right[word]
        member += (64 * word + find_lowest_bit(common)) * (common != 0)
    return member


@subroutine
def _mark_conflict(state: _SearchState, conflict: int) -> None:
    """Mark as used the emptied clique and those that implied it, so that the conflicts are disjoint."""
    state.queue[0] = conflict
    state.is_used[conflict] = True
    queue_size = 1
    while queue_size:
        queue_size -= 1
        clique = state.queue[queue_size]
        for word in range(len(state.unused)):
            members = state.cliques[clique, word]
            state.unused[word] &= ~members
            while members:
                reason = state.reasons[64 * word + find_lowest_bit(members)]
                members &= members - 1
                if reason >= 0 and not state.is_used[reason]:
                    state.is_used[reason] = True
                    state.queue[queue_size] = reason
                    queue_size += 1
