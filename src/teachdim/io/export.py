"""Saving a result in the format that the file suffix selects."""

import csv
import io
import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from teachdim.core.display import Displayable, escape_control_characters
from teachdim.core.errors import InputError
from teachdim.core.results import Result
from teachdim.core.validation import make_argument_error, validate_number, validate_path
from teachdim.io.key_export import KEY_WRITERS_BY_SUFFIX
from teachdim.io.overwrite import check_output
from teachdim.io.serialization import to_json
from teachdim.runtime.checkpoint import write_atomically

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"}
    | {
        "≈": r"$\approx$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "×": r"$\times$",
        "→": r"$\to$",
        "ε": r"$\varepsilon$",
    }
)
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
#: The suffixes of well-known formats. No program would open a file of another format under one of them.
_FORMAT_SUFFIX = re.compile(
    r"\.(xls[xmb]?|od[stp]|numbers|docx?|rtf|pptx?|pdf|e?ps|svg|png|jpe?g|gif|tiff?|webp|x?html?|md|rst|xml|"
    r"toml|tsv|tab|parquet|feather|arrow|h5|hdf5|np[yz]|pkl|pickle|rds|rdata|mat|sav|dta|sqlite3?|db|ipynb|"
    r"zip|gz|bz2|xz|zst|7z|tar|vcf|bed|ped|fasta|nex|nexus|nwk|arff|cxt|graphml)"
)
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|"
    "(nov|dec)(ember)?"
)
#: What a spreadsheet converts to a date or a time, such as the genotype 1/2, the range 4-5 or the gene SEPT2.
_DATE_LIKE = re.compile(
    rf"\d\d?( ?[-/:] ?\d{{1,4}}){{1,2}}|\d{{4}}([-/]\d\d?){{1,2}}"
    rf"|({_MONTH})[-/ ]?\d{{1,4}}|\d\d?[-/ ]?({_MONTH})([-/ ]\d{{2,4}})?",
    re.I,
)


def save(result: Result, path: str | PathLike[str], *, seconds: float | None = None) -> None:
    """Write a result as CSV (``.csv``), LaTeX (``.tex``), DOT (``.dot``, ``.gv``) or otherwise JSON.

    A key can also be written as text (``.txt``), Markdown (``.md``) or a page to click through (``.html``).
    Only JSON holds everything, and `teachdim.verify` reads no other.
    The suffix of any other well-known format, such as ``.xlsx`` or ``.pdf``, is refused.

    Parameters
    ----------
    result : Result
        What a teachdim function returned.
    path : str or path
        The output file. A file from which a class was loaded is never overwritten.
    seconds : float, optional
        The running time to record in JSON.

    Returns
    -------
    None

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import teachdim as td
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     td.save(td.panel("warmuth"), path := pathlib.Path(directory, "panel.json"))
    ...     path.read_text()[:12]
    '{"format": 1'
    """
    if not isinstance(result, Result):
        raise make_argument_error("result", "a result that a teachdim function returned", result)
    seconds = None if seconds is None else validate_number("seconds", seconds, 0)
    file_path = validate_path("path", path)
    check_suffix(file_path, result.question.command)
    convert = _get_writers(result.question.command).get(file_path.suffix.lower())
    write_output(path, convert(result) if convert else to_json(result, seconds))


def check_suffix(path: Path, command: str) -> None:
    """Raise `InputError` if ``path`` has the suffix of a format in which ``command`` cannot be saved."""
    suffix = path.suffix.lower()
    suffixes = [".json", *_get_writers(command)]
    if suffix not in suffixes and _FORMAT_SUFFIX.fullmatch(suffix):
        raise InputError(
            f"Cannot write {path}: this result has no {suffix} format. Use one of {', '.join(suffixes)}."
        )


def _get_writers(command: str) -> dict[str, Callable[[Result], str]]:
    """Return the formats other than JSON that apply to the results of ``command``, by file suffix."""
    return {**WRITERS_BY_SUFFIX, **(KEY_WRITERS_BY_SUFFIX if command == "key" else {})}


def write_output(path: str | PathLike[str], content: str | bytes) -> None:
    """Write a file atomically, unless a class was loaded from it."""
    if (target := validate_path("path", path)).is_file():
        check_output(target)
    write_atomically(path, content)


def format_csv(result: Displayable) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_escape_cell(cell) for cell in row] for row in _build_table(result))
    return text.getvalue()


def format_latex(result: Displayable) -> str:
    table = _build_table(result)
    header, *body = [
        " & ".join(
            "" if cell is None else escape_control_characters(str(cell)).translate(_LATEX_ESCAPES)
            for cell in row
        )
        + r" \\"
        for row in table
    ]
    begin_tabular = rf"\begin{{tabular}}{{{'l' * max(1, len(table[0]))}}}"
    return "\n".join([begin_tabular, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def format_dot(result: Displayable) -> str:
    diagram = result.build_diagram()
    if diagram is None:
        raise InputError("DOT draws strategies, keys and trees, and this result has none. Save it as JSON.")
    nodes = [f"  n{index} [label={_quote_dot(text)}];" for index, text in enumerate(diagram.nodes)]
    edges = [f"  n{tail} -> n{head} [label={_quote_dot(text)}];" for tail, head, text in diagram.edges]
    return "\n".join(["digraph {", "  node [shape=box];", *nodes, *edges, "}", ""])


def _build_table(result: Displayable) -> list[list[object]]:
    records = list(result.iter_records())
    return [list(records[0]) if records else [], *(list(record.values()) for record in records)]


def _escape_cell(cell: object) -> object:
    """Keep a spreadsheet from converting text to a formula or a date."""
    if not isinstance(cell, str):
        return cell
    if _DATE_LIKE.fullmatch(cell):
        return f" {cell}"  # unlike an apostrophe, `load` and pandas's skipinitialspace remove a space
    prefix = "'" if cell.lstrip().startswith(("=", "+", "-", "@")) else ""
    return prefix + escape_control_characters(cell)


def _quote_dot(text: str) -> str:
    return '"' + escape_control_characters(text).translate(_DOT_ESCAPES) + '"'


WRITERS_BY_SUFFIX: dict[str, Callable[[Displayable], str]] = {
    ".csv": format_csv,
    ".tex": format_latex,
    ".dot": format_dot,
    ".gv": format_dot,
}
