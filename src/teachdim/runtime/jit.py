"""The decorators that compile kernels, and where their machine code is kept between runs."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event
from platformdirs import user_cache_dir

from teachdim.runtime.budget import clock

try:
    from teachdim.runtime.numba_compat.pipelines import create_kernel, create_subroutine
except ImportError:  # a release of Numba has moved a private name

    def create_subroutine(function: Callable[..., Any], options: dict[str, Any]) -> Any:
        return numba.njit(**options)(function)

    def create_kernel(function: Callable[..., Any], options: dict[str, Any], cache_directory: Path) -> Any:
        return create_subroutine(function, options)


_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
_CACHE_DIRECTORY = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("teachdim"))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and its caller allocates all its arrays."""
    return create_kernel(function, _OPTIONS, _CACHE_DIRECTORY)


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return create_subroutine(function, _OPTIONS)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small `subroutine` into each of its callers."""
    return create_subroutine(function, _OPTIONS | {"forceinline": True})


def get_python_function[Function: Callable[..., Any]](function: Function) -> Function:
    """Return the uncompiled function of a `subroutine`, which Python can call."""
    return cast(Any, function).py_func


def intrinsic(generator: Callable[..., Any]) -> Callable[[Any], Any]:
    """Define a machine instruction of one operand, for kernels to call."""
    return cast(Callable[[Any], Any], numba.extending.intrinsic(generator))


class _ClockPauseListener(event.Listener):
    def on_start(self, _: object) -> None:
        clock.pause()

    def on_end(self, _: object) -> None:
        clock.resume()


event.register("numba:compiler_lock", _ClockPauseListener())
