"""Certificates for the lower bounds of teaching sets, diagnoses, panels, td and rtd."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from teachdim.core.certificates import create_certificate, encode_integers, read_bound
from teachdim.core.display import Json
from teachdim.core.errors import Refuted, Stopped
from teachdim.core.label_matrix import UNKNOWN, SparseLabelMatrix
from teachdim.core.results import Answer, Question
from teachdim.dimensions.inseparable import find_inseparable_pairs
from teachdim.dimensions.panel import compute_counting_bound, find_pairwise_separable_rows
from teachdim.dimensions.solver_setup import (
    ColumnOptions,
    build_sparse_table,
    encode_outcomes,
    get_packed_table,
)
from teachdim.runtime.budget import get_budget
from teachdim.runtime.parallel import run_interruptible
from teachdim.runtime.primitives import Array
from teachdim.solvers.bitset import pack_bits
from teachdim.solvers.certifying_search import CertifyingSearch, Refutation, compute_difference_sets
from teachdim.solvers.hitting_set.constraint_generation import RowPairOracle
from teachdim.solvers.hitting_set.teaching_set_solver import TeachingSetSolver
from teachdim.solvers.status import EXHAUSTED, FOUND, INFINITE_COST, PAUSED

#: The work limit of the first attempt at each bound, about a twentieth of a second.
_INITIAL_WORK = 20_000_000
#: A hard bound is approached through these fractions of it, so that a stop leaves a weaker certificate.
_BOUND_FRACTIONS = [Fraction(1, 2), Fraction(3, 4), Fraction(7, 8), Fraction(15, 16), Fraction(1)]
_MAX_LISTED_PAIR_WORDS = 4_000_000
_SPARSE_ROWS_PER_ROUND = 64


class _Attempt(NamedTuple):
    status: int  # as in `Refutation`
    fields: Json  # of the certificate, if the status is EXHAUSTED


#: Takes a bound in units of cost and a work limit.
type _Prover = Callable[[int, int], _Attempt]


def certify_teaching_sets(answers: Sequence[Answer]) -> list[Json | None]:
    prover = _SetProver(answers[0].question)
    rows = [prover.hypotheses.get_row_index(answer.name) for answer in answers]
    return _certify_bounds(
        prover, "branching_tree", answers, [partial(prover.prove_row, row) for row in rows]
    )


def certify_diagnoses(answers: Sequence[Answer]) -> list[Json | None]:
    prover = _SetProver(answers[0].question)
    provers = [partial(prover.prove_outcome, answer.name) for answer in answers]
    return _certify_bounds(prover, "branching_tree", answers, provers)


def certify_panel(answers: Sequence[Answer]) -> list[Json | None]:
    (answer,) = answers
    prover = _SetProver(answer.question)
    options = prover.options
    inseparable = find_inseparable_pairs(prover.hypotheses)
    cost = compute_counting_bound(prover.hypotheses, options, inseparable)
    cost += int(options.costs[options.required].sum())
    rows = encode_integers(find_pairwise_separable_rows(prover.hypotheses, inseparable))
    certificate = create_certificate("counting", "lower", options.to_user_cost(cost), rows=rows)
    if cost < prover.to_units(answer):
        (tree,) = _certify_bounds(prover, "branching_tree", answers, [prover.prove_panel])
        return [max(certificate, tree or certificate, key=read_bound)]
    return [certificate]


def certify_td(answers: Sequence[Answer]) -> list[Json | None]:
    (answer,) = answers
    prover = _SetProver(answer.question)
    return _certify_bounds(prover, "hard_row", answers, [partial(_find_hard_row, prover, answer)])


def certify_rtd(answers: Sequence[Answer]) -> list[Json | None]:
    (answer,) = answers
    prover = _SetProver(answer.question)
    return _certify_bounds(prover, "hard_subclass", answers, [partial(_find_hard_subclass, prover, answer)])


def _certify_bounds(
    prover: _SetProver, kind: str, answers: Sequence[Answer], provers: Sequence[_Prover]
) -> list[Json | None]:
    """Try every bound briefly, and then raise the hard ones in turns."""
    budget = get_budget()
    certificates: list[Json | None] = [None] * len(answers)

    def try_bound(index: int, bound: int, work_limit: int) -> bool:
        budget.raise_if_expired()
        budget.report_progress("certifying", index, len(answers))
        status, fields = provers[index](bound, work_limit)
        if status == FOUND:
            raise Refuted(
                f"{answers[index].name}: certifying found a solution below the solver's lower bound"
            )
        if status == EXHAUSTED:
            certificates[index] = create_certificate(
                kind, "lower", prover.options.to_user_cost(bound), **fields
            )
        return status == EXHAUSTED

    def run_attempts() -> None:
        hard_bounds = {}
        for index, answer in enumerate(answers):
            bound = prover.to_units(answer)
            if answer.details.get("nonempty"):
                certificates[index] = create_certificate("nonempty", "lower", answer.lower or 0)
            elif answer.status != "impossible" and not try_bound(index, bound, _INITIAL_WORK):
                hard_bounds[index] = bound
        for index, bound in _iter_rising_bounds(hard_bounds):
            try_bound(index, bound, INFINITE_COST)

    with suppress(Stopped):
        run_interruptible(run_attempts)
    return certificates


def _iter_rising_bounds(bounds: dict[int, int]) -> Iterator[tuple[int, int]]:
    """Yield each key with a fraction of its bound, for one fraction after another, without repeats."""
    for previous, fraction in pairwise([Fraction(0), *_BOUND_FRACTIONS]):
        for index, bound in bounds.items():
            if int(bound * fraction) > int(bound * previous):
                yield index, int(bound * fraction)


def _list_set_sizes(answer: Answer, row_count: int) -> Iterator[tuple[int, int]]:
    """Yield the rows in the witness's order, each with an upper bound on the size of its set."""
    if answer.witness is None:
        return ((row, INFINITE_COST) for row in range(row_count))
    return ((row, len(answer.witness.get_columns(row))) for row in answer.witness.order.tolist())


