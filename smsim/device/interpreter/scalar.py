"""Micro-operations that go through the lanes one by one. Their results are temporaries."""

import numpy as np

from smsim.device.codes import BF16, F16, Code, Update
from smsim.device.interpreter import floats
from smsim.device.interpreter.state import ALL, Operation, Warp, World, row
from smsim.jit import apart, helper, hot
from smsim.jit.bits import bits_of, count_bits, float_of, lowest_bit, signed
from smsim.jit.lanes import blend, convert, first, load, mask_of, store

_SIGN = -(1 << 63)


@helper
def compute(world: World, warp: Warp, operation: Operation) -> None:
    job, rows, unknown, code = world.job, world.rows, world.unknown, operation.code
    a, b = row(job, warp, operation.a), row(job, warp, operation.b)
    result, lanes = row(job, warp, operation.result), warp.mask
    doubt = unknown[a, 0] | unknown[b, 0]
    if code >= Code.SHUFFLE and doubt & lanes:
        doubt = ALL
    unknown[result, 0], unknown[result, 1] = doubt, unknown[a if unknown[a, 0] else b, 1]
    if code == Code.SHUFFLE:
        for lane in range(32):
            rows[result, lane] = rows[a, rows[b, lane] & 31]
    elif code == Code.REDUCE:
        total = rows[a, lowest_bit(lanes | 1 << 31)]
        while lanes & lanes - 1:
            lanes &= lanes - 1
            total = updated(operation.detail, False, total, rows[a, lowest_bit(lanes)], 0)
        store(rows, result, total)
    else:
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            if code == Code.MATCH:
                rows[result, lane] = warp.mask & ~mask_of(load(rows, a) ^ rows[a, lane])
            else:
                rows[result, lane] = _of_bits(code, rows[a, lane] & ALL)


@hot
def _of_bits(code: int, word: int) -> int:
    if code == Code.COUNT_BITS:
        return count_bits(word)
    if code == Code.HIGHEST_BIT:
        return (bits_of(float(word)) >> 52) - 1023 if word else -1
    result = 0
    for bit in range(32):
        result |= ((word >> bit) & 1) << (31 - bit)
    return result


@helper
def updated(update: int, is_wide: bool, old: int, value: int, compared: int) -> int:
    """What an atomic leaves in memory."""
    if update == Update.ADD:
        return old + value
    if update <= Update.SIGNED_MAX:
        is_signed = update >= Update.SIGNED_MIN
        flip = (0 if is_signed else _SIGN) if is_wide else (1 << 31 if is_signed else 0)
        wants_least = update == Update.MIN or update == Update.SIGNED_MIN
        return old if (old ^ flip < value ^ flip) == wants_least else value
    if update == Update.AND:
        return old & value
    if update <= Update.XOR:
        return old | value if update == Update.OR else old ^ value
    if update <= Update.CAS:
        return value if update == Update.EXCH or old == compared else old
    if update == Update.INC:
        return 0 if old >= value else old + 1
    if update == Update.DEC:
        return value if old == 0 or old > value else old - 1
    if update == Update.ARRIVE:
        return _arrived(old)
    if update == Update.FLOAT_ADD and is_wide:
        return bits_of(float_of(old) + float_of(value))
    return _of_floats(update, old, value)


@hot
def _arrived(barrier: int) -> int:
    """An sm_80 mbarrier counts up in its high word, into the phase in the top bit. It then starts
    again from the count in its low word.
    """
    barrier += 1 << 32
    is_complete = (barrier >> 32) & 0x7FFFFFFF == 0
    return barrier | (((barrier + (1 << 30)) & 0x7FFFFFFF) << 32 if is_complete else 0)


@apart
def _of_floats(update: int, old: int, value: int) -> int:
    a, b = blend(ALL, old, 0), blend(ALL, value, 0)
    if update == Update.FLOAT_ADD:
        total = floats.flushed(floats.singles(a)) + floats.flushed(floats.singles(b))
        return signed(first(floats.bits_of_singles(floats.flushed(total))))
    is_bfloat = update >= Update.BFLOAT_ADD
    kind, one = (BF16, 0x3F803F80) if is_bfloat else (F16, 0x3C003C00)
    x, y = floats.words(a), floats.words(b)
    if update == Update.HALF_ADD or update == Update.BFLOAT_ADD:
        result = floats.fma_of_pairs(x, floats.words(blend(ALL, one, 0)), y, kind)
    else:
        wants_least = -int(update == Update.HALF_MIN or update == Update.BFLOAT_MIN)
        (x0, x1), (y0, y1) = floats.halves(x, kind), floats.halves(y, kind)
        low = floats.extreme(x0, y0, wants_least, False)
        result = floats.pairs(low, floats.extreme(x1, y1, wants_least, False), kind)
    return signed(first(convert(result, np.int64)))
