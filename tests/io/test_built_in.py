"""The built-in classes against their definitions, and products."""

from itertools import combinations, product

import pytest

import teachdim as td
from teachdim.io.catalogue import CATALOGUE, list_help_rows


def list_positive_points(hypotheses):
    points = list(map(tuple, hypotheses.column_coordinates.tolist()))
    return [
        frozenset(p for p, yes in zip(points, row, strict=True) if yes) for row in hypotheses.labels.codes
    ]


@pytest.mark.parametrize(("n", "d"), [(1, 1), (1, 3), (4, 1), (3, 2), (2, 3)])
def test_grid_classes(n, d):
    grid = list(product(range(1, n + 1), repeat=d))
    spans = list(product(range(n + 1), repeat=2))
    expected = {
        "hyperplanes": [[x for x in grid if x[axis] <= last] for axis in range(d) for last in range(n + 1)],
        "rectangles": [
            [x for x in grid if all(low < at <= high for at, (low, high) in zip(x, box, strict=True))]
            for box in product(spans, repeat=d)
        ],
        "lattice": [[x for x in grid if x != node] for node in grid],
    }
    for name, rows in expected.items():
        built = td.load(f"{name}:n={n},d={d}")
        assert set(list_positive_points(built)) == set(map(frozenset, rows))
        assert list_positive_points(built)[0] == frozenset(rows[0])
        assert not built.merged


def test_names_say_what_a_row_is():
    box = td.load("rectangles:n=3,d=2")["1-2x3-3"]
    assert [column for column in box if box[column] == "yes"] == ["x1_3", "x2_3"]
    assert td.load("monomials:n=2")["v1"] == {"x00": "no", "x01": "no", "x10": "yes", "x11": "yes"}
    lattice = td.load("lattice:n=3,d=2")
    assert lattice.row_coordinates[lattice.get_row_index("h2_3")].tolist() == [2, 3]


def test_monomials():
    cube = list(product([0, 1], repeat=3))
    terms = [used for size in range(4) for used in combinations(range(3), size)]
    expected = {frozenset(x for x in cube if all(x[at] for at in used)) for used in terms}
    assert set(list_positive_points(td.load("monomials:n=3"))) == expected


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("powerset:n=2", "00 01 10 11"),
        ("thresholds:n=3", "000 100 110 111"),
        ("singletons:n=3", "100 010 001"),
        ("singletons: n=2, empty=1", "00 10 01"),
        ("random:rows=3,columns=2,density=1", "11"),
        ("thresholds:n=1*singletons:n=2", "010 001 110 101"),
    ],
)
def test_rows(name, words):
    assert ["".join(map(str, row)) for row in td.load(name).labels.codes.tolist()] == words.split()


def test_random_depends_on_its_seed_alone():
    first, again, other = (
        td.load(f"random:rows=50,columns=40,density=0.2,seed={seed}") for seed in (1, 1, 2)
    )
    assert first.labels.codes.tolist() == again.labels.codes.tolist() != other.labels.codes.tolist()
    assert 0.15 < first.labels.codes.mean() < 0.25


def test_a_product_keeps_names_values_and_unknown_cells():
    pets = td.load({"cat": {"legs": 4}, "hen": {"legs": 2}, "eel": {}})
    assert td.product(pets, td.load("powerset:n=1"))["eel+h2"] == {"legs": None, "x1": "yes"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("powerset:n=60", "limit"),
        ("powerset:n=99999999999999", "limit"),
        ("lattice:n=1,d=99999999999", "limit"),
        ("rectangles:n=100,d=100", "limit"),
        ("powerset:n=12*powerset:n=12", "limit"),
        ("powerset", "needs n"),
        ("powerset:3", "Write powerset:n=N"),
        ("powerset:n=0", "from 1 up"),
        ("powerset:n=two", "whole number"),
        ("powerset:m=2", "no parameter"),
        ("warmuth:n=2", "Write warmuth"),
        ("random:rows=2,columns=2,density=nan", "from 0 to 1"),
        ("threshold:n=3", "Did you mean thresholds:n=N"),
        ("absent.csv", "no file"),
    ],
)
def test_refusals(name, message):
    with pytest.raises(td.InputError, match=message):
        td.load(name)


def test_help_lists_every_class():
    assert all(any(usage.startswith(name) for usage, _ in list_help_rows()) for name in CATALOGUE)


@pytest.mark.parametrize(("n", "row_count"), [(1, 4), (2, 14), (3, 104), (4, 1882), (5, 94572)])
def test_halfspace_counts_match_oeis_a000609(n, row_count):
    halfspaces = td.load(f"halfspaces:n={n}")
    assert len(halfspaces) == row_count
    assert halfspaces.instances == td.load(f"monomials:n={n}").instances


def test_conjunction_rows_match_their_names():
    conjunctions = td.load("conjunctions:n=3,empty=1")
    assert conjunctions.shape == (28, 8)
    assert set(conjunctions["false"].values()) == {"no"}
    assert [point for point, label in conjunctions["v1~v3"].items() if label == "yes"] == ["x100", "x110"]
