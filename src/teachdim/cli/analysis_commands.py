"""The commands that combine several solvers: ``report``, ``hunt`` and ``reproduce``."""

from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from teachdim.cli.options import (
    ClusterOptions,
    Positive,
    ReadOptions,
    RunOptions,
    Start,
    parse_radius,
    split_list,
)
from teachdim.core.errors import InputError

_CONDITION_HELP = (
    'Such as "rtd > vcd", in quotes. It compares hypotheses, integers, the dimensions td, rtd, nctd, vcd, '
    "littlestone, key, panel, tdmin, std, xtd, star, sdc, ucs and natarajan, and the family costs const, "
    "global, gvs, local, wsls and lvs (or lvs_queries and so on), with arithmetic, log2, and, or, not."
)
#: The time to print one row of a class that `hunt` found, measured and doubled as a safety margin.
_PRINT_SECONDS_PER_ROW = 3e-7
#: The time to save it, relative to printing. Any other format has the factor 1.
_SAVE_TIME_FACTORS = {".csv": 2, ".tex": 2}


@dataclass
class ReportOptions(RunOptions):
    """The output file is the page, and the printed result is the dimensions."""

    json: Annotated[bool, Option("--json", help="Print the dimensions as JSON.")] = False
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.html", help="The page to write.")
    ] = None


def run_report(
    read_options: ReadOptions,
    run_options: ReportOptions,
    targets: Annotated[
        list[str] | None,
        Argument(metavar="[TARGET…]", help="The rows to teach to each learner. All, or 12 of over 200."),
    ] = None,
    start: Start = None,
    positive: Positive = False,
    certify: Annotated[
        bool, Option("--certify", help="Add certificates, so that the page shows which answers are optimal.")
    ] = False,
) -> None:
    """Write one self-contained web page: the table, its dimensions, and lessons to step through."""
    page_path = run_options.output
    if page_path is None:
        raise InputError("Name the page to write, as in: -o report.html")

    from teachdim.analysis.report.page import report
    from teachdim.cli.precompilation import precompile_in_background
    from teachdim.cli.running import open_job
    from teachdim.cli.terminal import print_stderr

    with (
        open_job(run_options, read_options.source, command="report") as job,
        precompile_in_background("report"),
    ):
        hypotheses = job.load_class(read_options)
        job.options = replace(run_options, output=None)  # `report` writes the page itself
        dimensions = job.run_solver(
            lambda: report(hypotheses, page_path, targets, start=start, positive=positive, certify=certify)
        )
        if not job.budget.expired and any(answer.status == "bounded" for answer in dimensions.values()):
            print_stderr("Each part has a share of --time-limit, so a larger one may close these bounds.")
        print_stderr(f"Wrote {page_path}. Open it in a browser.")


def run_hunt(
    run_options: RunOptions,
    cluster_options: ClusterOptions,
    instances: Annotated[int, Option(metavar="N", help="The number of columns. Exhaustive up to 5.")],
    condition: Annotated[str | None, Argument(metavar="[CONDITION]", help=_CONDITION_HELP)] = None,
    all: Annotated[bool, Option("--all", help="Every class that matches, not just a smallest.")] = False,
    census: Annotated[
        str | None, Option(metavar="NAME,…", help="Count the classes by these measures. Needs no CONDITION.")
    ] = None,
    positive: Positive = False,
    graphs: Annotated[
        bool, Option("--graphs", help="Search the graphs on N nodes, with balls as rows. Exhaustive up to 8.")
    ] = False,
    radius: Annotated[Any, Option(metavar="R|all", parser=parse_radius, help="The radius of the balls.")] = 1,
    symmetry: Annotated[
        str | None, Option(metavar="cyclic", help="Only classes closed under rotating the columns.")
    ] = None,
    restarts: Annotated[int, Option(metavar="N", help="The maximum number of local searches.")] = 10_000,
    witnesses: Annotated[int, Option(metavar="N", help="Give witnesses for the first N classes.")] = 100,
) -> None:
    """Search for classes that meet a condition, such as a separation between two dimensions."""
    from teachdim.cli.running import open_job
    from teachdim.cli.terminal import print_stderr

    if condition is None and not census:
        raise InputError('Give a CONDITION such as "rtd > vcd", or --census.')
    with open_job(run_options, cluster_options=cluster_options) as job:
        # Importing the solvers is slow, so it counts towards the time limit.
        from teachdim.analysis.class_search.results import seconds_per_row
        from teachdim.analysis.class_search.search import hunt

        def search_classes() -> Any:
            result = hunt(
                *([] if condition is None else [condition]),
                instances=instances,
                all=all,
                census=split_list(census),
                positive=positive,
                graphs=graphs,
                radius=radius,
                symmetry=symmetry,
                restarts=restarts,
                witnesses=witnesses,
                seed=run_options.seed,
                **vars(cluster_options),
            )
            if result.stopped and not job.budget.expired:
                print_stderr(
                    "Stopped early, to write the classes within --time-limit. Raise it to get them all."
                )
            return result

        output_path = run_options.output
        save_factor = _SAVE_TIME_FACTORS.get(output_path.suffix.lower(), 1) if output_path else 0
        with seconds_per_row.set(_PRINT_SECONDS_PER_ROW * (1 + save_factor)):
            job.run_solver(search_classes)


def run_reproduce(
    run_options: RunOptions,
    items: Annotated[
        list[str] | None,
        Argument(
            metavar="[ITEM…]", help="Only these, such as k21-table-3, or all of m19, k21 or correction."
        ),
    ] = None,
    plots: Annotated[
        Path | None, Option(metavar="DIR", help="Plot cost against n for each teacher in this directory.")
    ] = None,
    certify: Annotated[
        bool, Option("--certify", help="Prove both bounds of each value behind the corrections.")
    ] = False,
) -> None:
    """Recompute both papers' tables and theorems, beside the published values."""
    from teachdim.analysis.papers.reproduction import reproduce
    from teachdim.cli.running import open_job
    from teachdim.cli.terminal import print_stderr

    if plots:
        import_module("teachdim.analysis.plots")  # fails before any computation if the extra is missing
    with open_job(run_options) as job:
        result = job.run_solver(lambda: reproduce(items or (), certify=certify))
        if plots:
            plot_paths = result.save_plots(plots)
            print_stderr(f"Drew {len(plot_paths)} plots in {plots}.")
    if result.failed:
        raise SystemExit(1)
