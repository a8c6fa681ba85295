"""Every function that takes a table, on nine shapes and three sizes: time and memory by phase.

    python benchmarks/shapes.py [SHAPE or JOB or SIZE …]

Each run is a fork of a process that has loaded the kernels, and has a time limit. With arguments, every
run is also listed.
"""

import faulthandler
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import partial
from itertools import pairwise, product
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import format_duration, print_heading, print_row

import teachdim as td
from teachdim.core.results import Result
from teachdim.io.serialization import to_json

TIME_LIMIT_SECONDS = 2
#: A run that is still alive after this long is killed, and counts as failed.
KILL_TIMEOUT_SECONDS = 30
SIZES = ["small", "usual", "large"]
PHASES = ["reading", "solving", "printing", "verifying"]
#: Either (rows, columns) at each size with the probability of each label, or a built-in class at each size.
SHAPES = {
    "tall": ([(200, 24), (5_000, 24), (50_000, 24)], {"0": 0.6, "1": 0.4}),
    "wide": ([(30, 200), (100, 3_000), (100, 30_000)], {"0": 0.6, "1": 0.4}),
    "sparse": ([(50, 50), (500, 300), (2_000, 750)], {"0": 0.97, "1": 0.03}),
    "dense": ([(40, 20), (400, 60), (2_000, 120)], {"0": 0.5, "1": 0.5}),
    "many-valued": ([(40, 12), (600, 30), (6_000, 30)], dict.fromkeys("abcdef", 1 / 6)),
    "unknown": ([(40, 20), (500, 40), (5_000, 40)], {"0": 0.5, "1": 0.35, "?": 0.15}),
    "powerset": [f"powerset:n={n}" for n in (5, 10, 13)],
    "products": [
        "warmuth*thresholds:n=3",
        "warmuth*warmuth*thresholds:n=4",
        "warmuth*warmuth*warmuth*thresholds:n=4",
    ],
    "rectangles": [f"rectangles:n={n},d=2" for n in (3, 7, 11)],
}


def bind_last_row(solve, **options):
    return lambda table: solve(table, table.names[-1], **options)


def export_results(table):
    answers = td.teaching_sets(table, time_limit=TIME_LIMIT_SECONDS / 4)
    for suffix in ("csv", "tex"):
        td.save(answers, Path(tempfile.gettempdir(), f"sets.{suffix}"))
    answers.to_frame()
    table.to_frame()


def get_first_example(table):
    return td.teach(
        table, table.names[-1], learner="hamming", time_limit=TIME_LIMIT_SECONDS / 2
    ).next_example()


def make_plot_job(draw):
    return lambda table: td.plots.save_figure(draw(table), Path(tempfile.gettempdir(), "figure.pdf"))


ANY_TABLE_JOBS = {
    "teaching_sets": td.teaching_sets,
    "teaching_set": bind_last_row(td.teaching_set),
    "td": td.teaching_dimension,
    "rtd": td.recursive_teaching_dimension,
    "nctd": td.non_clashing_teaching_dimension,
    "vcd": td.vc_dimension,
    "littlestone": td.littlestone_dimension,
    "dims": td.dims,
    "panel": td.panel,
    "key": td.key,
    "report": lambda table: td.report(table, Path(tempfile.gettempdir(), "page.html")),
    "save, to_frame": export_results,
    "product": lambda table: td.product(table, td.load("thresholds:n=3")),
    "plots.table": make_plot_job(td.plots.table),
}
#: For these, an unknown cell is loaded as an ordinary value.
COMPLETE_TABLE_JOBS = {
    "hamming": partial(td.teach_all, learner="hamming"),
    "vc": partial(td.teach_all, learner="vc"),
    "worst": partial(td.teach_all, learner="max-min", protocol="queries", teacher="worst"),
    "random": bind_last_row(td.teach, learner="order", protocol="queries", teacher="random"),
    "play": bind_last_row(td.play, learner="hamming", protocol="queries", teacher="random"),
    "next_example": get_first_example,
    "families": lambda table: td.learners.families(table, "hamming"),
    "elimination_graph": td.learners.elimination_graph,
    "partition": td.learners.partition,
    "design": td.design,
    "design, worst": partial(td.design, protocol="queries", teacher="worst"),
}
JOBS = ANY_TABLE_JOBS | COMPLETE_TABLE_JOBS


