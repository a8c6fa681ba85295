"""A lower bound on the examples that the Hamming learner needs, for tables that are unions of products.

A variable is one column, or a run of one-hot columns, so any two of its values are equally far apart.
Variants are rows that differ in one variable only. Call a variable open if the current row has a wrong value
in it, and each row of the version space that has the target's value has a variant in the version space.

An example outside an open variable keeps or eliminates both variants, and the wrong one is at least as near
to the current row. Ties go against the teacher, so the variable stays open until an example lies inside it.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, subroutine
from teachdim.runtime.primitives import Array, fill_array
from teachdim.solvers.bitset import count_common_bits, pack_bits
from teachdim.solvers.integer_bitset import from_boolean_array

#: A variable with more values is ignored, which bounds the memory and the time per state.
_MAX_VALUE_COUNT = 63


class VariantTable(NamedTuple):
    """The variables in which some rows are variants. All their values are numbered consecutively."""

    values: Array  # [row, variable]
    first_value: Array  # [variable], followed by the number of values
    columns: Array  # [variable, column word]
    value_rows: Array  # [value, word]: the rows that have the value
    variant_rows: Array  # [value, word]: those rows, and their variants in the value's variable


_NO_SETS = np.empty((0, 0), np.int64)
NO_VARIANTS = VariantTable(np.empty((0, 0), np.int32), np.zeros(1, np.int64), _NO_SETS, _NO_SETS, _NO_SETS)


def build_variant_table(codes: Array) -> VariantTable:
    """Find the variants in a complete matrix of distinct rows. After a stop, it omits some variables."""
    row_count, column_count = codes.shape
    spans = list(pairwise(_iter_variable_boundaries(codes)))
    variable_codes = codes[:, [start for start, _ in spans]].astype(np.int16, order="C")
    for variable, (start, end) in enumerate(spans):
        if end - start > 1:
            variable_codes[:, variable] = codes[:, start:end].argmax(axis=1)

    values, columns, value_rows, variant_rows = [], [], [], []
    first_value = [0]
    all_rows = np.arange(row_count)
    for variable, rows, groups in _iter_variant_groups(variable_codes, 0, len(spans), all_rows, 0 * all_rows):
        own_codes = variable_codes[:, variable]
        value_count = int(own_codes.max()) + 1
        if value_count > _MAX_VALUE_COUNT:
            continue
        values.append(first_value[-1] + own_codes.astype(np.int32))
        first_value.append(first_value[-1] + value_count)
        columns.append(np.zeros(column_count, bool))
        columns[-1][slice(*spans[variable])] = True
        has_value = own_codes == np.arange(value_count)[:, None]
        value_rows.append(pack_bits(has_value))
        group_has_value = np.zeros((value_count, groups.max() + 1), bool)
        group_has_value[own_codes[rows], groups] = True
        has_value[:, rows] = group_has_value[:, groups]
        variant_rows.append(pack_bits(has_value))
    if not values:
        return NO_VARIANTS
    return VariantTable(
        values=np.column_stack(values),
        first_value=np.array(first_value),
        columns=pack_bits(np.array(columns)),
        value_rows=np.vstack(value_rows),
        variant_rows=np.vstack(variant_rows),
    )


def _iter_variable_boundaries(codes: Array) -> Iterator[int]:
    """Yield the first column of each variable, and last the number of columns."""
    all_rows = (1 << len(codes)) - 1
    positive_rows = [from_boolean_array(column == 1) if column.max() <= 1 else all_rows for column in codes.T]
    start = 0  # the columns from here on have disjoint positive rows, whose union is covered_rows
    covered_rows = 0
    for column, rows in enumerate(positive_rows):
        while covered_rows & rows:
            yield start
            covered_rows ^= positive_rows[start]
            start += 1
        covered_rows |= rows
        if covered_rows == all_rows:
            yield from range(start, column + 1) if rows == all_rows else [start]
            start = column + 1
            covered_rows = 0
    yield from range(start, len(positive_rows) + 1)


def _iter_variant_groups(
    codes: Array, start: int, end: int, rows: Array, groups: Array
) -> Iterator[tuple[int, Array, Array]]:
    """Yield each variable from ``start`` to ``end`` that has variants, with those rows and their groups.

    ``groups`` numbers the ``rows`` by their codes outside that range. Bisection drops the rows without an
    equal row early, so a table without variants takes only two sorts.
    """
    if not len(rows) or get_budget().expired:
        return
    if end - start == 1:
        yield start, rows, groups
        return
    middle = (start + end) // 2
    for free, fixed in [((start, middle), slice(middle, end)), ((middle, end), slice(start, middle))]:
        keys = np.ascontiguousarray(np.hstack([groups[:, None].view(codes.dtype), codes[rows, fixed]]))
        _, subgroups, sizes = np.unique(
            keys.view(f"V{keys[0].nbytes}").ravel(), return_inverse=True, return_counts=True
        )
        has_variant = sizes[subgroups] > 1
        yield from _iter_variant_groups(codes, *free, rows[has_variant], subgroups[has_variant])


@subroutine
def count_open_variables(
    variants: VariantTable,
    version_space: Array,
    current_row: int,
    target: int,
    min_count: int,
    open_columns: Array,
) -> int:
    """Return the number of open variables, or 0 if it is below ``min_count``. Fill in their columns."""
    current_values = variants.values[current_row]
    target_values = variants.values[target]
    open_count = 0
    for variable in range(len(target_values)):
        open_count += current_values[variable] != target_values[variable]
    fill_array(open_columns, 0)
    for variable in range(len(target_values)):
        if open_count < min_count:
            return 0
        if current_values[variable] == target_values[variable]:
            continue
        if _has_wrong_variants(variants, version_space, variable, target):
            for word in range(len(open_columns)):
                open_columns[word] |= variants.columns[variable, word]
        else:
            open_count -= 1
    return open_count if open_count >= min_count else 0


@inline
def _has_wrong_variants(variants: VariantTable, version_space: Array, variable: int, target: int) -> bool:
    """Return whether each row of the version space, or a variant in it, has a wrong value in ``variable``.

    A variant is in the version space if any row with its value is, since no example then contradicts it.
    """
    target_value = variants.values[target, variable]
    first_value = variants.first_value[variable]
    tested_values = 0
    remaining_values = 0
    for offset in range(len(version_space)):
        word = (target >> 6) - offset  # the target is the likeliest row to fail. A negative index wraps
        rows = version_space[word] & variants.value_rows[target_value, word]
        for value in range(first_value, variants.first_value[variable + 1]):
            if not rows:
                break
            if value == target_value or not rows & variants.variant_rows[value, word]:
                continue
            bit = 1 << value - first_value
            if not tested_values & bit and count_common_bits(version_space, variants.value_rows[value]):
                remaining_values |= bit
            tested_values |= bit
            if remaining_values & bit:
                rows &= ~variants.variant_rows[value, word]
        if rows:
            return False
    return True
