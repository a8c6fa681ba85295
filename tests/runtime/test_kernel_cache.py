"""A stale, corrupt or unwritable kernel cache, or a changed Numba, costs a recompilation and no more."""

import errno
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import teachdim
from teachdim.runtime.kernel_cache import read_entry, write_entry

PACKAGE_DIRECTORY = Path(teachdim.__file__).parent
KERNEL_SOURCE = """
from teachdim.runtime.jit import kernel, subroutine
from teachdim.probe_reexport import OFFSET

@subroutine
def add_offset(value):
    return value + OFFSET

@kernel
def compute_probe(value):
    return add_offset(value)
"""
PROBE_SCRIPT = """
from teachdim.probe_kernel import compute_probe
print(compute_probe(1), sum(compute_probe._cache_hits.values()))
"""


@pytest.fixture
def run_probe(tmp_path):
    """Install a copy of the package with a tiny kernel. The function returns its result and cache hits."""
    package = shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "teachdim")
    (package / "probe_constant.py").write_text("OFFSET = 10\n")
    (package / "probe_reexport.py").write_text("from teachdim.probe_constant import OFFSET\n")
    (package / "probe_kernel.py").write_text(KERNEL_SOURCE)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}

    def run_script(prelude=""):
        output = subprocess.check_output([sys.executable, "-c", prelude + PROBE_SCRIPT], env=environment)
        return tuple(map(int, output.split()))

    return run_script


def test_changed_constant_and_truncated_entry_are_recompiled(run_probe, tmp_path):
    assert run_probe() == (11, 0)
    (tmp_path / "teachdim" / "probe_constant.py").write_text("OFFSET = 200\n")
    assert run_probe() == (201, 0)
    for entry in (tmp_path / "cache").iterdir():
        entry.write_bytes(entry.read_bytes()[:100])
    assert run_probe() == (201, 0)
    assert run_probe() == (201, 1)


def test_unwritable_cache_directory(run_probe, tmp_path):
    (tmp_path / "cache").touch()  # even root cannot create a file under a regular file
    assert run_probe() == (11, 0)


@pytest.mark.parametrize(
    "prelude",
    [
        "import numba.core.codegen as module; del module.JITCodeLibrary",
        "import teachdim.runtime.numba_compat.pipelines as module; module.llvm = None",
        "import numba.core.compiler as module; del module.CompileResult._reduce",
    ],
    ids=["at import", "while compiling", "while saving"],
)
def test_missing_private_name_falls_back(run_probe, prelude):
    assert run_probe(prelude) == (11, 0)


@pytest.mark.parametrize("corrupt", [lambda _: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"])
def test_corrupt_entry_is_a_miss(tmp_path, corrupt):
    path = tmp_path / "entry"
    write_entry(path, b"machine code")
    assert read_entry(path) == b"machine code"
    path.write_bytes(corrupt(path.read_bytes()))
    assert read_entry(path) is None


def test_full_disk_leaves_no_file(tmp_path, monkeypatch):
    def fail_to_write(path, _):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail_to_write)
    write_entry(tmp_path / "entry", b"machine code")
    assert list(tmp_path.iterdir()) == []


def test_fingerprint_sees_every_project_import():
    unseen_import = re.compile(r"^\s*(from \.|import teachdim)", re.MULTILINE)
    paths = PACKAGE_DIRECTORY.rglob("*.py")
    assert [path for path in paths if unseen_import.search(path.read_text("utf-8"))] == []
