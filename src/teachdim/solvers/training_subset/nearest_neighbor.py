"""A minimum consistent subset for the nearest-neighbour rule, by local search and CP-SAT.

Selecting a row with a wrong label for some row requires a closer one with the right label. These clauses
are conditional hitting-set constraints, and subsumption removes most of them before CP-SAT sees them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf

import numpy as np
from ortools.sat.python import cp_model

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.parallel import run_interruptible
from teachdim.runtime.primitives import Array
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio
from teachdim.solvers.training_subset.swap_search import MISSING_KEY, NeighborOrder, SwapSearch

#: The most rows. The two tables of a `NeighborOrder` then take 400 MB.
MAX_ROWS = 10_000
#: The number of distances that are computed between two checks of the budget.
_BLOCK_SIZE = 1 << 19


@dataclass(frozen=True, kw_only=True)
class NearestNeighborSettings:
    """Tuning constants. Work is counted in the local search's visits of a row."""

    initial_work: int = 2_000_000
    work_multiplier: int = 4
    #: The number of rounds if the budget has no deadline.
    max_rounds: int = 7
    #: The work that one second of CP-SAT's deterministic time stands for.
    work_per_second: float = 1e9
    #: The least deterministic time of a CP-SAT call.
    min_seconds: float = 0.1
    #: A larger model is not solved.
    max_literals: int = 500_000
    #: Above this many rows, no model is built. Where errors are allowed, it has a literal per pair of rows.
    max_exact_rows: int = 2_000


DEFAULT_SETTINGS = NearestNeighborSettings()


