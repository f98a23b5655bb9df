"""Loads, stores, atomics and `cp.async`: what they cost the data array, and where they go."""

from smsim.engine.core.pipes import back_up, delay_unit
from smsim.engine.core.records import Op, Warp
from smsim.engine.memory import l1, l2, treated
from smsim.engine.memory.cache import set_index, spread_over
from smsim.engine.memory.lines import Origin, numbered, origin_of
from smsim.engine.state import Chip, Run, Sm, first_of_cluster
from smsim.engine.threads import post
from smsim.engine.threads.post import awaited, later
from smsim.engine.threads.promises import redeemed
from smsim.isa import Action, Space
from smsim.jit import apart, hot
from smsim.jit.bits import count_bits
from smsim.jit.hints import prefetch, rarely
from smsim.machine.schema import MAX_QUEUED_SECTORS
from smsim.workload import payloads, tape
from smsim.workload.addresses import LINE_BYTES, SECTOR_BYTES, line_of, rank_of, sectors_of
from smsim.workload.payloads import ANY_LEVEL, L1_HIT, Access

_GLOBAL, _SHARED, _LOCAL = int(Space.GLOBAL), int(Space.SHARED), int(Space.LOCAL)
_REMOTE = int(Space.REMOTE)
_LOAD, _STORE, _COPY = int(Action.LOAD), int(Action.STORE), int(Action.COPY)
_ATOMIC, _REDUCE = int(Action.ATOMIC), int(Action.REDUCE)


