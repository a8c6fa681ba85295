"""Two-way couplets, costs, the mean depth, sets of values and thresholds."""

from fractions import Fraction
from functools import cache
from itertools import combinations

import pytest
from classes import draw_class, from_words, make_random_class
from hypothesis import given
from hypothesis import strategies as st

import teachdim as td
from teachdim.core.label_matrix import UNKNOWN
from teachdim.core.value_sets import Intervals, StateSets
from teachdim.dimensions.key import KeyOptions, find_key
from teachdim.dimensions.solver_setup import ColumnOptions
from teachdim.io.serialization import to_document
from teachdim.runtime.budget import Budget
from teachdim.solvers.decision_tree.solver import TreeSettings, TreeSolver

STATE_SETS = StateSets(map(list, ["a", "b", "c", "d", "ab", "bc", "ac", "cd", "abd"]))
INTERVALS = Intervals([(0, 0), (1, 1), (2, 2), (3, 3), (4, 4), (0, 1), (1, 2), (1, 3), (3, 4)])
#: The defaults, and settings that start with each of the two parallel phases.
SETTINGS = st.sampled_from(
    [
        TreeSettings(),
        TreeSettings(initial_node_limit=1, branches_per_entry=1, sequential_rounds=0),
        TreeSettings(initial_node_limit=1, beam_widths=(), sequential_rounds=0, max_entries=1024),
    ]
)
COSTS = st.none() | st.lists(st.sampled_from([0, 1, 2, 7, Fraction(5, 2), 1000]), min_size=6, max_size=6)
OUTCOMES = st.none() | st.text("pqr", min_size=14).map(list)


def create_class(codes, value_sets):
    values = [[f"v{code}" for code in range(len(sets))] for sets in value_sets]
    return td.HypothesisClass.from_codes(codes, values=values, value_sets=dict(enumerate(value_sets)))


@st.composite
def set_valued_classes(draw):
    value_sets = draw(st.lists(st.sampled_from([STATE_SETS, INTERVALS]), min_size=1, max_size=3))
    row = st.tuples(*[st.integers(UNKNOWN, 8)] * len(value_sets))
    return create_class(draw(st.lists(row, min_size=4, max_size=10)), value_sets)


def list_cells(hypotheses, column):
    """Return the set of all states of ``column``, and each row's subset."""
    sets = hypotheses.labels.value_sets.get(column)
    if isinstance(sets, Intervals):
        members = [set(range(int(lower), int(upper) + 1)) for lower, upper in sets.bounds]
    else:
        members = list(map(set, sets.members if sets else zip(hypotheses.values[column])))
    states = set().union(*members)
    return states, [
        states if code == UNKNOWN else members[code] for code in hypotheses.labels.codes[:, column]
    ]


def list_partitions(states, two_way):
    if isinstance(min(states), int):
        groups = [{state for state in states if state <= threshold} for threshold in states]
    elif two_way:
        groups = [set(group) for size in range(len(states)) for group in combinations(states, size)]
    else:
        return [[{state} for state in states]]
    return [[group, states - group] for group in groups]


def compute_naive_value(hypotheses, two_way, costs, is_mean):
    columns = [list_cells(hypotheses, column) for column in range(len(hypotheses.instances))]
    outcomes = hypotheses.outcomes or hypotheses.names
    queries = [
        (cost, [frozenset(row for row, cell in enumerate(cells) if cell & group) for group in partition])
        for cost, (states, cells) in zip(costs, columns, strict=False)
        for partition in list_partitions(states, two_way)
    ]

    def is_conflict(first, second):
        differ = any(cells[first].isdisjoint(cells[second]) for _, cells in columns)
        return differ and outcomes[first] != outcomes[second]

    @cache
    def compute_value(rows):
        if not any(is_conflict(*pair) for pair in combinations(rows, 2)):
            return 0
        splits = [(cost, [rows & branch for branch in branches]) for cost, branches in queries]
        return min(
            cost * len(rows) + sum(map(compute_value, parts))
            if is_mean
            else cost + max(map(compute_value, parts))
            for cost, parts in splits
            if rows not in parts
        )

    return Fraction(compute_value(frozenset(range(len(hypotheses))))) / (len(hypotheses) if is_mean else 1)


def check_against_brute_force(hypotheses, outcomes, two_way, costs, is_mean, settings):
    if outcomes:
        hypotheses = td.HypothesisClass.from_codes(
            hypotheses.labels, values=hypotheses.values, outcomes=outcomes[: len(hypotheses)]
        )
    cost_by_name = dict(zip(hypotheses.instances, costs or [], strict=False))
    columns = ColumnOptions.from_arguments(hypotheses, cost_by_name) if costs else None
    options = KeyOptions(two_way=two_way, is_mean=is_mean, columns=columns)
    answer = find_key(hypotheses, options, settings=settings)
    assert answer.value == compute_naive_value(hypotheses, two_way, costs or [1] * 6, is_mean)
    assert td.verify(answer).proved == {"key": "the upper bound"}


