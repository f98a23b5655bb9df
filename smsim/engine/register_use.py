"""What each instruction of a kernel asks of the register file."""

from collections.abc import Iterator, Sequence

from smsim.engine.core.records import QUEUED
from smsim.isa import RZ, Action, Instruction, Kind
from smsim.machine import Machine
from smsim.machine.schema import MAX_BEATS, TimingClass

_ANY_TIME = (1 << 31) - 1
Sources = list[tuple[int, int, bool]]
"""Each register that is read: its operand's position, its number, and whether it is kept."""


def always_reads(instruction: Instruction, machine: Machine) -> bool:
    """Whether it takes turns at the banks even if it is queued, or a matrix product."""
    spec = machine.registers
    return instruction.control is not None and spec.banks > 0 and spec.all_read


def fields(
    instruction: Instruction, spec: TimingClass, machine: Machine, is_queued: bool
) -> dict[str, int]:
    """Of its `Op`."""
    is_real = instruction.control is not None and spec.pipe not in machine.ideal.pipes
    reads = any(register < RZ for register in instruction.reads) and not instruction.mma
    writes = any(register < RZ for register in instruction.writes)
    window = machine.registers.read_window if spec.read_window is None else spec.read_window
    return {
        "sums_lag": (spec.sums_lag or machine.tensor.register_lag) if reads else 0,
        "read_window": _ANY_TIME if is_queued else window,
        "reads_in_unit": spec.reads_in_unit,
        "freeze": spec.added_stall if is_real and not machine.ideal.dependencies else 0,
        "write_delay": spec.write_delay if is_real and writes else 0,
        "needs_port": writes and not (is_queued or spec.write_delay or instruction.mma),
    }


def bank_reads(
    instructions: Sequence[Instruction],
    read: Sequence[Sources],
    rows: list[dict[str, int]],
    machine: Machine,
) -> Iterator[list[list[int]]]:
    """Cycles of each bank with the reuse cache cold, and warm from the instructions above.

    The cache has an entry for each bank and source position. Any read through it replaces the
    entry. Matrix products keep what they reuse apart, and queued instructions reuse nothing.
    """
    banks, cached, held = machine.registers.banks, dict[tuple[int, int], int | None](), set[int]()
    for instruction, sources, row in zip(instructions, read, rows, strict=True):
        extra, most = 0, RZ
        cold = {register for _, register, _ in sources}
        if row["entry"] != QUEUED and not instruction.mma:
            warm = set()
            for position, register, keeps in sources:
                if cached.get((position, register % banks)) != register:
                    warm.add(register)
                cached[position, register % banks] = register if keeps else None
        elif not always_reads(instruction, machine):
            cold = warm = set()
        elif not instruction.mma:
            warm = cold
        elif instruction.action is Action.COMPUTE:
            warm, held = cold - held, {register for _, register, keeps in sources if keeps}
            extra, most = machine.registers.product_cycles, min(row["cycles"], MAX_BEATS)
        else:
            cold = warm = set()
        cycles = [[min(extra, most)] * 2 for _ in range(banks)]
        for column, reads in enumerate((cold, warm)):
            for register in reads:
                own = cycles[register % banks]
                own[column] = min(own[column] + 1, most)
        yield cycles


def sources_of(instruction: Instruction) -> Sources:
    operands = list(zip(instruction.operands, instruction.widths, strict=True))
    values = [pair for pair in operands[instruction.results :] if not pair[0].is_predicate]
    return [
        (position, register, operand.reuse)
        for position, (operand, width) in enumerate(values)
        if operand.kind is Kind.REGISTER
        for register in range(operand.number, min(operand.number + width, RZ))
    ]
