from functools import cache
from importlib import import_module
from itertools import combinations

import numpy as np
import pytest
from classes import draw_class, from_words, make_random_class, to_sparse
from hypothesis import given
from hypothesis import strategies as st

import teachdim as td
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import UNKNOWN
from teachdim.dimensions import solver_setup
from teachdim.dimensions.key import find_key
from teachdim.io.serialization import to_document
from teachdim.runtime.budget import get_budget
from teachdim.solvers.decision_tree.solver import TreeSettings

key_module = import_module("teachdim.dimensions.key")
#: The first round then solves few tables.
USES_EXTERNAL_BOUNDS = TreeSettings(initial_node_limit=1)


def compute_naive_key_depth(hypotheses):
    codes = hypotheses.labels.codes.tolist()
    outcomes = hypotheses.outcomes or hypotheses.names

    def is_conflict(first, second):
        differ = any(UNKNOWN != a != b != UNKNOWN for a, b in zip(codes[first], codes[second], strict=True))
        return differ and outcomes[first] != outcomes[second]

    @cache
    def compute_depth(rows):
        if not any(is_conflict(*pair) for pair in combinations(rows, 2)):
            return 0
        splits = (
            [
                tuple(row for row in rows if codes[row][column] in (code, UNKNOWN))
                for code in range(len(values))
            ]
            for column, values in enumerate(hypotheses.values)
        )
        return 1 + min(max(map(compute_depth, parts)) for parts in splits if rows not in parts)

    return compute_depth(tuple(range(len(codes))))


def add_outcomes(hypotheses, outcomes):
    return HypothesisClass.from_codes(
        hypotheses.labels.codes, values=hypotheses.values, outcomes=tuple(outcomes)
    )


@given(
    st.one_of(draw_class(14, 6), draw_class(14, 6, unknown=True), draw_class(14, 4, values=4, unknown=True)),
    st.none() | st.text("pqr", min_size=14),
)
def test_matches_brute_force(hypotheses, outcomes):
    if outcomes:
        hypotheses = add_outcomes(hypotheses, outcomes[: len(hypotheses)])
    answer = td.key(hypotheses)
    assert answer.value == compute_naive_key_depth(hypotheses)
    assert td.verify(answer).proved == {"key": "the upper bound"}


