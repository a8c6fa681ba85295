"""Playing one game to its end, for a transcript."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from teachdim.core.bounds import Bounds
from teachdim.core.display import Displayable, Json
from teachdim.core.errors import Stopped, UnknownNameError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.validation import validate_integer, validate_key, validate_string
from teachdim.games.counterexamples import LongestPlaySearch, TargetCounterexamples
from teachdim.games.execution import LearnerTables
from teachdim.games.expectation import ExpectationSearch
from teachdim.games.game import TeachingGame
from teachdim.games.plans import BestTeacherSearch, SetPlan, TreePlan
from teachdim.games.rules import GameRules
from teachdim.games.strategy import GameMove, Strategy
from teachdim.games.teaching import solve_game
from teachdim.io.source_arguments import accept_any_source
from teachdim.learners.registry import LearnerLike, resolve_learner
from teachdim.runtime.budget import Budget, get_budget
from teachdim.solvers.integer_bitset import list_members

_TIE_RULES = ("against", "random")
_WORK_PER_PLAY = 300_000_000
_WORK_PER_TURN = 30_000_000


class _Action(NamedTuple):
    """The row that the learner takes, and the column shown to it. The answer "no" has no column."""

    row: int
    columns: tuple[int, ...]


#: Maps a version space and the preferred rows to the next action, or to None if the teacher has no answer.
type _Policy = Callable[[int, int], _Action | None]


class Turn(NamedTuple):
    """The learner ``holds`` a row and gets an example, or only "no". Then ``left`` rows remain."""

    holds: str
    column: str | None
    label: str | None
    left: int


@dataclass(frozen=True, repr=False)
class Transcript(Displayable):
    """The turns of one game. ``taught`` is false if the teacher had no answer, or the budget expired."""

    target: str
    turns: tuple[Turn, ...]
    taught: bool

    @property
    def cost(self) -> int:
        return len(self.turns)

    def iter_lines(self) -> Iterator[str]:
        for number, turn in enumerate(self.turns, 1):
            answer = "no" if turn.column is None else f"{turn.column} = {turn.label}"
            yield f"{number}. Learner: {turn.holds}. Teacher: {answer}. Rows left: {turn.left:,}"
        yield f"Learner: {self.target}. Taught." if self.taught else f"{self.target} was not taught."

    def iter_records(self) -> list[Json]:
        return [turn._asdict() for turn in self.turns]


@accept_any_source
def play(
    hypotheses: HypothesisClass,
    target: Hashable,
    *,
    learner: LearnerLike = "const",
    protocol: str = "samples",
    teacher: str = "best",
    start: Hashable | None = None,
    positive: bool = False,
    weights: Mapping[Any, Any] | None = None,
    ties: str = "against",
    seed: int = 0,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Transcript:
    """Play one game between a teacher and a learner.

    If the game cannot be solved in about a second, the teachers other than ``best``, and the ties against
    them, take the move with the highest cost found.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `load` accepts.
    target : str
        The row to teach.
    learner, protocol, teacher, start, positive, weights
        As in `teach_all`.
    ties : {"against", "random"}
        Break the learner's ties against the teacher, or at random, which may select the target.
    seed : int
        The seed of random ties and of the random teacher.
    time_limit : float, optional
        Seconds. No limit by default.
    threads : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    Transcript
        The turns, and whether the learner reached the target.

    Examples
    --------
    >>> import teachdim as td
    >>> td.play(td.load("thresholds:n=7"), "h3", learner="order", protocol="queries", teacher="worst")
    1. Learner: h1. Teacher: x1 = yes. Rows left: 7
    2. Learner: h2. Teacher: x2 = yes. Rows left: 6
    Learner: h3. Taught.
    """
    if validate_string("ties", ties) not in _TIE_RULES:
        raise UnknownNameError("way to break ties", ties, _TIE_RULES)
    rules = GameRules(hypotheses, protocol, teacher, start, positive, weights)
    target_row = hypotheses.get_row_index(validate_key("target", target))
    rng = Random(validate_integer("seed", seed))
    hypotheses.require_complete("A game")
    turns: list[Turn] = []
    is_taught = False
    with Budget(time_limit, threads), suppress(Stopped):
        game = TeachingGame(rules, resolve_learner(learner, hypotheses).with_weights(rules.weights))
        policy = _create_policy(game, target_row, rng)
        is_taught = _play_turns(game, target_row, policy, rng if ties == "random" else None, turns)
    return Transcript(target=hypotheses.names[target_row], turns=tuple(turns), taught=is_taught)


def _play_turns(
    game: TeachingGame, target: int, policy: _Policy, tie_rng: Random | None, turns: list[Turn]
) -> bool:
    """Append to ``turns`` until the game ends, and return whether the learner reached ``target``."""
    hypotheses = game.hypotheses
    version_space = game.all_rows
    preferred_rows = game.get_initial_rows(target)
    has_updated = game.has_initial_update(target)
    while True:
        if tie_rng:
            preferred_rows = 1 << tie_rng.choice(list_members(preferred_rows))
        if has_updated and preferred_rows == 1 << target:
            return True
        action = policy(version_space, preferred_rows & ~(1 << target) or preferred_rows)
        if action is None:
            return False
        if action.columns:
            (column,) = action.columns
            version_space &= game.get_consistent_rows(target, column)
            column_name = hypotheses.instances[column]
            label = hypotheses.get_label(target, column)
        else:
            version_space &= ~(1 << action.row)
            column_name = None
            label = None
        preferred_rows = game.update_learner(version_space, action.row)
        has_updated = True
        row_name = hypotheses.names[action.row]
        turns.append(Turn(holds=row_name, column=column_name, label=label, left=version_space.bit_count()))


def _create_policy(game: TeachingGame, target: int, rng: Random) -> _Policy:
    if game.teacher.is_cooperative:
        return _create_best_policy(game, target)
    if game.teacher.is_random:
        return _create_random_policy(game, target, rng)
    return _create_longest_play_policy(game, target)


def _create_best_policy(game: TeachingGame, target: int) -> _Policy:
    bounds: Bounds[Strategy] = Bounds()
    solve_game(game, {target: bounds})
    plan = bounds.incumbent.plan if bounds.incumbent else None
    if isinstance(plan, SetPlan) and not plan.is_route and game.chooser.ranks is None:
        # A set does not determine the worst tied row, but a search restricted to its columns does.
        search = BestTeacherSearch(LearnerTables(game), _WORK_PER_TURN)
        search.restrict_columns(plan.columns)
        initial_rows = game.get_initial_rows_to_answer(target)
        plan = (
            search.find_plan(target, game.all_rows, initial_rows, bounds.upper, bounds.upper).incumbent
            or plan
        )
    if isinstance(plan, TreePlan):
        return _create_replay_policy(game, Strategy(game, target, plan.build_states()))

    def choose_action(version_space: int, preferred_rows: int) -> _Action | None:
        if not isinstance(plan, SetPlan):
            return None
        lowest_row = (preferred_rows & -preferred_rows).bit_length() - 1
        return _Action(row=lowest_row, columns=(plan.get_next_column(version_space, lowest_row),))

    return choose_action


def _create_replay_policy(game: TeachingGame, strategy: Strategy) -> _Policy:
    hypotheses = game.hypotheses
    state = strategy.states[0]

    def choose_action(_: int, preferred_rows: int) -> _Action:
        nonlocal state
        moves = {hypotheses.get_row_index(name): move for move in state["moves"] for name in move["holds"]}
        worst_row = max(list_members(preferred_rows), key=lambda row: strategy.lengths[moves[row]["next"]])
        move = moves[worst_row]
        state = strategy.states[move["next"]]
        return _Action(row=worst_row, columns=tuple(map(hypotheses.get_column_index, move["examples"])))

    return choose_action


def _create_longest_play_policy(game: TeachingGame, target: int) -> _Policy:
    examples = TargetCounterexamples(game, target)
    search = LongestPlaySearch(LearnerTables(game), _WORK_PER_PLAY)
    planned_moves: deque[GameMove] = deque()

    def choose_action(version_space: int, preferred_rows: int) -> _Action | None:
        get_budget().raise_if_expired()
        if preferred_rows & examples.unanswerable_queries:
            return None
        if not (planned_moves and preferred_rows >> planned_moves[0].current_row & 1):
            planned_moves.clear()
            if not game.teacher.gives_examples and preferred_rows.bit_count() == 1:  # a forced move
                return _Action(row=preferred_rows.bit_length() - 1, columns=())
            planned_moves.extend(search.find_play(examples, version_space, preferred_rows, 0).incumbent or ())
        if not planned_moves:
            return None
        move = planned_moves.popleft()
        return _Action(row=move.current_row, columns=move.columns)

    return choose_action


def _create_random_policy(game: TeachingGame, target: int, rng: Random) -> _Policy:
    examples = TargetCounterexamples(game, target)
    search = ExpectationSearch(LearnerTables(game), _WORK_PER_TURN)

    def choose_action(version_space: int, preferred_rows: int) -> _Action | None:
        get_budget().raise_if_expired()
        if preferred_rows & examples.unanswerable_queries:
            return None
        query: int | None = preferred_rows.bit_length() - 1
        if preferred_rows.bit_count() > 1:
            query = search.compute_cost(examples, version_space, preferred_rows).incumbent
        assert query is not None
        return _Action(row=query, columns=(examples.sample_column(query, rng),))

    return choose_action
