"""`load`, which reads a hypothesis class from any source."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from decimal import Decimal
from difflib import get_close_matches
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from teachdim.core.display import format_count
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.implicit_class import ImplicitClass
from teachdim.core.label_matrix import UNKNOWN, YES_NO, SparseLabelMatrix
from teachdim.core.names import normalize_text
from teachdim.core.parameters import format_parameter
from teachdim.core.validation import (
    make_argument_error,
    validate_boolean,
    validate_list,
    validate_number,
    validate_path,
    validate_string,
)
from teachdim.io import catalogue, families, grammars
from teachdim.io.dfa import build_dfa_class
from teachdim.io.files import SourceFile
from teachdim.io.formats import edge_lists, genalex, objects, row_labels
from teachdim.io.formats.registry import Content, read_file
from teachdim.io.options import Radius, ReadOptions, validate_radius
from teachdim.io.products import product
from teachdim.io.tabular.grid import Records
from teachdim.io.tabular.layout import extract_grid
from teachdim.io.tabular.tables import EncodedTable, encode_file_grid, encode_grid


def load(
    source: Any,
    *,
    ignore: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    numeric: str | Iterable[str] = (),
    sets: str | Iterable[str] = (),
    names: str | None = None,
    header: bool | None = None,
    transpose: bool = False,
    unknown: str | Iterable[Any] = (),
    value: str | Iterable[Any] = (),
    literal: bool = False,
    one_hot: bool = False,
    graph: bool | None = None,
    directed: bool | None = None,
    radius: Radius = 1,
    label: str | None = None,
    label_file: str | os.PathLike[str] | None = None,
    label_pattern: str | None = None,
    genotypes: bool = False,
    min_call_rate: float = 0,
    min_sample_call_rate: float = 0,
    min_maf: float = 0,
) -> HypothesisClass:
    """Read a hypothesis class. Its ``provenance`` says how it was read.

    If a table can be read in two ways, `InputError` names the parameter that selects one.

    Parameters
    ----------
    source : path, file, str, DataFrame, array, list, dict, networkx graph or HypothesisClass
        ``"-"`` is standard input. A string may also name a built-in class, such as ``"thresholds:n=8"``.
    ignore, keep : str or list of str
        Columns to leave out, and columns to use as instances even if they look like ids or measurements.
    numeric : str or list of str
        Columns of measurements, which are kept, and which a key asks as thresholds. A cell may be a range.
    sets : str or list of str
        Columns whose cells list alternatives, such as ``white/pink``, ``white, pink`` or ``white or pink``.
    names : str, optional
        The column that names the rows, or ``"none"``. By default it is detected.
    header : bool, optional
        Whether the first row names the columns. By default it is detected.
    transpose : bool
        Whether the source's columns are the hypotheses.
    unknown : str or list
        More markers for an unknown cell. ``"none"`` makes unknown a value like any other.
    value : str or list
        Texts that are values of their own, although they look like markers, ranges or other values.
    literal : bool
        Whether to disable detection: the first row is the header, every other row is a hypothesis, every
        column is an instance, and only ``?`` and an empty cell are unknown. The other parameters still apply.
    one_hot : bool
        Whether to give each value of a column a yes/no column.
    graph : bool, optional
        Whether the source lists edges.
    directed : bool, optional
        Whether a node's row follows only its outgoing edges. By default, only if the source declares so.
    radius : int or "all"
        A node's row is yes on the nodes within this distance of it. "all" gives every ball.
    label : str, optional
        A column of outcomes. Only rows with different outcomes must then be distinguished.
    label_file : path, optional
        A table of row names and outcomes, which adds the column ``label`` to a source such as an alignment.
    label_pattern : str, optional
        A regular expression whose first group in each row name is the outcome, in place of ``label_file``.
    genotypes : bool
        Whether a plain table holds genotypes, in one column per locus or one per allele. Alleles are then
        unordered and failed calls unknown. Each filter below implies it, and VCF or PLINK needs neither.
    min_call_rate, min_sample_call_rate : float
        Leave out the markers, and the samples, that have a smaller share of successful calls.
    min_maf : float
        Leave out the markers whose minor allele frequency is smaller.

    Returns
    -------
    HypothesisClass

    Examples
    --------
    >>> import teachdim as td
    >>> td.load("rectangles:n=3,d=2")
    <HypothesisClass: 37 hypotheses × 9 instances>
    >>> td.load([["name", "fur", "legs"], ["cat", "Y", 4], ["hen", "N", 2]])["hen"]
    {'fur': 'no', 'legs': '2'}
    """
    options = ReadOptions(
        ignore=_validate_texts("ignore", ignore),
        keep=_validate_texts("keep", keep),
        numeric=_validate_texts("numeric", numeric),
        sets=_validate_texts("sets", sets),
        names=None if names is None else _validate_text("names", names),
        header=None if header is None else validate_boolean("header", header),
        transpose=validate_boolean("transpose", transpose),
        unknown=_validate_texts("unknown", unknown, allow_nan=True),
        value=_validate_texts("value", value),
        literal=validate_boolean("literal", literal),
        one_hot=validate_boolean("one_hot", one_hot),
        graph=None if graph is None else validate_boolean("graph", graph),
        directed=None if directed is None else validate_boolean("directed", directed),
        radius=validate_radius(radius),
        label=None if label is None else _validate_text("label", label),
        label_file=None if label_file is None else str(validate_path("label_file", label_file)),
        label_pattern=None if label_pattern is None else validate_string("label_pattern", label_pattern),
        min_call_rate=validate_number("min_call_rate", min_call_rate, 0, 1),
        min_sample_call_rate=validate_number("min_sample_call_rate", min_sample_call_rate, 0, 1),
        min_maf=validate_number("min_maf", min_maf, 0, 1),
        genotypes=validate_boolean("genotypes", genotypes)
        or any([min_call_rate, min_sample_call_rate, min_maf]),
    )
    if isinstance(source, HypothesisClass) and options == ReadOptions():
        return source
    if conflicts := options.declared_values & (options.declared_markers | {""}):
        raise InputError(f"{format_parameter('value')} lists {min(conflicts)!r}, which means unknown.")
    table = _read_table(source, options)
    hypotheses = table.build_class() if isinstance(table, EncodedTable) else table
    title = hypotheses.title or _get_title(source)
    return hypotheses.replace_unchecked(
        title=title, provenance=_format_provenance(title, hypotheses, options)
    )


def _load_mammals() -> HypothesisClass:
    return replace(load(Path(__file__).with_name("mammals.csv")), title="mammals", provenance="")


#: For each name in `catalogue.CATALOGUE`, which must not import NumPy.
BUILDERS: dict[str, Callable[..., HypothesisClass]] = {
    "mammals": _load_mammals,
    "warmuth": families.build_warmuth,
    "powerset": families.build_powerset,
    "singletons": families.build_singletons,
    "thresholds": families.build_thresholds,
    "hyperplanes": families.build_hyperplanes,
    "monomials": families.build_monomials,
    "conjunctions": families.build_conjunctions,
    "halfspaces": families.build_halfspaces,
    "rectangles": families.build_rectangles,
    "lattice": families.build_lattice,
    "random": families.build_random,
    "dfa": build_dfa_class,
    "nfa": grammars.build_nfa_class,
    "cfg": grammars.build_cfg_class,
}


def _validate_text(parameter: str, value: object, *, allow_nan: bool = False) -> str:
    """Return a column name or a cell value as text. A DataFrame may have numbers and dates as either."""
    is_scalar = isinstance(value, str | Real | Decimal | np.bool_ | date)
    if not is_scalar or (not allow_nan and isinstance(value, float | np.floating) and np.isnan(value)):
        raise make_argument_error(parameter, "a string or a number", value)
    return normalize_text(str(value))


def _validate_texts(parameter: str, value: object, *, allow_nan: bool = False) -> tuple[str, ...]:
    """Return one such value, or an iterable of them, as texts. None is skipped."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = validate_list(parameter, value, "a string or a list")
        parameter = f"Each item of {parameter}"
    else:
        items = [value]
    return tuple(_validate_text(parameter, item, allow_nan=allow_nan) for item in items if item is not None)


