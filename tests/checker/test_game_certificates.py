"""Certificates for lessons and designed learners prove the true bounds, and no false one."""

import json
from dataclasses import replace
from fractions import Fraction
from itertools import count
from pathlib import Path
from random import Random

import pytest
from classes import draw_class, make_random_class
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pysat.solvers import Glucose4

import teachdim as td
from teachdim.checker.claim import Claim
from teachdim.checker.design.family_bounds import AdversarySearch, TargetCounter
from teachdim.checker.design.family_encoding import FamilyEncoding
from teachdim.checker.lessons.lesson_bounds import LessonSearch
from teachdim.checker.optimality import check_optimality
from teachdim.checker.table import BitsetClass
from teachdim.core.certificates import decode_integers
from teachdim.dimensions.certification import certify_answers
from teachdim.dimensions.checker_claims import create_claim
from teachdim.games import teaching
from teachdim.io.serialization import deserialize_class, to_document

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
SAMPLE_PATHS = sorted(SAVED_DIRECTORY.glob("format-1-game-certificate-*.json"))
WARMUTH = td.load("warmuth")
WORDS = td.load("dfa:states=2,length=2")
GAMES = [("samples", "best"), *(("queries", name) for name in ("best", "worst", "random", "binary"))]
FAMILIES = ["const", "global", "gvs", "local", "wsls", "lvs"]


@st.composite
def draw_games(draw):
    """A class, and the options of a game on it."""
    protocol, teacher = draw(st.sampled_from([*GAMES, ("queries", "shortest")]))
    if teacher == "shortest":
        rows = draw(st.sets(st.integers(0, len(WORDS) - 1), min_size=2, max_size=7))
        hypotheses = WORDS.take_rows(sorted(rows))
    else:
        hypotheses = draw(draw_class(rows=9, columns=4))
    start = draw(st.sampled_from(hypotheses.names))
    return hypotheses, {
        "protocol": protocol,
        "teacher": teacher,
        "start": start,
        "positive": draw(st.booleans()),
    }


def get_certified_answers(document):
    return [answer for answer in document.get("targets", [document["answer"]]) if "certificate" in answer]


def get_proved_bounds(document, answer, poll=lambda: None):
    """Return what the certificate proves without the witness, or None if it is refuted."""
    table = BitsetClass(deserialize_class(document["class"]))
    claim = Claim(optional_table=table, options=document["options"], answer=answer, poll=poll)
    try:
        check_optimality(claim, "lesson" if document["command"] == "teach" else "design")
    except td.Refuted:
        return None
    return claim.proved_bounds


@settings(max_examples=80)
@given(draw_games(), st.sampled_from(["order", "hamming", "max-min", "vc"]))
def test_lessons_are_proved_and_no_stronger_bound_is(game, learner):
    hypotheses, rules = game
    lessons = td.teach_all(hypotheses, learner=learner, certify=True, **rules)
    td.verify(lessons, require_optimal=True)
    for lesson in lessons.values():
        search = LessonSearch(create_claim(lesson))
        assert search.is_lower_bound(float("inf")) == (lesson.status == "impossible")
        if lesson.value is None:
            continue
        assert not search.is_lower_bound(int(lesson.value) + 1)
        if rules["teacher"] == "random":
            lower, upper = search.compute_truncated_expectation(2)
            assert lower <= lesson.value <= upper
            assert search.compute_truncated_expectation(10) == (lesson.value, lesson.value)
        elif rules["teacher"] != "best" and lesson.value:
            assert not search.is_upper_bound(lesson.value - 1)


@settings(max_examples=80)
@given(draw_games(), st.sampled_from(FAMILIES))
def test_designs_are_proved_and_no_method_refutes_their_cost(game, family):
    hypotheses, rules = game
    assume(rules["teacher"] != "random" or len(hypotheses) < 6)
    answer = td.design(hypotheses, family=family, certify=True, **rules)
    td.verify(answer, require_optimal=True)
    if not answer.upper or rules["teacher"] == "binary":
        return
    claim = create_claim(answer)
    assert not TargetCounter(claim).is_cost_refuted(int(answer.upper))
    if rules["teacher"] in ("worst", "shortest"):
        assert not AdversarySearch(claim).can_force_queries(answer.upper + 1)
    if rules["teacher"] != "random" and family != "const":
        with Glucose4(FamilyEncoding(claim, answer.upper).clauses) as solver:
            assert solver.solve()


