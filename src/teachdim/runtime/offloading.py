"""The solvers' side of ``scheduler`` and ``checkpoint``: calls that may run elsewhere, or be read from disk.

A solver wraps a deterministic call in `run_task`, and keeps its own threads and order of merging, so its
result does not change. Without a `TaskRunner` in the context, the wrapper is a plain call.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from teachdim.runtime.budget import Budget, get_budget

if TYPE_CHECKING:
    from teachdim.runtime.task_runner import TaskRunner

current_runner: ContextVar[TaskRunner | None] = ContextVar("task_runner", default=None)


class ProcessCache:
    """A shared input that is empty in each other process. Its ``value`` must affect only a task's speed."""

    value: Any = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return ProcessCache, ()


def run_task[Result](
    function: Callable[..., Result], *arguments: Any, shared: object, work: int, is_local: bool = False
) -> Result:
    """Return ``function(*arguments)``, from the checkpoint, from a worker or from this thread.

    Parameters
    ----------
    function : callable
        A module-level function. Under an expired budget, it must quickly return a valid partial result.
    *arguments
        Values that `encode_value` accepts, as the result must be. With the function's name, they identify the
        task, so their arrays must not be uninitialized.
    shared
        Read-only arrays of the arguments, in nested tuples. They are hashed once, sent to each worker once,
        and never saved.
    work : int
        An estimate in the solvers' work units. A short task is a plain call.
    is_local : bool
        Whether to save the result, but never send the task to a worker.
    """
    runner = current_runner.get()
    if runner is None or work < runner.min_task_work:
        return function(*arguments)
    return runner.run_task(function, arguments, shared, is_local)


def advance_search(search: Any, open_costs: range, work: int, shared: object) -> Any:
    """Return ``search.find_solution(open_costs, work)`` as a task whose result includes the new state."""
    result, advanced = run_task(_find_solution, search, open_costs, work, shared=shared, work=work)
    if advanced is not search:
        vars(search).update(vars(advanced))
    return result


def _find_solution(search: Any, open_costs: range, work: int) -> tuple[Any, Any]:
    return search.find_solution(open_costs, work), search


def is_task(work: int) -> bool:
    """Return whether `run_task` does more than a plain call for ``work`` units."""
    runner = current_runner.get()
    return runner is not None and work >= runner.min_task_work


def is_remote(work: int) -> bool:
    """Return whether a task of ``work`` units goes to a cluster."""
    runner = current_runner.get()
    return runner is not None and runner.executor is not None and work >= runner.min_task_work


def create_cluster_budget(work: int) -> AbstractContextManager[object]:
    """Return a budget with a thread for each task that the cluster can take, if such tasks go there."""
    runner = current_runner.get()
    return Budget(threads=runner.count_task_slots()) if runner and is_remote(work) else nullcontext()


def get_partition_factor() -> int:
    """Return the thread count by which to divide work. A checkpoint fixes it, so that its tasks recur."""
    runner = current_runner.get()
    return runner.partition_factor if runner else get_budget().threads
