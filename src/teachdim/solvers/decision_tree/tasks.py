"""One thread's calls of the tree search kernels, and the picklable task for one root column."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.offloading import ProcessCache
from teachdim.runtime.parallel import run_interruptible
from teachdim.solvers.decision_tree.branches import (
    BRANCH_MASK,
    PRUNED,
    BranchTable,
    KeyData,
    create_tree_stack,
)
from teachdim.solvers.decision_tree.search import PreorderTree, find_tree
from teachdim.solvers.decision_tree.total_depth import find_min_total_tree
from teachdim.solvers.decision_tree.transpositions import TranspositionTable, create_transposition_table
from teachdim.solvers.status import NEEDS_CAPACITY, NEEDS_STACK

logger = logging.getLogger(__name__)

UNLIMITED_WIDTH = 1 << 30

#: A tree, or `EXHAUSTED`, `PAUSED`, or `NEEDS_CAPACITY` if the tree exceeds ``max_tree_size``.
type SearchResult = PreorderTree | int


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    """The tuning constants of the tree search."""

    #: How many columns a node may search. When one width finds no better tree, the next is used.
    beam_widths: tuple[int, ...] = (2, 4, 12)
    #: If a table has at most this many columns, the widest beam costs nearly as much as a complete search.
    #: After the sequential rounds, it is then skipped when only one depth is undecided.
    max_columns_without_beam: int = 48
    #: The node limit of each search in the first round, and its factor per round.
    initial_node_limit: int = 1 << 12
    work_multiplier: int = 3
    #: A complete search tries a depth at the proven bound, plus the gap between the bounds divided by this.
    #: It applies to costs, whose unit can be a tiny part of the gap.
    gap_divisor: int = 4
    #: How many rounds run on one thread, with one transposition table. They solve most tables.
    sequential_rounds: int = 1
    initial_stack_levels: int = 32
    #: The size limit of the transposition table, and its path storage per entry. Both are powers of two.
    max_entries: int = 1 << 21
    branches_per_entry: int = 8
    #: The most nodes or leaf rows of a tree. A row with unknown cells can be in many leaves.
    max_tree_size: int = 1 << 22
    #: A search of fewer nodes times words of the table runs on the calling thread, which blocks Ctrl-C.
    max_inline_work: int = 50_000_000


@dataclass(frozen=True, kw_only=True)
class TreeProblem:
    """The read-only input of a search."""

    table: BranchTable
    #: None for a mistake tree.
    key: KeyData | None
    #: Whether the objective is the sum of the rows' depths. Each row must then be on one branch of a column.
    minimize_total: bool
    settings: TreeSettings

    def compute_objective(self, tree: PreorderTree) -> int:
        depths = tree.levels.astype(np.int64)
        if self.key and len(self.key.costs):
            columns = self.table.branch_columns[np.maximum(tree.branches, ~tree.branches)[1:]]
            path_costs = [0]
            for node, cost in enumerate(self.key.costs[columns].tolist(), 1):
                del path_costs[tree.levels[node] :]
                path_costs.append(path_costs[-1] + cost)
                depths[node] = path_costs[-1]
        return int(depths @ np.diff(tree.ends, prepend=0) if self.minimize_total else depths.max())


class TreeSearcher:
    """The scratch arrays of one thread, with a transposition table that other threads may share."""

    def __init__(self, problem: TreeProblem, transpositions: TranspositionTable) -> None:
        self.problem = problem
        self.transpositions = transpositions
        self._key = problem.key and problem.key._replace(
            outcome_counts=problem.key.outcome_counts.copy(),
            pair_counts=problem.key.pair_counts.copy(),
        )
        self._stack = create_tree_stack(problem.table, problem.settings.initial_stack_levels)
        self._tree_capacity = 2 * len(problem.table.row_hashes)

    def search_depth(
        self, depth: int, beam_width: int, node_limit: int, root_column: int = -1
    ) -> SearchResult:
        """Search for a tree of ``depth`` whose root has ``root_column``, or any column if that is -1."""
        table = self.problem.table
        run_kernel = find_min_total_tree if self.problem.minimize_total else find_tree
        while True:
            levels, branches, ends, rows = np.empty((4, self._tree_capacity), np.int32)
            tree = PreorderTree(levels=levels, branches=branches, ends=ends, rows=rows)
            self._stack.frames["forced_column"][0] = root_column
            arguments: tuple[Any, ...] = (
                table,
                self._key,
                self._stack,
                self.transpositions,
                tree,
                depth,
                beam_width,
                node_limit,
                get_budget().stop_flag,
            )
            is_short = self._is_short_search(node_limit)
            status = run_kernel(*arguments) if is_short else run_interruptible(run_kernel, *arguments)
            node_count = self._stack.frames["visited_count"].item(0)
            logger.debug(
                "tree search: depth %d, %d nodes", depth, node_count, extra={"node_count": node_count}
            )
            if status >= 0:
                return tree._replace(levels=levels[:status], branches=branches[:status], ends=ends[:status])
            if status == NEEDS_STACK:
                level_count = min(4 * len(self._stack.frames), len(table.branch_starts) + 1)
                self._stack = create_tree_stack(table, level_count)
            elif status == NEEDS_CAPACITY and self._tree_capacity < self.problem.settings.max_tree_size:
                self._tree_capacity *= 4
            else:
                return status

    def _is_short_search(self, node_limit: int) -> bool:
        table = self.problem.table
        if self._key and self._key.has_partial_rows:  # the test for a leaf is then quadratic in its rows
            return False
        work_per_node = table.branch_bits.size + table.codes.size + len(table.branch_columns)
        return (node_limit + self._tree_capacity) * work_per_node < self.problem.settings.max_inline_work

    def list_root_columns(self, depth: int) -> list[int]:
        """Return the columns that the root of a tree of ``depth`` can have, best first."""
        self.search_depth(depth, beam_width=0, node_limit=2)
        get_budget().raise_if_expired()
        moves = np.sort(self._stack.moves[0, : self._stack.frames["move_count"][0]])
        return self.problem.table.branch_columns[moves[moves < PRUNED] & BRANCH_MASK].tolist()


@dataclass(frozen=True, kw_only=True)
class RootColumnTask:
    """A complete search for a tree of ``depth`` whose root has ``column``."""

    depth: int
    column: int
    node_limit: int

    def __call__(self, problem: TreeProblem, transpositions: ProcessCache) -> SearchResult:
        if transpositions.value is None:  # the first task on a worker
            settings = problem.settings
            transpositions.value = create_transposition_table(
                settings.max_entries, settings.branches_per_entry
            )
        return TreeSearcher(problem, transpositions.value).search_depth(
            self.depth, UNLIMITED_WIDTH, self.node_limit, self.column
        )
