"""Micro-operations that work on all lanes at once."""

import numpy as np

from smsim.device.codes import ACTIVE_LANES, WHOLE, Code, Function, Sums
from smsim.device.interpreter import floats, matrices
from smsim.device.interpreter.floats import bits_of_singles, doubles, singles, words
from smsim.device.interpreter.state import ALL, Operation, Warp, World, cause_of, row
from smsim.jit import apart, hot
from smsim.jit import lanes as simd
from smsim.jit.bits import lowest_bit
from smsim.jit.lanes import Lanes, blend, convert, load, mask_of, store, view
from smsim.jit.records import Ints


@hot
def compute(world: World, warp: Warp, operation: Operation, doubt: int) -> None:
    """`doubt` has the lanes in which the instruction's guard is unknown."""
    job, rows, unknown, code = world.job, world.rows, world.unknown, operation.code
    a, b, c = row(job, warp, operation.a), row(job, warp, operation.b), row(job, warp, operation.c)
    result = row(job, warp, operation.result)
    if (
        unknown[a, 0] | unknown[b, 0] | unknown[c, 0] | unknown[result, 0] | doubt
        or code == Code.UNKNOWN
    ):
        _spread_unknowns(world, warp, operation, doubt)
    if code <= Code.FLUSH_32:
        value = _value(code, load(rows, a), load(rows, b), load(rows, c), operation.detail)
    elif code < Code.PRODUCT:
        value = _longer_value(rows, code, a, b, c, operation.detail)
    elif code < Code.BALLOT:
        value = _of_matrices(world, warp, operation, a, b, c)
    elif code == Code.BALLOT:
        value = blend(ALL, mask_of(load(rows, a)) & warp.mask, 0)
    else:
        value = blend(ALL, rows[a, lowest_bit(warp.mask | 1 << 31)], 0)
    if operation.mode != WHOLE:
        value = value & ALL
        if operation.mode == ACTIVE_LANES and warp.mask != ALL:
            value = blend(warp.mask, value, load(rows, result))
    store(rows, result, value)


@hot
def _value(code: int, a: Lanes, b: Lanes, c: Lanes, detail: int) -> Lanes:
    if code == Code.ADD:
        return a + b + c
    if code == Code.MULTIPLY_ADD:
        return a * b + c
    if code == Code.SUBTRACT:
        return a - b
    if code == Code.AND:
        return a & b
    if code == Code.OR:
        return a | b
    if code == Code.XOR:
        return a ^ b
    if code == Code.LOOK_UP:
        return _choose(a, _look_up(b, c, detail >> 4), _look_up(b, c, detail))
    if code == Code.SHIFT_LEFT:
        return a << b
    if code == Code.SHIFT_RIGHT:
        return a >> b
    if code == Code.SHIFT_IN_ZEROS:
        return simd.shift_in_zeros(a, b)
    if code == Code.EXTEND:
        return a << 64 - detail >> 64 - detail
    if code == Code.PACK:
        return a | b << 32
    if code == Code.COMPARE:
        return blend(_in_order(a, b, detail), 1, 0)
    if code == Code.COMPARE_32:
        return blend(_in_order(singles(a), singles(b), detail), 1, 0)
    if code == Code.COMPARE_64:
        return blend(_in_order(doubles(a), doubles(b), detail), 1, 0)
    if code == Code.SELECT:
        return blend(mask_of(c), a, b)
    if code == Code.FMA_32:
        return bits_of_singles(simd.fma(singles(a), singles(b), singles(c)))
    if code == Code.FMA_64:
        return view(simd.fma(doubles(a), doubles(b), doubles(c)), np.int64)
    if code == Code.FLUSH_32:
        return blend(mask_of(a & 0x7F800000), a, a & 1 << 31)
    return a


@hot
def _in_order(a: Lanes, b: Lanes, orders: int) -> int:
    """The lanes in which the order of `a` and `b` is among `orders`."""
    less, equal, greater = a < b, a == b, a > b
    return int(
        (less if orders & simd.LESS else 0)
        | (equal if orders & simd.EQUAL else 0)
        | (greater if orders & simd.GREATER else 0)
        | (~(less | equal | greater) if orders & simd.UNORDERED else 0)
    )


@apart
def _longer_value(rows: Ints, code: int, a: int, b: int, c: int, detail: int) -> Lanes:
    x, y, z = words(load(rows, a)), words(load(rows, b)), words(load(rows, c))
    if code == Code.PERMUTE:
        result = _permuted(x, z, y)
    elif code == Code.WIDEN:
        result = view(floats.widened(x >> y, detail), np.int32)
    elif code == Code.NARROW:
        result = floats.narrowed(view(x, np.float32), detail, rows[b, 0])
    elif code == Code.FMA_16:
        result = floats.fma_of_pairs(x, y, z, detail)
    elif code == Code.EXTREME or code == Code.ROUNDED_FMA_32:
        u, v, w = view(x, np.float32), view(y, np.float32), view(z, np.float32)
        if code == Code.EXTREME:
            return bits_of_singles(floats.extreme(u, v, z != 0, detail != 0))
        return bits_of_singles(floats.rounded_fma(u, v, w, detail))
    else:
        return _of_doubles(rows, code, a, b, c, detail)
    return convert(result, np.int64)


