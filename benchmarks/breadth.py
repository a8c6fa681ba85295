"""Teaching sets, rtd and vcd beside the baseline, on digit images and random tables of several shapes.

With a seed as its argument, it draws new shapes instead of those on which the kernels were tuned.
"""

import sys
from functools import partial

import numpy as np
from common import (
    format_duration,
    format_mean_ratio,
    format_ratio,
    load_baseline,
    print_heading,
    print_row,
    time_interleaved,
)
from sklearn.datasets import load_digits

import teachdim as td

#: The row count, column count and density of each random table.
TEACHING_SHAPES = [(100, 200, 0.5), (300, 40, 0.5), (500, 100, 0.3), (1000, 50, 0.15), (1200, 24, 0.5)]
VCD_SHAPES = [(60, 200, 0.5), (300, 40, 0.5), (200, 100, 0.3), (1000, 50, 0.15), (3000, 24, 0.5)]


def draw_shapes(seed, count=12):
    rng = np.random.default_rng(seed)
    return [
        (int(10 ** rng.uniform(2, 3.1)), int(rng.uniform(20, 90)), round(rng.uniform(0.1, 0.5), 2))
        for _ in range(count)
    ]


def create_matrices(shapes, seed=0):
    """Return 0/1 matrices with distinct rows, by name."""
    rng = np.random.default_rng(seed)
    matrices = {"digits": load_digits().data > 7}
    for row_count, column_count, density in shapes:
        name = f"random {row_count}×{column_count}, density {density}"
        matrices[name] = rng.random((row_count, column_count)) < density
    return {
        name: rng.permutation(np.unique(matrix, axis=0)).astype(np.uint8) for name, matrix in matrices.items()
    }


def get_values(result):
    """Return a result in the form that the baseline returns."""
    return [answer.value for answer in result.values()] if isinstance(result, td.Answers) else result.value


def compare_with_baseline(title, solve, reference, matrices):
    solve(td.load("random:rows=300,columns=40"))  # compiles
    print_heading(f"{title} on other tables, one thread", "Table", "teachdim", "Baseline", "Speed-up")
    speedups = []
    for name, matrix in matrices.items():
        (result, seconds), (expected, baseline_seconds) = time_interleaved(
            partial(solve, td.load(matrix), threads=1), partial(reference, matrix)
        )
        assert get_values(result) == expected
        speedups.append(baseline_seconds / seconds)
        print_row(name, *map(format_duration, (seconds, baseline_seconds)), format_ratio(speedups[-1]))
    print_row("Geometric mean", "", "", format_mean_ratio(speedups))


def main(seed=0):
    if reference := load_baseline():
        matrices = create_matrices(draw_shapes(seed) if seed else TEACHING_SHAPES, seed)
        compare_with_baseline("All teaching sets", td.teaching_sets, reference.teaching_sizes, matrices)
        compare_with_baseline("rtd", td.recursive_teaching_dimension, reference.rtd, matrices)
        vcd_matrices = matrices if seed else create_matrices(VCD_SHAPES)
        compare_with_baseline("vcd", td.vc_dimension, reference.vcd, vcd_matrices)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
