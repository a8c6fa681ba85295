"""The two protocols as brute-force depth-bounded recursions, and preference functions to test them with."""

from fractions import Fraction
from functools import cache
from math import inf
from random import Random


def compute_naive_cost(
    hypotheses,
    target,
    preference,
    protocol="samples",
    teacher="best",
    start=None,
    positive=False,
    weights=None,
):
    """The cost of one target, infinite if it cannot be taught."""
    rows = {name: hypotheses[name] for name in hypotheses.names}
    target_labels = rows[target]
    start = start or hypotheses.names[0]
    columns = [column for column in target_labels if target_labels[column] == "yes" or not positive]

    @cache
    def update_learner(space, current, depth):
        scores = {name: preference(name, space, current) for name in space}
        preferred_rows = [name for name in space if scores[name] == min(scores.values())]
        return max(0 if name == target else teach(space, name, depth) for name in preferred_rows)

    @cache
    def teach(space, current_row, depth):
        if depth == 0:
            return inf
        if teacher == "binary":
            return 1 + update_learner(space - {current_row}, current_row, depth - 1)
        allowed_columns = [
            column
            for column in columns
            if protocol == "samples" or rows[current_row][column] != target_labels[column]
        ]
        probabilities = {column: Fraction(weights[column] if weights else 1) for column in allowed_columns}
        if teacher == "shortest" and allowed_columns:
            length = {
                column: hypotheses.column_coordinates[hypotheses.get_column_index(column), 0]
                for column in allowed_columns
            }
            probabilities = {
                column: 1 for column in allowed_columns if length[column] == min(length.values())
            }
        costs = {
            column: update_learner(
                frozenset(name for name in space if rows[name][column] == target_labels[column]),
                current_row,
                depth - 1,
            )
            for column in probabilities
            if probabilities[column]
        }
        if not costs:
            return inf
        if teacher == "random":
            return 1 + sum(probabilities[column] * cost for column, cost in costs.items()) / sum(
                probabilities.values()
            )
        return 1 + (min if teacher == "best" else max)(costs.values())

    # An optimal lesson never visits a row twice in one version space.
    depth = len(rows) * (len(target_labels) + 1 if protocol == "samples" and positive else 1)
    return (update_learner if protocol == "queries" or not columns else teach)(frozenset(rows), start, depth)


def make_random_preference(seed, levels=3, *, uses_space=True, uses_current=True, stays=False):
    """A preference with ties, which need not be collusion-free."""

    @cache
    def preference(candidate, space, current):
        if stays and candidate == current:
            return -1
        return Random(
            f"{seed} {candidate} {uses_space and sorted(space)} {uses_current and current}"
        ).randrange(levels)

    return preference


def make_hamming_preference(hypotheses):
    return lambda candidate, _, current: len(hypotheses[candidate].items() - hypotheses[current].items())


def make_max_min_preference(hypotheses, weights=None):
    weights = {column: Fraction(weights[column] if weights else 1) for column in hypotheses.instances}
    rows = {name: hypotheses[name] for name in hypotheses.names}

    @cache
    def compute_min_fraction(candidate, space):
        fractions = []
        for other in space:
            examples = rows[other].items() - rows[candidate].items()
            removed = sum(
                weights[column] for column, label in examples for name in space if rows[name][column] != label
            )
            if weight_sum := sum(weights[column] for column, _ in examples):
                fractions.append(removed / (weight_sum * len(space)))
        return min(fractions, default=0)

    return lambda candidate, space, _: -compute_min_fraction(candidate, space)


def to_preference_function(learner, hypotheses, start=0):
    """A built-in learner as a plain function, which hides its properties from the searches."""
    choose = learner.bind(hypotheses, start).choose

    def preference(candidate, space, current):
        preferred_rows = choose(
            sum(1 << hypotheses.get_row_index(name) for name in space), hypotheses.get_row_index(current)
        )
        return -(preferred_rows >> hypotheses.get_row_index(candidate) & 1)

    return preference
