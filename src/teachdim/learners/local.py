"""Learners of the local family: they prefer the rows nearest to the current row."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from teachdim.core.display import Json
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.names import format_index_value
from teachdim.core.validation import validate_keyed_items
from teachdim.dimensions.solver_setup import get_packed_table
from teachdim.learners.base import Chooser, Learner
from teachdim.learners.ranked import compute_dense_ranks, make_argmin, map_numbers_to_rows

Distances = Callable[[int], np.ndarray]

_MAX_CACHED_CELLS = 10_000_000


class NearestLearner(Learner):
    """Prefers the rows nearest the current one."""

    @abstractmethod
    def make_distance_function(self, hypotheses: HypothesisClass) -> Distances:
        """Return a function from a row to its non-negative integer distance to each row."""

    def is_self_nearest(self, hypotheses: HypothesisClass, distances: Distances) -> bool:
        """Return whether every row is strictly nearer to itself than to any other row."""
        for row in range(len(hypotheses)):
            row_distances = distances(row)
            if np.count_nonzero(row_distances <= row_distances[row]) != 1:
                return False
        return True

    def bind(self, hypotheses: HypothesisClass, start: int) -> Chooser:
        distances = self.make_distance_function(hypotheses)
        get_argmin = lru_cache(_MAX_CACHED_CELLS // len(hypotheses))(lambda row: make_argmin(distances(row)))
        return Chooser(
            lambda space, current: get_argmin(current)(space),
            stays=self.is_self_nearest(hypotheses, distances),
            distances=distances,
            is_hamming=type(self) is Hamming,
        )


class Hamming(NearestLearner):
    """Prefers the rows that differ from the current row in the fewest columns.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teach_all(td.load("warmuth"), learner=td.learners.Hamming()).worst.status
    'exact'
    """

    name = "hamming"

    def make_distance_function(self, hypotheses: HypothesisClass) -> Distances:
        planes = get_packed_table(hypotheses).planes.view(np.uint64)

        def compute_distances(row: int) -> np.ndarray:
            differences = np.bitwise_or.reduce(planes ^ planes[:, :, row, None])
            return np.bitwise_count(differences).sum(axis=0, dtype=np.int32)

        return compute_distances

    def is_self_nearest(self, hypotheses: HypothesisClass, distances: Distances) -> bool:
        return True


class Manhattan(NearestLearner):
    """On a ``lattice`` class, prefers the nodes at minimum L1 distance from the current node.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teach_all(td.load("lattice:n=3,d=2"), learner=td.learners.Manhattan()).worst.status
    'exact'
    """

    name = "manhattan"

    def make_distance_function(self, hypotheses: HypothesisClass) -> Distances:
        points = hypotheses.row_coordinates
        if points is None or hypotheses.domain == "words":
            raise InputError("The learner manhattan needs rows that lie on a grid, as in lattice:n=4,d=2.")
        return lambda row: np.abs(points - points[row]).sum(axis=1)

    def is_self_nearest(self, hypotheses: HypothesisClass, distances: Distances) -> bool:
        return len(np.unique(np.asarray(hypotheses.row_coordinates), axis=0)) == len(hypotheses)


class Distance(NearestLearner):
    """Prefers the rows at minimum distance from the current row.

    Parameters
    ----------
    table : mapping
        ``table[current][candidate]`` is a number, by row name or DataFrame index value. The table need not
        be symmetric. A row's distance to itself defaults to 0.

    Examples
    --------
    >>> import teachdim as td
    >>> learner = td.learners.Distance({"h1": {"h2": 1}, "h2": {"h1": 5}})
    >>> td.teach_all(td.load("thresholds:n=1"), learner=learner).worst.value
    1
    """

    name = "distance"

    def __init__(self, table: Mapping[Any, Mapping[Any, Any]]) -> None:
        self._table: dict[Hashable, dict[Hashable, Any]] = {}
        for name, distances in validate_keyed_items(
            "table", table, "a mapping from rows to mappings of distances"
        ):
            items = validate_keyed_items(f"table[{name!r}]", distances, "a mapping from rows to numbers")
            self._table[name] = dict(items)

    def make_distance_function(self, hypotheses: HypothesisClass) -> Distances:
        items_by_row: list[list[tuple[Hashable, Any]]] = [[] for _ in hypotheses.names]
        for name, distances in self._table.items():
            items = items_by_row[hypotheses.get_row_index(name)]
            items += distances.items()
            if name not in distances and _get_row_name(hypotheses, name) not in (
                _get_row_name(hypotheses, key) for key in distances
            ):
                items.append((name, 0))
        return [
            compute_dense_ranks(map_numbers_to_rows(hypotheses, distances, f"distance from {name!r}"))
            for name, distances in zip(hypotheses.names, items_by_row, strict=True)
        ].__getitem__

    def describe(self, hypotheses: HypothesisClass) -> Json:
        table = map(self.make_distance_function(hypotheses), range(len(hypotheses)))
        return {"name": self.name, "distances": [distances.tolist() for distances in table]}


def _get_row_name(hypotheses: HypothesisClass, key: Any) -> str:
    """Return the name for a name or an index value. Rows that were merged keep their distinct names."""
    return hypotheses.row_aliases.get(key) or format_index_value(key)
