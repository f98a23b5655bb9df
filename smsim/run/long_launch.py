"""Estimating one launch. It starts on the whole chip, and runs to its end there unless it turns
out to be long and one of two ways can be trusted: a `miniature`, or its `steady` rate."""

from collections.abc import Generator, Iterator
from typing import Any

from smsim.device.source import launch_of
from smsim.engine.contents import Footprint
from smsim.engine.driver import Engine
from smsim.engine.kernel_run import KernelRun
from smsim.machine import Machine
from smsim.policies.policy import Policies
from smsim.results.tally import Plan, RunCounts
from smsim.run.aftermath import held_bytes
from smsim.run.forecast import Forecast
from smsim.run.miniature import Miniature, is_streaming, run_miniature
from smsim.run.remainder import Moment, completed, data_bytes, known_bytes
from smsim.run.sampling import INTERACTING, refusal
from smsim.run.scouts import Untrusted, global_polls
from smsim.run.steady import Mark, Steadiness
from smsim.workload.addresses import SECTOR_BYTES

LONG = 1 << 21
"""Instructions and L2 sectors, which are what simulating costs. Less is not worth an estimate."""
_LEAST_SMS, _LEAST_GANGS = 32, 12
_LEAST_START, _LEAST_MINIATURE = 16, 64
"""In latencies of DRAM. In less time, the SMs' contention for code and their common start weigh."""
_LATEST_START, _LATEST_STOP = 1 / 3, 2 / 3
"""Of its progress. A launch that has got further runs to its end."""
_VAST_WAVES = 500
"""A grid of more costs less by its rate than as a miniature."""
_FIRST_LOOK = 1 / 8
"""Of `LONG`: by then it shows whether a launch streams."""
_MARKS_APART = 1 / 16
_UNCERTAIN_BYTES = 0.05
"""The share of its data that a miniature may seek in the wrong place."""
_TURNOVER = 1.5
"""Times the size of L2: a stream of so many bytes leaves nothing of what was there."""


def unfit(plan: Plan, policies: Policies) -> str:
    """Why neither way can be taken."""
    sms = len(plan.gpcs)
    if policies.dispatch:
        return "a plug-in places its blocks"
    is_small = sms < _LEAST_SMS or min(sms, plan.kernel.blocks) < _LEAST_GANGS * plan.kernel.cluster
    return "it has too few SMs for some to stand for the rest" if is_small else ""


