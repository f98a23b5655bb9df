"""The end of a long launch, from the rate of its start on the whole chip.

The forecast knows the work that is left, and the chip shows how much its SMs slow each other.
"""

from typing import NamedTuple

import numpy as np

from smsim.machine import Machine
from smsim.results.result import Counts, MemoryUse
from smsim.run.forecast import Forecast
from smsim.run.scouts import CROWDING, QUEUEING

_GROWTH, _BAND = 1.5, 0.02
"""While the part that was simulated grows by the first, estimates must agree within the second."""
_UNLIKE = 0.1
"""The share of its time that the rest may spend on other instructions than the measured part."""
_BUSY_DRAM, _SOME_DRAM = 0.5, 0.1
_HELD_BACK = 0.05
"""Of DRAM's traffic."""


class Mark(NamedTuple):
    """What the chip has done up to a `cycle`."""

    cycle: int
    executions: Counts
    traffic: MemoryUse
    dirty_bytes: int


class Steadiness:
    def __init__(self, machine: Machine, data_bytes: int) -> None:
        self._machine, self._data_bytes = machine, data_bytes
        self._marks: list[Mark] = []
        self._estimates: list[tuple[int, float]] = []

    def add(self, mark: Mark) -> None:
        """No rate is measured from the first quarter of the time so far."""
        self._marks.append(mark)
        while len(self._marks) > 2 and 4 * self._marks[1].cycle <= mark.cycle:
            del self._marks[0]

    def judge(self, forecast: Forecast) -> tuple[int, str]:
        """The cycles of the whole launch, and why they cannot be trusted yet.

        The rate is that of the last half. Where phases differ, it is that of the longer stretch
        which is most like the rest, as a whole number of tiles is.
        """
        first, *others, now = self._marks
        starts = [first, *(each for each in others if 2 * each.cycle <= now.cycle)]
        unlike = [_unlikeness(forecast, start, now) for start in starts]
        start = starts[-1 if unlike[-1] <= _UNLIKE / 2 else int(np.argmin(unlike))]
        self._estimates.append((now.cycle, cycles := _end(forecast, start, now)))
        doubts = {
            CROWDING: forecast.atomic_cycles[now.executions == 0].sum() > QUEUEING * cycles,
            "its phases differ": min(unlike) > _UNLIKE,
            "L2 was still filling": self._is_l2_filling(forecast, start, now),
            "its rate did not settle": not self._has_settled(),
        }
        return round(cycles), next((doubt for doubt, holds in doubts.items() if holds), "")

    def _has_settled(self) -> bool:
        since = self._estimates[-1][0] / _GROWTH
        recent = [estimate for cycle, estimate in self._estimates if cycle >= since]
        return bool(self._estimates[0][0] <= since and np.ptp(recent) <= _BAND * recent[-1])

    def _is_l2_filling(self, forecast: Forecast, start: Mark, now: Mark) -> bool:
        """DRAM's load changes once L2 holds all the written data that it can, or has lost what an
        earlier launch wrote, or has all the data of a launch that reads them again and again."""
        before, done = (forecast.share_done(each.executions) for each in (start, now))
        further, l2 = (1 - done) / max(done - before, 1e-9), self._machine.l2
        possible = (now.cycle - start.cycle) * self._machine.dram_bytes_per_cycle
        read = now.traffic.dram_read_bytes - start.traffic.dram_read_bytes
        moved = read + now.traffic.dram_write_bytes - start.traffic.dram_write_bytes
        held_back, size = now.dirty_bytes - start.dirty_bytes, l2.size_kb * 1024
        all_reads = now.traffic.dram_read_bytes + read * further
        if self._data_bytes < min(size, all_reads / (1 + _UNLIKE)) and read > _SOME_DRAM * possible:
            return True
        will_end = not 0 <= now.dirty_bytes + held_back * further <= size * l2.dirty_share
        is_busy = moved + max(held_back, 0) > _BUSY_DRAM * possible
        return will_end and is_busy and abs(held_back) > _HELD_BACK * moved


def _end(forecast: Forecast, start: Mark, now: Mark) -> float:
    """The work goes on at the measured rate up to some point. From there so few SMs are left that
    they take the time of the forecast. That point is the one which gives the latest end."""
    before, done = (float(each.executions @ forecast.weights) for each in (start, now))
    reached, cycles = forecast.time_of(done), now.cycle - start.cycle
    slowdown = cycles / max(reached - forecast.time_of(before), 1)
    points = np.append(reached, forecast.times[forecast.times > reached])
    crowded = np.interp(points, forecast.times, forecast.progress) - done
    alone = (forecast.times[-1] - points) * min(slowdown, 1)
    return now.cycle + float(np.max(crowded * cycles / max(done - before, 1) + alone))


def _unlikeness(forecast: Forecast, start: Mark, now: Mark) -> float:
    measured = (now.executions - start.executions) * forecast.weights
    left = np.maximum(forecast.executions - now.executions, 0) * forecast.weights
    return float(np.abs(measured / max(measured.sum(), 1) - left / max(left.sum(), 1)).sum() / 2)
