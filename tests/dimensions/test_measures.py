"""tdmin, std, xtd, star, sdc, ucs and natarajan against their definitions, and their checks."""

import json
from functools import cache
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from classes import draw_class, from_words, make_random_class, to_sparse
from hypothesis import given, settings

import teachdim as td
from teachdim.core.bounds import Bounds, StopReason
from teachdim.dimensions.combined import FURTHER_MEASURES
from teachdim.solvers.bitset import pack_bits
from teachdim.solvers.measures.elimination import EliminationSearch
from teachdim.solvers.measures.natarajan import solve_natarajan
from teachdim.solvers.measures.self_directed import SelfDirectedSettings, solve_self_directed
from teachdim.solvers.measures.subset_teaching import solve_subset_teaching

SAVED_PATH = Path(__file__).parents[1] / "saved" / "format-1-measures.json"


def list_subsets(columns):
    return [subset for size in range(len(columns) + 1) for subset in combinations(columns, size)]


def restrict_row(row, columns):
    return tuple(row[column] for column in columns)


def count_specifying_columns(rows, labeling):
    return min(
        len(columns)
        for columns in list_subsets(range(len(labeling)))
        if sum(restrict_row(row, columns) == restrict_row(labeling, columns) for row in rows) <= 1
    )


def compute_std(rows):
    sets = {row: {frozenset(enumerate(row))} for row in rows}
    while True:
        next_sets = {}
        for row in rows:
            valid = [
                subset
                for subset in map(frozenset, list_subsets(list(enumerate(row))))
                if [other for other in rows if any(subset <= each for each in sets[other])] == [row]
            ]
            next_sets[row] = {subset for subset in valid if len(subset) == len(valid[0])}
        if next_sets == sets:
            return max(len(subset) for row_sets in sets.values() for subset in row_sets)
        sets = next_sets


def compute_star(rows):
    return max(
        len(columns)
        for columns in list_subsets(range(len(rows[0])))
        for centre in rows
        if {(column,) for column in columns}
        <= {tuple(column for column in columns if row[column] != centre[column]) for row in rows}
    )


@cache
def compute_sdc(rows):
    costs = []
    for column, code in product(range(len(rows[0])), range(2)):
        predicted = tuple(row for row in rows if row[column] == code)
        other = tuple(row for row in rows if row[column] != code)
        if predicted and other:
            costs.append(max(compute_sdc(predicted), 1 + compute_sdc(other)))
    return min(costs, default=0)


def compute_ucs(rows):
    subsets = list_subsets(range(len(rows[0])))
    for size in range(len(rows[0])):
        kept_sets = [subset for subset in subsets if len(subset) <= size]
        if extend_scheme(rows, subsets, kept_sets, {}):
            return size
    return len(rows[0])


def extend_scheme(rows, subsets, kept_sets, scheme):
    for domain in subsets:
        contained = [kept for kept in kept_sets if set(kept) <= set(domain)]
        restored = {restrict_row(scheme[kept], domain) for kept in contained if kept in scheme}
        missing = {restrict_row(row, domain) for row in rows} - restored
        if len(missing) > sum(kept not in scheme for kept in contained):
            return False
    return len(scheme) == len(kept_sets) or any(
        extend_scheme(rows, subsets, kept_sets, scheme | {kept_sets[len(scheme)]: labeling})
        for labeling in product(range(2), repeat=len(rows[0]))
    )


def compute_natarajan(rows):
    sizes = [0]
    for columns in list_subsets(range(len(rows[0]))):
        patterns = {pattern for row in rows if -1 not in (pattern := restrict_row(row, columns))}
        for first, second in combinations(patterns, 2):
            mixtures = set(product(*zip(first, second, strict=True)))
            if len(mixtures) == 2 ** len(columns) and mixtures <= patterns:
                sizes.append(len(columns))
    return max(sizes)


def list_rows(hypotheses):
    return tuple(map(tuple, hypotheses.labels.codes.tolist()))


def compute_verified_values(hypotheses, names, **options):
    answers = td.dims(hypotheses, names, **options)
    assert all("bound" in text for text in td.verify(answers).proved.values())
    return [answers[name].value for name in names]


