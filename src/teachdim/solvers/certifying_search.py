"""Branch and bound for minimum hitting set that logs a proof, for `teachdim.checker.sets.branching_tree`.

As in VIPR (Cheung, Gleixner and Steffy, "Verifying integer programming results", 2017), the proof is a
branching tree with dual multipliers at its leaves. docs/certificates.md defines its steps. The search takes
its sets lazily from a pool, so the proof refers only to a small *core* of them.
"""

from typing import NamedTuple

import numpy as np

from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import (
    Array,
    copy_array,
    fill_array,
    is_flag_set,
    make_record_dtype,
    to_unsigned,
)
from teachdim.solvers.bitset import (
    clear_bit,
    count_bits,
    count_common_bits,
    count_word_bits,
    count_words,
    find_first_bit,
    find_lowest_bit,
    list_common_bits,
    pack_bits,
    set_bit,
)
from teachdim.solvers.hitting_set.lagrangian import (
    COST_SCALE,
    compute_lagrangian_bound,
    find_most_constrained_set,
)
from teachdim.solvers.hitting_set.search_state import (
    HittingSetSearch,
    add_set,
    apply_hit,
    clear_sets,
    count_blocks,
    create_search,
    get_demand,
)
from teachdim.solvers.packed_table import PackedTable, compute_difference_word
from teachdim.solvers.status import EXHAUSTED, FOUND, NEEDS_CAPACITY, PAUSED

_EXTEND, _BRANCH, _DUAL, _INFEASIBLE, _ENUMERATE = range(5)
_MAX_CORE_SIZE = 1 << 15
#: Its pages are untouched until they are written. A longer proof could not be checked in practice.
_MAX_PROOF_LENGTH = 1 << 25
#: The checker enumerates subtrees of this depth itself, which is faster than reading them.
_ENUMERATION_DEPTH = 3
_INITIAL_SETS_PER_COLUMN = 16
_MAX_INITIAL_SETS = 1024
#: A node that is neither closed nor branched on, because it has a new set.
_REPEAT_NODE = -2
_CLOSED_NODE = -1

_REGISTERS = make_record_dtype("proof_length logged_count enumeration_root pool_count can_enumerate")


class _ProofLog(NamedTuple):
    """The arrays that a certifying search needs beyond a `HittingSetSearch`."""

    #: One record. ``logged_count`` sets are known to the proof. Nothing is logged below the depth
    #: ``enumeration_root``, unless that is -1.
    state: Array
    proof: Array  # [index]: the steps
    column_ids: Array  # [column]: its number in the proof
    core: Array  # [set]: its index in the pool
    order: Array  # [rank]: pool indices, by ascending number of allowed columns
    sizes: Array  # [pool index]: its number of allowed columns
    demands: Array  # [pool index]: the hits that it needs besides the given columns
    offsets: Array  # [size]: scratch for counting sort
    branch_sets: Array  # [depth]: the set whose columns are the branches
    words: Array  # [3, word]: the initially allowed columns, the path, and scratch


class Refutation(NamedTuple):
    """The outcome of one search."""

    #: EXHAUSTED with a proof, FOUND with a solution, PAUSED at a limit, or NEEDS_CAPACITY.
    status: int
    core: Array  # the pool indices of the sets that the proof refers to
    proof: Array
    solution: list[int]


class CertifyingSearch:
    """Proves lower bounds for pools of up to ``pool_size`` sets. It is not thread-safe."""

    def __init__(self, costs: Array, margin: int, pool_size: int, column_ids: Array | None = None) -> None:
        capacity = max(1, min(pool_size, _MAX_CORE_SIZE))
        self._search = create_search(costs, capacity, max(1, min(margin, len(costs))))
        self._log = _ProofLog(
            state=np.zeros(1, _REGISTERS),
            proof=np.empty(_MAX_PROOF_LENGTH, np.int64),
            column_ids=np.arange(len(costs)) if column_ids is None else column_ids,
            core=np.empty(capacity, np.int64),
            order=np.empty(pool_size, np.int64),
            sizes=np.empty(pool_size, np.int64),
            demands=np.empty(pool_size, np.int64),
            offsets=np.empty(len(costs) + 2, np.int64),
            branch_sets=np.empty(len(self._search.path), np.int64),
            words=np.empty((3, count_words(len(costs))), np.int64),
        )
        self._log.state["can_enumerate"] = margin == 1 and (costs == 1).all()
        self.all_columns = pack_bits(np.ones(len(costs), bool))

    def refute_limit(
        self, pool: Array, allowed: Array, given: Array, limit: int, max_work: int
    ) -> Refutation:
        """Prove that no ``allowed[word]`` columns within the cost ``limit`` complete ``given[word]``.

        A solution has ``margin`` columns of each set in ``pool[index, word]``, or all if it has fewer.
        """
        search = self._search
        log = self._log
        status = _run_search(search, log, pool, allowed, given, limit, max_work, get_budget().stop_flag)
        is_proved = status == EXHAUSTED
        return Refutation(
            status=status,
            core=log.core[: search.state["count"][0] if is_proved else 0].copy(),
            proof=log.proof[: log.state["proof_length"][0] if is_proved else 0].copy(),
            solution=log.column_ids[search.path[: search.state["depth"][0]]].tolist()
            if status == FOUND
            else [],
        )


