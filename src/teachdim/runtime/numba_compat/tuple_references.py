"""A Numba type that passes a named tuple of arrays to a subroutine by reference.

Numba passes each field of each array as a separate argument, which is hundreds for the state of a search.
That makes calls slow, and LLVM's optimization and register allocation much slower. A reference supports only
attribute access.
"""

from typing import Any, cast
from weakref import WeakKeyDictionary

from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_cast, lower_getattr_generic, models, register_model

#: The stack slot of each tuple that is an argument of a kernel, by its LLVM value.
_argument_slots: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


class TupleReference(types.Type):
    def __init__(self, tuple_type: Any) -> None:
        self.tuple_type = tuple_type
        super().__init__(f"TupleReference({tuple_type}, {tuple_type.fields})")

    @property
    def key(self) -> Any:
        return self.tuple_type

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.tuple_type.instance_class.__name__, ()

    def can_convert_from(self, _context: Any, other: Any) -> Any:
        return Conversion.safe if other == self.tuple_type else None


def get_parameter_type(argument_type: Any) -> Any:
    """Return the type as which a subroutine receives an argument. Literals lose their value."""
    argument_type = types.unliteral(argument_type)
    if isinstance(argument_type, types.BaseNamedTuple) and not all(
        isinstance(field, types.Number | types.Boolean) for field in cast(Any, argument_type)
    ):
        return TupleReference(argument_type)
    return argument_type


@register_model(TupleReference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: TupleReference) -> None:
        super().__init__(
            manager, reference, manager.lookup(reference.tuple_type).get_value_type().as_pointer()
        )


@infer_getattr
class _ReferenceAttributes(AttributeTemplate):
    key = TupleReference

    def generic_resolve(self, reference: TupleReference, name: str) -> Any:  # type: ignore[override]
        fields = reference.tuple_type.fields
        return get_parameter_type(reference.tuple_type[fields.index(name)]) if name in fields else None


@lower_getattr_generic(TupleReference)
def _build_field_access(_context: Any, builder: Any, reference: Any, pointer: Any, name: str) -> Any:
    index = reference.tuple_type.fields.index(name)
    field_pointer = cgutils.gep_inbounds(builder, pointer, 0, index)
    is_nested = isinstance(get_parameter_type(reference.tuple_type[index]), TupleReference)
    return field_pointer if is_nested else builder.load(field_pointer)


@lower_cast(types.BaseNamedTuple, TupleReference)
def _build_reference(_context: Any, builder: Any, _tuple_type: Any, _reference: Any, value: Any) -> Any:
    """Copy a tuple to the stack. For an argument of the kernel that is done once, outside any loop."""
    if getattr(value, "parent", None) is not builder.function.entry_basic_block:
        return cgutils.alloca_once_value(builder, value)
    if value not in _argument_slots:
        _argument_slots[value] = cgutils.alloca_once(builder, value.type)
        with builder.goto_entry_block():
            builder.store(value, _argument_slots[value])
    return _argument_slots[value]
