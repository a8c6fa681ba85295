"""The steps that every command shares: applying the limits, reading, solving and writing the result."""

import logging
import os
import re
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from teachdim.cli.options import ClusterOptions, ReadOptions, RunOptions, SolveOptions
from teachdim.cli.terminal import configure_logging, print_stderr, watch_progress, write_stdout
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer, Answers, Result
from teachdim.io.export import check_suffix, save
from teachdim.io.overwrite import check_input, register_output
from teachdim.io.serialization import to_json
from teachdim.runtime.budget import Budget, clock, measure_memory
from teachdim.runtime.parallel import run_interruptible

logger = logging.getLogger(__name__)

_MAX_NOTES_DISPLAYED = 5
_PLOT_SUFFIXES = (".pdf", ".svg", ".png")
_SECONDS_PER_OUTPUT_LINE = 8e-6
_MEMORY_POLL_SECONDS = 0.002


@contextmanager
def open_job(
    options: RunOptions,
    *input_paths: str | Path | None,
    cluster_options: ClusterOptions | None = None,
    command: str = "",
) -> Iterator[Job]:
    """Run the block under the limits in ``options``. After Ctrl-C, exit with status 130 at its end.

    ``command`` is needed only if it has output formats of its own.
    """
    _check_output_path(options.output, input_paths)
    if options.output and command != "report":  # which accepts only HTML, and checks that itself
        check_suffix(options.output, command)
    if options.output and cluster_options and cluster_options.checkpoint:
        _refuse_checkpoint_file(options.output, cluster_options.checkpoint)
    budget = Budget(
        time_limit=options.time_limit or None,
        threads=options.threads,
        memory_limit=_parse_memory_limit(options.memory_limit),
    )
    configure_logging(verbose=options.verbose)
    with budget:
        yield Job(options=options, budget=budget)
    if budget.interrupted:
        raise SystemExit(130)


@dataclass
class Job:
    """One run of a command. Each method is a phase, with that phase's response to the limits."""

    options: RunOptions
    budget: Budget

    def load_class(self, read_options: ReadOptions) -> HypothesisClass:
        """Load the hypothesis class, and report on standard error how it was parsed."""
        from teachdim.io.loader import load

        hypotheses = self.read_input(read_options.source, partial(load, **read_options.to_keywords()))
        print_stderr(hypotheses.provenance)
        return hypotheses

    def read_input[Output](self, source: str | Path | None, reader: Callable[[], Output]) -> Output:
        """Call ``reader``, which reads ``source``, or no file if that is None.

        Reading continues past the time limit, since bounds need the input. Ctrl-C and the memory limit
        end the process.
        """
        if source is None:
            return reader()

        def abort_if_interrupted() -> None:
            if self.budget.interrupted:
                _abort_reading(source, "Ctrl-C", exit_status=130)

        with _enforce_memory_limit(source, self.budget.memory_limit):
            return run_interruptible(reader, halt=abort_if_interrupted)

    def read_number_files(self, keywords: dict[str, Any], hypotheses: HypothesisClass) -> dict[str, Any]:
        """Return ``keywords`` with each path of costs, weights or a prior replaced by the file's numbers."""
        keywords = dict(keywords)
        for name in ("costs", "weights", "prior"):
            if path := keywords.get(name):
                from teachdim.io.numeric_files import read_numbers

                known_names = hypotheses if name == "prior" else set(hypotheses.instances)
                keywords[name] = self.read_input(path, partial(read_numbers, path, known_names))
        return keywords

    def run_solver[Output: Result](self, solver: Callable[[], Output], output_line_count: int = 0) -> Output:
        """Call ``solver``, then save and print its result. Reserve time for ``output_line_count``."""
        should_certify = isinstance(self.options, SolveOptions) and self.options.certify
        if should_certify:
            from teachdim.dimensions.certification import run_certified

            solver = partial(run_certified, solver)
        self.budget.reserve_time(_SECONDS_PER_OUTPUT_LINE * output_line_count)
        with watch_progress(self.budget):
            start_time = clock()
            result = solver()
            seconds = clock() - start_time
            _ = result.question.inseparable_truncated  # runs the lazy scan while Ctrl-C can stop it cleanly
        logger.debug("solved: seconds=%.3f threads=%d", seconds, self.budget.threads)
        if self.budget.expired:
            print_stderr(f"Stopped by {self.get_stop_cause()}. Here is what was proved by then.")
        if should_certify:
            _print_certificate_notes(result)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # Ctrl-C aborts writing immediately
        write_result(result, seconds, self.options)
        return result

    def get_stop_cause(self) -> str:
        """Return the key or flag that made the budget expire."""
        if self.budget.interrupted:
            return "Ctrl-C"
        return "--memory-limit" if self.budget.remaining_seconds else "--time-limit"


