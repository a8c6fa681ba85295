"""The validated keywords of `load`, and the notes that become a class's provenance."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse
from numbers import Integral
from typing import Final, Literal

from teachdim.core.display import format_count
from teachdim.core.validation import make_argument_error
from teachdim.io.tabular.tokens import MISSING_MARKERS, normalize_number

#: The value of ``names`` that disables the name column, and of ``unknown`` that makes unknown a label.
NONE = "none"
#: The value of ``radius`` that gives every ball of a graph.
ALL_RADII: Final = "all"

type Radius = int | Literal["all"]


def validate_radius(value: object) -> Radius:
    if isinstance(value, str) and value == ALL_RADII:
        return ALL_RADII
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 0:
        raise make_argument_error("radius", f"an integer of at least 0, or {ALL_RADII!r}", value)
    return int(value)


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `load`, which documents them."""

    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    sets: tuple[str, ...] = ()
    names: str | None = None
    header: bool | None = None
    transpose: bool = False
    unknown: tuple[str, ...] = ()
    value: tuple[str, ...] = ()
    literal: bool = False
    one_hot: bool = False
    graph: bool | None = None
    directed: bool | None = None
    radius: Radius = 1
    label: str | None = None
    label_file: str | None = None
    label_pattern: str | None = None
    genotypes: bool = False
    min_call_rate: float = 0
    min_sample_call_rate: float = 0
    min_maf: float = 0
    #: The texts that mean unknown in this source, before ``unknown`` and ``value`` are applied.
    default_markers: frozenset[str] = MISSING_MARKERS
    #: Each reading step appends what it decided.
    notes: list[str] = field(default_factory=list, compare=False)

    @cached_property
    def declared_markers(self) -> frozenset[str]:
        return frozenset(normalize_number(marker) for marker in self.unknown if marker != NONE)

    @cached_property
    def declared_values(self) -> frozenset[str]:
        return frozenset(map(normalize_number, self.value))

    @cached_property
    def _exact_markers(self) -> frozenset[str]:
        return self.default_markers - self.declared_values

    def record_skipped(self, count: int, noun: str, location: str = "") -> None:
        if count:
            self.notes.append(f"skipped {format_count(count, noun)}{location}")

    def is_declared(self, text: str) -> bool:
        """Return whether ``unknown`` or ``value`` states what ``text`` means."""
        normalized = normalize_number(text)
        return normalized in self.declared_markers or normalized in self.declared_values

    def is_missing(self, text: str) -> bool:
        if text in self._exact_markers:
            return True
        return bool(self.declared_markers) and normalize_number(text) in self.declared_markers

    def filter_known(self, texts: Iterable[str]) -> list[str]:
        is_missing = self.is_missing if self.declared_markers else self._exact_markers.__contains__
        return list(filterfalse(is_missing, texts))
