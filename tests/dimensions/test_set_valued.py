"""Set-valued cells and intervals, against brute force on Python sets."""

import json
from itertools import chain, combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import teachdim as td
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.value_sets import Intervals, StateSets
from teachdim.io.serialization import deserialize_class, serialize_class
from teachdim.solvers.packed_table import find_row_differences, pack_table

STATE_SETS = StateSets(map(list, ["a", "b", "c", "d", "ab", "bc", "acd"]))
INTERVALS = Intervals([(0, 0), (1, 1), (2, 2), (4, 4), (0, 1), (1, 3), (3, 4)])
VALUES = [f"v{code}" for code in range(7)]


def build_class(codes, kinds, outcomes=None):
    value_sets = {column: sets for column, sets in enumerate(kinds) if sets}
    return HypothesisClass.from_codes(
        codes, values=[VALUES] * len(kinds), value_sets=value_sets, outcomes=outcomes
    )


@st.composite
def draw_classes(draw, labelled=False):
    kinds = draw(st.lists(st.sampled_from([STATE_SETS, INTERVALS, None]), min_size=1, max_size=5))
    row = st.lists(st.integers(draw(st.sampled_from([-1, 0])), 6), min_size=len(kinds), max_size=len(kinds))
    codes = draw(st.lists(row, min_size=2, max_size=8))
    outcomes = [draw(st.sampled_from("xyz")) for _ in codes] if labelled or draw(st.booleans()) else None
    return build_class(codes, kinds, outcomes)


def get_cell(table, row, column):
    code = table.labels.get_code(row, column)
    sets = table.labels.value_sets.get(column)
    if code < 0:
        return {*range(7), *"abcd"}
    if sets is INTERVALS:
        return set(range(int(sets.lower[code]), int(sets.upper[code]) + 1))
    return set(sets.members[code]) if sets else {code}


def find_differences(table, rows, other):
    """Return the columns on which ``other`` is disjoint from the union of ``rows``."""
    return {
        column
        for column in range(table.shape[1])
        if not any(get_cell(table, row, column) & get_cell(table, other, column) for row in rows)
    }


def list_competitors(table, row):
    outcomes = table.outcomes or table.names
    return [other for other in range(len(table)) if outcomes[other] != outcomes[row]]


def find_min_cost(table, constraints, margin=1, costs=None, required=()):
    columns = range(table.shape[1])
    return min(
        sum(costs[column] for column in chosen) if costs else len(chosen)
        for size in range(len(columns) + 1)
        for chosen in combinations(columns, size)
        if set(required) <= set(chosen)
        and all(len(each.intersection(chosen)) >= min(margin, len(each)) for each in constraints)
    )


def list_constraints(table, row, rows=None):
    others = [other for other in list_competitors(table, row) if rows is None or other in rows]
    return [find_differences(table, [row], other) for other in others]


@settings(max_examples=120)
@given(draw_classes(), st.integers(1, 2))
def test_teaching_sets_panel_and_pairs_match_brute_force(table, margin):
    constraints = [list_constraints(table, row) for row in range(len(table))]
    answers = td.teaching_sets(table, margin=margin, alternatives=1)
    assert [answer.value for answer in answers.values()] == [
        find_min_cost(table, each, margin) for each in constraints
    ]
    panel = td.panel(table, margin=margin)
    assert panel.value == find_min_cost(table, list(chain(*constraints)), margin)
    assert list(panel.question.inseparable) == [
        (table.names[row], table.names[other])
        for row in range(len(table))
        for other in list_competitors(table, row)
        if row < other and not find_differences(table, [row], other)
    ]
    td.verify(answers)
    td.verify(panel)


@settings(max_examples=60)
@given(draw_classes())
def test_td_and_rtd_match_brute_force(table):
    remaining = set(range(len(table)))
    expected_td = max(find_min_cost(table, list_constraints(table, row)) for row in remaining)
    expected_rtd = 0
    while remaining:
        size, row = min(
            (find_min_cost(table, list_constraints(table, row, remaining)), row) for row in remaining
        )
        expected_rtd = max(expected_rtd, size)
        remaining.remove(row)
    answers = td.dims(table, ["td", "rtd"])
    assert (answers["td"].value, answers["rtd"].value) == (expected_td, expected_rtd)
    td.verify(answers)


def test_table_of_several_words_verifies():
    random = np.random.default_rng(0)
    codes = random.choice(8, (70, 130), p=[0.02, 0.02, 0.6, 0.02, 0.02, 0.1, 0.2, 0.02]) - 1
    table = build_class(codes, [STATE_SETS, INTERVALS] * 65)
    answers = td.teaching_sets(table, table.names[60:])
    for row, answer in enumerate(answers.values(), 60):
        chosen = set(map(table.get_column_index, answer.witness))
        assert all(each & chosen for each in list_constraints(table, row) if each)
    td.verify(answers)


OVERLAPPING = build_class([[0, 0], [4, 1], [1, 1], [2, 0]], [STATE_SETS, None])


def test_sets_survive_serialization():
    table = build_class([[0, 4], [4, 5]], [STATE_SETS, INTERVALS])
    document = json.loads(json.dumps(serialize_class(table)))
    assert "cells" not in document
    assert deserialize_class(document).labels.value_sets == {0: STATE_SETS, 1: INTERVALS}


def test_other_dimensions_are_not_applicable():
    answers = td.dims(OVERLAPPING)
    for name in ("nctd", "vcd", "littlestone"):
        assert answers[name].reason.startswith(f"{name} does not support sets of values or ranges")
    td.verify(answers)


