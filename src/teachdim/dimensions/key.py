"""The shallowest identification key: a decision tree that finds a row by asking for cells."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Literal

import numpy as np

from teachdim.core.bounds import Bounds, StopReason
from teachdim.core.couplets import Couplet, Lead, ThresholdCouplet, format_condition
from teachdim.core.display import Diagram, Json
from teachdim.core.errors import InputError, Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import SparseLabelMatrix
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Number, Question, Witness
from teachdim.core.validation import validate_boolean, validate_choice
from teachdim.dimensions.certification import accept_certify
from teachdim.dimensions.inseparable import InseparablePairs, find_inseparable_pairs
from teachdim.dimensions.key_queries import QueryTable, build_query_table
from teachdim.dimensions.majority_adversary import compute_majority_adversary_bound
from teachdim.dimensions.resuming import CheckpointPath, open_answer_store
from teachdim.dimensions.solver_setup import (
    ColumnOptions,
    Costs,
    create_teaching_set_solver,
    encode_outcomes,
    factorize_class,
)
from teachdim.dimensions.td import bound_largest_set
from teachdim.io.source_arguments import accept_any_source
from teachdim.runtime.budget import Budget, get_budget
from teachdim.runtime.jit import get_python_function
from teachdim.runtime.primitives import Array
from teachdim.solvers.decision_tree.branches import create_key_data
from teachdim.solvers.decision_tree.search import PreorderTree
from teachdim.solvers.decision_tree.solver import DEFAULT_SETTINGS, TreeSettings, TreeSolver
from teachdim.solvers.decision_tree.total_depth import compute_min_path_length
from teachdim.solvers.hitting_set.target_bounds import SearchLimits
from teachdim.solvers.status import INFINITE_COST

_TIME_FRACTION_PER_BOUND = 0.2
_MIN_ROWS_FOR_FALLBACK = 20_000
_TOO_LARGE_REASON = "So many cells are unknown that a key runs to millions of lines."


@dataclass(frozen=True, kw_only=True)
class KeyOptions:
    """The validated options of `key`."""

    two_way: bool = False
    is_mean: bool = False
    #: The costs, or None if every query costs 1.
    columns: ColumnOptions | None = None

    def to_json(self) -> Json:
        """Return the options that differ from their defaults."""
        options = {
            "two_way": self.two_way,
            "objective": self.is_mean and "mean",
            "costs": self.columns and self.columns.options["costs"],
        }
        return {name: value for name, value in options.items() if value}

    def to_user_value(self, objective_value: int, row_count: int) -> Number:
        """Convert the solver's integer to a depth, a cost or their mean."""
        cost = self.columns.to_user_cost(objective_value) if self.columns else objective_value
        value = Fraction(cost, row_count) if self.is_mean else cost
        return int(value) if value.denominator == 1 else value


_DEFAULT_OPTIONS = KeyOptions()


class Key(Witness):
    """An identification key: ``couplets``, numbered from 1. It has none if no question is needed."""

    kind = "key"

    def __init__(self, queries: QueryTable, tree: PreorderTree) -> None:
        self._queries = queries
        self._tree = tree

    @cached_property
    def couplets(self) -> list[Couplet]:
        return self._queries.build_couplets(self._tree)

    def to_json(self) -> Json:
        return {"couplets": list(map(_serialize_couplet, self.couplets))}

    def format_summary(self) -> str:
        return f"a key that starts with {self.couplets[0].column}" if self.couplets else "nothing to ask"

    def iter_lines(self) -> Iterator[str]:
        number_width = len(str(len(self.couplets))) + 1
        for number, couplet in enumerate(self.couplets, 1):
            questions = [f"{format_condition(couplet, lead)} " for lead in couplet.leads]
            question_width = max(map(len, questions))
            for index, (question, lead) in enumerate(zip(questions, couplet.leads, strict=True)):
                heading = "" if index else f"{number}."
                destination = f"go to {lead.next}" if lead.next else lead.format_results()
                yield f"{heading:>{number_width}} {question:.<{question_width + 3}} {destination}"

    def iter_records(self) -> Iterator[Json]:
        for number, (column, leads) in enumerate(self.couplets, 1):
            for lead in leads:
                question = {"couplet": number, "column": column, "label": " or ".join(lead.labels)}
                yield question | {"go to": lead.next, "finding": " or ".join(lead.results)}

    def build_diagram(self) -> Diagram:
        nodes = [f"{number}. {couplet.column}" for number, couplet in enumerate(self.couplets, 1)]
        edges = []
        for tail, couplet in enumerate(self.couplets):
            for lead in couplet.leads:
                if not lead.next:
                    nodes.append(lead.format_results())
                edges.append((tail, (lead.next or len(nodes)) - 1, " or ".join(lead.labels)))
        return Diagram(nodes=nodes, edges=edges)


