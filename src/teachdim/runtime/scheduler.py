"""The portfolio scheduler: it runs several strategies in rounds, with a work limit that grows each round.

Work is counted in solver steps and never in seconds, so that results do not depend on the machine or its
load. With a geometric work limit, a portfolio is within a constant factor of its best strategy.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget

logger = logging.getLogger(__name__)

#: Runs for at most the given work, and records what it proves in the bounds that the portfolio shares.
type Strategy = Callable[[int], object]


@dataclass(frozen=True, kw_only=True)
class WorkSchedule:
    """The work limit of each round."""

    initial_work: int
    work_multiplier: int = 2
    max_work: int = 1 << 40
    max_rounds: int | None = None


def run_portfolio(
    name: str,
    strategies: Sequence[Strategy],
    schedule: WorkSchedule,
    bounds: Bounds | None = None,
    *,
    is_finished: Callable[[], bool] | None = None,
    choose_next_work: Callable[[int], int | None] | None = None,
) -> int:
    """Run the strategies in turn until the problem is finished, the rounds end or the budget expires.

    Parameters
    ----------
    name : str
        The problem, for the log.
    strategies : sequence of callable
        Each is called once a round with the work limit. `Stopped` propagates to the caller.
    schedule : WorkSchedule
    bounds : Bounds, optional
        The bounds that the strategies tighten. The portfolio ends when they are finished.
    is_finished : callable, optional
        A further reason to end, checked before each call of a strategy.
    choose_next_work : callable, optional
        Called after each round with its work limit. It returns the next limit, or None for the default.

    Returns
    -------
    int
        The work limit for the next round, with which a later call can resume.
    """
    budget = get_budget()

    def should_stop() -> bool:
        return bool(budget.expired or (bounds and bounds.is_finished) or (is_finished and is_finished()))

    work = schedule.initial_work
    for round_index in count() if schedule.max_rounds is None else range(schedule.max_rounds):
        for strategy in strategies:
            if should_stop():
                return work
            strategy(work)
        logger.debug("%s: round %d, work limit %d, bounds %s", name, round_index + 1, work, bounds or "n/a")
        chosen_work = choose_next_work(work) if choose_next_work and not should_stop() else None
        work = min(chosen_work or schedule.work_multiplier * work, schedule.max_work)
    return work
