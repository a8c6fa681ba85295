"""Single plays of the worst and the random teacher, whose whole game graphs are too large for a page."""

from collections.abc import Iterator
from contextlib import suppress
from random import Random

from teachdim.core.display import Json
from teachdim.core.errors import Stopped
from teachdim.core.results import Answers
from teachdim.games.counterexamples import TargetCounterexamples
from teachdim.games.game import TeachingGame
from teachdim.games.lesson import Lesson
from teachdim.games.strategy import Strategy
from teachdim.runtime.budget import get_budget
from teachdim.solvers.integer_bitset import list_members

#: The random teacher's plays, in total over the targets and for one target.
_MAX_TOTAL_PLAYS = 300
_MAX_PLAYS_PER_TARGET = 5

#: For each wrong query: its row, the column of the counterexample, and the number of rows that tied.
type Play = list[tuple[int, int, int]]


def encode_plays(lessons: Answers) -> list[Json]:
    """Return an entry for each target, with either its ``plays`` or a ``reason``."""
    hypotheses = lessons.question.hypotheses
    assert hypotheses is not None
    sample_count = max(1, min(_MAX_PLAYS_PER_TARGET, _MAX_TOTAL_PLAYS // len(lessons)))
    entries = []
    for lesson in lessons.values():
        assert isinstance(lesson, Lesson)
        target = hypotheses.get_row_index(lesson.name)
        plays = []
        with suppress(Stopped):  # a learner's update polls the budget
            plays = _generate_plays(lesson, target, sample_count)
        if plays and None not in plays:
            entries.append({"target": target, "plays": plays})
        else:
            reason = lesson.reason or "The time ran out before a play was found."
            entries.append({"target": target, "reason": reason})
    return entries


def _generate_plays(lesson: Lesson, target: int, sample_count: int) -> list[Play | None]:
    get_budget().raise_if_expired()
    game = lesson.game
    if game is None or lesson.status == "impossible":
        return []
    examples = TargetCounterexamples(game, target)
    rng = Random(target)
    if game.teacher.is_random:
        return [_complete_play(examples, iter(()), rng) for _ in range(sample_count)]
    return (
        [_complete_play(examples, _iter_longest_moves(game, lesson.witness), rng)] if lesson.witness else []
    )


def _iter_longest_moves(game: TeachingGame, strategy: Strategy) -> Iterator[tuple[int, int]]:
    """Yield the query and the column of each move of one longest play."""
    state = strategy.states[0]
    while state.get("moves"):
        move = max(state["moves"], key=lambda move: strategy.lengths[move["next"]])
        column_name = next(iter(move["examples"]))
        yield game.hypotheses.get_row_index(move["holds"][0]), game.hypotheses.get_column_index(column_name)
        state = strategy.states[move["next"]]


def _complete_play(
    examples: TargetCounterexamples, moves: Iterator[tuple[int, int]], rng: Random
) -> Play | None:
    """Follow ``moves``, and then random wrong queries and answers. Return None if the play cannot end."""
    game = examples.game
    version_space = game.all_rows
    preferred_rows = game.get_initial_rows(examples.target)
    play = []
    while wrong_queries := preferred_rows & ~(1 << examples.target):
        get_budget().raise_if_expired()
        if wrong_queries & examples.unanswerable_queries:
            return None
        if move := next(moves, None):
            query, column = move
        else:
            query = rng.choice(list_members(wrong_queries))
            column = examples.sample_column(query, rng)
        play.append((query, column, preferred_rows.bit_count()))
        version_space &= game.get_consistent_rows(examples.target, column)
        preferred_rows = game.update_learner(version_space, query)
    return play
