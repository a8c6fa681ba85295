"""The star number, by depth-first branch and bound around each centre row.

A column's *private* rows differ from the centre on it and on no other chosen column. A star is a set of
columns that each have one. Subsets of a star are stars, so the candidates only shrink along a branch. Short
searches with random branching orders find large stars, and complete searches prove the bound.

Reference: Hanneke and Yang, *Minimax Analysis of Active Learning*, JMLR 2015.
"""

from typing import NamedTuple

import numpy as np

from teachdim.core.bounds import Bounds
from teachdim.runtime.budget import get_budget
from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.parallel import run_interruptible
from teachdim.runtime.primitives import Array, is_flag_set, make_record_dtype
from teachdim.runtime.scheduler import WorkSchedule, run_portfolio
from teachdim.solvers.bitset import pack_bits
from teachdim.solvers.factorization import find_distinct_columns
from teachdim.solvers.measures.row_stack import (
    RowStack,
    count_common_rows,
    count_level_rows,
    create_row_stack,
    get_example,
    has_common_rows,
    intersect_level,
    pack_examples,
    pack_move,
    to_examples,
)
from teachdim.solvers.sorting import sort_keys
from teachdim.solvers.status import INFINITE_COST

#: The work limit of the first round, in words read, and the further work on a move and on a kernel call.
_INITIAL_WORK = 100_000
_WORK_PER_MOVE = 4
_WORK_PER_CALL = 20_000
#: A short search has this many nodes for each column of the largest star.
_NODES_PER_COLUMN = 4
#: The local search draws a new centre, or else new weights for this many columns.
_CENTRE_MUTATION_PROBABILITY = 0.25
_MUTATED_COLUMN_COUNT = 4
_MIN_WEIGHT = 8
_MAX_WEIGHT = 64

_FRAME = make_record_dtype("move_count tried_count example")
_PROGRESS = make_record_dtype("best_size work work_limit node_limit")


class Star(NamedTuple):
    centre: int
    columns: list[int]


class _SearchResult(NamedTuple):
    #: The size of the largest star found, or the initial ``best_size``.
    size: int
    work: int
    is_complete: bool


class _SearchArrays(NamedTuple):
    """The state of `_search_stars`. An example is one that contradicts the centre."""

    agreeing: RowStack  # the rows with none of the chosen examples
    private: RowStack  # scratch, one level: the private rows of one example
    all_private: Array  # [level, word]: the rows with exactly one of the chosen examples
    frames: Array  # [level] of _FRAME
    moves: Array  # [level, index]: the examples that extend the star, in branching order
    progress: Array  # [1] of _PROGRESS, in/out
    best_examples: Array  # output


def solve_star(codes: Array, bounds: Bounds[Star]) -> None:
    """Tighten ``bounds`` for the binary matrix ``codes``."""
    bounds.update_incumbent(0, Star(centre=0, columns=[]))
    search = _StarSearch(codes, bounds)
    strategies = [search.run_local_search, search.finish_centres]
    run_interruptible(run_portfolio, "star", strategies, WorkSchedule(initial_work=_INITIAL_WORK), bounds)


