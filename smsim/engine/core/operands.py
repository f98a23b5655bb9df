"""A warp's cells: noting when results will come, and offering it once its operands have."""

from smsim.engine.asynchronous import tma
from smsim.engine.core.records import DEPTH_SHIFT, REASON_BITS, Op, Warp
from smsim.engine.core.stalls import charge
from smsim.engine.memory import lsu
from smsim.engine.state import NEVER, STRETCH, Run, Sm
from smsim.engine.threads.post import awaited, later
from smsim.engine.threads.promises import earliest_of, is_promise, redeemed
from smsim.engine.threads.turns import take_turn
from smsim.isa.stalls import Stall
from smsim.jit import apart, hot
from smsim.jit.bits import signed
from smsim.jit.hints import rarely

_LONG = int(Stall.long_scoreboard)
_REASON, _CELL = (1 << REASON_BITS) - 1, (1 << DEPTH_SHIFT) - 1


@hot
def publish(run: Run, warp: Warp, op: Op, done: int, read: int) -> None:
    """Note when the instruction's results are `done`, and when its sources have been `read`."""
    cells = run.cells
    for at in range(op.writes, op.links_end):
        link = run.links[at]
        cell = warp.first_cell + (link & _CELL)
        if rarely(link >> DEPTH_SHIFT):
            for earlier in range(cell + (link >> DEPTH_SHIFT), cell, -1):
                cells[earlier] = cells[earlier - 1]
        value = (done if at < op.releases else read) << REASON_BITS | op.reason
        cells[cell] = _later(run, cells[cell], value)
    warp.drained = later(run, warp.drained, done)


@hot
def offer(run: Run, sm: Sm, warp: Warp, op: Op) -> None:
    """Charge the wait for operands, and tell the warp's scheduler and its policy."""
    latest = _last_operand(run, warp, op)
    if rarely(is_promise(latest >> REASON_BITS)):
        _offer_promised(run, sm, warp, op, latest >> REASON_BITS)
    else:
        _offer_known(run, sm, warp, op, latest)


@hot
def wait_for_operands(run: Run, sm: Sm, warp: Warp, op: Op) -> None:
    """Only an experiment needs this, and those get no promises."""
    latest = _last_operand(run, warp, op)
    charge(run, sm, warp, op, latest & _REASON, latest >> REASON_BITS)


@apart
def redeem(run: Run, sm: Sm, warp: Warp) -> None:
    """All the promises that the warp holds. If it was put aside for one, it is offered now."""
    cells = run.cells
    for at in range(warp.first_cell, warp.first_cell + run.chip.grid.cells):
        time = redeemed(run.worker, cells[at] >> REASON_BITS)
        cells[at] = (time << REASON_BITS) | (cells[at] & _REASON)
    warp.drained = redeemed(run.worker, warp.drained)
    lsu.redeem_accesses(run, warp)
    tma.redeem_stores(run, sm, warp)
    if warp.is_aside:
        op, warp.is_aside = run.ops[warp.op], False
        _offer_known(run, sm, warp, op, _last_operand(run, warp, op))
        sm.core.next_cycle = min(sm.core.next_cycle, sm.core.wakes[warp.partition])


@apart
def _offer_promised(run: Run, sm: Sm, warp: Warp, op: Op, promise: int) -> None:
    """It is put aside until the round ends, if its answer comes so late that nothing can tell."""
    warp.is_aside = True
    _tell_scheduler(run, sm, warp, op, NEVER - 1, 0)
    if earliest_of(promise) < run.chip.time.stretch + 2 * STRETCH:
        take_turn(run)
        redeem(run, sm, warp)


@hot
def _offer_known(run: Run, sm: Sm, warp: Warp, op: Op, latest: int) -> None:
    ready, reason = latest >> REASON_BITS, latest & _REASON
    charge(run, sm, warp, op, reason, ready)
    pairs = warp.since == warp.pairs_in + 1 and ready <= warp.pairs_in
    memory_until = ready if reason == _LONG else 0
    _tell_scheduler(run, sm, warp, op, warp.pairs_in if pairs else warp.since, memory_until)


@hot
def _last_operand(run: Run, warp: Warp, op: Op) -> int:
    """As a cell has it."""
    latest = 0
    for link in range(op.waits, op.writes):
        latest = max(latest, run.cells[warp.first_cell + run.links[link]])
    return latest


@hot
def _tell_scheduler(run: Run, sm: Sm, warp: Warp, op: Op, ready: int, memory_until: int) -> None:
    part, slot = sm.core.partitions[warp.partition], signed(warp.slot)
    eligible = max(ready, part.gate_opens[op.gate])
    part.throttled[slot] = max(eligible - warp.since, 0)
    part.eligible[slot] = eligible
    part.gate_users[op.gate] |= 1 << slot
    sm.core.wakes[part.number] = min(sm.core.wakes[part.number], max(eligible, part.opens))
    if run.chip.plugins.shows_needs:
        part.seen.pipe[slot], part.seen.memory_until[slot] = op.policy_pipe, memory_until
        part.seen.loading |= op.loads << slot


@hot
def _later(run: Run, one: int, other: int) -> int:
    """Of two values for a cell."""
    last = max(one, other)
    if rarely(is_promise(last >> REASON_BITS)):
        return _later_promised(run, min(one, other), last)
    return last


@apart
def _later_promised(run: Run, first: int, last: int) -> int:
    first_time, last_time = first >> REASON_BITS, last >> REASON_BITS
    if first_time < earliest_of(last_time) or first & _REASON == last & _REASON:
        return (later(run, first_time, last_time) << REASON_BITS) | (last & _REASON)
    return max(
        (awaited(run, first_time) << REASON_BITS) | (first & _REASON),
        (awaited(run, last_time) << REASON_BITS) | (last & _REASON),
    )
