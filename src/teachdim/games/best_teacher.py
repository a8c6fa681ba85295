"""The best teacher's cost for each target.

For a learner with a global ranking it is a minimum teaching set, in either protocol (Theorem 4 of Kumar et
al., 2021). For other learners teaching sets give upper bounds, and an AND-OR search closes the gap. Greedy
teaching sets come before any search, so that a stop leaves every target with an upper bound.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import batched
from math import inf, prod

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.core.display import Json
from teachdim.core.errors import Stopped
from teachdim.dimensions.solver_setup import create_teaching_set_solver, factorize_class
from teachdim.games.execution import (
    LearnerTables,
    TargetScheduler,
    TargetSolver,
    sample_targets,
    select_unfinished,
)
from teachdim.games.game import TeachingGame
from teachdim.games.plans import BestTeacherSearch, SetPlan, TreePlan, compute_transposition_shape
from teachdim.games.rules import GameRules
from teachdim.games.strategy import BoundsByTarget, Strategy
from teachdim.runtime.budget import get_budget
from teachdim.solvers.game_search.hamming_bound import NO_VARIANTS, build_variant_table
from teachdim.solvers.game_search.learner_update import CALLBACK
from teachdim.solvers.hitting_set.target_bounds import SearchLimits
from teachdim.solvers.hitting_set.teaching_set_solver import INITIAL_WORK_LIMIT, TeachingSetSolver
from teachdim.solvers.integer_bitset import list_members
from teachdim.solvers.status import INFINITE_COST

logger = logging.getLogger(__name__)

GREEDY_LIMITS = SearchLimits(work_limit=0)
#: The work that one state of `_is_target_unreachable` is equivalent to.
_WORK_PER_ENUMERATED_STATE = 2_000

#: A version space and the current row.
type _State = tuple[int, int]


def solve_best_teacher(game: TeachingGame, bounds_by_target: BoundsByTarget) -> None:
    """Tighten each target's bounds. Every incumbent that it sets has a ``plan``."""
    chooser = game.chooser
    start = game.rules.start
    if chooser.stays and start in bounds_by_target and not bounds_by_target[start].is_finished:
        plan = SetPlan(game, start, game.find_allowed_columns(start)[:1].tolist(), is_route=True)
        _record_plan(bounds_by_target[start], 1, plan)
    unfinished = select_unfinished(bounds_by_target)
    if not unfinished:
        return
    is_solved_by_sets = chooser.ranks is not None or (chooser.route and not game.rules.positive)
    solver = create_teaching_set_solver(game.hypotheses, game.rules.positive, ranks=chooser.ranks)
    can_defer_all = len(unfinished) <= _count_deferrable_witnesses(game)
    try:
        if can_defer_all:
            solver.run_limited(np.array(list(unfinished)), GREEDY_LIMITS)
        if is_solved_by_sets and chooser.route:
            _record_routes(game, chooser.route, unfinished)
        if not can_defer_all:
            _record_heuristic_sets(game, solver, unfinished, GREEDY_LIMITS)
        if is_solved_by_sets:
            logger.debug("best teacher: %d targets by teaching sets", len(unfinished))
            _solve_by_teaching_sets(game, solver, unfinished)
        else:
            _solve_by_learner_moves(game, solver, unfinished)
    finally:
        if can_defer_all:  # recorded last, since at equal cost a search's plan is the more detailed witness
            _record_sets(game, solver, unfinished, builds_witnesses=False)


def _solve_by_learner_moves(
    game: TeachingGame, solver: TeachingSetSolver, bounds_by_target: BoundsByTarget
) -> None:
    budget = get_budget()
    if budget.expired:
        return
    tables = LearnerTables(game)
    if game.chooser.is_hamming:
        with budget.create_share(0.5), suppress(Stopped):
            _bound_by_factors(game, bounds_by_target)
    if game.chooser.hint:
        _search_hinted_columns(tables, game.chooser.hint, bounds_by_target)
    if not budget.expired:
        _solve_by_search(tables, solver, bounds_by_target)


def _record_plan(bounds: Bounds[Strategy], cost: int, plan: SetPlan | TreePlan) -> Strategy:
    """Offer ``plan`` as the incumbent, and return its strategy, whose states are built on first use."""
    game = plan.game
    stop_flag = get_budget().stop_flag  # the states may be built after the budget's block has ended

    def build_states() -> list[Json]:
        if isinstance(plan, TreePlan):
            return plan.build_states()
        is_small = len(game.hypotheses) <= game.settings.max_rows_for_detailed_witness
        return plan.build_states(is_detailed=is_small and bounds.lower == cost and not stop_flag[0])

    strategy = Strategy(game, plan.target, build_states, plan)
    bounds.update_incumbent(cost, strategy)
    return strategy


