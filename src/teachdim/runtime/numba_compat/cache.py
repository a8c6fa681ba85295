"""The hooks through which a dispatcher reads and writes the kernel cache."""

import pickle
import sys
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from teachdim.runtime.kernel_cache import compute_source_fingerprint, read_entry, write_entry


class KernelCache:
    """Replaces Numba's cache, which trusts corrupt files and loads the whole compiler before it reads one."""

    def __init__(self, function: Callable[..., Any], directory: Path) -> None:
        self._directory = directory
        self._name = function.__qualname__
        self._fingerprint = compute_source_fingerprint(function.__module__)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            payload = read_entry(self._get_path(signature, target_context.codegen()))
            return CompileResult._rebuild(target_context, *pickle.loads(payload)) if payload else None
        except Exception:  # any failure is a cache miss
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            if not result.library.has_dynamic_globals:
                write_entry(self._get_path(signature, result.codegen), dumps(result._reduce()))
        except Exception:  # the kernel is compiled, and runs without a cache entry
            return

    def _get_path(self, signature: Any, codegen: Any) -> Path:
        config: Any = numba.config
        toolchain = sys.version, numba.__version__, codegen.magic_tuple(), config.BOUNDSCHECK
        key = repr((self._fingerprint, toolchain, [_describe_type(argument) for argument in signature]))
        return self._directory / f"{self._name}-{sha256(key.encode()).hexdigest()[:32]}.kernel"


def _describe_type(numba_type: Any) -> Any:
    """Return the name of a type with the field names of its named tuples, which the name omits."""
    if not hasattr(numba_type, "instance_class"):
        return str(numba_type)
    return str(numba_type), numba_type.fields, [_describe_type(member) for member in numba_type]
