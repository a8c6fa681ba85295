"""Checks a teaching set for a scikit-learn classifier.

A saved result names the estimator only as text, which is never run. The refit needs the caller's objects.
"""

import warnings
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from teachdim.checker.claim import Claim
from teachdim.checker.control import refute_unless
from teachdim.core.errors import Refuted


def check_training_rows(claim: Claim) -> str:
    """Check that the witness fits the options and the bounds, which is all that a file alone shows."""
    claim.poll()
    indices = claim.witness["indices"]
    row_count = claim.options["row_count"]
    refute_unless(indices == sorted(set(indices)), "its indices are not distinct and ascending")
    refute_unless(indices[-1] < row_count, f"index {indices[-1]} is not among the {row_count} rows")
    agreeing_count = claim.witness["agreeing_rows"]
    required_count = Fraction(str(claim.options["agreement"])) * row_count
    refute_unless(
        required_count <= agreeing_count <= row_count,
        f"{agreeing_count} of {row_count} rows is not an agreement of {claim.options['agreement']}",
    )
    replace(claim).confirm_bound("upper", len(indices))  # on a copy, as no bound is proved
    return "no bound, as the file holds neither the estimator nor the data: use teachdim.verify_estimator"


def check_refit(claim: Claim, estimator: Any, X: Any, y: np.ndarray) -> str:
    """Fit clones of ``estimator`` on all rows and on the witness, and compare their predictions."""
    from sklearn.base import clone
    from sklearn.utils import _safe_indexing

    check_training_rows(claim)
    row_count = claim.options["row_count"]
    refute_unless(len(y) == row_count, f"it is about {row_count} rows, and y has {len(y)}")
    indices = [int(index) for index in claim.witness["indices"]]
    with warnings.catch_warnings(action="ignore"):
        expected = clone(estimator).fit(X, y).predict(X)
        try:
            actual = clone(estimator).fit(_safe_indexing(X, indices), y[indices]).predict(X)
        except Exception as error:
            raise Refuted(f"the estimator cannot be fitted on its rows ({error})") from error
    agreeing_count = np.count_nonzero(np.ravel(actual) == np.ravel(expected))
    stated_count = claim.witness["agreeing_rows"]
    refute_unless(
        agreeing_count == stated_count,
        f"the refitted estimator agrees on {agreeing_count} rows, not the stated {stated_count}",
    )
    return "the upper bound"