def _count_deferrable_witnesses(game: TeachingGame) -> int:
    """Return how many short witnesses can still be built after a stop. Any more are built immediately."""
    settings = game.settings
    return min(settings.max_deferred_witnesses, settings.max_deferred_witness_bits // len(game.hypotheses))


def _record_routes(
    game: TeachingGame, find_route: Callable[[int], Sequence[int]], bounds_by_target: BoundsByTarget
) -> None:
    for target, bounds in bounds_by_target.items():
        get_budget().raise_if_expired()
        route = find_route(target)
        _record_plan(bounds, len(route), SetPlan(game, target, route, is_route=True)).build_states()


def _solve_by_teaching_sets(
    game: TeachingGame, solver: TeachingSetSolver, bounds_by_target: BoundsByTarget
) -> None:
    def solve_batch(targets: Sequence[int]) -> None:
        cutoff = min(INFINITE_COST, max(bounds_by_target[target].upper for target in targets))
        solver.solve_targets(np.array(targets), cutoff=cutoff)
        for target in targets:
            bounds = bounds_by_target[target]
            lower = solver.bounds.lower.item(target)
            bounds.tighten_lower(min(inf if lower >= INFINITE_COST else lower, bounds.upper))

    _record_sets_in_batches(game, solver, bounds_by_target, solve_batch)


def _record_heuristic_sets(
    game: TeachingGame, solver: TeachingSetSolver, bounds_by_target: BoundsByTarget, limits: SearchLimits
) -> None:
    """Give every target an early upper bound."""

    def solve_batch(targets: Sequence[int]) -> None:
        solver.run_limited(np.array(targets), limits)

    _record_sets_in_batches(game, solver, bounds_by_target, solve_batch)


def _record_sets_in_batches(
    game: TeachingGame,
    solver: TeachingSetSolver,
    bounds_by_target: BoundsByTarget,
    solve_batch: Callable[[Sequence[int]], None],
) -> None:
    budget = get_budget()
    targets = list(select_unfinished(bounds_by_target))
    batch_size = _count_deferrable_witnesses(game)
    for batch_index, batch in enumerate(batched(targets, batch_size, strict=False)):
        if batch_index and budget.expired:
            return
        solve_batch(batch)
        batch_bounds = {target: bounds_by_target[target] for target in batch}
        _record_sets(game, solver, batch_bounds, builds_witnesses=len(targets) > batch_size)


def _record_sets(
    game: TeachingGame, solver: TeachingSetSolver, bounds_by_target: BoundsByTarget, *, builds_witnesses: bool
) -> None:
    """Make the solver's set the incumbent of each target whose upper bound it lowers."""
    for target, bounds in bounds_by_target.items():
        if solver.bounds.upper[target] >= min(bounds.upper, INFINITE_COST):
            continue
        # The learner updates only after an example, so an empty teaching set still costs one.
        columns = solver.get_best_columns(target) or game.find_allowed_columns(target)[:1].tolist()
        strategy = _record_plan(bounds, len(columns), SetPlan(game, target, columns))
        if builds_witnesses:
            strategy.build_states()


def _bound_by_factors(game: TeachingGame, bounds_by_target: BoundsByTarget) -> None:
    """In a product class an example moves the Hamming learner in one factor only, so the costs add."""
    rules = game.rules
    totals: dict[int, float] = defaultdict(int)
    for factor, projection in factorize_class(game.hypotheses):
        factor_rows = projection.tolist()
        start = factor_rows[rules.start]
        factor_targets = sorted({factor_rows[target] for target in bounds_by_target} - {start})
        factor_bounds: BoundsByTarget = {row: Bounds(lower=1) for row in factor_targets}
        factor_rules = GameRules(factor, rules.protocol, start=factor.names[start], positive=rules.positive)
        solve_best_teacher(TeachingGame(factor_rules, game.learner, game.settings), factor_bounds)
        for target in bounds_by_target:
            if factor_rows[target] != start:
                totals[target] += factor_bounds[factor_rows[target]].lower
    for target, total in totals.items():
        bounds_by_target[target].tighten_lower(total)


def _search_hinted_columns(
    tables: LearnerTables, get_hint: Callable[[int], Sequence[int]], bounds_by_target: BoundsByTarget
) -> None:
    """Find upper bounds among the columns that the learner suggests for each target."""
    budget = get_budget()
    game = tables.game
    search = BestTeacherSearch(tables, game.settings.best_teacher_initial_work)
    for target, bounds in select_unfinished(bounds_by_target).items():
        if budget.expired:
            return
        search.restrict_columns(get_hint(target))
        initial_rows = game.get_initial_rows_to_answer(target)
        result = search.find_plan(target, game.all_rows, initial_rows, 1, search.max_length)
        if result.incumbent:
            _record_plan(bounds, result.upper, result.incumbent)


def _solve_by_search(
    tables: LearnerTables, solver: TeachingSetSolver, bounds_by_target: BoundsByTarget
) -> None:
    """A sample of the targets decides whether to improve the teaching sets, and the initial work limit."""
    game = tables.game
    initial_work = game.settings.best_teacher_initial_work
    can_defer_all = len(bounds_by_target) <= _count_deferrable_witnesses(game)
    get_variants = cache(partial(build_variant_table, game.hypotheses.labels.codes))

    def create_solver(work_limit: int) -> TargetSolver:
        is_first_round = work_limit == initial_work  # it solves an easy game sooner than variants are found
        variants = get_variants() if game.chooser.is_hamming and not is_first_round else NO_VARIANTS
        search = BestTeacherSearch(tables, work_limit, variants)
        return partial(_tighten_bounds, search, can_defer_all and is_first_round)

    scheduler = TargetScheduler(
        tables=tables,
        create_solver=create_solver,
        estimate_bytes=lambda work_limit: 8 * prod(compute_transposition_shape(game, work_limit)),
    )
    sample = sample_targets(bounds_by_target)
    is_search_sufficient = (
        tables.kind != CALLBACK
        and len(game.hypotheses) <= game.settings.max_rows_for_search_first
        and scheduler.try_sample(sample, initial_work)
        and not any(bounds.lower < bounds.upper == inf for bounds in sample.values())
    )
    work_limit = initial_work
    if not is_search_sufficient:
        logger.debug("best teacher: computing teaching sets as upper bounds")
        _record_heuristic_sets(game, solver, bounds_by_target, SearchLimits(INITIAL_WORK_LIMIT))
        work_limit = scheduler.estimate_sufficient_work(bounds_by_target, initial_work) or initial_work
    scheduler.solve_targets(bounds_by_target, work_limit)


def _tighten_bounds(
    search: BestTeacherSearch, can_defer_witness: bool, target: int, bounds: Bounds[Strategy]
) -> None:
    """Deepen from the lower bound while that is cheap, then descend from above, then deepen again.

    A long lesson is usually found immediately, and one failed search then proves it optimal where iterative
    deepening needs many.
    """
    budget = get_budget()
    game = search.game
    initial_rows = game.get_initial_rows_to_answer(target)
    shallow_depth = game.settings.shallow_depth

    def search_depths(min_depth: int, max_depth: float) -> Bounds[TreePlan]:
        result = search.find_plan(target, game.all_rows, initial_rows, min_depth, max_depth)
        if result.incumbent:
            _record_plan(bounds, result.upper, result.incumbent)
        bounds.lower = min(max(bounds.lower, result.lower), bounds.upper)
        return result

    is_deepening_futile = False
    if bounds.lower <= shallow_depth:
        result = search_depths(bounds.lower, min(shallow_depth, bounds.upper - 1))
        is_deepening_futile = bounds.lower <= shallow_depth and result.stop_reason is None
    while not bounds.is_finished and bounds.lower <= search.max_length and not budget.expired:
        depth = min(bounds.upper - 1, 2 * bounds.lower)
        if depth == bounds.lower:
            break
        if not search_depths(depth, depth).incumbent and bounds.lower <= depth:
            break
    if not (bounds.is_finished or is_deepening_futile or budget.expired):
        bounds.stop_reason = search_depths(bounds.lower, bounds.upper - 1).stop_reason
    can_cycle = (
        search.allows_redundant and game.rules.positive and bounds.upper == inf and not bounds.is_finished
    )
    if can_cycle and _is_target_unreachable(game, target, search.work_limit // _WORK_PER_ENUMERATED_STATE):
        bounds.lower = inf
    if bounds.incumbent and isinstance(bounds.incumbent.plan, TreePlan) and not can_defer_witness:
        bounds.incumbent.build_states()


def _is_target_unreachable(game: TeachingGame, target: int, max_states: int) -> bool:
    """Return whether the initial state is outside the target's attractor. Return False past ``max_states``.

    Iterative deepening cannot prove this: with a learner that cycles, the lower bound rises indefinitely.
    """
    budget = get_budget()
    max_states = min(max_states, game.memory_cap // 8 // game.state_bytes)
    columns = game.find_allowed_columns(target).tolist()
    examples = {game.get_consistent_rows(target, column) for column in columns}
    initial_state = (game.all_rows, game.rules.start)
    states = [initial_state]
    # For each state, the moves that can lead to it: their source, and their unsolved successors.
    incoming_moves: dict[_State, list[tuple[_State, set[_State]]]] = {initial_state: []}
    solved_states = []
    for state in states:
        if budget.expired or len(states) > max_states:
            return False
        version_space, current_row = state
        for next_space in {version_space & rows for rows in examples}:
            tied_rows = game.update_learner(next_space, current_row) & ~(1 << target)
            successors = {(next_space, row) for row in list_members(tied_rows)}
            if not successors:
                solved_states.append(state)
            for successor in successors:
                if successor not in incoming_moves:
                    states.append(successor)
                incoming_moves.setdefault(successor, []).append((state, successors))
    for state in solved_states:
        for source, unsolved_successors in incoming_moves.pop(state, ()):
            unsolved_successors.remove(state)
            if not unsolved_successors:
                solved_states.append(source)
    return initial_state not in solved_states
