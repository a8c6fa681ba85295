"""The graph of the pairs of rows that must be distinguished: they differ on a column and in outcome."""

from collections import defaultdict
from functools import cached_property, lru_cache, partial

from teachdim.checker.bitsets import find_rows_below_margin, get_cache_size, iter_members
from teachdim.checker.table import BitsetClass

_MAX_SCANNED_CELLS = 1_000_000


def get_conflict_graph(table: BitsetClass) -> ConflictGraph:
    return table.get_shared("conflict_graph", partial(ConflictGraph, table))


class ConflictGraph:
    """Computes each row's neighbors on first use."""

    def __init__(self, table: BitsetClass) -> None:
        self._table = table
        #: Maps a row to the bitset of the rows that conflict with it.
        self.get_neighbors = lru_cache(get_cache_size(len(table.names)))(self._find_neighbors)

    @property
    def is_complete(self) -> bool:
        """True only if any two rows conflict."""
        hypotheses = self._table.hypotheses
        return not (hypotheses.outcomes or hypotheses.has_partial_cells)  # a class has no equal rows

    def find_clique(self, rows: int) -> int:
        """Return a subset of ``rows`` in which any two conflict, greedily by descending index."""
        if self.is_complete:
            return rows
        clique = 0
        while rows:
            row = rows.bit_length() - 1
            clique |= 1 << row
            rows &= self.get_neighbors(row)
        return clique

    def is_clique(self, rows: int) -> bool:
        return self.find_clique(rows) == rows

    def estimate_clique_number(self) -> int:
        """Return the size of a greedy clique. With partial cells, which are slow, it uses the first rows."""
        hypotheses = self._table.hypotheses
        rows = self._table.all_rows
        if hypotheses.has_partial_cells:
            rows &= (2 << _MAX_SCANNED_CELLS // len(hypotheses.instances)) - 1
        return self.find_clique(rows).bit_count()

    def find_edge(self, rows: int) -> tuple[int, int] | None:
        """Return two of ``rows`` that conflict, if any do."""
        for row in iter_members(rows):
            if neighbors := rows & self.get_neighbors(row):
                return row, next(iter_members(neighbors))
        return None

    def count_inseparable_rows(self, row: int) -> int:
        """Return the number of rows of another outcome that differ from ``row`` on no column."""
        if not self._table.hypotheses.has_partial_cells:
            return len(self._equal_rows[row]) - 1
        return self._find_inseparable_rows(row).bit_count()

    def _find_neighbors(self, row: int) -> int:
        exempt_rows = self._table.get_same_outcome_rows(self._table.names[row])
        return self._table.all_rows ^ (exempt_rows | self._find_inseparable_rows(row))

    def _find_inseparable_rows(self, row: int) -> int:
        table = self._table
        if self.is_complete:
            return 0
        if not table.hypotheses.has_partial_cells:
            return sum(1 << other for other in self._equal_rows[row] if other != row)
        other_rows = table.all_rows ^ table.get_same_outcome_rows(table.names[row])
        consistent_sets = table.iter_consistent_sets(table.get_examples(table.names[row]))
        return find_rows_below_margin(other_rows, consistent_sets, 1)

    @cached_property
    def _equal_rows(self) -> list[list[int]]:
        """``[row]``: the rows with the same codes."""
        encodings = self._table.hypotheses.labels.encode_rows()
        groups = defaultdict(list)
        for row, encoding in enumerate(encodings):
            groups[encoding].append(row)
        return [groups[encoding] for encoding in encodings]
