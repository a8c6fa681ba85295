"""An invalid argument to a game, a learner, an automaton or a plot raises an InputError that names it."""

from functools import partial
from math import inf, nan

import numpy as np
import pytest
from aalpy import AutomatonSUL

import teachdim as td
from teachdim import automata, learners, plots

THRESHOLDS = td.load("thresholds:n=2")
RANDOM_TEACHER = {"protocol": "queries", "teacher": "random"}
MACHINE_FIELDS = {
    "kind": "dfa",
    "inputs": ("a",),
    "states": ("p", "q"),
    "successors": ((1,), (0,)),
    "outputs": (True, False),
}
MACHINE = automata.Machine(**MACHINE_FIELDS)
INVALID_NAMES = [1, ["h1"], nan, b"h1"]
INVALID_KEYS = [["h1"], True]
INVALID_FLAGS = ["no", 1, None, np.array([True, False])]
INVALID_INTEGERS = ["1", 1.5, nan, True, None, [1]]
INVALID_ORDERS = ["x1", 1, None, [None], [["x1"]], ["x1", "x1"]]
INVALID_WEIGHTS = [[1, 2], "x1", 1, {None: 1}] + [
    {"x1": weight, "x2": 1} for weight in (-1, nan, inf, True, None, [1], "1/0", "1e999999999", 10**5000)
]
RULES = {
    "protocol": INVALID_NAMES,
    "teacher": INVALID_NAMES,
    "start": INVALID_KEYS,
    "positive": INVALID_FLAGS,
}
INVALID_LEARNERS = [1, None, ["order"], learners.Rank, learners.Learner]
GAME = RULES | {"learner": INVALID_LEARNERS, "seed": INVALID_INTEGERS}
#: `teach` takes a list of starts or learners.
GROUP = {
    "start": [True, [], [["h1"]], [None]],
    "learner": [1, None, [], [["order"]], learners.Rank, learners.Learner],
}
SEARCH = {"learner": INVALID_NAMES, "effort": [0, -1, nan, inf, 1e300, "1", True], "seed": INVALID_INTEGERS}


def get_next_example(**arguments):
    return td.teach(THRESHOLDS, "h2", learner="hamming").next_example(**arguments)


#: Each function with valid arguments, and the invalid values of each of its parameters.
CASES = [
    (partial(td.teach, THRESHOLDS, target="h2"), GAME | GROUP | {"target": INVALID_KEYS}),
    (
        partial(td.teach_all, THRESHOLDS, learner="hamming"),
        {
            "targets": [True, [None], [["h1"]]],
            "margin": [*INVALID_INTEGERS, 0],
            "alternatives": [*INVALID_INTEGERS, -1],
            "require": [True, [None]],
        },
    ),
    (partial(td.play, THRESHOLDS, target="h2"), GAME | {"target": INVALID_KEYS, "ties": INVALID_NAMES}),
    (
        partial(td.design, THRESHOLDS),
        RULES | {"family": INVALID_NAMES, "membership": INVALID_FLAGS, "improper": INVALID_FLAGS},
    ),
    (partial(td.teach_all, THRESHOLDS, **RANDOM_TEACHER), {"weights": INVALID_WEIGHTS}),
    (
        get_next_example,
        {"shown": [True, None, [None], [["x1"]]], "answers": [0, [], ["x1"], "x1", {None: "yes"}]},
    ),
    (learners.Rank, {"ranks": [[1, 2, 3], "h1", None, {None: 1}]}),
    (learners.Distance, {"table": [[[0]], None, {"h1": [0, 1]}, {"h1": 1}]}),
    (learners.Function, {"preference": [1, "order"]}),
    (learners.VC, {"order": INVALID_ORDERS, "as_printed": INVALID_FLAGS}),
    (partial(learners.VC().lessons, hypotheses=THRESHOLDS), {"start": INVALID_KEYS, "hypotheses": [None]}),
    (partial(learners.partition, THRESHOLDS), {"row": INVALID_KEYS, "order": INVALID_ORDERS}),
    (partial(learners.compact_distinguishable_set, THRESHOLDS), {"order": INVALID_ORDERS}),
    (
        partial(learners.elimination_graph, THRESHOLDS),
        {"version_space": ["h1", 1, [], [None]], "weights": INVALID_WEIGHTS},
    ),
    *(
        (partial(check, THRESHOLDS, learner="order"), {"learner": INVALID_LEARNERS, "start": INVALID_KEYS})
        for check in (learners.families, learners.is_collusion_free, learners.is_win_stay_lose_shift)
    ),
    (partial(automata.teach, MACHINE), SEARCH | {"teacher": INVALID_NAMES}),
    (
        partial(
            automata.BestCaseOracle,
            alphabet=["a"],
            sul=AutomatonSUL(MACHINE.to_aalpy()),
            target=MACHINE,
            learner="kv",
        ),
        SEARCH | {"alphabet": ["a", 1, None, ["a", "a"], [["a"]]], "sul": [1]},
    ),
    (
        partial(automata.parse_dot, text="digraph {}"),
        {"text": [1, None, b"digraph {}"], "kind": INVALID_NAMES},
    ),
    (automata.read_dot, {"path": [0, None, "", "a\0b"]}),
    (
        partial(automata.Machine, **MACHINE_FIELDS),
        {
            "kind": ["nfa", None],
            "inputs": ["a", ("a", "a"), ([],)],
            "states": [(), "pq", (1, 2)],
            "successors": [None, ((1,),), ((1, 0), (0,)), *(((to,), (0,)) for to in (2, -1, 1.0, True, []))],
            "outputs": [None, (True,), ([], [])],
        },
    ),
    (
        partial(plots.cost_curves, title="", x_label="", curves={}),
        {
            "title": [None],
            "x_label": [1],
            "curves": [[], {1: []}, {"a": 1}, *({"a": [point]} for point in (1, (1,), (nan, 1), (1, "1")))],
        },
    ),
    (
        partial(plots.table, THRESHOLDS),
        {
            "result": [1, {"h1": ["x1"]}],
            "rows": ["h1", 1, ["h1", "h1"]],
            "columns": ["x1", [1], ["x1", "x1"]],
        },
    ),
    (partial(plots.partition_tree, THRESHOLDS), {"start": INVALID_KEYS, "order": INVALID_ORDERS}),
    (partial(plots.save_figure, figure=plots.Figure(), path="a.pdf"), {"figure": [None], "path": [1, None]}),
]