@settings(max_examples=30)
@given(draw_class(rows=9, columns=4, values=3), st.sampled_from([(True, False), (False, True), (True, True)]))
def test_bounds_for_extended_queries_are_valid(hypotheses, kinds):
    options = {"protocol": "queries", "membership": kinds[0], "improper": kinds[1]}
    answer = td.design(hypotheses, teacher="worst", certify=True, **options)
    td.verify(answer, require_optimal=True)
    assert not AdversarySearch(create_claim(answer)).can_force_queries(answer.value + 1)
    answer = td.design(hypotheses, **options)
    assert not TargetCounter(create_claim(answer)).is_cost_refuted(answer.value)


@pytest.mark.parametrize("seed", range(3))
def test_a_valid_but_longer_lesson_is_refuted(seed):
    hypotheses = make_random_class(12, 6, seed=seed)
    for name in hypotheses.names:
        document = to_document(td.teach(hypotheses, name, learner="order", certify=True))
        lesson = document["targets"][0]
        examples = list(hypotheses[name].items())
        steps = [
            {
                "column": column,
                "label": label,
                "left": BitsetClass(hypotheses)
                .compute_version_space(dict(examples[: index + 1]))
                .bit_count(),
            }
            for index, (column, label) in enumerate(examples)
        ]
        assert lesson["value"] < len(steps)
        for answer in (lesson, document["answer"]):
            answer.update(value=len(steps), lower=len(steps), upper=len(steps))
            answer["witness"] = answer["witness"] | {"states": [{"left": len(hypotheses), "finish": steps}]}
        assert td.verify(document).optimality[name].unchecked == ("lower",)
        lesson["certificate"]["bound"] = str(len(steps))
        with pytest.raises(td.Refuted, match="its certificate is invalid"):
            td.verify(document)


def test_a_solver_that_overlooks_examples_is_caught(monkeypatch):
    """The solver believes that only positive examples exist, so its lessons are valid but too long."""
    solve_lessons = teaching.compute_lessons

    def solve_unsoundly(rules, learner, targets, seed):
        options = rules.to_options()
        restricted = type(rules)(rules.hypotheses, **options | {"positive": True})
        monkeypatch.setattr(restricted, "to_options", lambda: options)
        return solve_lessons(restricted, learner, targets, seed=seed)

    monkeypatch.setattr(teaching, "compute_lessons", solve_unsoundly)
    lattice = td.load("lattice:n=3,d=2")
    lesson = td.teach(lattice, lattice.names[-1], learner="manhattan")
    assert td.verify(lesson).optimality[lesson.name].unchecked == ("lower",)
    with pytest.raises(td.Refuted, match="disproves the solver's lower bound 2"):
        td.teach(lattice, lesson.name, learner="manhattan", certify=True)


def test_the_samples_cover_every_kind():
    documents = [json.loads(path.read_text()) for path in SAMPLE_PATHS]
    kinds = {answer["certificate"]["kind"] for each in documents for answer in get_certified_answers(each)}
    assert kinds == {
        *("game_search", "witness", "truncated_expectation", "reduction"),
        *("counting", "hollow_star", "adversary_search", "priors", "drup"),
    }


@pytest.mark.parametrize("path", SAMPLE_PATHS, ids=lambda path: path.stem)
def test_a_saved_certificate_proves_its_bound_and_no_stronger_one(path):
    document = json.loads(path.read_text())
    assert not any(each.unchecked for each in td.verify(document).optimality.values())
    certificate = get_certified_answers(document)[0]["certificate"]
    certificate["bound"] = str(Fraction(certificate["bound"]) + (1 if certificate["side"] == "lower" else -1))
    with pytest.raises(td.Refuted, match="its certificate is invalid"):
        td.verify(document)


