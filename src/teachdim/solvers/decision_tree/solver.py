"""The optimal depth of a key or a mistake tree, by iterative deepening and iterative broadening.

Beam searches improve the incumbent tree, and complete searches prove depths infeasible. The rounds have three
phases, and an exact result is the same tree on any number of threads:

1. The two kinds of search alternate on one thread.
2. They run on two threads, with separate transposition tables, and exchange bounds after each round.
3. Once the widest beam is exhausted or skipped, all threads divide the root columns of a complete search, and
   share one table. Whether a root column succeeds does not depend on that table, but its tree does. So the
   tree of the first column that succeeds is searched again with an empty table.

References: Korf, *Depth-First Iterative-Deepening*, 1985; Ginsberg and Harvey, *Iterative Broadening*, 1992.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial

from teachdim.core.bounds import Bounds, StopReason
from teachdim.core.errors import Stopped
from teachdim.runtime.budget import get_budget
from teachdim.runtime.offloading import ProcessCache, create_cluster_budget, run_task
from teachdim.runtime.parallel import find_first_result
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio
from teachdim.solvers.decision_tree.branches import BranchTable, KeyData
from teachdim.solvers.decision_tree.search import PreorderTree
from teachdim.solvers.decision_tree.tasks import (
    UNLIMITED_WIDTH,
    RootColumnTask,
    SearchResult,
    TreeProblem,
    TreeSearcher,
    TreeSettings,
)
from teachdim.solvers.decision_tree.transpositions import (
    create_transposition_table,
    extend_transposition_table,
)
from teachdim.solvers.status import EXHAUSTED, INFINITE_COST, NEEDS_CAPACITY, PAUSED

DEFAULT_SETTINGS = TreeSettings()

#: In phase 3 the node limit applies to each root column, so the table needs more entries.
_SHARED_TABLE_FACTOR = 8
#: A private table has at most ``max_entries`` divided by this.
_PRIVATE_TABLE_DIVISOR = 4

#: The cost of a node, in the work units of `run_task`.
_WORK_PER_NODE = 100

#: Searches for a tree of a depth.
type DepthSearch = Callable[[int], SearchResult]


class TreeSolver:
    """Minimizes the depth of a key, or maximizes that of a mistake tree if ``key`` is None.

    With ``minimize_total``, "depth" means the sum of the rows' depths. ``depth_bound`` is a proven bound on
    the optimum. ``bounds`` stays valid if `solve` raises `Stopped`.
    """

    def __init__(
        self,
        table: BranchTable,
        key: KeyData | None,
        depth_bound: int,
        *,
        minimize_total: bool = False,
        settings: TreeSettings = DEFAULT_SETTINGS,
    ) -> None:
        self.bounds: Bounds[PreorderTree] = (
            Bounds(lower=depth_bound) if key else Bounds(upper=depth_bound, maximize=True)
        )
        #: A lower bound on a key from another solver. In ``bounds`` it would change which depths are
        #: searched. Here it only ends the search sooner, so the tree does not depend on its value.
        self.external_lower = 0
        self._problem = TreeProblem(table=table, key=key, minimize_total=minimize_total, settings=settings)
        self._settings = settings
        self._has_unit_steps = not minimize_total and not (key and len(key.costs))
        self._row_count = len(table.row_hashes)
        self._beam_widths = [*settings.beam_widths, UNLIMITED_WIDTH]
        self._node_limit = settings.initial_node_limit
        self._round_count = 0
        self._searcher = self._create_searcher(entry_count=1)
        self._beam_searcher = self._searcher
        self._shared_transpositions = ProcessCache()
        #: For each root column, the depths that phase 3 has excluded.
        self._excluded_depths: dict[int, list[int]] = {}

    @property
    def is_solved(self) -> bool:
        return self._has_optimum(self.bounds)

    def solve(self, max_rounds: int | None = None) -> None:
        """Build a greedy tree, then search for ``max_rounds`` rounds. A later call resumes."""
        if self.bounds.incumbent is None:
            node_limit = 2 * self._row_count  # only a total needs a search before the tree is written
            if self._problem.minimize_total:  # writing looks up every node, and searches again on a miss
                self._extend_table(self._searcher, node_limit)
                node_limit **= 2
            result = self._searcher.search_depth(self._compute_trivial_depth(), 1, node_limit)
            self._record_tree(self.bounds, result)
        schedule = WorkSchedule(
            initial_work=self._node_limit,
            work_multiplier=self._settings.work_multiplier,
            max_rounds=max_rounds,
        )
        self._node_limit = run_portfolio(
            "key" if self._problem.key else "littlestone",
            [self._run_round],
            schedule,
            self.bounds,
            is_finished=lambda: self.is_solved,
        )
        if self.bounds.stop_reason:
            raise Stopped
        if not self.is_solved:
            get_budget().raise_if_expired()

    def _has_optimum(self, bounds: Bounds) -> bool:
        return bounds.is_solved or bounds.upper <= self.external_lower

    def _create_searcher(self, entry_count: int) -> TreeSearcher:
        transpositions = create_transposition_table(entry_count, self._settings.branches_per_entry)
        return TreeSearcher(self._problem, transpositions)

    def _compute_trivial_depth(self) -> int:
        """Return a depth that any greedy tree attains."""
        key = self._problem.key
        if key is None:
            return 0
        depth = min(self._row_count, len(self._problem.table.branch_starts)) - 1
        return depth * key.max_cost * (self._row_count if self._problem.minimize_total else 1)

    def _run_round(self, node_limit: int) -> None:
        self._round_count += 1
        bounds_text = f", depth {self.bounds.lower} to {self.bounds.upper}" if self._has_unit_steps else ""
        get_budget().report_progress(f"looking for a better tree{bounds_text}")
        if self._round_count <= self._settings.sequential_rounds:
            self._run_beam_search(self.bounds, node_limit)
            self._run_complete_search(self.bounds, node_limit)
        elif self._needs_beam_search():
            self._run_both_searches(node_limit)
        else:
            self._beam_searcher = self._searcher  # frees the other table
            self._shared_transpositions.value = None  # so that the extension frees the old table
            node_limit += 2 * self._row_count
            self._extend_table(self._searcher, _SHARED_TABLE_FACTOR * node_limit)
            search = partial(self._search_root_columns, node_limit=node_limit)
            if self._improve_incumbent(self.bounds, search):
                self._record_infeasible_depth(self.bounds, self._get_improving_depth(self.bounds))
            self._tighten_depth_bound(self.bounds, search)

    def _needs_beam_search(self) -> bool:
        is_narrow = len(self._problem.table.branch_starts) - 1 <= self._settings.max_columns_without_beam
        if is_narrow and len(self._beam_widths) == 2 and self.bounds.upper - self.bounds.lower == 1:
            self._beam_widths.pop(0)
        return self._beam_widths[0] != UNLIMITED_WIDTH

    def _run_both_searches(self, node_limit: int) -> None:
        """Run a round of phase 2. If the complete search finds the optimum, it cancels the beam search."""
        if self._beam_searcher is self._searcher:
            self._beam_searcher = TreeSearcher(self._problem, deepcopy(self._searcher.transpositions))
        complete_bounds = replace(self.bounds)
        beam_bounds = replace(self.bounds)

        def run_search(is_complete: bool) -> bool | None:
            if not is_complete:
                self._run_beam_search(beam_bounds, node_limit)
                return None
            self._run_complete_search(complete_bounds, node_limit)
            return complete_bounds.is_solved or None

        find_first_result(run_search, [True, False])
        for bounds in (complete_bounds, beam_bounds):
            assert bounds.incumbent is not None
            self.bounds.update_incumbent(bounds.lower if bounds.maximize else bounds.upper, bounds.incumbent)
            self.bounds.tighten_lower(bounds.lower)
            self.bounds.tighten_upper(bounds.upper)
            self.bounds.stop_reason = self.bounds.stop_reason or bounds.stop_reason

    def _extend_table(self, searcher: TreeSearcher, node_limit: int) -> None:
        divisor = 1 if searcher is self._searcher else _PRIVATE_TABLE_DIVISOR
        entry_count = min(1 << node_limit.bit_length(), self._settings.max_entries // divisor)
        searcher.transpositions = extend_transposition_table(searcher.transpositions, entry_count)

    def _run_beam_search(self, bounds: Bounds, node_limit: int) -> None:
        """Search for better trees until a search pauses, and widen the beam whenever it is exhausted."""
        self._extend_table(self._beam_searcher, node_limit)
        while self._beam_widths and not bounds.stop_reason:
            search = partial(
                self._beam_searcher.search_depth,
                beam_width=self._beam_widths[0],
                node_limit=node_limit + 2 * self._row_count,
            )
            if not self._improve_incumbent(bounds, search):
                return
            if self._beam_widths.pop(0) == UNLIMITED_WIDTH:
                self._record_infeasible_depth(bounds, self._get_improving_depth(bounds))
            elif self._beam_widths[0] == UNLIMITED_WIDTH:
                return

    def _run_complete_search(self, bounds: Bounds, node_limit: int) -> None:
        self._extend_table(self._searcher, node_limit)
        search = partial(self._searcher.search_depth, beam_width=UNLIMITED_WIDTH, node_limit=node_limit)
        self._tighten_depth_bound(bounds, search)

    def _get_improving_depth(self, bounds: Bounds) -> int:
        return bounds.lower + 1 if bounds.maximize else bounds.upper - 1

    def _improve_incumbent(self, bounds: Bounds, search: DepthSearch) -> bool:
        """Search for better trees until a search fails, and return whether that search was exhausted."""
        while not self._has_optimum(bounds):
            result = search(self._get_improving_depth(bounds))
            if not self._record_tree(bounds, result):
                return result == EXHAUSTED
        return False

    def _tighten_depth_bound(self, bounds: Bounds, search: DepthSearch) -> None:
        """Run complete searches at or near the best depth that is not yet excluded."""
        while not self._has_optimum(bounds) and not bounds.stop_reason:
            depth = bounds.upper if bounds.maximize else bounds.lower
            if not self._has_unit_steps:
                depth += (bounds.upper - depth) // self._settings.gap_divisor
            result = search(depth)
            if self._record_tree(bounds, result) or result != EXHAUSTED:
                return
            self._record_infeasible_depth(bounds, depth)

    def _record_infeasible_depth(self, bounds: Bounds, depth: int) -> None:
        if bounds.maximize:
            bounds.tighten_upper(depth - 1)
        else:
            bounds.tighten_lower(depth + 1)

    def _record_tree(self, bounds: Bounds, result: SearchResult) -> bool:
        """Update ``bounds`` with ``result``, and return whether it is a tree."""
        if isinstance(result, PreorderTree):
            bounds.update_incumbent(self._problem.compute_objective(result), result)
            return True
        if result == NEEDS_CAPACITY:
            bounds.stop_reason = StopReason.TOO_LARGE
        return False

    def _search_root_columns(self, depth: int, node_limit: int) -> SearchResult:
        """Run a complete search on all threads, as a task for each root column."""
        problem = self._problem
        transpositions = self._shared_transpositions
        transpositions.value = self._searcher.transpositions
        shared = (problem.table, problem.key, transpositions)
        work = _WORK_PER_NODE * node_limit
        tasks = [
            RootColumnTask(depth=depth, column=column, node_limit=node_limit)
            for column in self._searcher.list_root_columns(depth)
            if not self._is_excluded(column, depth)
        ]

        def search_column(task: RootColumnTask) -> tuple[int, SearchResult] | None:
            result = run_task(
                RootColumnTask.__call__, task, problem, transpositions, shared=shared, work=work
            )
            if isinstance(result, PreorderTree) or result != EXHAUSTED:
                return task.column, result
            self._excluded_depths.setdefault(task.column, []).append(depth)
            return None

        with create_cluster_budget(work):
            first_result = find_first_result(search_column, tasks)
        if first_result is None:  # a stop skips tasks
            return EXHAUSTED if all(self._is_excluded(task.column, depth) for task in tasks) else PAUSED
        column, result = first_result
        if not isinstance(result, PreorderTree) or self._problem.minimize_total:
            return result  # that search takes each node's first optimal column, whatever the table holds
        return self._find_canonical_tree(column, self._problem.compute_objective(result))

    def _is_excluded(self, column: int, depth: int) -> bool:
        depths = self._excluded_depths.get(column, ())
        return any(depth >= other if self.bounds.maximize else depth <= other for other in depths)

    def _find_canonical_tree(self, column: int, depth: int) -> SearchResult:
        """Return a tree within the feasible ``depth`` that depends only on ``column`` and its own depth."""
        while True:
            searcher = self._create_searcher(self._settings.max_entries // _PRIVATE_TABLE_DIVISOR)
            result = searcher.search_depth(depth, UNLIMITED_WIDTH, INFINITE_COST, column)
            if not isinstance(result, PreorderTree) or self._problem.compute_objective(result) == depth:
                return result
            depth = self._problem.compute_objective(result)
