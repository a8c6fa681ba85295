"""Certificates for vcd, littlestone, key and nctd: true bounds are proved, and false ones never are."""

import json
import random
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from classes import draw_class, from_words, make_random_class, to_sparse
from hypothesis import given
from hypothesis import strategies as st
from pysat.formula import CNF
from pysat.solvers import Glucose4

import teachdim as td
from teachdim.checker.cnf import encode_bound
from teachdim.checker.control import skip_poll
from teachdim.checker.dimensions.non_clashing_bounds import _maximize_coverage
from teachdim.checker.drup import check_refutation
from teachdim.core.certificates import decode_integers
from teachdim.core.errors import Stopped
from teachdim.core.label_matrix import UNKNOWN
from teachdim.core.value_sets import Intervals, StateSets
from teachdim.dimensions import nctd_certificates
from teachdim.dimensions.certification import certify_answers
from teachdim.dimensions.checker_claims import create_claim
from teachdim.dimensions.strategy_certificates import certify_best_bound
from teachdim.io.serialization import to_document

SOLVERS = {
    "vcd": td.vc_dimension,
    "littlestone": td.littlestone_dimension,
    "key": td.key,
    "nctd": td.non_clashing_teaching_dimension,
}
STATE_SETS = StateSets(map(list, ["a", "b", "c", "d", "ab", "bc", "ac", "cd", "abd"]))
INTERVALS = Intervals([(0, 0), (1, 1), (2, 2), (3, 3), (4, 4), (0, 1), (1, 2), (1, 3), (3, 4)])
COSTS = st.none() | st.lists(st.sampled_from([0, 1, 2, 7, Fraction(5, 2)]), min_size=6, max_size=6)
OUTCOMES = st.none() | st.text("pqr", min_size=30).map(list)


@st.composite
def draw_random_class(draw):
    """A yes/no class that is large enough for counting bounds to be insufficient."""
    return make_random_class(
        draw(st.integers(4, 24)),
        draw(st.integers(3, 6)),
        density=draw(st.sampled_from([0.2, 0.35, 0.5])),
        seed=draw(st.integers(0, 1000)),
        unknown=draw(st.sampled_from([0, 0, 0.15])),
    )


@st.composite
def draw_set_valued_class(draw):
    value_sets = draw(st.lists(st.sampled_from([STATE_SETS, INTERVALS]), min_size=1, max_size=3))
    codes = draw(st.lists(st.tuples(*[st.integers(UNKNOWN, 8)] * len(value_sets)), min_size=4, max_size=10))
    values = [[f"v{code}" for code in range(len(sets))] for sets in value_sets]
    return td.HypothesisClass.from_codes(codes, values=values, value_sets=dict(enumerate(value_sets)))


def add_outcomes(hypotheses, outcomes):
    if not outcomes:
        return hypotheses
    return td.HypothesisClass.from_codes(
        hypotheses.labels, values=hypotheses.values, outcomes=outcomes[: len(hypotheses)]
    )


def check_certified(answer):
    """The value is proved, and no choices prove a stronger bound, since the search for them is exhaustive."""
    assert td.verify(answer, require_optimal=True).optimality[answer.name].status == "proved"
    is_upper = answer.certificate["side"] == "upper"
    if is_upper and answer.value == 0:
        return
    step = Fraction(1, 2) if "costs" in answer.question.options else 1
    false_value = answer.value - 1 if is_upper else answer.value + step
    with pytest.raises(td.Refuted):
        certify_answers([replace(answer, lower=false_value, upper=false_value)])


@pytest.mark.parametrize("name", ["vcd", "littlestone"])
@given(hypotheses=draw_random_class() | draw_class(12, 5, unknown=True), is_sparse=st.booleans())
def test_upper_bound_is_certified(name, hypotheses, is_sparse):
    if is_sparse and not hypotheses.has_unknown_cells:
        hypotheses = to_sparse(hypotheses)
    check_certified(SOLVERS[name](hypotheses, certify=True))


@pytest.mark.parametrize(
    "strategy", [draw_random_class(), draw_class(12, 4, values=4, unknown=True), draw_set_valued_class()]
)
@given(data=st.data(), outcomes=OUTCOMES, two_way=st.booleans(), costs=COSTS)
def test_key_is_certified(strategy, data, outcomes, two_way, costs):
    hypotheses = add_outcomes(data.draw(strategy), outcomes)
    cost_by_name = costs and dict(zip(hypotheses.instances, costs, strict=False))
    check_certified(td.key(hypotheses, two_way=two_way, costs=cost_by_name, certify=True))


@given(draw_random_class() | draw_class(20, 3, values=3, unknown=True), OUTCOMES, st.booleans())
def test_nctd_is_certified(hypotheses, outcomes, positive):
    positive = positive and len(hypotheses.values[0]) == 2
    answer = SOLVERS["nctd"](add_outcomes(hypotheses, outcomes), positive=positive, certify=True)
    if answer.status == "exact":
        check_certified(answer)