class LongLaunch:
    """After `run`, `share` is how much of it was simulated, and `note` says how or why in full."""

    def __init__(self, plan: Plan, machine: Machine, policies: Policies, engine: Engine) -> None:
        self._plan, self._machine, self._policies, self._engine = plan, machine, policies, engine
        self.share, self.note = 1.0, ""
        self._miniature: Miniature | None = None
        self._latency = machine.l2.latency + machine.dram.latency

    def run(self, window: tuple[int, int] | None) -> RunCounts:
        engine, self._window, usual = self._engine, window, self._engine.pauses
        engine.pauses = self._pauses
        try:
            counts = engine.run([self._plan], window)
        finally:
            engine.pauses = usual
        if self._miniature:
            return self._miniature.whole
        return counts if self.share == 1 else completed(counts, self._early, *self._outlook)

    def footprint(self, moment: int) -> Footprint:
        """Of the `share` that was simulated, which began at that `moment` of L2."""
        return self._miniature.footprint if self._miniature else self._engine.l2.used_since(moment)

    def _pauses(self, run: KernelRun) -> Iterator[None]:
        usual, slices, self.note = run.budget, run.slices(), ""
        try:
            yield from self._cut_short(run, slices)
        except Untrusted as untrusted:
            self.note = refusal(self._plan, str(untrusted))
        if self.share == 1:
            run.budget = usual
            yield  # for the last slice, if it gave no mark
            yield from slices

    def _cut_short(self, run: KernelRun, slices: Iterator[None]) -> Iterator[None]:
        l2, launch = self._engine.l2, launch_of(self._plan.kernel)
        assert launch, "only machine code is estimated so"
        found, held = l2.some_sets(), held_bytes(l2, launch)
        steadiness = Steadiness(self._machine, data_bytes(self._plan))
        marks = self._marking(run, slices, steadiness)
        if not (yield from _until(marks, _FIRST_LOOK * LONG, 0)):
            return
        if self._suits_miniature(run) and self._try_miniature(found, held):
            return
        least = _LEAST_START * self._latency
        if (yield from _until(marks, LONG / 2, least)) and run.share_ended < _LATEST_START:
            yield from self._until_steady(run, marks, steadiness)

    def _marking(
        self, run: KernelRun, slices: Iterator[None], steadiness: Steadiness
    ) -> Iterator[Mark]:
        engine, run.budget = self._engine, int(LONG * _FIRST_LOOK**2)
        for _ in slices:
            if run.share_ended > _LATEST_STOP:
                return
            mark = Mark(run.now, run.executions, engine.traffic, engine.l2.dirty_bytes)
            steadiness.add(mark)
            run.budget = min(max(int(run.instructions * _MARKS_APART), run.budget), LONG)
            yield mark

    def _suits_miniature(self, run: KernelRun) -> bool:
        plan = self._plan
        waves = plan.kernel.blocks / (len(plan.gpcs) * plan.fit.blocks_per_sm)
        pays = run.share_ended <= _FIRST_LOOK and waves < _VAST_WAVES
        return pays and not unfit(plan, self._policies)

    def _try_miniature(self, found: Any, held: int) -> bool:
        """It finds none of the data that L2 `held`, which only a longer stream pushes out before
        their turn. If it reads more than there is, its blocks did share data."""
        data, turnover = data_bytes(self._plan), _TURNOVER * self._machine.l2.size_kb * 1024
        least = min(held / _UNCERTAIN_BYTES, turnover)
        streams = is_streaming(self._engine.traffic)
        if (data < least) if streams else (known_bytes(self._plan) < turnover):
            return False
        given = self._plan, self._machine, self._policies
        try:
            small = run_miniature(*given, found, self._window, streams)
        except Untrusted:
            return False
        memory, (counts,) = small.whole.memory, small.whole.kernels
        if streams:
            is_true = memory.l2_sectors * SECTOR_BYTES >= least and is_streaming(memory)
            is_true &= memory.dram_read_bytes <= data * (1 + _UNCERTAIN_BYTES)
        else:
            is_true = memory.dram_read_bytes + memory.dram_write_bytes >= turnover
        is_true &= counts.cycles >= _LEAST_MINIATURE * self._latency
        if is_true and counts.executions.sum() + memory.l2_sectors >= LONG:
            self._miniature, self.share = small, small.share
            self.note = (
                f"An estimate: {self._plan.kernel.name} ran on a few SMs, which had their share "
                "of its blocks, of L2 and of DRAM. Timelines show only those."
            )
        return self.share < 1

    def _until_steady(
        self, run: KernelRun, marks: Iterator[Mark], steadiness: Steadiness
    ) -> Iterator[None]:
        if obstacle := unfit(self._plan, self._policies):
            raise Untrusted(obstacle)
        if run.executions[global_polls(run)[0]].any():
            raise Untrusted(INTERACTING)
        forecast = Forecast(self._plan, self._machine, self._policies)
        if forecast.share_done(run.executions) > _LATEST_START:
            return
        self._early = Moment(run.counts(), self._engine.traffic, run.now)
        for mark in marks:
            yield
            if (share := forecast.share_done(mark.executions)) > _LATEST_STOP:
                break
            cycles, obstacle = steadiness.judge(forecast)
            if not obstacle and mark.cycle >= (self._window[1] if self._window else 0):
                self.share, self._outlook = share, (mark.cycle, forecast, cycles)
                self.note = (
                    f"An estimate: {self._plan.kernel.name} ran until its rate was steady, and "
                    "the work of a few SMs stands for the rest. Timelines show only that start."
                )
                return
        if obstacle:
            raise Untrusted(obstacle)


def _until(marks: Iterator[Mark], effort: float, cycle: int) -> Generator[None, None, bool]:
    """Whether the launch has got so far before it is nearly over."""
    for mark in marks:
        yield
        if mark.cycle >= cycle and mark.executions.sum() + mark.traffic.l2_sectors >= effort:
            return True
    return False
