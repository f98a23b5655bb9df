"""Keeping a warp back: held until a known time, or parked until another releases it."""

from smsim.engine.core.records import RUNNING, Warp
from smsim.engine.state import NEVER, Chip, Run, Sm
from smsim.engine.threads.post import later
from smsim.jit import apart, helper, hot


@hot
def hold(warp: Warp, until: int, reason: int) -> None:
    if until > warp.held_until:
        warp.held_until, warp.held_for = until, reason


@hot
def keep_resident(run: Run, warp: Warp, until: int) -> None:
    """The warp can go on, but not leave."""
    warp.drained = later(run, warp.drained, until)


@hot
def unsettle(sm: Sm, warp: Warp) -> None:
    """Have the SM work out when the warp can issue next."""
    sm.core.unsettled_seats[sm.core.unsettled_count] = warp.seat
    sm.core.unsettled_count += 1
    warp.unsettled = True


@helper
def park(sm: Sm, warp: Warp, cause: int, detail: int) -> None:
    warp.parked, warp.parked_on, warp.alarm = cause, detail, NEVER
    sm.core.partitions[warp.partition].seen.waiting |= 1 << warp.slot
    sm.core.seen.block_waiting[warp.place] += 1


@hot
def park_until(sm: Sm, warp: Warp, cause: int, detail: int, alarm: int) -> None:
    park(sm, warp, cause, detail)
    warp.alarm, sm.core.alarm = alarm, min(sm.core.alarm, alarm)


@apart
def ring_alarms(chip: Chip, sm: Sm, reason: int) -> None:
    """Release the warps whose time is up at the SM's alarm."""
    now, sm.core.alarm = sm.core.alarm, NEVER
    for seat in range(chip.grid.places * chip.grid.warps):
        warp = sm.core.warps[seat]
        if warp.parked and warp.alarm <= now:
            release(sm, warp, now, reason)
        elif warp.parked:
            sm.core.alarm = min(sm.core.alarm, warp.alarm)


@helper
def release(sm: Sm, warp: Warp, until: int, reason: int) -> None:
    """The warp may be in another SM, which may already have run a little further."""
    core = sm.core
    until = max(until, core.last_issue + 1)
    hold(warp, until, reason)
    warp.parked = RUNNING
    core.partitions[warp.partition].seen.waiting &= ~(1 << warp.slot)
    core.seen.block_waiting[warp.place] -= 1
    core.next_cycle = min(core.next_cycle, until)
    unsettle(sm, warp)


@helper
def release_all(
    chip: Chip, sm: Sm, place: int, cause: int, detail: int, until: int, reason: int
) -> None:
    """Release the warps of a block that are parked for one thing."""
    for seat in range(place * chip.grid.warps, (place + 1) * chip.grid.warps):
        warp = sm.core.warps[seat]
        if warp.parked == cause and warp.parked_on == detail:
            release(sm, warp, until, reason)


@hot
def tell(warp: Warp, answer: int) -> None:
    warp.answer = answer


@hot
def count_lost_line(sm: Sm, warp: Warp) -> None:
    """Tell the policy that the warp has missed on a line which it had, and lost."""
    sm.core.partitions[warp.partition].seen.lost_lines[warp.slot] += 1
