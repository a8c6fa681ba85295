"""A lower bound on every learner's expected cost, by Yao's principle with a finite-horizon lookahead."""

from collections.abc import Iterator
from fractions import Fraction
from heapq import heapify, heapreplace

import numpy as np

from teachdim.core.errors import Stopped
from teachdim.synthesis.query_problem import QueryProblem
from teachdim.synthesis.random_teacher.expected_cost import MAX_MATRIX_CELLS, ExpectedCostModel, Vector

BOUND_DENOMINATOR = 1000
_PRIORS_PER_HORIZON = 8

#: For each first query, the prior and the horizon that gave its best bound.
type Priors = dict[int, tuple[Vector, int]]


def iter_lower_bounds(problem: QueryProblem, best_priors: Priors | None = None) -> Iterator[Fraction]:
    """Yield non-decreasing lower bounds, rounded down: the worst case is at least the mean under any prior.

    Each step refines the first query with the minimum bound. It shifts that query's prior towards its costly
    targets by multiplicative weights, and extends the horizon after every `_PRIORS_PER_HORIZON` priors.
    ``best_priors`` is an output, from which a certificate is built.
    """
    model = ExpectedCostModel(problem)
    all_rows = problem.all_rows
    priors: dict[int, Vector] = {}
    first_queries = (
        [problem.start] if problem.family == "wsls" else problem.iter_answerable_rows(all_rows, all_rows)
    )
    queries = [(1.0, 0, row) for row in first_queries]
    heapify(queries)
    while queries[0][1] < _PRIORS_PER_HORIZON * min(problem.hypotheses.shape):
        bound, visit_count, row = queries[0]
        prior = priors.get(row, np.arange(problem.row_count) != row)
        prior = prior / prior.sum()
        horizon = (visit_count + _PRIORS_PER_HORIZON - 1) // _PRIORS_PER_HORIZON
        costs = _compute_query_costs(model, all_rows, row, prior, horizon)
        if best_priors is not None and prior @ costs > bound:
            best_priors[row] = (prior, horizon)
        priors[row] = prior * np.exp(costs)
        heapreplace(queries, (max(bound, prior @ costs), visit_count + 1, row))
        min_bound = queries[0][0] - 1e-9  # allow for rounding errors
        yield max(Fraction(1), Fraction(int(min_bound * BOUND_DENOMINATOR), BOUND_DENOMINATOR))


def _compute_query_costs(
    model: ExpectedCostModel, space: int, row: int, prior: Vector, horizon: int
) -> Vector:
    """Return the costs of minimum mean after querying ``row``, if queries beyond ``horizon`` are free."""
    split = model.get_split(space, passes=0.1).restrict_to_counterexamples(row)
    probabilities = split.compute_probabilities()
    posteriors = probabilities * prior
    if horizon == 0:
        successor_costs = np.ones_like(probabilities)
        successor_costs[np.arange(len(probabilities)), posteriors.argmax(axis=1)] = 0
    else:
        parts = zip(split.parts, posteriors, split.incidence, strict=True)
        successor_costs = split.scatter_vectors(
            [
                _compute_best_costs(model, part, posterior[is_member], horizon - 1)
                for part, posterior, is_member in parts
            ]
        )
    return (probabilities * (1 + successor_costs)).sum(axis=0)


def _compute_best_costs(model: ExpectedCostModel, space: int, prior: Vector, horizon: int) -> Vector:
    """Return the result of `_compute_query_costs` for the best query."""
    if len(prior) == 1:
        return np.zeros(1)
    rows = (
        model.problem.iter_answerable_rows(space, space)
        if horizon
        else [_find_best_last_query(model, space, prior)]
    )
    return min((_compute_query_costs(model, space, row, prior, horizon) for row in rows), key=prior.dot)


def _find_best_last_query(model: ExpectedCostModel, space: int, prior: Vector) -> int:
    """Return the best query at the horizon. It saves 2 if it is correct, and 1 if the next query is."""
    rows, _, weights, incidence = model.get_split(space, passes=len(prior) / 50)
    parts, targets = incidence.nonzero()
    if len(rows) * max(len(rows), len(targets)) > MAX_MATRIX_CELLS:
        raise Stopped
    refuting = ~incidence * weights[:, None]
    total_weights = incidence.T @ refuting  # by target and query
    likelihoods = prior[:, None] / np.where(total_weights > 0, total_weights, np.inf)
    max_likelihoods = np.maximum.reduceat(likelihoods[targets], np.flatnonzero(np.diff(parts, prepend=-1)))
    savings = 2 * prior + (refuting * max_likelihoods).sum(axis=0)
    is_answered = np.count_nonzero(total_weights, axis=0) == len(rows) - 1
    return rows[np.where(is_answered, savings, -1).argmax()]
