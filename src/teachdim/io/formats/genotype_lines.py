"""Streaming the lines of a genotype file, which may be far larger than its table."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from functools import cache
from io import TextIOWrapper

import numpy as np

from teachdim.core.errors import InputError
from teachdim.core.label_matrix import check_size
from teachdim.io.files import SourceFile, check_allocation, decode_text
from teachdim.io.tabular.grid import StringPool

_MAX_LINE_CHARACTERS = 2**27
_RULE_OR_BLANK = re.compile(r"[-–—=\s,;|]*+")


def decode_head(source: SourceFile) -> str:
    """Return the start of a file, well enough decoded to detect its format."""
    return source.head.decode("utf-16" if _is_utf16(source) else "utf-8-sig", errors="replace").lstrip()


def iter_numbered_lines(source: SourceFile) -> Iterator[tuple[int, str]]:
    """Yield each line's 1-based number and stripped text, except blank lines and lines of dashes."""
    is_utf16 = _is_utf16(source)
    # Latin-1 preserves the bytes, so that `decode_text` handles the few lines that are not ASCII.
    with source.open_stream() as stream, TextIOWrapper(stream, "utf-16" if is_utf16 else "latin-1") as text:
        for line_number, line in enumerate(iter(lambda: text.readline(_MAX_LINE_CHARACTERS), ""), 1):
            if len(line) == _MAX_LINE_CHARACTERS:
                raise InputError(f"Line {line_number} exceeds the limit of {len(line):,} characters.")
            if not is_utf16 and not line.isascii():
                line = decode_text(line.encode("latin-1") + b".")[:-1]  # it refuses a blank text
            stripped = line.strip().removesuffix("\x1a")
            if not _RULE_OR_BLANK.fullmatch(stripped):
                yield line_number, stripped


def _is_utf16(source: SourceFile) -> bool:
    return source.head.startswith((BOM_UTF16_LE, BOM_UTF16_BE))


class CallMatrix:
    """The codes of the calls on each line of a file, and the labels that they stand for."""

    def __init__(self) -> None:
        self.pool = StringPool()
        self._buffer = bytearray()  # grows in place, where a list of rows would need a copy at the end
        self._code_type = self.pool.code_type
        self._row_count = 0

    def append_row(self, codes: np.ndarray) -> None:
        self._row_count += 1
        check_size(self._row_count, len(codes))
        if self.pool.code_type != self._code_type:
            check_allocation(2 * len(self._buffer))
            self._buffer = bytearray(
                np.frombuffer(self._buffer, self._code_type).astype(self.pool.code_type).data
            )
            self._code_type = self.pool.code_type
        self._buffer += codes.astype(self._code_type).data

    def build_array(self) -> np.ndarray:
        if not self._row_count:
            raise InputError("The file holds no genotypes.")
        return np.frombuffer(self._buffer, self._code_type).reshape(self._row_count, -1)

    def create_encoder(self, parse_call: Callable[..., str]) -> Callable[..., int]:
        """Return a function from a call, as the file writes it, to its code. Each is parsed only once."""
        return cache(lambda *call: self.pool[parse_call(*call)])


def check_call_count(line_number: int, call_count: int, expected_count: int) -> None:
    if call_count != expected_count:
        raise InputError(
            f"Line {line_number} has {max(call_count, 0):,} genotypes, but {expected_count:,} are expected."
        )
