"""The measures that `dims` computes only on request. Each function runs within the current budget."""

from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import Any

import numpy as np

from teachdim.core.bounds import Bounds, StopReason
from teachdim.core.errors import InputError, Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer, Witness
from teachdim.dimensions import measure_witnesses as witnesses
from teachdim.dimensions.solver_setup import create_teaching_set_solver
from teachdim.dimensions.td import bound_largest_set, teaching_dimension
from teachdim.dimensions.teaching_sets import create_dimension_question
from teachdim.dimensions.vcd import vc_dimension
from teachdim.runtime.budget import get_budget
from teachdim.runtime.parallel import run_interruptible
from teachdim.solvers.decision_tree.branches import build_branch_table, create_key_data
from teachdim.solvers.decision_tree.solver import TreeSolver
from teachdim.solvers.hitting_set.target_bounds import SearchLimits
from teachdim.solvers.measures import compression, natarajan, specifying_sets, subset_teaching
from teachdim.solvers.measures.self_directed import solve_self_directed
from teachdim.solvers.measures.star import solve_star
from teachdim.solvers.status import INFINITE_COST

#: The measures that the halving algorithm bounds by log2(rows), without a search.
_HALVING_WITNESSES = {"ucs": witnesses.HalvingScheme, "sdc": witnesses.HalvingLearner}
#: The rounds of the search for a key, whose depth is the upper bound of xtd.
_KEY_ROUNDS = 1
_STOP_REASONS = {
    ("std", StopReason.MEMORY_CAP): "The rows have too many minimum teaching sets to list.",
    ("ucs", StopReason.TOO_LARGE): f"The exact search takes at most {compression.MAX_COLUMNS} columns.",
    ("natarajan", StopReason.TOO_LARGE): "The columns have too many pairs of labels to search them all.",
}


def compute_measure(name: str, hypotheses: HypothesisClass, *, positive: bool = False) -> Answer:
    """Return the measure ``name``. ``positive`` affects only tdmin."""
    question = create_dimension_question(hypotheses, positive)
    if reason := _describe_unsupported_class(name, hypotheses):
        return Answer.create_not_applicable(question, name, reason)
    row_count, column_count = hypotheses.shape
    bounds: Bounds = Bounds()
    if name in ("xtd", "star", "natarajan"):
        max_size = row_count.bit_length() - 1 if name == "natarajan" else row_count - 1
        bounds = Bounds(upper=min(column_count, max_size), maximize=True)
    elif name in _HALVING_WITNESSES:
        bounds.tighten_upper(row_count.bit_length() - 1)
    tighten_bounds, build_witness = _SOLVERS[name]
    with suppress(Stopped):
        tighten_bounds(hypotheses, bounds, **({"positive": positive} if name == "tdmin" else {}))
    if bounds.lower >= INFINITE_COST:
        return Answer.create_impossible(question, name, "Yes-labelled examples cannot single out any row.")
    witness: Witness | None = _HALVING_WITNESSES[name]() if name in _HALVING_WITNESSES else None
    if bounds.incumbent is not None:
        witness = build_witness(hypotheses, bounds.incumbent)
    return Answer(
        question=question,
        name=name,
        lower=bounds.lower,
        upper=None if bounds.upper == inf else bounds.upper,
        witness=witness,
        reason=None if bounds.stop_reason is None else _STOP_REASONS[name, bounds.stop_reason],
    )


def _describe_unsupported_class(name: str, hypotheses: HypothesisClass) -> str | None:
    if name == "tdmin":
        return None
    if name == "natarajan":
        return hypotheses.describe_set_valued_column(name)
    try:
        hypotheses.require_complete(name)
    except InputError as error:
        return str(error)
    return hypotheses.describe_multivalued_column(name)


def _bound_tdmin(hypotheses: HypothesisClass, bounds: Bounds, *, positive: bool) -> None:
    """Iterative deepening: look for a row with a set of the least size that some row may still have."""
    budget = get_budget()
    solver = create_teaching_set_solver(hypotheses, positive)
    rows = np.arange(len(hypotheses))
    lower = solver.bounds.lower
    upper = solver.bounds.upper
    if len(hypotheses) > 1 and not hypotheses.has_partial_cells and not hypotheses.outcomes:
        np.maximum(lower, 1, out=lower)
    solver.run_limited(rows[:1], SearchLimits(work_limit=solver.settings.initial_work_limit))
    while (size := int(lower.min())) < upper.min() and not budget.expired:
        candidates = rows[lower == size]
        batch_size = 2
        while len(candidates) and size < upper.min() and not budget.expired:
            solver.solve_targets(candidates[:batch_size], size, size + 1)
            candidates = candidates[batch_size:]
            batch_size *= 2
    bounds.tighten_lower(int(lower.min()))
    row = int(upper.argmin())
    if upper[row] < INFINITE_COST:
        bounds.update_incumbent(upper.item(row), (row, solver.get_best_columns(row)))


