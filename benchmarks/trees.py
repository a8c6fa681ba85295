"""The time to compute mistake trees and keys, against a minimax search in Python."""

import logging
from functools import cache, partial

import numpy as np
from common import format_duration, format_ratio, load_real_input, print_heading, print_row, time_interleaved

import teachdim as td

TABLES = ["guesswho.csv", "animals.csv", "segments.cxt", "birds.csv", "bob-ross.cxt", "chess.csv"]
LARGE_CLASSES = ["mushroom.cxt", "powerset:n=15", "warmuth*warmuth*warmuth*thresholds:n=4"]
TIME_LIMIT = 2
#: A solver, the shape of a random yes/no table, and its fraction of yes cells.
RANDOM_PROBLEMS = [
    (td.key, (580, 140), 0.25),
    (td.littlestone_dimension, (40_000, 120), 0.18),
]


def solve_by_minimax(hypotheses, maximize):
    """Return the optimal depth by memoized minimax, with a counting bound and balanced columns first."""
    columns = [sum(1 << int(index) for index in np.flatnonzero(codes)) for codes in hypotheses.labels.codes.T]

    @cache
    def has_tree(rows, depth):
        size = rows.bit_count()
        is_infeasible = size < 2**depth if maximize else size > 2**depth
        if is_infeasible:
            return False
        if depth == 0 or size == 1:
            return True
        splits = [
            (rows & positive_rows, rows & ~positive_rows)
            for positive_rows in columns
            if 0 != rows & positive_rows != rows
        ]
        splits.sort(key=lambda children: max(map(int.bit_count, children)))
        return any(all(has_tree(child, depth - 1) for child in children) for children in splits)

    depths = range(len(columns) + 1)
    return next(
        depth
        for depth in (reversed(depths) if maximize else depths)
        if has_tree(2 ** len(hypotheses) - 1, depth)
    )


def measure_trees(title, solve, maximize, tables, compared):
    print_heading(title, "Table", "Size", "Value", "teachdim", "Plain Python search", "Ratio")
    solve(td.load("hyperplanes:n=3,d=3"))
    for name in tables:
        if hypotheses := load_real_input(name) if "." in name else td.load(name):
            solvers = [partial(solve, hypotheses, time_limit=TIME_LIMIT, threads=1)]
            if name in compared:
                solvers.append(partial(solve_by_minimax, hypotheses, maximize))
            (answer, seconds), *others = time_interleaved(*solvers, seconds=0.2)
            td.verify(answer)
            assert all(value == answer.value for value, _ in others), name
            baseline_columns = (
                [format_duration(others[0][1]), format_ratio(others[0][1] / seconds)]
                if others
                else ["not run", ""]
            )
            print_row(
                name,
                "{} × {}".format(*hypotheses.shape),
                answer.figure(),
                format_duration(seconds),
                *baseline_columns,
            )


def create_random_class(shape, density, value_count=2):
    """Return a class in which each further value is rarer by the factor ``density``."""
    uniform = np.random.default_rng(0).random(shape)
    codes = sum(uniform < density**power for power in range(1, value_count))
    return td.HypothesisClass.from_codes(codes, values=[list("abcde"[:value_count])] * shape[1])


def measure_key_options():
    print_heading("Keys of random tables with five values", "Size", "Default", "Costs", "Two-way", "Mean")
    for shape in [(60, 20), (600, 40)]:
        hypotheses = create_random_class(shape, 0.45, value_count=5)
        costs = {column: 1 + index % 5 for index, column in enumerate(hypotheses.instances)}
        cells = []
        for options in [{}, {"costs": costs}, {"two_way": True}, {"objective": "mean"}]:
            solve = partial(td.key, hypotheses, time_limit=TIME_LIMIT, threads=1, **options)
            [(answer, seconds)] = time_interleaved(solve, seconds=0.2)
            td.verify(answer)
            cells.append(f"{answer.figure()} in {format_duration(seconds)}")
        print_row("{} × {}".format(*shape), *cells)


class NodeCounter(logging.Handler):
    """Sums the node counts that the tree searches log."""

    node_count = 0

    def emit(self, record):
        self.node_count += record.node_count


def solve_and_count_nodes(solve):
    logger = logging.getLogger("teachdim.solvers.decision_tree.tasks")
    counter = NodeCounter()
    logger.setLevel(logging.DEBUG)
    logger.addHandler(counter)
    answer = solve()
    logger.removeHandler(counter)
    return answer, counter.node_count


def measure_threads():
    columns = ["Problem", "Size", "Value", "One thread", "Two threads", "Speed-up", "Extra nodes"]
    print_heading("Trees on two threads", *columns)
    for solve, shape, density in RANDOM_PROBLEMS:
        hypotheses = create_random_class(shape, density)
        ((first, first_nodes), first_seconds), ((second, second_nodes), second_seconds) = time_interleaved(
            *(partial(solve_and_count_nodes, partial(solve, hypotheses, threads=count)) for count in (1, 2))
        )
        assert first.to_json() == second.to_json()
        print_row(
            first.name,
            "{} × {}".format(*shape),
            first.figure(),
            *map(format_duration, (first_seconds, second_seconds)),
            format_ratio(first_seconds / second_seconds),
            f"{second_nodes / first_nodes - 1:.1%}",
        )


def main():
    measure_trees(
        "The Littlestone dimension", td.littlestone_dimension, True, [*TABLES[:-1], *LARGE_CLASSES], TABLES
    )
    measure_trees("The shallowest key", td.key, False, [*TABLES, *LARGE_CLASSES], TABLES[:4])
    measure_key_options()
    measure_threads()


if __name__ == "__main__":
    main()
