"""Graphs in the DIMACS and PACE formats: a line ``p PROBLEM NODES EDGES``, then an edge on each line."""

import re

import numpy as np

from teachdim.core.display import format_count, format_quoted
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import check_size
from teachdim.core.parameters import format_parameter
from teachdim.io.files import SourceFile, check_allocation
from teachdim.io.formats.graphs import build_graph_class
from teachdim.io.options import ReadOptions

_PROBLEM_LINE = re.compile(
    r"(?:\s|c(?:[ \t].*+)?\n)*+"
    r"p[ \t]+([a-z]+)[ \t]+([0-9]{1,18})[ \t]+([0-9]{1,18})((?:[ \t]+[0-9]+)*)[ \t]*$",
    re.M,
)
#: Blank lines, comments and node weights.
_SKIPPED_LINE = r"[ \t]*+(?:[cn](?:[ \t].*)?)?$"
_NODE_PAIR = r"[0-9]{1,18}[ \t]+[0-9]{1,18}"
_EDGE_LINE = rf"[ \t]*+(?:{_NODE_PAIR}|[ea][ \t]+{_NODE_PAIR}(?:[ \t]+[-+.0-9eE]+)*)[ \t]*$"
_INVALID_LINE = re.compile(rf"^(?!{_EDGE_LINE}|{_SKIPPED_LINE}).+", re.M)
_DIMACS_EDGE = re.compile(rf"^[ \t]*[ea][ \t]+({_NODE_PAIR}).*", re.M)
_NON_GRAPH_PROBLEMS = {"cnf": "DIMACS CNF", "wcnf": "DIMACS WCNF", "hs": "PACE hitting set"}


def is_dimacs(source: SourceFile) -> bool:
    return bool(_PROBLEM_LINE.match(source.text))


def read_dimacs(source: SourceFile, options: ReadOptions) -> HypothesisClass:
    """Read a graph on the nodes 1 to NODES. Lines that start with ``a`` are directed edges."""
    text = source.text
    problem = _PROBLEM_LINE.match(text)
    assert problem
    if problem[1] in _NON_GRAPH_PROBLEMS or problem[4]:
        name = _NON_GRAPH_PROBLEMS.get(problem[1], f"'p {problem[1]}'")
        raise InputError(f"This is a {name} file, which is not supported.")
    if options.graph is False:
        raise InputError(f"This is a DIMACS or PACE graph, so {format_parameter('graph', False)} is invalid.")
    node_count = int(problem[2])
    if not node_count:
        raise InputError("The graph has no nodes.")
    check_size(node_count, node_count, sparse=True)
    if invalid_line := _INVALID_LINE.search(text, problem.end()):
        line_number = text.count("\n", 0, invalid_line.start()) + 1
        raise InputError(f"Line {line_number}, {format_quoted(invalid_line[0])}, is not an edge.")

    check_allocation(16 * len(text))
    body = text[problem.end() :]
    pairs = re.sub(r"(?m)^[ \t]*[cn].*", "", _DIMACS_EDGE.sub(r"\1", body)).strip()
    edges = np.fromstring(pairs, np.int64, sep=" ").reshape(-1, 2)
    _check_edges(edges, node_count, edge_count=int(problem[3]), is_dimacs="\ne" in body)
    names = list(map(str, range(1, node_count + 1)))
    has_arcs = bool(re.search(r"\n[ \t]*a", body))
    return build_graph_class(names, edges[:, 0] - 1, edges[:, 1] - 1, options, is_directed=has_arcs)


def _check_edges(edges: np.ndarray, node_count: int, edge_count: int, is_dimacs: bool) -> None:
    # Published DIMACS colouring instances count or list each edge either once or twice.
    is_doubled = is_dimacs and (len(edges) == 2 * edge_count or 2 * len(edges) == edge_count)
    if len(edges) != edge_count and not is_doubled:
        raise InputError(
            f"The p line declares {format_count(edge_count, 'edge')}, but {len(edges):,} follow."
        )
    is_out_of_range = ((edges < 1) | (edges > node_count)).any(axis=1)
    if is_out_of_range.any():
        source, target = edges[is_out_of_range.argmax()]
        raise InputError(f"The edge {source} {target} has a node outside the declared 1 to {node_count}.")
