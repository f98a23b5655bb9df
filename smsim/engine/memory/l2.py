"""L2: partitions of sectored lines, which write back to DRAM.

Each line has a home partition, where writes and atomics go. An SM reads through its own
partition, which keeps a copy until another writes the line. Equal reads of one GPC share an answer.
"""

from typing import Any

from smsim.engine.ledger import L2_SERIES, count_at
from smsim.engine.memory import dram, ports
from smsim.engine.memory.cache import (
    ABSENT,
    DIRTY,
    PARTLY_WRITTEN,
    PENDING,
    arrival,
    deal_over,
    dirty_ways,
    expect,
    expect_way,
    find,
    install,
    scatter_over,
    spread_over,
    unit_of,
    victim,
)
from smsim.engine.memory.records import MERGE_ENTRIES, Set
from smsim.engine.state import Chip, Run, Sm
from smsim.jit import entry, helper, hot
from smsim.jit.bits import count_bits, signed
from smsim.jit.hints import prefetch
from smsim.jit.records import Ints
from smsim.jit.rows import PINNED, lowest_ranked, promote
from smsim.workload.addresses import ALL_SECTORS, SECTOR_BYTES
from smsim.workload.payloads import ANY_LEVEL, DRAM_HIT, L2_HIT

BEAT_BYTES = 2 * SECTOR_BYTES
"""A slice reads a pair of sectors at a time, or writes one whole sector."""
MULTICAST = DRAM_HIT
"""Its receivers are added to this, in place of `ANY_LEVEL`. Such a read merges with no other."""
_PERSISTING = 1 << 48
_AHEAD = 8


@hot
def expect_sets(run: Run, sm: Sm, line: int) -> None:
    """Changes nothing, but has the host start to load the records that `line` may need."""
    chip = run.chip
    for side in (sm.side, sm.side + 1 if sm.side + 1 < chip.spec.l2.partitions else 0):
        prefetch(run.l2, _set_index(run, side, line), 0)
    prefetch(chip.memory.gpcs[sm.gpc].recent, spread_over(line, MERGE_ENTRIES), 0)
    dram.expect_row(chip, line)


@hot
def expect_ways(run: Run, sm: Sm, line: int, is_write: bool) -> None:
    """Likewise, some time later, for the records that those lead to."""
    home, ways = _home(run.chip, sm.side, line), run.chip.spec.l2.ways
    lines = _set_of(run, home, line)
    expect_way(lines, line, ways)
    if home != sm.side:
        expect_way(_set_of(run, sm.side, line), line, ways)
    if is_write:
        prefetch(lines.ways, lowest_ranked(lines.ranks, dirty_ways(lines)), 0)


@helper
def read(run: Run, sm: Sm, line: int, sectors: int, level: int, when: int, lead: int) -> int:
    """Returns when the sectors reach the SM. `level` can force a hit or a miss."""
    chip, spec, gpc = run.chip, run.chip.spec.l2, run.chip.memory.gpcs[sm.gpc]
    when = _translated(chip, sm, line, when)
    recent, request = gpc.recent[spread_over(line, MERGE_ENTRIES)], line << 4 | sectors
    receivers = level - MULTICAST
    is_recent = recent.request == request and when < recent.sent + spec.merge_cycles
    merges = is_recent and recent.places > 0 and receivers <= 1
    share = spec.merged_share if merges else 1.0
    beats = _beats(sectors) * share
    when = max(when, ports.take_read(chip, sm.side, line, share, beats, lead))
    _count(chip, sectors, when)
    if level == DRAM_HIT:
        when = dram.read(chip, line, dram.whole_fetches(chip, sectors), when, lead)
    elif level == L2_HIT:
        chip.memory.traffic.l2_hits += count_bits(sectors)
    else:
        when = _read_through(run, sm.side, line, sectors, when, lead)
    rate = min(spec.gpc_bytes_per_cycle, spec.multicast_bytes_per_cycle / max(receivers, 1))
    when = ports.book(chip, gpc.link, beats * BEAT_BYTES / rate, when)
    if merges:
        recent.places, when = recent.places - 1, max(when, recent.sent)
    elif receivers <= 1:
        recent.request, recent.sent, recent.places = request, when, spec.merged_reads - 1
    return when + _latency(chip, sm, line)


