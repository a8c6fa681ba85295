"""Values from the papers, and from independent computation."""

from fractions import Fraction

import pytest
from classes import draw_class
from hypothesis import given

import teachdim as td


def compute_costs(hypotheses, **options):
    lessons = td.teach_all(hypotheses, threads=1, **options)
    return [lesson.value for lesson in lessons.values()], lessons


@pytest.mark.parametrize(
    ("source", "learner", "expected"),
    [
        ("warmuth", "const", "3 251/72 4 9"),
        ("warmuth", "hamming", "2 71/27 4 9"),
        ("warmuth", "max-min", "3 3 3 9"),
        ("thresholds:n=7", "const", "2 47/12 7 7"),
        ("thresholds:n=7", "fewest-positives", "1 363/140 7 7"),
        ("thresholds:n=7", "max-min", "2 5/2 3 7"),
        ("hyperplanes:n=3,d=2", "const", "2 29/10 5 5"),
        ("hyperplanes:n=3,d=2", "fewest-positives", "1 1187/486 5 5"),
        ("hyperplanes:n=3,d=2", "max-min", "2 85/36 3 5"),
        ("monomials:n=4", "fewest-positives", "1 263/105 4 15"),
        ("rectangles:n=3,d=2", "fewest-positives", "2 2311/630 5 36"),
    ],
)
def test_costs_against_each_teacher(source, learner, expected):
    for teacher, value in zip(("best", "random", "worst", "binary"), expected.split(), strict=True):
        _, lessons = compute_costs(td.load(source), learner=learner, protocol="queries", teacher=teacher)
        assert lessons.worst.value == Fraction(value)
        assert len(td.verify(lessons).proved) == len(lessons)


def test_hamming_on_warmuth():
    assert compute_costs(td.load("warmuth"), learner=td.learners.Hamming())[0] == [
        1,
        1,
        2,
        2,
        1,
        1,
        2,
        2,
        2,
        2,
    ]


@pytest.mark.parametrize(("side", "samples", "queries"), [(3, 5, 8), (4, 9, 15)])
def test_samples_are_cheaper_than_queries_on_the_lattice(side, samples, queries):
    lattice = td.load(f"lattice:n={side},d=2")
    for protocol, expected in (("samples", samples), ("queries", queries)):
        values, lessons = compute_costs(lattice, learner="manhattan", protocol=protocol, positive=True)
        assert max(values) == expected
        td.verify(lessons)
    assert max(compute_costs(lattice, learner="manhattan")[0]) == 1


def test_random_counterexamples_are_not_linear():
    options = {"learner": "fewest-positives", "protocol": "queries", "teacher": "random"}
    assert max(compute_costs(td.load("rectangles:n=2,d=4"), **options)[0]) == Fraction(368, 105)
    monomials = td.load("monomials:n=8")
    worst_target = max(monomials.names, key=lambda name: [*monomials[name].values()].count("yes"))
    assert float(td.teach(monomials, worst_target, **options).value) == pytest.approx(3.42, abs=0.005)


@pytest.mark.parametrize(
    ("table", "protocol", "teacher", "worst", "total"),
    [
        ("guesswho.csv", "samples", "best", 2, 41),
        ("guesswho.csv", "queries", "best", 2, 40),
        ("guesswho.csv", "queries", "worst", 11, 174),
        ("guesswho.csv", "queries", "random", 4.11627, 68.20658),
        ("segments.cxt", "samples", "best", 4, 319),
        ("segments.cxt", "queries", "best", 4, 318),
        ("birds.csv", "samples", "best", 2, 338),
        ("birds.csv", "queries", "best", 2, 337),
        ("bob-ross.cxt", "samples", "best", 4, 858),
        ("bob-ross.cxt", "queries", "best", 4, 857),
    ],
)
def test_hamming_on_real_tables(data, table, protocol, teacher, worst, total):
    values, lessons = compute_costs(
        td.load(data / "tables" / table), learner="hamming", protocol=protocol, teacher=teacher
    )
    assert (float(max(values)), float(sum(values))) == pytest.approx((worst, total), abs=1e-5)
    assert len(td.verify(lessons).proved) == len(values)


def test_vc_on_mushrooms(data):
    assert max(compute_costs(td.load(data / "tables" / "mushroom.cxt"), learner="vc")[0]) <= 9


@given(draw_class())
def test_theorem_4_of_kumar_et_al(hypotheses):
    """Through the general search, which does not know that these learners are global."""
    plan = td.recursive_teaching_dimension(hypotheses)
    order = list(plan.witness.sets)
    for preference, dimension in [
        (lambda *_: 0, td.teaching_dimension(hypotheses).value),
        (lambda candidate, *_: -order.index(candidate), plan.value),
    ]:
        assert max(compute_costs(hypotheses, learner=preference, protocol="queries")[0]) == dimension
        assert max(compute_costs(hypotheses, learner=preference, protocol="samples")[0]) == max(1, dimension)
