"""Teaching sets, td, rtd and panels against brute force, on each code path of the solvers."""

import pickle
from dataclasses import replace
from fractions import Fraction
from math import inf

import naive
import numpy as np
import pytest
from classes import draw_class, from_words, make_random_class, to_sparse
from hypothesis import assume, given
from hypothesis import strategies as st

import teachdim as td
from teachdim.dimensions import solver_setup
from teachdim.solvers.hitting_set import hard_target, peeling, teaching_set_solver
from teachdim.solvers.hitting_set.settings import HittingSetSettings
from teachdim.solvers.hitting_set.target_bounds import SearchLimits

any_class = draw_class(12, 6) | draw_class(12, 6, unknown=True) | draw_class(12, 5, values=3, unknown=True)

#: Every target that the greedy set does not solve becomes a hard target.
PORTFOLIO_SETTINGS = HittingSetSettings(initial_work_limit=0, full_work_limit=0, deep_work_limit=0)
#: No set is listed, so branch and bound runs on the table itself.
BRANCHING_SETTINGS = replace(PORTFOLIO_SETTINGS, max_listed_cells=0, min_split_work=0, min_branch_count=4)


def set_default_settings(monkeypatch, settings):
    """The public functions take no settings, so tests that use them replace the default."""
    monkeypatch.setattr(teaching_set_solver, "DEFAULT_SETTINGS", settings)


def select_cp_sat(monkeypatch):
    settings = replace(
        PORTFOLIO_SETTINGS,
        exact_strategies=("cp_sat",),
        min_deep_set_size=0,
        min_deep_columns=0,
        min_cp_sat_work=0,
        work_per_cp_sat_second=1_000,
    )
    set_default_settings(monkeypatch, settings)


@pytest.fixture(params=["kernel", "branches", "portfolio", "sparse"])
def prepare_class(request, monkeypatch):
    """Force one code path even on easy problems, and return a function that converts a class for it."""
    if request.param == "branches":
        set_default_settings(monkeypatch, BRANCHING_SETTINGS)
    if request.param == "portfolio":
        set_default_settings(monkeypatch, PORTFOLIO_SETTINGS)
    if request.param != "sparse":
        return lambda hypotheses: hypotheses
    monkeypatch.setattr(solver_setup, "_MAX_EXPANDED_CELLS", 0)
    return lambda hypotheses: hypotheses if hypotheses.has_unknown_cells else to_sparse(hypotheses)


@st.composite
def draw_class_with_options(draw):
    hypotheses = draw(any_class)
    if draw(st.booleans()):
        outcomes = tuple(draw(st.sampled_from("abc")) for _ in hypotheses.names)
        hypotheses = replace(hypotheses, outcomes=outcomes)
    column = st.sampled_from(hypotheses.instances)
    cost = st.sampled_from([0, 1, 2, 3, 7, 10**10, Fraction(1, 2)])
    options = {"margin": draw(st.integers(1, 3)), "require": draw(st.lists(column, max_size=1))}
    return hypotheses, options | {"costs": draw(st.dictionaries(column, cost))}


def find_optimal_sets(hypotheses, sets, options, required):
    named = [{hypotheses.instances[column] for column in columns} for columns in sets]
    costs = {frozenset(names): sum(options["costs"].get(name, 1) for name in names) for names in named}
    optimum = min(cost for names, cost in costs.items() if names >= required)
    return optimum, {names for names, cost in costs.items() if cost == optimum and names >= required}


def assert_optimal(answer, optimum, optimal, options):
    witnesses = [frozenset(witness) for witness in (answer.witness, *answer.alternatives)]
    assert answer.value == optimum
    assert len(set(witnesses)) == len(witnesses) and set(witnesses) <= optimal
    if 0 not in options["costs"].values():  # free columns could pad any set
        assert len(witnesses) == min(4, len(optimal))


