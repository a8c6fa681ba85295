"""Saved results: they reopen, `verify` refutes wrong ones, and users' text stays text in every format."""

import copy
import csv
import json
import random
from contextlib import nullcontext
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pytest
from classes import draw_class, from_words, to_sparse
from hypothesis import given
from hypothesis import strategies as st

import teachdim as td
from teachdim.core.results import parse_fraction
from teachdim.io.serialization import deserialize_class, serialize_class, to_document

SAVED_PATHS = sorted((Path(__file__).parents[1] / "saved").glob("*.json"))
WARMUTH = td.load("warmuth")
MARKUP_CLASS = td.HypothesisClass.from_codes(
    [[0, 1], [1, 0], [1, 1]], ["=1+1", '\\input{x}"', "\x1b[2J<b>"], ["a_b", "50%"]
)


@pytest.mark.parametrize("path", SAVED_PATHS, ids=lambda path: path.stem)
def test_results_saved_in_released_formats_still_verify(path):
    assert all("nothing" not in proved for proved in td.verify(path).proved.values())


@given(draw_class(values=3, unknown=True) | draw_class().map(to_sparse))
def test_class_serialization_round_trip(hypotheses):
    restored = deserialize_class(json.loads(json.dumps(serialize_class(hypotheses))))
    assert (restored.names, restored.merged, restored.values) == (
        hypotheses.names,
        hypotheses.merged,
        hypotheses.values,
    )
    assert restored.labels.codes.tolist() == hypotheses.labels.codes.tolist()


def test_multivalued_column_round_trip():
    hypotheses = td.HypothesisClass.from_codes([[code] for code in range(300)], values=[map(str, range(300))])
    assert (
        deserialize_class(serialize_class(hypotheses)).labels.codes.tolist()
        == hypotheses.labels.codes.tolist()
    )
    assert td.verify(td.teaching_dimension(hypotheses)).proved == {"td": "the upper bound"}


def set_value(answer, number):
    answer.update(value=number, lower=number, upper=number)


@pytest.mark.parametrize(
    ("corrupt_result", "message"),
    [
        (
            lambda dimensions: dimensions["td"]["witness"]["sets"][0]["examples"].popitem(),
            "'h1' is not told from",
        ),
        (lambda dimensions: dimensions["td"]["witness"]["sets"].pop(), "'h10' has no set"),
        (lambda dimensions: dimensions["rtd"]["witness"]["sets"][0].update(examples={}), "is not told from"),
        (
            lambda dimensions: dimensions["rtd"]["witness"]["sets"][0].update(examples={"x1": "no"}),
            "does not have x1 = no",
        ),
        (
            lambda dimensions: dimensions["vcd"]["witness"]["rows"].pop(),
            "3 patterns do not shatter 2 columns",
        ),
        (
            lambda dimensions: dimensions["td"].update(witness=dimensions["nctd"]["witness"]),
            "does not answer this question",
        ),
        (lambda dimensions: dimensions["td"].update(witness=None), "must have a witness"),
        (lambda dimensions: dimensions["td"].update(value=2), "not those of an answer that is exact"),
        (lambda dimensions: set_value(dimensions["td"], 2), "above the stated 2"),
        (lambda dimensions: set_value(dimensions["td"], 4), "below the stated 4"),
        (lambda dimensions: set_value(dimensions["vcd"], 3), "below the stated 3"),
    ],
)
def test_a_wrong_dimension_is_refuted(corrupt_result, message):
    document = to_document(td.dims(WARMUTH))
    corrupt_result(document["dimensions"])
    with pytest.raises(td.Refuted, match=message):
        td.verify(document)


def test_a_wrong_worst_target_panel_margin_or_pair_is_refuted():
    worst, panel, margin, pair = map(
        to_document,
        [
            td.teaching_sets(WARMUTH),
            td.panel(WARMUTH),
            td.panel(td.load("mammals")),
            td.panel(from_words("0? 01 11")),
        ],
    )
    set_value(worst["answer"], 2)
    panel["answer"]["witness"]["columns"].pop()
    margin["options"]["margin"] = 3
    pair["inseparable"].append(["h2", "h3"])
    for document in (worst, panel, margin, pair):
        with pytest.raises(td.Refuted):
            td.verify(document)


def iter_locations(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from iter_locations(value[key])


@pytest.mark.parametrize("path", SAVED_PATHS, ids=lambda path: path.stem)
def test_a_corrupted_result_raises_only_documented_errors(path):
    original = json.loads(path.read_text())
    rng = random.Random(0)
    outcome_types = set()
    invalid_values = [None, -1, 0, 1, 10**30, 0.5, float("nan"), "", "h1", "x1", "1/0", [], {}, [[]], True]
    for _ in range(150):
        document = copy.deepcopy(original)
        locations = list(iter_locations(document))
        (container, key), (other, other_key) = rng.choices(locations, k=2)
        container[key] = copy.deepcopy(rng.choice([rng.choice(invalid_values), other[other_key]]))
        if rng.random() < 0.25:
            del container[key]
        try:
            outcome_types.add(type(td.verify(document)))
        except (td.Refuted, td.InputError) as error:
            outcome_types.add(type(error))
    assert td.InputError in outcome_types


def test_a_fraction_of_any_length_is_saved():
    long = Fraction(10**5000 + 1, 10**5000)
    saved = replace(td.teaching_set(WARMUTH, "h1"), lower=long, upper=long).to_json()
    assert parse_fraction(saved["fraction"]) == long and saved["value"] == 1


def test_a_later_format_is_named():
    with pytest.raises(td.InputError, match="later release"):
        td.verify({"format": 2})


def test_names_are_escaped(tmp_path):
    answers = td.teaching_sets(MARKUP_CLASS)
    for suffix in ("csv", "tex"):
        td.save(answers, tmp_path / f"out.{suffix}")
    td.save(td.key(MARKUP_CLASS), tmp_path / "out.dot")
    assert next(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))["name"] == "'=1+1"
    assert r"\textbackslash{}input\{x\}" in (tmp_path / "out.tex").read_text()
    assert r"\\input{x}\"" in (tmp_path / "out.dot").read_text()
    assert "\x1b" not in repr(answers) and "<b>" not in answers._repr_html_()
    assert list(answers.to_frame()["name"]) == list(MARKUP_CLASS.names)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.dot"
    path.write_text("old")
    with pytest.raises(td.InputError, match="DOT draws"):
        td.save(td.panel(WARMUTH), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@given(draw_class() | draw_class().map(to_sparse), st.data())
def test_a_set_is_confirmed_iff_it_eliminates_the_competing_rows(hypotheses, data):
    rows, columns = hypotheses.shape
    ranks = data.draw(st.lists(st.integers(0, 2), min_size=rows, max_size=rows))
    target = data.draw(st.integers(0, rows - 1))
    set_columns = [column for column in range(columns) if data.draw(st.booleans())]
    document = to_document(td.teaching_set(hypotheses, hypotheses.names[target], ranks=ranks))
    for answer in (document["answer"], *document["targets"]):
        set_value(answer, len(set_columns))
        answer["witness"]["examples"] = hypotheses.get_examples(target, set_columns)
    patterns = hypotheses.labels.codes[:, set_columns].tolist()
    version_space = [
        row for row in range(rows) if patterns[row] == patterns[target] and ranks[row] <= ranks[target]
    ]
    with nullcontext() if version_space == [target] else pytest.raises(td.Refuted, match="not told from"):
        assert td.verify(document).proved
