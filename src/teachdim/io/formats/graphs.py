"""Graphs as classes: a node's row is yes on its closed neighbourhood, or on its ball of some radius."""

from itertools import chain
from typing import Any

import numpy as np

from teachdim.core.display import format_count
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import SparseLabelMatrix, check_size
from teachdim.core.parameters import format_parameter
from teachdim.io.options import ALL_RADII, Radius, ReadOptions

MAX_YES_CELLS = 100_000_000


def convert_networkx(graph: Any, options: ReadOptions) -> HypothesisClass:
    index_by_node = {node: index for index, node in enumerate(graph.nodes)}
    endpoints = np.fromiter(map(index_by_node.__getitem__, chain.from_iterable(graph.edges())), np.int32)
    if options.directed and not graph.is_directed():
        raise InputError(f"{format_parameter('directed', True)} needs a directed graph, such as a DiGraph.")
    names = list(map(str, index_by_node))
    return build_graph_class(names, endpoints[::2], endpoints[1::2], options, is_directed=graph.is_directed())


def build_graph_class(
    names: list[str],
    sources: np.ndarray,
    targets: np.ndarray,
    options: ReadOptions,
    *,
    is_directed: bool = False,
) -> HypothesisClass:
    """Return the class of a graph whose edges are pairs of indices into ``names``.

    ``is_directed`` is what the source declares, and ``options.directed`` overrides it.
    """
    node_count = len(names)
    check_size(node_count, node_count, sparse=True)
    if options.directed is not None:
        is_directed = options.directed
    cells = _build_closed_neighbourhoods(node_count, sources, targets, is_directed)
    edge_count = (len(cells.columns) - node_count) // (1 if is_directed else 2)
    graph_kind = "a directed" if is_directed else "an undirected"
    options.notes.append(
        f"{graph_kind} graph of {format_count(node_count, 'node')} and {format_count(edge_count, 'edge')}"
    )
    row_kind = "closed out-neighbourhoods" if is_directed else "closed neighbourhoods"
    if options.radius != 1:
        if is_directed:  # `compute_balls` follows the edges backwards
            cells = _build_closed_neighbourhoods(node_count, targets, sources, is_directed)
        if options.radius == ALL_RADII:
            options.notes.append("rows are the balls of every radius, named node:radius")
            return _build_all_balls(cells, names)
        row_kind = f"balls of radius {options.radius}"
        cells = _build_balls(cells, options.radius)
    options.notes.append(f"rows are {row_kind}, named by their nodes")
    return HypothesisClass.from_codes(cells, names, names)


def _build_closed_neighbourhoods(
    node_count: int, sources: np.ndarray, targets: np.ndarray, is_directed: bool
) -> SparseLabelMatrix:
    stride = np.int64(node_count)
    loops = np.arange(node_count) * (stride + 1)
    reverse_edges = loops[:0] if is_directed else targets * stride + sources
    cell_indices = np.concatenate([sources * stride + targets, reverse_edges, loops])
    cell_indices.sort()
    cell_indices = cell_indices[np.diff(cell_indices, prepend=-1) > 0]
    starts = np.searchsorted(cell_indices, np.arange(node_count + 1) * stride)
    return SparseLabelMatrix(starts, (cell_indices % stride).astype(np.int32), node_count)


def _build_all_balls(cells: SparseLabelMatrix, names: list[str]) -> HypothesisClass:
    """Return the balls by ascending radius, without those that equal the node's previous ball."""
    row_names: list[str] = []
    layers: list[SparseLabelMatrix] = []
    sizes = np.zeros(len(names), np.int64)
    cell_count = 0
    for radius in range(len(names)):
        balls = _build_balls(cells, radius)
        grown_nodes = np.flatnonzero(np.diff(balls.starts) > sizes)
        if len(grown_nodes) == 0:
            break
        sizes = np.diff(balls.starts)
        layers.append(balls.take_rows(grown_nodes))
        row_names += [f"{names[node]}:{radius}" for node in grown_nodes.tolist()]
        cell_count += len(layers[-1].columns)
        if cell_count > MAX_YES_CELLS:
            raise _make_size_error(ALL_RADII)
        check_size(len(row_names), len(names), sparse=True)
    starts = np.concatenate([[0], *(np.diff(layer.starts) for layer in layers)]).cumsum()
    columns = np.concatenate([cells.columns[:0], *(layer.columns for layer in layers)])
    return HypothesisClass.from_codes(SparseLabelMatrix(starts, columns, len(names)), row_names, names)


def _make_size_error(radius: Radius) -> InputError:
    return InputError(
        f"The limit is {MAX_YES_CELLS:,} yes cells, and {format_parameter('radius', radius)} gives more."
    )


def _build_balls(cells: SparseLabelMatrix, radius: int) -> SparseLabelMatrix:
    from teachdim.io.formats.graph_balls import compute_balls

    balls = compute_balls(cells.starts, cells.columns, radius, MAX_YES_CELLS)
    if balls is None:
        raise _make_size_error(radius)
    return SparseLabelMatrix(*balls, cells.column_count)
