"""The heuristic policies that a designed learner follows in states for which it lists no choice.

They break ties by name, so that a learner does not depend on the order of rows and columns.
"""

from collections.abc import Callable, Iterable

import numpy as np

from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.runtime.budget import get_budget
from teachdim.solvers.integer_bitset import from_boolean_array, list_members

#: From a version space to the row to query.
Policy = Callable[[int], int]


def build_rows_by_label(hypotheses: HypothesisClass) -> list[list[int]]:
    """Return the set of consistent rows for each column and code."""
    budget = get_budget()
    labels = hypotheses.labels
    rows_by_label = []
    for column, values in enumerate(hypotheses.values):
        budget.raise_if_expired()
        masks = (labels.find_consistent_rows(column, code) for code in range(len(values)))
        rows_by_label.append([from_boolean_array(mask) for mask in masks])
    return rows_by_label


def list_examples_by_name(hypotheses: HypothesisClass) -> list[tuple[int, int]]:
    """Return every ``(column, code)``, sorted by column name and label."""
    examples = []
    for column in sorted(range(len(hypotheses.instances)), key=hypotheses.instances.__getitem__):
        labels = hypotheses.values[column]
        examples += [(column, code) for code in sorted(range(len(labels)), key=labels.__getitem__)]
    return examples


def intersect_greedily(rows: int, parts: Iterable[int]) -> int:
    """Intersect ``rows`` with each part in turn, skipping a part that would leave the empty set."""
    for part in parts:
        rows = rows & part or rows
    return rows


def make_cautious_policy(hypotheses: HypothesisClass) -> Policy:
    """Return the policy that minimizes the sizes left by the counterexamples, largest first."""
    rows_by_label = build_rows_by_label(hypotheses)
    examples = dict.fromkeys(
        rows_by_label[column][code] for column, code in list_examples_by_name(hypotheses)
    )

    return lambda space: choose_cautious_row(space, [space & rows for rows in examples])


def choose_cautious_row(space: int, parts: Iterable[int]) -> int:
    """Return that policy's row, given the subsets of ``space`` that the examples leave, in name order."""
    return intersect_greedily(space, sorted(parts, key=int.bit_count, reverse=True)).bit_length() - 1


def make_central_policy(hypotheses: HypothesisClass) -> Policy:
    """Return the policy that queries the medoid of the version space in Hamming distance.

    Whatever the target, a uniform counterexample to it leaves at most half of the rows on average. On the
    columns where the two differ, the target's labels are together no more frequent than this row's.
    """
    name_ranks = np.argsort(sorted(range(len(hypotheses)), key=hypotheses.names.__getitem__))

    def choose_row(space: int) -> int:
        rows = np.array(list_members(space))
        scores = compute_agreement(hypotheses.labels.codes[rows]) * len(name_ranks) - name_ranks[rows]
        return int(rows[scores.argmax()])

    return choose_row


def compute_agreement(cells: np.ndarray) -> np.ndarray:
    """Return, for each row, the number of cells that equal its label in their column."""
    examples = cells + np.arange(cells.shape[1]) * (int(cells.max(initial=0)) + 1)
    return np.bincount(examples.ravel())[examples].sum(axis=1)


FALLBACKS = {"cautious": make_cautious_policy, "central": make_central_policy}