class Measurement(NamedTuple):
    phase_seconds: list[float]  # in the order of PHASES
    added_mb: int  # the growth of the process's peak memory
    outcome: str  # done, stopped, refused or failed

    @property
    def overhead_seconds(self):
        """The total time, less the solving time within the limit."""
        solving_seconds = self.phase_seconds[PHASES.index("solving")]
        return sum(self.phase_seconds) - min(solving_seconds, TIME_LIMIT_SECONDS)


def create_source(shape, size_index):
    """Return the name of a built-in class, or the path of a new random CSV file."""
    if isinstance(SHAPES[shape], list):
        return SHAPES[shape][size_index]
    dimensions, probabilities = SHAPES[shape]
    rng = np.random.default_rng(size_index)
    labels = rng.choice(list(probabilities), dimensions[size_index], p=list(probabilities.values()))
    records = [["name", *(f"trait{column}" for column in range(labels.shape[1]))]]
    records.extend([f"row{index}", *row_labels] for index, row_labels in enumerate(labels.tolist()))
    path = Path(tempfile.gettempdir(), f"{shape}-{size_index}.csv")
    path.write_text("\n".join(map(",".join, records)))
    return path


def get_peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def measure_job(job, source, time_limit=TIME_LIMIT_SECONDS):
    initial_mb = get_peak_mb()
    timestamps = [time.perf_counter()]

    table = td.load(source, unknown="none" if job in COMPLETE_TABLE_JOBS else ())
    timestamps.append(time.perf_counter())

    result = None
    outcome = "refused"
    with td.Budget(time_limit) as budget, suppress(td.InputError):
        result = JOBS[job](table)
        outcome = "stopped" if budget.expired else "done"
    timestamps.append(time.perf_counter())

    repr(result)
    json_text = to_json(result) if isinstance(result, Result) else None
    timestamps.append(time.perf_counter())

    assert json_text is None or td.verify(json.loads(json_text)).proved
    timestamps.append(time.perf_counter())

    return Measurement(
        phase_seconds=[end - start for start, end in pairwise(timestamps)],
        added_mb=get_peak_mb() - initial_mb,
        outcome=outcome,
    )


def measure_in_fork(job, source):
    start_watchdog = partial(faulthandler.dump_traceback_later, KILL_TIMEOUT_SECONDS, exit=True)
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(max_workers=1, mp_context=context, initializer=start_watchdog) as pool:
        try:
            return pool.submit(measure_job, job, source).result()
        except BrokenProcessPool:
            return Measurement(phase_seconds=[0, inf, 0, 0], added_mb=0, outcome="failed")


def format_summary(measurements):
    """Return the median and maximum time, the maximum memory, and the counts of incomplete runs."""
    totals = [sum(measurement.phase_seconds[:-1]) for measurement in measurements]  # without verification
    max_mb = max(measurement.added_mb for measurement in measurements)
    parts = [format_duration(np.median(totals)), format_duration(max(totals)), f"{max_mb} MB"]
    outcomes = [measurement.outcome for measurement in measurements]
    for outcome in ("stopped", "refused", "failed"):
        if outcome in outcomes:
            parts.append(f"{outcomes.count(outcome)} {outcome}")
    return ", ".join(parts)


def select_names(names, filters):
    """Return the ``names`` that are in ``filters``, or all if there are none."""
    return [name for name in names if name in filters] or list(names)


def main(*filters):
    shapes = select_names(SHAPES, filters)
    sizes = select_names(SIZES, filters)
    jobs = select_names(JOBS, filters)
    for job, source in product(jobs, [create_source("dense", 0), create_source("tall", 1)]):
        measure_job(job, source, time_limit=0.2)  # loads the kernels before forking
    sources = {
        (shape, size): create_source(shape, SIZES.index(size)) for shape, size in product(shapes, sizes)
    }

    print_heading("From reading to printing: median, longest and most memory", "Job", *sizes)
    measurements = {}
    for job in jobs:
        for (shape, size), source in sources.items():
            measurements[job, shape, size] = measure_in_fork(job, source)
        print_row(
            job, *(format_summary([measurements[job, shape, size] for shape in shapes]) for size in sizes)
        )

    print_heading("The runs that spend longest outside their solver", "Run", *PHASES, "memory")
    by_overhead = sorted(measurements.items(), key=lambda item: -item[1].overhead_seconds)
    for (job, shape, size), measurement in by_overhead if filters else by_overhead[:8]:
        print_row(
            f"{job}, {size} {shape}",
            *map(format_duration, measurement.phase_seconds),
            f"{measurement.added_mb} MB",
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        main(*sys.argv[1:])
