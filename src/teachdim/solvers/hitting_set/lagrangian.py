"""The Lagrangian bound and a weighted branching rule, for nodes that are far from the leaves or have costs.

Each unhit set has a multiplier, which is subtracted from the cost of its columns. For any multipliers, a
solution costs at least their demand-weighted sum plus the negative reduced costs (Fisher, "The Lagrangian
relaxation method for solving integer programming problems", 1981). The multipliers are warm-started from the
previous node and improved by coordinate ascent.
"""

from teachdim.runtime.jit import inline, subroutine
from teachdim.runtime.primitives import Array, fill_array, to_unsigned
from teachdim.solvers.bitset import clear_bit, find_lowest_bit, list_common_bits
from teachdim.solvers.hitting_set.search_state import HittingSetSearch, SetListing, count_blocks, get_demand

_MAX_PASSES = 8
COST_SCALE = 256  # multipliers are fixed-point integers, so that the bound has no rounding error


@subroutine
def compute_lagrangian_bound(search: HittingSetSearch, depth: int, remaining_cost: int) -> int:
    """Return a lower bound on the cost of the unhit sets, and apply reduced-cost fixing to ``allowed``."""
    _list_unhit_sets(search, depth)
    state = search.state[0]
    listing = search.listing
    reduced_costs = search.listing.column_values
    for column in range(len(reduced_costs)):
        reduced_costs[column] = COST_SCALE * search.costs[column]
    total = 0
    bound = 0
    scaled_limit = COST_SCALE * remaining_cost
    for index in range(state.listed_count):
        total += _add_multiplier(listing, index, listing.multipliers[listing.set_indices[index]])
    for remaining_passes in range(_MAX_PASSES - 1, -1, -1):
        total += _improve_multipliers(listing, state.listed_count, scaled_limit + COST_SCALE)
        previous_bound = bound
        bound = total - _sum_negative_costs(reduced_costs)
        state.work += listing.starts[state.listed_count] + len(reduced_costs) // 4
        if bound > scaled_limit or bound + (bound - previous_bound) * remaining_passes < scaled_limit:
            break
    for column in range(len(reduced_costs)):
        if bound + reduced_costs[column] > scaled_limit:
            clear_bit(search.allowed[depth], column)
    return -(-bound // COST_SCALE)


@inline
def _list_unhit_sets(search: HittingSetSearch, depth: int) -> None:
    """Fill ``search.listing`` with the unhit sets and their allowed columns, up to its capacity."""
    listing = search.listing
    count = 0
    cell_count = 0
    listing.starts[0] = 0
    for block in range(count_blocks(search)):
        remaining_bits = search.unhit[depth, 0, block]
        while remaining_bits and cell_count + len(search.costs) <= len(listing.columns):
            set_index = 64 * block + find_lowest_bit(remaining_bits)
            remaining_bits &= remaining_bits - 1
            cell_count += list_common_bits(
                search.sets[set_index], search.allowed[depth], listing.columns[cell_count:]
            )
            listing.set_indices[count] = set_index
            listing.demands[count] = get_demand(search, depth, set_index)
            count += 1
            listing.starts[count] = cell_count
    search.state[0].listed_count = count


@inline
def _get_cell_range(listing: SetListing, index: int) -> range:
    return range(to_unsigned(listing.starts[index]), to_unsigned(listing.starts[index + 1]))


@inline
def _improve_multipliers(listing: SetListing, count: int, max_multiplier: int) -> int:
    """Run one pass of coordinate ascent, and return the change in the weighted sum of the multipliers."""
    increase = 0
    for index in range(count):
        before = listing.multipliers[listing.set_indices[index]]
        after = min(max(before + _compute_step(listing, index, max_multiplier), 0), max_multiplier)
        listing.multipliers[listing.set_indices[index]] = after
        increase += _add_multiplier(listing, index, after - before)
    return increase


@inline
def _add_multiplier(listing: SetListing, index: int, amount: int) -> int:
    """Subtract ``amount`` from the values of a set's columns, and return it weighted by the demand."""
    for cell in _get_cell_range(listing, index):
        listing.column_values[to_unsigned(listing.columns[cell])] -= amount
    return amount * listing.demands[index]


@inline
def _compute_step(listing: SetListing, index: int, max_multiplier: int) -> int:
    """Return the change of a set's multiplier that maximizes the bound.

    The bound is highest while exactly ``demand`` of its columns have a negative reduced cost. The step goes
    to the middle of that interval.
    """
    demand = listing.demands[index]
    smallest = max_multiplier
    second_smallest = max_multiplier
    if demand == 1:
        for cell in _get_cell_range(listing, index):
            reduced_cost = listing.column_values[to_unsigned(listing.columns[cell])]
            second_smallest = min(second_smallest, max(smallest, reduced_cost))
            smallest = min(smallest, reduced_cost)
        return (smallest + second_smallest) >> 1
    smallest_costs = listing.smallest_costs[: demand + 1]
    fill_array(smallest_costs, max_multiplier)
    for cell in _get_cell_range(listing, index):
        reduced_cost = listing.column_values[to_unsigned(listing.columns[cell])]
        for rank in range(len(smallest_costs)):
            displaced = max(smallest_costs[rank], reduced_cost)
            smallest_costs[rank] = min(smallest_costs[rank], reduced_cost)
            reduced_cost = displaced
    return (smallest_costs[demand - 1] + smallest_costs[demand]) >> 1


@inline
def _sum_negative_costs(reduced_costs: Array) -> int:
    """Return the absolute sum of the negative reduced costs."""
    total = 0
    for column in range(len(reduced_costs)):
        total -= min(reduced_costs[column], 0)
    return total


@subroutine
def find_most_constrained_set(search: HittingSetSearch) -> int:
    """Return the listed set with the least slack, with ties to the greatest total column weight.

    `compute_lagrangian_bound` must have filled the listing. A column that is in no other set adds no slack:
    the others dominate it, so it is seldom tried.
    """
    listing = search.listing
    column_weights = search.listing.column_values
    fill_array(column_weights, 0)
    for index in range(search.state[0].listed_count):
        _add_multiplier(listing, index, -_compute_set_weight(listing, index))
    best = -1
    min_slack = len(column_weights)
    max_weight = -1
    for index in range(search.state[0].listed_count):
        slack = -listing.demands[index]
        total_weight = 0
        set_weight = _compute_set_weight(listing, index)
        for cell in _get_cell_range(listing, index):
            slack += column_weights[to_unsigned(listing.columns[cell])] > set_weight
            total_weight += column_weights[to_unsigned(listing.columns[cell])]
        if slack < min_slack or (slack == min_slack and total_weight > max_weight):
            best = listing.set_indices[index]
            min_slack = slack
            max_weight = total_weight
    return best


@inline
def _compute_set_weight(listing: SetListing, index: int) -> int:
    return int(
        2**30 * listing.demands[index] / max(1, listing.starts[index + 1] - listing.starts[index]) ** 2
    )
