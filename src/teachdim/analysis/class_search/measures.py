"""The measures that a condition may name: their proved inequalities, and how each is computed."""

from collections.abc import Callable, Mapping
from itertools import combinations, product

import numpy as np

from teachdim.core.errors import InputError, Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer
from teachdim.dimensions.combined import DIMENSIONS, FURTHER_MEASURES, POSITIVE_MEASURES, compute_dimension
from teachdim.dimensions.key import key
from teachdim.dimensions.nctd import compute_nctd_bounds
from teachdim.dimensions.panel import panel
from teachdim.runtime.budget import get_budget
from teachdim.solvers.hypercube import dimensions
from teachdim.solvers.hypercube.encoding import decode_rows
from teachdim.solvers.hypercube.non_clashing import UNDECIDED, compute_nctd

#: For each measure, its inclusive lower and upper bound.
type MeasureRanges = dict[str, tuple[int, int]]

_EXACT_NODE_LIMIT = 20_000
_HEURISTIC_NODE_LIMIT = 100
_SOLVERS: dict[str, Callable[..., Answer]] = {"key": key, "panel": panel}
_KERNELS: dict[str, Callable[..., None]] = {
    "vcd": dimensions.compute_vcd,
    "td": dimensions.compute_td,
    "rtd": dimensions.compute_rtd,
    "panel": dimensions.compute_panel,
    "littlestone": dimensions.compute_littlestone,
    "key": dimensions.compute_key,
    "natarajan": dimensions.compute_vcd,
    "tdmin": dimensions.compute_tdmin,
    "star": dimensions.compute_star,
    "sdc": dimensions.compute_sdc,
    "xtd": dimensions.compute_xtd,
}
#: Under `samples` each of these families costs max(1, its dimension) (Mansouri et al., Theorem 1).
_BATCH_FAMILIES = {"const": "td", "global": "rtd", "gvs": "nctd"}
_SEQUENTIAL_FAMILIES = ("wsls", "lvs", "local")
_FAMILIES = (*_BATCH_FAMILIES, *_SEQUENTIAL_FAMILIES)

#: The measures that may need a public solver, which takes thousands of times as long as a kernel.
SLOW_MEASURES = ("std", "ucs", *_SEQUENTIAL_FAMILIES, *(f"{family}_queries" for family in _FAMILIES))
#: In ascending order of computation time.
MEASURES = (*_KERNELS, "nctd", *_BATCH_FAMILIES, *SLOW_MEASURES)
#: The measures that a hunt with ``positive`` may name.
POSITIVE_HUNT_MEASURES = (*(name for name in _KERNELS if name != "xtd"), "nctd", "ucs")

_INEQUALITY_CHAINS = [
    "lvs gvs nctd global rtd const td key panel",
    "lvs local global rtd",
    "lvs wsls vcd littlestone key panel",
    "lvs_queries gvs_queries global_queries rtd const_queries td",  # Kumar et al., Theorem 4
    "lvs_queries local_queries global_queries rtd const_queries",
    "lvs_queries wsls_queries vcd",
    "nctd gvs gvs_queries",
    "rtd global global_queries",
    "td const const_queries",
    "lvs wsls wsls_queries",
    # Predict the side with the larger littlestone; teach the rows of a mistake first, with that example.
    # Both need complete yes/no rows (Doliwa, Fan, Simon and Zilles, 2014).
    "tdmin rtd sdc littlestone",
    "std td xtd key",  # a labeling's path in a key is a specifying set
    "xtd star",  # Hanneke and Yang, 2015
    "vcd natarajan vcd star",
    "vcd ucs littlestone",  # keep the columns of the mistakes of the optimal online learner
]


def _close_transitively(chains: list[str]) -> frozenset[tuple[str, str]]:
    pairs = {pair for chain in chains for pair in combinations(chain.split(), 2)}
    for middle, small, large in product(MEASURES, repeat=3):
        if (small, middle) in pairs and (middle, large) in pairs:
            pairs.add((small, large))
    return frozenset((small, large) for small, large in pairs if small != large)


#: Pairs (a, b) such that a ≤ b on every class of two rows or more. These are theorems, never conjectures.
PROVED_INEQUALITIES = _close_transitively(_INEQUALITY_CHAINS)
#: With positive examples only, the teaching dimensions keep their order, but no other measure bounds them.
_POSITIVE_INEQUALITIES = frozenset(
    (small, large)
    for small, large in PROVED_INEQUALITIES & set(product(POSITIVE_HUNT_MEASURES, repeat=2))
    if (small in POSITIVE_MEASURES) == (large in POSITIVE_MEASURES)
)


def get_inequalities(positive: bool) -> frozenset[tuple[str, str]]:
    return _POSITIVE_INEQUALITIES if positive else PROVED_INEQUALITIES


