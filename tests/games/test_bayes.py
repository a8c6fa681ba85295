"""The ``bayes`` learner against brute force, and advice for a student who errs."""

from fractions import Fraction
from itertools import combinations
from math import inf
from random import Random

import numpy as np
import pytest
from classes import draw_class, from_words, make_random_class
from hypothesis import given, settings
from hypothesis import strategies as st

import teachdim as td
from teachdim.io.serialization import to_document
from teachdim.solvers import discounted_weight

MAMMALS = td.load("mammals")


def compute_cost(hypotheses, error_rate, confidence, prior, positive):
    """The cost of the first row, from the definition."""
    codes = hypotheses.labels.codes.tolist()
    columns = [column for column, code in enumerate(codes[0]) if code >= positive]
    for size in range(len(columns) + 1):
        for subset in combinations(columns, size):
            counts = [sum(0 <= row[column] != codes[0][column] for column in subset) for row in codes]
            weights = [
                weight * (error_rate / (1 - error_rate)) ** count
                for weight, count in zip(prior, counts, strict=True)
            ]
            if weights[0] >= confidence * sum(weights):
                return size
    return inf


def check_lesson(hypotheses, error_rate, confidence, prior, positive=False):
    lesson = td.teach(
        hypotheses,
        hypotheses.names[0],
        learner="bayes",
        error_rate=error_rate,
        confidence=confidence,
        prior=dict(zip(hypotheses.names, prior, strict=True)),
        positive=positive,
    )
    assert lesson == compute_cost(hypotheses, error_rate, confidence, prior, positive)
    td.verify(lesson)


@settings(max_examples=150)
@given(
    draw_class(rows=9, columns=6, unknown=True),
    st.integers(1, 9),
    st.integers(1, 9),
    st.booleans(),
    st.data(),
)
def test_small_classes_agree_with_brute_force(hypotheses, error_count, confidence_count, positive, data):
    size = len(hypotheses)
    prior = data.draw(st.lists(st.integers(0, 3), min_size=size, max_size=size).filter(any))
    check_lesson(hypotheses, Fraction(error_count, 20), Fraction(confidence_count, 10), prior, positive)


@pytest.mark.parametrize("seed", range(6))
def test_larger_classes_agree_with_brute_force(seed):
    hypotheses = make_random_class(25, 10, seed=seed)
    check_lesson(hypotheses, Fraction(1 + seed % 2, 10), Fraction(4, 5), [1] * len(hypotheses))


@pytest.mark.parametrize("size", [1, 2, 4, 6])
def test_a_search_that_pauses_at_every_step_lists_each_subset_once(monkeypatch, size):
    monkeypatch.setattr(discounted_weight, "_WORK_BETWEEN_POLLS", 1)
    rng = np.random.default_rng(size)
    objective = discounted_weight.DiscountedWeight(rng.random((30, 9)) < 0.5, rng.random(30), 0.2)
    values = {
        subset: objective.get_value(objective.compute_state(subset))
        for subset in combinations(range(9), size)
    }
    cutoff = sorted(values.values())[len(values) // 4]
    subsets = sorted(tuple(sorted(subset)) for subset in objective.iter_subsets(size, cutoff, 10**9))
    assert subsets == [subset for subset, value in values.items() if value <= cutoff]
    assert list(objective.iter_subsets(size, cutoff, 0)) == [None]


@pytest.mark.parametrize(("confidence", "expected"), [(0.5, [2, 3, 5]), (0.8, [3, 5, 8])])
def test_reference_values(confidence, expected):
    lessons = td.teach_all(MAMMALS, learner="bayes", error_rate=0.05, confidence=confidence)
    assert [lessons[name].value for name in ("zebra", "lion", "polar bear")] == expected
    td.verify(lessons)


def test_verdict_is_exact_where_floats_tie():
    def teach_pair(confidence):
        return td.teach(from_words("00 11"), "h1", learner="bayes", error_rate=0.1, confidence=confidence)

    assert teach_pair(0.9) == 1
    assert teach_pair(Fraction(9, 10) + Fraction(1, 10**40)) == 2
    assert teach_pair(Fraction(81, 82) + Fraction(1, 10**40)).status == "impossible"


def test_stopped_search_has_true_bounds():
    lesson = td.teach(MAMMALS, "zebra", learner="bayes", time_limit=0)
    assert (lesson.lower, lesson.upper) == (0, None)
    td.verify(lesson)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"error_rate": 0.5}, "error_rate must be above 0 and below 0.5"),
        ({"error_rate": "0.1"}, "error_rate must be"),
        ({"confidence": 1}, "confidence must be"),
        ({"prior": {"zebra": 1}}, "no number for the row"),
        ({"prior": dict.fromkeys(MAMMALS, -1)}, "in prior must be"),
        ({"prior": dict.fromkeys(MAMMALS, 0)}, "is 0"),
        ({"margin": 2, "start": "lion"}, "margin or start"),
        ({"protocol": "queries"}, "protocol"),
        ({"learner": "hamming", "error_rate": 0.1}, "other than bayes cannot be used with error_rate"),
        ({"learner": ["bayes", "hamming"]}, "not in a group"),
    ],
)
def test_invalid_arguments_are_named(keywords, message):
    with pytest.raises(td.InputError, match=message):
        td.teach(MAMMALS, "zebra", **{"learner": "bayes"} | keywords)


