"""Checks a lower bound on the depth or cost of a key, by an adversary's strategy.

The opponent asks a query, and the response is one of its branches. A row is on each branch that its cell
intersects. A query with a branch that keeps every row is omitted, since an optimal key does not need it.
"""

from fractions import Fraction
from itertools import product
from math import ceil, prod

import numpy as np

from teachdim.checker.bitsets import to_bitset
from teachdim.checker.claim import Claim, Cost, compute_column_cost
from teachdim.checker.conflict_graph import get_conflict_graph
from teachdim.checker.control import refute_unless
from teachdim.checker.dimensions.subclass_game import LOST, Move, Position, check_cell_count, check_responses
from teachdim.checker.sets.set_bounds import check_hard_row
from teachdim.checker.table import BitsetClass
from teachdim.core.display import Json
from teachdim.core.label_matrix import UNKNOWN
from teachdim.core.value_sets import Intervals, StateSets

_MAX_TWO_WAY_STATES = 12

#: The rows on each branch.
type Branches = list[int]


def compute_leaf_bound(claim: Claim) -> Cost:
    """Return a lower bound on the worst case: rows that conflict pairwise need a leaf each."""
    if claim.options.get("objective") == "mean":
        return 0
    table = claim.table
    hypotheses = table.hypotheses
    leaf_count = get_conflict_graph(table).estimate_clique_number()
    arities = [len(values) for values in hypotheses.values]
    for column, sets in hypotheses.labels.value_sets.items():
        arities[column] = len(set().union(*sets.members)) if isinstance(sets, StateSets) else 2
    max_arity = 2 if claim.options.get("two_way") else max([2, *arities])
    depth = 0
    while max_arity**depth < leaf_count:
        depth += 1
    costs = (compute_column_cost([column], claim.options) for column in hypotheses.instances)
    return depth * min(costs, default=0)


def check_adversary_strategy(claim: Claim, bound: Fraction | float) -> None:
    """Every key has a path that costs at least ``bound``."""
    refute_unless(claim.options.get("objective") != "mean", "an adversary does not bound the mean")
    refute_unless(isinstance(bound, Fraction), "its bound must be finite")
    game = KeyGame(claim.table, claim.options)
    check_responses(claim, game.list_moves, game.normalize_bound(Fraction(bound)))


def accepts_teaching_bound(claim: Claim) -> bool:
    """Return whether the path to each row is a teaching set, whose size then bounds the key's depth."""
    return claim.options.keys() <= {"two_way"} and get_conflict_graph(claim.table).is_complete


def check_teaching_bound(claim: Claim, bound: Fraction | float) -> None:
    refute_unless(accepts_teaching_bound(claim), "td does not bound a key with these options or cells")
    check_hard_row(claim, bound)


class KeyGame:
    """The queries that a key may ask under ``options``, each with its cost."""

    def __init__(self, table: BitsetClass, options: Json) -> None:
        check_cell_count(prod(table.hypotheses.shape))
        self._graph = get_conflict_graph(table)
        self._poll = table.poll
        self._has_costs = bool(options.get("costs"))
        self._queries = [
            (compute_column_cost([name], options), branches)
            for column, name in enumerate(table.hypotheses.instances)
            for branches in _list_queries(table, column, bool(options.get("two_way")))
        ]

    def normalize_bound(self, bound: Fraction) -> int | Fraction:
        """Return a depth as an integer, which is much faster than a fraction."""
        return bound if self._has_costs else ceil(bound)

    def list_moves(self, position: Position) -> list[Move]:
        """The cost is at least b if each query of cost c has a branch that costs at least b - c."""
        rows, bound = position
        if bound <= 0:
            return []
        if not self._graph.find_edge(rows):
            return LOST
        clique = self._graph.find_clique(rows)
        queries = self._restrict_queries(rows)
        clique_queries = queries if clique == rows else self._restrict_queries(clique)
        if _compute_counting_bound(clique.bit_count(), clique_queries) >= bound:
            return []
        return [[(branch, bound - cost) for branch in branches] for cost, branches in queries if cost < bound]

    def _restrict_queries(self, rows: int) -> list[tuple[int | Fraction, Branches]]:
        """Return the queries whose every branch removes one of ``rows``, with their nonempty branches."""
        self._poll()
        queries = []
        for cost, branches in self._queries:
            subsets = [subset for branch in branches if (subset := branch & rows)]
            if rows not in subsets:
                queries.append((cost, subsets))
        return queries


def _compute_counting_bound(
    leaf_count: int, queries: list[tuple[int | Fraction, Branches]]
) -> int | Fraction:
    """Return a lower bound for rows that conflict pairwise. No query is useful twice on a path.

    A tree has at most as many leaves as the product of its largest arities. And along the largest
    branches, the queries must together remove all rows but one.
    """
    costs = sorted(cost for cost, _ in queries)
    arities = sorted(len(branches) for _, branches in queries)
    removals = sorted(leaf_count - max(map(int.bit_count, branches)) for _, branches in queries)
    max_leaf_count = 1
    removed_count = 0
    depth = 0
    while arities and (max_leaf_count < leaf_count or removed_count < leaf_count - 1):
        max_leaf_count *= arities.pop()
        removed_count += removals.pop()
        depth += 1
    return sum(costs[:depth])


def _list_queries(table: BitsetClass, column: int, two_way: bool) -> list[Branches]:
    """Return queries such that any other on ``column`` has branches that contain those of one of them."""
    labels = table.hypotheses.labels
    codes = labels.take_columns([column])[:, 0]
    sets = labels.value_sets.get(column)

    def find_rows(selected_codes: list[int]) -> int:
        table.poll()
        return to_bitset(np.isin(codes, [UNKNOWN, *selected_codes]))

    used_codes = np.unique(codes[codes != UNKNOWN]).tolist()
    if isinstance(sets, Intervals):
        # Lowering a threshold to an upper end shrinks the first branch and does not change the second.
        return [
            [
                find_rows([code for code in used_codes if sets.bounds[code][0] <= threshold]),
                find_rows([code for code in used_codes if sets.bounds[code][1] > threshold]),
            ]
            for threshold in sorted({sets.bounds[code][1] for code in used_codes})
        ]
    codes_by_state: dict[object, list[int]] = {}
    for code in used_codes:
        for state in sorted(sets.members[code]) if isinstance(sets, StateSets) else [code]:
            codes_by_state.setdefault(state, []).append(code)
    branches = list(dict.fromkeys(map(find_rows, codes_by_state.values())))
    if len(branches) < 2:
        return []
    return _list_bipartitions(branches) if two_way else [branches]


def _list_bipartitions(branches: Branches) -> list[Branches]:
    """Return each way to merge ``branches`` into two."""
    refute_unless(len(branches) <= _MAX_TWO_WAY_STATES, "a column has too many values for a two-way key")
    bipartitions = []
    for sides in product((0, 1), repeat=len(branches) - 1):
        merged = [branches[0], 0]
        for side, branch in zip(sides, branches[1:], strict=True):
            merged[side] |= branch
        bipartitions.append(merged)
    return bipartitions[1:]  # the first has an empty side
