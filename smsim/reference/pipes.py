"""A partition's pipes: when an instruction finds room in one, and when it then starts."""

from collections import Counter, deque
from typing import NamedTuple, Protocol

from smsim.machine import Machine, schema
from smsim.machine.timing import WHOLE_CYCLE
from smsim.reference.clock import Clock
from smsim.reference.program import Op
from smsim.reference.resources import Place, Server


class Passage(NamedTuple):
    """The cycles of an instruction's way into its unit."""

    taken: int
    """From which it counts as the unit's work."""
    start: int
    """From which its latency runs."""
    sent: int
    """By which it has left the partition with its operands."""


class Pipe(Protocol):
    def opens(self, op: Op) -> int:
        """The first cycle, from now on, in which there is room for `op`."""

    def enter(self, op: Op, cycles: int) -> Passage:
        """`op` issues now, and needs a unit for `cycles`."""


class NoPipe:
    """For instructions that take nothing but their turn to issue."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def opens(self, op: Op) -> int:
        return self._clock.now

    def enter(self, op: Op, cycles: int) -> Passage:
        return Passage(self._clock.now, self._clock.now, self._clock.now)


class DirectPipe:
    """One or two units without a queue: the warp waits until one is free."""

    def __init__(self, clock: Clock, spec: schema.Pipe) -> None:
        self._clock, self._units = clock, [Place(clock) for _ in range(spec.units)]

    def opens(self, op: Op) -> int:
        return max(unit.opens for unit in self._needed_by(op))

    def enter(self, op: Op, cycles: int) -> Passage:
        for unit in self._needed_by(op):
            unit.hold(cycles)
        return Passage(self._clock.now, self._clock.now, self._clock.now)

    def _needed_by(self, op: Op) -> list[Place]:
        """Those that have the choice leave the first unit to those that do not."""
        if op.spec.all_units:
            return self._units
        first, last = self._units[0], self._units[-1]
        return [first if op.spec.first_unit_only or first.opens < last.opens else last]


class Admission(NamedTuple):
    """`taken` and `start` are those of the `Passage`."""

    taken: int
    start: int
    leaves: int
    """Over the partition's bus."""
    accepted: int
    """From which it needs its place in the partition's queue no more."""


class Unit(Server):
    """Behind the queue of one partition."""

    def accept(self, op: Op, now: int, offered: int, cycles: int) -> Admission:
        """For an instruction that issues `now`, and that the bus can bring in cycle `offered`."""
        start = self.book(offered, cycles)
        return Admission(taken=start, start=start, leaves=offered, accepted=start)


class SharedUnit(Unit):
    """Behind the queues of all partitions, and a common one. It does their work back to back, so
    one partition's slow bus leaves no gap in it.
    """

    def __init__(self, spec: schema.Pipe, fast_lane: Server) -> None:
        super().__init__()
        self._starts = deque([0] * spec.shared_queue, maxlen=spec.shared_queue + 1)
        self._fast_lane = fast_lane

    def accept(self, op: Op, now: int, offered: int, cycles: int) -> Admission:
        taken = (self._fast_lane if op.spec.overtakes else self).book(now, cycles)
        start = max(taken, offered)
        if op.spec.overtakes:
            return Admission(taken, start, leaves=offered, accepted=start)
        self._starts.append(start)
        has_room = self._starts[0]  # when the one starts whose place in the common queue it needs
        leaves = max(offered, has_room)
        return Admission(taken, start, leaves, accepted=leaves)


class QueuedPipe:
    """A queue that takes one instruction a cycle and lets the warp go on. The instructions of all
    of a partition's queues leave in order, over one bus. Its places are used in turn, even where an
    instruction that overtakes has given up a later one sooner.
    """

    def __init__(self, clock: Clock, spec: schema.Pipe, bus: Server, unit: Unit) -> None:
        self._clock, self._spec, self._bus, self._unit = clock, spec, bus, unit
        self._door, self._places = Place(clock), deque(Place(clock) for _ in range(spec.queue))

    def opens(self, op: Op) -> int:
        return max(self._door.opens, self._places[0].opens)

    def enter(self, op: Op, cycles: int) -> Passage:
        now, spec = self._clock.now, self._spec
        offered = max(now, int(self._bus.free))
        taken, start, leaves, accepted = self._unit.accept(op, now, offered, cycles)
        self._door.hold(1)
        self._places[0].hold(accepted + spec.credit_cycles + 1 - now)
        self._places.rotate(-1)
        on_bus = max(spec.partition_interval, op.source_registers * spec.register_cycles)
        self._bus.book(leaves, on_bus)
        return Passage(taken, start, sent=(start if op.spec.reads_in_unit else accepted) + on_bus)


class Pipes:
    def __init__(self, clock: Clock, machine: Machine, shared: dict[str, SharedUnit]) -> None:
        bus, self._none = Server(), NoPipe(clock)
        self._remainders: Counter[str] = Counter()
        self._pipes: dict[str, Pipe] = {
            name: QueuedPipe(clock, spec, bus, shared[name] if spec.shared else Unit())
            if spec.queue
            else DirectPipe(clock, spec)
            for name, spec in machine.pipes.items()
        }

    def of(self, op: Op) -> Pipe:
        return self._pipes[op.unit] if op.cycles else self._none

    def cycles(self, op: Op, passes: int) -> int:
        """For which `op` takes its unit. Where lanes do not divide a warp evenly, the parts of a
        cycle that are left over add up, and an instruction pays for each whole one.
        """
        parts = self._remainders[op.spec.pipe] + passes * op.fraction
        whole, self._remainders[op.spec.pipe] = divmod(parts, WHOLE_CYCLE)
        return passes * op.cycles + whole
