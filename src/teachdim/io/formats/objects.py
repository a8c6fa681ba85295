"""Python objects as sources: arrays, DataFrames, lists, mappings and classes."""

from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import check_size
from teachdim.core.names import format_index_value, format_value
from teachdim.core.validation import make_argument_error
from teachdim.io.files import SourceFile, check_allocation
from teachdim.io.formats import delimited, edge_lists, graphs
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.grid import Grid, Records, Schema, StringPool
from teachdim.io.tabular.set_values import Quantity, format_cell

_BATCH_ROWS = 1000
_SOURCE_KINDS = "a path, a built-in name, a DataFrame, an array, a list of rows or a networkx graph"


def read_object(source: Any, options: ReadOptions) -> HypothesisClass | Grid | Records:
    if isinstance(source, HypothesisClass):
        return source
    if hasattr(type(source), "is_directed"):
        return graphs.convert_networkx(source, options)
    if hasattr(source, "iloc") and source.ndim == 2:
        return _convert_edge_frame(source, options) if options.graph else _convert_frame(source)
    if isinstance(source, Mapping):
        return _convert_mappings(list(source.values()), list(map(str, source)))
    if hasattr(source, "toarray"):
        check_size(*source.shape)
        source = source.toarray()
    if isinstance(source, np.ndarray):
        if source.ndim != 2 and not (source.ndim == 1 and source.dtype.kind in "UO"):
            raise InputError(
                f"An array must have rows and columns, and this one has the shape {source.shape}."
            )
        if source.dtype.kind in "biuf" and not options.graph and not options.header:
            return _convert_numbers(source)
    return _read_iterable(source, options)


def is_npy(source: SourceFile) -> bool:
    return source.head.startswith(b"\x93NUMPY")


def read_npy(source: SourceFile, options: ReadOptions) -> HypothesisClass | Grid | Records:
    data = source.read_bytes()
    check_allocation(len(data))
    try:
        array = np.load(BytesIO(data), allow_pickle=False)
    except Exception as error:  # a damaged header fails in NumPy's parser in many ways
        raise InputError(f"This is not an array that can be read: {error}.") from error
    return read_object(array, options)


def convert_rows(rows: Iterable[Iterable[Any]]) -> Records:
    """Convert rows of any values. A missing value becomes an empty cell."""
    return Records.from_rows(
        [cell if type(cell) is str else format_cell(cell, {}) for cell in row] for row in rows
    )


def convert_class(hypotheses: HypothesisClass) -> Grid:
    """Convert a class back to a grid, with a row for each of its merged rows."""
    if hypotheses.labels.value_sets:
        raise InputError("A class with sets of values or ranges takes no reading options: load its source.")
    groups = [(name, *hypotheses.merged.get(name, ())) for name in hypotheses.names]
    names = list(chain.from_iterable(groups))
    codes = np.repeat(hypotheses.labels.codes, list(map(len, groups)), axis=0)
    pool = StringPool()
    cells = np.empty(codes.shape, np.int32)
    for column, values in enumerate(hypotheses.values):
        cells[:, column] = pool.encode_texts([*values, "?"])[codes[:, column]]
    return Grid(
        cells=cells,
        texts=pool.texts,
        headings=hypotheses.instances,
        names=names,
        schema=Schema.LITERAL,
        row_keys=_invert_aliases(hypotheses.row_aliases, names),
        column_keys=_invert_aliases(hypotheses.column_aliases, hypotheses.instances),
    )


def _invert_aliases(aliases: Mapping[int, str], names: Sequence[str]) -> list[int | None]:
    key_by_name = {name: key for key, name in aliases.items()}
    return list(map(key_by_name.get, names)) if aliases else []


def _read_iterable(source: Any, options: ReadOptions) -> Grid | Records:
    rows = list(source) if isinstance(source, Iterable) else [source]
    if rows and all(isinstance(row, str) for row in rows):
        return delimited.parse_plain_text("\n".join(row.rstrip("\r\n") for row in rows), options)
    if not all(isinstance(row, Iterable) for row in rows):
        raise make_argument_error("source", _SOURCE_KINDS, source)
    if rows and not options.graph and all(isinstance(row, Mapping | Set) for row in rows):
        return _convert_mappings(rows, None)
    has_matrix = any(getattr(row, "ndim", 1) > 1 for row in rows)
    rows = [] if has_matrix else [list(row) for row in rows]
    cell_types = set(map(type, chain.from_iterable(rows)))
    if has_matrix or (
        not options.graph and any(issubclass(each, list | tuple | np.ndarray) for each in cell_types)
    ):
        raise InputError(
            "source has a table where a row of labels belongs. For a pair (X, y), pass X alone, "
            "or one DataFrame with y as its label column."
        )
    is_numeric = all(issubclass(cell_type, Real | np.bool_ | None) for cell_type in cell_types)
    if is_numeric and len(set(map(len, rows))) == 1 and not options.graph and not options.header:
        with suppress(OverflowError):  # an integer that no float holds exactly is read as text
            if not (np.abs(array := np.array(rows, float)) >= 2**53).any():
                return _convert_numbers(array)
    return convert_rows(rows)


