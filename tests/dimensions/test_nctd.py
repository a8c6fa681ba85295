from contextlib import nullcontext
from dataclasses import replace
from itertools import combinations
from math import ceil

import naive
import numpy as np
import pytest
from classes import draw_class, from_words, make_random_class, to_sparse
from hypothesis import given
from hypothesis import strategies as st

import teachdim as td
from teachdim.checker.dimensions import non_clashing
from teachdim.dimensions import nctd as nctd_module
from teachdim.dimensions.solver_setup import encode_outcomes
from teachdim.io.serialization import to_document
from teachdim.solvers.factorization import find_factors
from teachdim.solvers.non_clashing.clique_bound import CliqueBound
from teachdim.solvers.non_clashing.lazy_sat import LazySatSearch
from teachdim.solvers.non_clashing.local_search import NonClashingLocalSearch
from teachdim.solvers.non_clashing.solver import (
    build_completion,
    compute_density_bound,
    compute_pattern_bound,
)

nctd = td.non_clashing_teaching_dimension


def compute_naive_nctd(hypotheses, positive=False):
    rows = range(len(hypotheses))
    all_columns = set(range(len(hypotheses.instances)))
    differences = {
        (a, b): {column for column in all_columns if naive.is_distinguished(hypotheses, {column}, a, b)}
        for a, b in combinations(rows, 2)
        if not naive.is_distinguished(hypotheses, set(), a, b)
    }

    def can_extend(sets, size):
        row = len(sets)
        if row == len(rows):
            return True
        usable = np.flatnonzero(hypotheses.labels.codes[row] >= positive).tolist()
        for chosen in map(set, combinations(usable, min(size, len(usable)))):
            competing_rows = (other for other in range(row) if (other, row) in differences)
            has_no_clash = all(differences[other, row] & (chosen | sets[other]) for other in competing_rows)
            if has_no_clash and can_extend([*sets, chosen], size):
                return True
        return False

    return next(size for size in range(len(all_columns) + 1) if can_extend([], size))


def add_outcomes(hypotheses):
    return replace(hypotheses, outcomes=tuple("abc"[row % 3] for row in range(len(hypotheses))))


def shuffle_class(hypotheses):
    rng = np.random.default_rng(0)
    return td.HypothesisClass.from_codes(rng.permutation(rng.permutation(hypotheses.labels.codes), axis=1))


@given(
    draw_class(rows=9, columns=4) | draw_class(values=3, columns=3, unknown=True) | draw_class(unknown=True),
    st.booleans(),
)
def test_matches_brute_force(hypotheses, has_outcomes):
    if has_outcomes:
        hypotheses = add_outcomes(hypotheses)
    answer = nctd(hypotheses)
    assert answer.value == compute_naive_nctd(hypotheses)
    td.verify(answer)


@given(draw_class(rows=9, columns=4) | draw_class(columns=4, unknown=True))
def test_positive_matches_brute_force(hypotheses):
    answer = nctd(hypotheses, positive=True)
    assert answer.value == compute_naive_nctd(hypotheses, positive=True)
    td.verify(answer)


def prove_infeasible_by_cliques(hypotheses, size, positive=False):
    clique_bound = CliqueBound(
        NonClashingLocalSearch(hypotheses.labels.codes, encode_outcomes(hypotheses), positive)
    )
    with td.Budget():
        clique_bound.set_target_size(size)
        return clique_bound.prove_infeasible(10**8 if len(hypotheses) > 20 else 10**5)


@given(
    draw_class(12, 4, unknown=True) | draw_class(12, 4) | draw_class(12, 3, 3), st.booleans(), st.booleans()
)
def test_each_bound_is_valid(hypotheses, positive, has_outcomes):
    hypotheses = add_outcomes(hypotheses) if has_outcomes else hypotheses
    codes = hypotheses.labels.codes
    positive = positive and hypotheses.labels.codes.max() == 1
    value = compute_naive_nctd(hypotheses, positive)
    assert not prove_infeasible_by_cliques(hypotheses, value, positive)
    local_search = NonClashingLocalSearch(codes, encode_outcomes(hypotheses), positive)
    sat = LazySatSearch(local_search)
    with td.Budget():
        for size in range(max(0, value - 1), value + 1):
            sat.set_target_size(size)
            assert sat.decide_feasibility(10**6) == (size == value)
        if not has_outcomes:
            assert compute_density_bound(codes) <= value
            assert compute_density_bound(build_completion(codes)) <= value
            assert compute_pattern_bound(build_completion(codes), positive) <= value


def test_clique_bound_with_unknown_cells_and_multiword_sets():
    assert prove_infeasible_by_cliques(make_random_class(150, 7, unknown=0.02), 2)
    assert prove_infeasible_by_cliques(make_random_class(150, 70, density=0.1), 1)


def test_pattern_bound_with_unknown_cells():
    codes = make_random_class(900, 24, unknown=0.1).labels.codes
    assert compute_pattern_bound(build_completion(codes), False) == 3