@given(draw_class_with_options())
def test_teaching_sets_match_brute_force(prepare_class, problem):
    hypotheses, options = problem
    answers = td.teaching_sets(prepare_class(hypotheses), alternatives=3, **options)
    for row, answer in enumerate(answers.values()):
        sets = naive.list_teaching_sets(hypotheses, row, margin=options["margin"])
        required = {column for column in options["require"] if hypotheses[answer.name][column]}
        assert_optimal(answer, *find_optimal_sets(hypotheses, sets, options, required), options)
    td.verify(answers)


@given(draw_class_with_options())
def test_panels_match_brute_force(prepare_class, problem):
    hypotheses, options = problem
    answer = td.panel(prepare_class(hypotheses), alternatives=3, **options)
    sets = naive.list_panels(hypotheses, options["margin"])
    assert_optimal(answer, *find_optimal_sets(hypotheses, sets, options, set(options["require"])), options)
    td.verify(answer)


@given(draw_class(12, 6), st.booleans(), st.randoms())
def test_higher_ranked_rows_are_exempt(prepare_class, hypotheses, positive, random):
    ranks = [random.randrange(3) for _ in hypotheses.names]
    answers = td.teaching_sets(prepare_class(hypotheses), ranks=ranks, positive=positive)
    for row, answer in enumerate(answers.values()):
        competitors = [other for other, rank in enumerate(ranks) if rank <= ranks[row]]
        assert get_value(answer) == naive.compute_teaching_size(
            hypotheses, row, competitors, positive=positive
        )
    td.verify(answers)


@given(any_class, st.booleans())
def test_td_and_rtd_match_brute_force(prepare_class, hypotheses, positive):
    assume(not positive or len(hypotheses.values[0]) == 2)
    answers = td.dims(prepare_class(hypotheses), ["td", "rtd"], positive=positive)
    assert get_value(answers["td"]) == naive.compute_td(hypotheses, positive)
    assert get_value(answers["rtd"]) == naive.compute_rtd(hypotheses, positive)
    td.verify(answers)


@given(any_class, st.booleans(), st.integers(1, 4))
def test_rtd_with_a_sampled_cutoff_matches_brute_force(monkeypatch, hypotheses, positive, sample_size):
    settings = HittingSetSettings(min_rows_for_sampling=0, peeling_sample_size=sample_size)
    set_default_settings(monkeypatch, settings)
    positive &= all(len(values) == 2 for values in hypotheses.values)
    answer = td.recursive_teaching_dimension(hypotheses, positive=positive)
    assert get_value(answer) == naive.compute_rtd(hypotheses, positive)
    td.verify(answer)


def get_value(answer):
    return inf if answer.status == "impossible" else answer.value


@pytest.mark.parametrize("shape", [(300, 20, 0.5), (150, 70, 0.3), (90, 140, 0.08), (400, 66, 0.1)])
@pytest.mark.parametrize(
    "options", [{}, {"margin": 2}, {"costs": {f"x{n}": n % 5 + 2 for n in range(1, 21)}}]
)
def test_kernel_matches_cp_sat_on_multiword_bitsets(shape, options, monkeypatch):
    hypotheses = make_random_class(*shape)
    kernel_answer = td.teaching_set(hypotheses, "h1", **options)
    select_cp_sat(monkeypatch)
    assert kernel_answer.value == td.teaching_set(hypotheses, "h1", **options).value
    td.verify(kernel_answer)


@pytest.mark.parametrize("seed", range(24))
def test_deep_searches_agree_with_cp_sat(seed, monkeypatch):
    """The Lagrangian bound applies from ten columns per set, which is too many for brute force."""
    rng = np.random.default_rng(seed)
    cells = rng.random((rng.integers(40, 90), rng.integers(30, 70))).argsort(axis=1) < rng.integers(2, 4)
    hypotheses = td.load(np.vstack([np.zeros_like(cells[0]), cells]))
    costs = dict(zip(hypotheses.instances, rng.integers(0, 9, cells.shape[1]).tolist(), strict=True))
    options = {"margin": 1 + seed % 2, "costs": costs if seed % 3 == 0 else None}
    kernel_answer = td.teaching_set(hypotheses, "h1", **options)
    set_default_settings(monkeypatch, replace(PORTFOLIO_SETTINGS, portfolio_work=400))
    portfolio_answer = td.teaching_set(hypotheses, "h1", **options)
    select_cp_sat(monkeypatch)
    assert kernel_answer.value == portfolio_answer.value == td.teaching_set(hypotheses, "h1", **options).upper
    assert td.verify(kernel_answer).proved == td.verify(portfolio_answer).proved


