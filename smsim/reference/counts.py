"""What the reference writes down as it runs. No timing is decided here."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from smsim.isa.stalls import Stall
from smsim.results.recording import USED
from smsim.results.result import BLOCK, MemoryUse, SmUse, Usage
from smsim.results.tally import INTERVAL, KernelCounts, Plan, Progress, RunCounts, WindowBuilder
from smsim.workload.addresses import WATCHED_LINES

if TYPE_CHECKING:
    from smsim.reference.warp import Warp

_BINS = 2048
_REPORT_EVERY = 4096


class Counts:
    def __init__(
        self, pipes: Iterable[str], window: WindowBuilder | None, progress: Progress | None
    ) -> None:
        self.traffic: Counter[str] = Counter()
        """The fields of `MemoryUse`."""
        self.work: Counter[str] = Counter()
        """Cycles of a unit, by pipe."""
        self._pipes, self._window, self._progress = list(pipes), window, progress
        self._intervals: list[tuple[int, ...]] = []
        self._kernels: list[KernelCounts] = []
        self._series: dict[str, Counter[int]] = defaultdict(Counter)
        self._instructions = self._horizon = 0

    def begin(self, plan: Plan, partitions: int) -> None:
        self._first_instruction = sum(len(kernel.usage) for kernel in self._kernels)
        self._blocks: list[tuple[int, int, int, int]] = []
        self._updaters: dict[int, tuple[object, ...]] = {}
        self._idle, count = 0, len(plan.kernel.instructions)
        self._kernel = KernelCounts(
            plan,
            stalls=np.zeros((count, len(Stall)), np.int64),
            usage=np.zeros((count, len(Usage)), np.int64),
            warp_stalls=np.zeros((plan.kernel.warps, len(Stall)), np.int64),
            sms=[SmUse(gpc, 0, 0, 0) for gpc in plan.gpcs],
            placements=np.zeros(0, BLOCK),
            partitions=np.zeros((partitions, 2), np.int64),
            paired=np.zeros(count, np.int64),
            counters=Counter(),
        )
        self._kernels.append(self._kernel)

    def slow_down(self, cycles: float) -> None:
        self._kernel.slowed_cycles += cycles

    @property
    def issued_in_kernel(self) -> int:
        return int(self._kernel.executions.sum())

    def drained(self, cycles: float) -> None:
        self._kernel.drain_cycles = cycles

    def end(self, cycles: int, counters: Iterable[Counter[str]]) -> None:
        kernel, issued = self._kernel, self.issued_in_kernel
        for each in counters:
            kernel.counters.update(each)
        kernel.sms[0] = SmUse(kernel.plan.gpcs[0], len(self._blocks), cycles - self._idle, issued)
        kernel.idle_cycles = self._idle
        kernel.placements = np.array(sorted(self._blocks), BLOCK)

    def idled(self, cycles: int) -> None:
        """The SM had no block."""
        self._idle += cycles

    def finished(self, warp: Warp) -> None:
        self._kernel.partitions[warp.partition] += (1, warp.issued)

    def block_ended(self, number: int, start: int, end: int) -> None:
        self._blocks.append((number, 0, start, end))

    def stalled(self, warp: Warp, reason: Stall, start: int, stop: int) -> None:
        self._charge(warp, reason, stop - start)
        self._paint(warp, reason, start, stop)

    def issued(self, warp: Warp, lanes: int, now: int, done: int) -> None:
        if warp.accounted > now:
            self._kernel.paired[warp.op.index] += 1
        else:
            self._charge(warp, Stall.selected, 1)
        self._paint(warp, Stall.selected, now, done, lanes)
        self.used(warp.op.index, enabled=lanes > 0, lanes=lanes)
        self.plot("issue", now, 1)
        self._instructions += 1
        if self._progress and not self._instructions % _REPORT_EVERY:
            self._progress(self._instructions, None)

    def used(self, index: int, **amounts: int) -> None:
        """Add to the `Usage` of an instruction."""
        for name, amount in amounts.items():
            self._kernel.usage[index, Usage[name]] += amount

    def updated(self, index: int, line: int, sectors: object, warp: object) -> None:
        """Note the first line of an atomic. Only so many are remembered."""
        *before, sender = self._updaters.get(line % WATCHED_LINES, (None, None))
        self.used(index, collisions=before == [line, sectors] and sender != warp)
        self._updaters[line % WATCHED_LINES] = line, sectors, warp

    def busy(self, pipe: str, partition: int, start: int, cycles: int) -> None:
        if cycles:
            self._log(start, start + cycles, USED, partition, 0, 0, self._pipes.index(pipe), 0)
            self.work[pipe] += cycles
            self._series[pipe].update(range(start, start + cycles))
            self._horizon = max(self._horizon, start + cycles)

    def plot(self, series: str, cycle: int, amount: int) -> None:
        self._series[series][cycle] += amount
        self._horizon = max(self._horizon, cycle)

    def totals(self, end: int) -> RunCounts:
        self._flush()
        width = 1 << (self._horizon // _BINS).bit_length()
        count = min(max(-(-end // width), 1), _BINS)
        bins = {name: np.zeros(_BINS, np.int64) for name in (*self._pipes, "issue", "l2", "dram")}
        for name, amounts in self._series.items():
            np.add.at(bins[name], np.array(list(amounts)) // width, list(amounts.values()))
        return RunCounts(
            kernels=self._kernels,
            busy=dict(self.work),
            bin_cycles=width,
            bins={name: values[:count] for name, values in bins.items()},
            memory=MemoryUse(**self.traffic),
            window=self._window.finish(end) if self._window else None,
        )

    def _charge(self, warp: Warp, reason: Stall, cycles: int) -> None:
        self._kernel.stalls[warp.op.index, reason.value] += cycles
        self._kernel.warp_stalls[warp.number, reason.value] += cycles

    def _paint(self, warp: Warp, reason: Stall, start: int, stop: int, lanes: int = 0) -> None:
        index = self._first_instruction + warp.op.index
        self._log(start, stop, reason, warp.row, warp.block.number, warp.number, index, lanes)

    def _log(self, *interval: int) -> None:
        if self._window:
            self._intervals.append(interval)
            if len(self._intervals) >= _REPORT_EVERY:
                self._flush()

    def _flush(self) -> None:
        if self._window:
            self._window.add(np.array(self._intervals, INTERVAL))
            self._intervals.clear()
