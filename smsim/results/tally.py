"""From what an engine has counted to a Result. Both engines end here."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from smsim.device.source import launch_of
from smsim.isa import WARPGROUP, Action
from smsim.isa.stalls import Stall
from smsim.machine import Machine, Occupancy
from smsim.machine.elapsed import kernel_seconds
from smsim.machine.peaks import peak_ipc
from smsim.machine.timing import class_of
from smsim.policies.policy import Policies
from smsim.policies.view import PLACE
from smsim.results.activity import activity_of
from smsim.results.needs import needs_of
from smsim.results.recording import SM_BINS, USED
from smsim.results.result import (
    ABSENT,
    ISSUE,
    USE,
    Counts,
    KernelRun,
    MemoryUse,
    PartitionUse,
    PipeUse,
    Profile,
    Result,
    SmUse,
    Timeline,
    Usage,
    Window,
    nonzero,
    record_of,
)
from smsim.workload import Kernel

Progress = Callable[[int, float | None], None]
"""Is told the warp instructions so far, and the share of the run that is done if that is known."""
INTERVAL = record_of("start", "stop", "reason", "slot", "block", "warp", "index", "lanes")
"""Where `reason` is `USED`, `slot` is a partition and `index` a pipe."""


class SmBins(NamedTuple):
    cycles: int
    """Of a bin."""
    amounts: Counts
    """By bin: cycles of a unit for each pipe, and then instructions."""


class Plan(NamedTuple):
    """Where and how much of a kernel is simulated."""

    kernel: Kernel
    fit: Occupancy
    gpcs: list[int]
    """Of each SM."""
    blocks: Sequence[int]
    """All of them, or a sample."""


@dataclass
class KernelCounts:
    plan: Plan
    stalls: Counts
    """By instruction and reason."""
    usage: Counts
    warp_stalls: Counts
    sms: list[SmUse]
    placements: NDArray[Any]
    """`BLOCK` records."""
    partitions: Counts
    """The warps and the instructions of each, over all SMs."""
    paired: Counts
    """Issues that shared their cycle with the warp's last, by instruction."""
    counters: Counter[str]
    notes: tuple[str, ...] = ()
    sm_bins: Sequence[SmBins] = ()
    slowed_cycles: float = 0
    """What a falling clock has added to its time, in cycles of the highest clock."""
    idle_cycles: float = 0
    """From its first block's start to its last one's end, less `cycles`."""
    drain_cycles: float = 0
    """From there until L2 has answered its last write."""
    is_completed: bool = False
    """An estimate has added what was not simulated, and `placements` lack that."""

    @property
    def is_estimate(self) -> bool:
        return self.is_completed or len(self.plan.blocks) < self.plan.kernel.blocks

    @property
    def executions(self) -> Counts:
        return self.stalls[:, Stall.selected] + self.paired

    @property
    def cycles(self) -> int:
        return max(sm.active_cycles for sm in self.sms)

    @property
    def span_cycles(self) -> float:
        """Of the highest clock, for which a real launch has blocks on the chip or to come."""
        return (
            self.cycles + round(self.slowed_cycles) + self.idle_cycles * self.plan.kernel.launched
        )


@dataclass
class RunCounts:
    kernels: list[KernelCounts]
    busy: dict[str, int]
    """Cycles of a unit, by pipe."""
    bin_cycles: int
    bins: dict[str, Counts]
    """The same by time; also instructions under `issue`, and bytes under `l2` and `dram`."""
    memory: MemoryUse
    window: Window | None = None
    tensor_work: dict[str, int] = field(default_factory=dict)
    """Multiply-adds of the products whose shape no instruction spells out."""
    output: str = ""


