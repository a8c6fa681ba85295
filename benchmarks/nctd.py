"""nctd against the direct CP-SAT model, and on larger classes."""

import time
from functools import partial
from itertools import combinations

import numpy as np
from common import format_duration, format_ratio, load_real_input, print_heading, print_row, time_interleaved
from ortools.sat.python import cp_model

import teachdim as td

TIME_LIMIT = 5
#: The row count, column count and density of each random table. Some are chosen because they stay bounded.
RANDOM_SHAPES = [
    (100, 24, 0.5),
    (200, 24, 0.5),
    (70, 50, 0.5),
    (200, 100, 0.2),
    (2000, 24, 0.2),
    (2000, 24, 0.5),
]


def solve_direct_model(hypotheses):
    """Return CP-SAT's bounds, with a variable for each cell and a clause for each pair of rows."""
    codes = hypotheses.labels.codes
    model = cp_model.CpModel()
    selected = np.array([[model.new_bool_var("") for _ in labels] for labels in codes])
    size = model.new_int_var(0, codes.shape[1], "size")
    for variables in selected:
        model.add(sum(variables) <= size)
    for first, second in combinations(range(len(codes)), 2):
        differing = codes[first] != codes[second]
        model.add_bool_or([*selected[first, differing], *selected[second, differing]])
    model.minimize(size)
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = TIME_LIMIT
    has_solution = solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    upper = round(solver.objective_value) if has_solution else codes.shape[1]
    return round(solver.best_objective_bound), upper


def create_shuffled_powerset(n):
    rng = np.random.default_rng(0)
    codes = td.load(f"powerset:n={n}").labels.codes
    return td.HypothesisClass.from_codes(rng.permutation(rng.permutation(codes), axis=1))


def create_random_classes():
    rng = np.random.default_rng(0)
    return {
        f"random {row_count}×{column_count}, density {density}": td.load(
            rng.random((row_count, column_count)) < density
        )
        for row_count, column_count, density in RANDOM_SHAPES
    }


def measure_solver(hypotheses):
    solve = partial(td.non_clashing_teaching_dimension, hypotheses, time_limit=TIME_LIMIT)
    [(answer, seconds)] = time_interleaved(solve, seconds=0.5)
    td.verify(answer)
    return answer, seconds


def compare_with_cp_sat(classes):
    print_heading(
        "nctd and the direct CP-SAT model, on all cores",
        "Class",
        "nctd",
        "teachdim",
        "CP-SAT",
        "Ratio",
    )
    for name, hypotheses in classes.items():
        answer, seconds = measure_solver(hypotheses)
        start_time = time.perf_counter()
        lower, upper = solve_direct_model(hypotheses)
        cp_sat_seconds = time.perf_counter() - start_time
        assert lower <= answer.upper and answer.lower <= upper
        note = "" if lower == upper else f", left at {lower} to {upper}"
        sign = "" if lower == upper else "over "
        print_row(
            name,
            answer.figure(),
            format_duration(seconds),
            format_duration(cp_sat_seconds) + note,
            sign + format_ratio(cp_sat_seconds / seconds),
        )


def measure_large_classes(classes):
    print_heading(f"nctd on larger classes, within {TIME_LIMIT} s", "Class", "nctd", "Time")
    for name, hypotheses in classes.items():
        answer, seconds = measure_solver(hypotheses)
        print_row(name, answer.figure(), format_duration(seconds))


def load_available_tables(*names):
    return {name: table for name in names if (table := load_real_input(name))}


def main():
    td.non_clashing_teaching_dimension(td.load("warmuth*warmuth"))  # compiles the kernels
    compare_with_cp_sat(
        load_available_tables("animals.csv", "segments.cxt", "rtd5_vc3.txt")
        | {"powerset, n=7": create_shuffled_powerset(7)}
    )
    tables = load_available_tables(
        "birds.csv", "bob-ross.cxt", "house-votes-84.data", "soybean.arff", "chess.csv"
    )
    built_in = {source: td.load(source) for source in ("thresholds:n=4000", "warmuth*warmuth*thresholds:n=4")}
    built_in["powerset, n=14"] = create_shuffled_powerset(14)
    measure_large_classes(tables | built_in | create_random_classes())


if __name__ == "__main__":
    main()
