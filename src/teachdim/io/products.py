"""Products of classes."""

import itertools
from math import prod

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.parameters import format_parameter
from teachdim.core.value_sets import ValueSets
from teachdim.io.families import check_generated_size


def product(*classes: HypothesisClass) -> HypothesisClass:
    """Return the Cartesian product: a row for each choice of one row per factor, over all their columns.

    The last factor changes fastest. A row is named after its parts, as in ``h1+h3``. If factors share a
    column name, every column gets the number of its factor, as in ``x1.2``.

    Parameters
    ----------
    *classes : HypothesisClass
        The factors.

    Returns
    -------
    HypothesisClass

    Examples
    --------
    >>> import teachdim as td
    >>> both = td.product(td.load("warmuth"), td.load("powerset:n=2"))
    >>> both.shape, both.names[1], both.instances[4:]
    ((40, 7), 'h1+h2', ('x5.1', 'x1.2', 'x2.2'))
    """
    if not classes or not all(isinstance(factor, HypothesisClass) for factor in classes):
        raise InputError("A product takes one or more classes, each made by teachdim.load.")
    if any(factor.outcomes for factor in classes):
        raise InputError(f"A product cannot be used with {format_parameter('label')}.")
    instances = [name for factor in classes for name in factor.instances]
    row_count = prod(map(len, classes))
    check_generated_size(row_count, len(instances))
    if len(set(instances)) < len(instances):
        instances = [
            f"{name}.{number}" for number, factor in enumerate(classes, 1) for name in factor.instances
        ]
    blocks: list[np.ndarray] = []
    value_sets: dict[int, ValueSets] = {}
    repeat_count = row_count
    for factor in classes:
        repeat_count //= len(factor)
        offset = sum(block.shape[1] for block in blocks)
        value_sets |= {offset + column: sets for column, sets in factor.labels.value_sets.items()}
        blocks.append(factor.labels.codes[np.arange(row_count) // repeat_count % len(factor)])
    return HypothesisClass.from_codes(
        np.hstack(blocks),
        map("+".join, itertools.product(*(factor.names for factor in classes))),
        instances,
        [values for factor in classes for values in factor.values],
        value_sets=value_sets,
        title="*".join(factor.title for factor in classes),
    )
