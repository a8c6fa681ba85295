import io

import numpy as np
import pytest

import teachdim as td
from teachdim.io import files as text

MEGABYTE = 2**20
MEMORY_LIMIT = 2**40


def make_npy_bytes():
    np.save(stream := io.BytesIO(), np.zeros((2000, 1000), np.uint8))
    return stream.getvalue()


@pytest.fixture
def set_free_bytes(monkeypatch):
    def set_free_bytes(byte_count):
        monkeypatch.setattr(text, "measure_memory", lambda: MEMORY_LIMIT - byte_count)

    return set_free_bytes


@pytest.mark.parametrize(
    ("make_content", "free_megabytes"),
    [
        pytest.param(lambda: b"0,1\n" * MEGABYTE, 2, id="file"),
        pytest.param(lambda: "é,😀\n".encode() + b"0,1\n" * (MEGABYTE // 4), 3, id="wide characters"),
        pytest.param(lambda: b"".join(b"r%d,1\n" % row for row in range(150_000)), 4, id="distinct texts"),
        pytest.param(lambda: (b"01" * 500 + b"\n") * 2000, 3, id="words"),
        pytest.param(make_npy_bytes, 4, id="npy"),
    ],
)
def test_an_allocation_past_the_limit_is_refused(tmp_path, set_free_bytes, make_content, free_megabytes):
    (path := tmp_path / "table").write_bytes(make_content())
    set_free_bytes(free_megabytes * MEGABYTE)
    with td.Budget(memory_limit=MEMORY_LIMIT), pytest.raises(td.InputError, match="memory limit"):
        td.load(path)


def test_a_file_within_the_limit_is_read(tmp_path, set_free_bytes):
    (path := tmp_path / "table").write_bytes((b"01" * 500 + b"\n") * 2000)
    set_free_bytes(100 * MEGABYTE)
    with td.Budget(memory_limit=MEMORY_LIMIT):
        assert td.load(path).shape == (1, 1000)


@pytest.mark.parametrize("time_limit", [60, 0.001])
def test_the_command_refuses_a_source_past_the_limit(cli, time_limit):
    limits = "--memory-limit", "250MB", "--time-limit", time_limit
    completed = cli("panel", "random:rows=100000,columns=1000", *limits, status=2)
    assert "--memory-limit" in completed.stderr and not completed.stdout
