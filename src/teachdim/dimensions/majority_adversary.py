"""A lower bound on query complexity, from an adversary that always returns a column's majority label."""

import numpy as np

from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.dimensions.solver_setup import create_teaching_set_solver
from teachdim.solvers.hitting_set.target_bounds import SearchLimits

_MAX_CELLS = 50_000_000


def compute_majority_adversary_bound(
    hypotheses: HypothesisClass, work_limit: int | None = None, known_bound: int = -1
) -> int:
    """Return a lower bound on the membership and proper equivalence queries that leave only one row.

    If no row has all the majority labels, those labels contain a response to every query. When one row
    remains, one more example eliminates it, and so completes a teaching set for the majority labelling.
    Without a ``work_limit``, the search ends as soon as the result cannot exceed ``known_bound``.

    >>> import teachdim as td
    >>> compute_majority_adversary_bound(td.load("singletons:n=9"))
    8
    """
    row_count, column_count = hypotheses.shape
    if hypotheses.outcomes or hypotheses.has_partial_cells or row_count * column_count > _MAX_CELLS:
        return 0
    majority_labels = [np.bincount(column_codes).argmax() for column_codes in hypotheses.labels.codes.T]
    extended = HypothesisClass.from_codes(
        np.vstack([hypotheses.labels.codes, np.array(majority_labels, np.int16)]), values=hypotheses.values
    )
    if len(extended) == row_count:
        return 0
    solver = create_teaching_set_solver(extended, positive=False)
    targets = np.array([row_count])
    if work_limit is None:
        solver.solve_targets(targets, target_cost=known_bound + 1)
    else:
        solver.run_limited(targets, SearchLimits(work_limit=work_limit))
    return max(0, solver.bounds.lower.item(row_count) - 1)
