"""Tightens the bounds of one stage of the report with those of another."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import ceil

import numpy as np

from teachdim.analysis.report.summaries import Layering
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer, Number
from teachdim.dimensions.littlestone import MistakeTree
from teachdim.dimensions.rtd import TeachingPlan
from teachdim.dimensions.td import TeachingSets
from teachdim.dimensions.teaching_sets import TeachingSet


def tighten_answer(answer: Answer, *, lower: Number | None = None, upper: Number | None = None) -> Answer:
    """Return ``answer`` within the given true bounds. Its witness and its type of number are kept."""
    if answer.status != "bounded" or answer.lower is None:
        return answer
    number_type = type(answer.lower)
    if lower is not None and lower > answer.lower:
        answer = replace(answer, lower=number_type(ceil(lower) if number_type is int else lower))
    if upper is not None and (answer.upper is None or upper < answer.upper):
        answer = replace(answer, upper=number_type(upper))
    return answer


def tighten_chain(answers: Sequence[Answer]) -> list[Answer]:
    """Tighten answers whose true values are in ascending order."""
    chain = list(answers)
    steps = list(pairwise(range(len(chain))))
    for smaller, larger in steps:
        chain[larger] = tighten_answer(chain[larger], lower=chain[smaller].lower)
    for smaller, larger in reversed(steps):
        chain[smaller] = tighten_answer(chain[smaller], upper=chain[larger].upper)
    return chain


def select_smaller_sets(hypotheses: HypothesisClass, sets: Sequence[Answer], td: Answer) -> list[Answer]:
    """Replace each unsolved row's set by that in the witness of ``td``, if it is smaller."""

    def tighten_set(answer: Answer) -> Answer:
        if answer.status != "bounded" or td.witness is None:
            return answer
        row = hypotheses.get_row_index(answer.name)
        witness = TeachingSet(hypotheses, row, sorted(td.witness.get_columns(row)))
        if answer.upper is not None and answer.upper <= len(witness):
            return answer
        return replace(answer, upper=len(witness), witness=witness)

    return list(map(tighten_set, sets))


def tighten_teaching_dimension(hypotheses: HypothesisClass, td: Answer, sets: Sequence[Answer]) -> Answer:
    """Bound ``td`` by the teaching sets, which may be those of a sample of the rows."""
    if td.status != "bounded":
        return td
    for answer in sets:
        if answer.status == "impossible":
            reason = f"Yes-labelled examples cannot single out {answer.name!r}."
            return Answer.create_impossible(td.question, "td", reason)
    td = tighten_answer(td, lower=max(answer.lower or 0 for answer in sets))
    if len(sets) < len(hypotheses) or any(answer.witness is None for answer in sets):
        return td
    sizes = [len(answer.witness) for answer in sets]
    if td.upper is not None and td.upper <= max(sizes):
        return td
    witness = TeachingSets(
        hypotheses, np.arange(len(sets)), lambda row: [*map(hypotheses.get_column_index, sets[row].witness)]
    )
    witness.hardest_row = int(np.argmax(sizes))
    return replace(td, upper=max(sizes), witness=witness)


def tighten_recursive_dimension(hypotheses: HypothesisClass, rtd: Answer, layering: Layering) -> Answer:
    """Layers that each hold the easiest remaining rows are an optimal teaching plan."""
    if rtd.status != "bounded" or not layering.is_canonical:
        return rtd
    columns_by_row = {
        hypotheses.get_row_index(name): [*map(hypotheses.get_column_index, examples)]
        for layer in layering.layers
        for name, examples in layer.items()
    }
    value = max(map(len, columns_by_row.values()))
    witness = TeachingPlan(hypotheses, np.array(list(columns_by_row)), columns_by_row.__getitem__)
    return replace(rtd, lower=value, upper=value, witness=witness, reason=None)


def tighten_littlestone_dimension(hypotheses: HypothesisClass, littlestone: Answer, vcd: Answer) -> Answer:
    """A shattered set is a mistake tree that asks for the same column throughout each level."""
    if littlestone.status != "bounded" or vcd.witness is None or (vcd.lower or 0) <= (littlestone.lower or 0):
        return littlestone
    columns = [column for depth, column in enumerate(vcd.witness.columns) for _ in range(1 << depth)]
    labels = [hypotheses.values[hypotheses.get_column_index(column)] for column in columns]
    witness = MistakeTree(columns=columns, labels=labels, rows=list(vcd.witness.rows.values()))
    return replace(littlestone, lower=vcd.lower, witness=witness)
