"""`verify` refutes claims that a result's own table or witnesses contradict, and stops at its limits."""

import json
import subprocess
import sys
from functools import partial
from itertools import count, product
from pathlib import Path

import pytest
from classes import draw_class, from_words
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import teachdim as td
from teachdim.checker.lessons.preferences import read_preference
from teachdim.checker.result import check_result
from teachdim.checker.sets import set_bounds
from teachdim.checker.table import BitsetClass
from teachdim.io.serialization import deserialize_class, to_document
from teachdim.learners.designed import deserialize_learner

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
WARMUTH = td.load("warmuth")


def load_sample(name):
    return json.loads((SAVED_DIRECTORY / f"format-1-{name}.json").read_text())


def list_answers(document):
    if "dimensions" in document:
        return list(document["dimensions"].values())
    return [document["answer"], *document.get("targets", ())]


def set_value(answer, value):
    answer.update(status="exact", value=value, lower=value, upper=value)
    answer.pop("fraction", None)
    answer.pop("upper_fraction", None)


def set_status(document, status):
    for answer in list_answers(document):
        set_value(answer, None)
        answer.update(status=status, witness=None, reason="No lesson exists.")
        answer.pop("alternatives", None)


def assert_refuted(document, message):
    with pytest.raises(td.Refuted, match=message):
        td.verify(document)


SAMPLE_NAMES = [
    path.stem.removeprefix("format-1-") for path in sorted(SAVED_DIRECTORY.glob("format-1-*.json"))
]
ANSWER_SAMPLE_NAMES = [name for name in SAMPLE_NAMES if not name.startswith("hunt")]


@pytest.mark.parametrize("name", ANSWER_SAMPLE_NAMES)
@pytest.mark.parametrize("status", ["impossible", "not_applicable"])
def test_a_finite_answer_with_another_status_is_refuted(name, status):
    document = load_sample(name)
    set_status(document, status)
    assert_refuted(document, f"its status is {status}")


@pytest.mark.parametrize("name", ["dims", "sets", "panel", "key", "global"])
def test_a_bound_without_its_witness_is_refuted(name):
    document = load_sample(name)
    for answer in list_answers(document):
        answer["witness"] = None
    assert_refuted(document, "must have a witness")
    for answer in list_answers(document):
        answer.update(status="bounded", value=None, lower=0)
        answer.pop("fraction", None)
        answer.pop("alternatives", None)
    assert_refuted(document, "an upper bound must have a witness")


def assert_impossible_is_decided(result):
    """The true result verifies, and the status impossible is confirmed only if it is the true status."""
    document = to_document(result)
    td.verify(document)
    if list_answers(document)[0]["status"] != "impossible":
        set_status(document, "impossible")
        assert_refuted(document, "its status is impossible")


@settings(max_examples=40)
@given(draw_class(unknown=True), st.integers(1, 2))
def test_impossible_positive_sets_are_decided(hypotheses, margin):
    ranks = [row % 2 for row in range(len(hypotheses))]
    for options in ({"margin": margin}, {"ranks": ranks}):
        assert_impossible_is_decided(
            td.teaching_set(hypotheses, hypotheses.names[0], positive=True, **options)
        )
    for name in ("td", "rtd", "nctd"):
        assert_impossible_is_decided(td.dims(hypotheses, [name], positive=True))


RULES = st.sampled_from(
    [{}, *({"protocol": "queries", "teacher": teacher} for teacher in ("best", "worst", "random", "binary"))]
)


@settings(max_examples=40)
@given(draw_class(), RULES, st.sampled_from(["order", "hamming", "most-positives"]))
def test_impossible_games_are_decided(hypotheses, rules, learner):
    assert_impossible_is_decided(
        td.teach(hypotheses, hypotheses.names[-1], learner=learner, positive=True, **rules)
    )


@settings(max_examples=40)
@given(draw_class(), RULES, st.sampled_from(["const", "global", "wsls"]))
def test_impossible_designs_are_decided(hypotheses, rules, family):
    assert_impossible_is_decided(td.design(hypotheses, family=family, positive=True, **rules))


