"""Edge cases, limits, witnesses and messages."""

import json
import re
from copy import deepcopy
from fractions import Fraction
from statistics import fmean

import pytest
from classes import from_words

import teachdim as td
from teachdim.core.errors import InputError, Refuted
from teachdim.games.game import GameSettings
from teachdim.games.rules import GameRules
from teachdim.games.teaching import compute_lessons
from teachdim.io.serialization import to_document
from teachdim.learners.registry import resolve_learner

WARMUTH = td.load("warmuth")
RANDOM = {"protocol": "queries", "teacher": "random"}


@pytest.mark.parametrize("learner", ["const", "order", "hamming", "max-min", "vc", lambda *_: 0])
def test_a_class_of_one_row(learner):
    for hypotheses, positive, cost in [
        (from_words("01"), False, 1),
        (from_words("01"), True, 1),
        (from_words("00"), True, 0),
        (td.HypothesisClass.from_codes([[]]), False, 0),
    ]:
        for protocol, expected in (("samples", cost), ("queries", 0)):
            lesson = td.teach(hypotheses, "h1", learner=learner, protocol=protocol, positive=positive)
            assert lesson.value == expected
            assert td.verify(lesson).proved


def test_the_all_no_target_has_only_the_empty_lesson():
    hypotheses = from_words("10 00")
    assert td.teach(hypotheses, "h2", learner="fewest-positives", positive=True).value == 0
    assert td.teach(hypotheses, "h2", learner="hamming", positive=True, start="h2").value == 0
    assert td.teach(hypotheses, "h2", learner="hamming", positive=True).status == "impossible"
    assert td.teach(hypotheses, "h2", positive=True).status == "impossible"


@pytest.mark.parametrize(("successor_names", "cost"), [("h2 h3 h4 h1", 3), ("h2 h3 h1 h1", None)])
def test_a_repeated_example_can_move_a_learner_or_cycle(successor_names, cost):
    hypotheses = from_words("111 110 101 100")
    successors = dict(zip(hypotheses.names, successor_names.split(), strict=True))
    lesson = td.teach(
        hypotheses, "h4", learner=lambda row, _, current: row != successors[current], positive=True
    )
    assert (lesson.value, lesson.status) == (cost, "exact" if cost else "impossible")


def test_the_strategy_does_not_depend_on_the_threads():
    hypotheses = td.load("random:rows=1100,columns=16")
    serial, parallel = (
        td.teach_all(hypotheses, hypotheses.names[::9], learner="hamming", threads=n) for n in (1, 3)
    )
    assert serial.build_json_sections() == parallel.build_json_sections()


@pytest.mark.parametrize("teacher", ["best", "worst", "random", "binary"])
@pytest.mark.parametrize("calls", [15, 150, 1500])
def test_a_stopped_search_has_true_bounds(teacher, calls):
    rules = {"protocol": "queries", "teacher": teacher}
    exact = td.teach_all(WARMUTH, **rules)
    with td.Budget() as budget:
        recorded_calls = []

        def compute_preference(*_):
            recorded_calls.append(None)
            if len(recorded_calls) == calls:
                budget.cancel()
            return 0

        stopped = td.teach_all(WARMUTH, learner=compute_preference, **rules)
    for name, lesson in stopped.items():
        assert lesson.lower <= exact[name].value <= (lesson.upper or 99)
    td.verify(stopped)


@pytest.mark.parametrize("learner", ["order", "hamming", "max-min", "vc"])
def test_zero_time_limit_gives_bounds(learner):
    assert td.teach_all(WARMUTH, learner=learner, time_limit=0).worst.status == "bounded"


def test_large_class_witnesses_list_moves_only_for_routes():
    settings = GameSettings(max_rows_for_detailed_witness=0)
    targets = list(range(len(WARMUTH)))
    for learner, key in (("order", "finish"), ("vc", "moves")):
        lessons = compute_lessons(
            GameRules(WARMUTH), resolve_learner(learner, WARMUTH), targets, settings=settings
        )
        assert all(key in lesson.witness.states[0] for lesson in lessons.values())
        td.verify(lessons)


@pytest.mark.parametrize("protocol", ["samples", "queries"])
@pytest.mark.parametrize("family", ["global", "gvs", "local", "lvs"])
def test_a_designed_learner_has_the_designed_cost(family, protocol):
    designed = td.design(WARMUTH, family=family, protocol=protocol, threads=1)
    lessons = td.teach_all(WARMUTH, learner=designed, protocol=protocol)
    assert lessons.worst.value == designed.value
    td.verify(lessons)


