"""A SAT encoding of whether a family has a learner of a given cost for the best teacher, ties included."""

from collections import defaultdict
from functools import cache
from itertools import combinations, permutations

import numpy as np

from teachdim.learners.designed import Choice, DesignedLearner, GvsLearner, LocalLearner, LvsLearner
from teachdim.solvers.integer_bitset import list_members
from teachdim.solvers.sat import SatSolver
from teachdim.synthesis.problem import CooperativeProblem, ExampleColumns

#: A version space, and the current row unless the family ignores it.
type State = tuple[int, int | None]

_MAX_CLAUSES = 2_500_000


class EncodingTooLarge(Exception):
    """The formula would exceed `_MAX_CLAUSES`."""


class LearnerEncoding:
    """Variables state the preferred rows in each reachable state, and which teaching sequences succeed.

    Only the states that some sequence uses are constrained, so an unsatisfiable formula refutes the cost.
    """

    def __init__(self, problem: CooperativeProblem, cost: int, sat: SatSolver) -> None:
        self.problem = problem
        self.cost = cost
        self.sat = sat
        self._clause_count = 0
        self._allows_ties = problem.may_leave_consistent_row or problem.family == "gvs"
        self._true = sat.create_variable()
        self._unique_variables: dict[State, dict[int, int]] = {}
        self._preferred_variables: dict[State, dict[int, int]] = {}
        self._used_variables: dict[State, int] = {}
        self._get_children = cache(problem.compute_children)
        self._update_variables: dict[tuple[State, int, int], int] = {}
        self._turn_variables: dict[tuple[int, int, int, int], int] = {}
        self._add_clause(self._true)
        for target in range(problem.row_count):
            initial_depth = self._get_initial_depth(target)
            state = problem.all_rows, problem.start, target
            if initial_depth is None:
                self._add_clause(self._encode_teacher_turn(*state, cost))
            else:
                self._add_clause(self._encode_update(*state, initial_depth))
        self._encode_collusion_freeness()

    def decide_feasibility(self, conflicts: int) -> bool | None:
        """Return whether such a learner exists, or None if ``conflicts`` more conflicts do not decide it."""
        return self.sat.check_satisfiability(conflicts=conflicts)

    def build_learner(self) -> DesignedLearner:
        choices, columns_by_target = self._decode_strategy()
        learner_type = GvsLearner if self.problem.family == "gvs" else LvsLearner
        return learner_type(self.problem.hypotheses, choices, teaching_columns=columns_by_target.__getitem__)

    def _add_clause(self, *clause: int) -> None:
        self._clause_count += 1 + len(clause) // 8
        if self._clause_count > _MAX_CLAUSES:
            raise EncodingTooLarge
        self.sat.add_clause(clause)

    def _get_initial_depth(self, target: int) -> int | None:
        """Return how many examples may follow an initial empty update, or None if the teacher moves first."""
        if self.problem.uses_queries:
            return self.cost
        return 0 if self.problem.rows_without_examples >> target & 1 else None

    def _get_state(self, space: int, current: int) -> State:
        return space, None if self.problem.family == "gvs" else current

    def _is_forced_to_stay(self, space: int, current: int) -> bool:
        return self.problem.family == "wsls" and bool(space >> current & 1)

    def _list_moves(self, space: int, current: int, target: int) -> list[tuple[int, int]]:
        """Return ``(version space, column)`` for each example of ``target`` that the teacher may show."""
        excluded_rows = 1 << current if self.problem.uses_queries else 0
        children = self._get_children(space).items()
        return [
            (child, column) for child, column in children if child >> target & 1 and not child & excluded_rows
        ]

    def _encode_teacher_turn(self, space: int, current: int, target: int, remaining: int) -> int:
        """Return a literal that implies that the teacher, to move, succeeds with ``remaining`` examples."""
        if remaining == 0:
            return -self._true
        if (key := (space, current, target, remaining)) not in self._turn_variables:
            self._turn_variables[key] = self.sat.create_variable()
            updates = [
                self._encode_update(child, current, target, remaining - 1)
                for child, _ in self._list_moves(space, current, target)
            ]
            self._add_clause(-self._turn_variables[key], *updates)
        return self._turn_variables[key]

    def _encode_update(self, space: int, current: int, target: int, remaining: int) -> int:
        """Return that literal with the learner to move: every preferred row must lead to ``target``."""
        if self._is_forced_to_stay(space, current):
            if current == target:
                return self._true
            return self._encode_teacher_turn(space, current, target, remaining)
        state = self._get_state(space, current)
        if remaining == 0:
            return self._get_unique_variables(state)[target]
        if (key := (state, target, remaining)) not in self._update_variables:
            succeeds = self.sat.create_variable()
            self._update_variables[key] = succeeds
            for row, is_preferred in self._get_preferred_variables(state).items():
                if row != target:
                    continuation = self._encode_teacher_turn(space, row, target, remaining)
                    self._add_clause(-succeeds, -is_preferred, continuation)
            self._add_clause(-succeeds, self._used_variables[state])
        return self._update_variables[key]

    def _get_unique_variables(self, state: State) -> dict[int, int]:
        """Return, for each row, the variable for its being uniquely preferred in ``state``."""
        if state not in self._unique_variables:
            self._unique_variables[state] = {
                row: self.sat.create_variable() for row in list_members(state[0])
            }
            self.sat.add_at_most(1, list(self._unique_variables[state].values()))
            self._clause_count += len(self._unique_variables[state]) // 2
        return self._unique_variables[state]

    def _get_preferred_variables(self, state: State) -> dict[int, int]:
        """Return, for each row, the variable for its being preferred in ``state``, possibly in a tie."""
        if state in self._preferred_variables:
            return self._preferred_variables[state]
        unique = self._get_unique_variables(state)
        preferred = unique
        if self._allows_ties:
            preferred = {row: self.sat.create_variable() for row in unique}
            for row in unique:  # a row is uniquely preferred iff it is preferred and no other row is
                others = [preferred[other] for other in unique if other != row]
                self._add_clause(unique[row], -preferred[row], *others)
                self._add_clause(-unique[row], preferred[row])
                for other in others:
                    self._add_clause(-unique[row], -other)
        self._preferred_variables[state] = preferred
        self._used_variables[state] = self.sat.create_variable()
        self._add_clause(-self._used_variables[state], *preferred.values())
        return preferred

    def _encode_collusion_freeness(self) -> None:
        """Require that a uniquely preferred row stays so in every subset of that version space."""
        commitments: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(self.sat.create_variable))
        for (space, _), unique in self._unique_variables.items():
            for row, variable in unique.items():
                self._add_clause(-variable, commitments[row][space])
        is_memoryless = self.problem.family == "gvs"
        for space, current in self._preferred_variables if is_memoryless else self._unique_variables:
            for row in list_members(space if current is None else space & 1 << current):
                self._clause_count += len(commitments[row]) // 16
                for superset, commitment in commitments[row].items():
                    if space & superset == space:
                        self._add_clause(-commitment, self._unique_variables[space, current][row])
        if is_memoryless:
            self._encode_non_clashing(commitments)

    def _encode_non_clashing(self, commitments: dict[int, dict[int, int]]) -> None:
        """Forbid two rows that are each preferred to the other: their common version space needs both."""
        precedes: dict[tuple[int, ...], int] = defaultdict(self.sat.create_variable)
        for row, spaces in commitments.items():
            for space, commitment in spaces.items():
                for other in list_members(space ^ 1 << row):
                    self._add_clause(
                        -commitment, precedes[row, other] if row < other else -precedes[other, row]
                    )

    def _decode_strategy(self) -> tuple[list[Choice], list[list[int]]]:
        """Return the choices that the model's teaching sequences use, and the columns for each target."""
        choices: dict[State, Choice] = {}
        columns_by_target: list[set[int]] = [set() for _ in range(self.problem.row_count)]

        def decode_teacher_turn(
            space: int, current: int, target: int, remaining: int, examples: ExampleColumns
        ) -> None:
            moves = self._list_moves(space, current, target)
            child, column = next(
                move
                for move in moves
                if self.sat.get_model_value(self._encode_update(move[0], current, target, remaining - 1))
            )
            columns_by_target[target].add(column)
            decode_update(child, current, target, remaining - 1, (*examples, column))

        def decode_update(
            space: int, current: int, target: int, remaining: int, examples: ExampleColumns
        ) -> None:
            preferred = [current]
            state = self._get_state(space, current)
            if not self._is_forced_to_stay(space, current):
                variables = self._preferred_variables.get(state) or self._unique_variables[state]
                preferred = [row for row, variable in variables.items() if self.sat.get_model_value(variable)]
                choices.setdefault(state, Choice(columns=examples, current=state[1], preferred=preferred))
            for row in preferred:
                if row != target:
                    decode_teacher_turn(space, row, target, remaining, examples)

        for target in range(self.problem.row_count):
            initial_depth = self._get_initial_depth(target)
            state = (self.problem.all_rows, self.problem.start, target)
            if initial_depth is None:
                decode_teacher_turn(*state, self.cost, ())
            else:
                decode_update(*state, initial_depth, ())
        return list(choices.values()), [sorted(columns) for columns in columns_by_target]


