"""One sequence of examples for a group: several learners, several initial rows, or both.

The teacher sees no student, so a state holds every row that each learner may hold. A teaching set gives the
first incumbent. A beam search over the states then runs with a growing width; for as many levels as it
discards no state, it is a breadth-first search and proves a lower bound.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from heapq import nsmallest
from math import inf
from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds, StopReason
from teachdim.core.display import Json
from teachdim.core.errors import InputError, Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer, Answers, Question, Witness
from teachdim.dimensions.solver_setup import create_teaching_set_solver
from teachdim.dimensions.teaching_sets import resolve_targets
from teachdim.games.best_teacher import GREEDY_LIMITS
from teachdim.games.execution import solve_in_rounds
from teachdim.games.game import TeachingGame
from teachdim.games.lesson import GroupLesson
from teachdim.games.rules import GameRules
from teachdim.learners.base import Learner
from teachdim.learners.designed import DesignedLearner
from teachdim.learners.function import Function
from teachdim.learners.local import NearestLearner
from teachdim.learners.max_min import MaxMin
from teachdim.learners.ranked import RankedLearner
from teachdim.runtime.budget import get_budget
from teachdim.runtime.scheduler import WorkSchedule
from teachdim.solvers.hitting_set.target_bounds import SearchLimits
from teachdim.solvers.hitting_set.teaching_set_solver import INITIAL_WORK_LIMIT
from teachdim.solvers.integer_bitset import list_members, to_boolean_array
from teachdim.solvers.status import INFINITE_COST

#: Work is the beam width.
_SCHEDULE = WorkSchedule(initial_work=4, work_multiplier=4)
#: These implementations of `Learner.bind` ignore the initial row, so one game serves every start.
_START_INDEPENDENT_BINDS = {
    kind.bind for kind in (RankedLearner, NearestLearner, MaxMin, Function, DesignedLearner)
}


@dataclass(frozen=True, repr=False)
class ExampleSequence(Witness):
    """Pairs of a column and the target's label, in the order to show them. An example may be repeated."""

    kind = "example_sequence"
    examples: tuple[tuple[str, str], ...]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self.examples)

    def format_summary(self) -> str:
        return ", then ".join(map(" = ".join, self.examples)) or "no examples"

    def iter_lines(self) -> list[str]:
        return [f"{step}. {column} = {label}" for step, (column, label) in enumerate(self.examples, 1)]

    def iter_records(self) -> list[Json]:
        return [{"column": column, "label": label} for column, label in self.examples]

    def to_json(self) -> Json:
        return {"steps": self.iter_records()}


class _State(NamedTuple):
    version_space: int
    current_rows: tuple[int, ...]  # [game]: a bitset

    def count_rows(self) -> tuple[int, int]:
        """Return the key of the beam search, which prefers a small version space."""
        return self.version_space.bit_count(), sum(map(int.bit_count, self.current_rows))


