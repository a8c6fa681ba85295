"""`design` under ``queries``, against brute-force references on small classes."""

from fractions import Fraction
from functools import cache
from itertools import combinations, permutations, product
from math import inf
from random import Random
from unittest.mock import patch

import numpy as np
import pytest
from classes import draw_class, from_words, make_random_class
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import teachdim as td
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import YES_NO
from teachdim.games.rules import GameRules
from teachdim.io.serialization import to_document
from teachdim.synthesis.learner_design import synthesize_learner
from teachdim.synthesis.problem import SynthesisSettings
from teachdim.synthesis.query_problem import QueryProblem, build_ranked_learner
from teachdim.synthesis.worst_teacher.minimax import HollowStar, RankingMinimaxSearch


def design_and_verify(hypotheses, **options):
    answer = td.design(hypotheses, protocol="queries", **options)
    td.verify(answer)
    return answer


def get_numeric_value(answer):
    return inf if answer.status == "impossible" else answer.value


def get_label_rows(hypotheses):
    return tuple(map(tuple, hypotheses.labels.codes.tolist()))


def restrict_space(space, column, code):
    return tuple(row for row in space if row[column] == code)


def compute_naive_cost(rows, choose_rows, teacher, positive=False, lengths=None):
    def compute_cost(space, current, target):
        return max(compute_query_cost(space, query, target) for query in choose_rows(space, current))

    def compute_query_cost(space, query, target):
        if query == target:
            return 0
        columns = [x for x, code in enumerate(target) if code != query[x] and (code or not positive)]
        if lengths:
            columns = [x for x in columns if lengths[x] == min(lengths[y] for y in columns)]
        costs = [compute_cost(restrict_space(space, x, target[x]), query, target) for x in columns]
        if not costs:
            return inf
        return 1 + (sum(costs) * Fraction(1, len(costs)) if teacher == "random" else max(costs))

    return max(compute_cost(rows, rows[0], target) for target in rows)


def iter_tables(evaluate_table, options, table=None):
    """Each way to fill in the entries that ``evaluate_table`` looks up, with its cost."""
    table = table or {}
    try:
        yield table, evaluate_table(table)
    except KeyError as missing:
        for option in options(*missing.args):
            yield from iter_tables(evaluate_table, options, table | {missing.args[0]: option})


def is_collusion_free(table):
    for space, preferred in table.items():
        for other, other_preferred in table.items():
            if len(preferred) == 1 and preferred[0] in other and other_preferred != preferred:
                conflicts_with_commitment = len(other_preferred) == 1 and other_preferred[0] in space
                if conflicts_with_commitment or set(other) <= set(space):
                    return False
    return True


def compute_naive_optimum(rows, family, **rules):
    def iter_evaluated_tables(lookup, options):
        return iter_tables(
            lambda table: compute_naive_cost(rows, lambda *state: lookup(table, *state), **rules), options
        )

    def choose_by_ranking(ranking, space):
        return [min(space, key=ranking.index)]

    if family == "const":
        return compute_naive_cost(rows, lambda space, _: space, **rules)
    if family == "global":
        found = iter_evaluated_tables(
            lambda table, space, _: choose_by_ranking(table[0], space), lambda _: permutations(rows)
        )
    elif family == "local":
        found = iter_evaluated_tables(
            lambda table, space, row: choose_by_ranking(table[row], space), lambda _: permutations(rows)
        )
    elif family == "gvs":
        subsets = lambda space: [part for size in (1, 2, 3) for part in combinations(space, size)]  # noqa: E731
        found = (
            pair
            for pair in iter_evaluated_tables(lambda table, space, _: table[space], subsets)
            if is_collusion_free(pair[0])
        )
    else:
        stays = lambda space, row: family == "wsls" and row in space  # noqa: E731
        found = iter_evaluated_tables(
            lambda table, *state: [table[state]], lambda state: [state[1]] if stays(*state) else state[0]
        )
    return min(cost for _, cost in found)


@settings(max_examples=30)
@given(draw_class(rows=4, columns=4), st.booleans())
@pytest.mark.parametrize("family", ["const", "global", "gvs", "local", "wsls", "lvs"])
def test_worst_teacher_matches_brute_force(family, hypotheses, positive):
    answer = design_and_verify(hypotheses, family=family, teacher="worst", positive=positive)
    assert get_numeric_value(answer) == compute_naive_optimum(
        get_label_rows(hypotheses), family, teacher="worst", positive=positive
    )


