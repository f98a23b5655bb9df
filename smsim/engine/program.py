"""A kernel's instructions on one machine, as the `Op` records that the engine runs."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from smsim.device.keeping import kept
from smsim.device.source import launch_of
from smsim.engine import register_use
from smsim.engine.core import dependencies, records
from smsim.isa import ACCESSES, FORMAT_BITS, RZ, WARPGROUP, Action, Instruction, Kind
from smsim.isa.abi import INSTRUCTION_BYTES
from smsim.isa.stalls import Stall
from smsim.jit.records import Ints, lined_up_zeros, zeros
from smsim.machine import Machine, timing_of
from smsim.machine.schema import TimingClass
from smsim.machine.timing import class_of, tensor_rate
from smsim.policies import OpClass, Pipe
from smsim.workload import Kernel
from smsim.workload.addresses import LINE_BYTES, constant_address
from smsim.workload.remedies import Cure

_TENSOR_QUEUED = (Action.GROUP_MMA, Action.TMEM_MMA, Action.TMEM_COPY)
_BARRIERS = (Action.BARRIER, Action.BARRIER_ARRIVE, Action.CLUSTER_ARRIVE, Action.CLUSTER_WAIT)
_REASONS = {"wait": Stall.wait, "short": Stall.short_scoreboard, "long": Stall.long_scoreboard}
_FLOAT_TYPES = {"F16X2", "BF16X2", "F32", "F64"}
_UNSEEN = {"chip", "l1", "l2", "dram", "memory", "asynchronous", "basis", "rests_on"}
_RECENT = 8


class Program(NamedTuple):
    ops: Any
    links: Ints
    cells: int
    code_lines: int
    mbarriers: int
    """Where in `links` the kernel's initial mbarriers start."""
    actions: frozenset[Action]


class _Layout(NamedTuple):
    """What is the same on every machine."""

    program: Program
    alike: list[int]
    """For each instruction, the first that is timed as it is."""
    sources: Callable[[], list[register_use.Sources]]
    """Only where there are register banks."""


_layouts: WeakKeyDictionary[object, _Layout] = WeakKeyDictionary()
_latest: WeakKeyDictionary[object, tuple[Machine, bool, Program]] = WeakKeyDictionary()
_recent: WeakKeyDictionary[object, dict[object, Program]] = WeakKeyDictionary()


def compile_kernel(kernel: Kernel, machine: Machine, keeps_barriers: bool = False) -> Program:
    """Runs and launches of some code on one machine share their program, and must not change it.

    Where it `keeps_barriers`, even ideal ones hold warps.
    """
    code = launch.program if (launch := launch_of(kernel)) else kernel
    keeps_barriers &= machine.ideal.barriers
    latest = _latest.get(code)
    if latest is None or latest[0] is not machine or latest[1] != keeps_barriers:
        program = _shared(code, kernel, machine, keeps_barriers)
        latest = _latest[code] = machine, keeps_barriers, program
    return latest[2]


def _shared(code: object, kernel: Kernel, machine: Machine, keeps_barriers: bool) -> Program:
    """Machines that differ only in `_UNSEEN` have one program. It is made without those parts."""
    key = "ops", machine.model_dump_json(exclude=_UNSEEN), keeps_barriers, kernel.cold_code
    recent = _recent.get(code, {})
    if key not in recent:
        seen = machine.model_copy(update=dict.fromkeys(_UNSEEN))
        program = kept(code, lambda: key, lambda: _compile(code, kernel, seen, keeps_barriers))
        recent = _recent[code] = dict([*_recent.get(code, {}).items(), (key, program)][-_RECENT:])
    return recent[key]


