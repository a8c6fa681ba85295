"""The JSON form of tasks and their results. Unlike unpickling, decoding calls no constructor or function."""

import zlib
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np

from teachdim.runtime.offloading import ProcessCache

_RECORD_PACKAGES = ("teachdim.solvers.", "teachdim.core.bounds:")
_SEQUENCE_TYPES = {"tuple": tuple, "deque": deque}


def iter_shared_values(shared: object) -> Iterator[np.ndarray | ProcessCache]:
    """Yield the arrays and caches in nested tuples."""
    if isinstance(shared, np.ndarray | ProcessCache):
        yield shared
    elif isinstance(shared, tuple):
        for item in shared:
            yield from iter_shared_values(item)


def encode_value(value: Any, shared_indices: Mapping[int, int]) -> Any:
    """Encode scalars, sequences, arrays and solver records. ``shared_indices`` is keyed by `id`."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if id(value) in shared_indices:
        return {"shared": shared_indices[id(value)]}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        data = b64encode(zlib.compress(value.tobytes(), 1)).decode()
        return {"array": data, "shape": value.shape, "dtype": _encode_dtype(value.dtype)}
    if isinstance(value, range):
        return {"range": [int(value.start), int(value.stop), value.step]}
    value_type = type(value)
    if value_type in (list, tuple, deque):
        items = [encode_value(item, shared_indices) for item in value]
        return items if value_type is list else {"sequence": value_type.__name__, "items": items}
    if isinstance(value, tuple):
        attributes = value._asdict()  # type: ignore[attr-defined]
    elif is_dataclass(value):
        attributes = {field.name: getattr(value, field.name) for field in fields(value)}
    else:
        attributes = vars(value)
    return {
        "record": f"{value_type.__module__}:{value_type.__name__}",
        "fields": {name: encode_value(item, shared_indices) for name, item in attributes.items()},
    }


def decode_value(document: Any, shared_values: Sequence[object]) -> Any:
    """Invert `encode_value`."""
    match document:
        case list():
            return [decode_value(item, shared_values) for item in document]
        case {"shared": index}:
            return shared_values[index]
        case {"array": data, "shape": shape, "dtype": dtype}:
            return np.frombuffer(zlib.decompress(b64decode(data)), _decode_dtype(dtype)).reshape(shape).copy()
        case {"range": limits}:
            return range(*limits)
        case {"sequence": name, "items": items}:
            return _SEQUENCE_TYPES[name](decode_value(items, shared_values))
        case {"record": name, "fields": attributes}:
            values = {key: decode_value(item, shared_values) for key, item in attributes.items()}
            return _build_record(name, values)
    return document


def _encode_dtype(dtype: np.dtype) -> Any:
    if dtype.names is None:
        return dtype.str
    # Numba compiles again for a record type that has lost its alignment flag.
    return {"fields": [[name, dtype[name].str] for name in dtype.names], "align": dtype.isalignedstruct}


def _decode_dtype(document: Any) -> np.dtype:
    if isinstance(document, str):
        return np.dtype(document)
    return np.dtype(list(map(tuple, document["fields"])), align=document["align"])


def _build_record(name: str, values: dict[str, Any]) -> Any:
    record_type = resolve_name(name) if name.startswith(_RECORD_PACKAGES) else None
    if not isinstance(record_type, type) or f"{record_type.__module__}:{record_type.__name__}" != name:
        raise ValueError(f"{name!r} is not a solver record")
    if issubclass(record_type, tuple):
        return tuple.__new__(record_type, values.values())
    record: object = object.__new__(record_type)
    for key, value in values.items():
        object.__setattr__(record, key, value)
    return record