def compute_naive_worst_cost(hypotheses, membership=False, improper=False, positive=False):
    codes = [range(positive, len(values)) for values in hypotheses.values]

    @cache
    def compute_cost(space):
        if len(space) == 1:
            return 0
        questions = [
            [
                restrict_space(space, x, code)
                for x, asked in enumerate(query)
                for code in codes[x]
                if code != asked
            ]
            for query in (product(*codes) if improper else space)
        ]
        questions = [parts for parts in questions if len(set().union(*parts)) >= len(space) - 1]
        if membership:
            questions += [
                [restrict_space(space, x, code) for code in options] for x, options in enumerate(codes)
            ]
        return 1 + min(
            max(map(compute_cost, filter(None, parts))) for parts in questions if space not in parts
        )

    return compute_cost(get_label_rows(hypotheses))


@given(
    draw_class(rows=16, columns=6) | draw_class(rows=14, columns=3, values=3), st.booleans(), st.booleans()
)
def test_worst_teacher_matches_naive_minimax(hypotheses, membership, improper):
    answer = design_and_verify(hypotheses, teacher="worst", membership=membership, improper=improper)
    assert answer.value == compute_naive_worst_cost(hypotheses, membership, improper)


@given(draw_class(rows=20, columns=8))
def test_positive_worst_teacher_matches_naive_minimax(hypotheses):
    assert design_and_verify(hypotheses, teacher="worst", positive=True).value == compute_naive_worst_cost(
        hypotheses, positive=True
    )


@given(draw_class(rows=20, columns=8) | draw_class(rows=14, columns=4, values=3), st.booleans())
def test_hollow_star_is_a_lower_bound(hypotheses, positive):
    assume(len(hypotheses) > 1 and (not positive or set(hypotheses.values) == {YES_NO}))
    problem = QueryProblem(GameRules(hypotheses, "queries", "worst", positive=positive), "lvs")
    star = HollowStar(problem.all_rows, list(problem.compute_parts(problem.all_rows)))
    random = Random(0)
    cost = compute_naive_worst_cost(hypotheses, positive=positive)
    for _ in range(30):
        assert star.lower_bound <= cost
        star.perturb_cover(random, problem)


@pytest.mark.parametrize(("file", "value"), [("animals.csv", 15), ("segments.cxt", 14), ("bob-ross.cxt", 18)])
def test_real_tables_against_the_worst_teacher(data, file, value):
    assert design_and_verify(td.load(data / "tables" / file), teacher="worst").value == value


@pytest.mark.parametrize(("family", "value"), [("global", 8), ("wsls", 9), ("lvs", 8)])
def test_thresholds_cost_a_binary_search(family, value):
    assert design_and_verify(td.load("thresholds:n=300"), family=family, teacher="worst").value == value


@settings(max_examples=40)
@given(draw_class(rows=10, columns=5) | draw_class(rows=10, columns=3, values=3), st.randoms())
def test_ranking_cost_matches_brute_force(hypotheses, random):
    """The solver and the checker both skip the successors that lie within another."""
    rows = get_label_rows(hypotheses)
    ranking = random.sample(range(len(rows)), len(rows))
    ranked_rows = [rows[row] for row in ranking]
    cost = compute_naive_cost(rows, lambda space, _: [min(space, key=ranked_rows.index)], "worst")
    problem = QueryProblem(GameRules(hypotheses, "queries", "worst"), "global")
    search = RankingMinimaxSearch(problem, ranking)
    assert search.is_winning(problem.all_rows, problem.all_rows, cost)
    assert not search.is_winning(problem.all_rows, problem.all_rows, cost - 1)

    question = td.design(hypotheses, family="global", protocol="queries", teacher="worst").question
    learner = build_ranked_learner(problem, ranking)
    td.verify(td.Answer(question, "global", 0, cost, learner))
    if cost:
        with pytest.raises(td.Refuted, match="above the stated"):
            td.verify(td.Answer(question, "global", 0, cost - 1, learner))


@pytest.mark.parametrize("teacher", ["worst", "random"])
def test_fallback_policy_is_permutation_invariant(teacher):
    table = make_random_class(14, 11, seed=2)
    answer = design_and_verify(table, teacher=teacher)
    assert answer.witness.fallback
    turned = HypothesisClass.from_codes(
        table.labels.codes[::-1, ::-1], table.names[::-1], table.instances[::-1]
    )
    taught = td.teach_all(turned, learner=answer.witness, protocol="queries", teacher=teacher, start="h1")
    td.verify(taught)
    assert taught.worst.value == answer.upper


