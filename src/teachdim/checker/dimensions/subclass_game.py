"""Replays a strategy in a game whose positions are a set of rows and a bound to prove on them.

The checker tries every move of the opponent, and the certificate lists the responses in depth-first order.
A position that occurs again is not expanded again, so the strategy is a directed acyclic graph.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction

from teachdim.checker.bitsets import hash_bitset
from teachdim.checker.claim import Claim
from teachdim.checker.control import refute_unless
from teachdim.core.certificates import decode_integers
from teachdim.core.errors import Refuted
from teachdim.core.label_matrix import MAX_CELLS

#: A bitset of rows, and the bound that remains to be proved for them.
type Position = tuple[int, int | Fraction]
#: The positions among which the response to one move selects.
type Move = list[Position]
#: Returns the opponent's moves. The bound holds if each move has a position whose bound holds.
type MoveGenerator = Callable[[Position], list[Move]]

#: The moves of a position whose bound is false: one move without a response.
LOST: list[Move] = [[]]
_MAX_UNHASHED_BITS = 512


class Undecided(Refuted):
    """The bound is not proved, for a reason that does not make it false."""


def check_cell_count(cell_count: int) -> None:
    """Raise `Undecided` if a bitset for each column would need too much memory."""
    if cell_count > MAX_CELLS:
        raise Undecided(f"this kind takes at most {MAX_CELLS:,} cells")


def get_position_key(position: Position) -> object:
    """Return a dictionary key of bounded size."""
    rows, bound = position
    return position if rows.bit_length() <= _MAX_UNHASHED_BITS else (hash_bitset(rows), bound)


def replay_strategy(
    list_moves: MoveGenerator, root: Position, choose_response: Callable[[Move], int]
) -> None:
    """Raise `Refuted` unless the responses prove the bound of ``root``. Each move must remove a row."""
    visited = set()
    stack: list[Iterator[Move]] = [iter(list_moves(root))]
    while stack:
        move = next(stack[-1], None)
        if move is None:
            stack.pop()
            continue
        refute_unless(move, "the strategy reaches rows for which the bound is false")
        index = choose_response(move)
        refute_unless(0 <= index < len(move), f"a move has no response {index}")
        key = get_position_key(move[index])
        if key not in visited:
            visited.add(key)
            stack.append(iter(list_moves(move[index])))


class ChoiceReader:
    """Reads the integers of a certificate's ``choices``, one at a time."""

    def __init__(self, claim: Claim) -> None:
        self._choices = iter(decode_integers(claim.certificate.get("choices", []), claim.poll).data)
        self._poll = claim.poll

    def read_choice(self, *_: object) -> int:
        self._poll()
        choice = next(self._choices, None)
        if choice is None:
            raise Refuted("its choices end before the proof does")
        return choice

    def check_exhausted(self) -> None:
        refute_unless(next(self._choices, None) is None, "its choices continue after the proof ends")


def check_responses(claim: Claim, list_moves: MoveGenerator, bound: int | Fraction) -> None:
    """The certificate's choices are a strategy that proves ``bound`` for the whole class."""
    reader = ChoiceReader(claim)
    replay_strategy(list_moves, (claim.table.all_rows, bound), reader.read_choice)
    reader.check_exhausted()


def require_integer(bound: Fraction | float) -> int:
    """Return ``bound``, and refute it if it is infinite or fractional."""
    refute_unless(isinstance(bound, Fraction) and bound.denominator == 1, "its bound must be an integer")
    return int(bound)
