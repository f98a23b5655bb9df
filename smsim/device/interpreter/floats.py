"""Floating-point formats, rounding and functions, on all lanes at once.

A format narrower than single precision is widened to it, and narrowed again. Where that would
round twice, the first rounding is to odd, which makes the second come out right.
"""

import math

import numpy as np

from smsim.device.codes import RECTIFY, SATURATE, Function, Rounding
from smsim.jit import apart, hot
from smsim.jit import lanes as simd
from smsim.jit.bits import float_of
from smsim.jit.lanes import Lanes, blend, convert, fma, pinned, round_towards, view

_NAN, _INFINITY, _SIGN = 0x7FFFFFFF, 0x7F800000, 1 << 31
_WHOLE = 1.5 * 2.0**52
"""Added to a whole number of up to 51 bits, it leaves that number in a double's low bits."""
_TERMS = 12
_POWER, _LOGARITHM, _SINE = range(3)
_SERIES = np.array(
    [
        [math.log(2) ** n / math.factorial(n) for n in range(_TERMS)],
        [2 / math.log(2) / (2 * n + 1) for n in range(_TERMS)],
        [(-1) ** n * math.tau ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(_TERMS)],
    ]
)


@hot
def words(bits: Lanes) -> Lanes:
    return convert(bits, np.int32)


@hot
def singles(bits: Lanes) -> Lanes:
    return view(words(bits), np.float32)


@hot
def doubles(bits: Lanes) -> Lanes:
    return view(bits, np.float64)


@hot
def bits_of_singles(values: Lanes) -> Lanes:
    """A GPU's arithmetic makes only one NaN."""
    return convert(blend(values != values, _NAN, view(values, np.int32)), np.int64)


@hot
def least(a: Lanes, b: Lanes) -> Lanes:
    return blend(a < b, a, b)


@hot
def most(a: Lanes, b: Lanes) -> Lanes:
    return blend(a > b, a, b)


@hot
def flushed(values: Lanes) -> Lanes:
    """Singles, with zeros for the subnormal ones."""
    bits = view(values, np.int32)
    return view(blend((bits & _INFINITY) == 0, bits & _SIGN, bits), np.float32)


# Formats: see `codes.number_format`


@hot
def fields_of(kind: int) -> tuple[int, int, int, int]:
    return kind & 15, (kind >> 4) & 15, (kind >> 8) & 63, (kind >> 16) & 0xFFF


@hot
def widened(bits: Lanes, kind: int) -> Lanes:
    """Singles, from the low bits of words."""
    exponent_bits, fraction_bits, width, reserved = fields_of(kind)
    if exponent_bits == 8:
        return view((bits << (32 - width)) & (-1 << (23 - fraction_bits)), np.float32)
    if exponent_bits == 0:
        high = bits << (32 - width)
        whole = high >> (32 - width) if reserved else simd.shift_in_zeros(high, 32 - width)
        return convert(whole, np.float32)
    size_bits, bias = exponent_bits + fraction_bits, (1 << (exponent_bits - 1)) - 1
    size, first_reserved = bits & ((1 << size_bits) - 1), (1 << size_bits) - reserved
    step = float_of((1024 - bias - fraction_bits) << 52)
    subnormal = view(convert(size, np.float32) * step, np.int32)
    normal = (size << (23 - fraction_bits)) + ((127 - bias) << 23)
    result = blend(size < (1 << fraction_bits), subnormal, normal)
    special = (size - first_reserved) | (_INFINITY if reserved > 1 else _NAN)
    result = blend(size >= first_reserved, special, result)
    return view(result | ((bits >> size_bits) << 31), np.float32)


