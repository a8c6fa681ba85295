"""Shortens column names to headings that still differ."""

from collections import defaultdict
from collections.abc import Sequence

MAX_HEADING_LENGTH = 27
_CONTEXT_LENGTH = 5


def format_headings(names: Sequence[str]) -> list[str]:
    """Cut the middle of each long name. Where that makes names equal, keep the part in which they differ.

    >>> format_headings(["legs", "has_underparts_color::iridescent"])
    ['legs', 'has_underpart…r::iridescent']
    """
    half = MAX_HEADING_LENGTH // 2
    headings = [
        name if len(name) <= MAX_HEADING_LENGTH else f"{name[:half]}…{name[-half:]}" for name in names
    ]
    indices_by_heading = defaultdict(list)
    for index, heading in enumerate(headings):
        indices_by_heading[heading].append(index)
    for indices in indices_by_heading.values():
        if len(indices) == 1:
            continue
        start = max(0, _measure_common_prefix([names[index] for index in indices]) - _CONTEXT_LENGTH)
        end = _measure_common_prefix([names[index][::-1] for index in indices]) - _CONTEXT_LENGTH
        for index in indices:
            name = names[index]
            middle = name[start : len(name) - max(0, end)]
            headings[index] = f"{name[:_CONTEXT_LENGTH]}…{middle}…{name[-_CONTEXT_LENGTH:]}"
    return headings


def _measure_common_prefix(texts: list[str]) -> int:
    differences = (index for index, letters in enumerate(zip(*texts, strict=False)) if len(set(letters)) > 1)
    return next(differences, min(map(len, texts)))
