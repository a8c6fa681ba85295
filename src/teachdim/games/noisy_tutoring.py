"""Advice for a student who errs: a posterior over the row that the student holds.

A row's weight is its prior, times the odds of an error for each example shown and each answer that
contradicts it. A repeated example counts each time, as another chance to notice it.
"""

from dataclasses import replace
from fractions import Fraction
from math import log
from typing import Any

import numpy as np

from teachdim.core.parameters import format_parameter
from teachdim.dimensions.size_limits import refuse_options
from teachdim.games.bayes import BayesExamples, NoiseModel, find_contradictions
from teachdim.games.tutoring import Advice, Student, create_advice


def compute_noisy_advice(student: Student, model: NoiseModel, guess: int | None) -> Advice:
    """Implement `Lesson.next_example` with an error rate. ``guess`` is the row that the student names."""
    hypotheses = student.hypotheses
    if guess is not None:
        model = _weigh_guess(model, guess)
    example_counts = student.find_eliminated_rows(student.shown).sum(axis=1)
    counts = example_counts + student.mismatch_counts
    posterior = _compute_posterior(model, counts)
    is_correct = _find_correct_rows(student)
    # Repeated examples must not outweigh a student who keeps answering as another row.
    is_best_fit = student.mismatch_counts == student.mismatch_counts.min()
    if guess is not None:
        is_best_fit = np.arange(len(hypotheses)) == guess

    def build_advice(status: Any, column: int | None = None, **bounds: Any) -> Advice:
        advice = create_advice(student, status, posterior == posterior.max(), column, **bounds)
        return replace(advice, posterior=dict(zip(hypotheses.names, posterior.tolist(), strict=True)))

    correct_weight = model.compute_weight(counts, is_correct)
    fits_answers = is_best_fit[is_correct].any()
    if fits_answers and correct_weight >= model.confidence * model.compute_weight(counts):
        return build_advice("done")
    contradictions = find_contradictions(hypotheses, student.target, slice(None), student.options["positive"])
    is_correctable = contradictions.any(axis=1) & ~is_correct
    limit_weight = model.compute_weight(counts, ~is_correctable)
    rows_to_correct = is_correctable if fits_answers else is_correctable & is_best_fit
    if not rows_to_correct.any() or correct_weight <= model.confidence * limit_weight:
        return build_advice("impossible")

    columns = _list_planned_columns(student) if guess is None else []
    bounds = {"lower": max(1, (student.lesson.lower or 0) - len(student.shown)), "upper": len(columns)}
    if not columns or student.options["learner"] != model.describe_learner():
        # Contradict the likeliest wrong row, and with it as much as possible of what the student may move to.
        rows = np.flatnonzero(rows_to_correct)
        likeliest_row = rows[_compute_log_weights(model, counts)[rows].argmax()]
        columns = np.flatnonzero(contradictions[likeliest_row]).tolist()
        bounds = {"lower": 1}
    weights = _compute_posterior(model, example_counts) * ~is_correct
    column = columns[np.einsum("r,rc->c", weights, contradictions[:, columns]).argmax()]
    return build_advice("repeat" if column in student.shown else "show", column, **bounds)


def _weigh_guess(model: NoiseModel, guess: int) -> NoiseModel:
    """Update the prior: a student names their row, or with the error rate any other row."""
    likelihood_ratio = max(len(model.prior) - 1, 1) / model.discount
    prior = model.prior * likelihood_ratio.denominator
    prior[guess] = model.prior[guess] * likelihood_ratio.numerator
    return replace(model, prior=prior)


def _compute_log_weights(model: NoiseModel, counts: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(model.relative_prior) + counts * log(model.discount)


def _compute_posterior(model: NoiseModel, counts: np.ndarray) -> np.ndarray:
    log_weights = _compute_log_weights(model, counts)
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def _find_correct_rows(student: Student) -> np.ndarray:
    """Return the mask of the target, and of the rows that the lesson need not distinguish from it."""
    hypotheses = student.hypotheses
    target = student.target
    if student.options.get("learner", {}).get("name") == "bayes":
        return np.arange(len(hypotheses)) == target
    is_correct = ~hypotheses.labels.find_differences(slice(None), target).any(axis=1)
    if hypotheses.outcomes:
        is_correct |= np.array(hypotheses.outcomes, object) == hypotheses.outcomes[target]
    return is_correct


def _list_planned_columns(student: Student) -> list[int]:
    """Return the rest of a ``bayes`` lesson, if the student has seen only part of it and given no answers."""
    if not isinstance(student.lesson.witness, BayesExamples) or student.answers:
        return []
    planned = set(map(student.hypotheses.get_column_index, student.lesson.witness))
    shown = set(student.shown)
    return sorted(planned - shown) if shown <= planned and len(shown) == len(student.shown) else []


def resolve_noise_model(student: Student, error_rate: Any, confidence: Any, prior: Any) -> NoiseModel:
    """Return the model with these arguments. A ``bayes`` lesson supplies those that are None."""
    hypotheses = student.hypotheses
    options = student.options
    is_given = {name: options.get(name) for name in ("costs", "require")}
    refuse_options(format_parameter("error_rate"), is_given | {"margin": options.get("margin", 1) != 1})
    learner = options.get("learner", {})
    if error_rate is None and "error_rate" in learner:
        error_rate = Fraction(learner["error_rate"])
    if confidence is None and "confidence" in learner:
        confidence = Fraction(learner["confidence"])
    if prior is None and "prior" in learner:
        prior = dict(zip(hypotheses.names, learner["prior"], strict=True))
    return NoiseModel.from_arguments(hypotheses, error_rate, confidence, prior)
