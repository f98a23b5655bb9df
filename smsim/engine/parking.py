"""Holding a warp: until a known time, or parked until another warp releases it."""

from smsim.engine.state import RUNNING, Chip, Sm, Warp
from smsim.jit import helper, hot


@hot
def hold(warp: Warp, until: int, reason: int) -> None:
    if until > warp.held_until:
        warp.held_until, warp.held_for = until, reason


@hot
def unsettle(sm: Sm, warp: Warp) -> None:
    """Have the SM work out when the warp can issue next."""
    sm.unsettled[sm.unsettled_count] = warp.index
    sm.unsettled_count += 1
    warp.unsettled = True


@helper
def park(sm: Sm, warp: Warp, place: int, detail: int) -> None:
    warp.parked, warp.parked_on = place, detail
    sm.partitions[warp.partition].seen.waiting |= 1 << warp.slot
    sm.seen.block_waiting[warp.block] += 1


@helper
def release(sm: Sm, warp: Warp, until: int, reason: int) -> None:
    """The warp may be in another SM, which may already have run a little further."""
    until = max(until, sm.now + 1)
    hold(warp, until, reason)
    warp.parked = RUNNING
    sm.partitions[warp.partition].seen.waiting &= ~(1 << warp.slot)
    sm.seen.block_waiting[warp.block] -= 1
    sm.next_cycle = min(sm.next_cycle, until)
    unsettle(sm, warp)


@helper
def release_all(
    chip: Chip, sm: Sm, block: int, place: int, detail: int, until: int, reason: int
) -> None:
    """Release the warps of a block that are parked for one thing."""
    for index in range(block * chip.grid.warps, (block + 1) * chip.grid.warps):
        warp = sm.warps[index]
        if warp.parked == place and warp.parked_on == detail:
            release(sm, warp, until, reason)