@pytest.mark.parametrize("seed", range(6))
def test_multiword_row_sets(seed):
    rng = np.random.default_rng(seed)
    base = rng.choice([0, 1, 2, UNKNOWN], (70, 5), p=[0.4, 0.3, 0.27, 0.03])
    codes = np.column_stack([base, *(np.maximum(base[:, 0], base[:, other]) for other in (1, 2))])
    outcomes = tuple(map(str, codes[:, :3].sum(axis=1) // 2)) if seed % 2 else None
    hypotheses = HypothesisClass.from_codes(codes, values=[list("abc")] * 7, outcomes=outcomes)
    answer = td.key(hypotheses)
    assert answer.value == compute_naive_key_depth(hypotheses)
    td.verify(answer)


@pytest.mark.parametrize(
    ("name", "options", "value"),
    [
        ("guesswho.csv", {}, 6),
        ("zoo.csv", {"ignore": ["type"]}, 6),
        ("animals.csv", {}, 6),
        ("birds.csv", {}, 8),
    ],
)
def test_real_tables(data, name, options, value):
    answer = td.key(td.load(data / "tables" / name, **options))
    assert answer.value == value
    td.verify(answer)


def test_product_depth_is_sum_of_factor_depths():
    assert td.key(td.load("warmuth*warmuth*warmuth*thresholds:n=4")).value == 3 * 4 + 3


def test_unobserved_values_share_a_lead():
    answer = td.key(HypothesisClass.from_codes([[1], [3], [UNKNOWN]], values=[list("abcd")]))
    assert [lead.labels for lead in answer.witness.couplets[0].leads] == [["a", "c"], ["b"], ["d"]]


def test_linear_depth_key(monkeypatch):
    monkeypatch.setattr(solver_setup, "_MAX_EXPANDED_CELLS", 0)
    answer = td.key(to_sparse(td.load("singletons:n=300")))
    assert answer.value == len(answer.question.hypotheses) - 1
    td.verify(answer)


def test_unknown_cells_can_make_a_key_shallower_than_td():
    hypotheses = from_words("00010001 0?1??000 ?0010001 ?110?00? ??000?11 00?00001")
    assert find_key(hypotheses, settings=USES_EXTERNAL_BOUNDS).value == 3
    assert td.teaching_dimension(hypotheses).value == 4


@pytest.mark.parametrize("unknown", [0, 0.1])
@pytest.mark.parametrize("seed", range(4))
def test_exact_witness_is_independent_of_the_clock(monkeypatch, seed, unknown):
    hypotheses = make_random_class(40, 12, density=0.25, seed=seed, unknown=unknown)
    expected = find_key(hypotheses, settings=USES_EXTERNAL_BOUNDS).to_json()
    monkeypatch.setattr(td.Budget, "create_share", lambda *_: td.Budget(time_limit=0))
    monkeypatch.setattr(key_module, "_MIN_ROWS_FOR_FALLBACK", 0)
    assert find_key(hypotheses, settings=USES_EXTERNAL_BOUNDS).to_json() == expected


def test_timeout_in_pair_scan_returns_fallback_key(monkeypatch):
    mark_separable_rows = key_module._mark_separable_rows

    def cancel_before_scan(*arguments):
        get_budget().cancel()
        return mark_separable_rows(*arguments)

    monkeypatch.setattr(key_module, "_MIN_ROWS_FOR_FALLBACK", 0)
    monkeypatch.setattr(key_module, "_mark_separable_rows", cancel_before_scan)
    answer = td.key(make_random_class(40, 12, unknown=0.1))
    assert answer.status == "bounded"
    assert td.verify(answer).proved == {"key": "the upper bound"}


def test_oversized_key_returns_lower_bound():
    answer = find_key(make_random_class(60, 100, unknown=0.6), settings=TreeSettings(max_tree_size=1000))
    assert (answer.lower, answer.upper) == (6, None) and "unknown" in answer.reason
    td.verify(answer)


def test_unknown_cell_is_on_every_branch():
    answer = td.key(from_words("00 10 ?1 1?"))
    leaves = [lead.rows for couplet in answer.witness.couplets for lead in couplet.leads if lead.rows]
    assert answer.value == 2
    assert sum("h3" in rows for rows in leaves) + sum("h4" in rows for rows in leaves) >= 3
    assert list(answer.question.inseparable) == [("h2", "h4"), ("h3", "h4")]


def test_depth_zero():
    equal_rows = HypothesisClass.from_codes([[1], [1]], outcomes=("ill", "well"))
    for hypotheses in (
        from_words("1"),
        HypothesisClass.from_codes(np.zeros((1, 0))),
        equal_rows,
    ):
        answer = td.key(hypotheses)
        assert (answer.value, answer.witness.couplets) == (0, [])
        td.verify(answer)


def test_zero_time_limit_returns_valid_bounds():
    answer = td.key(td.load("powerset:n=6"), time_limit=0)
    assert answer.status == "bounded"
    assert answer.lower <= 6


def test_cli_prints_couplets_and_writes_dot(cli, tmp_path):
    (tmp_path / "pets.csv").write_text("name,coat,kind\ncat,fur,mammal\nhen,feathers,bird\ndog,fur,mammal\n")
    output = cli("key", "pets.csv", "--label", "kind", "-o", "key.dot").stdout
    assert "coat = feathers ... bird" in output
    assert '[label="mammal"]' in (tmp_path / "key.dot").read_text()


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda couplets: couplets[1]["leads"].pop(), "no lead for"),
        (lambda couplets: couplets[0]["leads"][0].update(next=1), "cannot lead to couplet 1"),
        (lambda couplets: couplets[1]["leads"][0].update(rows=["h4"]), "should end in"),
        (lambda couplets: couplets.clear(), "leaves 'h1' and 'h2', which differ on 'x2'"),
    ],
)
def test_corrupt_key_is_refuted(corrupt, message):
    document = to_document(td.key(from_words("00 01 10 11")))
    corrupt(document["answer"]["witness"]["couplets"])
    with pytest.raises(td.Refuted, match=message):
        td.verify(document)