def test_damaged_results_are_refuted():
    document = to_document(td.teach(MAMMALS, "zebra", learner="bayes", confidence=0.8))
    document["options"]["learner"]["confidence"] = "99/100"
    with pytest.raises(td.Refuted, match="below the confidence"):
        td.verify(document)
    document = to_document(td.teach(MAMMALS, "polar bear", learner="bayes", confidence=0.99))
    document["options"]["learner"]["confidence"] = "1/2"
    with pytest.raises(td.Refuted, match="reach the confidence"):
        td.verify(document)


def test_advice_without_answers_follows_a_bayes_lesson():
    lesson = td.teach(MAMMALS, "lion", learner="bayes", confidence=0.8)
    shown = []
    while (advice := lesson.next_example(shown)).status == "show":
        assert advice.lower == advice.upper == 5 - len(shown)
        shown.append(advice.column)
    assert advice.status == "done"
    assert set(shown) == set(lesson.witness)


def test_posterior_follows_the_definition():
    lesson = td.teach(from_words("00 01 11"), "h1")
    advice = lesson.next_example(["x1"], {"x2": "yes"}, error_rate=0.2, prior={"h1": 2, "h2": 1, "h3": 1})
    assert advice.posterior == pytest.approx({"h1": 2 / 7, "h2": 4 / 7, "h3": 1 / 7})
    assert (advice.status, advice.column, advice.candidates) == ("show", "x2", ("h2",))
    assert lesson.next_example(guess="h3", error_rate=0.2).posterior["h3"] == pytest.approx(0.8)


@pytest.mark.parametrize("response", [{"guess": "horse"}, {"answers": MAMMALS["horse"]}])
def test_repeated_examples_do_not_outweigh_a_wrong_response(response):
    advice = td.teach(MAMMALS, "zebra").next_example(["stripes", "hooves"] * 50, error_rate=0.1, **response)
    assert advice.status != "done"
    assert MAMMALS["horse"][advice.column] != advice.label


def test_advice_for_rows_that_cannot_be_eliminated():
    lesson = td.teach(from_words("10 11"), "h1", positive=True)
    assert lesson.next_example(error_rate=0.1).status == "impossible"
    assert lesson.next_example(guess="h1", error_rate=0.1).status == "done"
    assert td.teach(from_words("10 1?"), "h1").next_example(error_rate=0.1).status == "done"


def test_invalid_advice_arguments_are_named():
    lesson = td.teach(MAMMALS, "zebra")
    with pytest.raises(td.InputError, match="need error_rate"):
        lesson.next_example(confidence=0.9)
    with pytest.raises(td.InputError, match="not both"):
        lesson.next_example(answers={}, guess="lion")
    with pytest.raises(td.InputError, match="margin"):
        td.teach(MAMMALS, "zebra", margin=2).next_example(error_rate=0.1)


def test_at_most_one_percent_of_lessons_end_on_the_wrong_row():
    """The student holds the first consistent row, and flips each label with probability 0.1."""
    rng = Random(0)
    lessons = td.teach_all(MAMMALS)
    rows = {name: MAMMALS[name] for name in MAMMALS}
    wrong_count = 0
    example_count = 0
    for target in MAMMALS.names * 20:
        shown = []
        while True:
            held = next(name for name in rows if all(rows[name][key] == rows[target][key] for key in shown))
            answers = {key: (label == "yes") != (rng.random() < 0.1) for key, label in rows[held].items()}
            advice = lessons[target].next_example(shown, answers, error_rate=0.1, confidence=0.99)
            if advice.status == "done":
                break
            shown.append(advice.column)
        assert advice.posterior[target] >= 0.99
        wrong_count += held != target
        example_count += len(shown)
    assert wrong_count <= 4
    assert example_count / 400 < 6
