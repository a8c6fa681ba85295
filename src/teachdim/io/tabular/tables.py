"""From a grid of texts to a table of label codes with row names, instances and outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from teachdim.core.display import format_count, format_quoted, format_truncated
from teachdim.core.errors import InputError, UnknownNameError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.names import make_distinct_names
from teachdim.core.parameters import format_parameter
from teachdim.core.value_sets import ValueSets
from teachdim.io.files import OBJECT_BYTES, check_allocation
from teachdim.io.options import NONE, ReadOptions
from teachdim.io.tabular import roles, tokens
from teachdim.io.tabular.genotype_tables import convert_genotype_table
from teachdim.io.tabular.genotypes import clear_table_options, filter_genotypes
from teachdim.io.tabular.grid import Column, Grid, Schema, iter_columns
from teachdim.io.tabular.header import split_header
from teachdim.io.tabular.set_values import find_value_sets
from teachdim.io.tabular.summaries import drop_summary_rows
from teachdim.io.tabular.values import EncodedColumns, check_values, encode_columns


@dataclass(frozen=True)
class EncodedTable:
    """A class before its equal rows are merged. The far larger grid can be freed before that step."""

    codes: np.ndarray
    names: Sequence[str] | None
    instances: list[str]
    values: list[tuple[str, ...]]
    row_aliases: dict[int, str]
    column_aliases: dict[int, str]
    outcomes: tuple[str, ...] | None = None
    value_sets: dict[int, ValueSets] = field(default_factory=dict)

    def build_class(self) -> HypothesisClass:
        # `from_codes` copies the codes, and creates a `bytes` key for each row that may be a duplicate.
        check_allocation(4 * self.codes.size + 2 * OBJECT_BYTES * len(self.codes))
        hypotheses = HypothesisClass.from_codes(
            self.codes,
            self.names,
            self.instances,
            self.values,
            value_sets=self.value_sets,
            outcomes=self.outcomes,
        )
        return hypotheses.replace_unchecked(row_aliases=self.row_aliases, column_aliases=self.column_aliases)


def encode_file_grid(grid: Grid, options: ReadOptions) -> EncodedTable:
    """Encode the cells of a file, whose first row may be a header."""
    if not options.transpose:
        return encode_grid(split_header(grid, options), options)
    try:
        table = encode_grid(*_transpose_file_grid(grid, options))
    except roles.AmbiguousNamesError:  # the options refer to the file, in which the names are its header
        raise InputError(
            "The first row may name the hypotheses or be an instance. "
            f"Pass {format_parameter('header', True)} or {format_parameter('header', False)}."
        ) from None
    first_names = () if options.literal else (table.names or [])[:20]
    metadata = [name for name in first_names if tokens.classify_heading(name) == "marker_metadata"]
    if metadata:
        raise InputError(
            f"{format_truncated(metadata)} would become hypotheses, but seem to describe the markers. Leave "
            f"them out with {format_parameter('ignore', [*options.ignore, *metadata])}, or keep them with "
            f"{format_parameter('literal', True)}."
        )
    return table


def encode_grid(grid: Grid, options: ReadOptions) -> EncodedTable:
    if options.transpose:
        grid = grid.transpose()
        options.notes.append("transposed")
    if not len(grid.cells):
        raise InputError("The table has no rows.")
    if options.literal:
        grid = replace(grid, schema=Schema.LITERAL)
    if grid.schema is Schema.UNTYPED:
        grid = drop_summary_rows(grid, options)
    if options.genotypes and not grid.call_type:
        options = _resolve_column_options(grid, options)
        grid = convert_genotype_table(grid, options)
        options = clear_table_options(options)
    if grid.call_type:
        grid, options = filter_genotypes(grid, options)
    options = _resolve_column_options(grid, options)
    if grid.schema is not Schema.UNTYPED:
        options = replace(options, default_markers=tokens.EXPLICIT_MISSING_MARKERS)

    columns = list(iter_columns(grid, options))
    names, instances = _assign_roles(columns, grid, options)
    encoded = encode_columns(instances, grid, options)
    if grid.row_keys or options.label:
        names = make_distinct_names(names, "h", len(grid.cells))
    table = EncodedTable(
        codes=encoded.codes,
        names=names,
        instances=encoded.instances,
        values=encoded.values,
        value_sets=_find_column_sets(instances, encoded, grid, options),
        row_aliases=_map_aliases(grid.row_keys, names or ()),
        column_aliases=_map_aliases(grid.column_keys, grid.column_names),
    )
    if options.label:
        table = _attach_outcomes(table, columns[grid.column_names.index(options.label)], grid, options)
    return replace(table, column_aliases=_filter_aliases(table.column_aliases, table.instances))


def _find_column_sets(
    columns: list[Column], encoded: EncodedColumns, grid: Grid, options: ReadOptions
) -> dict[int, ValueSets]:
    names = [column.name for column in columns]
    values = [tuple(column.domain.known) for column in columns] if options.one_hot else encoded.values
    parse_texts = grid.schema is Schema.UNTYPED
    value_sets = find_value_sets(names, values, options, cell_sets=grid.cell_sets, parse_texts=parse_texts)
    if value_sets:
        set_valued_names = format_truncated([names[column] for column in value_sets])
        if options.one_hot:
            raise InputError(
                f"{format_parameter('one_hot', True)} cannot convert the sets of values or ranges in "
                f"{set_valued_names}."
            )
        options.notes.append(f"sets, ranges or measurements in {set_valued_names}")
    return value_sets


def _map_aliases(keys: Sequence[int | None], names: Sequence[str]) -> dict[int, str]:
    return {key: name for key, name in zip(keys, names, strict=False) if key is not None}


def _filter_aliases(aliases: dict[int, str], names: Sequence[str]) -> dict[int, str]:
    remaining = set(names) if aliases else set()
    return {key: name for key, name in aliases.items() if name in remaining}


def _transpose_file_grid(grid: Grid, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Return the transposed grid and the options for it. ``options`` refer to the file as it is written."""
    options.notes.append("transposed")
    first_row = grid.decode_cells(grid.cells[0])
    order = list(range(len(first_row)))
    if options.names not in (None, NONE):
        candidates = first_row if options.names in first_row else grid.column_names
        if options.names not in candidates:
            raise UnknownNameError("column", options.names, first_row)
        order.insert(0, order.pop(candidates.index(options.names)))
    if ignored := [name for name in options.ignore if name in first_row and name != options.names]:
        options.notes.append(f"ignored {format_truncated(ignored)}")
        order = [index for index in order if first_row[index] not in ignored]
    if not order:
        raise InputError(f"{format_parameter('ignore')} leaves no columns.")
    is_reordered = bool(ignored) or order[0] != 0
    header = None if options.names is None else options.names != NONE
    grid = replace(grid, cells=grid.cells.T[order] if is_reordered else grid.cells.T)
    grid = split_header(grid, replace(options, header=header))
    has_header = True if options.literal and options.header is None else options.header
    names = {None: None, False: NONE, True: grid.column_names[0]}[has_header]
    ignore = tuple(name for name in options.ignore if name not in ignored)
    return grid, replace(options, transpose=False, names=names, ignore=ignore)


