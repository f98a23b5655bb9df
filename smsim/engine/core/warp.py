"""A warp between two issues: finding its next instruction, and the cycle in which it is ready."""

from smsim.engine.asynchronous import polling
from smsim.engine.core import barriers, operands, paths
from smsim.engine.core.omissions import is_omitted
from smsim.engine.core.parking import unsettle
from smsim.engine.core.records import UNPAIRED, Op, Warp
from smsim.engine.core.stalls import charge
from smsim.engine.memory import fetch, lsu
from smsim.engine.state import FAULTED, Run, Sm, halt
from smsim.engine.threads.post import awaited, later
from smsim.isa import Action
from smsim.isa.stalls import Stall
from smsim.jit import apart, cold, hot, native
from smsim.jit.bits import signed
from smsim.jit.hints import rarely
from smsim.policies.slots import NONE
from smsim.workload import payloads, tape

_WAIT, _DRAIN = int(Stall.wait), int(Stall.drain)
_LG_THROTTLE = int(Stall.lg_throttle)
_NO_INSTRUCTION, _IMC_MISS = int(Stall.no_instruction), int(Stall.imc_miss)


@hot
def assign_slot(sm: Sm, warp: Warp, partition: int, slot: int) -> None:
    """Where a plug-in places the warps. Otherwise each seat keeps the slot that it starts with."""
    part = sm.core.partitions[partition]
    warp.partition, warp.slot, part.seats[slot] = partition, slot, warp.seat
    part.seen.block[slot], part.seen.slots = warp.place, max(part.seen.slots, slot + 1)


@hot
def start(run: Run, sm: Sm, warp: Warp, stream: int, now: int, first_fetch: int) -> None:
    """Seat a new warp, whose entries start at `stream`."""
    warp.cursor, warp.since, warp.op, warp.header = stream, now, 0, 0
    warp.wait_until, warp.held_until, warp.held_for = 0, first_fetch, _NO_INSTRUCTION
    warp.code_line, warp.cluster_phase, warp.barrier_phase, warp.products = 0, 0, 0, 0
    warp.depth, warp.iteration = 0, 0  # the seat's last warp may have left from inside a loop
    warp.registers, warp.is_live = run.chip.grid.registers, True
    warp.reason, warp.pairs_in = _NO_INSTRUCTION, UNPAIRED
    lsu.forget(warp)
    for cell in range(warp.first_cell, warp.first_cell + run.chip.grid.cells):
        run.cells[cell] = 0
    part = sm.core.partitions[warp.partition]
    seen, part.slots_taken = part.seen, max(part.slots_taken, warp.slot + 1)
    seen.live |= 1 << warp.slot
    seen.age[warp.slot] = sm.residents.blocks_run * run.chip.grid.warps + warp.number
    seen.issued[warp.slot], seen.lost_lines[warp.slot] = 0, 0
    sm.core.next_cycle = min(sm.core.next_cycle, now)
    unsettle(sm, warp)


@hot
def finish(run: Run, sm: Sm, warp: Warp) -> int:
    """The warp has no instruction left. Returns when its last results are written."""
    op = run.ops[warp.op]
    charge(run, sm, warp, op, _WAIT, warp.wait_until)
    charge(run, sm, warp, op, warp.held_for, warp.held_until)
    if run.chip.grid.launched or op.action == Action.EXIT:
        barriers.leave(run, sm, warp, warp.since)
    charge(
        run, sm, warp, op, _DRAIN, awaited(run, later(run, warp.drained, warp.memory.copies_done))
    )
    part = sm.core.partitions[warp.partition]
    seen, warp.is_live = part.seen, False
    part.finished_warps += 1
    part.finished_instructions += seen.issued[warp.slot]
    seen.live &= ~(1 << warp.slot)
    if seen.last == warp.slot:
        seen.last = NONE
    return warp.since


