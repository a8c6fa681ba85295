"""End-to-end runs of the command line: start-up, compilation, panels, and the largest tables."""

import json
import os
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from common import SHARED, format_duration, print_heading, print_row, run_command

START_UP_COMMANDS = ["--help", "teach mammals", "dims mammals", "key mammals", "report mammals -o page.html"]
WARM_RUN_COUNT = 3


def format_bounds(json_output):
    """Return the value or the bounds of each answer in the output of ``dims`` or ``panel``."""
    document = json.loads(json_output)
    answers = document.get("dimensions") or {"panel": document["answer"]}
    descriptions = []
    for name, answer in answers.items():
        lower = answer["lower"]
        upper = "?" if answer["upper"] is None else answer["upper"]
        descriptions.append(f"{name} {lower}" if lower == upper else f"{name} {lower} to {upper}")
    return ", ".join(descriptions)


def measure_start_up():
    print_heading("Start-up", "Command", "First run", "Later runs")
    for command in START_UP_COMMANDS:
        with tempfile.TemporaryDirectory() as cache_directory, chdir(cache_directory):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
            times = [run_command(*command.split(), env=environment)[0] for _ in range(1 + WARM_RUN_COUNT)]
        cold_time, *warm_times = times
        print_row(f"`{command}`", format_duration(cold_time), format_duration(min(warm_times)))


def measure_large_inputs(directory):
    rng = np.random.default_rng(0)
    np.save(directory / "tall.npy", rng.random((100_000, 32)) < 0.2)
    np.savetxt(directory / "edges.txt", rng.integers(10**6, size=(5 * 10**6, 2)), "%d")
    commands = {
        "100,000×32, a fifth yes": ["dims", directory / "tall.npy", "--only", "td,rtd"],
        "A million nodes, five million random edges": ["dims", directory / "edges.txt", "--graph"],
    }
    table_directory = SHARED / "data" / "tables"
    if table_directory.exists():
        apples_path = table_directory / "AppleGenotypes.csv"
        commands["Apples"] = ["panel", apples_path, "--transpose", "--unknown=-1,T/C,C/G"]
        commands["birds"] = ["panel", table_directory / "birds.csv"]

    print_heading("Whole runs, with `--json` and the default limit", "Input", "Answer", "Time", "Peak memory")
    for name, arguments in commands.items():
        run_command(*arguments, "--time-limit", "12")  # compiles the kernels
        seconds, peak_mb, json_output = run_command(*arguments, "--json")
        print_row(name, format_bounds(json_output), format_duration(seconds), f"{peak_mb:,} MB")


def main():
    measure_start_up()
    with tempfile.TemporaryDirectory() as directory:
        measure_large_inputs(Path(directory))


if __name__ == "__main__":
    main()