@helper
def write(
    run: Run, sm: Sm, line: int, sectors: int, level: int, is_partial: bool, when: int, lead: int
) -> int:
    """Returns when the sectors no longer hold up the SM."""
    chip, spec, count = run.chip, run.chip.spec.l2, count_bits(sectors)
    home = _home(chip, sm.side, line)
    taken = ports.take_write(chip, sm.side, home, line, sectors, is_partial, when, lead)
    when = ports.write_release(chip, when, taken)
    _count(chip, sectors, taken)
    chip.memory.traffic.l2_hits += count
    if level == DRAM_HIT:
        return max(when, dram.write(chip, line, sectors, lead))
    if level != ANY_LEVEL:
        return when
    is_shared = _drop_copies(run, home, sm.side, line, sectors)
    if home != sm.side and spec.copies_writes and not is_partial:
        near = _set_of(run, sm.side, line)
        way, when = _claim(chip, near, line, when, lead)
        near.states[way] |= sectors
    lines = _set_of(run, home, line)
    dirty = dirty_ways(lines)
    way, when = _claim(chip, lines, line, when, lead)
    new = sectors & ~lines.states[way] if is_partial else 0
    lines.states[way] &= ~(sectors << PARTLY_WRITTEN)  # a second write is taken to complete it
    lines.states[way] |= sectors | new << PARTLY_WRITTEN
    if is_shared and spec.shared_write_cycles:
        agreed = max(lines.ways[way].filled, taken) + spec.shared_write_cycles
        expect(lines, way, sectors, chip.time.stretch, agreed)
    return max(when, _make_dirty(chip, lines, dirty, way, sectors, lead))


@helper
def complete(run: Run, sm: Sm, line: int, sectors: int) -> None:
    """A second write has joined the first on its way here."""
    lines = _set_of(run, _home(run.chip, sm.side, line), line)
    way = find(lines, line)
    if way != ABSENT:
        lines.states[way] &= ~(sectors << PARTLY_WRITTEN)


@helper
def update(
    run: Run, sm: Sm, line: int, sectors: int, cycles: float, when: int, lead: int
) -> tuple[int, int]:
    """An atomic that takes its slice for at least `cycles`.

    Returns when the slice takes it, and when its result reaches the SM.
    """
    chip = run.chip
    home = _home(chip, sm.side, line)
    cycles = max(cycles, count_bits(sectors) * chip.spec.l2.atomic_cycles)
    if home != sm.side:
        when = ports.cross(chip, home, line, sectors, when)
    when = max(when, ports.take_input(chip, home, line, cycles, lead))
    _count(chip, sectors, when)
    _drop_copies(run, home, home, line, sectors)
    lines = _set_of(run, home, line)
    done = _read_at_home(run, home, line, sectors, when, lead) + int(cycles)
    when = max(when, _make_dirty(chip, lines, dirty_ways(lines), find(lines, line), sectors, lead))
    crossing = chip.spec.l2.far_latency if home != sm.side else 0
    return when, done + _latency(chip, sm, line) + crossing


