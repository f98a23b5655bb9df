"""Barrier-aware: the block with most warps waiting at a barrier goes first (Liu et al., ICS 2016).

Among equals it is greedy-then-oldest.
"""

from smsim.policies import Warps, has, oldest, only


def pick(warps: Warps, ready: int) -> int:
    urgent, most = 0, 0
    for slot in range(warps.slots):
        waiting = warps.block_waiting[warps.block[slot]]
        if has(ready, slot) and waiting >= most:
            urgent, most = only(slot) | (urgent if waiting == most else 0), waiting
    return warps.last if has(urgent, warps.last) else oldest(warps, urgent)