def decode_class(word: int, column_count: int) -> HypothesisClass:
    bit_indices = np.arange(column_count)[::-1]
    return HypothesisClass.from_codes((decode_rows(word)[:, None] >> bit_indices) & 1)


def infer_ranges(instances: int, known: Mapping[str, int], positive: bool = False) -> MeasureRanges:
    """Return the bounds that the ``known`` values, which may include ``hypotheses``, imply for each measure.

    >>> infer_ranges(5, {"hypotheses": 12, "rtd": 2})["lvs"]
    (2, 2)
    """
    min_rows = known.get("hypotheses", 2)
    max_rows = known.get("hypotheses", 1 << instances)
    if max_rows == 1:
        return {name: (1, 1) if name in _FAMILIES else (0, 0) for name in MEASURES}
    lower = dict.fromkeys(MEASURES, 1)
    upper = dict.fromkeys(MEASURES, instances)
    upper["littlestone"] = max_rows.bit_length() - 1
    lower["key"] = (min_rows - 1).bit_length()
    # A cost of 1 needs an example per target. One consistent with the current row may not move it.
    lower["lvs"] += min_rows > 2 * instances
    for name in ("wsls", "lvs_queries"):
        lower[name] = 1 + (min_rows > instances + 1)
    lower["local"] += known.get("rtd", 1) > 1  # for one step, a local learner is a global one
    for name in known.keys() & lower.keys():
        lower[name] = max(lower[name], known[name])
        upper[name] = min(upper[name], known[name])
    for small, large in get_inequalities(positive):  # one pass suffices, since they are transitive
        lower[large] = max(lower[large], lower[small])
        upper[small] = min(upper[small], upper[large])
    return {name: (lower[name], upper[name]) for name in MEASURES}


def compute_values(
    name: str,
    words: np.ndarray,
    instances: int,
    lower_bound: int,
    *,
    exact: bool = True,
    positive: bool = False,
) -> np.ndarray:
    """Return a measure for each class in ``words``, from a kernel if possible, else from the public solver.

    With ``exact=False``, an nctd that a short search does not decide is `UNDECIDED`.
    """
    budget = get_budget()
    values = np.full(len(words), UNDECIDED)
    is_positive_nctd = positive and name == "nctd"
    if instances <= dimensions.MAX_COLUMNS and name not in SLOW_MEASURES and not is_positive_nctd:
        faces = np.zeros(dimensions.SCRATCH_SIZE, np.int64)
        arguments = words.astype(np.uint64).view(np.int64), instances, faces, values
        if name == "nctd":
            compute_nctd(*arguments, _EXACT_NODE_LIMIT if exact else _HEURISTIC_NODE_LIMIT, budget.stop_flag)
        elif name in POSITIVE_MEASURES:
            _KERNELS[name](*arguments, int(positive))
        else:
            _KERNELS[name](*arguments)
        if not exact:
            return values
    for index in np.flatnonzero(values == UNDECIDED):
        budget.raise_if_expired()
        hypotheses = decode_class(int(words[index]), instances)
        if name == "nctd" and not exact and not positive:
            lower, upper = compute_nctd_bounds(hypotheses, 1)
            values[index] = lower if lower == upper else UNDECIDED
        else:
            values[index] = solve_measure(name, hypotheses, lower_bound, positive).value
    return values


def solve_measure(name: str, hypotheses: HypothesisClass, lower_bound: int, positive: bool = False) -> Answer:
    """Return the public solver's exact answer. A family tries starts until one costs ``lower_bound``."""
    if name in DIMENSIONS or name in FURTHER_MEASURES:
        return _require_exact(compute_dimension(name, hypotheses, positive))
    if name in _SOLVERS:
        return _require_exact(_SOLVERS[name](hypotheses))
    from teachdim.synthesis.learner_design import design  # slow to import, and most hunts never need it

    family, _, protocol = name.partition("_")
    answers = []
    # Under lvs_queries the first query is unconstrained, so the start is irrelevant.
    start_matters = family in _SEQUENTIAL_FAMILIES and name != "lvs_queries"
    for start in hypotheses.names if start_matters else hypotheses.names[:1]:
        answers.append(
            _require_exact(design(hypotheses, family=family, protocol=protocol or "samples", start=start))
        )
        if answers[-1].value == lower_bound:
            break
    return min(answers, key=lambda result: result.upper or 0)


def _require_exact(result: Answer) -> Answer:
    if result.status == "bounded" and result.reason and result.name in FURTHER_MEASURES:
        raise InputError(f"The hunt cannot compute {result.name} of a class. {result.reason}")
    if result.value is None:
        raise Stopped
    return result
