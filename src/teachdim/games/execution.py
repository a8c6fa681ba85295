"""Running the game kernels: the learner's tables, callbacks to Python, and scheduling of targets."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import Any

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.core.errors import Stopped
from teachdim.games.game import TeachingGame
from teachdim.games.strategy import BoundsByTarget, Strategy
from teachdim.runtime.budget import get_budget
from teachdim.runtime.parallel import map_parallel
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio
from teachdim.solvers.game_search.learner_update import (
    CALLBACK,
    HAMMING,
    MAX_MIN,
    NEIGHBOUR_ENTRY,
    SCORE_MATRIX,
    build_neighbour_lists,
    create_learner_state,
)
from teachdim.solvers.integer_bitset import from_words, to_words
from teachdim.solvers.status import NEEDS_CHOICE, PAUSED

#: Tightens one target's bounds, within the work limit for which it was created.
type TargetSolver = Callable[[int, Bounds[Strategy]], None]

_WORK_BETWEEN_POLLS = 3_000_000
_MAX_NEIGHBOUR_ENTRIES = 1_000
_DISTANCES_PER_BLOCK = 20_000
_MAX_CACHED_UPDATES = 1 << 18

_MAX_SAMPLE_SIZE = 32
_TARGETS_PER_SAMPLE = 16
_WORK_MULTIPLIER = 4
_MAX_WORK = 1 << 56
#: A round below both limits is too short to benefit from threads.
_MIN_PARALLEL_WORK = 10**6
_MIN_PARALLEL_TARGETS = 1_000


class LearnerTables:
    """The arrays with which kernels evaluate a learner's update. All threads share them."""

    def __init__(self, game: TeachingGame) -> None:
        chooser = game.chooser
        row_count, column_count = game.hypotheses.shape
        self.game = game
        self.scores: np.ndarray = np.empty((0, 0), np.int32)
        if chooser.is_max_min:
            self.kind = MAX_MIN
        elif chooser.is_hamming:
            self.kind = HAMMING
        elif chooser.ranks is not None:
            self.kind = SCORE_MATRIX
            self.scores = chooser.ranks[None].astype(np.int32)
        elif chooser.distances and 4 * row_count**2 < game.memory_cap // 16:
            self.kind = SCORE_MATRIX
            distance_rows = map(chooser.distances, range(row_count))
            self.scores = np.fromiter(distance_rows, np.dtype((np.int32, row_count)), row_count)
        else:
            self.kind = CALLBACK

        max_distance = column_count if chooser.is_hamming else int(self.scores.max(initial=0))
        self.distance_levels_shape = (max_distance + 1, game.word_count)
        entries_in_memory = game.memory_cap // 16 // (NEIGHBOUR_ENTRY.itemsize * row_count)
        entry_count = min(
            row_count, prod(self.distance_levels_shape), _MAX_NEIGHBOUR_ENTRIES, entries_in_memory
        )
        list_count = row_count if chooser.distances and self.kind != CALLBACK else 0
        #: The neighbour list of each row, built on demand.
        self.neighbours = np.empty((list_count, entry_count + 1), NEIGHBOUR_ENTRY)
        self.has_neighbours = np.zeros(row_count, bool)


