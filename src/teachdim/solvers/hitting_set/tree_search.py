"""The portfolio's branch and bound strategy: it chooses the cost limits, and runs the queues of branches."""

from collections.abc import Sequence
from functools import cached_property, partial
from math import log

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.offloading import advance_search, create_cluster_budget
from teachdim.solvers.hitting_set.branching import (
    Branch,
    BranchQueue,
    estimate_setup_work,
    search_root,
    split_search_tree,
)
from teachdim.solvers.hitting_set.open_costs import Task, get_open_costs, merge_bounds, run_strategy_tasks
from teachdim.solvers.hitting_set.set_system import SetSystem
from teachdim.solvers.hitting_set.settings import HittingSetSettings
from teachdim.solvers.hitting_set.target_bounds import TeachingProblem
from teachdim.solvers.hitting_set.vertex_cover import Graph, VertexCoverQueue
from teachdim.solvers.status import INFINITE_COST

#: With unit costs, the next cost limit is chosen to take about this many times the work of the last.
_WORK_FACTOR_PER_LIMIT = 10
_MAX_LIMIT_STEP = 4
#: A listed system must also be packed, and may be deep, in which case the kernel adds all its sets at once.
_DEEP_SETUP_FACTOR = 4
_MAX_QUEUED_CELLS = 400_000_000


class TreeSearch:
    """Resumable branch and bound for ``problem``, whose sets include those of ``system``.

    Without a ``problem``, it searches ``system`` itself.
    """

    def __init__(
        self,
        system: SetSystem,
        settings: HittingSetSettings,
        problem: TeachingProblem | None = None,
        target: int = 0,
    ) -> None:
        self._system = system
        self._settings = settings
        self._given_problem = problem
        self._target = target
        cell_count = problem.cells.size if problem else len(system.demands) * len(system.costs)
        self._setup_work = estimate_setup_work(cell_count if problem else _DEEP_SETUP_FACTOR * cell_count)
        # A deep search stores all its sets, in each queue.
        max_queue_count = settings.queue_count if problem else max(2, _MAX_QUEUED_CELLS // cell_count)
        self._queue_count = min(settings.queue_count, max_queue_count)
        self._has_unit_costs = bool((system.costs == 1).all())
        self._queues: Sequence[BranchQueue | VertexCoverQueue] = []
        self._limit_work = 0  # spent on the current queues
        self._proofs: list[tuple[int, int]] = []  # each lower bound that the queues proved, with its work
        self._cutoff = -1  # the queues hold every solution that costs less

    def run_round(self, open_costs: range, work: int, other_tasks: Sequence[Task] = ()) -> Bounds[list[int]]:
        """Search for about ``work``, concurrently with ``other_tasks``, and return all their bounds."""
        if work < max(self._settings.min_split_work, self._queue_count * self._setup_work):
            is_worthwhile = work >= self._setup_work
            # This search cannot resume, so it gets less work.
            root_tasks = [partial(self._search_root, open_costs, work // 2)] if is_worthwhile else []
            return run_strategy_tasks([*other_tasks, *root_tasks], open_costs)
        bounds: Bounds[list[int]] = Bounds(upper=INFINITE_COST)
        remaining_work = work
        while remaining_work > work // 8 and not get_budget().expired:
            if not (costs := get_open_costs(bounds, open_costs)):
                break
            remaining_work -= self._run_queues(bounds, costs, remaining_work, other_tasks)
            other_tasks = ()
        return bounds

    @cached_property
    def _problem(self) -> TeachingProblem:
        system = self._system
        return self._given_problem or TeachingProblem.from_sets(
            system.to_matrix(), system.demands, system.costs
        )

    @cached_property
    def _graph(self) -> Graph | None:
        """The system as a graph, if it is a vertex cover instance that suits `VertexCoverQueue`."""
        system = self._system
        is_graph = (system.set_columns.sizes == 2).all() and (system.demands == 1).all()
        if self._given_problem or not is_graph or not self._has_unit_costs:
            return None
        return Graph.from_system(system) if len(system.costs) <= self._settings.max_graph_vertices else None

    @cached_property
    def _branches(self) -> list[Branch]:
        return split_search_tree(self._system, self._settings)

    def _search_root(self, open_costs: range, work: int) -> Bounds[list[int]]:
        return search_root(self._problem, self._target, open_costs, work)

    def _run_queues(
        self, bounds: Bounds[list[int]], open_costs: range, work: int, other_tasks: Sequence[Task]
    ) -> int:
        """Tighten ``bounds``, and return the work done."""
        self._prepare_queues(open_costs)
        cutoff = self._cutoff
        queues = self._queues
        previous_work = sum(queue.work for queue in queues)
        queue_work = work // max(1, len(queues)) + 1
        shared = self._graph or self._problem.shared_arrays

        def run_queue(queue: BranchQueue | VertexCoverQueue) -> Bounds[list[int]]:
            result = advance_search(queue, range(open_costs.start, cutoff), queue_work, shared)
            return result if result.incumbent is not None else Bounds()

        tasks: list[Task] = [*other_tasks, *(partial(run_queue, queue) for queue in queues)]
        with create_cluster_budget(queue_work):
            merge_bounds(bounds, run_strategy_tasks(tasks, open_costs))
        self._queues = [queue for queue in queues if not queue.is_exhausted]
        spent_work = sum(queue.work for queue in queues) - previous_work
        self._limit_work += spent_work
        # If a task has closed the open costs, the state of the later queues depends on timing.
        if not self._queues and get_open_costs(bounds, open_costs):
            bounds.tighten_lower(min(cutoff, bounds.upper))
            self._proofs.append((min(cutoff, bounds.upper), self._limit_work))
        return spent_work

    def _prepare_queues(self, open_costs: range) -> None:
        """Keep the queues while their cutoff is useful. Unit-cost limits ascend, and others descend."""
        if not self._has_unit_costs:
            self._cutoff = open_costs.stop
        elif not open_costs.start < self._cutoff <= open_costs.stop:
            self._cutoff = self._choose_cutoff(open_costs)
            self._queues = []
        if self._queues:
            return
        self._limit_work = 0
        count = self._queue_count
        if self._graph:
            self._queues = [VertexCoverQueue(self._graph, index, count) for index in range(count)]
            return
        self._queues = [
            BranchQueue(self._problem, self._target, self._branches[index::count])
            for index in range(min(count, len(self._branches)))
        ]

    def _choose_cutoff(self, open_costs: range) -> int:
        """Skip limits if the work grows slowly, since then the proofs before the last would dominate."""
        if len(self._proofs) < 2:
            return open_costs.start + 1
        (first_lower, first_work), (second_lower, second_work) = self._proofs[-2:]
        log_work_slope = log((second_work + 1) / (first_work + 1)) / (second_lower - first_lower)
        step = max(1, int(min(log(_WORK_FACTOR_PER_LIMIT) / max(log_work_slope, 1e-9), _MAX_LIMIT_STEP)))
        return open_costs.start + step if open_costs.start + 2 * step <= open_costs.stop else open_costs.stop
