"""The tree search gives the same optimal tree on any number of threads."""

import pickle

import numpy as np
import pytest
from classes import make_random_class

from teachdim.runtime.budget import Budget
from teachdim.runtime.offloading import ProcessCache
from teachdim.solvers.decision_tree.branches import build_branch_table, create_key_data
from teachdim.solvers.decision_tree.solver import TreeSolver
from teachdim.solvers.decision_tree.tasks import RootColumnTask, TreeProblem, TreeSettings
from teachdim.solvers.status import EXHAUSTED, INFINITE_COST


def build_table(hypotheses):
    return build_branch_table(hypotheses.labels.codes, map(len, hypotheses.values), with_unknown=True)


def solve_variant(hypotheses, variant, settings, threads):
    table = build_table(hypotheses)
    costs = np.arange(len(hypotheses.instances)) % 5 + 1 if variant == "costs" else None
    outcomes = np.arange(len(hypotheses)) // 4 if variant == "outcomes" else None
    key = create_key_data(table, np.ones(len(hypotheses), bool), outcomes, costs=costs)
    with Budget(threads=threads):
        if variant == "littlestone":
            solver = TreeSolver(table, None, 7, settings=settings)
        else:
            solver = TreeSolver(table, key, 0, minimize_total=variant == "mean", settings=settings)
        solver.solve()
    assert solver.bounds.lower == solver.bounds.upper
    return solver.bounds.upper, solver.bounds.incumbent.branches.tolist()


@pytest.mark.parametrize("variant", ["littlestone", "key", "outcomes", "costs", "mean"])
@pytest.mark.parametrize("beam_widths", [(), (1, 2)])
@pytest.mark.parametrize("seed", range(2))
def test_tree_is_independent_of_thread_count(variant, beam_widths, seed):
    hypotheses = make_random_class(70, 14, density=0.3, seed=seed)
    settings = TreeSettings(initial_node_limit=16, sequential_rounds=0, beam_widths=beam_widths)
    results = [solve_variant(hypotheses, variant, settings, threads) for threads in (1, 2, 5)]
    assert results[0] == results[1] == results[2]
    assert results[0][0] == solve_variant(hypotheses, variant, TreeSettings(sequential_rounds=99), 1)[0]


def test_root_column_task_is_picklable():
    table = build_table(make_random_class(30, 8))
    problem = TreeProblem(table=table, key=None, minimize_total=False, settings=TreeSettings())
    tasks = [RootColumnTask(depth=depth, column=5, node_limit=INFINITE_COST) for depth in (2, 6)]
    tasks, context = pickle.loads(pickle.dumps((tasks, (problem, ProcessCache()))))
    assert table.branch_columns[tasks[0](*context).branches[1]] == 5
    assert tasks[1](*context) == EXHAUSTED
