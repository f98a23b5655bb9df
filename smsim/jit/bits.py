"""Work on bits that compiles to one machine instruction."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float64, int64

from smsim.jit.lowering import I64, lowers

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Widens a word to 64 signed bits. Left unsigned, it would turn sums with integers into floats."""


def count_bits(mask: int) -> int:
    """How many bits of a non-negative `mask` are set."""
    return int(mask).bit_count()


def lowest_bit(mask: int) -> int:
    """The position of the lowest set bit of `mask`, which is not zero."""
    return (int(mask) & -int(mask)).bit_length() - 1


def float_of(bits: int) -> float:
    """The double that has these 64 bits."""
    return float(np.int64(bits).view(np.float64))


def bits_of(value: float) -> int:
    return int(np.float64(value).view(np.int64))


lowers(count_bits, int64, int64)(lambda builder, mask: builder.ctpop(mask))
lowers(lowest_bit, int64, int64)(lambda builder, mask: builder.cttz(mask, ir.IntType(1)(0)))
lowers(float_of, float64, int64)(lambda builder, bits: builder.bitcast(bits, ir.DoubleType()))
lowers(bits_of, int64, float64)(lambda builder, value: builder.bitcast(value, I64))
