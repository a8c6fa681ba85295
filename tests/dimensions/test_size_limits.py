"""``max_examples`` and ``max_columns`` against brute force, and their curves."""

from itertools import combinations

import pandas as pd
import pytest
from classes import draw_class, make_random_class, to_sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import teachdim as td
from teachdim.dimensions import size_limits
from teachdim.io.serialization import to_document
from teachdim.solvers import coverage, subset_search


@st.composite
def draw_tables(draw):
    hypotheses = draw(
        draw_class(rows=10, columns=6, values=draw(st.integers(2, 3)), unknown=draw(st.booleans()))
    )
    if draw(st.booleans()):
        return hypotheses
    outcomes = draw(st.lists(st.sampled_from("pqr"), min_size=len(hypotheses), max_size=len(hypotheses)))
    return hypotheses.replace_unchecked(outcomes=tuple(outcomes))


def list_separating_columns(hypotheses, pairs):
    """For each pair of rows with different outcomes, the set of columns on which they differ."""
    outcomes = hypotheses.outcomes or hypotheses.names
    return [
        set(hypotheses.labels.find_differences(first, second).nonzero()[0].tolist())
        for first, second in pairs
        if outcomes[first] != outcomes[second]
    ]


def count_fewest_uncovered(items, columns, size):
    subsets = combinations(columns, min(size, len(columns)))
    return min(sum(item.isdisjoint(subset) for item in items) for subset in subsets)


def check_curve(answer, max_size, compute_expected):
    assert answer.value == compute_expected(max_size)
    for point in answer.curve.points:
        assert point.lower == point.upper == compute_expected(point.size)
    td.verify(answer)


def check_best_examples(hypotheses, max_size, positive):
    items = list_separating_columns(hypotheses, [(0, row) for row in range(len(hypotheses))])
    columns = [column for column, code in enumerate(hypotheses.labels.codes[0]) if code == 1 or not positive]
    answer = td.teach(hypotheses, hypotheses.names[0], max_examples=max_size, positive=positive)
    check_curve(answer, max_size, lambda size: 1 + count_fewest_uncovered(items, columns, size))


def check_best_columns(hypotheses, max_size):
    items = list(filter(None, list_separating_columns(hypotheses, combinations(range(len(hypotheses)), 2))))
    columns = range(len(hypotheses.instances))
    answer = td.panel(hypotheses, max_columns=max_size)
    check_curve(answer, max_size, lambda size: count_fewest_uncovered(items, columns, size))


@settings(max_examples=80)
@given(draw_tables(), st.integers(1, 7), st.booleans())
def test_small_tables_agree_with_brute_force(hypotheses, max_size, positive):
    check_best_examples(hypotheses, max_size, positive and hypotheses.values[0] == ("no", "yes"))
    check_best_columns(hypotheses, max_size)


def evaluate_columns(objective, columns):
    return objective.get_value(objective.compute_state(columns)), list(columns)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("max_operations", [0, 2_000, 10**9])
def test_larger_tables_agree_with_brute_force(seed, max_operations, monkeypatch):
    monkeypatch.setattr(coverage, "_MAX_KERNEL_OPERATIONS", max_operations)
    monkeypatch.setattr(size_limits, "_MAX_FAST_PAIR_CELLS", max_operations)
    monkeypatch.setattr(
        subset_search, "improve_by_swaps", evaluate_columns
    )  # so that only the search improves
    check_best_examples(make_random_class(150, 14, seed=seed), 5, positive=False)
    check_best_columns(make_random_class(25, 11, 0.3, seed=seed, unknown=seed % 2 / 10), 4)


@pytest.mark.parametrize(("target", "expected"), [("polar bear", [9, 5, 3]), ("lion", [8, 3, 1])])
def test_reference_values(target, expected):
    assert [td.teach("mammals", target, max_examples=size).value for size in (1, 2, 3)] == expected
    assert list(td.teach("mammals", target, max_examples=3).to_frame()["upper"]) == [20, *expected]


def test_sparse_set_valued_and_equal_rows():
    check_best_columns(to_sparse(make_random_class(12, 6)), 2)
    check_best_examples(to_sparse(make_random_class(12, 6)), 2, positive=True)
    frame = pd.DataFrame({"a": ["x", {"x", "y"}, "y", "z"], "b": ["u", "v", "v", "u"]}, index=list("pqrs"))
    assert td.load(frame).labels.has_overlapping_cells
    check_best_columns(td.load(frame), 1)
    frame = pd.DataFrame({"a": list("xxxyy"), "b": list("uuvuv"), "kind": list("pqppq")}, index=list("ABCDE"))
    check_best_columns(td.load(frame, label="kind"), 2)


def test_stopped_search_has_true_bounds():
    hypotheses = make_random_class(40, 12)
    for solve in (
        lambda **limits: td.teach(hypotheses, "h1", max_examples=3, **limits),
        lambda **limits: td.panel(hypotheses, max_columns=3, **limits),
    ):
        stopped = solve(time_limit=0)
        assert stopped.lower <= solve().value < stopped.upper
        td.verify(stopped)


@pytest.mark.parametrize(
    ("name", "value"), [("margin", 2), ("costs", {"spots": 2}), ("require", "spots"), ("alternatives", 1)]
)
def test_unsupported_options_are_refused_by_name(name, value):
    with pytest.raises(td.InputError, match=f"max_examples cannot be used with {name}"):
        td.teach("mammals", "lion", max_examples=2, **{name: value})
    with pytest.raises(td.InputError, match=f"max_columns cannot be used with {name}"):
        td.panel("mammals", max_columns=2, **{name: value})


def test_invalid_limits_are_refused(monkeypatch):
    with pytest.raises(td.InputError, match="learner"):
        td.teach("mammals", "lion", max_examples=2, learner="hamming")
    with pytest.raises(td.InputError, match="max_columns must be"):
        td.panel("mammals", max_columns=0)
    monkeypatch.setattr(size_limits, "MAX_PAIR_CELLS", 10)
    with pytest.raises(td.InputError, match="at most 10 pairs"):
        td.panel(make_random_class(9, 5, unknown=0.2), max_columns=2)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda document: document["options"].update(max_columns=2), "too many columns"),
        (lambda document: document["options"].pop("max_columns"), "does not answer"),
        (lambda document: document["answer"]["curve"][2]["witness"]["columns"].pop(), "point 2 leaves"),
        (lambda document: document["answer"].update(lower=0, upper=0, value=0), "last point"),
    ],
)
def test_damaged_curve_is_refuted(corrupt, message):
    document = to_document(td.panel("mammals", max_columns=3))
    corrupt(document)
    with pytest.raises(td.Refuted, match=message):
        td.verify(document)


def test_plot_draws_the_hardest_targets_and_open_bounds():
    axes = td.plots.size_curves(td.teach_all("mammals", max_examples=3)).axes[0]
    assert len(axes.lines) == 5
    assert axes.get_title() == "The hardest 5 of 20 targets"
    assert (
        len(td.plots.size_curves(td.panel("mammals", max_columns=2, time_limit=0)).axes[0].collections) == 1
    )
    with pytest.raises(td.InputError, match="no curve"):
        td.plots.size_curves(td.panel("mammals", max_columns=2).curve)
