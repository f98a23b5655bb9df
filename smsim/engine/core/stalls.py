"""Giving each cycle of each warp its one reason."""

from smsim.engine.core.records import Op, Warp
from smsim.engine.ledger import log_interval
from smsim.engine.state import Run, Sm
from smsim.engine.threads.books import count_stall
from smsim.jit import apart, hot
from smsim.jit.hints import rarely
from smsim.workload import tape


@hot
def charge(run: Run, sm: Sm, warp: Warp, op: Op, reason: int, until: int) -> None:
    """Give `reason` to all of the warp's cycles before `until` that have none yet."""
    cycles = max(until - warp.since, 0)
    if rarely(sm.core.observed) and cycles:
        note(run, sm, warp, reason, warp.since, until)
    op.stalls[reason] += cycles
    count_stall(run.worker, warp.seat, reason, cycles)
    warp.since += cycles


@apart
def note(run: Run, sm: Sm, warp: Warp, reason: int, start: int, stop: int) -> None:
    """For those who observe the SM."""
    warp.reason = reason
    if sm.core.watched:
        block = sm.blocks[warp.place].number
        row = warp.slot * run.chip.spec.sm.partitions + warp.partition
        ledger, lanes = run.chip.ledger, tape.lanes_of(warp.header)
        log_interval(ledger, start, stop, reason, row, block, warp.number, warp.op, lanes)
