"""Core-guided MaxSAT by the OLL algorithm (Morgado, Dodaro and Marques-Silva, 2014), resumable by work.

It raises the lower bound by one unsatisfiable core at a time. It wins where a packing of the sets nearly
attains the optimum, and clause learning must do the rest.
"""

import numpy as np
from pysat.card import ITotalizer

from teachdim.core.bounds import Bounds
from teachdim.core.errors import Stopped
from teachdim.solvers.hitting_set.set_system import SetSystem
from teachdim.solvers.sat import SatSolver

_WORK_PER_PROPAGATION = 50
_WORK_PER_CONFLICT = 1_000
_WORK_PER_ASSUMPTION = 40
_WORK_PER_CALL = 40_000
_WORK_PER_CLAUSE = 1_200


class CoreGuidedSearch:
    """Variable ``column + 1`` is true if the column is chosen."""

    def __init__(self, system: SetSystem) -> None:
        self._system = system
        self._bounds: Bounds[list[int]] = Bounds()
        self._sat = SatSolver()
        self._sat.variable_count = len(system.costs)
        #: The reformulated objective: the cost of each variable, beyond the lower bound.
        self._weights = {column + 1: cost for column, cost in enumerate(system.costs.tolist()) if cost}
        #: For each variable that says "more than k inputs are true": the totalizer, k and the weight.
        self._sums: dict[int, tuple[ITotalizer, int, int]] = {}
        self._is_encoded = False
        self._remaining_work = 0

    @property
    def lower(self) -> int:
        return self._bounds.lower

    def tighten_bounds(self, cutoff: int, work_limit: int) -> Bounds[list[int]]:
        """Extract cores until the bounds meet, the lower one reaches ``cutoff``, or the work is done."""
        self._remaining_work += work_limit
        try:
            if not self._is_encoded:
                self._encode_system()
            while self._bounds.lower < min(cutoff, self._bounds.upper) and self._remaining_work > 0:
                self._extract_core()
        except Stopped:
            pass  # the bounds hold, and a stopped portfolio never resumes
        return self._bounds

    def _encode_system(self) -> None:
        """Add the sets, and take a greedy packing of them as the first cores, which need no SAT call."""
        system = self._system
        sizes = system.set_columns.sizes
        conflict_counts = system.set_columns.sum_values(system.column_sets.sizes)
        for set_index in np.lexsort((conflict_counts, sizes / system.demands)).tolist():
            variables = (system.set_columns.get_members(set_index) + 1).tolist()
            demand = system.demands.item(set_index)
            if demand == 1:
                self._sat.add_clause(variables)
            else:
                self._sat.add_at_most(len(variables) - demand, [-variable for variable in variables])
            if all(variable in self._weights for variable in variables):
                self._relax_core(variables, demand)
        self._is_encoded = True

    def _extract_core(self) -> None:
        sat = self._sat
        previous_work = self._count_sat_work()
        # The limit is in conflicts, whose work grows with the formula.
        work_per_conflict = (previous_work + 10 * _WORK_PER_CONFLICT) // (sat.conflict_count + 1)
        assumptions = [-variable for variable in self._weights]
        is_satisfiable = sat.check_satisfiability(assumptions, self._remaining_work // work_per_conflict)
        self._remaining_work -= self._count_sat_work() - previous_work
        self._remaining_work -= _WORK_PER_CALL + _WORK_PER_ASSUMPTION * len(assumptions)
        if is_satisfiable:
            columns = [column for column in range(len(self._system.costs)) if sat.get_model_value(column + 1)]
            self._bounds.update_incumbent(self._system.compute_cost(columns), columns)
        elif is_satisfiable is not None:
            self._relax_core([-literal for literal in sat.get_core()], 1)

    def _count_sat_work(self) -> int:
        sat = self._sat
        return _WORK_PER_CONFLICT * sat.conflict_count + _WORK_PER_PROPAGATION * sat.propagation_count

    def _relax_core(self, variables: list[int], demand: int) -> None:
        """Reformulate the objective, given that at least ``demand`` of ``variables`` are true."""
        weight = min(self._weights[variable] for variable in variables)
        self._bounds.lower += demand * weight
        for variable in variables:
            self._weights[variable] -= weight
            if self._weights[variable] == 0:
                del self._weights[variable]
            if variable in self._sums:
                totalizer, count, sum_weight = self._sums.pop(variable)
                self._add_sum_variable(totalizer, count + 1, sum_weight)
        if demand < len(variables):
            totalizer = ITotalizer(variables, ubound=demand, top_id=self._sat.variable_count)
            self._add_sum_variable(totalizer, demand, weight)

    def _add_sum_variable(self, totalizer: ITotalizer, count: int, weight: int) -> None:
        """Charge ``weight`` if more than ``count`` of the totalizer's inputs are true."""
        if count >= len(totalizer.lits):
            return
        totalizer.increase(ubound=count, top_id=self._sat.variable_count)
        self._sat.variable_count = max(self._sat.variable_count, totalizer.top_id)
        for clause in totalizer.cnf.clauses:
            self._sat.add_clause(clause)
        self._remaining_work -= _WORK_PER_CLAUSE * len(totalizer.cnf.clauses)
        totalizer.cnf.clauses.clear()
        self._weights[totalizer.rhs[count]] = weight
        self._sums[totalizer.rhs[count]] = (totalizer, count, weight)