@pytest.mark.parametrize(
    "solve",
    [
        lambda table: td.teach(table, "h1", learner="hamming"),
        lambda table: td.teach(table, "h1", protocol="queries"),
        lambda table: td.teaching_sets(table, positive=True),
        td.design,
    ],
)
def test_games_refuse_overlapping_cells(solve):
    with pytest.raises(td.InputError, match="does not support sets of values or ranges, and 'h2' has 'v4'"):
        solve(OVERLAPPING)


def test_checker_refutes_a_panel_that_relies_on_overlapping_cells(tmp_path):
    path = tmp_path / "panel.json"
    td.save(td.panel(OVERLAPPING), path)
    document = json.loads(path.read_text())
    document["answer"] |= {"value": 1, "lower": 1, "upper": 1}
    document["answer"]["witness"] = {"kind": "panel", "columns": ["x1"]}
    path.write_text(json.dumps(document))
    with pytest.raises(td.Refuted, match="'h1' is not told from 'h2'"):
        td.verify(path)


@settings(max_examples=100)
@given(draw_classes(labelled=True), st.integers(1, 2), st.data())
def test_diagnoses_match_brute_force(table, margin, data):
    costs = [data.draw(st.integers(1, 3)) for _ in table.instances]
    required = data.draw(st.sampled_from([[], [0]]))
    answers = td.teach_all(
        table,
        per_label=True,
        margin=margin,
        costs=dict(zip(table.instances, costs, strict=True)),
        require=[table.instances[column] for column in required],
        alternatives=2,
    )
    assert list(answers) == list(dict.fromkeys(table.outcomes))
    expected_pairs = []
    for outcome, answer in answers.items():
        rows = [row for row in range(len(table)) if table.outcomes[row] == outcome]
        constraints = {
            other: find_differences(table, rows, other) for other in list_competitors(table, rows[0])
        }
        known = [column for column in required if table.labels.codes[rows, column].min() >= 0]
        assert answer.value == find_min_cost(table, constraints.values(), margin, costs, known)
        expected_pairs += [(outcome, table.names[other]) for other in constraints if not constraints[other]]
    assert list(answers.question.inseparable) == expected_pairs
    td.verify(answers)


@pytest.mark.parametrize("stores_bitsets", [True, False])
@pytest.mark.parametrize("shape", [(3, 0), (64, 64), (150, 70)])
def test_diagnoses_of_tables_with_several_words_are_optimal(shape, stores_bitsets, monkeypatch):
    monkeypatch.setattr("teachdim.solvers.packed_table.can_store_bitsets", lambda *_: stores_bitsets)
    table = td.HypothesisClass.from_codes(
        np.random.default_rng(0).integers(-1, 20, shape),
        values=[list(map(str, range(20)))] * shape[1],
        outcomes=[str(row % 30) for row in range(shape[0])],
    )
    td.verify(td.teach_all(table, ["0", "1", "2"], per_label=True, certify=True), require_optimal=True)


SPECIMENS = ["name,species,p1,p2,p3", "a1,ant,A,C,T", "a2,ant,G,C,A", "b1,bee,T,C,T", "c1,fly,G,C,T"]


def test_diagnosis_lists_the_union_and_the_rows_it_cannot_exclude():
    answer = td.teach(td.load(SPECIMENS, label="species"), "ant", per_label=True)
    assert str(answer).splitlines()[::2] == ["ant: p1 = A or G", "  ant and c1"]
    assert answer.question.inseparable == [("ant", "c1")]


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        (None, {}, "needs label"),
        ("species", {"learner": "order"}, "default learner"),
        ("species", {"targets": ["a1"]}, "outcome"),
    ],
)
def test_per_label_rejects_invalid_arguments(label, options, message):
    with pytest.raises(td.InputError, match=message):
        td.teach_all(td.load(SPECIMENS, label=label), per_label=True, **options)


def test_stopped_diagnoses_have_true_bounds():
    answers = td.teach_all(td.load(SPECIMENS, label="species"), per_label=True, time_limit=1e-9)
    assert (answers["ant"].lower, answers["ant"].upper) == (0, None)
    assert answers.question.inseparable_truncated
    td.verify(answers)


@pytest.mark.parametrize(
    ("examples", "pairs", "message"),
    [
        ({"p1": "A"}, [["ant", "c1"]], "do not have p1 = A"),
        ({"p2": "C"}, [["ant", "c1"]], "does not exclude 'b1'"),
        ({"p1": "A or G"}, [], "wrong rows for 'ant'"),
    ],
)
def test_checker_refutes_a_damaged_diagnosis(examples, pairs, message, tmp_path):
    path = tmp_path / "diagnosis.json"
    td.save(td.teach(td.load(SPECIMENS, label="species"), "ant", per_label=True), path)
    document = json.loads(path.read_text())
    for answer in (document["answer"], *document["targets"]):
        answer["witness"]["examples"] = examples
    path.write_text(json.dumps(document | {"inseparable": pairs}))
    with pytest.raises(td.Refuted, match=message):
        td.verify(path)


@given(draw_classes())
def test_packed_differences_match_brute_force(table):
    codes = table.labels.codes
    packed_table = pack_table(codes, table.labels.overlap_groups)
    rows = np.arange(len(table))
    expected = [find_differences(table, [0], row) for row in rows]
    packed_differences = find_row_differences(packed_table, codes, rows[:1], rows)
    for differences in (packed_differences, table.labels.find_differences(0, rows)):
        assert [set(np.flatnonzero(row)) for row in differences] == expected


def test_panel_bound_ignores_equal_rows_with_different_outcomes():
    assert td.panel(build_class([[0], [0]], [None], outcomes=["x", "y"])).value == 0
