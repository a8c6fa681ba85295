"""Lowering to less LLVM code than Numba emits, most of which moves structs through the stack."""

from collections import defaultdict
from functools import reduce
from typing import Any, cast

from llvmlite import ir as llvm_ir
from numba import types
from numba.core import cgutils
from numba.core import ir as numba_ir
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs, must_use_alloca
from numba.core.compiler_machinery import register_pass
from numba.core.datamodel import default_manager
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering
from numba.np.arrayobj import load_item, store_item

from teachdim.runtime.numba_compat.tuple_references import TupleReference

#: The indices of the fields in an array's struct.
_ITEM_COUNT, _ITEM_SIZE, _DATA, _SHAPE, _STRIDES = map(
    default_manager[types.int64[::1]].get_field_position, ["nitems", "itemsize", "data", "shape", "strides"]
)


class _FoldingBuilder(llvm_ir.IRBuilder):
    """Reads a field of a struct from the instruction that inserted it.

    Numba unpacks every field of a named tuple of arrays at each call, which is half of its LLVM code.
    """

    def extract_value(self, agg: Any, idx: Any, name: str = "") -> Any:
        indices = list(idx) if isinstance(idx, tuple | list) else [idx]
        while isinstance(agg, llvm_ir.InsertValue) and len(agg.indices) == len(indices) == 1:
            if agg.indices[0] == indices[0]:
                return agg.value
            agg = agg.aggregate
        return super().extract_value(agg, idx, name)


