"""Sorting within a kernel."""

from teachdim.runtime.jit import subroutine
from teachdim.runtime.primitives import Array


@subroutine
def sort_keys(keys: Array) -> None:
    """Shell sort in place, since Numba's sort allocates."""
    gap = len(keys)
    while gap > 1:
        gap = gap // 3 + 1
        for index in range(gap, len(keys)):
            key = keys[index]
            while index >= gap and keys[index - gap] > key:
                keys[index] = keys[index - gap]
                index -= gap
            keys[index] = key
