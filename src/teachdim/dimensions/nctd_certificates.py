"""Certificates for the lower bound on nctd: weighted cliques, or else a DRUP proof on some pairs of rows."""

from fractions import Fraction
from itertools import chain
from math import prod

import numpy as np

from teachdim.checker.claim import Claim
from teachdim.checker.dimensions.non_clashing_bounds import compute_pattern_bound, iter_pair_clauses
from teachdim.checker.dimensions.subclass_game import Undecided
from teachdim.core.certificates import create_certificate, encode_integers
from teachdim.core.display import Json
from teachdim.core.errors import Refuted
from teachdim.core.label_matrix import SparseLabelMatrix
from teachdim.core.results import Answer
from teachdim.dimensions.certification import certify_separately
from teachdim.dimensions.checker_claims import create_claim
from teachdim.dimensions.nctd import MAX_EXPANDED_CELLS, iter_subclasses
from teachdim.dimensions.solver_setup import encode_outcomes
from teachdim.dimensions.strategy_certificates import certify_best_bound
from teachdim.runtime.budget import get_budget
from teachdim.runtime.primitives import Array
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio
from teachdim.solvers.factorization import find_distinct_columns
from teachdim.solvers.non_clashing.clique_bound import CliqueBound
from teachdim.solvers.non_clashing.lazy_sat import LazySatSearch
from teachdim.solvers.non_clashing.local_search import NonClashingLocalSearch
from teachdim.solvers.non_clashing.solver import DEFAULT_SETTINGS, find_dense_subgraph
from teachdim.solvers.sat_proof import find_refutation

#: The cliques get more work than in the plain solve, since their certificate is much faster to check.
_CLIQUE_WORK_FACTOR = 8
_SUBCLASS_ROUNDS = 8


@certify_separately
def certify_nctd(answer: Answer) -> Json | None:
    """Derive the lower bound again, on the whole class or on the subclasses of a large sparse one."""
    claim = create_claim(answer)
    hypotheses = claim.table.hypotheses
    labels = hypotheses.labels

    def certify_bound(bound: Fraction) -> Json:
        subclasses = iter([(np.arange(len(hypotheses)), labels)])
        max_rounds = None
        if isinstance(labels, SparseLabelMatrix) and prod(labels.shape) > MAX_EXPANDED_CELLS:
            subclasses = iter_subclasses(labels)
            max_rounds = _SUBCLASS_ROUNDS
        for rows, subclass in subclasses:
            if len(rows) < 2:
                continue
            search = CertificateSearch(claim, rows, subclass.codes, int(bound))
            if certificate := search.find_certificate(max_rounds):
                return certificate
        if max_rounds is None:
            raise Refuted("certifying found sets below the solver's lower bound")
        raise Undecided("no subclass gives the bound")

    if answer.lower is None:
        return None
    return certify_best_bound("lower", answer.lower, compute_pattern_bound(claim), certify_bound)


class CertificateSearch:
    """Proves that ``rows`` of the class, whose labels are ``codes``, need sets of ``bound`` examples."""

    def __init__(self, claim: Claim, rows: Array, codes: Array, bound: int) -> None:
        is_positive = bool(claim.options.get("positive"))
        outcomes = encode_outcomes(claim.table.hypotheses)
        self._claim = claim
        self._rows = rows
        self._bound = bound
        self._codes = codes.take(find_distinct_columns(codes, is_positive), axis=1)
        self._has_outcomes = outcomes is not None
        self._local_search = NonClashingLocalSearch(
            self._codes, None if outcomes is None else outcomes[rows], is_positive
        )
        self._certificate: Json | None = None
        self._is_feasible: bool | None = None

    def find_certificate(self, max_rounds: int | None, *, use_cliques: bool = True) -> Json | None:
        """Return None if the bound is false or the rounds end. May raise `Stopped`."""
        if use_cliques and not self._has_outcomes:
            density, edges = find_dense_subgraph(self._codes)
            if density >= self._bound:
                return self._create_clique_certificate(_group_edges(self._codes, edges))
        self._local_search.find_initial_sets()
        self._clique_bound = CliqueBound(self._local_search)
        self._sat_search = LazySatSearch(self._local_search)
        row_count = len(self._rows)
        pair_count = row_count * min(row_count, DEFAULT_SETTINGS.max_pairs_per_row)
        run_portfolio(
            "nctd certificate",
            [self._run_local_search, *[self._run_clique_bound] * use_cliques, self._run_sat_search],
            WorkSchedule(
                initial_work=DEFAULT_SETTINGS.initial_work_per_pair * pair_count, max_rounds=max_rounds
            ),
            is_finished=lambda: bool(self._certificate or self._is_feasible),
        )
        if self._certificate is None:
            get_budget().raise_if_expired()
        return self._certificate

    def _run_local_search(self, work_limit: int) -> None:
        """The failed search ranks the rows by difficulty, which guides the other two."""
        if self._local_search.find_sets(self._bound - 1, work_limit):
            self._is_feasible = True

    def _run_clique_bound(self, work_limit: int) -> None:
        self._clique_bound.set_target_size(self._bound - 1)
        clique_work = _CLIQUE_WORK_FACTOR * (DEFAULT_SETTINGS.min_clique_work + work_limit)
        if self._clique_bound.prove_infeasible(clique_work):
            self._certificate = self._create_clique_certificate(self._clique_bound.list_weighted_cliques())

    def _run_sat_search(self, work_limit: int) -> None:
        """Find pairs that cannot all avoid a clash, then refute the checker's formula for them."""
        conflict_limit = DEFAULT_SETTINGS.min_conflicts + work_limit // DEFAULT_SETTINGS.work_per_conflict
        if self._is_feasible is None:
            self._sat_search.set_target_size(self._bound - 1)
            self._is_feasible = self._sat_search.decide_feasibility(conflict_limit)
        if self._is_feasible is not False:
            return
        pairs = self._rows[np.array(self._sat_search.list_conflicting_pairs()).ravel()]
        lemmas = find_refutation(iter_pair_clauses(self._claim, pairs, self._bound - 1), conflict_limit)
        if lemmas is not None:
            self._certificate = self._create_certificate("drup", pairs=pairs, lemmas=lemmas)

    def _create_clique_certificate(self, cliques: list[tuple[list[int], int]]) -> Json:
        return self._create_certificate(
            "clique_weights",
            rows=self._rows[list(chain.from_iterable(members for members, _ in cliques))],
            sizes=[len(members) for members, _ in cliques],
            weights=[weight for _, weight in cliques],
        )

    def _create_certificate(self, kind: str, **arrays: object) -> Json:
        fields = {name: encode_integers(array, self._claim.poll) for name, array in arrays.items()}
        return create_certificate(kind, "lower", self._bound, **fields)


def _group_edges(codes: Array, edges: Array) -> list[tuple[list[int], int]]:
    """Return a clique of weight 1 for each path of one-inclusion edges that differ in the same column."""
    cliques: list[tuple[list[int], int]] = []
    path_end = None
    for first, second in edges.tolist():
        get_budget().raise_if_expired()
        column = (codes[first] != codes[second]).argmax()
        if path_end != (first, column):
            cliques.append(([first], 1))
        cliques[-1][0].append(second)
        path_end = (second, column)
    return cliques
