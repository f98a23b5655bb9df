"""`Lanes`: 32 integers of 64 bits, as one value that compiles to vector instructions.

It has `+ - * & | ^ << >>`, with another or with an integer on the right. Shifts by 64 or more
leave nothing but the sign. It exists only in compiled code.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 32
LESS, EQUAL, GREATER, UNORDERED = 1, 2, 4, 8
Lanes = Any

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _vector(element: Any) -> Any:
    return ir.VectorType(element, WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _vector(_I64))


_LANES = _LanesType()


def _all(value: int) -> Any:
    return ir.Constant(_vector(_I64), [value] * WIDTH)


def _spread(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(_all(0), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.Constant(_vector(_I32), None))


def _kinds(*given: Any) -> list[Any]:
    return [kind if kind == _LANES else types.int64 for kind in given]


def _of_two(emit: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def function(typing_context: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, *(_spread(builder, each) for each in args))

        return _LANES(*_kinds(a, b)), generate

    return function


def _of_three(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def function(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
        return _LANES(*_kinds(a, b, c)), lambda context, builder, _, args: emit(builder, *args)

    return function


def _shift(name: str) -> Callable[[Any, Any, Any], Any]:
    def emit(builder: Any, value: Any, count: Any) -> Any:
        is_far = builder.icmp_unsigned(">", count, _all(63))
        shifted = getattr(builder, name)(value, builder.select(is_far, _all(63), count))
        return shifted if name == "ashr" else builder.select(is_far, _all(0), shifted)

    return emit


def _define(operation: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    function = _of_two(emit)

    @overload(operation, jit_options={"_nrt": False, "forceinline": True})
    def _(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return function(a, b)

        return implementation if a == _LANES else None


for _name in ("add", "sub", "mul", "and_", "or_", "xor"):
    _define(getattr(operator, _name), getattr(ir.IRBuilder, _name))
_define(operator.lshift, _shift("shl"))
_define(operator.rshift, _shift("ashr"))


def _floats(builder: Any, value: Any, bits: int) -> Any:
    if bits == 32:
        return builder.bitcast(builder.trunc(value, _vector(_I32)), _vector(ir.FloatType()))
    return builder.bitcast(value, _vector(ir.DoubleType()))


def _fma(bits: int) -> Any:
    def emit(builder: Any, *values: Any) -> Any:
        args = [_floats(builder, value, bits) for value in values]
        kind = ir.FunctionType(args[0].type, [args[0].type] * 3)
        fma = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fma.v{WIDTH}f{bits}")
        result = builder.bitcast(builder.call(fma, args), _vector(ir.IntType(bits)))
        return builder.zext(result, _vector(_I64)) if bits == 32 else result

    return _of_three(emit)


def _order(float_bits: int | None) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        compare, result = builder.icmp_signed, _all(GREATER)
        if float_bits:
            a, b = _floats(builder, a, float_bits), _floats(builder, b, float_bits)
            compare = builder.fcmp_ordered
            result = builder.select(compare(">", a, b), result, _all(UNORDERED))
        result = builder.select(compare("==", a, b), _all(EQUAL), result)
        return builder.select(compare("<", a, b), _all(LESS), result)

    return _of_two(emit)


def _blend(builder: Any, mask: Any, a: Any, b: Any) -> Any:
    chosen = builder.bitcast(builder.trunc(mask, _I32), _vector(ir.IntType(1)))
    return builder.select(chosen, _spread(builder, a), _spread(builder, b))


shift_in_zeros = _of_two(_shift("lshr"))
fma32, fma64 = _fma(32), _fma(64)
"""A fused multiply-add of the floating-point numbers with these bits."""
order, order32, order64 = _order(None), _order(32), _order(64)
"""`LESS`, `EQUAL`, `GREATER` or `UNORDERED` in each lane, for integers or floating-point bits."""
blend = _of_three(_blend)
"""`blend(mask, a, b)` has `a` in the lanes of `mask` and `b` in the rest. Either can be an int."""


@intrinsic
def mask_of(typing_context: Any, lanes: Any) -> Any:
    """A bit for each lane that is not zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(
            builder.bitcast(builder.icmp_signed("!=", args[0], _all(0)), _I32), _I64
        )

    return types.int64(_LANES), generate


def _row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    first = builder.gep(data, [builder.mul(args[1], _I64(WIDTH))])
    return builder.bitcast(first, _vector(_I64).as_pointer())


@intrinsic
def load(typing_context: Any, rows: Any, index: Any) -> Any:
    """Row `index` of a contiguous array of 32 columns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row(context, builder, signature, args), align=8)

    return _LANES(rows, types.int64), generate


@intrinsic
def store(typing_context: Any, rows: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(_spread(builder, args[2]), _row(context, builder, signature, args), align=8)
        return context.get_dummy_value()

    return types.none(rows, types.int64, *_kinds(lanes)), generate
