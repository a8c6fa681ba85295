"""Invalid arguments raise `InputError` at the public boundary, and NumPy scalars are accepted."""

import json
from fractions import Fraction
from math import inf, nan

import numpy as np
import pandas as pd
import pytest

import teachdim as td
from teachdim.core import validation
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import YES_NO, SparseLabelMatrix

TABLE = HypothesisClass.from_codes([[0, 0], [1, 0], [1, 1], [0, 0]], ["a", "b", "c", "alias"], ["x", "y"])
INVALID_COLUMN_OPTIONS = {
    "margin": [0, 1.5, "2", None, True, nan],
    "alternatives": [-1, 1.0, "all", None],
    "require": [None, [["x"]], b"x"],
    "costs": [[1, 2], "x", 3, {None: 1}, pd.Series([1, 2], ["x", "x"]), pd.DataFrame({"x": [1]})],
}
INVALID_RANKS = [
    *([1, 2], [1, 2, 3, 4], [], 3, "abc", {1, 2, 3}, np.ones((3, 1)), np.array(1)),
    *([1, nan, 2], [1, None, 2], ["1", "2", "3"], [[1], [2], [3]], [1, 2j, 3]),
    *({}, {"a": 1, "b": 2}, {"a": 1, "b": 2, "c": 3, "alias": 2}),
]
INVALID_ARGUMENTS = [
    *(
        (function, parameter, value)
        for function in ("teaching_sets", "panel")
        for parameter, values in INVALID_COLUMN_OPTIONS.items()
        for value in values
    ),
    *(("teaching_sets", "ranks", value) for value in INVALID_RANKS),
    *(("teaching_sets", "targets", value) for value in (True, [None], [["a"]])),
    *(("teaching_set", "target", value) for value in (True, None, ["a"])),
    *(("dims", "only", value) for value in (1, [["td"]], [None])),
    *(
        (function, "positive", value)
        for function in (
            "teaching_sets",
            "teaching_dimension",
            "recursive_teaching_dimension",
            "non_clashing_teaching_dimension",
            "dims",
        )
        for value in ("no", None, np.ones(2))
    ),
]


@pytest.mark.parametrize(("function", "parameter", "value"), INVALID_ARGUMENTS)
def test_invalid_solver_argument_is_named(function, parameter, value):
    with pytest.raises(td.InputError, match=parameter):
        getattr(td, function)(TABLE, **{parameter: value})


@pytest.mark.parametrize("cost", [nan, inf, -1, None, "1/0", [1], True])
def test_invalid_cost_names_its_column(cost):
    with pytest.raises(td.InputError, match="cost of 'x'"):
        td.panel(TABLE, costs={"x": cost})


@pytest.mark.parametrize("function", ["key", "vc_dimension", "littlestone_dimension", "panel", "product"])
@pytest.mark.parametrize("source", [None, 3])
def test_invalid_class_is_rejected(function, source):
    with pytest.raises(td.InputError):
        getattr(td, function)(source)


def test_short_rank_list_is_rejected():
    with pytest.raises(td.InputError, match=r"ranks must have one number per row: \d+, not 3"):
        td.teaching_sets(td.load("mammals"), ["lion", "polar bear"], ranks=[1, 2, 3])


@pytest.mark.parametrize(
    "ranks",
    [
        [2, 1, 0],
        np.array([0.5, 0.25, -inf]),
        [2**70 + 1, 2**70, Fraction(1, 3)],
        {"c": 0, "alias": 2, "b": 1},
        pd.Series({"c": 0, "a": 2, "b": 1}),
        pd.Series([2, 1, 0]),
    ],
)
def test_ranks_by_position_or_name(ranks):
    answers = td.teaching_sets(TABLE, ranks=ranks)
    assert answers.question.options["ranks"] == [2, 1, 0]
    assert [answer.value for answer in answers.values()] == [1, 1, 0]


@pytest.mark.parametrize(
    "options",
    [
        {"require": 3},
        {"require": [0]},
        {"costs": {0: 1}},
        {"ranks": {0: 1, 1: 2, 2: 3}},
        {"targets": 1},
        {"targets": [1]},
        {"targets": {1: "a"}},
    ],
)
def test_integer_outside_the_index_is_rejected(options):
    with pytest.raises(td.InputError, match=r"row|column"):
        td.teaching_sets(TABLE, **options)


@pytest.mark.parametrize("index", [[10, 20, 30], [2, 0, 1]])
def test_integer_index_values_refer_to_rows_and_columns(index):
    table = pd.DataFrame([[0, 0], [1, 0], [1, 1]], index=index, columns=[7, 8])
    ranks = pd.Series([2, 1, 0], index=index)
    for argument in (ranks, ranks.sort_values(), ranks.sort_index(), ranks.to_dict()):
        assert td.teaching_sets(table, ranks=argument).question.options["ranks"] == [2, 1, 0]
    assert td.teaching_set(table, index[0], costs={7: 5}, require=8).value == 6


def test_numpy_scalars_are_saved_as_json(tmp_path):
    path = tmp_path / "result.json"
    options = {"margin": np.int8(2), "alternatives": np.int64(1), "costs": pd.Series({"x": 2})}
    for result in (
        td.teaching_sets(TABLE, np.array(["c"]), positive=np.True_, **options),
        td.panel(TABLE, require=np.array(["x"]), **options),
        td.dims(TABLE, np.array(["td"]), positive=np.False_),
    ):
        td.save(result, path, seconds=np.float32(1))
        assert json.loads(path.read_text())
        assert td.verify(path).proved


