"""Minimum teaching sets of an `ImplicitClass`, as an implicit hitting set problem.

Each competitor gives a set: the instances on which it differs from the target. The engine
(Moreno-Centeno and Karp, 2013) sees a prefix of each set, so its solutions are teaching sets, but its lower
bound holds only while no set is truncated. Competitors with disjoint differences give a lower bound in any
case. If a gap remains, the search restarts with longer prefixes. A competitor with only one difference forces
that instance, and is kept out of the engine's pool.
"""

import logging
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, NoReturn

import numpy as np

from teachdim.core.bounds import Bounds, StopReason
from teachdim.core.errors import InputError, Stopped
from teachdim.core.implicit_class import ImplicitClass
from teachdim.runtime.budget import get_budget
from teachdim.solvers.hitting_set.constraint_generation import ImplicitHittingSetSolver, SetFamily
from teachdim.solvers.hitting_set.settings import HittingSetSettings

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ImplicitSettings:
    """The tuning constants of `ImplicitTeachingSearch`."""

    competitors_per_round: int = 512
    initial_prefix_length: int = 4
    prefix_multiplier: int = 16
    #: The limits on the exact search over truncated sets, which can only improve the upper bound.
    truncated_work: int = 10_000_000
    truncated_rounds: int = 32
    #: The limits on the pool, which the engine holds as a dense matrix of competitors by instances.
    max_instances: int = 2**16
    max_pool_cells: int = 2**25


DEFAULT_SETTINGS = ImplicitSettings()


class _Differences(NamedTuple):
    competitor: Any
    instances: dict[Hashable, None]  # an ordered set
    is_complete: bool


class _Packing:
    """Competitors whose differences are pairwise disjoint, chosen greedily. Each needs its own example."""

    def __init__(self, hypotheses: ImplicitClass, target: Any) -> None:
        self.competitors: list[Any] = []
        self._hypotheses = hypotheses
        self._target = target
        self._truncated_competitors: list[Any] = []
        self._covered_instances: set[Hashable] = set()

    def add_if_disjoint(self, differences: _Differences) -> None:
        if not self._covered_instances.isdisjoint(differences.instances):
            return
        for other in self._truncated_competitors if differences.is_complete else self.competitors:
            get_budget().raise_if_expired()
            if not self._hypotheses.has_disjoint_differences(self._target, other, differences.competitor):
                return
        self.competitors.append(differences.competitor)
        self._covered_instances.update(differences.instances)
        if not differences.is_complete:
            self._truncated_competitors.append(differences.competitor)


