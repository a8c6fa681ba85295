"""The commands that check saved results: ``verify``."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Annotated, NoReturn

from typer import Argument, Option

from teachdim.cli.options import RunOption, RunOptions
from teachdim.core.errors import Refuted, Stopped

_STOPPED_EXIT_STATUS = 3


@dataclass
class VerifyOptions(RunOptions):
    """A stopped check has no partial result, so there is no time limit by default."""

    time_limit: Annotated[
        float, RunOption(metavar="SECONDS", min=0, help="Stop after this long. 0 for no limit.")
    ] = 0
    memory_limit: Annotated[
        str | None, RunOption(metavar="SIZE", help="Stop at this size, such as 500MB or 2GB.")
    ] = None


def run_verify(
    result: Annotated[str, Argument(metavar="RESULT", help="A saved JSON result, or - for standard input.")],
    run_options: VerifyOptions,
    require_optimal: Annotated[
        bool, Option("--require-optimal", help="Exit with status 1 if any bound is unchecked.")
    ] = False,
    dimacs: Annotated[
        Path | None, Option(metavar="DIR", help="Write a CNF for each bound, unsatisfiable if it holds.")
    ] = None,
) -> None:
    """Check a saved result, with code that the solvers do not use. At a limit the exit status is 3."""
    from teachdim.cli.running import open_job, write_result
    from teachdim.cli.terminal import print_stderr
    from teachdim.io.verification import verify
    from teachdim.runtime.parallel import run_interruptible

    def exit_without_verdict() -> NoReturn:
        print_stderr(f"Stopped by {job.get_stop_cause()}. The result is neither confirmed nor refuted.")
        os._exit(130 if job.budget.interrupted else _STOPPED_EXIT_STATUS)  # a blocked read cannot poll

    with open_job(run_options, result) as job:
        start_time = perf_counter()
        try:
            confirmation = run_interruptible(
                partial(verify, result, dimacs=dimacs), halt=exit_without_verdict
            )
        except Stopped:
            exit_without_verdict()
    write_result(confirmation, perf_counter() - start_time, run_options)
    if require_optimal:
        try:
            confirmation.require_optimal()
        except Refuted as error:
            print_stderr(f"Failed --require-optimal. {error}.")
            raise SystemExit(1) from None
