"""Sets of small integers as arrays of 64-bit words, lowest bit first.

Words are signed, because Numba turns a mix of signed and unsigned integers into floats. So ``>>`` is an
arithmetic shift, and its result must be masked.
"""

from typing import Any

import numpy as np
from numba import types

from teachdim.runtime.jit import inline, intrinsic
from teachdim.runtime.primitives import Array


def count_words(bit_count: int) -> int:
    """Return the number of words that hold ``bit_count`` bits, at least 1."""
    return max(1, -(-bit_count // 64))


def pack_bits(flags: Array) -> Array:
    """Convert the last axis of a boolean array into words."""
    bit_count = flags.shape[-1]
    packed = np.zeros((*flags.shape[:-1], 8 * count_words(bit_count)), np.uint8)
    packed[..., : -(-bit_count // 8)] = np.packbits(flags, axis=-1, bitorder="little")
    return packed.view(np.int64)


def unpack_bits(words: Array, bit_count: int) -> Array:
    """Invert `pack_bits`."""
    return np.unpackbits(words.view(np.uint8), axis=-1, count=bit_count, bitorder="little").view(bool)


def to_indices(words: Array) -> list[int]:
    """Return the members of one set, ascending."""
    return np.unpackbits(words.view(np.uint8), bitorder="little").nonzero()[0].tolist()


def count_bits_along_axis(words: Array, axis: int = -1) -> Array:
    """Return the sizes of the sets whose words lie along ``axis``."""
    return np.add.reduce(np.bitwise_count(words.view(np.uint64)), axis, np.int64)


@intrinsic
def count_word_bits(_: Any, word: Any) -> Any:
    """Return the population count of a word."""

    def generate_code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate_code


@intrinsic
def find_lowest_bit(_: Any, word: Any) -> Any:
    """Return the index of the lowest set bit of a word, or 64 if the word is 0."""

    def generate_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate_code


@inline
def find_first_bit(words: Array) -> int:
    """Return the smallest member of a set that is not empty."""
    word = 0
    while words[word] == 0:
        word += 1
    return 64 * word + find_lowest_bit(words[word])


@inline
def has_bit(words: Array, member: int) -> bool:
    return (words[member >> 6] >> (member & 63)) & 1 != 0


@inline
def set_bit(words: Array, member: int) -> None:
    words[member >> 6] |= 1 << (member & 63)


@inline
def clear_bit(words: Array, member: int) -> None:
    words[member >> 6] &= ~(1 << (member & 63))


@inline
def count_bits(words: Array) -> int:
    total = 0
    for word in range(len(words)):
        total += count_word_bits(words[word])
    return total


@inline
def count_common_bits(left: Array, right: Array) -> int:
    """Return the size of the intersection of two sets."""
    total = 0
    for word in range(len(left)):
        total += count_word_bits(left[word] & right[word])
    return total


@inline
def list_common_bits(left: Array, right: Array, members: Array) -> int:
    """Write the intersection of two sets to ``members``, ascending, and return its size."""
    member_count = 0
    for word in range(len(left)):
        remaining = left[word] & right[word]
        while remaining:
            members[member_count] = 64 * word + find_lowest_bit(remaining)
            remaining &= remaining - 1
            member_count += 1
    return member_count
