"""A learner defined by the user's preference function."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from teachdim.core.display import Json
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.validation import make_argument_error
from teachdim.learners.base import Chooser, Learner
from teachdim.learners.ranked import is_number
from teachdim.solvers.integer_bitset import list_members

Preference = Callable[[str, frozenset[str], str], Any]


class _VersionSpace(frozenset[str]):
    """A frozen set that iterates in row order, so that a preference function is reproducible."""

    _ordered_names: Sequence[str]

    def __new__(cls, names: Sequence[str]) -> Self:
        space = super().__new__(cls, names)
        space._ordered_names = names
        return space

    def __iter__(self) -> Iterator[str]:
        return iter(self._ordered_names)


class Function(Learner):
    """Prefers the rows that minimize a preference function.

    Parameters
    ----------
    preference : callable
        ``preference(candidate, version_space, current)`` takes a row name, a frozen set of row names and
        a row name. It returns a number, and must be deterministic.

    Examples
    --------
    >>> import teachdim as td
    >>> td.teach_all(td.load("warmuth"), learner=td.learners.Function(lambda row, *_: len(row))).worst.status
    'exact'
    """

    name = "function"

    def __init__(self, preference: Preference) -> None:
        if not callable(preference):
            raise make_argument_error(
                "preference", "a function of (candidate, version_space, current)", preference
            )
        self._preference = preference
        self._function_name = getattr(preference, "__name__", type(preference).__name__)

    def describe(self, hypotheses: HypothesisClass) -> Json:
        return {"name": self.name, "function": self._function_name}

    def bind(self, hypotheses: HypothesisClass, start: int) -> Chooser:
        names = hypotheses.names

        def choose_rows(space: int, current: int) -> int:
            rows = list_members(space)
            scores = self._compute_scores(_VersionSpace([names[row] for row in rows]), names[current])
            min_score = min(scores)
            return sum(1 << row for row, score in zip(rows, scores, strict=True) if score == min_score)

        return Chooser(choose_rows)

    def _compute_scores(self, space: frozenset[str], current: str) -> list[Any]:
        scores = []
        preference = self._preference
        for candidate in space:
            try:
                score = preference(candidate, space, current)
            except Exception as error:
                raise self._make_error(f"raised {error!r}", candidate, space, current) from error
            if type(score) is not int and not is_number(score):
                raise self._make_error(f"returned {score!r}", candidate, space, current)
            scores.append(score)
        return scores

    def _make_error(self, failure: str, candidate: str, space: frozenset[str], current: str) -> InputError:
        return InputError(
            f"The preference function {self._function_name} {failure} for the candidate {candidate!r}, with "
            f"{len(space):,} rows left and the learner at {current!r}. It must take (candidate, "
            "version_space, current) and return a number that is not NaN, lowest for the preferred rows."
        )
