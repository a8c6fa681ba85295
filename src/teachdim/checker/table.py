"""The checker's view of a hypothesis class, with its own definition of "consistent"."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from teachdim.checker.bitsets import get_cache_size, list_members, to_bitset
from teachdim.checker.control import Poll, refute_unless, skip_poll
from teachdim.core.errors import Refuted
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import MAX_CELLS, UNKNOWN, LabelMatrix, SparseLabelMatrix
from teachdim.core.value_sets import Intervals, StateSets, ValueSets

_CELLS_PER_CHUNK = 1 << 22

#: Maps column names to labels.
type Examples = dict[str, str]


class BitsetClass:
    """A view of a hypothesis class with bitset queries. An unknown name refutes the result."""

    def __init__(
        self, hypotheses: HypothesisClass, ranks: Sequence[int] = (), poll: Poll = skip_poll
    ) -> None:
        self.hypotheses = hypotheses
        self.ranks = ranks
        self.poll = poll
        self.names = hypotheses.names
        self.all_rows = (1 << len(hypotheses)) - 1
        #: Maps a column name and a label to the rows that this example does not contradict.
        self.get_consistent_rows = lru_cache(get_cache_size(len(hypotheses)))(self._find_consistent_rows)
        self._get_overlapping_codes = cache(_list_overlapping_codes)
        self._shared: dict[str, Any] = {}

    def get_shared[T](self, key: str, create: Callable[[], T]) -> T:
        """Return an object that all answers of a result share, as they do the table and the options."""
        if key not in self._shared:
            self._shared[key] = create()
        return self._shared[key]

    def check_complete(self, subject: str) -> None:
        """A learner holds one row at a time, so any two rows must differ, and must be distinguished."""
        is_complete = not (self.hypotheses.has_partial_cells or self.hypotheses.outcomes)
        refute_unless(is_complete, f"{subject} needs a class of complete rows without outcomes")

    def get_row_index(self, name: str) -> int:
        self.poll()
        if name not in self._row_indices:
            raise Refuted(f"the table has no row {name!r}")
        return self._row_indices[name]

    def get_column_index(self, name: str) -> int:
        self.poll()
        if name not in self._column_indices:
            raise Refuted(f"the table has no column {name!r}")
        return self._column_indices[name]

    def get_label(self, name: str, column: str) -> str | None:
        """Return the label of the row ``name`` on ``column``, or None if it is unknown."""
        index = self.get_column_index(column)
        code = self.hypotheses.labels.get_code(self.get_row_index(name), index)
        return None if code == UNKNOWN else self.hypotheses.values[index][code]

    def get_examples(
        self, name: str, columns: Iterable[str] | None = None, *, positive: bool = False
    ) -> Examples:
        """Return a row's known labels on ``columns``, by default all. With ``positive``, only the yes."""
        instances = self.hypotheses.instances
        values = self.hypotheses.values
        try:
            indices = (
                range(len(instances)) if columns is None else [self._column_indices[each] for each in columns]
            )
        except KeyError as error:
            raise Refuted(f"the table has no column {error}") from None
        known_codes = self.hypotheses.labels.get_known_codes(self.get_row_index(name), indices)
        examples = {instances[column]: values[column][code] for column, code in known_codes}
        if not positive:
            return examples
        return {column: label for column, label in examples.items() if label == "yes"}

    def iter_consistent_sets(self, examples: Examples) -> Iterator[int]:
        """Yield for each example the rows that it does not contradict."""
        self.poll()
        return map(self.get_consistent_rows, examples, examples.values())

    def compute_version_space(self, examples: Examples) -> int:
        """Return the rows that contradict none of the examples."""
        rows = self.all_rows
        for consistent_rows in self.iter_consistent_sets(examples):
            rows &= consistent_rows
        return rows

    def list_version_space(self, examples: Examples) -> list[int]:
        """Return the version space as a list. In a sparse table, scan only the rows of one yes example."""
        labels = self.hypotheses.labels
        if not isinstance(labels, SparseLabelMatrix) or "yes" not in examples.values():
            return list_members(self.compute_version_space(examples))
        codes = {self.get_column_index(column): label == "yes" for column, label in examples.items()}
        candidates = [labels.transposed.get_positive_columns(column) for column in codes if codes[column]]
        rows = min(candidates, key=len).tolist()
        for column, code in codes.items():
            rows = [row for row in rows if labels.get_code(row, column) == code]
        return rows

    def find_differences(self, first_rows: np.ndarray | int, second_rows: np.ndarray) -> np.ndarray:
        """Return ``[pair, column]``: whether both cells are known and have no value in common."""
        labels = self.hypotheses.labels
        differences = np.empty((len(second_rows), labels.shape[1]), bool)
        for pairs in self.iter_chunks(len(second_rows)):
            second = labels.codes[second_rows[pairs]]
            first = labels.codes[[first_rows] if isinstance(first_rows, int) else first_rows[pairs]]
            chunk = np.not_equal(first, second, out=differences[pairs])
            if labels.has_unknown_cells:
                chunk &= np.minimum(first, second) != UNKNOWN
            for column in np.flatnonzero(chunk.any(axis=0)).tolist() if labels.value_sets else ():
                self.poll()
                if sets := labels.value_sets.get(column):
                    for code in set(first[:, column].tolist()) - {UNKNOWN}:
                        is_overlapping = np.isin(second[:, column], self._get_overlapping_codes(sets, code))
                        chunk[is_overlapping & (first[:, column] == code), column] = False
        return differences

    def iter_chunks(self, row_count: int) -> Iterator[slice]:
        """Split ``row_count`` rows into slices that take little time and memory."""
        step = 1 + _CELLS_PER_CHUNK // (1 + len(self.hypotheses.instances))
        for start in range(0, row_count, step):
            self.poll()
            yield slice(start, start + step)

    def sort_by_rank(self, name: str) -> tuple[BitsetClass, int]:
        """Return the class in ascending order of rank, and how many rows are not ranked after ``name``."""
        if not self.ranks:
            return self, len(self.names)
        table = self._sorted_table
        return table, bisect_right(table.ranks, table.ranks[table.get_row_index(name)])

    def get_same_outcome_rows(self, name: str) -> int:
        """Return the rows that need not be separated from ``name``: itself, and any with its outcome."""
        row = self.get_row_index(name)
        outcomes = self.hypotheses.outcomes
        return self._rows_by_outcome(outcomes[row]) if outcomes else 1 << row

    @cached_property
    def _sorted_table(self) -> BitsetClass:
        refute_unless(len(self.ranks) == len(self.names), "there must be a rank for each row")
        order = sorted(range(len(self.names)), key=self.ranks.__getitem__)
        return BitsetClass(self.hypotheses.take_rows(order), sorted(self.ranks), self.poll)

    @cached_property
    def _rows_by_outcome(self) -> Callable[[str], int]:
        outcomes = np.array(self.hypotheses.outcomes, object)
        return cache(lambda outcome: to_bitset(outcomes == outcome))

    def _find_consistent_rows(self, column: str, label: str) -> int:
        index = self.get_column_index(column)
        values = self.hypotheses.values[index]
        if label not in values:
            raise Refuted(f"the column {column!r} has no value {label!r}")
        codes = self.hypotheses.labels.take_columns([index])[:, 0]
        sets = self.hypotheses.labels.value_sets.get(index)
        code = values.index(label)
        is_overlapping = (
            codes == code if sets is None else np.isin(codes, _list_overlapping_codes(sets, code))
        )
        return to_bitset(is_overlapping | (codes == UNKNOWN))

    @cached_property
    def _row_indices(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    @cached_property
    def _column_indices(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.hypotheses.instances)}


def expand_rows(labels: LabelMatrix, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes of ``rows``, and their columns. A sparse matrix omits those without a positive."""
    labels = labels.take_rows(rows)
    if not isinstance(labels, SparseLabelMatrix):
        return labels.codes, np.arange(labels.shape[1])
    columns, indices = np.unique(labels.columns, return_inverse=True)
    refute_unless(len(rows) * len(columns) <= MAX_CELLS, "its subclass is too large")
    return SparseLabelMatrix(starts=labels.starts, columns=indices, column_count=len(columns)).codes, columns


def _list_overlapping_codes(sets: ValueSets, code: int) -> list[int]:
    """Return the codes whose set intersects that of ``code``, without the solvers' overlap matrix."""
    if isinstance(sets, Intervals):
        lower, upper = sets.bounds[code]
        return [other for other, (start, end) in enumerate(sets.bounds) if start <= upper and lower <= end]
    assert isinstance(sets, StateSets)
    states = set(sets.members[code])
    return [other for other, other_states in enumerate(sets.members) if states.intersection(other_states)]
