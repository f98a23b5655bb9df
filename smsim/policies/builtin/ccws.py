"""Cache-conscious scheduling: warps that lose their lines in L1 keep others from loading
(Rogers et al., MICRO 2012).

Each warp needs `BASE` points of a budget of `BASE` for each warp. One that misses on a line which
it had gets N more, which run out at one a cycle. Warps with most points are served first, and
those that the budget does not cover may not load. The rest is greedy-then-oldest.
"""

from smsim.policies import Warps, has, oldest, only, size

DEFAULT = 2000
BASE = 500
LOST, EXPIRES = 0, 32
"""Where each slot's last count of lost lines is kept, and the cycle at which its points run out."""


def pick(warps: Warps, ready: int) -> int:
    for slot in range(warps.slots):
        if warps.lost_lines[slot] > warps.scratch[LOST + slot]:
            warps.scratch[EXPIRES + slot] = warps.cycle + warps.argument
        warps.scratch[LOST + slot] = warps.lost_lines[slot]
    barred = warps.live & ~warps.waiting
    budget = BASE * size(barred)
    while barred and budget > 0 and ready & warps.loading:
        slot = _neediest(warps, barred)
        budget -= BASE + max(warps.scratch[EXPIRES + slot] - warps.cycle, 0)
        barred &= ~only(slot)
    allowed = ready & ~(barred & warps.loading)
    return warps.last if has(allowed, warps.last) else oldest(warps, allowed)


def _neediest(warps: Warps, slots: int) -> int:
    """The oldest of those that have points, or else of all."""
    scoring = 0
    for slot in range(warps.slots):
        scoring |= only(slot) if warps.scratch[EXPIRES + slot] > warps.cycle else 0
    return oldest(warps, slots & scoring if slots & scoring else slots)
