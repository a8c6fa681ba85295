import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from uuid import uuid4

import pytest

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import Budget, get_budget
from teachdim.runtime.checkpoint import Checkpoint
from teachdim.runtime.tasks import open_executor, run_tasks


@dataclass(frozen=True)
class LookupTask:
    index: int

    def __call__(self, table):
        return Bounds(lower=table[self.index], upper=table[self.index])


def create_checkpoint(directory):
    return Checkpoint(
        directory=directory,
        job_name="lookup",
        options={},
        encode=lambda bounds: {"value": bounds.lower},
        decode=lambda document: Bounds(lower=document["value"], upper=document["value"]),
    )


def run_lookups(table, thread_count=1, create_task=LookupTask, **options):
    with ThreadPoolExecutor(thread_count) as executor:
        return run_tasks(create_task, len(table), executor, context=table, activity="test", **options)


def get_values(results):
    return [bounds.lower for bounds in results.by_index.values()]


@pytest.mark.parametrize("thread_count", [1, 4])
def test_early_exit_is_independent_of_thread_count(thread_count):
    results = run_lookups(
        [5, 6, 0, 7, 0] * 60,
        thread_count,
        on_result=lambda index, bounds: None if bounds.lower else index + 1,
    )
    assert get_values(results) == [5, 6, 0]
    assert results.is_complete


def test_checkpoint_skips_completed_tasks(tmp_path):
    checkpoint = create_checkpoint(tmp_path)
    run_lookups([1, 2], checkpoint=checkpoint)
    indices = []
    results = run_lookups([0, 0, 3], checkpoint=checkpoint, on_result=lambda index, _: indices.append(index))
    assert get_values(results) == [1, 2, 3]
    assert indices == [0, 1, 2]


def test_result_after_expiry_is_discarded_and_task_is_retried(tmp_path):
    attempts = []

    def expire_once(_):
        attempts.append(1)
        if len(attempts) == 1:
            get_budget().cancel()
        return Bounds(lower=len(attempts))

    results = run_lookups([0], create_task=lambda _: expire_once, checkpoint=create_checkpoint(tmp_path))
    assert get_values(results) == [2]
    assert create_checkpoint(tmp_path).load_results()[0].lower == 2


def test_expired_budget_gives_incomplete_results():
    with Budget(time_limit=0):
        results = run_lookups([1, 2])
    assert not results.by_index
    assert not results.is_complete


def test_dask_worker_deserializes_context_once():
    distributed = pytest.importorskip("distributed")

    class Context:
        def __reduce__(self):
            return uuid4, ()  # each deserialization gives another value

    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        open_executor(None, cluster.scheduler_address) as executor,
    ):
        results = run_tasks(
            lambda _: lambda context: (os.getpid(), context), 8, executor, context=Context(), activity="test"
        )
    assert results.is_complete
    ((process_id, _),) = set(results.by_index.values())
    assert process_id != os.getpid()
