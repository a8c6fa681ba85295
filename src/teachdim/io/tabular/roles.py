"""Classifying columns as names, ids, remarks or totals.

A heading is evidence for dropping data. A pattern in the cells alone, such as a column that
counts the rows, is only a reason to raise `InputError`.
"""

from collections.abc import Callable
from typing import Self

from teachdim.core.display import format_quoted, format_truncated
from teachdim.core.errors import InputError
from teachdim.core.parameters import format_parameter
from teachdim.io.options import NONE, ReadOptions
from teachdim.io.tabular import tokens
from teachdim.io.tabular.grid import Column, Grid, Schema
from teachdim.io.tabular.set_values import has_overlapping_alternatives
from teachdim.io.tabular.summaries import is_total_column

# From these row counts on, a column without repeats is unlikely to be a trait.
_MIN_ROWS_FOR_SERIAL = 5
_MIN_ROWS_FOR_TEXT = 8
_MIN_ROWS_FOR_NUMBERS = 12


class AmbiguousNamesError(InputError):
    @classmethod
    def from_column(cls, column: Column) -> Self:
        return cls(
            f"The column {format_quoted(column.name)} ({format_truncated(column.domain.known)}) may name the "
            f"rows or be an instance. Pass {format_parameter('names', column.name)} or "
            f"{format_parameter('names', NONE)}."
        )


def assign_roles(
    columns: list[Column],
    grid: Grid,
    options: ReadOptions,
    find_names: Callable[[list[Column]], Column | None],
) -> tuple[Column | None, list[Column]]:
    """Return the column of row names, and the columns that are neither left out nor the outcome."""
    if options.ignore:
        options.notes.append(f"ignored {format_truncated(list(options.ignore))}")
    excluded = {*options.ignore, options.label}
    remaining = [column for column in columns if column.name not in excluded]
    if options.names is None and grid.names is None and grid.schema is not Schema.LITERAL:
        name_column = find_names(remaining)
    else:
        name_column = next((column for column in columns if column.name == options.names), None)
    remaining = [column for column in remaining if column is not name_column or column.name in options.keep]
    return name_column, remaining


def drop_metadata_columns(columns: list[Column], grid: Grid, options: ReadOptions) -> list[Column]:
    """Drop ids, further names, remarks and totals. With ``names="none"``, columns of text stay."""
    if grid.schema is not Schema.UNTYPED:
        return columns
    dropped = {
        column.name: None
        for column in columns
        if column.name not in options.keep
        and not (options.names == NONE and column.domain.is_text)
        and _is_metadata_column(column, grid)
    }
    if dropped:
        options.notes.append(
            f"left out {format_truncated(list(dropped))} as ids, names, remarks or totals "
            f"(see {format_parameter('keep')})"
        )
    return [column for column in columns if column.name not in dropped]


def find_name_column(columns: list[Column], options: ReadOptions) -> Column | None:
    """Return the column that names the rows: by its heading, else by its position, else a column of ids."""
    candidates = [column for column in columns if column.name not in options.keep]
    id_column = next(filter(_has_id_heading, candidates), None)
    others = [column for column in columns if not _has_id_heading(column)]
    texts = [column for column in others if column.domain.is_text and column.heading_kind != "remark"]
    if headed := [column for column in candidates if _is_headed_as_names(column, columns)]:
        return max(headed, key=_rank_name_column)
    for column in texts:
        if column.name in options.keep or not _is_name_like(column, columns):
            continue
        is_long = len(column.cells) >= _MIN_ROWS_FOR_TEXT
        if column.distinct_ratio >= 0.9 and (
            (is_long and len(texts) == 1)
            or (column is others[0] and (is_long or column.heading_kind == "category"))
            or (column is columns[0] and not _is_trait_like(column, columns))
        ):
            return column
        is_plausible = len(texts) == 1 or (column.is_mostly_distinct and not id_column)
        if is_plausible and len(column.cells) > 1 and len(columns) > 1:
            raise AmbiguousNamesError.from_column(column)
    return id_column


