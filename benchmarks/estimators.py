"""Teaching scikit-learn classifiers, against CP-SAT, Hart's condensing and random search."""

import time
import warnings
from functools import partial

import numpy as np
from common import format_duration, format_ratio, print_heading, print_row, time_interleaved
from ortools.sat.python import cp_model
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import teachdim as td

LOADERS = {
    "iris": partial(load_iris, return_X_y=True),
    "wine": partial(load_wine, return_X_y=True),
    "breast cancer": partial(load_breast_cancer, return_X_y=True),
    "digits": partial(load_digits, return_X_y=True),
    "5,000 generated rows": partial(make_classification, 5_000, 8, n_informative=4, random_state=0),
}
NEAREST = KNeighborsClassifier(n_neighbors=1)
TIME_LIMIT = 4
FIT_COUNT = 300
#: teach_estimator fits this many times outside its search, and random search gets them too.
EXTRA_FIT_COUNT = 4


def load_dataset(name):
    X, y = LOADERS[name.removesuffix(", standardized")]()
    return scale(X) if name.endswith("standardized") else X, y


def build_direct_model(X, y):
    """Return the CP-SAT model with a clause for each row and each row of another class."""
    distances = pairwise_distances(X, metric="minkowski")
    model = cp_model.CpModel()
    selected = [model.new_bool_var("") for _ in y]
    model.minimize(sum(selected))
    for label in np.unique(y):
        model.add_bool_or(selected[index] for index in np.flatnonzero(y == label))
    for query, other in np.argwhere(y[:, None] != y):
        is_closer = (y == y[query]) & (distances[query] * (1 + 1e-9) < distances[query, other])
        model.add_bool_or([~selected[other], *(selected[index] for index in np.flatnonzero(is_closer))])
    return model


def solve_model(model):
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    assert solver.solve(model) == cp_model.OPTIMAL
    return round(solver.objective_value)


def count_condensed_rows(distances, y, seed):
    """Return the size of Hart's condensed set, for one random order of the rows."""
    order = np.random.default_rng(seed).permutation(len(y))
    selected = [order[0]]
    previous_size = 0
    while len(selected) > previous_size:
        previous_size = len(selected)
        for index in order:
            if y[selected[distances[index, selected].argmin()]] != y[index]:
                selected.append(index)
    return len(selected)


def search_randomly(estimator, X, y, agreement):
    """Return the size of the best random subset. Each has from half the best size so far to one row less."""
    rng = np.random.default_rng(0)
    expected = clone(estimator).fit(X, y).predict(X)
    best_size = len(y)
    for _ in range(FIT_COUNT + EXTRA_FIT_COUNT):
        rows = np.sort(rng.choice(len(y), rng.integers(best_size // 2, best_size), replace=False))
        if len(set(y[rows])) < 2:
            continue
        if np.mean(clone(estimator).fit(X[rows], y[rows]).predict(X) == expected) >= agreement:
            best_size = len(rows)
    return best_size


def compare_with_cp_sat():
    print_heading(
        "1-nearest-neighbour on iris", "Rows", "teachdim, whole call", "CP-SAT, solve only", "Speed-up"
    )
    X, y = load_dataset("iris")
    model = build_direct_model(X, y)
    td.teach_estimator(NEAREST, X, y)  # compiles
    (answer, seconds), (optimum, baseline_seconds) = time_interleaved(
        lambda: td.teach_estimator(NEAREST, X, y), lambda: solve_model(model), seconds=2
    )
    assert answer.value == optimum
    print_row(
        optimum,
        format_duration(seconds),
        format_duration(baseline_seconds),
        format_ratio(baseline_seconds / seconds),
    )


def compare_with_condensing():
    title = f"1-nearest-neighbour within {TIME_LIMIT} s"
    print_heading(title, "Data", "teachdim", "Time", "Hart, best of 20 orders", "Fraction")
    for name in ["wine", "breast cancer, standardized", "digits", "5,000 generated rows"]:
        X, y = load_dataset(name)
        start_time = time.perf_counter()
        answer = td.teach_estimator(NEAREST, X, y, time_limit=TIME_LIMIT)
        seconds = time.perf_counter() - start_time
        distances = pairwise_distances(X)
        baseline_size = min(count_condensed_rows(distances, y, seed) for seed in range(20))
        print_row(
            name,
            answer.figure(),
            format_duration(seconds),
            baseline_size,
            f"{answer.upper / baseline_size:.0%}",
        )


def compare_with_random_search():
    title = f"99% agreement with {FIT_COUNT:,} fits"
    print_heading(title, "Estimator", "Data", "teachdim", "Random search", "Fraction")
    for estimator in [LogisticRegression(), DecisionTreeClassifier(random_state=0)]:
        for name in ["breast cancer", "digits"]:
            X, y = load_dataset(f"{name}, standardized")
            size = td.teach_estimator(estimator, X, y, 0.99, max_fits=FIT_COUNT).upper
            baseline_size = search_randomly(estimator, X, y, 0.99)
            print_row(type(estimator).__name__, name, size, baseline_size, f"{size / baseline_size:.0%}")


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        compare_with_cp_sat()
        compare_with_condensing()
        compare_with_random_search()
