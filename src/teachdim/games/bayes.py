"""The ``bayes`` learner, which discounts a row for each example that contradicts it.

Compare Singla and others, "Near-optimally teaching the crowd to classify" (ICML 2014). The search runs on
floats and prunes only beyond their rounding error. A set of examples is accepted only in exact arithmetic.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import inf
from typing import Any, Self

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.core.display import Json
from teachdim.core.errors import InputError, Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Answers, Question
from teachdim.core.validation import make_argument_error, validate_keyed_items, validate_number
from teachdim.dimensions.inseparable import find_inseparable_pairs
from teachdim.dimensions.teaching_sets import TeachingSet, resolve_targets
from teachdim.games.execution import solve_in_rounds
from teachdim.games.lesson import BayesLesson
from teachdim.learners.weights import parse_weight, scale_to_integers
from teachdim.runtime.budget import get_budget
from teachdim.runtime.scheduler import WorkSchedule
from teachdim.solvers.discounted_weight import DiscountedWeight
from teachdim.solvers.subset_search import improve_by_swaps

DEFAULT_ERROR_RATE = Fraction(1, 20)
DEFAULT_CONFIDENCE = Fraction(9, 10)
_SCHEDULE = WorkSchedule(initial_work=20_000_000, work_multiplier=4, max_work=1 << 56)
#: Added to a float threshold, since values near the smallest float have a large relative error.
_UNDERFLOW_MARGIN = 1e-290


class BayesExamples(TeachingSet):
    """Examples after which the target's posterior probability reaches the confidence."""

    kind = "bayes_examples"


@dataclass(frozen=True, kw_only=True)
class NoiseModel:
    """The validated parameters of the ``bayes`` learner."""

    error_rate: Fraction
    confidence: Fraction
    #: ``[row]``: Python integers in the ratios of the prior.
    prior: np.ndarray

    @classmethod
    def from_arguments(
        cls, hypotheses: HypothesisClass, error_rate: Any, confidence: Any, prior: Mapping[Any, Any] | None
    ) -> Self:
        return cls(
            error_rate=_parse_probability("error_rate", error_rate, DEFAULT_ERROR_RATE, Fraction(1, 2)),
            confidence=_parse_probability("confidence", confidence, DEFAULT_CONFIDENCE, Fraction(1)),
            prior=np.ones(len(hypotheses), object) if prior is None else _parse_prior(hypotheses, prior),
        )

    @property
    def discount(self) -> Fraction:
        """The factor of a row's weight for each contradiction."""
        return self.error_rate / (1 - self.error_rate)

    @cached_property
    def relative_prior(self) -> np.ndarray:
        """The prior as floats, scaled so that the maximum is 1."""
        return (self.prior / self.prior.max()).astype(float)

    def compute_weight(self, contradiction_counts: np.ndarray, rows: Any = slice(None)) -> Fraction:
        """Return the exact total weight of ``rows``, given the contradictions of every row."""
        counts = contradiction_counts[rows]
        prior = self.prior[rows]
        terms = (prior[counts == count].sum() * self.discount**count for count in np.unique(counts).tolist())
        return sum(terms, Fraction(0))

    def describe_learner(self) -> Json:
        document: Json = {
            "name": "bayes",
            "error_rate": str(self.error_rate),
            "confidence": str(self.confidence),
        }
        if (self.prior != 1).any():
            document["prior"] = list(map(str, self.prior))
        return document


def _parse_probability(parameter: str, value: Any, default: Fraction, limit: Fraction) -> Fraction:
    """Return a number strictly between 0 and ``limit``. A float stands for its printed decimal."""
    if value is None:
        return default
    if validate_number(parameter, value) > 0 and (probability := Fraction(str(value))) < limit:
        return probability
    raise make_argument_error(parameter, f"above 0 and below {float(limit):g}", value)


def _parse_prior(hypotheses: HypothesisClass, prior: Mapping[Any, Any]) -> np.ndarray:
    """Return integer weights by row. The weights of equal rows, which were merged, add up."""
    weights: dict[int, Fraction] = {}
    for key, weight in validate_keyed_items("prior", prior, "a mapping from rows to numbers"):
        row = hypotheses.get_row_index(key)
        weights[row] = weights.get(row, 0) + parse_weight(key, weight, "prior")
    for row, name in enumerate(hypotheses.names):
        if row not in weights:
            raise InputError(
                f"{format_parameter('prior')} has no number for the row {name!r}. Give one, or 0."
            )
    integers = scale_to_integers([weights[row] for row in range(len(hypotheses))])
    if not any(integers):
        raise InputError(f"Every number in {format_parameter('prior')} is 0. Make some of them positive.")
    if max(integers) > 10**1000:
        raise InputError(f"The numbers in {format_parameter('prior')} have too many digits. Round them.")
    return np.array(integers, object)


