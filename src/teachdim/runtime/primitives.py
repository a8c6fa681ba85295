"""Building blocks for kernels: casts, array loops, the stop flag, hashing and random numbers."""

from typing import Any

import numpy as np
from numba import types

from teachdim.runtime.jit import inline, intrinsic

Array = np.ndarray
#: Casts for kernels. An unsigned index spares Numba its test for a negative index.
to_signed: Any = np.int64
to_unsigned: Any = np.uint64

#: An odd 64-bit constant, from the xorshift* generator.
HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_LOW_32_BITS = (1 << 32) - 1


def make_record_dtype(field_names: str) -> np.dtype:
    """Return a record type with an int64 field for each of the space-separated names."""
    return np.dtype([(name, np.int64) for name in field_names.split()], align=True)


@intrinsic
def is_flag_set(_: Any, flag: Any) -> Any:
    """Return whether ``flag[0]`` is nonzero. The load is atomic, so a loop sees another thread's write."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        value = builder.load_atomic(data, "monotonic", 8)
        return builder.icmp_signed("!=", value, value.type(0))

    return types.boolean(flag), generate_code


@inline
def copy_array(source: Array, target: Array) -> None:
    """Do ``target[:len(source)] = source``, which Numba compiles slowly and only with its runtime."""
    for index in range(len(source)):
        target[index] = source[index]


@inline
def fill_array(target: Array, value: int) -> None:
    for index in range(len(target)):
        target[index] = value


@inline
def is_equal_array(left: Array, right: Array) -> bool:
    """Return whether ``left`` equals the start of ``right``. The loop has no branch, so it vectorises."""
    different_bits = 0
    for index in range(len(left)):
        different_bits |= left[index] ^ right[index]
    return different_bits == 0


@inline
def mix_hash(word: int) -> int:
    """Return a bijective mix of a word's bits. The masks turn the signed shifts into unsigned ones."""
    word = (word ^ (word >> 32 & _LOW_32_BITS)) * HASH_MULTIPLIER
    return word ^ (word >> 32 & _LOW_32_BITS)


@inline
def hash_words(words: Array, seed: int) -> int:
    """Return a hash of an array of words. Its low bits are as well mixed as its high bits."""
    total = seed
    for index in range(len(words)):
        total += mix_hash(words[index] ^ index * HASH_MULTIPLIER)
    return mix_hash(mix_hash(total))


@inline
def draw_integer(rng: Array, limit: int) -> int:
    """Return a random integer below ``limit``. ``rng[0]`` is the state of a linear congruential generator."""
    rng[0] = rng[0] * 6364136223846793005 + 1442695040888963407
    return (rng[0] >> 32 & _LOW_32_BITS) * limit >> 32
