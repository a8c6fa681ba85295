"""``scheduler`` and ``checkpoint`` of teach, dims, panel and key. The cluster is local to this module."""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import teachdim as td
from teachdim.dimensions.key import find_key
from teachdim.dimensions.resuming import open_answer_store
from teachdim.io.serialization import to_document
from teachdim.runtime import task_runner
from teachdim.runtime.checkpoint import SearchCheckpoint
from teachdim.runtime.task_encoding import decode_value
from teachdim.solvers.decision_tree.tasks import TreeSettings
from teachdim.solvers.hitting_set import teaching_set_solver
from teachdim.solvers.hitting_set.panel_solver import PanelSolver

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved" / "checkpoints"
SAVED_QUESTIONS = {
    "teach": partial(td.teaching_sets, "mammals"),
    "dims": partial(td.dims, "warmuth", ["td", "rtd", "vcd", "littlestone"]),
    "panel": partial(td.panel, "mammals", alternatives=1),
    "key": partial(td.key, "mammals", objective="mean"),
}


def create_random_class(row_count, column_count, density=0.5):
    codes = np.random.default_rng(0).random((row_count, column_count)) < density
    return td.HypothesisClass.from_codes(codes.astype(np.int8))


def create_hard_target(set_count, column_count, density):
    """Return a class in which teaching row 0 or row 1 is a random hitting-set problem."""
    codes = np.random.default_rng(0).random((set_count + 1, column_count)) < density
    codes[:2] = False
    codes[:, 0] = np.arange(len(codes)) % 2
    return td.HypothesisClass.from_codes(codes.astype(np.int8))


def teach_first_rows(hypotheses, row_count, **options):
    return td.teaching_sets(hypotheses, hypotheses.names[:row_count], **options)


def find_key_by_root_columns(scheduler=None, checkpoint=None, threads=None):
    hypotheses = create_random_class(60, 14, 0.3)
    settings = TreeSettings(beam_widths=(), sequential_rounds=0, initial_node_limit=16, max_entries=1 << 12)
    with td.Budget(threads=threads), open_answer_store("key", hypotheses, {}, scheduler, checkpoint):
        return find_key(hypotheses, settings=settings)


#: For each question, its solver and a task that it must run.
QUESTIONS = {
    "easy targets": (partial(td.teaching_sets, create_random_class(200, 30)), "_bound_chunk"),
    "one hard target": (partial(teach_first_rows, create_hard_target(400, 56, 0.15), 1), "_find_solution"),
    "hard targets": (
        partial(teach_first_rows, create_hard_target(400, 56, 0.15), 2),
        "HardTarget",
    ),
    "rtd": (partial(td.dims, create_random_class(120, 16), ["td", "rtd"]), "_bound_chunk"),
    "vcd": (partial(td.dims, create_random_class(200, 64), "vcd"), "_search_dense_range"),
    "panel": (partial(td.panel, create_random_class(40, 30, 0.25)), "_find_solution"),
    "key": (find_key_by_root_columns, "RootColumnTask"),
}


@pytest.fixture
def small_tasks(monkeypatch, caplog):
    """Make small tables reach every kind of task, and record the task log."""
    settings = replace(
        teaching_set_solver.DEFAULT_SETTINGS,
        full_work_limit=50_000,
        min_parallel_work=3_000_000,
        min_split_work=0,
        portfolio_work=50_000,
        first_pass_rounds=1,
        queue_count=4,
        min_branch_count=8,
    )
    monkeypatch.setattr(teaching_set_solver, "DEFAULT_SETTINGS", settings)
    monkeypatch.setattr(teaching_set_solver, "_SINGLE_TASK_ROUNDS", 2)
    monkeypatch.setattr(PanelSolver, "run_short_search", lambda _: None)
    monkeypatch.setattr(task_runner, "MIN_TASK_WORK", 1_000)
    caplog.set_level(logging.DEBUG, task_runner.__name__)


def count_tasks(caplog, name, event):
    return sum(name in message and message.endswith(event) for message in caplog.messages)


def list_task_files(directory):
    return set(directory.glob("tasks-*/*.json"))


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize("name", QUESTIONS)
def test_cluster_and_checkpoint_give_the_single_thread_result(name, cluster, small_tasks, caplog, tmp_path):
    solve, task_name = QUESTIONS[name]
    expected = to_document(solve(threads=1))
    assert to_document(solve(scheduler=cluster.scheduler_address, checkpoint=tmp_path)) == expected
    assert count_tasks(caplog, task_name, "run on a worker") > 0

    # Without the answers, local threads continue from the workers' search states: first all, then half.
    # Only the first run must read one, since the remaining half may be speculative tasks that it never needs.
    for removed_tasks in ([], sorted(list_task_files(tmp_path))[1::2]):
        for path in [*tmp_path.glob("answer-*"), *removed_tasks]:
            path.unlink()
        assert to_document(solve(checkpoint=tmp_path, threads=2)) == expected
        assert count_tasks(caplog, "", "read from the checkpoint") > 0


