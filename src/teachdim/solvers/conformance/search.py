"""The search for a small complete test suite: greedy constructions, then large neighbourhood search.

Each step of that search removes a few tests and repairs the suite. Tiny machines also get the exact search.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from random import Random

from teachdim.core.bounds import Bounds
from teachdim.core.errors import Stopped
from teachdim.runtime.budget import get_budget
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio
from teachdim.solvers.conformance.construction import SuiteBuilder, Transition, choose_access_words
from teachdim.solvers.conformance.exact import ExactSearch, compute_postman_bound
from teachdim.solvers.conformance.specification import SeparatorPool, Specification, Suite, Word

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class SuiteSettings:
    """Tuning constants. The work limits are multiplied by the effort."""

    #: The limit on visited graph nodes, for constructions and repairs together.
    max_work: int = 8_000_000
    #: The limit on constructions and repairs, per transition of the machine.
    runs_per_transition: int = 20
    #: The fraction of both limits that goes to constructions from an empty suite.
    restart_fraction: float = 0.25
    #: The most tests that a step removes.
    max_removed_tests: int = 3
    #: Each run draws the `sharing` of its `SuiteBuilder` from these.
    sharing_weights: tuple[float, ...] = (0.03, 0.1, 0.3, 1)
    #: The beam search for separating words, and how many more of them each run allows per state.
    beam_width: int = 4
    beam_depth: int = 12
    searches_per_run: int = 4
    #: The exact search runs if the suite's size and the implementation's states are at most these.
    max_exact_size: int = 48
    max_exact_states: int = 5
    #: The conflict limit of the exact search's first round, which doubles in each later one.
    initial_conflicts: int = 2_000
    exact_rounds: int = 5


_SETTINGS = SuiteSettings()


def minimize_suite(specification: Specification, effort: float, seed: int) -> Bounds[Suite]:
    """Return bounds on the size of a complete suite, with the smallest one found before any stop."""
    bounds: Bounds[Suite] = Bounds(lower=1)
    if specification.state_outputs and specification.state_count == 1:
        # An inequivalent implementation needs a state with another output, which no passed test reaches.
        if not specification.extra_states:
            bounds.update_incumbent(1, Suite(tests=[()]))
            return bounds
        specification = replace(
            specification, state_outputs=None, extra_states=specification.extra_states - 1
        )
    with suppress(Stopped):
        bounds.tighten_lower(compute_postman_bound(specification))
        _NeighbourhoodSearch(specification, bounds, Random(seed)).improve_suite(effort)
        max_states = specification.state_count + specification.extra_states
        if bounds.upper <= _SETTINGS.max_exact_size and max_states <= _SETTINGS.max_exact_states:
            schedule = WorkSchedule(
                initial_work=max(1, int(_SETTINGS.initial_conflicts * effort)),
                max_rounds=_SETTINGS.exact_rounds,
            )
            exact_search = ExactSearch(specification, bounds)
            run_portfolio("test suite", [exact_search.improve_bounds], schedule, bounds)
    return bounds


class _NeighbourhoodSearch:
    def __init__(self, specification: Specification, bounds: Bounds[Suite], rng: Random) -> None:
        self._specification = specification
        self._bounds = bounds
        self._rng = rng
        self._separators = SeparatorPool(specification, _SETTINGS.beam_width, _SETTINGS.beam_depth)
        self._transitions = list(product(range(specification.state_count), range(specification.input_count)))
        self._work = 0
        #: The incumbent's access words, tests and order of verification.
        self._access_words: Sequence[Word] = []
        self._tests: Sequence[Word] = []
        self._order: Sequence[Transition] = []

    def improve_suite(self, effort: float) -> None:
        max_runs = _SETTINGS.runs_per_transition * len(self._transitions) * effort
        run_count = 0
        progress = 0.0
        while progress < 1 and not self._bounds.is_solved:
            get_budget().report_progress("shortening the test suite", int(100 * progress), 100)
            if progress < _SETTINGS.restart_fraction:
                self._construct_suite()
            else:
                self._repair_suite()
            run_count += 1
            work = self._work + self._separators.work
            progress = max(run_count / max_runs, work / (_SETTINGS.max_work * effort))
        logger.debug("test suite: %d runs, work %d, bounds %s", run_count, self._work, self._bounds)

    def _construct_suite(self) -> None:
        access_words = choose_access_words(self._specification, self._rng)
        order = self._rng.sample(self._transitions, len(self._transitions))
        order.sort(key=lambda transition: len(access_words[transition[0]]))
        self._run_builder(access_words, [], order)

    def _repair_suite(self) -> None:
        """Remove or truncate a few tests: random ones, or neighbours in lexicographic order."""
        rng = self._rng
        tests = list(self._tests)
        removed_count = rng.randint(1, min(len(tests), _SETTINGS.max_removed_tests))
        start = rng.randint(0, len(tests) - removed_count)
        neighbours = range(start, start + removed_count)
        for index in rng.choice([neighbours, rng.sample(range(len(tests)), removed_count)]):
            tests[index] = tests[index][: rng.choice([0, rng.randrange(len(tests[index]))])]
        self._run_builder(self._access_words, tests, self._order)

    def _run_builder(
        self, access_words: Sequence[Word], tests: list[Word], order: Sequence[Transition]
    ) -> None:
        sharing = self._rng.choice(_SETTINGS.sharing_weights)
        self._separators.max_searches += _SETTINGS.searches_per_run
        builder = SuiteBuilder(self._specification, self._separators, access_words, tests, sharing, self._rng)
        suite = builder.repair_suite(order) if tests else builder.construct_suite(order)
        self._work += builder.work
        if suite.size <= self._bounds.upper:  # accepting a tie lets the search cross plateaus
            self._bounds.update_incumbent(suite.size, suite)
            self._access_words = access_words
            self._tests = suite.tests
            self._order = builder.order
