"""L1: a sectored, write-through cache, its miss registers (MSHRs), and the SM's ports to L2."""

from smsim.engine.core.parking import count_lost_line
from smsim.engine.core.records import Warp
from smsim.engine.memory import ways
from smsim.engine.memory.cache import (
    ABSENT,
    arrival,
    install,
    mark_pending,
    set_index,
    spread_over,
)
from smsim.engine.memory.records import Set
from smsim.engine.state import Run, Sm
from smsim.engine.threads import post
from smsim.engine.threads.promises import redeemed
from smsim.jit import apart, helper, hot
from smsim.jit.bits import count_bits
from smsim.jit.hints import rarely
from smsim.machine.schema import MAX_WAYS
from smsim.policies.cache_view import MOST_PREFETCHES
from smsim.policies.view import BYPASS, PREFETCH
from smsim.workload.addresses import SECTOR_BYTES
from smsim.workload.payloads import ANY_LEVEL


@hot
def read(run: Run, sm: Sm, warp: Warp, line: int, sectors: int, when: int) -> tuple[int, int]:
    """Returns when the look-up is over, and when the data are in L1.

    A miss needs a line to put the data in. If the victim is itself still waiting, all stops.
    """
    hooks, first = run.chip.plugins.hooks, set_index(sm.memory.l1, line)
    way = _present(run, sm, first, line)
    hit = way != ABSENT
    if (
        not hit
        and rarely(hooks[BYPASS])
        and ways.consult(run, sm, warp, BYPASS, line, hit, line, when)
    ):
        when, done = miss(run, sm, line, sectors, ANY_LEVEL, when)
    else:
        way = way if hit else ways.way_for(run, sm, warp, first, line, when)
        lines, at = ways.record_of(run, first, way), ways.in_record(way)
        if not hit:
            when = max(when, post.awaited(run, lines.ways[at].filled))
            _replace(run, sm, warp, lines, at, line)
        ways.use(run, sm, warp, line, first, way, hit, when)
        when, done = _fill(run, sm, first, way, sectors, when)
    if rarely(hooks[PREFETCH]):
        _prefetch(run, sm, warp, line, sectors, hit, when)
    return when, done


@hot
def miss(run: Run, sm: Sm, line: int, sectors: int, level: int, when: int) -> tuple[int, int]:
    """Fetch for a load, which holds an MSHR until the data come. Returns when it got one, too."""
    entry = _next_mshr(run, sm)
    when = max(when, sm.memory.mshrs[entry])
    filled = fetch(run, sm, line, sectors, level, when)
    if run.chip.spec.l1.mshrs:
        sm.memory.mshrs[entry] = post.awaited(run, filled)
    return when, filled


@helper
def fetch(run: Run, sm: Sm, line: int, sectors: int, level: int, when: int) -> int:
    """Read from L2. The request goes out in turn with the writes."""
    start = receive(run, sm, count_bits(sectors) * SECTOR_BYTES, send(run, sm, 1, when))
    return post.read(run, sm, line, sectors, level, start)


@hot
def receive(run: Run, sm: Sm, size: int, when: int) -> int:
    """Take the read port for `size` bytes. Returns when their turn begins."""
    start = max(sm.memory.read_free, when)
    sm.memory.read_free = start + size / run.chip.spec.l1.read_bytes_per_cycle
    return int(start)


@hot
def keep_written(run: Run, sm: Sm, warp: Warp, line: int, sectors: int, when: int) -> None:
    """A store leaves the sectors that it covers in L1, unless that would mean waiting."""
    first = set_index(sm.memory.l1, line)
    way = _present(run, sm, first, line)
    hit = way != ABSENT
    way = way if hit else ways.way_for(run, sm, warp, first, line, when)
    lines, at = ways.record_of(run, first, way), ways.in_record(way)
    if not hit:
        if post.exceeds(run, lines.ways[at].filled, when):
            return
        _replace(run, sm, warp, lines, at, line)
    ways.use(run, sm, warp, line, first, way, hit, when)
    lines.states[at] |= sectors


