"""The teaching dimension."""

import logging

import numpy as np

from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer
from teachdim.dimensions.certification import accept_certify
from teachdim.dimensions.solver_setup import create_teaching_set_solver
from teachdim.dimensions.teaching_sets import RowSets, create_dimension_question
from teachdim.io.source_arguments import accept_any_source
from teachdim.runtime.budget import Budget, get_budget
from teachdim.solvers.hitting_set.target_bounds import SearchLimits
from teachdim.solvers.hitting_set.teaching_set_solver import TeachingSetSolver
from teachdim.solvers.status import INFINITE_COST

logger = logging.getLogger(__name__)

_SAMPLE_STEP = 32


class TeachingSets(RowSets):
    """A teaching set for each row. None is larger than td, but they need not be minimum."""

    kind = "teaching_sets"
    hardest_row = 0  # the row with the largest set

    def format_summary(self) -> str:
        name = self._hypotheses.names[self.hardest_row]
        return f"hardest is {name}: {self._build_set(self.hardest_row).format_summary()}"


@accept_any_source
@accept_certify
def teaching_dimension(
    hypotheses: HypothesisClass,
    *,
    positive: bool = False,
    certify: bool = False,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answer:
    """Compute the size of the largest minimum teaching set of any row (Goldman and Kearns, 1995).

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `load` accepts.
    positive : bool, default False
        Use only yes-labelled examples, which may be impossible.
    certify : bool, default False
        Add a certificate for the other bound, with which `verify` proves optimality.
    time_limit : float, optional
        Seconds, after which the result has bounds instead of a value. No limit by default.
    threads : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    Answer
        Exact unless the search was stopped. The witness proves the upper bound: its ``sets`` has
        a teaching set for each row.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teaching_dimension("rectangles:n=3,d=2").value
    9
    """
    question = create_dimension_question(hypotheses, positive)
    with Budget(time_limit, threads):
        solver = create_teaching_set_solver(hypotheses, positive)
        bound_largest_set(solver)
    rows = np.arange(len(hypotheses))
    hardest_row = int(np.lexsort((-rows, solver.bounds.lower, solver.bounds.upper))[-1])
    if solver.bounds.lower[hardest_row] >= INFINITE_COST:
        reason = f"Yes-labelled examples cannot single out {hypotheses.names[hardest_row]!r}."
        return Answer.create_impossible(question, "td", reason)
    lower = int(solver.bounds.lower.max())
    upper = solver.bounds.upper.item(hardest_row)
    if upper >= INFINITE_COST:
        return Answer(question=question, name="td", lower=lower, upper=None)
    witness = TeachingSets(hypotheses, rows, solver.get_best_columns)
    witness.hardest_row = hardest_row
    return Answer(question=question, name="td", lower=lower, upper=upper, witness=witness)


def bound_largest_set(solver: TeachingSetSolver) -> None:
    """Tighten the maximum over the rows. A row is dropped once its set is within the best lower bound."""
    budget = get_budget()
    lower = solver.bounds.lower
    upper = solver.bounds.upper
    rows = np.arange(len(lower))
    work_limit = solver.settings.initial_work_limit
    solver.run_limited(rows[::_SAMPLE_STEP], SearchLimits(work_limit=work_limit))
    while lower.max() < upper.max() and not budget.expired:
        size = int(lower.max())
        solver.run_limited(rows[upper > size], SearchLimits(work_limit=work_limit, target_cost=size))
        candidates = rows[upper > size]
        logger.debug("td: lower bound %d, %d rows may exceed it", size, len(candidates))
        candidates = candidates[np.argsort(-upper[candidates], kind="stable")]
        batch_size = 2
        while len(candidates) and lower.max() == size and not budget.expired:
            solver.solve_targets(candidates[:batch_size], size, size + 1)
            candidates = candidates[batch_size:]
            batch_size *= 2
