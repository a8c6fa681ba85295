"""Hard teaching sets and panels from ../shared/data/hard and generated, beside HiGHS, SCIP, CP-SAT and RC2.

The peers are in the dependency group ``benchmark``. Run with ``--help`` for the options.
"""

import argparse
import json
import subprocess
import sys
import time
from functools import partial
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from common import SHARED, format_duration, format_ratio, print_heading, print_row
from peer_solvers import SOLVERS

import teachdim as td

DATA_DIRECTORY = SHARED / "data" / "hard"
SOLVED_INSTANCES = [
    "scpa1",
    "scpd1",
    "stein45",
    "ds-disk1500",
    "ds-disk1500-cost",
    "ds-hepph4000",
    "pace001",
    "blocks4",
    "wheat100",
    "wheat599-cost",
    "pace003",
    "pace005",
]
#: The best upper bounds of specialized local searches, or of version 0.2.0 where none was better.
REFERENCE_UPPER_BOUNDS = {
    "scpnrg1": 176,
    "scp41u": 38,
    "scpcyc08": 342,
    "stein243": 198,
    "wheat599": 23,
    "mice150x1000": 7,
    "mice1000x5000": 11,
    "tc100x100p10": 18,
}
#: The peers need one set for each pair of a panel's rows, and get no model with more cells than this.
MAX_PEER_CELLS = 20_000_000
#: A peer may overrun its timeout, and needs time to build its model.
PEER_GRACE_SECONDS = 5
MAX_SECONDS = 60


class Instance(NamedTuple):
    matrix: np.ndarray  # the sets of a hitting set, or the table of a panel
    costs: np.ndarray
    is_panel: bool


def generate_random_cover(rng, set_count, column_count, density):
    """Like OR-Library's scp instances, with costs from 1 to 100."""
    matrix = rng.random((set_count, column_count)) < density
    return Instance(matrix=matrix, costs=rng.integers(1, 101, column_count), is_panel=False)


def generate_disk_domination(rng, node_count, max_cost):
    """The closed neighborhoods of random points in a square, with about 9 points in each."""
    points = rng.random((node_count, 2))
    matrix = ((points[:, None] - points) ** 2).sum(axis=2) < 8 / (np.pi * node_count)
    return Instance(matrix=matrix, costs=rng.integers(1, max_cost + 1, node_count), is_panel=False)


def generate_blocks(rng, block_count):
    """Independent unit-cost covers, side by side."""
    blocks = [rng.random((150, 40)) < 0.2 for _ in range(block_count)]
    matrix = np.block([[block * (other is block) for other in blocks] for block in blocks])
    return Instance(matrix=matrix, costs=np.ones(matrix.shape[1], int), is_panel=False)


GENERATORS = {
    "new-scpa": partial(generate_random_cover, set_count=300, column_count=3000, density=0.02),
    "new-scpb": partial(generate_random_cover, set_count=300, column_count=3000, density=0.05),
    "new-disk": partial(generate_disk_domination, node_count=1500, max_cost=1),
    "new-disk-cost": partial(generate_disk_domination, node_count=1500, max_cost=100),
    "new-blocks": partial(generate_blocks, block_count=4),
}


def load_instance(name, seed):
    """Load or generate an instance. A nonzero ``seed`` shuffles the rows and columns of a stored one."""
    if name in GENERATORS:
        instance = GENERATORS[name](np.random.default_rng(seed))
        return instance._replace(matrix=instance.matrix[instance.matrix.any(axis=1)].astype(np.int8))
    arrays = np.load(DATA_DIRECTORY / f"{name}.npz")
    matrix = arrays["X"]
    costs = arrays["c"] if "c" in arrays else np.ones(matrix.shape[1], int)
    if seed:
        rng = np.random.default_rng(seed)
        columns = rng.permutation(len(costs))
        matrix = rng.permutation(matrix).take(columns, axis=1)
        costs = costs[columns]
    return Instance(matrix=matrix, costs=costs, is_panel=arrays["kind"] != "hs")


def time_teachdim(instance, time_limit, threads=1):
    """Return the answer and the seconds, which include packing the table but not loading it."""
    matrix = instance.matrix
    hypotheses = td.load(matrix if instance.is_panel else np.vstack([np.zeros_like(matrix[0]), matrix]))
    has_costs = (instance.costs != 1).any()
    costs = dict(zip(hypotheses.instances, instance.costs.tolist(), strict=True)) if has_costs else None
    options = {"costs": costs, "time_limit": time_limit, "threads": threads}
    start_time = time.perf_counter()
    answer = (
        td.panel(hypotheses, **options) if instance.is_panel else td.teaching_set(hypotheses, "h1", **options)
    )
    return answer, time.perf_counter() - start_time


