"""Tutoring a student who errs, and the searches for bayes, limited sizes and groups, on one thread."""

import time
from itertools import combinations
from math import comb
from random import Random

import numpy as np
from common import format_duration, format_ratio, print_heading, print_row

import teachdim as td

SLIP_RATE = 0.1
LESSONS_PER_TARGET = 50
TIME_LIMIT = 5
ENUMERATION_SAMPLE_SIZE = 20_000


def simulate_lessons(choose_row, slip_rate, **noise_keywords):
    """Return the fraction of lessons on ``mammals`` that end on a wrong row, and their mean length.

    After each example the student holds a consistent row and labels every column, with random slips.
    """
    mammals = td.load("mammals")
    lessons = dict(td.teach_all(mammals))
    rows = {name: mammals[name] for name in mammals}
    rng = Random(0)
    targets = mammals.names * LESSONS_PER_TARGET
    wrong_count = 0
    example_count = 0
    for target in targets:
        shown = []
        current_row = None
        while True:
            consistent = [name for name in rows if all(rows[name][key] == rows[target][key] for key in shown)]
            current_row = current_row if current_row in consistent else choose_row(consistent, rng)
            answers = {
                key: (label == "yes") != (rng.random() < slip_rate)
                for key, label in rows[current_row].items()
            }
            advice = lessons[target].next_example(shown, answers, **noise_keywords)
            if advice.status == "done":
                break
            if advice.column is not None:
                shown.append(advice.column)
        wrong_count += current_row != target
        example_count += len(shown)
    return wrong_count / len(targets), example_count / len(targets)


def print_tutoring_table():
    print_heading("Tutoring on mammals", "Student", "Slips", "Tutor", "Wrong row", "Mean examples")
    students = {
        "first consistent row": lambda rows, _: rows[0],
        "random row": lambda rows, rng: rng.choice(rows),
    }
    for student, choose_row in students.items():
        for slip_rate, confidence in [(0, None), (SLIP_RATE, None), (SLIP_RATE, 0.9), (SLIP_RATE, 0.99)]:
            keywords = {"error_rate": slip_rate, "confidence": confidence} if confidence else {}
            wrong_rate, mean_length = simulate_lessons(choose_row, slip_rate, **keywords)
            tutor = f"confidence {confidence}" if confidence else "no error rate"
            print_row(student, f"{slip_rate:.0%}", tutor, f"{wrong_rate:.2%}", f"{mean_length:.2f}")


def estimate_enumeration_seconds(hypotheses, size):
    """Time a sample of a loop over all sets of ``size`` examples, on integer bitsets, and extrapolate."""
    codes = hypotheses.labels.codes
    examples = [int.from_bytes(np.packbits(column == column[0]).tobytes()) for column in codes.T]
    start_time = time.process_time()
    for subset, _ in zip(combinations(examples, size), range(ENUMERATION_SAMPLE_SIZE), strict=False):
        rows = -1
        for example in subset:
            rows &= example
        rows.bit_count()
    return (time.process_time() - start_time) * comb(len(examples), size) / ENUMERATION_SAMPLE_SIZE


def measure_search(solve, hypotheses, *arguments, **keywords):
    start_time = time.process_time()
    answer = solve(hypotheses, *arguments, **keywords, time_limit=TIME_LIMIT, threads=1)
    return answer, time.process_time() - start_time


def print_search_tables():
    td.panel("mammals", max_columns=3)  # loads the kernels
    td.teach("mammals", "lion", max_examples=3)
    td.teach("mammals", "lion", learner="bayes")
    print_heading(
        "max_examples on random tables", "Table", "K", "Rows left", "CPU time", "Speed-up over enumeration"
    )
    for source, size in [("random:rows=1000,columns=100", 4), ("random:rows=1000,columns=100", 5)]:
        hypotheses = td.load(source)
        answer, seconds = measure_search(td.teach, hypotheses, "h1", max_examples=size)
        ratio = format_ratio(estimate_enumeration_seconds(hypotheses, size) / seconds)
        print_row(source, size, answer.figure(), format_duration(seconds), ratio)
    print_heading("Other searches", "Table", "Question", "Answer", "CPU time")
    for source in ["random:rows=200,columns=32", "random:rows=1000,columns=100"]:
        hypotheses = td.load(source)
        questions = {
            "panel, 4 columns": (td.panel, [], {"max_columns": 4}),
            "bayes": (td.teach, ["h1"], {"learner": "bayes"}),
            "hamming, 3 starts": (td.teach, ["h1"], {"learner": "hamming", "start": ["h2", "h3", "h4"]}),
            "hamming, any start": (td.teach, ["h1"], {"learner": "hamming", "start": hypotheses.names}),
        }
        for question, (solve, arguments, keywords) in questions.items():
            answer, seconds = measure_search(solve, hypotheses, *arguments, **keywords)
            print_row(source, question, answer.figure(), format_duration(seconds))


if __name__ == "__main__":
    print_tutoring_table()
    print_search_tables()
