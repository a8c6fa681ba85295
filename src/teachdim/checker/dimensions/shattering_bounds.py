"""Checks upper bounds on vcd, by a branching tree, and on littlestone, by a learner's strategy."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from teachdim.checker.bitsets import to_bitset
from teachdim.checker.claim import Claim
from teachdim.checker.control import refute_unless
from teachdim.checker.dimensions.subclass_game import (
    LOST,
    ChoiceReader,
    Move,
    Position,
    check_cell_count,
    check_responses,
    require_integer,
)
from teachdim.checker.table import BitsetClass
from teachdim.core.label_matrix import SparseLabelMatrix

#: For each column index, the rows with its first label and with its second. An unknown cell has neither.
type Splits = dict[int, tuple[int, int]]
#: Selects a column from the candidates, which map to the size of the smallest block that they would create.
type ColumnChooser = Callable[[dict[int, int]], int]


def compute_shattering_bound(claim: Claim) -> int:
    """Return an upper bound on both dimensions: d levels need d columns and a row for each of 2**d leaves.

    Half of those rows are positive on the first column, and one is positive on all d.
    """
    labels = claim.table.hypotheses.labels
    row_count, column_count = labels.shape
    bound = min(row_count.bit_length() - 1, column_count)
    if isinstance(labels, SparseLabelMatrix):
        max_column_positives = int(np.bincount(labels.columns).max(initial=0))
        bound = min(bound, max_column_positives.bit_length(), int(np.diff(labels.starts).max()))
    return bound


def check_vcd_branching(claim: Claim, bound: Fraction | float) -> None:
    """No ``bound`` + 1 columns are shattered."""
    reader = ChoiceReader(claim)
    replay_branching(claim.table, require_integer(bound) + 1, reader.read_choice)
    reader.check_exhausted()


def replay_branching(table: BitsetClass, size: int, choose_column: ColumnChooser) -> None:
    """Raise `Refuted` if ``size`` columns are shattered. Each chosen column is included, then excluded."""
    if size >= len(table.names).bit_length():
        return
    splits = _list_splits(table, min_positive_count=1 << size - 1)

    def check_extensions(blocks: list[int], columns: list[int], missing_count: int) -> None:
        """``blocks`` has the rows of each pattern on the included columns."""
        refute_unless(missing_count, f"{size} columns are shattered")
        blocks.sort(key=int.bit_count)  # the smallest blocks eliminate the most columns
        min_size = 1 << missing_count - 1
        candidates = {}
        for column in columns:
            table.poll()
            if block_size := _compute_min_block_size(blocks, splits[column], min_size):
                candidates[column] = block_size
        while len(candidates) >= missing_count:
            column = choose_column(candidates)
            refute_unless(column in candidates, f"column index {column} is not a candidate")
            del candidates[column]
            refined_blocks = [block & side for block in blocks for side in splits[column]]
            check_extensions(refined_blocks, list(candidates), missing_count - 1)

    check_extensions([table.all_rows], list(splits), size)


def _compute_min_block_size(blocks: list[int], split: tuple[int, int], min_size: int) -> int:
    """Return the size of the smallest block after ``split``, or 0 if it is under ``min_size``."""
    sizes = []
    for block in blocks:
        for side in split:
            size = (block & side).bit_count()
            if size < min_size:
                return 0
            sizes.append(size)
    return min(sizes)


class MistakeGame:
    """The opponent presents a column, and the response is the label on which the learner errs."""

    def __init__(self, table: BitsetClass) -> None:
        self._splits = _list_splits(table, min_positive_count=1)
        self._poll = table.poll

    def list_moves(self, position: Position) -> list[Move]:
        """The dimension is at most d if each column has a label whose rows have dimension at most d - 1."""
        rows, bound = position
        if bound < 0:
            return LOST
        moves: list[Move] = []
        if rows.bit_count().bit_length() - 1 <= bound:
            return moves
        for first, second in self._splits.values():
            self._poll()
            sides = (rows & first, rows & second)
            if min(map(int.bit_count, sides)).bit_length() > bound:  # both have at least 2**bound rows
                moves.append([(side, bound - 1) for side in sides])
        return moves


def check_learner_strategy(claim: Claim, bound: Fraction | float) -> None:
    """No mistake tree is deeper than ``bound``."""
    check_responses(claim, MistakeGame(claim.table).list_moves, require_integer(bound))


def _list_splits(table: BitsetClass, min_positive_count: int) -> Splits:
    """Return the columns' splits. A sparse table omits those with under ``min_positive_count`` positives."""
    labels = table.hypotheses.labels
    columns = np.arange(labels.shape[1])
    if isinstance(labels, SparseLabelMatrix):
        columns = np.flatnonzero(np.bincount(labels.columns) >= min_positive_count)
    check_cell_count(len(columns) * len(table.names))
    splits = {}
    for column in columns.tolist():
        table.poll()
        codes = labels.take_columns([column])[:, 0]
        splits[column] = (to_bitset(codes == 0), to_bitset(codes == 1))
    return splits
