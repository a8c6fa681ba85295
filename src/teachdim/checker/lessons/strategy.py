"""Checks a teacher's strategy by replaying it against a reference implementation of the learner."""

from fractions import Fraction
from math import inf
from typing import NamedTuple

from teachdim.checker.bitsets import list_members
from teachdim.checker.claim import Claim, Cost
from teachdim.checker.control import refute_unless
from teachdim.checker.lessons.expectation import compute_expected_cost
from teachdim.checker.lessons.rules import Response, TargetGame
from teachdim.core.display import Json
from teachdim.core.errors import Refuted
from teachdim.core.results import format_fraction

#: For each row that has moves in a state, the index of the state that each response leads to.
type Transitions = dict[int, dict[Response, int]]


class _CostRange(NamedTuple):
    """The bounds that a partial strategy puts on the cost."""

    lower: Cost
    upper: Cost


def check_strategy(claim: Claim) -> str:
    """The examples are allowed, the recorded choices are the learner's, and the cost is as stated."""
    game = _StrategyReplay(claim)
    if game.teacher == "random" and claim.witness["states"] == [{"left": len(claim.table.names)}]:
        expected_cost = _compute_random_teacher_cost(game)  # the game had too many states to save
        cost = _CostRange(lower=expected_cost, upper=expected_cost)
    else:
        cost = game.replay_strategy()
    if fraction := claim.answer.get("fraction"):
        refute_unless(cost.lower == cost.upper < inf, "the strategy does not determine a fraction")
        actual = format_fraction(Fraction(cost.upper))
        refute_unless(fraction == actual, f"the cost is {actual}, not {fraction}")
    upper = claim.answer["upper"]
    if upper is not None and float(cost.lower) > upper:
        raise Refuted(f"it costs at least {float(cost.lower):g}, and not at most {upper}")
    is_single_play = game.teacher not in ("best", "random") and (upper is None or cost.upper > upper)
    if is_single_play or cost.lower == cost.upper:
        proved = claim.confirm_bound("lower", cost.lower)
    if not is_single_play:
        proved = claim.confirm_bound("upper", cost.upper)
    if game.learner.choose_rows:
        return proved
    claim.proved_bounds.update({"lower": 0, "upper": inf})  # the result does not define the learner
    return f"{proved}, with the learner's choices as recorded"


def _compute_random_teacher_cost(game: TargetGame) -> Fraction:
    """Return the expected cost, from the learner alone."""
    choose_rows = game.learner.choose_rows
    if choose_rows is None:
        raise Refuted("the strategy records none of the learner's choices")

    def get_responses(query: int) -> dict[int, int]:
        responses = game.find_responses(query)
        refute_unless(responses, f"there is no counterexample to {game.table.names[query]!r}")
        return responses

    return compute_expected_cost(
        (game.root_space, choose_rows(game.root_space, game.start_row)),
        game.target_row,
        choose_rows=choose_rows,
        get_responses=get_responses,
        is_memoryless=game.learner.is_memoryless,
        poll=game.poll,
    )


