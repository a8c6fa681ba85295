"""The speed-up on two threads and on two local Dask workers, for one hard target and for many easy ones."""

import time
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
from common import format_duration, print_heading, print_row
from distributed import LocalCluster

import teachdim as td


def create_hard_target(set_count, column_count, density):
    """Return a solver for a row whose teaching sets are the solutions of a random hitting-set problem."""
    codes = np.random.default_rng(0).random((set_count + 1, column_count)) < density
    codes[0] = False
    hypotheses = td.HypothesisClass.from_codes(codes.astype(np.int8))
    return partial(td.teaching_sets, hypotheses, hypotheses.names[:1])


def create_easy_targets(row_count, column_count):
    codes = np.random.default_rng(0).integers(0, 2, (row_count, column_count), np.int8)
    return partial(td.teaching_sets, td.HypothesisClass.from_codes(codes))


def measure_speed_up(title, solve, address):
    for options in ({}, {"scheduler": address}):
        solve(time_limit=1.5, **options)  # each process loads its kernels
    durations = []
    witnesses = []
    with TemporaryDirectory() as directory:
        for options in (
            {"threads": 1},
            {"threads": 2},
            {"scheduler": address},
            {"threads": 2, "checkpoint": directory},
        ):
            start_time = time.perf_counter()
            answers = solve(**options)
            durations.append(time.perf_counter() - start_time)
            witnesses.append([dict(answer.witness) for answer in answers.values()])
    assert all(each == witnesses[0] for each in witnesses)
    print_row(
        title, format_duration(durations[0]), *(f"{durations[0] / each:.2f}×" for each in durations[1:])
    )


def main():
    print_heading(
        "Teaching sets on two cores",
        "Question",
        "One thread",
        "Two threads",
        "Two Dask workers",
        "Two threads, with a checkpoint",
    )
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        for title, solve in [
            ("One hard target, 1,200 × 64", create_hard_target(1200, 64, 0.25)),
            ("2,500 easy targets, 48 columns", create_easy_targets(2500, 48)),
        ]:
            measure_speed_up(title, solve, cluster.scheduler_address)


if __name__ == "__main__":
    main()