@pytest.mark.parametrize("path", SAMPLE_PATHS, ids=lambda path: path.stem)
def test_a_moved_certificate_proves_no_false_bound(path):
    """Move it to another table, learner, family or start, where its bound is compared with the true value."""
    original = json.loads(path.read_text())
    source = deserialize_class(original["class"])
    rng = Random(0)
    for _ in range(8):
        options = dict(original["options"])
        codes = source.labels.codes.copy()
        while len(hypotheses := td.HypothesisClass.from_codes(codes)) != len(source) or rng.random() < 0.7:
            codes[rng.randrange(len(codes)), rng.randrange(codes.shape[1])] ^= 1
        options["start"] = rng.choice(hypotheses.names)
        answer = get_certified_answers(original)[0]
        if original["command"] == "teach":
            options["learner"] = rng.choice(["order", "hamming", "max-min"])
            actual = td.teach(hypotheses, answer["name"], **options)
        else:
            options["family"] = rng.choice([options["family"], "lvs"])
            actual = td.design(hypotheses, **options)
        bounds = get_proved_bounds(to_document(actual), answer)
        assert bounds is None or (bounds["lower"] <= actual.upper and bounds["upper"] >= actual.lower)


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        ("drup", lambda certificate: certificate.update(lemmas=[])),
        ("drup", lambda certificate: certificate.update(lemmas=[2, 0, -2, 0])),
        ("drup", lambda each: each.update(lemmas=decode_integers(each["lemmas"], list)[:8].tolist())),
        ("hollow-star", lambda certificate: certificate["examples"].pop()),
        ("hollow-star", lambda certificate: certificate["examples"].append(certificate["examples"][0])),
        ("priors", lambda certificate: certificate["priors"].clear()),
        ("priors", lambda certificate: certificate["priors"]["h1"]["prior"].__setitem__(0, -1)),
        ("priors", lambda certificate: certificate["priors"]["h1"]["prior"].__setitem__(0, 2**63)),
        ("priors", lambda certificate: certificate["priors"]["h1"].update(horizon=0)),
        ("truncated-expectation", lambda certificate: certificate.update(horizon=1)),
        ("nctd", lambda certificate: certificate.update(problem="td")),
        ("nctd", lambda certificate: certificate["reduced_answer"].pop("certificate")),
        ("nctd", lambda certificate: certificate.update(side="upper")),
        ("const", lambda certificate: certificate["reduced_answer"].update(name="h9")),
        ("counting", lambda certificate: certificate.update(kind="adversary_search")),
        ("counting", lambda certificate: certificate.update(bound="inf")),
    ],
)
def test_a_damaged_certificate_is_refuted(kind, damage):
    document = json.loads((SAVED_DIRECTORY / f"format-1-game-certificate-{kind}.json").read_text())
    damage(get_certified_answers(document)[0]["certificate"])
    with pytest.raises(td.Refuted, match="its certificate is invalid"):
        td.verify(document)


@pytest.mark.parametrize("path", SAMPLE_PATHS, ids=lambda path: path.stem)
def test_a_check_polls_its_limits(path):
    document = json.loads(path.read_text())
    answer = get_certified_answers(document)[0]
    poll_counter = count()
    get_proved_bounds(document, answer, lambda: next(poll_counter))
    assert next(poll_counter) > 0 or answer["certificate"]["kind"] == "witness"


@pytest.mark.parametrize(
    ("source", "options", "problem"),
    [
        ("warmuth", {"family": "const"}, "td"),
        ("warmuth", {"family": "global", "protocol": "queries"}, "rtd"),
        ("singletons:n=9", {"protocol": "queries", "teacher": "worst", "membership": True}, "teaching_set"),
        ("powerset:n=3", {"protocol": "queries", "teacher": "worst"}, "littlestone"),
        ("warmuth", {"learner": "const", "protocol": "queries"}, "teaching_set"),
    ],
)
def test_a_reduction_proves_its_bound_and_no_stronger_one(source, options, problem):
    solve = td.teach_all if "learner" in options else td.design
    document = to_document(solve(source, certify=True, **options))
    td.verify(document, require_optimal=True)
    certificate = get_certified_answers(document)[0]["certificate"]
    assert certificate["problem"] == problem
    certificate["bound"] = str(int(certificate["bound"]) + 1)
    with pytest.raises(td.Refuted, match="its certificate is invalid"):
        td.verify(document)


def test_a_bounded_expectation_gets_both_bounds():
    exact = td.teach(WARMUTH, "h3", learner="hamming", protocol="queries", teacher="random")
    margin = Fraction(1, 100)
    bounded = replace(exact, lower=exact.value - margin, upper=exact.value + margin, witness=None)
    assert td.verify(bounded).optimality["h3"].unchecked == ("lower", "upper")
    assert td.verify(certify_answers([bounded])[0]).optimality["h3"].status == "bounded"


def test_a_user_defined_learner_is_unchecked():
    lesson = td.teach(WARMUTH, "h3", learner=lambda *_: 0, certify=True)
    assert lesson.certificate is None
    assert td.verify(lesson).optimality["h3"].unchecked == ("lower", "upper")
