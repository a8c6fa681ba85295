"""Options of different features, combined at random: each combination is refused or verified."""

import json
import random
from collections import Counter
from math import inf
from pathlib import Path

import pytest

import teachdim as td
from teachdim.core.value_sets import Intervals, StateSets
from teachdim.io.serialization import to_document
from teachdim.runtime import task_runner

SAVED_DIRECTORY = Path(__file__).parent / "saved"
VALUE_SETS = [StateSets(map(list, ["a", "b", "c", "ab"])), Intervals([(0, 0), (1, 1), (3, 4), (0, 1)])]
COSTS = {"costs": {"x1": 2.5, "x2": 0, "x3": 3}}
SELECTION_OPTIONS = [COSTS, {"margin": 2}, {"require": ["x4"]}, {"alternatives": 2}]
OPTIONS_BY_SOLVER = {
    td.teach_all: [
        *SELECTION_OPTIONS,
        {"positive": True},
        {"per_label": True},
        {"max_examples": 2},
        {"learner": "bayes", "confidence": 0.6},
    ],
    td.panel: [*SELECTION_OPTIONS, {"max_columns": 2}],
    td.key: [COSTS, {"two_way": True}, {"objective": "mean"}],
    td.dims: [{"positive": True}, {"only": ["td", "rtd", "tdmin", "natarajan"]}],
}


def generate_class(rng):
    """Return a small table that may have unknown cells, set-valued cells and outcomes."""
    has_sets = rng.random() < 0.4
    code_range = range(rng.choice([-1, 0]), 4 if has_sets else 2)
    return td.HypothesisClass.from_codes(
        [rng.choices(code_range, k=5) for _ in range(7)],
        values=[list("pqrs")] * 5 if has_sets else None,
        value_sets=dict(enumerate(VALUE_SETS * 2)) if has_sets else None,
        outcomes=rng.choices("xyz", k=7) if rng.random() < 0.5 else None,
    )


def generate_options(solve, rng):
    chosen_options = rng.sample(OPTIONS_BY_SOLVER[solve], rng.randint(1, 2))
    return {name: value for each in chosen_options for name, value in each.items()}


def collect_bounds(result):
    """Return the bounds of each applicable answer, by name. An impossible answer is infinite."""
    answers = result.values() if isinstance(result, td.Answers) else [result]
    return {
        answer.name: tuple(inf if bound is None else bound for bound in (answer.lower, answer.upper))
        for answer in answers
        if answer.status != "not_applicable"
    }


@pytest.mark.parametrize("solve", OPTIONS_BY_SOLVER, ids=lambda solve: solve.__name__)
def test_each_combination_is_refused_or_verified(solve, tmp_path):
    rng = random.Random(0)
    status_counts = Counter()
    for _ in range(20):
        table = generate_class(rng)
        options = generate_options(solve, rng)
        try:
            result = solve(table, certify=True, threads=1, **options)
        except td.InputError as error:
            assert any(name in str(error) for name in options)
            continue
        for suffix in ("csv", "tex", "json"):
            td.save(result, tmp_path / f"result.{suffix}")
        status_counts.update(each.status for each in td.verify(tmp_path / "result.json").optimality.values())
        stopped_result = solve(table, time_limit=0, **options)
        td.verify(to_document(stopped_result))
        stopped_bounds = collect_bounds(stopped_result)
        for name, (lower, upper) in collect_bounds(result).items():
            assert stopped_bounds[name][0] <= lower == upper <= stopped_bounds[name][1]
    assert status_counts["proved"] >= 5


@pytest.mark.filterwarnings("ignore:The search for")
@pytest.mark.parametrize("solve", OPTIONS_BY_SOLVER, ids=lambda solve: solve.__name__)
def test_scheduler_and_checkpoint_are_refused_or_keep_the_result(solve, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(task_runner, "MIN_TASK_WORK", 0)
    rng = random.Random(1)
    compared_count = 0
    for index in range(10):
        table = generate_class(rng)
        options = generate_options(solve, rng) | {"certify": rng.random() < 0.5}
        try:
            expected = to_document(solve(table, **options))
        except td.InputError:
            continue
        checkpoint = {"checkpoint": tmp_path / str(index)}
        # The last call reads the checkpoint that the second one wrote.
        for run_options in ({"scheduler": cluster.scheduler_address}, checkpoint, checkpoint):
            try:
                assert to_document(solve(table, **options, **run_options)) == expected
                compared_count += 1
            except td.InputError as error:
                assert all(name in str(error) for name in run_options)
                assert any(name in str(error) for name in options)
    assert compared_count >= 6


@pytest.mark.parametrize("seed", range(6))
def test_report_is_refused_or_has_the_dimensions_of_dims(seed, tmp_path):
    rng = random.Random(seed)
    table = generate_class(rng)
    positive = rng.random() < 0.3
    try:
        dimensions = td.report(table, tmp_path / "page.html", positive=positive, certify=seed % 2 == 0)
    except td.InputError as error:
        assert "positive" in str(error)
        return
    assert collect_bounds(dimensions) == collect_bounds(td.dims(table, positive=positive))
    assert "not checked within the limits" not in (tmp_path / "page.html").read_text("utf-8")


def test_stopped_report_has_no_nctd_for_set_valued_cells(tmp_path):
    table = td.HypothesisClass.from_codes(
        [[0], [2], [3]], values=[list("pqrs")], value_sets={0: VALUE_SETS[0]}
    )
    assert td.report(table, tmp_path / "page.html", time_limit=0)["nctd"].status == "not_applicable"


@pytest.mark.parametrize("options", [{"max_examples": 2}, {"per_label": True}, {"learner": "bayes"}])
def test_start_is_refused_where_no_row_is_held(options):
    table = td.HypothesisClass.from_codes([[0], [1]], outcomes=["a", "b"])
    with pytest.raises(td.InputError, match="cannot be used with start"):
        td.teach_all(table, start="h2", **options)


@pytest.mark.parametrize("start", ["h1", "h3", "h5"])
def test_const_lesson_is_optimal_from_each_start(start):
    table = td.load("thresholds:n=4")
    expected = td.teach_all(table, start=start, learner=lambda *_: 0)
    assert collect_bounds(td.teach_all(table, start=start)) == collect_bounds(expected)


@pytest.mark.parametrize(
    ("sample_name", "option", "value"),
    [
        ("key", "margin", 2),
        ("panel", "positive", True),
        ("diagnosis", "positive", True),
        ("bayes", "costs", {"stripes": "7"}),
        ("best-columns", "require", ["stripes"]),
        ("sets", "protocol", "queries"),
        ("lvs", "margin", 2),
    ],
)
def test_verify_refutes_an_option_of_another_question(sample_name, option, value):
    document = json.loads((SAVED_DIRECTORY / f"format-1-{sample_name}.json").read_text())
    document["options"][option] = value
    with pytest.raises(td.Refuted, match=f"the option {option} does not apply"):
        td.verify(document)
