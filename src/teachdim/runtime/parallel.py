"""Running work on the current budget's threads. Kernels release the GIL, so threads use all cores."""

import threading
from collections.abc import Callable, Iterable
from contextvars import copy_context
from typing import Any

from teachdim.runtime.budget import POLL_SECONDS, Budget, get_budget


def run_interruptible[Output](
    function: Callable[..., Output], *arguments: Any, halt: Callable[[], object] | None = None
) -> Output:
    """Run a long native call on a worker thread, since on the main thread it would block Ctrl-C.

    ``halt`` is called repeatedly once the budget has expired, to end a call that cannot poll the stop flag.
    """
    return _run_on_workers(lambda _: function(*arguments), [None], halt)[0]


def map_parallel[Item, Output](function: Callable[[Item], Output], items: Iterable[Item]) -> list[Output]:
    """Return ``function(item)`` for each item, in order.

    Every item is visited even after the budget has expired, so ``function`` must then return early.
    """
    return _run_on_workers(function, list(items), None)


def find_first_result[Item, Output](
    function: Callable[[Item], Output | None], items: Iterable[Item]
) -> Output | None:
    """Return the result of the earliest item whose result is not None, on any number of threads.

    Each item runs in its own budget, which is cancelled as soon as an earlier item succeeds.
    """
    budgets: dict[int, Budget] = {}
    results: dict[int, Output] = {}

    def try_item(indexed_item: tuple[int, Item]) -> None:
        index, item = indexed_item
        with Budget() as budgets[index]:
            if budgets[index].expired or min(results.copy(), default=index) < index:
                return
            result = function(item)
            if result is None:
                return
            results[index] = result
            for other_index, budget in budgets.copy().items():
                if other_index > index:
                    budget.cancel()

    map_parallel(try_item, enumerate(items))
    return results[min(results)] if results else None


def _run_on_workers[Item, Output](
    function: Callable[[Item], Output], items: list[Item], halt: Callable[[], object] | None
) -> list[Output]:
    results: list[Any] = [None] * len(items)
    errors: list[BaseException] = []
    pending_indices = iter(range(len(items)))
    thread_count = get_budget().threads
    worker_count = min(thread_count, len(items))

    def drain_queue() -> None:
        try:
            with Budget(threads=thread_count // worker_count):
                for index in pending_indices:
                    if errors:
                        return
                    results[index] = function(items[index])
        except BaseException as error:
            errors.append(error)

    if worker_count == 1 and halt is None and threading.current_thread() is not threading.main_thread():
        drain_queue()
    else:
        workers = [
            threading.Thread(target=drain_queue, daemon=True, context=copy_context())
            for _ in range(worker_count)
        ]
        _run_threads(workers, halt)
    if errors:
        raise errors[0]
    return results


def _run_threads(workers: list[threading.Thread], halt: Callable[[], object] | None) -> None:
    budget = get_budget()
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            while worker.is_alive():
                worker.join(POLL_SECONDS)
                if halt and budget.expired:
                    halt()
    except BaseException:
        budget.cancel()
        raise
