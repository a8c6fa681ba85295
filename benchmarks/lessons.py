"""Lessons for learners with preferences against each teacher, on one thread."""

import time
from functools import cache
from itertools import count
from random import Random

import numpy as np
from common import format_duration, format_ratio, load_real_input, print_heading, print_row, time_interleaved

import teachdim as td

REFERENCE_SECONDS = 3
TIME_LIMIT = 8
MAX_TARGETS = 100
#: The table, the learner, the protocol and the teacher.
GAMES = [
    ("mushroom.cxt", "hamming", "samples", "best"),
    ("mushroom.cxt", "vc", "samples", "best"),
    ("birds.csv", "max-min", "samples", "best"),
    ("animals.csv", "hamming", "queries", "worst"),
    ("bob-ross.cxt", "max-min", "queries", "worst"),
    ("random:rows=200,columns=24", "max-min", "queries", "worst"),
    ("random:rows=2000,columns=24", "max-min", "queries", "worst"),
    ("random:rows=100,columns=16", "hamming", "queries", "random"),
    ("random:rows=200,columns=24", "max-min", "queries", "random"),
]


def make_reference_solver(hypotheses, protocol):
    """Return a function from a target to its cost: memoized iterative deepening over Python integers."""
    codes = hypotheses.labels.codes

    def to_bitset(flags):
        return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")

    @cache
    def list_distance_levels(current_row):
        distances = (codes != codes[current_row]).sum(axis=1)
        return [to_bitset(distances == distance) for distance in np.unique(distances)]

    def compute_cost(target):
        examples = [to_bitset(column == column[target]) for column in codes.T]

        def is_tie_solved(space, current_row, limit):
            tied_rows = next(
                space & level for level in list_distance_levels(current_row) if space & level
            ) & ~(1 << target)
            while tied_rows:
                if not limit or not is_state_solved(space, tied_rows.bit_length() - 1, limit):
                    return False
                tied_rows &= ~(1 << tied_rows.bit_length() - 1)
            return True

        @cache
        def is_state_solved(space, current_row, limit):
            allowed = (rows for rows in examples if protocol == "samples" or not rows >> current_row & 1)
            return any(
                is_tie_solved(next_space, current_row, limit - 1)
                for next_space in {space & rows for rows in allowed}
            )

        all_rows = (1 << len(codes)) - 1
        if protocol == "queries" and target == 0:
            return 0
        return next(limit for limit in count(1) if is_state_solved(all_rows, 0, limit))

    return compute_cost


def run_hamming_comparison(name, hypotheses, protocol):
    """Compare with the reference search, on the targets that it solves within `REFERENCE_SECONDS`."""
    solve_reference = make_reference_solver(hypotheses, protocol)
    costs = {}
    started = time.perf_counter()
    for target in Random(0).sample(range(len(hypotheses)), len(hypotheses)):
        if time.perf_counter() - started < REFERENCE_SECONDS:
            costs[hypotheses.names[target]] = solve_reference(target)
    reference_seconds = time.perf_counter() - started

    def solve_targets(targets):
        return td.teach_all(hypotheses, targets, learner="hamming", protocol=protocol, threads=1)

    (lessons, solver_seconds), (_, total_seconds) = time_interleaved(
        lambda: solve_targets(list(costs)), lambda: solve_targets(None), seconds=0.3
    )
    assert {target: lesson.value for target, lesson in lessons.items()} == costs
    print_row(
        name,
        protocol,
        format_duration(total_seconds),
        f"{len(costs):,}",
        format_duration(reference_seconds),
        format_duration(solver_seconds),
        format_ratio(reference_seconds / solver_seconds),
    )


def run_game(hypotheses, name, learner, protocol, teacher):
    targets = Random(0).sample(hypotheses.names, min(len(hypotheses), MAX_TARGETS))
    rules = {"learner": learner, "protocol": protocol, "teacher": teacher}
    ((lessons, seconds),) = time_interleaved(
        lambda: td.teach_all(hypotheses, targets, time_limit=TIME_LIMIT, threads=1, **rules), seconds=0.3
    )
    exact_count = sum(lesson.status == "exact" for lesson in lessons.values())
    exact_text = f"{exact_count} of {len(lessons)}"
    print_row(name, learner, teacher, exact_text, lessons.worst.figure(), format_duration(seconds))


def run_tutoring(hypotheses, learner):
    """A student who answers for five columns, as a random row of the version space."""
    rng = Random(0)
    times = []
    exact = 0
    rows = {name: hypotheses[name] for name in hypotheses.names}
    for target in hypotheses.names[5::20]:
        lesson = td.teach(hypotheses, target, learner=learner, time_limit=0.3, threads=1)
        shown = {}
        for _ in range(3):
            student = rng.choice([labels for labels in rows.values() if shown.items() <= labels.items()])
            answers = {column: student[column] for column in rng.sample(hypotheses.instances, 5)}
            started = time.perf_counter()
            advice = lesson.next_example(shown, answers)
            times.append(time.perf_counter() - started)
            exact += advice.lower == advice.upper
            shown |= {advice.column: advice.label} if advice.column else {}
    print_row(
        learner, f"{exact} of {len(times)}", format_duration(np.median(times)), format_duration(max(times))
    )


def main():
    for learner in ("const", "hamming", "max-min"):  # compiles the kernels
        td.teach("warmuth", "h3", learner=learner).next_example(["x5"], {"x2": "no"})
    for teacher in ("worst", "random"):
        td.teach("random:rows=100,columns=20", "h3", protocol="queries", teacher=teacher)

    columns = "Table", "Protocol", "All targets", "Targets compared", "Plain search", "teachdim", "Ratio"
    print_heading("The learner `hamming`, against the best teacher", *columns)
    for name in ("bob-ross.cxt", "chess.csv", "splice.csv"):
        if hypotheses := load_real_input(name):
            for protocol in ("samples", "queries"):
                run_hamming_comparison(name, hypotheses, protocol)
    name = "random:rows=2000,columns=24"
    run_hamming_comparison(name, td.load(name), "queries")

    columns = "Table", "Learner", "Teacher", "Exact", "Worst cost", "Time"
    print_heading(f"Up to {MAX_TARGETS} random targets, within {TIME_LIMIT} s", *columns)
    for name, *rules in GAMES:
        if hypotheses := td.load(name) if name.startswith("random:") else load_real_input(name):
            run_game(hypotheses, name, *rules)

    print_heading("`next_example` on a random 200 × 2,000 table", "Learner", "Exact", "Median", "Slowest")
    for learner in ("const", "hamming", "max-min"):
        run_tutoring(td.load("random:rows=200,columns=2000"), learner)


if __name__ == "__main__":
    main()
