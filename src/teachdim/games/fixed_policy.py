"""The cost and witness of each target for the teachers with a fixed policy, which are all but the best."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import partial
from math import inf, prod

from teachdim.core.bounds import Bounds, StopReason
from teachdim.core.display import Json
from teachdim.core.errors import Stopped
from teachdim.games.counterexamples import (
    LongestPlaySearch,
    TargetCounterexamples,
    compute_transposition_shape,
)
from teachdim.games.execution import LearnerTables, TargetScheduler, TargetSolver
from teachdim.games.expectation import ExpectationSearch, compute_graph_bytes
from teachdim.games.game import TeachingGame
from teachdim.games.simulation import estimate_costs
from teachdim.games.strategy import (
    INITIAL_TAG,
    BoundsByTarget,
    GameMove,
    GameState,
    Strategy,
    serialize_states,
)
from teachdim.runtime.budget import create_grace_budget, get_budget
from teachdim.solvers.integer_bitset import list_members

#: The approximate memory of a row or an example in a complete witness, and of a move in a listed play.
_BYTES_PER_GRAPH_ENTRY = 200
_BYTES_PER_MOVE = 1_000


def solve_fixed_policy(game: TeachingGame, bounds_by_target: BoundsByTarget, seed: int) -> dict[int, Json]:
    """Tighten each target's bounds. Return the random teacher's estimates for the unsolved targets."""
    budget = get_budget()
    is_random = game.teacher.is_random
    _apply_static_bounds(game, bounds_by_target)
    with budget.create_share(game.settings.exact_search_share if is_random else 1):
        tables = LearnerTables(game)
        scheduler = (
            _create_expectation_scheduler(tables) if is_random else _create_longest_play_scheduler(tables)
        )
        with suppress(Stopped):
            scheduler.solve_targets(bounds_by_target, game.settings.fixed_policy_initial_work)
    _record_complete_witnesses(game, bounds_by_target)
    estimates: dict[int, Json] = {}
    if is_random:
        is_interrupted = budget.expired and budget.remaining_seconds > 0
        with create_grace_budget() if is_interrupted else nullcontext(), suppress(Stopped):
            estimate_costs(game, bounds_by_target, seed, estimates)
    return estimates


def _apply_static_bounds(game: TeachingGame, bounds_by_target: BoundsByTarget) -> None:
    budget = get_budget()
    teacher = game.teacher
    if teacher.always_answers:
        max_cost = teacher.max_cost
        for bounds in bounds_by_target.values():
            if bounds.lower < max_cost:  # bounds that meet would need a witness
                bounds.tighten_upper(max_cost)
    ranks = game.chooser.ranks
    if teacher.gives_examples or ranks is None:
        return
    # Without examples, the learner queries every other row whose rank is at most the target's.
    costs = ranks[ranks.argsort()].searchsorted(ranks, "right") - 1
    for target, bounds in bounds_by_target.items():
        budget.raise_if_expired()
        cost = costs.item(target)
        if cost > game.settings.max_forced_play_length:
            bounds.update_incumbent(cost, _create_implicit_strategy(game, target))
            bounds.tighten_upper(cost)


def _create_longest_play_scheduler(tables: LearnerTables) -> TargetScheduler:
    game = tables.game
    move_capacity = game.memory_cap // 2 // _BYTES_PER_MOVE  # for the witnesses of all targets

    def create_solver(work_limit: int) -> TargetSolver:
        search = LongestPlaySearch(tables, work_limit)

        def solve_target(target: int, bounds: Bounds[Strategy]) -> None:
            nonlocal move_capacity
            if move_capacity > 0:
                previous_lower = bounds.lower
                search.tighten_bounds(target, bounds)
                if bounds.incumbent:
                    move_capacity -= bounds.lower - previous_lower
            if move_capacity <= 0:
                bounds.stop_reason = StopReason.MEMORY_CAP

        return solve_target

    return TargetScheduler(
        tables=tables,
        create_solver=create_solver,
        estimate_bytes=lambda work_limit: 8 * prod(compute_transposition_shape(game, work_limit)),
    )


def _create_expectation_scheduler(tables: LearnerTables) -> TargetScheduler:
    def create_solver(work_limit: int) -> TargetSolver:
        return partial(_tighten_expectation, tables.game, ExpectationSearch(tables, work_limit))

    return TargetScheduler(
        tables=tables, create_solver=create_solver, estimate_bytes=partial(compute_graph_bytes, tables.game)
    )


def _tighten_expectation(
    game: TeachingGame, search: ExpectationSearch, target: int, bounds: Bounds[Strategy]
) -> None:
    examples = TargetCounterexamples(game, target)
    if examples.unanswerable_queries and game.chooser.ranks is not None:
        bounds.lower = inf  # no example eliminates such a row, so the learner eventually queries it
        return
    result = search.compute_cost(examples, game.all_rows, game.get_initial_rows(target))
    bounds.tighten_lower(result.lower)
    bounds.tighten_upper(result.upper)
    bounds.stop_reason = result.stop_reason
    if not bounds.lower == bounds.upper < inf:
        return
    if game.is_learner_serializable:
        bounds.incumbent = _create_implicit_strategy(game, target)
    else:  # the checker knows only the choices that the witness lists
        _try_complete_witness(examples, bounds, game.memory_cap // _BYTES_PER_GRAPH_ENTRY)


def _create_implicit_strategy(game: TeachingGame, target: int) -> Strategy:
    """Return a witness without moves, for a cost that the checker can recompute from the learner."""
    return Strategy(game, target, [{"left": len(game.hypotheses)}])


def _record_complete_witnesses(game: TeachingGame, bounds_by_target: BoundsByTarget) -> None:
    """List every state and answer for each solved target, up to the first that has too many."""
    capacity = game.settings.max_total_graph_entries
    for target, bounds in bounds_by_target.items():
        if not 0 < bounds.lower == bounds.upper < inf:
            continue
        max_entries = min(capacity, game.settings.max_graph_entries)
        entry_count = _try_complete_witness(TargetCounterexamples(game, target), bounds, max_entries)
        if entry_count is None:
            return
        capacity -= entry_count


def _try_complete_witness(
    examples: TargetCounterexamples, bounds: Bounds[Strategy], max_entries: int
) -> int | None:
    """Make the complete state graph the incumbent, and return its size. Return None if it does not fit."""
    budget = get_budget()
    game = examples.game
    target = examples.target
    entry_count = 0

    def create_state(version_space: int, preferred_rows: int, tag: int) -> GameState:
        if entry_count + preferred_rows.bit_count() > max_entries or budget.expired:
            raise Stopped
        return GameState(version_space, tuple(list_members(preferred_rows)), tag)

    def iter_moves(state: GameState) -> Iterator[GameMove]:
        nonlocal entry_count
        for query in state.preferred_rows:
            for next_space, columns in examples.group_answers(state.version_space, query).items():
                entry_count += 2 + len(columns)
                preferred_rows = game.update_learner(next_space, query)
                yield GameMove(query, columns, create_state(next_space, preferred_rows, INITIAL_TAG + 1))

    try:
        initial_state = create_state(game.all_rows, game.get_initial_rows(target), INITIAL_TAG)
        bounds.incumbent = Strategy(game, target, serialize_states(game, target, initial_state, iter_moves))
    except Stopped:
        return None
    return entry_count