class LocalEncoding(LearnerEncoding):
    """Adds a ranking, with ties, for each current row.

    A learner is returned only if it is collusion-free from every state. A cost is refuted only if there is
    no learner that is collusion-free in the states of its own teaching sequences.
    """

    def __init__(self, problem: CooperativeProblem, cost: int, sat: SatSolver) -> None:
        if problem.row_count**4 > _MAX_CLAUSES:
            raise EncodingTooLarge
        rows = range(problem.row_count)
        self._ranks_above = [{pair: sat.create_variable() for pair in permutations(rows, 2)} for _ in rows]
        self._globally_collusion_free = sat.create_variable()
        super().__init__(problem, cost, sat)
        for above in self._ranks_above:
            for first, second in combinations(rows, 2):
                self._add_clause(-above[first, second], -above[second, first])
            for first, middle, last in permutations(rows, 3):
                self._add_clause(-above[first, last], above[first, middle], above[middle, last])
        self._encode_rankings()

    def decide_feasibility(self, conflicts: int) -> bool | None:
        if (found := self.sat.check_satisfiability([self._globally_collusion_free], conflicts)) is not False:
            return found
        if found := self.sat.check_satisfiability(conflicts=conflicts):
            raise EncodingTooLarge  # deciding this case would need every reachable state
        return found

    def build_learner(self) -> DesignedLearner:
        rankings = {}
        for current, above in enumerate(self._ranks_above):
            tiers = defaultdict(list)
            for row in range(self.problem.row_count):
                higher_literals = (
                    above[other, row] for other in range(self.problem.row_count) if other != row
                )
                tiers[sum(map(self.sat.get_model_value, higher_literals))].append(row)
            rankings[current] = [tier for _, tier in sorted(tiers.items())]
        return LocalLearner(
            self.problem.hypotheses, rankings, teaching_columns=self._decode_strategy()[1].__getitem__
        )

    def _encode_rankings(self) -> None:
        for (space, current), unique in self._unique_variables.items():
            assert current is not None
            above = self._ranks_above[current]
            preferred_literals = self._preferred_variables.get((space, current))
            for row, other in permutations(unique, 2):
                self._add_clause(-unique[row], above[row, other])
                self._add_clause(-unique[row], self._ranks_above[row][row, other])
                if preferred_literals:
                    self._add_clause(-preferred_literals[row], -above[other, row])
                    self._add_clause(-preferred_literals[row], preferred_literals[other], above[row, other])

    def _encode_collusion_freeness(self) -> None:
        """Require that a row that is uniquely preferred in its smallest common version space with a
        competitor also ranks above that competitor in its own ranking.
        """
        cells = self.problem.hypotheses.labels.codes
        for row, competitor in permutations(range(self.problem.row_count), 2):
            shared = cells[row] == cells[competitor]
            space = np.flatnonzero((cells[:, shared] == cells[row, shared]).all(axis=1))
            others = space[space != row].tolist()
            for above in self._ranks_above:
                self._add_clause(
                    -self._globally_collusion_free,
                    self._ranks_above[row][row, competitor],
                    *(-above[row, other] for other in others),
                )