def test_past_the_memory_cap_an_expectation_has_bounds_and_an_estimate(monkeypatch):
    hypotheses = td.load("random:rows=40,columns=12")
    exact = td.teach(hypotheses, "h39", learner="order", **RANDOM)
    monkeypatch.setattr("teachdim.learners.base.DEFAULT_MEMORY_CAP", 40_000)
    lesson = td.teach(hypotheses, "h39", learner="order", **RANDOM)
    assert lesson.lower < exact.value < lesson.upper
    assert "memory" in lesson.reason
    low, high = lesson.to_json()["estimate"]["interval"]
    assert low < exact.value < high
    assert "estimate, not a bound" in repr(lesson)
    assert not lesson.to_json()["estimate"]["ties"]


def test_an_estimate_that_broke_ties_is_one_sided(monkeypatch):
    hypotheses = td.load("random:rows=40,columns=12")
    exact = td.teach(hypotheses, "h39", learner="hamming", **RANDOM)
    monkeypatch.setattr("teachdim.learners.base.DEFAULT_MEMORY_CAP", 40_000)
    lesson = td.teach(hypotheses, "h39", learner="hamming", **RANDOM)
    estimate = lesson.to_json()["estimate"]
    assert estimate["ties"]
    assert estimate["interval"][0] < exact.value
    assert f"at least {estimate['interval'][0]:.3g}" in repr(lesson)
    td.verify(lesson)


def test_large_games_have_short_witnesses():
    settings = GameSettings(max_total_graph_entries=0)
    hypotheses = td.load("random:rows=70,columns=8")
    for learner, teacher, proved in [
        ("hamming", "random", "upper"),
        ("hamming", "worst", "lower"),
        ("const", "binary", "upper"),
    ]:
        rules = GameRules(hypotheses, "queries", teacher)
        targets = [hypotheses.get_row_index("h9")]
        lesson = compute_lessons(rules, resolve_learner(learner, hypotheses), targets, settings=settings)[
            "h9"
        ]
        assert len(lesson.witness.states) <= 9
        assert td.verify(lesson).proved == {"h9": f"the {proved} bound"}


