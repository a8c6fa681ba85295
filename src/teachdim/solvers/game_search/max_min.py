"""The query of the Max-Min learner (Angluin and Dohrn, 2017, "The Power of Random Counterexamples").

It selects the rows that minimize, over all targets, the expected size of the next version space. The counts
for 64 columns are bit-sliced, one word per binary digit, so that their sum over the columns where two rows
differ takes a few popcounts. A mean is a (sum, count) pair, compared by cross-multiplication.

If every column has two values, these rows are the medoids, which take linear time. Let S(r) be the sum of
the Hamming distances from r to the n rows. On the columns where q and t differ, t's labels keep a mean of
(n + (S(q) - S(t)) / distance(q, t)) / 2 rows. So the worst mean exceeds n / 2 unless S(q) is minimal, and it
equals n / 2 for each of several medoids.
"""

from typing import NamedTuple

import numpy as np

from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.primitives import Array, fill_array, is_flag_set, to_unsigned
from teachdim.solvers.bitset import count_word_bits, find_lowest_bit, list_common_bits, set_bit
from teachdim.solvers.packed_table import PackedTable, compute_difference_word

#: A prime, so that steps of this size visit every index of a cycle once, in a scattered order.
PERMUTATION_STRIDE = 2_654_435_761


class MaxMinWorkspace(NamedTuple):
    """Scratch arrays for `choose_max_min`, and its stop flag."""

    rows: Array  # [index]: the rows of the version space
    medoid_scratch: Array  # [3, index]: one word of each row's labels, carries, and scores
    target_order: Array  # indices into rows, with the most recent worst-case targets first
    label_counts: Array  # [code, word, digit]: the number of rows with that code
    agreement_counts: Array  # [index, word, digit]: the number of rows with the label of rows[index]
    stop: Array  # [1], input: nonzero to stop early


def allocate_max_min_workspace(table: PackedTable, max_rows: int) -> MaxMinWorkspace:
    """Return a workspace for version spaces of at most ``max_rows`` rows."""
    bit_count, word_count, _ = table.planes.shape
    code_count = 1 << bit_count if max_rows else 0
    digit_count = max_rows.bit_length() if bit_count > 1 else 0
    return MaxMinWorkspace(
        rows=np.empty(max_rows, np.int64),
        medoid_scratch=np.empty((3, max_rows), np.int64),
        target_order=np.empty(max_rows, np.int64),
        label_counts=np.empty((code_count, word_count, digit_count), np.int64),
        agreement_counts=np.empty((max_rows, word_count, digit_count), np.int64),
        stop=np.zeros(1, np.int64),
    )


@kernel
def choose_max_min(
    table: PackedTable, workspace: MaxMinWorkspace, version_space: Array, preferred_rows: Array
) -> None:
    """Write the optimal queries in the bitset ``version_space`` to the bitset ``preferred_rows``."""
    row_count = list_common_bits(version_space, version_space, workspace.rows)
    if len(table.planes) == 1:
        _choose_medoids(table, workspace, row_count, preferred_rows)
    else:
        _choose_by_worst_mean(table, workspace, row_count, preferred_rows)


@inline
def _choose_medoids(
    table: PackedTable, workspace: MaxMinWorkspace, row_count: int, preferred_rows: Array
) -> None:
    """Maximize the sum of ``2 * count - row_count`` over a row's columns with code 1: a constant minus S."""
    labels = workspace.medoid_scratch[0]
    carries = workspace.medoid_scratch[1]
    scores = workspace.medoid_scratch[2]
    fill_array(scores[:row_count], 0)
    for word in range(table.planes.shape[1]):
        for index in range(row_count):
            labels[index] = table.planes[0, word, to_unsigned(workspace.rows[index])]
            carries[index] = labels[index]
            scores[index] -= row_count * count_word_bits(labels[index])
        digit = 0
        while row_count >> digit:
            digit_word = _add_words(carries, row_count >> digit)
            digit += 1
            for index in range(row_count):
                scores[index] += count_word_bits(labels[index] & digit_word) << digit
    max_score = scores[0]
    for index in range(row_count):
        max_score = max(max_score, scores[index])
    fill_array(preferred_rows, 0)
    for index in range(row_count):
        if scores[index] == max_score:
            set_bit(preferred_rows, workspace.rows[index])