def test_stopped_search_resumes_without_repeating_a_task(small_tasks, monkeypatch, tmp_path):
    solve, _ = QUESTIONS["one hard target"]
    expected = solve(threads=1)
    saved_keys = Counter()
    save_task_result = SearchCheckpoint.save_task_result

    def save_and_stop(checkpoint, key, result):
        save_task_result(checkpoint, key, result)
        saved_keys[key] += 1
        if len(saved_keys) % 7 == 0:
            budget.cancel()

    monkeypatch.setattr(SearchCheckpoint, "save_task_result", save_and_stop)
    for _ in range(100):
        with td.Budget(threads=1) as budget:
            result = solve(checkpoint=tmp_path)
        assert result.worst.lower <= expected.worst.value <= result.worst.upper
        if not budget.expired:
            break
    assert to_document(result) == to_document(expected)
    assert len(saved_keys) > 7
    assert set(saved_keys.values()) == {1}


def test_killed_client_loses_no_task(cluster, tmp_path, caplog):
    hypotheses = create_random_class(600, 64)
    np.save(tmp_path / "table.npy", hypotheses.labels.codes)
    directory = tmp_path / "checkpoint"
    command = [sys.executable, "-m", "teachdim", "teach", tmp_path / "table.npy", "--checkpoint", directory]
    with subprocess.Popen(
        [*command, "--scheduler", cluster.scheduler_address], stdout=subprocess.DEVNULL
    ) as client:
        wait_until(lambda: len(list_task_files(directory)) >= 3 or client.poll() is not None)
        client.kill()
    saved_count = len(list_task_files(directory))
    assert client.returncode == -signal.SIGKILL
    caplog.set_level(logging.DEBUG, task_runner.__name__)
    result = td.teach_all(tmp_path / "table.npy", checkpoint=directory)
    assert count_tasks(caplog, "", "read from the checkpoint") == saved_count
    assert len(list_task_files(directory)) > saved_count
    assert to_document(result) == to_document(td.teach_all(tmp_path / "table.npy", threads=1))


def test_killed_worker_loses_no_task(cluster, small_tasks, tmp_path):
    solve, _ = QUESTIONS["one hard target"]
    with ThreadPoolExecutor(1) as background:
        running = background.submit(solve, scheduler=cluster.scheduler_address, checkpoint=tmp_path)
        busy_workers = []

        def find_busy_workers():
            states = cluster.scheduler.workers
            busy_workers[:] = [
                each for each in cluster.workers.values() if states[each.worker_address].processing
            ]
            return busy_workers

        wait_until(lambda: list_task_files(tmp_path) and find_busy_workers())
        os.kill(busy_workers[0].pid, signal.SIGKILL)
        assert to_document(running.result()) == to_document(solve(threads=1))


@pytest.mark.parametrize("command", SAVED_QUESTIONS)
def test_saved_checkpoint_gives_its_answers_without_a_search(command, tmp_path):
    directory = shutil.copytree(SAVED_DIRECTORY / command, tmp_path / command)
    (directory / "tasks-0").mkdir()
    (directory / "tasks-0" / "0.json").write_text("the task of another release")
    with pytest.warns(UserWarning, match="another release. Its finished answers are reused"):
        result = SAVED_QUESTIONS[command](checkpoint=directory, time_limit=0)
    answers = result.values() if command in ("teach", "dims") else [result]
    assert {answer.status for answer in answers} == {"exact"}
    assert td.verify(result).proved


@pytest.mark.parametrize("command", SAVED_QUESTIONS)
def test_finished_answer_is_restored_unchanged(command, tmp_path):
    solve = SAVED_QUESTIONS[command]
    expected = solve(checkpoint=tmp_path)
    restored = solve(checkpoint=tmp_path, time_limit=0)
    assert to_document(restored) == to_document(expected) == to_document(solve())
    assert str(restored) == str(expected)


@pytest.mark.parametrize(
    ("solve", "message"),
    [
        (partial(td.panel, "mammals", margin=2), "'margin' is 1 and not 2"),
        (partial(td.panel, "warmuth"), "whose table differs"),
        (partial(td.key, "mammals"), "'command' is 'panel' and not 'key'"),
        (partial(td.hunt, instances=2), "not the checkpoint of a hunt"),
        (partial(td.panel, "mammals", max_columns=2), "max_columns cannot be used with checkpoint"),
        (
            partial(td.teach_all, "mammals", learner="order"),
            "other than const cannot be used with checkpoint",
        ),
        (
            partial(td.teach, "mammals", "zebra", max_examples=1),
            "max_examples cannot be used with checkpoint",
        ),
    ],
)
def test_other_question_is_refused_by_name(solve, message, tmp_path):
    td.panel("mammals", checkpoint=tmp_path)
    paths = set(tmp_path.rglob("*"))
    with pytest.raises(td.InputError, match=message):
        solve(checkpoint=tmp_path)
    assert set(tmp_path.rglob("*")) == paths


@pytest.mark.parametrize(
    ("change", "message"),
    [({"content": {"value": "1", "witness": [[]]}}, "Delete it"), ({"format": 2}, "only a later release")],
)
def test_damaged_or_newer_file_is_refused(change, message, tmp_path):
    td.panel("mammals", checkpoint=tmp_path)
    path = tmp_path / "answer-panel.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(td.InputError, match=message):
        td.panel("mammals", checkpoint=tmp_path)


def test_search_without_tasks_warns(tmp_path):
    with pytest.warns(UserWarning, match="nctd starts again after a stop"):
        assert td.dims("warmuth", "nctd", checkpoint=tmp_path)["nctd"] == 2


@pytest.mark.parametrize("name", ["pathlib:Path", "teachdim.solvers.hitting_set.branching:deque"])
def test_only_solver_records_are_decoded(name):
    with pytest.raises(ValueError, match="not a solver record"):
        decode_value({"record": name, "fields": {}}, [])
