"""The tensor memory accelerator: bulk copies that run line by line, beside the warps."""

from smsim.engine import l1, l2, lsu, mbarriers, payload
from smsim.engine.accounting import spread
from smsim.engine.state import Op, Run, Sm, Warp
from smsim.isa import Action, Space
from smsim.jit import helper, hot
from smsim.jit.bits import count_bits
from smsim.workload import tape

_UNIT_SHIFT = 4
_HEAD_WORDS, _RECTANGLE_WORDS = 4, 4
_STORE, _PREFETCH = int(Action.BULK_STORE), int(Action.BULK_PREFETCH)


@helper
def copy(run: Run, sm: Sm, warp: Warp, op: Op, start: int) -> None:
    chip, access = run.chip, payload.value(run, warp)
    spec, head = chip.spec.asynchronous, tape.after_walk(access)
    barrier, ranks = payload.word(run, warp, head), payload.word(run, warp, head + 1)
    size = payload.word(run, warp, head + 2)
    sm.tma_free = began = max(sm.tma_free, start)
    done = _move_rectangles(run, sm, warp, op, access)
    if tape.space_of(access) == Space.REMOTE:
        done = lsu.cross_to_peer(chip, sm, size, int(began))
    sm.tma_free = max(sm.tma_free, began + size / spec.tma_bytes_per_cycle)
    chip.busy[op.pipe] += int(sm.tma_free - began)
    spread(chip.records, op.pipe, int(began), int(sm.tma_free - began), 1)
    if op.action == _PREFETCH:
        return
    done = max(done, int(sm.tma_free)) + spec.tma_latency
    warp.drained = max(warp.drained, done)
    if op.action == _STORE:
        warp.bulk_done = max(warp.bulk_done, done)
    elif barrier != tape.NO_MBARRIER:
        mbarriers.signal_each(run, sm, warp.block, barrier, ranks, 0, -size, done)


@hot
def _move_rectangles(run: Run, sm: Sm, warp: Warp, op: Op, access: int) -> int:
    """Returns when the last line has been read, or taken by L2."""
    offset, done = payload.line_offset(run, sm, warp, access), 0
    first = tape.after_walk(access) + _HEAD_WORDS
    for at in range(first, payload.length(run, warp), _RECTANGLE_WORDS):
        width = payload.word(run, warp, at + 1) << _UNIT_SHIFT
        for row in range(payload.word(run, warp, at + 2)):
            start = payload.word(run, warp, at) + row * payload.word(run, warp, at + 3)
            start <<= _UNIT_SHIFT
            done = max(done, _move_row(run, sm, op, access, offset, start, start + width))
    return done


@hot
def _move_row(run: Run, sm: Sm, op: Op, access: int, offset: int, start: int, stop: int) -> int:
    spec, done = run.chip.spec, 0
    while start < stop:
        line = start // tape.LINE_BYTES
        end = min(stop, (line + 1) * tape.LINE_BYTES)
        sectors = (2 << (end - 1 >> 5 & 3)) - (1 << (start >> 5 & 3))
        when = int(sm.tma_free)
        if spec.memory.fixed_latency:
            done = when + spec.memory.fixed_latency
        elif op.action == _STORE:
            leaves = l1.send(run, sm, count_bits(sectors), when)
            done = max(done, l2.write(run, sm, line + offset, sectors, access, leaves))
        else:
            level = tape.level_of(access)
            level = tape.L2_HIT if level == tape.L1_HIT else level
            done = max(done, l1.fetch(run, sm, line + offset, sectors, level, when))
        sm.tma_free += tape.LINE_BYTES / spec.asynchronous.tma_bytes_per_cycle
        start = end
    return done
