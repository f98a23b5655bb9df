"""Matrix products. The factors are first laid out as singles in `Job.factors`, by the `Side`.

Both come in *pieces* of 8 rows of A, or 8 columns of B, by 16 bytes along K. One register holds a
piece: lane `4 * row + n` has the row's word `n`. Each element of a word has its own *slot*.

Sums are formed as an H100 forms them. The products and the old sum are lined up with the one that
has the largest exponent, lose all but 25 bits below it (13 for FP8 in `wgmma`), and are added
exactly. A single is then cut to length, and a half is rounded.
"""

import numpy as np

from smsim.device.codes import (
    COARSE,
    F16,
    NEGATED,
    SLOTS,
    TRANSPOSED,
    Fault,
    Rounding,
    Side,
    Sums,
    Where,
)
from smsim.device.interpreter import floats
from smsim.device.interpreter.memory import refuse
from smsim.device.interpreter.state import Job, Warp, World, shared_place
from smsim.jit import apart, hot, products
from smsim.jit.bits import signed
from smsim.jit.lanes import Lanes, blend, convert, load, rearranging, store, view

transposed = rearranging([8 * column + row for row in range(8) for column in range(8)])
"""A piece of 16-bit elements."""
_by_columns = rearranging([4 * row + word for word in range(4) for row in range(8)])
_B = int(Side.B)
_OUTSIDE, _SHARED = int(Fault.OUTSIDE), int(Where.SHARED)


@hot
def _read_row(world: World, place: int, row: int) -> int:
    """Copy 16 bytes to a row of `Job.piece`. Returns the highest of their marks."""
    at, memory, marks, piece = place >> 2, world.memory, world.marks, world.job.piece
    for word in range(4):
        piece[4 * row + word] = memory[at + word]
    return int(max(max(marks[at], marks[at + 1]), max(marks[at + 2], marks[at + 3])))


@hot
def _place_in_group(job: Job, warp: Warp) -> int:
    return warp.index % job.warps_per_block % 4


@hot
def _unpack(detail: int) -> tuple[int, int, int]:
    """See `codes.factor_detail`."""
    return (detail >> 32) & 3, (detail >> 36) & 15, (detail >> 40) & 15


@apart
def set_piece(job: Job, bits: Lanes, side: int, piece: int, detail: int) -> None:
    width = floats.fields_of(detail)[2]
    count = 32 // width
    bits = bits if side == _B else _by_columns(bits)
    for element in range(count):
        values = floats.widened(bits >> (element * width), detail)
        values = values * -1.0 if detail & NEGATED else values
        store(job.factors, side * SLOTS + piece * count + element, values)


@hot
def set_factor(job: Job, a: Lanes, b: Lanes, detail: int) -> None:
    side, piece, count = _unpack(detail)
    set_piece(job, floats.words(a), side, piece, detail)
    if count > 1:
        set_piece(job, floats.words(b), side, piece + 1, detail)


@hot
def load_factor(world: World, warp: Warp, descriptor: int, group: int, detail: int) -> int:
    """The `group`th eight rows or columns of a matrix in shared memory. Returns the highest mark of
    their words. The descriptor and the layouts are those of the PTX manual.
    """
    job, (side, first, count) = world.job, _unpack(detail)
    start, base = (descriptor & 0x3FFF) << 4, (descriptor >> 49) & 7
    leading, stride = ((descriptor >> 16) & 0x3FFF) << 4, ((descriptor >> 32) & 0x3FFF) << 4
    swizzle = -(descriptor >> 62) & 3  # rows have 16 bytes, or with a swizzle 32, 64 or 128
    within = (1 << swizzle) - 1
    group += 0 if side == _B else 2 * _place_in_group(job, warp)
    shared, highest = shared_place(job, warp, warp.rank, 0), 0
    for piece in range(count):
        along, across = (group, piece) if detail & TRANSPOSED and swizzle else (piece, group)
        corner = start + across * stride + (along >> swizzle) * leading + (along & within) * 16
        if ((corner + (112 << swizzle)) | 127) >= job.shared_bytes:
            refuse(job, warp, _OUTSIDE, corner, _SHARED)
            return 0
        for row in range(8):
            offset = corner + (row << (4 + swizzle))
            offset ^= (((offset >> 7) - base) & within) << 4
            highest = max(highest, signed(_read_row(world, shared + offset, row)))
        bits = load(job.piece, 0)
        set_piece(
            job, transposed(bits) if detail & TRANSPOSED else bits, side, first + piece, detail
        )
    return highest


