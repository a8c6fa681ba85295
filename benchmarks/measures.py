"""The further measures on the real tables: python benchmarks/measures.py [SECONDS]"""

import sys
import time

from common import format_duration, load_real_input, print_heading, print_row

import teachdim as td
from teachdim.dimensions.combined import FURTHER_MEASURES

TIME_LIMIT = float(sys.argv[1]) if len(sys.argv) > 1 else 2.0


def run_measure(name, hypotheses):
    start_time = time.perf_counter()
    answers = td.dims(hypotheses, name, time_limit=TIME_LIMIT)
    seconds = time.perf_counter() - start_time
    td.verify(answers)
    return f"{answers[name].figure()} ({format_duration(seconds)})"


def print_real_tables():
    title = f"Further measures within {TIME_LIMIT:g} s, one-hot except for tdmin and natarajan"
    print_heading(title, "Table", *FURTHER_MEASURES)
    td.dims("rectangles:n=3,d=2", ["tdmin", "std", "xtd", "star", "sdc", "natarajan"])  # compiles the kernels
    for table in ["zoo.csv", "animals.csv", "birds.csv", "bob-ross.cxt", "chess.csv", "mushroom.cxt"]:
        hypotheses = load_real_input(table)
        if hypotheses is None:
            continue
        binary = load_real_input(table, one_hot=True, unknown="none")
        cells = [
            run_measure(name, hypotheses if name in ("tdmin", "natarajan") else binary)
            for name in FURTHER_MEASURES
        ]
        print_row(table, *cells)


if __name__ == "__main__":
    print_real_tables()
