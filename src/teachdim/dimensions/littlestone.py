"""The Littlestone dimension: the depth of the deepest complete mistake tree."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import prod

import numpy as np

from teachdim.core.display import Diagram, Json
from teachdim.core.errors import Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import MAX_CELLS, SparseLabelMatrix
from teachdim.core.results import Answer, Witness
from teachdim.dimensions.certification import accept_certify
from teachdim.dimensions.solver_setup import build_sparse_table
from teachdim.dimensions.teaching_sets import create_dimension_question
from teachdim.io.source_arguments import accept_any_source
from teachdim.runtime.budget import Budget, get_budget
from teachdim.solvers.decision_tree.branches import build_branch_table
from teachdim.solvers.decision_tree.solver import TreeSolver

#: A sparse class with over `MAX_CELLS` cells is searched on a submatrix of this many rows and columns.
_SUBMATRIX_SIZE = 4096
_SUBMATRIX_ROUNDS = 3


@dataclass(frozen=True, repr=False)
class MistakeTree(Witness):
    """A complete binary tree of columns, with at each leaf a row that has the labels on its path.

    Nodes are listed level by level, so that the children of node i are 2i + 1 and 2i + 2.
    """

    kind = "mistake_tree"
    columns: list[str]
    #: For each of the columns, the labels that lead to its first and its second child.
    labels: list[tuple[str, ...]]
    rows: list[str]

    def to_json(self) -> Json:
        return {"columns": self.columns, "labels": list(map(list, self.labels)), "rows": self.rows}

    def format_summary(self) -> str:
        if not self.columns:
            return "a single row, with no columns"
        return f"a mistake tree of {len(self.rows):,} rows, from {self.columns[0]}"

    def iter_lines(self) -> Iterator[str]:
        stack = [2, 1] if self.columns else []
        while stack:
            node = stack.pop()
            indent = "  " * ((node + 1).bit_length() - 2)
            if node < len(self.columns):
                yield indent + self._format_example(node)
                stack += [2 * node + 2, 2 * node + 1]
            else:
                yield f"{indent}{self._format_example(node)}: {self.rows[node - len(self.columns)]}"

    def iter_records(self) -> Iterator[Json]:
        for leaf, row in enumerate(self.rows, len(self.columns) + 1):
            path = [(leaf >> height) - 1 for height in reversed(range(leaf.bit_length() - 1))]
            yield {"row": row, "path": ", ".join(map(self._format_example, path))}

    def build_diagram(self) -> Diagram:
        nodes = self.columns + self.rows
        edges = []
        for node in range(1, len(nodes)):
            parent, child_index = divmod(node - 1, 2)
            edges.append((parent, node, self.labels[parent][child_index]))
        return Diagram(nodes=nodes, edges=edges)

    def _format_example(self, node: int) -> str:
        parent, child_index = divmod(node - 1, 2)
        return f"{self.columns[parent]} = {self.labels[parent][child_index]}"


@accept_any_source
@accept_certify
def littlestone_dimension(
    hypotheses: HypothesisClass,
    *,
    certify: bool = False,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answer:
    """Compute the Littlestone dimension: the greatest depth of a complete binary mistake tree.

    Each node of the tree is a column, and each path has the labels of some row. Only known cells count. The
    value is also the fewest mistakes that an online learner can guarantee.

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
        Exact unless the search is stopped or a sparse class is too large to expand, and not applicable if a
        column has over two values. The witness, a `MistakeTree`, proves the lower bound.

    References
    ----------
    Littlestone, *Learning Quickly When Irrelevant Attributes Abound*, Machine Learning 2, 1988.

    Examples
    --------
    >>> import teachdim as td
    >>> td.littlestone_dimension(td.load("thresholds:n=7")).value
    3
    """
    with Budget(time_limit, threads):
        return compute_littlestone(hypotheses)


def compute_littlestone(hypotheses: HypothesisClass, max_rounds: int | None = None) -> Answer:
    """Compute the dimension within the current budget, or its bounds after ``max_rounds`` of search."""
    question = create_dimension_question(hypotheses)
    if reason := hypotheses.describe_multivalued_column("littlestone"):
        return Answer.create_not_applicable(question, "littlestone", reason)
    if isinstance(hypotheses.labels, SparseLabelMatrix) and prod(hypotheses.shape) > MAX_CELLS:
        tree, _ = _find_deepest_tree(
            _extract_dense_submatrix(hypotheses, hypotheses.labels), _SUBMATRIX_ROUNDS
        )
        upper = _compute_counting_bound(hypotheses)
    else:
        tree, upper = _find_deepest_tree(hypotheses, max_rounds)
    lower = len(tree.rows).bit_length() - 1
    is_too_large = lower < upper and not get_budget().expired
    reason = "This table is too large for the exact search." if is_too_large else None
    return Answer(question, "littlestone", lower=lower, upper=upper, witness=tree, reason=reason)


def _find_deepest_tree(hypotheses: HypothesisClass, max_rounds: int | None = None) -> tuple[MistakeTree, int]:
    """Return the deepest tree found within the budget, and an upper bound on the depth of any tree."""
    upper = _compute_counting_bound(hypotheses)
    trivial_tree = MistakeTree(columns=[], labels=[], rows=[hypotheses.names[0]])
    try:
        labels = build_sparse_table(hypotheses) or hypotheses.labels.codes
        table = build_branch_table(labels, map(len, hypotheses.values), with_unknown=False)
    except Stopped:
        return trivial_tree, upper
    solver = TreeSolver(table, None, upper)
    with suppress(Stopped):
        solver.solve(max_rounds)
    tree = solver.bounds.incumbent
    if tree is None:
        return trivial_tree, upper
    internal_nodes = np.argsort(tree.levels, kind="stable")[: len(tree.levels) // 2]
    first_children = internal_nodes + 1
    columns = table.branch_columns[tree.branches[first_children]].tolist()
    witness = MistakeTree(
        columns=[hypotheses.instances[column] for column in columns],
        labels=[hypotheses.values[column] for column in columns],
        rows=[hypotheses.names[row] for row in tree.rows[: tree.ends[-1]].tolist()],
    )
    return witness, solver.bounds.upper


def _compute_counting_bound(hypotheses: HypothesisClass) -> int:
    """Return an upper bound on the depth, from the fact that each leaf needs its own row.

    Half of those rows are positive on the root's column, and one is positive at every level.
    """
    row_count, column_count = hypotheses.shape
    bound = min(row_count.bit_length() - 1, column_count)
    if isinstance(labels := hypotheses.labels, SparseLabelMatrix):
        max_column_positives = int(np.bincount(labels.columns).max(initial=0))
        bound = min(bound, max_column_positives.bit_length(), int(np.diff(labels.starts).max()))
    return bound


def _extract_dense_submatrix(hypotheses: HypothesisClass, labels: SparseLabelMatrix) -> HypothesisClass:
    """Return the class of the columns with the most positive cells, and the rows most positive on them."""
    columns = np.sort(np.argsort(-np.bincount(labels.columns), kind="stable")[:_SUBMATRIX_SIZE])
    cumulative_counts = np.concatenate([[0], np.cumsum(np.isin(labels.columns, columns, kind="table"))])
    rows = np.argsort(-np.diff(cumulative_counts[labels.starts]), kind="stable")[:_SUBMATRIX_SIZE]
    return HypothesisClass.from_codes(
        [np.isin(columns, labels.get_positive_columns(row), kind="table") for row in rows],
        [hypotheses.names[row] for row in rows],
        [hypotheses.instances[column] for column in columns],
    )
