"""The two kinds of thing that instructions compete for."""

import simpy
from simpy.resources.resource import Request

from smsim.reference.clock import Clock, Process


class Place(simpy.Resource):
    """A unit, or a place in a queue: what an instruction must find free to issue.

    Each user says how long it stays, so that a scheduler can sleep until there is room.
    """

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self._clock, self._taken_until = clock, 0

    @property
    def opens(self) -> int:
        """The first cycle, from now on, in which it is free."""
        return self._taken_until if self.users else self._clock.now

    def hold(self, cycles: int) -> None:
        """Take it for `cycles`, as soon as it is free."""
        self._taken_until = self.opens + cycles
        self._clock.process(self._stay(self.request(), cycles))

    def _stay(self, request: Request, cycles: int) -> Process:
        with request:
            yield request
            yield self._clock.timeout(cycles)


class Server:
    """A bus, port or unit behind a queue. It serves in the order in which it is booked, so it can
    say at once when a request will have its turn. A fast one needs only parts of a cycle.
    """

    def __init__(self) -> None:
        self.free: float = 0

    def book(self, arrival: float, cycles: float) -> int:
        """Returns the cycle in which the service starts."""
        start = max(arrival, self.free)
        self.free = start + cycles
        return int(start)

    def stop_until(self, cycle: int) -> None:
        self.free = max(self.free, cycle)
