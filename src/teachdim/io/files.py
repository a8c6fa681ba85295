"""Reading input files within the size and memory limits."""

import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from gzip import BadGzipFile, GzipFile
from io import BytesIO, IncrementalNewlineDecoder
from os import PathLike
from pathlib import Path
from typing import IO, Self, cast

from teachdim.core.errors import InputError
from teachdim.core.parameters import format_parameter
from teachdim.io.overwrite import check_input, register_source
from teachdim.runtime.budget import get_budget, measure_memory

MAX_FILE_BYTES = 2**30
#: The size of a short `str` or `bytes` object with its pointer in a list, apart from its characters.
OBJECT_BYTES = 64
_MIN_CHECKED_BYTES = 2**20
_HEAD_BYTES = 2**16
_CHUNK_BYTES = 2**22
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_SUFFIXES = (".gz", ".bgz")
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0e-\x19\x1b-\x1f]")
_MAX_INSPECTED_CHARACTERS = 1_000_000


class SourceFile:
    """The input of a reader. Nothing is loaded until it is used, so a reader can stream a large file.

    ``opener`` returns a new binary stream on each call. If it is gzip or bgzip data, the reader sees it
    decompressed. ``path`` locates sibling files, and is None for standard input and open files. ``suffix`` is
    the last suffix of the file name other than ``.gz``, in lower case.
    """

    def __init__(self, opener: Callable[[], IO[bytes]], path: Path | None = None, suffix: str = "") -> None:
        self._opener = opener
        self.path = path
        self.suffix = suffix

    @classmethod
    def from_bytes(cls, data: bytes, suffix: str = "") -> Self:
        return cls(lambda: BytesIO(data), suffix=suffix)

    @classmethod
    def from_path(cls, path: str | PathLike[str]) -> Self:
        """Also protects the file from being overwritten, so open sibling files with this too."""
        suffix = get_format_suffix(path)
        with _translate_read_errors(path):
            expanded = Path(path).expanduser()
            if path == "-" or not expanded.is_file():  # a pipe can be read only once
                return cls.from_bytes(_read_raw_bytes(path), suffix)
            check_input(path)
            register_source(expanded)
        return cls(lambda: expanded.open("rb"), expanded, suffix)

    @contextmanager
    def open_stream(self) -> Iterator[IO[bytes]]:
        """Yield the decompressed content. A streaming reader must limit what it keeps of it."""
        with _translate_read_errors(self.path or "the input"), self._opener() as stream:
            if self.is_compressed:
                with GzipFile(fileobj=stream) as decompressed:
                    yield cast(IO[bytes], decompressed)
            else:
                yield stream

    @cached_property
    def is_compressed(self) -> bool:
        with _translate_read_errors(self.path or "the input"), self._opener() as stream:
            return stream.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC

    @cached_property
    def head(self) -> bytes:
        """The first 64 KiB."""
        with self.open_stream() as stream:
            return stream.read(_HEAD_BYTES)

    @cached_property
    def text(self) -> str:
        """The entire content, decoded."""
        return decode_text(self.read_bytes())

    def read_bytes(self) -> bytes:
        name = self.path or "the input"
        with self.open_stream() as stream:
            if self.is_compressed:
                return _read_decompressed(stream, name)
            return _read_stream(stream, name, self.path.stat().st_size if self.path else 0)


def get_format_suffix(path: str | PathLike[str]) -> str:
    """Return the last suffix in lower case, which is ``.csv`` for ``table.CSV.gz`` too."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in _GZIP_SUFFIXES else name.suffix


def check_allocation(byte_count: int) -> None:
    """Raise `InputError` if ``byte_count`` more bytes would exceed the enclosing budget's memory limit.

    The command line also polls the resident size, but its thread cannot run during a native call that holds
    the GIL. A reader calls this before each such call whose memory grows with the input.
    """
    if byte_count < _MIN_CHECKED_BYTES or (memory_limit := get_budget().memory_limit) is None:
        return
    if (required_bytes := measure_memory() + byte_count) > memory_limit:
        raise InputError(
            f"Reading the input needs {required_bytes / 2**20:,.0f} MB or more, and the memory limit is "
            f"{memory_limit / 2**20:,.0f} MB. Raise {format_parameter('memory_limit')}."
        )


def read_bytes(path: str | PathLike[str]) -> bytes:
    """Return the decompressed content of a file, or of standard input for ``-``."""
    return decompress_gzip(_read_raw_bytes(path), path)


def decompress_gzip(data: bytes, name: object) -> bytes:
    """Return ``data``, decompressed if it is gzip data. Error messages call it ``name``."""
    if not data.startswith(_GZIP_MAGIC):
        return data
    with _translate_read_errors(name), GzipFile(fileobj=BytesIO(data)) as stream:
        return _read_decompressed(stream, name)


def _read_raw_bytes(path: str | PathLike[str]) -> bytes:
    with _translate_read_errors(path):
        if path == "-":
            data = _read_stream(sys.stdin.buffer, path, 0)
        else:
            with Path(path).expanduser().open("rb") as file:
                data = _read_stream(file, path, os.fstat(file.fileno()).st_size)
    check_input(path, data)
    return data


def decode_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or cp1252, and translate line endings to line feeds."""
    from bs4 import UnicodeDammit

    # One non-ASCII character widens every character to 2 or 4 bytes, beside the decoder's narrow buffer.
    check_allocation(len(data) * (1 if data.isascii() else 5 if b"\xf0" in data else 3))
    text = data and UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if not text or text.isspace():
        raise InputError("The file is empty.")
    if match := _CONTROL_CHARACTER.search(text, endpos=_MAX_INSPECTED_CHARACTERS):
        line = text.count("\n", 0, match.start()) + 1
        raise InputError(f"Line {line} holds binary data. Save the file as plain text, in UTF-8.")
    check_allocation(sys.getsizeof(text) * (("\r" in text) + text.endswith("\x1a")))
    return IncrementalNewlineDecoder(None, translate=True).decode(text, final=True).rstrip("\x1a")


def read_text(path: str | PathLike[str]) -> str:
    return decode_text(read_bytes(path))


def iter_lines(text: str) -> Iterator[str]:
    """Yield each line with its line feed, so that a large text is never stored twice."""
    return map(re.Match.group, re.finditer(r".*\n|.+", text))


def _read_stream(stream: IO[bytes], name: object, expected_bytes: int) -> bytes:
    check_allocation(min(expected_bytes, MAX_FILE_BYTES))
    data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"The limit for a file is {MAX_FILE_BYTES:,} bytes, and {name} is larger.")
    return data


def _read_decompressed(stream: IO[bytes] | GzipFile, name: object) -> bytes:
    """Read in chunks, since gzip records no reliable size to check against the limits in advance."""
    buffer = BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        if buffer.tell() + len(chunk) > MAX_FILE_BYTES:
            raise InputError(
                f"The limit for a file is {MAX_FILE_BYTES:,} bytes, and {name} is larger when decompressed."
            )
        check_allocation(len(chunk))
        buffer.write(chunk)
    return buffer.getvalue()


@contextmanager
def _translate_read_errors(name: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {name}: its gzip data is damaged or truncated ({error}).") from error
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error
