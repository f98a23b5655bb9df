"""The issue of one instruction, which works out all that will follow from it."""

from smsim.engine.core import actions, barriers, pipes, regfile
from smsim.engine.core.operands import publish
from smsim.engine.core.parking import hold, unsettle
from smsim.engine.core.records import NO_UNIT, QUEUED, UNPAIRED, Op, Partition, Warp
from smsim.engine.core.stalls import charge, note
from smsim.engine.ledger import ISSUE_SERIES, count_at, count_busy, log_use
from smsim.engine.memory import lsu
from smsim.engine.state import NEVER, Chip, Run, Sm
from smsim.engine.threads.books import count_stall
from smsim.isa import Action
from smsim.isa.stalls import Stall
from smsim.jit import hot
from smsim.jit.bits import signed
from smsim.jit.hints import prefetch, rarely
from smsim.policies.slots import NONE
from smsim.workload import payloads, tape

_SELECTED, _NOT_SELECTED = int(Stall.selected), int(Stall.not_selected)
_WAIT = int(Stall.wait)
_RESOLVING, _DISPATCH = int(Stall.branch_resolving), int(Stall.dispatch_stall)
_LAST_PLAIN_ACTION = int(Action.EXIT)


@hot
def issue(run: Run, sm: Sm, part: Partition, warp: Warp, now: int) -> None:
    chip, op = run.chip, run.ops[warp.op]
    _select(run, sm, part, warp, op, now)
    late, lag = _reach_registers(sm, part, warp, op, now)
    _take_issue_port(chip, part, op, now, lag)
    _hold_next_instruction(chip, part, warp, op, now, lag)
    passes = _passes(run, warp, op)
    start, sent = _enter_pipe(run, sm, part, warp, op, now, passes, late)
    if rarely(op.write_delay):
        regfile.book_port(part, now, start + op.write_delay)
    done = _perform(run, sm, warp, op, start, passes)
    publish(run, warp, op, done, sent + op.read_latency)
    if rarely(sm.core.observed):
        note(run, sm, warp, _SELECTED, now, done)
    _move_on(sm, warp, op)


@hot
def _reach_registers(sm: Sm, part: Partition, warp: Warp, op: Op, now: int) -> tuple[int, int]:
    """Returns by how much it enters its unit late, and for how long it holds up the scheduler."""
    late = regfile.wait_for_sums(part, op, now) if now < part.products.tensor_free else 0
    if not part.banks:
        return late, late
    late = max(late, regfile.read_operands(part, op, warp.slot, now))
    late = max(late, regfile.wait_for_port(part, op, now))
    lag = late + (op.freeze if tape.lanes_of(warp.header) else 0)
    if rarely(lag):
        regfile.freeze(sm.core, part, now, lag)
    return late, lag


@hot
def _select(run: Run, sm: Sm, part: Partition, warp: Warp, op: Op, now: int) -> None:
    """Take the warp out of the running, and charge its time since it was ready."""
    prefetch(run.tape, warp.cursor, 0)
    prefetch(run.tape, warp.cursor, 64)
    slot = signed(warp.slot)
    throttled_until = warp.since + part.throttled[slot]
    if rarely(warp.frozen):
        charge(run, sm, warp, op, _WAIT, warp.wait_until)
        charge(run, sm, warp, op, op.throttle, throttled_until)
        charge(run, sm, warp, op, _DISPATCH, min(warp.since + warp.frozen - 1, now))
        warp.frozen = 0
    charge(run, sm, warp, op, op.throttle, throttled_until)
    charge(run, sm, warp, op, _NOT_SELECTED, now)
    if rarely(warp.since > now):  # the cycle has its reason already
        op.paired += 1
    else:
        op.stalls[_SELECTED] += 1
        count_stall(run.worker, warp.seat, _SELECTED, 1)
    warp.pairs_in = now if op.can_pair else UNPAIRED
    op.lanes += tape.lanes_of(warp.header)
    op.enabled += tape.lanes_of(warp.header) != 0
    count_at(run.worker.ledger, ISSUE_SERIES, now, 1)
    if rarely(run.chip.ledger.window_stop):
        count_at(sm.ledger, ISSUE_SERIES, now, 1)
    warp.since, warp.answer, sm.core.last_issue = now + 1, now, now
    sm.core.instructions += 1
    part.eligible[slot] = NEVER
    part.gate_users[op.gate] &= ~(1 << slot)
    part.seen.last, part.seen.yielded = slot, op.yields
    part.seen.issued[slot] += 1
    part.seen.loading &= ~(1 << slot)


