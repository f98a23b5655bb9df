"""L2: partitions of slices, and the links from the GPCs to them.

Each line has a home partition, where writes and atomics go. An SM reads through its own
partition, which keeps a copy. The servers here are shared by SMs whose clocks differ a little, so
work joins their backlog at `chip.now`, and a request waits for the longest backlog on its path.
"""

from smsim.engine import dram
from smsim.engine.accounting import count_at
from smsim.engine.cache import (
    ABSENT,
    DIRTY,
    PARTLY_WRITTEN,
    SECTORS,
    arrival,
    expect,
    find,
    install,
    prefetch_set,
    scatter_over,
    spread_over,
    touch,
    victim,
)
from smsim.engine.state import L2_SERIES, MERGE_ENTRIES, NEVER, Chip, Run, Set, Sm
from smsim.jit import helper, hot
from smsim.jit.bits import count_bits
from smsim.workload import tape

BEAT_BYTES = 64
"""A slice reads this much at a time, or writes one whole sector."""
_SLICE_SHIFT = 2
_TLB_SHIFT = 14
_PERSISTING = 1 << 48


@hot
def expect_access(run: Run, sm: Sm, line: int) -> None:
    """Changes nothing, but has the host start to load the sets that `line` may need."""
    for side in (sm.side, _home(run.chip, sm.side, line)):
        prefetch_set(run.l2, _set_index(run, side, line))


@helper
def read(run: Run, sm: Sm, line: int, sectors: int, level: int, when: int) -> int:
    """Returns when the sectors reach the SM. `level` can force a hit or a miss."""
    chip = run.chip
    chip.lead = max(sm.now - chip.now, 0)
    when = _translated(chip, sm, line, when)
    share = _share_to_pay(chip, sm, line, when)
    beats = count_bits((sectors | sectors >> 1) & 5) * share
    gpc = chip.gpcs[sm.gpc]
    start = max(gpc.link_free, chip.now)
    gpc.link_free = start + beats * BEAT_BYTES / chip.spec.l2.gpc_bytes_per_cycle
    when = max(
        when,
        int(start) + chip.lead,
        _take_slice(chip, sm.side, line, beats * chip.memory.beat_cycles),
    )
    _count(chip, sectors, when)
    if level == tape.DRAM_HIT:
        when = dram.read(chip, line, dram.whole_fetches(chip, sectors), when)
    elif level == tape.L2_HIT:
        chip.traffic.l2_hits += count_bits(sectors)
    else:
        when = _read_through(run, sm.side, line, sectors, when)
    return when + _latency(chip, sm, line)


@helper
def write(run: Run, sm: Sm, line: int, sectors: int, access: int, when: int) -> int:
    """Returns when L2 takes the sectors. `access` is the tape's value."""
    chip, count = run.chip, count_bits(sectors)
    chip.lead = max(sm.now - chip.now, 0)
    is_partial, home = access & tape.PARTIAL != 0, _home(chip, sm.side, line)
    cycles = count * (2 if is_partial else 1) * chip.memory.beat_cycles
    when = max(when, _take_slice(chip, home, line, cycles))
    _count(chip, sectors, when)
    chip.traffic.l2_hits += count
    if tape.level_of(access) == tape.DRAM_HIT:
        return max(when, dram.write(chip, line, sectors))
    if tape.level_of(access) != tape.ANY_LEVEL:
        return when
    lines = _set_of(run, home, line)
    way, when = _claim(chip, lines, line, when)
    new = sectors & ~lines.states[way] if is_partial else 0
    lines.states[way] &= ~(sectors << PARTLY_WRITTEN)  # a second write is taken to complete it
    lines.states[way] |= sectors | new << PARTLY_WRITTEN
    return max(when, _make_dirty(chip, lines, way, sectors))


@helper
def update(run: Run, sm: Sm, line: int, sectors: int, cycles: float, when: int) -> tuple[int, int]:
    """An atomic that takes its slice for at least `cycles`.

    Returns when the slice takes it, and when its result reaches the SM.
    """
    chip = run.chip
    chip.lead, home = max(sm.now - chip.now, 0), _home(chip, sm.side, line)
    cycles = max(cycles, count_bits(sectors) * chip.spec.l2.atomic_cycles)
    when = max(when, _take_slice(chip, home, line, cycles))
    _count(chip, sectors, when)
    lines = _set_of(run, home, line)
    done = _read_at_home(run, home, line, sectors, when) + int(cycles)
    when = max(when, _make_dirty(chip, lines, find(lines, line), sectors))
    return when, done + _latency(chip, sm, line) + (
        chip.spec.l2.far_latency if home != sm.side else 0
    )


@hot
def _read_through(run: Run, side: int, line: int, sectors: int, when: int) -> int:
    chip = run.chip
    home, near = _home(chip, side, line), _set_of(run, side, line)
    if home == side:
        return _read_at_home(run, home, line, sectors, when)
    way, when = _claim(chip, near, line, when)
    missing, done = sectors & ~near.states[way], max(when, arrival(near, way, sectors))
    chip.traffic.l2_hits += count_bits(sectors ^ missing)
    if missing:
        cycles = count_bits((missing | missing >> 1) & 5) * chip.memory.beat_cycles
        when = max(when, _take_slice(chip, home, line, cycles))
        filled = _read_at_home(run, home, line, missing, when)
        filled += int(chip.spec.l2.far_latency * chip.memory.pace)
        expect(near, way, missing, chip.now, filled)
        done = max(done, filled)
    return done


