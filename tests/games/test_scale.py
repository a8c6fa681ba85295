"""Products, stops, pickling, and tables on which a naive implementation would take minutes."""

import pickle
from fractions import Fraction
from itertools import count

import pytest
from classes import draw_class, from_words, make_random_class
from hypothesis import given
from hypothesis import strategies as st

import teachdim as td
from teachdim.checker.lessons.reference_learners import create_reference_learner
from teachdim.checker.table import BitsetClass
from teachdim.core.errors import Stopped
from teachdim.dimensions.solver_setup import factorize_class
from teachdim.games import bayes, best_teacher, group_lessons
from teachdim.games.execution import TargetScheduler
from teachdim.games.game import GameSettings
from teachdim.games.rules import GameRules
from teachdim.games.teaching import compute_lessons
from teachdim.io.products import product
from teachdim.learners.registry import resolve_learner
from teachdim.runtime.budget import get_budget
from teachdim.solvers.hitting_set.teaching_set_solver import TeachingSetSolver


def format_costs(lessons):
    return [lesson.figure() for lesson in lessons.values()]


def test_factorization_splits_only_independent_columns():
    parts = factorize_class(td.load("warmuth*thresholds:n=3*powerset:n=2"))
    assert sorted(len(part) for part, _ in parts) == [2, 2, 4, 10]
    assert factorize_class(from_words("000 011 101 110")) == []
    assert factorize_class(from_words("0000 0111 1011 1100")) == []


@given(draw_class(5, 4), draw_class(4, 3), st.sampled_from(["samples", "queries"]), st.booleans(), st.data())
def test_factor_bounds_preserve_costs(first, second, protocol, positive, data):
    product_class = product(first, second)
    start = data.draw(st.sampled_from(product_class.names))
    options = {"learner": "hamming", "protocol": protocol, "positive": positive, "start": start}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(best_teacher, "factorize_class", lambda *_: [])
        expected = format_costs(td.teach_all(product_class, **options))
    assert format_costs(td.teach_all(product_class, **options)) == expected


@given(draw_class(14, 5, values=3), st.data())
def test_the_checker_and_the_solver_agree_on_max_min(hypotheses, data):
    space = data.draw(st.integers(1, (1 << len(hypotheses)) - 1))
    picks = create_reference_learner(BitsetClass(hypotheses), {"name": "max-min"}).choose_rows
    assert picks(space, 0) == td.learners.MaxMin().bind(hypotheses, 0).choose(space, 0)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((20_000, 24), {"learner": "max-min", "protocol": "queries", "teacher": "worst", "time_limit": 0.3}),
        ((20_000, 24), {"learner": "order", "protocol": "queries", "teacher": "random"}),
        ((20_000, 24), {"protocol": "queries", "teacher": "random", "time_limit": 0.3}),
        ((60, 20_000), {"learner": "vc"}),
    ],
)
def test_tall_and_wide_tables_verify(shape, options):
    assert td.verify(td.teach(make_random_class(*shape), "h7", **options)).proved


def test_vc_finds_its_columns_late_in_a_wide_table():
    hypotheses = from_words(" ".join("0" * 40 + word + "1" * 5 for word in ("000", "011", "101", "110")))
    assert td.learners.compact_distinguishable_set(hypotheses) == ["x41", "x42"]


@pytest.mark.parametrize("calls", range(10, 200, 17))
def test_a_stop_inside_the_longest_play_leaves_no_bound_unproved(calls):
    call_counter = count()
    with td.Budget() as budget:

        def compute_preference(*_):
            if next(call_counter) == calls:
                budget.cancel()
            return 0

        lesson = td.teach(
            td.load("warmuth"), "h3", learner=compute_preference, protocol="queries", teacher="worst"
        )
    assert lesson.lower == 1 or "bound" in td.verify(lesson).proved["h3"]


def test_play_selects_the_worst_tied_row_for_a_set_plan():
    hypotheses = make_random_class(12, 6, seed=26)
    for name, lesson in td.teach_all(hypotheses, learner="max-min", protocol="queries").items():
        assert td.play(hypotheses, name, learner="max-min", protocol="queries").cost == lesson.value


@pytest.mark.parametrize("learner", ["const", "order", "hamming", "max-min", "vc"])
def test_a_lesson_survives_pickle(learner):
    lesson = td.teach(td.load("warmuth"), "h3", learner=learner)
    copy = pickle.loads(pickle.dumps(lesson))
    assert copy.to_json() == lesson.to_json()
    assert copy.next_example(time_limit=None) == lesson.next_example(time_limit=None)


def test_play_selects_an_unanswerable_tied_query():
    options = {"protocol": "queries", "teacher": "worst", "positive": True}
    transcript = td.play(from_words("11 10 01"), "h2", learner=lambda *_: 0, **options)
    assert (transcript.taught, transcript.cost) == (False, 0)


