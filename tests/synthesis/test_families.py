import json
import pickle
from contextlib import suppress
from math import inf

import pytest
from classes import draw_class, from_words, make_random_class
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_design import BruteForceDesigner

import teachdim as td
from teachdim.games.rules import PROTOCOLS, GameRules
from teachdim.io.serialization import to_document
from teachdim.learners.designed import deserialize_learner
from teachdim.learners.registry import read_learner
from teachdim.solvers.sat import SatSolver
from teachdim.synthesis.best_teacher.bounds import solve_global_family
from teachdim.synthesis.best_teacher.encoding import LearnerEncoding, LocalEncoding
from teachdim.synthesis.learner_design import FAMILIES
from teachdim.synthesis.problem import CooperativeProblem

SEQUENTIAL = ("gvs", "local", "wsls", "lvs")


def compute_cost(hypotheses, family, **rules):
    """The exact cost, once the checker and `teach` have both confirmed the learner."""
    answer = td.design(hypotheses, family=family, **rules)
    if answer.status == "impossible":
        return inf
    td.verify(answer)
    assert td.teach_all(hypotheses, learner=answer.witness, **rules).worst.value == answer.value
    return answer.value


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=25)
@given(data=st.data())
def test_cost_matches_brute_force(family, protocol, data):
    rows = 3 if (family, protocol) == ("local", "queries") else 4
    values = data.draw(st.sampled_from([2, 2, 3]))
    hypotheses = data.draw(draw_class(rows=rows, columns=3, values=values))
    start = data.draw(st.integers(0, len(hypotheses) - 1))
    positive = values == 2 and data.draw(st.booleans())
    found = compute_cost(
        hypotheses, family, protocol=protocol, start=hypotheses.names[start], positive=positive
    )
    assert found == BruteForceDesigner(hypotheses, family, protocol, start, positive).compute_cost()


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("family", SEQUENTIAL)
@settings(max_examples=15)
@given(draw_class(rows=12, columns=4).filter(lambda hypotheses: len(hypotheses) > 1), st.booleans())
def test_sat_encoding_matches_heuristics_and_reductions(family, protocol, hypotheses, positive):
    answer = td.design(hypotheses, family=family, protocol=protocol, positive=positive)
    if answer.status == "impossible":
        return
    encode = LocalEncoding if family == "local" else LearnerEncoding
    with td.Budget():
        problem = CooperativeProblem(GameRules(hypotheses, protocol, positive=positive), family)
        assert encode(problem, answer.value - 1, SatSolver()).decide_feasibility(10**6) is False
        encoding = encode(problem, answer.value, SatSolver())
        assert encoding.decide_feasibility(10**6)
        td.verify(td.Answer(answer.question, family, answer.value, answer.value, encoding.build_learner()))


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seed", range(8))
def test_larger_families_cost_no_more(protocol, seed):
    hypotheses = make_random_class(6 + seed, 4 + seed % 3, seed=seed)
    const, global_, gvs, local, wsls, lvs = (
        compute_cost(hypotheses, family, protocol=protocol) for family in FAMILIES
    )
    assert lvs <= local <= global_
    assert lvs <= gvs <= global_ <= const
    assert lvs <= wsls <= max(1, td.vc_dimension(hypotheses).value)


@pytest.mark.parametrize(
    ("source", "protocol", "costs"),
    [
        ("warmuth", "samples", {"const": 3, "global": 3, "gvs": 2, "local": 2, "wsls": 2, "lvs": 1}),
        ("warmuth", "queries", {"local": 2, "wsls": 2, "lvs": 2}),
        ("001 010 100 101 111", "samples", {"const": 3, "global": 2, "gvs": 1, "local": 2}),
        ("10010 11001 10100 00011 00101", "queries", {"gvs": 1}),
        ("powerset:n=2", "queries", {"gvs": 2, "lvs": 2}),
        ("powerset:n=5", "samples", {"gvs": 3, "local": 2}),
    ],
)
def test_reference_values(source, protocol, costs):
    hypotheses = from_words(source) if " " in source else td.load(source)
    assert {family: compute_cost(hypotheses, family, protocol=protocol) for family in costs} == costs