class _GroupSearch:
    """The search for one target. ``starts[index]`` is the bitset of initial rows of ``games[index]``."""

    def __init__(
        self, games: Sequence[TeachingGame], starts: Sequence[int], target: int, bounds: Bounds[list[int]]
    ) -> None:
        self._games = games
        self._target = target
        self._bounds = bounds
        self._root = _State(games[0].all_rows, tuple(starts))
        self._goal = (1 << target,) * len(games)
        #: Maps the rows that an example leaves to its column. Equivalent columns are searched once.
        self._examples: dict[int, int] = {}
        for column in games[0].find_allowed_columns(target).tolist():
            self._examples.setdefault(games[0].get_consistent_rows(target, column), column)

    def tighten_bounds(self, width: int) -> None:
        bounds = self._bounds
        if not self._examples:  # the learners then update once without an example
            if self._apply_example(self._root, self._root.version_space).current_rows == self._goal:
                bounds.update_incumbent(0, [])
            else:
                bounds.tighten_lower(inf)
            return
        bounds.tighten_lower(1)
        if width == _SCHEDULE.initial_work:
            self._apply_teaching_sets()
        if not bounds.is_solved:
            self._run_beam_search(width)

    def _apply_teaching_sets(self) -> None:
        """Tighten both bounds with teaching sets.

        A lesson must eliminate each row that a fixed ranking does not put after the target, and each initial
        row of a learner that keeps a consistent row. That suffices if it is every row, or if all learners
        have a ranking. A teaching set against all rows teaches any learner.
        """
        hypotheses = self._games[0].hypotheses
        positive = self._games[0].rules.positive
        targets = np.array([self._target])
        is_competitor = np.arange(len(hypotheses)) == self._target
        for game, initial_rows in zip(self._games, self._root.current_rows, strict=True):
            if (ranks := game.chooser.ranks) is not None:
                is_competitor |= ranks <= ranks[self._target]
            elif game.chooser.stays:
                is_competitor |= to_boolean_array(initial_rows, len(hypotheses))
        solver = create_teaching_set_solver(hypotheses, positive, ranks=(~is_competitor).astype(np.int64))
        solver.solve_targets(targets)
        lower = solver.bounds.lower.item(self._target)
        self._bounds.tighten_lower(inf if lower >= INFINITE_COST else lower)
        if not (is_competitor.all() or all(game.chooser.ranks is not None for game in self._games)):
            solver = create_teaching_set_solver(hypotheses, positive)
            solver.run_limited(targets, SearchLimits(INITIAL_WORK_LIMIT))  # only a first incumbent
        if solver.bounds.upper[self._target] < INFINITE_COST:
            columns = solver.get_best_columns(self._target) or [min(self._examples.values())]
            self._bounds.update_incumbent(len(columns), columns)

    def _run_beam_search(self, width: int) -> None:
        bounds = self._bounds
        game = self._games[0]
        max_state_count = game.memory_cap // (game.state_bytes * (1 + len(self._games)))
        level: dict[_State, tuple[int, ...]] = {self._root: ()}
        visited: set[_State] = set()
        is_exhaustive = True
        length = 1
        while level and length < bounds.upper:
            is_last = length + 1 == bounds.upper
            next_level = {}
            for state, columns in level.items():
                for rows, column in self._iter_examples(state, is_last):
                    successor = self._apply_example(state, rows)
                    if successor.current_rows == self._goal:
                        bounds.update_incumbent(length, [*columns, column])
                        return
                    if not is_last and successor not in visited and successor not in next_level:
                        next_level[successor] = (*columns, column)
                if len(visited) + len(next_level) > max_state_count:
                    bounds.stop_reason = StopReason.MEMORY_CAP
                    return
            length += 1
            if is_exhaustive:
                bounds.tighten_lower(length)
            is_exhaustive &= len(next_level) <= width
            level = {state: next_level[state] for state in nsmallest(width, next_level, _State.count_rows)}
            visited.update(level)
        if is_exhaustive:
            bounds.tighten_lower(bounds.upper)

    def _iter_examples(self, state: _State, is_last: bool) -> Iterator[tuple[int, int]]:
        """Return the examples to try. A last one must eliminate each wrong row where a learner stays."""
        wrong_rows = 0
        if is_last:
            for game, rows in zip(self._games, state.current_rows, strict=True):
                wrong_rows |= rows if game.chooser.stays else 0
            wrong_rows &= ~(1 << self._target)
        get_budget().raise_if_expired()
        return ((rows, column) for rows, column in self._examples.items() if not rows & wrong_rows)

    def _apply_example(self, state: _State, consistent_rows: int) -> _State:
        budget = get_budget()
        version_space = state.version_space & consistent_rows
        all_next_rows = []
        for game, rows in zip(self._games, state.current_rows, strict=True):
            next_rows = rows & version_space if game.chooser.stays else 0
            for row in list_members(rows & -rows if game.chooser.forgetful else rows ^ next_rows):
                budget.raise_if_expired()
                next_rows |= game.update_learner(version_space, row)
            all_next_rows.append(next_rows)
        return _State(version_space, tuple(all_next_rows))


def compute_group_lessons(
    hypotheses: HypothesisClass,
    targets: Iterable[Hashable] | None,
    learners: Sequence[Learner],
    starts: Sequence[int],
    positive: bool,
) -> Answers:
    """Return for each target the shortest sequence after which every learner holds it, from every start."""
    hypotheses.require_complete("A lesson for several learners or starts")
    for learner in learners:
        if reason := learner.find_inapplicability_reason(hypotheses):
            raise InputError(reason)
    rows = resolve_targets(hypotheses, targets)
    bounds_by_target: dict[int, Bounds[list[int]]] = {target: Bounds() for target in rows.tolist()}
    # A teaching set teaches any group, so it is the upper bound of a target that the search does not reach.
    solver = create_teaching_set_solver(hypotheses, positive)
    with suppress(Stopped):
        solver.run_limited(rows, GREEDY_LIMITS)
        games, initial_rows = _create_games(hypotheses, learners, starts, positive)

        def tighten_bounds(target: int, width: int) -> None:
            _GroupSearch(games, initial_rows, target, bounds_by_target[target]).tighten_bounds(width)

        solve_in_rounds("teaching the group", bounds_by_target, _SCHEDULE, tighten_bounds)
    group = {
        "name": "group",
        "members": [learner.describe(hypotheses) for learner in learners],
        "starts": [hypotheses.names[start] for start in starts],
    }
    question = Question("teach", hypotheses, {"learner": group, "positive": positive})

    def build_lesson(index: int) -> Answer:
        target = rows.item(index)
        bounds = bounds_by_target[target]
        if columns := solver.get_bounds(target).incumbent:
            bounds.update_incumbent(len(columns), columns)
        examples = (hypotheses.get_examples(target, [column]).popitem() for column in bounds.incumbent or ())
        witness = None if bounds.incumbent is None else ExampleSequence(tuple(examples))
        reason = "No yes-labelled examples bring the group to it."
        return GroupLesson.from_bounds(question, hypotheses.names[target], bounds, witness, reason)

    return Answers(question, [hypotheses.names[row] for row in rows], build_lesson)


def _create_games(
    hypotheses: HypothesisClass, learners: Sequence[Learner], starts: Sequence[int], positive: bool
) -> tuple[list[TeachingGame], list[int]]:
    """Return the games of the group, and for each the bitset of its initial rows."""
    games = []
    initial_rows = []
    for learner in learners:
        is_shared = type(learner).bind in _START_INDEPENDENT_BINDS
        for own_starts in [starts] if is_shared else [[start] for start in starts]:
            get_budget().raise_if_expired()
            rules = GameRules(hypotheses, start=hypotheses.names[own_starts[0]], positive=positive)
            games.append(TeachingGame(rules, learner))
            initial_rows.append(sum(1 << start for start in own_starts))
    return games, initial_rows
