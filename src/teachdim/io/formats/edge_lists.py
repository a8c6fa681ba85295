"""Graphs as lists of edges, in a file or a DataFrame."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from teachdim.core.display import format_quoted
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.parameters import format_parameter
from teachdim.io.formats.graphs import build_graph_class
from teachdim.io.options import ReadOptions
from teachdim.io.tabular import tokens
from teachdim.io.tabular.grid import EMPTY, Grid, Records
from teachdim.io.tabular.header import is_possible_header, sample_rows
from teachdim.io.tabular.layout import drop_comments, drop_rules

_ENDPOINT_HEADING = re.compile(
    r"[#% ]*(source|target|src|dst|from|to|(from|to)?_?(node|vertex|id)_?(id)?_?[12ab]?)", re.I
)
_ENDPOINT_HEADING_PAIRS = [("source", "target"), ("src", "dst"), ("from", "to")]
_ANY_SEPARATOR = re.compile(r"[\s,;|]+")
#: These start like comments, but stand for a cell.
_SPREADSHEET_ERRORS = frozenset(filter(tokens.is_comment, tokens.MISSING_MARKERS))
_MAX_HEADER_ROWS = 5
_MIN_EDGES_FOR_ISOLATION = 3
_ARROWS = frozenset(["-", "--", "->", "<->", "→"])
_MAX_EDGE_CELLS = 4  # two nodes, a weight and a time


def check_not_edge_list(grid: Grid, options: ReadOptions) -> None:
    """Raise `InputError` for two headerless columns that share their values, perhaps with weights."""
    if options.literal:
        return
    if grid.cells.shape[1] not in (2, 3) or options.graph is False or options.header or options.transpose:
        return
    first_rows = sample_rows(grid, 2)
    has_endpoint_headings = all(map(_ENDPOINT_HEADING.fullmatch, first_rows[0]))
    if not has_endpoint_headings and (options.names or is_possible_header(first_rows, options)):
        return
    sources, targets = (
        set(grid.decode_cells(np.unique(column)))
        for column in grid.cells[has_endpoint_headings:100_000, :2].T
    )
    nodes = set(options.filter_known(sources | targets))
    min_node_count = 3 if grid.cells.shape[1] == 2 or has_endpoint_headings else 10
    if nodes & sources & targets and len(nodes) >= min_node_count and not tokens.is_boolean(nodes):
        raise InputError(
            "The first two columns share their values, so this may be a list of edges. Pass "
            f"{format_parameter('graph', True)} if it is, or {format_parameter('graph', False)} if it is a "
            "table."
        )


def read_edge_list(records: Records, options: ReadOptions) -> HypothesisClass:
    """Read the edges of a file, below its comments and its header."""
    is_error_text = np.fromiter(map(_SPREADSHEET_ERRORS.__contains__, records.texts), bool)
    records = drop_comments(records, ~is_error_text[records.codes[records.starts]], options)
    records = drop_rules(records, options)
    return convert_edges(_skip_header(records, options) if len(records) else records, options)


def convert_edges(records: Records, options: ReadOptions) -> HypothesisClass:
    """Convert a row per edge. A lone node is isolated, and cells after the second are ignored."""
    if not len(records):
        raise InputError("The graph has no nodes.")
    _check_edge_layout(records, options)
    sources = records.codes[records.starts]
    targets = np.where(records.widths > 1, records.codes[records.starts + (records.widths > 1)], EMPTY)
    if EMPTY in sources:
        raise InputError(f"Line {records.lines[sources.argmin()]} has no first node.")
    _check_lone_nodes(records, sources, targets)
    targets = np.where(targets == EMPTY, sources, targets)
    is_node = np.zeros(len(records.texts), bool)
    is_node[sources] = True
    is_node[targets] = True
    node_by_code = np.zeros(len(records.texts), np.int32)
    names, node_by_code[is_node] = _assign_node_indices(list(compress(records.texts, is_node.tolist())))
    return build_graph_class(names, node_by_code[sources], node_by_code[targets], options)


def find_endpoint_columns(headings: Sequence[str]) -> list[int] | None:
    """Return the indices of headings such as source and target, in that order."""
    keys = [heading.casefold() for heading in headings]
    for pair in _ENDPOINT_HEADING_PAIRS:
        if set(pair) <= set(keys):
            return list(map(keys.index, pair))
    return None


def _check_lone_nodes(records: Records, sources: np.ndarray, targets: np.ndarray) -> None:
    """Raise `InputError` for a lone node that may be an edge with another separator than the other lines."""
    is_lone = targets == EMPTY
    if not is_lone.any():
        return
    endpoint_codes = np.union1d(sources[~is_lone], targets[~is_lone])
    endpoints = {records.texts[code] for code in endpoint_codes.tolist()}
    has_plain_names = not any(map(_ANY_SEPARATOR.search, endpoints))
    for row in np.flatnonzero(is_lone).tolist():
        name = records.texts[sources[row]]
        if name.lower() in tokens.TOTAL_LABELS and any(records.get_row(row)[2:]):
            raise InputError(f"Line {records.lines[row]} is a total, not an edge. Delete it.")
        parts = _ANY_SEPARATOR.split(name)
        if len(parts) > 1 and name not in endpoints and (has_plain_names or endpoints.intersection(parts)):
            raise InputError(
                f"Line {records.lines[row]}, {format_quoted(name)}, may be an edge with another separator. "
                "Use one separator on all lines. If it is one node, write it twice, as an edge to itself."
            )


def _assign_node_indices(texts: list[str]) -> tuple[list[str], np.ndarray]:
    """Return the node names and each text's node index: in numeric order, or else by first occurrence."""
    if "".join(texts).isdecimal() and max(map(len, texts)) < 19:
        order = np.argsort(np.fromiter(map(int, texts), np.int64), kind="stable")
        # Contiguous copies of the strings make each later pass several times faster.
        return " ".join(np.array(texts, object)[order]).split(), np.argsort(order)
    if errors := _SPREADSHEET_ERRORS.intersection(texts):
        raise InputError(f"{format_quoted(min(errors))} is not a node. Delete the edges that hold it.")
    if not all(text in tokens.MISSING_MARKERS or tokens.parse_number(text) is not None for text in texts):
        return texts, np.arange(len(texts))
    if markers := tokens.MISSING_MARKERS.intersection(texts):
        raise InputError(
            f"{format_quoted(min(markers))} stands among numbered nodes. Delete the edges that hold it."
        )
    normalized = list(map(tokens.normalize_number, texts))  # pandas writes 2.0 for 2 in a column with NaN
    names = sorted(dict.fromkeys(normalized), key=lambda name: tokens.parse_number(name) or 0)
    index_by_node = {name: index for index, name in enumerate(names)}
    return names, np.array([index_by_node[name] for name in normalized])


