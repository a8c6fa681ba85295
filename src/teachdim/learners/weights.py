"""The column weights by which the random teacher draws counterexamples."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from math import lcm
from typing import Any

from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.validation import make_argument_error, validate_keyed_items

_MAX_RANGE_DIGITS = 300  # so that the ratios fit in floats
_MAX_WEIGHT_BITS = 10_000  # so that Python converts a weight to text when a result is saved
_HUGE_EXPONENT = re.compile(r"e[-+]?[0_]*[1-9](_?\d){4}", re.IGNORECASE)  # Fraction would expand it in full


def parse_weights(hypotheses: HypothesisClass, weights: Mapping[Any, Any]) -> list[Fraction]:
    """Return the exact weight of each column, in column order."""
    items = validate_keyed_items("weights", weights, "a mapping from columns to numbers")
    weight_by_column: dict[int, Fraction] = {}
    for key, weight in items:
        column = hypotheses.get_column_index(key)
        if column in weight_by_column:
            raise InputError(f"weights contains the column {hypotheses.instances[column]!r} more than once.")
        weight_by_column[column] = parse_weight(key, weight, "weights")
    for column, name in enumerate(hypotheses.instances):
        if column not in weight_by_column:
            raise InputError(f"There is no weight for the column {name!r}. Give one for every column, or 0.")
    positive_weights = [weight for weight in weight_by_column.values() if weight]
    if weight_by_column and not positive_weights:
        raise InputError("Every weight is 0, so no counterexample can be drawn. Make some of them positive.")
    if positive_weights and min(positive_weights) * 10**_MAX_RANGE_DIGITS < max(positive_weights):
        raise InputError(f"A weight is under 1e-{_MAX_RANGE_DIGITS} of the largest. Make it larger, or 0.")
    return [weight_by_column[column] for column in sorted(weight_by_column)]


def scale_to_integers(weights: Sequence[Fraction]) -> list[int]:
    """Return integers in the same ratios as ``weights``."""
    scale = lcm(*(weight.denominator for weight in weights))
    return [int(weight * scale) for weight in weights]


def parse_weight(name: object, weight: Any, parameter: str) -> Fraction:
    """Return the exact value of the entry ``name`` of the argument ``parameter``."""
    with suppress(ValueError, ZeroDivisionError):
        if not _HUGE_EXPONENT.search(text := str(weight)):
            exact = Fraction(text)
            if exact >= 0 and max(exact.as_integer_ratio()).bit_length() <= _MAX_WEIGHT_BITS:
                return exact
    requirement = "a finite number of at least 0, with at most 3,000 digits"
    raise make_argument_error(f"The weight of {name!r} in {parameter}", requirement, weight)