class _TargetSearch:
    """Tightens the bounds of one target: greedily, then by swaps from above and enumeration from below."""

    def __init__(
        self, model: NoiseModel, target: int, contradictions: np.ndarray, bounds: Bounds[list[int]]
    ) -> None:
        self._model = model
        self._target = target
        self._contradictions = contradictions
        self._bounds = bounds
        weights = model.relative_prior.copy()
        weights[target] = 0
        self._objective = DiscountedWeight(contradictions, weights, float(model.discount))
        max_weight_ratio = (1 - model.confidence) / model.confidence
        max_weight = min(
            max_weight_ratio * Fraction(model.prior[target], model.prior.max()), Fraction(len(weights))
        )
        #: No set whose float value is above this can reach the confidence.
        self._cutoff = float(max_weight) * (1 + self._objective.tolerance) + _UNDERFLOW_MARGIN

    def tighten_bounds(self, work_limit: int) -> None:
        bounds = self._bounds
        if work_limit == _SCHEDULE.initial_work:
            self._shrink_incumbent()
        while not bounds.is_solved and not get_budget().expired:
            for columns in self._objective.iter_subsets(bounds.lower, self._cutoff, work_limit):
                if columns is None or self._accept_columns(columns):
                    return
            bounds.tighten_lower(bounds.lower + 1)

    def run_greedy(self) -> None:
        objective = self._objective
        state = objective.root
        candidates = objective.columns
        chosen: list[int] = []
        while not (objective.get_value(state) <= self._cutoff and self._accept_columns(chosen)):
            if (
                len(candidates) == 0
                or objective.min_value > self._cutoff
                or not self._model.prior[self._target]
            ):
                self._bounds.tighten_lower(inf)
                return
            self._bounds.tighten_lower(1)
            get_budget().raise_if_expired()
            candidates, _ = objective.sort_by_gain(state, candidates)
            chosen.append(candidates.item(0))
            candidates = candidates[1:]
            state = objective.add_column(state, chosen[-1])

    def _shrink_incumbent(self) -> None:
        while not self._bounds.is_solved and self._bounds.incumbent:
            value, columns = improve_by_swaps(self._objective, self._bounds.incumbent[:-1])
            if value > self._cutoff or not self._accept_columns(columns):
                return

    def _accept_columns(self, columns: Sequence[int]) -> bool:
        """Make ``columns`` the incumbent if they reach the confidence exactly. Return whether they do."""
        total_weight = self._model.compute_weight(self._contradictions[:, columns].sum(axis=1))
        if self._model.prior[self._target] < self._model.confidence * total_weight:
            return False
        self._bounds.update_incumbent(len(columns), sorted(columns))
        return True


def find_contradictions(hypotheses: HypothesisClass, target: int, rows: Any, positive: bool) -> np.ndarray:
    """Return ``[row, column]``: whether the teacher may show the column, and it contradicts the row."""
    contradictions = hypotheses.labels.find_differences(rows, target)
    if positive:
        contradictions &= hypotheses.labels.codes[target] == 1
    return contradictions


def compute_bayes_lessons(
    hypotheses: HypothesisClass, targets: Iterable[Hashable] | None, model: NoiseModel, positive: bool
) -> Answers:
    """Return for each target the fewest examples after which its share of the weight is the confidence."""
    rows = resolve_targets(hypotheses, targets)
    bounds_by_target: dict[int, Bounds[list[int]]] = {target: Bounds() for target in rows.tolist()}

    def create_search(target: int) -> _TargetSearch:
        contradictions = find_contradictions(hypotheses, target, slice(None), positive)
        return _TargetSearch(model, target, contradictions, bounds_by_target[target])

    def tighten_bounds(target: int, work_limit: int) -> None:
        create_search(target).tighten_bounds(work_limit)

    with suppress(Stopped):  # every target gets an upper bound before any is searched
        for index, target in enumerate(bounds_by_target):
            get_budget().raise_if_expired()
            get_budget().report_progress("choosing examples", index, len(rows))
            create_search(target).run_greedy()
    solve_in_rounds("choosing examples", bounds_by_target, _SCHEDULE, tighten_bounds)
    question = Question(
        command="teach",
        hypotheses=hypotheses,
        options={"learner": model.describe_learner(), "positive": positive},
        inseparable=find_inseparable_pairs(hypotheses, rows),
    )
    examples = "yes-labelled examples" if positive else "examples"
    reason = f"All its {examples} together leave it below the confidence {float(model.confidence)}."

    def build_lesson(index: int) -> Answer:
        target = rows.item(index)
        bounds = bounds_by_target[target]
        witness = None if bounds.incumbent is None else BayesExamples(hypotheses, target, bounds.incumbent)
        return BayesLesson.from_bounds(question, hypotheses.names[target], bounds, witness, reason)

    return Answers(question, [hypotheses.names[row] for row in rows], build_lesson)