def prepare_plot(path: Path | None, size_flag: str, size: int | None) -> Callable[[Any], None]:
    """Validate ``--plot`` before the search, and return a function that draws a result's curve, if any."""
    if path is None:
        return lambda _: None
    if size is None:
        raise InputError(f"--plot draws the curve of {size_flag}, so add that option.")
    if path.suffix.lower() not in _PLOT_SUFFIXES or path.is_dir() or not path.absolute().parent.is_dir():
        raise InputError(f"--plot must name a .pdf, .svg or .png file in an existing directory, not {path}.")
    from teachdim.analysis.plots import save_figure, size_curves

    return lambda result: save_figure(size_curves(result), path)


def _print_certificate_notes(result: Result) -> None:
    answers = result.values() if isinstance(result, Answers) else [result]
    notes = [
        f"{answer.name}: {answer.certificate_note}"
        for answer in answers
        if isinstance(answer, Answer) and answer.certificate_note
    ]
    if any(isinstance(answer, Answer) and answer.status == "bounded" for answer in answers):
        print_stderr("With --certify, the search gets half of --time-limit.")
    for note in notes[:_MAX_NOTES_DISPLAYED]:
        print_stderr(note)
    if len(notes) > _MAX_NOTES_DISPLAYED:
        print_stderr(f"{len(notes) - _MAX_NOTES_DISPLAYED:,} more answers lack a complete certificate.")


def write_result(result: Result, seconds: float, options: RunOptions) -> None:
    """Save ``result`` if there is an output path, and print it even if saving fails."""
    seconds = round(seconds, 6)
    save_error = None
    if options.output:
        try:
            save(result, options.output, seconds=seconds)
        except InputError as error:
            save_error = error
    if options.json:
        write_stdout([to_json(result, seconds)])
    else:
        write_stdout(line + "\n" for line in result.iter_printable_lines())
    if save_error:
        raise save_error


def _check_output_path(output_path: Path | None, input_paths: Iterable[str | Path | None]) -> None:
    """Refuse an output path that is one of ``input_paths``, and register it so that later reads do too."""
    register_output(output_path)
    if not output_path:
        return
    if output_path.is_dir() or not output_path.absolute().parent.is_dir():
        raise InputError(f"Cannot write {output_path}: --output must name a file in an existing directory.")
    for path in filter(None, input_paths):
        check_input(path)


def _refuse_checkpoint_file(output_path: Path, checkpoint_directory: Path) -> None:
    from teachdim.runtime.checkpoint import SEARCH_FILE_PATTERNS, SHARD_PATTERN

    path = output_path.resolve()
    is_reserved_name = any(map(path.match, (SHARD_PATTERN, *SEARCH_FILE_PATTERNS)))
    if is_reserved_name and path.parent == checkpoint_directory.resolve():
        raise InputError(f"-o would overwrite {output_path}, a checkpoint file. Name another file.")


def _parse_memory_limit(text: str | None) -> int | None:
    """Return a size in bytes, or None for no limit. The default unit is MB."""
    if text is None:
        return None
    match = re.fullmatch(r"(?P<amount>\d+\.?\d*)\s*(?P<unit>[KMGT]?)i?B?", text.strip(), re.IGNORECASE)
    if not match:
        raise InputError(f"--memory-limit takes a size such as 500MB or 2GB, not {text!r}.")
    exponent = " KMGT".index(match["unit"].upper() or "M")
    return int(float(match["amount"]) * 1024**exponent) or None


@contextmanager
def _enforce_memory_limit(source: str | Path, memory_limit: int | None) -> Iterator[None]:
    """Exit with status 2 as soon as the process exceeds ``memory_limit`` bytes inside the block."""
    if memory_limit is None:
        yield
        return
    finished = threading.Event()

    def poll_memory() -> None:
        while measure_memory() <= memory_limit:
            if finished.wait(_MEMORY_POLL_SECONDS):
                return
        _abort_reading(source, "--memory-limit", exit_status=2)

    monitor = threading.Thread(target=poll_memory, daemon=True)
    monitor.start()
    try:
        yield
    finally:
        finished.set()
        monitor.join()


def _abort_reading(source: str | Path, cause: str, exit_status: int) -> NoReturn:
    print_stderr(f"Stopped by {cause} while still reading {source}, so there is no answer.")
    os._exit(exit_status)  # the reader's thread cannot be stopped
