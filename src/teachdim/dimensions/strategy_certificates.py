"""Certificates for vcd, littlestone and key: the choices with which the checker's replay succeeds.

The rules come from the checker, so that both enumerate the same moves. Only the choices are searched for, by
a depth-first search of the AND/OR graph with a transposition table.
"""

from array import array
from collections.abc import Callable, Generator
from contextlib import suppress
from fractions import Fraction
from functools import cache
from math import inf

from teachdim.checker.claim import Cost
from teachdim.checker.dimensions.key_bounds import KeyGame, accepts_teaching_bound, compute_leaf_bound
from teachdim.checker.dimensions.shattering_bounds import (
    MistakeGame,
    compute_shattering_bound,
    replay_branching,
)
from teachdim.checker.dimensions.subclass_game import (
    Move,
    MoveGenerator,
    Position,
    Undecided,
    get_position_key,
    replay_strategy,
)
from teachdim.core.certificates import Side, create_certificate, encode_integers, read_bound
from teachdim.core.display import Json
from teachdim.core.errors import Refuted, Stopped
from teachdim.core.results import Answer
from teachdim.dimensions.certification import certify_separately
from teachdim.dimensions.checker_claims import create_claim, poll_budget
from teachdim.dimensions.set_certificates import certify_td
from teachdim.dimensions.td import teaching_dimension
from teachdim.runtime.budget import get_budget

#: The share of the time for the answer's own bound. The rest is for weaker bounds.
_TARGET_SHARE = 0.7
#: After this many positions, a key's bound is sought from td, which gets this share of the time.
_POSITIONS_BEFORE_TD = 2_000
_TD_SHARE = 0.3


def certify_best_bound(
    side: Side, target: Cost, counting_bound: Cost, certify_bound: Callable[[Fraction], Json]
) -> Json:
    """Certify ``target`` or, failing that, improve on ``counting_bound`` by 1 at a time.

    ``certify_bound`` may raise `Stopped` or `Undecided`. Any other `Refuted` means that the solver is wrong.
    """
    step = 1 if side == "lower" else -1
    if step * counting_bound >= step * target:
        return create_certificate("counting", side, target)
    with suppress(Stopped, Undecided), get_budget().create_share(_TARGET_SHARE):
        return certify_bound(Fraction(target))
    certificate = create_certificate("counting", side, counting_bound)
    bound = Fraction(counting_bound) + step
    with suppress(Stopped, Undecided):
        while step * bound < step * target:
            certificate = certify_bound(bound)
            bound += step
        certificate = certify_bound(Fraction(target))
    return certificate


@certify_separately
def certify_vcd(answer: Answer) -> Json | None:
    """Branch on the candidate that creates the smallest block, which is the first to fail."""
    claim = create_claim(answer)

    def certify_bound(bound: Fraction) -> Json:
        choices = array("i")

        def choose_column(block_sizes: dict[int, int]) -> int:
            choices.append(min(block_sizes, key=block_sizes.__getitem__))
            return choices[-1]

        replay_branching(claim.table, int(bound) + 1, choose_column)
        return create_certificate("branching", "upper", bound, choices=encode_integers(choices, claim.poll))

    if answer.upper is None:
        return None
    return certify_best_bound("upper", answer.upper, compute_shattering_bound(claim), certify_bound)


@certify_separately
def certify_littlestone(answer: Answer) -> Json | None:
    """Find a strategy for the learner, which first tries to err on the rarer label."""
    claim = create_claim(answer)

    def certify_bound(bound: Fraction) -> Json:
        search = _StrategySearch(MistakeGame(claim.table).list_moves, prefers_large_sets=False)
        choices = search.find_responses((claim.table.all_rows, int(bound)))
        return create_certificate("learner_strategy", "upper", bound, choices=choices)

    if answer.upper is None:
        return None
    return certify_best_bound("upper", answer.upper, compute_shattering_bound(claim), certify_bound)


@certify_separately
def certify_key(answer: Answer) -> Json | None:
    """Find a strategy for the adversary, which first tries the largest branch."""
    claim = create_claim(answer)

    @cache
    def find_td_certificate() -> Json | None:
        if not accepts_teaching_bound(claim):
            return None
        with suppress(Stopped), get_budget().create_share(_TD_SHARE):
            return certify_td([teaching_dimension(claim.table.hypotheses)])[0]
        return None

    def certify_bound(bound: Fraction) -> Json:
        game = KeyGame(claim.table, claim.options)
        search = _StrategySearch(game.list_moves, prefers_large_sets=True)
        root = (claim.table.all_rows, game.normalize_bound(bound))
        if not search.decide_position(root, _POSITIONS_BEFORE_TD):
            certificate = find_td_certificate()
            if certificate and read_bound(certificate) >= bound:
                return certificate
        choices = search.find_responses(root)
        return create_certificate("adversary_strategy", "lower", bound, choices=choices)

    if answer.lower is None or claim.options.get("objective") == "mean":
        return None
    return certify_best_bound("lower", answer.lower, compute_leaf_bound(claim), certify_bound)


class _StrategySearch:
    """Decides positions, with an explicit stack because a key can be as deep as the table is tall."""

    def __init__(self, list_moves: MoveGenerator, *, prefers_large_sets: bool) -> None:
        self._list_moves = list_moves
        self._sign = -1 if prefers_large_sets else 1
        self._is_proved: dict[object, bool] = {}

    def find_responses(self, root: Position) -> list[int] | Json:
        """Return the encoded responses that prove ``root``. Raise `Refuted` if its bound is false."""
        self.decide_position(root)
        responses = array("i")

        def choose_response(move: Move) -> int:
            for position in sorted(move, key=self._rank_position):
                if self._is_proved.get(get_position_key(position)):
                    responses.append(move.index(position))
                    return responses[-1]
            raise Refuted("certifying found that the solver's bound is false")

        replay_strategy(self._list_moves, root, choose_response)
        return encode_integers(responses, poll_budget)

    def _rank_position(self, position: Position) -> int:
        return self._sign * position[0].bit_count()

    def decide_position(self, root: Position, max_positions: float = inf) -> bool:
        """Return whether ``root`` was decided before ``max_positions`` others were. A later call resumes."""
        budget = get_budget()
        stack = [self._expand_position(root)]
        while stack and len(self._is_proved) < max_positions:
            budget.raise_if_expired()
            child = next(stack[-1], None)
            if child is None:
                stack.pop()
            else:
                stack.append(self._expand_position(child))
        return not stack

    def _expand_position(self, position: Position) -> Generator[Position]:
        """Yield each child that must be decided first, and then record the result for ``position``."""
        moves = [sorted(move, key=self._rank_position) for move in self._list_moves(position)]
        # The move whose best response is worst is the most likely to disprove the bound.
        moves.sort(key=lambda move: self._rank_position(move[0]) if move else 0, reverse=True)
        for move in moves:
            for child in move:
                key = get_position_key(child)
                if key not in self._is_proved:
                    yield child
                if self._is_proved[key]:
                    break
            else:
                self._is_proved[get_position_key(position)] = False
                return
        self._is_proved[get_position_key(position)] = True