def sort_neighbors(
    compute_distances: Callable[[Array], Array], labels: Array, targets: Array, tolerance: float
) -> NeighborOrder:
    """Sort each row's neighbours. Within the relative ``tolerance``, those with a wrong label come first.

    ``compute_distances(rows)`` returns the float64 distances from each of ``rows`` to all n rows.
    """
    row_count = len(labels)
    indices = np.arange(row_count)
    neighbors = np.empty((row_count, row_count), np.uint16)
    keys = np.empty((row_count, row_count), np.uint16)
    for rows in np.array_split(indices, -(-(row_count**2) // _BLOCK_SIZE)):
        get_budget().raise_if_expired()
        is_right = labels == targets[rows, None]
        distances = compute_distances(rows) * (1 + tolerance * is_right)
        # A sort of integers is ten times as fast as a lexicographic one. The tie-breakers replace
        # the lowest 17 bits of a distance, which are worth less than 1e-10 of it.
        bits = np.abs(distances).view(np.int64) >> 17 << 17
        packed = np.where(distances < 0, -bits, bits) | is_right << 16 | indices
        neighbors[rows] = np.sort(packed).astype(np.uint16)
        ranks = np.empty(is_right.shape, np.uint16)
        np.put_along_axis(ranks, neighbors[rows], indices, axis=1)
        keys[:, rows] = (2 * ranks + ~is_right).T
    return NeighborOrder(neighbors=neighbors, keys=keys)


def count_tie_errors(order: NeighborOrder) -> int:
    """Return how many rows lose a tie even if all rows with their own target as label are selected."""
    is_selected = order.keys.diagonal() % 2 == 0
    nearest_keys = order.keys.min(axis=0, where=is_selected[:, None], initial=MISSING_KEY)
    return int((nearest_keys % 2).sum())


def minimize_consistent_subset(
    order: NeighborOrder,
    max_errors: int,
    seed: int,
    bounds: Bounds[list[int]],
    settings: NearestNeighborSettings = DEFAULT_SETTINGS,
) -> None:
    """Tighten ``bounds`` on the fewest rows that misclassify at most ``max_errors``. May raise `Stopped`.

    ``max_errors`` must be at least `count_tie_errors`, so that a solution exists.
    """
    has_deadline = get_budget().remaining_seconds < inf
    schedule = WorkSchedule(
        initial_work=settings.initial_work,
        work_multiplier=settings.work_multiplier,
        max_rounds=None if has_deadline else settings.max_rounds,
    )
    local_search = SwapSearch(order, max_errors, seed, bounds)
    exact_search = _ExactSearch(order, max_errors, bounds, settings)
    run_portfolio("consistent subset", [local_search.run_search, exact_search.run_search], schedule, bounds)


class _ExactSearch:
    """CP-SAT, restarted in each round on a model that is built in the first.

    Variable i selects row i. As in CP-SAT's proto, the negation of variable v is the literal ``~v``.
    """

    def __init__(
        self,
        order: NeighborOrder,
        max_errors: int,
        bounds: Bounds[list[int]],
        settings: NearestNeighborSettings,
    ) -> None:
        self._order = order
        self._max_errors = max_errors
        self._bounds = bounds
        self._settings = settings
        self._model: cp_model.CpModel | None = None
        self._previous_seconds = 0.0

    def run_search(self, work: int) -> None:
        seconds = max(work / self._settings.work_per_second, self._settings.min_seconds)
        if not self._previous_seconds:
            self._model = self._build_model()
        is_repeat = seconds <= self._previous_seconds
        self._previous_seconds = seconds
        if self._model is None or is_repeat:
            return
        solver = cp_model.CpSolver()
        solver.parameters.num_workers = 1  # with more, the solution would depend on timing
        solver.parameters.max_deterministic_time = seconds
        solver.parameters.linearization_level = 2
        solver.parameters.catch_sigint_signal = False
        cutoff = self._bounds.upper - 0.5
        solver.best_bound_callback = lambda bound: solver.stop_search() if bound > cutoff else None
        status = run_interruptible(solver.solve, self._model, halt=solver.stop_search)
        self._bounds.tighten_lower(solver.response_proto.inner_objective_lower_bound)
        if status in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            rows = np.flatnonzero(list(solver.response_proto.solution)[: len(self._order.keys)]).tolist()
            self._bounds.update_incumbent(len(rows), rows)

    def _build_model(self) -> cp_model.CpModel | None:
        """Return the model, or None if it has too many literals."""
        row_count = len(self._order.keys)
        if row_count > self._settings.max_exact_rows or (
            self._max_errors and row_count**2 > self._settings.max_literals
        ):
            return None
        model = cp_model.CpModel()
        model.minimize(cp_model.LinearExpr.sum([model.new_bool_var("") for _ in self._order.keys]))
        if self._max_errors:
            clauses = _iter_soft_clauses(model, self._order, self._max_errors)
        else:
            clauses = _iter_hard_clauses(self._order.keys)
        literal_count = 0
        for clause in clauses:
            get_budget().raise_if_expired()
            literal_count += len(clause)
            if literal_count > self._settings.max_literals:
                return None
            model.proto.constraints.add().bool_or.literals.extend(clause)
        return model


def _iter_hard_clauses(keys: Array) -> Iterator[list[int]]:
    """Yield clauses that classify every row correctly, without those that a shorter one subsumes."""
    yield list(range(len(keys)))
    # Rows with the same target have the same right neighbours, so the first of those identifies the target.
    first_right_neighbors = (keys % 2).argmin(axis=0)
    for first_right_neighbor in np.unique(first_right_neighbors):
        rows = np.flatnonzero(first_right_neighbors == first_right_neighbor)
        is_wrong = keys[:, rows[0]] % 2 == 1
        right_neighbors = np.flatnonzero(~is_wrong)
        right_keys = np.ascontiguousarray(keys[np.ix_(right_neighbors, rows)].T)
        yield right_neighbors.tolist()
        for wrong_neighbor in np.flatnonzero(is_wrong).tolist():
            sets = right_keys < keys[wrong_neighbor, rows, None]
            sets = sets[sets.sum(axis=1).argsort(kind="stable")]
            while len(sets):
                yield [~wrong_neighbor, *right_neighbors[sets[0]].tolist()]
                sets = sets[~sets[:, sets[0]].all(axis=1)]


def _iter_soft_clauses(model: cp_model.CpModel, order: NeighborOrder, max_errors: int) -> Iterator[list[int]]:
    """Yield clauses that misclassify at most ``max_errors`` rows, and add their variables to ``model``.

    Subsumption does not apply between rows, so a chain of prefix variables keeps the clauses short.
    """
    error_variables = [model.new_bool_var("") for _ in order.keys]
    model.add(cp_model.LinearExpr.sum(error_variables) <= max_errors)
    for row, neighbors in enumerate(order.neighbors):
        prefix = [error_variables[row].index]  # one of these holds if a right neighbour precedes
        for neighbor, key in zip(neighbors.tolist(), order.keys[neighbors, row].tolist(), strict=True):
            if key % 2 == 0:
                prefix.append(neighbor)
                continue
            if len(prefix) > 1:
                prefix_variable = model.new_bool_var("").index
                yield [~prefix_variable, *prefix]
                prefix = [prefix_variable]
            yield [~neighbor, *prefix]
        yield prefix
