"""The ways into and out of L2: the ports of its slices, and the links to GPCs and other partitions.

They are shared by SMs whose clocks differ a little, so work joins a port's backlog at the start of
the stretch. A request waits for the longest backlog on its path, counted from its SM's `lead`. A
link is booked for when the data will be there, which may be long after the request.
"""

from smsim.engine.memory.cache import deal_over, unit_of
from smsim.engine.memory.records import LINK_SLOTS, SLICES_PER_LINK, Link
from smsim.engine.state import Chip
from smsim.jit import helper, hot
from smsim.jit.bits import count_bits
from smsim.jit.hints import prefetch
from smsim.jit.records import Floats

_SLOT_CYCLES, _SLOTS_AHEAD = 32, (8, 16, 24)
_HORIZON = LINK_SLOTS * _SLOT_CYCLES // 2
"""A link's slots are a ring, so work that is further off than this is booked too early."""


@hot
def take_input(chip: Chip, side: int, line: int, cycles: float, lead: int) -> int:
    """Like the two below, returns when the slice of `line` gets to the request."""
    return _join(chip, chip.memory.input_free, _slice_of(chip, side, line), cycles) + lead


@hot
def take_read(
    chip: Chip, side: int, line: int, beats_in: float, beats_out: float, lead: int
) -> int:
    memory, which = chip.memory, _slice_of(chip, side, line)
    asked = _join(chip, memory.input_free, which, beats_in * memory.beat_cycles)
    return max(asked, _join(chip, memory.output_free, which, beats_out * memory.beat_cycles)) + lead


@hot
def take_write(
    chip: Chip,
    side: int,
    home: int,
    line: int,
    sectors: int,
    is_partial: bool,
    when: int,
    lead: int,
) -> int:
    """A write goes through the near slice to its home."""
    spec = chip.spec.l2
    first = spec.partial_write_beats if is_partial else spec.write_beats
    cycles = (first + (count_bits(sectors) - 1) * spec.write_beats) * chip.memory.beat_cycles
    taken = max(when, take_input(chip, side, line, cycles, lead))
    if home != side:
        taken = cross(chip, home, line, sectors, taken)
        chip.memory.last_far_write = max(chip.memory.last_far_write, taken)
    return taken


@hot
def write_release(chip: Chip, sent: int, taken: int) -> int:
    """When a write no longer holds up its SM. On its own, it can wait in a queue.

    Reads that cross would wait behind it there. They were answered before it came, so it bears
    their wait as well as its own.
    """
    spec, waited = chip.spec.l2, taken - sent
    if sent < chip.memory.far_reads_until:
        return taken + min(waited, spec.mixed_cycles)
    return taken - min(waited, spec.queue_cycles)


@hot
def bring_over(chip: Chip, side: int, line: int, sectors: int, ready: int) -> int:
    """Returns when sectors that are `ready` at their home are in the partition `side`."""
    spec, memory = chip.spec.l2, chip.memory
    there = cross(chip, side, line, sectors, ready) + int(spec.far_latency * chip.time.pace)
    memory.far_reads_until = max(memory.far_reads_until, there + spec.latency + spec.queue_cycles)
    return there


@hot
def cross(chip: Chip, target: int, line: int, sectors: int, ready: int) -> int:
    """Returns when `sectors` set out for the partition `target`."""
    link = chip.memory.crossings[_slice_of(chip, target, line) // SLICES_PER_LINK]
    return book(chip, link, count_bits(sectors) * chip.memory.crossing_cycles, ready)


@helper
def book(chip: Chip, link: Link, cycles: float, ready: int) -> int:
    """Returns when the link starts on `cycles` of work that is `ready` then.

    Time is cut into slots, which fill from their start, so a booking for the future leaves the
    time before it to others.
    """
    first = slot = min(max(ready, chip.time.stretch), chip.time.stretch + _HORIZON) // _SLOT_CYCLES
    left, start, end = cycles * chip.time.pace, -1, 0.0
    while left > 0:
        end = max(link.taken_until[slot % LINK_SLOTS], slot * _SLOT_CYCLES)
        room = (slot + 1) * _SLOT_CYCLES - end
        if room > 0:
            start = int(end) if start < 0 else start
            end, left = end + min(left, room), left - room
            link.taken_until[slot % LINK_SLOTS] = end
        slot = int(end) // _SLOT_CYCLES
    for ahead in _SLOTS_AHEAD:
        prefetch(link.taken_until, (slot + ahead) % LINK_SLOTS, 0)
    link.taken_until[first % LINK_SLOTS] = max(link.taken_until[first % LINK_SLOTS], end)
    return max(ready, start)


@hot
def _slice_of(chip: Chip, side: int, line: int) -> int:
    unit = unit_of(line, chip.spec.l2.interleave_bytes)
    return side * chip.memory.slices + deal_over(unit, chip.memory.slices)


@hot
def _join(chip: Chip, free: Floats, which: int, cycles: float) -> int:
    start = max(free[which], chip.time.stretch)
    free[which] = start + cycles * chip.time.pace
    return int(start)