def certify_by_drup(answer):
    hypotheses = answer.question.hypotheses
    rows = np.arange(len(hypotheses))
    search = nctd_certificates.CertificateSearch(
        create_claim(answer), rows, hypotheses.labels.codes, answer.lower
    )
    return replace(answer, certificate=search.find_certificate(None, use_cliques=False))


@given(draw_random_class(), OUTCOMES, st.booleans())
def test_nctd_is_certified_by_drup(hypotheses, outcomes, positive):
    answer = SOLVERS["nctd"](add_outcomes(hypotheses, outcomes), positive=positive)
    if answer.status == "exact" and answer.value > 1:
        answer = certify_by_drup(answer)
        assert answer.certificate["kind"] == "drup"
        td.verify(answer, require_optimal=True)


def test_sparse_nctd_is_certified_on_a_subclass(monkeypatch):
    monkeypatch.setattr(nctd_certificates, "MAX_EXPANDED_CELLS", 0)
    cube = ["1" + "".join(bits) + "0" * 9 for bits in product("01", repeat=3)]
    singletons = [f"{1 << index:013b}" for index in range(9)]
    answer = SOLVERS["nctd"](to_sparse(from_words(" ".join(singletons + cube))), certify=True)
    assert (answer.value, answer.certificate["kind"]) == (2, "clique_weights")
    td.verify(answer, require_optimal=True)


@pytest.mark.parametrize("name", SOLVERS)
def test_counting_bound_needs_no_certificate(name):
    answer = SOLVERS[name](td.load("powerset:n=5"))
    assert answer.certificate is None
    td.verify(answer, require_optimal=True)


def test_mean_key_is_unchecked_and_rejects_an_adversary():
    hypotheses = td.load("singletons:n=5")
    answer = td.key(hypotheses, objective="mean", certify=True)
    assert td.verify(answer).optimality["key"].unchecked == ("lower",)
    with pytest.raises(td.Refuted, match="does not bound the mean"):
        td.verify(replace(answer, certificate=td.key(hypotheses, certify=True).certificate))


def test_deep_key_is_certified_by_a_hard_row():
    hypotheses = td.load("rectangles:n=5,d=2")
    answer = td.key(hypotheses, certify=True)
    assert (answer.value, answer.certificate["kind"]) == (25, "hard_row")
    td.verify(answer, require_optimal=True)
    with pytest.raises(td.Refuted, match="certificate is invalid"):
        td.verify(replace(answer, certificate=answer.certificate | {"bound": "26"}))
    cheap_answer = td.key(td.load("singletons:n=4"), costs={"x1": 0})
    with pytest.raises(td.Refuted, match="td does not bound"):
        td.verify(replace(cheap_answer, certificate=answer.certificate))


def is_satisfiable(answer, **bounds):
    claim = replace(create_claim(answer), answer={"name": answer.name, "status": answer.status, **bounds})
    _, formula = encode_bound(claim, answer.name)
    with Glucose4(CNF(from_string=formula.format_dimacs()).clauses) as solver:
        return solver.solve()


@pytest.mark.parametrize("name", ["vcd", "littlestone"])
@given(draw_class(9, 4, unknown=True))
def test_cnf_is_unsatisfiable_if_and_only_if_the_upper_bound_holds(name, hypotheses):
    answer = SOLVERS[name](hypotheses)
    assert not is_satisfiable(answer, upper=answer.value)
    assert answer.value == 0 or is_satisfiable(answer, upper=answer.value - 1)


@given(draw_class(9, 4, unknown=True) | draw_class(9, 3, values=3), OUTCOMES, st.booleans())
def test_cnf_is_unsatisfiable_if_and_only_if_the_nctd_bound_holds(hypotheses, outcomes, positive):
    positive = positive and len(hypotheses.values[0]) == 2
    answer = SOLVERS["nctd"](add_outcomes(hypotheses, outcomes), positive=positive)
    assert not is_satisfiable(answer, lower=answer.lower)
    assert answer.lower is None or is_satisfiable(answer, lower=answer.lower + 1)


def test_large_cnf_is_refused_by_name(tmp_path):
    with pytest.raises(td.InputError, match="that of littlestone"):
        td.verify(SOLVERS["littlestone"](td.load("powerset:n=10")), dimacs=tmp_path)


def test_stopped_certification_keeps_a_weaker_bound():
    def certify_bound(bound):
        if bound > 4:
            raise Stopped
        return {"bound": bound}

    assert certify_best_bound("lower", 7, 2, certify_bound) == {"bound": 4}
    assert certify_best_bound("lower", 7, 4, certify_bound)["kind"] == "counting"


@given(st.integers(0, 1000), st.integers(0, 4))
def test_max_coverage_matches_brute_force(seed, size):
    generator = np.random.default_rng(seed)
    incidence = generator.random((12, 7)) < 0.3
    weights = generator.integers(0, 9, 12)
    selections = map(list, combinations(range(7), size))
    expected = max(weights[incidence[:, columns].any(axis=1)].sum() for columns in selections)
    assert _maximize_coverage(incidence, weights, size, 0, skip_poll) == expected


