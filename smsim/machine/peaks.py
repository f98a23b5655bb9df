"""Peak rates, computed from the tables that the engine runs on."""

from smsim.machine.schema import Machine


def peak_tflops(machine: Machine) -> dict[str, float]:
    """Dense peaks of the whole chip.

    `fp32` and `fp64` are those of the vector pipes at `clock_mhz`. The other formats are those of
    the tensor cores at `tensor_clock_mhz`, as are `fp32_tensor` and `fp64_tensor`.
    """
    chip = machine.chip
    peaks: dict[str, float] = {}
    for name in ("fp32", "fp64"):
        if name in machine.classes:
            peaks[name] = 2 * vector_fma_per_cycle(machine, name) * chip.clock_mhz
    if "fp32_pair" in machine.classes:
        paired = 4 * vector_fma_per_cycle(machine, "fp32_pair") * chip.clock_mhz
        peaks["fp32"] = max(peaks.get("fp32", 0), paired)
    for name, rate in machine.tensor.fma_per_cycle.items():
        key = f"{name}_tensor" if name in ("fp32", "fp64") else name
        peaks[key] = 2 * rate * chip.tensor_clock_mhz
    return {name: rate * chip.sms / 1e6 for name, rate in peaks.items()}


def peak_ipc(machine: Machine) -> float:
    """The warp instructions that one SM can issue in a cycle."""
    return machine.sm.partitions * machine.sm.issue_width / machine.sm.issue_period


def vector_fma_per_cycle(machine: Machine, timing_class: str) -> float:
    """Lanes of `timing_class` that one SM can start each cycle."""
    timing, sm = machine.classes[timing_class], machine.sm
    units = machine.units(timing.pipe)
    if timing.first_unit_only or timing.all_units:
        units //= machine.pipes[timing.pipe].units
    by_pipe = units / (machine.interval(timing.pipe) * max(timing.passes, 1))
    return sm.warp_size * min(by_pipe, sm.partitions / sm.issue_period)
