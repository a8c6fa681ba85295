"""Sets of rows as Python integers, with bit r for row r, and their conversion to and from arrays."""

import numpy as np

#: Above this size, NumPy lists a set's members faster than a Python loop.
_MAX_MEMBERS_FOR_LOOP = 24


def list_members(rows: int) -> list[int]:
    """Return the members of a set, ascending."""
    if rows.bit_count() > _MAX_MEMBERS_FOR_LOOP:
        return np.flatnonzero(to_boolean_array(rows, rows.bit_length())).tolist()
    members = []
    while rows:
        lowest_bit = rows & -rows
        members.append(lowest_bit.bit_length() - 1)
        rows ^= lowest_bit
    return members


def to_boolean_array(rows: int, row_count: int) -> np.ndarray:
    packed = np.frombuffer(rows.to_bytes(-(-row_count // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=row_count, bitorder="little").view(bool)


def from_boolean_array(flags: np.ndarray) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def to_words(rows: int, word_count: int) -> np.ndarray:
    """Return a set as a read-only array for `teachdim.solvers.bitset`."""
    return np.frombuffer(rows.to_bytes(8 * word_count, "little"), np.int64)


def from_words(words: np.ndarray) -> int:
    return int.from_bytes(words.tobytes(), "little")