@hot
def _of_doubles(rows: Ints, code: int, a: int, b: int, c: int, detail: int) -> Lanes:
    bits = load(rows, a)
    if code == Code.TO_SINGLE:
        return bits_of_singles(floats.to_singles(doubles(bits), detail))
    if code == Code.TO_INTEGER:
        whole = floats.to_whole(doubles(bits), rows[b, 0])
        return floats.to_integers(whole, detail, rows[c, 0] != 0)
    if code == Code.FUNCTION and not rows[b, 0]:
        keeps_subnormal = detail == Function.TANH
        argument = singles(bits) if keeps_subnormal else floats.flushed(singles(bits))
        value = convert(floats.function(detail, convert(argument, np.float64)), np.float32)
        return bits_of_singles(value if keeps_subnormal else floats.flushed(value))
    if code == Code.FUNCTION:
        result = floats.function(detail, doubles(bits))
    elif code == Code.ROUND:
        result = floats.to_whole(doubles(bits), detail)
    elif code == Code.TO_DOUBLE:
        result = convert(singles(bits), np.float64)
    elif code == Code.FROM_INTEGER:
        result = floats.from_integers(bits, rows[b, 0] != 0, detail)
    else:
        others = doubles(load(rows, b)), doubles(load(rows, c))
        result = floats.rounded_fma(doubles(bits), others[0], others[1], detail)
    return view(result, np.int64)


@apart
def _of_matrices(world: World, warp: Warp, operation: Operation, a: int, b: int, c: int) -> Lanes:
    job, rows, code, detail = world.job, world.rows, operation.code, operation.detail
    if code == Code.PRODUCT and detail & 7 == Sums.DOUBLES:
        return _longer_value(rows, Code.ROUNDED_FMA_64.value, a, b, c, detail >> 8)
    if code == Code.PRODUCT:
        return matrices.product(job, load(rows, a) & -rows[c, 0], detail)
    if code == Code.TRANSPOSE:
        return convert(matrices.transposed(words(load(rows, a))), np.int64)
    result = row(job, warp, operation.result)
    if code == Code.FACTOR:
        matrices.set_factor(job, load(rows, a), load(rows, b), detail)
    elif code == Code.SPREAD_FACTOR:
        matrices.spread_factor(world, a, rows[b, 0], detail)
    elif not world.unknown[result, 0]:
        mark = matrices.load_factor(world, warp, rows[a, 0], rows[b, 0], detail)
        if mark:
            world.unknown[result, 0], world.unknown[result, 1] = ALL, cause_of(mark, warp)
    return blend(ALL, 0, 0)


@hot
def _permuted(low: Lanes, high: Lanes, choices: Lanes) -> Lanes:
    """Each four bits of `choices` pick a byte, or with the top one set, its sign."""
    result = low & 0
    for byte in range(4):
        choice = choices >> (4 * byte)
        top = blend((choice & 4) != 0, high, low) << (((choice & 3) ^ 3) << 3)
        result |= (blend((choice & 8) != 0, top >> 31, top >> 24) & 255) << (8 * byte)
    return result


@hot
def _choose(bits: Lanes, ones: Lanes, zeros: Lanes) -> Lanes:
    return (ones ^ zeros) & bits ^ zeros


@hot
def _look_up(b: Lanes, c: Lanes, table: int) -> Lanes:
    """The function of two bits whose truth table is the low four bits of `table`."""
    without_b = c & -((table >> 1 ^ table) & 1) ^ -(table & 1)
    with_b = c & -((table >> 3 ^ table >> 2) & 1) ^ -(table >> 2 & 1)
    return _choose(b, with_b, without_b)


@hot
def _spread_unknowns(world: World, warp: Warp, operation: Operation, doubt: int) -> None:
    job, unknown, code = world.job, world.unknown, operation.code
    a, b, c = row(job, warp, operation.a), row(job, warp, operation.b), row(job, warp, operation.c)
    lanes = unknown[a, 0] | unknown[b, 0] | unknown[c, 0]
    cause = unknown[a if unknown[a, 0] else b if unknown[b, 0] else c, 1]
    if code == Code.SELECT:
        chosen = mask_of(load(world.rows, c))
        lanes = unknown[c, 0] | unknown[a, 0] & chosen | unknown[b, 0] & ~chosen
    elif Code.FACTOR <= code <= Code.FIRST:
        lanes = ALL if lanes & warp.mask else 0
    elif code == Code.UNKNOWN:
        lanes, cause = ALL, -operation.mark if operation.mark else warp.pc
    result = row(job, warp, operation.result)
    if lanes or doubt:
        unknown[result, 1] = (
            cause if lanes else unknown[row(job, warp, world.steps[warp.pc].guard), 1]
        )
    kept = unknown[result, 0] & ~warp.mask if operation.mode == ACTIVE_LANES else 0
    unknown[result, 0] = (
        (lanes & warp.mask if operation.mode == ACTIVE_LANES else lanes) | kept | doubt
    )
