"""Implicit classes, against the listed classes and brute force."""

import json
from itertools import combinations, count, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import teachdim as td
from teachdim.io.serialization import to_document
from teachdim.solvers.implicit.boxes import Rectangles
from teachdim.solvers.implicit.search import ImplicitSettings, ImplicitTeachingSearch

MAJORITY = "1,1,1,1,1,1,1,1,1>=5"
BOX_SOURCES = [
    "monomials:n=1",
    "monomials:n=4",
    "conjunctions:n=1",
    "conjunctions:n=3",
    "conjunctions:n=3,empty=1",
    "rectangles:n=1,d=2",
    "rectangles:n=4,d=1",
    "rectangles:n=3,d=2",
]


class BitStrings(td.ImplicitClass):
    """A table behind the implicit interface, which yields one competitor at a time."""

    def __init__(self, rows):
        self.rows = rows

    def get_label(self, hypothesis, instance):
        return hypothesis[instance]

    def iter_competitors(self, target, examples, learner):
        consistent = [row for row in self.rows if all(row[x] == label for x, label in examples.items())]
        return [row for row in consistent if row != target][:1]

    def iter_differences(self, target, competitor):
        return [x for x, label in enumerate(target) if label != competitor[x]]


class Rays(td.ImplicitClass):
    """The target 0 has no finite teaching set: each other hypothesis accepts one integer of its own."""

    def get_label(self, hypothesis, instance):
        return hypothesis == instance

    def iter_competitors(self, target, examples, learner):
        return (other for other in count(1) if other not in examples)

    def iter_differences(self, target, competitor):
        return [competitor]


@pytest.mark.parametrize(
    ("source", "learner"),
    [
        *product(BOX_SOURCES, ["const", "fewest-positives"]),
        *((f"halfspaces:n={n}", "const") for n in (1, 2, 3)),
    ],
)
def test_implicit_and_listed_classes_agree(source, learner):
    listed = td.load(source)
    for name, expected in td.teach_all(listed, learner=learner).items():
        answer = td.teach_implicit(source, name, learner=learner)
        assert (answer.name, answer.value) == (name, expected.value)
        assert answer.witness.items() <= listed[name].items()
        td.verify(answer, require_optimal=True)


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("monomials:n=200", "v1v3v7", 4),
        ("conjunctions:n=200", "v1~v3v7", 5),
        ("rectangles:n=1000000,d=2", "10-20x30-40", 6),
        ("halfspaces:n=9", MAJORITY, 252),
        ("halfspaces:n=40", "1," * 39 + "1>=40", 41),
        ("halfspaces:n=7", "0," * 6 + "0>=1", 128),
    ],
    ids=lambda value: str(value)[:20],
)
def test_reference_values_are_proved(source, target, expected):
    answer = td.teach_implicit(source, target)
    assert answer.value == expected
    td.verify(answer, require_optimal=True)


@settings(max_examples=25)
@given(st.lists(st.integers(-6, 6), min_size=4, max_size=4), st.integers(-8, 8))
def test_halfspace_examples_are_the_points_that_can_be_flipped_alone(weights, threshold):
    rows = {tuple(row) for row in td.load("halfspaces:n=4").labels.codes.tolist()}
    points = list(product((0, 1), repeat=4))
    row = [int(sum(w * x for w, x in zip(weights, point, strict=True)) >= threshold) for point in points]
    expected = [
        x for index, x in enumerate(points) if (*row[:index], 1 - row[index], *row[index + 1 :]) in rows
    ]
    answer = td.teach_implicit("halfspaces:n=4", f"{','.join(map(str, weights))}>={threshold}")
    assert sorted(answer.witness.instances) == expected
    td.verify(answer, require_optimal=True)


@settings(max_examples=40)
@given(st.lists(st.text("012", min_size=8, max_size=8), min_size=1, max_size=25, unique=True))
def test_user_class_matches_brute_force(rows):
    target, *others = rows
    expected = next(
        size
        for size in count()
        for columns in combinations(range(8), size)
        if all(any(row[x] != target[x] for x in columns) for row in others)
    )
    answer = td.teach_implicit(BitStrings(rows), target)
    assert answer.value == expected
    assert all(any(row[x] != target[x] for x in answer.witness.instances) for row in others)
    assert td.verify(answer).proved[target].startswith("no bound")


