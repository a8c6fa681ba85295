"""The hunts: exhaustive searches, the census on Dask, and the cyclic search."""

import json
import time
from statistics import median

from common import format_duration, format_ratio, print_heading, print_row, run_command

import teachdim as td

CENSUS = ["vcd", "td", "rtd", "nctd"]
SEEDS = range(5)


def measure_command(title, *arguments, instances=5):
    run_command("hunt", *arguments, "--instances", instances - 1)  # compiles the kernels
    seconds, megabytes, stdout = run_command("hunt", *arguments, "--instances", instances, "--json")
    result = json.loads(stdout)
    assert result["complete"]
    print_row(
        title,
        f"{result['searched']:,}",
        format_duration(result["seconds"]),
        format_duration(seconds),
        f"{megabytes} MB",
    )
    return result


def measure_exhaustive_search():
    print_heading("Exhaustive hunts, all cores", "Hunt", "Classes", "Solving", "Whole process", "Peak memory")
    matches = measure_command("`rtd > vcd --all` on 5 instances", "rtd > vcd", "--all")
    census = measure_command("census of vcd, td, rtd and nctd on 5 instances", "--census", ",".join(CENSUS))
    assert len(matches["classes"]) == sum(
        entry["count"] for entry in census["census"] if entry["values"]["rtd"] > entry["values"]["vcd"]
    )
    measure_command("`rtd > vcd --graphs` on 8 nodes", "rtd > vcd", "--graphs", instances=8)


def measure_dask_scaling():
    from distributed import LocalCluster

    print_heading("The census on a local Dask cluster", "Workers", "Time", "Speed-up")
    durations = []
    results = []
    for workers in (1, 2):
        with LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster:
            options = {"census": CENSUS, "witnesses": 0, "scheduler": cluster.scheduler_address}
            td.hunt(instances=4, **options)  # each worker loads the kernels
            start_time = time.perf_counter()
            results.append(td.hunt(instances=5, **options).census)
            durations.append(time.perf_counter() - start_time)
        print_row(workers, format_duration(durations[-1]), format_ratio(durations[0] / durations[-1]))
    assert results[0] == results[1]


def measure_cyclic_search():
    print_heading(
        "vcd 3 and rtd 5 on 12 instances with cyclic symmetry", "Seeds", "Fastest", "Median", "Slowest"
    )
    td.hunt("rtd > vcd", instances=9, symmetry="cyclic", restarts=1)  # compiles the annealing
    durations = []
    for seed in SEEDS:
        start_time = time.perf_counter()
        found = td.hunt("vcd == 3 and rtd == 5", instances=12, symmetry="cyclic", seed=seed, time_limit=600)
        durations.append(time.perf_counter() - start_time)
        assert td.verify(found).proved["class 1"].startswith("vcd = 3, rtd = 5")
    print_row(len(SEEDS), *map(format_duration, (min(durations), median(durations), max(durations))))


def main():
    measure_exhaustive_search()
    measure_dask_scaling()
    measure_cyclic_search()


if __name__ == "__main__":
    main()
