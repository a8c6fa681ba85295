"""Certificates for teaching sets, diagnoses, panels, td and rtd: complete, and sound."""

import random
from copy import deepcopy
from fractions import Fraction
from pathlib import Path

import naive
import numpy as np
import pytest
from classes import draw_class, make_random_class, to_sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from pysat.formula import CNF
from pysat.solvers import Solver

import teachdim as td
from teachdim.checker.cnf import encode_bound
from teachdim.checker.control import skip_poll
from teachdim.checker.result import iter_claims
from teachdim.checker.sets import set_bounds
from teachdim.checker.sets.branching_tree import CoverProblem, check_branching_tree
from teachdim.core.certificates import decode_integers, encode_integers
from teachdim.core.results import get_problem_name
from teachdim.core.value_sets import StateSets
from teachdim.dimensions import set_certificates, solver_setup
from teachdim.dimensions.certification import certify_answers
from teachdim.io.serialization import to_document
from teachdim.solvers.bitset import pack_bits
from teachdim.solvers.certifying_search import CertifyingSearch
from teachdim.solvers.hitting_set.teaching_set_solver import TeachingSetSolver
from teachdim.solvers.status import EXHAUSTED, FOUND, INFINITE_COST, PAUSED

STATES = StateSets([["A"], ["C"], ["G"], ["A", "C"], ["C", "G"]])


@pytest.fixture(autouse=True)
def _disable_implicit_bounds(request, monkeypatch):
    """Otherwise they would prove most bounds of a small table, and hide a missing certificate."""
    if "implicit" not in request.node.name:
        monkeypatch.setattr(set_bounds, "_MAX_IMPLICIT_WORK", 0)


def is_satisfiable(text):
    with Solver() as solver:
        clauses = CNF(from_string=text).clauses
        return all(clauses) and solver.append_formula(clauses) is not False and solver.solve()


def assert_formulas_are_tight(result):
    """Each CNF is unsatisfiable, and satisfiable for a bound that is slightly higher."""
    document = to_document(result)
    for name, claim in iter_claims(document, result.question.hypotheses, skip_poll):
        problem = get_problem_name(document["command"], document["options"], name)
        assert not is_satisfiable(encode_bound(claim, problem)[1].format_dimacs())
        if claim.answer["status"] == "exact":
            claim.answer["lower"] += 0.01
            assert is_satisfiable(encode_bound(claim, problem)[1].format_dimacs())


def is_proved(document):
    try:
        td.verify(document, require_optimal=True)
    except td.Refuted, td.InputError:
        return False
    return True


@st.composite
def draw_table(draw):
    """A table with unknown and set-valued cells, and perhaps outcomes."""
    codes = draw(draw_class(rows=7, columns=6, values=5, unknown=True)).labels.codes
    outcomes = st.lists(st.sampled_from("xyz"), min_size=len(codes), max_size=len(codes))
    return td.HypothesisClass.from_codes(
        codes,
        values=[["A", "C", "G", "M", "S"]] * codes.shape[1],
        value_sets=dict.fromkeys(range(draw(st.integers(0, codes.shape[1]))), STATES),
        outcomes=draw(st.none() | outcomes),
    )


def draw_column_options(data, hypotheses):
    columns = st.sampled_from(hypotheses.instances)
    return {
        "costs": data.draw(st.none() | st.dictionaries(columns, st.sampled_from([0, 2, 5, Fraction(1, 3)]))),
        "margin": data.draw(st.integers(1, 3)),
        "require": data.draw(st.lists(columns, max_size=2)),
    }


@settings(max_examples=60)
@given(draw_table() | draw_class(rows=9, columns=6, unknown=True), st.data())
def test_sets_and_panels_are_proved_with_every_option(hypotheses, data):
    options = draw_column_options(data, hypotheses)
    ranks = data.draw(
        st.none() | st.lists(st.integers(0, 2), min_size=len(hypotheses), max_size=len(hypotheses))
    )
    results = [
        td.teaching_sets(hypotheses, ranks=ranks, certify=True, **options),
        td.teach_all(hypotheses, certify=True, **options),
        td.panel(hypotheses, certify=True, **options),
        td.dims(hypotheses, ["td", "rtd"], certify=True),
    ]
    if hypotheses.outcomes:
        results.append(td.teach_all(hypotheses, per_label=True, certify=True, **options))
    for result in results:
        td.verify(result, require_optimal=True)
        assert_formulas_are_tight(result)


@settings(max_examples=40)
@given(draw_class(rows=9, columns=6), st.booleans(), st.booleans(), st.data())
def test_positive_and_sparse_answers_are_proved(hypotheses, positive, is_sparse, data):
    options = draw_column_options(data, hypotheses) | ({"require": ()} if positive else {})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solver_setup, "_MAX_EXPANDED_CELLS", 0)
        patch.setattr(set_certificates, "_SPARSE_ROWS_PER_ROUND", 1)
        patch.setattr(set_certificates, "_MAX_LISTED_PAIR_WORDS", 0)
        table = to_sparse(hypotheses) if is_sparse else hypotheses
        results = [
            td.teaching_sets(table, positive=positive, certify=True, **options),
            td.dims(table, ["td", "rtd"], positive=positive, certify=True),
            td.panel(table, certify=True, **options),
        ]
    for result in results:
        td.verify(result, require_optimal=True)
        assert_formulas_are_tight(result)
    assert results[1]["td"] == naive.compute_td(hypotheses, positive)
    assert results[1]["rtd"] == naive.compute_rtd(hypotheses, positive)


