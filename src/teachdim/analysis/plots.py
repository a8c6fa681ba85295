"""Figures for papers, drawn with Matplotlib (the ``plot`` extra)."""

import io
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cache
from heapq import nlargest
from itertools import cycle
from math import nan
from os import PathLike
from typing import Any

import numpy as np

from teachdim.core.display import escape_control_characters
from teachdim.core.errors import InputError, MissingExtraError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer, Answers
from teachdim.core.validation import (
    make_argument_error,
    validate_instance,
    validate_items,
    validate_keys,
    validate_list,
    validate_names,
    validate_number,
    validate_path,
    validate_string,
)
from teachdim.dimensions.size_limits import CurveAnswer
from teachdim.io.export import write_output
from teachdim.io.source_arguments import accept_any_source
from teachdim.learners.vc import VC

try:
    from matplotlib import rc_context
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection
    from matplotlib.figure import Figure
    from matplotlib.font_manager import FontProperties
    from matplotlib.text import Text
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise MissingExtraError("Plotting", "plot") from error

__all__ = ["cost_curves", "partition_tree", "save_figure", "size_curves", "table"]

#: A node of the partition tree: the columns on the edges from the root to it.
type _NodePath = tuple[str, ...]

MAX_ROWS_OR_COLUMNS = 200
MAX_CELLS = 5_000
_MAX_TEXT_LENGTH = 40

# The Okabe-Ito palette is safe for colour-blind readers. Dashes and hollow markers of decreasing size keep
# curves distinguishable in greyscale, and where they coincide.
_LINE_STYLES: list[dict[str, Any]] = [
    {"color": "#0072b2", "linestyle": "-", "marker": "s", "markersize": 9},
    {"color": "#d55e00", "linestyle": "--", "marker": "o", "markersize": 7},
    {"color": "#009e73", "linestyle": "-.", "marker": "^", "markersize": 5},
    {"color": "#000000", "linestyle": ":", "marker": "x", "markersize": 4},
    {"color": "#cc79a7", "linestyle": (0, (6, 2, 1, 2, 1, 2)), "marker": "D", "markersize": 5},
]
_HIGHLIGHT_COLOR = "#ffc24b"
_FILL_COLOR = "#e3e7ee"
_MUTED_COLOR = "0.45"
_FONT_SIZE_POINTS = 8
#: The distance of a label's baseline below the centre of its cell.
_BASELINE_POINTS = 2.6
_CELL_CORNERS = [(-0.45, -0.43), (0.45, -0.43), (0.45, 0.43), (-0.45, 0.43)]
_CHARACTER_WIDTH_INCHES = 0.075
_LINE_HEIGHT_INCHES = 0.22
#: The vertical distance between the leaves of a tree, in lines.
_LEAF_SPACING = 1.25


def cost_curves(title: str, x_label: str, curves: Mapping[str, Sequence[tuple[float, float]]]) -> Figure:
    """Plot cost against a parameter of the class.

    Parameters
    ----------
    title : str
        The title of the figure.
    x_label : str
        The label of the horizontal axis.
    curves : mapping from str to list of (x, cost)
        The points of each named line. A cost of None leaves a gap in its line.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import teachdim as td
    >>> figure = td.plots.cost_curves("Thresholds", "n", {"worst": [(3, 3), (7, 7)]})
    >>> len(figure.axes[0].lines)
    1
    """
    title = validate_string("title", title)
    x_label = validate_string("x_label", x_label)
    items = validate_items("curves", curves, "a mapping from names to lists of (x, cost) points")
    curves = {name: _validate_points(f"curves[{name!r}]", points) for name, points in items}

    return _draw_curves(title, x_label, "cost", curves)


