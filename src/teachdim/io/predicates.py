"""Classes that a Python predicate defines."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.validation import make_argument_error
from teachdim.io.families import MAX_GENERATED_LENGTH, check_generated_size
from teachdim.runtime.budget import get_budget


def from_predicate(
    predicate: Callable[[Any, Any], Any],
    hypotheses: Iterable[Any] | Mapping[Any, Any],
    instances: Iterable[Any] | Mapping[Any, Any],
) -> HypothesisClass:
    """Return the yes/no class whose cells are ``predicate(hypothesis, instance)``. Equal rows are merged.

    Parameters
    ----------
    predicate : callable
        Returns a boolean, or an integer that means yes unless it is 0.
    hypotheses, instances : iterable or mapping
        Any objects, each named by its ``str``. A mapping has the names as keys and the objects as values.

    Returns
    -------
    HypothesisClass

    Examples
    --------
    >>> import teachdim as td
    >>> multiples = td.from_predicate(lambda divisor, x: x % divisor == 0, range(2, 5), range(3, 7))
    >>> multiples["3"]
    {'3': 'yes', '4': 'no', '5': 'no', '6': 'yes'}
    """
    if not callable(predicate):
        raise make_argument_error("predicate", "a function of a hypothesis and an instance", predicate)
    row_names, rows = _list_named_objects("hypotheses", hypotheses)
    column_names, columns = _list_named_objects("instances", instances)
    check_generated_size(len(rows), len(columns))
    budget = get_budget()
    codes = np.zeros((len(rows), len(columns)), bool)
    for row, hypothesis in enumerate(rows):
        budget.raise_if_expired()
        codes[row] = [validate_truth_value(predicate(hypothesis, instance)) for instance in columns]
    return HypothesisClass.from_codes(codes, row_names, column_names)


def validate_truth_value(value: object) -> bool:
    """Return a predicate's result as a boolean. None, which a missing ``return`` gives, is an error."""
    if not isinstance(value, bool | np.bool_ | Integral):
        raise make_argument_error("The result of the predicate", "a boolean or an integer", value)
    return bool(value)


def _list_named_objects(parameter: str, objects: Any) -> tuple[list[str], list[Any]]:
    if isinstance(objects, set | frozenset):  # whose order may differ between runs
        objects = sorted(objects, key=str)
    if not isinstance(objects, Iterable):
        raise make_argument_error(parameter, "an iterable or a mapping", objects)
    keys = list(islice(objects, MAX_GENERATED_LENGTH + 1))  # an iterator may be infinite
    if not 1 <= len(keys) <= MAX_GENERATED_LENGTH:
        raise InputError(f"{parameter} must have from 1 to {MAX_GENERATED_LENGTH:,} items.")
    return list(map(str, keys)), list(objects.values()) if isinstance(objects, Mapping) else keys