def iter_mutants(value):
    """Yield copies of a JSON value with one part changed or missing."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from (value | {key: mutant} for mutant in iter_mutants(part))
    elif isinstance(value, list):
        for index, part in enumerate(value):
            yield value[:index] + value[index + 1 :]
            yield from ([*value[:index], mutant, *value[index + 1 :]] for mutant in iter_mutants(part))
    elif isinstance(value, int):
        yield value + 1
    else:
        yield {"yes": "no", "no": "yes"}.get(value, "h4" if value == "h3" else "h3")


@pytest.mark.parametrize(
    "options",
    [{"learner": "order"}, {"protocol": "queries"}, {"learner": "max-min"}, {"learner": "hamming", **RANDOM}],
    ids=str,
)
def test_every_small_change_to_a_strategy_is_refuted(options):
    document = to_document(td.teach(WARMUTH, "h9", **options))
    answer = document["targets"][0]
    for states in iter_mutants(answer["witness"]["states"]):
        forged = answer | {"witness": answer["witness"] | {"states": states}}
        with pytest.raises((Refuted, InputError)):
            td.verify(document | {"targets": [forged]})


@pytest.mark.parametrize("teacher", ["best", "worst", "random", "binary"])
def test_a_cost_that_is_too_low_is_refuted(teacher):
    document = deepcopy(
        to_document(td.teach(WARMUTH, "h9", learner="hamming", protocol="queries", teacher=teacher))
    )
    for key in ("value", "lower", "upper"):
        document["targets"][0][key] -= 1
    with pytest.raises(Refuted, match="h9"):
        td.verify(document)


def test_rows_and_columns_can_be_dataframe_index_values():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame([[0, 0], [0, 1], [1, 1]], index=[10, 20, 30], columns=[7, 8]).astype(bool)
    lesson = td.teach(frame, 10, learner="hamming", start=30)
    assert lesson.to_json() == td.teach(frame, "10", learner="hamming", start="30").to_json()
    assert td.teach(frame, 10, require=[7]).value == 2
    assert td.play(frame, 10, start=30).taught
    assert lesson.next_example([7], {8: True}, time_limit=None).column == td.load(frame).instances[1]


def test_a_function_is_checked_as_recorded():
    assert "as recorded" in td.verify(td.teach(WARMUTH, "h3", learner=lambda row, *_: len(row))).proved["h3"]


def test_a_shared_state_is_stored_once():
    states = td.teach(WARMUTH, "h3", protocol="queries", teacher="worst").witness.states
    assert len({tuple(state["picks"]) for state in states}) == len(states)


def test_random_plays_follow_the_seed_and_the_expectation():
    thresholds = td.load("thresholds:n=7")
    rules = {"learner": "order", **RANDOM}
    plays = [td.play(thresholds, "h8", seed=seed, **rules) for seed in range(300)]
    assert plays[7] == td.play(thresholds, "h8", seed=7, **rules)
    assert fmean(play.cost for play in plays) == pytest.approx(Fraction(363, 140), abs=0.2)
    assert {td.play(WARMUTH, "h3", ties="random", seed=seed).cost for seed in range(40)} == {1, 2, 3}


def test_an_impossible_play_is_not_taught():
    assert not td.play(from_words("11 10"), "h2", learner="hamming", positive=True).taught


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": lambda *_: 1 / 0}, "raised ZeroDivisionError.*candidate 'h"),
        ({"learner": lambda *_: float("nan")}, "returned nan"),
        ({"learner": lambda *_: None}, "returned None"),
        ({"learner": lambda candidate: 0}, r"\(candidate, version_space, current\)"),
        ({"learner": td.learners.Rank({"h1": 1})}, "no rank for the row 'h2' or for 8 more"),
        ({"learner": td.learners.Distance({"h1": {"h2": 1}})}, "no distance from 'h1' for the row 'h3'"),
        ({"learner": "haming"}, "Did you mean 'hamming'"),
        ({"learner": 3}, "learner must be .* not 3"),
        ({"learner": "manhattan"}, "lattice"),
        ({"learner": "fewest-states"}, "dfa"),
        ({"learner": "hamming", "margin": 2}, "default learner"),
        ({"teacher": "random"}, "protocol='queries'"),
        ({"protocol": "queries", "teacher": "shortest"}, "no length"),
        ({"weights": {}}, "teacher='random'"),
        ({"weights": {"x1": 1}, **RANDOM}, "no weight for the column 'x2'"),
        ({"weights": {"x1": -1}, **RANDOM}, "at least 0"),
        ({"weights": {f"x{n}": 10 ** (100 * n) for n in range(1, 6)}, **RANDOM}, "under 1e-300"),
        ({"start": "h11"}, "no row named 'h11'"),
    ],
)
def test_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        td.teach(WARMUTH, "h3", **options)


def test_only_teaching_sets_allow_unknown_cells():
    hypotheses = from_words("0? 11")
    assert td.teach(hypotheses, "h1").value == 1
    with pytest.raises(InputError, match=r"unknown.{1,2}none"):
        td.teach(hypotheses, "h1", protocol="queries")


def test_vc_does_not_apply_to_many_values():
    lesson = td.teach(
        td.HypothesisClass.from_codes([[0], [1], [2]], values=[list("abc")]), "h1", learner="vc"
    )
    assert lesson.status == "not_applicable"
    assert re.search("one.hot", lesson.reason)


def test_teach_command(cli, tmp_path):
    (tmp_path / "weights.csv").write_text("".join(f"x{column},{column}\n" for column in range(1, 6)))
    (tmp_path / "ranks.csv").write_text("".join(f"h{row},{row % 3}\n" for row in range(1, 11)))
    options = "--protocol", "queries", "--teacher", "random", "--weights", "weights.csv"
    cli("teach", "warmuth", "h2", "h5", "--learner", "rank:ranks.csv", *options, "-o", "saved.json")
    assert "/" in json.loads((tmp_path / "saved.json").read_text())["answer"]["fraction"]
    assert "h5: confirmed" in cli("verify", "saved.json").stdout
    cli("teach", "warmuth", "h3", "--learner", "hamming", "-o", "lesson.dot")
    assert "n0 -> n1" in (tmp_path / "lesson.dot").read_text()
    assert re.search("--protocol.queries", cli("teach", "warmuth", "--teacher", "random", status=2).stderr)


def test_plays_that_fill_the_memory_leave_the_other_targets_bounded(monkeypatch):
    monkeypatch.setattr("teachdim.learners.base.DEFAULT_MEMORY_CAP", 200_000)
    lessons = td.teach_all("thresholds:n=40", learner="hamming", protocol="queries", teacher="binary")
    assert (lessons["h5"].value, lessons["h40"].status) == (4, "bounded")
    assert "memory" in lessons["h40"].reason
    td.verify(lessons)