def _resolve_column_options(grid: Grid, options: ReadOptions) -> ReadOptions:
    """Check the columns that the options name, and replace a DataFrame's integer labels by names."""
    name_by_key = {str(key): name for key, name in _map_aliases(grid.column_keys, grid.column_names).items()}
    known = set(grid.column_names)

    def resolve_name(name: str) -> str:
        if name not in known and name not in name_by_key:
            raise UnknownNameError("column", name, grid.column_names)
        return name if name in known else name_by_key[name]

    options = replace(
        options,
        ignore=tuple(map(resolve_name, options.ignore)),
        keep=tuple(map(resolve_name, options.keep + options.numeric + options.sets)),
        sets=tuple(map(resolve_name, options.sets)),
        numeric=tuple(map(resolve_name, options.numeric)),
        label=None if options.label is None else resolve_name(options.label),
        names=options.names
        if options.names is None or options.names == NONE
        else resolve_name(options.names),
    )
    for name in options.keep:
        if name in (*options.ignore, options.label):
            raise InputError(
                f"The column {format_quoted(name)} cannot be both kept as an instance and left out."
            )
    return options


def _assign_roles(
    columns: list[Column], grid: Grid, options: ReadOptions
) -> tuple[Sequence[str] | None, list[Column]]:
    """Return the row names and the columns that become instances."""

    def find_names(columns: list[Column]) -> Column | None:
        candidates = [
            column
            for column in columns
            if column.heading not in grid.nominal_headings
            or column.heading_kind in ("id", *tokens.NAME_KINDS)
        ]
        return roles.find_name_column(candidates, options)

    filled_columns = [
        column
        for column in columns
        if column.heading != ""
        or column.domain.texts != [""]
        or column.name in (*options.keep, options.names)
    ]
    name_column, instances = roles.assign_roles(filled_columns, grid, options, find_names)
    names = grid.names if options.names is None else None
    if name_column:
        names = grid.decode_cells(name_column.cells)
        options.notes.append(f"rows named by the column {format_quoted(name_column.name)}")
    elif names is None:
        options.notes.append("rows named h1, h2, …")
    elif not grid.call_type:
        options.notes.append("rows named as in the source")
    instances = roles.drop_metadata_columns(instances, grid, options)
    if grid.schema is Schema.LITERAL:
        return names, instances
    if not instances:
        raise InputError(
            "The table has no columns to teach with. Separate cells by commas, semicolons, tabs or spaces, "
            f"and pass {format_parameter('names', NONE)} if no column names the rows."
        )
    roles.check_instance_columns(
        [column for column in instances if column.name not in options.keep], columns, options
    )
    if grid.schema is Schema.UNTYPED:
        check_values(instances, options)
    return names, instances


def _attach_outcomes(table: EncodedTable, column: Column, grid: Grid, options: ReadOptions) -> EncodedTable:
    """Return the rows whose cell in ``column`` is known, with those cells as their outcomes."""
    encoded = encode_columns([column], grid, replace(options, one_hot=False, notes=[]))
    rows = np.flatnonzero(encoded.codes[:, 0] >= 0)
    if not len(rows):
        raise InputError(f"No row has a known value in the column {format_quoted(column.name)}.")
    outcomes = tuple(encoded.values[0][code] for code in encoded.codes[rows, 0].tolist())
    options.notes.append(f"{format_count(len(set(outcomes)), 'outcome')} in {format_quoted(column.name)}")
    if dropped_count := len(table.codes) - len(rows):
        options.notes.append(f"left out {format_count(dropped_count, 'row')} whose outcome is unknown")
    names = np.array(table.names, object)[rows].tolist()
    row_aliases = _filter_aliases(table.row_aliases, names)
    return replace(table, codes=table.codes[rows], names=names, outcomes=outcomes, row_aliases=row_aliases)