def _get_title(source: Any) -> str:
    if not isinstance(source, str | os.PathLike):
        return source.title if isinstance(source, HypothesisClass) else type(source).__name__
    return "standard input" if source == "-" else Path(source).name


def _format_provenance(title: str, hypotheses: HypothesisClass, options: ReadOptions) -> str:
    row_count, column_count = hypotheses.shape
    merged = sum(map(len, hypotheses.merged.values()))
    unknown = np.count_nonzero(hypotheses.labels.codes == UNKNOWN) if hypotheses.has_unknown_cells else 0
    facts = [
        f"{format_count(row_count, 'row')} × {format_count(column_count, 'column')}",
        *options.notes,
        f"{format_count(merged, 'equal row')} merged",
        format_count(int(unknown), "unknown cell"),
    ]
    return f"Read {title or 'the class'}: {'; '.join(facts)}."


def _read_table(source: Any, options: ReadOptions) -> HypothesisClass | EncodedTable:
    content = _read_content(source, options)
    if options.label_file or options.label_pattern is not None:
        content = row_labels.attach_labels(content, options)
    if isinstance(content, Records) and not options.literal and genalex.is_genalex(content):
        content = genalex.read_genalex(content, options)
    if options.graph and isinstance(content, Records):
        content = edge_lists.read_edge_list(content, options)
    is_graph = isinstance(content, HypothesisClass) and isinstance(content.labels, SparseLabelMatrix)
    if (options.graph or options.directed or options.radius != 1) and (content is source or not is_graph):
        graph = format_parameter("graph", True)
        parameter = format_parameter("directed" if options.directed else "radius")
        raise InputError(f"{parameter} needs {graph}, and {graph} needs a list of edges.")
    if isinstance(content, HypothesisClass):
        if not _is_changed_by(content, options):
            return content
        content = objects.convert_class(content)
    if isinstance(content, Records):
        content = extract_grid(content, options)
        edge_lists.check_not_edge_list(content, options)
        return encode_file_grid(content, options)
    return encode_grid(content, options)


