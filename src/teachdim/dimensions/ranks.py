"""Validation of the argument ``ranks`` of `teaching_sets`."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.validation import make_argument_error, validate_list

_RANKS_REQUIREMENT = "a list with one number per row, or a mapping from row names to numbers"


def validate_ranks(hypotheses: HypothesisClass, ranks: Any) -> np.ndarray:
    """Return each row's rank as an index into the sorted distinct ranks."""
    if isinstance(ranks, set | frozenset) or getattr(ranks, "ndim", 1) != 1:
        raise make_argument_error("ranks", _RANKS_REQUIREMENT, ranks)
    if _is_keyed_by_row(hypotheses, ranks):
        numbers = _list_ranks_by_row(hypotheses, ranks)
    else:
        numbers = list(map(_validate_rank, validate_list("ranks", ranks, _RANKS_REQUIREMENT)))
    if len(numbers) != len(hypotheses):
        raise InputError(f"ranks must have one number per row: {len(hypotheses):,}, not {len(numbers):,}.")
    # Python compares integers, floats and fractions exactly, where NumPy would round them to one dtype.
    indices = {number: index for index, number in enumerate(sorted(set(numbers)))}
    return np.fromiter(map(indices.__getitem__, numbers), np.int64)


def _is_keyed_by_row(hypotheses: HypothesisClass, ranks: Any) -> bool:
    """Return whether ``ranks`` is a mapping, or a Series whose index refers to rows and not to positions."""
    if isinstance(ranks, Mapping):
        return True
    if not hasattr(ranks, "items"):
        return False
    keys = [key for key, _ in ranks.items()]
    if keys == list(range(len(keys))):  # the default index, which may overlap the row names by accident
        return all(key in hypotheses for key in keys)
    return any(isinstance(key, str) or key in hypotheses for key in keys)


def _list_ranks_by_row(hypotheses: HypothesisClass, ranks: Any) -> list[Any]:
    rank_by_row: dict[int, Any] = {}
    for name, value in ranks.items():
        row = hypotheses.get_row_index(name)
        rank = _validate_rank(value)
        if rank_by_row.setdefault(row, rank) != rank:
            raise InputError(
                f"ranks has both {rank_by_row[row]} and {rank} for the row {hypotheses.names[row]!r}, "
                f"the second under the name {name!r}."
            )
    for row, name in enumerate(hypotheses.names):
        if row not in rank_by_row:
            raise InputError(f"ranks has no number for the row {name!r}.")
    return [rank_by_row[row] for row in range(len(hypotheses))]


def _validate_rank(value: Any) -> Any:
    rank = value.item() if isinstance(value, np.generic) else value
    if not isinstance(rank, int | float | Decimal | Real) or rank != rank:  # NaN has no order
        raise make_argument_error("Each item of ranks", "a number", value)
    return rank