@given(draw_class(rows=24, columns=7))
def test_improper_queries_cost_the_littlestone_dimension(hypotheses):
    assert (
        design_and_verify(hypotheses, teacher="worst", improper=True).value
        == td.littlestone_dimension(hypotheses).value
    )


@settings(max_examples=30)
@given(draw_class(rows=8, columns=6), st.booleans())
def test_the_families_are_ordered_and_their_learners_achieve_the_cost(hypotheses, positive):
    rules = {"teacher": "worst", "positive": positive}
    cost = {}
    for family in ("const", "global", "gvs", "local", "wsls", "lvs"):
        answer = design_and_verify(hypotheses, family=family, **rules)
        cost[family] = get_numeric_value(answer)
        if answer.witness:
            taught = td.teach_all(hypotheses, learner=answer.witness, protocol="queries", **rules)
            assert taught.worst.value == answer.value
    assert cost["lvs"] <= min(cost["local"], cost["gvs"], cost["wsls"])
    assert max(cost["local"], cost["gvs"]) <= cost["global"] <= cost["const"]


@settings(max_examples=30)
@given(draw_class(rows=5, columns=4), st.lists(st.integers(0, 2), min_size=4, max_size=4))
@pytest.mark.parametrize("family", ["global", "lvs"])
def test_shortest_teacher_matches_brute_force(family, hypotheses, lengths):
    lengths = lengths[: hypotheses.shape[1]]
    words = HypothesisClass.from_codes(
        hypotheses.labels.codes, column_coordinates=np.array([lengths]).T, domain="words"
    )
    expected = compute_naive_optimum(get_label_rows(words), family, teacher="shortest", lengths=lengths)
    assert design_and_verify(words, family=family, teacher="shortest").value == expected


@settings(max_examples=25)
@given(draw_class(rows=4, columns=4), st.booleans())
@pytest.mark.parametrize("family", ["const", "global", "wsls", "lvs"])
def test_random_bounds_the_best_of_all_learners(family, hypotheses, positive):
    answer = design_and_verify(hypotheses, family=family, teacher="random", positive=positive)
    best = compute_naive_optimum(get_label_rows(hypotheses), family, teacher="random", positive=positive)
    if best == inf:
        assert answer.status == "impossible"
    else:
        rows = get_label_rows(hypotheses)
        chooser = answer.witness.bind(hypotheses, 0)

        def choose_rows(space, current):
            picked = chooser.choose(sum(1 << rows.index(row) for row in space), rows.index(current))
            return [row for index, row in enumerate(rows) if picked >> index & 1]

        assert (
            answer.lower <= best <= answer.upper == compute_naive_cost(rows, choose_rows, "random", positive)
        )


def test_random_beats_the_built_in_learners():
    answer = design_and_verify(td.load("warmuth"), teacher="random")
    assert Fraction(3, 2) < answer.lower <= answer.upper < Fraction(71, 27)
    assert answer.to_json()["upper_fraction"] == str(answer.upper)


@settings(max_examples=25)
@given(
    draw_class(rows=14, columns=6) | draw_class(rows=10, columns=3, values=3),
    st.sampled_from(["global", "wsls", "lvs"]),
    st.integers(0, 40),
    st.booleans(),
)
def test_finite_horizon_evaluation_bounds_the_expectation(hypotheses, family, steps, weighted):
    weights = {name: 1 + index**3 for index, name in enumerate(hypotheses.instances)} if weighted else None
    rules = {"protocol": "queries", "teacher": "random", "weights": weights}
    limits = SynthesisSettings(
        full_evaluation_work=0, partial_evaluation_work=steps, max_lower_bound_work=100
    )
    answer = synthesize_learner(GameRules(hypotheses, **rules), family, settings=limits)
    td.verify(answer)
    assert (
        answer.lower <= td.teach_all(hypotheses, learner=answer.witness, **rules).worst.value <= answer.upper
    )


def test_a_large_table_costs_less_than_the_logarithm_of_its_rows():
    limits = SynthesisSettings(full_evaluation_work=0, partial_evaluation_work=200, max_lower_bound_work=0)
    rules = GameRules(make_random_class(256, 60, density=0.2), protocol="queries", teacher="random")
    answer = synthesize_learner(rules, "lvs", settings=limits)
    td.verify(answer)
    assert answer.upper < 8


