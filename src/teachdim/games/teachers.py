"""The teachers of Kumar et al. (2021), and the counterexamples that each may give."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass


class Counterexample(NamedTuple):
    """A possible answer to a query. Sets of rows are integer bitsets."""

    column: int
    #: The rows that have the example's label.
    consistent_rows: int
    #: Those of them for which, as the target, the teacher may give this answer.
    targets: int


class Teacher:
    """A rule for choosing examples, bound to a class.

    Three members define the permitted counterexamples: `columns`, `allows_label` and `apply_priority`.
    """

    name: ClassVar[str]
    #: Whether it minimizes the cost. Only such a teacher is defined under the protocol ``samples``.
    is_cooperative: ClassVar[bool] = False
    #: Whether it samples its answer, so that the cost is an expectation.
    is_random: ClassVar[bool] = False
    #: Whether it may give every counterexample, and chooses the one that maximizes the cost.
    is_adversarial: ClassVar[bool] = False
    #: Whether an answer is a labelled example. Otherwise it is "no", which eliminates only the query.
    gives_examples: ClassVar[bool] = True
    #: Whether `apply_priority` can exclude a counterexample, so that an answer reveals more than its label.
    has_priority: ClassVar[bool] = False

    def __init__(
        self, hypotheses: HypothesisClass, positive: bool = False, weights: Sequence[Fraction] | None = None
    ) -> None:
        self.hypotheses = hypotheses
        self.positive = positive
        self.weights = weights

    @cached_property
    def columns(self) -> np.ndarray:
        """The columns that the teacher may show, highest priority first."""
        if not self.weights:
            return np.arange(len(self.hypotheses.instances))
        return np.flatnonzero([weight > 0 for weight in self.weights])

    @property
    def max_cost(self) -> int:
        """An upper bound on the wrong queries: each answer eliminates a row, and no column is repeated."""
        row_count, column_count = self.hypotheses.shape
        return min(row_count - 1, column_count)

    @property
    def always_answers(self) -> bool:
        """Whether every wrong query has an answer, for every target."""
        return not self.positive and len(self.columns) == len(self.hypotheses.instances)

    def allows_label(self, code: Any) -> Any:
        """Return whether the teacher may show a label code, elementwise for an array."""
        return code >= self.positive

    def apply_priority(self, columns: np.ndarray, row_sets: np.ndarray) -> np.ndarray:
        """Remove from each row set the rows that occur in the set of a higher-priority column.

        ``columns`` is in the order of `columns`. ``row_sets[i]`` is the bitset, as words or as an integer, of
        the rows for which ``columns[i]`` is a counterexample: queries for a fixed target, or the reverse.
        """
        return row_sets

    def list_counterexamples(
        self, query: Sequence[int], rows_by_label: Sequence[Sequence[int]]
    ) -> list[Counterexample]:
        """Return the possible answers to ``query``, which has a code for each column, over all targets.

        ``rows_by_label[column][code]`` is the integer bitset of the rows with that label.
        """
        examples = [
            (column, rows)
            for column in self.columns.tolist()
            for code, rows in enumerate(rows_by_label[column])
            if code != query[column] and self.allows_label(code)
        ]
        columns = np.array([column for column, _ in examples], np.int64)
        target_sets = self.apply_priority(columns, np.array([rows for _, rows in examples], object))
        return [
            Counterexample(column=column, consistent_rows=rows, targets=targets)
            for (column, rows), targets in zip(examples, target_sets.tolist(), strict=True)
            if targets
        ]


class BestTeacher(Teacher):
    """Chooses the examples that minimize the cost."""

    name = "best"
    is_cooperative = True


class WorstTeacher(Teacher):
    """Chooses the counterexamples that maximize the cost."""

    name = "worst"
    is_adversarial = True


class RandomTeacher(Teacher):
    """Samples a counterexample, with probability proportional to its column's weight."""

    name = "random"
    is_random = True


class BinaryTeacher(Teacher):
    """Answers a wrong query with "no", without an example."""

    name = "binary"
    gives_examples = False

    @property
    def max_cost(self) -> int:
        return len(self.hypotheses) - 1

    @property
    def always_answers(self) -> bool:
        return True


class ShortestTeacher(Teacher):
    """Gives a shortest counterexample word. Ties in length are broken to maximize the cost."""

    name = "shortest"
    has_priority = True

    def __init__(
        self, hypotheses: HypothesisClass, positive: bool = False, weights: Sequence[Fraction] | None = None
    ) -> None:
        if hypotheses.column_coordinates is None or hypotheses.domain != "words":
            raise InputError(
                "The teacher shortest needs columns that are words, as in dfa:states=2, "
                "and these have no length."
            )
        super().__init__(hypotheses, positive, weights)
        self._word_lengths = hypotheses.column_coordinates[:, 0]

    @cached_property
    def columns(self) -> np.ndarray:
        return np.argsort(self._word_lengths, kind="stable")

    def apply_priority(self, columns: np.ndarray, row_sets: np.ndarray) -> np.ndarray:
        lengths = self._word_lengths[columns]
        prefix_unions = np.bitwise_or.accumulate(np.insert(row_sets, 0, 0, axis=0))
        return row_sets & ~prefix_unions[np.searchsorted(lengths, lengths)]


TEACHERS: dict[str, type[Teacher]] = {
    teacher.name: teacher
    for teacher in (BestTeacher, WorstTeacher, RandomTeacher, BinaryTeacher, ShortestTeacher)
}