def _skip_header(records: Records, options: ReadOptions) -> Records:
    """Return the rows below the header, with each edge's source and target as their first two cells."""
    for row in range(0 if options.header is False else min(len(records), _MAX_HEADER_ROWS)):
        columns = find_endpoint_columns(records.get_row(row))
        if columns and columns != [0, 1]:
            options.record_skipped(row + 1, "line", " above the edges")
            options.notes.append(f"edges lead from column {columns[0] + 1} to column {columns[1] + 1}")
            return _take_columns(records.take_rows(slice(row + 1, None)), columns)
    has_index_column = (
        records.widths.min() > 1
        and records.widths[0] > 2
        and records.codes[records.starts[0]] == EMPTY != records.codes[records.starts[-1]]
    )
    if has_index_column and options.header is not False:  # as pandas writes it
        options.notes.append("skipped 1 column before the edges")
        records = replace(records, starts=records.starts + 1, widths=records.widths - 1)
        header_row_count = 1
    else:
        header_row_count = _count_header_rows(records, options)
    options.record_skipped(header_row_count, "line", " above the edges")
    return records.take_rows(slice(header_row_count, None))


def _take_columns(records: Records, columns: list[int]) -> Records:
    """Return the cells at the indices ``columns``. A short row has empty cells there."""
    is_present = np.array(columns) < records.widths[:, None]
    offsets = np.where(is_present, columns, 0)
    codes = np.where(is_present, records.codes[records.starts[:, None] + offsets], EMPTY)
    widths = np.full(len(records), len(columns))
    return replace(records, codes=codes.ravel(), starts=np.cumsum(widths) - widths, widths=widths)


