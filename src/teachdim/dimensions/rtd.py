"""The recursive teaching dimension."""

from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer
from teachdim.dimensions.certification import accept_certify
from teachdim.dimensions.solver_setup import build_sparse_table, create_teaching_set_solver
from teachdim.dimensions.teaching_sets import RowSets, create_dimension_question
from teachdim.io.source_arguments import accept_any_source
from teachdim.runtime.budget import Budget, create_grace_budget
from teachdim.solvers.hitting_set.peeling import RowPeeler, build_halving_plan
from teachdim.solvers.status import INFINITE_COST


class TeachingPlan(RowSets):
    """The rows in the order of their removal, each with examples that eliminate all the later ones."""

    kind = "teaching_plan"

    def format_summary(self) -> str:
        first_row = int(self.order[0])
        examples = self._build_set(first_row).format_summary()
        return f"first to go is {self._hypotheses.names[first_row]}: {examples}"


@accept_any_source
@accept_certify
def recursive_teaching_dimension(
    hypotheses: HypothesisClass,
    *,
    positive: bool = False,
    certify: bool = False,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answer:
    """Compute the recursive teaching dimension (Zilles, Lange, Holte and Zinkevich, 2011).

    It is the least k such that the rows can be removed one by one, each with a teaching set of size at most
    k among the remaining rows.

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
        the rows in the order of their removal.

    Examples
    --------
    >>> import teachdim as td
    >>> td.recursive_teaching_dimension("rectangles:n=3,d=2").value
    2
    """
    with Budget(time_limit, threads):
        return compute_rtd(hypotheses, positive)


def compute_rtd(hypotheses: HypothesisClass, positive: bool, max_size: int = INFINITE_COST) -> Answer:
    """Compute rtd within the current budget. If it exceeds ``max_size``, return only a lower bound."""
    question = create_dimension_question(hypotheses, positive)
    are_all_competitors = not hypotheses.has_partial_cells and not hypotheses.outcomes
    solver = create_teaching_set_solver(hypotheses, positive, peel=True)
    peeler = RowPeeler(solver, lower=int(are_all_competitors and len(hypotheses) > 1))
    peeler.remove_rows(max_size)
    bounds = peeler.bounds
    if bounds.lower >= INFINITE_COST:
        reason = f"Yes-labelled examples cannot single out any of the last {len(peeler.remaining_rows)} rows."
        return Answer.create_impossible(question, "rtd", reason)
    if len(peeler.remaining_rows) and bounds.lower <= max_size:
        with create_grace_budget():
            can_halve = are_all_competitors and not positive and not build_sparse_table(hypotheses)
            peeler.complete_plan(build_halving_plan(hypotheses.labels.codes) if can_halve else None)
    if bounds.incumbent is None:
        return Answer(question=question, name="rtd", lower=bounds.lower, upper=None)
    witness = TeachingPlan(hypotheses, bounds.incumbent, solver.get_best_columns)
    return Answer(question=question, name="rtd", lower=bounds.lower, upper=bounds.upper, witness=witness)
