"""What can be known of each instruction before the kernel runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from smsim.isa import ACCESSES, RZ, Action, Instruction, Kind
from smsim.isa.abi import INSTRUCTION_BYTES
from smsim.isa.stalls import Stall
from smsim.machine import Machine, timing_of
from smsim.machine.timing import class_of
from smsim.policies import OpClass, Pipe
from smsim.workload import Kernel
from smsim.workload.addresses import LINE_BYTES, constant_address

BANK_BYTES = 4


@dataclass
class Op:
    """One instruction on one machine."""

    index: int
    instruction: Instruction
    machine: Machine
    awaits_barrier: bool = False
    """After it, the warp waits at the barrier that it last arrived at."""

    def __post_init__(self) -> None:
        self.action = self.instruction.action
        timing = timing_of(self.instruction, self.machine)
        self.spec, self.cycles, self.latency, self.fraction = timing
        self.unit = self.machine.pipes[self.spec.pipe].shares or self.spec.pipe
        self.policy_pipe = Pipe.named(self.spec.pipe).value
        self.op_class = OpClass.of(self.instruction).value
        self.is_queued = self.cycles > 0 and self.machine.pipes[self.unit].queue > 0

    @cached_property
    def stall(self) -> int:
        """The least cycles until its warp issues again."""
        if control := self.instruction.control:
            return max(control.stall, 2 if control.yields else 1)
        return max(self.machine.branch.not_taken, 1) if self.action is Action.BRANCH else 1

    @cached_property
    def always_reads(self) -> bool:
        """It takes turns at the register banks even if it is queued, or a matrix product."""
        spec = self.machine.registers
        return self.instruction.control is not None and spec.banks > 0 and spec.all_read

    @cached_property
    def issue_cycles(self) -> int:
        return 1 if self.instruction.mma and self.always_reads else self.spec.issue_cycles

    @cached_property
    def writes_registers(self) -> bool:
        return any(register < RZ for register in self.instruction.writes)

    @cached_property
    def write_delay(self) -> int:
        """Unless zero, its result is in the way of arithmetic that issues so much later."""
        return self.spec.write_delay if self.instruction.control and self.writes_registers else 0

    @cached_property
    def split_cycles(self) -> int:
        """What it adds to a hold if the warp splits at it, or turns to other lanes."""
        costs, is_sync = self.machine.branch, self.instruction.mnemonic == "WARPSYNC.ALL"
        return costs.divergence + (costs.split_sync if is_sync else 0)

    @property
    def can_pair(self) -> bool:
        """Its warp's next instruction may issue in the same cycle."""
        is_plain = self.action is Action.COMPUTE or self.action in ACCESSES
        return self.machine.sm.dual_issue and is_plain and not self.awaits_barrier

    @cached_property
    def result_stall(self) -> Stall:
        """What a warp shows while it waits for the result."""
        if self.spec.scoreboard == "long":
            return Stall.long_scoreboard
        if self.spec.scoreboard == "short" or self.instruction.control:
            return Stall.short_scoreboard
        return Stall.wait

    @cached_property
    def pipe_stall(self) -> Stall:
        """What a warp shows while there is no room in the pipe."""
        if not self.is_queued:
            return Stall.math_pipe_throttle
        return Stall.lg_throttle if self.spec.scoreboard == "long" else Stall.mio_throttle

    @cached_property
    def source_registers(self) -> int:
        return sum(register < RZ for register in self.instruction.reads)

    @cached_property
    def reads_through_l1(self) -> bool:
        return self.action in (Action.LOAD, Action.COPY) and self.spec.scoreboard == "long"

    @cached_property
    def least_passes(self) -> int:
        """Of an access whose lanes meet no bank conflict."""
        behaviour, machine = self.instruction.behaviour, self.machine
        takes_all_banks = behaviour and behaviour.takes_all_banks
        per_pass = BANK_BYTES * machine.shared.banks if takes_all_banks else LINE_BYTES
        return max(self.instruction.access_bytes * machine.sm.warp_size // per_pass, 1)

    @cached_property
    def bypasses_l1(self) -> bool:
        is_coherent = self.has("STRONG") and not self.has("SM", "CTA")
        return is_coherent or self.has("BYPASS", "CG", "CV", "PF2")

    @cached_property
    def address(self) -> int:
        address = self.instruction.address
        return self.index * INSTRUCTION_BYTES if address is None else address

    @cached_property
    def constant(self) -> int | None:
        """The address of its operand in a constant bank, if it has one."""
        for operand in self.instruction.operands:
            if operand.kind is Kind.CONSTANT:
                return constant_address(operand.number, int(operand.value))
        return None

    def has(self, *modifiers: str) -> bool:
        """Any of them."""
        return any(each in self.instruction.modifiers for each in modifiers)


def decode(kernel: Kernel, machine: Machine) -> list[Op]:
    code = [Op(index, each, machine) for index, each in enumerate(kernel.instructions)]
    for op in code:
        if op.action is Action.BARRIER:
            _last_before_waiting(op, code, machine).awaits_barrier = True
    return code


def _last_before_waiting(barrier: Op, code: Sequence[Op], machine: Machine) -> Op:
    """Compiled code goes on after a barrier with arithmetic, and at first with more."""
    last, cycles = barrier, barrier.stall
    for op in code[barrier.index + 1 :] if barrier.instruction.control else ():
        passes = class_of(op.instruction, machine) in machine.barrier.passed_by
        if op.action is not Action.COMPUTE or (cycles >= machine.barrier.deferral and not passes):
            break
        last, cycles = op, cycles + op.stall
    return last
