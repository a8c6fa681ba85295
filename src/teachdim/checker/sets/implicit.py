"""Checks teaching sets in the built-in implicit classes, from the class's parameters alone.

The examples prove the upper bound. The competitors prove the lower bound, as each needs its own example.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, product
from math import prod

import numpy as np

from teachdim.checker.claim import Claim
from teachdim.checker.control import Poll, refute_unless
from teachdim.core.display import Json

_MAX_EXTREMAL_CELLS = 2**20

type Point = tuple[int, ...]
#: The inclusive range on each axis. None is the empty box.
type Spans = list[tuple[int, int]] | None


def check_implicit_targets(document: Json) -> None:
    names = [answer["name"] for answer in document["targets"]]
    refute_unless("class" not in document, "a result about an implicit class cannot have a table")
    refute_unless(len(set(names)) == len(names), "targets lists a hypothesis twice")
    refute_unless(document.get("requested_targets") == names, "targets are not the requested ones")


def check_implicit_answer(claim: Claim) -> str:
    answer = claim.answer
    refute_unless(answer["lower"] is not None, f"its status is {answer['status']}, but it has a value")
    refute_unless(not answer.get("alternatives"), "it cannot have alternatives")
    if claim.witness is None:
        refute_unless(answer["upper"] is None, "an upper bound must have a witness")
        return "nothing, as it has no witness (bounded)"
    kind = claim.witness["kind"]
    refute_unless(kind == "implicit_teaching_set", f"a witness of kind {kind} does not answer this question")
    example_count = len(claim.witness["examples"])
    class_name = claim.options["implicit_class"]["name"]
    if class_name == "python":
        replace(claim).confirm_bound("upper", example_count)  # on a copy, as no bound is proved
        return "no bound, as the file does not hold the code of the class"
    refute_unless(example_count, "a lesson has at least one example")
    if class_name == "halfspaces":
        _check_halfspace(claim)
    else:
        _BoxChecker(claim).check_witness()
    claim.record_bound("lower", max(1, len(claim.witness["competitors"])))
    return claim.confirm_bound("upper", example_count)


def _parse_examples(claim: Claim) -> dict[Point, bool]:
    parameters = claim.options["implicit_class"]
    examples = {}
    for name, label in claim.witness["examples"].items():
        claim.poll()
        if parameters["name"] == "rectangles":
            point = tuple(map(int, re.findall("[1-9][0-9]*", name)))
            is_valid = name == "x" + "_".join(map(str, point)) and len(point) == parameters["d"]
            is_valid = is_valid and max(point) <= parameters["n"]
        else:
            point = tuple(map(int, re.findall("[01]", name)))
            is_valid = name == "x" + "".join(map(str, point)) and len(point) == parameters["n"]
        refute_unless(is_valid and label in ("yes", "no"), f"the class has no example {name} = {label}")
        examples[point] = label == "yes"
    return examples


class _BoxChecker:
    """Rectangles, conjunctions and monomials, as boxes."""

    def __init__(self, claim: Claim) -> None:
        parameters = claim.options["implicit_class"]
        self._claim = claim
        self._kind = parameters["name"]
        self._has_empty_box = self._kind == "rectangles" or (
            self._kind == "conjunctions" and parameters.get("empty", 0) > 0
        )
        self._domain = (
            [(1, parameters["n"])] * parameters["d"]
            if self._kind == "rectangles"
            else [(0, 1)] * parameters["n"]
        )
        preference = claim.options["preference"]
        refute_unless(preference in ("const", "fewest-positives"), f"there is no learner {preference!r}")
        self._prefers_smaller = preference == "fewest-positives"
        self._target = self._parse_box(claim.answer["name"])

    def check_witness(self) -> None:
        examples = _parse_examples(self._claim)
        for point, label in examples.items():
            refute_unless(_contains_point(self._target, point) == label, "an example has the wrong label")
        self._check_examples(examples)
        self._check_competitors(list(map(self._parse_box, self._claim.witness["competitors"])))

    def _check_examples(self, examples: dict[Point, bool]) -> None:
        message = "its examples leave another hypothesis"
        target = self._target
        if target is None:
            refute_unless(self._prefers_smaller or len(examples) == _count_points(self._domain), message)
            return
        positives = [point for point, label in examples.items() if label]
        if self._kind == "monomials":
            positives.append((1,) * len(target))  # every monomial accepts it
        if not positives:
            is_only_point_left = len(examples) == _count_points(self._domain) - 1
            refute_unless(is_only_point_left and not self._has_empty_box, message)
            return
        refute_unless([(min(axis), max(axis)) for axis in zip(*positives, strict=True)] == target, message)
        if self._prefers_smaller:
            return  # every other consistent box contains the target
        for axis, (low, high) in enumerate(target):
            first, last = self._domain[axis]
            for coordinate in (low - 1, high + 1):
                if first <= coordinate <= last:
                    self._claim.poll()
                    slab = [*target[:axis], (coordinate, coordinate), *target[axis + 1 :]]
                    points = (point for point in examples if point[axis] == coordinate)
                    refute_unless(any(_contains_point(slab, point) for point in points), message)

    def _check_competitors(self, competitors: list[Spans]) -> None:
        message = "one example can eliminate two of its competitors"
        target = self._target
        target_size = _count_points(target)
        for box in competitors:
            is_preferred = not self._prefers_smaller or _count_points(box) <= target_size
            refute_unless(box != target and is_preferred, "one of its competitors need not be eliminated")
        if target is None and all(_count_points(box) == 1 for box in competitors):
            refute_unless(len({tuple(box or ()) for box in competitors}) == len(competitors), message)
            return
        # An axis on which both competitors equal the target only scales every count below.
        all_axes = range(len(self._domain))
        changed_axes = [
            {axis for axis in all_axes if not (box and target) or box[axis] != target[axis]}
            for box in competitors
        ]
        for (first, first_axes), (second, second_axes) in combinations(
            zip(competitors, changed_axes, strict=True), 2
        ):
            self._claim.poll()
            axes = first_axes | second_axes
            projections = [box and [box[axis] for axis in axes] for box in (first, second, target)]
            refute_unless(_count_shared_differences(*projections) == 0, message)

    def _parse_box(self, name: str) -> Spans:
        self._claim.poll()
        message = f"the class has no hypothesis {name!r}"
        if self._has_empty_box and name == ("none" if self._kind == "rectangles" else "false"):
            return None
        if self._kind == "rectangles":
            refute_unless(re.fullmatch(r"[0-9]+-[0-9]+(x[0-9]+-[0-9]+)*", name), message)
            spans = [(int(low), int(high)) for low, high in re.findall("([0-9]+)-([0-9]+)", name)]
            refute_unless(len(spans) == len(self._domain), message)
            refute_unless(all(1 <= low <= high <= self._domain[0][1] for low, high in spans), message)
            return spans
        refute_unless(re.fullmatch(r"true|(~?v[1-9][0-9]*)+", name), message)
        refute_unless(self._kind == "conjunctions" or "~" not in name, message)
        spans = list(self._domain)
        for negation, number in re.findall("(~?)v([0-9]+)", name):
            refute_unless(int(number) <= len(spans) and spans[int(number) - 1] == (0, 1), message)
            spans[int(number) - 1] = (0, 0) if negation else (1, 1)
        return spans


def _contains_point(box: Spans, point: Point) -> bool:
    return box is not None and all(
        low <= value <= high for (low, high), value in zip(box, point, strict=True)
    )


def _count_points(box: Spans) -> int:
    return _count_shared_points(box, box)


def _count_shared_differences(first: Spans, second: Spans, target: Spans) -> int:
    """Count the points in both boxes and not in ``target``, and those in ``target`` and in neither."""
    total = _count_shared_points(first, second) + _count_points(target)
    return total - _count_shared_points(first, target) - _count_shared_points(second, target)


def _count_shared_points(box: Spans, other: Spans) -> int:
    if box is None or other is None:
        return 0
    return prod(
        max(0, min(high, other_high) - max(low, other_low) + 1)
        for (low, high), (other_low, other_high) in zip(box, other, strict=True)
    )


def _check_halfspace(claim: Claim) -> None:
    """Each point is a linear constraint on the weights, and the extremal points imply all the others.

    The examples must imply every extremal point. A competitor that violates only one of those shows that it
    is a facet of their cone, and every teaching set contains each facet.
    """
    refute_unless(claim.options["preference"] == "const", "halfspaces have only the learner const")
    weights, threshold = _parse_halfspace(claim, claim.answer["name"])

    def get_label(point: Point) -> bool:
        return sum(weight * value for weight, value in zip(weights, point, strict=True)) >= threshold

    def to_constraint(point: Point) -> list[int]:
        return [*point, 1] if get_label(point) else [-value for value in (*point, 1)]

    examples = _parse_examples(claim)
    refute_unless(list(map(get_label, examples)) == list(examples.values()), "an example has the wrong label")
    points = _list_extremal_points(weights, threshold, claim.poll)
    constraints = list(map(to_constraint, examples))
    for point in points:
        refute_unless(
            point in examples or _is_in_cone(to_constraint(point), constraints, claim.poll),
            "its examples leave another hypothesis",
        )
    matrix = np.array(points, np.int64)
    labels = np.array(list(map(get_label, points)))
    facets = set()
    for name in claim.witness["competitors"]:
        other_weights, other_threshold = _parse_halfspace(claim, name)
        is_small = sum(map(abs, other_weights)) + abs(other_threshold) < 2**62
        sums = matrix @ np.array(other_weights, np.int64 if is_small else object)
        violated = np.flatnonzero((sums >= other_threshold) != labels).tolist()
        refute_unless(len(violated) == 1, f"the competitor {name} does not flip exactly one point")
        facets.update(violated)
    refute_unless(
        len(facets) == len(claim.witness["competitors"]), "one example can eliminate two of its competitors"
    )


def _parse_halfspace(claim: Claim, name: str) -> tuple[list[int], int]:
    claim.poll()
    message = f"the class has no hypothesis {name!r}"
    refute_unless(re.fullmatch(r"-?[0-9]+(,-?[0-9]+)*>=-?[0-9]+", name), message)
    *weights, threshold = map(int, re.findall("-?[0-9]+", name))
    refute_unless(len(weights) == claim.options["implicit_class"]["n"], message)
    return weights, threshold


def _list_extremal_points(weights: list[int], threshold: int, poll: Poll) -> list[Point]:
    """Return the points at which every step of a relevant variable towards the other label reaches it."""
    lowest_sum = sum(min(weight, 0) for weight in weights)
    highest_sum = sum(max(weight, 0) for weight in weights)
    variables = range(len(weights))
    # Each pair is a corner of the cube, and the variables whose flips from there just change the label.
    flips: list[tuple[list[int], tuple[int, ...]]] = []
    for sign, distance in [(1, threshold - lowest_sum), (-1, highest_sum - threshold + 1)]:
        corner = [int(sign * weight < 0) for weight in weights]
        for flipped in _iter_minimal_flips(weights, distance, poll):
            flips.append((corner, flipped))
            refute_unless(len(flips) * len(weights) <= _MAX_EXTREMAL_CELLS, "the target is past the limits")
    relevant = {variable for _, flipped in flips for variable in flipped}
    cell_count = len(flips) * len(weights) << len(weights) - len(relevant)
    refute_unless(cell_count <= _MAX_EXTREMAL_CELLS, "the target is past the limits")
    points: list[Point] = []
    for corner, flipped in flips:
        poll()
        choices = [(corner[variable],) if variable in relevant else (0, 1) for variable in variables]
        for variable in flipped:
            choices[variable] = (1 - corner[variable],)
        points.extend(product(*choices))
    return points


def _iter_minimal_flips(weights: list[int], distance: int, poll: Poll) -> Iterator[tuple[int, ...]]:
    """Yield the minimal sets of variables whose absolute weights total at least ``distance``."""
    order = sorted(range(len(weights)), key=lambda variable: -abs(weights[variable]))
    stack: list[tuple[tuple[int, ...], int, int, int]] = [((), 0, distance, sum(map(abs, weights)))]
    while stack:
        poll()
        flipped, position, missing, available = stack.pop()
        if missing <= 0:
            yield flipped
        elif missing <= available:
            size = abs(weights[order[position]])
            stack.append((flipped, position + 1, missing, available - size))
            stack.append(((*flipped, order[position]), position + 1, missing - size, available - size))


def _is_in_cone(vector: list[int], generators: list[list[int]], poll: Poll) -> bool:
    """Whether ``vector`` is a non-negative combination of ``generators``, by the least-index simplex rule."""
    # A row is an equation with its right-hand side last. `basis` maps it to its basic variable.
    rows = [list(map(Fraction, equation)) for equation in zip(*generators, vector, strict=True)]
    basis: dict[int, int] = {}

    def apply_pivot(row: int, column: int) -> None:
        poll()
        pivot_row = [value / rows[row][column] for value in rows[row]]
        for index, other in enumerate(rows):
            if other[column]:
                rows[index] = [old - other[column] * new for old, new in zip(other, pivot_row, strict=True)]
        rows[row] = pivot_row
        basis[row] = column

    for row in range(len(rows)):
        column = next((column for column, value in enumerate(rows[row]) if value), None)
        if column == len(generators):
            return False
        if column is not None:
            apply_pivot(row, column)
    while infeasible_rows := [row for row in basis if rows[row][-1] < 0]:
        row = min(infeasible_rows, key=basis.__getitem__)
        column = next(column for column, value in enumerate(rows[row]) if value < 0)
        if column == len(generators):
            return False
        apply_pivot(row, column)
    return True
