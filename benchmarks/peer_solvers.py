"""Solves one hitting set with a general solver on one thread: python peer_solvers.py SOLVER FILE TIMEOUT

It prints the bounds and the seconds as JSON. The time excludes imports and building the model. Each solver
gets its own process, because highspy and OR-Tools cannot share one.
"""

import json
import sys
import time
from math import ceil, inf
from threading import Timer

import numpy as np


def prepare_highs(sets, costs, timeout):
    import highspy

    solver = highspy.Highs()
    for option, value in {
        "output_flag": False,
        "threads": 1,
        "time_limit": timeout,
        "mip_rel_gap": 0.0,
    }.items():
        solver.setOptionValue(option, value)
    columns = np.arange(len(costs), dtype=np.int32)
    solver.addVars(len(costs), np.zeros(len(costs)), np.ones(len(costs)))
    solver.changeColsCost(len(costs), columns, np.array(costs, float))
    solver.changeColsIntegrality(len(costs), columns, np.ones(len(costs), np.uint8))
    for members in sets:
        solver.addRow(1, inf, len(members), np.array(members, np.int32), np.ones(len(members)))

    def solve_model():
        solver.run()
        return solver.getInfo().mip_dual_bound, solver.getInfo().objective_function_value

    return solve_model


def prepare_scip(sets, costs, timeout):
    from pyscipopt import Model, quicksum

    model = Model()
    model.hideOutput()
    chosen = [model.addVar(vtype="B", obj=cost) for cost in costs]
    for members in sets:
        model.addCons(quicksum(chosen[column] for column in members) >= 1)

    def solve_model():
        model.setParam("limits/time", timeout)
        model.optimize()
        return model.getDualbound(), model.getPrimalbound()

    return solve_model


def prepare_cp_sat(sets, costs, timeout):
    from ortools.sat.python import cp_model

    model = cp_model.CpModel()
    chosen = [model.new_bool_var("") for _ in costs]
    for members in sets:
        model.proto.constraints.add().bool_or.literals.extend(members)
    model.minimize(cp_model.LinearExpr.weighted_sum(chosen, costs))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.linearization_level = 2
    solver.parameters.max_time_in_seconds = timeout

    def solve_model():
        has_solution = solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
        return solver.best_objective_bound, solver.objective_value if has_solution else inf

    return solve_model


def prepare_rc2(sets, costs, timeout):
    from pysat.examples.rc2 import RC2, RC2Stratified
    from pysat.formula import WCNF

    formula = WCNF()
    formula.extend([column + 1 for column in members] for members in sets)
    for column, cost in enumerate(costs):
        formula.append([-column - 1], weight=cost)
    solver = (RC2Stratified if len(set(costs)) > 1 else RC2)(formula, adapt=True, exhaust=True, minz=True)

    def solve_model():
        timer = Timer(timeout, solver.interrupt)
        timer.start()
        model = solver.compute(expect_interrupt=True)
        timer.cancel()
        return solver.cost, inf if model is None else solver.cost

    return solve_model


SOLVERS = {"HiGHS": prepare_highs, "SCIP": prepare_scip, "CP-SAT": prepare_cp_sat, "RC2": prepare_rc2}


def main(name, path, timeout):
    arrays = np.load(path)
    sets = [np.flatnonzero(row).tolist() for row in arrays["sets"]]
    solve_model = SOLVERS[name](sets, arrays["costs"].tolist(), float(timeout))
    start_time = time.perf_counter()
    lower, upper = solve_model()
    seconds = time.perf_counter() - start_time
    upper = round(upper) if upper < 1e19 else inf  # SCIP's infinity is 1e20
    print(json.dumps({"lower": ceil(max(lower, 0) - 1e-6), "upper": upper, "seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
