"""An alignment with ambiguity codes, against the same alignment with those cells resolved or unknown."""

from functools import partial

import numpy as np
from common import format_duration, print_heading, print_row, time_interleaved

import teachdim as td
from teachdim.core.value_sets import StateSets

VALUES = ["A", "C", "G", "T", "M", "S", "K", "W"]
#: Code 4 + b contains the base b.
BASES = StateSets(map(list, ["A", "C", "G", "T", "AC", "CG", "GT", "AT"]))
SPECIES_COUNT = 100
SPECIMEN_COUNT = 5
SITE_COUNT = 1_500
AMBIGUOUS_FRACTION = 0.002


def mutate_codes(codes, rate, random):
    return np.where(random.random(codes.shape) < rate, random.integers(4, size=codes.shape), codes)


def build_alignments():
    """Return the plain alignment, one with unknown cells, and one with ambiguity codes in their place."""
    random = np.random.default_rng(0)
    species = mutate_codes(np.tile(random.integers(4, size=SITE_COUNT), (SPECIES_COUNT, 1)), 0.05, random)
    codes = mutate_codes(species.repeat(SPECIMEN_COUNT, axis=0), 0.003, random)
    is_ambiguous = random.random(codes.shape) < AMBIGUOUS_FRACTION
    build_class = partial(
        td.HypothesisClass.from_codes,
        values=[VALUES] * SITE_COUNT,
        outcomes=[f"s{row // SPECIMEN_COUNT}" for row in range(len(codes))],
    )
    return [
        partial(build_class, codes),
        partial(build_class, np.where(is_ambiguous, -1, codes)),
        partial(build_class, codes + 4 * is_ambiguous, value_sets=dict.fromkeys(range(SITE_COUNT), BASES)),
    ]


def solve_class(solve, build_class):
    """Build the class too, since a class caches its packed table."""
    return len(solve(build_class(), threads=1).question.inseparable)


if __name__ == "__main__":
    print_heading("Set-valued cells: 500 × 1,500", "Job", "Plain", "Unknown ÷ plain", "Ambiguous ÷ plain")
    jobs = {
        "teaching sets": td.teaching_sets,
        "rtd": td.recursive_teaching_dimension,
        "diagnoses": partial(td.teach_all, per_label=True),
    }
    for name, solve in jobs.items():
        runs = [partial(solve_class, solve, build_class) for build_class in build_alignments()]
        runs[0]()  # compiles the kernels
        plain, *others = (seconds for _, seconds in time_interleaved(*runs, seconds=3))
        print_row(name, format_duration(plain), *(f"{seconds / plain:.2f}" for seconds in others))
