"""The Natarajan dimension, by a reduction to the VC dimension of a table with unknown cells.

Each pair of labels of a column becomes a binary column that is unknown on the other labels. Two pairs of
one column are never shattered together, since no row has two labels there.

Reference: Natarajan, *On Learning Sets and Functions*, Machine Learning 1989.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds, StopReason
from teachdim.core.label_matrix import UNKNOWN
from teachdim.runtime.budget import get_budget
from teachdim.solvers.shattering.solver import DenseShatteringSolver

#: The limit on the binary table. Beyond it, the rarest labels are left out.
MAX_CELL_COUNT = 50_000_000


class LabelPair(NamedTuple):
    column: int
    first_code: int
    second_code: int


def solve_natarajan(
    codes: np.ndarray, bounds: Bounds[list[LabelPair]], max_cell_count: int = MAX_CELL_COUNT
) -> None:
    """Tighten ``bounds``. A label in a shattered set of d columns occurs in at least 2 ** (d - 1) rows."""
    budget = get_budget()
    bounds.update_incumbent(0, [])
    frequencies = []
    for column in codes.T:
        budget.raise_if_expired()
        frequencies.append(np.bincount(column[column != UNKNOWN]))
    max_pair_count = max(codes.shape[1], max_cell_count // len(codes))
    min_frequency = 1
    while _count_pairs(frequencies, min_frequency) > max_pair_count:
        budget.raise_if_expired()
        min_frequency *= 2
    pairs = [
        LabelPair(column=column, first_code=first, second_code=second)
        for column, counts in enumerate(frequencies)
        for first, second in combinations(np.flatnonzero(counts >= min_frequency).tolist(), 2)
    ]
    omitted_upper = (min_frequency - 1).bit_length()  # for the sets that use an omitted label
    found = _find_shattered_pairs(codes, pairs) if pairs else Bounds(upper=0)
    bounds.update_incumbent(found.lower, sorted(pairs[index] for index in found.incumbent or []))
    bounds.tighten_upper(max(found.upper, omitted_upper))
    if found.is_solved and not bounds.is_solved:
        bounds.stop_reason = StopReason.TOO_LARGE


def _count_pairs(frequencies: list[np.ndarray], min_frequency: int) -> int:
    label_counts = [np.count_nonzero(counts >= min_frequency) for counts in frequencies]
    return int(sum(count * (count - 1) // 2 for count in label_counts))


def _find_shattered_pairs(codes: np.ndarray, pairs: list[LabelPair]) -> Bounds:
    budget = get_budget()
    cells = np.full((len(pairs), len(codes)), UNKNOWN, np.int16)
    for pair_cells, pair in zip(cells, pairs, strict=True):
        budget.raise_if_expired()
        pair_cells[codes[:, pair.column] == pair.first_code] = 0
        pair_cells[codes[:, pair.column] == pair.second_code] = 1
    solver = DenseShatteringSolver(np.ascontiguousarray(cells.T), bool(cells.min() == UNKNOWN))
    solver.solve()
    return solver.bounds