def time_warm_run(instance, threads):
    """Repeat a short run, since the first may load kernels or import a solver."""
    runs = [time_teachdim(instance, MAX_SECONDS, threads)]
    while len(runs) < 3 and min(seconds for _, seconds in runs) < 3:
        runs.append(time_teachdim(instance, MAX_SECONDS, threads))
    return min(runs, key=lambda run: run[1])


def time_peers(instance, timeout):
    """Return each peer's bounds and seconds, or nothing if the model would be too large."""
    sets = instance.matrix != 0
    if instance.is_panel:
        first_rows, second_rows = np.triu_indices(len(sets), 1)
        if len(first_rows) * sets.shape[1] > MAX_PEER_CELLS:
            return []
        sets = instance.matrix[first_rows] != instance.matrix[second_rows]
    with TemporaryDirectory() as directory:
        path = Path(directory) / "instance.npz"
        np.savez(path, sets=sets[sets.any(axis=1)], costs=instance.costs)
        return [run_peer(name, path, timeout) for name in SOLVERS]


def run_peer(name, path, timeout):
    command = [sys.executable, Path(__file__).with_name("peer_solvers.py"), name, path, str(timeout)]
    try:
        return json.loads(subprocess.check_output(command, timeout=timeout + PEER_GRACE_SECONDS))
    except subprocess.TimeoutExpired:
        return {"lower": 0, "upper": inf, "seconds": None}


def format_peer_result(result):
    if result["seconds"] is None:
        return "no answer"
    if result["lower"] >= result["upper"]:
        return format_duration(result["seconds"])
    return f"{result['lower']}..{'' if result['upper'] == inf else result['upper']}"


def compare_proofs(names, seed, timeout):
    title = f"Hard instances: the time to prove the optimum, or a peer's bounds after {timeout:g} s"
    print_heading(title, "Instance", "Optimum", "teachdim", *SOLVERS, "Speed-up", "Two threads")
    for name in names:
        instance = load_instance(name, seed)
        answer, seconds = time_warm_run(instance, threads=1)
        parallel_answer, parallel_seconds = time_warm_run(instance, threads=2)
        assert answer.status != "exact" or list(answer.witness) == list(parallel_answer.witness)
        results = time_peers(instance, timeout) if timeout else []
        assert all(result["lower"] <= answer.upper and answer.lower <= result["upper"] for result in results)
        peer_times = [result["seconds"] for result in results if result["lower"] >= result["upper"]]
        speed_up = ("" if peer_times else "> ") + format_ratio(min(peer_times, default=timeout) / seconds)
        print_row(
            name,
            format_bounds(answer),
            format_duration(seconds),
            *(map(format_peer_result, results) if results else ["not run"] * len(SOLVERS)),
            speed_up if results and answer.status == "exact" else "",
            format_ratio(seconds / parallel_seconds),
        )


def compare_stopped_bounds(names, seed):
    title = "Hard instances: bounds at a time limit, on one thread"
    print_heading(title, "Instance", "After 2 s", "After 5 s", "Reference upper bound")
    for name in names:
        instance = load_instance(name, seed)
        bounds = [format_bounds(time_teachdim(instance, time_limit)[0]) for time_limit in (2, 5)]
        print_row(name, *bounds, REFERENCE_UPPER_BOUNDS[name])


def format_bounds(answer):
    return answer.value if answer.status == "exact" else f"{answer.lower}..{answer.upper}"


def main():
    all_names = [*SOLVED_INSTANCES, *GENERATORS, *REFERENCE_UPPER_BOUNDS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=all_names, help="the instances; all by default")
    parser.add_argument("--timeout", type=float, default=4, help="seconds for each peer; 0 skips the peers")
    parser.add_argument("--seed", type=int, default=0, help="for shuffling and for the generated instances")
    arguments = parser.parse_args()
    names = [name for name in arguments.names or all_names if name in GENERATORS or DATA_DIRECTORY.is_dir()]
    if solved_names := [name for name in names if name not in REFERENCE_UPPER_BOUNDS]:
        compare_proofs(solved_names, arguments.seed, arguments.timeout)
    if open_names := [name for name in names if name in REFERENCE_UPPER_BOUNDS]:
        compare_stopped_bounds(open_names, arguments.seed)


if __name__ == "__main__":
    main()
