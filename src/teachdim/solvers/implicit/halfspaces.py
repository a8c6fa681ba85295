"""Linear threshold functions on {0, 1}^n as an implicit class.

A set of examples teaches a threshold function if and only if it contains every essential point: one whose
label alone can be flipped within the class (Hu, 1965). Those are among the minimal true and maximal false
points (Anthony, Brightwell and Shawe-Taylor, 1995), and an exact linear program decides each.
"""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, compress, product
from math import gcd
from typing import NamedTuple

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.implicit_class import ImplicitClass
from teachdim.runtime.budget import get_budget

#: The limit on the extremal points of a target times its variables.
MAX_EXTREMAL_CELLS = 2**20

type Point = tuple[int, ...]
#: A variable's weight in the target and its value in a point. Variables of one kind are interchangeable.
type _VariableKind = tuple[int, int]


class Halfspace(NamedTuple):
    """Yes where the weighted sum is at least ``threshold``."""

    weights: tuple[int, ...]
    threshold: int
    #: For a competitor, the only point on which it differs from the target.
    flipped_point: Point = ()

    def contains_point(self, point: Point) -> bool:
        return sum(compress(self.weights, point)) >= self.threshold


class Halfspaces(ImplicitClass):
    """The threshold functions of ``n`` variables, named like ``2,1,1>=2``."""

    def __init__(self, n: int) -> None:
        self._variable_count = n
        self._boundary: _Boundary | None = None  # of the latest target

    def parse_hypothesis(self, name: str) -> Halfspace:
        if re.fullmatch(r"(-?[0-9]{1,18},)*-?[0-9]{1,18}>=-?[0-9]{1,18}", name):
            *weights, threshold = map(int, re.split(",|>=", name))
            if len(weights) == self._variable_count:
                return Halfspace(weights=tuple(weights), threshold=threshold)
        raise InputError(
            f"There is no halfspace named {name!r}. Write {self._variable_count} integer weights and a "
            "threshold, of up to 18 digits each, as in 2,1,1>=2."
        )

    def format_hypothesis(self, hypothesis: Halfspace) -> str:
        return f"{','.join(map(str, hypothesis.weights))}>={hypothesis.threshold}"

    def format_instance(self, instance: Point) -> str:
        return "x" + "".join(map(str, instance))

    def get_label(self, hypothesis: Halfspace, instance: Point) -> bool:
        return hypothesis.contains_point(instance)

    def iter_competitors(
        self, target: Halfspace, examples: Mapping[Point, bool], learner: str
    ) -> Iterator[Halfspace]:
        if self._boundary is None or self._boundary.target != target:
            self._boundary = _Boundary(target)
        for point in self._boundary.points:
            get_budget().raise_if_expired()
            if point not in examples and (competitor := self._boundary.flip_point(point)):
                yield competitor

    def iter_differences(self, target: Halfspace, competitor: Halfspace) -> list[Point]:
        return [competitor.flipped_point]


