"""The second process of a first run."""

import subprocess

import numba
import pytest

import teachdim as td
from teachdim.cli.precompilation import precompile_in_background


@pytest.fixture
def processes(monkeypatch):
    started = []

    class RecordingPopen(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", RecordingPopen)
    return started


@pytest.mark.parametrize(
    ("limits", "compilation_count", "expected_process_count"),
    [
        ({"threads": 2}, 2, 1),
        ({"threads": 2}, 0, 0),
        ({"threads": 1}, 1, 0),
        ({"threads": 2, "memory_limit": 2**50}, 1, 0),
    ],
)
def test_process_starts_on_a_compilation_and_ends_with_the_block(
    processes, limits, compilation_count, expected_process_count
):
    with td.Budget(**limits), precompile_in_background("dims"):
        for _ in range(compilation_count):
            numba.njit(lambda: 0)()
    assert len(processes) == expected_process_count
    assert all(process.returncode is not None for process in processes)


def test_later_stages_run(processes):
    with td.Budget(threads=2), precompile_in_background("report"):
        numba.njit(lambda: 0)()
        assert processes[0].wait() == 0
