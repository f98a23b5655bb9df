"""Which link on the way to memory binds, when bandwidth does."""

from collections.abc import Iterator

from smsim.isa import Action, Instruction, Space
from smsim.results.explanation import Link
from smsim.results.result import Result, Usage
from smsim.study.reliefs import wider_link
from smsim.study.trials import Bench, Trial
from smsim.workload import Workload
from smsim.workload.addresses import SECTOR_BYTES

_TITLES = {
    "dram": "DRAM",
    "l2": "the slices of L2",
    "far": "the links between L2's partitions",
    "gpc": "each GPC's link to L2",
    "read_port": "each SM's port for reading from L2",
    "write_port": "each SM's port for writing to L2",
    "atomics": "the atomic units of L2",
    "cluster": "the link between the SMs of a cluster",
}
_BUSY, _RIVAL = 0.25, 0.6
"""Once the busiest link is this busy, only those with this share of its load can be the one."""
_MOST_TRIALS = 3


def binding_link(workload: Workload, result: Result, saved: int, bench: Bench) -> Link | None:
    """Where the loads leave a doubt, candidates are widened alone. All together have `saved`."""

    def savings(names: list[str]) -> list[int]:
        runs = bench.run([Trial(workload, wider_link(result.machine, name)) for name in names])
        return [result.cycles - run.cycles for run in runs]

    loads = link_loads(result)
    most = max(loads.values())
    least = _RIVAL * most if most >= _BUSY else 0
    names = sorted((name for name in loads if loads[name] > least), key=loads.__getitem__)[::-1]
    del names[_MOST_TRIALS:]
    if len(names) > 1 and 2 * savings(names[:1])[0] <= saved:
        names = [max(zip(names, savings(names), strict=True), key=lambda pair: pair[1])[0]]
    return Link(names[0], _TITLES[names[0]], min(loads[names[0]], 1)) if names else None


def link_loads(result: Result) -> dict[str, float]:
    """A slice sends two sectors in a beat, and meanwhile takes one in `write_beats`."""
    machine, memory, sms = result.machine, result.memory, result.active_sms
    updated = _total(result, Usage.sectors, Action.ATOMIC, Action.REDUCE)
    written = (_total(result, Usage.sectors, Action.STORE) + updated) * SECTOR_BYTES
    read = max(memory.l2_sectors * SECTOR_BYTES - written, 0)
    gpcs = len({sm.gpc for sm in result.sms if sm.blocks})
    remote = sum(
        lanes * instruction.access_bytes
        for instruction, lanes in _counted(result, Usage.lanes)
        if instruction.space is Space.REMOTE
    )
    has_bulk_stores = _total(result, Usage.enabled, Action.BULK_STORE) > 0
    sides = machine.l2.partitions if machine.l2.coherent else 1
    far_share = (sides - 1) / sides**2  # of all traffic, what crosses into one partition
    cycles = {
        "dram": memory.dram_bytes / machine.dram_bytes_per_cycle,
        "l2": max(read, 2 * machine.l2.write_beats * written) / machine.l2.bytes_per_cycle,
        "far": (memory.dram_read_bytes + written) * far_share / machine.l2.far_bytes_per_cycle,
        "gpc": read / (machine.l2.gpc_bytes_per_cycle * gpcs),
        "read_port": read / (machine.l1.read_bytes_per_cycle * sms),
        "write_port": (written + read * has_bulk_stores) / (machine.l1.write_bytes_per_cycle * sms),
        "atomics": max(updated / machine.l2.slices, _in_turn(result)) * machine.l2.atomic_cycles,
        "cluster": remote / (machine.asynchronous.remote_bytes_per_cycle * sms),
    }
    return {name: each / max(result.cycles, 1) for name, each in cycles.items()}


def _in_turn(result: Result) -> float:
    """The updates that follow others to the same address, and so to the same slice."""
    profile = result.profile
    crowds = profile.usage[:, Usage.crowds] / profile.usage[:, Usage.enabled].clip(1)
    return float(crowds @ profile.usage[:, Usage.collisions])


def _total(result: Result, what: Usage, *actions: Action) -> int:
    return sum(count for each, count in _counted(result, what) if each.action in actions)


def _counted(result: Result, what: Usage) -> Iterator[tuple[Instruction, int]]:
    profile = result.profile
    return zip(profile.instructions, profile.usage[:, what].tolist(), strict=True)