def test_ties_teach_more_rows_than_any_learner_without_them():
    # Without ties, two examples end in at most 2n² = 98 rows.
    assert compute_cost(td.load("powerset:n=7"), "lvs") == 2


@pytest.mark.parametrize(("max_cost", "has_learner"), [(2, False), (3, True)])
def test_the_reduction_to_rtd_ends_above_max_cost(max_cost, has_learner):
    bounds = solve_global_family(GameRules(td.load("warmuth")), max_cost)
    assert (bounds.lower, bounds.incumbent is not None) == (3, has_learner)


def test_local_beats_nctd_on_a_powerset():
    # From each of 14 first examples, a ranking and a tie lead on to at most 8 of the 128 rows.
    assert compute_cost(td.load("powerset:n=7"), "local") == 3


@pytest.mark.parametrize(("file", "costs"), [("guesswho.csv", [2, 1, 2, 2]), ("animals.csv", [1, 1, 1, 1])])
def test_real_tables(data, file, costs):
    table = td.load(data / "tables" / file)
    assert [
        compute_cost(table, family, protocol=protocol) for protocol in PROTOCOLS for family in ("wsls", "lvs")
    ] == costs


def test_gvs_can_need_one_counterexample_where_rtd_is_two(data):
    assert compute_cost(td.load(data / "tables/animals.csv"), "gvs", protocol="queries") == 1


@pytest.mark.parametrize("family", FAMILIES)
def test_single_row_cost(family):
    assert [compute_cost(from_words("01"), family, protocol=protocol) for protocol in PROTOCOLS] == [1, 0]
    assert compute_cost(from_words("00"), family, positive=True) == 0


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seconds", [0, 0.2])
def test_timeout_gives_valid_bounds(family, seconds):
    answer = td.design(td.load("powerset:n=6"), family=family, protocol="queries", time_limit=seconds)
    assert answer.lower <= {"const": 6, "global": 6, "gvs": 4}.get(family, 3)
    assert answer.upper is None or answer.upper >= 3
    td.verify(answer)


@pytest.mark.parametrize("family", ["global", "gvs", "wsls"])
def test_a_learner_for_a_tall_table_verifies(family):
    answer = td.design(make_random_class(5_000, 20), family=family, time_limit=0.3)
    assert td.verify(answer).proved[family].startswith("the upper bound")


def test_long_ranking_is_read_completely():
    saved = to_document(td.design(td.load("thresholds:n=99"), family="global"))
    td.verify(saved)
    ranking = saved["answer"]["witness"]["ranking"]
    ranking[70:72] = [ranking[70] + ranking[71]]
    with pytest.raises(td.Refuted, match="does not reach"):
        td.verify(saved)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_learner_can_be_pickled(family):
    answer = td.design(td.load("thresholds:n=40"), family=family, time_limit=0)
    assert pickle.loads(pickle.dumps(answer)).to_json() == answer.to_json()


def test_unknown_cells_and_families_are_refused():
    with pytest.raises(td.InputError, match="unknown='none'"):
        td.design(from_words("0? 11"))
    with pytest.raises(td.InputError, match="Did you mean 'local'"):
        td.design(from_words("0 1"), family="loca")


