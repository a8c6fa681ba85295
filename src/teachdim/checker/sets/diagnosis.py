"""Checks ``teach --per-label``: a diagnosis for each outcome, and the rows it cannot exclude."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial, reduce
from operator import or_

from teachdim.checker.bitsets import find_rows_below_margin, list_members
from teachdim.checker.claim import Claim, compute_column_cost
from teachdim.checker.consistency import is_pair_list_truncated
from teachdim.checker.control import refute_unless
from teachdim.checker.table import BitsetClass
from teachdim.core.display import Json
from teachdim.core.value_sets import StateSets


class _OutcomeUnion:
    """The union of one outcome's rows. ``labels`` omits each column on which one of the rows is unknown."""

    def __init__(self, table: BitsetClass, outcome: str) -> None:
        hypotheses = table.hypotheses
        outcomes = hypotheses.outcomes or ()
        refute_unless(outcome in outcomes, f"the table has no outcome {outcome!r}")
        own_rows = table.get_same_outcome_rows(table.names[outcomes.index(outcome)])
        self._table = table
        self.other_rows = table.all_rows ^ own_rows
        self.labels: dict[str, list[str]] = {}
        columns = hypotheses.labels.codes[list_members(own_rows)].T.tolist()
        for name, values, codes in zip(hypotheses.instances, hypotheses.values, columns, strict=True):
            if min(codes) >= 0:
                self.labels[name] = [values[code] for code in sorted(set(codes))]

    def format_labels(self, column: str) -> str:
        index = self._table.get_column_index(column)
        sets = self._table.hypotheses.labels.value_sets.get(index)
        if not isinstance(sets, StateSets):
            return " or ".join(self.labels[column])
        members = dict(zip(self._table.hypotheses.values[index], sets.members, strict=True))
        return " or ".join(sorted({state for label in self.labels[column] for state in members[label]}))

    def iter_overlapping_rows(self, columns: Iterable[str]) -> Iterator[int]:
        """Yield for each of ``columns`` the rows that do not differ from the union on it."""
        for column in columns:
            self._table.poll()
            yield reduce(or_, map(partial(self._table.get_consistent_rows, column), self.labels[column]))


def check_diagnosis(claim: Claim) -> str:
    """Each row of another outcome differs from the union on ``margin`` columns, or wherever it can."""
    outcome = claim.answer["name"]
    margin = claim.options.get("margin", 1)
    union = _OutcomeUnion(claim.table, outcome)
    for witness in claim.all_witnesses:
        examples = witness["examples"]
        for column, text in examples.items():
            is_correct = column in union.labels and union.format_labels(column) == text
            refute_unless(is_correct, f"the rows of {outcome!r} do not have {column} = {text}")
        for column in claim.options.get("require", ()):
            refute_unless(
                column in examples or column not in union.labels, f"it lacks the required {column!r}"
            )
        rows = find_rows_below_margin(union.other_rows, union.iter_overlapping_rows(examples), margin)
        rows ^= find_rows_below_margin(rows, union.iter_overlapping_rows(union.labels.keys() - examples), 1)
        refute_unless(not rows, f"it does not exclude {claim.table.names[rows.bit_length() - 1]!r}")
        proved = claim.confirm_bound("upper", compute_column_cost(examples, claim.options))
    return proved


def check_diagnosis_lists(table: BitsetClass, document: Json) -> None:
    """The targets are the requested outcomes, and ``inseparable`` lists the rows that each cannot exclude."""
    names = sorted(target["name"] for target in document["targets"])
    requested = document.get("requested_targets", names)
    expected_names = set(table.hypotheses.outcomes or () if requested == "all" else requested)
    refute_unless(names == sorted(expected_names), "targets must list each requested outcome once")
    listed_rows: defaultdict[str, int] = defaultdict(int)
    for outcome, name in document.get("inseparable", ()):
        refute_unless(outcome in expected_names, f"inseparable lists {outcome!r}, which is not a target")
        listed_rows[outcome] |= 1 << table.get_row_index(name)
    for outcome in names:
        union = _OutcomeUnion(table, outcome)
        rows = find_rows_below_margin(union.other_rows, union.iter_overlapping_rows(union.labels), 1)
        if is_pair_list_truncated(document):
            rows &= listed_rows[outcome]
        refute_unless(rows == listed_rows[outcome], f"inseparable has the wrong rows for {outcome!r}")
