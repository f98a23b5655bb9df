"""Greedy-then-youngest: keep to one warp while it can issue, then take the youngest.

That is all for typed and recorded traces. With compiled code it does what an H100 was measured to
do (benchmarks/probes/core): a warp that has had a turn lets the other ready ones have theirs.
"""

from smsim.policies import Warps, has, only, youngest

HAD_TURN = 0


def pick(warps: Warps, ready: int) -> int:
    if has(ready, warps.last):
        return warps.last
    if not warps.compiled:
        return youngest(warps, ready)
    if not ready & ~warps.scratch[HAD_TURN]:
        warps.scratch[HAD_TURN] = 0
    slot = youngest(warps, ready & ~warps.scratch[HAD_TURN])
    warps.scratch[HAD_TURN] |= only(slot)
    return slot
