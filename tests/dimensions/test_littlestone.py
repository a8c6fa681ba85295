from functools import cache

import numpy as np
import pytest
from classes import draw_class, from_words
from hypothesis import given

import teachdim as td
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import SparseLabelMatrix
from teachdim.dimensions import solver_setup
from teachdim.io.serialization import to_document


def compute_naive_littlestone(hypotheses):
    @cache
    def compute_depth(rows):
        splits = ([tuple(row for row in rows if codes[row] == code) for code in (0, 1)] for codes in columns)
        return max((1 + min(map(compute_depth, children)) for children in splits if all(children)), default=0)

    columns = hypotheses.labels.codes.T.tolist()
    return compute_depth(tuple(range(len(hypotheses))))


def create_sparse_class(rows, width):
    starts = np.cumsum([0, *map(len, rows)])
    return HypothesisClass.from_codes(SparseLabelMatrix(starts, np.concatenate(rows).astype(np.int32), width))


@given(draw_class(rows=20, columns=6, unknown=True))
def test_matches_brute_force(hypotheses):
    answer = td.littlestone_dimension(hypotheses)
    assert answer.value == compute_naive_littlestone(hypotheses)
    assert td.verify(answer).proved == {"littlestone": "the lower bound"}


@pytest.mark.parametrize("density", [0.1, 0.2, 0.35])
def test_multiword_dense_and_sparse_tables(density, monkeypatch):
    monkeypatch.setattr(solver_setup, "_MAX_EXPANDED_CELLS", 0)
    codes = np.random.default_rng(1).random((300, 9)) < density
    dense = HypothesisClass.from_codes(codes)
    sparse_class = create_sparse_class(list(map(np.flatnonzero, codes)), 9)
    assert td.littlestone_dimension(dense).value == compute_naive_littlestone(dense)
    assert td.littlestone_dimension(sparse_class).value == compute_naive_littlestone(dense)


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("warmuth", 3),
        ("thresholds:n=7", 3),
        ("hyperplanes:n=3,d=3", 3),
        ("monomials:n=4", 4),
        ("rectangles:n=3,d=2", 4),
        ("powerset:n=9", 9),
    ],
)
def test_reference_values(source, value):
    assert td.littlestone_dimension(td.load(source)).value == value


def test_real_tables(data):
    assert td.littlestone_dimension(td.load(data / "tables/guesswho.csv")).value == 4
    for name in ("birds.csv", "bob-ross.cxt"):
        answer = td.littlestone_dimension(td.load(data / "tables" / name))
        assert answer.status == "exact"
        td.verify(answer)


def test_oversized_sparse_class_returns_bounds():
    rows = 30_000
    circulant = create_sparse_class([np.unique((row + np.arange(3)) % rows) for row in range(rows)], rows)
    answer = td.littlestone_dimension(circulant)
    assert (answer.lower, answer.upper) == (2, 2)
    td.verify(answer)


def test_zero_time_limit_returns_valid_bounds():
    answer = td.littlestone_dimension(td.load("powerset:n=6"), time_limit=0)
    assert (answer.lower, answer.upper) == (0, 6)
    td.verify(answer)


def test_multivalued_column_is_not_applicable():
    answer = td.littlestone_dimension(HypothesisClass.from_codes([[0], [2]], values=[list("abc")]))
    assert answer.status == "not_applicable"
    assert "one_hot=True" in answer.reason


def test_tree_lines_records_and_diagram():
    tree = td.littlestone_dimension(from_words("00 01 10 11")).witness
    assert list(tree.iter_lines())[:3] == ["x1 = no", "  x2 = no: h1", "  x2 = yes: h2"]
    assert list(tree.iter_records())[2] == {"row": "h3", "path": "x1 = yes, x2 = no"}
    assert tree.build_diagram().edges[-1] == (2, 6, "yes")


@pytest.mark.parametrize(
    ("field", "corrupt_value", "message"),
    [
        ("rows", ["h1", "h2", "h4", "h3"], "'h4' is not no on 'x2'"),
        ("rows", ["h1", "h2", "h3"], "not complete"),
        ("labels", [["no", "no"]] * 3, "two different labels"),
    ],
)
def test_corrupt_tree_is_refuted(field, corrupt_value, message):
    document = to_document(td.littlestone_dimension(from_words("00 01 10 11")))
    document["dimensions"]["littlestone"]["witness"][field] = corrupt_value
    with pytest.raises(td.Refuted, match=message):
        td.verify(document)
