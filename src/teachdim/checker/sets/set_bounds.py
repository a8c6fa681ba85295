"""Lower bounds on teaching sets, diagnoses, panels, td and rtd: their certificates and implicit bounds."""

from bisect import bisect_left
from fractions import Fraction
from math import comb, inf

import numpy as np

from teachdim.checker.bitsets import to_bitset
from teachdim.checker.claim import Claim, Cost, compute_column_cost
from teachdim.checker.conflict_graph import get_conflict_graph
from teachdim.checker.control import refute_unless
from teachdim.checker.sets.branching_tree import CoverProblem, check_branching_tree
from teachdim.checker.sets.cover_problems import CoverBuilder, get_cover_builder
from teachdim.core.certificates import decode_integers
from teachdim.core.display import Json
from teachdim.core.label_matrix import UNKNOWN

#: The implicit bounds of one result compare at most this many cells, which takes a fraction of a second.
_MAX_IMPLICIT_WORK = 30_000_000
#: The overhead of one row or column in Python, counted in cells.
_WORK_PER_ITEM = 50


def check_teaching_set_tree(claim: Claim, bound: Fraction | float) -> None:
    target = claim.table.get_row_index(claim.answer["name"])
    _check_target_tree(claim, get_cover_builder(claim, "teaching_set"), target, claim.certificate, bound)


def check_hard_row(claim: Claim, bound: Fraction | float) -> None:
    """One row has no smaller teaching set."""
    builder = get_cover_builder(claim, "td")
    (target,) = _read_rows(claim, builder, [claim.certificate["row"]]).tolist()
    _check_target_tree(claim, builder, target, claim.certificate, bound)


def check_hard_subclass(claim: Claim, bound: Fraction | float) -> None:
    """Every row of a subclass is hard within it, so the first of them to be removed is hard."""
    builder = get_cover_builder(claim, "rtd")
    trees = claim.certificate["trees"]
    targets = _read_rows(claim, builder, [tree["row"] for tree in trees])
    refute_unless(len(targets), "the subclass is empty")
    is_member = np.isin(np.arange(len(claim.table.names)), targets)
    for target, tree in zip(targets.tolist(), trees, strict=True):
        rows = _check_target_tree(claim, builder, target, tree, bound)
        refute_unless(is_member[rows].all(), "a tree uses a row outside the subclass")


def check_diagnosis_tree(claim: Claim, bound: Fraction | float) -> None:
    builder = get_cover_builder(claim, "diagnosis")
    rows = _read_rows(claim, builder, claim.certificate["rows"])
    _check_tree(
        claim, builder, builder.build_outcome_problem(claim.answer["name"], rows), claim.certificate, bound
    )


def check_panel_tree(claim: Claim, bound: Fraction | float) -> None:
    builder = get_cover_builder(claim, "panel")
    rows = _read_rows(claim, builder, claim.certificate["rows"])
    refute_unless(len(rows) % 2 == 0, "its rows are not pairs")
    _check_tree(claim, builder, builder.build_pair_problem(rows[::2], rows[1::2]), claim.certificate, bound)


def check_panel_counting(claim: Claim, bound: Fraction | float) -> None:
    """The listed rows must be separated pairwise, so they need distinct patterns."""
    table = claim.table
    builder = get_cover_builder(claim, "panel")
    rows = _read_rows(claim, builder, claim.certificate["rows"])
    refute_unless(len(np.unique(builder.outcomes[rows])) == len(rows), "a pair need not be separated")
    members = to_bitset(np.isin(np.arange(len(table.names)), rows))
    refute_unless(get_conflict_graph(table).is_clique(members), "two of its rows are inseparable")
    refute_unless(compute_counting_bound(claim, rows) >= bound, "counting does not give its bound")


def check_nonempty_lesson(claim: Claim, bound: Fraction | float) -> None:
    refute_unless(_compute_nonempty_bound(claim) >= bound, "one example does not cost its bound")


def _read_rows(claim: Claim, builder: CoverBuilder, encoded: list[int] | Json) -> np.ndarray:
    return builder.validate_rows(decode_integers(encoded, claim.poll))


def _check_target_tree(
    claim: Claim, builder: CoverBuilder, target: int, tree: Json, bound: Fraction | float
) -> np.ndarray:
    """Return the rows that the tree refers to."""
    rows = _read_rows(claim, builder, tree["rows"])
    _check_tree(claim, builder, builder.build_target_problem(target, rows), tree, bound)
    return rows


def _check_tree(
    claim: Claim, builder: CoverBuilder, problem: CoverProblem, tree: Json, bound: Fraction | float
) -> None:
    proof = decode_integers(tree["proof"], claim.poll)
    check_branching_tree(problem, proof, builder.get_cost_limit(bound), claim.poll)


def compute_counting_bound(claim: Claim, rows: np.ndarray) -> Cost:
    """Bound a panel that gives ``rows`` distinct patterns, by the cells that differ from their column's mode.

    Separated rows stay distinct if each unknown cell is replaced by the mode.
    """
    builder = get_cover_builder(claim, "panel")
    hypotheses = claim.table.hypotheses
    weights = []
    for column in range(len(builder.costs)):
        claim.poll()
        codes = hypotheses.labels.codes[rows, column]
        counts = np.bincount(codes[codes != UNKNOWN], minlength=1)
        weights.append(int(counts.sum() - counts.max()))
    max_weights = np.cumsum([0, *sorted(weights, reverse=True)]).tolist()
    value_count = max(map(len, hypotheses.values), default=2)
    column_count = bisect_left(
        range(len(max_weights)),
        True,
        key=lambda length: max_weights[length] >= _compute_min_weight(len(rows), length, value_count),
    )
    optional_costs = np.sort(np.delete(builder.costs, builder.required))
    optional_count = max(0, column_count - len(builder.required))
    return builder.unit * int(builder.costs[builder.required].sum() + optional_costs[:optional_count].sum())


