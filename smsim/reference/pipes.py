"""Pipes as one scheduler sees them: whether an instruction can enter now, and when it starts."""

from dataclasses import dataclass, field

from smsim.machine import Machine, Timing
from smsim.machine.schema import Pipe


@dataclass
class SharedUnit:
    """A unit that serves all the partitions."""

    free: int = 0
    starts: list[int] = field(default_factory=list)


class Pipes:
    def __init__(self, machine: Machine, shared: dict[str, SharedUnit]) -> None:
        self._machine, self._shared = machine, shared
        self._free = {name: [0] * pipe.units for name, pipe in machine.pipes.items()}
        self._queues: dict[str, list[int]] = {name: [] for name in machine.pipes}
        """When each queued instruction leaves."""
        self._last_entry = dict.fromkeys(machine.pipes, -1)
        self._bus_free = 0

    def is_queued(self, timing: Timing) -> bool:
        return self._unit(timing)[1].queue > 0

    def accepts(self, timing: Timing, now: int) -> bool:
        name, pipe = self._unit(timing)
        if not timing.cycles:
            return True
        if pipe.queue:
            waiting = sum(leaves >= now for leaves in self._queues[name])
            return waiting < pipe.queue and self._last_entry[name] < now
        needs_first = timing.spec.first_unit_only or timing.spec.all_units
        return (self._free[name][0] if needs_first else min(self._free[name])) <= now

    def enter(self, timing: Timing, cycles: int, registers: int, now: int) -> tuple[int, int]:
        """Returns when the unit is taken up, and when the instruction starts."""
        name, pipe = self._unit(timing)
        free = self._free[name]
        if not timing.cycles:
            return now, now
        if pipe.queue:
            return self._queue(name, pipe, cycles, registers, now)
        if timing.spec.all_units:
            free[:] = [max(each, now) + cycles for each in free]
        else:
            free[0 if timing.spec.first_unit_only or free[-1] > now else -1] = now + cycles
        return now, now

    def _queue(
        self, name: str, pipe: Pipe, cycles: int, registers: int, now: int
    ) -> tuple[int, int]:
        """Queued instructions of all pipes leave in order, over the partition's one bus."""
        leaves = max(now, self._bus_free)
        if pipe.shared:
            unit = self._shared[name]
            taken = max(now, unit.free)
            unit.free, start = taken + cycles, max(taken, leaves)
            unit.starts = [*unit.starts, start][-pipe.shared_queue - 1 :]
            if len(unit.starts) > pipe.shared_queue:  # it needs the place of the first of these
                leaves = max(leaves, unit.starts[0])
        else:
            taken = start = leaves = max(leaves, self._free[name][0])
            self._free[name][0] = start + cycles
        self._queues[name] = [*self._queues[name], leaves][-pipe.queue :]
        self._last_entry[name] = now
        self._bus_free = leaves + max(pipe.partition_interval, registers * pipe.register_cycles)
        return taken, start

    def _unit(self, timing: Timing) -> tuple[str, Pipe]:
        name = self._machine.pipes[timing.spec.pipe].shares or timing.spec.pipe
        return name, self._machine.pipes[name]
