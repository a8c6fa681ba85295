"""The learner interface: a map from a version space and a current row to the most preferred rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any, Self

import numpy as np

from teachdim.core.display import Json
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.validation import make_argument_error, validate_instance
from teachdim.runtime.budget import get_budget
from teachdim.solvers.integer_bitset import from_boolean_array

DEFAULT_MEMORY_CAP = 2 << 30


@dataclass(frozen=True)
class Chooser:
    """A learner bound to one class. A set of rows is an integer bit mask, with bit r for row r.

    Only ``choose`` is required. The other fields state properties of it, which solvers use without checking.

    Parameters
    ----------
    choose : callable
        Maps a non-empty version space and the current row to the most preferred rows of that version space.
    forgetful : bool
        The result does not depend on the current row.
    stays : bool
        The result is the current row whenever that row is consistent.
    ranks : numpy.ndarray, optional
        An integer for each row. The result is the rows of minimum rank.
    distances : callable, optional
        Maps a row to its non-negative integer distance to each row. The result is the nearest rows.
    is_hamming : bool
        ``distances`` is the Hamming distance.
    is_max_min : bool
        ``choose`` is Max-Min with equal weights, which the kernels evaluate natively.
    hint : callable, optional
        Maps a target to columns that are likely to contain a short teaching sequence. It may be wrong.
    route : callable, optional
        Maps a target to the columns of counterexamples that lead to it from the start without a tie.
        Only a teaching set may be shorter.

    Examples
    --------
    >>> import teachdim as td
    >>> td.learners.Chooser(lambda space, current: space & -space).choose(0b110, 0)
    2
    """

    choose: Callable[[int, int], int]
    forgetful: bool = False
    stays: bool = False
    ranks: np.ndarray | None = None
    distances: Callable[[int], np.ndarray] | None = None
    is_hamming: bool = False
    is_max_min: bool = False
    hint: Callable[[int], Sequence[int]] | None = None
    route: Callable[[int], Sequence[int]] | None = None


class Learner(ABC):
    """The base class of learners. A subclass sets ``name`` and implements `bind`.

    Examples
    --------
    >>> import teachdim as td
    >>> class First(td.learners.Learner):
    ...     name = "first"
    ...     def bind(self, hypotheses, start):
    ...         return td.learners.Chooser(lambda space, current: space & -space)
    >>> td.teach_all(td.load("thresholds:n=4"), learner=First()).worst.value
    1
    """

    name: str

    @abstractmethod
    def bind(self, hypotheses: HypothesisClass, start: int) -> Chooser:
        """Bind the learner to a class.

        Parameters
        ----------
        hypotheses : HypothesisClass
            A class without unknown cells.
        start : int
            The index of the initial row.

        Returns
        -------
        Chooser
        """

    def with_weights(self, weights: Sequence[Fraction] | None) -> Self:
        """Return the learner for a random teacher with these column weights. Most learners ignore them."""
        return self

    def describe(self, hypotheses: HypothesisClass) -> Json:
        """Serialize the learner for a saved result.

        Parameters
        ----------
        hypotheses : HypothesisClass

        Returns
        -------
        dict
            The name, and all that the checker needs to reproduce the learner.
        """
        return {"name": self.name}

    def find_inapplicability_reason(self, hypotheses: HypothesisClass) -> str | None:
        """Return why the learner is undefined on ``hypotheses``, or None if it is defined."""
        return None

    def __repr__(self) -> str:
        return f"<Learner: {self.name}>"


def get_memory_cap() -> int:
    """Return the bytes that a search may use for its visited states."""
    return get_budget().memory_limit or DEFAULT_MEMORY_CAP


def estimate_state_bytes(hypotheses: HypothesisClass) -> int:
    """Return the approximate size of one dictionary entry for a state, with its row sets."""
    return 500 + len(hypotheses) // 2


def make_row_lookup(hypotheses: HypothesisClass) -> Callable[[int, int], int]:
    """Return a memoized function from a column and a code to the set of rows consistent with that example."""
    return cache(
        lambda column, code: from_boolean_array(hypotheses.labels.find_consistent_rows(column, code))
    )


def bind_learner(learner: Learner, hypotheses: HypothesisClass, start: int) -> Chooser:
    """Return the learner's `Chooser`. The kernels index arrays by its results without bounds checks."""
    chooser = learner.bind(hypotheses, start)
    if type(learner).__module__.startswith(f"{__package__}."):
        return chooser
    validate_instance(f"The result of {type(learner).__name__}.bind", chooser, Chooser)
    row_count = len(hypotheses)
    distances = chooser.distances

    def choose_rows(space: int, current: int) -> int:
        preferred = chooser.choose(space, current)
        if type(preferred) is not int or not preferred or preferred & ~space:
            requirement = "a non-empty subset of the version space, as an int bit mask"
            raise make_argument_error("The result of Chooser.choose", requirement, preferred)
        return preferred

    def get_distances(row: int) -> np.ndarray:
        assert distances is not None
        return _validate_scores("The result of Chooser.distances", distances(row), row_count)

    return replace(
        chooser,
        choose=choose_rows,
        ranks=None if chooser.ranks is None else _validate_scores("Chooser.ranks", chooser.ranks, row_count),
        distances=None if distances is None else get_distances,
    )


def _validate_scores(parameter: str, scores: Any, row_count: int) -> np.ndarray:
    """Return integers below ``row_count`` in the same order as ``scores``."""
    if not isinstance(scores, np.ndarray) or scores.shape != (row_count,) or scores.dtype.kind not in "biu":
        raise make_argument_error(parameter, f"an array of {row_count:,} integers, one for each row", scores)
    return np.unique(scores, return_inverse=True)[1]
