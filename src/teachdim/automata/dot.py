"""Reading a DFA, Mealy machine or Moore machine from a DOT file, as AALpy and LearnLib write them."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import product
from os import PathLike
from typing import Any, NamedTuple

from teachdim.automata.dot_syntax import DotEdge, DotGraph, HtmlText, parse_graph
from teachdim.automata.machine import AUTOMATON_TYPES, Kind, Machine
from teachdim.core.errors import InputError, UnknownNameError
from teachdim.core.parameters import format_parameter
from teachdim.core.validation import validate_boolean, validate_path, validate_string
from teachdim.io.files import read_text

_INVISIBLE_SHAPES = {"none", "point", "plaintext", "plain"}
_SPACED_SLASH = re.compile(r"\s/(?:\s|$)")
#: Text whose first slash starts a path, as in ``GET /login``.
_PATH_PREFIX = re.compile(r"(?:[^/]*\s)?/\S")
#: A slash that is not part of a path.
_OUTPUT_SLASH = re.compile(r"(?:^|\s)[^\s/]+/|\s/(?:\s|$)")
_PROBABILITY_LABEL = re.compile(
    r"(?:(?P<action>.*):)?\s*(?P<probability>(?:[01]|[01]?\.\d+)|\d(?:\.\d+)?e-\d+)"
)
_PROBABILITY_TOLERANCE = 0.05  # AALpy rounds each probability to two digits


class _Transition(NamedTuple):
    state: str
    symbol: str
    successor: str
    output: str | None
    line: int


def read_dot(path: str | PathLike[str], kind: Kind | None = None, *, add_sink: bool = False) -> Machine:
    """Read a machine from a DOT file.

    Parameters
    ----------
    path : path
        The file, or ``"-"`` for standard input.
    kind : {"dfa", "mealy", "moore"}, optional
        Inferred from the labels by default, as in `parse_dot`.
    add_sink : bool
        Lead each missing transition to a new sink state, which rejects or outputs ``undefined``.

    Returns
    -------
    Machine
        Its inputs are sorted.

    Examples
    --------
    >>> import teachdim as td
    >>> td.automata.read_dot("examples/door.dot")
    Mealy machine with 9 states and 4 inputs
    """
    validate_path("path", path)
    return parse_dot(read_text(path), kind, add_sink=add_sink)


def parse_dot(text: str, kind: Kind | None = None, *, add_sink: bool = False) -> Machine:
    """Parse a machine from DOT text.

    Parameters
    ----------
    text : str
    kind : {"dfa", "mealy", "moore"}, optional
        By default, states labelled ``name|output`` make a Moore machine, edges labelled ``input/output`` a
        Mealy machine, and anything else a DFA whose double circles accept.
    add_sink : bool
        Lead each missing transition to a new sink state, which rejects or outputs ``undefined``.

    Returns
    -------
    Machine
        Its inputs are sorted.

    Examples
    --------
    >>> import teachdim as td
    >>> td.automata.parse_dot('digraph { __start0 -> on; on -> on [label="press/click"] }')
    Mealy machine with 1 state and 1 input
    """
    if kind is not None and validate_string("kind", kind) not in AUTOMATON_TYPES:
        raise UnknownNameError("kind of machine", kind, AUTOMATON_TYPES)
    add_sink = validate_boolean("add_sink", add_sink)
    graph = parse_graph(validate_string("text", text))
    start_edge = _find_start_edge(graph)
    edges = [edge for edge in graph.edges if edge.tail != start_edge.tail]
    if not edges:
        raise InputError('The graph has no transitions, such as s0 -> s1 [label="a"].')
    states = list(dict.fromkeys([start_edge.head, *(state for edge in edges for state in edge[:2])]))
    if kind is None:
        _require_deterministic(edges)
        kind = _infer_kind(graph, states, edges)
    table = _build_transition_table(_iter_transitions(edges, kind))
    inputs = sorted({symbol for _, symbol in table})
    if add_sink and len(table) < len(states) * len(inputs):
        _add_sink_state(graph, table, states, inputs)
    _require_complete(graph, table, states, inputs)
    index_by_state = {state: index for index, state in enumerate(states)}
    rows = [[table[state, symbol] for symbol in inputs] for state in states]
    return Machine(
        kind=kind,
        inputs=tuple(inputs),
        states=tuple(states),
        successors=tuple(tuple(index_by_state[transition.successor] for transition in row) for row in rows),
        outputs=tuple(_get_output(graph, kind, state, row) for state, row in zip(states, rows, strict=True)),
    )


def _get_label(edge: DotEdge) -> str:
    return edge.attributes.get("label", "").strip()


def _find_start_edge(graph: DotGraph) -> DotEdge:
    """Return the edge from the start marker: a node with no incoming edge that is invisible or unlabelled."""
    edge_targets = {edge.head for edge in graph.edges}
    labelled_sources = {edge.tail for edge in graph.edges if _get_label(edge)}

    def is_marker(node: str) -> bool:
        attributes = graph.nodes[node]
        is_invisible = attributes.get("shape") in _INVISIBLE_SHAPES or "invis" in attributes.get("style", "")
        return node not in edge_targets and (
            is_invisible or node.startswith("__start") or node not in labelled_sources
        )

    start_edges = list({edge[:2]: edge for edge in graph.edges if is_marker(edge.tail)}.values())
    if not start_edges:
        raise InputError("No state is marked as the initial one. Add an arrow to it, such as __start0 -> s0.")
    if len(start_edges) > 1:
        first, second = (
            f"{start_edge.tail!r} -> {start_edge.head!r} (line {start_edge.line})"
            for start_edge in start_edges[:2]
        )
        raise InputError(f"Both {first} and {second} mark an initial state. Keep one.")
    return start_edges[0]


def _infer_kind(graph: DotGraph, states: list[str], edges: list[DotEdge]) -> Kind:
    if all(_OUTPUT_SLASH.search(_get_label(edge)) for edge in edges):
        return "mealy"
    if any(_find_state_output(graph, state) is not None for state in states):
        return "moore"
    if any(_is_accepting(graph, state) for state in states):
        return "dfa"
    if any("/" in _get_label(edge) or _has_two_html_lines(edge) for edge in edges):
        return "mealy"
    if any(_is_record(graph, state) for state in states):
        return "moore"
    return "dfa"


def _is_accepting(graph: DotGraph, state: str) -> bool:
    attributes = graph.nodes[state]
    return attributes.get("shape", "").lower().startswith("double") or attributes.get("peripheries") == "2"


def _is_record(graph: DotGraph, state: str) -> bool:
    return graph.nodes[state].get("shape", "").lower().endswith("record")


def _find_state_output(graph: DotGraph, state: str) -> str | None:
    """Return the output in a label ``name|output``, ``{name|output}`` or ``name / output``, or None."""
    label = graph.nodes[state].get("label", "").strip()
    if label.startswith("{") and label.endswith("}"):
        label = label[1:-1]
    return next((label.partition(separator)[2].strip() for separator in "|/" if separator in label), None)


def _get_output(graph: DotGraph, kind: Kind, state: str, row: list[_Transition]) -> Any:
    if kind == "mealy":
        return tuple(transition.output for transition in row)
    if kind == "dfa":
        return _is_accepting(graph, state)
    if (output := _find_state_output(graph, state)) is None:
        raise InputError(
            f"State {_describe_state(graph, state)} has no output. In a Moore machine each state is labelled "
            f"name|output; if this is another kind of machine, set {format_parameter('kind')}."
        )
    return output


def _require_deterministic(edges: list[DotEdge]) -> None:
    """Refuse labels ``input:p``, ``input/output:p`` or ``p`` whose p sum to 1 for each state and input."""
    totals: dict[tuple[str, str], float] = defaultdict(float)
    fractional_edges = []
    for edge in edges:
        if not (match := _PROBABILITY_LABEL.fullmatch(_get_label(edge))):
            return
        probability = float(match["probability"])
        totals[edge.tail, (match["action"] or "").partition("/")[0].strip()] += probability
        if 0 < probability < 1:
            fractional_edges.append(edge)
    if fractional_edges and all(abs(total - 1) <= _PROBABILITY_TOLERANCE for total in totals.values()):
        edge = fractional_edges[0]
        raise InputError(
            f"Line {edge.line}: the label {_get_label(edge)!r} has a probability, so this is a stochastic "
            "model. Only deterministic machines are supported. If the numbers are part of the symbols, "
            f"set {format_parameter('kind')}."
        )


def _has_two_html_lines(edge: DotEdge) -> bool:
    return isinstance(edge.attributes.get("label"), HtmlText) and _get_label(edge).count("\n") == 1


def _iter_transitions(edges: list[DotEdge], kind: Kind) -> Iterator[_Transition]:
    """Yield the transitions of each label. ``a, b`` yields two if both inputs also occur as labels."""
    single_labels = {line.strip() for edge in edges for line in _get_label(edge).split("\n")}
    for edge, symbol, output in _iter_mealy_labels(edges) if kind == "mealy" else _iter_label_lines(edges):
        if not symbol:
            raise InputError(f"{_describe_edge(edge)} has no input in its label.")
        items = [item.strip() for item in symbol.split(",")]
        for item in items if single_labels.issuperset(items) else [symbol]:
            yield _Transition(
                state=edge.tail, symbol=item, successor=edge.head, output=output, line=edge.line
            )


def _iter_label_lines(edges: list[DotEdge]) -> Iterator[tuple[DotEdge, str, None]]:
    return ((edge, line.strip(), None) for edge in edges for line in _get_label(edge).split("\n"))


def _iter_mealy_labels(edges: list[DotEdge]) -> Iterator[tuple[DotEdge, str, str]]:
    """Yield the edge, input and output of each ``input/output`` line and ``<input | input<br/>output>``."""
    has_output_lines = any(
        _has_two_html_lines(edge) and not all(map(_OUTPUT_SLASH.search, _get_label(edge).split("\n")))
        for edge in edges
    )
    is_spaced = all(_SPACED_SLASH.search(line) for _, line, _ in _iter_label_lines(edges))
    for edge in edges:
        if has_output_lines and _has_two_html_lines(edge):
            symbols, output = _get_label(edge).split("\n")
            yield from ((edge, symbol.strip(), output.strip()) for symbol in symbols.split("|"))
        else:
            yield from (
                (edge, *_split_label(edge, line, is_spaced)) for _, line, _ in _iter_label_lines([edge])
            )


def _split_label(edge: DotEdge, line: str, is_spaced: bool) -> tuple[str, str]:
    """Split at the first slash, or at the first `` / `` if all labels have one or the input has a path."""
    if line and "/" not in line:
        raise InputError(
            f"{_describe_edge(edge)} has no output for input {line!r}. In a Mealy machine each edge is "
            f"labelled input/output; if this is another kind of machine, set {format_parameter('kind')}."
        )
    symbol, _, output = line.partition("/")
    if is_spaced or (_PATH_PREFIX.match(line) and "/" in output):
        if not _SPACED_SLASH.search(line) or " / / " in line:
            raise InputError(
                f"{_describe_edge(edge)} has the ambiguous label {line!r}. Put spaces around only the slash "
                "between input and output, or write <input<br/>output>."
            )
        symbol, output = _SPACED_SLASH.split(line, maxsplit=1)
    return symbol.strip(), output.strip()


def _describe_edge(edge: DotEdge) -> str:
    return f"Line {edge.line}: the edge from {edge.tail!r} to {edge.head!r}"


def _add_sink_state(
    graph: DotGraph, table: dict[tuple[str, str], _Transition], states: list[str], inputs: list[str]
) -> None:
    """Lead each missing transition to a new state, whose name and output occur nowhere else."""
    sink = _choose_unused_name("sink", graph.nodes)
    outputs = {transition.output for transition in table.values()}
    output = _choose_unused_name(
        "undefined", outputs | {_find_state_output(graph, state) for state in states}
    )
    graph.nodes[sink] = {"label": f"{sink}|{output}"}
    states.append(sink)
    for state, symbol in product(states, inputs):
        table.setdefault(
            (state, symbol), _Transition(state=state, symbol=symbol, successor=sink, output=output, line=0)
        )


def _choose_unused_name(name: str, used_names: Container[str | None]) -> str:
    while name in used_names:
        name += "_"
    return name


def _build_transition_table(transitions: Iterator[_Transition]) -> dict[tuple[str, str], _Transition]:
    table: dict[tuple[str, str], _Transition] = {}
    for new in transitions:
        old = table.setdefault((new.state, new.symbol), new)
        if (old.successor, old.output) != (new.successor, new.output):
            raise InputError(
                f"State {new.state!r} has conflicting transitions on input {new.symbol!r}: "
                f"{_describe_transition(old)} and {_describe_transition(new)}. Keep one."
            )
    return table


def _describe_transition(transition: _Transition) -> str:
    output = "" if transition.output is None else f" with output {transition.output!r}"
    return f"to {transition.successor!r}{output} (line {transition.line})"


def _require_complete(
    graph: DotGraph, table: dict[tuple[str, str], _Transition], states: list[str], inputs: list[str]
) -> None:
    missing = len(states) * len(inputs) - len(table)
    if missing:
        state, symbol = next((s, symbol) for s in states for symbol in inputs if (s, symbol) not in table)
        others = f" ({missing:,} transitions are missing in all)" if missing > 1 else ""
        raise InputError(
            f"State {_describe_state(graph, state)} has no transition on input {symbol!r}{others}. "
            f"Add it, or set {format_parameter('add_sink', True)} to add a sink state."
        )


def _describe_state(graph: DotGraph, state: str) -> str:
    """Return a state's id for a message, with its label if that differs."""
    label = graph.nodes[state].get("label", "").strip()
    return repr(state) + (f" (labelled {label!r})" if label not in ("", state, r"\N") else "")
