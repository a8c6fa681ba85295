"""The saved form of a certificate: JSON, with its integer arrays compressed."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable
from fractions import Fraction
from math import inf
from typing import Any, Literal

import numpy as np

from teachdim.core.display import Json
from teachdim.core.errors import Refuted
from teachdim.core.results import Number, format_fraction, parse_fraction

type Side = Literal["lower", "upper"]

_MAX_PLAIN_LENGTH = 64
_CHUNK_BYTES = 1 << 20


def create_certificate(kind: str, side: Side, bound: Number | float, **fields: Any) -> Json:
    """Return a certificate for one bound, in the user's units. An infinite lower bound means impossible."""
    text = "inf" if bound == inf else format_fraction(Fraction(bound)).removesuffix("/1")
    return {"kind": kind, "side": side, "bound": text, **fields}


def read_bound(certificate: Json) -> Fraction | float:
    """Return the bound that ``certificate`` claims. Only infinity is a float."""
    return inf if certificate["bound"] == "inf" else parse_fraction(certificate["bound"])


def encode_integers(integers: Any, poll: Callable[[], None] = lambda: None) -> list[int] | Json:
    """Return a flat array as a list or, if it is long, as little-endian integers in zlib and Base64."""
    array = np.asarray(integers, np.int64).ravel()
    if len(array) <= _MAX_PLAIN_LENGTH:
        return array.tolist()
    magnitude = max(int(array.max()), ~int(array.min()))
    width = next(width for width in (1, 2, 4, 8) if magnitude < 1 << 8 * width - 1)
    compressor = zlib.compressobj(level=3)
    chunks = []
    for start in range(0, len(array), _CHUNK_BYTES // width):
        poll()
        chunk = array[start : start + _CHUNK_BYTES // width]
        chunks.append(compressor.compress(chunk.astype(f"<i{width}").tobytes()))
    return {"width": width, "zlib": b64encode(b"".join([*chunks, compressor.flush()])).decode()}


def decode_integers(encoded: list[int] | Json, poll: Callable[[], None]) -> np.ndarray:
    """Invert `encode_integers`, as int64. ``poll`` runs after each megabyte, so that limits apply."""
    if isinstance(encoded, list):
        if not all(type(number) is int and abs(number) < 2**63 for number in encoded):
            raise Refuted("an array in the certificate has an item that is not a 64-bit integer")
        return np.array(encoded, np.int64)
    try:
        decompressor = zlib.decompressobj()
        data = bytearray(decompressor.decompress(b64decode(encoded["zlib"], validate=True), _CHUNK_BYTES))
        while not decompressor.eof:
            poll()
            chunk = decompressor.decompress(decompressor.unconsumed_tail, _CHUNK_BYTES)
            if not chunk and not decompressor.eof:
                raise ValueError("it is truncated")
            data += chunk
        return np.frombuffer(data, f"<i{encoded['width']:d}").astype(np.int64)
    except (zlib.error, ValueError, TypeError, KeyError) as error:
        raise Refuted(f"an array in the certificate is damaged ({error})") from None