def _is_metadata_column(column: Column, grid: Grid) -> bool:
    """Return whether the heading and the cells agree that a column holds ids, names, remarks or totals."""
    if (column.domain.is_text or not column.domain.known) and column.heading_kind == "remark":
        return True
    if is_total_column(column, grid):
        return True
    return column.is_mostly_distinct and (_has_name_heading(column) or _has_id_heading(column))


def check_instance_columns(instances: list[Column], columns: list[Column], options: ReadOptions) -> None:
    """Raise `InputError` for columns in which one cell would identify nearly any row."""
    instances = [
        column
        for column in instances
        if column.distinct_ratio > 0.5 or len(column.domain.known) > _MIN_ROWS_FOR_NUMBERS
    ]
    predicates = {
        "measurements": _is_measurement,
        "ids": lambda column: _is_id_like(column, columns, options),
        "free text": lambda column: _is_free_text(column, columns),
    }
    for content, predicate in predicates.items():
        if matches := [column for column in instances if predicate(column) and not column.domain.has_ranges]:
            raise _make_column_error(matches, content)


def _make_column_error(columns: list[Column], content: str) -> InputError:
    first = columns[0]
    names = [column.name for column in columns[:20]] + (["…"] if columns[20:] else [])
    is_measurement = content == "measurements" and first.domain.is_numeric
    hint = (
        f" With {format_parameter('numeric', names)}, a key asks it as thresholds." if is_measurement else ""
    )
    return InputError(
        f"The column {format_quoted(first.name)} seems to hold {content} "
        f"({format_truncated(first.domain.known)}), so one cell would identify a row. Leave it out with "
        f"{format_parameter('ignore', names)}, name the rows by it with {format_parameter('names')}, or use "
        f"its values as they are with {format_parameter('keep')}.{hint}"
    )


def _has_name_heading(column: Column) -> bool:
    """A yes/no column such as ``has_name``, or a category such as ``family name``, does not count."""
    if column.name.casefold() in ("name", "names"):
        return True
    return column.distinct_ratio > 0.5 and not column.domain.is_boolean and column.heading_kind == "name"


def _is_headed_as_names(column: Column, columns: list[Column]) -> bool:
    """A later column, such as the species of each specimen, must differ as often as the first."""
    is_entity = column.distinct_ratio > 0.5 and column.heading_kind == "entity" and column.domain.is_text
    if not (is_entity or _has_name_heading(column)):
        return False
    first = columns[0]
    if column is first or column.name.casefold() in ("name", "names"):
        return True
    has_distinct_first = first.domain.is_text and not _has_id_heading(first) and _is_name_like(first, columns)
    return column.distinct_ratio >= (first.distinct_ratio if has_distinct_first else 0.75)


def _has_id_heading(column: Column) -> bool:
    """Past the first column, a heading such as number or key is as often a trait, so the cells must agree."""
    if not column.is_mostly_distinct:
        return False
    if column.index == 0:
        is_numbered = column.heading_kind in ("entity", "category") and column.domain.is_integer
        return column.heading_kind == "id" or is_numbered
    if column.heading_kind != "id" or column.domain.is_boolean:
        return False
    is_counter = column.domain.is_integer and _is_row_counter(column)
    return "id" in column.name.casefold() or is_counter or _is_serial(column)


def _rank_name_column(column: Column) -> tuple[bool, ...]:
    return column.heading_kind == "name", not _is_serial(column), column.is_mostly_distinct


def _is_name_like(column: Column, columns: list[Column]) -> bool:
    if column.distinct_ratio < 0.75:
        return False
    if column.heading_kind == "trait" or all(map(tokens.is_allele_pair, column.domain.known)):
        return False
    if set(column.domain.known) <= set("ACGT") or (column.index > 0 and column.domain.has_ranges):
        return False
    return tokens.is_series(column.get_first_texts(26)) or not _has_shared_values(column, columns)


