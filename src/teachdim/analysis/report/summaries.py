"""Summaries of teaching sets and witnesses for the report: difficulty, excerpts and layers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice
from math import inf
from typing import NamedTuple, SupportsFloat

import numpy as np

from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.results import Answer
from teachdim.dimensions.solver_setup import encode_outcomes
from teachdim.dimensions.teaching_sets import RowSets, TeachingSet, teaching_sets
from teachdim.runtime.budget import get_budget
from teachdim.solvers.integer_bitset import from_boolean_array

_RANKING_LENGTH = 5
_MAX_BIN_COUNT = 16
_MIN_EXCERPT_SETS = 3
_MAX_EXCERPT_SETS = 8
_MAX_EXCERPT_ROWS = 64
_MAX_EXCERPT_COLUMNS = 12

#: The teaching set of each row of a layer, by name.
type Layer = dict[str, TeachingSet]


class HistogramBin(NamedTuple):
    #: A size, or a range of sizes.
    label: str
    exact_count: int
    bounded_count: int


class Difficulty(NamedTuple):
    """The distribution of the sizes of the teaching sets."""

    easiest: list[Answer]
    hardest: list[Answer]
    bins: list[HistogramBin]
    status_counts: Counter[str]


def summarize_difficulty(sets: Sequence[Answer]) -> Difficulty:
    """Rank the easiest rows by their upper bounds and the hardest by their lower bounds."""
    solved = [answer for answer in sets if answer.witness is not None]
    solved.sort(key=lambda answer: (_to_sort_key(answer.upper), _to_sort_key(answer.lower)))
    easiest = solved[: min(_RANKING_LENGTH, (len(sets) + 1) // 2)]
    easiest_names = {answer.name for answer in easiest}
    others = [answer for answer in sets if answer.name not in easiest_names]
    others.sort(key=lambda answer: (_to_sort_key(answer.lower), _to_sort_key(answer.upper)), reverse=True)
    return Difficulty(
        easiest=easiest,
        hardest=others[:_RANKING_LENGTH],
        bins=_build_histogram(sets),
        status_counts=Counter(answer.status for answer in sets),
    )


def _to_sort_key(bound: SupportsFloat | None) -> float:
    return inf if bound is None else float(bound)


def _build_histogram(sets: Sequence[Answer]) -> list[HistogramBin]:
    sizes = [(int(answer.upper), answer.status) for answer in sets if answer.upper is not None]
    if not sizes:
        return []
    min_size = min(sizes)[0]
    max_size = max(sizes)[0]
    width = (max_size - min_size) // _MAX_BIN_COUNT + 1
    counts = Counter((size - (size - min_size) % width, status) for size, status in sizes)
    return [
        HistogramBin(
            label=f"{size}–{size + width - 1}" if width > 1 else str(size),
            exact_count=counts[size, "exact"],
            bounded_count=counts[size, "bounded"],
        )
        for size in range(min_size, max_size + 1, width)
    ]


class ExcerptLine(NamedTuple):
    row: int
    marked_columns: list[int]
    #: Whether the marks are the columns on which this row contradicts the first line.
    is_competitor: bool = False


class Excerpt(NamedTuple):
    """A submatrix of the table that illustrates a witness."""

    columns: list[int]
    lines: list[ExcerptLine]
    #: The number of further lines in the whole witness.
    omitted_count: int


def build_excerpt(hypotheses: HypothesisClass, answer: Answer, *, is_embedded: bool) -> Excerpt | None:
    """Return an excerpt for any dimension but littlestone, whose witness is a tree.

    For a table too large to embed, computing a set for every row would also take too long.
    """
    witness = answer.witness
    if witness is None or answer.name == "littlestone":
        return None
    if answer.name == "vcd":
        columns = list(map(hypotheses.get_column_index, witness.columns))
        names = islice(witness.rows.values(), _MAX_EXCERPT_ROWS)
        lines = [ExcerptLine(row=hypotheses.get_row_index(name), marked_columns=columns) for name in names]
        return _create_excerpt(lines, len(witness.rows))
    if not is_embedded:
        return None
    if answer.name == "td":
        return _build_target_excerpt(
            hypotheses, witness.hardest_row, list(witness.get_columns(witness.hardest_row))
        )
    return _build_row_sets_excerpt(witness)


def _create_excerpt(lines: list[ExcerptLine], total_count: int) -> Excerpt | None:
    columns = _list_marked_columns(lines)
    return Excerpt(columns=columns, lines=lines, omitted_count=total_count - len(lines)) if columns else None


def _list_marked_columns(lines: list[ExcerptLine]) -> list[int]:
    return sorted({column for line in lines for column in line.marked_columns})


def _build_target_excerpt(hypotheses: HypothesisClass, target: int, columns: list[int]) -> Excerpt | None:
    """Show the target, and for each of its examples a row that no other example eliminates."""
    visible_columns = columns[:_MAX_EXCERPT_ROWS]
    labels = hypotheses.labels
    contradicts = np.zeros((len(hypotheses), len(columns)), bool)
    for index, column in enumerate(columns):
        contradicts[:, index] = ~labels.find_consistent_rows(column, labels.get_code(target, column))
    is_competitor = contradicts.sum(axis=1) == 1
    if (outcomes := encode_outcomes(hypotheses)) is not None:
        is_competitor &= outcomes != outcomes[target]
    lines = [ExcerptLine(row=target, marked_columns=visible_columns)]
    for index, column in enumerate(visible_columns):
        rows = np.flatnonzero(is_competitor & contradicts[:, index])
        if len(rows):
            lines.append(ExcerptLine(row=int(rows[0]), marked_columns=[column], is_competitor=True))
    return _create_excerpt(lines, len(lines) + len(columns) - len(visible_columns))


def _build_row_sets_excerpt(witness: RowSets) -> Excerpt | None:
    rows = witness.order[:_MAX_EXCERPT_SETS].tolist()
    lines = [ExcerptLine(row=row, marked_columns=list(witness.get_columns(row))) for row in rows]
    while len(lines) > _MIN_EXCERPT_SETS and len(_list_marked_columns(lines)) > _MAX_EXCERPT_COLUMNS:
        lines.pop()
    return _create_excerpt(lines, len(witness.order))


class Layering(NamedTuple):
    """The layers of recursive teaching: a row's set eliminates the rest of its layer and all later ones."""

    layers: list[Layer]
    #: Whether each layer consists of exactly the easiest remaining rows.
    is_canonical: bool = False


