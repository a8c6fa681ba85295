"""Rectangles, conjunctions and monomials as implicit classes. All three are boxes in an integer grid.

Boxes are closed under intersection. So if the positive examples span less than the target, shrinking one side
by one step gives a competitor, and otherwise every competitor contains a box that is one step larger.
"""

import re
from collections.abc import Iterator, Mapping
from math import prod
from operator import le
from typing import NamedTuple

from teachdim.core.errors import InputError
from teachdim.core.implicit_class import ImplicitClass
from teachdim.runtime.budget import get_budget

type Point = tuple[int, ...]


class Box(NamedTuple):
    """The points from ``low`` to ``high``, inclusive. It is empty if they cross on some axis."""

    low: Point
    high: Point
    #: For a competitor, the only axis on which it differs from the target, if there is one.
    moved_axis: int | None = None

    @property
    def volume(self) -> int:
        return prod(max(0, high - low + 1) for low, high in zip(self.low, self.high, strict=True))

    def intersect_box(self, other: Box) -> Box:
        return Box(low=tuple(map(max, self.low, other.low)), high=tuple(map(min, self.high, other.high)))

    def replace_span(self, axis: int, low: int, high: int) -> Box:
        return Box(
            low=(*self.low[:axis], low, *self.low[axis + 1 :]),
            high=(*self.high[:axis], high, *self.high[axis + 1 :]),
            moved_axis=axis,
        )

    def project_box(self, axes: set[int]) -> Box:
        return Box(low=tuple(self.low[axis] for axis in axes), high=tuple(self.high[axis] for axis in axes))


class BoxClass(ImplicitClass):
    """The boxes within ``domain``. With ``has_fixed_high``, only those that contain its last point."""

    learners = ("const", "fewest-positives")

    def __init__(self, domain: Box, *, has_empty_box: bool, has_fixed_high: bool = False) -> None:
        self._domain = domain
        self._has_empty_box = has_empty_box
        self._has_fixed_high = has_fixed_high
        self._empty_box = Box(low=domain.low, high=(domain.low[0] - 1, *domain.high[1:]))

    def get_label(self, hypothesis: Box, instance: Point) -> bool:
        return all(map(le, hypothesis.low, instance)) and all(map(le, instance, hypothesis.high))

    def iter_competitors(self, target: Box, examples: Mapping[Point, bool], learner: str) -> Iterator[Box]:
        if target == self._empty_box:
            if learner == "const":
                yield from self._iter_unlabelled_points(target, examples)
            return
        positives = [point for point, label in examples.items() if label]
        yield from self._iter_smaller_boxes(target, positives)
        if learner == "const":
            yield from self._iter_larger_boxes(target, list(examples))
        if positives or target.low != target.high or self._has_fixed_high:
            return
        if self._has_empty_box:
            yield self._empty_box
        else:
            yield from self._iter_unlabelled_points(target, examples)

    def iter_differences(self, target: Box, competitor: Box) -> Iterator[Point]:
        """Start at the corners: outer ones within ``target``, and the nearest ones outside it."""
        for slab, is_below in _iter_slabs(target, competitor):
            yield from _iter_points(slab, ascending=is_below)
        for slab, is_below in _iter_slabs(competitor, target):
            yield from _iter_points(slab, ascending=not is_below)

    def has_disjoint_differences(self, target: Box, first: Box, second: Box) -> bool:
        if first.moved_axis is not None and second.moved_axis is not None:
            axes = {first.moved_axis, second.moved_axis}  # the others scale all volumes alike
            target, first, second = (box.project_box(axes) for box in (target, first, second))
        # By inclusion and exclusion, the two sides differ by the number of common differences.
        return (
            first.intersect_box(second).volume + target.volume
            == first.intersect_box(target).volume + second.intersect_box(target).volume
        )

    def _iter_smaller_boxes(self, target: Box, positives: list[Point]) -> Iterator[Box]:
        for axis, (low, high) in enumerate(zip(target.low, target.high, strict=True)):
            if low == high:
                continue
            coordinates = {point[axis] for point in positives}
            if low not in coordinates:
                yield target.replace_span(axis, low + 1, high)
            if high not in coordinates and not self._has_fixed_high:
                yield target.replace_span(axis, low, high - 1)

    def _iter_larger_boxes(self, target: Box, points: list[Point]) -> Iterator[Box]:
        spans = list(enumerate(zip(target.low, target.high, strict=True)))
        blocked = set()
        for point in points:
            get_budget().raise_if_expired()
            outside = [(axis, point[axis]) for axis, (low, high) in spans if not low <= point[axis] <= high]
            if len(outside) == 1:
                blocked.update(outside)
        for axis, (low, high) in spans:
            if low > self._domain.low[axis] and (axis, low - 1) not in blocked:
                yield target.replace_span(axis, low - 1, high)
            if high < self._domain.high[axis] and (axis, high + 1) not in blocked:
                yield target.replace_span(axis, low, high + 1)

    def _iter_unlabelled_points(self, target: Box, examples: Mapping[Point, bool]) -> Iterator[Box]:
        for point in _iter_points(self._domain, ascending=True):
            if point not in examples and not self.get_label(target, point):
                yield Box(low=point, high=point)


