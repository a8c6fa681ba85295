"""Random-restart hill climbing over unions of orbits, for search spaces too large to enumerate."""

from collections.abc import Callable
from functools import cached_property
from itertools import product
from math import inf
from random import Random

import numpy as np

from teachdim.analysis.class_search.filtering import ConditionFilter, Violation
from teachdim.analysis.class_search.measures import SLOW_MEASURES
from teachdim.runtime.budget import get_budget
from teachdim.solvers.hypercube.annealing import OrbitPatterns, anneal_orbits, build_orbit_patterns
from teachdim.solvers.hypercube.encoding import compute_orbits, encode_rows

#: The number of proposals in one descent. Checkpoints assume these three values.
STEP_COUNT = 400
#: The largest vcd or rtd that annealing is tried for.
_MAX_GOAL_DIMENSION = 7
#: The probability that a move adds an orbit at Hamming distance 1 from the class.
_ADJACENT_PROBABILITY = 0.7


def run_descent[State](
    condition_filter: ConditionFilter,
    state: State,
    encode_class: Callable[[State], int],
    draw_neighbour: Callable[[State], State],
) -> dict[int, State]:
    """Minimize the violation, and then the row count. Return the last state by its word, if it matches."""
    match: dict[int, State] = {}
    violation: Violation = inf
    proposal = state
    for _ in range(STEP_COUNT):
        word = encode_class(proposal)
        if all(word.bit_count() <= matched.bit_count() for matched in match):
            proposed_violation = condition_filter.compute_violation(word, violation)
            if proposed_violation <= violation:
                state = proposal
                violation = proposed_violation
                match = {} if violation else {word: state}
        proposal = draw_neighbour(state)
    return match


class ClassLocalSearch:
    """Searches the unions of the orbits of ``symmetry``.

    Hill climbing almost never reaches a class with rtd > vcd. If the condition implies that inequality, each
    restart begins with simulated annealing for one of the weakest feasible pairs of values.
    """

    def __init__(self, condition_filter: ConditionFilter, symmetry: str | None) -> None:
        self._filter = condition_filter
        self._orbits = compute_orbits(condition_filter.instances, symmetry)
        self._annealing_goals: list[OrbitPatterns] | None = None

    def run_restart(self, rng: Random) -> tuple[list[int], int]:
        """Return at most one matching class, and the number of classes evaluated."""
        budget = get_budget()
        if self._annealing_goals is None:
            self._annealing_goals = self._build_annealing_goals()
        if self._annealing_goals:
            members, proposal_count = anneal_orbits(
                rng.choice(self._annealing_goals), self._orbits.shape[1], rng, budget.stop_flag
            )
            budget.raise_if_expired()
        else:
            members = self._draw_initial_class(rng)
            proposal_count = 0
        if not members:
            return [], proposal_count
        match = run_descent(
            self._filter,
            members,
            lambda state: encode_rows(self._orbits[state]),
            lambda state: self._draw_neighbour(state, rng),
        )
        return list(match), proposal_count + STEP_COUNT

    def _draw_initial_class(self, rng: Random) -> list[int]:
        """Return random orbits. The row count is log-uniform, since small classes are cheap to evaluate."""
        members = [rng.randrange(len(self._orbits))]
        max_rows = 256 if set(SLOW_MEASURES).isdisjoint(self._filter.condition.measures) else 16
        count = min(len(self._orbits), max_rows ** rng.random() / self._orbits.shape[1] + 1)
        adjacent_probability = rng.random()
        for _ in range(int(count)):
            members.append(self._draw_orbit(members, adjacent_probability, rng))
        return list(dict.fromkeys(members))

    def _draw_neighbour(self, members: list[int], rng: Random) -> list[int]:
        """Return ``members`` with one orbit removed, exchanged or added."""
        move = rng.randrange(3)
        removed = rng.choice(members) if move < 2 else None
        retained = [orbit for orbit in members if orbit != removed]
        if move > 0 or not retained:
            retained.append(self._draw_orbit(members, _ADJACENT_PROBABILITY, rng))
        return list(dict.fromkeys(retained))

    def _draw_orbit(self, members: list[int], adjacent_probability: float, rng: Random) -> int:
        if rng.random() >= adjacent_probability:
            return rng.randrange(len(self._orbits))
        row = self._orbits[rng.choice(members), 0] ^ 1 << rng.randrange(self._filter.instances)
        return int(self._orbit_by_row[row])

    @cached_property
    def _orbit_by_row(self) -> np.ndarray:
        orbit_indices = np.zeros(1 << self._filter.instances, np.int64)
        orbit_indices[self._orbits[self._orbits >= 0]] = np.nonzero(self._orbits >= 0)[0]
        return orbit_indices

    def _build_annealing_goals(self) -> list[OrbitPatterns]:
        """Return the patterns of each weakest feasible (vcd, rtd), or nothing if rtd <= vcd is feasible."""
        budget = get_budget()
        if self._filter.positive:  # the annealing assumes examples of both labels
            return []
        pairs = []
        goals = []
        max_dimension = min(self._filter.instances, _MAX_GOAL_DIMENSION)
        for vcd, rtd in product(range(1, max_dimension + 1), repeat=2):
            budget.raise_if_expired()
            if self._filter.can_match({"vcd": vcd, "rtd": rtd}):
                if rtd <= vcd:
                    return []
                pairs.append((vcd, rtd))
        for vcd, rtd in pairs:
            budget.raise_if_expired()
            is_weakest = sum(other_vcd >= vcd and other_rtd <= rtd for other_vcd, other_rtd in pairs) == 1
            if is_weakest and (patterns := build_orbit_patterns(self._orbits, vcd, rtd)):
                goals.append(patterns)
        return goals
