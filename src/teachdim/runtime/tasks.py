"""Running numbered, picklable tasks on any executor: threads, processes or a Dask cluster.

Each task's result is recorded exactly once. The returned results depend only on the tasks, and not on the
workers, the order of completion or how often the job was resumed.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import Any

from teachdim.core.errors import InputError, Stopped
from teachdim.core.validation import make_argument_error, validate_string
from teachdim.runtime.budget import POLL_SECONDS, Budget, get_budget
from teachdim.runtime.checkpoint import Checkpoint
from teachdim.runtime.dask_backend import DaskExecutor, connect_to_scheduler, propagate_cancellation

logger = logging.getLogger(__name__)

_MAX_SUBMITTED_TASKS = 128

#: A picklable callable that takes the job's shared context. If its budget expires, it may raise `Stopped`
#: or return early; its result is discarded in both cases.
type Task[Context, Result] = Callable[[Context], Result]


@dataclass(frozen=True, kw_only=True)
class TaskResults[Result]:
    #: The results of the required tasks that completed, in ascending order of task index.
    by_index: dict[int, Result]
    #: Whether every required task completed.
    is_complete: bool


def open_executor(executor: Executor | None, scheduler: str | None) -> AbstractContextManager[Executor]:
    """Return the caller's ``executor``, a connection to a Dask ``scheduler``, or else a thread pool."""
    if executor is not None and not isinstance(executor, Executor):
        raise make_argument_error("executor", "a concurrent.futures.Executor", executor)
    if scheduler is None:
        return ThreadPoolExecutor(get_budget().threads) if executor is None else nullcontext(executor)
    address = validate_string("scheduler", scheduler)
    if executor is not None:
        raise InputError("Pass an executor or a scheduler, not both.")
    return connect_to_scheduler(address)


def run_tasks[Context, Result](
    create_task: Callable[[int], Task[Context, Result]],
    task_count: int,
    executor: Executor,
    *,
    context: Context,
    activity: str,
    show_total: bool = True,
    checkpoint: Checkpoint[Result] | None = None,
    on_result: Callable[[int, Result], int | None] | None = None,
    should_stop: Callable[[], bool] | None = None,
) -> TaskResults[Result]:
    """Run tasks 0 to ``task_count - 1``, one thread each, until all complete or the budget expires.

    Parameters
    ----------
    create_task : callable
        Returns the task with an index. It runs in this process.
    task_count : int
    executor : Executor
    context
        The read-only argument of every task. Threads share it, a `DaskExecutor` sends it to each worker
        once, and any other executor pickles it with each task.
    activity : str
        The label of the progress bar.
    show_total : bool
        Whether the progress bar shows the number of required tasks.
    checkpoint : Checkpoint, optional
        Its tasks are not run again, and each new result is saved to it.
    on_result : callable, optional
        Called once with each index and result, saved ones included. For an early exit it returns a count
        above that index: only tasks below the count are then required. Later results are omitted even if
        they are complete, which makes the exit deterministic.
    should_stop : callable, optional
        Polled while tasks run. True ends the job like an expired budget.
    """
    job = _Job(executor, create_task, task_count, checkpoint, on_result)
    logger.debug("%s: %d tasks, %d results from the checkpoint", activity, task_count, len(job.results))
    shared_context = executor.share_context(context) if isinstance(executor, DaskExecutor) else context
    with Budget() as budget:
        try:
            while not (job.is_complete or budget.expired or (should_stop and should_stop())):
                budget.report_progress(activity, len(job.results), job.required_count if show_total else None)
                job.submit_tasks(shared_context)
                job.collect_results()
        except (BrokenExecutor, CancelledError) as error:
            raise InputError("The workers were lost. With a checkpoint, the same call resumes.") from error
        finally:
            job.cancel_tasks()
            budget.cancel()
    by_index = {index: job.results[index] for index in sorted(job.results) if 0 <= index < job.required_count}
    logger.debug("%s: %d of %d required tasks completed", activity, len(by_index), job.required_count)
    return TaskResults(by_index=by_index, is_complete=len(by_index) == job.required_count)


class _Job[Result]:
    """The pending, running and completed tasks of one call of `run_tasks`."""

    def __init__(
        self,
        executor: Executor,
        create_task: Callable[[int], Task[Any, Result]],
        task_count: int,
        checkpoint: Checkpoint[Result] | None,
        on_result: Callable[[int, Result], int | None] | None,
    ) -> None:
        self._executor = executor
        self._create_task = create_task
        self._checkpoint = checkpoint
        self._on_result = on_result
        self.required_count = task_count
        self.results: dict[int, Result] = {}
        if checkpoint:
            for index, result in checkpoint.load_results().items():
                self._record_result(index, result)
            checkpoint.create_directory()
        #: A min-heap of task indices.
        self._pending = [index for index in range(self.required_count) if index not in self.results]
        self._running: dict[Future[tuple[Any, bool]], int] = {}

    @property
    def is_complete(self) -> bool:
        return all(index >= self.required_count for index in (*self._pending[:1], *self._running.values()))

    def submit_tasks(self, context: object) -> None:
        budget = get_budget()
        while self._pending and self._pending[0] < self.required_count:
            if len(self._running) >= _MAX_SUBMITTED_TASKS or budget.expired:
                return
            index = heappop(self._pending)
            deadline = time.time() + budget.remaining_seconds
            self._running[submit_task(self._executor, self._create_task(index), context, deadline)] = index

    def collect_results(self) -> None:
        """Wait briefly for tasks to end. Record the completed ones, and requeue the stopped ones."""
        for future in wait(self._running, POLL_SECONDS, FIRST_COMPLETED).done:
            index = self._running.pop(future)
            result, is_complete = future.result()
            if not is_complete:
                heappush(self._pending, index)
                continue
            if self._checkpoint:
                self._checkpoint.save_result(index, result)
            self._record_result(index, result)

    def cancel_tasks(self) -> None:
        for future in reversed(self._running):
            future.cancel()

    def _record_result(self, index: int, result: Result) -> None:
        self.results[index] = result
        count = self._on_result(index, result) if self._on_result else None
        if count is not None:
            self.required_count = min(self.required_count, count)


def submit_task[Result](
    executor: Executor, task: Task[Any, Result], context: object, deadline: float | None
) -> Future[tuple[Result | None, bool]]:
    """Submit a task. A thread inherits the budget; another process stops at the wall-clock ``deadline``."""
    if isinstance(executor, ThreadPoolExecutor):
        return executor.submit(copy_context().run, _execute_task, task, context, None)
    return executor.submit(_execute_task, task, context, deadline)


def _execute_task[Result](
    task: Task[Any, Result], context: object, deadline: float | None
) -> tuple[Result | None, bool]:
    """Run a task on a worker. Return its result, if any, and whether it ended before its budget expired."""
    time_limit = None if deadline is None else max(0.0, deadline - time.time())
    with Budget(time_limit, threads=1) as budget, propagate_cancellation():
        try:
            budget.raise_if_expired()
            result = task(context)
        except Stopped:
            return None, False
        return result, not budget.expired
