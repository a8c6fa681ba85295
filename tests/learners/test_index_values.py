"""Learners and weights accept a DataFrame's index values in place of names."""

import pandas as pd
import pytest

import teachdim as td
from teachdim.learners.weights import parse_weights

HYPOTHESES = td.load(pd.DataFrame([[0, 0, 0], [1, 0, 1], [1, 1, 1]], index=[10, 20, 30], columns=[1, 2, 3]))


def test_rank_accepts_index_values():
    learner = td.learners.Rank(pd.Series({10: 3, 20: 1, 30: 2}))
    assert learner.describe(HYPOTHESES)["ranks"] == [2, 0, 1]


def test_distance_accepts_index_values():
    table = {10: {20: 2, 30: 1}, 20: {10: 1, 30: 1}, 30: {"10": 1, "20": 2, "30": 3}}
    assert td.learners.Distance(table).describe(HYPOTHESES)["distances"] == [[0, 2, 1], [1, 0, 1], [0, 1, 2]]


def test_order_accepts_column_labels():
    assert td.learners.VC([3]).describe(HYPOTHESES)["order"] == ["x3"]
    assert td.learners.compact_distinguishable_set(HYPOTHESES, [3]) == ["x3", "x2"]
    assert td.learners.partition(HYPOTHESES, 10, [3]) == td.learners.partition(HYPOTHESES, "10", ["x3"])


def test_weights_accept_column_labels():
    assert parse_weights(HYPOTHESES, {3: 5, 1: 1, 2: 0}) == [1, 0, 5]
    with pytest.raises(td.InputError, match="more than once"):
        parse_weights(HYPOTHESES, {1: 1, "x1": 2, 2: 1, 3: 1})
