"""The experiments of `explain`: each relieves one resource, by changing keys of the machine."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from smsim.isa import Action
from smsim.isa.stalls import Stall
from smsim.machine import Machine
from smsim.machine.peaks import peak_ipc
from smsim.machine.schema import MAX_WARPS, MAX_WARPS_PER_PARTITION
from smsim.results.explanation import Wait
from smsim.results.result import Result
from smsim.workload.addresses import SECTOR_BYTES

SATURATED = 0.85
CHAIN = "dependency"
"""The name of the bound that `only_dependencies` gives."""
_FACTOR = 8
_PASS_CYCLES = 2
"""A pass through a queued pipe takes one cycle of it, and can delay the result by as much again."""
_LOCKSTEP = 3
"""Barriers also keep warps in step, so that their other waits do not overlap. Without barriers,
the launches of `validation/` gained up to this many times what their warps had waited at them."""
Changes = dict[str, Any]

LINKS = {
    "dram": "dram.gbps",
    "l2": "l2.bytes_per_cycle",
    "far": "l2.far_bytes_per_cycle",
    "gpc": "l2.gpc_bytes_per_cycle l2.multicast_bytes_per_cycle",
    "read_port": "l1.read_bytes_per_cycle asynchronous.tma_bytes_per_cycle",
    "write_port": "l1.write_bytes_per_cycle",
    "atomics": "l2.atomic_cycles l2.float_atomic_cycles",
    "cluster": "asynchronous.remote_bytes_per_cycle",
}
"""The keys that say how wide each is."""
_MEMORY_STALLS = (
    *(Stall.long_scoreboard, Stall.lg_throttle, Stall.mio_throttle, Stall.membar, Stall.drain),
    *(Stall.no_instruction, Stall.imc_miss, Stall.sleeping),
)
_DEPENDENCY_STALLS = (Stall.wait, Stall.short_scoreboard, Stall.branch_resolving, Stall.gmma)
_THROTTLES = [Stall.mio_throttle, Stall.lg_throttle, Stall.gmma]


class Relief(NamedTuple):
    name: str
    means: str
    changes: Changes
    stake: float
    """The time that goes on the resource, which is about all that relieving it can save."""
    lifts: Collection[str] = ()
    """The lower bounds that do not hold under it."""
    is_bottleneck: bool = True
    """If false, it is shown but never named: it is part of another, or a matter of the launch."""

    def at_most(self, cycles: int, bounds: Mapping[str, int]) -> int:
        """What it could save."""
        floor = max((bound for name, bound in bounds.items() if name not in self.lifts), default=0)
        return max(round(min(self.stake, cycles - floor)), 0)


def reliefs_for(result: Result, waits: Iterable[Wait], unhindered: Result) -> list[Relief]:
    """Those that can make a difference to this run.

    Waits for results include queueing, which the run with `only_dependencies` is `unhindered` by.
    """
    machine, memory, chain = result.machine, result.memory, (CHAIN,)
    uses_memory = any(
        machine.classes[name].scoreboard == "long"
        and result.pipes[machine.classes[name].pipe].instructions
        for name in machine.classes
    ) and bool(memory.l1_sectors or memory.l2_sectors or result.stalls["long_scoreboard"])
    for_constants = _waiting_for_constants(result, waits)
    in_memory = _waiting(result, *_MEMORY_STALLS) * uses_memory + for_constants
    has_room = any(run.blocks > run.blocks_per_sm * len(result.sms) for run in result.kernels)
    issuing = _waiting(result, Stall.selected, Stall.not_selected, Stall.dispatch_stall)
    issuing = max(issuing, issue_cycles(result) * _unevenness(result))
    depending = min(_waiting(run, *_DEPENDENCY_STALLS) for run in (result, unhindered))
    in_flight = min(in_memory, _waiting(unhindered, *_MEMORY_STALLS) + for_constants)
    meeting = _LOCKSTEP * _waiting(result, Stall.barrier)
    fetching = _waiting(result, Stall.no_instruction, Stall.imc_miss) + for_constants
    conflicts = _PASS_CYCLES * memory.bank_conflicts / result.active_sms * _unevenness(result)
    wider = "each scheduler issues four instructions a cycle"
    barriers = (*chain, "issue", machine.classes["barrier"].pipe)
    named = [
        *(_pipe(result, name) for name, use in result.pipes.items() if use.instructions),
        Relief("issue", wider, _issue(machine), issuing, ("issue",)),
        Relief(
            "dependency",
            "results and branches take one cycle",
            _dependency(machine),
            depending,
            chain,
        ),
        Relief("barrier", "barriers hold nobody", {"ideal.barriers": True}, meeting, barriers),
        Relief(
            "memory_latency", "memory answers at once", instant_memory(machine), in_flight, chain
        ),
        _bandwidth(result, in_memory),
    ]
    parts = [
        Relief("bank_conflicts", "none; a part of lsu", {"ideal.banks": True}, conflicts, ("lsu",)),
        Relief("fetch", "code and constants never miss", {"ideal.fetch": True}, fetching, chain),
        Relief(
            "residency",
            "room for more blocks",
            _residency(machine),
            result.cycles * has_room,
            chain,
        ),
    ]
    reliefs = [*named, *(relief._replace(is_bottleneck=False) for relief in parts)]
    return [relief for relief in reliefs if relief.stake]


def issue_cycles(result: Result) -> float:
    return result.warp_instructions / (peak_ipc(result.machine) * result.active_sms)


def is_saturated(result: Result, name: str) -> bool:
    """Whether it is a pipe, and so busy in the partition that has most to do."""
    if name not in result.pipes:
        return False
    work, partitions = result.warp_stalls[:, Stall.selected], result.machine.sm.partitions
    use = result.pipes[name].utilisation
    if len(work) % partitions == 0 and not result.machine.pipes[name].shared:
        loads = work.reshape(-1, partitions).sum(axis=0)
        use *= loads.max() / loads.mean()
    return bool(use >= SATURATED)


def _waiting(result: Result, *reasons: Stall) -> float:
    """The run's share that goes on `reasons`, for the warp of a block that they hit hardest."""
    stalls = result.warp_stalls
    shares = stalls[:, reasons].sum(axis=1) / stalls.sum(axis=1).clip(1)
    return float(shares.max() * result.cycles * _straggling(result))


