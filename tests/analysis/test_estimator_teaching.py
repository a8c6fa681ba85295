"""`teach_estimator` against brute force, on each kind of input, and its saved results."""

import json
import sys
from itertools import combinations, count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, load_wine, make_moons
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

import teachdim as td
from teachdim.analysis import estimator_teaching
from teachdim.core.bounds import Bounds
from teachdim.runtime import budget
from teachdim.solvers.training_subset import nearest_neighbor

X, Y = load_iris(return_X_y=True)
NEAREST = KNeighborsClassifier(n_neighbors=1)
TREE = DecisionTreeClassifier(random_state=0)
SAMPLE_PATH = Path(__file__).parents[1] / "saved" / "format-1-estimator.json"
# A small grid gives many ties, and duplicates with different labels.
LABELLED_POINTS = st.lists(st.tuples(*[st.integers(0, 3)] * 2, st.integers(0, 2)), min_size=3, max_size=8)


def iter_subsets(row_count):
    for size in range(1, row_count + 1):
        yield from map(list, combinations(range(row_count), size))


def compute_strict_agreement(points, labels, targets, rows):
    distances = ((points[:, None] - points[rows]) ** 2).sum(axis=2)
    is_nearest = distances == distances.min(axis=1, keepdims=True)
    return np.mean(~(is_nearest & (labels[rows] != targets[:, None])).any(axis=1))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(LABELLED_POINTS, st.sampled_from([1.0, 0.75]))
def test_nearest_neighbor_matches_brute_force(labelled_points, agreement):
    points = np.array(labelled_points)[:, :2]
    labels = np.array(labelled_points)[:, 2]
    targets = clone(NEAREST).fit(points, labels).predict(points)
    valid_subsets = [
        rows
        for rows in iter_subsets(len(labels))
        if compute_strict_agreement(points, labels, targets, rows) >= agreement
    ]
    answer = td.teach_estimator(NEAREST, points, labels, agreement)
    assert answer.value == len(valid_subsets[0])
    assert answer.witness.indices in valid_subsets


@settings(max_examples=8, deadline=None, derandomize=True)
@given(LABELLED_POINTS)
def test_search_bounds_contain_the_brute_force_minimum(labelled_points):
    points = np.array(labelled_points)[:6, :2]
    labels = np.array(labelled_points)[:6, 2]
    targets = clone(TREE).fit(points, labels).predict(points)
    valid_subsets = [
        rows
        for rows in iter_subsets(len(labels))
        if (clone(TREE).fit(points[rows], labels[rows]).predict(points) == targets).all()
    ]
    answer = td.teach_estimator(TREE, points, labels, max_fits=40)
    assert answer.lower <= len(valid_subsets[0])
    assert answer.witness.indices in valid_subsets


@pytest.mark.parametrize("convert", [np.array, np.float32, pd.DataFrame, sparse.coo_array, np.ndarray.tolist])
def test_iris_needs_eleven_rows_in_every_container(convert):
    answer = td.teach_estimator(NEAREST, convert(X), Y)
    assert answer.value == 11
    assert answer.question.options["ties"] == "against_teacher"


def test_local_search_alone_is_within_ten_percent_on_wine():
    features, labels = load_wine(return_X_y=True)
    model = clone(NEAREST).fit(features, labels)
    order = nearest_neighbor.sort_neighbors(
        lambda rows: cdist(features[rows], features), labels, labels, 1e-9
    )
    bounds = Bounds(lower=1, upper=len(labels))
    no_exact_search = nearest_neighbor.NearestNeighborSettings(max_literals=0, max_rounds=3)
    nearest_neighbor.minimize_consistent_subset(order, 0, 0, bounds, no_exact_search)
    assert model.fit(features[bounds.incumbent], labels[bounds.incumbent]).score(features, labels) == 1
    assert bounds.upper <= 1.1 * td.teach_estimator(NEAREST, features, labels).value


def test_row_that_ties_with_all_rows_falls_back_to_the_search():
    estimator = KNeighborsClassifier(n_neighbors=1, metric="cosine")
    answer = td.teach_estimator(estimator, [[1, 0], [2, 0], [0, 1], [0, 2], [0, 0]], [0, 0, 1, 1, 1])
    assert answer.value == 2
    assert "ties" not in answer.question.options


def test_short_search_finds_a_proper_subset():
    features, labels = make_moons(400, noise=0.25, random_state=1)
    assert td.teach_estimator(TREE, features, labels, max_fits=30).upper < 300


def test_pipeline_on_a_data_frame_returns_positions():
    frame = pd.DataFrame({"color": ["red", "green", "blue"] * 5}, index=range(100, 85, -1))
    labels = frame["color"].str.upper().astype("category")
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["color"]))
    answer = td.teach_estimator(make_pipeline(encoder, LogisticRegression()), frame, labels)
    assert answer.value == 3
    assert set(frame["color"].iloc[answer.witness.indices]) == {"red", "green", "blue"}


def test_pipeline_on_texts():
    texts = ["good", "bad", "good film", "bad film", "very good", "very bad"]
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    assert td.teach_estimator(pipeline, texts, [True, False] * 3).value == 2