class _RegisterLower(Lower):
    """Indexes arrays directly, and keeps a variable that is assigned once in an LLVM register.

    Numba does the latter only within one block. With ``_nrt=False``, no variable has a reference to release.
    """

    def setup_function(self, fndesc: Any) -> None:
        super().setup_function(fndesc)
        self.builder = _FoldingBuilder(self.entry_block)
        self._register_names = _find_register_variables(self.blocks)
        self._registers: dict[str, Any] = {}
        if not self.flags.forceinline:
            self._mark_references_constant()

    def _mark_references_constant(self) -> None:
        """Let LLVM hoist the loads of a referenced tuple's fields out of loops."""
        packer = self.context.get_arg_packer(self.fndesc.argtypes)
        arguments = packer._unflattener.unflatten(self.call_conv.get_arguments(self.function))
        for argument, argument_type in zip(arguments, self.fndesc.argtypes, strict=True):
            if isinstance(argument_type, TupleReference):
                argument.add_attribute("noalias")
                argument.attributes.align = 8
                argument.attributes.dereferenceable = self.context.get_abi_sizeof(argument.type.pointee)

    def _alloca_var(self, name: str, fetype: Any) -> None:
        if name not in self._register_names:
            super()._alloca_var(name, fetype)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._register_names:
            self._registers[name] = value
        else:
            super().storevar(value, name, argidx)

    def loadvar(self, name: str) -> Any:
        return self._registers[name] if name in self._register_names else super().loadvar(name)

    def lower_getitem(self, result_type: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        if not self._is_plain_indexing(array, index):
            return super().lower_getitem(result_type, expr, array, index, signature)
        array_type = self.typeof(array.name)
        pointer = self._build_item_pointer(array, index)
        item_type = signature.return_type
        if isinstance(item_type, types.Array):
            item = _build_subarray(self.builder, self.loadvar(array.name), pointer, item_type, self.context)
        else:
            item = load_item(self.context, self.builder, array_type, pointer)
        return self.context.cast(self.builder, item, item_type, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        array_type = self.typeof(array.name)
        if not self._is_plain_indexing(array, index) or len(self._list_index_types(index)) < array_type.ndim:
            return super().lower_setitem(array, index, value, signature)
        item = self.context.cast(
            self.builder, self.loadvar(value.name), self.typeof(value.name), array_type.dtype
        )
        return store_item(
            self.context, self.builder, array_type, item, self._build_item_pointer(array, index)
        )

    def _list_index_types(self, index: Any) -> list[Any]:
        index_type = self.typeof(index.name)
        return list(cast(Any, index_type)) if isinstance(index_type, types.BaseTuple) else [index_type]

    def _is_plain_indexing(self, array: Any, index: Any) -> bool:
        """Return whether integers index a C-contiguous array, with no bounds check."""
        array_type = self.typeof(array.name)
        return (
            not self.context.enable_boundscheck
            and type(array_type) is types.Array
            and array_type.layout == "C"
            and all(isinstance(each, types.Integer) for each in self._list_index_types(index))
        )

    def _build_item_pointer(self, array: Any, index: Any) -> Any:
        """Return the address of ``array[index]``, or of its first item if it is a subarray."""
        builder = self.builder
        value = self.loadvar(index.name)
        is_tuple = isinstance(self.typeof(index.name), types.BaseTuple)
        index_types = self._list_index_types(index)
        offset = self.context.get_constant(types.intp, 0)
        for axis in range(self.typeof(array.name).ndim):
            extent = builder.extract_value(self.loadvar(array.name), [_SHAPE, axis])
            if axis > 0:
                offset = builder.mul(offset, extent)
            if axis >= len(index_types):
                continue
            position = builder.extract_value(value, axis) if is_tuple else value
            position = self.context.cast(builder, position, index_types[axis], types.intp)
            if index_types[axis].signed:
                is_negative = builder.icmp_signed("<", position, position.type(0))
                position = builder.select(is_negative, builder.add(position, extent), position)
            offset = builder.add(offset, position) if axis > 0 else position
        return builder.gep(builder.extract_value(self.loadvar(array.name), _DATA), [offset])

    def lower_normal_function(self, fndesc: Any) -> None:
        super().lower_normal_function(fndesc)
        _remove_unused_insertions(self.function)


def _build_subarray(builder: Any, array: Any, data: Any, subarray_type: Any, context: Any) -> Any:
    """Return the view of the last axes of ``array`` that starts at ``data``."""
    view = context.get_value_type(subarray_type)(None)
    view = builder.insert_value(view, data, _DATA)
    view = builder.insert_value(view, builder.extract_value(array, _ITEM_SIZE), _ITEM_SIZE)
    first_axis = array.type.elements[_SHAPE].count - subarray_type.ndim
    for field in (_SHAPE, _STRIDES):
        items = [
            builder.extract_value(array, [field, first_axis + axis]) for axis in range(subarray_type.ndim)
        ]
        view = builder.insert_value(view, cgutils.pack_array(builder, items), field)
        if field == _SHAPE:
            view = builder.insert_value(view, reduce(builder.mul, items), _ITEM_COUNT)
    return view


def _find_register_variables(blocks: dict[int, Any]) -> set[str]:
    """Return the variables with one assignment, which dominates every use and is lowered before it."""
    assignment_labels = defaultdict(list)
    for label, block in blocks.items():
        for assignment in block.find_insts(numba_ir.Assign):
            assignment_labels[assignment.target.name].append(label)
    names = {name for name, labels in assignment_labels.items() if len(labels) == 1}
    dominators = compute_cfg_from_blocks(blocks).dominators()
    for label, used_names in compute_use_defs(blocks).usemap.items():
        for name in used_names & names:
            [assignment_label] = assignment_labels[name]
            if assignment_label >= label or assignment_label not in dominators.get(label, ()):
                names.remove(name)
    return names - must_use_alloca(blocks)


def _remove_unused_insertions(function: Any) -> None:
    """Remove the `insertvalue` instructions that folding left unused, before they are printed and parsed."""
    pending: list[Any] = []
    for block in function.blocks:
        for instruction in block.instructions:
            if isinstance(instruction, llvm_ir.PhiInstr):
                pending.extend(value for value, _ in instruction.incomings)
            elif not isinstance(instruction, llvm_ir.InsertValue):
                pending.extend(instruction.operands)
    used_ids = set()
    while pending:
        value = pending.pop()
        if isinstance(value, llvm_ir.InsertValue) and id(value) not in used_ids:
            used_ids.add(id(value))
            pending.extend(value.operands)
    for block in function.blocks:
        block.instructions = [
            instruction
            for instruction in block.instructions
            if not isinstance(instruction, llvm_ir.InsertValue) or id(instruction) in used_ids
        ]


@register_pass(mutates_CFG=True, analysis_only=False)
class RegisterLoweringPass(NativeLowering):
    _name = "teachdim_register_lowering"

    @property
    def lowering_class(self) -> type[Lower]:
        return _RegisterLower