def size_curves(result: Answer | Answers) -> Figure:
    """Plot the rows or pairs left against the number of examples or columns.

    A point is the value of the best set found. If it is not proved optimal, a bar extends to its lower bound.

    Parameters
    ----------
    result : Answer or Answers
        From `teach` or `teach_all` with ``max_examples``, or from `panel` with ``max_columns``. Of more than
        five targets, the five with the largest sums of values are drawn.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import teachdim as td
    >>> figure = td.plots.size_curves(td.teach("mammals", "lion", max_examples=3))
    >>> figure.axes[0].lines[0].get_ydata().tolist()
    [20, 8, 3, 1]
    """
    curves = {}
    for answer in result.values() if isinstance(result, Answers) else [result]:
        if not isinstance(answer, CurveAnswer):
            raise InputError("result has no curve. Compute it with max_examples or max_columns.")
        curves[answer.name] = answer.curve
    if not curves:
        raise InputError("result has no targets.")
    names = nlargest(
        len(_LINE_STYLES), curves, lambda name: sum(point.upper for point in curves[name].points)
    )
    figure = _draw_curves(
        f"The hardest {len(names)} of {len(curves):,} targets" if len(names) < len(curves) else "",
        curves[names[0]].size_name,
        curves[names[0]].value_name,
        {name: [(point.size, point.upper) for point in curves[name].points] for name in names},
    )
    axes = figure.axes[0]
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    for name, style in zip(names, _LINE_STYLES, strict=False):
        for point in curves[name].points:
            if point.lower < point.upper:
                axes.vlines(point.size, point.lower, point.upper, color=style["color"], alpha=0.5)
    return figure


def _draw_curves(
    title: str, x_label: str, y_label: str, curves: Mapping[str, Sequence[tuple[float, float]]]
) -> Figure:
    figure = Figure(figsize=(4.6, 3.2), layout="constrained")
    axes = figure.subplots()
    for points, style in zip(curves.values(), cycle(_LINE_STYLES)):
        axes.plot([x for x, _ in points], [cost for _, cost in points], fillstyle="none", **style)
    axes.set(title=_escape_text(title), xlabel=_escape_text(x_label), ylabel=y_label)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(list(axes.lines), list(map(_escape_text, curves)), frameon=False, handlelength=3)
    return figure


@accept_any_source
def table(
    hypotheses: HypothesisClass,
    result: Answer | Answers | None = None,
    *,
    rows: Iterable[Hashable] | None = None,
    columns: Iterable[Hashable] | None = None,
) -> Figure:
    """Draw the table of labels, with the cells of a witness highlighted.

    Parameters
    ----------
    hypotheses : HypothesisClass
        The class, or any source that `teachdim.load` accepts.
    result : Answer or Answers, optional
        From `teaching_set`, `teaching_sets`, `panel`, or the solver of td, rtd, nctd or vcd. With rtd, the
        rows are drawn in the order of their removal.
    rows, columns : iterable of names, optional
        The part of the table to draw, which can have at most 200 rows, 200 columns and 5,000 cells.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import teachdim as td
    >>> figure = td.plots.table("warmuth", td.teaching_sets("warmuth"), rows=["h1", "h2"])
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['h1', 'h2']
    """
    witness_columns = {} if result is None else _get_witness_columns(hypotheses, result)
    if rows is not None:
        row_names = _resolve_names("rows", rows, hypotheses.names, hypotheses.get_row_index)
    elif len(witness_columns) == len(hypotheses):
        row_names = list(witness_columns)
    else:
        row_names = list(hypotheses.names)
    if columns is not None:
        column_names = _resolve_names("columns", columns, hypotheses.instances, hypotheses.get_column_index)
    else:
        column_names = list(hypotheses.instances)
    _check_table_size(len(row_names), len(column_names))

    column_indices = list(map(hypotheses.get_column_index, column_names))
    labels = {}
    highlighted = set()
    for y, row in enumerate(map(hypotheses.get_row_index, row_names)):
        highlighted_columns = witness_columns.get(hypotheses.names[row], ())
        for x, column in enumerate(column_indices):
            labels[x, y] = hypotheses.get_label(row, column) or "?"
            if column_names[x] in highlighted_columns:
                highlighted.add((x, y))
    cell_width = _estimate_width(labels.values()) + 0.14
    figure, axes = _create_grid(len(column_names), len(row_names), cell_width)
    _draw_cells(axes, labels, highlighted)

    heading_style: dict[str, Any] = {}
    if _estimate_width(column_names) > cell_width:
        heading_style = {"rotation": 50, "ha": "left", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(column_names)), map(_format_name, column_names), **heading_style)
    axes.set_yticks(range(len(row_names)), map(_format_name, row_names))
    return figure