def compute_layering(hypotheses: HypothesisClass, rtd: Answer, *, max_canonical_rows: int = 500) -> Layering:
    """Return the canonical layers of a small class, or else the layers of the plan that proves ``rtd``."""
    is_small = len(hypotheses) <= max_canonical_rows
    if rtd.witness is None or (get_budget().expired and not is_small):
        return Layering(layers=[])
    if is_small and (
        layers := _solve_canonical_layers(hypotheses, positive=rtd.question.options["positive"])
    ):
        return Layering(layers=layers, is_canonical=True)
    return Layering(layers=_split_plan(hypotheses, rtd.witness.sets))


def _solve_canonical_layers(hypotheses: HypothesisClass, *, positive: bool) -> list[Layer] | None:
    layers: list[Layer] = []
    remaining = list(hypotheses.names)
    while remaining:
        subclass = hypotheses.take_rows(list(map(hypotheses.get_row_index, remaining)))
        sets = list(teaching_sets(subclass, positive=positive).values())
        if get_budget().expired or any(answer.status == "bounded" for answer in sets):
            return None
        min_size = min(answer.value for answer in sets if answer.value is not None)
        layers.append({answer.name: answer.witness for answer in sets if answer.value == min_size})
        remaining = [name for name in remaining if name not in layers[-1]]
    return layers


def _split_plan(hypotheses: HypothesisClass, plan: Mapping[str, TeachingSet]) -> list[Layer]:
    """Put each row in the layer after the last one with a row that its examples do not eliminate."""

    @cache
    def find_consistent_rows(name: str, label: str) -> int:
        column = hypotheses.get_column_index(name)
        code = hypotheses.values[column].index(label)
        return from_boolean_array(hypotheses.labels.find_consistent_rows(column, code))

    layers: list[Layer] = []
    bit_planes = [0] * len(hypotheses).bit_length()  # for each bit, the rows whose 1-based layer has it
    for name, examples in plan.items():
        version_space = (1 << len(hypotheses)) - 1
        for column, label in examples.items():
            version_space &= find_consistent_rows(column, label)
        depth = _find_max_layer(version_space, bit_planes)
        if depth == len(layers):
            layers.append({})
        layers[depth][name] = examples
        for bit in range((depth + 1).bit_length()):
            if (depth + 1) >> bit & 1:
                bit_planes[bit] |= 1 << hypotheses.get_row_index(name)
    return layers


def _find_max_layer(rows: int, bit_planes: list[int]) -> int:
    """Return the highest 1-based layer among ``rows``, or 0 if none has a layer yet."""
    layer = 0
    for bit in reversed(range(len(bit_planes))):
        if rows & bit_planes[bit]:
            rows &= bit_planes[bit]
            layer |= 1 << bit
    return layer
