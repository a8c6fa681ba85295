"""The queries that a key may ask, and the conversion of a tree of them into couplets.

A query is a column of the solver's `BranchTable`. A column of the class gives one query with a branch for
each state, or in a two-way key one for each bipartition of its states. A numeric column gives one query for
each threshold. A row is on every branch that its cell intersects.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations
from math import floor, log10

import numpy as np

from teachdim.core.couplets import Couplet, Lead, ThresholdCouplet, format_comparisons
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import UNKNOWN
from teachdim.core.parameters import format_parameter
from teachdim.core.value_sets import Intervals, StateSets
from teachdim.dimensions.solver_setup import build_sparse_table
from teachdim.runtime.budget import get_budget
from teachdim.runtime.primitives import Array
from teachdim.solvers.decision_tree.branches import (
    BranchTable,
    build_branch_table,
    check_branch_count,
    pack_branch_table,
)
from teachdim.solvers.decision_tree.search import PreorderTree

#: A column with this many states has 2,047 bipartitions.
MAX_TWO_WAY_STATES = 12
_FLOAT_DIGITS = 17


@dataclass(frozen=True, kw_only=True, eq=False)
class StateQuery:
    """Asks which of several groups contains the state."""

    column: int
    states: tuple[str, ...]
    membership: Array  # [code, state]: whether the cell contains the state. `UNKNOWN` selects the last row
    groups: list[list[int]]  # [branch]: its states

    @property
    def arity(self) -> int:
        return len(self.groups)

    def iter_masks(self, codes: Array) -> Iterator[Array]:
        """Yield for each branch whether each of ``codes`` is on it."""
        return (self.membership[:, group].any(axis=1)[codes] for group in self.groups)

    def list_labels(self, codes: Array) -> list[list[str]]:
        """Return for each branch those of its states that one of ``codes`` can have."""
        is_possible = self.membership[codes].any(axis=0)
        return [[self.states[state] for state in group if is_possible[state]] for group in self.groups]


@dataclass(frozen=True, kw_only=True, eq=False)
class ThresholdQuery:
    """Asks whether a number is at most ``threshold``."""

    column: int
    intervals: Intervals
    threshold: float
    arity = 2

    def iter_masks(self, codes: Array) -> Iterator[Array]:
        yield (self.intervals.lower[codes] <= self.threshold) | (codes == UNKNOWN)
        yield (self.intervals.upper[codes] > self.threshold) | (codes == UNKNOWN)

    def list_labels(self, codes: Array) -> list[list[str]]:
        """Return the two labels, with the threshold moved to the middle of its gap among ``codes``."""
        known_codes = codes[codes != UNKNOWN]
        ends = np.concatenate([self.intervals.lower[known_codes], self.intervals.upper[known_codes]])
        below = ends[ends <= self.threshold].max()
        above = ends[ends > self.threshold].min()
        return [[label] for label in format_comparisons(_round_midpoint(float(below), float(above)))]


type Query = StateQuery | ThresholdQuery


def _round_midpoint(lower: float, upper: float) -> float:
    """Return the number with the fewest digits in the middle half of the gap, or else ``lower``.

    >>> _round_midpoint(4, 5), _round_midpoint(14, 25), _round_midpoint(0.1, 0.2)
    (4.5, 20.0, 0.15)
    """
    midpoint = lower / 2 + upper / 2
    magnitude = floor(log10(max(abs(lower), abs(upper))))
    for digits in range(-magnitude - 1, _FLOAT_DIGITS - magnitude):
        rounded = round(midpoint, max(digits, -307))
        if lower <= rounded < upper and abs(rounded - midpoint) <= upper / 4 - lower / 4:
            return rounded
    return lower


@dataclass(frozen=True, kw_only=True, eq=False)
class QueryTable:
    """The queries on a class, and the rows on their branches."""

    hypotheses: HypothesisClass
    table: BranchTable
    #: None if each column is one query, with a branch for each of its values.
    queries: list[Query] | None

    @property
    def columns(self) -> Array:
        """``[query]``: the column that it asks for."""
        if self.queries is None:
            return np.arange(len(self.hypotheses.instances))
        return np.array([query.column for query in self.queries], np.int64)

    @property
    def has_partial_rows(self) -> bool:
        """Whether a row can be on several branches of a query without being on all."""
        has_multiway_query = any(query.arity > 2 for query in self.queries or ())
        return has_multiway_query and self.hypotheses.labels.has_overlapping_cells

    def build_couplets(self, tree: PreorderTree) -> list[Couplet]:
        """Return a couplet for each internal node of ``tree``, in preorder."""
        children = _list_children(tree)
        numbers = {node: number for number, node in enumerate(children, 1)}
        starts = [0, *tree.ends.tolist()]
        subtree_ends = starts[1:]
        for node in reversed(children):
            subtree_ends[node] = subtree_ends[children[node][-1]]
        branches = np.maximum(tree.branches, ~tree.branches).tolist()
        couplets = []
        for node, child_nodes in children.items():
            query = int(self.table.branch_columns[branches[child_nodes[0]]])
            first_branch = int(self.table.branch_starts[query])
            couplet, labels = self._create_couplet(query, tree.rows[starts[node] : subtree_ends[node]])
            indices = [branches[child] - first_branch for child in child_nodes]
            leads_by_rows: dict[tuple[int, ...], Lead] = {}  # sets of values can give equal leaves
            for child, index in zip(child_nodes, indices, strict=True):
                if tree.branches[child] < 0:  # a default lead also takes the branches without a lead
                    for other_index in sorted(set(range(len(labels))).difference(indices)):
                        labels[index] += labels[other_index]
                rows = tree.rows[starts[child] : starts[child + 1]].tolist()
                if rows and tuple(rows) in leads_by_rows:
                    leads_by_rows[tuple(rows)].labels.extend(labels[index])
                    continue
                couplet.leads.append(self._create_lead(labels[index], numbers.get(child), rows))
                leads_by_rows[tuple(rows)] = couplet.leads[-1]
            couplets.append(couplet)
        return couplets

    def _create_couplet(self, index: int, rows: Array) -> tuple[Couplet, list[list[str]]]:
        """Return the couplet of a query without its leads, and the labels of each branch for ``rows``."""
        hypotheses = self.hypotheses
        if self.queries is None:
            labels = [[value] for value in hypotheses.values[index]]
            return Couplet(column=hypotheses.instances[index], leads=[]), labels
        query = self.queries[index]
        couplet_type = ThresholdCouplet if isinstance(query, ThresholdQuery) else Couplet
        labels = query.list_labels(hypotheses.labels.codes[rows, query.column])
        return couplet_type(column=hypotheses.instances[query.column], leads=[]), labels

    def _create_lead(self, labels: list[str], next_number: int | None, rows: list[int]) -> Lead:
        hypotheses = self.hypotheses
        names = [hypotheses.names[row] for row in rows]
        if hypotheses.outcomes:
            results = list(dict.fromkeys(hypotheses.outcomes[row] for row in rows))
        else:
            results = [name for first in names for name in (first, *hypotheses.merged.get(first, ()))]
        return Lead(labels=labels, next=next_number, rows=names, results=results)


def _list_children(tree: PreorderTree) -> dict[int, list[int]]:
    """Return the children of each internal node, in preorder."""
    children: dict[int, list[int]] = {}
    path: list[int] = []
    for node, level in enumerate(tree.levels.tolist()):
        del path[level:]
        if path:
            children.setdefault(path[-1], []).append(node)
        path.append(node)
    return children


def build_query_table(hypotheses: HypothesisClass, *, two_way: bool) -> QueryTable:
    """List the queries of a key, and index their branches. May raise `Stopped`."""
    needs_bipartitions = two_way and any(len(values) > 2 for values in hypotheses.values)
    if not needs_bipartitions and not hypotheses.labels.value_sets:
        labels = build_sparse_table(hypotheses) or hypotheses.labels.codes
        table = build_branch_table(labels, map(len, hypotheses.values), with_unknown=True)
        return QueryTable(hypotheses=hypotheses, table=table, queries=None)
    queries: list[Query] = []
    for column in range(len(hypotheses.instances)):
        get_budget().raise_if_expired()
        queries += _list_queries(hypotheses, column, two_way)
        check_branch_count(2 * len(queries), len(hypotheses))
    codes = hypotheses.labels.codes
    masks = chain.from_iterable(query.iter_masks(codes[:, query.column]) for query in queries)
    arities = np.array([query.arity for query in queries], np.int64)
    table = pack_branch_table(masks, arities, len(hypotheses))
    return QueryTable(hypotheses=hypotheses, table=table, queries=queries)


def _list_queries(hypotheses: HypothesisClass, column: int, two_way: bool) -> list[Query]:
    codes = np.unique(hypotheses.labels.codes[:, column])
    codes = codes[codes != UNKNOWN]
    if len(codes) < 2:
        return []
    sets = hypotheses.labels.value_sets.get(column)
    if isinstance(sets, Intervals):
        # Lowering a threshold to an upper end shrinks one branch and leaves the other as it is.
        upper_ends = np.unique(sets.upper[codes])
        thresholds = upper_ends[upper_ends < sets.lower[codes].max()].tolist()
        return [ThresholdQuery(column=column, intervals=sets, threshold=value) for value in thresholds]
    states = sets.states if isinstance(sets, StateSets) else hypotheses.values[column]
    membership = sets.membership if isinstance(sets, StateSets) else np.eye(len(states), dtype=bool)
    groups, absent_states = _group_equivalent_states(membership[codes])
    if len(groups) < 2:
        return []
    if two_way and len(groups) > MAX_TWO_WAY_STATES:
        raise InputError(
            f"{format_parameter('two_way', True)} takes at most {MAX_TWO_WAY_STATES} values in a column, and "
            f"{hypotheses.instances[column]!r} has {len(groups):,}. {format_parameter('ignore')} leaves it "
            f"out, and {format_parameter('one_hot', True)} asks for one value at a time."
        )
    membership = np.vstack([membership, np.ones(len(states), bool)])
    if not two_way and absent_states:
        groups.append(absent_states)
    return [
        StateQuery(column=column, states=states, membership=membership, groups=partition)
        for partition in (_iter_bipartitions(groups, len(states)) if two_way else [groups])
    ]


def _group_equivalent_states(membership: Array) -> tuple[list[list[int]], list[int]]:
    """Return the groups of states that are in exactly the same cells, and the states that are in no cell."""
    groups: dict[bytes, list[int]] = {}
    for state, has_state in enumerate(membership.T):
        groups.setdefault(np.flatnonzero(has_state).tobytes(), []).append(state)
    absent_states = groups.pop(b"", [])
    return list(groups.values()), absent_states


def _iter_bipartitions(groups: list[list[int]], state_count: int) -> Iterator[list[list[int]]]:
    """Yield each split of ``groups`` into two lists of states. The second has any ungrouped states."""
    first_group, *other_groups = groups
    for size in range(len(other_groups)):
        for selected_groups in combinations(other_groups, size):
            states = sorted(chain(first_group, *selected_groups))
            yield [states, [state for state in range(state_count) if state not in states]]
