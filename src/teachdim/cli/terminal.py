"""Terminal output: the two streams, the log of ``--verbose``, and the progress bar."""

import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TextIO, override

from teachdim.core.display import escape_control_characters
from teachdim.core.errors import InputError
from teachdim.runtime.budget import Budget, clock

_TICK_SECONDS = 0.1
_TICKS_BEFORE_PROGRESS_BAR = 10
#: After Ctrl-C, wait this many ticks for the compiler before exiting without an answer,
_MAX_COMPILER_WAIT_TICKS = 7
#: unless that would discard this many seconds of search.
_MAX_DISCARDED_SECONDS = 1


def write_stdout(lines: Iterable[str]) -> None:
    """Write ``lines``, which are already escaped and terminated, to standard output."""
    _write_lines(sys.stdout, lines)


def print_stderr(message: str) -> None:
    """Write ``message`` to standard error as one line, with its control characters escaped."""
    _write_lines(sys.stderr, [escape_control_characters(message) + "\n"])


def _write_lines(stream: TextIO, lines: Iterable[str]) -> None:
    try:
        stream.writelines(lines)
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # otherwise the flush at exit fails too
        if not isinstance(error, BrokenPipeError):  # a consumer such as `head` may close the pipe early
            raise InputError(f"Cannot write the output: {error.strerror}.") from error


class _EscapingHandler(logging.Handler):
    @override
    def emit(self, record: logging.LogRecord) -> None:
        print_stderr(self.format(record))


def configure_logging(*, verbose: bool) -> None:
    """Print warnings, and with ``verbose`` log records, as escaped lines on standard error.

    The handler is on the root logger, since Dask would otherwise install its own, which does not escape.
    """
    logging.basicConfig(
        handlers=[_EscapingHandler() if verbose else logging.NullHandler()],
        format="[%(relativeCreated)6d ms] %(name)s: %(message)s",
    )
    if verbose:
        logging.getLogger("teachdim").setLevel(logging.DEBUG)
    warnings.showwarning = lambda message, *_, **__: print_stderr(str(message))


@contextmanager
def watch_progress(budget: Budget) -> Iterator[None]:
    """Show a progress bar on a terminal, and let Ctrl-C end a first run that has only been compiling."""
    finished = threading.Event()
    watcher = threading.Thread(target=_run_watcher, args=(budget, finished), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def _run_watcher(budget: Budget, finished: threading.Event) -> None:
    ticks = islice(_iter_ticks(budget, finished), _TICKS_BEFORE_PROGRESS_BAR, None)
    for _ in ticks:
        if os.isatty(2):
            _draw_progress_bar(budget, ticks)  # consumes the remaining ticks
    if not finished.is_set():
        print_stderr("Stopped by Ctrl-C while still compiling, so there is no answer.")
        os._exit(130)  # the compiler cannot be stopped


def _iter_ticks(budget: Budget, finished: threading.Event) -> Iterator[None]:
    """Yield periodically until ``finished`` is set, or the wait for the compiler after Ctrl-C times out."""
    start_time = clock()
    compiler_wait_ticks = 0
    while compiler_wait_ticks < _MAX_COMPILER_WAIT_TICKS and not finished.wait(_TICK_SECONDS):
        if budget.interrupted and clock.paused and clock() - start_time < _MAX_DISCARDED_SECONDS:
            compiler_wait_ticks += 1
        yield


def _draw_progress_bar(budget: Budget, ticks: Iterator[None]) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        "Ctrl-C prints the bounds so far",
        console=Console(stderr=True),
        transient=True,
    )
    with bar:
        task_id = bar.add_task("", total=None)
        for _ in ticks:
            progress = budget.progress
            activity = "compiling, which only the first run does" if clock.paused else progress.activity
            bar.tasks[0].total = progress.total  # `update` cannot reset the total to None
            bar.update(task_id, description=escape_control_characters(activity), completed=progress.completed)