def _convert_numbers(array: np.ndarray) -> Grid:
    """Convert a matrix of numbers or booleans, in which NaN and masked cells are unknown."""
    check_size(*array.shape)
    unmasked = np.asarray(array)
    pool = StringPool()
    values = np.unique(unmasked)
    codes = pool.encode_texts(map(format_value, values.tolist()))
    cells = np.empty(unmasked.shape, np.int32)
    for start in range(0, len(unmasked), _BATCH_ROWS):
        batch = slice(start, start + _BATCH_ROWS)
        cells[batch] = codes[np.searchsorted(values, unmasked[batch])]
    is_integer = all(text.lstrip("-").isdecimal() for text in pool.texts[1:])
    cells[np.ma.getmaskarray(array)] = pool["?"]
    return Grid(cells=cells, texts=pool.texts, schema=Schema.LITERAL if is_integer else Schema.TYPED)


def _convert_frame(frame: Any) -> Grid:
    """Convert a DataFrame. Its index names the rows, unless it only numbers them."""
    check_size(*frame.shape)
    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        grid = _convert_numbers(frame.to_numpy())
    else:
        grid = _factorize_frame(frame)
    headings, column_keys = _convert_axis(frame.columns)
    names, row_keys = _convert_axis(frame.index)
    return replace(
        grid, headings=headings, names=names, schema=Schema.TYPED, row_keys=row_keys, column_keys=column_keys
    )


def _convert_edge_frame(frame: Any, options: ReadOptions) -> HypothesisClass:
    """Convert a row per edge. Its nodes are under headings such as source and target, or come first."""
    if columns := edge_lists.find_endpoint_columns(list(map(str, frame.columns))):
        frame = frame.iloc[:, columns]
    values = frame.astype(object).where(frame.notna(), None)
    return edge_lists.convert_edges(convert_rows(values.itertuples(index=False)), options)


def _factorize_frame(frame: Any) -> Grid:
    pool = StringPool()
    cells = np.empty(frame.shape[::-1], np.int32)
    cell_sets: dict[str, frozenset[str] | Quantity] = {}
    for index, (heading, column) in enumerate(frame.items()):
        has_sets = column.dtype == object and set in set(map(type, column))
        try:
            value_indices, values = (column.map(_freeze_set) if has_sets else column).factorize()
        except TypeError as error:
            raise InputError(
                f"The column {heading!r} holds values that cannot be labels: {error}."
            ) from error
        texts = [format_cell(value, cell_sets) for value in values]
        cells[index] = pool.encode_texts([*texts, ""])[value_indices]
    return Grid(cells=cells.T, texts=pool.texts, cell_sets=cell_sets)


def _freeze_set(value: Any) -> Any:
    return frozenset(value) if isinstance(value, set) else value


def _convert_axis(index: Any) -> tuple[list[str] | None, list[int | None]]:
    """Return an axis as names, or as integer keys if it only numbers its items. Repeated keys are None."""
    if index.dtype.kind in "iu" and index.name is None and (index.empty or index.max() < 10 * len(index)):
        is_unique = ~(index.duplicated(keep=False) | index.isna())
        return None, np.where(is_unique, np.array(index.tolist(), object), np.array(None)).tolist()
    return list(map(format_index_value, index)), []


def _convert_mappings(rows: list[Any], names: list[str] | None) -> Grid:
    """Convert rows that each map columns to labels, or that are each the set of their yes columns."""
    if all(isinstance(row, Set) for row in rows):
        keys = sorted(set().union(*rows), key=lambda key: (len(str(key)), str(key)))
        check_size(len(rows), len(keys))
        column_by_key = {key: column for column, key in enumerate(keys)}
        texts = ["", "0", "1"]
        cells = np.full((len(rows), len(keys)), texts.index("0"), np.int32)
        for row_cells, row in zip(cells, rows, strict=True):
            row_cells[[column_by_key[key] for key in row]] = texts.index("1")
        return Grid(
            cells=cells, texts=texts, headings=list(map(str, keys)), names=names, schema=Schema.LITERAL
        )
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError("A dict must map each row's name to a dict or a set. For columns, pass a DataFrame.")
    keys = list(dict.fromkeys(key for row in rows for key in row))
    cell_sets: dict[str, frozenset[str] | Quantity] = {}
    text_rows = [[format_cell(row.get(key), cell_sets) for key in keys] for row in rows]
    return replace(Grid.from_rows(text_rows, list(map(str, keys)), names, Schema.TYPED), cell_sets=cell_sets)
