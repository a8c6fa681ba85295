"""The lazy list of inseparable pairs: rows that differ on no known cell."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.dimensions.solver_setup import encode_outcomes
from teachdim.runtime.budget import Budget
from teachdim.solvers.inseparable_pairs import PairScan, scan_inseparable_pairs

MAX_PAIRS_LISTED = 1_000_000


class InseparablePairs(Sequence[tuple[str, str]]):
    """Pairs of row names. The scan runs on first access, under the `Budget` that is active then.

    Outside a budget, Ctrl-C raises ``KeyboardInterrupt``, and the next access scans again. Reading an
    incomplete list gives a warning, unless the caller has already checked `truncated`.
    """

    def __init__(self, hypotheses: HypothesisClass, rows: np.ndarray | None) -> None:
        self._hypotheses = hypotheses
        self._rows = rows
        self._is_truncation_reported = False

    @property
    def truncated(self) -> bool:
        """Whether pairs may be missing, because there are over `MAX_PAIRS_LISTED` or the budget expired."""
        is_truncated = self._scan.truncated
        self._is_truncation_reported = True
        return is_truncated

    @property
    def row_indices(self) -> np.ndarray:
        """The pairs as an array of shape ``(count, 2)``."""
        if not self._is_truncation_reported and self.truncated:
            message = f"The list of inseparable pairs may be incomplete: the scan ended after {len(self):,}."
            warnings.warn(message, skip_file_prefixes=(__file__.removesuffix(".py"),), stacklevel=2)
        return self._scan.pairs

    def find_all_indices(self) -> np.ndarray | None:
        """Return `row_indices` if they are complete. Otherwise return None, and scan again on next access."""
        if self._scan.truncated:
            del self._scan
            return None
        return self._scan.pairs

    def __len__(self) -> int:
        return len(self.row_indices)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return self._lookup_names(self.row_indices)

    def __getitem__(self, index: Any) -> Any:
        pairs = self._lookup_names(self.row_indices[index].reshape(-1, 2))
        return list(pairs) if isinstance(index, slice) else next(pairs)

    def __repr__(self) -> str:
        suffix = " (truncated)" if self.truncated else ""
        return repr(list(self)) + suffix

    def _lookup_names(self, pairs: np.ndarray) -> Iterator[tuple[str, str]]:
        get_name = self._hypotheses.names.__getitem__
        first_rows, second_rows = pairs.T.tolist()
        return zip(map(get_name, first_rows), map(get_name, second_rows), strict=True)

    @cached_property
    def _scan(self) -> PairScan:
        hypotheses = self._hypotheses
        if not hypotheses.has_partial_cells and not hypotheses.outcomes:
            return PairScan(pairs=np.empty((0, 2), np.int64), truncated=False)
        rows = np.arange(len(hypotheses)) if self._rows is None else self._rows
        with Budget() as budget:
            scan = scan_inseparable_pairs(
                hypotheses.labels.codes,
                encode_outcomes(hypotheses),
                rows,
                MAX_PAIRS_LISTED,
                hypotheses.labels.overlap_groups,
            )
        if budget.interrupted:  # only the outermost budget is, and it has swallowed the Ctrl-C
            raise KeyboardInterrupt
        return scan


def find_inseparable_pairs(hypotheses: HypothesisClass, rows: np.ndarray | None = None) -> InseparablePairs:
    """Return up to a million inseparable pairs in row order. With outcomes, only those that differ in it.

    With ``rows``, return only the pairs that contain one of them.

    >>> list(find_inseparable_pairs(HypothesisClass.from_codes([[0, 1], [0, -1], [1, -1]])))
    [('h1', 'h2')]
    """
    return InseparablePairs(hypotheses, rows)
