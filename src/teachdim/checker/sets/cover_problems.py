"""States teaching sets, diagnoses and panels as covering problems, directly from the table."""

from fractions import Fraction
from math import ceil, gcd, inf, lcm

import numpy as np

from teachdim.checker.claim import Claim
from teachdim.checker.control import refute_unless
from teachdim.checker.sets.branching_tree import CoverProblem
from teachdim.checker.table import BitsetClass, expand_rows
from teachdim.core.display import Json
from teachdim.core.label_matrix import UNKNOWN, SparseLabelMatrix

_MAX_TOTAL_COST = 2**40
#: For each problem, the options that apply. An option of another problem must not raise its bound.
_OPTIONS_BY_PROBLEM = {
    "teaching_set": ("costs", "margin", "require", "positive", "ranks"),
    "diagnosis": ("costs", "margin", "require"),
    "panel": ("costs", "margin", "require"),
    "td": ("positive",),
    "rtd": ("positive",),
}


def get_cover_builder(claim: Claim, problem: str) -> CoverBuilder:
    """Return the builder that the answers of one result share."""

    def create_builder() -> CoverBuilder:
        names = claim.options.keys() & _OPTIONS_BY_PROBLEM[problem]
        return CoverBuilder(claim.table, {name: claim.options[name] for name in names})

    return claim.table.get_shared(problem, create_builder)


class CoverBuilder:
    """Each row to eliminate gives a set: the columns on which it differs. Its demand is up to the margin."""

    def __init__(self, table: BitsetClass, options: Json) -> None:
        hypotheses = table.hypotheses
        self._hypotheses = hypotheses
        self._table = table
        self._is_positive = options.get("positive", False)
        self._margin = min(options.get("margin", 1), len(hypotheses.instances))
        self._ranks = np.array(options["ranks"], object) if options.get("ranks") else None
        self.outcomes = (
            np.unique(np.array(hypotheses.outcomes, object), return_inverse=True)[1]
            if hypotheses.outcomes
            else np.arange(len(hypotheses))
        )
        self.required = np.unique(
            [table.get_column_index(name) for name in options.get("require", ())]
        ).astype(int)
        #: Every cost is a multiple of ``unit``, the largest such number, and ``costs`` has the multiples.
        self.unit = Fraction(1)
        self.costs = np.ones(len(hypotheses.instances), np.int64)
        if options.get("costs"):
            costs = [Fraction(options["costs"].get(name, 1)) for name in hypotheses.instances]
            scale = lcm(*(cost.denominator for cost in costs))
            self.unit = Fraction(gcd(*(int(cost * scale) for cost in costs)) or 1, scale)
            refute_unless(
                min(costs) >= 0 and sum(costs) <= _MAX_TOTAL_COST * self.unit, "the costs are invalid"
            )
            self.costs = np.array([int(cost / self.unit) for cost in costs], np.int64)

    def get_cost_limit(self, bound: Fraction | float) -> int:
        """Return the greatest cost below ``bound``, in units."""
        return int(self.costs.sum()) if bound == inf else ceil(Fraction(bound) / self.unit) - 1

    def validate_rows(self, rows: np.ndarray) -> np.ndarray:
        refute_unless(
            len(rows) == 0 or 0 <= rows.min() <= rows.max() < len(self.outcomes), "it has an invalid row"
        )
        return rows

    def find_competitors(self, target: int, rows: np.ndarray) -> np.ndarray:
        """Return those of ``rows`` that a teaching set of ``target`` must eliminate if it can."""
        rows = rows[self.outcomes[rows] != self.outcomes[target]]
        return rows if self._ranks is None else rows[self._ranks[rows] <= self._ranks[target]]

    def build_target_problem(self, target: int, rows: np.ndarray) -> CoverProblem:
        """Return the problem of eliminating ``rows``, with examples of ``target``."""
        refute_unless(len(self.find_competitors(target, rows)) == len(rows), "a row need not be eliminated")
        labels = self._hypotheses.labels
        if isinstance(labels, SparseLabelMatrix):
            codes, columns = expand_rows(labels, np.append(target, rows))
            return self._build_problem(codes[1:] != codes[0], columns, codes[0] == 1, self.required)
        codes = labels.codes[target]
        required = self.required[codes[self.required] != UNKNOWN]
        is_positive = np.ones(len(codes), bool)
        if self._is_positive:
            is_positive[:] = [
                self._hypotheses.get_label(target, column) == "yes" for column in range(len(codes))
            ]
        differences = self._table.find_differences(target, rows)
        return self._build_problem(differences, np.arange(len(codes)), is_positive, required)

    def build_row_problem(self, target: int, rows: np.ndarray | None = None) -> CoverProblem:
        """Return the problem of a teaching set for ``target`` among ``rows``, by default all."""
        rows = np.arange(len(self.outcomes)) if rows is None else rows
        return self.build_target_problem(target, self.find_competitors(target, rows))

    def build_outcome_problem(self, outcome: str, rows: np.ndarray) -> CoverProblem:
        """Return the problem of separating ``rows`` from the union of the rows of ``outcome``."""
        own_rows = np.flatnonzero([each == outcome for each in self._hypotheses.outcomes or ()])
        refute_unless(len(own_rows), f"the table has no outcome {outcome!r}")
        # A row of the outcome itself gives the empty set, which demands nothing.
        differences = np.empty((len(rows), len(self.costs)), bool)
        for index, row in enumerate(rows.tolist()):
            differences[index] = self._table.find_differences(row, own_rows).all(axis=0)
        is_known = (self._hypotheses.labels.codes[np.ix_(own_rows, self.required)] != UNKNOWN).all(axis=0)
        return self._build_problem(differences, np.arange(len(self.costs)), None, self.required[is_known])

    def build_pair_problem(self, first_rows: np.ndarray, second_rows: np.ndarray) -> CoverProblem:
        """Return the problem of separating each pair of rows."""
        refute_unless(
            (self.outcomes[first_rows] != self.outcomes[second_rows]).all(), "a pair need not be separated"
        )
        differences = self._table.find_differences(first_rows, second_rows)
        return self._build_problem(differences, np.arange(len(self.costs)), None, self.required)

    def _build_problem(
        self,
        differences: np.ndarray,
        columns: np.ndarray,
        is_positive: np.ndarray | None,
        required: np.ndarray,
    ) -> CoverProblem:
        demands = np.minimum(self._margin, differences.sum(axis=1))
        is_kept = differences.any(axis=0)
        if self._is_positive and is_positive is not None:
            is_kept &= is_positive
        if len(required):
            is_required = np.isin(columns, required)
            demands -= differences[:, is_required].sum(axis=1)
            is_kept &= ~is_required
        return CoverProblem(
            sets=differences if is_kept.all() else differences.compress(is_kept, axis=1),
            demands=demands,
            columns=columns[is_kept],
            costs=self.costs[columns[is_kept]],
            fixed_cost=int(self.costs[required].sum()),
        )
