"""Bit-parallel (SWAR) dimensions of binary classes with at most six columns.

A row is a vertex of the hypercube, and a class is a 64-bit word with one bit per vertex. A shift flips a
column in every row, so all rows are tested at once (broadword computing: Knuth, TAOCP 4A, section 7.1.3).
A column set is represented by the mask of the other, *free* columns. The rows that agree with a vertex on
the set form the face through that vertex along the free columns.

Every kernel takes these arrays:

- ``words`` (in): [class], the vertex masks.
- ``faces`` (scratch): [free mask], a vertex mask for each of the 64 column sets, in two tables.
- ``values`` (out): [class], the dimension.
"""

import numpy as np

from teachdim.runtime.jit import inline, kernel, subroutine
from teachdim.runtime.primitives import Array
from teachdim.solvers.bitset import count_word_bits

MAX_COLUMNS = 6
SCRATCH_SIZE = 128
_SECOND_TABLE = 64  # its offset in `faces`

_ZERO_FACETS = np.array(
    [sum(1 << vertex for vertex in range(64) if not vertex >> column & 1) for column in range(MAX_COLUMNS)]
)


@inline
def get_zero_facet(column: int) -> int:
    """Return the vertices with label 0 in ``column``."""
    return _ZERO_FACETS[column]


@inline
def flip_column(word: int, column: int) -> int:
    """Return the image of a class under flipping the labels of ``column``."""
    distance = 1 << column
    zero_facet = get_zero_facet(column)
    return (word & zero_facet) << distance | (word >> distance) & zero_facet


@inline
def _get_full_mask(column_count: int) -> int:
    return (2 << ((1 << column_count) - 1)) - 1


@subroutine
def _mark_shared_faces(word: int, column_count: int, faces: Array) -> None:
    """Set ``faces[free_mask]`` to the vertices whose face contains a row other than the vertex itself."""
    faces[0] = 0
    for column in range(column_count):
        for free_mask in range(1 << column):
            faces[free_mask + (1 << column)] = faces[free_mask] | flip_column(faces[free_mask] | word, column)


@subroutine
def _mark_unusable_faces(word: int, column_count: int, is_positive: int, faces: Array) -> None:
    """Set ``faces[free_mask]`` to the vertices for which the other columns are not a teaching set."""
    _mark_shared_faces(word, column_count, faces)
    for column in range(column_count * is_positive):
        for free_mask in range(1 << column_count):
            faces[free_mask] |= 0 if free_mask >> column & 1 else get_zero_facet(column)


@inline
def _find_unteachable_rows(word: int, column_count: int, size: int, faces: Array) -> int:
    """Return the rows without a teaching set of at most ``size``. Requires `_mark_unusable_faces`."""
    for free_mask in range(1 << column_count):
        word &= faces[free_mask] if count_word_bits(free_mask) >= column_count - size else -1
    return word


@subroutine
def compute_core(word: int, column_count: int, size: int, is_positive: int, faces: Array) -> int:
    """Return the rows that remain after repeatedly removing those with a teaching set of ``size``."""
    previous_rows = 0
    while word != previous_rows and word != 0:
        _mark_unusable_faces(word, column_count, is_positive, faces)
        previous_rows = word
        word = _find_unteachable_rows(word, column_count, size, faces)
    return word


@kernel
def compute_tdmin(words: Array, column_count: int, faces: Array, values: Array, is_positive: int) -> None:
    for index in range(len(words)):
        _mark_unusable_faces(words[index], column_count, is_positive, faces)
        size = 0
        while _find_unteachable_rows(words[index], column_count, size, faces) == words[index]:
            size += 1
        values[index] = size


@kernel
def compute_td(words: Array, column_count: int, faces: Array, values: Array, is_positive: int) -> None:
    """With ``is_positive``, no row may contain another, or the value would be infinite."""
    for index in range(len(words)):
        _mark_unusable_faces(words[index], column_count, is_positive, faces)
        size = 0
        while size < column_count and _find_unteachable_rows(words[index], column_count, size, faces):
            size += 1
        values[index] = size


@kernel
def compute_rtd(words: Array, column_count: int, faces: Array, values: Array, is_positive: int) -> None:
    for index in range(len(words)):
        remaining_rows = words[index]
        size = 0
        while remaining_rows & (remaining_rows - 1):
            size += 1
            remaining_rows = compute_core(remaining_rows, column_count, size, is_positive, faces)
        values[index] = size


