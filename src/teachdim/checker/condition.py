"""Evaluates the condition of a hunt in rational arithmetic. The text is parsed, and never executed."""

import ast
import operator
import re
from collections.abc import Callable
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import Any

from teachdim.checker.control import refute_unless
from teachdim.core.errors import Refuted

_MAX_POWER_BITS = 1 << 20
#: Logarithms are rounded, so a comparison that has one takes a smaller difference as equality.
_LOGARITHM_TOLERANCE = Fraction(1, 10**40)


def _compute_power(base: Fraction, exponent: Fraction) -> Fraction:
    bit_count = (base.numerator * base.denominator).bit_length() * abs(exponent)
    refute_unless(
        exponent.denominator == 1 and bit_count <= _MAX_POWER_BITS,
        "the condition has a power that is out of range",
    )
    return base ** int(exponent)


def _compute_log2(number: Fraction) -> Fraction:
    if number <= 0:
        raise ZeroDivisionError  # which makes the comparison false
    exponent = number.numerator.bit_length() - number.denominator.bit_length()
    if number == Fraction(2) ** exponent:
        return Fraction(exponent)
    with localcontext(prec=60):
        return Fraction((Decimal(number.numerator) / number.denominator).ln() / Decimal(2).ln())


#: Keyed by the name of an `ast` operator class or of a function.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "Pow": _compute_power,
    "UAdd": operator.pos,
    "USub": operator.neg,
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Not": operator.not_,
    "And": all,
    "Or": any,
    "min": min,
    "max": max,
    "abs": abs,
    "log2": _compute_log2,
}


def evaluate_condition(condition: str, values: dict[str, int]) -> bool:
    try:
        tree = ast.parse(re.sub(r"\bglobal\b", "GLOBAL", condition), mode="eval").body
        return _evaluate_node(tree, values) is True
    except SyntaxError, KeyError, TypeError, ValueError, AttributeError, RecursionError, MemoryError:
        raise Refuted("the condition is malformed, or names a measure that has no evidence") from None


def _evaluate_node(node: ast.expr, values: dict[str, int]) -> Any:
    def apply_operator(operation: ast.AST, *operands: Any) -> Any:
        result = _OPERATIONS[type(operation).__name__](*operands)
        return Fraction(result) if type(result) is int else result

    def compare_nodes(left: ast.expr, operation: ast.cmpop, right: ast.expr) -> bool:
        try:
            difference = _evaluate_node(left, values) - _evaluate_node(right, values)
        except ZeroDivisionError:
            return False
        if (
            difference
            and abs(difference) < _LOGARITHM_TOLERANCE
            and "log2" in ast.dump(left) + ast.dump(right)
        ):
            difference = 0
        return apply_operator(operation, difference, 0)

    match node:
        case ast.Compare(first, operations, rest):
            return all(map(compare_nodes, [first, *rest], operations, rest))
        case ast.BoolOp(operation, operands):
            return apply_operator(operation, [_evaluate_node(operand, values) for operand in operands])
        case ast.BinOp(left, operation, right):
            return apply_operator(operation, _evaluate_node(left, values), _evaluate_node(right, values))
        case ast.UnaryOp(operation, operand):
            return apply_operator(operation, _evaluate_node(operand, values))
        case ast.Call(ast.Name(name), operands):
            return _OPERATIONS[name](*(_evaluate_node(operand, values) for operand in operands))
    return _evaluate_leaf(node, values)


def _evaluate_leaf(node: ast.expr, values: dict[str, int]) -> Fraction:
    match node:
        case ast.Name(name):
            return Fraction(values[name.lower()])
        case ast.Constant(int(value)):
            return Fraction(value)
    raise ValueError(f"unsupported syntax {type(node).__name__}")
