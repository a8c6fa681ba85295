"""The balls of one radius in a graph, by a breadth-first search from each node."""

import numpy as np

from teachdim.runtime.jit import kernel, subroutine
from teachdim.runtime.primitives import Array


def compute_balls(starts: Array, neighbours: Array, radius: int, limit: int) -> tuple[Array, Array] | None:
    """Return each node's ball in CSR form, like the graph, or None if they exceed ``limit`` members.

    In a directed graph, a node's ball holds the nodes that reach it.
    """
    node_count = len(starts) - 1
    queue = np.empty(node_count, np.int32)
    ends = np.zeros(node_count, np.int64)

    def scatter_balls(members: Array) -> bool:
        return _scatter_balls(
            starts, neighbours, min(radius, node_count), limit, queue, np.full(node_count, -1), ends, members
        )

    if not scatter_balls(np.empty(0, np.int32)):
        return None
    ball_starts = np.concatenate([[0], np.cumsum(ends)])
    ends[:] = ball_starts[:-1]
    members = np.empty(ball_starts[-1], np.int32)
    scatter_balls(members)
    return ball_starts, members


@kernel
def _scatter_balls(
    starts: Array,
    neighbours: Array,
    radius: int,
    limit: int,
    queue: Array,
    last_visitor: Array,
    ends: Array,
    members: Array,
) -> bool:
    """Add each centre to the ball of every node that it reaches, which keeps each ball ascending.

    ``starts`` (nodes + 1) and ``neighbours`` are the graph in CSR form. ``queue`` and ``last_visitor``
    (nodes) are scratch space. ``ends`` (nodes, in/out) is each ball's next free index in ``members`` (out).
    If ``members`` is empty, only ``ends`` is advanced. Returns whether the total is within ``limit``.
    """
    total = 0
    for centre in range(len(ends)):
        size = _search_breadth_first(starts, neighbours, centre, radius, queue, last_visitor)
        for node in queue[:size]:
            if len(members):
                members[ends[node]] = centre
            ends[node] += 1
        total += size
        if total > limit:
            return False
    return True


@subroutine
def _search_breadth_first(
    starts: Array, neighbours: Array, centre: int, radius: int, queue: Array, last_visitor: Array
) -> int:
    """Fill ``queue`` with the nodes within ``radius`` of ``centre``, and return their count."""
    queue[0] = centre
    last_visitor[centre] = centre
    queue_start = 0
    size = 1
    depth = 0
    while depth < radius and queue_start < size < len(queue):
        level_end = size
        for node in queue[queue_start:level_end]:
            for other in neighbours[starts[node] : starts[node + 1]]:
                if last_visitor[other] != centre:
                    last_visitor[other] = centre
                    queue[size] = other
                    size += 1
        queue_start = level_end
        depth += 1
    return size
