"""`Lesson.next_example`: optimality, statuses, input notation and the time limit."""

import pytest
from classes import draw_class, from_words
from hypothesis import given
from hypothesis import strategies as st
from naive_games import compute_naive_cost, make_hamming_preference, make_random_preference

import teachdim as td
from teachdim.core.errors import InputError
from teachdim.runtime.budget import get_budget

THRESHOLDS = td.load("thresholds:n=7")
LEARNERS = ["const", "order", "hamming", "max-min", "vc"]


@given(draw_class(), st.integers(0, 10**6), st.booleans(), st.data())
def test_the_example_is_optimal_over_all_consistent_rows(hypotheses, seed, is_hamming, data):
    preference = make_hamming_preference(hypotheses) if is_hamming else make_random_preference(seed)
    target = data.draw(st.sampled_from(hypotheses.names))
    columns = st.sampled_from(hypotheses.instances)
    target_labels = hypotheses[target]
    shown = data.draw(st.lists(columns, max_size=1))

    def list_consistent_rows(examples):
        return [name for name in hypotheses.names if examples.items() <= hypotheses[name].items()]

    examples = {column: target_labels[column] for column in shown}
    student = hypotheses[data.draw(st.sampled_from(list_consistent_rows(examples)))]
    asked_column = data.draw(columns)
    current_rows = [
        name
        for name in list_consistent_rows(examples | {asked_column: student[asked_column]})
        if name != target
    ]

    start = hypotheses.names[0]
    scores = {
        name: preference(name, frozenset(list_consistent_rows(examples)), start)
        for name in list_consistent_rows(examples)
    }
    predicted = [name for name in scores if scores[name] == min(scores.values())]
    if student[asked_column] == target_labels[asked_column] and (
        start == target or (shown and predicted == [target])
    ):
        current_rows = []

    def compute_example_cost(column):
        space = list_consistent_rows(examples | {column: target_labels[column]})
        subclass = hypotheses.take_rows([*map(hypotheses.get_row_index, space)])
        costs = [0]
        for current in current_rows:
            scores = {name: preference(name, frozenset(space), current) for name in space}
            picks = [name for name in space if scores[name] == min(scores.values()) and name != target]
            costs += [compute_naive_cost(subclass, target, preference, start=name) for name in picks]
        return 1 + max(costs)

    lesson = td.teach(hypotheses, target, learner="hamming" if is_hamming else preference)
    advice = lesson.next_example(shown, {asked_column: student[asked_column]}, time_limit=None)
    assert advice.status == ("show" if current_rows else "done")
    if current_rows:
        best = min(map(compute_example_cost, hypotheses.instances))
        assert advice.lower == advice.upper == compute_example_cost(advice.column) == best
        assert advice.label == target_labels[advice.column]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("protocol", ["samples", "queries"])
def test_an_adversarial_student_is_eventually_taught(learner, protocol):
    warmuth = td.load("warmuth")
    shown = []
    lesson = td.teach(warmuth, "h3", learner=learner, protocol=protocol)
    for _ in range(6):
        version_space = [
            name for name in warmuth.names if all(warmuth[name][x] == warmuth["h3"][x] for x in shown)
        ]
        advice = lesson.next_example(
            shown, warmuth[next((name for name in version_space if name != "h3"), "h3")]
        )
        shown += [advice.column] if advice.status == "show" else []
    assert advice.status == "done"


@pytest.mark.parametrize("learner", LEARNERS)
def test_without_answers_it_follows_the_lesson(learner):
    lesson = td.teach(THRESHOLDS, "h4", learner=learner)
    shown = []
    while (advice := lesson.next_example(shown, time_limit=None)).status == "show":
        shown.append(advice.column)
    assert (advice.status, len(shown)) == ("done", lesson.value)


@pytest.mark.parametrize("learner", LEARNERS)
def test_inconsistent_answers(learner):
    lesson = td.teach(THRESHOLDS, "h4", learner=learner)
    for answers in ({"x3": False}, {"x2": "no"}):
        advice = lesson.next_example(["x6", "x3"], answers)
        assert (advice.status, advice.column, advice.label) == ("repeat", "x3", "yes")
    advice = lesson.next_example([], {"x1": "no", "x2": "yes", "x3": "yes", "x5": "no"})
    assert (advice.status, advice.nearest, advice.column) == ("no_fit", ("h4", "h5"), "x1")


