"""The commands that measure a hypothesis class without a learner: ``dims``, ``panel`` and ``key``."""

from contextlib import nullcontext
from typing import Annotated

from typer import Option

from teachdim.cli.options import (
    ClusterOptions,
    KeyOptions,
    Plot,
    Positive,
    ReadOptions,
    SelectionOption,
    SelectionOptions,
    SolveOptions,
    split_list,
)

#: The dimensions whose witness has one teaching set per row.
_PER_ROW_DIMENSIONS = {"td", "rtd", "pbtd", "nctd", "std"}
#: A saved result holds its table. Writing this many cells takes about as long as one line of output.
_SAVED_CELLS_PER_OUTPUT_LINE = 500


def run_dims(
    read_options: ReadOptions,
    run_options: SolveOptions,
    cluster_options: ClusterOptions,
    only: Annotated[
        str | None,
        Option(
            metavar="NAME,…",
            help="Some of td, rtd (or pbtd), nctd, vcd, littlestone, tdmin, std, xtd, star, sdc, ucs "
            "and natarajan.",
        ),
    ] = None,
    positive: Positive = False,
) -> None:
    """Compute the teaching dimensions, the VC dimension and the Littlestone dimension."""
    from teachdim.cli.precompilation import precompile_in_background
    from teachdim.cli.running import open_job
    from teachdim.dimensions.combined import DIMENSIONS, dims

    with (
        open_job(run_options, read_options.source, cluster_options=cluster_options) as job,
        nullcontext() if only else precompile_in_background("dims"),
    ):
        hypotheses = job.load_class(read_options)
        names = split_list(only) or list(DIMENSIONS)
        writes_witnesses = run_options.json or run_options.output or len(names) == 1
        sets_per_row = len(_PER_ROW_DIMENSIONS.intersection(names)) if writes_witnesses else 0
        job.run_solver(
            lambda: dims(hypotheses, names, positive=positive, **vars(cluster_options)),
            output_line_count=sets_per_row * len(hypotheses),
        )


def run_panel(
    read_options: ReadOptions,
    selection_options: SelectionOptions,
    run_options: SolveOptions,
    cluster_options: ClusterOptions,
    max_columns: Annotated[
        int | None,
        SelectionOption(metavar="K", min=1, help="The K columns that leave the fewest pairs together."),
    ] = None,
    plot: Plot = None,
) -> None:
    """Find the fewest columns that distinguish all rows."""
    from teachdim.cli.running import open_job, prepare_plot
    from teachdim.dimensions.panel import panel

    draw_plot = prepare_plot(plot, "--max-columns", max_columns)
    with open_job(
        run_options, read_options.source, selection_options.costs, cluster_options=cluster_options
    ) as job:
        hypotheses = job.load_class(read_options)
        keywords = job.read_number_files(selection_options.to_keywords(read_options), hypotheses)
        saved_line_count = len(hypotheses) * len(hypotheses.instances) // _SAVED_CELLS_PER_OUTPUT_LINE
        result = job.run_solver(
            lambda: panel(hypotheses, max_columns=max_columns, **keywords, **vars(cluster_options)),
            output_line_count=saved_line_count if run_options.json or run_options.output else 0,
        )
        draw_plot(result)


def run_key(
    read_options: ReadOptions,
    key_options: KeyOptions,
    run_options: SolveOptions,
    cluster_options: ClusterOptions,
) -> None:
    """Find the identification key with the fewest questions. -o also writes .txt, .md and .html."""
    from teachdim.cli.running import open_job
    from teachdim.dimensions.key import key

    with open_job(
        run_options, read_options.source, key_options.costs, cluster_options=cluster_options, command="key"
    ) as job:
        hypotheses = job.load_class(read_options)
        keywords = job.read_number_files(vars(key_options), hypotheses)
        job.run_solver(
            lambda: key(hypotheses, **keywords, **vars(cluster_options)),
            output_line_count=2 * len(hypotheses),
        )
