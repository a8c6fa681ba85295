"""Teaching sets, rtd and vcd beside the baseline, CP-SAT and Hitman; then two threads, graphs and size."""

from functools import partial

import numpy as np
from common import (
    TABLES,
    format_duration,
    format_mean_ratio,
    format_ratio,
    load_baseline,
    load_real_input,
    print_heading,
    print_row,
    time_interleaved,
)
from solvers import list_difference_sets, solve_with_cp_sat, solve_with_hitman

import teachdim as td

SOLVER_SECONDS = 2
SOLVER_TARGETS = 3


def load_tables(random_shape):
    loaded = {name.split(".")[0]: load_real_input(name) for name in TABLES}
    loaded["random {}×{}".format(*random_shape)] = td.load("random:rows={},columns={}".format(*random_shape))
    return {name: hypotheses for name, hypotheses in loaded.items() if hypotheses}


def encode_one_hot(hypotheses):
    """Return the binary matrix that the baseline takes."""
    columns = zip(hypotheses.labels.codes.T, hypotheses.values, strict=True)
    codes = [cells == code for cells, values in columns for code in range(len(values) == 2, len(values))]
    return np.column_stack(codes).astype(np.uint8)


def measure_fastest_solver(hypotheses, answers):
    """Return the faster solver's mean seconds per target, and whether it solved all sampled targets."""
    times = np.zeros(2)
    finished = np.ones(2, bool)
    for target in np.linspace(0, len(hypotheses) - 1, SOLVER_TARGETS).astype(int):
        sets = list_difference_sets(hypotheses, target)
        solvers = (
            partial(solve_with_cp_sat, sets, hypotheses.shape[1], SOLVER_SECONDS),
            partial(solve_with_hitman, sets, SOLVER_SECONDS),
        )
        for index, (size, seconds) in enumerate(time_interleaved(*solvers, seconds=0)):
            assert size in (None, answers[hypotheses.names[target]].value)
            times[index] += seconds / SOLVER_TARGETS
            finished[index] &= size is not None
    return times.min(), finished[times.argmin()]


def compare_teaching_sets(reference):
    columns = "Table", "teachdim", "A target", "Baseline", "Speed-up", "Faster solver, a target", "Speed-up"
    print_heading("All teaching sets, one thread", *columns)
    speedups = []
    for name, hypotheses in load_tables((1000, 64)).items():
        solve = partial(td.teaching_sets, hypotheses, threads=1)
        (answers, teachdim_seconds), *others = time_interleaved(
            solve, *([partial(reference.teaching_sizes, encode_one_hot(hypotheses))] if reference else [])
        )
        [(sizes, baseline_seconds)] = others or [(None, np.nan)]
        assert sizes in (None, [answer.value for answer in answers.values()])
        solver, finished = measure_fastest_solver(hypotheses, answers)
        seconds_per_target = teachdim_seconds / len(hypotheses)
        prefix = "" if finished else "over "
        speedups.append((baseline_seconds / teachdim_seconds, solver / seconds_per_target))
        times = map(format_duration, (teachdim_seconds, seconds_per_target, baseline_seconds))
        print_row(
            name,
            *times,
            format_ratio(baseline_seconds / teachdim_seconds),
            prefix + format_duration(solver),
            prefix + format_ratio(solver / seconds_per_target),
        )
    over_baseline, over_solvers = zip(*speedups, strict=True)
    print_row(
        "Geometric mean",
        "",
        "",
        "",
        format_mean_ratio(over_baseline) if reference else "",
        "",
        format_mean_ratio(over_solvers),
    )


def compare_dimension(title, solve, reference, inputs):
    """``inputs`` has, by name, a class and the same as a matrix for the baseline."""
    print_heading(f"{title}, one thread", "Table", "Value", "teachdim", "Baseline", "Speed-up")
    speedups = []
    for name, (hypotheses, matrix) in inputs.items():
        (answer, teachdim_seconds), (value, baseline_seconds) = time_interleaved(
            partial(solve, hypotheses, threads=1), partial(reference, matrix)
        )
        assert answer.value == value
        speedups.append(baseline_seconds / teachdim_seconds)
        print_row(
            name,
            value,
            format_duration(teachdim_seconds),
            format_duration(baseline_seconds),
            format_ratio(baseline_seconds / teachdim_seconds),
        )
    print_row("Geometric mean", "", "", "", format_mean_ratio(speedups))


def load_graphs():
    loaded = {
        name: load_real_input(name, graph=True) for name in ("facebook_combined.txt", "ca-HepPh_revise.txt")
    }
    matrices = {name: graph.labels.codes.astype(np.uint8) for name, graph in loaded.items()}
    degree_orders = {name: np.argsort(-matrix.sum(axis=0, dtype=int)) for name, matrix in matrices.items()}
    return {name: (loaded[name], matrices[name][:, degree_orders[name]]) for name in loaded}


def compare_thread_counts():
    print_heading("Two threads", "Job", "One thread", "Two", "Speed-up")
    jobs = [
        ("teaching sets", td.teaching_sets, "random:rows=1000,columns=64"),
        ("td", td.teaching_dimension, "random:rows=2000,columns=60"),
        ("rtd", td.recursive_teaching_dimension, "random:rows=1000,columns=64"),
        ("vcd", td.vc_dimension, "random:rows=500,columns=64"),
    ]
    for job, solve, source in jobs:
        (_, serial_seconds), (_, parallel_seconds) = time_interleaved(
            *(partial(solve, td.load(source), threads=count) for count in (1, 2)), seconds=3
        )
        print_row(
            f"{job}, `{source}`",
            format_duration(serial_seconds),
            format_duration(parallel_seconds),
            format_ratio(serial_seconds / parallel_seconds),
        )


def main():
    td.dims(td.load("warmuth"), ["td", "vcd"])  # compiles
    reference = load_baseline()
    compare_teaching_sets(reference)
    if reference:
        inputs = {name: (table, encode_one_hot(table)) for name, table in load_tables((1000, 64)).items()}
        compare_dimension("rtd", td.recursive_teaching_dimension, reference.rtd, inputs)
        matrices = {name: encode_one_hot(table) for name, table in load_tables((500, 48)).items()}
        compare_dimension(
            "vcd", td.vc_dimension, reference.vcd, {name: (td.load(m), m) for name, m in matrices.items()}
        )
        td.vc_dimension(load_real_input("facebook_combined.txt", graph=True))
        compare_dimension("vcd of graphs", td.vc_dimension, reference.vcd, load_graphs())
    compare_thread_counts()


if __name__ == "__main__":
    main()