def test_a_sparse_cover_with_a_large_optimum_is_exact():
    cycles = [[9 * cycle + step, 9 * cycle + (step + 1) % 9] for cycle in range(12) for step in range(9)]
    cells = np.zeros((len(cycles) + 1, 108), int)
    np.put_along_axis(cells[1:], np.array(cycles), 1, axis=1)
    assert td.teaching_set(td.HypothesisClass.from_codes(cells), "h1").value == 12 * 5


def test_inseparable_rows_are_listed_and_not_merged():
    answers = td.teaching_sets(from_words("00 0? 01 11"))
    assert list(answers.question.inseparable) == [("h1", "h2"), ("h2", "h3")]
    assert dict(answers["h2"].witness) == {"x1": "no"}


@pytest.mark.parametrize("unknown", [0, 0.05, 0.4])
@pytest.mark.parametrize("columns", [9, 70])
def test_inseparable_pairs_match_the_definition(unknown, columns):
    rng = np.random.default_rng(columns)
    cells = rng.integers(3, size=(300, columns))[rng.integers(300, size=400)]
    cells[rng.random(cells.shape) < unknown] = -1
    outcomes = tuple(rng.choice(list("abc"), len(cells)))
    hypotheses = td.HypothesisClass.from_codes(cells, values=[list("pqr")] * columns, outcomes=outcomes)
    cells = hypotheses.labels.codes
    outcomes = np.array(hypotheses.outcomes)
    is_inseparable = ((cells[:, None] == cells) | (np.minimum(cells[:, None], cells) < 0)).all(axis=2)
    pairs = np.array(hypotheses.names)[np.argwhere(np.triu(is_inseparable & (outcomes[:, None] != outcomes)))]
    assert list(map(list, td.teaching_sets(hypotheses).question.inseparable)) == pairs.tolist() != []


def test_merged_name_resolves_to_its_row():
    assert repr(td.teaching_set(from_words("01 10 01"), "h3")) == "h1 = h3: x1 = no"


@given(draw_class(40, 7) | draw_class(40, 5, values=4))
def test_stopped_rtd_is_at_most_log2_row_count(monkeypatch, hypotheses):
    monkeypatch.setattr(peeling.RowPeeler, "_run_pass", lambda *_, **__: False)
    answer = td.recursive_teaching_dimension(hypotheses, time_limit=0)
    assert 2**answer.upper <= len(hypotheses)
    td.verify(answer)


def test_hard_target_task_survives_pickling():
    hypotheses = make_random_class(40, 10)
    expected = naive.compute_teaching_size(hypotheses, 0, range(len(hypotheses)))
    solver = teaching_set_solver.TeachingSetSolver(hypotheses.labels.codes)
    target_task = hard_target.HardTargetTask(
        problem=solver.problem,
        target=0,
        limits=SearchLimits(work_limit=0),
        initial_bounds=solver.get_bounds(0),
        settings=solver.settings,
    )
    bounds = pickle.loads(pickle.dumps(target_task))()
    assert bounds.lower == bounds.upper == len(bounds.incumbent) == expected


def test_long_witness_is_followed_by_the_value():
    lines = list(td.dims("thresholds:n=30", "td").iter_lines())
    assert (lines[0], lines[-1], len(lines)) == ("td: 2", "td: 2", 33)
    assert list(td.dims("thresholds:n=3", "td").iter_lines()).count("td: 2") == 1


def test_outcomes_that_differ_in_a_trailing_null_are_distinct():
    hypotheses = td.HypothesisClass.from_codes([[0], [1]], outcomes=["a", "a\0"])
    assert td.panel(hypotheses).value == 1
