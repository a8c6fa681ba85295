"""The root linear relaxation, for a bound and reduced-cost fixing.

A small system gets dual simplex, and a large one PDLP (Applegate and others, 2021). The floating-point duals
are only a hint. They are rounded to integers, and the Lagrangian bound, which holds for any nonnegative
multipliers, is evaluated exactly (Neumaier and Shcherbina, 2004).
"""

from typing import NamedTuple

import numpy as np
from ortools.linear_solver.linear_solver_pb2 import MPSOLVER_NOT_SOLVED, MPModelRequest, MPSolutionResponse
from ortools.linear_solver.python.model_builder_helper import ModelSolverHelper

from teachdim.runtime.budget import get_budget
from teachdim.runtime.parallel import run_interruptible
from teachdim.runtime.primitives import Array
from teachdim.solvers.hitting_set.set_system import SetSystem

_MAX_SCALE_BITS = 30
_MAX_SIMPLEX_SETS = 500
_MAX_SIMPLEX_CELLS = 50_000


class DualBound(NamedTuple):
    """A Lagrangian bound and its reduced costs, as multiples of ``1 / scale``."""

    value: int
    reduced_costs: Array  # [column]
    scale: int

    @property
    def lower(self) -> int:
        return -(-self.value // self.scale)

    def find_usable_columns(self, cost_limit: int) -> Array:
        """Return the columns that a solution of at most ``cost_limit`` may contain."""
        return np.flatnonzero(self.reduced_costs <= cost_limit * self.scale - self.value)


def solve_relaxation(system: SetSystem, iteration_limit: int) -> tuple[DualBound, bool]:
    """Return a bound, and whether more iterations would be useless."""
    budget = get_budget()
    cost_unit = max(1, int(np.median(system.costs)))
    if len(system.demands) <= _MAX_SIMPLEX_SETS and system.cell_count <= _MAX_SIMPLEX_CELLS:
        solver = ModelSolverHelper("glop")
        request = MPModelRequest(
            solver_type=MPModelRequest.GLOP_LINEAR_PROGRAMMING,
            solver_specific_parameters="use_dual_simplex: true use_preprocessing: false",
        )
    else:
        solver = ModelSolverHelper("pdlp")
        request = MPModelRequest(
            solver_type=MPModelRequest.PDLP_LINEAR_PROGRAMMING,
            solver_specific_parameters=f"termination_criteria {{ iteration_limit: {iteration_limit} }}",
        )
    for cost in (system.costs / cost_unit).tolist():
        request.model.variable.add(lower_bound=0, upper_bound=1, objective_coefficient=cost)
    for columns, demand in zip(system.set_columns.iter_lists(), system.demands.tolist(), strict=True):
        if budget.expired:
            return compute_dual_bound(system, np.zeros(len(system.demands))), False
        request.model.constraint.add(lower_bound=demand, var_index=columns, coefficient=[1.0] * len(columns))
    response = MPSolutionResponse.FromString(
        run_interruptible(
            solver.solve_serialized_request, request.SerializeToString(), halt=solver.interrupt_solve
        )
    )
    duals = np.array(response.dual_value or np.zeros(len(system.demands))) * cost_unit
    return compute_dual_bound(system, duals), response.status != MPSOLVER_NOT_SOLVED


def compute_dual_bound(system: SetSystem, duals: Array) -> DualBound:
    """Return the exact Lagrangian bound of ``duals[set]``, after rounding them down to a fixed point."""
    max_cost = int(system.costs.max())
    max_degree = int(system.column_sets.sizes.max())
    # No column's sum of multipliers may overflow. The totals use Python's integers.
    max_multiplier = 2**61 // (max_degree + 1)
    scale = 1 << min(_MAX_SCALE_BITS, max(0, (max_multiplier // (max_cost + 1)).bit_length() - 1))
    multipliers = (np.clip(np.nan_to_num(duals), 0, max_multiplier // scale) * scale).astype(np.int64)
    reduced_costs = system.costs * scale - system.column_sets.sum_values(multipliers)
    value = multipliers.astype(object) @ system.demands + sum(reduced_costs[reduced_costs < 0].tolist())
    return DualBound(value=int(value), reduced_costs=reduced_costs, scale=scale)
