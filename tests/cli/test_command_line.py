"""Help, output streams, exit statuses and limits of the command line."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from teachdim.cli.program import COMMANDS


def test_help_lists_the_commands_and_built_in_classes(cli):
    help_text = cli("--help").stdout
    assert all(name in help_text for name in [*COMMANDS, "rectangles:"])


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_no_python_types(cli, command):
    help_text = cli(command, "-h").stdout
    assert help_text.startswith(f"Usage: teachdim {command} ")
    assert not any(name in help_text for name in ("<bool>", "<str>", "<list"))


def test_closed_pipe_and_ascii_encoding_are_not_errors():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "teachdim", "teach", "warmuth"]
    ascii_only = {"PYTHONIOENCODING": "ascii"}
    completed = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=os.environ | ascii_only)
    assert subprocess.run(command, stdout=writer, stderr=writer).returncode == 0
    os.close(writer)
    assert completed.returncode == 0
    assert completed.stderr.startswith(b"Read warmuth: 10 rows x 5 columns")
    assert completed.stderr.count(b"\n") == 1


def test_help_loads_nothing_heavy():
    code = "import sys, teachdim.cli.program as p; p.build_program(p.COMMANDS); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"False"


def test_json_output_has_the_documented_keys_and_verifies(cli, tmp_path):
    document = cli("teach", "warmuth", "h3", "h1", "--json", "-o", "out.json").json
    assert (document["format"], document["command"]) == (1, "teach")
    assert (document["class"]["hypotheses"], document["class"]["instances"]) == (10, 5)
    assert [target["name"] for target in document["targets"]] == ["h1", "h3"]
    assert [document["answer"][key] for key in ("status", "value", "lower", "upper")] == ["exact", 3, 3, 3]
    assert document["seconds"] >= 0
    assert "h3: confirmed the upper bound" in cli("verify", "out.json").stdout
    assert cli("verify", "out.json", "--json").json["confirmed"]["h3"] == "the upper bound"
    document["targets"][0]["witness"]["examples"].popitem()
    assert "'h1' is not told from" in cli("verify", "-", stdin=json.dumps(document), status=1).stderr


def test_verbose_logs_on_stderr_only(cli):
    default = cli("panel", "warmuth")
    verbose = cli("panel", "warmuth", "--verbose")
    assert verbose.stdout == default.stdout
    assert "teachdim.cli." in verbose.stderr
    assert "teachdim." not in default.stderr


@pytest.mark.parametrize("verbose", [False, True])
def test_solver_and_dask_logs_are_escaped_and_need_verbose(verbose):
    pytest.importorskip("distributed")
    code = f"""
import logging
from teachdim.cli.terminal import configure_logging
configure_logging(verbose={verbose})
import distributed
logging.getLogger("teachdim.solvers").debug("a\\x1b[2J\\nb")
logging.getLogger("distributed.client").error("lost", exc_info=ValueError("\\x1b[2J"))
"""
    log = subprocess.check_output([sys.executable, "-c", code], stderr=subprocess.STDOUT, text=True)
    expected = [r"teachdim.solvers: a\x1b[2J\nb", r"distributed.client: lost\nValueError: \x1b[2J"]
    assert [line.partition("ms] ")[2] for line in log.splitlines()] == (expected if verbose else [])


def test_one_row_needs_no_examples(cli):
    dimensions = cli("dims", "-", "--json", stdin="name,a,b\nonly,1,0\n").json["dimensions"]
    assert [answer["value"] for answer in dimensions.values()] == [0] * 5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["teach", "missing.csv"], "missing.csv"),
        (["teach", "warmuth", "h11"], "Did you mean 'h1'"),
        (["dims", "powerset:n=60"], "limit"),
        (["dims", "warmuth", "--only", "vc"], "'vcd'"),
        (["dims", "warmuth", "--memory-limit", "lots"], "500MB"),
        (["dims", "warmuth", "-o", "nowhere/out.json"], "directory"),
        (["panel", "warmuth", "--margin", "2", "--one-hot"], "twice"),
        (["verify", "missing.json"], "missing.json"),
    ],
)
def test_invalid_input_error_names_the_cause(cli, arguments, cause):
    assert cause in cli(*arguments, status=2).stderr


def start_process(*arguments):
    command = [sys.executable, "-m", "teachdim", *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("command", ["dims", "automaton"])
def test_memory_limit_covers_reading(command):
    with start_process(command, "-", "--memory-limit", "1MB") as process:
        assert process.wait(60) == 2
        assert "Stopped by --memory-limit while still reading" in process.stderr.read()


def test_reading_continues_past_the_time_limit():
    with start_process("dims", "-", "--only", "vcd", "--time-limit", "0.01") as process:
        process.stdin.write("0,1\n" * 100_000)
        time.sleep(1)
        assert "Here is what was proved" in process.communicate("1,1\n")[1]
        assert process.returncode == 0


def test_ctrl_c_aborts_reading():
    with start_process("dims", "-") as process:
        process.stdin.write("0,1\n" * 500_000)  # more than a pipe holds, so it returns once reading has begun
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert "Stopped by Ctrl-C while still reading" in process.stderr.read()


def test_ctrl_c_aborts_compiling(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with start_process("dims", "warmuth") as process:
        while process.poll() is None and not any(path.is_file() for path in tmp_path.rglob("*")):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert "while still compiling" in process.stderr.read()