@entry
def leave_lines(run: Run, moved: Ints, lines: Ints, sides: Any, states: Any, alone: Any) -> None:
    """Put the `lines` that a kernel left at `moved`, between kernels.

    A line's home may change, but not the side of the SMs that used it: that of its copy, or its
    own if it is `alone`.
    """
    chip = run.chip
    for at in range(len(moved)):
        if signed(states[at]) >> DIRTY & ALL_SECTORS:
            _expect_later_lines(run, moved, at)
            home = _home(chip, signed(sides[at]), moved[at])
            _drop_copies(run, home, home, moved[at], signed(states[at]) >> DIRTY & ALL_SECTORS)
    for at in range(len(moved)):
        _expect_later_lines(run, moved, at)
        line, side, state = moved[at], signed(sides[at]), signed(states[at])
        is_home, home = side == _home(chip, side, lines[at]), _home(chip, side, line)
        dirty = state >> DIRTY & ALL_SECTORS
        gains_copy = alone[at] and side != home and (chip.spec.l2.copies_writes or not dirty)
        if gains_copy or not is_home:
            near = _set_of(run, side, line)
            near.states[_claim(chip, near, line, 0, 0)[0]] |= state & ALL_SECTORS
        if is_home:
            held = _set_of(run, home, line)
            way, _ = _claim(chip, held, line, 0, 0)
            held.states[way] |= state & (ALL_SECTORS | ALL_SECTORS << PARTLY_WRITTEN)
            if dirty:
                _make_dirty(chip, held, dirty_ways(held), way, dirty, 0)


@hot
def _expect_later_lines(run: Run, lines: Ints, at: int) -> None:
    near, far = lines[min(at + _AHEAD, len(lines) - 1)], lines[min(at + 2 * _AHEAD, len(lines) - 1)]
    for side in range(run.chip.spec.l2.partitions):
        prefetch(run.l2, _set_index(run, side, far), 0)
        expect_way(_set_of(run, side, near), near, run.chip.spec.l2.ways)


@hot
def _drop_copies(run: Run, home: int, updated: int, line: int, sectors: int) -> bool:
    """A store brings the copy in its own partition up to date. An atomic updates none.

    Returns whether the line has any copy.
    """
    l2, is_shared = run.chip.spec.l2, False
    for side in range(l2.partitions if l2.coherent else 0):
        lines = _set_of(run, side, line)
        way = ABSENT if side == home else find(lines, line)
        is_shared |= way != ABSENT
        if way != ABSENT and side != updated:
            lines.states[way] &= ~(sectors | sectors << PENDING)
    return is_shared


@hot
def _read_through(run: Run, side: int, line: int, sectors: int, when: int, lead: int) -> int:
    chip = run.chip
    home, near = _home(chip, side, line), _set_of(run, side, line)
    if home == side:
        return _read_at_home(run, home, line, sectors, when, lead)
    way, when = _claim(chip, near, line, when, lead)
    missing, done = sectors & ~near.states[way], max(when, arrival(near, way, sectors))
    chip.memory.traffic.l2_hits += count_bits(sectors ^ missing)
    if missing:
        when = max(when, ports.take_input(chip, home, line, 0.0, lead))
        filled = _read_at_home(run, home, line, missing, when, lead)
        filled = ports.bring_over(chip, side, line, missing, filled)
        expect(near, way, missing, chip.time.stretch, filled)
        done = max(done, filled)
    return done


@helper
def _read_at_home(run: Run, home: int, line: int, sectors: int, when: int, lead: int) -> int:
    chip, lines = run.chip, _set_of(run, home, line)
    way, when = _claim(chip, lines, line, when, lead)
    missing, done = sectors & ~lines.states[way], max(when, arrival(lines, way, sectors))
    chip.memory.traffic.l2_hits += count_bits(sectors ^ missing)
    if missing:
        fetched = dram.whole_fetches(chip, missing) & ~lines.states[way]
        filled = dram.read(chip, line, fetched, when, lead)
        if chip.spec.l2.fill_share:
            cycles = count_bits(fetched) * chip.spec.l2.fill_share * chip.memory.beat_cycles
            ports.take_input(chip, home, line, cycles, lead)
        expect(lines, way, fetched, chip.time.stretch, filled)
        done = max(done, filled)
    return done