def draw_cover(seed):
    """Return sets, costs and a margin that need a tree of some depth, and the optimum by enumeration."""
    generator = np.random.default_rng(seed)
    sets = generator.random((40, 12)) < 0.25
    costs = generator.integers(0, 6, 12) if seed % 2 else np.ones(12, np.int64)
    margin = 1 + (seed % 3 == 0)
    demands = np.minimum(margin, sets.sum(axis=1))
    choices = np.arange(4096)[:, None] >> np.arange(12) & 1
    optimum = (choices @ costs)[(choices @ sets.T >= demands).all(axis=1)].min()
    return sets, demands, costs, margin, int(optimum)


@pytest.mark.parametrize("seed", range(24))
def test_no_mutation_of_a_tree_proves_a_false_bound(seed):
    sets, demands, costs, margin, optimum = draw_cover(seed)
    search = CertifyingSearch(costs, margin, len(sets))
    arguments = (pack_bits(sets), search.all_columns, 0 * search.all_columns)
    assert search.refute_limit(*arguments, optimum, 10**9).status == FOUND
    status, core, proof, _ = search.refute_limit(*arguments, optimum - 1, 10**9)
    assert status == EXHAUSTED
    problem = CoverProblem(sets[core], demands[core], np.arange(12), costs, fixed_cost=0)
    check_branching_tree(problem, proof, optimum - 1, skip_poll)
    generator = random.Random(seed)
    for mutation_count in [0, *[1, 2, 3] * 20]:
        mutant = proof.tolist()
        for _ in range(mutation_count):
            index = generator.randrange(len(mutant) + 1)
            replacement = generator.choice(
                [[], [-1], [generator.randrange(5)], [generator.randrange(600)], [2**61]]
            )
            mutant[index : index + generator.randrange(3)] = replacement
        with pytest.raises(td.Refuted):
            check_branching_tree(problem, np.array(mutant, np.int64), optimum, skip_poll)


JOBS = {
    "set": lambda hypotheses, **options: td.teaching_set(hypotheses, hypotheses.names[0], **options),
    "panel": td.panel,
    "td": td.teaching_dimension,
    "rtd": td.recursive_teaching_dimension,
}


def get_checked_answer(document):
    answers = document.get("targets") or list(document.get("dimensions", {}).values()) or [document["answer"]]
    return answers[0]


def enlarge_witness(document, hypotheses):
    """Make the witness one column larger, which keeps it valid, and state its size as exact."""
    answer = get_checked_answer(document)
    witness = answer["witness"]
    if witness["kind"] == "panel":
        del witness["fingerprints"]
        witness["columns"].append(
            next(name for name in hypotheses.instances if name not in witness["columns"])
        )
    else:
        entry = max(witness.get("sets", [witness]), key=lambda entry: len(entry["examples"]))
        examples = hypotheses[entry.get("row", answer["name"])]
        column = next(name for name in hypotheses.instances if name not in entry["examples"])
        entry["examples"][column] = examples[column]
    answer.update(dict.fromkeys(["value", "lower", "upper"], answer["value"] + 1))
    if "targets" in document:
        document["answer"] = deepcopy(answer)


def damage_certificate(certificate, generator):
    tree = generator.choice(certificate.get("trees", [certificate]))
    key = generator.choice([key for key in ("rows", "proof") if key in tree])
    integers = decode_integers(tree[key], skip_poll).tolist()
    index = generator.randrange(len(integers) + 1)
    integers[index : index + generator.randrange(3)] = generator.choice([[], [generator.randrange(-1, 30)]])
    tree[key] = encode_integers(integers)


@pytest.mark.parametrize("job", JOBS)
def test_no_false_claim_of_optimality_is_accepted_with_implicit_bounds(job):
    """The claim keeps its certificate, or gets a relabelled, a damaged or another table's one."""
    generator = random.Random(job)
    hypotheses_list = [
        make_random_class(8 + 4 * seed, 14, density=0.15 + 0.1 * (seed % 3), seed=seed) for seed in range(8)
    ]
    documents = [to_document(JOBS[job](hypotheses, certify=True)) for hypotheses in hypotheses_list]
    certificates = [get_checked_answer(document)["certificate"] for document in deepcopy(documents)]
    for hypotheses, document, own_certificate in zip(hypotheses_list, documents, certificates, strict=True):
        assert is_proved(document)
        enlarge_witness(document, hypotheses)
        answer = get_checked_answer(document)
        assert td.verify(document).optimality[answer["name"]].unchecked == ("lower",)
        for index, certificate in enumerate(certificates + [own_certificate] * 12):
            answer["certificate"] = deepcopy(certificate) | {"bound": str(answer["value"])}
            for _ in range(0 if index < len(certificates) else generator.randint(1, 2)):
                damage_certificate(answer["certificate"], generator)
            assert not is_proved(document)


