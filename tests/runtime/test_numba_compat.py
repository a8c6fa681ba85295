"""The shortened compiler pipeline is in use, and its kernels compute what Python does."""

from itertools import product
from typing import NamedTuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from teachdim.runtime.jit import get_python_function, inline, subroutine
from teachdim.runtime.numba_compat import cache, pipelines


class Operands(NamedTuple):
    values: np.ndarray
    threshold: int


@inline
def swap_pair(pair):
    return pair[1], pair[0]


@subroutine
def compute_checksum(operands):
    """Use a loop-carried tuple, and `excess`, whose only assignment does not dominate its use."""
    pair = 0, operands.threshold
    for value in operands.values:
        pair = swap_pair((pair[0] + value, pair[1]))
        if value > operands.threshold:
            excess = value - operands.threshold
    if len(operands.values) > 0 and operands.values[0] > operands.threshold:
        return pair[0] * excess - pair[1]
    return pair[0] - 3 * pair[1]


def test_custom_pipelines_support_the_installed_numba():
    assert pipelines._can_use_custom_pipelines()


def test_kernel_matches_python(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "compute_source_fingerprint", str)  # it reads project modules only
    run_kernel = pipelines.create_kernel(lambda operands: compute_checksum(operands), {}, tmp_path)
    run_kernel(Operands(np.empty(0, np.int64), 0))
    monkeypatch.setitem(globals(), "swap_pair", get_python_function(swap_pair))

    @given(st.lists(st.integers(-9, 9), max_size=6), st.integers(-9, 9))
    def check_operands(values, threshold):
        operands = Operands(np.array(values, np.int64), threshold)
        assert run_kernel(operands) == get_python_function(compute_checksum)(operands)

    check_operands()


class Arrays(NamedTuple):
    operands: Operands
    cube: np.ndarray
    output: np.ndarray


@subroutine
def copy_items(arrays, first, second):
    """Index with signed, unsigned and narrow integers, through subarrays and a nested tuple."""
    cube = arrays.cube
    plane = cube[first]
    arrays.output[0] = cube[first, second, -1]
    arrays.output[1] = plane[np.int8(second)][np.uint8(1)] + arrays.operands.values[first]
    arrays.output[2] = cube[first, second].size + 10 * plane.size + 100 * len(plane)
    arrays.output[-1] = plane[:, 2][second] + arrays.operands.threshold
    plane[second, 0] = arrays.output[1]


def test_indexing_matches_numpy(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "compute_source_fingerprint", str)
    run_kernel = pipelines.create_kernel(lambda arrays, i, j: copy_items(arrays, i, j), {}, tmp_path)
    for first, second in product(range(-2, 2), range(-3, 3)):
        actual, expected = (
            Arrays(Operands(np.array([5, 7]), 3), np.arange(24, dtype=np.int16).reshape(2, 3, 4), np.zeros(4))
            for _ in range(2)
        )
        run_kernel(actual, first, second)
        get_python_function(copy_items)(expected, first, second)
        assert actual.output.tolist() == expected.output.tolist()
        assert actual.cube.tolist() == expected.cube.tolist()
