"""The reference Max-Min learner, which chooses the queries whose smallest edge is largest.

The edge from a query to a target is the weighted mean, over the columns on which they differ, of the number
of rows that the target's label eliminates. Two rows that differ only on columns of weight 0 have no edge.
"""

from fractions import Fraction
from math import inf

import numpy as np

from teachdim.checker.bitsets import list_members
from teachdim.checker.control import Poll
from teachdim.core.hypothesis_class import HypothesisClass

_CELLS_PER_BATCH = 30_000


class MaxMinLearner:
    def __init__(self, hypotheses: HypothesisClass, weights: list[int], poll: Poll) -> None:
        self._codes = hypotheses.labels.codes
        self._poll = poll
        value_counts = np.array(list(map(len, hypotheses.values)), int)
        self._offsets = value_counts.cumsum() - value_counts
        self._is_binary = value_counts.max(initial=0) <= 2
        # Unequal edges differ by at least 1 / sum(weights)**2. Floats are exact if that exceeds their error.
        is_float_exact = len(hypotheses) * sum(weights) ** 2 < 2**52
        self._weights = np.array(weights, float) if is_float_exact else np.array([*map(Fraction, weights)])

    def choose_rows(self, version_space: int) -> int:
        if version_space.bit_count() <= 2:
            return version_space
        self._poll()
        rows = list_members(version_space)
        codes = self._codes.take(rows, axis=0)
        is_chosen = self._find_medoids(codes) if self._is_binary else self._find_best_queries(codes)
        return sum(1 << rows[index] for index in is_chosen.nonzero()[0].tolist())

    def _find_medoids(self, codes: np.ndarray) -> np.ndarray:
        """Return the mask of the rows with the least total distance to all rows, in two-valued columns.

        These are the choice. The edges in both directions between two rows sum to the row count, and the
        one from the row with the smaller total is the larger. So exactly the medoids have no edge below half
        of the row count, and if there are several, their smallest edges all equal that half.
        """
        margins = (2 * codes.sum(axis=0, dtype=np.int32) - len(codes)) * self._weights
        agreements = np.einsum("rc,c", codes, margins)
        return agreements == agreements.max()

    def _find_best_queries(self, codes: np.ndarray) -> np.ndarray:
        """Return the mask of the chosen rows. Any one edge bounds a query, so most are never evaluated."""
        examples = codes + self._offsets
        eliminated = (len(codes) - np.bincount(examples.ravel())[examples]) * self._weights

        def compute_edges(queries: np.ndarray, targets: slice) -> np.ndarray:
            self._poll()
            is_different = (codes[queries, None] != codes[targets]).astype(self._weights.dtype)
            totals = np.einsum("qtc,tc->qt", is_different, eliminated[targets])
            sizes = is_different @ self._weights
            return np.divide(totals, sizes, out=np.full_like(totals, inf), where=sizes > 0)

        scores = np.full(len(codes), -1, self._weights.dtype)
        upper_bounds = np.full_like(scores, inf)
        queries = eliminated.sum(axis=1).argsort()  # a central row is a good query
        batch_size = 1 + _CELLS_PER_BATCH // codes.size
        while len(queries):
            batch, queries = queries[:batch_size], queries[batch_size:]
            edges = compute_edges(batch, slice(None))
            scores[batch] = edges.min(axis=1)
            if len(queries):
                target = edges[0].argmin()
                bounds = compute_edges(queries, slice(target, target + 1))[:, 0]
                upper_bounds[queries] = np.minimum(upper_bounds[queries], bounds)
                queries = queries[upper_bounds[queries] >= scores.max()]
                queries = queries[np.argsort(-upper_bounds[queries])]
        return scores == scores.max()
