"""Validators for the fields of a `HypothesisClass`. The kernels index by its codes without bounds checks."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.label_matrix import (
    UNKNOWN,
    YES_NO,
    DenseLabelMatrix,
    LabelMatrix,
    SparseLabelMatrix,
    check_size,
)
from teachdim.core.validation import (
    make_argument_error,
    validate_choice,
    validate_integer,
    validate_list,
    validate_names,
    validate_string,
)
from teachdim.core.value_sets import ValueSets

_INDEX_SEQUENCE_TYPES = (list, tuple, range)
_BLOCK_COLUMNS = 256


def validate_label_matrix(parameter: str, codes: Any, value_sets: Any = None) -> LabelMatrix:
    """Return a well-formed label matrix. A dense one is a C-ordered int16 copy of ``codes``."""
    if value_sets is None:
        value_sets = codes.value_sets if isinstance(codes, LabelMatrix) else {}
    if not isinstance(value_sets, Mapping) or not all(isinstance(s, ValueSets) for s in value_sets.values()):
        raise make_argument_error("value_sets", "a mapping from column indices to ValueSets", value_sets)
    if isinstance(codes, SparseLabelMatrix) and not value_sets:
        sparse_matrix = _validate_sparse_matrix(parameter, codes)
        _check_shape(sparse_matrix.shape, sparse=True)
        return sparse_matrix
    matrix = _validate_matrix(parameter, codes.codes if isinstance(codes, LabelMatrix) else codes)
    _check_shape(matrix.shape, sparse=False)
    for code in (matrix.min(initial=0), matrix.max(initial=0)):
        validate_integer(f"Each code in {parameter}", int(code), UNKNOWN, np.iinfo(np.int16).max)
    columns = validate_indices("value_sets", list(value_sets), matrix.shape[1])
    sets_by_column = dict(zip(columns, value_sets.values(), strict=True))
    return DenseLabelMatrix(_copy_row_major(matrix), sets_by_column)


def _copy_row_major(matrix: np.ndarray) -> np.ndarray:
    """Return an int16 copy. Readers pass column-major codes, which are transposed in cache-sized blocks."""
    copy = np.empty(matrix.shape, np.int16)
    step = _BLOCK_COLUMNS if matrix.flags.f_contiguous else max(1, matrix.shape[1])
    for start in range(0, matrix.shape[1], step):
        copy[:, start : start + step] = matrix[:, start : start + step]
    return copy


def _check_shape(shape: tuple[int, ...], *, sparse: bool) -> None:
    row_count, column_count = shape
    if row_count == 0:
        raise InputError("The table has no rows.")
    check_size(row_count, column_count, sparse=sparse)


def validate_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields in their declared types, checked against ``labels``, which must already be valid."""
    matrix = fields["labels"]
    outcomes = fields["outcomes"]
    row_count, column_count = matrix.shape
    validated: dict[str, Any] = {
        "names": tuple(validate_names("names", fields["names"], unique=True)),
        "instances": tuple(validate_names("instances", fields["instances"], unique=True)),
        "values": _validate_values(fields["values"]),
        "outcomes": None if outcomes is None else tuple(validate_names("outcomes", outcomes)),
    }
    for parameter in ("row_coordinates", "column_coordinates"):
        points = fields[parameter]
        validated[parameter] = None if points is None else _validate_coordinates(parameter, points)
    for parameter, value in validated.items():
        is_per_row = parameter in ("names", "outcomes", "row_coordinates")
        unit, count = ("row", row_count) if is_per_row else ("column", column_count)
        if value is not None and len(value) != count:
            raise InputError(f"{parameter} must have one item per {unit}: {count:,}, not {len(value):,}.")
    if fields["domain"] is not None:
        validate_choice("domain", fields["domain"], ["words"])
    fields = fields | validated
    _validate_code_ranges(matrix, fields["values"], fields["instances"])
    for column, sets in matrix.value_sets.items():
        if len(sets) != len(fields["values"][column]):
            raise InputError(f"value_sets must have one set per value of {fields['instances'][column]!r}.")
    strings = {
        parameter: validate_string(parameter, fields[parameter]) for parameter in ("title", "provenance")
    }
    return fields | strings | {"merged": _validate_merged(fields["merged"], fields["names"])}


