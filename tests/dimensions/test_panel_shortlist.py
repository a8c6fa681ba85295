"""Panels of wide tables, which are first solved on a shortlist of columns."""

from unittest.mock import patch

import naive
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import teachdim as td
from teachdim.solvers.hitting_set.panel_solver import PanelSolver

SMALL_LIMITS = {"SHORTLIST_SIZE": 1, "MIN_SHORTLIST_CELLS": 0}


def build_class(seed, has_outcomes):
    rng = np.random.default_rng(seed)
    outcomes = list(rng.choice(list("xyz"), 7).tolist()) if has_outcomes else None
    return td.HypothesisClass.from_codes(
        rng.integers(-1, 3, (7, 7)), values=[tuple("abc")] * 7, outcomes=outcomes
    )


@settings(max_examples=20, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), has_outcomes=st.booleans(), margin=st.integers(1, 2))
def test_shortlist_does_not_change_the_optimum(seed, has_outcomes, margin):
    hypotheses = build_class(seed, has_outcomes)
    options = {"margin": margin, "costs": {"x1": 3, "x2": 0}, "require": "x7"}
    expected = td.panel(hypotheses, **options).value
    with patch.multiple("teachdim.dimensions.panel", **SMALL_LIMITS):
        answer = td.panel(hypotheses, **options)
        assert td.panel(hypotheses, margin=margin).value == min(
            map(len, naive.list_panels(hypotheses, margin))
        )
    assert answer.value == expected
    assert td.verify(answer).proved == {"panel": "the upper bound"}


def test_bounds_are_true_after_a_stop_on_the_shortlist():
    for seed in range(10):
        hypotheses = build_class(seed, has_outcomes=False)
        with (
            patch.multiple("teachdim.dimensions.panel", **SMALL_LIMITS),
            td.Budget() as budget,
            patch.object(PanelSolver, "run_strategies", lambda _: budget.cancel()),
        ):
            answer = td.panel(hypotheses)
        assert answer.lower <= min(map(len, naive.list_panels(hypotheses))) <= answer.upper
        assert td.verify(answer).proved == {"panel": "the upper bound"}
