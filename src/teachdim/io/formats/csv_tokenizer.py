"""A CSV tokenizer that matches the `csv` module, and interns cells without a Python object for each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from teachdim.runtime.jit import inline, kernel
from teachdim.runtime.primitives import Array

_LINE_FEED = ord("\n")
_END_OF_TEXT = 0xFF  # never a byte of UTF-8
# The role of a byte. Padding is skipped before a cell, and so is whitespace, which also ends one.
_LETTER, _QUOTE, _PADDING, _WHITESPACE, _SEPARATOR = range(5)
# The tokenizer's state: before a cell, inside quotes, just after them, or in an unquoted cell.
_CELL_START, _QUOTED, _AFTER_QUOTE, _IN_CELL = range(4)
_KEY, _CODE = range(2)
_MAX_EXACT_KEY_BYTES = 7  # the key of a text up to this length is unique
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_TABLE_FULL = -1


class Tokens(NamedTuple):
    #: Each cell's index in `texts`, which are in order of first occurrence, after the empty one.
    codes: Array
    #: The number of cells in each row, up to any quote that is never closed.
    widths: Array
    texts: list[str]
    is_closed: bool


class _StringTable(NamedTuple):
    """A hash table of texts, with linear probing."""

    slots: Array  # (a power of two, 2): a text's key and code, or zeros if the slot is free
    characters: Array  # the UTF-8 bytes of all texts, each followed by _END_OF_TEXT
    starts: Array  # for each code, the index of its text in `characters`


def tokenize_csv(
    data: bytes, separator: bytes, max_texts: int, check_memory: Callable[[int, int], None] = lambda *_: None
) -> Tokens | None:
    """Split UTF-8 that ends in a line feed, or return None if it holds over ``max_texts`` texts.

    If ``separator`` is a space, any run of white space separates two cells. ``check_memory`` is called
    with the number of texts and their total size in bytes, before they become Python objects.
    """
    roles = np.full(256, _LETTER, np.int8)
    roles[ord('"')] = _QUOTE
    roles[ord(" ")] = _PADDING
    if separator == b" ":
        roles[[code for code in range(128) if chr(code).isspace()]] = _WHITESPACE
    else:
        roles[[ord(separator), _LINE_FEED]] = _SEPARATOR
    letters = np.frombuffer(data, np.uint8)
    lines = int(np.count_nonzero(letters == _LINE_FEED))
    codes = np.empty(len(data), np.int32)
    characters = np.empty(len(data) + 1, np.uint8)
    # A small table stays in the cache. Most files have about one new text a line, a name.
    for capacity in (min(lines + 100_000, max_texts), max_texts):
        slots = np.zeros((2 ** (3 * capacity // 2).bit_length(), 2), np.int64)
        texts = _StringTable(slots=slots, characters=characters, starts=np.zeros(capacity + 2, np.int64))
        widths = np.zeros(lines, np.int32)
        rows, state = _tokenize_bytes(letters, roles, texts, codes, widths)
        if rows != _TABLE_FULL:
            check_memory(int(texts.starts.argmax()), int(texts.starts.max()))
            joined = str(characters[: texts.starts.max() - 1].data, errors="surrogateescape")
            decoded = joined.split(chr(0xDC00 + _END_OF_TEXT))
            return Tokens(
                codes=codes[: widths.sum()], widths=widths[:rows], texts=decoded, is_closed=state != _QUOTED
            )
    return None


@kernel
def _tokenize_bytes(
    data: Array, roles: Array, texts: _StringTable, codes: Array, widths: Array
) -> tuple[int, int]:
    """Append each cell to ``texts``, where it stays if it is new. Return the row count and the final state.

    ``data`` holds the input bytes and ``roles`` (256) the role of each byte value. The outputs are ``codes``
    (one per cell) and ``widths`` (one per row).
    """
    texts.characters[0] = _END_OF_TEXT
    texts.starts[1] = 1
    text_count = 1
    start = 1
    end = 1
    state = _CELL_START
    key = 0
    cell_count = 0
    row = 0
    width = 0
    for byte in data:
        role = roles[byte]
        if role == _QUOTE and state <= _QUOTED:
            state = _QUOTED if state == _CELL_START else _AFTER_QUOTE
        elif role <= _QUOTE or state == _QUOTED or (role == _PADDING and state != _CELL_START):
            state = _QUOTED if state == _QUOTED or (state == _AFTER_QUOTE and role == _QUOTE) else _IN_CELL
            texts.characters[end] = byte
            end += 1
            key = 257 * key + byte + 1
        else:
            if role == _SEPARATOR or state != _CELL_START:
                texts.characters[end] = _END_OF_TEXT
                codes[cell_count] = _intern_text(texts, key, start, end, text_count) if start < end else 0
                if codes[cell_count] == text_count:
                    text_count += 1
                    start = end + 1
                    if text_count == len(texts.starts):
                        return _TABLE_FULL, state
                    texts.starts[text_count] = start
                cell_count += 1
                width += 1
                end = start
                state = _CELL_START
                key = 0
            if byte == _LINE_FEED:
                widths[row] = width
                row += 1
                width = 0
    return row, state


@inline
def _intern_text(texts: _StringTable, key: int, start: int, end: int, text_count: int) -> int:
    """Return the code of the text in ``characters[start:end]``, which is ``text_count`` if it is new."""
    is_long = end - start > _MAX_EXACT_KEY_BYTES
    key |= is_long << 62
    mask = len(texts.slots) - 1
    slot = np.int64(np.uint64(key) * _GOLDEN_RATIO >> np.uint64(36)) & mask
    while texts.slots[slot, _CODE]:
        code = texts.slots[slot, _CODE]
        if texts.slots[slot, _KEY] == key and (not is_long or _is_equal_text(texts, code, start, end)):
            return code
        slot = (slot + 1) & mask
    texts.slots[slot, _KEY] = key
    texts.slots[slot, _CODE] = text_count
    return text_count


@inline
def _is_equal_text(texts: _StringTable, code: int, start: int, end: int) -> bool:
    offset = start - texts.starts[code]
    while start <= end and texts.characters[start] == texts.characters[start - offset]:
        start += 1
    return start > end
