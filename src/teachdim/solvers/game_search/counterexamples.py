"""The answers of a fixed-policy teacher for one target, as arrays for kernels."""

from typing import NamedTuple

from teachdim.runtime.primitives import Array


class CounterexampleArrays(NamedTuple):
    """Read-only input of the longest-play search and the state graph."""

    eliminated_rows: Array  # [example, word]: the rows that the example contradicts
    answered_queries: Array  # [example, word]: the queries to which it is a permitted answer
    unanswerable_queries: Array  # [word]: the wrong queries that have no answer
    is_complete: bool  # unanswerable_queries is empty
    is_binary: bool  # the only example is the answer "no", which eliminates only the query
