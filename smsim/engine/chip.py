"""The whole chip: SMs take turns to run a short stretch of time, and blocks are placed between."""

from smsim.engine import dispatch, dram, fetch
from smsim.engine.scheduler import run_sm
from smsim.engine.state import DEADLOCKED, FINISHED, HUNGRY, LOG, NEVER, PAUSED, Chip, Run, Sm, Warp
from smsim.jit import entry, hot
from smsim.jit.bits import lowest_bit
from smsim.jit.hints import GROUP, due, prefetch

STRETCH = 64
"""How far the SMs' clocks may differ. It is well below the latency of anything between them."""
_CACHED_SMS = 8
_WARP_BYTES = Warp.dtype.itemsize - Warp.dtype["loops"].itemsize
_POWER_CYCLES = 2048
"""The tensor load is an average over about this long."""


@entry
def advance(run: Run, budget: int) -> int:
    """Issue about `budget` instructions, and return why it stopped. Pausing changes no result."""
    chip, grid = run.chip, run.chip.grid
    while chip.status == PAUSED:
        soonest, vacancy = NEVER, NEVER
        for sm in run.sms:
            soonest, vacancy = min(soonest, sm.next_cycle), min(vacancy, sm.vacancy)
        if budget <= 0 or chip.records.interval_count > LOG // 4:
            break
        if vacancy < NEVER and vacancy <= soonest:
            if grid.placed == grid.fed:
                return HUNGRY
            if not grid.placed:
                fetch.preload(run, vacancy)
            dispatch.place_next(run, vacancy)
            budget -= grid.warps
        elif soonest == NEVER:
            return FINISHED if grid.ended == grid.blocks else DEADLOCKED
        else:
            budget -= _run_stretch(run, soonest)
    return chip.status


@hot
def _run_stretch(run: Run, soonest: int) -> int:
    """Returns a measure of the work done."""
    chip, work = run.chip, 1
    if soonest >= chip.now + STRETCH:
        dram.update_load(chip, soonest - chip.now)
        _update_clock(chip, soonest - chip.now)
        chip.now = soonest
    until, count = chip.now + STRETCH, len(run.sms)
    for turn in range(count):  # a different SM goes first each time
        sm = run.sms[(turn + chip.now // STRETCH * 7) % count]
        if sm.next_cycle < min(until, sm.vacancy) and chip.status == PAUSED:
            if count > _CACHED_SMS:
                _prefetch_warps(run, sm, until)
            work -= sm.instructions
            run_sm(run, sm, until)
            work += sm.instructions
    return work


@hot
def _prefetch_warps(run: Run, sm: Sm, until: int) -> None:
    """The other SMs have pushed this one's state out of the host's caches."""
    partitions = run.chip.spec.sm.partitions
    for number in range(partitions):
        part = sm.partitions[number]
        for first in range(0, part.seen.slots, GROUP):
            slots = due(part.eligible, first, until)[0] << first
            while slots:
                index, slots = lowest_bit(slots) * partitions + number, slots & slots - 1
                for offset in range(0, _WARP_BYTES, 64):
                    prefetch(sm.warps, index, offset)
                prefetch(run.slots[sm.index, index], 0, 0)


@hot
def _update_clock(chip: Chip, elapsed: int) -> None:
    """Power limits slow the SMs under tensor load, so memory takes fewer of their cycles."""
    memory, spec = chip.memory, chip.spec.chip
    if chip.tensor_units:
        work = (chip.busy[chip.tensor_pipe] - memory.counted_tensor) / chip.tensor_units
        memory.counted_tensor = chip.busy[chip.tensor_pipe]
        memory.tensor_load = (memory.tensor_load * _POWER_CYCLES + work) / (_POWER_CYCLES + elapsed)
        memory.pace = 1 - spec.droop * min(memory.tensor_load / spec.droop_load, 1.0)