@helper
def _read_at_home(run: Run, home: int, line: int, sectors: int, when: int) -> int:
    chip, lines = run.chip, _set_of(run, home, line)
    way, when = _claim(chip, lines, line, when)
    missing, done = sectors & ~lines.states[way], max(when, arrival(lines, way, sectors))
    chip.traffic.l2_hits += count_bits(sectors ^ missing)
    if missing:
        fetched = dram.whole_fetches(chip, missing) & ~lines.states[way]
        filled = dram.read(chip, line, fetched, when)
        cycles = count_bits(fetched) * chip.spec.l2.fill_share * chip.memory.beat_cycles
        _take_slice(chip, home, line, cycles)
        expect(lines, way, fetched, chip.now, filled)
        done = max(done, filled)
    return done


@helper
def _claim(chip: Chip, lines: Set, line: int, when: int) -> tuple[int, int]:
    """The way that holds `line`, made free if need be, and when it is."""
    way = find(lines, line)
    if way == ABSENT:
        way = victim(lines, chip.spec.l2.ways)
        when = max(when, _write_back(chip, lines, way))
        install(lines, way, line)
    touch(chip, lines, way)
    if chip.memory.persisting_from <= line < chip.memory.persisting_to:
        lines.stamps[way] += _PERSISTING
    return way, when


@helper
def _make_dirty(chip: Chip, lines: Set, way: int, sectors: int) -> int:
    """Returns when DRAM takes the line that this pushes out, if there is one."""
    was_dirty = lines.states[way] >> DIRTY & SECTORS
    lines.states[way] |= sectors << DIRTY
    if was_dirty:
        return 0
    count, oldest, least = 0, way, NEVER
    for other in range(chip.spec.l2.ways):
        if lines.states[other] >> DIRTY & SECTORS:
            count += 1
            if lines.stamps[other] < least:
                oldest, least = other, lines.stamps[other]
    is_over = count > chip.spec.l2.dirty_share * chip.spec.l2.ways
    return _write_back(chip, lines, oldest) if is_over else 0


@helper
def _write_back(chip: Chip, lines: Set, way: int) -> int:
    state, line = lines.states[way], lines.tags[way] - 1
    if not state >> DIRTY & SECTORS:
        return 0
    lines.states[way] &= (1 << DIRTY) - 1
    if state >> PARTLY_WRITTEN & SECTORS:
        dram.read(chip, line, dram.whole_fetches(chip, state >> PARTLY_WRITTEN & SECTORS), 0)
    return dram.write(chip, line, state >> DIRTY & SECTORS)


@hot
def _translated(chip: Chip, sm: Sm, line: int, when: int) -> int:
    """Only a real launch starts with empty TLBs."""
    gpc, page = chip.gpcs[sm.gpc], (line >> _TLB_SHIFT) + 1
    entry = page % len(gpc.pages)
    if gpc.pages[entry] != page and chip.grid.code_lines:
        gpc.pages[entry], gpc.page_known[entry] = page, when + chip.spec.memory.tlb_latency
    return int(max(when, gpc.page_known[entry]))


@hot
def _share_to_pay(chip: Chip, sm: Sm, line: int, when: int) -> float:
    gpc, entry = chip.gpcs[sm.gpc], spread_over(line, MERGE_ENTRIES)
    if gpc.recent_lines[entry] == line and when < gpc.recent_until[entry]:
        return chip.spec.l2.merged_share
    gpc.recent_lines[entry] = line
    gpc.recent_until[entry] = max(when, int(gpc.link_free)) + chip.spec.l2.merge_cycles
    return 1.0


@hot
def _take_slice(chip: Chip, side: int, line: int, cycles: float) -> int:
    memory = chip.memory
    which = side * memory.slices + spread_over(line >> _SLICE_SHIFT, memory.slices)
    start = max(memory.slice_free[which], chip.now)
    memory.slice_free[which] = start + cycles * memory.pace
    return int(start) + chip.lead


@hot
def _latency(chip: Chip, sm: Sm, line: int) -> int:
    distance = scatter_over(line ^ sm.gpc, 257) / 128 - 1
    return int(
        chip.spec.l2.latency * (1 + distance * chip.spec.l2.latency_spread) * chip.memory.pace
    )


@hot
def _home(chip: Chip, side: int, line: int) -> int:
    l2 = chip.spec.l2
    return spread_over(line >> dram.PAGE_SHIFT, l2.partitions) if l2.coherent else side


@hot
def _set_of(run: Run, side: int, line: int) -> Set:
    return run.l2[_set_index(run, side, line)]


@hot
def _set_index(run: Run, side: int, line: int) -> int:
    return side * run.chip.memory.sets + spread_over(line, run.chip.memory.sets)


@hot
def _count(chip: Chip, sectors: int, when: int) -> None:
    chip.traffic.l2_sectors += count_bits(sectors)
    count_at(chip.records, L2_SERIES, when, count_bits(sectors) * tape.SECTOR_BYTES)
