"""The learner that can be taught any row in as many examples as the VC dimension.

It is Algorithm 2 of Mansouri, Chen, Vartanian, Zhu and Singla (2019), with line 14 corrected.
"""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from teachdim.core.display import Json
from teachdim.core.errors import InputError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.validation import validate_boolean, validate_instance, validate_key, validate_unique_keys
from teachdim.io.source_arguments import accept_any_source
from teachdim.learners.base import Chooser, Learner
from teachdim.runtime.budget import Budget, get_budget
from teachdim.solvers.integer_bitset import from_boolean_array

_MAX_COLUMNS_WITHOUT_BISECTION = 32


class _Transition(NamedTuple):
    """The update that first moves the learner to a row, and the columns shown up to it."""

    previous: int
    space: bytes  # its `_hash_space`
    route: tuple[int, ...]


class VC(Learner):
    """The learner whose teaching cost is at most the VC dimension (Mansouri et al., 2019).

    It keeps a consistent row. A counterexample that its recursive `partition` expects moves it to the first
    row of that column's part. After any other counterexample it has no preference.

    Parameters
    ----------
    order : iterable
        The columns to put first, by name or DataFrame column label.
    as_printed : bool
        Recurse on the columns of the paper's uncorrected line 14. The cost may then exceed the VC dimension.

    Examples
    --------
    >>> import teachdim as td
    >>> max(map(len, td.learners.VC().lessons(td.load("warmuth")).values()))
    2
    """

    name = "vc"

    def __init__(self, order: Iterable[Hashable] = (), *, as_printed: bool = False) -> None:
        self._order = validate_unique_keys("order", order)
        self._as_printed = validate_boolean("as_printed", as_printed)

    def find_inapplicability_reason(self, hypotheses: HypothesisClass) -> str | None:
        return hypotheses.describe_multivalued_column("The learner vc")

    def describe(self, hypotheses: HypothesisClass) -> Json:
        order = [hypotheses.instances[hypotheses.get_column_index(key)] for key in self._order]
        return {"name": self.name, "order": order, "as_printed": self._as_printed}

    def lessons(self, hypotheses: HypothesisClass, start: str | None = None) -> dict[str, list[str]]:
        """Return the teaching sequences of the construction.

        Parameters
        ----------
        hypotheses : HypothesisClass
        start : str, optional
            The initial row. The first row by default.

        Returns
        -------
        dict
            For each row name, the columns that lead to it from ``start``.
        """
        validate_instance("hypotheses", hypotheses, HypothesisClass, "from teachdim.load")
        transitions = self._compute_transitions(
            hypotheses, 0 if start is None else hypotheses.get_row_index(validate_key("start", start))
        )
        routes = (transitions[row].route for row in range(len(hypotheses)))
        return {
            name: [hypotheses.instances[column] for column in route]
            for name, route in zip(hypotheses.names, routes, strict=True)
        }

    def bind(self, hypotheses: HypothesisClass, start: int) -> Chooser:
        transitions = self._compute_transitions(hypotheses, start)
        row_by_state = {(space, previous): row for row, (previous, space, _) in transitions.items()}

        def choose_rows(space: int, current: int) -> int:
            if space >> current & 1:
                return 1 << current
            row = row_by_state.get((_hash_space(space), current))
            return space if row is None else 1 << row

        # A row is uniquely preferred only after its route or in a singleton version space: an earlier
        # tie can be resolved to a row that is consistent with every example of the route.
        return Chooser(choose_rows, stays=True, route=lambda row: transitions[row].route)

    def _compute_transitions(self, hypotheses: HypothesisClass, start: int) -> dict[int, _Transition]:
        patterns = _encode_rows(hypotheses)
        all_rows = (1 << len(hypotheses)) - 1
        positive_rows = [from_boolean_array(column == 1) for column in hypotheses.labels.codes.T]
        transitions = {start: _Transition(previous=start, space=_hash_space(all_rows), route=())}
        queue = [(start, all_rows, list(range(len(hypotheses))), _order_columns(hypotheses, self._order))]
        with Budget():
            while queue:
                current, space, rows, columns = queue.pop()
                route = transitions[current].route
                compact_set = _find_compact_set(patterns, rows, columns)
                for index, (column, part) in enumerate(_iter_parts(patterns, rows, compact_set, current)):
                    first = part[0]
                    is_positive = patterns[first] >> column & 1
                    next_space = space & (positive_rows[column] if is_positive else ~positive_rows[column])
                    transitions[first] = _Transition(
                        previous=current, space=_hash_space(next_space), route=(*route, column)
                    )
                    if len(part) > 1:
                        earlier_columns = compact_set[:index] if self._as_printed else []
                        queue.append((first, next_space, part, earlier_columns + compact_set[index + 1 :]))
        return transitions


