"""A program's slice, laid out as the arrays that the interpreter runs. Launches share it."""

import threading
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from smsim.device.codes import FIRST_TEMPORARY, Code, Fault, Special, Where
from smsim.device.interpreter import state
from smsim.device.keeping import kept
from smsim.device.program import Program
from smsim.device.semantics import Context, MicroOp, Row
from smsim.device.semantics.builder import Given, Value, wrapped
from smsim.device.slicing import Slice, Slicer, is_root
from smsim.device.stores import Data, Followed, Stores
from smsim.errors import InputError
from smsim.isa import PT, Action, Instruction
from smsim.isa.abi import INSTRUCTION_BYTES
from smsim.isa.registers import register_ids

_RECURSION_BYTES = 4096
"""Stack for each thread where the compiler could not work out how much it needs."""


class Assembly(NamedTuple):
    steps: Any
    operations: Any
    registers: dict[int, int]
    """The row of each register and `Special` that a warp keeps."""
    common_rows: int
    """Those that all warps share: the lane numbers, literals, and temporaries."""
    literals: dict[int, int]
    given: dict[int, tuple[int | str, int]]
    """By common row: its value, or what the launch gives it and an instruction that reads it."""
    followed: Followed
    loaded: frozenset[Where]
    polled: frozenset[Where]
    actions: frozenset[Action]
    codes: frozenset[Code]
    stack_bytes: int

    @property
    def needs_barriers(self) -> bool:
        """Whether its path can depend on what other warps did before a barrier."""
        is_exchanged = Where.SHARED in self.loaded or bool(self.polled)
        is_exchanged |= any(stores.where is not Where.LOCAL for stores in self.followed)
        return is_exchanged or Action.BARRIER_RESULT in self.actions

    @property
    def stops_at_barriers(self) -> bool:
        """Otherwise nothing depends on the order of warps, and each can run ahead of the rest."""
        leaves_traces = Code.CALL_OUT in self.codes or bool(self.operations["mark"].any())
        return self.needs_barriers or self.is_timed or leaves_traces

    @property
    def blocks_interact(self) -> bool:
        return Where.GLOBAL in self.polled or Code.NEXT_WORK in self.codes

    @property
    def shares_values(self) -> bool:
        """Whether blocks can pass each other values without the executor's announcing it."""
        copies_out = Stores(Where.GLOBAL, Data.COPIED) in self.followed
        return copies_out or bool(self.codes & {Code.SURFACE, Code.NEXT_WORK})

    @property
    def is_timed(self) -> bool:
        """Whether the engine's answers decide anything."""
        return Code.ANSWER in self.codes or Code.MBARRIER_TEST in self.codes


_lock = threading.Lock()
_known: WeakKeyDictionary[Program, dict[object, Assembly]] = WeakKeyDictionary()


def assemble(program: Program, followed: Followed, is_read_later: bool) -> Assembly:
    with _lock:
        made, key = _known.setdefault(program, {}), (followed, is_read_later)
        if key not in made:
            made[key] = kept(
                program,
                lambda: ("assembly", sorted(followed), is_read_later),
                lambda: _assembly(program, _slicer(program).slice(followed, is_read_later)),
            )
        return made[key]


@lru_cache(maxsize=8)
def _slicer(program: Program) -> Slicer:
    for index, instruction in enumerate(program.instructions):
        if instruction.address != index * INSTRUCTION_BYTES:
            raise InputError(f"cannot run {program.target} code: smsim executes sm_70 and later")
    pointed_to = sorted(program.module.externals.intersection(program.labels))
    return Slicer(program.instructions, Context(program.labels, pointed_to))


