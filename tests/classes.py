"""Small classes for tests, written out or drawn by Hypothesis."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import UNKNOWN, YES_NO, SparseLabelMatrix


def from_words(words):
    """The yes/no class with a row for each word, as in ``"001 010 1?0"``."""
    return HypothesisClass.from_codes(
        [[UNKNOWN if letter == "?" else int(letter) for letter in word] for word in words.split()]
    )


@st.composite
def draw_class(draw, rows=8, columns=5, values=2, unknown=False):
    """A class with at most that many rows, columns and values a column."""
    width, height = draw(st.integers(1, columns)), draw(st.integers(1, rows))
    cell = st.sampled_from([*range(values)] * 2 + [UNKNOWN] * unknown)
    codes = draw(st.lists(st.lists(cell, min_size=width, max_size=width), min_size=height, max_size=height))
    labels = None if values == 2 else [list("abcdefgh"[:values])] * width
    return HypothesisClass.from_codes(codes, values=labels)


def make_random_class(rows, columns, density=0.5, seed=0, unknown=0):
    random = np.random.default_rng(seed)
    cells = random.random((rows, columns)) < density
    return HypothesisClass.from_codes(np.where(random.random(cells.shape) < unknown, UNKNOWN, cells))


def to_sparse(hypotheses):
    """The same class held as its yes cells, if it is a yes/no one."""
    if set(hypotheses.values) != {YES_NO}:
        return hypotheses
    starts = np.cumsum([0, *hypotheses.labels.codes.sum(axis=1)])
    columns = hypotheses.labels.codes.nonzero()[1].astype(np.int32)
    return replace(hypotheses, labels=SparseLabelMatrix(starts, columns, len(hypotheses.instances)))
