"""The tuning constants of the hitting-set solvers. A unit of work takes a few nanoseconds."""

from dataclasses import dataclass
from typing import Literal

from teachdim.solvers.hitting_set.target_bounds import DEEP_SET_SIZE

type ExactStrategy = Literal["branch_and_bound", "core_guided", "cp_sat"]


@dataclass(frozen=True, kw_only=True)
class HittingSetSettings:
    """Work limits and thresholds. They affect speed and the choice among optimal sets, never the optimum."""

    #: The work per target in the first pass over all targets, and in the second for shallow and deep ones.
    initial_work_limit: int = 20_000
    full_work_limit: int = 40_000_000
    deep_work_limit: int = 300_000
    #: Passes with less work than this stay on the calling thread.
    min_parallel_work: int = 5_000_000
    min_parallel_peeling_work: int = 5_000_000

    #: The work of the portfolio's first round, which doubles in each further one.
    portfolio_work: int = 500_000
    #: From this much work, all the strategies of a round run concurrently, which balances the threads better.
    min_single_phase_work: int = 16_000_000
    #: Each of several hard targets gets this many rounds before any gets more.
    first_pass_rounds: int = 5
    exact_strategies: tuple[ExactStrategy, ...] = ("branch_and_bound", "core_guided", "cp_sat")
    #: A target whose sets have more cells in total gets branch and bound, which need not list them, and
    #: local search on a subset of this size.
    max_listed_cells: int = 8_000_000
    reduction_work: int = 20_000_000

    #: A panel's pool is seeded with the nearest pairs of rows, unless all pairs have more cells in total.
    #: Branch and bound then gets this much work on each pool before the portfolio starts.
    max_scanned_pair_cells: int = 16_000_000
    seeded_pool_work: int = 128_000_000
    #: Beyond this many cells, a panel's pool evicts sets, since each strategy's memory grows with it.
    max_pool_cells: int = 8_000_000

    #: With a gap of this many columns, local search and the exact strategies both get a full round's work.
    #: A smaller gap reduces the share of the first, and a larger one that of the others, down to `min_share`.
    balanced_gap: int = 8
    balanced_panel_gap: int = 2
    min_share: float = 1 / 8
    #: Up to a round of this work times the squared gap, local search keeps its share without an improvement.
    stagnation_work: int = 5_000_000

    #: Only branch and bound is tried on a component unless its incumbent and its sets have this many columns.
    min_deep_set_size: int = DEEP_SET_SIZE
    min_deep_columns: int = 65
    #: The other strategies join in the first round that has this much work for them, since each has a fixed
    #: cost: an import, a model or a presolve.
    min_relaxation_work: int = 4_000_000
    core_guided_work_per_cell: int = 300
    min_cp_sat_work: int = 100_000_000
    #: A strategy that trails the best lower bound gets `min_share` of its work, but at least this much.
    min_trailing_work: int = 1_000_000
    #: The exchange rate that gives CP-SAT and branch and bound about equal time.
    work_per_cp_sat_second: int = 800_000_000
    #: Reduced-cost fixing restarts a component if it keeps at most this fraction of the columns.
    max_kept_fraction: float = 0.6

    #: From this much work, the search tree is split into at least `min_branch_count` branches, using the
    #: smallest sets up to `max_branching_cells`. The queue count limits the useful number of threads.
    min_split_work: int = 4_000_000
    min_branch_count: int = 32
    max_branching_cells: int = 100_000
    queue_count: int = 16
    #: A vertex cover instance up to this size gets the search for independent sets.
    max_graph_vertices: int = 1_024

    #: Peeling splits the rows into chunks regardless of the thread count, so that the order is reproducible.
    max_peeling_chunks: int = 16
    min_peeling_chunk_size: int = 100
    hard_row_batch_size: int = 16
    #: From this many rows, a sample of them decides how far the first pass searches.
    min_rows_for_sampling: int = 80
    peeling_sample_size: int = 8
