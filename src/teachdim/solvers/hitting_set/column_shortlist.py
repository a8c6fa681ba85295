"""A shortlist of the columns of a wide table, on which to search for a test cover first.

Each pair of rows differs on a large share of the columns, so a pool of pairs over 100,000 columns takes
gigabytes. A solution on the shortlist gives an upper bound only, like the core problem of Caprara, Fischetti
and Toth, "A heuristic method for the set covering problem" (1999).
"""

import numpy as np

from teachdim.core.label_matrix import is_different
from teachdim.runtime.budget import get_budget
from teachdim.runtime.primitives import Array
from teachdim.solvers.hitting_set.constraint_generation import RowPairOracle
from teachdim.solvers.hitting_set.target_bounds import TeachingProblem

_SAMPLED_PAIR_COUNT = 2_000


def select_shortlist(problem: TeachingProblem, costs: Array, given: list[int], size: int) -> Array | None:
    """Return ascending columns that separate every pair as all columns do, or None if the budget expires.

    They are the ``given`` columns, the ``size`` that separate the most pairs per unit of cost, and those that
    the remaining pairs need.
    """
    scores = _count_separated_pairs(problem) / np.maximum(costs, 0.5)
    is_selected = np.zeros(len(costs), bool)
    is_selected[np.argsort(-scores, kind="stable")[:size]] = True
    is_selected[given] = True
    oracle = RowPairOracle(problem)
    while True:
        violated = oracle(np.flatnonzero(is_selected).tolist())
        if get_budget().expired:
            return None
        if not len(violated.incidence):
            return np.flatnonzero(is_selected)
        for members in violated.incidence:
            candidates = violated.columns[members & ~is_selected[violated.columns]]
            is_selected[candidates[np.argsort(-scores[candidates], kind="stable")[: problem.margin]]] = True


def _count_separated_pairs(problem: TeachingProblem) -> Array:
    """Return, for each column, how many of a fixed random sample of pairs of unequal outcome it separates."""
    cells = problem.cells
    outcomes = problem.constraints.outcomes if len(problem.constraints.outcomes) else np.arange(len(cells))
    rng = np.random.default_rng(0)
    counts = np.zeros(cells.shape[1], np.int16)
    for row in rng.integers(len(cells), size=_SAMPLED_PAIR_COUNT):
        competitors = np.flatnonzero(outcomes != outcomes[row])
        if not len(competitors) or get_budget().expired:
            break
        counts += is_different(cells[row], cells[rng.choice(competitors)])
    return counts
