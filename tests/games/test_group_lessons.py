"""One lesson for several learners or starts, against a breadth-first search from the definition."""

from math import inf

import pytest
from classes import draw_class, from_words, make_random_class
from hypothesis import given, settings
from hypothesis import strategies as st

import teachdim as td
from teachdim.io.serialization import to_document
from teachdim.learners.registry import resolve_learner


def rank_by_distance(candidate, version_space, current):
    """A learner that leaves a consistent row, so that repeated examples matter."""
    return -abs(int(candidate[1:]) - int(current[1:]))


def compute_cost(hypotheses, learners, starts, positive):
    """The cost of the first row. A state is a version space and the pairs of a student and a possible row."""
    codes = hypotheses.labels.codes
    rows = range(len(hypotheses))
    students = [
        (resolve_learner(learner, hypotheses).bind(hypotheses, start).choose, start)
        for learner in learners
        for start in starts
    ]
    examples = [
        sum(1 << row for row in rows if column[row] == column[0])
        for column in codes.T
        if column[0] >= positive
    ]
    all_rows = (1 << len(rows)) - 1

    def apply_example(state, example):
        space = state[0] & example
        choices = [(choose, choose(space, row)) for choose, row in state[1]]
        return space, frozenset((choose, row) for choose, bits in choices for row in rows if bits >> row & 1)

    level = {(all_rows, frozenset(students))}
    visited = set()
    for length in range(1, 1000) if examples else [0]:
        level = {
            apply_example(state, example) for state in level for example in examples or [all_rows]
        } - visited
        visited |= level
        if any(all(row == 0 for _, row in state[1]) for state in level):
            return length
    return inf


def check_lesson(hypotheses, learners, starts, positive=False):
    names = [hypotheses.names[start] for start in starts]
    lesson = td.teach(hypotheses, hypotheses.names[0], learner=learners, start=names, positive=positive)
    assert lesson == compute_cost(hypotheses, learners, starts, positive)
    td.verify(lesson)


LEARNERS = ["const", "order", "most-positives", "hamming", "max-min", "vc", rank_by_distance]


@settings(max_examples=150)
@given(
    draw_class(rows=10, columns=5),
    st.lists(st.sampled_from(LEARNERS), min_size=1, max_size=2),
    st.booleans(),
    st.data(),
)
def test_small_classes_agree_with_brute_force(hypotheses, learners, positive, data):
    starts = data.draw(st.lists(st.integers(0, len(hypotheses) - 1), min_size=1, max_size=3))
    check_lesson(hypotheses, learners, starts, positive)


@pytest.mark.parametrize("seed", range(4))
def test_larger_classes_agree_with_brute_force(seed):
    check_lesson(make_random_class(70, 8, seed=seed), ["hamming"], [5, 9, 20])


def test_group_costs_between_its_members_and_a_teaching_set():
    mammals = td.load("mammals")
    lessons = td.teach_all(mammals, learner="hamming", start=mammals.names)
    teaching_sets = td.teaching_sets(mammals)
    single_lessons = td.teach_all(mammals, learner="hamming", start="zebra")
    for name, lesson in lessons.items():
        assert single_lessons[name].value <= lesson.value <= teaching_sets[name].value
    td.verify(lessons)


def test_a_learner_that_stays_needs_a_teaching_set_from_any_start():
    hypotheses = make_random_class(400, 40)
    lesson = td.teach(hypotheses, "h7", learner="hamming", start=hypotheses.names)
    assert lesson.value == td.teaching_set(hypotheses, "h7").value
    td.verify(lesson)


def test_stopped_search_has_true_bounds():
    lesson = td.teach("mammals", "lion", learner="hamming", start=["horse", "zebra"], time_limit=0)
    assert (lesson.lower, lesson.upper) == (0, None)
    td.verify(lesson)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"start": []}, "at least one row"),
        ({"learner": []}, "at least one learner"),
        ({"start": ["lion", "unicorn"]}, "unicorn"),
        ({"start": ["lion"], "protocol": "queries"}, "cannot be used with protocol"),
        ({"learner": ["const", "order"], "max_examples": 2}, "cannot be used with max_examples"),
    ],
)
def test_invalid_arguments_are_named(keywords, message):
    with pytest.raises(td.InputError, match=message):
        td.teach("mammals", "zebra", **keywords)


def test_damaged_results_are_refuted():
    document = to_document(
        td.teach("mammals", "lion", learner=["hamming", "order"], start=["horse", "zebra"])
    )
    document["targets"][0]["witness"]["steps"].pop()
    with pytest.raises(td.Refuted, match="a learner may end on"):
        td.verify(document)
    document = to_document(td.teach(from_words("10 11"), "h1", learner=["const", "order"], positive=True))
    del document["options"]["learner"]["members"][0]
    with pytest.raises(td.Refuted, match="the teacher can reach it"):
        td.verify(document)
