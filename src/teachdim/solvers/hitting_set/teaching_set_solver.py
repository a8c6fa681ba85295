"""The driver for minimum teaching sets: two passes over all targets, then each hard target separately.

Every phase ends at a work limit, so the sets found depend neither on the clock nor on the thread count.
"""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.offloading import (
    create_cluster_budget,
    get_partition_factor,
    is_remote,
    is_task,
    run_task,
)
from teachdim.runtime.parallel import map_parallel
from teachdim.runtime.primitives import Array
from teachdim.solvers.bitset import count_bits_along_axis, pack_bits, to_indices
from teachdim.solvers.hitting_set.branching import Branch, estimate_setup_work
from teachdim.solvers.hitting_set.competitors import TeachingConstraints
from teachdim.solvers.hitting_set.open_costs import get_open_costs
from teachdim.solvers.hitting_set.settings import HittingSetSettings
from teachdim.solvers.hitting_set.target_bounds import (
    DEEP_SET_SIZE,
    BoundArrays,
    SearchLimits,
    TeachingProblem,
    create_bound_arrays,
)
from teachdim.solvers.packed_table import PackedTable, pack_table
from teachdim.solvers.status import INFINITE_COST

if TYPE_CHECKING:
    from teachdim.solvers.hitting_set.hard_target import HardTargetTask

logger = logging.getLogger(__name__)

DEFAULT_SETTINGS = HittingSetSettings()
INITIAL_WORK_LIMIT = DEFAULT_SETTINGS.initial_work_limit
#: On a cluster, one of several hard targets is a single task for this many rounds. Later, its branches are.
_SINGLE_TASK_ROUNDS = 9
_EMPTY = np.empty(0, np.int64)


