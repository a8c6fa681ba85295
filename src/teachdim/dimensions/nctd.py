"""The non-clashing teaching dimension."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from teachdim.core.errors import Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import SparseLabelMatrix
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer
from teachdim.core.validation import validate_boolean
from teachdim.dimensions.certification import accept_certify
from teachdim.dimensions.rtd import recursive_teaching_dimension
from teachdim.dimensions.solver_setup import encode_outcomes
from teachdim.dimensions.teaching_sets import RowSets, create_dimension_question
from teachdim.io.source_arguments import accept_any_source
from teachdim.runtime.budget import Budget, get_budget
from teachdim.runtime.primitives import Array
from teachdim.solvers.non_clashing.solver import DEFAULT_SETTINGS, NonClashingSolver

MAX_EXPANDED_CELLS = 50_000_000
_SUBCLASS_COUNT = 4
_MAX_SUBCLASS_ROWS = 500


class NonClashingSets(RowSets):
    """A set of examples for each row, such that no two rows are consistent with each other's set."""

    kind = "non_clashing"

    def format_summary(self) -> str:
        return (
            f"a set for each row, such as {self._hypotheses.names[0]}: {self._build_set(0).format_summary()}"
        )


@accept_any_source
@accept_certify
def non_clashing_teaching_dimension(
    hypotheses: HypothesisClass,
    *,
    positive: bool = False,
    certify: bool = False,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answer:
    """Compute the non-clashing teaching dimension.

    It is the least k such that each row can be given at most k examples, with no two rows consistent with
    each other's examples. Inseparable rows, and rows with the same outcome, are exempt.

    Parameters
    ----------
    hypotheses : HypothesisClass
        The class, or any source that `load` accepts.
    positive : bool, default False
        Use only positive examples. Every column must then be yes/no.
    certify : bool, default False
        Add a certificate for the other bound, with which `verify` proves optimality.
    time_limit : float, optional
        Seconds after which the bounds found so far are returned. No limit by default.
    threads : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    Answer
        Exact unless the search is stopped, or the table is sparse and too large to expand. The witness, a
        set for each row in ``sets``, proves the upper bound.

    References
    ----------
    Kirkpatrick, Simon and Zilles, *Optimal Collusion-Free Teaching*, ALT 2019.

    Examples
    --------
    >>> import teachdim as td
    >>> td.non_clashing_teaching_dimension(td.load("powerset:n=7")).value
    4
    """
    if reason := hypotheses.describe_set_valued_column("nctd"):
        return Answer.create_not_applicable(create_dimension_question(hypotheses, positive), "nctd", reason)
    if validate_boolean("positive", positive):
        hypotheses.require_yes_no(format_parameter("positive", True))
    with Budget(time_limit, threads):
        if isinstance(hypotheses.labels, SparseLabelMatrix) and prod(hypotheses.shape) > MAX_EXPANDED_CELLS:
            return _bound_sparse_class(hypotheses, hypotheses.labels, positive)
        solver = NonClashingSolver(hypotheses.labels.codes, encode_outcomes(hypotheses), positive)
        with suppress(Stopped):
            solver.solve()
        bounds = solver.bounds
        if bounds.incumbent is None:
            return _bound_by_rtd(hypotheses, positive, bounds.lower)
    starts = bounds.incumbent.rows.searchsorted(np.arange(len(hypotheses) + 1)).tolist()
    get_columns = partial(_get_row_columns, starts, bounds.incumbent.columns.tolist())
    witness = NonClashingSets(hypotheses, np.arange(len(hypotheses)), get_columns)
    question = create_dimension_question(hypotheses, positive)
    return Answer(question, "nctd", lower=bounds.lower, upper=bounds.upper, witness=witness)


def compute_nctd_bounds(hypotheses: HypothesisClass, extra_rounds: int) -> tuple[int, int]:
    """Return the lower and upper bound after 1 + ``extra_rounds`` rounds of search. May raise `Stopped`."""
    solver = NonClashingSolver(hypotheses.labels.codes, encode_outcomes(hypotheses), positive=False)
    solver.solve(extra_rounds)
    return solver.bounds.lower, solver.bounds.upper


def _get_row_columns(starts: list[int], columns: list[int], row: int) -> list[int]:
    return columns[starts[row] : starts[row + 1]]


def _bound_by_rtd(hypotheses: HypothesisClass, positive: bool, lower: int) -> Answer:
    """Use the sets of a teaching plan, which cannot clash, since each eliminates all later rows."""
    rtd = recursive_teaching_dimension(hypotheses, positive=positive)
    if rtd.lower:  # some rows must be distinguished, which takes an example
        lower = max(lower, 1)
    witness = rtd.witness and rtd.witness.convert_to(NonClashingSets)
    return Answer(rtd.question, "nctd", lower=lower, upper=rtd.upper, witness=witness)


def _bound_sparse_class(hypotheses: HypothesisClass, labels: SparseLabelMatrix, positive: bool) -> Answer:
    """Take the upper bound from rtd and the lower bound from subclasses, without expanding ``labels``."""
    answer = _bound_by_rtd(hypotheses, positive, lower=0)
    if answer.status == "bounded" and not hypotheses.outcomes:
        with suppress(Stopped):
            for _, subclass in iter_subclasses(labels):
                solver = NonClashingSolver(subclass.codes, None, positive)
                solver.solve(DEFAULT_SETTINGS.subproblem_rounds)
                answer = replace(answer, lower=max(answer.lower or 0, solver.bounds.lower))
                if answer.status == "exact":
                    break
    if answer.status == "bounded" and not get_budget().expired:
        return replace(answer, reason="This table is too large for the exact search.")
    return answer


def iter_subclasses(labels: SparseLabelMatrix) -> Iterator[tuple[Array, SparseLabelMatrix]]:
    """For each of the densest columns, yield some of its positive rows, and those on the columns they use."""
    transposed = labels.transposed
    for column in np.argsort(-np.diff(transposed.starts), kind="stable")[:_SUBCLASS_COUNT]:
        rows = transposed.get_positive_columns(column)[:_MAX_SUBCLASS_ROWS]
        subclass = labels.take_rows(rows.astype(np.int64))
        used_columns, columns = np.unique(subclass.columns, return_inverse=True)
        if 0 < len(subclass.starts) * len(used_columns) <= MAX_EXPANDED_CELLS:
            compact = SparseLabelMatrix(
                starts=subclass.starts, columns=columns, column_count=len(used_columns)
            )
            yield rows, compact