def test_not_applicable_is_confirmed_on_a_column_with_three_values():
    hypotheses = td.HypothesisClass.from_codes([[0], [1], [2]], values=[["a", "b", "c"]])
    assert td.verify(td.vc_dimension(hypotheses)).proved == {"vcd": "that it is not applicable"}


@pytest.mark.parametrize("name", ["global", "gvs", "local", "lvs"])
def test_a_design_value_above_the_cost_of_its_learner_is_refuted(name):
    document = load_sample(name)
    set_value(document["answer"], document["answer"]["value"] + 1)
    assert_refuted(document, "its own learner costs less")


@pytest.mark.parametrize("teacher", ["worst", "random"])
def test_the_trivial_bound_as_a_design_value_is_refuted(teacher):
    document = to_document(
        td.design(td.load("thresholds:n=7"), family="gvs", protocol="queries", teacher=teacher)
    )
    set_value(document["answer"], 7)
    assert_refuted(document, "its own learner costs less")


def test_nctd_above_td_is_refuted():
    document = to_document(td.dims(WARMUTH, ["td", "nctd"]))
    nctd = document["dimensions"]["nctd"]
    for entry in nctd["witness"]["sets"]:
        entry["examples"] = WARMUTH[entry["row"]]
    set_value(nctd, 5)
    assert_refuted(document, "nctd is at least 5 and td at most 3")


def test_a_lower_bound_above_the_witness_of_a_smaller_dimension_is_refuted():
    document = to_document(td.dims(WARMUTH, ["td", "rtd"]))
    largest, recursive = document["dimensions"].values()
    recursive["witness"]["sets"] = largest["witness"]["sets"]
    largest.update(status="bounded", value=None, lower=4, upper=None, witness=None)
    assert_refuted(document, "the witness of rtd gives 3")


def test_dropped_targets_are_refuted_or_reported():
    document = to_document(td.teaching_sets(from_words("00 10 01")))
    document["targets"] = document["targets"][1:]
    document["answer"] = document["targets"][0]
    assert_refuted(document, "the requested target 'h1' has no answer")
    del document["requested_targets"]  # as in release 0.2.0
    assert list(td.verify(document).iter_lines())[-2:] == [
        "The targets, and so their worst, cover 2 of the 3 rows.",
        "The result does not record which targets were requested.",
    ]
    document["targets"] *= 2
    assert_refuted(document, "lists a row twice")


@pytest.mark.parametrize("solve", [td.panel, td.key, td.teaching_sets, td.teaching_dimension])
def test_an_incomplete_list_of_inseparable_pairs_is_refuted_unless_truncated(solve):
    document = to_document(solve(from_words("0? 01 11")))
    assert_refuted(document | {"inseparable": []}, "lists 0 of the 1 pairs")
    assert_refuted(document | {"inseparable": [["h1", "h2"], ["h2", "h1"]]}, "twice")
    assert_refuted(document | {"inseparable": [["h1", "h1"]]}, "need not be told apart")
    assert "truncated" in td.verify(document | {"inseparable": [], "inseparable_truncated": True}).coverage[0]


def test_missing_pairs_of_equal_rows_with_different_outcomes_are_refuted():
    hypotheses = td.HypothesisClass.from_codes([[0], [0], [1]], outcomes=("a", "b", "a"))
    document = to_document(td.panel(hypotheses))
    assert td.verify(document).proved == {"panel": "the upper bound"}
    assert_refuted(document | {"inseparable": []}, "lists 0 of the 1 pairs")


@pytest.mark.parametrize("name", ["panel", "sets"])
def test_duplicate_alternatives_are_refuted(name):
    document = load_sample(name)
    for answer in list_answers(document):
        answer["alternatives"] = [answer["witness"]]
    assert_refuted(document, "an alternative duplicates")


def test_a_panel_with_a_duplicate_column_is_refuted():
    document = load_sample("panel")
    document["answer"]["witness"]["columns"] *= 2
    set_value(document["answer"], 2)
    assert_refuted(document, "a column twice")


