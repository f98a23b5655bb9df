"""Loose round-robin: the next ready warp after the one that issued last."""

from smsim.policies import Warps, first_after


def pick(warps: Warps, ready: int) -> int:
    turn = first_after(ready, warps.scratch[0] - 1)
    warps.scratch[0] = turn + 1
    return turn