class TestSavedLearners:
    @pytest.mark.parametrize("family", FAMILIES)
    def test_load_with_permuted_table(self, family, tmp_path):
        warmuth = td.load("warmuth")
        td.save(answer := td.design(warmuth, family=family), tmp_path / "learner.json")
        reordered = warmuth.take_rows(range(9, -1, -1))
        for learner in (read_learner(tmp_path / "learner.json", reordered), answer.witness):
            assert td.teach_all(reordered, learner=learner, start="h1").worst.value == answer.value

    def test_from_the_command_line(self, cli, tmp_path):
        assert cli("design", "warmuth", "-o", "lvs.json").stdout.startswith("lvs: 1\n")
        assert cli("teach", "warmuth", "--learner", "lvs.json", "--json").json["answer"]["value"] == 1
        assert "another class" in cli("teach", "powerset:n=5", "--learner", "lvs.json", status=2).stderr
        saved = json.loads((tmp_path / "lvs.json").read_text())
        saved["answer"]["witness"]["choices"].pop()
        (tmp_path / "lvs.json").write_text(json.dumps(saved))
        assert "does not reach" in cli("teach", "warmuth", "--learner", "lvs.json", status=2).stderr

    def test_cost_check_respects_time_limit(self, tmp_path):
        saved = to_document(td.design(warmuth := td.load("warmuth")))
        saved["answer"]["witness"]["choices"].pop()
        (tmp_path / "lvs.json").write_text(json.dumps(saved))
        with td.Budget(0):
            assert read_learner(tmp_path / "lvs.json", warmuth).choices

    def test_a_changed_cell_is_named(self):
        learner = td.design(from_words("00 01 11")).witness
        with pytest.raises(td.InputError, match="'h2' has x1 = no"):
            td.teach_all(from_words("00 10 11"), learner=learner)

    @pytest.mark.parametrize(
        ("family", "witness", "message"),
        [
            ("const", {"form": "global", "ranking": [["h1"]]}, "ranks no rows"),
            ("global", {"form": "local", "rankings": {}}, "not in the family"),
            ("global", {"form": "global", "ranking": [["h1"], ["h1"]]}, "twice"),
            ("wsls", {"form": "global", "ranking": [["h1"]]}, "may leave 'h2'"),
            ("local", {"form": "local", "rankings": {"h1": [["h2"]], "h2": [["h1"]]}}, "collusion-free"),
            ("gvs", {"form": "gvs", "choices": []}, "does not reach"),
            ("gvs", {"form": "gvs", "choices": [{"examples": {"x1": "no"}, "picks": ["h3"]}]}, "contradicts"),
            (
                "gvs",
                {
                    "form": "gvs",
                    "choices": [
                        {"examples": {}, "picks": ["h1"]},
                        {"examples": {"x1": "no"}, "picks": ["h2"]},
                    ],
                },
                "collusion-free",
            ),
            (
                "lvs",
                {
                    "form": "lvs",
                    "ranking": [],
                    "choices": [
                        {"examples": {}, "current": "h2", "picks": ["h1"]},
                        {"examples": {"x1": "no"}, "current": "h1", "picks": ["h2"]},
                    ],
                },
                "collusion-free",
            ),
            (
                "lvs",
                {
                    "form": "lvs",
                    "ranking": [],
                    "otherwise": "central",
                    "choices": [{"examples": {"x1": "no"}, "current": "h1", "picks": ["h2"]}],
                },
                "collusion-free",
            ),
        ],
    )
    def test_an_invalid_learner_is_refuted(self, family, witness, message):
        saved = to_document(td.design(from_words("00 01 10 11"), family=family))
        saved["answer"]["witness"] |= witness
        with pytest.raises(td.Refuted, match=message):
            td.verify(saved)

    @given(st.sampled_from(SEQUENTIAL), st.sampled_from(PROTOCOLS), st.data())
    def test_accepted_mutation_preserves_cost(self, family, protocol, data):
        hypotheses = data.draw(draw_class(rows=6, columns=3))
        saved = to_document(answer := td.design(hypotheses, family=family, protocol=protocol))
        witness = saved["answer"]["witness"]
        lists = [choice["picks"] for choice in witness.get("choices", [])] + witness.get("ranking", [])
        lists += [tier for ranking in witness.get("rankings", {}).values() for tier in ranking]
        if lists:
            data.draw(st.sampled_from(lists))[:] = data.draw(
                st.lists(st.sampled_from(hypotheses.names), max_size=2)
            )
        with suppress(td.Refuted):
            td.verify(saved)
            learner = deserialize_learner(witness, hypotheses)
            assert td.teach_all(hypotheses, learner=learner, protocol=protocol).worst.value == answer.value
            assert td.learners.is_collusion_free(hypotheses, learner)
