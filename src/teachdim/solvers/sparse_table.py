"""A yes/no matrix that stores only its positive cells, in compressed sparse row and column form."""

from typing import NamedTuple

from teachdim.runtime.jit import inline
from teachdim.runtime.primitives import Array


class SparseTable(NamedTuple):
    row_starts: Array  # [row + 1]: offsets into `columns`
    columns: Array  # row r is positive on columns[row_starts[r] : row_starts[r + 1]], ascending
    column_starts: Array  # [column + 1]: offsets into `rows`
    rows: Array  # likewise, the rows that are positive on each column

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_starts) - 1, len(self.column_starts) - 1


@inline
def is_positive(table: SparseTable, row: int, column: int) -> bool:
    """Return whether a cell is positive, by binary search in its row."""
    low = table.row_starts[row]
    high = table.row_starts[row + 1]
    while low < high:
        middle = (low + high) >> 1
        if table.columns[middle] == column:
            return True
        is_below = table.columns[middle] < column
        low = middle + 1 if is_below else low
        high = high if is_below else middle
    return False
