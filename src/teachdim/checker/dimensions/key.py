"""Checks an identification key: a decision tree whose nodes are couplets and whose branches are leads."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from teachdim.checker.claim import Claim, compute_column_cost
from teachdim.checker.conflict_graph import get_conflict_graph
from teachdim.checker.control import refute_unless
from teachdim.checker.table import BitsetClass
from teachdim.core.display import Json
from teachdim.core.errors import Refuted
from teachdim.core.label_matrix import UNKNOWN
from teachdim.core.value_sets import Intervals, StateSets


def check_key(claim: Claim) -> str:
    """Every possible label has a lead, and the rows of each leaf need not be separated."""
    table = claim.table
    couplets = claim.witness["couplets"]
    is_mean = claim.options.get("objective") == "mean"
    all_rows = list(range(len(table.names)))
    if not couplets:
        _check_leaf(table, all_rows, "the empty key")
    # The rows and the cost so far of each couplet that is reached but not checked.
    pending: dict[int, tuple[list[int], int | Fraction]] = {1: (all_rows, 0)}
    max_cost: int | Fraction = 0
    total_cost: int | Fraction = 0
    for number, couplet in enumerate(couplets, 1):
        refute_unless(number in pending, f"no earlier couplet leads to couplet {number}")
        rows, path_cost = pending.pop(number)
        column_cost = compute_column_cost([couplet["column"]], claim.options)
        path_cost += column_cost
        max_cost = max(max_cost, path_cost)
        total_cost += column_cost * len(rows)
        leads = couplet["leads"]
        refute_unless(len(leads) == 2 or not claim.options.get("two_way"), f"couplet {number} is not two-way")
        split_rows = _split_by_threshold if "threshold" in couplet else _split_by_state
        rows_by_lead = split_rows(table, rows, couplet, number)
        if is_mean:
            is_partition = sum(map(len, rows_by_lead)) == len(rows)
            refute_unless(
                is_partition, f"a row follows several leads of couplet {number}, so there is no mean"
            )
        for lead, lead_rows in zip(leads, rows_by_lead, strict=True):
            if "next" in lead:
                child = lead["next"]
                is_valid = number < child <= len(couplets) and child not in pending
                refute_unless(is_valid, f"couplet {number} cannot lead to couplet {child}")
                pending[child] = (lead_rows, path_cost)
            else:
                names = sorted(table.names[row] for row in lead_rows)
                refute_unless(sorted(lead["rows"]) == names, f"couplet {number} should end in {names}")
                _check_leaf(table, lead_rows, f"couplet {number}")
    return claim.confirm_bound("upper", Fraction(total_cost, len(all_rows)) if is_mean else max_cost)


def _split_by_threshold(table: BitsetClass, rows: list[int], couplet: Json, number: int) -> list[list[int]]:
    """Return the rows that can be at most the threshold, and those that can exceed it."""
    column = table.get_column_index(couplet["column"])
    labels = table.hypotheses.labels
    intervals = labels.value_sets.get(column)
    refute_unless(isinstance(intervals, Intervals), f"the column {couplet['column']!r} is not numeric")
    assert isinstance(intervals, Intervals)
    threshold = couplet["threshold"]
    comparisons = [[_parse_comparison(label) for label in lead["labels"]] for lead in couplet["leads"]]
    is_expected = comparisons == [[("≤", threshold)], [(">", threshold)]]
    refute_unless(is_expected, f"couplet {number} needs the leads ≤ {threshold} and > {threshold}")
    lower_rows = []
    upper_rows = []
    for row in rows:
        code = labels.get_code(row, column)
        if code == UNKNOWN or intervals.bounds[code][0] <= threshold:
            lower_rows.append(row)
        if code == UNKNOWN or intervals.bounds[code][1] > threshold:
            upper_rows.append(row)
    return [lower_rows, upper_rows]


def _parse_comparison(label: str) -> tuple[str, float] | None:
    operator, _, number = label.partition(" ")
    try:
        return operator, float(number)
    except ValueError:
        return None


def _split_by_state(table: BitsetClass, rows: list[int], couplet: Json, number: int) -> list[list[int]]:
    """Return for each lead the rows whose cell contains one of its labels."""
    name = couplet["column"]
    column = table.get_column_index(name)
    labels = table.hypotheses.labels
    members, all_states = table.get_shared(f"states of {name}", partial(_list_states, table, column))
    lead_indices = {}
    for index, lead in enumerate(couplet["leads"]):
        for label in lead["labels"]:
            refute_unless(label in all_states, f"the column {name!r} has no value {label!r}")
            refute_unless(label not in lead_indices, f"couplet {number} needs each label once")
            lead_indices[label] = index
    refute_unless(lead_indices, f"couplet {number} has no lead")
    rows_by_code = defaultdict(list)
    for row in rows:
        rows_by_code[labels.get_code(row, column)].append(row)
    rows_by_lead: list[list[int]] = [[] for _ in couplet["leads"]]
    for code, code_rows in rows_by_code.items():
        states = sorted(all_states) if code == UNKNOWN else members[code]
        for state in states:
            refute_unless(state in lead_indices, f"couplet {number} has no lead for {name} = {state}")
        for index in {lead_indices[state] for state in states}:
            rows_by_lead[index] += code_rows
    return rows_by_lead


def _list_states(table: BitsetClass, column: int) -> tuple[Sequence[Sequence[str]], set[str]]:
    """Return the states that each code of ``column`` stands for, and their union."""
    sets = table.hypotheses.labels.value_sets.get(column)
    name = table.hypotheses.instances[column]
    refute_unless(not isinstance(sets, Intervals), f"a couplet needs a threshold for {name!r}")
    members = sets.members if isinstance(sets, StateSets) else list(zip(table.hypotheses.values[column]))
    return members, {state for states in members for state in states}


def _check_leaf(table: BitsetClass, rows: list[int], location: str) -> None:
    """Any two of the rows have the same outcome or are inseparable."""
    outcomes = table.hypotheses.outcomes or table.names
    if len({outcomes[row] for row in rows}) <= 1:
        return
    if edge := get_conflict_graph(table).find_edge(sum(1 << row for row in rows)):
        first, second = (table.names[row] for row in edge)
        column = table.hypotheses.instances[table.find_differences(edge[0], np.array(edge[1:])).argmax()]
        raise Refuted(f"{location} leaves {first!r} and {second!r}, which differ on {column!r}")
