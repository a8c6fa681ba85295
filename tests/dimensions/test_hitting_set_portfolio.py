"""Each strategy of the hitting-set portfolio against brute force, and their combination on many threads."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import teachdim as td
from teachdim.runtime.budget import Budget
from teachdim.solvers.hitting_set import teaching_set_solver
from teachdim.solvers.hitting_set.branching import BranchQueue, split_search_tree
from teachdim.solvers.hitting_set.core_guided import CoreGuidedSearch
from teachdim.solvers.hitting_set.integer_program import solve_with_cp_sat
from teachdim.solvers.hitting_set.linear_program import compute_dual_bound, solve_relaxation
from teachdim.solvers.hitting_set.local_search import RowWeightingSearch
from teachdim.solvers.hitting_set.open_costs import get_open_costs
from teachdim.solvers.hitting_set.portfolio import SystemSolver
from teachdim.solvers.hitting_set.reductions import reduce_system
from teachdim.solvers.hitting_set.set_system import SetSystem, add_clique_cuts
from teachdim.solvers.hitting_set.settings import HittingSetSettings
from teachdim.solvers.hitting_set.subset_search import SubsetSearch
from teachdim.solvers.hitting_set.swap_search import SwapSearch, SwapTable
from teachdim.solvers.hitting_set.target_bounds import TeachingProblem
from teachdim.solvers.hitting_set.vertex_cover import Graph, VertexCoverQueue
from teachdim.solvers.status import INFINITE_COST

#: Every strategy runs from the first round, which is too short for any of them to finish.
EAGER_SETTINGS = HittingSetSettings(
    deep_work_limit=0,
    min_deep_set_size=0,
    min_deep_columns=0,
    min_relaxation_work=0,
    core_guided_work_per_cell=0,
    min_cp_sat_work=0,
    min_split_work=1,
    min_branch_count=6,
    queue_count=3,
    max_kept_fraction=0.99,
)
COST_CHOICES = [[1], [0, 1, 2, 3], list(range(1, 30)), [2**35 + 1, 2**35 + 2, 2**36 - 1, 1]]


def generate_system(seed, column_count, set_count, max_size, max_demand=1, cost_choices=(1,)):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, max_size + 1, set_count)
    sets = rng.random((set_count, column_count)).argsort(axis=1) < sizes[:, None]
    demands = np.minimum(rng.integers(1, max_demand + 1, set_count), sets.sum(axis=1))
    return SetSystem.from_matrix(sets, demands, rng.choice(cost_choices, column_count))


small_systems = st.builds(
    generate_system,
    seed=st.integers(0, 10**6),
    column_count=st.sampled_from([12, 9, 4]),
    set_count=st.sampled_from([20, 35, 8, 1]),
    max_size=st.integers(2, 5),
    max_demand=st.sampled_from([1, 1, 2, 3]),
    cost_choices=st.sampled_from(COST_CHOICES),
)


def list_solutions(system):
    """Return ``[solution, column]`` and the solutions' costs, by brute force."""
    subsets = np.arange(2 ** len(system.costs))[:, None] >> np.arange(len(system.costs)) & 1
    solutions = subsets[(subsets @ system.to_matrix().T >= system.demands).all(axis=1)]
    return solutions, solutions @ system.costs


def compute_optimum(system):
    return int(list_solutions(system)[1].min())


def assert_feasible(system, bounds):
    assert (system.to_matrix()[:, bounds.incumbent].sum(axis=1) >= system.demands).all()
    assert system.costs[bounds.incumbent].sum() == bounds.upper


def solve_system(system, settings, open_costs=range(INFINITE_COST), threads=1):
    """Return the bounds after each round."""
    with Budget(threads=threads):
        solver = SystemSolver(system, settings)
        history = [solver.run_round(open_costs, 1)]
        while get_open_costs(history[-1], open_costs):
            history.append(solver.run_round(open_costs, 8 ** len(history)))
    return history


@given(small_systems, st.sampled_from([10**6, 100, 0]))
def test_reductions_keep_the_optimum(system, work_limit):
    forced, components = reduce_system(system, work_limit)
    chosen = list(forced)
    for component in components:
        solutions, costs = list_solutions(component.system)
        chosen += component.columns[solutions[costs.argmin()] == 1].tolist()
    assert (system.count_hits(chosen) >= system.demands).all()
    assert system.compute_cost(chosen) == compute_optimum(system)


def test_disjoint_cycles_become_components():
    cycle = np.eye(5, dtype=bool) | np.roll(np.eye(5, dtype=bool), 1, axis=1)
    system = SetSystem.from_matrix(np.kron(cycle, np.eye(3, dtype=bool)), np.ones(15, int), np.ones(15, int))
    columns = sorted(component.columns.tolist() for component in reduce_system(system, 10**6).components)
    assert columns == [list(range(start, 15, 3)) for start in range(3)]