def _is_trait_like(column: Column, columns: list[Column]) -> bool:
    """Return whether a first column of distinct words may be a trait, and not the names."""
    words = column.domain.known
    if len(words) < 2 or _is_serial(column) or tokens.is_series(column.get_first_texts(26)):
        return False
    if 2 * sum(map(tokens.is_trait_value, words)) >= len(words):
        return True
    if column.domain.has_ranges or has_overlapping_alternatives(words):  # names do not overlap
        return True
    # If every column holds distinct words, only its position sets this one apart.
    return len(columns) > 1 and all(
        other.domain.is_text
        and other.distinct_ratio == 1
        and _is_name_like(other, columns)
        and not any(map(tokens.is_trait_value, other.domain.known))
        for other in columns[1:]
    )


def _has_shared_values(column: Column, columns: list[Column]) -> bool:
    """Names do not occur in other columns, as the letters of an alignment do."""
    other_domains = {other.domain for other in columns[:100] if other is not column}
    shared = set().union(*(domain.known for domain in other_domains)).intersection(column.domain.known)
    return 2 * len(shared) >= len(column.domain.known)


def _is_serial(column: Column) -> bool:
    """Return whether the texts have letters and differ only in their digits, as S001 and S002 do."""
    patterns = set(map(tokens.mask_digits, column.domain.known[:100]))
    return len(patterns) == 1 and any(map(str.isalpha, patterns.pop()))


def _is_id_like(column: Column, columns: list[Column], options: ReadOptions) -> bool:
    row_count = len(column.cells)
    if not column.is_mostly_distinct:
        return False
    if _has_id_heading(column) or _has_name_heading(column):  # only a typed source still has these
        return options.names is None or not column.domain.is_text
    if column.domain.is_text:
        is_serial = row_count >= _MIN_ROWS_FOR_SERIAL and _is_serial(column)
        return is_serial and options.names is None and not _has_shared_values(column, columns)
    if not column.domain.is_integer:
        return False
    if row_count >= _MIN_ROWS_FOR_SERIAL:
        return _is_row_counter(column)
    is_only_numeric = not any(other.domain.is_numeric for other in columns[1:])
    return column.index == 0 and row_count > 2 and is_only_numeric and _is_row_counter(column)


def _is_row_counter(column: Column) -> bool:
    """Return whether the numbers are consecutive: in row order, or in any order in a long table."""
    numbers = column.domain.numbers
    if len(set(numbers)) == len(column.cells) >= _MIN_ROWS_FOR_TEXT:
        return numbers[-1] - numbers[0] == len(numbers) - 1
    first, *rest = (tokens.parse_number(text) or 0 for text in column.get_first_texts(1000))
    return not 1 < first < 100 and all(number == first + offset for offset, number in enumerate(rest, 1))


def _is_measurement(column: Column) -> bool:
    domain = column.domain
    value_count = len(domain.known)
    if value_count < 3 or not (domain.is_numeric or all(map(tokens.is_date_or_time, domain.known))):
        return False
    if not domain.is_integer:
        is_dosage = domain.is_numeric and {0, 0.5, 1, 1.5, 2}.issuperset(map(abs, domain.numbers))
        return not is_dosage and (value_count > _MIN_ROWS_FOR_NUMBERS or column.distinct_ratio > 0.5)
    numbers = domain.numbers
    if column.distinct_ratio > 0.5 and column.heading_kind == "measurement":
        return True
    if column.is_mostly_distinct:
        return len(column.cells) >= _MIN_ROWS_FOR_NUMBERS or numbers[len(numbers) // 2] > 10
    is_category_code = numbers[0] <= 1 and numbers[-1] <= 2 * value_count
    return value_count > _MIN_ROWS_FOR_NUMBERS and not is_category_code


def _is_free_text(column: Column, columns: list[Column]) -> bool:
    is_distinct = len(column.cells) >= _MIN_ROWS_FOR_TEXT and column.distinct_ratio >= 0.9
    if not is_distinct or not column.domain.is_text or all(map(tokens.is_allele_pair, column.domain.known)):
        return False
    return not _has_shared_values(column, columns)
