"""The CNF formula that is satisfiable if a family has a learner of a given cost. See docs/certificates.md.

The formula constrains only the states within that many examples, so a model need not extend to a learner.
"""

from collections import defaultdict
from collections.abc import Hashable
from fractions import Fraction
from itertools import combinations, permutations
from math import ceil

from teachdim.checker.bitsets import list_members
from teachdim.checker.claim import Claim
from teachdim.checker.control import refute_unless
from teachdim.checker.design.family_bounds import MAX_DEPTH
from teachdim.checker.design.family_game import FamilyGame
from teachdim.checker.drup import check_refutation
from teachdim.core.certificates import decode_integers

#: A version space, and the current row unless the family ignores it.
type State = tuple[int, int | None]

_MAX_LITERAL_COUNT = 10_000_000
_TRUE = 1


def check_family_refutation(claim: Claim, bound: Fraction | float) -> None:
    refute_unless(bound <= MAX_DEPTH, f"a formula proves no bound above {MAX_DEPTH}")
    lemmas = decode_integers(claim.certificate["lemmas"], claim.poll)
    check_refutation(FamilyEncoding(claim, ceil(bound) - 1).clauses, map(int, lemmas), claim.poll)


class FamilyEncoding(FamilyGame):
    """Builds ``clauses`` over variables that are numbered from 1, in order of first use.

    Saved proofs depend on the exact clauses and numbering, so a changed encoding needs a new kind.
    """

    def __init__(self, claim: Claim, cost: int) -> None:
        super().__init__(claim)
        is_supported = self.teacher in ("best", "worst", "shortest") and not self.has_extended_queries
        refute_unless(is_supported and self.family != "const", "this question has no encoding")
        refute_unless(0 < cost <= MAX_DEPTH, f"the cost {cost} has no encoding")
        self.clauses = [[_TRUE]]
        self._literal_count = 0
        self._variables: dict[Hashable, int] = {"true": _TRUE}
        self._states: dict[State, None] = {}
        self._open_states: dict[State, None] = {}
        # In the other cases, a learner with its ties broken is in the family and costs no more.
        self._allows_ties = self.family in ("gvs", "local") or (
            self.family == "lvs" and not self.uses_queries
        )
        for target in list_members(self.all_rows):
            if self.uses_queries:
                self._add_clause(self._encode_update(self.all_rows, self.start_row, target, cost))
            elif self.rows_with_examples >> target & 1:
                self._add_clause(self._encode_teacher_turn(self.all_rows, self.start_row, target, cost))
            else:
                self._add_clause(self._encode_update(self.all_rows, self.start_row, target, 0))
        for state in self._states:
            self._encode_choice(state)
        if self.family in ("global", "local"):
            self._encode_rankings()
        elif self._allows_ties:
            self._encode_collusion_freeness()

    def _get_variable(self, *key: Hashable) -> int:
        return self._variables.setdefault(key, len(self._variables) + 1)

    def _add_clause(self, *literals: int) -> None:
        self.poll()
        self._literal_count += len(literals)
        refute_unless(self._literal_count <= _MAX_LITERAL_COUNT, "the formula is too large")
        self.clauses.append(list(dict.fromkeys(literals)))

    def _encode_teacher_turn(self, version_space: int, current: int, target: int, depth: int) -> int:
        """Return a literal that implies that ``depth`` more examples teach ``target``."""
        if depth == 0:
            return -_TRUE
        key = ("teacher", version_space, current, target, depth)
        if key in self._variables:
            return self._variables[key]
        variable = self._get_variable(*key)
        examples = self.examples
        if self.uses_queries:
            examples = [rows for rows, _ in self.list_responses(current, 1 << target)[0]]
        children = dict.fromkeys(version_space & rows for rows in examples if rows >> target & 1)
        updates = [self._encode_update(child, current, target, depth - 1) for child in children]
        if self.teacher == "best" or not updates:
            self._add_clause(-variable, *updates)
        else:
            for update in updates:
                self._add_clause(-variable, update)
        return variable

    def _encode_update(self, version_space: int, current: int, target: int, depth: int) -> int:
        """Return that literal with the learner to move: each preferred row must lead to ``target``."""
        if self.family == "wsls" and version_space >> current & 1:
            return (
                _TRUE
                if current == target
                else self._encode_teacher_turn(version_space, current, target, depth)
            )
        state = (version_space, None if self.family in ("global", "gvs") else current)
        self._states[state] = None
        if depth == 0:
            return self._get_variable("unique", state, target)
        key = ("learner", state, target, depth)
        if key in self._variables:
            return self._variables[key]
        variable = self._get_variable(*key)
        self._open_states[state] = None
        self._add_clause(-variable, self._get_variable("used", state))
        for row in list_members(version_space ^ 1 << target):
            continuation = self._encode_teacher_turn(version_space, row, target, depth)
            self._add_clause(-variable, -self._get_preferred_variable(state, row), continuation)
        return variable

    def _get_preferred_variable(self, state: State, row: int) -> int:
        return self._get_variable("preferred" if self._allows_ties else "unique", state, row)

    def _encode_choice(self, state: State) -> None:
        """A used state prefers some row, and a row is the unique choice iff no other is preferred."""
        rows = list_members(state[0])
        unique = [self._get_variable("unique", state, row) for row in rows]
        for index, variable in enumerate(unique[:-1]):  # at most one, by a sequential counter
            prefix = self._get_variable("prefix", state, index)
            self._add_clause(-variable, prefix)
            self._add_clause(-prefix, -unique[index + 1])
            self._add_clause(-prefix, self._get_variable("prefix", state, index + 1))
        if state not in self._open_states:
            return
        preferred = [self._get_preferred_variable(state, row) for row in rows]
        self._add_clause(-self._get_variable("used", state), *preferred)
        if not self._allows_ties:
            return
        for index, variable in enumerate(unique):
            others = preferred[:index] + preferred[index + 1 :]
            self._add_clause(variable, -preferred[index], *others)
            self._add_clause(-variable, preferred[index])
            for other in others:
                self._add_clause(-variable, -other)

    def _encode_rankings(self) -> None:
        """Each choice follows a weak order, and a local learner ranks a unique choice first from itself."""

        def get_above(current: int | None, row: int, other: int) -> int:
            return self._get_variable("above", current, row, other)

        all_rows = list_members(self.all_rows)
        for current in all_rows if self.family == "local" else [None]:
            for first, second in combinations(all_rows, 2):
                self._add_clause(-get_above(current, first, second), -get_above(current, second, first))
            for first, middle, last in permutations(all_rows, 3):
                self._add_clause(
                    -get_above(current, first, last),
                    get_above(current, first, middle),
                    get_above(current, middle, last),
                )
        for state in self._states:
            version_space, current = state
            for row, other in permutations(list_members(version_space), 2):
                unique = self._get_variable("unique", state, row)
                self._add_clause(-unique, get_above(current, row, other))
                if self.family == "global":
                    continue
                self._add_clause(-unique, get_above(row, row, other))
                if state in self._open_states:
                    preferred = self._get_preferred_variable(state, row)
                    other_preferred = self._get_preferred_variable(state, other)
                    self._add_clause(-preferred, -get_above(current, other, row))
                    self._add_clause(-preferred, other_preferred, get_above(current, row, other))

    def _encode_collusion_freeness(self) -> None:
        """A unique choice stays so in each subset that contains it. In gvs, two such choices cannot clash."""
        committed_spaces: dict[int, dict[int, None]] = defaultdict(dict)
        for state in self._states:
            for row in list_members(state[0]):
                committed_spaces[row][state[0]] = None
                committed = self._get_variable("committed", state[0], row)
                self._add_clause(-self._get_variable("unique", state, row), committed)
                for other in list_members(state[0] ^ 1 << row) if self.family == "gvs" else ():
                    precedes = self._get_variable("precedes", min(row, other), max(row, other))
                    self._add_clause(-committed, precedes if row < other else -precedes)
        for state in self._open_states if self.family == "gvs" else self._states:
            version_space, current = state
            for row in list_members(version_space if current is None else version_space & 1 << current):
                self.poll()
                for superset in committed_spaces[row]:
                    if version_space & superset == version_space:
                        committed = self._get_variable("committed", superset, row)
                        self._add_clause(-committed, self._get_variable("unique", state, row))
