"""Comparing and copying a span of bytes with a few vector instructions."""

from typing import Any

from llvmlite import ir
from numba import int64, types, uint8

from smsim.jit.lowering import I64, lowers, mask_of, vector_at

SPAN_BYTES = 64


def common_length(data: Any, at: int, span: Any) -> int:
    """How many of the bytes from `at` on are the same as those that `span` starts with."""
    return next((n for n in range(SPAN_BYTES) if data[at + n] != span[n]), SPAN_BYTES)


@lowers(common_length, int64, uint8[::1], int64, uint8[::1])
def _common_length(builder: Any, data: Any, at: Any, span: Any) -> Any:
    own = builder.load(vector_at(builder, data, at, SPAN_BYTES), align=1)
    other = builder.load(vector_at(builder, span, I64(0), SPAN_BYTES), align=1)
    differences = mask_of(builder, builder.icmp_unsigned("!=", own, other))
    return builder.cttz(differences, ir.IntType(1)(0))


def copy_span(data: Any, at: int, span: Any) -> None:
    """Fill `span` with the bytes from `at` on."""
    span[:] = data[at : at + SPAN_BYTES]


@lowers(copy_span, types.none, uint8[::1], int64, uint8[::1])
def _copy_span(builder: Any, data: Any, at: Any, span: Any) -> None:
    own = builder.load(vector_at(builder, data, at, SPAN_BYTES), align=1)
    builder.store(own, vector_at(builder, span, I64(0), SPAN_BYTES), align=1)