@pytest.mark.parametrize("learner", ["order", "hamming"])
def test_batched_witnesses_preserve_costs(learner):
    hypotheses = make_random_class(40, 9)
    expected = format_costs(td.teach_all(hypotheses, learner=learner))
    settings = GameSettings(max_deferred_witnesses=7, best_teacher_initial_work=50)
    targets = list(range(len(hypotheses)))
    lessons = compute_lessons(
        GameRules(hypotheses), resolve_learner(learner, hypotheses), targets, settings=settings
    )
    assert format_costs(lessons) == expected
    assert td.verify(lessons).proved


def test_callbacks_can_exhaust_a_round_on_the_first_query():
    hypotheses = make_random_class(8, 400)
    rules = {"protocol": "queries", "teacher": "random"}
    callback_lesson = td.teach(hypotheses, "h8", learner=lambda row, *_: int(row[1:]), **rules)
    assert callback_lesson.value == td.teach(hypotheses, "h8", learner="order", **rules).value


@pytest.mark.parametrize("teacher", ["worst", "random", "binary"])
@pytest.mark.parametrize("learner", ["const", "hamming", "max-min"])
def test_kernel_updates_match_the_checker_on_multiword_bitsets(learner, teacher):
    hypotheses = (
        make_random_class(70, 7, seed=3) if teacher == "binary" else make_random_class(140, 9, seed=3)
    )
    options = {"learner": learner, "protocol": "queries", "teacher": teacher}
    serial, parallel = (
        td.teach_all(hypotheses, hypotheses.names[1::40], threads=n, **options) for n in (1, 2)
    )
    assert serial.build_json_sections() == parallel.build_json_sections()
    assert serial.worst.status == "exact"
    td.verify(serial)


@pytest.mark.parametrize("rows", [63, 64, 65])
@pytest.mark.parametrize("learner", ["hamming", "max-min"])
def test_row_counts_at_the_word_boundary(learner, rows):
    hypotheses = td.load("powerset:n=7").take_rows(range(rows))
    assert td.verify(td.teach(hypotheses, hypotheses.names[-1], learner=learner)).proved


def test_a_long_game_against_the_random_teacher_verifies():
    lesson = td.teach("thresholds:n=400", "h401", learner="order", protocol="queries", teacher="random")
    assert lesson.value == sum(Fraction(1, term) for term in range(1, 401))
    assert td.verify(lesson).proved


def test_a_fraction_of_thousands_of_digits_is_saved_and_verifies():
    hypotheses = make_random_class(60, 8)
    weights = {column: 10**290 + 7**index for index, column in enumerate(hypotheses.instances)}
    lesson = td.teach(hypotheses, hypotheses.names[-1], protocol="queries", teacher="random", weights=weights)
    assert lesson.value.denominator > 10**4_300
    assert td.verify(lesson).proved


@pytest.mark.parametrize("max_deferred_witnesses", [7, 4_000])
@pytest.mark.parametrize("protocol", ["samples", "queries"])
@pytest.mark.parametrize("learner", ["order", "hamming", "max-min", "vc"])
def test_a_stop_before_the_first_search_leaves_upper_bounds(
    monkeypatch, learner, protocol, max_deferred_witnesses
):
    hypotheses = make_random_class(40, 9)
    monkeypatch.setattr(TargetScheduler, "_run_round", cancel_search)
    monkeypatch.setattr(TeachingSetSolver, "solve_targets", cancel_search)
    with td.Budget():
        lessons = compute_lessons(
            GameRules(hypotheses, protocol),
            resolve_learner(learner, hypotheses),
            list(range(len(hypotheses))),
            settings=GameSettings(max_deferred_witnesses=max_deferred_witnesses),
        )
    assert_verified_upper_bounds(lessons)


@pytest.mark.parametrize(
    ("search", "options"),
    [
        (group_lessons._GroupSearch, {"learner": ["hamming", "order"]}),
        (bayes._TargetSearch, {"learner": "bayes", "error_rate": 0.001}),
    ],
)
def test_a_stopped_group_or_bayes_search_leaves_upper_bounds(monkeypatch, search, options):
    monkeypatch.setattr(search, "tighten_bounds", cancel_search)
    assert_verified_upper_bounds(td.teach_all(make_random_class(40, 9), **options))


def cancel_search(*_, **__):
    get_budget().cancel()
    raise Stopped


def assert_verified_upper_bounds(lessons):
    assert any(lesson.status != "exact" for lesson in lessons.values())
    assert all(lesson.upper is not None for lesson in lessons.values())
    assert set(td.verify(lessons).proved) >= set(lessons)
