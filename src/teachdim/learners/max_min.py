"""The Max-Min learner and its elimination graph, in exact integer arithmetic.

Reference: Angluin and Dohrn, "The power of random counterexamples" (ALT 2017), as used by Kumar, Chen and
Singla (2021).
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from fractions import Fraction
from typing import Any, Self

import numpy as np

from teachdim.core.display import Json
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.validation import make_argument_error, validate_keys, validate_list, validate_string
from teachdim.dimensions.solver_setup import get_packed_table
from teachdim.io.source_arguments import accept_any_source
from teachdim.learners.base import Chooser, Learner
from teachdim.learners.weights import parse_weights, scale_to_integers
from teachdim.runtime.budget import Budget, get_budget
from teachdim.runtime.parallel import run_interruptible
from teachdim.solvers.bitset import count_words
from teachdim.solvers.game_search.max_min import allocate_max_min_workspace, choose_max_min
from teachdim.solvers.integer_bitset import from_words, list_members, to_words

_MAX_UNINTERRUPTIBLE_WORK = 10**7  # word pairs; a smaller choice is too short to need Ctrl-C
_MAX_ROWS_IN_REPR = 100


class MaxMin(Learner):
    """Prefers the rows whose minimum outgoing edge in the version space's `elimination_graph` is largest.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teach_all(td.load("warmuth"), learner=td.learners.MaxMin()).worst.status
    'exact'
    """

    name = "max-min"
    _weights: Sequence[Fraction] | None = None

    def with_weights(self, weights: Sequence[Fraction] | None) -> Self:
        learner = copy(self)
        learner._weights = weights
        return learner

    def describe(self, hypotheses: HypothesisClass) -> Json:
        # A saved result without "weighted" has the unweighted learner, even if its teacher has weights.
        return {"name": self.name} | ({"weighted": True} if self._weights else {})

    def bind(self, hypotheses: HypothesisClass, start: int) -> Chooser:
        if self._weights and len(set(self._weights)) > 1:
            return _build_weighted_chooser(hypotheses, scale_to_integers(self._weights))
        table = get_packed_table(hypotheses)
        word_count = count_words(len(hypotheses))

        def choose_rows(space: int, _: int) -> int:
            row_count = space.bit_count()
            if row_count <= 2:
                return space
            preferred = np.zeros(word_count, np.int64)
            workspace = allocate_max_min_workspace(table, row_count)
            rows = to_words(space, word_count).copy()
            if row_count**2 * table.planes.shape[1] < _MAX_UNINTERRUPTIBLE_WORK:
                choose_max_min(table, workspace, rows, preferred)
            else:
                with Budget() as budget:
                    run_interruptible(
                        choose_max_min, table, workspace._replace(stop=budget.stop_flag), rows, preferred
                    )
                    budget.raise_if_expired()
            return from_words(preferred)

        return Chooser(choose_rows, forgetful=True, is_max_min=True)


def _build_weighted_chooser(hypotheses: HypothesisClass, weights: list[int]) -> Chooser:
    def choose_rows(space: int, _: int) -> int:
        if space.bit_count() <= 2:
            return space
        rows = list_members(space)
        with Budget():
            indices = EliminationEdges(hypotheses.labels.codes[rows], weights).find_max_min_rows()
        return sum(1 << rows[index] for index in indices)

    return Chooser(choose_rows, forgetful=True)


@accept_any_source
def elimination_graph(
    hypotheses: HypothesisClass,
    version_space: Iterable[str] | None = None,
    *,
    weights: Mapping[Any, Any] | None = None,
) -> Mapping[str, dict[str, Fraction]]:
    """Return the mean fraction of rows that a counterexample removes, for each query and other target.

    The mean is over the columns on which the two rows differ, labelled as the target.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `teachdim.load` accepts.
    version_space : iterable of str, optional
        Row names. The whole class by default.
    weights : mapping, optional
        Column weights for the mean, as in `teachdim.teach_all`. Rows that differ only on columns of
        weight 0 have no edge.

    Returns
    -------
    mapping
        ``graph[query][target]`` is a `fractions.Fraction`. A query's edges are computed on lookup.

    Examples
    --------
    >>> import teachdim as td
    >>> [str(share) for share in td.learners.elimination_graph(td.load("thresholds:n=4"))["h1"].values()]
    ['1/5', '3/10', '2/5', '1/2']
    """
    hypotheses.require_complete("The elimination graph")
    integer_weights = [1] * len(hypotheses.instances)
    if weights is not None:
        integer_weights = scale_to_integers(parse_weights(hypotheses, weights))
    if version_space is not None:
        names = validate_keys(
            "version_space", validate_list("version_space", version_space, "a list of names")
        )
        if not names:
            raise make_argument_error("version_space", "a list of at least one row name", names)
        hypotheses = hypotheses.take_rows(sorted({*map(hypotheses.get_row_index, names)}))
    return _EliminationGraph(hypotheses, integer_weights)


class _EliminationGraph(Mapping[str, dict[str, Fraction]]):
    def __init__(self, hypotheses: HypothesisClass, weights: list[int]) -> None:
        self._hypotheses = hypotheses
        self._edges = EliminationEdges(hypotheses.labels.codes, weights)

    def __len__(self) -> int:
        return len(self._hypotheses)

    def __iter__(self) -> Iterator[str]:
        return iter(self._hypotheses.names)

    def __contains__(self, query: object) -> bool:
        return isinstance(query, str) and super().__contains__(query)

    def __getitem__(self, query: str) -> dict[str, Fraction]:
        totals, weight_sums = self._edges.compute_outgoing(
            self._hypotheses.get_row_index(validate_string("query", query))
        )
        edges = zip(self._hypotheses.names, totals.tolist(), weight_sums.tolist(), strict=True)
        return {name: Fraction(total, weight * len(self)) for name, total, weight in edges if weight}

    def __repr__(self) -> str:
        if len(self) > _MAX_ROWS_IN_REPR:
            return f"<Elimination graph of {len(self):,} rows>"
        return repr(dict(self))


#: Numerators and denominators, one for each row. A denominator of 0 means that there is no edge.
Ratios = tuple[np.ndarray, np.ndarray]


class EliminationEdges:
    """For a query and a target among the rows of ``cells``, the mean count of rows that a counterexample
    removes. The mean is weighted, so two rows that differ only on columns of weight 0 have no edge.
    """

    def __init__(self, cells: np.ndarray, weights: Sequence[int]) -> None:
        self._cells = cells
        row_count = len(cells)
        # Comparing two ratios multiplies a numerator by a denominator.
        fits_int64 = row_count * sum(weights) ** 2 < 1 << 63
        self._weights = np.array(weights, np.int64 if fits_int64 else object)
        code_counts = cells.max(axis=0).astype(np.int64) + 1
        self._examples = cells + (code_counts.cumsum() - code_counts)
        self._removed_counts = row_count - np.bincount(self._examples.ravel())

    def compute_outgoing(self, query: int) -> Ratios:
        """Return the edges from ``query`` to every row."""
        differs = self._cells != self._cells[query]
        return (differs * self._removed_counts[self._examples]) @ self._weights, differs @ self._weights

    def compute_incoming(self, queries: np.ndarray, target: int) -> Ratios:
        """Return the edges from each of ``queries`` to ``target``."""
        differs = self._cells[queries] != self._cells[target]
        removed_counts = self._removed_counts[self._examples[target]]
        return differs @ (removed_counts * self._weights), differs @ self._weights

    def find_max_min_rows(self) -> list[int]:
        """Return the rows whose minimum outgoing edge is largest. Raises `Stopped` if the budget expires.

        The target of one query's minimum edge tends to be a low edge of others too, which prunes them.
        """
        if self._cells.max() <= 1:  # the medoids, as `solvers.game_search.max_min` proves
            total_distances = self._removed_counts[self._examples] @ self._weights
            return np.flatnonzero(total_distances == total_distances.min()).tolist()
        budget = get_budget()
        candidates = np.arange(len(self._cells))
        best_score = Fraction(0)
        query = 0
        best_rows: list[int] = []
        while True:
            budget.raise_if_expired()
            numerators, denominators = self.compute_outgoing(query)
            if not denominators.any():  # no column of positive weight separates any two rows
                return list(range(len(self._cells)))
            target = _find_minimum_index(numerators.tolist(), denominators.tolist())
            score = Fraction(int(numerators[target]), int(denominators[target]))
            if score > best_score:
                best_score = score
                best_rows = []
            if score == best_score:
                best_rows.append(query)
            candidates = candidates[candidates != query]
            numerators, denominators = self.compute_incoming(candidates, target)
            candidates = candidates[
                numerators * best_score.denominator >= denominators * best_score.numerator
            ]
            if not len(candidates):
                return best_rows
            query = target if target in candidates else int(candidates[len(candidates) // 2])


def _find_minimum_index(numerators: list[int], denominators: list[int]) -> int:
    """Return the index of the minimum ratio, ignoring 0/0."""
    minimum_index = 0
    minimum_numerator = 1
    minimum_denominator = 0
    for index, (numerator, denominator) in enumerate(zip(numerators, denominators, strict=True)):
        if numerator * minimum_denominator < minimum_numerator * denominator:
            minimum_index = index
            minimum_numerator = numerator
            minimum_denominator = denominator
    return minimum_index
