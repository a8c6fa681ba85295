"""The best learners against each teacher, and `reproduce`."""

import json
from functools import partial

from common import format_duration, load_real_input, print_heading, print_row, run_command, time_interleaved

import teachdim as td

SECONDS = 2


def load_class(name):
    """Return a built-in class, or a real table if it is available."""
    if "." not in name:
        return td.load(name)
    return load_real_input(name, unknown="none", ignore=["type"] if name == "zoo.csv" else [])


def print_design_table(title, names, variants, seconds=SECONDS, **rules):
    """Print a line for each class, with its cost and time under each variant of the options."""
    print_heading(f"{title}, within {seconds} s", "Class", *variants)
    for name in names:
        if hypotheses := load_class(name):
            design = partial(td.design, hypotheses, time_limit=seconds, **rules)
            results = time_interleaved(
                *(partial(design, **options) for options in variants.values()), seconds=0.1
            )
            for answer, _ in results:
                td.verify(answer)
            print_row(
                name,
                *(
                    f"{answer.figure()} in {format_duration(elapsed_seconds)}"
                    for answer, elapsed_seconds in results
                ),
            )


def make_family_variants(*names):
    return {name: {"family": name} for name in names}


def measure_reproduction():
    print_heading("Both papers, as a whole process", "Command", "Checks", "Time")
    run_command("reproduce")  # compiles its kernels
    seconds, _, printed = run_command("reproduce", "--json")
    document = json.loads(printed)
    assert document["complete"]
    checks = sum(bool(check["verdict"]) for item in document["items"] for check in item["checks"])
    print_row("`teachdim reproduce`", checks, format_duration(seconds))


def main():
    measure_reproduction()
    print_design_table(
        "The best teacher",
        ["powerset:n=7", "powerset:n=13", "animals.csv", "bob-ross.cxt", "mushroom.cxt"],
        make_family_variants("local", "lvs") | {"lvs, under queries": {"protocol": "queries"}},
    )
    worst = {"protocol": "queries", "teacher": "worst"}
    print_design_table(
        "The worst teacher",
        ["thresholds:n=1000", "rectangles:n=6,d=2", "animals.csv", "bob-ross.cxt", "birds.csv"],
        make_family_variants("global", "lvs"),
        **worst,
    )
    print_design_table(
        "The worst teacher, with extended queries",
        ["hyperplanes:n=7,d=3", "guesswho.csv", "zoo.csv"],
        {"Neither": {}, "Membership": {"membership": True}, "Improper": {"improper": True}},
        **worst,
    )
    random = {"protocol": "queries", "teacher": "random"}
    print_design_table("The random teacher", ["guesswho.csv"], make_family_variants("lvs"), 5, **random)


if __name__ == "__main__":
    main()