def test_drup_accepts_only_unsatisfiable_formulas():
    generator = random.Random(0)
    literals = [1, 2, 3, 4, -1, -2, -3, -4]
    assignments = [set(values) for values in product(*((variable, -variable) for variable in range(1, 5)))]
    accepted_count = 0
    for _ in range(3000):
        clauses = [generator.choices(literals, k=generator.randint(2, 3)) for _ in range(12)]
        lemmas = [generator.choices(literals, k=size) for size in (2, 1, 1)]
        with suppress(td.Refuted):
            check_refutation(clauses, [literal for lemma in lemmas for literal in (*lemma, 0)], skip_poll)
            assert not any(all(map(assignment.intersection, clauses)) for assignment in assignments)
            accepted_count += 1
    assert accepted_count > 100


def get_answer(document):
    return document["answer"] if "answer" in document else next(iter(document["dimensions"].values()))


def create_worse_document(name, answer, generator):
    """Return a result with a valid but worse witness that is labelled exact, or None."""
    hypotheses = answer.question.hypotheses
    document = to_document(replace(answer, certificate=None))
    forged = get_answer(document)
    if name == "nctd":
        columns = range(len(hypotheses.instances))
        first_set = forged["witness"]["sets"][0]
        first_set["examples"] = hypotheses.get_examples(0, columns)
        value = len(columns)
    elif name == "key":
        costs = {column: 10 ** generator.randrange(5) for column in hypotheses.instances}
        witness = td.key(hypotheses, costs=costs).witness
        forged["witness"] |= witness.to_json()
        depths = {1: 1}
        for number, couplet in enumerate(witness.couplets, 1):
            depths |= {lead.next: depths[number] + 1 for lead in couplet.leads if lead.next}
        value = max(depths.values())
    else:
        worse_answer = SOLVERS[name](hypotheses.take_rows(np.arange(2**answer.value - 1)))
        forged["witness"] |= worse_answer.witness.to_json()
        value = worse_answer.value
    forged |= {"value": value, "lower": value, "upper": value}
    return None if value == answer.value else document


def mutate_certificate(certificate, generator):
    """Return a copy in which one item of one array is replaced, deleted or inserted."""
    keys = sorted(certificate.keys() - {"kind", "side", "bound"})
    if not keys:
        return dict(certificate)
    key = generator.choice(keys)
    items = decode_integers(certificate[key], skip_poll).tolist()
    index = generator.randrange(len(items) + 1)
    replacement = generator.choice([-1, 0, 1, 2, 5, 2**62, *items[:3]])
    items[index : index + generator.randrange(2)] = [replacement] * generator.randrange(2)
    return certificate | {key: items}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("vcd", "branching"),
        ("littlestone", "learner_strategy"),
        ("key", "adversary_strategy"),
        ("nctd", "clique_weights"),
        ("nctd", "drup"),
    ],
)
def test_false_optimality_claim_is_never_accepted(name, kind):
    generator = random.Random(0)
    column_count = 12 if name == "key" else 7
    tables = [make_random_class(12 + 3 * seed, column_count, 0.2 + seed % 3 / 10, seed) for seed in range(14)]
    answers = [SOLVERS[name](hypotheses, certify=True) for hypotheses in tables]
    if kind == "drup":
        answers = [certify_by_drup(answer) for answer in answers[:8] if answer.value > 1]
    certificates = [answer.certificate for answer in answers]
    counts = Counter()
    for answer in answers:
        document = create_worse_document(name, answer, generator)
        if document is None:
            continue
        assert td.verify(document).optimality[name].status == "unchecked"
        value = get_answer(document)["value"]
        relabelled = answer.certificate | {"bound": str(value)}
        damaged = [mutate_certificate(relabelled, generator) for _ in range(10)]
        moved = [other | {"bound": str(value)} for other in certificates]
        for certificate in [answer.certificate, relabelled, *damaged, *moved]:
            forged = deepcopy(document)
            get_answer(forged)["certificate"] = certificate
            with pytest.raises(td.Refuted):
                td.verify(forged, require_optimal=True)
            counts[certificate["kind"]] += 1
    assert counts[kind] >= 40

    refuted_count = 0
    for answer in answers * 4:  # damage can leave a proof of a true bound valid
        try:
            td.verify(replace(answer, certificate=mutate_certificate(answer.certificate, generator)))
        except td.Refuted:
            refuted_count += 1
    assert refuted_count >= 4


@pytest.mark.parametrize("name", ["dims", "key", "drup"])
def test_saved_certificate_is_accepted(name):
    path = Path(__file__).parents[1] / "saved" / f"format-1-certified-{name}.json"
    assert "certificate" in get_answer(json.loads(path.read_text()))
    td.verify(path, require_optimal=True)