def test_the_options_of_teaching_sets_carry_over():
    hypotheses = from_words("0000 11?0 0011")
    lesson = td.teach(hypotheses, "h1", costs={"x1": 5, "x3": 2})
    advice = lesson.next_example(["x3"], {"x1": "yes"})
    assert (advice.column, advice.upper) == ("x2", 1)


def test_positive_examples_can_be_insufficient():
    for learner in ("const", "hamming"):
        lesson = td.teach(from_words("11 10"), "h2", learner=learner, positive=True)
        assert lesson.next_example([], {"x2": "yes"}).status == "impossible"


def test_a_label_that_the_column_does_not_have():
    with pytest.raises(InputError, match="value of 'x1' named 'maybe'"):
        td.teach(THRESHOLDS, "h4").next_example([], {"x1": "maybe"})


@pytest.mark.parametrize("label", [True, 1, 1.0, "Y", "x", " YES "])
def test_answers_accept_the_notations_of_load(label):
    lesson = td.teach(THRESHOLDS, "h4")
    assert lesson.next_example([], {"x4": label}) == lesson.next_example([], {"x4": "yes"})


@pytest.mark.parametrize("dtype", [object, float, "boolean"])
def test_missing_values_in_a_series_are_unanswered(dtype):
    pandas = pytest.importorskip("pandas")
    answers = pandas.Series({"x1": None, "x4": True}, dtype=dtype)
    lesson = td.teach(THRESHOLDS, "h4")
    assert lesson.next_example([], answers) == lesson.next_example([], {"x4": "yes"})


def test_the_time_limit_applies_to_the_search():
    remaining_times = []

    def compute_preference(*_):
        remaining_times.append(get_budget().remaining_seconds)
        return 0

    lesson = td.teach(td.load("warmuth"), "h3", learner=compute_preference, time_limit=0)
    remaining_times.clear()
    lesson.next_example([], {"x1": "yes"}, time_limit=1_000)
    assert min(remaining_times) <= 1_000


def test_a_correct_answer_keeps_the_status_done():
    lesson = td.teach(td.load("mammals"), "polar bear", learner="hamming", start="horse")
    assert lesson.next_example(["carnivore"]).status == "done"
    assert lesson.next_example(["carnivore"], {"carnivore": "yes"}).status == "done"
    assert lesson.next_example(["carnivore"], {"african": "yes"}).status == "show"


@given(
    draw_class(),
    st.sampled_from([*LEARNERS, make_random_preference(0)]),
    st.booleans(),
    st.booleans(),
    st.data(),
)
def test_adding_correct_answers_never_changes_the_status_done(hypotheses, learner, queries, positive, data):
    target, start = (data.draw(st.sampled_from(hypotheses.names)) for _ in range(2))
    protocol = "queries" if queries else "samples"
    lesson = td.teach(hypotheses, target, learner=learner, protocol=protocol, start=start, positive=positive)
    shown = data.draw(st.lists(st.sampled_from(hypotheses.instances), max_size=3))
    answers = data.draw(st.permutations(list(hypotheses[target].items())))
    is_done = [
        lesson.next_example(shown, dict(answers[:count]), time_limit=None).status == "done"
        for count in range(len(answers) + 1)
    ]
    assert is_done == sorted(is_done)
    assert is_done[-1]


def test_a_time_limit_that_expires_inside_an_update_still_gives_advice():
    weights = {column: 2**index for index, column in enumerate(THRESHOLDS.instances)}
    options = {"learner": "max-min", "protocol": "queries", "teacher": "random", "weights": weights}
    lesson = td.teach(THRESHOLDS, "h2", time_limit=None, **options)
    for answers in ({}, {"x1": "yes"}, {"x2": "yes"}):
        assert lesson.next_example(["x7"], answers, time_limit=1e-9).status == "show"