@apart
def narrowed(values: Lanes, kind: int, rounding: int) -> Lanes:
    """Words, from singles. `kind` may have `SATURATE` and `RECTIFY` added."""
    exponent_bits, fraction_bits, width, reserved = fields_of(kind)
    bits, all_ones = view(values, np.int32), (1 << (exponent_bits + fraction_bits)) - 1
    size, is_negative = bits & ~_SIGN, bits < 0
    least_normal = 129 - (1 << (exponent_bits - 1))
    exponent = least(most(size >> 23, 1), least_normal)
    scaled = size - ((exponent - 1) << 23)
    lost = least(least_normal - exponent + (23 - fraction_bits), 26)
    below_one = (1 << lost) - 1
    if rounding == Rounding.NEAREST:
        grows, carry = -1, (below_one >> 1) + ((scaled >> lost) & 1)
    else:
        grows = ~is_negative if rounding == Rounding.UP else is_negative
        grows *= rounding != Rounding.ZERO
        carry = blend(grows, below_one, 0)
    result, largest = (scaled + carry) >> lost, all_ones - reserved
    overflows = 0 if kind & SATURATE else (grows & (result > largest)) | (size == _INFINITY)
    result = blend(overflows, largest + 1, least(result, largest))
    result = blend(is_negative, 0 * result if kind & RECTIFY else result + (all_ones + 1), result)
    padding = 23 - fraction_bits if width == 32 else 0
    return blend(values != values, all_ones, result) << padding


@apart
def halves(bits: Lanes, kind: int) -> tuple[Lanes, Lanes]:
    """The low and the high number of each word."""
    return widened(bits, kind), widened(bits >> 16, kind)


@hot
def pairs(low: Lanes, high: Lanes, kind: int) -> Lanes:
    nearest = Rounding.NEAREST.value
    return narrowed(low, kind, nearest) | (narrowed(high, kind, nearest) << 16)


@apart
def fma_of_pairs(a: Lanes, b: Lanes, c: Lanes, kind: int) -> Lanes:
    (a0, a1), (b0, b1), (c0, c1) = halves(a, kind), halves(b, kind), halves(c, kind)
    round_towards(Rounding.DOWN.value)
    down0, down1 = pinned(fma(pinned(a0), b0, c0)), pinned(fma(pinned(a1), b1, c1))
    round_towards(Rounding.UP.value)
    up0, up1 = pinned(fma(pinned(a0), b0, c0)), pinned(fma(pinned(a1), b1, c1))
    round_towards(Rounding.NEAREST.value)
    return pairs(_odd_one(down0, up0), _odd_one(down1, up1), kind)


@hot
def _odd_one(down: Lanes, up: Lanes) -> Lanes:
    return blend((view(down, np.int32) & 1) != 0, down, up)


# Rounding


@apart
def rounded_fma(a: Lanes, b: Lanes, c: Lanes, rounding: int) -> Lanes:
    if rounding == Rounding.NEAREST:
        return fma(a, b, c)
    round_towards(rounding)
    result = pinned(fma(pinned(a), b, c))
    round_towards(Rounding.NEAREST.value)
    return result


@apart
def to_singles(values: Lanes, rounding: int) -> Lanes:
    if rounding == Rounding.NEAREST:
        return convert(values, np.float32)
    round_towards(Rounding.ZERO.value if rounding == Rounding.ODD else rounding)
    result = pinned(convert(pinned(values), np.float32))
    round_towards(Rounding.NEAREST.value)
    needs_mark = (convert(result, np.float64) != values) if rounding == Rounding.ODD else 0
    return blend(needs_mark, view(view(result, np.int32) | 1, np.float32), result)


@apart
def to_whole(values: Lanes, rounding: int) -> Lanes:
    if rounding == Rounding.DOWN:
        return simd.floor(values)
    if rounding == Rounding.UP:
        return simd.ceil(values)
    return simd.trunc(values) if rounding == Rounding.ZERO else simd.rint(values)