@accept_any_source
def compact_distinguishable_set(hypotheses: HypothesisClass, order: Iterable[Hashable] = ()) -> list[str]:
    """Return an inclusion-minimal set of columns that distinguishes all rows.

    Later columns are dropped first. `teachdim.panel` finds a set of minimum size.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `teachdim.load` accepts.
    order : iterable
        The columns to put first, by name or DataFrame column label.

    Returns
    -------
    list of str
        Column names.

    Examples
    --------
    >>> import teachdim as td
    >>> td.learners.compact_distinguishable_set(td.load("monomials:n=2"))
    [..., ...]
    """
    rows = range(len(hypotheses))
    columns = _find_compact_set(_encode_rows(hypotheses), rows, _order_columns(hypotheses, order))
    return [hypotheses.instances[column] for column in columns]


@accept_any_source
def partition(
    hypotheses: HypothesisClass, row: str | None = None, order: Iterable[Hashable] = ()
) -> dict[str, list[str]]:
    """Partition the other rows by a column on which they differ from ``row`` (Mansouri et al., Lemma 4).

    Each part has a lower VC dimension than the class, on the columns that follow its own.

    Parameters
    ----------
    hypotheses : HypothesisClass or source
        The class, or anything that `teachdim.load` accepts.
    row : str, optional
        The row to exclude. The first row by default.
    order : iterable
        The columns to put first, by name or DataFrame column label.

    Returns
    -------
    dict
        The row names for each column of the `compact_distinguishable_set`.

    Examples
    --------
    >>> import teachdim as td
    >>> td.learners.partition(td.load("powerset:n=2"))
    {'x1': [..., ...], 'x2': [...]}
    """
    patterns = _encode_rows(hypotheses)
    rows = range(len(hypotheses))
    columns = _find_compact_set(patterns, rows, _order_columns(hypotheses, order))
    current = 0 if row is None else hypotheses.get_row_index(validate_key("row", row))
    parts = _iter_parts(patterns, rows, columns, current)
    return {hypotheses.instances[column]: [hypotheses.names[row] for row in part] for column, part in parts}


def _hash_space(space: int) -> bytes:
    """Return a 192-bit digest, since storing a version space for each row would take rows² bits."""
    return blake2b(space.to_bytes(space.bit_length() // 8 + 1, "little"), digest_size=24).digest()


def _encode_rows(hypotheses: HypothesisClass) -> list[int]:
    """Return each row as the bit mask of the columns on which its code is 1."""
    hypotheses.require_complete("The learner vc")
    if reason := hypotheses.describe_multivalued_column("The learner vc"):
        raise InputError(reason)
    return [from_boolean_array(row) for row in hypotheses.labels.codes == 1]


def _order_columns(hypotheses: HypothesisClass, first: Iterable[Hashable]) -> list[int]:
    first = validate_unique_keys("order", first)
    return list(dict.fromkeys([*map(hypotheses.get_column_index, first), *range(len(hypotheses.instances))]))


def _find_compact_set(patterns: list[int], rows: Sequence[int], columns: list[int]) -> list[int]:
    budget = get_budget()

    def project_rows(count: int) -> set[int]:
        mask = sum(1 << column for column in columns[:count])
        return {patterns[row] & mask for row in rows}

    prefix_length = len(columns)
    if prefix_length > _MAX_COLUMNS_WITHOUT_BISECTION:  # drop all columns after a separating prefix
        prefix_length = bisect_left(
            range(prefix_length), len(rows), key=lambda count: len(project_rows(count))
        )
    projections = project_rows(prefix_length)
    compact_set = []
    for column in reversed(columns[:prefix_length]):
        budget.raise_if_expired()
        others = ~(1 << column)
        if len(projected := {pattern & others for pattern in projections}) == len(projections):
            projections = projected
        else:
            compact_set.append(column)
    return compact_set[::-1]


def _iter_parts(
    patterns: list[int], rows: Sequence[int], columns: list[int], current: int
) -> Iterator[tuple[int, list[int]]]:
    """Yield each of ``columns`` with its part of the rows other than ``current``."""
    budget = get_budget()
    mask = sum(1 << column for column in columns)
    remaining = {(patterns[row] ^ patterns[current]) & mask: row for row in rows}
    for column in columns:
        budget.raise_if_expired()
        bit = 1 << column
        paired = {
            difference: row
            for difference, row in remaining.items()
            if difference & bit and difference ^ bit in remaining
        }
        remaining = {
            difference & ~bit: row for difference, row in remaining.items() if difference not in paired
        }
        yield column, list(paired.values())