class Rectangles(BoxClass):
    """The boxes in {1, …, n}^d, named like ``10-20x30-40``, and ``none``."""

    def __init__(self, n: int, d: int) -> None:
        super().__init__(Box(low=(1,) * d, high=(n,) * d), has_empty_box=True)

    def parse_hypothesis(self, name: str) -> Box:
        if name == "none":
            return self._empty_box
        if re.fullmatch(r"[0-9]{1,100}-[0-9]{1,100}(x[0-9]{1,100}-[0-9]{1,100})*", name):
            numbers = tuple(map(int, re.split("[-x]", name)))
            box = Box(low=numbers[::2], high=numbers[1::2])
            if (
                len(box.low) == len(self._domain.low)
                and box.volume
                and box.intersect_box(self._domain) == box
            ):
                return box
        raise InputError(
            f"There is no rectangle named {name!r}. Write none, or {len(self._domain.low)} ranges within "
            f"1-{self._domain.high[0]} joined by x, as in 1-2x3-3."
        )

    def format_hypothesis(self, hypothesis: Box) -> str:
        if hypothesis == self._empty_box:
            return "none"
        return "x".join(f"{low}-{high}" for low, high in zip(hypothesis.low, hypothesis.high, strict=True))

    def format_instance(self, instance: Point) -> str:
        return "x" + "_".join(map(str, instance))


class Conjunctions(BoxClass):
    """The conjunctions over ``n`` variables, named like ``v1~v3``. Without negation they are monomials."""

    def __init__(self, n: int, empty: int = 0, *, has_negation: bool = True) -> None:
        domain = Box(low=(0,) * n, high=(1,) * n)
        super().__init__(domain, has_empty_box=bool(empty), has_fixed_high=not has_negation)

    def parse_hypothesis(self, name: str) -> Box:
        if name == "true":
            return self._domain
        if name == "false" and self._has_empty_box:
            return self._empty_box
        literals = re.findall(
            r"(v)([1-9][0-9]{0,8})" if self._has_fixed_high else r"(~?v)([1-9][0-9]{0,8})", name
        )
        values = {int(number) - 1: int(prefix == "v") for prefix, number in literals}
        axes = range(len(self._domain.low))
        is_well_formed = literals and "".join(map("".join, literals)) == name
        if not is_well_formed or len(values) < len(literals) or max(values) not in axes:
            kind, example = ("monomial", "v1v3") if self._has_fixed_high else ("conjunction", "v1~v3")
            raise InputError(
                f"There is no {kind} named {name!r}. Write true, or distinct variables from v1 to "
                f"v{len(axes)}, as in {example}."
            )
        return Box(
            low=tuple(values.get(axis, 0) for axis in axes), high=tuple(values.get(axis, 1) for axis in axes)
        )

    def format_hypothesis(self, hypothesis: Box) -> str:
        if hypothesis == self._empty_box:
            return "false"
        spans = enumerate(zip(hypothesis.low, hypothesis.high, strict=True), 1)
        return (
            "".join(f"{'v' if low else '~v'}{number}" for number, (low, high) in spans if low == high)
            or "true"
        )

    def format_instance(self, instance: Point) -> str:
        return "x" + "".join(map(str, instance))


def _iter_slabs(box: Box, removed: Box) -> Iterator[tuple[Box, bool]]:
    """Partition ``box`` minus ``removed`` into boxes. Yield each, and whether it is below ``removed``."""
    common = box.intersect_box(removed)
    if not all(map(le, common.low, common.high)):
        yield box, True
        return
    for axis, (low, high) in enumerate(zip(box.low, box.high, strict=True)):
        if low < common.low[axis]:
            yield box.replace_span(axis, low, common.low[axis] - 1), True
        if high > common.high[axis]:
            yield box.replace_span(axis, common.high[axis] + 1, high), False
        if (low, high) != (common.low[axis], common.high[axis]):
            box = box.replace_span(axis, common.low[axis], common.high[axis])


def _iter_points(box: Box, *, ascending: bool) -> Iterator[Point]:
    """Yield the points in lexicographic order or its reverse. `itertools.product` would list each axis."""
    if not all(map(le, box.low, box.high)):
        return
    first, last = (box.low, box.high) if ascending else (box.high, box.low)
    point = list(first)
    while True:
        yield tuple(point)
        for axis in reversed(range(len(point))):
            if point[axis] != last[axis]:
                point[axis] += 1 if ascending else -1
                break
            point[axis] = first[axis]
        else:
            return
