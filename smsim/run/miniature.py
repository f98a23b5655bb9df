"""A launch whose blocks share no data, on a few SMs that have their share of L2 and of DRAM.

Its rate changes until L2 has turned over, which can take half of it. A miniature goes through all
that for a tenth of the cost. It is true only where blocks share no data through L2.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from smsim.device.source import launch_of
from smsim.engine.contents import Footprint
from smsim.engine.driver import Engine
from smsim.engine.kernel_run import KernelRun
from smsim.errors import SmsimError
from smsim.machine import Machine
from smsim.policies.policy import Policies
from smsim.results.result import MemoryUse, SmUse
from smsim.results.tally import KernelCounts, Plan, RunCounts
from smsim.run.coverage import Coverage
from smsim.run.dealing import Deal, blocks_of, deal
from smsim.run.sampling import INTERACTING, scaled_kernel, scaled_run
from smsim.run.scouts import (
    ALONE,
    CROWDING,
    QUEUEING,
    UNEVEN,
    Untrusted,
    atomic_cycles,
    global_polls,
)

_SMS = 12
_SHARED = 0.05
"""The share of L2's sectors that a launch may find there, and still be streaming."""
_UNLIKE = 0.1
"""By how much the SMs' instructions may differ from what they were dealt."""
_PAUSES = 8
"""In as many instructions as L2 has lines, while their coverage is watched."""


class Miniature(NamedTuple):
    whole: RunCounts
    """Scaled up to the launch."""
    share: float
    footprint: Footprint


def is_streaming(traffic: MemoryUse) -> bool:
    """Stores count as hits."""
    return traffic.l2_hits - traffic.global_store_sectors < _SHARED * traffic.l2_sectors


def run_miniature(
    plan: Plan,
    machine: Machine,
    policies: Policies,
    l2_sets: Any,
    window: tuple[int, int] | None,
    streams: bool,
) -> Miniature:
    """`l2_sets` are a sample of those that the launch found. Unless it `streams`, its blocks must
    turn out to find only their own data in L2."""
    dealt, size = deal(plan), plan.kernel.cluster
    chosen = _spread(dealt, max(_SMS // size, machine.l2.partitions))
    share = float(dealt.loads[chosen].sum() / dealt.loads.sum())
    sides = [
        gang % min(machine.l2.partitions, len(machine.chip.gpcs)) for gang in range(len(chosen))
    ]
    small = plan._replace(
        gpcs=[gpc for gpc in sides for _ in range(size)],
        blocks=blocks_of(plan, np.sort(np.concatenate([dealt.hands[gang] for gang in chosen]))),
    )
    engine = Engine(_shrunk(machine, share, len(set(sides))), policies)
    moment = engine.l2.start_like(l2_sets)
    launch = launch_of(plan.kernel)
    coverage = Coverage(launch, share, engine.l2) if launch and not streams else None
    engine.pauses = partial(_independently, engine, coverage)
    try:
        counts = engine.run([small], window)
    except SmsimError:
        raise Untrusted(ALONE) from None
    if counts.output:
        raise Untrusted("it prints")
    if coverage:
        coverage.finish(engine.l2)
    _check_evenness(counts.kernels[0], dealt)
    if (
        atomic_cycles(counts.kernels[0], machine).sum() / share
        > QUEUEING * counts.kernels[0].cycles
    ):
        raise Untrusted(CROWDING)
    return Miniature(_whole(counts, plan, dealt, share), share, engine.l2.used_since(moment))


def _spread(dealt: Deal, count: int) -> list[int]:
    """Gangs from the busiest to the idlest, each from the middle of its class but for the first."""
    order = (-dealt.loads).argsort(kind="stable")
    ranks = (np.arange(count) + 0.5) * len(order) / count
    return sorted({int(order[0]), *order[ranks[1:].astype(int)].tolist()})


def _shrunk(machine: Machine, share: float, gpcs: int) -> Machine:
    """With a `share` of all that SMs have in common.

    DRAM is one channel: a grid's addresses fill all evenly, but those of some blocks may not.
    """
    chip, l2, dram = machine.chip, machine.l2, machine.dram
    gpc_share = share * len(chip.gpcs) / gpcs

    def part(count: int) -> int:
        return max(round(count * share), 1)

    changes = {
        "chip": {
            "dispatch_interval": chip.dispatch_interval / share,
            "blocks_ahead": round(chip.blocks_ahead * share),
        },
        "l2": {
            "size_kb": part(l2.size_kb),
            "slices": part(l2.slices // l2.partitions) * l2.partitions,
            "bytes_per_cycle": l2.bytes_per_cycle * share,
            "multicast_bytes_per_cycle": l2.multicast_bytes_per_cycle * gpc_share,
            "far_bytes_per_cycle": l2.far_bytes_per_cycle * share,
            "gpc_bytes_per_cycle": l2.gpc_bytes_per_cycle * gpc_share,
        },
        "dram": {
            "gbps": dram.gbps * share,
            "channels": 1,
            "banks": part(dram.banks),
        },
    }
    sections = {
        name: getattr(machine, name).model_copy(update=own) for name, own in changes.items()
    }
    return machine.model_copy(update=sections)


def _independently(engine: Engine, coverage: Coverage | None, run: KernelRun) -> Iterator[None]:
    loads, atomics = global_polls(run)
    if coverage:
        run.budget = engine.l2.capacity // _PAUSES + 1
    for _ in run.slices():
        if coverage:
            coverage.watch(engine.l2)
        if run.executions[loads + atomics].any():
            raise Untrusted(INTERACTING)
        yield


def _check_evenness(counts: KernelCounts, dealt: Deal) -> None:
    placed, size = counts.placements, counts.plan.kernel.cluster
    loads = np.bincount(placed["sm"] // size, dealt.lengths[placed["block"] // size])
    issued = np.reshape([sm.warp_instructions for sm in counts.sms], (-1, size)).sum(axis=1)
    each = issued[: len(loads)] / np.maximum(loads, 1)
    if np.ptp(each) > _UNLIKE * each.mean():
        raise Untrusted(UNEVEN)


def _whole(counts: RunCounts, plan: Plan, dealt: Deal, share: float) -> RunCounts:
    (small,), size = counts.kernels, plan.kernel.cluster
    whole = scaled_kernel(small, 1 / share)
    issued = np.rint(dealt.loads * (whole.executions.sum() / dealt.loads.sum() / size)).tolist()
    sms = [SmUse(gpc, 0, 0, 0) for gpc in plan.gpcs]
    for number in range(len(dealt.hands) * size):
        gang, like = number // size, small.sms[number % len(small.sms)]
        blocks = len(dealt.hands[gang])
        sms[number] = SmUse(plan.gpcs[number], blocks, like.active_cycles, int(issued[gang]))
    return replace(
        scaled_run(counts, 1 / share),
        kernels=[replace(whole, plan=plan, sms=sms, is_completed=True)],
        bins={name: np.rint(bins / share).astype(np.int64) for name, bins in counts.bins.items()},
    )
