"""Every search against the brute-force reference, with its witness replayed by the checker."""

from math import inf

import pytest
from classes import draw_class
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_games import (
    compute_naive_cost,
    make_hamming_preference,
    make_max_min_preference,
    make_random_preference,
    to_preference_function,
)

import teachdim as td

GAMES = [("samples", "best"), *(("queries", teacher) for teacher in ("best", "worst", "random", "binary"))]
seeds = st.integers(0, 10**6)
for_each_game = pytest.mark.parametrize(("protocol", "teacher"), GAMES)
limit_examples = settings(max_examples=30)


def assert_matches_reference(hypotheses, learner, preference, **rules):
    lessons = td.teach_all(hypotheses, learner=learner, threads=1, **rules)
    for name, lesson in lessons.items():
        expected = compute_naive_cost(hypotheses, name, preference, **rules)
        assert (inf if lesson.status == "impossible" else lesson.value) == expected, name
        if expected < inf and rules.get("teacher") != "random":
            transcript = td.play(hypotheses, name, learner=learner, **rules)
            assert transcript.taught
            assert transcript.cost == expected
    confirmed = td.verify(lessons).proved
    assert set(confirmed) >= {name for name, lesson in lessons.items() if lesson.status == "exact"}


def select_row(hypotheses, seed):
    return hypotheses.names[seed % len(hypotheses)]


@for_each_game
@limit_examples
@given(draw_class(rows=6, columns=4), seeds, st.booleans(), st.booleans())
def test_any_preference(protocol, teacher, hypotheses, seed, stays, positive):
    preference = make_random_preference(seed, stays=stays)
    rules = {
        "protocol": protocol,
        "teacher": teacher,
        "start": select_row(hypotheses, seed),
        "positive": positive,
    }
    assert_matches_reference(hypotheses, preference, preference, **rules)


@for_each_game
@limit_examples
@given(draw_class(), seeds, st.booleans())
def test_ranks(protocol, teacher, hypotheses, seed, positive):
    preference = make_random_preference(seed, uses_space=False, uses_current=False)
    learner = td.learners.Rank({name: preference(name, None, None) for name in hypotheses.names})
    assert_matches_reference(
        hypotheses, learner, preference, protocol=protocol, teacher=teacher, positive=positive
    )


@for_each_game
@limit_examples
@given(draw_class(), seeds, st.booleans(), st.booleans())
def test_distances(protocol, teacher, hypotheses, seed, stays, positive):
    preference = make_random_preference(seed, 5, uses_space=False, stays=stays)
    names = hypotheses.names
    table = {current: {name: preference(name, None, current) for name in names} for current in names}
    rules = {
        "protocol": protocol,
        "teacher": teacher,
        "start": select_row(hypotheses, seed),
        "positive": positive,
    }
    assert_matches_reference(hypotheses, td.learners.Distance(table), preference, **rules)


@for_each_game
@limit_examples
@given(draw_class(values=3), seeds)
def test_hamming_with_many_values(protocol, teacher, hypotheses, seed):
    rules = {"protocol": protocol, "teacher": teacher, "start": select_row(hypotheses, seed)}
    assert_matches_reference(hypotheses, "hamming", make_hamming_preference(hypotheses), **rules)


@for_each_game
@limit_examples
@given(draw_class(values=2) | draw_class(values=3))
def test_max_min(protocol, teacher, hypotheses):
    assert_matches_reference(
        hypotheses, "max-min", make_max_min_preference(hypotheses), protocol=protocol, teacher=teacher
    )


@pytest.mark.parametrize("protocol", ["samples", "queries"])
@given(draw_class(rows=12), seeds, st.booleans())
def test_vc(protocol, hypotheses, seed, positive):
    preference = to_preference_function(td.learners.VC(), hypotheses, seed % len(hypotheses))
    lessons = td.teach_all(
        hypotheses, learner="vc", protocol=protocol, start=select_row(hypotheses, seed), positive=positive
    )
    for name, lesson in lessons.items():
        expected = compute_naive_cost(
            hypotheses, name, preference, protocol, start=select_row(hypotheses, seed), positive=positive
        )
        assert (inf if lesson.status == "impossible" else lesson.value) == expected
    td.verify(lessons)


@given(draw_class(), st.booleans())
def test_the_default_lesson(hypotheses, positive):
    assert_matches_reference(hypotheses, "const", lambda *_: 0, positive=positive)


@limit_examples
@given(draw_class(), st.lists(st.sampled_from([0, 1, 2, "0.1", "1/3", 2**70, 3**50]), min_size=4, max_size=4))
def test_weights(hypotheses, numbers):
    weights = dict(zip(hypotheses.instances, [1, *numbers], strict=False))
    assert_matches_reference(
        hypotheses,
        "hamming",
        make_hamming_preference(hypotheses),
        protocol="queries",
        teacher="random",
        weights=weights,
    )


@pytest.mark.parametrize("learner", [td.learners.Const(), td.learners.FewestStates(), td.learners.Hamming()])
def test_shortest_counterexamples(learner):
    languages = td.load("dfa:states=2,length=2")
    assert_matches_reference(
        languages, learner, to_preference_function(learner, languages), protocol="queries", teacher="shortest"
    )


@pytest.mark.parametrize("protocol", ["samples", "queries"])
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(
    "source", ["random:rows=70,columns=8,seed=1", "random:rows=30,columns=70,density=0.05"]
)
def test_kernel_updates_match_python_updates(source, protocol, positive):
    hypotheses = td.load(source)
    preference = to_preference_function(td.learners.Hamming(), hypotheses)
    rules = {"targets": hypotheses.names[::6], "protocol": protocol, "positive": positive}
    actual, expected = (
        td.teach_all(hypotheses, learner=learner, **rules) for learner in ("hamming", preference)
    )
    assert [lesson.figure() for lesson in actual.values()] == [
        lesson.figure() for lesson in expected.values()
    ]
    td.verify(actual)


class CallbackHamming(td.learners.Learner):
    """Declares no properties, so that the searches call it for every state."""

    name = "hamming"

    def bind(self, hypotheses, start):
        return td.learners.Chooser(td.learners.Hamming().bind(hypotheses, start).choose)


@pytest.mark.parametrize("protocol", ["samples", "queries"])
@pytest.mark.parametrize("memory", [2**31, 2**21], ids=["complete lists", "short lists"])
def test_neighbour_lists_preserve_costs_on_a_tall_table(monkeypatch, protocol, memory):
    hypotheses = td.load("random:rows=700,columns=11,density=0.4")
    rules = {"targets": hypotheses.names[3::130], "protocol": protocol}
    expected = td.teach_all(hypotheses, learner=CallbackHamming(), **rules)
    monkeypatch.setattr("teachdim.learners.base.DEFAULT_MEMORY_CAP", memory)
    actual = td.teach_all(hypotheses, learner="hamming", **rules)
    assert [lesson.figure() for lesson in actual.values()] == [
        lesson.figure() for lesson in expected.values()
    ]
    td.verify(actual)