@helper
def _claim(chip: Chip, lines: Set, line: int, when: int, lead: int) -> tuple[int, int]:
    """The way that holds `line`, made free if need be, and when it is."""
    way = find(lines, line)
    if way == ABSENT:
        way = victim(lines, chip.spec.l2.ways)
        when = max(when, _write_back(chip, lines, way, lead))
        install(lines, way, line)
    persists = chip.memory.persisting_from <= line < chip.memory.persisting_to
    chip.memory.accesses += 1
    lines.ways[way].stamp = chip.memory.accesses + (_PERSISTING if persists else 0)
    promote(lines.ranks, way, PINNED if persists else 0)
    return way, when


@helper
def _make_dirty(chip: Chip, lines: Set, dirty: int, way: int, sectors: int, lead: int) -> int:
    """Returns when DRAM takes the line that this pushes out, if there is one.

    `dirty` is a mask of the other ways that are. To read them after a store would stall the host.
    """
    was_dirty = lines.states[way] >> DIRTY & ALL_SECTORS
    lines.states[way] |= sectors << DIRTY
    if was_dirty:
        return 0
    dirty |= 1 << way
    is_over = count_bits(dirty) > chip.spec.l2.dirty_share * chip.spec.l2.ways
    return _write_back(chip, lines, lowest_ranked(lines.ranks, dirty), lead) if is_over else 0


@helper
def _write_back(chip: Chip, lines: Set, way: int, lead: int) -> int:
    state = lines.states[way]
    if not state >> DIRTY & ALL_SECTORS:
        return 0
    lines.states[way] &= (1 << DIRTY) - 1
    line, incomplete = lines.ways[way].tag - 1, state >> PARTLY_WRITTEN & ALL_SECTORS
    if incomplete:
        dram.read(chip, line, dram.whole_fetches(chip, incomplete), 0, lead)
    return dram.write(chip, line, state >> DIRTY & ALL_SECTORS, lead)


@hot
def lead_of(chip: Chip, sm: Sm) -> int:
    return max(sm.core.last_issue - chip.time.stretch, 0)


@hot
def soonest(chip: Chip, when: int) -> int:
    """No read or atomic that leaves `when` is back before this, which threads rely on."""
    return when + int(chip.spec.l2.latency * (1 - chip.spec.l2.latency_spread) * chip.time.pace)


@hot
def _beats(sectors: int) -> int:
    """The pairs that hold any of `sectors`."""
    return count_bits((sectors | sectors >> 1) & 5)


@hot
def _translated(chip: Chip, sm: Sm, line: int, when: int) -> int:
    """Only a real launch starts with empty TLBs."""
    gpc, page = chip.memory.gpcs[sm.gpc], unit_of(line, chip.spec.memory.page_kb * 1024) + 1
    entry = page % len(gpc.pages)
    if gpc.pages[entry] != page and chip.grid.is_cold:
        gpc.pages[entry], gpc.page_known[entry] = page, when + chip.spec.memory.tlb_latency
    return int(max(when, gpc.page_known[entry]))


@hot
def _latency(chip: Chip, sm: Sm, line: int) -> int:
    distance = scatter_over(line ^ sm.gpc, 257) / 128 - 1
    return int(chip.spec.l2.latency * (1 + distance * chip.spec.l2.latency_spread) * chip.time.pace)


@hot
def _home(chip: Chip, side: int, line: int) -> int:
    l2, page = chip.spec.l2, unit_of(line, chip.spec.dram.page_bytes)
    return deal_over(page, l2.partitions) if l2.coherent else side


@hot
def _set_of(run: Run, side: int, line: int) -> Set:
    return run.l2[_set_index(run, side, line)]


@hot
def _set_index(run: Run, side: int, line: int) -> int:
    return side * run.chip.memory.sets + spread_over(line, run.chip.memory.sets)


@hot
def _count(chip: Chip, sectors: int, when: int) -> None:
    chip.memory.traffic.l2_sectors += count_bits(sectors)
    count_at(chip.ledger, L2_SERIES, when, count_bits(sectors) * SECTOR_BYTES)