def validate_indices(parameter: str, indices: Any, count: int) -> list[int]:
    """A list of integers in ``range(count)``."""
    if not isinstance(indices, _INDEX_SEQUENCE_TYPES):
        plain_indices = indices.tolist() if isinstance(indices, np.ndarray) else indices
        indices = validate_list(parameter, plain_indices, "a list of indices")
    return [
        index
        if type(index) is int and 0 <= index < count  # a fast path, since this runs for every witness
        else validate_integer(f"An index in {parameter}", index, 0, count - 1)
        for index in indices
    ]


def _validate_matrix(parameter: str, value: Any) -> np.ndarray:
    """A two-dimensional array whose items are integral, in any numeric dtype."""
    error = InputError(f"{parameter} must be a rectangular matrix of integers.")
    try:
        matrix = np.asarray(value)
    except ValueError:
        raise error from None
    if matrix.dtype == object and matrix.ndim:
        matrix = np.array(matrix.tolist()) if all(map(np.isscalar, matrix.flat)) else matrix
    if matrix.ndim not in (1, 2) or matrix.dtype.kind not in "biuf":
        raise error
    if matrix.dtype.kind == "f" and not (np.isfinite(matrix) & (matrix == np.trunc(matrix))).all():
        raise error
    return matrix.reshape(0, 0) if matrix.shape == (0,) else np.atleast_2d(matrix)


def _validate_coordinates(parameter: str, value: Any) -> np.ndarray:
    points = _validate_matrix(parameter, value)
    return points if points.dtype.kind == "i" else points.astype(np.int64)


def _validate_sparse_matrix(parameter: str, cells: SparseLabelMatrix) -> SparseLabelMatrix:
    width = validate_integer(f"{parameter}.column_count", cells.column_count, 0)
    starts, columns = np.asarray(cells.starts), np.asarray(cells.columns)
    if any(array.ndim != 1 or (array.size and array.dtype.kind not in "iu") for array in (starts, columns)):
        raise InputError(f"{parameter}.starts and {parameter}.columns must be vectors of integers.")
    if len(starts) == 0 or starts[0] != 0 or starts[-1] != len(columns) or (starts[1:] < starts[:-1]).any():
        raise InputError(f"{parameter}.starts must ascend from 0 to {len(columns):,}.")
    is_in_order = np.ones(len(columns) + 1, bool)
    is_in_order[1:-1] = columns[1:] > columns[:-1]
    is_in_order[starts] = True
    if not is_in_order.all() or (len(columns) and not 0 <= columns.min() <= columns.max() < width):
        raise InputError(f"{parameter}.columns must ascend within each row, from 0 to at most {width - 1:,}.")
    return SparseLabelMatrix(
        np.ascontiguousarray(starts, np.int64), np.ascontiguousarray(columns, np.int32), width
    )


def _validate_values(value: Any) -> tuple[tuple[str, ...], ...]:
    """Columns often share one list of labels, which is then validated once."""
    label_lists = validate_list("values", value)
    validated = {
        identity: tuple(validate_names("Each item of values", labels, unique=True))
        for identity, labels in dict(zip(map(id, label_lists), label_lists, strict=True)).items()
    }
    return tuple(map(validated.__getitem__, map(id, label_lists)))


def _validate_code_ranges(
    matrix: LabelMatrix, values: tuple[tuple[str, ...], ...], instances: tuple[str, ...]
) -> None:
    if isinstance(matrix, SparseLabelMatrix):
        if other_values := set(values) - {YES_NO}:
            raise make_argument_error("The values of a sparse column", repr(YES_NO), min(other_values))
        return
    value_counts = np.fromiter(map(len, values), np.int64)
    if matrix.codes.size == 0 or matrix.codes.max() < value_counts.min():
        return
    maximum_codes = matrix.codes.max(axis=0)
    if len(invalid_columns := np.flatnonzero(maximum_codes >= value_counts)):
        column = invalid_columns[0]
        raise InputError(
            f"Column {instances[column]!r} has the code {maximum_codes[column]}, "
            f"but only {value_counts[column]} labels in values."
        )


def _validate_merged(value: Any, names: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    if not isinstance(value, Mapping):
        raise make_argument_error("merged", "a mapping from row names to lists of names", value)
    if not value:
        return {}
    if unknown_names := value.keys() - set(names):
        raise make_argument_error("Each key of merged", "a row name", min(unknown_names, key=str))
    merged = {name: tuple(validate_names("Each value of merged", aliases)) for name, aliases in value.items()}
    validate_names("names together with merged", chain(names, *merged.values()), unique=True)
    return merged
