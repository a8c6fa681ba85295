"""Teaching sets for scikit-learn classifiers: few training rows that give the same predictions."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from os import PathLike
from typing import Any

import numpy as np

from teachdim.checker.claim import Claim
from teachdim.checker.estimator import check_refit
from teachdim.core.bounds import Bounds
from teachdim.core.display import Json, format_count
from teachdim.core.errors import InputError, MissingExtraError, Stopped
from teachdim.core.results import Answer, Question, Result, Witness
from teachdim.core.validation import make_argument_error, validate_integer, validate_number
from teachdim.io.verification import Confirmation, read_result, verify
from teachdim.runtime.budget import Budget, clock, get_budget
from teachdim.runtime.primitives import Array
from teachdim.solvers.training_subset.refit_search import RefitSearch

_MAX_PRINTED_INDICES = 30
#: Distances within this relative difference are tied, since rounding can order them either way.
_TIE_TOLERANCE = 1e-9
_FLOAT32_TIE_TOLERANCE = 1e-5


@dataclass(frozen=True, repr=False)
class TrainingRows(Witness):
    """A subset of the training rows, and how well the estimator that is fitted on it agrees."""

    kind = "training_rows"
    #: Zero-based positions in ``X``, ascending, which is the order of the fit.
    indices: list[int]
    #: The number of rows on which it predicts what the estimator fitted on all rows does.
    agreeing_rows: int
    row_count: int

    def to_json(self) -> Json:
        return {"indices": list(self.indices), "agreeing_rows": self.agreeing_rows}

    def iter_lines(self) -> Iterator[str]:
        omitted_count = len(self.indices) - _MAX_PRINTED_INDICES
        listing = ", ".join(map(str, self.indices[:_MAX_PRINTED_INDICES]))
        yield f"indices {listing}" + (f" and {omitted_count:,} more" if omitted_count > 0 else "")
        yield f"the same prediction on {self.agreeing_rows:,} of {format_count(self.row_count, 'row')}"

    def iter_records(self) -> Iterator[Json]:
        return ({"index": index} for index in self.indices)


def teach_estimator(
    estimator: Any,
    X: Any,
    y: Any,
    agreement: float = 1.0,
    *,
    max_fits: int = 2_000,
    seed: int = 0,
    time_limit: float | None = None,
) -> Answer:
    """Find few training rows on which a classifier refits to the predictions that all rows give.

    For ``KNeighborsClassifier(n_neighbors=1)`` the solvers bound the minimum from both sides, with equal
    distances counted against the teacher. For any other classifier, a seeded search gives an upper bound.
    Either way the witness is checked by refitting. Needs the ``sklearn`` extra.

    Parameters
    ----------
    estimator : scikit-learn classifier
        It may be a pipeline. Only clones of it are fitted.
    X : array-like, DataFrame or sparse matrix
        The training rows, in any form that ``estimator`` accepts.
    y : array-like
        One class label for each row.
    agreement : float
        The least fraction of the rows of ``X`` on which the two fits must predict the same.
    max_fits : int
        The most fits of the search. The 1-nearest-neighbour solvers do not fit, and ignore it.
    seed : int
        Seeds the search, and replaces each ``random_state=None`` in the clones.
    time_limit : float, optional
        Seconds. The fit on all rows always finishes, and no later one starts that is expected to overrun
        the limit. Without a limit, the 1-nearest-neighbour solvers stop after a fixed amount of work.

    Returns
    -------
    Answer
        Bounds on the number of rows. ``witness.indices`` are the positions in ``X`` of ``upper`` rows.

    Examples
    --------
    >>> import teachdim as td
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> answer = td.teach_estimator(KNeighborsClassifier(n_neighbors=1), *load_iris(return_X_y=True))
    >>> answer.status, len(answer.witness.indices)
    ('exact', 11)
    """
    if not 0 < validate_number("agreement", agreement) <= 1:
        raise make_argument_error("agreement", "a fraction above 0 and at most 1", agreement)
    agreement = float(agreement)
    max_fits = validate_integer("max_fits", max_fits, minimum=1)
    seed = validate_integer("seed", seed, minimum=0, maximum=2**32 - 1)
    estimator, X, y = _validate_problem(estimator, X, y, seed)
    row_count = len(y)
    max_errors = row_count - ceil(Fraction(str(agreement)) * row_count)  # as a float, 0.07 * 100 exceeds 7
    options = {"estimator": repr(estimator), "agreement": agreement, "row_count": row_count, "seed": seed}

    with Budget(time_limit):
        problem = _Problem(estimator, X, y, max_errors)
        bounds = problem.solve_nearest_neighbor(seed)
        if bounds is None:
            bounds = problem.search_subsets(max_fits, seed)
        else:
            options["ties"] = "against_teacher"

    indices = bounds.incumbent or []
    error_count = problem.confirm_subset(indices, max_errors) if len(indices) < row_count else 0
    witness = TrainingRows(indices=indices, agreeing_rows=row_count - error_count, row_count=row_count)
    reason = None if bounds.is_solved else "The search has not proved that fewer rows fail."
    question = Question("estimator", options=options)
    return Answer(question, "estimator", bounds.lower, bounds.upper, witness, reason)


def verify_estimator(
    result: Result | Json | str | PathLike[str], estimator: Any, X: Any, y: Any
) -> Confirmation:
    """Check a result of `teach_estimator` by refitting. A saved one holds neither estimator nor data.

    Parameters
    ----------
    result : Answer, dict or path
        The result, its JSON as a dict, or the file that `save` wrote.
    estimator, X, y
        As they were given to `teach_estimator`.

    Returns
    -------
    Confirmation
        As from `verify`. A witness that does not give the stated agreement raises `Refuted`.

    Examples
    --------
    >>> import teachdim as td
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> problem = DecisionTreeClassifier(), [[0], [1], [2], [3]], ["a", "a", "b", "b"]
    >>> td.verify_estimator(td.teach_estimator(*problem), *problem)
    estimator: confirmed the upper bound
    """
    document = read_result(result)
    if document["command"] != "estimator":
        raise InputError(f"result is of {document['command']}, not of teach_estimator. Use teachdim.verify.")
    verify(document)
    options = document["options"]
    estimator, X, y = _validate_problem(estimator, X, y, int(options["seed"]))
    claim = Claim(optional_table=None, options=options, answer=document["answer"])
    return Confirmation({"estimator": check_refit(claim, estimator, X, y)})


def _validate_problem(estimator: Any, X: Any, y: Any, seed: int) -> tuple[Any, Any, Array]:
    """Return a seeded clone of ``estimator``, ``X`` in a form whose rows can be selected, and ``y``."""
    try:
        from sklearn.base import clone, is_classifier
        from sklearn.utils import column_or_1d, get_tags, indexable
    except ImportError as error:
        raise MissingExtraError("Teaching an estimator", "sklearn") from error

    if (
        isinstance(estimator, type)
        or not hasattr(estimator, "__sklearn_tags__")
        or not is_classifier(estimator)
    ):
        raise make_argument_error("estimator", "an instance of a scikit-learn classifier", estimator)
    if get_tags(estimator).input_tags.pairwise:
        raise InputError(
            "estimator takes a precomputed kernel or metric. Give X as rows of features instead."
        )
    try:
        y = column_or_1d(y)
        X, y = indexable(X, y)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must have one row for each label in y: {error}") from error
    estimator = clone(estimator)
    unseeded_names = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    if unseeded_names:
        estimator.set_params(**dict.fromkeys(unseeded_names, seed))
    return estimator, X, y


class _Problem:
    """An estimator with its training data, and the predictions that a subset must reproduce."""

    def __init__(self, estimator: Any, X: Any, y: Array, max_errors: int) -> None:
        from sklearn.base import clone

        self._estimator = estimator
        self._X = X
        self._y = y
        self._max_errors = max_errors
        start_time = clock()
        try:
            self._model = clone(estimator).fit(X, y)
            self._predictions = np.ravel(self._model.predict(X))
        except (TypeError, ValueError) as error:
            raise InputError(f"estimator cannot be fitted on X and y: {error}") from error
        self._full_fit_seconds = clock() - start_time
        #: The number of rows and the duration of the latest fit of the search.
        self._latest_fit = (1, 0.0)
        codes = np.unique(np.concatenate([y, self._predictions]), return_inverse=True)[1]
        self._labels, self._targets = np.split(codes, 2)
        budget = get_budget()
        if not budget.expired and budget.remaining_seconds > 3 * self._full_fit_seconds:
            self.confirm_subset(range(len(y)), max_errors=0)

    def confirm_subset(self, rows: Sequence[int], max_errors: int) -> int:
        """Repeat a fit that had at most ``max_errors``, and return its number of errors."""
        error_count = int(self._find_errors(np.array(rows)).sum())
        if error_count > max_errors:
            raise InputError(
                "estimator gave different predictions in two fits on the same rows. "
                "Give each of its parts, such as a cross-validation splitter, a fixed random_state."
            )
        return error_count

    def _find_errors_before_deadline(self, rows: Array) -> Array:
        """Raise `Stopped` without time for this fit and a final one. A fit cannot be cancelled."""
        latest_size, latest_seconds = self._latest_fit
        expected_seconds = min(latest_seconds * max(1, len(rows) / latest_size) ** 2, self._full_fit_seconds)
        if get_budget().remaining_seconds < 2 * expected_seconds:
            raise Stopped
        start_time = clock()
        is_wrong = self._find_errors(rows)
        self._latest_fit = (len(rows), clock() - start_time)
        return is_wrong

    def _find_errors(self, rows: Array) -> Array:
        """Return for each row whether a fit on ``rows`` changes its prediction. A failed fit changes all."""
        from sklearn.base import clone
        from sklearn.utils import _safe_indexing

        # Small subsets make estimators warn and fail in many ways: too few classes, neighbours or folds.
        with warnings.catch_warnings(action="ignore"), suppress(Exception):
            model = clone(self._estimator).fit(_safe_indexing(self._X, rows), self._y[rows])
            return np.ravel(model.predict(self._X)) != self._predictions
        return np.ones(len(self._y), bool)

    def solve_nearest_neighbor(self, seed: int) -> Bounds[list[int]] | None:
        """Return the bounds of the 1-nearest-neighbour solvers, or None if they do not apply."""
        from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
        from sklearn.utils import _safe_indexing

        model = self._model
        if type(model) is not KNeighborsClassifier or model.n_neighbors != 1 or callable(model.weights):
            return None
        from teachdim.solvers.training_subset import nearest_neighbor  # OR-Tools is slow to import

        row_count = len(self._y)
        if row_count > nearest_neighbor.MAX_ROWS:
            return None

        # A query by radius has the classifier's distances, without the heap of a query for all neighbours.
        parameters = {name: value for name, value in model.get_params().items() if name != "weights"}
        index = NearestNeighbors(**parameters).fit(self._X)

        def compute_distances(rows: Array) -> Array:
            matrix = np.full((len(rows), row_count), np.inf)
            results = index.radius_neighbors(_safe_indexing(self._X, rows), np.inf)
            for matrix_row, distances, neighbors in zip(matrix, *results, strict=True):
                matrix_row[neighbors] = distances
            return matrix

        bounds = self._create_bounds()
        dtypes = getattr(self._X, "dtypes", [getattr(self._X, "dtype", None)])
        is_float32 = any(str(dtype).lower() == "float32" for dtype in dtypes)
        tolerance = _FLOAT32_TIE_TOLERANCE if is_float32 else _TIE_TOLERANCE
        with suppress(Stopped):
            order = nearest_neighbor.sort_neighbors(compute_distances, self._labels, self._targets, tolerance)
            if nearest_neighbor.count_tie_errors(order) > self._max_errors:
                return None
            nearest_neighbor.minimize_consistent_subset(order, self._max_errors, seed, bounds)
        # Rounding beyond the tolerance, or a metric that depends on the rows, can invalidate the subset.
        is_valid = self._find_errors(np.array(bounds.incumbent)).sum() <= self._max_errors
        return bounds if is_valid else None

    def search_subsets(self, max_fits: int, seed: int) -> Bounds[list[int]]:
        """Return the bounds of the search that only refits."""
        bounds = self._create_bounds()
        if self._can_predict_unseen_class():
            bounds.lower = 1
        RefitSearch(
            find_errors=self._find_errors_before_deadline,
            labels=self._labels,
            targets=self._targets,
            max_errors=self._max_errors,
            max_fits=max_fits,
            rng=np.random.default_rng(seed),
            bounds=bounds,
        ).run_search()
        return bounds

    def _create_bounds(self) -> Bounds[list[int]]:
        """All rows are valid, and a valid subset has a row of each class that it must predict."""
        row_count = len(self._y)
        covered_counts = np.sort(np.bincount(self._targets))[::-1].cumsum()
        class_count = int(np.searchsorted(covered_counts, row_count - self._max_errors)) + 1
        return Bounds(lower=class_count, upper=row_count, incumbent=list(range(row_count)))

    def _can_predict_unseen_class(self) -> bool:
        """Return whether a fit on one row predicts other classes, as a frozen estimator does."""
        is_right = ~self._find_errors(np.array([0]))
        return bool((self._targets[is_right] != self._labels[0]).any())
