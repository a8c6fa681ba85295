"""A parser for Graphviz's DOT language, from text to nodes and edges with their attributes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from html import unescape
from itertools import pairwise, product
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput

from teachdim.core.errors import InputError

_GRAMMAR = r"""
    ?start: _STRICT? _DIGRAPH title block -> get_block
    block: "{" (statement ";"?)* "}"
    ?statement: chain | defaults | id "=" id -> ignore_setting
    chain: end (ARROW end)* attributes -> build_chain
    defaults: (GRAPH | NODE | EDGE) attributes -> build_defaults
    ?end: nodes | block | _SUBGRAPH title block -> get_block
    title: id?
    nodes: node ("," node)*
    node: id (":" id)* -> get_node_name
    attributes: ("[" (id "=" id (";" | ",")?)* "]")* -> build_attributes
    id: (NAME | NUMBER | HTML | QUOTED ("+" QUOTED)*) -> decode_id

    ARROW: "->"
    _STRICT: "strict"i
    _DIGRAPH: "digraph"i
    _SUBGRAPH: "subgraph"i
    GRAPH: "graph"i
    NODE: "node"i
    EDGE: "edge"i
    NAME: /[^\W\d]\w*/
    NUMBER: /-?(\.\d+|\d+(\.\d*)?)/
    QUOTED: /"[^"\\]*(\\.[^"\\]*)*"/s
    HTML: /<[^<>]*(<[^<>]*>[^<>]*)*>/
    %ignore /\s+/ | /(\/\/|#)[^\n]*/ | /\/\*.*?\*\//s
"""
_MAX_NESTING_DEPTH = 50
_ESCAPES = {'"': '"', "\\": "\\", "\n": "", "n": "\n", "l": "\n", "r": "\n"}

Attributes = dict[str, str]


class HtmlText(str):
    """The plain text of an HTML string, in which ``<br>`` became a line break."""


class DotEdge(NamedTuple):
    tail: str
    head: str
    attributes: Attributes
    line: int


@dataclass
class DotGraph:
    """Nodes in order of first mention, and edges. Quotes, escapes and HTML tags are resolved."""

    nodes: dict[str, Attributes] = field(default_factory=dict)
    edges: list[DotEdge] = field(default_factory=list)


class _Statement(NamedTuple):
    """A node or edge statement, whose ``ends`` are node lists or blocks, or the defaults for a ``scope``."""

    attributes: Attributes
    ends: Sequence[list[str] | _Block] = ()
    line: int = 0
    scope: str = ""


_Block = tuple[_Statement, ...]


class _StatementBuilder(Transformer):
    """Builds values during parsing, which is faster than a tree. Lark calls the methods by rule alias."""

    block = tuple
    nodes = list

    def get_block(self, parts: list[Any]) -> _Block:
        return parts[-1]

    def build_chain(self, parts: list[Any]) -> _Statement:
        *ends_and_arrows, attributes = parts
        return _Statement(
            attributes=attributes,
            ends=ends_and_arrows[::2],
            line=ends_and_arrows[1].line if ends_and_arrows[1:] else 0,
        )

    def build_defaults(self, parts: list[Any]) -> _Statement:
        return _Statement(attributes=parts[1], scope=parts[0].lower())

    def ignore_setting(self, _: list[str]) -> _Statement:
        return _Statement({})

    def get_node_name(self, name_and_ports: list[str]) -> str:
        return name_and_ports[0]

    def build_attributes(self, texts: list[str]) -> Attributes:
        return dict(zip(texts[::2], texts[1::2], strict=True))

    def decode_id(self, tokens: list[Token]) -> str:
        text = "".join(map(_unquote_token, tokens))
        return HtmlText(text) if tokens[0].type == "HTML" else text


def parse_graph(text: str) -> DotGraph:
    try:
        block: Any = _get_parser().parse(text)
    except UnexpectedInput as error:
        token = getattr(error, "token", None)
        if token is not None and token.type == "$END":
            raise InputError("The file ends before its digraph { … } does.") from error
        excerpt = text[error.pos_in_stream :].partition("\n")[0][:30]
        raise InputError(
            f"Line {error.line}, column {error.column}: {excerpt!r} does not fit in a DOT digraph. "
            "Names and labels with spaces or signs go in double quotes."
        ) from error
    graph = DotGraph()
    _add_statements(block, graph, {"node": {}, "edge": {}, "graph": {}}, 0)
    return graph


@cache
def _get_parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_StatementBuilder())


def _add_statements(
    part: list[str] | _Block, graph: DotGraph, defaults: dict[str, Attributes], depth: int
) -> list[str]:
    """Add a node list or a block's statements to ``graph``, and return the nodes that they mention."""
    if isinstance(part, list):
        graph.nodes |= {name: dict(defaults["node"]) for name in part if name not in graph.nodes}
        return part
    if depth > _MAX_NESTING_DEPTH:
        raise InputError(f"The limit is {_MAX_NESTING_DEPTH} nested subgraphs.")
    mentioned: list[str] = []
    for attributes, ends, line, scope in part:
        if scope:
            defaults = defaults | {scope: defaults[scope] | attributes}
        groups = [_add_statements(end, graph, defaults, depth + 1) for end in ends]
        mentioned += [node for group in groups for node in group]
        if len(groups) == 1:
            for node in groups[0]:
                graph.nodes[node] |= attributes
        for sources, targets in pairwise(groups):
            graph.edges += [
                DotEdge(tail=tail, head=head, attributes=defaults["edge"] | attributes, line=line)
                for tail, head in product(sources, targets)
            ]
    return list(dict.fromkeys(mentioned))


def _unquote_token(token: Token) -> str:
    if token.type == "QUOTED":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), token[1:-1], flags=re.S)
    if token.type == "HTML":
        return unescape(re.sub(r"<[^>]*>", "", re.sub(r"(?i)<br\b[^>]*>", "\n", token[1:-1])))
    return str(token)
