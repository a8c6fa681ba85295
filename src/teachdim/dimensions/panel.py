"""Panels (minimum test covers): the fewest columns that separate all rows."""

import logging
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from math import comb, inf

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.core.display import Json
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import UNKNOWN
from teachdim.core.names import make_distinct_names
from teachdim.core.parameters import format_parameter
from teachdim.core.results import Answer, Number, Question
from teachdim.dimensions.certification import accept_certify
from teachdim.dimensions.inseparable import InseparablePairs, find_inseparable_pairs
from teachdim.dimensions.resuming import CheckpointPath, open_answer_store
from teachdim.dimensions.size_limits import ColumnSet, compute_best_columns, refuse_options
from teachdim.dimensions.solver_setup import ColumnOptions, Costs, encode_outcomes, get_packed_table
from teachdim.dimensions.teaching_sets import ChosenAnswer
from teachdim.io.source_arguments import accept_any_source
from teachdim.runtime.budget import Budget, get_budget
from teachdim.solvers.hitting_set.column_shortlist import select_shortlist
from teachdim.solvers.hitting_set.panel_solver import PanelSolver
from teachdim.solvers.hitting_set.teaching_set_solver import TeachingSetSolver

logger = logging.getLogger(__name__)

#: Larger fingerprints are not saved, since that would delay the answer after a stop by over a second.
MAX_SAVED_FINGERPRINT_CELLS = 1_000_000
#: A table with over four times this many columns, and enough cells, is first solved on a shortlist of them.
SHORTLIST_SIZE = 2_000
MIN_SHORTLIST_CELLS = 5_000_000
_MAX_HISTOGRAM_VALUES = 8  # counting more of a column's values is slow and seldom improves the bound


@dataclass(frozen=True, repr=False)
class Panel(ColumnSet):
    kind = "panel"
    hypotheses: HypothesisClass = field(compare=False)

    @property
    def fingerprints(self) -> dict[str, list[str | None]]:
        """For each row, merged ones included, its label on each of ``columns``, or None if it is unknown."""
        return dict(self._iter_fingerprints())

    @property
    def _is_small(self) -> bool:
        row_count = len(self.hypotheses) + sum(map(len, self.hypotheses.merged.values()))
        return row_count * len(self.columns) <= MAX_SAVED_FINGERPRINT_CELLS

    def _iter_fingerprints(self) -> Iterator[tuple[str, list[str | None]]]:
        indices = list(map(self.hypotheses.get_column_index, self.columns))
        for row, name in enumerate(self.hypotheses.names):
            examples = self.hypotheses.get_examples(row, indices)
            for each_name in (name, *self.hypotheses.merged.get(name, ())):
                yield each_name, list(map(examples.get, self.columns))

    def iter_records(self) -> Iterable[Json]:
        if not self._is_small:
            return super().iter_records()
        *_, name_heading = make_distinct_names([*self.columns, "name"], "x", len(self.columns) + 1)
        headings = [name_heading, *self.columns]
        return (
            dict(zip(headings, [name, *labels], strict=True)) for name, labels in self._iter_fingerprints()
        )

    def to_json(self) -> Json:
        return super().to_json() | ({"fingerprints": self.fingerprints} if self._is_small else {})