def test_mapping_stands_for_its_keys():
    assert td.panel(TABLE, require=td.teaching_set(TABLE, "c").witness).question.options["require"] == ["y"]


def test_integers_beyond_int64_are_accepted():
    options = {"margin": 10**30, "alternatives": 10**30}
    assert td.panel(TABLE, **options).value == td.teaching_set(TABLE, "a", **options).value == 2


def test_invalid_output_arguments_write_nothing(tmp_path):
    answer = td.panel(TABLE)
    json_path = tmp_path / "a.json"
    html_path = tmp_path / "a.html"
    for parameter, call in [
        ("result", lambda: td.save(TABLE, json_path)),
        ("result", lambda: td.save(json_path, answer)),
        ("path", lambda: td.save(answer, None)),
        ("path", lambda: td.save(answer, "a\0.json")),
        ("seconds", lambda: td.save(answer, json_path, seconds=nan)),
        ("path", lambda: td.report(TABLE, 3)),
        ("targets", lambda: td.report(TABLE, html_path, True)),
        ("start", lambda: td.report(TABLE, html_path, start=["a"])),
        ("positive", lambda: td.report(TABLE, html_path, positive="no")),
        ("items", lambda: td.reproduce([7])),
        ("items", lambda: td.reproduce(None)),
    ]:
        with pytest.raises(td.InputError, match=parameter):
            call()
    assert not list(tmp_path.iterdir())


INVALID_FIELDS = {
    "names": [["a"], "ab", [1, 2], 2],
    "instances": [["x", "y", "z"], "xy", [0, 1]],
    "values": [[YES_NO], ["ab", "cd"], [[0, 1]] * 2, [["a", "a"]] * 2, [["a"], ["a"]], 2],
    "outcomes": [["p"], "pq", [0, 1]],
    "merged": [["a"], {"z": ["y"]}, {"a": "alias"}, {"a": ["b"]}],
    "row_coordinates": [[[0]], [[0.5], [1]], "ab"],
    "column_coordinates": [[[0], [1], [2]], [[0], [1, 2]]],
    "title": [None],
}
VALID_FIELDS = {"names": ["a", "b"], "instances": ["x", "y"], "values": [YES_NO] * 2}


@pytest.mark.parametrize(
    ("parameter", "value"), [(name, value) for name, values in INVALID_FIELDS.items() for value in values]
)
def test_invalid_class_field_is_named(parameter, value):
    fields = VALID_FIELDS | {parameter: value}
    codes = [[0, 1], [1, 0]]
    with pytest.raises(td.InputError, match=parameter):
        HypothesisClass.from_codes(codes, **fields)
    with pytest.raises(td.InputError, match=parameter):
        HypothesisClass(labels=codes, **fields)


@pytest.mark.parametrize(
    "codes",
    [
        *([[0, 2]], [[0, -2]], np.array([[0, 65536]]), [[0, 2**70]], [[0, 0.5]], [[0, nan]]),
        *([[0], [0, 1]], [["0"]], [[None]], [[[0]]], None, "01", 1),
        SparseLabelMatrix(np.array([0, 1]), np.array([2]), 2),
        SparseLabelMatrix(np.array([0, 2]), np.array([1, 0]), 2),
        SparseLabelMatrix(np.array([0, 3]), np.array([0]), 2),
    ],
)
def test_invalid_codes_are_rejected(codes):
    with pytest.raises(td.InputError, match="code"):
        HypothesisClass.from_codes(codes)


def test_constructor_rejects_duplicates_and_copies_the_cells():
    with pytest.raises(td.InputError, match="equal rows"):
        HypothesisClass(labels=[[0, 1], [0, 1]], **VALID_FIELDS)
    codes = np.eye(2, dtype=np.int16)
    with pytest.raises(td.InputError, match="'a' more than once"):
        HypothesisClass(labels=codes, **VALID_FIELDS | {"names": ["a", "a"]})
    hypotheses = HypothesisClass(labels=codes, **VALID_FIELDS)
    codes[0, 0] = 7
    assert hypotheses["a"] == {"x": "yes", "y": "no"}


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("get_row_index", [["a"]]),
        ("get_column_index", [{}]),
        ("__getitem__", [0]),
        ("get_label", [3, 0]),
        ("get_label", [0, -1]),
        ("get_examples", [0, [2]]),
        ("get_examples", ["a", [0]]),
        ("take_rows", [[3]]),
        ("take_rows", [[0.5]]),
        ("take_rows", [[True, False, True]]),
        ("take_rows", [[]]),
    ],
)
def test_invalid_method_argument_is_rejected(method, arguments):
    with pytest.raises(td.InputError):
        getattr(TABLE, method)(*arguments)


def test_validator_messages_name_parameter_and_value():
    with pytest.raises(td.InputError, match=r"^mode must be one of 'a', 'b', not 'c'\.$"):
        validation.validate_choice("mode", np.str_("c"), ["a", "b"])
    with pytest.raises(td.InputError, match=r"^ratio must be a finite number from 0 to 1, not 2\.$"):
        validation.validate_number("ratio", 2, 0, 1)
