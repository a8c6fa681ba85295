"""The exact search for non-clashing sets, by SAT with lazy constraint generation.

The encoding has only the pairs of rows that have clashed in an earlier model. A row in no such pair keeps
its set from the local search.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from teachdim.core.label_matrix import is_different
from teachdim.runtime.budget import get_budget
from teachdim.runtime.primitives import Array
from teachdim.solvers.non_clashing.local_search import NonClashingLocalSearch
from teachdim.solvers.sat import SatSolver

type RowPair = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class LazySatSettings:
    """The tuning constants of the SAT search."""

    #: A refinement looks for this many clashing pairs, or for half as many as are encoded if that is more.
    min_new_pairs: int = 64
    #: The most literals in a redundant cardinality constraint.
    max_redundant_literals: int = 200
    #: The most rows for which all pairs may be encoded at once.
    max_rows_for_full_encoding: int = 70
    max_variables: int = 2_000_000
    #: By how many conflicts a refinement may exceed the work limit.
    max_work_overrun: int = 2_000


DEFAULT_SETTINGS = LazySatSettings()


class LazySatSearch:
    """Decides whether non-clashing sets of a target size exist."""

    def __init__(
        self, local_search: NonClashingLocalSearch, *, settings: LazySatSettings = DEFAULT_SETTINGS
    ) -> None:
        self._local_search = local_search
        self._settings = settings
        self._target_size = -1

    def set_target_size(self, target_size: int) -> None:
        """Set the size to decide. The local search must not be running."""
        self._row_order = self._local_search.sort_rows_by_activity()
        if target_size == self._target_size:
            return
        self._target_size = target_size
        self._sat = SatSolver()
        self._encoded_pairs: set[RowPair] = set()
        self._conflicting_pairs: list[RowPair] = []
        self._remaining_work = 0  # in conflicts; building the encoding counts too
        self._variables: dict[int, Array] = {}  # for a row, one variable per selectable example
        selected = self._local_search.selected
        self.selected = selected & (selected.cumsum(axis=1, dtype=np.int32) <= target_size)

    def decide_feasibility(self, conflict_limit: int) -> bool | None:
        """Return whether the sets exist, or None at ``conflict_limit``. If so, ``selected`` has them."""
        self._remaining_work += conflict_limit
        while self._remaining_work > 0 and self._sat.variable_count < self._settings.max_variables:
            previous_conflict_count = self._sat.conflict_count
            is_satisfiable = self._sat.check_satisfiability(conflicts=self._remaining_work)
            self._remaining_work -= self._sat.conflict_count - previous_conflict_count
            if not is_satisfiable:
                return is_satisfiable
            self._read_model()
            pairs = self._find_clashing_pairs()
            if pairs is None:
                return None
            if not pairs:
                return True
            for first, second in self._select_pairs(pairs):
                if self._remaining_work > -self._settings.max_work_overrun:
                    self._encode_pair(first, second)
            self._remaining_work -= 30 + self._sat.variable_count // 50
        return None

    def list_conflicting_pairs(self) -> list[RowPair]:
        """Return the pairs that have a constraint in the encoding."""
        return sorted(self._conflicting_pairs)

    def _find_clashing_pairs(self) -> list[RowPair] | None:
        """Pair the most active rows with their nearest clashing rows. None if the work limit comes first."""
        budget = get_budget()
        codes = self._local_search.codes
        outcomes = self._local_search.outcomes
        max_pairs = max(self._settings.min_new_pairs, len(self._encoded_pairs) // 2)
        pairs: set[RowPair] = set()
        for row in self._row_order.tolist():
            budget.raise_if_expired()
            if len(pairs) >= max_pairs or self._remaining_work < -self._settings.max_work_overrun:
                return sorted(pairs) or None
            columns = self.selected[row].nonzero()[0]
            is_consistent = ~is_different(codes[row, columns], codes[:, columns]).any(axis=1)
            candidates = np.flatnonzero(is_consistent & (outcomes != outcomes[row]))
            differences = is_different(codes[row], codes[candidates])
            eliminates_row = (differences & self.selected[candidates]).any(axis=1)
            distances = differences.sum(axis=1) * ~eliminates_row  # 0 unless the pair clashes
            self._remaining_work -= 1 + differences.size // 5_000
            if distances.any():
                other = int(candidates[np.where(distances, distances, codes.size).argmin()])
                pairs.add((min(row, other), max(row, other)))
        return sorted(pairs)

    def _select_pairs(self, clashing_pairs: list[RowPair]) -> list[RowPair]:
        """Return the pairs to encode: all, if the table is small and even its partial encodings are hard."""
        row_count = len(self.selected)
        if (
            row_count > self._settings.max_rows_for_full_encoding
            or self._sat.conflict_count < row_count**2 // 2
        ):
            return clashing_pairs
        return [pair for pair in combinations(range(row_count), 2) if pair not in self._encoded_pairs]

    def _encode_pair(self, first: int, second: int) -> None:
        codes = self._local_search.codes
        outcomes = self._local_search.outcomes
        differences = is_different(codes[first], codes[second])
        if differences.any() and outcomes[first] != outcomes[second]:
            self._conflicting_pairs.append((first, second))
            first_eliminates_second = self._sat.create_variable()
            self._require_example(first_eliminates_second, first, differences)
            self._require_example(-first_eliminates_second, second, differences)
        self._encoded_pairs.add((first, second))

    def _require_example(self, condition: int, row: int, column_mask: Array) -> None:
        """Encode that the literal ``condition`` implies an example of ``row`` within ``column_mask``."""
        variables = self._ensure_variables(row)
        is_in_mask = column_mask[self._local_search.selectable[row]]
        self._sat.add_clause([-condition, *variables[is_in_mask].tolist()])
        self._remaining_work -= 1 + len(is_in_mask) // 20
        # The other columns then have one example fewer. This redundant constraint greatly shortens proofs.
        other_variables = variables[~is_in_mask]
        if len(other_variables) <= self._settings.max_redundant_literals:
            self._sat.add_at_most(self._target_size, [condition, *other_variables.tolist()])

    def _ensure_variables(self, row: int) -> Array:
        if row not in self._variables:
            variable_count = self._local_search.selectable[row].sum()
            variables = [self._sat.create_variable() for _ in range(variable_count)]
            self._sat.add_at_most(self._target_size, variables)
            self._variables[row] = np.array(variables, np.int64)
        return self._variables[row]

    def _read_model(self) -> None:
        budget = get_budget()
        for row, variables in self._variables.items():
            budget.raise_if_expired()
            values = list(map(self._sat.get_model_value, variables.tolist()))
            self.selected[row] = False
            self.selected[row, self._local_search.selectable[row]] = values