class _Rows:
    """Numbers the rows that the slice uses, without gaps. Common ones count down from -1."""

    def __init__(self) -> None:
        self.registers: dict[int, int] = {}
        self.literals: dict[int, int] = {}
        self.given: dict[int, tuple[int | str, int]] = {}
        self.common: dict[object, int] = {}

    def of_number(self, number: int) -> int:
        if number >= FIRST_TEMPORARY:
            return self._of_common(("temporary", number))
        return self.registers.setdefault(number, len(self.registers))

    def of(self, value: Value, reader: int) -> int:
        if isinstance(value, Given):
            row = self._of_common(("given", value.key))
            self.given.setdefault(row, (value.key, reader))
        elif isinstance(value, Row):
            row = self.of_number(value.number)
        else:
            row = self._of_common(wrapped(value))
            self.literals[row] = wrapped(value)
        return row

    def _of_common(self, key: object) -> int:
        return self.common.setdefault(key, -1 - len(self.common))


def _assembly(program: Program, sliced: Slice) -> Assembly:
    """A last step catches a warp that runs off the end."""
    rows, instructions = _Rows(), program.instructions
    tried = {_counter(i) for i in instructions if i.action is Action.MBARRIER_WAIT}
    operations: list[tuple[int, ...]] = []
    steps = []
    for index, (instruction, own) in enumerate(zip(instructions, sliced.steps, strict=True)):
        guard, flip = state.NO_ROW, 0
        if instruction.guard and (sliced.guarded[index] or instruction.guard.number == PT):
            flip = state.ALL * instruction.guard.inverted
            guard = next(map(rows.of_number, register_ids(instruction.guard, 1)), state.NO_ROW)
        waits = _waits(instruction, sum(tried))
        first, is_plain = len(operations), not (own or waits or flip) and guard == state.NO_ROW
        waits_its_turn = instruction.action is not Action.COMPUTE
        waits_its_turn |= any(step.where is Where.TENSOR for step in own)
        is_plain &= not waits_its_turn
        roles = is_root(instruction) or waits_its_turn, waits_its_turn
        operations += [_operation(step, rows, index) for step in own]
        steps.append([is_plain, first, len(operations), guard, flip, waits, *roles])
    steps.append([0, len(operations), len(operations) + 1, state.NO_ROW, 0, 0, True, True])
    operations.append(_operation(MicroOp(Code.FAULT, 0, (), Fault.BAD_TARGET), rows, 0))
    for index in reversed(range(len(instructions))):
        steps[index][0] *= min(steps[index + 1][0] + 1, state.LONGEST_PLAIN_RUN)
    return Assembly(
        steps=np.array(list(map(tuple, steps)), state.Step.dtype),
        operations=np.array(operations, state.Operation.dtype),
        registers=rows.registers,
        common_rows=len(rows.common) + 1,
        literals=rows.literals,
        given=rows.given,
        followed=sliced.followed,
        loaded=sliced.loaded,
        polled=sliced.polled,
        actions=frozenset(each.action for each in instructions),
        codes=frozenset(step.code for own in sliced.steps for step in own),
        stack_bytes=_stack_bytes(program),
    )


def _counter(instruction: Instruction) -> int:
    """As a mask, the counter that says when its result is there."""
    counter = instruction.control.write_counter if instruction.control else None
    return 0 if counter is None else 1 << counter


def _waits(instruction: Instruction, tried: int) -> int:
    """Which of the counters of mbarrier tests it waits for. A warp has one test open at a time."""
    if instruction.action is Action.MBARRIER_WAIT:
        return -1
    if instruction.action is Action.COUNTER_WAIT:
        return tried
    return instruction.control.wait_mask & tried if instruction.control else 0


def _operation(step: MicroOp, rows: _Rows, index: int) -> tuple[int, ...]:
    sources = (rows.of(each, index) for each in (*step.sources, 0, 0, 0)[:3])
    result = rows.of_number(step.result)
    return (step.code, result, step.mode, *sources, wrapped(step.detail), step.mark)


def _stack_bytes(program: Program) -> int:
    opcodes = {each.opcode for each in program.instructions}
    return -(-program.stack_bytes // 16) * 16 + _RECURSION_BYTES * ({"CALL", "STL"} <= opcodes)


def special_rows(assembly: Assembly) -> list[int]:
    return [assembly.registers.get(which, state.NO_ROW) for which in Special]
