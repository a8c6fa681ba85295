"""The size of a smallest unlabeled compression scheme, by a SAT encoding of its definition.

Reference: Kuzmin and Warmuth, *Unlabeled Compression Schemes for Maximum Classes*, JMLR 2007.
"""

import logging
from itertools import combinations

import numpy as np

from teachdim.core.bounds import Bounds, StopReason
from teachdim.solvers.sat import SatSolver

logger = logging.getLogger(__name__)

#: The encoding has a clause for each partial row, and there are up to 3 ** columns of them.
MAX_COLUMNS = 9

#: Maps a set of columns to a code for every column.
type Scheme = dict[tuple[int, ...], list[int]]


def solve_compression(codes: np.ndarray, bounds: Bounds[Scheme]) -> None:
    """Raise the lower bound until a scheme of that size exists, or until the bounds meet."""
    while not bounds.is_solved:
        if codes.shape[1] > MAX_COLUMNS:
            bounds.stop_reason = StopReason.TOO_LARGE
            return
        if scheme := _find_scheme(codes, bounds.lower):
            bounds.update_incumbent(bounds.lower, scheme)
        else:
            bounds.tighten_lower(bounds.lower + 1)
        logger.debug("ucs: bounds %s", bounds)


def _find_scheme(codes: np.ndarray, max_size: int) -> Scheme | None:
    columns = tuple(range(codes.shape[1]))
    rows = codes.tolist()
    sat = SatSolver()
    is_one = {subset: [sat.create_variable() for _ in columns] for subset in _list_subsets(columns, max_size)}
    for column in np.flatnonzero((codes == codes[0]).all(axis=0)).tolist():  # it may have no second label
        for variables in is_one.values():
            sat.add_clause([variables[column] if rows[0][column] else -variables[column]])
    for domain in _list_subsets(columns, len(columns))[1:]:
        subsets = _list_subsets(domain, max_size)
        for pattern in sorted({tuple(row[column] for column in domain) for row in rows}):
            selectors = [sat.create_variable() for _ in subsets]
            sat.add_clause(selectors)
            for selector, subset in zip(selectors, subsets, strict=True):
                for column, code in zip(domain, pattern, strict=True):
                    sat.add_clause([-selector, is_one[subset][column] if code else -is_one[subset][column]])
    if not sat.check_satisfiability():
        return None
    return {
        subset: list(map(int, map(sat.get_model_value, variables))) for subset, variables in is_one.items()
    }


def _list_subsets(columns: tuple[int, ...], max_size: int) -> list[tuple[int, ...]]:
    return [subset for size in range(max_size + 1) for subset in combinations(columns, size)]
