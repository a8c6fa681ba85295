"""Shared by the benchmarks: the real inputs, the baseline, timing, and Markdown tables."""

import subprocess
import sys
import time
from importlib.util import module_from_spec, spec_from_file_location
from math import inf
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import teachdim as td

SHARED = Path(__file__).resolve().parents[2] / "shared"
TABLES = ["birds.csv", "bob-ross.cxt", "chess.csv", "mushroom.cxt", "splice.csv"]

# A child's peak memory starts at its parent's, so a small intermediate process starts the command.
_MEMORY_PROBE = """
import resource, subprocess, sys
exit_status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024, file=sys.stderr)
sys.exit(exit_status)
"""


def load_real_input(name, **options):
    """Load a table or graph from ../shared/data. Return None if it is absent."""
    path = next((SHARED / "data").glob(f"*/{name}"), None)
    return None if path is None else td.load(path, **options)


def load_baseline():
    """Import and compile the reference search in ../shared/baseline.py. Return None if it is absent."""
    path = SHARED / "baseline.py"
    if not path.exists():
        return None
    spec = spec_from_file_location("baseline", path)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    warm_up_labels = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.uint8)
    module.teaching_sizes(warm_up_labels)
    module.vcd(warm_up_labels)
    return module


def time_interleaved(*functions, seconds=1.0):
    """Return each function's result and minimum time. Calls alternate for ``seconds``, to reduce noise."""
    results = [None] * len(functions)
    min_times = [inf] * len(functions)
    deadline = time.perf_counter() + seconds
    while True:
        for index, function in enumerate(functions):
            start_time = time.perf_counter()
            results[index] = function()
            min_times[index] = min(min_times[index], time.perf_counter() - start_time)
        if time.perf_counter() >= deadline:
            return list(zip(results, min_times, strict=True))


def run_command(*arguments, env=None, exit_statuses=(0,)):
    """Run the command line once. Return its time in seconds, peak memory in MB, and standard output."""
    command = [sys.executable, "-m", "teachdim", *map(str, arguments)]
    start_time = time.perf_counter()
    completed = subprocess.run(
        [sys.executable, "-S", "-c", _MEMORY_PROBE, *command], capture_output=True, text=True, env=env
    )
    seconds = time.perf_counter() - start_time
    assert completed.returncode in exit_statuses, completed.stderr
    peak_mb = int(completed.stderr.split()[-1])
    return seconds, peak_mb, completed.stdout


def format_duration(seconds):
    """Format a time in s, ms or µs."""
    if seconds >= 1:
        return _format_quantity(seconds, "s")
    if seconds >= 1e-3:
        return _format_quantity(seconds * 1e3, "ms")
    return _format_quantity(seconds * 1e6, "µs")


def _format_quantity(value, unit):
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def format_ratio(factor):
    """Format a speed-up."""
    return f"{factor:,.0f}×" if factor >= 20 else f"{factor:.1f}×"


def format_mean_ratio(factors):
    """Format the geometric mean of speed-ups, in bold."""
    return f"**{format_ratio(geometric_mean(factors))}**"


def print_heading(title, *columns):
    """Print a section title and the header of a Markdown table."""
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
