"""Running tasks on a Dask cluster."""

import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any

from teachdim.core.errors import InputError, MissingExtraError
from teachdim.core.parameters import format_parameter
from teachdim.runtime.budget import get_budget

_CONNECT_TIMEOUT_SECONDS = 3
_CANCELLATION_POLL_SECONDS = 0.1


class DaskExecutor(Executor):
    """The workers of a Dask client. The scheduler reassigns the tasks of a lost worker."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._executor = client.get_executor(pure=False)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return self._executor.submit(function, *arguments, **keywords)

    def count_threads(self) -> int:
        """Return the workers' current number of threads, or 1 if none has joined yet."""
        return max(1, sum(self._client.nthreads().values()))

    def share_context(self, context: object) -> object:
        """Return a handle that a task receives as ``context``. Each worker fetches the value once.

        Unlike scattered data, the result of a task is recomputed if the workers that hold it are lost.
        """
        return self._client.submit(pickle.loads, pickle.dumps(context), pure=False)


@contextmanager
def connect_to_scheduler(address: str) -> Iterator[DaskExecutor]:
    """Yield an executor for the scheduler at ``address``, and convert cluster failures to `InputError`."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise MissingExtraError(format_parameter("scheduler"), "cluster") from error
    try:
        if not address.strip():
            raise ValueError("the address is empty")
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, OverflowError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address!r}: {error}.") from error
    with client:
        try:
            yield DaskExecutor(client)
        except (KilledWorker, ImportError, RuntimeError, OSError) as error:
            raise InputError(
                f"The Dask cluster failed. Each of its processes needs this release of teachdim. {error}"
            ) from error


@contextmanager
def propagate_cancellation() -> Iterator[None]:
    """On a Dask worker, cancel the budget if the client cancels the task or exits. Dask lets it run on."""
    budget = get_budget()
    task_state = _find_task_state()
    finished = threading.Event()

    def poll_task_state() -> None:
        while not finished.wait(_CANCELLATION_POLL_SECONDS):
            if task_state.state == "cancelled":
                budget.cancel()

    if task_state is not None:
        threading.Thread(target=poll_task_state, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _find_task_state() -> Any:
    """Return Dask's record of the task on this thread, or None outside a Dask worker."""
    try:
        worker = sys.modules["distributed"].get_worker()
        return worker.state.tasks[worker.get_current_task()]
    except KeyError, ValueError:
        return None
