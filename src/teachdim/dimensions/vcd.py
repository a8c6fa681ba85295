"""The VC dimension."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product

import numpy as np

from teachdim.core.display import Json
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer, Witness
from teachdim.dimensions.certification import accept_certify
from teachdim.dimensions.solver_setup import build_sparse_table
from teachdim.dimensions.teaching_sets import create_dimension_question
from teachdim.io.source_arguments import accept_any_source
from teachdim.runtime.budget import Budget
from teachdim.solvers.shattering.solver import DenseShatteringSolver, ShatteringSolver
from teachdim.solvers.shattering.sparse import SparseShatteringSolver


class ShatteredSet(Witness):
    """Columns on which every pattern of labels occurs."""

    kind = "shattered_set"

    def __init__(self, hypotheses: HypothesisClass, columns: list[int]) -> None:
        self._hypotheses = hypotheses
        self._columns = columns

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._hypotheses.instances[column] for column in self._columns)

    @cached_property
    def rows(self) -> dict[tuple[str, ...], str]:
        """For each pattern, the first row that has it."""
        codes = self._hypotheses.labels.take_columns(self._columns)
        bit_values = (1 << np.arange(codes.shape[1]))[::-1]
        patterns = np.where((codes >= 0).all(axis=1), codes @ bit_values, -1)
        distinct_patterns, first_rows = np.unique(patterns, return_index=True)
        names = [self._hypotheses.names[row] for row in first_rows[distinct_patterns >= 0].tolist()]
        labels = product(*(self._hypotheses.values[column] for column in self._columns))
        return dict(zip(labels, names, strict=True))

    def format_summary(self) -> str:
        if not self.columns:
            return "a single row, with no columns"
        return f"every pattern occurs on {', '.join(self.columns)}"

    def iter_lines(self) -> Iterator[str]:
        yield self.format_summary()
        yield from (f"{', '.join(pattern)}: {name}" for pattern, name in self.rows.items() if pattern)

    def iter_records(self) -> Iterator[Json]:
        heading = "row" if "row" not in self.columns else " ".join(["row of", *self.columns])
        for pattern, name in self.rows.items():
            yield {heading: name} | dict(zip(self.columns, pattern, strict=True))

    def to_json(self) -> Json:
        return {"columns": list(self.columns), "rows": list(self.rows.values())}


@accept_any_source
@accept_certify
def vc_dimension(
    hypotheses: HypothesisClass,
    *,
    certify: bool = False,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answer:
    """Compute the VC dimension: the most columns on which every pattern of two labels occurs.

    Parameters
    ----------
    hypotheses : HypothesisClass
        The class, or any source that `load` accepts.
    certify : bool, default False
        Add a certificate for the other bound, with which `verify` proves optimality.
    time_limit : float, optional
        Seconds after which the bounds found so far are returned. No limit by default.
    threads : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    Answer
        Exact unless the search is stopped, and not applicable if a column has over two values. The witness
        proves the lower bound: it has the shattered ``columns``, and in ``rows`` a row for each pattern.

    References
    ----------
    Vapnik and Chervonenkis, *On the Uniform Convergence of Relative Frequencies of Events to Their
    Probabilities*, 1971.

    Examples
    --------
    >>> import teachdim as td
    >>> td.vc_dimension(td.load("rectangles:n=3,d=2")).value
    4
    """
    question = create_dimension_question(hypotheses)
    if reason := hypotheses.describe_multivalued_column("vcd"):
        return Answer.create_not_applicable(question, "vcd", reason)
    with Budget(time_limit, threads):
        solver = _create_solver(hypotheses)
        solver.solve()
    bounds = solver.bounds
    witness = ShatteredSet(hypotheses, sorted(bounds.incumbent or []))
    return Answer(question, "vcd", lower=bounds.lower, upper=bounds.upper, witness=witness)


def _create_solver(hypotheses: HypothesisClass) -> ShatteringSolver:
    if table := build_sparse_table(hypotheses):
        return SparseShatteringSolver(table)
    return DenseShatteringSolver(hypotheses.labels.codes, hypotheses.has_unknown_cells)
