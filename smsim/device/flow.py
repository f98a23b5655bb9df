"""A kernel's control flow, and what can be seen from it without running the kernel."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from smsim.device.codes import Code
from smsim.device.semantics import Context, MicroOp, translate
from smsim.device.semantics.builder import unknown_results
from smsim.isa import Action, Instruction
from smsim.isa.abi import INSTRUCTION_BYTES

_LONGEST_POLL = 48
"""Instructions in a loop that does little but wait."""
_SYNCHRONISING = (Action.BARRIER, Action.CLUSTER_WAIT, Action.MBARRIER_WAIT)


class Flow:
    """Sets of registers are masks of their ids."""

    def __init__(self, instructions: Sequence[Instruction], context: Context) -> None:
        self.instructions, self._context = instructions, context
        self._translations: dict[int, list[MicroOp]] = {}
        self.writes = [mask_of(each.writes) for each in instructions]
        self.successors = [list(self._successors_of(n)) for n in range(len(instructions))]

    def translation(self, index: int) -> list[MicroOp]:
        if index not in self._translations:
            instruction = self.instructions[index]
            is_guess = "U4TO8" in instruction.modifiers and not self._feeds_only_products(index)
            means = unknown_results if is_guess else translate
            self._translations[index] = means(instruction, self._context)
        return self._translations[index]

    @cached_property
    def reads_products(self) -> list[bool]:
        """For each instruction, whether a register that it reads can come from a tensor core."""
        instructions = self.instructions
        reads = [mask_of(each.reads) for each in instructions]
        derived = [0] * len(instructions)
        pending = [n for n, each in enumerate(instructions) if _gives_products(each)][::-1]
        while pending:
            index = pending.pop()
            instruction, after = instructions[index], derived[index]
            if _gives_products(instruction) or after & reads[index]:
                after |= self.writes[index]
            elif not instruction.guard:
                after &= ~self.writes[index]
            for successor in self.successors[index]:
                if after & ~derived[successor]:
                    derived[successor] |= after
                    pending.append(successor)
        return [bool(registers & read) for registers, read in zip(derived, reads, strict=True)]

    @cached_property
    def polls(self) -> frozenset[int]:
        """Loads that a short loop repeats at one address, with no barrier in between.

        A compiler leaves such a load in the loop only if it is volatile.
        """
        found = set()
        for end, successors in enumerate(self.successors):
            for start in (n for n in successors if end - _LONGEST_POLL < n <= end):
                body, written = self.instructions[start : end + 1], 0
                if body[-1].opcode != "BRA" or any(i.action in _SYNCHRONISING for i in body):
                    continue
                for registers in self.writes[start : end + 1]:
                    written |= registers
                for index, each in enumerate(body, start):
                    if each.action is Action.LOAD and not mask_of(each.reads) & written:
                        found.add(index)
        return frozenset(found)

    def _feeds_only_products(self, index: int) -> bool:
        """Whether nothing but a product, or a move on the way to one, reads its results."""
        live = [0] * len(self.instructions)
        pending = [(successor, self.writes[index]) for successor in self.successors[index]]
        while pending:
            at, registers = pending.pop()
            if not registers & ~live[at]:
                continue
            live[at] |= registers
            each, is_read = self.instructions[at], registers & mask_of(self.instructions[at].reads)
            is_move = each.opcode == "MOV" or "MOV" in each.modifiers
            if is_read and not (each.mma or is_move):
                return False
            registers &= ~0 if each.guard else ~self.writes[at]
            registers |= self.writes[at] if is_read and is_move else 0
            pending += [(successor, registers) for successor in self.successors[at]]
        return True

    def _successors_of(self, index: int) -> Iterator[int]:
        instruction, count = self.instructions[index], len(self.instructions)
        goes_on = True
        if instruction.action in (Action.BRANCH, Action.EXIT):
            for step in self.translation(index):
                if step.code is Code.JUMP and 0 <= step.detail < count:
                    yield step.detail
                elif step.code is Code.JUMP_TO:
                    yield from (n for n in self._indirect_targets(instruction) if n < count)
                if step.code in (Code.JUMP, Code.JUMP_TO, Code.EXIT):
                    condition = step.sources[step.code is Code.JUMP_TO]
                    goes_on = instruction.guard is not None or condition != 1
        if goes_on and index + 1 < count:
            yield index + 1

    def _indirect_targets(self, instruction: Instruction) -> Iterator[int]:
        """A return goes back behind any call, a call to any function, and a branch to any label."""
        if instruction.opcode == "RET":
            return (n + 1 for n, each in enumerate(self.instructions) if each.opcode == "CALL")
        labels = self._context.labels
        if "ABS" in instruction.modifiers:
            labels = {name: at for name, at in labels.items() if at and name[0] not in ".$"}
        return (address // INSTRUCTION_BYTES for address in labels.values())


def _gives_products(instruction: Instruction) -> bool:
    return instruction.mma is not None or instruction.opcode in ("LDTM", "LDT")


def mask_of(numbers: Collection[int]) -> int:
    return sum({1 << number for number in numbers})
