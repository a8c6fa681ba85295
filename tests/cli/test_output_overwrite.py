"""No command replaces a file that it reads."""

import subprocess
import sys

import pytest

import teachdim as td
from teachdim.io import overwrite

TABLE = "name,fur\ncat,yes\nhen,no\n"


@pytest.fixture
def table_path(tmp_path):
    path = tmp_path / "m.csv"
    path.write_text(TABLE)
    yield path
    assert path.read_text() == TABLE


@pytest.fixture
def register_output():
    yield overwrite.register_output
    overwrite.register_output(None)


@pytest.mark.parametrize(
    "arguments",
    [
        "panel m.csv*powerset:n=1",
        "report powerset:n=1*m.csv",
        "panel warmuth --costs m.csv",
        "design warmuth --weights m.csv",
        "teach warmuth --learner rank:m.csv",
        "teach warmuth --learner distance:m.csv",
        "teach warmuth --learner m.csv",
        "automaton m.csv",
        "verify m.csv",
    ],
)
def test_input_file_is_refused_as_output(cli, table_path, arguments):
    assert "overwrite" in cli(*arguments.split(), "-o", table_path, status=2).stderr


@pytest.mark.parametrize("command", ["panel", "verify"])
def test_redirected_standard_input_is_refused_as_output(table_path, command):
    with table_path.open() as stdin:
        arguments = [sys.executable, "-m", "teachdim", command, "-", "-o", table_path]
        completed = subprocess.run(arguments, stdin=stdin, capture_output=True, text=True)
    assert completed.returncode == 2
    assert "overwrite" in completed.stderr


@pytest.mark.parametrize("command", ["panel", "verify"])
def test_piped_content_of_the_output_is_refused(cli, table_path, command):
    assert "overwrite" in cli(command, "-", "-o", table_path, stdin=TABLE, status=2).stderr


def test_file_that_was_not_read_is_replaced(cli, tmp_path):
    output_path = tmp_path / "out.json"
    output_path.write_text(TABLE.upper())
    cli("panel", "-", "-o", output_path, stdin=TABLE)
    assert output_path.read_text().startswith('{"format"')


@pytest.mark.parametrize("link_method", ["hardlink_to", "symlink_to"])
def test_links_are_refused_in_both_directions(table_path, register_output, link_method):
    link_path = table_path.with_name("link.csv")
    getattr(link_path, link_method)(table_path)
    for input_path, output_path in [(table_path, link_path), (link_path, table_path)]:
        register_output(output_path)
        with pytest.raises(td.InputError, match="overwrite"):
            td.load(input_path)


def test_tilde_in_the_input_is_expanded(table_path, register_output, monkeypatch):
    monkeypatch.setenv("HOME", str(table_path.parent))
    register_output(table_path)
    with pytest.raises(td.InputError, match="overwrite"):
        td.load("~/m.csv")


def test_checkpoint_shard_is_refused_as_output(cli, tmp_path):
    td.hunt("td > 1", instances=2, checkpoint=tmp_path)
    shard_path = tmp_path / "shard-00000.json"
    expected = shard_path.read_bytes()
    (tmp_path / "link.json").hardlink_to(shard_path)
    for name in [shard_path.name, "link.json", "shard-99999.json"]:
        completed = cli("hunt", "td > 1", "--instances", 2, "--checkpoint", ".", "-o", name, status=2)
        assert "overwrite" in completed.stderr
    assert shard_path.read_bytes() == expected
