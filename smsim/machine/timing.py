"""Looking an instruction up in a machine's tables."""

from typing import NamedTuple

from smsim.errors import InputError, suggest
from smsim.isa import OPCODES, Action, Instruction, Mma
from smsim.isa.opcodes import prefixes
from smsim.machine.schema import Machine, TimingClass


class Timing(NamedTuple):
    spec: TimingClass
    cycles: int
    """For which it takes a unit of its pipe. Memory accesses can take longer."""
    latency: int


def timing_of(instruction: Instruction, machine: Machine) -> Timing:
    """Refuses an unknown opcode, and one that the machine lacks."""
    name = class_of(instruction, machine)
    spec = machine.classes[name]
    if instruction.mma and instruction.action is Action.COMPUTE:
        cycles = _product_cycles(instruction, instruction.mma, machine)
        return Timing(spec, cycles, spec.latency + cycles)
    interval = machine.interval(spec.pipe)
    moving = spec.register_passes * (max(instruction.widths, default=1) - 1) * interval
    return Timing(spec, spec.passes * interval + moving, max(spec.latency + moving, 1))


def _product_cycles(instruction: Instruction, mma: Mma, machine: Machine) -> int:
    tensor = machine.tensor
    work = mma.multiply_adds * max(1, tensor.sync_rows / mma.m) * machine.sm.partitions
    fragments = (mma.a_bytes + mma.b_bytes) // (4 * machine.sm.warp_size)
    math = round(work / tensor_rate(instruction, mma, machine))
    return max(math, fragments * tensor.fragment_cycles, tensor.sync_interval)


def tensor_rate(instruction: Instruction, mma: Mma, machine: Machine) -> float:
    """Multiply-adds per cycle and SM."""
    if mma.format not in machine.tensor.fma_per_cycle:
        raise _lacks(instruction, machine, f"tensor core for {mma.format}")
    if mma.sparse and "sparsity" not in machine.features:
        raise _lacks(instruction, machine, "sparsity")
    return machine.tensor.fma_per_cycle[mma.format]


def class_of(instruction: Instruction, machine: Machine) -> str:
    behaviour, keys = instruction.behaviour, prefixes(instruction.mnemonic)
    for key in keys:
        if key in machine.opcodes:
            return machine.opcodes[key]
        if key in OPCODES:
            break
    if behaviour is None:
        known = [*([] if machine.target.startswith("gfx") else OPCODES), *machine.opcodes]
        hint = next(filter(None, (suggest(key, known) for key in keys)), "")
        raise InputError(
            f"{instruction.origin or instruction.text}: unknown opcode "
            f"'{instruction.mnemonic}'{hint} (a machine file can add one under [opcodes])"
        )
    if behaviour.feature and behaviour.feature not in machine.features:
        raise _lacks(instruction, machine, behaviour.feature)
    if behaviour.timing_class not in machine.classes:
        what = "tensor pipe" if instruction.mma else f"'{behaviour.timing_class}' instructions"
        raise _lacks(instruction, machine, what)
    return behaviour.timing_class


def _lacks(instruction: Instruction, machine: Machine, what: str) -> InputError:
    where = f"{instruction.origin}: " if instruction.origin else ""
    return InputError(f"{where}{machine.name} cannot run {instruction.mnemonic}: it has no {what}")
