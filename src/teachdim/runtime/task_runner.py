"""Running the solvers' tasks on a cluster, and memoizing them in a checkpoint.

A task's key is a digest of its function and arguments. A resumed search therefore starts from the beginning,
and finds each finished task by repeating its call.
"""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.validation import validate_path, validate_string
from teachdim.runtime.budget import POLL_SECONDS, get_budget
from teachdim.runtime.checkpoint import SearchCheckpoint, compute_digest
from teachdim.runtime.dask_backend import DaskExecutor, connect_to_scheduler
from teachdim.runtime.offloading import current_runner
from teachdim.runtime.task_encoding import decode_value, encode_value, iter_shared_values
from teachdim.runtime.tasks import submit_task

logger = logging.getLogger(__name__)

#: A shorter task takes about as long as a round trip to a worker.
MIN_TASK_WORK = 10_000_000
#: A second task waits at each worker thread, which hides the round trip.
_TASKS_PER_WORKER_THREAD = 2
_MAX_CACHED_INPUTS = 64
#: How long after a time limit the workers' partial results are accepted.
_PARTIAL_RESULT_SECONDS = 0.2


@dataclass(kw_only=True)
class _SharedInput:
    values: list[Any]
    digest: str
    handle: object  # from `DaskExecutor.share_context`, once a worker needs it


class TaskRunner:
    """The implementation of `run_task` for one question. Any thread may call it."""

    def __init__(self, executor: DaskExecutor | None, checkpoint: SearchCheckpoint | None) -> None:
        self.executor = executor
        self.checkpoint = checkpoint
        self.min_task_work = MIN_TASK_WORK
        self.partition_factor = executor.count_threads() if executor else get_budget().threads
        if checkpoint:
            self.partition_factor = checkpoint.create_files(self.partition_factor)
        self._shared_inputs: dict[tuple[int, ...], _SharedInput] = {}  # the most recently used is last
        self._lock = threading.Lock()

    def count_task_slots(self) -> int:
        assert self.executor
        return _TASKS_PER_WORKER_THREAD * self.executor.count_threads()

    def run_task(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], shared: object, is_local: bool
    ) -> Any:
        budget = get_budget()
        is_local = is_local or self.executor is None
        if budget.expired or (is_local and not self.checkpoint):
            return function(*arguments)
        shared_input = self._get_shared_input(shared)
        request = _encode_json(arguments, shared_input.values)
        key = compute_digest([function.__module__, function.__qualname__, shared_input.digest, request])
        response = self.checkpoint.load_task_result(key) if self.checkpoint else None
        if response is not None:
            logger.debug("task %s: read from the checkpoint", function.__qualname__)
            return decode_value(json.loads(response), shared_input.values)
        if is_local:
            result = function(*arguments)
            if self.checkpoint and not budget.expired:
                self.checkpoint.save_task_result(key, _encode_json(result, shared_input.values))
            return result
        response, is_complete = self._run_on_worker(function, request, shared_input)
        if response is None:
            return function(*arguments)  # the budget has expired
        if is_complete and self.checkpoint:
            self.checkpoint.save_task_result(key, response)
        return decode_value(json.loads(response), shared_input.values)

    def _get_shared_input(self, shared: object) -> _SharedInput:
        values = list(iter_shared_values(shared))
        identity = tuple(map(id, values))
        with self._lock:
            shared_input = self._shared_inputs.pop(identity, None)
            if shared_input is None:
                digest = _hash_arrays(values) if self.checkpoint else ""
                shared_input = _SharedInput(values=values, digest=digest, handle=None)
            self._shared_inputs[identity] = shared_input
            if len(self._shared_inputs) > _MAX_CACHED_INPUTS:
                del self._shared_inputs[next(iter(self._shared_inputs))]
        return shared_input

    def _run_on_worker(
        self, function: Callable[..., Any], request: str, shared_input: _SharedInput
    ) -> tuple[str | None, bool]:
        """Return the encoded result, and whether it is complete. It is, unless the budget has expired."""
        assert self.executor
        budget = get_budget()
        with self._lock:
            if shared_input.handle is None:
                shared_input.handle = self.executor.share_context(shared_input.values)
        task = partial(_execute_request, function, request, compute_solver_version())
        deadline: float | None = time.time() + budget.remaining_seconds
        while not budget.expired:
            future = submit_task(self.executor, task, shared_input.handle, deadline)
            while not future.done() and not budget.expired:
                wait([future], POLL_SECONDS)
            if budget.remaining_seconds == 0:
                wait([future], max(0.0, _PARTIAL_RESULT_SECONDS - budget.overdue_seconds))
            if not future.done():
                future.cancel()
                break
            response, is_complete = future.result()
            if is_complete or budget.expired:
                logger.debug("task %s: run on a worker", function.__qualname__)
                return response, is_complete
            deadline = None  # the worker's clock is ahead, or this process paused its own to compile
        return None, False


@contextmanager
def open_task_runner(question: dict[str, Any], scheduler: Any, directory: Any) -> Iterator[TaskRunner]:
    """Make `run_task` use a cluster, a checkpoint or both. ``question`` identifies the checkpoint."""
    address = None if scheduler is None else validate_string("scheduler", scheduler)
    checkpoint = None
    if directory is not None:
        path = validate_path("checkpoint", directory)
        checkpoint = SearchCheckpoint(path, question, compute_solver_version())
    with nullcontext() if address is None else connect_to_scheduler(address) as executor:
        runner = TaskRunner(executor, checkpoint)
        try:
            with current_runner.set(runner):
                yield runner
        except CancelledError as error:
            raise InputError("The workers were lost. With a checkpoint, the same call resumes.") from error


@cache
def compute_solver_version() -> str:
    """Return a digest of the code that determines a task's result and its encoding."""
    root = Path(__file__).parents[1]
    paths = sorted(path for name in ("core", "runtime", "solvers") for path in (root / name).rglob("*.py"))
    return compute_digest([path.read_text(encoding="utf-8") for path in paths])[:16]


def _execute_request(function: Callable[..., Any], request: str, version: str, values: list[Any]) -> str:
    """Run an encoded task on a worker, and return its encoded result."""
    if version != compute_solver_version():
        raise RuntimeError("A worker has another release.")
    return _encode_json(function(*decode_value(json.loads(request), values)), values)


def _encode_json(value: object, shared_values: list[Any]) -> str:
    return json.dumps(encode_value(value, {id(item): index for index, item in enumerate(shared_values)}))


def _hash_arrays(values: list[Any]) -> str:
    digest = sha256()
    for value in values:
        if isinstance(value, np.ndarray):
            digest.update(f"{value.dtype}{value.shape}".encode())
            digest.update(np.ascontiguousarray(value).data)
    return digest.hexdigest()
