"""An SM's warp schedulers: who is ready, and whom the policy picks."""

from smsim.engine.asynchronous.mbarriers import WAITING
from smsim.engine.chip import dispatch
from smsim.engine.core.issue import issue
from smsim.engine.core.parking import ring_alarms
from smsim.engine.core.records import Core, Partition
from smsim.engine.core.warp import settle
from smsim.engine.plugins import ask, blame, give_up_on
from smsim.engine.state import NEVER, Chip, Run, Sm
from smsim.isa.stalls import Stall
from smsim.jit import apart, hot
from smsim.jit.groups import GROUP, due
from smsim.jit.hints import rarely
from smsim.policies.slots import NONE, WAIT, has
from smsim.policies.view import MAX_SLOTS, PATIENCE, PICK

_NOT_SELECTED, _BARRIER, _DRAIN = int(Stall.not_selected), int(Stall.barrier), int(Stall.drain)


@apart
def run_sm(run: Run, sm: Sm, until: int) -> None:
    """Issue in every cycle before `until`, or until the SM has a place for another block.

    Within a cycle, the schedulers go in the order of their numbers.
    """
    core = sm.core
    while True:
        while core.unsettled_count:
            core.unsettled_count -= 1
            warp = core.warps[core.unsettled_seats[core.unsettled_count]]
            if rarely(not settle(run, sm, warp)):
                dispatch.retire(run, sm, warp)
        first = _first_to_wake(core, 0)
        if rarely(run.chip.spec.sm.partitions > 4):
            first = min(first, _first_to_wake(core, 4))
        now, end = first >> 3, min(until, sm.residents.vacancy)
        if rarely(core.alarm <= now) and core.alarm < end:
            ring_alarms(run.chip, sm, WAITING)
        elif rarely(now >= end) or not _take_turn(run, sm, core.partitions[first & 7], now, end):
            soonest = _true_wakes(run, core, until) if len(run.sms) > 1 else now
            core.next_cycle = min(soonest, core.alarm)
            return


@hot
def _true_wakes(run: Run, core: Core, until: int) -> int:
    """Drop those beyond the stretch that would find no warp ready. Returns the first.

    Which there are depends on when promises were redeemed, and the next stretch must not.
    """
    soonest = NEVER
    for number in range(run.chip.spec.sm.partitions):
        if core.wakes[number] >= until:
            part = core.partitions[number]
            core.wakes[number] = max(_ready_warps(part, -1)[1], part.opens, until)
        soonest = min(soonest, core.wakes[number])
    return soonest


@hot
def _first_to_wake(core: Core, at: int) -> int:
    """Of four schedulers, the earliest `cycle << 3 | number`. A loop would be slower."""
    a, b = core.wakes[at] << 3, core.wakes[at + 1] << 3 | 1
    c, d = core.wakes[at + 2] << 3 | 2, core.wakes[at + 3] << 3 | 3
    return int(min(min(a, b), min(c, d)) | at)


@hot
def _take_turn(run: Run, sm: Sm, part: Partition, now: int, until: int) -> bool:
    """Returns false if the policy is at fault."""
    chip, core = run.chip, sm.core
    period = chip.spec.sm.issue_period
    if rarely(period > 1) and (part.number - now) % period:
        core.wakes[part.number] = now + (part.number - now) % period
        return True
    ready, soonest = _ready_warps(part, now)
    if not ready:
        core.wakes[part.number] = soonest
        return True
    part.seen.cycle = now
    if rarely(chip.plugins.shows_stalls):
        _show_stalls(run, sm, part, ready)
    slot = ask(chip, sm, PICK, part.seen, ready)
    if rarely(not (0 <= slot < MAX_SLOTS and (ready >> slot) & 1)):
        if slot == WAIT:
            return _wait(chip, sm, part, ready, soonest, until)
        return _pass_turn(chip, sm, part, slot, ready, soonest)
    warp = core.warps[part.seats[slot]]
    gate, others = run.ops[warp.op].gate, ready & ~(1 << slot)
    issue(run, sm, part, warp, now)
    if others:  # if all need the gate that was just taken, skip the turn that would find none ready
        soonest = min(soonest, now if others & ~part.gate_users[gate] else part.gate_opens[gate])
        soonest = soonest if soonest < until else now  # the next stretch starts at a wake-up
    core.wakes[part.number] = max(soonest, part.opens)
    return True


@hot
def _ready_warps(part: Partition, now: int) -> tuple[int, int]:
    """A mask of their slots, and when the first of the others will be ready."""
    (ready, soonest), first = due(part.eligible, 0, now), GROUP
    while first < part.slots_taken:
        mask, later = due(part.eligible, first, now)
        ready, soonest, first = ready | mask << first, min(soonest, later), first + GROUP
    return ready, min(soonest, NEVER)


@apart
def _show_stalls(run: Run, sm: Sm, part: Partition, ready: int) -> None:
    seen = part.seen
    for slot in range(seen.slots):
        warp = sm.core.warps[part.seats[slot]]
        if has(ready, slot):
            seen.stall[slot] = _NOT_SELECTED
        elif not has(seen.live & ~seen.waiting, slot):
            seen.stall[slot] = _BARRIER if has(seen.waiting, slot) else _DRAIN
        else:
            seen.stall[slot] = warp.reason if warp.since > seen.cycle else run.ops[warp.op].throttle


@apart
def _wait(chip: Chip, sm: Sm, part: Partition, ready: int, soonest: int, until: int) -> bool:
    """As if it passed every turn until then. A stretch starts at a wake-up, so one ends it too.

    A scheduler that passes wakes in its turns, and in the cycle after each.
    """
    if soonest == NEVER:
        return _pass_turn(chip, sm, part, NONE, ready, soonest)
    period = chip.spec.sm.issue_period
    past_turn = (until - part.number) % period
    next_wake = until if past_turn <= 1 else until + period - past_turn
    sm.core.wakes[part.number] = soonest if soonest < until else next_wake
    part.last_hope = min(soonest, until) - 1
    return True


@apart
def _pass_turn(chip: Chip, sm: Sm, part: Partition, slot: int, ready: int, soonest: int) -> bool:
    """A policy may issue nothing, but not for ever once nothing else can change."""
    now = part.seen.cycle
    if soonest < NEVER:
        part.last_hope = now
    if slot == NONE and now - max(part.last_hope, sm.core.last_issue) <= PATIENCE:
        sm.core.wakes[part.number] = now + 1
        return True
    if slot == NONE:
        give_up_on(chip, PICK)
    else:
        blame(chip, sm, PICK, part.number, ready)
    return False