def test_full_pool_leaves_a_true_lower_bound():
    search = ImplicitTeachingSearch(Rays(), 0, "const", ImplicitSettings(max_instances=50))
    search.run_search()
    assert (search.bounds.lower, search.bounds.incumbent) == (51, None)


def test_forced_instances_need_no_pool():
    rectangles = Rectangles(n=30, d=2)
    target = rectangles.parse_hypothesis("none")
    search = ImplicitTeachingSearch(rectangles, target, "const", ImplicitSettings(max_pool_cells=0))
    search.run_search()
    assert search.bounds.lower == search.bounds.upper == 900


def test_truncated_sets_give_no_lower_bound():
    class RectanglesWithoutPacking(Rectangles):
        def has_disjoint_differences(self, target, first, second):
            return False

        def iter_differences(self, target, competitor):
            return sorted(super().iter_differences(target, competitor))

    rectangles = RectanglesWithoutPacking(9, 2)
    assert td.teach_implicit(rectangles, rectangles.parse_hypothesis("2-8x2-8")).value == 6


def test_expired_budget_gives_bounds():
    answer = td.teach_implicit("halfspaces:n=9", MAJORITY, time_limit=0)
    assert (answer.lower, answer.upper, answer.witness) == (0, None, None)
    td.verify(answer)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("monomials:n=30", "v2v5"),
        ("conjunctions:n=30", "v2~v5"),
        ("rectangles:n=99,d=2", "3-9x4-7"),
        ("halfspaces:n=4", "3,-2,1,1>=2"),
    ],
)
def test_damaged_witness_is_refuted(source, target):
    text = json.dumps(to_document(td.teach_implicit(source, target)))

    def assert_refuted(edit, message):
        document = json.loads(text)
        edit(document["targets"][0]["witness"])
        with pytest.raises(td.Refuted, match=message):
            td.verify(document)

    for name, label in json.loads(text)["answer"]["witness"]["examples"].items():
        flipped = {name: "no" if label == "yes" else "yes"}
        assert_refuted(lambda witness, name=name: witness["examples"].pop(name), "leave another")
        assert_refuted(lambda witness, flipped=flipped: witness["examples"].update(flipped), "wrong label")
    assert_refuted(lambda witness: witness["competitors"].append(witness["competitors"][0]), "eliminate two")
    assert_refuted(lambda witness: witness["competitors"].append(target), "competitor")
    assert_refuted(lambda witness: witness["competitors"].append("v999"), "no hypothesis")


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("monomials:n=200", "v1~v2", "no monomial"),
        ("monomials:n=200", "v201", "no monomial"),
        ("conjunctions:n=200", "v1~v1", "no conjunction"),
        ("conjunctions:n=200", "false", "no conjunction"),
        ("rectangles:n=99,d=2", "5-4x1-1", "no rectangle"),
        ("rectangles:n=99,d=2", "1-100x1-1", "no rectangle"),
        ("halfspaces:n=9", "1,1>=1", "no halfspace"),
        ("halfspaces:n=99", "0," * 98 + "1>=1", "The limit"),
        ("monomials:n=99999999", "v1", "The limits"),
        ("warmuth", "h1", "an ImplicitClass"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_input_is_refused(source, target, message):
    with pytest.raises(td.InputError, match=message):
        td.teach_implicit(source, target)


def test_inconsistent_user_class_is_refused():
    class IgnoresExamples(Rays):
        def iter_competitors(self, target, examples, learner):
            return [1]

    with pytest.raises(td.InputError, match="must agree with the examples"):
        td.teach_implicit(IgnoresExamples(), 0)


@pytest.mark.parametrize(
    "source", ["monomials:n=200", "halfspaces:n=9", Rays()], ids=["monomials", "halfspaces", "user"]
)
def test_other_functions_say_that_they_need_the_table(source):
    with pytest.raises(td.InputError, match="needs the whole table"):
        td.vc_dimension(source)


def test_command_line_prints_a_result_that_verifies(cli):
    document = cli("teach", "conjunctions:n=200", "v7~v3v1", "true", "--certify", "--json").json
    assert [(answer["name"], answer["value"]) for answer in document["targets"]] == [
        ("v1~v3v7", 5),
        ("true", 2),
    ]
    td.verify(document, require_optimal=True)
