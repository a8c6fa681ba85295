"""The parts of an identification key, in the user's own names."""

from decimal import Decimal
from typing import NamedTuple

from teachdim.core.display import Json

_MAX_NAMES_DISPLAYED = 8


class Lead(NamedTuple):
    """One answer to a couplet's question. It has the number of the ``next`` couplet, or ends in ``rows``."""

    labels: list[str]
    next: int | None
    rows: list[str]
    #: The identification at this lead: its rows, or their outcomes if the class has outcomes.
    results: list[str]

    def to_json(self) -> Json:
        return {"labels": self.labels} | ({"next": self.next} if self.next else {"rows": self.rows})

    def format_results(self, max_names: int | None = _MAX_NAMES_DISPLAYED) -> str:
        # A number is quoted, or it would read as a couplet's number.
        names = [repr(name) if name.isdigit() else name for name in self.results[:max_names]]
        if len(self.results) > len(names):
            names.append(f"{len(self.results) - len(names):,} more")
        return " or ".join(names)


class Couplet(NamedTuple):
    """A question for the label of ``column``, with a lead for each answer."""

    column: str
    leads: list[Lead]


class ThresholdCouplet(Couplet):
    """A question whether a number is at most a threshold. The labels are those of `format_comparisons`."""

    __slots__ = ()

    @property
    def threshold(self) -> float:
        return float(self.leads[0].labels[0].split()[1])


def format_comparisons(threshold: float) -> tuple[str, str]:
    """Return the labels of the two leads of a threshold.

    >>> format_comparisons(20.0)
    ('≤ 20', '> 20')
    """
    number = repr(threshold + 0.0) if abs(threshold) >= 1e16 else f"{Decimal(repr(threshold + 0.0)):f}"
    number = number.removesuffix(".0")
    return f"≤ {number}", f"> {number}"


def format_condition(couplet: Couplet, lead: Lead, separator: str = " = ") -> str:
    """Return text such as ``petal = white or pink`` or ``length ≤ 4.5``."""
    return (
        couplet.column
        + (" " if isinstance(couplet, ThresholdCouplet) else separator)
        + " or ".join(lead.labels)
    )
