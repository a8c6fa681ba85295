"""Converting a class, dense or sparse, and its column options into the input of a solver."""

import sys
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from math import lcm
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from teachdim.core.display import Json
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import LabelMatrix, SparseLabelMatrix
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Number
from teachdim.core.validation import (
    make_argument_error,
    validate_integer,
    validate_key,
    validate_keys,
)
from teachdim.solvers.factorization import find_factors
from teachdim.solvers.hitting_set.sparse_solver import SparseTeachingSetSolver
from teachdim.solvers.hitting_set.teaching_set_solver import TeachingSetSolver
from teachdim.solvers.packed_table import PackedTable, pack_table
from teachdim.solvers.sparse_table import SparseTable

#: A sparse class with at most this many cells is expanded, since the dense solvers are faster.
_MAX_EXPANDED_CELLS = 4_000_000

#: Packing a large table takes up to a second and cannot be stopped, so each table is packed only once.
_packed_tables: WeakKeyDictionary[LabelMatrix, PackedTable] = WeakKeyDictionary()


def create_teaching_set_solver(
    hypotheses: HypothesisClass, positive: bool, *, peel: bool = False, **options: Any
) -> TeachingSetSolver:
    """Return the dense or sparse solver for a class. ``options`` are those of `TeachingSetSolver`."""
    if positive:
        hypotheses.require_yes_no(format_parameter("positive", True))
    options |= {"outcomes": encode_outcomes(hypotheses), "positive": positive}
    if sparse_table := build_sparse_table(hypotheses):
        return SparseTeachingSetSolver(sparse_table, **options)
    return TeachingSetSolver(
        hypotheses.labels.codes, table=get_packed_table(hypotheses), peel=peel, **options
    )


def get_packed_table(hypotheses: HypothesisClass) -> PackedTable:
    """Return the class's shared packed table. Call `copy_for_thread` on it before loading examples."""
    labels = hypotheses.labels
    if labels not in _packed_tables:
        _packed_tables[labels] = pack_table(labels.codes, labels.overlap_groups)
    return _packed_tables[labels]


def build_sparse_table(hypotheses: HypothesisClass) -> SparseTable | None:
    """Return the input of the sparse solvers, or None if the class is dense or small."""
    labels = hypotheses.labels
    if not isinstance(labels, SparseLabelMatrix):
        return None
    if len(hypotheses) * labels.column_count <= _MAX_EXPANDED_CELLS:
        return None
    return SparseTable(
        row_starts=labels.starts,
        columns=labels.columns,
        column_starts=labels.transposed.starts,
        rows=labels.transposed.columns,
    )


def factorize_class(hypotheses: HypothesisClass) -> list[tuple[HypothesisClass, np.ndarray]]:
    """Return classes on disjoint columns whose product is ``hypotheses``, or none. May raise `Stopped`.

    Each factor comes with an array that maps each row of ``hypotheses`` to its row in the factor.
    """
    return [
        (HypothesisClass.from_codes(patterns, values=[hypotheses.values[column] for column in columns]), rows)
        for columns, patterns, rows in find_factors(hypotheses.labels.codes)
    ]


Costs = Mapping[Any, float | Fraction]
_MAX_TOTAL_COST = 2**40


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """The options in the form that the solvers take."""

    costs: np.ndarray  # [column]: integer multiples of `unit`
    unit: Fraction
    margin: int
    required: np.ndarray  # [column]: boolean
    alternatives: int
    options: Json  # as a result records them

    @classmethod
    def from_arguments(
        cls,
        hypotheses: HypothesisClass,
        costs: Costs | None = None,
        margin: int = 1,
        require: Iterable[Hashable] = (),
        alternatives: int = 0,
    ) -> ColumnOptions:
        margin = validate_integer("margin", margin, minimum=1)
        alternatives = validate_integer("alternatives", alternatives, minimum=0)
        names = hypotheses.instances
        required_columns = [hypotheses.get_column_index(key) for key in validate_keys("require", require)]
        required = np.zeros(len(names), bool)
        required[required_columns] = True
        cost_by_column = {} if costs is None else _validate_costs(hypotheses, costs)
        integer_costs, unit = _scale_costs(cost_by_column, len(names))
        return cls(
            costs=integer_costs,
            unit=unit,
            margin=margin,
            required=required,
            alternatives=min(alternatives, sys.maxsize),  # the limit of `islice`
            options={
                "costs": {names[column]: str(cost) for column, cost in cost_by_column.items()},
                "margin": margin,
                "require": [names[column] for column in required_columns],
            },
        )

    @property
    def given_parameters(self) -> dict[str, bool]:
        """For each parameter, whether it differs from its default."""
        return {
            "costs": bool(self.options["costs"]),
            "margin": self.margin != 1,
            "require": bool(self.options["require"]),
            "alternatives": self.alternatives > 0,
        }

    def to_user_cost(self, cost: int) -> Number:
        """Convert a solver's integer cost to the user's units."""
        if not self.options["costs"]:
            return int(cost)
        user_cost = int(cost) * self.unit
        return int(user_cost) if user_cost.denominator == 1 else user_cost


def _scale_costs(cost_by_column: dict[int, Fraction], column_count: int) -> tuple[np.ndarray, Fraction]:
    """Return every column's cost as an integer multiple of the largest possible unit, and that unit."""
    if not cost_by_column:
        return np.ones(column_count, np.int64), Fraction(1)
    scale = lcm(*(cost.denominator for cost in cost_by_column.values()))
    total_cost = sum(cost_by_column.values()) + column_count - len(cost_by_column)
    if total_cost * scale > _MAX_TOTAL_COST:
        raise InputError("The costs have too many digits: round them, so that their sum has at most 12.")
    scaled_costs = np.full(column_count, scale)
    for column, cost in cost_by_column.items():
        scaled_costs[column] = cost * scale
    divisor = int(np.gcd.reduce(scaled_costs)) or 1
    return scaled_costs // divisor, Fraction(divisor, scale)


def _validate_costs(hypotheses: HypothesisClass, costs: Costs) -> dict[int, Fraction]:
    """Return the costs by column index. A Series is accepted too, whose index may repeat a name."""
    if not hasattr(costs, "items") or getattr(costs, "ndim", 1) != 1:
        raise make_argument_error("costs", "a mapping from column names to numbers", costs)
    cost_by_column: dict[int, Fraction] = {}
    for key, cost in costs.items():
        column = hypotheses.get_column_index(validate_key("Each name in costs", key))
        name = hypotheses.instances[column]
        if column in cost_by_column:
            raise InputError(f"costs contains {name!r} more than once.")
        cost_by_column[column] = _parse_cost(name, cost)
    return cost_by_column


def _parse_cost(name: str, cost: float | Fraction) -> Fraction:
    try:
        fraction = Fraction(str(cost))
    except ValueError, ZeroDivisionError:
        raise InputError(f"The cost of {name!r} is {cost!r}, which is not a number.") from None
    if fraction < 0:
        raise InputError(f"The cost of {name!r} is negative.")
    return fraction


def encode_outcomes(hypotheses: HypothesisClass) -> np.ndarray | None:
    """Return an integer code for each row's outcome, or None if the class has no outcomes."""
    if hypotheses.outcomes is None:
        return None
    # `np.unique` would pad every string to the longest one, and drop trailing null characters.
    codes = {outcome: code for code, outcome in enumerate(sorted(set(hypotheses.outcomes)))}
    return np.fromiter(map(codes.__getitem__, hypotheses.outcomes), np.int64)
