"""What the page holds, without a browser."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from bs4 import BeautifulSoup

import teachdim as td
from teachdim.analysis.report import embedding, tightening
from teachdim.analysis.report.embedding import format_value
from teachdim.analysis.report.plays import encode_plays
from teachdim.analysis.report.summaries import compute_layering
from teachdim.analysis.report.time_allocation import TimeAllocator
from teachdim.core.label_matrix import SparseLabelMatrix
from teachdim.core.results import Answer, Question
from teachdim.core.value_sets import Intervals


def select_text(path, selector):
    found = BeautifulSoup(path.read_text("utf-8"), "html.parser").select(selector)
    return [" ".join(element.get_text().split()) for element in found]


def test_the_dimensions_and_teachers_are_the_reference_values(write_page):
    page = write_page("warmuth")
    assert select_text(page, ".scores a") == ["3 td", "3 rtd", "2 nctd", "2 vcd", "3 littlestone"]
    assert select_text(page, '[data-learner="const"] .value') == ["3", "3", "≈ 3.49", "4", "9"]
    assert select_text(page, '[data-learner="hamming"] .value') == ["2", "2", "≈ 2.63", "4", "9"]
    assert select_text(page, '[data-learner="hamming"] td .muted') == ["71/27"]
    assert len(select_text(page, ".witness")) == 5
    assert not select_text(page, "section .value.bounded")


def test_the_easiest_rows_form_the_first_layer(write_page):
    page = write_page("thresholds:n=4")
    assert select_text(page, ".layers .gallery") == ["h1 h5", "h2 h4", "h3"]
    assert select_text(page, ".ranking .row-name")[:2] == ["h1", "h5"]
    assert select_text(page, "#difficulty .histogram > tr") == ["1 2", "2 3"]


@pytest.mark.parametrize("max_canonical_rows", [0, 500])
@pytest.mark.parametrize("seed", range(8))
def test_each_row_rules_out_its_layer_and_the_later_ones(max_canonical_rows, seed):
    codes = np.random.default_rng(seed).integers(-(seed % 2), 2, (25, 6))
    hypotheses = td.HypothesisClass.from_codes(codes)
    rtd = td.recursive_teaching_dimension(hypotheses)
    found = compute_layering(hypotheses, rtd, max_canonical_rows=max_canonical_rows)

    def is_separated(row, other, columns):
        pairs = ({hypotheses[row][column], hypotheses[other][column]} for column in columns)
        return {"yes", "no"} in pairs

    assert found.is_canonical == bool(max_canonical_rows)
    assert sorted(name for layer in found.layers for name in layer) == sorted(hypotheses.names)
    assert max(len(examples) for layer in found.layers for examples in layer.values()) == rtd.value
    for depth, layer in enumerate(found.layers):
        for row, examples in layer.items():
            for other in (name for later in found.layers[depth:] for name in later):
                assert is_separated(row, other, examples) == is_separated(row, other, hypotheses.instances)


def test_with_no_time_the_page_has_bounds_that_look_bounded(write_page):
    page = write_page("random:rows=60,columns=20", time_limit=0)
    assert select_text(page, ".scores .value.bounded")
    assert set(select_text(page, ".comparison tr[data-learner] td")) == {"out of time"}


def test_bounds_on_an_expectation_are_rounded_outwards():
    def format_bounds(lower, upper):
        return format_value(Answer(Question("teach"), "h1", Fraction(lower), upper and Fraction(upper)))

    assert format_bounds("3.29", "3.31") == "3.2 to 3.4"
    assert format_bounds("3.29", None) == "at least 3.2"
    assert format_bounds("5/2", "5/2") == "2.5"


def test_time_allocator_caps_shares_and_spreads_overruns(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("teachdim.runtime.budget.clock", lambda: now[0])
    with td.Budget(100):
        allocator = TimeAllocator({"first": 2, "second": 1, "third": 1, "fourth": 1})
        assert allocator.create_budget("first").remaining_seconds == 40
        assert allocator.create_budget("second").remaining_seconds == 20
        now[0] = 90
        assert allocator.create_budget("third").remaining_seconds == 5
    assert TimeAllocator({"all": 1}).create_budget("all", default_seconds=7).remaining_seconds == 7


def test_inapplicable_sections_show_a_reason(write_page):
    unknown = write_page(td.HypothesisClass.from_codes([[0, 1], [0, -1], [1, 0]]))
    assert "unknown=" in select_text(unknown, "#teachers .note")[0]
    assert "h1 and h2" in select_text(unknown, "#table .note")[0]
    multivalued = write_page(td.HypothesisClass.from_codes([[0], [1], [2]], values=[["a", "b", "c"]]))
    for selector in "#dimension-vcd", '[data-learner="vc"]', '[data-learner="most-positives"]':
        assert "one_hot=True" in select_text(multivalued, selector)[0]


def test_a_row_that_cannot_be_taught_is_never_among_the_easiest(write_page):
    page = write_page("thresholds:n=3", positive=True)
    assert select_text(page, ".ranking .headline") == [
        "h4 1",
        "h1 impossible",
        "h2 impossible",
        "h3 impossible",
    ]
    assert select_text(page, ".ranking")[0] == "h4 1"


def test_a_solver_that_refuses_leaves_the_rest_of_the_page(write_page, monkeypatch):
    monkeypatch.setattr("teachdim.solvers.decision_tree.branches.MAX_BRANCH_BITS", 1)
    page = write_page(td.load("warmuth"), "h1")
    assert "A tree search takes at most" in select_text(page, "#dimension-littlestone em")[0]
    assert select_text(page, "#dimension-littlestone .value") == ["at least 2"]


def test_a_graph_too_large_is_left_out_and_the_rest_stays(write_page, read_page_data, monkeypatch):
    monkeypatch.setattr(embedding, "MAX_AXIS_LENGTH", 10)
    monkeypatch.setattr("teachdim.analysis.report.identification._MAX_CELLS", 10)
    page = write_page(
        td.HypothesisClass.from_codes(SparseLabelMatrix(np.arange(31), np.arange(30, dtype="i4"), 30))
    )
    assert read_page_data(page) is None
    assert "at most 10 cells" in select_text(page, "#panel .note")[0]
    assert "at most 10 rows" in select_text(page, "#table .note")[0]
    assert select_text(page, ".scores .value") == ["1"] * 5


def test_report_command(cli, tmp_path, read_page_data):
    process = cli("report", "thresholds:n=3", "h2", "h3", "--start", "h4", "-o", "page.html", "--json")
    assert process.json["dimensions"]["td"]["value"] == 2
    assert td.verify(process.json)
    data = read_page_data(tmp_path / "page.html")
    assert data["start"] == 3
    assert [lesson["target"] for lesson in data["lessons"]["hamming"]["samples/best"]] == [1, 2]
    assert "-o report.html" in cli("report", "warmuth", status=2).stderr


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("table.csv", {}, "must end in .html"),
        ("page.html", {"start": "h99"}, "no row named 'h99'"),
        ("page.html", {"targets": "h99"}, "no row named 'h99'"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, name, options, message):
    with pytest.raises(td.InputError, match=message):
        td.report(td.load("warmuth"), tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_bounds_are_tightened_by_the_other_answers():
    question = Question("teach")
    best = Answer(question, "h1", 9, 9)
    random = Answer(question, "h1", Fraction("8.9"), Fraction("15.1"))
    worst = Answer(question, "h1", 15, 15)
    assert list(map(format_value, tightening.tighten_chain([best, random, worst]))) == ["9", "9 to 15", "15"]
    assert tightening.tighten_chain([random, Answer(question, "h1", 1, None)])[1].lower == 9


def test_key_on_a_numeric_column_is_no_lower_bound_on_the_panel(write_page, monkeypatch):
    hypotheses = td.HypothesisClass.from_codes(
        np.arange(8)[:, None],
        values=[list("01234567")],
        value_sets={0: Intervals([(n, n) for n in range(8)])},
    )
    stopped_panel = replace(td.panel(hypotheses), lower=0)
    monkeypatch.setattr(
        "teachdim.analysis.report.identification.panel",
        lambda table, **options: td.panel(table, **options) if options else stopped_panel,
    )
    page = write_page(hypotheses)
    assert select_text(page, "#key .value")[0] == "3"
    assert select_text(page, "#panel .value")[0] == "1"


def test_stopped_dimensions_are_tightened_with_valid_witnesses():
    hypotheses = td.load("warmuth")
    exact = td.dims(hypotheses)
    stopped = {name: Answer(exact.question, name, 1, None) for name in exact}
    sets = list(td.teaching_sets(hypotheses).values())
    assert tightening.tighten_teaching_dimension(hypotheses, stopped["td"], sets[:1]).figure() == "at least 3"
    layering = compute_layering(hypotheses, exact["rtd"])
    tightened = [
        tightening.tighten_teaching_dimension(hypotheses, stopped["td"], sets),
        tightening.tighten_recursive_dimension(hypotheses, stopped["rtd"], layering),
        tightening.tighten_littlestone_dimension(hypotheses, stopped["littlestone"], exact["vcd"]),
    ]
    assert [answer.figure() for answer in tightened] == ["3", "3", "at least 2"]
    assert all(map(td.verify, tightened))


def test_diagnoses_name_the_rows_that_they_leave(write_page):
    codes = [[0, 0], [1, 1], [0, 1], [2, 0]]
    hypotheses = td.HypothesisClass.from_codes(
        codes, values=[list("abc"), list("xy")], outcomes=tuple("ppqr")
    )
    diagnosis = select_text(write_page(hypotheses), "#diagnoses li")[0]
    assert diagnosis.endswith("x1 = a or b It leaves 1 row of other outcomes: h3 (q)")


def test_a_stop_during_a_play_gives_a_reason():
    lessons = td.teach_all("warmuth", ["h5"], learner="max-min", protocol="queries", teacher="random")

    def raise_stopped(*_):
        raise td.Stopped

    lessons["h5"].game.update_learner = raise_stopped
    assert encode_plays(lessons) == [{"target": 4, "reason": "The time ran out before a play was found."}]