@accept_any_source
def partition_tree(
    hypotheses: HypothesisClass, start: str | None = None, order: Iterable[Hashable] = ()
) -> Figure:
    """Draw the recursive partition of the learner ``vc``, whose depth is at most the VC dimension.

    A node is the learner's current row, and an edge is the example that changes it. Each subtree is one part
    of its parent's partition.

    Parameters
    ----------
    hypotheses : HypothesisClass
        The class, with at most 200 rows, or any source that `teachdim.load` accepts.
    start : str, optional
        The row at the root. The first row by default.
    order : iterable of str, optional
        The order of the columns, as in `teachdim.learners.VC`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import teachdim as td
    >>> figure = td.plots.partition_tree("warmuth", start="h4")
    >>> sum(text.get_bbox_patch() is not None for text in figure.axes[0].texts)
    10
    """
    if len(hypotheses) > MAX_ROWS_OR_COLUMNS:
        raise InputError(
            f"A figure holds at most {MAX_ROWS_OR_COLUMNS} rows, and this table has {len(hypotheses):,}."
        )
    lessons = VC(order).lessons(hypotheses, start)
    node_labels = {tuple(columns): name for name, columns in lessons.items()}
    edge_labels = {
        path: f"{path[-1]} = {hypotheses[name][path[-1]]}" for path, name in node_labels.items() if path
    }
    preorder = sorted(node_labels, key=lambda path: list(map(hypotheses.get_column_index, path)))
    y_by_path = _compute_tree_layout(preorder)
    depth = max(map(len, node_labels))

    node_width = _estimate_width(node_labels.values()) + 0.15
    level_width = node_width + _estimate_width(edge_labels.values()) + 0.3
    figure, axes = _create_grid(depth + 1, max(y_by_path.values()) + 1, level_width)
    figure.set_figwidth(depth * level_width + node_width)
    # From here on, x is measured in levels of the tree.
    node_half_width = node_width / 2 / level_width
    stub_length = 0.1 / level_width
    axes.set_xlim(-node_half_width, depth + node_half_width)

    for path, name in node_labels.items():
        x = len(path)
        y = y_by_path[path]
        face_color = _FILL_COLOR if path else _HIGHLIGHT_COLOR
        box = {"boxstyle": "round,pad=0.3", "facecolor": face_color, "linewidth": 0.5}
        axes.text(x, y, _format_name(name), size=_FONT_SIZE_POINTS, ha="center", va="center", bbox=box)
        if not path:
            continue
        elbow_x = x - 1 + node_half_width + stub_length
        parent_y = y_by_path[path[:-1]]
        axes.plot([x - 1, elbow_x, elbow_x, x], [parent_y, parent_y, y, y], color=_MUTED_COLOR, linewidth=0.7)
        edge_label = _format_name(edge_labels[path])
        axes.text(elbow_x + stub_length / 2, y - 0.05, edge_label, size=_FONT_SIZE_POINTS - 1, va="bottom")
    return figure


def save_figure(figure: Figure, path: str | PathLike[str]) -> None:
    """Write a figure to a file atomically.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        The figure to write.
    path : path
        The output file. Its suffix, such as ``.pdf``, ``.svg`` or ``.png``, selects the format.

    Returns
    -------
    None

    Examples
    --------
    >>> import tempfile
    >>> import teachdim as td
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     td.plots.save_figure(td.plots.table("warmuth"), f"{directory}/table.pdf")
    """
    validate_instance("figure", figure, Figure, "of Matplotlib")
    file_format = validate_path("path", path).suffix.lower().removeprefix(".")
    if file_format not in figure.canvas.get_supported_filetypes():
        raise InputError(f"Cannot infer the format of {path}. Use a suffix such as .pdf, .svg or .png.")
    buffer = io.BytesIO()
    with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):  # publishers reject Type 3 fonts
        figure.savefig(buffer, format=file_format, dpi=200, bbox_inches="tight")
    write_output(path, buffer.getvalue())