@hot
def from_integers(values: Lanes, is_signed: bool, rounding: int) -> Lanes:
    """Doubles. To round to odd, bits that a double could lose are first gathered in one."""
    if rounding == Rounding.ODD:
        is_long = ((values >> 53) != 0) & (((values >> 53) != -1) if is_signed else -1)
        values = blend(is_long & ((values & 0x7FF) != 0), (values & ~0x7FF) | 0x800, values)
        rounding = Rounding.NEAREST.value
    high, low = (
        _exact((values >> 32) & (-1 if is_signed else 0xFFFFFFFF)),
        _exact(values & 0xFFFFFFFF),
    )
    return rounded_fma(high, doubles(blend(0, 0, (1023 + 32) << 52)), low, rounding)


@hot
def _exact(small: Lanes) -> Lanes:
    return doubles(small + 0x4338000000000000) - _WHOLE


@hot
def to_integers(whole: Lanes, bits: int, is_signed: bool) -> Lanes:
    """Saturating. NaN gives the least."""
    size_bits = bits - is_signed
    limit = float_of((1023 + size_bits) << 52)
    whole = most(whole, -limit if is_signed else 0.0)
    high = simd.floor(whole * 2.0**-32)
    low = fma(high, -(2.0**32), whole)
    result = (view(high + _WHOLE, np.int64) << 32) | (view(low + _WHOLE, np.int64) & 0xFFFFFFFF)
    return blend(whole >= limit, -1 if size_bits == 64 else (1 << size_bits) - 1, result)


@hot
def extreme(a: Lanes, b: Lanes, wants_least: int, keeps_nan: bool) -> Lanes:
    """Of singles. Minus zero is below zero."""
    x, y = view(a, np.int32), view(b, np.int32)
    is_less = (x ^ ((x >> 31) & _NAN)) < (y ^ ((y >> 31) & _NAN))
    takes_a, takes_b = ((a != a), (b != b)) if keeps_nan else ((b != b), (a != a))
    return blend((~(is_less ^ wants_least) | takes_a) & ~takes_b, a, b)


# Functions


@apart
def function(which: int, x: Lanes) -> Lanes:
    """Of doubles, to more bits than a single has. Angles come in turns."""
    if which <= Function.SQRT:
        root = x if which == Function.RCP else simd.sqrt(x)
        return root if which == Function.SQRT else 1.0 / root
    if which == Function.LG2:
        return _logarithm(x)
    if which == Function.SIN or which == Function.COS:
        turns = x - simd.rint(x)
        turns = turns if which == Function.SIN else 0.25 - simd.fabs(turns)
        turns = least(most(turns, -0.5 - turns), 0.5 - turns)
        return turns * _series(_SINE, turns * turns)
    power = _power(x if which == Function.EX2 else x * (2 / math.log(2)))
    if which == Function.EX2:
        return power
    return blend(simd.fabs(x) < 1e-5, x, 1.0 - 2.0 / (power + 1.0))


@hot
def _power(x: Lanes) -> Lanes:
    x = blend(x > 200.0, 200.0, blend(x < -200.0, -200.0, x))
    whole = x + _WHOLE
    return _series(_POWER, x - (whole - _WHOLE)) * doubles((view(whole, np.int64) + 1023) << 52)


@hot
def _logarithm(x: Lanes) -> Lanes:
    bits = view(x, np.int64)
    exponent = (bits - 0x3FE6A00000000000) >> 52  # leaves from 0.707 to 1.414
    rest = doubles(bits - (exponent << 52))
    ratio = (rest - 1.0) / (rest + 1.0)
    result = fma(ratio, _series(_LOGARITHM, ratio * ratio), _exact(exponent))
    return blend((x > 0.0) & (x < math.inf), result, blend(x == 0.0, -math.inf, simd.sqrt(x)))


@apart
def _series(which: int, x: Lanes) -> Lanes:
    total = doubles(blend(0, 0, 0))
    for term in range(_TERMS - 1, -1, -1):
        total = fma(total, x, _SERIES[which, term])
    return total
