"""The counts of a whole launch, from those of its start and from a forecast of the rest."""

from collections import Counter
from dataclasses import astuple, replace
from typing import Any, NamedTuple

import numpy as np

from smsim.device.source import launch_of
from smsim.results.result import Counts, MemoryUse, SmUse
from smsim.results.tally import KernelCounts, Plan, RunCounts
from smsim.run.forecast import Forecast
from smsim.run.sampling import shared_out


class Moment(NamedTuple):
    """What was counted up to a `cycle` after the cold start."""

    counts: KernelCounts
    traffic: MemoryUse
    cycle: int


def data_bytes(plan: Plan) -> int:
    launch = launch_of(plan.kernel)
    return sum(region.buffer.nbytes for region in launch.regions) if launch else 0


def known_bytes(plan: Plan) -> int:
    """Without what a capture leaves out: the other tensors in the same allocations."""
    launch = launch_of(plan.kernel)
    return sum(r.buffer.nbytes for r in launch.regions if r.buffer.is_known) if launch else 0


def completed(
    run: RunCounts, early: Moment, now: int, forecast: Forecast, cycles: int
) -> RunCounts:
    """What depends on the code alone is the scouts'. What depends on time and on the other SMs
    goes on as it did from `early` to the cycle `now`."""
    (so_far,) = run.kernels
    done, before = (each.executions @ forecast.weights for each in (so_far, early.counts))
    further = (forecast.progress[-1] - done) / max(done - before, 1)
    slowing = (so_far.slowed_cycles - early.counts.slowed_cycles) / max(now - early.cycle, 1)
    whole = _by_instruction(so_far, early.counts, forecast, further)
    whole = replace(
        whole,
        sms=_sms(whole, forecast, cycles),
        partitions=_rounded(forecast.total(lambda scout: scout.counts.partitions)),
        counters=Counter(
            {
                name: round(count + (count - early.counts.counters[name]) * further)
                for name, count in so_far.counters.items()
            }
        ),
        idle_cycles=0,
        is_completed=True,
        slowed_cycles=so_far.slowed_cycles + slowing * (cycles - now),
    )
    return replace(
        run,
        kernels=[whole],
        busy=_by_name(forecast, "busy"),
        tensor_work=_by_name(forecast, "tensor_work"),
        memory=_memory(run, early.traffic, forecast, further),
    )


def _by_instruction(
    so_far: KernelCounts, early: KernelCounts, forecast: Forecast, further: float
) -> KernelCounts:
    """An instruction costs what it lately did on the chip, or else what it cost the scouts."""
    recent = so_far.executions - early.executions
    left = np.maximum(forecast.executions - so_far.executions, 0)
    left = np.where(forecast.is_work | (recent == 0), left, recent * further)
    is_measured = (recent > 0) & (left <= 4 * further * recent)
    of_chip = is_measured * left / np.maximum(recent, 1)
    of_scouts = ~is_measured * left / np.maximum(forecast.executions, 1e-9)

    def whole(name: str) -> Counts:
        own, scouted = getattr(so_far, name), forecast.total(lambda s: getattr(s.counts, name))
        return own + _rounded(((own - getattr(early, name)).T * of_chip + scouted.T * of_scouts).T)

    stalls = whole("stalls")
    by_warp = forecast.total(lambda scout: scout.counts.warp_stalls) + so_far.warp_stalls
    return replace(
        so_far,
        stalls=stalls,
        usage=whole("usage"),
        paired=whole("paired"),
        warp_stalls=shared_out(stalls, by_warp),
    )


def _sms(whole: KernelCounts, forecast: Forecast, cycles: int) -> list[SmUse]:
    size, gangs = whole.plan.kernel.cluster, forecast.gangs
    loads = np.array([gang.share * gang.scout.counts.executions.sum() for gang in gangs])
    issued = _rounded(loads * whole.executions.sum() / loads.sum() / size).tolist()
    active = _rounded(forecast.ends * cycles / forecast.ends.max()).tolist()
    used = [
        SmUse(sm.gpc, gangs[n // size].clusters, active[n // size], issued[n // size])
        for n, sm in enumerate(whole.sms[: len(gangs) * size])
    ]
    return used + whole.sms[len(used) :]


def _memory(run: RunCounts, early: MemoryUse, forecast: Forecast, further: float) -> MemoryUse:
    """The chip may have stopped before its first results, which only the scouts then wrote."""
    own = np.array(astuple(run.memory))
    chip = MemoryUse(*_rounded(own + (own - astuple(early)) * further).tolist())
    scouted = MemoryUse(*_rounded(forecast.total(lambda s: astuple(s.run.memory))).tolist())
    written = min(scouted.dram_write_bytes, data_bytes(run.kernels[0].plan))
    return replace(
        scouted,
        l2_hits=round(scouted.l2_sectors * (chip.l2_hit_rate or 0)),
        dram_read_bytes=chip.dram_read_bytes,
        dram_write_bytes=max(chip.dram_write_bytes, written),
    )


def _by_name(forecast: Forecast, field: str) -> dict[str, int]:
    totals = forecast.total(lambda scout: [*getattr(scout.run, field).values()])
    return dict(
        zip(getattr(forecast.gangs[0].scout.run, field), _rounded(totals).tolist(), strict=True)
    )


def _rounded(values: Any) -> Counts:
    return np.asarray(np.rint(values), np.int64)
