"""What an instruction sets in motion beyond its pipe. Loads and stores are in `memory.lsu`."""

from smsim.engine.asynchronous import mbarriers, polling, tensor, tma
from smsim.engine.chip.backlog import cancel_next
from smsim.engine.core import barriers
from smsim.engine.core.parking import hold
from smsim.engine.core.records import Op, Warp
from smsim.engine.memory import fetch, l1, lsu
from smsim.engine.state import Chip, Run, Sm
from smsim.engine.threads.post import awaited, later
from smsim.isa import Action
from smsim.isa.stalls import Stall
from smsim.jit import apart, helper, hot
from smsim.workload import payloads, tape

_SLEEPING, _MEMBAR = int(Stall.sleeping), int(Stall.membar)


@apart
def perform(run: Run, sm: Sm, warp: Warp, op: Op, start: int) -> int:
    """Returns when the instruction's result is ready."""
    chip, action, done = run.chip, op.action, start + op.latency
    if action == Action.CONSTANT_LOAD:
        return fetch.load_constant(run, sm, warp, op, start) + op.latency
    if action == Action.COPY_COMMIT:
        return later(run, done, warp.memory.copies_done)
    if action == Action.BULK_COMMIT:
        return later(run, done, int(sm.units.bulk_done[warp.seat]))
    if action == Action.GROUP_MMA:
        return tensor.group_product(run, sm, warp, op)
    if action == Action.FENCE:
        done = lsu.wide_fence(run, sm, warp, start, op.latency) if op.is_wide_fence else done
        hold(warp, done, _MEMBAR)
    elif action == Action.INVALIDATE:
        l1.invalidate(sm)
    elif action == Action.SET_REGISTERS:
        barriers.set_registers(chip, sm, warp, op.new_registers, done)
    elif action == Action.BARRIER_RESULT:
        warp.answer = sm.core.teams[warp.place].barriers[warp.barrier].result
    elif action == Action.CLUSTER_ARRIVE:
        barriers.arrive_in_cluster(run, sm, warp, start)
    elif action == Action.CLUSTER_WAIT:
        barriers.wait_in_cluster(run, sm, warp)
    elif warp.header & tape.HAS_PAYLOAD:
        _perform_with_payload(run, sm, warp, op, start)
    return done


@hot
def _perform_with_payload(run: Run, sm: Sm, warp: Warp, op: Op, start: int) -> None:
    chip, action, words, at = run.chip, op.action, run.tape, warp.payload
    if action == Action.BARRIER or action == Action.BARRIER_ARRIVE:
        which = payloads.barrier_at(words, at)
        barriers.arrive(chip, sm, warp, which, action == Action.BARRIER, start)
    elif action == Action.GROUP_ARRIVE:
        barriers.arrive_in_warpgroup(chip, sm, warp, payloads.barrier_at(words, at).threads, start)
    elif action == Action.SLEEP:
        _sleep(chip, sm, warp, op, payloads.amount_at(words, at), start)
    elif action == Action.MBARRIER_WAIT and chip.grid.executor:
        polling.begin(chip, sm, warp, payloads.wait_at(words, at), op.is_try, start)
    elif action == Action.MBARRIER_WAIT:
        mbarriers.wait(chip, sm, warp, payloads.wait_at(words, at))
    elif action == Action.MBARRIER_INIT:
        for number in range(payloads.count_signals(words, at)):
            signal = payloads.signal_at(words, at, number)
            mbarriers.initialise(chip, sm, warp.place, signal.offset, signal.arrivals, signal.size)
    elif action == Action.MBARRIER_ARRIVE:
        is_asking = op.takes_work and chip.grid.executor != 0
        _send_signals(run, sm, warp, start + (chip.spec.l2.latency if is_asking else 0))
        if is_asking:
            warp.answer = cancel_next(run) + 1
    elif action == Action.COPY_ARRIVE:
        copies_done = max(start, awaited(run, warp.memory.copies_done))
        _send_signals(run, sm, warp, copies_done)
        warp.answer = copies_done
    elif action == Action.TMEM_COMMIT:
        _send_signals(run, sm, warp, max(start, tensor.products_done(chip, sm)))
    elif action == Action.TMEM_MMA:
        tensor.product(run, sm, warp, op, payloads.product_at(words, at))
    elif action == Action.TMEM_COPY:
        tensor.copy(chip, sm, warp, payloads.amount_at(words, at))
    elif action == Action.TMEM_ALLOCATE:
        tensor.allocate(sm, warp, payloads.amount_at(words, at))
    elif action == Action.TMEM_FREE:
        tensor.free(chip, sm, warp.place, payloads.amount_at(words, at), start + op.latency)
    elif Action.BULK_LOAD <= action <= Action.BULK_PREFETCH:
        tma.copy(run, sm, warp, op, start)


@hot
def _sleep(chip: Chip, sm: Sm, warp: Warp, op: Op, nanoseconds: int, start: int) -> None:
    """A trace sleeps for as long as it says. Machine code wakes when a timer next ticks whose
    period is the next power of two, as measured on an H100.
    """
    rate = chip.spec.chip.clock_mhz / 1000
    if not chip.grid.executor:
        hold(warp, start + int(nanoseconds * rate), _SLEEPING)
    elif op.is_try:
        polling.sleep(chip, sm, warp, start + int(nanoseconds * rate))
    else:
        period = 1
        while period <= nanoseconds:
            period *= 2
        tick = int((int(start / rate) // period + 1) * period * rate) + 1
        hold(warp, max(tick, start + chip.spec.branch.sleep_cycles), _SLEEPING)


@helper
def _send_signals(run: Run, sm: Sm, warp: Warp, when: int) -> None:
    """The answer is the parity of the phase that they count in."""
    for number in range(payloads.count_signals(run.tape, warp.payload)):
        signal = payloads.signal_at(run.tape, warp.payload, number)
        warp.answer = mbarriers.send(run, sm, warp.place, signal, when) & 1