def compute_difference_sets(table: PackedTable, first_rows: Array | int, second_rows: Array) -> Array:
    """Return ``[pair, word]``: the columns on which two rows differ."""
    sets = np.empty((len(second_rows), table.planes.shape[1]), np.int64)
    _fill_difference_sets(table, np.full(len(second_rows), first_rows), second_rows, sets)
    return sets


@kernel
def _fill_difference_sets(table: PackedTable, first_rows: Array, second_rows: Array, sets: Array) -> None:
    if len(table.planes) == 1 and len(table.observed_mask) == 0:  # faster for a yes/no table
        for word in range(sets.shape[1]):
            plane = table.planes[0, word]
            for index in range(len(sets)):
                sets[index, word] = (
                    plane[to_unsigned(first_rows[index])] ^ plane[to_unsigned(second_rows[index])]
                )
        return
    for word in range(sets.shape[1]):
        for index in range(len(sets)):
            sets[index, word] = compute_difference_word(table, first_rows[index], second_rows[index], word)


@kernel
def _run_search(
    search: HittingSetSearch,
    log: _ProofLog,
    pool: Array,
    allowed: Array,
    given: Array,
    limit: int,
    max_work: int,
    stop_flag: Array,
) -> int:
    state = search.state[0]
    clear_sets(search)
    state.remaining_cost = limit
    state.work = 0
    log.state[0].proof_length = 0
    log.state[0].logged_count = 0
    log.state[0].enumeration_root = -1
    if limit < 0:
        return EXHAUSTED
    for word in range(len(allowed)):
        log.words[0, word] = allowed[word] & ~given[word]
        log.words[1, word] = 0
    copy_array(log.words[0], search.allowed[0])
    _sort_pool(log, pool, given, search.unhit.shape[1])
    if _log_packing(search, log, pool):
        return EXHAUSTED
    _add_smallest_sets(search, log, pool, min(_MAX_INITIAL_SETS, _INITIAL_SETS_PER_COLUMN * (limit + 1)))
    while state.work <= max_work and not is_flag_set(stop_flag):
        # Closing a node can log two steps for each level above it.
        reserved_length = 2 * (state.count + 2 * state.depth) + 16
        is_core_full = state.count == len(log.core) < len(pool)
        if is_core_full or log.state[0].proof_length + reserved_length > len(log.proof):
            return NEEDS_CAPACITY
        set_index = _expand_node(search, log)
        if set_index == _REPEAT_NODE:
            if not _add_violated_set(search, log, pool):
                return FOUND
            if state.is_expanded:  # the last column was only a candidate
                _pop_column(search, log)
            continue
        log.branch_sets[state.depth] = set_index
        if not _move_to_open_node(search, log):
            return EXHAUSTED
    return PAUSED


@inline
def _move_to_open_node(search: HittingSetSearch, log: _ProofLog) -> bool:
    """Take the next branch, backtracking over closed nodes. Return False once the root is closed."""
    state = search.state[0]
    while log.branch_sets[state.depth] == _CLOSED_NODE or not _push_branch(search, log):
        if state.depth == log.state[0].enumeration_root:
            log.state[0].enumeration_root = -1
            _log_step(search, log, _ENUMERATE)
        if state.depth == 0:
            return False
        _exclude_dominated_columns(search, log, _pop_column(search, log))
    return True


@inline
def _sort_pool(log: _ProofLog, pool: Array, given: Array, margin: int) -> None:
    """Fill ``sizes``, ``demands`` and ``order``, which omits the sets that need no hit."""
    fill_array(log.offsets, 0)
    for index in range(len(pool)):
        total_count = 0
        given_count = 0
        size = 0
        for word in range(len(given)):
            total_count += count_word_bits(pool[index, word])
            given_count += count_word_bits(pool[index, word] & given[word])
            size += count_word_bits(pool[index, word] & log.words[0, word])
        log.sizes[index] = size
        log.demands[index] = min(margin, total_count) - given_count
        log.offsets[size + 1] += log.demands[index] > 0
    for size in range(1, len(log.offsets)):
        log.offsets[size] += log.offsets[size - 1]
    log.state[0].pool_count = log.offsets[len(log.offsets) - 1]
    for index in range(len(pool)):
        if log.demands[index] > 0:
            log.order[log.offsets[log.sizes[index]]] = index
            log.offsets[log.sizes[index]] += 1