class _Boundary:
    """The extremal points of a target, which teach it."""

    def __init__(self, target: Halfspace) -> None:
        self.target = target
        self.points = _list_extremal_points(target)
        self._solutions: dict[tuple[_VariableKind, ...], tuple[dict[_VariableKind, int], int] | None] = {}

    def flip_point(self, point: Point) -> Halfspace | None:
        """Return the halfspace that differs from the target on ``point`` alone, if there is one."""
        kinds = list(zip(self.target.weights, point, strict=True))
        orbit = tuple(sorted(kinds))
        if orbit not in self._solutions:
            self._solutions[orbit] = self._find_flipped_weights(point, kinds)
        if (solution := self._solutions[orbit]) is None:
            return None
        weights, threshold = solution
        return Halfspace(
            weights=tuple(map(weights.__getitem__, kinds)), threshold=threshold, flipped_point=point
        )

    @cached_property
    def _signed_points(self) -> np.ndarray:
        """``[point, variable + 1]``: each point with a final 1, negated if the target rejects it."""
        signs = np.where(list(map(self.target.contains_point, self.points)), 1, -1)
        return np.pad(self.points, [(0, 0), (0, 1)], constant_values=1) * signs[:, None]

    def _find_flipped_weights(
        self, point: Point, kinds: list[_VariableKind]
    ) -> tuple[dict[_VariableKind, int], int] | None:
        """Solve for one weight per kind of variable, which loses nothing by symmetry, and a threshold."""
        distinct_kinds = sorted(set(kinds))
        order = sorted(range(len(kinds)), key=kinds.__getitem__)
        starts = [sorted(kinds).index(kind) for kind in distinct_kinds]
        vectors = np.add.reduceat(self._signed_points[:, [*order, -1]], [*starts, len(kinds)], axis=1)
        index = self.points.index(point)
        flipped = vectors[index].astype(object)
        separator = _find_separator(np.unique(np.delete(vectors, index, axis=0), axis=0), flipped)
        if separator is None:
            return None
        # The target with a nonzero margin everywhere, tilted until it passes through the point and no other.
        original = np.array(
            [2 * weight for weight, _ in distinct_kinds] + [1 - 2 * self.target.threshold], object
        )
        tilted = (original @ flipped) * separator - (separator @ flipped) * original
        # The signed point, whose product with any point is at most n + 1, moves it across.
        sign = 1 if self.target.contains_point(point) else -1
        offset = sign * np.array([value for _, value in distinct_kinds] + [1], object)
        *weights, bias = (len(kinds) + 2) * (tilted // gcd(*tilted)) - offset
        return dict(zip(distinct_kinds, weights, strict=True)), 1 - bias


def _find_separator(generators: np.ndarray, vector: np.ndarray) -> np.ndarray | None:
    """Return integers g with ``generators @ g >= 0 > vector @ g``, or None if ``vector`` is in their cone.

    This is phase one of the simplex method, with integer pivoting and the lexicographic ratio test.
    """
    size = len(vector)
    signs = np.where(vector < 0, -1, 1)
    # Columns: the right-hand side, the artificial variables, the generators. The last row is the cost.
    rows = np.column_stack([vector * signs, np.eye(size, dtype=int), (generators * signs).T]).astype(object)
    tableau = np.vstack([rows, -rows.sum(axis=0)])
    tableau[-1, 1 : size + 1] = 0
    determinant = 1
    while tableau[-1, 0]:
        get_budget().raise_if_expired()
        column = 1 + int(tableau[-1, 1:].argmin())
        if tableau[-1, column] >= 0:
            return (tableau[-1, 1 : size + 1] - determinant) * signs.astype(object)
        candidates = np.flatnonzero(tableau[:-1, column] > 0).tolist()
        for key_column in range(size + 1):
            ratios = {row: Fraction(tableau[row, key_column], tableau[row, column]) for row in candidates}
            least_ratio = min(ratios.values())
            candidates = [row for row in candidates if ratios[row] == least_ratio]
            if len(candidates) == 1:
                break
        pivot_row = tableau[candidates[0]].copy()
        tableau = (tableau * pivot_row[column] - np.outer(tableau[:, column], pivot_row)) // determinant
        tableau[candidates[0]] = pivot_row
        determinant = pivot_row[column]
    return None


def _list_extremal_points(target: Halfspace) -> list[Point]:
    """Return the minimal true and maximal false points, with every value of the irrelevant variables."""
    magnitudes = [abs(weight) for weight in target.weights]
    variables = range(len(magnitudes))
    threshold = target.threshold - sum(weight for weight in target.weights if weight < 0)
    true_sets = _list_minimal_sets(magnitudes, threshold)
    false_complements = _list_minimal_sets(magnitudes, sum(magnitudes) - threshold + 1)
    irrelevant = sorted(set(variables).difference(*true_sets))
    _check_point_count((len(true_sets) + len(false_complements)) << len(irrelevant), len(variables))
    points = []
    for label, sets in [(True, true_sets), (False, false_complements)]:
        for members in sets:
            point = [
                int(((variable in members) == label) != (target.weights[variable] < 0))
                for variable in variables
            ]
            for values in product((0, 1), repeat=len(irrelevant)):
                for variable, value in zip(irrelevant, values, strict=True):
                    point[variable] = value
                points.append(tuple(point))
    return sorted(points)


def _list_minimal_sets(weights: list[int], threshold: int) -> list[set[int]]:
    """Return the minimal sets of indices whose non-negative weights reach ``threshold``."""
    order = sorted(range(len(weights)), key=weights.__getitem__)
    prefix_sums = [0, *accumulate(weights[index] for index in order)]
    sets = []
    stack: list[tuple[int, int, tuple[int, ...]]] = [(len(order), threshold, ())]
    while stack:
        get_budget().raise_if_expired()
        undecided_count, deficit, chosen = stack.pop()
        if deficit <= 0:
            sets.append(set(chosen))  # minimal, as its last member is its lightest
            _check_point_count(len(sets), len(weights))
        elif deficit <= prefix_sums[undecided_count]:
            index = order[undecided_count - 1]
            stack.append((undecided_count - 1, deficit, chosen))
            stack.append((undecided_count - 1, deficit - weights[index], (*chosen, index)))
    return sets


def _check_point_count(point_count: int, variable_count: int) -> None:
    if point_count * variable_count > MAX_EXTREMAL_CELLS:
        raise InputError(
            f"The limit for a halfspace of {variable_count:,} variables is "
            f"{MAX_EXTREMAL_CELLS // variable_count:,} minimal true and maximal false points, and this one "
            "has more. Each variable that does not affect its label doubles their number."
        )