class _SavedKey(Key):
    """A key from a checkpoint, in the form of `_encode_key`."""

    def __init__(self, couplets: list[Json]) -> None:
        self.couplets = [
            (ThresholdCouplet if couplet["is_threshold"] else Couplet)(
                couplet["column"], [Lead(**lead) for lead in couplet["leads"]]
            )
            for couplet in couplets
        ]


def _encode_key(answer: Answer) -> list[Json]:
    return [
        {
            "column": couplet.column,
            "is_threshold": isinstance(couplet, ThresholdCouplet),
            "leads": [lead._asdict() for lead in couplet.leads],
        }
        for couplet in answer.witness.couplets
    ]


def _serialize_couplet(couplet: Couplet) -> Json:
    threshold = {"threshold": couplet.threshold} if isinstance(couplet, ThresholdCouplet) else {}
    return {"column": couplet.column, **threshold, "leads": [lead.to_json() for lead in couplet.leads]}


@accept_any_source
@accept_certify
def key(
    hypotheses: HypothesisClass,
    *,
    two_way: bool = False,
    costs: Costs | None = None,
    objective: Literal["worst", "mean"] = "worst",
    certify: bool = False,
    scheduler: str | None = None,
    checkpoint: CheckpointPath | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answer:
    """Find the shallowest identification key: the fewest single-cell queries that always identify a row.

    A row follows every lead that its cell intersects, so an unknown cell follows all, and inseparable rows
    may share a leaf. A column of intervals is asked as a threshold, possibly more than once. If the class has
    outcomes, the key identifies the outcome. In learning theory, the value is the cost of exact learning
    with membership queries alone.

    Parameters
    ----------
    hypotheses : HypothesisClass
        The class, or any source that `load` accepts.
    two_way : bool, default False
        Give each couplet two leads, by dividing a column's values (at most 12) into any two groups. A column
        can then be asked more than once.
    costs : dict or Series, optional
        A cost for each column, 1 if not listed, which is paid each time that the column is asked. The
        answer is then a total cost.
    objective : {"worst", "mean"}, default "worst"
        Minimize the greatest depth or cost, or its mean over the distinct rows. The mean needs a class
        without unknown cells, and without sets or intervals that overlap.
    certify : bool, default False
        Add a certificate for the other bound, with which `verify` proves optimality.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers run the long parts of the search.
    checkpoint : path, optional
        A directory in which finished work is saved, and from which the search resumes.
    time_limit : float, optional
        Seconds after which the bounds found so far are returned. No limit by default.
    threads : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    Answer
        Exact unless the search is stopped or the key would have millions of lines. The witness, a `Key`,
        proves the upper bound.

    Examples
    --------
    >>> import teachdim as td
    >>> td.key(td.load("thresholds:n=3"))
    key: 2
      1. x2 = no .... go to 2
         x2 = yes ... go to 3
      2. x1 = no .... h1
         x1 = yes ... h2
      3. x3 = no .... h3
         x3 = yes ... h4
    """
    options = KeyOptions(
        two_way=validate_boolean("two_way", two_way),
        is_mean=validate_choice("objective", objective, ["worst", "mean"]) == "mean",
        columns=None if costs is None else ColumnOptions.from_arguments(hypotheses, costs),
    )
    if options.is_mean:
        _require_unique_paths(hypotheses)

    def restore_answer(value: Number, couplets: list[Json]) -> Answer:
        question = _create_question(hypotheses, options, find_inseparable_pairs(hypotheses))
        return Answer(question, "key", lower=value, upper=value, witness=_SavedKey(couplets))

    with (
        Budget(time_limit, threads),
        open_answer_store("key", hypotheses, options.to_json(), scheduler, checkpoint) as store,
    ):
        return store.load_or_solve("key", lambda: find_key(hypotheses, options), _encode_key, restore_answer)


def _create_question(
    hypotheses: HypothesisClass, options: KeyOptions, inseparable: InseparablePairs
) -> Question:
    return Question("key", hypotheses, options=options.to_json(), inseparable=inseparable)


def _require_unique_paths(hypotheses: HypothesisClass) -> None:
    """Raise `InputError` if a row can follow several leads, since the mean then needs their probabilities."""
    feature = format_parameter("objective", "mean")
    if hypotheses.has_unknown_cells:
        raise InputError(
            f"{feature} needs one path for each row, and an unknown cell follows every lead. "
            f"{format_parameter('unknown', 'none')} makes it a value of its own."
        )
    hypotheses.require_single_valued(feature)


def find_key(
    hypotheses: HypothesisClass,
    options: KeyOptions = _DEFAULT_OPTIONS,
    *,
    settings: TreeSettings = DEFAULT_SETTINGS,
) -> Answer:
    """Compute `key` within the current budget."""
    inseparable = find_inseparable_pairs(hypotheses)
    question = _create_question(hypotheses, options, inseparable)
    if hypotheses.outcomes:
        hypotheses = hypotheses.take_rows(np.argsort(hypotheses.outcomes, kind="stable"))
    try:
        queries = build_query_table(hypotheses, two_way=options.two_way)
    except Stopped:
        return Answer(question, "key", lower=0, upper=None)

    fallback = _build_fallback_key(queries, options, settings)
    solver = _create_solver(queries, options, _mark_separable_rows(hypotheses, inseparable), settings)
    with suppress(Stopped):
        if options.is_mean or options.columns:
            solver.solve()
        else:
            _solve_with_external_bounds(solver, hypotheses)
    bounds = solver.bounds
    if bounds.incumbent is None and fallback is not None:
        bounds = fallback  # with its trivial lower bound, so a fallback is not reported as an optimal key
    lower = options.to_user_value(max(bounds.lower, solver.external_lower), len(hypotheses))
    reason = _TOO_LARGE_REASON if bounds.stop_reason is StopReason.TOO_LARGE else None
    if bounds.incumbent is None:
        return Answer(question, "key", lower=lower, upper=None, reason=reason)
    upper = options.to_user_value(bounds.upper, len(hypotheses))
    witness = Key(queries, bounds.incumbent)
    return Answer(question, "key", lower=lower, upper=upper, witness=witness, reason=reason)


def _build_fallback_key(
    queries: QueryTable, options: KeyOptions, settings: TreeSettings
) -> Bounds[PreorderTree] | None:
    """Return a greedy key if the scan for inseparable pairs, which is quadratic, may use up the budget.

    The scan cannot get a share of the time instead: its result guides the search, and so the witness.
    """
    hypotheses = queries.hypotheses
    needs_scan = hypotheses.has_partial_cells or bool(hypotheses.outcomes)
    if not needs_scan or len(hypotheses) < _MIN_ROWS_FOR_FALLBACK:
        return None
    solver = _create_solver(queries, options, np.zeros(len(hypotheses), bool), settings)
    with suppress(Stopped):
        solver.solve(max_rounds=0)
    return solver.bounds if solver.bounds.incumbent else None


def _mark_separable_rows(hypotheses: HypothesisClass, inseparable: InseparablePairs) -> Array:
    """Return a mask of rows that contains no inseparable pair."""
    if inseparable.truncated:
        return np.zeros(len(hypotheses), bool)
    is_separable = np.ones(len(hypotheses), bool)
    for first, second in inseparable:
        if is_separable[hypotheses.get_row_index(first)]:
            is_separable[hypotheses.get_row_index(second)] = False
    return is_separable


def _create_solver(
    queries: QueryTable, options: KeyOptions, is_separable: Array, settings: TreeSettings
) -> TreeSolver:
    """Return a solver with the counting bound: each separable row, or its outcome, needs a leaf."""
    table = queries.table
    outcomes = encode_outcomes(queries.hypotheses)
    costs = options.columns.costs[queries.columns] if options.columns else None
    key_data = create_key_data(
        table, is_separable, outcomes, costs=costs, has_partial_rows=queries.has_partial_rows
    )
    row_count = len(is_separable)
    max_depth = min(row_count, len(table.branch_starts))
    if key_data.max_cost * max_depth * (row_count if options.is_mean else 1) >= INFINITE_COST:
        raise InputError("The costs have too many digits for a table of this size: round them.")
    leaf_count = int(is_separable.sum()) if outcomes is None else len(np.unique(outcomes[is_separable]))
    lower = int(np.searchsorted(table.max_leaves, leaf_count))
    if lower and options.is_mean:
        max_arity = int(table.max_leaves[1])
        lower = max(row_count, get_python_function(compute_min_path_length)(leaf_count, max_arity))
        lower *= int(key_data.min_path_costs[0]) if len(key_data.costs) else 1
    elif lower and len(key_data.costs):
        lower = int(key_data.min_path_costs[lower - 1])
    return TreeSolver(table, key_data, lower, minimize_total=options.is_mean, settings=settings)


def _solve_with_external_bounds(solver: TreeSolver, hypotheses: HypothesisClass) -> None:
    """Run the first round, which solves most tables, then try bounds that can save an optimality proof.

    They also hold for a two-way key, which is no shallower. They depend on the clock.
    The witness does not: see `TreeSolver.external_lower`.
    """
    solver.solve(max_rounds=1)
    for compute_bound in (
        lambda _: _compute_product_bound(hypotheses),
        lambda lower: compute_majority_adversary_bound(hypotheses, known_bound=lower),
        lambda lower: _compute_teaching_bound(hypotheses, lower),
    ):
        if solver.is_solved:
            return
        with suppress(Stopped), get_budget().create_share(_TIME_FRACTION_PER_BOUND):
            bound = compute_bound(max(solver.bounds.lower, solver.external_lower))
            solver.external_lower = max(solver.external_lower, bound)
    if not solver.is_solved:
        solver.solve()


def _compute_product_bound(hypotheses: HypothesisClass) -> int:
    """Return the sum of the factors' bounds: a query on one factor gives no information on the others."""
    is_sparse = isinstance(hypotheses.labels, SparseLabelMatrix)
    if hypotheses.outcomes or hypotheses.has_unknown_cells or hypotheses.labels.value_sets or is_sparse:
        return 0
    return sum(int(find_key(factor).lower or 0) for factor, _ in factorize_class(hypotheses))


def _compute_teaching_bound(hypotheses: HypothesisClass, known_bound: int) -> int:
    """Return a bound from td: without unknown cells, the path to a row is a teaching set for it."""
    if hypotheses.has_partial_cells:
        return 0
    solver = create_teaching_set_solver(hypotheses, positive=False)
    limits = SearchLimits(work_limit=solver.settings.initial_work_limit, target_cost=known_bound)
    solver.run_limited(np.arange(len(hypotheses)), limits)
    if solver.bounds.upper.max() > known_bound:  # otherwise td, which can be much harder, is of no use
        bound_largest_set(solver)
    return int(solver.bounds.lower.max())