def _bound_std(hypotheses: HypothesisClass, bounds: Bounds) -> None:
    bounds.tighten_lower(subset_teaching.compute_counting_bound(*hypotheses.shape))
    first_round = teaching_dimension(hypotheses)
    if first_round.witness is not None:
        bounds.update_incumbent(first_round.upper, first_round.witness.get_columns)
    get_budget().raise_if_expired()
    subset_teaching.solve_subset_teaching(hypotheses.labels.codes, bounds)


def _bound_xtd(hypotheses: HypothesisClass, bounds: Bounds) -> None:
    codes = hypotheses.labels.codes
    bounds.update_incumbent(0, codes[0].tolist())
    bounds.tighten_upper(_compute_key_depth(hypotheses))  # a labeling's path in a key is a specifying set
    solver = create_teaching_set_solver(hypotheses, False)
    bound_largest_set(solver)  # a row's specifying sets are its teaching sets
    row = int(solver.bounds.lower.argmax())
    bounds.update_incumbent(solver.bounds.lower.item(row), codes[row].tolist())
    specifying_sets.solve_extended_teaching(codes, bounds)


def _compute_key_depth(hypotheses: HypothesisClass) -> float:
    """Return the depth of a key from a short search, or infinity if it is stopped without one."""
    table = build_branch_table(hypotheses.labels.codes, map(len, hypotheses.values), with_unknown=True)
    key_data = create_key_data(table, np.ones(len(hypotheses), bool), None)
    solver = TreeSolver(table, key_data, (len(hypotheses) - 1).bit_length())
    with suppress(Stopped):
        run_interruptible(solver.solve, _KEY_ROUNDS)
    return solver.bounds.upper


def _bound_ucs(hypotheses: HypothesisClass, bounds: Bounds) -> None:
    bounds.tighten_lower(vc_dimension(hypotheses).lower)
    get_budget().raise_if_expired()
    if not bounds.is_solved:
        compression.solve_compression(hypotheses.labels.codes, bounds)


def _bound_natarajan(hypotheses: HypothesisClass, bounds: Bounds) -> None:
    if hypotheses.describe_multivalued_column("vcd"):
        natarajan.solve_natarajan(hypotheses.labels.codes, bounds)
        return
    answer = vc_dimension(hypotheses)  # which does not expand a sparse class
    columns = map(hypotheses.get_column_index, answer.witness.columns)
    pairs = [natarajan.LabelPair(column=column, first_code=0, second_code=1) for column in columns]
    bounds.update_incumbent(answer.lower, pairs)
    bounds.tighten_upper(answer.upper)


def _bound_star(hypotheses: HypothesisClass, bounds: Bounds) -> None:
    solve_star(hypotheses.labels.codes, bounds)


def _bound_sdc(hypotheses: HypothesisClass, bounds: Bounds) -> None:
    bounds.tighten_lower(int(len(hypotheses) > 1))
    solve_self_directed(hypotheses.labels.codes, bounds)


def _build_easiest_row(hypotheses: HypothesisClass, incumbent: tuple[int, list[int]]) -> Witness:
    return witnesses.EasiestRow(hypotheses, *incumbent)


def _build_subset_sets(hypotheses: HypothesisClass, get_columns: Callable[[int], list[int]]) -> Witness:
    return witnesses.SubsetTeachingSets(hypotheses, np.arange(len(hypotheses)), get_columns)


#: For each measure, the function that tightens its bounds and the one that builds its witness.
_SOLVERS: dict[str, tuple[Callable[..., None], Callable[[HypothesisClass, Any], Witness]]] = {
    "tdmin": (_bound_tdmin, _build_easiest_row),
    "std": (_bound_std, _build_subset_sets),
    "xtd": (_bound_xtd, witnesses.HardLabeling),
    "star": (_bound_star, witnesses.StarSet),
    "sdc": (_bound_sdc, witnesses.PredictionTree),
    "ucs": (_bound_ucs, witnesses.CompressionScheme),
    "natarajan": (_bound_natarajan, witnesses.NatarajanSet),
}
