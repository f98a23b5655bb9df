"""A kernel's place under the roofline."""

from collections import Counter

from smsim.isa import Action
from smsim.machine import peak_tflops
from smsim.machine.timing import times_listed_rate
from smsim.results.explanation import Roofline
from smsim.results.result import Result, Usage


def roofline_of(result: Result) -> Roofline | None:
    """The peak is that of the kernel's own mix of formats, at the clock that it is simulated at."""
    machine, peaks = result.machine, peak_tflops(result.machine)
    if not result.flops:
        return None

    def peak(name: str) -> float:
        kind = name.removeprefix("tensor_")
        if kind != name:
            per_cycle = 2 * machine.tensor.fma_per_cycle[kind] * machine.chip.sms
            return per_cycle * machine.chip.clock_mhz * 1e6
        return 1e12 * peaks.get(name, 2 * peaks.get("fp32", 1.0))

    total, spared = sum(result.flops.values()), _spared(result)
    seconds = max((count - spared[name]) / peak(name) for name, count in result.flops.items())
    size = result.memory.dram_bytes
    return Roofline(
        flops_per_byte=total / size if size else None,
        flops_per_second=result.flops_per_second,
        peak_flops_per_second=total / seconds * result.active_sms / machine.chip.sms,
        peak_bytes_per_second=machine.dram.gbps * 1e9,
    )


def _spared(result: Result) -> Counter[str]:
    """Products that run above the listed rate count as that many fewer operations."""
    profile, spared = result.profile, Counter[str]()
    for each, count in zip(profile.instructions, profile.usage[:, Usage.enabled], strict=True):
        if each.mma and each.action is Action.COMPUTE:
            share = 1 - 1 / times_listed_rate(each.mma, result.machine)
            spared[f"tensor_{each.mma.format}"] += int(2 * each.mma.multiply_adds * count * share)
    return spared
