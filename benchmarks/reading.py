"""Time and peak memory for reading large files, each in a process of its own.

python benchmarks/reading.py [NAME…]
"""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import format_duration, print_heading, print_row, run_command

_LOAD = """
import resource, sys, time
started = time.perf_counter()
import teachdim
shape = teachdim.load(sys.argv[1], graph=sys.argv[1].endswith(".txt") or None).shape
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(*shape, time.perf_counter() - started, peak)
"""


def write_table(path: Path, rows: int, columns: int, labels: list[str]) -> None:
    rng = np.random.default_rng(0)
    cells = np.array([f",{label}" for label in labels], "S")
    with path.open("wb") as file:
        file.write(",".join(["name", *(f"q{column}" for column in range(columns))]).encode() + b"\n")
        for start in range(0, rows, 100):
            for number, row_cells in enumerate(rng.choice(cells, (100, columns)), start):
                file.write(b"row%d" % number + row_cells.tobytes().replace(b"\0", b"") + b"\n")


def write_graph(path: Path, nodes: int, edges: int) -> None:
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        file.writelines(f"{node} {(node + 1) % nodes}\n" for node in range(nodes))
        for _ in range((edges - nodes) // 10_000):
            file.writelines(f"{a} {b}\n" for a, b in rng.integers(nodes, size=(10_000, 2)).tolist())


FILES: dict[str, tuple[tuple[int, int], Callable[[Path], None]]] = {
    "tall.csv": ((1_000_000, 45), lambda path: write_table(path, 1_000_000, 45, ["0", "1"])),
    "wide.csv": ((1_000, 50_000), lambda path: write_table(path, 1_000, 50_000, ["0", "1", "2", "?"])),
    "words.csv": ((300_000, 100), lambda path: write_table(path, 300_000, 100, ["yes", "no"])),
    "graph.txt": ((1_000_000, 1_000_000), lambda path: write_graph(path, 1_000_000, 5_000_000)),
}
MEMORY_LIMIT_MB = 300


def measure_limited_peak(path: Path) -> str:
    """Return the outcome and the peak memory of a command whose input does not fit in its memory limit."""
    arguments = ["dims", path, "--only", "vcd", *["--graph"] * (path.suffix == ".txt")]
    _, peak, printed = run_command(*arguments, "--memory-limit", f"{MEMORY_LIMIT_MB}MB", exit_statuses=(0, 2))
    assert peak <= 1.25 * MEMORY_LIMIT_MB
    return f"{'answered' if printed else 'refused'} at {peak} MB"


def main() -> None:
    headings = ["File", "Size", "Rows × columns", "Time with start-up", "Peak memory"]
    print_heading("Reading large files", *headings, f"With a limit of {MEMORY_LIMIT_MB} MB")
    for name in sys.argv[1:] or FILES:
        shape, write = FILES[name]
        with TemporaryDirectory() as directory:
            write(path := Path(directory, name))
            output = subprocess.check_output([sys.executable, "-c", _LOAD, path])
            rows, columns, seconds, peak = map(float, output.split())
            if (rows, columns) != shape:
                raise SystemExit(f"{name} was read as {rows:.0f} × {columns:.0f}, not as {shape}.")
            print_row(
                name,
                f"{path.stat().st_size / 1e6:.0f} MB",
                f"{rows:,.0f} × {columns:,.0f}",
                format_duration(seconds),
                f"{peak:.0f} MB",
                measure_limited_peak(path),
            )


if __name__ == "__main__":
    main()
