"""The random teacher's game as an acyclic Markov decision process, solved by backward induction.

The reachable states are enumerated breadth first. The actions of a state are the learner's tied queries, and
the transitions of a query are its counterexamples.
"""

from typing import NamedTuple

from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.primitives import (
    Array,
    copy_array,
    fill_array,
    hash_words,
    is_equal_array,
    make_record_dtype,
    to_unsigned,
)
from teachdim.solvers.bitset import clear_bit, count_bits, count_common_bits, find_first_bit, has_bit
from teachdim.solvers.game_search.counterexamples import CounterexampleArrays
from teachdim.solvers.game_search.learner_update import LearnerKernelState, update_learner
from teachdim.solvers.status import DONE, NEEDS_CAPACITY, NEEDS_CHOICE, NO_COUNTEREXAMPLE, PAUSED

PROGRESS = make_record_dtype(
    "target node_count query_count edge_count "
    "current_node next_example"  # the nodes before current_node have all their edges
)
NODE = make_record_dtype("row_count depth")
QUERY = make_record_dtype("node row first_edge")  # its edges end at the next query's first_edge
#: The node in which the learner prefers only the target.
TERMINAL_NODE = 0
INITIAL_NODE = 1
_WORK_PER_EDGE = 20


class ExactCosts(NamedTuple):
    """The arrays of `propagate_exact_costs`. A number is an array of digits, lowest first.

    A query's total weight, over its answers, is an odd factor times a power of two.
    """

    digit_bits: int  # few enough that no sum of products of digits overflows
    denominator: Array  # [digit], input: common to all costs
    weights: Array  # [example, digit], input
    odd_factors: Array  # [row, digit], input
    inverses: Array  # [row], input: the lowest digit of the odd factor's inverse, modulo a power of two
    exponents: Array  # [row], input: of the power of two
    numerators: Array  # [node, digit], output, initially zero
    worst_queries: Array  # [node], output: the first row that attains the node's cost
    accumulator: Array  # [digit], scratch


class StateGraph(NamedTuple):
    """The output of `expand_graph`. The caller initializes ``progress`` and `INITIAL_NODE`."""

    progress: Array  # [1] of PROGRESS
    nodes: Array  # [node] of NODE
    states: Array  # [node, 0 or 1, word]: the version space and the preferred rows
    #: An open-addressing hash table of nodes, with 0 for an empty slot. It is not a transposition table,
    #: since a replaced node would be expanded again.
    slots: Array
    queries: Array  # [query] of QUERY
    edges: Array  # [0 or 1, edge]: the example, and the node to which it leads
    pending_queries: Array  # [word], scratch: the preferred rows of current_node that have no edges yet
    children: Array  # [example], scratch: the node to which it leads from current_node, or -1


@kernel
def expand_graph(
    learner: LearnerKernelState, examples: CounterexampleArrays, graph: StateGraph, work_limit: int
) -> int:
    """Add queries and edges until the graph is complete or ``work_limit`` is reached. Return a status."""
    progress = graph.progress[0]
    status = PAUSED
    while status == PAUSED and learner.status[0].work < work_limit:
        if count_bits(graph.pending_queries):
            status = _add_query(learner, examples, graph, progress.current_node)
            continue
        progress.current_node += 1
        if progress.current_node == progress.node_count:
            return DONE
        preferred_rows = graph.states[progress.current_node, 1]
        if count_common_bits(preferred_rows, examples.unanswerable_queries):
            return NO_COUNTEREXAMPLE
        copy_array(preferred_rows, graph.pending_queries)
        clear_bit(graph.pending_queries, progress.target)
        fill_array(graph.children, -1)
    return status


@inline
def _add_query(
    learner: LearnerKernelState, examples: CounterexampleArrays, graph: StateGraph, node: int
) -> int:
    """Add the first pending query and its edges."""
    progress = graph.progress[0]
    query = find_first_bit(graph.pending_queries)
    example_count = len(examples.eliminated_rows)
    if (
        progress.node_count + example_count >= len(graph.nodes)
        or progress.edge_count + example_count > graph.edges.shape[1]
    ):
        return NEEDS_CAPACITY
    for example in range(progress.next_example, example_count):
        if not has_bit(examples.eliminated_rows[example], query):
            continue
        if graph.children[example] < 0 or not learner.status[0].is_memoryless:
            graph.children[example] = _add_child(
                learner, graph, node, query, examples.eliminated_rows[example]
            )
            if graph.children[example] < 0:
                progress.next_example = example
                return NEEDS_CHOICE
        graph.edges[0, progress.edge_count] = example
        graph.edges[1, progress.edge_count] = graph.children[example]
        progress.edge_count += 1
        learner.status[0].work += _WORK_PER_EDGE
    clear_bit(graph.pending_queries, query)
    graph.queries[progress.query_count].node = node
    graph.queries[progress.query_count].row = query
    progress.query_count += 1
    progress.next_example = 0
    graph.queries[progress.query_count].first_edge = progress.edge_count
    return PAUSED


