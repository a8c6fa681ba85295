"""Protecting input files from being overwritten by a result."""

import os
import stat
import sys
from contextlib import suppress
from os import PathLike
from pathlib import Path

from teachdim.core.errors import InputError
from teachdim.core.parameters import format_parameter

_COMPARISON_BYTES = 2**20
# Process-wide, since readers run on worker threads. Only the command line sets it.
_output_path: Path | None = None
#: The fingerprint of each file from which this process has loaded a class.
_source_fingerprints: set[tuple[int, ...]] = set()


def register_source(path: Path) -> None:
    """Declare that a class was loaded from ``path``."""
    _source_fingerprints.add(_get_fingerprint(path))


def check_output(path: Path) -> None:
    """Raise `InputError` if a class was loaded from ``path``, and the file is unchanged since."""
    if path.is_file() and _get_fingerprint(path) in _source_fingerprints:
        raise InputError(f"This would overwrite {path}, from which a class was loaded. Name another file.")


def _get_fingerprint(path: Path) -> tuple[int, ...]:
    """The size and the modification time distinguish a new file that reuses an inode."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def register_output(path: Path | None) -> None:
    """Declare the file that the command will write."""
    global _output_path
    _output_path = path


def check_input(path: str | PathLike[str], data: bytes | None = None) -> None:
    """Raise `InputError` if ``path``, or standard input for ``-``, is the registered output file.

    Files are compared by device and inode, which covers links. A pipe does not identify the file that
    it carries, so its ``data`` is compared with the content of the output file.
    """
    if _output_path is not None and _is_same_file(path, data, _output_path):
        raise InputError(
            f"{format_parameter('output')} would overwrite {_output_path}, which this command reads. "
            "Name another file."
        )


def _is_same_file(path: str | PathLike[str], data: bytes | None, output_path: Path) -> bool:
    with suppress(OSError, RuntimeError):  # the reader reports a missing input
        output_status = output_path.stat()
        input_status = os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).expanduser().stat()
        if not stat.S_ISREG(output_status.st_mode):
            return False
        if stat.S_ISREG(input_status.st_mode):
            return os.path.samestat(input_status, output_status)
        return data is not None and len(data) == output_status.st_size > 0 and _has_content(output_path, data)
    return False


def _has_content(path: Path, data: bytes) -> bool:
    with path.open("rb") as file:
        return all(
            file.read(_COMPARISON_BYTES) == data[offset : offset + _COMPARISON_BYTES]
            for offset in range(0, len(data), _COMPARISON_BYTES)
        )