def _find_hard_row(prover: _SetProver, answer: Answer, bound: int, work_limit: int) -> _Attempt:
    sizes = dict(_list_set_sizes(answer, len(prover.hypotheses)))
    hardest_row = getattr(answer.witness, "hardest_row", 0)
    for row in sorted(sizes, key=lambda row: (row != hardest_row, -sizes[row])):
        status, fields = prover.prove_row(row, bound, work_limit)
        if status != FOUND:
            return _Attempt(status, {"row": row, **fields})
    return _Attempt(FOUND, {})


def _find_hard_subclass(prover: _SetProver, answer: Answer, bound: int, work_limit: int) -> _Attempt:
    """Prove one row hard, then the rows that its proof uses, and so on. Drop the rows that are easy.

    No row that the plan removes before its first set of size ``bound`` is in a hard subclass.
    """
    sizes = list(_list_set_sizes(answer, len(prover.hypotheses)))
    start = next((index for index, (_, size) in enumerate(sizes) if size >= bound), len(sizes))
    roots = [row for row, _ in sizes[start:]]
    is_active = np.isin(prover.all_rows, roots)
    refutations: dict[int, Refutation] = {}
    dependents = defaultdict(list)
    for root in reversed(roots):  # the last rows of a plan tend to depend on the fewest others
        stack = [root]
        while stack:
            row = stack.pop()
            if row in refutations or not is_active[row]:
                continue
            refutation = prover.refute_row(row, bound, work_limit, np.flatnonzero(is_active))
            if refutation.status == EXHAUSTED:
                refutations[row] = refutation
                for other_row in refutation.core.tolist():
                    dependents[other_row].append(row)
                    stack.append(other_row)
            elif refutation.status == FOUND:
                is_active[row] = False
                stack += [other for other in dependents.pop(row, ()) if refutations.pop(other, None)]
            else:
                return _Attempt(refutation.status, {})
        if refutations:
            trees = [{"row": row, **_to_attempt(refutations[row]).fields} for row in sorted(refutations)]
            return _Attempt(EXHAUSTED, {"trees": trees})
    return _Attempt(FOUND, {})


def _to_attempt(refutation: Refutation) -> _Attempt:
    return _Attempt(
        refutation.status,
        {
            "rows": encode_integers(refutation.core),
            "proof": encode_integers(refutation.proof, get_budget().raise_if_expired),
        },
    )


