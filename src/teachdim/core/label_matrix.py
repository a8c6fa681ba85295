"""The matrix of label codes behind a hypothesis class, dense or sparse, and the limits on its size."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.value_sets import ValueSets

#: The code of a cell whose label is not known.
UNKNOWN = -1
#: The values of a yes/no column, so that code 1 means yes.
YES_NO = ("no", "yes")

MAX_CELLS = 500_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 5_000_000
MAX_VALUES = 10_000


def is_different(first: Any, second: Any) -> Any:
    """Return whether two codes are both known and unequal, elementwise for arrays.

    A row is consistent with an example unless their codes differ. This function is the definition for
    single-valued cells only; `LabelMatrix.compare_codes` extends it to set-valued ones.
    """
    return (first != second) & (first >= 0) & (second >= 0)


class LabelMatrix(ABC):
    """An immutable matrix with a row per hypothesis and a column per instance.

    A cell is a code: an index into its column's values, or `UNKNOWN`. In a column that has
    `value_sets`, a code stands for a set, and two cells differ only if their sets are disjoint.
    """

    @property
    def value_sets(self) -> Mapping[int, ValueSets]:
        """By column index, the sets that the codes stand for. Any other column's codes are disjoint."""
        return {}

    @cached_property
    def overlap_groups(self) -> list[tuple[ValueSets, np.ndarray]]:
        """The columns that have a cell with an ambiguous code, grouped by their shared `value_sets`."""
        columns_by_identity: dict[int, list[int]] = {}
        for column, sets in sorted(self.value_sets.items()):
            columns_by_identity.setdefault(id(sets), []).append(column)
        groups = []
        for columns in columns_by_identity.values():
            sets = self.value_sets[columns[0]]
            has_ambiguous_cell = sets.find_ambiguous_cells(self.codes.take(columns, axis=1)).any(axis=0)
            if has_ambiguous_cell.any():
                groups.append((sets, np.array(columns)[has_ambiguous_cell]))
        return groups

    @property
    def has_overlapping_cells(self) -> bool:
        """Whether unequal codes may overlap. If not, `is_different` is right for any two cells."""
        return bool(self.overlap_groups)

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The row count and the column count."""

    @property
    @abstractmethod
    def codes(self) -> np.ndarray:
        """All cells as a read-only int16 array. A sparse matrix is expanded, or refused if too large."""

    @property
    @abstractmethod
    def has_unknown_cells(self) -> bool: ...

    @abstractmethod
    def get_code(self, row: int, column: int) -> int: ...

    @abstractmethod
    def get_known_codes(self, row: int, columns: Iterable[int]) -> list[tuple[int, int]]:
        """Return ``(column, code)`` for each of ``columns`` on which ``row`` is known."""

    @abstractmethod
    def take_columns(self, columns: Sequence[int]) -> np.ndarray:
        """Return ``codes[:, columns]`` without expanding the other columns."""

    @abstractmethod
    def take_rows(self, rows: np.ndarray) -> Self:
        """Return the matrix of the rows with these indices, in that order."""

    @abstractmethod
    def encode_rows(self) -> list[bytes]:
        """Return a byte string for each row, such that only equal rows have equal strings."""

    def find_consistent_rows(self, column: int, code: int) -> np.ndarray:
        """Return a boolean mask of the rows that the example ``(column, code)`` does not contradict."""
        return ~self.compare_codes(column, self.take_columns([column])[:, 0], code)

    def compare_codes(self, column: int, first: Any, second: Any) -> Any:
        """Return whether two codes of ``column`` differ, elementwise: both are known and disjoint."""
        differences = is_different(first, second)
        if column in self.value_sets:
            return differences & ~self.value_sets[column].overlaps[first, second]
        return differences

    def find_differences(self, first_rows: Any, second_rows: Any) -> np.ndarray:
        """Return ``[..., column]``: whether the rows differ. The two row indices are broadcast."""
        first = self.codes[first_rows]
        second = self.codes[second_rows]
        differences = is_different(first, second)
        for sets, columns in self.overlap_groups:
            differences[..., columns] &= ~sets.overlaps[first[..., columns], second[..., columns]]
        return differences


class DenseLabelMatrix(LabelMatrix):
    """A label matrix that stores every cell. It takes ownership of ``codes`` and makes it read-only."""

    def __init__(self, codes: np.ndarray, value_sets: Mapping[int, ValueSets] | None = None) -> None:
        codes.flags.writeable = False
        self._codes = codes
        self._value_sets = dict(value_sets or {})

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickling would otherwise leave the array writable.
        return DenseLabelMatrix, (self._codes, self._value_sets)

    @property
    def value_sets(self) -> Mapping[int, ValueSets]:
        return self._value_sets

    @property
    def shape(self) -> tuple[int, int]:
        return self._codes.shape

    @property
    def codes(self) -> np.ndarray:
        return self._codes

    @cached_property
    def has_unknown_cells(self) -> bool:
        return bool(self._codes.min(initial=0) == UNKNOWN)

    def get_code(self, row: int, column: int) -> int:
        return self._codes.item(row, column)

    def get_known_codes(self, row: int, columns: Iterable[int]) -> list[tuple[int, int]]:
        codes = self._codes[row].data  # a memoryview is several times faster than NumPy for single cells
        return [(column, codes[column]) for column in columns if codes[column] != UNKNOWN]

    def take_columns(self, columns: Sequence[int]) -> np.ndarray:
        return self._codes[:, list(columns)]

    def take_rows(self, rows: np.ndarray) -> Self:
        return type(self)(self._codes[rows], self._value_sets)

    def encode_rows(self) -> list[bytes]:
        if self._codes.size == 0:
            return [b""] * len(self._codes)
        compact = np.ascontiguousarray(self._codes, np.int8 if self._codes.max() < 128 else np.int16)
        return compact.view(f"V{compact[0].nbytes}").ravel().tolist()


@dataclass(frozen=True, eq=False)
class SparseLabelMatrix(LabelMatrix):
    """A yes/no matrix in CSR form: row r is positive on ``columns[starts[r]:starts[r + 1]]``, ascending."""

    starts: np.ndarray  # int64
    columns: np.ndarray  # int32
    column_count: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.column_count

    @cached_property
    def codes(self) -> np.ndarray:
        check_size(*self.shape)
        codes = np.zeros(self.shape, np.int16)
        codes[self._list_cell_rows(), self.columns] = 1
        codes.flags.writeable = False
        return codes

    @property
    def has_unknown_cells(self) -> bool:
        return False

    @cached_property
    def transposed(self) -> SparseLabelMatrix:
        column_sizes = np.bincount(self.columns, minlength=self.column_count)
        starts = np.concatenate([[0], np.cumsum(column_sizes)])
        cells_by_column = np.sort(self.columns.astype(np.int64) << 32 | self._list_cell_rows())
        return SparseLabelMatrix(starts, cells_by_column.astype(np.int32), self.shape[0])

    def get_positive_columns(self, row: int) -> np.ndarray:
        return self.columns[self.starts[row] : self.starts[row + 1]]

    def get_code(self, row: int, column: int) -> int:
        columns = self.columns.data
        end = self.starts.item(row + 1)
        index = bisect_left(columns, column, self.starts.item(row), end)
        return int(index < end and columns[index] == column)

    def get_known_codes(self, row: int, columns: Iterable[int]) -> list[tuple[int, int]]:
        return [(column, self.get_code(row, column)) for column in columns]

    def take_columns(self, columns: Sequence[int]) -> np.ndarray:
        codes = np.zeros((self.shape[0], len(columns)), np.int16)
        for index, column in enumerate(columns):
            codes[self.transposed.get_positive_columns(column), index] = 1
        return codes

    def take_rows(self, rows: np.ndarray) -> Self:
        sizes = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        indices = np.repeat(self.starts[rows] - starts[:-1], sizes) + np.arange(starts[-1])
        return type(self)(starts, self.columns[indices], self.column_count)

    def encode_rows(self) -> list[bytes]:
        data = self.columns.tobytes()
        offsets = (self.starts * self.columns.itemsize).tolist()
        return [data[start:end] for start, end in pairwise(offsets)]

    def _list_cell_rows(self) -> np.ndarray:
        return np.repeat(np.arange(self.shape[0]), np.diff(self.starts))


def check_size(row_count: int, column_count: int, *, sparse: bool = False) -> None:
    """Raise `InputError` if a table of this shape exceeds a limit. Call it before allocating the table."""
    limits = [("rows", row_count, MAX_ROWS), ("columns", column_count, MAX_COLUMNS)]
    if not sparse:
        limits.append(("cells", row_count * column_count, MAX_CELLS))
    for unit, size, limit in limits:
        if size > limit:
            size_text = f"{size:,}" if size < 10**15 else "far more"
            raise InputError(f"The limit is {limit:,} {unit}, and this table would have {size_text}.")