class _StrategyReplay(TargetGame):
    """A forward pass validates the states, which are in topological order. A backward pass costs them."""

    def __init__(self, claim: Claim) -> None:
        super().__init__(claim)
        self._states = claim.witness["states"]
        self._claim = claim
        #: For each reached state, its version space and the reference learner's choice, if there is one.
        self._reached: dict[int, tuple[int, int | None]] = {}
        self._costs: dict[int, _CostRange] = {}

    def replay_strategy(self) -> _CostRange:
        refute_unless(self._states, "the strategy has no states")
        all_rows = self.table.all_rows
        is_learner_first = not self.is_teacher_first()
        first_choice = (
            self._choose_rows(all_rows, self.start_row) if is_learner_first else 1 << self.start_row
        )
        self._reached[0] = (all_rows, first_choice)
        wrong_rows = all_rows ^ self.target_bit
        visited = []
        for index, state in enumerate(self._states):
            version_space, open_rows = self._check_state(index, state)
            if index or is_learner_first:
                open_rows &= wrong_rows
            transitions, unanswered = self._check_moves(index, version_space, open_rows)
            visited.append((index, version_space, transitions, unanswered))
        for index, version_space, transitions, unanswered in reversed(visited):
            if "finish" in self._states[index]:
                min_length = 0 if index or is_learner_first else 1
                length = max(self._check_final_examples(index, version_space), min_length)
                self._costs[index] = _CostRange(lower=0, upper=length)
            else:
                self._costs[index] = self._compute_state_cost(index, version_space, transitions, unanswered)
        return self._costs[0]

    def _choose_rows(self, version_space: int, current: int) -> int | None:
        self.table.poll()
        return self.learner.choose_rows(version_space, current) if self.learner.choose_rows else None

    def _check_state(self, index: int, state: Json) -> tuple[int, int]:
        """Compare a state with its replay, and return its version space and the learner's choice."""
        if index not in self._reached:
            raise Refuted(f"no move leads to state {index}")
        version_space, expected = self._reached[index]
        if state["left"] != version_space.bit_count():
            raise Refuted(f"state {index} has {version_space.bit_count()} rows left")
        if "picks" not in state:
            return version_space, version_space if expected is None else expected
        recorded = self._to_row_bitset(state["picks"])
        if expected is None and (not recorded or recorded & ~version_space):
            raise Refuted(f"state {index} picks no row, or one that is ruled out")
        if expected is not None and expected != recorded:
            names = [self.table.names[row] for row in list_members(expected)]
            raise Refuted(f"in state {index} the learner picks {names}, not {state['picks']}")
        return version_space, recorded

    def _check_moves(self, index: int, version_space: int, open_rows: int) -> tuple[Transitions, int]:
        """Return a state's transitions, and the subset of ``open_rows`` that has no move."""
        transitions: Transitions = {}
        unanswered = open_rows
        for move in self._states[index].get("moves", ()):
            rows = self._to_row_bitset(move["holds"])
            next_index = move["next"]
            if not rows or rows & open_rows != rows:
                raise Refuted(f"state {index} answers a row that it does not pick")
            if not index < next_index < len(self._states):
                raise Refuted(f"state {index} must lead to a later one")
            if bool(move["examples"]) == (self.teacher == "binary"):
                raise Refuted(f"state {index} has a move that is not its teacher's")
            self._claim.check_examples(self.target_name, move["examples"])
            unanswered ^= unanswered & rows
            for current in map(self.table.get_row_index, move["holds"]):
                for response in move["examples"] or [None]:
                    self._enter_state(next_index, version_space, current, response)
                    transitions.setdefault(current, {})[response] = next_index
        return transitions, unanswered

    def _enter_state(self, index: int, version_space: int, current: int, response: Response) -> None:
        successor = self.restrict_rows(version_space, current, response)
        if self.uses_queries and successor >> current & 1:
            name = self.table.names[current]
            raise Refuted(f"on the way to state {index}, {response} does not contradict {name!r}")
        state = (successor, self._choose_rows(successor, current))
        if self._reached.setdefault(index, state) != state:
            raise Refuted(f"the moves into state {index} differ in effect")

    def _compute_state_cost(
        self, index: int, version_space: int, transitions: Transitions, unanswered: int
    ) -> _CostRange:
        if unanswered and self.teacher in ("best", "random"):
            name = self.table.names[list_members(unanswered)[0]]
            raise Refuted(f"state {index} has no move for {name!r}")
        costs = [self._compute_row_cost(index, row, successors) for row, successors in transitions.items()]
        lower = max((cost.lower for cost in costs), default=0)
        upper = max((cost.upper for cost in costs), default=0)
        if not unanswered and upper != inf:
            return _CostRange(lower=lower, upper=upper)
        if self.teacher != "binary":
            return _CostRange(lower=lower, upper=inf)
        upper = self.find_competing_rows(version_space).bit_count()
        return _CostRange(lower=upper if self.learner.get_weakly_preferred_rows else lower, upper=upper)

    def _compute_row_cost(self, index: int, current: int, successors: dict[Response, int]) -> _CostRange:
        costs = {response: self._costs[next_index] for response, next_index in successors.items()}
        upper = 1 + max(cost.upper for cost in costs.values())
        if self.teacher == "best":
            return _CostRange(lower=0, upper=upper)
        weights = self.get_response_weights(current)
        if not costs.keys() <= weights.keys():
            raise Refuted(f"state {index} has an answer that its teacher would not give")
        is_complete = len(costs) == len(weights)
        if self.teacher != "random":
            lower = 1 + max(cost.lower for cost in costs.values())
            return _CostRange(lower=lower, upper=upper if is_complete else inf)
        refute_unless(is_complete and upper != inf, f"state {index} lacks a counterexample")
        weighted_sum = sum(weights[response] * cost.upper for response, cost in costs.items())
        mean = 1 + Fraction(weighted_sum) / sum(weights.values())
        return _CostRange(lower=mean, upper=mean)

    def _check_final_examples(self, index: int, version_space: int) -> int:
        """Return the number of examples in ``finish``, which must eliminate every competing row.

        Such examples end the game in any order, and contain a counterexample to each wrong query.
        """
        steps = self._states[index]["finish"]
        refute_unless(
            self.teacher == "best", f"in state {index} only the best teacher can choose its examples"
        )
        for step in steps:
            self._claim.check_examples(self.target_name, {step["column"]: step["label"]})
            version_space &= self.table.get_consistent_rows(step["column"], step["label"])
            if step["left"] != version_space.bit_count():
                raise Refuted(f"{step['column']} leaves {version_space.bit_count()} rows")
        if competing_rows := self.find_competing_rows(version_space):
            name = self.table.names[list_members(competing_rows)[0]]
            raise Refuted(f"after state {index} the learner may still pick {name!r}")
        return len(steps)

    def _to_row_bitset(self, names: list[str]) -> int:
        rows = 0
        for name in names:
            rows |= 1 << self.table.get_row_index(name)
        return rows