class KernelRunner:
    """One thread's calls of a kernel that takes a `LearnerKernelState` first and a work limit last."""

    def __init__(self, tables: LearnerTables, kernel: Callable[..., int]) -> None:
        game = tables.game
        self._tables = tables
        self._kernel = kernel
        self._learner = create_learner_state(
            kind=tables.kind,
            is_memoryless=game.chooser.forgetful,
            table=game.table,
            scores=tables.scores,
            cache_slots=min(16 * game.hypotheses.labels.codes.size, _MAX_CACHED_UPDATES),
            cache_bytes=game.memory_cap // 32,
        )
        self._status = self._learner.status[0]

    @property
    def work_done(self) -> int:
        return int(self._status["work"])

    def start_search(self, work_limit: int, *arguments: Any) -> int:
        """Return the status of a new search, which is `PAUSED` if the work or the budget runs out."""
        self._status["work"] = 0
        self._status["has_response"] = 0
        return self.resume_search(work_limit, *arguments)

    def resume_search(self, work_limit: int, *arguments: Any) -> int:
        while True:
            next_poll = min(work_limit, self.work_done + _WORK_BETWEEN_POLLS)
            status = self._kernel(self._learner, *arguments, next_poll)
            if status not in (PAUSED, NEEDS_CHOICE):
                return status
            if self.work_done >= work_limit or get_budget().expired:
                return PAUSED
            if status == NEEDS_CHOICE:
                self._run_callback()

    def build_neighbours(self, row: int) -> None:
        """Build the neighbour lists of the block of rows that contains ``row``."""
        tables = self._tables
        row_count = len(tables.has_neighbours)
        block_size = max(1, _DISTANCES_PER_BLOCK // row_count)
        first_row = row - row % block_size
        block = slice(first_row, first_row + block_size)
        lists = np.empty_like(tables.neighbours[block])
        scratch = np.empty((2, row_count), np.int64)
        distance_levels = np.zeros(tables.distance_levels_shape, np.int64)
        build_neighbour_lists(self._learner, first_row, lists, scratch, distance_levels)
        # Other threads may be reading, so only complete lists are stored, and the flags last.
        tables.neighbours[block] = lists
        tables.has_neighbours[block] = True

    def _run_callback(self) -> None:
        game = self._tables.game
        buffer = self._learner.callback_buffer
        preferred_rows = game.update_learner(from_words(buffer), int(self._status["current_row"]))
        buffer[:] = to_words(preferred_rows, game.word_count)
        self._status["has_response"] = 1


def select_unfinished(bounds_by_target: BoundsByTarget) -> BoundsByTarget:
    return {target: bounds for target, bounds in bounds_by_target.items() if not bounds.is_finished}


def solve_in_rounds[Solution](
    activity: str,
    bounds_by_target: dict[int, Bounds[Solution]],
    schedule: WorkSchedule,
    tighten_bounds: Callable[[int, int], None],
) -> None:
    """Call ``tighten_bounds(target, work_limit)`` on one thread, for each unfinished target in each round."""
    budget = get_budget()

    def run_round(work_limit: int) -> None:
        for index, (target, bounds) in enumerate(bounds_by_target.items()):
            if not bounds.is_finished:
                budget.raise_if_expired()
                budget.report_progress(activity, index, len(bounds_by_target))
                tighten_bounds(target, work_limit)

    with suppress(Stopped):
        run_portfolio(
            activity,
            [run_round],
            schedule,
            is_finished=lambda: all(bounds.is_finished for bounds in bounds_by_target.values()),
        )


def sample_targets(bounds_by_target: BoundsByTarget, size: int = _MAX_SAMPLE_SIZE) -> BoundsByTarget:
    """Return at most ``size`` evenly spaced targets."""
    if not size or not bounds_by_target:
        return {}
    stride = -(-len(bounds_by_target) // min(size, _MAX_SAMPLE_SIZE))
    return dict(islice(bounds_by_target.items(), 0, None, stride))


@dataclass(frozen=True, kw_only=True)
class TargetScheduler:
    """Gives every unfinished target the same work in each round, so that a hard one delays no other."""

    tables: LearnerTables
    #: Creates one thread's solver for a work limit. It reuses its arrays for all targets.
    create_solver: Callable[[int], TargetSolver]
    #: The memory of one such solver.
    estimate_bytes: Callable[[int], int]

    def solve_targets(self, bounds_by_target: BoundsByTarget, initial_work: int) -> None:
        run_portfolio(
            f"{len(bounds_by_target)} lessons, teacher {self.tables.game.teacher.name}",
            [lambda work_limit: self._run_round(bounds_by_target, work_limit)],
            WorkSchedule(initial_work=initial_work, work_multiplier=_WORK_MULTIPLIER, max_work=_MAX_WORK),
            is_finished=lambda: all(bounds.is_finished for bounds in bounds_by_target.values()),
            choose_next_work=lambda work_limit: self.estimate_sufficient_work(bounds_by_target, work_limit),
        )

    def estimate_sufficient_work(self, bounds_by_target: BoundsByTarget, failed_work: int) -> int | None:
        """Return a work limit that should finish most targets, if a sample finds one near ``failed_work``."""
        unfinished = select_unfinished(bounds_by_target)
        sample = sample_targets(unfinished, len(unfinished) // _TARGETS_PER_SAMPLE)
        if not sample or failed_work >= _MAX_WORK:
            return None
        for factor in (_WORK_MULTIPLIER, _WORK_MULTIPLIER**2):
            if self.try_sample(sample, factor * failed_work):
                return 2 * factor * failed_work
        return None

    def try_sample(self, sample: BoundsByTarget, work_limit: int) -> bool:
        """Run one round on ``sample``, and return whether at least 7/8 of its targets are finished."""
        self._run_round(sample, work_limit)
        return len(select_unfinished(sample)) <= len(sample) // 8

    def _run_round(self, bounds_by_target: BoundsByTarget, work_limit: int) -> None:
        budget = get_budget()
        unfinished = list(select_unfinished(bounds_by_target).items())
        if not unfinished:
            return
        queue = enumerate(unfinished, len(bounds_by_target) - len(unfinished))

        def drain_queue(_: int) -> None:
            solve_target = self.create_solver(work_limit)
            for completed_count, (target, bounds) in queue:
                if budget.expired:
                    return
                budget.report_progress("lessons", completed_count, len(bounds_by_target))
                solve_target(target, bounds)

        solvers_in_memory = self.tables.game.memory_cap // 3 // self.estimate_bytes(work_limit)
        thread_count = min(budget.threads, len(unfinished), solvers_in_memory)
        is_short = work_limit < _MIN_PARALLEL_WORK and len(unfinished) < _MIN_PARALLEL_TARGETS
        # A callback may run the user's function, which need not be thread-safe.
        if thread_count > 1 and not is_short and self.tables.kind != CALLBACK:
            map_parallel(drain_queue, range(thread_count))
        else:
            drain_queue(0)
