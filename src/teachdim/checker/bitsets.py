"""Sets as integers, with bit i set for the member i. Throughout the checker, a set of rows is one."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

import numpy as np

_MAX_CACHED_BITS = 2**31
_CACHE_ENTRY_OVERHEAD_BITS = 2_000
#: Up to this many members, a loop is faster than NumPy.
_MAX_LOOP_MEMBERS = 16


def get_cache_size(bit_count: int) -> int:
    """Return how many bitsets of ``bit_count`` bits one cache may hold."""
    return _MAX_CACHED_BITS // (bit_count + _CACHE_ENTRY_OVERHEAD_BITS)


def iter_members(bitset: int) -> Iterator[int]:
    """Yield the members in ascending order."""
    while bitset:
        lowest = bitset & -bitset
        yield lowest.bit_length() - 1
        bitset ^= lowest


def list_members(bitset: int) -> list[int]:
    """Return the members in ascending order."""
    if bitset.bit_count() > _MAX_LOOP_MEMBERS:
        return to_mask(bitset, bitset.bit_length()).nonzero()[0].tolist()
    members = []
    while bitset:
        members.append(bitset.bit_length() - 1)
        bitset ^= 1 << members[-1]
    return members[::-1]


def to_mask(bitset: int, length: int) -> np.ndarray:
    """Return the boolean array that is true at the members."""
    packed = np.frombuffer(bitset.to_bytes(length // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=length, bitorder="little").view(bool)


def to_bitset(mask: np.ndarray) -> int:
    """Return the bitset of the indices at which the boolean array ``mask`` is true."""
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def list_bitsets(matrix: np.ndarray) -> list[int]:
    """Return each row of a boolean matrix as a bitset."""
    packed = np.packbits(matrix, axis=1, bitorder="little")
    data = packed.tobytes()
    width = packed.shape[1]
    return [int.from_bytes(data[row * width : (row + 1) * width], "little") for row in range(len(matrix))]


def hash_bitset(bitset: int) -> bytes:
    """Return a fixed-size key for a bitset, since many bitsets of a tall table would exhaust memory."""
    return sha256(bitset.to_bytes(bitset.bit_length() // 8 + 1)).digest()


def find_rows_below_margin(rows: int, consistent_sets: Iterable[int], margin: int) -> int:
    """Return the subset of ``rows`` that is missing from fewer than ``margin`` of ``consistent_sets``."""
    at_most = [rows]  # at_most[n]: the rows that are missing from at most n sets so far
    for consistent_rows in consistent_sets:
        if margin > 1:
            if len(at_most) < margin:
                at_most.append(rows)
            for count in range(len(at_most) - 1, 0, -1):
                at_most[count] = at_most[count] & consistent_rows | at_most[count - 1]
        at_most[0] &= consistent_rows
        if not at_most[-1]:
            break
    return at_most[-1]