def _compute_min_weight(word_count: int, length: int, value_count: int) -> float:
    """Return the least total Hamming weight of ``word_count`` distinct words."""
    total = 0
    for weight in range(length + 1):
        count = min(word_count, comb(length, weight) * (value_count - 1) ** weight)
        total += weight * count
        word_count -= count
        if word_count == 0:
            return total
    return inf


def bound_teaching_set(claim: Claim) -> Cost:
    bound = _compute_nonempty_bound(claim)
    if len(claim.table.names) + _WORK_PER_ITEM > _get_comparison_limit(claim):
        return bound
    builder = get_cover_builder(claim, "teaching_set")
    problem = builder.build_row_problem(claim.table.get_row_index(claim.answer["name"]))
    return max(bound, _compute_packing_bound(builder, problem))


def bound_diagnosis(claim: Claim) -> Cost:
    builder = get_cover_builder(claim, "diagnosis")
    row_count = len(claim.table.names)
    own_count = (claim.table.hypotheses.outcomes or ()).count(claim.answer["name"])
    if row_count * (own_count + _WORK_PER_ITEM) > _get_comparison_limit(claim):
        return 0
    problem = builder.build_outcome_problem(claim.answer["name"], np.arange(row_count))
    return _compute_packing_bound(builder, problem)


def bound_td(claim: Claim) -> Cost:
    """Try the rows whose set is as large as the stated lower bound."""
    builder = get_cover_builder(claim, "td")
    lower = claim.answer["lower"]
    entries = claim.witness["sets"] if claim.witness else []
    names = [entry["row"] for entry in entries if len(entry["examples"]) >= lower]
    best: Cost = 0
    for name in names[: _get_comparison_limit(claim) // (len(entries) + _WORK_PER_ITEM)]:
        problem = builder.build_row_problem(claim.table.get_row_index(name))
        best = max(best, _compute_packing_bound(builder, problem))
        if best >= lower:
            break
    return best


def bound_rtd(claim: Claim) -> Cost:
    """Try the subclass that remains when the plan first needs the stated lower bound."""
    builder = get_cover_builder(claim, "rtd")
    lower = claim.answer["lower"]
    entries = claim.witness["sets"] if claim.witness else []
    start = next((index for index, entry in enumerate(entries) if len(entry["examples"]) >= lower), None)
    if start is None or (len(entries) - start) ** 2 > _get_comparison_limit(claim):
        return 0
    rows = np.array([claim.table.get_row_index(entry["row"]) for entry in entries[start:]])
    problems = (builder.build_row_problem(target, rows) for target in rows.tolist())
    return lower if all(_compute_packing_bound(builder, problem) >= lower for problem in problems) else 0


def bound_panel(claim: Claim) -> Cost:
    builder = get_cover_builder(claim, "panel")
    hypotheses = claim.table.hypotheses
    row_count = len(hypotheses)
    best: Cost = 0
    if not hypotheses.has_partial_cells and row_count + 20 * _WORK_PER_ITEM <= _get_comparison_limit(claim):
        rows = np.unique(builder.outcomes, return_index=True)[1].tolist()
        distinct_rows = {bytes(hypotheses.labels.codes[row]): row for row in rows}
        best = compute_counting_bound(claim, np.array(list(distinct_rows.values())))
    if best < claim.answer["lower"] and row_count**2 // 2 <= _get_comparison_limit(claim):
        pairs = np.triu(builder.outcomes[:, None] != builder.outcomes).nonzero()
        best = max(best, _compute_packing_bound(builder, builder.build_pair_problem(*pairs)))
    return best


def _compute_nonempty_bound(claim: Claim) -> Cost:
    """A lesson has an example even if it has no row to eliminate, and its answer then says so."""
    if not claim.answer.get("nonempty"):
        return 0
    examples = claim.get_allowed_examples()
    return min((compute_column_cost([column], claim.options) for column in examples), default=0)


def _get_comparison_limit(claim: Claim) -> int:
    """Return how many pairs of rows an implicit bound may compare. Each target gets an equal share."""
    column_count = len(claim.table.hypotheses.instances)
    return _MAX_IMPLICIT_WORK // (claim.target_count * (column_count + _WORK_PER_ITEM))


def _compute_packing_bound(builder: CoverBuilder, problem: CoverProblem) -> Cost:
    """Disjoint sets need their own columns. Take them greedily, smallest first."""
    total = problem.fixed_cost
    indices = np.argsort(problem.sets.sum(axis=1), kind="stable")
    indices = indices[problem.demands[indices] > 0]
    while len(indices):
        columns = problem.sets[indices[0]].nonzero()[0]
        total += sum(sorted(problem.costs[columns].tolist())[: problem.demands[indices[0]]])
        indices = indices[1:][~problem.sets[indices[1:, None], columns].any(axis=1)]
    return builder.unit * total