@hot
def settle(run: Run, sm: Sm, warp: Warp) -> bool:
    """Move on to the next instruction, and charge every cycle until it is ready.

    Where causes overlap, the order here decides: the stall count, whatever holds the warp, the
    fetch, and last the dependencies. Returns false if there is no instruction left.
    """
    warp.unsettled, has_jumped = False, warp.header & tape.TAKEN
    header = signed(run.tape[warp.cursor])
    if rarely(tape.index_of(header) >= tape.MAX_INSTRUCTIONS):
        is_executed = run.chip.grid.executor != 0
        header = _execute_more(run, sm, warp) if is_executed else paths.follow(run.tape, sm, warp)
        if tape.index_of(header) >= tape.MAX_INSTRUCTIONS:
            return header != tape.END
    warp.header, warp.op, warp.payload = header, tape.index_of(header), warp.cursor + 1
    has_payload = header & tape.HAS_PAYLOAD
    warp.cursor = payloads.end_of(run.tape, warp.payload) if has_payload else warp.payload
    op = run.ops[warp.op]
    if rarely(op.cures) and is_omitted(warp, op, run.chip.spec.sm.warp_size):
        _pass_over(run, sm, warp, op)
        return True
    if warp.wait_until > warp.since:
        charge(run, sm, warp, op, _WAIT, warp.wait_until)
    if warp.held_until > warp.since:
        charge(run, sm, warp, op, warp.held_for, warp.held_until)
        if has_jumped:
            charge(run, sm, warp, op, _NO_INSTRUCTION, warp.since + op.target_cycles)
    if op.code_line != warp.code_line or op.constant:
        _fetch(run, sm, warp, op)
    is_far_access = op.throttle == _LG_THROTTLE and op.least_passes > 0 and has_payload != 0
    if rarely(is_far_access) and not payloads.walks(run.tape, warp.payload):
        lsu.expect_access(run, sm, warp)
    operands.offer(run, sm, warp, op)
    if rarely(run.chip.plugins.shows_next):
        _show_instruction(run, sm, warp, op)
    return True


@cold
def _pass_over(run: Run, sm: Sm, warp: Warp, op: Op) -> None:
    """It takes no time, but what follows may rely on its having waited for its operands."""
    operands.wait_for_operands(run, sm, warp, op)
    if op.action == Action.LOAD:
        operands.publish(run, warp, op, warp.memory.last_treated, 0)
    unsettle(sm, warp)


@apart
def _fetch(run: Run, sm: Sm, warp: Warp, op: Op) -> None:
    if op.code_line != warp.code_line:
        warp.code_line = op.code_line
        asked = min(warp.since, max(sm.core.last_issue, run.chip.time.stretch))
        charge(run, sm, warp, op, _NO_INSTRUCTION, fetch.instruction(run, sm, op.code_line, asked))
    if op.constant:
        cache = sm.memory.constants[warp.partition]
        there = fetch.constant(run, sm, cache, op.constant - 1, warp.since)
        charge(run, sm, warp, op, _IMC_MISS, there)


@apart
def _show_instruction(run: Run, sm: Sm, warp: Warp, op: Op) -> None:
    seen, slot = sm.core.partitions[warp.partition].seen, warp.slot
    is_access = op.least_passes > 0 and warp.header & tape.HAS_PAYLOAD != 0
    lines = payloads.count_lines(run.tape, warp.payload) if is_access else 0
    seen.pc[slot], seen.op_class[slot] = op.pc, op.op_class
    seen.lanes[slot], seen.lines[slot] = tape.lanes_of(warp.header), lines
    seen.line[slot] = lsu.first_line(run, sm, warp) if lines else NONE


@apart
def _execute_more(run: Run, sm: Sm, warp: Warp) -> int:
    """Returns the word at the cursor: an instruction, `END`, or a stop that the warp is left at."""
    while True:
        word = signed(run.tape[warp.cursor])
        if word != tape.MORE and word != tape.TESTED:
            return word
        if warp.barrier_phase:
            barriers.wait(sm, warp)
        if word == tape.TESTED and not warp.parked:
            polling.conclude(run.chip, sm, warp)
        cursor = -1 if warp.parked else call_executor(run, sm, warp, warp.answer)
        if cursor < 0:
            return word
        warp.cursor = cursor


@hot
def call_executor(run: Run, sm: Sm, warp: Warp, answer: int) -> int:
    """Returns where the warp's next entries start, or halts the run and returns less than zero."""
    grid = run.chip.grid
    seat = (warp.place * len(run.sms) + sm.index) * grid.warps + warp.number
    cursor = native.call(grid.executor, run.worker.execution, seat, answer)
    if cursor < 0:
        halt(run.chip, FAULTED, sm.index, 0, 0)
    return int(cursor)
