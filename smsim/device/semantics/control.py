"""Branches, calls, reconvergence and barriers."""

from smsim.device.codes import PART_OF_WARP, WHOLE_WARP, Code, Fault, Note, Special
from smsim.device.semantics.builder import WORD, Builder, Given, Unsupported, Value, means
from smsim.isa import WARPGROUP, Kind
from smsim.isa.abi import INSTRUCTION_BYTES
from smsim.jit.lanes import EQUAL


def _target(b: Builder) -> int:
    operand = b.operands[-1]
    if operand.kind is Kind.LABEL and operand.name not in b.context.labels:
        raise Unsupported
    return b.context.labels[operand.name] if operand.kind is Kind.LABEL else b.literal(-1)


def _next_address(b: Builder) -> int:
    return (b.instruction.address or 0) + INSTRUCTION_BYTES


@means("BRA JMP", "U ANY DIV CONV INC DEC")
def _branch(b: Builder) -> None:
    """`DIV` and `CONV` ask whether all the lanes of a mask, by default the whole warp, are here."""
    condition: Value = b.condition(0)
    if b.has("DIV", "CONV"):
        wanted = b.emit(Code.LIVE_LANES) & (b.source(0) if len(b.operands) > 1 else WORD)
        is_whole = b.compare(wanted & b.emit(Code.BALLOT, 1), EQUAL, wanted)
        condition &= is_whole ^ int(b.has("DIV"))
    b.emit(Code.JUMP, condition, int(b.has("ANY")), detail=_target(b) // INSTRUCTION_BYTES)


@means("BRX BRXU")
def _indirect_branch(b: Builder) -> None:
    offset = b.literal(-1) if len(b.operands) > 1 else 0
    b.emit(Code.JUMP_TO, b.raw(0) + offset + _next_address(b), b.condition(0))


@means("CALL RET", "REL ABS NOINC NODEC")
def _call(b: Builder) -> None:
    last = b.operands[-1]
    if last.kind is Kind.LABEL and last.name not in b.context.labels:
        _call_anywhere(b, Given(b, last.name))
    elif not b.operands[0].is_register:
        b.emit(Code.JUMP, b.condition(0), 0, detail=_target(b) // INSTRUCTION_BYTES)
    elif b.has("ABS") and b.instruction.opcode == "CALL":
        _call_anywhere(b, _pointed_to(b, b.raw(0)))
    else:
        b.emit(Code.JUMP_TO, b.raw(0) + (_target(b) if len(b.operands) > 1 else 0), b.condition(0))


def _pointed_to(b: Builder, pointer: Value) -> Value:
    """A function has one pointer in all kernels, but its own address in the code of each."""
    for name in b.context.pointed_to:
        is_it = b.compare(pointer, EQUAL, Given(b, name))
        pointer = b.select(is_it, b.context.labels[name], pointer)
    return pointer


def _call_anywhere(b: Builder, target: Value) -> None:
    """A function that the driver gives returns at once. Arguments and result start in R4."""
    is_outside = b.is_set(target >> 32) & b.condition(0)
    first, second = (b.register(number, width=2) for number in (4, 6))
    b.emit(Code.HINT, b.register(8))  # the line of a failed assertion
    result = b.emit(Code.CALL_OUT, target * is_outside, first, second)
    b.emit(Code.JUMP_TO, target, (is_outside ^ 1) & b.condition(0))
    for number, word in ((4, result), (5, result >> 32)):
        b.assign(number, b.select(is_outside, word, b.register(number)))


@means("LEPC ULEPC")
def _read_address(b: Builder) -> None:
    b.write(_target(b) if b.operands else b.instruction.address or 0)


@means("EXIT", None)
def _exit(b: Builder) -> None:
    b.emit(Code.EXIT, b.condition(0))


@means("BPT KILL", None)
def _trap(b: Builder) -> None:
    b.emit(Code.FAULT, detail=Fault.TRAP)


@means("YIELD")
def _yield(b: Builder) -> None:
    b.emit(Code.YIELD)


@means("NANOSLEEP", None)
def _sleep(b: Builder) -> None:
    longest = WORD if b.has("SYNCS") else 1_000_000
    b.emit_with(Code.NOTE, b.least(b.raw(0), longest) if b.operands else 0, detail=Note.AMOUNT)
    b.emit(Code.YIELD)


@means("BSSY", "RELIABLE RECONVERGENT")
def _set_up_convergence(b: Builder) -> None:
    b.emit(Code.SET_MEMBERS, b.emit(Code.BALLOT, 1), detail=b.operands[0].number)


@means("BSYNC", "RELIABLE RECONVERGENT")
def _converge(b: Builder) -> None:
    b.emit(Code.CONVERGE, detail=b.operands[0].number)


@means("BREAK", "RELIABLE")
def _break(b: Builder) -> None:
    b.emit(Code.BREAK, b.condition(0), detail=b.operands[0].number)


@means("BMOV", "32 CLEAR")
def _move_members(b: Builder) -> None:
    target, source = b.instruction.operands
    if target.kind is Kind.CONVERGENCE:
        b.emit(Code.SET_MEMBERS, b.raw(-1), detail=target.number)
    elif source.kind is Kind.CONVERGENCE:
        b.write(b.emit(Code.GET_MEMBERS, detail=source.number))
    else:
        raise Unsupported


@means("WARPSYNC", "ALL COLLECTIVE EXCLUSIVE")
def _synchronise_warp(b: Builder) -> None:
    lanes, detail = (WORD, WHOLE_WARP) if b.has("ALL") else (b.source(0), PART_OF_WARP)
    b.emit_with(Code.CONVERGE, lanes, detail=detail)


@means("BAR", "SYNC ARV RED POPC AND OR DEFER_BLOCKING")
def _barrier(b: Builder) -> None:
    """A reduction counts the lanes that vote yes. For `AND`, it counts those that vote no."""
    number = b.raw(0) & 15
    threads = b.raw(1) if len(b.operands) > 1 else 0
    if len(b.operands) > 1 and b.operands[0] == b.operands[1] and b.operands[0].is_register:
        threads = threads >> 4  # one register holds both
    votes: Value = 0
    if b.has("RED"):
        votes = b.emit(Code.COUNT_BITS, b.emit(Code.BALLOT, b.condition(0) ^ int(b.has("AND"))))
        b.assign(Special.VOTED_AND, int(b.has("AND")))
    b.emit_with(Code.BARRIER, number, threads, votes, detail=not b.has("ARV"))


@means("WARPGROUP", None)
def _meet_in_warpgroup(b: Builder) -> None:
    """The wait that a product or a `WARPGROUP.WAIT` would do is done at the arrival before it."""
    if b.has("ARRIVE"):
        b.emit_with(Code.BARRIER, 0, 32 * WARPGROUP, 0, detail=True)


@means("B2R", "RESULT")
def _barrier_result(b: Builder) -> None:
    votes = b.emit(Code.ANSWER)
    if b.targets:
        b.write(votes)
    b.write_flag(0, b.is_set(votes) ^ b.special(Special.VOTED_AND))


@means("UCGABAR_ARV", None)
def _arrive_in_cluster(b: Builder) -> None:
    b.emit(Code.CLUSTER_ARRIVE)


@means("UCGABAR_WAIT", None)
def _wait_in_cluster(b: Builder) -> None:
    b.emit(Code.CLUSTER_WAIT)


@means("USETMAXREG", None)
def _set_registers(b: Builder) -> None:
    b.write_flag(0, 1)  # the engine makes the one attempt last until it succeeds
