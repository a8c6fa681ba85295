"""The minimal DFA of a regex, by the subset construction on partial derivatives (Antimirov, 1996)."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput

from teachdim.automata.machine import Machine
from teachdim.core.errors import InputError
from teachdim.core.parameters import format_parameter
from teachdim.core.validation import make_argument_error, validate_names, validate_string
from teachdim.runtime.budget import create_unlimited_budget

_GRAMMAR = r"""
    start: "^"? union "$"? -> get_expression
    union: sequence ("|" sequence)* -> build_union
    sequence: (atom | repeat)*
    repeat: atom QUANTIFIER -> build_repeat
    ?atom: CHARACTER_SET -> build_character_set | _OPEN union ")"

    _OPEN: /\((\?:|\?P<\w+>|(?!\?))/
    QUANTIFIER.2: /([*+?]|\{(\d+|\d*,\d*)\})\??/
    CHARACTER_SET: /\[\^?+\]?+(\\.|[^\]\\])*\]|\\(x..|u.{4}|[dDsSwWafnrtv]|[^A-Za-z0-9])|[^\\\[()|*+?^$]/s
"""
#: The limit on derivative steps, which rejects an exponential subset construction within about a second.
_MAX_STEPS = 500_000
_MAX_STATES = 2_000
_MAX_ALPHABET_SIZE = 256
_QUANTIFIERS = {"*": "0,", "+": "1,", "?": "0,1"}


@dataclass(frozen=True, eq=False)
class _Union:
    alternatives: tuple[_Term, ...]


@dataclass(frozen=True)
class _Repeat:
    body: _Item
    minimum: int
    maximum: int | None


type _Item = re.Pattern[str] | _Union | _Repeat
#: A concatenation: what remains to be matched.
type _Term = tuple[_Item, ...]


class _TermBuilder(Transformer):
    """Lark calls the methods by rule alias. Python's `re` interprets each set of single characters."""

    sequence = tuple

    def get_expression(self, parts: list[_Union]) -> _Union:
        return parts[0]

    def build_union(self, alternatives: list[_Term]) -> _Union:
        return _Union(tuple(alternatives))

    def build_character_set(self, tokens: list[Token]) -> re.Pattern[str]:
        return re.compile(str(tokens[0]))

    def build_repeat(self, parts: list[Any]) -> _Repeat:
        body, quantifier = parts
        minimum, comma, maximum = _QUANTIFIERS.get(quantifier[0], quantifier.strip("{}?")).partition(",")
        limit = maximum if comma else minimum
        return _Repeat(body=body, minimum=int(minimum or 0), maximum=int(limit) if limit else None)


def parse_regex(regex: str, alphabet: str | Iterable[str] | None = None) -> Machine:
    """Build the minimal DFA of the words that a regular expression matches in full.

    Parameters
    ----------
    regex : str
        In the syntax of Python's `re`, without lookarounds, backreferences, flags or inner anchors.
    alphabet : str or list of str, optional
        The input characters. By default, those that ``regex`` names. It is required with ``.``, a negated
        set or a class such as ``\\d``.

    Returns
    -------
    Machine

    Examples
    --------
    >>> import teachdim as td
    >>> td.automata.parse_regex("(a|b)*abb")
    DFA with 4 states and 2 inputs
    """
    expression = _parse_expression(validate_string("regex", regex))
    if alphabet is None:
        inputs = _infer_alphabet(regex)
    else:
        inputs = sorted(set(alphabet if isinstance(alphabet, str) else validate_names("alphabet", alphabet)))
    if not 0 < len(inputs) <= _MAX_ALPHABET_SIZE or any(len(symbol) != 1 for symbol in inputs):
        raise make_argument_error("alphabet", f"1 to {_MAX_ALPHABET_SIZE} single characters", inputs)
    machine = _SubsetConstruction().build_machine(expression, inputs)
    with create_unlimited_budget():
        return machine.minimize()


@cache
def _get_parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_TermBuilder())


def _parse_expression(regex: str) -> Any:
    try:
        with warnings.catch_warnings(action="error"):  # `re` only warns of a POSIX class such as [[:alpha:]]
            re.compile(regex)
        return _get_parser().parse(regex)
    except (re.PatternError, FutureWarning, OverflowError, RecursionError, ValueError) as error:
        raise InputError(
            f"{format_parameter('regex')} is not a valid regular expression: {error}."
        ) from error
    except UnexpectedInput as error:
        raise InputError(
            f"{format_parameter('regex')} has unsupported syntax at {regex[error.pos_in_stream :][:20]!r}. "
            "Lookarounds, backreferences, flags, possessive quantifiers and inner anchors are not supported."
        ) from error


def _infer_alphabet(regex: str) -> list[str]:
    """Return the characters that the literals and positive sets of ``regex`` match."""
    sets = sorted({str(token) for token in _get_parser().lex(regex) if token.type == "CHARACTER_SET"})
    for text in sets:
        if text == "." or text.startswith("[^") or set(re.findall(r"\\(.)", text)) & set("dDsSwW"):
            raise InputError(
                f"{text!r} leaves the input characters open. Set {format_parameter('alphabet')}."
            )
    characters = "".join(map(chr, range(0x110000 if "\\U" in regex else max([0xFFFF, *map(ord, regex)]) + 1)))
    return re.findall("|".join(sets), characters) if sets else []


class _SubsetConstruction:
    def __init__(self) -> None:
        self._step_count = 0

    def build_machine(self, expression: _Item, inputs: list[str]) -> Machine:
        subsets = [self._expand_terms([(expression,)])]
        index_by_subset = {subsets[0]: 0}
        successors = []
        for subset in subsets:
            row = []
            for symbol in inputs:
                self._step_count += len(subset) // 4
                successor = self._expand_terms(
                    [term[1:] for term in subset if term and term[0].match(symbol)]
                )
                if index_by_subset.setdefault(successor, len(subsets)) == len(subsets):
                    subsets.append(successor)
                row.append(index_by_subset[successor])
            successors.append(tuple(row))
            self._require_within_limits(len(subsets))
        return Machine(
            kind="dfa",
            inputs=tuple(inputs),
            states=tuple(f"s{index}" for index in range(len(subsets))),
            successors=tuple(successors),
            outputs=tuple(() in subset for subset in subsets),
        )

    def _require_within_limits(self, state_count: int = 0) -> None:
        if self._step_count > _MAX_STEPS or state_count > _MAX_STATES:
            raise InputError(
                f"{format_parameter('regex')} is too large. The limits of its subset construction are "
                f"{_MAX_STATES:,} states and {_MAX_STEPS:,} steps."
            )

    def _expand_terms(self, stack: list[_Term]) -> frozenset[Any]:
        """Return the equivalent terms that are empty or start with a character set."""
        visited = set()
        expanded = []
        while stack:
            term = stack.pop()
            self._step_count += 1 + len(term) // 16
            self._require_within_limits()
            if term in visited:
                continue
            visited.add(term)
            match term:
                case (_Union(alternatives), *rest):
                    stack += [(*alternative, *rest) for alternative in alternatives]
                case (_Repeat(body, minimum, maximum), *rest):
                    if minimum == 0:
                        stack.append(tuple(rest))
                    if maximum != 0:
                        remainder = _Repeat(
                            body=body, minimum=max(minimum - 1, 0), maximum=maximum and maximum - 1
                        )
                        stack.append((body, remainder, *rest))
                case _:
                    expanded.append(term)
        return frozenset(expanded)