def ops_of(program: Program, kernel: Kernel, machine: Machine) -> Any:
    """For one run to count in, with the kernel's remedies."""
    ops = _copy(program.ops)
    for index, (cures, factor, patience) in kernel.remedies.items():
        op, instruction = ops[index], kernel.instructions[index]
        if op.awaits_barrier:  # it must issue
            continue
        op.cures, op.factor, op.patience = cures, factor, patience
        op.lane_bytes = instruction.access_bytes
        if cures & (Cure.JOINED | Cure.WIDENED):
            op.least_passes = max(1, op.lane_bytes * factor * kernel.warp_size // LINE_BYTES)
            if instruction.action is Action.STORE:
                unit = list(machine.pipes.values())[op.unit]
                op.bus_cycles += op.lane_bytes * (factor - 1) // 4 * unit.register_cycles
        if cures & (Cure.ON_CHIP | Cure.STAGED) and "shared" in machine.classes:
            op.latency = machine.classes["shared"].latency
        if cures & Cure.REPEATED:
            op.cycles, op.fraction = op.cycles * factor, op.fraction * factor
            op.issue_cycles *= factor
    return ops


def register_banks(kernel: Kernel, machine: Machine) -> int:
    """Zero where they do not apply."""
    return machine.registers.banks if kernel.has_control_bits or machine.registers.in_traces else 0


def _lay_out(kernel: Kernel) -> _Layout:
    instructions = kernel.instructions
    links, cells = dependencies.link(instructions, kernel.has_control_bits)
    flat: list[int] = []
    rows, alike, firsts = [], [], dict[object, int]()
    for index, (instruction, own) in enumerate(zip(instructions, links, strict=True)):
        row = _particulars(instruction)
        for name, part in zip(("waits", "writes", "releases"), own, strict=True):
            row[name] = len(flat)
            flat += part
        row["links_end"], row["pc"] = len(flat), _address(instruction, index)
        row["code_line"], row["constant"] = _lines(instruction, index)
        rows.append(row)
        alike.append(firsts.setdefault(_likeness(instruction), index))
    ops = zeros(records.Op, len(rows))
    for name in rows[0]:
        ops[name] = [row[name] for row in rows]
    mbarriers = [number for pair in kernel.mbarriers for number in pair]
    table = np.array(flat + mbarriers, np.int64)
    actions = frozenset(instruction.action for instruction in instructions)
    program = Program(ops, table, cells, 0, len(flat), actions)
    return _Layout(program, alike, cache(lambda: list(map(register_use.sources_of, instructions))))


def _likeness(each: Instruction) -> object:
    """All of an instruction that `_timing` may look at."""
    pace = each.control and (each.control.stall, each.control.yields)
    registers = (sum(number < RZ for number in part) for part in (each.reads, each.writes))
    is_indirect = each.opcode == "CALL" and any(operand.is_register for operand in each.operands)
    what = each.opcode, each.modifiers, id(each.behaviour), each.mma
    return *what, max(each.widths, default=1), pace, is_indirect, *registers


def _compile(code: object, kernel: Kernel, machine: Machine, keeps_barriers: bool) -> Program:
    instructions = kernel.instructions
    program, alike, sources = _layouts[code] = _layouts.get(code) or _lay_out(kernel)
    firsts, kinds = np.unique(alike, return_inverse=True)
    timings = [_timing(instructions[first], machine, keeps_barriers) for first in firsts]
    rows, ops = [timings[kind] for kind in kinds.tolist()], _copy(program.ops)
    for name in timings[0]:
        ops[name] = np.array([timing[name] for timing in timings])[kinds]
    if kernel.cold_code and not machine.ideal.fetch:
        ops["target_cycles"] = [_target_cycles(each, machine) for each in instructions]
    else:
        ops["code_line"] = ops["constant"] = 0
    if banks := register_banks(kernel, machine):
        reads = register_use.bank_reads(instructions, sources(), rows, machine)
        ops["bank_reads"][:, :banks] = list(reads)
    ops["awaits_barrier"][list(_barrier_waits(instructions, rows, machine))] = True
    ops["has_rivals"] = (ops["entry"] == records.BOTH_UNITS).any()
    ops["can_pair"] &= ~ops["awaits_barrier"]
    return program._replace(ops=ops, code_lines=int(ops["code_line"].max()))


def _copy(ops: Any) -> Any:
    copy = lined_up_zeros(ops.dtype, len(ops))
    copy.view(np.uint8)[:] = ops.view(np.uint8)  # faster than field by field
    return copy


def _timing(instruction: Instruction, machine: Machine, keeps_barriers: bool) -> dict[str, int]:
    spec, cycles, latency, fraction = timing_of(instruction, machine)
    action, names = instruction.action, list(machine.pipes)
    unit_name = machine.pipes[spec.pipe].shares or spec.pipe
    unit = machine.pipes[unit_name]
    stall = _stall(instruction, machine)
    is_ideal = spec.pipe in machine.ideal.pipes
    if is_ideal:  # a compiler would not space instructions out for such a pipe
        stall, cycles = 1 if stall <= cycles else stall, 0
    if machine.ideal.barriers and action in _BARRIERS:
        action, cycles, stall = action if keeps_barriers else Action.COMPUTE, 0, 1
    if action is Action.GROUP_MMA and instruction.mma:
        work = instruction.mma.multiply_adds * machine.sm.partitions / WARPGROUP
        cycles = max(1, round(work / tensor_rate(instruction, instruction.mma, machine)))
    elif action is Action.TMEM_MMA and instruction.mma:
        tensor_rate(instruction, instruction.mma, machine)
    is_long = spec.scoreboard == "long"
    # Even an ideal pipe keeps the accesses that L1 holds up in order, so that stores can combine.
    keeps_order = is_ideal and is_long and action in ACCESSES and unit.shared
    entry, gate = _way_in(action, spec, machine, unit_name, cycles or keeps_order)
    sent = sum(register < RZ for register in instruction.reads)
    reason = _REASONS[spec.scoreboard]
    if instruction.control and reason is Stall.wait:
        reason = Stall.short_scoreboard  # it shows only if the compiler uses a counter
    throttle = Stall.math_pipe_throttle
    if entry == records.QUEUED:
        throttle = Stall.lg_throttle if is_long else Stall.mio_throttle
    is_banked_product = instruction.mma and register_use.always_reads(instruction, machine)
    return {
        "action": action,
        "entry": entry,
        "gate": gate,
        "pipe": names.index(spec.pipe),
        "unit": names.index(unit_name),
        "cycles": cycles,
        "fraction": fraction,
        "latency": 1 if machine.ideal.dependencies and not is_long else latency,
        "pass_latency": 0 if is_ideal else spec.pass_latency,
        "issue_cycles": 1 if is_ideal or is_banked_product else spec.issue_cycles,
        "stall": stall,
        "resolve_cycles": spec.hold,
        "policy_pipe": Pipe.named(spec.pipe),
        "op_class": OpClass.of(instruction),
        "can_pair": machine.sm.dual_issue and (action is Action.COMPUTE or action in ACCESSES),
        "loads": is_long and action in (Action.LOAD, Action.COPY),
        "reason": Stall.gmma if action is Action.GROUP_MMA else reason,
        "throttle": Stall.gmma if action in _TENSOR_QUEUED else throttle,
        "bus_cycles": 0 if is_ideal else max(unit.partition_interval, sent * unit.register_cycles),
        "split_cycles": machine.branch.divergence + _late_sync(instruction, machine),
        "yields": bool(instruction.control and instruction.control.yields),
        "overtakes": spec.overtakes,
        "read_latency": spec.read_latency,
        "least_passes": _least_passes(instruction, machine) if action in ACCESSES else 0,
        "bypasses_l1": _bypasses_l1(instruction),
        "has_passes": action in (Action.CONSTANT_LOAD, Action.MATCH) and spec.pass_latency > 0,
        **register_use.fields(instruction, spec, machine, entry == records.QUEUED),
    }


def _way_in(
    action: Action, spec: TimingClass, machine: Machine, pipe: str, cycles: int
) -> tuple[int, int]:
    """How it enters the unit of `pipe`, and through which gate."""
    unit, gate = machine.pipes[pipe], list(machine.pipes).index(pipe)
    if action in _TENSOR_QUEUED:
        return records.NO_UNIT, records.TENSOR_QUEUE_GATE
    if not cycles:
        return records.NO_UNIT, records.OPEN_GATE
    if unit.queue:
        return records.QUEUED, gate
    if unit.units == 1:
        return records.ONE_UNIT, gate
    if spec.all_units:
        return records.BOTH_UNITS, records.BOTH_UNITS_GATE + gate
    if spec.first_unit_only:
        return records.FIRST_UNIT, records.FIRST_UNIT_GATE + gate
    return records.EITHER_UNIT, gate


def _stall(instruction: Instruction, machine: Machine) -> int:
    control = instruction.control
    if control is None or machine.ideal.dependencies:
        return max(1, machine.branch.not_taken) if instruction.action is Action.BRANCH else 1
    return max(control.stall, 2 if control.yields else 1)


def _late_sync(instruction: Instruction, machine: Machine) -> int:
    return machine.branch.split_sync if instruction.mnemonic == "WARPSYNC.ALL" else 0


def _barrier_waits(
    instructions: Sequence[Instruction], rows: list[dict[str, int]], machine: Machine
) -> Iterator[int]:
    """For each barrier, the last instruction that issues before the warp is held.

    Arithmetic does not need the barrier, and in its first cycles nothing that only computes does.
    """
    spec = machine.barrier
    for last, row in enumerate(rows):
        if row["action"] == Action.GROUP_ARRIVE:
            yield last
        elif row["action"] == Action.BARRIER:
            cycles = row["stall"] if instructions[last].control else spec.deferral
            while last + 1 < len(rows) and rows[last + 1]["action"] == Action.COMPUTE:
                following = instructions[last + 1]
                passes = following.control and class_of(following, machine) in spec.passed_by
                if cycles >= spec.deferral and not passes:
                    break
                last += 1
                cycles += rows[last]["stall"]
            yield last


def _least_passes(instruction: Instruction, machine: Machine) -> int:
    takes_all = instruction.behaviour and instruction.behaviour.takes_all_banks
    pass_bytes = 4 * machine.shared.banks if takes_all else LINE_BYTES
    return max(1, instruction.access_bytes * machine.sm.warp_size // pass_bytes)


def _bypasses_l1(instruction: Instruction) -> bool:
    modifiers = set(instruction.modifiers)
    is_coherent = "STRONG" in modifiers and not modifiers & {"SM", "CTA"}
    return is_coherent or bool(modifiers & {"BYPASS", "CG", "CV", "PF2"})


def _particulars(instruction: Instruction) -> dict[str, int]:
    """Each matters to one action only."""
    modifiers, mma = set(instruction.modifiers), instruction.mma
    a_in_registers = len(instruction.operands) > 1 and instruction.operands[1].is_register
    return {
        "is_float_atomic": bool(modifiers & _FLOAT_TYPES),
        "is_wide_fence": "CTA" not in modifiers,
        "is_try": bool(modifiers & {"TRYWAIT", "SYNCS"}),
        "takes_work": bool(instruction.behaviour and instruction.behaviour.reply_bytes),
        "new_registers": min(max([0, *instruction.literals][-1], 0), 1 << 16),
        "loaded_constant": _constant_address(instruction) or 0,
        "operand_bytes": mma.b_bytes + (0 if a_in_registers else mma.a_bytes) if mma else 0,
    }


def _constant_address(instruction: Instruction) -> int | None:
    constants = (o for o in instruction.operands if o.kind is Kind.CONSTANT)
    return next((constant_address(o.number, int(o.value)) for o in constants), None)


def _address(instruction: Instruction, index: int) -> int:
    return index * INSTRUCTION_BYTES if instruction.address is None else instruction.address


def _lines(instruction: Instruction, index: int) -> tuple[int, int]:
    """Its line of code and the address of its constant operand, each counted from one."""
    address = _address(instruction, index)
    constant = (
        None if instruction.action is Action.CONSTANT_LOAD else _constant_address(instruction)
    )
    return address // LINE_BYTES + 1, 0 if constant is None else constant + 1


def _target_cycles(instruction: Instruction, machine: Machine) -> int:
    left = (LINE_BYTES - (instruction.address or 0) % LINE_BYTES) // INSTRUCTION_BYTES
    return max(machine.branch.fetch_ahead - left, 0)


def tensor_tables(machine: Machine) -> tuple[list[float], list[int]]:
    """Multiply-adds per cycle and bits per element, by a format's index on the tape."""
    rates = machine.tensor.fma_per_cycle
    return [rates.get(name, 1.0) for name in FORMAT_BITS], list(FORMAT_BITS.values())
