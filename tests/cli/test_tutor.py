"""``teachdim tutor``, through a pseudo-terminal and through a pipe."""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

pty = pytest.importorskip("pty")

COMMAND = [sys.executable, "-m", "teachdim", "tutor"]
#: Long enough for a first run to compile. It only keeps a failing test from hanging.
READ_TIMEOUT_SECONDS = 90


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor = descriptor
        self.process = process

    def read_output(self):
        """Return the output up to the next prompt, or up to the end of the process."""
        output = b""
        with suppress(OSError):  # Linux reports a closed terminal as an error
            while b"\n> " not in output:
                assert select.select([self.descriptor], [], [], READ_TIMEOUT_SECONDS)[0], output
                if not (chunk := os.read(self.descriptor, 4096)):
                    break
                output += chunk
        return output.decode(errors="replace")

    def send_keys(self, keys):
        os.write(self.descriptor, keys)
        return self.read_output()


@contextmanager
def open_tutor(*arguments):
    controller, device = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], device)
    with subprocess.Popen([*COMMAND, *arguments], env=os.environ | {"TERM": "dumb"}, **streams) as process:
        os.close(device)
        try:
            yield Terminal(controller, process)
        finally:
            process.kill()
            os.close(controller)


def test_typing_errors_cost_no_example():
    with open_tutor("mammals", "zebra") as terminal:
        output = terminal.read_output()
        assert "Example: stripes = yes" in output
        assert "zebra" not in output
        for keys, expected in [
            (b"tigre\n", "'tiger'"),
            (b"hoves = yes\n", "'hooves'"),
            (b"hooves = maybe\n", "'maybe'"),
            (b"hooves =\n", "COLUMN = LABEL"),
            (b"hooves = y, HOOVES = n\n", "two labels"),
            (b"\xff\xfe\n", "> "),
            (b"?\n", "Rows: horse"),
        ]:
            output = terminal.send_keys(keys)
            assert expected in output
            assert "Example" not in output
        assert "Example: hooves = yes" in terminal.send_keys(b"Tigex\x7fr\n")
        assert "Again: stripes = yes" in terminal.send_keys(b"stripes = n, hooves = y\n")
        assert "Done after 3 examples: it is zebra." in terminal.send_keys(b"zebra\n")
        assert terminal.process.wait() == 0


def test_end_of_input_stops_the_lesson():
    with open_tutor("mammals", "lion", "--error-rate", "0.1", "--confidence", "0.99") as terminal:
        terminal.read_output()
        assert "Example" in terminal.send_keys(b"\n")
        assert "Stopped after 2 examples" in terminal.send_keys(b"\x04")
        assert terminal.process.wait() == 1


def wait_until_blocked(process):
    """Python's `input` misses a signal that arrives between printing the prompt and starting to read."""
    while psutil.Process(process.pid).status() == psutil.STATUS_RUNNING:
        time.sleep(0.01)


def test_interrupt_prints_no_traceback():
    with open_tutor("mammals", "lion", "--learner", "bayes") as terminal:
        terminal.read_output()
        wait_until_blocked(terminal.process)
        terminal.process.send_signal(signal.SIGINT)
        assert "Traceback" not in terminal.read_output()
        assert terminal.process.wait() == 130


def test_standard_input_cannot_be_the_source():
    process = subprocess.run([*COMMAND, "-", "a"], input="", capture_output=True, text=True)
    assert process.returncode == 2
    assert "standard input" in process.stderr
