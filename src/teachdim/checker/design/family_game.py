"""The rules of a design problem, for all targets at once."""

from collections import Counter
from functools import cached_property, reduce
from itertools import groupby
from operator import or_

from teachdim.checker.bitsets import list_members
from teachdim.checker.claim import Claim
from teachdim.checker.control import refute_unless
from teachdim.checker.lessons.rules import Game


class FamilyGame(Game):
    """An example is represented by the rows that are consistent with it."""

    def __init__(self, claim: Claim) -> None:
        super().__init__(claim)
        self.family = self.options["family"]
        self.membership = bool(self.options.get("membership"))
        self.improper = bool(self.options.get("improper"))
        if self.has_extended_queries:
            is_defined = self.family == "lvs" and self.uses_queries and self.teacher in ("best", "worst")
            refute_unless(is_defined and not self.positive, "the options do not allow extended queries")

    @property
    def has_extended_queries(self) -> bool:
        return self.membership or self.improper

    @cached_property
    def examples_by_column(self) -> list[list[int]]:
        """For each column, the examples with a label that the teacher may show."""
        hypotheses = self.table.hypotheses
        examples = []
        for name, labels in zip(hypotheses.instances, hypotheses.values, strict=True):
            allowed_labels = [label for label in labels if label == "yes" or not self.positive]
            examples.append([self.table.get_consistent_rows(name, label) for label in allowed_labels])
        return examples

    @cached_property
    def examples(self) -> list[int]:
        return list(dict.fromkeys(rows for column in self.examples_by_column for rows in column if rows))

    @cached_property
    def rows_with_examples(self) -> int:
        return reduce(or_, self.examples, 0)

    @cached_property
    def examples_by_priority(self) -> list[list[int]]:
        """The teacher responds from the first group that has a counterexample."""
        if self.teacher != "shortest":
            return [list(self.example_weights)]
        columns = sorted(zip(self.get_column_lengths().tolist(), self.examples_by_column, strict=True))
        groups = groupby(columns, key=lambda column: column[0])
        return [[rows for _, examples in group for rows in examples] for _, group in groups]

    @cached_property
    def example_weights(self) -> dict[int, int]:
        """The positive weight of each example that the teacher may show."""
        weights = Counter[int]()
        for weight, examples in zip(self.weights.values(), self.examples_by_column, strict=True):
            for rows in examples if weight else ():
                weights[rows] += weight
        return weights

    def list_first_queries(self) -> list[int]:
        return [self.start_row] if self.family == "wsls" else list_members(self.all_rows)

    def list_children(self, version_space: int, excluded_rows: int = 0) -> list[int]:
        """Return the non-empty version spaces after one example that eliminates ``excluded_rows``."""
        self.poll()
        children = {version_space & rows for rows in self.examples if not rows & excluded_rows} - {0}
        return sorted(children, key=lambda child: (-child.bit_count(), child))

    def list_responses(self, query: int, targets: int) -> tuple[list[tuple[int, int]], int]:
        """Return each counterexample with the targets that allow it, and the wrong targets that have none."""
        self.poll()
        query_bit = 1 << query
        responses = []
        for group in self.examples_by_priority:
            group_targets = targets
            for rows in group:
                if not rows & query_bit and rows & group_targets:
                    responses.append((rows, rows & group_targets))
                    targets &= ~rows
        return responses, targets & ~query_bit
