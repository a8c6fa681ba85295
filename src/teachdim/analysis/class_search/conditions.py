"""Parsing and evaluating a hunt's condition. Its syntax tree is validated and interpreted, never executed."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

from teachdim.analysis.class_search.measures import MEASURES
from teachdim.core.errors import InputError, UnknownNameError
from teachdim.core.results import Number
from teachdim.dimensions.combined import MEASURE_ALIASES

_MAX_LENGTH = 400
_MAX_POWER_BITS = 1 << 20
#: A logarithm is rounded to 60 digits, so in a comparison that has one, a smaller difference is equality.
_LOGARITHM_TOLERANCE = Fraction(1, 10**40)
_SIZES = ("hypotheses", "instances")
_OPERATOR_ALIASES = str.maketrans({"≤": "<=", "≥": ">=", "≠": "!=", "×": "*", "−": "-", "^": "**"})
_EXAMPLE = 'A condition looks like "rtd > vcd" or "nctd == 3 and hypotheses <= 20".'


def _compute_power(base: Number, exponent: Number) -> Number:
    bits = (base.numerator * base.denominator).bit_length() * abs(exponent.numerator)
    if exponent.denominator != 1 or bits > _MAX_POWER_BITS:
        raise InputError("A power in the condition is too large, or its exponent is not an integer.")
    return Fraction(base) ** int(exponent)


@lru_cache(maxsize=1024)
def _compute_log2(number: Number) -> Number:
    if number <= 0:
        raise ZeroDivisionError  # undefined, like a division by 0
    if number.numerator.bit_count() == number.denominator.bit_count() == 1:
        return number.numerator.bit_length() - number.denominator.bit_length()
    context = Context(prec=60)
    return Fraction(
        context.divide(context.ln(context.divide(number.numerator, number.denominator)), context.ln(2))
    )


@lru_cache(maxsize=256)
def _has_logarithm(node: ast.expr) -> bool:
    return any(isinstance(each, ast.Name) and each.id == "log2" for each in ast.walk(node))


_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: Fraction,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _compute_power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


@dataclass(frozen=True)
class Condition:
    """Comparisons between sums, products and the like of measures, joined by and, or and not.

    >>> condition = Condition.parse("rtd>2*vcd  or not(global ≤ 3)")
    >>> condition.text, condition.measures
    ('rtd > 2 * vcd or not global <= 3', ('rtd', 'vcd', 'global'))
    """

    text: str

    @classmethod
    def parse(cls, text: str) -> Condition:
        """Validate ``text`` and normalize it, so that checkpoints can compare conditions as strings."""
        if not isinstance(text, str) or len(text) > _MAX_LENGTH:
            raise InputError(f"The condition must be text of at most {_MAX_LENGTH} characters. {_EXAMPLE}")
        tree = _parse_expression(text)
        _validate_boolean_node(tree)
        condition = cls(_format_node(tree))
        # Evaluate once, to reject an invalid power before the search starts.
        condition.compute_violation(dict.fromkeys([*MEASURES, *_SIZES], 3))
        return condition

    @cached_property
    def measures(self) -> tuple[str, ...]:
        """The dimensions and family costs that it names."""
        return tuple(dict.fromkeys(word for word in re.findall(r"\w+", self.text) if word in MEASURES))

    def compute_violation(self, values: Mapping[str, int]) -> Number:
        """Return 0 if ``values`` satisfy the condition, and otherwise a positive distance from satisfying it.

        A comparison with a missing value counts as satisfied, and one that divides by 0 as false.
        """
        return _compute_node_violation(self._syntax_tree, values, True)

    @cached_property
    def _syntax_tree(self) -> ast.expr:
        return _parse_expression(self.text)


def _parse_expression(text: str) -> ast.expr:
    normalized = " ".join(text.translate(_OPERATOR_ALIASES).lower().split())
    if invalid := re.search(r"[^\w ()<>=!+*/%,-]", normalized):
        hint = "Write a fraction as 3/2." if invalid[0] == "." else _EXAMPLE
        raise InputError(f"The condition cannot contain {invalid[0]!r}. {hint}")
    # Separate a digit from a letter, so that 1e3 is not a number and "1and" causes no SyntaxWarning.
    normalized = re.sub(r"(?<=\d)(?=[a-z])", " ", normalized)
    normalized = re.sub(r"\w+", lambda word: MEASURE_ALIASES.get(word[0], word[0]), normalized)
    source = re.sub(r"\bglobal\b", "GLOBAL", normalized)  # a keyword in Python
    try:
        return ast.parse(source, mode="eval").body
    except SyntaxError, RecursionError, MemoryError:
        hint = "Equality is written ==." if re.search(r"(?<![<>=!])=(?![<>=])", normalized) else _EXAMPLE
        raise InputError(f"Cannot read the condition {text!r}. {hint}") from None


def _format_node(node: ast.AST) -> str:
    try:
        return ast.unparse(node).lower()
    except RecursionError:
        raise InputError("The condition is nested too deeply.") from None


def _validate_boolean_node(node: ast.expr) -> None:
    match node:
        case ast.BoolOp(values=operands):
            for operand in operands:
                _validate_boolean_node(operand)
        case ast.UnaryOp(ast.Not(), operand):
            _validate_boolean_node(operand)
        case ast.Compare(first, operations, rest) if all(
            type(operation) in _COMPARISONS for operation in operations
        ):
            for operand in (first, *rest):
                _validate_numeric_node(operand)
        case _:
            raise InputError(f"In the condition, {_format_node(node)!r} is not a comparison. {_EXAMPLE}")


def _validate_numeric_node(node: ast.expr) -> None:
    operands: list[ast.expr] = []
    match node:
        case ast.Name(name):
            if name.lower() not in (*MEASURES, *_SIZES):
                raise UnknownNameError("measure", name, [*_SIZES[:1], *MEASURES, *_SIZES[1:]])
        case ast.BinOp(left, operation, right) if type(operation) in _ARITHMETIC:
            operands = [left, right]
        case ast.UnaryOp(ast.USub() | ast.UAdd(), operand) | ast.Call(
            ast.Name("abs" | "log2"), [operand], []
        ):
            operands = [operand]
        case ast.Call(ast.Name("min" | "max"), [_, _, *_] as operands, []):
            pass
        case _ if not (isinstance(node, ast.Constant) and type(node.value) is int):
            raise InputError(
                f"In the condition, {_format_node(node)!r} is not a number. Numbers are made of measures and "
                "integers with + - * / // % ** and min, max, abs and log2."
            )
    for operand in operands:
        _validate_numeric_node(operand)


def _compute_node_violation(node: Any, values: Mapping[str, int], expected: bool) -> Number:
    if isinstance(node, ast.UnaryOp):
        return _compute_node_violation(node.operand, values, not expected)
    if isinstance(node, ast.BoolOp):
        violations = [_compute_node_violation(operand, values, expected) for operand in node.values]
    else:
        operand_pairs = pairwise([node.left, *node.comparators])
        violations = [
            _compute_comparison_violation(operation, *pair, values, expected)
            for operation, pair in zip(node.ops, operand_pairs, strict=True)
        ]
    is_or = isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or)
    is_conjunction = is_or != expected  # De Morgan's laws: negation exchanges "and" with "or"
    return sum(violations) if is_conjunction else min(violations)


def _compute_comparison_violation(
    operation: ast.cmpop, left: ast.expr, right: ast.expr, values: Mapping[str, int], expected: bool
) -> Number:
    try:
        difference = _evaluate_node(left, values) - _evaluate_node(right, values)
    except ZeroDivisionError:
        return int(expected)
    except KeyError:
        return 0
    if (_has_logarithm(left) or _has_logarithm(right)) and abs(difference) < _LOGARITHM_TOLERANCE:
        difference = 0
    compare = _COMPARISONS[type(operation)]
    if compare(difference, 0) == expected:
        return 0
    excludes_equality = compare(0, 0) != expected
    return abs(difference) + excludes_equality


def _evaluate_node(node: Any, values: Mapping[str, int]) -> Any:
    match node:
        case ast.Name(name):
            return values[name.lower()]
        case ast.BinOp(left, operation, right):
            return _ARITHMETIC[type(operation)](_evaluate_node(left, values), _evaluate_node(right, values))
        case ast.UnaryOp(operation, operand):
            return _ARITHMETIC[type(operation)](_evaluate_node(operand, values))
        case ast.Call(ast.Name(name), operands):
            numbers = [_evaluate_node(operand, values) for operand in operands]
            if name == "log2":
                return _compute_log2(numbers[0])
            if name == "abs":
                return abs(numbers[0])
            return min(numbers) if name == "min" else max(numbers)
    return node.value