class WindowBuilder:
    """Paints intervals of warp slots into a Window."""

    def __init__(self, start: int, stop: int, slots: int) -> None:
        self._start, self._stop = start, stop
        self._stalls = np.full((slots, stop - start), ABSENT, np.uint8)
        self._instructions = np.zeros((slots, stop - start), np.int32)
        self._issues, self._uses = [np.zeros(0, ISSUE)], [np.zeros(0, USE)]

    def add(self, intervals: NDArray[Any], first_instruction: int = 0) -> None:
        """`INTERVAL` records. That of an issue lasts until its result is ready."""
        intervals = intervals[(intervals["start"] < self._stop) & (intervals["stop"] > self._start)]
        is_use = intervals["reason"] == USED
        self._uses.append(intervals[is_use][["start", "stop", "slot", "index"]].astype(USE))
        of_warps = intervals[~is_use]
        of_warps["index"] += first_instruction
        is_issue = of_warps["reason"] == Stall.selected
        issues = of_warps[is_issue & (of_warps["start"] >= self._start)]
        self._issues.append(issues[["start", "stop", *ISSUE.names[2:]]].astype(ISSUE))  # type: ignore[index]
        self._paint(of_warps, np.where(is_issue, of_warps["start"] + 1, of_warps["stop"]))

    def _paint(self, intervals: NDArray[Any], stops: Counts) -> None:
        firsts, lasts = (edge.clip(self._start, self._stop) for edge in (intervals["start"], stops))
        lengths = lasts - firsts
        origins = intervals["slot"] * self._stalls.shape[1] + (firsts - self._start)
        cells = np.arange(lengths.sum()) + np.repeat(
            origins - (lengths.cumsum() - lengths), lengths
        )
        self._stalls.ravel()[cells] = np.repeat(intervals["reason"], lengths)
        self._instructions.ravel()[cells] = np.repeat(intervals["index"], lengths)

    def finish(self, end: int) -> Window:
        width = max(0, end - self._start)
        stalls, instructions = self._stalls[:, :width].copy(), self._instructions[:, :width].copy()
        logs = np.concatenate(self._issues), np.concatenate(self._uses)
        return Window(self._start, stalls, instructions, *logs)


def window_slots(machine: Machine, policies: Policies, plans: Sequence[Plan]) -> int:
    """A plug-in may place warps in any of the machine's."""
    is_placed = policies.with_hook(PLACE) is not None
    return machine.sm.max_warps if is_placed else max(plan.fit.warps_per_sm for plan in plans)


def result_of(
    counts: RunCounts,
    name: str,
    machine: Machine,
    policies: Policies,
    engine: str,
    notes: Sequence[str],
) -> Result:
    kernels = counts.kernels
    instructions = tuple(chain.from_iterable(run.plan.kernel.instructions for run in kernels))
    stalls = np.concatenate([run.stalls for run in kernels])
    usage = np.concatenate([run.usage for run in kernels])
    lanes = usage[:, Usage.lanes]
    pipes = tuple(chain.from_iterable(_pipes_of(run.plan.kernel, machine) for run in kernels))
    executions = np.concatenate([run.executions for run in kernels])
    profile = Profile(instructions, pipes, executions, stalls, usage)
    cycles, sms = sum(run.cycles for run in kernels), _merge_sms(kernels)
    used = sum(sm.blocks > 0 for sm in sms)
    warp_stalls = np.zeros((max(len(run.warp_stalls) for run in kernels), len(Stall)), np.int64)
    for run in kernels:
        warp_stalls[: len(run.warp_stalls)] += run.warp_stalls
    return Result(
        name=name,
        machine=machine,
        policy=policies.policy.name,
        dispatch=policies.dispatch.name if policies.dispatch else None,
        cache=policies.cache.name if policies.cache else None,
        counters={name: sum(run.counters[name] for run in kernels) for name in kernels[0].counters},
        partitions=_partition_uses(machine, kernels, max(cycles * used, 1)),
        activity=activity_of(profile, counts.memory),
        engine=engine,
        cycles=cycles,
        kernels=_kernel_runs(counts, machine),
        thread_instructions=int(lanes.sum()),
        pipes=_pipe_uses(machine, profile, counts.busy, max(cycles * used, 1)),
        flops=_flops(profile, lanes, counts.tensor_work),
        memory=counts.memory,
        sms=sms,
        profile=profile,
        warp_stalls=warp_stalls,
        warp_cycles=int(warp_stalls.sum()),
        timeline=_timeline(machine, counts, used),
        blocks=np.concatenate([run.placements for run in kernels]),
        window=counts.window,
        estimate=any(run.is_estimate for run in kernels),
        output=counts.output,
        notes=tuple(dict.fromkeys(notes)),
    )


_latest_pipes: WeakKeyDictionary[object, tuple[Machine, object, list[str]]] = WeakKeyDictionary()


def _pipes_of(kernel: Kernel, machine: Machine) -> list[str]:
    """Of each instruction. A program may launch the same code thousands of times."""
    code = launch.program if (launch := launch_of(kernel)) else kernel
    latest = _latest_pipes.get(code)
    if latest is None or latest[0] is not machine or latest[1] is not kernel.instructions:
        pipes = [machine.classes[class_of(each, machine)].pipe for each in kernel.instructions]
        latest = _latest_pipes[code] = machine, kernel.instructions, pipes
    return latest[2]


