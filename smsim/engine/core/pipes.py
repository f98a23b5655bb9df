"""Execution pipes and their queues.

An instruction issues only through an open gate. Taking a unit, or the last place in a queue,
shuts the gate until a known time, and puts off the warps that were going to use it.
"""

from smsim.engine.core.parking import hold
from smsim.engine.core.records import (
    BOTH_UNITS,
    BOTH_UNITS_GATE,
    EITHER_UNIT,
    FIRST_UNIT_GATE,
    NO_UNIT,
    ONE_UNIT,
    Core,
    Op,
    Partition,
    Warp,
)
from smsim.engine.queues import push
from smsim.engine.state import Chip, Sm
from smsim.jit import hot
from smsim.jit.groups import GROUP, put_off
from smsim.jit.hints import rarely
from smsim.machine.timing import WHOLE_CYCLE


@hot
def whole_cycles(part: Partition, op: Op, passes: int) -> int:
    """For which it takes its unit. Fractions of a cycle add up until they make a whole one."""
    if not rarely(op.fraction):
        return passes * op.cycles
    whole, rest = divmod(part.remainders[op.pipe] + passes * op.fraction, WHOLE_CYCLE)
    part.remainders[op.pipe] = rest
    return int(passes * op.cycles + whole)


@hot
def take_unit(part: Partition, op: Op, now: int, cycles: int) -> None:
    """Start at once, in a pipe without a queue."""
    if op.entry == ONE_UNIT:
        shut_gate(part, op.unit, now, now + cycles)
        return
    first, second = part.unit_free[op.unit, 0], part.unit_free[op.unit, 1]
    if op.entry == BOTH_UNITS:
        first = second = now + cycles
    elif op.entry == EITHER_UNIT and second <= now:
        second = now + cycles  # keeps the first unit for those that need it
    else:
        first = now + cycles
    part.unit_free[op.unit, 0], part.unit_free[op.unit, 1] = first, second
    shut_gate(part, FIRST_UNIT_GATE + op.unit, now, first)
    shut_gate(part, op.unit, now, min(first, second))
    if op.has_rivals:
        shut_gate(part, BOTH_UNITS_GATE + op.unit, now, max(first, second))


@hot
def enqueue(
    chip: Chip, core: Core, part: Partition, op: Op, now: int, cycles: int
) -> tuple[int, int, int]:
    """Join a queue. Returns when the unit is taken up, when the instruction starts, and when its
    sources have been sent.

    A partition's queued instructions leave in order, over one bus. A shared unit does the work
    of all partitions back to back, so one partition's slow bus leaves no gap in it.
    """
    pipe = chip.pipes[op.unit]
    leaves = max(now, part.bus_free)
    if op.overtakes and pipe.shared:
        taken = max(now, core.fast_lane_free)
        core.fast_lane_free = taken + cycles
        start = accepted = max(leaves, taken)
    elif pipe.shared:
        taken = max(now, core.unit_free[op.unit])
        core.unit_free[op.unit] = taken + cycles
        start = max(leaves, taken)
        waiting = core.queues[op.unit]
        leaves = max(leaves, waiting.times[waiting.head]) if pipe.shared_queue else start
        push(waiting, pipe.shared_queue, start)
        accepted = leaves
    else:
        taken = start = accepted = max(leaves, part.unit_free[op.unit, 0])
        part.unit_free[op.unit, 0] = start + cycles
    part.bus_free = leaves + op.bus_cycles
    has_room = push(part.queues[op.unit], pipe.queue, accepted + pipe.credit_cycles)
    shut_gate(part, op.unit, now, max(has_room, now) + 1)
    return taken, start, (start if op.reads_in_unit else accepted) + op.bus_cycles


@hot
def delay_unit(sm: Sm, op: Op, cycles: int) -> None:
    sm.core.unit_free[op.unit] += cycles


@hot
def back_up(sm: Sm, warp: Warp, op: Op, until: int) -> None:
    """A full path stops the pipe. An instruction that takes no pipe holds its warp instead."""
    sm.core.unit_free[op.unit] = max(sm.core.unit_free[op.unit], until)
    if op.entry == NO_UNIT:
        hold(warp, until, op.throttle)


@hot
def shut_gate(part: Partition, gate: int, now: int, until: int) -> None:
    part.gate_opens[gate] = until
    users = part.gate_users[gate] if until > part.opens else 0
    first = 0
    while users >> first:
        put_off(part.eligible, part.throttled, first, users >> first, now + 1, until)
        first += GROUP