@given(small_systems)
def test_clique_cuts_keep_every_solution(system):
    assert np.array_equal(list_solutions(add_clique_cuts(system))[0], list_solutions(system)[0])


@given(small_systems, st.booleans())
def test_local_search_reaches_the_optimum_of_small_systems(system, adds_first):
    optimum = compute_optimum(system)
    search = RowWeightingSearch(system, [], adds_first=adds_first)
    bounds = search.find_solution(range(optimum, INFINITE_COST), 10**6)
    assert_feasible(system, bounds)
    assert bounds.upper == optimum


@given(small_systems, st.sampled_from([1_000, 2]), st.randoms())
def test_dual_bounds_hold_for_any_duals(system, iteration_limit, random):
    solutions, costs = list_solutions(system)
    noise = [random.choice([0, -1, 0.3, 1e300, np.nan]) for _ in system.demands]
    for bound in (solve_relaxation(system, iteration_limit)[0], compute_dual_bound(system, np.array(noise))):
        assert bound.lower <= costs.min()
        optimal_columns = np.flatnonzero(solutions[costs == costs.min()].any(axis=0))
        assert np.isin(optimal_columns, bound.find_usable_columns(int(costs.min()))).all()


@pytest.mark.parametrize(("length", "expected"), [(7, 11), (601, 902)], ids=["simplex", "pdlp"])
def test_relaxation_of_an_odd_cycle_rounds_up(length, expected):
    cycle = np.eye(length, dtype=bool) | np.roll(np.eye(length, dtype=bool), 1, axis=1)
    system = SetSystem.from_matrix(cycle, np.ones(length, int), np.full(length, 3))
    bound, is_converged = solve_relaxation(system, 999)
    assert is_converged and bound.lower == expected


@given(small_systems)
def test_core_guided_search_matches_brute_force(system):
    bounds = CoreGuidedSearch(add_clique_cuts(system)).tighten_bounds(INFINITE_COST, 10**10)
    assert_feasible(system, bounds)
    assert bounds.lower == bounds.upper == compute_optimum(system)


@given(small_systems, st.sampled_from(["branch_and_bound", "core_guided", "cp_sat"]), st.integers(-2, 1))
def test_portfolio_bounds_are_true_in_every_round(system, strategy, offset):
    optimum = compute_optimum(system)
    open_costs = range(optimum + offset, optimum + offset + 1) if offset < 1 else range(INFINITE_COST)
    settings = replace(EAGER_SETTINGS, exact_strategies=(strategy,), work_per_cp_sat_second=1_000)
    for bounds in solve_system(system, settings, open_costs):
        assert_feasible(system, bounds)
        assert bounds.lower <= optimum <= bounds.upper


@pytest.mark.parametrize("seed", range(6))
def test_paused_and_pickled_queue_finds_the_optimum(seed):
    system = generate_system(seed, 44, 160, 5, 1 + seed % 2, range(20, 30))
    problem = TeachingProblem.from_sets(system.to_matrix(), system.demands, system.costs)
    queue = BranchQueue(problem, 0, split_search_tree(system, EAGER_SETTINGS))
    upper = INFINITE_COST // 2**20
    while not queue.is_exhausted:
        upper = queue.find_solution(range(upper), 50_000).upper
        queue = pickle.loads(pickle.dumps(queue))
    assert upper == solve_system(system, HittingSetSettings())[-1].upper


@pytest.mark.parametrize("seed", range(30))
def test_vertex_cover_queues_decide_the_optimum(seed):
    column_count = 12 if seed < 15 else 70
    system = generate_system(seed, column_count, column_count * (1 + seed % 5), 2)
    optimum = compute_optimum(system) if seed < 15 else solve_with_cp_sat(system, range(99), 99).upper
    graph = Graph.from_system(system)

    def find_covers(cost):
        for index in range(3):
            queue = VertexCoverQueue(graph, index, 3)
            bounds = queue.find_solution(range(cost + 1), 1)
            while bounds.incumbent is None and not queue.is_exhausted:
                bounds = queue.find_solution(range(cost + 1), 500)
            if bounds.incumbent is not None:
                assert_feasible(system, bounds)
                yield bounds.upper

    assert set(find_covers(optimum)) == {optimum}
    assert not list(find_covers(optimum - 1))


@pytest.mark.parametrize("seed", range(4))
def test_every_round_is_independent_of_the_thread_count(seed):
    system = generate_system(seed, 60, 200, 2 + seed, cost_choices=COST_CHOICES[seed % 2 * 2])
    assert solve_system(system, EAGER_SETTINGS) == solve_system(system, EAGER_SETTINGS, threads=3)