@inline
def _add_words(words: Array, word_count: int) -> int:
    """A carry-save adder: return the low digit of each bit's sum, and leave ``word_count // 2`` carries."""
    total = words[word_count - 1] if word_count & 1 else 0
    for index in range(word_count >> 1):
        first = words[2 * index]
        difference = first ^ words[2 * index + 1]
        words[index] = first & ~difference | total & difference
        total ^= difference
    return total


@inline
def _choose_by_worst_mean(
    table: PackedTable, workspace: MaxMinWorkspace, row_count: int, preferred_rows: Array
) -> None:
    for index in range(row_count):
        workspace.target_order[index] = index
    digit_count = 1
    while row_count >> digit_count:
        digit_count += 1
    first_digit = _count_labels(table, workspace, row_count, digit_count)
    best_sum = row_count
    best_count = 1
    # The order is scattered because in a sorted table each row might improve on the previous one.
    stride = PERMUTATION_STRIDE % row_count
    index = 0
    for _ in range(row_count):
        if is_flag_set(workspace.stop):
            break
        index += stride - row_count * (index + stride >= row_count)
        row = workspace.rows[index]
        total, column_count = _compute_worst_mean(
            table, workspace, row_count, (first_digit, digit_count), row, (best_sum, best_count)
        )
        if total * best_count < best_sum * column_count:
            best_sum = total
            best_count = column_count
            fill_array(preferred_rows, 0)
        if total * best_count == best_sum * column_count:
            set_bit(preferred_rows, row)


@inline
def _count_labels(table: PackedTable, workspace: MaxMinWorkspace, row_count: int, digit_count: int) -> int:
    """Fill ``agreement_counts`` and return its lowest nonzero digit, which is high in a symmetric class."""
    first_digit = digit_count
    for word in range(table.planes.shape[1]):
        for code in range(len(workspace.label_counts)):
            fill_array(workspace.label_counts[code, word], 0)
        for index in range(row_count):
            remaining_columns = -1
            while remaining_columns:
                code, carry = _find_first_code(table, workspace.rows[index], word, remaining_columns)
                remaining_columns ^= carry
                counter = workspace.label_counts[code, word]
                for digit in range(digit_count):
                    previous = counter[digit]
                    counter[digit] = previous ^ carry
                    carry &= previous
        for index in range(row_count):
            remaining_columns = -1
            counts = workspace.agreement_counts[index, word]
            while remaining_columns:
                code, columns = _find_first_code(table, workspace.rows[index], word, remaining_columns)
                remaining_columns ^= columns
                for digit in range(digit_count):
                    counts[digit] = (
                        counts[digit] & ~columns | workspace.label_counts[code, word, digit] & columns
                    )
                    first_digit = min(first_digit, digit if counts[digit] & columns else digit_count)
    return first_digit


@inline
def _find_first_code(table: PackedTable, row: int, word: int, columns: int) -> tuple[int, int]:
    """Return the code of ``row`` on the lowest of ``columns``, and the subset on which it has that code."""
    first_column = find_lowest_bit(columns)
    code = 0
    for bit in range(len(table.planes)):
        plane = table.planes[bit, word, row]
        code_bit = plane >> first_column & 1
        code |= code_bit << bit
        columns &= plane ^ code_bit - 1
    return code, columns


@inline
def _compute_worst_mean(
    table: PackedTable,
    workspace: MaxMinWorkspace,
    row_count: int,
    digit_range: tuple[int, int],
    query: int,
    cutoff: tuple[int, int],
) -> tuple[int, int]:
    """Return the maximum over targets of the mean row count after a counterexample to ``query``.

    It returns early with the first mean that exceeds ``cutoff``.
    """
    first_digit, digit_count = digit_range
    order = workspace.target_order
    worst_sum = 0
    worst_count = 1
    worst_position = 0
    position = 0
    while position < row_count and worst_sum * cutoff[1] <= cutoff[0] * worst_count:
        index = order[position]
        total = 0
        column_count = 0
        for word in range(table.planes.shape[1]):
            differing = compute_difference_word(table, query, workspace.rows[index], word)
            column_count += count_word_bits(differing)
            for digit in range(first_digit, digit_count):
                total += count_word_bits(differing & workspace.agreement_counts[index, word, digit]) << digit
        if total * worst_count > worst_sum * column_count:
            worst_sum = total
            worst_count = column_count
            worst_position = position
        position += 1
    # Move-to-front heuristic: the same target is likely to cut off the next query.
    middle = worst_position // 2
    order[worst_position], order[middle] = order[middle], order[worst_position]
    order[0], order[middle] = order[middle], order[0]
    return worst_sum, worst_count
