"""Divides a time limit among the stages of the report."""

from collections.abc import Hashable, Mapping
from math import inf

from teachdim.runtime.budget import Budget, get_budget


class TimeAllocator[Stage: Hashable]:
    """Divides the remaining time of the current budget among stages, by weight.

    Time that a stage saves is not passed on, since a search that cannot finish would only delay the page.
    Time that a stage overruns is taken from all later stages in proportion.
    """

    def __init__(self, weights: Mapping[Stage, float]) -> None:
        self._pending_weights = dict(weights)
        self._initial_rate = self._compute_rate()

    def create_budget(self, stage: Stage, default_seconds: float | None = None) -> Budget:
        """Return the budget of ``stage``. Without an enclosing time limit it has ``default_seconds``."""
        rate = min(self._compute_rate(), self._initial_rate)
        seconds = self._pending_weights.pop(stage) * rate
        return Budget(default_seconds if seconds == inf else seconds)

    def _compute_rate(self) -> float:
        """Return the remaining seconds per unit of pending weight."""
        return get_budget().remaining_seconds / sum(self._pending_weights.values())
