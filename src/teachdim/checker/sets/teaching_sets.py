"""Checks the witnesses that consist of teaching sets: one set, one for each row, a plan, and a panel."""

from collections import defaultdict
from collections.abc import Sequence

from teachdim.checker.bitsets import find_rows_below_margin
from teachdim.checker.claim import Claim, compute_column_cost
from teachdim.checker.control import refute_unless
from teachdim.checker.table import BitsetClass, Examples
from teachdim.core.display import Json
from teachdim.core.errors import Refuted
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import SparseLabelMatrix


def check_teaching_set(claim: Claim) -> str:
    """The set eliminates every other row, or with ranks every row that is not ranked after the target."""
    options = claim.options
    target = claim.answer["name"]
    table, row_limit = claim.table.sort_by_rank(target)
    for witness in claim.all_witnesses:
        examples = witness["examples"]
        claim.check_examples(target, examples)
        for column in options.get("require", ()):
            is_satisfied = column in examples or table.get_label(target, column) is None
            refute_unless(is_satisfied, f"it lacks the required {column!r}")
        _check_elimination(table, target, examples, row_limit, options.get("margin", 1))
        proved = claim.confirm_bound("upper", compute_column_cost(examples, options))
    return proved


def check_teaching_sets(claim: Claim) -> str:
    """The witness of td: every row has a teaching set."""
    for name, examples in read_row_sets(claim).items():
        _check_elimination(claim.table, name, examples, len(claim.table.names))
    return claim.confirm_bound("upper", get_max_set_size(claim.witness))


def check_teaching_plan(claim: Claim) -> str:
    """The witness of rtd: each row's set eliminates all later rows of the plan."""
    sets = read_row_sets(claim)
    rows = [claim.table.get_row_index(name) for name in reversed(sets)]
    reversed_table = BitsetClass(claim.table.hypotheses.take_rows(rows), poll=claim.poll)
    for name, examples in sets.items():
        _check_elimination(reversed_table, name, examples, reversed_table.get_row_index(name))
    return claim.confirm_bound("upper", get_max_set_size(claim.witness))


def check_panel(claim: Claim) -> str:
    """The columns are a teaching set for every row at once."""
    table = claim.table
    margin = claim.options.get("margin", 1)
    for witness in claim.all_witnesses:
        for column in claim.options.get("require", ()):
            refute_unless(column in witness["columns"], f"it lacks the required {column!r}")
        columns = [table.get_column_index(column) for column in witness["columns"]]
        refute_unless(len(set(columns)) == len(columns), "it lists a column twice")
        for row in _select_rows_to_check(table.hypotheses, columns, margin):
            examples = table.get_examples(table.names[row], witness["columns"])
            _check_elimination(table, table.names[row], examples, len(table.names), margin)
        if "fingerprints" in witness:
            _check_fingerprints(table, witness["fingerprints"], witness["columns"])
        proved = claim.confirm_bound("upper", compute_column_cost(witness["columns"], claim.options))
    return proved


def _check_fingerprints(table: BitsetClass, fingerprints: Json, columns: list[str]) -> None:
    """Each row, merged ones included, has a fingerprint: its labels on ``columns``, with None for unknown."""
    hypotheses = table.hypotheses
    name_count = 0
    for first_name in hypotheses.names:
        examples = table.get_examples(first_name, columns)
        expected = [examples.get(column) for column in columns]
        for name in (first_name, *hypotheses.merged.get(first_name, ())):
            refute_unless(
                fingerprints.get(name) == expected, f"the fingerprint of {name!r} is missing or wrong"
            )
            name_count += 1
    refute_unless(len(fingerprints) == name_count, "a fingerprint belongs to no row")


def _select_rows_to_check(hypotheses: HypothesisClass, columns: list[int], margin: int) -> Sequence[int]:
    """With margin 1 and no partial cells, only rows that share a pattern with another outcome can fail."""
    if margin > 1 or hypotheses.has_partial_cells:
        return range(len(hypotheses))
    patterns = list(map(bytes, hypotheses.labels.take_columns(columns)))
    outcomes_by_pattern = defaultdict(set)
    for pattern, outcome in zip(patterns, hypotheses.outcomes or hypotheses.names, strict=True):
        outcomes_by_pattern[pattern].add(outcome)
    return [row for row, pattern in enumerate(patterns) if len(outcomes_by_pattern[pattern]) > 1]


def read_row_sets(claim: Claim) -> dict[str, Examples]:
    """Return the witness's sets by row name, after checking that each row has one consistent set."""
    table = claim.table
    sets = {entry["row"]: entry["examples"] for entry in claim.witness["sets"]}
    for name in table.names:
        if name not in sets:
            raise Refuted(f"{name!r} has no set")
    refute_unless(len(claim.witness["sets"]) == len(table.names), "there must be one set for each row")
    for name, examples in sets.items():
        claim.check_examples(name, examples)
    return sets


def get_max_set_size(witness: Json) -> int:
    return max(len(entry["examples"]) for entry in witness["sets"])


def _check_elimination(
    table: BitsetClass, target: str, examples: Examples, row_limit: int, margin: int = 1
) -> None:
    """Each of the first ``row_limit`` rows contradicts ``margin`` examples, or as many as it can.

    Rows with the target's outcome are exempt.
    """
    if isinstance(table.hypotheses.labels, SparseLabelMatrix) and margin == 1:
        # This fast path avoids bitsets over all rows.
        version_space = table.list_version_space(examples)
        if all(row >= row_limit or table.names[row] == target for row in version_space):
            return
    remaining = find_rows_below_margin((1 << row_limit) - 1, table.iter_consistent_sets(examples), margin)
    remaining ^= remaining & table.get_same_outcome_rows(target)
    if not remaining:
        return
    all_examples = table.get_examples(target)
    unused_examples = {column: all_examples[column] for column in all_examples.keys() - examples.keys()}
    remaining &= ~table.compute_version_space(unused_examples)
    refute_unless(not remaining, f"{target!r} is not told from {table.names[remaining.bit_length() - 1]!r}")