@hot
def spread_factor(world: World, patterns: int, selector: int, detail: int) -> None:
    """Put the elements of a sparse A, which lie behind the `count` pieces that they fill, in place.

    Each two bits of a pattern say which of four places holds a *unit*: 16 bits, or 8 for smaller
    types. A lane has the pattern of a piece of both sides, or of two pieces of one side.
    """
    factors, width, count = world.job.factors, floats.fields_of(detail)[2], _unpack(detail)[2]
    unit, per_word = 16 if width >= 16 else 8, 32 // width
    for side in range(2):
        for slot in range(count * per_word):
            store(factors, side * SLOTS + slot, 0.0)
        for row in range(8):
            for bit in range(0, 64 * count, width):
                piece, units = bit >> 7, (bit & 127) // unit
                lane, shift = (piece, 16 * side) if unit == 16 else (2 * piece + side, 0)
                lane += 4 * row + selector * (count // 2) * (16 // unit)
                place = (world.rows[patterns, lane & 31] >> (shift + 2 * units)) & 3
                target = (bit // (2 * unit) * 4 + place) * unit + bit % unit
                to_slot, to_word = _slot_of(target, width)
                slot, word = _slot_of(bit + 128 * count, width)
                value = factors[side * SLOTS + slot, 8 * word + row]
                factors[side * SLOTS + to_slot, 8 * to_word + row] = value


@hot
def _slot_of(bit: int, width: int) -> tuple[int, int]:
    """Where the element goes that starts at this bit of a row."""
    return ((bit >> 7) * 32 + (bit & 31)) // width, (bit >> 5) & 3


@hot
def product(job: Job, old: Lanes, detail: int) -> Lanes:
    """One register of sums. See `codes.product_detail`."""
    sums, side, odd, slots = detail & 7, (detail >> 4) & 1, (detail >> 5) & 1, detail >> 8
    kept, where = 13 if detail & COARSE else 25, (side * SLOTS, _B * SLOTS, slots, odd)
    if sums == Sums.SINGLES:
        total = _aligned_sums(job, where, floats.singles(old), kept)
        cut = view(total, np.int64) & (-1 << (52 - min(kept, 23)))
        return floats.bits_of_singles(convert(floats.doubles(cut), np.float32))
    if sums == Sums.HALVES:
        (low, high), to_odd = floats.halves(floats.words(old), F16), Rounding.ODD.value
        low = floats.to_singles(_aligned_sums(job, where, low, kept), to_odd)
        high = _aligned_sums(job, (side * SLOTS, _B * SLOTS, slots, 1), high, kept)
        return convert(floats.pairs(low, floats.to_singles(high, to_odd), F16), np.int64)
    before, added = floats.words(old), convert(_plain_sums(job, where), np.int32)
    after = before + added
    overflows = (((before ^ after) & (added ^ after)) < 0) if sums == Sums.SATURATED else 0
    return convert(blend(overflows, (before >> 31) ^ 0x7FFFFFFF, after), np.int64)


@apart
def _plain_sums(job: Job, where: tuple[int, int, int, int]) -> Lanes:
    """In single precision, which is exact for integers."""
    even, odd = products.sums(job.factors, where, load(job.factors, 0))
    return view(even, np.float32) + view(odd, np.float32)


@apart
def _aligned_sums(job: Job, where: tuple[int, int, int, int], old: Lanes, kept: int) -> Lanes:
    """Doubles. Sums that are not finite, or near the ends of a single's range, are plain ones."""
    even, odd = products.largest_powers(job.factors, where, old)
    exponent = floats.most((even >> 23) & 255, (odd >> 23) & 255)
    exponent = floats.most(exponent, (view(old, np.int32) >> 23) & 255)
    is_extreme = (exponent < 32) | (exponent > 240)
    scale = view(blend(is_extreme, 0, (254 + kept - exponent) << 23), np.float32)
    even, odd = products.whole_sums(job.factors, where, scale)
    total = convert(even + convert(old * scale, np.int32), np.float64) + convert(odd, np.float64)
    total *= convert(view((exponent - kept) << 23, np.float32), np.float64)
    if is_extreme:
        return blend(is_extreme, convert(_plain_sums(job, where) + old, np.float64), total)
    return total
