"""The CPU time, on one thread, to solve each kind of question, to certify the answer, and to verify both."""

import json
import sys
from functools import partial
from time import process_time

from common import format_duration, load_real_input, print_heading, print_row

import teachdim as td
from teachdim.dimensions.certification import certify_answers
from teachdim.io.serialization import to_document

SOLVERS = {
    "teach": td.teaching_sets,
    "td": td.teaching_dimension,
    "rtd": td.recursive_teaching_dimension,
    "nctd": td.non_clashing_teaching_dimension,
    "vcd": td.vc_dimension,
    "littlestone": td.littlestone_dimension,
    "panel": td.panel,
    "key": td.key,
    "hamming": partial(td.teach_all, learner="hamming"),
    "worst": partial(td.teach_all, learner="max-min", protocol="queries", teacher="worst"),
    "design": partial(td.design, family="gvs"),
}
INPUTS = [
    ("guesswho.csv", {}, "teach nctd littlestone panel key hamming worst design"),
    ("birds.csv", {}, "teach rtd vcd hamming"),
    ("mushroom.cxt", {}, "teach rtd vcd"),
    ("chess.csv", {}, "teach rtd"),
    ("splice.csv", {}, "td rtd"),
    ("soybean.arff", {"label": "class"}, "panel"),
]


def measure_cpu_time(function, *arguments, **options):
    start_time = process_time()
    return function(*arguments, **options), process_time() - start_time


def print_measurement(name, hypotheses, job):
    SOLVERS[job](hypotheses)  # loads the kernels that a larger input needs
    result, solve_seconds = measure_cpu_time(SOLVERS[job], hypotheses)
    is_single = isinstance(result, td.Answer)
    answers, certify_seconds = measure_cpu_time(
        certify_answers, [result] if is_single else [*result.values()]
    )
    certified = answers[0] if is_single else type(result).from_answers(result.question, answers)
    _, witness_seconds = measure_cpu_time(td.verify, to_document(result))
    _, verify_seconds = measure_cpu_time(td.verify, to_document(certified), require_optimal=True)
    print_row(
        name,
        job,
        *map(format_duration, [solve_seconds, witness_seconds, certify_seconds, verify_seconds]),
        f"{sum(len(json.dumps(answer.certificate)) for answer in answers):,}",
    )


if __name__ == "__main__":
    columns = ["Solve", "Verify the witness", "Certify", "Verify both bounds", "Certificate bytes"]
    print_heading("Certificates", "Input", "Question", *columns)
    with td.Budget(threads=1):
        for solve in SOLVERS.values():
            td.verify(solve("warmuth", certify=True))  # loads the kernels
        for name, options, jobs in INPUTS:
            if name in (sys.argv[1:] or [name]) and (hypotheses := load_real_input(name, **options)):
                for job in jobs.split():
                    print_measurement(name, hypotheses, job)
