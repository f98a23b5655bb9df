"""Python functions that become a few machine instructions in compiled code."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

I32, I64 = ir.IntType(32), ir.IntType(64)
Emitter = Callable[..., Any]


def lowers(function: Callable[..., Any], result: Any, *kinds: Any) -> Callable[[Emitter], Emitter]:
    """In compiled code, a call of `function` becomes what the decorated function emits.

    That is given a builder and the arguments, with a pointer for each array. `kinds` are their
    numba types, where `types.Array` stands for any array.
    """

    @type_callable(function)
    def _type(typing_context: Any) -> Any:
        @wraps(function)
        def signature(*given: Any) -> Any:
            pairs = zip(given, kinds, strict=True)
            wanted = [own if _is_array_of(kind, own) else kind for own, kind in pairs]
            fits = types.Array not in wanted and all(map(typing_context.can_convert, given, wanted))
            return result(*wanted) if fits else None

        return signature

    def register(emit: Emitter) -> Emitter:
        @lower_builtin(function, *[types.Any] * len(kinds))
        def _lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            plain = (
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args, values, strict=True)
            )
            value = emit(builder, *plain)
            if isinstance(value, tuple):
                return context.make_tuple(builder, result, value)
            return context.get_dummy_value() if value is None else value

        return emit

    return register


def _is_array_of(kind: Any, given: Any) -> bool:
    """Whether it is such an array, be it part of a record or read-only."""
    if not isinstance(given, types.Array):
        return False
    is_alike = isinstance(kind, types.Array) and given.dtype == kind.dtype and given.layout == "C"
    return is_alike or kind is types.Array


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """One of LLVM's own functions."""
    kind = ir.FunctionType(result, [each.type for each in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def vector_at(builder: Any, elements: Any, first: Any, count: int) -> Any:
    """A pointer to `count` elements."""
    kind = ir.VectorType(elements.type.pointee, count)
    return builder.bitcast(builder.gep(elements, [first]), kind.as_pointer())


def repeated(builder: Any, value: Any, kind: Any) -> Any:
    """A vector of that `kind`, with `value` in each element."""
    vector = builder.insert_element(kind(None), builder.trunc(value, kind.element), I32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(I32, kind.count)(None))


def least_of(builder: Any, vector: Any, order: str = "smin") -> Any:
    count, element = vector.type.count, vector.type.element
    return call(builder, f"llvm.vector.reduce.{order}.v{count}{element}", element, vector)


def mask_of(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), I64)


def flags_of(builder: Any, mask: Any, kind: Any) -> Any:
    """One for each element of a vector of that `kind`."""
    bits = kind([kind.element(1 << at) for at in range(kind.count)])
    return builder.icmp_unsigned(
        "!=", builder.and_(repeated(builder, mask, kind), bits), kind(None)
    )
