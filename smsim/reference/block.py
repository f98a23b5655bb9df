"""A block and its barriers."""

from collections import defaultdict
from dataclasses import dataclass, field

import simpy


@dataclass
class Barrier:
    arrived: int = 0
    expected: int = 0
    """Warps, or zero for all that have not exited."""
    latest: int = 0
    waiting: list[simpy.Event] = field(default_factory=list)


@dataclass
class Block:
    number: int
    place: int
    start: int
    present: int
    """Warps that have not exited."""
    latency: int
    barriers: dict[int, Barrier] = field(default_factory=lambda: defaultdict(Barrier))

    def arrive(self, number: int, expected: int, when: int, release: simpy.Event | None) -> None:
        """`release` gets the cycle from which a waiting warp can go on."""
        barrier = self.barriers[number]
        barrier.arrived, barrier.expected = barrier.arrived + 1, expected
        barrier.waiting += [release] if release else []
        self._check(barrier, when)

    def exit(self, when: int) -> None:
        self.present -= 1
        for barrier in self.barriers.values():
            if barrier.arrived:
                self._check(barrier, when)

    def _check(self, barrier: Barrier, when: int) -> None:
        barrier.latest = max(barrier.latest, when)
        if barrier.arrived >= (barrier.expected or self.present):
            for release in barrier.waiting:
                release.succeed(barrier.latest + self.latency)
            barrier.arrived, barrier.waiting = 0, []
