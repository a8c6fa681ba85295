"""Validators for public arguments. Each returns a plain Python value or raises `InputError`."""

import os
import reprlib
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from math import isfinite
from numbers import Integral, Real
from pathlib import Path

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.parameters import format_parameter

_SHORT_REPR = reprlib.Repr(maxstring=60, maxother=60)


def make_argument_error(parameter: str, requirement: str, value: object) -> InputError:
    """The error "``parameter`` must be ``requirement``, not ``value``", with a long value abbreviated."""
    plain_value = value.item() if isinstance(value, np.generic) else value
    subject = format_parameter(parameter) if parameter.isidentifier() else parameter
    return InputError(f"{subject} must be {requirement}, not {_SHORT_REPR.repr(plain_value)}.")


def validate_integer(
    parameter: str, value: object, minimum: int | None = None, maximum: int | None = None
) -> int:
    """An integer within the inclusive bounds. Booleans and floats are rejected.

    >>> validate_integer("margin", 0, minimum=1)
    Traceback (most recent call last):
    teachdim.core.errors.InputError: margin must be an integer of at least 1, not 0.
    """
    if isinstance(value, Integral) and not isinstance(value, bool):
        integer = int(value)
        if (minimum is None or integer >= minimum) and (maximum is None or integer <= maximum):
            return integer
    raise make_argument_error(parameter, f"an integer{_describe_range(minimum, maximum)}", value)


def validate_number(
    parameter: str, value: object, minimum: float | None = None, maximum: float | None = None
) -> float:
    """A finite real number within the inclusive bounds, as a float."""
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        with suppress(OverflowError, ValueError):  # a huge integer, or a signalling NaN
            number = float(value)
            is_in_range = (minimum is None or number >= minimum) and (maximum is None or number <= maximum)
            if isfinite(number) and is_in_range:
                return number
    raise make_argument_error(parameter, f"a finite number{_describe_range(minimum, maximum)}", value)


def validate_boolean(parameter: str, value: object) -> bool:
    """True or False. Other values are rejected, since a string such as "no" is truthy."""
    if not isinstance(value, bool | np.bool_):
        raise make_argument_error(parameter, "True or False", value)
    return bool(value)


def validate_string(parameter: str, value: object) -> str:
    if not isinstance(value, str):
        raise make_argument_error(parameter, "a string", value)
    return str(value)


def validate_choice(parameter: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise make_argument_error(parameter, f"one of {', '.join(map(repr, choices))}", value)
    return str(value)


def validate_instance[T](parameter: str, value: object, expected_type: type[T], hint: str = "") -> T:
    """An instance of ``expected_type``. The ``hint``, such as "from teachdim.load", follows the type name."""
    if not isinstance(value, expected_type):
        raise make_argument_error(parameter, f"a {expected_type.__name__} {hint}".rstrip(), value)
    return value


def validate_list(parameter: str, value: object, requirement: str = "a list") -> list:
    """The items of an iterable. Strings, bytes and mappings are rejected."""
    is_scalar_array = isinstance(value, np.ndarray) and value.ndim == 0
    if not isinstance(value, Iterable) or isinstance(value, str | bytes | Mapping) or is_scalar_array:
        raise make_argument_error(parameter, requirement, value)
    return list(value)


def validate_names(parameter: str, value: object, *, unique: bool = False) -> list[str]:
    """The strings of an iterable. A single string is rejected; with ``unique``, so are duplicates."""
    names = validate_list(parameter, value, "a list of names")
    if set(map(type, names)) - {str}:
        names = [validate_string(f"Each name in {format_parameter(parameter)}", name) for name in names]
    if unique and len(set(names)) < len(names):
        duplicate = Counter(names).most_common(1)[0][0]
        raise InputError(f"{format_parameter(parameter)} contains {duplicate!r} more than once.")
    return names


def validate_name_or_names(parameter: str, value: object) -> list[str]:
    """Like `validate_names`, but a single string stands for one name, and a mapping for its keys."""
    if isinstance(value, Mapping):
        return validate_names(parameter, value.keys())
    return validate_names(parameter, [value] if isinstance(value, str) else value)


def validate_keys(parameter: str, value: object) -> list[Hashable]:
    """Return references to rows or columns as a list. Each is a name or a DataFrame's index value.

    A single string or number stands for one reference, and a mapping for its keys.
    """
    if isinstance(value, str | Real) and not isinstance(value, bool):
        return [validate_key(parameter, value)]
    keys = validate_list(parameter, list(value) if isinstance(value, Mapping) else value, "a list of names")
    return [validate_key(f"Each name in {format_parameter(parameter)}", key) for key in keys]


def validate_key(parameter: str, value: object) -> Hashable:
    """Return a reference to a row or column: a name or a DataFrame's index value."""
    if value is None or isinstance(value, bool) or not isinstance(value, Hashable):
        raise make_argument_error(parameter, "a name", value)
    return value


def validate_path(parameter: str, value: object) -> Path:
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(path, str) or not path or "\0" in path:
        raise make_argument_error(parameter, "a file path", value)
    return Path(path)


def validate_items(parameter: str, value: object, requirement: str) -> list[tuple]:
    """The items of a mapping or a pandas Series, whose keys must be distinct strings."""
    items = validate_keyed_items(parameter, value, requirement)
    validate_names(parameter, [name for name, _ in items])
    return items


def validate_keyed_items(parameter: str, value: object, requirement: str) -> list[tuple]:
    """Like `validate_items`, but each key is a name or a DataFrame's index value."""
    if isinstance(value, type) or not callable(get_items := getattr(value, "items", None)):
        raise make_argument_error(parameter, requirement, value)
    items = list(get_items())
    validate_unique_keys(parameter, [key for key, _ in items])
    return items


def validate_unique_keys(parameter: str, value: object) -> list[Hashable]:
    """Return the distinct references to rows or columns in an iterable. A single string is rejected."""
    keys = validate_keys(parameter, validate_list(parameter, value, "a list of names"))
    if len(set(keys)) < len(keys):
        raise InputError(f"{parameter} contains {Counter(keys).most_common(1)[0][0]!r} more than once.")
    return keys


def _describe_range(minimum: float | None, maximum: float | None) -> str:
    if minimum is None:
        return "" if maximum is None else f" of at most {maximum:,}"
    return f" of at least {minimum:,}" if maximum is None else f" from {minimum:,} to {maximum:,}"
