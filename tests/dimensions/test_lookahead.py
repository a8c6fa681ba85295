"""Tables with several blocks of sets or words of columns, so that the lookahead and eager sets are used."""

from itertools import combinations, count

import numpy as np
import pytest
from classes import make_random_class

import teachdim as td
from teachdim.core.label_matrix import is_different


def compute_naive_size(codes, target, margin):
    differences = is_different(codes[target], codes)
    demands = np.minimum(differences.sum(axis=1), margin)
    for size in count(1):
        for prefix in combinations(range(codes.shape[1]), size - 1):
            deficits = demands - differences[:, prefix].sum(axis=1)
            later_columns = differences[:, max(prefix, default=-1) + 1 :]
            if (later_columns >= deficits[:, None]).all(axis=0).any():
                return size
    raise AssertionError("the set of all columns meets every demand")


@pytest.mark.parametrize(
    ("row_count", "column_count", "density", "unknown", "margin"),
    [
        (200, 18, 0.5, 0, 1),
        (300, 20, 0.3, 0.05, 1),
        (90, 70, 0.5, 0, 1),
        (150, 130, 0.3, 0, 1),
        (28, 600, 0.5, 0, 1),
        (40, 18, 0.4, 0, 2),
    ],
)
def test_matches_brute_force(row_count, column_count, density, unknown, margin):
    hypotheses = make_random_class(row_count, column_count, density, unknown=unknown)
    answers = td.teaching_sets(hypotheses, margin=margin)
    td.verify(answers)
    for target, name in enumerate(hypotheses.names[:5]):
        assert answers[name].value == compute_naive_size(hypotheses.labels.codes, target, margin)
