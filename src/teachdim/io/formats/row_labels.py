"""Adding the ``label`` column to a source that has only row names, from those names or from a file."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from teachdim.core.display import format_quoted
from teachdim.core.errors import InputError
from teachdim.core.names import normalize_text
from teachdim.core.parameters import format_parameter
from teachdim.io.files import SourceFile
from teachdim.io.formats.workbooks import read_sheet_or_text
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.grid import Grid, StringPool


def attach_species(grid: Grid, options: ReadOptions) -> Grid:
    """Add the species in the row names as the ``label`` column, unless that has another source."""
    if options.label_file or options.label_pattern or options.transpose or not grid.names:
        return grid
    if options.label is None or options.label in grid.column_names:
        return grid
    return _append_label_column(grid, _detect_species(grid.names, options.label), options)


def attach_labels(content: object, options: ReadOptions) -> Grid:
    """Add the ``label`` column from ``label_file`` or ``label_pattern``."""
    parameter = format_parameter("label_file" if options.label_file else "label_pattern")
    if options.label is None:
        raise InputError(f"{parameter} needs {format_parameter('label')}, which names the outcome.")
    if options.label_file and options.label_pattern:
        raise InputError(f"Pass {parameter} or {format_parameter('label_pattern')}, not both.")
    if not isinstance(content, Grid) or not content.names or options.transpose:
        raise InputError(f"{parameter} needs a source that declares its row names, such as an alignment.")
    if options.label in content.column_names:
        raise InputError(f"{parameter} cannot add {format_quoted(options.label)}, which is a column already.")
    if options.label_file:
        labels = _read_labels(options.label_file, content.names, options.label)
    else:
        labels = _match_labels(options.label_pattern or "", content.names)
    return _append_label_column(content, labels, options)


def _detect_species(names: Sequence[str], label: str) -> list[str]:
    """Return the species in names such as ``v1|Conus magus``, or in ``v1_alpha`` and ``alpha_1``."""
    if all("|" in name for name in names):
        species = [name.split("|")[1].strip() for name in names]
        # NCBI's names, such as gb|MN908947.3|, have an accession number there.
        if not any(re.fullmatch(r"[A-Z_]*[0-9][0-9A-Z.]*", each) for each in species):
            return species
    fields = [re.split("[_ ]", name) for name in names]
    if all(len(each) == 2 for each in fields):
        first_fields, second_fields = map(list, zip(*fields, strict=True))
        for specimens, species in ((first_fields, second_fields), (second_fields, first_fields)):
            has_numbered_specimens = all(re.search("[0-9]", specimen) for specimen in specimens)
            if has_numbered_specimens and all(map(str.isalpha, species)):
                return species
    raise InputError(
        f"There is no column {format_quoted(label)}, and names such as {format_quoted(names[0])} do not have "
        f"the form ID|SPECIES. Pass {format_parameter('label_pattern')}, a regular expression for the "
        f"species in a name, or {format_parameter('label_file')}, a table of names and species."
    )


def _match_labels(pattern: str, names: Sequence[str]) -> list[str]:
    """Return the first group of ``pattern`` in each name, or the entire match if it has no group."""
    parameter = format_parameter("label_pattern")
    try:
        expression = re.compile(pattern)
    except (re.PatternError, OverflowError, RecursionError) as error:
        raise InputError(f"{parameter} is not a regular expression: {error}.") from error
    labels = []
    for name in names:
        match = expression.search(name)
        if not match or not (label := match[min(expression.groups, 1)]):
            raise InputError(f"{parameter} does not match the name {format_quoted(name)}.")
        labels.append(label)
    return labels


def _read_labels(path: str, names: Sequence[str], heading: str) -> list[str]:
    """Look up each name, or its identifier, in a table's first column.

    The label is in the column under ``heading``, or else in the second column.
    """
    source = SourceFile.from_path(path)
    try:
        records = read_sheet_or_text(source)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    rows = [records.get_row(index) for index in range(len(records))]
    folded_rows = ([cell.casefold() for cell in row] for row in rows)
    header = next((row for row in folded_rows if heading.casefold() in row), [])
    label_column = header.index(heading.casefold()) if header else 1
    name_column = 0 if label_column else 1
    labels_by_name: dict[str, set[str]] = {}
    for row in rows:
        if len(row) <= max(label_column, name_column):
            continue
        # Spaces may separate the two columns and the words of a species alike.
        is_split = records.is_space_delimited and len(row) > max(len(header), 2)
        if is_split and (label_column != 1 or len(header) > 2):
            raise InputError(f"{path} has rows longer than its header. Separate the cells by commas or tabs.")
        label = " ".join(row[1:]) if is_split else row[label_column]
        labels_by_name.setdefault(row[name_column].removeprefix(">"), set()).add(label)

    labels: list[str] = []
    for name in names:
        identifiers = (name, name.partition(" ")[0], name.partition("|")[0].strip())
        candidates = next((labels_by_name[key] for key in identifiers if key in labels_by_name), set())
        if len(candidates) != 1:
            problem = "different labels" if candidates else "no row"
            raise InputError(f"{path} has {problem} for {format_quoted(name)}.")
        labels.extend(candidates)
    return labels


def _append_label_column(grid: Grid, labels: list[str], options: ReadOptions) -> Grid:
    pool = StringPool()
    pool.update((text, code) for code, text in enumerate(grid.texts))
    pool.texts = list(grid.texts)
    texts = ("?" if options.is_missing(label) else label for label in map(normalize_text, labels))
    codes = pool.encode_texts(texts)
    cells = np.column_stack([grid.cells, codes.astype(pool.code_type)])
    return replace(grid, cells=cells, texts=pool.texts, headings=[*grid.column_names, options.label or ""])
