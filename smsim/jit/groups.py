"""Working on a `GROUP` of times at once, with vector instructions."""

from typing import Any

from llvmlite import ir
from numba import int64, types

from smsim.jit.lowering import (
    I64,
    flags_of,
    least_of,
    lowers,
    mask_of,
    repeated,
    vector_at,
)
from smsim.jit.records import Ints

GROUP = 8
_LATEST = (1 << 63) - 1
_TIMES, _PAIR = ir.VectorType(I64, GROUP), types.UniTuple(int64, 2)


def due(times: Ints, first: int, now: int) -> tuple[int, int]:
    """Of the `GROUP` times from `first` on, a mask of those up to `now`, and the least other."""
    group = times[first : first + GROUP].tolist()
    mask = sum(1 << at for at, time in enumerate(group) if time <= now)
    return mask, min((time for time in group if time > now), default=_LATEST)


@lowers(due, _PAIR, int64[::1], int64, int64)
def _due(builder: Any, times: Any, first: Any, now: Any) -> Any:
    group = builder.load(vector_at(builder, times, first, GROUP), align=8)
    is_due = builder.icmp_signed("<=", group, repeated(builder, now, _TIMES))
    others = builder.select(is_due, _TIMES(_LATEST), group)
    return mask_of(builder, is_due), least_of(builder, others)


def lowest(values: Ints, first: int, mask: int) -> tuple[int, int]:
    """Of the `GROUP` values from `first` on that `mask` picks, a mask of the lowest, and that."""
    picked = {at: int(values[first + at]) for at in range(GROUP) if mask >> at & 1}
    least = min(picked.values(), default=_LATEST)
    return sum(1 << at for at, value in picked.items() if value == least), least


@lowers(lowest, _PAIR, int64[::1], int64, int64)
def _lowest(builder: Any, values: Any, first: Any, mask: Any) -> Any:
    group = builder.load(vector_at(builder, values, first, GROUP), align=8)
    group = builder.select(flags_of(builder, mask, _TIMES), group, _TIMES(_LATEST))
    least = least_of(builder, group)
    is_least = builder.icmp_signed("==", group, repeated(builder, least, _TIMES))
    return builder.and_(mask, mask_of(builder, is_least)), least


def put_off(times: Ints, delays: Ints, first: int, mask: int, start: int, until: int) -> None:
    """Raise the `GROUP` times from `first` on that `mask` picks to `until`.

    Each one's delay grows by the cycles from `start` on that this adds.
    """
    for at in (first + bit for bit in range(GROUP) if mask >> bit & 1):
        delays[at] += max(until - max(times[at], start), 0)
        times[at] = max(times[at], until)


@lowers(put_off, types.none, int64[::1], int64[::1], *[int64] * 4)
def _put_off(
    builder: Any, times: Any, delays: Any, first: Any, mask: Any, start: Any, until: Any
) -> None:
    def later(a: Any, b: Any) -> Any:
        return builder.select(builder.icmp_signed(">", a, b), a, b)

    places = [vector_at(builder, array, first, GROUP) for array in (times, delays)]
    old, delay = (builder.load(place, align=8) for place in places)
    picked = flags_of(builder, mask, _TIMES)
    limit = builder.select(picked, repeated(builder, until, _TIMES), _TIMES(None))
    added = builder.sub(limit, later(old, repeated(builder, start, _TIMES)))
    builder.store(later(old, limit), places[0], align=8)
    builder.store(builder.add(delay, later(added, _TIMES(None))), places[1], align=8)
