"""Max-Min with column weights, against the definition."""

import json
from fractions import Fraction
from math import inf
from pathlib import Path
from unittest.mock import patch

import pytest
from classes import draw_class, make_random_class
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_games import compute_naive_cost, make_max_min_preference

import teachdim as td
from teachdim.checker.lessons import max_min
from teachdim.checker.lessons.reference_learners import create_reference_learner
from teachdim.checker.table import BitsetClass
from teachdim.core.errors import Refuted
from teachdim.learners.weights import scale_to_integers

SAVED = Path(__file__).parents[1] / "saved"
RANDOM_TEACHER = {"protocol": "queries", "teacher": "random"}
WEIGHT_VALUES = st.sampled_from([0, 1, 2, Fraction(1, 3), 10**8, 10**30, 10**30 + 1])


def draw_weights(data, hypotheses):
    weights = st.fixed_dictionaries(dict.fromkeys(hypotheses.instances, WEIGHT_VALUES))
    return data.draw(weights.filter(lambda drawn: any(drawn.values())))


def test_the_bound_of_angluin_and_dohrn_holds_with_skewed_weights():
    singletons = td.load("singletons:n=8")
    weights = {column: 10**index for index, column in enumerate(singletons.instances)}
    lessons = td.teach_all(singletons, learner="max-min", weights=weights, **RANDOM_TEACHER)
    assert lessons.worst.value <= 3
    assert set(td.verify(lessons).proved) >= set(singletons.names)
    transcript = td.play(singletons, "h4", learner="max-min", weights=weights, **RANDOM_TEACHER)
    preference, space = make_max_min_preference(singletons, weights), frozenset(singletons.names)
    assert transcript.turns[0].holds == min(space, key=lambda name: preference(name, space, None))


@given(draw_class(14, 5) | draw_class(14, 5, values=3), st.sampled_from([0, 1000]), st.data())
def test_solver_checker_and_graph_match_the_definition(hypotheses, batch_cells, data):
    weights = draw_weights(data, hypotheses)
    names = frozenset(data.draw(st.sets(st.sampled_from(hypotheses.names), min_size=1)))
    preference = make_max_min_preference(hypotheses, weights)
    scores = {name: -preference(name, names, None) for name in names}
    expected = sum(
        1 << hypotheses.get_row_index(name) for name in names if scores[name] == max(scores.values())
    )
    space = sum(1 << hypotheses.get_row_index(name) for name in names)

    # Hypothesis shuffles the keys of a drawn dictionary, and with_weights takes column order.
    learner = td.learners.MaxMin().with_weights([Fraction(weights[name]) for name in hypotheses.instances])
    assert learner.bind(hypotheses, 0).choose(space, 0) == expected
    integer_weights = dict(zip(weights, scale_to_integers([*map(Fraction, weights.values())]), strict=True))
    reference = create_reference_learner(
        BitsetClass(hypotheses), learner.describe(hypotheses), 0, integer_weights
    )
    with patch.object(max_min, "_CELLS_PER_BATCH", batch_cells):
        assert reference.choose_rows(space, 0) == expected
    graph = td.learners.elimination_graph(hypotheses, names, weights=weights)
    assert {name: min(edges.values(), default=0) for name, edges in graph.items()} == scores


@settings(max_examples=30)
@given(draw_class(), st.data())
def test_costs_match_the_brute_force_reference(hypotheses, data):
    rules = RANDOM_TEACHER | {"weights": draw_weights(data, hypotheses)}
    preference = make_max_min_preference(hypotheses, rules["weights"])
    lessons = td.teach_all(hypotheses, learner="max-min", **rules)
    for name, lesson in lessons.items():
        expected = compute_naive_cost(hypotheses, name, preference, **rules)
        assert (inf if lesson.status == "impossible" else lesson.value) == expected
    td.verify(lessons)


@pytest.mark.parametrize("sample", ["unweighted", "weighted"])
def test_the_saved_flag_selects_the_learner_that_is_replayed(sample):
    document = json.loads((SAVED / f"format-1-max-min-{sample}.json").read_text())
    td.verify(document)
    document["options"]["learner"]["weighted"] = sample != "weighted"
    with pytest.raises(Refuted):
        td.verify(document)


@settings(max_examples=40)
@given(st.integers(3, 24), st.sampled_from([5, 6, 64, 70]), st.integers(0, 10**6), st.data())
def test_medoids_match_the_definition_with_equal_weights(row_count, column_count, seed, data):
    hypotheses = make_random_class(row_count, column_count, seed=seed)
    names = frozenset(data.draw(st.sets(st.sampled_from(hypotheses.names), min_size=3)))
    preference = make_max_min_preference(hypotheses)
    scores = {hypotheses.get_row_index(name): preference(name, names, None) for name in names}
    expected = sum(1 << row for row, score in scores.items() if score == min(scores.values()))
    assert td.learners.MaxMin().bind(hypotheses, 0).choose(sum(1 << row for row in scores), 0) == expected
