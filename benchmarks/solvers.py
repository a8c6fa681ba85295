"""The general solvers that a user would otherwise pick, each computing one minimum teaching set."""

from threading import Timer

import numpy as np
from ortools.sat.python import cp_model
from pysat.examples.hitman import Hitman


def list_difference_sets(hypotheses, target):
    cells = hypotheses.labels.codes
    return [np.flatnonzero(row).tolist() for row in np.delete(cells != cells[target], target, axis=0)]


def solve_with_cp_sat(sets, column_count, seconds, linearization=1):
    """Return the optimum, or None on a timeout."""
    model = cp_model.CpModel()
    chosen = [model.new_bool_var("") for _ in range(column_count)]
    for members in sets:
        model.add_bool_or([chosen[column] for column in members])
    model.minimize(sum(chosen))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.linearization_level = linearization
    solver.parameters.max_time_in_seconds = seconds
    return round(solver.objective_value) if solver.solve(model) == cp_model.OPTIMAL else None


def solve_with_hitman(sets, seconds):
    """Return the optimum, or None on a timeout."""
    with Hitman(bootstrap_with=sets, htype="sorted") as solver:
        timer = Timer(seconds, solver.oracle.interrupt)
        timer.start()
        model = solver.oracle.compute(expect_interrupt=True)
        timer.cancel()
        return None if model is None else solver.oracle.cost
