"""Recognizing set-valued cells: alternatives such as ``white or pink``, and ranges such as ``4-5``.

Unless an option declares it, a column becomes set-valued only if two of its values overlap. Disjoint
categories, such as the age groups 10-19 and 20-29, therefore stay ordinary values. An overlap in a notation
that has another common meaning, such as ``white/pink`` or ``3-1``, raises `InputError`.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cache
from itertools import chain, pairwise
from math import inf, isfinite, nextafter
from numbers import Real
from typing import Any, NamedTuple

from teachdim.core.display import format_quoted, format_truncated
from teachdim.core.errors import InputError
from teachdim.core.label_matrix import YES_NO
from teachdim.core.names import format_value, normalize_text
from teachdim.core.parameters import format_parameter
from teachdim.core.value_sets import Intervals, StateSets, ValueSets
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.tokens import is_trait_value, normalize_number

#: No leading zeros, which mark dates and codes. No comma before three digits, which may group thousands.
_NUMBER = r"[-−+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]+|,(?![0-9]{3}\b)[0-9]+)?|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_DASH = r" ?(?:[-‐‑–—−]|to|\.\.) ?"
_UNIT = r"[nµμumcdk]?m|[µμumk]?g|m?[lL]|in|ft|%|°[CF]?|days?|weeks?|months?|years?"
#: Floras put rare extremes in parentheses, as in (3-)4-5(-7).
_QUANTITY = re.compile(
    rf"(?:\(({_NUMBER}){_DASH}\) ?)?({_NUMBER})(?:(?: ?(?P<first_unit>{_UNIT}))?{_DASH}({_NUMBER}))?"
    rf"(?: ?\({_DASH}({_NUMBER})\))?(?: ?(?P<unit>{_UNIT}))?"
)
_NUMBER_GROUPS = (1, 2, 4, 5)
_MEASURE = rf"(?P<number>{_NUMBER})(?: ?(?P<unit>{_UNIT}))?"
_MORE = "(?:more|greater|higher|longer|older|above|over)"
_LESS = "(?:less|fewer|lower|shorter|younger|below|under)"
#: Each notation of a half-line, the sign of its direction, and whether it includes its end.
_HALF_LINES = [
    (re.compile(pattern), sign, is_closed)
    for pattern, sign, is_closed in [
        (rf"(?i:>|{_MORE}(?: than)?) ?{_MEASURE}", 1, False),
        (rf"(?i:<|{_LESS}(?: than)?) ?{_MEASURE}", -1, False),
        (rf"(?i:≥|>=|at least) ?{_MEASURE}", 1, True),
        (rf"(?i:≤|<=|at most|up to) ?{_MEASURE}", -1, True),
        (rf"{_MEASURE}(?: ?\+| (?:or|and) {_MORE})(?: ?(?P<last_unit>{_UNIT}))?", 1, True),
        (rf"{_MEASURE} (?:or|and) {_LESS}(?: ?(?P<last_unit>{_UNIT}))?", -1, True),
    ]
]
#: The missing end of a half-line, since `Intervals` have finite ends.
_MAX_END = sys.float_info.max
_NUMBER_PAIR = re.compile(r"([0-9]{1,18})-([0-9]{1,18})")
_OR = re.compile(r",? (?:and/)?or ", re.I)
_LIST_SEPARATOR = re.compile(rf"{_OR.pattern}| to | ?[,;/|] ?", re.I)
#: A list of words, or of anything after ", " or ";". Genotypes, dates, fractions and units do not match.
_WORD = r"(?>[^\W\d_][^\d,;/|]{2,}|no)"
_LIST = re.compile(rf"{_WORD}(?:[,;/|] ?{_WORD})+|[^\d,;/|]+ to [^\d,;/|]+|.+(?:, |;).+", re.I)
#: In "college or more", the second part is not a state.
_COMPARATIVE = re.compile(
    r"(?:more|less|fewer|above|below|over|under|higher|lower|older|younger|greater|longer|shorter|later"
    r"|earlier|better|worse|equivalent|similar|so|not)\b",
    re.I,
)


class Quantity(NamedTuple):
    """A closed interval. A single number has equal ends."""

    lower: float
    upper: float
    unit: str = ""


#: For the text of each cell that was a Python set or a pandas Interval, its states or its ends.
type CellSets = Mapping[str, frozenset[str] | Quantity]


def format_cell(value: Any, cell_sets: dict[str, frozenset[str] | Quantity]) -> str:
    """Return the text of a Python value. If it is a set or an interval, record that in ``cell_sets``."""
    if isinstance(value, Set):
        states = frozenset(normalize_number(normalize_text(format_value(member))) for member in value)
        if not states or "" in states:
            raise InputError(f"A set in a cell needs one or more known values, unlike {set(value)!r}.")
        text = " or ".join(sorted(states))
        if len(states) > 1:
            cell_sets[text] = states
        return text
    text = format_value(value)
    if hasattr(value, "closed_left") and isinstance(value.left, Real):
        lower = float(value.left) if value.closed_left else nextafter(value.left, inf)
        upper = float(value.right) if value.closed_right else nextafter(value.right, -inf)
        cell_sets[text] = Quantity(max(lower, -_MAX_END), min(upper, _MAX_END))
    return text


def parse_quantity(text: str) -> Quantity | None:
    """Return the number, the ascending range or the half-line in ``text``, or None.

    >>> parse_quantity("(3-)4-5 mm"), parse_quantity("2020-01")
    (Quantity(lower=3.0, upper=5.0, unit='mm'), None)
    """
    match = _QUANTITY.fullmatch(text)
    if not match:
        return _parse_half_line(text)
    if match["first_unit"] not in (None, match["unit"]):
        return None
    numbers = [
        float(part.replace(",", ".").replace("−", "-")) for part in match.group(*_NUMBER_GROUPS) if part
    ]
    if numbers != sorted(numbers) or not all(map(isfinite, numbers)):
        return None
    return Quantity(lower=numbers[0], upper=numbers[-1], unit=(match["unit"] or "").removesuffix("s"))


def _parse_half_line(text: str) -> Quantity | None:
    """Return the interval of a text such as ``>5``, ``5+`` or ``5 mm or less``, or None."""
    for pattern, sign, is_closed in _HALF_LINES:
        if match := pattern.fullmatch(text):
            unit = match["unit"] or match.groupdict().get("last_unit") or ""
            if quantity := parse_quantity(match["number"] + unit):
                end = quantity.lower if is_closed else nextafter(quantity.lower, sign * _MAX_END)
                lower, upper = sorted([end, sign * _MAX_END])
                return Quantity(lower, upper, quantity.unit)
    return None


def has_overlapping_ranges(texts: Sequence[str]) -> bool:
    """Return whether all ``texts`` are numbers or ranges, and a range overlaps another of them."""
    quantities = []
    for text in texts:
        if (quantity := parse_quantity(text)) is None:
            return False
        quantities.append(quantity)
    return _has_range_overlap(quantities)


def has_overlapping_alternatives(texts: Sequence[str]) -> bool:
    """Return whether a text such as "tree or shrub" shares a state with another of ``texts``."""
    return _build_overlapping_states(texts, {text: _split_alternatives(text) for text in texts}) is not None


def find_value_sets(
    names: Sequence[str],
    values: Sequence[tuple[str, ...]],
    options: ReadOptions,
    *,
    cell_sets: CellSets,
    parse_texts: bool,
) -> dict[int, ValueSets]:
    """Return the sets of each set-valued or numeric column, by index.

    Without ``parse_texts``, only ``options`` and the objects in ``cell_sets`` make a column set-valued.
    """

    @cache  # wide tables repeat a few tuples of values
    def detect_sets(texts: tuple[str, ...]) -> ValueSets | None:
        return _detect_ranges(texts, options) or _detect_alternatives(texts, options)

    value_sets: dict[int, ValueSets] = {}
    for column, (name, texts) in enumerate(zip(names, values, strict=True)):
        sets: ValueSets | None = None
        try:
            if name in options.numeric and texts != YES_NO:
                sets = _build_intervals(texts, cell_sets)
            elif name in options.sets:
                lists = {text: _split_list(text) for text in texts if not options.is_declared(text)}
                sets = _build_overlapping_states(texts, lists)
            elif cell_sets and any(text in cell_sets for text in texts):
                sets = _convert_objects(texts, cell_sets)
            elif parse_texts:
                sets = detect_sets(texts)
        except InputError as error:
            raise InputError(f"In the column {format_quoted(name)}, {error}") from None
        if sets:
            value_sets[column] = sets
    return value_sets


def _make_overlap_error(text: str, parameter: str, options: ReadOptions) -> InputError:
    meaning = "ranges" if parameter == "numeric" else "alternatives"
    return InputError(
        f"{format_quoted(text)} may overlap another value. If the cells are {meaning}, name the column in "
        f"{format_parameter(parameter)}. If they are distinct values, pass "
        f"{format_parameter('value', [*options.value, text])}, or {format_parameter('literal', True)} for "
        "all columns."
    )


def _convert_objects(texts: Sequence[str], cell_sets: CellSets) -> ValueSets | None:
    objects = [cell_sets.get(text) or frozenset([text]) for text in texts]
    if all(isinstance(each, frozenset) for each in objects):
        return _select_if_overlapping(sorted(map(str, states)) for states in objects)
    quantities = filter(None, (_get_quantity(text, cell_sets) for text in texts))
    return _build_intervals(texts, cell_sets) if _has_range_overlap(list(quantities)) else None


def _detect_ranges(texts: Sequence[str], options: ReadOptions) -> Intervals | None:
    quantities = {text: quantity for text in texts if (quantity := parse_quantity(text))}
    ranges = [text for text, quantity in quantities.items() if quantity.lower < quantity.upper]
    if any(map(options.is_declared, ranges)) or _has_number_pairs(texts, quantities, options) or not ranges:
        return None
    is_unit_mixed = len({quantity.unit for quantity in quantities.values()} - {""}) > 1
    alternatives = (parse_quantity(part) for text in texts for part in _OR.split(text) if part != text)
    if not is_unit_mixed and not _has_range_overlap([*quantities.values(), *filter(None, alternatives)]):
        return None
    hint = format_parameter("value", [*options.value, ranges[0]])
    if len(ranges) == len(texts) and not is_unit_mixed and _has_only_shared_ends(quantities.values()):
        raise InputError(
            f"{format_truncated(ranges)} overlap only at their ends. If they are disjoint bins, pass {hint}. "
            f"If they are closed ranges, name the column in {format_parameter('numeric')}."
        )
    half_lines = [text for text in ranges if _parse_half_line(text)]
    bounded = [quantity for text, quantity in quantities.items() if text not in half_lines]
    if half_lines[1:] and not any(
        _has_range_overlap([*bounded, quantities[text]]) for text in half_lines
    ):  # only half-lines overlap, as do the grades 1+ and 2+, or the bins <10 and <20
        raise _make_overlap_error(half_lines[0], "numeric", options)
    try:
        return _build_intervals(texts, {})
    except InputError as error:
        raise InputError(
            f"{error} If texts like {format_quoted(ranges[0])} are not ranges, pass {hint}."
        ) from None


def _has_number_pairs(texts: Sequence[str], quantities: dict[str, Quantity], options: ReadOptions) -> bool:
    """Return whether texts such as 01-05, 3-1 or 120-120 make a column one of dates, scores or alleles.

    Raise `InputError` if they may also be ranges, and the column then has an overlap.
    """
    pairs = {}
    for text in texts:
        if match := _NUMBER_PAIR.fullmatch(text):
            lower, upper = sorted(map(float, match.groups()))
            if text not in quantities or lower == upper:
                pairs[text] = Quantity(lower, nextafter(upper, inf))  # so that 5-5 counts as a range
    invalid_count = len(pairs.keys() - quantities.keys())
    if invalid_count >= max(2, len(texts) / 3) or any(map(options.is_declared, pairs)):
        return True
    if pairs and _has_range_overlap(list((quantities | pairs).values())):
        raise _make_overlap_error(next(iter(pairs)), "numeric", options)
    return False


def _get_quantity(text: str, cell_sets: CellSets) -> Quantity | None:
    interval = cell_sets.get(text)
    return interval if isinstance(interval, Quantity) else parse_quantity(text)


def _build_intervals(texts: Sequence[str], cell_sets: CellSets) -> Intervals:
    bounds = []
    text_by_unit = {}
    for text in texts:
        if (quantity := _get_quantity(text, cell_sets)) is None:
            raise InputError(
                f"{format_quoted(text)} is not a number or a range. Write it as one, or make it unknown with "
                f"{format_parameter('unknown')}."
            )
        bounds.append((quantity.lower, quantity.upper))
        if quantity.unit:
            text_by_unit[quantity.unit] = format_quoted(text)
    if len(text_by_unit) > 1:
        raise InputError(f"{' and '.join(text_by_unit.values())} have different units. Use one unit.")
    return Intervals(bounds)


def _has_range_overlap(quantities: Sequence[Quantity]) -> bool:
    """Return whether a range intersects another range or a number."""
    max_upper = -inf  # of the ranges so far. Among equal lower ends, the longest range comes first.
    for lower, upper, _ in sorted(quantities, key=lambda quantity: (quantity.lower, -quantity.upper)):
        if lower <= max_upper:
            return True
        if lower < upper:
            max_upper = upper
    return False


def _has_only_shared_ends(ranges: Iterable[Quantity]) -> bool:
    """Return whether no two ranges share more than an end, as with the bins 0-10 and 10-20."""
    return all(first.upper <= second.lower for first, second in pairwise(sorted(ranges)))


def _detect_alternatives(texts: Sequence[str], options: ReadOptions) -> StateSets | None:
    alternatives = {
        text: parts
        for text in texts
        if (parts := _split_alternatives(text)) and not options.is_declared(text)
    }
    lists = {text: _split_list(text) for text in texts if text not in alternatives and _LIST.fullmatch(text)}
    if lists and not any(map(options.is_declared, lists)):
        _check_lists(lists, [part for text in texts for part in alternatives.get(text, [text])], options)
    return _build_overlapping_states(texts, alternatives) if alternatives else None


def _check_lists(lists: Mapping[str, list[str]], states: list[str], options: ReadOptions) -> None:
    """Raise `InputError` if a text such as "white/pink" may list alternatives that overlap another value.

    A part that only two lists share, as in "Lyon, France" and "Nice, France", must be a common adjective.
    """
    state_keys = set(map(_get_state_key, states))
    keys_by_text = {text: frozenset(map(_get_state_key, parts)) for text, parts in lists.items()}
    list_counts = Counter(keys_by_text.values())
    key_counts = Counter(chain.from_iterable(keys_by_text.values()))
    for text, keys in keys_by_text.items():
        if len(keys) > 1 and (
            list_counts[keys] > 1
            or any(key in state_keys or (key_counts[key] > 1 and is_trait_value(key)) for key in keys)
        ):
            raise _make_overlap_error(text, "sets", options)


def _build_overlapping_states(
    texts: Sequence[str], parts_by_text: Mapping[str, list[str]]
) -> StateSets | None:
    """Return the states of each text, or None if no two overlap. A text without parts is one state."""
    state_by_key = {_get_state_key(text): text for text in texts if not parts_by_text.get(text)}
    return _select_if_overlapping(
        sorted({state_by_key.setdefault(_get_state_key(part), part) for part in parts_by_text.get(text, [])})
        or [text]
        for text in texts
    )


def _split_alternatives(text: str) -> list[str]:
    """Return the states in a text such as "white, pink or red", or none if it is one phrase."""
    first, *others = _OR.split(text)
    return [] if not others or any(map(_COMPARATIVE.match, others)) else [*first.split(", "), *others]


def _split_list(text: str) -> list[str]:
    """Like `_split_alternatives`, but with any separator, as in "white/pink" or "white to pink"."""
    parts = list(filter(None, _LIST_SEPARATOR.split(text)))
    return parts if parts[1:] and (_split_alternatives(text) or not _OR.search(text)) else []


def _get_state_key(text: str) -> str:
    """Case distinguishes short codes, such as the genotypes AA and Aa, but not words."""
    return text.casefold() if len(text) > 2 or text.casefold() == "no" else normalize_number(text)


def _select_if_overlapping(members: Iterable[list[str]]) -> StateSets | None:
    sets = StateSets(members)
    return sets if len(sets.states) < sum(map(len, sets.members)) else None
