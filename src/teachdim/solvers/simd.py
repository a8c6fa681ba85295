"""A SIMD vector of 64-bit integers for kernels, whose loops are too short for automatic vectorisation.

``&``, ``|``, ``^``, ``+``, ``-``, ``<<``, ``>>`` (a logical shift) and ``min`` work on each lane, and accept
an integer as either operand. ``>=`` and ``==`` return a bitmask of lanes. LLVM maps the vector to any
processor's registers. Loads and stores have no bounds check, so arrays need padding.
"""

import operator
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from teachdim.runtime.jit import inline
from teachdim.runtime.primitives import Array, to_unsigned
from teachdim.solvers.bitset import count_word_bits

LANE_COUNT = 8
LANE_INDICES = np.arange(LANE_COUNT)

type Vector = Any

_MAX_WORD = (1 << 63) - 1
_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, LANE_COUNT)
_intrinsic: Callable[[Any], Any] = intrinsic


class _VectorType(types.Type):
    pass


_vector = _VectorType("SimdVector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _build_vector(builder: Any, value: Any) -> Any:
    """Return ``value`` if it is a vector, and otherwise broadcast it."""
    if value.type == _VECTOR:
        return value
    vector = builder.insert_element(_VECTOR(ir.Undefined), value, _WORD(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANE_COUNT)(None))


def _build_pointer(context: Any, builder: Any, signature: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, array).data, [index])


def _build_minimum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.icmp_signed("<", left, right), left, right)


def _build_comparison_mask(symbol: str, builder: Any, left: Any, right: Any) -> Any:
    mask = builder.bitcast(builder.icmp_signed(symbol, left, right), ir.IntType(LANE_COUNT))
    return builder.zext(mask, _WORD)


def _register_operator(function: Any, build: Callable[..., Any], result_type: Any = _vector) -> None:
    def infer_type(left: Any, right: Any) -> Any:
        return result_type if _vector in (left, right) else None

    def generate_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return build(builder, *(_build_vector(builder, argument) for argument in arguments))

    type_callable(function)(lambda _: infer_type)
    for operand_types in product([_vector, types.Integer], repeat=2):
        if _vector in operand_types:
            lower_builtin(function, *operand_types)(generate_code)


_register_operator(operator.and_, ir.IRBuilder.and_)
_register_operator(operator.or_, ir.IRBuilder.or_)
_register_operator(operator.xor, ir.IRBuilder.xor)
_register_operator(operator.add, ir.IRBuilder.add)
_register_operator(operator.sub, ir.IRBuilder.sub)
_register_operator(operator.lshift, ir.IRBuilder.shl)
_register_operator(operator.rshift, ir.IRBuilder.lshr)
_register_operator(operator.ge, partial(_build_comparison_mask, ">="), types.int64)
_register_operator(operator.eq, partial(_build_comparison_mask, "=="), types.int64)
_register_operator(min, _build_minimum)


@_intrinsic
def create_vector(_: Any, word: Any) -> Any:
    """Return the vector with ``word`` in every lane."""

    def generate_code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _build_vector(builder, arguments[0])

    return _vector(types.int64), generate_code


@_intrinsic
def load_vector(_: Any, array: Any, index: Any) -> Any:
    """Return ``array[index : index + LANE_COUNT]`` of a contiguous array of signed integers."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _build_pointer(context, builder, signature, *arguments)
        stored_type = ir.VectorType(ir.IntType(array.dtype.bitwidth), LANE_COUNT)
        return builder.sext(
            builder.load(builder.bitcast(pointer, stored_type.as_pointer()), align=1), _VECTOR
        )

    return _vector(array, types.int64), generate_code


@_intrinsic
def store_vector(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write ``vector`` to ``array[index : index + LANE_COUNT]`` of a contiguous int64 array."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _build_pointer(context, builder, signature, *arguments[:2])
        builder.store(arguments[2], builder.bitcast(pointer, _VECTOR.as_pointer()), align=8)

    return types.void(array, types.int64, _vector), generate_code


@_intrinsic
def gather_vector(_: Any, array: Any, indices: Any) -> Any:
    """Return ``array[indices]`` of a contiguous int64 array."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _VECTOR(ir.Undefined)
        for lane in map(_WORD, range(LANE_COUNT)):
            index = builder.extract_element(arguments[1], lane)
            word = builder.load(_build_pointer(context, builder, signature, arguments[0], index))
            vector = builder.insert_element(vector, word, lane)
        return vector

    return _vector(array, _vector), generate_code


def _call_llvm(builder: Any, name: str, return_type: Any, vector: Any) -> Any:
    full_name = f"llvm.{name}.v{vector.type.count}{vector.type.element}"
    function = builder.module.declare_intrinsic(full_name, fnty=ir.FunctionType(return_type, [vector.type]))
    return builder.call(function, [vector])


@_intrinsic
def count_lane_bits(_: Any, vector: Any) -> Any:
    """Return the population count of each lane."""

    def generate_code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _call_llvm(builder, "ctpop", _VECTOR, arguments[0])

    return _vector(_vector), generate_code


@_intrinsic
def find_min_lane(_: Any, vector: Any) -> Any:
    """Return the smallest value in the lanes."""

    def generate_code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _call_llvm(builder, "vector.reduce.smin", _WORD, arguments[0])

    return types.int64(_vector), generate_code


@_intrinsic
def find_masked_min(_: Any, array: Any, index: Any, mask: Any) -> Any:
    """Return the least ``array[index + bit] << 6 | bit`` over the bits of ``mask``, which is not 0.

    ``array`` is contiguous, and has int32 values from 0 to 2**26.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        key_type = ir.IntType(32)
        keys_type = ir.VectorType(key_type, 64)
        pointer = _build_pointer(context, builder, signature, *arguments[:2])
        values = builder.load(builder.bitcast(pointer, keys_type.as_pointer()), align=1)
        keys = builder.or_(builder.shl(values, keys_type([6] * 64)), keys_type(list(range(64))))
        is_selected = builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), 64))
        keys = builder.select(is_selected, keys, keys_type([-1] * 64))
        return builder.zext(_call_llvm(builder, "vector.reduce.umin", key_type, keys), _WORD)

    return types.int64(array, types.int64, types.int64), generate_code


@inline
def sort_by_rank(keys: Array, key_count: int, sorted_keys: Array) -> None:
    """Sort distinct keys by counting the smaller ones: quadratic, but with no branch to mispredict."""
    store_vector(keys, key_count, create_vector(_MAX_WORD))
    for key in keys[:key_count]:
        rank = 0
        for index in range(0, key_count, LANE_COUNT):
            rank += count_word_bits(key - 1 >= load_vector(keys, index))
        sorted_keys[to_unsigned(rank)] = key
