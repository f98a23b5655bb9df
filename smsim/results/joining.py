"""One Result from those of kernels that ran one after the other.

Each is folded in as it comes, so a run of a thousand launches holds little more than one does.
"""

from collections import Counter, deque
from dataclasses import astuple, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smsim.errors import InputError
from smsim.isa import Instruction
from smsim.machine.peaks import peak_ipc
from smsim.results.result import (
    ABSENT,
    BUSY,
    KernelRun,
    MemoryUse,
    PartitionUse,
    PipeUse,
    Profile,
    Result,
    SmUse,
    Timeline,
    Window,
)

MOST_BINS = 4096
MOST_BLOCKS = 1 << 20

_CHIP_SERIES = ("l2", "dram")
"""Shares of the whole chip's bandwidth. The others are shares of the SMs that held a block."""


class KernelsFailedError(InputError):
    """Names the first of `kernels` that could not run."""

    def __init__(self, kernels: tuple[KernelRun, ...]) -> None:
        first, *others = (kernel for kernel in kernels if kernel.error)
        count = f"{len(others) + 1:,} launches cannot run, the first being " * bool(others)
        super().__init__(f"{count}launch {first.number}, {first.title[:60]}: {first.error}")
        self.kernels = kernels

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelsFailedError, (self.kernels,)


class Joiner:
    def __init__(self) -> None:
        self.cycles = 0
        self._runs: list[KernelRun] = []
        self._whole: Result | None = None
        self._profiles = _Profiles()
        self._bins = _Bins()
        self._busy: Counter[str] = Counter()
        self._blocks: deque[NDArray[Any]] = deque()
        self._block_count = 0
        self._windows: list[Window] = []

    def add(self, result: Result, number: int, title: str) -> None:
        """`result` is of one kernel, and counts its cycles from that kernel's start."""
        first = self._profiles.add(result.profile)
        bound, use = _bound(result)
        labels = {"number": number, "title": title, "bound": bound, "utilisation": use}
        labels["estimate"] = result.estimate
        self._runs.append(replace(result.kernels[0], first_instruction=first, **labels))  # type: ignore[arg-type]
        self._bins.add(result, self.cycles)
        sm_cycles = result.cycles * result.active_sms
        self._busy.update({name: use.utilisation * sm_cycles for name, use in result.pipes.items()})
        self._add_blocks(result.blocks)
        if result.window:
            self._windows.append(_moved(result.window, self.cycles, first, result.cycles))
        self._whole = _sum(self._whole, result) if self._whole else result
        self.cycles += result.cycles

    def add_failure(self, name: str, number: int, title: str, error: str) -> None:
        self._runs.append(KernelRun(name, number=number, title=title, error=error))

    def finish(self, name: str) -> Result:
        if self._whole is None:
            raise KernelsFailedError(tuple(self._runs))
        whole, sm_cycles = self._whole, max(self.cycles * self._whole.active_sms, 1)
        timeline = self._bins.timeline(self.cycles, whole.active_sms)
        slots = sm_cycles * whole.machine.sm.issue_width / whole.machine.sm.issue_period
        return replace(
            whole,
            partitions=tuple(
                replace(use, issue=min(use.warp_instructions / slots, 1.0))
                for use in whole.partitions
            ),
            name=name,
            kernels=tuple(self._runs),
            pipes={
                pipe: PipeUse(use.instructions, self._busy[pipe] / sm_cycles)
                for pipe, use in whole.pipes.items()
            },
            profile=self._profiles.whole(),
            timeline=whole.timeline if len(self._runs) == 1 else timeline,
            blocks=np.concatenate(self._blocks),
            window=_joined(self._windows) if self._windows else None,
        )

    def _add_blocks(self, blocks: NDArray[Any]) -> None:
        """Where there are too many to keep, the earliest kernels' go."""
        kept = blocks.copy()
        kept["start"] += self.cycles
        kept["end"] += self.cycles
        self._blocks.append(kept)
        self._block_count += len(kept)
        while self._block_count > MOST_BLOCKS and len(self._blocks) > 1:
            self._block_count -= len(self._blocks.popleft())


def _bound(result: Result) -> tuple[str, float]:
    """What a kernel's time goes on, and how busy its busiest resource is."""
    machine, memory, cycles = result.machine, result.memory, max(result.cycles, 1)
    slots = peak_ipc(machine)
    uses = {name: use.utilisation for name, use in result.pipes.items()} | {
        "issue": result.ipc / (slots * max(result.active_sms, 1)),
        "l2": memory.l2_sectors * 32 / (machine.l2.bytes_per_cycle * cycles),
        "dram": result.dram_bytes_per_second / (machine.dram.gbps * 1e9),
    }
    busiest = max(uses, key=uses.__getitem__)
    if uses[busiest] >= BUSY:
        return busiest, uses[busiest]
    return "few blocks" if 2 * result.active_sms < len(result.sms) else "latency", uses[busiest]


