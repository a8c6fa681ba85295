"""The word-sized kernels against the definitions and the public solvers."""

from itertools import combinations, permutations, product
from random import Random

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ortools.sat.python import cp_model

import teachdim as td
from teachdim.analysis.class_search.measures import (
    MEASURES,
    PROVED_INEQUALITIES,
    SLOW_MEASURES,
    compute_values,
    decode_class,
    infer_ranges,
    solve_measure,
)
from teachdim.solvers.hypercube.annealing import anneal_orbits, build_orbit_patterns
from teachdim.solvers.hypercube.encoding import compute_orbits, decode_rows, encode_rows
from teachdim.solvers.hypercube.enumeration import enumerate_classes

DIMENSIONS = ["td", "rtd", "nctd", "vcd", "littlestone", "key", "panel"]


def compute_with_kernel(name, word, columns):
    return compute_values(name, np.array([word], object), columns, 0)[0]


def iter_images(word, columns):
    labels = decode_rows(word)[:, None] >> np.arange(columns) & 1
    for order, flips in product(permutations(range(columns)), range(1 << columns)):
        yield encode_rows(labels @ (1 << np.array(order)) ^ flips)


def list_all_classes(columns):
    return [word for rows in range(1, 2**columns + 1) for word in enumerate_classes(columns, rows).tolist()]


@pytest.mark.parametrize("columns", [1, 2, 3, 4])
def test_enumeration_has_one_class_per_orbit(columns):
    covered = [image for word in list_all_classes(columns) for image in set(iter_images(word, columns))]
    assert sorted(covered) == list(range(1, 2**2**columns))


@pytest.mark.parametrize("rows", [3, 9, 16, 25])
def test_canonical_word_is_in_exactly_one_part(rows):
    parts = [enumerate_classes(5, rows, part, 3).tolist() for part in range(3)]
    assert sorted(word for part in parts for word in part) == enumerate_classes(5, rows).tolist()
    orbit = set(iter_images(encode_rows(np.array(Random(rows).sample(range(32), rows))), 5))
    assert [word for part in parts for word in part if word in orbit] == [min(orbit)]


@pytest.mark.parametrize("name", DIMENSIONS)
def test_kernels_match_public_solvers(name):
    words = list_all_classes(4)[::3]
    expected = [solve_measure(name, decode_class(word, 4), 0).value for word in words]
    assert compute_values(name, np.array(words), 4, 0).tolist() == expected


@given(st.integers(1, 6), st.sets(st.integers(0, 63), min_size=1, max_size=14))
def test_kernels_match_definitions(columns, rows):
    word = encode_rows(np.unique([row % 2**columns for row in rows]))
    hypotheses = decode_class(word, columns)
    for name in ("td", "rtd", "vcd"):
        assert compute_with_kernel(name, word, columns) == getattr(naive, f"compute_{name}")(hypotheses)
    assert compute_with_kernel("panel", word, columns) == min(map(len, naive.list_panels(hypotheses)))
    for name in ("nctd", "littlestone", "key"):
        assert compute_with_kernel(name, word, columns) == solve_measure(name, hypotheses, 0).value


def test_full_cube_fills_a_word():
    assert [compute_with_kernel(name, 2**64 - 1, 6) for name in DIMENSIONS] == [6, 6, 3, 6, 6, 6, 6]


def is_nctd_at_most_two(word):
    """By CP-SAT: at most one row of a face may have a set that is constant on it."""
    model = cp_model.CpModel()
    rows = decode_rows(word).tolist()
    sets = [first | second for first, second in combinations([1, 2, 4, 8, 16], 2)]
    has = {(row, shown): model.new_bool_var("") for row in rows for shown in sets}
    for row in rows:
        model.add_exactly_one(has[row, shown] for shown in sets)
    for free, corner in product(range(1, 32), range(32)):
        model.add_at_most_one(
            has[row, shown] for row, shown in has if row & ~free == corner and not shown & free
        )
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.linearization_level = 2
    return solver.solve(model) != cp_model.INFEASIBLE


def test_tight_packings_match_cp_sat():
    words = enumerate_classes(5, 24)[100::300]
    values = compute_values("nctd", words, 5, 0).tolist()
    assert values == [2 if is_nctd_at_most_two(word) else 3 for word in words.tolist()]
    assert set(values) == {2, 3}


@pytest.mark.parametrize("word", [1, 6, 23, 27, 30, 61, 107, 126, 255, 0x1BC, 0x6996])
def test_measures_are_invariant_and_within_ranges(word):
    columns = 3 if word < 256 else 4
    image = Random(word).choice(list(iter_images(word, columns)))
    values, image_values = (
        {name: solve_measure(name, decode_class(each, columns), 0).value for name in MEASURES}
        for each in (word, image)
    )
    assert values == image_values
    assert word == 1 or all(values[small] <= values[large] for small, large in PROVED_INEQUALITIES)
    ranges = infer_ranges(columns, {"hypotheses": word.bit_count(), "rtd": values["rtd"]})
    assert all(ranges[name][0] <= values[name] <= ranges[name][1] for name in MEASURES)


@pytest.mark.parametrize("name", [name for name in SLOW_MEASURES if name.startswith(("wsls", "local"))])
def test_family_cost_uses_best_start(name):
    hypotheses = decode_class(0b10111, 3)
    (family, _, protocol) = name.partition("_")
    designs = [
        td.design(hypotheses, family=family, protocol=protocol or "samples", start=start)
        for start in hypotheses.names
    ]
    assert solve_measure(name, hypotheses, 0).value == min(design.value for design in designs)


def test_annealing_reaches_its_goals():
    necklaces = compute_orbits(9, "cyclic")
    members, proposal_count = anneal_orbits(
        build_orbit_patterns(necklaces, 3, 4), 9, Random(0), td.Budget().stop_flag
    )
    hypotheses = decode_class(encode_rows(necklaces[members]), 9)
    assert proposal_count > 0
    assert td.vc_dimension(hypotheses).value <= 3 < td.recursive_teaching_dimension(hypotheses).value
