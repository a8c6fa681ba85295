"""The names of rows and columns: how Python values become names, and how a name is looked up."""

import unicodedata
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np


def format_value(value: Any) -> str:
    """Return the text of a cell or an index value. A missing value is empty, and 2.0 is "2"."""
    if value is None or (isinstance(value, float | np.floating) and np.isnan(value)):
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def format_index_value(value: Any) -> str:
    """Return the name of the row or column with this DataFrame index value, which may be a tuple."""
    text = " ".join(map(format_value, value)) if isinstance(value, tuple) else format_value(value)
    return normalize_text(text)


def normalize_text(text: str) -> str:
    """Return ``text`` on one line, without padding or zero-width marks, in Unicode normal form C."""
    visible = text.replace("\ufeff", "").replace("\u200b", "")
    return unicodedata.normalize("NFC", " ".join(visible.split()))


def find_index(name: object, indices: Mapping[str, int], aliases: Mapping[Any, str]) -> int | None:
    """Return the index for a name, or for the DataFrame index value that it came from, or else None."""
    if isinstance(name, str) and name in indices:
        return indices[name]
    if isinstance(name, Real) and not isinstance(name, bool) and name in aliases:
        return indices.get(aliases[name])
    return indices.get(format_index_value(name))


def make_distinct_names(names: Iterable[str] | None, prefix: str, count: int) -> tuple[str, ...]:
    """Number the empty names by position, and turn a second ``frog`` into ``frog#2``."""
    result = [""] * count if names is None else list(names)
    if not all(result):
        result = [name or f"{prefix}{position}" for position, name in enumerate(result, 1)]
    original_names = set(result)
    if len(original_names) < len(result):
        last_suffixes: dict[str, int] = {}
        for index, name in enumerate(result):
            suffix = last_suffixes.get(name, 0) + 1
            while suffix > 1 and f"{name}#{suffix}" in original_names:
                suffix += 1
            last_suffixes[name] = suffix
            result[index] = name if suffix == 1 else f"{name}#{suffix}"
    return tuple(result)
