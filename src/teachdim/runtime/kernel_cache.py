"""The disk cache of compiled kernels: one checksummed file per kernel, signature and source version."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

_SOURCE_ROOT = Path(__file__).parents[2]
# The source has no relative imports and no `import teachdim.x`; tests/test_kernel_cache.py checks that.
_PROJECT_IMPORT = re.compile(rb"from (teachdim[\w.]*) import (\([^)]*\)|.*)")
_CHECKSUM_BYTES = sha256().digest_size


@cache
def compute_source_fingerprint(module_name: str) -> str:
    """Return a digest of the source of a module and of every project module that it imports, transitively.

    Numba freezes imported constants and callees into a kernel, but stamps it by the kernel's own file alone.
    """
    digests: dict[str, bytes] = {}
    pending = [module_name]
    while pending:
        name = pending.pop()
        if name not in digests:
            digests[name], imported_modules = _scan_module(name)
            pending.extend(imported_modules)
    return sha256(b"".join(digests[name] for name in sorted(digests))).hexdigest()


@cache
def _scan_module(module_name: str) -> tuple[bytes, list[str]]:
    """Return the digest of a module's source, and the names of the project modules that it imports."""
    path = _SOURCE_ROOT.joinpath(*module_name.split("."))
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()
    return sha256(source).digest(), list(_iter_imported_modules(source))


def _iter_imported_modules(source: bytes) -> Iterator[str]:
    for module_name, imported_names in _PROJECT_IMPORT.findall(source):
        yield module_name.decode()
        directory = _SOURCE_ROOT.joinpath(*module_name.decode().split("."))
        if directory.is_dir():
            for name in re.findall(r"\w+", imported_names.decode()):
                if (directory / f"{name}.py").exists():
                    yield f"{module_name.decode()}.{name}"


def read_entry(path: Path) -> bytes | None:
    """Return the payload stored at ``path``, or None if the file is missing, unreadable or corrupt."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return payload if sha256(payload).digest() == checksum else None


def write_entry(path: Path, payload: bytes) -> None:
    """Store ``payload`` at ``path`` atomically. A full or read-only directory only costs a recompilation."""
    temporary_path = path.with_suffix(f".{uuid4().hex}.tmp")
    with suppress(OSError):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary_path.write_bytes(sha256(payload).digest() + payload)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
