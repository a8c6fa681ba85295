"""Each command on a random table and on one with ten times the rows, as whole processes."""

import json
import shlex
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from common import format_duration, print_heading, print_row, run_command

ROW_COUNTS = (300, 3_000)
COLUMN_COUNT = 36
TIME_LIMIT_SECONDS = 3
#: `labelled.csv` is `table.csv` with a column of outcomes.
COMMANDS = [
    "teach table.csv",
    "teach table.csv --certify",
    "teach table.csv --costs costs.csv --margin 2",
    "teach table.csv --max-examples 3",
    "teach labelled.csv --label outcome",
    "teach table.csv --learner hamming",
    "teach table.csv row0 --learner bayes",
    "teach table.csv row0 --learner max-min --protocol queries --teacher worst",
    "teach table.csv row9 --learner order --protocol queries --teacher random",
    "dims table.csv --only td,rtd,vcd,littlestone",
    "dims table.csv --only nctd",
    "dims table.csv --only tdmin,xtd,star,sdc",
    "panel table.csv",
    "panel table.csv --max-columns 5",
    "key table.csv",
    "key table.csv --costs costs.csv",
    "key table.csv --objective mean",
    "design table.csv",
    "design table.csv --protocol queries --teacher worst",
]


def write_inputs(directory, row_count):
    directory.mkdir()
    rng = np.random.default_rng(row_count)
    columns = [f"trait{column}" for column in range(COLUMN_COUNT)]
    labels = np.where(
        rng.random((row_count, COLUMN_COUNT)) < rng.uniform(0.1, 0.6, COLUMN_COUNT), "yes", "no"
    )
    lines = [
        ",".join(["name", *columns]),
        *(",".join([f"row{row}", *labels[row]]) for row in range(row_count)),
    ]
    outcomes = ["outcome", *rng.choice(["red", "green", "blue"], row_count)]
    (directory / "table.csv").write_text("\n".join(lines))
    (directory / "labelled.csv").write_text("\n".join(map(",".join, zip(lines, outcomes, strict=True))))
    (directory / "costs.csv").write_text("\n".join(f"{column},{rng.integers(1, 10)}" for column in columns))


def format_bounds(path):
    document = json.loads(path.read_bytes())
    answers = document["dimensions"].values() if "dimensions" in document else [document["answer"]]
    return ", ".join(
        "..".join(dict.fromkeys(format_bound(answer[side]) for side in ("lower", "upper")))
        for answer in answers
    )


def format_bound(bound):
    return "" if bound is None else f"{round(bound, 2):,}"


def measure_command(command, time_limit):
    """Return the bounds, the time and peak memory, and the time of `verify`."""
    seconds, peak_mb, _ = run_command(*shlex.split(command), "--time-limit", time_limit, "-o", "result.json")
    verify_seconds, _, _ = run_command("verify", "result.json")
    return (
        format_bounds(Path("result.json")),
        f"{format_duration(seconds)}, {peak_mb} MB",
        format_duration(verify_seconds),
    )


def main(root):
    for row_count in ROW_COUNTS:
        write_inputs(root / str(row_count), row_count)
    headings = [title for count in ROW_COUNTS for title in (f"{count:,} rows", "Time, memory", "`verify`")]
    print_heading(f"Commands with a limit of {TIME_LIMIT_SECONDS} s", "Command", *headings)
    for command in COMMANDS:
        cells = []
        for row_count in ROW_COUNTS:
            with chdir(root / str(row_count)):
                run_command(*shlex.split(command), "--time-limit", 0.5)  # compiles the kernels
                cells.extend(measure_command(command, TIME_LIMIT_SECONDS))
        print_row(f"`{command.replace(' table.csv', '').replace(' labelled.csv', '')}`", *cells)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