class TeachingSetSolver:
    """Minimum-cost teaching sets for the rows of a matrix of codes. Its methods tighten ``bounds``.

    The costs and columns in ``bounds`` exclude the ``given`` columns. `TeachingConstraints` describes the
    other keywords. Pass ``table`` if ``cells`` is already packed, and ``peel`` for use with `RowPeeler`.
    """

    def __init__(
        self, cells: Array, *, table: PackedTable | None = None, peel: bool = False, **options: Any
    ) -> None:
        self._configure_problem(*cells.shape, **options)
        self.problem = TeachingProblem(
            cells=cells,
            table=table or pack_table(cells),
            constraints=self.constraints,
            costs=self.costs,
            margin=self.margin,
        )
        self.work_per_target = self.problem.table.planes.size
        self.bounds = create_bound_arrays(*cells.shape, peel=peel)

    def _configure_problem(
        self,
        row_count: int,
        column_count: int,
        *,
        ranks: Array | None = None,
        outcomes: Array | None = None,
        positive: bool = False,
        costs: Array | None = None,
        margin: int = 1,
        given: Array | None = None,
        settings: HittingSetSettings | None = None,
    ) -> None:
        self.settings = settings or DEFAULT_SETTINGS
        self.margin = max(1, min(margin, column_count))
        self.costs = np.ones(column_count, np.int64) if costs is None else costs
        self.constraints = TeachingConstraints(
            active_rows=pack_bits(np.ones(row_count, bool)),
            ranks=_EMPTY if ranks is None else ranks,
            outcomes=_EMPTY if outcomes is None else outcomes,
            allowed=pack_bits(np.ones(column_count, bool)),
            given=pack_bits(np.zeros(column_count, bool) if given is None else given),
            positive=bool(positive),
        )

    @classmethod
    def from_sets(
        cls,
        sets: Array,
        costs: Array | None = None,
        margin: int = 1,
        given: Array | None = None,
        *,
        settings: HittingSetSettings | None = None,
    ) -> TeachingSetSolver:
        """Return a solver in which teaching row 0 means hitting each row of the boolean matrix ``sets``."""
        cells = np.vstack([np.zeros((1, sets.shape[1]), bool), sets]).view(np.int8)
        return cls(cells, costs=costs, margin=margin, given=given, settings=settings)

    def get_best_columns(self, target: int) -> list[int]:
        """Return the columns of the target's incumbent."""
        return to_indices(self.bounds.columns[target])

    def get_bounds(self, target: int) -> Bounds[list[int]]:
        """Return a copy of the target's bounds. Without an incumbent, ``upper`` is INFINITE_COST."""
        upper = self.bounds.upper.item(target)
        incumbent = self.get_best_columns(target) if upper < INFINITE_COST else None
        return Bounds(lower=self.bounds.lower.item(target), upper=upper, incumbent=incumbent)

    def merge_bounds(self, target: int, bounds: Bounds[list[int]]) -> None:
        """Tighten the target's bounds with those from another solver."""
        self.bounds.lower[target] = max(self.bounds.lower[target], bounds.lower)
        if bounds.incumbent is not None and bounds.upper < self.bounds.upper[target]:
            self.bounds.upper[target] = bounds.upper
            self._store_incumbent(target, bounds.incumbent)

    def compute_cost(self, columns: Sequence[int]) -> int:
        return int(self.costs[list(columns)].sum())

    def find_unsolved(self, targets: Array, limits: SearchLimits) -> Array:
        """Return the targets whose bounds have not met, nor reached the target cost or the cutoff."""
        lower = self.bounds.lower[targets]
        upper = self.bounds.upper[targets]
        return targets[(lower < np.minimum(upper, limits.cutoff)) & (upper > limits.target_cost)]

    def solve_targets(self, targets: Array, target_cost: int = 0, cutoff: int = INFINITE_COST) -> None:
        """Work until `find_unsolved` is empty or the budget expires. The last argument is the cutoff."""
        limits = SearchLimits(
            work_limit=self.settings.initial_work_limit, target_cost=target_cost, cutoff=cutoff
        )
        self.run_limited(self.find_unsolved(targets, limits), limits)
        targets = self.find_unsolved(targets, limits)
        if len(targets) == 0:
            return
        settings = self.settings
        # Branch and bound alone seldom wins a deep search, and uses one core on a single target.
        is_deep = count_bits_along_axis(self.bounds.columns[targets]) >= DEEP_SET_SIZE
        shallow_work = settings.full_work_limit // (8 if len(targets) == 1 else 1)
        self.run_limited(targets[~is_deep], limits._replace(work_limit=shallow_work))
        if estimate_setup_work(self.problem.cells.size) < settings.deep_work_limit // 2:
            self.run_limited(targets[is_deep], limits._replace(work_limit=settings.deep_work_limit))
        targets = self.find_unsolved(targets, limits)
        if len(targets) > 1:  # so that a time limit leaves no target with only its greedy set
            self._solve_hard_targets(targets.tolist(), limits, settings.first_pass_rounds)
        self._solve_hard_targets(self.find_unsolved(targets, limits).tolist(), limits, max_rounds=None)

    def run_limited(self, targets: Array, limits: SearchLimits) -> None:
        """Spend at most ``limits.work_limit`` on each target."""
        if len(targets) == 0:
            return
        max_work = self.estimate_task_work(len(targets), limits)
        if max_work < self.settings.min_parallel_work:
            self.run_kernel(targets, limits)
            return
        budget = get_budget()
        # Each chunk allocates its own arrays, which is slower than a few easy targets.
        chunk_count = min(32, 1 + max_work // (4 * self.settings.min_parallel_work)) * get_partition_factor()
        chunk_size = -(-len(targets) // chunk_count)

        def run_chunk(start: int) -> None:
            budget.report_progress("teaching sets", start, len(targets))
            self.run_kernel(targets[start : start + chunk_size], limits)

        with create_cluster_budget(self.estimate_task_work(chunk_size, limits)):
            map_parallel(run_chunk, range(0, len(targets), chunk_size))

    def estimate_task_work(self, target_count: int, limits: SearchLimits) -> int:
        return target_count * (self.work_per_target + limits.work_limit)

    def run_kernel(self, targets: Array, limits: SearchLimits) -> None:
        """Run the kernel as one task. Rows that it peels are inactive only for the rest of this call."""
        problem = self.problem
        if limits.peel:
            constraints = self.constraints._replace(active_rows=self.constraints.active_rows.copy())
            problem = replace(problem, constraints=constraints)
        work = self.estimate_task_work(len(targets), limits)
        if not is_task(work):
            problem.run_kernel(targets, limits, self.bounds)
            return
        arguments = (problem, targets, limits, _take_bounds(self.bounds, targets))
        bounds = run_task(_bound_chunk, *arguments, shared=problem.shared_arrays, work=work)
        _put_bounds(self.bounds, targets, bounds)

    def iter_alternatives(self, target: int) -> Iterator[list[int]]:
        """Yield the other sets that cost as much as the incumbent, by Lawler's (1972) partitioning."""
        optimum = self.bounds.upper.item(target)
        queue = deque(Branch().split_by_exclusion(self.get_best_columns(target)))
        while queue and not get_budget().expired:
            branch = queue.popleft()
            solver = self._create_branch_solver(branch)
            remaining_cost = optimum - self.compute_cost(branch.chosen)
            solver.solve_targets(np.array([target]), remaining_cost, remaining_cost + 1)
            if solver.bounds.upper[target] <= remaining_cost:
                columns = solver.get_best_columns(target)
                yield sorted([*branch.chosen, *columns])
                queue.extend(branch.split_by_exclusion(columns))

    def _store_incumbent(self, target: int, columns: list[int]) -> None:
        self.bounds.columns[target] = pack_bits(np.isin(np.arange(len(self.costs)), columns))

    def _solve_hard_targets(self, targets: list[int], limits: SearchLimits, max_rounds: int | None) -> None:
        if not targets or get_budget().expired:
            return
        from teachdim.solvers.hitting_set.hard_target import HardTargetTask  # easy tables skip this import

        logger.debug("teaching sets: %d hard targets after two passes", len(targets))

        def solve_target(index: int) -> Bounds[list[int]]:
            get_budget().report_progress("hard teaching sets", index, len(targets))
            task = HardTargetTask(
                problem=self.problem,
                target=targets[index],
                limits=limits,
                initial_bounds=self.get_bounds(targets[index]),
                settings=self.settings,
                max_rounds=max_rounds,
            )
            return _run_hard_target(task, is_single_task=is_single_task)

        # Whole targets keep a cluster busy with less communication than their branches.
        work = self.settings.portfolio_work << (max_rounds or _SINGLE_TASK_ROUNDS)
        is_single_task = len(targets) > 1 and is_remote(work)
        with create_cluster_budget(work if is_single_task else 0):
            results = map_parallel(solve_target, range(len(targets)))
        for target, bounds in zip(targets, results, strict=True):
            self.merge_bounds(target, bounds)

    def _create_branch_solver(self, branch: Branch) -> Self:
        solver = copy(self)
        solver.problem = branch.restrict_problem(self.problem)
        solver.constraints = solver.problem.constraints
        solver.bounds = create_bound_arrays(*self.problem.cells.shape)
        return solver


def _take_bounds(bounds: BoundArrays, targets: Array) -> BoundArrays:
    *row_arrays, blocking_rows = bounds
    return BoundArrays._make([*(array[targets] for array in row_arrays), blocking_rows[:, targets]])


def _put_bounds(bounds: BoundArrays, targets: Array, target_bounds: BoundArrays) -> None:
    for array, values in zip(bounds[:-1], target_bounds[:-1], strict=True):
        array[targets] = values
    bounds.blocking_rows[:, targets] = target_bounds.blocking_rows


def _bound_chunk(
    problem: TeachingProblem, targets: Array, limits: SearchLimits, target_bounds: BoundArrays
) -> BoundArrays:
    """Run the kernel as a task, which receives and returns the bounds of only its own targets."""
    bounds = create_bound_arrays(*problem.cells.shape, peel=len(target_bounds.blocking_rows) > 0)
    _put_bounds(bounds, targets, target_bounds)
    problem.run_kernel(targets, limits, bounds)
    return _take_bounds(bounds, targets)


def _run_hard_target(task: HardTargetTask, *, is_single_task: bool) -> Bounds[list[int]]:
    """Solve a target. With ``is_single_task``, a worker tries the first rounds on its own."""
    rounds = task.max_rounds or _SINGLE_TASK_ROUNDS
    options: dict[str, Any] = {
        "shared": task.problem.shared_arrays,
        "work": task.settings.portfolio_work << rounds,
    }
    if not is_single_task:
        return run_task(type(task).__call__, task, is_local=True, **options)
    first_bounds = run_task(type(task).__call__, replace(task, max_rounds=rounds), **options)
    if task.max_rounds or not get_open_costs(
        first_bounds, range(task.limits.target_cost, task.limits.cutoff)
    ):
        return first_bounds
    bounds = run_task(type(task).__call__, task, is_local=True, **options)
    bounds.tighten_lower(first_bounds.lower)  # these matter only after a stop
    if first_bounds.incumbent is not None:
        bounds.update_incumbent(first_bounds.upper, first_bounds.incumbent)
    return bounds