@kernel
def compute_vcd(words: Array, column_count: int, faces: Array, values: Array) -> None:
    for index in range(len(words)):
        _mark_shared_faces(words[index], column_count, faces)
        max_size = 0
        for free_mask in range(1 << column_count):
            shattered = faces[free_mask] | words[index] == _get_full_mask(column_count)
            max_size = max(max_size, column_count - count_word_bits(free_mask) if shattered else 0)
        values[index] = max_size


@kernel
def compute_panel(words: Array, column_count: int, faces: Array, values: Array) -> None:
    for index in range(len(words)):
        _mark_shared_faces(words[index], column_count, faces)
        min_size = column_count
        for free_mask in range(1 << column_count):
            is_ambiguous = faces[free_mask] & words[index]
            size = column_count if is_ambiguous else column_count - count_word_bits(free_mask)
            min_size = min(min_size, size)
        values[index] = min_size


@subroutine
def _increment_tree_depth(column_count: int, faces: Array) -> None:
    """Replace the faces marked in ``faces`` with those that some column splits into two marked faces."""
    for free_mask in range((1 << column_count) - 1, -1, -1):
        splittable = 0
        for column in range(column_count):
            halves = faces[free_mask ^ 1 << column] if free_mask >> column & 1 else 0
            splittable |= halves & flip_column(halves, column)
        faces[free_mask] = splittable


@kernel
def compute_littlestone(words: Array, column_count: int, faces: Array, values: Array) -> None:
    for index in range(len(words)):
        _mark_shared_faces(words[index], column_count, faces)
        for free_mask in range(1 << column_count):
            faces[free_mask] |= words[index]  # the faces with a mistake tree of depth 0
        depth = -1
        while faces[(1 << column_count) - 1]:
            _increment_tree_depth(column_count, faces)
            depth += 1
        values[index] = depth


@subroutine
def _mark_specified_faces(word: int, column_count: int, faces: Array) -> None:
    """Set ``faces[free_mask]`` to the vertices whose face has at most one row."""
    _mark_shared_faces(word, column_count, faces)
    for free_mask in range(1 << column_count):
        ambiguous = faces[free_mask] & word
        for column in range(column_count):
            ambiguous |= flip_column(ambiguous, column) if free_mask >> column & 1 else 0
        faces[free_mask] = ~ambiguous & _get_full_mask(column_count)


@kernel
def compute_key(words: Array, column_count: int, faces: Array, values: Array) -> None:
    for index in range(len(words)):
        _mark_specified_faces(words[index], column_count, faces)  # the faces with a key of depth 0
        depth = 0
        while not faces[(1 << column_count) - 1]:
            _increment_tree_depth(column_count, faces)
            depth += 1
        values[index] = depth


@inline
def _is_every_vertex_marked(column_count: int, size: int, faces: Array) -> bool:
    marked = 0
    for free_mask in range(1 << column_count):
        marked |= faces[free_mask] if count_word_bits(free_mask) == column_count - size else 0
    return marked == _get_full_mask(column_count)


@kernel
def compute_xtd(words: Array, column_count: int, faces: Array, values: Array) -> None:
    for index in range(len(words)):
        _mark_specified_faces(words[index], column_count, faces)
        size = 0
        while not _is_every_vertex_marked(column_count, size, faces):
            size += 1
        values[index] = size


@kernel
def compute_star(words: Array, column_count: int, faces: Array, values: Array) -> None:
    for index in range(len(words)):
        _mark_shared_faces(words[index], column_count, faces)
        max_size = 0
        for free_mask in range(1 << column_count):
            occupied = faces[free_mask] | words[index]
            centres = occupied
            for column in range(column_count):
                centres &= -1 if free_mask >> column & 1 else flip_column(occupied, column)
            max_size = max(max_size, column_count - count_word_bits(free_mask) if centres else 0)
        values[index] = max_size


@kernel
def compute_sdc(words: Array, column_count: int, faces: Array, values: Array) -> None:
    """``faces`` marks the faces within the current mistake bound, and its second table those of the last."""
    for index in range(len(words)):
        _mark_specified_faces(words[index], column_count, faces)
        mistakes = 0
        while not faces[(1 << column_count) - 1]:
            mistakes += 1
            for free_mask in range(1 << column_count):
                faces[_SECOND_TABLE + free_mask] = faces[free_mask]
                for column in range(column_count):
                    if free_mask >> column & 1:
                        half = free_mask ^ 1 << column
                        predicted = faces[half] & flip_column(faces[_SECOND_TABLE + half], column)
                        faces[free_mask] |= predicted | flip_column(predicted, column)
        values[index] = mistakes
