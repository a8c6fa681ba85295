"""Brute-force reference for a family's cost: enumerates all learners, ties included, assigning lazily."""

from functools import cache
from itertools import combinations, product
from math import inf


class UnassignedChoice(Exception):
    """The rule has no entry for this state yet. The arguments are its key and its options."""


class BruteForceDesigner:
    def __init__(self, hypotheses, family, protocol, start=0, positive=False):
        self.cells = hypotheses.labels.codes.tolist()
        self.family = family
        self.start = start
        self.uses_queries = protocol == "queries"
        self.positive = positive
        self.all_rows = frozenset(range(len(hypotheses)))

    def compute_cost(self):
        return next((cost for cost in range(len(self.cells[0]) + 2) if self.can_complete({}, cost)), inf)

    def can_complete(self, rule, cost):
        try:
            return all(
                self.can_teach(rule, target, cost) for target in self.all_rows
            ) and self.is_collusion_free(rule)
        except UnassignedChoice as unassigned:
            key, options = unassigned.args
        return self.is_collusion_free_so_far(rule) and any(
            self.can_complete(rule | {key: option}, cost) for option in options
        )

    def get_preferred(self, rule, space, current):
        if self.family == "const":
            return space
        if self.family == "wsls" and current in space:
            return frozenset([current])
        by_rank = self.family in ("global", "local")
        key = (None if by_rank else space, None if self.family in ("global", "gvs") else current)
        if key not in rule:
            raise UnassignedChoice(key, list_rankings(len(self.all_rows)) if by_rank else list_subsets(space))
        if by_rank:
            return frozenset(
                row for row in space if rule[key][row] == min(rule[key][other] for other in space)
            )
        return rule[key]

    def list_children(self, space, row, positive):
        """Return the version spaces after one more example of ``row``."""
        labels = [(column, code) for column, code in enumerate(self.cells[row]) if code >= positive]
        return [
            frozenset(other for other in space if self.cells[other][column] == code)
            for column, code in labels
        ]

    def can_teach(self, rule, target, cost):
        def check_update(space, current, remaining):
            return all(
                check_teacher_turn(space, row, remaining)
                for row in self.get_preferred(rule, space, current) - {target}
            )

        def check_teacher_turn(space, current, remaining):
            spaces = self.list_children(space, target, self.positive)
            return remaining > 0 and any(
                check_update(child, current, remaining - 1)
                for child in spaces
                if not (self.uses_queries and current in child)
            )

        if self.uses_queries:
            return check_update(self.all_rows, self.start, cost)
        if not self.list_children(self.all_rows, target, self.positive):
            return check_update(self.all_rows, self.start, 0)
        return check_teacher_turn(self.all_rows, self.start, cost)

    def is_collusion_free(self, rule, skip_unassigned=False):
        """Visit every reachable state, with whether its current row was uniquely preferred."""
        spaces = [child for row in self.all_rows for child in self.list_children(self.all_rows, row, False)]
        has_row_without_examples = any(
            not self.list_children(self.all_rows, row, self.positive) for row in self.all_rows
        )
        initial_spaces = (
            [self.all_rows] if self.uses_queries else spaces + [self.all_rows] * has_row_without_examples
        )
        states = [(space, self.start, False) for space in initial_spaces]
        for space, current, is_unique in states:
            try:
                preferred = self.get_preferred(rule, space, current)
            except UnassignedChoice:
                if skip_unassigned:
                    continue
                raise
            if is_unique and current in space and preferred != {current}:
                return False
            successors = product(
                {space & child for child in spaces} - {frozenset()} | {space},
                preferred,
                [len(preferred) == 1],
            )
            states += [state for state in successors if state not in states]
        return True

    def is_collusion_free_so_far(self, rule):
        return self.is_collusion_free(rule, skip_unassigned=True)


@cache
def list_subsets(space):
    return [
        frozenset(rows) for size in range(len(space), 0, -1) for rows in combinations(sorted(space), size)
    ]


@cache
def list_rankings(count):
    every = product(range(count), repeat=count)
    return [ranks for ranks in every if set(ranks) == set(range(max(ranks) + 1))]