def _sum(first: Result, second: Result) -> Result:
    """Of the figures that simply add up."""
    rows = max(len(first.warp_stalls), len(second.warp_stalls))
    return replace(
        first,
        cycles=first.cycles + second.cycles,
        thread_instructions=first.thread_instructions + second.thread_instructions,
        pipes={
            name: replace(use, instructions=use.instructions + second.pipes[name].instructions)
            for name, use in first.pipes.items()
        },
        flops=dict(Counter(first.flops) + Counter(second.flops)),
        memory=MemoryUse(
            *map(sum, zip(astuple(first.memory), astuple(second.memory), strict=True))
        ),
        counters=_sum_by_name(first.counters, second.counters),
        activity=_sum_by_name(first.activity, second.activity),
        partitions=tuple(
            PartitionUse(a.warps + b.warps, a.warp_instructions + b.warp_instructions, 0.0)
            for a, b in zip(first.partitions, second.partitions, strict=True)
        ),
        sms=tuple(_sum_of_sms(*pair) for pair in zip_longest(first.sms, second.sms)),
        warp_stalls=_padded(first.warp_stalls, rows, 0) + _padded(second.warp_stalls, rows, 0),
        warp_cycles=first.warp_cycles + second.warp_cycles,
        estimate=first.estimate or second.estimate,
        notes=tuple(dict.fromkeys(first.notes + second.notes)),
        output=first.output + second.output,
    )


def _sum_by_name(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
    return {name: first.get(name, 0) + second.get(name, 0) for name in first | second}


def _sum_of_sms(first: SmUse | None, second: SmUse | None) -> SmUse:
    if first is None or second is None:
        return first or second  # type: ignore[return-value]
    return SmUse(
        first.gpc,
        first.blocks + second.blocks,
        first.active_cycles + second.active_cycles,
        first.warp_instructions + second.warp_instructions,
    )


def _padded(rows: NDArray[Any], count: int, value: int) -> NDArray[Any]:
    return np.pad(rows, ((0, count - len(rows)), (0, 0)), constant_values=value)


class _Profiles:
    """Launches of one program share its rows."""

    def __init__(self) -> None:
        self._parts: dict[tuple[int, int], tuple[int, Profile]] = {}
        self._length = 0

    def add(self, profile: Profile) -> int:
        """Gives the number of its first row."""
        key = id(profile.instructions[0]), len(profile.instructions)
        if key in self._parts:
            first, sums = self._parts[key]
            stalls, usage = sums.stalls + profile.stalls, sums.usage + profile.usage
            executions = sums.executions + profile.executions
            self._parts[key] = (
                first,
                replace(sums, executions=executions, stalls=stalls, usage=usage),
            )
        else:
            self._parts[key] = self._length, profile
            self._length += len(profile.instructions)
        return self._parts[key][0]

    def whole(self) -> Profile:
        instructions, pipes = list[Instruction](), list[str]()
        for _, profile in self._parts.values():
            instructions += profile.instructions
            pipes += profile.pipes
        stalls = np.concatenate([profile.stalls for _, profile in self._parts.values()])
        usage = np.concatenate([profile.usage for _, profile in self._parts.values()])
        executions = np.concatenate([profile.executions for _, profile in self._parts.values()])
        return Profile(tuple(instructions), tuple(pipes), executions, stalls, usage)


class _Bins:
    """Busy time, in bins that double in width whenever the run outgrows them."""

    def __init__(self) -> None:
        self._width = 1
        self._series: dict[str, NDArray[np.float64]] = {}

    def add(self, result: Result, start: int) -> None:
        """The part of an estimate that was simulated is stretched over its cycles."""
        while start + result.cycles > self._width * MOST_BINS:
            self._widen()
        timeline, sms = result.timeline, result.active_sms
        count = len(timeline.series["issue"])
        step = max(timeline.bin_cycles, result.cycles / count * result.estimate)
        first, last = start // self._width, int(start + count * step) // self._width
        edges = np.arange(first, min(last + 1, MOST_BINS) + 1) * self._width - start
        for name, shares in timeline.series.items():
            if name not in self._series:
                self._series[name] = np.zeros(MOST_BINS)
            if shares.any():
                so_far = np.append(0, shares.cumsum()) * (
                    step * (1 if name in _CHIP_SERIES else sms)
                )
                at_edges = np.interp(edges, np.arange(count + 1) * step, so_far)
                self._series[name][first : first + len(edges) - 1] += at_edges[1:] - at_edges[:-1]

    def timeline(self, cycles: int, sms: int) -> Timeline:
        count = max(1, -(-cycles // self._width))
        series = {
            name: np.minimum(busy[:count] / (self._width * (1 if name in _CHIP_SERIES else sms)), 1)
            for name, busy in self._series.items()
        }
        return Timeline(self._width, series)

    def _widen(self) -> None:
        self._width *= 2
        for name, busy in self._series.items():
            self._series[name] = np.pad(busy[::2] + busy[1::2], (0, MOST_BINS // 2))


def _moved(window: Window, start: int, first_instruction: int, cycles: int) -> Window:
    """A kernel's window in the whole run's terms, as wide as the kernel's part of it."""
    issues, width = window.issues.copy(), max(0, cycles - window.start)
    issues["cycle"] += start
    issues["done"] += start
    issues["index"] += first_instruction
    uses = window.uses.copy()
    uses["start"] += start
    uses["stop"] += start
    instructions = window.instructions[:, :width] + first_instruction
    return Window(window.start + start, window.stalls[:, :width], instructions, issues, uses)


def _joined(windows: list[Window]) -> Window:
    shown = [window for window in windows if window.stalls.shape[1]] or windows[-1:]
    start, slots = shown[0].start, max(len(window.stalls) for window in shown)
    width = shown[-1].start + shown[-1].stalls.shape[1] - start
    stalls = np.full((slots, width), ABSENT, np.uint8)
    instructions = np.zeros((slots, width), np.int32)
    for window in shown:
        rows, columns = window.stalls.shape
        place = np.s_[:rows, window.start - start : window.start - start + columns]
        stalls[place], instructions[place] = window.stalls, window.instructions
    issues = np.concatenate([each.issues for each in shown])
    uses = np.concatenate([each.uses for each in shown])
    return Window(start, stalls, instructions, issues, uses)
