"""Teaching plans by peeling: rows are removed one by one, each with a small teaching set among the rest.

This computes the recursive teaching dimension (Zilles, Lange, Holte and Zinkevich, 2011).
"""

import logging
from functools import partial
from math import ceil

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.offloading import create_cluster_budget
from teachdim.runtime.parallel import map_parallel
from teachdim.runtime.primitives import Array
from teachdim.solvers.bitset import count_bits_along_axis, count_words, pack_bits, unpack_bits
from teachdim.solvers.hitting_set.target_bounds import SearchLimits
from teachdim.solvers.hitting_set.teaching_set_solver import TeachingSetSolver
from teachdim.solvers.status import INFINITE_COST

logger = logging.getLogger(__name__)


class RowPeeler:
    """Removes each row that can be taught within the lower bound, and raises the bound when none can.

    A removal never makes another row harder to teach, so the order does not matter. ``bounds.lower`` is exact
    once no rows remain, and INFINITE_COST if none can be removed. The incumbent is the order of removal.
    """

    def __init__(self, solver: TeachingSetSolver, lower: int) -> None:
        self.bounds: Bounds[Array] = Bounds(lower=lower)
        self.remaining_rows = np.arange(len(solver.bounds.lower))
        self._solver = solver
        self._removed_batches: list[Array] = []

    def remove_rows(self, max_size: int = INFINITE_COST) -> None:
        """Peel until no rows remain, none can be removed within ``max_size``, or the budget expires."""
        settings = self._solver.settings
        cutoff = self._estimate_first_cutoff()
        while len(self.remaining_rows) and self.bounds.lower < INFINITE_COST:
            for work_limit in (settings.initial_work_limit, settings.full_work_limit // 5):
                while len(self.remaining_rows) and self._run_pass(self.bounds.lower, work_limit, cutoff):
                    cutoff = 0
                cutoff = 0
                if len(self._find_undecided_rows()) == 0:
                    break
            if self._remove_hard_rows() or len(self.remaining_rows) == 0:
                continue
            if get_budget().expired:
                return
            self.bounds.tighten_lower(int(self._solver.bounds.lower[self.remaining_rows].min()))
            logger.debug("rtd: lower bound %d, %d rows remain", self.bounds.lower, len(self.remaining_rows))
            if self.bounds.lower > max_size:
                return
            self._reset_attempts(self.bounds.lower)
        self._record_plan()

    def complete_plan(self, fallback_plan: tuple[Array, Array] | None) -> None:
        """Find an upper bound: peel greedily until the budget expires, then follow `build_halving_plan`."""
        size = self.bounds.lower
        while len(self.remaining_rows) and not get_budget().expired and size <= len(self._solver.costs):
            self._reset_attempts(size)
            if not self._run_pass(size, work_limit=0):
                size += 1
        if fallback_plan:
            order, columns = fallback_plan
            arrays = self._solver.bounds
            rows = order[np.isin(order, self.remaining_rows)]
            improved = rows[count_bits_along_axis(columns[rows]) < arrays.upper[rows]]
            arrays.upper[improved] = count_bits_along_axis(columns[improved])
            arrays.columns[improved] = columns[improved]
            self.remaining_rows = rows
        self._record_plan()

    def _record_plan(self) -> None:
        upper = int(self._solver.bounds.upper.max())
        if upper < INFINITE_COST:
            self.bounds.update_incumbent(upper, np.concatenate([*self._removed_batches, self.remaining_rows]))

    def _reset_attempts(self, size: int) -> None:
        """Allow a retry of the rows that may fit ``size``: their failures were at a smaller size."""
        arrays = self._solver.bounds
        arrays.last_work_limit[arrays.lower <= size] = -1

    def _estimate_first_cutoff(self) -> int:
        """Return the least lower bound in a sample of the rows.

        Few rows can be removed below it, so one pass that proves it replaces a pass for each smaller size.
        """
        solver = self._solver
        if len(self.remaining_rows) < solver.settings.min_rows_for_sampling:
            return 0
        cutoff = INFINITE_COST
        sample = self.remaining_rows[:: ceil(len(self.remaining_rows) / solver.settings.peeling_sample_size)]
        for rows in (sample[:1], sample[1:]):  # the first row's bound shortens the other searches
            limits = SearchLimits(work_limit=solver.settings.initial_work_limit, cutoff=cutoff, peel=True)
            solver.run_kernel(rows, limits)
            cutoff = int(solver.bounds.lower[rows].min(initial=cutoff))
        return cutoff

    def _run_pass(self, size: int, work_limit: int, cutoff: int = 0) -> bool:
        """Try each remaining row once, and return whether any was removed.

        A row that exceeds ``size`` is searched further until its lower bound reaches ``cutoff``.
        """
        solver = self._solver
        settings = solver.settings
        rows = self.remaining_rows
        row_count = len(solver.bounds.lower)
        get_budget().report_progress(f"rtd {self.bounds.lower}?", row_count - len(rows), row_count)
        limits = SearchLimits(
            work_limit=work_limit, target_cost=size, cutoff=max(cutoff, size + 1), peel=True
        )
        is_small = len(rows) * solver.work_per_target < settings.min_parallel_peeling_work
        if is_small and work_limit <= settings.initial_work_limit:
            solver.run_kernel(rows, limits)
        else:
            chunk_size = settings.min_peeling_chunk_size
            if work_limit <= settings.initial_work_limit:
                chunk_size *= 4  # a short attempt on 100 rows takes little longer than allocating the arrays
            pair_count = max(1, len(rows) // (2 * chunk_size))
            chunks = np.array_split(rows, min(settings.max_peeling_chunks, 2 * pair_count))
            with create_cluster_budget(solver.estimate_task_work(len(chunks[0]), limits)):
                map_parallel(partial(solver.run_kernel, limits=limits), chunks)
        return self._remove_solved_rows(size)

    def _find_undecided_rows(self) -> Array:
        return self.remaining_rows[self._solver.bounds.lower[self.remaining_rows] <= self.bounds.lower]

    def _remove_hard_rows(self) -> bool:
        """Solve the undecided rows without a work limit, and return whether any was removed."""
        size = self.bounds.lower
        batch_size = self._solver.settings.hard_row_batch_size
        rows = self._find_undecided_rows()
        self._solver.bounds.last_work_limit[rows] = -1
        has_removed = False
        for start in range(0, len(rows), batch_size):
            if get_budget().expired:
                break
            self._solver.solve_targets(rows[start : start + batch_size], size, size + 1)
            has_removed |= self._remove_solved_rows(size)
        return has_removed

    def _remove_solved_rows(self, size: int) -> bool:
        """Remove the rows that have a set of at most ``size`` examples, and return whether any has."""
        solver = self._solver
        is_solved = solver.bounds.upper[self.remaining_rows] <= size
        if not is_solved.any():
            return False
        is_active = unpack_bits(solver.constraints.active_rows, len(solver.bounds.lower))
        is_active[self.remaining_rows[is_solved]] = False
        solver.constraints.active_rows[:] = pack_bits(is_active)
        self._removed_batches.append(self.remaining_rows[is_solved])
        self.remaining_rows = self.remaining_rows[~is_solved]
        return True


def build_halving_plan(cells: Array) -> tuple[Array, Array] | None:
    """Return an order of distinct, complete rows, and ``columns[row, word]`` that eliminate the later rows.

    Each column splits the groups of rows that agree so far. A group's most frequent value goes last and needs
    no example. Any other value occurs in at most half the group, so no set exceeds log2 of the row count.
    Return None if the budget expires.
    """
    budget = get_budget()
    row_count, column_count = cells.shape
    chosen = np.zeros((row_count, count_words(column_count)), np.int64)
    order = np.arange(row_count)
    is_group_start = np.arange(row_count) == 0
    for column in range(column_count):
        if budget.expired:
            return None
        groups = is_group_start.cumsum() - 1
        values = cells[order, column]
        keys = groups * (int(values.max()) + 1) + values
        _, parts, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        permutation = np.lexsort((parts, groups * row_count + sizes[parts]))
        order = order[permutation]
        parts = parts[permutation]
        last_part = parts[np.append(is_group_start[1:], True)][groups]
        chosen[order[parts != last_part], column >> 6] |= np.left_shift(1, column & 63)
        is_group_start = np.append(True, parts[1:] != parts[:-1])
        if is_group_start.all():
            break
    return order, chosen
