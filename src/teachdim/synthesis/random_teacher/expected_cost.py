"""Policy evaluation by dynamic programming: the expected number of counterexamples for each target."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from math import inf, log2
from typing import NamedTuple

import numpy as np

from teachdim.core.errors import Stopped
from teachdim.learners.fallbacks import Policy
from teachdim.solvers.integer_bitset import list_members, to_boolean_array
from teachdim.synthesis.query_problem import QueryProblem

#: A number for each row of a version space, as the target.
type Vector = np.ndarray
type Costs = Callable[[int], Vector]

MAX_MATRIX_CELLS = 40_000_000
_CELLS_PER_WORK = 1_000


class SplitMatrix(NamedTuple):
    """A version space, and parts of it that single examples leave."""

    rows: list[int]
    parts: list[int]
    #: Shape (parts,): the total weight of the examples that leave each part.
    weights: np.ndarray
    #: Boolean, of shape (parts, rows): whether the part contains the row.
    incidence: np.ndarray

    def restrict_to_counterexamples(self, row: int) -> SplitMatrix:
        """Return the split with only the parts that a counterexample to ``row`` leaves."""
        refuting = np.flatnonzero(~self.incidence[:, self.rows.index(row)])
        return SplitMatrix(
            rows=self.rows,
            parts=[self.parts[index] for index in refuting.tolist()],
            weights=self.weights[refuting],
            incidence=self.incidence[refuting],
        )

    def compute_probabilities(self) -> np.ndarray:
        """Return the probability of drawing each part for each target, of shape (parts, rows)."""
        weights = self.weights[:, None] * self.incidence
        return _divide_or_zero(weights, weights.sum(axis=0))

    def scatter_vectors(self, vectors: list[Vector]) -> np.ndarray:
        """Return one vector per part as a (parts, rows) matrix, with 0 outside each part."""
        matrix = np.zeros(self.incidence.shape)
        matrix[self.incidence] = np.concatenate(vectors)
        return matrix

    def compute_query_costs(self, successor_costs: np.ndarray) -> np.ndarray:
        """Return the expected cost by query and target, from ``successor_costs`` by part and target."""
        refuting = ~self.incidence.T * self.weights
        return _divide_or_zero(refuting @ (self.incidence + successor_costs), refuting @ self.incidence)


class ExpectedCostModel:
    """The random teacher's transition probabilities. Raises `Stopped` if the class is too large."""

    def __init__(self, problem: QueryProblem) -> None:
        self.problem = problem
        if sum(map(len, problem.hypotheses.values)) * problem.row_count > MAX_MATRIX_CELLS:
            raise Stopped
        self._weights: dict[int, float] = defaultdict(float)
        for weight, rows_by_label in zip(problem.weights.tolist(), problem.rows_by_label, strict=True):
            for label_rows in rows_by_label[problem.positive :] if weight else ():
                self._weights[label_rows] += weight
        self._incidence = np.array(
            [to_boolean_array(label_rows, problem.row_count) for label_rows in self._weights]
        )
        self._get_cached_split = lru_cache(MAX_MATRIX_CELLS // (self._incidence.size + _CELLS_PER_WORK))(
            self._build_split
        )

    def get_split(self, space: int, passes: float = 1) -> SplitMatrix:
        """Return the split of ``space``, and charge the work of ``passes`` passes over its cells."""
        split = self._get_cached_split(space)
        self.problem.add_work(1 + int(passes * split.incidence.size) // _CELLS_PER_WORK)
        return split

    def evaluate_policy(self, policy: Policy, horizon: float = inf, is_halving: bool = False) -> Costs:
        """Return the costs of ``policy``, or upper bounds that follow it for ``horizon`` queries.

        ``is_halving`` states that it queries the medoid after the horizon, which costs at most log2(rows).
        """
        column_count = len(self.problem.hypotheses.instances)

        @cache
        def get_upper_bounds(rows: int) -> Vector:
            return np.full(rows, log2(rows) if is_halving else min(rows - 1, column_count), float)

        @cache
        def compute_costs(space: int, remaining: float) -> Vector:
            split = self.get_split(space).restrict_to_counterexamples(policy(space))
            successor_costs = [
                compute_costs(part, remaining - 1)
                if remaining > 1 and part.bit_count() > 1
                else get_upper_bounds(part.bit_count())
                for part in split.parts
            ]
            return (split.compute_probabilities() * (1 + split.scatter_vectors(successor_costs))).sum(axis=0)

        return lambda space: compute_costs(space, horizon) if space.bit_count() > 1 else get_upper_bounds(1)

    def _build_split(self, space: int) -> SplitMatrix:
        weights = defaultdict[int, float](float)
        sources = {}
        for index, (label_rows, weight) in enumerate(self._weights.items()):
            if (part := space & label_rows) and part != space:
                weights[part] += weight
                sources[part] = index
        rows = list_members(space)
        incidence = self._incidence.take(rows, axis=1).take([*sources.values()], axis=0)
        return SplitMatrix(
            rows=rows, parts=[*weights], weights=np.array([*weights.values()]), incidence=incidence
        )


def _divide_or_zero(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Divide elementwise. The result is 0 where the target is the query, so that nothing is drawn."""
    return numerators / np.where(denominators > 0, denominators, 1)
