"""Checks lower bounds on nctd: by counting, by weighted cliques, and by a DRUP proof."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import count, pairwise
from math import comb

import numpy as np

from teachdim.checker.claim import Claim
from teachdim.checker.conflict_graph import get_conflict_graph
from teachdim.checker.control import Poll, refute_unless
from teachdim.checker.dimensions.subclass_game import require_integer
from teachdim.checker.drup import check_refutation
from teachdim.checker.table import expand_rows
from teachdim.core.certificates import decode_integers
from teachdim.core.label_matrix import UNKNOWN, YES_NO

#: With at most 2**31 cliques, no sum of weights overflows.
_MAX_WEIGHT = 2**31
_MAX_RECURSION_DEPTH = 500


def compute_pattern_bound(claim: Claim) -> int:
    """Return a lower bound by double counting, on rows that conflict pairwise, with unknown cells filled in.

    Of the rows with one pattern on j columns, at most one has its set within those columns. A set of k out
    of m columns lies within C(m - k, j - k) choices of j columns.
    """
    table = claim.table
    graph = get_conflict_graph(table)
    row_count = graph.estimate_clique_number()
    if row_count == 1:
        return 1 if graph.find_edge(table.all_rows) else 0
    arities = Counter(len(values) for values in table.hypotheses.values if len(values) > 1)
    column_count = arities.total()
    max_length = min(column_count, 2 * row_count.bit_length())
    pattern_counts = np.ones(1, object)  # [j]: summed over all choices of j columns
    for arity, arity_count in arities.items():
        coefficients = [comb(arity_count, j) * arity**j for j in range(max_length + 1)]
        pattern_counts = np.convolve(pattern_counts, np.array(coefficients, object))[: max_length + 1]

    def is_feasible(k: int) -> bool:
        if claim.options.get("positive") and row_count > sum(comb(column_count, j) for j in range(k + 1)):
            return False  # two rows would have the same set
        lengths = range(k, max_length + 1)
        return all(row_count * comb(column_count - k, j - k) <= pattern_counts[j] for j in lengths)

    return next(filter(is_feasible, range(column_count + 1)), column_count)


def check_clique_weights(claim: Claim, bound: Fraction | float) -> None:
    """Sets of ``bound`` - 1 examples skip more than the total weight.

    A row skips a clique if its set has no column on which the clique varies. At most one of its rows may.
    """
    max_size = require_integer(bound) - 1
    refute_unless(0 <= max_size <= _MAX_RECURSION_DEPTH, f"its bound {bound} is out of range")
    subclass = Subclass(claim, _read_array(claim, "rows"))
    sizes = _read_array(claim, "sizes")
    weights = _read_array(claim, "weights")
    is_valid = ((sizes > 0) & (sizes <= len(subclass.members))).all() and sizes.sum() == len(subclass.members)
    refute_unless(is_valid and len(sizes) == len(weights), "its sizes do not match its rows and weights")
    refute_unless(((weights >= 0) & (weights < _MAX_WEIGHT)).all(), "a weight is out of range")
    varying_columns = []
    cliques_by_row = defaultdict(list)
    for clique, (start, end) in enumerate(pairwise([0, *sizes.cumsum().tolist()])):
        members = subclass.members[start:end]
        varying_columns.append(subclass.find_varying_columns(members))
        for member in members:
            cliques_by_row[member].append(clique)
    skipped_weight = 0
    for member, cliques in cliques_by_row.items():
        incidence = np.array([varying_columns[clique] for clique in cliques]) & subclass.selectable[member]
        row_weights = weights[cliques]
        covered_weight = _maximize_coverage(incidence, row_weights, max_size, 0, claim.poll)
        skipped_weight += int(row_weights.sum()) - covered_weight
    refute_unless(skipped_weight > int(weights.sum()), "the rows need not skip more than the total weight")


def _maximize_coverage(incidence: np.ndarray, weights: np.ndarray, size: int, best: int, poll: Poll) -> int:
    """Return the most weight that ``size`` columns of ``[clique, column]`` cover, or ``best`` if more."""
    poll()
    gains = weights @ incidence
    if size <= 1:
        return max(best, size * int(gains.max(initial=0)))
    order = np.argsort(-gains)[: np.count_nonzero(gains)]
    sorted_gains = gains[order].tolist()
    max_coverage = int(weights[incidence.any(axis=1)].sum())
    best = max(best, 0)
    for rank, gain in enumerate(sorted_gains):
        if min(max_coverage, sum(sorted_gains[rank : rank + size])) <= best:
            break
        is_uncovered = ~incidence[:, order[rank]]
        remainder = incidence[is_uncovered][:, order[rank + 1 :]]
        best = gain + _maximize_coverage(remainder, weights[is_uncovered], size - 1, best - gain, poll)
    return best


def check_pair_refutation(claim: Claim, bound: Fraction | float) -> None:
    """The lemmas refute the formula for sets of ``bound`` - 1 examples on the listed pairs of rows."""
    max_size = require_integer(bound) - 1
    refute_unless(max_size >= 0, f"its bound {bound} is out of range")
    clauses = iter_pair_clauses(claim, _read_array(claim, "pairs"), max_size)
    check_refutation(clauses, _read_array(claim, "lemmas").data, claim.poll)


def iter_pair_clauses(claim: Claim, pairs: np.ndarray, max_size: int) -> Iterator[list[int]]:
    """Yield a CNF that is satisfiable if sets of ``max_size`` examples exist. ``pairs`` is a flat array.

    A variable for a row and a column, numbered on first use, means that the row's set has that column. Each
    pair has a clause of the columns on which it differs. Each row then has a sequential counter.
    """
    refute_unless(len(pairs) % 2 == 0, "its last pair is incomplete")
    subclass = Subclass(claim, pairs)
    numbers = count(1)
    variables: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(numbers.__next__))
    for start in range(0, len(pairs), 2):
        members = subclass.members[start : start + 2]
        is_varying = subclass.find_varying_columns(members)
        yield [
            variables[member][column]
            for member in members
            for column in np.flatnonzero(is_varying & subclass.selectable[member]).tolist()
        ]
    for row_variables in variables.values():
        yield from _iter_at_most_clauses(list(row_variables.values()), max_size, numbers)


def _iter_at_most_clauses(literals: list[int], max_count: int, numbers: Iterator[int]) -> Iterator[list[int]]:
    """Yield the sequential counter of Sinz (CP 2005). ``counters[j]``: over j literals so far are true."""
    if len(literals) <= max_count:
        return
    previous: list[int] = []
    for literal in literals:
        counters = [next(numbers) for _ in range(min(len(previous) + 1, max_count))]
        for index in range(len(previous) + 1):
            premises = [-literal, -previous[index - 1]] if index else [-literal]
            yield premises + counters[index : index + 1]  # at `max_count` there is no counter
        for old_counter, counter in zip(previous, counters, strict=False):
            yield [-old_counter, counter]
        previous = counters


class Subclass:
    """The distinct ones of ``rows``. ``members`` has for each of ``rows`` its index in the subclass."""

    def __init__(self, claim: Claim, rows: np.ndarray) -> None:
        hypotheses = claim.table.hypotheses
        refute_unless(((rows >= 0) & (rows < len(hypotheses))).all(), "a row index is out of range")
        is_positive = bool(claim.options.get("positive"))
        refute_unless(not is_positive or set(hypotheses.values) <= {YES_NO}, "positive needs yes/no columns")
        distinct_rows, members = np.unique(rows, return_inverse=True)
        self.members: list[int] = members.tolist()
        self.codes, _ = expand_rows(hypotheses.labels, distinct_rows)
        self.selectable = self.codes == 1 if is_positive else self.codes != UNKNOWN
        self._rows = distinct_rows.tolist()
        self._graph = get_conflict_graph(claim.table)
        self._poll = claim.poll

    def find_varying_columns(self, members: list[int]) -> np.ndarray:
        """Return the mask of the columns on which any two of ``members`` differ. All pairs must conflict."""
        self._poll()
        refute_unless(len(set(members)) == len(members), "a row is paired with itself")
        if not self._graph.is_complete:
            rows = sum(1 << self._rows[member] for member in members)
            refute_unless(self._graph.is_clique(rows), "two rows do not conflict")
        codes = self.codes[members]
        return np.asarray(((codes != codes.max(axis=0)) & (codes != UNKNOWN)).any(axis=0))


def _read_array(claim: Claim, key: str) -> np.ndarray:
    refute_unless(key in claim.certificate, f"it has no {key}")
    return decode_integers(claim.certificate[key], claim.poll)
