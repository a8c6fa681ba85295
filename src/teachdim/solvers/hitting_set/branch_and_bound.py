"""Depth-first branch and bound for minimum hitting set, behind teaching sets, RTD and panels.

The sets are generated lazily, as in an implicit hitting set solver (Moreno-Centeno and Karp, 2013). The
search pauses at each choice of columns that hits the current sets. The caller either accepts it, or adds a
violated set and resumes, so the search stores only the sets that matter. Inside a kernel::

    clear_sets(search)
    start_search(search, limit, allowed)
    while advance_search(search, stop_flag) == FOUND:  # the choice is search.path[: search.state[0].depth]
        if no set is violated: break
        write a violated set to search.sets[search.state[0].count]; add_set(search, 1)
"""

from teachdim.runtime.jit import inline, subroutine
from teachdim.runtime.primitives import Array, copy_array, fill_array, is_flag_set
from teachdim.solvers.bitset import (
    clear_bit,
    count_common_bits,
    count_word_bits,
    find_lowest_bit,
    list_common_bits,
)
from teachdim.solvers.hitting_set.lagrangian import compute_lagrangian_bound, find_most_constrained_set
from teachdim.solvers.hitting_set.lookahead import find_promising_branch
from teachdim.solvers.hitting_set.search_state import HittingSetSearch, apply_hit, count_blocks, get_demand
from teachdim.solvers.status import EXHAUSTED, FOUND, INFINITE_COST, PAUSED

# Near the leaves, cheap bounds and branching rules are faster than strong ones.
_SETS_COMPARED_NEAR_LEAVES = 8
_MIN_DEPTH_FOR_ORDERING = 4
_MIN_DEPTH_FOR_PACKING = 5
_MIN_DEPTH_FOR_RELAXATION = 10
_INDEX_MASK = (1 << 32) - 1


@inline
def start_search(search: HittingSetSearch, limit: int, allowed: Array) -> None:
    """Start a search for a subset of ``allowed[word]`` that costs at most ``limit``. The sets are kept."""
    state = search.state[0]
    state.depth = 0
    state.remaining_cost = limit
    state.is_expanded = False
    copy_array(allowed, search.allowed[0])


@subroutine
def advance_search(search: HittingSetSearch, stop_flag: Array) -> int:
    """Resume the search. Return FOUND, EXHAUSTED, or PAUSED at ``max_work`` or the stop flag."""
    state = search.state[0]
    while state.work <= state.max_work and not is_flag_set(stop_flag):
        if not state.is_expanded:
            if state.remaining_cost >= 0 and _is_solution(search, state.depth):
                return FOUND
            _choose_branches(search, state.depth)
        column = _select_next_branch(search, state.depth)
        if column >= 0:
            _push_column(search, state.depth, column)
        elif state.depth == 0:
            return EXHAUSTED
        else:
            _pop_column(search, state.depth - 1)
    return PAUSED


@inline
def compute_root_bound(search: HittingSetSearch, allowed: Array, limit: int) -> int:
    """Return a lower bound on the cost of hitting the current sets. It only tries to exceed ``limit``."""
    start_search(search, limit, allowed)
    return _compute_lower_bound(search, 0, limit)


@inline
def _get_remaining_depth(search: HittingSetSearch) -> int:
    """Return the maximum number of further columns that the remaining cost allows."""
    state = search.state[0]
    if not state.is_weighted or state.remaining_cost < 0:
        return max(state.remaining_cost, 0)
    return state.remaining_cost // state.min_cost if state.min_cost else INFINITE_COST


@inline
def _is_solution(search: HittingSetSearch, depth: int) -> bool:
    for block in range(count_blocks(search)):  # noqa: SIM110 (Numba has no `all`)
        if search.unhit[depth, 0, block]:
            return False
    return True


@inline
def _choose_branches(search: HittingSetSearch, depth: int) -> None:
    """Expand a node. Every solution contains a column of each unhit set, so one set gives the branches."""
    remaining_depth = _get_remaining_depth(search)
    set_index = _select_branching_set(search, depth, remaining_depth)
    for word in range(search.sets.shape[1]):
        columns = search.sets[set_index, word] if set_index >= 0 else 0
        search.untried[depth, word] = columns & search.allowed[depth, word]
    if remaining_depth == 1:
        _filter_last_column_branches(search, depth)
    search.state[0].is_expanded = True


@inline
def _select_branching_set(search: HittingSetSearch, depth: int, remaining_depth: int) -> int:
    """Return the set to branch on, or -1 if the node is pruned."""
    state = search.state[0]
    if remaining_depth == 0:
        return -1
    is_bounded = remaining_depth >= (3 if state.is_weighted else _MIN_DEPTH_FOR_PACKING)
    if is_bounded and _compute_lower_bound(search, depth, remaining_depth) > state.remaining_cost:
        return -1
    if remaining_depth >= _MIN_DEPTH_FOR_RELAXATION and not state.is_weighted:
        return find_most_constrained_set(search)
    candidate_count = INFINITE_COST if is_bounded else _SETS_COMPARED_NEAR_LEAVES
    return _find_smallest_set(search, depth, candidate_count)


@subroutine
def _compute_lower_bound(search: HittingSetSearch, depth: int, remaining_depth: int) -> int:
    state = search.state[0]
    if remaining_depth >= _MIN_DEPTH_FOR_RELAXATION or state.is_weighted:
        return compute_lagrangian_bound(search, depth, state.remaining_cost)
    return _compute_packing_bound(search, depth, state.remaining_cost)


