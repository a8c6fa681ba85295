"""Encodes the class, its teaching sets and the strategies as the JSON that the page's script reads."""

import json
from base64 import b64encode
from contextlib import suppress
from fractions import Fraction
from math import ceil, floor, prod

import numpy as np

from teachdim.analysis.report.abbreviation import format_headings
from teachdim.core.display import Json
from teachdim.core.errors import Stopped
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import YES_NO, SparseLabelMatrix
from teachdim.core.results import Answer, Answers
from teachdim.core.value_sets import Intervals, StateSets
from teachdim.games.strategy import Strategy
from teachdim.runtime.budget import get_budget

#: The limit on rows, and likewise on columns.
MAX_AXIS_LENGTH = 20_000
MAX_BITS = 32_000_000
_MAX_PICTURE_POINTS = 1_024
#: For the lessons of one learner under one protocol.
_MAX_LESSON_BYTES = 600_000
#: One lesson may take this multiple of an equal share of the remaining bytes.
_MAX_SHARE_MULTIPLE = 4


def format_value(answer: Answer) -> str:
    """Like `Answer.figure`, with an expectation cut to two decimals. Bounds are rounded outwards."""
    if not isinstance(answer.lower, Fraction):
        return answer.figure()
    if answer.status == "exact":
        decimal = float(answer.lower)
        return f"{decimal:g}" if round(answer.lower, 2) == answer.lower else f"≈ {decimal:.2f}"
    lower = f"{floor(10 * answer.lower) / 10:g}"
    return f"at least {lower}" if answer.upper is None else f"{lower} to {ceil(10 * answer.upper) / 10:g}"


def describe_size_excess(hypotheses: HypothesisClass) -> str | None:
    """Return the reason why the table is too large to embed, or None."""
    row_count, column_count = hypotheses.shape
    if max(row_count, column_count) > MAX_AXIS_LENGTH:
        return (
            f"A page holds at most {MAX_AXIS_LENGTH:,} rows or columns, "
            f"and this table is {row_count:,} × {column_count:,}."
        )
    if isinstance(hypotheses.labels, SparseLabelMatrix):
        bit_count = 16 * len(hypotheses.labels.columns)
    else:
        bit_count = row_count * column_count * _count_label_bits(hypotheses)
    if bit_count > MAX_BITS:
        return (
            f"A page holds at most {MAX_BITS // 8e6:.0f} MB of cells, "
            f"and these take {bit_count / 8e6:,.1f} MB."
        )
    return None


def encode_class(hypotheses: HypothesisClass) -> Json:
    is_yes_no = all(values == YES_NO for values in hypotheses.values)
    return {
        "names": hypotheses.names,
        "merged": [[hypotheses.get_row_index(name), others] for name, others in hypotheses.merged.items()],
        "outcomes": hypotheses.outcomes,
        "columns": hypotheses.instances,
        "headings": format_headings(hypotheses.instances),
        "values": None if is_yes_no else hypotheses.values,
        "cells": _encode_labels(hypotheses),
        "valueSets": _encode_value_sets(hypotheses),
        "points": _compute_picture_points(hypotheses),
    }


def _encode_value_sets(hypotheses: HypothesisClass) -> list[Json]:
    """Return each group of columns whose cells may overlap, with the states or the interval of each code."""
    groups: list[Json] = []
    for sets, columns in hypotheses.labels.overlap_groups:
        match sets:
            case StateSets():
                groups.append({"columns": columns.tolist(), "states": sets.members})
            case Intervals():
                groups.append({"columns": columns.tolist(), "intervals": sets.bounds})
    return groups


def encode_teaching_set(hypotheses: HypothesisClass, answer: Answer) -> tuple[str, str, list[int] | None]:
    """Return the formatted size, the status and the column indices of a row's teaching set."""
    columns = None if answer.witness is None else list(map(hypotheses.get_column_index, answer.witness))
    return answer.figure(), answer.status, columns


def encode_lessons(hypotheses: HypothesisClass, lessons: Answers) -> list[Json]:
    """Return an entry for each target, with either the ``states`` of its strategy or a ``reason``."""
    entries = []
    remaining_bytes = _MAX_LESSON_BYTES
    for index, lesson in enumerate(lessons.values()):
        entry: Json = {"target": hypotheses.get_row_index(lesson.name)}
        entries.append(entry)
        states = None
        with suppress(Stopped):  # the states are built on access, which polls the budget
            get_budget().raise_if_expired()
            if isinstance(lesson.witness, Strategy):
                states = [_encode_state(hypotheses, state) for state in lesson.witness.states]
        if states is None:
            entry["reason"] = lesson.reason or "The time ran out before a lesson was found."
            continue
        size = len(json.dumps(states, separators=(",", ":")))
        if size > remaining_bytes * min(1, _MAX_SHARE_MULTIPLE / (len(lessons) - index)):
            entry["reason"] = "This strategy has too many branches for the page. teachdim teach prints it."
            continue
        entry["states"] = states
        remaining_bytes -= size
    return entries


def _encode_state(hypotheses: HypothesisClass, state: Json) -> Json:
    """Replace names by indices. The script derives the labels and the version space from the table."""
    if "finish" in state:
        return {"finish": [hypotheses.get_column_index(step["column"]) for step in state["finish"]]}
    encoded: Json = {"picks": list(map(hypotheses.get_row_index, state["picks"]))}
    for move in state["moves"]:
        rows = list(map(hypotheses.get_row_index, move["holds"]))
        column = hypotheses.get_column_index(next(iter(move["examples"])))
        encoded.setdefault("moves", []).append([rows, column, move["next"]])
    return encoded


def _compute_picture_points(hypotheses: HypothesisClass) -> list[list[int]] | None:
    """Return each column's position in a picture of a row, if the columns are the points of a small grid.

    The axes alternate between horizontal and vertical, so that three or more are drawn as slices.
    """
    grid = hypotheses.column_coordinates
    if grid is None or len(grid) > _MAX_PICTURE_POINTS or prod(grid.max(axis=0).tolist()) != len(grid):
        return None
    positions = np.zeros((len(grid), 2), int)
    strides = [1, 1]
    for axis, coordinates in enumerate(grid.T - 1):
        positions[:, axis % 2] += coordinates * strides[axis % 2]
        strides[axis % 2] = int(positions[:, axis % 2].max()) + 2
    return positions.tolist() if positions.min() == 0 else None


def _encode_labels(hypotheses: HypothesisClass) -> Json:
    labels = hypotheses.labels
    if isinstance(labels, SparseLabelMatrix):
        return {"starts": labels.starts.tolist(), "yes": _to_base64(labels.columns.astype("<u2"))}
    width = _count_label_bits(hypotheses)
    bits = np.stack([((labels.codes + 1) >> bit & 1).astype(bool) for bit in range(width)], axis=-1)
    return {"width": width, "bits": _to_base64(np.packbits(bits, bitorder="little"))}


def _count_label_bits(hypotheses: HypothesisClass) -> int:
    """A label is stored as its code plus one, so that 0 is unknown."""
    return max([1, *map(len, hypotheses.values)]).bit_length()


def _to_base64(array: np.ndarray) -> str:
    return b64encode(array.tobytes()).decode()
