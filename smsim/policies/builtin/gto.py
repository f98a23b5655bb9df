"""Greedy-then-oldest: keep to one warp while it can issue, then take the oldest."""

from smsim.policies import Warps, has, oldest


def pick(warps: Warps, ready: int) -> int:
    return warps.last if has(ready, warps.last) else oldest(warps, ready)
