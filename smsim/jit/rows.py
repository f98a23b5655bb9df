"""Searching and ranking a row of `ROW` small integers at once, with vector instructions."""

from typing import Any

from llvmlite import ir
from numba import int8, int64, types

from smsim.jit.lowering import I64, flags_of, least_of, lowers, mask_of, repeated, vector_at

ROW = 16
_WIDE = ir.VectorType(ir.IntType(16), ROW)
_RANK = 2 * ROW - 1
PINNED = _RANK + 1
"""Added to a rank, this puts it above all that lack it."""


def matching(row: Any, bits: int, wanted: int) -> int:
    """A mask of the elements that have the `bits` which `wanted` has, and no others of them."""
    return sum(1 << at for at in range(ROW) if not (int(row[at]) ^ wanted) & bits)


@lowers(matching, int64, types.Array, int64, int64)
def _matching(builder: Any, row: Any, bits: Any, wanted: Any) -> Any:
    values = builder.load(vector_at(builder, row, I64(0), ROW), align=1)
    bits, wanted = (repeated(builder, each, values.type) for each in (bits, wanted))
    differences = builder.and_(builder.xor(values, wanted), bits)
    return mask_of(builder, builder.icmp_signed("==", differences, values.type(None)))


def promote(ranks: Any, at: int, pinned: int) -> None:
    """Give one the highest rank, which is `ROW`. Those that it passes move down.

    Ranks start as zeros. `pinned` is `PINNED` or zero.
    """
    ranks[ranks & _RANK > ranks[at] & _RANK] -= 1
    ranks[at] = ROW + pinned


@lowers(promote, types.none, int8[::1], int64, int64)
def _promote(builder: Any, ranks: Any, at: Any, pinned: Any) -> None:
    place = vector_at(builder, ranks, I64(0), ROW)
    old = builder.load(place, align=1)
    kind = old.type
    own = repeated(builder, builder.load(builder.gep(ranks, [at])), kind)
    passed = builder.icmp_signed(">", *(builder.and_(each, kind(_RANK)) for each in (old, own)))
    is_own = builder.icmp_signed("==", kind(list(range(ROW))), repeated(builder, at, kind))
    highest = repeated(builder, builder.add(pinned, I64(ROW)), kind)
    lowered = builder.sub(old, builder.zext(passed, kind))
    builder.store(builder.select(is_own, highest, lowered), place, align=1)


def lowest_ranked(ranks: Any, mask: int) -> int:
    """The first of the lowest among those that `mask` picks. Without any, the last."""
    picked = (at for at in range(ROW) if mask >> at & 1)
    return min(picked, key=ranks.__getitem__, default=ROW - 1)


@lowers(lowest_ranked, int64, int8[::1], int64)
def _lowest_ranked(builder: Any, ranks: Any, mask: Any) -> Any:
    wide = builder.zext(builder.load(vector_at(builder, ranks, I64(0), ROW), align=1), _WIDE)
    keys = builder.add(builder.mul(wide, _WIDE(ROW)), _WIDE(list(range(ROW))))
    least = least_of(
        builder, builder.select(flags_of(builder, mask, _WIDE), keys, _WIDE(-1)), "umin"
    )
    return builder.and_(builder.zext(least, I64), I64(ROW - 1))
