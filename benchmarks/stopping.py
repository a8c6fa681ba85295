"""Stop latency on the largest inputs: the time from the time limit, or from Ctrl-C, to process exit."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import print_heading, print_row, run_command

STOP_SECONDS = 3
ROW_COUNT = 100_000
WARM_UP_ROW_COUNT = 2_000
#: Each table, as its labels, their probabilities and its column count, with the commands slowest to stop.
CASES = {
    "32 yes/no columns": (["1", "0"], [0.3, 0.7], 32, ["teach --learner hamming", "design"]),
    "20 columns of 9,000 values": ([f"v{code}" for code in range(9_000)], None, 20, ["dims", "panel"]),
    "200 columns, 60% unknown": (["1", "0", "?"], [0.2, 0.2, 0.6], 200, ["teach"]),
}


def measure_interrupt_latency(arguments):
    """Return as text the time from Ctrl-C to process exit, which includes writing the JSON."""
    command = [sys.executable, "-m", "teachdim", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        time.sleep(STOP_SECONDS)
        start_time = time.perf_counter()
        child.send_signal(signal.SIGINT)
        _, messages = child.communicate()
    assert child.returncode in (0, 130), messages
    return f"{time.perf_counter() - start_time:.1f} s" if b"Here is what" in messages else "no search running"


def write_csv(path, labels):
    """Write a matrix of strings with the row names r0, r1, ..."""
    with path.open("w") as output:
        print("name", *(f"c{column}" for column in range(labels.shape[1])), sep=",", file=output)
        for index, row_labels in enumerate(labels):
            print(f"r{index}", ",".join(row_labels.tolist()), sep=",", file=output)


def main():
    title = f"Stopping after {STOP_SECONDS} s on {ROW_COUNT:,} rows, with JSON output"
    print_heading(title, "Table", "Command", "Past the time limit", "Past Ctrl-C", "Peak memory")
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        warm_up_path = Path(directory, "warm-up.csv")
        for description, (values, probabilities, column_count, commands) in CASES.items():
            labels = rng.choice(values, (ROW_COUNT, column_count), p=probabilities)
            write_csv(path, labels)
            write_csv(warm_up_path, labels[:WARM_UP_ROW_COUNT])
            for command in commands:
                arguments = [*command.split(), "--json"]
                run_command(*arguments, warm_up_path, "--time-limit", 1)  # compiles the kernels
                seconds, peak_mb, _ = run_command(*arguments, path, "--time-limit", STOP_SECONDS)
                overrun = f"{max(0, seconds - STOP_SECONDS):.1f} s"
                latency = measure_interrupt_latency([*arguments, path])
                print_row(description, f"`{command}`", overrun, latency, f"{peak_mb} MB")


if __name__ == "__main__":
    main()