def _count_header_rows(records: Records, options: ReadOptions) -> int:
    """Count the rows above the edges: words over numbered nodes, or headings such as source and target."""
    if options.header is False:
        return 0
    if options.header is None and _is_size_line(records):
        raise InputError(
            f"Line {records.lines[0]} may be an edge, or the numbers of nodes and edges. Pass "
            f"{format_parameter('header', False)} if it is an edge, or {format_parameter('header', True)} if "
            "not."
        )
    first_rows = [records.get_row(row, 2) for row in range(min(len(records), 20))]
    headings = {cell.casefold() for cell in first_rows[0]}
    if "weight" in headings and any(map(_ENDPOINT_HEADING.fullmatch, headings)):
        raise InputError(
            f"Line {records.lines[0]} has a weight in place of a node. Name the nodes' columns source "
            f"and target, or pass {format_parameter('header', False)} if this line is an edge."
        )
    is_number = [[tokens.parse_number(cell) is not None for cell in row if cell] for row in first_rows]
    row_count = next((row for row, flags in enumerate(is_number) if all(flags)), 0)
    if row_count and (any(is_number[row_count - 1]) or not all(map(all, is_number[row_count:]))):
        row_count = 0
    for row, cells in enumerate(first_rows[:_MAX_HEADER_ROWS]):
        if len(cells) == 2 and all(map(_ENDPOINT_HEADING.fullmatch, cells)) and not cells[0][-1].isdigit():
            row_count = max(row_count, row + 1)
    if options.header or row_count:
        return max(row_count, 1)
    weights = [records.get_row(row, 3)[2:] for row in range(len(first_rows))]
    has_number = [any(tokens.parse_number(cell) is not None for cell in cells) for cells in weights]
    if any(weights[0]) and not has_number[0] and len(weights) > 1 and all(has_number[1:]):
        return 0 if weights[0][0] in tokens.MISSING_MARKERS else 1
    if not any(is_number[0]) and _is_first_edge_isolated(records):
        raise InputError(
            f"Line {records.lines[0]}, {format_quoted(' '.join(first_rows[0]))}, may be a header or an edge. "
            f"Pass {format_parameter('header', True)} or {format_parameter('header', False)}."
        )
    return 0


def _is_first_edge_isolated(records: Records) -> bool:
    """Return whether the first line's two words occur on no other line, which holds for few other edges."""
    edges = records.take_rows(records.widths > 1)
    if records.widths[0] < 2 or len(edges) < _MIN_EDGES_FOR_ISOLATION:
        return False
    if tokens.mask_digits(edges.get_row(0)[0]) == tokens.mask_digits(edges.get_row(1)[0]):
        return False
    endpoints = edges.get_first_columns(2)
    is_isolated = (np.bincount(endpoints.ravel())[endpoints] == 1).all(axis=1)
    return bool(is_isolated[0]) and 2 * is_isolated.sum() < len(edges)


def _is_size_line(records: Records) -> bool:
    """Return whether the first line holds the highest node, or one more, and the number of lines below."""
    first_cell, *other_cells = records.get_row(0)
    if len(records) < 6 or other_cells != [str(len(records) - 1)] or not first_cell.isdecimal():
        return False
    node_codes = np.unique(records.codes[records.starts[1] :])
    max_node = max(tokens.parse_number(records.texts[code]) or 0 for code in node_codes.tolist())
    return tokens.parse_number(first_cell) in (max_node, max_node + 1)


def _check_edge_layout(records: Records, options: ReadOptions) -> None:
    """Reject adjacency lists, matrices and triples, whose first two cells would give a wrong graph."""
    edges = records.take_rows(records.widths > 1)
    wide_rows = edges.take_rows(edges.widths > 2)
    sources = _get_column_texts(wide_rows, 0)
    targets = _get_column_texts(wide_rows, 1)
    weights = _get_column_texts(wide_rows, 2)
    if all(not text or text.startswith("{") for text in weights):  # networkx writes a dict of attributes
        return
    is_matrix = len(edges) == edges.widths[0] and tokens.is_boolean(edges.texts[1:])
    is_triple = targets <= _ARROWS or any(tokens.parse_number(text) is None for text in weights & sources)
    is_irregular = (edges.widths != edges.widths[0]) | (edges.widths > _MAX_EDGE_CELLS)
    if is_irregular.any() or is_matrix or is_triple:
        row = int(is_irregular.argmax())
        raise InputError(
            f"Line {edges.lines[row]}, {format_quoted(' '.join(edges.get_row(row, 20)))}, is not an edge. "
            "A graph has two nodes a line, and perhaps a weight on every line."
        )
    options.notes.append("ignored the cells after each edge's two nodes")


def _get_column_texts(records: Records, column: int) -> set[str]:
    codes = np.flatnonzero(np.bincount(records.codes[records.starts + column]))
    return {records.texts[code] for code in codes.tolist()}
