import pytest

import teachdim as td


@pytest.fixture
def saved(tmp_path):
    """Return a function that writes text or bytes to a file and returns its path."""

    def write_file(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write_file


@pytest.fixture
def read(saved):
    """Loads text or bytes as a file."""
    return lambda content, name="table.csv", **options: td.load(saved(content, name), **options)
