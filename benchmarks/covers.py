"""Sparse instances with large optima, beside CP-SAT at the better of its one-worker settings."""

import sys
from functools import partial
from statistics import median

import numpy as np
from common import format_duration, format_ratio, print_heading, print_row, time_interleaved
from solvers import list_difference_sets, solve_with_cp_sat

import teachdim as td

#: The column count, the rows per column and the positive cells per row.
SHAPES = [(60, 2, 2), (120, 2, 2), (120, 3, 2), (200, 2, 2), (200, 3, 2), (90, 3, 3), (120, 2, 3)]
MIN_TIMEOUT_SECONDS = 0.3
TIMEOUT_FACTOR = 3


def generate_instance(columns, rows_per_column, set_size, seed):
    random = np.random.default_rng(seed)
    cells = np.zeros((columns * rows_per_column + 1, columns), int)
    for cell_row in cells[1:]:
        cell_row[random.choice(columns, set_size, replace=False)] = 1
    return td.load(cells)


def compare_solvers(hypotheses):
    """Return the optimum, both times, and whether CP-SAT finished in a multiple of teachdim's time."""
    sets = list_difference_sets(hypotheses, 0)
    columns = len(hypotheses.instances)
    [(answer, teachdim_seconds)] = time_interleaved(
        partial(td.teaching_set, hypotheses, "h1", threads=1), seconds=0.02
    )
    best_seconds = max(TIMEOUT_FACTOR * teachdim_seconds, MIN_TIMEOUT_SECONDS)
    finished = False
    for linearization in (2, 1):
        [(optimum, seconds)] = time_interleaved(
            partial(solve_with_cp_sat, sets, columns, best_seconds, linearization), seconds=0.02
        )
        assert optimum in (None, answer.value)
        if optimum:
            best_seconds = min(best_seconds, seconds)
            finished = True
    return answer.value, teachdim_seconds, best_seconds, finished


def main(seeds=5):
    compare_solvers(generate_instance(*SHAPES[0], 0))
    columns = "Columns", "Rows", "Set size", "Optima", "teachdim, median", "CP-SAT, median"
    print_heading(f"Sparse covers, seeds 0 to {seeds - 1}, one thread", *columns, "Stopped", "Least speed-up")
    for shape in SHAPES:
        runs = [compare_solvers(generate_instance(*shape, seed)) for seed in range(seeds)]
        optima, teachdim_seconds, cp_sat_seconds, finished = zip(*runs, strict=True)
        sizes = shape[0], shape[0] * shape[1], shape[2], f"{min(optima)} to {max(optima)}"
        times = format_duration(median(teachdim_seconds)), format_duration(median(cp_sat_seconds))
        print_row(
            *sizes,
            *times,
            finished.count(False),
            format_ratio(min(np.divide(cp_sat_seconds, teachdim_seconds))),
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
