"""Membership and improper queries with the best teacher, by depth-first search with matching propagation.

The learner's states form a tree in which every row must be queried. The search extends the tree while it
keeps each row matched to a state that contains it and, by a counting bound, has capacity for it.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import reduce
from itertools import product
from operator import and_, getitem
from typing import NamedTuple

from teachdim.core.bounds import Bounds
from teachdim.core.results import Witness
from teachdim.runtime.budget import get_budget
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio
from teachdim.solvers.integer_bitset import list_members
from teachdim.synthesis.best_teacher.search import CooperativeSearch
from teachdim.synthesis.extended_learner import ExtendedQueryLearner, Labelling, Query, QueryRule
from teachdim.synthesis.problem import CooperativeProblem, ExampleColumns, suppress_stop
from teachdim.synthesis.query_problem import QueryProblem, get_open_costs, record_decision

type QueryState = tuple[int, Labelling | None]


class TreeNode(NamedTuple):
    """A state with ``remaining`` queries and its ``assigned`` targets. Once it has a ``query``, ``rows`` is
    only the row that this query equals.
    """

    rows: int
    capacity: int
    remaining: int
    examples: ExampleColumns
    query: Query | None = None
    assigned: int = 0


type QueryTree = dict[QueryState, TreeNode]


def solve_with_extended_queries(problem: QueryProblem, bounds: Bounds[Witness]) -> None:
    """Tighten ``bounds`` by a short tree search at each cost, then by a portfolio."""
    portfolio = _ExtendedQueryPortfolio(problem, bounds)
    with suppress_stop():
        for cost in get_open_costs(bounds):
            if portfolio.try_cost(cost, problem.settings.initial_nodes_per_row * problem.row_count):
                break
    if not bounds.is_solved:
        portfolio.close_gap()


class _ExtendedQueryPortfolio:
    """Alternates the tree search with SAT for an ordinary lvs learner, which is also valid here."""

    def __init__(self, problem: QueryProblem, bounds: Bounds[Witness]) -> None:
        self._settings = problem.settings
        self._bounds = bounds
        self._tree_search = _QueryTreeSearch(problem)
        self._lvs_search = CooperativeSearch(
            CooperativeProblem(problem.rules, "lvs", settings=problem.settings)
        )
        #: The costs at which a complete tree search neither found a learner nor refuted one.
        self._inconclusive_costs: set[int] = set()

    def close_gap(self) -> None:
        with closing(self._lvs_search), suppress_stop():
            self._lvs_search.run_heuristics()
            self._copy_lvs_learner()
            run_portfolio(
                "design with extended queries",
                [self._search_lvs_learners, self._search_trees],
                WorkSchedule(initial_work=self._settings.initial_conflicts),
                self._bounds,
                is_finished=lambda: self._is_lvs_search_finished() and self._is_tree_search_finished(),
            )
        self._copy_lvs_learner()

    def try_cost(self, cost: int, node_limit: int) -> bool:
        """Run the tree search, record what it proves, and return whether it found a learner."""
        get_budget().report_progress(f"looking for a learner of cost {cost}")
        learner = self._tree_search.find_learner(cost, node_limit)
        if learner or self._tree_search.is_exhaustive:
            record_decision(self._bounds, cost, learner)
        elif not self._tree_search.is_paused:
            self._inconclusive_costs.add(cost)
        return learner is not None

    def _search_trees(self, node_limit: int) -> None:
        while not self._is_tree_search_finished() and self.try_cost(self._bounds.upper - 1, node_limit):
            pass

    def _search_lvs_learners(self, conflicts: int) -> None:
        if not self._is_lvs_search_finished():
            self._lvs_search.run_sat_round(conflicts)
            self._copy_lvs_learner()

    def _copy_lvs_learner(self) -> None:
        lvs_bounds = self._lvs_search.bounds
        if lvs_bounds.incumbent is not None:
            self._bounds.update_incumbent(lvs_bounds.upper, lvs_bounds.incumbent)

    def _is_tree_search_finished(self) -> bool:
        return self._bounds.is_solved or self._bounds.upper - 1 in self._inconclusive_costs

    def _is_lvs_search_finished(self) -> bool:
        return self._lvs_search.is_sat_finished() or self._lvs_search.bounds.lower >= self._bounds.upper


class _QueryTreeSearch:
    def __init__(self, problem: QueryProblem) -> None:
        self._problem = problem
        self._capacities: dict[tuple[int, int], int] = {}
        #: Whether a failure of the last search proves that no learner exists.
        self.is_exhaustive = True
        #: Whether the last search ended at its node limit.
        self.is_paused = False

    def find_learner(self, depth: int, node_limit: float) -> ExtendedQueryLearner | None:
        """Return a learner of cost at most ``depth``, if one is found within ``node_limit`` nodes."""
        all_rows = self._problem.all_rows
        self.is_exhaustive = True
        self.is_paused = False
        capacity = self._get_capacity(all_rows, depth)
        root: QueryTree = {
            (all_rows, None): TreeNode(
                rows=all_rows, capacity=capacity, remaining=depth, examples=(), assigned=all_rows
            )
        }
        stack: list[Iterator[QueryTree | None]] = [iter([root] if capacity == all_rows.bit_count() else [])]
        while stack:
            tree = next(stack[-1], {})
            node_limit -= 1
            if node_limit < 0:
                self.is_paused = True
                self.is_exhaustive = False
                break
            if tree == {}:
                stack.pop()
            elif tree:
                unresolved = [state for state, node in tree.items() if node.assigned.bit_count() > 1]
                if not unresolved:
                    return self._build_learner(tree)
                stack.append(
                    self._iter_extensions(tree, max(unresolved, key=lambda state: tree[state].remaining))
                )
        return None

    def _iter_extensions(self, tree: QueryTree, state: QueryState) -> Iterator[QueryTree | None]:
        """Yield the tree with each query for ``state``, or None where no complete matching remains."""
        space, previous_query = state
        node = tree[state]
        for query in self._iter_queries(node):
            if isinstance(query, int):
                queried_rows = 0
                last_equivalence_query = previous_query
            else:
                queried_rows = reduce(and_, map(getitem, self._problem.rows_by_label, query), space)
                last_equivalence_query = query
            extended = tree.copy()
            extended[state] = node._replace(
                rows=queried_rows, capacity=1, query=query, assigned=node.assigned & queried_rows
            )
            for column, part, _ in self._problem.list_responses(query, space):
                child = TreeNode(
                    rows=part,
                    capacity=self._get_capacity(part, node.remaining - 1),
                    remaining=node.remaining - 1,
                    examples=(*node.examples, column),
                )
                existing = extended.setdefault((part, last_equivalence_query), child)
                if existing.remaining < child.remaining:  # a shorter path to a state is not exploited
                    self.is_exhaustive = False
            unmatched_rows = list_members(node.assigned & ~queried_rows)
            is_matched = all(self._assign_row(extended, row) for row in unmatched_rows)
            yield extended if is_matched else None

    def _iter_queries(self, node: TreeNode) -> Iterator[Query]:
        problem = self._problem
        if problem.improper:
            yield self._build_greedy_labelling(node)
        yield from map(
            problem.get_labels, list_members(node.assigned) + list_members(node.rows & ~node.assigned)
        )
        if problem.membership:
            yield from range(len(problem.rows_by_label))
        if problem.improper:
            yield from product(*(range(len(rows_by_label)) for rows_by_label in problem.rows_by_label))

    def _build_greedy_labelling(self, node: TreeNode) -> Labelling:
        """Return a labelling that differs, on each column, from as many unassigned rows as possible."""
        unassigned = node.assigned
        used = {0}
        labels = []
        for rows_by_label in self._problem.rows_by_label:
            parts = [
                0 if node.rows & label_rows in used else node.rows & label_rows
                for label_rows in rows_by_label
            ]
            losses = [((part & unassigned).bit_count(), part.bit_count()) for part in parts]
            code = losses.index(min(losses))
            labels.append(code)
            for part in parts[:code] + parts[code + 1 :]:
                used.add(part)
                capacity = self._get_capacity(part, node.remaining - 1)
                unassigned -= sum(1 << row for row in list_members(part & unassigned)[:capacity])
        return tuple(labels)

    def _assign_row(self, tree: QueryTree, row: int) -> bool:
        """Match ``row`` to a node along an augmenting path, and return whether there is one."""
        get_budget().raise_if_expired()
        frontier: list[tuple[int, QueryState | None]] = [(1 << row, None)]
        predecessors: dict[QueryState, tuple[int, QueryState | None]] = {}
        for rows, source in frontier:
            for state, node in reversed(tree.items()):
                if (movable_rows := rows & node.rows) and state not in predecessors:
                    predecessors[state] = movable_rows & -movable_rows, source
                    if node.assigned.bit_count() < node.capacity:
                        _apply_augmenting_path(tree, predecessors, state)
                        return True
                    frontier.append((node.assigned, state))
        return False

    def _get_capacity(self, space: int, depth: int) -> int:
        """Return an upper bound on the rows of ``space`` that a learner can query within ``depth``."""
        size = space.bit_count()
        if size <= depth + 1 or depth == 0:
            return min(size, depth + 1)
        if (space, depth) not in self._capacities:
            get_budget().raise_if_expired()
            self._capacities[space, depth] = min(size, self._compute_capacity(space, depth))
        return self._capacities[space, depth]

    def _compute_capacity(self, space: int, depth: int) -> int:
        """Sum over the splits of ``space``. Each loses one part, unless two columns can disagree on which."""
        problem = self._problem
        splits = Counter(
            frozenset(space & label_rows for label_rows in rows_by_label)
            for rows_by_label in problem.rows_by_label
        )
        equivalence_capacity = 1
        membership_capacity = 0
        for parts, column_count in splits.items():
            capacities = [
                self._get_capacity(part, depth - 1)
                for part in parts
                if problem.improper or part not in (0, space)
            ]
            equivalence_capacity += sum(capacities)
            can_contradict_every_part = problem.improper and column_count > 1 and len(parts) > 1
            if not can_contradict_every_part:
                equivalence_capacity -= min(capacities, default=0)
            membership_capacity = max(membership_capacity, sum(capacities) * problem.membership)
            if equivalence_capacity >= space.bit_count():
                break
        return max(equivalence_capacity, membership_capacity)

    def _build_learner(self, tree: QueryTree) -> ExtendedQueryLearner:
        rules = []
        for (space, previous_query), node in tree.items():
            query = node.query
            if query is None and node.assigned:
                query = self._problem.get_labels(node.assigned.bit_length() - 1)
            if query is not None:
                rules.append(
                    QueryRule(space=space, examples=node.examples, after=previous_query, query=query)
                )
        return ExtendedQueryLearner(self._problem.hypotheses, self._problem.improper, rules)


def _apply_augmenting_path(
    tree: QueryTree, predecessors: dict[QueryState, tuple[int, QueryState | None]], state: QueryState | None
) -> None:
    leaving = 0
    while state is not None:
        entering, source = predecessors[state]
        tree[state] = tree[state]._replace(assigned=tree[state].assigned ^ leaving | entering)
        leaving = entering
        state = source