def test_an_understated_expectation_is_refuted():
    document = to_document(design_and_verify(td.load("hyperplanes:n=3,d=2"), teacher="random"))
    document["answer"]["upper"] -= 0.01
    for _ in ("in fractions", "in floats"):
        with pytest.raises(td.Refuted, match="above the stated"):
            td.verify(document)
        document["answer"].pop("upper_fraction", None)


def test_random_teacher_uses_weights():
    hypotheses = from_words("000 100 110 111")
    assert (
        design_and_verify(hypotheses, teacher="random", weights={"x1": 1, "x2": 0, "x3": 1}).status
        == "impossible"
    )
    assert design_and_verify(
        hypotheses, teacher="random", weights={"x1": 9, "x2": 1, "x3": 9}
    ).upper == Fraction(11, 10)


def compute_naive_best_cost(hypotheses, membership, improper):
    """The least depth at which some table from (space, last query) to a question reaches every row."""
    rows = get_label_rows(hypotheses)
    codes = [range(len(values)) for values in hypotheses.values]

    def find_reached_rows(table, space, last, depth):
        if depth == 0:
            return {table[space, last]}
        ask = table[space, last]
        asked = {ask: None} if isinstance(ask, int) else dict(enumerate(ask))
        parts = {restrict_space(space, x, code) for x in asked for code in codes[x] if code != asked[x]} - {
            ()
        }
        after = last if isinstance(ask, int) else ask
        return ({ask} & set(space)).union(
            *(find_reached_rows(table, part, after, depth - 1) & set(part) for part in parts)
        )

    def list_queries(state):
        others = [*product(*codes)] * improper + [*range(len(codes))] * membership
        return dict.fromkeys([*state[0], *others * (state == (rows, None))])

    def is_feasible(depth):
        tables = iter_tables(lambda table: find_reached_rows(table, rows, None, depth), list_queries)
        return any(found >= set(rows) for _, found in tables)

    return next((depth for depth in (0, 1) if is_feasible(depth)), 2)


@settings(max_examples=40)
@given(
    draw_class(rows=7, columns=3) | draw_class(rows=5, columns=2, values=3),
    st.sampled_from([(1, 0), (0, 1), (1, 1)]),
)
def test_extended_queries_match_brute_force(hypotheses, flags):
    membership, improper = map(bool, flags)
    answer = design_and_verify(hypotheses, teacher="best", membership=membership, improper=improper)
    assert answer.value == compute_naive_best_cost(hypotheses, membership, improper)


@settings(max_examples=25)
@given(draw_class(rows=14, columns=5))
def test_extended_queries_do_not_increase_cost(hypotheses):
    plain = design_and_verify(hypotheses).value
    assert design_and_verify(hypotheses, improper=True).value <= plain
    assert design_and_verify(hypotheses, membership=True).value <= plain


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("warmuth", 3),
        ("thresholds:n=7", 3),
        ("hyperplanes:n=3,d=3", 5),
        ("monomials:n=4", 4),
        ("rectangles:n=3,d=2", 4),
        ("powerset:n=6", 6),
        ("singletons:n=60", 59),
    ],
)
def test_reference_values(source, value):
    hypotheses = td.load(source)
    assert design_and_verify(hypotheses, teacher="worst").value == value
    assert design_and_verify(hypotheses, teacher="binary").value == len(hypotheses) - 1


@pytest.mark.parametrize(
    "options",
    [
        {"teacher": "worst"},
        {"teacher": "random"},
        {"improper": True},
        {"teacher": "worst", "membership": True},
    ],
)
def test_zero_time_limit_gives_valid_bounds(options):
    hypotheses = td.load("hyperplanes:n=3,d=2")
    hurried = design_and_verify(hypotheses, time_limit=0, **options)
    full = design_and_verify(hypotheses, **options)
    assert hurried.lower <= full.lower <= full.upper <= hurried.upper


@pytest.mark.parametrize(
    "options", [{"family": "gvs"}, {"teacher": "random"}, {"protocol": "samples"}, {"positive": True}]
)
def test_undefined_combinations_are_refused(options):
    with pytest.raises(td.InputError, match="membership=True"):
        td.design(td.load("warmuth"), **{"protocol": "queries", "membership": True} | options)