def test_a_solver_with_an_unsound_pruning_rule_is_caught(monkeypatch):
    """The rule never branches on the column that is in the most sets, in both the solver and the prover."""
    hypotheses = td.HypothesisClass.from_codes([[0, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 1]])
    target = hypotheses.names[0]
    solve_targets = TeachingSetSolver.solve_targets
    refute_limit = CertifyingSearch.refute_limit

    def solve_without_column(solver, *arguments):
        solver.constraints.allowed[0] &= ~1
        solve_targets(solver, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(TeachingSetSolver, "solve_targets", solve_without_column)
        wrong = td.teaching_set(hypotheses, target)
    assert wrong == 3
    assert td.teaching_set(hypotheses, target) == 1
    assert td.verify(wrong).optimality[target].status == "unchecked"
    with pytest.raises(td.Refuted, match="below the solver's lower bound"):
        certify_answers([wrong])
    monkeypatch.setattr(
        CertifyingSearch,
        "refute_limit",
        lambda search, pool, allowed, *arguments: refute_limit(search, pool, allowed & ~1, *arguments),
    )
    (certified,) = certify_answers([wrong])
    assert certified.certificate["bound"] == "3"
    with pytest.raises(td.Refuted, match="its certificate is invalid"):
        td.verify(certified)


@settings(max_examples=40)
@given(draw_table() | draw_class(rows=9, columns=6), st.data())
def test_implicit_bounds_never_exceed_the_optimum(hypotheses, data):
    options = draw_column_options(data, hypotheses)
    results = [td.teach_all(hypotheses, **options), td.dims(hypotheses, ["td", "rtd"])]
    results += [td.teach_all(hypotheses, per_label=True, **options)] if hypotheses.outcomes else []
    for result in results:
        for name, optimality in td.verify(result).optimality.items():
            assert optimality.lower <= float(result[name].value)
    panel = td.panel(hypotheses, **options)
    assert td.verify(panel).optimality["panel"].lower <= float(panel.value)


def test_implicit_bounds_prove_easy_answers_without_a_certificate():
    for solve in (td.teaching_sets, td.panel, td.teaching_dimension, td.recursive_teaching_dimension):
        assert is_proved(solve("powerset:n=4"))


def test_a_stopped_search_certifies_the_bound_that_it_reached():
    hypotheses = make_random_class(60, 30, density=0.1)
    exact = td.panel(hypotheses)
    stopped = td.Answer(exact.question, "panel", exact.value - 2, exact.value, exact.witness)
    (certified,) = certify_answers([stopped])
    assert certified.certificate_note is None
    assert td.verify(certified, require_optimal=True).optimality["panel"].status == "bounded"


def test_a_stop_while_certifying_leaves_a_weaker_certificate_and_a_note(monkeypatch):
    hypotheses = make_random_class(200, 24, density=0.15)
    answer = td.teaching_sets(hypotheses).worst
    refute_limit = CertifyingSearch.refute_limit
    with td.Budget() as budget:

        def stop_at_full_bound(search, pool, allowed, required, limit, work_limit):
            refutation = refute_limit(search, pool, allowed, required, limit, work_limit)
            if limit < answer.value - 1:
                return refutation
            if work_limit == INFINITE_COST:
                budget.cancel()
            return refutation._replace(status=PAUSED)

        monkeypatch.setattr(CertifyingSearch, "refute_limit", stop_at_full_bound)
        (certified,) = certify_answers([answer])
    assert "a limit was reached" in certified.certificate_note
    assert 0 < td.verify(certified).optimality[answer.name].lower < answer.value
    assert (
        "a limit was reached"
        in td.teaching_dimension(hypotheses, certify=True, time_limit=0).certificate_note
    )


def test_dimacs_files_keep_names_as_text(tmp_path):
    hypotheses = td.HypothesisClass.from_codes([[0, 0], [0, 1], [1, 0]], names=["../a\n1 0", "A", "a"])
    paths = td.verify(td.teaching_sets(hypotheses), dimacs=tmp_path / "cnf").formula_paths
    assert [Path(path).name for path in paths.values()] == [
        "1-_a_1_0-lower.cnf",
        "2-A-lower.cnf",
        "3-a-lower.cnf",
    ]
    for path in paths.values():
        assert "\n1 0" not in Path(path).read_text().partition("p cnf")[0]
        assert not is_satisfiable(Path(path).read_text())


@pytest.mark.parametrize("text", ["", "AAAA", "!", encode_integers(range(1000))["zlib"][:200]])
def test_a_damaged_array_is_refuted(text):
    with pytest.raises(td.Refuted, match="damaged"):
        decode_integers({"width": 2, "zlib": text}, skip_poll)


@pytest.mark.parametrize("name", ["sets", "panel", "td-rtd"])
def test_saved_certificate_is_accepted(name):
    assert is_proved(Path(__file__).parents[1] / "saved" / f"format-1-certified-{name}.json")
