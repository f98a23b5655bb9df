"""Bringing an SM's state back into the host's caches, which the other SMs have pushed it out of.

Nothing here changes a result. A whole chip's time goes mostly into the host's cache misses, and
those that are asked for together overlap. Each stage needs what the one before has asked for.
"""

from smsim.engine.core.records import Partition, Warp
from smsim.engine.state import Run, Sm
from smsim.jit import hot
from smsim.jit.bits import lowest_bit
from smsim.jit.groups import GROUP, due
from smsim.jit.hints import prefetch
from smsim.jit.records import CACHE_LINE, lines_of

_OF_SM = lines_of(Sm, "core.unit_free core.unsettled_seats memory.read_free memory.l1 memory.code")
_OF_PARTITION = lines_of(
    Partition,
    "number seats eligible throttled gate_opens gate_users unit_free bank_free "
    "products.tensor_free seen.cycle seen.age seen.issued seen.scratch",
)
_OF_WARP = lines_of(Warp, "seat answer")
_RECENT_CYCLES = 512


@hot
def recall(run: Run, sm: Sm, until: int) -> None:
    """What it will need before `until`."""
    core, count = sm.core, run.chip.spec.sm.partitions
    for offset in _OF_SM:
        prefetch(run.sms, sm.index, offset)
    for number in range(count):
        if core.wakes[number] < until:
            for offset in _OF_PARTITION:
                prefetch(core.partitions, number, offset)
    for number in range(count):
        if core.wakes[number] < until:
            _recall_warps(run, sm, core.partitions[number], until)
            _recall_queues(run, sm, core.partitions[number], until)
    for number in range(count):
        if core.wakes[number] < until:
            _recall_streams(run, sm, core.partitions[number], until)


@hot
def _recall_warps(run: Run, sm: Sm, part: Partition, until: int) -> None:
    slots = _due_slots(part, until)
    while slots:
        seat, slots = part.seats[lowest_bit(slots)], slots & (slots - 1)
        for offset in _OF_WARP:
            prefetch(sm.core.warps, seat, offset)


@hot
def _recall_queues(run: Run, sm: Sm, part: Partition, until: int) -> None:
    for pipe in range(len(run.chip.pipes)):
        if run.chip.pipes[pipe].queue and part.gate_opens[pipe] > until - _RECENT_CYCLES:
            for offset in (0, CACHE_LINE):
                prefetch(part.queues, pipe, offset)
                prefetch(sm.core.queues, pipe, offset)


@hot
def _recall_streams(run: Run, sm: Sm, part: Partition, until: int) -> None:
    slots = _due_slots(part, until)
    while slots:
        seat, slots = part.seats[lowest_bit(slots)], slots & (slots - 1)
        prefetch(run.tape, sm.core.warps[seat].cursor, 0)
        prefetch(run.cells, sm.core.warps[seat].first_cell, 0)


@hot
def _due_slots(part: Partition, until: int) -> int:
    slots = 0
    for first in range(0, part.slots_taken, GROUP):
        slots |= due(part.eligible, first, until)[0] << first
    return slots