def test_parts_that_answer_another_question_are_refuted():
    assert_refuted(
        load_sample("dims") | {"answer": load_sample("key")["answer"]}, "cannot have the key answer"
    )
    design, sets, automaton = map(load_sample, ["global", "sets", "automaton"])
    design["answer"]["name"] = "const"
    assert_refuted(design, "is named 'const'")
    sets["options"] = {"learner": {"name": "hamming"}, "positive": False}
    assert_refuted(sets, "does not answer this question")
    automaton["answer"]["teachers"]["best"]["counterexamples"] = 1
    assert_refuted(automaton, "teachers gives 1 counterexamples")


def test_a_learner_that_leaves_a_row_that_it_kept_is_not_confirmed():
    """The learner leaves h1 after x1 = no, so it must not first keep h1 in the whole class."""
    hypotheses = from_words("00 01 10 11")
    witness = {
        "form": "lvs",
        "ranking": [["h2"], ["h3"], ["h4"]],
        "choices": [{"examples": {"x1": "no"}, "current": "h1", "picks": ["h2"]}],
    }
    preference = read_preference(BitsetClass(hypotheses), witness)
    learner = deserialize_learner(witness, hypotheses)
    assert next(preference.iter_collusions(), None) is None
    assert td.learners.is_collusion_free(hypotheses, learner)
    choose_rows = learner.bind(hypotheses, 0).choose
    for version_space, current in product(range(1, 16), range(4)):
        assert preference.choose_rows(version_space, current) == choose_rows(version_space, current)


@st.composite
def draw_designed_learner(draw, hypotheses):
    """A witness of any form, with arbitrary choices and with all columns as each row's lesson."""
    names = st.sampled_from(hypotheses.names)
    rankings = st.lists(names, unique=True).map(lambda rows: [[name] for name in rows])
    form = draw(st.sampled_from(["global", "local", "gvs", "lvs", "lvs"]))
    choices = []
    for name in draw(st.lists(names, max_size=3, unique=True)):
        columns = draw(st.sets(st.sampled_from(hypotheses.instances), max_size=2))
        choice = {"examples": {column: hypotheses[name][column] for column in columns}, "picks": [name]}
        choices.append(choice | ({"current": draw(names)} if form == "lvs" else {}))
    return {
        "kind": "learner",
        "form": form,
        "ranking": draw(rankings) if form in ("global", "lvs") else [],
        "rankings": draw(st.dictionaries(names, rankings, max_size=2)),
        "choices": choices,
        "lessons": {name: list(hypotheses.instances) for name in hypotheses.names},
    }


@settings(max_examples=150)
@given(draw_class(rows=7, columns=4), RULES, st.integers(1, 3), st.data())
def test_a_confirmed_learner_is_collusion_free_and_within_its_cost(hypotheses, rules, upper, data):
    assume(hypotheses.instances)
    witness = data.draw(draw_designed_learner(hypotheses))
    document = to_document(td.design(hypotheses, family="const", **rules))
    document["options"]["family"] = "lvs"
    bounds = {"status": "bounded", "value": None, "lower": 0, "upper": upper}
    document["answer"] = {"name": "lvs", **bounds, "witness": witness}
    try:
        td.verify(document)
    except td.Refuted:
        return
    learner = deserialize_learner(witness, hypotheses)
    assert td.learners.is_collusion_free(hypotheses, learner)
    assert td.teach_all(hypotheses, learner=learner, **rules).worst.value <= upper


def test_weights_do_not_restrict_the_worst_teacher():
    hypotheses = from_words("000 100 010 001")
    document = to_document(td.design(hypotheses, family="const", protocol="queries", teacher="worst"))
    document["options"]["weights"] = {"x1": "1", "x2": "1", "x3": "0"}
    assert_refuted(document, "weights need the random teacher")


@pytest.mark.parametrize("name", ["expectation", "game-certificate-priors"])
def test_weights_that_omit_a_column_are_refuted(name):
    document = load_sample(name)
    document["options"]["weights"] = {document["class"]["columns"][0]: "1"}
    assert_refuted(document, "weights must have exactly the columns")