@accept_any_source
@accept_certify
def panel(
    hypotheses: HypothesisClass,
    *,
    costs: Costs | None = None,
    margin: int = 1,
    require: Iterable[Hashable] = (),
    alternatives: int = 0,
    max_columns: int | None = None,
    certify: bool = False,
    scheduler: str | None = None,
    checkpoint: CheckpointPath | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
) -> Answer:
    """Find the fewest columns that separate every two rows, unless they are inseparable or share an outcome.

    This is a minimum compact-distinguishable set (Mansouri and others, 2019), also called a test cover.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `load` accepts.
    costs : dict or Series, optional
        A cost for each column, 1 if not listed. The answer is then the minimum total cost.
    margin : int, default 1
        Two rows must differ on this many chosen columns, or on all the columns where they differ.
    require : str or list of str, optional
        Columns that are always chosen.
    alternatives : int, default 0
        Also find up to this many other optimal sets, in the answer's ``alternatives``.
    max_columns : int, optional
        Choose at most this many columns. The answer is then the fewest separable pairs of rows left together,
        and its ``curve`` has that number for each smaller limit. The options above cannot be used with it.
    certify : bool, default False
        Add a certificate for the other bound, with which `verify` proves optimality.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers run the long parts of the search.
    checkpoint : path, optional
        A directory in which finished work is saved, and from which the search resumes.
    time_limit : float, optional
        Seconds, after which the result has bounds instead of a value. No limit by default.
    threads : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    Answer
        The size or cost, exact unless the search was stopped. The witness has the names in ``columns``,
        and each row's labels on them in ``fingerprints``.

    Examples
    --------
    >>> import teachdim as td
    >>> td.panel("monomials:n=3").value
    3
    """
    options = ColumnOptions.from_arguments(hypotheses, costs, margin, require, alternatives)
    if max_columns is not None:
        is_given = {"scheduler": scheduler is not None, "checkpoint": checkpoint is not None}
        refuse_options(format_parameter("max_columns"), options.given_parameters | is_given)
        with Budget(time_limit, threads):
            return compute_best_columns(hypotheses, max_columns)
    inseparable = find_inseparable_pairs(hypotheses)
    question = Question(
        command="panel", hypotheses=hypotheses, options=options.options, inseparable=inseparable
    )

    def restore_answer(value: Number, panels: list[list[str]]) -> Answer:
        witness, *others = (Panel(tuple(columns), hypotheses) for columns in panels)
        return ChosenAnswer(question, "panel", lower=value, upper=value, witness=witness, alternatives=others)

    saved_options = options.options | {"alternatives": options.alternatives}
    with (
        Budget(time_limit, threads),
        open_answer_store("panel", hypotheses, saved_options, scheduler, checkpoint) as store,
    ):
        return store.load_or_solve(
            "panel",
            lambda: _find_panel(hypotheses, options, question, inseparable),
            lambda answer: [list(each.columns) for each in (answer.witness, *answer.alternatives)],
            restore_answer,
        )


def _find_panel(
    hypotheses: HypothesisClass, options: ColumnOptions, question: Question, inseparable: InseparablePairs
) -> Answer:
    required = np.flatnonzero(options.required).tolist()
    solver = _solve_test_cover(hypotheses, options, required, inseparable)
    bounds = solver.bounds
    other_sets = list(islice(solver.iter_alternatives(), options.alternatives)) if bounds.is_solved else []
    chosen = np.flatnonzero(~options.required).tolist() if bounds.incumbent is None else bounds.incumbent

    def build_witness(columns: list[int]) -> Panel:
        return Panel(tuple(hypotheses.instances[column] for column in sorted(required + columns)), hypotheses)

    return ChosenAnswer(
        question=question,
        name="panel",
        lower=options.to_user_cost(bounds.lower + options.costs[required].sum()),
        upper=options.to_user_cost(options.costs[required + chosen].sum()),
        witness=build_witness(chosen),
        alternatives=[build_witness(columns) for columns in other_sets],
    )


def _solve_test_cover(
    hypotheses: HypothesisClass, options: ColumnOptions, required: list[int], inseparable: InseparablePairs
) -> PanelSolver:
    """Run the greedy heuristic and a short exact search, which solve most panels, and then the portfolio."""
    row_solver = TeachingSetSolver(
        hypotheses.labels.codes,
        table=get_packed_table(hypotheses),
        outcomes=encode_outcomes(hypotheses),
        margin=options.margin,
    )
    settings = row_solver.settings
    solver = PanelSolver(row_solver.problem, costs=options.costs, given=required, settings=settings)
    bounds = solver.bounds
    if _is_wide_table(hypotheses):
        _search_shortlist(
            row_solver, options, bounds, lambda: compute_counting_bound(hypotheses, options, inseparable)
        )
        if bounds.is_solved or get_budget().expired:
            return solver
    solver.build_greedy_solution()
    if not hypotheses.has_partial_cells:
        bounds.tighten_lower(compute_counting_bound(hypotheses, options, inseparable))
    solver.run_short_search()
    if hypotheses.has_partial_cells and not bounds.is_solved:  # here the bound needs a scan of the pairs
        bounds.tighten_lower(compute_counting_bound(hypotheses, options, inseparable))
    logger.debug("panel: bounds %s before the portfolio", bounds)
    solver.run_strategies()
    return solver


