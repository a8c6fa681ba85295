"""A class and an answer behave as Python's containers and numbers do."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import teachdim as td


def test_class_is_a_container_of_row_names():
    hypotheses = td.load({"cat": {"fur"}, "hen": {"eggs"}, "dog": {"fur"}})
    assert (len(hypotheses), list(hypotheses)) == (2, ["cat", "hen"])
    assert [name in hypotheses for name in ("cat", "dog", "fur", 0, ["cat"])] == [True, True, *[False] * 3]


def test_array_conversion():
    complete = td.HypothesisClass.from_codes([[0, 1], [1, 1]])
    assert np.asarray(complete).tolist() == complete.to_numpy().tolist() == [[False, True], [True, True]]
    assert np.asarray(complete, float).dtype == float
    partial = td.HypothesisClass.from_codes([[0, -1], [1, 1]])
    np.testing.assert_array_equal(partial.to_numpy(), [[0, np.nan], [1, 1]])
    colours = td.HypothesisClass.from_codes([[2], [0], [-1]], values=[["red", "green", "blue"]])
    assert colours.to_numpy().tolist() == [["blue"], ["red"], [None]]


@pytest.mark.parametrize(
    "index",
    [
        [10, 3, 7],
        [1000, 3, 7],
        pd.Index([10, 3, 7], name="id"),
        [2.0, 0.5, 1.5],
        pd.date_range("2020-01-01", periods=3),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
    ],
)
def test_target_may_be_an_index_value(index):
    frame = pd.DataFrame({"fur": [1, 0, 0], "eggs": [1, 1, 0]}, index=index)
    target = frame.index[0]
    assert target in td.load(frame)
    assert dict(td.teaching_set(frame, target).witness) == {"fur": "yes"}
    assert td.teaching_sets(frame)[target] == 1
    assert td.teach(frame, target, learner="hamming", start=frame.index[2]) == 1


def test_exact_answer_compares_with_numbers():
    answer = td.teaching_dimension("warmuth")
    assert answer == 3 and answer == 3.0 and answer == np.int64(3) and answer != 2
    assert 2 < answer <= 3 and answer < Fraction(7, 2) and not answer > 3


def test_bounded_answer_compares_only_where_its_bounds_decide():
    answer = replace(td.teaching_dimension("warmuth"), lower=2, upper=4)
    assert answer != 5 and 1 < answer <= 4
    for compare in (answer.__eq__, answer.__ne__, answer.__lt__, answer.__ge__):
        with pytest.raises(ValueError, match="2 to 4"):
            compare(3)


def test_answers_without_a_number_do_not_compare_silently():
    with pytest.raises(ValueError, match="no value"):
        td.vc_dimension(td.HypothesisClass.from_codes([[0], [1], [2]], values=[list("abc")])).__eq__(1)
    with pytest.raises(TypeError, match="worst"):
        td.dims("warmuth", ["td"]).__eq__(3)
    assert td.teaching_dimension("thresholds:n=3", positive=True) > 10**9
