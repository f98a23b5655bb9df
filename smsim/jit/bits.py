"""Bit counting that compiles to one machine instruction."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Widens a word to 64 signed bits. Left unsigned, it would turn sums with integers into floats."""


def count_bits(mask: int) -> int:
    """How many bits of a non-negative `mask` are set."""
    return int(mask).bit_count()


def lowest_bit(mask: int) -> int:
    """The position of the lowest set bit of `mask`, which is not zero."""
    return (int(mask) & -int(mask)).bit_length() - 1


def _compile_as(function: Callable[[int], int], emit: Callable[[Any, Any], Any]) -> None:
    @intrinsic
    def instruction(typing_context: Any, mask: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, args[0])

        return types.int64(types.int64), generate

    overload(function, strict=False, jit_options={"_nrt": False, "forceinline": True})(
        lambda mask: lambda mask: instruction(mask)
    )


_compile_as(count_bits, lambda builder, mask: builder.ctpop(mask))
_compile_as(lowest_bit, lambda builder, mask: builder.cttz(mask, ir.Constant(ir.IntType(1), 0)))


def _reinterpret(source: Any, target: Any) -> Any:
    @intrinsic
    def cast(typing_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.bitcast(args[0], context.get_value_type(target))

        return target(source), generate

    return cast


float_of: Callable[[int], float] = _reinterpret(types.int64, types.float64)
bits_of: Callable[[float], int] = _reinterpret(types.float64, types.int64)
"""Between a double and its 64 bits, in compiled code."""
