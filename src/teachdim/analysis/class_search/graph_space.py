"""Graphs as a search space: the class of a graph has a column for each node and a row for each ball.

A graph is an integer with a bit for each pair of nodes, in the order of `list_node_pairs`.
"""

from functools import cache, lru_cache
from itertools import permutations
from math import inf
from random import Random

import numpy as np

from teachdim.analysis.class_search.filtering import ConditionFilter
from teachdim.analysis.class_search.local_search import run_descent
from teachdim.io.options import ALL_RADII, Radius
from teachdim.runtime.budget import get_budget

MAX_ENUMERATED_NODES = 8
_GRAPHS_PER_BATCH = 1_000


def list_node_pairs(node_count: int) -> list[tuple[int, int]]:
    return [(first, second) for second in range(node_count) for first in range(second)]


def list_edges(graph: int, node_count: int) -> list[tuple[int, int]]:
    return [pair for index, pair in enumerate(list_node_pairs(node_count)) if graph >> index & 1]


def encode_balls(graph: int, node_count: int, radius: Radius) -> int:
    """Return the word of the class of the balls of ``radius``."""
    edges = list_edges(graph, node_count)
    balls = [1 << node_count - 1 - node for node in range(node_count)]
    rows = set(balls)
    for _ in range(node_count if radius == ALL_RADII else min(radius, node_count)):
        larger_balls = balls.copy()
        for first, second in edges:
            larger_balls[first] |= balls[second]
            larger_balls[second] |= balls[first]
        balls = larger_balls
        rows.update(balls)
    return sum(1 << row for row in (rows if radius == ALL_RADII else set(balls)))


@cache
def enumerate_graphs(node_count: int) -> list[int]:
    """Return one graph of each isomorphism class, by adding a node of maximum degree to the smaller ones.

    >>> [len(enumerate_graphs(node_count)) for node_count in range(1, 6)]
    [1, 2, 4, 11, 34]
    """
    if node_count == 1:
        return [0]
    pairs = np.array(list_node_pairs(node_count))
    neighbourhoods = np.arange(1 << node_count - 1) << len(pairs) - node_count + 1
    graphs = (np.array(enumerate_graphs(node_count - 1))[:, None] | neighbourhoods).ravel()
    adjacency = np.zeros((len(graphs), node_count, node_count), bool)
    adjacency[:, *pairs.T] = graphs[:, None] >> np.arange(len(pairs)) & 1
    adjacency = adjacency | adjacency.mT
    degrees = adjacency.sum(axis=2)
    candidates = adjacency[degrees[:, -1] == degrees.max(axis=1)]
    canonical: set[int] = set()
    for start in range(0, len(candidates), _GRAPHS_PER_BATCH):
        get_budget().raise_if_expired()
        batch = candidates[start : start + _GRAPHS_PER_BATCH]
        canonical.update(_compute_canonical_graphs(batch, pairs).tolist())
    return sorted(canonical, key=lambda graph: (graph.bit_count(), graph))


def _compute_canonical_graphs(adjacency: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return the minimum integer over the relabellings of each graph of ``adjacency[graph, node, node]``.

    The last node's edges are the highest bits. So it has minimum degree, and its neighbours come first.
    """
    node_count = adjacency.shape[1]
    degrees = adjacency.sum(axis=2)
    graphs, last_nodes = np.nonzero(degrees == degrees.min(axis=1, keepdims=True))
    orders = np.argsort(2 * np.eye(node_count)[last_nodes] - adjacency[graphs, last_nodes])
    has_edge = adjacency[graphs[:, None], orders[:, pairs[:, 0]], orders[:, pairs[:, 1]]]
    relabellings = np.array([(*order, node_count - 1) for order in permutations(range(node_count - 1))])
    images = np.sort(relabellings[:, pairs])
    image_bits = 2.0 ** (images[..., 1] * (images[..., 1] - 1) // 2 + images[..., 0])  # [relabelling, pair]
    canonical = np.full(len(adjacency), inf)
    for degree in range(node_count):
        has_degree = degrees[graphs, last_nodes] == degree
        keeps_neighbours = (relabellings[:, :degree] < degree).all(axis=1)
        relabelled = has_edge[has_degree] @ image_bits[keeps_neighbours].T
        np.minimum.at(canonical, graphs[has_degree], relabelled.min(axis=1))
    return canonical.astype(int)


@lru_cache(maxsize=2)
def map_classes_to_graphs(node_count: int, radius: Radius) -> dict[int, int]:
    """Return the word of each enumerated graph's class, with the first graph that has it."""
    graph_by_word: dict[int, int] = {}
    for graph in enumerate_graphs(node_count):
        get_budget().raise_if_expired()
        graph_by_word.setdefault(encode_balls(graph, node_count, radius), graph)
    return graph_by_word


def search_graphs(condition_filter: ConditionFilter, radius: Radius, rng: Random) -> dict[int, int]:
    """Descend from a random graph by toggling edges. Return at most one matching graph, by its word."""
    node_count = condition_filter.instances
    pair_count = len(list_node_pairs(node_count))
    density = rng.random()
    return run_descent(
        condition_filter,
        sum(1 << index for index in range(pair_count) if rng.random() < density),
        lambda graph: encode_balls(graph, node_count, radius),
        lambda graph: graph ^ 1 << rng.randrange(pair_count),
    )
