"""Set-valued cells: the set of states, or the closed interval, that each code of a column stands for.

A cell is always one code, and the column's ``values`` hold its display text (``white or pink``, ``4-5``).
A reader declares a column set-valued with one `StateSets` or `Intervals`, which has an item per value:

>>> from teachdim.core.hypothesis_class import HypothesisClass
>>> bases = StateSets([["A"], ["G"], ["A", "G"]])
>>> table = HypothesisClass.from_codes([[0], [1], [2]], values=[["A", "G", "R"]], value_sets={0: bases})
>>> table.labels.find_differences(0, [1, 2]).tolist()
[[True], [False]]

Columns with the same values should share one object, which caches its arrays.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import isfinite

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.validation import validate_names


class ValueSets(ABC):
    """The non-empty set that each code of a column stands for."""

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of codes."""

    @property
    @abstractmethod
    def overlaps(self) -> np.ndarray:
        """``[code, code]``: whether the two sets intersect."""

    @property
    @abstractmethod
    def is_atomic(self) -> np.ndarray:
        """``[code]``: whether the set has one element, and no other code has the same set."""

    @cached_property
    def is_ambiguous(self) -> np.ndarray:
        """``[code]``: a mask that contains at least one of any two distinct codes that overlap."""
        is_ambiguous = ~self.is_atomic
        if is_ambiguous.any():
            is_ambiguous &= np.count_nonzero(self.overlaps, axis=1) > 1
        return is_ambiguous

    def find_ambiguous_cells(self, codes: np.ndarray) -> np.ndarray:
        """Return `is_ambiguous` for each of ``codes``, and False for an unknown cell."""
        return np.append(self.is_ambiguous, False).take(codes)


@dataclass(frozen=True, init=False)
class StateSets(ValueSets):
    """Sets of named states. A state need not be one of the column's values."""

    members: tuple[tuple[str, ...], ...]  # [code]: its states

    def __init__(self, members: Iterable[Iterable[str]]) -> None:
        sets = tuple(tuple(validate_names("Each set of states", states, unique=True)) for states in members)
        if not all(sets):
            raise InputError("A set of states must not be empty.")
        object.__setattr__(self, "members", sets)

    def __len__(self) -> int:
        return len(self.members)

    @cached_property
    def states(self) -> tuple[str, ...]:
        """All states, in order of first occurrence."""
        return tuple(dict.fromkeys(state for states in self.members for state in states))

    @cached_property
    def membership(self) -> np.ndarray:
        """``[code, index into states]``: whether the set contains the state."""
        indices = {state: index for index, state in enumerate(self.states)}
        membership = np.zeros((len(self), len(indices)), bool)
        for code, states in enumerate(self.members):
            membership[code, [indices[state] for state in states]] = True
        return membership

    @cached_property
    def overlaps(self) -> np.ndarray:
        overlaps = np.zeros((len(self), len(self)), bool)
        for has_state in self.membership.T:
            overlaps[np.ix_(has_state, has_state)] = True
        return overlaps

    @cached_property
    def is_atomic(self) -> np.ndarray:
        counts = Counter(self.members)
        return np.array([len(states) == 1 == counts[states] for states in self.members], bool)


@dataclass(frozen=True, init=False)
class Intervals(ValueSets):
    """Closed intervals with finite ends. A measurement has equal ends. A key asks for thresholds."""

    bounds: tuple[tuple[float, float], ...]  # [code]: the lower and the upper end

    def __init__(self, bounds: Iterable[Iterable[float]]) -> None:
        pairs = tuple((float(lower), float(upper)) for lower, upper in bounds)
        for lower, upper in pairs:
            if not (isfinite(lower) and isfinite(upper) and lower <= upper):
                raise InputError(f"An interval needs finite, ascending ends, not {lower:g} and {upper:g}.")
        object.__setattr__(self, "bounds", pairs)

    def __len__(self) -> int:
        return len(self.bounds)

    @cached_property
    def lower(self) -> np.ndarray:
        return np.array([lower for lower, _ in self.bounds], np.float64)

    @cached_property
    def upper(self) -> np.ndarray:
        return np.array([upper for _, upper in self.bounds], np.float64)

    @cached_property
    def overlaps(self) -> np.ndarray:
        return (self.lower[:, None] <= self.upper) & (self.lower <= self.upper[:, None])

    @cached_property
    def is_atomic(self) -> np.ndarray:
        counts = Counter(self.bounds)
        return np.array([lower == upper and counts[lower, upper] == 1 for lower, upper in self.bounds], bool)