def _waiting_for_constants(result: Result, waits: Iterable[Wait]) -> float:
    """A constant load that misses shows only as a wait for its result."""
    code = result.profile.instructions
    own = (wait for wait in waits if code[wait.producers[0]].action is Action.CONSTANT_LOAD)
    return sum(wait.warp_cycles for wait in own) / max(result.warp_cycles, 1) * result.cycles


def _straggling(result: Result) -> float:
    """The whole run over the time of the average SM."""
    return result.cycles * result.active_sms / max(sum(sm.active_cycles for sm in result.sms), 1)


def _unevenness(result: Result) -> float:
    """How much more the busiest partition may have to do than the average one."""
    work, partitions = result.warp_stalls[:, Stall.selected], result.machine.sm.partitions
    warps = sum(run.blocks * run.warps_per_block for run in result.kernels) / len(result.kernels)
    empty = max(partitions * result.active_sms / warps, 1)
    return float(min(work.max() / work.mean() * empty, partitions) * _straggling(result))


def only_dependencies(machine: Machine) -> Changes:
    """Leaves nothing but latencies and barriers: what remains is the longest chain."""
    return (
        {"ideal.pipes": list(machine.pipes)}
        | _tensor(machine)
        | _wider_memory(machine)
        | _issue(machine)
    )


def _wider_memory(machine: Machine) -> Changes:
    return {key: value for name in LINKS for key, value in wider_link(machine, name).items()}


def wider_link(machine: Machine, name: str) -> Changes:
    return _scaled(machine, LINKS[name], 1 / _FACTOR if name == "atomics" else _FACTOR)


