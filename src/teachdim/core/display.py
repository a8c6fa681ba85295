"""Displaying results in a terminal, in a notebook and as a table, and formatting values for messages."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from html import escape
from itertools import chain, islice
from typing import Any, NamedTuple

Json = dict[str, Any]
_MAX_NOTEBOOK_ROWS = 200


def escape_control_characters(text: str) -> str:
    """Escape control characters, so that a name cannot send commands to a terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


class Diagram(NamedTuple):
    """A witness as a directed graph: the text of each node, and edges (from, to, text) by node index."""

    nodes: list[str]
    edges: list[tuple[int, int, str]]


class Displayable(ABC):
    """Anything that prints in a terminal or a notebook and converts to a table."""

    @abstractmethod
    def iter_lines(self) -> Iterable[str]:
        """Yield the lines of text for a terminal."""

    @abstractmethod
    def iter_records(self) -> Iterable[Json]:
        """Yield the rows of a flat table, all with the same keys."""

    def iter_note_lines(self) -> Iterable[str]:
        """Yield what a reader must see after the lines or the table, because it qualifies them."""
        return ()

    def iter_printable_lines(self) -> Iterator[str]:
        """Yield the lines and then the notes, with control characters escaped."""
        return map(escape_control_characters, chain(self.iter_lines(), self.iter_note_lines()))

    def build_diagram(self) -> Diagram | None:
        """Return a drawing, if this is a tree or a strategy."""
        return None

    def to_frame(self) -> Any:
        """Convert the result to a table.

        Returns
        -------
        pandas.DataFrame
            The table that a notebook shows and that `teachdim.save` writes as CSV.

        Examples
        --------
        >>> import teachdim as td
        >>> td.teaching_sets("mammals").to_frame().shape
        (20, 6)
        """
        import pandas as pd

        return pd.DataFrame(list(self.iter_records()))

    def __repr__(self) -> str:
        return "\n".join(self.iter_printable_lines())

    def _repr_html_(self) -> str:
        records = list(islice(self.iter_records(), _MAX_NOTEBOOK_ROWS + 1))
        if not records:
            return f"<pre>{escape(repr(self))}</pre>"
        if len(records) > _MAX_NOTEBOOK_ROWS:
            records[-1] = dict.fromkeys(records[0], "…")
        rows = [
            _format_html_row("th", records[0]),
            *(_format_html_row("td", record.values()) for record in records),
        ]
        table = f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'
        notes = "\n".join(map(escape_control_characters, self.iter_note_lines()))
        return f"{table}<pre>{escape(notes)}</pre>" if notes else table


def _format_html_row(tag: str, cells: Iterable[object]) -> str:
    texts = ("" if cell is None else escape(str(cell)) for cell in cells)
    return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"


def format_count(count: int, noun: str, ending: str = "s") -> str:
    """Return a count with its noun, in the plural unless it is 1.

    >>> format_count(1, "row"), format_count(1200, "row"), format_count(2, "class", "es")
    ('1 row', '1,200 rows', '2 classes')
    """
    return f"{count:,} {noun}{ending * (count != 1)}"


def format_quoted(text: str) -> str:
    """Return a cell or a name in quotes, truncated to fit in a message."""
    return repr(text if len(text) <= 40 else text[:39] + "…")


def format_truncated(texts: list[str]) -> str:
    """Return the first three texts, quoted, and the count of the others.

    >>> format_truncated(list("abcde"))
    "'a', 'b', 'c' and 2 more"
    """
    return ", ".join(map(format_quoted, texts[:3])) + (f" and {len(texts) - 3:,} more" if texts[3:] else "")