@hot
def send(run: Run, sm: Sm, beats: int, when: int) -> int:
    """Take the write port for `beats` sectors. Returns when the first leaves."""
    start = max(sm.memory.write_free, when)
    sm.memory.write_free = start + beats * SECTOR_BYTES / run.chip.spec.l1.write_bytes_per_cycle
    return int(start)


@hot
def invalidate(sm: Sm) -> None:
    sm.memory.invalidated = sm.memory.uses


@hot
def redeem(run: Run, way: int) -> None:
    """One of those of all L1s."""
    lines, at = ways.record_of(run, 0, way), ways.in_record(way)
    lines.ways[at].filled = redeemed(run.worker, lines.ways[at].filled)


@hot
def _present(run: Run, sm: Sm, first: int, line: int) -> int:
    """A line that has been invalidated is emptied, and counts as new."""
    way = ways.way_of(run, sm, first, line)
    if way != ABSENT:
        lines, at = ways.record_of(run, first, way), ways.in_record(way)
        if lines.ways[at].stamp <= sm.memory.invalidated:
            install(lines, at, line)
            ways.stamp(run, sm, first, way)
    return way


@hot
def _fill(run: Run, sm: Sm, first: int, way: int, sectors: int, when: int) -> tuple[int, int]:
    """Fetch those of `sectors` that the line lacks."""
    lines, at = ways.record_of(run, first, way), ways.in_record(way)
    missing, done = sectors & ~lines.states[at], post.later(run, when, arrival(lines, at, sectors))
    run.worker.traffic.l1_hits += count_bits(sectors ^ missing)
    if missing:
        when, filled = miss(run, sm, lines.ways[at].tag - 1, missing, ANY_LEVEL, when)
        mark_pending(lines, at, missing, post.exceeds(run, lines.ways[at].filled, when))
        lines.ways[at].filled = post.later(run, lines.ways[at].filled, filled)
        post.note_way(run, lines.ways[at].filled, first * MAX_WAYS + way)
        done = post.later(run, done, filled)
    return when, done


@hot
def _next_mshr(run: Run, sm: Sm) -> int:
    """The one that is free first. Where there is no limit, entry zero always is."""
    best = 0
    for entry in range(1, run.chip.spec.l1.mshrs):
        best = entry if sm.memory.mshrs[entry] < sm.memory.mshrs[best] else best
    return best


@apart
def _prefetch(run: Run, sm: Sm, warp: Warp, line: int, sectors: int, hit: bool, when: int) -> None:
    """A prefetch is dropped if its line is there, or if it would wait for an MSHR or a way."""
    for count in range(MOST_PREFETCHES):
        if not run.chip.plugins.hooks[PREFETCH]:
            return
        wanted = ways.consult(run, sm, warp, PREFETCH, line, hit, count, when)
        if wanted < 0:
            return
        first = set_index(sm.memory.l1, wanted)
        is_absent = ways.way_of(run, sm, first, wanted) == ABSENT
        if is_absent and sm.memory.mshrs[_next_mshr(run, sm)] <= when:
            way = ways.way_for(run, sm, warp, first, wanted, when)
            lines, at = ways.record_of(run, first, way), ways.in_record(way)
            if lines.ways[at].filled <= when:
                _replace(run, sm, warp, lines, at, wanted)
                ways.use(run, sm, warp, wanted, first, way, False, when)
                _fill(run, sm, first, way, sectors, when)


@hot
def _replace(run: Run, sm: Sm, warp: Warp, lines: Set, at: int, line: int) -> None:
    """Also tells policies of a warp that misses on a line which it had, and lost."""
    if rarely(run.chip.memory.tracks_lost_lines):
        owner, old = lines.ways[at].owner, lines.ways[at].tag
        entries = sm.memory.lost.shape[1]
        if sm.memory.lost[warp.seat, spread_over(line + 1, entries)] == line + 1:
            count_lost_line(sm, warp)
        if owner:
            sm.memory.lost[owner - 1, spread_over(old, entries)] = old
    install(lines, at, line)
    lines.ways[at].owner = warp.seat + 1