def test_search_continues_past_subsets_that_cannot_be_fitted():
    answer = td.teach_estimator(KNeighborsClassifier(7), sparse.csr_array(X), Y, 0.9, max_fits=60)
    assert 7 <= answer.upper < 60


def test_frozen_estimator_needs_one_row():
    assert td.teach_estimator(FrozenEstimator(clone(TREE).fit(X, Y)), X, Y).value == 1


def test_seed_repeats_a_randomized_estimator_without_changing_it():
    estimator = ExtraTreeClassifier()
    first, second = (td.teach_estimator(estimator, X, Y, 0.95, max_fits=50, seed=3) for _ in range(2))
    assert first == second
    assert estimator.random_state is None
    assert not hasattr(estimator, "tree_")
    assert td.verify_estimator(first, estimator, X, Y).proved == {"estimator": "the upper bound"}


def test_nondeterministic_estimator_is_refused():
    seeds = count()

    class UnseededClassifier(DecisionTreeClassifier):
        def predict(self, X):
            return np.random.default_rng(next(seeds)).integers(3, size=len(X))

    with pytest.raises(td.InputError, match="different predictions"):
        td.teach_estimator(UnseededClassifier(), X, Y, max_fits=5)


def test_fit_that_would_overrun_the_time_limit_is_not_started(monkeypatch):
    elapsed = [0]
    for module in (budget, estimator_teaching):
        monkeypatch.setattr(module, "clock", lambda: elapsed[0])

    class SlowClassifier(DecisionTreeClassifier):
        def fit(self, X, y):
            elapsed[0] += 10 + len(y)
            return super().fit(X, y)

    answer = td.teach_estimator(SlowClassifier(), X, Y, time_limit=1000)
    assert 900 < elapsed[0] <= 1000
    assert answer.upper < 50


@pytest.mark.parametrize(
    "metric",
    ["manhattan", "infinity", "cosine", "nan_euclidean", lambda one, other: abs(one - other).sum() - 3],
)
def test_nearest_neighbor_solvers_accept_metric(metric):
    estimator = KNeighborsClassifier(1, metric=metric, algorithm="brute" if callable(metric) else "auto")
    features = X[::5] - X.mean(axis=0)
    answer = td.teach_estimator(estimator, features, Y[::5])
    assert (answer.status, answer.question.options["ties"]) == ("exact", "against_teacher")
    td.verify_estimator(answer, estimator, features, Y[::5])


@pytest.mark.parametrize("estimator", [NEAREST, TREE])
def test_stopped_search_returns_all_rows(estimator):
    answer = td.teach_estimator(estimator, X, Y, time_limit=0)
    assert (answer.lower, answer.upper, answer.witness.agreeing_rows) == (3, 150, 150)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimator": LinearRegression()}, "classifier"),
        ({"estimator": LogisticRegression}, "instance"),
        ({"estimator": "tree"}, "classifier"),
        ({"estimator": SVC(kernel="precomputed")}, "precomputed"),
        ({"X": X[1:]}, "one row for each label"),
        ({"X": None}, "X"),
        ({"X": X[:0], "y": Y[:0]}, "cannot be fitted"),
        ({"y": np.c_[Y, Y]}, "one row for each label"),
        ({"y": X[:, 0]}, "cannot be fitted"),
        ({"agreement": 0}, "agreement"),
        ({"agreement": 99}, "agreement"),
        ({"max_fits": 0}, "max_fits"),
        ({"seed": -1}, "seed"),
    ],
)
def test_invalid_argument_is_named(arguments, message):
    with pytest.raises(td.InputError, match=message):
        td.teach_estimator(**{"estimator": TREE, "X": X, "y": Y} | arguments)


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    with pytest.raises(td.InputError, match='"sklearn" extra'):
        td.teach_estimator(TREE, X, Y)


def test_only_a_refit_confirms_a_saved_result():
    assert td.verify(SAMPLE_PATH).proved["estimator"].startswith("no bound")
    assert td.verify_estimator(SAMPLE_PATH, NEAREST, X, Y).proved == {"estimator": "the upper bound"}
    with pytest.raises(td.Refuted, match="about 150 rows"):
        td.verify_estimator(SAMPLE_PATH, NEAREST, X[1:], Y[1:])
    with pytest.raises(td.InputError, match="not of teach_estimator"):
        td.verify_estimator(SAMPLE_PATH.with_name("format-1-key.json"), NEAREST, X, Y)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"indices": list(range(11))}, "agrees on 50 rows"),
        ({"indices": [0] * 11}, "not distinct"),
        ({"indices": list(range(140, 151))}, "index 150"),
        ({"indices": list(range(12))}, "above the stated 11"),
        ({"agreeing_rows": 149}, "not an agreement"),
    ],
)
def test_damaged_witness_is_refuted(changes, message):
    document = json.loads(SAMPLE_PATH.read_text())
    document["answer"]["witness"] |= changes
    with pytest.raises(td.Refuted, match=message):
        td.verify_estimator(document, NEAREST, X, Y)