class ImplicitTeachingSearch:
    """The search for one target. The incumbent of ``bounds`` is a list of instances."""

    def __init__(
        self,
        hypotheses: ImplicitClass,
        target: Any,
        learner: str,
        settings: ImplicitSettings = DEFAULT_SETTINGS,
    ) -> None:
        self.bounds: Bounds[list[Hashable]] = Bounds()
        self.packing = _Packing(hypotheses, target)
        self._hypotheses = hypotheses
        self._target = target
        self._learner = learner
        self._settings = settings
        self._forced_instances: dict[Hashable, None] = {}  # an ordered set
        self._instances: list[Hashable] = []  # by column
        self._columns: dict[Hashable, int] = {}
        self._prefix_length = settings.initial_prefix_length
        # These two describe the current pool.
        self._set_count = 0
        self._has_truncated_set = False

    def run_search(self) -> None:
        """Work until the bounds meet, the pool is full or the budget expires."""
        with suppress(Stopped):
            self._add_forced_instances()
            while not self.bounds.is_finished:
                get_budget().raise_if_expired()
                self._solve_with_prefixes()
                logger.debug(
                    "implicit: prefix=%d sets=%d bounds=%s", self._prefix_length, self._set_count, self.bounds
                )
                self._prefix_length *= self._settings.prefix_multiplier

    def _add_forced_instances(self) -> None:
        """Collect the instances that the first competitors force, up to one with several differences."""
        forced = self._forced_instances
        previous_count = -1
        while len(forced) > previous_count:
            previous_count = len(forced)
            for differences in self._iter_competitors(list(forced)):
                if len(differences.instances) > 1 or not differences.is_complete:
                    return
                self._add_to_packing(differences)
                forced |= differences.instances
                if len(forced) > self._settings.max_instances:
                    self._stop_at_size_limit()

    def _solve_with_prefixes(self) -> None:
        settings = self._settings
        forced_count = len(self._forced_instances)
        self._set_count = 0
        self._has_truncated_set = False
        solver = ImplicitHittingSetSolver(
            self._find_violated_sets,
            costs=np.ones(settings.max_instances, np.int64),
            margin=1,
            given=[],
            settings=HittingSetSettings(),
        )
        solver.build_greedy_solution()
        while not self.bounds.is_solved:
            get_budget().raise_if_expired()
            solver.bounds.tighten_lower(self.bounds.lower - forced_count)
            if self._has_truncated_set:
                solver.tighten_bounds(
                    work_limit=settings.truncated_work, max_rounds=settings.truncated_rounds
                )
                return
            solver.tighten_bounds(max_rounds=1)  # the round's lower bound comes from the sets before it
            self.bounds.tighten_lower(solver.bounds.lower + forced_count)

    def _find_violated_sets(self, columns: list[int]) -> SetFamily:
        """The separation oracle. It records ``columns`` as the incumbent if they leave no competitor."""
        instances = [*self._forced_instances, *(self._instances[column] for column in sorted(columns))]
        sets = []
        for differences in islice(self._iter_competitors(instances), self._settings.competitors_per_round):
            self._add_to_packing(differences)
            sets.append(self._add_to_pool(differences))
        if not sets:
            self.bounds.update_incumbent(len(instances), instances)
        return SetFamily.from_sets(sets)

    def _iter_competitors(self, instances: list[Hashable]) -> Iterator[_Differences]:
        """Yield the differences of the competitors that agree with the target on ``instances``."""
        hypotheses = self._hypotheses
        examples = {instance: hypotheses.get_label(self._target, instance) for instance in instances}
        for competitor in hypotheses.iter_competitors(self._target, examples, self._learner):
            differences = self._list_differences(competitor)
            if not differences.instances or not examples.keys().isdisjoint(differences.instances):
                raise InputError(
                    f"iter_competitors yielded {hypotheses.format_hypothesis(competitor)}, which "
                    "must agree with the examples and differ from the target on some instance."
                )
            yield differences

    def _add_to_packing(self, differences: _Differences) -> None:
        self.packing.add_if_disjoint(differences)
        self.bounds.tighten_lower(len(self.packing.competitors))

    def _list_differences(self, competitor: Any) -> _Differences:
        hypotheses = self._hypotheses
        budget = get_budget()
        instances: dict[Hashable, None] = {}
        for instance in hypotheses.iter_differences(self._target, competitor):
            budget.raise_if_expired()
            if len(instances) == min(self._prefix_length, self._settings.max_instances + 1):
                return _Differences(competitor=competitor, instances=instances, is_complete=False)
            if hypotheses.get_label(competitor, instance) == hypotheses.get_label(self._target, instance):
                raise InputError(
                    f"iter_differences yielded {hypotheses.format_instance(instance)}, on which "
                    f"{hypotheses.format_hypothesis(competitor)} agrees with the target."
                )
            instances[instance] = None
        return _Differences(competitor=competitor, instances=instances, is_complete=True)

    def _add_to_pool(self, differences: _Differences) -> set[int]:
        """Return the columns of ``differences``, or raise `Stopped` if the pool is full."""
        for instance in differences.instances:
            if self._columns.setdefault(instance, len(self._instances)) == len(self._instances):
                self._instances.append(instance)
        self._set_count += 1
        self._has_truncated_set |= not differences.is_complete
        settings = self._settings
        instance_count = len(self._instances)
        if (
            instance_count > settings.max_instances
            or self._set_count * instance_count > settings.max_pool_cells
        ):
            self._stop_at_size_limit()
        return {self._columns[instance] for instance in differences.instances}

    def _stop_at_size_limit(self) -> NoReturn:
        self.bounds.stop_reason = StopReason.TOO_LARGE
        raise Stopped
