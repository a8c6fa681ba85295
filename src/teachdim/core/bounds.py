"""The state of an optimization: true bounds on the optimum, and the best solution found so far."""

from dataclasses import dataclass
from enum import Enum
from math import inf
from typing import Any


class StopReason(Enum):
    """Why a solver gave up with a gap between its bounds."""

    BUDGET = "budget"  # the time limit, the memory limit or Ctrl-C
    MEMORY_CAP = "memory cap"  # the solver's own tables are full
    TOO_LARGE = "too large"  # the instance exceeds what the exact search accepts


@dataclass(slots=True, kw_only=True)
class Bounds[Solution]:
    """Bounds on an optimum that only ever tighten.

    The ``incumbent`` achieves ``upper``, or ``lower`` if ``maximize`` is set. In a minimization, an infinite
    ``lower`` means that there is no solution. The bounds are integers, fractions or `math.inf`.

    >>> bounds = Bounds(lower=1)
    >>> bounds.update_incumbent(3, "abc"), bounds.update_incumbent(4, "abcd")
    (True, False)
    >>> bounds.tighten_lower(3)
    >>> bounds.is_solved, bounds.incumbent
    (True, 'abc')
    """

    lower: Any = 0
    upper: Any = inf
    incumbent: Solution | None = None
    stop_reason: StopReason | None = None
    maximize: bool = False

    @property
    def is_solved(self) -> bool:
        return self.lower >= self.upper

    @property
    def is_finished(self) -> bool:
        """Whether more work is pointless: the bounds meet, or the solver has given up."""
        return self.lower >= self.upper or self.stop_reason is not None

    def tighten_lower(self, lower: Any) -> None:
        self.lower = max(self.lower, lower)

    def tighten_upper(self, upper: Any) -> None:
        self.upper = min(self.upper, upper)

    def update_incumbent(self, value: Any, solution: Solution) -> bool:
        """Keep ``solution`` if ``value`` improves the bound or first attains it. Return whether it did."""
        bound = self.lower if self.maximize else self.upper
        is_better = value > bound if self.maximize else value < bound
        if not is_better and (value != bound or self.incumbent is not None):
            return False
        if self.maximize:
            self.lower = value
        else:
            self.upper = value
        self.incumbent = solution
        return True

    def __str__(self) -> str:
        return f"{self.lower}..{self.upper}"