def _validate_points(parameter: str, value: object) -> list[tuple[float, float]]:
    points = []
    requirement = "a pair (x, cost)"
    for point in validate_list(parameter, value, "a list of (x, cost) points"):
        pair = validate_list(f"Each point in {parameter}", point, requirement)
        if len(pair) != 2:
            raise make_argument_error(f"Each point in {parameter}", requirement, point)
        x, cost = pair
        # None is the value of an answer that is not exact.
        cost = nan if cost is None else validate_number(f"Each cost in {parameter}", cost)
        points.append((validate_number(f"Each x in {parameter}", x), cost))
    return points


def _resolve_names(
    parameter: str, value: object, all_names: Sequence[str], get_index: Callable[[Any], int]
) -> list[str]:
    """Return the distinct names that ``value`` lists, directly or as index values of a DataFrame."""
    keys = validate_keys(parameter, validate_list(parameter, value, "a list of names"))
    try:
        names = [key if isinstance(key, str) else all_names[get_index(key)] for key in keys]
    except InputError as error:
        raise InputError(f"Invalid item in {parameter}. {error}") from error
    return validate_names(parameter, names, unique=True)


def _check_table_size(row_count: int, column_count: int) -> None:
    if max(row_count, column_count) > MAX_ROWS_OR_COLUMNS or row_count * column_count > MAX_CELLS:
        raise InputError(
            f"A figure holds at most {MAX_ROWS_OR_COLUMNS} rows or columns and {MAX_CELLS:,} cells, and this "
            f"table is {row_count:,} × {column_count:,}. Choose a part with rows= and columns=."
        )


def _get_witness_columns(
    hypotheses: HypothesisClass, result: Answer | Answers
) -> Mapping[str, Collection[str]]:
    """Return the columns of the witness in each row that it involves."""
    if not isinstance(result, Answer | Answers):
        raise make_argument_error("result", "an Answer or Answers from a solver", result)
    solved_class = result.question.hypotheses
    if solved_class is not None:
        has_rows = set(hypotheses.names) <= set(solved_class.names)
        has_columns = set(hypotheses.instances) <= set(solved_class.instances)
        if not (has_rows and has_columns):
            raise InputError("result is for another class, which lacks some rows or columns of hypotheses.")

    answers = list(result.values()) if isinstance(result, Answers) else [result]
    if solved_class and solved_class.outcomes and result.question.options.get("per_label"):
        diagnoses = {answer.name: answer.witness or () for answer in answers}
        outcomes = zip(solved_class.names, solved_class.outcomes, strict=True)
        return {name: diagnoses[outcome] for name, outcome in outcomes if outcome in diagnoses}
    if all(isinstance(answer.witness, Mapping) for answer in answers):
        return {answer.name: answer.witness for answer in answers}
    witness: Any = answers[0].witness if len(answers) == 1 else None
    match getattr(witness, "kind", None):
        case "teaching_sets" | "teaching_plan" | "non_clashing":
            return witness.sets
        case "shattered_set":
            shattering_rows = set(witness.rows.values())
            return {name: witness.columns for name in hypotheses.names if name in shattering_rows}
        case "panel" | "best_columns":
            return dict.fromkeys(hypotheses.names, witness.columns)
    raise InputError(
        "A table shows teaching sets, a panel, or the witness of one of td, rtd, nctd and vcd. "
        "Trees and strategies can be saved as DOT."
    )


def _create_grid(column_count: float, row_count: float, cell_width: float) -> tuple[Figure, Axes]:
    """Return frameless axes with the origin at the top left. A unit is ``cell_width`` inches by one line."""
    column_count = max(column_count, 1)
    row_count = max(row_count, 1)
    figure = Figure(figsize=(column_count * cell_width, row_count * _LINE_HEIGHT_INCHES))
    axes = figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[])
    axes.set(xlim=(-0.5, column_count - 0.5), ylim=(row_count - 0.5, -0.5))
    axes.tick_params(length=0, labelsize=_FONT_SIZE_POINTS, labeltop=True, labelbottom=False)
    return figure, axes