@hot
def _take_issue_port(chip: Chip, part: Partition, op: Op, now: int, lag: int) -> None:
    """`lag` is for how long the register file holds it up."""
    part.issued_in_turn = part.issued_in_turn + 1 if part.turn == now else 1
    part.turn = now
    goes_on = part.issued_in_turn < chip.spec.sm.issue_width and op.issue_cycles == 1
    part.opens = now if goes_on else now + op.issue_cycles + lag


@hot
def _hold_next_instruction(
    chip: Chip, part: Partition, warp: Warp, op: Op, now: int, lag: int
) -> None:
    """For the stall count, the register file and any branch. A stopped count runs longer."""
    warp.held_until, warp.held_for = now + op.stall + lag, _DISPATCH
    warp.wait_until = warp.held_until if op.stall > 1 else now + 1
    if rarely(op.resolve_cycles | (warp.header & (tape.TAKEN | tape.DIVERGED))):
        cycles = op.resolve_cycles if tape.lanes_of(warp.header) else 0
        if warp.header & tape.TAKEN:
            cycles, part.reuse_owner = max(cycles, chip.spec.branch.taken), NONE
        if warp.header & tape.DIVERGED:
            cycles += op.split_cycles
        hold(warp, now + cycles, _RESOLVING)


@hot
def _is_access(warp: Warp, op: Op) -> bool:
    return op.least_passes > 0 and warp.header & tape.HAS_PAYLOAD != 0


@hot
def _passes(run: Run, warp: Warp, op: Op) -> int:
    """How often its addresses or values make it go through the pipe."""
    if _is_access(warp, op):
        return lsu.array_passes(run, warp, op)
    if rarely(op.has_passes) and warp.header & tape.HAS_PAYLOAD:
        return max(payloads.access_at(run.tape, warp.payload).passes, 1)
    return 1


@hot
def _enter_pipe(
    run: Run, sm: Sm, part: Partition, warp: Warp, op: Op, now: int, passes: int, late: int
) -> tuple[int, int]:
    """Returns when it starts in its unit, and when its sources have left the partition."""
    if op.entry == NO_UNIT:
        return now, now
    chip, cycles = run.chip, pipes.whole_cycles(part, op, passes)
    taken = start = sent = now
    if op.entry == QUEUED:
        taken, start, sent = pipes.enqueue(chip, sm.core, part, op, now, cycles)
    else:
        pipes.take_unit(part, op, now, cycles + late)
    count_busy(run.worker.ledger, op.pipe, taken, cycles)
    if rarely(chip.ledger.window_stop):
        log_use(chip.ledger, sm.ledger, sm.core.watched, warp.partition, op.pipe, taken, cycles)
    return start, sent


@hot
def _perform(run: Run, sm: Sm, warp: Warp, op: Op, start: int, passes: int) -> int:
    """Returns when the result is ready."""
    if _is_access(warp, op):
        return lsu.perform(run, sm, warp, op, start, passes)
    if rarely(op.action > _LAST_PLAIN_ACTION) and tape.lanes_of(warp.header):
        return actions.perform(run, sm, warp, op, start) + (passes - 1) * op.pass_latency
    return start + op.latency


@hot
def _move_on(sm: Sm, warp: Warp, op: Op) -> None:
    if rarely(op.awaits_barrier) and warp.barrier_phase:
        barriers.wait(sm, warp)
    if not warp.parked and not warp.unsettled:
        unsettle(sm, warp)