class _StarSearch:
    def __init__(self, codes: Array, bounds: Bounds[Star]) -> None:
        self._codes = codes
        self._bounds = bounds
        self._example_rows = pack_examples(codes)
        # Equal or complementary columns are never in one star, and a constant column is in none.
        self._columns = find_distinct_columns(codes, False)
        bounds.tighten_upper(len(self._columns))
        # A centre near the majority has the smallest differences, and so tends to have the largest star.
        weights = len(codes) - 2 * codes.sum(axis=0)
        self._centres = np.argsort(np.einsum("rc,c->r", codes, weights), kind="stable").tolist()
        self._finished_count = 0
        self._rng = np.random.default_rng(0)
        all_rows = pack_bits(np.ones(len(codes), bool))
        level_count = bounds.upper + 1
        self._arrays = _SearchArrays(
            agreeing=create_row_stack(all_rows, level_count),
            private=create_row_stack(all_rows, 1),
            all_private=np.zeros((level_count, len(all_rows)), np.int64),
            frames=np.zeros(level_count, _FRAME),
            moves=np.empty((level_count, len(self._columns)), np.int64),
            progress=np.zeros(1, _PROGRESS),
            best_examples=np.empty(level_count, np.int64),
        )
        # The state of the local search.
        self._centre = self._centres[0]
        self._weights = np.full(codes.shape[1], _MIN_WEIGHT)
        self._size = 0

    def run_local_search(self, work_limit: int) -> None:
        """Mutate the centre or the weights of a short search, and keep a change that loses nothing."""
        while work_limit > 0 and not self._bounds.is_solved:
            centre, weights = self._draw_neighbor() if self._size else (self._centre, self._weights)
            node_limit = _NODES_PER_COLUMN * (self._size or self._bounds.upper)
            result = self._search_centre(centre, weights, max(0, self._size - 1), node_limit=node_limit)
            work_limit -= result.work
            if result.size >= self._size:
                self._centre = centre
                self._weights = weights
                self._size = result.size

    def finish_centres(self, work_limit: int) -> None:
        """Search the centres completely. The columns with the most rows come first, as they fail soonest."""
        weights = np.full_like(self._weights, -1)
        while work_limit > 0 and not self._bounds.is_solved:
            centre = self._centres[self._finished_count]
            result = self._search_centre(centre, weights, self._bounds.lower, work_limit=work_limit)
            work_limit -= result.work
            self._finished_count += result.is_complete
            if self._finished_count == len(self._centres):
                self._bounds.tighten_upper(self._bounds.lower)

    def _draw_neighbor(self) -> tuple[int, Array]:
        rng = self._rng
        if rng.random() < _CENTRE_MUTATION_PROBABILITY:
            rank = int(len(self._centres) ** rng.random()) - 1  # log-uniform
            return self._centres[rank], self._weights
        weights = self._weights.copy()
        columns = rng.choice(self._columns, _MUTATED_COLUMN_COUNT)
        weights[columns] = rng.integers(_MIN_WEIGHT, _MAX_WEIGHT, len(columns))
        return self._centre, weights

    def _search_centre(
        self,
        centre: int,
        weights: Array,
        best_size: int,
        *,
        node_limit: int = INFINITE_COST,
        work_limit: int = INFINITE_COST,
    ) -> _SearchResult:
        budget = get_budget()
        budget.raise_if_expired()
        arrays = self._arrays
        progress = arrays.progress[0]
        progress["best_size"] = best_size
        progress["work"] = 0
        progress["work_limit"] = work_limit
        progress["node_limit"] = node_limit
        examples = to_examples(self._codes[centre])[self._columns] ^ 1
        is_complete = _search_stars(self._example_rows, examples, weights, arrays, budget.stop_flag)
        size = int(progress["best_size"])
        if size > self._bounds.lower:
            columns = sorted((arrays.best_examples[:size] // 2).tolist())
            self._bounds.update_incumbent(size, Star(centre=centre, columns=columns))
        return _SearchResult(size=size, work=_WORK_PER_CALL + int(progress["work"]), is_complete=is_complete)


@kernel
def _search_stars(
    example_rows: Array, examples: Array, weights: Array, search: _SearchArrays, stop_flag: Array
) -> bool:
    """Search for stars above ``best_size``, and return whether the search ended within the limits.

    It branches first on the example whose number of new private rows times ``weights[column]`` is least.
    """
    progress = search.progress[0]
    level = 0
    moves = examples  # for the level that is about to be expanded
    while progress.node_limit > 0 and progress.work < progress.work_limit and not is_flag_set(stop_flag):
        progress.node_limit -= 1
        if level > progress.best_size:
            progress.best_size = level
            for index in range(level):
                search.best_examples[index] = search.frames[index].example
        _generate_moves(example_rows, moves, weights, search, level)
        while (
            search.frames[level].move_count - search.frames[level].tried_count <= progress.best_size - level
        ):
            level -= 1
            if level < 0:
                return True
        frame = search.frames[level]
        frame.example = get_example(search.moves[level, frame.tried_count])
        frame.tried_count += 1
        moves = search.moves[level, frame.tried_count : frame.move_count]
        _push_example(example_rows, frame.example, search, level)
        level += 1
    return False


@inline
def _push_example(example_rows: Array, example: int, search: _SearchArrays, level: int) -> None:
    agreeing = search.agreeing
    rows = example_rows[example]
    for word in range(len(rows)):
        search.all_private[level + 1, word] = search.all_private[level, word] & ~rows[word]
    for index in range(agreeing.lengths[level]):
        word = agreeing.word_indices[level, index]
        search.all_private[level + 1, word] |= agreeing.words[level, index] & rows[word]
    intersect_level(agreeing, level, example_rows[example ^ 1], level + 1)


@inline
def _generate_moves(
    example_rows: Array, parent_moves: Array, weights: Array, search: _SearchArrays, level: int
) -> None:
    """List the ``parent_moves`` that have a private row and leave one to each chosen example.

    The list is empty if they are too few to improve on ``best_size``.
    """
    progress = search.progress[0]
    frame = search.frames[level]
    agreeing = search.agreeing
    length = agreeing.lengths[level]
    min_move_count = progress.best_size + 1 - level
    frame.tried_count = 0
    frame.move_count = 0
    if count_level_rows(agreeing, level, length) <= min_move_count:
        return
    moves = search.moves[level]
    move_count = 0
    for move in parent_moves:
        example = get_example(move)
        row_count = count_common_rows(agreeing, level, length, example_rows[example])
        moves[move_count] = pack_move(row_count * weights[example >> 1], example)
        move_count += row_count > 0
    progress.work += len(parent_moves) * (length + _WORK_PER_MOVE)
    for index in range(level - 1, -1, -1):
        if move_count < min_move_count:
            return
        progress.work += example_rows.shape[1] + _WORK_PER_MOVE
        if not _list_changed_private_rows(example_rows[search.frames[index].example], search, level):
            continue
        progress.work += move_count * _WORK_PER_MOVE
        kept_count = 0
        for move in moves[:move_count]:
            moves[kept_count] = move
            kept_count += has_common_rows(search.private, 0, example_rows[get_example(move) ^ 1], 1)
        move_count = kept_count
    frame.move_count = move_count
    sort_keys(moves[:move_count])


@inline
def _list_changed_private_rows(rows: Array, search: _SearchArrays, level: int) -> bool:
    """Write the private ones of ``rows`` to ``search.private``. Return whether ``level`` changed them."""
    private = search.private
    changed_rows = 0
    length = 0
    for word in range(len(rows)):
        private_rows = search.all_private[level, word] & rows[word]
        changed_rows |= private_rows ^ search.all_private[level - 1, word] & rows[word]
        private.words[0, length] = private_rows
        private.word_indices[0, length] = word
        length += private_rows != 0
    private.lengths[0] = length
    return changed_rows != 0