@pytest.mark.parametrize("has_outcomes", [False, True])
def test_swap_search_finds_a_planted_panel(has_outcomes):
    rng = np.random.default_rng(0)
    cells = rng.integers(2, size=(32, 30))
    cells[:, 10:15] = np.arange(32)[:, None] >> np.arange(5) & 1
    outcomes = cells[:, 10] ^ cells[:, 11] ^ cells[:, 12] if has_outcomes else np.empty(0, int)
    start = [column for column in range(30) if column != 10]
    search = SwapSearch(SwapTable.from_cells(cells, outcomes), [10], start, seed=0)
    expected = [11, 12] if has_outcomes else [11, 12, 13, 14]
    assert search.find_solution(range(len(expected), 30), 10**8).incumbent == expected


@pytest.mark.parametrize("seed", range(6))
def test_panel_portfolio_agrees_with_the_plain_search_on_any_thread_count(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    unknown = 0.03 * (seed % 3 == 1)
    table = td.HypothesisClass.from_codes(rng.choice([-1, 0, 1], (30, 24), p=[unknown, 0.7 - unknown, 0.3]))
    costs = dict(zip(table.instances, rng.integers(1, 9, 24).tolist(), strict=True))
    options = {"costs": costs if seed % 3 == 2 else None, "require": ["x1"] * (seed % 2)}
    expected = td.panel(table, **options).value
    # The pool is not seeded, and is so small that it evicts sets.
    settings = HittingSetSettings(
        full_work_limit=0, portfolio_work=10_000, max_scanned_pair_cells=0, max_pool_cells=0
    )
    monkeypatch.setattr("teachdim.solvers.hitting_set.panel_solver._MIN_POOL_CAPACITY", 32)
    monkeypatch.setattr("teachdim.solvers.hitting_set.panel_solver._POOL_CAPACITY_STEP", 16)
    monkeypatch.setattr(teaching_set_solver, "DEFAULT_SETTINGS", settings)
    answers = [td.panel(table, threads=threads, **options) for threads in (1, 3)]
    assert answers[0].value == expected
    assert answers[0].witness == answers[1].witness
    td.verify(answers[0])


@pytest.mark.parametrize("seed", range(4))
def test_seeded_pool_agrees_with_the_plain_search_on_any_thread_count(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    unknown = 0.05 * (seed == 1)
    table = td.HypothesisClass.from_codes(rng.choice([-1, 0, 1], (50, 24), p=[unknown, 0.6 - unknown, 0.4]))
    if seed == 2:
        table = replace(table, outcomes=tuple(rng.choice(list("abc"), len(table)).tolist()))
    options = {"costs": {"x2": 3, "x3": 2}, "margin": 2, "require": ["x1"]} if seed == 3 else {}
    monkeypatch.setattr(teaching_set_solver, "DEFAULT_SETTINGS", HittingSetSettings(max_scanned_pair_cells=0))
    expected = td.panel(table, **options).value
    monkeypatch.setattr(teaching_set_solver, "DEFAULT_SETTINGS", HittingSetSettings(full_work_limit=0))
    answers = [td.panel(table, threads=threads, **options) for threads in (1, 3)]
    assert answers[0].value == expected
    assert answers[0].witness == answers[1].witness
    td.verify(answers[0])


@pytest.mark.parametrize("margin", [1, 2])
def test_subset_search_reaches_the_optimum_with_a_third_of_the_cells(margin):
    sets = np.random.default_rng(0).random((150, 12)) < 0.6
    sets[0] = np.arange(12) == 0  # smaller than the margin of 2
    system = SetSystem.from_matrix(sets, np.minimum(sets.sum(axis=1), margin), np.arange(12) % 3 + 1)
    optimum = list_solutions(system)[1].min()
    solver = teaching_set_solver.TeachingSetSolver.from_sets(sets, system.costs, margin)
    search = SubsetSearch(solver.problem, 0, max_cells=system.cell_count // 3)
    bounds = search.find_solution(range(optimum, 25), list(range(12)), 10**8)
    assert_feasible(system, bounds)
    assert bounds.upper == optimum


def test_counting_bound_holds_with_unknown_cells(monkeypatch):
    monkeypatch.setattr("teachdim.dimensions.panel.PanelSolver.run_strategies", lambda _: None)
    cells = np.random.default_rng(0).choice([-1, 0, 1], (300, 400), p=[0.005, 0.5, 0.495])
    cells[0] = -1  # inseparable from every row
    assert td.panel(td.HypothesisClass.from_codes(cells)).lower == 9
