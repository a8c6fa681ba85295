"""Lazy evaluation of a condition: cheap measures first, with bound propagation for the others."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import inf, prod

import numpy as np

from teachdim.analysis.class_search.conditions import Condition
from teachdim.analysis.class_search.measures import (
    MEASURES,
    MeasureRanges,
    compute_values,
    decode_class,
    get_inequalities,
    infer_ranges,
)
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Number
from teachdim.io.predicates import validate_truth_value
from teachdim.runtime.budget import get_budget
from teachdim.solvers.hypercube.encoding import find_containing_rows
from teachdim.solvers.hypercube.non_clashing import UNDECIDED

KnownValues = dict[str, int]
Violation = Number | float
type ClassPredicate = Callable[[HypothesisClass], object]

_MAX_ASSIGNMENTS = 2_000
#: The violation for each row that contains another, which leads a local search to an antichain first.
_CONTAINMENT_PENALTY = 1_000
#: Up to this many columns, the proved inequalities are tried on each row count separately.
_MAX_INSTANCES_FOR_ROW_COUNTS = 8
#: For an expensive measure, cheaper ones that bound or equal it and are computed first.
_BOUNDING_MEASURES = {
    "nctd": ["rtd"],
    "std": ["td"],
    "ucs": ["vcd", "littlestone"],
    "const": ["td"],
    "global": ["rtd"],
    "gvs": ["rtd", "nctd"],
    "wsls": ["vcd"],
    "local": ["rtd"],
    "lvs": ["vcd", "rtd", "nctd"],
}


class ConditionFilter:
    """Evaluates a condition on classes with ``instances`` columns, and caches the propagated bounds.

    A match must also satisfy ``predicate``, and with ``requires_antichain`` have no row within another.
    """

    def __init__(
        self,
        condition: Condition,
        instances: int,
        *,
        positive: bool = False,
        requires_antichain: bool = False,
        predicate: ClassPredicate | None = None,
    ) -> None:
        self.positive = positive
        self._requires_antichain = requires_antichain
        self._predicate = predicate
        self.condition = condition
        self.instances = instances
        self._bounds_cache: dict[frozenset[tuple[str, int]], tuple[MeasureRanges, Violation, Violation]] = {}

    def select_candidates(self, words: np.ndarray) -> np.ndarray:
        """Return the ``words`` that meet the requirements other than the condition."""
        if self._requires_antichain:
            words = words[find_containing_rows(words, self.instances) == 0]
        if self._predicate is None:
            return words
        return words[
            np.array([self._apply_predicate(self._predicate, word) for word in words.tolist()], bool)
        ]

    def _apply_predicate(self, predicate: ClassPredicate, word: int) -> bool:
        budget = get_budget()
        try:
            return validate_truth_value(predicate(decode_class(word, self.instances)))
        finally:
            budget.raise_if_expired()  # a stopped solver has no value, so the predicate may have failed

    def filter_classes(
        self, words: np.ndarray, known: KnownValues, census_measures: Sequence[str]
    ) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
        """Yield the matching ``words`` in groups, each with its values of ``census_measures``."""
        budget = get_budget()
        budget.raise_if_expired()
        ranges, min_violation, max_violation = self.bound_violation(known)
        if min_violation > 0 or len(words) == 0:
            return
        name = _choose_next_measure(ranges, self.condition.measures if max_violation > 0 else census_measures)
        if name is None:
            yield tuple(ranges[name][0] for name in census_measures), words
            return
        values = compute_values(name, words, self.instances, ranges[name][0], positive=self.positive)
        for value in np.flatnonzero(np.bincount(values)).tolist():
            yield from self.filter_classes(words[values == value], known | {name: value}, census_measures)

    def compute_violation(self, word: int, cutoff: Violation) -> Violation:
        """Return the violation of one class, or infinity if it exceeds ``cutoff`` or is undecided."""
        budget = get_budget()
        words = np.array([word], object)
        if self._requires_antichain and (rows := find_containing_rows(words, self.instances)[0]):
            return _CONTAINMENT_PENALTY * rows.bit_count()
        if len(self.select_candidates(words)) == 0:
            return inf
        known = {"hypotheses": word.bit_count()}
        while True:
            budget.raise_if_expired()
            ranges, min_violation, max_violation = self.bound_violation(known)
            name = _choose_next_measure(ranges, self.condition.measures)
            if min_violation > cutoff:
                return inf
            if min_violation == max_violation or name is None:
                return min_violation
            known[name] = int(
                compute_values(
                    name, words, self.instances, ranges[name][0], exact=False, positive=self.positive
                )[0]
            )
            if known[name] == UNDECIDED:
                return inf

    def can_match(self, known: KnownValues) -> bool:
        """Return whether the proved inequalities allow a match with the ``known`` values."""
        _, min_violation, _ = self.bound_violation(known)
        return min_violation == 0

    def is_unsatisfiable(self) -> bool:
        """Return whether the proved inequalities exclude every class."""
        if self.can_match({"hypotheses": 1}):
            return False
        if not self.can_match({}):
            return True
        if self.instances > _MAX_INSTANCES_FOR_ROW_COUNTS:
            return False
        return not any(self.can_match({"hypotheses": count}) for count in range(2, (1 << self.instances) + 1))

    def bound_violation(self, known: KnownValues) -> tuple[MeasureRanges, Violation, Violation]:
        """Return the range of each measure, and the minimum and maximum violation within the ranges."""
        state = frozenset(known.items())
        if state not in self._bounds_cache:
            ranges = infer_ranges(self.instances, known, self.positive)
            violations = self._list_violations(ranges, known)
            self._bounds_cache[state] = ranges, min(violations, default=inf), max(violations, default=inf)
        return self._bounds_cache[state]

    def _list_violations(self, ranges: MeasureRanges, known: KnownValues) -> list[Violation]:
        names = self.condition.measures
        choices = [range(ranges[name][0], ranges[name][1] + 1) for name in names]
        if prod(map(len, choices)) > _MAX_ASSIGNMENTS:
            return [0, inf]
        inequalities: frozenset[tuple[str, str]] = frozenset()
        if known.get("hypotheses") != 1:
            inequalities = get_inequalities(self.positive) & set(product(names, names))
        fixed_values = known | {"instances": self.instances}
        violations: list[Violation] = []
        for values in product(*choices):
            assignment = fixed_values | dict(zip(names, values, strict=True))
            if all(assignment[smaller] <= assignment[larger] for smaller, larger in inequalities):
                violations.append(self.condition.compute_violation(assignment))
        return violations


def _choose_next_measure(ranges: MeasureRanges, needed: Sequence[str]) -> str | None:
    """Return the cheapest undecided measure that is in ``needed`` or bounds one that is, or None."""
    undecided = [name for name in MEASURES if ranges[name][0] < ranges[name][1]]
    candidates = set()
    for name in needed:
        if name in undecided:
            family = name.removesuffix("_queries")
            candidates.update([name, *_BOUNDING_MEASURES.get(family, ())])
    return next((name for name in undecided if name in candidates), None)
