"""Reference implementations of the built-in learners, from their definitions, for checking strategies."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from teachdim.checker.bitsets import get_cache_size, hash_bitset, to_bitset
from teachdim.checker.control import refute_unless
from teachdim.checker.lessons.max_min import MaxMinLearner
from teachdim.checker.lessons.preferences import ChoiceFunction, read_preference
from teachdim.checker.table import BitsetClass
from teachdim.core.display import Json
from teachdim.core.errors import Refuted
from teachdim.core.hypothesis_class import HypothesisClass


class ReferenceLearner(NamedTuple):
    #: None for a user-defined function, whose choices can only be taken as recorded.
    choose_rows: ChoiceFunction | None
    #: For a learner with a fixed ranking, maps a row to the rows that are not ranked after it.
    get_weakly_preferred_rows: Callable[[int], int] | None = None
    #: Whether its choice is independent of the current row.
    is_memoryless: bool = False
    #: For a learner that ranks by distance, maps the current row and another to the rows that are no farther.
    get_no_farther_rows: Callable[[int, int], int] | None = None


def create_reference_learner(
    table: BitsetClass, description: Json, start_row: int = 0, weights: Mapping[str, int] | None = None
) -> ReferenceLearner:
    """Return the learner that a result's option ``learner`` describes. ``weights`` is by column name."""
    cache_size = get_cache_size(len(table.names)) // 2
    match description["name"]:
        case "order":
            return ReferenceLearner(
                choose_rows=lambda version_space, _: version_space & -version_space,
                get_weakly_preferred_rows=lambda row: (2 << row) - 1,
                is_memoryless=True,
            )
        case "const" | "fewest-positives" | "most-positives" | "fewest-states" | "rank":
            order = _ScoreOrder(_compute_ranks(table, description), cache_size)
            find_best_rows = lru_cache(cache_size // 2)(order.find_best_rows)
            return ReferenceLearner(
                choose_rows=lambda version_space, _: find_best_rows(version_space),
                get_weakly_preferred_rows=order.get_rows_up_to_row,
                is_memoryless=True,
            )
        case "hamming" | "manhattan" | "distance":
            compute_distances = _build_distance_function(table, description)
            get_order = lru_cache(cache_size // 32)(lambda row: _ScoreOrder(compute_distances(row), 16))
            return ReferenceLearner(
                choose_rows=lambda version_space, row: get_order(row).find_best_rows(version_space),
                get_no_farther_rows=lambda current, row: get_order(current).get_rows_up_to_row(row),
            )
        case "max-min":
            column_weights = [1] * len(table.hypotheses.instances)
            if weights and description.get("weighted"):
                column_weights = [weights[name] for name in table.hypotheses.instances]
            learner = MaxMinLearner(table.hypotheses, column_weights, table.poll)
            choose_cached = lru_cache(cache_size)(learner.choose_rows)
            return ReferenceLearner(lambda version_space, _: choose_cached(version_space), is_memoryless=True)
        case "vc":
            return ReferenceLearner(_build_vc_learner(table, description, start_row))
        case "designed":
            choose_designed = read_preference(table, description).choose_rows
            if description["form"] != "global":
                return ReferenceLearner(choose_designed)
            find_rows = partial(_find_weakly_preferred_rows, table, choose_designed)
            return ReferenceLearner(choose_designed, get_weakly_preferred_rows=find_rows)
        case "function":
            return ReferenceLearner(choose_rows=None)
        case name:
            raise Refuted(f"there is no learner {name!r}")


def _compute_ranks(table: BitsetClass, description: Json) -> np.ndarray:
    match description["name"]:
        case "const":
            return np.zeros(len(table.names), int)
        case "fewest-positives":
            return table.hypotheses.labels.codes.sum(axis=1)
        case "most-positives":
            return -table.hypotheses.labels.codes.sum(axis=1)
        case "fewest-states":
            return _get_coordinates(table, "fewest-states")[:, 0]
        case _:
            return _to_dense_ranks(_check_length(table, description.get("ranks", ())))


def _build_distance_function(table: BitsetClass, description: Json) -> Callable[[int], np.ndarray]:
    """Return a function from a row to its distances to all rows."""
    if description["name"] == "hamming":
        examples = _pack_examples(table.hypotheses)
        return lambda row: np.bitwise_count(examples & ~examples[:, row, None]).sum(axis=0, dtype=np.int32)
    if description["name"] == "manhattan":
        points = _get_coordinates(table, "manhattan")
        return lambda row: abs(points - points[row]).sum(axis=1)
    distances = _check_length(table, description.get("distances", ()))
    return lambda row: _to_dense_ranks(_check_length(table, distances[row]))


def _get_coordinates(table: BitsetClass, learner_name: str) -> np.ndarray:
    if table.hypotheses.row_coordinates is None:
        raise Refuted(f"{learner_name} needs coordinates")
    return table.hypotheses.row_coordinates


def _check_length[T](table: BitsetClass, entries: Sequence[T]) -> Sequence[T]:
    refute_unless(len(entries) == len(table.names), "the learner's table must have an entry for each row")
    return entries


def _to_dense_ranks(numbers: Sequence[int]) -> np.ndarray:
    array = np.array(numbers)  # which is of floats, and so inexact, if some integers exceed 63 bits
    return np.unique(array if array.dtype.kind == "i" else np.array(numbers, object), return_inverse=True)[1]


def _pack_examples(hypotheses: HypothesisClass) -> np.ndarray:
    """Return ``[word, row]``: each row's set of examples, which are pairs of a column and a label."""
    value_counts = np.array(list(map(len, hypotheses.values)), int)
    offsets = value_counts.cumsum() - value_counts
    incidence = np.zeros((len(hypotheses), -(-value_counts.sum() // 64) * 64), bool)
    np.put_along_axis(incidence, hypotheses.labels.codes + offsets, True, axis=1)
    return np.packbits(incidence, axis=1).view(np.uint64).T.copy()


class _ScoreOrder:
    """The rows ordered by an integer score. The lowest score is preferred."""

    def __init__(self, scores: np.ndarray, cache_size: int) -> None:
        self.scores = scores
        self.get_rows_up_to = lru_cache(cache_size)(lambda score: to_bitset(scores <= score))
        self._score_range = range(scores.min(), scores.max() + 1)

    def get_rows_up_to_row(self, row: int) -> int:
        return self.get_rows_up_to(self.scores.item(row))

    def find_best_rows(self, version_space: int) -> int:
        index = bisect_left(
            self._score_range, 1, key=lambda score: version_space & self.get_rows_up_to(score)
        )
        return version_space & self.get_rows_up_to(self._score_range[index])


def _find_weakly_preferred_rows(table: BitsetClass, choose_rows: ChoiceFunction, row: int) -> int:
    remaining = table.all_rows
    while remaining >> row & 1:
        remaining &= ~choose_rows(remaining, 0)
    return table.all_rows & ~remaining


def _build_vc_learner(table: BitsetClass, description: Json, start_row: int) -> ChoiceFunction:
    """Build the learner of the recursive partition by compact-distinguishable sets."""
    hypotheses = table.hypotheses
    refute_unless(not hypotheses.describe_multivalued_column("vc"), "vc needs at most two values a column")
    positive_columns = [to_bitset(row == 1) for row in hypotheses.labels.codes]
    transitions: dict[tuple[bytes, int], int] = {}

    def list_patterns(rows: list[int], columns: list[int]) -> list[int]:
        mask = sum(1 << column for column in columns)
        return [positive_columns[row] & mask for row in rows]

    def find_compact_set(rows: list[int], columns: list[int]) -> list[int]:
        def is_distinguishing(subset: list[int]) -> bool:
            return len(set(list_patterns(rows, subset))) == len(rows)

        length = bisect_left(range(len(columns)), True, key=lambda end: is_distinguishing(columns[:end]))
        compact_set = columns[:length]
        for column in reversed(columns[:length]):
            subset = [other for other in compact_set if other != column]
            if is_distinguishing(subset):
                compact_set = subset
        return compact_set

    def set_preference(version_space: int, rows: list[int], columns: list[int], current: int) -> None:
        columns = find_compact_set(rows, columns)
        for index, column in enumerate(columns):
            later_columns = columns[index + 1 :]
            patterns = dict(zip(rows, list_patterns(rows, later_columns), strict=True))
            differing_rows = {
                row for row in rows if (positive_columns[row] ^ positive_columns[current]) >> column & 1
            }
            agreeing_patterns = {patterns[row] for row in rows if row not in differing_rows}
            block = sorted(row for row in differing_rows if patterns[row] in agreeing_patterns)
            rows = sorted(set(rows) - set(block))
            label = hypotheses.get_label(block[0], column)
            successor = version_space & table.get_consistent_rows(hypotheses.instances[column], label)
            transitions[hash_bitset(successor), current] = block[0]
            if len(block) > 1:
                earlier_columns = columns[:index] if description.get("as_printed") else []
                set_preference(successor, block, earlier_columns + later_columns, block[0])

    def choose_rows(version_space: int, current: int) -> int:
        row = transitions.get((hash_bitset(version_space), current), current)
        return version_space & 1 << row or version_space

    first_columns = map(table.get_column_index, description.get("order", ()))
    column_order = list(dict.fromkeys([*first_columns, *range(len(hypotheses.instances))]))
    set_preference(table.all_rows, list(range(len(table.names))), column_order, start_row)
    return choose_rows