@pytest.mark.parametrize(
    ("source", "row_count", "expected"),
    [
        ("warmuth", 10, [3, 3, 3, 3, 3, 3]),
        ("thresholds:n=6", 7, [1, 1, 2, 2, 1, 1]),
        ("singletons:n=5", 5, [1, 1, 4, 4, 1, 1]),
        ("monomials:n=3", 8, [1, 1, 3, 3, 1, 3]),
        ("conjunctions:n=3", 27, [2, 3, 7, 7, 2, 3]),
        ("conjunctions:n=3,empty=1", 28, [2, 2, 8, 8, 2, 3]),
        ("rectangles:n=3,d=2", 37, [2, 2, 9, 9, 2]),
    ],
)
def test_reference_values(source, row_count, expected):
    hypotheses = td.load(source)
    assert len(hypotheses) == row_count
    assert compute_verified_values(hypotheses, FURTHER_MEASURES[: len(expected)]) == expected


@settings(max_examples=40)
@given(draw_class(rows=16, columns=5))
def test_binary_measures_match_brute_force(hypotheses):
    rows = list_rows(hypotheses)
    labelings = product(range(2), repeat=len(rows[0]))
    assert compute_verified_values(hypotheses, ["tdmin", "std", "xtd", "star", "sdc", "natarajan"]) == [
        min(count_specifying_columns(rows, row) for row in rows),
        compute_std(rows),
        max(count_specifying_columns(rows, labeling) for labeling in labelings),
        compute_star(rows),
        compute_sdc(rows),
        compute_natarajan(rows),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_kernels_match_brute_force_on_several_words(seed):
    hypotheses = make_random_class(130, 8, density=0.3, seed=seed)
    rows = list_rows(hypotheses)
    assert len(rows) > 64
    assert compute_verified_values(hypotheses, ["std", "star", "sdc"])[1:] == [
        compute_star(rows),
        compute_sdc(rows),
    ]


@pytest.mark.parametrize(("row_count", "survivor_count"), list(product([40, 300, 20_000], [0, 1])))
def test_elimination_lists_every_smallest_set(row_count, survivor_count):
    """The largest table exceeds the sample of rows on which the kernel branches."""
    is_kept = np.random.default_rng(row_count).random((12, row_count)) < row_count**-0.25
    expected = [
        subset
        for subset in list_subsets(range(12))
        if len(subset) <= 5 and is_kept[list(subset)].all(axis=0).sum() <= survivor_count
    ]
    size = len(expected[0])
    all_rows = pack_bits(np.ones(row_count, bool))
    search = EliminationSearch(pack_bits(is_kept), np.arange(12), all_rows, survivor_count=survivor_count)
    assert len(search.list_sets(size - 1, max_count=1)) == 0
    assert sorted(tuple(sorted(subset)) for subset in search.list_sets(size, max_count=1_000).tolist()) == [
        subset for subset in expected if len(subset) == size
    ]


@settings(max_examples=30)
@given(draw_class(rows=8, columns=3))
def test_ucs_matches_brute_force(hypotheses):
    assert compute_verified_values(hypotheses, ["ucs"]) == [compute_ucs(list_rows(hypotheses))]


@settings(max_examples=30)
@given(draw_class(rows=20, columns=4, values=3, unknown=True))
def test_measures_of_tables_with_several_labels(hypotheses):
    sizes = [answer.value for answer in td.teaching_sets(hypotheses).values()]
    expected = compute_natarajan(list_rows(hypotheses))
    assert compute_verified_values(hypotheses, ["tdmin", "natarajan"]) == [min(sizes), expected]
    bounds = Bounds(maximize=True)
    solve_natarajan(hypotheses.labels.codes, bounds, max_cell_count=0)
    assert bounds.lower <= expected <= bounds.upper


@settings(max_examples=20)
@given(draw_class(unknown=True))
def test_positive_tdmin(hypotheses):
    values = [answer.value for answer in td.teaching_sets(hypotheses, positive=True).values()]
    expected = min((value for value in values if value is not None), default=None)
    answers = td.dims(hypotheses, "tdmin", positive=True)
    td.verify(answers)
    assert answers["tdmin"].value == expected


def test_positive_tdmin_can_be_impossible():
    answers = td.dims(from_words("10? ?10 0?1"), "tdmin", positive=True)
    assert answers["tdmin"].status == "impossible"
    assert td.verify(answers).proved == {"tdmin": "that it is impossible"}


def test_sparse_class_has_the_same_values():
    hypotheses = make_random_class(12, 6, density=0.3)
    expected = compute_verified_values(hypotheses, FURTHER_MEASURES, threads=1)
    assert compute_verified_values(to_sparse(hypotheses), FURTHER_MEASURES, threads=3) == expected


@pytest.mark.parametrize(
    "hypotheses",
    [
        from_words("0? 10 11"),
        td.HypothesisClass.from_codes([[0], [1], [2]], values=[["a", "b", "c"]]),
        td.HypothesisClass.from_codes([[0], [1]], outcomes=["a", "b"]),
    ],
)
def test_binary_measures_do_not_apply_to_other_tables(hypotheses):
    answers = td.dims(hypotheses, FURTHER_MEASURES)
    td.verify(answers)
    assert [name for name in answers if answers[name].status == "exact"] == ["tdmin", "natarajan"]


@pytest.mark.parametrize("name", ["std", "xtd"])
def test_positive_is_refused_by_name(name):
    with pytest.raises(td.InputError, match=f"{name} cannot be used with positive"):
        td.dims("warmuth", name, positive=True)


def test_pbtd_is_rtd():
    answers = td.dims("warmuth", ["pbtd", "rtd"])
    assert list(answers) == ["rtd"]
    assert answers["pbtd"].value == 3


@pytest.mark.parametrize("source", ["warmuth", from_words("01")])
def test_bounds_are_true_after_a_stop(source):
    expected = td.dims(source, FURTHER_MEASURES)
    answers = td.dims(source, FURTHER_MEASURES, time_limit=0)
    td.verify(answers)
    for name, answer in answers.items():
        assert answer.lower <= expected[name].value <= (np.inf if answer.upper is None else answer.upper)


def test_size_limits_leave_true_bounds():
    codes = td.load("warmuth").labels.codes
    bounds = Bounds()
    solve_subset_teaching(codes, bounds, max_cell_count=10)
    assert bounds.stop_reason is StopReason.MEMORY_CAP
    bounds = Bounds()
    solve_self_directed(codes, bounds, SelfDirectedSettings(initial_work=1, max_table_bytes=0))
    assert bounds.lower == bounds.upper == 3
    answer = td.dims("thresholds:n=20", "ucs")["ucs"]
    assert (answer.lower, answer.upper) == (1, 4)
    assert "at most 9 columns" in answer.reason


@pytest.mark.parametrize("name", FURTHER_MEASURES)
def test_witness_is_printed_and_tabulated(name, tmp_path):
    answer = td.dims("thresholds:n=3", name)[name]
    td.save(answer, tmp_path / "witness.csv")
    assert len((tmp_path / "witness.csv").read_text().splitlines()) > 1
    assert len(str(answer).splitlines()) > 1


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("tdmin", lambda witness: witness["examples"].popitem()),
        ("std", lambda witness: witness["sets"][0]["examples"].clear()),
        ("xtd", lambda witness: witness.update(examples=dict.fromkeys(witness["examples"], "yes"))),
        ("star", lambda witness: witness.update(centre=witness["rows"][0])),
        ("sdc", lambda witness: (witness["columns"].pop(), witness["labels"].pop())),
        ("ucs", lambda witness: witness["labelings"].pop()),
        ("ucs", lambda witness: witness.update(kind="halving_scheme")),
        ("natarajan", lambda witness: witness["rows"].pop()),
    ],
)
def test_damaged_witness_is_refuted(name, damage):
    document = json.loads(SAVED_PATH.read_text())
    damage(document["dimensions"][name]["witness"])
    with pytest.raises(td.Refuted, match=name):
        td.verify(document)


@pytest.mark.parametrize(("name", "change"), list(product(FURTHER_MEASURES, [-1, 1])))
def test_changed_value_is_refuted(name, change):
    document = json.loads(SAVED_PATH.read_text())
    answer = document["dimensions"][name]
    answer.update(dict.fromkeys(["value", "lower", "upper"], answer["value"] + change))
    with pytest.raises(td.Refuted, match=name):
        td.verify(document)