@pytest.mark.parametrize(
    ("function", "parameter", "invalid_values"),
    [
        pytest.param(
            function, parameter, values, id=f"{getattr(function, 'func', function).__name__}-{parameter}"
        )
        for function, parameters in CASES
        for parameter, values in parameters.items()
    ],
)
def test_the_error_names_the_parameter(function, parameter, invalid_values):
    for value in invalid_values:
        with pytest.raises(td.InputError, match=rf"\b{parameter}\b"):
            function(**{parameter: value})


@pytest.mark.parametrize("key", [1, nan, b"h9"])
@pytest.mark.parametrize("parameter", ["target", "start"])
def test_an_unknown_row_key_is_rejected(parameter, key):
    with pytest.raises(td.InputError, match="no row"):
        td.teach(THRESHOLDS, **{"target": "h2", parameter: key})


@pytest.mark.parametrize("label", [np.array([0, 1]), ["yes"], inf, 2])
def test_an_invalid_label_is_rejected(label):
    with pytest.raises(td.InputError, match="value of 'x1'"):
        get_next_example(answers={"x1": label})


def test_next_example_validates_time_limit_without_a_search():
    with pytest.raises(td.InputError, match=r"time.limit"):
        get_next_example(shown=["x1"], answers={"x1": "no"}, time_limit=-1)


@pytest.mark.parametrize("rank", [nan, "1", None, np.array([1])])
def test_an_invalid_rank_is_rejected(rank):
    with pytest.raises(td.InputError, match="rank for 'h1'"):
        td.teach(THRESHOLDS, "h2", learner=learners.Rank({"h1": rank, "h2": 1, "h3": 2}))


@pytest.mark.parametrize(
    "chooser",
    [
        None,
        learners.Chooser(lambda space, _: 0),
        learners.Chooser(lambda space, _: 1 << 40),
        learners.Chooser(lambda space, _: space, ranks=np.zeros(2, int)),
        learners.Chooser(lambda space, _: space, distances=lambda _: np.zeros(2, int)),
    ],
)
def test_an_invalid_chooser_is_rejected(chooser):
    class CustomLearner(learners.Learner):
        name = "custom"

        def bind(self, hypotheses, start):
            return chooser

    with pytest.raises(td.InputError, match="Chooser"):
        td.teach(THRESHOLDS, "h2", learner=CustomLearner(), protocol="queries", teacher="worst")


def test_a_plot_rejects_the_result_of_another_class():
    with pytest.raises(td.InputError, match="another class"):
        plots.table(td.load("warmuth"), td.teach(THRESHOLDS, "h2", learner="hamming"))


def test_a_machine_accepts_lists_and_numpy_integers():
    assert automata.Machine("dfa", ["a"], ["p", "q"], np.array([[1], [0]]), [True, False]) == MACHINE