@pytest.mark.parametrize("name", ["lesson", "global", "membership", "group"])
def test_a_game_on_a_class_with_outcomes_is_refuted(name):
    document = load_sample(name)
    document["class"]["outcomes"] = document["class"]["rows"]
    assert_refuted(document, "complete rows without outcomes")


def test_an_option_that_no_check_applies_is_refuted():
    document = load_sample("best-examples")
    document["options"]["learner"] = {"name": "hamming"}
    assert_refuted(document, "the option learner does not apply")
    document = to_document(td.dims(WARMUTH, ["xtd"])) | {"options": {"positive": True}}
    assert_refuted(document, "the option positive does not apply")


def test_implicit_bounds_do_not_depend_on_the_order_of_targets(monkeypatch):
    answers = td.teaching_sets(td.load("powerset:n=3"))
    assert {each.status for each in td.verify(answers).optimality.values()} == {"proved"}
    monkeypatch.setattr(set_bounds, "_MAX_IMPLICIT_WORK", 10_000)
    assert {each.status for each in td.verify(answers).optimality.values()} == {"unchecked"}
    assert td.verify(answers["h1"]).optimality["h1"].status == "proved"


@pytest.mark.parametrize(
    ("measure", "solve"),
    [("panel", partial(td.panel, max_columns=2)), ("key", partial(td.key, objective="mean"))],
)
def test_hunt_evidence_for_a_variant_of_its_measure_is_refuted(measure, solve):
    document = load_sample("hunt") | {"classes": [["00", "01", "10", "11"]]}
    document["options"]["condition"] = f"{measure} <= 2"
    document["evidence"] = [{measure: to_document(solve(from_words("00 01 10 11")))}]
    assert_refuted(document, "answers another question")


def test_a_hunted_class_without_evidence_is_recomputed_or_reported():
    document = load_sample("hunt") | {"evidence": []}
    assert_refuted(document | {"evidence_count": 1}, "0 classes have evidence, not 1")
    assert "1 of them by recomputing" in td.verify(document).proved["hunt"]
    assert_refuted(document | {"classes": [["00", "01"]]}, "td > rtd is false")
    assert_refuted(document | {"classes": document["classes"] * 2}, "listed twice")
    document["options"]["condition"] = "td > nctd"
    assert "1 have no evidence and are not confirmed" in td.verify(document).proved["hunt"]


@pytest.mark.parametrize("name", SAMPLE_NAMES)
def test_an_expired_limit_stops_the_check(name):
    with pytest.raises(td.Stopped, match="neither confirmed nor refuted"):
        td.verify(load_sample(name), time_limit=0)
    with td.Budget(time_limit=0), pytest.raises(td.Stopped):
        td.verify(load_sample(name))


@pytest.mark.parametrize("name", ANSWER_SAMPLE_NAMES)
def test_each_checker_polls_during_its_check(name):
    document = load_sample(name)
    calls = count()

    def stop_on_second_call():
        if next(calls) == 1:
            raise td.Stopped

    with pytest.raises(td.Stopped):
        check_result(
            document,
            deserialize_class(document["class"]) if "class" in document else None,
            stop_on_second_call,
        )


@pytest.mark.parametrize("limit", [("--time-limit", "1e-9"), ("--memory-limit", "1MB")])
def test_the_command_exits_with_status_3_at_a_limit(limit):
    command = [sys.executable, "-m", "teachdim", "verify", SAVED_DIRECTORY / "format-1-dims.json", *limit]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (process.returncode, process.stdout) == (3, "")
    assert f"Stopped by {limit[0]}" in process.stderr


@pytest.mark.parametrize("result", [None, 3, [], b"result.json", "", "a\0b"])
def test_an_invalid_result_argument_is_named(result):
    with pytest.raises(td.InputError, match="result must be"):
        td.verify(result)


@pytest.mark.parametrize("time_limit", [-1, "3", float("nan"), True])
def test_an_invalid_time_limit_is_named(time_limit):
    with pytest.raises(td.InputError, match="time_limit must be"):
        td.verify(load_sample("key"), time_limit=time_limit)