@inline
def _filter_last_column_branches(search: HittingSetSearch, depth: int) -> None:
    """With one column remaining, keep only the branches that are in every unhit set."""
    for block in range(count_blocks(search)):
        remaining_bits = search.unhit[depth, 0, block]
        while remaining_bits:
            for word in range(search.sets.shape[1]):
                search.untried[depth, word] &= search.sets[64 * block + find_lowest_bit(remaining_bits), word]
            remaining_bits &= remaining_bits - 1


@inline
def _select_next_branch(search: HittingSetSearch, depth: int) -> int:
    remaining_depth = _get_remaining_depth(search)
    if remaining_depth >= _MIN_DEPTH_FOR_ORDERING:
        return _find_greedy_branch(search, depth)
    if remaining_depth > 1:
        return find_promising_branch(search, depth, remaining_depth)
    for word in range(search.untried.shape[1]):
        if search.untried[depth, word]:
            return 64 * word + find_lowest_bit(search.untried[depth, word])
    return -1


@inline
def _push_column(search: HittingSetSearch, depth: int, column: int) -> None:
    state = search.state[0]
    clear_bit(search.untried[depth], column)
    clear_bit(search.allowed[depth], column)  # later branches need not try it again
    copy_array(search.allowed[depth], search.allowed[depth + 1])
    apply_hit(search.unhit[depth], search.hits[:, column], search.unhit[depth + 1], count_blocks(search))
    search.path[depth] = column
    state.depth = depth + 1
    state.remaining_cost -= search.costs[column]
    state.is_expanded = False
    state.work += 8


@inline
def _pop_column(search: HittingSetSearch, depth: int) -> None:
    state = search.state[0]
    failed_column = search.path[depth]
    state.depth = depth
    state.remaining_cost += search.costs[failed_column]
    if _get_remaining_depth(search) >= _MIN_DEPTH_FOR_ORDERING:
        _forbid_dominated_branches(search, depth, failed_column)


@subroutine
def _find_smallest_set(search: HittingSetSearch, depth: int, candidate_count: int) -> int:
    """Return the set with the least slack among the first unhit ones, or -1 if one is infeasible.

    The slack of a set is the number of its allowed columns minus its demand.
    """
    allowed = search.allowed[depth]
    best = INFINITE_COST
    for block in range(count_blocks(search)):
        remaining_bits = search.unhit[depth, 0, block]
        while remaining_bits and candidate_count:
            set_index = 64 * block + find_lowest_bit(remaining_bits)
            remaining_bits &= remaining_bits - 1
            slack = count_common_bits(search.sets[set_index], allowed) - get_demand(search, depth, set_index)
            best = min(best, slack << 32 | set_index)
            candidate_count -= 1
            search.state[0].work += 1
    return -1 if best < 0 else best & _INDEX_MASK


@inline
def _compute_packing_bound(search: HittingSetSearch, depth: int, remaining_cost: int) -> int:
    """Return the total demand of a greedy packing of disjoint unhit sets.

    If it equals ``remaining_cost``, the columns outside the packing are forbidden.
    """
    allowed = search.allowed[depth]
    bound = 0
    packed = search.scratch[0, : len(allowed)]
    fill_array(packed, 0)
    for block in range(count_blocks(search)):
        remaining_bits = search.unhit[depth, 0, block]
        while remaining_bits and bound <= remaining_cost:
            set_index = 64 * block + find_lowest_bit(remaining_bits)
            remaining_bits &= remaining_bits - 1
            if count_common_bits(search.sets[set_index], packed) == 0:
                bound += get_demand(search, depth, set_index)
                for word in range(len(allowed)):
                    packed[word] |= search.sets[set_index, word] & allowed[word]
    if bound == remaining_cost:
        copy_array(packed, allowed)
    return bound


@subroutine
def _find_greedy_branch(search: HittingSetSearch, depth: int) -> int:
    """Return the untried column that hits the most sets per unit of cost, or -1."""
    untried = search.untried[depth]
    best = -1
    best_score = -1.0
    for index in range(list_common_bits(untried, untried, search.scratch[0])):
        column = search.scratch[0, index]
        hit_count = 0
        for block in range(count_blocks(search)):
            hit_count += count_word_bits(search.hits[block, column] & search.unhit[depth, 0, block])
        score = hit_count / (search.costs[column] + 1e-9)
        if score > best_score:
            best = column
            best_score = score
    return best


@subroutine
def _forbid_dominated_branches(search: HittingSetSearch, depth: int, failed_column: int) -> None:
    """Forbid each branch that costs at least as much as ``failed_column`` and hits a subset of its sets."""
    untried = search.untried[depth]
    for index in range(list_common_bits(untried, untried, search.scratch[0])):
        column = search.scratch[0, index]
        extra_hits = 0
        for block in range(count_blocks(search)):
            extra_hits = (
                search.hits[block, column]
                & ~search.hits[block, failed_column]
                & search.unhit[depth, 0, block]
            )
            if extra_hits:
                break
        if extra_hits == 0 and search.costs[column] >= search.costs[failed_column]:
            clear_bit(untried, column)
            clear_bit(search.allowed[depth], column)