@given(
    draw_class(14, 6, unknown=True) | draw_class(12, 4, values=4, unknown=True) | set_valued_classes(),
    OUTCOMES,
    st.booleans(),
    COSTS,
    SETTINGS,
)
def test_worst_case_matches_brute_force(hypotheses, outcomes, two_way, costs, settings):
    check_against_brute_force(hypotheses, outcomes, two_way, costs, False, settings)


@given(
    draw_class(14, 6) | draw_class(12, 4, values=4),
    OUTCOMES,
    st.booleans(),
    COSTS,
    SETTINGS,
)
def test_mean_matches_brute_force(hypotheses, outcomes, two_way, costs, settings):
    check_against_brute_force(hypotheses, outcomes, two_way, costs, True, settings)


@pytest.mark.parametrize("is_mean", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_bounds_are_true_after_each_round(monkeypatch, seed, is_mean):
    hypotheses = make_random_class(30, 6, density=0.3, seed=seed)
    costs = [3, 10, 4, 25, 7, 11]
    expected = compute_naive_value(hypotheses, False, costs, is_mean)
    columns = ColumnOptions.from_arguments(hypotheses, dict(zip(hypotheses.instances, costs, strict=True)))
    options = KeyOptions(is_mean=is_mean, columns=columns)
    solve = TreeSolver.solve
    for round_count in range(5):
        monkeypatch.setattr(TreeSolver, "solve", lambda solver, limit=round_count: solve(solver, limit))
        with Budget():
            answer = find_key(hypotheses, options, settings=TreeSettings(initial_node_limit=1))
        assert answer.lower <= expected <= answer.upper
        td.verify(answer)


def test_pairwise_overlapping_sets_share_a_leaf():
    answer = td.key(create_class([[4], [5], [6]], [STATE_SETS]))
    assert (answer.value, len(answer.question.inseparable)) == (0, 3)


def test_numeric_column_is_asked_repeatedly():
    hypotheses = create_class([[0], [1], [2], [3]], [Intervals([(1, 4), (5, 14), (25, 30), (31.2, 40)])])
    for objective in ("worst", "mean"):
        answer = td.key(hypotheses, objective=objective)
        assert answer.value == 2
        assert [couplet.threshold for couplet in answer.witness.couplets] == [20, 4.5, 30.6]
    assert "x1 ≤ 4.5 ... h1" in repr(answer)


def test_two_way_leads_omit_excluded_values():
    answer = td.key(td.HypothesisClass.from_codes([[0], [1], [2], [3]], values=[list("abcd")]), two_way=True)
    labels = [[lead.labels for lead in couplet.leads] for couplet in answer.witness.couplets]
    assert labels == [[["a", "b"], ["c", "d"]], [["a"], ["b"]], [["c"], ["d"]]]


@pytest.mark.parametrize(
    ("hypotheses", "options", "message"),
    [
        (from_words("0? 10"), {"objective": "mean"}, "an unknown cell follows every lead"),
        (create_class([[4], [2]], [STATE_SETS]), {"objective": "mean"}, "objective='mean'"),
        (create_class([[5], [6]], [INTERVALS]), {"objective": "mean"}, "objective='mean'"),
        (from_words("0 1"), {"objective": "median"}, "objective"),
        (from_words("0 1"), {"two_way": "no"}, "two_way"),
        (from_words("0 1"), {"costs": {"x1": -1}}, "negative"),
        (
            td.HypothesisClass.from_codes([[code] for code in range(13)], values=[list("abcdefghijklm")]),
            {"two_way": True},
            "at most 12 values",
        ),
    ],
)
def test_unsupported_options_are_refused(hypotheses, options, message):
    with pytest.raises(td.InputError, match=message):
        td.key(hypotheses, **options)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda options, couplets: options.update(two_way=True), "is not two-way"),
        (lambda options, couplets: options.update(costs={"x1": "5"}), "above the stated"),
        (lambda options, couplets: options.update(objective="mean"), "follows several leads"),
        (lambda options, couplets: couplets[0]["leads"].pop(0), "no lead for x1 = a"),
        (lambda options, couplets: couplets[1].update(threshold=0.25), "needs the leads"),
        (lambda options, couplets: couplets[1].pop("threshold"), "needs a threshold"),
        (lambda options, couplets: couplets[0].update(threshold=1), "is not numeric"),
    ],
)
def test_corrupt_key_is_refuted(corrupt, message):
    hypotheses = create_class([[0, 0], [4, 4], [2, 0], [2, 4], [3, 0], [3, 4]], [STATE_SETS, INTERVALS])
    document = to_document(td.key(hypotheses))
    couplets = document["answer"]["witness"]["couplets"]
    assert [couplet["column"] for couplet in couplets[:2]] == ["x1", "x2"]
    corrupt(document["options"], couplets)
    with pytest.raises(td.Refuted, match=message):
        td.verify(document)