@hot
def array_passes(run: Run, warp: Warp, op: Op) -> int:
    """For which an access takes the data array: its banks' passes, or its tag look-ups if more."""
    spec, traffic = run.chip.spec, run.worker.traffic
    access, lines = _shape(run, warp, op)
    passes = max(min(access.passes, op.least_passes) if spec.ideal.banks else access.passes, 1)
    if access.space == _SHARED or op.action == _COPY:
        traffic.shared_passes += passes
        traffic.bank_conflicts += max(passes - op.least_passes, 0)
        op.counted.conflicts += max(passes - op.least_passes, 0)
    if lines > spec.l1.lines_per_cycle:
        passes = max(passes, -(-lines // spec.l1.lines_per_cycle))
    if op.action == _COPY and not op.bypasses_l1:
        passes += op.least_passes  # it is read from L1, then written to shared memory
    op.counted.passes += passes
    op.counted.crowds += access.crowd
    return passes


@apart
def perform(run: Run, sm: Sm, warp: Warp, op: Op, start: int, passes: int) -> int:
    """Returns when the result is ready, or for a store, when the SM is done with it."""
    space, cycles = _shape(run, warp, op)[0].space, passes * op.cycles
    if start < sm.memory.array_claimed and op.action != _COPY:  # a copy writes later, when it can
        delay = min(int(cycles / sm.memory.array_share) - cycles, sm.memory.array_claimed - start)
        delay_unit(sm, op, delay)
        start += delay
    latency = op.latency + (passes - 1) * op.pass_latency
    if space == _SHARED:
        done = start + latency
    elif space == _REMOTE:
        done = _reach_peers(run, sm, warp, op, cycles, start)
    else:
        done = _through_l1(run, sm, warp, op, start, latency)
    if rarely(op.cures) and op.action == _LOAD:
        done = treated.result_at(run, sm, warp, op, start, latency, done)
    if op.action == _STORE or op.action == _REDUCE:
        warp.memory.stores_done = later(run, warp.memory.stores_done, done)
        return start + cycles
    if op.action == _COPY:
        warp.memory.copies_done = later(run, warp.memory.copies_done, done)
        return start + cycles
    return done


@hot
def forget(warp: Warp) -> None:
    """For a new warp."""
    warp.memory.last_miss, warp.memory.stores_done, warp.memory.staged = 0, 0, 0


@hot
def redeem_accesses(run: Run, warp: Warp) -> None:
    own = warp.memory
    own.last_miss = redeemed(run.worker, own.last_miss)
    own.stores_done = redeemed(run.worker, own.stores_done)
    own.copies_done = redeemed(run.worker, own.copies_done)


@hot
def redeem_queue(run: Run, sm: Sm) -> None:
    own = sm.memory
    for sector in range(max(own.known, own.sent - MAX_QUEUED_SECTORS), own.sent):
        at = (sector + 1) % MAX_QUEUED_SECTORS
        own.taken[at] = redeemed(run.worker, own.taken[at])
    own.known = own.sent


@hot
def claim_array(chip: Chip, sm: Sm, until: int, share: float) -> None:
    """Matrix products take `share` of shared memory's bandwidth, and come first."""
    sm.memory.array_claimed = max(sm.memory.array_claimed, until)
    sm.memory.array_share = max(1 - share, chip.spec.tensor.spare_share)


@hot
def wide_fence(run: Run, sm: Sm, warp: Warp, start: int, latency: int) -> int:
    """Returns when a fence that is wider than the block is over. Only a few travel together."""
    spec, own = run.chip.spec.memory, sm.memory
    if start >= own.fences_until:
        own.fences, own.fences_until = 0, start + spec.fence_latency
    own.fences += 1
    crowding = spec.crowded_fence_latency if own.fences > spec.fences_together else 0
    return max(
        start + latency + spec.fence_latency + crowding, awaited(run, warp.memory.stores_done)
    )


@hot
def cross_to_peer(chip: Chip, sm: Sm, size: int, when: int) -> int:
    """Returns when `size` bytes have gone over the link between the SMs of a cluster."""
    cycles = size / chip.spec.asynchronous.remote_bytes_per_cycle
    sm.memory.remote_free = max(sm.memory.remote_free, when) + cycles
    return int(sm.memory.remote_free)


@apart
def expect_access(run: Run, sm: Sm, warp: Warp) -> None:
    """Changes nothing, but has the host start to load the sets that the access may need."""
    origin = origin_of(run, sm, warp, payloads.access_at(run.tape, warp.payload).space)
    for number in range(payloads.count_lines(run.tape, warp.payload)):
        line = numbered(line_of(payloads.line_at(run.tape, warp.payload, number)), origin)
        prefetch(run.sets, set_index(sm.memory.l1, line), 0)
        if run.worker.has_turn:
            l2.expect_sets(run, sm, line)


@hot
def first_line(run: Run, sm: Sm, warp: Warp) -> int:
    """Of an access that has one."""
    origin = origin_of(run, sm, warp, payloads.access_at(run.tape, warp.payload).space)
    return numbered(line_of(payloads.line_at(run.tape, warp.payload, 0)), origin)


@hot
def _shape(run: Run, warp: Warp, op: Op) -> tuple[Access, int]:
    """The access, and the number of its lines."""
    if rarely(op.cures):
        return treated.shape(run, warp, op)
    return payloads.access_at(run.tape, warp.payload), payloads.count_lines(run.tape, warp.payload)


@hot
def _line_at(run: Run, warp: Warp, op: Op, origin: Origin, number: int) -> tuple[int, int]:
    if rarely(op.cures):
        return treated.line_at(run, warp, op, origin, number)
    word = payloads.line_at(run.tape, warp.payload, number)
    return numbered(line_of(word), origin), sectors_of(word)


@apart
def _reach_peers(run: Run, sm: Sm, warp: Warp, op: Op, passes: int, start: int) -> int:
    """Each SM sends through one port. A typed trace names no lines, and means the next block."""
    chip, lines = run.chip, payloads.count_lines(run.tape, warp.payload)
    first, done = first_of_cluster(chip, sm), start
    for number in range(lines if lines else passes):
        rank, sectors = sm.index - first + 1, LINE_BYTES // SECTOR_BYTES
        if lines:
            word = payloads.line_at(run.tape, warp.payload, number)
            rank, sectors = rank_of(line_of(word) * LINE_BYTES), count_bits(sectors_of(word))
        owner = run.sms[first + rank % chip.grid.cluster]
        if owner.index != sm.index:
            done = max(done, _exchange(chip, sm, owner, op, sectors, start))
    back_up(sm, warp, op, int(sm.memory.remote_free) - chip.spec.l1.write_slack)
    done += op.latency + chip.spec.asynchronous.remote_latency
    if op.action == _ATOMIC:
        warp.memory.stores_done = later(run, warp.memory.stores_done, done)
    return done


@hot
def _exchange(chip: Chip, sm: Sm, owner: Sm, op: Op, sectors: int, when: int) -> int:
    """For one line. All but a store send a request, and have the sectors sent back."""
    size = sectors * SECTOR_BYTES
    if op.action == _STORE:
        return cross_to_peer(chip, sm, size, when)
    asked = cross_to_peer(chip, sm, SECTOR_BYTES + (0 if op.action == _LOAD else size), when)
    size *= 1 if op.action == _LOAD else max(chip.spec.asynchronous.remote_atomic_trips - 1, 0)
    return max(asked, cross_to_peer(chip, owner, size, sm.core.last_issue))


@apart
def _through_l1(run: Run, sm: Sm, warp: Warp, op: Op, start: int, latency: int) -> int:
    chip, traffic = run.chip, run.worker.traffic
    access, lines = _shape(run, warp, op)
    origin = origin_of(run, sm, warp, access.space)
    is_fixed = chip.spec.memory.fixed_latency > 0
    moves_on, done, count, missed = start, start, 0, traffic.l1_sectors - traffic.l1_hits
    for number in range(lines):
        line, sectors = _line_at(run, warp, op, origin, number)
        count += count_bits(sectors)
        if is_fixed or not sectors:
            continue
        if op.action == _STORE:
            moves_on, arrives = _store(run, sm, warp, op, line, sectors, access, moves_on)
        elif op.action == _ATOMIC or op.action == _REDUCE:
            if not number:
                sender = sm.blocks[warp.place].number * chip.grid.warps + warp.number
                post.count_collision(run, warp.op, line, sectors, sender)
            lanes = max(tape.lanes_of(warp.header) // lines, 1)
            turns = min(lanes, access.crowd * count_bits(sectors)) if access.crowd > 1 else 1
            moves_on, arrives = _update(run, sm, op, line, sectors, turns, moves_on)
        else:
            moves_on, arrives = _load(run, sm, warp, op, line, sectors, access.level, moves_on)
        done = later(run, done, arrives)
        if origin.step and arrives > moves_on and run.worker.has_turn:  # it went to L2
            l2.expect_sets(run, sm, line + 2 * origin.step)
            l2.expect_ways(run, sm, line + origin.step, op.action == _STORE)
    op.counted.sectors += count
    op.counted.misses += traffic.l1_sectors - traffic.l1_hits - missed
    if access.space == _GLOBAL:
        traffic.global_load_sectors += count if op.action in (_LOAD, _COPY) else 0
        traffic.global_store_sectors += count if op.action == _STORE else 0
    if is_fixed:
        return start + chip.spec.memory.fixed_latency
    back_up(sm, warp, op, moves_on)
    post.note_warp(sm, warp, done)
    if op.action == _LOAD and post.exceeds(run, done, moves_on):  # a warp's misses return in order
        done = warp.memory.last_miss = later(run, done, warp.memory.last_miss)
    return done + latency


@hot
def _load(
    run: Run, sm: Sm, warp: Warp, op: Op, line: int, sectors: int, level: int, when: int
) -> tuple[int, int]:
    """Like the two below, returns when the next line can be dealt with, and when this is done."""
    traffic = run.worker.traffic
    traffic.l1_sectors += count_bits(sectors)
    if level == L1_HIT:
        traffic.l1_hits += count_bits(sectors)
        return when, when
    if level != ANY_LEVEL or op.bypasses_l1:
        return l1.miss(run, sm, line, sectors, level, when)
    return l1.read(run, sm, warp, line, sectors, when)


@hot
def _store(
    run: Run, sm: Sm, warp: Warp, op: Op, line: int, sectors: int, access: Access, when: int
) -> tuple[int, int]:
    spec, own, is_local = run.chip.spec, sm.memory, access.space == _LOCAL
    if is_local or not access.is_partial:
        l1.keep_written(run, sm, warp, line, sectors, when)
    mask_beats = spec.l1.partial_store_beats if access.is_partial else 0
    beats = spec.l1.local_store_beats if is_local else count_bits(sectors) + mask_beats
    leaves = l1.send(run, sm, beats, when)
    entry, key = spread_over(line, len(own.written_lines)), line << 4 | sectors
    can_join = access.is_partial and not op.bypasses_l1
    can_join &= own.written_lines[entry] == key
    if can_join and leaves < own.written_until[entry]:
        post.complete(run, sm, line, sectors)
        return max(when, leaves - spec.l1.write_slack), leaves + spec.l2.latency
    taken = post.write(run, sm, line, sectors, access.level, access.is_partial, leaves)
    own.written_lines[entry], own.written_until[entry] = key, leaves + spec.l1.combine_cycles
    return max(when, _room_behind(run, sm, beats, leaves, taken)), taken + spec.l2.latency


@hot
def _update(
    run: Run, sm: Sm, op: Op, line: int, sectors: int, turns: int, when: int
) -> tuple[int, int]:
    """Lanes that share an address take `turns`, and then only one sector goes in each."""
    spec = run.chip.spec
    each = spec.l2.float_atomic_cycles if op.is_float_atomic else spec.l2.atomic_cycles
    beats = max(count_bits(sectors), turns)
    leaves = l1.send(run, sm, beats, when)
    taken, done = post.update(run, sm, line, sectors, turns * each, leaves)
    return max(when, _room_behind(run, sm, beats, leaves, taken)), done


@hot
def _room_behind(run: Run, sm: Sm, beats: int, leaves: int, taken: int) -> int:
    """When a write that L2 has `taken` at that time no longer holds up what follows."""
    spec, own = run.chip.spec.l1, sm.memory
    for _ in range(beats):
        own.sent += 1
        own.taken[own.sent % MAX_QUEUED_SECTORS] = taken
    earlier = awaited(run, own.taken[(own.sent - spec.queued_sectors) % MAX_QUEUED_SECTORS])
    return int(max(leaves, earlier) - spec.write_slack)