class _SetProver:
    """Builds the sets of one question for `CertifyingSearch`. Bounds include the required columns."""

    def __init__(self, question: Question) -> None:
        assert question.hypotheses is not None
        options = question.options
        self.hypotheses = question.hypotheses
        self.options = ColumnOptions.from_arguments(
            self.hypotheses, options.get("costs"), options.get("margin", 1), options.get("require", ())
        )
        self.all_rows = np.arange(len(self.hypotheses))
        self._is_positive = options.get("positive", False)
        self._ranks = np.array(options["ranks"]) if "ranks" in options else None
        self._outcomes = encode_outcomes(self.hypotheses)
        self._required = np.flatnonzero(self.options.required)
        self._given = pack_bits(self.options.required)
        self._is_sparse = build_sparse_table(self.hypotheses) is not None
        self._pairs = np.empty((0, 2), np.int64)

    @cached_property
    def _row_search(self) -> CertifyingSearch:
        return CertifyingSearch(self.options.costs, self.options.margin, len(self.hypotheses))

    def to_units(self, answer: Answer) -> int:
        """Return the answer's lower bound in units of cost."""
        return int((answer.lower or 0) / self.options.unit)

    def prove_row(self, row: int, bound: int, work_limit: int) -> _Attempt:
        return _to_attempt(self.refute_row(row, bound, work_limit, self.all_rows))

    def refute_row(self, row: int, bound: int, work_limit: int, rows: Array) -> Refutation:
        """Search among ``rows``. The result's core has row indices."""
        if self._outcomes is not None:
            rows = rows[self._outcomes[rows] != self._outcomes[row]]
        if self._ranks is not None:
            rows = rows[self._ranks[rows] <= self._ranks[row]]
        limit = self._get_cost_limit(bound, [row])
        labels = self.hypotheses.labels
        if self._is_sparse and isinstance(labels, SparseLabelMatrix):
            return self._refute_sparse_row(labels, row, rows, limit, work_limit)
        search = self._row_search
        allowed = pack_bits(labels.codes[row] == 1) if self._is_positive else search.all_columns
        pool = compute_difference_sets(get_packed_table(self.hypotheses), row, rows)
        refutation = search.refute_limit(pool, allowed, self._given, limit, work_limit)
        return refutation._replace(core=rows[refutation.core])

    def prove_outcome(self, outcome: str, bound: int, work_limit: int) -> _Attempt:
        is_own = np.array([each == outcome for each in self.hypotheses.outcomes or ()])
        own_rows = np.flatnonzero(is_own).tolist()
        rows = np.flatnonzero(~is_own)
        search = self._row_search
        pool = np.tile(search.all_columns, (len(rows), 1))
        for row in own_rows:
            if get_budget().expired:
                return _Attempt(PAUSED, {})
            pool &= compute_difference_sets(get_packed_table(self.hypotheses), row, rows)
        limit = self._get_cost_limit(bound, own_rows)
        refutation = search.refute_limit(pool, search.all_columns, self._given, limit, work_limit)
        return _to_attempt(refutation._replace(core=rows[refutation.core]))

    def prove_panel(self, bound: int, work_limit: int) -> _Attempt:
        """List every pair of a short table. In a tall one, add the pairs that each solution violates."""
        table = get_packed_table(self.hypotheses)
        options = self.options
        outcomes = self.all_rows if self._outcomes is None else self._outcomes
        if len(outcomes) ** 2 // 2 * len(self._given) <= _MAX_LISTED_PAIR_WORDS:
            self._pairs = np.argwhere(np.triu(outcomes[:, None] != outcomes))
        solver = TeachingSetSolver(
            self.hypotheses.labels.codes, table=table, outcomes=self._outcomes, margin=options.margin
        )
        oracle = RowPairOracle(solver.problem)
        limit = self._get_cost_limit(bound, [])
        while True:
            pool = compute_difference_sets(table, self._pairs[:, 0], self._pairs[:, 1].copy())
            search = CertifyingSearch(options.costs, options.margin, len(pool))
            refutation = search.refute_limit(pool, search.all_columns, self._given, limit, work_limit)
            if refutation.status != FOUND:
                return _to_attempt(refutation._replace(core=self._pairs[refutation.core]))
            pairs = np.column_stack(oracle.find_pairs(refutation.solution + self._required.tolist()))
            if len(pairs) == 0:
                return _Attempt(PAUSED if get_budget().expired else FOUND, {})
            self._pairs = np.vstack([self._pairs, pairs])

    def _get_cost_limit(self, bound: int, rows: list[int]) -> int:
        """Return the greatest cost below ``bound``, less the required columns that are known on ``rows``."""
        labels = self.hypotheses.labels
        return (
            bound
            - 1
            - sum(
                self.options.costs.item(column)
                for column in self._required.tolist()
                if all(labels.get_code(row, column) != UNKNOWN for row in rows)
            )
        )

    def _refute_sparse_row(
        self, labels: SparseLabelMatrix, row: int, rows: Array, limit: int, work_limit: int
    ) -> Refutation:
        """Add the nearest rows that each solution leaves, and expand only their columns."""
        options = self.options
        own_columns = labels.get_positive_columns(row).astype(np.int64)
        common_counts = np.bincount(
            labels.transposed.take_rows(own_columns).columns, minlength=labels.shape[0]
        )
        distances = (np.diff(labels.starts) + len(own_columns) - 2 * common_counts)[rows]
        order = np.argsort(distances, kind="stable")
        rows = rows[order]
        demands = np.minimum(distances[order], min(options.margin, labels.column_count))
        pool_rows = rows[:_SPARSE_ROWS_PER_ROUND]
        while True:
            subset = labels.take_rows(np.append(row, pool_rows))
            columns, indices = np.unique(subset.columns.astype(np.int64), return_inverse=True)
            codes = SparseLabelMatrix(subset.starts, indices, len(columns)).codes
            search = CertifyingSearch(options.costs[columns], options.margin, len(pool_rows), columns)
            allowed = pack_bits(codes[0] == 1) if self._is_positive else search.all_columns
            given = pack_bits(options.required[columns])
            refutation = search.refute_limit(
                pack_bits(codes[1:] != codes[0]), allowed, given, limit, work_limit
            )
            if refutation.status != FOUND:
                return refutation._replace(core=pool_rows[refutation.core])
            cells = labels.take_columns(refutation.solution + self._required.tolist())
            violated_rows = rows[(cells != cells[row]).sum(axis=1)[rows] < demands]
            if len(violated_rows) == 0:
                return refutation
            pool_rows = np.append(pool_rows, violated_rows[:_SPARSE_ROWS_PER_ROUND])