def test_pattern_bound_uses_patterns_longer_than_the_sets():
    assert (
        compute_pattern_bound(make_random_class(800, 24).labels.codes, False) == 3
    )  # there are 1,104 sets of two


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("warmuth", 2),
        ("thresholds:n=7", 1),
        ("hyperplanes:n=3,d=3", 1),
        ("monomials:n=4", 1),
        ("rectangles:n=3,d=2", 2),
    ],
)
def test_reference_values(source, value):
    assert nctd(td.load(source)).value == value


@pytest.mark.parametrize("n", range(1, 12))
def test_shuffled_powersets(n):
    powerset = shuffle_class(td.load(f"powerset:n={n}"))
    answer = nctd(powerset)
    assert answer.value == ceil(n / 2)
    td.verify(answer)
    assert nctd(powerset, positive=True).value == n


@pytest.mark.parametrize(
    ("file", "value"),
    [
        ("tables/guesswho.csv", 2),
        ("tables/animals.csv", 1),
        ("tables/segments.cxt", 3),
        ("tables/birds.csv", 2),
        ("tables/bob-ross.cxt", 3),
        ("classes/rtd5_vc3.txt", 3),
    ],
)
def test_real_tables(data, file, value):
    answer = nctd(td.load(data / file))
    assert answer.value == value
    td.verify(answer)


def test_zoo(data):
    assert nctd(td.load(data / "tables/zoo.csv", ignore=["type"])).value == 2


def test_factors_with_pairwise_independent_columns():
    parity = from_words("000 011 101 110")
    codes = td.product(parity, from_words("0 1"), parity).labels.codes[:, [0, 4, 1, 3, 5, 2, 6]]
    assert [(len(factor.patterns), factor.columns.tolist()) for factor in find_factors(codes)] == [
        (2, [3]),
        (4, [0, 2, 5]),
        (4, [1, 4, 6]),
    ]


def test_product_below_sum_of_factors():
    assert nctd(td.product(td.load("warmuth"), td.load("warmuth"))).value == 3


def test_product_above_density_bound():
    assert nctd(td.load("warmuth*warmuth*thresholds:n=4")).value == 4


def test_equal_rows_with_different_outcomes_may_clash():
    hypotheses = td.HypothesisClass.from_codes([[0, 1], [0, 1], [1, 1]], outcomes=("a", "b", "a"))
    assert nctd(hypotheses).value == 1


def test_oversized_sparse_class_returns_bounds(monkeypatch):
    hypotheses = make_random_class(60, 40, density=0.1)
    value = nctd(hypotheses).value
    monkeypatch.setattr(nctd_module, "MAX_EXPANDED_CELLS", 2000)
    answer = nctd(to_sparse(hypotheses))
    assert 1 <= answer.lower <= value <= answer.upper
    td.verify(answer)


@pytest.mark.parametrize("seconds", [0, 0.3])
def test_timeout_returns_bounds(seconds):
    answer = nctd(make_random_class(3000, 40), time_limit=seconds)
    assert answer.status == "bounded"
    td.verify(answer)


@pytest.mark.parametrize("shape", [(40, 12), (46, 8), (22, 20, 0.3), (150, 7)])
def test_the_witness_does_not_depend_on_threads(shape):
    hypotheses = make_random_class(*shape)
    assert nctd(hypotheses, threads=1).to_json() == nctd(hypotheses, threads=3).to_json()


@pytest.mark.parametrize("cells_expanded", [0, 100])
def test_checker_names_clashing_rows(monkeypatch, cells_expanded):
    monkeypatch.setattr(non_clashing, "_MAX_DENSE_CELLS", cells_expanded)
    document = to_document(nctd(to_sparse(from_words("00 01 10 11"))))
    for entry in document["dimensions"]["nctd"]["witness"]["sets"][:2]:
        entry["examples"] = {"x1": "no"}
    with pytest.raises(td.Refuted, match="'h1' and 'h2' agree"):
        td.verify(document)


@given(draw_class(6, 12, 3, unknown=True), st.randoms())
def test_checker_rejects_exactly_the_clashing_sets(hypotheses, random):
    document = to_document(nctd(hypotheses))
    observed_mask = hypotheses.labels.codes >= 0
    sets = [
        {column for column in np.flatnonzero(row).tolist() if random.random() < 0.2} for row in observed_mask
    ]
    entries = document["dimensions"]["nctd"]["witness"]["sets"]
    for row, columns in enumerate(sets):
        entries[row]["examples"] = hypotheses.get_examples(row, sorted(columns))
    document["dimensions"]["nctd"] |= {"status": "bounded", "value": None, "lower": 0, "upper": 12}
    pairs = combinations(range(len(sets)), 2)
    has_no_clash = all(naive.is_distinguished(hypotheses, sets[a] | sets[b], a, b) for a, b in pairs)
    with nullcontext() if has_no_clash else pytest.raises(td.Refuted, match="agree with each other"):
        td.verify(document)