class _CellLabels(Artist):
    """The text of all cells of one colour. A `Text` for each cell takes several times as long to draw."""

    def __init__(self, labels: dict[tuple[int, int], str], color: str) -> None:
        super().__init__()
        self.labels = labels  # by (x, y)
        self._color = color
        self._font = FontProperties(size=_FONT_SIZE_POINTS)
        self.set(in_layout=False, zorder=Text.zorder)

    def draw(self, renderer: Any) -> None:
        context = renderer.new_gc()
        context.set_foreground(self._color)
        measure_text = cache(lambda text: renderer.get_text_width_height_descent(text, self._font, False))
        _, canvas_height = renderer.get_canvas_width_height()
        centres = self.get_transform().transform(np.reshape(list(self.labels), (-1, 2)))
        for (x, y), label in zip(centres.tolist(), self.labels.values(), strict=True):
            text = escape_control_characters(_truncate_name(label))
            width, _, _ = measure_text(text)
            baseline = y - renderer.points_to_pixels(_BASELINE_POINTS)
            baseline = canvas_height - baseline if renderer.flipy() else baseline
            renderer.draw_text(context, x - width / 2, baseline, text, self._font, 0)
        context.restore()


def _draw_cells(axes: Axes, labels: dict[tuple[int, int], str], highlighted: set[tuple[int, int]]) -> None:
    """Draw each label at its (x, y), on a background if it is highlighted or yes."""
    plain = [cell for cell in labels if cell not in highlighted]
    for cells, face_color, edge_color in [
        ([cell for cell in plain if labels[cell] == "yes"], _FILL_COLOR, "none"),
        (sorted(highlighted), _HIGHLIGHT_COLOR, "black"),  # the border keeps it visible in greyscale
    ]:
        corners = np.reshape(cells, (-1, 1, 2)) + _CELL_CORNERS
        boxes = PolyCollection(list(corners), facecolor=face_color, edgecolor=edge_color, linewidth=0.6)
        axes.add_collection(boxes, autolim=False)
    muted = {cell: labels[cell] for cell in plain if labels[cell] in ("no", "?")}
    axes.add_artist(_CellLabels(muted, _MUTED_COLOR))
    axes.add_artist(_CellLabels({cell: labels[cell] for cell in labels if cell not in muted}, "black"))


def _compute_tree_layout(preorder: list[_NodePath]) -> dict[_NodePath, float]:
    """Return each node's y, in lines. Leaves are evenly spaced, and a parent is centred on its children."""
    parents = {path[:-1] for path in preorder if path}
    leaves = [path for path in preorder if path not in parents]
    y_by_path = {path: _LEAF_SPACING * index for index, path in enumerate(leaves)}
    child_ys: dict[_NodePath, list[float]] = defaultdict(list)
    for path in reversed(preorder):
        if path in parents:
            y_by_path[path] = (child_ys[path][0] + child_ys[path][-1]) / 2
        child_ys[path[:-1]].append(y_by_path[path])
    return y_by_path


def _estimate_width(texts: Iterable[str]) -> float:
    """Return the width in inches of the longest of ``texts``, after truncation."""
    return _CHARACTER_WIDTH_INCHES * min(_MAX_TEXT_LENGTH, max(map(len, texts), default=0))


def _truncate_name(name: str) -> str:
    return name if len(name) <= _MAX_TEXT_LENGTH else name[: _MAX_TEXT_LENGTH - 1] + "…"


def _format_name(name: str) -> str:
    return _escape_text(_truncate_name(name))


def _escape_text(text: str) -> str:
    """Escape control characters, and the dollar signs that Matplotlib would parse as mathematics."""
    return escape_control_characters(text).replace("$", r"\$")
