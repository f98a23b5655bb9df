"""Execution pipes and their queues.

An instruction issues only through an open gate. Taking a unit, or the last place in a queue,
shuts the gate until a known time, and puts off the warps that were going to use it.
"""

from smsim.engine.state import (
    BOTH_UNITS,
    EITHER_UNIT,
    FIRST_UNIT_GATE,
    ONE_UNIT,
    Chip,
    Op,
    Partition,
    Ring,
    Sm,
)
from smsim.jit import hot
from smsim.jit.hints import GROUP, put_off


@hot
def take_unit(part: Partition, op: Op, now: int, cycles: int) -> None:
    """Start at once, in a pipe without a queue."""
    if op.entry == ONE_UNIT:
        shut_gate(part, op.unit, now, now + cycles)
        return
    first, second = part.unit_free[op.unit, 0], part.unit_free[op.unit, 1]
    if op.entry == BOTH_UNITS:
        first, second = now + cycles, max(second, now) + cycles
    elif op.entry == EITHER_UNIT and second <= now:
        second = now + cycles  # keeps the first unit for those that need it
    else:
        first = now + cycles
    part.unit_free[op.unit, 0], part.unit_free[op.unit, 1] = first, second
    shut_gate(part, FIRST_UNIT_GATE + op.unit, now, first)
    shut_gate(part, op.unit, now, min(first, second))


@hot
def enqueue(chip: Chip, sm: Sm, part: Partition, op: Op, now: int, cycles: int) -> tuple[int, int]:
    """Join a queue. Returns when the unit is taken up, and when the instruction starts.

    A partition's queued instructions leave in order, over one bus. A shared unit does the work
    of all partitions back to back, so one partition's slow bus leaves no gap in it.
    """
    pipe = chip.pipes[op.unit]
    leaves = max(now, part.bus_free)
    if pipe.shared:
        taken = max(now, sm.unit_free[op.unit])
        sm.unit_free[op.unit] = taken + cycles
        start = max(leaves, taken)
        waiting = sm.queues[op.unit]
        leaves = max(leaves, waiting.times[waiting.head]) if pipe.shared_queue else start
        push(waiting, pipe.shared_queue, start)
    else:
        taken = start = leaves = max(leaves, part.unit_free[op.unit, 0])
        part.unit_free[op.unit, 0] = start + cycles
    part.bus_free = leaves + op.bus_cycles
    shut_gate(part, op.unit, now, max(push(part.queues[op.unit], pipe.queue, leaves), now) + 1)
    return taken, start


@hot
def push(ring: Ring, length: int, leaves: int) -> int:
    """Add an instruction to a queue. Returns when the oldest of the last `length` leaves."""
    ring.times[ring.head] = leaves
    ring.head = ring.head + 1 if ring.head + 1 < length else 0
    return int(ring.times[ring.head])


@hot
def shut_gate(part: Partition, gate: int, now: int, until: int) -> None:
    part.gate_opens[gate] = until
    users = part.gate_users[gate] if until > part.opens else 0
    first = 0
    while users >> first:
        put_off(part.eligible, part.throttled, first, users >> first, now + 1, until)
        first += GROUP
