"""Cache-conscious scheduling: warps that lose their lines in L1 keep others from loading
(Rogers et al., MICRO 2012).

Each warp of the SM has a score of `base`, and the cut-off is the sum of those. A miss on a line
that the warp had raises its score to `k` times the cut-off times the SM's lost lines for each
instruction, or by N points if N is given. It falls back by one a cycle. The scores are stacked,
highest first, and a warp above the cut-off may not load, unless others of its block wait at a
barrier, where their scores would keep it from ever coming. Otherwise it is greedy-then-oldest.
Once all ready warps are refused, the stack is not looked at for `rest` cycles, unless they change.
"""

from smsim.policies import NONE, Warps, first_after, has, oldest, only, size

DEFAULT = 0
COUNTERS = ("lost_lines",)
EXPIRES, AGE, LIVE, LOST, ISSUED, CALM = 0, 256, 512, 520, 521, 522
"""In `shared`. For each warp, when its score is back at `base`, and its age; each partition's
live warps; the SM's totals; and when all scores are back."""
SLOTS = 32
REFUSED, REFUSED_UNTIL = SLOTS, SLOTS + 1
"""In `scratch`, after each slot's last count of lost lines."""


def pick(warps: Warps, ready: int, k: int = 8, base: int = 100, rest: int = 16) -> int:
    if ready == warps.scratch[REFUSED] and warps.cycle < warps.scratch[REFUSED_UNTIL]:
        return NONE
    cutoff = base * _count_warps(warps)
    _raise_scores(warps, k * cutoff, base)
    offered, slot = ready, warps.last if has(ready, warps.last) else oldest(warps, ready)
    loading = warps.loading & ~_awaited(warps)
    while has(loading, slot) and _stacked_below(warps, slot, base) >= max(cutoff, 1):
        ready &= ~(loading & _no_needier(warps, slot))
        slot = oldest(warps, ready)
    warps.shared[ISSUED] += slot != NONE
    warps.scratch[REFUSED] = offered if slot == NONE else 0
    warps.scratch[REFUSED_UNTIL] = warps.cycle + rest
    return slot


def _awaited(warps: Warps) -> int:
    slots = 0
    for slot in range(warps.slots):
        slots |= only(slot) if warps.block_waiting[warps.block[slot]] else 0
    return slots


def _count_warps(warps: Warps) -> int:
    warps.shared[LIVE + warps.partition] = warps.live
    count = 0
    for partition in range(warps.partitions):
        count += size(warps.shared[LIVE + partition])
    return count


def _raise_scores(warps: Warps, scale: int, base: int) -> None:
    shared = warps.shared
    for slot in range(warps.slots):
        warp, lost = warps.partition * SLOTS + slot, warps.lost_lines[slot] - warps.scratch[slot]
        if shared[AGE + warp] != warps.age[slot]:
            shared[AGE + warp], shared[EXPIRES + warp] = warps.age[slot], 0
            lost = warps.lost_lines[slot]
        warps.scratch[slot] = warps.lost_lines[slot]
        if lost:
            shared[LOST] += lost
            warps.counters.lost_lines += lost
            points = warps.argument or shared[LOST] * scale // max(shared[ISSUED], 1) - base
            shared[EXPIRES + warp] = warps.cycle + points
            shared[CALM] = max(shared[CALM], warps.cycle + points)


def _rank(warps: Warps, warp: int) -> tuple[int, int]:
    """Its points beyond `base`, and what breaks a tie."""
    return max(warps.shared[EXPIRES + warp] - warps.cycle, 0), -warps.shared[AGE + warp]


def _stacked_below(warps: Warps, slot: int, base: int) -> int:
    """The scores of the SM's warps that come before it. With no points about, none matter."""
    own, total = _rank(warps, warps.partition * SLOTS + slot), 0
    for partition in range(warps.partitions if warps.shared[CALM] > warps.cycle else 0):
        others = warps.shared[LIVE + partition]
        while others:
            rank = _rank(warps, partition * SLOTS + first_after(others, NONE))
            total += base + rank[0] if rank > own else 0
            others &= others - 1
    return total


def _no_needier(warps: Warps, slot: int) -> int:
    first, slots = warps.partition * SLOTS, 0
    for other in range(warps.slots):
        slots |= only(other) if _rank(warps, first + other) <= _rank(warps, first + slot) else 0
    return slots