@inline
def _append_integer(log: _ProofLog, integer: int) -> None:
    log.proof[log.state[0].proof_length] = integer
    log.state[0].proof_length += 1


@subroutine
def _log_step(search: HittingSetSearch, log: _ProofLog, code: int) -> None:
    """Start a step, after announcing the sets that were added since the last one."""
    if log.state[0].logged_count < search.state[0].count:
        log.state[0].logged_count = search.state[0].count
        _append_integer(log, _EXTEND)
        _append_integer(log, search.state[0].count)
    _append_integer(log, code)


@inline
def _log_packing(search: HittingSetSearch, log: _ProofLog, pool: Array) -> bool:
    """If a greedy packing of disjoint sets exceeds the limit, log it as the whole proof."""
    state = search.state[0]
    packed = log.words[2]
    fill_array(packed, 0)
    multipliers = search.listing.multipliers
    count = 0
    total = 0
    for rank in range(log.state[0].pool_count):
        index = log.order[rank]
        common = 0
        for word in range(len(packed)):
            common |= pool[index, word] & packed[word]
        if common:
            continue
        min_cost = state.remaining_cost + 1
        for position in range(list_common_bits(pool[index], log.words[0], search.scratch[0])):
            min_cost = min(min_cost, search.costs[search.scratch[0, position]])
            set_bit(packed, search.scratch[0, position])
        log.core[count] = index
        multipliers[count] = COST_SCALE * min_cost
        count += 1
        total += min_cost * log.demands[index]
        if total > state.remaining_cost or count == len(log.core):
            break
    if total <= state.remaining_cost:
        return False
    state.count = count
    _log_step(search, log, _DUAL)
    _append_integer(log, count)
    for set_index in range(count):
        _append_integer(log, set_index)
        _append_integer(log, multipliers[set_index])
    return True


@subroutine
def _add_pool_set(search: HittingSetSearch, log: _ProofLog, pool: Array, index: int) -> None:
    count = search.state[0].count
    log.core[count] = index
    for word in range(pool.shape[1]):
        search.sets[count, word] = pool[index, word] & log.words[0, word]
    add_set(search, log.demands[index])


@inline
def _add_smallest_sets(search: HittingSetSearch, log: _ProofLog, pool: Array, max_count: int) -> None:
    """Start the core with the smallest sets that no earlier one implies."""
    state = search.state[0]
    for rank in range(log.state[0].pool_count):
        if state.count == min(max_count, len(log.core)):
            return
        index = log.order[rank]
        is_implied = False
        for set_index in range(state.count):
            outside = 0
            for word in range(pool.shape[1]):
                outside |= search.sets[set_index, word] & ~pool[index, word]
            if outside == 0 and log.demands[log.core[set_index]] >= log.demands[index]:
                is_implied = True
                break
        if not is_implied:
            _add_pool_set(search, log, pool, index)


@inline
def _add_violated_set(search: HittingSetSearch, log: _ProofLog, pool: Array) -> bool:
    """Add the smallest set that the path violates, and return whether there is one."""
    for rank in range(log.state[0].pool_count):
        index = log.order[rank]
        hit_count = 0
        for word in range(pool.shape[1]):
            hit_count += count_word_bits(pool[index, word] & log.words[1, word])
        if hit_count < log.demands[index]:
            search.state[0].work += rank
            _add_pool_set(search, log, pool, index)
            return True
    return False


@inline
def _expand_node(search: HittingSetSearch, log: _ProofLog) -> int:
    """Return the set to branch on, _CLOSED_NODE, or _REPEAT_NODE if the path hits the whole core.

    With one column remaining, that column is pushed first, and ``is_expanded`` says so.
    """
    state = search.state[0]
    registers = log.state[0]
    depth = state.depth
    state.work += 8
    state.is_expanded = False
    if state.remaining_cost < 0:
        return _CLOSED_NODE
    unhit_sets = 0
    for block in range(count_blocks(search)):
        unhit_sets |= search.unhit[depth, 0, block]
    if unhit_sets == 0:
        return _REPEAT_NODE
    if registers.enumeration_root < 0:
        is_shallow = registers.can_enumerate and state.remaining_cost <= _ENUMERATION_DEPTH
        if (not is_shallow or state.remaining_cost > 1) and _log_dual_bound(search, log):
            return _CLOSED_NODE
        if not is_shallow:
            return find_most_constrained_set(search)
        registers.enumeration_root = depth
    if state.remaining_cost > 1:
        return _find_smallest_set(search)
    if state.remaining_cost == 0 or not _intersect_unhit_sets(search, log.words[2]):
        return _CLOSED_NODE
    _push_column(search, log, find_first_bit(log.words[2]))
    state.is_expanded = True
    return _REPEAT_NODE


