"""Rows and columns that summarize the others, such as totals and means."""

import numpy as np

from teachdim.core.display import format_quoted
from teachdim.core.errors import InputError
from teachdim.core.parameters import format_parameter
from teachdim.io.options import ReadOptions
from teachdim.io.tabular import tokens
from teachdim.io.tabular.grid import EMPTY, Column, Grid

_SUM_LABELS = tokens.TOTAL_LABELS | {"all", "count", "frequency"}
_SUMMARY_LABELS = _SUM_LABELS | {"mean", "average", "avg", "percent", "%", "% yes"}
_SUMMARY_TEXTS = {
    case(label) for label in _SUMMARY_LABELS for case in (str, str.upper, str.title, str.capitalize)
}
_SAMPLE_SIZE = 60
_MAX_COMPARED_ROWS = 1_000
_MAX_SUMMED_CELLS = 200_000
_MIN_SUMMED_ROWS = 8  # in fewer, a row may be the sum of the others by chance


def drop_summary_rows(grid: Grid, options: ReadOptions) -> Grid:
    """Drop each row whose label, such as Total, and cells agree that it summarizes the others."""
    labels = _find_summary_labels(grid)
    rows = [row for row in labels if _is_summary_row(grid, row, labels)]
    last_row = len(grid.cells) - 1
    if last_row not in labels and (outlier_count := _count_sum_outliers(grid)):
        if grid.cells[-1, 0] == EMPTY and grid.cells[:-1, 0].all():  # the only row without a name
            rows.append(last_row)
        elif last_row >= _MIN_SUMMED_ROWS and outlier_count > 1:
            raise InputError(
                f"The last row, {format_quoted(', '.join(grid.decode_cells(grid.cells[-1, :20])))}, is the "
                f"sum of the others. Name it Total, or pass {format_parameter('literal', True)} if it is a "
                "hypothesis."
            )
    if not 0 < len(rows) <= last_row:
        return grid
    label = f" {format_quoted(labels[rows[0]])}" if rows[0] in labels else ""
    options.notes.append(f"left out the totals row{label}")
    return grid.delete_rows(rows)


def is_total_column(column: Column, grid: Grid) -> bool:
    """Return whether a column with a heading such as Total sums all others, or the yes/no ones."""
    if column.name.lower() not in _SUMMARY_LABELS:
        return False
    amounts = _parse_amounts(grid, grid.cells[:_SAMPLE_SIZE])
    others = np.delete(amounts, column.index, axis=1)
    row_sums = [others.sum(axis=1), others.sum(axis=1, where=others.max(axis=0) <= 1)]
    return any(np.array_equal(amounts[:, column.index], sums) for sums in row_sums)


def _find_summary_labels(grid: Grid) -> dict[int, str]:
    """Return, by row, a first word such as Total anywhere, or such as Mean in the last rows."""
    present = _SUMMARY_TEXTS.intersection(grid.texts)
    if not present:
        return {}
    codes = [code for code, text in enumerate(grid.texts) if text in present]
    labels = {}
    for row in np.flatnonzero(np.isin(grid.cells, codes).any(axis=1))[-_SAMPLE_SIZE:].tolist():
        words = (
            text for text in grid.decode_cells(grid.cells[row]) if text and tokens.parse_number(text) is None
        )
        if (word := next(words)) in present:
            labels[row] = word
    footer_start = len(grid.cells) - len(labels)
    return {
        row: word
        for row, word in labels.items()
        if row >= footer_start or word.lower() in tokens.TOTAL_LABELS
    }


def _is_summary_row(grid: Grid, row: int, labels: dict[int, str]) -> bool:
    """Return whether a labelled row sums the others, or a third of its cells cannot be labels."""
    label = labels[row].lower()
    is_total = label in tokens.TOTAL_LABELS
    cells = grid.cells[:, :_SAMPLE_SIZE]
    data_rows = np.delete(
        cells[:_MAX_COMPARED_ROWS], [row for row in labels if row < _MAX_COMPARED_ROWS], axis=0
    )
    row_texts = grid.decode_cells(grid.cells[row])
    label_column = row_texts.index(labels[row])
    is_leading = not any(row_texts[:label_column])
    if label_column < _SAMPLE_SIZE and _is_category(grid.decode_cells(data_rows[:, label_column])):
        return False
    if not is_leading and len(data_rows) < 2:
        return False
    mismatch_count = 0
    for text, column in zip(grid.decode_cells(cells[row]), data_rows.T, strict=True):
        others = set(grid.decode_cells(column))
        if text in others or tokens.is_boolean([text]):
            continue
        if tokens.parse_number(text) is None:
            mismatch_count += is_total and (not text or text.startswith("="))
        else:
            known = others - tokens.MISSING_MARKERS
            mismatch_count += known <= tokens.CHECK_MARKS or tokens.is_boolean(known)
    if label in _SUM_LABELS and (mismatch_count or (is_total and is_leading)) and _is_sum_row(grid, row):
        return True
    return is_leading and label != "all" and 3 * mismatch_count >= max(1, cells.shape[1] - 1)


def _is_category(texts: list[str]) -> bool:
    """Return whether a column's words repeat as labels do, so that a word such as "total" may be one."""
    words = [text for text in texts if text and not tokens.is_number_or_boolean(text)]
    return len(set(words)) < 0.75 * len(words)


def _count_sum_outliers(grid: Grid) -> int:
    """If the last row sums the others, return how many of its numbers above 1 are new to their column."""
    last = grid.cells[-1, :_SAMPLE_SIZE]
    columns = np.flatnonzero([(tokens.parse_number(text) or 0) > 1 for text in grid.decode_cells(last)])
    count = int(np.count_nonzero((grid.cells[:-1, columns] != last[columns]).all(axis=0)))
    return count if count and _is_sum_row(grid, len(grid.cells) - 1) else 0


def _is_sum_row(grid: Grid, row: int) -> bool:
    """Return whether a row's numbers are the sums of two or more other rows."""
    texts = grid.decode_cells(grid.cells[row, :_SAMPLE_SIZE])
    columns = [column for column, text in enumerate(texts) if tokens.parse_number(text) is not None]
    amounts = _parse_amounts(grid, grid.cells[:, columns[-max(3, _MAX_SUMMED_CELLS // len(grid.cells)) :]])
    return bool(columns) and len(amounts) > 2 and np.allclose(2 * amounts[row], amounts.sum(axis=0))


def _parse_amounts(grid: Grid, cells: np.ndarray) -> np.ndarray:
    """Return what each cell adds to a total: its number, or 1 for a yes."""
    codes, inverse = np.unique(cells, return_inverse=True)
    amounts = [
        tokens.parse_number(text) or float(text in tokens.CHECK_MARKS or bool(tokens.find_true_texts([text])))
        for text in grid.decode_cells(codes)
    ]
    return np.array(amounts)[inverse].reshape(cells.shape)
