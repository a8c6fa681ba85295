"""Hitting sets by CP-SAT, whose presolve and cutting planes find structure that branch and bound misses."""

import numpy as np
from ortools.sat.python import cp_model

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.parallel import run_interruptible
from teachdim.solvers.hitting_set.set_system import SetSystem

_CELLS_PER_ROUND = 200_000


def solve_with_cp_sat(system: SetSystem, open_costs: range, seconds: float) -> Bounds[list[int]]:
    """Return bounds on the optimum of ``system``.

    It stops when a bound leaves ``open_costs``, or after ``seconds`` of CP-SAT's deterministic time. The
    model starts with the smallest sets, and the others are added when a solution violates them.
    """
    budget = get_budget()
    costs = system.costs
    sizes = system.set_columns.sizes
    model = cp_model.CpModel()
    chosen = [model.new_bool_var("") for _ in range(len(costs))]
    model.minimize(cp_model.LinearExpr.weighted_sum(chosen, costs.tolist()))
    lower = 0
    by_size = sizes.argsort(kind="stable")
    violated = by_size
    while lower < open_costs.stop and seconds > 0 and not budget.expired:
        added = np.sort(violated[: 1 + sizes[violated].cumsum().searchsorted(_CELLS_PER_ROUND)])
        column_lists = system.set_columns.select_lists(added).iter_lists()
        for columns, demand in zip(column_lists, system.demands[added].tolist(), strict=True):
            if budget.expired:
                return Bounds(lower=lower)
            _add_set_constraint(model, columns, demand)
        solver = _create_solver(open_costs.stop, seconds)
        status = run_interruptible(
            solver.solve, model, _TargetCostCallback(max(lower, open_costs.start)), halt=solver.stop_search
        )
        seconds -= solver.deterministic_time
        # The float `best_objective_bound` can exceed the optimum. This integer omits the objective's offset
        # and scaling factor, and the model has neither.
        lower = max(lower, solver.response_proto.inner_objective_lower_bound)
        if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            break
        columns = np.flatnonzero(list(solver.response_proto.solution)).tolist()
        violated = by_size[(system.count_hits(columns) < system.demands)[by_size]]
        if len(violated) == 0:
            return Bounds(lower=lower, upper=int(costs[columns].sum()), incumbent=columns)
    return Bounds(lower=lower)


def _add_set_constraint(model: cp_model.CpModel, columns: list[int], demand: int) -> None:
    """Add a constraint to the proto directly: for a small model, expressions take as long as the search."""
    constraint = model.proto.constraints.add()
    if demand == 1:
        constraint.bool_or.literals.extend(columns)
    else:
        constraint.linear.vars.extend(columns)
        constraint.linear.coeffs.extend([1] * len(columns))
        constraint.linear.domain.extend([demand, max(demand, len(columns))])


def _create_solver(cutoff: int, seconds: float) -> cp_model.CpSolver:
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1  # with more, the solution would depend on timing
    solver.parameters.max_deterministic_time = seconds
    solver.parameters.linearization_level = 2
    solver.parameters.catch_sigint_signal = False
    solver.best_bound_callback = lambda bound: solver.stop_search() if bound > cutoff - 0.5 else None
    return solver


class _TargetCostCallback(cp_model.CpSolverSolutionCallback):
    def __init__(self, cost: int) -> None:
        super().__init__()
        self._cost = cost

    def on_solution_callback(self) -> None:
        if self.objective_value <= self._cost:
            self.stop_search()