@inline
def _add_child(
    learner: LearnerKernelState, graph: StateGraph, node: int, query: int, eliminated_rows: Array
) -> int:
    """Return the node to which an answer leads, added if it is new, or -1 if a callback is needed."""
    progress = graph.progress[0]
    is_memoryless = learner.status[0].is_memoryless
    version_space = graph.states[progress.node_count, 0]
    preferred_rows = graph.states[progress.node_count, 1]
    for word in range(len(version_space)):
        version_space[word] = graph.states[node, 0, word] & ~eliminated_rows[word]
    learner.status[0].work += _WORK_PER_EDGE + 3 * len(version_space)
    if count_bits(version_space) == 1:
        return TERMINAL_NODE
    if is_memoryless:
        existing_node = graph.slots[_find_node_slot(graph, version_space, preferred_rows, is_memoryless)]
        if existing_node:
            return existing_node
    if not update_learner(learner, version_space, query, preferred_rows):
        return -1
    if count_bits(preferred_rows) == 1 and has_bit(preferred_rows, progress.target):
        return TERMINAL_NODE
    slot = _find_node_slot(graph, version_space, preferred_rows, is_memoryless)
    if not graph.slots[slot]:
        child = graph.nodes[progress.node_count]
        child.row_count = count_bits(version_space)
        child.depth = graph.nodes[node].depth + 1
        graph.slots[slot] = progress.node_count
        progress.node_count += 1
    return graph.slots[slot]


@inline
def _find_node_slot(
    graph: StateGraph, version_space: Array, preferred_rows: Array, is_memoryless: int
) -> int:
    """Return the slot that holds a state, or else the empty slot for it, by linear probing."""
    seed = 0 if is_memoryless else hash_words(preferred_rows, 0)
    slot = hash_words(version_space, seed) & len(graph.slots) - 1
    while graph.slots[slot]:
        state = graph.states[graph.slots[slot]]
        if is_equal_array(version_space, state[0]) and (
            is_memoryless or is_equal_array(preferred_rows, state[1])
        ):
            break
        slot = slot + 1 & len(graph.slots) - 1
    return slot


@kernel
def propagate_costs(
    graph: StateGraph, weights: Array, order: Array, node_costs: Array, query_costs: Array
) -> None:
    """Set each query's cost to 1 plus the mean over its answers, and raise its node's cost to at least that.

    ``weights[example]`` is a relative probability. ``order`` lists the queries in reverse topological order.
    ``node_costs[node]`` is input and output, and ``query_costs[query]`` is output.
    """
    for query in order:
        weighted_cost = 0.0
        total_weight = 0.0
        for edge in range(graph.queries[query].first_edge, graph.queries[query + 1].first_edge):
            weighted_cost += weights[graph.edges[0, edge]] * node_costs[graph.edges[1, edge]]
            total_weight += weights[graph.edges[0, edge]]
        query_costs[query] = 1 + weighted_cost / total_weight
        node = graph.queries[query].node
        node_costs[node] = max(node_costs[node], query_costs[query])


@kernel
def propagate_lengths(graph: StateGraph, order: Array, lengths: Array) -> None:
    """Raise ``lengths[node]`` to the most queries in a play from it. ``order`` is as in `propagate_costs`."""
    for query in order:
        length = lengths[graph.queries[query].node]
        for edge in range(graph.queries[query].first_edge, graph.queries[query + 1].first_edge):
            length = max(length, 1 + lengths[graph.edges[1, edge]])
        lengths[graph.queries[query].node] = length


@kernel
def propagate_exact_costs(graph: StateGraph, order: Array, costs: ExactCosts) -> None:
    """Do as `propagate_costs` in multiple-precision integers, for a complete graph."""
    accumulator = costs.accumulator
    digit_count = to_unsigned(len(accumulator))
    for query in order:
        fill_array(accumulator, 0)
        for edge in range(graph.queries[query].first_edge, graph.queries[query + 1].first_edge):
            child = to_unsigned(graph.edges[1, edge])
            for shift in range(to_unsigned(costs.weights.shape[1])):
                weight = costs.weights[graph.edges[0, edge], shift]
                for digit in range(shift, digit_count):
                    accumulator[digit] += weight * costs.numerators[child, digit - shift]
        _divide_and_increment(costs, graph.queries[query].row)
        node = graph.queries[query].node
        digit = len(accumulator) - 1
        while digit and accumulator[digit] == costs.numerators[node, digit]:
            digit -= 1
        if accumulator[digit] > costs.numerators[node, digit]:
            copy_array(accumulator, costs.numerators[node])
            costs.worst_queries[node] = graph.queries[query].row


@inline
def _divide_and_increment(costs: ExactCosts, row: int) -> None:
    """Replace the accumulator by its quotient by the total weight of ``row``, plus the denominator.

    The division has no remainder, so it can run from the lowest digit up (Hensel division), and the
    accumulator's digits need not be normalized first.
    """
    accumulator = costs.accumulator
    divisor = costs.odd_factors[row]
    digit_bits = costs.digit_bits
    digit_mask = (1 << digit_bits) - 1
    carry = 0
    for digit in range(len(accumulator)):
        remainder = accumulator[digit] + carry
        quotient = (remainder & digit_mask) * costs.inverses[row] & digit_mask
        carry = remainder - quotient * divisor[0] >> digit_bits
        for shift in range(1, min(len(divisor), len(accumulator) - digit)):
            accumulator[digit + shift] -= quotient * divisor[shift]
        accumulator[digit] = quotient
    digit_shift, bit_shift = divmod(costs.exponents[row], digit_bits)
    carry = 0
    for digit in range(len(accumulator)):
        source = digit + digit_shift
        low = accumulator[source] if source < len(accumulator) else 0
        high = accumulator[source + 1] if source + 1 < len(accumulator) else 0
        carry += ((high << digit_bits | low) >> bit_shift & digit_mask) + costs.denominator[digit]
        accumulator[digit] = carry & digit_mask
        carry >>= digit_bits