def _is_wide_table(hypotheses: HypothesisClass) -> bool:
    row_count, column_count = hypotheses.shape
    is_wide = column_count > 4 * SHORTLIST_SIZE and row_count * column_count > MIN_SHORTLIST_CELLS
    return is_wide and not hypotheses.labels.has_overlapping_cells


def _search_shortlist(
    row_solver: TeachingSetSolver,
    options: ColumnOptions,
    bounds: Bounds[list[int]],
    compute_lower_bound: Callable[[], int],
) -> None:
    """Tighten ``bounds`` with the best panel on a shortlist. Its lower bounds do not carry over."""
    problem = row_solver.problem
    columns = select_shortlist(
        problem, options.costs, np.flatnonzero(options.required).tolist(), SHORTLIST_SIZE
    )
    if columns is None:
        return
    outcomes = problem.constraints.outcomes if len(problem.constraints.outcomes) else None
    cells = problem.cells.take(columns, axis=1)
    solver = PanelSolver(
        TeachingSetSolver(cells, outcomes=outcomes, margin=options.margin).problem,
        costs=options.costs[columns],
        given=np.flatnonzero(options.required[columns]).tolist(),
        settings=row_solver.settings,
    )
    solver.build_greedy_solution()
    if not get_budget().expired:
        bounds.tighten_lower(compute_lower_bound())
    solver.bounds.tighten_lower(bounds.lower)
    solver.run_strategies()
    logger.debug("panel: bounds %s on a shortlist of %d columns", solver.bounds, len(columns))
    if solver.bounds.incumbent is not None:
        bounds.update_incumbent(solver.bounds.upper, columns[solver.bounds.incumbent].tolist())


def find_pairwise_separable_rows(hypotheses: HypothesisClass, inseparable: InseparablePairs) -> np.ndarray:
    """Return many rows of which a panel must separate every two."""
    is_kept = np.ones(len(hypotheses), bool)
    if hypotheses.has_partial_cells or hypotheses.outcomes:  # equal rows may have different outcomes
        if (pairs := inseparable.find_all_indices()) is None:
            return np.arange(1)
        first_rows, second_rows = pairs.T
        degrees = np.bincount(pairs.ravel(), minlength=len(hypotheses))
        is_kept[np.where(degrees[first_rows] > degrees[second_rows], first_rows, second_rows)] = False
    rows = np.flatnonzero(is_kept)
    outcomes = encode_outcomes(hypotheses)
    return rows if outcomes is None else rows[np.unique(outcomes[rows], return_index=True)[1]]


def compute_counting_bound(
    hypotheses: HypothesisClass, options: ColumnOptions, inseparable: InseparablePairs
) -> int:
    """Bound the cost beyond the required columns: pairwise separated rows need distinct patterns.

    They stay separated if each unknown cell is replaced by its column's mode.
    """
    rows = find_pairwise_separable_rows(hypotheses, inseparable)
    row_count = len(rows)
    cells = hypotheses.labels.codes if row_count == len(hypotheses) else hypotheses.labels.codes[rows]
    value_count = max(map(len, hypotheses.values), default=2)
    codes = range(min(value_count, _MAX_HISTOGRAM_VALUES))
    mode_counts = np.max([(cells == code).sum(axis=0) for code in codes], axis=0)
    if hypotheses.has_unknown_cells:
        mode_counts += (cells == UNKNOWN).sum(axis=0)
    # [k]: the most cells of any k columns that differ from their column's mode
    max_weights = np.append(0, np.sort(row_count - mode_counts)[::-1].cumsum())

    def is_feasible(column_count: int) -> bool:
        return max_weights[column_count] >= _compute_min_weight(row_count, column_count, value_count)

    min_column_count = bisect_left(range(len(max_weights)), True, key=is_feasible)
    optional_count = max(0, min_column_count - options.required.sum())
    return int(np.sort(options.costs[~options.required])[:optional_count].sum())


def _compute_min_weight(row_count: int, column_count: int, value_count: int) -> float:
    """Return the minimum total Hamming weight of ``row_count`` distinct words of length ``column_count``."""
    total = 0
    for weight in range(column_count + 1):
        pattern_count = min(row_count, comb(column_count, weight) * (value_count - 1) ** weight)
        total = total + weight * pattern_count
        row_count = row_count - pattern_count
        if row_count == 0:
            return total
    return inf
