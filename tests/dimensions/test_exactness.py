"""Answers do not depend on hash collisions or on floating-point rounding."""

from itertools import product

import numpy as np
import pytest

import teachdim as td
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.runtime.budget import Budget
from teachdim.solvers.decision_tree.solver import TreeSettings, TreeSolver
from teachdim.solvers.hitting_set.integer_program import solve_with_cp_sat
from teachdim.solvers.hitting_set.set_system import SetSystem
from teachdim.solvers.status import INFINITE_COST


@pytest.mark.parametrize("function", ["key", "littlestone_dimension"])
@pytest.mark.parametrize("branches_per_entry", [1, 8])
@pytest.mark.parametrize("digest_mask", [0, 15])
def test_tree_search_survives_digest_collisions(monkeypatch, function, branches_per_entry, digest_mask):
    generator = np.random.default_rng(0)
    solve = getattr(td, function)
    tables = [
        HypothesisClass.from_codes(generator.choice([-1, 0, 1], (40, 10), p=[unknown, 0.7 - unknown, 0.3]))
        for unknown in [0, 0.1] * 10
    ]
    expected = [solve(table).value for table in tables]
    initialize = TreeSolver.__init__
    # With a low node limit the transposition table grows, and its ring buffer wraps around.
    small_table_settings = TreeSettings(initial_node_limit=4, branches_per_entry=branches_per_entry)

    def initialize_with_collisions(solver, table, *arguments, **_):
        table.row_hashes[:] &= digest_mask
        initialize(solver, table, *arguments, settings=small_table_settings)

    monkeypatch.setattr(TreeSolver, "__init__", initialize_with_collisions)
    answers = list(map(solve, tables))
    assert [answer.value for answer in answers] == expected
    assert all(td.verify(answer).proved for answer in answers)


def generate_cover_problem(seed):
    """Return sets, costs that sum to nearly 2^40, and the optimum by brute force."""
    generator = np.random.default_rng(seed)
    column_count = int(generator.integers(4, 11))
    sets = generator.random((2 * column_count, column_count)) < 0.4
    sets = sets[sets.any(axis=1)]
    costs = generator.integers(2**36, 2**40 // column_count, column_count)
    subsets = np.array(list(product([0, 1], repeat=column_count)))
    return sets, costs, int((subsets[(subsets @ sets.T).all(axis=1)] @ costs).min())


def test_cp_sat_lower_bound_is_exact_at_large_costs():
    for seed in [*range(30), 186, 450, 677, 998]:  # on the last four, the float bound rounds up too far
        sets, costs, expected = generate_cover_problem(seed)
        system = SetSystem.from_matrix(sets, np.ones(len(sets), int), costs)
        with Budget():
            bounds = solve_with_cp_sat(system, range(INFINITE_COST), 10)
        assert bounds.lower == bounds.upper == costs[bounds.incumbent].sum() == expected, seed


def test_lagrangian_bound_is_exact_at_large_costs():
    for seed in range(100):
        sets, costs, expected = generate_cover_problem(seed)
        table = HypothesisClass.from_codes(np.vstack([np.zeros_like(sets[0]), sets]))
        cost_by_name = dict(zip(table.instances, costs, strict=True))
        assert td.teaching_set(table, "h1", costs=cost_by_name).value == expected, seed


def test_reason_distinguishes_margin_from_positive_examples():
    table = HypothesisClass.from_codes([[1, 0], [0, 1], [0, 0]])
    assert td.teaching_set(table, "h1", positive=True).value == 1
    answers = td.teaching_sets(table, positive=True, margin=2)
    assert answers["h1"].status == answers["h3"].status == "impossible"
    assert answers["h1"].reason.endswith("rule out the other rows, but not with a margin of 2.")
    assert answers["h3"].reason == "Yes-labelled examples do not rule out the other rows."