def _kernel_runs(counts: RunCounts, machine: Machine) -> tuple[KernelRun, ...]:
    """Within a run, the writes that a kernel leaves queued hold up the next one's cycles. So only
    the last one's are added."""
    runs, first, kernels = [], 0, counts.kernels
    for number, run in enumerate(kernels, 1):
        kernel, fit = run.plan.kernel, run.plan.fit
        issued = int(run.executions.sum())
        shape = (kernel.blocks, kernel.warps, fit.blocks_per_sm, fit.limiter)
        start = kernel.start if kernel.launched else None
        drain = run.drain_cycles if run is kernels[-1] else 0
        time = kernel_seconds(machine, run.span_cycles, drain, start)
        needs = needs_of(counts, machine) if start and len(kernels) == 1 else None
        figures = kernel.name, run.cycles, issued, *shape, first, number
        runs.append(
            KernelRun(*figures, elapsed_seconds=time, needs=needs, estimate=run.is_estimate)
        )
        first += len(kernel.instructions)
    return tuple(runs)


def _merge_sms(kernels: list[KernelCounts]) -> tuple[SmUse, ...]:
    merged: list[SmUse] = []
    for run in kernels:
        for number, (total, sm) in enumerate(zip(merged, run.sms, strict=False)):
            if sm.blocks:
                merged[number] = SmUse(
                    total.gpc,
                    total.blocks + sm.blocks,
                    total.active_cycles + sm.active_cycles,
                    total.warp_instructions + sm.warp_instructions,
                )
        merged += run.sms[len(merged) :]
    return tuple(merged)


def _partition_uses(
    machine: Machine, kernels: list[KernelCounts], sm_cycles: int
) -> tuple[PartitionUse, ...]:
    most = sm_cycles * machine.sm.issue_width / machine.sm.issue_period
    totals = np.sum([run.partitions for run in kernels], axis=0).tolist()
    return tuple(PartitionUse(warps, issued, min(issued / most, 1.0)) for warps, issued in totals)


def _pipe_uses(
    machine: Machine, profile: Profile, busy: dict[str, int], sm_cycles: int
) -> dict[str, PipeUse]:
    issued = dict.fromkeys(machine.pipes, 0)
    for index, count in nonzero(profile.executions):
        issued[profile.pipes[index]] += count
    return {
        pipe: PipeUse(issued[pipe], min(1.0, busy.get(pipe, 0) / machine.units(pipe) / sm_cycles))
        for pipe in machine.pipes
    }


def _flops(profile: Profile, lanes: Counts, tensor_work: dict[str, int]) -> dict[str, int]:
    flops = Counter({f"tensor_{name}": 2 * work for name, work in tensor_work.items()})
    for index, threads in nonzero(lanes):
        instruction = profile.instructions[index]
        if instruction.mma and instruction.action is not Action.TMEM_MMA:
            share = WARPGROUP if instruction.action is Action.GROUP_MMA else 1
            work = 2 * instruction.mma.multiply_adds * int(profile.executions[index]) // share
            flops[f"tensor_{instruction.mma.format}"] += work
        elif instruction.behaviour and (operations := instruction.behaviour.arithmetic):
            flops[operations[0]] += operations[1] * threads
    return {name: count for name, count in flops.items() if count}


def _timeline(machine: Machine, counts: RunCounts, sms: int) -> Timeline:
    per_sm = {pipe: float(machine.units(pipe)) for pipe in machine.pipes}
    per_sm["issue"] = peak_ipc(machine)
    most = {name: each * sms for name, each in per_sm.items()}
    most |= {"l2": machine.l2.bytes_per_cycle, "dram": machine.dram_bytes_per_cycle}
    series = {
        name: np.minimum(bins / (most[name] * counts.bin_cycles), 1)
        for name, bins in counts.bins.items()
    }
    return Timeline(counts.bin_cycles, series, _sm_timelines(counts.kernels, per_sm))


def _sm_timelines(kernels: list[KernelCounts], most: dict[str, float]) -> tuple[Timeline, ...]:
    parts = [(sm, bins) for run in kernels for sm, bins in enumerate(run.sm_bins)]
    if not parts:
        return ()
    width = max(bins.cycles for _, bins in parts)
    amounts = np.zeros((1 + max(sm for sm, _ in parts), SM_BINS, len(most)))
    for sm, bins in parts:
        merged = np.add.reduceat(bins.amounts, np.arange(0, SM_BINS, width // bins.cycles))
        amounts[sm, : len(merged)] += merged
    shares = np.minimum(amounts / (width * np.array([*most.values()])), 1)
    return tuple(Timeline(width, dict(zip(most, own.T, strict=True))) for own in shares)
