"""The non-clashing teaching dimension: counting bounds, product decomposition and a portfolio of searches.

The local search improves the upper bound, the clique bound improves the lower bound, and SAT does either.

Reference for the dimension and its bound by the density of the one-inclusion graph: Kirkpatrick, Simon and
Zilles, *Optimal Collusion-Free Teaching*, ALT 2019.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.core.errors import Stopped
from teachdim.core.label_matrix import is_different
from teachdim.runtime.budget import Budget, get_budget
from teachdim.runtime.parallel import map_parallel
from teachdim.runtime.primitives import Array
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio
from teachdim.solvers.factorization import (
    find_distinct_columns,
    find_factors,
    hash_labels,
    iter_column_chunks,
)
from teachdim.solvers.inseparable_pairs import scan_inseparable_pairs
from teachdim.solvers.non_clashing.clique_bound import CliqueBound
from teachdim.solvers.non_clashing.lazy_sat import LazySatSearch
from teachdim.solvers.non_clashing.local_search import NonClashingLocalSearch

#: With more inseparable pairs, `build_completion` keeps only the rows with the fewest unknown cells.
_MAX_PAIRS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class NonClashingSettings:
    """The tuning constants of the portfolio. A unit of work takes about a nanosecond."""

    #: How many rounds, after the first, are spent on a factor or a subclass.
    subproblem_rounds: int = 4
    #: Factors are merged up to this row count, since they can share an example: two free columns need one.
    max_merged_factor_rows: int = 16
    #: The first round's work limit is proportional to the number of pairs of rows, up to a limit per row.
    initial_work_per_pair: int = 500
    max_pairs_per_row: int = 50
    #: The conflict limit of a round, and the work that counts as one further conflict.
    min_conflicts: int = 800
    work_per_conflict: int = 10_000
    work_per_conflict_and_row: int = 150
    min_clique_work: int = 40_000_000
    #: SAT solves most tables up to this size in the first round, which then omits the clique bound.
    small_row_threshold: int = 64


DEFAULT_SETTINGS = NonClashingSettings()


class SelectedExamples(NamedTuple):
    """The coordinates of the examples in all the sets, in row-major order."""

    rows: Array
    columns: Array


class NonClashingSolver:
    """Minimizes the largest non-clashing set. ``bounds`` stays valid if `solve` raises `Stopped`."""

    def __init__(
        self,
        codes: Array,
        outcomes: Array | None,
        positive: bool,
        *,
        settings: NonClashingSettings = DEFAULT_SETTINGS,
    ) -> None:
        self.bounds: Bounds[SelectedExamples] = Bounds()
        self._columns = find_distinct_columns(codes, positive)
        self._codes = codes if len(self._columns) == codes.shape[1] else codes.take(self._columns, axis=1)
        self._outcomes = outcomes
        self._positive = positive
        self._settings = settings

    def solve(self, extra_rounds: int | None = None) -> None:
        """Compute the cheap bounds, then run the portfolio for at most 1 + ``extra_rounds`` rounds."""
        codes = self._codes
        if len(codes) == 1 or codes.size == 0:
            self._update_incumbent(np.zeros(codes.shape, bool))
            return
        get_budget().raise_if_expired()
        if self._outcomes is None:
            completion = build_completion(codes)
            self.bounds.tighten_lower(compute_pattern_bound(completion, self._positive))
            if completion is not codes:
                self.bounds.tighten_lower(compute_density_bound(completion))
            self._solve_factors()
        if not self.bounds.is_solved:
            self._run_searches(extra_rounds)

    def _update_incumbent(self, selected: Array) -> None:
        rows, columns = np.divmod(np.flatnonzero(selected), selected.shape[1])
        size = int(np.bincount(rows).max(initial=0))
        self.bounds.update_incumbent(size, SelectedExamples(rows=rows, columns=self._columns[columns]))

    def _solve_factors(self) -> None:
        """In a product, the unions of the factors' sets do not clash, and each factor is a subclass."""
        factors = find_factors(self._codes, self._settings.max_merged_factor_rows)
        if not factors:
            return
        selected = np.zeros(self._codes.shape, bool)
        for factor in factors:
            solver = NonClashingSolver(factor.patterns, None, self._positive, settings=self._settings)
            solver.solve(self._settings.subproblem_rounds)
            self.bounds.tighten_lower(solver.bounds.lower)
            factor_selected = np.zeros(factor.patterns.shape, bool)
            factor_selected[solver.bounds.incumbent] = True
            selected[:, factor.columns] = factor_selected[factor.pattern_indices]
        self._update_incumbent(selected)
        self._apply_density_bound()

    def _apply_density_bound(self) -> None:
        if not self.bounds.is_solved and self._outcomes is None:
            self.bounds.tighten_lower(compute_density_bound(self._codes))

    def _run_searches(self, extra_rounds: int | None) -> None:
        bounds = self.bounds
        self._local_search = NonClashingLocalSearch(self._codes, self._outcomes, self._positive)
        self._local_search.find_initial_sets()
        self._update_incumbent(self._local_search.selected)
        bounds.tighten_lower(min(1, bounds.upper))  # only a clash adds an example
        self._apply_density_bound()

        row_count = len(self._codes)
        pair_count = row_count * min(row_count, self._settings.max_pairs_per_row)
        schedule = WorkSchedule(
            initial_work=self._settings.initial_work_per_pair * pair_count,
            max_rounds=None if extra_rounds is None else 1 + extra_rounds,
        )
        self._run_local_search(schedule.initial_work)
        self._clique_bound = CliqueBound(self._local_search)
        self._sat_search = LazySatSearch(self._local_search)
        self._uses_clique_bound = row_count > self._settings.small_row_threshold
        run_portfolio("nctd", [self._run_round], schedule, bounds, choose_next_work=self._choose_next_work)
        if not bounds.is_solved:
            get_budget().raise_if_expired()

    def _choose_next_work(self, work_limit: int) -> int | None:
        """Keep a work limit that was sufficient to raise the lower bound."""
        return work_limit if self.bounds.lower > self._target_size else None

    def _run_round(self, work_limit: int) -> None:
        """Run the three searches concurrently, to decide whether the lower bound is attained.

        One search cancels another only if that could not find better sets, and the sets from SAT are
        recorded after the round. So the witness does not depend on which search finishes first.
        """
        get_budget().report_progress(f"nctd is {self.bounds.lower} to {self.bounds.upper}")
        self._target_size = self.bounds.lower
        self._sat_search.set_target_size(self._target_size)
        searches = [self._run_local_search, self._run_sat_search]
        if self._uses_clique_bound:
            self._clique_bound.set_target_size(self._target_size)
            searches.insert(1, self._run_clique_bound)
        self._uses_clique_bound = True
        self._has_sat_solution = False

        def run_search(search: Callable[[int], None]) -> None:
            with suppress(Stopped):
                search(work_limit)
                if self.bounds.is_solved:
                    portfolio_budget.cancel()

        with Budget() as portfolio_budget:
            map_parallel(run_search, searches)
        if self._has_sat_solution:
            self._update_incumbent(self._sat_search.selected)
        if not self.bounds.is_solved:
            portfolio_budget.raise_if_expired()

    def _run_local_search(self, work_limit: int) -> None:
        while not self.bounds.is_solved and self._local_search.find_sets(self.bounds.upper - 1, work_limit):
            self._update_incumbent(self._local_search.selected)

    def _run_clique_bound(self, work_limit: int) -> None:
        if self._clique_bound.prove_infeasible(self._settings.min_clique_work + 2 * work_limit):
            self.bounds.tighten_lower(self._target_size + 1)

    def _run_sat_search(self, work_limit: int) -> None:
        if self.bounds.lower > self._target_size:
            return
        settings = self._settings
        conflict_work = settings.work_per_conflict + settings.work_per_conflict_and_row * len(self._codes)
        is_feasible = self._sat_search.decide_feasibility(
            settings.min_conflicts + work_limit // conflict_work
        )
        self._has_sat_solution = is_feasible is True
        if is_feasible is False:
            self.bounds.tighten_lower(self._target_size + 1)


