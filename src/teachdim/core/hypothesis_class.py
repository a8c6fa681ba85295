"""The hypothesis class: a table whose rows are hypotheses, columns instances and cells labels."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from hashlib import shake_128
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np

from teachdim.core.class_validation import validate_fields, validate_indices, validate_label_matrix
from teachdim.core.errors import InputError, UnknownNameError
from teachdim.core.label_matrix import UNKNOWN, YES_NO, DenseLabelMatrix, LabelMatrix
from teachdim.core.names import find_index, make_distinct_names
from teachdim.core.parameters import format_parameter
from teachdim.core.validation import make_argument_error, validate_integer, validate_list, validate_names
from teachdim.core.value_sets import ValueSets


@dataclass(frozen=True, eq=False, repr=False)
class HypothesisClass:
    """An immutable table of distinct rows. `teachdim.load` creates one.

    It behaves like a mapping from row names to rows: ``len(H)``, ``iter(H)``, ``name in H`` and ``H[name]``
    work, and so does ``numpy.asarray(H)``.

    Attributes
    ----------
    names : tuple of str
        The name of each row (hypothesis).
    instances : tuple of str
        The name of each column (instance).
    shape : tuple of int
        The row count and the column count.
    merged : mapping
        For each row that stands for several equal rows, the names of the others.
    provenance : str
        One line on how the table was read.

    Examples
    --------
    >>> import teachdim as td
    >>> pets = td.load({"cat": {"fur"}, "hen": {"eggs"}, "dog": {"fur"}})
    >>> pets
    <HypothesisClass: 2 hypotheses × 2 instances>
    >>> list(pets), pets.merged, "dog" in pets
    (['cat', 'hen'], {'cat': ('dog',)}, True)
    >>> pets["dog"]
    {'fur': 'yes', 'eggs': 'no'}
    """

    names: tuple[str, ...]
    instances: tuple[str, ...]
    #: For each column, the label that each code stands for. A yes/no column has `YES_NO`, so 1 means yes.
    values: tuple[tuple[str, ...], ...]
    labels: LabelMatrix
    merged: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: With a label column, each row's outcome: only rows with different outcomes must be distinguished.
    outcomes: tuple[str, ...] | None = None
    #: An integer point for each row and each column. The ``domain`` gives their meaning.
    row_coordinates: np.ndarray | None = None
    column_coordinates: np.ndarray | None = None
    #: "words" if the rows are languages and the columns words. The first coordinate is then the size of a
    #: row's smallest description, and the length of a column's word. Otherwise coordinates are grid points.
    domain: Literal["words"] | None = None
    #: What to call the class, such as ``thresholds:n=7``.
    title: str = ""
    provenance: str = ""
    #: For a DataFrame whose integer index did not name the rows or columns: the name for each index value.
    row_aliases: Mapping[int, str] = field(default_factory=dict)
    column_aliases: Mapping[int, str] = field(default_factory=dict)

    @classmethod
    def from_codes(
        cls,
        codes: Any,
        names: Iterable[str] | None = None,
        instances: Iterable[str] | None = None,
        values: Iterable[Sequence[str]] | None = None,
        *,
        value_sets: Mapping[int, ValueSets] | None = None,
        merged: Mapping[str, tuple[str, ...]] | None = None,
        outcomes: Iterable[str] | None = None,
        row_coordinates: np.ndarray | None = None,
        column_coordinates: np.ndarray | None = None,
        domain: Literal["words"] | None = None,
        title: str = "",
        provenance: str = "",
    ) -> Self:
        """Create a class from a matrix of codes, numbering unnamed rows and columns and merging equal rows.

        Parameters
        ----------
        codes : array_like
            Each cell is an index into its column's ``values``, or -1 if it is unknown.
        names, instances : iterable of str, optional
            The names of the rows and of the columns. By default h1, h2, … and x1, x2, ….
        values : iterable of sequences of str, optional
            The labels of each column. By default every column is yes/no.
        value_sets : mapping, optional
            By column index, the set of states or the interval that each of its ``values`` stands for. Two
            cells of such a column differ only if they are disjoint.
        merged, outcomes, row_coordinates, column_coordinates, domain, title, provenance : optional
            The other fields, for the rows before merging.

        Returns
        -------
        HypothesisClass

        Examples
        --------
        >>> HypothesisClass.from_codes([[1, 0], [0, 1], [1, 0]]).merged
        {'h1': ('h3',)}
        """
        labels = validate_label_matrix("codes", codes, value_sets)
        row_count, column_count = labels.shape
        field_values = {
            "names": make_distinct_names(_validate_optional_names("names", names), "h", row_count),
            "instances": make_distinct_names(
                _validate_optional_names("instances", instances), "x", column_count
            ),
            "values": (YES_NO,) * column_count if values is None else values,
            "labels": labels,
            "merged": {} if merged is None else merged,
            "outcomes": outcomes,
            "row_coordinates": row_coordinates,
            "column_coordinates": column_coordinates,
            "domain": domain,
            "title": title,
            "provenance": provenance,
            "row_aliases": {},
            "column_aliases": {},
        }
        unmerged = object.__new__(cls)  # the constructor would reject equal rows
        vars(unmerged).update(validate_fields(field_values))
        return unmerged._merge_equal_rows()

    def __post_init__(self) -> None:
        labels = validate_label_matrix("labels", self.labels)
        vars(self).update(validate_fields(vars(self) | {"labels": labels}))
        if len(self._merge_equal_rows()) < len(self):
            raise InputError("labels has equal rows. HypothesisClass.from_codes merges them.")

    def replace_unchecked(self, **changes: Any) -> Self:
        """Like `dataclasses.replace`, but without the validation, which reads every cell."""
        result = object.__new__(type(self))
        vars(result).update({each.name: getattr(self, each.name) for each in fields(self)} | changes)
        return result

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __contains__(self, name: object) -> bool:
        return find_index(name, self._row_indices, self.row_aliases) is not None

    def __getitem__(self, name: Hashable) -> dict[str, str | None]:
        """Return a row's label on each column, with None where it is unknown."""
        known_labels = self.get_examples(self.get_row_index(name), range(len(self.instances)))
        return dict.fromkeys(self.instances) | known_labels

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("A HypothesisClass cannot be converted to an array without a copy.")
        return np.asarray(self.to_numpy(), dtype)

    def __repr__(self) -> str:
        return "<HypothesisClass: {} hypotheses × {} instances>".format(*self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.names), len(self.instances)

    @property
    def has_unknown_cells(self) -> bool:
        return self.labels.has_unknown_cells

    @property
    def has_partial_cells(self) -> bool:
        """Whether cells are unknown or overlap, so that two distinct rows may differ on no column."""
        return self.labels.has_unknown_cells or self.labels.has_overlapping_cells

    def get_row_index(self, name: Hashable) -> int:
        """Return the index of the row with this name or DataFrame index value, even if it was merged."""
        index = find_index(name, self._row_indices, self.row_aliases)
        if index is None:
            raise UnknownNameError("row", name, self._row_indices)
        return index

    def get_column_index(self, name: Hashable) -> int:
        """Return the index of the column with this name or DataFrame column label."""
        index = find_index(name, self._column_indices, self.column_aliases)
        if index is None:
            raise UnknownNameError("column", name, self._column_indices)
        return index

    def get_label(self, row: int, column: int) -> str | None:
        """Return the label of a cell, or None if it is unknown."""
        row = _validate_index("row", row, len(self.names))
        column = _validate_index("column", column, len(self.instances))
        code = self.labels.get_code(row, column)
        return None if code == UNKNOWN else self.values[column][code]

    def get_examples(self, row: int, columns: Iterable[int]) -> dict[str, str]:
        """Return a row's label on each of ``columns`` where it is known, by column name."""
        instances = self.instances
        values = self.values
        row = _validate_index("row", row, len(self.names))
        known_codes = self.labels.get_known_codes(row, validate_indices("columns", columns, len(instances)))
        return {instances[column]: values[column][code] for column, code in known_codes}

    def take_rows(self, rows: Any) -> Self:
        """Return the class of the rows with these indices, in that order. Indices may repeat."""
        indices = validate_indices("rows", rows, len(self))
        if not indices:
            raise make_argument_error("rows", "one or more indices", indices)
        index_array = np.array(indices, np.int64)
        names = tuple(self.names[row] for row in indices)
        return self.replace_unchecked(
            names=names,
            labels=self.labels.take_rows(index_array),
            merged={name: self.merged[name] for name in names if name in self.merged},
            outcomes=self.outcomes and tuple(self.outcomes[row] for row in indices),
            row_coordinates=None if self.row_coordinates is None else self.row_coordinates[index_array],
        )

    def describe_set_valued_column(self, feature: str) -> str | None:
        """Return why ``feature`` does not apply, if a set-valued cell overlaps another value."""
        if not self.labels.has_overlapping_cells:
            return None
        sets, columns = self.labels.overlap_groups[0]
        column = int(columns[0])
        row = int(sets.find_ambiguous_cells(self.labels.codes[:, column]).argmax())
        return (
            f"{feature} does not support sets of values or ranges, and {self.names[row]!r} has "
            f"{self.get_label(row, column)!r} on {self.instances[column]!r}."
        )

    def require_single_valued(self, feature: str) -> None:
        """Raise `InputError`, naming ``feature``, if a set-valued cell overlaps another value."""
        if reason := self.describe_set_valued_column(feature):
            raise InputError(reason)

    def describe_multivalued_column(self, feature: str) -> str | None:
        """Return why ``feature``, such as "vcd", does not apply: set-valued cells, or over two values."""
        if reason := self.describe_set_valued_column(feature):
            return reason
        if self._max_value_count <= 2:
            return None
        column = next(column for column, values in enumerate(self.values) if len(values) > 2)
        return (
            f"{feature} needs at most two values per column, and {self.instances[column]!r} has "
            f"{len(self.values[column])}. {_format_one_hot_hint()}"
        )

    def require_yes_no(self, feature: str) -> None:
        """Raise `InputError`, naming ``feature``, unless every column is yes/no."""
        self.require_single_valued(feature)
        for instance, values in zip(self.instances, self.values, strict=True):
            if values != YES_NO:
                raise InputError(
                    f"{feature} needs yes/no columns, and {instance!r} has the values "
                    f"{', '.join(values[:5])}. {_format_one_hot_hint()}"
                )

    def require_complete(self, feature: str) -> None:
        """Raise `InputError`, naming ``feature``, if there are unknown or set-valued cells, or outcomes."""
        self.require_single_valued(feature)
        if self.outcomes:
            raise InputError(
                f"{feature} distinguishes all rows, so it cannot be used with {format_parameter('label')}."
            )
        if self.has_unknown_cells:
            row, column = np.unravel_index(self.labels.codes.argmin(), self.shape)
            raise InputError(
                f"{feature} needs complete rows, and {self.names[row]!r} is unknown on "
                f"{self.instances[column]!r}. {format_parameter('unknown', 'none')} makes that a value."
            )

    def to_frame(self) -> Any:
        """Convert the labels to a DataFrame.

        Returns
        -------
        pandas.DataFrame
            A categorical column for each instance, indexed by row name. Unknown cells are missing values.

        Examples
        --------
        >>> import teachdim as td
        >>> td.load("mammals").to_frame().loc["zebra", "stripes"]
        'yes'
        """
        import pandas as pd

        dtypes = {values: pd.CategoricalDtype(values) for values in set(self.values)}
        columns = {
            name: pd.Categorical.from_codes(codes, dtype=dtypes[values], validate=False)
            for name, values, codes in zip(self.instances, self.values, self.labels.codes.T, strict=True)
        }
        return pd.DataFrame(columns, index=list(self.names))

    def to_numpy(self) -> np.ndarray:
        """Convert the labels to an array with a row per hypothesis.

        Returns
        -------
        numpy.ndarray
            For a yes/no table, booleans, or 0.0, 1.0 and NaN if a cell is unknown. For any other table, an
            object array of labels, with None where a cell is unknown.

        Examples
        --------
        >>> import teachdim as td
        >>> td.load("thresholds:n=2").to_numpy().astype(int).tolist()
        [[0, 0], [1, 0], [1, 1]]
        """
        codes = self.labels.codes
        if all(values == YES_NO for values in self.values):
            return np.where(codes == UNKNOWN, np.nan, codes) if self.has_unknown_cells else codes == 1
        array = np.empty(self.shape, object)
        for column, values in enumerate(self.values):
            array[:, column] = np.array([*values, None], object)[codes[:, column]]  # UNKNOWN selects the last
        return array

    @cached_property
    def _max_value_count(self) -> int:
        return max(map(len, self.values), default=0)

    @cached_property
    def _row_indices(self) -> dict[str, int]:
        indices = {name: row for row, name in enumerate(self.names)}
        return indices | {other: indices[name] for name, others in self.merged.items() for other in others}

    @cached_property
    def _column_indices(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.instances)}

    def _merge_equal_rows(self) -> Self:
        candidates = _find_possibly_equal_rows(self.labels)
        labels = self.labels if len(candidates) == len(self) else self.labels.take_rows(candidates)
        rows = candidates.tolist()
        contents: list[Any] = labels.encode_rows()
        if self.outcomes:
            contents = list(zip(contents, map(self.outcomes.__getitem__, rows), strict=True))
        first_row_by_content: dict[Hashable, int] = {}
        first_rows = np.arange(len(self))
        first_rows[candidates] = np.fromiter(map(first_row_by_content.setdefault, contents, rows), np.int64)
        if len(first_row_by_content) == len(rows):
            return self
        del labels, contents, first_row_by_content  # `take_rows` below needs their memory

        order = np.argsort(first_rows, kind="stable")  # groups equal rows, the first one leading
        sorted_names = np.array(self.names, object)[order].tolist()
        boundaries = np.flatnonzero(np.diff(first_rows[order], prepend=-1, append=-1)).tolist()
        merged = {}
        for start, end in pairwise(boundaries):
            group = sorted_names[start:end]
            if self.merged:
                group = [each for name in group for each in (name, *self.merged.get(name, ()))]
            if len(group) > 1:
                merged[group[0]] = tuple(group[1:])
        return self.take_rows(order[boundaries[:-1]]).replace_unchecked(merged=merged)


def _find_possibly_equal_rows(labels: LabelMatrix) -> np.ndarray:
    """Return the rows whose hash repeats, so that only these are copied to be compared."""
    row_count, column_count = labels.shape
    if not isinstance(labels, DenseLabelMatrix):  # a copy of sparse rows is small
        return np.arange(row_count)
    multipliers = np.frombuffer(shake_128().digest(8 * column_count), np.int64)
    hashes = np.einsum("ij,j->i", labels.codes, multipliers)  # unlike @, it casts the codes in blocks
    _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return np.flatnonzero(counts[inverse] > 1)


def _format_one_hot_hint() -> str:
    return f"{format_parameter('one_hot', True)} gives each value a yes/no column."


def _validate_index(parameter: str, index: int, count: int) -> int:
    if type(index) is int and 0 <= index < count:  # a fast path, since this runs once per cell
        return index
    return validate_integer(parameter, index, 0, count - 1)


def _validate_optional_names(parameter: str, names: Iterable[str | None] | None) -> list[str] | None:
    """Return the names with None as the empty string, which `make_distinct_names` replaces by a number."""
    if names is None:
        return None
    items = validate_list(parameter, names, "a list of names")
    return validate_names(parameter, ["" if name is None else name for name in items])