def _is_changed_by(hypotheses: HypothesisClass, options: ReadOptions) -> bool:
    if options.ignore or options.label or options.transpose or options.names or options.numeric:
        return True
    if options.genotypes or options.sets:
        return True
    is_boolean = not hypotheses.has_unknown_cells and set(hypotheses.values) <= {YES_NO}
    return bool(options.unknown or options.one_hot) and not is_boolean


def _read_content(source: Any, options: ReadOptions) -> Content:
    if isinstance(source, ImplicitClass):
        raise catalogue.TableRequiredError.from_cause(f"{type(source).__name__} is an implicit class.")
    if isinstance(source, type):
        raise make_argument_error("source", "a path, a table or a graph", source)
    if callable(getattr(source, "read", None)):  # a DataFrame may have a column named "read"
        return read_file(SourceFile.from_bytes(_read_stream(source)), options)
    if not isinstance(source, str | os.PathLike):
        return objects.read_object(source, options)
    validate_path("source", source)
    if not isinstance(source, str) or _is_file_name(source):
        return read_file(SourceFile.from_path(source), options)
    if "*" in source:
        return product(*(load(factor.strip()) for factor in source.split("*")))
    return _build_built_in(source, options)


def _read_stream(stream: Any) -> bytes:
    try:
        data = stream.read()
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"source must be a file that is open for reading, not {stream!r}: {error}"
        ) from error
    if not isinstance(data, str | bytes | bytearray):
        raise make_argument_error("source", "a file whose read() returns text or bytes", stream)
    return data.encode(errors="replace") if isinstance(data, str) else bytes(data)


def _is_file_name(text: str) -> bool:
    """A file wins over a built-in class of the same name. A directory does not."""
    with suppress(OSError, RuntimeError):
        path = Path(text).expanduser()
        return text == "-" or (path.exists() and not (path.is_dir() and catalogue.is_built_in(text)))
    return False


def _build_built_in(text: str, options: ReadOptions) -> HypothesisClass:
    if not catalogue.is_built_in(text):
        matches = get_close_matches(text.partition(":")[0].casefold(), catalogue.CATALOGUE, 1)
        hint = f"The built-in classes are {', '.join(catalogue.CATALOGUE)}."
        if matches:
            hint = f"Did you mean {catalogue.format_usage(matches[0])}?"
        raise InputError(f"There is no file or built-in class named {text!r}. {hint}")
    name, parameters = catalogue.parse_specification(text)
    try:
        hypotheses = BUILDERS[name](**parameters)
    except families.ClassTooLargeError as error:
        if name in catalogue.IMPLICIT_NAMES:
            raise catalogue.TableRequiredError.from_cause(str(error)) from None
        raise
    options.notes.extend(filter(None, ["a built-in class", hypotheses.provenance]))
    return hypotheses