def build_completion(codes: Array) -> Array:
    """Return a table without unknown cells whose nctd is a lower bound for ``codes``.

    It has rows of which any two differ on a known cell. Their sets must not clash, and filling in the other
    cells cannot make them clash.
    """
    if codes.min() >= 0:
        return codes
    codes = codes[np.argsort((codes < 0).sum(axis=1), kind="stable")]
    while (scan := scan_inseparable_pairs(codes, None, np.arange(len(codes)), _MAX_PAIRS)).truncated:
        get_budget().raise_if_expired()
        codes = codes[: len(codes) // 2]
    codes = np.delete(codes, scan.pairs.max(axis=1), axis=0)
    return np.where(codes < 0, codes.max(axis=0).clip(0), codes)


def compute_pattern_bound(codes: Array, positive: bool) -> int:
    """Return a lower bound for a table without unknown cells, by double counting.

    Of the rows with one pattern on j columns, at most one can have its set within those columns. A set of k
    out of m columns lies within C(m - k, j - k) choices of j columns, and the number of patterns is limited.
    """
    row_count = len(codes)
    max_length = 2 * row_count.bit_length()
    arities = codes.max(axis=0).astype(np.int64) - codes.min(axis=0) + 1
    column_count = int((arities > 1).sum())
    pattern_counts = np.ones(1, object)  # [j]: summed over all choices of j columns
    for arity, count in Counter(arities[arities > 1].tolist()).items():
        coefficients = np.array(
            [comb(count, j) * arity**j for j in range(min(count, max_length) + 1)], object
        )
        pattern_counts = np.convolve(pattern_counts, coefficients)[: max_length + 1]

    def is_feasible(k: int) -> bool:
        if positive and row_count > sum(comb(column_count, size) for size in range(k + 1)):
            return False
        lengths = range(k, len(pattern_counts))
        return all(row_count * comb(column_count - k, j - k) <= pattern_counts[j] for j in lengths)

    return next(filter(is_feasible, range(column_count + 1)))


def compute_density_bound(codes: Array) -> int:
    """Return the lower bound of `find_dense_subgraph`."""
    return find_dense_subgraph(codes)[0]


def find_dense_subgraph(codes: Array) -> tuple[int, Array]:
    """Return a lower bound from a dense subgraph of the one-inclusion graph, and that subgraph's edges.

    Of the rows that differ only in one column, all but one must select it. Rows of low degree are removed in
    rounds, and each remaining subclass gives a bound.
    """
    budget = get_budget()
    edges = _list_one_inclusion_edges(codes)
    bound = 0
    densest_edges = edges
    while len(edges) and not budget.expired:
        degrees = np.bincount(edges.ravel())
        sorted_degrees = np.sort(degrees[degrees > 0])
        density = -(-len(edges) // len(sorted_degrees))
        if density > bound:
            bound = density
            densest_edges = edges
        cutoff = max(bound, sorted_degrees[len(sorted_degrees) // 16])
        edges = edges[(degrees[edges] > cutoff).all(axis=1)]
    return bound, densest_edges


def _list_one_inclusion_edges(codes: Array) -> Array:
    """Return ``[edge, 2]``: pairs of rows that differ in only one column. Several such rows form a path."""
    budget = get_budget()
    row_hashes = np.zeros((len(codes), 1), np.int64)
    for columns in iter_column_chunks(codes):
        budget.raise_if_expired()
        row_hashes += hash_labels(codes, columns).sum(axis=1, keepdims=True)
    edges = []
    for columns in iter_column_chunks(codes):
        budget.raise_if_expired()
        hashes_without_column = np.ascontiguousarray((row_hashes - hash_labels(codes, columns)).T)
        order = hashes_without_column.argsort()
        offsets, ranks = np.nonzero(np.diff(np.take_along_axis(hashes_without_column, order, axis=1)) == 0)
        pairs = np.column_stack([order[offsets, ranks], order[offsets, ranks + 1]])
        pair_codes = codes[pairs, columns.start + offsets[:, None]]
        is_adjacent = (codes[pairs[:, 0]] != codes[pairs[:, 1]]).sum(axis=1) == 1  # hashes can collide
        edges.append(pairs[is_adjacent & is_different(pair_codes[:, 0], pair_codes[:, 1])])
    return np.concatenate(edges)
