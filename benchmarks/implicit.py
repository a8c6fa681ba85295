"""Teaching one target in an implicit class, against listing the class first."""

from functools import partial

from common import format_duration, print_heading, print_row, time_interleaved

import teachdim as td

SMALL_CASES = {
    "monomials:n=12": "v1v3v7",
    "conjunctions:n=9": "v1~v3v7",
    "rectangles:n=20,d=2": "5-9x3-12",
    "halfspaces:n=5": "1,1,1,1,1>=3",
}
LARGE_CASES = {
    "monomials:n=200": "v1v3v7",
    "conjunctions:n=200": "v1~v3v7",
    "rectangles:n=1000000,d=2": "10-20x30-40",
    "rectangles:n=100,d=2": "none",
    "halfspaces:n=9": "1,1,1,1,1,1,1,1,1>=5",
}

if __name__ == "__main__":
    print_heading("Implicit classes", "Class", "Target", "Examples", "Implicit", "Listed ÷ implicit")
    for source, target in (SMALL_CASES | LARGE_CASES).items():
        solvers = [td.teach_implicit, td.teaching_set] if source in SMALL_CASES else [td.teach_implicit]
        runs = [partial(solve, source, target, threads=1) for solve in solvers]
        (value,) = {run().value for run in runs}  # also compiles the kernels
        implicit, *listed = (seconds for _, seconds in time_interleaved(*runs, seconds=0.5))
        ratio = f"{listed[0] / implicit:,.0f}" if listed else "too large"
        print_row(f"`{source}`", f"`{target}`", str(value), format_duration(implicit), ratio)
