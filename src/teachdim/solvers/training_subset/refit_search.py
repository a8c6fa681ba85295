"""Small training subsets for a black-box classifier, by forward selection and stochastic local search.

Forward selection adds misclassified rows until the subset is valid. The local search then removes rows, and
repairs the subset with swaps that a Metropolis rule accepts. Small subsets also restart with equally many
rows of each class: a regularized model needs that balance, which one removal destroys. Nothing here proves
a lower bound.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.core.errors import Stopped
from teachdim.runtime.budget import get_budget
from teachdim.runtime.primitives import Array

logger = logging.getLogger(__name__)

#: Fits on the given rows, ascending, and returns for each of all rows whether its prediction is wrong.
type ErrorFinder = Callable[[Array], Array]


@dataclass(frozen=True, kw_only=True)
class RefitSettings:
    """Tuning constants."""

    #: A step of forward selection adds this fraction of the subset's size, and at least one row.
    expansion_fraction: float = 0.1
    #: If forward selection needs this many rows, it is repeated with several batches to choose from.
    min_greedy_size: int = 100
    #: The approximate fraction of the fits that this repetition uses.
    greedy_share: float = 0.7
    #: The probability that a swap in an unbalanced subset adds a misclassified row.
    repair_probability: float = 0.5
    #: The Metropolis temperature, in errors.
    temperature: float = 0.4
    #: The number of removals from a valid subset that are tried before the search continues from the best.
    removal_attempts: int = 12
    #: The number of swaps without a new minimum of errors after which a subset is abandoned.
    stall_limit: int = 60
    #: The same, for a balanced subset.
    balanced_stall_limit: int = 200
    #: Balanced subsets have at most this many rows of each class.
    max_rows_per_class: int = 8
    #: A swap within a class adds the row with the lowest penalty among this many.
    tournament_size: int = 3
    #: The search ends after this many evaluations per allowed fit, since on few rows most are cached.
    evaluations_per_fit: int = 5
    #: The most predictions that the cache of evaluated subsets holds.
    cache_size: int = 1 << 25


_SETTINGS = RefitSettings()


class _Subset(NamedTuple):
    rows: Array
    is_wrong: Array
    error_count: int


@dataclass(kw_only=True)
class RefitSearch:
    """A seeded search that records each smaller subset with at most ``max_errors`` in ``bounds``."""

    find_errors: ErrorFinder
    #: The class of each row, and the class that must be predicted for it, as integer codes.
    labels: Array
    targets: Array
    max_errors: int
    max_fits: int
    rng: np.random.Generator
    bounds: Bounds[list[int]]

    def __post_init__(self) -> None:
        self._fit_count = 0
        self._evaluation_count = 0
        self._rows_by_class = [np.flatnonzero(self.labels == label) for label in np.unique(self.labels)]
        #: For each row, the relative increase in errors when a swap last added it.
        self._penalties = np.zeros(len(self.labels))
        cached_count = _SETTINGS.cache_size // len(self.labels)
        self._evaluate_cached = lru_cache(cached_count)(self._evaluate_uncached)

    def run_search(self) -> None:
        """Search until the bounds meet, ``max_fits`` is reached or the budget expires."""
        try:
            subset = self._select_initial_subset()
            while True:
                subset = self._extend_subset(subset)
                while subset.error_count <= self.max_errors:
                    subset = self._repair_subset(self._shrink_subset(subset), is_balanced=False)
                self._search_balanced_subsets()
        except Stopped:
            logger.debug("refit search: %d fits, bounds %s", self._fit_count, self.bounds)

    def _evaluate_rows(self, rows: Array) -> _Subset:
        """Return the errors of a subset, or raise `Stopped` if the search is over."""
        self._evaluation_count += 1
        is_exhausted = self._evaluation_count > _SETTINGS.evaluations_per_fit * self.max_fits
        if is_exhausted or self._fit_count >= self.max_fits or self.bounds.is_solved:
            raise Stopped
        get_budget().raise_if_expired()
        return self._evaluate_cached(np.sort(rows).tobytes())

    def _evaluate_uncached(self, row_bytes: bytes) -> _Subset:
        self._fit_count += 1
        get_budget().report_progress("refitting", self._fit_count, self.max_fits)
        rows = np.frombuffer(row_bytes, np.intp).copy()
        is_wrong = self.find_errors(rows)
        error_count = int(is_wrong.sum())
        if error_count <= self.max_errors:
            self.bounds.update_incumbent(len(rows), rows.tolist())
        return _Subset(rows=rows, is_wrong=is_wrong, error_count=error_count)

    def _select_initial_subset(self) -> _Subset:
        """Run forward selection. If its subset is too large for swaps to improve, repeat it greedily."""
        subset = self._extend_subset(self._sample_balanced_subset(1))
        attempt_count = int(_SETTINGS.greedy_share * self.max_fits / self._fit_count)
        if len(subset.rows) < _SETTINGS.min_greedy_size or attempt_count < 2:
            return subset
        greedy_subset = self._extend_subset(self._sample_balanced_subset(1), attempt_count)
        return min(subset, greedy_subset, key=lambda candidate: len(candidate.rows))

    def _sample_balanced_subset(self, rows_per_class: int) -> _Subset:
        samples = [self.rng.permutation(rows)[:rows_per_class] for rows in self._rows_by_class]
        return self._evaluate_rows(np.concatenate(samples))

    def _search_balanced_subsets(self) -> None:
        """Try the largest balanced size below the incumbent's, and smaller ones while that succeeds."""
        while True:
            rows_per_class = (self.bounds.upper - 1) // len(self._rows_by_class)
            if not 1 <= rows_per_class <= _SETTINGS.max_rows_per_class:
                return
            subset = self._repair_subset(self._sample_balanced_subset(rows_per_class), is_balanced=True)
            if subset.error_count > self.max_errors:
                return

    def _extend_subset(self, subset: _Subset, attempt_count: int = 1) -> _Subset:
        """Add the best of ``attempt_count`` batches of rows until the subset is valid, which all rows are."""
        while subset.error_count > self.max_errors:
            if len(subset.rows) == len(self.labels):
                raise Stopped  # the estimator is not deterministic
            size = len(subset.rows)
            # With few fits left, grow fast enough to reach all rows with half of them.
            min_fraction = (len(self.labels) / size) ** (2 / max(1, self.max_fits - self._fit_count)) - 1
            count = int(max(_SETTINGS.expansion_fraction, min_fraction) * size)
            if attempt_count > 1:
                count = min(count, subset.error_count // 4)  # or all batches would be alike
            batches = [self._sample_repair_rows(subset, max(1, count)) for _ in range(attempt_count)]
            candidates = [self._evaluate_rows(np.append(subset.rows, batch)) for batch in batches]
            subset = min(candidates, key=lambda candidate: candidate.error_count)
        return subset

    def _shrink_subset(self, subset: _Subset) -> _Subset:
        """Remove rows while the subset stays valid, and return the best invalid one that was tried."""
        count = 1
        failures: list[_Subset] = []
        while len(failures) < min(_SETTINGS.removal_attempts, len(subset.rows)):
            kept_count = max(1, len(subset.rows) - count)
            candidate = self._evaluate_rows(self.rng.choice(subset.rows, kept_count, replace=False))
            if candidate.error_count <= self.max_errors:
                subset = candidate
                count *= 2
                failures.clear()
            elif count > 1:
                count //= 2
            else:
                failures.append(candidate)
        return min(failures, key=lambda failure: failure.error_count)

    def _repair_subset(self, subset: _Subset, *, is_balanced: bool) -> _Subset:
        """Swap rows until the subset is valid or the search stalls."""
        stall_limit = _SETTINGS.balanced_stall_limit if is_balanced else _SETTINGS.stall_limit
        min_errors = subset.error_count
        stalled_count = 0
        while subset.error_count > self.max_errors and stalled_count < stall_limit:
            rows = subset.rows.copy()
            index = self.rng.integers(len(rows))
            if not is_balanced and self.rng.random() < _SETTINGS.repair_probability:
                rows[index] = self._sample_repair_rows(subset, 1)[0]
            else:
                rows[index] = self._sample_same_class_row(subset, rows[index])
            candidate = self._evaluate_rows(rows)
            increase = candidate.error_count - subset.error_count
            self._penalties[rows[index]] = increase / subset.error_count
            if increase <= self.rng.exponential(_SETTINGS.temperature):
                subset = candidate
            stalled_count = 0 if subset.error_count < min_errors else stalled_count + 1
            min_errors = min(min_errors, subset.error_count)
        return subset

    def _sample_same_class_row(self, subset: _Subset, row: int) -> int:
        """Return a row of the class of ``row`` outside the subset, or ``row`` if there is none."""
        is_candidate = self.labels == self.labels[row]
        is_candidate[subset.rows] = False
        if not is_candidate.any():
            return row
        candidates = self.rng.choice(np.flatnonzero(is_candidate), _SETTINGS.tournament_size)
        return candidates[self._penalties[candidates].argmin()]

    def _sample_repair_rows(self, subset: _Subset, count: int) -> Array:
        """Return up to ``count`` rows outside the subset: misclassified ones, or else of their classes."""
        is_outside = np.ones(len(self.labels), bool)
        is_outside[subset.rows] = False
        candidates = np.flatnonzero(is_outside & subset.is_wrong & (self.labels == self.targets))
        if len(candidates) == 0:
            candidates = np.flatnonzero(is_outside & np.isin(self.labels, self.targets[subset.is_wrong]))
        if len(candidates) == 0:
            candidates = np.flatnonzero(is_outside)
        return self.rng.choice(candidates, min(count, len(candidates)), replace=False)
