"""The figures of `td.plots`."""

import importlib
import sys

import pytest

import teachdim as td
from teachdim.core.errors import MissingExtraError

pytest.importorskip("matplotlib", reason="the plot extra is not installed")

WARMUTH = td.load("warmuth")


def get_highlighted_cells(figure):
    """Return the (row, column) names of the cells that have a border."""
    (axes,) = figure.axes
    rows = [tick.get_text() for tick in axes.get_yticklabels()]
    columns = [tick.get_text() for tick in axes.get_xticklabels()]
    bordered = [collection for collection in axes.collections if len(collection.get_edgecolor())]
    centres = (path.vertices[:4].mean(axis=0) for collection in bordered for path in collection.get_paths())
    return {(rows[round(y)], columns[round(x)]) for x, y in centres}


def test_table_highlights_each_witness_kind():
    teaching_set = td.teaching_set(WARMUTH, "h3")
    teaching_sets = td.teaching_sets(WARMUTH)
    rtd = td.recursive_teaching_dimension(WARMUTH)
    vcd = td.vc_dimension(WARMUTH)
    panel = td.panel(WARMUTH)
    expected = [
        (None, {}),
        (teaching_set, {"h3": teaching_set.witness}),
        (teaching_sets, {name: answer.witness for name, answer in teaching_sets.items()}),
        (rtd, rtd.witness.sets),
        (vcd, dict.fromkeys(vcd.witness.rows.values(), vcd.witness.columns)),
        (panel, dict.fromkeys(WARMUTH.names, panel.witness.columns)),
    ]
    for result, sets in expected:
        cells = {(name, column) for name, columns in sets.items() for column in columns}
        assert get_highlighted_cells(td.plots.table(WARMUTH, result)) == cells


def test_table_draws_each_label_of_the_chosen_cells():
    hypotheses = td.HypothesisClass.from_codes([[0, 1], [1, -1], [2, 0]], values=[list("abc"), [" ", "a"]])
    (axes,) = td.plots.table(hypotheses, rows=["h3", "h2", "h1"], columns=["x2", "x1"]).axes
    labels = {cell: label for artist in axes.artists for cell, label in artist.labels.items()}
    assert [[labels[x, y] for x in range(2)] for y in range(3)] == [[" ", "c"], ["?", "b"], ["a", "a"]]


def test_table_accepts_dataframe_index_values():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": [0, 1, 1], "b": [0, 0, 1]}, index=[10, 20, 30])
    (axes,) = td.plots.table(frame, rows=[30, 10]).axes
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["30", "10"]


def test_unsupported_input_is_rejected_with_a_hint(tmp_path):
    large = td.load("powerset:n=8")
    with pytest.raises(td.InputError, match="rows= and columns="):
        td.plots.table(large)
    with pytest.raises(td.InputError, match="at most 200 rows"):
        td.plots.partition_tree(large)
    with pytest.raises(td.InputError, match="DOT"):
        td.plots.table(WARMUTH, td.littlestone_dimension(WARMUTH))
    with pytest.raises(td.InputError, match=r"\.pdf"):
        td.plots.save_figure(td.plots.table(WARMUTH), tmp_path / "figure.doc")
    assert not list(tmp_path.iterdir())


def test_partition_tree_has_each_row_once_at_the_depth_of_its_lesson():
    texts = td.plots.partition_tree(WARMUTH, start="h4").axes[0].texts
    nodes = [text for text in texts if text.get_bbox_patch()]
    lessons = td.learners.VC().lessons(WARMUTH, "h4")
    assert {node.get_text(): node.get_position()[0] for node in nodes} == {
        name: len(columns) for name, columns in lessons.items()
    }
    assert len({node.get_position() for node in nodes}) == len(nodes) == len(WARMUTH)


def test_coinciding_curves_have_distinct_styles():
    figure = td.plots.cost_curves("", "n", dict.fromkeys(["best", "worst", "_mine"], ((1, 1), (2, 3))))
    (axes,) = figure.axes
    assert len({(line.get_marker(), line.get_linestyle()) for line in axes.lines}) == 3
    assert [text.get_text() for text in axes.get_legend().texts] == ["best", "worst", "_mine"]
    assert axes.lines[0].get_xydata().tolist() == [[1, 1], [2, 3]]


@pytest.mark.parametrize("name", [r"$\broken{$", "$5 to $6", r"\$1"])
def test_dollar_sign_is_escaped(tmp_path, name):
    from matplotlib import rc_context

    hypotheses = td.HypothesisClass.from_codes([[0], [1]], [name, "free"], [name], [[name, "none"]])
    curves = td.plots.cost_curves(name, name, {name: [(1, 1)]})
    for figure in td.plots.table(hypotheses), td.plots.partition_tree(hypotheses), curves:
        with rc_context({"svg.fonttype": "none"}):
            td.plots.save_figure(figure, tmp_path / "figure.svg")
        assert f">{name}</text>" in (tmp_path / "figure.svg").read_text("utf-8")


@pytest.mark.parametrize("codes", [[[]], [[1]]])
def test_single_row_figure_is_saved(tmp_path, codes):
    single = td.HypothesisClass.from_codes(codes)
    for figure in td.plots.table(single), td.plots.partition_tree(single):
        td.plots.save_figure(figure, tmp_path / "figure.PDF")
        assert (tmp_path / "figure.PDF").read_bytes().startswith(b"%PDF")


def test_missing_matplotlib_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "teachdim.analysis.plots", raising=False)
    with pytest.raises(MissingExtraError, match=r"\.\[plot\]"):
        importlib.import_module("teachdim.analysis.plots")
