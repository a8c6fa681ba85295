"""Learners of the global family: a fixed rank for each row, independent of the examples."""

from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from teachdim.core.display import Json
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.validation import validate_keyed_items
from teachdim.learners.base import Chooser, Learner
from teachdim.solvers.integer_bitset import from_boolean_array

_LEVEL_CACHE_SIZE = 4_096


class RankedLearner(Learner):
    """Prefers the rows of minimum rank."""

    @abstractmethod
    def compute_ranks(self, hypotheses: HypothesisClass) -> np.ndarray:
        """Return an integer rank for each row."""

    def bind(self, hypotheses: HypothesisClass, start: int) -> Chooser:
        ranks = self.compute_ranks(hypotheses).astype(np.int64)
        find_argmin = make_argmin(ranks)
        return Chooser(lambda space, _: find_argmin(space), forgetful=True, ranks=ranks)


class Const(RankedLearner):
    """The learner without a preference: the examples must exclude every row but the target.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teach_all(td.load("warmuth"), learner=td.learners.Const()).worst.status
    'exact'
    """

    name = "const"

    def compute_ranks(self, hypotheses: HypothesisClass) -> np.ndarray:
        return np.zeros(len(hypotheses), np.int64)


class Order(RankedLearner):
    """Prefers the row that comes first in the table.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teach_all(td.load("warmuth"), learner=td.learners.Order()).worst.status
    'exact'
    """

    name = "order"

    def compute_ranks(self, hypotheses: HypothesisClass) -> np.ndarray:
        return np.arange(len(hypotheses))


class FewestPositives(RankedLearner):
    """Prefers the rows with the fewest positive labels.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teach_all(td.load("warmuth"), learner=td.learners.FewestPositives()).worst.status
    'exact'
    """

    name = "fewest-positives"

    def compute_ranks(self, hypotheses: HypothesisClass) -> np.ndarray:
        hypotheses.require_yes_no(f"The learner {self.name}")
        return hypotheses.labels.codes.sum(axis=1)


class MostPositives(FewestPositives):
    """Prefers the rows with the most positive labels.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teach_all(td.load("warmuth"), learner=td.learners.MostPositives()).worst.status
    'exact'
    """

    name = "most-positives"

    def compute_ranks(self, hypotheses: HypothesisClass) -> np.ndarray:
        return -super().compute_ranks(hypotheses)


class FewestStates(RankedLearner):
    """On a ``dfa``, ``nfa`` or ``cfg`` class, prefers the languages with the fewest states or nonterminals.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teach_all(td.load("dfa:states=2"), learner=td.learners.FewestStates()).worst.status
    'exact'
    """

    name = "fewest-states"

    def compute_ranks(self, hypotheses: HypothesisClass) -> np.ndarray:
        if hypotheses.row_coordinates is None or hypotheses.domain != "words":
            raise InputError("The learner fewest-states needs a class of automata, such as dfa:states=2.")
        return hypotheses.row_coordinates[:, 0]


class Rank(RankedLearner):
    """Prefers the rows of minimum rank.

    Parameters
    ----------
    ranks : mapping
        A number for each row, by name or DataFrame index value. A row that merges duplicates has the
        minimum of their ranks.

    Examples
    --------
    >>> import teachdim as td
    >>> learner = td.learners.Rank({"h1": 3, "h2": 2, "h3": 1})
    >>> td.teach_all(td.load("thresholds:n=2"), learner=learner).worst.value
    1
    """

    name = "rank"

    def __init__(self, ranks: Mapping[Any, Any]) -> None:
        self._ranks = dict(validate_keyed_items("ranks", ranks, "a mapping from rows to numbers"))

    def compute_ranks(self, hypotheses: HypothesisClass) -> np.ndarray:
        return compute_dense_ranks(map_numbers_to_rows(hypotheses, self._ranks.items(), "rank"))

    def describe(self, hypotheses: HypothesisClass) -> Json:
        return {"name": self.name, "ranks": self.compute_ranks(hypotheses).tolist()}


def make_argmin(scores: np.ndarray) -> Callable[[int], int]:
    """Return a function from a set of rows to its members of minimum score."""
    levels = range(scores.min(), scores.max() + 1)
    get_rows_up_to = lru_cache(_LEVEL_CACHE_SIZE)(lambda score: from_boolean_array(scores <= score))

    def find_argmin(space: int) -> int:
        index = bisect_left(levels, 1, key=lambda score: space & get_rows_up_to(score))
        return space & get_rows_up_to(levels[index])

    return find_argmin


def map_numbers_to_rows(
    hypotheses: HypothesisClass, numbers: Iterable[tuple[Hashable, Any]], quantity: str
) -> list[Any]:
    """Return each row's minimum number over all of its names. Every row must have a number."""
    minimum_by_row: dict[int, Any] = {}
    for name, number in numbers:
        if not (issubclass(type(number), Hashable) and is_number(number)):
            raise InputError(f"The {quantity} for {name!r} is {number!r}. Make it a number.")
        row = hypotheses.get_row_index(name)
        minimum_by_row[row] = min(number, minimum_by_row.get(row, number))
    if missing := [name for row, name in enumerate(hypotheses.names) if row not in minimum_by_row]:
        others = f" or for {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise InputError(
            f"There is no {quantity} for the row {missing[0]!r}{others}. Give one for every row."
        )
    return [minimum_by_row[row] for row in range(len(hypotheses))]


def is_number(number: Any) -> bool:
    """Return whether ``number`` is comparable with numbers, which NaN is not."""
    try:
        return bool(number < 0 or number >= 0)
    except TypeError, ValueError, ArithmeticError:
        return False


def compute_dense_ranks(numbers: Sequence[Any]) -> np.ndarray:
    """Return consecutive integers from 0 in the same order as ``numbers``, which are compared exactly."""
    rank_by_number = {number: rank for rank, number in enumerate(sorted(set(numbers)))}
    return np.array([rank_by_number[number] for number in numbers], np.int64)