@inline
def _log_dual_bound(search: HittingSetSearch, log: _ProofLog) -> bool:
    """Return whether the Lagrangian bound closes the node. Log it if so, or if it excludes a column."""
    state = search.state[0]
    listing = search.listing
    allowed_count = count_bits(search.allowed[state.depth])
    is_closed = compute_lagrangian_bound(search, state.depth, state.remaining_cost) > state.remaining_cost
    if is_closed or count_bits(search.allowed[state.depth]) < allowed_count:
        _log_step(search, log, _DUAL)
        count_offset = log.state[0].proof_length
        _append_integer(log, 0)
        for index in range(state.listed_count):
            if listing.multipliers[listing.set_indices[index]]:
                _append_integer(log, listing.set_indices[index])
                _append_integer(log, listing.multipliers[listing.set_indices[index]])
                log.proof[count_offset] += 1
    return is_closed


@inline
def _find_smallest_set(search: HittingSetSearch) -> int:
    depth = search.state[0].depth
    best = len(search.costs) + 1 << 32
    for block in range(count_blocks(search)):
        bits = search.unhit[depth, 0, block]
        while bits:
            set_index = 64 * block + find_lowest_bit(bits)
            bits &= bits - 1
            best = min(
                best, count_common_bits(search.sets[set_index], search.allowed[depth]) << 32 | set_index
            )
    return best & 0xFFFFFFFF


@inline
def _intersect_unhit_sets(search: HittingSetSearch, common: Array) -> bool:
    """Write the allowed columns of every unhit set to ``common[word]``, and return whether there are any."""
    depth = search.state[0].depth
    copy_array(search.allowed[depth], common)
    for block in range(count_blocks(search)):
        bits = search.unhit[depth, 0, block]
        while bits:
            set_index = 64 * block + find_lowest_bit(bits)
            bits &= bits - 1
            any_column = 0
            for word in range(len(common)):
                common[word] &= search.sets[set_index, word]
                any_column |= common[word]
            if any_column == 0:
                return False
    return True


@inline
def _push_branch(search: HittingSetSearch, log: _ProofLog) -> bool:
    """Choose the next column of the branching set, or close the node if too few remain."""
    depth = search.state[0].depth
    set_index = log.branch_sets[depth]
    is_logged = log.state[0].enumeration_root < 0
    columns = search.scratch[0]
    column_count = list_common_bits(search.sets[set_index], search.allowed[depth], columns)
    if column_count < get_demand(search, depth, set_index):
        if is_logged:
            _log_step(search, log, _INFEASIBLE)
            _append_integer(log, set_index)
        return False
    best = columns[0]
    if is_logged:
        best_score = -1.0
        for index in range(column_count):
            hit_count = 0
            for block in range(count_blocks(search)):
                hit_count += count_word_bits(
                    search.hits[block, columns[index]] & search.unhit[depth, 0, block]
                )
            score = hit_count / (search.costs[columns[index]] + 1e-9)
            if score > best_score:
                best = columns[index]
                best_score = score
        _log_step(search, log, _BRANCH)
        _append_integer(log, log.column_ids[best])
    clear_bit(search.allowed[depth], best)
    _push_column(search, log, best)
    return True


@inline
def _push_column(search: HittingSetSearch, log: _ProofLog, column: int) -> None:
    state = search.state[0]
    depth = state.depth
    copy_array(search.allowed[depth], search.allowed[depth + 1])
    apply_hit(search.unhit[depth], search.hits[:, column], search.unhit[depth + 1], count_blocks(search))
    search.path[depth] = column
    set_bit(log.words[1], column)
    state.depth += 1
    state.remaining_cost -= search.costs[column]


@inline
def _pop_column(search: HittingSetSearch, log: _ProofLog) -> int:
    state = search.state[0]
    state.depth -= 1
    column = search.path[state.depth]
    clear_bit(log.words[1], column)
    state.remaining_cost += search.costs[column]
    return column


@inline
def _exclude_dominated_columns(search: HittingSetSearch, log: _ProofLog, failed_column: int) -> None:
    """Exclude the columns that cost no less than ``failed_column`` and hit no other unhit set."""
    if log.state[0].enumeration_root >= 0:
        return
    depth = search.state[0].depth
    dominated = log.words[2]
    copy_array(search.allowed[depth], dominated)
    for block in range(count_blocks(search)):
        bits = search.unhit[depth, 0, block] & ~search.hits[block, failed_column]
        while bits:
            set_index = 64 * block + find_lowest_bit(bits)
            bits &= bits - 1
            for word in range(len(dominated)):
                dominated[word] &= ~search.sets[set_index, word]
    for index in range(list_common_bits(dominated, dominated, search.scratch[0])):
        if search.costs[search.scratch[0, index]] >= search.costs[failed_column]:
            clear_bit(search.allowed[depth], search.scratch[0, index])