def _bandwidth(result: Result, stake: float) -> Relief:
    """An SM's port to L2 is nearly as wide as its LSU, so a saturated one takes both to widen."""
    machine, memory = result.machine, result.memory
    fetched = (memory.l1_sectors - memory.l1_hits) * SECTOR_BYTES
    capacity = machine.l1.read_bytes_per_cycle * result.cycles * result.active_sms
    means, changes = "eight times the bandwidth", _wider_memory(machine)
    lifts = ["dram", "tma"]
    if "global" in machine.classes and fetched >= SATURATED * capacity:
        lifts.append(machine.classes["global"].pipe)
        means, changes["ideal.pipes"] = f"{means}, all the way to the registers", lifts[-1:]
    return Relief("memory_bandwidth", means, changes, stake, lifts)


def _pipe(result: Result, name: str) -> Relief:
    """A saturated pipe may be taking all that the scheduler can issue, so that is widened too."""
    machine, profile, use = result.machine, result.profile, result.pipes[name].utilisation
    changes: Changes = {"ideal.pipes": [name]}
    if name == "tensor":
        changes |= _tensor(machine)
    if name == "tma":
        changes |= _scaled(machine, "asynchronous.tma_bytes_per_cycle")
    held = profile.stalls[np.array(profile.pipes) == name][:, _THROTTLES].sum()
    passes = _PASS_CYCLES if machine.pipes[name].queue else 1
    stake = result.cycles * (use * passes * _unevenness(result) + held / result.warp_cycles)
    if is_saturated(result, name):
        means = "the pipe is never busy, and can be fed"
        return Relief(name, means, changes | _issue(machine), stake, (name, "issue"))
    return Relief(name, "the pipe is never busy", changes, stake, (name,))


def _tensor(machine: Machine) -> Changes:
    if not {"wgmma", "tcgen05"} & set(machine.features):
        return {}
    rates = {name: min(rate * _FACTOR, 1e9) for name, rate in machine.tensor.fma_per_cycle.items()}
    changes = {
        "tensor.fma_per_cycle": rates,
        "tensor.operand_cycles": 0,
        "tensor.async_interval": 1,
    }
    return changes | _scaled(machine, "shared.bytes_per_cycle")


def _issue(machine: Machine) -> Changes:
    return {
        "sm.issue_width": max(4, machine.sm.issue_width),
        "sm.issue_period": 1,
        "registers.banks": 0,
    }


def _dependency(machine: Machine) -> Changes:
    zeroed = ("branch.taken", "branch.not_taken", "branch.divergence", "tensor.async_latency")
    holds = {f"classes.{name}.hold": 0 for name, spec in machine.classes.items() if spec.hold}
    return {"ideal.dependencies": True} | dict.fromkeys(zeroed, 0) | holds


def instant_memory(machine: Machine) -> Changes:
    zeroed = "l2.latency l2.far_latency dram.latency dram.queue_latency dram.refresh_cycles"
    zeroed += " memory.tlb_latency memory.fence_latency memory.crowded_fence_latency"
    zeroed += " l2.shared_write_cycles asynchronous.tma_latency asynchronous.remote_latency"
    slow = (name for name, spec in machine.classes.items() if spec.scoreboard == "long")
    changes = dict.fromkeys(zeroed.split(), 0) | {f"classes.{name}.latency": 1 for name in slow}
    return changes | {"memory.fixed_latency": min(machine.memory.fixed_latency, 1)}


def _residency(machine: Machine) -> Changes:
    """Twice the room, with as much L1 left over as there can be now."""
    sm, largest = machine.sm, max(machine.shared.sizes_kb)
    slots = min(2 * sm.warps_per_partition, MAX_WARPS_PER_PARTITION, MAX_WARPS // sm.partitions)
    return {
        "sm.warps_per_partition": slots,
        "sm.registers_per_partition": min(2 * sm.registers_per_partition, 1 << 24),
        "sm.max_blocks": min(2 * sm.max_blocks, MAX_WARPS),
        "shared.sizes_kb": [*machine.shared.sizes_kb, 2 * largest],
        "l1.size_kb": min(machine.l1.size_kb + largest * machine.l1.unified, 1 << 14),
    }


def _scaled(machine: Machine, keys: str, factor: float = _FACTOR) -> Changes:
    values = {
        key: getattr(getattr(machine, key.split(".")[0]), key.split(".")[1]) for key in keys.split()
    }
    return {key: min(value * factor, 1e9) for key, value in values.items()}
