"""A weighted set multicover instance in compressed sparse form: the input of every strategy."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.primitives import Array, to_unsigned

_MIN_CLIQUE_SIZE = 3
_MAX_CLIQUE_EDGES = 50_000


class Adjacency(NamedTuple):
    """Ascending lists of indices, in compressed sparse row form."""

    starts: Array  # [list + 1]: int64 offsets into `members`
    members: Array  # [cell]: int32

    @classmethod
    def from_sizes(cls, sizes: Array, members: Array) -> Adjacency:
        return cls(starts=np.append(0, sizes.cumsum()), members=members.astype(np.int32, copy=False))

    @property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    def get_members(self, index: int) -> Array:
        return self.members[self.starts[index] : self.starts[index + 1]]

    def iter_lists(self) -> Iterator[list[int]]:
        return (self.members[start:end].tolist() for start, end in pairwise(self.starts.tolist()))

    def sum_values(self, values: Array) -> Array:
        """Return the sum of the integers ``values[member]`` over each list. The prefix sums may wrap."""
        return np.diff(np.append(0, values[self.members].cumsum())[self.starts])

    def select_lists(self, indices: Array) -> Adjacency:
        sizes = self.starts[indices + 1] - self.starts[indices]
        offsets = np.repeat(self.starts[indices] - (sizes.cumsum() - sizes), sizes)
        return Adjacency.from_sizes(sizes, self.members[offsets + np.arange(len(offsets))])


class SetSystem(NamedTuple):
    """Choose columns of minimum total cost, so that each set contains at least its demand of them."""

    set_columns: Adjacency  # [set]: its columns
    column_sets: Adjacency  # [column]: the sets that contain it
    demands: Array  # [set]: int64
    costs: Array  # [column]: int64, from 0

    @classmethod
    def from_adjacency(cls, set_columns: Adjacency, demands: Array, costs: Array) -> SetSystem:
        degrees = np.bincount(set_columns.members, minlength=len(costs))
        column_sets = Adjacency.from_sizes(degrees, np.empty_like(set_columns.members))
        _transpose_lists(set_columns, column_sets.starts.copy(), column_sets.members)
        return cls(set_columns=set_columns, column_sets=column_sets, demands=demands, costs=costs)

    @classmethod
    def from_matrix(cls, sets: Array, demands: Array, costs: Array) -> SetSystem:
        """Convert the rows of a boolean matrix."""
        members = np.flatnonzero(sets) % max(1, sets.shape[1])
        return cls.from_adjacency(Adjacency.from_sizes(sets.sum(axis=1), members), demands, costs)

    @property
    def cell_count(self) -> int:
        return len(self.set_columns.members)

    def to_matrix(self) -> Array:
        matrix = np.zeros((len(self.demands), len(self.costs)), bool)
        matrix[np.repeat(np.arange(len(matrix)), self.set_columns.sizes), self.set_columns.members] = True
        return matrix

    def compute_cost(self, columns: list[int]) -> int:
        return int(self.costs[columns].sum())

    def compute_uniform_cost(self) -> float:
        """Return the least cost of a fractional solution with equal values, which bounds the relaxation."""
        fractions = self.demands / np.maximum(self.set_columns.sizes, 1)
        return float(self.costs.sum() * fractions.max(initial=0))

    def count_hits(self, columns: list[int]) -> Array:
        """Return how many of ``columns`` each set contains."""
        hit_sets = self.column_sets.select_lists(np.array(columns, np.int64)).members
        return np.bincount(hit_sets, minlength=len(self.demands))

    def select_subsystem(self, sets: Array, columns: Array) -> SetSystem:
        """Return the system on these indices, renumbered from 0. ``columns`` must ascend."""
        new_indices = np.full(len(self.costs), -1, np.int32)
        new_indices[columns] = np.arange(len(columns))
        selected = self.set_columns.select_lists(sets)
        members = new_indices[selected.members]
        set_columns = Adjacency.from_sizes(selected.sum_values(new_indices >= 0), members[members >= 0])
        return SetSystem.from_adjacency(set_columns, self.demands[sets], self.costs[columns])


@inline
def get_cell_range(lists: Adjacency, index: int) -> range:
    """Return the offsets of one list in ``lists.members``."""
    return range(to_unsigned(lists.starts[index]), to_unsigned(lists.starts[index + 1]))


@kernel
def _transpose_lists(lists: Adjacency, offsets: Array, transposed: Array) -> None:
    """Fill ``transposed[cell]`` by counting sort. It advances ``offsets[member]``, the start of each list."""
    for index in range(len(lists.starts) - 1):
        for cell in get_cell_range(lists, index):
            member = to_unsigned(lists.members[cell])
            transposed[offsets[member]] = index
            offsets[member] += 1


def add_clique_cuts(system: SetSystem) -> SetSystem:
    """Return an equivalent system with a stronger relaxation.

    The sets of two columns are the edges of a graph. A solution omits at most one column of a clique, so the
    cliques of a greedy edge cover become sets, and replace their edges.
    """
    edge_sets = np.flatnonzero((system.set_columns.sizes == 2) & (system.demands == 1))[:_MAX_CLIQUE_EDGES]
    edges = list(system.set_columns.select_lists(edge_sets).iter_lists())
    neighbors: defaultdict[int, set[int]] = defaultdict(set)
    for first, second in edges:
        neighbors[first].add(second)
        neighbors[second].add(first)
    covered: defaultdict[int, set[int]] = defaultdict(set)
    cliques = []
    is_kept = np.ones(len(system.demands), bool)
    for edge_set, (first, second) in zip(edge_sets.tolist(), edges, strict=True):
        if second not in covered[first]:
            clique = [first, second]
            candidates = neighbors[first] & neighbors[second]
            while candidates:
                clique.append(min(candidates))
                candidates &= neighbors[clique[-1]]
            if len(clique) < _MIN_CLIQUE_SIZE:
                continue
            cliques.append(sorted(clique))
            for column in clique:
                covered[column].update(clique)
        is_kept[edge_set] = False
    if not cliques:
        return system
    kept = system.set_columns.select_lists(np.flatnonzero(is_kept))
    sizes = np.array(list(map(len, cliques)))
    set_columns = Adjacency.from_sizes(np.append(sizes, kept.sizes), np.concatenate([*cliques, kept.members]))
    return SetSystem.from_adjacency(set_columns, np.append(sizes - 1, system.demands[is_kept]), system.costs)
