"""The random teacher's expected cost, by backward induction on the state graph.

A complete graph is evaluated in exact integer arithmetic. A partial one gives bounds, in floating point.
"""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from math import ceil, floor, gcd, inf, lcm, prod

import numpy as np

from teachdim.core.bounds import Bounds, StopReason
from teachdim.games.counterexamples import TargetCounterexamples
from teachdim.games.execution import KernelRunner, LearnerTables
from teachdim.games.game import TeachingGame
from teachdim.runtime.budget import get_budget
from teachdim.solvers.game_search import state_graph
from teachdim.solvers.game_search.state_graph import INITIAL_NODE, TERMINAL_NODE
from teachdim.solvers.integer_bitset import list_members, to_words
from teachdim.solvers.status import DONE, NEEDS_CAPACITY, NO_COUNTEREXAMPLE

#: Inexact bounds are rounded outwards to fractions with this denominator.
_BOUND_DENOMINATOR = 10_000
_PRODUCTS_BETWEEN_POLLS = 20_000_000


def compute_graph_bytes(game: TeachingGame, work_limit: int) -> int:
    return min(work_limit, game.memory_cap // 3)


class ExpectationSearch:
    """One thread's driver of `expand_graph`."""

    def __init__(self, tables: LearnerTables, work_limit: int) -> None:
        game = tables.game
        column_count = len(game.hypotheses.instances)
        self._game = game
        self._work_limit = work_limit
        self._runner = KernelRunner(tables, state_graph.expand_graph)
        bytes_per_array = compute_graph_bytes(game, work_limit) // 3
        node_capacity = 3 + column_count + bytes_per_array // (32 + 16 * game.word_count)
        edge_capacity = column_count + bytes_per_array // 8
        self._graph = state_graph.StateGraph(
            progress=np.zeros(1, state_graph.PROGRESS),
            nodes=np.zeros(node_capacity, state_graph.NODE),
            states=np.zeros((node_capacity, 2, game.word_count), np.int64),
            slots=np.zeros(2 << node_capacity.bit_length(), np.int32),
            queries=np.zeros(edge_capacity + 1, state_graph.QUERY),
            edges=np.zeros((2, edge_capacity), np.int32),
            pending_queries=np.zeros(game.word_count, np.int64),
            children=np.zeros(column_count, np.int64),
        )

    def compute_cost(
        self, examples: TargetCounterexamples, version_space: int, preferred_rows: int
    ) -> Bounds[int]:
        """Return bounds on the expected number of wrong queries from a state. They meet if its graph fits.

        The incumbent is the first query with the greatest lower bound.
        """
        game = self._game
        self._reset_graph(examples.target, version_space & examples.relevant_rows, preferred_rows)
        status = self._runner.start_search(self._work_limit, examples.arrays, self._graph)
        get_budget().raise_if_expired()
        if status == NO_COUNTEREXAMPLE:
            queries = preferred_rows & examples.unanswerable_queries or preferred_rows
            return Bounds(lower=inf, incumbent=list_members(queries)[-1], maximize=True)
        if not self._graph.progress["query_count"][0]:
            return Bounds(lower=1, incumbent=preferred_rows.bit_length() - 1, maximize=True)
        if status == DONE and (exact_cost := _compute_exact_cost(self._graph, examples)):
            return exact_cost
        bounds = _compute_cost_bounds(self._graph, examples)
        is_graph_capped = compute_graph_bytes(game, self._work_limit) < self._work_limit
        if status == DONE or (status == NEEDS_CAPACITY and is_graph_capped):
            bounds.stop_reason = StopReason.MEMORY_CAP
        return bounds

    def _reset_graph(self, target: int, version_space: int, preferred_rows: int) -> None:
        graph = self._graph
        graph.progress[0] = 0
        graph.progress["target"] = target
        graph.progress["node_count"] = INITIAL_NODE + 1
        graph.nodes[INITIAL_NODE]["row_count"] = version_space.bit_count()
        graph.states[INITIAL_NODE, 0] = to_words(version_space, self._game.word_count)
        graph.states[INITIAL_NODE, 1] = to_words(preferred_rows, self._game.word_count)
        graph.slots[:] = 0
        graph.pending_queries[:] = 0


def _sort_queries(graph: state_graph.StateGraph) -> np.ndarray:
    """Return the queries in reverse topological order: by row count, since every answer reduces it."""
    row_counts = graph.nodes["row_count"][graph.queries["node"][: graph.progress["query_count"][0]]]
    # A small dtype lets NumPy use radix sort.
    return np.argsort(row_counts.astype(np.min_scalar_type(row_counts[0])), kind="stable")


def _compute_cost_bounds(graph: state_graph.StateGraph, examples: TargetCounterexamples) -> Bounds[int]:
    """Propagate a lower bound of one query, and a static upper bound, from each unexpanded node."""
    nodes = graph.nodes[: graph.progress["node_count"][0]]
    order = _sort_queries(graph)
    weights = examples.game.rules.relative_weights[examples.columns]
    lower_costs = (np.arange(len(nodes)) != TERMINAL_NODE).astype(float)
    upper_costs = _compute_static_bounds(nodes, examples)
    upper_costs[: graph.progress["current_node"][0]] = 0
    query_costs = np.empty(len(order))
    for node_costs in (upper_costs, lower_costs):
        state_graph.propagate_costs(graph, weights, order, node_costs, query_costs)
    max_length = min(len(weights), nodes["row_count"].item(INITIAL_NODE))
    rounding_error = max_length**2 * (len(weights) + 4) * 2.0**-50
    lower = (lower_costs[INITIAL_NODE] - rounding_error) * _BOUND_DENOMINATOR
    upper = (upper_costs[INITIAL_NODE] + rounding_error) * _BOUND_DENOMINATOR
    initial_costs = query_costs[graph.queries["node"][: len(order)] == INITIAL_NODE]
    return Bounds(
        lower=Fraction(floor(lower), _BOUND_DENOMINATOR),
        upper=inf if upper == inf else Fraction(ceil(upper), _BOUND_DENOMINATOR),
        incumbent=graph.queries["row"].item(initial_costs.argmax()),
        maximize=True,
    )


def _compute_static_bounds(nodes: np.ndarray, examples: TargetCounterexamples) -> np.ndarray:
    """Return an upper bound for each node: every answer eliminates a row, and none is repeated."""
    game = examples.game
    if examples.unanswerable_queries:
        return np.full(len(nodes), inf)
    upper_bounds = np.minimum(nodes["row_count"] - 1.0, len(examples.columns) - nodes["depth"])
    is_uniform = not (game.rules.positive or game.rules.weights)
    if is_uniform and game.chooser.is_max_min and len(game.table.planes) == 1:
        # An answer eliminates half of the rows on average, and the logarithm is concave.
        return np.minimum(upper_bounds, np.log2(np.maximum(nodes["row_count"], 1)))
    return upper_bounds


def _compute_exact_cost(graph: state_graph.StateGraph, examples: TargetCounterexamples) -> Bounds[int] | None:
    """Return the cost in a complete graph, or None if its integers need over half of the memory cap."""
    game = examples.game
    order = _sort_queries(graph)
    node_count = graph.progress["node_count"].item()
    weights = game.integer_weights[examples.columns]
    total_weights = _sum_answer_weights(graph, weights)
    lengths = np.zeros(node_count, np.int32)
    state_graph.propagate_lengths(graph, order, lengths)
    max_length = lengths.item(INITIAL_NODE)
    denominator = _compute_denominator(Counter(total_weights.values()), max_length)

    # The accumulator sums a product of two digits for each example and each digit of its weight.
    weight_bits = max(total_weights.values()).bit_length()
    digit_bits = 30 - ((len(weights) + 2) * weight_bits).bit_length() // 2
    digit_count = ((denominator * max_length).bit_length() + weight_bits) // digit_bits + 1
    weight_digit_count = weight_bits // digit_bits + 1
    if 4 * node_count * digit_count > game.memory_cap // 2:
        return None
    row_count = max(total_weights) + 1
    costs = state_graph.ExactCosts(
        digit_bits=digit_bits,
        denominator=_to_digits([denominator], digit_bits, digit_count)[0],
        weights=_to_digits(weights.tolist(), digit_bits, weight_digit_count),
        odd_factors=np.zeros((row_count, weight_digit_count), np.int32),
        inverses=np.zeros(row_count, np.int64),
        exponents=np.zeros(row_count, np.int64),
        numerators=np.zeros((node_count, digit_count), np.int32),
        worst_queries=np.zeros(node_count, np.int32),
        accumulator=np.zeros(digit_count, np.int64),
    )
    rows = list(total_weights)
    odd_factors = [total // (total & -total) for total in total_weights.values()]
    costs.odd_factors[rows] = _to_digits(odd_factors, digit_bits, weight_digit_count)
    costs.inverses[rows] = [pow(factor, -1, 1 << digit_bits) for factor in odd_factors]
    costs.exponents[rows] = [(total & -total).bit_length() - 1 for total in total_weights.values()]

    batch_size = 1 + _PRODUCTS_BETWEEN_POLLS // (costs.weights.size * digit_count)
    for start in range(0, len(order), batch_size):
        get_budget().raise_if_expired()
        state_graph.propagate_exact_costs(graph, order[start : start + batch_size], costs)
    digits = costs.numerators[INITIAL_NODE, ::-1].tolist()
    cost = Fraction(reduce(lambda number, digit: number << digit_bits | digit, digits), denominator)
    return Bounds(lower=cost, upper=cost, incumbent=costs.worst_queries.item(INITIAL_NODE), maximize=True)


def _sum_answer_weights(graph: state_graph.StateGraph, weights: np.ndarray) -> dict[int, int]:
    """Return the total weight of the answers to each queried row, which is the same in every state."""
    rows = graph.queries["row"][: graph.progress["query_count"][0]]
    query_by_row = np.full(rows.max() + 1, -1)
    query_by_row[rows] = np.arange(len(rows))
    queries = query_by_row[query_by_row >= 0]
    first_edges = graph.queries["first_edge"]
    spans = zip(first_edges[queries].tolist(), first_edges[queries + 1].tolist(), strict=True)
    get_weight = weights.tolist().__getitem__
    examples = graph.edges[0].data
    totals = (sum(map(get_weight, examples[start:end])) for start, end in spans)
    return dict(zip(rows[queries].tolist(), totals, strict=True))


def _compute_denominator(row_counts_by_total: Counter[int], max_length: int) -> int:
    """A play divides by the total weight of each of its queries, and queries no row twice."""
    product = prod(total ** min(row_count, max_length) for total, row_count in row_counts_by_total.items())
    return gcd(product, pow(lcm(*row_counts_by_total), max_length, product))


def _to_digits(numbers: Iterable[int], digit_bits: int, digit_count: int) -> np.ndarray:
    """Return ``[number, digit]``, with the lowest digit first."""
    shifts = range(0, digit_bits * digit_count, digit_bits)
    digit_mask = (1 << digit_bits) - 1
    return np.array([[number >> shift & digit_mask for shift in shifts] for number in numbers], np.int32)
