"""Criticality-aware: the warp that is predicted to finish last goes first (Lee et al., ISCA 2015).

A warp's criticality is how many instructions it lags behind the leader of its block. The policy
keeps to one warp while it can, then takes the most critical, and of those the oldest.
"""

from smsim.policies import Warps, has, oldest, only


def pick(warps: Warps, ready: int) -> int:
    if has(ready, warps.last):
        return warps.last
    critical, most = 0, 0
    for slot in range(warps.slots):
        lag = _lag(warps, slot) if has(ready, slot) else -1
        if lag >= most:
            critical, most = only(slot) | (critical if lag == most else 0), lag
    return oldest(warps, critical)


def _lag(warps: Warps, slot: int) -> int:
    lead = 0
    for other in range(warps.slots):
        if warps.block[other] == warps.block[slot] and has(warps.live, other):
            lead = max(lead, warps.issued[other])
    return int(lead - warps.issued[slot])
