"""What a launch needs of the chip, read off a run in which it had the chip to itself."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from smsim.device.flow import Flow
from smsim.device.program import Program
from smsim.device.semantics import Context
from smsim.device.source import launch_of
from smsim.machine import Machine
from smsim.machine.elapsed import drain_seconds
from smsim.machine.occupancy import block_shares
from smsim.results.sharing import SHARED, Batch, Needs
from smsim.workload.addresses import SECTOR_BYTES

if TYPE_CHECKING:
    from smsim.results.tally import KernelCounts, RunCounts

_MOST_WAVES, _LAST_BATCHES = 16, 8
"""A grid's blocks are merged into at most this many batches."""
_WAIT, _TRIGGER = "ACQBULK", "PREEXIT"
"""`griddepcontrol.wait` and `griddepcontrol.launch_dependents`."""

_Rows = tuple[list[int], list[int]]
"""The instructions that lie on a path to one with some opcode and on none from it, and those."""
_leading: WeakKeyDictionary[Program, dict[str, _Rows | None]] = WeakKeyDictionary()


def needs_of(counts: "RunCounts", machine: Machine) -> Needs:
    """Of the only kernel of a run."""
    (run,) = counts.kernels
    plan, cycle = run.plan, 1 / (machine.chip.clock_mhz * 1e6)
    kernel, seconds = plan.kernel, run.span_cycles * cycle
    resident = min(kernel.blocks, plan.fit.blocks_per_sm * len(plan.gpcs))
    per_sm = -(-resident // len(plan.gpcs))
    refill, batches = _batches(run, resident, seconds)
    block_cycles = max(sum(count * each for count, each in batches) / cycle, 1)
    shares = block_shares(machine, kernel.threads, kernel.registers, kernel.shared_bytes)
    of_sm, of_chip = _busy_cycles(counts, machine)
    prologue, trigger = (_cycles_before(opcode, run) * cycle for opcode in (_WAIT, _TRIGGER))
    return Needs(
        seconds=seconds,
        drain=drain_seconds(machine, run.drain_cycles, kernel.start),
        batches=batches,
        resident=resident,
        per_sm=per_sm,
        shares=shares,
        least_carve_out=plan.fit.blocks_per_sm * shares[SHARED],
        carve_out=plan.fit.shared_config_bytes / max(max(machine.shared.sizes_kb) * 1024, 1),
        sm_loads=tuple(min(busy * per_sm / block_cycles, 1) for busy in of_sm),
        chip_loads=tuple(min(busy * resident / block_cycles, 1) for busy in of_chip),
        prologue=min(prologue, seconds),
        epilogue=max(seconds - refill - trigger, 0),
    )


def _batches(run: "KernelCounts", resident: int, seconds: float) -> tuple[float, tuple[Batch, ...]]:
    """Equal waves until the last block starts, and when that is. Then the blocks that are left."""
    waves = min((run.plan.kernel.blocks - 1) // resident, _MOST_WAVES)
    if run.is_completed:
        wave = seconds / (waves + 1)
        return waves * wave, ((resident, wave),) * (waves + 1)
    left = _last_blocks(run.placements, resident, has_waves=waves > 0)
    tail = seconds * min(left[0] / max(run.cycles + run.idle_cycles, 1), 1) if waves else seconds
    steps = np.ceil(_LAST_BATCHES * left / left[0]) / _LAST_BATCHES
    shares, sizes = np.unique(steps, return_counts=True)
    last = zip(sizes[::-1].tolist(), (shares[::-1] * tail).tolist(), strict=True)
    refill = [(resident, (seconds - tail) / waves)] * waves if tail < seconds else []
    return seconds - tail, (*refill, *last)


def _last_blocks(placements: NDArray[Any], resident: int, has_waves: bool) -> NDArray[Any]:
    """The cycles that each has left once the last wave has started, the longest first."""
    if len(placements) < resident:  # an estimate, which stopped before they had ended
        return np.ones(resident)
    starts, ends = placements["start"], placements["end"]
    start = starts.max() if has_waves else starts.min()
    return np.sort(ends[ends >= start] - start)[::-1][:resident].clip(1)


def _busy_cycles(counts: "RunCounts", machine: Machine) -> tuple[list[float], list[float]]:
    """Of an SM's schedulers and pipes, summed over the SMs; and of L2 and DRAM."""
    sm, memory = machine.sm, counts.memory
    issued = sum(each.warp_instructions for each in counts.kernels[0].sms)
    of_sm = [issued * sm.issue_period / (sm.partitions * sm.issue_width)]
    of_sm += [counts.busy.get(pipe, 0) / machine.units(pipe) for pipe in machine.pipes]
    with_rows = 1 + machine.dram.row_cost_bytes / machine.dram.row_bytes
    return of_sm, [
        memory.l2_sectors * SECTOR_BYTES / machine.l2.bytes_per_cycle,
        memory.dram_bytes * with_rows / machine.dram_bytes_per_cycle,
    ]


def _cycles_before(opcode: str, run: "KernelCounts") -> float:
    """What a warp takes on its way to the first such instruction. Infinite if there is none."""
    kernel, launch = run.plan.kernel, launch_of(run.plan.kernel)
    if not launch:
        return np.inf
    known = _leading.setdefault(launch.program, {})
    if opcode not in known:
        known[opcode] = _leading_to(opcode, launch.program)
    if (rows := known[opcode]) is None:
        return np.inf
    (before, goals), executions = rows, run.executions
    if not executions[goals].any():
        return np.inf
    warps = executions[before].clip(1, kernel.blocks * kernel.warps)
    on_the_way = (run.stalls[before].sum(axis=1) / warps).sum()
    return float(on_the_way + run.stalls[goals].sum() / executions[goals].sum())


def _leading_to(opcode: str, program: Program) -> _Rows | None:
    goals = {n for n, each in enumerate(program.instructions) if each.opcode == opcode}
    if not goals:
        return None
    successors = Flow(program.instructions, Context(program.labels)).successors
    predecessors: list[list[int]] = [[] for _ in successors]
    for index, nexts in enumerate(successors):
        for successor in nexts:
            predecessors[successor].append(index)
    return sorted(_reached(goals, predecessors) - _reached(goals, successors)), sorted(goals)


def _reached(starts: Iterable[int], edges: Sequence[Sequence[int]]) -> set[int]:
    found, pending = set(starts), list(starts)
    while pending:
        new = set(edges[pending.pop()]) - found
        found |= new
        pending += new
    return found
