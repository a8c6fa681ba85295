from fractions import Fraction
from itertools import combinations, product

import pytest
from classes import draw_class, from_words
from hypothesis import given
from hypothesis import strategies as st
from naive_games import make_random_preference, to_preference_function

import teachdim as td
from teachdim import learners

WARMUTH = td.load("warmuth")


def compute_vc_dimension(hypotheses, rows=None, columns=None):
    rows = rows or hypotheses.names
    columns = hypotheses.instances if columns is None else columns
    subsets = (subset for size in range(len(columns) + 1) for subset in combinations(columns, size))
    return max(
        len(subset) for subset in subsets if len(project_rows(hypotheses, rows, subset)) == 2 ** len(subset)
    )


def project_rows(hypotheses, rows, columns):
    return {tuple(hypotheses[row][column] for column in columns) for row in rows}


def iter_version_spaces(hypotheses, names=None):
    rows = {name: hypotheses[name] for name in names or hypotheses.names}
    for labels in product([None, "no", "yes"], repeat=len(hypotheses.instances)):
        examples = {example for example in zip(hypotheses.instances, labels, strict=True) if example[1]}
        if space := frozenset(name for name in rows if examples <= rows[name].items()):
            yield space


def choose_rows(preference, space, current):
    scores = {name: preference(name, space, current) for name in space}
    return frozenset(name for name in space if scores[name] == min(scores.values()))


@given(draw_class(rows=16), st.integers(0, 15))
def test_vc_is_collusion_free_and_within_the_vc_dimension(hypotheses, start):
    start %= len(hypotheses)
    lessons = td.teach_all(hypotheses, learner="vc", start=hypotheses.names[start])
    assert lessons.worst.value <= max(1, compute_vc_dimension(hypotheses))
    assert max(
        map(len, learners.VC().lessons(hypotheses, hypotheses.names[start]).values())
    ) <= compute_vc_dimension(hypotheses)
    assert learners.is_collusion_free(hypotheses, to_preference_function(learners.VC(), hypotheses, start))


def test_algorithm_2_needs_its_correction():
    hypotheses = from_words(
        "00010 10010 11111 11010 01011 10100 11100 11110 00100 01010 00111 10110 00101 11000 00110"
    )
    for as_printed, cost in ((True, 3), (False, 2)):
        learner = learners.VC(["x3"], as_printed=as_printed)
        assert max(map(len, learner.lessons(hypotheses).values())) == cost
        lessons = td.teach_all(hypotheses, learner=learner)
        assert lessons.worst.value == cost
        td.verify(lessons)


@given(draw_class(rows=16))
def test_lemma_4(hypotheses):
    rows = hypotheses.names
    columns = learners.compact_distinguishable_set(hypotheses)
    assert len(project_rows(hypotheses, rows, columns)) == len(rows)
    assert all(len(project_rows(hypotheses, rows, set(columns) - {column})) < len(rows) for column in columns)
    parts = learners.partition(hypotheses, rows[-1])
    assert list(parts) == columns
    assert sorted(name for part in parts.values() for name in part) == sorted(rows[:-1])
    for index, (column, part) in enumerate(parts.items()):
        assert part
        assert all(hypotheses[name][column] != hypotheses[rows[-1]][column] for name in part)
        assert len(project_rows(hypotheses, part, columns[index + 1 :])) == len(part)
        assert compute_vc_dimension(hypotheses, part, columns[index + 1 :]) < compute_vc_dimension(
            hypotheses, rows, columns
        )


def test_the_elimination_graph():
    thresholds = td.load("thresholds:n=4")
    assert [*learners.elimination_graph(thresholds)["h1"].values()] == [Fraction(n, 10) for n in (2, 3, 4, 5)]
    assert learners.elimination_graph(thresholds, ["h2", "h4"])["h4"] == {"h2": Fraction(1, 2)}


@given(draw_class(rows=16))
def test_max_min_halves_the_version_space(hypotheses):
    graph = learners.elimination_graph(hypotheses)
    assert max(min(edges.values(), default=1) for edges in graph.values()) >= Fraction(1, 2)


def test_ranks_are_compared_exactly_and_equal_rows_take_the_lowest():
    hypotheses = from_words("0 1 0")
    ranks = {"h1": 10**30 + 2, "h2": 10**30 + 1, "h3": 10**30}
    assert learners.Rank(ranks).compute_ranks(hypotheses).tolist() == [0, 1]


@given(draw_class(rows=4, columns=3), st.integers(0, 10**6), st.booleans(), st.booleans(), st.booleans())
def test_the_checks_against_their_definitions(hypotheses, seed, uses_space, uses_current, stays):
    preference = make_random_preference(
        seed, 2, uses_space=uses_space, uses_current=uses_current, stays=stays
    )
    names = hypotheses.names
    spaces = set(iter_version_spaces(hypotheses))
    choice = {(space, name): choose_rows(preference, space, name) for space in spaces for name in names}
    one_example = [
        {name for name in names if hypotheses[name][x] == y}
        for x in hypotheses.instances
        for y in ("no", "yes")
    ]
    reached = [(frozenset(names), name) for name in names]
    alone = set()
    for space, current in reached:
        for left in filter(None, {space, *(space & rows for rows in one_example)}):
            reached += [(left, name) for name in choice[left, current] if (left, name) not in reached]
            alone |= {(left, *choice[left, current])} if len(choice[left, current]) == 1 else set()
    free = all(
        choice[left, name] == {name} for space, name in alone for left in spaces if name in left <= space
    )

    def is_explained_by(ranks, currents):
        rank = dict(zip(names, ranks, strict=True))
        least = {space: choose_rows(lambda name, *_: rank[name], space, None) for space in spaces}
        return all(least[space] == choice[space, current] for space in spaces for current in currents)

    def is_ranked(currents):
        return any(
            is_explained_by(ranks, currents) for ranks in product(range(len(names)), repeat=len(names))
        )

    wsls = all(chosen == {name} for (space, name), chosen in choice.items() if name in space)
    expected = {
        "const": all(chosen == space for (space, _), chosen in choice.items()),
        "global": is_ranked(names),
        "gvs": all(chosen == choice[space, names[0]] for (space, _), chosen in choice.items()),
        "local": all(is_ranked([name]) for name in names),
        "wsls": wsls,
        "lvs": True,
    }
    assert learners.is_collusion_free(hypotheses, preference).holds == free
    assert learners.is_win_stay_lose_shift(hypotheses, preference).holds == wsls
    for family, check in learners.families(hypotheses, preference).items():
        assert check.holds == (free and expected[family]), family
        assert bool(check.evidence) != check.holds
        for examples, current, chosen in check.evidence:
            space = frozenset(name for name in names if examples.items() <= hypotheses[name].items())
            assert choice[space, current] == set(chosen)


@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        ("const", "const global gvs local lvs"),
        ("order", "global gvs local lvs"),
        ("vc", "wsls lvs"),
        ("max-min", ""),
    ],
)
def test_the_families_of_the_built_in_learners(learner, expected):
    assert [name for name, check in learners.families(WARMUTH, learner).items() if check] == expected.split()


def test_a_stopped_check_is_undecided():
    assert learners.is_collusion_free(WARMUTH, lambda *_: 0, time_limit=0).holds is None
    assert "undecided" in repr(learners.families(WARMUTH, lambda *_: 0, time_limit=0))
