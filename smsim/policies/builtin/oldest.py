"""Oldest first, always."""

from smsim.policies import Warps, oldest


def pick(warps: Warps, ready: int) -> int:
    return oldest(warps, ready)