@pytest.mark.parametrize(
    "extra", [{}, {"improper": True}, {"membership": True}, {"teacher": "best", "improper": True}]
)
def test_an_understated_cost_is_refuted(extra):
    document = to_document(design_and_verify(td.load("hyperplanes:n=4,d=2"), **{"teacher": "worst"} | extra))
    document["answer"].update(dict.fromkeys(("value", "lower", "upper"), document["answer"]["upper"] - 1))
    with pytest.raises(td.Refuted, match="above the stated"):
        td.verify(document)


def test_a_question_that_was_not_allowed_is_refuted():
    document = to_document(
        design_and_verify(td.load("hyperplanes:n=3,d=3"), teacher="worst", membership=True)
    )
    document["options"]["membership"] = False
    with pytest.raises(td.Refuted, match="without membership=True"):
        td.verify(document)


def test_improper_queries_are_exact_where_the_rules_are_too_many_to_list():
    rules = GameRules(td.load("rectangles:n=3,d=2"), protocol="queries", teacher="worst")
    answer = synthesize_learner(rules, "lvs", improper=True, settings=SynthesisSettings(rule_listing_work=0))
    assert answer.value == 4
    assert td.verify(answer).proved == {"lvs": "the lower bound"}
    for change in ({"teacher": "best"}, {"membership": True}):
        document = to_document(answer)
        document["options"] = document["options"] | change
        with pytest.raises(td.Refuted, match="bounds only"):
            td.verify(document)


@pytest.mark.parametrize("teacher", ["worst", "random"])
@pytest.mark.parametrize("family", ["global", "lvs"])
def test_a_stopped_search_for_positive_examples_verifies_without_replaying_every_game(family, teacher):
    answer = design_and_verify(
        make_random_class(400, 40), family=family, teacher=teacher, positive=True, time_limit=0
    )
    assert answer.upper == 40


def test_a_ranking_that_leaves_a_query_unanswered_is_refuted():
    document = to_document(
        design_and_verify(from_words("10 11 01"), teacher="worst", positive=True, time_limit=0)
    )
    document["answer"]["witness"]["ranking"].reverse()
    with pytest.raises(td.Refuted, match="has no counterexample to 'h2'"):
        td.verify(document)


def test_the_random_teacher_does_no_better_than_the_best():
    square = td.load("powerset:n=2")
    assert design_and_verify(square, teacher="random").lower >= design_and_verify(square).value == 2


@settings(max_examples=60)
@given(
    draw_class(rows=8, columns=4),
    st.sampled_from(["const", "global", "gvs", "local", "wsls", "lvs"]),
    st.sampled_from(["best", "worst"]),
    st.booleans(),
    st.integers(0, 200),
)
def test_cancellation_at_any_poll_gives_valid_bounds(hypotheses, family, teacher, positive, polls):
    options = {"family": family, "teacher": teacher, "positive": positive}
    truth = get_numeric_value(design_and_verify(hypotheses, **options))
    check = td.Budget.raise_if_expired
    remaining_polls = iter(range(polls))

    def check_or_cancel(budget):
        if next(remaining_polls, None) is None:
            outer_budget.cancel()
        check(budget)

    with td.Budget() as outer_budget, patch.object(td.Budget, "raise_if_expired", check_or_cancel):
        cut = td.design(hypotheses, protocol="queries", **options)
    td.verify(cut)
    assert (
        truth == inf
        if cut.no_value_status
        else cut.lower <= truth <= (inf if cut.upper is None else cut.upper)
    )


@pytest.mark.parametrize(
    "options",
    [
        {"family": "gvs"},
        {"family": "local"},
        {"improper": True},
        {"teacher": "worst"},
        {"teacher": "worst", "improper": True},
        {"teacher": "worst", "membership": True},
    ],
)
def test_no_solver_gets_a_share_of_the_time(options):
    with patch.object(td.Budget, "create_share", side_effect=AssertionError):
        answer = td.design("powerset:n=2", protocol="queries", time_limit=1_000, **options)
    assert answer.upper <= 2


@settings(max_examples=30)
@given(draw_class(rows=8, columns=4), st.sampled_from(["membership", "improper"]))
def test_extended_query_portfolio_matches_the_first_pass(hypotheses, flag):
    expected = design_and_verify(hypotheses, **{flag: True})
    limits = SynthesisSettings(initial_nodes_per_row=0, initial_conflicts=1)
    answer = synthesize_learner(
        GameRules(hypotheses, protocol="queries"), "lvs", settings=limits, **{flag: True}
    )
    td.verify(answer)
    assert answer.upper == expected.upper
    assert answer.lower <= expected.upper
