"""Finds a learner of a constrained family within a depth, against an adversarial teacher.

The algorithm is conflict-directed backjumping (Prosser, 1993). The variables are the reachable states, in
order of decreasing version space size. `MinimaxSearch` supplies the rows that win for an unconstrained
learner, and the family's constraints filter them against the earlier choices.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

from teachdim.learners.designed import (
    Choice,
    DesignedLearner,
    GlobalLearner,
    GvsLearner,
    LocalLearner,
    LvsLearner,
)
from teachdim.solvers.integer_bitset import list_members
from teachdim.synthesis.problem import ExampleColumns
from teachdim.synthesis.query_problem import QueryProblem
from teachdim.synthesis.worst_teacher.minimax import MinimaxSearch

type PreferredRows = tuple[int, ...]


class LvsConstraints:
    """The lvs learners, which may choose anything. Every query is refuted, so none can be collusive."""

    def __init__(self, problem: QueryProblem) -> None:
        self.problem = problem
        self.choices: list[Choice] = []
        #: For a current row and its preferred rows, the version spaces of those choices, by decision index.
        self._spaces_by_choice: dict[tuple[int | None, PreferredRows], dict[int, int]] = defaultdict(dict)

    def push_choice(self, space: int, choice: Choice) -> None:
        self._spaces_by_choice[choice.current, tuple(choice.preferred)][len(self.choices)] = space
        self.choices.append(choice)

    def pop_choice(self) -> None:
        choice = self.choices.pop()
        self._spaces_by_choice[choice.current, tuple(choice.preferred)].popitem()

    def get_state_row(self, row: int) -> int | None:
        """Return the part of the state that records the last query ``row``."""
        return row

    def iter_options(
        self, space: int, current: int | None, winning_rows: Iterator[int]
    ) -> Iterator[PreferredRows]:
        """Yield the sets of ``winning_rows`` that are compatible with the choices so far."""
        return ((row,) for row in winning_rows)

    def find_conflict_set(self, space: int, current: int | None) -> set[int]:
        """Return the indices of the choices that may have excluded options in this state."""
        return set()

    def build_learner(self) -> DesignedLearner:
        return LvsLearner(self.problem.hypotheses, self.choices)

    def _list_unique_choices(self, rows: int, current: int | None) -> list[tuple[int, int, int]]:
        """Return ``(decision index, row, space)`` for each choice of exactly one of ``rows``."""
        spaces_by_choice = self._spaces_by_choice
        return [
            (decision_index, row, space)
            for row in list_members(rows)
            for decision_index, space in spaces_by_choice[current, (row,)].items()
        ]


class WslsConstraints(LvsConstraints):
    def iter_options(
        self, space: int, current: int | None, winning_rows: Iterator[int]
    ) -> Iterator[PreferredRows]:
        return ((row,) for row in winning_rows if space != self.problem.all_rows or row == current)


class GvsConstraints(LvsConstraints):
    """A uniquely preferred row must stay so in every subset that contains it. A tie commits to nothing."""

    def get_state_row(self, row: int) -> None:
        return None

    def iter_options(
        self, space: int, current: int | None, winning_rows: Iterator[int]
    ) -> Iterator[PreferredRows]:
        commitments = self._list_unique_choices(space, None)
        if forced_rows := [row for _, row, superset in commitments if not space & ~superset]:
            yield from ((row,) for row in winning_rows if row == forced_rows[0])
            return
        seen = []
        for row in winning_rows:
            seen.append(row)
            if not any(other != row and superset >> row & 1 for _, other, superset in commitments):
                yield (row,)
        yield from combinations(seen, 2)

    def find_conflict_set(self, space: int, current: int | None) -> set[int]:
        commitments = self._list_unique_choices(space, None)
        forcing_indices = [
            decision_index for decision_index, _, superset in commitments if not space & ~superset
        ]
        if forcing_indices:
            return {min(forcing_indices)}
        return {index for index, row, superset in commitments if superset & space != 1 << row}

    def build_learner(self) -> DesignedLearner:
        return GvsLearner(self.problem.hypotheses, self.choices)


class LocalConstraints(LvsConstraints):
    """For each current row the choices must fit one ranking. Against an adversary a tie never helps."""

    def push_choice(self, space: int, choice: Choice) -> None:
        is_first_query = choice.current is not None and not self.choices  # a state that never recurs
        super().push_choice(0 if is_first_query else space, choice)

    def iter_options(
        self, space: int, current: int | None, winning_rows: Iterator[int]
    ) -> Iterator[PreferredRows]:
        dominated, _ = self._find_dominated_rows(space, current)
        return ((row,) for row in winning_rows if not dominated >> row & 1)

    def find_conflict_set(self, space: int, current: int | None) -> set[int]:
        return self._find_dominated_rows(space, current)[1]

    def build_learner(self) -> DesignedLearner:
        """Each row ranks the first query second, so that the start is never preferred to that query."""
        first = self.choices[0].preferred[0]
        start = self.problem.start
        rankings = {}
        for current in sorted({start, *(choice.preferred[0] for choice in self.choices)}):
            leading = [first, start] if current == start else [current, first]
            rankings[current] = [[row] for row in dict.fromkeys(leading + self._build_ranking(current))]
        return LocalLearner(self.problem.hypotheses, rankings)

    def _find_dominated_rows(self, rows: int, current: int | None) -> tuple[int, set[int]]:
        """Return the rows that transitively rank below any of ``rows``, and the choices that imply it."""
        dominated = 0
        reasons = set()
        while rows:
            before = dominated
            for decision_index, row, space in sorted(self._list_unique_choices(rows, current)):
                if newly_dominated := space & ~dominated & ~(1 << row):
                    dominated |= newly_dominated
                    reasons.add(decision_index)
            rows = dominated & ~before
        return dominated, reasons

    def _build_ranking(self, current: int | None) -> list[int]:
        chosen_rows = sorted({choice.preferred[0] for choice in self.choices if choice.current == current})
        return sorted(
            chosen_rows, key=lambda row: -self._find_dominated_rows(1 << row, current)[0].bit_count()
        )


class GlobalConstraints(LocalConstraints):
    def get_state_row(self, row: int) -> None:
        return None

    def build_learner(self) -> DesignedLearner:
        return GlobalLearner(self.problem.hypotheses, [[row] for row in self._build_ranking(None)])


_CONSTRAINTS_BY_FAMILY = {
    "global": GlobalConstraints,
    "gvs": GvsConstraints,
    "local": LocalConstraints,
    "wsls": WslsConstraints,
    "lvs": LvsConstraints,
}


class Subgoal(NamedTuple):
    """Identify any of ``targets`` within ``depth`` queries, from the state to which ``examples`` lead."""

    space: int
    current: int | None
    targets: int
    depth: int
    examples: ExampleColumns
    #: The index of the decision that led here.
    cause: int


class Decision(NamedTuple):
    """The choice for ``states[state_index]``, where ``states`` have version spaces of ``size`` rows."""

    size: int
    states: list[list[Subgoal]]
    state_index: int
    options: Iterator[PreferredRows]
    #: The subgoals of the current option, and the earlier decisions that made other options fail.
    successors: list[Subgoal]
    conflict_set: set[int]

    @property
    def subgoals(self) -> list[Subgoal]:
        return self.states[self.state_index]


def find_constrained_learner(depth: int, minimax: MinimaxSearch) -> DesignedLearner | None:
    """Return a learner of the family with cost at most ``depth``, or None if there is none."""
    return _BackjumpingSearch(minimax).find_learner(depth)


class _BackjumpingSearch:
    def __init__(self, minimax: MinimaxSearch) -> None:
        self._problem = minimax.problem
        self._minimax = minimax
        self._constraints = _CONSTRAINTS_BY_FAMILY[self._problem.family](self._problem)
        self._subgoals_by_size: list[list[Subgoal]] = [[] for _ in range(self._problem.row_count + 1)]
        self._decisions: list[Decision] = []

    def find_learner(self, depth: int) -> DesignedLearner | None:
        all_rows = self._problem.all_rows
        current = self._constraints.get_state_row(self._problem.start)
        size = all_rows.bit_count()
        states = [
            [Subgoal(space=all_rows, current=current, targets=all_rows, depth=depth, examples=(), cause=-1)]
        ]
        state_index = 0
        while size > 0:
            if state_index == len(states):
                size -= 1
                states = _group_by_state(self._subgoals_by_size[size])
                state_index = 0
                continue
            space, current, *_ = states[state_index][0]
            options = self._constraints.iter_options(
                space, current, self._iter_winning_rows(states[state_index])
            )
            self._decisions.append(
                Decision(
                    size=size,
                    states=states,
                    state_index=state_index,
                    options=options,
                    successors=[],
                    conflict_set=set(),
                )
            )
            while not self._try_next_option():
                if not self._backtrack_to_conflict():
                    return None
            size, states, state_index, *_ = self._decisions[-1]
            state_index += 1
        return self._constraints.build_learner()

    def _try_next_option(self) -> bool:
        """Apply the next option of the latest decision. Return False if none is left."""
        decision = self._decisions[-1]
        preferred = next(decision.options, None)
        if not preferred:
            return False
        decision.successors.clear()
        for subgoal in decision.subgoals:
            decision.successors.extend(self._iter_successors(subgoal, preferred))
        for successor in decision.successors:
            self._subgoals_by_size[successor.space.bit_count()].append(successor)
        first = decision.subgoals[0]
        choice = Choice(columns=first.examples, current=first.current, preferred=preferred)
        self._constraints.push_choice(first.space, choice)
        return True

    def _backtrack_to_conflict(self) -> bool:
        """Undo the decisions from the latest one in the conflict set on. Return False if it is empty."""
        failed = self._decisions.pop()
        first = failed.subgoals[0]
        conflict_set = failed.conflict_set | self._constraints.find_conflict_set(first.space, first.current)
        conflict_set.update(subgoal.cause for subgoal in failed.subgoals)
        if (latest := max(conflict_set)) < 0:
            return False
        for decision in reversed(self._decisions[latest:]):
            self._constraints.pop_choice()
            for subgoal in decision.successors:
                self._subgoals_by_size[subgoal.space.bit_count()].pop()
        del self._decisions[latest + 1 :]
        self._decisions[latest].conflict_set.update(conflict_set - {latest})
        return True

    def _iter_winning_rows(self, subgoals: list[Subgoal]) -> Iterator[int]:
        (space, _, targets, depth, *_), *others = subgoals
        for row in self._minimax.iter_winning_queries(
            space, targets, depth, self._problem.compute_parts(space)
        ):
            if all(
                self._minimax.is_winning_query(row, space, subgoal.targets, subgoal.depth)
                for subgoal in others
            ):
                yield row

    def _iter_successors(self, subgoal: Subgoal, preferred: PreferredRows) -> Iterator[Subgoal]:
        """Yield the subgoals after these queries, except those that every learner meets."""
        for row in preferred:
            current = self._constraints.get_state_row(row)
            for column, space, targets in self._problem.list_responses(
                self._problem.get_labels(row), subgoal.space, subgoal.targets
            ):
                if space.bit_count() > (1 if self._problem.positive else subgoal.depth):
                    examples = (*subgoal.examples, column)
                    yield Subgoal(
                        space=space,
                        current=current,
                        targets=targets,
                        depth=subgoal.depth - 1,
                        examples=examples,
                        cause=len(self._decisions) - 1,
                    )


def _group_by_state(subgoals: Iterable[Subgoal]) -> list[list[Subgoal]]:
    """Group subgoals by state, keeping only the minimum depth for each set of targets."""
    states: dict[tuple[int, int | None], dict[int, Subgoal]] = defaultdict(dict)
    for subgoal in sorted(subgoals, key=lambda subgoal: subgoal.depth):
        states[subgoal.space, subgoal.current].setdefault(subgoal.targets, subgoal)
    return [list(by_targets.values()) for by_targets in states.values()]
