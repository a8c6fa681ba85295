"""A binary class as a *word*: an integer with one bit per possible row. Column 0 is a row's highest bit."""

from functools import cache

import numpy as np


def decode_rows(word: int) -> np.ndarray:
    """Return the rows of a class as integers, ascending."""
    octets = np.frombuffer(word.to_bytes(word.bit_length() // 8 + 1, "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(octets, bitorder="little"))


def format_rows(word: int, column_count: int) -> list[str]:
    """Return the rows of a class as strings of binary digits.

    >>> format_rows(0b10010, 3)
    ['001', '100']
    """
    rows: list[str] = []
    for byte_index, octet in enumerate(word.to_bytes(word.bit_length() // 8 + 1, "little")):
        if octet:
            rows += _format_byte(column_count, byte_index, octet)
    return rows


@cache
def _format_byte(column_count: int, byte_index: int, octet: int) -> tuple[str, ...]:
    """Return the rows in one byte of a word. The cache lets a million classes share their strings."""
    return tuple(f"{8 * byte_index + bit:0{column_count}b}" for bit in range(8) if octet >> bit & 1)


def get_size_key(word: int) -> tuple[int, int]:
    """Return a sort key that orders classes by row count."""
    return word.bit_count(), word


@cache
def compute_orbits(column_count: int, symmetry: str | None) -> np.ndarray:
    """Return the row orbits of ``symmetry`` as [orbit, index]: ascending, with -1 for a duplicate."""
    rows = np.arange(1 << column_count)[:, None]
    shifts = np.arange(column_count if symmetry else 1)
    images = np.sort((rows << shifts | rows >> column_count - shifts) % len(rows), axis=1)
    images = images[images[:, 0] == rows[:, 0]]
    images[:, 1:][images[:, 1:] == images[:, :-1]] = -1
    return images


def encode_rows(rows: np.ndarray) -> int:
    """Return the word of distinct ``rows``, ignoring entries of -1."""
    return sum(1 << row for row in rows[rows >= 0].tolist())


def build_zero_facet(column_count: int, bit: int) -> int:
    """Return the word of the rows in which ``bit`` is 0."""
    return ((1 << (1 << column_count)) - 1) // ((1 << (1 << bit)) + 1)


def find_containing_rows(words: np.ndarray, column_count: int) -> np.ndarray:
    """Return for each class the word of its rows whose yes cells include those of another row."""
    supersets = np.zeros_like(words)
    for bit in range(column_count):
        supersets |= ((supersets | words) & build_zero_facet(column_count, bit)) << (1 << bit)
    return supersets & words
