"""Loads, stores, atomics and `cp.async`: what they cost the data array, and where they go."""

from smsim.engine import l1, l2, payload
from smsim.engine.cache import prefetch_set, set_index, spread_over
from smsim.engine.parking import hold
from smsim.engine.state import NO_UNIT, Chip, Op, Run, Sm, Warp
from smsim.isa import Action, Space
from smsim.jit import helper, hot
from smsim.jit.bits import count_bits
from smsim.workload import tape

_GLOBAL, _SHARED, _LOCAL, _REMOTE = map(int, Space)
_LOAD, _STORE, _COPY = int(Action.LOAD), int(Action.STORE), int(Action.COPY)
_ATOMIC, _REDUCE = int(Action.ATOMIC), int(Action.REDUCE)


@hot
def array_cycles(run: Run, warp: Warp, op: Op) -> int:
    """For which an access takes the data array: its passes, or its tag look-ups if more."""
    spec, access = run.chip.spec, payload.value(run, warp)
    passes = op.least_passes if spec.ideal.banks else max(tape.passes_of(access), 1)
    if tape.space_of(access) == _SHARED or op.action == _COPY:
        run.chip.traffic.shared_passes += passes
        run.chip.traffic.bank_conflicts += max(passes - op.least_passes, 0)
    lines = payload.length(run, warp) - tape.after_walk(access)
    if lines > spec.l1.lines_per_cycle:
        passes = max(passes, -(-lines // spec.l1.lines_per_cycle))
    if op.action == _COPY and not op.bypasses:
        passes += op.least_passes  # it is read from L1, then written to shared memory
    return passes * op.cycles


@hot
def perform(run: Run, sm: Sm, warp: Warp, op: Op, start: int, cycles: int) -> int:
    """Returns when the result is ready, or for a store, when the SM is done with it."""
    spec, access = run.chip.spec, payload.value(run, warp)
    space = tape.space_of(access)
    if start < sm.array_claimed and op.action != _COPY:  # a copy writes later, when it can
        delay = min(int(cycles / sm.array_share) - cycles, sm.array_claimed - start)
        sm.unit_free[op.unit] += delay
        start += delay
    latency = op.latency + (cycles // max(op.cycles, 1) - 1) * op.pass_latency
    if space == _SHARED:
        done = start + latency
    elif space == _REMOTE:
        size = cycles * tape.LINE_BYTES * (2 if op.action == _ATOMIC else 1)
        leaves = cross_to_peer(run.chip, sm, size, start)
        _back_up(sm, warp, op, leaves - spec.l1.write_slack)
        done = leaves + op.latency + spec.asynchronous.remote_latency
    else:
        done = _through_l1(run, sm, warp, op, start, latency)
    if op.action == _STORE or op.action == _REDUCE:
        warp.stores_done = max(warp.stores_done, done)
        return start + cycles
    if op.action == _COPY:
        warp.copies_done = max(warp.copies_done, done)
        return start + cycles
    return done


@hot
def _back_up(sm: Sm, warp: Warp, op: Op, until: int) -> None:
    """A full path stops the pipe. An ideal pipe never stops, so there it holds the warp."""
    sm.unit_free[op.unit] = max(sm.unit_free[op.unit], until)
    if op.entry == NO_UNIT:
        hold(warp, until, op.throttle)


@hot
def cross_to_peer(chip: Chip, sm: Sm, size: int, when: int) -> int:
    """Returns when `size` bytes have gone over the link between the SMs of a cluster."""
    sm.remote_free = (
        max(sm.remote_free, when) + size / chip.spec.asynchronous.remote_bytes_per_cycle
    )
    return int(sm.remote_free)


@hot
def expect_access(run: Run, sm: Sm, warp: Warp) -> None:
    """Changes nothing, but has the host start to load the sets that the access may need."""
    access = payload.value(run, warp)
    offset = payload.line_offset(run, sm, warp, access)
    for position in range(tape.after_walk(access), payload.length(run, warp)):
        line = (payload.word(run, warp, position) >> 4) + offset
        prefetch_set(run.sets, set_index(sm.l1, line))
        l2.expect_access(run, sm, line)


@helper
def _through_l1(run: Run, sm: Sm, warp: Warp, op: Op, start: int, latency: int) -> int:
    chip, access = run.chip, payload.value(run, warp)
    first, end = tape.after_walk(access), payload.length(run, warp)
    offset = payload.line_offset(run, sm, warp, access)
    is_fixed, crowd = chip.spec.memory.fixed_latency > 0, tape.crowd_of(access)
    moves_on, done, count = start, start, 0
    if len(run.sms) > 1:
        expect_access(run, sm, warp)
    for position in range(first, end):
        word = payload.word(run, warp, position)
        line, sectors = (word >> 4) + offset, word & 15
        count += count_bits(sectors)
        if is_fixed:
            continue
        if op.action == _STORE:
            moves_on, arrives = _store(run, sm, warp, line, sectors, access, moves_on)
        elif op.action == _ATOMIC or op.action == _REDUCE:
            lanes = max(tape.lanes_of(warp.header) // (end - first), 1)
            turns = min(lanes, crowd * count_bits(sectors)) if crowd > 1 else 1
            moves_on, arrives = _update(run, sm, op, line, sectors, turns, moves_on)
        else:
            moves_on, arrives = _load(run, sm, warp, op, line, sectors, access, moves_on)
        done = max(done, arrives)
    if tape.space_of(access) == _GLOBAL:
        chip.traffic.global_load_sectors += count if op.action in (_LOAD, _COPY) else 0
        chip.traffic.global_store_sectors += count if op.action == _STORE else 0
    if is_fixed:
        return start + chip.spec.memory.fixed_latency
    _back_up(sm, warp, op, moves_on)
    if op.action == _LOAD and done > moves_on:  # a warp's misses return in order
        done = warp.last_miss = max(done, warp.last_miss)
    return done + latency


@hot
def _load(
    run: Run, sm: Sm, warp: Warp, op: Op, line: int, sectors: int, access: int, when: int
) -> tuple[int, int]:
    """Like the two below, returns when the next line can be dealt with, and when this is done."""
    level = tape.level_of(access)
    run.chip.traffic.l1_sectors += count_bits(sectors)
    if level == tape.L1_HIT:
        run.chip.traffic.l1_hits += count_bits(sectors)
        return when, when
    if level != tape.ANY_LEVEL or op.bypasses:
        return when, l1.fetch(run, sm, line, sectors, level, when)
    return l1.read(run, sm, warp, line, sectors, when)


@hot
def _store(
    run: Run, sm: Sm, warp: Warp, line: int, sectors: int, access: int, when: int
) -> tuple[int, int]:
    spec, is_partial = run.chip.spec, access & tape.PARTIAL != 0
    if not is_partial or tape.space_of(access) == _LOCAL:
        l1.keep_written(run, sm, warp, line, sectors, when)
    beats = 4 if tape.space_of(access) == _LOCAL else count_bits(sectors) + is_partial
    leaves = l1.send(run, sm, beats, when)
    entry = spread_over(line, len(sm.written_lines))
    if (
        is_partial
        and sm.written_lines[entry] == line << 4 | sectors
        and leaves < sm.written_until[entry]
    ):
        return max(when, leaves - spec.l1.write_slack), sm.written_until[entry]  # they join up
    taken = l2.write(run, sm, line, sectors, access, leaves)
    sm.written_lines[entry], sm.written_until[entry] = (
        line << 4 | sectors,
        taken + spec.l1.combine_cycles,
    )
    return max(when, taken - spec.l1.write_slack), taken + spec.l2.latency


@hot
def _update(
    run: Run, sm: Sm, op: Op, line: int, sectors: int, turns: int, when: int
) -> tuple[int, int]:
    """An atomic's argument says whether it is a floating-point one.

    Lanes that share an address take `turns`, and then only one sector goes in each.
    """
    spec = run.chip.spec
    each = spec.l2.float_atomic_cycles if op.argument else spec.l2.atomic_cycles
    leaves = l1.send(run, sm, max(count_bits(sectors), turns), when)
    taken, done = l2.update(run, sm, line, sectors, turns * each, leaves)
    return max(when, taken - spec.l1.write_slack), done
