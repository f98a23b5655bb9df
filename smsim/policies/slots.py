"""Sets of warp slots, kept as bit masks: `a & b` is their intersection and 0 is empty."""

from smsim.jit import hot
from smsim.jit.bits import count_bits, lowest_bit
from smsim.jit.groups import GROUP, lowest
from smsim.jit.records import Ints
from smsim.policies.view import MAX_SLOTS, Warps

NONE = -1
"""No slot."""
WAIT = -2
"""No slot, and none until another warp is ready, so the policy need not be asked before then."""
_LAST = 1 << 62


@hot
def only(slot: int) -> int:
    """The set that holds just `slot`. That of `NONE` is empty."""
    return 1 << slot + 1 >> 1


@hot
def has(slots: int, slot: int) -> bool:
    return bool(slots & only(slot))


@hot
def size(slots: int) -> int:
    return count_bits(slots)


@hot
def first_after(slots: int, slot: int) -> int:
    """The next member after `slot`, going round; `NONE` if the set is empty."""
    later = slots >> slot + 1 << slot + 1
    return lowest_bit(later if later else slots) if slots else NONE


@hot
def least(values: Ints, slots: int) -> int:
    """The set of members with the least of `values`, an array of the view that has one for each."""
    if len(values) < MAX_SLOTS:
        raise IndexError("least needs a value for each of 32 slots")
    found, best = lowest(values, 0, slots)
    for first in range(GROUP, MAX_SLOTS if slots >> GROUP else 0, GROUP):
        others, value = lowest(values, first, slots >> first)
        found = (found if best <= value else 0) | (others << first if value <= best else 0)
        best = min(best, value)
    return found


@hot
def oldest(warps: Warps, slots: int) -> int:
    """The member that reached the SM first; `NONE` if the set is empty."""
    return _least_age(warps, slots, 1)


@hot
def youngest(warps: Warps, slots: int) -> int:
    """The member that reached the SM last; `NONE` if the set is empty."""
    return _least_age(warps, slots, -1)


@hot
def _least_age(warps: Warps, slots: int, sign: int) -> int:
    best, lowest_age = NONE, _LAST
    while slots:
        slot = lowest_bit(slots)
        slots &= slots - 1
        age = sign * warps.age[slot]
        best, lowest_age = slot if age < lowest_age else best, min(age, lowest_age)
    return best
